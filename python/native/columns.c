/* Symbol and array columns in the shapes that both Arrow and pandas want. */
#include "python/native/native.h"

#include "script/eval/cells.h"

struct eddy_value *eddy_py_categories(const struct eddy_py_column *symbols, struct eddy_symbols *dictionary,
                                      struct eddy_value **texts)
{
    struct eddy_value *codes = eddy_vector_new(EDDY_INT, symbols->count);
    struct eddy_buffer places = {0}; /* by id: the code plus one, or 0 before it is met */
    *texts = eddy_vector_new(EDDY_STRING, 0);
    for (size_t row = 0; row < symbols->count; row++) {
        size_t id = *(const eddy_symbol *)(symbols->cells + row * symbols->stride),
               known = places.length / sizeof(int32_t);
        int32_t place = id < known ? ((int32_t *)places.data)[id] : 0;
        eddy_span text = place ? (eddy_span){0} : dictionary->text(dictionary, (eddy_symbol)id);
        if (text.length > 0) {
            size_t missing = id < known ? 0 : (id + 1 - known) * sizeof place;
            memset(eddy_buffer_extend(&places, missing), 0, missing);
            eddy_vector_push(*texts, (eddy_cell){.s = text});
            place = ((int32_t *)places.data)[id] = (int32_t)(*texts)->count;
        }
        ((int32_t *)codes->cells)[row] = place - 1;
    }
    eddy_buffer_free(&places);
    return codes;
}

void eddy_py_sort_categories(struct eddy_value *codes, struct eddy_value **texts)
{
    struct eddy_value *unsorted EDDY_HELD = *texts, *order EDDY_HELD = eddy_first_integers(unsorted->count);
    eddy_sort_positions(order->cells, order->count, &unsorted, NULL, 1);
    *texts = eddy_vector_gather(unsorted, order->cells, order->count);
    int32_t *ranks = eddy_alloc(order->count + 1, sizeof *ranks), *cells = codes->cells; /* by the code plus one */
    ranks[0] = -1;
    for (size_t rank = 0; rank < order->count; rank++)
        ranks[((uint32_t *)order->cells)[rank] + 1] = (int32_t)rank;
    for (size_t row = 0, count = codes->count; row < count; row++)
        cells[row] = ranks[cells[row] + 1];
    free(ranks);
}

struct eddy_value *eddy_py_flatten(const struct eddy_py_column *arrays, struct eddy_value **ends)
{
    *ends = eddy_vector_new(EDDY_LONG, arrays->count + 1);
    size_t *at = (*ends)->cells;
    at[0] = 0;
    for (size_t row = 0; row < arrays->count; row++)
        at[row + 1] = at[row] + eddy_py_cell(arrays, row).s.length;
    struct eddy_value *elements = eddy_vector_new(
        eddy_type_is_array(arrays->type) ? eddy_type_element(arrays->type) : EDDY_CHAR, at[arrays->count]);
    size_t size = eddy_type_size(elements->type);
    for (size_t row = 0; row < arrays->count; row++)
        if (at[row + 1] > at[row])
            memcpy((char *)elements->cells + at[row] * size, eddy_py_cell(arrays, row).s.data,
                   (at[row + 1] - at[row]) * size);
    return elements;
}
