/* What publishers and subscribers share. */
#ifndef EDDY_PYTHON_NATIVE_HANDLE_H
#define EDDY_PYTHON_NATIVE_HANDLE_H

#include "python/native/native.h"

#include <eddy.h>

struct eddy_py_handle {
    PyObject base;
    struct eddy_namespace *space;
    struct eddy_schema schema;
    bool is_open, is_busy;
};

/* Whether an open failed because the table is not there yet. */
static inline bool eddy_py_is_absent(int code)
{
    return code == ENOENT || code == EAGAIN || code == ETIMEDOUT;
}

/* Opens the namespace, and copies the table's columns. These return -1 with an exception. */
int eddy_py_handle_start(struct eddy_py_handle *handle, const char *directory, const eddy_column *columns);
/* Marks it busy, which the caller undoes. An SDK handle serves one thread, and a wait lets others run. */
int eddy_py_handle_enter(struct eddy_py_handle *handle);
void eddy_py_handle_free(struct eddy_py_handle *handle);
/* Adds the columns of a dictionary from names to type names. */
int eddy_py_read_schema(PyObject *types, struct eddy_schema *schema);

#endif
