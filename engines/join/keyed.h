/* The core of equi, lookup, left semi and snapshot joins: for each key, each side keeps no row, one row or all of them,
 * and an arriving row is paired with what the other side keeps. */
#ifndef EDDY_ENGINES_JOIN_KEYED_H
#define EDDY_ENGINES_JOIN_KEYED_H

#include "engines/join/join.h"

enum eddy_keeping { EDDY_KEEP_NONE, EDDY_KEEP_ONE, EDDY_KEEP_ALL };

/* The start of a key's entry. */
struct eddy_keyed_state {
    bool has_one[2];
    bool is_joined, is_listed; /* for the kind's own use */
};

struct eddy_keyed_join {
    struct eddy_join join;
    enum eddy_keeping keeps[2];
    size_t rows_at[2];
    bool is_inner;
    bool writes_key; /* its plan reads the key's own row, since either side may be missing */
};

/* Once `keeps` is set. */
void eddy_keyed_start(struct eddy_keyed_join *keyed);
/* Builds the pair kernel for an output of the left keys and the metrics, with `time` first if it is not NULL. */
void eddy_keyed_build(struct eddy_keyed_join *keyed, struct eddy_call *call, const struct eddy_field *time);
void eddy_keyed_count(struct eddy_engine *engine, struct eddy_engine_counts *counts);

static inline struct eddy_keyed_state *eddy_keyed_state(const struct eddy_keyed_join *keyed, uint32_t key)
{
    return (struct eddy_keyed_state *)eddy_keymap_entry(&keyed->join.map, key);
}

/* The row, or the deque, that a side keeps. */
static inline void *eddy_keyed_store(const struct eddy_keyed_join *keyed, struct eddy_keyed_state *state, size_t port)
{
    return (char *)state + keyed->rows_at[port];
}

static inline struct eddy_rows eddy_keyed_rows(const struct eddy_keyed_join *keyed, struct eddy_keyed_state *state,
                                               size_t port)
{
    if (keyed->keeps[port] == EDDY_KEEP_ALL)
        return eddy_deque_rows(eddy_keyed_store(keyed, state, port), &keyed->join.sides[port].kept);
    return (struct eddy_rows){eddy_keyed_store(keyed, state, port), 0, state->has_one[port]};
}

EDDY_INLINE void eddy_keyed_keep(struct eddy_keyed_join *keyed, struct eddy_keyed_state *state, size_t port,
                                 const char *row)
{
    const struct eddy_schema *schema = &keyed->join.sides[port].kept;
    if (keyed->keeps[port] == EDDY_KEEP_ALL)
        eddy_deque_push(eddy_keyed_store(keyed, state, port), schema, row);
    else
        eddy_held_row_set(eddy_keyed_store(keyed, state, port), schema, row);
    state->has_one[port] = true;
}

/* Pairs a row of `port` with each row that the other side keeps, or with NULLs unless the join is inner. */
EDDY_INLINE int eddy_keyed_match(struct eddy_keyed_join *keyed, uint32_t key, size_t port, const char *row,
                                 struct eddy_error *err)
{
    bool is_known = key != EDDY_NO_KEY;
    struct eddy_rows others =
        is_known ? eddy_keyed_rows(keyed, eddy_keyed_state(keyed, key), !port) : (struct eddy_rows){0};
    if (others.count == 0)
        others = (struct eddy_rows){NULL, 0, !keyed->is_inner};
    const char *key_row = keyed->writes_key ? eddy_keymap_key(&keyed->join.map, key) : NULL;
    for (size_t i = 0; i < others.count; i++) {
        const char *other = others.first ? eddy_row_at(&others, i) : NULL;
        EDDY_TRY(eddy_join_write_pair(&keyed->join, port == EDDY_LEFT ? row : other, port == EDDY_LEFT ? other : row,
                                      key_row, err));
    }
    return 0;
}

/* Runs `take` on each row with its key, which is added if it is new. */
EDDY_INLINE int eddy_keyed_push(struct eddy_engine *engine, size_t port, const struct eddy_rows *rows,
                                int (*take)(struct eddy_keyed_join *keyed, uint32_t key, size_t port, const char *row,
                                            struct eddy_error *err),
                                struct eddy_error *err)
{
    struct eddy_keyed_join *keyed = (struct eddy_keyed_join *)engine;
    EDDY_TRY(eddy_join_admit(&keyed->join, rows->count, err));
    uint32_t keys[EDDY_ENGINE_CHUNK];
    eddy_keymap_search_rows(&keyed->join.map, &keyed->join.sides[port].keys, rows, true, keys);
    int status = 0;
    for (size_t i = 0; i < rows->count && status == 0; i++)
        status = take(keyed, keys[i], port, eddy_row_at(rows, i), err);
    return eddy_join_commit(&keyed->join, status, err);
}

#endif
