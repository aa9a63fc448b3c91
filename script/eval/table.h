/* Tables in memory, and the objects that act as tables: stream tables, engines, stored history. */
#ifndef EDDY_SCRIPT_EVAL_TABLE_H
#define EDDY_SCRIPT_EVAL_TABLE_H

#include "base/sink.h"
#include "script/eval/value.h"

struct eddy_eval;

/* What a reader needs of a table, so that one on disk can skip the rest. Zeroed, it is everything. */
struct eddy_scan {
    /* Only rows with low <= column <= high are needed, in the column's unit; others may come too. */
    struct eddy_bound {
        size_t column;
        int64_t low, high;
    } * bounds;
    size_t bound_count;
};

/* Every member but `name` and `destroy` may be NULL, and the script is then told what this object cannot do. */
struct eddy_class {
    const char *name; /* for messages: "stream table" */
    const struct eddy_schema *(*schema)(struct eddy_object *object);
    /* A sink for one writer. It holds no count: the writer keeps the object alive. */
    struct eddy_sink *(*open_sink)(struct eddy_object *object, struct eddy_error *err);
    /* Writes the rows that it holds now to `sink`, in order, without ending the batch. A sink that has seen enough
     * fails with ECANCELED, which is passed up. */
    int (*scan)(struct eddy_object *object, const struct eddy_scan *scan, struct eddy_sink *sink,
                struct eddy_error *err);
    /* How many rows a scan would give; without it they are scanned. */
    int (*count)(struct eddy_object *object, size_t *count, struct eddy_error *err);
    /* Called when a script shares it under `name`. */
    int (*share)(struct eddy_object *object, const char *name, struct eddy_error *err);
    /* Called when that name is undefined. */
    int (*unshare)(struct eddy_object *object, struct eddy_error *err);
    void (*destroy)(struct eddy_object *object);
};

/* The first member of whatever another layer shows to scripts. */
struct eddy_object {
    const struct eddy_class *class;
    /* eddy_table_append keeps one sink open between calls, for any thread. Raise this to have it open a new one. */
    atomic_uint generation;
};

/* The value calls `destroy` when its last count goes. */
struct eddy_value *eddy_object_new(struct eddy_object *object);

static inline struct eddy_object *eddy_object_of(const struct eddy_value *value, const struct eddy_class *class)
{
    return value->form == EDDY_OBJECT && value->object->class == class ? value->object : NULL;
}

/* An empty memory table. */
struct eddy_value *eddy_table_new(const struct eddy_schema *schema);
/* A memory table of these vectors, which it shares. A scalar is repeated. */
struct eddy_value *eddy_table_of(const char *const *names, struct eddy_value *const *columns, size_t count,
                                 struct eddy_error *err);

/* An empty memory table in which a row replaces the one that has the same cells in these columns. */
struct eddy_value *eddy_keyed_table_new(const struct eddy_schema *schema, const size_t *keys, size_t key_count);
/* Keeps other threads from a memory table, across a read and a replace. The holder may use the table. */
void eddy_table_lock(struct eddy_value *table);
void eddy_table_unlock(struct eddy_value *table);
/* Gives a memory table the columns and rows of `contents`, a memory table that nobody else changes. Refuses to change
 * the layout under an open sink, to lose a key column and to repeat a key. */
int eddy_table_replace(struct eddy_value *table, struct eddy_value *contents, struct eddy_error *err);
/* Empties a table from eddy_table_new that nobody else holds, more cheaply than a new one is made. */
void eddy_table_recycle(struct eddy_value *table);
/* Sets a column of a memory table, or adds it. A scalar is repeated. */
int eddy_table_set_column(struct eddy_value *table, const char *name, struct eddy_value *column,
                          struct eddy_error *err);

/* The rest take a memory table or an object. */

/* NULL for a value that does not act as a table. Borrowed. */
const struct eddy_schema *eddy_table_schema(const struct eddy_value *table);
/* A memory table of its rows now, which nobody else changes. Of a memory table this copies no cells. */
struct eddy_value *eddy_table_read(struct eddy_value *table, struct eddy_error *err);
/* As the class's `scan`. */
int eddy_table_scan(struct eddy_value *table, const struct eddy_scan *scan, struct eddy_sink *sink,
                    struct eddy_error *err);
/* A sink with the table's schema. The caller keeps the table alive until it closes the sink. */
struct eddy_sink *eddy_table_sink(struct eddy_value *table, struct eddy_error *err);
/* Appends a table, or a tuple of one value for each column, as one batch: whole, or not at all. */
int eddy_table_append(struct eddy_value *table, struct eddy_value *rows, struct eddy_error *err);
/* The same, and says how many rows there were. */
int eddy_table_insert(struct eddy_value *table, struct eddy_value *rows, size_t *count, struct eddy_error *err);
/* How many rows it holds now. */
int eddy_table_count(struct eddy_value *table, size_t *count, struct eddy_error *err);
/* Converts and writes such rows to the open batch of `sink`. A value that does not fit fails before any row. */
int eddy_rows_to_sink(struct eddy_value *rows, struct eddy_sink *sink, struct eddy_error *err);

/* Of a memory table that nobody else changes, such as eddy_table_read gives. The column is borrowed. */
size_t eddy_table_rows(const struct eddy_value *table);
struct eddy_value *eddy_table_column(const struct eddy_value *table, size_t index);

/* Its rows at these positions, as a new table. */
struct eddy_value *eddy_table_gather(const struct eddy_value *table, const uint32_t *positions, size_t count);

/* A sink that calls `function` with each batch: as a table, or else as a tuple of columns. It has its own evaluator,
 * forked from `eval`, and holds a count on the function. */
struct eddy_sink *eddy_handler_sink(struct eddy_eval *eval, struct eddy_value *function,
                                    const struct eddy_schema *schema, bool as_table, struct eddy_error *err);

#endif
