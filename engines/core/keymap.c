#include "engines/core/key_index.h"

#include "base/symbols.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

enum {
    CACHE_LINE = 64,
    FIRST_CAPACITY = 16,
    NEAR_ENTRY_BYTES = 1 << 18,
};

static bool is_by_symbol(const struct eddy_keymap *map)
{
    return map->schema.count == 1 && map->schema.fields[0].type == EDDY_SYMBOL;
}

struct eddy_schema eddy_key_schema(const struct eddy_key_columns *columns)
{
    struct eddy_schema schema = {0};
    for (size_t i = 0; i < columns->count; i++) {
        /* Not the column's own name: an engine may key twice by one column. */
        char name[24];
        snprintf(name, sizeof name, "key%zu", i);
        struct eddy_error never;
        eddy_schema_add(&schema, name, columns->fields[i].type, &never);
    }
    return schema;
}

void eddy_keymap_init(struct eddy_keymap *map, const struct eddy_key_columns *columns)
{
    map->schema = eddy_key_schema(columns);
    map->tag_size = eddy_whole_words(MAX(map->schema.row_size, 1));
    map->key_size = MAX(eddy_held_row_size(&map->schema), map->tag_size);
    /* An entry lies on no more cache lines than it must. */
    size_t size = MAX(map->layout.size, 8);
    map->entry_size = map->is_transient ? size : size > 32 ? roundup(size, CACHE_LINE) : size == 24 ? 32 : size;
    for (const struct eddy_part *part = map->layout.parts; part < map->layout.parts + map->layout.count; part++)
        map->entries_own_memory |= part->kind != EDDY_PART_ROW || ((const struct eddy_schema *)part->shape)->span_count;
    eddy_key_index_init(map);
}

static inline void release(struct eddy_keymap *map, uint32_t key)
{
    if (map->entries_own_memory)
        eddy_record_release(&map->layout, eddy_keymap_entry(map, key));
    else
        memset(eddy_keymap_entry(map, key), 0, map->layout.size);
    map->live[key] = false;
    map->count--;
}

void eddy_keymap_free(struct eddy_keymap *map)
{
    for (uint32_t key = 0; key < map->capacity; key++) {
        if (map->live[key] && map->entries_own_memory)
            release(map, key);
        if (map->schema.span_count)
            eddy_buffer_free(eddy_held_row_spans(eddy_keymap_key(map, key), &map->schema));
    }
    if (map->tags != map->keys)
        free(map->tags);
    free(map->entries);
    free(map->keys);
    free(map->live);
    free(map->by_symbol);
    free(map->slots);
    free(map->guesses);
    eddy_buffer_free(&map->vacant);
    eddy_schema_free(&map->schema);
}

static void *enlarge(void *array, size_t size, size_t old_count, size_t count)
{
    void *larger = eddy_alloc_lines(count * size);
    if (array)
        memcpy(larger, array, old_count * size);
    free(array);
    return larger;
}

void eddy_keymap_grow(struct eddy_keymap *map)
{
    size_t old = map->capacity, capacity = MAX(2 * old, map->schema.count ? FIRST_CAPACITY : 1);
    map->entries = enlarge(map->entries, map->entry_size, old, capacity);
    map->keys = enlarge(map->keys, map->key_size, old, capacity);
    map->tags = map->schema.span_count ? enlarge(map->tags, map->tag_size, old, capacity) : map->keys;
    map->live = enlarge(map->live, sizeof *map->live, old, capacity);
    map->capacity = (uint32_t)capacity;
}

/* An id that the dictionary never gave is NULL, so it cannot make the index huge. */
static uint32_t search_symbol(struct eddy_keymap *map, eddy_symbol id, bool adds)
{
    if (id >= map->symbol_count && eddy_symbol_span(id).length == 0)
        id = 0;
    if (id >= map->symbol_room) {
        size_t room = MAX(2 * map->symbol_room, (size_t)id + 1);
        map->by_symbol = eddy_realloc(map->by_symbol, room, sizeof *map->by_symbol);
        memset(map->by_symbol + map->symbol_room, 0xff, (room - map->symbol_room) * sizeof *map->by_symbol);
        map->symbol_room = room;
    }
    map->symbol_count = MAX(map->symbol_count, (size_t)id + 1);
    if (map->by_symbol[id] == EDDY_NO_KEY && adds) {
        map->by_symbol[id] = eddy_keymap_take_number(map);
        *(eddy_symbol *)eddy_keymap_key(map, map->by_symbol[id]) = id;
    }
    return map->by_symbol[id];
}

EDDY_INLINE void search_symbols(struct eddy_keymap *map, const struct eddy_rows cells, bool adds, uint32_t *keys)
{
    const char *cell = cells.first;
    for (size_t i = 0; i < cells.count; i++, cell += cells.stride) {
        const struct eddy_symbol_keys symbols = eddy_keymap_symbols(map);
        for (;; cell += cells.stride) {
            eddy_symbol id = *(const eddy_symbol *)cell;
            if (__builtin_expect(id >= symbols.count || (adds && symbols.keys[id] == EDDY_NO_KEY), 0))
                break;
            keys[i] = symbols.keys[id];
            if (++i == cells.count)
                return;
        }
        keys[i] = search_symbol(map, *(const eddy_symbol *)cell, adds);
    }
}

void eddy_keymap_number_rows(struct eddy_keymap *map, const struct eddy_key_columns *columns,
                             const struct eddy_rows *rows, bool adds, uint32_t *keys)
{
    struct eddy_rows cells = {rows->first + columns->fields[0].offset, rows->stride, rows->count};
    if (is_by_symbol(map) && adds)
        search_symbols(map, cells, true, keys);
    else if (is_by_symbol(map))
        search_symbols(map, cells, false, keys);
    else if (map->count == 0 && !adds)
        memset(keys, 0xff, rows->count * sizeof *keys);
    else if (map->count == 1 && columns->count == 0)
        memset(keys, 0, rows->count * sizeof *keys);
    else
        eddy_key_index_search(map, columns->fields, rows, adds, keys);
}

void eddy_keymap_search_rows(struct eddy_keymap *map, const struct eddy_key_columns *columns,
                             const struct eddy_rows *rows, bool adds, uint32_t *keys)
{
    eddy_keymap_number_rows(map, columns, rows, adds, keys);
    if (map->end * map->entry_size > NEAR_ENTRY_BYTES && !map->is_transient)
        for (size_t i = 0; i < rows->count; i++)
            eddy_fetch_item(map->entries, map->entry_size, keys[i]);
}

uint32_t eddy_keymap_search(struct eddy_keymap *map, const struct eddy_key_columns *columns, const void *row, bool adds)
{
    uint32_t key;
    eddy_keymap_number_rows(map, columns, &(struct eddy_rows){(char *)row, 0, 1}, adds, &key);
    return key;
}

void eddy_keymap_remove_many(struct eddy_keymap *map, const uint32_t *keys, size_t count)
{
    bool indexes_anew = !is_by_symbol(map) && 2 * count > map->count && 32 * count > map->slot_mask;
    if (indexes_anew && count == map->count && !map->entries_own_memory) {
        memset(map->entries, 0, map->end * map->entry_size);
        memset(map->live, 0, map->end * sizeof *map->live);
        map->count = map->end = 0;
        map->vacant.length = count = 0;
    }
    for (size_t i = 0; i < count; i++) {
        if (is_by_symbol(map))
            map->by_symbol[*(eddy_symbol *)eddy_keymap_key(map, keys[i])] = EDDY_NO_KEY;
        else if (!indexes_anew)
            eddy_key_index_remove(map, keys[i]);
        release(map, keys[i]);
    }
    eddy_buffer_append(&map->vacant, keys, count * sizeof *keys);
    if (indexes_anew)
        eddy_key_index_rebuild(map);
}

void eddy_keymap_remove(struct eddy_keymap *map, uint32_t key)
{
    eddy_keymap_remove_many(map, &key, 1);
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
    size_t key_bytes = map->entry_size + map->key_size + (map->tags != map->keys ? map->tag_size : 0) + 1;
    size_t bytes = map->capacity * key_bytes + map->symbol_room * sizeof *map->by_symbol + eddy_key_index_memory(map);
    for (uint32_t key = 0; key < map->end && map->entries_own_memory; key++)
        bytes += eddy_record_memory(&map->layout, eddy_keymap_entry(map, key));
    /* A removed key leaves the room of its texts to the next. */
    for (uint32_t key = 0; key < map->capacity && map->schema.span_count; key++)
        bytes += eddy_held_row_spans(eddy_keymap_key(map, key), &map->schema)->capacity;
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
            eddy_keymap_next_number(map);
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
