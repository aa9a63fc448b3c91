/* Reads a family's arguments into a frame, and places an accumulator in it. */
#include "base/calendar.h"
#include "script/ops/stateful/finish.h"
#include "script/ops/stateful/recursive.h"
#include "script/ops/stateful/rules.h"
#include "script/ops/stateful/windows.h"
#include "script/plan/graph.h"

#include <math.h>

#define EDDY_STEP_HEADER "script/ops/stateful/finish.h"
EDDY_DEFINE_VECTOR_STEP_AS(eddy_finish_warm_up, eddy_warm_up_number, 2);
EDDY_DEFINE_STEP(eddy_has_values, 2, 1);
#undef EDDY_STEP_HEADER
#define EDDY_STEP_HEADER "script/ops/stateful/recursive.h"
EDDY_DEFINE_STEP(eddy_row_count, 0, 1);

const struct eddy_term *eddy_simple_node(struct eddy_binding *binding, const struct eddy_step *step, eddy_type type,
                                         size_t state_size, struct eddy_site site,
                                         const struct eddy_term *const *inputs, size_t input_count)
{
    return eddy_node(binding, &(struct eddy_node_spec){step, inputs, input_count, &type, 1, state_size, site, 0});
}

const struct eddy_term *eddy_result_at(const struct eddy_term *results, size_t index)
{
    return results && results->item_count > 0 ? results->items[index] : results;
}

const struct eddy_term *eddy_double_constant(struct eddy_binding *binding, double x)
{
    return eddy_constant(binding, EDDY_DOUBLE, (eddy_cell){.f = x});
}

const struct eddy_term *eddy_long_constant(struct eddy_binding *binding, int64_t n)
{
    return eddy_constant(binding, EDDY_LONG, (eddy_cell){.i = n});
}

bool eddy_op_takes(const struct eddy_binding *binding, const char *parameter)
{
    for (size_t i = 0; i < binding->signature->count; i++)
        if (eddy_parameter_is_named(&binding->signature->params[i], parameter))
            return true;
    return false;
}

const struct eddy_term *eddy_rows_so_far(struct eddy_binding *binding)
{
    return eddy_simple_node(binding, &eddy_row_count_step, EDDY_LONG, sizeof(int64_t), EDDY_SITE(0), NULL, 0);
}

const struct eddy_term *eddy_warmed_up(struct eddy_binding *binding, const struct eddy_term *results,
                                       const struct eddy_term *count, int64_t least)
{
    if (!results)
        return NULL;
    if (results->item_count == 2)
        return eddy_term_list(binding, EDDY_INPUTS(eddy_warmed_up(binding, results->items[0], count, least),
                                                   eddy_warmed_up(binding, results->items[1], count, least)));
    struct eddy_site site = {.n = {results->type}};
    EDDY_SITE_WINDOW(&site) = least;
    return eddy_simple_node(binding, &eddy_finish_warm_up_step, results->type, 0, site, EDDY_INPUTS(count, results));
}

const struct eddy_term *eddy_presence(struct eddy_binding *binding, const struct eddy_term *x,
                                      const struct eddy_term *y)
{
    if (!x || !y)
        return NULL;
    return eddy_simple_node(binding, &eddy_has_values_step, EDDY_BOOL, 0, EDDY_SITE(.n = {x->type, y->type}),
                            EDDY_INPUTS(x, y));
}

static bool is_of_elements(const struct eddy_frame *frame)
{
    return frame->extent == EDDY_WHOLE_CELL || frame->extent == EDDY_CELL_SO_FAR || frame->extent == EDDY_ALL_ELEMENTS;
}

eddy_type eddy_series_type(const struct eddy_frame *frame, const struct eddy_term *series)
{
    return is_of_elements(frame) ? eddy_type_element(series->type) : series->type;
}

const struct eddy_term *eddy_series(const struct eddy_frame *frame, const struct eddy_term *series,
                                    const char *parameter, enum eddy_need need)
{
    struct eddy_binding *binding = frame->binding;
    if (!series)
        return eddy_bind_fail(binding, parameter, "must be given");
    if (series->type == EDDY_ANY)
        return eddy_bind_fail(binding, parameter, "must be one series, not a tuple, a pair or several results");
    eddy_type type = eddy_series_type(frame, series), wanted = type;
    bool fits_double = type != EDDY_LONG && eddy_type_lane(type) != EDDY_LANE_DECIMAL;
    if (need == EDDY_NEED_ANY)
        return series;
    if (type != EDDY_VOID && !eddy_type_is_numeric(type) && !(need == EDDY_NEED_ORDER && eddy_type_is_temporal(type)))
        return eddy_bind_fail(binding, is_of_elements(frame) ? NULL : parameter, "must be a number%s, not %s",
                              need == EDDY_NEED_ORDER ? " or a time" : "", eddy_type_name(type).text);
    if (type == EDDY_VOID || need == EDDY_NEED_DOUBLE || (need == EDDY_NEED_DIGITS && fits_double))
        wanted = EDDY_DOUBLE;
    return wanted == type ? series : eddy_cast(binding, series, is_of_elements(frame) ? EDDY_ARRAY(wanted) : wanted);
}

const struct eddy_term *eddy_series_arg(struct eddy_binding *binding, const char *parameter, enum eddy_need need)
{
    return eddy_series(&(struct eddy_frame){.binding = binding}, eddy_term_arg(binding, parameter), parameter, need);
}

int64_t eddy_read_time_window(struct eddy_binding *binding, int64_t least)
{
    const struct eddy_term *time = eddy_term_arg(binding, "T"), *window = eddy_term_arg(binding, "window");
    int64_t length = least;
    if (!time || (!eddy_type_is_temporal(time->type) && eddy_type_family(time->type) != EDDY_FAMILY_INTEGER))
        eddy_bind_fail(binding, "T", "must be a time or an integer, not %s",
                       eddy_type_name(time ? time->type : EDDY_VOID).text);
    else if (!window || window->type != EDDY_DURATION || !window->constant)
        length = eddy_const_int(binding, "window", -1, least, INT64_MAX);
    else if (!eddy_type_is_temporal(time->type) || !eddy_duration_in(window->cell.i, time->type, &length))
        eddy_bind_fail(binding, "window", "must be a whole number of the unit of T, which is %s",
                       eddy_type_name(time->type).text);
    if (length < least)
        eddy_bind_fail(binding, "window", least ? "must be positive" : "must not be negative");
    return length;
}

struct eddy_frame eddy_read_frame(struct eddy_binding *binding, enum eddy_extent extent)
{
    struct eddy_frame frame = {binding, extent, .x = eddy_term_arg(binding, "X")};
    if (!frame.x)
        frame.x = eddy_constant(binding, EDDY_DOUBLE, eddy_cell_null(EDDY_DOUBLE));
    if (eddy_op_takes(binding, "Y"))
        frame.y = eddy_term_arg(binding, "Y");
    if (extent == EDDY_LAST_ROWS) {
        frame.window = eddy_const_int(binding, "window", 0, 2, EDDY_LONGEST_WINDOW);
        if (frame.window < 2)
            eddy_bind_fail(binding, "window", "must be given");
    } else if (extent == EDDY_LAST_TIME) {
        frame.window = eddy_read_time_window(binding, 1);
        frame.time = eddy_apply(binding, "cummax", eddy_term_arg(binding, "T"));
    }
    return frame;
}

const struct eddy_term *eddy_frame_clock(const struct eddy_frame *frame)
{
    return frame->time ? frame->time : eddy_rows_so_far(frame->binding);
}

/* Not by exp10, which misses some exact powers. */
static double unit_of(eddy_type type)
{
    return pow(10, eddy_type_scale(type));
}

struct eddy_site eddy_frame_site(const struct eddy_frame *frame, const struct eddy_term *x, const struct eddy_term *y,
                                 int64_t options)
{
    eddy_type x_type = eddy_series_type(frame, x), y_type = y ? eddy_series_type(frame, y) : EDDY_VOID;
    return (struct eddy_site){.n = {x_type, y_type, options, frame->window}, .x = {unit_of(x_type), unit_of(y_type)}};
}

const struct eddy_term *eddy_accumulate(const struct eddy_frame *frame, const struct eddy_accumulator *accumulator,
                                        const struct eddy_term *x, const struct eddy_term *y, int64_t options)
{
    if (eddy_bind_failed(frame->binding))
        return NULL;
    const struct eddy_term *inputs[3] = {x, y};
    eddy_type types[EDDY_COUNT(accumulator->result_types)];
    struct eddy_node_spec spec = {.inputs = inputs,
                                  .input_count = accumulator->input_count,
                                  .result_types = types,
                                  .result_count = accumulator->result_count,
                                  .site = eddy_frame_site(frame, x, y, options)};
    for (size_t i = 0; i < EDDY_COUNT(types); i++) {
        eddy_type type = accumulator->result_types[i], x_type = EDDY_SITE_X_TYPE(&spec.site);
        types[i] = type == EDDY_TYPE_OF_X ? x_type : type == EDDY_TYPE_OF_SUM ? eddy_sum_type(x_type) : type;
    }
    if (frame->top.by)
        return eddy_accumulate_top(frame, accumulator, spec);

    size_t short_size = sizeof(struct eddy_block) + (size_t)(frame->window % INT32_MAX + 1) * accumulator->size;
    if (frame->extent == EDDY_WHOLE_GROUP || frame->extent == EDDY_ROWS_SO_FAR) {
        spec.step = frame->extent == EDDY_WHOLE_GROUP ? &accumulator->whole : &accumulator->cumulative;
        spec.state_size = accumulator->size;
        const struct eddy_plan *plan = frame->binding->plan;
        if (plan->vector_meaning && plan->one_state && !plan->loop && !plan->context.reset)
            EDDY_SITE_OPTIONS(&spec.site) |= EDDY_ONE_SERIES;
    } else if (frame->extent == EDDY_ALL_ELEMENTS) {
        spec.step = &accumulator->all_elements;
        spec.state_size = accumulator->size;
    } else if (frame->extent == EDDY_WHOLE_CELL) {
        spec.step = &accumulator->whole_cell;
    } else if (frame->extent == EDDY_CELL_SO_FAR) {
        spec.step = &eddy_scan_cell_step;
        spec.site.n[1] = types[0];
        EDDY_SITE_ACCUMULATOR(&spec.site) = eddy_accumulator_number(accumulator);
        types[0] = EDDY_ARRAY(types[0]);
        spec.result_count = 1;
    } else if (!frame->time && frame->window <= EDDY_SHORT_WINDOW && short_size <= EDDY_SHORT_WINDOW_BYTES) {
        spec.step = &accumulator->short_window;
        spec.state_size = short_size;
    } else {
        spec.step = &accumulator->sliding;
        spec.state_size = sizeof(struct eddy_stacks) + accumulator->size;
        inputs[spec.input_count++] = eddy_frame_clock(frame);
    }
    return eddy_node(frame->binding, &spec);
}

bool eddy_can_scan(const struct eddy_frame *frame, const struct eddy_term *series)
{
    return frame->extent == EDDY_LAST_ROWS && frame->window <= EDDY_SCANNED_WINDOW && !frame->top.by && series &&
           eddy_type_kind(series->type) != EDDY_DECIMAL128;
}

const struct eddy_term *eddy_recent_node(struct eddy_binding *binding, const struct eddy_step steps[2],
                                         struct eddy_node_spec spec)
{
    size_t window = (size_t)EDDY_SITE_WINDOW(&spec.site);
    bool is_long = window > EDDY_SHORT_WINDOW;
    spec.step = &steps[is_long];
    spec.state_size += sizeof(struct eddy_recent) + (is_long ? sizeof(struct eddy_buffer) : window * steps->slot_size);
    return eddy_node(binding, &spec);
}

static const struct eddy_term *apply_statistic(const struct eddy_frame *frame)
{
    const struct eddy_statistic *statistic = frame->binding->op->data;
    return eddy_bind_failed(frame->binding) ? NULL : statistic->rule(frame, statistic->options);
}

static const struct eddy_term *bind_extent(struct eddy_binding *binding, enum eddy_extent extent)
{
    struct eddy_frame frame = eddy_read_frame(binding, extent);
    return apply_statistic(&frame);
}

const struct eddy_term *eddy_bind_aggregate(struct eddy_binding *binding)
{
    const struct eddy_statistic *statistic = binding->op->data;
    struct eddy_frame frame = eddy_read_frame(binding, EDDY_WHOLE_GROUP);
    bool takes_elements = statistic->rule == eddy_stat_sum || statistic->rule == eddy_stat_sum2 ||
                          statistic->rule == eddy_stat_avg || statistic->rule == eddy_stat_extreme ||
                          statistic->rule == eddy_stat_variance || statistic->rule == eddy_stat_prod;
    if (takes_elements && frame.x && eddy_type_is_array(frame.x->type))
        frame.extent = EDDY_ALL_ELEMENTS;
    return apply_statistic(&frame);
}

const struct eddy_term *eddy_bind_cumulative(struct eddy_binding *binding)
{
    return bind_extent(binding, EDDY_ROWS_SO_FAR);
}

const struct eddy_term *eddy_bind_timed(struct eddy_binding *binding)
{
    return bind_extent(binding, EDDY_LAST_TIME);
}

const struct eddy_term *eddy_bind_moving(struct eddy_binding *binding)
{
    struct eddy_frame frame = eddy_read_frame(binding, EDDY_LAST_ROWS);
    const struct eddy_term *results = apply_statistic(&frame);
    if (!results)
        return NULL;
    int64_t least = eddy_const_int(binding, "minPeriods", 0, 1, frame.window);
    if (least > 0)
        return eddy_warmed_up(binding, results, eddy_stat_count(&frame, 0), least);
    if (((const struct eddy_statistic *)binding->op->data)->rule == eddy_stat_count)
        return results;
    return eddy_warmed_up(binding, results, eddy_rows_so_far(binding), frame.window);
}

static const struct eddy_term *bind_top(struct eddy_binding *binding, enum eddy_extent extent, enum eddy_ties ties)
{
    static const char *const methods[] = {"oldest", "latest", "all", NULL};
    struct eddy_frame frame = eddy_read_frame(binding, extent);
    const struct eddy_term *method = eddy_term_arg(binding, "tiesMethod");
    frame.top = (struct eddy_top){
        .by = eddy_series_arg(binding, "S", EDDY_NEED_ORDER),
        .count = eddy_const_int(binding, "top", 1, 1, extent == EDDY_LAST_ROWS ? frame.window : INT32_MAX),
        .descending = !eddy_const_bool(binding, "ascending", true),
        .ties = method ? (enum eddy_ties)eddy_const_choice(binding, "tiesMethod", methods) : ties,
    };
    /* Unlike beta's own, these parameters are named X, Y in order, and the first is regressed on the second. */
    if (((const struct eddy_statistic *)binding->op->data)->rule == eddy_stat_beta) {
        frame.y = frame.x;
        frame.x = eddy_term_arg(binding, "Y");
    }
    return apply_statistic(&frame);
}

const struct eddy_term *eddy_bind_cumulative_top(struct eddy_binding *binding)
{
    return bind_top(binding, EDDY_ROWS_SO_FAR, EDDY_KEEP_LATEST);
}

/* Only mskewTopN and mkurtosisTopN, which take `biased`, keep the latest. */
const struct eddy_term *eddy_bind_moving_top(struct eddy_binding *binding)
{
    return bind_top(binding, EDDY_LAST_ROWS, eddy_op_takes(binding, "biased") ? EDDY_KEEP_LATEST : EDDY_KEEP_OLDEST);
}

const struct eddy_term *eddy_bind_timed_top(struct eddy_binding *binding)
{
    return bind_top(binding, EDDY_LAST_TIME, EDDY_KEEP_LATEST);
}
