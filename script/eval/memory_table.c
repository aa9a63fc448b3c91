/* A table in memory: a vector for each column, behind one lock. A reader takes a count on the vectors, and the next
 * writer copies those that are still held. */
#include "script/eval/index.h"
#include "script/eval/internal.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

/* A schema never changes, so tables and sinks share it. */
struct layout {
    atomic_uint refs;
    struct eddy_schema schema;
    struct layout *replaced; /* of a shared table: kept, as another thread may have borrowed its schema */
};

struct keys {
    struct eddy_index index;
    size_t count;
    size_t *columns;
    struct eddy_value **vectors; /* scratch for one lookup, like `cells` */
    eddy_cell *cells;
};

struct eddy_table {
    struct eddy_value value;
    pthread_mutex_t lock;
    struct layout *_Atomic layout;
    struct eddy_value **columns;
    size_t rows;
    struct keys *keys; /* or NULL */
    size_t open_sinks;
    bool shared;
};

/* Cells of one column, wherever they lie. */
struct source {
    const char *first;
    size_t stride;
    eddy_type type;
};

static struct layout *layout_ref(struct layout *layout)
{
    atomic_fetch_add_explicit(&layout->refs, 1, memory_order_relaxed);
    return layout;
}

static void layout_unref(struct layout *layout)
{
    while (layout && atomic_fetch_sub_explicit(&layout->refs, 1, memory_order_acq_rel) == 1) {
        struct layout *replaced = layout->replaced;
        eddy_schema_free(&layout->schema);
        free(layout);
        layout = replaced;
    }
}

static struct layout *layout_new(const struct eddy_schema *schema)
{
    struct layout *layout = eddy_alloc(1, sizeof *layout);
    *layout = (struct layout){.refs = 1, .schema = *schema};
    layout->schema.fields = eddy_alloc(schema->count, sizeof *schema->fields);
    for (size_t i = 0; i < schema->count; i++) {
        layout->schema.fields[i] = schema->fields[i];
        layout->schema.fields[i].name = eddy_copy_text(schema->fields[i].name, strlen(schema->fields[i].name));
    }
    return layout;
}

/* Takes the count on `layout`. The caller fills the columns. */
static struct eddy_table *table_new(struct layout *layout, size_t rows)
{
    struct eddy_table *self = eddy_handle_new(EDDY_TABLE, sizeof *self);
    self->value.table = self;
    eddy_recursive_mutex_init(&self->lock);
    atomic_init(&self->layout, layout);
    self->columns = eddy_alloc(layout->schema.count, sizeof *self->columns);
    self->rows = rows;
    return self;
}

static struct keys *keys_new(const size_t *columns, size_t count)
{
    struct keys *keys = eddy_alloc(1, sizeof *keys);
    keys->count = count;
    keys->columns = memcpy(eddy_alloc(count, sizeof *columns), columns, count * sizeof *columns);
    keys->vectors = eddy_alloc(count, sizeof *keys->vectors);
    keys->cells = eddy_alloc(count, sizeof *keys->cells);
    return keys;
}

static void keys_free(struct keys *keys)
{
    if (!keys)
        return;
    eddy_index_free(&keys->index);
    free(keys->columns);
    free(keys->vectors);
    free(keys->cells);
    free(keys);
}

static void release_columns(struct eddy_table *self)
{
    for (size_t i = 0; i < self->layout->schema.count; i++)
        eddy_unref(self->columns[i]);
    free(self->columns);
}

void eddy_table_release(struct eddy_value *value)
{
    release_columns(value->table);
    keys_free(value->table->keys);
    layout_unref(value->table->layout);
}

struct eddy_value *eddy_table_new(const struct eddy_schema *schema)
{
    struct eddy_table *self = table_new(layout_new(schema), 0);
    for (size_t i = 0; i < schema->count; i++)
        self->columns[i] = eddy_vector_new(eddy_column_type(&schema->fields[i]), 0);
    return &self->value;
}

struct eddy_value *eddy_keyed_table_new(const struct eddy_schema *schema, const size_t *keys, size_t key_count)
{
    struct eddy_value *table = eddy_table_new(schema);
    table->table->keys = keys_new(keys, key_count);
    return table;
}

static bool is_key(const struct eddy_value *table, size_t column)
{
    const struct keys *keys = table->table->keys;
    for (size_t k = 0; keys && k < keys->count; k++)
        if (keys->columns[k] == column)
            return true;
    return false;
}

/* A tuple's scalars as a vector, or its vectors as an array vector. */
static struct eddy_value *column_of_tuple(struct eddy_value *tuple, struct eddy_error *err)
{
    for (size_t i = 0; i < tuple->count; i++) {
        struct eddy_value *item = tuple->items[i];
        if (item->form != EDDY_VECTOR || !eddy_type_is_column(EDDY_ARRAY(item->type)))
            continue;
        eddy_type type = item->type;
        for (size_t k = i; k < tuple->count; k++) /* of two number types, the wider has the higher id */
            if (eddy_type_is_numeric(tuple->items[k]->type) && tuple->items[k]->type > type)
                type = tuple->items[k]->type;
        return eddy_value_store_as(tuple, EDDY_ARRAY(type), err);
    }
    return eddy_list_new(tuple->items, tuple->count);
}

static struct eddy_value *make_column(const char *name, struct eddy_value *value, size_t rows, struct eddy_error *err)
{
    if (value->form == EDDY_SCALAR)
        return eddy_vector_repeat(value->type, eddy_value_cell(value, 0), rows);
    EDDY_HELD struct eddy_value *column = value->form == EDDY_TUPLE ? column_of_tuple(value, err) : eddy_ref(value);
    if (!column)
        eddy_error_prefix(err, "column '%s'", name);
    else if (column->form != EDDY_VECTOR)
        eddy_fail(err, EINVAL, "column '%s' must be a scalar or a vector of one type, not %s", name,
                  eddy_describe(column).text);
    else if (column->count != rows)
        eddy_fail(err, EINVAL, "column '%s' has a length of %zu, and the others of %zu", name, column->count, rows);
    else
        return eddy_ref(column);
    return NULL;
}

struct eddy_value *eddy_table_of(const char *const *names, struct eddy_value *const *columns, size_t count,
                                 struct eddy_error *err)
{
    size_t rows = count > 0;
    for (size_t i = count; i-- > 0;)
        rows = eddy_value_is_list(columns[i]) ? columns[i]->count : rows;
    struct eddy_table *self = table_new(layout_new(&(struct eddy_schema){0}), rows);
    self->columns = eddy_realloc(self->columns, count, sizeof *self->columns);
    for (size_t i = 0; i < count; i++) {
        self->columns[i] = make_column(names[i], columns[i], rows, err);
        if (!self->columns[i] || eddy_schema_add(&self->layout->schema, names[i], self->columns[i]->type, err) < 0) {
            eddy_unref(self->columns[i]);
            eddy_unref(&self->value);
            return NULL;
        }
    }
    return &self->value;
}

const struct eddy_schema *eddy_memory_schema(const struct eddy_value *table)
{
    return &table->table->layout->schema;
}

size_t eddy_table_rows(const struct eddy_value *table)
{
    return table->table->rows;
}

struct eddy_value *eddy_table_column(const struct eddy_value *table, size_t index)
{
    return table->table->columns[index];
}

void eddy_table_lock(struct eddy_value *table)
{
    pthread_mutex_lock(&table->table->lock);
}

void eddy_table_unlock(struct eddy_value *table)
{
    pthread_mutex_unlock(&table->table->lock);
}

void eddy_memory_mark_shared(struct eddy_value *table)
{
    eddy_table_lock(table);
    table->table->shared = true;
    eddy_table_unlock(table);
}

struct eddy_value *eddy_memory_snapshot(struct eddy_value *table)
{
    eddy_table_lock(table);
    struct eddy_table *copy = table_new(layout_ref(table->table->layout), table->table->rows);
    for (size_t i = 0; i < copy->layout->schema.count; i++)
        copy->columns[i] = eddy_ref(table->table->columns[i]);
    eddy_table_unlock(table);
    return &copy->value;
}

struct eddy_value *eddy_table_gather(const struct eddy_value *table, const uint32_t *positions, size_t count)
{
    struct eddy_table *result = table_new(layout_ref(table->table->layout), count);
    for (size_t i = 0; i < result->layout->schema.count; i++)
        result->columns[i] = eddy_vector_gather(table->table->columns[i], positions, count);
    return &result->value;
}

static eddy_cell source_cell(const struct source *source, size_t row)
{
    return eddy_cell_load(source->type, source->first + row * source->stride);
}

static void append_rows(struct eddy_table *self, const struct source *sources, size_t width, size_t count)
{
    for (size_t i = 0; i < width; i++) {
        if (!eddy_type_inline_length(sources[i].type))
            eddy_vector_append(self->columns[i], sources[i].first, sources[i].stride, count);
        else
            for (size_t row = 0; row < count; row++)
                eddy_vector_push(self->columns[i], source_cell(&sources[i], row));
    }
    self->rows += count;
}

/* Finds where each of the rows from `first` goes, and gives a new key its row. */
static void place_rows(struct eddy_table *self, const struct source *sources, size_t first, size_t count,
                       uint32_t *positions)
{
    struct keys *keys = self->keys;
    struct eddy_key key = {keys->vectors, keys->cells, keys->count};
    for (size_t k = 0; k < keys->count; k++)
        keys->vectors[k] = self->columns[keys->columns[k]];
    for (size_t row = 0; row < count; row++) {
        for (size_t k = 0; k < keys->count; k++)
            keys->cells[k] = source_cell(&sources[keys->columns[k]], first + row);
        positions[row] = eddy_index_add(&keys->index, &key, (uint32_t)self->rows);
        if (positions[row] < self->rows)
            continue;
        self->rows++;
        for (size_t k = 0; k < keys->count; k++) {
            eddy_vector_resize(keys->vectors[k], self->rows); /* a column may be listed twice */
            eddy_vector_set(keys->vectors[k], positions[row], keys->cells[k]);
        }
    }
}

static void upsert_rows(struct eddy_table *self, const struct source *sources, size_t width, size_t count)
{
    uint32_t positions[256];
    for (size_t first = 0; first < count; first += EDDY_COUNT(positions)) {
        size_t chunk = MIN(count - first, EDDY_COUNT(positions));
        place_rows(self, sources, first, chunk, positions);
        for (size_t i = 0; i < width; i++) {
            const struct source *source = &sources[i];
            if (is_key(&self->value, i))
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
    EDDY_HELD struct eddy_value *given = is_table ? eddy_table_read(rows, err) : eddy_ref(rows);
    if (!given)
        return -err->code;
    struct eddy_batch batch;
    eddy_table_lock(table);
    int status = eddy_batch_convert(&batch, given, eddy_memory_schema(table), err);
    if (status == 0)
        status = take_batch(table->table, &batch, err);
    eddy_table_unlock(table);
    *count = batch.rows;
    eddy_batch_free(&batch);
    return status;
}

void eddy_memory_clear(struct eddy_value *table)
{
    struct eddy_table *self = table->table;
    eddy_table_lock(table);
    for (size_t i = 0; i < self->layout->schema.count; i++) {
        struct eddy_value *old = self->columns[i];
        self->columns[i] = eddy_vector_new(old->type, 0);
        eddy_unref(old);
    }
    self->rows = 0;
    if (self->keys)
        eddy_index_free(&self->keys->index);
    eddy_table_unlock(table);
}

void eddy_memory_reserve(struct eddy_value *table, size_t rows)
{
    for (size_t i = 0; i < eddy_memory_schema(table)->count; i++)
        eddy_vector_reserve(eddy_value_own(&table->table->columns[i]), rows);
}

/* Indexes the rows of `contents` by the columns that `self` has as its keys. */
static struct keys *index_keys(const struct eddy_table *self, const struct eddy_table *contents, struct eddy_error *err)
{
    const struct eddy_schema *old = &self->layout->schema, *schema = &contents->layout->schema;
    struct keys *keys = keys_new(self->keys->columns, self->keys->count);
    for (size_t k = 0; k < keys->count; k++) {
        const char *name = old->fields[keys->columns[k]].name;
        const struct eddy_field *field = eddy_schema_find(schema, name);
        if (!field) {
            eddy_fail(err, EINVAL, "the key column '%s' cannot be dropped or renamed", name);
            goto free_keys;
        }
        keys->columns[k] = (size_t)(field - schema->fields);
        keys->vectors[k] = contents->columns[keys->columns[k]];
    }
    for (uint32_t row = 0; row < contents->rows; row++) {
        for (size_t k = 0; k < keys->count; k++)
            keys->cells[k] = eddy_value_cell(keys->vectors[k], row);
        if (eddy_index_add(&keys->index, &(struct eddy_key){keys->vectors, keys->cells, keys->count}, row) != row) {
            eddy_fail(err, EINVAL, "two rows would have the same key in column '%s'",
                      schema->fields[keys->columns[0]].name);
            goto free_keys;
        }
    }
    return keys;
free_keys:
    keys_free(keys);
    return NULL;
}

struct eddy_value *eddy_memory_copy(struct eddy_value *table)
{
    struct eddy_error never;
    eddy_table_lock(table);
    struct eddy_value *copy = eddy_memory_snapshot(table);
    if (table->table->keys)
        copy->table->keys = index_keys(table->table, copy->table, &never);
    eddy_table_unlock(table);
    return copy;
}

/* Whether `contents` has the table's columns, given that a vector cannot show an inline array's length. */
static bool same_columns(const struct eddy_schema *table, const struct eddy_schema *contents)
{
    for (size_t i = 0; i < table->count && table->count == contents->count; i++)
        if (eddy_column_type(&table->fields[i]) != eddy_column_type(&contents->fields[i]) ||
            strcmp(table->fields[i].name, contents->fields[i].name) != 0)
            return false;
    return table->count == contents->count;
}

static bool same_keys(const struct eddy_table *self, const struct eddy_table *contents)
{
    for (size_t k = 0; k < self->keys->count; k++)
        if (self->columns[self->keys->columns[k]] != contents->columns[self->keys->columns[k]])
            return false;
    return true;
}

static int replace_locked(struct eddy_table *self, const struct eddy_table *contents, struct eddy_error *err)
{
    struct layout *old = self->layout;
    const struct eddy_schema *schema = &contents->layout->schema;
    bool same = same_columns(&old->schema, schema);
    if (!same && self->open_sinks > 0)
        return eddy_fail(err, EBUSY, "a table's columns cannot change while an engine or a subscription writes to it");
    if (self->keys && !(same && same_keys(self, contents))) {
        struct keys *keys = index_keys(self, contents, err);
        if (!keys)
            return -err->code;
        keys_free(self->keys);
        self->keys = keys;
    }
    struct eddy_value **columns = eddy_alloc(schema->count, sizeof *columns);
    for (size_t i = 0; i < schema->count; i++)
        columns[i] = eddy_ref(contents->columns[i]);
    release_columns(self);
    self->columns = columns;
    self->rows = contents->rows;
    if (!same) {
        struct layout *layout = layout_new(schema);
        layout->replaced = self->shared ? layout_ref(old) : NULL;
        self->layout = layout;
        layout_unref(old);
    }
    return 0;
}

int eddy_table_replace(struct eddy_value *table, struct eddy_value *contents, struct eddy_error *err)
{
    eddy_table_lock(table);
    int status = replace_locked(table->table, contents->table, err);
    eddy_table_unlock(table);
    return status;
}

/* Holds the table's lock from a batch's first row to its end, so that readers see batches whole. */
struct table_sink {
    struct eddy_staged_sink staged;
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
    eddy_table_lock(table);
    table->table->open_sinks++;
    const struct eddy_schema *schema = eddy_memory_schema(table);
    eddy_table_unlock(table);
    struct table_sink *self = eddy_alloc(1, sizeof *self + schema->count * sizeof *self->sources);
    struct eddy_sink *sink = &self->staged.sink;
    self->table = eddy_ref(table);
    if (eddy_staged_sink_init(&self->staged, schema, err) < 0) {
        close_sink(sink);
        return NULL;
    }
    sink->write = write_rows;
    sink->end_batch = end_batch;
    sink->close = close_sink;
    return sink;
}
