/* The rows that a purge keeps need not fit the ring, so the first of them may have to be found in the log. */
#include "ringbuf/purge.h"

#include "ringbuf/cursors.h"
#include "ringbuf/log/log.h"
#include "ringbuf/room.h"

/* For the first row from `offset` whose time is at least `least`. It ends at `end` if there is none. */
struct search {
    size_t column;
    int64_t least;
    uint64_t offset, end;
    bool found;
    int64_t time; /* of the row found */
};

static void look_at(struct search *search, const struct eddy_ring *ring, const char *row)
{
    search->time = eddy_field_load(&ring->schema.fields[search->column], row).i;
    search->found = search->time >= search->least;
    search->offset += !search->found;
}

static bool search_log(struct search *search, struct eddy_ring *ring, uint64_t end)
{
    struct eddy_error ignored;
    struct eddy_log_reader *log =
        eddy_log_reader_open(ring->header->log_path, eddy_namespace_symbols(ring->space), &ignored);
    int status = log && eddy_schema_same_layout(eddy_log_schema(log), &ring->schema) ? 0 : -EBADMSG;
    if (status == 0) {
        eddy_log_bound(log, search->column, search->least, INT64_MAX);
        eddy_log_seek(log, search->offset);
    }
    while (status >= 0 && !search->found && search->offset < end) {
        struct eddy_log_block block;
        status = eddy_log_read(log, &block, &ignored);
        if (status >= 0)
            search->offset = status > 0 ? MIN(block.offset, end) : end;
        for (size_t i = 0; status > 0 && i < block.rows.count && !search->found && search->offset < end; i++)
            look_at(search, ring, eddy_row_at(&block.rows, i));
    }
    eddy_log_reader_close(log);
    return status >= 0;
}

/* Makes the row that the search ends at the first one kept. False if the log cannot be read. */
static bool keep_from(struct eddy_ring *ring, struct search search)
{
    struct eddy_purge_state *purge = &ring->header->purge;
    uint64_t log_end = MIN(ring->header->horizon, search.end);
    if (search.offset < log_end && !search_log(&search, ring, log_end))
        return false;
    while (!search.found && search.offset < search.end)
        look_at(&search, ring, eddy_ring_row(ring, search.offset));
    purge->timed_column = 0;
    purge->first = search.offset;
    purge->first_time = search.time;
    purge->timed_column = search.found ? search.column + 1 : 0;
    return true;
}

/* Reading the log and asking who is alive take system calls, so what cannot be done now is not tried at each append. */
static void put_off(struct eddy_ring *ring)
{
    ring->header->purge.retry_at = ring->header->tail.head + ring->capacity / 8;
}

/* The oldest row that a live subscriber has yet to be sent. */
static uint64_t oldest_unsent(struct eddy_ring *ring)
{
    struct eddy_hold reader = eddy_oldest_reader(ring);
    while (reader.offset < ring->header->horizon && eddy_cursor_reap(ring, reader.holder))
        reader = eddy_oldest_reader(ring);
    return reader.offset;
}

static void advance(struct eddy_ring *ring, const struct eddy_ring_settings *settings)
{
    struct eddy_purge_state *purge = &ring->header->purge;
    uint64_t head = ring->header->tail.head, horizon = ring->header->horizon;
    struct search search = {.column = settings->purge_column - 1,
                            .least = INT64_MIN,
                            .offset = MAX(purge->first, eddy_ring_oldest(ring)),
                            .end = head};
    if (search.offset >= head || horizon >= head || head < purge->retry_at)
        return;
    if ((purge->timed_column != settings->purge_column || purge->first != search.offset) && !keep_from(ring, search)) {
        put_off(ring);
        return;
    }
    eddy_int128 last = eddy_field_load(&ring->schema.fields[search.column], eddy_ring_row(ring, head - 1)).i;
    if (last - purge->first_time < settings->purge_interval)
        return;
    uint64_t unsent = settings->kind == EDDY_RING_PERSISTENT ? head : oldest_unsent(ring);
    search.least = (int64_t)MAX(last - settings->purge_retention, INT64_MIN);
    search.end = MIN(unsent, head);
    if (!keep_from(ring, search) || (unsent < horizon && !purge->timed_column))
        put_off(ring);
    if (settings->kind == EDDY_RING_PERSISTENT || !eddy_raise(&purge->gone, purge->first))
        return;
    if (search.offset < horizon) /* so that it deletes their files */
        eddy_ask_keeper(ring, head, false);
}

void eddy_purge(struct eddy_ring *ring, const struct eddy_ring_settings *settings)
{
    struct eddy_ring_header *header = ring->header;
    advance(ring, settings);
    uint64_t first = header->purge.first;
    if (settings->kind == EDDY_RING_SHARED || header->horizon >= first)
        return;
    uint64_t held = eddy_oldest_hold(ring).offset;
    eddy_raise(&header->horizon, MIN(first, held));
}
