/* The core of asof, window and nearest joins. Each key has its waiting left rows and its right rows, both in time
 * order. A left row is released once the right side has passed its window, or a delay has run out. Right rows are
 * dropped only when no left row, waiting or still to come, could use them. */
#ifndef EDDY_ENGINES_JOIN_ORDERED_H
#define EDDY_ENGINES_JOIN_ORDERED_H

#include "engines/join/window_metrics.h"

enum eddy_reach {
    EDDY_REACH_LAST,     /* the last `depth` rows up to t */
    EDDY_REACH_RANGE,    /* from t + `from` to t + `to` */
    EDDY_REACH_PREVIOUS, /* after the window of the key's previous left row, up to t + `to` */
};

struct eddy_ordered_join {
    struct eddy_join join;
    enum eddy_reach reach;
    size_t depth;
    int64_t from, to;

    bool sorts;        /* sortByTime */
    bool by_arrival;   /* useSystemTime */
    bool times_out;    /* timeoutTrigger */
    int64_t left_lag;  /* released when its key's newest left row is more than this later; 0 for never */
    int64_t right_lag; /* the same for the right clock */
    int64_t wait_ns;   /* released after this much steady time; 0 for never */

    size_t rows_at[2]; /* the deques in an entry */
    struct {
        int64_t clocks[2];                 /* the greatest time accepted on each side */
        int64_t silent_from, silent_since; /* the right clock and the steady time at the last right batch */
    } now;
    struct eddy_deadlines by_time; /* keys by the time that releases their oldest row; under `sorts`, every row */
    struct eddy_deadlines by_wait;
};

/* The start of a key's entry. Its times are biased, so that zero is "none yet". */
struct eddy_ordered_key {
    uint64_t newest[2];
    uint64_t covered; /* EDDY_REACH_PREVIOUS: where the last window ended */
    bool in_by_time, in_by_wait;
};

static inline uint64_t eddy_biased(int64_t time)
{
    return (uint64_t)time ^ UINT64_C(1) << 63;
}

/* For an input row that is out of order, or has a NULL `time`. */
int eddy_ordered_reject(struct eddy_ordered_join *ordered, size_t port, const char *row, int64_t time,
                        struct eddy_error *err);
/* Takes a chunk for an asof join in event time, with no delay and no sorting. */
int eddy_asof_take(struct eddy_ordered_join *ordered, size_t port, const struct eddy_rows *rows,
                   struct eddy_error *err);

/* Once the members above `rows_at` are set. */
void eddy_ordered_start(struct eddy_ordered_join *ordered);

int eddy_ordered_push(struct eddy_engine *engine, size_t port, const struct eddy_rows *rows, struct eddy_error *err);
int eddy_ordered_end_batch(struct eddy_engine *engine, size_t port, struct eddy_error *err);
int eddy_ordered_timer(struct eddy_engine *engine, struct eddy_error *err);
int eddy_ordered_flush(struct eddy_engine *engine, struct eddy_error *err);
void eddy_ordered_count(struct eddy_engine *engine, struct eddy_engine_counts *counts);

#endif
