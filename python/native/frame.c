/* Frames, and their columns as buffers that numpy reads in place. */
#include "python/native/native.h"

#include "base/text/text.h"

#include <sys/param.h>

/* A column's cells behind the buffer protocol. */
struct cells {
    PyObject base;
    PyObject *frame;           /* keeps them alive, */
    struct eddy_value *vector; /* or this does */
    struct eddy_py_column column;
    Py_ssize_t shape, stride;
};

static PyObject *cells_new(PyObject *frame, struct eddy_value *vector, struct eddy_py_column column)
{
    struct cells *cells = PyObject_New(struct cells, &eddy_py_cells_type);
    if (!cells)
        return NULL;
    cells->frame = Py_XNewRef(frame);
    cells->vector = eddy_ref(vector);
    cells->column = column;
    cells->shape = (Py_ssize_t)column.count;
    cells->stride = (Py_ssize_t)column.stride;
    return &cells->base;
}

static void cells_free(PyObject *self)
{
    Py_XDECREF(((struct cells *)self)->frame);
    eddy_unref(((struct cells *)self)->vector);
    PyObject_Free(self);
}

static int cells_buffer(PyObject *self, Py_buffer *view, int flags)
{
    struct cells *cells = (struct cells *)self;
    eddy_type type = cells->column.type;
    Py_ssize_t size = (Py_ssize_t)eddy_type_size(type);
    if ((flags & PyBUF_WRITABLE) || (flags & PyBUF_STRIDES) != PyBUF_STRIDES) {
        PyErr_SetString(PyExc_BufferError, "a column is read-only and strided");
        return -1;
    }
    const char *format = type == EDDY_DOUBLE  ? "d"
                         : type == EDDY_FLOAT ? "f"
                         : size == 8          ? "q"
                         : size == 4          ? "i"
                         : size == 2          ? "h"
                                              : "b";
    *view = (Py_buffer){.buf = (void *)(cells->shape ? cells->column.cells : ""),
                        .obj = Py_NewRef(self),
                        .len = cells->shape * size,
                        .itemsize = size,
                        .readonly = 1,
                        .ndim = 1,
                        .format = (char *)format,
                        .shape = &cells->shape,
                        .strides = &cells->stride};
    return 0;
}

/* For integers. */
static PyObject *cells_have_null(PyObject *self, PyObject *unused)
{
    (void)unused;
    struct eddy_py_column column = ((struct cells *)self)->column;
    size_t size = eddy_type_size(column.type), row = 0;
    while (row < column.count && eddy_load_int(size, column.cells + row * column.stride) != EDDY_NULL_INT)
        row++;
    return PyBool_FromLong(row < column.count);
}

PyTypeObject eddy_py_cells_type = {
    .ob_base = PyVarObject_HEAD_INIT(NULL, 0).tp_name = "eddy._native.Cells",
    .tp_basicsize = sizeof(struct cells),
    .tp_dealloc = cells_free,
    .tp_as_buffer = &(PyBufferProcs){.bf_getbuffer = cells_buffer},
    .tp_methods = (PyMethodDef[]){{"have_null", cells_have_null, METH_NOARGS, NULL}, {0}},
};

struct eddy_py_frame *eddy_py_frame_new(const struct eddy_schema *schema, PyObject *owner, struct eddy_namespace *space)
{
    struct eddy_py_frame *frame = (struct eddy_py_frame *)PyType_GenericAlloc(&eddy_py_frame_type, 0);
    if (frame) {
        frame->space = eddy_namespace_retain(space);
        frame->schema = schema;
        frame->schema_owner = Py_XNewRef(owner);
        frame->stride = schema->row_size;
    }
    return frame;
}

PyObject *eddy_py_frame_of_table(struct eddy_value *table, struct eddy_namespace *space)
{
    struct eddy_py_frame *frame = eddy_py_frame_new(eddy_table_schema(table), NULL, space);
    if (frame) {
        frame->table = eddy_ref(table);
        frame->count = eddy_table_rows(table);
    }
    return (PyObject *)frame;
}

void eddy_py_frame_add(struct eddy_py_frame *frame, const struct eddy_rows *rows)
{
    const struct eddy_schema *schema = frame->schema;
    if (frame->count == 0)
        frame->stride = MAX(rows->stride, schema->row_size);
    char *copy = eddy_buffer_extend(&frame->rows, rows->count * frame->stride);
    if (rows->stride == frame->stride)
        memcpy(copy, rows->first, (rows->count - 1) * rows->stride + schema->row_size);
    else
        for (size_t row = 0; row < rows->count; row++)
            memcpy(copy + row * frame->stride, eddy_row_at(rows, row), schema->row_size);
    frame->count += rows->count;
    for (size_t i = 0; schema->span_count && i < schema->count; i++) {
        for (size_t row = 0; eddy_type_is_span(schema->fields[i].type) && row < rows->count; row++) {
            eddy_span *span = (eddy_span *)(copy + row * frame->stride + schema->fields[i].offset);
            span->data = eddy_arena_copy(&frame->spans, span->data, eddy_span_bytes(schema->fields[i].type, *span));
        }
    }
}

struct eddy_py_column eddy_py_frame_column(const struct eddy_py_frame *frame, size_t index)
{
    const struct eddy_field *field = &frame->schema->fields[index];
    if (frame->table)
        return eddy_py_column_of(eddy_table_column(frame->table, index));
    return (struct eddy_py_column){field->type, frame->count ? frame->rows.data + field->offset : "", frame->stride,
                                   frame->count};
}

static void frame_free(PyObject *self)
{
    struct eddy_py_frame *frame = (struct eddy_py_frame *)self;
    eddy_unref(frame->table);
    eddy_buffer_free(&frame->rows);
    eddy_arena_free(&frame->spans);
    eddy_namespace_close(frame->space);
    Py_XDECREF(frame->schema_owner);
    Py_TYPE(self)->tp_free(self);
}

static Py_ssize_t frame_length(PyObject *self)
{
    return (Py_ssize_t)((struct eddy_py_frame *)self)->count;
}

int eddy_py_add_types(PyObject *types, const struct eddy_schema *schema)
{
    for (size_t i = 0; i < schema->count; i++) {
        PyObject *type EDDY_PY_HELD = PyUnicode_FromString(eddy_type_name(schema->fields[i].type).text);
        if (!type || PyDict_SetItemString(types, schema->fields[i].name, type) < 0)
            return -1;
    }
    return 0;
}

static PyObject *frame_schema(PyObject *self, PyObject *unused)
{
    (void)unused;
    PyObject *types EDDY_PY_HELD = PyDict_New();
    return types && eddy_py_add_types(types, ((struct eddy_py_frame *)self)->schema) == 0 ? Py_NewRef(types) : NULL;
}

/* Text and decimals as a list of str, and BLOBs of bytes, with None for NULL. */
static PyObject *list_texts(const struct eddy_py_column *column)
{
    PyObject *list = PyList_New((Py_ssize_t)column->count);
    struct eddy_buffer digits = {0};
    for (size_t row = 0; list && row < column->count; row++) {
        eddy_cell cell = eddy_py_cell(column, row);
        if (eddy_type_lane(column->type) == EDDY_LANE_DECIMAL) {
            digits.length = 0;
            eddy_cell_format(&digits, column->type, cell, EDDY_SPELL_ISO);
            cell.s = (eddy_span){digits.data, digits.length};
        }
        Py_ssize_t length = (Py_ssize_t)cell.s.length;
        PyObject *text = length == 0                 ? Py_NewRef(Py_None)
                         : column->type == EDDY_BLOB ? PyBytes_FromStringAndSize(cell.s.data, length)
                                                     : PyUnicode_DecodeUTF8(cell.s.data, length, "surrogateescape");
        if (text)
            PyList_SET_ITEM(list, (Py_ssize_t)row, text);
        else
            Py_CLEAR(list);
    }
    eddy_buffer_free(&digits);
    return list;
}

/* Fixed cells as a buffer, symbols as (codes, texts) and arrays as (ends, elements). Text is a list, or if `flat` an
 * array of bytes. The texts of symbols are `sorted` or in the order in which they come. */
static PyObject *describe(struct eddy_py_frame *frame, struct eddy_value *vector, struct eddy_py_column column,
                          bool flat, bool sorted)
{
    if (column.type == EDDY_SYMBOL || eddy_type_is_array(column.type) || (flat && column.type == EDDY_STRING)) {
        struct eddy_value *numbers EDDY_HELD = NULL, *values EDDY_HELD = NULL;
        if (column.type == EDDY_SYMBOL)
            numbers = eddy_py_categories(&column, eddy_namespace_symbols(frame->space), &values);
        else
            values = eddy_py_flatten(&column, &numbers);
        if (column.type == EDDY_SYMBOL && sorted)
            eddy_py_sort_categories(numbers, &values);
        return Py_BuildValue("NN", describe(frame, numbers, eddy_py_column_of(numbers), false, false),
                             describe(frame, values, eddy_py_column_of(values), flat, false));
    }
    if (eddy_type_lane(column.type) == EDDY_LANE_SPAN || eddy_type_lane(column.type) == EDDY_LANE_DECIMAL)
        return list_texts(&column);
    return cells_new(vector ? NULL : &frame->base, vector, column);
}

/* Gives (type, content), or None if there is no such column. */
static PyObject *frame_column(PyObject *self, PyObject *args)
{
    struct eddy_py_frame *frame = (struct eddy_py_frame *)self;
    const char *text;
    int flat = 0, sorted = 0;
    if (!PyArg_ParseTuple(args, "s|pp", &text, &flat, &sorted))
        return NULL;
    const struct eddy_field *field = eddy_schema_find(frame->schema, text);
    if (!field)
        Py_RETURN_NONE;
    return Py_BuildValue(
        "sN", eddy_type_name(field->type).text,
        describe(frame, NULL, eddy_py_frame_column(frame, (size_t)(field - frame->schema->fields)), flat, sorted));
}

static PyObject *frame_export(PyObject *self, PyObject *unused)
{
    (void)unused;
    return eddy_py_export((struct eddy_py_frame *)self);
}

PyTypeObject eddy_py_frame_type = {
    .ob_base = PyVarObject_HEAD_INIT(NULL, 0).tp_name = "eddy._native.Frame",
    .tp_basicsize = sizeof(struct eddy_py_frame),
    .tp_dealloc = frame_free,
    .tp_as_sequence = &(PySequenceMethods){.sq_length = frame_length},
    .tp_methods = (PyMethodDef[]){{"schema", frame_schema, METH_NOARGS, NULL},
                                  {"column", frame_column, METH_VARARGS, NULL},
                                  {"export", frame_export, METH_NOARGS, NULL},
                                  {0}},
};
