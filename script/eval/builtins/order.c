/* Sorting and its relatives. */
#include "script/eval/builtins/builtins.h"
#include "script/eval/index.h"

#include <math.h>
#include <stdlib.h>
#include <sys/param.h>

/* Gives a list that nobody else holds the elements of `other`, which has its type. */
static void assign_list(struct eddy_value *list, const struct eddy_value *other)
{
    eddy_vector_resize(list, 0);
    if (list->form != EDDY_TUPLE)
        eddy_vector_append(list, other->cells, eddy_type_size(other->type), other->count);
    for (size_t i = 0; list->form == EDDY_TUPLE && i < other->count; i++)
        eddy_tuple_push(list, eddy_ref(other->items[i]));
}

/* The order of rows by `keys`, a tuple of vectors, with the argument "ascending" for all of them or for each. */
static struct eddy_value *order_by(struct eddy_call *call, const struct eddy_value *keys)
{
    struct eddy_value *ascending = eddy_arg(call, "ascending");
    bool each = ascending && ascending->form == EDDY_VECTOR && ascending->count == keys->count &&
                eddy_type_is_numeric(ascending->type) && eddy_type_lane(ascending->type) == EDDY_LANE_INT;
    bool all = each || eddy_arg_bool(call, "ascending", true);
    if (call->failed)
        return NULL;
    bool *descending = eddy_alloc(keys->count, sizeof *descending);
    for (size_t k = 0; k < keys->count; k++)
        descending[k] = each ? eddy_value_cell(ascending, k).i == 0 : !all;
    struct eddy_value *positions = eddy_sorted_positions(keys->items, descending, keys->count);
    free(descending);
    return positions;
}

/* A vector, or a tuple of scalars as one. */
static struct eddy_value *vector_arg(struct eddy_call *call)
{
    struct eddy_value *value = call->args[0];
    struct eddy_value *vector = value->form == EDDY_TUPLE ? eddy_list_new(value->items, value->count) : eddy_ref(value);
    if (eddy_value_has_cells(vector) || (vector->form == EDDY_TUPLE && vector->count == 0))
        return vector;
    eddy_unref(vector);
    return eddy_wrong_arg(call, 0, "a vector");
}

static struct eddy_value *call_isort(struct eddy_call *call)
{
    struct eddy_value *value = call->args[0];
    bool several = value->form == EDDY_TUPLE && value->count > 0;
    for (size_t i = 0; several && i < value->count; i++)
        several = value->items[i]->form == EDDY_VECTOR && value->items[i]->count == value->items[0]->count;
    if (several)
        return order_by(call, value);
    EDDY_HELD struct eddy_value *keys = eddy_tuple_new(1);
    return (keys->items[0] = vector_arg(call)) ? order_by(call, keys) : NULL;
}

static struct eddy_value *call_sort(struct eddy_call *call)
{
    EDDY_HELD struct eddy_value *vector = vector_arg(call), *positions = vector ? call_isort(call) : NULL;
    return positions ? eddy_value_pick(call->args[0], positions) : NULL;
}

static struct eddy_value *call_sort_in_place(struct eddy_call *call)
{
    if (!eddy_value_is_list(call->args[0]))
        return eddy_wrong_arg(call, 0, "a vector");
    EDDY_HELD struct eddy_value *sorted = call_sort(call);
    if (sorted)
        assign_list(call->args[0], sorted);
    return sorted ? eddy_ref(call->args[0]) : NULL;
}

static struct eddy_value *sort_locked(struct eddy_call *call, struct eddy_value *table)
{
    const struct eddy_schema *schema = eddy_table_schema(table);
    const struct eddy_field *fields[schema->count + 1];
    size_t count = eddy_arg_columns(call, "cols", schema, fields, schema->count);
    if (count == 0) {
        eddy_arg_fail(call, "cols", "must name a column");
        return NULL;
    }
    EDDY_HELD struct eddy_value *keys = eddy_tuple_new(count);
    for (size_t k = 0; k < count; k++)
        keys->items[k] = eddy_ref(eddy_table_column(table, (size_t)(fields[k] - schema->fields)));
    EDDY_HELD struct eddy_value *positions = order_by(call, keys),
                                *sorted = positions ? eddy_value_pick(table, positions) : NULL;
    return sorted ? eddy_changed(call, eddy_table_replace(table, sorted, call->err)) : NULL;
}

static struct eddy_value *call_sort_by(struct eddy_call *call)
{
    return eddy_change_table(call, sort_locked);
}

static struct eddy_value *call_reverse(struct eddy_call *call)
{
    EDDY_HELD struct eddy_value *sequence = eddy_sequence_arg(call, 0);
    if (!sequence)
        return NULL;
    EDDY_HELD struct eddy_value *positions = eddy_vector_new(EDDY_INT, eddy_sequence_count(sequence));
    uint32_t *cells = positions->cells;
    for (size_t i = 0, count = positions->count; i < count; i++)
        cells[i] = (uint32_t)(count - 1 - i);
    return eddy_value_pick(sequence, positions);
}

static struct eddy_value *call_distinct(struct eddy_call *call)
{
    EDDY_HELD struct eddy_value *vector = vector_arg(call);
    if (!vector)
        return NULL;
    if (vector->form == EDDY_TUPLE)
        return eddy_tuple_new(0);
    struct eddy_value *distinct = eddy_vector_new(vector->type, 0);
    struct eddy_index index = {0};
    uint32_t positions[1024];
    for (size_t first = 0; first < vector->count; first += EDDY_COUNT(positions))
        eddy_index_number(&index, &(struct eddy_keys){&distinct, &vector, 1}, first,
                          MIN(vector->count - first, EDDY_COUNT(positions)), positions);
    eddy_index_free(&index);
    return distinct;
}

static eddy_cell next_above(eddy_type type, eddy_cell cell)
{
    if (eddy_type_lane(type) == EDDY_LANE_FLOAT)
        cell.f = type == EDDY_FLOAT ? nextafterf((float)cell.f, INFINITY) : nextafter(cell.f, INFINITY);
    else if (eddy_type_lane(type) == EDDY_LANE_DECIMAL)
        cell.d++;
    else
        cell.i = (int64_t)((uint64_t)cell.i + 1);
    return cell;
}

static struct eddy_value *call_cut_points(struct eddy_call *call)
{
    struct eddy_value *vector = call->args[0];
    if (vector->form != EDDY_VECTOR || !(eddy_type_is_numeric(vector->type) || eddy_type_is_temporal(vector->type)))
        return eddy_wrong_arg(call, 0, "a vector of numbers or times");
    EDDY_HELD struct eddy_value *order = eddy_sorted_positions(&vector, NULL, 1);
    const uint32_t *sorted = order->cells;
    size_t count = vector->count;
    for (; count > 0 && eddy_cell_is_null(vector->type, eddy_value_cell(vector, *sorted)); count--)
        sorted++;
    size_t bins = (size_t)eddy_arg_int(call, "binNum", 1, 1, (int64_t)count);
    if (call->failed)
        return NULL;
    struct eddy_value *bounds = eddy_vector_new(vector->type, 0);
    for (size_t bin = 0; bin < bins; bin++)
        eddy_vector_push(bounds, eddy_value_cell(vector, sorted[bin * count / bins]));
    eddy_vector_push(bounds, next_above(vector->type, eddy_value_cell(vector, sorted[count - 1])));
    return bounds;
}

const struct eddy_builtin eddy_order_builtins[] = {
    {"sort", "X, [ascending=true]", "X in order, with NULL lowest.", call_sort, NULL},
    {"sort!", "X, [ascending=true]", "Sorts X in place.", call_sort_in_place, NULL},
    {"isort", "X, [ascending=true]", "The positions that put a vector, or a tuple of vectors, in order.", call_isort,
     NULL},
    {"sortBy!", "t, cols, [ascending=true]", "Sorts an ordinary table in place by these columns.", call_sort_by, NULL},
    {"reverse", "X", "The elements or rows of X, last first.", call_reverse, NULL},
    {"distinct", "X", "The different values of X, in their order of appearance.", call_distinct, NULL},
    {"cutPoints", "X, binNum", "The binNum+1 bounds of equally filled bins; the last is past the maximum.",
     call_cut_points, NULL},
    {0},
};
