/* Applies an operator to terms: over the items of lists, over or along array cells, or as they are. */
#include "script/plan/planner.h"

#include <string.h>

static bool is_series_arg(const struct eddy_binding *binding, size_t slot)
{
    return binding->args[slot] && !eddy_op_takes_whole(binding->op, binding->signature, slot);
}

static bool is_array_arg(const struct eddy_binding *binding, size_t slot)
{
    return is_series_arg(binding, slot) && eddy_type_is_array(binding->args[slot]->type);
}

static struct eddy_binding copy_binding(const struct eddy_binding *binding)
{
    struct eddy_binding copy = *binding;
    copy.args = eddy_arena_copy(&binding->plan->arena, binding->args, binding->count * sizeof *binding->args);
    return copy;
}

static const struct eddy_term *run_rule(struct eddy_binding *binding)
{
    const struct eddy_term *term = binding->op->bind(binding);
    if (!term)
        return eddy_bind_fail(binding, NULL, "an argument is missing");
    return eddy_bind_failed(binding) ? NULL : term;
}

static const struct eddy_term *gather_all(struct eddy_plan *plan, const char *label, const struct eddy_term *term)
{
    if (!term || !eddy_term_is_list(term))
        return eddy_gather_term(plan, label, term);
    const struct eddy_term **items = eddy_plan_alloc(plan, term->item_count, sizeof *items);
    for (size_t i = 0; i < term->item_count; i++)
        items[i] = gather_all(plan, label, term->items[i]);
    return eddy_list_term(plan, items, term->item_count, 0);
}

/* Gives the rule the elements of the array arguments. An aggregate's result is its own; others are gathered. */
static const struct eddy_term *bind_elements(const struct eddy_binding *binding)
{
    struct eddy_plan *plan = binding->plan;
    struct eddy_loop loop = {.along = binding->op->kind != EDDY_OP_ELEMENTWISE}, *outer = plan->loop;
    struct eddy_binding inner = copy_binding(binding);
    plan->loop = &loop;
    for (size_t i = 0; i < binding->count; i++) {
        if (binding->args[i] && eddy_term_has(binding->args[i], EDDY_PER_ELEMENT))
            eddy_bind_needs_vectors(&inner, NULL, "an array cannot hold arrays");
        else if (is_array_arg(binding, i))
            inner.args[i] = eddy_element_term(plan, binding->args[i]);
    }
    const struct eddy_term *result = eddy_bind_failed(binding) ? NULL : run_rule(&inner);
    if (binding->op->kind != EDDY_OP_AGGREGATE)
        result = gather_all(plan, binding->op->name, result);
    plan->loop = outer;
    eddy_buffer_free(&loop.sources);
    return result;
}

static const struct eddy_term *bind_items(const struct eddy_binding *binding, const struct eddy_term *list)
{
    struct eddy_plan *plan = binding->plan;
    const struct eddy_term **results = eddy_plan_alloc(plan, list->item_count, sizeof *results);
    if (!eddy_plan_enter(plan))
        return NULL;
    for (size_t item = 0; item < list->item_count && plan->status == 0; item++) {
        struct eddy_binding inner = copy_binding(binding);
        for (size_t i = 0; i < binding->count; i++) {
            const struct eddy_term *arg = binding->args[i];
            bool vector = is_array_arg(binding, i) && arg->constant;
            if (!vector && !(is_series_arg(binding, i) && eddy_term_is_list(arg)))
                continue;
            size_t count = vector ? arg->length : arg->item_count;
            if (count != list->item_count)
                eddy_bind_fail(&inner, NULL, "the arguments have %zu and %zu elements", list->item_count, count);
            else
                inner.args[i] = vector ? eddy_value_term(plan, eddy_value_item(arg->constant, item)) : arg->items[item];
        }
        results[item] = eddy_bind_op(&inner);
    }
    plan->depth--;
    return eddy_list_term(plan, results, list->item_count, list->origin.flags & (EDDY_BRACKETED | EDDY_PAIRED));
}

const struct eddy_term *eddy_bind_op(struct eddy_binding *binding)
{
    const struct eddy_op *op = binding->op;
    if (eddy_bind_failed(binding))
        return NULL;
    if (op->kind == EDDY_OP_ELEMENTWISE) {
        for (size_t i = 0; i < binding->count; i++)
            if (is_series_arg(binding, i) && eddy_term_is_list(binding->args[i]))
                return bind_items(binding, binding->args[i]);
        for (size_t i = 0; i < binding->count; i++)
            if (is_array_arg(binding, i))
                return bind_elements(binding);
    } else if (op->kind != EDDY_OP_CELLWISE && strcmp(op->name, "count") != 0 && strcmp(op->name, "size") != 0) {
        for (size_t i = 0; i < binding->count; i++)
            if (binding->args[i] && !(binding->args[i] = eddy_portable_term(binding->plan, binding->args[i])))
                return NULL;
    }
    return run_rule(binding);
}

const struct eddy_term *eddy_apply_terms(struct eddy_binding *binding, const char *name,
                                         const struct eddy_term *const *args, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (!args[i])
            return NULL;
    if (eddy_bind_failed(binding))
        return NULL;
    const struct eddy_known_op *found = eddy_find_op(name);
    if (!found)
        return eddy_bind_fail(binding, NULL, "there is no operator '%s'", name);
    struct eddy_known_op known =
        eddy_resolve_op(&(struct eddy_function){.op = found->op, .signature = found->signature}, count > 1);
    struct eddy_binding inner = {.plan = binding->plan, .op = known.op, .signature = &known.signature};
    inner.count = count > known.signature.count || known.signature.variadic ? count : known.signature.count;
    inner.args = eddy_plan_alloc(binding->plan, inner.count + known.signature.count, sizeof *inner.args);
    for (size_t i = 0; i < count; i++)
        inner.args[i] = args[i];
    const struct eddy_term *term = eddy_bind_op(&inner);
    if (!term && strcmp(binding->op->name, name) != 0)
        eddy_error_prefix(binding->plan->err, "%s", binding->op->name);
    return term;
}

struct eddy_binding eddy_own_binding(struct eddy_plan *plan, const char *label)
{
    static const struct eddy_signature none;
    struct eddy_op *op = eddy_plan_alloc(plan, 1, sizeof *op);
    op->name = label;
    return (struct eddy_binding){.plan = plan, .op = op, .signature = &none};
}

/* What a call's arguments are, leaving out those that it takes whole. */
struct survey {
    unsigned flags;
    bool constant_vector, computed_array;
};

static struct survey survey(const struct eddy_binding *binding)
{
    struct survey found = {0};
    for (size_t i = 0; i < binding->count; i++) {
        const struct eddy_term *arg = binding->args[i];
        if (!is_series_arg(binding, i))
            continue;
        found.flags |= arg->origin.flags;
        if (arg->constant)
            found.constant_vector |= arg->constant->form == EDDY_VECTOR || arg->constant->form == EDDY_TUPLE ||
                                     arg->constant->form == EDDY_TABLE;
        else if (eddy_type_is_array(arg->type))
            found.computed_array = true;
    }
    return found;
}

/* Where the rows of a group meet a value of the whole group, they are kept, and the work waits for the result. */
static void keep_rows_if_mixed(struct eddy_binding *binding)
{
    struct eddy_plan *plan = binding->plan;
    struct survey args = survey(binding);
    bool in_defg = plan->context.in_defg;
    bool meets_group =
        args.flags & EDDY_PER_GROUP && (in_defg || plan->rows_beside_aggregates || !(args.flags & EDDY_AGGREGATED));
    if (!(args.flags & EDDY_PER_ROW) || !(meets_group || (in_defg && args.constant_vector && !args.computed_array)))
        return;
    for (size_t i = 0; i < binding->count; i++)
        if (binding->args[i])
            binding->args[i] = eddy_series_term(plan, binding->args[i]);
}

/* The branches of a plain def are promoted to one type, which must not change what the function computes. */
static const struct eddy_term *bind_mixed(struct eddy_binding *binding)
{
    for (size_t i = 0; i < binding->count; i++) {
        const struct eddy_term *arg = binding->args[i];
        if (arg && eddy_type_lane(arg->type) == EDDY_LANE_FLOAT && !eddy_term_has(arg, EDDY_MIXED))
            return eddy_bind_op(binding);
    }
    const char *name = binding->op->name;
    if (strcmp(name, "div") == 0)
        return eddy_plan_fail(binding->plan, ENOEXEC, "/ divides what is an integer on some rows only");
    struct eddy_term *result = (struct eddy_term *)eddy_bind_op(binding);
    if (result && result->type == EDDY_DOUBLE && strcmp(name, "ratio") != 0 && strcmp(name, "double") != 0)
        result->origin.flags |= EDDY_MIXED;
    return result;
}

static const struct eddy_term *plan_stateless(struct eddy_binding *binding, const struct survey *args)
{
    const struct eddy_context *context = &binding->plan->context;
    bool has_vector = args->flags & EDDY_SERIES || (context->on_cells && args->computed_array);
    if (binding->op->kind == EDDY_OP_CELLWISE && has_vector)
        return eddy_bind_needs_vectors(binding, NULL, "cannot run across the columns of a window");
    return args->flags & EDDY_MIXED && context->plain_function ? bind_mixed(binding) : eddy_bind_op(binding);
}

const struct eddy_term *eddy_refuse_state(struct eddy_plan *plan, const char *function, const char *state_function)
{
    eddy_plan_fail(plan, EINVAL, "'%s' calls the state function %s, but is not declared @state", function,
                   state_function);
    eddy_error_help(plan->err, "write @state on the line before its def.");
    return NULL;
}

static void as_array(EDDY_STEP_PARAMS)
{
    void *cell = eddy_arena_alloc(&run->scratch, sizeof(eddy_cell));
    eddy_cell_store((eddy_type)site->n[0], cell, in[0]);
    out->s = (eddy_span){cell, 1};
}

static const struct eddy_step as_array_step = {.step_name = "as_array", .step = as_array};

/* An aggregate of values of the whole group, such as a join's left columns, takes each as a vector of one. */
static const struct eddy_term *aggregate_one_row(struct eddy_binding *binding)
{
    for (size_t i = 0; i < binding->count; i++) {
        const struct eddy_term *arg = binding->args[i];
        if (!arg || arg->constant || !eddy_term_is_scalar(arg))
            continue;
        eddy_type type = eddy_series_type_of(arg->type);
        binding->args[i] =
            eddy_node(binding, &(struct eddy_node_spec){&as_array_step, &arg, 1, &type, 1, .site.n = {arg->type}});
    }
    return eddy_bind_failed(binding) ? NULL : bind_elements(binding);
}

static const struct eddy_term *plan_stateful(struct eddy_binding *binding, const struct survey *args)
{
    struct eddy_plan *plan = binding->plan;
    const struct eddy_context *context = &plan->context;
    const char *name = binding->op->name;
    bool aggregate = binding->op->kind == EDDY_OP_AGGREGATE, by_row = plan->mode != EDDY_PLAN_GROUPS;
    bool cells = context->on_cells || (aggregate && context->plain_function && by_row);
    if (args->flags & EDDY_SERIES || (cells && (args->computed_array || args->constant_vector)))
        return bind_elements(binding);
    if (cells && aggregate && args->flags & EDDY_BRACKETED)
        return eddy_plan_fail(plan, ENOEXEC, "%s takes a vector of a row's values", name);
    if (aggregate && !plan->vector_meaning && (args->flags & (EDDY_PHASES | EDDY_AGGREGATED)) == EDDY_PER_GROUP)
        return aggregate_one_row(binding);
    if (aggregate && by_row) {
        eddy_plan_fail(plan, ENOTSUP, "%s is an aggregate, and cannot give a result for each row", name);
        char running[64];
        snprintf(running, sizeof running, "cum%s", name);
        if (plan->mode == EDDY_PLAN_ROWS && eddy_find_op(running))
            eddy_error_help(plan->err, "%s gives it for the rows so far.", running);
        return NULL;
    }
    if (!aggregate && by_row && context->plain_function && !plan->vector_meaning && !context->on_cells)
        return eddy_refuse_state(plan, context->plain_function, name);
    return eddy_bind_op(binding);
}

const struct eddy_term *eddy_plan_op(struct eddy_binding *binding)
{
    struct eddy_plan *plan = binding->plan;
    if (plan->mode == EDDY_PLAN_GROUPS && !plan->context.on_cells)
        keep_rows_if_mixed(binding);
    if (eddy_bind_failed(binding))
        return NULL;
    struct survey args = survey(binding);
    bool per_cell = binding->op->kind == EDDY_OP_CELLWISE && (args.computed_array || args.flags & EDDY_BRACKETED);
    if (plan->vector_meaning && !plan->context.on_cells && args.constant_vector && args.flags & EDDY_PER_ROW &&
        !per_cell)
        return eddy_bind_needs_vectors(binding, NULL, "pairs a column with a vector");
    bool stateless = binding->op->kind == EDDY_OP_ELEMENTWISE || binding->op->kind == EDDY_OP_CELLWISE;
    return stateless ? plan_stateless(binding, &args) : plan_stateful(binding, &args);
}
