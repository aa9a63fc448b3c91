/* A cell widened for computing, so that one piece of code serves every type of a lane.
 * With a constant type these functions fold to a load or a store. Generated kernels include this header. */
#ifndef EDDY_BASE_CELL_H
#define EDDY_BASE_CELL_H

#include "base/type.h"

#define EDDY_NULL_INT INT64_MIN
#define EDDY_NULL_FLOAT __builtin_nan("")
#define EDDY_NULL_DECIMAL ((eddy_int128)((unsigned __int128)1 << 127))

/* Slots of a ring keep rows 8-byte aligned, no more. */
typedef __int128 eddy_int128 __attribute__((aligned(8)));

typedef union {
    int64_t i;     /* EDDY_LANE_INT: BOOL, integers, temporal counts, durations and SYMBOL ids */
    double f;      /* EDDY_LANE_FLOAT: finite, or EDDY_NULL_FLOAT */
    eddy_int128 d; /* EDDY_LANE_DECIMAL: the scaled integer */
    eddy_span s;   /* EDDY_LANE_SPAN: text or stored array elements, borrowed; NULL when empty */
} eddy_cell;

enum eddy_lane { EDDY_LANE_INT, EDDY_LANE_FLOAT, EDDY_LANE_DECIMAL, EDDY_LANE_SPAN };

EDDY_INLINE enum eddy_lane eddy_type_lane(eddy_type type)
{
    enum eddy_kind kind = eddy_type_kind(type);
    if (eddy_type_is_array(type) || kind == EDDY_STRING || kind == EDDY_BLOB)
        return EDDY_LANE_SPAN;
    if (kind == EDDY_FLOAT || kind == EDDY_DOUBLE)
        return EDDY_LANE_FLOAT;
    return kind >= EDDY_DECIMAL32 ? EDDY_LANE_DECIMAL : EDDY_LANE_INT;
}

/* Scripts see no infinity, and one NaN only, so equal results have equal bits. */
EDDY_INLINE double eddy_finite(double x)
{
    /* So likely that it stays a branch outside vector loops: a conditional move would lengthen every chain. */
    return __builtin_expect_with_probability(__builtin_fabs(x) < __builtin_inf(), 1, 0.999) ? x : EDDY_NULL_FLOAT;
}

EDDY_INLINE eddy_cell eddy_cell_null(eddy_type type)
{
    switch (eddy_type_lane(type)) {
    case EDDY_LANE_INT:
        return (eddy_cell){.i = EDDY_NULL_INT};
    case EDDY_LANE_FLOAT:
        return (eddy_cell){.f = EDDY_NULL_FLOAT};
    case EDDY_LANE_DECIMAL:
        return (eddy_cell){.d = EDDY_NULL_DECIMAL};
    default:
        return (eddy_cell){.s = {"", 0}};
    }
}

EDDY_INLINE bool eddy_cell_is_null(eddy_type type, eddy_cell cell)
{
    switch (eddy_type_lane(type)) {
    case EDDY_LANE_INT:
        return cell.i == EDDY_NULL_INT;
    case EDDY_LANE_FLOAT:
        return cell.f != cell.f;
    case EDDY_LANE_DECIMAL:
        return cell.d == EDDY_NULL_DECIMAL;
    default:
        return cell.s.length == 0;
    }
}

EDDY_INLINE int64_t eddy_load_int(size_t size, const void *at)
{
    switch (size) {
    case 1:
        return *(const int8_t *)at == INT8_MIN ? EDDY_NULL_INT : *(const int8_t *)at;
    case 2:
        return *(const int16_t *)at == INT16_MIN ? EDDY_NULL_INT : *(const int16_t *)at;
    case 4:
        return *(const int32_t *)at == INT32_MIN ? EDDY_NULL_INT : *(const int32_t *)at;
    default:
        return *(const int64_t *)at;
    }
}

EDDY_INLINE void eddy_store_int(size_t size, void *at, int64_t value)
{
    switch (size) {
    case 1:
        *(int8_t *)at = value == EDDY_NULL_INT ? INT8_MIN : (int8_t)value;
        break;
    case 2:
        *(int16_t *)at = value == EDDY_NULL_INT ? INT16_MIN : (int16_t)value;
        break;
    case 4:
        *(int32_t *)at = value == EDDY_NULL_INT ? INT32_MIN : (int32_t)value;
        break;
    default:
        *(int64_t *)at = value;
    }
}

/* Reads the stored cell at `at`. An inline array comes as a span of the row's own bytes. */
EDDY_INLINE eddy_cell eddy_cell_load(eddy_type type, const void *at)
{
    if (eddy_type_inline_length(type))
        return (eddy_cell){.s = {at, eddy_type_inline_length(type)}};
    if (eddy_type_is_span(type))
        return (eddy_cell){.s = *(const eddy_span *)at};
    switch (eddy_type_kind(type)) {
    case EDDY_FLOAT:
        return (eddy_cell){.f = eddy_finite(*(const float *)at)};
    case EDDY_DOUBLE:
        return (eddy_cell){.f = eddy_finite(*(const double *)at)};
    case EDDY_SYMBOL:
        return (eddy_cell){.i = *(const int32_t *)at > 0 ? *(const int32_t *)at : EDDY_NULL_INT};
    case EDDY_DECIMAL128:
        return (eddy_cell){.d = *(const eddy_int128 *)at};
    case EDDY_DECIMAL32:
    case EDDY_DECIMAL64: {
        int64_t scaled = eddy_load_int(eddy_type_size(type), at);
        return (eddy_cell){.d = scaled == EDDY_NULL_INT ? EDDY_NULL_DECIMAL : scaled};
    }
    default:
        return (eddy_cell){.i = eddy_load_int(eddy_type_size(type), at)};
    }
}

/* Fills an inline array, padding with NULL. The caller has checked that `elements` fit. */
void eddy_store_inline_array(eddy_type type, void *at, eddy_span elements);

/* Stores a cell that is already in the type's range. A span is stored as it is: its bytes stay borrowed. */
EDDY_INLINE void eddy_cell_store(eddy_type type, void *at, eddy_cell cell)
{
    if (eddy_type_inline_length(type))
        eddy_store_inline_array(type, at, cell.s);
    else if (eddy_type_is_span(type))
        *(eddy_span *)at = cell.s;
    else if (type == EDDY_FLOAT)
        *(float *)at = (float)cell.f;
    else if (type == EDDY_DOUBLE)
        *(double *)at = cell.f;
    else if (type == EDDY_SYMBOL)
        *(eddy_symbol *)at = (eddy_symbol)cell.i; /* the low half of NULL is 0 */
    else if (eddy_type_kind(type) == EDDY_DECIMAL128)
        *(eddy_int128 *)at = cell.d;
    else if (eddy_type_lane(type) == EDDY_LANE_DECIMAL)
        eddy_store_int(eddy_type_size(type), at, cell.d == EDDY_NULL_DECIMAL ? EDDY_NULL_INT : (int64_t)cell.d);
    else
        eddy_store_int(eddy_type_size(type), at, cell.i);
}

/* Element `index` of an array cell of type `array`. */
EDDY_INLINE eddy_cell eddy_element_load(eddy_type array, eddy_span elements, size_t index)
{
    return eddy_cell_load(eddy_type_element(array),
                          (const char *)elements.data + index * eddy_type_element_size(array));
}

#endif
