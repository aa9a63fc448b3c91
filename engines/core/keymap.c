#include "engines/core/keymap.h"

#include "base/symbols.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <xxhash.h>

enum { CACHE_LINE = 64, FIRST_CAPACITY = 16, HASHED_AT_ONCE = 64 };

#define SEED UINT64_C(0x2545f4914f6cdd1d)

/* Open addressing with linear probes. */
struct eddy_key_slot {
    uint32_t hash;
    uint32_t key_after; /* the key's number plus one; 0 if the slot is empty */
};

typedef unsigned __int128 packed_key __attribute__((aligned(8)));

static bool is_by_symbol(const struct eddy_keymap *map)
{
    return map->schema.count == 1 && map->schema.fields[0].type == EDDY_SYMBOL;
}

/* Whether a key's row is at most two words of plain integers, which are hashed and compared as they are. */
static bool packs(const struct eddy_schema *schema)
{
    bool plain = schema->count > 0 && schema->row_size <= sizeof(packed_key);
    for (const struct eddy_field *field = schema->fields; plain && field < schema->fields + schema->count; field++)
        plain = eddy_type_lane(field->type) == EDDY_LANE_INT && eddy_type_size(field->type) >= sizeof(int32_t);
    return plain && __BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__;
}

void eddy_keymap_init(struct eddy_keymap *map, const struct eddy_key_columns *columns)
{
    for (size_t i = 0; i < columns->count; i++) {
        /* Not the column's own name: an engine may key twice by one column. */
        char name[24];
        snprintf(name, sizeof name, "key%zu", i);
        struct eddy_error never;
        eddy_schema_add(&map->schema, name, columns->fields[i].type, &never);
    }
    map->is_packed = !is_by_symbol(map) && packs(&map->schema);
    map->key_size = map->is_packed ? sizeof(packed_key) : roundup(MAX(eddy_held_row_size(&map->schema), 1), 8);
    /* An entry lies on no more cache lines than it must. */
    size_t size = MAX(map->layout.size, 8);
    map->entry_size = size > 32 ? roundup(size, CACHE_LINE) : size == 24 ? 32 : size;
    map->slot_mask = 2 * FIRST_CAPACITY - 1;
    map->slots = eddy_alloc(map->slot_mask + 1, sizeof *map->slots);
}

static void release(struct eddy_keymap *map, uint32_t key)
{
    eddy_record_release(&map->layout, eddy_keymap_entry(map, key));
    map->live[key] = false;
}

void eddy_keymap_free(struct eddy_keymap *map)
{
    for (uint32_t key = 0; key < map->capacity; key++) {
        if (map->live[key])
            release(map, key);
        if (map->schema.span_count)
            eddy_buffer_free(eddy_held_row_spans(eddy_keymap_key(map, key), &map->schema));
    }
    free(map->entries);
    free(map->keys);
    free(map->live);
    free(map->by_symbol);
    free(map->slots);
    eddy_buffer_free(&map->vacant);
    eddy_schema_free(&map->schema);
}

static void *enlarge(void *array, size_t old_bytes, size_t bytes)
{
    void *larger = eddy_alloc_lines(bytes);
    if (array)
        memcpy(larger, array, old_bytes);
    free(array);
    return larger;
}

static uint32_t next_number(struct eddy_keymap *map)
{
    if (map->end == map->capacity) {
        size_t old = map->capacity, capacity = MAX(2 * old, map->schema.count ? FIRST_CAPACITY : 1);
        map->entries = enlarge(map->entries, old * map->entry_size, capacity * map->entry_size);
        map->keys = enlarge(map->keys, old * map->key_size, capacity * map->key_size);
        map->live = enlarge(map->live, old, capacity);
        map->capacity = (uint32_t)capacity;
    }
    return map->end++;
}

static inline uint32_t take_number(struct eddy_keymap *map)
{
    uint32_t key;
    if (map->vacant.length > 0) {
        map->vacant.length -= sizeof key;
        key = *(uint32_t *)(map->vacant.data + map->vacant.length);
    } else {
        key = next_number(map);
    }
    map->live[key] = true;
    map->count++;
    return key;
}

static uint32_t new_key(struct eddy_keymap *map, const eddy_cell *cells)
{
    uint32_t key = take_number(map);
    char *row = eddy_keymap_key(map, key);
    for (size_t i = 0; i < map->schema.count; i++)
        eddy_field_store(&map->schema.fields[i], row, cells[i]);
    if (map->schema.span_count)
        eddy_held_row_own(row, &map->schema);
    return key;
}

static uint64_t mix(uint64_t hash, uint64_t word)
{
    unsigned __int128 product = (unsigned __int128)(hash ^ word) * 0x9e3779b97f4a7c15u;
    return (uint64_t)product ^ (uint64_t)(product >> 64);
}

static uint32_t fold(uint64_t hash)
{
    return (uint32_t)(hash ^ hash >> 32);
}

/* Reads the row's key as cells of the map's own types, and returns their hash. */
static inline uint32_t read_key(const struct eddy_keymap *map, const struct eddy_field *fields, const void *row,
                                eddy_cell *cells)
{
    uint64_t hash = SEED;
    for (size_t i = 0; i < map->schema.count; i++) {
        eddy_type type = map->schema.fields[i].type;
        eddy_cell cell = eddy_field_load(&fields[i], row);
        switch (eddy_type_lane(type)) {
        case EDDY_LANE_SPAN:
            if (fields[i].type == EDDY_SYMBOL)
                cell.s = eddy_symbol_span((eddy_symbol)cell.i);
            hash = mix(hash, XXH3_64bits(cell.s.data, eddy_span_bytes(type, cell.s)));
            break;
        case EDDY_LANE_FLOAT:
            cell.f += 0.0; /* -0 and 0 are one key */
            /* fall through */
        default:
            hash = mix(hash, (uint64_t)cell.i);
        }
        cells[i] = cell;
    }
    return fold(hash);
}

static inline bool holds(const struct eddy_keymap *map, uint32_t key, const eddy_cell *cells)
{
    for (size_t i = 0; i < map->schema.count; i++) {
        const struct eddy_field *field = &map->schema.fields[i];
        eddy_cell held = eddy_field_load(field, eddy_keymap_key(map, key));
        enum eddy_lane lane = eddy_type_lane(field->type);
        if (lane == EDDY_LANE_SPAN) {
            size_t bytes = eddy_span_bytes(field->type, held.s);
            if (held.s.length != cells[i].s.length || (bytes && memcmp(held.s.data, cells[i].s.data, bytes) != 0))
                return false;
        } else if (lane == EDDY_LANE_DECIMAL ? held.d != cells[i].d : held.i != cells[i].i) {
            return false;
        }
    }
    return true;
}

EDDY_INLINE packed_key pack(const struct eddy_keymap *map, const struct eddy_field *fields, const char *row)
{
    uint64_t low = 0, high = 0;
    for (size_t i = 0; i < map->schema.count; i++) {
        const struct eddy_field *own = &map->schema.fields[i];
        const char *cell = row + fields[i].offset;
        uint64_t bits;
        if (own->type == EDDY_SYMBOL)
            bits = (uint32_t)MAX(*(const int32_t *)cell, 0);
        else if (own->type != fields[i].type)
            bits = (uint64_t)eddy_field_load(&fields[i], row).i;
        else
            bits = eddy_type_element_size(own->type) == 8 ? *(const uint64_t *)cell : *(const uint32_t *)cell;
        bits <<= own->offset % 8 * 8;
        low |= own->offset < 8 ? bits : 0;
        high |= own->offset < 8 ? 0 : bits;
    }
    return (packed_key)high << 64 | low;
}

static inline packed_key *packed_at(const struct eddy_keymap *map, uint32_t key)
{
    return (packed_key *)map->keys + key;
}

static inline uint32_t hash_packed(packed_key packed)
{
    return fold(mix(mix(SEED, (uint64_t)packed), (uint64_t)(packed >> 64)));
}

static void place(struct eddy_keymap *map, struct eddy_key_slot slot)
{
    size_t at = slot.hash & map->slot_mask;
    while (map->slots[at].key_after)
        at = (at + 1) & map->slot_mask;
    map->slots[at] = slot;
}

static void index_hash(struct eddy_keymap *map, uint32_t hash, uint32_t key)
{
    if (2 * (size_t)map->count > map->slot_mask) {
        struct eddy_key_slot *old = map->slots;
        size_t old_count = map->slot_mask + 1;
        map->slots = eddy_alloc(2 * old_count, sizeof *old);
        map->slot_mask = 2 * old_count - 1;
        for (size_t i = 0; i < old_count; i++)
            if (old[i].key_after)
                place(map, old[i]);
        free(old);
    }
    place(map, (struct eddy_key_slot){hash, key + 1});
}

/* An id that the dictionary never gave is NULL, so it cannot make the index huge. */
static uint32_t *symbol_slot(struct eddy_keymap *map, eddy_symbol *id)
{
    if (eddy_symbol_span(*id).length == 0)
        *id = 0;
    if (*id >= map->symbol_count) {
        size_t count = MAX(2 * map->symbol_count, (size_t)*id + 1);
        map->by_symbol = eddy_realloc(map->by_symbol, count, sizeof *map->by_symbol);
        memset(map->by_symbol + map->symbol_count, 0xff, (count - map->symbol_count) * sizeof *map->by_symbol);
        map->symbol_count = count;
    }
    return &map->by_symbol[*id];
}

EDDY_INLINE uint32_t search_packed(struct eddy_keymap *map, packed_key packed, uint32_t hash, bool adds)
{
    for (size_t at = hash & map->slot_mask; map->slots[at].key_after; at = (at + 1) & map->slot_mask)
        if (map->slots[at].hash == hash && *packed_at(map, map->slots[at].key_after - 1) == packed)
            return map->slots[at].key_after - 1;
    if (!adds)
        return EDDY_NO_KEY;
    uint32_t key = take_number(map);
    *packed_at(map, key) = packed;
    index_hash(map, hash, key);
    return key;
}

uint32_t eddy_keymap_search(struct eddy_keymap *map, const struct eddy_key_columns *columns, const void *row, bool adds)
{
    if (map->is_packed) {
        packed_key packed = pack(map, columns->fields, row);
        return search_packed(map, packed, hash_packed(packed), adds);
    }
    if (is_by_symbol(map)) {
        eddy_symbol id = *(const eddy_symbol *)((const char *)row + columns->fields[0].offset);
        uint32_t *slot = symbol_slot(map, &id);
        if (*slot == EDDY_NO_KEY && adds)
            *slot = new_key(map, &(eddy_cell){.i = id});
        return *slot;
    }
    eddy_cell cells[EDDY_MAX_KEY_COLUMNS];
    uint32_t hash = read_key(map, columns->fields, row, cells);
    for (size_t at = hash & map->slot_mask; map->slots[at].key_after; at = (at + 1) & map->slot_mask)
        if (map->slots[at].hash == hash && holds(map, map->slots[at].key_after - 1, cells))
            return map->slots[at].key_after - 1;
    if (!adds)
        return EDDY_NO_KEY;
    uint32_t key = new_key(map, cells);
    index_hash(map, hash, key);
    return key;
}

EDDY_INLINE void fetch_entry(const char *entries, size_t entry_size, uint32_t key)
{
    __builtin_prefetch((const void *)((uintptr_t)entries + key * entry_size)); /* harmless for EDDY_NO_KEY */
}

/* From `first` up to a symbol that is new, whose row it returns. */
static inline size_t number_known_symbols(const struct eddy_keymap *map, const struct eddy_key_columns *columns,
                                          struct eddy_rows rows, size_t first, uint32_t *keys)
{
    const struct eddy_symbol_keys symbols = eddy_keymap_symbols(map);
    const char *cell = eddy_row_at(&rows, first) + columns->fields[0].offset, *entries = map->entries;
    size_t i = first;
    for (size_t entry_size = map->entry_size; i < rows.count; i++, cell += rows.stride) {
        uint32_t key = eddy_symbol_key(symbols, cell);
        if (key == EDDY_NO_KEY)
            break;
        keys[i] = key;
        fetch_entry(entries, entry_size, key);
    }
    return i;
}

/* Hashes some rows before it looks for any, so that their slots are fetched together. */
static void number_packed(struct eddy_keymap *map, const struct eddy_key_columns *columns, const struct eddy_rows *rows,
                          bool adds, uint32_t *keys)
{
    packed_key packed[HASHED_AT_ONCE];
    for (size_t first = 0; first < rows->count; first += HASHED_AT_ONCE, keys += HASHED_AT_ONCE) {
        size_t count = MIN(rows->count - first, HASHED_AT_ONCE);
        for (size_t i = 0; i < count; i++) {
            packed[i] = pack(map, columns->fields, eddy_row_at(rows, first + i));
            keys[i] = hash_packed(packed[i]);
            __builtin_prefetch(&map->slots[keys[i] & map->slot_mask]);
        }
        for (size_t i = 0; i < count; i++) {
            keys[i] = search_packed(map, packed[i], keys[i], adds);
            fetch_entry(map->entries, map->entry_size, keys[i]);
        }
    }
}

void eddy_keymap_search_rows(struct eddy_keymap *map, const struct eddy_key_columns *columns,
                             const struct eddy_rows *rows, bool adds, uint32_t *keys)
{
    if (columns->count == 0 && map->count == 1) {
        memset(keys, 0, rows->count * sizeof *keys);
        return;
    }
    if (map->is_packed) {
        number_packed(map, columns, rows, adds, keys);
        return;
    }
    for (size_t i = 0; i < rows->count; i++) {
        if (map->symbol_count && (i = number_known_symbols(map, columns, *rows, i, keys)) == rows->count)
            return;
        keys[i] = eddy_keymap_search(map, columns, eddy_row_at(rows, i), adds);
        fetch_entry(map->entries, map->entry_size, keys[i]);
    }
}

static void unindex_hash(struct eddy_keymap *map, uint32_t key)
{
    eddy_cell cells[EDDY_MAX_KEY_COLUMNS];
    uint32_t hash = map->is_packed ? hash_packed(*packed_at(map, key))
                                   : read_key(map, map->schema.fields, eddy_keymap_key(map, key), cells);
    size_t mask = map->slot_mask, hole = hash & mask;
    while (map->slots[hole].key_after != key + 1)
        hole = (hole + 1) & mask;
    /* Later slots move back over the hole unless that would put them before their home. */
    for (size_t at = (hole + 1) & mask; map->slots[at].key_after; at = (at + 1) & mask) {
        if (((at - map->slots[at].hash) & mask) >= ((at - hole) & mask)) {
            map->slots[hole] = map->slots[at];
            hole = at;
        }
    }
    map->slots[hole].key_after = 0;
}

void eddy_keymap_remove(struct eddy_keymap *map, uint32_t key)
{
    if (is_by_symbol(map))
        map->by_symbol[*(eddy_symbol *)eddy_keymap_key(map, key)] = EDDY_NO_KEY;
    else
        unindex_hash(map, key);
    release(map, key);
    map->count--;
    eddy_buffer_append(&map->vacant, &key, sizeof key);
}

void eddy_keymap_clear(struct eddy_keymap *map)
{
    for (uint32_t key = 0; key < map->end; key++)
        if (map->live[key])
            eddy_keymap_remove(map, key);
    map->end = 0;
    map->vacant.length = 0;
}

size_t eddy_keymap_memory(const struct eddy_keymap *map)
{
    size_t bytes = map->capacity * (map->entry_size + map->key_size + 1) + map->symbol_count * sizeof *map->by_symbol +
                   (map->slot_mask + 1) * sizeof *map->slots;
    for (uint32_t key = 0; key < map->end && map->layout.count > 0; key++)
        bytes += eddy_record_memory(&map->layout, eddy_keymap_entry(map, key));
    return bytes;
}

void eddy_keymap_save(const struct eddy_keymap *map, struct eddy_buffer *out)
{
    eddy_image_put_number(out, map->end);
    for (uint32_t key = 0; key < map->end; key++) {
        eddy_image_put_number(out, map->live[key]);
        if (map->live[key]) {
            eddy_image_put_row(out, &map->schema, eddy_keymap_key(map, key));
            eddy_record_save(&map->layout, eddy_keymap_entry(map, key), out);
        }
    }
    eddy_image_put_bytes(out, map->vacant.data, map->vacant.length);
}

void eddy_keymap_load(struct eddy_keymap *map, struct eddy_image *image)
{
    eddy_keymap_clear(map);
    struct eddy_key_columns columns = {.count = map->schema.count};
    for (size_t i = 0; i < columns.count; i++)
        columns.fields[i] = map->schema.fields[i];
    for (size_t key = 0, end = eddy_image_count(image); key < end && !image->broken; key++) {
        if (!eddy_image_number(image))
            next_number(map);
        else if (eddy_keymap_add(map, &columns, eddy_image_row(image, &map->schema)) == key)
            eddy_record_load(&map->layout, eddy_keymap_entry(map, (uint32_t)key), image);
        else
            image->broken = true;
    }
    eddy_span vacant = eddy_image_bytes(image);
    image->broken |= vacant.length != (map->end - map->count) * sizeof(uint32_t);
    for (size_t at = 0; at < vacant.length && !image->broken; at += sizeof(uint32_t)) {
        uint32_t key;
        memcpy(&key, (const char *)vacant.data + at, sizeof key);
        image->broken |= key >= map->end || map->live[key];
        if (!image->broken)
            eddy_buffer_append(&map->vacant, &key, sizeof key);
    }
}
