/* The reference for Python's reading: sums the prices of the table "ticks" by batches, and prints the ns per row. */
#include "base/clock.h"

#include <eddy.h>
#include <stdio.h>

typedef struct {
    int64_t time;
    eddy_symbol sym;
    double price;
    int64_t qty;
} tick;

int main(void)
{
    eddy_sub *sub = eddy_sub_open("ticks", &(eddy_sub_options){.from = EDDY_OLDEST});
    if (!sub)
        return fprintf(stderr, "%s\n", eddy_error()), 1;
    int64_t start = eddy_monotonic_ns();
    double total = 0;
    size_t rows = 0;
    for (eddy_batch batch; eddy_next_batch(sub, &batch, 16384, 0) >= 0; rows += batch.count)
        for (size_t i = 0; i < batch.count; i++)
            total += ((const tick *)EDDY_ROW(batch, i))->price;
    printf("%f %f\n", (double)(eddy_monotonic_ns() - start) / (double)rows, total);
    eddy_sub_close(sub);
    return 0;
}
