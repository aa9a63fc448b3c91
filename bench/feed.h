/* The workbench's ticks in several shapes, cut into batches. */
#ifndef EDDY_BENCH_FEED_H
#define EDDY_BENCH_FEED_H

#include "bench/engines/workbench.h"

#include "base/symbols.h"

#include <math.h>
#include <stdlib.h>

struct feed_shape {
    const char *title; /* follows the engine's */
    size_t rows, batch;
    bool is_skewed; /* the symbol of rank r has about 1 / r of the first one's rows */
    bool has_nulls; /* in a tenth of the prices */
    bool by_text;   /* `sym` is a STRING */
};

struct feed {
    struct ticks ticks;
    eddy_span *texts; /* of `sym`, if it is a STRING */
};

/* Sets the script's variable `name` to a tuple of the batches, and `NAME_table` to an empty table like them. */
static inline void feed_make(struct feed *feed, const char *name, const struct feed_shape *shape, uint64_t seed)
{
    char whole[64];
    snprintf(whole, sizeof whole, "%s_whole", name);
    struct ticks ticks = feed->ticks = workbench_ticks(whole, shape->rows, seed);
    free(feed->texts);
    feed->texts = shape->by_text ? eddy_alloc(ticks.count, sizeof *feed->texts) : NULL;
    for (size_t i = 0; i < ticks.count; i++) {
        if (shape->is_skewed)
            ticks.sym[i] = (eddy_symbol)pow(WORKBENCH_SYMBOLS, drand48());
        if (shape->has_nulls && lrand48() % 10 == 0)
            ticks.price[i] = EDDY_NULL_FLOAT;
        if (shape->by_text)
            feed->texts[i] = eddy_symbol_span(ticks.sym[i]);
    }
    workbench_run(
        "def batchOf(t, n, i){ at = (i * n):(i * n + n)\n"
        "    return table(t.time[at] as time, %s(t.sym[at]) as sym, t.price[at] as price, t.qty[at] as qty) }\n"
        "%s = loop(batchOf{%s, %zu}, 0..%zu); %s_table = %s[0][0:0]",
        shape->by_text ? "string" : "", name, whole, shape->batch, shape->rows / shape->batch - 1, name, name);
}

/* Shares a ring-only table. `columns` are the last arguments of streamTable. */
static inline void feed_ring(const char *name, const char *columns)
{
    workbench_run("enableTableShareAndCachePurge(streamTable(1:0, %s), `%s, %d)", columns, name, WORKBENCH_RING);
}

#endif
