/* The rows of a table that a query still has, in their order. A column is gathered only when it is asked for. */
#ifndef EDDY_SCRIPT_SQL_FRAME_H
#define EDDY_SCRIPT_SQL_FRAME_H

#include "script/eval/eval.h"

/* The name under which a frame gives a value for each of its rows, as count(*) needs. */
#define EDDY_EVERY_ROW "*"

struct eddy_frame {
    struct eddy_scope scope; /* `columns` is the table's schema */
    size_t rows;
    struct eddy_value **whole;    /* counted; NULL for a column that was not loaded */
    struct eddy_value **gathered; /* counted */
    uint32_t *positions;          /* in `whole`; NULL for all of it */
};

/* The caller then fills `whole` and sets `rows`. */
void eddy_frame_init(struct eddy_frame *frame, const struct eddy_schema *schema);
/* Of a memory table that nobody changes, and that outlives the frame. */
void eddy_frame_of_table(struct eddy_frame *frame, const struct eddy_value *table);
/* The same rows again. */
void eddy_frame_copy(struct eddy_frame *copy, const struct eddy_frame *frame);
/* Accepts a zeroed frame. */
void eddy_frame_free(struct eddy_frame *frame);

/* Borrowed, until the rows change. */
struct eddy_value *eddy_frame_column(struct eddy_frame *frame, size_t column);
/* Keeps the rows of `from` at these positions, in that order. `frame` is `from` or a copy of it. */
void eddy_frame_pick(struct eddy_frame *frame, const struct eddy_frame *from, const uint32_t *positions, size_t count);
/* Keeps the rows where `truth`, a scalar or a vector of numbers, is neither 0 nor NULL. */
int eddy_frame_filter(struct eddy_frame *frame, struct eddy_value *truth, struct eddy_error *err);
/* Keeps at most the first `count` rows. */
void eddy_frame_truncate(struct eddy_frame *frame, size_t count);
/* Sorts stably by vectors that have a cell for each row. */
void eddy_frame_sort(struct eddy_frame *frame, struct eddy_value *const *keys, const bool *descending, size_t count);

/* 0, 1, 2 and so on. The caller frees them. */
uint32_t *eddy_first_positions(size_t count);

#endif
