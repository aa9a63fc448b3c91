/* Percentiles, ranks and absolute deviations. */
#include "script/ops/stateful/accumulators.h"
#include "script/ops/stateful/ordered.h"
#include "script/ops/stateful/rules.h"

#include <math.h>
#include <sys/param.h>

/* A step's own constants. */
#define SITE_METHOD(site) ((site)->n[5])
#define SITE_PERCENT(site) ((site)->x[2])

enum { AS_PERCENT = 256 };
enum interpolation { LINEAR, LOWER, HIGHER, MIDPOINT, NEAREST };
enum rank_ties { RANK_MIN, RANK_MAX, RANK_AVERAGE, RANK_FIRST };

static double value_at(const struct eddy_ordered *rows, size_t rank)
{
    return eddy_short_key_cell(EDDY_DOUBLE, (uint64_t)eddy_ordered_key(rows, rank)).f;
}

/* Defines FN_steps: for a tree, and for an array. */
#define ORDER_STEPS(fn) \
    static const struct eddy_step fn##_steps[2] = {{.step_name = #fn, .step = (fn), .buffers = 2}, \
                                                   {.step_name = #fn, .step = (fn)}}

/* A short window keeps that many `arrays` of keys. */
static const struct eddy_term *order_node(const struct eddy_frame *frame, const struct eddy_step steps[2],
                                          size_t arrays, const struct eddy_term *x, eddy_type type,
                                          struct eddy_site site)
{
    bool in_array = eddy_fits_sorted_array(frame, x);
    size_t size = in_array ? sizeof(struct eddy_array_window) + arrays * (size_t)frame->window * sizeof(uint64_t)
                           : sizeof(struct eddy_tree_window);
    EDDY_SITE_OPTIONS(&site) |= in_array ? EDDY_IN_ARRAY : 0;
    return eddy_simple_node(frame->binding, &steps[in_array], type, size, site,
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

/* Hoare's selection: puts the value of that rank in its place, with none greater before it and none less after. */
static void select_rank(double *values, ptrdiff_t count, ptrdiff_t rank)
{
    uint64_t seed = (uint64_t)count;
    for (ptrdiff_t low = 0, high = count - 1; low < high;) {
        seed = seed * 6364136223846793005u + 1;
        double pivot = values[low + (ptrdiff_t)((seed >> 32) % (uint64_t)(high - low + 1))];
        ptrdiff_t left = low, right = high;
        while (left <= right) {
            while (values[left] < pivot)
                left++;
            while (values[right] > pivot)
                right--;
            if (left <= right) {
                double moved = values[left];
                values[left++] = values[right];
                values[right--] = moved;
            }
        }
        low = right < rank ? left : low;
        high = rank < left ? right : high;
    }
}

static void percentile_add(EDDY_STEP_PARAMS)
{
    if (!isnan(in[0].f))
        *(double *)eddy_buffer_extend(state, sizeof(double)) = in[0].f + 0.0;
}

/* It reorders the values, which changes no later result. */
static void percentile_result(EDDY_STEP_PARAMS)
{
    const struct eddy_buffer *buffer = state;
    double *values = (double *)buffer->data;
    size_t count = buffer->length / sizeof *values;
    if (count == 0) {
        out[0].f = EDDY_NULL_FLOAT;
        return;
    }
    struct cut cut = cut_of(site, count);
    select_rank(values, (ptrdiff_t)count, (ptrdiff_t)cut.below);
    double next = INFINITY;
    for (size_t i = cut.below + 1; cut.fraction > 0 && i < count; i++)
        next = MIN(next, values[i]);
    out[0].f = cut.fraction > 0 ? interpolate(values[cut.below], next, cut.fraction) : values[cut.below];
}

/* The median, for an operator without `percent`. */
const struct eddy_term *eddy_stat_percentile(const struct eddy_frame *frame, int64_t options)
{
    static const char *const methods[] = {"linear", "lower", "higher", "midpoint", "nearest", NULL};
    static const struct eddy_step whole = {NULL,           "percentile_add",  "percentile_result",
                                           percentile_add, percentile_result, eddy_join_buffers,
                                           .buffers = 1};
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
        return eddy_simple_node(binding, &whole, EDDY_DOUBLE, sizeof(struct eddy_buffer), site, EDDY_INPUTS(x));
    return order_node(frame, moving_percentile_steps, 2, x, EDDY_DOUBLE, site);
}

static bool rank_is_fraction(const struct eddy_site *site)
{
    return SITE_METHOD(site) == RANK_AVERAGE || (EDDY_SITE_OPTIONS(site) & AS_PERCENT);
}

/* Of a window's ranked rows: all, those below the newest, and those not above it. */
struct standing {
    size_t count, below, through;
};

/* Counting through a short ring is quicker than keeping it in order. Rows that have not come stand as NULLs. */
static struct standing stand_in_ring(const struct eddy_site *site, struct eddy_array_window *window, uint64_t key)
{
    size_t length = (size_t)EDDY_SITE_WINDOW(site), below = 0, above = 0, nulls = 0;
    window->keys[window->next] = key;
    window->next = window->next + 1 == length ? 0 : window->next + 1;
    window->rows += window->rows < length;
    for (size_t i = 0; i < length; i++) {
        below += window->keys[i] < key;
        above += window->keys[i] > key;
        nulls += window->keys[i] == 0;
    }
    size_t skipped = EDDY_SITE_OPTIONS(site) & EDDY_KEEP_NULL ? length - window->rows : nulls;
    return (struct standing){length - skipped, key ? below - skipped : 0, length - skipped - above};
}

static struct standing stand_in_tree(const struct eddy_site *site, void *state, eddy_key key, int64_t now)
{
    struct eddy_ordered rows = eddy_slide_tree(site, state, key, now, NULL, NULL);
    if (rows.count == 0)
        return (struct standing){0};
    return (struct standing){rows.count, eddy_ordered_rank(&rows, key, false), eddy_ordered_rank(&rows, key, true)};
}

static void moving_rank(EDDY_STEP_PARAMS)
{
    eddy_key key = eddy_key_of(EDDY_SITE_X_TYPE(site), in[0]);
    struct standing rows = EDDY_SITE_OPTIONS(site) & EDDY_IN_ARRAY ? stand_in_ring(site, state, (uint64_t)key)
                                                                   : stand_in_tree(site, state, key, in[1].i);
    int64_t options = EDDY_SITE_OPTIONS(site);
    if (!key && !(options & EDDY_KEEP_NULL)) {
        out[0] = eddy_cell_null(rank_is_fraction(site) ? EDDY_DOUBLE : EDDY_INT);
        return;
    }
    size_t least = options & EDDY_REVERSED ? rows.count - rows.through : rows.below;
    size_t most = least + (rows.through - rows.below) - 1;
    /* This row is the latest of its ties, so by order of arrival it ranks last among them. */
    double rank = SITE_METHOD(site) == RANK_MIN       ? (double)least
                  : SITE_METHOD(site) == RANK_AVERAGE ? (double)(least + most) / 2
                                                      : (double)most;
    if (rank_is_fraction(site))
        out[0].f = options & AS_PERCENT ? (rank + 1) / (double)rows.count : rank;
    else
        out[0].i = (int64_t)rank;
}
ORDER_STEPS(moving_rank);

const struct eddy_term *eddy_stat_rank(const struct eddy_frame *frame, int64_t options)
{
    static const char *const methods[] = {"min", "max", "average", "first", NULL};
    struct eddy_binding *binding = frame->binding;
    const struct eddy_term *x = eddy_series(frame, frame->x, "X", EDDY_NEED_ORDER);
    if (!x)
        return NULL;
    options |= eddy_const_bool(binding, "ascending", true) ? 0 : EDDY_REVERSED;
    options |= eddy_const_bool(binding, "ignoreNA", true) ? 0 : EDDY_KEEP_NULL;
    options |= eddy_const_bool(binding, "percent", false) ? AS_PERCENT : 0;
    struct eddy_site site = eddy_frame_site(frame, x, NULL, options);
    SITE_METHOD(&site) = eddy_const_choice(binding, "tiesMethod", methods);
    return order_node(frame, moving_rank_steps, 1, x, rank_is_fraction(&site) ? EDDY_DOUBLE : EDDY_INT, site);
}

static struct eddy_wide sum_of_lowest(const struct eddy_ordered *rows, size_t count)
{
    struct eddy_float_sum total = {0};
    if (!rows->keys)
        eddy_tree_total(&rows->tree, count, &total);
    for (size_t i = 0; rows->keys && i < count; i++)
        eddy_wide_add(&total.sum, value_at(rows, i));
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
        EDDY_SITE_OPTIONS(site) & EDDY_IN_ARRAY
            ? eddy_slide_in_order(site, state, in)
            : eddy_slide_tree(site, state, eddy_key_of(EDDY_DOUBLE, in[0]), in[1].i, &eddy_float_sum_accumulator, in);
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
ORDER_STEPS(mean_deviation);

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
    const struct eddy_step *steps =
        eddy_const_bool(binding, "useMedian", false) ? median_deviation_steps : mean_deviation_steps;
    const struct eddy_term *mad =
        x ? order_node(frame, steps, 2, x, EDDY_DOUBLE, eddy_frame_site(frame, x, NULL, options)) : NULL;
    return eddy_apply(binding, "ratio", mad, eddy_double_constant(binding, EDDY_SITE_X_UNIT(&given)));
}
