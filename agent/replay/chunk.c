#include "agent/replay/chunk.h"

#include "base/copy.h"

#include <stdlib.h>
#include <string.h>

void eddy_chunk_free(struct eddy_chunk *chunk)
{
    eddy_buffer_free(&chunk->rows);
    eddy_buffer_free(&chunk->times);
    eddy_arena_free(&chunk->spans);
    for (size_t i = 0; i < EDDY_MAX_TIES; i++)
        eddy_unref(chunk->ties[i]);
    *chunk = (struct eddy_chunk){.schema = chunk->schema};
}

void eddy_chunk_clear(struct eddy_chunk *chunk)
{
    chunk->count = chunk->rows.length = chunk->times.length = 0;
    eddy_arena_reset(&chunk->spans);
}

void eddy_chunk_add(struct eddy_chunk *chunk, const struct eddy_rows *rows)
{
    const struct eddy_schema *schema = chunk->schema;
    if (rows->count == 0)
        return;
    struct eddy_rows added = {eddy_buffer_extend(&chunk->rows, rows->count * schema->row_size), schema->row_size,
                              rows->count};
    chunk->count += rows->count;
    if (rows->stride == added.stride)
        memcpy(added.first, rows->first, added.count * added.stride);
    else
        for (size_t i = 0; i < added.count; i++)
            eddy_copy_row(eddy_row_at(&added, i), eddy_row_at(rows, i), added.stride);
    for (size_t column = 0; schema->span_count > 0 && column < schema->count; column++) {
        const struct eddy_field *field = &schema->fields[column];
        for (size_t i = 0; eddy_type_is_span(field->type) && i < added.count; i++) {
            eddy_span *span = (eddy_span *)(eddy_row_at(&added, i) + field->offset);
            span->data = eddy_arena_copy(&chunk->spans, span->data, eddy_span_bytes(field->type, *span));
        }
    }
}

struct chunk_sink {
    struct eddy_staged_sink staged;
    struct eddy_chunk *chunk;
};

static int write_rows(struct eddy_sink *sink, const struct eddy_rows *rows, struct eddy_error *err)
{
    (void)err;
    eddy_chunk_add(((struct chunk_sink *)sink)->chunk, rows);
    return 0;
}

int eddy_chunk_add_table(struct eddy_chunk *chunk, struct eddy_value *table, struct eddy_error *err)
{
    struct chunk_sink sink = {.chunk = chunk};
    EDDY_TRY(eddy_staged_sink_init(&sink.staged, chunk->schema, err));
    sink.staged.sink.write = write_rows;
    int status = eddy_schema_same_layout(eddy_table_schema(table), chunk->schema)
                     ? eddy_table_scan(table, &(struct eddy_scan){0}, &sink.staged.sink, err)
                     : eddy_rows_to_sink(table, &sink.staged.sink, err);
    free(sink.staged.stage.first);
    return status;
}

void eddy_chunk_time(struct eddy_chunk *chunk, const struct eddy_timeline *line)
{
    size_t timed = chunk->times.length / sizeof(int64_t);
    struct eddy_rows rest = eddy_chunk_rows(chunk, timed, chunk->count - timed);
    eddy_timeline_read(line, &rest, eddy_buffer_extend(&chunk->times, rest.count * sizeof(int64_t)));
}

int eddy_chunk_compare_ties(const struct eddy_chunk *a, size_t row_a, const struct eddy_chunk *b, size_t row_b)
{
    int order = 0;
    for (size_t i = 0; order == 0 && i < EDDY_MAX_TIES && a->ties[i]; i++)
        order =
            eddy_cell_compare(a->ties[i]->type, eddy_value_cell(a->ties[i], row_a), eddy_value_cell(b->ties[i], row_b));
    return order;
}

static bool is_sorted(const struct eddy_chunk *chunk)
{
    const int64_t *times = eddy_chunk_times(chunk);
#pragma GCC unroll 4
    for (size_t i = 1; i < chunk->count; i++)
        if (times[i] < times[i - 1])
            return false;
    for (size_t i = 1; chunk->ties[0] && i < chunk->count; i++)
        if (times[i] == times[i - 1] && eddy_chunk_compare_ties(chunk, i - 1, chunk, i) > 0)
            return false;
    return true;
}

void eddy_chunk_sort(struct eddy_chunk *chunk)
{
    if (is_sorted(chunk))
        return;
    size_t count = chunk->count, size = chunk->schema->row_size, key_count = 1;
    struct eddy_value *keys[1 + EDDY_MAX_TIES] = {eddy_vector_new(EDDY_LONG, count)};
    const int64_t *times = memcpy(keys[0]->cells, chunk->times.data, count * sizeof *times);
    for (; key_count <= EDDY_MAX_TIES && chunk->ties[key_count - 1]; key_count++)
        keys[key_count] = chunk->ties[key_count - 1];
    uint32_t *positions = eddy_realloc(NULL, count, sizeof *positions);
    for (size_t i = 0; i < count; i++)
        positions[i] = i;
    eddy_sort_positions(positions, count, keys, NULL, key_count);

    struct eddy_buffer rows = {0};
    char *sorted = eddy_buffer_extend(&rows, count * size);
    for (size_t i = 0; i < count; i++) {
        eddy_copy_row(sorted + i * size, chunk->rows.data + positions[i] * size, size);
        eddy_chunk_times(chunk)[i] = times[positions[i]];
    }
    eddy_buffer_free(&chunk->rows);
    chunk->rows = rows;
    for (size_t i = 1; i < key_count; i++)
        chunk->ties[i - 1] = eddy_vector_gather(keys[i], positions, count);
    for (size_t i = 0; i < key_count; i++)
        eddy_unref(keys[i]);
    free(positions);
}

int eddy_chunk_convert(struct eddy_chunk *chunk, const struct eddy_schema *schema, struct eddy_error *err)
{
    if (eddy_schema_same_layout(chunk->schema, schema))
        return 0;
    struct eddy_value *table EDDY_HELD = eddy_table_new(chunk->schema);
    struct eddy_sink *sink = eddy_table_sink(table, err);
    if (!sink)
        return -err->code;
    struct eddy_rows rows = eddy_chunk_rows(chunk, 0, chunk->count);
    int status = eddy_sink_finish(sink, eddy_sink_write(sink, &rows, err), err);
    eddy_sink_close(sink);
    EDDY_TRY(status);
    chunk->schema = schema;
    chunk->count = chunk->rows.length = 0;
    eddy_arena_reset(&chunk->spans);
    return eddy_chunk_add_table(chunk, table, err);
}
