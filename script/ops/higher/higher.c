/* The operators that decide on which rows another function runs. */
#include "script/ops/higher/higher.h"

#include "script/ops/ops.h"

#include <string.h>

const struct eddy_term *eddy_function_arg(struct eddy_binding *binding, const char *name)
{
    const struct eddy_term *function = eddy_term_arg(binding, name);
    return eddy_term_is_function(function) ? function : eddy_bind_fail(binding, name, "must be a function");
}

struct eddy_arguments eddy_listed_args(struct eddy_binding *binding, const char *name, size_t spare)
{
    const struct eddy_term *arg = eddy_term_arg(binding, name);
    const struct eddy_term *items =
        arg->constant && arg->length ? eddy_unpack_term(binding->plan, arg, arg->length) : NULL;
    arg = items ? items : arg;
    size_t count = eddy_term_is_list(arg) ? arg->item_count : 1;
    struct eddy_arguments args = {eddy_plan_alloc(binding->plan, spare + count, sizeof *args.terms),
                                  .count = spare + count};
    memcpy(args.terms + spare, eddy_term_is_list(arg) ? arg->items : &arg, count * sizeof *args.terms);
    return args;
}

/* True from the first row on which every series among the arguments from slot `first` on has a value. */
static const struct eddy_term *has_started(struct eddy_binding *binding, size_t first)
{
    const struct eddy_term *all = NULL;
    for (size_t i = first; i < binding->count; i++) {
        const struct eddy_term *arg = binding->args[i];
        if (!arg || arg->constant || eddy_term_is_function(arg))
            continue;
        for (size_t k = 0; k < (eddy_term_is_list(arg) ? arg->item_count : 1); k++) {
            const struct eddy_term *series = eddy_term_is_list(arg) ? arg->items[k] : arg;
            if (!eddy_term_is_scalar(series))
                return eddy_bind_fail(binding, NULL, "takes columns of scalars, not %s",
                                      eddy_type_name(series->type).text);
            const struct eddy_term *valid = eddy_apply(binding, "isValid", series);
            all = all ? eddy_apply(binding, "and", all, valid) : valid;
        }
    }
    return all ? eddy_apply(binding, "cummax", all) : eddy_constant(binding, EDDY_BOOL, (eddy_cell){.i = 1});
}

static const struct eddy_term *bind_talib(struct eddy_binding *binding)
{
    struct eddy_plan *plan = binding->plan;
    const struct eddy_term *function = eddy_function_arg(binding, "func"), *started = has_started(binding, 1);
    struct eddy_context outer = plan->context;
    plan->context.gate = eddy_narrow_term(plan, outer.gate, started);
    plan->context.branch = eddy_narrow_term(plan, outer.branch, started);
    struct eddy_arguments args = {binding->args + 1, .count = binding->count - 1};
    const struct eddy_term *result = eddy_call_term(plan, function, &args);
    plan->context = outer;
    return eddy_only_where(plan, started, result);
}

static const struct eddy_term *bind_talib_null(struct eddy_binding *binding)
{
    const struct eddy_term *all = eddy_term_list(binding, binding->args, binding->count);
    if (!all)
        return eddy_bind_fail(binding, NULL, "needs a column in each place");
    return eddy_only_where(binding->plan, has_started(binding, 0), binding->count == 1 ? binding->args[0] : all);
}

static const struct eddy_term *bind_segmentby(struct eddy_binding *binding)
{
    struct eddy_plan *plan = binding->plan;
    const struct eddy_term *function = eddy_function_arg(binding, "func"), *segment = eddy_term_arg(binding, "segment");
    if (!eddy_term_is_scalar(segment))
        return eddy_bind_fail(binding, "segment", "must be one column of scalars");
    const struct eddy_term *changed = eddy_apply(binding, "ne", segment, eddy_apply(binding, "prev", segment));
    const struct eddy_term *outer = plan->context.reset;
    plan->context.reset = outer ? eddy_apply(binding, "or", outer, changed) : changed;
    struct eddy_arguments args = eddy_listed_args(binding, "funcArgs", 0);
    const struct eddy_term *result = eddy_call_term(plan, function, &args);
    plan->context.reset = outer;
    return result;
}

static const struct eddy_term *bind_by_row(struct eddy_binding *binding)
{
    const struct eddy_term *function = eddy_function_arg(binding, "func"), *cells = eddy_term_arg(binding, "X");
    if (eddy_term_is_list(cells))
        cells = eddy_apply_terms(binding, "fixedLengthArrayVector", cells->items, cells->item_count);
    if (cells && !eddy_type_is_array(cells->type))
        return eddy_bind_fail(binding, "X",
                              "must be an array vector or several columns; one column is taken across keys only by "
                              "streamEngineParser");
    return eddy_call_on_cells(binding->plan, function, &(struct eddy_arguments){&cells, .count = 1});
}

static const struct eddy_term *refuse_rolling(struct eddy_binding *binding)
{
    eddy_bind_fail(binding, NULL,
                   "marks a time-series stage, and can be used only in the metrics of streamEngineParser");
    eddy_error_help(binding->plan->err, "moving and tmoving give a window's aggregate for each row.");
    return NULL;
}

static const struct eddy_op row_choosing_ops[] = {
    {"talib", "func, args...",
     "The state function func(args), started at the first row where all its series have a value.", EDDY_OP_STATE,
     .bind = bind_talib},
    {"talibNull", "args...", "Each argument, but NULL before the first row where all have a value.", EDDY_OP_STATE,
     .bind = bind_talib_null},
    {"segmentby", "func, funcArgs, segment",
     "func(funcArgs), started afresh wherever segment differs from the row before.", EDDY_OP_STATE,
     .bind = bind_segmentby},
    {"byRow", "func, X", "func of each cell of X, as a vector.", EDDY_OP_CELLWISE, .bind = bind_by_row},
    {"rolling", "func, funcArgs, window, [step=1], [fill='none']",
     "Under streamEngineParser, the aggregate func over windows of time.", EDDY_OP_CELLWISE, .bind = refuse_rolling},
    {0},
};

const struct eddy_op *const eddy_higher_order_ops[] = {row_choosing_ops, eddy_moving_ops, eddy_iterate_ops, NULL};
