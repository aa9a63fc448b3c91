#include "python/native/handle.h"

#include <sys/param.h>

struct publisher {
    struct eddy_py_handle handle;
    eddy_pub *pub;
};

struct opening {
    struct publisher *publisher;
    const char *table;
    eddy_pub_options options;
};

static int try_open(void *context, int64_t timeout)
{
    struct opening *opening = context;
    opening->options.timeout = timeout;
    opening->publisher->pub = eddy_pub_open(opening->table, &opening->options);
    return opening->publisher->pub ? 0 : eddy_py_is_absent(errno) ? EAGAIN : errno;
}

static PyObject *publisher_new(PyTypeObject *type, PyObject *args, PyObject *keywords)
{
    (void)keywords;
    PyObject *self EDDY_PY_HELD = type->tp_alloc(type, 0), *types;
    struct opening opening = {.publisher = (struct publisher *)self};
    eddy_pub_options *options = &opening.options;
    int exclusive;
    int64_t deadline;
    if (!self || !PyArg_ParseTuple(args, "sO!KKpzzO&", &opening.table, &PyDict_Type, &types, &options->capacity,
                                   &options->heap_bytes, &exclusive, &options->name, &options->directory,
                                   eddy_py_deadline, &deadline))
        return NULL;
    struct eddy_schema schema = {0};
    int code = eddy_py_read_schema(types, &schema);
    eddy_column *columns = eddy_alloc(schema.count + 1, sizeof *columns);
    for (size_t i = 0; i < schema.count; i++) {
        const struct eddy_field *field = &schema.fields[i];
        columns[i] = (eddy_column){field->name, field->type, field->offset, (uint32_t)eddy_type_size(field->type),
                                   (uint32_t)schema.row_size};
    }
    options->create = schema.count > 0;
    options->columns = options->create ? columns : NULL;
    options->exclusive = exclusive;
    code = code ? code : eddy_py_wait(try_open, &opening, deadline);
    free(columns);
    eddy_schema_free(&schema);
    if (code != 0)
        return eddy_py_raise_sdk(code == EAGAIN ? ENOENT : code);
    if (eddy_py_handle_start(&opening.publisher->handle, options->directory, eddy_pub_columns(opening.publisher->pub)) <
        0)
        return NULL;
    return Py_NewRef(self);
}

/* One call of publish. As a sink it lays a piece out as rows, so that the piece is one batch. */
struct sending {
    struct eddy_sink sink;
    struct publisher *publisher;
    int64_t deadline;
    struct eddy_buffer rows;
    size_t count, sent, total;
};

static int claim_rows(struct eddy_sink *sink, size_t wanted, struct eddy_rows *room, struct eddy_error *err)
{
    (void)err;
    struct sending *sending = (struct sending *)sink;
    size_t size = sink->schema->row_size, count = MIN(wanted, 256);
    *room = (struct eddy_rows){eddy_buffer_room(&sending->rows, count * size), size, count};
    return 0;
}

/* The spans stay where they are: the piece outlives these rows. */
static int commit_rows(struct eddy_sink *sink, size_t count, struct eddy_error *err)
{
    (void)err;
    struct sending *sending = (struct sending *)sink;
    sending->rows.length += count * sink->schema->row_size;
    sending->count += count;
    return 0;
}

static int try_publish(void *context, int64_t timeout)
{
    struct sending *sending = context;
    const char *rest = sending->rows.data + sending->sent * sending->sink.schema->row_size;
    size_t taken = eddy_publish(sending->publisher->pub, rest, sending->count - sending->sent, timeout);
    sending->sent += taken;
    sending->total += taken;
    return sending->sent == sending->count ? 0 : errno;
}

static int send_piece(void *context, struct eddy_value *table)
{
    struct sending *sending = context;
    struct eddy_error err;
    sending->rows.length = sending->count = sending->sent = 0;
    eddy_buffer_grow(&sending->rows, eddy_table_rows(table) * sending->sink.schema->row_size + 1);
    if (eddy_rows_to_sink(table, &sending->sink, &err) < 0 && !eddy_py_raise(&err))
        return -1;
    int code = sending->count ? eddy_py_wait(try_publish, sending, sending->deadline) : 0;
    if (code > 0) {
        eddy_fail(&err, code, "%s; %zu rows were published", eddy_error(), sending->total);
        eddy_py_raise(&err);
    }
    return code ? -1 : 0;
}

static PyObject *publish(PyObject *self, PyObject *args)
{
    struct publisher *publisher = (struct publisher *)self;
    struct eddy_py_handle *handle = &publisher->handle;
    struct sending sending = {.sink = {.schema = &handle->schema, .claim = claim_rows, .commit = commit_rows},
                              .publisher = publisher};
    PyObject *source;
    if (!PyArg_ParseTuple(args, "OO&", &source, eddy_py_deadline, &sending.deadline) ||
        eddy_py_handle_enter(handle) < 0)
        return NULL;
    struct eddy_py_target target = {eddy_namespace_symbols(handle->space), &handle->schema, send_piece, &sending,
                                    false};
    int status = eddy_py_import(source, &target);
    handle->is_busy = false;
    eddy_buffer_free(&sending.rows);
    return status < 0 ? NULL : PyLong_FromSize_t(sending.total);
}

static int try_sync(void *context, int64_t timeout)
{
    return eddy_sync(context, timeout) < 0 ? errno : 0;
}

static int try_end(void *context, int64_t timeout)
{
    (void)timeout;
    return eddy_end(context) < 0 ? errno : 0;
}

static PyObject *wait_for(PyObject *self, int (*attempt)(void *pub, int64_t timeout), PyObject *seconds)
{
    struct publisher *publisher = (struct publisher *)self;
    int64_t deadline;
    if (!eddy_py_deadline(seconds, &deadline) || eddy_py_handle_enter(&publisher->handle) < 0)
        return NULL;
    int code = eddy_py_wait(attempt, publisher->pub, deadline);
    publisher->handle.is_busy = false;
    return code ? eddy_py_raise_sdk(code) : Py_NewRef(Py_None);
}

static PyObject *sync_rows(PyObject *self, PyObject *seconds)
{
    return wait_for(self, try_sync, seconds);
}

static PyObject *end_stream(PyObject *self, PyObject *unused)
{
    (void)unused;
    return wait_for(self, try_end, Py_None);
}

static PyObject *close_publisher(PyObject *self, PyObject *unused)
{
    (void)unused;
    struct publisher *publisher = (struct publisher *)self;
    if (publisher->handle.is_open && eddy_py_handle_enter(&publisher->handle) < 0)
        return NULL;
    eddy_pub_close(publisher->pub);
    publisher->pub = NULL;
    publisher->handle.is_open = publisher->handle.is_busy = false;
    Py_RETURN_NONE;
}

static void publisher_free(PyObject *self)
{
    eddy_pub_close(((struct publisher *)self)->pub);
    eddy_py_handle_free((struct eddy_py_handle *)self);
}

PyTypeObject eddy_py_publisher_type = {
    .ob_base = PyVarObject_HEAD_INIT(NULL, 0).tp_name = "eddy._native.Publisher",
    .tp_basicsize = sizeof(struct publisher),
    .tp_new = publisher_new,
    .tp_dealloc = publisher_free,
    .tp_methods = (PyMethodDef[]){{"publish", publish, METH_VARARGS, NULL},
                                  {"sync", sync_rows, METH_O, NULL},
                                  {"end", end_stream, METH_NOARGS, NULL},
                                  {"close", close_publisher, METH_NOARGS, NULL},
                                  {0}},
};
