/* What all joins share: keys and times on two sides, rows with a time of arrival, the writer of pairs, and the limit on
 * memory. */
#ifndef EDDY_ENGINES_JOIN_JOIN_H
#define EDDY_ENGINES_JOIN_JOIN_H

#include "engines/core/engine.h"

/* The ports, and the streams of a join's kernels. */
enum { EDDY_LEFT, EDDY_RIGHT, EDDY_JOIN_KEY, EDDY_JOIN_OUTPUT, EDDY_JOIN_STREAMS };

struct eddy_join_side {
    struct eddy_key_columns keys;
    struct eddy_field time; /* in a row of `kept` */
    /* The input's columns, and the time of arrival where the join needs one. */
    struct eddy_schema kept;
    const struct eddy_field *arrival;
    char *stamped; /* room for one such row */
    char *nulls;
};

struct eddy_join {
    struct eddy_engine engine;
    struct eddy_kernel *pair_kernel;
    /* Copies of the pairs that the kernel has yet to run on, by stream. One at a time if they have spans or may fail.
     */
    struct eddy_rows pairs[EDDY_JOIN_OUTPUT];
    size_t pair_count, pair_limit, arriving_port;
    struct eddy_rows room; /* claimed, with `room_used` rows written */
    size_t room_used, room_wanted;
    struct eddy_keymap map;
    struct eddy_join_side sides[2];
    size_t memory_limit, rows_before_check;
};

/* For `create`, in this order. Each does nothing once the call has failed. */
void eddy_join_read_keys(struct eddy_join *join, struct eddy_call *call);
/* Returns whether timeColumn was given. */
bool eddy_join_read_times(struct eddy_join *join, struct eddy_call *call);
/* Adds a column for the time of arrival to the rows that this side keeps. */
void eddy_join_stamp_side(struct eddy_join *join, struct eddy_call *call, size_t port, eddy_type type);
/* A length of time, as an integer or a duration, in the unit of `type`. */
int64_t eddy_join_length(struct eddy_call *call, const char *name, struct eddy_value *value, size_t index,
                         eddy_type type);
/* The same for an optional, positive argument; with `has_default` it is 3 seconds if absent, else 0. */
int64_t eddy_join_delay(struct eddy_call *call, const char *name, eddy_type type, bool has_default);
/* After the entry's layout is complete. */
void eddy_join_start_map(struct eddy_join *join);
/* Adds the metrics to `columns`, which has the leading ones, and builds the pair kernel. */
void eddy_join_build_pairs(struct eddy_join *join, struct eddy_call *call, struct eddy_plan *plan,
                           struct eddy_columns *columns);
void eddy_join_destroy(struct eddy_engine *engine);

/* For batches. */

static inline int64_t eddy_join_time(const struct eddy_join_side *side, const char *row)
{
    const char *cell = row + side->time.offset;
    return eddy_type_element_size(side->time.type) == 8 ? *(const int64_t *)cell : eddy_load_int(4, cell);
}

/* The row as the side keeps it. Valid until the next call. */
static inline const char *eddy_join_stamp(struct eddy_join *join, size_t port, const char *row, int64_t arrival)
{
    struct eddy_join_side *side = &join->sides[port];
    if (!side->arrival)
        return row;
    eddy_row_copy(side->stamped, row, join->engine.inputs[port].row_size);
    *(int64_t *)(side->stamped + side->arrival->offset) = arrival;
    return side->stamped;
}

int eddy_join_check_memory(struct eddy_join *join, struct eddy_error *err);

/* Comes before each push: fails for good once the join holds more than its limit. */
static inline int eddy_join_admit(struct eddy_join *join, size_t rows, struct eddy_error *err)
{
    if (__builtin_expect(join->rows_before_check <= rows, 0))
        return eddy_join_check_memory(join, err);
    join->rows_before_check -= rows;
    return 0;
}

/* Commits the rows written so far. Every push, batch end, timer and flush returns through it. */
int eddy_join_commit(struct eddy_join *join, int status, struct eddy_error *err);
int eddy_join_claim(struct eddy_join *join, struct eddy_error *err);

/* For joins that do not write pairs: the next output row. eddy_join_wrote takes it. */
static inline char *eddy_join_room(struct eddy_join *join, struct eddy_error *err)
{
    if (join->room_used == join->room.count && eddy_join_claim(join, err) < 0)
        return NULL;
    return eddy_row_at(&join->room, join->room_used);
}

/* A row with spans is committed at once, before their bytes change. */
static inline int eddy_join_wrote(struct eddy_join *join, struct eddy_error *err)
{
    join->room_used++;
    return join->room_wanted == 1 ? eddy_join_commit(join, 0, err) : 0;
}

int eddy_join_run_pairs(struct eddy_join *join, struct eddy_error *err);

static inline void eddy_join_stage(const struct eddy_rows *staged, size_t index, const char *row)
{
    eddy_row_copy(eddy_row_at(staged, index), row, staged->stride);
}

/* Writes the row for a pair, by the next commit. A side that is missing is NULL; `key` is, unless the plan reads it. */
EDDY_INLINE int eddy_join_write_pair(struct eddy_join *join, const char *left, const char *right, const char *key,
                                     struct eddy_error *err)
{
    size_t index = join->pair_count++;
    eddy_join_stage(&join->pairs[EDDY_LEFT], index, left ? left : join->sides[EDDY_LEFT].nulls);
    eddy_join_stage(&join->pairs[EDDY_RIGHT], index, right ? right : join->sides[EDDY_RIGHT].nulls);
    if (key && join->pairs[EDDY_JOIN_KEY].stride == 8)
        __builtin_memcpy(eddy_row_at(&join->pairs[EDDY_JOIN_KEY], index), key, 8);
    else if (key)
        eddy_join_stage(&join->pairs[EDDY_JOIN_KEY], index, key);
    join->arriving_port = left ? EDDY_LEFT : EDDY_RIGHT;
    return join->pair_count < join->pair_limit ? 0 : eddy_join_run_pairs(join, err);
}

extern const struct eddy_engine_kind eddy_asof_join, eddy_window_join, eddy_nearest_join;
extern const struct eddy_engine_kind eddy_equi_join, eddy_lookup_join, eddy_semi_join, eddy_snapshot_join;

#endif
