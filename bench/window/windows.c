/* The window engines, by append! into a ring, against loops that have no NULLs, late rows or care for rounding. */
#include "bench/engines/workbench.h"

#include <string.h>

enum { ROWS = 10000000, SESSION_GAP = 200 };

struct bar {
    int64_t start, end;
    double open, high, low, close, amount;
    int64_t volume;
};

static struct ticks ticks;
static struct bar bars[WORKBENCH_SYMBOLS + 1];
static size_t published;
static volatile struct {
    uint64_t stamp;
    int64_t time;
    eddy_symbol sym;
    double open, high, low, close;
    int64_t volume;
    double vwap;
} ring[WORKBENCH_RING];

static inline void begin_bar(struct bar *bar, size_t i, int64_t start, int64_t end)
{
    if (bar->volume > 0) {
        __typeof__(*ring) *slot = &ring[published % WORKBENCH_RING];
        slot->time = bar->start;
        slot->sym = ticks.sym[i];
        slot->open = bar->open;
        slot->high = bar->high;
        slot->low = bar->low;
        slot->close = bar->close;
        slot->volume = bar->volume;
        slot->vwap = bar->amount / (double)bar->volume;
        slot->stamp = ++published;
    }
    *bar = (struct bar){start, end, ticks.price[i], ticks.price[i], ticks.price[i], 0, 0, 0};
}

static inline void add_tick(struct bar *bar, size_t i)
{
    double price = ticks.price[i];
    bar->high = price > bar->high ? price : bar->high;
    bar->low = price < bar->low ? price : bar->low;
    bar->close = price;
    bar->amount += price * (double)ticks.qty[i];
    bar->volume += ticks.qty[i];
}

EDDY_INLINE void bars_of(int64_t length)
{
    memset(bars, 0, sizeof bars);
    for (size_t i = 0; i < ROWS; i++) {
        struct bar *bar = &bars[ticks.sym[i]];
        if (ticks.time[i] >= bar->end)
            begin_bar(bar, i, ticks.time[i] / length * length, ticks.time[i] / length * length + length);
        add_tick(bar, i);
    }
}

static void minute_bars(void)
{
    bars_of(60000);
}

static void short_bars(void)
{
    bars_of(500);
}

static void sessions(void)
{
    memset(bars, 0, sizeof bars);
    for (size_t i = 0; i < ROWS; i++) {
        struct bar *bar = &bars[ticks.sym[i]];
        if (ticks.time[i] >= bar->end)
            begin_bar(bar, i, ticks.time[i], 0);
        bar->end = ticks.time[i] + SESSION_GAP;
        add_tick(bar, i);
    }
}

#define ON(table) "metrics=bar, dummyTable=" table ", outputTable=out, timeColumn=`time, keyColumn=`sym"
#define SERIES(table, options) "e = createTimeSeriesEngine(name=`e, " ON(table) ", " options ")", "e.append!(" table ")"

int main(void)
{
    workbench_open();
    ticks = workbench_ticks("ticks", ROWS, 1);
    workbench_run("enableTableShareAndCachePurge(streamTable(1:0, `time`sym`open`high`low`close`volume`vwap,\n"
                  "    [TIMESTAMP, SYMBOL, DOUBLE, DOUBLE, DOUBLE, DOUBLE, LONG, DOUBLE]), `out, %d)\n"
                  "bar = <[first(price), max(price), min(price), last(price), sum(qty), wavg(price, qty)]>",
                  WORKBENCH_RING);
    const struct workload workloads[] = {
        {"1-minute OHLC + vwap", ROWS, SERIES("ticks", "windowSize=1m, step=1m"), minute_bars},
        {"bars of 12 ticks", ROWS, SERIES("ticks", "windowSize=500, step=500"), short_bars},
        {"sessions of 150 ticks", ROWS, "e = createSessionWindowEngine(name=`e, sessionGap=200, " ON("ticks") ")",
         "e.append!(ticks)", sessions},
        {"1-minute bars in trading sessions", ROWS,
         "e = createDailyTimeSeriesEngine(name=`e, windowSize=1m, step=1m, " ON(
             "ticks") ", sessionBegin=09:30m 13:00m, sessionEnd=11:30m 15:00m)",
         "e.append!(ticks)", minute_bars},
        {"sliding, 2 steps of 12 ticks", ROWS, SERIES("ticks", "windowSize=1000, step=500"), NULL},
        {"sliding, 100 steps of 12 ticks", ROWS, SERIES("ticks", "windowSize=50000, step=500"), NULL},
        {"forceTriggerTime, 4,000 keys", ROWS, SERIES("ticks", "windowSize=1m, step=1m, forceTriggerTime=100"), NULL},
    };
    for (size_t i = 0; i < EDDY_COUNT(workloads); i++)
        workbench_compare(&workloads[i]);

    if (workbench_picks("forceTriggerTime, 1 M keys"))
        workbench_run("many = select time, symbol(string(rand(1000000, %d))) as sym, price, qty from ticks", ROWS);
    const struct workload many_keys[] = {
        {"1 M keys", ROWS, SERIES("many", "windowSize=1m, step=1m"), NULL},
        {"forceTriggerTime, 1 M keys", ROWS, SERIES("many", "windowSize=1m, step=1m, forceTriggerTime=100"), NULL},
    };
    for (size_t i = 0; i < EDDY_COUNT(many_keys); i++)
        workbench_compare(&many_keys[i]);
    workbench_close();
    return 0;
}
