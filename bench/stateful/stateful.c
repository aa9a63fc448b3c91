/* The cost of a row for each kind of window, short and long, and for the routing engines. */
#include "bench/engines/workbench.h"

enum { ROWS = 500000 };

static struct ticks ticks;
static volatile double last_sum;

/* The reference: a running sum for each symbol. */
static void running_sums(void)
{
    static double sums[WORKBENCH_SYMBOLS + 1];
    for (size_t i = 0; i < ticks.count; i++)
        last_sum = sums[ticks.sym[i]] += ticks.price[i];
}

static void compare(const char *title, const char *setup)
{
    workbench_compare(&(struct workload){title, ROWS, setup, "e.append!(ticks)", running_sums});
}

#define METRIC(metric) compare(metric, "e = createReactiveStateEngine(`e, <" metric ">, ticks, out, `sym)")
#define ONE_KEY(metric) \
    compare(metric ", one key", "e = createReactiveStateEngine(`e, <[sym, " metric "]>, ticks, out)")

int main(void)
{
    workbench_open();
    ticks = workbench_ticks("ticks", ROWS, 1);
    workbench_run("enableTableShareAndCachePurge(streamTable(1:0, `sym`a, [SYMBOL, DOUBLE]), `out, %d)\n"
                  "for (name in `even`odd) enableTableShareAndCachePurge(\n"
                  "    streamTable(1:0, `time`sym`price`qty, [TIMESTAMP, SYMBOL, DOUBLE, LONG]), name, %d)",
                  WORKBENCH_RING, WORKBENCH_RING);
    METRIC("cumsum(price)");
    METRIC("cumstd(price)");
    METRIC("ewmMean(price, span=20)");
    METRIC("tmove(time, price, 1s)");
    METRIC("msum(price, 20)");
    METRIC("mstd(price, 20)");
    METRIC("mmax(price, 20)");
    METRIC("mcorr(price, qty, 20)");
    METRIC("mrank(price, true, 20)");
    METRIC("mmed(price, 20)");
    METRIC("msumTopN(qty, price, 20, 5)");
    METRIC("tmsum(time, qty, 1s)");
    METRIC("tmstd(time, price, 1s)");
    ONE_KEY("mstd(price, 1000)");
    ONE_KEY("mstd(price, 102400)");
    ONE_KEY("mmed(price, 1000)");
    ONE_KEY("mmed(price, 102400)");
    ONE_KEY("mavgTopN(price, qty, 102400, 1000)");
    compare("rule engine, two rules",
            "e = createRuleEngine(`e, dict([int()], [[<qty < 900>, <price > 1>]]), ticks, `sym, out)");
    compare("streamFilter, two conditions",
            "e = streamFilter(`e, ticks, [dict(`handler`condition, (even, <qty < 500>)),"
            "dict(`handler`condition, (odd, <qty >= 500>))])");
    compare("dispatch by symbol", "e = createStreamDispatchEngine(`e, ticks, `sym, [even, odd])");
    workbench_close();
    return 0;
}
