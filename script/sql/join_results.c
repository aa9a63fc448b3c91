/* The results that the evaluator gave for each group, as one column. */
#include "script/plan/plan.h"
#include "script/sql/groups.h"

#include <string.h>

static struct eddy_value *join_each_part(struct eddy_value *results, const uint32_t *starts, struct eddy_error *err)
{
    size_t width = results->items[0]->count;
    EDDY_HELD struct eddy_value *joined = eddy_tuple_new(width);
    for (size_t k = 0; k < width; k++) {
        EDDY_HELD struct eddy_value *parts = eddy_tuple_new(results->count);
        for (size_t i = 0; i < results->count; i++) {
            struct eddy_value *result = results->items[i];
            /* Scalars of one family may have come as a vector. */
            if ((result->form != EDDY_TUPLE && result->form != EDDY_VECTOR) || result->count != width) {
                eddy_fail(err, EINVAL, "one group gives %zu results, and another %s", width,
                          eddy_describe(result).text);
                return NULL;
            }
            parts->items[i] = eddy_value_item(result, k);
        }
        joined->items[k] = eddy_join_results(parts, starts, err);
        if (!joined->items[k])
            return NULL;
    }
    return eddy_ref(joined);
}

static int common_type(const struct eddy_value *results, const uint32_t *starts, eddy_type *type, bool *cells,
                       struct eddy_error *err)
{
    for (size_t i = 0; i < results->count; i++) {
        const struct eddy_value *result = results->items[i];
        eddy_type before = *type;
        if (result->form != EDDY_SCALAR && result->form != EDDY_VECTOR)
            return eddy_fail(err, EINVAL, "a group gives %s, which no column holds", eddy_describe(result).text);
        if (!eddy_type_promote(before, result->type, type))
            return eddy_fail(err, EINVAL, "one group gives %s, and another %s", eddy_type_name(before).text,
                             eddy_type_name(result->type).text);
        if (starts && result->form == EDDY_VECTOR && result->count != starts[i + 1] - starts[i])
            return eddy_fail(err, EINVAL, "a group of %u rows gives %zu values", starts[i + 1] - starts[i],
                             result->count);
        *cells |= !starts && result->form == EDDY_VECTOR;
    }
    if (*type == EDDY_VOID)
        *type = EDDY_DOUBLE;
    if (*cells && (eddy_type_is_array(*type) || !eddy_type_is_column(EDDY_ARRAY(*type))))
        return eddy_fail(err, EINVAL, "a group gives a vector of %s, which no cell holds", eddy_type_name(*type).text);
    return 0;
}

struct eddy_value *eddy_join_results(struct eddy_value *results, const uint32_t *starts, struct eddy_error *err)
{
    if (results->count > 0 && results->items[0]->form == EDDY_TUPLE)
        return join_each_part(results, starts, err);
    eddy_type type = EDDY_VOID;
    bool cells = false;
    if (common_type(results, starts, &type, &cells, err) < 0)
        return NULL;
    size_t size = eddy_type_size(type);
    EDDY_HELD struct eddy_value *joined =
        eddy_vector_new(cells ? EDDY_ARRAY(type) : type, starts ? starts[results->count] : results->count);
    for (size_t i = 0; i < results->count; i++) {
        struct eddy_value *given = results->items[i];
        EDDY_HELD struct eddy_value *result = given->type == type ? eddy_ref(given) : eddy_value_cast(given, type, err);
        if (!result)
            return NULL;
        if (cells) {
            eddy_vector_set(joined, i, (eddy_cell){.s = {result->cells, result->count}});
        } else if (!starts) {
            eddy_vector_set(joined, i, eddy_value_cell(result, 0));
        } else if (result->form == EDDY_VECTOR && !eddy_type_is_span(type) && result->count > 0) {
            memcpy((char *)joined->cells + starts[i] * size, result->cells, result->count * size);
        } else {
            for (size_t row = starts[i]; row < starts[i + 1]; row++)
                eddy_vector_set(joined, row,
                                eddy_value_cell(result, result->form == EDDY_VECTOR ? row - starts[i] : 0));
        }
    }
    return eddy_ref(joined);
}
