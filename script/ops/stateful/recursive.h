/* Small steps whose next result follows from the last. */
#ifndef EDDY_SCRIPT_OPS_STATEFUL_RECURSIVE_H
#define EDDY_SCRIPT_OPS_STATEFUL_RECURSIVE_H

#include "script/ops/stateful/number.h"

/* The key's rows so far, this one included. */
EDDY_INLINE void eddy_row_count(EDDY_STEP_PARAMS)
{
    out[0].i = ++*(int64_t *)state;
}

/* The same, from the key's first value on. */
EDDY_INLINE void eddy_rows_from_value(EDDY_STEP_PARAMS)
{
    int64_t *rows = state;
    out[0].i = *rows += *rows > 0 || in[0].f == in[0].f;
}

struct eddy_average {
    double value;
    int64_t count; /* of values, until the warm-up is over */
};

/* The mean of the first n[0] values, then smoothed with x[0]. An infinity, in or out, stands for NULL. */
EDDY_INLINE void eddy_gema_unchecked(EDDY_STEP_PARAMS)
{
    struct eddy_average *average = state;
    double x = in[0].f;
    bool is_value = (uint64_t)in[0].i << 1 < UINT64_C(0x7ff) << 53;
    if (__builtin_expect(is_value && average->count == site->n[0], 1)) {
        out[0].f = average->value = site->x[0] * x + (1 - site->x[0]) * average->value;
        return;
    }
    if (is_value) {
        average->value += x;
        if (++average->count == site->n[0])
            average->value /= (double)site->n[0];
    }
    out[0].f = average->count == site->n[0] ? average->value : EDDY_NULL_FLOAT;
}

EDDY_INLINE void eddy_gema(EDDY_STEP_PARAMS)
{
    eddy_gema_unchecked(site, state, in, out, run);
    out[0].f = eddy_finite(out[0].f);
}

/* ema with warmup=true, over a window of n[0]. */
EDDY_INLINE void eddy_early_ema(EDDY_STEP_PARAMS)
{
    struct eddy_average *average = state;
    if (in[0].f == in[0].f) {
        average->count += average->count <= site->n[0];
        double alpha = average->count == 1 ? 1 : 2 / (double)average->count;
        average->value = alpha * in[0].f + (1 - alpha) * average->value;
    }
    out[0].f = average->count ? eddy_finite(average->value) : EDDY_NULL_FLOAT;
}

/* y = x[1] * y + input, from y = x[0]. */
EDDY_INLINE void eddy_iterate(EDDY_STEP_PARAMS)
{
    struct eddy_average *y = state;
    double next = site->x[1] * (y->count ? y->value : site->x[0]) + in[0].f;
    if (in[0].f == in[0].f)
        *y = (struct eddy_average){next, 1};
    out[0].f = eddy_finite(next);
}

/* The sum of the current run of positive values. */
EDDY_INLINE void eddy_positive_streak(EDDY_STEP_PARAMS)
{
    struct eddy_wide *streak = state, x = eddy_wide_of(EDDY_SITE_X_TYPE(site), in[0]);
    if (x.high > 0)
        eddy_wide_merge(streak, x);
    else
        *streak = (struct eddy_wide){0, 0};
    out[0] = eddy_wide_cell(EDDY_SITE_X_TYPE(site), *streak);
}

#endif
