/* Column types and their cells, as they lie in a row. Part of the public interface: eddy.h includes it. */
#ifndef EDDY_TYPES_H
#define EDDY_TYPES_H

#include <stddef.h>
#include <stdint.h>

/* A column type: a kind, alone or through one of the macros below. */
typedef uint32_t eddy_type;

/* The numbers are DolphinDB's type ids and are stored in files. NULL is the lowest integer, NaN, or empty text. */
enum eddy_kind {
    EDDY_VOID = 0,           /* a script's untyped NULL; never a column */
    EDDY_BOOL = 1,           /* int8_t */
    EDDY_CHAR = 2,           /* int8_t */
    EDDY_SHORT = 3,          /* int16_t */
    EDDY_INT = 4,            /* int32_t */
    EDDY_LONG = 5,           /* int64_t */
    EDDY_DATE = 6,           /* int32_t days since 1970-01-01 */
    EDDY_MONTH = 7,          /* int32_t months since year 0 */
    EDDY_TIME = 8,           /* int32_t ms since midnight */
    EDDY_MINUTE = 9,         /* int32_t minutes since midnight */
    EDDY_SECOND = 10,        /* int32_t seconds since midnight */
    EDDY_DATETIME = 11,      /* int32_t seconds since 1970 */
    EDDY_TIMESTAMP = 12,     /* int64_t ms since 1970 */
    EDDY_NANOTIME = 13,      /* int64_t ns since midnight */
    EDDY_NANOTIMESTAMP = 14, /* int64_t ns since 1970 */
    EDDY_FLOAT = 15,         /* float */
    EDDY_DOUBLE = 16,        /* double */
    EDDY_SYMBOL = 17,        /* eddy_symbol */
    EDDY_STRING = 18,        /* eddy_span of bytes */
    EDDY_ANY = 25,           /* a script's tuple; never a column */
    EDDY_DATEHOUR = 28,      /* int32_t hours since 1970 */
    EDDY_BLOB = 32,          /* eddy_span of bytes */
    EDDY_DURATION = 36,      /* a script's length of time; never a column */
    EDDY_DECIMAL32 = 37,     /* int32_t, with EDDY_SCALED */
    EDDY_DECIMAL64 = 38,     /* int64_t, with EDDY_SCALED */
    EDDY_DECIMAL128 = 39     /* __int128, with EDDY_SCALED */
};

/* DECIMAL64(4) is EDDY_SCALED(EDDY_DECIMAL64, 4). */
#define EDDY_SCALED(kind, scale) ((eddy_type)(kind) | (eddy_type)(scale) << 8)
/* DOUBLE[]: an eddy_span of any number of elements. */
#define EDDY_ARRAY(element) ((eddy_type)(element) | 64u)
/* DOUBLE[10]: that many elements inside the row. */
#define EDDY_INLINE_ARRAY(element, length) (EDDY_ARRAY(element) | (eddy_type)(length) << 16)

/* An id in the namespace's dictionary. 0 is the empty symbol, which is NULL. */
typedef uint32_t eddy_symbol;

/* A variable-length cell. `length` counts the bytes of text, which has no terminator, or the elements of an array. */
typedef struct {
    const void *data;
    size_t length;
} eddy_span;

#endif
