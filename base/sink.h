/* Anything that takes rows: a ring, a memory table, an engine's input, a handler, a printer.
 * One thread uses a sink at a time; several sinks may lead to one table.
 * A batch is any number of claims, each followed by one commit, and then end_batch. Whoever claims must call
 * end_batch, after a failure too: a sink may hold a lock until then. A batch of no rows triggers nothing. */
#ifndef EDDY_BASE_SINK_H
#define EDDY_BASE_SINK_H

#include "base/schema.h"

/* Rows [first, first + count) of a dense array of cells for each column of a schema, which has no inline array. */
struct eddy_column_rows {
    const char *const *cells;
    size_t first, count;
};

struct eddy_sink {
    const struct eddy_schema *schema;
    /* Gives room for 1 to `wanted` rows, waiting if it must. The room's bytes are undefined. */
    int (*claim)(struct eddy_sink *sink, size_t wanted, struct eddy_rows *room, struct eddy_error *err);
    /* Takes the first `count` rows of the claim, which may be none. The bytes of their spans are copied now. */
    int (*commit)(struct eddy_sink *sink, size_t count, struct eddy_error *err);
    int (*end_batch)(struct eddy_sink *sink, struct eddy_error *err);
    /* Optional: takes rows where they lie, in place of claim, copy and commit. */
    int (*write)(struct eddy_sink *sink, const struct eddy_rows *rows, struct eddy_error *err);
    void (*close)(struct eddy_sink *sink);
    /* Optional: for each column, whether nothing will read it, so that a claim need not be filled there. */
    const bool *unread;
    /* Optional: as `write`, for rows that lie in columns. */
    int (*write_columns)(struct eddy_sink *sink, const struct eddy_column_rows *rows, struct eddy_error *err);
};

/* Adds `rows`, which have the sink's layout, to the open batch. */
int eddy_sink_write(struct eddy_sink *sink, const struct eddy_rows *rows, struct eddy_error *err);
/* Ends the batch after work that gave `status`, and returns the first failure of the two. */
int eddy_sink_finish(struct eddy_sink *sink, int status, struct eddy_error *err);
/* Accepts NULL. */
void eddy_sink_close(struct eddy_sink *sink);

/* The start of a sink that only has `write`: it gets claim and commit through a small stage of rows. */
struct eddy_staged_sink {
    struct eddy_sink sink;
    struct eddy_rows stage;
};

/* Sets schema, claim, commit and an end_batch that does nothing. The caller sets the rest, and frees `stage.first` when
 * it closes. */
int eddy_staged_sink_init(struct eddy_staged_sink *staged, const struct eddy_schema *schema, struct eddy_error *err);

/* Takes any rows and keeps none. */
struct eddy_sink *eddy_discarding_sink(const struct eddy_schema *schema, struct eddy_error *err);

#endif
