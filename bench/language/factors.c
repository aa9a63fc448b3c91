/* The factor language: queries over history, DolphinDB's published workloads, making a large engine, and calls. */
#include "base/clock.h"
#include "base/file.h"
#include "bench/engines/workbench.h"

#include <stdlib.h>

enum { ROWS = 10000000, BOOKS = 372208, ROUNDS = 5 };

/* The least time of a few rounds, in ns. */
static double time_script(const char *script, int rounds)
{
    int64_t least = INT64_MAX;
    while (rounds-- > 0) {
        int64_t start = eddy_monotonic_ns();
        workbench_run("%s", script);
        int64_t taken = eddy_monotonic_ns() - start;
        least = taken < least ? taken : least;
    }
    return (double)least;
}

static void report(const char *title, double ns, const char *note)
{
    printf("%-44s %10.1f  %s\n", title, ns, note);
    fflush(stdout);
}

static void time_queries(void)
{
    workbench_ticks("ticks", ROWS, 1);
    report("context by: nested ema",
           time_script("r = select sym, trend(price) from ticks context by sym", ROUNDS) / ROWS, "");
    report("context by: mavg + mstd of 20",
           time_script("r = select sym, mavg(price, 20), mstd(price, 20) from ticks context by sym", ROUNDS) / ROWS,
           "");
    report("price * qty, on vectors", time_script("r = ticks.price * ticks.qty", ROUNDS) / ROWS, "");
    workbench_run("undef(`ticks`r)");
}

static void time_bars(const char *title, const char *metrics, const char *output, int keys, const char *published)
{
    if (!workbench_picks(title))
        return;
    int appends = keys > 100 ? 50 : 10000;
    workbench_run(
        "batch = bars(%d, 1)\ne = createReactiveStateEngine(`e, %s, batch, %s, `sym)\ne.append!(bars(%d, 100))\n"
        "batches = loop(bars{%d}, take(1, 50))",
        keys, metrics, output, keys, keys);
    char script[80];
    snprintf(script, sizeof script, "for (i in 0:%d) e.append!(batches[i %% 50])", appends);
    report(title, time_script(script, ROUNDS) / appends / keys, published);
    workbench_run("dropStreamEngine(e)");
}

static void time_books(void)
{
    workbench_run("batch = books(%d)\n"
                  "e = createReactiveStateEngine(`e, <pressure(bid, bidQty, ask, askQty)>, batch, out1, `sym)",
                  BOOKS);
    report("B: book pressure", time_script("e.append!(batch)", ROUNDS) / BOOKS, "(published: 1230)");
    workbench_run("dropStreamEngine(e)");
}

static void time_creation(void)
{
    char cache[] = "/tmp/eddy-bench-XXXXXX";
    if (!mkdtemp(cache) || setenv("XDG_CACHE_HOME", cache, 1) < 0)
        return;
    const char *create = "dropStreamEngine(createReactiveStateEngine(`e, many, batch, out300, `sym))";
    workbench_run("batch = bars(1, 1)\nmany = manyMetrics(300)");
    report("making an engine of 300 metrics, cold", time_script(create, 1) / 1e6, "ms");
    report("the same, from the cache", time_script(create, ROUNDS) / 1e6, "ms");
    time_bars("300 metrics, 200 keys", "many", "out300", 200, "");
    eddy_folder_remove(cache);
}

int main(int argc, char **argv)
{
    struct eddy_buffer workloads = {0};
    struct eddy_error err;
    if (argc != 2 || eddy_file_read(argv[1], &workloads, &err) < 0) {
        fprintf(stderr, "usage: factors workloads.dos\n");
        return 2;
    }
    workbench_open();
    workbench_run("%s\noutputRing(`out1, 1)\noutputRing(`out20, 20)\noutputRing(`out300, 300)", workloads.data);
    eddy_buffer_free(&workloads);
    if (workbench_picks("queries"))
        time_queries();
    time_bars("A: 1 factor, 4,000 keys", "<trend(close)>", "out1", 4000, "(published: 200)");
    time_bars("A: 20 factors, 4,000 keys", "twenty", "out20", 4000, "(published: 1500)");
    time_bars("A: 20 factors, 200 keys", "twenty", "out20", 200, "(published: 1000)");
    time_bars("A: 20 factors, one row at a time", "twenty", "out20", 1, "(published: 70000)");
    if (workbench_picks("B: book pressure"))
        time_books();
    if (workbench_picks("300 metrics"))
        time_creation();
    workbench_close();
    return 0;
}
