/* Making and cutting vectors. */
#include "base/calendar.h"
#include "script/eval/builtins/builtins.h"
#include "script/plan/plan.h"

#include <string.h>
#include <sys/param.h>

static struct eddy_value *call_size(struct eddy_call *call)
{
    struct eddy_value *value = call->args[0];
    size_t count = value->form <= EDDY_TUPLE ? value->count : 1;
    if (value->form == EDDY_DICTIONARY)
        count = eddy_dictionary_size(value);
    else if (eddy_table_schema(value) && eddy_table_count(value, &count, call->err) < 0)
        return eddy_as_result(call, NULL);
    return eddy_int_new(count > INT32_MAX ? EDDY_LONG : EDDY_INT, (int64_t)count);
}

static struct eddy_value *call_count(struct eddy_call *call)
{
    return eddy_table_schema(call->args[0]) || call->args[0]->form == EDDY_DICTIONARY ? call_size(call)
                                                                                      : eddy_op_call(call);
}

static struct eddy_value *call_pair(struct eddy_call *call)
{
    for (size_t slot = 0; slot < 2; slot++)
        if (call->args[slot]->form != EDDY_SCALAR)
            return eddy_wrong_arg(call, slot, "a scalar");
    struct eddy_value *ends[] = {call->args[0], call->args[1]};
    EDDY_HELD struct eddy_value *zero = NULL; /* -5s:0 is -5s:0s */
    for (size_t i = 0; i < 2; i++)
        if (ends[i]->type == EDDY_DURATION && ends[1 - i]->type == EDDY_INT && eddy_value_cell(ends[1 - i], 0).i == 0)
            ends[1 - i] = zero =
                eddy_int_new(EDDY_DURATION, eddy_duration(0, eddy_duration_unit(eddy_value_cell(ends[i], 0).i)));
    EDDY_HELD struct eddy_value *pair = eddy_list_new(ends, 2);
    if (pair->form != EDDY_VECTOR) {
        eddy_arg_fail(call, NULL, "%s and %s cannot be the ends of a pair", eddy_describe(ends[0]).text,
                      eddy_describe(ends[1]).text);
        return NULL;
    }
    pair->form = EDDY_PAIR;
    return eddy_ref(pair);
}

EDDY_INLINE void count_up(char *cells, size_t size, int64_t from, int64_t step, size_t count)
{
    for (size_t i = 0; i < count; i++)
        eddy_store_int(size, cells + i * size, (int64_t)((uint64_t)from + i * (uint64_t)step));
}

static struct eddy_value *call_seq(struct eddy_call *call)
{
    for (size_t slot = 0; slot < 2; slot++) {
        const struct eddy_value *end = call->args[slot];
        if (end->form != EDDY_SCALAR ||
            (eddy_type_family(end->type) != EDDY_FAMILY_INTEGER && !eddy_type_is_temporal(end->type)))
            return eddy_wrong_arg(call, slot, "an integer or a temporal scalar");
    }
    EDDY_HELD struct eddy_value *ends = eddy_list_new(call->args, 2);
    uint64_t stride = (uint64_t)eddy_arg_int(call, "step", 1, 1, INT64_MAX);
    if (ends->form != EDDY_VECTOR || (eddy_type_is_temporal(ends->type) && call->args[0]->type != call->args[1]->type))
        return eddy_wrong_arg(call, 1, eddy_describe(call->args[0]).text);
    int64_t from = eddy_value_cell(ends, 0).i, to = eddy_value_cell(ends, 1).i;
    if (from == EDDY_NULL_INT || to == EDDY_NULL_INT)
        eddy_arg_fail(call, from == EDDY_NULL_INT ? "start" : "end", "must not be NULL");
    struct eddy_value *range =
        eddy_sized_vector(call, ends->type, ((uint64_t)MAX(from, to) - (uint64_t)MIN(from, to)) / stride + 1);
    int64_t step = from <= to ? (int64_t)stride : -(int64_t)stride;
    if (range && eddy_type_size(range->type) == 4)
        count_up(range->cells, 4, from, step, range->count);
    else if (range)
        count_up(range->cells, eddy_type_size(range->type), from, step, range->count);
    return range;
}

static struct eddy_value *call_at(struct eddy_call *call)
{
    if (call->args[1])
        return eddy_as_result(call, eddy_value_at(call->args[0], call->args[1], call->err));
    if (call->args[0]->type != EDDY_BOOL)
        return eddy_wrong_arg(call, 0, "a BOOL vector when it stands alone");
    return eddy_positions_of(call->args[0], call->args[0]->count, call->err);
}

static struct eddy_value *call_subarray(struct eddy_call *call)
{
    return call->args[1]->form == EDDY_PAIR ? call_at(call) : eddy_wrong_arg(call, 1, "a pair");
}

static struct eddy_value *call_array(struct eddy_call *call)
{
    eddy_type type = eddy_arg_type(call, "type", EDDY_INT) & 0xffff;
    int64_t size = eddy_arg_int(call, "size", 0, 0, INT64_MAX);
    eddy_arg_int(call, "capacity", 0, 0, INT64_MAX);
    if (call->failed || eddy_vector_check_size(type, (uint64_t)size, call->err) < 0)
        return eddy_as_result(call, NULL);
    if (type == EDDY_ANY) {
        EDDY_HELD struct eddy_value *filler = call->args[3] ? eddy_ref(call->args[3]) : eddy_void_new();
        struct eddy_value *tuple = eddy_tuple_new((size_t)size);
        for (size_t i = 0; i < tuple->count; i++)
            tuple->items[i] = eddy_ref(filler);
        return tuple;
    }
    if (!call->args[3])
        return eddy_vector_repeat(type, type == EDDY_VOID ? eddy_cell_null(type) : (eddy_cell){.d = 0}, (size_t)size);
    EDDY_HELD struct eddy_value *filler = eddy_value_store_as(call->args[3], type, call->err);
    if (!filler || filler->form != EDDY_SCALAR)
        return eddy_wrong_arg(call, 3, "a scalar that the type can hold");
    return eddy_vector_repeat(type, eddy_value_cell(filler, 0), (size_t)size);
}

static struct eddy_value *call_take(struct eddy_call *call)
{
    int64_t wanted = eddy_arg_int(call, "n", 0, -INT64_MAX, INT64_MAX);
    uint64_t count = (uint64_t)(wanted < 0 ? -wanted : wanted);
    EDDY_HELD struct eddy_value *sequence = eddy_sequence_arg(call, 0);
    if (!sequence || eddy_vector_check_size(sequence->type, count, call->err) < 0)
        return eddy_as_result(call, NULL);
    if (sequence->form == EDDY_SCALAR)
        return eddy_vector_repeat(sequence->type, eddy_value_cell(sequence, 0), count);
    EDDY_HELD struct eddy_value *positions = eddy_vector_new(EDDY_INT, count);
    size_t available = MAX(eddy_sequence_count(sequence), 1),
           at = wanted < 0 ? (available - count % available) % available : 0;
    for (size_t i = 0; i < count; i++, at = at + 1 == available ? 0 : at + 1)
        ((uint32_t *)positions->cells)[i] = (uint32_t)at;
    return eddy_value_pick(sequence, positions);
}

static struct eddy_value *rows_between(struct eddy_value *sequence, size_t first, size_t count)
{
    if (sequence->form != EDDY_TABLE)
        return eddy_vector_slice(sequence, first, count);
    EDDY_HELD struct eddy_value *positions = eddy_vector_new(EDDY_INT, count);
    count_up(positions->cells, 4, (int64_t)first, 1, count);
    return eddy_value_pick(sequence, positions);
}

/* head, and with `data` tail. */
static struct eddy_value *call_end(struct eddy_call *call)
{
    int64_t wanted = eddy_arg_int(call, "n", -1, 0, INT64_MAX);
    EDDY_HELD struct eddy_value *sequence = eddy_sequence_arg(call, 0);
    if (!sequence)
        return NULL;
    size_t available = eddy_sequence_count(sequence), count = MIN((size_t)wanted, available);
    bool last = call->function->builtin->data != NULL;
    if (wanted < 0)
        return eddy_sequence_item(sequence, last ? available - 1 : 0);
    return rows_between(sequence, last ? available - count : 0, count);
}

static struct eddy_value *call_cut(struct eddy_call *call)
{
    size_t size = (size_t)eddy_arg_int(call, "size", 1, 1, INT32_MAX);
    EDDY_HELD struct eddy_value *sequence = eddy_sequence_arg(call, 0);
    if (!sequence)
        return NULL;
    struct eddy_value *pieces = eddy_tuple_new(0);
    for (size_t first = 0, count = eddy_sequence_count(sequence); first < count; first += size)
        eddy_tuple_push(pieces, rows_between(sequence, first, MIN(size, count - first)));
    return pieces;
}

static int append_to_vector(struct eddy_value *vector, struct eddy_value *value, struct eddy_error *err)
{
    EDDY_HELD struct eddy_value *made = NULL;
    struct eddy_value *stored = eddy_type_is_array(vector->type) ? made = eddy_store_each(value, vector->type, err)
                                                                 : eddy_borrow_as(value, vector->type, &made, err);
    if (!stored)
        return -err->code;
    EDDY_TRY(eddy_vector_check_size(vector->type, vector->count + stored->count, err));
    eddy_vector_append(vector, stored->cells, eddy_type_size(stored->type), stored->count);
    return 0;
}

/* One vector of the elements of all the items, in the type that holds them all; or else one tuple. */
static struct eddy_value *concatenate(struct eddy_value *const *items, size_t count, struct eddy_error *err)
{
    eddy_type type = EDDY_VOID;
    bool uniform = false;
    for (size_t i = 0; i < count; i++) {
        if (items[i]->form == EDDY_TUPLE && items[i]->count == 0)
            continue;
        eddy_type next = items[i]->type;
        if (eddy_type_is_array(type) && items[i]->form == EDDY_TUPLE)
            continue;
        uniform = eddy_value_has_cells(items[i]);
        if (uniform && (type == EDDY_VOID || (eddy_value_is_text(items[i]) && type == EDDY_STRING)))
            type = next;
        else if (uniform && next != type && next != EDDY_VOID && !(type == EDDY_SYMBOL && next == EDDY_STRING))
            uniform = eddy_type_promote(type, next, &type);
        if (!uniform)
            break;
    }
    EDDY_HELD struct eddy_value *all = uniform ? eddy_vector_new(type, 0) : eddy_tuple_new(0);
    for (size_t i = 0; i < count; i++) {
        if (uniform && append_to_vector(all, items[i], err) < 0)
            return NULL;
        for (size_t k = 0; !uniform && k < (items[i]->form <= EDDY_TUPLE ? items[i]->count : 1); k++)
            eddy_tuple_push(all, items[i]->form <= EDDY_TUPLE ? eddy_value_item(items[i], k) : eddy_ref(items[i]));
    }
    return eddy_ref(all);
}

static struct eddy_value *call_join(struct eddy_call *call)
{
    if (eddy_table_schema(call->args[0]))
        return eddy_arg_new_table(call, 0);
    return eddy_as_result(call, concatenate(call->args, 2, call->err));
}

static struct eddy_value *flatten(struct eddy_value *value, struct eddy_error *err)
{
    if (eddy_stack_check(err) < 0)
        return NULL;
    if (eddy_type_is_array(value->type)) {
        struct eddy_value *elements = eddy_vector_new(eddy_type_element(value->type), 0);
        for (const eddy_span *cell = value->cells; cell < (const eddy_span *)value->cells + value->count; cell++)
            eddy_vector_append(elements, cell->data, eddy_type_size(elements->type), cell->length);
        return elements;
    }
    if (value->form != EDDY_TUPLE)
        return eddy_ref(value);
    EDDY_HELD struct eddy_value *parts = eddy_tuple_new(value->count);
    for (size_t i = 0; i < value->count; i++)
        if (!(parts->items[i] = flatten(value->items[i], err)))
            return NULL;
    return concatenate(parts->items, parts->count, err);
}

static struct eddy_value *call_flatten(struct eddy_call *call)
{
    return eddy_as_result(call, flatten(call->args[0], call->err));
}

static struct eddy_value *call_array_vector(struct eddy_call *call)
{
    struct eddy_value *ends = call->args[0], *values = call->args[1];
    if (eddy_type_family(ends->type) != EDDY_FAMILY_INTEGER)
        return eddy_wrong_arg(call, 0, "a vector of integers");
    if (values->form != EDDY_VECTOR || eddy_type_is_array(values->type) ||
        !eddy_type_is_column(EDDY_ARRAY(values->type)))
        return eddy_wrong_arg(call, 1, "a vector of numbers or times");
    EDDY_HELD struct eddy_value *arrays = eddy_vector_new(EDDY_ARRAY(values->type), 0);
    int64_t start = 0;
    for (size_t i = 0; i < ends->count; i++) {
        int64_t end = eddy_value_cell(ends, i).i;
        if (end < start || end > (int64_t)values->count)
            break;
        const char *first = (const char *)values->cells + (size_t)start * eddy_type_size(values->type);
        eddy_vector_push(arrays, (eddy_cell){.s = {first, (size_t)(end - start)}});
        start = end;
    }
    if (arrays->count == ends->count && start == (int64_t)values->count)
        return eddy_ref(arrays);
    eddy_arg_fail(call, "index", "must rise to the size of value, which is %zu", values->count);
    return NULL;
}

static struct eddy_value *call_row(struct eddy_call *call)
{
    EDDY_HELD struct eddy_value *sequence = eddy_sequence_arg(call, 0), *positions = NULL;
    if (sequence && call->args[1]->form != EDDY_SCALAR) {
        positions = eddy_positions_of(call->args[1], eddy_sequence_count(sequence), call->err);
        return eddy_as_result(call, positions ? eddy_value_pick(sequence, positions) : NULL);
    }
    int64_t row = eddy_arg_int(call, "r", 0, -INT64_MAX, INT64_MAX);
    return call->failed ? NULL : eddy_sequence_item(sequence, (size_t)row);
}

static struct eddy_value *call_dot(struct eddy_call *call)
{
    EDDY_HELD struct eddy_value *products = eddy_call_builtin(call->eval, "mul", call->args, 2, call->err);
    return eddy_as_result(call, products ? eddy_call_builtin(call->eval, "sum", &products, 1, call->err) : NULL);
}

static struct eddy_value *call_append(struct eddy_call *call)
{
    struct eddy_value *target = call->args[0], *value = call->args[1];
    if (target->form == EDDY_TABLE || target->form == EDDY_OBJECT)
        return eddy_changed(call, eddy_table_append(target, value, call->err));
    if (target->form == EDDY_VECTOR)
        return eddy_changed(call, append_to_vector(target, value, call->err));
    if (target->form != EDDY_TUPLE)
        return eddy_wrong_arg(call, 0, "a vector, a tuple, a table or an engine");
    eddy_tuple_push(target, eddy_ref(value));
    return eddy_ref(target);
}

static struct eddy_value *call_fill(struct eddy_call *call)
{
    return eddy_changed(call, eddy_value_put(&call->args[0], call->args[1], call->args[2], call->err));
}

static struct eddy_value *call_clear(struct eddy_call *call)
{
    struct eddy_value *target = call->args[0];
    if (target->form == EDDY_VECTOR || target->form == EDDY_TUPLE)
        eddy_vector_resize(target, 0);
    else if (target->form == EDDY_DICTIONARY)
        eddy_dictionary_clear(target);
    else if (target->form == EDDY_TABLE)
        eddy_memory_clear(target);
    else
        return eddy_wrong_arg(call, 0, "a vector, a tuple, a dictionary or an ordinary table");
    return eddy_ref(target);
}

const struct eddy_builtin eddy_vector_builtins[] = {
    {"size", "X", "The elements of X, NULLs included; a table's rows, or a dictionary's keys.", call_size, NULL},
    {"count", "X", "The elements of X that are not NULL; a table's rows, or a dictionary's keys.", call_count, NULL},
    {"pair", "a, b", "The pair a:b.", call_pair, NULL},
    {"seq", "start, end, [step=1]", "The range start..end, with both ends.", call_seq, NULL},
    {"at", "X, [index]", "X[index]; without an index, the positions where X is true.", call_at, NULL},
    {"subarray", "X, range", "X[a:b], for the pair a:b.", call_subarray, NULL},
    {"array", "type, [size=0], [capacity], [default]", "A vector of `size` copies of `default`, or of 0.", call_array,
     NULL},
    {"take", "X, n", "n elements of X, cycling; from its end if n is negative.", call_take, NULL},
    {"head", "X, [n]", "The first n elements or rows; without n, the first one.", call_end, NULL},
    {"tail", "X, [n]", "The last n elements or rows; without n, the last one.", call_end, "last"},
    {"cut", "X, size", "X in pieces of that size, as a tuple.", call_cut, NULL},
    {"join", "X, Y", "The elements of X and then of Y, or the columns of two tables.", call_join, NULL},
    {"flatten", "X", "The elements of an array vector's cells, or of a tuple's items, as one vector.", call_flatten,
     NULL},
    {"arrayVector", "index, value", "An array vector: `value` cut at the end offsets in `index`.", call_array_vector,
     NULL},
    {"row", "X, r", "Cell r of an array vector, or row r of a table.", call_row, NULL},
    {"dot", "X, Y", "The inner product X ** Y.", call_dot, NULL},
    {"append!", "obj, X", "Appends X to a vector, or its rows by position to a table or an engine, and gives obj.",
     call_append, NULL},
    {"fill!", "X, index, value", "Does X[index] = value.", call_fill, NULL},
    {"clear!", "X", "Empties a vector, a dictionary or an ordinary table.", call_clear, NULL},
    {0},
};
