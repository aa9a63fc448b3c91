/* An operator called by a script: over the items of tuples, dictionaries and tables, and then on vectors. */
#include "script/plan/vectors.h"

#include <stdlib.h>
#include <string.h>

enum { DEEPEST_MAPPING = 200 };

static struct eddy_value *call_at_depth(const struct eddy_vector_call *call, int depth);

/* The call with each argument replaced by what `part` makes of it; NULL from that is a failure. */
typedef struct eddy_value *part_fn(struct eddy_value *arg, struct eddy_value *leader, size_t index,
                                   struct eddy_error *err);

static struct eddy_value *call_on_part(const struct eddy_vector_call *call, struct eddy_value *leader, size_t index,
                                       part_fn *part, int depth)
{
    struct eddy_value **args = eddy_alloc(call->count, sizeof *args);
    bool complete = true;
    for (size_t i = 0; i < call->count && complete; i++) {
        bool whole = !call->args[i] || eddy_op_takes_whole(call->op, call->signature, i);
        args[i] = whole ? eddy_ref(call->args[i]) : part(call->args[i], leader, index, call->err);
        complete = whole || args[i];
        if (!complete)
            eddy_error_prefix(call->err, "%s", call->op->name);
    }
    struct eddy_vector_call inner = *call;
    inner.args = args;
    struct eddy_value *result = complete ? call_at_depth(&inner, depth + 1) : NULL;
    for (size_t i = 0; i < call->count; i++)
        eddy_unref(args[i]);
    free(args);
    return result;
}

static struct eddy_value *tuple_part(struct eddy_value *arg, struct eddy_value *tuple, size_t index,
                                     struct eddy_error *err)
{
    if (!eddy_value_is_list(arg))
        return eddy_ref(arg);
    if (arg->count == tuple->count)
        return eddy_value_item(arg, index);
    eddy_fail(err, EINVAL, "the arguments have different lengths, %zu and %zu", tuple->count, arg->count);
    return NULL;
}

static struct eddy_value *only_tuples_part(struct eddy_value *arg, struct eddy_value *tuple, size_t index,
                                           struct eddy_error *err)
{
    return arg->form == EDDY_TUPLE ? tuple_part(arg, tuple, index, err) : eddy_ref(arg);
}

static struct eddy_value *map_tuple(const struct eddy_vector_call *call, struct eddy_value *tuple, int depth)
{
    part_fn *part = call->op->kind == EDDY_OP_ELEMENTWISE ? tuple_part : only_tuples_part;
    EDDY_HELD struct eddy_value *results = eddy_tuple_new(tuple->count);
    for (size_t i = 0; i < tuple->count; i++)
        if (!(results->items[i] = call_on_part(call, tuple, i, part, depth)))
            return NULL;
    bool reduces = call->op->kind == EDDY_OP_AGGREGATE;
    return reduces ? eddy_list_new(results->items, results->count) : eddy_ref(results);
}

/* A tuple of scalars of one family is the vector of them. */
static struct eddy_value *vector_part(struct eddy_value *arg, struct eddy_value *leader, size_t index,
                                      struct eddy_error *err)
{
    (void)leader, (void)index, (void)err;
    if (arg->form != EDDY_TUPLE)
        return eddy_ref(arg);
    return arg->count ? eddy_list_new(arg->items, arg->count) : eddy_vector_new(EDDY_VOID, 0);
}

static struct eddy_value *dictionary_part(struct eddy_value *arg, struct eddy_value *keys, size_t index,
                                          struct eddy_error *err)
{
    (void)index;
    return arg->form == EDDY_DICTIONARY ? eddy_dictionary_get(arg, keys, err) : eddy_ref(arg);
}

static struct eddy_value *map_dictionary(const struct eddy_vector_call *call, struct eddy_value *dictionary, int depth)
{
    EDDY_HELD struct eddy_value *keys = eddy_dictionary_keys(dictionary);
    EDDY_HELD struct eddy_value *values = call_on_part(call, keys, 0, dictionary_part, depth);
    if (!values || call->op->kind != EDDY_OP_ELEMENTWISE)
        return eddy_ref(values);
    EDDY_HELD struct eddy_value *mapped = eddy_dictionary_new(keys->type, values->type);
    return eddy_dictionary_set(mapped, keys, values, call->err) < 0 ? NULL : eddy_ref(mapped);
}

static struct eddy_value *table_part(struct eddy_value *arg, struct eddy_value *table, size_t index,
                                     struct eddy_error *err)
{
    if (!eddy_table_schema(arg))
        return eddy_ref(arg);
    if (eddy_table_schema(arg)->count != eddy_table_schema(table)->count) {
        eddy_fail(err, EINVAL, "the tables have different numbers of columns");
        return NULL;
    }
    EDDY_HELD struct eddy_value *rows = eddy_table_read(arg, err);
    return rows ? eddy_ref(eddy_table_column(rows, index)) : NULL;
}

/* Column by column. A column of text or times that the operator refuses stays as it is, or gives an aggregate NULL. */
static struct eddy_value *map_table(const struct eddy_vector_call *call, size_t slot, int depth)
{
    EDDY_HELD struct eddy_value *table = eddy_table_read(call->args[slot], call->err);
    if (!table)
        return NULL;
    const struct eddy_schema *schema = eddy_table_schema(table);
    EDDY_HELD struct eddy_value *columns = eddy_tuple_new(schema->count);
    const char **names = eddy_alloc(schema->count, sizeof *names);
    struct eddy_value **args = memcpy(eddy_alloc(call->count, sizeof *args), call->args, call->count * sizeof *args);
    struct eddy_vector_call on_snapshot = *call;
    args[slot] = table;
    on_snapshot.args = args;
    size_t done = 0;
    for (; done < schema->count; done++) {
        eddy_type type = schema->fields[done].type;
        struct eddy_value *column = call_on_part(&on_snapshot, table, done, table_part, depth);
        if (!column && eddy_type_is_numeric(eddy_type_element(type)))
            break;
        if (!column)
            column = call->op->kind == EDDY_OP_AGGREGATE
                         ? eddy_vector_repeat(EDDY_DOUBLE, eddy_cell_null(EDDY_DOUBLE), 1)
                         : eddy_ref(eddy_table_column(table, done));
        columns->items[done] = column;
        names[done] = schema->fields[done].name;
    }
    struct eddy_value *result = done == schema->count ? eddy_table_of(names, columns->items, done, call->err) : NULL;
    free(args);
    free(names);
    return result;
}

/* Whether the operator reads a tuple as several columns, as rowSum and moving do. */
static bool takes_columns(const struct eddy_vector_call *call)
{
    for (size_t i = 0; i < call->count && call->op->kind == EDDY_OP_STATE; i++)
        if (call->args[i] && call->args[i]->form == EDDY_FUNCTION)
            return true;
    return call->op->kind == EDDY_OP_CELLWISE;
}

static struct eddy_value *call_at_depth(const struct eddy_vector_call *call, int depth)
{
    for (size_t i = 0; i < call->count; i++) {
        struct eddy_value *arg = call->args[i];
        if (!arg || eddy_value_has_cells(arg) || takes_columns(call) ||
            eddy_op_takes_whole(call->op, call->signature, i))
            continue;
        if (depth == DEEPEST_MAPPING) {
            eddy_fail(call->err, EINVAL, "%s: the value nests more than %d deep", call->op->name, DEEPEST_MAPPING);
            return NULL;
        }
        if (arg->form == EDDY_DICTIONARY)
            return map_dictionary(call, arg, depth);
        if (eddy_table_schema(arg))
            return map_table(call, i, depth);
        if (arg->form != EDDY_TUPLE)
            continue;
        EDDY_HELD struct eddy_value *joined =
            call->op->kind == EDDY_OP_ELEMENTWISE ? NULL : vector_part(arg, arg, 0, NULL);
        return joined && joined->form == EDDY_VECTOR ? call_on_part(call, arg, 0, vector_part, depth)
                                                     : map_tuple(call, arg, depth);
    }
    return eddy_run_on_vectors(call);
}

/* An aggregate that takes no arrays takes all the elements of an array vector. */
static struct eddy_value *call_on_elements(const struct eddy_vector_call *call)
{
    EDDY_HELD struct eddy_value *flatten = eddy_runtime_builtin(eddy_eval_runtime(call->eval), "flatten");
    EDDY_HELD struct eddy_value *args = eddy_tuple_new(call->count);
    for (size_t i = 0; i < call->count; i++) {
        struct eddy_value *arg = call->args[i];
        bool has_arrays = arg && arg->form == EDDY_VECTOR && eddy_type_is_array(arg->type);
        args->items[i] = has_arrays ? eddy_eval_call(call->eval, flatten, &arg, NULL, 1, call->err) : eddy_ref(arg);
        if (arg && !args->items[i])
            return NULL;
    }
    struct eddy_vector_call flat = *call;
    flat.args = args->items;
    return call_at_depth(&flat, 0);
}

struct eddy_value *eddy_op_call(struct eddy_call *call)
{
    struct eddy_known_op known = eddy_resolve_op(call->function, call->count > 1 && call->args[1]);
    struct eddy_vector_call on_values = {call->eval,  known.op,    &known.signature, call->args,
                                         call->nodes, call->count, call->err};
    struct eddy_value *result = call_at_depth(&on_values, 0), *first = call->count > 0 ? call->args[0] : NULL;
    bool has_arrays = first && first->form == EDDY_VECTOR && eddy_type_is_array(first->type);
    return !result && known.op->kind == EDDY_OP_AGGREGATE && has_arrays ? call_on_elements(&on_values) : result;
}

static const struct eddy_term *bind_cast(struct eddy_binding *binding)
{
    eddy_type type = (eddy_type)eddy_const_int(binding, "type", 0, 0, UINT16_MAX);
    return eddy_bind_failed(binding) ? NULL : eddy_cast(binding, binding->args[0], type);
}

struct eddy_value *eddy_value_cast(struct eddy_value *value, eddy_type type, struct eddy_error *err)
{
    static const struct eddy_op op = {.name = "cast", .bind = bind_cast};
    static struct eddy_parameter parameters[] = {{.name = "X"}, {.name = "type"}};
    static const struct eddy_signature signature = {.params = parameters, .count = 2};
    if (eddy_value_has_cells(value) && value->type == type)
        return eddy_ref(value);
    int32_t element = (int32_t)eddy_type_element(type);
    struct eddy_value *args[] = {value, eddy_int_new(EDDY_INT, element)};
    struct eddy_value *result = call_at_depth(&(struct eddy_vector_call){NULL, &op, &signature, args, NULL, 2, err}, 0);
    eddy_unref(args[1]);
    return result;
}
