/* eddy._native: what the Python package does in C. */
#ifndef EDDY_PYTHON_NATIVE_NATIVE_H
#define EDDY_PYTHON_NATIVE_NATIVE_H

#define PY_SSIZE_T_CLEAN
#include <Python.h>

#include "script/eval/table.h"
#include "shm/namespace.h"

/* How long a wait goes on without looking for Ctrl-C. */
#define EDDY_PY_SLICE_NS INT64_C(50000000)

/* For a local that is released when it goes out of scope. */
#define EDDY_PY_HELD __attribute__((cleanup(eddy_py_release_local)))
static inline void eddy_py_release_local(PyObject **local)
{
    Py_XDECREF(*local);
}

/* These raise, and return NULL. */
PyObject *eddy_py_raise(const struct eddy_error *err);
PyObject *eddy_py_raise_sdk(int code);

/* An "O&" converter from seconds or None to the monotonic time at which they have passed. */
int eddy_py_deadline(PyObject *seconds, void *deadline);
/* Calls `attempt` without the GIL, with short timeouts, while it gives EAGAIN and the deadline has not passed.
 * Returns its last errno, or -1 if a signal's handler raised. */
int eddy_py_wait(int (*attempt)(void *context, int64_t timeout), void *context, int64_t deadline);

/* One column's cells, wherever they lie. */
struct eddy_py_column {
    eddy_type type;
    const char *cells;
    size_t stride, count;
};

static inline eddy_cell eddy_py_cell(const struct eddy_py_column *column, size_t row)
{
    return eddy_cell_load(column->type, column->cells + row * column->stride);
}

static inline struct eddy_py_column eddy_py_column_of(const struct eddy_value *vector)
{
    return (struct eddy_py_column){vector->type, vector->cells, eddy_type_size(vector->type), vector->count};
}

/* Rows that never change: a memory table, or copies of a stream table's rows. */
struct eddy_py_frame {
    PyObject base;
    struct eddy_namespace *space; /* whose symbols they hold */
    const struct eddy_schema *schema;
    size_t count;
    struct eddy_value *table; /* or NULL, and then: */
    PyObject *schema_owner;
    struct eddy_buffer rows;
    size_t stride;
    struct eddy_arena spans;
};

extern PyTypeObject eddy_py_frame_type, eddy_py_cells_type, eddy_py_publisher_type, eddy_py_subscriber_type;

PyObject *eddy_py_frame_of_table(struct eddy_value *table, struct eddy_namespace *space);
/* An empty frame, for eddy_py_frame_add. `owner` keeps the schema alive. */
struct eddy_py_frame *eddy_py_frame_new(const struct eddy_schema *schema, PyObject *owner,
                                        struct eddy_namespace *space);
/* Copies one or more rows, and their spans. It needs no GIL. */
void eddy_py_frame_add(struct eddy_py_frame *frame, const struct eddy_rows *rows);
struct eddy_py_column eddy_py_frame_column(const struct eddy_py_frame *frame, size_t index);

/* Sets each column's type name in a dict. */
int eddy_py_add_types(PyObject *types, const struct eddy_schema *schema);

/* An INT vector of each row's place among `*texts`, the distinct symbols; -1 for NULL. */
struct eddy_value *eddy_py_categories(const struct eddy_py_column *symbols, struct eddy_symbols *dictionary,
                                      struct eddy_value **texts);
/* Puts the texts in order, and renumbers the codes to match. */
void eddy_py_sort_categories(struct eddy_value *codes, struct eddy_value **texts);
/* All elements of an array column, or bytes of a text one, and in `*ends` a LONG vector of 0 and where each cell ends.
 */
struct eddy_value *eddy_py_flatten(const struct eddy_py_column *arrays, struct eddy_value **ends);

/* A capsule with an ArrowArrayStream of the frame. */
PyObject *eddy_py_export(struct eddy_py_frame *frame);

/* Where imported columns go. */
struct eddy_py_target {
    struct eddy_symbols *symbols;
    const struct eddy_schema *schema; /* columns are matched to it by name; NULL keeps their own types */
    /* Gets each piece as a memory table. */
    int (*take)(void *context, struct eddy_value *table);
    void *context;
    bool needs_types; /* a column of only None is refused, not taken for text */
};

/* Reads an Arrow stream capsule, or the package's own description of a table. At least one piece comes, if
 * only of no rows. Returns -1 with an exception. */
int eddy_py_import(PyObject *source, const struct eddy_py_target *target);

PyObject *eddy_py_encode_texts(PyObject *module, PyObject *sequence);
PyObject *eddy_py_run(PyObject *module, PyObject *args);
PyObject *eddy_py_decode(PyObject *module, PyObject *args);

#endif
