/* Steps that take one more column into a statistic of a row. Generated kernels include this header. */
#ifndef EDDY_SCRIPT_OPS_STATEFUL_COLUMNS_H
#define EDDY_SCRIPT_OPS_STATEFUL_COLUMNS_H

#include "script/ops/stateful/number.h"

/* (count, x), of integers or doubles. */
EDDY_INLINE void eddy_column_count(EDDY_STEP_PARAMS)
{
    bool is_float = EDDY_SITE_X_TYPE(site) == EDDY_DOUBLE;
    out[0].i = in[0].i + eddy_select(is_float, in[1].f == in[1].f, in[1].i != EDDY_NULL_INT);
}

/* (sum, x). The sum wraps, and may pass through the bits of NULL. */
EDDY_INLINE void eddy_column_integer_sum(EDDY_STEP_PARAMS)
{
    out[0].i = (int64_t)((uint64_t)in[0].i + (uint64_t)eddy_select(in[1].i != EDDY_NULL_INT, in[1].i, 0));
}

/* (high, x): the high part of a wide sum, which is NULL until it has a value. */
EDDY_INLINE void eddy_column_high(EDDY_STEP_PARAMS)
{
    double a = in[0].f, b = in[1].f, sum = a + b, either = a == a ? a : b;
    out[0].f = __builtin_isunordered(a, b) ? either : sum;
}

/* (low, high, x): its low part, which an overflow makes NaN for good. */
EDDY_INLINE void eddy_column_low(EDDY_STEP_PARAMS)
{
    double lost = eddy_exact_sum(in[1].f, in[2].f).low;
    out[0].f = in[0].f + (__builtin_isunordered(in[1].f, in[2].f) ? 0 : lost);
}

/* (best, x): the greater, or the lesser if EDDY_REVERSED. NULL beats nothing. */
EDDY_INLINE void eddy_column_integer_extreme(EDDY_STEP_PARAMS)
{
    /* Less one, NULL is the greatest. */
    bool is_less = (int64_t)((uint64_t)in[1].i - 1) < (int64_t)((uint64_t)in[0].i - 1);
    out[0].i = eddy_select(EDDY_SITE_OPTIONS(site) & EDDY_REVERSED ? is_less : in[1].i > in[0].i, in[1].i, in[0].i);
}

EDDY_INLINE void eddy_column_float_extreme(EDDY_STEP_PARAMS)
{
    double a = in[0].f, b = in[1].f, sign = EDDY_SITE_OPTIONS(site) & EDDY_REVERSED ? -1 : 1;
    double best = b * sign > a * sign ? b : a;
    out[0].f = eddy_finite((a == a ? best : b) + 0.0); /* -0 becomes 0 */
}

#endif
