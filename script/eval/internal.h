/* What the files that implement values share, and nobody else needs. */
#ifndef EDDY_SCRIPT_EVAL_INTERNAL_H
#define EDDY_SCRIPT_EVAL_INTERNAL_H

#include "script/eval/function.h"
#include "script/eval/table.h"

#include <pthread.h>

/* A zeroed block of `bytes` that starts with a value of this form. */
void *eddy_handle_new(enum eddy_form form, size_t bytes);
/* A scalar of exactly `type`, even a SYMBOL or an array. */
struct eddy_value *eddy_stored_scalar_new(eddy_type type, eddy_cell cell);
/* As eddy_value_store_as, but a plain vector gives an array cell for each of its elements. */
struct eddy_value *eddy_store_each(struct eddy_value *value, eddy_type type, struct eddy_error *err);
/* As eddy_value_store_as, but borrowed: from `made` if it had to be converted. Counting is dear beside one cell. */
static inline struct eddy_value *eddy_borrow_as(struct eddy_value *value, eddy_type type, struct eddy_value **made,
                                                struct eddy_error *err)
{
    return eddy_value_has_cells(value) && value->type == type ? value : (*made = eddy_value_store_as(value, type, err));
}

void eddy_recursive_mutex_init(pthread_mutex_t *mutex);

/* Each releases what its form holds beside the value's own block. */
void eddy_dictionary_release(struct eddy_value *value);
void eddy_table_release(struct eddy_value *value);
void eddy_function_release(struct eddy_value *value);
void eddy_object_release(struct eddy_value *value);

/* Its keys and its values at one moment. */
void eddy_dictionary_entries(struct eddy_value *dictionary, struct eddy_value **keys, struct eddy_value **values);
/* The lock is recursive. */
pthread_mutex_t *eddy_dictionary_lock(struct eddy_value *dictionary);
/* Where a locked dictionary of ANY keeps the value of a scalar key; NULL for any other dictionary or key. */
struct eddy_value **eddy_dictionary_slot(struct eddy_value *dictionary, struct eddy_value *key);

/* A vector has spans where a row has inline arrays. */
static inline eddy_type eddy_column_type(const struct eddy_field *field)
{
    return field->type & 0xffff;
}

/* A scalar repeats its one cell. */
static inline size_t eddy_value_stride(const struct eddy_value *value)
{
    return value->form == EDDY_SCALAR ? 0 : eddy_type_size(value->type);
}

/* Rows as columns of a schema's types. */
struct eddy_batch {
    struct eddy_value **columns; /* each a vector of `rows` cells, or a scalar */
    size_t count, rows;
    struct eddy_value *few[16];
};

/* Converts whatever eddy_table_append takes. The caller frees the batch, after a failure too. */
int eddy_batch_convert(struct eddy_batch *batch, struct eddy_value *rows, const struct eddy_schema *schema,
                       struct eddy_error *err);
/* The same in two steps, for a table: only the first takes its lock. The batch is freed after either. */
int eddy_batch_of_table(struct eddy_batch *batch, struct eddy_value *table, struct eddy_error *err);
int eddy_batch_conform(struct eddy_batch *batch, const struct eddy_schema *schema, struct eddy_error *err);
void eddy_batch_free(struct eddy_batch *batch);
int eddy_batch_write(const struct eddy_batch *batch, struct eddy_sink *sink, struct eddy_error *err);

/* Adds columns of these names and types. */
int eddy_schema_of_lists(struct eddy_value *names, struct eddy_value *types, struct eddy_schema *schema,
                         struct eddy_error *err);

/* As eddy_table_of, for one who may make many tables alike. `recent` starts as NULL, and keeps a counted layout. */
struct eddy_layout;
struct eddy_value *eddy_table_like(struct eddy_layout **recent, const char *const *names,
                                   struct eddy_value *const *columns, size_t count, struct eddy_error *err);
void eddy_layout_unref(struct eddy_layout *layout);

/* These take a memory table. */
const struct eddy_schema *eddy_memory_schema(const struct eddy_value *table);
struct eddy_value *eddy_memory_snapshot(struct eddy_value *table);
struct eddy_value *eddy_memory_column(struct eddy_value *table, const char *name, struct eddy_error *err);
/* Empties one that has no keys and no other user, and gives its rows as a table or as a tuple of columns. */
struct eddy_value *eddy_memory_take(struct eddy_value *table, bool as_table);
/* Of one that nobody else changes. */
struct eddy_value *eddy_tuple_of_columns(const struct eddy_value *table);
struct eddy_sink *eddy_memory_sink(struct eddy_value *table, struct eddy_error *err);
int eddy_memory_insert(struct eddy_value *table, struct eddy_value *rows, size_t *count, struct eddy_error *err);
/* An equal table, keys included, that changes on its own. */
struct eddy_value *eddy_memory_copy(struct eddy_value *table);
void eddy_memory_clear(struct eddy_value *table);
void eddy_memory_reserve(struct eddy_value *table, size_t rows);
/* From now on other threads may borrow its schema. */
void eddy_memory_mark_shared(struct eddy_value *table);

#endif
