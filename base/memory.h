/* Allocation that ends the process with a message when memory runs out. It is for the script runtime and the agent:
 * libeddy never aborts its host, so shm/, ringbuf/ and sdk/ check malloc themselves. Release with free. */
#ifndef EDDY_BASE_MEMORY_H
#define EDDY_BASE_MEMORY_H

#include <stdbool.h>
#include <stddef.h>

/* Zeroed. */
void *eddy_alloc(size_t count, size_t size) __attribute__((malloc, returns_nonnull));
/* Zeroed, and starting on a cache line. */
void *eddy_alloc_lines(size_t bytes) __attribute__((malloc, returns_nonnull));
/* For a block that is yet to be touched. If it is large, page faults and TLB misses otherwise outweigh its use. */
void eddy_prefer_huge_pages(void *memory, size_t bytes);
void *eddy_realloc(void *memory, size_t count, size_t size) __attribute__((returns_nonnull));
/* A terminated copy of `length` bytes. */
char *eddy_copy_text(const void *text, size_t length) __attribute__((malloc, returns_nonnull));
char *eddy_format(const char *format, ...) __attribute__((format(printf, 1, 2), malloc, returns_nonnull));

/* `bytes`, rounded up to a multiple of 8. */
static inline size_t eddy_whole_words(size_t bytes)
{
    return (bytes + 7) & ~(size_t)7;
}

/* Bytes that grow at the end. Zeroed, it is empty. */
struct eddy_buffer {
    char *data;
    size_t length;
    size_t capacity;
};

void eddy_buffer_grow(struct eddy_buffer *buffer, size_t capacity);

/* Room for `bytes` more, not yet counted in `length`. */
static inline void *eddy_buffer_room(struct eddy_buffer *buffer, size_t bytes)
{
    if (__builtin_expect(buffer->capacity - buffer->length <= bytes, 0))
        eddy_buffer_grow(buffer, buffer->length + bytes + 1);
    return buffer->data + buffer->length;
}

/* Adds `bytes` undefined bytes and returns them. */
static inline void *eddy_buffer_extend(struct eddy_buffer *buffer, size_t bytes)
{
    void *room = eddy_buffer_room(buffer, bytes);
    buffer->length += bytes;
    return room;
}

static inline void eddy_buffer_append(struct eddy_buffer *buffer, const void *data, size_t bytes)
{
    if (bytes > 0)
        __builtin_memcpy(eddy_buffer_extend(buffer, bytes), data, bytes);
}

/* Appends text, and leaves a terminator after it. */
void eddy_buffer_printf(struct eddy_buffer *buffer, const char *format, ...) __attribute__((format(printf, 2, 3)));
void eddy_buffer_free(struct eddy_buffer *buffer);

/* Loops over a buffer that is an array of `type`; `item` points at each in turn. */
#define EDDY_EACH(type, item, buffer) \
    for (__typeof__(type) *(item) = (void *)(buffer).data; \
         (char *)(item) - (buffer).data < (ptrdiff_t)(buffer).length; (item)++)

/* Takes `pointer` out of a buffer of pointers, keeping the order. False if it is not there. */
bool eddy_list_remove(struct eddy_buffer *pointers, const void *pointer);

/* Many small blocks that never move and are released together. Zeroed, it is empty. */
struct eddy_arena {
    struct eddy_arena_chunk *chunks;
    char *next, *end;
    size_t used; /* bytes handed out */
};

void eddy_arena_grow(struct eddy_arena *arena, size_t bytes);

/* Undefined bytes, aligned to 8. */
static inline void *eddy_arena_alloc(struct eddy_arena *arena, size_t bytes)
{
    bytes = eddy_whole_words(bytes);
    if (__builtin_expect((size_t)(arena->end - arena->next) <= bytes, 0))
        eddy_arena_grow(arena, bytes);
    arena->next += bytes;
    arena->used += bytes;
    return arena->next - bytes;
}

static inline void *eddy_arena_copy(struct eddy_arena *arena, const void *data, size_t bytes)
{
    void *copy = eddy_arena_alloc(arena, bytes);
    return bytes > 0 ? __builtin_memcpy(copy, data, bytes) : copy;
}

/* Releases every block but keeps the newest chunk, so that a steady load allocates nothing. */
void eddy_arena_reset(struct eddy_arena *arena);
void eddy_arena_free(struct eddy_arena *arena);

#endif
