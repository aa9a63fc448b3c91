/* Steps on array cells. n[0] is the type of the array. Generated kernels include this header. */
#ifndef EDDY_SCRIPT_OPS_STATELESS_ROW_H
#define EDDY_SCRIPT_OPS_STATELESS_ROW_H

#include "script/plan/step.h"

/* Its n[1] inputs as one cell. */
EDDY_INLINE void eddy_row_pack(EDDY_STEP_PARAMS)
{
    eddy_type element = eddy_type_element((eddy_type)site->n[0]);
    size_t count = (size_t)site->n[1], size = eddy_type_size(element);
    char *elements = eddy_arena_alloc(&run->scratch, count * size);
    /* Doubles are read two at a time, and such a load would stall behind two stores. */
    typedef double two_doubles __attribute__((vector_size(16), aligned(8)));
    size_t paired = element == EDDY_DOUBLE ? count / 2 * 2 : 0;
#pragma GCC unroll 8
    for (size_t i = 0; i < paired; i += 2)
        *(two_doubles *)(elements + i * size) = (two_doubles){in[i].f, in[i + 1].f};
#pragma GCC unroll 16
    for (size_t i = paired; i < count; i++)
        eddy_cell_store(element, elements + i * size, in[i]);
    out->s = (eddy_span){elements, count};
}

EDDY_INLINE void eddy_row_size(EDDY_STEP_PARAMS)
{
    out->i = (int64_t)in[0].s.length;
}

EDDY_INLINE void eddy_row_element(EDDY_STEP_PARAMS)
{
    eddy_type type = (eddy_type)site->n[0];
    *out = (uint64_t)in[1].i < in[0].s.length ? eddy_element_load(type, in[0].s, (size_t)in[1].i)
                                              : eddy_cell_null(eddy_type_element(type));
}

#endif
