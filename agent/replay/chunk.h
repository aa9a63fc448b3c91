/* Rows on their way through a replay, with their replay times and their values of sortColumns. */
#ifndef EDDY_AGENT_REPLAY_CHUNK_H
#define EDDY_AGENT_REPLAY_CHUNK_H

#include "agent/replay/timeline.h"
#include "script/eval/table.h"

enum { EDDY_MAX_TIES = 2, EDDY_CHUNK_ROWS = 8192 };

/* Set `schema` and zero the rest. It owns the bytes of its spans. */
struct eddy_chunk {
    const struct eddy_schema *schema;
    size_t count;
    struct eddy_buffer rows, times;
    struct eddy_arena spans;
    struct eddy_value *ties[EDDY_MAX_TIES]; /* vectors, or NULL */
};

/* Leaves it empty. */
void eddy_chunk_free(struct eddy_chunk *chunk);
/* Empties it, but keeps the room for its rows. */
void eddy_chunk_clear(struct eddy_chunk *chunk);

static inline struct eddy_rows eddy_chunk_rows(const struct eddy_chunk *chunk, size_t first, size_t count)
{
    size_t size = chunk->schema->row_size;
    return (struct eddy_rows){count ? chunk->rows.data + first * size : NULL, size, count};
}

static inline int64_t *eddy_chunk_times(const struct eddy_chunk *chunk)
{
    return (int64_t *)chunk->times.data;
}

/* These add rows without times. */
void eddy_chunk_add(struct eddy_chunk *chunk, const struct eddy_rows *rows);
/* Of any table, converted by position if its types differ. */
int eddy_chunk_add_table(struct eddy_chunk *chunk, struct eddy_value *table, struct eddy_error *err);

/* Gives times to the rows that have none. */
void eddy_chunk_time(struct eddy_chunk *chunk, const struct eddy_timeline *line);
/* Orders two rows of equal time, of chunks whose ties have the same types. */
int eddy_chunk_compare_ties(const struct eddy_chunk *a, size_t row_a, const struct eddy_chunk *b, size_t row_b);
/* Stably, by time and ties. */
void eddy_chunk_sort(struct eddy_chunk *chunk);
/* Gives its rows the columns of `schema`, by position. */
int eddy_chunk_convert(struct eddy_chunk *chunk, const struct eddy_schema *schema, struct eddy_error *err);

#endif
