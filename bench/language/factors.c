/* DolphinDB's published workloads against C loops, and making a large engine. */
#include "base/clock.h"
#include "base/file.h"
#include "bench/figure.h"
#include "bench/language/published.h"

#include <math.h>
#include <stdlib.h>

enum { BOOKS = 372208, BATCHES = 50, WARM_UPS = 2 };

static struct bars bars;
static struct books books;
static const double *(*take_bars)(const struct bars *bars, size_t first, size_t end);
static size_t keys, turns;
static const double *last_results;

static void bars_by_hand(void)
{
    for (size_t turn = 0; turn < turns; turn++)
        last_results = take_bars(&bars, turn % BATCHES * keys, (turn % BATCHES + 1) * keys);
}

static void books_by_hand(void)
{
    last_results = published_pressure(&books, 0, BOOKS);
}

/* Both take the same rows throughout, so the last results show that they compute the same. */
static void compare(const struct workload *workload, const char *output, size_t count)
{
    published_start();
    for (size_t i = 0; i < WARM_UPS; i++) {
        workbench_run("%s", workload->timed);
        workload->by_hand();
    }
    workbench_compare(workload);
    workbench_run("newest = tail(select * from %s, 1)\ndropStreamEngine(e)", output);
    for (size_t i = 0; i < count; i++) {
        double result = *(const double *)workbench_cells("newest.f%zu", i + 1);
        if (!(fabs(result - last_results[i]) <= 1e-5 * (1 + fabs(result))))
            printf("%s: result %zu is %g, but %g by hand\n", workload->title, i + 1, result, last_results[i]);
    }
}

static void make_batches(size_t key_count)
{
    keys = key_count;
    turns = keys > 100 ? BATCHES : 200 * BATCHES;
    workbench_run("all = bars(%zu, %d)\nbatches = array(ANY, 0)\n"
                  "for (i in 0:%d) batches.append!(all[(i * %zu):((i + 1) * %zu)])",
                  keys, BATCHES, BATCHES, keys, keys);
#define BAR(column) .column = workbench_cells("all." #column)
    bars = (struct bars){BAR(sym), BAR(open), BAR(high), BAR(low), BAR(close), BAR(value), BAR(numTrade), BAR(volume)};
}

static void compare_bars(const char *title, size_t factors, size_t key_count)
{
    if (!workbench_picks(title))
        return;
    make_batches(key_count);
    char output[16], timed[80];
    snprintf(output, sizeof output, "out%zu", factors);
    snprintf(timed, sizeof timed, "for (i in 0:%zu) e.append!(batches[i %% %d])", turns, BATCHES);
    workbench_run("e = createReactiveStateEngine(`e, %s, all, %s, `sym)", factors == 1 ? "<trend(close)>" : "twenty",
                  output);
    take_bars = factors == 1 ? published_one_factor : published_twenty_factors;
    compare(&(struct workload){title, turns * keys, NULL, timed, bars_by_hand}, output, factors);
}

static void compare_books(const char *title)
{
    if (!workbench_picks(title))
        return;
    workbench_run("all = books(%d)\n"
                  "e = createReactiveStateEngine(`e, <pressure(bid, bidQty, ask, askQty)>, all, out1, `sym)",
                  BOOKS);
#define BOOK(column) .column = workbench_cells("all." #column)
    books = (struct books){BOOK(sym), BOOK(bid), BOOK(bidQty), BOOK(ask), BOOK(askQty)};
    compare(&(struct workload){title, BOOKS, NULL, "e.append!(all)", books_by_hand}, "out1", 1);
}

static void time_creation(const char *title)
{
    char cache[] = "/tmp/eddy-bench-XXXXXX";
    if (!workbench_picks(title) || !mkdtemp(cache) || setenv("XDG_CACHE_HOME", cache, 1) < 0)
        return;
    workbench_run("all = bars(1, 1)\nmany = manyMetrics(300)");
    static const char *const ways[] = {"Eddy, cold", "Eddy, from the cache"};
    for (size_t i = 0; i < EDDY_COUNT(ways); i++) {
        int64_t start = eddy_monotonic_ns();
        workbench_run("dropStreamEngine(createReactiveStateEngine(`e, many, all, out300, `sym))");
        figure_print((struct figure){title, "script", "ms"}, ways[i], (double)(eddy_monotonic_ns() - start) / 1e6, 0);
    }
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
    compare_bars("DolphinDB's reactive workload, 1 factor, 4,000 keys", 1, 4000);
    compare_bars("DolphinDB's reactive workload, 20 factors, 4,000 keys", FACTORS, 4000);
    compare_bars("DolphinDB's reactive workload, 20 factors, 200 keys", FACTORS, 200);
    compare_bars("DolphinDB's reactive workload, 20 factors, one row at a time", FACTORS, 1);
    compare_books("DolphinDB's pressure of a ten-level book");
    time_creation("making an engine of 300 metrics");
    workbench_close();
    return 0;
}
