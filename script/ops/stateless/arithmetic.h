/* Steps of arithmetic on integers and floats. n[0] is the size of the result. Generated kernels include this header. */
#ifndef EDDY_SCRIPT_OPS_STATELESS_ARITHMETIC_H
#define EDDY_SCRIPT_OPS_STATELESS_ARITHMETIC_H

#include "base/calendar.h"
#include "script/ops/stateless/division.h"

EDDY_INLINE bool eddy_either_null(const eddy_cell *in)
{
    return (in[0].i == EDDY_NULL_INT) | (in[1].i == EDDY_NULL_INT);
}

/* Two's complement in `size` bytes, 4 or 8, where the lowest value is NULL. */
EDDY_INLINE int64_t eddy_wrapped(int64_t size, uint64_t bits)
{
    if (size == 8)
        return (int64_t)bits;
    return (int32_t)bits == INT32_MIN ? EDDY_NULL_INT : (int32_t)bits;
}

EDDY_INLINE double eddy_rounded_to(int64_t size, double x)
{
    return eddy_finite(size == 4 ? (double)(float)x : x);
}

#define EDDY_WRAPPING_STEP(name, operator) \
    EDDY_INLINE void name(EDDY_STEP_PARAMS) \
    { \
        int64_t result = eddy_wrapped(site->n[0], (uint64_t)in[0].i operator(uint64_t) in[1].i); \
        out->i = eddy_either_null(in) ? EDDY_NULL_INT : result; \
    }

EDDY_WRAPPING_STEP(eddy_int_add, +)
EDDY_WRAPPING_STEP(eddy_int_sub, -)
EDDY_WRAPPING_STEP(eddy_int_mul, *)
EDDY_WRAPPING_STEP(eddy_int_and, &)
EDDY_WRAPPING_STEP(eddy_int_or, |)
EDDY_WRAPPING_STEP(eddy_int_xor, ^)

EDDY_INLINE void eddy_int_div(EDDY_STEP_PARAMS)
{
    int64_t a = in[0].i, b = in[1].i;
    out->i = eddy_either_null(in) || b == 0 ? EDDY_NULL_INT : eddy_quotient(site, 0, a, b);
}

EDDY_INLINE void eddy_int_mod(EDDY_STEP_PARAMS)
{
    int64_t a = in[0].i, b = in[1].i;
    out->i = eddy_either_null(in) || b == 0 ? EDDY_NULL_INT : eddy_remainder(site, 0, a, b);
}

EDDY_INLINE void eddy_int_lshift(EDDY_STEP_PARAMS)
{
    if (eddy_either_null(in) || in[1].i < 0)
        out->i = EDDY_NULL_INT;
    else
        out->i = in[1].i > 63 ? 0 : eddy_wrapped(site->n[0], (uint64_t)in[0].i << in[1].i);
}

EDDY_INLINE void eddy_int_rshift(EDDY_STEP_PARAMS)
{
    out->i = eddy_either_null(in) || in[1].i < 0 ? EDDY_NULL_INT : in[0].i >> (in[1].i > 63 ? 63 : in[1].i);
}

/* NULL is its own negative. */
EDDY_INLINE void eddy_int_neg(EDDY_STEP_PARAMS)
{
    out->i = (int64_t)(0 - (uint64_t)in[0].i);
}

/* A time of day moved by n[1] times in[1], in a day of n[0] units. */
EDDY_INLINE void eddy_clock_add(EDDY_STEP_PARAMS)
{
    int64_t day = site->n[0];
    out->i = eddy_either_null(in) ? EDDY_NULL_INT : eddy_floor_mod(in[0].i % day + site->n[1] * (in[1].i % day), day);
}

#define EDDY_FLOAT_STEP(name, operator) \
    EDDY_INLINE void name(EDDY_STEP_PARAMS) \
    { \
        out->f = eddy_rounded_to(site->n[0], in[0].f operator in[1].f); \
    } \
    EDDY_INLINE void name##_unchecked(EDDY_STEP_PARAMS) \
    { \
        out->f = in[0].f operator in[1].f; \
    }

EDDY_FLOAT_STEP(eddy_float_add, +)
EDDY_FLOAT_STEP(eddy_float_sub, -)
EDDY_FLOAT_STEP(eddy_float_mul, *)
EDDY_FLOAT_STEP(eddy_float_div, /)

EDDY_INLINE void eddy_float_mod(EDDY_STEP_PARAMS)
{
    double rest = __builtin_fmod(in[0].f, in[1].f);
    out->f = eddy_rounded_to(site->n[0], rest + (rest != 0 && (rest < 0) != (in[1].f < 0) ? in[1].f : 0));
}

/* Subtracts, so that zero keeps its sign. */
EDDY_INLINE void eddy_float_neg(EDDY_STEP_PARAMS)
{
    out->f = eddy_finite(0 - in[0].f);
}

#endif
