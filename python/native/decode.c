/* One source's rows out of a mixed replay stream. */
#include "python/native/handle.h"

#include "base/mixed.h"

enum { SOURCE_COLUMN = 1, ROW_COLUMN = 2 };

static void free_schema(PyObject *capsule)
{
    struct eddy_schema *schema = PyCapsule_GetPointer(capsule, NULL);
    eddy_schema_free(schema);
    free(schema);
}

static int decode_rows(const struct eddy_py_frame *from, const char *source, struct eddy_py_frame *to,
                       struct eddy_error *err)
{
    struct eddy_symbols *symbols = eddy_namespace_symbols(from->space);
    struct eddy_py_column names = eddy_py_frame_column(from, SOURCE_COLUMN),
                          blobs = eddy_py_frame_column(from, ROW_COLUMN);
    struct eddy_mixed mixed;
    EDDY_TRY(eddy_mixed_init(&mixed, to->schema, symbols, err));
    struct eddy_rows decoded = {eddy_alloc(1, to->stride), to->stride, 1};
    struct eddy_buffer scratch = {0};
    int status = 0;
    for (size_t row = 0, length = strlen(source); row < from->count && status == 0; row++) {
        eddy_cell cell = eddy_py_cell(&names, row);
        eddy_span name = names.type == EDDY_SYMBOL ? symbols->text(symbols, (eddy_symbol)cell.i) : cell.s;
        if (name.length != length || memcmp(name.data, source, length) != 0)
            continue;
        eddy_span blob = eddy_py_cell(&blobs, row).s;
        status = eddy_mixed_decode(&mixed, blob, decoded.first,
                                   eddy_buffer_room(&scratch, blob.length + 16 * mixed.count), err);
        if (status == 0)
            eddy_py_frame_add(to, &decoded);
    }
    eddy_buffer_free(&scratch);
    free(decoded.first);
    eddy_mixed_free(&mixed);
    return status < 0 ? eddy_error_prefix(err, "source '%s'", source) : 0;
}

PyObject *eddy_py_decode(PyObject *module, PyObject *args)
{
    (void)module;
    struct eddy_py_frame *from;
    const char *source;
    PyObject *types;
    if (!PyArg_ParseTuple(args, "O!sO!", &eddy_py_frame_type, &from, &source, &PyDict_Type, &types))
        return NULL;
    const struct eddy_field *fields = from->schema->fields;
    struct eddy_error err;
    if (from->schema->count <= ROW_COLUMN || eddy_type_family(fields[SOURCE_COLUMN].type) != EDDY_FAMILY_TEXT ||
        fields[ROW_COLUMN].type != EDDY_BLOB || PyDict_Size(types) == 0) {
        eddy_fail(&err, EINVAL,
                  "a mixed stream starts with a time, a source name and a BLOB, and each source has columns");
        return eddy_py_raise(&err);
    }
    struct eddy_schema *schema = eddy_alloc(1, sizeof *schema);
    PyObject *owner EDDY_PY_HELD = PyCapsule_New(schema, NULL, free_schema);
    if (!owner || eddy_py_read_schema(types, schema) < 0)
        return NULL;
    PyObject *to EDDY_PY_HELD = (PyObject *)eddy_py_frame_new(schema, owner, from->space);
    return to && decode_rows(from, source, (struct eddy_py_frame *)to, &err) < 0 ? eddy_py_raise(&err) : Py_XNewRef(to);
}
