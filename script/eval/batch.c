/* From a script's columns to a sink's rows. */
#include "script/eval/internal.h"

#include <stdlib.h>
#include <sys/param.h>

/* The rows of a chunk stay in the first-level cache while each column is written into them. */
enum { CHUNK_BYTES = 16384, CACHE_LINE = 64, FEWEST_AS_COLUMNS = 8 };

static int collect_entries(struct eddy_batch *batch, struct eddy_value *dictionary, const struct eddy_schema *schema,
                           struct eddy_error *err)
{
    EDDY_HELD struct eddy_value *keys = NULL, *values = NULL;
    eddy_dictionary_entries(dictionary, &keys, &values);
    if (!eddy_value_is_text(keys))
        return eddy_fail(err, EINVAL, "a dictionary of rows must have column names as its keys");
    while (batch->count < schema->count)
        batch->columns[batch->count++] = eddy_void_new();
    for (size_t i = 0; i < keys->count; i++) {
        const struct eddy_field *field = eddy_schema_require(schema, eddy_value_text(keys, i).data, "the table", err);
        if (!field)
            return -err->code;
        eddy_unref(batch->columns[field - schema->fields]);
        batch->columns[field - schema->fields] = eddy_value_item(values, i);
    }
    return 0;
}

static int check_width(size_t given, const struct eddy_schema *schema, struct eddy_error *err)
{
    if (given == schema->count)
        return 0;
    eddy_fail(err, EINVAL, "the table has %zu column%s, but %zu %s given", schema->count, schema->count == 1 ? "" : "s",
              given, given == 1 ? "was" : "were");
    return given < schema->count ? eddy_error_help(err, "there is nothing for column '%s'", schema->fields[given].name)
                                 : -EINVAL;
}

/* Puts one unconverted value for each column in the batch. */
static int collect(struct eddy_batch *batch, struct eddy_value *rows, const struct eddy_schema *schema,
                   struct eddy_error *err)
{
    if (rows->form == EDDY_DICTIONARY)
        return collect_entries(batch, rows, schema, err);
    if (rows->form != EDDY_TUPLE && !eddy_value_has_cells(rows))
        return eddy_fail(err, EINVAL, "%s cannot be appended to a table", eddy_describe(rows).text);
    bool is_column = rows->form != EDDY_TUPLE && schema->count == 1;
    EDDY_TRY(check_width(is_column ? 1 : rows->count, schema, err));
    for (; batch->count < schema->count; batch->count++)
        batch->columns[batch->count] = is_column ? eddy_ref(rows) : eddy_value_item(rows, batch->count);
    return 0;
}

/* A plain vector for an array column is one cell in a single row; in a batch it is a column of one-element cells. */
static bool is_bare_array(const struct eddy_value *value, const struct eddy_field *field)
{
    return eddy_type_is_array(field->type) && eddy_value_has_cells(value) && !eddy_type_is_array(value->type);
}

static struct eddy_value *convert_column(struct eddy_value *value, const struct eddy_field *field, bool single_row,
                                         struct eddy_error *err)
{
    eddy_type type = eddy_column_type(field);
    if (!is_bare_array(value, field) || value->form == EDDY_SCALAR || (single_row && value->type != EDDY_VOID))
        return eddy_value_store_as(value, type, err);
    return eddy_store_each(value, type, err);
}

static int check_column(const struct eddy_value *column, const struct eddy_field *field, size_t rows,
                        struct eddy_error *err)
{
    if (column->form != EDDY_SCALAR && column->count != rows)
        return eddy_fail(err, EINVAL, "column '%s' is given a length of %zu, and the others of %zu", field->name,
                         column->count, rows);
    size_t most = eddy_type_inline_length(field->type);
    for (size_t i = 0; most > 0 && i < column->count; i++)
        if (eddy_value_cell(column, i).s.length > most)
            return eddy_fail(err, EINVAL, "column '%s' holds %zu elements in a row, not %zu", field->name, most,
                             eddy_value_cell(column, i).s.length);
    return 0;
}

static void start_batch(struct eddy_batch *batch, size_t width)
{
    batch->count = batch->rows = 0;
    batch->columns = width > EDDY_COUNT(batch->few) ? eddy_alloc(width, sizeof(void *)) : batch->few;
}

static int convert_columns(struct eddy_batch *batch, const struct eddy_schema *schema, bool is_table,
                           struct eddy_error *err)
{
    size_t count = batch->count > 0;
    for (size_t i = batch->count; i-- > 0;)
        if (eddy_value_is_list(batch->columns[i]) &&
            (is_table || !is_bare_array(batch->columns[i], &schema->fields[i])))
            count = batch->columns[i]->count;
    for (size_t i = 0; i < batch->count; i++) {
        const struct eddy_field *field = &schema->fields[i];
        if (batch->columns[i]->type != field->type) {
            struct eddy_value *converted = convert_column(batch->columns[i], field, count == 1, err);
            if (!converted)
                return eddy_error_prefix(err, "column '%s'", field->name);
            eddy_unref(batch->columns[i]);
            batch->columns[i] = converted;
        }
        EDDY_TRY(check_column(batch->columns[i], field, count, err));
    }
    batch->rows = count;
    return 0;
}

int eddy_batch_of_table(struct eddy_batch *batch, struct eddy_value *table, struct eddy_error *err)
{
    start_batch(batch, 0);
    EDDY_HELD struct eddy_value *scanned = NULL;
    if (table->form != EDDY_TABLE && !(table = scanned = eddy_table_read(table, err)))
        return -err->code;
    eddy_table_lock(table);
    size_t width = eddy_memory_schema(table)->count;
    for (start_batch(batch, width); batch->count < width; batch->count++)
        batch->columns[batch->count] = eddy_ref(eddy_table_column(table, batch->count));
    eddy_table_unlock(table);
    return 0;
}

int eddy_batch_conform(struct eddy_batch *batch, const struct eddy_schema *schema, struct eddy_error *err)
{
    EDDY_TRY(check_width(batch->count, schema, err));
    return convert_columns(batch, schema, true, err);
}

int eddy_batch_convert(struct eddy_batch *batch, struct eddy_value *rows, const struct eddy_schema *schema,
                       struct eddy_error *err)
{
    if (rows->form == EDDY_TABLE || rows->form == EDDY_OBJECT) {
        EDDY_TRY(eddy_batch_of_table(batch, rows, err));
        return eddy_batch_conform(batch, schema, err);
    }
    start_batch(batch, schema->count);
    EDDY_TRY(collect(batch, rows, schema, err));
    return convert_columns(batch, schema, false, err);
}

void eddy_batch_free(struct eddy_batch *batch)
{
    for (size_t i = 0; i < batch->count; i++)
        eddy_unref(batch->columns[i]);
    if (batch->columns != batch->few)
        free(batch->columns);
}

static void fill_column(const struct eddy_rows *room, const struct eddy_field *field, const struct eddy_value *column,
                        size_t first)
{
    size_t stride = eddy_value_stride(column), size = eddy_type_size(column->type);
    const char *cells = (const char *)column->cells + first * stride;
    if (!eddy_type_inline_length(field->type)) {
        eddy_copy_cells(room->first + field->offset, room->stride, cells, stride, size, room->count);
        return;
    }
    for (size_t row = 0; row < room->count; row++)
        eddy_field_store(field, eddy_row_at(room, row), eddy_cell_load(column->type, cells + row * stride));
}

/* A column is read in bursts too short for the processor's own prefetcher. */
EDDY_INLINE void fetch_cells(const struct eddy_value *column, size_t first, size_t end)
{
    size_t stride = eddy_value_stride(column);
    for (size_t at = first * stride; at < end * stride; at += CACHE_LINE)
        __builtin_prefetch((const char *)column->cells + at);
}

static bool is_dense(const struct eddy_batch *batch, const struct eddy_schema *schema)
{
    for (size_t i = 0; i < batch->count; i++)
        if (batch->columns[i]->form == EDDY_SCALAR || eddy_type_inline_length(schema->fields[i].type))
            return false;
    return true;
}

static int write_columns(const struct eddy_batch *batch, struct eddy_sink *sink, struct eddy_error *err)
{
    const char *cells[batch->count];
    for (size_t i = 0; i < batch->count; i++)
        cells[i] = batch->columns[i]->cells;
    return sink->write_columns(sink, &(struct eddy_column_rows){cells, 0, batch->rows}, err);
}

int eddy_batch_write(const struct eddy_batch *batch, struct eddy_sink *sink, struct eddy_error *err)
{
    if (sink->write_columns && batch->rows >= FEWEST_AS_COLUMNS && is_dense(batch, sink->schema))
        return write_columns(batch, sink, err);
    size_t chunk = CHUNK_BYTES / MAX(sink->schema->row_size, 1) + 1;
    for (size_t done = 0; done < batch->rows;) {
        struct eddy_rows room;
        EDDY_TRY(sink->claim(sink, MIN(batch->rows - done, chunk), &room, err));
        size_t next = done + room.count;
        for (size_t i = 0; i < batch->count; i++) {
            if (sink->unread && sink->unread[i])
                continue;
            fill_column(&room, &sink->schema->fields[i], batch->columns[i], done);
            if (next < batch->rows)
                fetch_cells(batch->columns[i], next, MIN(next + room.count, batch->rows));
        }
        EDDY_TRY(sink->commit(sink, room.count, err));
        done = next;
    }
    return 0;
}

int eddy_rows_to_sink(struct eddy_value *rows, struct eddy_sink *sink, struct eddy_error *err)
{
    struct eddy_batch batch;
    int status = eddy_batch_convert(&batch, rows, sink->schema, err);
    if (status == 0)
        status = eddy_batch_write(&batch, sink, err);
    eddy_batch_free(&batch);
    return status;
}
