/* Percentiles, ranks and absolute deviations. */
#include "script/ops/stateful/accumulators.h"
#include "script/ops/stateful/finish.h"
#include "script/ops/stateful/ordered.h"
#include "script/ops/stateful/pivot.h"
#include "script/ops/stateful/rules.h"
#include "script/ops/stateful/selection.h"

#include <math.h>
#include <sys/param.h>

#define EDDY_STEP_HEADER "script/ops/stateful/finish.h"
EDDY_DEFINE_STEP(eddy_finish_rank, 4, 1);
#undef EDDY_STEP_HEADER
#define EDDY_STEP_HEADER "script/ops/stateful/pivot.h"
EDDY_DEFINE_RECENT_STEPS(eddy_recent_standing, 1, 3, 1);
EDDY_DEFINE_RECENT_STEPS(eddy_recent_mean_deviation, 1, 1, 1);

/* A step's own constants. */
#define SITE_METHOD(site) ((site)->n[5])
#define SITE_PERCENT(site) ((site)->x[2])

enum interpolation { LINEAR, LOWER, HIGHER, MIDPOINT, NEAREST };

static double value_at(const struct eddy_ordered *rows, size_t rank)
{
    return eddy_short_key_cell(EDDY_DOUBLE, (uint64_t)eddy_ordered_key(rows, rank)).f;
}

/* Defines FN_steps: for a tree or a long array, and for a short array. */
#define ORDER_STEPS(fn) \
    static const struct eddy_step fn##_steps[2] = {{.step_name = #fn, .step = (fn), .buffers = 2}, \
                                                   {.step_name = #fn, .step = (fn)}}

static const struct eddy_term *order_node(const struct eddy_frame *frame, const struct eddy_step steps[2],
                                          const struct eddy_term *x, struct eddy_site site)
{
    bool in_array = eddy_can_scan(frame, x), is_short = in_array && frame->window <= EDDY_SHORT_WINDOW;
    size_t size = is_short   ? sizeof(struct eddy_array_window) + 2 * (size_t)frame->window * sizeof(uint64_t)
                  : in_array ? sizeof(struct eddy_long_array_window)
                             : sizeof(struct eddy_tree_window);
    EDDY_SITE_OPTIONS(&site) |= in_array ? EDDY_IN_ARRAY : 0;
    return eddy_simple_node(frame->binding, &steps[is_short], EDDY_DOUBLE, size, site,
                            EDDY_INPUTS(x, eddy_frame_clock(frame)));
}

/* Where a percentile lies among sorted values. */
struct cut {
    size_t below;
    double fraction; /* of the way to the next; 0 if that is not needed */
};

static struct cut cut_of(const struct eddy_site *site, size_t count)
{
    double position = (double)(count - 1) * SITE_PERCENT(site) / 100, fraction = position - floor(position);
    size_t below = (size_t)position;
    switch ((enum interpolation)SITE_METHOD(site)) {
    case LINEAR:
        return (struct cut){below, fraction};
    case LOWER:
        return (struct cut){below, 0};
    case HIGHER:
        return (struct cut){below + (fraction > 0), 0};
    case MIDPOINT:
        return (struct cut){below, fraction > 0 ? 0.5 : 0};
    default:
        return (struct cut){below + (fraction >= 0.5), 0};
    }
}

static double interpolate(double low, double high, double fraction)
{
    return fraction == 0.5 || isinf(high - low) ? low * (1 - fraction) + high * fraction
                                                : low + (high - low) * fraction;
}

static double value_at_cut(const struct eddy_ordered *rows, struct cut cut)
{
    double low = value_at(rows, cut.below);
    return cut.fraction > 0 ? interpolate(low, value_at(rows, cut.below + 1), cut.fraction) : low;
}

static void moving_percentile(EDDY_STEP_PARAMS)
{
    struct eddy_ordered rows = eddy_slide_in_order(site, state, in);
    out[0].f = rows.count ? value_at_cut(&rows, cut_of(site, rows.count)) : EDDY_NULL_FLOAT;
}
ORDER_STEPS(moving_percentile);

static void percentile_add(EDDY_STEP_PARAMS)
{
    if (!isnan(in[0].f))
        *(double *)eddy_buffer_extend(state, sizeof(double)) = in[0].f + 0.0;
}

/* It reorders the values, which changes no later result. */
static void percentile_result(EDDY_STEP_PARAMS)
{
    const struct eddy_values *all = state;
    double *values = (double *)all->doubles.data;
    size_t count = all->doubles.length / sizeof *values;
    if (count == 0) {
        out[0].f = EDDY_NULL_FLOAT;
        return;
    }
    struct cut cut = cut_of(site, count);
    double next = all->are_sorted ? values[MIN(cut.below + 1, count - 1)] : eddy_select_rank(values, count, cut.below);
    out[0].f = cut.fraction > 0 ? interpolate(values[cut.below], next, cut.fraction) : values[cut.below];
}

const struct eddy_step eddy_percentile_step = {
    NULL, "percentile_add", "percentile_result", percentile_add, percentile_result, eddy_join_buffers, .buffers = 1};

/* The median, for an operator without `percent`. */
const struct eddy_term *eddy_stat_percentile(const struct eddy_frame *frame, int64_t options)
{
    static const char *const methods[] = {"linear", "lower", "higher", "midpoint", "nearest", NULL};
    struct eddy_binding *binding = frame->binding;
    const struct eddy_term *x = eddy_series(frame, frame->x, "X", EDDY_NEED_DOUBLE);
    if (!x)
        return NULL;
    struct eddy_site site = eddy_frame_site(frame, x, NULL, options);
    SITE_PERCENT(&site) = 50;
    if (eddy_op_takes(binding, "percent")) {
        SITE_PERCENT(&site) = eddy_const_double(binding, "percent", NAN);
        SITE_METHOD(&site) = eddy_const_choice(binding, "interpolation", methods);
    }
    if (!(SITE_PERCENT(&site) >= 0 && SITE_PERCENT(&site) <= 100))
        return eddy_bind_fail(binding, "percent", "must be from 0 to 100");
    if (frame->extent == EDDY_WHOLE_GROUP)
        return eddy_simple_node(binding, &eddy_percentile_step, EDDY_DOUBLE, sizeof(struct eddy_values), site,
                                EDDY_INPUTS(x));
    return order_node(frame, moving_percentile_steps, x, site);
}

/* Gives what eddy_recent_standing does. */
static void stand_in_tree(EDDY_STEP_PARAMS)
{
    eddy_key key = eddy_key_of(EDDY_SITE_X_TYPE(site), in[0]);
    struct eddy_ordered rows = eddy_slide_tree(site, state, key, in[1].i, NULL, NULL);
    out[0].i = (int64_t)rows.count;
    out[1].i = rows.count ? (int64_t)eddy_ordered_rank(&rows, key, false) : 0;
    out[2].i = rows.count ? (int64_t)eddy_ordered_rank(&rows, key, true) : 0;
}

static const struct eddy_term *standing(const struct eddy_frame *frame, const struct eddy_term *x, bool skips_null)
{
    static const struct eddy_step tree_step = {.step_name = "stand_in_tree", .step = stand_in_tree, .buffers = 2};
    static const eddy_type types[] = {EDDY_LONG, EDDY_LONG, EDDY_LONG};
    if (eddy_can_scan(frame, x) && eddy_type_lane(x->type) != EDDY_LANE_DECIMAL)
        return eddy_recent_node(
            frame->binding, eddy_recent_standing_steps,
            (struct eddy_node_spec){NULL, &x, 1, types, EDDY_COUNT(types), sizeof(int64_t),
                                    .site = eddy_frame_site(frame, x, NULL, skips_null ? EDDY_SKIP_NULL : 0)});
    return eddy_node(frame->binding, &(struct eddy_node_spec){
                                         &tree_step, EDDY_INPUTS(x, eddy_frame_clock(frame)), types, EDDY_COUNT(types),
                                         sizeof(struct eddy_tree_window),
                                         .site = eddy_frame_site(frame, x, NULL, skips_null ? 0 : EDDY_KEEP_NULL)});
}

const struct eddy_term *eddy_stat_rank(const struct eddy_frame *frame, int64_t options)
{
    static const char *const methods[] = {"min", "max", "average", "first", NULL};
    struct eddy_binding *binding = frame->binding;
    const struct eddy_term *x = eddy_series(frame, frame->x, "X", EDDY_NEED_ORDER);
    if (!x)
        return NULL;
    options |= eddy_const_bool(binding, "ascending", true) ? 0 : EDDY_REVERSED;
    bool skips_null = eddy_const_bool(binding, "ignoreNA", true), as_share = eddy_const_bool(binding, "percent", false);
    int ties = eddy_const_choice(binding, "tiesMethod", methods);
    const struct eddy_term *rows = standing(frame, x, skips_null);
    return eddy_simple_node(binding, &eddy_finish_rank_step,
                            as_share || ties == EDDY_RANK_AVERAGE ? EDDY_DOUBLE : EDDY_INT, 0,
                            EDDY_SITE(.n = {x->type, ties, options | (skips_null ? EDDY_SKIP_NULL : 0), as_share}),
                            EDDY_INPUTS(x, eddy_result_at(rows, 0), eddy_result_at(rows, 1), eddy_result_at(rows, 2)));
}

static struct eddy_wide sum_of_lowest(const struct eddy_ordered *rows, size_t count)
{
    struct eddy_float_sum total = {0};
    eddy_tree_total(&rows->tree, count, &total);
    return total.sum;
}

/* sum - count * x, where the two nearly cancel. */
static double excess(struct eddy_wide sum, size_t count, double x)
{
    return fma(-(double)count, x, sum.high) + sum.low;
}

/* The deviations below the mean weigh as much as those above, so only the former are summed. */
static void mean_deviation(EDDY_STEP_PARAMS)
{
    struct eddy_ordered rows =
        eddy_slide_tree(site, state, eddy_key_of(EDDY_DOUBLE, in[0]), in[1].i, &eddy_float_sum_accumulator, in);
    struct eddy_wide sum = sum_of_lowest(&rows, rows.count);
    double count = (double)rows.count, rough = eddy_wide_value(sum) / count;
    struct eddy_wide mean = eddy_exact_sum(rough, excess(sum, rows.count, rough) / count);
    if (!isfinite(mean.high)) {
        out[0].f = EDDY_NULL_FLOAT;
        return;
    }
    size_t below = eddy_ordered_rank(&rows, eddy_key_of(EDDY_DOUBLE, (eddy_cell){.f = mean.high}), mean.low > 0);
    out[0].f =
        eddy_finite(fabs((double)below * mean.low - excess(sum_of_lowest(&rows, below), below, mean.high)) * 2 / count);
}

static const struct eddy_term *mean_deviation_node(const struct eddy_frame *frame, const struct eddy_term *x)
{
    static const struct eddy_step step = {.step_name = "mean_deviation", .step = mean_deviation, .buffers = 2};
    struct eddy_site site = eddy_frame_site(frame, x, NULL, 0);
    if (!eddy_can_scan(frame, x))
        return eddy_simple_node(frame->binding, &step, EDDY_DOUBLE, sizeof(struct eddy_tree_window), site,
                                EDDY_INPUTS(x, eddy_frame_clock(frame)));
    return eddy_recent_node(
        frame->binding, eddy_recent_mean_deviation_steps,
        (struct eddy_node_spec){NULL, &x, 1, &x->type, 1, eddy_power_sums_size(EDDY_SECOND_POWERS), .site = site});
}

/* Without rounding the median, which lies midway between `low` and `high`. */
static double distance(double x, double low, double high)
{
    return fabs((x - low) / 2 + (x - high) / 2);
}

/* The values nearest the median stand side by side: this finds the `count` nearest, and gives the farthest of them. */
static double nearest_reach(const struct eddy_ordered *rows, size_t count, double low, double high)
{
    size_t first = 0;
    for (size_t last = rows->count - count; first < last;) {
        size_t middle = (first + last) / 2;
        if ((low - value_at(rows, middle)) > (value_at(rows, middle + count) - high))
            first = middle + 1;
        else
            last = middle;
    }
    return fmax(distance(value_at(rows, first), low, high), distance(value_at(rows, first + count - 1), low, high));
}

static void median_deviation(EDDY_STEP_PARAMS)
{
    struct eddy_ordered rows = eddy_slide_in_order(site, state, in);
    if (rows.count == 0) {
        out[0].f = EDDY_NULL_FLOAT;
        return;
    }
    size_t lower = (rows.count - 1) / 2, upper = rows.count / 2;
    double low = value_at(&rows, lower), high = value_at(&rows, upper),
           reach = nearest_reach(&rows, lower + 1, low, high);
    out[0].f =
        eddy_finite(lower == upper ? reach : interpolate(reach, nearest_reach(&rows, upper + 1, low, high), 0.5));
}
ORDER_STEPS(median_deviation);

static void scaled_value(EDDY_STEP_PARAMS)
{
    out[0].f = eddy_wide_of(EDDY_SITE_X_TYPE(site), in[0]).high;
}
static const struct eddy_step scaled_value_step = {.step_name = "scaled_value", .step = scaled_value};

const struct eddy_term *eddy_stat_mad(const struct eddy_frame *frame, int64_t options)
{
    struct eddy_binding *binding = frame->binding;
    const struct eddy_term *x = eddy_series(frame, frame->x, "X", EDDY_NEED_DIGITS);
    if (!x)
        return NULL;
    /* A decimal's scaled integer fits a double where its fraction would be rounded. */
    struct eddy_site given = eddy_frame_site(frame, x, NULL, options);
    if (x->type != EDDY_DOUBLE)
        x = eddy_simple_node(binding, &scaled_value_step, EDDY_DOUBLE, 0, given, EDDY_INPUTS(x));
    if (!x)
        return NULL;
    const struct eddy_term *mad =
        eddy_const_bool(binding, "useMedian", false)
            ? order_node(frame, median_deviation_steps, x, eddy_frame_site(frame, x, NULL, options))
            : mean_deviation_node(frame, x);
    return eddy_apply(binding, "ratio", mad, eddy_double_constant(binding, EDDY_SITE_X_UNIT(&given)));
}
