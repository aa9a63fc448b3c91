#include "ringbuf/append.h"

#include "base/calendar.h"
#include "ringbuf/purge.h"
#include "ringbuf/slots.h"

#include <inttypes.h>

/* A synchronous append waits at least this long for the disk, whatever its timeout for room. */
#define LEAST_LOG_PATIENCE (5 * EDDY_NS_PER_SECOND)

int eddy_writer_refresh(struct eddy_ring_writer *writer, struct eddy_error *err)
{
    struct eddy_ring *ring = writer->ring;
    uint32_t changes = ring->header->changes;
    eddy_guard_arm_if_shared(ring->guard);
    if (writer->seat.presence.inherited)
        return eddy_ring_fail_inherited(ring, err);
    if (ring->header->dropped)
        return eddy_ring_fail_dropped(ring, err);
    writer->changes = changes;
    const struct eddy_ring_settings *settings = &writer->settings;
    writer->settings = eddy_ring_settings(ring);
    writer->settings.synchronous &= settings->kind != EDDY_RING_ONLY;
    writer->simple = !settings->keys[0] && !settings->stamped && !settings->purge_column && !settings->synchronous;
    writer->plain = writer->simple && ring->schema.span_count == 0;
    writer->in_place = writer->plain && writer->seat.exclusive && writer->producer == 0;
    return 0;
}

size_t eddy_piece_rows(const struct eddy_ring *ring)
{
    return MIN(MAX(ring->capacity / 4, 1), 1024);
}

int eddy_check_row_fits(const struct eddy_ring *ring, uint64_t bytes, struct eddy_error *err)
{
    enum { MOST_TO_REPLICATE = 512 << 10 }; /* the usual message is 1 MiB */
    if (bytes > MOST_TO_REPLICATE && eddy_ring_settings(ring).replication == EDDY_OUTBOX)
        return eddy_fail(err, EMSGSIZE, "a row is too large for table '%s': its cells exceed %d bytes", ring->name,
                         MOST_TO_REPLICATE);
    if (bytes <= ring->heap_bytes)
        return 0;
    return eddy_fail(err, EMSGSIZE, "a row is too large for table '%s': its cells exceed the heap of %" PRIu64 " bytes",
                     ring->name, ring->heap_bytes);
}

/* One round of waiting for room, without the turn. */
static int wait_a_round(struct eddy_ring_writer *writer, struct eddy_backoff *backoff, struct eddy_error *err)
{
    struct eddy_ring *ring = writer->ring;
    if (ring->header->dropped)
        return eddy_ring_fail_dropped(ring, err);
    if (writer->hushed) /* the reader that holds it back may be asleep */
        eddy_bell_ring(&ring->cursors->bell);
    int worked = writer->chore.run ? writer->chore.run(writer->chore.context, err) : 0;
    if (worked != 0)
        return MIN(worked, 0);
    bool in_time = eddy_backoff_wait(backoff);
    bool reaped = (!in_time || eddy_backoff_is_slow(backoff)) && eddy_room_reap(ring);
    return in_time || reaped ? 0 : eddy_room_fail_full(ring, err);
}

int eddy_writer_await_room(struct eddy_ring_writer *writer, uint64_t rows, uint64_t bytes, struct eddy_error *err)
{
    for (struct eddy_backoff backoff = {.timeout = writer->timeout};;) {
        EDDY_TRY(eddy_turn_take(&writer->seat, writer->timeout, err));
        bool made = eddy_room_make(writer->ring, rows, bytes);
        eddy_turn_release(&writer->seat);
        if (made)
            return 0;
        EDDY_TRY(wait_a_round(writer, &backoff, err));
    }
}

static int find_tally(struct eddy_ring_writer *writer, struct eddy_error *err)
{
    struct eddy_tally *tallies = writer->ring->header->tallies, *unused = NULL;
    for (size_t i = 0; i < EDDY_MAX_PRODUCERS; i++) {
        writer->tally = &tallies[i];
        if (writer->tally->producer == writer->producer)
            return 0;
        if (!unused && writer->tally->producer == 0)
            unused = writer->tally;
    }
    if (!unused)
        return eddy_fail(err, EMFILE, "table '%s' has reached its limit of %d producers", writer->ring->name,
                         EDDY_MAX_PRODUCERS);
    unused->before = unused->after = unused->end = 0;
    unused->producer = writer->producer;
    writer->tally = unused;
    return 0;
}

static eddy_cell wall_clock_as(eddy_type type)
{
    int64_t now = eddy_local_ns();
    if (eddy_type_family(type) == EDDY_FAMILY_TIME_OF_DAY)
        now = eddy_floor_mod(now, EDDY_NS_PER_DAY);
    return (eddy_cell){.i = eddy_floor_div(now, eddy_type_unit_ns(type))};
}

static void set_timestamps(const struct eddy_ring *ring, uint64_t head, size_t count)
{
    const struct eddy_field *last = &ring->schema.fields[ring->schema.count - 1];
    eddy_cell now = wall_clock_as(last->type);
    for (size_t i = 0; i < count; i++)
        eddy_field_store(last, eddy_ring_row(ring, head + i), now);
}

static uint64_t heap_size_of(const struct eddy_ring *ring, const struct eddy_rows *rows)
{
    uint64_t bytes = 0;
    for (size_t i = 0; ring->heap_bytes > 0 && i < rows->count; i++)
        bytes += eddy_row_heap_size(ring, eddy_row_at(rows, i));
    return bytes;
}

/* Fills the slots from `head`, and stamps all but the first. Everything is in locals, since any store might alias. */
EDDY_INLINE void copy_rows(const struct eddy_ring *ring, uint64_t head, struct eddy_rows rows, uint32_t producer)
{
    const size_t size = ring->schema.row_size, stride = ring->stride, ahead = ring->prefetch_rows * stride;
    const char *row = rows.first;
    for (uint64_t offset = head, end = head + rows.count; offset < end;) {
        char *slot = eddy_ring_row(ring, offset);
        for (uint64_t stop = offset + eddy_before_wrap(ring, offset, end - offset); offset < stop; offset++) {
            eddy_copy_row(slot, row, size);
            if (offset != head)
                eddy_stamp_follower(slot, offset, producer);
            eddy_prefetch_to_fill(slot + ahead, stride);
            slot += stride;
            row += rows.stride;
        }
    }
}

static void finish_piece(struct eddy_ring_writer *writer, uint64_t head, size_t discarded)
{
    struct eddy_tail *tail = &writer->ring->header->tail;
    if (writer->settings.keys[0]) {
        eddy_keys_record(&writer->keys, head);
        atomic_store_explicit(&tail->discarded, tail->discarded + discarded, memory_order_relaxed);
        writer->discarded += discarded;
    }
    if (writer->continues && writer->cut_batch < 0)
        writer->cut_batch = (int64_t)head;
    if (writer->settings.purge_column && !writer->continues)
        eddy_purge(writer->ring, &writer->settings);
    if (tail->heap_head + writer->headroom > tail->heap_limit) /* the next claim must look for room */
        atomic_store_explicit(&tail->limit, 0, memory_order_relaxed);
}

/* With the turn. Returns 1, or 0 if there is no room. `plain` is the writer's, as a constant. */
EDDY_INLINE int try_piece(struct eddy_ring_writer *writer, const struct eddy_rows *piece, size_t start, bool plain,
                          struct eddy_error *err)
{
    struct eddy_ring *ring = writer->ring;
    struct eddy_tail *tail = &ring->header->tail;
    struct eddy_rows rows = *piece;
    if (!plain && writer->settings.keys[0]) {
        EDDY_TRY(eddy_keys_select(&writer->keys, piece, start, err));
        rows = writer->keys.kept;
    }
    uint64_t head = atomic_load_explicit(&tail->head, memory_order_relaxed);
    uint64_t bytes = plain ? 0 : heap_size_of(ring, &rows);
    if ((head + rows.count > atomic_load_explicit(&tail->limit, memory_order_relaxed) ||
         (!plain && tail->heap_head + bytes > tail->heap_limit)) &&
        !eddy_room_make(ring, rows.count, bytes))
        return 0;
    uint32_t producer = writer->producer;
    if (producer != 0) {
        if (atomic_load_explicit(&writer->tally->producer, memory_order_relaxed) != producer)
            EDDY_TRY(find_tally(writer, err));
        eddy_count_produced(writer->tally, piece->count, head + rows.count);
    }
    copy_rows(ring, head, rows, producer);
    for (size_t i = 0; !plain && ring->heap_bytes > 0 && i < rows.count; i++)
        eddy_store_cells(ring, eddy_ring_row(ring, head + i), eddy_row_at(&rows, i));
    if (!plain && writer->settings.stamped)
        set_timestamps(ring, head, rows.count);
    if (plain || rows.count > 0)
        eddy_publish_batch(ring, head, rows.count, producer);
    writer->offset = head + rows.count;
    if (!plain)
        finish_piece(writer, head, piece->count - rows.count);
    return 1;
}

/* `piece` is not empty, fits the ring, and starts at row `start` of its batch. */
EDDY_INLINE int append_piece(struct eddy_ring_writer *writer, const struct eddy_rows *piece, size_t start, bool plain,
                             struct eddy_error *err)
{
    for (struct eddy_backoff backoff = {.timeout = writer->timeout};;) {
        EDDY_TRY(eddy_turn_take(&writer->seat, writer->timeout, err));
        int status = try_piece(writer, piece, start, plain, err);
        eddy_turn_release(&writer->seat);
        if (status > 0)
            eddy_wake_readers(writer);
        if (status != 0)
            return MIN(status, 0);
        EDDY_TRY(wait_a_round(writer, &backoff, err));
    }
}

/* Refuses the batch if any row is too large, and returns whether it fits the ring. */
static int measure(struct eddy_ring_writer *writer, const struct eddy_rows *rows, struct eddy_error *err)
{
    const struct eddy_ring *ring = writer->ring;
    uint64_t total = 0;
    for (size_t i = 0; ring->heap_bytes > 0 && i < rows->count; i++) {
        uint64_t bytes = eddy_row_heap_size(ring, eddy_row_at(rows, i));
        EDDY_TRY(eddy_check_row_fits(ring, bytes, err));
        writer->headroom = MAX(writer->headroom, MIN(bytes, ring->heap_bytes / 4));
        total += bytes;
    }
    return rows->count <= ring->capacity && total <= ring->heap_bytes;
}

static size_t cut_piece(const struct eddy_ring *ring, const struct eddy_rows *rows)
{
    size_t most = MIN(rows->count, eddy_piece_rows(ring));
    uint64_t bytes = 0;
    for (size_t i = 0; ring->heap_bytes > 0 && i < most; i++) {
        bytes += eddy_row_heap_size(ring, eddy_row_at(rows, i));
        if (bytes > ring->heap_bytes / 4)
            return MAX(i, 1);
    }
    return most;
}

static int await_written(struct eddy_ring_writer *writer, struct eddy_error *err)
{
    bool durable = writer->settings.flush_batches && writer->settings.kind == EDDY_RING_PERSISTENT;
    int status = eddy_await_log(writer->ring, writer->offset, durable, MAX(writer->timeout, LEAST_LOG_PATIENCE),
                                writer->chore, err);
    if (status != -EAGAIN)
        return status;
    err->code = ETIMEDOUT; /* the rows are in the ring, so they must not be sent again */
    return eddy_error_prefix(err, "the rows were published");
}

static int append_any(struct eddy_ring_writer *writer, struct eddy_rows *rows, struct eddy_error *err)
{
    int whole = measure(writer, rows, err);
    EDDY_TRY(whole);
    if (writer->settings.keys[0])
        EDDY_TRY(eddy_keys_begin_batch(&writer->keys, rows, err));
    for (size_t start = 0; rows->count > 0;) {
        struct eddy_rows piece = {rows->first, rows->stride, whole ? rows->count : cut_piece(writer->ring, rows)};
        writer->continues = writer->oversized || piece.count < rows->count;
        int status = append_piece(writer, &piece, start, false, err);
        if (status < 0 || !writer->continues)
            writer->cut_batch = -1;
        EDDY_TRY(status);
        start += piece.count;
        *rows = (struct eddy_rows){eddy_row_at(rows, piece.count), rows->stride, rows->count - piece.count};
    }
    return writer->settings.synchronous ? await_written(writer, err) : 0;
}

static __attribute__((noinline)) int append_batch(struct eddy_ring_writer *writer, struct eddy_rows *rows,
                                                  struct eddy_error *err)
{
    EDDY_TRY(eddy_writer_check(writer, err));
    if (rows->count == 0)
        return 0;
    eddy_seat_review(&writer->seat);
    if (!writer->plain || rows->count > writer->ring->capacity)
        return append_any(writer, rows, err);
    EDDY_TRY(append_piece(writer, rows, 0, true, err));
    rows->count = 0;
    return 0;
}

bool eddy_append_row_with_spans(struct eddy_ring_writer *writer, const char *row)
{
    return eddy_append_simple_row(writer, row, false);
}

int eddy_ring_writer_append(struct eddy_ring_writer *writer, struct eddy_rows *rows, struct eddy_error *err)
{
    if (rows->count != 1 || !eddy_append_at_once(writer, rows->first))
        return append_batch(writer, rows, err);
    rows->count = 0;
    return 0;
}
