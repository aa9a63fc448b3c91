#include "ringbuf/fetch.h"

#include "ringbuf/gate.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

/* A run stays in the first-level cache between being found and being handled. */
enum { TRAY_BYTES = 16384, TRAY_ROWS = 256, TRAY_CELL_BYTES = 32768 };

int eddy_tray_init(struct eddy_tray *tray, const struct eddy_ring *ring, struct eddy_error *err)
{
    tray->room = MIN(MAX(TRAY_BYTES / ring->stride, 1), TRAY_ROWS);
    size_t bytes = roundup(tray->room * ring->stride, 64);
    tray->slots = aligned_alloc(64, bytes);
    if (!tray->slots)
        return eddy_ring_fail_memory(ring->name, err);
    explicit_bzero(tray->slots, bytes); /* to take its page faults now */
    return 0;
}

void eddy_tray_free(struct eddy_tray *tray)
{
    free(tray->slots);
    free(tray->cells);
}

static int grow_cells(struct eddy_tray *tray, const struct eddy_ring *ring, size_t bytes, struct eddy_error *err)
{
    size_t room = MAX(2 * bytes, TRAY_CELL_BYTES);
    free(tray->cells);
    tray->cells = malloc(room);
    tray->cell_room = tray->cells ? room : 0;
    return tray->cells ? 0 : eddy_ring_fail_memory(ring->name, err);
}

static int fail_cells(const struct eddy_ring *ring, struct eddy_error *err)
{
    return eddy_fail(err, EBADMSG, "table '%s' is damaged: a row's cells exceed its heap", ring->name);
}

static int point_at_heap(const struct eddy_ring *ring, const struct eddy_rows *run, struct eddy_error *err)
{
    for (size_t r = 0; r < run->count; r++) {
        char *row = eddy_row_at(run, r);
        if (eddy_row_heap_size(ring, row) > ring->heap_bytes)
            return fail_cells(ring, err);
        for (size_t i = 0; i < ring->schema.span_count; i++) {
            eddy_span *span = eddy_span_in(&ring->spans[i], row);
            span->data = eddy_heap_at(ring, (uintptr_t)span->data);
            __builtin_prefetch(span->data);
        }
    }
    return 0;
}

/* Cells lie one after another in the heap, so one copy takes them all. A crash may have left a gap, which ends the run.
 */
static int copy_cells(struct eddy_tray *tray, const struct eddy_ring *ring, struct eddy_rows *run,
                      struct eddy_error *err)
{
    uint64_t start = (uintptr_t)eddy_span_in(&ring->spans[0], run->first)->data, used = 0;
    for (size_t r = 0; r < run->count; r++) {
        char *row = eddy_row_at(run, r);
        uint64_t bytes = eddy_row_heap_size(ring, row), position = (uintptr_t)eddy_span_in(&ring->spans[0], row)->data;
        if (r == 0 && bytes > ring->heap_bytes)
            return fail_cells(ring, err);
        if (r == 0 && bytes >= tray->cell_room)
            EDDY_TRY(grow_cells(tray, ring, bytes, err));
        if (position != start + used || used + bytes > MIN(tray->cell_room, ring->heap_bytes)) {
            run->count = r;
            break;
        }
        for (size_t i = 0; i < ring->schema.span_count; i++) {
            eddy_span *span = eddy_span_in(&ring->spans[i], row);
            span->data = tray->cells + used;
            used += eddy_heap_size(ring, ring->spans[i].type, *span);
        }
    }
    memcpy(tray->cells, eddy_heap_at(ring, start), used);
    return 0;
}

int eddy_tray_load(struct eddy_tray *tray, const struct eddy_ring *ring, struct eddy_rows *run, bool own_cells,
                   struct eddy_error *err)
{
    memcpy(tray->slots, run->first - ring->row_start, run->count * run->stride);
    run->first = tray->slots + ring->row_start;
    if (ring->heap_bytes == 0)
        return 0;
    return own_cells ? copy_cells(tray, ring, run, err) : point_at_heap(ring, run, err);
}

static void skip_to(struct eddy_ring_reader *reader, uint64_t offset)
{
    if (!reader->unstarted) {
        reader->missed += offset - reader->offset;
        reader->cursor->lost += offset - reader->offset;
    }
    reader->offset = offset;
}

static void leave_log(struct eddy_ring_reader *reader)
{
    eddy_log_reader_close(reader->log); /* or its open file would outlast retention */
    reader->log = NULL;
}

static int read_block(struct eddy_ring_reader *reader, struct eddy_error *err)
{
    struct eddy_ring *ring = reader->ring;
    if (!reader->log) {
        reader->log = eddy_log_reader_open(ring->header->log_path, eddy_namespace_symbols(ring->space), err);
        if (!reader->log)
            return -err->code;
        if (!eddy_schema_same_layout(eddy_log_schema(reader->log), &ring->schema)) {
            leave_log(reader);
            return eddy_fail(err, EBADMSG, "the log in %s has other columns", ring->header->log_path);
        }
        eddy_log_seek(reader->log, reader->offset);
    } else if (reader->block.offset != reader->offset) {
        eddy_log_seek(reader->log, reader->offset);
    }
    reader->block.offset = reader->offset;
    struct eddy_log_block block;
    int status = eddy_log_read(reader->log, &block, err);
    /* Once the table is dropped, the log at its path may be another's. */
    if (status > 0 && !ring->header->dropped)
        reader->block = block;
    return status;
}

enum { NOT_YET = 0, MOVED_ON = 1 };

/* The next row has left the ring: loads a block of the log, or skips what is lost. */
static int recover(struct eddy_ring_reader *reader, struct eddy_error *err)
{
    struct eddy_ring *ring = reader->ring;
    uint64_t oldest = eddy_ring_oldest_stored(ring), on_disk, end;
    if (reader->offset >= oldest && eddy_ring_is_logged(ring)) {
        if (reader->offset >= ring->header->log.written)
            return NOT_YET; /* only when the table was given its log just as the horizon rose */
        int status = read_block(reader, err);
        if (ring->header->dropped)
            return eddy_ring_fail_dropped(ring, err);
        if (status == 0)
            return eddy_fail(err, EBADMSG, "the log of table '%s' in %s lacks offset %" PRIu64, ring->name,
                             ring->header->log_path, reader->offset);
        if (status != -ERANGE)
            return status > 0 ? MOVED_ON : eddy_error_prefix(err, "table '%s'", ring->name);
        if (!reader->lossy && !reader->unstarted)
            return eddy_error_prefix(err, "table '%s'", ring->name);
        EDDY_TRY(eddy_log_extent(reader->log, &on_disk, &end, err));
        uint64_t horizon = ring->header->horizon;
        oldest = MIN(on_disk, horizon);
    }
    if (!reader->lossy && !reader->unstarted)
        return eddy_reader_fail_gone(ring, reader->offset, err);
    skip_to(reader, MAX(oldest, reader->offset));
    return MOVED_ON;
}

/* The log's rows are dense, and a delivery has each after its stamp. */
static struct eddy_rows take_from_block(struct eddy_ring_reader *reader, size_t most)
{
    const struct eddy_ring *ring = reader->ring;
    struct eddy_log_block *block = &reader->block;
    struct eddy_rows run = {reader->tray.slots + ring->row_start, ring->stride, 0};
    const struct eddy_log_block from = *block;
    size_t size = ring->schema.row_size, count = MIN(most, from.rows.count);
    uint32_t stop = reader->by_batch;
    for (bool ended = false; run.count < count && !ended; run.count++) {
        uint32_t mark = from.marks[run.count];
        char *row = eddy_copy_row(eddy_row_at(&run, run.count), eddy_row_at(&from.rows, run.count), size);
        ((uint64_t *)row)[-1] = eddy_stamp(from.offset + run.count, mark);
        ended = stop & EDDY_LOG_ENDS_BATCH(mark);
    }
    block->offset += run.count;
    block->marks += run.count;
    block->rows.first = eddy_row_at(&block->rows, run.count);
    block->rows.count -= run.count;
    return run;
}

EDDY_INLINE int deliver(struct eddy_ring_reader *reader, struct eddy_rows run, struct eddy_delivery *delivery)
{
    *delivery = (struct eddy_delivery){run, reader->offset, reader->missed};
    reader->offset += run.count;
    reader->burst += reader->idle ? 0 : run.count;
    reader->missed = 0;
    reader->idle = reader->awaits_simply = reader->unstarted = false;
    return 1;
}

/* A reader that was idle takes one batch and looks no further, since the next slot would cost it a cache miss. One that
 * is far behind reads the head, once for many runs, and needs no stamps. */
EDDY_INLINE struct eddy_rows find_run(struct eddy_ring_reader *reader, size_t most)
{
    const struct eddy_ring *ring = reader->ring;
    uint64_t offset = reader->offset;
    if (offset < reader->known_head)
        return (struct eddy_rows){eddy_ring_row(ring, offset), ring->stride,
                                  MIN(eddy_before_wrap(ring, offset, most), reader->known_head - offset)};
    struct eddy_rows run = eddy_find_run(ring, offset, most, reader->by_batch || reader->idle);
    reader->short_runs = run.count < most && !reader->idle ? reader->short_runs + 1 : 0;
    if (run.count == reader->tray.room && !reader->by_batch) /* pairs with the last store in eddy_publish_batch */
        reader->known_head = atomic_load_explicit(&ring->header->tail.head, memory_order_acquire);
    return run;
}

static int find_nothing(struct eddy_ring_reader *reader, struct eddy_error *err)
{
    const struct eddy_ring *ring = reader->ring;
    reader->idle = true;
    reader->awaits_simply = ring->heap_bytes == 0 && reader->missed == 0;
    if (!atomic_load_explicit(&reader->cursor->has_asked, memory_order_relaxed))
        reader->cursor->has_asked = true;
    if (reader->log)
        leave_log(reader);
    bool dropped = ring->header->dropped, ended = ring->header->ended;
    /* The flags first: rows may have come between the last look and the end. */
    if (!(dropped || ended) || reader->offset < eddy_ring_head(ring))
        return 0;
    return dropped ? eddy_ring_fail_dropped(ring, err)
                   : eddy_fail(err, ENODATA, "the stream of table '%s' has ended", ring->name);
}

static int read_overtaken(struct eddy_ring_reader *reader, size_t most, struct eddy_delivery *delivery,
                          struct eddy_error *err)
{
    int status = reader->block.rows.count > 0 ? MOVED_ON : recover(reader, err);
    if (status != MOVED_ON)
        return status;
    if (reader->block.rows.count > 0)
        return deliver(reader, take_from_block(reader, most), delivery);
    return -EAGAIN;
}

void eddy_ring_release(struct eddy_ring_reader *reader)
{
    if (reader->presence.inherited)
        return;
    /* We are done with the rows before a publisher overwrites them: pairs with the load in eddy_oldest_hold. */
    atomic_store_explicit(&reader->cursor->position, reader->offset, memory_order_release);
    if (reader->saved)
        eddy_log_cursor_save(reader->saved, reader->offset);
}

int eddy_ring_read(struct eddy_ring_reader *reader, size_t most, struct eddy_delivery *delivery, struct eddy_error *err)
{
    const struct eddy_ring *ring = reader->ring;
    if (__builtin_expect(ring->header->changes != reader->changes || reader->presence.inherited, 0))
        EDDY_TRY(eddy_reader_follow(reader, err));
    eddy_ring_release(reader);
    most = MIN(MAX(most, 1), reader->tray.room);
    if (eddy_is_gated(reader)) {
        size_t allowed = eddy_gate_allowance(reader);
        if (allowed == 0)
            return reader->block.rows.count > 0 ? 0 : find_nothing(reader, err);
        most = MIN(most, allowed);
    }
    for (;;) {
        if (reader->block.rows.count > 0 || eddy_is_overtaken(reader)) {
            int status = read_overtaken(reader, most, delivery, err);
            if (status != -EAGAIN)
                return status;
        }
        struct eddy_rows run = find_run(reader, most);
        if (run.count == 0)
            return find_nothing(reader, err);
        if (reader->holds && ring->heap_bytes == 0)
            return deliver(reader, run, delivery);
        int status = eddy_tray_load(&reader->tray, ring, &run, !reader->holds, err);
        /* If we copied a byte of a later row, we see the horizon that let it in: pairs with the fence in reclaim. */
        atomic_thread_fence(memory_order_acquire);
        if (!eddy_is_overtaken(reader))
            return status < 0 ? status : deliver(reader, run, delivery);
    }
}
