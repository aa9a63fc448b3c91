#include "base/text/json.h"

#include "base/text/characters.h"
#include "base/text/number.h"

#include <jansson.h>
#include <xxhash.h>

int eddy_json_fail(const struct eddy_json *json, const char *fault, struct eddy_error *err)
{
    return eddy_fail(err, EINVAL, "bad JSON at byte %td: %s", json->at - json->start + 1, fault);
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

/* Copies the array or object at `at` with null for each NaN. Returns its end, or the text's. */
static const char *copy_value(struct eddy_buffer *copy, const char *at, const char *end)
{
    bool in_string = false;
    ptrdiff_t depth = 0;
    do {
        if (!in_string && eddy_skip(&at, end, "NaN")) {
            eddy_buffer_append(copy, "null", 4);
            continue;
        }
        size_t length = *at == '\\' && at + 1 < end ? 2 : 1;
        in_string ^= *at == '"';
        depth += in_string ? 0 : (*at == '[' || *at == '{') - (*at == ']' || *at == '}');
        eddy_buffer_append(copy, at, length);
        at += length;
    } while (at < end && depth > 0);
    return at;
}

static int take_by_jansson(struct eddy_json *json, eddy_span *text, struct eddy_error *err)
{
    struct eddy_buffer buffer = {0};
    const char *after = copy_value(&buffer, json->at, json->end);
    json_error_t fault;
    json_t *value =
        json_loadb(buffer.data, buffer.length, JSON_DECODE_ANY | JSON_REJECT_DUPLICATES | JSON_ALLOW_NUL, &fault);
    int status = value ? 0 : eddy_json_fail(json, fault.text, err);
    buffer.length = 0;
    if (value)
        spell_value(&buffer, value);
    *text = (eddy_span){eddy_arena_copy(&json->records->arena, buffer.data, buffer.length), buffer.length};
    json->at = after;
    json_decref(value);
    eddy_buffer_free(&buffer);
    return status;
}

/* The first quote, backslash or control character, or `end`. */
EDDY_INLINE const char *find_special(const char *at, const char *end)
{
    for (; end - at >= 16; at += 16) {
        eddy_bytes16 bytes = eddy_load16(at);
        uint64_t found = eddy_bits16((bytes == '"') | (bytes == '\\') | (bytes < ' '));
        if (found)
            return at + __builtin_ctzll(found);
    }
    while (at < end && *at != '"' && *at != '\\' && (unsigned char)*at >= ' ')
        at++;
    return at;
}

/* Of \u and four hex digits; negative for anything else. */
static int take_code_unit(const char **at, const char *end)
{
    int unit = end - *at >= 6 && eddy_skip(at, end, "\\u") ? 0 : -1;
    for (int i = 0; i < 4 && unit >= 0; i++, ++*at)
        unit = eddy_hex_value(**at) < 0 ? -1 : unit << 4 | eddy_hex_value(**at);
    return unit;
}

/* The character that the escape at `*at` stands for; negative if it is none. */
static int take_escape(const char **at, const char *end)
{
    static const char meanings[256] = {
        ['"'] = '"', ['\\'] = '\\', ['/'] = '/', ['b'] = '\b', ['f'] = '\f', ['n'] = '\n', ['r'] = '\r', ['t'] = '\t'};
    char meaning = meanings[(unsigned char)(*at)[1]];
    *at += meaning ? 2 : 0;
    int first = meaning ? meaning : take_code_unit(at, end);
    if (first < 0xd800 || first >= 0xe000)
        return first;
    int second = first < 0xdc00 ? take_code_unit(at, end) : -1;
    return second >= 0xdc00 && second < 0xe000 ? 0x10000 + ((first - 0xd800) << 10) + second - 0xdc00 : -1;
}

static int take_escaped_string(struct eddy_json *json, eddy_span *text, struct eddy_error *err)
{
    const char *at = json->at + 1, *closing = find_special(at, json->end);
    while (json->end - closing > 2 && *closing == '\\')
        closing = find_special(closing + 2, json->end);
    if (closing == json->end || *closing != '"')
        return eddy_json_fail(json, "the string is not closed, or holds a control character", err);
    char *first = eddy_arena_alloc(&json->records->arena, (size_t)(closing - at)), *out = first;
    while (at < closing) {
        if (*at != '\\') {
            *out++ = *at++;
            continue;
        }
        int character = take_escape(&at, closing);
        if (character < 0)
            return eddy_json_fail(json, "the string has a bad escape", err);
        out = eddy_utf8_put(out, (uint32_t)character);
    }
    *text = (eddy_span){first, (size_t)(out - first)};
    json->at = closing + 1;
    return 0;
}

EDDY_INLINE int take_string(struct eddy_json *json, eddy_span *text, struct eddy_error *err)
{
    const char *first = json->at + 1, *closing = find_special(first, json->end);
    if (closing == json->end || *closing != '"')
        return take_escaped_string(json, text, err);
    *text = (eddy_span){first, (size_t)(closing - first)};
    json->at = closing + 1;
    return 0;
}

EDDY_INLINE bool skip_digits(const char **at, const char *end)
{
    const char *first = *at;
    while (*at < end && eddy_is_digit(**at))
        ++*at;
    return *at > first;
}

EDDY_INLINE bool take_number(struct eddy_json *json)
{
    const char *at = json->at, *end = json->end;
    eddy_skip(&at, end, "-");
    if ((!eddy_skip(&at, end, "0") && !skip_digits(&at, end)) || (eddy_skip(&at, end, ".") && !skip_digits(&at, end)))
        return false;
    if (at < end && (*at | 32) == 'e') {
        at += 1 + (end - at > 1 && (at[1] == '+' || at[1] == '-'));
        if (!skip_digits(&at, end))
            return false;
    }
    json->at = at;
    return true;
}

static bool take_null(struct eddy_json *json)
{
    return eddy_skip(&json->at, json->end, "null") || eddy_skip(&json->at, json->end, "NaN");
}

/* An array of only numbers and nulls, without its white space. */
static bool take_numbers(struct eddy_json *json, eddy_span *text)
{
    struct eddy_json inside = *json;
    inside.at++;
    do
        if (eddy_json_ends(&inside) || (!take_number(&inside) && !take_null(&inside)))
            return false;
    while (eddy_json_take(&inside, ','));
    if (!eddy_json_take(&inside, ']'))
        return false;
    char *first = eddy_arena_alloc(&json->records->arena, (size_t)(inside.at - json->at)), *out = first;
    for (; json->at != inside.at; json->at++) {
        *out = *json->at;
        out += *out > ' ';
    }
    *text = (eddy_span){first, (size_t)(out - first)};
    return true;
}

int eddy_json_take_value(struct eddy_json *json, struct eddy_piece *value, struct eddy_error *err)
{
    char mark = eddy_json_ends(json) ? 0 : *json->at;
    const char *first = json->at;
    *value = (struct eddy_piece){{first, 0}, mark == '"', mark == '"', false};
    if (mark == '"')
        return take_string(json, &value->text, err);
    if (mark == '[' || mark == '{')
        return mark == '[' && take_numbers(json, &value->text) ? 0 : take_by_jansson(json, &value->text, err);
    value->is_number = take_number(json);
    if (!value->is_number && !eddy_skip(&json->at, json->end, "true") && !eddy_skip(&json->at, json->end, "false"))
        return take_null(json) ? 0 : eddy_json_fail(json, "a value expected", err);
    value->text.length = (size_t)(json->at - first);
    return 0;
}

/* Passes over a key that is spelled just as `name` is. */
EDDY_INLINE bool take_name(struct eddy_json *json, const char *name, eddy_span *text)
{
    const char *first = json->at + 1, *at = first;
    for (; at < json->end && *at == *name && (unsigned char)*at >= ' ' && *at != '"' && *at != '\\'; name++)
        at++;
    if (*name || at == json->end || *at != '"')
        return false;
    *text = (eddy_span){first, (size_t)(at - first)};
    json->at = at + 1;
    return true;
}

static const struct eddy_field *find_column(const struct eddy_schema *columns, eddy_span key, uint16_t *hints)
{
    char name[EDDY_MAX_NAME + 1];
    if (!eddy_copy_name(key, name))
        return NULL;
    uint16_t *hint = &hints[XXH3_64bits(key.data, key.length) % EDDY_COLUMN_HINTS];
    if (*hint < columns->count && strcasecmp(columns->fields[*hint].name, name) == 0)
        return &columns->fields[*hint];
    const struct eddy_field *field = eddy_schema_find(columns, name);
    *hint = field ? (uint16_t)(field - columns->fields) : *hint;
    return field;
}

/* Keys mostly come in the same order, so the column after the last one is tried first. */
EDDY_INLINE int take_key(struct eddy_json *json, const struct eddy_schema *columns, struct eddy_json_key *key,
                         struct eddy_error *err)
{
    size_t next = (size_t)key->column + 1;
    key->is_known = next < columns->count && take_name(json, columns->fields[next].name, &key->text);
    if (key->is_known) {
        key->column++;
        return 0;
    }
    EDDY_TRY(take_string(json, &key->text, err));
    const struct eddy_field *field = find_column(columns, key->text, json->records->column_hints);
    key->is_known = field;
    key->column = field ? (int)(field - columns->fields) : key->column;
    return 0;
}

int eddy_json_next_key(struct eddy_json *json, const struct eddy_schema *columns, struct eddy_json_key *key,
                       struct eddy_error *err)
{
    if (eddy_json_take(json, '}'))
        return 0;
    if (key->text.data && !eddy_json_take(json, ','))
        return eddy_json_fail(json, "',' or '}' expected", err);
    if (eddy_json_ends(json) || *json->at != '"')
        return eddy_json_fail(json, "a key in double quotes expected", err);
    EDDY_TRY(take_key(json, columns, key, err));
    return eddy_json_take(json, ':') ? 1 : eddy_json_fail(json, "':' expected", err);
}
