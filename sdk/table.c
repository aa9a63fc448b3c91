/* This file holds the out-of-line copies of the fast paths. */
#define EDDY_FAST_PATH
#include "sdk/table.h"

#include "ringbuf/reader.h"

#include <stdlib.h>
#include <string.h>

enum { RESERVED_WORDS = 8 };

static _Thread_local const char *last_message = "";
static _Thread_local char last_text[sizeof((struct eddy_error *)0)->message + sizeof((struct eddy_error *)0)->help + 2];

const char *eddy_error(void)
{
    return last_message;
}

int eddy_sdk_fail_with(int code, const char *message)
{
    last_message = message;
    errno = code;
    return -1;
}

int eddy_sdk_fail(const struct eddy_error *err)
{
    snprintf(last_text, sizeof last_text, "%s%s%s", err->message, err->help[0] ? "; " : "", err->help);
    return eddy_sdk_fail_with(err->code, last_text);
}

/* A column with no size belongs to no struct. */
int eddy_sdk_describe(const eddy_column *columns, struct eddy_schema *schema, struct eddy_error *err)
{
    for (const eddy_column *column = columns; column->name; column++) {
        EDDY_TRY(eddy_schema_add(schema, column->name, column->type, err));
        uint32_t offset = schema->fields[schema->count - 1].offset;
        if (column->size != 0 && column->size != eddy_type_size(column->type))
            return eddy_fail(err, EINVAL, "column '%s' is %s, which takes %zu bytes, but its member takes %u",
                             column->name, eddy_type_name(column->type).text, eddy_type_size(column->type),
                             column->size);
        if (column->size != 0 && column->offset != offset) {
            eddy_fail(err, EINVAL, "column '%s' belongs at byte %u of a row, but its member is at byte %u",
                      column->name, offset, column->offset);
            return eddy_error_help(err, "list every member in order, and do not pack the struct");
        }
    }
    return schema->count > 0 ? 0 : eddy_fail(err, EINVAL, "the list of columns is empty");
}

/* A subscriber may have only the first columns, and a publisher may leave out one that the table stamps. */
static int match_table(const struct eddy_ring *ring, const struct eddy_schema *given, bool publishes,
                       struct eddy_error *err)
{
    struct eddy_schema wanted = ring->schema;
    if (given->count < wanted.count &&
        (!publishes || (given->count == wanted.count - 1 && eddy_ring_settings(ring).stamped)))
        wanted.count = given->count;
    return eddy_schema_match(&wanted, given, err) < 0 ? eddy_error_prefix(err, "table '%s'", ring->name) : 0;
}

static int check_struct_size(const struct eddy_sdk_request *request, const struct eddy_schema *row,
                             struct eddy_error *err)
{
    uint32_t size = request->columns->row_size;
    if (size <= row->row_size)
        return 0;
    return eddy_fail(err, EINVAL, "table '%s': the struct has %u bytes, but a row ends with column '%s' and has %zu",
                     request->table, size, row->fields[row->count - 1].name, row->row_size);
}

static struct eddy_ring *attach(struct eddy_namespace *space, const struct eddy_sdk_request *request,
                                const struct eddy_schema *given, bool *awaited, struct eddy_error *err)
{
    enum eddy_access access = request->publishes ? EDDY_WRITE : EDDY_READ;
    struct eddy_ring *ring = eddy_ring_attach(space, request->table, access, 0, err);
    if (ring || err->code != ENOENT)
        return ring;
    *awaited = true;
    if (!request->create)
        return eddy_ring_await(space, request->table, access, request->timeout, err);
    if (!request->columns) {
        eddy_fail(err, EINVAL, "creating table '%s' needs its columns", request->table);
        return NULL;
    }
    struct eddy_ring_definition definition = {given, .capacity = request->capacity, .heap_bytes = request->heap_bytes};
    if (check_struct_size(request, given, err) < 0)
        return NULL;
    ring = eddy_ring_create(space, request->table, &definition, NULL, err);
    if (!ring || request->publishes)
        return ring;
    eddy_ring_close(ring);
    return eddy_ring_attach(space, request->table, access, 0, err);
}

static int list_columns(struct eddy_sdk_table *table, struct eddy_error *err)
{
    const struct eddy_schema *schema = &table->ring->schema;
    table->columns = calloc(schema->count + 1, sizeof *table->columns);
    if (!table->columns)
        return eddy_ring_fail_memory(table->ring->name, err);
    for (size_t i = 0; i < schema->count; i++) {
        const struct eddy_field *field = &schema->fields[i];
        table->columns[i] =
            (eddy_column){field->name, field->type, field->offset, eddy_type_size(field->type), schema->row_size};
    }
    return 0;
}

static int open_with(struct eddy_sdk_table *table, const struct eddy_sdk_request *request, struct eddy_schema *given,
                     struct eddy_error *err)
{
    for (size_t i = 0; i < RESERVED_WORDS; i++)
        if (request->reserved[i] != 0)
            return eddy_fail(err, ENOTSUP, "the options are not zeroed, or are for a later release of libeddy");
    if (request->columns && eddy_sdk_describe(request->columns, given, err) < 0)
        return eddy_error_prefix(err, "table '%s'", request->table ? request->table : "");
    struct eddy_namespace *space = eddy_namespace_open(request->directory, NULL, err);
    table->ring = space ? attach(space, request, given, &table->awaited, err) : NULL;
    eddy_namespace_close(space);
    if (table->ring && request->publishes) {
        struct eddy_ring *named = table->ring;
        table->ring = eddy_ring_inlet(named, err);
        eddy_ring_close(named);
    }
    if (!table->ring)
        return -err->code;
    table->row_size = table->ring->schema.row_size;
    if (request->columns) {
        EDDY_TRY(match_table(table->ring, given, request->publishes, err));
        EDDY_TRY(check_struct_size(request, &table->ring->schema, err));
        table->row_size = MAX(given->row_size, request->columns->row_size);
    }
    return list_columns(table, err);
}

int eddy_sdk_table_open(struct eddy_sdk_table *table, const struct eddy_sdk_request *request, struct eddy_error *err)
{
    struct eddy_schema given = {0};
    int status = open_with(table, request, &given, err);
    eddy_schema_free(&given);
    return status;
}

void eddy_sdk_table_close(struct eddy_sdk_table *table)
{
    eddy_ring_close(table->ring);
    free(table->columns);
}

eddy_symbol eddy_sdk_intern(const struct eddy_sdk_table *table, const char *text)
{
    struct eddy_symbols *symbols = eddy_namespace_symbols(table->ring->space);
    struct eddy_error err;
    eddy_symbol id = 0;
    if (text && symbols->intern(symbols, (eddy_span){text, strlen(text)}, &id, &err) < 0)
        eddy_sdk_fail(&err);
    return id;
}

int eddy_drop(const char *table, const char *directory)
{
    struct eddy_error err;
    struct eddy_namespace *space = eddy_namespace_open(directory, NULL, &err);
    int status = space ? eddy_ring_drop(space, table, 0, &err) : -1;
    eddy_namespace_close(space);
    return status < 0 ? eddy_sdk_fail(&err) : 0;
}

int eddy_forget(const char *table, const char *name, const char *directory)
{
    struct eddy_error err;
    struct eddy_namespace *space = eddy_namespace_open(directory, NULL, &err);
    struct eddy_ring *ring = space ? eddy_ring_attach(space, table, EDDY_READ, 0, &err) : NULL;
    int status = ring ? eddy_ring_forget(ring, name, &err) : -1;
    eddy_ring_close(ring);
    eddy_namespace_close(space);
    return status < 0 ? eddy_sdk_fail(&err) : 0;
}
