#include "agent/bridge/frame.h"

#include "base/text/text.h"
#include "script/eval/value.h"

#include <jansson.h>
#include <string.h>
#include <sys/param.h>

enum { VERSION = 2, FRAME_ALIGN = 8, LAST_ERRNO = 133, DEEPEST_FILTER = 2 };

int eddy_frame_cut(eddy_span bytes, size_t limit, struct eddy_frame *frame, struct eddy_error *err)
{
    struct eddy_frame_header header;
    frame->size = sizeof header;
    if (bytes.length < sizeof header)
        return 0;
    memcpy(&header, bytes.data, sizeof header);
    if (header.kind < EDDY_FRAME_HELLO || header.kind > EDDY_FRAME_ERROR)
        return eddy_fail(err, EPROTO, "the peer does not speak Eddy's protocol, or only one side uses TLS");
    if (header.length > limit)
        return eddy_fail(err, EPROTO, "a frame has %u bytes, and the limit is %zu", header.length, limit);
    *frame = (struct eddy_frame){header.kind,
                                 {(const char *)bytes.data + sizeof header, header.length},
                                 sizeof header + roundup(header.length, FRAME_ALIGN)};
    return bytes.length >= frame->size;
}

void eddy_refusal_write(const struct eddy_error *refusal, struct eddy_buffer *out)
{
    eddy_buffer_append(out, &(uint32_t){refusal->code}, sizeof(uint32_t));
    eddy_buffer_printf(out, "%s", refusal->message);
}

int eddy_frame_expect(const struct eddy_frame *frame, enum eddy_frame_kind kind, struct eddy_error *err)
{
    uint32_t code;
    if (frame->kind == kind)
        return 0;
    if (frame->kind != EDDY_FRAME_ERROR || frame->body.length < sizeof code)
        return eddy_fail(err, EPROTO, "the peer sent a frame of kind %d, not %d", frame->kind, kind);
    memcpy(&code, frame->body.data, sizeof code);
    eddy_fail(err, code > 0 && code <= LAST_ERRNO ? (int)code : EPROTO, "%.*s",
              (int)MIN(frame->body.length - sizeof code, sizeof err->message),
              (const char *)frame->body.data + sizeof code);
    for (char *c = err->message; *c; c++)
        *c = (unsigned char)*c < ' ' ? ' ' : *c;
    return -err->code;
}

/* Takes the count on `json`. */
static int dump(json_t *json, struct eddy_buffer *out, struct eddy_error *err)
{
    if (!json)
        return eddy_fail(err, EINVAL, "a name, a token or a filter's text is not valid UTF-8");
    size_t size = json_dumpb(json, NULL, 0, JSON_COMPACT);
    json_dumpb(json, eddy_buffer_extend(out, size), size, JSON_COMPACT);
    json_decref(json);
    return 0;
}

static int malformed(struct eddy_error *err)
{
    return eddy_fail(err, EPROTO, "the peer sent a malformed frame");
}

static void release(json_t **json)
{
    json_decref(*json);
}

#define HELD_JSON __attribute__((cleanup(release))) json_t

static json_t *load(const struct eddy_frame *frame)
{
    return json_loadb(frame->body.data, frame->body.length, 0, NULL);
}

int eddy_hello_write(const struct eddy_hello *hello, struct eddy_buffer *out, struct eddy_error *err)
{
    return dump(json_pack("{si ss ss ss}", "version", VERSION, "table", hello->table, "user", hello->user, "token",
                          hello->token),
                out, err);
}

static bool copy_text(char *to, size_t size, const char *text)
{
    return (size_t)snprintf(to, size, "%s", text) < size;
}

int eddy_hello_parse(const struct eddy_frame *frame, struct eddy_hello *hello, struct eddy_error *err)
{
    EDDY_TRY(eddy_frame_expect(frame, EDDY_FRAME_HELLO, err));
    HELD_JSON *json = load(frame);
    const char *table, *user, *token;
    int version;
    if (json_unpack(json, "{si ss ss ss}", "version", &version, "table", &table, "user", &user, "token", &token) < 0)
        return malformed(err);
    if (version != VERSION)
        return eddy_fail(err, EPROTO, "the agent speaks version %d of the protocol, not %d", VERSION, version);
    *hello = (struct eddy_hello){0};
    return copy_text(hello->table, sizeof hello->table, table) && copy_text(hello->user, sizeof hello->user, user) &&
                   copy_text(hello->token, sizeof hello->token, token)
               ? 0
               : malformed(err);
}

int eddy_remote_table_write(const struct eddy_remote_table *table, struct eddy_buffer *out, struct eddy_error *err)
{
    json_t *columns = json_array();
    for (size_t i = 0; i < table->schema.count; i++) {
        const struct eddy_field *field = &table->schema.fields[i];
        if (json_array_append_new(columns, json_pack("[ss]", field->name, eddy_type_name(field->type).text)) < 0) {
            json_decref(columns);
            return dump(NULL, out, err);
        }
    }
    return dump(json_pack("{so sI sI sI si}", "columns", columns, "id", (json_int_t)table->id, "head",
                          (json_int_t)table->head, "origin", (json_int_t)table->origin, "filterColumn",
                          (int)table->filter_column),
                out, err);
}

int eddy_remote_table_parse(const struct eddy_frame *frame, struct eddy_remote_table *table, struct eddy_error *err)
{
    *table = (struct eddy_remote_table){0};
    EDDY_TRY(eddy_frame_expect(frame, EDDY_FRAME_TABLE, err));
    HELD_JSON *json = load(frame);
    json_t *columns;
    json_int_t id, head, origin;
    int filter_column;
    if (json_unpack(json, "{so sI sI sI si}", "columns", &columns, "id", &id, "head", &head, "origin", &origin,
                    "filterColumn", &filter_column) < 0 ||
        json_array_size(columns) == 0 || (size_t)filter_column > json_array_size(columns) || head < 0 || origin < 0)
        return malformed(err);
    *table = (struct eddy_remote_table){{0}, id, head, origin, filter_column};
    for (size_t i = 0; i < json_array_size(columns); i++) {
        const char *name, *spelling;
        eddy_type type;
        if (json_unpack(json_array_get(columns, i), "[ss]", &name, &spelling) < 0 ||
            !eddy_type_parse(spelling, strlen(spelling), &type))
            return malformed(err);
        EDDY_TRY(eddy_schema_add(&table->schema, name, type, err));
    }
    return 0;
}

bool eddy_filter_can_travel(const struct eddy_value *filter)
{
    return filter && eddy_value_is_list(filter) && (filter->form == EDDY_TUPLE || eddy_type_is_column(filter->type));
}

static const char *const form_names[] = {[EDDY_SCALAR] = "scalar", [EDDY_PAIR] = "pair", [EDDY_VECTOR] = "vector"};

/* Data only, never code: a tuple is an array, and anything else has a form, a type and its cells as text. */
static json_t *filter_to_json(const struct eddy_value *value)
{
    json_t *items = json_array();
    struct eddy_buffer text = {0};
    for (size_t i = 0; items && i < value->count; i++) {
        text.length = 0;
        eddy_buffer_room(&text, 0);
        if (value->form != EDDY_TUPLE)
            eddy_cell_format(&text, value->type, eddy_value_cell(value, i), EDDY_SPELL_ISO);
        json_t *item =
            value->form == EDDY_TUPLE ? filter_to_json(value->items[i]) : json_stringn(text.data, text.length);
        if (json_array_append_new(items, item) < 0) {
            json_decref(items);
            items = NULL;
        }
    }
    eddy_buffer_free(&text);
    if (value->form == EDDY_TUPLE)
        return items;
    return json_pack("{ss ss so}", "form", form_names[value->form], "type",
                     eddy_type_name(value->type == EDDY_SYMBOL ? EDDY_STRING : value->type).text, "cells", items);
}

static int cells_from_json(const json_t *cells, struct eddy_value *vector, struct eddy_error *err)
{
    for (size_t i = 0; i < json_array_size(cells); i++) {
        const json_t *item = json_array_get(cells, i);
        eddy_span text = {json_string_value(item), json_string_length(item)};
        eddy_cell cell = eddy_cell_null(vector->type);
        EDDY_TRY(text.length > 0 ? eddy_cell_parse(text, vector->type, NULL, &cell, err) : 0);
        eddy_vector_push(vector, cell);
    }
    return 0;
}

static int filter_from_json(json_t *json, int depth, struct eddy_value **value, struct eddy_error *err)
{
    if (json_is_array(json) && depth < DEEPEST_FILTER && json_array_size(json) == 2) {
        *value = eddy_tuple_new(2);
        EDDY_TRY(filter_from_json(json_array_get(json, 0), depth + 1, &(*value)->items[0], err));
        return filter_from_json(json_array_get(json, 1), depth + 1, &(*value)->items[1], err);
    }
    const char *form, *spelling;
    json_t *cells;
    eddy_type type;
    if (json_unpack(json, "{ss ss so}", "form", &form, "type", &spelling, "cells", &cells) < 0 ||
        !eddy_type_parse(spelling, strlen(spelling), &type) || !eddy_type_is_column(type) || eddy_type_is_array(type) ||
        type == EDDY_SYMBOL)
        return malformed(err);
    EDDY_HELD struct eddy_value *vector = eddy_vector_new(type, 0);
    EDDY_TRY(cells_from_json(cells, vector, err));
    if (strcmp(form, form_names[EDDY_PAIR]) == 0 && vector->count == 2)
        vector->form = EDDY_PAIR;
    /* A filter that is one string would be a function's text. */
    if (strcmp(form, form_names[EDDY_SCALAR]) == 0 && vector->count == 1 && depth > 1)
        *value = eddy_value_item(vector, 0);
    else if (strcmp(form, form_names[vector->form]) == 0)
        *value = eddy_ref(vector);
    return *value ? 0 : malformed(err);
}

int eddy_start_write(const struct eddy_start *start, struct eddy_buffer *out, struct eddy_error *err)
{
    EDDY_TRY(dump(json_pack("{sI sb so}", "from", (json_int_t)start->from, "resumes", start->resumes, "filter",
                            start->filter ? filter_to_json(start->filter) : json_null()),
                  out, err));
    return out->length > EDDY_START_LIMIT
               ? eddy_fail(err, EINVAL, "the filter is larger than %d MiB as text", EDDY_START_LIMIT >> 20)
               : 0;
}

int eddy_start_parse(const struct eddy_frame *frame, struct eddy_start *start, struct eddy_error *err)
{
    *start = (struct eddy_start){0};
    EDDY_TRY(eddy_frame_expect(frame, EDDY_FRAME_START, err));
    HELD_JSON *json = load(frame);
    json_t *filter;
    json_int_t from;
    int resumes;
    if (json_unpack(json, "{sI sb so}", "from", &from, "resumes", &resumes, "filter", &filter) < 0)
        return malformed(err);
    *start = (struct eddy_start){from, resumes, NULL};
    return json_is_null(filter) ? 0 : filter_from_json(filter, 1, &start->filter, err);
}
