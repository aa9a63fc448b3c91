#include "base/memory.h"

#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <unistd.h>

enum { CACHE_LINE = 64, FIRST_CHUNK = 64, LARGEST_CHUNK = 4 << 20, HUGE_PAGE = 2 << 20 };

struct eddy_arena_chunk {
    struct eddy_arena_chunk *older;
    size_t size;
    char bytes[];
};

static void *require(void *memory, size_t count, size_t size)
{
    if (!memory) {
        fprintf(stderr, "error: out of memory: cannot allocate %.0f bytes\n", (double)count * (double)size);
        _exit(1);
    }
    return memory;
}

void *eddy_alloc(size_t count, size_t size)
{
    return require(calloc(MAX(count, 1), MAX(size, 1)), count, size);
}

void *eddy_alloc_lines(size_t bytes)
{
    bytes = roundup(MAX(bytes, 1), CACHE_LINE);
    void *memory = require(aligned_alloc(CACHE_LINE, bytes), 1, bytes);
    eddy_prefer_huge_pages(memory, bytes);
    return memset(memory, 0, bytes);
}

void eddy_prefer_huge_pages(void *memory, size_t bytes)
{
    if (bytes < 2 * (size_t)HUGE_PAGE)
        return;
    size_t into_page = (uintptr_t)memory % (size_t)getpagesize();
    madvise((char *)memory - into_page, into_page + bytes, MADV_HUGEPAGE); /* a refusal does no harm */
}

void *eddy_realloc(void *memory, size_t count, size_t size)
{
    return require(reallocarray(memory, MAX(count, 1), MAX(size, 1)), count, size);
}

char *eddy_copy_text(const void *text, size_t length)
{
    char *copy = eddy_alloc(length + 1, 1);
    return length > 0 ? memcpy(copy, text, length) : copy;
}

char *eddy_format(const char *format, ...)
{
    char *text;
    va_list args;
    va_start(args, format);
    int length = vasprintf(&text, format, args);
    va_end(args);
    return require(length < 0 ? NULL : text, 1, strlen(format));
}

void eddy_buffer_grow(struct eddy_buffer *buffer, size_t capacity)
{
    if (capacity <= buffer->capacity)
        return;
    buffer->capacity = MAX(capacity, 2 * buffer->capacity);
    buffer->data = eddy_realloc(buffer->data, buffer->capacity, 1);
}

void eddy_buffer_printf(struct eddy_buffer *buffer, const char *format, ...)
{
    va_list args, again;
    va_start(args, format);
    va_copy(again, args);
    size_t length = (size_t)vsnprintf(NULL, 0, format, args);
    vsnprintf(eddy_buffer_extend(buffer, length), length + 1, format, again);
    va_end(again);
    va_end(args);
}

void eddy_buffer_free(struct eddy_buffer *buffer)
{
    free(buffer->data);
    *buffer = (struct eddy_buffer){0};
}

bool eddy_list_remove(struct eddy_buffer *pointers, const void *pointer)
{
    EDDY_EACH (const void *, slot, *pointers) {
        if (*slot == pointer) {
            pointers->length -= sizeof *slot;
            memmove(slot, slot + 1, (size_t)(pointers->data + pointers->length - (char *)slot));
            return true;
        }
    }
    return false;
}

void eddy_arena_grow(struct eddy_arena *arena, size_t bytes)
{
    size_t size = MAX(bytes + 8, arena->chunks ? MIN(2 * arena->chunks->size, LARGEST_CHUNK) : FIRST_CHUNK);
    struct eddy_arena_chunk *chunk = eddy_realloc(NULL, 1, sizeof *chunk + size);
    eddy_prefer_huge_pages(chunk, sizeof *chunk + size);
    chunk->older = arena->chunks;
    chunk->size = size;
    arena->chunks = chunk;
    arena->next = chunk->bytes;
    arena->end = chunk->bytes + size;
}

static void free_chunks(struct eddy_arena_chunk *chunk)
{
    while (chunk) {
        struct eddy_arena_chunk *older = chunk->older;
        free(chunk);
        chunk = older;
    }
}

void eddy_arena_reset(struct eddy_arena *arena)
{
    if (!arena->chunks)
        return;
    free_chunks(arena->chunks->older);
    arena->chunks->older = NULL;
    arena->next = arena->chunks->bytes;
    arena->used = 0;
}

void eddy_arena_free(struct eddy_arena *arena)
{
    free_chunks(arena->chunks);
    *arena = (struct eddy_arena){0};
}
