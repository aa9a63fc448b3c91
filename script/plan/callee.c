/* Calls a function term: opens partial applications, binds the arguments, and hands over by the kind of function. */
#include "script/plan/planner.h"

#include <string.h>

unsigned eddy_argument_flags(const struct eddy_arguments *args)
{
    unsigned flags = 0;
    for (size_t i = 0; i < args->count; i++)
        flags |= args->terms[i] ? args->terms[i]->origin.flags : 0;
    return flags;
}

bool eddy_arguments_constant(const struct eddy_arguments *args)
{
    for (size_t i = 0; i < args->count; i++)
        if (args->terms[i] && !args->terms[i]->constant)
            return false;
    return true;
}

bool eddy_arguments_have_array(const struct eddy_arguments *args)
{
    for (size_t i = 0; i < args->count; i++)
        if (args->terms[i] && !args->terms[i]->constant && eddy_type_is_array(args->terms[i]->type))
            return true;
    return false;
}

const struct eddy_function *eddy_term_function(const struct eddy_term *callee)
{
    while (callee->origin.callee)
        callee = callee->origin.callee->target;
    const struct eddy_function *function = callee->constant->function;
    while (function->target)
        function = function->target->function;
    return function;
}

static struct eddy_arguments new_arguments(struct eddy_plan *plan, size_t room)
{
    struct eddy_arguments args = {eddy_plan_alloc(plan, room, sizeof *args.terms),
                                  eddy_plan_alloc(plan, room, sizeof *args.names),
                                  eddy_plan_alloc(plan, room, sizeof *args.nodes), 0};
    return args;
}

static void put_argument(struct eddy_arguments *to, size_t slot, const struct eddy_arguments *from, size_t index)
{
    to->terms[slot] = from->terms[index];
    to->nodes[slot] = from->nodes ? from->nodes[index] : NULL;
    if (slot >= to->count)
        to->count = slot + 1;
}

/* The fixed arguments, with the positional ones of `args` in their gaps and the named ones after them. */
static struct eddy_arguments fill_gaps(struct eddy_plan *plan, const struct eddy_arguments *fixed,
                                       const struct eddy_arguments *args)
{
    struct eddy_arguments all = new_arguments(plan, fixed->count + args->count);
    for (size_t i = 0; i < fixed->count; i++)
        put_argument(&all, i, fixed, i);
    size_t gap = 0;
    for (size_t i = 0; i < args->count; i++) {
        const char *name = args->names ? args->names[i] : NULL;
        while (gap < fixed->count && fixed->terms[gap])
            gap++;
        size_t slot = name ? all.count : gap++;
        put_argument(&all, slot, args, i);
        all.names[slot] = name;
    }
    return all;
}

/* Follows partial applications to the function that they call, and gives all its arguments. */
static const struct eddy_term *open_partials(struct eddy_plan *plan, const struct eddy_term *callee,
                                             struct eddy_arguments *args)
{
    for (;;) {
        const struct eddy_callee *own = callee->origin.callee;
        const struct eddy_function *function = own ? NULL : callee->constant->function;
        if (own && own->captured_count == 0) {
            *args = fill_gaps(plan, &own->fixed, args);
            callee = own->target;
        } else if (function && function->target) {
            struct eddy_arguments fixed = new_arguments(plan, function->fixed_count);
            for (; fixed.count < function->fixed_count; fixed.count++)
                if (function->fixed[fixed.count])
                    fixed.terms[fixed.count] = eddy_value_term(plan, eddy_ref(function->fixed[fixed.count]));
            while (fixed.count > 0 && !fixed.terms[fixed.count - 1])
                fixed.count--;
            *args = fill_gaps(plan, &fixed, args);
            callee = eddy_value_term(plan, eddy_ref(function->target));
        } else {
            return callee;
        }
    }
}

/* Named arguments go to their slots; the caller has room for all the signature's. */
static bool place_by_name(struct eddy_plan *plan, const struct eddy_function *function,
                          const struct eddy_arguments *args, struct eddy_arguments *slots)
{
    for (size_t i = 0; i < args->count; i++) {
        const char *name = args->names ? args->names[i] : NULL;
        size_t slot = name ? 0 : i;
        while (name && slot < function->signature.count &&
               !eddy_parameter_is_named(&function->signature.params[slot], name))
            slot++;
        if (name && slot == function->signature.count)
            return eddy_plan_fail(plan, EINVAL, "%s has no parameter '%s'", function->name, name) != NULL;
        if (args->terms[i] && slots->terms[slot])
            return eddy_plan_fail(plan, EINVAL, "%s: %s is given twice", function->name, name) != NULL;
        if (args->terms[i])
            put_argument(slots, slot, args, i);
    }
    return true;
}

const struct eddy_term *eddy_partial_term(struct eddy_plan *plan, const struct eddy_term *callee,
                                          const struct eddy_arguments *args)
{
    struct eddy_arguments all = *args;
    struct eddy_callee *partial = eddy_plan_alloc(plan, 1, sizeof *partial);
    partial->target = open_partials(plan, callee, &all);
    const struct eddy_function *function = eddy_term_function(callee);
    partial->fixed = new_arguments(plan, all.count + function->signature.count);
    if (!place_by_name(plan, function, &all, &partial->fixed))
        return NULL;
    struct eddy_term *term = eddy_new_term(plan, EDDY_ANY);
    term->origin.callee = partial;
    return term;
}

static bool bind_slots(struct eddy_plan *plan, const struct eddy_function *function, struct eddy_arguments *args)
{
    struct eddy_arguments slots = new_arguments(plan, args->count + function->signature.count + 2);
    const char **names = eddy_plan_alloc(plan, args->count, sizeof *names);
    bool *given = eddy_plan_alloc(plan, args->count, sizeof *given);
    size_t *slot_of = eddy_plan_alloc(plan, args->count, sizeof *slot_of);
    for (size_t i = 0; i < args->count; i++) {
        names[i] = args->names ? args->names[i] : NULL;
        given[i] = args->terms[i] != NULL;
    }
    int count =
        eddy_signature_bind(&function->signature, function->name, names, given, args->count, slot_of, plan->err);
    if (count < 0)
        return eddy_plan_failed(plan) != NULL;
    for (size_t i = 0; i < args->count; i++)
        if (given[i])
            put_argument(&slots, slot_of[i], args, i);
    slots.count = (size_t)count;
    *args = slots;
    return true;
}

const struct eddy_term *eddy_fold_call(struct eddy_plan *plan, const struct eddy_term *callee,
                                       const struct eddy_arguments *args)
{
    struct eddy_value **values = eddy_plan_alloc(plan, args->count, sizeof *values);
    size_t count = 0;
    for (size_t i = 0; i < args->count; i++) {
        values[i] = args->terms[i] ? args->terms[i]->constant : NULL;
        count = values[i] ? i + 1 : count;
    }
    return eddy_value_term(plan, eddy_eval_call(plan->eval, callee->constant, values, args->names, count, plan->err));
}

/* Whether a call of constants means something else than the same cell on every row. */
static bool is_vector_call(const struct eddy_binding *binding)
{
    if (binding->op->kind == EDDY_OP_AGGREGATE && binding->plan->active)
        return true;
    for (size_t i = 0; i < binding->count; i++) {
        const struct eddy_term *arg = binding->args[i];
        if (arg && !eddy_term_is_scalar(arg) && !eddy_term_is_function(arg) &&
            !eddy_op_takes_whole(binding->op, binding->signature, i))
            return true;
    }
    return false;
}

static const struct eddy_term *call_op(struct eddy_plan *plan, const struct eddy_term *callee,
                                       const struct eddy_arguments *args)
{
    struct eddy_known_op known = eddy_resolve_op(callee->constant->function, args->count > 1 && args->terms[1]);
    struct eddy_binding binding = {plan, known.op, &known.signature, args->terms, args->count, args->nodes};
    if (eddy_arguments_constant(args) && is_vector_call(&binding))
        return eddy_fold_call(plan, callee, args);
    const struct eddy_term *result = eddy_plan_op(&binding);
    /* The built-in of the same name may take a cell as its vector. */
    if (plan->status == -ENOTSUP && callee->constant->function->builtin && known.op->kind == EDDY_OP_CELLWISE &&
        (eddy_arguments_have_array(args) || eddy_argument_flags(args) & EDDY_BRACKETED))
        plan->status = -(plan->err->code = ENOEXEC);
    return result;
}

static size_t item_count(const struct eddy_term *term)
{
    return eddy_term_is_list(term) ? term->item_count : term->length;
}

/* each(f, col) is f(col). Over a constant vector or a list it makes a call for each item. */
static const struct eddy_term *plan_each(struct eddy_plan *plan, const struct eddy_arguments *args)
{
    const struct eddy_term *function = args->terms[0], *list = NULL;
    struct eddy_arguments rest = {args->terms + 1, NULL, args->nodes + 1, args->count - 1};
    if (!eddy_term_is_function(function))
        return eddy_plan_fail(plan, EINVAL, "each: func must be a function");
    const struct eddy_context *context = &plan->context;
    if (context->in_defg || ((context->plain_function || context->on_cells) && eddy_arguments_have_array(&rest)))
        return eddy_plan_fail(plan, ENOEXEC, "each runs over a vector");
    for (size_t i = 0; i < rest.count; i++)
        if (rest.terms[i] && (rest.terms[i]->items || (rest.terms[i]->constant && rest.terms[i]->length)))
            list = rest.terms[i];
    if (!list)
        return eddy_call_term(plan, function, &rest);
    if (plan->vector_meaning && eddy_argument_flags(&rest) & EDDY_PER_ROW && list->constant)
        return eddy_plan_fail(plan, ENOTSUP, "each pairs a column with a vector");
    const struct eddy_term **results = eddy_plan_alloc(plan, item_count(list), sizeof *results);
    for (size_t item = 0; item < item_count(list) && plan->status == 0; item++) {
        struct eddy_arguments one = rest;
        one.terms = eddy_arena_copy(&plan->arena, rest.terms, rest.count * sizeof *rest.terms);
        for (size_t i = 0; i < rest.count; i++) {
            const struct eddy_term *arg = rest.terms[i];
            if (!arg || !(arg->items || (arg->constant && arg->length)))
                continue;
            if (item_count(arg) != item_count(list))
                return eddy_plan_fail(plan, EINVAL, "each: the arguments have %zu and %zu elements", item_count(arg),
                                      item_count(list));
            one.terms[i] = arg->items ? arg->items[item] : eddy_value_term(plan, eddy_value_item(arg->constant, item));
        }
        results[item] = eddy_call_term(plan, function, &one);
    }
    return eddy_list_term(plan, results, item_count(list), EDDY_BRACKETED);
}

static const struct eddy_term *call_builtin(struct eddy_plan *plan, const struct eddy_term *callee,
                                            const struct eddy_arguments *args)
{
    const struct eddy_builtin *builtin = callee->constant->function->builtin;
    const char *name = builtin->name;
    bool each = strcmp(name, "each") == 0 || strcmp(name, "loop") == 0;
    if (eddy_arguments_constant(args)) {
        if (eddy_builtin_is_pure(builtin) || !(plan->context.plain_function || plan->context.in_defg))
            return eddy_fold_call(plan, callee, args);
        if (!each)
            return eddy_plan_fail(plan, ENOEXEC, "%s must be called anew each time", name);
    }
    if (each)
        return plan_each(plan, args);
    if (strcmp(name, "pair") == 0) {
        const struct eddy_term *null = eddy_null_term(plan, EDDY_VOID), *const *ends = args->terms;
        return eddy_list_term(plan, EDDY_TERMS(ends[0] ? ends[0] : null, ends[1] ? ends[1] : null), 2, EDDY_PAIRED);
    }
    if (strcmp(name, "at") == 0 && args->count == 2 && args->terms[1])
        return eddy_index_term(plan, args->terms[0], args->terms[1]);
    if (strcmp(name, "flatten") == 0 && eddy_term_is_scalar(args->terms[0])) /* a column that is flat already */
        return args->terms[0];
    if (eddy_builtin_needs_vectors(builtin) && !eddy_arguments_have_array(args) &&
        !(eddy_argument_flags(args) & EDDY_BRACKETED))
        return eddy_plan_fail(plan, ENOTSUP, "%s needs a whole vector, and cannot be computed row by row", name);
    return eddy_plan_fail(plan, ENOEXEC, "%s works on whole values, and cannot be computed row by row", name);
}

const struct eddy_term *eddy_call_term(struct eddy_plan *plan, const struct eddy_term *callee,
                                       const struct eddy_arguments *args)
{
    if (!callee || plan->status < 0)
        return NULL;
    if (plan->loop)
        return eddy_plan_fail(plan, ENOTSUP, "a function cannot be passed along the elements of an array");
    struct eddy_arguments slots = *args;
    callee = open_partials(plan, callee, &slots);
    const struct eddy_function *function = eddy_term_function(callee);
    if (!bind_slots(plan, function, &slots) || !eddy_plan_enter(plan))
        return NULL;
    const struct eddy_term *result = function->definition ? eddy_call_defined(plan, callee, &slots)
                                     : function->op       ? call_op(plan, callee, &slots)
                                                          : call_builtin(plan, callee, &slots);
    plan->depth--;
    return result;
}

const struct eddy_term *eddy_call_on_cells(struct eddy_plan *plan, const struct eddy_term *callee,
                                           const struct eddy_arguments *args)
{
    if (!callee || plan->status < 0)
        return NULL;
    struct eddy_context outer = plan->context;
    plan->context.on_cells = true;
    struct eddy_arguments slots = *args;
    callee = open_partials(plan, callee, &slots);
    const struct eddy_term *result = eddy_packed_term(plan, eddy_call_term(plan, callee, &slots));
    if (!result && !plan->loop && (plan->status == -ENOTSUP || plan->status == -ENOEXEC)) {
        int status = plan->status;
        plan->status = 0;
        bind_slots(plan, eddy_term_function(callee), &slots);
        plan->status = status;
        result = eddy_call_in_evaluator(plan, callee, &slots);
    }
    plan->context = outer;
    return result;
}
