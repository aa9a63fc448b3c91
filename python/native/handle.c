#include "python/native/handle.h"

int eddy_py_handle_start(struct eddy_py_handle *handle, const char *directory, const eddy_column *columns)
{
    struct eddy_error err;
    int status = (handle->space = eddy_namespace_open(directory, NULL, &err)) ? 0 : -1;
    for (; status == 0 && columns->name; columns++)
        status = eddy_schema_add(&handle->schema, columns->name, columns->type, &err);
    handle->is_open = status == 0;
    return handle->is_open || eddy_py_raise(&err) ? 0 : -1;
}

int eddy_py_handle_enter(struct eddy_py_handle *handle)
{
    if (!handle->is_open || handle->is_busy) {
        PyErr_SetString(PyExc_ValueError,
                        handle->is_busy ? "another thread is using this handle" : "this handle is closed");
        return -1;
    }
    handle->is_busy = true;
    return 0;
}

void eddy_py_handle_free(struct eddy_py_handle *handle)
{
    eddy_namespace_close(handle->space);
    eddy_schema_free(&handle->schema);
    Py_TYPE(handle)->tp_free(handle);
}

int eddy_py_read_schema(PyObject *types, struct eddy_schema *schema)
{
    PyObject *key, *value;
    for (Py_ssize_t at = 0; PyDict_Next(types, &at, &key, &value);) {
        if (!PyUnicode_Check(key) || !PyUnicode_Check(value)) {
            PyErr_Format(PyExc_TypeError, "names and types are text, as in {'n': 'INT'}, not %R: %R", key, value);
            return -1;
        }
        const char *name = PyUnicode_AsUTF8(key), *type_name = name ? PyUnicode_AsUTF8(value) : NULL;
        if (!type_name)
            return -1;
        struct eddy_error err;
        eddy_type type;
        int status = eddy_type_parse(type_name, strlen(type_name), &type)
                         ? eddy_schema_add(schema, name, type, &err)
                         : eddy_fail(&err, EINVAL, "column '%s' has the unknown type '%s'", name, type_name);
        if (status < 0 && !eddy_py_raise(&err))
            return -1;
    }
    return 0;
}
