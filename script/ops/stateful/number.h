/* The arithmetic that accumulators share: sums that keep what rounding drops, and keys that order like their cells. */
#ifndef EDDY_SCRIPT_OPS_STATEFUL_NUMBER_H
#define EDDY_SCRIPT_OPS_STATEFUL_NUMBER_H

#include "script/plan/step.h"

/* The number high + low, good to about 32 digits. */
struct eddy_wide {
    double high, low;
};

/* Knuth's two-sum: exactly what `sum`, which is a + b, has lost. For doubles, and vectors of them. */
#define EDDY_ROUNDING_OF_SUM(a, b, sum) (((a) - ((sum) - ((sum) - (a)))) + ((b) - ((sum) - (a))))

EDDY_INLINE struct eddy_wide eddy_exact_sum(double a, double b)
{
    double sum = a + b;
    return (struct eddy_wide){sum, EDDY_ROUNDING_OF_SUM(a, b, sum)};
}

EDDY_INLINE void eddy_wide_add(struct eddy_wide *total, double x)
{
    struct eddy_wide sum = eddy_exact_sum(total->high, x);
    *total = (struct eddy_wide){sum.high, total->low + sum.low};
}

EDDY_INLINE void eddy_wide_merge(struct eddy_wide *total, struct eddy_wide more)
{
    eddy_wide_add(total, more.high);
    total->low += more.low;
}

EDDY_INLINE double eddy_wide_value(struct eddy_wide x)
{
    return x.high + x.low;
}

EDDY_INLINE double eddy_wide_difference(struct eddy_wide a, struct eddy_wide b)
{
    return (a.high - b.high) + (a.low - b.low);
}

/* A number of any lane with all its digits; a decimal stays scaled. `high` is NaN for NULL. */
EDDY_INLINE struct eddy_wide eddy_wide_of(eddy_type type, eddy_cell cell)
{
    if (eddy_type_lane(type) == EDDY_LANE_FLOAT)
        return (struct eddy_wide){cell.f, 0};
    if (eddy_cell_is_null(type, cell))
        return (struct eddy_wide){EDDY_NULL_FLOAT, 0};
    if (eddy_type_kind(type) == EDDY_DECIMAL128) {
        double high = (double)cell.d;
        return (struct eddy_wide){high, (double)(cell.d - (eddy_int128)high)};
    }
    int64_t whole = eddy_type_lane(type) == EDDY_LANE_INT ? cell.i : (int64_t)cell.d;
    return eddy_exact_sum((double)(whole & ~(int64_t)2047), (double)(whole & 2047));
}

/* The reverse. An integer wraps, as its sums do. */
EDDY_INLINE eddy_cell eddy_wide_cell(eddy_type type, struct eddy_wide x)
{
    if (eddy_type_lane(type) == EDDY_LANE_FLOAT)
        return (eddy_cell){.f = eddy_finite(eddy_wide_value(x))};
    if (!(__builtin_fabs(x.high) < 1e38))
        return eddy_cell_null(type);
    eddy_int128 whole =
        __builtin_fabs(x.high) < 0x1p62 && x.low == 0 ? (int64_t)x.high : (eddy_int128)x.high + (eddy_int128)x.low;
    return eddy_type_lane(type) == EDDY_LANE_INT ? (eddy_cell){.i = (int64_t)whole} : (eddy_cell){.d = whole};
}

/* Keys compare as their cells do, and NULL is 0: so zeroed state is empty, and negating reverses all but NULL. */
typedef unsigned __int128 eddy_key __attribute__((aligned(8)));

#define EDDY_SIGN_BIT ((uint64_t)1 << 63)

/* For the integer and floating lanes. */
EDDY_INLINE uint64_t eddy_short_key(eddy_type type, eddy_cell cell)
{
    if (eddy_type_lane(type) == EDDY_LANE_INT)
        return (uint64_t)cell.i ^ EDDY_SIGN_BIT;
    int64_t bits = (eddy_cell){.f = cell.f + 0.0}.i; /* -0 becomes 0 */
    return cell.f == cell.f ? (uint64_t)bits ^ ((uint64_t)(bits >> 63) | EDDY_SIGN_BIT) : 0;
}

EDDY_INLINE eddy_cell eddy_short_key_cell(eddy_type type, uint64_t key)
{
    if (eddy_type_lane(type) == EDDY_LANE_INT)
        return (eddy_cell){.i = (int64_t)(key ^ EDDY_SIGN_BIT)};
    return key ? (eddy_cell){.i = (int64_t)(key ^ ((uint64_t)((int64_t)~key >> 63) | EDDY_SIGN_BIT))}
               : eddy_cell_null(type);
}

/* For decimals too. */
EDDY_INLINE eddy_key eddy_key_of(eddy_type type, eddy_cell cell)
{
    if (eddy_type_lane(type) == EDDY_LANE_DECIMAL)
        return (eddy_key)cell.d ^ (eddy_key)EDDY_NULL_DECIMAL;
    return eddy_short_key(type, cell);
}

EDDY_INLINE eddy_cell eddy_key_cell(eddy_type type, eddy_key key)
{
    if (eddy_type_lane(type) == EDDY_LANE_DECIMAL)
        return (eddy_cell){.d = (eddy_int128)(key ^ (eddy_key)EDDY_NULL_DECIMAL)};
    return eddy_short_key_cell(type, (uint64_t)key);
}

/* Where each constant of a call stands in its site. Accumulators read the first three, and windows the rest. */
#define EDDY_SITE_X_TYPE(site) ((eddy_type)(site)->n[0])
#define EDDY_SITE_Y_TYPE(site) ((eddy_type)(site)->n[1])
#define EDDY_SITE_OPTIONS(site) ((site)->n[2])
#define EDDY_SITE_WINDOW(site) ((site)->n[3])
/* 10 to the scale of a decimal, else 1. */
#define EDDY_SITE_X_UNIT(site) ((site)->x[0])
#define EDDY_SITE_Y_UNIT(site) ((site)->x[1])

enum eddy_site_option {
    EDDY_REVERSED = 1,   /* the least, not the greatest; descending */
    EDDY_LATEST_TIE = 2, /* of equal rows, the latest */
    EDDY_SKIP_NULL = 4,
    EDDY_ONE_SERIES = 256, /* each row waits for the one before. It changes no result */
};

#define EDDY_MERGE_PARAMS const struct eddy_site *site __attribute__((unused)), void *state, const void *later

/* Defines NAME_cumulative from an accumulator's NAME_add and NAME_result. */
#define EDDY_CUMULATIVE(name) \
    EDDY_INLINE void name##_cumulative(EDDY_STEP_PARAMS) \
    { \
        name##_add(site, state, in, out, run); \
        name##_result(site, state, in, out, run); \
    }

#endif
