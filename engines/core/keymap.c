#include "engines/core/keymap.h"

#include "engines/core/key_tags.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

enum {
    CACHE_LINE = 64,
    FIRST_CAPACITY = 16,
    /* An index of up to this many slots stays in the second-level cache. There the branches of a probe cost most, so
     * it is kept a quarter full, behind a table of guesses. A larger one is half full, and is fetched ahead. */
    NEAR_SLOTS = 1 << 15,
    GUESSES_PER_SLOT = 2,
    NEAR_ENTRY_BYTES = 1 << 18,
    TAG_WORDS_AT_ONCE = 512,
};

/* Open addressing with linear probes. */
struct eddy_key_slot {
    uint32_t hash; /* 0 if the slot is empty */
    uint32_t key;
};

static bool is_by_symbol(const struct eddy_keymap *map)
{
    return map->schema.count == 1 && map->schema.fields[0].type == EDDY_SYMBOL;
}

static void make_slots(struct eddy_keymap *map, size_t count)
{
    map->slots = eddy_alloc_lines(count * sizeof *map->slots);
    map->slot_mask = count - 1;
    free(map->guesses);
    map->guesses =
        count <= NEAR_SLOTS && !map->is_transient ? eddy_alloc(GUESSES_PER_SLOT * count, sizeof *map->guesses) : NULL;
    map->guess_shift = (unsigned)__builtin_clzll(GUESSES_PER_SLOT * count - 1);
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
    map->tag_size = roundup(MAX(map->schema.row_size, 1), 8);
    map->key_size = MAX(eddy_held_row_size(&map->schema), map->tag_size);
    /* An entry lies on no more cache lines than it must. */
    size_t size = MAX(map->layout.size, 8);
    map->entry_size = map->is_transient ? size : size > 32 ? roundup(size, CACHE_LINE) : size == 24 ? 32 : size;
    for (const struct eddy_part *part = map->layout.parts; part < map->layout.parts + map->layout.count; part++)
        map->entries_own_memory |= part->kind != EDDY_PART_ROW || ((const struct eddy_schema *)part->shape)->span_count;
    make_slots(map, 4 * (size_t)FIRST_CAPACITY);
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

static void grow(struct eddy_keymap *map)
{
    size_t old = map->capacity, capacity = MAX(2 * old, map->schema.count ? FIRST_CAPACITY : 1);
    map->entries = enlarge(map->entries, map->entry_size, old, capacity);
    map->keys = enlarge(map->keys, map->key_size, old, capacity);
    map->tags = map->schema.span_count ? enlarge(map->tags, map->tag_size, old, capacity) : map->keys;
    map->live = enlarge(map->live, sizeof *map->live, old, capacity);
    map->capacity = (uint32_t)capacity;
}

static inline uint32_t next_number(struct eddy_keymap *map)
{
    if (map->end == map->capacity)
        grow(map);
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

EDDY_INLINE void fetch_item(const char *array, size_t size, uint32_t key)
{
    __builtin_prefetch((const void *)((uintptr_t)array + key * size)); /* harmless for EDDY_NO_KEY */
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
        map->by_symbol[id] = take_number(map);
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

static inline uint64_t *tag_of(const struct eddy_keymap *map, uint32_t key)
{
    return (uint64_t *)(map->tags + key * map->tag_size);
}

static inline void place(struct eddy_keymap *map, struct eddy_key_slot slot)
{
    size_t at = slot.hash & map->slot_mask;
    while (map->slots[at].hash)
        at = (at + 1) & map->slot_mask;
    map->slots[at] = slot;
}

static void double_slots(struct eddy_keymap *map)
{
    struct eddy_key_slot *old = map->slots;
    size_t count = 0;
    /* Gathered first, since whether a slot is empty cannot be predicted. */
    for (size_t i = 0, end = map->slot_mask + 1; i < end; i++) {
        old[count] = old[i];
        count += old[count].hash != 0;
    }
    make_slots(map, 2 * (map->slot_mask + 1));
    for (size_t i = 0; i < count; i++)
        place(map, old[i]);
    free(old);
}

static bool has_texts_of(const struct eddy_keymap *map, uint32_t key, const struct eddy_field *fields, const char *row)
{
    for (size_t i = 0; i < map->schema.count; i++) {
        if (!eddy_type_is_span(map->schema.fields[i].type))
            continue;
        eddy_span held = *(eddy_span *)(eddy_keymap_key(map, key) + map->schema.fields[i].offset);
        eddy_span given = eddy_key_text(&fields[i], row);
        if (held.length != given.length || (held.length && memcmp(held.data, given.data, held.length) != 0))
            return false;
    }
    return true;
}

static void keep_texts(struct eddy_keymap *map, uint32_t key, const struct eddy_field *fields, const char *row)
{
    char *held = memcpy(eddy_keymap_key(map, key), tag_of(map, key), map->tag_size);
    for (size_t i = 0; i < map->schema.count; i++)
        if (eddy_type_is_span(map->schema.fields[i].type))
            *(eddy_span *)(held + map->schema.fields[i].offset) = eddy_key_text(&fields[i], row);
    eddy_held_row_own(held, &map->schema);
}

/* Some rows to look for, with their tags. */
struct search {
    const struct eddy_field *fields;
    struct eddy_rows rows, tags;
    bool adds, checks_texts;
};

EDDY_INLINE uint32_t probe(struct eddy_keymap *map, const struct search *search, size_t index, uint32_t hash,
                           size_t words)
{
    const uint64_t *tag = (const uint64_t *)eddy_row_at(&search->tags, index);
    size_t at = hash & map->slot_mask;
    for (; map->slots[at].hash; at = (at + 1) & map->slot_mask) {
        uint32_t key = map->slots[at].key;
        if (map->slots[at].hash == hash && eddy_tags_are_equal(tag_of(map, key), tag, words) &&
            (!search->checks_texts || has_texts_of(map, key, search->fields, eddy_row_at(&search->rows, index))))
            return key;
    }
    if (!search->adds)
        return EDDY_NO_KEY;
    uint32_t key = take_number(map);
    map->slots[at] = (struct eddy_key_slot){hash, key};
    memcpy(tag_of(map, key), tag, words * sizeof *tag);
    if (map->schema.span_count)
        keep_texts(map, key, search->fields, eddy_row_at(&search->rows, index));
    if ((map->slot_mask + 1 < NEAR_SLOTS ? 4 : 2) * (size_t)map->count > map->slot_mask + 1)
        double_slots(map);
    return key;
}

/* Has the slots of all the rows on their way together, and then their tags. */
EDDY_INLINE void search_far(struct eddy_keymap *map, const struct search *search, size_t words, uint32_t *keys)
{
    const struct eddy_rows tags = search->tags;
    const struct eddy_key_slot *slots = map->slots;
    size_t mask = map->slot_mask;
    for (size_t i = 0; i < tags.count; i++) {
        keys[i] = eddy_tag_hash((const uint64_t *)eddy_row_at(&tags, i), words);
        __builtin_prefetch(&slots[keys[i] & mask]);
    }
    for (size_t i = 0; i < tags.count; i++)
        fetch_item(map->tags, words * sizeof(uint64_t), slots[keys[i] & mask].key);
    for (size_t i = 0; i < tags.count; i++)
        keys[i] = probe(map, search, i, keys[i], words);
}

EDDY_INLINE uint16_t *guess_for(const struct eddy_keymap *map, const uint64_t *tag, size_t words)
{
    return &map->guesses[eddy_tag_quick_hash(tag, words) >> map->guess_shift];
}

EDDY_INLINE void search_near(struct eddy_keymap *map, const struct search *search, size_t words, uint32_t *keys)
{
    const struct eddy_rows tags = search->tags;
    const uint16_t *guesses = map->guesses;
    const uint64_t *held = (const uint64_t *)map->tags;
    unsigned shift = map->guess_shift;
    /* The rows whose guess is wrong wait for a second pass, so that nothing moves during the first. */
    uint16_t missed[TAG_WORDS_AT_ONCE];
    size_t miss_count = 0;
    for (size_t i = 0; i < tags.count; i++) {
        const uint64_t *tag = (const uint64_t *)eddy_row_at(&tags, i);
        uint32_t key = keys[i] = guesses[eddy_tag_quick_hash(tag, words) >> shift] - 1u;
        if (__builtin_expect(key == EDDY_NO_KEY || !eddy_tags_are_equal(held + key * words, tag, words), 0))
            missed[miss_count++] = (uint16_t)i;
    }
    for (size_t k = 0; k < miss_count; k++) {
        const uint64_t *tag = (const uint64_t *)eddy_row_at(&tags, missed[k]);
        uint32_t key = keys[missed[k]] = probe(map, search, missed[k], eddy_tag_hash(tag, words), words);
        if (key < UINT16_MAX && map->guesses)
            *guess_for(map, tag, words) = (uint16_t)(key + 1);
    }
}

EDDY_INLINE void search_tags(struct eddy_keymap *map, const struct search *search, size_t words, uint32_t *keys)
{
    if (map->guesses && !search->checks_texts)
        search_near(map, search, words, keys);
    else
        search_far(map, search, words, keys);
}

static void search_hashed(struct eddy_keymap *map, const struct eddy_field *fields, const struct eddy_rows *rows,
                          bool adds, uint32_t *keys)
{
    uint64_t room[TAG_WORDS_AT_ONCE];
    size_t words = map->tag_size / sizeof *room;
    size_t most = rows->count * words <= TAG_WORDS_AT_ONCE ? rows->count : TAG_WORDS_AT_ONCE / words;
    bool is_own_tag = map->schema.count == 1 && fields->type == map->schema.fields->type &&
                      eddy_type_lane(fields->type) == EDDY_LANE_INT && eddy_type_size(fields->type) == sizeof *room;
    for (size_t done = 0; done < rows->count; done += most) {
        struct eddy_rows some = {eddy_row_at(rows, done), rows->stride, MIN(rows->count - done, most)};
        struct search search = {fields, some, {(char *)room, map->tag_size, some.count}, adds, false};
        if (is_own_tag)
            search.tags = (struct eddy_rows){some.first + fields->offset, some.stride, some.count};
        else
            search.checks_texts = eddy_tag_keys(&map->schema, fields, &some, &search.tags);
        if (words == 1)
            search_tags(map, &search, 1, keys + done);
        else if (words == 2)
            search_tags(map, &search, 2, keys + done);
        else
            search_tags(map, &search, words, keys + done);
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
        search_hashed(map, columns->fields, rows, adds, keys);
}

void eddy_keymap_search_rows(struct eddy_keymap *map, const struct eddy_key_columns *columns,
                             const struct eddy_rows *rows, bool adds, uint32_t *keys)
{
    eddy_keymap_number_rows(map, columns, rows, adds, keys);
    if (map->end * map->entry_size > NEAR_ENTRY_BYTES && !map->is_transient)
        for (size_t i = 0; i < rows->count; i++)
            fetch_item(map->entries, map->entry_size, keys[i]);
}

uint32_t eddy_keymap_search(struct eddy_keymap *map, const struct eddy_key_columns *columns, const void *row, bool adds)
{
    uint32_t key;
    eddy_keymap_number_rows(map, columns, &(struct eddy_rows){(char *)row, 0, 1}, adds, &key);
    return key;
}

static struct eddy_key_slot slot_of(const struct eddy_keymap *map, uint32_t key)
{
    return (struct eddy_key_slot){eddy_tag_hash(tag_of(map, key), map->tag_size / sizeof(uint64_t)), key};
}

static void unindex_hash(struct eddy_keymap *map, uint32_t key)
{
    if (map->guesses)
        *guess_for(map, tag_of(map, key), map->tag_size / sizeof(uint64_t)) = 0;
    size_t mask = map->slot_mask, hole = slot_of(map, key).hash & mask;
    while (map->slots[hole].key != key)
        hole = (hole + 1) & mask;
    /* Later slots move back over the hole unless that would put them before their home. */
    for (size_t at = (hole + 1) & mask; map->slots[at].hash; at = (at + 1) & mask) {
        if (((at - map->slots[at].hash) & mask) >= ((at - hole) & mask)) {
            map->slots[hole] = map->slots[at];
            hole = at;
        }
    }
    map->slots[hole] = (struct eddy_key_slot){0};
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
            unindex_hash(map, keys[i]);
        release(map, keys[i]);
    }
    eddy_buffer_append(&map->vacant, keys, count * sizeof *keys);
    if (!indexes_anew)
        return;
    memset(map->slots, 0, (map->slot_mask + 1) * sizeof *map->slots);
    if (map->guesses)
        memset(map->guesses, 0, GUESSES_PER_SLOT * (map->slot_mask + 1) * sizeof *map->guesses);
    for (uint32_t key = 0, left = map->count; left > 0; key++) {
        if (map->live[key]) {
            place(map, slot_of(map, key));
            left--;
        }
    }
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
    size_t bytes =
        map->capacity * key_bytes + map->symbol_room * sizeof *map->by_symbol +
        (map->slot_mask + 1) * (sizeof *map->slots + (map->guesses ? GUESSES_PER_SLOT * sizeof *map->guesses : 0));
    for (uint32_t key = 0; key < map->end && map->entries_own_memory; key++)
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
