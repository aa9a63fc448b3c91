#include "script/eval/builtins/builtins.h"

static struct eddy_value *dictionary_of_types(struct eddy_call *call)
{
    eddy_type key = eddy_arg_type(call, "keys", EDDY_STRING), value = eddy_arg_type(call, "values", EDDY_ANY);
    if (!eddy_type_is_column(key) || eddy_type_is_array(key))
        eddy_arg_fail(call, "keys", "cannot be of the type %s", eddy_type_name(key).text);
    return call->failed ? NULL
                        : eddy_dictionary_new(key, eddy_type_is_array(value) || value == EDDY_VOID ? EDDY_ANY : value);
}

static struct eddy_value *call_dict(struct eddy_call *call)
{
    struct eddy_value *given = call->args[0], *values = call->args[1];
    if (given->form == EDDY_SCALAR && values->form == EDDY_SCALAR)
        return dictionary_of_types(call);
    EDDY_HELD struct eddy_value *keys =
        given->form == EDDY_TUPLE ? eddy_list_new(given->items, given->count) : eddy_ref(given);
    if (keys->form != EDDY_VECTOR || !eddy_type_is_column(keys->type) || eddy_type_is_array(keys->type))
        return eddy_wrong_arg(call, 0, "a vector or a type");
    if (!eddy_value_is_list(values))
        return eddy_wrong_arg(call, 1, "a vector or a tuple");
    EDDY_HELD struct eddy_value *dictionary =
        eddy_dictionary_new(keys->type, values->type == EDDY_VOID ? EDDY_ANY : values->type);
    return eddy_as_result(call,
                          eddy_dictionary_set(dictionary, keys, values, call->err) < 0 ? NULL : eddy_ref(dictionary));
}

static struct eddy_value *call_keys(struct eddy_call *call)
{
    if (eddy_table_schema(call->args[0]))
        return eddy_call_builtin(call->eval, "columnNames", call->args, 1, call->err);
    return call->args[0]->form == EDDY_DICTIONARY ? eddy_dictionary_keys(call->args[0])
                                                  : eddy_wrong_arg(call, 0, "a dictionary");
}

static struct eddy_value *call_values(struct eddy_call *call)
{
    if (call->args[0]->form == EDDY_DICTIONARY)
        return eddy_dictionary_values(call->args[0]);
    if (!eddy_table_schema(call->args[0]))
        return eddy_wrong_arg(call, 0, "a dictionary");
    EDDY_HELD struct eddy_value *table = eddy_table_read(call->args[0], call->err);
    return eddy_as_result(call, table ? eddy_tuple_of_columns(table) : NULL);
}

static struct eddy_value *call_erase(struct eddy_call *call)
{
    if (call->args[0]->form != EDDY_DICTIONARY)
        return eddy_wrong_arg(call, 0, "a dictionary");
    return eddy_changed(call, eddy_dictionary_erase(call->args[0], call->args[1], call->err));
}

static int update_entry(struct eddy_call *call, struct eddy_value *key, struct eddy_value *parameter)
{
    struct eddy_value *dictionary = call->args[0], *initial = eddy_arg(call, "initFunc");
    EDDY_HELD struct eddy_value *present = eddy_dictionary_has(dictionary, key, call->err), *old = NULL, *value = NULL;
    if (!present)
        return -call->err->code;
    if (eddy_value_cell(present, 0).i == 0)
        value = initial ? eddy_eval_call(call->eval, initial, &parameter, NULL, 1, call->err) : eddy_ref(parameter);
    else if ((old = eddy_dictionary_get(dictionary, key, call->err)))
        value = eddy_eval_call(call->eval, call->args[1], (struct eddy_value *[]){old, parameter}, NULL, 2, call->err);
    return value ? eddy_dictionary_set(dictionary, key, value, call->err) : -call->err->code;
}

static struct eddy_value *call_dict_update(struct eddy_call *call)
{
    struct eddy_value *dictionary = call->args[0], *keys = call->args[2];
    if (dictionary->form != EDDY_DICTIONARY)
        return eddy_wrong_arg(call, 0, "a dictionary");
    if (!eddy_value_has_cells(keys))
        return eddy_wrong_arg(call, 2, "a scalar or a vector");
    eddy_arg_function(call, "func");
    eddy_arg_function(call, "initFunc");
    bool whole = keys->form == EDDY_SCALAR || call->args[3]->form == EDDY_SCALAR;
    EDDY_HELD struct eddy_value *params = whole ? eddy_ref(call->args[3]) : eddy_sequence_arg(call, 3);
    if (params && !whole && eddy_sequence_count(params) != keys->count)
        eddy_arg_fail(call, "params", "must have one element for each of the %zu keys", keys->count);
    if (call->failed)
        return NULL;
    int status = 0;
    pthread_mutex_lock(eddy_dictionary_lock(dictionary));
    for (size_t i = 0; i < keys->count && status == 0; i++) {
        EDDY_HELD struct eddy_value *key = eddy_value_item(keys, i),
                                    *parameter = whole ? eddy_ref(params) : eddy_sequence_item(params, i);
        status = update_entry(call, key, parameter);
    }
    pthread_mutex_unlock(eddy_dictionary_lock(dictionary));
    return eddy_changed(call, status);
}

const struct eddy_builtin eddy_dictionary_builtins[] = {
    {"dict", "keys, values, [ordered]",
     "A dictionary of these keys and values, or an empty one of these two types. It keeps the order of insertion.",
     call_dict, NULL},
    {"keys", "d", "A dictionary's keys, or a table's column names.", call_keys, NULL},
    {"values", "d", "A dictionary's values, or a table's columns.", call_values, NULL},
    {"erase!", "d, key", "Removes a key, or a vector of keys.", call_erase, NULL},
    {"dictUpdate!", "d, func, keys, params, [initFunc]",
     "Sets d[k] = func(d[k], p) for each key and parameter; a new key gets p, or initFunc(p).", call_dict_update, NULL},
    {0},
};
