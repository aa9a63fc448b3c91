/* Steps on decimals. Kernels inline the common ones for values of up to 64 bits, and include this header. */
#ifndef EDDY_SCRIPT_OPS_STATELESS_DECIMAL_H
#define EDDY_SCRIPT_OPS_STATELESS_DECIMAL_H

#include "script/plan/step.h"

enum { EDDY_DECIMAL_DIGITS = 38 };

/* For exponents up to 19. */
EDDY_INLINE uint64_t eddy_small_power_of_ten(int64_t exponent)
{
    static const uint64_t powers[] = {1,    1e1,  1e2,  1e3,  1e4,  1e5,  1e6,  1e7,  1e8,  1e9,
                                      1e10, 1e11, 1e12, 1e13, 1e14, 1e15, 1e16, 1e17, 1e18, 1e19};
    return powers[exponent];
}

/* For exponents up to EDDY_DECIMAL_DIGITS. */
eddy_int128 eddy_power_of_ten(int64_t exponent);

/* Arithmetic: n[0] and n[1] are the operands' scales. They fail on a result of more than 38 digits. */
extern const struct eddy_step eddy_decimal_add, eddy_decimal_sub, eddy_decimal_mul, eddy_decimal_div, eddy_decimal_mod;
/* -1, 0 or 1, with NULL lowest; n[0] and n[1] are the scales. */
extern const struct eddy_step eddy_decimal_order;
/* Casts: n[0] is the input's scale, n[1] the result's, and n[2] the digits of a decimal result. */
extern const struct eddy_step eddy_decimal_rescale, eddy_decimal_from_int, eddy_decimal_from_float,
    eddy_decimal_from_text, eddy_decimal_to_float;
/* Gives a LONG, rounded as n[1] says. */
extern const struct eddy_step eddy_decimal_to_int;

enum eddy_rounding { EDDY_ROUND_HALF_AWAY, EDDY_ROUND_DOWN, EDDY_ROUND_UP };

/* For any values. */
eddy_step_fn eddy_wide_decimal_add, eddy_wide_decimal_sub, eddy_wide_decimal_mul, eddy_wide_decimal_order,
    eddy_wide_decimal_rescale, eddy_wide_decimal_to_float;

/* On copies, so that a kernel's own cells stay in registers. */
EDDY_INLINE eddy_cell eddy_call_wide(eddy_step_fn *step, const struct eddy_site *site, eddy_int128 a, eddy_int128 b,
                                     struct eddy_run *run)
{
    eddy_cell result;
    step(site, NULL, (eddy_cell[]){{.d = a}, {.d = b}}, &result, run);
    return result;
}

/* Such a value is not NULL, and no sum or product of two overflows, after aligning them either. */
EDDY_INLINE bool eddy_is_small(eddy_int128 x, int64_t more_places)
{
    return __builtin_expect(x == (int64_t)x && more_places <= 18, 1);
}

EDDY_INLINE eddy_int128 eddy_with_places(eddy_int128 small, int64_t more_places)
{
    return more_places > 0 ? (eddy_int128)(int64_t)small * (int64_t)eddy_small_power_of_ten(more_places) : small;
}

#define EDDY_ALIGNING_STEP(name, member, result) \
    EDDY_INLINE void eddy_quick_decimal_##name(EDDY_STEP_PARAMS) \
    { \
        int64_t gap = site->n[1] - site->n[0]; \
        if (eddy_is_small(in[0].d, gap) && eddy_is_small(in[1].d, -gap)) { \
            eddy_int128 a = eddy_with_places(in[0].d, gap), b = eddy_with_places(in[1].d, -gap); \
            out->member = result; \
        } else { \
            out->member = eddy_call_wide(eddy_wide_decimal_##name, site, in[0].d, in[1].d, run).member; \
        } \
    }

EDDY_ALIGNING_STEP(add, d, a + b)
EDDY_ALIGNING_STEP(sub, d, a - b)
EDDY_ALIGNING_STEP(order, i, (a > b) - (a < b))

EDDY_INLINE void eddy_quick_decimal_mul(EDDY_STEP_PARAMS)
{
    out->d = eddy_is_small(in[0].d, 0) && eddy_is_small(in[1].d, 0)
                 ? (eddy_int128)(int64_t)in[0].d * (int64_t)in[1].d
                 : eddy_call_wide(eddy_wide_decimal_mul, site, in[0].d, in[1].d, run).d;
}

EDDY_INLINE void eddy_quick_decimal_rescale(EDDY_STEP_PARAMS)
{
    int64_t gap = site->n[1] - site->n[0], room = site->n[2] - gap;
    int64_t limit = room > 18 ? INT64_MAX : room > 0 ? (int64_t)eddy_small_power_of_ten(room) : 0;
    out->d = gap >= 0 && eddy_is_small(in[0].d, gap) && (int64_t)in[0].d < limit && (int64_t)in[0].d > -limit
                 ? eddy_with_places(in[0].d, gap)
                 : eddy_call_wide(eddy_wide_decimal_rescale, site, in[0].d, 0, run).d;
}

EDDY_INLINE void eddy_quick_decimal_from_int(EDDY_STEP_PARAMS)
{
    eddy_quick_decimal_rescale(site, state, &(eddy_cell){.d = in[0].i == EDDY_NULL_INT ? EDDY_NULL_DECIMAL : in[0].i},
                               out, run);
}

/* Where both are exact as doubles, the quotient is correctly rounded. */
EDDY_INLINE void eddy_quick_decimal_to_float(EDDY_STEP_PARAMS)
{
    int64_t x = (int64_t)in[0].d, limit = (int64_t)eddy_small_power_of_ten(15);
    out->f = eddy_is_small(in[0].d, site->n[0]) && x < limit && x > -limit
                 ? (double)x / (double)(int64_t)eddy_small_power_of_ten(site->n[0])
                 : eddy_call_wide(eddy_wide_decimal_to_float, site, in[0].d, 0, run).f;
}

#endif
