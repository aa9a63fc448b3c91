/* Rows that an engine keeps, with the bytes of their spans: a queue of them, or a single one.
 * Both start as zeros, may be moved, and allocate only while they grow. */
#ifndef EDDY_ENGINES_CORE_DEQUE_H
#define EDDY_ENGINES_CORE_DEQUE_H

#include "base/memory.h"
#include "base/schema.h"

/* Rows lie side by side, oldest first, so a kernel can run over them. Where the schema has spans, a buffer for their
 * bytes follows this struct: a key's entry is the smaller without it. */
struct eddy_deque {
    struct eddy_buffer rows;
    size_t head; /* bytes of `rows` already popped */
};

/* A deque with room for any schema, for use outside a layout. */
struct eddy_whole_deque {
    struct eddy_deque deque;
    struct eddy_buffer spans;
};

static inline size_t eddy_deque_size(const struct eddy_schema *schema)
{
    return schema->span_count ? sizeof(struct eddy_whole_deque) : sizeof(struct eddy_deque);
}

static inline bool eddy_deque_is_empty(const struct eddy_deque *deque)
{
    return deque->head == deque->rows.length;
}

/* Of a deque that is not empty. Rows stay where they are until the next push, popped ones too. */
static inline char *eddy_deque_front(const struct eddy_deque *deque)
{
    return deque->rows.data + deque->head;
}

static inline char *eddy_deque_back(const struct eddy_deque *deque, const struct eddy_schema *schema)
{
    return deque->rows.data + deque->rows.length - schema->row_size;
}

static inline size_t eddy_deque_bytes(const struct eddy_deque *deque)
{
    return deque->rows.length - deque->head;
}

static inline struct eddy_rows eddy_deque_rows(const struct eddy_deque *deque, const struct eddy_schema *schema)
{
    size_t bytes = eddy_deque_bytes(deque);
    return (struct eddy_rows){bytes ? eddy_deque_front(deque) : NULL, schema->row_size, bytes / schema->row_size};
}

static inline void eddy_deque_pop_bytes(struct eddy_deque *deque, size_t bytes)
{
    size_t head = deque->head + bytes;
    size_t unless_empty = -(size_t)(head != deque->rows.length); /* a branch here cannot be predicted */
    deque->head = head & unless_empty;
    deque->rows.length &= unless_empty;
}

static inline void eddy_deque_pop(struct eddy_deque *deque, const struct eddy_schema *schema, size_t count)
{
    eddy_deque_pop_bytes(deque, count * schema->row_size);
}

/* With thousands of keys their rows lie outside the nearer caches. These are harmless on an empty deque. */
EDDY_INLINE void eddy_deque_fetch_front(const struct eddy_deque *deque)
{
    __builtin_prefetch((const void *)((uintptr_t)deque->rows.data + deque->head));
}

EDDY_INLINE void eddy_deque_fetch_back(const struct eddy_deque *deque)
{
    __builtin_prefetch((const void *)((uintptr_t)deque->rows.data + deque->rows.length), 1);
}

static inline void eddy_deque_clear(struct eddy_deque *deque)
{
    deque->head = deque->rows.length = 0;
}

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

void eddy_deque_make_room(struct eddy_deque *deque, size_t bytes);
void eddy_deque_own_back(struct eddy_deque *deque, const struct eddy_schema *schema);

/* Adds a row without spans, for the caller to fill. */
EDDY_INLINE char *eddy_deque_extend(struct eddy_deque *deque, size_t row_size)
{
    if (__builtin_expect(deque->rows.capacity - deque->rows.length < row_size, 0))
        eddy_deque_make_room(deque, row_size);
    deque->rows.length += row_size;
    return deque->rows.data + deque->rows.length - row_size;
}

/* Copies in a row, which must not lie in this deque. Returns the copy. */
EDDY_INLINE char *eddy_deque_push(struct eddy_deque *deque, const struct eddy_schema *schema, const void *row)
{
    char *copy = eddy_deque_extend(deque, schema->row_size);
    eddy_row_copy(copy, row, schema->row_size);
    if (schema->span_count)
        eddy_deque_own_back(deque, schema);
    return copy;
}

void eddy_deque_free(struct eddy_deque *deque, const struct eddy_schema *schema);

/* A held row is the row itself and, where the schema has spans, a buffer for their bytes after it. */
static inline size_t eddy_held_row_size(const struct eddy_schema *schema)
{
    return schema->row_size + (schema->span_count ? sizeof(struct eddy_buffer) : 0);
}

void eddy_held_row_own(void *held, const struct eddy_schema *schema);

/* Replaces it with a copy of another row. */
static inline void eddy_held_row_set(void *held, const struct eddy_schema *schema, const void *row)
{
    eddy_row_copy(held, row, schema->row_size);
    if (schema->span_count)
        eddy_held_row_own(held, schema);
}

/* NULL if the schema has no spans. */
static inline struct eddy_buffer *eddy_held_row_spans(void *held, const struct eddy_schema *schema)
{
    return schema->span_count ? (struct eddy_buffer *)((char *)held + schema->row_size) : NULL;
}

#endif
