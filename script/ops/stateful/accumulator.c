/* The accumulators that kernels do not inline, and every accumulator's steps for every frame. */
#include "script/ops/stateful/accumulator.h"

#include "base/error.h"
#include "script/ops/stateful/windows.h"

#include <math.h>

/* The sum of decimals. A part may overflow where the whole does not, so it counts its wraps. */
struct eddy_decimal_sum {
    int32_t any, wraps;
    eddy_int128 sum;
};

EDDY_INLINE void eddy_decimal_sum_merge(EDDY_MERGE_PARAMS)
{
    struct eddy_decimal_sum *total = state;
    const struct eddy_decimal_sum *more = later;
    __int128 sum;
    total->any |= more->any;
    total->wraps += more->wraps;
    if (__builtin_add_overflow(total->sum, more->sum, &sum))
        total->wraps += more->sum > 0 ? 1 : -1;
    total->sum = sum;
}

EDDY_INLINE void eddy_decimal_sum_add(EDDY_STEP_PARAMS)
{
    if (in[0].d != EDDY_NULL_DECIMAL)
        eddy_decimal_sum_merge(site, state, &(struct eddy_decimal_sum){.any = 1, .sum = in[0].d});
}

EDDY_INLINE void eddy_decimal_sum_result(EDDY_STEP_PARAMS)
{
    const struct eddy_decimal_sum *total = state;
    eddy_type type = eddy_sum_type(EDDY_SITE_X_TYPE(site));
    const eddy_int128 ten_to_19 = 10000000000000000000u;
    eddy_int128 limit = eddy_type_kind(type) == EDDY_DECIMAL64 ? INT64_MAX : ten_to_19 * ten_to_19 - 1;
    bool fits = total->wraps == 0 && total->sum <= limit && total->sum >= -limit;
    if (!fits && run->status == 0)
        run->status = eddy_fail(run->err, EINVAL, "a sum overflows %s", eddy_type_name(type).text);
    out[0].d = total->any && fits ? total->sum : EDDY_NULL_DECIMAL;
}
EDDY_CUMULATIVE(eddy_decimal_sum)

/* The product of doubles, as fraction * 2^exponent: a part may be out of range where the whole is not. */
struct eddy_product {
    int64_t any, exponent;
    double fraction;
};

EDDY_INLINE void keep_in_range(struct eddy_product *product)
{
    if (fabs(product->fraction) > 0x1p500 || fabs(product->fraction) < 0x1p-500) {
        int exponent;
        product->fraction = frexp(product->fraction, &exponent);
        product->exponent += exponent;
    }
}

EDDY_INLINE void eddy_product_merge(EDDY_MERGE_PARAMS)
{
    struct eddy_product *product = state;
    const struct eddy_product *more = later;
    if (!more->any)
        return;
    *product = (struct eddy_product){1, product->exponent + more->exponent,
                                     product->any ? product->fraction * more->fraction : more->fraction};
    keep_in_range(product);
}

EDDY_INLINE void eddy_product_add(EDDY_STEP_PARAMS)
{
    struct eddy_product one = {.any = !isnan(in[0].f), .fraction = in[0].f};
    keep_in_range(&one);
    eddy_product_merge(site, state, &one);
}

EDDY_INLINE void eddy_product_result(EDDY_STEP_PARAMS)
{
    const struct eddy_product *product = state;
    double value = product->exponent ? scalbln(product->fraction, product->exponent) : product->fraction;
    out[0].f = product->any ? eddy_finite(value + 0.0) : EDDY_NULL_FLOAT;
}
EDDY_CUMULATIVE(eddy_product)

/* The first extreme, or the last if EDDY_LATEST_TIE, of any lane but text: its value, and its position or NULL. */
struct eddy_position {
    eddy_key key;
    int64_t rows, position;
};

EDDY_INLINE void eddy_position_merge(EDDY_MERGE_PARAMS)
{
    struct eddy_position *best = state;
    const struct eddy_position *more = later;
    if (more->key > best->key || (more->key == best->key && (EDDY_SITE_OPTIONS(site) & EDDY_LATEST_TIE))) {
        best->key = more->key;
        best->position = best->rows + more->position;
    }
    best->rows += more->rows;
}

EDDY_INLINE void eddy_position_add(EDDY_STEP_PARAMS)
{
    eddy_key key = eddy_key_of(EDDY_SITE_X_TYPE(site), in[0]);
    struct eddy_position one = {.key = EDDY_SITE_OPTIONS(site) & EDDY_REVERSED ? -key : key, .rows = 1};
    eddy_position_merge(site, state, &one);
}

EDDY_INLINE void eddy_position_result(EDDY_STEP_PARAMS)
{
    const struct eddy_position *best = state;
    out[0] = eddy_key_cell(EDDY_SITE_X_TYPE(site), EDDY_SITE_OPTIONS(site) & EDDY_REVERSED ? -best->key : best->key);
    out[1].i = best->key ? best->position : EDDY_NULL_INT;
}
EDDY_CUMULATIVE(eddy_position)

/* The largest sum of a run of positive values. */
struct eddy_streak {
    int64_t broken; /* whether any row is not positive */
    struct eddy_wide leading, trailing, best;
};

EDDY_INLINE struct eddy_wide larger(struct eddy_wide a, struct eddy_wide b)
{
    return isinf(a.high) || eddy_wide_difference(a, b) > 0 ? a : b;
}

EDDY_INLINE void eddy_streak_merge(EDDY_MERGE_PARAMS)
{
    struct eddy_streak *all = state;
    const struct eddy_streak *more = later;
    struct eddy_wide across = all->trailing;
    eddy_wide_merge(&across, more->leading);
    *all = (struct eddy_streak){all->broken | more->broken, all->broken ? all->leading : across,
                                more->broken ? more->trailing : across, larger(across, larger(all->best, more->best))};
}

EDDY_INLINE void eddy_streak_add(EDDY_STEP_PARAMS)
{
    struct eddy_wide x = eddy_wide_of(EDDY_SITE_X_TYPE(site), in[0]);
    struct eddy_streak one = x.high > 0 ? (struct eddy_streak){0, x, x, x} : (struct eddy_streak){.broken = 1};
    eddy_streak_merge(site, state, &one);
}

EDDY_INLINE void eddy_streak_result(EDDY_STEP_PARAMS)
{
    out[0] = eddy_wide_cell(EDDY_SITE_X_TYPE(site), ((struct eddy_streak *)state)->best);
}
EDDY_CUMULATIVE(eddy_streak)

EDDY_IN_FRAMES(eddy_shape, 1)
EDDY_IN_FRAMES(eddy_decimal_sum, 1)
EDDY_IN_FRAMES(eddy_product, 1)
EDDY_IN_FRAMES(eddy_position, 1)
EDDY_IN_FRAMES(eddy_streak, 1)

void eddy_refuse_cells(struct eddy_run *run, size_t length, size_t other)
{
    if (run->status == 0)
        run->status =
            eddy_fail(run->err, EINVAL, "a row function cannot pair cells of %zu and %zu elements", length, other);
}

#define LOOP(step, inputs, results) \
    static void step##_loop(EDDY_LOOP_PARAMS) \
    { \
        eddy_step_loop(step, inputs, results, site, chunk, run); \
    }

/* Two inputs are the same cell twice, as in sum2. */
#define ADD_ELEMENTS(name, inputs) \
    static void name##_add_elements(EDDY_STEP_PARAMS) \
    { \
        for (size_t i = 0; i < in[0].s.length; i++) \
            eddy_add_element((struct eddy_parts){.input_count = (inputs), .add = name##_add}, site, state, in, i); \
    }

#define RESULT_COUNT(...) EDDY_COUNT(((eddy_type[]){__VA_ARGS__}))

/* Kernels inline its steps if there is a `defined_in`, and its frames if a `framed_in`. The result types follow. */
#define ACCUMULATOR(name, defined_in, framed_in, inputs, can_fail, ...) \
    _Static_assert(sizeof(struct name) <= EDDY_LARGEST_ACCUMULATOR, "struct eddy_partial holds it"); \
    LOOP(name##_add, inputs, 0) \
    ADD_ELEMENTS(name, inputs) \
    LOOP(name##_cumulative, inputs, RESULT_COUNT(__VA_ARGS__)) \
    const struct eddy_accumulator name##_accumulator = { \
        .size = sizeof(struct name), \
        .input_count = (inputs), \
        .result_count = RESULT_COUNT(__VA_ARGS__), \
        .result_types = {__VA_ARGS__}, \
        .whole = {defined_in, #name "_add", #name "_result", name##_add, name##_result, name##_merge, name##_add_loop, \
                  .fallible = (can_fail), .merge_name = #name "_merge"}, \
        .cumulative = {defined_in, #name "_cumulative", .step = name##_cumulative, .loop = name##_cumulative_loop, \
                       .fallible = (can_fail)}, \
        .short_window = {framed_in, #name "_short_window", .step = name##_short_window, \
                         .slot_size = sizeof(struct name), .fallible = (can_fail)}, \
        .sliding = {framed_in, #name "_sliding_window", .step = name##_sliding_window, .buffers = 2, \
                    .fallible = (can_fail)}, \
        .whole_cell = {framed_in, #name "_whole_cell", .step = name##_whole_cell, \
                       .fallible = (can_fail) || (inputs) > 1}, \
        .all_elements = {NULL, #name "_add_elements", #name "_result", name##_add_elements, name##_result, \
                         name##_merge, .fallible = (can_fail)}}

#define FRAMES "script/ops/stateful/windows.h"
#define SIMPLE "script/ops/stateful/accumulators.h"
#define MOMENTS "script/ops/stateful/moments.h"

ACCUMULATOR(eddy_count, SIMPLE, FRAMES, 1, false, EDDY_INT);
ACCUMULATOR(eddy_integer_sum, SIMPLE, FRAMES, 1, false, EDDY_LONG);
ACCUMULATOR(eddy_float_sum, SIMPLE, FRAMES, 1, false, EDDY_DOUBLE, EDDY_LONG, EDDY_DOUBLE, EDDY_DOUBLE);
ACCUMULATOR(eddy_weighted, SIMPLE, FRAMES, 2, false, EDDY_DOUBLE, EDDY_DOUBLE);
ACCUMULATOR(eddy_extreme, SIMPLE, FRAMES, 1, false, EDDY_TYPE_OF_X);
ACCUMULATOR(eddy_moments, MOMENTS, FRAMES, 1, false, EDDY_LONG, EDDY_DOUBLE);
ACCUMULATOR(eddy_shape, NULL, NULL, 1, false, EDDY_LONG, EDDY_DOUBLE, EDDY_DOUBLE, EDDY_DOUBLE);
ACCUMULATOR(eddy_comoments, MOMENTS, FRAMES, 2, false, EDDY_LONG, EDDY_DOUBLE, EDDY_DOUBLE, EDDY_DOUBLE, EDDY_DOUBLE,
            EDDY_DOUBLE, EDDY_DOUBLE);
ACCUMULATOR(eddy_decimal_sum, NULL, NULL, 1, true, EDDY_TYPE_OF_SUM);
ACCUMULATOR(eddy_product, NULL, NULL, 1, false, EDDY_DOUBLE);
ACCUMULATOR(eddy_position, NULL, NULL, 1, false, EDDY_TYPE_OF_X, EDDY_INT);
ACCUMULATOR(eddy_streak, NULL, NULL, 1, false, EDDY_TYPE_OF_SUM);

static void scan_cell(EDDY_STEP_PARAMS)
{
    const struct eddy_accumulator *accumulator = eddy_accumulators[EDDY_SITE_ACCUMULATOR(site)];
    eddy_cell_so_far(
        (struct eddy_parts){accumulator->size, 1, accumulator->whole.step, accumulator->whole.result, NULL}, site,
        state, in, out, run);
}

const struct eddy_step eddy_scan_cell_step = {.step_name = "scan_cell", .step = scan_cell, .fallible = true};

const struct eddy_accumulator *const eddy_accumulators[] = {
    &eddy_count_accumulator,    &eddy_integer_sum_accumulator, &eddy_float_sum_accumulator,
    &eddy_weighted_accumulator, &eddy_extreme_accumulator,     &eddy_moments_accumulator,
    &eddy_shape_accumulator,    &eddy_comoments_accumulator,   &eddy_decimal_sum_accumulator,
    &eddy_product_accumulator,  &eddy_position_accumulator,    &eddy_streak_accumulator};

int64_t eddy_accumulator_number(const struct eddy_accumulator *accumulator)
{
    int64_t number = 0;
    while (eddy_accumulators[number] != accumulator)
        number++;
    return number;
}
