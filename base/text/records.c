#include "base/text/records.h"

#include "base/text/characters.h"

#include <stdlib.h>

enum { NEEDS_TEXT, FOUND, HAS_QUOTES };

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
    eddy_buffer_free(&records->scratch);
    csv_free(&records->quoted_parser);
}

EDDY_INLINE void add_cell(struct eddy_records *records, eddy_span text, bool quoted)
{
    if (records->count == records->capacity) {
        records->capacity = 2 * records->capacity + 16;
        records->cells = eddy_realloc(records->cells, records->capacity, sizeof *records->cells);
    }
    records->cells[records->count++] = (struct eddy_piece){text, quoted, quoted};
}

void eddy_records_add(struct eddy_records *records, eddy_span text, bool quoted)
{
    add_cell(records, (eddy_span){eddy_arena_copy(&records->arena, text.data, text.length), text.length}, quoted);
}

/* Takes the next line, which ends with LF, CRLF or CR, and leaves the end out. */
static bool take_line(const struct eddy_records *records, struct eddy_position *next, eddy_span *line)
{
    enum { STRETCH = 256 }; /* so that a file without LF is not searched to its end for each line */
    const char *text = records->text.data, *end = text + records->text.length, *at = text + next->at, *stop = NULL;
    if (next->after_cr && at < end && *at == '\n')
        at++;
    for (const char *from = at; !stop && from < end; from += end - from < STRETCH ? end - from : STRETCH) {
        size_t length = end - from < STRETCH ? (size_t)(end - from) : STRETCH;
        const char *lf = memchr(from, '\n', length), *cr = memchr(from, '\r', lf ? (size_t)(lf - from) : length);
        stop = cr ? cr : lf;
    }
    if (!stop && (!records->ended || at == end))
        return false;
    *line = (eddy_span){at, (size_t)((stop ? stop : end) - at)};
    *next = (struct eddy_position){(size_t)((stop ? stop + 1 : end) - text), next->line + 1, stop && *stop == '\r'};
    return true;
}

bool eddy_records_skip_to(struct eddy_records *records, uint64_t line)
{
    for (eddy_span skipped; records->next.line < line;)
        if (!take_line(records, &records->next, &skipped))
            return false;
    return true;
}

/* A line in which no cell starts with a quote needs no parser, and its cells no copy. */
static int split_plain(struct eddy_records *records, eddy_span line)
{
    const char *at = line.data, *end = at + line.length;
    for (;;) {
        const char *stop = memchr(at, records->delimiter, (size_t)(end - at));
        eddy_span cell = eddy_trim((eddy_span){at, (size_t)((stop ? stop : end) - at)});
        if (cell.length > 0 && *(const char *)cell.data == '"')
            return HAS_QUOTES;
        add_cell(records, cell, false);
        if (!stop)
            return FOUND;
        at = stop + 1;
    }
}

static void on_cell(void *text, size_t length, void *records)
{
    eddy_records_add(records, (eddy_span){text, length}, false);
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

/* Goes on from `line` for as long as a quote is open. */
static int split_quoted(struct eddy_records *records, eddy_span line, struct eddy_position *next,
                        struct eddy_error *err)
{
    struct csv_parser *parser = &records->quoted_parser;
    const char *text = records->text.data, *fed = line.data;
    records->count = 0;
    records->quoted_row_ended = false;
    csv_set_delim(parser, (unsigned char)records->delimiter);
    for (eddy_span more; csv_error(parser) == 0;) {
        fed += csv_parse(parser, fed, (size_t)(text + next->at - fed), on_cell, on_row_end, records);
        if (records->quoted_row_ended || !take_line(records, next, &more))
            break;
    }
    bool stray = csv_error(parser) != 0, whole = records->quoted_row_ended || records->ended;
    if (stray || csv_fini(parser, on_cell, on_row_end, records) != 0) {
        csv_free(parser);
        start_parser(parser);
        if (!stray && !whole)
            return NEEDS_TEXT;
        eddy_fail(err, EINVAL, "column %zu has a quote that is %s", records->count + 1,
                  stray ? "not closed, or not doubled" : "never closed");
        return eddy_error_help(err, "put a cell that holds a quote in quotes, and write the quote twice");
    }
    mark_quoted(records, line.data, fed);
    return FOUND;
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
        struct eddy_position next = records->next;
        eddy_span line;
        records->line = next.line;
        records->count = 0;
        if (!take_line(records, &next, &line))
            return NEEDS_TEXT;
        int status;
        if (records->delimiter) {
            status = split_plain(records, line);
            if (status == HAS_QUOTES)
                status = split_quoted(records, line, &next, err);
            if (status == NEEDS_TEXT)
                return status;
        } else {
            status = eddy_records_split_json(records, eddy_trim(line), err);
        }
        records->next = next;
        EDDY_TRY(status);
        if (records->delimiter ? is_empty(records) : status != FOUND)
            continue;
        /* Where every cell is quoted, quotes do not set text apart from NULL. */
        if (records->header_is_quoted && eddy_records_all_quoted(records))
            for (size_t i = 0; i < records->count; i++)
                records->cells[i].is_literal = false;
        return FOUND;
    }
}
