/* The rows of a table that a query still has, in their order. A column is gathered only when it is asked for. */
#ifndef EDDY_SCRIPT_SQL_VIEW_H
#define EDDY_SCRIPT_SQL_VIEW_H

#include "script/eval/eval.h"

/* The name under which a view gives a value for each of its rows, as count(*) needs. */
#define EDDY_EVERY_ROW "*"

struct eddy_view {
    struct eddy_scope scope; /* `columns` is the table's schema */
    size_t rows;
    struct eddy_value **whole;    /* counted; NULL for a column that was not loaded */
    struct eddy_value **gathered; /* counted */
    struct eddy_value *positions; /* counted: of INT, in `whole`; NULL for all of it */
};

/* A vector has spans where a row has inline arrays. */
static inline eddy_type eddy_vector_type(eddy_type column)
{
    return eddy_type_is_array(column) ? EDDY_ARRAY(eddy_type_element(column)) : column;
}

/* The caller then fills `whole` and sets `rows`. */
void eddy_view_init(struct eddy_view *view, const struct eddy_schema *schema);
/* Of a memory table that nobody changes, and that outlives the view. */
void eddy_view_of_table(struct eddy_view *view, const struct eddy_value *table);
/* Without rows, to which eddy_view_append adds the columns flagged in `used`. */
void eddy_view_start(struct eddy_view *view, const struct eddy_schema *schema, const bool *used);
void eddy_view_append(struct eddy_view *view, const struct eddy_rows *rows);
/* Of `count` rows from `first` on, of a view without positions, in the columns flagged in `used`. */
void eddy_view_slice(struct eddy_view *slice, const struct eddy_view *view, const bool *used, size_t first,
                     size_t count);
/* Accepts a zeroed view. */
void eddy_view_free(struct eddy_view *view);

/* Borrowed, until the rows change. */
struct eddy_value *eddy_view_column(struct eddy_view *view, size_t column);
/* Keeps the rows at these positions, in that order. Takes them. */
void eddy_view_pick(struct eddy_view *view, struct eddy_value *positions);
/* Keeps the rows where `truth`, a scalar or a vector of numbers, is neither 0 nor NULL. */
int eddy_view_filter(struct eddy_view *view, struct eddy_value *truth, struct eddy_error *err);
/* Keeps at most the first `count` rows. */
void eddy_view_truncate(struct eddy_view *view, size_t count);
/* Sorts stably by vectors that have a cell for each row, and keeps the first `most` rows. */
void eddy_view_sort(struct eddy_view *view, struct eddy_value *const *keys, const bool *descending, size_t count,
                    size_t most);
/* Lets go of the rows that it no longer has, so that more can be appended. */
void eddy_view_compact(struct eddy_view *view);

#endif
