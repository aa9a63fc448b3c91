#include "script/sql/view.h"

#include "script/eval/cells.h"
#include "script/eval/sort.h"
#include "script/plan/plan.h"

#include <stdlib.h>
#include <string.h>

static struct eddy_value *find_column(const struct eddy_scope *scope, const char *name)
{
    struct eddy_view *view = (struct eddy_view *)scope;
    if (strcmp(name, EDDY_EVERY_ROW) == 0) {
        struct eddy_value *ones = eddy_vector_new(EDDY_BOOL, view->rows);
        if (view->rows > 0)
            memset(ones->cells, 1, view->rows);
        return ones;
    }
    const struct eddy_field *field = eddy_schema_find(scope->columns, name);
    return field ? eddy_ref(eddy_view_column(view, (size_t)(field - scope->columns->fields))) : NULL;
}

void eddy_view_init(struct eddy_view *view, const struct eddy_schema *schema)
{
    *view = (struct eddy_view){.scope = {find_column, schema}};
    view->whole = eddy_alloc(2 * schema->count, sizeof *view->whole);
    view->gathered = view->whole + schema->count;
}

void eddy_view_of_table(struct eddy_view *view, const struct eddy_value *table)
{
    eddy_view_init(view, eddy_table_schema(table));
    view->rows = eddy_table_rows(table);
    for (size_t k = 0; k < view->scope.columns->count; k++)
        view->whole[k] = eddy_ref(eddy_table_column(table, k));
}

void eddy_view_slice(struct eddy_view *slice, const struct eddy_view *view, const bool *used, size_t first,
                     size_t count)
{
    eddy_view_init(slice, view->scope.columns);
    slice->rows = count;
    for (size_t k = 0; k < view->scope.columns->count; k++)
        slice->whole[k] = used[k] ? eddy_vector_window(view->whole[k], first, count) : NULL;
}

void eddy_view_free(struct eddy_view *view)
{
    for (size_t k = 0; view->whole && k < 2 * view->scope.columns->count; k++)
        eddy_unref(view->whole[k]);
    free(view->whole);
    eddy_unref(view->positions);
    *view = (struct eddy_view){0};
}

struct eddy_value *eddy_view_column(struct eddy_view *view, size_t column)
{
    if (!view->positions || !view->whole[column])
        return view->whole[column];
    if (!view->gathered[column])
        view->gathered[column] = eddy_vector_select(view->whole[column], view->positions->cells, view->rows);
    return view->gathered[column];
}

void eddy_view_pick(struct eddy_view *view, struct eddy_value *positions)
{
    EDDY_HELD struct eddy_value *before = view->positions, *given = positions;
    view->rows = given->count;
    view->positions = before ? eddy_vector_gather(before, given->cells, given->count) : eddy_hand_over(&given);
    for (size_t k = 0; k < view->scope.columns->count; k++) {
        eddy_unref(view->gathered[k]);
        view->gathered[k] = NULL;
    }
}

void eddy_view_compact(struct eddy_view *view)
{
    for (size_t k = 0; view->positions && k < view->scope.columns->count; k++) {
        EDDY_HELD struct eddy_value *before = view->whole[k];
        eddy_unref(view->gathered[k]);
        view->whole[k] = before ? eddy_vector_gather(before, view->positions->cells, view->rows) : NULL;
        view->gathered[k] = NULL;
    }
    eddy_unref(view->positions);
    view->positions = NULL;
}

int eddy_view_filter(struct eddy_view *view, struct eddy_value *truth, struct eddy_error *err)
{
    if ((truth->form != EDDY_SCALAR && truth->form != EDDY_VECTOR) ||
        (truth->type != EDDY_VOID && !eddy_type_is_numeric(truth->type)))
        return eddy_fail(err, EINVAL, "a condition must be true or false for each row, not %s",
                         eddy_describe(truth).text);
    if (truth->form == EDDY_VECTOR && truth->count != view->rows)
        return eddy_fail(err, EINVAL, "the condition gives %zu values for %zu rows", truth->count, view->rows);
    EDDY_HELD struct eddy_value *flags =
        truth->type == EDDY_BOOL ? eddy_ref(truth) : eddy_value_cast(truth, EDDY_BOOL, err);
    if (!flags)
        return -err->code;
    const int8_t *cells = flags->cells;
    if (flags->form == EDDY_SCALAR) {
        eddy_view_truncate(view, cells[0] > 0 ? view->rows : 0);
        return 0;
    }
    EDDY_HELD struct eddy_value *kept = eddy_positions_where(cells, view->rows, true);
    if (kept->count < view->rows)
        eddy_view_pick(view, eddy_hand_over(&kept));
    return 0;
}

void eddy_view_truncate(struct eddy_view *view, size_t count)
{
    if (count < view->rows)
        eddy_view_pick(view, eddy_first_integers(count));
}

/* Times usually come in order, and then no column need move. */
static bool never_falls(const struct eddy_value *key)
{
    if (eddy_type_lane(key->type) != EDDY_LANE_INT || key->type == EDDY_SYMBOL)
        return false;
    size_t size = eddy_type_size(key->type);
    const char *cells = key->cells;
    for (size_t row = 1; row < key->count; row++) {
        if (eddy_load_int(size, cells + row * size) < eddy_load_int(size, cells + (row - 1) * size))
            return false;
    }
    return true;
}

void eddy_view_sort(struct eddy_view *view, struct eddy_value *const *keys, const bool *descending, size_t count,
                    size_t most)
{
    if (most == 0 || (count == 1 && !descending[0] && never_falls(keys[0]))) {
        eddy_view_truncate(view, most);
        return;
    }
    struct eddy_value *order = eddy_first_integers(view->rows);
    eddy_sort_rows(order->cells, view->rows, &(struct eddy_sort){keys, descending, count, .most = most});
    if (most < view->rows)
        eddy_vector_resize(order, most);
    eddy_view_pick(view, order);
}

void eddy_view_start(struct eddy_view *view, const struct eddy_schema *schema, const bool *used)
{
    eddy_view_init(view, schema);
    for (size_t k = 0; k < schema->count; k++) {
        if (used[k])
            view->whole[k] = eddy_vector_new(eddy_vector_type(schema->fields[k].type), 0);
    }
}

void eddy_view_append(struct eddy_view *view, const struct eddy_rows *rows)
{
    for (size_t k = 0; k < view->scope.columns->count; k++) {
        const struct eddy_field *field = &view->scope.columns->fields[k];
        if (view->whole[k] && !eddy_type_inline_length(field->type))
            eddy_vector_append(view->whole[k], rows->first + field->offset, rows->stride, rows->count);
        for (size_t row = 0; view->whole[k] && eddy_type_inline_length(field->type) && row < rows->count; row++)
            eddy_vector_push(view->whole[k], eddy_field_load(field, eddy_row_at(rows, row)));
    }
    view->rows += rows->count;
}
