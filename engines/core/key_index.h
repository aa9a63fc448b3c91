/* The hash table with which a key map finds any key but a lone SYMBOL, and what it needs of the map. */
#ifndef EDDY_ENGINES_CORE_KEY_INDEX_H
#define EDDY_ENGINES_CORE_KEY_INDEX_H

#include "engines/core/keymap.h"

void eddy_key_index_init(struct eddy_keymap *map);
void eddy_key_index_search(struct eddy_keymap *map, const struct eddy_field *fields, const struct eddy_rows *rows,
                           bool adds, uint32_t *keys);
void eddy_key_index_remove(struct eddy_keymap *map, uint32_t key);
/* From the live keys, in place of removing many others. */
void eddy_key_index_rebuild(struct eddy_keymap *map);
size_t eddy_key_index_memory(const struct eddy_keymap *map);

void eddy_keymap_grow(struct eddy_keymap *map);

static inline uint32_t eddy_keymap_next_number(struct eddy_keymap *map)
{
    if (map->end == map->capacity)
        eddy_keymap_grow(map);
    return map->end++;
}

static inline uint32_t eddy_keymap_take_number(struct eddy_keymap *map)
{
    uint32_t key;
    if (map->vacant.length > 0) {
        map->vacant.length -= sizeof key;
        key = *(uint32_t *)(map->vacant.data + map->vacant.length);
    } else {
        key = eddy_keymap_next_number(map);
    }
    map->live[key] = true;
    map->count++;
    return key;
}

EDDY_INLINE void eddy_fetch_item(const char *array, size_t size, uint32_t key)
{
    __builtin_prefetch((const void *)((uintptr_t)array + key * size)); /* harmless for EDDY_NO_KEY */
}

#endif
