/* A table's columns and the layout of its row: a C struct of them, in order, naturally aligned. */
#ifndef EDDY_BASE_SCHEMA_H
#define EDDY_BASE_SCHEMA_H

#include "base/cell.h"
#include "base/error.h"

enum { EDDY_MAX_COLUMNS = 8192, EDDY_MAX_NAME = 255, EDDY_MAX_ROW_SIZE = 1 << 20 };

struct eddy_field {
    char *name;
    eddy_type type;
    uint32_t offset;
};

/* Zeroed, it is a schema of no columns. */
struct eddy_schema {
    struct eddy_field *fields;
    size_t count;
    size_t row_size;
    size_t row_align;
    size_t span_count; /* columns whose bytes lie outside the row */
};

/* Rows in memory, `stride` bytes apart. Each is aligned to its widest cell, or to 8 bytes if that is less. */
struct eddy_rows {
    char *first;
    size_t stride;
    size_t count;
};

EDDY_INLINE char *eddy_row_at(const struct eddy_rows *rows, size_t index)
{
    return rows->first + index * rows->stride;
}

EDDY_INLINE eddy_cell eddy_field_load(const struct eddy_field *field, const void *row)
{
    return eddy_cell_load(field->type, (const char *)row + field->offset);
}

EDDY_INLINE void eddy_field_store(const struct eddy_field *field, void *row, eddy_cell cell)
{
    eddy_cell_store(field->type, (char *)row + field->offset, cell);
}

/* Appends a column. Refuses a repeated name, a type that no column may have, and a schema past the limits. */
int eddy_schema_add(struct eddy_schema *schema, const char *name, eddy_type type, struct eddy_error *err);
/* Appends all columns of `from`. */
int eddy_schema_extend(struct eddy_schema *schema, const struct eddy_schema *from, struct eddy_error *err);
void eddy_schema_free(struct eddy_schema *schema);

/* Names ignore case. NULL if there is none. */
const struct eddy_field *eddy_schema_find(const struct eddy_schema *schema, const char *name);
/* The same, but fills `err` with a near name and the columns. `owner` reads like "table 'trades'". */
const struct eddy_field *eddy_schema_require(const struct eddy_schema *schema, const char *name, const char *owner,
                                             struct eddy_error *err);
struct eddy_column_name {
    char text[EDDY_MAX_NAME + 1];
};
/* `name`, or the first of name_2, name_3 and so on that the schema lacks. */
struct eddy_column_name eddy_schema_unused_name(const struct eddy_schema *schema, const char *name);
/* Whether rows of one are rows of the other: equal types in order, whatever the names. */
bool eddy_schema_same_layout(const struct eddy_schema *a, const struct eddy_schema *b);
/* Fails, naming the first column that differs, unless `given` has the names and types of `table`. */
int eddy_schema_match(const struct eddy_schema *table, const struct eddy_schema *given, struct eddy_error *err);
void eddy_row_set_null(const struct eddy_schema *schema, void *row);

#endif
