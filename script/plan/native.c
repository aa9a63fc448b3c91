/* Makes operators of those in a user's shared library. A library stays loaded as long as the process. */
#include "script/plan/native.h"

#include "script/plan/planner.h"

#include <ctype.h>
#include <dlfcn.h>
#include <eddy/operator.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

enum { LARGEST_STATE = 1 << 24 };

_Static_assert(sizeof(eddy_datum) == sizeof(eddy_cell), "cells are passed as they are");

struct native {
    const eddy_operator *entry;
    struct eddy_step step;
    size_t input_count, result_count;
};

static struct library {
    struct library *next;
    const eddy_operator_library *declared;
    struct eddy_op *ops;
} * libraries;
static pthread_mutex_t libraries_lock = PTHREAD_MUTEX_INITIALIZER;

static void clear_results(const struct native *native, eddy_cell *out)
{
    for (size_t i = 0; i < native->result_count; i++)
        out[i] = eddy_cell_null(native->entry->results[i]);
}

/* Other steps rely on each cell being in its type's range. */
static void check_results(const struct native *native, eddy_cell *out)
{
    for (size_t i = 0; i < native->result_count; i++) {
        eddy_type type = native->entry->results[i];
        if (type == EDDY_DOUBLE)
            out[i].f = eddy_finite(out[i].f);
        else if (type == EDDY_BOOL && out[i].i != EDDY_NULL_INT)
            out[i].i = out[i].i != 0;
        else if (eddy_type_size(type) < sizeof(int64_t) &&
                 (uint64_t)(out[i].i < 0 ? -(uint64_t)out[i].i : (uint64_t)out[i].i) >> (8 * eddy_type_size(type) - 1))
            out[i].i = EDDY_NULL_INT;
    }
}

static void native_step(EDDY_STEP_PARAMS)
{
    const struct native *native = site->data;
    clear_results(native, out);
    native->entry->step(state, (const eddy_datum *)in, (eddy_datum *)out);
    check_results(native, out);
}

static void native_result(EDDY_STEP_PARAMS)
{
    const struct native *native = site->data;
    clear_results(native, out);
    native->entry->result(state, (eddy_datum *)out);
    check_results(native, out);
}

static const struct eddy_term *bind_native(struct eddy_binding *binding)
{
    const struct native *native = binding->op->data;
    const eddy_operator *entry = native->entry;
    const struct eddy_term *inputs[EDDY_OPERATOR_MOST_VALUES];
    for (size_t i = 0; i < native->input_count; i++) {
        if (!eddy_type_storable(binding->args[i]->type, entry->inputs[i]))
            return eddy_bind_fail(binding, binding->signature->params[i].name, "must be %s, not %s",
                                  eddy_type_name(entry->inputs[i]).text, eddy_type_name(binding->args[i]->type).text);
        inputs[i] = eddy_cast(binding, binding->args[i], entry->inputs[i]);
    }
    struct eddy_node_spec spec = {
        &native->step,      inputs, native->input_count, entry->results, native->result_count, entry->state_size,
        .site.data = native};
    return eddy_node(binding, &spec);
}

static bool is_number(eddy_type type)
{
    return eddy_type_is_column(type) && type != EDDY_SYMBOL &&
           (type == EDDY_DOUBLE || eddy_type_lane(type) == EDDY_LANE_INT);
}

static bool is_input(eddy_type type)
{
    return is_number(type) || type == EDDY_STRING ||
           (type == EDDY_ARRAY(eddy_type_element(type)) && is_number(eddy_type_element(type)));
}

/* How many types there are, or 0 if one is not allowed. */
static size_t count_types(const eddy_type *types, bool (*allowed)(eddy_type))
{
    size_t count = 0;
    for (; count < EDDY_OPERATOR_MOST_VALUES && types[count]; count++)
        if (!allowed(types[count]))
            return 0;
    return count;
}

/* What is wrong with an entry, or NULL. */
static const char *fault_of(const eddy_operator *entry)
{
    const char *name = entry->name;
    size_t length = 0;
    while (isalnum((unsigned char)name[length]) || name[length] == '_')
        length++;
    if (!isalpha((unsigned char)name[0]) || name[length] || length > EDDY_MAX_NAME)
        return "its name must be a letter followed by letters, digits and _";
    size_t inputs = count_types(entry->inputs, is_input);
    if (!inputs)
        return "it needs inputs, each of BOOL, an integer, a time, DOUBLE, an array of those, or STRING";
    if (!count_types(entry->results, is_number))
        return "it needs results, each of BOOL, an integer, a time or DOUBLE";
    if (!entry->step || entry->state_size > LARGEST_STATE || (entry->result && !entry->state_size))
        return "it needs a step, and a state of at most 16 MiB, which an aggregate must have";
    struct eddy_signature signature;
    eddy_signature_parse(&signature, entry->params);
    bool matches = signature.count == inputs;
    for (size_t i = 0; i < signature.count; i++)
        matches &= !signature.params[i].optional;
    eddy_signature_free(&signature);
    return matches ? NULL : "params must name each input, and none is optional";
}

static struct eddy_op make_op(const eddy_operator *entry)
{
    struct native *native = eddy_alloc(1, sizeof *native);
    *native =
        (struct native){entry,
                        {.step_name = entry->name, .step = native_step, .result = entry->result ? native_result : NULL},
                        count_types(entry->inputs, is_input),
                        count_types(entry->results, is_number)};
    enum eddy_op_kind kind = entry->result       ? EDDY_OP_AGGREGATE
                             : entry->state_size ? EDDY_OP_STATE
                                                 : EDDY_OP_ELEMENTWISE;
    for (size_t i = 0; i < native->input_count; i++)
        if (kind == EDDY_OP_ELEMENTWISE && eddy_type_is_array(entry->inputs[i]))
            kind = EDDY_OP_CELLWISE;
    return (struct eddy_op){entry->name, entry->params, entry->summary ? entry->summary : "",
                            kind,        bind_native,   .data = native};
}

static const struct eddy_op *ops_of(const eddy_operator_library *declared, size_t count)
{
    pthread_mutex_lock(&libraries_lock);
    struct library *library = libraries;
    while (library && library->declared != declared)
        library = library->next;
    if (!library) {
        library = eddy_alloc(1, sizeof *library);
        *library = (struct library){libraries, declared, eddy_alloc(count + 1, sizeof *library->ops)};
        for (size_t i = 0; i < count; i++)
            library->ops[i] = make_op(&declared->operators[i]);
        libraries = library;
    }
    pthread_mutex_unlock(&libraries_lock);
    return library->ops;
}

/* Returns how many operators there are. */
static int check_library(struct eddy_call *call, const char *path, const eddy_operator_library *declared)
{
    if (!declared || !declared->operators)
        return eddy_arg_fail(call, "path", "names %s, which does not define eddy_operators", path);
    if (declared->version != EDDY_OPERATOR_VERSION)
        return eddy_arg_fail(call, "path", "names %s, which has version %d of the operator interface, not %d", path,
                             declared->version, EDDY_OPERATOR_VERSION);
    int count = 0;
    for (const eddy_operator *entry = declared->operators; entry->name; entry++, count++) {
        const char *fault = fault_of(entry);
        EDDY_HELD struct eddy_value *known = eddy_runtime_builtin(eddy_eval_runtime(call->eval), entry->name);
        const struct eddy_op *op = known ? known->function->op : NULL;
        bool taken = known && !(op && op->bind == bind_native && ((const struct native *)op->data)->entry == entry);
        for (const eddy_operator *earlier = declared->operators; earlier < entry; earlier++)
            taken |= strcmp(earlier->name, entry->name) == 0;
        if (fault || taken)
            return eddy_fail(call->err, EINVAL, "loadOperators: cannot load '%.64s' of %s: %s", entry->name, path,
                             fault ? fault : "there is a function of that name already");
    }
    return count;
}

static struct eddy_value *load_operators(struct eddy_call *call)
{
    const char *path = eddy_arg_text(call, "path", "");
    if (call->failed)
        return NULL;
    /* Like every path in a script it starts from the working folder, not from the loader's search path. */
    char *file = eddy_format("%s%s", path[0] == '/' ? "" : "./", path);
    void *handle = dlopen(file, RTLD_NOW | RTLD_LOCAL);
    free(file);
    if (!handle) {
        eddy_arg_fail(call, "path", "cannot be loaded: %s", dlerror());
        return NULL;
    }
    const eddy_operator_library *declared = dlsym(handle, "eddy_operators");
    int count = check_library(call, path, declared);
    if (count < 0) {
        dlclose(handle);
        return NULL;
    }
    const struct eddy_op *ops = ops_of(declared, (size_t)count);
    eddy_runtime_add_ops(eddy_eval_runtime(call->eval), ops);
    struct eddy_value *names = eddy_vector_new(EDDY_STRING, 0);
    for (; ops->name; ops++)
        eddy_vector_push(names, (eddy_cell){.s = {ops->name, strlen(ops->name)}});
    return names;
}

const struct eddy_builtin eddy_native_builtins[] = {
    {"loadOperators", "path", "Adds the native operators of a shared library as functions, and gives their names.",
     .call = load_operators},
    {0},
};
