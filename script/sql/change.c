/* update and delete. Each computes new columns, and puts them in place only if all went well. */
#include "script/eval/cells.h"
#include "script/sql/select.h"

#include <stdlib.h>
#include <string.h>

static int delete_rows(struct eddy_row_source *source, struct eddy_value *table, const struct eddy_view *matches)
{
    size_t rows = source->query.rows;
    if (matches->rows == 0)
        return 0;
    EDDY_HELD struct eddy_value *doomed = eddy_vector_new(EDDY_BOOL, rows);
    memset(doomed->cells, !matches->positions, rows);
    if (matches->positions)
        eddy_vector_scatter(doomed, matches->positions->cells, "\1", 0, matches->rows);
    EDDY_HELD struct eddy_value *kept = eddy_positions_where(doomed->cells, rows, false);
    EDDY_HELD struct eddy_value *rest = eddy_table_gather(source->table, kept->cells, kept->count);
    return eddy_table_replace(table, rest, source->query.err);
}

/* `old`, or else a column of NULLs, with `values` in the rows that match. */
static struct eddy_value *changed_column(const struct eddy_query *query, const struct eddy_field *field,
                                         struct eddy_value *old, struct eddy_value *values,
                                         const struct eddy_view *matches)
{
    EDDY_HELD struct eddy_value *cells =
        field ? eddy_value_store_as(values, field->type, query->err) : eddy_ref(values);
    if (!cells)
        return NULL;
    if (!matches->positions)
        return eddy_ref(cells);
    struct eddy_value *column = old ? eddy_vector_slice(old, 0, query->rows)
                                    : eddy_vector_repeat(cells->type, eddy_cell_null(cells->type), query->rows);
    const uint32_t *positions = matches->positions->cells;
    bool as_stored = cells->type == column->type && !eddy_type_is_span(cells->type);
    if (as_stored)
        eddy_vector_scatter(column, positions, cells->cells, eddy_type_size(cells->type), matches->rows);
    for (size_t i = 0; !as_stored && i < matches->rows; i++)
        eddy_vector_set(column, positions[i], eddy_value_cell(cells, i));
    return column;
}

/* A name that is no column adds one. */
static int set_columns(struct eddy_row_source *source, struct eddy_value *table, const struct eddy_ast *assignments,
                       const struct eddy_value *values, const struct eddy_view *matches)
{
    const struct eddy_query *query = &source->query;
    size_t count = query->schema->count;
    const char **names = eddy_query_alloc(query, count + assignments->count, sizeof *names);
    EDDY_HELD struct eddy_value *columns = eddy_tuple_new(0);
    for (size_t k = 0; k < count; k++) {
        names[k] = query->schema->fields[k].name;
        eddy_tuple_push(columns, eddy_ref(eddy_table_column(source->table, k)));
    }
    for (size_t i = 0; i < assignments->count; i++) {
        const struct eddy_ast *assignment = assignments->children[i];
        const struct eddy_field *field = eddy_schema_find(query->schema, assignment->name);
        size_t k = field ? (size_t)(field - query->schema->fields) : columns->count;
        struct eddy_value *column =
            changed_column(query, field, field ? columns->items[k] : NULL, values->items[i], matches);
        if (!column) {
            eddy_error_prefix(query->err, "column '%s'", assignment->name);
            return eddy_ast_blame(assignment, query->err);
        }
        if (field) {
            eddy_unref(columns->items[k]);
            columns->items[k] = column;
        } else {
            names[k] = assignment->name;
            eddy_tuple_push(columns, column);
        }
    }
    EDDY_HELD struct eddy_value *changed = eddy_table_of(names, columns->items, columns->count, query->err);
    return changed ? eddy_table_replace(table, changed, query->err) : -query->err->code;
}

static int update_rows(struct eddy_row_source *source, struct eddy_value *table, const struct eddy_ast *assignments,
                       struct eddy_view *matches)
{
    struct eddy_stage stage;
    eddy_stage_init(&stage, &source->query, NULL, 0, assignments->count);
    for (size_t i = 0; i < assignments->count; i++)
        eddy_stage_add(&stage, assignments->children[i]->children[0]);
    int status = eddy_stage_plan(&stage, EDDY_PLAN_ROWS, true);
    EDDY_HELD struct eddy_value *values = status == 0 ? eddy_stage_vectors(&stage, matches) : NULL;
    eddy_stage_clear(&stage);
    return values ? set_columns(source, table, assignments, values, matches) : -source->query.err->code;
}

struct eddy_value *eddy_sql_change(struct eddy_eval *eval, const struct eddy_ast *statement, struct eddy_error *err)
{
    const struct eddy_ast *from = statement->children[0];
    bool updates = statement->kind == EDDY_AST_UPDATE;
    EDDY_HELD struct eddy_value *table = eddy_eval_expression(eval, from, NULL, err);
    if (!table)
        return NULL;
    if (table->form != EDDY_TABLE) {
        eddy_fail(err, EINVAL, "%s works on ordinary and keyed tables, not on %s", updates ? "update" : "delete",
                  eddy_describe(table).text);
        eddy_ast_blame(from, err);
        return NULL;
    }
    struct eddy_row_source source;
    struct eddy_view matches = {0};
    eddy_table_lock(table);
    int status = eddy_row_source_open(&source, eval, table, from, statement->children[statement->count - 1], err);
    if (status == 0)
        status = eddy_row_source_load(&source, NULL, SIZE_MAX, &matches);
    if (status == 0)
        status = updates ? update_rows(&source, table, statement->children[1], &matches)
                         : delete_rows(&source, table, &matches);
    eddy_table_unlock(table);
    eddy_view_free(&matches);
    eddy_row_source_close(&source);
    if (status == 0)
        return eddy_void_new();
    eddy_ast_blame(statement, err);
    return NULL;
}
