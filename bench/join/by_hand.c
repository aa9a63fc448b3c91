#include "bench/join/by_hand.h"

#include "bench/plain_map.h"

enum { KEYS = WORKBENCH_SYMBOLS + 1, SLOTS = 1 << 16, SLOT_MS = 100, TEXT_ROOM = 16 };

struct feed trades, quotes;
size_t batch_rows;

struct tick {
    int64_t time;
    double price;
};

struct label {
    eddy_symbol key;
    const eddy_span *text; /* NULL for a SYMBOL */
};

static struct {
    volatile uint64_t stamp;
    volatile int64_t time, other_time;
    volatile eddy_symbol sym;
    volatile double price, quote;
} ring[WORKBENCH_RING];
char ring_texts[WORKBENCH_RING][TEXT_ROOM];
static uint64_t written;

EDDY_INLINE void publish(struct label name, struct tick trade, struct tick quote)
{
    if (name.text)
        memcpy(ring_texts[written % WORKBENCH_RING], name.text->data, name.text->length);
    __typeof__(*ring) *row = &ring[written++ % WORKBENCH_RING];
    row->time = trade.time;
    row->other_time = quote.time;
    row->sym = name.key;
    row->price = trade.price;
    row->quote = quote.price;
    row->stamp = written;
}

typedef void take_fn(struct label name, struct tick tick, bool is_right);

EDDY_INLINE void take_batch(const struct feed *feed, size_t start, struct plain_map *names, take_fn *take,
                            bool is_right)
{
    const struct ticks ticks = feed->ticks;
    for (size_t i = start, end = start + batch_rows; i < end; i++) {
        struct label name = {names ? 0 : ticks.sym[i], names ? &feed->texts[i] : NULL};
        if (names) {
            uint64_t *number = &plain_map_text(names, *name.text)->number;
            name.key = (eddy_symbol)(*number ? *number : (*number = names->count));
        }
        take(name, (struct tick){ticks.time[i], ticks.price[i]}, is_right);
    }
}

EDDY_INLINE void interleave(const struct feed *right, struct plain_map *names, take_fn *take)
{
    for (size_t start = 0; start < trades.ticks.count; start += batch_rows) {
        take_batch(&trades, start, names, take, false);
        take_batch(right, start, names, take, true);
    }
}

/* A ring that doubles when it is full. */
struct queue {
    struct tick *ticks;
    uint32_t head, end, size;
};

static struct tick latest[KEYS][2];
static struct queue waiting[KEYS], history[KEYS];

static inline struct tick *at(const struct queue *queue, uint32_t index)
{
    return &queue->ticks[index & (queue->size - 1)];
}

static __attribute__((noinline)) void enlarge(struct queue *queue)
{
    struct queue larger = *queue;
    larger.size = queue->size ? 2 * queue->size : 4;
    larger.ticks = eddy_alloc(larger.size, sizeof(struct tick));
    for (uint32_t i = queue->head; i != queue->end; i++)
        *at(&larger, i) = *at(queue, i);
    free(queue->ticks);
    *queue = larger;
}

static inline void enqueue(struct queue *queue, struct tick tick)
{
    if (__builtin_expect(queue->end - queue->head == queue->size, 0))
        enlarge(queue);
    *at(queue, queue->end++) = tick;
}

static void forget(void)
{
    for (size_t key = 0; key < KEYS; key++) {
        free(waiting[key].ticks);
        free(history[key].ticks);
        waiting[key] = history[key] = (struct queue){0};
    }
    memset(latest, 0, sizeof latest);
}

/* Trades come first here, so only they queue. */
EDDY_INLINE void take_asof(struct label name, struct tick tick, bool is_right)
{
    struct queue *queue = &waiting[name.key];
    if (!is_right) {
        enqueue(queue, tick);
        return;
    }
    for (; queue->head != queue->end && at(queue, queue->head)->time < tick.time; queue->head++)
        publish(name, *at(queue, queue->head), latest[name.key][1]);
    latest[name.key][1] = tick;
}

EDDY_INLINE void take_lookup(struct label name, struct tick tick, bool is_right)
{
    if (is_right)
        latest[name.key][1] = tick;
    else
        publish(name, tick, latest[name.key][1]);
}

EDDY_INLINE void take_semi(struct label name, struct tick tick, bool is_right)
{
    struct queue *queue = &waiting[name.key];
    bool is_first = !latest[name.key][1].time;
    if (!is_right && is_first)
        enqueue(queue, tick);
    else
        take_lookup(name, tick, is_right);
    for (; is_right && is_first && queue->head != queue->end; queue->head++)
        publish(name, *at(queue, queue->head), tick);
}

EDDY_INLINE void take_snapshot(struct label name, struct tick tick, bool is_right)
{
    latest[name.key][is_right] = tick;
    if (latest[name.key][!is_right].time)
        publish(name, latest[name.key][0], latest[name.key][1]);
}

/* A slot older than a batch of 10,000 counts as empty, which stands for the sweep. */
EDDY_INLINE void take_equi(struct label name, struct tick tick, bool is_right)
{
    static struct slot {
        struct tick tick;
        eddy_symbol key;
    } slots[SLOTS];
    for (uint64_t place = ((uint64_t)tick.time * KEYS + name.key) * 0x9e3779b97f4a7c15u >> 48;; place++) {
        struct slot *slot = &slots[place % SLOTS];
        bool matches = slot->key == name.key && slot->tick.time == tick.time;
        if (!matches && llabs(tick.time - slot->tick.time) <= SLOT_MS)
            continue;
        if (!is_right)
            *slot = (struct slot){tick, name.key};
        else if (matches)
            publish(name, slot->tick, tick);
        return;
    }
}

/* The window is `span` ms, or else `depth` quotes. Its sum is taken anew for each trade, so that it cannot drift. */
EDDY_INLINE void take_windowed(struct label name, struct tick tick, bool is_right, int64_t span, uint32_t depth)
{
    struct queue *queue = &waiting[name.key], *past = &history[name.key];
    for (; is_right && queue->head != queue->end && at(queue, queue->head)->time < tick.time; queue->head++) {
        struct tick trade = *at(queue, queue->head);
        while (past->head != past->end &&
               (span ? at(past, past->head)->time < trade.time - span : past->end - past->head > depth))
            past->head++;
        double sum = 0;
        size_t count = 0;
        for (uint32_t i = past->head; i != past->end; i++) {
            if (!isnan(at(past, i)->price)) {
                sum += at(past, i)->price;
                count++;
            }
        }
        publish(name, trade, (struct tick){0, sum / (double)count});
    }
    enqueue(is_right ? past : queue, tick);
}

#define BY_HAND(name, right) \
    void name##_by_hand(void) \
    { \
        struct plain_map names = plain_map_new(4, true); \
        forget(); \
        if (trades.texts) \
            interleave(&(right), &names, take_##name); \
        else \
            interleave(&(right), NULL, take_##name); \
        plain_map_free(&names); \
    }

#define WINDOWED(name, span, depth) \
    EDDY_INLINE void take_##name(struct label key, struct tick tick, bool is_right) \
    { \
        take_windowed(key, tick, is_right, span, depth); \
    } \
    BY_HAND(name, quotes)

BY_HAND(asof, quotes)
BY_HAND(lookup, quotes)
BY_HAND(semi, quotes)
BY_HAND(snapshot, quotes)
BY_HAND(equi, trades)
WINDOWED(short_window, 200, 0)
WINDOWED(long_window, 2000, 0)
WINDOWED(nearest_5, 0, 5)
WINDOWED(nearest_50, 0, 50)
