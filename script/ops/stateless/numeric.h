/* Steps of the mathematical functions. Generated kernels include this header. */
#ifndef EDDY_SCRIPT_OPS_STATELESS_NUMERIC_H
#define EDDY_SCRIPT_OPS_STATELESS_NUMERIC_H

#include "script/ops/stateless/cast.h"

#define EDDY_REAL_STEP(name, function) \
    EDDY_INLINE void name(EDDY_STEP_PARAMS) \
    { \
        out->f = eddy_finite(function(in[0].f)); \
    }
/* By its plain name, which a kernel's compiler leaves to the library: its own result may differ in the last bit. */
#define EDDY_MATH_STEP(name) \
    double name(double); \
    EDDY_REAL_STEP(eddy_##name, name)

EDDY_REAL_STEP(eddy_sqrt, __builtin_sqrt)
EDDY_REAL_STEP(eddy_fabs, __builtin_fabs)
EDDY_MATH_STEP(exp)
EDDY_MATH_STEP(log)
EDDY_MATH_STEP(log2)
EDDY_MATH_STEP(log10)
EDDY_MATH_STEP(sin)
EDDY_MATH_STEP(cos)
EDDY_MATH_STEP(tan)
EDDY_MATH_STEP(asin)
EDDY_MATH_STEP(acos)
EDDY_MATH_STEP(atan)

/* Out of line, or the compiler would put its own formula for some constant exponents, which rounds differently. */
double eddy_power(double base, double exponent);

EDDY_INLINE void eddy_pow(EDDY_STEP_PARAMS)
{
    out->f = eddy_finite(in[1].f == 2 ? in[0].f * in[0].f : eddy_power(in[0].f, in[1].f));
}

EDDY_INLINE void eddy_int_abs(EDDY_STEP_PARAMS)
{
    out->i = in[0].i < 0 ? (int64_t)(0 - (uint64_t)in[0].i) : in[0].i;
}

EDDY_INLINE void eddy_float_sign(EDDY_STEP_PARAMS)
{
    out->i = __builtin_isnan(in[0].f) ? EDDY_NULL_INT : (in[0].f > 0) - (in[0].f < 0);
}

/* floor, or with n[0] ceil. */
EDDY_INLINE void eddy_float_whole(EDDY_STEP_PARAMS)
{
    double x = in[0].f;
    int64_t near = eddy_nearest_int(x);
    out->i = near == EDDY_NULL_INT ? near : site->n[0] ? near + ((double)near < x) : near - ((double)near > x);
}

/* To a multiple of 1 / n[0]. A number too large to have such digits stays as it is. */
EDDY_INLINE void eddy_float_round(EDDY_STEP_PARAMS)
{
    double scale = (double)site->n[0], scaled = in[0].f * scale;
    out->f = __builtin_fabs(scaled) < 0x1p52 ? (double)eddy_nearest_int(scaled) / scale : in[0].f;
}

/* Down, or with n[0] up, to a multiple of in[1]. */
EDDY_INLINE void eddy_int_bar(EDDY_STEP_PARAMS)
{
    int64_t x = in[0].i, width = in[1].i, over = width > 0 ? eddy_remainder(site, 0, x, width) : 0;
    if (x == EDDY_NULL_INT || width <= 0 ||
        __builtin_add_overflow(x, site->n[0] && over ? width - over : -over, &out->i))
        out->i = EDDY_NULL_INT;
}

EDDY_INLINE void eddy_float_bar(EDDY_STEP_PARAMS)
{
    double widths = in[0].f / in[1].f, whole = site->n[0] ? __builtin_ceil(widths) : __builtin_floor(widths);
    out->f = in[1].f > 0 ? eddy_finite(whole * in[1].f + 0) : EDDY_NULL_FLOAT;
}

#endif
