/* The interpreter's loops for the steps that use division.h. */
#ifndef EDDY_SCRIPT_OPS_STATELESS_DIVISION_LOOP_H
#define EDDY_SCRIPT_OPS_STATELESS_DIVISION_LOOP_H

#include "script/ops/stateless/division.h"
#include "script/plan/step_loop.h"

/* Fewer rows do not repay finding a reciprocal. */
enum { EDDY_FEWEST_TO_MULTIPLY = 16 };

/* The value that every row has in the column, or 0. */
EDDY_INLINE int64_t eddy_shared_value(const int64_t *column, size_t count)
{
    int64_t differences = 0;
#pragma omp simd reduction(| : differences)
    for (size_t row = 0; row < count; row++)
        differences |= column[row] ^ column[0];
    return differences || count == 0 ? 0 : column[0];
}

EDDY_INLINE void eddy_dividing_loop(eddy_step_fn *step, size_t ins, int64_t first, int64_t second, EDDY_LOOP_PARAMS)
{
    if (chunk->count < EDDY_FEWEST_TO_MULTIPLY || first <= 0 || second <= 0) {
        eddy_step_loop(step, ins, 1, site, chunk, run);
        return;
    }
    const struct eddy_reciprocal known[] = {eddy_reciprocal_of(first), eddy_reciprocal_of(second)};
    struct eddy_site prepared = *site;
    prepared.data = known;
    eddy_step_loop(step, ins, 1, &prepared, chunk, run);
}

/* As EDDY_DEFINE_STEP, for a step with one result. Its two divisors follow, as expressions of `site` and `chunk`. */
#define EDDY_DEFINE_DIVIDING_STEP(fn, ins, first, second) \
    static void fn##_loop(EDDY_LOOP_PARAMS) \
    { \
        eddy_dividing_loop(fn, ins, first, second, site, chunk, run); \
    } \
    static const struct eddy_step fn##_step = { \
        .header = EDDY_STEP_HEADER, .step_name = #fn, .step = (fn), .loop = fn##_loop}

/* For one that divides its first input by its second. */
#define EDDY_DEFINE_DIVISION(fn) EDDY_DEFINE_DIVIDING_STEP(fn, 2, eddy_shared_value(chunk->in[1], chunk->count), 1)

#endif
