#include "engines/core/row_copy.h"

size_t eddy_pick_rows(uint8_t *verdicts, size_t count)
{
    size_t picked = 0;
    for (size_t i = 0; i < count; i++) {
        bool passes = verdicts[i] == 1;
        verdicts[picked] = (uint8_t)i;
        picked += passes;
    }
    return picked;
}

void eddy_rows_gather(const struct eddy_rows *to, const struct eddy_rows *from, const uint8_t *indexes, size_t count,
                      size_t size)
{
    const struct eddy_rows target = *to, source = *from;
    size_t in_place = 0;
    while (target.first == source.first && in_place < count && indexes[in_place] == in_place)
        in_place++;
    EDDY_WITH_ROW_SIZE(size, {
        for (size_t i = in_place; i < count; i++)
            eddy_row_copy(eddy_row_at(&target, i), eddy_row_at(&source, indexes[i]), SIZE);
    })
}
