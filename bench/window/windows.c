/* The window engines, by append! into a ring, against hand-written loops. */
#include "bench/window/by_hand.h"
#include "bench/window/feed.h"

#define TICKS(...) \
    { \
        10000000, .keys = 4000, __VA_ARGS__ \
    }
#define FEWER(...) \
    { \
        3000000, .keys = 4000, __VA_ARGS__ \
    }
#define SPARSE \
    { \
        600000, 400, .per_ms = 10 \
    }
#define ENGINE(kind, options) \
    "e = create" kind "Engine(name=`e, dummyTable=ticks, timeColumn=`time, keyColumn=`sym, " options ")"
#define BARS(kind, options) ENGINE(kind, "metrics=bar, outputTable=bars, " options)
#define MINUTES(options) BARS("TimeSeries", "windowSize=1m, step=1m" options)
#define SLIDING(size, options) BARS("TimeSeries", "step=500, windowSize=" size options)
#define MEDIANS(size, metric) \
    ENGINE("TimeSeries", "metrics=<" metric ">, outputTable=values, step=500, windowSize=" size)
#define SESSIONS BARS("SessionWindow", "sessionGap=200")
#define ALERTS(options) ENGINE("AnomalyDetection", "outputTable=alerts, " options)

static const struct trial trials[] = {
    {"1-minute OHLC + vwap", TICKS(), MINUTES(""), minute_bars, NULL},
    {"1-minute OHLC + vwap, against a loop that heeds NULLs, late rows and rounding", TICKS(), MINUTES(""),
     careful_minute_bars, NULL},
    {"1-minute bars, forceTriggerTime", TICKS(), MINUTES(", forceTriggerTime=100"), minute_bars, NULL},
    {"1-minute bars in trading sessions", TICKS(),
     BARS("DailyTimeSeries", "windowSize=1m, step=1m, sessionBegin=09:30m 13:00m, sessionEnd=11:30m 15:00m"),
     minute_bars, NULL},
    {"sessions of 150 ticks", TICKS(), SESSIONS, sessions, NULL},
    {"bars of 12 ticks", TICKS(), SLIDING("500", ""), short_bars, NULL},
    {"sliding bars, 2 steps of 12 ticks", TICKS(), SLIDING("1000", ""), slide_2_steps, NULL},
    {"sliding bars, 100 steps of 12 ticks", TICKS(), SLIDING("50000", ""), slide_100_steps, NULL},
    {"anomalies of a row", TICKS(), ALERTS("metrics=<[prev(price) > price + 9]>"), row_alerts, NULL},
    {"anomalies against a window", TICKS(), ALERTS("metrics=<[price > avg(price) + 5]>, windowSize=10s, step=10s"),
     window_alerts, NULL},
    {"median of 12 ticks", FEWER(), MEDIANS("500", "med(price)"), median_of_1_step, NULL},
    {"sliding median, 20 steps of 12 ticks", SPARSE, MEDIANS("10000", "med(price)"), median_of_20_steps, NULL},
    {"sliding defg in the evaluator, 20 steps of 12 ticks", SPARSE, MEDIANS("10000", "middle(price)"),
     median_of_20_steps, NULL},
    {"sliding bars with acceptedDelay, 20 steps of 12 ticks", FEWER(.kind = OUT_OF_ORDER),
     SLIDING("10000", ", acceptedDelay=100"), slide_20_steps_with_delay, NULL},
    {"sliding high, low and vwap with acceptedDelay, 20 steps of 12 ticks", FEWER(.kind = OUT_OF_ORDER),
     ENGINE("TimeSeries", "metrics=<[0.0, max(price), min(price), 0.0, sum(qty), wavg(price, qty)]>, outputTable=bars, "
                          "step=500, windowSize=10000, acceptedDelay=100"),
     slide_20_steps_with_delay, NULL},
    {"1-minute bars, skewed keys", TICKS(.kind = SKEWED), MINUTES(""), minute_bars, NULL},
    {"sessions, skewed keys", TICKS(.kind = SKEWED), SESSIONS, sessions, NULL},
    {"1-minute bars, 5% NULLs, against a loop that heeds them", TICKS(.kind = WITH_NULLS), MINUTES(""),
     careful_minute_bars, NULL},
    {"1-minute bars, bursts", TICKS(.kind = IN_BURSTS), MINUTES(""), minute_bars, NULL},
    {"sessions, bursts", TICKS(.kind = IN_BURSTS), SESSIONS, sessions, NULL},
    {"1-minute bars, 1 key", {10000000, .keys = 1}, MINUTES(""), minute_bars, NULL},
    {"1-minute bars, batches of 10,000", TICKS(.batch = 10000), MINUTES(""), minute_bars, NULL},
    {"1-minute bars, subscribed to a stream table", TICKS(.batch = 10000),
     MINUTES("") "\nsubscribeTable(, `trades, `bars, -1, e, true)", minute_bars,
     "for (batch in batches) trades.append!(batch)\nunsubscribeTable(, `trades, `bars)"},
    {"1-minute bars, batches of 1", {100000, 4000, .batch = 1}, MINUTES(""), minute_bars, NULL},
    {"5-minute buckets of 1-minute bars",
     {1200000, 4000, .round_ms = 60000},
     BARS("TimeBucket", "timeCutPoints=09:30m + 5 * 0..60"),
     five_minute_buckets,
     NULL},
    {"1-minute bars, 1 M keys", {10000000, .keys = 1000000}, MINUTES(""), minute_bars, NULL},
    {"1-minute bars, 1 M keys, forceTriggerTime",
     {10000000, .keys = 1000000},
     MINUTES(", forceTriggerTime=100"),
     minute_bars,
     NULL},
};

int main(void)
{
    workbench_open();
    workbench_run("def ring(name, names, types){\n"
                  "    enableTableShareAndCachePurge(streamTable(1:0, `time`sym join names, [TIMESTAMP, SYMBOL] join "
                  "types), name, %d) }\n"
                  "ring(`bars, `open`high`low`close`volume`vwap, [DOUBLE, DOUBLE, DOUBLE, DOUBLE, LONG, DOUBLE])\n"
                  "ring(`trades, `price`qty, [DOUBLE, LONG])\n"
                  "ring(`values, [`value], [DOUBLE])\n"
                  "ring(`alerts, `index`text, [INT, SYMBOL])\n"
                  "defg middle(x){ return sort(x)[size(x) / 2] }\n"
                  "bar = <[first(price), max(price), min(price), last(price), sum(qty), wavg(price, qty)]>",
                  WORKBENCH_RING);
    for (size_t i = 0; i < EDDY_COUNT(trials); i++)
        feed_run(&trials[i]);
    workbench_close();
    return 0;
}
