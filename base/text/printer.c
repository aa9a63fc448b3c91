/* Rows as CSV, as JSON Lines, or as a table for people. */
#include "base/symbols.h"
#include "base/text/characters.h"
#include "base/text/codec.h"
#include "base/text/text.h"

#include <stdlib.h>
#include <sys/param.h>

enum {
    WRITE_BYTES = 1 << 16,
    ALIGNED_BYTES = 1 << 20, /* a table's columns are as wide as this much text needs, and only grow after it */
    WIDEST_PADDING = 60,     /* one long cell does not widen every row */
};

struct printer {
    struct eddy_staged_sink staged;
    FILE *out;
    void (*put_row)(struct printer *printer, const void *row);
    struct eddy_buffer text; /* whole lines, not yet written */
    struct eddy_buffer cell;
    struct eddy_buffer held; /* a table's cells, each terminated, until their widths are known */
    size_t *widths;          /* of a table's columns, or of JSON's keys */
    struct eddy_buffer keys; /* all that stands before each value of a JSON object */
    bool has_heading;
};

EDDY_INLINE void put(struct eddy_buffer *out, const char *text)
{
    eddy_buffer_append(out, text, strlen(text));
}

static void put_repeated(struct eddy_buffer *out, char c, size_t count)
{
    memset(eddy_buffer_extend(out, count), c, count);
}

static eddy_span name_of(const struct eddy_field *field)
{
    return (eddy_span){field->name, strlen(field->name)};
}

static bool is_plain_text(eddy_span bytes)
{
    return eddy_utf8_prefix(bytes) == bytes.length && !memchr(bytes.data, 0, bytes.length) &&
           !(bytes.length >= 2 && memcmp(bytes.data, "\\x", 2) == 0);
}

/* Valid until the next call. A BLOB that is not plain text is spelled \x and hex digits. */
static eddy_span spell(struct printer *printer, eddy_type type, eddy_cell cell)
{
    if (type == EDDY_SYMBOL)
        return eddy_symbol_span((eddy_symbol)cell.i);
    if (!eddy_type_is_array(type) && eddy_cell_is_null(type, cell))
        return (eddy_span){"", 0};
    if (type == EDDY_STRING || (type == EDDY_BLOB && is_plain_text(cell.s)))
        return cell.s;
    printer->cell.length = 0;
    if (type == EDDY_BLOB) {
        put(&printer->cell, "\\x");
        for (size_t i = 0; i < 2 * cell.s.length; i++) {
            unsigned byte = ((const unsigned char *)cell.s.data)[i / 2];
            put_repeated(&printer->cell, "0123456789abcdef"[i % 2 ? byte & 15 : byte >> 4], 1);
        }
    } else {
        eddy_cell_format(&printer->cell, type, cell, EDDY_SPELL_ISO);
    }
    return (eddy_span){printer->cell.data, printer->cell.length};
}

/* Whether the reader would take the bare text for anything else. */
static bool needs_quotes(eddy_span text)
{
    const char *bytes = text.data;
    for (size_t i = 0; i < text.length; i++)
        if (bytes[i] == ',' || bytes[i] == '"' || bytes[i] == ';' || bytes[i] == '|' || (unsigned char)bytes[i] < ' ')
            return true;
    return eddy_trim(text).length != text.length || eddy_spells_null_text(text) || eddy_spells_total(text) ||
           eddy_spells_rule(text);
}

static void put_csv_text(struct eddy_buffer *out, eddy_span text)
{
    if (!needs_quotes(text)) {
        eddy_buffer_append(out, text.data, text.length);
        return;
    }
    put(out, "\"");
    for (const char *c = text.data, *end = c + text.length; c < end; c++)
        put_repeated(out, *c, *c == '"' ? 2 : 1);
    put(out, "\"");
}

static void put_csv_header(struct printer *printer, const struct eddy_schema *schema)
{
    for (size_t i = 0; i < schema->count; i++) {
        put_csv_text(&printer->text, name_of(&schema->fields[i]));
        put(&printer->text, i + 1 < schema->count ? "," : "\n");
    }
}

static void put_csv_row(struct printer *printer, const void *row)
{
    const struct eddy_schema *schema = printer->staged.sink.schema;
    struct eddy_buffer *out = &printer->text;
    size_t start = out->length;
    for (size_t i = 0; i < schema->count; i++) {
        eddy_type type = schema->fields[i].type;
        eddy_cell cell = eddy_field_load(&schema->fields[i], row);
        if (type == EDDY_SYMBOL || eddy_type_lane(type) == EDDY_LANE_SPAN)
            put_csv_text(out, spell(printer, type, cell));
        else
            eddy_cell_format(out, type, cell, EDDY_SPELL_ISO);
        put(out, ",");
    }
    if (schema->count == 0)
        return;
    /* Readers skip a blank line or one of bare commas, so a row of NULLs starts with an empty quoted cell. */
    if (out->length - start == schema->count) {
        out->length = start;
        put(out, "\"\"");
        put_repeated(out, ',', schema->count);
    }
    out->data[out->length - 1] = '\n';
}

/* Control characters and stray bytes reach neither a terminal nor a JSON parser. */
static void put_escaped(struct eddy_buffer *out, eddy_span text, bool json)
{
    const char *at = text.data, *end = at + text.length;
    while (at < end) {
        const char *plain = at;
        while (at < end && *at >= ' ' && *at < 0x7f && *at != '"' && *at != '\\')
            at++;
        eddy_buffer_append(out, plain, (size_t)(at - plain));
        if (at == end)
            break;
        uint32_t c = (unsigned char)*at;
        size_t size = c < 0x80 ? 1 : eddy_utf8_next((eddy_span){at, (size_t)(end - at)}, &c);
        if (size == 0)
            put(out, "\uFFFD");
        else if (c == '\n' || c == '\r' || c == '\t')
            put(out, c == '\n' ? "\\n" : c == '\r' ? "\\r" : "\\t");
        else if (c < ' ' || (c >= 0x7f && c < 0xa0))
            eddy_buffer_printf(out, "\\u%04x", c);
        else if (json && (c == '"' || c == '\\'))
            put(out, c == '"' ? "\\\"" : "\\\\");
        else
            eddy_buffer_append(out, at, size);
        at += MAX(size, 1);
    }
}

static void put_json_text(struct eddy_buffer *out, eddy_span text)
{
    put(out, "\"");
    put_escaped(out, text, true);
    put(out, "\"");
}

static void put_json_cell(struct printer *printer, eddy_type type, eddy_cell cell)
{
    struct eddy_buffer *out = &printer->text;
    if (eddy_type_is_array(type)) {
        put(out, "[");
        for (size_t i = 0; i < cell.s.length; i++) {
            put(out, i ? "," : "");
            put_json_cell(printer, eddy_type_element(type), eddy_element_load(type, cell.s, i));
        }
        put(out, "]");
    } else if (eddy_cell_is_null(type, cell)) {
        put(out, "null");
    } else if (eddy_type_is_numeric(type) && eddy_type_lane(type) != EDDY_LANE_DECIMAL) {
        eddy_cell_format(out, type, cell, EDDY_SPELL_ISO);
    } else if (type == EDDY_SYMBOL || eddy_type_lane(type) == EDDY_LANE_SPAN) {
        put_json_text(out, spell(printer, type, cell));
    } else { /* decimals too: most parsers would round a bare number to a double */
        put(out, "\"");
        eddy_cell_format(out, type, cell, EDDY_SPELL_ISO);
        put(out, "\"");
    }
}

static void spell_json_keys(struct printer *printer, const struct eddy_schema *schema)
{
    for (size_t i = 0; i < schema->count; i++) {
        size_t start = printer->keys.length;
        put(&printer->keys, i ? "," : "");
        put_json_text(&printer->keys, name_of(&schema->fields[i]));
        put(&printer->keys, ":");
        printer->widths[i] = printer->keys.length - start;
    }
}

static void put_json_row(struct printer *printer, const void *row)
{
    const struct eddy_schema *schema = printer->staged.sink.schema;
    const char *key = printer->keys.data;
    put(&printer->text, "{");
    for (size_t i = 0; i < schema->count; key += printer->widths[i++]) {
        eddy_buffer_append(&printer->text, key, printer->widths[i]);
        put_json_cell(printer, schema->fields[i].type, eddy_field_load(&schema->fields[i], row));
    }
    put(&printer->text, "}\n");
}

/* Characters from U+3000 up, which are CJK and emoji, take two terminal cells. */
static size_t display_width(const char *text)
{
    size_t width = 0;
    for (const unsigned char *c = (const unsigned char *)text; *c; c++)
        width += ((*c & 0xc0) != 0x80) + (*c >= 0xe3);
    return width;
}

static void hold_cell(struct printer *printer, size_t column, eddy_span text)
{
    size_t start = printer->held.length;
    put_escaped(&printer->held, text, false);
    put_repeated(&printer->held, '\0', 1);
    size_t width = display_width(printer->held.data + start);
    printer->widths[column] = MAX(printer->widths[column], MIN(width, WIDEST_PADDING));
}

static void hold_table_row(struct printer *printer, const void *row)
{
    const struct eddy_schema *schema = printer->staged.sink.schema;
    for (size_t i = 0; i < schema->count; i++)
        hold_cell(printer, i, spell(printer, schema->fields[i].type, eddy_field_load(&schema->fields[i], row)));
}

/* Returns the cells after this line's. Numbers are aligned right. */
static const char *put_table_line(struct printer *printer, const char *cells)
{
    const struct eddy_schema *schema = printer->staged.sink.schema;
    size_t owed = 0; /* spaces, written only if text follows them */
    for (size_t i = 0; i < schema->count; i++) {
        size_t length = strlen(cells), width = display_width(cells);
        size_t padding = printer->widths[i] - MIN(width, printer->widths[i]);
        bool right = eddy_type_is_numeric(schema->fields[i].type);
        owed += right ? padding : 0;
        if (length > 0) {
            put_repeated(&printer->text, ' ', owed);
            put(&printer->text, cells);
            owed = 0;
        }
        owed += 2 + (right ? 0 : padding);
        cells += length + 1;
    }
    put(&printer->text, "\n");
    return cells;
}

static void put_held_lines(struct printer *printer)
{
    size_t columns = printer->staged.sink.schema->count;
    for (const char *cells = printer->held.data; cells < printer->held.data + printer->held.length;) {
        cells = put_table_line(printer, cells);
        for (size_t i = 0; !printer->has_heading && i < columns; i++) {
            put_repeated(&printer->text, '-', printer->widths[i]);
            put(&printer->text, i + 1 < columns ? "  " : "\n");
        }
        printer->has_heading = true;
    }
    printer->held.length = 0;
}

static int write_out(struct eddy_sink *sink, struct eddy_error *err)
{
    struct printer *printer = (struct printer *)sink;
    if (printer->held.length > 0)
        put_held_lines(printer);
    size_t length = printer->text.length;
    printer->text.length = 0;
    if (length > 0 && fwrite(printer->text.data, 1, length, printer->out) != length)
        return eddy_fail_system(err, errno ? errno : EIO, "cannot write the rows");
    return 0;
}

static int print_rows(struct eddy_sink *sink, const struct eddy_rows *rows, struct eddy_error *err)
{
    struct printer *printer = (struct printer *)sink;
    for (size_t i = 0; i < rows->count; i++) {
        printer->put_row(printer, eddy_row_at(rows, i));
        if (printer->text.length >= WRITE_BYTES || printer->held.length >= ALIGNED_BYTES)
            EDDY_TRY(write_out(sink, err));
    }
    return 0;
}

static void close_printer(struct eddy_sink *sink)
{
    struct printer *printer = (struct printer *)sink;
    struct eddy_error left_in_stream; /* its owner sees ferror */
    write_out(sink, &left_in_stream);
    eddy_buffer_free(&printer->text);
    eddy_buffer_free(&printer->cell);
    eddy_buffer_free(&printer->held);
    eddy_buffer_free(&printer->keys);
    free(printer->widths);
    free(printer->staged.stage.first);
    free(printer);
}

struct eddy_sink *eddy_printer_open(FILE *out, enum eddy_text_format format, const struct eddy_schema *schema,
                                    struct eddy_error *err)
{
    struct printer *printer = eddy_alloc(1, sizeof *printer);
    struct eddy_sink *sink = &printer->staged.sink;
    if (eddy_staged_sink_init(&printer->staged, schema, err) < 0) {
        free(printer);
        return NULL;
    }
    sink->write = print_rows;
    sink->end_batch = write_out;
    sink->close = close_printer;
    printer->out = out;
    printer->widths = eddy_alloc(schema->count, sizeof *printer->widths);
    if (format == EDDY_FORMAT_JSONL) {
        printer->put_row = put_json_row;
        spell_json_keys(printer, schema);
    } else if (format == EDDY_FORMAT_CSV) {
        printer->put_row = put_csv_row;
        put_csv_header(printer, schema);
        if (write_out(sink, err) < 0) {
            close_printer(sink);
            return NULL;
        }
    } else {
        printer->put_row = hold_table_row;
        for (size_t i = 0; i < schema->count; i++)
            hold_cell(printer, i, name_of(&schema->fields[i]));
    }
    return sink;
}

int eddy_text_format_parse(const char *name, enum eddy_text_format *format, struct eddy_error *err)
{
    static const char *const names[] = {"table", "csv", "jsonl"};
    for (size_t i = 0; i < EDDY_COUNT(names); i++) {
        if (strcmp(name, names[i]) == 0) {
            *format = (enum eddy_text_format)i;
            return 0;
        }
    }
    return eddy_fail(err, EINVAL, "unknown format '%s': use table, csv or jsonl", name);
}
