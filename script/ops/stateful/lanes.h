/* Sums over arrays of doubles, two elements at a time. The order is fixed here, so every processor gives the same bits.
 * What is not finite counts as NULL. Generated kernels include this header. */
#ifndef EDDY_SCRIPT_OPS_STATEFUL_LANES_H
#define EDDY_SCRIPT_OPS_STATEFUL_LANES_H

#include "script/ops/stateful/accumulators.h"

/* Elements `at` and the next, which is NULL past the end. */
EDDY_INLINE eddy_two_doubles eddy_two_at(const double *values, size_t at, bool has_next)
{
    return has_next ? *(const eddy_two_doubles *)(values + at) : (eddy_two_doubles){values[at], EDDY_NULL_FLOAT};
}

EDDY_INLINE eddy_two_doubles eddy_two_sizes(eddy_two_doubles x)
{
    return (eddy_two_doubles)((eddy_two_masks)x & INT64_MAX);
}

EDDY_INLINE eddy_two_masks eddy_two_are_values(eddy_two_doubles x)
{
    return eddy_two_sizes(x) < __builtin_inf();
}

EDDY_INLINE eddy_two_doubles eddy_two_where(eddy_two_masks mask, eddy_two_doubles x)
{
    return (eddy_two_doubles)((eddy_two_masks)x & mask);
}

/* Runs the statement for each two of `count` elements, with `at` and `has_next` as eddy_two_at takes them. */
#define EDDY_BY_TWOS(count, ...) \
    do { \
        size_t at = 0; \
        for (const bool has_next = true; at + 2 <= (count); at += 2) \
            __VA_ARGS__; \
        const bool has_next = false; \
        if (at < (count)) \
            __VA_ARGS__; \
    } while (0)

/* A wide sum in each lane. */
EDDY_INLINE struct eddy_float_sum eddy_sum_of(const double *values, size_t count)
{
    struct eddy_weighted lanes = {0};
    eddy_two_masks counts = {0};
    EDDY_BY_TWOS(count, {
        eddy_two_doubles x = eddy_two_at(values, at, has_next);
        eddy_two_masks present = eddy_two_are_values(x);
        eddy_weighted_take(&lanes, eddy_two_where(present, x));
        counts -= present;
    });
    struct eddy_float_sum total = {counts[0] + counts[1], {lanes.high[0], lanes.low[0]}};
    eddy_wide_merge(&total.sum, (struct eddy_wide){lanes.high[1], lanes.low[1]});
    return total;
}

/* The products are rounded anyway, so plain sums do, in blocks short enough to keep 12 digits. */
EDDY_INLINE struct eddy_weighted eddy_weigh(const double *values, const double *weights, size_t count)
{
    struct eddy_weighted total = {0};
    for (size_t block;; values += block, weights += block, count -= block) {
        eddy_two_doubles sums = {0}, totals = {0};
        eddy_two_masks counts = {0};
        block = count < 1024 ? count : 1024;
        EDDY_BY_TWOS(block, {
            eddy_two_doubles x = eddy_two_at(values, at, has_next), weight = eddy_two_at(weights, at, has_next);
            eddy_two_masks present = (x - x) == (weight - weight);
            sums += eddy_two_where(present, x * weight);
            totals += eddy_two_where(present, weight);
            counts -= present;
        });
        total.count += counts[0] + counts[1];
        total.high += (eddy_two_doubles){sums[0] + sums[1], totals[0] + totals[1]};
        if (block == count)
            return total;
    }
}

/* The sum of their distances from pivot + shift. */
EDDY_INLINE double eddy_distances(const double *values, size_t count, double pivot, double shift)
{
    eddy_two_doubles sums = {0};
    EDDY_BY_TWOS(count, {
        eddy_two_doubles x = eddy_two_at(values, at, has_next);
        sums += eddy_two_where(x == x, eddy_two_sizes(x - pivot - shift));
    });
    return sums[0] + sums[1];
}

#endif
