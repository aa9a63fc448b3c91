/* The steps that the planner itself needs, and what both executors do to a state. */
#ifndef EDDY_SCRIPT_PLAN_STEPS_H
#define EDDY_SCRIPT_PLAN_STEPS_H

#include "script/plan/step.h"

/* As `if` reads a BOOL: NULL is false. */
EDDY_INLINE bool eddy_holds(int64_t condition)
{
    return condition > 0;
}

/* Makes the state of one step new again, but keeps the room in its buffers. */
EDDY_INLINE void eddy_state_reset(void *state, size_t size, size_t buffer_count)
{
    struct eddy_buffer *buffers = state;
    for (size_t i = 0; i < buffer_count; i++)
        buffers[i].length = 0;
    __builtin_memset(buffers + buffer_count, 0, size - buffer_count * sizeof *buffers);
}

/* n[0] is the lane. Choosing by member keeps a kernel's numbers in registers. */
EDDY_INLINE void eddy_pick(EDDY_STEP_PARAMS)
{
    if (site->n[0] <= EDDY_LANE_FLOAT)
        out[0].i = eddy_select(eddy_holds(in[0].i), in[1].i, in[2].i);
    else
        out[0] = eddy_holds(in[0].i) ? in[1] : in[2];
}

EDDY_INLINE eddy_cell eddy_element_or_null(eddy_type array, eddy_span elements, size_t index)
{
    return index < elements.length ? eddy_element_load(array, elements, index)
                                   : eddy_cell_null(eddy_type_element(array));
}

/* Element in[1] of an array of type n[0]. */
EDDY_INLINE void eddy_index(EDDY_STEP_PARAMS)
{
    out[0] = eddy_element_or_null((eddy_type)site->n[0], in[0].s, (size_t)in[1].i);
}

EDDY_INLINE void eddy_count_row(EDDY_STEP_PARAMS)
{
    ++*(int64_t *)state;
}

EDDY_INLINE void eddy_has_rows(EDDY_STEP_PARAMS)
{
    out[0].i = *(int64_t *)state > 0;
}

/* Keeps a cell of type n[0], which is no span, for each row of a group. */
EDDY_INLINE void eddy_collect(EDDY_STEP_PARAMS)
{
    eddy_type type = (eddy_type)site->n[0];
    eddy_cell_store(type, eddy_buffer_extend(state, eddy_type_size(type)), in[0]);
}

EDDY_INLINE void eddy_collected(EDDY_STEP_PARAMS)
{
    const struct eddy_buffer *cells = state;
    out[0].s = (eddy_span){eddy_arena_copy(&run->scratch, cells->data, cells->length),
                           cells->length / eddy_type_size((eddy_type)site->n[0])};
}

#endif
