/* Any aggregate over a moving window: by the state function of that name if there is one, else on the window's rows. */
#include "script/ops/higher/higher.h"
#include "script/ops/stateful/frame.h"
#include "script/ops/stateful/queue.h"

struct last_rows {
    struct eddy_queue cells;
    int64_t count;
};

/* Keeps the last in[1] cells of type n[0], and gives them as an array. */
static void last_rows(EDDY_STEP_PARAMS)
{
    struct last_rows *rows = state;
    struct eddy_queue *cells = &rows->cells;
    eddy_type type = (eddy_type)site->n[0];
    bool spans = eddy_type_is_span(type);
    if (spans) {
        eddy_queue_push(cells, 0);
        eddy_pack_span(&cells->bytes, type, in[0].s);
    } else {
        eddy_cell_store(type, eddy_queue_push(cells, eddy_type_size(type)), in[0]);
    }
    for (rows->count++; rows->count > 0 && rows->count > in[1].i; rows->count--)
        eddy_queue_pop(cells, spans ? eddy_packed_size(type, eddy_queue_front(cells)) : eddy_type_size(type));
    const char *front = eddy_queue_front(cells);
    out[0].s = spans ? eddy_unpack_spans(type, front, eddy_queue_bytes(cells), &run->scratch)
                     : (eddy_span){eddy_arena_copy(&run->scratch, front, eddy_queue_bytes(cells)), (size_t)rows->count};
}

const struct eddy_term *eddy_last_rows(struct eddy_binding *binding, const struct eddy_term *term,
                                       const struct eddy_term *rows)
{
    static const struct eddy_step step = {.step_name = "last_rows", .step = last_rows, .buffers = 1};
    if (!(term = eddy_portable_term(binding->plan, term)))
        return NULL;
    struct eddy_term *window =
        (struct eddy_term *)eddy_simple_node(binding, &step, eddy_series_type_of(term->type), sizeof(struct last_rows),
                                             EDDY_SITE(.n = {term->type}), EDDY_INPUTS(term, rows));
    if (window && eddy_type_is_array(term->type))
        window->origin.item_type = term->type;
    return window;
}

const struct eddy_term *eddy_call_on_windows(struct eddy_plan *plan, const struct eddy_term *function,
                                             const struct eddy_arguments *args, const struct eddy_term *wanted)
{
    const struct eddy_term *outer = plan->context.branch;
    plan->context.branch = eddy_narrow_term(plan, outer, wanted);
    const struct eddy_term *result = eddy_call_on_cells(plan, function, args);
    plan->context.branch = outer;
    return eddy_only_where(plan, wanted, result);
}

/* The state function that is `function` of `series` series over a window, in constant time; or NULL. */
static const struct eddy_known_op *windowed_form(const struct eddy_term *function, const char *prefix, size_t series)
{
    static const char *const same[][14] = {
        {"sum", "sum2", "avg", "prod", "min", "max", "med", "var", "varp", "std", "stdp", "skew", "kurtosis"},
        {"corr", "covar", "covarp", "wsum", "wavg", "beta"}};
    const struct eddy_op *op = function->constant ? function->constant->function->op : NULL;
    for (size_t i = 0; op && series >= 1 && series <= 2 && same[series - 1][i]; i++) {
        char name[32];
        snprintf(name, sizeof name, "%s%s", prefix, op->name);
        if (strcmp(same[series - 1][i], op->name) == 0)
            return eddy_find_op(name);
    }
    return NULL;
}

static const struct eddy_term *over_windows(struct eddy_binding *binding, const struct eddy_term *function,
                                            const struct eddy_term *rows, const struct eddy_term *wanted)
{
    struct eddy_arguments args = eddy_listed_args(binding, "funcArgs", 0);
    for (size_t i = 0; i < args.count; i++)
        args.terms[i] = eddy_last_rows(binding, args.terms[i], rows);
    return eddy_call_on_windows(binding->plan, function, &args, wanted);
}

static const struct eddy_term *bind_moving(struct eddy_binding *binding)
{
    const struct eddy_term *function = eddy_function_arg(binding, "func");
    int64_t window = eddy_const_int(binding, "window", 0, 2, EDDY_LONGEST_WINDOW);
    int64_t least = eddy_const_int(binding, "minPeriods", window, 1, window);
    if (eddy_bind_failed(binding))
        return NULL;
    const struct eddy_term *rows = eddy_long_constant(binding, window);
    const struct eddy_term *warm =
        eddy_apply(binding, "ge", eddy_rows_so_far(binding), eddy_long_constant(binding, least));
    struct eddy_arguments series = eddy_listed_args(binding, "funcArgs", 0);
    const struct eddy_known_op *form = windowed_form(function, "m", series.count);
    if (!form)
        return over_windows(binding, function, rows, warm);
    const struct eddy_term *args[8];
    size_t count = form->signature.count;
    for (size_t i = 0; i < count; i++)
        args[i] = i < series.count ? series.terms[i] : eddy_null_term(binding->plan, EDDY_VOID);
    args[series.count] = rows;
    args[count - 1] = eddy_long_constant(binding, 1); /* minPeriods */
    return eddy_only_where(binding->plan, warm, eddy_apply_terms(binding, form->op->name, args, count));
}

static const struct eddy_term *bind_tmoving(struct eddy_binding *binding)
{
    const struct eddy_term *function = eddy_function_arg(binding, "func"), *time = eddy_term_arg(binding, "T");
    const struct eddy_term *window = eddy_long_constant(binding, eddy_read_time_window(binding, 1));
    if (eddy_bind_failed(binding))
        return NULL;
    struct eddy_arguments series = eddy_listed_args(binding, "funcArgs", 0);
    const struct eddy_known_op *form = windowed_form(function, "tm", series.count);
    if (form) {
        const struct eddy_term *args[] = {time, series.terms[0], series.terms[series.count - 1], NULL};
        args[series.count + 1] = window;
        return eddy_apply_terms(binding, form->op->name, args, series.count + 2);
    }
    const struct eddy_term *rows = eddy_apply(binding, "tmcount", time, eddy_long_constant(binding, 1), window);
    return over_windows(binding, function, rows, eddy_apply(binding, "gt", rows, eddy_long_constant(binding, 0)));
}

const struct eddy_op eddy_moving_ops[] = {
    {"moving", "func, funcArgs, window, [minPeriods]",
     "The aggregate func of the last window rows of funcArgs, once minPeriods rows have come.", EDDY_OP_STATE,
     .bind = bind_moving},
    {"tmoving", "func, T, funcArgs, window",
     "The aggregate func of the rows of funcArgs with a time in (T - window, T].", EDDY_OP_STATE, .bind = bind_tmoving},
    {0},
};
