#include "base/text/records.h"

#include "base/text/characters.h"
#include "base/text/dialect.h"
#include "base/text/json.h"

#include <stdlib.h>

enum { NEEDS_TEXT, FOUND, NEEDS_PARSER };
enum { BLOCK = 64 };

bool eddy_copy_name(eddy_span text, char name[static EDDY_MAX_NAME + 1])
{
    if (text.length > EDDY_MAX_NAME || memchr(text.data, 0, text.length))
        return false;
    *(char *)mempcpy(name, text.data, text.length) = '\0';
    return true;
}

static void start_parser(struct csv_parser *parser)
{
    csv_init(parser, CSV_STRICT | CSV_STRICT_FINI);
    csv_set_blk_size(parser, 1 << 16); /* it grows its cell by this much at a time */
}

void eddy_records_init(struct eddy_records *records)
{
    *records = (struct eddy_records){.next.line = 1};
    start_parser(&records->quoted_parser);
}

void eddy_records_free(struct eddy_records *records)
{
    free(records->cells);
    eddy_arena_free(&records->arena);
    eddy_schema_free(&records->columns);
    csv_free(&records->quoted_parser);
}

EDDY_INLINE void add_cell(struct eddy_records *records, eddy_span text, bool quoted)
{
    if (records->count == records->capacity) {
        records->capacity = 2 * records->capacity + 16;
        records->cells = eddy_realloc(records->cells, records->capacity, sizeof *records->cells);
    }
    records->cells[records->count++] = (struct eddy_piece){text, quoted, quoted, false};
}

static const char *line_start(const struct eddy_records *records, const struct eddy_position *next)
{
    const char *at = (const char *)records->text.data + next->at;
    return at + (next->after_cr && next->at < records->text.length && *at == '\n');
}

/* `stop` is the line's end, or the text's. */
static void pass_line(const struct eddy_records *records, struct eddy_position *next, const char *stop)
{
    size_t at = (size_t)(stop - (const char *)records->text.data);
    bool has_end = at < records->text.length;
    next->at = at + has_end;
    next->line++;
    next->after_cr = has_end && *stop == '\r';
}

/* Takes the next line, which ends with LF, CRLF or CR, and leaves the end out. */
static bool take_line(const struct eddy_records *records, struct eddy_position *next, eddy_span *line)
{
    enum { STRETCH = 256 }; /* so that a file without LF is not searched to its end for each line */
    const char *end = (const char *)records->text.data + records->text.length, *stop = NULL;
    const char *at = line_start(records, next);
    for (const char *from = at; !stop && from < end; from += end - from < STRETCH ? end - from : STRETCH) {
        size_t length = end - from < STRETCH ? (size_t)(end - from) : STRETCH;
        const char *lf = memchr(from, '\n', length), *cr = memchr(from, '\r', lf ? (size_t)(lf - from) : length);
        stop = cr ? cr : lf;
    }
    if (!stop && (!records->ended || at == end))
        return false;
    *line = (eddy_span){at, (size_t)((stop ? stop : end) - at)};
    pass_line(records, next, stop ? stop : end);
    return true;
}

bool eddy_records_skip_to(struct eddy_records *records, uint64_t line)
{
    for (eddy_span skipped; records->next.line < line;)
        if (!take_line(records, &records->next, &skipped))
            return false;
    return true;
}

/* A bit for each delimiter and line end among the BLOCK bytes at `at`. The end of the text counts as one. */
EDDY_INLINE uint64_t find_stops(const char *at, const char *end, char delimiter)
{
    char padded[BLOCK];
    if (end - at < BLOCK) {
        memset(padded, 0, sizeof padded);
        *(char *)mempcpy(padded, at, (size_t)(end - at)) = '\n';
        at = padded;
    }
    uint64_t stops = 0;
#pragma GCC unroll 4
    for (size_t i = 0; i < BLOCK; i += sizeof(eddy_bytes16)) {
        eddy_bytes16 bytes = eddy_load16(at + i);
        stops |= eddy_bits16((bytes == (unsigned char)delimiter) | (bytes == '\n') | (bytes == '\r')) << i;
    }
    return stops;
}

/* The quote that closes the cell that starts at `opening`, or NULL. */
static const char *find_closing(const char *opening, const char *end)
{
    const char *quote = memchr(opening + 1, '"', (size_t)(end - opening - 1));
    while (quote && end - quote > 1 && quote[1] == '"')
        quote = memchr(quote + 2, '"', (size_t)(end - quote - 2));
    return quote;
}

static eddy_span unquote(eddy_span cell, struct eddy_arena *arena)
{
    const char *at = (const char *)cell.data + 1, *end = at + cell.length - 2;
    const char *quote = memchr(at, '"', (size_t)(end - at));
    if (!quote)
        return (eddy_span){at, cell.length - 2};
    char *first = eddy_arena_alloc(arena, cell.length), *out = first;
    for (; quote; at = quote + 2, quote = memchr(at, '"', (size_t)(end - at)))
        out = mempcpy(out, at, (size_t)(quote + 1 - at));
    return (eddy_span){first, (size_t)((char *)mempcpy(out, at, (size_t)(end - at)) - first)};
}

/* A line needs no parser unless a quoted cell holds a line end, or its quotes are wrong. */
static int split_plain(struct eddy_records *records)
{
    struct eddy_position *next = &records->next;
    const char *end = (const char *)records->text.data + records->text.length, *at = line_start(records, next);
    const char *closing = NULL; /* the quote, while one is open */
    char delimiter = records->delimiter;
    if (at == end)
        return NEEDS_TEXT;
    for (const char *block = at;; block += BLOCK) {
        for (uint64_t stops = find_stops(block, end, delimiter); stops; stops &= stops - 1) {
            const char *stop = block + __builtin_ctzll(stops);
            bool ends_line = stop == end || *stop != delimiter;
            if (stop == end && !records->ended)
                return NEEDS_TEXT;
            if (closing && stop < closing && !ends_line)
                continue;
            eddy_span cell = eddy_trim((eddy_span){at, (size_t)(stop - at)});
            const char *first = cell.data;
            bool quoted = cell.length > 0 && *first == '"';
            if (quoted) {
                closing = closing ? closing : find_closing(first, end);
                if (closing && stop < closing && !ends_line)
                    continue;
                if (closing != first + cell.length - 1)
                    return NEEDS_PARSER;
                cell = unquote(cell, &records->arena);
                closing = NULL;
            }
            add_cell(records, cell, quoted);
            if (ends_line) {
                pass_line(records, next, stop);
                return FOUND;
            }
            at = stop + 1;
        }
    }
}

static void on_cell(void *text, size_t length, void *context)
{
    struct eddy_records *records = context;
    add_cell(records, (eddy_span){eddy_arena_copy(&records->arena, text, length), length}, false);
}

static void on_row_end(int terminator, void *records)
{
    (void)terminator;
    ((struct eddy_records *)records)->quoted_row_ended = true;
}

/* libcsv does not say which cells it unquoted, so walk the record beside them. */
static void mark_quoted(struct eddy_records *records, const char *at, const char *end)
{
    for (size_t i = 0; i < records->count && at < end; i++) {
        struct eddy_piece *cell = &records->cells[i];
        while (at < end && eddy_is_blank(*at) && *at != records->delimiter)
            at++;
        cell->is_literal = cell->quoted = at < end && *at == '"';
        size_t quotes = cell->quoted ? 2 : 0;
        for (size_t j = 0; cell->quoted && j < cell->text.length; j++)
            quotes += ((const char *)cell->text.data)[j] == '"';
        for (at += cell->text.length + quotes; at < end && *at++ != records->delimiter;)
            continue;
    }
}

/* Takes lines for as long as a quote is open. */
static int split_quoted(struct eddy_records *records, struct eddy_error *err)
{
    struct eddy_position next = records->next;
    eddy_span line;
    if (!take_line(records, &next, &line))
        return NEEDS_TEXT;
    struct csv_parser *parser = &records->quoted_parser;
    const char *text = records->text.data, *fed = line.data;
    records->count = 0;
    records->quoted_row_ended = false;
    csv_set_delim(parser, (unsigned char)records->delimiter);
    for (eddy_span more; csv_error(parser) == 0;) {
        fed += csv_parse(parser, fed, (size_t)(text + next.at - fed), on_cell, on_row_end, records);
        if (records->quoted_row_ended || !take_line(records, &next, &more))
            break;
    }
    bool stray = csv_error(parser) != 0, whole = records->quoted_row_ended || records->ended;
    if (stray || csv_fini(parser, on_cell, on_row_end, records) != 0) {
        csv_free(parser);
        start_parser(parser);
        if (!stray && !whole)
            return NEEDS_TEXT;
        records->next = next;
        eddy_fail(err, EINVAL, "column %zu has a quote that is %s", records->count + 1,
                  stray ? "not closed, or not doubled" : "never closed");
        return eddy_error_help(err, "put a cell that holds a quote in quotes, and write the quote twice");
    }
    records->next = next;
    mark_quoted(records, line.data, fed);
    return FOUND;
}

/* A key that the file has not had is its next column. */
static int add_column(struct eddy_schema *columns, eddy_span key, struct eddy_error *err)
{
    char name[EDDY_MAX_NAME + 1];
    if (eddy_utf8_prefix(key) < key.length)
        return eddy_fail(err, EILSEQ, "a key is not valid UTF-8");
    if (!eddy_copy_name(key, name))
        return eddy_fail_cell(err, key, "is not a column name: it is too long, or holds a NUL");
    EDDY_TRY(eddy_schema_add(columns, name, EDDY_STRING, err));
    return (int)columns->count - 1;
}

static int split_object(struct eddy_records *records, struct eddy_json *json, struct eddy_error *err)
{
    static const char absent[] = "";
    struct eddy_json_key key = {.column = -1};
    int status;
    while ((status = eddy_json_next_key(json, &records->columns, &key, err)) > 0) {
        if (!key.is_known)
            EDDY_TRY(key.column = add_column(&records->columns, key.text, err));
        while (records->count <= (size_t)key.column)
            add_cell(records, (eddy_span){absent, 0}, false);
        if (records->cells[key.column].text.data != absent)
            return eddy_fail(err, EINVAL, "the key '%s' comes twice", records->columns.fields[key.column].name);
        EDDY_TRY(eddy_json_take_value(json, &records->cells[key.column], err));
    }
    return status;
}

/* Gives 0 for a blank line. */
static int split_json(struct eddy_records *records, eddy_span line, struct eddy_error *err)
{
    struct eddy_json json = eddy_json_start(line, records);
    if (eddy_json_ends(&json))
        return 0;
    if (eddy_json_take(&json, '{')) {
        int status = split_object(records, &json, err);
        if (status == 0 && eddy_json_ends(&json))
            return FOUND;
        if (status < 0 && !eddy_json_ends(&json))
            return status;
        if (status == 0)
            eddy_json_fail(&json, "end of line expected", err);
    } else if (eddy_json_take(&json, '[')) {
        eddy_fail(err, EINVAL, "this is a JSON array, not an object");
    } else {
        eddy_json_fail(&json, "'{' expected", err);
    }
    return eddy_error_help(err, "JSON Lines has one whole object on each line; `jq -c '.[]'` turns an array into that");
}

/* Bare delimiters, a rule of dashes and "","" are an empty row. The printer spells a row of NULLs with only its first
 * cell quoted. */
static bool is_empty(const struct eddy_records *records)
{
    for (const struct eddy_piece *cell = records->cells; cell < records->cells + records->count; cell++)
        if (cell->text.length > 0 && (cell->quoted || records->count == 1 || !eddy_spells_rule(cell->text)))
            return false;
    return !records->cells[0].quoted || (records->count > 1 && records->cells[1].quoted);
}

bool eddy_records_all_quoted(const struct eddy_records *records)
{
    for (size_t i = 0; i < records->count; i++)
        if (!records->cells[i].quoted)
            return false;
    return true;
}

int eddy_records_next(struct eddy_records *records, struct eddy_error *err)
{
    for (;;) {
        eddy_span line;
        records->line = records->next.line;
        records->count = 0;
        if (!records->delimiter && !take_line(records, &records->next, &line))
            return NEEDS_TEXT;
        int status = records->delimiter ? split_plain(records) : split_json(records, line, err);
        if (status == NEEDS_PARSER)
            status = split_quoted(records, err);
        if (status < 0 || (status == NEEDS_TEXT && records->delimiter))
            return status;
        if (records->delimiter ? is_empty(records) : status != FOUND)
            continue;
        /* Where every cell is quoted, quotes do not set text apart from NULL. */
        if (records->header_is_quoted && eddy_records_all_quoted(records))
            for (size_t i = 0; i < records->count; i++)
                records->cells[i].is_literal = false;
        return FOUND;
    }
}
