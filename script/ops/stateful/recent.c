#include "script/ops/stateful/recent.h"

#include "script/plan/step_loop.h"

void eddy_sum_afresh(struct eddy_float_total *total, const eddy_word *slots, size_t filled, size_t width)
{
    struct eddy_float_total fresh = {0};
    for (size_t i = 0; i < filled && total->count > 0; i++)
        eddy_float_total_add(&fresh, slots[i * width].f, 1);
    *total = fresh;
}

EDDY_WITH_VECTORS static struct eddy_sides count_with_vectors(const int64_t *keys, size_t count, int64_t key)
{
    return eddy_count_sides(keys, count, key);
}

struct eddy_sides eddy_count_many_sides(const int64_t *keys, size_t count, int64_t key)
{
    return EDDY_HAS_VECTORS ? count_with_vectors(keys, count, key) : eddy_count_sides(keys, count, key);
}
