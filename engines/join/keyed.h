/* The core of equi, lookup, left semi and snapshot joins: for each key, each side keeps no row, one row or all of them,
 * and an arriving row is paired with what the other side keeps. */
#ifndef EDDY_ENGINES_JOIN_KEYED_H
#define EDDY_ENGINES_JOIN_KEYED_H

#include "engines/join/join.h"

enum eddy_keeping { EDDY_KEEP_NONE, EDDY_KEEP_ONE, EDDY_KEEP_ALL };

/* The start of a key's entry. */
struct eddy_keyed_state {
    bool has_one[2];
    bool is_joined, is_listed, is_scheduled; /* for the equi join */
};

struct eddy_keyed_join {
    struct eddy_join join;
    enum eddy_keeping keeps[2];
    struct eddy_keymap *maps[2]; /* that hold each side's rows: the join's own, unless one is set beforehand */
    size_t rows_at[2];
    bool is_inner;
};

/* Builds the kernel for an output of the left time if `with_time`, the left keys and the metrics. */
void eddy_keyed_build(struct eddy_keyed_join *keyed, struct eddy_call *call, bool with_time);
/* Once the kernel is built and `keeps` is set. */
void eddy_keyed_start(struct eddy_keyed_join *keyed);
void eddy_keyed_count(struct eddy_engine *engine, struct eddy_engine_counts *counts);

static inline struct eddy_keyed_state *eddy_keyed_state(const struct eddy_keyed_join *keyed, size_t port, uint32_t key)
{
    return (struct eddy_keyed_state *)eddy_keymap_entry(keyed->maps[port], key);
}

/* The row, or the deque, that a side keeps. */
static inline void *eddy_keyed_store(const struct eddy_keyed_join *keyed, struct eddy_keyed_state *state, size_t port)
{
    return (char *)state + keyed->rows_at[port];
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

/* A chunk that has arrived at `port`, as kept rows, and the key of each, which may be EDDY_NO_KEY. */
struct eddy_keyed_chunk {
    size_t port;
    struct eddy_rows rows;
    uint32_t keys[EDDY_ENGINE_CHUNK];
};

/* Fills `chunk` with keys of the map that has the rows of `holder`. */
void eddy_keyed_read(struct eddy_keyed_join *keyed, size_t port, const struct eddy_rows *rows, size_t holder, bool adds,
                     struct eddy_keyed_chunk *chunk);
void eddy_keyed_keep_chunk(struct eddy_keyed_join *keyed, const struct eddy_keyed_chunk *chunk);
/* Writes each row with each row that the other side keeps, or with NULLs unless the join is inner. Returns how many
 * rows it left out, or a failure. */
int eddy_keyed_match(struct eddy_keyed_join *keyed, const struct eddy_keyed_chunk *chunk, struct eddy_error *err);

#endif
