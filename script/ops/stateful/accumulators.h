/* The accumulators that kernels inline. Each has NAME_add, NAME_merge and NAME_result, is empty when zeroed, and never
 * takes a value out again: windows merge parts instead, so a value that has left leaves no trace. */
#ifndef EDDY_SCRIPT_OPS_STATEFUL_ACCUMULATORS_H
#define EDDY_SCRIPT_OPS_STATEFUL_ACCUMULATORS_H

#include "script/ops/stateful/number.h"

/* How many cells are not NULL. */
struct eddy_count {
    int64_t count;
};

EDDY_INLINE void eddy_count_add(EDDY_STEP_PARAMS)
{
    ((struct eddy_count *)state)->count += !eddy_cell_is_null(EDDY_SITE_X_TYPE(site), in[0]);
}

EDDY_INLINE void eddy_count_merge(EDDY_MERGE_PARAMS)
{
    ((struct eddy_count *)state)->count += ((const struct eddy_count *)later)->count;
}

EDDY_INLINE void eddy_count_result(EDDY_STEP_PARAMS)
{
    out[0].i = ((struct eddy_count *)state)->count;
}
EDDY_CUMULATIVE(eddy_count)

/* The sum of integers. */
struct eddy_integer_sum {
    uint64_t any, sum;
};

EDDY_INLINE void eddy_integer_sum_add(EDDY_STEP_PARAMS)
{
    struct eddy_integer_sum *total = state;
    if (__builtin_expect(in[0].i != EDDY_NULL_INT, 1))
        *total = (struct eddy_integer_sum){1, total->sum + (uint64_t)in[0].i};
}

EDDY_INLINE void eddy_integer_sum_merge(EDDY_MERGE_PARAMS)
{
    struct eddy_integer_sum *total = state;
    const struct eddy_integer_sum *more = later;
    total->any |= more->any;
    total->sum += more->sum;
}

EDDY_INLINE void eddy_integer_sum_result(EDDY_STEP_PARAMS)
{
    const struct eddy_integer_sum *total = state;
    out[0].i = total->any ? (int64_t)total->sum : EDDY_NULL_INT;
}
EDDY_CUMULATIVE(eddy_integer_sum)

typedef double eddy_two_doubles __attribute__((vector_size(16), aligned(8)));
typedef int64_t eddy_two_masks __attribute__((vector_size(16)));

/* Of doubles: the sum, the count, and the sum's two parts. */
struct eddy_float_sum {
    int64_t count;
    struct eddy_wide sum;
};

EDDY_INLINE void eddy_float_sum_add(EDDY_STEP_PARAMS)
{
    struct eddy_float_sum *total = state;
    bool present = in[0].f == in[0].f;
    /* Adding 0 changes no bit, as neither part is ever -0. It spares a long series the branch on its NULLs. */
    if (EDDY_SITE_OPTIONS(site) & EDDY_ONE_SERIES) {
        total->count += present;
        eddy_two_doubles x = {in[0].f, in[0].f};
        eddy_wide_add(&total->sum, ((eddy_two_doubles)((eddy_two_masks)x & (x >= -__builtin_inf())))[0]);
    } else if (present) {
        total->count++;
        eddy_wide_add(&total->sum, in[0].f);
    }
}

EDDY_INLINE void eddy_float_sum_merge(EDDY_MERGE_PARAMS)
{
    struct eddy_float_sum *total = state;
    const struct eddy_float_sum *more = later;
    total->count += more->count;
    eddy_wide_merge(&total->sum, more->sum);
}

EDDY_INLINE void eddy_float_sum_result(EDDY_STEP_PARAMS)
{
    const struct eddy_float_sum *total = state;
    out[0].f = total->count ? eddy_finite(eddy_wide_value(total->sum)) : EDDY_NULL_FLOAT;
    out[1].i = total->count;
    out[2].f = total->sum.high;
    out[3].f = total->sum.low;
}
EDDY_CUMULATIVE(eddy_float_sum)

/* Of pairs of doubles: the sum of x * y, and the sum of y. They are wide sums side by side, added to at once. */
struct eddy_weighted {
    eddy_two_doubles high, low;
    int64_t count;
};

EDDY_INLINE void eddy_weighted_take(struct eddy_weighted *total, eddy_two_doubles more)
{
    eddy_two_doubles before = total->high, sum = before + more;
    total->high = sum;
    total->low += EDDY_ROUNDING_OF_SUM(before, more, sum);
}

EDDY_INLINE void eddy_weighted_add(EDDY_STEP_PARAMS)
{
    struct eddy_weighted *total = state;
    double product = in[0].f * in[1].f;
    if (product == product) {
        total->count++;
        eddy_weighted_take(total, (eddy_two_doubles){product, in[1].f});
    }
}

EDDY_INLINE void eddy_weighted_merge(EDDY_MERGE_PARAMS)
{
    struct eddy_weighted *total = state;
    const struct eddy_weighted *more = later;
    total->count += more->count;
    /* As single doubles, which is how a state is copied. */
#pragma GCC unroll 2
    for (size_t k = 0; k < 2; k++) {
        double *high = (double *)&total->high + k, *low = (double *)&total->low + k;
        struct eddy_wide sum = {*high, *low};
        eddy_wide_merge(&sum, (struct eddy_wide){more->high[k], more->low[k]});
        *high = sum.high;
        *low = sum.low;
    }
}

EDDY_INLINE void eddy_weighted_result(EDDY_STEP_PARAMS)
{
    const struct eddy_weighted *total = state;
    eddy_two_doubles sums = total->high + total->low;
    out[0].f = total->count ? eddy_finite(sums[0]) : EDDY_NULL_FLOAT;
    out[1].f = eddy_finite(sums[1]);
}
EDDY_CUMULATIVE(eddy_weighted)

/* The greatest integer or double; the least if EDDY_REVERSED. */
struct eddy_extreme {
    union {
        uint64_t key; /* of an integer */
        double held;  /* a double, as its difference in bits from the infinity that every other beats */
    };
};

/* From a double to its held form, or back, without leaving the floating-point registers. */
EDDY_INLINE double eddy_flip_extreme(const struct eddy_site *site, double x)
{
    double worst = EDDY_SITE_OPTIONS(site) & EDDY_REVERSED ? __builtin_inf() : -__builtin_inf();
    eddy_two_doubles both = {x, x}, worsts = {worst, worst};
    return ((eddy_two_doubles)((eddy_two_masks)both ^ (eddy_two_masks)worsts))[0];
}

/* NULL beats nothing. */
EDDY_INLINE void eddy_extreme_take(const struct eddy_site *site, struct eddy_extreme *best, double x)
{
    double old = eddy_flip_extreme(site, best->held);
    /* In a long series a new extreme is rare, and a branch takes the comparison out of the chain from row to row. */
    if (EDDY_SITE_OPTIONS(site) & EDDY_ONE_SERIES &&
        __builtin_expect_with_probability(!(EDDY_SITE_OPTIONS(site) & EDDY_REVERSED ? x < old : x > old), 1, 0.999))
        return;
    if (EDDY_SITE_OPTIONS(site) & EDDY_REVERSED)
        best->held = eddy_flip_extreme(site, x < old ? x : old);
    else
        best->held = eddy_flip_extreme(site, x > old ? x : old);
}

EDDY_INLINE void eddy_extreme_merge(EDDY_MERGE_PARAMS)
{
    struct eddy_extreme *best = state;
    const struct eddy_extreme *more = later;
    if (eddy_type_lane(EDDY_SITE_X_TYPE(site)) == EDDY_LANE_FLOAT)
        eddy_extreme_take(site, best, eddy_flip_extreme(site, more->held));
    else
        best->key = more->key > best->key ? more->key : best->key;
}

EDDY_INLINE void eddy_extreme_add(EDDY_STEP_PARAMS)
{
    if (eddy_type_lane(EDDY_SITE_X_TYPE(site)) == EDDY_LANE_FLOAT) {
        eddy_extreme_take(site, state, in[0].f);
    } else {
        uint64_t key = eddy_short_key(EDDY_LONG, in[0]);
        struct eddy_extreme one = {.key = EDDY_SITE_OPTIONS(site) & EDDY_REVERSED ? -key : key};
        eddy_extreme_merge(site, state, &one);
    }
}

EDDY_INLINE void eddy_extreme_result(EDDY_STEP_PARAMS)
{
    const struct eddy_extreme *best = state;
    if (eddy_type_lane(EDDY_SITE_X_TYPE(site)) == EDDY_LANE_FLOAT)
        out[0].f = eddy_finite(eddy_flip_extreme(site, best->held) + 0.0); /* -0 becomes 0 */
    else
        out[0].i = eddy_short_key_cell(EDDY_LONG, EDDY_SITE_OPTIONS(site) & EDDY_REVERSED ? -best->key : best->key).i;
}
EDDY_CUMULATIVE(eddy_extreme)

#endif
