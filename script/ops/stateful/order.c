/* Order statistics: percentiles, ranks, absolute deviations and the top N. A short window of rows is a sorted array in
 * the state; any other frame is a tree. */
#include "script/ops/stateful/accumulators.h"
#include "script/ops/stateful/queue.h"
#include "script/ops/stateful/rules.h"
#include "script/ops/stateful/tree.h"
#include "script/ops/stateful/windows.h"

#include <math.h>
#include <sys/param.h>

/* A step's own constants. */
#define SITE_METHOD(site) ((site)->n[5])
#define SITE_PERCENT(site) ((site)->x[2])
#define SITE_TOP(site) ((site)->n[5])
#define SITE_S_TYPE(site) ((site)->x[2])

enum { IN_ARRAY = 64, KEEP_NULL = 128, AS_PERCENT = 256, TIES_ALL = 512 };
enum interpolation { LINEAR, LOWER, HIGHER, MIDPOINT, NEAREST };
enum rank_ties { RANK_MIN, RANK_MAX, RANK_AVERAGE, RANK_FIRST };

struct tree_window {
    struct eddy_buffer nodes;
    struct eddy_queue arrivals;
    uint64_t rows;
};

struct arrival {
    int64_t time;
    struct eddy_place_in_order place;
};

struct array_window {
    uint32_t next, rows;
    uint64_t keys[]; /* a ring of the rows, NULLs too; then the same in order */
};

/* A window's rows in order, however they are kept. */
struct ordered {
    size_t count;
    const uint64_t *keys; /* or NULL for the tree */
    struct eddy_tree tree;
};

static eddy_key key_at(const struct ordered *rows, size_t rank)
{
    return rows->keys ? rows->keys[rank] : eddy_tree_select(&rows->tree, rank).key;
}

static double value_at(const struct ordered *rows, size_t rank)
{
    return eddy_short_key_cell(EDDY_DOUBLE, (uint64_t)key_at(rows, rank)).f;
}

/* A search without branches to mispredict. */
static size_t count_below(const uint64_t *keys, size_t count, uint64_t key, bool inclusive)
{
    if (count == 0 || (inclusive && key == UINT64_MAX))
        return count;
    const uint64_t *first = keys;
    for (key += inclusive; count > 1; count -= count / 2)
        first += first[count / 2 - 1] < key ? count / 2 : 0;
    return (size_t)(first - keys) + (*first < key);
}

static size_t rank_of(const struct ordered *rows, eddy_key key, bool inclusive)
{
    return rows->keys ? count_below(rows->keys, rows->count, (uint64_t)key, inclusive)
                      : eddy_tree_rank(&rows->tree, key, inclusive);
}

static struct ordered slide_array(const struct eddy_site *site, struct array_window *window, uint64_t key)
{
    size_t length = (size_t)EDDY_SITE_WINDOW(site);
    uint64_t *sorted = window->keys + length;
    /* Rows that have not come yet stand as NULLs. */
    size_t from = count_below(sorted, length, window->keys[window->next], false);
    size_t to = count_below(sorted, length, key, false);
    if (to > from)
        memmove(sorted + from, sorted + from + 1, (--to - from) * sizeof key);
    else
        memmove(sorted + to + 1, sorted + to, (from - to) * sizeof key);
    sorted[to] = window->keys[window->next] = key;
    window->next = window->next + 1 == length ? 0 : window->next + 1;
    window->rows += window->rows < length;
    size_t skipped = EDDY_SITE_OPTIONS(site) & KEEP_NULL ? length - window->rows
                     : sorted[0]                         ? 0
                                                         : count_below(sorted, length, 0, true);
    return (struct ordered){length - skipped, .keys = sorted + skipped};
}

/* A window of 0 keeps every row. */
static struct ordered slide_tree(const struct eddy_site *site, struct tree_window *window, eddy_key key, int64_t now,
                                 const struct eddy_accumulator *accumulator, const eddy_cell *cells)
{
    struct eddy_tree tree = {&window->nodes, accumulator, site};
    while (eddy_queue_bytes(&window->arrivals) > 0) {
        const struct arrival *oldest = eddy_queue_front(&window->arrivals);
        if (!eddy_expired(oldest->time, now, EDDY_SITE_WINDOW(site)))
            break;
        eddy_tree_remove(&tree, oldest->place);
        eddy_queue_pop(&window->arrivals, sizeof *oldest);
    }
    if (key || (EDDY_SITE_OPTIONS(site) & KEEP_NULL)) {
        window->rows++;
        struct eddy_place_in_order place = {key,
                                            EDDY_SITE_OPTIONS(site) & EDDY_LATEST_TIE ? -window->rows : window->rows};
        eddy_tree_insert(&tree, place, cells);
        if (EDDY_SITE_WINDOW(site) > 0)
            *(struct arrival *)eddy_queue_push(&window->arrivals, sizeof(struct arrival)) =
                (struct arrival){now, place};
    }
    return (struct ordered){eddy_tree_size(&tree), .tree = tree};
}

/* Takes (X, clock). */
static struct ordered slide(const struct eddy_site *site, void *state, const eddy_cell *in)
{
    eddy_key key = eddy_key_of(EDDY_SITE_X_TYPE(site), in[0]);
    if (EDDY_SITE_OPTIONS(site) & IN_ARRAY)
        return slide_array(site, state, (uint64_t)key);
    return slide_tree(site, state, key, in[1].i, NULL, NULL);
}

/* Defines FN_steps: for a tree, and for an array. */
#define ORDER_STEPS(fn) \
    static const struct eddy_step fn##_steps[2] = {{.step_name = #fn, .step = (fn), .buffers = 2}, \
                                                   {.step_name = #fn, .step = (fn)}}

static const struct eddy_term *order_node(const struct eddy_frame *frame, const struct eddy_step steps[2],
                                          const struct eddy_term *x, eddy_type type, struct eddy_site site)
{
    bool in_array = frame->extent == EDDY_LAST_ROWS && frame->window <= EDDY_SHORT_WINDOW &&
                    eddy_type_lane(x->type) != EDDY_LANE_DECIMAL;
    size_t size = in_array ? sizeof(struct array_window) + 2 * (size_t)frame->window * sizeof(uint64_t)
                           : sizeof(struct tree_window);
    EDDY_SITE_OPTIONS(&site) |= in_array ? IN_ARRAY : 0;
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

static double value_at_cut(const struct ordered *rows, struct cut cut)
{
    double low = value_at(rows, cut.below);
    return cut.fraction > 0 ? interpolate(low, value_at(rows, cut.below + 1), cut.fraction) : low;
}

static void moving_percentile(EDDY_STEP_PARAMS)
{
    struct ordered rows = slide(site, state, in);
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
    return order_node(frame, moving_percentile_steps, x, EDDY_DOUBLE, site);
}

static bool rank_is_fraction(const struct eddy_site *site)
{
    return SITE_METHOD(site) == RANK_AVERAGE || (EDDY_SITE_OPTIONS(site) & AS_PERCENT);
}

static void moving_rank(EDDY_STEP_PARAMS)
{
    struct ordered rows = slide(site, state, in);
    eddy_key key = eddy_key_of(EDDY_SITE_X_TYPE(site), in[0]);
    int64_t options = EDDY_SITE_OPTIONS(site);
    if (!key && !(options & KEEP_NULL)) {
        out[0] = eddy_cell_null(rank_is_fraction(site) ? EDDY_DOUBLE : EDDY_INT);
        return;
    }
    size_t below = rank_of(&rows, key, false), through = rank_of(&rows, key, true);
    size_t least = options & EDDY_REVERSED ? rows.count - through : below, most = least + (through - below) - 1;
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
    options |= eddy_const_bool(binding, "ignoreNA", true) ? 0 : KEEP_NULL;
    options |= eddy_const_bool(binding, "percent", false) ? AS_PERCENT : 0;
    struct eddy_site site = eddy_frame_site(frame, x, NULL, options);
    SITE_METHOD(&site) = eddy_const_choice(binding, "tiesMethod", methods);
    return order_node(frame, moving_rank_steps, x, rank_is_fraction(&site) ? EDDY_DOUBLE : EDDY_INT, site);
}

static struct eddy_wide sum_of_lowest(const struct ordered *rows, size_t count)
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
    struct ordered rows = EDDY_SITE_OPTIONS(site) & IN_ARRAY ? slide(site, state, in)
                                                             : slide_tree(site, state, eddy_key_of(EDDY_DOUBLE, in[0]),
                                                                          in[1].i, &eddy_float_sum_accumulator, in);
    struct eddy_wide sum = sum_of_lowest(&rows, rows.count);
    double count = (double)rows.count, rough = eddy_wide_value(sum) / count;
    struct eddy_wide mean = eddy_exact_sum(rough, excess(sum, rows.count, rough) / count);
    if (!isfinite(mean.high)) {
        out[0].f = EDDY_NULL_FLOAT;
        return;
    }
    size_t below = rank_of(&rows, eddy_key_of(EDDY_DOUBLE, (eddy_cell){.f = mean.high}), mean.low > 0);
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
static double nearest_reach(const struct ordered *rows, size_t count, double low, double high)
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
    struct ordered rows = slide(site, state, in);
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
        x ? order_node(frame, steps, x, EDDY_DOUBLE, eddy_frame_site(frame, x, NULL, options)) : NULL;
    return eddy_apply(binding, "ratio", mad, eddy_double_constant(binding, EDDY_SITE_X_UNIT(&given)));
}

/* Takes the accumulator's inputs, S and the clock. */
static void top_rows(EDDY_STEP_PARAMS)
{
    const struct eddy_accumulator *accumulator = eddy_accumulators[EDDY_SITE_ACCUMULATOR(site)];
    const eddy_cell *by = in + accumulator->input_count;
    eddy_key key = eddy_key_of((eddy_type)SITE_S_TYPE(site), by[0]);
    struct ordered rows =
        slide_tree(site, state, EDDY_SITE_OPTIONS(site) & EDDY_REVERSED ? -key : key, by[1].i, accumulator, in);
    size_t count = MIN(rows.count, (size_t)SITE_TOP(site));
    if (count < rows.count && (EDDY_SITE_OPTIONS(site) & TIES_ALL))
        count = rank_of(&rows, key_at(&rows, count - 1), true);
    /* Where no row expires, one that misses the cut never returns. */
    while (EDDY_SITE_WINDOW(site) == 0 && rows.count > count)
        eddy_tree_remove(&rows.tree, eddy_tree_select(&rows.tree, --rows.count));
    struct eddy_partial total = {0};
    eddy_tree_total(&rows.tree, count, &total);
    accumulator->whole.result(site, &total, NULL, out, run);
}

const struct eddy_term *eddy_accumulate_top(const struct eddy_frame *frame, const struct eddy_accumulator *accumulator,
                                            struct eddy_node_spec spec)
{
    static const struct eddy_step steps[2] = {
        {.step_name = "top_rows", .step = top_rows, .buffers = 2},
        {.step_name = "top_rows", .step = top_rows, .buffers = 2, .fallible = true}};
    const struct eddy_top *top = &frame->top;
    const struct eddy_term *inputs[4] = {spec.inputs[0], spec.inputs[1]};
    inputs[spec.input_count++] = top->by;
    inputs[spec.input_count++] = eddy_frame_clock(frame);
    spec.inputs = inputs;
    spec.step = &steps[accumulator->whole.fallible];
    spec.state_size = sizeof(struct tree_window);
    EDDY_SITE_OPTIONS(&spec.site) = (top->descending ? EDDY_REVERSED : 0) |
                                    (top->ties == EDDY_KEEP_LATEST ? EDDY_LATEST_TIE : 0) |
                                    (top->ties == EDDY_KEEP_ALL ? TIES_ALL : 0);
    EDDY_SITE_ACCUMULATOR(&spec.site) = eddy_accumulator_number(accumulator);
    SITE_TOP(&spec.site) = top->count;
    SITE_S_TYPE(&spec.site) = top->by->type;
    return eddy_node(frame->binding, &spec);
}
