#include "agent/history/import.h"

#include "agent/history/history.h"
#include "ringbuf/log/log.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

enum { BAR_WIDTH = 30 };
#define DRAW_PERIOD (100 * EDDY_NS_PER_MS)

struct progress {
    const char *stage;
    uint64_t total, before; /* bytes of all files, and of those that are done */
    int64_t draw_due;
    bool drawn;
};

struct import {
    struct eddy_staged_sink staged;
    char *const *files;
    size_t count;
    struct eddy_reader **readers; /* those that stay open from inferring to copying, as a pipe must */
    struct eddy_reader_options options;
    struct progress progress;
    struct eddy_schema schema;
    struct eddy_schema shown; /* the columns of a new table in which some file has a value */
    struct eddy_log_writer *writer;
    uint64_t rows;
};

static void draw(void *context, uint64_t bytes)
{
    struct progress *progress = context;
    int64_t now = eddy_monotonic_ns();
    if (now < progress->draw_due)
        return;
    progress->draw_due = now + DRAW_PERIOD;
    progress->drawn = true;
    uint64_t done = progress->before + bytes;
    char bar[BAR_WIDTH + 1] = "";
    memset(bar, '#', progress->total ? BAR_WIDTH * MIN(done, progress->total) / progress->total : 0);
    if (progress->total)
        fprintf(stderr, "\r%-9s [%-*s] %3" PRIu64 "%%", progress->stage, BAR_WIDTH, bar,
                100 * MIN(done, progress->total) / progress->total);
    else
        fprintf(stderr, "\r%-9s %.1f MB", progress->stage, (double)done / 1e6);
}

/* 0 for what is not a regular file. */
static uint64_t size_of(const char *file)
{
    struct stat status;
    return strcmp(file, "-") != 0 && stat(file, &status) == 0 && S_ISREG(status.st_mode) ? status.st_size : 0;
}

static int each_file(struct import *import, const char *stage,
                     int (*work)(struct import *import, struct eddy_reader *reader, struct eddy_error *err),
                     struct eddy_error *err)
{
    import->progress.stage = stage;
    import->progress.before = 0;
    for (size_t i = 0; i < import->count; i++) {
        struct eddy_reader **reader = &import->readers[i];
        if (!*reader && !(*reader = eddy_reader_open(import->files[i], &import->options, err)))
            return -err->code;
        EDDY_TRY(work(import, *reader, err));
        uint64_t size = size_of(import->files[i]);
        import->progress.before += size;
        if (size > 0 && import->count > 1) {
            eddy_reader_close(*reader);
            *reader = NULL;
        }
    }
    return 0;
}

/* A type for the cells of both. Where there is none, the first stays, and a cell that it cannot hold is refused. */
static eddy_type wider(eddy_type first, eddy_type second)
{
    enum eddy_family family = eddy_type_family(first), other = eddy_type_family(second);
    if (family == other && family == EDDY_FAMILY_ARRAY)
        return EDDY_ARRAY(wider(eddy_type_element(first), eddy_type_element(second)));
    /* Integers in one file and text in another are codes, as 600519 and 000001 are. */
    if (family == EDDY_FAMILY_INTEGER && (other == EDDY_FAMILY_FLOATING || other == EDDY_FAMILY_TEXT))
        return second;
    if ((first == EDDY_SYMBOL && second == EDDY_STRING) || (first == EDDY_DATE && other == EDDY_FAMILY_INSTANT))
        return second;
    if (family == other && eddy_type_is_temporal(first))
        return eddy_type_unit_ns(second) < eddy_type_unit_ns(first) ? second : first;
    return first;
}

/* Gives the columns that `types` names new types: those, or with `widen` ones that also hold the old. */
static int retype(struct eddy_schema *schema, const struct eddy_schema *types, bool widen, struct eddy_error *err)
{
    struct eddy_schema old = *schema;
    *schema = (struct eddy_schema){0};
    int status = 0;
    for (const struct eddy_field *field = old.fields; status >= 0 && field < old.fields + old.count; field++) {
        const struct eddy_field *other = eddy_schema_find(types, field->name);
        eddy_type type = !other ? field->type : widen ? wider(field->type, other->type) : other->type;
        status = eddy_schema_add(schema, field->name, type, err);
    }
    eddy_schema_free(&old);
    return status;
}

static int add_if_new(struct eddy_schema *schema, const struct eddy_field *field, struct eddy_error *err)
{
    return eddy_schema_find(schema, field->name) ? 0 : eddy_schema_add(schema, field->name, field->type, err);
}

/* The table gets every file's columns. One that is blank in a file has its type from the others. */
static int infer(struct import *import, struct eddy_reader *reader, struct eddy_error *err)
{
    struct eddy_schema own = {0}, shown = {0};
    int status = eddy_reader_infer(reader, &own, err);
    for (size_t i = 0; status >= 0 && i < own.count; i++) {
        status = add_if_new(&import->schema, &own.fields[i], err);
        if (status < 0 || eddy_reader_is_blank(reader, i))
            continue;
        status = add_if_new(&shown, &own.fields[i], err);
        status = status < 0 ? status : add_if_new(&import->shown, &own.fields[i], err);
    }
    status = status < 0 ? status : retype(&import->shown, &shown, true, err);
    status = status < 0 ? status : retype(&import->schema, &import->shown, false, err);
    eddy_schema_free(&own);
    eddy_schema_free(&shown);
    return status;
}

static int copy(struct import *import, struct eddy_reader *reader, struct eddy_error *err)
{
    uint64_t rows = 0;
    int status = eddy_reader_copy(reader, &import->staged.sink, &rows, err);
    import->rows += rows;
    return status;
}

static int write_rows(struct eddy_sink *sink, const struct eddy_rows *rows, struct eddy_error *err)
{
    return eddy_log_append(((struct import *)sink)->writer, rows, NULL, err);
}

static int parse_types(struct eddy_invocation *call, struct eddy_schema *types)
{
    char *list = eddy_format("%s", eddy_option_text(call, "types", "")), *rest = list;
    int status = 0;
    for (char *item; status >= 0 && (item = strtok_r(NULL, ",", &rest));) {
        char *colon = strrchr(item, ':');
        const char *spelled = colon ? colon + 1 + strspn(colon + 1, " ") : "";
        eddy_type type;
        if (!colon || !eddy_type_parse(spelled, strlen(spelled), &type)) {
            status = eddy_wrong_call(call, "--types takes items like price:DOUBLE, not '%s'", item);
            break;
        }
        *colon = '\0';
        status = eddy_schema_add(types, item + strspn(item, " "), type, call->err);
    }
    free(list);
    return status;
}

static int choose_columns(struct import *import, const char *path, const struct eddy_schema *types,
                          struct eddy_error *err)
{
    struct eddy_log_info info;
    int status = eddy_log_describe(path, &info, err);
    bool exists = status >= 0;
    if (exists)
        status = eddy_schema_extend(&import->schema, &info.schema, err);
    else if (status == -ENOENT)
        status = each_file(import, "examining", infer, err);
    eddy_log_info_free(&info);
    EDDY_TRY(status);
    for (const struct eddy_field *given = types->fields; given < types->fields + types->count; given++) {
        const struct eddy_field *has = eddy_schema_require(&import->schema, given->name, "the table", err);
        if (!has)
            return -err->code;
        if (exists && has->type != given->type)
            return eddy_fail(err, EINVAL, "the table exists, and its column '%s' is %s, not %s", has->name,
                             eddy_type_name(has->type).text, eddy_type_name(given->type).text);
    }
    return retype(&import->schema, types, false, err);
}

static int load(struct import *import, const char *path, const struct eddy_schema *types, struct eddy_error *err)
{
    EDDY_TRY(choose_columns(import, path, types, err));
    EDDY_TRY(eddy_staged_sink_init(&import->staged, &import->schema, err));
    import->staged.sink.write = write_rows;
    struct eddy_log_options options = {
        .schema = &import->schema, .symbols = eddy_process_symbols(), .atomic = true, .wait = true};
    import->writer = eddy_log_writer_open(path, &options, err);
    if (!import->writer)
        return -err->code;
    EDDY_TRY(each_file(import, "importing", copy, err));
    return eddy_log_flush(import->writer, true, err);
}

static int import_into(struct eddy_invocation *call, const char *path, const struct eddy_reader_options *options,
                       const struct eddy_schema *types, uint64_t *rows)
{
    struct import import = {.files = call->args + 1, .count = call->count - 1, .options = *options};
    import.readers = eddy_alloc(import.count, sizeof *import.readers);
    import.options.progress = isatty(STDERR_FILENO) ? draw : NULL;
    import.options.context = &import.progress;
    for (size_t i = 0; i < import.count; i++)
        import.progress.total += size_of(import.files[i]);
    int status = load(&import, path, types, call->err);
    if (import.progress.drawn)
        fputs("\r\033[K", stderr);
    eddy_log_writer_close(import.writer);
    for (size_t i = 0; i < import.count; i++)
        if (import.readers[i])
            eddy_reader_close(import.readers[i]);
    free(import.readers);
    free(import.staged.stage.first);
    eddy_schema_free(&import.schema);
    eddy_schema_free(&import.shown);
    *rows = import.rows;
    return status;
}

struct eddy_namespace *eddy_history_namespace(struct eddy_invocation *call)
{
    const char *data = eddy_option_text(call, "data", NULL);
    struct eddy_namespace *space = data ? eddy_namespace_open(NULL, data, call->err) : eddy_cli_namespace(call->err);
    if (space)
        eddy_symbols_use(eddy_namespace_symbols(space));
    return space;
}

static int run(struct eddy_invocation *call)
{
    const char *database = call->args[0], *name = eddy_history_split(call->args[0]);
    if (!name)
        return eddy_wrong_call(call, "a stored table is named like dfs://market/trades, not '%s'", database);
    struct eddy_reader_options options = eddy_option_reader(call);
    if (call->wrong)
        return -EINVAL;
    struct eddy_symbols *own_symbols = eddy_process_symbols(); /* an import adds none to the live dictionary */
    struct eddy_namespace *space = eddy_history_namespace(call);
    char *path = space ? eddy_history_path(space, database, name, call->err) : NULL;
    eddy_namespace_close(space);
    eddy_symbols_use(own_symbols);
    struct eddy_schema types = {0};
    uint64_t rows = 0;
    int status = path ? parse_types(call, &types) : -call->err->code;
    if (status >= 0)
        status = import_into(call, path, &options, &types, &rows);
    if (status >= 0)
        printf("imported %" PRIu64 " row%s into %s/%s\n", rows, rows == 1 ? "" : "s", database, name);
    eddy_schema_free(&types);
    free(path);
    return status;
}

const struct eddy_command eddy_import_command = {
    .name = "import",
    .arguments = "dfs://DB/NAME FILE...",
    .least = 2,
    .most = EDDY_ANY_NUMBER,
    .summary = "Add CSV or JSON Lines files to a stored table",
    .details = "A new table takes its columns from the files. All rows are added, or none. Files may be compressed\n"
               "with zstd, and - is standard input.",
    .options = {{"types", "LIST", "types for some columns of a new table, as in sym:SYMBOL,time:TIMESTAMP", 0},
                EDDY_READER_OPTIONS,
                {"data", "DIR", "the data folder, in place of $EDDY_DATA", 0}},
    .run = run,
};
