#include "ringbuf/room.h"

#include "ringbuf/cursors.h"
#include "ringbuf/slots.h"

#include <inttypes.h>

/* Freeing this much at a time makes the fence and the scan cost nothing per row. */
static uint64_t row_step(const struct eddy_ring *ring)
{
    return MIN(MAX(ring->capacity / 8, 1), EDDY_MOST_STEP);
}

static uint64_t heap_step(const struct eddy_ring *ring)
{
    return ring->heap_bytes / 16;
}

uint64_t eddy_room_slack(const struct eddy_ring *ring)
{
    uint64_t publishers = atomic_load_explicit(&ring->header->publisher_count, memory_order_relaxed);
    return MIN(publishers - (publishers > 0), ring->capacity / 2);
}

/* How far the heap may be filled while the rows from `offset` stay. */
static uint64_t heap_end_keeping(const struct eddy_ring *ring, uint64_t offset)
{
    const struct eddy_tail *tail = &ring->header->tail;
    bool keeps_cells = ring->heap_bytes > 0 && offset < tail->head;
    return (keeps_cells ? eddy_heap_position(ring, offset) : tail->heap_head) + ring->heap_bytes;
}

static bool fits(const struct eddy_ring *ring, uint64_t rows, uint64_t bytes)
{
    const struct eddy_tail *tail = &ring->header->tail;
    return tail->head + rows <= tail->reusable + ring->capacity &&
           tail->heap_head + bytes <= heap_end_keeping(ring, tail->reusable);
}

/* The lowest horizon that would make the room, and a step more. */
static uint64_t wanted_horizon(const struct eddy_ring *ring, uint64_t rows, uint64_t bytes)
{
    const struct eddy_tail *tail = &ring->header->tail;
    uint64_t low = tail->reusable, high = tail->head;
    if (high + rows > low + ring->capacity)
        low = MIN(high + rows - ring->capacity + row_step(ring) - 1, high);
    if (tail->heap_head + bytes <= heap_end_keeping(ring, low))
        return low;
    while (low < high) {
        uint64_t middle = low + (high - low) / 2;
        if (tail->heap_head + bytes + heap_step(ring) <= heap_end_keeping(ring, middle))
            high = middle;
        else
            low = middle + 1;
    }
    return low;
}

static void reclaim(struct eddy_ring *ring, uint64_t wanted)
{
    struct eddy_ring_header *header = ring->header;
    uint64_t held = eddy_oldest_hold(ring).offset;
    eddy_raise(&header->horizon, MIN(wanted, held));
    /* A joiner sees the new horizon, or we see its cursor: pairs with the fence in join_cursor. A copier that sees a
     * byte of what we write next sees the horizon too: pairs with the fence in eddy_ring_read. */
    atomic_thread_fence(memory_order_seq_cst);
    uint64_t horizon = header->horizon;
    held = eddy_oldest_hold(ring).offset;
    eddy_raise(&header->tail.reusable, MIN(horizon, held));
}

void eddy_ask_keeper(struct eddy_ring *ring, uint64_t offset, bool durable)
{
    struct eddy_persisted *log = &ring->header->log;
    bool news = eddy_raise(&log->wanted_written, offset);
    news |= durable && eddy_raise(&log->wanted_durable, offset);
    if (news) {
        log->requests++;
        eddy_bell_ring(&log->request_bell);
    }
}

/* The persister is asked when the ring is half full of unwritten rows, so that it seldom holds anyone back. */
static void ask_keeper_in_time(struct eddy_ring *ring, uint64_t rows, uint64_t bytes)
{
    const struct eddy_tail *tail = &ring->header->tail;
    uint64_t written = ring->header->log.written;
    if (written < tail->head && (tail->head + rows - written > ring->capacity / 2 ||
                                 tail->heap_head + bytes + ring->heap_bytes / 2 > heap_end_keeping(ring, written)))
        eddy_ask_keeper(ring, tail->head, false);
}

bool eddy_room_make(struct eddy_ring *ring, uint64_t rows, uint64_t bytes)
{
    struct eddy_tail *tail = &ring->header->tail;
    if (!fits(ring, rows, bytes))
        reclaim(ring, wanted_horizon(ring, rows, bytes));
    ask_keeper_in_time(ring, rows, bytes);
    bool made = fits(ring, rows, bytes);
    uint64_t rows_end = tail->reusable + ring->capacity - eddy_room_slack(ring);
    uint64_t lap_end = ((tail->head + rows - 1) | (ring->capacity - 1)) + 1; /* eddy_claim does not wrap */
    uint64_t heap_end = heap_end_keeping(ring, tail->reusable);
    tail->heap_limit = MIN(heap_end, tail->heap_head + bytes + heap_step(ring));
    /* Sequentially consistent: whoever then finds no announcement cannot have overwritten its zero. */
    tail->limit = made ? MIN(MIN(rows_end, lap_end), tail->head + rows + row_step(ring)) : 0;
    return made;
}

bool eddy_room_reap(struct eddy_ring *ring)
{
    struct eddy_hold hold = eddy_oldest_hold(ring);
    return hold.holder >= 0 && eddy_cursor_reap(ring, hold.holder);
}

static int fail_for_persister(const struct eddy_ring *ring, const char *trouble, struct eddy_error *err)
{
    char cause[sizeof ring->header->log.error];
    eddy_copy_shared_text(cause, ring->header->log.error, sizeof cause);
    if (cause[0] != '\0')
        return eddy_fail(err, EAGAIN, "table '%s' %s: the persister cannot write its log: %s", ring->name, trouble,
                         cause);
    if (eddy_byte_is_taken(ring->rows_fd, EDDY_KEEPER_BYTE))
        return eddy_fail(err, EAGAIN, "table '%s' %s: the persister is behind, at offset %" PRIu64, ring->name, trouble,
                         (uint64_t)ring->header->log.written);
    eddy_fail(err, EAGAIN, "table '%s' %s: it has a log, but no persister is running", ring->name, trouble);
    return eddy_error_help(err, "start `eddy agent`");
}

int eddy_room_fail_full(const struct eddy_ring *ring, struct eddy_error *err)
{
    struct eddy_hold hold = eddy_oldest_hold(ring);
    if (hold.holder == EDDY_HOLDER_LOG)
        return fail_for_persister(ring, "is full", err);
    if (hold.holder == EDDY_HOLDER_NONE)
        return eddy_fail(err, EAGAIN, "table '%s' was full", ring->name);
    const struct eddy_identity *reader = &ring->cursors->cursors[hold.holder].identity;
    return eddy_fail(err, EAGAIN, "table '%s' is full: subscriber '%.*s' (pid %d) is %s at offset %" PRIu64, ring->name,
                     EDDY_MAX_CLIENT_NAME, reader->name, reader->pid,
                     eddy_cursor_is_stuck(ring, hold.holder) ? "stalled" : "behind,", hold.offset);
}

int eddy_await_log(struct eddy_ring *ring, uint64_t offset, bool durable, int64_t timeout, struct eddy_chore chore,
                   struct eddy_error *err)
{
    struct eddy_persisted *log = &ring->header->log;
    const _Atomic uint64_t *reached = durable ? &log->durable : &log->written;
    if (*reached >= offset)
        return 0;
    eddy_ask_keeper(ring, offset, durable);
    for (int64_t deadline = eddy_deadline(timeout);;) {
        struct eddy_armed armed = eddy_bell_arm(&log->progress_bell);
        if (*reached >= offset)
            return 0;
        if (ring->header->dropped)
            return eddy_ring_fail_dropped(ring, err);
        int64_t now = eddy_monotonic_ns();
        if (now >= deadline)
            return fail_for_persister(ring, durable ? "is not yet durable" : "is not yet written", err);
        int worked = chore.run ? chore.run(chore.context, err) : 0;
        EDDY_TRY(worked);
        if (worked == 0) /* the timeout covers a persister that dies before it rings */
            eddy_sleep_on(&armed, 1, MIN(deadline, now + (chore.run ? 1 : 100) * EDDY_NS_PER_MS));
    }
}

int eddy_ring_sync(struct eddy_ring *ring, uint64_t offset, bool durable, int64_t timeout, struct eddy_error *err)
{
    EDDY_TRY(eddy_ring_require_writable(ring, err));
    if (eddy_ring_settings(ring).kind < (durable ? EDDY_RING_PERSISTENT : EDDY_RING_SHARED))
        return eddy_fail(err, EINVAL, "table '%s' is not persistent, so its rows never become durable", ring->name);
    uint64_t head = eddy_ring_head(ring);
    return eddy_await_log(ring, MIN(offset, head), durable, timeout, (struct eddy_chore){0}, err);
}
