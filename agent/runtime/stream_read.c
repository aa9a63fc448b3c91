/* Reading the rows that a stream table has, and where its long batches lie. */
#include "agent/runtime/stream.h"

#include <stdlib.h>

#include "ringbuf/reader.h"

void eddy_stream_note_long_batch(struct eddy_stream_table *table, uint64_t first, uint64_t end)
{
    pthread_mutex_lock(&table->lock);
    uint64_t *noted = (uint64_t *)table->long_batches.data;
    size_t count = table->long_batches.length / sizeof first;
    if (count > 0 && noted[count - 2] == first)
        noted[count - 1] = end;
    else
        eddy_buffer_append(&table->long_batches, (uint64_t[]){first, end}, 2 * sizeof first);
    table->has_long_batches = true;
    pthread_mutex_unlock(&table->lock);
}

static int compare_to_batch(const void *key, const void *item)
{
    const uint64_t *offset = key, *batch = item;
    return *offset <= batch[0] ? -1 : *offset >= batch[1];
}

bool eddy_stream_is_in_long_batch(struct eddy_stream_table *table, uint64_t offset)
{
    const size_t size = 2 * sizeof offset;
    pthread_mutex_lock(&table->lock);
    bool is_inside =
        bsearch(&offset, table->long_batches.data, table->long_batches.length / size, size, compare_to_batch);
    pthread_mutex_unlock(&table->lock);
    return is_inside;
}

int eddy_ring_copy(struct eddy_ring *ring, int64_t from, uint64_t end, struct eddy_sink *sink, struct eddy_error *err)
{
    struct eddy_ring_reader *reader =
        eddy_ring_reader_open(ring, &(struct eddy_ring_reader_options){.from = from, .unlisted = true}, err);
    if (!reader)
        return -err->code;
    int status = 0;
    for (uint64_t at; status == 0 && (at = eddy_ring_reader_offset(reader)) < end;) {
        struct eddy_delivery delivery;
        status = eddy_ring_read(reader, end - at, &delivery, err);
        if (status > 0)
            status = eddy_sink_write(sink, &delivery.rows, err);
        else if (status == 0)
            eddy_ring_wait(&reader, 1, EDDY_WAIT_SPIN_THEN_SLEEP, EDDY_NEVER, NULL);
    }
    eddy_ring_reader_close(reader);
    return status;
}

int eddy_stream_scan(struct eddy_object *object, const struct eddy_scan *needed, struct eddy_sink *sink,
                     struct eddy_error *err)
{
    struct eddy_stream_table *table = (struct eddy_stream_table *)object;
    if (!table->ring && (!table->name || eddy_is_rehearsal(table->pipeline)) && !table->definition.settings.keys[0])
        return table->first_rows ? eddy_table_scan(table->first_rows, needed, sink, err) : 0;
    struct eddy_ring *ring = eddy_stream_ring(table, err);
    if (!ring)
        return eddy_is_rehearsal(table->pipeline) ? 0 : -err->code;
    return eddy_ring_copy(ring, EDDY_FROM_OLDEST, eddy_ring_head(ring), sink, err);
}

int eddy_stream_count(struct eddy_object *object, size_t *rows, struct eddy_error *err)
{
    struct eddy_stream_table *table = (struct eddy_stream_table *)object;
    *rows = 0;
    if (!table->ring && (eddy_is_rehearsal(table->pipeline) || !table->first_rows) &&
        (!table->name || eddy_is_rehearsal(table->pipeline)))
        return 0;
    struct eddy_ring *ring = eddy_stream_ring(table, err);
    struct eddy_ring_reader_options oldest = {.from = EDDY_FROM_OLDEST, .unlisted = true};
    struct eddy_ring_reader *reader = ring ? eddy_ring_reader_open(ring, &oldest, err) : NULL;
    if (!reader)
        return -err->code;
    *rows = eddy_ring_head(ring) - eddy_ring_reader_offset(reader);
    eddy_ring_reader_close(reader);
    return 0;
}
