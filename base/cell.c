#include "base/cell.h"

#include <string.h>

void eddy_store_inline_array(eddy_type type, void *at, eddy_span elements)
{
    eddy_type element = eddy_type_element(type);
    size_t size = eddy_type_size(element), length = eddy_type_inline_length(type);
    size_t given = elements.length < length ? elements.length : length;
    if (given > 0)
        memmove(at, elements.data, given * size);
    for (size_t i = given; i < length; i++)
        eddy_cell_store(element, (char *)at + i * size, eddy_cell_null(element));
}
