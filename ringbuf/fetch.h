/* fetch.h: taking runs of rows out of the ring, and the inside of a reader, which the SDK's inline path needs. */
#ifndef EDDY_RINGBUF_FETCH_H
#define EDDY_RINGBUF_FETCH_H

#include "base/copy.h"
#include "ringbuf/layout.h"
#include "ringbuf/log/log.h"
#include "ringbuf/reader.h"

/* Private slots for rows that cannot be handed out where they lie. */
struct eddy_tray {
    char *slots;
    size_t room; /* in rows; also the longest run that is handed out in place */
    char *cells;
    size_t cell_room;
};

int eddy_tray_init(struct eddy_tray *tray, const struct eddy_ring *ring, struct eddy_error *err);
void eddy_tray_free(struct eddy_tray *tray);

/* The published rows from `offset`, in place: at most `most`, which is not 0, and none past the end of the slots. */
EDDY_INLINE struct eddy_rows eddy_find_run(const struct eddy_ring *ring, uint64_t offset, size_t most, bool one_batch)
{
    struct eddy_rows run = {eddy_ring_row(ring, offset), ring->stride, 0};
    most = eddy_before_wrap(ring, offset, most);
    for (const char *row = run.first; run.count < most && eddy_is_stamped(row, offset + run.count); row += run.stride) {
        run.count++;
        if (one_batch && eddy_row_ends_batch(row))
            break;
    }
    return run;
}

EDDY_INLINE bool eddy_spin_on(const char *row, uint64_t offset, int spins)
{
    for (; !eddy_is_stamped(row, offset); eddy_pause())
        if (spins-- == 0)
            return false;
    return true;
}

/* Moves `run` to the tray, and points its spans at the heap, or with `own_cells` at copies, for which it may shorten
 * the run. EBADMSG if a span is absurd, as in a row that is being overwritten. */
int eddy_tray_load(struct eddy_tray *tray, const struct eddy_ring *ring, struct eddy_rows *run, bool own_cells,
                   struct eddy_error *err);

struct eddy_ring_reader {
    struct eddy_ring *ring;
    uint64_t offset;
    struct eddy_cursor *cursor;
    uint32_t changes; /* as the header had them when it last followed them */
    bool holds;       /* else it may be overtaken */
    bool lossy, by_batch, durable;
    bool idle;           /* it has found nothing since its last delivery */
    bool awaits_simply;  /* and then it had no spans or loss to see to */
    bool unstarted;      /* it wants the oldest row, whichever that is by now */
    uint64_t burst;      /* rows that it has not had to wait for, since it last waited */
    uint64_t short_runs; /* and how often in a row those were all that there was */
    uint64_t distance;   /* the pauses that it last stayed away for */
    uint64_t known_head;
    uint64_t missed;
    struct eddy_tray tray;
    struct eddy_log_reader *log;
    struct eddy_log_block block; /* what is left of the log's last */
    struct eddy_log_cursor *saved;
    int index; /* of its cursor */
    struct eddy_presence presence;
};

EDDY_INLINE bool eddy_is_gated(const struct eddy_ring_reader *reader)
{
    return __builtin_expect(reader->cursor && atomic_load_explicit(&reader->cursor->gate, memory_order_relaxed), 0);
}

/* One that holds is overtaken only if somebody has written over its cursor. */
EDDY_INLINE bool eddy_is_overtaken(const struct eddy_ring_reader *reader)
{
    const struct eddy_ring_header *header = reader->ring->header;
    return __builtin_expect(reader->offset < atomic_load_explicit(&header->horizon, memory_order_acquire), 0) &&
           (!reader->holds || reader->offset < header->tail.reusable);
}

/* The short way for a reader that found nothing to take the row that it then waited for, which lies at `row`: nothing
 * but this lies between a publisher's store and the subscriber's code. NULL if eddy_ring_read must do it. */
EDDY_INLINE const char *eddy_take_awaited(struct eddy_ring_reader *reader, const char *row)
{
    uint64_t offset = reader->offset;
    if (!reader->awaits_simply || !eddy_is_stamped(row, offset) || eddy_is_gated(reader))
        return NULL;
    if (!reader->holds) {
        const struct eddy_ring *ring = reader->ring;
        eddy_copy_row(reader->tray.slots, row - ring->row_start, ring->stride);
        row = reader->tray.slots + ring->row_start;
        atomic_thread_fence(memory_order_acquire); /* as in eddy_ring_read */
        if (eddy_is_overtaken(reader))
            return NULL;
    }
    reader->offset = offset + 1;
    reader->idle = !eddy_row_ends_batch(row);
    reader->awaits_simply = reader->unstarted = false;
    return row;
}

/* Takes up the table's settings; a reader stops holding once the table has a log. */
int eddy_reader_follow(struct eddy_ring_reader *reader, struct eddy_error *err);
/* Fails with ERANGE. */
int eddy_reader_fail_gone(const struct eddy_ring *ring, uint64_t offset, struct eddy_error *err);
/* Looking at the slot that a busy publisher is about to fill steals its cache line, row after row. So readers that
 * found more than a few rows without waiting stay away for a moment. That doubles from one call to the next only while
 * tens of millions of rows come each second: a lone batch costs nothing, and a lone burst little. */
void eddy_keep_distance(struct eddy_ring_reader *const *readers, size_t count);
/* Waits, with no reader, until one at `offset` would be ready. False if `interrupt` is raised first. */
bool eddy_ring_await_row(struct eddy_ring *ring, uint64_t offset, eddy_interrupt *interrupt);

#endif
