/* The race's leader is both publisher and subscriber, and the worker spins on the other core. That core is shared with
 * the floor's follower and the other entrant, so a worker is stopped outside its own slices. */
#include "agent/bench/agent.h"
#include "agent/bench/races.h"
#include "base/memory.h"
#include "shm/wait.h"

#include <eddy.h>
#include <math.h>
#include <signal.h>
#include <stdlib.h>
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

#define ENGINE \
    "def sumDiff(x, y) { return (x - y) / (x + y) }\n" \
    "@state\n" \
    "def trend(price) {\n" \
    "    spread = 1000 * sumDiff(ema(price, 20), ema(price, 40))\n" \
    "    return ema(spread, 10) - ema(spread, 20)\n" \
    "}\n" \
    "engine = createReactiveStateEngine(name=`trend, metrics=<[time, trend(price)]>, dummyTable=ticks,\n" \
    "    outputTable=factors, keyColumn=`sym)\n" \
    "subscribeTable(tableName=`ticks, actionName=`trend, handler=engine)\n"
#define TICKS "streamTable(1:0, `time`sym`price`qty, [NANOTIMESTAMP, SYMBOL, DOUBLE, LONG])"
#define FACTORS "streamTable(1:0, `sym`time`value, [SYMBOL, NANOTIMESTAMP, DOUBLE])"

static const char ring_only_tables[] = "enableTableShareAndCachePurge(" TICKS ", `ticks, 60000)\n"
                                       "enableTableShareAndCachePurge(" FACTORS ", `factors, 60000)\n" ENGINE;
static const char shared_tables[] = "share " TICKS " as ticks\n"
                                    "share " FACTORS " as factors\n" ENGINE;
static const char persistent_tables[] = "enableTableShareAndPersistence(" TICKS ", `ticks)\n"
                                        "enableTableShareAndPersistence(" FACTORS ", `factors)\n" ENGINE;

struct feed {
    uint64_t seed;
    int64_t ticks;
    eddy_symbol symbols[SYMBOLS];
};

/* `exchange` sends a tick and waits for its factor, or gives NULL. `times` may be NULL. */
EDDY_INLINE bool ping(struct feed *feed, size_t count, double *times, void *link,
                      const struct factor *exchange(void *link, const struct tick *tick))
{
    bool is_right = true;
    alarm(60); /* a timeout on each read would add a look at the clock to each round trip */
    for (size_t i = 0; i < count && is_right; i++) {
        feed->seed = feed->seed * 6364136223846793005u + 1442695040888963407u;
        struct tick tick = {++feed->ticks, feed->symbols[(feed->seed >> 32) % SYMBOLS],
                            100 + (double)(feed->seed >> 56) / 100, 100};
        int64_t start = eddy_monotonic_ns();
        const struct factor *factor = exchange(link, &tick);
        is_right = factor && factor->time == tick.time && factor->sym == tick.sym;
        if (times)
            times[i] = (double)(eddy_monotonic_ns() - start);
    }
    alarm(0);
    return is_right;
}

/* The reference: the factor written by hand between two bare rings, with no NULLs, recovery or checks. It is so short
 * that the processor reaches the reply's store, and asks for that line, while the tick's is still on its way. In series
 * it first waits for the tick, as any path must that is longer than the processor can look ahead. */

enum { RELAY_SLOTS = 1 << 15 };

struct relay_slot {
    _Alignas(64) _Atomic uint64_t stamp;
    union {
        struct tick tick;
        struct factor factor;
    };
};

struct relay {
    struct relay_slot *ticks, *factors;
    uint64_t next;
    bool in_series;
    struct feed feed;
    struct averages {
        double fast, slow, near, far;
        int64_t seen;
    } averages[SYMBOLS];
};

static void *open_relay(const struct eddy_bench_side *side, struct eddy_error *err)
{
    (void)err;
    struct relay *relay = eddy_alloc_lines(sizeof *relay);
    relay->in_series = side->context;
    relay->ticks = side->shared;
    relay->factors = relay->ticks + RELAY_SLOTS;
    for (eddy_symbol i = 0; i < SYMBOLS; i++)
        relay->feed.symbols[i] = i;
    return relay;
}

EDDY_INLINE const struct relay_slot *await_slot(const struct relay_slot *slot, uint64_t stamp)
{
    while (atomic_load_explicit(&slot->stamp, memory_order_acquire) != stamp)
        eddy_pause();
    return slot;
}

EDDY_INLINE const struct factor *exchange_by_hand(void *link, const struct tick *tick)
{
    struct relay *relay = link;
    uint64_t at = relay->next++ % RELAY_SLOTS;
    relay->ticks[at].tick = *tick;
    atomic_store_explicit(&relay->ticks[at].stamp, relay->next, memory_order_release);
    return &await_slot(&relay->factors[at], relay->next)->factor;
}

EDDY_INLINE double ema(double *mean, double x, int64_t seen, int window)
{
    if (seen > window)
        return *mean += (x - *mean) * (2.0 / (window + 1));
    *mean += x / window;
    return seen == window ? *mean : NAN;
}

EDDY_INLINE double trend(struct averages *own, double price)
{
    int64_t seen = ++own->seen;
    double fast = ema(&own->fast, price, seen, 20), slow = ema(&own->slow, price, seen, 40);
    double spread = 1000 * (fast - slow) / (fast + slow);
    return seen < 40 ? NAN : ema(&own->near, spread, seen - 39, 10) - ema(&own->far, spread, seen - 39, 20);
}

EDDY_INLINE void stop_looking_ahead(void)
{
#if defined(__x86_64__)
    __builtin_ia32_lfence();
#elif defined(__aarch64__)
    __asm__ volatile("isb");
#endif
}

static bool play_relay(void *link, const struct eddy_bench_task *task)
{
    struct relay *relay = link;
    if (task->role == EDDY_BENCH_PING)
        return ping(&relay->feed, task->count, task->times, relay, exchange_by_hand);
    for (size_t i = 0; i < task->count; i++) {
        uint64_t at = relay->next++ % RELAY_SLOTS;
        const struct tick *tick = &await_slot(&relay->ticks[at], relay->next)->tick;
        if (relay->in_series)
            stop_looking_ahead();
        relay->factors[at].factor =
            (struct factor){tick->sym, tick->time, trend(&relay->averages[tick->sym], tick->price)};
        atomic_store_explicit(&relay->factors[at].stamp, relay->next, memory_order_release);
    }
    return true;
}

/* Eddy. */

struct link {
    eddy_pub *pub;
    eddy_sub *sub;
    struct eddy_bench_agent agent;
    struct feed feed;
};

EDDY_INLINE const struct factor *exchange(void *context, const struct tick *tick)
{
    const struct link *link = context;
    struct tick *slot = eddy_claim(link->pub, EDDY_FOREVER);
    if (!slot)
        return NULL;
    *slot = *tick;
    eddy_commit(link->pub);
    return eddy_next(link->sub, EDDY_FOREVER);
}

static bool ping_agent(struct link *link, size_t count, double *times)
{
    return ping(&link->feed, count, times, link, exchange);
}

static int attach(struct link *link, struct eddy_error *err)
{
    const char *space = link->agent.space;
    link->pub = eddy_pub_open("ticks", &(eddy_pub_options){.directory = space});
    link->sub = link->pub ? eddy_sub_open("factors", &(eddy_sub_options){.wait = EDDY_SPIN, .directory = space}) : NULL;
    if (!link->sub)
        return eddy_fail(err, errno, "%s", eddy_error());
    for (unsigned i = 0; i < SYMBOLS; i++) {
        char name[16];
        snprintf(name, sizeof name, "S%04u", i);
        link->feed.symbols[i] = eddy_intern(link->pub, name);
    }
    /* Until each symbol's averages have begun. */
    return ping_agent(link, WARM_TICKS, NULL) ? 0 : eddy_fail(err, EIO, "a signal was lost or wrong");
}

static void close_link(void *context)
{
    struct link *link = context;
    eddy_pub_close(link->pub);
    eddy_sub_close(link->sub);
    eddy_bench_agent_close(&link->agent);
    free(link);
}

static void *open_link(const struct eddy_bench_side *side, struct eddy_error *err)
{
    struct link *link = eddy_alloc_lines(sizeof *link);
    if (!side->leader || (eddy_bench_agent_open(&link->agent, side, side->context, true, err) == 0 &&
                          attach(link, err) == 0 && link->agent.worker > 0 && kill(link->agent.worker, SIGSTOP) == 0))
        return link;
    close_link(link);
    return NULL;
}

static bool play(void *context, const struct eddy_bench_task *task)
{
    struct link *link = context;
    if (task->role != EDDY_BENCH_PING)
        return true;
    kill(link->agent.worker, SIGCONT);
    bool is_right = ping_agent(link, 1, NULL) && ping_agent(link, task->count, task->times);
    kill(link->agent.worker, SIGSTOP);
    return is_right;
}

int eddy_bench_signal(const struct eddy_bench_options *options, struct eddy_error *err)
{
    static const struct eddy_bench_transport relay = {"C relay", NULL, open_relay, play_relay, free};
    static const struct eddy_bench_transport agent = {"an agent's engine", NULL, open_link, play, close_link};
    static const struct eddy_bench_entrant entrants[] = {
        {.transport = &eddy_bench_floor},
        {.transport = &relay},
        {&relay, "in series", "C relay, in series"},
        {&agent, ring_only_tables, "Eddy"},
        {&agent, shared_tables, "Eddy, shared tables"},
        {&agent, persistent_tables, "Eddy, persistent tables"},
    };
    static const struct eddy_bench_race race = {"tick to signal, 4,000 symbols", EDDY_BENCH_ROUND_TRIP,
                                                .row_bytes = sizeof(struct tick)};
    return eddy_bench_race(&race, entrants, EDDY_COUNT(entrants), options, err);
}
