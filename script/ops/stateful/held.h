/* Steps that remember one cell of any type. It stands first in the state: text and arrays in a buffer, and the others
 * as their difference in bits from NULL, so that zeroed state holds NULL. */
#ifndef EDDY_SCRIPT_OPS_STATEFUL_HELD_H
#define EDDY_SCRIPT_OPS_STATEFUL_HELD_H

#include "script/ops/stateful/number.h"

EDDY_INLINE size_t eddy_held_size(eddy_type type)
{
    enum eddy_lane lane = eddy_type_lane(type);
    return lane == EDDY_LANE_SPAN ? sizeof(struct eddy_buffer) : lane == EDDY_LANE_DECIMAL ? 16 : 8;
}

/* What follows the held cell. */
EDDY_INLINE void *eddy_after_held(eddy_type type, const void *held)
{
    return (char *)held + eddy_held_size(type);
}

EDDY_INLINE void eddy_hold(eddy_type type, void *held, eddy_cell cell)
{
    if (eddy_type_lane(type) == EDDY_LANE_SPAN) {
        ((struct eddy_buffer *)held)->length = 0;
        eddy_buffer_append(held, cell.s.data, eddy_span_bytes(type, cell.s));
    } else if (eddy_type_lane(type) == EDDY_LANE_DECIMAL) {
        *(eddy_int128 *)held = cell.d ^ EDDY_NULL_DECIMAL;
    } else {
        *(int64_t *)held = cell.i ^ eddy_cell_null(type).i;
    }
}

/* A span points into the state. */
EDDY_INLINE eddy_cell eddy_held(eddy_type type, const void *held)
{
    if (eddy_type_lane(type) == EDDY_LANE_SPAN) {
        const struct eddy_buffer *bytes = held;
        size_t length = bytes->length / eddy_span_bytes(type, (eddy_span){NULL, 1});
        return (eddy_cell){.s = {length ? bytes->data : "", length}};
    }
    if (eddy_type_lane(type) == EDDY_LANE_DECIMAL)
        return (eddy_cell){.d = *(const eddy_int128 *)held ^ EDDY_NULL_DECIMAL};
    return (eddy_cell){.i = *(const int64_t *)held ^ eddy_cell_null(type).i};
}

/* A cell that stays good when the state changes. */
EDDY_INLINE eddy_cell eddy_detached(eddy_type type, eddy_cell cell, struct eddy_run *run)
{
    if (eddy_type_lane(type) == EDDY_LANE_SPAN)
        cell.s.data = cell.s.length ? eddy_arena_copy(&run->scratch, cell.s.data, eddy_span_bytes(type, cell.s)) : "";
    return cell;
}

EDDY_INLINE void eddy_held_result(EDDY_STEP_PARAMS)
{
    out[0] = eddy_detached(EDDY_SITE_X_TYPE(site), eddy_held(EDDY_SITE_X_TYPE(site), state), run);
}

/* The first cell, or the last if EDDY_LATEST_TIE; the first or last value if EDDY_SKIP_NULL. A word after the cell says
 * whether there has been one. */
EDDY_INLINE void eddy_end_add(EDDY_STEP_PARAMS)
{
    eddy_type type = EDDY_SITE_X_TYPE(site);
    int64_t *taken = eddy_after_held(type, state), options = EDDY_SITE_OPTIONS(site);
    if (((options & EDDY_LATEST_TIE) || !*taken) && !((options & EDDY_SKIP_NULL) && eddy_cell_is_null(type, in[0]))) {
        eddy_hold(type, state, in[0]);
        *taken = 1;
    }
}

EDDY_INLINE void eddy_end_merge(EDDY_MERGE_PARAMS)
{
    eddy_cell cell = eddy_held(EDDY_SITE_X_TYPE(site), later);
    if (*(int64_t *)eddy_after_held(EDDY_SITE_X_TYPE(site), later))
        eddy_end_add(site, state, &cell, NULL, NULL);
}

EDDY_INLINE void eddy_end_cumulative(EDDY_STEP_PARAMS)
{
    eddy_end_add(site, state, in, out, run);
    eddy_held_result(site, state, in, out, run);
}

/* The same for doubles, in one word: it is held as its difference from infinity, which no cell is. */
#define EDDY_INFINITY_BITS INT64_C(0x7ff0000000000000)

EDDY_INLINE void eddy_float_end_add(EDDY_STEP_PARAMS)
{
    int64_t *held = state, options = EDDY_SITE_OPTIONS(site);
    if (((options & EDDY_LATEST_TIE) || !*held) && !((options & EDDY_SKIP_NULL) && in[0].f != in[0].f))
        *held = in[0].i ^ EDDY_INFINITY_BITS;
}

EDDY_INLINE void eddy_float_end_merge(EDDY_MERGE_PARAMS)
{
    int64_t *held = state, more = *(const int64_t *)later;
    *held = more && ((EDDY_SITE_OPTIONS(site) & EDDY_LATEST_TIE) || !*held) ? more : *held;
}

EDDY_INLINE void eddy_float_end_result(EDDY_STEP_PARAMS)
{
    out[0].f = eddy_finite((eddy_cell){.i = *(int64_t *)state ^ EDDY_INFINITY_BITS}.f);
}

EDDY_INLINE void eddy_prev(EDDY_STEP_PARAMS)
{
    eddy_cell x = in[0];
    eddy_held_result(site, state, in, out, run);
    eddy_hold(EDDY_SITE_X_TYPE(site), state, x);
}

#endif
