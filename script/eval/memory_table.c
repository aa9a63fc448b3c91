/* Making, reading and replacing a table in memory. */
#include "script/eval/memory_table.h"

#include "script/eval/cells.h"
#include "script/eval/storage.h"

#include <stdlib.h>
#include <string.h>

/* So many rows of any type fit in the block of the vector itself. */
enum { FEW_ROWS = 4 };

static struct eddy_layout *layout_ref(struct eddy_layout *layout)
{
    atomic_fetch_add_explicit(&layout->refs, 1, memory_order_relaxed);
    return layout;
}

void eddy_layout_unref(struct eddy_layout *layout)
{
    while (layout && atomic_fetch_sub_explicit(&layout->refs, 1, memory_order_acq_rel) == 1) {
        struct eddy_layout *replaced = layout->replaced;
        free(layout);
        layout = replaced;
    }
}

/* One block holds the fields and their names too, as a handler may make tables for each message. */
static struct eddy_layout *layout_new(const struct eddy_schema *schema)
{
    size_t bytes = sizeof(struct eddy_layout) + schema->count * sizeof *schema->fields;
    for (size_t i = 0; i < schema->count; i++)
        bytes += strlen(schema->fields[i].name) + 1;
    struct eddy_layout *layout = eddy_quick_alloc(bytes);
    *layout = (struct eddy_layout){.refs = 1, .schema = *schema};
    struct eddy_field *fields = layout->schema.fields = (struct eddy_field *)(layout + 1);
    char *text = (char *)(fields + schema->count);
    for (size_t i = 0; i < schema->count; i++) {
        fields[i] = schema->fields[i];
        fields[i].name = text;
        text = stpcpy(text, schema->fields[i].name) + 1;
    }
    return layout;
}

static struct eddy_value *empty_column(eddy_type type)
{
    struct eddy_value *column = eddy_vector_blank(type, FEW_ROWS);
    column->count = 0;
    return column;
}

/* Takes the count on `layout`. The caller fills the columns. */
static struct eddy_table *table_new(struct eddy_layout *layout, size_t rows)
{
    struct eddy_table *self = eddy_handle_new(EDDY_TABLE, sizeof *self + layout->schema.count * sizeof *self->columns);
    self->value.table = self;
    eddy_recursive_mutex_init(&self->lock);
    atomic_init(&self->layout, layout);
    self->columns = self->first_columns;
    self->rows = rows;
    return self;
}

static struct keys *keys_new(const size_t *columns, size_t count)
{
    struct keys *keys = eddy_alloc(1, sizeof *keys);
    keys->columns = eddy_alloc(count, sizeof *columns);
    for (size_t i = 0; i < count; i++) {
        size_t k = 0;
        while (k < keys->count && keys->columns[k] != columns[i])
            k++;
        keys->columns[k] = columns[i]; /* one that is listed twice counts once */
        keys->count += k == keys->count;
    }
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
    if (self->columns != self->first_columns)
        free(self->columns);
}

void eddy_table_release(struct eddy_value *value)
{
    release_columns(value->table);
    keys_free(value->table->keys);
    eddy_layout_unref(value->table->layout);
}

struct eddy_value *eddy_table_new(const struct eddy_schema *schema)
{
    struct eddy_table *self = table_new(layout_new(schema), 0);
    for (size_t i = 0; i < schema->count; i++)
        self->columns[i] = empty_column(eddy_column_type(&schema->fields[i]));
    return &self->value;
}

struct eddy_value *eddy_keyed_table_new(const struct eddy_schema *schema, const size_t *keys, size_t key_count)
{
    struct eddy_value *table = eddy_table_new(schema);
    table->table->keys = keys_new(keys, key_count);
    return table;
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
        return eddy_hand_over(&column);
    return NULL;
}

static struct eddy_layout *layout_of_columns(const char *const *names, struct eddy_value *const *columns, size_t count,
                                             struct eddy_error *err)
{
    struct eddy_schema schema = {0};
    int status = 0;
    for (size_t i = 0; i < count && status == 0; i++)
        status = eddy_schema_add(&schema, names[i], columns[i]->type, err);
    struct eddy_layout *layout = status == 0 ? layout_new(&schema) : NULL;
    eddy_schema_free(&schema);
    return layout;
}

static bool describes(const struct eddy_layout *layout, const char *const *names, struct eddy_value *const *columns,
                      size_t count)
{
    if (!layout || layout->schema.count != count)
        return false;
    for (size_t i = 0; i < count; i++)
        if (layout->schema.fields[i].type != columns[i]->type || strcmp(layout->schema.fields[i].name, names[i]) != 0)
            return false;
    return true;
}

struct eddy_value *eddy_table_like(struct eddy_layout **recent, const char *const *names,
                                   struct eddy_value *const *columns, size_t count, struct eddy_error *err)
{
    size_t rows = count > 0;
    for (size_t i = count; i-- > 0;)
        rows = eddy_value_is_list(columns[i]) ? columns[i]->count : rows;
    EDDY_HELD struct eddy_value *made = eddy_tuple_new(count);
    for (size_t i = 0; i < count; i++)
        if (!(made->items[i] = make_column(names[i], columns[i], rows, err)))
            return NULL;
    if (!describes(*recent, names, made->items, count)) {
        struct eddy_layout *layout = layout_of_columns(names, made->items, count, err);
        if (!layout)
            return NULL;
        eddy_layout_unref(*recent);
        *recent = layout;
    }
    struct eddy_table *self = table_new(layout_ref(*recent), rows);
    memcpy(self->columns, made->items, count * sizeof *self->columns);
    made->count = 0;
    return &self->value;
}

struct eddy_value *eddy_table_of(const char *const *names, struct eddy_value *const *columns, size_t count,
                                 struct eddy_error *err)
{
    struct eddy_layout *layout = NULL;
    struct eddy_value *table = eddy_table_like(&layout, names, columns, count, err);
    eddy_layout_unref(layout);
    return table;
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

struct eddy_value *eddy_memory_column(struct eddy_value *table, const char *name, struct eddy_error *err)
{
    eddy_table_lock(table);
    const struct eddy_schema *schema = eddy_memory_schema(table);
    const struct eddy_field *field = eddy_schema_require(schema, name, "the table", err);
    struct eddy_value *column = field ? eddy_ref(table->table->columns[field - schema->fields]) : NULL;
    eddy_table_unlock(table);
    return column;
}

struct eddy_value *eddy_memory_take(struct eddy_value *table, bool as_table)
{
    struct eddy_table *self = table->table;
    size_t width = self->layout->schema.count;
    struct eddy_value *taken =
        as_table ? &table_new(layout_ref(self->layout), self->rows)->value : eddy_tuple_new(width);
    struct eddy_value **columns = as_table ? taken->table->columns : taken->items;
    for (size_t i = 0; i < width; i++) {
        columns[i] = self->columns[i];
        self->columns[i] = empty_column(columns[i]->type);
    }
    self->rows = 0;
    return taken;
}

struct eddy_value *eddy_table_gather(const struct eddy_value *table, const uint32_t *positions, size_t count)
{
    struct eddy_table *result = table_new(layout_ref(table->table->layout), count);
    for (size_t i = 0; i < result->layout->schema.count; i++)
        result->columns[i] = eddy_vector_gather(table->table->columns[i], positions, count);
    return &result->value;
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

void eddy_table_recycle(struct eddy_value *table)
{
    struct eddy_table *self = table->table;
    for (size_t i = 0; i < self->layout->schema.count; i++) {
        struct eddy_value *old = self->columns[i];
        /* Whoever keeps a later, short column must not keep a long one's room with it. */
        if (eddy_is_sole_holder(old) && !eddy_owns_block_of_cells((struct storage *)old) &&
            !eddy_type_is_span(old->type)) {
            old->count = 0;
            continue;
        }
        self->columns[i] = empty_column(old->type);
        eddy_unref(old);
    }
    self->rows = 0;
}

void eddy_memory_reserve(struct eddy_value *table, size_t rows)
{
    for (size_t i = 0; i < eddy_memory_schema(table)->count; i++)
        eddy_vector_reserve(eddy_value_own(&table->table->columns[i]), rows);
}

/* Puts the rows of `keys->vectors` in the index, and returns how many differ. */
static size_t number_rows(struct keys *keys, size_t rows)
{
    EDDY_HELD struct eddy_value *seen = eddy_tuple_new(keys->count), *positions = eddy_vector_new(EDDY_INT, rows);
    for (size_t k = 0; k < keys->count; k++)
        eddy_vector_reserve(seen->items[k] = eddy_vector_new(keys->vectors[k]->type, 0), rows);
    eddy_index_number(&keys->index, &(struct eddy_keys){seen->items, keys->vectors, keys->count}, 0, rows,
                      positions->cells);
    return keys->index.count;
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
    if (number_rows(keys, contents->rows) == contents->rows)
        return keys;
    eddy_fail(err, EINVAL, "two rows would have the same key in column '%s'", schema->fields[keys->columns[0]].name);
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
    struct eddy_layout *old = self->layout;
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
        struct eddy_layout *layout = layout_new(schema);
        layout->replaced = self->shared ? layout_ref(old) : NULL;
        self->layout = layout;
        eddy_layout_unref(old);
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
