/* Python's tables as memory tables. numpy and pandas columns are described in Arrow's terms, so one reader serves all.
 */
#include "python/native/native.h"

#include "python/native/arrow.h"

#include <strings.h>

/* The place in `batch` of the target's column, or a failure. */
static int64_t find_child(const struct ArrowSchema *batch, const char *name, struct eddy_error *err)
{
    int64_t found = -1;
    for (int64_t i = 0; i < batch->n_children; i++) {
        if (!batch->children[i]->name || strcasecmp(batch->children[i]->name, name) != 0)
            continue;
        if (found >= 0)
            return eddy_fail(err, EINVAL, "the rows have two columns named '%s'", name);
        found = i;
    }
    return found >= 0 ? found : eddy_fail(err, EINVAL, "the rows lack the table's column '%s'", name);
}

static struct eddy_value *read_column(const struct ArrowSchema *schema, const struct ArrowArray *batch, size_t index,
                                      const struct eddy_py_target *target, const char **name, struct eddy_error *err)
{
    const struct eddy_field *field = target->schema ? &target->schema->fields[index] : NULL;
    int64_t child = field ? find_child(schema, field->name, err) : (int64_t)index;
    if (child < 0)
        return NULL;
    *name = schema->children[child]->name ? schema->children[child]->name : "";
    if (target->needs_types && strcmp(schema->children[child]->format, "n") == 0) {
        eddy_fail(err, EINVAL, "column '%s' has no value that shows its type; give Publisher the types", *name);
        return NULL;
    }
    struct ArrowArray slice = *batch->children[child];
    slice.offset += batch->offset;
    slice.length = batch->length;
    struct eddy_value *vector =
        eddy_arrow_read(schema->children[child], &slice, field ? field->type : EDDY_VOID, target->symbols, err);
    if (!vector)
        eddy_error_prefix(err, "column '%s'", *name);
    return vector;
}

static struct eddy_value *read_batch(const struct ArrowSchema *schema, const struct ArrowArray *batch,
                                     const struct eddy_py_target *target, struct eddy_error *err)
{
    if (strcmp(schema->format, "+s") != 0 || schema->n_children == 0) {
        eddy_fail(err, EINVAL, "the rows must be a table of one or more columns");
        return NULL;
    }
    if (batch->null_count > 0) {
        eddy_fail(err, EINVAL, "a whole row cannot be null, only its cells");
        return NULL;
    }
    for (int64_t i = 0; target->schema && i < schema->n_children; i++)
        if (!eddy_schema_require(target->schema, schema->children[i]->name ? schema->children[i]->name : "",
                                 "the table", err))
            return NULL;
    size_t count = target->schema ? target->schema->count : (size_t)schema->n_children, done = 0;
    struct eddy_value *columns EDDY_HELD = eddy_tuple_new(count);
    const char **names = eddy_alloc(count, sizeof *names);
    while (done < count && (columns->items[done] = read_column(schema, batch, done, target, &names[done], err)))
        done++;
    struct eddy_value *table = done == count ? eddy_table_of(names, columns->items, count, err) : NULL;
    free(names);
    return table;
}

static int take_batch(const struct ArrowSchema *schema, const struct ArrowArray *batch,
                      const struct eddy_py_target *target)
{
    struct eddy_error err;
    PyThreadState *thread = PyEval_SaveThread();
    struct eddy_value *table EDDY_HELD = read_batch(schema, batch, target, &err);
    PyEval_RestoreThread(thread);
    if (table)
        return target->take(target->context, table);
    eddy_py_raise(&err);
    return -1;
}

static void *zeroed(struct eddy_arena *arena, size_t bytes)
{
    return memset(eddy_arena_alloc(arena, bytes), 0, bytes);
}

static struct ArrowArray *empty_array(const struct ArrowSchema *schema, struct eddy_arena *arena)
{
    struct ArrowArray *array = zeroed(arena, sizeof *array);
    array->buffers = zeroed(arena, 3 * sizeof(void *));
    array->children = zeroed(arena, (size_t)schema->n_children * sizeof(void *));
    for (int64_t i = 0; i < schema->n_children; i++)
        array->children[i] = empty_array(schema->children[i], arena);
    array->dictionary = schema->dictionary ? empty_array(schema->dictionary, arena) : NULL;
    return array;
}

static int fail_stream(struct ArrowArrayStream *stream, int code)
{
    const char *message = stream->get_last_error(stream);
    struct eddy_error err;
    eddy_fail(&err, code, "cannot read the Arrow stream: %s", message ? message : strerror(code));
    eddy_py_raise(&err);
    return -1;
}

static int import_stream(struct ArrowArrayStream *stream, const struct eddy_py_target *target)
{
    struct ArrowSchema schema;
    int code = stream->get_schema(stream, &schema), status = 0;
    if (code != 0)
        return fail_stream(stream, code);
    size_t batches = 0;
    for (; status == 0; batches++) {
        struct ArrowArray batch;
        PyThreadState *thread = PyEval_SaveThread();
        code = stream->get_next(stream, &batch);
        PyEval_RestoreThread(thread);
        if (code != 0 || !batch.release)
            break;
        status = take_batch(&schema, &batch, target);
        batch.release(&batch);
    }
    struct eddy_arena arena = {0};
    if (code != 0)
        status = fail_stream(stream, code);
    else if (batches == 0)
        status = take_batch(&schema, empty_array(&schema, &arena), target);
    eddy_arena_free(&arena);
    schema.release(&schema);
    return status;
}

/* What a description needs while it is read. */
struct described {
    struct eddy_arena arena;
    PyObject *views; /* a list that keeps the buffers */
};

/* The capsules stay the owners. */
static int borrow_capsules(PyObject *capsules, struct ArrowSchema *schema, struct ArrowArray *array)
{
    const struct ArrowSchema *given = PyCapsule_GetPointer(PyList_GetItem(capsules, 0), "arrow_schema");
    const struct ArrowArray *values = given ? PyCapsule_GetPointer(PyList_GetItem(capsules, 1), "arrow_array") : NULL;
    if (!values)
        return -1;
    const char *name = schema->name;
    *schema = *given;
    schema->name = name;
    *array = *values;
    return 0;
}

/* A description is (name, format, length, buffers, children). The one child of a format of codes is its dictionary. */
static int describe(PyObject *description, struct described *held, struct ArrowSchema *schema, struct ArrowArray *array)
{
    PyObject *buffers, *children;
    Py_ssize_t length;
    if (!PyArg_ParseTuple(description, "ssnO!O!", &schema->name, &schema->format, &length, &PyList_Type, &buffers,
                          &PyList_Type, &children))
        return -1;
    if (!schema->format[0])
        return borrow_capsules(buffers, schema, array);
    array->length = length;
    array->null_count = -1;
    array->buffers = zeroed(&held->arena, (size_t)(PyList_GET_SIZE(buffers) + 1) * sizeof(void *));
    for (Py_ssize_t i = 0; i < PyList_GET_SIZE(buffers); i++) {
        if (PyList_GET_ITEM(buffers, i) == Py_None)
            continue;
        PyObject *view EDDY_PY_HELD = PyMemoryView_GetContiguous(PyList_GET_ITEM(buffers, i), PyBUF_READ, 'C');
        if (!view || PyList_Append(held->views, view) < 0)
            return -1;
        array->buffers[i] = PyMemoryView_GET_BUFFER(view)->buf;
    }
    size_t count = (size_t)PyList_GET_SIZE(children);
    schema->children = zeroed(&held->arena, count * sizeof(void *));
    array->children = zeroed(&held->arena, count * sizeof(void *));
    for (size_t i = 0; i < count; i++) {
        schema->children[i] = zeroed(&held->arena, sizeof *schema);
        array->children[i] = zeroed(&held->arena, sizeof *array);
        if (describe(PyList_GET_ITEM(children, (Py_ssize_t)i), held, schema->children[i], array->children[i]) < 0)
            return -1;
    }
    if (schema->format[0] == '+') {
        schema->n_children = array->n_children = (int64_t)count;
    } else if (count == 1) {
        schema->dictionary = schema->children[0];
        array->dictionary = array->children[0];
    }
    return 0;
}

int eddy_py_import(PyObject *source, const struct eddy_py_target *target)
{
    if (!PyTuple_Check(source)) {
        struct ArrowArrayStream *stream = PyCapsule_GetPointer(source, EDDY_ARROW_STREAM);
        if (stream && !stream->release)
            PyErr_SetString(PyExc_ValueError, "the Arrow stream has been read already");
        return stream && stream->release ? import_stream(stream, target) : -1;
    }
    struct described held = {.views = PyList_New(0)};
    struct ArrowSchema schema = {0};
    struct ArrowArray batch = {0};
    int status = !held.views || describe(source, &held, &schema, &batch) < 0 ? -1 : take_batch(&schema, &batch, target);
    Py_XDECREF(held.views);
    eddy_arena_free(&held.arena);
    return status;
}

static int append_text(struct eddy_buffer *bytes, PyObject *item)
{
    if (item == Py_None)
        return 0;
    if (PyUnicode_Check(item) && PyUnicode_IS_ASCII(item)) {
        eddy_buffer_append(bytes, PyUnicode_DATA(item), (size_t)PyUnicode_GET_LENGTH(item));
        return 0;
    }
    PyObject *encoded EDDY_PY_HELD =
        PyUnicode_Check(item) ? PyUnicode_AsEncodedString(item, "utf-8", "surrogateescape") : Py_NewRef(item);
    if (encoded && !PyBytes_Check(encoded))
        PyErr_Format(PyExc_TypeError, "%R is among text", item);
    if (PyErr_Occurred())
        return -1;
    eddy_buffer_append(bytes, PyBytes_AS_STRING(encoded), (size_t)PyBytes_GET_SIZE(encoded));
    return 0;
}

PyObject *eddy_py_encode_texts(PyObject *module, PyObject *sequence)
{
    (void)module;
    PyObject *items EDDY_PY_HELD = PySequence_Fast(sequence, "texts must be a sequence");
    Py_ssize_t count = items ? PySequence_Fast_GET_SIZE(items) : 0, done = 0;
    PyObject *ends EDDY_PY_HELD =
        items ? PyBytes_FromStringAndSize(NULL, (count + 1) * (Py_ssize_t)sizeof(int64_t)) : NULL;
    if (!ends)
        return NULL;
    struct eddy_buffer bytes = {0};
    do
        ((int64_t *)PyBytes_AS_STRING(ends))[done] = (int64_t)bytes.length;
    while (done < count && append_text(&bytes, PySequence_Fast_GET_ITEM(items, done++)) == 0);
    PyObject *buffers = PyErr_Occurred() ? NULL
                                         : Py_BuildValue("[OOy#]", Py_None, ends, bytes.data ? bytes.data : "",
                                                         (Py_ssize_t)bytes.length);
    eddy_buffer_free(&bytes);
    return buffers;
}
