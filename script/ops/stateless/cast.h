/* Steps that convert. Generated kernels include this header. */
#ifndef EDDY_SCRIPT_OPS_STATELESS_CAST_H
#define EDDY_SCRIPT_OPS_STATELESS_CAST_H

#include "base/calendar.h"
#include "script/ops/stateless/division.h"

/* As string() spells the cell. */
eddy_span eddy_cell_text(eddy_type type, eddy_cell cell, struct eddy_arena *arena);

/* Steps over a sign, and tells whether it was a minus. */
static inline bool eddy_read_sign(const char **at, const char *end)
{
    return *at < end && (**at == '-' || **at == '+') && *(*at)++ == '-';
}

/* NULL outside [n[0], n[1]]. */
EDDY_INLINE void eddy_int_within(EDDY_STEP_PARAMS)
{
    out->i = in[0].i >= site->n[0] && in[0].i <= site->n[1] ? in[0].i : EDDY_NULL_INT;
}

EDDY_INLINE void eddy_int_to_bool(EDDY_STEP_PARAMS)
{
    out->i = in[0].i == EDDY_NULL_INT ? EDDY_NULL_INT : in[0].i != 0;
}

EDDY_INLINE void eddy_int_to_float(EDDY_STEP_PARAMS)
{
    out->f = in[0].i == EDDY_NULL_INT ? EDDY_NULL_FLOAT : (double)in[0].i;
}

/* The same for vectors, for which AVX2 has no such instruction. The halves go into the mantissas of 2^84 and 2^52, and
 * only the last addition rounds. */
EDDY_INLINE void eddy_int_to_float_by_halves(EDDY_STEP_PARAMS)
{
    uint64_t bits = (uint64_t)in[0].i;
    eddy_cell high = {.i = (int64_t)(bits >> 32 ^ 0x4530000080000000)},
              low = {.i = (int64_t)((bits & UINT32_MAX) | 0x4330000000000000)};
    out->f = in[0].i == EDDY_NULL_INT ? EDDY_NULL_FLOAT : (high.f - (0x1p84 + 0x1p63 + 0x1p52)) + low.f;
}

EDDY_INLINE void eddy_float_to_bool(EDDY_STEP_PARAMS)
{
    out->i = __builtin_isnan(in[0].f) ? EDDY_NULL_INT : in[0].f != 0;
}

/* Halves go away from zero. NULL if it does not fit. */
EDDY_INLINE int64_t eddy_nearest_int(double x)
{
    if (!(__builtin_fabs(x) < 0x1p63))
        return EDDY_NULL_INT;
    int64_t whole = (int64_t)x;
    double rest = x - (double)whole;
    return whole + (rest >= 0.5) - (rest <= -0.5);
}

EDDY_INLINE void eddy_float_to_int(EDDY_STEP_PARAMS)
{
    out->i = eddy_nearest_int(in[0].f);
}

/* n[0] is the size of the result. */
EDDY_INLINE void eddy_float_resize(EDDY_STEP_PARAMS)
{
    out->f = site->n[0] == 4 ? eddy_finite((float)in[0].f) : in[0].f;
}

/* The time within a day of n[0] units, unless that is 0; divided by n[1], rounding down; times n[2]. */
EDDY_INLINE void eddy_time_convert(EDDY_STEP_PARAMS)
{
    int64_t time = site->n[0] ? eddy_remainder(site, 0, in[0].i, site->n[0]) : in[0].i;
    if (in[0].i == EDDY_NULL_INT ||
        __builtin_mul_overflow(eddy_quotient(site, 1, time, site->n[1]), site->n[2], &out->i))
        out->i = EDDY_NULL_INT;
}

/* n[0] is the type. */
EDDY_INLINE void eddy_typed_null(EDDY_STEP_PARAMS)
{
    *out = eddy_cell_null((eddy_type)site->n[0]);
}

EDDY_INLINE void eddy_same_span(EDDY_STEP_PARAMS)
{
    out->s = in[0].s;
}

#endif
