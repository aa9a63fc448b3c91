/* Functions of any value: its type, equality, copies, and text. */
#include "base/calendar.h"
#include "base/text/text.h"
#include "script/eval/builtins/builtins.h"
#include "script/plan/op.h"

#include <ctype.h>
#include <math.h>
#include <string.h>

static struct eddy_value *call_type(struct eddy_call *call)
{
    enum { FUNCTION_ID = 20, CODE_ID = 22, TABLE_ID = 27 }; /* DolphinDB's */
    struct eddy_value *value = call->args[0];
    EDDY_HELD struct eddy_value *typed =
        value->form == EDDY_DICTIONARY ? eddy_dictionary_values(value) : eddy_ref(value);
    int other = value->form == EDDY_FUNCTION ? FUNCTION_ID : value->form == EDDY_CODE ? CODE_ID : TABLE_ID;
    return eddy_int_new(EDDY_INT, typed->form <= EDDY_TUPLE ? (int)(typed->type & 127) : other);
}

static struct eddy_value *call_typestr(struct eddy_call *call)
{
    struct eddy_value *value = call->args[0];
    struct eddy_type_name type = eddy_type_name(value->type);
    char *scale = strchr(type.text, '('), text[96];
    if (scale)
        memmove(scale, strchr(scale, ')') + 1, strlen(strchr(scale, ')')));
    if (value->form <= EDDY_TUPLE) {
        bool fast = value->form == EDDY_VECTOR && value->type != EDDY_STRING && value->type != EDDY_BLOB;
        snprintf(text, sizeof text, "%s%s%s", fast ? "FAST " : "", type.text,
                 value->form == EDDY_SCALAR ? ""
                 : value->form == EDDY_PAIR ? " PAIR"
                                            : " VECTOR");
    } else if (value->form == EDDY_DICTIONARY) {
        EDDY_HELD struct eddy_value *keys = NULL, *values = NULL;
        eddy_dictionary_entries(value, &keys, &values);
        snprintf(text, sizeof text, "%s->%s DICTIONARY", eddy_type_name(keys->type).text,
                 eddy_type_name(values->type).text);
    } else {
        static const char *const names[] = {
            [EDDY_TABLE] = "IN-MEMORY TABLE", [EDDY_FUNCTION] = "FUNCTIONDEF", [EDDY_CODE] = "CODE"};
        snprintf(text, sizeof text, "%s", value->form == EDDY_OBJECT ? value->object->class->name : names[value->form]);
        for (char *c = text; *c; c++)
            *c = (char)toupper((unsigned char)*c);
    }
    return eddy_string_new(text);
}

static bool equal_cell(eddy_type type, eddy_cell a, eddy_cell b, double tolerance)
{
    if (eddy_type_lane(type) == EDDY_LANE_FLOAT && fabs(a.f - b.f) <= tolerance)
        return true;
    if (!eddy_type_is_array(type) || a.s.length != b.s.length)
        return eddy_cell_compare(type, a, b) == 0;
    for (size_t i = 0; i < a.s.length; i++)
        if (!equal_cell(eddy_type_element(type), eddy_element_load(type, a.s, i), eddy_element_load(type, b.s, i),
                        tolerance))
            return false;
    return true;
}

/* These give 1, 0 or a failure. */
static int equal_cells(struct eddy_value *a, struct eddy_value *b, double tolerance, struct eddy_error *err)
{
    eddy_type type = a->type;
    if (a->count != b->count || eddy_type_family(a->type) != eddy_type_family(b->type) ||
        (a->type != b->type && !eddy_type_promote(a->type, b->type, &type)))
        return 0;
    EDDY_HELD struct eddy_value *left = eddy_value_store_as(a, type, err),
                                *right = left ? eddy_value_store_as(b, type, err) : NULL;
    if (!right)
        return -err->code;
    for (size_t i = 0; i < a->count; i++)
        if (!equal_cell(type, eddy_value_cell(left, i), eddy_value_cell(right, i), tolerance))
            return 0;
    return 1;
}

/* A table's columns, or a dictionary's keys and values in the order of the keys, as a tuple. */
static struct eddy_value *contents_of(struct eddy_value *value, struct eddy_error *err)
{
    if (value->form != EDDY_DICTIONARY) {
        EDDY_HELD struct eddy_value *table = eddy_table_read(value, err);
        return table ? eddy_tuple_of_columns(table) : NULL;
    }
    EDDY_HELD struct eddy_value *keys = NULL, *values = NULL;
    eddy_dictionary_entries(value, &keys, &values);
    EDDY_HELD struct eddy_value *order = eddy_sorted_positions(&keys, NULL, 1);
    struct eddy_value *contents = eddy_tuple_new(2);
    contents->items[0] = eddy_value_pick(keys, order);
    contents->items[1] = eddy_value_pick(values, order);
    return contents;
}

static int equal(struct eddy_value *a, struct eddy_value *b, double tolerance, struct eddy_error *err)
{
    EDDY_TRY(eddy_stack_check(err));
    if (a == b)
        return 1;
    if ((eddy_table_schema(a) && eddy_table_schema(b)) || (a->form == EDDY_DICTIONARY && b->form == EDDY_DICTIONARY)) {
        EDDY_HELD struct eddy_value *left = contents_of(a, err), *right = left ? contents_of(b, err) : NULL;
        return right ? equal(left, right, tolerance, err) : -err->code;
    }
    if (a->form != b->form || a->form > EDDY_TUPLE)
        return a->form == EDDY_CODE && b->form == EDDY_CODE && a->code == b->code;
    if (a->form != EDDY_TUPLE)
        return equal_cells(a, b, tolerance, err);
    int same = a->count == b->count;
    for (size_t i = 0; i < a->count && same > 0; i++)
        same = equal(a->items[i], b->items[i], tolerance, err);
    return same;
}

static struct eddy_value *call_eq_obj(struct eddy_call *call)
{
    int64_t digits = eddy_arg_int(call, "precision", -1, 0, 300);
    int same = call->failed ? -EINVAL
                            : equal(call->args[0], call->args[1], digits < 0 ? 0 : pow(10, (double)-digits), call->err);
    return eddy_as_result(call, same < 0 ? NULL : eddy_int_new(EDDY_BOOL, same));
}

static struct eddy_value *deep_copy(struct eddy_value *value, struct eddy_error *err)
{
    if (eddy_stack_check(err) < 0)
        return NULL;
    if (value->form == EDDY_TUPLE) {
        EDDY_HELD struct eddy_value *tuple = eddy_tuple_new(value->count);
        for (size_t i = 0; i < value->count; i++)
            if (!(tuple->items[i] = deep_copy(value->items[i], err)))
                return NULL;
        return eddy_ref(tuple);
    }
    if (value->form == EDDY_DICTIONARY) {
        EDDY_HELD struct eddy_value *keys = NULL, *values = NULL;
        eddy_dictionary_entries(value, &keys, &values);
        EDDY_HELD struct eddy_value *copies = deep_copy(values, err),
                                    *copy = eddy_dictionary_new(keys->type, values->type);
        return copies && eddy_dictionary_set(copy, keys, copies, err) == 0 ? eddy_ref(copy) : NULL;
    }
    if (value->form == EDDY_TABLE)
        return eddy_memory_copy(value);
    return value->form == EDDY_OBJECT && value->object->class->scan ? eddy_table_read(value, err) : eddy_ref(value);
}

static struct eddy_value *call_copy(struct eddy_call *call)
{
    return eddy_as_result(call, deep_copy(call->args[0], call->err));
}

static struct eddy_value *call_concat(struct eddy_call *call)
{
    struct eddy_value *list = call->args[0];
    const char *separator = eddy_arg_text(call, "sep", "");
    if (call->failed || list->form > EDDY_TUPLE)
        return eddy_wrong_arg(call, 0, "a vector");
    struct eddy_buffer text = {0};
    int status = 0;
    for (size_t i = 0; i < list->count && status == 0; i++) {
        EDDY_HELD struct eddy_value *item = eddy_value_item(list, i);
        status = eddy_value_format(&text, item, call->err);
        if (i + 1 < list->count || list->form == EDDY_SCALAR) /* two strings are simply joined */
            eddy_buffer_append(&text, separator, strlen(separator));
    }
    struct eddy_value *joined =
        status < 0 ? NULL : eddy_scalar_new(EDDY_STRING, (eddy_cell){.s = {text.data, text.length}});
    eddy_buffer_free(&text);
    return eddy_as_result(call, joined);
}

static struct eddy_value *split_one(eddy_span text, const char *separator)
{
    struct eddy_value *pieces = eddy_vector_new(EDDY_STRING, 0);
    size_t length = strlen(separator);
    for (const char *at = text.data, *end = at + text.length, *found = at; found; at = found ? found + length : end) {
        found = memmem(at, (size_t)(end - at), separator, length);
        eddy_vector_push(pieces, (eddy_cell){.s = {at, (size_t)((found ? found : end) - at)}});
    }
    return pieces;
}

static struct eddy_value *call_split(struct eddy_call *call)
{
    struct eddy_value *texts = call->args[0];
    const char *separator = eddy_arg_text(call, "sep", "");
    if (!eddy_value_is_text(texts))
        return eddy_wrong_arg(call, 0, "a string or a vector of strings");
    if (separator[0] == '\0') {
        eddy_arg_fail(call, "sep", "must not be empty");
        return NULL;
    }
    EDDY_HELD struct eddy_value *all = eddy_tuple_new(texts->count);
    for (size_t i = 0; i < texts->count; i++)
        all->items[i] = split_one(eddy_value_text(texts, i), separator);
    return eddy_ref(texts->form == EDDY_SCALAR ? all->items[0] : all);
}

static struct eddy_value *call_duration(struct eddy_call *call)
{
    if (call->args[0]->type == EDDY_DURATION)
        return eddy_ref(call->args[0]);
    const char *text = eddy_arg_text(call, "X", "");
    struct eddy_error err;
    struct eddy_source *source = eddy_parse("", text, strlen(text), &err);
    const struct eddy_ast *only = source && source->root->count == 1 ? source->root->children[0] : NULL;
    struct eddy_value *duration = only && only->type == EDDY_DURATION ? eddy_scalar_new(only->type, only->cell) : NULL;
    if (!duration)
        eddy_arg_fail(call, "X", "must be a duration such as \"30s\", not '%.80s'", text);
    eddy_source_unref(source);
    return duration;
}

const struct eddy_builtin eddy_object_builtins[] = {
    {"type", "X", "The number of X's type, which equals a constant such as INT.", call_type, NULL},
    {"typestr", "X", "The name of X's type and form, such as FAST INT VECTOR.", call_typestr, NULL},
    {"eqObj", "a, b, [precision]",
     "Whether two values are equal throughout, floats to `precision` decimals if it is given.", call_eq_obj, NULL},
    {"copy", "X", "A deep copy.", call_copy, NULL},
    {"concat", "X, [sep]", "The elements of X as one string, with sep between them.", call_concat, NULL},
    {"split", "text, sep", "The pieces of text between the occurrences of sep.", call_split, NULL},
    {"duration", "X", "The duration that a string spells.", call_duration, NULL},
    {0},
};
