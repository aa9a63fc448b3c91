/* Copying one row. Most are so short that a call to memcpy costs more than the copy. */
#ifndef EDDY_BASE_COPY_H
#define EDDY_BASE_COPY_H

#include "base/type.h"

/* The first and the last `part` bytes, which together cover all. */
EDDY_INLINE void eddy_copy_ends(char *to, const char *from, size_t size, size_t part)
{
    __builtin_memcpy(to, from, part);
    __builtin_memcpy(to + size - part, from + size - part, part);
}

/* As memcpy. */
EDDY_INLINE void *eddy_copy_row(void *to, const void *from, size_t size)
{
    if (size - 16 <= 16)
        eddy_copy_ends(to, from, size, 16);
    else if (size - 32 <= 32)
        eddy_copy_ends(to, from, size, 32);
    else if (size - 8 <= 8)
        eddy_copy_ends(to, from, size, 8);
    else if (size - 4 <= 4)
        eddy_copy_ends(to, from, size, 4);
    else
        __builtin_memcpy(to, from, size);
    return to;
}

#endif
