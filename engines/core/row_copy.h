/* Copying the fixed parts of rows, one at a time or picked from a chunk. */
#ifndef EDDY_ENGINES_CORE_ROW_COPY_H
#define EDDY_ENGINES_CORE_ROW_COPY_H

#include "base/schema.h"

/* Faster than a call to memcpy for the few words of a usual row. */
EDDY_INLINE void eddy_row_copy(void *to, const void *from, size_t size)
{
    char *to_end = (char *)to + size;
    const char *from_end = (const char *)from + size;
    if (__builtin_constant_p(size) || size < 8 || size > 64) {
        __builtin_memcpy(to, from, size);
    } else if (size < 16) {
        __builtin_memcpy(to, from, 8);
        __builtin_memcpy(to_end - 8, from_end - 8, 8);
    } else {
        __builtin_memcpy(to, from, 16);
        if (size > 32) {
            __builtin_memcpy((char *)to + 16, (const char *)from + 16, 16);
            __builtin_memcpy(to_end - 32, from_end - 32, 16);
        }
        __builtin_memcpy(to_end - 16, from_end - 16, 16);
    }
}

/* Runs a loop that copies rows with SIZE as their size, which is a constant for the usual ones. */
#define EDDY_WITH_ROW_SIZE(size, ...) \
    switch (size) { \
        EDDY_ROW_SIZE_CASE(case 4, 4, __VA_ARGS__) \
        EDDY_ROW_SIZE_CASE(case 8, 8, __VA_ARGS__) \
        EDDY_ROW_SIZE_CASE(case 16, 16, __VA_ARGS__) \
        EDDY_ROW_SIZE_CASE(case 24, 24, __VA_ARGS__) \
        EDDY_ROW_SIZE_CASE(case 32, 32, __VA_ARGS__) \
        EDDY_ROW_SIZE_CASE(default, size, __VA_ARGS__) \
    }
#define EDDY_ROW_SIZE_CASE(label, size, ...) \
    label : { \
        const size_t SIZE = (size); \
        __VA_ARGS__; \
        break; \
    }

/* Replaces up to 256 verdicts with the indexes of those that are 1, and returns their number. */
size_t eddy_pick_rows(uint8_t *verdicts, size_t count);
/* Copies the rows of `from` at `count` rising indexes to the start of `to`, which may be `from` itself. */
void eddy_rows_gather(const struct eddy_rows *to, const struct eddy_rows *from, const uint8_t *indexes, size_t count,
                      size_t size);

#endif
