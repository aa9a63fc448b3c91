/* Functions that take functions or metacode. */
#include "script/eval/builtins/builtins.h"

#include <stdlib.h>
#include <string.h>

static bool is_walked(const struct eddy_value *value)
{
    return eddy_value_is_list(value) || value->form == EDDY_TABLE;
}

/* The arguments to walk, as a tuple, and how many elements each has. A scalar or a function is repeated. */
static struct eddy_value *walked_arguments(struct eddy_call *call, size_t *length)
{
    EDDY_HELD struct eddy_value *lists = eddy_tuple_new(0);
    *length = SIZE_MAX;
    for (size_t slot = 1; slot < call->count && call->args[slot]; slot++) {
        struct eddy_value *value = call->args[slot];
        bool is_entries = slot == 1 && value->form == EDDY_DICTIONARY;
        struct eddy_value *list = is_entries                 ? eddy_dictionary_values(value)
                                  : eddy_table_schema(value) ? eddy_table_read(value, call->err)
                                                             : eddy_ref(value);
        if (!list)
            return eddy_as_result(call, NULL);
        eddy_tuple_push(lists, list);
        if (is_walked(list) && *length != SIZE_MAX && eddy_sequence_count(list) != *length)
            eddy_arg_fail(call, "args", "must have one length, not %zu and %zu", *length, eddy_sequence_count(list));
        *length = is_walked(list) ? eddy_sequence_count(list) : *length;
    }
    if (lists->count == 0)
        eddy_arg_fail(call, "args", "must hold at least one vector");
    return call->failed ? NULL : eddy_ref(lists);
}

/* each, and with `data` loop. */
static struct eddy_value *call_each(struct eddy_call *call)
{
    struct eddy_value *function = eddy_arg_function(call, "func");
    size_t length;
    EDDY_HELD struct eddy_value *lists = walked_arguments(call, &length);
    if (!lists)
        return NULL;
    if (length == SIZE_MAX)
        return eddy_eval_call(call->eval, function, lists->items, NULL, lists->count, call->err);
    EDDY_HELD struct eddy_value *results = eddy_tuple_new(length), *args = eddy_tuple_new(lists->count);
    for (size_t i = 0; i < length; i++) {
        for (size_t k = 0; k < lists->count; k++) {
            eddy_unref(args->items[k]);
            args->items[k] =
                is_walked(lists->items[k]) ? eddy_sequence_item(lists->items[k], i) : eddy_ref(lists->items[k]);
        }
        if (!(results->items[i] = eddy_eval_call(call->eval, function, args->items, NULL, args->count, call->err)))
            return NULL;
    }
    EDDY_HELD struct eddy_value *values =
        call->function->builtin->data ? eddy_ref(results) : eddy_list_new(results->items, length);
    if (call->args[1]->form != EDDY_DICTIONARY)
        return eddy_ref(values);
    EDDY_HELD struct eddy_value *keys = eddy_dictionary_keys(call->args[1]);
    return eddy_call_builtin(call->eval, "dict", (struct eddy_value *[]){keys, values}, 2, call->err);
}

/* reduce, and with `data` accumulate. */
static struct eddy_value *call_fold(struct eddy_call *call)
{
    struct eddy_value *function = eddy_arg_function(call, "func");
    EDDY_HELD struct eddy_value *sequence = eddy_sequence_arg(call, 1), *total = eddy_ref(call->args[2]);
    EDDY_HELD struct eddy_value *totals = call->function->builtin->data ? eddy_tuple_new(0) : NULL;
    if (!sequence)
        return NULL;
    for (size_t i = 0; i < eddy_sequence_count(sequence); i++) {
        EDDY_HELD struct eddy_value *item = eddy_sequence_item(sequence, i), *before = total;
        total = before ? eddy_eval_call(call->eval, function, (struct eddy_value *[]){before, item}, NULL, 2, call->err)
                       : eddy_ref(item);
        if (!total)
            return NULL;
        if (totals)
            eddy_tuple_push(totals, eddy_ref(total));
    }
    return totals ? eddy_list_new(totals->items, totals->count) : total ? eddy_ref(total) : eddy_void_new();
}

static struct eddy_value *parse_expression(struct eddy_call *call, eddy_span text)
{
    struct eddy_source *source = eddy_parse("parseExpr", text.data, text.length, call->err);
    if (!source)
        return NULL;
    const struct eddy_ast *only = source->root->count == 1 ? source->root->children[0] : NULL;
    bool is_value =
        only && (only->kind < EDDY_AST_BLOCK || only->kind == EDDY_AST_UPDATE || only->kind == EDDY_AST_DELETE);
    struct eddy_value *code = is_value ? eddy_code_new(only) : NULL;
    if (!code)
        eddy_arg_fail(call, "text", "must hold one expression, not '%.80s'", source->text);
    eddy_source_unref(source);
    return code;
}

static struct eddy_value *call_parse_expr(struct eddy_call *call)
{
    struct eddy_value *texts = call->args[0];
    if (!eddy_value_is_text(texts))
        return eddy_wrong_arg(call, 0, "a string or a vector of strings");
    EDDY_HELD struct eddy_value *codes = eddy_tuple_new(texts->count);
    for (size_t i = 0; i < texts->count; i++)
        if (!(codes->items[i] = parse_expression(call, eddy_value_text(texts, i))))
            return NULL;
    return eddy_ref(texts->form == EDDY_SCALAR ? codes->items[0] : codes);
}

static struct eddy_value *call_eval(struct eddy_call *call)
{
    struct eddy_value *code = call->args[0];
    if (code->form == EDDY_CODE)
        return eddy_evaluate(call->eval, code->code, call->err);
    return eddy_wrong_arg(call, 0, "metacode");
}

static struct eddy_value *call_func_by_name(struct eddy_call *call)
{
    const char *name = eddy_arg_text(call, "name", NULL);
    if (!name)
        return NULL;
    char *text = eddy_format("f(%s)", name); /* in an argument's place, an operator is its function too */
    struct eddy_source *source = eddy_parse("funcByName", text, strlen(text), call->err);
    free(text);
    const struct eddy_ast *only = source && source->root->count == 1 ? source->root->children[0] : NULL;
    struct eddy_value *function = NULL;
    if (!only || only->kind != EDDY_AST_CALL || only->count != 2 || only->children[1]->kind != EDDY_AST_NAME)
        eddy_arg_fail(call, "name", "must be a function's name, not '%.80s'", name);
    else if (!(function = eddy_eval_function(call->eval, only->children[1], call->err)))
        call->err->place.line = 0; /* the call is the place to show */
    eddy_source_unref(source);
    return eddy_as_result(call, function);
}

const struct eddy_builtin eddy_functional_builtins[] = {
    {"each", "func, args...", "func of each element of the arguments, as a vector where the results allow.", call_each,
     NULL},
    {"loop", "func, args...", "func of each element of the arguments, as a tuple.", call_each, "tuple"},
    {"reduce", "func, X, [init]", "Folds X with func(total, element), from init or the first element.", call_fold,
     NULL},
    {"accumulate", "func, X, [init]", "Every running total of reduce.", call_fold, "running"},
    {"parseExpr", "text", "The expression in a string, as metacode.", call_parse_expr, NULL},
    {"eval", "code", "Runs metacode among the current variables.", call_eval, NULL},
    {"funcByName", "name", "The function or operator of that name.", call_func_by_name, NULL},
    {0},
};
