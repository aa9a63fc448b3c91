#include "engines/core/key_index.h"

#include "engines/core/key_tags.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

enum {
    FIRST_SLOTS = 64,
    /* An index of up to this many slots stays in the second-level cache. There the branches of a probe cost most, so
     * it is kept a quarter full, behind a table of guesses. A larger one is half full, and is fetched ahead. */
    NEAR_SLOTS = 1 << 15,
    /* Transient keys cannot be guessed, so each one probes, and their index stays that sparse for longer. */
    NEAR_TRANSIENT_SLOTS = 1 << 17,
    GUESSES_PER_SLOT = 2,
    TAG_WORDS_AT_ONCE = 512,
};

/* Open addressing with linear probes. */
struct eddy_key_slot {
    uint32_t hash; /* 0 if the slot is empty */
    uint32_t key;
};

static void make_slots(struct eddy_keymap *map, size_t count)
{
    map->slots = eddy_alloc_lines(count * sizeof *map->slots);
    map->slot_mask = count - 1;
    free(map->guesses);
    map->guesses =
        count <= NEAR_SLOTS && !map->is_transient ? eddy_alloc(GUESSES_PER_SLOT * count, sizeof *map->guesses) : NULL;
    map->guess_shift = (unsigned)__builtin_clzll(GUESSES_PER_SLOT * count - 1);
}

void eddy_key_index_init(struct eddy_keymap *map)
{
    make_slots(map, FIRST_SLOTS);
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
    uint32_t key = eddy_keymap_take_number(map);
    map->slots[at] = (struct eddy_key_slot){hash, key};
    memcpy(tag_of(map, key), tag, words * sizeof *tag);
    if (map->schema.span_count)
        keep_texts(map, key, search->fields, eddy_row_at(&search->rows, index));
    size_t slots = map->slot_mask + 1, near = map->is_transient ? NEAR_TRANSIENT_SLOTS : NEAR_SLOTS;
    if ((slots < near ? 4 : 2) * (size_t)map->count > slots)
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
        eddy_fetch_item(map->tags, words * sizeof(uint64_t), slots[keys[i] & mask].key);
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

void eddy_key_index_search(struct eddy_keymap *map, const struct eddy_field *fields, const struct eddy_rows *rows,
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

static struct eddy_key_slot slot_of(const struct eddy_keymap *map, uint32_t key)
{
    return (struct eddy_key_slot){eddy_tag_hash(tag_of(map, key), map->tag_size / sizeof(uint64_t)), key};
}

void eddy_key_index_remove(struct eddy_keymap *map, uint32_t key)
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

void eddy_key_index_rebuild(struct eddy_keymap *map)
{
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

size_t eddy_key_index_memory(const struct eddy_keymap *map)
{
    return (map->slot_mask + 1) * (sizeof *map->slots + (map->guesses ? GUESSES_PER_SLOT * sizeof *map->guesses : 0));
}
