/* Rows that an engine keeps, with the bytes of their spans: a queue of them, or a single one.
 * Both start as zeros, may be moved, and allocate only while they grow. */
#ifndef EDDY_ENGINES_CORE_DEQUE_H
#define EDDY_ENGINES_CORE_DEQUE_H

#include "base/memory.h"
#include "engines/core/row_copy.h"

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
