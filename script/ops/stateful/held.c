/* The functions that remember a cell or two of any type. */
#include "script/ops/stateful/held.h"
#include "script/ops/stateful/rules.h"

static bool needs_buffer(eddy_type type)
{
    return eddy_type_lane(type) == EDDY_LANE_SPAN;
}

/* A step that holds `cells` cells of X's type, followed by `more` bytes.  */
static const struct eddy_term *holding_node(struct eddy_binding *binding, const struct eddy_step steps[2],
                                            const struct eddy_term *x, int64_t options, size_t cells, size_t more)
{
    if (!eddy_series(&(struct eddy_frame){.binding = binding}, x, "X", EDDY_NEED_ANY))
        return NULL;
    return eddy_simple_node(binding, &steps[needs_buffer(x->type)], x->type, cells * eddy_held_size(x->type) + more,
                            EDDY_SITE(.n = {x->type, 0, options}), EDDY_INPUTS(x));
}

/* Defines FN_steps: the step for cells that lie in the state, and the one for `cells` cells in buffers. */
#define HOLDING_STEPS(fn, inputs, outputs, cells, ...) \
    static void fn##_loop(EDDY_LOOP_PARAMS) \
    { \
        eddy_step_loop(fn, inputs, outputs, site, chunk, run); \
    } \
    static const struct eddy_step fn##_steps[2] = { \
        {.step_name = #fn, .step = (fn), .loop = fn##_loop, __VA_ARGS__}, \
        {.step_name = #fn, .step = (fn), .loop = fn##_loop, .buffers = (cells), __VA_ARGS__}}
#define INLINED .header = "script/ops/stateful/held.h"
#define AGGREGATE(merging) .result = eddy_held_result, .result_name = "eddy_held_result", .merge = (merging)

HOLDING_STEPS(eddy_end_add, 1, 0, 1, INLINED, AGGREGATE(eddy_end_merge), .merge_name = "eddy_end_merge");
HOLDING_STEPS(eddy_end_cumulative, 1, 1, 1, INLINED);
HOLDING_STEPS(eddy_prev, 1, 1, 1, INLINED);

#define EDDY_STEP_HEADER "script/ops/stateful/held.h"
EDDY_DEFINE_STEP(eddy_float_end_add, 1, 0, .result = eddy_float_end_result, .result_name = "eddy_float_end_result",
                 .merge = eddy_float_end_merge, .merge_name = "eddy_float_end_merge");

const struct eddy_term *eddy_stat_end(const struct eddy_frame *frame, int64_t options)
{
    struct eddy_binding *binding = frame->binding;
    const struct eddy_term *x = frame->x, *skipped = eddy_op_takes(binding, "k") ? eddy_term_arg(binding, "k") : NULL;
    if (skipped && x->type != EDDY_ANY)
        x = eddy_apply(binding, "iif", eddy_apply(binding, "eq", x, skipped),
                       eddy_constant(binding, x->type, eddy_cell_null(x->type)), x);
    if (x && x->type != frame->x->type)
        x = eddy_cast(binding, x, frame->x->type);
    if (x && eddy_type_lane(x->type) == EDDY_LANE_FLOAT && frame->extent == EDDY_WHOLE_GROUP)
        return eddy_simple_node(binding, &eddy_float_end_add_step, x->type, sizeof(int64_t),
                                eddy_frame_site(frame, x, NULL, options), EDDY_INPUTS(x));
    return holding_node(binding, frame->extent == EDDY_WHOLE_GROUP ? eddy_end_add_steps : eddy_end_cumulative_steps, x,
                        options, 1, sizeof(int64_t));
}

const struct eddy_term *eddy_previous(struct eddy_binding *binding, const struct eddy_term *x)
{
    return holding_node(binding, eddy_prev_steps, x, 0, 1, 0);
}

static void text_extreme_add(EDDY_STEP_PARAMS)
{
    eddy_cell best = eddy_held(EDDY_STRING, state);
    int order = eddy_cell_compare(EDDY_STRING, in[0], best);
    if (in[0].s.length > 0 && (best.s.length == 0 || (EDDY_SITE_OPTIONS(site) & EDDY_REVERSED ? order < 0 : order > 0)))
        eddy_hold(EDDY_STRING, state, in[0]);
}

static void merge_text_extremes(EDDY_MERGE_PARAMS)
{
    eddy_cell cell = eddy_held(EDDY_STRING, later);
    text_extreme_add(site, state, &cell, NULL, NULL);
}

static void text_extreme_so_far(EDDY_STEP_PARAMS)
{
    text_extreme_add(site, state, in, out, run);
    eddy_held_result(site, state, in, out, run);
}

HOLDING_STEPS(text_extreme_add, 1, 0, 1, AGGREGATE(merge_text_extremes));
HOLDING_STEPS(text_extreme_so_far, 1, 1, 1);

const struct eddy_term *eddy_stat_text_extreme(const struct eddy_frame *frame, int64_t options)
{
    return holding_node(frame->binding,
                        frame->extent == EDDY_WHOLE_GROUP ? text_extreme_add_steps : text_extreme_so_far_steps,
                        eddy_cast(frame->binding, frame->x, EDDY_STRING), options, 1, 0);
}

/* The held value is followed by the key of its location. */
static void keep_if_beyond(const struct eddy_site *site, void *state, eddy_cell value, eddy_key key)
{
    eddy_key *best = eddy_after_held(EDDY_SITE_X_TYPE(site), state);
    if (key > *best) {
        *best = key;
        eddy_hold(EDDY_SITE_X_TYPE(site), state, value);
    }
}

static void at_extreme_add(EDDY_STEP_PARAMS)
{
    eddy_key key = eddy_key_of(EDDY_SITE_Y_TYPE(site), in[1]);
    keep_if_beyond(site, state, in[0], EDDY_SITE_OPTIONS(site) & EDDY_REVERSED ? -key : key);
}

static void merge_at_extremes(EDDY_MERGE_PARAMS)
{
    eddy_type type = EDDY_SITE_X_TYPE(site);
    keep_if_beyond(site, state, eddy_held(type, later), *(eddy_key *)eddy_after_held(type, later));
}

HOLDING_STEPS(at_extreme_add, 2, 0, 1, AGGREGATE(merge_at_extremes));

const struct eddy_term *eddy_bind_at_extreme(struct eddy_binding *binding)
{
    const struct eddy_term *location = eddy_series_arg(binding, "location", EDDY_NEED_ORDER);
    const struct eddy_term *value = eddy_series_arg(binding, "value", EDDY_NEED_ANY);
    if (!location || !value)
        return NULL;
    return eddy_simple_node(binding, &at_extreme_add_steps[needs_buffer(value->type)], value->type,
                            eddy_held_size(value->type) + sizeof(eddy_key),
                            EDDY_SITE(.n = {value->type, location->type, eddy_op_options(binding)}),
                            EDDY_INPUTS(value, location));
}

/* The last value is followed by the count of NULLs since. The limit stands in the site's place for options. */
static void limited_fill(EDDY_STEP_PARAMS)
{
    eddy_type type = EDDY_SITE_X_TYPE(site);
    int64_t *gap = eddy_after_held(type, state);
    out[0] = in[0];
    if (!eddy_cell_is_null(type, in[0])) {
        eddy_hold(type, state, in[0]);
        *gap = 0;
    } else if (++*gap <= EDDY_SITE_OPTIONS(site)) {
        eddy_held_result(site, state, in, out, run);
    }
}

HOLDING_STEPS(limited_fill, 1, 1, 1);

const struct eddy_term *eddy_bind_ffill(struct eddy_binding *binding)
{
    const struct eddy_term *x = eddy_term_arg(binding, "obj");
    int64_t limit = eddy_const_int(binding, "limit", 0, 1, INT64_MAX);
    if (!eddy_series_arg(binding, "obj", EDDY_NEED_ANY))
        return NULL;
    if (limit == 0)
        return holding_node(binding, eddy_end_cumulative_steps, x, EDDY_LATEST_TIE | EDDY_SKIP_NULL, 1,
                            sizeof(int64_t));
    return holding_node(binding, limited_fill_steps, x, limit, 1, sizeof(int64_t));
}

/* Holds the last value before the current run, then that of the run, which may be NULL. */
static void prev_state(EDDY_STEP_PARAMS)
{
    eddy_type type = EDDY_SITE_X_TYPE(site);
    void *current = eddy_after_held(type, state);
    eddy_cell last = eddy_held(type, current);
    if (eddy_cell_is_null(type, in[0]) || eddy_cell_compare(type, in[0], last) != 0) {
        if (!eddy_cell_is_null(type, last))
            eddy_hold(type, state, last);
        eddy_hold(type, current, in[0]);
    }
    eddy_held_result(site, state, in, out, run);
}

HOLDING_STEPS(prev_state, 1, 1, 2);

const struct eddy_term *eddy_bind_prev_state(struct eddy_binding *binding)
{
    const struct eddy_term *x = eddy_term_arg(binding, "X");
    if (x && eddy_type_is_array(x->type))
        return eddy_bind_fail(binding, "X", "must be a scalar on each row, not %s", eddy_type_name(x->type).text);
    return holding_node(binding, prev_state_steps, x, 0, 2, 0);
}
