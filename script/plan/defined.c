/* Decides how a call of a user function runs: inlined, evaluated once, or in the evaluator for each row or group. */
#include "script/plan/planner.h"

static bool left_to_evaluator(const struct eddy_plan *plan)
{
    return plan->status == -ENOEXEC || plan->status == -ENOTSUP;
}

const struct eddy_term *eddy_packed_term(struct eddy_plan *plan, const struct eddy_term *term)
{
    if (!term || !eddy_term_has(term, EDDY_BRACKETED))
        return term;
    eddy_type type = EDDY_VOID;
    for (size_t i = 0; i < term->item_count; i++)
        if (!eddy_term_is_scalar(term->items[i]) || !eddy_type_promote(type, term->items[i]->type, &type))
            return term;
    if (!eddy_type_is_column(EDDY_ARRAY(type)) || (plan->mode == EDDY_PLAN_GROUPS && eddy_term_has(term, EDDY_PER_ROW)))
        return term;
    struct eddy_binding binding = eddy_own_binding(plan, "[]");
    return eddy_apply_terms(&binding, "fixedLengthArrayVector", term->items, term->item_count);
}

static const struct eddy_term *call_out(struct eddy_plan *plan, const struct eddy_term *callee,
                                        const struct eddy_arguments *args, const struct eddy_probe *probe)
{
    if (eddy_arguments_constant(args) && (!probe->varies || plan->vector_meaning))
        return eddy_fold_call(plan, callee, args);
    plan->effects += probe->varies;
    return eddy_callout_term(plan, callee->constant, args, probe->result);
}

const struct eddy_term *eddy_call_in_evaluator(struct eddy_plan *plan, const struct eddy_term *callee,
                                               const struct eddy_arguments *args)
{
    if (!left_to_evaluator(plan) || !callee->constant || !eddy_callout_takes(args))
        return NULL;
    plan->status = 0;
    struct eddy_probe probe = eddy_probe_call(plan, callee->constant, args);
    return call_out(plan, callee, args, &probe);
}

/* A plain def that could not be inlined runs once for each row, unless it means its arguments to be vectors. */
static const struct eddy_term *call_for_each_row(struct eddy_plan *plan, const struct eddy_term *callee,
                                                 const struct eddy_arguments *args)
{
    if (!callee->constant || !eddy_callout_takes(args))
        return NULL;
    plan->status = 0;
    const char *name = callee->constant->function->name;
    struct eddy_probe probe = eddy_probe_call(plan, callee->constant, args);
    if (!(eddy_argument_flags(args) & EDDY_PER_ROW) || plan->context.on_cells)
        return call_out(plan, callee, args, &probe);
    bool has_vectors = plan->vector_meaning || plan->mode == EDDY_PLAN_GROUPS;
    if (probe.keeps_state && !has_vectors)
        return eddy_refuse_state(plan, name, probe.vector_function);
    if (probe.vector_function)
        return eddy_plan_fail(plan, ENOTSUP, "'%s' calls %s, which needs a whole vector", name, probe.vector_function);
    bool straight = plan->vector_meaning && !probe.branches && !eddy_arguments_have_array(args);
    if (plan->context.in_defg || straight || (has_vectors && probe.likes_vectors))
        return eddy_plan_fail(plan, ENOTSUP, "'%s' works on whole vectors", name);
    return call_out(plan, callee, args, &probe);
}

/* The results of the outermost defg: NULL for an empty group, and no longer series of its rows. */
static const struct eddy_term *finish_group(struct eddy_plan *plan, const struct eddy_term *has_rows,
                                            const struct eddy_term *result)
{
    if (result && eddy_term_is_list(result)) {
        const struct eddy_term **items = eddy_plan_alloc(plan, result->item_count, sizeof *items);
        for (size_t i = 0; i < result->item_count; i++)
            items[i] = finish_group(plan, has_rows, result->items[i]);
        return eddy_list_term(plan, items, result->item_count, 0);
    }
    struct eddy_term *finished = (struct eddy_term *)eddy_only_where(plan, has_rows, eddy_series_term(plan, result));
    if (finished)
        finished->origin.flags &= ~EDDY_SERIES;
    return finished;
}

static const struct eddy_term *call_on_group(struct eddy_plan *plan, const struct eddy_term *callee,
                                             const struct eddy_arguments *args)
{
    struct eddy_context outer = plan->context;
    const struct eddy_term *has_rows = outer.in_defg ? NULL : eddy_has_rows_term(plan);
    plan->context.in_defg = true;
    plan->context.plain_function = NULL;
    if (has_rows)
        plan->context.branch = eddy_narrow_term(plan, outer.branch, has_rows);
    const struct eddy_term *result = eddy_packed_term(plan, eddy_inline(plan, callee, args));
    if (has_rows)
        result = finish_group(plan, has_rows, result);
    if (!result && left_to_evaluator(plan)) {
        int status = plan->status;
        plan->status = 0;
        struct eddy_arguments vectors = *args;
        vectors.terms = eddy_plan_alloc(plan, args->count, sizeof *vectors.terms);
        for (size_t i = 0; i < args->count; i++)
            vectors.terms[i] = eddy_series_term(plan, args->terms[i]);
        plan->status = plan->status < 0 ? plan->status : status;
        result = eddy_call_in_evaluator(plan, callee, &vectors);
        if (has_rows)
            result = finish_group(plan, has_rows, result);
    }
    plan->context = outer;
    return result;
}

static const struct eddy_term *call_aggregate(struct eddy_plan *plan, const struct eddy_term *callee,
                                              const struct eddy_arguments *args)
{
    const char *name = eddy_term_function(callee)->name;
    if (plan->context.on_cells) {
        const struct eddy_term *result = eddy_packed_term(plan, eddy_inline(plan, callee, args));
        return result ? result : eddy_call_in_evaluator(plan, callee, args);
    }
    if (callee->constant && eddy_arguments_constant(args))
        return eddy_fold_call(plan, callee, args);
    if (plan->mode == EDDY_PLAN_GROUPS)
        return call_on_group(plan, callee, args);
    if (plan->context.plain_function && eddy_arguments_have_array(args))
        return eddy_call_on_cells(plan, callee, args);
    return eddy_plan_fail(plan, ENOTSUP, "'%s' is an aggregate, and cannot give a result for each row", name);
}

static const struct eddy_term *call_plain(struct eddy_plan *plan, const struct eddy_term *callee,
                                          const struct eddy_arguments *args)
{
    const char *outer = plan->context.plain_function;
    plan->context.plain_function = eddy_term_function(callee)->name;
    const struct eddy_term *result = eddy_inline(plan, callee, args);
    plan->context.plain_function = outer;
    if (plan->status == -ENOEXEC || (plan->status == -ENOTSUP && eddy_arguments_constant(args)))
        result = call_for_each_row(plan, callee, args);
    bool window_engine = plan->mode == EDDY_PLAN_GROUPS && !plan->vector_meaning && !plan->context.on_cells;
    if (plan->status == -ENOTSUP && window_engine && !plan->context.in_defg &&
        eddy_argument_flags(args) & EDDY_PER_ROW) {
        plan->status = 0;
        result = call_on_group(plan, callee, args);
    }
    return result;
}

static const void **share_call(struct eddy_plan *plan, const struct eddy_term *callee,
                               const struct eddy_arguments *args)
{
    const struct eddy_context *context = &plan->context;
    uintptr_t words[] = {(uintptr_t)callee,         (uintptr_t)context->branch,      (uintptr_t)context->gate,
                         (uintptr_t)context->reset, context->plain_function != NULL, context->in_defg,
                         context->on_cells};
    eddy_buffer_append(&plan->key, "f", 1);
    eddy_buffer_append(&plan->key, words, sizeof words);
    eddy_buffer_append(&plan->key, args->terms, args->count * sizeof *args->terms);
    return eddy_plan_share(plan);
}

const struct eddy_term *eddy_call_defined(struct eddy_plan *plan, const struct eddy_term *callee,
                                          const struct eddy_arguments *args)
{
    const void **made = share_call(plan, callee, args);
    if (*made)
        return *made;
    size_t effects = plan->effects;
    unsigned flags = eddy_term_function(callee)->definition->flags;
    const struct eddy_term *result = flags & EDDY_AST_IS_AGGREGATE ? call_aggregate(plan, callee, args)
                                     : flags & EDDY_AST_IS_STATE   ? eddy_inline(plan, callee, args)
                                                                   : call_plain(plan, callee, args);
    if (plan->effects == effects)
        *made = result;
    return result;
}
