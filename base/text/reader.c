/* Reads a file's records into a sink's rows. */
#include "base/near.h"
#include "base/text/characters.h"
#include "base/text/piece.h"
#include "base/text/source.h"
#include "base/text/survey.h"

#include <inttypes.h>
#include <stdlib.h>
#include <sys/param.h>

enum {
    FILL_BYTES = 1 << 18,
    LONGEST_RECORD = 64 << 20,
    STAGE_BYTES = 1 << 14,
    GLANCE_RECORDS = 1000, /* surveyed for the dialect when the types are given */
};

#define NO_COLUMN SIZE_MAX

struct eddy_reader {
    char *name;
    struct eddy_reader_options options;
    struct eddy_source source;
    struct eddy_records records;
    bool has_header;
    struct eddy_survey *surveys; /* one for each of the file's columns */
    size_t survey_count;
    bool surveyed_all;
    uint64_t first_row_line;
};

/* Where one of the sink's columns comes from. */
struct binding {
    const struct eddy_field *field;
    size_t column;
    struct eddy_dialect dialect;
};

struct copy {
    struct eddy_reader *reader;
    struct eddy_sink *sink;
    struct binding *bindings;
    size_t bound_columns; /* how many the file had when they were bound */
    struct eddy_rows stage;
    size_t stage_capacity;
    uint64_t sent;
    struct eddy_piece_store store;
};

/* Whether the cell that an error starts with is this name. */
static bool quotes_name(const struct eddy_error *err, const char *name)
{
    const char *at = err->message, *end = at + strlen(at);
    return eddy_skip(&at, end, "'") && eddy_skip(&at, end, name) && eddy_skip(&at, end, "' ");
}

static int fail_at(const struct eddy_reader *reader, uint64_t line, size_t column, struct eddy_error *err)
{
    if (err->code == EILSEQ)
        eddy_error_help(err, "save the file as UTF-8, or tell pub or import its --encoding: GB18030, UTF-16, CP1252");
    if (column != NO_COLUMN && quotes_name(err, reader->records.columns.fields[column].name))
        eddy_error_help(err, "this line repeats the header, as in files that were joined: remove it");
    if (column != NO_COLUMN)
        return eddy_error_prefix(err, "%.120s: line %" PRIu64 ", column %zu (%.60s)", reader->name, line, column + 1,
                                 reader->records.columns.fields[column].name);
    return line ? eddy_error_prefix(err, "%.200s: line %" PRIu64, reader->name, line)
                : eddy_error_prefix(err, "%s", reader->name);
}

static uint64_t last_line(const struct eddy_reader *reader)
{
    uint64_t line = reader->records.next.line;
    for (size_t i = 0; i < reader->source.text.length; i++)
        line += reader->source.text.data[i] == '\n';
    return line;
}

/* Drops the records that were read, and waits for more text. */
static int refill(struct eddy_reader *reader, struct eddy_error *err)
{
    struct eddy_records *records = &reader->records;
    struct eddy_buffer *text = &reader->source.text;
    eddy_buffer_drop(text, records->next.at);
    records->next.at = 0;
    if (text->length > LONGEST_RECORD) {
        eddy_fail(err, EINVAL, "the row is longer than %d MiB; is a quote left open?", LONGEST_RECORD >> 20);
        return fail_at(reader, records->next.line, NO_COLUMN, err);
    }
    /* A long record is scanned again after each fill, so each is as large as all before it. */
    if (eddy_source_fill(&reader->source, MAX(text->length, FILL_BYTES), err) < 0)
        return fail_at(reader, err->code == EILSEQ ? last_line(reader) : 0, NO_COLUMN, err);
    records->text = (eddy_span){text->data, text->length};
    records->ended = reader->source.ended;
    return 0;
}

static int find_header(struct eddy_reader *reader, const struct eddy_schema *wanted, struct eddy_error *err)
{
    struct eddy_records *records = &reader->records;
    while (!reader->has_header) {
        EDDY_TRY(refill(reader, err));
        int status = eddy_records_find_header(records, reader->options.delimiter, wanted, err);
        if (status < 0)
            return fail_at(reader, records->line, NO_COLUMN, err);
        reader->has_header = status > 0;
        reader->first_row_line = records->next.line;
    }
    return 0;
}

static int rewind_to_first_row(struct eddy_reader *reader, struct eddy_error *err)
{
    struct eddy_records *records = &reader->records;
    if (eddy_source_rewind(&reader->source, err) < 0)
        return fail_at(reader, 0, NO_COLUMN, err);
    records->next = (struct eddy_position){.line = 1};
    EDDY_TRY(refill(reader, err));
    while (!eddy_records_skip_to(records, reader->first_row_line) && !records->ended)
        EDDY_TRY(refill(reader, err));
    return 0;
}

static bool only_empty_rows_follow(const struct eddy_records *records)
{
    for (size_t at = records->next.at; at < records->text.length; at++) {
        char c = ((const char *)records->text.data)[at];
        if (c != records->delimiter && c != '"' && (unsigned char)c > ' ')
            return false;
    }
    return records->ended;
}

static int check_shape(const struct eddy_records *records, struct eddy_error *err)
{
    size_t count = records->count, wanted = records->columns.count;
    while (count > wanted && records->cells[count - 1].text.length == 0)
        count--;
    if (count != wanted)
        return eddy_fail_cell(err, records->cells[0].text, "starts a row of %zu cell%s, but the header has %zu", count,
                              count == 1 ? "" : "s", wanted);
    if (records->cells[0].quoted || !eddy_spells_total(records->cells[0].text) || !only_empty_rows_follow(records))
        return 0;
    eddy_fail_cell(err, records->cells[0].text, "starts what looks like a row of totals");
    return eddy_error_help(err, "remove the row or, if it is data, put its first cell in quotes");
}

static int next_row(struct eddy_reader *reader, struct eddy_error *err)
{
    struct eddy_records *records = &reader->records;
    int status = eddy_records_next(records, err);
    if (status < 0 || (status > 0 && records->delimiter && check_shape(records, err) < 0))
        return fail_at(reader, records->line, NO_COLUMN, err);
    return status;
}

static void grow_surveys(struct eddy_reader *reader)
{
    size_t count = reader->records.columns.count;
    if (count <= reader->survey_count)
        return;
    reader->surveys = eddy_realloc(reader->surveys, count, sizeof *reader->surveys);
    memset(reader->surveys + reader->survey_count, 0, (count - reader->survey_count) * sizeof *reader->surveys);
    reader->survey_count = count;
}

/* Surveys up to `limit` of the rows that have arrived. */
static int survey_rows(struct eddy_reader *reader, size_t limit, struct eddy_error *err)
{
    struct eddy_records *records = &reader->records;
    int status = 0;
    grow_surveys(reader);
    while (limit-- > 0 && (status = next_row(reader, err)) > 0) {
        grow_surveys(reader);
        for (size_t i = 0; i < MIN(records->count, reader->survey_count); i++)
            eddy_survey_add(&reader->surveys[i], &records->cells[i], records->line);
        eddy_arena_reset(&records->arena);
    }
    return MIN(status, 0);
}

static int survey_all(struct eddy_reader *reader, struct eddy_error *err)
{
    EDDY_TRY(survey_rows(reader, SIZE_MAX, err));
    while (!reader->records.ended) {
        EDDY_TRY(refill(reader, err));
        EDDY_TRY(survey_rows(reader, SIZE_MAX, err));
    }
    reader->surveyed_all = true;
    return rewind_to_first_row(reader, err);
}

static struct eddy_dialect dialect_of(const struct eddy_reader *reader, size_t column)
{
    return eddy_survey_dialect(reader->surveys, reader->survey_count, column, reader->records.delimiter);
}

static int prepare_whole_file(struct eddy_reader *reader, struct eddy_error *err)
{
    if (!reader->has_header && eddy_source_make_seekable(&reader->source, err) < 0)
        return fail_at(reader, 0, NO_COLUMN, err);
    return find_header(reader, NULL, err);
}

int eddy_reader_infer(struct eddy_reader *reader, struct eddy_schema *schema, struct eddy_error *err)
{
    EDDY_TRY(prepare_whole_file(reader, err));
    if (!reader->surveyed_all)
        EDDY_TRY(survey_all(reader, err));
    for (size_t i = 0; i < reader->survey_count; i++) {
        eddy_type type;
        uint64_t line = 0;
        if (eddy_survey_type(&reader->surveys[i], dialect_of(reader, i).decimal_mark, !reader->records.delimiter, &type,
                             &line, err) < 0 ||
            eddy_schema_add(schema, reader->records.columns.fields[i].name, type, err) < 0)
            return fail_at(reader, line, line ? i : NO_COLUMN, err);
    }
    return 0;
}

bool eddy_reader_is_blank(const struct eddy_reader *reader, size_t column)
{
    for (size_t sort = 0; sort < EDDY_SORTS; sort++)
        if (reader->surveys[column].sorts[sort].count > 0)
            return false;
    return true;
}

/* The first rows settle the dialect of nearly every file. If they do not, the rest may. */
static int survey_for_dialects(struct eddy_reader *reader, struct eddy_error *err)
{
    struct eddy_position first_row = reader->records.next;
    struct eddy_error met_again_in_turn;
    bool faultless = survey_rows(reader, GLANCE_RECORDS, &met_again_in_turn) == 0, unsure = false;
    reader->records.next = first_row;
    for (size_t i = 0; i < reader->survey_count; i++) {
        struct eddy_dialect dialect = dialect_of(reader, i);
        unsure |= reader->surveys[i].unsure_mark && !dialect.decimal_mark && reader->records.delimiter;
        unsure |= reader->surveys[i].unsure_date && dialect.date_orders == EDDY_EITHER_FIRST;
    }
    return faultless && unsure && reader->source.seekable ? survey_all(reader, err) : 0;
}

static int fail_missing(const struct eddy_reader *reader, const char *name, struct eddy_error *err)
{
    const struct eddy_schema *columns = &reader->records.columns;
    struct eddy_near near = {.wanted = name};
    for (size_t i = 0; i < columns->count; i++)
        eddy_near_offer(&near, columns->fields[i].name);
    eddy_fail(err, EINVAL, "the file has no column '%s'", name);
    eddy_near_help(&near, "file's columns", err);
    return fail_at(reader, 0, NO_COLUMN, err);
}

static size_t count_named(const struct eddy_schema *schema, const struct eddy_schema *columns)
{
    size_t named = 0;
    for (size_t i = 0; i < schema->count; i++)
        named += eddy_schema_find(columns, schema->fields[i].name) != NULL;
    return named;
}

/* JSON may leave a key out for NULL, but not while it has a key that no column takes: that may be a misspelling. */
static int bind_columns(struct copy *copy, struct eddy_error *err)
{
    struct eddy_reader *reader = copy->reader;
    const struct eddy_schema *schema = copy->sink->schema, *columns = &reader->records.columns;
    bool json = !reader->records.delimiter;
    size_t named = count_named(schema, columns);
    bool by_position = reader->options.by_position && !(json && named == MIN(schema->count, columns->count));
    if (by_position && columns->count != schema->count) {
        eddy_fail(err, EINVAL, "the file has %zu columns, but the schema has %zu", columns->count, schema->count);
        return fail_at(reader, 0, NO_COLUMN, err);
    }
    grow_surveys(reader);
    for (size_t i = 0; i < schema->count; i++) {
        struct binding *binding = &copy->bindings[i];
        if (binding->field && binding->column != NO_COLUMN)
            continue;
        const struct eddy_field *found =
            by_position ? &columns->fields[i] : eddy_schema_find(columns, schema->fields[i].name);
        if (!found && (!json || named < columns->count))
            return fail_missing(reader, schema->fields[i].name, err);
        *binding = (struct binding){.field = &schema->fields[i], .column = NO_COLUMN};
        if (found) {
            binding->column = (size_t)(found - columns->fields);
            binding->dialect = dialect_of(reader, binding->column);
        }
    }
    copy->bound_columns = columns->count;
    return 0;
}

static int stage_row(struct copy *copy, struct eddy_error *err)
{
    struct eddy_reader *reader = copy->reader;
    if (reader->records.columns.count != copy->bound_columns)
        EDDY_TRY(bind_columns(copy, err));
    char *row = eddy_row_at(&copy->stage, copy->stage.count);
    for (struct binding *binding = copy->bindings, *end = binding + copy->sink->schema->count; binding < end;
         binding++) {
        struct eddy_records *records = &reader->records;
        if (eddy_piece_store(binding->column < records->count ? &records->cells[binding->column] : NULL, binding->field,
                             &binding->dialect, &copy->store, row, err) < 0)
            return fail_at(reader, records->line, binding->column, err);
    }
    copy->stage.count++;
    return 1;
}

/* Sends the rows that have arrived, up to the first bad one. */
static int send_rows(struct copy *copy, struct eddy_error *err)
{
    int status = 1;
    while (status > 0) {
        for (copy->stage.count = 0; status > 0 && copy->stage.count < copy->stage_capacity;) {
            status = next_row(copy->reader, err);
            if (status > 0)
                status = stage_row(copy, err);
        }
        if (copy->stage.count > 0)
            EDDY_TRY(eddy_sink_write(copy->sink, &copy->stage, err));
        copy->sent += copy->stage.count;
        eddy_arena_reset(&copy->reader->records.arena);
    }
    return status;
}

static int copy_rows(struct copy *copy, struct eddy_error *err)
{
    struct eddy_reader *reader = copy->reader;
    if (reader->options.by_position)
        EDDY_TRY(prepare_whole_file(reader, err));
    EDDY_TRY(find_header(reader, copy->sink->schema, err));
    if (!reader->surveyed_all)
        EDDY_TRY(survey_for_dialects(reader, err));
    EDDY_TRY(bind_columns(copy, err));
    for (;;) {
        EDDY_TRY(send_rows(copy, err));
        if (reader->options.progress)
            reader->options.progress(reader->options.context, reader->source.bytes_read);
        if (reader->records.ended)
            return 0;
        if (!reader->source.seekable)
            EDDY_TRY(copy->sink->end_batch(copy->sink, err));
        EDDY_TRY(refill(reader, err));
    }
}

int eddy_reader_copy(struct eddy_reader *reader, struct eddy_sink *sink, uint64_t *rows, struct eddy_error *err)
{
    size_t row_size = MAX(sink->schema->row_size, 1), capacity = MAX(STAGE_BYTES / row_size, 1);
    struct copy copy = {.reader = reader,
                        .sink = sink,
                        .bindings = eddy_alloc(sink->schema->count, sizeof *copy.bindings),
                        .stage = {.first = eddy_alloc(capacity, row_size), .stride = row_size},
                        .stage_capacity = capacity,
                        .store = eddy_piece_store_new(&reader->records.arena)};
    int status = eddy_sink_finish(sink, copy_rows(&copy, err), err);
    *rows = copy.sent;
    free(copy.bindings);
    free(copy.stage.first);
    free(copy.store.symbols);
    return status;
}

struct eddy_reader *eddy_reader_open(const char *path, const struct eddy_reader_options *options,
                                     struct eddy_error *err)
{
    if (options && options->delimiter && strchr("\"\r\n", options->delimiter)) {
        eddy_fail(err, EINVAL, "the delimiter cannot be a quote or a line end");
        return NULL;
    }
    struct eddy_reader *reader = eddy_alloc(1, sizeof *reader);
    reader->name = eddy_format("%s", strcmp(path, "-") == 0 ? "standard input" : path);
    if (options)
        reader->options = *options;
    eddy_records_init(&reader->records);
    if (eddy_source_open(&reader->source, path, reader->options.encoding, err) == 0)
        return reader;
    eddy_reader_close(reader);
    return NULL;
}

void eddy_reader_close(struct eddy_reader *reader)
{
    if (!reader)
        return;
    for (size_t i = 0; i < reader->survey_count; i++)
        eddy_survey_free(&reader->surveys[i]);
    free(reader->surveys);
    eddy_records_free(&reader->records);
    eddy_source_close(&reader->source);
    free(reader->name);
    free(reader);
}
