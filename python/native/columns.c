/* Symbol and array columns in the shapes that both Arrow and pandas want. */
#include "python/native/native.h"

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

struct eddy_value *eddy_py_flatten(const struct eddy_py_column *arrays, struct eddy_value **ends)
{
    struct eddy_value *elements =
        eddy_vector_new(eddy_type_is_array(arrays->type) ? eddy_type_element(arrays->type) : EDDY_CHAR, 0);
    *ends = eddy_vector_repeat(EDDY_LONG, (eddy_cell){.i = 0}, arrays->count + 1);
    for (size_t row = 0; row < arrays->count; row++) {
        eddy_span cell = eddy_py_cell(arrays, row).s;
        eddy_vector_append(elements, cell.data, eddy_type_size(elements->type), cell.length);
        ((int64_t *)(*ends)->cells)[row + 1] = (int64_t)elements->count;
    }
    return elements;
}
