/* The joins on 5 M trades and 5 M quotes, which arrive in turn in batches of 10,000, into a ring.
 * The hand-written loops know the columns, and keep no rejects, NULL times or limits. */
#include "bench/engines/workbench.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { ROWS = 5000000, BATCH = 10000, KEYS = WORKBENCH_SYMBOLS + 1, QUEUE = 64, SLOTS = 1 << 16 };

struct tick {
    int64_t time;
    double price;
};

static struct ticks trades, quotes;
static volatile struct {
    uint64_t stamp;
    int64_t time, other_time;
    eddy_symbol sym;
    double price, quote;
} ring[WORKBENCH_RING];
static uint64_t written;

static inline void publish(eddy_symbol sym, struct tick trade, struct tick quote)
{
    __typeof__(*ring) *row = &ring[written++ % WORKBENCH_RING];
    row->time = trade.time;
    row->other_time = quote.time;
    row->sym = sym;
    row->price = trade.price;
    row->quote = quote.price;
    row->stamp = written;
}

EDDY_INLINE void interleave(const struct ticks *right, void (*take)(eddy_symbol sym, struct tick tick, bool is_right))
{
    for (size_t start = 0; start < ROWS; start += BATCH) {
        for (size_t i = start; i < start + BATCH; i++)
            take(trades.sym[i], (struct tick){trades.time[i], trades.price[i]}, false);
        for (size_t i = start; i < start + BATCH; i++)
            take(right->sym[i], (struct tick){right->time[i], right->price[i]}, true);
    }
}

static struct key {
    struct tick latest[2];
    uint32_t head, end;
} keys[KEYS];
static struct tick queues[KEYS][QUEUE];

/* Trades come first here, so only they queue. */
static inline void take_asof(eddy_symbol sym, struct tick tick, bool is_right)
{
    struct key *key = &keys[sym];
    if (!is_right) {
        queues[sym][key->end++ % QUEUE] = tick;
        return;
    }
    for (; key->head != key->end && queues[sym][key->head % QUEUE].time < tick.time; key->head++)
        publish(sym, queues[sym][key->head % QUEUE], key->latest[1]);
    key->latest[1] = tick;
}

static inline void take_lookup(eddy_symbol sym, struct tick tick, bool is_right)
{
    if (is_right)
        keys[sym].latest[1] = tick;
    else
        publish(sym, tick, keys[sym].latest[1]);
}

static inline void take_semi(eddy_symbol sym, struct tick tick, bool is_right)
{
    struct key *key = &keys[sym];
    if (!is_right && !key->latest[1].time)
        queues[sym][key->end++ % QUEUE] = tick;
    else
        take_lookup(sym, tick, is_right);
    for (; is_right && key->head != key->end; key->head++)
        publish(sym, queues[sym][key->head % QUEUE], tick);
}

static inline void take_snapshot(eddy_symbol sym, struct tick tick, bool is_right)
{
    keys[sym].latest[is_right] = tick;
    if (keys[sym].latest[!is_right].time)
        publish(sym, keys[sym].latest[0], keys[sym].latest[1]);
}

/* A slot older than a batch counts as empty, which stands for the sweep. */
static inline void take_equi(eddy_symbol sym, struct tick tick, bool is_right)
{
    static struct slot {
        struct tick tick;
        eddy_symbol sym;
    } slots[SLOTS];
    for (uint64_t at = ((uint64_t)tick.time * KEYS + sym) * 0x9e3779b97f4a7c15u >> 48;; at++) {
        struct slot *slot = &slots[at % SLOTS];
        bool matches = slot->sym == sym && slot->tick.time == tick.time;
        if (!matches && llabs(tick.time - slot->tick.time) <= BATCH / 100)
            continue;
        if (!is_right)
            *slot = (struct slot){tick, sym};
        else if (matches)
            publish(sym, slot->tick, tick);
        return;
    }
}

#define BY_HAND(name, right) \
    static void name(void) \
    { \
        memset(keys, 0, sizeof keys); \
        interleave(&(right), take_##name); \
    }
BY_HAND(asof, quotes)
BY_HAND(lookup, quotes)
BY_HAND(semi, quotes)
BY_HAND(snapshot, quotes)
BY_HAND(equi, trades)

#define JOIN(kind, out, options) \
    "e = create" kind "JoinEngine(`e, trades, quotes, " out ", matchingColumn=`sym, " options ")"
#define PAIR "metrics=<[trades.price, quotes.price]>"
#define TIMED_PAIR PAIR ", timeColumn=`time"
#define GROUP "metrics=<[trades.price, avg(quotes.price)]>, timeColumn=`time"
#define FEED(right) \
    "l = getLeftStream(e); r = getRightStream(e)\n" \
    "for (i in 0:size(lefts)) { l.append!(lefts[i]); r.append!(" right "[i]) }"

int main(void)
{
    workbench_open();
    trades = workbench_ticks("trades", ROWS, 1);
    quotes = workbench_ticks("quotes", ROWS, 2);
    workbench_run(
        "def ring(name, names, types){ enableTableShareAndCachePurge(streamTable(1:0, names, types), name, %d) }\n"
        "ring(`timed, `time`sym`price`quote, [TIMESTAMP, SYMBOL, DOUBLE, DOUBLE])\n"
        "ring(`keyed, `sym`price`quote, [SYMBOL, DOUBLE, DOUBLE])\n"
        "ring(`both, `sym`time`other`price`quote, [SYMBOL, TIMESTAMP, TIMESTAMP, DOUBLE, DOUBLE])\n"
        "def piece(t, n, i){ at = (i * n):(i * n + n); return table(t.time[at] as time, t.sym[at] as sym,\n"
        "    t.price[at] as price, t.qty[at] as qty) }\n"
        "lefts = loop(piece{trades, %d}, 0..%d); rights = loop(piece{quotes, %d}, 0..%d)",
        WORKBENCH_RING, BATCH, ROWS / BATCH - 1, BATCH, ROWS / BATCH - 1);
    const size_t rows = 2 * (size_t)ROWS;
    const struct workload workloads[] = {
        {"asof", rows, JOIN("Asof", "timed", TIMED_PAIR), FEED("rights"), asof},
        {"lookup", rows, JOIN("Lookup", "keyed", PAIR), FEED("rights"), lookup},
        {"left semi", rows, JOIN("LeftSemi", "keyed", PAIR ", updateRightTable=true"), FEED("rights"), semi},
        {"snapshot", rows, JOIN("Snapshot", "both", TIMED_PAIR), FEED("rights"), snapshot},
        {"equi", rows, JOIN("Equi", "timed", TIMED_PAIR), FEED("lefts"), equi},
        {"window of about 5 quotes", rows, JOIN("Window", "timed", GROUP ", window=-200:0"), FEED("rights"), NULL},
        {"window of about 50 quotes", rows, JOIN("Window", "timed", GROUP ", window=-2000:0"), FEED("rights"), NULL},
        {"nearest 5", rows, JOIN("Nearest", "timed", GROUP ", kNearest=5"), FEED("rights"), NULL},
        {"nearest 50", rows, JOIN("Nearest", "timed", GROUP ", kNearest=50"), FEED("rights"), NULL},
    };
    for (size_t i = 0; i < EDDY_COUNT(workloads); i++)
        workbench_compare(&workloads[i]);
    workbench_close();
    return 0;
}
