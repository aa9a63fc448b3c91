/* What all joins share: their two sides, the writer of output rows, and the limit on memory. */
#ifndef EDDY_ENGINES_JOIN_JOIN_H
#define EDDY_ENGINES_JOIN_JOIN_H

#include "engines/join/side.h"

/* The ports, and the streams of a join's kernel. */
enum { EDDY_LEFT, EDDY_RIGHT, EDDY_JOIN_KEY, EDDY_JOIN_OUTPUT, EDDY_JOIN_STREAMS };

struct eddy_join {
    struct eddy_engine engine;
    struct eddy_keymap map;
    struct eddy_join_side sides[2];
    struct eddy_kernel *kernel;
    struct eddy_window_metrics *metrics; /* NULL for a join that writes pairs */

    /* Room by stream for copies of what output rows are made from, so that one call of the kernel makes many. */
    struct eddy_rows stages[EDDY_JOIN_OUTPUT];
    size_t staged, most_staged;
    size_t failing_port; /* whose row is rejected if the kernel fails */
    char **states;       /* with `metrics`: of the window of each staged left row */
    /* If it is not NULL, sees each output row before the commit. */
    void (*finish_row)(const struct eddy_window_metrics *metrics, char *row);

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
/* Adds the output's first columns: the left time if `with_time`, and the left keys. */
void eddy_join_lead_columns(struct eddy_join *join, struct eddy_plan *plan, struct eddy_columns *columns,
                            bool with_time);
/* Stores the complete `columns` in the first of `plans`, which end with NULL, and builds the kernel from it. Narrows
 * both sides to what any of them reads. */
void eddy_join_build(struct eddy_join *join, struct eddy_call *call, struct eddy_plan *const *plans,
                     struct eddy_columns *columns);
/* The same for a kernel that makes a row of each pair, once it has added the metrics to the leading `columns`. */
void eddy_join_build_pairs(struct eddy_join *join, struct eddy_call *call, struct eddy_plan *plan,
                           struct eddy_columns *columns);
/* The keys in the types in which the sides compare. */
struct eddy_key_columns eddy_join_common_keys(const struct eddy_join *join);
/* After the layout of the map's entries is complete. */
void eddy_join_start_map(struct eddy_join *join, struct eddy_keymap *map);
void eddy_join_destroy(struct eddy_engine *engine);

/* For batches. */

int eddy_join_check_memory(struct eddy_join *join, struct eddy_error *err);

/* Comes before each push: fails for good once the join holds more than its limit. */
static inline int eddy_join_admit(struct eddy_join *join, size_t rows, struct eddy_error *err)
{
    if (__builtin_expect(join->rows_before_check <= rows, 0))
        return eddy_join_check_memory(join, err);
    join->rows_before_check -= rows;
    return 0;
}

/* Writes `count` rows from the pairs, or the left rows and their `states`, which lie in `sources` by stream. */
int eddy_join_write(struct eddy_join *join, const struct eddy_rows *sources, size_t count, struct eddy_error *err);

/* Writes what is staged after work that gave `status`. Every push, batch end, timer and flush returns through it. */
static inline int eddy_join_commit(struct eddy_join *join, int status, struct eddy_error *err)
{
    size_t count = join->staged;
    if (count == 0)
        return status;
    struct eddy_error later;
    join->staged = 0;
    int written = eddy_join_write(join, join->stages, count, status < 0 ? &later : err);
    return status < 0 ? status : written;
}

/* Comes before a change to kept rows of this side, to the bytes of whose spans a staged copy may point. */
static inline int eddy_join_settle(struct eddy_join *join, size_t port, struct eddy_error *err)
{
    return join->sides[port].kept.span_count ? eddy_join_commit(join, 0, err) : 0;
}

EDDY_INLINE void eddy_join_stage(struct eddy_join *join, size_t stream, const char *row)
{
    eddy_row_copy(eddy_row_at(&join->stages[stream], join->staged), row, join->stages[stream].stride);
}

/* Counts what has just been staged. */
EDDY_INLINE int eddy_join_count_staged(struct eddy_join *join, struct eddy_error *err)
{
    return __builtin_expect(++join->staged < join->most_staged, 1) ? 0 : eddy_join_commit(join, 0, err);
}

/* Writes the row for a pair of kept rows, by the next commit. */
EDDY_INLINE int eddy_join_stage_pair(struct eddy_join *join, const char *left, const char *right,
                                     struct eddy_error *err)
{
    eddy_join_stage(join, EDDY_LEFT, left);
    eddy_join_stage(join, EDDY_RIGHT, right);
    return eddy_join_count_staged(join, err);
}

extern const struct eddy_engine_kind eddy_asof_join, eddy_window_join, eddy_nearest_join;
extern const struct eddy_engine_kind eddy_equi_join, eddy_lookup_join, eddy_semi_join, eddy_snapshot_join;

#endif
