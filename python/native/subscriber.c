#include "python/native/handle.h"

struct subscriber {
    struct eddy_py_handle handle;
    eddy_sub *sub;
    bool gathers; /* a read may take several deliveries */
};

struct opening {
    struct subscriber *subscriber;
    const char *table;
    eddy_sub_options options;
};

static int try_open(void *context, int64_t timeout)
{
    struct opening *opening = context;
    opening->options.timeout = timeout;
    opening->subscriber->sub = eddy_sub_open(opening->table, &opening->options);
    return opening->subscriber->sub ? 0 : eddy_py_is_absent(errno) ? EAGAIN : errno;
}

static PyObject *subscriber_new(PyTypeObject *type, PyObject *args, PyObject *keywords)
{
    (void)keywords;
    PyObject *self EDDY_PY_HELD = type->tp_alloc(type, 0), *only;
    struct opening opening = {.subscriber = (struct subscriber *)self};
    eddy_sub_options *options = &opening.options;
    int lossy, durable, spin;
    int64_t deadline;
    if (!self ||
        !PyArg_ParseTuple(args, "sLOzzpppzO&", &opening.table, &options->from, &only, &options->key, &options->name,
                          &durable, &lossy, &spin, &options->directory, eddy_py_deadline, &deadline))
        return NULL;
    Py_ssize_t count = PyTuple_Check(only) ? PyTuple_GET_SIZE(only) : 0;
    const char **texts = eddy_alloc((size_t)count + 1, sizeof *texts);
    int code = 0;
    for (Py_ssize_t i = 0; i < count && code == 0; i++)
        code = (texts[i] = PyUnicode_AsUTF8(PyTuple_GET_ITEM(only, i))) ? 0 : -1;
    options->only = PyTuple_Check(only) ? texts : NULL;
    options->lossy = lossy;
    options->durable = durable;
    options->wait = spin ? EDDY_SPIN : EDDY_SPIN_THEN_SLEEP;
    /* Taking a delivery marks the one before as handled, which a durable cursor must not do early. */
    opening.subscriber->gathers = !durable;
    code = code ? code : eddy_py_wait(try_open, &opening, deadline);
    free(texts);
    if (code != 0)
        return eddy_py_raise_sdk(code == EAGAIN ? ENOENT : code);
    if (eddy_py_handle_start(&opening.subscriber->handle, options->directory,
                             eddy_sub_columns(opening.subscriber->sub)) < 0)
        return NULL;
    return Py_NewRef(self);
}

struct run {
    uint64_t offset, count;
};

struct reading {
    struct subscriber *subscriber;
    struct eddy_py_frame *frame;
    size_t most;
    struct eddy_buffer runs; /* of consecutive offsets */
    uint64_t missed;
};

static void note_run(struct eddy_buffer *runs, struct run run)
{
    struct run *last = runs->length ? (struct run *)(runs->data + runs->length) - 1 : NULL;
    if (last && last->offset + last->count == run.offset)
        last->count += run.count;
    else
        eddy_buffer_append(runs, &run, sizeof run);
}

/* A failure after the first rows is met again by the next read. */
static int try_read(void *context, int64_t timeout)
{
    struct reading *reading = context;
    struct eddy_py_frame *frame = reading->frame;
    eddy_sub *sub = reading->subscriber->sub;
    do {
        eddy_batch batch;
        if (eddy_next_batch(sub, &batch, reading->most - frame->count, frame->count ? 0 : timeout) < 0)
            return frame->count ? 0 : errno;
        eddy_py_frame_add(frame, &(struct eddy_rows){(char *)batch.rows, batch.stride, batch.count});
        note_run(&reading->runs, (struct run){batch.offset, batch.count});
        reading->missed += eddy_missed(sub, NULL);
    } while (reading->subscriber->gathers && frame->count < reading->most);
    return 0;
}

/* Gives (frame, runs, missed); or None when the time is up. */
static PyObject *read_batch(PyObject *self, PyObject *args)
{
    struct subscriber *subscriber = (struct subscriber *)self;
    struct eddy_py_handle *handle = &subscriber->handle;
    struct reading reading = {.subscriber = subscriber};
    int64_t deadline;
    if (!PyArg_ParseTuple(args, "nO&", &reading.most, eddy_py_deadline, &deadline) || eddy_py_handle_enter(handle) < 0)
        return NULL;
    reading.frame = eddy_py_frame_new(&handle->schema, self, handle->space);
    PyObject *frame EDDY_PY_HELD = (PyObject *)reading.frame;
    int code = frame ? eddy_py_wait(try_read, &reading, deadline) : -1;
    handle->is_busy = false;
    PyObject *result =
        code == EAGAIN ? Py_NewRef(Py_None)
        : code != 0    ? eddy_py_raise_sdk(code)
                    : Py_BuildValue("Oy#K", frame, reading.runs.data, (Py_ssize_t)reading.runs.length, reading.missed);
    eddy_buffer_free(&reading.runs);
    return result;
}

static PyObject *ask(PyObject *self, int (*question)(eddy_sub *sub))
{
    struct subscriber *subscriber = (struct subscriber *)self;
    if (eddy_py_handle_enter(&subscriber->handle) < 0)
        return NULL;
    int answer = question(subscriber->sub);
    subscriber->handle.is_busy = false;
    return answer < 0 ? eddy_py_raise_sdk(errno) : PyLong_FromLong(answer);
}

static PyObject *descriptor(PyObject *self, PyObject *unused)
{
    (void)unused;
    return ask(self, eddy_sub_fd);
}

static PyObject *publishers(PyObject *self, PyObject *unused)
{
    (void)unused;
    return ask(self, eddy_publishers);
}

static PyObject *close_subscriber(PyObject *self, PyObject *handled)
{
    struct subscriber *subscriber = (struct subscriber *)self;
    if (subscriber->handle.is_open && eddy_py_handle_enter(&subscriber->handle) < 0)
        return NULL;
    (handled == Py_True ? eddy_sub_close : eddy_sub_abandon)(subscriber->sub);
    subscriber->sub = NULL;
    subscriber->handle.is_open = subscriber->handle.is_busy = false;
    Py_RETURN_NONE;
}

static void subscriber_free(PyObject *self)
{
    eddy_sub_abandon(((struct subscriber *)self)->sub);
    eddy_py_handle_free((struct eddy_py_handle *)self);
}

PyTypeObject eddy_py_subscriber_type = {
    .ob_base = PyVarObject_HEAD_INIT(NULL, 0).tp_name = "eddy._native.Subscriber",
    .tp_basicsize = sizeof(struct subscriber),
    .tp_new = subscriber_new,
    .tp_dealloc = subscriber_free,
    .tp_methods = (PyMethodDef[]){{"read", read_batch, METH_VARARGS, NULL},
                                  {"fileno", descriptor, METH_NOARGS, NULL},
                                  {"publishers", publishers, METH_NOARGS, NULL},
                                  {"close", close_subscriber, METH_O, NULL},
                                  {0}},
};
