/* A table cut into zones of consecutive rows, and a sorter that streams any part of it in time order.
 * The sorter holds a row only until no later zone can precede it, so its memory follows the table's disorder, not its
 * size. A log is read zone by zone; any other table is in memory anyway, and is copied once. */
#ifndef EDDY_AGENT_REPLAY_STORE_H
#define EDDY_AGENT_REPLAY_STORE_H

#include "agent/replay/chunk.h"
#include "ringbuf/log/log.h"

enum { EDDY_CUT_COLUMNS = 2 };

/* Set the first three. Once open it does not change, and any thread may read it. */
struct eddy_store {
    struct eddy_value *table; /* borrowed */
    struct eddy_timeline line;
    const struct eddy_field *cut[EDDY_CUT_COLUMNS]; /* the columns by which parts are chosen; NULL for none */
    struct eddy_chunk copy;
    struct eddy_buffer zones;
};

/* Zones that `scan`, which may be NULL, does not need may be left out. Close it after a failure too. */
int eddy_store_open(struct eddy_store *store, const struct eddy_scan *scan, struct eddy_error *err);
void eddy_store_close(struct eddy_store *store);
/* Adds to `values`, as ascending int64_t, each distinct value of cut[0] divided by `unit`. */
int eddy_store_distinct(const struct eddy_store *store, int64_t unit, struct eddy_buffer *values,
                        struct eddy_error *err);

/* The rows whose time and cut columns lie in these ranges, ends included. */
struct eddy_part {
    struct eddy_log_range times, cut[EDDY_CUT_COLUMNS];
};

extern const struct eddy_part eddy_whole_table;

enum eddy_grain {
    EDDY_GRAIN_ROWS,  /* a chunk may end anywhere */
    EDDY_GRAIN_TIMES, /* only between times */
    EDDY_GRAIN_PART,  /* all rows come in one */
};

/* Zeroed, it is ready to start, and it may start again and again. */
struct eddy_sorter {
    const struct eddy_store *store;
    struct eddy_log_reader *reader;
    struct eddy_part part;
    enum eddy_grain grain;
    struct eddy_buffer steps;
    size_t next;
    struct eddy_chunk held;
};

void eddy_sorter_start(struct eddy_sorter *sorter, const struct eddy_store *store, const struct eddy_part *part,
                       enum eddy_grain grain);
/* Returns 1 with the next rows, which the caller frees, or 0 at the end. */
int eddy_sorter_next(struct eddy_sorter *sorter, struct eddy_chunk *chunk, struct eddy_error *err);
void eddy_sorter_free(struct eddy_sorter *sorter);

#endif
