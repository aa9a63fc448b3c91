/* The cross-sectional engine, by append! into a ring, against hand-written loops. */
#include "bench/cross/by_hand.h"
#include "bench/window/feed.h"

#define TICKS(...) \
    { \
        1000000, __VA_ARGS__ \
    }
#define BATCHES \
    { \
        4000000, 4000, .batch = BATCH \
    }
#define ENGINE(metrics, output, options) \
    "e = createCrossSectionalEngine(`e, <" metrics ">, ticks, " output \
    ", `sym, useSystemTime=false, timeColumn=`time, triggeringPattern=" options ")"
#define WSUM(options) ENGINE("wsum(price, qty)", "values", options)
#define PER_ROW(metric) ENGINE(metric, "values", "`perRow")
#define RANKS(options) ENGINE("[sym, rank(price)]", "ranks", options)

#define BY_SECTOR \
    "sectors = select *, int(substr(sym, 1)) % 20 as sector from ticks\n" \
    "e = createCrossSectionalEngine(`e, <wsum(price, qty)>, sectors, sectorValues, `sym, `perRow, , false, `time,\n" \
    "    contextByColumn=`sector, updatedContextGroupsOnly=true)"

/* The reactive engine is `e`; the one behind it is made anew with it. */
#define RANKING \
    "try { dropStreamEngine(`ranker) } catch (ignored) {}\n" \
    "ranker = createCrossSectionalEngine(`ranker, <[sym, a, rank(a, false), b, rank(b, false), c, rank(c, false)]>,\n" \
    "    changes, ranking, `sym, useSystemTime=false, timeColumn=`time)\n" \
    "e = createReactiveStateEngine(`e, <[time, change(time, price, 1m), change(time, price, 5m),\n" \
    "    change(time, price, 10m)]>, ticks, ranker, `sym, <second(time) >= 09:30:00>)\n"

static const struct trial trials[] = {
    {"cross wsum per row, 1 key", TICKS(.keys = 1), WSUM("`perRow"), running_wsum, NULL},
    {"cross wsum per row, 40 keys", TICKS(.keys = 40), WSUM("`perRow"), running_wsum, NULL},
    {"cross wsum per row, 4,000 keys", TICKS(.keys = 4000), WSUM("`perRow"), running_wsum, NULL},
    {"cross std per row, 4,000 keys", TICKS(.keys = 4000), PER_ROW("std(price)"), running_std, NULL},
    {"cross max per row, 4,000 keys", TICKS(.keys = 4000), PER_ROW("max(price)"), running_max, NULL},
    {"cross wsum per row in 20 groups", TICKS(.keys = 4000), BY_SECTOR, running_wsum_by_sector, "e.append!(sectors)"},
    {"cross wsum per row, skewed keys", TICKS(4000, .kind = SKEWED), WSUM("`perRow"), running_wsum, NULL},
    {"cross wsum per row, 5% NULLs", TICKS(4000, .kind = WITH_NULLS), WSUM("`perRow"), running_wsum, NULL},
    {"cross wsum per row, bursts", TICKS(4000, .kind = IN_BURSTS), WSUM("`perRow"), running_wsum, NULL},
    {"cross median per row, 4,000 keys", {20000, .keys = 4000}, PER_ROW("med(price)"), running_median, NULL},
    {"cross rank per row, 1,650 keys", {5000, .keys = RANKED}, RANKS("`perRow"), rank_per_row, NULL},
    {"cross wsum, batches of 1", {100000, 4000, .batch = 1}, WSUM("`perBatch"), running_wsum, NULL},
    {"cross wsum, batches of 10,000", BATCHES, WSUM("`perBatch"), wsum_per_batch, NULL},
    {"cross wsum by dataInterval", BATCHES, WSUM("`dataInterval, triggeringInterval=100"), wsum_per_100_ms, NULL},
    {"cross wsum by interval", BATCHES, WSUM("`interval, triggeringInterval=100"), keep_latest, NULL},
    {"cross avg with keyFilter, batches of 10,000", BATCHES,
     ENGINE("avg(price)", "values", "`perBatch, keyFilter=<time > max(time) - 100>"), fresh_average_per_batch, NULL},
    {"cross rank, batches of 10,000", BATCHES, RANKS("`perBatch"), rank_per_batch, NULL},
    {"cross wsum by keyCount",
     {4000000, 4000, .round_ms = 3000},
     WSUM("`keyCount, triggeringInterval=4000"),
     wsum_per_round,
     NULL},
    {"price-change ranking, batches of 1,650",
     {RANKED * RANKED_ROUNDS, RANKED, .batch = RANKED, .round_ms = 3000},
     RANKING,
     rank_changes,
     NULL},
    {"price-change ranking, batches of 1",
     {RANKED * 8, RANKED, .batch = 1, .round_ms = 60000},
     RANKING,
     rank_changes_per_row,
     NULL},
    {"cross wsum per row, 400,000 keys", {1000000, .keys = 400000}, WSUM("`perRow"), running_wsum, NULL},
    {"cross wsum per row, 1 M keys", {3000000, .keys = 1000000}, WSUM("`perRow"), running_wsum, NULL},
};

int main(void)
{
    workbench_open();
    workbench_run(
        "def ring(name, names, types){ enableTableShareAndCachePurge(streamTable(1:0, names, types), name, %d) }\n"
        "ring(`values, `time`value, [TIMESTAMP, DOUBLE])\n"
        "ring(`sectorValues, `time`sector`value, [TIMESTAMP, INT, DOUBLE])\n"
        "ring(`ranks, `time`sym`place, [TIMESTAMP, SYMBOL, INT])\n"
        "changes = table(1:0, `sym`time`a`b`c, [SYMBOL, TIMESTAMP, DOUBLE, DOUBLE, DOUBLE])\n"
        "ranking = keyedTable(`sym, 1:0, `time`sym`a`ra`b`rb`c`rc,\n"
        "    [TIMESTAMP, SYMBOL, DOUBLE, INT, DOUBLE, INT, DOUBLE, INT])\n"
        "@state def change(time, price, lag){ r = nullFill(tmove(time, price, lag), tmfirst(time, price, lag))\n"
        "    return 100 * (price - r) / r }",
        WORKBENCH_RING);
    for (size_t i = 0; i < EDDY_COUNT(trials); i++)
        feed_run(&trials[i]);
    workbench_close();
    return 0;
}
