/* append.h: the inside of a writer, for its sink and for the SDK's inline paths. */
#ifndef EDDY_RINGBUF_APPEND_H
#define EDDY_RINGBUF_APPEND_H

#include "ringbuf/keys.h"
#include "ringbuf/room.h"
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
    uint32_t changes; /* as the header had them when `settings` were read */
    bool plain;       /* an append is only a copy: no spans, keys, timestamp, purge or wait for the log */
    bool in_place;    /* claims are the ring's own slots */
    bool oversized;   /* the open batch has outgrown the ring and goes through in pieces */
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

/* The slow part of eddy_writer_check. */
int eddy_writer_refresh(struct eddy_ring_writer *writer, struct eddy_error *err);

/* Follows the table's settings. Fails if it was dropped, or the writer is inherited. Not inside a batch. */
EDDY_INLINE int eddy_writer_check(struct eddy_ring_writer *writer, struct eddy_error *err)
{
    if (__builtin_expect(writer->ring->header->changes == writer->changes && writer->seat.presence.open, 1))
        return 0;
    return eddy_writer_refresh(writer, err);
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
