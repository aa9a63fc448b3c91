#include "sdk/latest.h"

#include "ringbuf/fetch.h"
#include "ringbuf/slots.h"

#include <stdlib.h>

struct copy {
    size_t room;
    uint64_t stamp;
    alignas(16) char row[]; /* and then its cells */
};

static struct copy *copy_of(const struct eddy_key_entry *entry)
{
    return (struct copy *)(uintptr_t)entry->time;
}

static bool grow(struct eddy_key_table *keys)
{
    struct eddy_key_table larger = {.size = MAX(2 * keys->size, 256)};
    larger.entries = calloc(larger.size, sizeof *larger.entries);
    if (!larger.entries)
        return false;
    for (size_t i = 0; i < keys->size; i++)
        if (keys->entries[i].hash.low != 0)
            *eddy_key_find(&larger, keys->entries[i].hash) = keys->entries[i];
    free(keys->entries);
    *keys = larger;
    return true;
}

static bool keep(struct eddy_latest *latest, const struct eddy_ring *ring, struct eddy_key_hash hash, const char *row,
                 uint64_t offset)
{
    if (2 * latest->count >= latest->keys.size && !grow(&latest->keys))
        return false;
    struct eddy_key_entry *entry = eddy_key_find(&latest->keys, hash);
    size_t cells_at = roundup(ring->schema.row_size, 16), bytes = cells_at + eddy_row_heap_size(ring, row);
    struct copy *copy = copy_of(entry);
    if (!copy || copy->room < bytes) {
        copy = realloc(copy, sizeof *copy + bytes);
        if (!copy)
            return false;
        copy->room = bytes;
    }
    latest->count += entry->hash.low == 0;
    *entry = (struct eddy_key_entry){hash, offset, (int64_t)(uintptr_t)copy};
    copy->stamp = EDDY_STAMP_ENDS_BATCH;
    eddy_move_cells(ring, memcpy(copy->row, row, ring->schema.row_size), copy->row + cells_at);
    return true;
}

/* Free entries go last. */
static int compare_offsets(const void *left, const void *right)
{
    const struct eddy_key_entry *a = left, *b = right;
    uint64_t x = a->hash.low ? a->offset : UINT64_MAX, y = b->hash.low ? b->offset : UINT64_MAX;
    return (x > y) - (x < y);
}

int eddy_latest_gather(struct eddy_latest *latest, struct eddy_ring_reader *reader, const uint32_t *columns,
                       struct eddy_error *err)
{
    const struct eddy_ring *ring = reader->ring;
    for (uint64_t head = eddy_ring_head(ring); reader->offset < head;) {
        struct eddy_delivery delivery;
        int status = eddy_ring_read(reader, head - reader->offset, &delivery, err);
        EDDY_TRY(status);
        for (size_t i = 0; status > 0 && i < delivery.rows.count; i++) {
            const char *row = eddy_row_at(&delivery.rows, i);
            if (!keep(latest, ring, eddy_key_hash(ring, columns, row), row, delivery.offset + i))
                return eddy_ring_fail_memory(ring->name, err);
        }
    }
    eddy_ring_release(reader);
    if (latest->count > 0)
        qsort(latest->keys.entries, latest->keys.size, sizeof *latest->keys.entries, compare_offsets);
    return 0;
}

bool eddy_latest_take(struct eddy_latest *latest, struct eddy_delivery *delivery)
{
    if (latest->taken == latest->count) {
        eddy_latest_free(latest);
        return false;
    }
    const struct eddy_key_entry *entry = &latest->keys.entries[latest->taken++];
    *delivery = (struct eddy_delivery){.rows = {copy_of(entry)->row, 0, 1}, .offset = entry->offset};
    return true;
}

void eddy_latest_free(struct eddy_latest *latest)
{
    for (size_t i = 0; i < latest->keys.size; i++)
        free(copy_of(&latest->keys.entries[i]));
    free(latest->keys.entries);
    *latest = (struct eddy_latest){0};
}
