/* Adding rows to a table in memory, from values or through a sink. In a keyed table a row replaces that of its key. */
#include "script/eval/cells.h"
#include "script/eval/memory_table.h"
#include "script/eval/storage.h"

#include <stdlib.h>
#include <sys/param.h>

/* Cells of one column, wherever they lie. */
struct source {
    const char *first;
    size_t stride;
    eddy_type type;
};

static bool is_key(const struct eddy_table *self, size_t column)
{
    const struct keys *keys = self->keys;
    for (size_t k = 0; keys && k < keys->count; k++)
        if (keys->columns[k] == column)
            return true;
    return false;
}

static eddy_cell source_cell(const struct source *source, size_t row)
{
    return eddy_cell_load(source->type, source->first + row * source->stride);
}

static void append_cells(struct eddy_value *vector, const struct source *source, size_t first, size_t count)
{
    if (!eddy_type_inline_length(source->type))
        eddy_vector_append(vector, source->first + first * source->stride, source->stride, count);
    else
        for (size_t row = first; row < first + count; row++)
            eddy_vector_push(vector, source_cell(source, row));
}

static void append_rows(struct eddy_table *self, const struct source *sources, size_t width, size_t count)
{
    for (size_t i = 0; i < width; i++)
        append_cells(self->columns[i], &sources[i], 0, count);
    self->rows += count;
}

static void place_many_rows(struct eddy_table *self, const struct source *sources, size_t first, size_t count,
                            uint32_t *positions)
{
    struct keys *keys = self->keys;
    EDDY_HELD struct eddy_value *given = eddy_tuple_new(keys->count);
    for (size_t k = 0; k < keys->count; k++) {
        given->items[k] = eddy_vector_new(keys->vectors[k]->type, 0);
        append_cells(given->items[k], &sources[keys->columns[k]], first, count);
    }
    eddy_index_number(&keys->index, &(struct eddy_keys){keys->vectors, given->items, keys->count}, 0, count, positions);
    self->rows = keys->vectors[0]->count;
}

/* Finds where each of the rows from `first` goes, and gives a new key its row. */
static void place_rows(struct eddy_table *self, const struct source *sources, size_t first, size_t count,
                       uint32_t *positions)
{
    struct keys *keys = self->keys;
    struct eddy_key key = {keys->vectors, keys->cells, keys->count};
    for (size_t k = 0; k < keys->count; k++)
        keys->vectors[k] = self->columns[keys->columns[k]];
    if (count >= EDDY_MANY_KEYS) {
        place_many_rows(self, sources, first, count, positions);
        return;
    }
    for (size_t row = 0; row < count; row++) {
        for (size_t k = 0; k < keys->count; k++)
            keys->cells[k] = source_cell(&sources[keys->columns[k]], first + row);
        positions[row] = eddy_index_add(&keys->index, &key, (uint32_t)self->rows);
        if (positions[row] < self->rows)
            continue;
        self->rows++;
        for (size_t k = 0; k < keys->count; k++)
            eddy_vector_push(keys->vectors[k], keys->cells[k]);
    }
}

static void upsert_rows(struct eddy_table *self, const struct source *sources, size_t width, size_t count)
{
    uint32_t positions[1024];
    for (size_t first = 0; first < count; first += EDDY_COUNT(positions)) {
        size_t chunk = MIN(count - first, EDDY_COUNT(positions));
        place_rows(self, sources, first, chunk, positions);
        for (size_t i = 0; i < width; i++) {
            const struct source *source = &sources[i];
            if (is_key(self, i))
                continue;
            eddy_vector_resize(self->columns[i], self->rows);
            if (eddy_type_lane(source->type) != EDDY_LANE_SPAN)
                eddy_vector_scatter(self->columns[i], positions, source->first + first * source->stride, source->stride,
                                    chunk);
            else
                for (size_t row = 0; row < chunk; row++)
                    eddy_vector_set(self->columns[i], positions[row], source_cell(source, first + row));
        }
    }
}

/* The caller holds the lock. */
static int take_rows(struct eddy_table *self, const struct source *sources, size_t width, size_t count,
                     struct eddy_error *err)
{
    if (count > EDDY_MAX_ELEMENTS - self->rows)
        return eddy_fail(err, ENOSPC, "a table in memory holds at most %zu rows", EDDY_MAX_ELEMENTS);
    for (size_t i = 0; i < width; i++)
        eddy_value_own(&self->columns[i]);
    (self->keys ? upsert_rows : append_rows)(self, sources, width, count);
    return 0;
}

static int take_batch(struct eddy_table *self, const struct eddy_batch *batch, struct eddy_error *err)
{
    struct source sources[batch->count + 1];
    for (size_t i = 0; i < batch->count; i++) {
        const struct eddy_value *column = batch->columns[i];
        sources[i] = (struct source){column->cells, eddy_value_stride(column), column->type};
    }
    return take_rows(self, sources, batch->count, batch->rows, err);
}

int eddy_memory_insert(struct eddy_value *table, struct eddy_value *rows, size_t *count, struct eddy_error *err)
{
    /* Read first, so that no two tables are ever locked together. */
    bool is_table = rows->form == EDDY_TABLE || rows->form == EDDY_OBJECT;
    struct eddy_batch batch;
    int status = is_table ? eddy_batch_of_table(&batch, rows, err) : 0;
    if (status == 0) {
        eddy_table_lock(table);
        const struct eddy_schema *schema = eddy_memory_schema(table);
        status = is_table ? eddy_batch_conform(&batch, schema, err) : eddy_batch_convert(&batch, rows, schema, err);
        if (status == 0)
            status = take_batch(table->table, &batch, err);
        eddy_table_unlock(table);
    }
    *count = batch.rows;
    eddy_batch_free(&batch);
    return status;
}

/* Holds the table's lock from a batch's first row to its end, so that readers see batches whole. */
struct table_sink {
    struct eddy_sink sink;
    struct eddy_staged_sink staged; /* made at the first claim: most writers bring their own rows */
    struct eddy_value *table;
    bool locked;
    struct source sources[];
};

static int write_rows(struct eddy_sink *sink, const struct eddy_rows *rows, struct eddy_error *err)
{
    struct table_sink *self = (struct table_sink *)sink;
    if (!self->locked)
        eddy_table_lock(self->table);
    self->locked = true;
    const struct eddy_schema *schema = sink->schema;
    for (size_t i = 0; i < schema->count; i++)
        self->sources[i] =
            (struct source){rows->first + schema->fields[i].offset, rows->stride, schema->fields[i].type};
    return take_rows(self->table->table, self->sources, schema->count, rows->count, err);
}

static int claim_rows(struct eddy_sink *sink, size_t wanted, struct eddy_rows *room, struct eddy_error *err)
{
    struct eddy_staged_sink *staged = &((struct table_sink *)sink)->staged;
    if (!staged->stage.first)
        EDDY_TRY(eddy_staged_sink_init(staged, sink->schema, err));
    return staged->sink.claim(&staged->sink, wanted, room, err);
}

static int commit_rows(struct eddy_sink *sink, size_t count, struct eddy_error *err)
{
    struct eddy_rows rows = ((struct table_sink *)sink)->staged.stage;
    rows.count = count;
    return count > 0 ? write_rows(sink, &rows, err) : 0;
}

static int end_batch(struct eddy_sink *sink, struct eddy_error *err)
{
    (void)err;
    struct table_sink *self = (struct table_sink *)sink;
    if (self->locked)
        eddy_table_unlock(self->table);
    self->locked = false;
    return 0;
}

static void close_sink(struct eddy_sink *sink)
{
    struct table_sink *self = (struct table_sink *)sink;
    if (!self->locked)
        eddy_table_lock(self->table);
    self->table->table->open_sinks--;
    eddy_table_unlock(self->table);
    eddy_unref(self->table);
    free(self->staged.stage.first);
    free(self);
}

struct eddy_sink *eddy_memory_sink(struct eddy_value *table, struct eddy_error *err)
{
    (void)err;
    eddy_table_lock(table);
    table->table->open_sinks++;
    const struct eddy_schema *schema = eddy_memory_schema(table);
    eddy_table_unlock(table);
    struct table_sink *self = eddy_quick_alloc(sizeof *self + schema->count * sizeof *self->sources);
    self->sink = (struct eddy_sink){schema, claim_rows, commit_rows, end_batch, write_rows, .close = close_sink};
    self->staged.stage = (struct eddy_rows){0};
    self->table = eddy_ref(table);
    self->locked = false;
    return &self->sink;
}
