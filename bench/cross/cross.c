/* The cross-sectional engine: an ETF's value on every tick, and a price-change ranking behind a reactive engine. */
#include "bench/engines/workbench.h"

#include <string.h>

enum { ROWS = 1000000, RANKED = 1650, ROUNDS_OF_SNAPSHOTS = 400, SINGLE_ROWS = 2000 };

static struct ticks ticks;
static struct {
    int64_t time;
    double value;
} ring[WORKBENCH_RING];

/* It subtracts the old term, and so drifts, which the engine does not. */
static void running_value(void)
{
    static double terms[WORKBENCH_SYMBOLS + 1];
    memset(terms, 0, sizeof terms);
    double value = 0;
    for (size_t i = 0; i < ROWS; i++) {
        double term = ticks.price[i] * (double)ticks.qty[i];
        value += term - terms[ticks.sym[i]];
        terms[ticks.sym[i]] = term;
        ring[i % WORKBENCH_RING].time = ticks.time[i];
        ring[i % WORKBENCH_RING].value = value;
    }
    __asm__ volatile("" : : "r"(ring) : "memory");
}

#define PER_ROW(metric, table) \
    "e = createCrossSectionalEngine(`e, <" metric ">, " table ", values, `sym, `perRow, , false, `time)"

/* The reactive engine is `e`; the one behind it is made anew with it. */
#define RANKING \
    "try { dropStreamEngine(`ranker) } catch (ignored) {}\n" \
    "ranker = createCrossSectionalEngine(`ranker, <[sym, a, rank(a, false), b, rank(b, false), c, rank(c, false)]>,\n" \
    "    changes, ranking, `sym, useSystemTime=false, timeColumn=`time)\n" \
    "e = createReactiveStateEngine(`e, <[time, change(time, price, 1m), change(time, price, 5m),\n" \
    "    change(time, price, 10m)]>, batches[0], ranker, `sym, <second(time) >= 09:30:00>)\n"
#define ALL_BATCHES "for (batch in batches) e.append!(batch)"

int main(void)
{
    workbench_open();
    ticks = workbench_ticks("ticks", ROWS, 1);
    workbench_run(
        "enableTableShareAndCachePurge(streamTable(1:0, `time`value, [TIMESTAMP, DOUBLE]), `values, %d)\n"
        "few = select time, qty %% 40 as sym, price, qty from ticks\n"
        "many = select time, rand(400000, %d) as sym, price, qty from ticks\n"
        "changes = table(1:0, `sym`time`a`b`c, [SYMBOL, TIMESTAMP, DOUBLE, DOUBLE, DOUBLE])\n"
        "ranking = keyedTable(`sym, 1:0, `time`sym`a`ra`b`rb`c`rc,\n"
        "    [TIMESTAMP, SYMBOL, DOUBLE, INT, DOUBLE, INT, DOUBLE, INT])\n"
        "@state def change(time, price, lag){ r = nullFill(tmove(time, price, lag), tmfirst(time, price, lag))\n"
        "    return 100 * (price - r) / r }\n"
        "def snapshot(syms, i){ return table(2024.03.01T09:30:00.000 + 3000 * i as time, syms as sym,\n"
        "    100 + rand(1.0, size(syms)) as price) }\n"
        "syms = symbol(string(1..%d)); batches = loop(snapshot{syms}, 1..%d)\n"
        "def single(syms, i){ return snapshot(syms[[i %% size(syms)]], %d + i / size(syms)) }\n"
        "singles = loop(single{syms}, 1..%d)",
        WORKBENCH_RING, ROWS, RANKED, ROUNDS_OF_SNAPSHOTS, ROUNDS_OF_SNAPSHOTS + 1, SINGLE_ROWS);
    const struct workload workloads[] = {
        {"wsum per row, 40 keys", ROWS, PER_ROW("wsum(price, qty)", "few"), "e.append!(few)", NULL},
        {"wsum per row, 4,000 keys", ROWS, PER_ROW("wsum(price, qty)", "ticks"), "e.append!(ticks)", running_value},
        {"wsum per row, 400,000 keys", ROWS, PER_ROW("wsum(price, qty)", "many"), "e.append!(many)", NULL},
        {"ranking, per batch of 1,650 rows", ROUNDS_OF_SNAPSHOTS, RANKING, ALL_BATCHES, NULL},
        {"ranking, per batch of one row", SINGLE_ROWS, RANKING ALL_BATCHES, "for (row in singles) e.append!(row)",
         NULL},
    };
    for (size_t i = 0; i < EDDY_COUNT(workloads); i++)
        workbench_compare(&workloads[i]);
    workbench_close();
    return 0;
}
