/* writer.h: appends batches to a stream table. One thread uses a writer at a time.
 * A batch that fits the ring is seen whole or not at all; a larger one goes through in pieces, each a batch.
 * An exclusive writer of plain rows fills the ring's slots in place. Any other fills a private stage, and holds the
 * table's turn only while it copies that in, so it never waits on another writer's caller. */
#ifndef EDDY_RINGBUF_WRITER_H
#define EDDY_RINGBUF_WRITER_H

#include "base/sink.h"
#include "ringbuf/ring.h"

struct eddy_ring_writer_options {
    const char *name;  /* for status; the program's name if NULL */
    uint32_t producer; /* kept with each row, in the ring and the log; at most EDDY_MAX_PRODUCER */
    bool exclusive;    /* refuses, and is refused by, any other writer, with EBUSY */
    bool mirrors;      /* writes to a replica itself, not to its outbox */
    int64_t timeout;   /* ns to wait for room or for the log before failing with EAGAIN; usually EDDY_NEVER */
    /* Optional. Called again and again during such a wait, with nothing locked. It may use any reader and any other
     * writer. Returns more than 0 if it did work, 0 if it found none, or a failure that ends the wait. */
    int (*while_waiting)(void *context, struct eddy_error *err);
    void *context;
};

struct eddy_ring_writer;

/* `ring` must be attached for writing. While a writer is open, no exclusive publisher can open. */
struct eddy_ring_writer *eddy_ring_writer_open(struct eddy_ring *ring, const struct eddy_ring_writer_options *options,
                                               struct eddy_error *err);
/* Discards an open batch. Accepts NULL. */
void eddy_ring_writer_close(struct eddy_ring_writer *writer);

/* The writer as a sink; closing that closes the writer. After a failure the rest of the batch is discarded.
 * Failures: EAGAIN, naming who holds the writer back; EPIPE if the table is gone; EMSGSIZE for a row larger than the
 * heap; ETIMEDOUT if a synchronous table took the batch but has not written it; and those of while_waiting. */
struct eddy_sink *eddy_ring_writer_sink(struct eddy_ring_writer *writer);
/* Discards what the open batch has not yet published. */
void eddy_ring_writer_abort(struct eddy_ring_writer *writer);
/* Publishes `rows` as one batch from where they lie, which saves a copy. No batch may be open.
 * On return `rows` has those that were not taken. */
int eddy_ring_writer_append(struct eddy_ring_writer *writer, struct eddy_rows *rows, struct eddy_error *err);
/* For the batches that follow. */
void eddy_ring_writer_set_producer(struct eddy_ring_writer *writer, uint32_t producer);
/* For a run of batches that are all at hand: sleeping readers are woken once, when the hush ends, or if the writer must
 * wait for room. Woken by each batch, a reader on the same core would take the core for every few rows. */
void eddy_ring_writer_hush(struct eddy_ring_writer *writer, bool hushed);
/* The table that it writes to: see eddy_ring_inlet. Borrowed. */
struct eddy_ring *eddy_ring_writer_ring(const struct eddy_ring_writer *writer);
/* The offset there after the last row that this writer published. */
uint64_t eddy_ring_writer_offset(const struct eddy_ring_writer *writer);
/* The first offset of a batch of which only some pieces have been published so far, or -1. */
int64_t eddy_ring_writer_cut_batch(const struct eddy_ring_writer *writer);
/* How many of its rows a keyed table has discarded. */
uint64_t eddy_ring_writer_discarded(const struct eddy_ring_writer *writer);

#endif
