/* A writer's life, and its sink: in the ring's own slots, or through the stage. */
#include "ringbuf/append.h"
#include "ringbuf/purge.h"
#include "ringbuf/slots.h"

#include <stdlib.h>

/* A claim of the stage stays in the first-level cache until it is copied on. */
enum { CLAIM_BYTES = 32768 };

static struct eddy_ring_writer *writer_of(struct eddy_sink *sink)
{
    return (struct eddy_ring_writer *)sink;
}

static uint64_t head_of(const struct eddy_ring_writer *writer)
{
    return atomic_load_explicit(&writer->tail->head, memory_order_relaxed);
}

void eddy_ring_writer_abort(struct eddy_ring_writer *writer)
{
    writer->cut_batch = -1;
    if (writer->placed > 1 && !writer->seat.presence.inherited)
        eddy_unstamp_followers(writer->ring, head_of(writer));
    writer->placed = writer->stage.rows.count = writer->stage.cell_bytes = 0;
    writer->oversized = false;
}

static int abort_on_failure(struct eddy_ring_writer *writer, int status)
{
    if (status < 0)
        eddy_ring_writer_abort(writer);
    return status;
}

static void publish_placed(struct eddy_ring_writer *writer)
{
    uint64_t head = head_of(writer);
    eddy_publish_batch(writer->ring, head, writer->placed, 0);
    eddy_wake_readers(writer);
    writer->offset = head + writer->placed;
    writer->placed = 0;
}

static int claim_slots(struct eddy_ring_writer *writer, size_t wanted, struct eddy_rows *room, struct eddy_error *err)
{
    struct eddy_ring *ring = writer->ring;
    if (writer->placed >= (writer->oversized ? eddy_piece_rows(ring) : ring->capacity)) {
        publish_placed(writer);
        writer->oversized = true;
    }
    uint64_t next = head_of(writer) + writer->placed, limit;
    while ((limit = atomic_load_explicit(&ring->header->tail.limit, memory_order_relaxed)) <= next)
        EDDY_TRY(eddy_writer_await_room(writer, writer->placed + 1, 0, err));
    *room = (struct eddy_rows){eddy_ring_row(ring, next), ring->stride,
                               eddy_before_wrap(ring, next, MIN(wanted, limit - next))};
    return 0;
}

static void commit_slots(struct eddy_ring_writer *writer, size_t count)
{
    uint64_t head = head_of(writer);
    for (size_t i = MAX(writer->placed, 1); i < writer->placed + count; i++)
        eddy_stamp_follower(eddy_ring_row(writer->ring, head + i), head + i, 0);
    writer->placed += count;
}

static int claim_stage(struct eddy_ring_writer *writer, size_t wanted, struct eddy_rows *room, struct eddy_error *err)
{
    struct eddy_stage *stage = &writer->stage;
    if (wanted > 1)
        wanted = MIN(wanted, CLAIM_BYTES / stage->rows.stride + 1);
    else if (stage->rows.count == 0) /* the slot comes over from its reader while the caller computes the row */
        EDDY_PREFETCH_TO_WRITE(eddy_ring_row(writer->ring, head_of(writer)));
    size_t needed = stage->rows.count + wanted;
    if (needed > stage->row_room) {
        char *rows = reallocarray(stage->rows.first, 2 * needed, stage->rows.stride);
        if (!rows)
            return eddy_ring_fail_memory(writer->ring->name, err);
        stage->rows.first = rows;
        stage->row_room = 2 * needed;
    }
    *room = (struct eddy_rows){eddy_row_at(&stage->rows, stage->rows.count), stage->rows.stride, wanted};
    return 0;
}

static int grow_cells(struct eddy_ring_writer *writer, size_t needed, struct eddy_error *err)
{
    struct eddy_stage *stage = &writer->stage;
    char *cells = malloc(2 * needed), *end = cells;
    if (!cells)
        return eddy_ring_fail_memory(writer->ring->name, err);
    for (size_t i = 0; i < stage->rows.count; i++)
        end = eddy_move_cells(writer->ring, eddy_row_at(&stage->rows, i), end);
    free(stage->cells);
    stage->cells = cells;
    stage->cell_room = 2 * needed;
    return 0;
}

static int stage_cells(struct eddy_ring_writer *writer, size_t count, struct eddy_error *err)
{
    struct eddy_stage *stage = &writer->stage;
    for (; count > 0; count--, stage->rows.count++) {
        char *row = eddy_row_at(&stage->rows, stage->rows.count);
        uint64_t bytes = eddy_row_heap_size(writer->ring, row);
        EDDY_TRY(eddy_check_row_fits(writer->ring, bytes, err));
        if (stage->cell_bytes + bytes >= stage->cell_room)
            EDDY_TRY(grow_cells(writer, stage->cell_bytes + bytes + 1, err));
        eddy_move_cells(writer->ring, row, stage->cells + stage->cell_bytes);
        stage->cell_bytes += bytes;
    }
    return 0;
}

int eddy_writer_flush(struct eddy_ring_writer *writer, struct eddy_error *err)
{
    struct eddy_stage *stage = &writer->stage;
    if (stage->rows.count == 1 && eddy_append_at_once(writer, stage->rows.first)) {
        stage->rows.count = stage->cell_bytes = 0;
        return 0;
    }
    struct eddy_rows left = stage->rows;
    int status = eddy_ring_writer_append(writer, &left, err);
    stage->rows.count = left.count;
    if (left.count > 0)
        memmove(stage->rows.first, left.first, left.count * left.stride);
    else
        stage->cell_bytes = 0;
    return status;
}

static int commit_stage(struct eddy_ring_writer *writer, size_t count, struct eddy_error *err)
{
    const struct eddy_ring *ring = writer->ring;
    struct eddy_stage *stage = &writer->stage;
    if (ring->heap_bytes > 0)
        EDDY_TRY(stage_cells(writer, count, err));
    else
        stage->rows.count += count;
    bool outgrown = stage->rows.count > (writer->oversized ? eddy_piece_rows(ring) - 1 : ring->capacity) ||
                    stage->cell_bytes > ring->heap_bytes;
    if (!outgrown || writer->settings.latest[0]) /* which rows are the latest depends on the whole batch */
        return 0;
    writer->oversized = true;
    return eddy_writer_flush(writer, err);
}

static int claim(struct eddy_sink *sink, size_t wanted, struct eddy_rows *room, struct eddy_error *err)
{
    struct eddy_ring_writer *writer = writer_of(sink);
    int status = writer->placed + writer->stage.rows.count == 0 ? eddy_writer_check(writer, err) : 0;
    if (status == 0)
        status = writer->in_place ? claim_slots(writer, wanted, room, err) : claim_stage(writer, wanted, room, err);
    return abort_on_failure(writer, status);
}

static int commit(struct eddy_sink *sink, size_t count, struct eddy_error *err)
{
    struct eddy_ring_writer *writer = writer_of(sink);
    if (!writer->in_place)
        return abort_on_failure(writer, commit_stage(writer, count, err));
    commit_slots(writer, count);
    return 0;
}

/* The last piece of an oversized batch may have gone before it was known to be the last. */
static __attribute__((cold)) int end_oversized(struct eddy_ring_writer *writer, struct eddy_error *err)
{
    writer->oversized = false;
    bool has_rest = writer->stage.rows.count > 0;
    int status = has_rest ? abort_on_failure(writer, eddy_writer_flush(writer, err)) : 0;
    writer->cut_batch = -1;
    if (has_rest || !writer->settings.purge_column)
        return status;
    EDDY_TRY(eddy_turn_take(&writer->seat, writer->timeout, err));
    eddy_purge(writer->ring, &writer->settings);
    eddy_turn_release(&writer->seat);
    return 0;
}

static int end_batch(struct eddy_sink *sink, struct eddy_error *err)
{
    struct eddy_ring_writer *writer = writer_of(sink);
    if (writer->placed > 0)
        publish_placed(writer);
    if (__builtin_expect(writer->oversized, 0))
        return end_oversized(writer, err);
    return writer->stage.rows.count > 0 ? abort_on_failure(writer, eddy_writer_flush(writer, err)) : 0;
}

static void close_sink(struct eddy_sink *sink)
{
    eddy_ring_writer_close(writer_of(sink));
}

static int start(struct eddy_ring_writer *writer, const struct eddy_ring_writer_options *options,
                 struct eddy_error *err)
{
    struct eddy_ring *ring = writer->ring;
    EDDY_TRY(eddy_ring_require_writable(ring, err));
    eddy_ring_prepare(ring);
    EDDY_TRY(eddy_seat_take(&writer->seat, ring, options, err));
    ring->header->ended = false;
    return eddy_writer_refresh(writer, err);
}

struct eddy_ring_writer *eddy_ring_writer_open(struct eddy_ring *ring, const struct eddy_ring_writer_options *options,
                                               struct eddy_error *err)
{
    if (!(ring = options->mirrors ? eddy_ring_retain(ring) : eddy_ring_inlet(ring, err)))
        return NULL;
    struct eddy_ring_writer *writer = malloc(sizeof *writer);
    if (!writer) {
        eddy_ring_fail_memory(ring->name, err);
        eddy_ring_close(ring);
        return NULL;
    }
    *writer = (struct eddy_ring_writer){
        .sink =
            {.schema = &ring->schema, .claim = claim, .commit = commit, .end_batch = end_batch, .close = close_sink},
        .ring = ring,
        .cut_batch = -1,
        .tail = &ring->header->tail,
        .producer = options->producer & EDDY_MAX_PRODUCER,
        .tally = ring->header->tallies,
        .timeout = options->timeout,
        .headroom = ring->heap_bytes / 64,
        .stage.rows.stride = ring->schema.row_size,
        .chore = {options->while_waiting, options->context},
        .keys = {.ring = ring, .settings = &writer->settings},
    };
    if (start(writer, options, err) == 0)
        return writer;
    eddy_ring_writer_close(writer);
    return NULL;
}

void eddy_ring_writer_close(struct eddy_ring_writer *writer)
{
    if (!writer)
        return;
    eddy_ring_writer_abort(writer);
    eddy_seat_leave(&writer->seat);
    eddy_keys_free(&writer->keys);
    eddy_ring_close(writer->ring);
    free(writer->stage.rows.first);
    free(writer->stage.cells);
    free(writer);
}

struct eddy_sink *eddy_ring_writer_sink(struct eddy_ring_writer *writer)
{
    return &writer->sink;
}

void eddy_ring_writer_set_producer(struct eddy_ring_writer *writer, uint32_t producer)
{
    writer->producer = producer & EDDY_MAX_PRODUCER;
    writer->in_place &= producer == 0;
}

void eddy_ring_writer_hush(struct eddy_ring_writer *writer, bool hushed)
{
    bool was_hushed = writer->hushed;
    writer->hushed = hushed && !writer->settings.synchronous;
    if (was_hushed)
        eddy_wake_readers(writer);
}

struct eddy_ring *eddy_ring_writer_ring(const struct eddy_ring_writer *writer)
{
    return writer->ring;
}

uint64_t eddy_ring_writer_offset(const struct eddy_ring_writer *writer)
{
    return writer->offset;
}

int64_t eddy_ring_writer_cut_batch(const struct eddy_ring_writer *writer)
{
    return writer->cut_batch;
}

uint64_t eddy_ring_writer_discarded(const struct eddy_ring_writer *writer)
{
    return writer->discarded;
}
