/* Series that depend on their own earlier results. One node recalls what a later one remembered of the row before. */
#include "script/ops/higher/feedback.h"
#include "script/ops/higher/higher.h"
#include "script/ops/stateful/frame.h"

#define EDDY_STEP_HEADER "script/ops/higher/feedback.h"

/* By whether the value needs a buffer. They are impure so that two series never share them. */
#define FEEDBACK_STEPS(fn) \
    { \
        {EDDY_STEP_HEADER, #fn, .step = (fn), .impure = true}, \
        { \
            EDDY_STEP_HEADER, #fn, .step = (fn), .impure = true, .buffers = 1 \
        } \
    }
static const struct eddy_step recall_steps[] = FEEDBACK_STEPS(eddy_recall);
static const struct eddy_step remember_steps[] = FEEDBACK_STEPS(eddy_remember);

/* What `remember` was given on the row before; NULL on the first. */
static const struct eddy_term *recall(struct eddy_binding *binding, eddy_type type)
{
    return eddy_simple_node(binding, &recall_steps[eddy_type_is_span(type)], type, eddy_held_size(type),
                            EDDY_SITE(.n = {type}), NULL, 0);
}

static void remember(struct eddy_binding *binding, const struct eddy_term *recalled, const struct eddy_term *value)
{
    if (!recalled || !(value = eddy_cast(binding, value, recalled->type)))
        return;
    struct eddy_node *reader = recalled->origin.node;
    struct eddy_node_spec spec = {&remember_steps[eddy_type_is_span(recalled->type)], &value, 1,
                                  .state_size = reader->state_size, .site = reader->site};
    if (!eddy_node(binding, &spec))
        return;
    const struct eddy_buffer *nodes = &binding->plan->nodes;
    reader->writer = EDDY_ITEMS(*nodes, struct eddy_node *)[EDDY_ITEM_COUNT(*nodes, void *) - 1];
    reader->writer->reader = reader;
}

static const struct eddy_term *one_scalar(struct eddy_binding *binding, const char *name, const struct eddy_term *term)
{
    return !term || eddy_term_is_scalar(term) ? term
                                              : eddy_bind_fail(binding, name, "must give one scalar for each row");
}

static const struct eddy_term *call_on(struct eddy_binding *binding, const char *name, const struct eddy_term *series)
{
    const struct eddy_term *function = eddy_function_arg(binding, name);
    if (!series)
        return NULL;
    return one_scalar(binding, name,
                      eddy_call_term(binding->plan, function, &(struct eddy_arguments){&series, .count = 1}));
}

/* The type of a series whose results are these two; EDDY_VOID after a failure. */
static eddy_type common_type(struct eddy_binding *binding, const struct eddy_term *a, const struct eddy_term *b)
{
    eddy_type type = EDDY_VOID;
    if (a && b && !eddy_type_promote(a->type, b->type, &type))
        eddy_bind_fail(binding, NULL, "no type holds both %s and %s", eddy_type_name(a->type).text,
                       eddy_type_name(b->type).text);
    return type == EDDY_VOID ? EDDY_DOUBLE : type == EDDY_SYMBOL ? EDDY_STRING : type;
}

static const struct eddy_term *is_past(struct eddy_binding *binding, int64_t rows)
{
    return eddy_apply(binding, "gt", eddy_rows_so_far(binding), eddy_long_constant(binding, rows));
}

static const struct eddy_term *bind_state_iterate(struct eddy_binding *binding)
{
    const struct eddy_term *x = eddy_term_arg_double(binding, "X"), *initial = eddy_term_arg_double(binding, "initial");
    int64_t rows = eddy_const_int(binding, "initialWindow", 0, 1, INT64_MAX);
    const struct eddy_term *weights = eddy_term_arg(binding, "combineCoeff");
    if (!weights->constant || (eddy_term_is_list(weights) ? weights->item_count : weights->length) != 2)
        return eddy_bind_fail(binding, "combineCoeff", "must be a constant vector of two numbers");
    weights = eddy_unpack_term(binding->plan, weights, 2);
    if (eddy_bind_failed(binding))
        return NULL;
    const struct eddy_term *earlier = recall(binding, EDDY_DOUBLE);
    const struct eddy_term *combined = eddy_apply(binding, "add", eddy_apply(binding, "mul", weights->items[0], x),
                                                  eddy_apply(binding, "mul", weights->items[1], earlier));
    const struct eddy_term *result = eddy_pick_term(binding->plan, is_past(binding, rows), combined, initial);
    remember(binding, earlier, call_on(binding, "iterateFunc", result));
    return result;
}

static const struct eddy_term *bind_conditional_iterate(struct eddy_binding *binding)
{
    struct eddy_plan *plan = binding->plan;
    const struct eddy_term *value = one_scalar(binding, "trueValue", eddy_term_arg(binding, "trueValue"));
    eddy_type type = common_type(binding, value, call_on(binding, "falseIterFunc", value));
    const struct eddy_term *earlier = recall(binding, type);
    const struct eddy_term *holds = eddy_truth_term(plan, eddy_term_arg(binding, "cond"));
    value = eddy_cast(binding, value, type);
    const struct eddy_term *result = eddy_pick_term(plan, holds, value, earlier);
    const struct eddy_term *next = call_on(binding, "falseIterFunc", result);
    /* Carrying the last value on adds no new one, so it needs no feedback, which is interpreted a row at a time.
     * An engine is compiled, and there feedback is the quicker. */
    if (plan->vector_meaning && next && !holds->constant &&
        (eddy_type_is_numeric(type) || eddy_type_is_temporal(type)) &&
        next == eddy_apply(binding, "cumlastNot", result))
        return eddy_pick_term(plan, holds, value,
                              eddy_apply(binding, "cumlastNot", eddy_only_where(plan, holds, value)));
    remember(binding, earlier, next);
    return result;
}

/* func of the earlier results, which `earlier` recalls, and of X. */
static const struct eddy_term *next_result(struct eddy_binding *binding, const struct eddy_term *earlier,
                                           const struct eddy_term *initial, int64_t window)
{
    struct eddy_plan *plan = binding->plan;
    const struct eddy_term *function = eddy_function_arg(binding, "func"),
                           *past = is_past(binding, window ? window : 1);
    struct eddy_arguments args = eddy_listed_args(binding, "X", 1);
    args.terms[0] = window ? earlier : eddy_pick_term(plan, past, earlier, initial);
    if (eddy_bind_failed(binding))
        return NULL;
    if (!window)
        return one_scalar(binding, "func", eddy_call_term(plan, function, &args));
    return eddy_pick_term(plan, past, one_scalar(binding, "func", eddy_call_on_windows(plan, function, &args, past)),
                          initial);
}

static const struct eddy_term *bind_generic_state_iterate(struct eddy_binding *binding)
{
    int64_t window = eddy_const_int(binding, "window", 0, 0, EDDY_LONGEST_WINDOW);
    const struct eddy_term *initial = one_scalar(binding, "initial", eddy_term_arg(binding, "initial"));
    const struct eddy_term *earlier = NULL, *result = initial;
    /* The series has the type that holds both its start and what func makes of that type. Trials are never run. */
    for (int trial = 0; trial < 3 && result && (!earlier || eddy_type_element(earlier->type) != result->type);
         trial++) {
        eddy_type type = common_type(binding, initial, result);
        earlier = recall(binding, window ? EDDY_ARRAY(type) : type);
        result = next_result(binding, earlier, eddy_cast(binding, initial, type), window);
    }
    if (!result || !earlier)
        return NULL;
    if (window && !eddy_type_is_column(earlier->type))
        return eddy_bind_fail(binding, "window", "must be 0 for a series of text");
    result = eddy_cast(binding, result, eddy_type_element(earlier->type));
    remember(binding, earlier, window ? eddy_last_rows(binding, result, eddy_long_constant(binding, window)) : result);
    return result;
}

const struct eddy_op eddy_iterate_ops[] = {
    {"stateIterate", "X, initial, initialWindow, iterateFunc, combineCoeff",
     "initial on the first initialWindow rows; then X and iterateFunc of the earlier results, weighted by "
     "combineCoeff.",
     EDDY_OP_STATE, .bind = bind_state_iterate, .whole = "combineCoeff"},
    {"conditionalIterate", "cond, trueValue, falseIterFunc",
     "trueValue where cond is true, and else falseIterFunc of the earlier results.", EDDY_OP_STATE,
     .bind = bind_conditional_iterate},
    {"genericStateIterate", "X, initial, window, func",
     "initial on the first window rows; then func of the last window results and of the columns in X.", EDDY_OP_STATE,
     .bind = bind_generic_state_iterate},
    {0},
};
