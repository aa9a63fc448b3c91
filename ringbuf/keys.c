#include "ringbuf/keys.h"

#include "base/copy.h"
#include "ringbuf/reader.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <xxhash.h>

/* The smallest index is a whole number of the largest pages, so a region's start leaves its low bits free. */
enum { LEAST_LOG_SIZE = 11, MOST_LOG_SIZE = 40, LOG_SIZE_BITS = 63 };
enum { KEYS_AHEAD = 12, ROWS_PER_SWEEP = 32, SWEPT_PER_ROW = 8 };

struct eddy_key_hash eddy_key_hash(const struct eddy_ring *ring, const uint32_t *columns, const char *row)
{
    eddy_cell cells[EDDY_MAX_KEYS];
    uint64_t seed = ring->header->id;
    size_t count = 0;
    for (; count < EDDY_MAX_KEYS && columns[count] != 0; count++) {
        const struct eddy_field *field = &ring->schema.fields[columns[count] - 1];
        eddy_cell cell = eddy_field_load(field, row);
        cells[count].d = 0;
        switch (eddy_type_lane(field->type)) {
        case EDDY_LANE_INT:
            cells[count].i = cell.i;
            break;
        case EDDY_LANE_FLOAT:
            cells[count].f = cell.f + 0.0; /* -0 is 0 */
            break;
        case EDDY_LANE_DECIMAL:
            cells[count].d = cell.d;
            break;
        case EDDY_LANE_SPAN: {
            XXH128_hash_t text = XXH3_128bits_withSeed(cell.s.data, eddy_span_bytes(field->type, cell.s), seed);
            memcpy(&cells[count], &text, sizeof text);
        }
        }
    }
    XXH128_hash_t hash = XXH3_128bits_withSeed(cells, count * sizeof *cells, seed);
    return (struct eddy_key_hash){hash.low64 | 1, hash.high64};
}

struct eddy_key_entry *eddy_key_find(const struct eddy_key_table *table, struct eddy_key_hash hash)
{
    struct eddy_key_entry *entry = table->entries;
    for (uint64_t probes = 0; probes < table->size; probes++) { /* only a damaged table is full */
        entry = &table->entries[(hash.high + probes) & (table->size - 1)];
        if (entry->hash.low == 0 || (entry->hash.low == hash.low && entry->hash.high == hash.high))
            break;
    }
    return entry;
}

/* Fetches the entry of a key that comes soon after the `i`th of `count`. */
EDDY_INLINE void look_ahead(const struct eddy_key_table *table, const struct eddy_key_entry *keys, size_t i,
                            size_t count)
{
    if (i + KEYS_AHEAD < count)
        __builtin_prefetch(&table->entries[keys[i + KEYS_AHEAD].hash.high & (table->size - 1)]);
}

static int64_t time_of(const struct eddy_keys *keys, const char *row)
{
    const uint32_t *latest = keys->settings->latest;
    if (!latest[0])
        return 0;
    const struct eddy_field *fields = keys->ring->schema.fields;
    int64_t first = eddy_field_load(&fields[latest[0] - 1], row).i;
    if (!latest[1] || first == EDDY_NULL_INT)
        return first;
    const struct eddy_field *second = &fields[latest[1] - 1];
    int64_t of_day = eddy_field_load(second, row).i;
    eddy_int128 time = (eddy_int128)first * (EDDY_NS_PER_DAY / eddy_type_unit_ns(second->type)) + of_day;
    return of_day == EDDY_NULL_INT ? of_day : (int64_t)MIN(MAX(time, INT64_MIN), INT64_MAX);
}

static struct eddy_key_entry entry_for(const struct eddy_keys *keys, const char *row, uint64_t offset)
{
    return (struct eddy_key_entry){eddy_key_hash(keys->ring, keys->settings->keys, row), offset, time_of(keys, row)};
}

/* A keyed table checks the rows in memory, which for a logged table that limits no cache are all unpurged rows. */
static uint64_t oldest_checked(const struct eddy_keys *keys)
{
    const struct eddy_ring_settings *settings = keys->settings;
    const struct eddy_ring_header *header = keys->ring->header;
    if (settings->latest[0])
        return 0;
    if (settings->kind == EDDY_RING_ONLY || settings->cache_rows)
        return header->horizon;
    return settings->purge_column ? header->purge.first : header->purge.gone;
}

static uint64_t region_start(uint64_t region)
{
    return region & ~(uint64_t)LOG_SIZE_BITS;
}

static uint64_t region_bytes(uint64_t region)
{
    return region ? sizeof(struct eddy_key_entry) << (region & LOG_SIZE_BITS) : 0;
}

static int map_region(const struct eddy_ring *ring, uint64_t region, struct eddy_key_table *table,
                      struct eddy_error *err)
{
    uint64_t start = region_start(region), bytes = region_bytes(region), log_size = region & LOG_SIZE_BITS;
    if (log_size < LEAST_LOG_SIZE || log_size > MOST_LOG_SIZE || start < ring->file_bytes || start + bytes < start)
        return eddy_file_damaged(ring->name, err);
    EDDY_TRY(eddy_file_require(ring->rows_fd, start + bytes, ring->name, err));
    *table = (struct eddy_key_table){eddy_file_map(ring->rows_fd, start, bytes, true, ring->name, err),
                                     UINT64_C(1) << log_size};
    if (!table->entries)
        return -err->code;
    eddy_populate(table->entries, bytes, true);
    return 0;
}

static void adopt(struct eddy_keys *keys, uint64_t region, struct eddy_key_table table)
{
    if (keys->index.entries)
        munmap(keys->index.entries, region_bytes(keys->region));
    keys->index = table;
    keys->region = region;
}

static void free_region(const struct eddy_ring *ring, uint64_t region)
{
    fallocate(ring->rows_fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, (off_t)region_start(region),
              (off_t)region_bytes(region));
}

/* Before the present one if it fits there, so that a table which forgets its keys has a file of bounded length. */
static uint64_t place_region(const struct eddy_keys *keys, uint64_t entries)
{
    uint64_t log_size = LEAST_LOG_SIZE, start = keys->ring->file_bytes;
    while (UINT64_C(1) << log_size < entries)
        log_size++;
    if (keys->region && start + region_bytes(log_size) > region_start(keys->region))
        start = region_start(keys->region) + region_bytes(keys->region);
    return start | log_size;
}

static int rebuild(struct eddy_keys *keys, uint64_t more, struct eddy_error *err)
{
    struct eddy_ring *ring = keys->ring;
    const struct eddy_key_entry *old = keys->index.entries;
    uint64_t oldest = oldest_checked(keys), live = 0;
    for (uint64_t i = 0; i < keys->index.size; i++)
        live += old[i].hash.low != 0 && old[i].offset >= oldest;
    uint64_t region = place_region(keys, 3 * (live + more)), outgrown = keys->region;
    char what[EDDY_MAX_TABLE_NAME + 32];
    snprintf(what, sizeof what, "the keys of table '%s'", ring->name);
    free_region(ring, region); /* a crash may have left one half built */
    EDDY_TRY(eddy_file_reserve(ring->rows_fd, region_start(region), region_bytes(region), what, err));
    struct eddy_key_table table;
    EDDY_TRY(map_region(ring, region, &table, err));
    for (uint64_t i = 0; i < keys->index.size; i++)
        if (old[i].hash.low != 0 && old[i].offset >= oldest)
            *eddy_key_find(&table, old[i].hash) = old[i];
    ring->header->keys.region = region;
    ring->header->keys.count = live;
    adopt(keys, region, table);
    if (outgrown)
        free_region(ring, outgrown);
    return 0;
}

static int reserve(struct eddy_keys *keys, uint64_t more, struct eddy_error *err)
{
    const struct eddy_key_state *state = &keys->ring->header->keys;
    if (state->region != keys->region) {
        struct eddy_key_table table;
        EDDY_TRY(map_region(keys->ring, state->region, &table, err));
        adopt(keys, state->region, table);
    }
    return keys->region && state->count + more <= keys->index.size / 2 ? 0 : rebuild(keys, more, err);
}

/* The first entry on the way to the free one whose key has been forgotten, or else that one. */
static struct eddy_key_entry *first_spare(const struct eddy_key_table *index, struct eddy_key_hash hash,
                                          struct eddy_key_entry *free_entry, uint64_t oldest)
{
    for (uint64_t at = hash.high;; at++) {
        struct eddy_key_entry *entry = &index->entries[at & (index->size - 1)];
        if (entry == free_entry || entry->offset < oldest)
            return entry;
    }
}

/* A crash leaves the entry free, forgotten or whole. */
static void insert(struct eddy_keys *keys, const struct eddy_key_entry *key, uint64_t oldest)
{
    struct eddy_key_entry *entry = eddy_key_find(&keys->index, key->hash);
    bool fresh = entry->hash.low == 0;
    if (fresh)
        entry = first_spare(&keys->index, key->hash, entry, oldest);
    entry->time = fresh ? key->time : MAX(entry->time, key->time);
    entry->hash.high = key->hash.high;
    if (entry->hash.low == 0) {
        keys->ring->header->keys.count++;
        entry->offset = key->offset;
    }
    atomic_signal_fence(memory_order_seq_cst);
    entry->hash.low = key->hash.low;
    atomic_signal_fence(memory_order_seq_cst);
    entry->offset = key->offset;
}

/* Frees the forgotten entries that no search passes on its way to another, in a stretch that moves down the index as
 * rows come. So a table that forgets as fast as it learns is never rebuilt. */
static void sweep(struct eddy_keys *keys, uint64_t from, uint64_t to, uint64_t oldest)
{
    struct eddy_key_entry *entries = keys->index.entries;
    uint64_t mask = keys->index.size - 1, freed = 0, *count = &keys->ring->header->keys.count;
    uint64_t at = -(from / ROWS_PER_SWEEP * ROWS_PER_SWEEP * SWEPT_PER_ROW);
    uint64_t end = -(to / ROWS_PER_SWEEP * ROWS_PER_SWEEP * SWEPT_PER_ROW);
    /* Without branches, since each would be a toss of a coin. */
    for (uint64_t next = at == end ? 0 : entries[at & mask].hash.low; at != end;) {
        struct eddy_key_entry *entry = &entries[--at & mask];
        uint64_t low = entry->hash.low, stays = (next | (entry->offset >= oldest)) & 1;
        freed += low & ~stays & 1;
        entry->hash.low = next = low & -stays;
    }
    *count -= MIN(*count, freed);
}

static int index_rows(struct eddy_keys *keys, struct eddy_ring_reader *reader, struct eddy_error *err)
{
    struct eddy_delivery delivery;
    int status;
    while ((status = eddy_ring_read(reader, SIZE_MAX, &delivery, err)) > 0) {
        EDDY_TRY(reserve(keys, delivery.rows.count, err));
        for (size_t i = 0; i < delivery.rows.count; i++) {
            struct eddy_key_entry key = entry_for(keys, eddy_row_at(&delivery.rows, i), delivery.offset + i);
            insert(keys, &key, oldest_checked(keys));
        }
        keys->ring->header->keys.indexed = delivery.offset + delivery.rows.count;
    }
    return status == -ENODATA ? 0 : status;
}

/* After a crash or a reboot, and when a live table is given keys. */
static int catch_up(struct eddy_keys *keys, struct eddy_error *err)
{
    uint64_t indexed = keys->ring->header->keys.indexed, checked = oldest_checked(keys), from = MAX(indexed, checked);
    struct eddy_ring_reader_options options = {.from = from > eddy_ring_oldest(keys->ring) ? (int64_t)from
                                                                                           : EDDY_FROM_OLDEST,
                                               .lossy = true,
                                               .unlisted = true};
    struct eddy_ring_reader *reader = eddy_ring_reader_open(keys->ring, &options, err);
    int status = reader ? index_rows(keys, reader, err) : -err->code;
    eddy_ring_reader_close(reader);
    return status;
}

static int make_batch_room(struct eddy_keys *keys, size_t count, struct eddy_error *err)
{
    for (keys->rivals.size = 2; keys->rivals.size < 2 * count;)
        keys->rivals.size *= 2;
    if (keys->rivals.size <= keys->batch_room)
        return 0;
    free(keys->batch);
    keys->batch = reallocarray(NULL, keys->rivals.size / 2 * 3, sizeof *keys->batch);
    keys->batch_room = keys->batch ? keys->rivals.size : 0;
    if (!keys->batch)
        return eddy_ring_fail_memory(keys->ring->name, err);
    keys->rivals.entries = keys->batch + keys->batch_room / 2;
    return 0;
}

int eddy_keys_begin_batch(struct eddy_keys *keys, const struct eddy_rows *batch, struct eddy_error *err)
{
    EDDY_TRY(make_batch_room(keys, batch->count, err));
    memset(keys->rivals.entries, 0, keys->rivals.size * sizeof *keys->rivals.entries);
    for (size_t i = 0; i < batch->count; i++)
        keys->batch[i] = entry_for(keys, eddy_row_at(batch, i), i);
    for (size_t i = 0; i < batch->count && batch->count > 1; i++) {
        look_ahead(&keys->rivals, keys->batch, i, batch->count);
        struct eddy_key_entry *best = eddy_key_find(&keys->rivals, keys->batch[i].hash);
        if (best->hash.low != 0 && best->time >= keys->batch[i].time) {
            keys->batch[i].hash.low = 0;
            continue;
        }
        if (best->hash.low != 0)
            keys->batch[best->offset].hash.low = 0;
        *best = keys->batch[i];
    }
    return 0;
}

static int make_kept_room(struct eddy_keys *keys, size_t count, struct eddy_error *err)
{
    if (count <= keys->kept_room)
        return 0;
    free(keys->kept.first);
    free(keys->kept_from);
    keys->kept.stride = keys->ring->schema.row_size;
    keys->kept.first = reallocarray(NULL, count, keys->kept.stride);
    keys->kept_from = reallocarray(NULL, count, sizeof *keys->kept_from);
    keys->kept_room = keys->kept.first && keys->kept_from ? count : 0;
    return keys->kept_room ? 0 : eddy_ring_fail_memory(keys->ring->name, err);
}

int eddy_keys_select(struct eddy_keys *keys, const struct eddy_rows *piece, size_t start, struct eddy_error *err)
{
    const struct eddy_ring_header *header = keys->ring->header;
    if (header->keys.indexed < header->tail.head)
        EDDY_TRY(catch_up(keys, err));
    EDDY_TRY(reserve(keys, piece->count, err));
    EDDY_TRY(make_kept_room(keys, piece->count, err));
    uint64_t oldest = oldest_checked(keys);
    keys->kept.count = 0;
    for (size_t i = 0; i < piece->count; i++) {
        const struct eddy_key_entry *key = &keys->batch[start + i];
        look_ahead(&keys->index, &keys->batch[start], i, piece->count);
        if (key->hash.low == 0)
            continue;
        const struct eddy_key_entry *known = eddy_key_find(&keys->index, key->hash);
        if (known->hash.low != 0 && known->offset >= oldest && known->time >= key->time)
            continue;
        keys->kept_from[keys->kept.count] = start + i;
        eddy_copy_row(eddy_row_at(&keys->kept, keys->kept.count++), eddy_row_at(piece, i), keys->kept.stride);
    }
    return 0;
}

void eddy_keys_record(struct eddy_keys *keys, uint64_t offset)
{
    uint64_t oldest = oldest_checked(keys);
    size_t count = keys->kept.count, end = count > 0 ? keys->kept_from[count - 1] + 1 : 0;
    for (size_t i = 0; i < count; i++) {
        struct eddy_key_entry *key = &keys->batch[keys->kept_from[i]];
        look_ahead(&keys->index, keys->batch, keys->kept_from[i], end);
        key->offset = offset + i;
        insert(keys, key, oldest);
    }
    if (oldest > 0)
        sweep(keys, offset, offset + count, oldest);
    atomic_store_explicit(&keys->ring->header->keys.indexed, offset + keys->kept.count, memory_order_release);
}

void eddy_keys_free(struct eddy_keys *keys)
{
    adopt(keys, 0, (struct eddy_key_table){0});
    free(keys->batch);
    free(keys->kept.first);
    free(keys->kept_from);
}
