/* Reads one message in memory into rows: all of them, or none. */
#include "base/text/characters.h"
#include "base/text/codec.h"
#include "base/text/json.h"
#include "base/text/piece.h"

#include <stdlib.h>
#include <sys/param.h>

enum { MOST_ROW_BYTES = 256 << 20 };

struct eddy_parser {
    const struct eddy_schema *schema;
    struct eddy_records records;
    struct eddy_piece_store store;
    struct eddy_dialect *dialects;
    struct eddy_piece *values; /* of an object, by column; with no text where it has no such key */
    struct eddy_buffer rows;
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
    parser->values = eddy_alloc(schema->count, sizeof *parser->values);
    return parser;
}

void eddy_parser_close(struct eddy_parser *parser)
{
    if (!parser)
        return;
    eddy_records_free(&parser->records);
    eddy_buffer_free(&parser->rows);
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
        char name[EDDY_MAX_NAME + 1];
        if (!eddy_copy_name(parser->records.cells[i].text, name))
            break;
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
static int read_object(struct eddy_parser *parser, struct eddy_json *json, struct eddy_error *err)
{
    const struct eddy_schema *schema = parser->schema;
    if (!eddy_json_take(json, '{'))
        return eddy_json_fail(json, "this is not a JSON object", err);
    memset(parser->values, 0, schema->count * sizeof *parser->values);
    eddy_span stray = {0};
    struct eddy_json_key key = {.column = -1};
    int status;
    while ((status = eddy_json_next_key(json, schema, &key, err)) > 0) {
        struct eddy_piece unwanted, *value = key.is_known ? &parser->values[key.column] : &unwanted;
        if (!key.is_known)
            stray = key.text;
        else if (value->text.data)
            return eddy_fail(err, EINVAL, "the key '%s' comes twice", schema->fields[key.column].name);
        EDDY_TRY(eddy_json_take_value(json, value, err));
    }
    EDDY_TRY(status);
    for (size_t i = 0; i < schema->count; i++) {
        const struct eddy_piece *value = parser->values[i].text.data ? &parser->values[i] : NULL;
        if (!value && stray.data)
            return eddy_fail(err, EINVAL, "it has no key '%s', and no column takes its key '%.*s'",
                             schema->fields[i].name, (int)MIN(stray.length, 80), (const char *)stray.data);
        EDDY_TRY(store_cell(parser, i, value, err));
    }
    return end_row(parser, err);
}

static int read_json(struct eddy_parser *parser, eddy_span message, struct eddy_error *err)
{
    struct eddy_json json = eddy_json_start(message, &parser->records);
    while (!eddy_json_ends(&json)) {
        bool is_list = eddy_json_take(&json, '[');
        if (is_list && eddy_json_take(&json, ']'))
            continue;
        do
            EDDY_TRY(read_object(parser, &json, err));
        while (is_list && eddy_json_take(&json, ','));
        if (is_list && !eddy_json_take(&json, ']'))
            return eddy_json_fail(&json, "',' or ']' expected", err);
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
