/* Steps that compare, test and choose. A comparison's n[0] inverts it. Generated kernels include this header. */
#ifndef EDDY_SCRIPT_OPS_STATELESS_COMPARISON_H
#define EDDY_SCRIPT_OPS_STATELESS_COMPARISON_H

#include "script/plan/step.h"

EDDY_INLINE void eddy_int_less(EDDY_STEP_PARAMS)
{
    out->i = (in[0].i < in[1].i) ^ site->n[0];
}

EDDY_INLINE void eddy_int_equal(EDDY_STEP_PARAMS)
{
    out->i = (in[0].i == in[1].i) ^ site->n[0];
}

EDDY_INLINE void eddy_float_less(EDDY_STEP_PARAMS)
{
    out->i = (!(in[0].f >= in[1].f) & !__builtin_isnan(in[1].f)) ^ site->n[0];
}

EDDY_INLINE void eddy_float_equal(EDDY_STEP_PARAMS)
{
    out->i = ((in[0].f == in[1].f) | ((in[0].f != in[0].f) & (in[1].f != in[1].f))) ^ site->n[0];
}

EDDY_INLINE void eddy_text_less(EDDY_STEP_PARAMS)
{
    eddy_span a = in[0].s, b = in[1].s;
    size_t shared = a.length < b.length ? a.length : b.length;
    int order = shared ? __builtin_memcmp(a.data, b.data, shared) : 0;
    out->i = (order ? order < 0 : a.length < b.length) ^ site->n[0];
}

EDDY_INLINE void eddy_text_equal(EDDY_STEP_PARAMS)
{
    eddy_span a = in[0].s, b = in[1].s;
    out->i = (a.length == b.length && (a.length == 0 || __builtin_memcmp(a.data, b.data, a.length) == 0)) ^ site->n[0];
}

/* A coarse time in a unit n[0] times finer. It stops at the ends of the range, so that it still compares rightly. */
EDDY_INLINE void eddy_refine_time(EDDY_STEP_PARAMS)
{
    int64_t time = in[0].i;
    if (__builtin_mul_overflow(time, site->n[0], &out->i))
        out->i = time == EDDY_NULL_INT ? time : time < 0 ? -INT64_MAX : INT64_MAX;
}

EDDY_INLINE void eddy_logic_and(EDDY_STEP_PARAMS)
{
    int64_t a = in[0].i, b = in[1].i;
    out->i = a == EDDY_NULL_INT || b == EDDY_NULL_INT ? EDDY_NULL_INT : a & b;
}

/* NULL, false, true are in rising order. */
EDDY_INLINE void eddy_logic_or(EDDY_STEP_PARAMS)
{
    out->i = in[0].i > in[1].i ? in[0].i : in[1].i;
}

EDDY_INLINE void eddy_logic_not(EDDY_STEP_PARAMS)
{
    out->i = in[0].i == EDDY_NULL_INT ? EDDY_NULL_INT : !in[0].i;
}

/* n[1] is the type. */
EDDY_INLINE void eddy_null_test(EDDY_STEP_PARAMS)
{
    out->i = eddy_cell_is_null((eddy_type)site->n[1], in[0]) ^ site->n[0];
}

EDDY_INLINE void eddy_null_test_of_number(EDDY_STEP_PARAMS)
{
    out->i = (in[0].i == eddy_null_number(site->n[1])) ^ site->n[0];
}

EDDY_INLINE void eddy_choose_number(EDDY_STEP_PARAMS)
{
    out->i = in[0].i == EDDY_NULL_INT ? eddy_null_number(site->n[0]) : eddy_select(in[0].i, in[1].i, in[2].i);
}

/* iif; n[0] is the type. Numbers go by their own member, which keeps them in registers. */
EDDY_INLINE void eddy_choose(EDDY_STEP_PARAMS)
{
    eddy_type type = (eddy_type)site->n[0];
    if (eddy_type_lane(type) <= EDDY_LANE_FLOAT)
        eddy_choose_number(site, state, in, out, run);
    else
        *out = in[0].i == EDDY_NULL_INT ? eddy_cell_null(type) : in[0].i ? in[1] : in[2];
}

#endif
