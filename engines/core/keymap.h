/* An entry of state for each distinct key. Keys are numbered from 0 in order of arrival, and a removed key's number is
 * given out again. Entries start as zeros, lie in one array, and move when a key is added. */
#ifndef EDDY_ENGINES_CORE_KEYMAP_H
#define EDDY_ENGINES_CORE_KEYMAP_H

#include "engines/core/layout.h"

#define EDDY_NO_KEY UINT32_MAX

enum { EDDY_MAX_KEY_COLUMNS = 32 };

/* Where a row has its key. With no columns there is one key. */
struct eddy_key_columns {
    size_t count;
    struct eddy_field fields[EDDY_MAX_KEY_COLUMNS];
};

struct eddy_keymap {
    struct eddy_layout layout; /* of an entry: the engine fills it before eddy_keymap_init */
    bool is_transient;         /* likewise: keys are used about once, and about in their order of arrival */
    struct eddy_schema schema; /* of a key's row */
    char *entries;
    size_t entry_size;
    uint32_t end;   /* every key's number is below it */
    uint32_t count; /* live keys */

    /* The rest is private. */
    uint32_t capacity;
    char *keys, *tags; /* one array, unless a key has text; see key_tags.h */
    size_t key_size, tag_size;
    bool entries_own_memory;
    bool *live;
    struct eddy_buffer vacant;
    uint32_t *by_symbol; /* for a lone SYMBOL column: the key of each id, in place of the hash table */
    size_t symbol_count; /* the dictionary has given every id below it */
    size_t symbol_room;
    struct eddy_key_slot *slots;
    size_t slot_mask;
    uint16_t *guesses; /* by quick hash, while the map is small: the last key found there, plus one */
    unsigned guess_shift;
};

/* The schema of a key's row, for the caller to free. */
struct eddy_schema eddy_key_schema(const struct eddy_key_columns *columns);
/* Keys have the types of these columns. Columns that look one up may be other integers where these are LONG, and
 * SYMBOL where these are STRING. */
void eddy_keymap_init(struct eddy_keymap *map, const struct eddy_key_columns *columns);
void eddy_keymap_free(struct eddy_keymap *map);

uint32_t eddy_keymap_search(struct eddy_keymap *map, const struct eddy_key_columns *columns, const void *row,
                            bool adds);

/* The keys of a lone SYMBOL column by id; of other columns, none. It is valid until the next search. A loop keeps it in
 * a local, since the compiler must assume that any store changes the map. */
struct eddy_symbol_keys {
    const uint32_t *keys;
    size_t count;
};

static inline struct eddy_symbol_keys eddy_keymap_symbols(const struct eddy_keymap *map)
{
    return (struct eddy_symbol_keys){map->by_symbol, map->symbol_count};
}

static inline uint32_t eddy_symbol_key(struct eddy_symbol_keys symbols, const void *cell)
{
    eddy_symbol id = *(const eddy_symbol *)cell;
    return __builtin_expect(id < symbols.count, 1) ? symbols.keys[id] : EDDY_NO_KEY;
}

static inline uint32_t eddy_keymap_known_symbol(const struct eddy_keymap *map, const struct eddy_key_columns *columns,
                                                const void *row)
{
    if (map->symbol_count == 0)
        return EDDY_NO_KEY;
    return eddy_symbol_key(eddy_keymap_symbols(map), (const char *)row + columns->fields[0].offset);
}

/* The row's key, or EDDY_NO_KEY. */
static inline uint32_t eddy_keymap_find(struct eddy_keymap *map, const struct eddy_key_columns *columns,
                                        const void *row)
{
    const char *cell = (const char *)row + columns->fields[0].offset;
    if (map->symbol_count && *(const eddy_symbol *)cell < map->symbol_count)
        return map->by_symbol[*(const eddy_symbol *)cell];
    return eddy_keymap_search(map, columns, row, false);
}

/* The row's key, added if it is new. */
static inline uint32_t eddy_keymap_add(struct eddy_keymap *map, const struct eddy_key_columns *columns, const void *row)
{
    uint32_t key = eddy_keymap_known_symbol(map, columns, row);
    return __builtin_expect(key != EDDY_NO_KEY, 1) ? key : eddy_keymap_search(map, columns, row, true);
}

/* eddy_keymap_search for each row. */
void eddy_keymap_number_rows(struct eddy_keymap *map, const struct eddy_key_columns *columns,
                             const struct eddy_rows *rows, bool adds, uint32_t *keys);
/* The same, and starts fetching their entries if the map is large. */
void eddy_keymap_search_rows(struct eddy_keymap *map, const struct eddy_key_columns *columns,
                             const struct eddy_rows *rows, bool adds, uint32_t *keys);

static inline char *eddy_keymap_entry(const struct eddy_keymap *map, uint32_t key)
{
    return map->entries + key * map->entry_size;
}

/* The entry of each row of a chunk, added if it is new. They are valid until a key is added. */
static inline void eddy_keymap_entries(struct eddy_keymap *map, const struct eddy_key_columns *columns,
                                       const struct eddy_rows *rows, char **entries)
{
    char *array = map->entries;
    const struct eddy_symbol_keys symbols = eddy_keymap_symbols(map);
    const char *cell = rows->first + columns->fields[0].offset;
    size_t count = rows->count, stride = rows->stride, size = map->entry_size, i = 0;
    for (; symbols.count && i < count; i++, cell += stride) {
        uint32_t key = eddy_symbol_key(symbols, cell);
        if (__builtin_expect(key == EDDY_NO_KEY, 0))
            break;
        entries[i] = array + key * size;
    }
    if (i == count)
        return;
    uint32_t keys[count];
    eddy_keymap_search_rows(map, columns, rows, true, keys);
    array = map->entries;
    for (i = 0; i < count; i++)
        entries[i] = array + keys[i] * size;
}

/* The key's cells, as a row of `schema`. */
static inline char *eddy_keymap_key(const struct eddy_keymap *map, uint32_t key)
{
    return map->keys + key * map->key_size;
}

static inline bool eddy_keymap_is_live(const struct eddy_keymap *map, uint32_t key)
{
    return key < map->end && map->live[key];
}

/* Releases the entry. No other entry moves. */
void eddy_keymap_remove(struct eddy_keymap *map, uint32_t key);
/* The same for distinct keys, and faster if they are a large share. */
void eddy_keymap_remove_many(struct eddy_keymap *map, const uint32_t *keys, size_t count);
/* Removes every key; numbering starts from 0 again. */
void eddy_keymap_clear(struct eddy_keymap *map);

size_t eddy_keymap_memory(const struct eddy_keymap *map);
void eddy_keymap_save(const struct eddy_keymap *map, struct eddy_buffer *out);
/* Keys get the numbers that they had. */
void eddy_keymap_load(struct eddy_keymap *map, struct eddy_image *image);

#endif
