/* The reactive engine, by append! into a ring, against loops that have no NULLs and no care for rounding. */
#include "bench/engines/workbench.h"

#include <math.h>
#include <string.h>

enum { ROWS = 10000000, WINDOW = 20 };

static struct ticks ticks;
static volatile struct {
    uint64_t stamp;
    eddy_symbol sym;
    double a, b;
} ring[WORKBENCH_RING];

static inline void publish(size_t i, double a, double b)
{
    ring[i % WORKBENCH_RING].sym = ticks.sym[i];
    ring[i % WORKBENCH_RING].a = a;
    ring[i % WORKBENCH_RING].b = b;
    ring[i % WORKBENCH_RING].stamp = i + 1;
}

static inline double ema(double *mean, double x, int64_t seen, int window)
{
    if (seen > window)
        return *mean += (x - *mean) * (2.0 / (window + 1));
    *mean += x / window;
    return seen == window ? *mean : NAN;
}

static void nested_ema(void)
{
    static struct {
        double fast, slow, near, far;
        int64_t seen;
    } states[WORKBENCH_SYMBOLS + 1];
    memset(states, 0, sizeof states);
    for (size_t i = 0; i < ROWS; i++) {
        __typeof__(*states) *s = &states[ticks.sym[i]];
        int64_t seen = ++s->seen;
        double fast = ema(&s->fast, ticks.price[i], seen, 20), slow = ema(&s->slow, ticks.price[i], seen, 40);
        double spread = 1000 * (fast - slow) / (fast + slow);
        publish(i, ticks.price[i],
                seen < 40 ? NAN : ema(&s->near, spread, seen - 39, 10) - ema(&s->far, spread, seen - 39, 20));
    }
}

static void mean_and_deviation(void)
{
    static struct {
        double sum, squares;
        size_t seen;
        double window[WINDOW];
    } states[WORKBENCH_SYMBOLS + 1];
    memset(states, 0, sizeof states);
    for (size_t i = 0; i < ROWS; i++) {
        __typeof__(*states) *s = &states[ticks.sym[i]];
        double x = ticks.price[i], *oldest = &s->window[s->seen++ % WINDOW];
        s->sum += x - *oldest;
        s->squares += x * x - *oldest * *oldest;
        *oldest = x;
        double mean = s->seen < WINDOW ? NAN : s->sum / WINDOW;
        publish(i, mean, sqrt((s->squares - s->sum * mean) / (WINDOW - 1)));
    }
}

#define ENGINE(metrics) "e = createReactiveStateEngine(`e, " metrics ", ticks, out, `sym)"

int main(void)
{
    workbench_open();
    ticks = workbench_ticks("ticks", ROWS, 1);
    workbench_run("enableTableShareAndCachePurge(streamTable(1:0, `sym`a`b, [SYMBOL, DOUBLE, DOUBLE]), `out, %d)\n"
                  "@state def trend(p){ f = ema(p, 20); s = ema(p, 40); d = 1000 * (f - s) / (f + s)\n"
                  "    return ema(d, 10) - ema(d, 20) }",
                  WORKBENCH_RING);
    const struct workload workloads[] = {
        {"nested ema", ROWS, ENGINE("<[price, trend(price)]>"), "e.append!(ticks)", nested_ema},
        {"mavg + mstd of 20", ROWS, ENGINE("<[mavg(price, 20), mstd(price, 20)]>"), "e.append!(ticks)",
         mean_and_deviation},
    };
    for (size_t i = 0; i < EDDY_COUNT(workloads); i++)
        workbench_compare(&workloads[i]);
    workbench_close();
    return 0;
}
