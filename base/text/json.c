/* Spells the values of a JSON object as a CSV file would, so that one set of rules reads both. */
#include "base/text/characters.h"
#include "base/text/number.h"
#include "base/text/records.h"

#include <jansson.h>

eddy_span eddy_json_without_nan(struct eddy_buffer *copy, eddy_span line)
{
    if (!memmem(line.data, line.length, "NaN", 3))
        return line;
    const char *at = line.data, *end = at + line.length;
    copy->length = 0;
    for (bool in_string = false; at < end;) {
        if (!in_string && eddy_skip(&at, end, "NaN")) {
            eddy_buffer_append(copy, "null", 4);
            continue;
        }
        size_t length = *at == '\\' && at + 1 < end ? 2 : 1;
        in_string ^= *at == '"';
        eddy_buffer_append(copy, at, length);
        at += length;
    }
    return (eddy_span){copy->data, copy->length};
}

static int append_dump(const char *text, size_t length, void *out)
{
    eddy_buffer_append(out, text, length);
    return 0;
}

/* Whether an array holds only what an array column can: numbers, and times or decimals as strings. */
static bool is_flat(const json_t *array)
{
    for (size_t i = 0; i < json_array_size(array); i++) {
        const json_t *element = json_array_get(array, i);
        const char *text = json_string_value(element);
        if (json_is_array(element) || json_is_object(element) ||
            (text && (!(eddy_is_digit(*text) || *text == '-') || strchr(text, ','))))
            return false;
    }
    return true;
}

static void spell_value(struct eddy_buffer *out, const json_t *value)
{
    char number[64];
    if (json_is_string(value)) {
        eddy_buffer_append(out, json_string_value(value), json_string_length(value));
    } else if (json_is_integer(value)) {
        eddy_buffer_append(out, number, (size_t)(eddy_put_integer(number, json_integer_value(value)) - number));
    } else if (json_is_real(value)) {
        size_t length = (size_t)(eddy_put_floating(number, json_real_value(value), false) - number);
        eddy_buffer_append(out, number, length);
        if (!memchr(number, '.', length) && !memchr(number, 'e', length))
            eddy_buffer_append(out, ".0", 2);
    } else if (json_is_array(value) && is_flat(value)) {
        eddy_buffer_append(out, "[", 1);
        for (size_t i = 0; i < json_array_size(value); i++) {
            eddy_buffer_append(out, ",", i > 0);
            spell_value(out, json_array_get(value, i));
        }
        eddy_buffer_append(out, "]", 1);
    } else {
        json_dump_callback(value, append_dump, out, JSON_ENCODE_ANY | JSON_COMPACT);
    }
}

struct eddy_piece eddy_records_spell_json(struct eddy_records *records, const json_t *value)
{
    struct eddy_buffer *text = &records->scratch;
    text->length = 0;
    if (!json_is_null(value))
        spell_value(text, value);
    return (struct eddy_piece){{eddy_arena_copy(&records->arena, text->data, text->length), text->length},
                               json_is_string(value),
                               json_is_string(value)};
}

/* Keys mostly come in the same order, so the column after the last one is tried first. */
static int find_column(struct eddy_schema *columns, const char *key, size_t likely, struct eddy_error *err)
{
    if (likely < columns->count && strcmp(columns->fields[likely].name, key) == 0)
        return (int)likely;
    const struct eddy_field *field = eddy_schema_find(columns, key);
    if (field)
        return (int)(field - columns->fields);
    EDDY_TRY(eddy_schema_add(columns, key, EDDY_STRING, err));
    return (int)columns->count - 1;
}

static int split_object(struct eddy_records *records, json_t *object, struct eddy_error *err)
{
    int column = -1;
    for (void *entry = json_object_iter(object); entry; entry = json_object_iter_next(object, entry)) {
        const json_t *value = json_object_iter_value(entry);
        column = find_column(&records->columns, json_object_iter_key(entry), (size_t)column + 1, err);
        EDDY_TRY(column);
        while (records->count <= (size_t)column)
            eddy_records_add(records, (eddy_span){"", 0}, false);
        struct eddy_piece *cell = &records->cells[column];
        if (cell->text.length > 0)
            return eddy_fail(err, EINVAL, "the key '%s' comes twice", json_object_iter_key(entry));
        *cell = eddy_records_spell_json(records, value);
    }
    return 1;
}

int eddy_records_split_json(struct eddy_records *records, eddy_span line, struct eddy_error *err)
{
    if (line.length == 0)
        return 0;
    line = eddy_json_without_nan(&records->scratch, line);
    json_error_t fault;
    json_t *object = json_loadb(line.data, line.length, JSON_REJECT_DUPLICATES | JSON_ALLOW_NUL, &fault);
    if (json_is_object(object)) {
        int status = split_object(records, object, err);
        json_decref(object);
        return status;
    }
    if (object)
        eddy_fail(err, EINVAL, "this is a JSON array, not an object");
    else
        eddy_fail(err, EINVAL, "bad JSON at character %d: %s", fault.column, fault.text);
    json_decref(object);
    return eddy_error_help(err, "JSON Lines has one whole object on each line; `jq -c '.[]'` turns an array into that");
}
