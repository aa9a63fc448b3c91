/* An accumulator of fixed size, with its step for each kind of frame. */
#ifndef EDDY_SCRIPT_OPS_STATEFUL_ACCUMULATOR_H
#define EDDY_SCRIPT_OPS_STATEFUL_ACCUMULATOR_H

#include "script/ops/stateful/number.h"
#include "script/plan/step_loop.h"

/* Stand-ins among an accumulator's result types. */
enum { EDDY_TYPE_OF_X = EDDY_ANY, EDDY_TYPE_OF_SUM = EDDY_VOID };

struct eddy_accumulator {
    size_t size;
    size_t input_count, result_count;
    eddy_type result_types[8];
    struct eddy_step whole, cumulative, short_window, sliding, whole_cell, all_elements;
};

/* Described in accumulators.h, moments.h and accumulator.c. */
extern const struct eddy_accumulator eddy_count_accumulator, eddy_integer_sum_accumulator, eddy_float_sum_accumulator,
    eddy_decimal_sum_accumulator, eddy_weighted_accumulator, eddy_product_accumulator, eddy_extreme_accumulator,
    eddy_position_accumulator, eddy_streak_accumulator, eddy_moments_accumulator, eddy_shape_accumulator,
    eddy_comoments_accumulator;

/* Steps that serve any accumulator find it by its number, which unlike an address is the same in every process. */
extern const struct eddy_accumulator *const eddy_accumulators[];
int64_t eddy_accumulator_number(const struct eddy_accumulator *accumulator);
#define EDDY_SITE_ACCUMULATOR(site) ((site)->n[4])

extern const struct eddy_step eddy_scan_cell_step;

/* The type of a sum of these. */
EDDY_INLINE eddy_type eddy_sum_type(eddy_type type)
{
    if (eddy_type_lane(type) != EDDY_LANE_DECIMAL)
        return eddy_type_lane(type) == EDDY_LANE_INT ? EDDY_LONG : EDDY_DOUBLE;
    return EDDY_SCALED(eddy_type_kind(type) == EDDY_DECIMAL32 ? EDDY_DECIMAL64 : EDDY_DECIMAL128,
                       eddy_type_scale(type));
}

#endif
