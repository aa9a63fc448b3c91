#include "bench/window/feed.h"

#include "base/symbols.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

enum { BURST_ROWS = 50, PAUSE_ROWS = 20000 };

struct ticks feed;
size_t feed_symbols;

static eddy_symbol *intern_keys(uint32_t count)
{
    eddy_symbol *ids = eddy_alloc(count, sizeof *ids);
    feed_symbols = 0;
    for (uint32_t i = 0; i < count; i++) {
        char text[16];
        struct eddy_error err;
        if (eddy_symbol_intern((eddy_span){text, (size_t)sprintf(text, "S%04u", i)}, &ids[i], &err) < 0) {
            eddy_error_print(&err, stderr);
            exit(1);
        }
        feed_symbols = MAX(feed_symbols, (size_t)ids[i] + 1);
    }
    return ids;
}

static void shape_tick(struct shape shape, const eddy_symbol *ids, int64_t start, size_t i)
{
    size_t key = shape.kind == SKEWED ? (size_t)pow(shape.keys + 1, drand48()) - 1 /* Zipf's law */
                 : shape.round_ms     ? i
                                      : (size_t)lrand48();
    feed.sym[i] = shape.kind == IN_BURSTS && i > 0 && lrand48() % BURST_ROWS ? feed.sym[i - 1] : ids[key % shape.keys];
    if (shape.per_ms)
        feed.time[i] = start + (int64_t)(i / shape.per_ms);
    if (shape.round_ms)
        feed.time[i] = start + (int64_t)(i / shape.keys * shape.round_ms);
    if (shape.kind == IN_BURSTS) /* 10 ms of rows, and 190 of silence */
        feed.time[i] = start + (int64_t)(i / PAUSE_ROWS * 200 + i % PAUSE_ROWS / 2000);
    if (shape.kind == OUT_OF_ORDER && i > 0 && lrand48() % 10 == 0)
        feed.time[i] -= lrand48() % 100;
    if (shape.kind == WITH_NULLS && lrand48() % 20 == 0)
        feed.price[i] = EDDY_NULL_FLOAT;
    if (shape.kind == WITH_NULLS && lrand48() % 20 == 0)
        feed.qty[i] = EDDY_NULL_INT;
}

void feed_make(struct shape shape)
{
    static struct shape made;
    if (memcmp(&shape, &made, sizeof shape) == 0)
        return;
    made = shape;
    workbench_run("ticks = NULL; batches = NULL");
    feed = workbench_ticks("ticks", shape.rows, 1);
    eddy_symbol *ids = intern_keys(shape.keys);
    for (size_t i = 0; i < shape.rows; i++)
        shape_tick(shape, ids, feed.time[0], i);
    free(ids);
    if (shape.batch)
        workbench_run("def piece(t, n, i){ return t[(i * n):(i * n + n)] }\nbatches = loop(piece{ticks, %u}, 0..%u)",
                      shape.batch, shape.rows / shape.batch - 1);
}

void *feed_state(size_t size)
{
    static void *memory;
    static size_t room;
    if (feed_symbols * size <= room)
        return memset(memory, 0, feed_symbols * size);
    free(memory);
    return memory = eddy_alloc_lines(room = feed_symbols * size);
}

void feed_run(const struct trial *trial)
{
    if (!workbench_picks(trial->title))
        return;
    feed_make(trial->shape);
    const char *usual = trial->shape.batch ? "for (batch in batches) e.append!(batch)" : "e.append!(ticks)";
    workbench_compare(&(struct workload){trial->title, feed.count, trial->engine, trial->timed ? trial->timed : usual,
                                         trial->by_hand});
}
