/* append.h: the inside of a writer, for its sink and for the SDK's inline paths. */
#ifndef EDDY_RINGBUF_APPEND_H
#define EDDY_RINGBUF_APPEND_H

#include "ringbuf/keys.h"
#include "ringbuf/room.h"
#include "ringbuf/slots.h"
#include "ringbuf/turn.h"

/* A batch that has been committed but not ended. Its spans point into `cells`. */
struct eddy_stage {
    struct eddy_rows rows;
    size_t row_room;
    char *cells;
    size_t cell_bytes, cell_room;
};

struct eddy_ring_writer {
    struct eddy_sink sink;
    struct eddy_ring *ring;
    struct eddy_tail *tail;
    uint32_t changes;  /* as the header had them when `settings` were read */
    int64_t cut_batch; /* the first offset of the batch that is going through in pieces, or -1 */
    bool continues;    /* the piece that is being appended is not its batch's last */
    bool simple;       /* it has no keys, timestamp, purge or wait for the log */
    bool plain;        /* and no spans either, so an append is only a copy */
    bool in_place;     /* claims are the ring's own slots */
    bool oversized;    /* the open batch has outgrown the ring and goes through in pieces */
    bool hushed;       /* its appends wake nobody for now */
    uint32_t producer;
    struct eddy_tally *tally; /* the producer's, if it is still that */
    int64_t timeout;
    uint64_t offset, discarded;
    uint64_t headroom; /* the heap that a row of unknown size should find free */
    size_t placed;     /* rows of the open batch that lie in the ring */
    struct eddy_stage stage;
    struct eddy_seat seat;
    struct eddy_chore chore;
    struct eddy_ring_settings settings;
    struct eddy_keys keys;
};

EDDY_INLINE bool eddy_writer_is_current(const struct eddy_ring_writer *writer)
{
    return __builtin_expect(writer->ring->header->changes == writer->changes && writer->seat.presence.open, 1);
}

/* The slow part of eddy_writer_check. */
int eddy_writer_refresh(struct eddy_ring_writer *writer, struct eddy_error *err);

/* Follows the table's settings. Fails if it was dropped, or the writer is inherited. Not inside a batch. */
EDDY_INLINE int eddy_writer_check(struct eddy_ring_writer *writer, struct eddy_error *err)
{
    return eddy_writer_is_current(writer) ? 0 : eddy_writer_refresh(writer, err);
}

/* After each of these stores the tally gives the right count, whether or not the batch is then published. */
EDDY_INLINE void eddy_count_produced(struct eddy_tally *tally, uint64_t rows, uint64_t end)
{
    uint64_t before = atomic_load_explicit(&tally->after, memory_order_relaxed);
    atomic_store_explicit(&tally->before, before, memory_order_release);
    atomic_store_explicit(&tally->end, end, memory_order_release);
    atomic_store_explicit(&tally->after, before + rows, memory_order_release);
}

/* With no fence: a sleeper's first nap is short. */
EDDY_INLINE void eddy_wake_readers(const struct eddy_ring_writer *writer)
{
    eddy_bell *bell = &writer->ring->cursors->bell;
    atomic_signal_fence(memory_order_seq_cst);
    if (__builtin_expect(atomic_load_explicit(bell, memory_order_relaxed) & 1, 0) && !writer->hushed)
        eddy_bell_ring(bell);
}

/* `plain` is the writer's, as a constant. */
EDDY_INLINE bool eddy_append_simple_row(struct eddy_ring_writer *writer, const char *row, bool plain)
{
    const struct eddy_ring *ring = writer->ring;
    struct eddy_tail *tail = writer->tail;
    uint32_t producer = writer->producer;
    uint64_t bytes = plain ? 0 : eddy_row_heap_size(ring, row);
    if (!eddy_writer_is_current(writer) || !eddy_turn_try(&writer->seat))
        return false;
    uint64_t head = atomic_load_explicit(&tail->head, memory_order_relaxed);
    if (head >= atomic_load_explicit(&tail->limit, memory_order_relaxed) ||
        (!plain && (bytes > writer->headroom || tail->heap_head + bytes + writer->headroom > tail->heap_limit)) ||
        (producer != 0 && atomic_load_explicit(&writer->tally->producer, memory_order_relaxed) != producer)) {
        eddy_turn_release(&writer->seat);
        return false;
    }
    if (producer != 0)
        eddy_count_produced(writer->tally, 1, head + 1);
    char *slot = eddy_ring_row(ring, head), *later = eddy_ring_row(ring, head + ring->prefetch_rows);
    eddy_copy_fresh_row(slot, row, ring->schema.row_size);
    if (!plain)
        eddy_store_cells(ring, slot, row);
    atomic_store_explicit(eddy_stamp_of(slot), eddy_stamp(head, producer << 1 | 1), memory_order_release);
    atomic_store_explicit(&tail->head, head + 1, memory_order_release);
    eddy_turn_release(&writer->seat);
    writer->offset = head + 1;
    eddy_prefetch_to_fill(later, ring->stride);
    eddy_wake_readers(writer);
    return true;
}

bool eddy_append_row_with_spans(struct eddy_ring_writer *writer, const char *row);

/* The short way to append one row, when nothing stands in its way. False if eddy_ring_writer_append must. */
EDDY_INLINE bool eddy_append_at_once(struct eddy_ring_writer *writer, const char *row)
{
    return writer->plain ? eddy_append_simple_row(writer, row, true)
                         : writer->simple && eddy_append_row_with_spans(writer, row);
}

/* Waits until there is room for `rows` and `bytes` at the head. */
int eddy_writer_await_room(struct eddy_ring_writer *writer, uint64_t rows, uint64_t bytes, struct eddy_error *err);
/* Publishes the stage. What cannot be published stays there. */
int eddy_writer_flush(struct eddy_ring_writer *writer, struct eddy_error *err);
/* The rows in a piece of a batch that outgrows the ring. */
size_t eddy_piece_rows(const struct eddy_ring *ring);
/* EMSGSIZE if a row's cells take more than the heap. */
int eddy_check_row_fits(const struct eddy_ring *ring, uint64_t bytes, struct eddy_error *err);

#endif
