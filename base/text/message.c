/* Reads one message in memory into rows: all of them, or none. */
#include "base/text/characters.h"
#include "base/text/codec.h"
#include "base/text/piece.h"

#include <jansson.h>
#include <stdlib.h>

enum { MOST_ROW_BYTES = 256 << 20 };

struct eddy_parser {
    const struct eddy_schema *schema;
    struct eddy_records records;
    struct eddy_piece_store store;
    struct eddy_dialect *dialects;
    const json_t **values; /* of an object, by column */
    struct eddy_buffer rows, without_nan;
};

struct eddy_parser *eddy_parser_open(const struct eddy_schema *schema, enum eddy_text_format format)
{
    struct eddy_parser *parser = eddy_alloc(1, sizeof *parser);
    eddy_records_init(&parser->records);
    parser->schema = schema;
    parser->records.delimiter = format == EDDY_FORMAT_CSV ? ',' : 0;
    parser->records.ended = true;
    parser->store = eddy_piece_store_new(&parser->records.arena);
    parser->dialects = eddy_alloc(schema->count, sizeof *parser->dialects);
    parser->values = eddy_alloc(schema->count, sizeof(void *));
    return parser;
}

void eddy_parser_close(struct eddy_parser *parser)
{
    if (!parser)
        return;
    eddy_records_free(&parser->records);
    eddy_buffer_free(&parser->rows);
    eddy_buffer_free(&parser->without_nan);
    free(parser->store.symbols);
    free(parser->dialects);
    free(parser->values);
    free(parser);
}

static int store_cell(struct eddy_parser *parser, size_t column, const struct eddy_piece *piece, struct eddy_error *err)
{
    const struct eddy_field *field = &parser->schema->fields[column];
    char *row = eddy_buffer_room(&parser->rows, parser->schema->row_size);
    return eddy_piece_store(piece, field, &parser->dialects[column], &parser->store, row, err) < 0
               ? eddy_error_prefix(err, "column '%s'", field->name)
               : 0;
}

static int end_row(struct eddy_parser *parser, struct eddy_error *err)
{
    if (parser->rows.length > MOST_ROW_BYTES)
        return eddy_fail(err, EINVAL, "the message's rows take more than %d MiB", MOST_ROW_BYTES >> 20);
    parser->rows.length += parser->schema->row_size;
    return 0;
}

/* How many cells of the record name a column, and in `in_place` how many their own. */
static size_t count_names(const struct eddy_parser *parser, size_t *in_place)
{
    size_t count = *in_place = 0;
    for (size_t i = 0; i < parser->records.count && i == count; i++) {
        eddy_span text = parser->records.cells[i].text;
        char name[EDDY_MAX_NAME + 1];
        if (text.length == 0 || text.length > EDDY_MAX_NAME)
            break;
        *(char *)mempcpy(name, text.data, text.length) = '\0';
        const struct eddy_field *field = eddy_schema_find(parser->schema, name);
        count += field != NULL;
        *in_place += field == parser->schema->fields + i;
    }
    return count;
}

static int read_csv(struct eddy_parser *parser, eddy_span message, struct eddy_error *err)
{
    struct eddy_records *records = &parser->records;
    size_t columns = parser->schema->count, in_place;
    records->text = message;
    records->next = (struct eddy_position){.line = 1};
    int status;
    for (bool is_first = true; (status = eddy_records_next(records, err)) > 0; is_first = false) {
        if (records->count != columns)
            return eddy_fail(err, EINVAL, "it has %zu cell%s, but the table has %zu columns", records->count,
                             records->count == 1 ? "" : "s", columns);
        /* A lone line is a row, even one that spells the names. */
        if (is_first && records->next.at < message.length && count_names(parser, &in_place) == columns) {
            if (in_place < columns)
                return eddy_fail(err, EINVAL, "the header has the columns in another order than the table");
            continue;
        }
        for (size_t i = 0; i < columns; i++)
            EDDY_TRY(store_cell(parser, i, &records->cells[i], err));
        EDDY_TRY(end_row(parser, err));
    }
    return status;
}

/* As in a file, a key may be left out for NULL, but not beside one that no column takes: that may be a misspelling. */
static int read_object(struct eddy_parser *parser, json_t *object, struct eddy_error *err)
{
    const struct eddy_schema *schema = parser->schema;
    if (!json_is_object(object))
        return eddy_fail(err, EINVAL, "it is not a JSON object");
    memset(parser->values, 0, schema->count * sizeof(void *));
    const char *stray = NULL;
    size_t column = 0;
    for (void *entry = json_object_iter(object); entry; entry = json_object_iter_next(object, entry)) {
        const char *key = json_object_iter_key(entry);
        bool is_next = column < schema->count && strcmp(schema->fields[column].name, key) == 0;
        const struct eddy_field *field = is_next ? &schema->fields[column] : eddy_schema_find(schema, key);
        stray = field ? stray : key;
        if (!field)
            continue;
        column = field - schema->fields;
        if (parser->values[column])
            return eddy_fail(err, EINVAL, "the key '%s' comes twice", key);
        parser->values[column++] = json_object_iter_value(entry);
    }
    for (size_t i = 0; i < schema->count; i++) {
        const json_t *value = parser->values[i];
        if (!value && stray)
            return eddy_fail(err, EINVAL, "it has no key '%s', and no column takes its key '%.80s'",
                             schema->fields[i].name, stray);
        struct eddy_piece piece = value ? eddy_records_spell_json(&parser->records, value) : (struct eddy_piece){0};
        EDDY_TRY(store_cell(parser, i, value ? &piece : NULL, err));
    }
    return end_row(parser, err);
}

static int read_json(struct eddy_parser *parser, eddy_span message, struct eddy_error *err)
{
    message = eddy_json_without_nan(&parser->without_nan, message);
    for (const char *at = message.data, *end = at + message.length; at < end;) {
        if (*at && (unsigned char)*at <= ' ') {
            at++;
            continue;
        }
        json_error_t fault;
        json_t *json =
            json_loadb(at, end - at, JSON_REJECT_DUPLICATES | JSON_ALLOW_NUL | JSON_DISABLE_EOF_CHECK, &fault);
        if (!json)
            return eddy_fail(err, EINVAL, "bad JSON at byte %td: %s", at - (const char *)message.data + fault.position,
                             fault.text);
        int status = json_is_array(json) ? 0 : read_object(parser, json, err);
        for (size_t i = 0; status == 0 && i < json_array_size(json); i++)
            status = read_object(parser, json_array_get(json, i), err);
        json_decref(json);
        EDDY_TRY(status);
        at += fault.position;
    }
    return 0;
}

int eddy_parser_read(struct eddy_parser *parser, eddy_span message, struct eddy_rows *rows, struct eddy_error *err)
{
    size_t size = parser->schema->row_size;
    parser->rows.length = 0;
    eddy_arena_reset(&parser->records.arena);
    for (size_t i = 0; i < parser->schema->count; i++)
        parser->dialects[i] =
            (struct eddy_dialect){.decimal_mark = '.', .usual_mark = '.', .date_orders = EDDY_EITHER_FIRST};
    if (message.length >= 3 && memcmp(message.data, "\xef\xbb\xbf", 3) == 0)
        message = (eddy_span){(const char *)message.data + 3, message.length - 3};
    if (message.length > 0 && (parser->records.delimiter ? read_csv : read_json)(parser, message, err) < 0)
        return eddy_error_prefix(err, "row %zu", parser->rows.length / size + 1);
    *rows = (struct eddy_rows){parser->rows.data, size, parser->rows.length / size};
    return 0;
}
