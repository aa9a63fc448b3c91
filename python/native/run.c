/* eddy.run: a script in an embedded system of its own. It runs on another thread, so that this one can hear Ctrl-C.
 * The package lets one run at a time: each takes over the process's dictionary of symbols. */
#include "python/native/native.h"

#include "agent/runtime/embedded.h"
#include "base/clock.h"
#include "engines/core/engines.h"

#include <pthread.h>

struct job {
    struct eddy_pipeline *pipeline;
    const char *file, *text;
    FILE *report;
    pthread_t thread;
    struct eddy_value *result;
    struct eddy_error err;
};

/* With every object that acts as a table read, while the pipeline can still do it. */
static struct eddy_value *settled(struct eddy_value *value, unsigned depth, struct eddy_error *err)
{
    if (eddy_table_schema(value) && !eddy_engine_of(value, NULL))
        return eddy_table_read(value, err);
    if (value->form == EDDY_DICTIONARY || value->form == EDDY_TUPLE) {
        if (depth == 0 && eddy_fail(err, EINVAL, "the result is nested too deeply"))
            return NULL;
        bool is_tuple = value->form == EDDY_TUPLE;
        struct eddy_value *items EDDY_HELD = is_tuple ? eddy_ref(value) : eddy_dictionary_values(value);
        struct eddy_value *keys EDDY_HELD = is_tuple ? NULL : eddy_dictionary_keys(value);
        struct eddy_value *copy EDDY_HELD = is_tuple ? eddy_tuple_new(0) : eddy_dictionary_new(keys->type, EDDY_ANY);
        for (size_t i = 0; i < items->count; i++) {
            struct eddy_value *item EDDY_HELD = eddy_value_item(items, i),
                                    *done EDDY_HELD = settled(item, depth - 1, err);
            struct eddy_value *key EDDY_HELD = is_tuple ? NULL : eddy_value_item(keys, i);
            if (!done || (!is_tuple && eddy_dictionary_set(copy, key, done, err) < 0))
                return NULL;
            if (is_tuple)
                eddy_tuple_push(copy, eddy_ref(done));
        }
        return eddy_ref(copy);
    }
    return eddy_value_has_cells(value) ? eddy_ref(value) : eddy_void_new();
}

static void *run_job(void *context)
{
    struct job *job = context;
    struct eddy_value *last EDDY_HELD = eddy_pipeline_run(job->pipeline, job->file, job->text, &job->err);
    int status = last ? eddy_pipeline_finish(job->pipeline, job->report, &job->err) : -1;
    if (status == 1)
        eddy_fail(&job->err, EINVAL, "a handler or a metric failed, and its rows were rejected");
    job->result = status == 0 ? settled(last, 32, &job->err) : NULL;
    return NULL;
}

static int try_join(void *context, int64_t timeout)
{
    struct timespec until;
    clock_gettime(CLOCK_REALTIME, &until);
    timeout += until.tv_nsec;
    until = (struct timespec){until.tv_sec + timeout / EDDY_NS_PER_SECOND, timeout % EDDY_NS_PER_SECOND};
    return pthread_timedjoin_np(((struct job *)context)->thread, NULL, &until) == ETIMEDOUT ? EAGAIN : 0;
}

/* Gives the package (form, content): cells go as a frame of one column. */
static PyObject *to_python(struct eddy_value *value, struct eddy_namespace *space)
{
    if (eddy_value_is_void(value))
        return Py_BuildValue("sO", "null", Py_None);
    if (value->form == EDDY_TABLE)
        return Py_BuildValue("sN", "table", eddy_py_frame_of_table(value, space));
    if (value->form == EDDY_DICTIONARY) {
        struct eddy_value *keys EDDY_HELD = eddy_dictionary_keys(value),
                                *values EDDY_HELD = eddy_dictionary_values(value);
        return Py_BuildValue("s(NN)", "dictionary", to_python(keys, space), to_python(values, space));
    }
    if (value->form == EDDY_TUPLE) {
        PyObject *items EDDY_PY_HELD = PyList_New(0);
        for (size_t i = 0; items && i < value->count; i++) {
            PyObject *item EDDY_PY_HELD = to_python(value->items[i], space);
            if (!item || PyList_Append(items, item) < 0)
                return NULL;
        }
        return Py_BuildValue("sO", "tuple", items);
    }
    struct eddy_error err;
    struct eddy_value *vector EDDY_HELD =
        value->form == EDDY_VECTOR ? eddy_ref(value) : eddy_vector_slice(value, 0, value->count);
    struct eddy_value *table EDDY_HELD = eddy_table_of((const char *[]){"result"}, &vector, 1, &err);
    if (!table)
        return eddy_py_raise(&err);
    return Py_BuildValue("sN", value->form == EDDY_SCALAR ? "scalar" : "vector", eddy_py_frame_of_table(table, space));
}

static int gather_piece(void *context, struct eddy_value *piece)
{
    struct eddy_value **table = context;
    struct eddy_error err;
    if (*table)
        return eddy_table_append(*table, piece, &err) < 0 && !eddy_py_raise(&err) ? -1 : 0;
    *table = eddy_ref(piece);
    return 0;
}

static int set_tables(struct eddy_pipeline *pipeline, PyObject *tables)
{
    PyObject *key, *source;
    for (Py_ssize_t at = 0; PyDict_Next(tables, &at, &key, &source);) {
        struct eddy_value *table EDDY_HELD = NULL;
        const char *name = PyUnicode_AsUTF8(key);
        if (!name || eddy_py_import(source, &(struct eddy_py_target){eddy_process_symbols(), NULL, gather_piece, &table,
                                                                     false}) < 0)
            return -1;
        eddy_eval_set_variable(eddy_pipeline_eval(pipeline), name, table);
    }
    return 0;
}

static PyObject *run_in(struct eddy_embedded *embedded, struct job *job, PyObject *tables)
{
    job->pipeline = embedded->pipeline;
    eddy_runtime_host(eddy_eval_runtime(eddy_pipeline_eval(job->pipeline)))->prints_only = true;
    if (set_tables(job->pipeline, tables) < 0)
        return NULL;
    if ((errno = pthread_create(&job->thread, NULL, run_job, job)) != 0)
        return PyErr_SetFromErrno(PyExc_OSError);
    bool is_interrupted = eddy_py_wait(try_join, job, INT64_MAX) < 0;
    if (is_interrupted) {
        eddy_pipeline_cancel(job->pipeline);
        pthread_join(job->thread, NULL);
    }
    struct eddy_value *result EDDY_HELD = job->result;
    return is_interrupted ? NULL : result ? to_python(result, embedded->space) : eddy_py_raise(&job->err);
}

/* Takes (file, text, tables, data, said): `said` gets what the script printed and what the run reported. */
PyObject *eddy_py_run(PyObject *module, PyObject *args)
{
    (void)module;
    struct job job = {0};
    PyObject *tables, *said;
    const char *data;
    if (!PyArg_ParseTuple(args, "ssO!zO!", &job.file, &job.text, &PyDict_Type, &tables, &data, &PyList_Type, &said))
        return NULL;
    char *texts[2] = {0};
    size_t lengths[2] = {0};
    FILE *streams[] = {open_memstream(&texts[0], &lengths[0]), open_memstream(&texts[1], &lengths[1])};
    job.report = streams[1];
    struct eddy_console console = {.out = streams[0], .format = EDDY_FORMAT_TABLE};
    struct eddy_embedded embedded = {0};
    bool is_ready = eddy_embedded_prepare(&embedded, data, &job.err) == 0 &&
                    eddy_embedded_start(&embedded, "python", console, &job.err) == 0;
    PyObject *result = is_ready ? run_in(&embedded, &job, tables) : eddy_py_raise(&job.err);
    if (eddy_embedded_close(&embedded, &job.err) < 0 && result)
        Py_SETREF(result, eddy_py_raise(&job.err));
    for (size_t i = 0; i < 2 && streams[i]; i++) {
        fclose(streams[i]);
        PyObject *text EDDY_PY_HELD = PyBytes_FromStringAndSize(texts[i], (Py_ssize_t)lengths[i]);
        if (!text || PyList_Append(said, text) < 0)
            Py_CLEAR(result);
        free(texts[i]);
    }
    return result;
}
