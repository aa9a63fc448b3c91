/* Brings a persistent table back from its log, after its shared memory has gone. */
#include "ringbuf/log/log.h"
#include "ringbuf/mapping.h"
#include "ringbuf/slots.h"

int eddy_find_persistent_log(const char *path, struct eddy_log_info *info, struct eddy_error *err)
{
    int status = eddy_log_describe(path, info, err);
    if (status == 0 && !info->scratch)
        return 1;
    if (status == 0) {
        eddy_log_info_free(info);
        status = eddy_log_remove(path, err);
    }
    /* A ring-only table must not need a data folder that it can reach. */
    return status == -ENOENT || status == -ENOTDIR || status == -EACCES ? 0 : status;
}

/* Nobody else has the ring yet, so rows that the heap cannot keep are simply put behind the horizon. */
static void load_row(struct eddy_ring *ring, uint64_t offset, const char *row, uint32_t mark)
{
    struct eddy_ring_header *header = ring->header;
    uint64_t bytes = eddy_row_heap_size(ring, row), horizon = header->horizon;
    if (bytes > ring->heap_bytes) {
        header->horizon = offset + 1;
        return;
    }
    while (bytes > 0 && horizon < offset &&
           header->tail.heap_head + bytes > eddy_heap_position(ring, horizon) + ring->heap_bytes)
        header->horizon = ++horizon;
    char *slot = eddy_ring_row(ring, offset);
    eddy_store_cells(ring, eddy_copy_row(slot, row, ring->schema.row_size), row);
    atomic_store_explicit(eddy_stamp_of(slot), eddy_stamp(offset, mark), memory_order_relaxed);
}

static int load_rows(struct eddy_ring *ring, struct eddy_log_reader *log, uint64_t start, uint64_t end,
                     struct eddy_error *err)
{
    ring->header->horizon = start;
    eddy_log_seek(log, start);
    for (uint64_t offset = start; offset < end;) {
        struct eddy_log_block block;
        int status = eddy_log_read(log, &block, err);
        if (status <= 0)
            return status < 0 ? status : eddy_fail(err, ESTALE, "its log was cut while it was being read");
        for (size_t i = 0; i < block.rows.count && offset < end; i++)
            load_row(ring, offset++, eddy_row_at(&block.rows, i), block.marks[i]);
    }
    return 0;
}

static int load_end(struct eddy_ring *ring, const struct eddy_log_info *info, struct eddy_error *err)
{
    struct eddy_ring_header *header = ring->header;
    struct eddy_log_reader *log = eddy_log_reader_open(header->log_path, eddy_namespace_symbols(ring->space), err);
    if (!log)
        return -err->code;
    uint64_t wanted = header->settings[0].pre_cache ? header->settings[0].pre_cache : ring->capacity;
    uint64_t count = MIN(MIN(wanted, ring->capacity), info->end - info->oldest);
    int status = load_rows(ring, log, info->end - count, info->end, err);
    eddy_log_reader_close(log);
    return status;
}

int eddy_ring_preload(struct eddy_ring *ring, struct eddy_error *err)
{
    struct eddy_ring_header *header = ring->header;
    struct eddy_log_info info;
    EDDY_TRY(eddy_log_recover(header->log_path, err));
    EDDY_TRY(eddy_log_describe(header->log_path, &info, err));
    int status = load_end(ring, &info, err);
    if (status == -EBADMSG) { /* the table starts all the same; whoever asks for those rows is told */
        header->horizon = info.end;
        status = 0;
    }
    header->tail.reusable = header->purge.first = header->horizon;
    header->tail.head = header->log.written = header->origin = info.end;
    header->log.durable = info.durable;
    header->log.oldest = header->log.first = info.oldest;
    eddy_log_info_free(&info);
    return status;
}
