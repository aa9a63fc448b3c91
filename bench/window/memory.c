/* The peak memory of a process with one engine, after a million rows and after ten times as many. */
#include "bench/figure.h"
#include "bench/window/feed.h"

#include <stdlib.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

enum { BATCH = 10000, BATCH_MS = BATCH / 100, BATCHES = 100 };

#define WINDOW(kind, metric, options) \
    "create" kind "Engine(name=`e, metrics=<" metric \
    ">, dummyTable=ticks, outputTable=out, timeColumn=`time, keyColumn=`sym, " options ")"
#define CROSS(metric, options) \
    "createCrossSectionalEngine(`e, <" metric ">, ticks, out, `sym, useSystemTime=false, timeColumn=`time, " options ")"
#define KEYED "`time`sym`value, [TIMESTAMP, SYMBOL, DOUBLE]"
#define WHOLE "`time`value, [TIMESTAMP, DOUBLE]"

static const struct engine {
    const char *title, *output, *create;
} engines[] = {
    {"peak memory of bars", KEYED, WINDOW("TimeSeries", "avg(price)", "windowSize=200, step=200")},
    {"peak memory of sliding bars", KEYED, WINDOW("TimeSeries", "avg(price)", "windowSize=2000, step=200")},
    {"peak memory of sliding medians", KEYED, WINDOW("TimeSeries", "med(price)", "windowSize=2000, step=200")},
    {"peak memory of sliding bars with acceptedDelay", KEYED,
     WINDOW("TimeSeries", "last(price)", "windowSize=2000, step=200, acceptedDelay=100")},
    {"peak memory of daily bars", KEYED,
     WINDOW("DailyTimeSeries", "avg(price)", "windowSize=200, step=200, sessionBegin=09:30m, sessionEnd=15:00m")},
    {"peak memory of time buckets", KEYED,
     WINDOW("TimeBucket", "avg(price)", "timeCutPoints=09:29:59 + 0..120, closed=`right")},
    {"peak memory of sessions", KEYED, WINDOW("SessionWindow", "avg(price)", "sessionGap=100")},
    {"peak memory of anomaly detection", "`time`sym`index`text, [TIMESTAMP, SYMBOL, INT, SYMBOL]",
     WINDOW("AnomalyDetection", "[price > avg(price) + 2]", "windowSize=2000, step=200")},
    {"peak memory of a cross-sectional wsum and std per row", WHOLE,
     CROSS("wsum(price, qty) + std(price)", "triggeringPattern=`perRow")},
    {"peak memory of a cross-sectional rank per batch", KEYED,
     CROSS("[sym, rank(price)]", "triggeringPattern=`perBatch")},
};

static double peak_after(size_t batches)
{
    static int64_t appended;
    int64_t start = feed.time[0] - (appended ? (appended - 1) * BATCH_MS : 0);
    for (; appended < (int64_t)batches; appended++) {
        for (size_t i = 0; i < BATCH; i++) {
            feed.time[i] = start + appended * BATCH_MS + (int64_t)i / 100;
            size_t other = (size_t)lrand48() % (i + 1);
            eddy_symbol moved = feed.sym[other];
            feed.sym[other] = feed.sym[i];
            feed.sym[i] = moved;
        }
        workbench_run("e.append!(ticks)");
    }
    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    return (double)usage.ru_maxrss / 1024;
}

static void measure(const struct engine *engine)
{
    workbench_open();
    feed_make((struct shape){BATCH, .keys = 4000});
    workbench_run("enableTableShareAndCachePurge(streamTable(1:0, %s), `out, 4096)\ne = %s", engine->output,
                  engine->create);
    struct figure figure = {engine->title, "script", "MB"};
    figure_print(figure, "a tenth of the rows", peak_after(BATCHES), 0);
    figure_print(figure, "Eddy", peak_after(10 * (size_t)BATCHES), 0);
    workbench_close();
}

int main(void)
{
    int status = 0;
    for (const struct engine *engine = engines; status == 0 && engine < engines + EDDY_COUNT(engines); engine++) {
        if (!workbench_picks(engine->title))
            continue;
        pid_t child = fork();
        if (child == 0) {
            measure(engine);
            return 0;
        }
        if (child < 0 || waitpid(child, &status, 0) < 0)
            return 1;
    }
    return status != 0;
}
