/* The race's leader is both publisher and subscriber, and the worker spins on the other core. That core is shared with
 * the floor's follower and the other entrant, so a worker is stopped outside its own slices. */
#include "agent/bench/signal.h"

#include "agent/control/channel.h"
#include "base/clock.h"
#include "base/file.h"
#include "bench/transport/race.h"

#include <eddy.h>
#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

enum { SYMBOLS = 4000, WARM_TICKS = 100 * SYMBOLS };

struct tick {
    int64_t time;
    eddy_symbol sym;
    double price;
    int64_t qty;
};

struct factor {
    eddy_symbol sym;
    int64_t time;
    double value;
};

static const char script_end[] =
    "def sumDiff(x, y) { return (x - y) / (x + y) }\n"
    "@state\n"
    "def trend(price) {\n"
    "    spread = 1000 * sumDiff(ema(price, 20), ema(price, 40))\n"
    "    return ema(spread, 10) - ema(spread, 20)\n"
    "}\n"
    "engine = createReactiveStateEngine(name=`trend, metrics=<[time, trend(price)]>, dummyTable=ticks,\n"
    "    outputTable=factors, keyColumn=`sym)\n"
    "subscribeTable(tableName=`ticks, actionName=`trend, handler=engine)\n";

#define TICKS "streamTable(1:0, `time`sym`price`qty, [NANOTIMESTAMP, SYMBOL, DOUBLE, LONG])"
#define FACTORS "streamTable(1:0, `sym`time`value, [SYMBOL, NANOTIMESTAMP, DOUBLE])"

static const char ring_only_tables[] = "enableTableShareAndCachePurge(" TICKS ", `ticks, 60000)\n"
                                       "enableTableShareAndCachePurge(" FACTORS ", `factors, 60000)\n";
static const char shared_tables[] = "share " TICKS " as ticks\n"
                                    "share " FACTORS " as factors\n";

struct link {
    eddy_pub *pub;
    eddy_sub *sub;
    uint64_t seed;
    int64_t ticks;
    pid_t agent, worker;
    char *space, *data, *script;
    eddy_symbol symbols[SYMBOLS];
};

static _Noreturn void become_agent(const struct link *link, int core, int output)
{
    cpu_set_t all;
    memset(&all, 0xff, sizeof all);
    sched_setaffinity(0, sizeof all, &all);
    prctl(PR_SET_PDEATHSIG, SIGTERM);
    dup2(output, STDOUT_FILENO);
    setenv("EDDY_DIR", link->space, 1);
    setenv("EDDY_DATA", link->data, 1);
    execl("/proc/self/exe", "eddy", "agent", "--cores", eddy_format("%d", core), link->script, (char *)NULL);
    _exit(127);
}

static int start_agent(struct link *link, const struct eddy_bench_side *side, struct eddy_error *err)
{
    char *text = eddy_format("%s%s", (const char *)side->context, script_end);
    int status = eddy_file_write_synced(link->script, text, strlen(text), err), output[2];
    free(text);
    EDDY_TRY(status);
    if (!mkdtemp(link->data) || pipe2(output, O_CLOEXEC) < 0 || (link->agent = fork()) < 0)
        return eddy_fail_system(err, errno, "cannot start an agent with the data folder %s", link->data);
    if (link->agent == 0)
        become_agent(link, side->other_core, output[1]);
    close(output[1]);
    char line[256];
    ssize_t length = read(output[0], line, sizeof line);
    close(output[0]);
    if (length <= 0)
        return eddy_fail(err, ECHILD, "the agent did not start");
    char *folder = eddy_format("%s/agent", link->space);
    int channel = eddy_channel_connect(folder, "worker.signal", &link->worker, err);
    free(folder);
    return channel < 0 ? channel : close(channel);
}

static bool ping(struct link *link, size_t count, double *round_trips)
{
    eddy_pub *pub = link->pub;
    eddy_sub *sub = link->sub;
    bool is_right = true;
    alarm(60); /* a timeout on each read would add a look at the clock to each round trip */
    for (size_t i = 0; i < count && is_right; i++) {
        link->seed = link->seed * 6364136223846793005u + 1442695040888963407u;
        struct tick tick = {++link->ticks, link->symbols[(link->seed >> 32) % SYMBOLS],
                            100 + (double)(link->seed >> 56) / 100, 100};
        int64_t start = eddy_monotonic_ns();
        struct tick *slot = eddy_claim(pub, EDDY_FOREVER);
        if (!slot)
            return false;
        *slot = tick;
        eddy_commit(pub);
        const struct factor *factor = eddy_next(sub, EDDY_FOREVER);
        is_right = factor && factor->time == tick.time && factor->sym == tick.sym;
        if (round_trips)
            round_trips[i] = (double)(eddy_monotonic_ns() - start);
    }
    alarm(0);
    return is_right;
}

static int attach(struct link *link, struct eddy_error *err)
{
    link->pub = eddy_pub_open("ticks", &(eddy_pub_options){.exclusive = true, .directory = link->space});
    link->sub =
        link->pub ? eddy_sub_open("factors", &(eddy_sub_options){.wait = EDDY_SPIN, .directory = link->space}) : NULL;
    if (!link->sub)
        return eddy_fail(err, errno, "%s", eddy_error());
    for (unsigned i = 0; i < SYMBOLS; i++) {
        char name[16];
        snprintf(name, sizeof name, "S%04u", i);
        link->symbols[i] = eddy_intern(link->pub, name);
    }
    /* Until each symbol's averages have begun. */
    return ping(link, WARM_TICKS, NULL) ? 0 : eddy_fail(err, EIO, "a signal was lost or wrong");
}

static void close_link(void *context)
{
    struct link *link = context;
    eddy_pub_close(link->pub);
    eddy_sub_close(link->sub);
    if (link->worker > 0)
        kill(link->worker, SIGCONT);
    if (link->agent > 0 && kill(link->agent, SIGTERM) == 0)
        waitpid(link->agent, NULL, 0);
    if (link->data)
        eddy_folder_remove(link->data);
    free(link->space);
    free(link->data);
    free(link->script);
    free(link);
}

static void *open_link(const struct eddy_bench_side *side, struct eddy_error *err)
{
    struct link *link = eddy_alloc_lines(sizeof *link);
    if (!side->leader)
        return link;
    const char *temporary = getenv("TMPDIR");
    link->space = eddy_format("%s/agent%d", side->directory, side->index);
    link->script = eddy_format("%s/signal.dos", side->directory);
    link->data = eddy_format("%s/eddy-bench-XXXXXX", temporary && *temporary ? temporary : "/tmp");
    if (start_agent(link, side, err) == 0 && attach(link, err) == 0 && link->worker > 0 &&
        kill(link->worker, SIGSTOP) == 0)
        return link;
    close_link(link);
    return NULL;
}

static bool play(void *context, const struct eddy_bench_task *task)
{
    struct link *link = context;
    if (task->role != EDDY_BENCH_PING)
        return true;
    kill(link->worker, SIGCONT);
    bool is_right = ping(link, 1, NULL) && ping(link, task->count, task->round_trips);
    kill(link->worker, SIGSTOP);
    return is_right;
}

int eddy_bench_signal(double seconds, FILE *out, struct eddy_error *err)
{
    static const struct eddy_bench_transport ring_only = {"ring-only tables", NULL, open_link, play, close_link};
    static const struct eddy_bench_transport shared = {"shared tables", NULL, open_link, play, close_link};
    struct eddy_bench_entrant entrants[] = {
        {.transport = &eddy_bench_floor},
        {.transport = &ring_only, .context = ring_only_tables},
        {.transport = &shared, .context = shared_tables},
    };
    EDDY_TRY(eddy_bench_race(&(struct eddy_bench_race){false, sizeof(struct tick), seconds}, entrants,
                             EDDY_COUNT(entrants), err));
    fprintf(out, "tick to signal, 4,000 symbols    p50 ns    p99 ns  p50 x floor  p99 x floor\n");
    for (const struct eddy_bench_entrant *entrant = entrants; entrant < entrants + EDDY_COUNT(entrants); entrant++)
        fprintf(out, "  %-27s%10.0f %9.0f %12.2f %12.2f\n", entrant->transport->name, entrant->p50, entrant->p99,
                entrant->p50_ratio, entrant->p99_ratio);
    return 0;
}
