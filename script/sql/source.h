/* The from and where clauses: the rows that the rest of a statement works on. */
#ifndef EDDY_SCRIPT_SQL_SOURCE_H
#define EDDY_SCRIPT_SQL_SOURCE_H

#include "script/sql/stage.h"

typedef int eddy_piece_fn(void *context, struct eddy_view *piece);

struct eddy_row_source {
    struct eddy_query query;
    struct eddy_arena arena;
    struct eddy_value *table;      /* an object, or the rows that a memory table had */
    struct eddy_stage *conditions; /* one each, as they filter one after another */
    size_t condition_count;
    bool needs_vectors; /* some condition must see all rows at once */
    size_t threads;     /* for which the next pieces of a table in memory are to be long enough; may be 0 */
    /* Optional: drops from the rows loaded so far those that no later row can make needed. */
    eddy_piece_fn *prune;
    void *prune_context;
};

/* Plans `where`, a LIST. `from` is how the table was written. Close the source after a failure too. */
int eddy_row_source_open(struct eddy_row_source *source, struct eddy_eval *eval, struct eddy_value *table,
                         const struct eddy_ast *from, const struct eddy_ast *where, struct eddy_error *err);
void eddy_row_source_close(struct eddy_row_source *source);

/* These give the rows that meet the conditions, with at least the columns flagged in `used`. */

/* All in one view, but no more than `most`. Free the view after a failure too. */
int eddy_row_source_load(struct eddy_row_source *source, bool *used, size_t most, struct eddy_view *view);
/* In pieces, if it can, and at least one. */
int eddy_row_source_stream(struct eddy_row_source *source, bool *used, eddy_piece_fn *take, void *context);

/* Adds to `bounds`, of struct eddy_bound, what a condition without state says about integer and temporal columns. */
void eddy_find_bounds(const struct eddy_query *query, const struct eddy_ast *condition, struct eddy_buffer *bounds);

#endif
