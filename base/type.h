/* What each column type is: its family, its size and its name. Generated kernels include this header. */
#ifndef EDDY_BASE_TYPE_H
#define EDDY_BASE_TYPE_H

#include <eddy/types.h>
#include <stdbool.h>

#define EDDY_INLINE static inline __attribute__((always_inline))
#define EDDY_COUNT(array) (sizeof(array) / sizeof((array)[0]))

enum eddy_family {
    EDDY_FAMILY_OTHER,
    EDDY_FAMILY_LOGICAL,
    EDDY_FAMILY_INTEGER,
    EDDY_FAMILY_FLOATING,
    EDDY_FAMILY_DECIMAL,
    EDDY_FAMILY_DATE,
    EDDY_FAMILY_TIME_OF_DAY,
    EDDY_FAMILY_INSTANT,
    EDDY_FAMILY_TEXT,
    EDDY_FAMILY_ARRAY,
};

/* The kind of a scalar type, or of an array's elements. */
EDDY_INLINE enum eddy_kind eddy_type_kind(eddy_type type)
{
    return (enum eddy_kind)(type & 63);
}

EDDY_INLINE unsigned eddy_type_scale(eddy_type type)
{
    return type >> 8 & 255;
}

EDDY_INLINE bool eddy_type_is_array(eddy_type type)
{
    return type & 64;
}

/* 10 for DOUBLE[10]; 0 for every type that is not an inline array. */
EDDY_INLINE size_t eddy_type_inline_length(eddy_type type)
{
    return type >> 16;
}

EDDY_INLINE eddy_type eddy_type_element(eddy_type type)
{
    return type & 0xffff & ~64u;
}

/* Whether the stored cell is an eddy_span, whose bytes lie outside the row. */
EDDY_INLINE bool eddy_type_is_span(eddy_type type)
{
    return type == EDDY_STRING || type == EDDY_BLOB || (eddy_type_is_array(type) && !eddy_type_inline_length(type));
}

/* The size of a scalar, or of one element of an array. */
EDDY_INLINE size_t eddy_type_element_size(eddy_type type)
{
    switch (eddy_type_kind(type)) {
    case EDDY_VOID:
    case EDDY_BOOL:
    case EDDY_CHAR:
        return 1;
    case EDDY_SHORT:
        return 2;
    case EDDY_LONG:
    case EDDY_TIMESTAMP:
    case EDDY_NANOTIME:
    case EDDY_NANOTIMESTAMP:
    case EDDY_DOUBLE:
    case EDDY_DURATION:
    case EDDY_DECIMAL64:
    case EDDY_ANY:
        return 8;
    case EDDY_STRING:
    case EDDY_BLOB:
    case EDDY_DECIMAL128:
        return 16;
    default:
        return 4;
    }
}

/* The bytes that a cell takes in a row or a vector. */
EDDY_INLINE size_t eddy_type_size(eddy_type type)
{
    if (eddy_type_is_span(type))
        return sizeof(eddy_span);
    return eddy_type_element_size(type) * (eddy_type_is_array(type) ? eddy_type_inline_length(type) : 1);
}

/* The bytes that a span of this type points to. */
EDDY_INLINE size_t eddy_span_bytes(eddy_type type, eddy_span span)
{
    return eddy_type_is_array(type) ? span.length * eddy_type_element_size(type) : span.length;
}

size_t eddy_type_align(eddy_type type);
enum eddy_family eddy_type_family(eddy_type type);
/* Logical, integer, floating or decimal. */
bool eddy_type_is_numeric(eddy_type type);
bool eddy_type_is_temporal(eddy_type type);
/* Whether a table may have a column of this type. Safe on any bit pattern. */
bool eddy_type_is_column(eddy_type type);
/* The nanoseconds in one unit of a temporal type; 0 for MONTH and for other types. */
int64_t eddy_type_unit_ns(eddy_type type);

struct eddy_type_name {
    char text[32];
};
/* As scripts spell it: eddy_type_name(type).text is "DECIMAL64(4)[]". */
struct eddy_type_name eddy_type_name(eddy_type type);
/* Reads that spelling, in any case. */
bool eddy_type_parse(const char *text, size_t length, eddy_type *type);

#endif
