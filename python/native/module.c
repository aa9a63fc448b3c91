/* The module, its exceptions, and waiting. */
#include "python/native/handle.h"

#include "base/clock.h"

#include <dlfcn.h>
#include <sys/param.h>

PyObject *eddy_py_raise(const struct eddy_error *err)
{
    char *text = NULL;
    size_t length = 0;
    FILE *out = open_memstream(&text, &length);
    if (!out)
        return PyErr_NoMemory();
    eddy_error_print(err, out);
    fclose(out);
    size_t label = err->place.line ? 0 : strlen("error: ");
    PyObject *message EDDY_PY_HELD = PyUnicode_DecodeUTF8(text + label, (Py_ssize_t)(length - label - 1), "replace");
    PyObject *errors EDDY_PY_HELD = message ? PyImport_ImportModule("eddy._errors") : NULL;
    PyObject *error EDDY_PY_HELD = errors
                                       ? PyObject_CallMethod(errors, "error_for", "iOII", err->code, message,
                                                             err->place.line, err->place.line ? err->place.column : 0)
                                       : NULL;
    if (error)
        PyErr_SetObject((PyObject *)Py_TYPE(error), error);
    free(text);
    return NULL;
}

PyObject *eddy_py_raise_sdk(int code)
{
    if (code < 0)
        return NULL;
    struct eddy_error err;
    eddy_fail(&err, code, "%s", eddy_error());
    return eddy_py_raise(&err);
}

int eddy_py_deadline(PyObject *seconds, void *deadline)
{
    double wait = seconds == Py_None ? INFINITY : PyFloat_AsDouble(seconds);
    if (!(wait >= 0) && !PyErr_Occurred())
        PyErr_SetString(PyExc_ValueError, "a timeout is None, or seconds from 0 up");
    if (PyErr_Occurred())
        return 0;
    *(int64_t *)deadline = wait > 1e9 ? INT64_MAX : eddy_monotonic_ns() + (int64_t)(wait * 1e9);
    return 1;
}

int eddy_py_wait(int (*attempt)(void *context, int64_t timeout), void *context, int64_t deadline)
{
    for (;;) {
        int64_t left = MAX(deadline - eddy_monotonic_ns(), 0);
        PyThreadState *thread = PyEval_SaveThread();
        int code = attempt(context, MIN(left, EDDY_PY_SLICE_NS));
        PyEval_RestoreThread(thread);
        if (code != EAGAIN || left <= EDDY_PY_SLICE_NS)
            return code;
        if (PyErr_CheckSignals() < 0)
            return -1;
    }
}

static int note_types(void *context, struct eddy_value *table)
{
    const struct eddy_schema *schema = eddy_table_schema(table);
    return eddy_py_add_types(context, schema);
}

static int intern_nothing(struct eddy_symbols *symbols, eddy_span text, eddy_symbol *id, struct eddy_error *err)
{
    (void)symbols, (void)text, (void)err;
    *id = 0;
    return 0;
}

/* The column types that a source has by itself. */
static PyObject *infer_types(PyObject *module, PyObject *source)
{
    (void)module;
    PyObject *types EDDY_PY_HELD = PyDict_New();
    struct eddy_py_target target = {&(struct eddy_symbols){.intern = intern_nothing}, NULL, note_types, types, true};
    return types && eddy_py_import(source, &target) == 0 ? Py_NewRef(types) : NULL;
}

static PyObject *drop_table(PyObject *module, PyObject *args)
{
    (void)module;
    const char *table, *directory;
    if (!PyArg_ParseTuple(args, "sz", &table, &directory))
        return NULL;
    return eddy_drop(table, directory) < 0 ? eddy_py_raise_sdk(errno) : Py_NewRef(Py_None);
}

static struct PyModuleDef definition = {
    PyModuleDef_HEAD_INIT,
    .m_name = "eddy._native",
    .m_size = -1,
    .m_methods = (PyMethodDef[]){{"run", eddy_py_run, METH_VARARGS, NULL},
                                 {"decode", eddy_py_decode, METH_VARARGS, NULL},
                                 {"drop", drop_table, METH_VARARGS, NULL},
                                 {"encode_texts", eddy_py_encode_texts, METH_O, NULL},
                                 {"infer_types", infer_types, METH_O, NULL},
                                 {0}},
};

PyMODINIT_FUNC PyInit__native(void);

PyMODINIT_FUNC PyInit__native(void)
{
    /* Compiled kernels call into this module, which Python loads with its names hidden. */
    Dl_info self;
    if (dladdr(&definition, &self))
        dlopen(self.dli_fname, RTLD_NOW | RTLD_NOLOAD | RTLD_GLOBAL);
    PyTypeObject *types[] = {&eddy_py_frame_type, &eddy_py_cells_type, &eddy_py_publisher_type,
                             &eddy_py_subscriber_type};
    PyObject *module = PyModule_Create(&definition);
    for (size_t i = 0; module && i < EDDY_COUNT(types); i++)
        if (PyModule_AddType(module, types[i]) < 0)
            Py_CLEAR(module);
    return module;
}
