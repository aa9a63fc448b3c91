/* The statistics that come from accumulators of fixed size, for any frame. */
#include "script/ops/stateful/finish.h"
#include "script/ops/stateful/pivot.h"
#include "script/ops/stateful/rules.h"

#define EDDY_STEP_HEADER "script/ops/stateful/finish.h"
EDDY_DEFINE_STEP(eddy_finish_mean, 3, 1);
EDDY_DEFINE_STEP(eddy_finish_variance, 2, 1);
EDDY_DEFINE_VECTOR_STEP(eddy_finish_quotient, 2);
EDDY_DEFINE_STEP(eddy_finish_correlation, 3, 1);
EDDY_DEFINE_STEP(eddy_finish_skew, 3, 1);
EDDY_DEFINE_STEP(eddy_finish_kurtosis, 3, 1);
EDDY_DEFINE_STEP(eddy_finish_linear_weights, 6, 1);
EDDY_DEFINE_STEP(eddy_finish_trend_start, 6, 1);
#undef EDDY_STEP_HEADER
#define EDDY_STEP_HEADER "script/ops/stateful/recent.h"
EDDY_DEFINE_RECENT_STEPS(eddy_recent_count, 1, 1, 1);
EDDY_DEFINE_RECENT_STEPS(eddy_recent_integer_sum, 1, 1, 1);
EDDY_DEFINE_RECENT_STEPS(eddy_recent_float_sum, 1, 1, 1);
EDDY_DEFINE_RECENT_STEPS(eddy_recent_linear, 1, 1, 2);
#undef EDDY_STEP_HEADER
#define EDDY_STEP_HEADER "script/ops/stateful/pivot.h"
EDDY_DEFINE_RECENT_STEPS(eddy_recent_moments, 1, 3, 1);
EDDY_DEFINE_RECENT_STEPS(eddy_recent_shape, 1, 4, 1);
EDDY_DEFINE_RECENT_STEPS(eddy_recent_comoments, 2, EDDY_PAIR_RESULTS, 2);
EDDY_DEFINE_STEP(eddy_cell_moments, 1, 2);
EDDY_DEFINE_STEP(eddy_cell_comoments, 2, EDDY_PAIR_RESULTS, .fallible = true);

#define UNUSED __attribute__((unused))

/* A DOUBLE that `step` makes from the results at these positions. */
#define FINISH(frame, step, site, results, ...) \
    finish((frame)->binding, &step##_step, site, results, (const size_t[]){__VA_ARGS__}, \
           EDDY_COUNT(((const size_t[]){__VA_ARGS__})))

static const struct eddy_term *finish(struct eddy_binding *binding, const struct eddy_step *step, struct eddy_site site,
                                      const struct eddy_term *results, const size_t *positions, size_t count)
{
    const struct eddy_term *inputs[3];
    for (size_t i = 0; i < count; i++)
        inputs[i] = eddy_result_at(results, positions[i]);
    return eddy_simple_node(binding, step, EDDY_DOUBLE, 0, site, inputs, count);
}

static const struct eddy_term *of_x(const struct eddy_frame *frame, const struct eddy_accumulator *accumulator,
                                    enum eddy_need need, int64_t options)
{
    return eddy_accumulate(frame, accumulator, eddy_series(frame, frame->x, "X", need), NULL, options);
}

static const struct eddy_term *weighted(const struct eddy_frame *frame)
{
    return eddy_accumulate(frame, &eddy_weighted_accumulator, eddy_series(frame, frame->x, "X", EDDY_NEED_DOUBLE),
                           eddy_series(frame, frame->y, "Y", EDDY_NEED_DOUBLE), 0);
}

static const struct eddy_term *recent_total(const struct eddy_frame *frame, const struct eddy_step steps[2],
                                            const struct eddy_term *x, eddy_type type, size_t size)
{
    return eddy_recent_node(
        frame->binding, steps,
        (struct eddy_node_spec){NULL, &x, 1, &type, 1, size, .site = eddy_frame_site(frame, x, NULL, 0)});
}

/* With two series, of the rows that have both. */
const struct eddy_term *eddy_stat_count(const struct eddy_frame *frame, int64_t options UNUSED)
{
    const struct eddy_term *x = frame->x;
    if (x->type == EDDY_ANY)
        return eddy_series(frame, x, "X", EDDY_NEED_ANY);
    eddy_type type = eddy_series_type(frame, x);
    if (frame->y || eddy_type_lane(type) == EDDY_LANE_SPAN)
        x = eddy_presence(frame->binding, x, frame->y ? frame->y : x);
    if (eddy_can_scan(frame, x))
        return recent_total(frame, eddy_recent_count_steps, x, EDDY_INT, sizeof(int64_t));
    return eddy_accumulate(frame, &eddy_count_accumulator, x, NULL, 0);
}

const struct eddy_term *eddy_stat_size(const struct eddy_frame *frame, int64_t options UNUSED)
{
    return eddy_accumulate(frame, &eddy_count_accumulator, eddy_long_constant(frame->binding, 1), NULL, 0);
}

const struct eddy_term *eddy_stat_sum(const struct eddy_frame *frame, int64_t options UNUSED)
{
    static const struct eddy_accumulator *const by_lane[] = {[EDDY_LANE_INT] = &eddy_integer_sum_accumulator,
                                                             [EDDY_LANE_FLOAT] = &eddy_float_sum_accumulator,
                                                             [EDDY_LANE_DECIMAL] = &eddy_decimal_sum_accumulator};
    const struct eddy_term *x = eddy_series(frame, frame->x, "X", EDDY_NEED_NUMBER);
    if (!x)
        return NULL;
    enum eddy_lane lane = eddy_type_lane(eddy_series_type(frame, x));
    if (eddy_can_scan(frame, x) && lane == EDDY_LANE_INT)
        return recent_total(frame, eddy_recent_integer_sum_steps, x, EDDY_LONG, sizeof(struct eddy_integer_total));
    if (eddy_can_scan(frame, x) && lane == EDDY_LANE_FLOAT)
        return recent_total(frame, eddy_recent_float_sum_steps, x, EDDY_DOUBLE, sizeof(struct eddy_float_total));
    return eddy_result_at(eddy_accumulate(frame, by_lane[lane], x, NULL, 0), 0);
}

const struct eddy_term *eddy_stat_sum2(const struct eddy_frame *frame, int64_t options UNUSED)
{
    const struct eddy_term *x = eddy_series(frame, frame->x, "X", EDDY_NEED_DOUBLE);
    return eddy_result_at(eddy_accumulate(frame, &eddy_weighted_accumulator, x, x, 0), 0);
}

const struct eddy_term *eddy_stat_prod(const struct eddy_frame *frame, int64_t options UNUSED)
{
    return of_x(frame, &eddy_product_accumulator, EDDY_NEED_DOUBLE, 0);
}

/* The results of the accumulator of these moments, or of a quicker step that stands in for it. */
static const struct eddy_term *moments(const struct eddy_frame *frame, enum eddy_powers powers)
{
    static const struct {
        const struct eddy_accumulator *accumulator;
        const struct eddy_step *recent_steps, *cell_step;
    } kinds[] = {
        [EDDY_SECOND_POWERS] = {&eddy_moments_accumulator, eddy_recent_moments_steps, &eddy_cell_moments_step},
        [EDDY_FOURTH_POWERS] = {&eddy_shape_accumulator, eddy_recent_shape_steps, NULL},
        [EDDY_PAIR_POWERS] = {&eddy_comoments_accumulator, eddy_recent_comoments_steps, &eddy_cell_comoments_step}};
    size_t count = eddy_series_count(powers);
    const struct eddy_term *series[2] = {eddy_series(frame, frame->x, "X", EDDY_NEED_DIGITS)};
    if (count == 2)
        series[1] = eddy_series(frame, frame->y, "Y", EDDY_NEED_DIGITS);
    if (!series[0] || !series[count - 1])
        return NULL;
    /* The pairs' types begin with those of the others: a count, then doubles. */
    struct eddy_node_spec spec = {kinds[powers].cell_step,
                                  series,
                                  count,
                                  eddy_comoments_accumulator.result_types,
                                  kinds[powers].accumulator->result_count,
                                  .site = eddy_frame_site(frame, series[0], series[1], 0)};
    if (eddy_can_scan(frame, series[0]) && eddy_can_scan(frame, series[count - 1])) {
        spec.result_count += powers == EDDY_SECOND_POWERS; /* the mean */
        spec.state_size = eddy_power_sums_size(powers);
        return eddy_recent_node(frame->binding, kinds[powers].recent_steps, spec);
    }
    bool of_doubles = series[0]->type == EDDY_ARRAY(EDDY_DOUBLE) && series[count - 1]->type == series[0]->type;
    if (frame->extent == EDDY_WHOLE_CELL && spec.step && of_doubles)
        return eddy_node(frame->binding, &spec);
    return eddy_accumulate(frame, kinds[powers].accumulator, series[0], series[1], 0);
}

const struct eddy_term *eddy_mean_of_sum(struct eddy_binding *binding, const struct eddy_term *count,
                                         const struct eddy_term *high, const struct eddy_term *low)
{
    return eddy_simple_node(binding, &eddy_finish_mean_step, EDDY_DOUBLE, 0, EDDY_SITE(0),
                            EDDY_INPUTS(count, high, low));
}

const struct eddy_term *eddy_stat_avg(const struct eddy_frame *frame, int64_t options UNUSED)
{
    if (eddy_can_scan(frame, frame->x))
        return eddy_result_at(moments(frame, EDDY_SECOND_POWERS), 2);
    const struct eddy_term *sum = of_x(frame, &eddy_float_sum_accumulator, EDDY_NEED_DOUBLE, 0);
    return eddy_mean_of_sum(frame->binding, eddy_result_at(sum, 1), eddy_result_at(sum, 2), eddy_result_at(sum, 3));
}

const struct eddy_term *eddy_stat_extreme(const struct eddy_frame *frame, int64_t options)
{
    eddy_type type = eddy_series_type(frame, frame->x);
    if ((type == EDDY_STRING || type == EDDY_SYMBOL) && frame->extent <= EDDY_ROWS_SO_FAR)
        return eddy_stat_text_extreme(frame, options);
    bool wide = eddy_type_lane(type) == EDDY_LANE_DECIMAL;
    return eddy_result_at(
        of_x(frame, wide ? &eddy_position_accumulator : &eddy_extreme_accumulator, EDDY_NEED_ORDER, options), 0);
}

const struct eddy_term *eddy_stat_position(const struct eddy_frame *frame, int64_t options)
{
    const struct eddy_term *position =
        eddy_result_at(of_x(frame, &eddy_position_accumulator, EDDY_NEED_ORDER, options), 1);
    if (frame->extent == EDDY_LAST_ROWS)
        return position;
    return eddy_apply(frame->binding, "nullFill", position,
                      eddy_constant(frame->binding, EDDY_INT, (eddy_cell){.i = -1}));
}

const struct eddy_term *eddy_stat_first_position(const struct eddy_frame *frame, int64_t options)
{
    struct eddy_frame present = *frame;
    const struct eddy_term *x = eddy_series(frame, frame->x, "X", EDDY_NEED_ANY);
    present.x = eddy_presence(frame->binding, x, x);
    return eddy_stat_position(&present, options);
}

static struct eddy_site variance_site(int64_t options)
{
    return EDDY_SITE(.n = {!(options & EDDY_POPULATION), !!(options & EDDY_ROOT)});
}

const struct eddy_term *eddy_stat_variance(const struct eddy_frame *frame, int64_t options)
{
    return FINISH(frame, eddy_finish_variance, variance_site(options), moments(frame, EDDY_SECOND_POWERS), 0, 1);
}

static const struct eddy_term *comoments(const struct eddy_frame *frame)
{
    return moments(frame, EDDY_PAIR_POWERS);
}

const struct eddy_term *eddy_stat_covariance(const struct eddy_frame *frame, int64_t options)
{
    return FINISH(frame, eddy_finish_variance, variance_site(options), comoments(frame), EDDY_PAIR_COUNT,
                  EDDY_PAIR_PRODUCTS);
}

const struct eddy_term *eddy_stat_corr(const struct eddy_frame *frame, int64_t options UNUSED)
{
    return FINISH(frame, eddy_finish_correlation, EDDY_SITE(0), comoments(frame), EDDY_PAIR_PRODUCTS,
                  EDDY_PAIR_X_SQUARES, EDDY_PAIR_Y_SQUARES);
}

const struct eddy_term *eddy_stat_beta(const struct eddy_frame *frame, int64_t options UNUSED)
{
    return FINISH(frame, eddy_finish_quotient, EDDY_SITE(0), comoments(frame), EDDY_PAIR_PRODUCTS, EDDY_PAIR_X_SQUARES);
}

const struct eddy_term *eddy_stat_regression(const struct eddy_frame *frame, int64_t options)
{
    struct eddy_binding *binding = frame->binding;
    const struct eddy_term *pairs = comoments(frame), *slope = eddy_stat_beta(frame, options);
    const struct eddy_term *rise = eddy_apply(binding, "mul", slope, eddy_result_at(pairs, EDDY_PAIR_X_MEAN));
    return eddy_term_list(
        binding, EDDY_INPUTS(eddy_apply(binding, "sub", eddy_result_at(pairs, EDDY_PAIR_Y_MEAN), rise), slope));
}

const struct eddy_term *eddy_stat_wsum(const struct eddy_frame *frame, int64_t options UNUSED)
{
    return eddy_result_at(weighted(frame), 0);
}

const struct eddy_term *eddy_stat_wavg(const struct eddy_frame *frame, int64_t options UNUSED)
{
    return FINISH(frame, eddy_finish_quotient, EDDY_SITE(0), weighted(frame), 0, 1);
}

static struct eddy_site bias_site(const struct eddy_frame *frame)
{
    return EDDY_SITE(.n = {eddy_const_bool(frame->binding, "biased", true)});
}

const struct eddy_term *eddy_stat_skew(const struct eddy_frame *frame, int64_t options UNUSED)
{
    return FINISH(frame, eddy_finish_skew, bias_site(frame), moments(frame, EDDY_FOURTH_POWERS), 0, 1, 2);
}

const struct eddy_term *eddy_stat_kurtosis(const struct eddy_frame *frame, int64_t options UNUSED)
{
    return FINISH(frame, eddy_finish_kurtosis, bias_site(frame), moments(frame, EDDY_FOURTH_POWERS), 0, 1, 3);
}

/* any; all if EDDY_REVERSED. */
const struct eddy_term *eddy_stat_truth(const struct eddy_frame *frame, int64_t options)
{
    struct eddy_binding *binding = frame->binding;
    const struct eddy_term *x = eddy_series(frame, frame->x, "X", EDDY_NEED_NUMBER);
    const struct eddy_term *truth = eddy_apply(binding, "not", eddy_apply(binding, "not", x));
    return eddy_apply(binding, "nullFill", eddy_accumulate(frame, &eddy_extreme_accumulator, truth, NULL, options),
                      eddy_constant(binding, EDDY_BOOL, (eddy_cell){.i = options == EDDY_REVERSED}));
}

const struct eddy_term *eddy_stat_streak(const struct eddy_frame *frame, int64_t options UNUSED)
{
    return of_x(frame, &eddy_streak_accumulator, EDDY_NEED_NUMBER, 0);
}

/* The window's values against their row numbers. */
static struct eddy_frame against_rows(struct eddy_frame frame)
{
    frame.y = eddy_series(&frame, frame.x, "X", EDDY_NEED_DIGITS);
    frame.x = eddy_cast(frame.binding, eddy_rows_so_far(frame.binding), EDDY_DOUBLE);
    return frame;
}

static const struct eddy_term *finish_trend(const struct eddy_frame *frame, const struct eddy_step *step,
                                            enum eddy_comoment divisor, double first_weight)
{
    struct eddy_binding *binding = frame->binding;
    const struct eddy_term *pairs = comoments(frame);
    if (!pairs)
        return NULL;
    const struct eddy_term *const *sums = pairs->items;
    struct eddy_site site = eddy_frame_site(frame, frame->x, NULL, 0);
    site.x[2] = first_weight;
    return eddy_simple_node(binding, step, EDDY_DOUBLE, 0, site,
                            EDDY_INPUTS(eddy_rows_so_far(binding), sums[EDDY_PAIR_PRODUCTS], sums[EDDY_PAIR_X_MEAN],
                                        sums[EDDY_PAIR_X_MEAN_LOW], sums[EDDY_PAIR_Y_MEAN], sums[divisor]));
}

const struct eddy_term *eddy_linear_mean(const struct eddy_frame *frame, double first_weight)
{
    /* Plain sums keep 12 digits only over so many rows. */
    if (eddy_can_scan(frame, frame->x)) {
        const struct eddy_term *x = eddy_series(frame, frame->x, "X", EDDY_NEED_DOUBLE);
        struct eddy_site site = {.n = {EDDY_DOUBLE, 0, 0, frame->window}, .x[2] = first_weight};
        return eddy_recent_node(frame->binding, eddy_recent_linear_steps,
                                (struct eddy_node_spec){NULL, &x, 1, &(eddy_type){EDDY_DOUBLE}, 1,
                                                        sizeof(struct eddy_linear_window), .site = site});
    }
    struct eddy_frame trend = against_rows(*frame);
    return finish_trend(&trend, &eddy_finish_linear_weights_step, EDDY_PAIR_COUNT, first_weight);
}

const struct eddy_term *eddy_bind_wma(struct eddy_binding *binding)
{
    struct eddy_frame frame = eddy_read_frame(binding, EDDY_LAST_ROWS);
    return eddy_after_first_value(binding, eddy_linear_mean(&frame, 1), eddy_series_arg(binding, "X", EDDY_NEED_DOUBLE),
                                  frame.window);
}

const struct eddy_term *eddy_bind_linear_time_trend(struct eddy_binding *binding)
{
    struct eddy_frame frame = against_rows(eddy_read_frame(binding, EDDY_LAST_ROWS));
    const struct eddy_term *start = finish_trend(&frame, &eddy_finish_trend_start_step, EDDY_PAIR_X_SQUARES, 0);
    return eddy_after_first_value(binding, eddy_term_list(binding, EDDY_INPUTS(start, eddy_stat_beta(&frame, 0))),
                                  eddy_series_arg(binding, "X", EDDY_NEED_DOUBLE), frame.window);
}
