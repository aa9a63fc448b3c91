/* slots.h: filling and publishing slots, for the holder of the turn once it has made room. */
#ifndef EDDY_RINGBUF_SLOTS_H
#define EDDY_RINGBUF_SLOTS_H

#include "base/copy.h"
#include "ringbuf/layout.h"

#include <string.h>

#ifdef __x86_64__ /* the builtin would fetch it only for reading, unless every user's build had -mprfchw */
#define EDDY_PREFETCH_TO_WRITE(address) __asm__ volatile("prefetchw %0" : : "m"(*(const char *)(address)))
#else
#define EDDY_PREFETCH_TO_WRITE(address) __builtin_prefetch(address, 1)
#endif

/* Where the cells of a row that is in the ring start in the heap. An empty cell has a position too. */
EDDY_INLINE uint64_t eddy_heap_position(const struct eddy_ring *ring, uint64_t offset)
{
    return (uintptr_t)eddy_span_in(&ring->spans[0], eddy_ring_row(ring, offset))->data;
}

/* For a row that has just been filled: a load that is wider than a store would wait for that to reach the cache. */
EDDY_INLINE void eddy_copy_fresh_row(char *slot, const char *row, size_t size)
{
    if (size > 64 || size % 8 != 0) {
        eddy_copy_row(slot, row, size);
        return;
    }
    const volatile uint32_t *halves = (const volatile uint32_t *)row;
    for (size_t i = 0; i < size / 8; i++)
        ((uint64_t *)slot)[i] = halves[2 * i] | (uint64_t)halves[2 * i + 1] << 32;
}

/* Fetches for writing bytes that are soon to be filled: they must first be taken from their readers' caches. */
EDDY_INLINE void eddy_prefetch_to_fill(const char *first, size_t bytes)
{
    EDDY_PREFETCH_TO_WRITE(first);
    for (size_t at = 64; __builtin_expect(at < bytes, 0) && at < EDDY_PREFETCH_BYTES; at += 64)
        EDDY_PREFETCH_TO_WRITE(first + at);
}

/* Copies the cells of a row that has just been put in a slot to the heap. A crash wastes that much heap for one lap. */
EDDY_INLINE void eddy_store_cells(const struct eddy_ring *ring, char *slot, const char *row)
{
    struct eddy_tail *tail = &ring->header->tail;
    uint64_t first = tail->heap_head, position = first;
    for (size_t i = 0; i < ring->schema.span_count; i++) {
        const struct eddy_field *field = &ring->spans[i];
        eddy_span span = *eddy_span_in(field, row);
        if (span.length > 0)
            eddy_copy_row(eddy_heap_at(ring, position), span.data, eddy_span_bytes(field->type, span));
        eddy_span_in(field, slot)->data = (const void *)(uintptr_t)position;
        position += eddy_heap_size(ring, field->type, span);
    }
    tail->heap_head = position;
    eddy_prefetch_to_fill(eddy_heap_at(ring, first + EDDY_PREFETCH_BYTES), position - first);
}

/* Copies the cells of a row outside the ring to `to`, points its spans at the copies, and returns where they end. */
static inline char *eddy_move_cells(const struct eddy_ring *ring, char *row, char *to)
{
    for (size_t i = 0; i < ring->schema.span_count; i++) {
        eddy_span *span = eddy_span_in(&ring->spans[i], row);
        if (span->length > 0)
            memcpy(to, span->data, eddy_span_bytes(ring->spans[i].type, *span));
        span->data = to;
        to += eddy_heap_size(ring, ring->spans[i].type, *span);
    }
    return to;
}

/* For every row of a batch but the first, in order: a crash must leave these stamps as one unbroken run. */
EDDY_INLINE void eddy_stamp_follower(char *slot, uint64_t offset, uint32_t producer)
{
    atomic_signal_fence(memory_order_seq_cst);
    atomic_store_explicit(eddy_stamp_of(slot), eddy_stamp(offset, producer << 1), memory_order_relaxed);
}

/* Publishes `count` rows from the head, which are filled and, but for the first, stamped. */
EDDY_INLINE void eddy_publish_batch(const struct eddy_ring *ring, uint64_t head, uint64_t count, uint32_t producer)
{
    uint64_t last = head + count - 1;
    /* Whoever sees the first stamp must see every row and stamp of the batch: pairs with eddy_is_stamped. */
    atomic_store_explicit(eddy_stamp_of(eddy_ring_row(ring, last)), eddy_stamp(last, producer << 1 | 1),
                          memory_order_release);
    if (count > 1)
        atomic_store_explicit(eddy_stamp_of(eddy_ring_row(ring, head)), eddy_stamp(head, producer << 1),
                              memory_order_release);
    atomic_store_explicit(&ring->header->tail.head, head + count, memory_order_release);
}

/* Takes back the stamps of a batch at `head` that will never be published. From the end, in case of a crash here. */
static inline void eddy_unstamp_followers(const struct eddy_ring *ring, uint64_t head)
{
    uint64_t last = head;
    while (last + 1 - head < ring->capacity && eddy_is_stamped(eddy_ring_row(ring, last + 1), last + 1))
        last++;
    for (; last > head; last--)
        eddy_unstamp(ring, last);
}

#endif
