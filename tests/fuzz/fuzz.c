#include "tests/fuzz/fuzz.h"

#include "base/folder.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

struct eddy_error fuzz_error;

void fuzz_fail(const char *condition)
{
    fprintf(stderr, "%s does not hold (last error: %s)\n", condition, fuzz_error.message);
    abort();
}

/* Followed by `length` bytes, unless it cuts. */
struct edit {
    uint16_t position;
    uint8_t file;
    uint8_t length : 4, kind : 4;
};

enum { INSERT = 13, CUT, CUT_TO_END }; /* any other kind replaces */

void fuzz_edit(const struct eddy_buffer *samples, struct eddy_buffer *files, size_t count, eddy_span input)
{
    for (size_t i = 0; i < count; i++) {
        files[i].length = 0;
        eddy_buffer_append(&files[i], samples[i].data, samples[i].length);
    }
    const char *at = input.data, *end = at + input.length;
    for (struct edit edit; (size_t)(end - at) >= sizeof edit;) {
        memcpy(&edit, at, sizeof edit);
        at += sizeof edit;
        struct eddy_buffer *file = &files[edit.file % count];
        size_t position = edit.position % (file->length + 1), rest = file->length - position;
        size_t added = edit.kind >= CUT ? 0 : MIN((size_t)edit.length, (size_t)(end - at));
        size_t removed = edit.kind == INSERT ? 0 : edit.kind == CUT_TO_END ? rest : MIN((size_t)edit.length, rest);
        eddy_buffer_room(file, added);
        memmove(file->data + position + added, file->data + position + removed, rest - removed);
        memcpy(file->data + position, at, added);
        file->length = file->length - removed + added;
        at += added;
    }
}

eddy_span fuzz_exact_copy(const struct eddy_buffer *bytes)
{
    static char *copy;
    copy = eddy_realloc(copy, MAX(bytes->length, 1), 1);
    return (eddy_span){memcpy(copy, bytes->data, bytes->length), bytes->length};
}

static char folder[] = "/dev/shm/eddy-fuzz-XXXXXX";

static void remove_folder(void)
{
    eddy_folder_remove(folder);
}

const char *fuzz_path(const char *name)
{
    static char path[PATH_MAX];
    if (!path[0])
        REQUIRE(mkdtemp(folder) && atexit(remove_folder) == 0);
    snprintf(path, sizeof path, "%s/%s", folder, name);
    return path;
}

void fuzz_write(const char *name, const void *bytes, size_t length)
{
    FILE *file = fopen(fuzz_path(name), "w");
    REQUIRE(file && fwrite(bytes, 1, length, file) == length && fclose(file) == 0);
}

struct row {
    int64_t time;
    eddy_symbol sym;
    double price;
    float sizes[2];
    eddy_span note, bids;
    int8_t flag;
    int64_t fee;
};

const struct eddy_schema *fuzz_schema(void)
{
    static const struct eddy_field fields[] = {
        {.name = "time", .type = EDDY_TIMESTAMP}, {.name = "sym", .type = EDDY_SYMBOL},
        {.name = "price", .type = EDDY_DOUBLE},   {.name = "sizes", .type = EDDY_INLINE_ARRAY(EDDY_FLOAT, 2)},
        {.name = "note", .type = EDDY_STRING},    {.name = "bids", .type = EDDY_ARRAY(EDDY_DOUBLE)},
        {.name = "flag", .type = EDDY_BOOL},      {.name = "fee", .type = EDDY_SCALED(EDDY_DECIMAL64, 4)},
    };
    static struct eddy_schema schema;
    while (schema.count < EDDY_COUNT(fields))
        REQUIRE(eddy_schema_add(&schema, fields[schema.count].name, fields[schema.count].type, &fuzz_error) == 0);
    REQUIRE(schema.row_size == sizeof(struct row));
    return &schema;
}

struct eddy_rows fuzz_rows(struct eddy_symbols *symbols, size_t first, size_t count)
{
    static const double bids[] = {1.5, 2.5};
    static const char letters[] = "abcdefgh";
    static struct row rows[64];
    REQUIRE(count <= EDDY_COUNT(rows));
    for (size_t i = 0, n = first; i < count; i++, n++) {
        rows[i] = (struct row){.time = 1700000000000 + 1000 * (int64_t)n,
                               .price = (double)(n * n % 100) / 4,
                               .sizes = {(float)n, (float)n / 3},
                               .note = {letters, n % 8},
                               .bids = {bids, n % 3},
                               .flag = (int8_t)(n % 2),
                               .fee = (int64_t)(n * 7 % 5)};
        REQUIRE(symbols->intern(symbols, (eddy_span){letters, n / 5 % 8}, &rows[i].sym, &fuzz_error) == 0);
    }
    return (struct eddy_rows){(char *)rows, sizeof *rows, count};
}

void fuzz_touch(const struct eddy_schema *schema, const struct eddy_rows *rows)
{
    static struct eddy_buffer copy;
    for (size_t i = 0; i < rows->count; i++) {
        copy.length = 0;
        eddy_buffer_append(&copy, eddy_row_at(rows, i), schema->row_size);
        for (const struct eddy_field *field = schema->fields; field < schema->fields + schema->count; field++) {
            if (!eddy_type_is_span(field->type))
                continue;
            eddy_span span = eddy_field_load(field, eddy_row_at(rows, i)).s;
            eddy_buffer_append(&copy, span.data, eddy_span_bytes(field->type, span));
        }
    }
}
