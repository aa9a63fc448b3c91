/* The joins on trades and quotes of 4,000 symbols, which arrive in turn, into a ring: their time, and peak memory. */
#include "bench/join/by_hand.h"

#include "bench/figure.h"

#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

enum { BATCH = 10000, MEMORY_BATCHES = 50 };
enum shape { LONG, SHORT, SKEWED, NULLS, TEXT, SINGLE, SHAPES };

static const struct feed_shape shapes[SHAPES] = {
    [LONG] = {"", .rows = 5000000, .batch = BATCH},
    [SHORT] = {"", .rows = 1000000, .batch = BATCH},
    [SKEWED] = {", skewed keys", 1000000, BATCH, .is_skewed = true},
    [NULLS] = {", a tenth NULL", 1000000, BATCH, .has_nulls = true},
    [TEXT] = {", STRING keys", 1000000, BATCH, .by_text = true},
    [SINGLE] = {", batches of 1", .rows = 20000, .batch = 1},
};

#define PAIR "metrics=<[lefts_table.price, rights_table.price]>"
#define TIMED_PAIR PAIR ", timeColumn=`time"
#define GROUP "metrics=<[lefts_table.price, avg(rights_table.price)]>, timeColumn=`time"
#define COMMON (1 << SKEWED | 1 << NULLS | 1 << TEXT | 1 << SINGLE)

static const struct join {
    const char *title, *kind, *output, *options;
    void (*by_hand)(void);
    unsigned shapes;
} joins[] = {
    {"asof join", "Asof", "timed", TIMED_PAIR, asof_by_hand, 1 << LONG | COMMON},
    {"lookup join", "Lookup", "keyed", PAIR, lookup_by_hand, 1 << LONG | COMMON},
    {"left semi join", "LeftSemi", "keyed", PAIR ", updateRightTable=true", semi_by_hand, 1 << LONG | COMMON},
    {"snapshot join", "Snapshot", "both", TIMED_PAIR, snapshot_by_hand, 1 << LONG | COMMON},
    /* Skewed keys would repeat within a millisecond, and time the rejects. */
    {"equi join", "Equi", "timed", TIMED_PAIR, equi_by_hand, 1 << LONG | (COMMON & ~(1 << SKEWED))},
    {"window join of about 5 quotes", "Window", "timed", GROUP ", window=-200:0", short_window_by_hand,
     1 << SHORT | 1 << NULLS | 1 << TEXT},
    {"window join of about 50 quotes", "Window", "timed", GROUP ", window=-2000:0", long_window_by_hand, 1 << SHORT},
    {"nearest join of 5 quotes", "Nearest", "timed", GROUP ", kNearest=5", nearest_5_by_hand, 1 << SHORT | COMMON},
    {"nearest join of 50 quotes", "Nearest", "timed", GROUP ", kNearest=50", nearest_50_by_hand, 1 << SHORT},
};

static void open_pipeline(void)
{
    workbench_open();
    feed_ring("timed", "`time`sym`price`quote, [TIMESTAMP, SYMBOL, DOUBLE, DOUBLE]");
    feed_ring("keyed", "`sym`price`quote, [SYMBOL, DOUBLE, DOUBLE]");
    feed_ring("both", "`sym`time`other`price`quote, [SYMBOL, TIMESTAMP, TIMESTAMP, DOUBLE, DOUBLE]");
}

static void make_feeds(const struct feed_shape *shape)
{
    feed_make(&trades, "lefts", shape, 1);
    feed_make(&quotes, "rights", shape, 2);
    batch_rows = shape->batch;
}

static char *creation(const struct join *join, bool by_text)
{
    return eddy_format("e = create%sJoinEngine(`e, lefts_table, rights_table, %s%s, matchingColumn=`sym, %s)\n"
                       "l = getLeftStream(e); r = getRightStream(e)",
                       join->kind, join->output, by_text ? "Text" : "", join->options);
}

static bool joins_itself(const struct join *join)
{
    return join->by_hand == equi_by_hand;
}

static void time_shape(enum shape number)
{
    const struct feed_shape *shape = &shapes[number];
    bool has_feeds = false;
    for (const struct join *join = joins; join < joins + EDDY_COUNT(joins); join++) {
        char *title = eddy_format("%s%s", join->title, shape->title), *setup = creation(join, shape->by_text);
        char *feed = eddy_format("for (i in 0:size(lefts)) { l.append!(lefts[i]); r.append!(%s[i]) }",
                                 joins_itself(join) ? "lefts" : "rights");
        if (join->shapes >> number & 1 && workbench_picks(title)) {
            if (!has_feeds)
                make_feeds(shape);
            has_feeds = true;
            workbench_compare(&(struct workload){title, 2 * shape->rows, setup, feed, join->by_hand});
        }
        free(title);
        free(setup);
        free(feed);
    }
}

/* Feeds batches that are made one at a time. No two rows of one have the same symbol and time, so none is rejected. */
static double peak_mb_after(const struct join *join, int first, int end)
{
    workbench_run("for (i in %d:%d) { a = fresh(lefts[0], names, i); l.append!(a); r.append!(%s) }", first, end,
                  joins_itself(join) ? "a" : "fresh(rights[0], names, i)");
    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    return (double)usage.ru_maxrss / 1024;
}

static void measure_memory(const struct join *join, const char *title)
{
    open_pipeline();
    make_feeds(&(struct feed_shape){"", .rows = BATCH, .batch = BATCH});
    workbench_run("names = symbol(\"S\" + string(0..3999))\n"
                  "def fresh(t, names, i){ at = take(0..99, size(t)) * 40 + rand(40, size(t))\n"
                  "    return table(t.time + i * 100 as time, names[at] as sym, t.price as price, t.qty as qty) }\n"
                  "%s",
                  creation(join, false));
    double early = peak_mb_after(join, 0, MEMORY_BATCHES);
    double late = peak_mb_after(join, MEMORY_BATCHES, 10 * MEMORY_BATCHES);
    struct figure figure = {title, "script", "MB"};
    figure_print(figure, "Eddy", late, 0);
    figure_print(figure, "after 1 M rows", early, late / early);
    workbench_close();
}

/* Each join has a process of its own, whose peak it is. */
static bool measure_memory_apart(const struct join *join)
{
    char title[96];
    snprintf(title, sizeof title, "peak memory after 10 M rows, %s", join->title);
    if (!workbench_picks(title))
        return true;
    int status = 1;
    pid_t child = fork();
    if (child == 0) {
        measure_memory(join, title);
        _exit(0);
    }
    return child > 0 && waitpid(child, &status, 0) == child && status == 0;
}

int main(int argc, char **argv)
{
    if (argc > 1 && strcmp(argv[1], "memory") == 0) {
        for (size_t i = 0; i < EDDY_COUNT(joins); i++)
            if (!measure_memory_apart(&joins[i]))
                return 1;
        return 0;
    }
    open_pipeline();
    feed_ring("timedText", "`time`sym`price`quote, [TIMESTAMP, STRING, DOUBLE, DOUBLE]");
    feed_ring("keyedText", "`sym`price`quote, [STRING, DOUBLE, DOUBLE]");
    feed_ring("bothText", "`sym`time`other`price`quote, [STRING, TIMESTAMP, TIMESTAMP, DOUBLE, DOUBLE]");
    for (enum shape shape = 0; shape < SHAPES; shape++)
        time_shape(shape);
    workbench_close();
    return 0;
}
