#include "bench/window/by_hand.h"

#include "bench/window/feed.h"

#include <math.h>
#include <sys/param.h>

struct bar {
    int64_t start, end;
    double open, high, low, close, amount;
    int64_t volume;
};

static size_t published;
static volatile struct {
    uint64_t stamp;
    int64_t time;
    eddy_symbol sym;
    double open, high, low, close;
    int64_t volume;
    double vwap;
} ring[WORKBENCH_RING];

EDDY_INLINE void publish(const struct bar *bar, eddy_symbol sym)
{
    __typeof__(*ring) *slot = &ring[published % WORKBENCH_RING];
    slot->time = bar->start;
    slot->sym = sym;
    slot->open = bar->open;
    slot->high = bar->high;
    slot->low = bar->low;
    slot->close = bar->close;
    slot->volume = bar->volume;
    slot->vwap = bar->amount / (double)bar->volume;
    slot->stamp = ++published;
}

EDDY_INLINE void publish_value(int64_t time, eddy_symbol sym, double value)
{
    __typeof__(*ring) *slot = &ring[published % WORKBENCH_RING];
    slot->time = time;
    slot->sym = sym;
    slot->open = value;
    slot->stamp = ++published;
}

EDDY_INLINE struct bar new_bar(int64_t start, int64_t end, double price)
{
    return (struct bar){start, end, price, price, price, 0, 0, 0};
}

EDDY_INLINE void add_tick(struct bar *bar, double price, int64_t qty)
{
    bar->high = greater(price, bar->high);
    bar->low = lesser(price, bar->low);
    bar->close = price;
    bar->amount += price * (double)qty;
    bar->volume += qty;
}

/* Bars of a fixed `length`, or else sessions. */
EDDY_INLINE void bars_of(int64_t length)
{
    const struct ticks ticks = feed;
    struct bar *bars = feed_state(sizeof *bars);
    for (size_t i = 0; i < ticks.count; i++) {
        struct bar *bar = &bars[ticks.sym[i]];
        int64_t time = ticks.time[i];
        if (time >= bar->end) {
            if (bar->volume > 0)
                publish(bar, ticks.sym[i]);
            int64_t start = length ? time / length * length : time;
            *bar = new_bar(start, start + length, ticks.price[i]);
        }
        if (!length)
            bar->end = time + SESSION_GAP;
        add_tick(bar, ticks.price[i], ticks.qty[i]);
    }
}

void minute_bars(void)
{
    bars_of(60000);
}

void short_bars(void)
{
    bars_of(SHORT_STEP);
}

void five_minute_buckets(void)
{
    bars_of(300000);
}

void sessions(void)
{
    bars_of(0);
}

typedef double two_doubles __attribute__((vector_size(16)));

void careful_minute_bars(void)
{
    const struct ticks ticks = feed;
    struct {
        _Alignas(64) struct bar bar;
        two_doubles sums, lost; /* of amounts and of their weights */
        int64_t newest;
    } *keys = feed_state(sizeof *keys), *key;
    for (size_t i = 0; i < ticks.count; i++) {
        if (i + 8 < ticks.count) {
            __builtin_prefetch(&keys[ticks.sym[i + 8]].bar, 1);
            __builtin_prefetch(&keys[ticks.sym[i + 8]].sums, 1);
        }
        struct bar *bar = &(key = &keys[ticks.sym[i]])->bar;
        int64_t time = ticks.time[i], qty = ticks.qty[i];
        double price = isfinite(ticks.price[i]) ? ticks.price[i] : NAN;
        if (time < key->newest)
            continue;
        if (time >= bar->end) {
            bar->amount = (key->sums[0] + key->lost[0]) / (key->sums[1] + key->lost[1]) * (double)bar->volume;
            if (bar->end)
                publish(bar, ticks.sym[i]);
            int64_t start = time / 60000 * 60000;
            *key = (__typeof__(*key)){.bar = {start, start + 60000, price, -INFINITY, INFINITY, 0, 0, 0}};
        }
        key->newest = time;
        bar->high = greater(price, bar->high);
        bar->low = lesser(price, bar->low);
        bar->close = price;
        if (qty == EDDY_NULL_INT)
            continue;
        bar->volume += qty;
        if (price == price) {
            two_doubles more = {price * (double)qty, (double)qty}, total = key->sums + more, part = total - key->sums;
            key->lost += (key->sums - (total - part)) + (more - part);
            key->sums = total;
        }
    }
}

EDDY_INLINE struct bar joined(struct bar a, struct bar b)
{
    if (a.volume == 0 || b.volume == 0)
        return a.volume ? a : b;
    return (struct bar){b.start,
                        b.end,
                        a.open,
                        greater(a.high, b.high),
                        lesser(a.low, b.low),
                        b.close,
                        a.amount + b.amount,
                        a.volume + b.volume};
}

/* Time is cut into blocks of `steps`. A window is a suffix of one block, and a prefix of the next. */
struct slider {
    struct bar current, previous, prefix;
    struct bar block[];
};

EDDY_INLINE void slide(struct slider *key, const struct bar *pane, eddy_symbol sym, size_t steps)
{
    size_t at = (size_t)(pane->start / SHORT_STEP) % steps;
    key->prefix = at ? joined(key->prefix, *pane) : *pane;
    struct bar window = at + 1 < steps ? joined(key->block[at + 1], key->prefix) : key->prefix;
    if (window.volume > 0)
        publish(&window, sym);
    key->block[at] = *pane;
    for (size_t i = steps - 1; at + 1 == steps && i > 1; i--)
        key->block[i - 1] = joined(key->block[i - 1], key->block[i]);
}

/* With a delay, a step stays open through the next. */
EDDY_INLINE void slide_over(size_t steps, bool delays)
{
    const struct ticks ticks = feed;
    size_t size = sizeof(struct slider) + steps * sizeof(struct bar);
    char *keys = feed_state(size);
    for (size_t i = 0; i < ticks.count; i++) {
        struct slider *key = (struct slider *)(keys + ticks.sym[i] * size);
        int64_t time = ticks.time[i];
        while (time >= key->current.end) {
            int64_t start = key->current.end ? key->current.end : time / SHORT_STEP * SHORT_STEP;
            if (key->current.end)
                slide(key, delays ? &key->previous : &key->current, ticks.sym[i], steps);
            if (delays)
                key->previous = key->current;
            key->current = new_bar(start, start + SHORT_STEP, ticks.price[i]);
        }
        add_tick(delays && time < key->current.start ? &key->previous : &key->current, ticks.price[i], ticks.qty[i]);
    }
}

void slide_2_steps(void)
{
    slide_over(2, false);
}

void slide_100_steps(void)
{
    slide_over(100, false);
}

void slide_20_steps_with_delay(void)
{
    slide_over(20, true);
}

/* Hoare's selection of the upper median. */
static double middle_of(double *values, ptrdiff_t count)
{
    for (ptrdiff_t low = 0, high = count - 1; low < high;) {
        double pivot = values[count / 2];
        ptrdiff_t left = low, right = high;
        while (left <= right) {
            while (values[left] < pivot)
                left++;
            while (values[right] > pivot)
                right--;
            if (left <= right) {
                double moved = values[left];
                values[left++] = values[right];
                values[right--] = moved;
            }
        }
        low = right < count / 2 ? left : low;
        high = count / 2 < left ? right : high;
    }
    return values[count / 2];
}

/* A ring of each key's last `room` prices, which is more than a window has. */
EDDY_INLINE void medians_over(size_t steps, size_t room)
{
    const struct ticks ticks = feed;
    struct prices {
        int64_t end;
        size_t count, starts[20];
        double ring[];
    } * key;
    size_t size = sizeof *key + room * sizeof(double);
    char *keys = feed_state(size);
    for (size_t i = 0; i < ticks.count; i++) {
        key = (struct prices *)(keys + ticks.sym[i] * size);
        for (key->end = key->end ? key->end : ticks.time[0] + SHORT_STEP; ticks.time[i] >= key->end;) {
            size_t *start = &key->starts[(size_t)(key->end / SHORT_STEP) % steps];
            size_t count = MIN(key->count - *start, room);
            double window[room];
            for (size_t k = 0; k < count; k++)
                window[k] = key->ring[(*start + k) % room];
            if (count > 0)
                publish_value(key->end, ticks.sym[i], middle_of(window, (ptrdiff_t)count));
            *start = key->count;
            key->end += SHORT_STEP;
        }
        key->ring[key->count++ % room] = ticks.price[i];
    }
}

void median_of_1_step(void)
{
    medians_over(1, 64);
}

void median_of_20_steps(void)
{
    medians_over(20, 512);
}

void row_alerts(void)
{
    const struct ticks ticks = feed;
    double *last = feed_state(sizeof *last);
    for (size_t i = 0; i < ticks.count; i++) {
        if (last[ticks.sym[i]] > ticks.price[i] + 9)
            publish_value(ticks.time[i], ticks.sym[i], 0);
        last[ticks.sym[i]] = ticks.price[i];
    }
}

void window_alerts(void)
{
    const struct ticks ticks = feed;
    struct {
        int64_t end;
        double count, sum, average;
    } *keys = feed_state(sizeof *keys), *key;
    for (size_t i = 0; i < ticks.count; i++) {
        key = &keys[ticks.sym[i]];
        if (ticks.time[i] >= key->end)
            *key = (__typeof__(*key)){ticks.time[i] / 10000 * 10000 + 10000, 0, 0, key->sum / key->count};
        key->count++;
        key->sum += ticks.price[i];
        if (ticks.price[i] > key->average + 5)
            publish_value(ticks.time[i], ticks.sym[i], 0);
    }
}
