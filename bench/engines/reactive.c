/* The reactive engine, by append! into a ring, against loops that have no NULLs and no care for rounding. */
#include "bench/engines/workbench.h"

#include "base/clock.h"
#include "bench/figure.h"
#include "engines/core/engines.h"

#include <math.h>
#include <stdlib.h>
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

/* As a subscription feeds an engine when rows come singly: each is a batch. */
static void compare_single_rows(const char *title)
{
    struct figure figure = {title, "script", "ns/row"};
    for (int round = 0; round < 3 && workbench_picks(title); round++) {
        struct eddy_error err;
        workbench_run(ENGINE("<[price, trend(price)]>"));
        struct eddy_value *engine EDDY_HELD = workbench_value("e");
        struct eddy_sink *input = eddy_engine_input(eddy_engine_of(engine, &(size_t){0}), 0, &err);
        int64_t start = eddy_monotonic_ns();
        for (size_t i = 0; i < ROWS; i++) {
            struct {
                int64_t time;
                eddy_symbol sym;
                double price;
                int64_t qty;
            } tick = {ticks.time[i], ticks.sym[i], ticks.price[i], ticks.qty[i]};
            if (input->write(input, &(struct eddy_rows){(char *)&tick, sizeof tick, 1}, &err) < 0 ||
                input->end_batch(input, &err) < 0) {
                eddy_error_print(&err, stderr);
                exit(1);
            }
        }
        int64_t middle = eddy_monotonic_ns();
        nested_ema();
        figure_print(figure, "Eddy", (double)(middle - start) / ROWS, 0);
        figure_print(figure, "C loop", (double)(eddy_monotonic_ns() - middle) / ROWS, 0);
        eddy_sink_close(input);
        workbench_run("dropStreamEngine(e)");
    }
}

int main(void)
{
    workbench_open();
    ticks = workbench_ticks("ticks", ROWS, 1);
    workbench_run("enableTableShareAndCachePurge(streamTable(1:0, `sym`a`b, [SYMBOL, DOUBLE, DOUBLE]), `out, %d)\n"
                  "@state def trend(p){ f = ema(p, 20); s = ema(p, 40); d = 1000 * (f - s) / (f + s)\n"
                  "    return ema(d, 10) - ema(d, 20) }",
                  WORKBENCH_RING);
    const struct workload workloads[] = {
        {"reactive engine, nested ema", ROWS, ENGINE("<[price, trend(price)]>"), "e.append!(ticks)", nested_ema},
        {"reactive engine, mavg + mstd of 20", ROWS, ENGINE("<[mavg(price, 20), mstd(price, 20)]>"), "e.append!(ticks)",
         mean_and_deviation},
    };
    for (size_t i = 0; i < EDDY_COUNT(workloads); i++)
        workbench_compare(&workloads[i]);
    compare_single_rows("reactive engine, nested ema, batches of one row");
    workbench_close();
    return 0;
}
