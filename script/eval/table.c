/* One face for memory tables and the objects that act as tables. */
#include "script/eval/table.h"

#include "script/eval/eval.h"
#include "script/eval/internal.h"

#include <stdlib.h>

struct kept_sink {
    struct eddy_sink *sink;
    unsigned generation;
};

struct object_value {
    struct eddy_value value;
    atomic_flag in_use; /* guards `kept`; an append that finds it set opens a sink of its own */
    struct kept_sink kept;
};

struct eddy_value *eddy_object_new(struct eddy_object *object)
{
    struct eddy_value *value = eddy_handle_new(EDDY_OBJECT, sizeof(struct object_value));
    value->object = object;
    return value;
}

void eddy_object_release(struct eddy_value *value)
{
    eddy_sink_close(((struct object_value *)value)->kept.sink);
    value->object->class->destroy(value->object);
}

const struct eddy_schema *eddy_table_schema(const struct eddy_value *table)
{
    if (table->form == EDDY_TABLE)
        return eddy_memory_schema(table);
    return table->form == EDDY_OBJECT && table->object->class->schema ? table->object->class->schema(table->object)
                                                                      : NULL;
}

static int require_readable(const struct eddy_value *table, struct eddy_error *err)
{
    if (table->form == EDDY_OBJECT && table->object->class->scan && eddy_table_schema(table))
        return 0;
    return eddy_fail(err, EINVAL, "%s cannot be read as a table", eddy_describe(table).text);
}

int eddy_table_scan(struct eddy_value *table, const struct eddy_scan *scan, struct eddy_sink *sink,
                    struct eddy_error *err)
{
    if (table->form == EDDY_TABLE)
        return eddy_rows_to_sink(table, sink, err);
    EDDY_TRY(require_readable(table, err));
    return table->object->class->scan(table->object, scan ? scan : &(struct eddy_scan){0}, sink, err);
}

struct eddy_value *eddy_table_read(struct eddy_value *table, struct eddy_error *err)
{
    if (table->form == EDDY_TABLE)
        return eddy_memory_snapshot(table);
    if (require_readable(table, err) < 0)
        return NULL;
    EDDY_HELD struct eddy_value *copy = eddy_table_new(eddy_table_schema(table));
    struct eddy_sink *sink = eddy_memory_sink(copy, err);
    int status = sink ? eddy_sink_finish(sink, eddy_table_scan(table, NULL, sink, err), err) : -err->code;
    eddy_sink_close(sink);
    return status < 0 ? NULL : eddy_ref(copy);
}

int eddy_table_count(struct eddy_value *table, size_t *count, struct eddy_error *err)
{
    if (table->form == EDDY_OBJECT && table->object->class->count)
        return table->object->class->count(table->object, count, err);
    EDDY_HELD struct eddy_value *rows = eddy_table_read(table, err);
    if (!rows)
        return -err->code;
    *count = eddy_table_rows(rows);
    return 0;
}

struct eddy_sink *eddy_table_sink(struct eddy_value *table, struct eddy_error *err)
{
    if (table->form == EDDY_TABLE)
        return eddy_memory_sink(table, err);
    if (table->form == EDDY_OBJECT && table->object->class->open_sink)
        return table->object->class->open_sink(table->object, err);
    eddy_fail(err, EINVAL, "%s cannot take rows", eddy_describe(table).text);
    return NULL;
}

static int insert_through(struct kept_sink *kept, struct eddy_value *table, struct eddy_value *rows, size_t *count,
                          struct eddy_error *err)
{
    unsigned generation = table->form == EDDY_OBJECT ? table->object->generation : 0;
    if (!kept->sink || kept->generation != generation) {
        eddy_sink_close(kept->sink);
        *kept = (struct kept_sink){eddy_table_sink(table, err), generation};
        if (!kept->sink)
            return -err->code;
    }
    struct eddy_batch batch;
    int status = eddy_batch_convert(&batch, rows, kept->sink->schema, err);
    if (status == 0)
        status = eddy_sink_finish(kept->sink, eddy_batch_write(&batch, kept->sink, err), err);
    *count = batch.rows;
    eddy_batch_free(&batch);
    return status;
}

int eddy_table_insert(struct eddy_value *table, struct eddy_value *rows, size_t *count, struct eddy_error *err)
{
    if (table->form == EDDY_TABLE)
        return eddy_memory_insert(table, rows, count, err);
    struct object_value *object = (struct object_value *)table;
    if (table->form == EDDY_OBJECT && !atomic_flag_test_and_set_explicit(&object->in_use, memory_order_acquire)) {
        int status = insert_through(&object->kept, table, rows, count, err);
        atomic_flag_clear_explicit(&object->in_use, memory_order_release);
        return status;
    }
    struct kept_sink own = {0};
    int status = insert_through(&own, table, rows, count, err);
    eddy_sink_close(own.sink);
    return status;
}

int eddy_table_append(struct eddy_value *table, struct eddy_value *rows, struct eddy_error *err)
{
    size_t count;
    return eddy_table_insert(table, rows, &count, err);
}

static int set_column_locked(struct eddy_value *table, const char *name, struct eddy_value *column,
                             struct eddy_error *err)
{
    const struct eddy_schema *schema = eddy_memory_schema(table);
    const struct eddy_field *field = eddy_schema_find(schema, name);
    size_t rows = eddy_table_rows(table), at = field ? (size_t)(field - schema->fields) : schema->count;
    EDDY_HELD struct eddy_value *stored =
        field ? eddy_value_store_as(column, eddy_column_type(field), err) : eddy_ref(column);
    if (!stored)
        return eddy_error_prefix(err, "column '%s'", name);
    if (eddy_value_is_list(stored) && stored->count != rows)
        return eddy_fail(err, EINVAL, "column '%s' needs a length of %zu, not %zu", name, rows, stored->count);
    EDDY_HELD struct eddy_value *full = stored->form == EDDY_SCALAR
                                            ? eddy_vector_repeat(stored->type, eddy_value_cell(stored, 0), rows)
                                            : eddy_ref(stored);
    const char *names[schema->count + 1];
    struct eddy_value *columns[schema->count + 1];
    for (size_t i = 0; i <= schema->count; i++) {
        names[i] = i < schema->count ? schema->fields[i].name : name;
        columns[i] = i == at || i == schema->count ? full : eddy_table_column(table, i);
    }
    EDDY_HELD struct eddy_value *contents = eddy_table_of(names, columns, schema->count + !field, err);
    return contents ? eddy_table_replace(table, contents, err) : -err->code;
}

int eddy_table_set_column(struct eddy_value *table, const char *name, struct eddy_value *column, struct eddy_error *err)
{
    eddy_table_lock(table);
    int status = set_column_locked(table, name, column, err);
    eddy_table_unlock(table);
    return status;
}

/* Gathers a batch in a table of its own, and hands that to the function. */
struct handler_sink {
    struct eddy_sink sink;
    struct eddy_sink *gatherer;
    struct eddy_value *gathered, *function;
    struct eddy_eval *eval;
    bool as_table;
};

static struct eddy_sink *gatherer_of(struct eddy_sink *sink)
{
    return ((struct handler_sink *)sink)->gatherer;
}

static int claim_for_handler(struct eddy_sink *sink, size_t wanted, struct eddy_rows *room, struct eddy_error *err)
{
    return gatherer_of(sink)->claim(gatherer_of(sink), wanted, room, err);
}

static int commit_for_handler(struct eddy_sink *sink, size_t count, struct eddy_error *err)
{
    return gatherer_of(sink)->commit(gatherer_of(sink), count, err);
}

static int write_for_handler(struct eddy_sink *sink, const struct eddy_rows *rows, struct eddy_error *err)
{
    return eddy_sink_write(gatherer_of(sink), rows, err);
}

struct eddy_value *eddy_tuple_of_columns(const struct eddy_value *table)
{
    struct eddy_value *tuple = eddy_tuple_new(eddy_memory_schema(table)->count);
    for (size_t i = 0; i < tuple->count; i++)
        tuple->items[i] = eddy_ref(eddy_table_column(table, i));
    return tuple;
}

static int call_handler(struct eddy_sink *sink, struct eddy_error *err)
{
    struct handler_sink *self = (struct handler_sink *)sink;
    EDDY_TRY(self->gatherer->end_batch(self->gatherer, err));
    if (eddy_table_rows(self->gathered) == 0)
        return 0;
    EDDY_HELD struct eddy_value *message = eddy_memory_take(self->gathered, self->as_table);
    EDDY_HELD struct eddy_value *result = eddy_eval_call(self->eval, self->function, &message, NULL, 1, err);
    return result ? 0 : -err->code;
}

static void close_handler(struct eddy_sink *sink)
{
    struct handler_sink *self = (struct handler_sink *)sink;
    eddy_sink_close(self->gatherer);
    eddy_unref(self->gathered);
    eddy_unref(self->function);
    eddy_eval_free(self->eval);
    free(self);
}

struct eddy_sink *eddy_handler_sink(struct eddy_eval *eval, struct eddy_value *function,
                                    const struct eddy_schema *schema, bool as_table, struct eddy_error *err)
{
    EDDY_HELD struct eddy_value *gathered = eddy_table_new(schema);
    struct eddy_sink *gatherer = eddy_memory_sink(gathered, err);
    if (!gatherer)
        return NULL;
    struct handler_sink *self = eddy_alloc(1, sizeof *self);
    *self = (struct handler_sink){{gatherer->schema, claim_for_handler, commit_for_handler, call_handler,
                                   write_for_handler, .close = close_handler},
                                  gatherer,
                                  eddy_ref(gathered),
                                  eddy_ref(function),
                                  eddy_eval_fork(eval),
                                  as_table};
    return &self->sink;
}
