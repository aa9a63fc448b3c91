/* reader.h: reads a stream table in order, from the log where the ring has moved on. One thread uses a reader at a
 * time. On a ring-only table a reader holds publishers back and is given the ring's own slots. A reader that may be
 * overtaken, because it is lossy or the table has a log, is given checked copies. */
#ifndef EDDY_RINGBUF_READER_H
#define EDDY_RINGBUF_READER_H

#include "ringbuf/ring.h"

enum { EDDY_FROM_NEW = -1, EDDY_FROM_OLDEST = -3 };

/* What stands for EDDY_FROM_NEW on a table that was made after it was asked for: every row since is new, however soon
 * it came. */
int64_t eddy_ring_from_origin(const struct eddy_ring *ring);

struct eddy_ring_reader_options {
    const char *name; /* for status; the program's name if NULL */
    int64_t from;     /* an offset, or EDDY_FROM_*. ERANGE if that row is no longer kept, or lies past the head */
    bool lossy;       /* rather than hold publishers back or fail, it skips rows and is told which */
    bool by_batch;    /* no delivery goes past the end of a batch */
    bool unlisted;    /* a query's scan: it holds rows like any other, but is no subscription to status or drop */
    bool durable;     /* its position is saved under its name, which only one reader at a time may have (EBUSY) */
    bool resume;      /* a durable reader starts at its saved position, if it has one, rather than at `from` */
};

/* Consecutive rows. They, and their spans, must not be written, and last until the reader's next call. */
struct eddy_delivery {
    struct eddy_rows rows;
    uint64_t offset; /* of the first */
    uint64_t missed; /* rows just before it that a lossy reader has lost */
};

/* The producer and the end of batch of a delivered row, as the log's mark has them. It lies just before the row. */
EDDY_INLINE uint32_t eddy_row_mark(const void *row)
{
    return ((const uint64_t *)row)[-1] >> 32;
}

/* A delivery may stop inside a batch; then the rest of that batch is ready too. */
EDDY_INLINE bool eddy_row_ends_batch(const void *row)
{
    return eddy_row_mark(row) & 1;
}

EDDY_INLINE uint32_t eddy_row_producer(const void *row)
{
    return eddy_row_mark(row) >> 1;
}

struct eddy_ring_reader;

struct eddy_ring_reader *eddy_ring_reader_open(struct eddy_ring *ring, const struct eddy_ring_reader_options *options,
                                               struct eddy_error *err);
/* Accepts NULL. Rows that were delivered but not released are delivered again to a reader that resumes. */
void eddy_ring_reader_close(struct eddy_ring_reader *reader);

/* Releases the last delivery, and gives 1 with 1 to `most` more rows, or 0 if there are none yet. Never waits.
 * Failures: ENODATA at the end of the stream; EPIPE if the table is gone; ERANGE, naming the oldest row left, if the
 * next one is no longer kept; EBADMSG at damage. */
int eddy_ring_read(struct eddy_ring_reader *reader, size_t most, struct eddy_delivery *delivery,
                   struct eddy_error *err);
/* Says that the delivered rows have been handled, ahead of the next read. */
void eddy_ring_release(struct eddy_ring_reader *reader);
/* The offset of the next row that it will be given. */
uint64_t eddy_ring_reader_offset(const struct eddy_ring_reader *reader);
/* Shows `message` in status as this subscriber's last error. */
void eddy_ring_reader_report(struct eddy_ring_reader *reader, const char *message);

enum eddy_ring_wait { EDDY_WAIT_SPIN_THEN_SLEEP, EDDY_WAIT_SPIN, EDDY_WAIT_SLEEP };

/* Waits until a read of one of the readers would give rows or a failure, and returns its index. Returns -EAGAIN after
 * `timeout` ns, and -EINTR if `interrupt`, which may be NULL, is raised. There may be no readers. */
int eddy_ring_wait(struct eddy_ring_reader *const *readers, size_t count, enum eddy_ring_wait how, int64_t timeout,
                   eddy_interrupt *interrupt);

/* The next row that the durable reader of this name wants, whether or not it is open. -ENOENT if none is saved. */
int eddy_ring_saved_offset(struct eddy_ring *ring, const char *name, uint64_t *offset, struct eddy_error *err);
/* Removes that position, if there is one. EBUSY while its reader is open. */
int eddy_ring_forget(struct eddy_ring *ring, const char *name, struct eddy_error *err);

#endif
