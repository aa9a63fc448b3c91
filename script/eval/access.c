/* Reading and writing by index. */
#include "script/eval/cells.h"
#include "script/eval/evaluator.h"

#include <stdlib.h>
#include <sys/param.h>

static bool is_integral(const struct eddy_value *index)
{
    return eddy_type_family(index->type) == EDDY_FAMILY_INTEGER || index->type == EDDY_VOID;
}

static int32_t to_position(int64_t number)
{
    return number < 0 || number > INT32_MAX ? -1 : (int32_t)number;
}

/* a:b is a up to b-1, or a-1 down to b. */
static struct eddy_value *positions_between(const struct eddy_value *pair, size_t count, struct eddy_error *err)
{
    int64_t from = eddy_value_cell(pair, 0).i, to = eddy_value_cell(pair, 1).i;
    from = from == EDDY_NULL_INT ? 0 : from;
    to = to == EDDY_NULL_INT ? MAX((int64_t)count, from) : to;
    uint64_t length = (uint64_t)MAX(from, to) - (uint64_t)MIN(from, to);
    if (eddy_vector_check_size(EDDY_LONG, length, err) < 0)
        return NULL;
    struct eddy_value *positions = eddy_vector_new(EDDY_INT, length);
    for (int64_t i = 0; i < (int64_t)length; i++)
        ((int32_t *)positions->cells)[i] = to_position(from < to ? from + i : from - 1 - i);
    return positions;
}

static struct eddy_value *positions_where(const struct eddy_value *mask, size_t count, struct eddy_error *err)
{
    if (mask->count != count) {
        eddy_fail(err, EINVAL, "a BOOL index must have the length %zu, not %zu", count, mask->count);
        return NULL;
    }
    return eddy_positions_where(mask->cells, count, true);
}

struct eddy_value *eddy_positions_of(struct eddy_value *index, size_t count, struct eddy_error *err)
{
    if (index->type == EDDY_BOOL && index->form != EDDY_PAIR)
        return positions_where(index, count, err);
    if (!is_integral(index) && !(index->form == EDDY_TUPLE && index->count == 0)) {
        eddy_fail(err, EINVAL, "an index must be an integer, a pair, or a vector of integers or BOOLs, not %s",
                  eddy_describe(index).text);
        return NULL;
    }
    if (index->form == EDDY_PAIR)
        return positions_between(index, count, err);
    if (index->type == EDDY_INT)
        return eddy_ref(index);
    struct eddy_value *positions = eddy_vector_new(EDDY_INT, index->count);
    int32_t *cells = positions->cells;
    const int64_t *longs = index->type == EDDY_LONG ? index->cells : NULL;
    for (size_t i = 0, length = index->count; i < length; i++)
        cells[i] = to_position(longs ? longs[i] : eddy_value_cell(index, i).i);
    return positions;
}

struct eddy_value *eddy_value_pick(const struct eddy_value *value, const struct eddy_value *positions)
{
    return (value->form == EDDY_TABLE ? eddy_table_gather : eddy_vector_gather)(value, positions->cells,
                                                                                positions->count);
}

struct eddy_value *eddy_sequence_of(struct eddy_value *value, struct eddy_error *err)
{
    if (value->form <= EDDY_TUPLE)
        return eddy_ref(value);
    if (eddy_table_schema(value))
        return eddy_table_read(value, err);
    eddy_fail(err, EINVAL, "%s has no elements by position", eddy_describe(value).text);
    return NULL;
}

size_t eddy_sequence_count(const struct eddy_value *sequence)
{
    return sequence->form == EDDY_TABLE ? eddy_table_rows(sequence) : sequence->count;
}

struct eddy_value *eddy_sequence_item(struct eddy_value *sequence, size_t index)
{
    if (sequence->form != EDDY_TABLE) {
        eddy_type type = sequence->form == EDDY_TUPLE ? EDDY_VOID : sequence->type;
        return index < sequence->count ? eddy_value_item(sequence, index) : eddy_scalar_new(type, eddy_cell_null(type));
    }
    const struct eddy_schema *schema = eddy_memory_schema(sequence);
    struct eddy_value *row = eddy_dictionary_new(EDDY_STRING, EDDY_ANY);
    struct eddy_error never;
    for (size_t i = 0; i < schema->count; i++) {
        EDDY_HELD struct eddy_value *name = eddy_string_new(schema->fields[i].name);
        EDDY_HELD struct eddy_value *cell = eddy_sequence_item(eddy_table_column(sequence, i), index);
        eddy_dictionary_set(row, name, cell, &never);
    }
    return row;
}

static struct eddy_value *columns_named(struct eddy_value *table, struct eddy_value *names, struct eddy_error *err)
{
    const struct eddy_schema *schema = eddy_memory_schema(table);
    EDDY_HELD struct eddy_value *columns = eddy_tuple_new(names->count);
    const char **spelled = eddy_alloc(names->count, sizeof *spelled);
    size_t found = 0;
    for (const struct eddy_field *field; found < names->count; found++) {
        if (!(field = eddy_schema_require(schema, eddy_value_text(names, found).data, "the table", err)))
            break;
        columns->items[found] = eddy_ref(eddy_table_column(table, (size_t)(field - schema->fields)));
        spelled[found] = field->name;
    }
    struct eddy_value *result = NULL;
    if (found == names->count)
        result = names->form == EDDY_SCALAR ? eddy_ref(columns->items[0])
                                            : eddy_table_of(spelled, columns->items, found, err);
    free(spelled);
    return result;
}

/* Element i, or a slice, of every cell. */
static struct eddy_value *within_cells(const struct eddy_value *arrays, struct eddy_value *index,
                                       struct eddy_error *err)
{
    eddy_type element = eddy_type_element(arrays->type);
    EDDY_HELD struct eddy_value *result =
        eddy_vector_new(index->form == EDDY_PAIR ? arrays->type : element, arrays->count);
    uint64_t position = (uint64_t)eddy_value_cell(index, 0).i;
    for (size_t row = 0; row < arrays->count; row++) {
        eddy_span cell = eddy_value_cell(arrays, row).s;
        if (index->form == EDDY_SCALAR) {
            eddy_vector_set(result, row,
                            position < cell.length ? eddy_element_load(arrays->type, cell, position)
                                                   : eddy_cell_null(element));
            continue;
        }
        EDDY_HELD struct eddy_value *positions = positions_between(index, cell.length, err);
        if (!positions)
            return NULL;
        struct eddy_value whole = {
            .form = EDDY_VECTOR, .type = element, .count = cell.length, .cells = (void *)cell.data};
        EDDY_HELD struct eddy_value *slice = eddy_value_pick(&whole, positions);
        eddy_vector_set(result, row, (eddy_cell){.s = {slice->cells, slice->count}});
    }
    return eddy_ref(result);
}

struct eddy_value *eddy_value_at(struct eddy_value *value, struct eddy_value *index, struct eddy_error *err)
{
    if (value->form == EDDY_DICTIONARY)
        return eddy_dictionary_get(value, index, err);
    if (value->form == EDDY_TABLE && index->form == EDDY_SCALAR && eddy_value_is_text(index))
        return eddy_memory_column(value, eddy_value_text(index, 0).data, err);
    EDDY_HELD struct eddy_value *sequence = eddy_sequence_of(value, err);
    if (!sequence)
        return NULL;
    if (sequence->form == EDDY_TABLE && eddy_value_is_text(index))
        return columns_named(sequence, index, err);
    if (eddy_type_is_array(sequence->type) && is_integral(index) && index->form != EDDY_VECTOR)
        return within_cells(sequence, index, err);
    if (index->form == EDDY_SCALAR && is_integral(index))
        return eddy_sequence_item(sequence, (size_t)eddy_value_cell(index, 0).i);
    EDDY_HELD struct eddy_value *positions = eddy_positions_of(index, eddy_sequence_count(sequence), err);
    return positions ? eddy_value_pick(sequence, positions) : NULL;
}

static int put_columns(struct eddy_value *table, struct eddy_value *names, struct eddy_value *value,
                       struct eddy_error *err)
{
    if (table->form != EDDY_TABLE || !eddy_value_is_text(names))
        return eddy_fail(err, EINVAL, "only a column of an ordinary table can be assigned, by its name");
    if (names->form == EDDY_SCALAR)
        return eddy_table_set_column(table, eddy_value_text(names, 0).data, value, err);
    if (!eddy_value_is_list(value) || value->count != names->count)
        return eddy_fail(err, EINVAL, "%zu columns need a tuple of as many values", names->count);
    for (size_t i = 0; i < names->count; i++) {
        EDDY_HELD struct eddy_value *column = eddy_value_item(value, i);
        EDDY_TRY(eddy_table_set_column(table, eddy_value_text(names, i).data, column, err));
    }
    return 0;
}

int eddy_value_put(struct eddy_value **slot, struct eddy_value *index, struct eddy_value *value, struct eddy_error *err)
{
    struct eddy_value *target = *slot;
    if (target->form == EDDY_DICTIONARY)
        return eddy_dictionary_set(target, index, value, err);
    if (eddy_table_schema(target))
        return put_columns(target, index, value, err);
    if (!eddy_value_is_list(target))
        return eddy_fail(err, EINVAL, "%s has no elements to assign", eddy_describe(target).text);
    if (eddy_type_is_array(target->type) && index->form != EDDY_VECTOR)
        return eddy_fail(err, EINVAL, "the cells of an array vector are assigned whole, by a vector of rows");
    if (index->form == EDDY_SCALAR && is_integral(index) && value->form == EDDY_SCALAR && value->type == target->type &&
        (uint64_t)eddy_value_cell(index, 0).i < target->count) {
        eddy_vector_set(eddy_value_own(slot), (size_t)eddy_value_cell(index, 0).i, eddy_value_cell(value, 0));
        return 0;
    }
    EDDY_HELD struct eddy_value *positions = eddy_positions_of(index, target->count, err);
    if (!positions)
        return -err->code;
    const uint32_t *at = positions->cells;
    for (size_t i = 0; i < positions->count; i++)
        if (at[i] >= target->count)
            return eddy_fail(err, EINVAL, "an index is out of range for %s of size %zu", eddy_describe(target).text,
                             target->count);
    bool is_tuple = target->form == EDDY_TUPLE;
    EDDY_HELD struct eddy_value *stored = is_tuple ? eddy_ref(value) : eddy_value_store_as(value, target->type, err);
    if (!stored)
        return -err->code;
    bool whole = !eddy_value_is_list(stored) || (is_tuple && index->form == EDDY_SCALAR);
    if (!whole && stored->count != positions->count)
        return eddy_fail(err, EINVAL, "the places to assign number %zu but the values %zu", positions->count,
                         stored->count);
    target = eddy_value_own(slot);
    for (size_t i = 0; i < positions->count; i++) {
        if (is_tuple) {
            eddy_unref(target->items[at[i]]);
            target->items[at[i]] = whole ? eddy_ref(stored) : eddy_value_item(stored, i);
        } else {
            eddy_vector_set(target, at[i], eddy_value_cell(stored, whole ? 0 : i));
        }
    }
    return 0;
}

struct eddy_value *eddy_sorted_positions(struct eddy_value *const *keys, const bool *descending, size_t key_count)
{
    struct eddy_value *positions = eddy_first_integers(keys[0]->count);
    eddy_sort_positions(positions->cells, positions->count, keys, descending, key_count);
    return positions;
}
