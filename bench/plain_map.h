/* The hash table of the hand-written loops: open addressing, with keys and values in the slots. It starts small and
 * doubles when it is half full. One map holds either numbers or texts. */
#ifndef EDDY_BENCH_PLAIN_MAP_H
#define EDDY_BENCH_PLAIN_MAP_H

#include "base/memory.h"

#include <eddy/types.h>
#include <stdlib.h>
#include <string.h>

union plain_value {
    double total;
    uint64_t number;
};

struct plain_slot {
    uint64_t key; /* a number's complement, or a text's hash; 0 if the slot is empty */
    union plain_value value;
};

struct plain_map {
    struct plain_slot *slots;
    eddy_span *texts; /* by slot; borrowed */
    size_t count;
    unsigned bits;
};

static inline struct plain_map plain_map_new(unsigned bits, bool has_texts)
{
    return (struct plain_map){eddy_alloc_lines(sizeof(struct plain_slot) << bits),
                              has_texts ? eddy_alloc_lines(sizeof(eddy_span) << bits) : NULL, 0, bits};
}

static inline void plain_map_free(struct plain_map *map)
{
    free(map->slots);
    free(map->texts);
}

static inline size_t plain_map_place(const struct plain_map *map, uint64_t key, const eddy_span *text)
{
    size_t at = key * 0x9e3779b97f4a7c15u >> (64 - map->bits);
    for (; map->slots[at].key; at = (at + 1) & (((size_t)1 << map->bits) - 1))
        if (map->slots[at].key == key && (!text || (map->texts[at].length == text->length &&
                                                    memcmp(map->texts[at].data, text->data, text->length) == 0)))
            break;
    return at;
}

static __attribute__((noinline)) void plain_map_grow(struct plain_map *map)
{
    struct plain_map larger = plain_map_new(map->bits + 1, map->texts);
    for (size_t from = 0; from >> map->bits == 0; from++) {
        if (!map->slots[from].key)
            continue;
        size_t at = plain_map_place(&larger, map->slots[from].key, map->texts ? &map->texts[from] : NULL);
        larger.slots[at] = map->slots[from];
        if (map->texts)
            larger.texts[at] = map->texts[from];
    }
    larger.count = map->count;
    plain_map_free(map);
    *map = larger;
}

static inline union plain_value *plain_map_add(struct plain_map *map, uint64_t key, const eddy_span *text)
{
    size_t at = plain_map_place(map, key, text);
    if (__builtin_expect(!map->slots[at].key, 0)) {
        if (2 * ++map->count >> map->bits) {
            plain_map_grow(map);
            at = plain_map_place(map, key, text);
        }
        map->slots[at].key = key;
        if (text)
            map->texts[at] = *text;
    }
    return &map->slots[at].value;
}

/* These give a key's value, which starts as 0. The number is not -1. */
static inline union plain_value *plain_map_number(struct plain_map *map, int64_t number)
{
    return plain_map_add(map, ~(uint64_t)number, NULL);
}

static inline union plain_value *plain_map_text(struct plain_map *map, eddy_span text)
{
    uint64_t hash = 0xcbf29ce484222325u; /* FNV-1a */
    for (size_t i = 0; i < text.length; i++)
        hash = (hash ^ ((const uint8_t *)text.data)[i]) * 0x100000001b3u;
    return plain_map_add(map, hash | 1, &text);
}

#endif
