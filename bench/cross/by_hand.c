#include "bench/cross/by_hand.h"

#include "bench/window/feed.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

struct latest {
    int64_t time;
    double price, qty;
};

static size_t published;
static volatile struct {
    int64_t time;
    eddy_symbol sym;
    double values[3];
    int32_t ranks[3];
} ring[WORKBENCH_RING];

EDDY_INLINE void publish(int64_t time, double value)
{
    ring[published % WORKBENCH_RING].time = time;
    ring[published++ % WORKBENCH_RING].values[0] = value;
}

EDDY_INLINE void publish_rank(int64_t time, size_t sym, size_t rank)
{
    ring[published % WORKBENCH_RING].sym = (eddy_symbol)sym;
    publish(time, (double)rank);
}

EDDY_INLINE void wsum_by(size_t sectors)
{
    const struct ticks ticks = feed;
    double *terms = feed_state(sizeof *terms), values[SECTORS] = {0};
    for (size_t i = 0; i < ticks.count; i++) {
        double term = ticks.price[i] * (double)ticks.qty[i], *value = &values[ticks.sym[i] % sectors];
        *value += term - terms[ticks.sym[i]];
        terms[ticks.sym[i]] = term;
        publish(ticks.time[i], *value);
    }
}

void running_wsum(void)
{
    wsum_by(1);
}

void running_wsum_by_sector(void)
{
    wsum_by(SECTORS);
}

void running_std(void)
{
    const struct ticks ticks = feed;
    double *prices = feed_state(sizeof *prices), count = 0, sum = 0, squares = 0;
    for (size_t i = 0; i < ticks.count; i++) {
        double old = prices[ticks.sym[i]], price = prices[ticks.sym[i]] = ticks.price[i];
        count += old == 0;
        sum += price - old;
        squares += price * price - old * old;
        publish(ticks.time[i], sqrt((squares - sum * sum / count) / (count - 1)));
    }
}

void running_max(void)
{
    const struct ticks ticks = feed;
    double *tree = feed_state(2 * sizeof *tree);
    for (size_t i = 0; i < ticks.count; i++) {
        double best = ticks.price[i];
        for (size_t node = feed_symbols + ticks.sym[i]; node > 1; node /= 2) {
            tree[node] = best;
            best = greater(best, tree[node ^ 1]);
        }
        publish(ticks.time[i], best);
    }
}

static size_t count_below(const double *sorted, size_t count, double x)
{
    size_t low = 0;
    for (size_t half; count > 0; count = half) {
        half = count / 2;
        low += sorted[low + half] < x ? count - half : 0;
    }
    return low;
}

void running_median(void)
{
    const struct ticks ticks = feed;
    double *prices = feed_state(2 * sizeof *prices), *sorted = prices + feed_symbols;
    for (size_t i = 0, count = 0; i < ticks.count; i++) {
        double old = prices[ticks.sym[i]], price = prices[ticks.sym[i]] = ticks.price[i];
        size_t to = count_below(sorted, count, price), from = old == 0 ? count++ : count_below(sorted, count, old);
        if (to > from)
            memmove(sorted + from, sorted + from + 1, (--to - from) * sizeof *sorted);
        else
            memmove(sorted + to + 1, sorted + to, (from - to) * sizeof *sorted);
        sorted[to] = price;
        publish(ticks.time[i], (sorted[(count - 1) / 2] + sorted[count / 2]) / 2);
    }
}

/* Keeps the latest ticks, and calculates after every so many rows, or whenever time passes a multiple of `ms`. */
EDDY_INLINE void calculate_every(size_t rows, int64_t ms, void (*calculate)(const struct latest *table, int64_t time))
{
    const struct ticks ticks = feed;
    struct latest *table = feed_state(sizeof *table);
    int64_t due = ticks.time[0] + ms;
    for (size_t i = 0; i < ticks.count; i++) {
        if (ms && ticks.time[i] >= due) {
            calculate(table, due);
            due = ticks.time[i] / ms * ms + ms;
        }
        table[ticks.sym[i]] = (struct latest){ticks.time[i], ticks.price[i], (double)ticks.qty[i]};
        if (rows && (i + 1) % rows == 0)
            calculate(table, ticks.time[i]);
    }
    calculate(table, due);
}

static void wsum(const struct latest *table, int64_t time)
{
    double sum = 0;
    for (size_t sym = 0; sym < feed_symbols; sym++)
        sum += table[sym].price * table[sym].qty;
    publish(time, sum);
}

void wsum_per_batch(void)
{
    calculate_every(BATCH, 0, wsum);
}

void wsum_per_100_ms(void)
{
    calculate_every(0, 100, wsum);
}

void wsum_per_round(void)
{
    calculate_every(WORKBENCH_SYMBOLS, 0, wsum);
}

void keep_latest(void)
{
    calculate_every(0, 0, wsum);
}

static void fresh_average(const struct latest *table, int64_t time)
{
    double sum = 0, count = 0;
    for (size_t sym = 0; sym < feed_symbols; sym++) {
        sum += table[sym].time > time - 100 ? table[sym].price : 0;
        count += table[sym].time > time - 100;
    }
    publish(time, sum / count);
}

void fresh_average_per_batch(void)
{
    calculate_every(BATCH, 0, fresh_average);
}

struct entrant {
    double value;
    size_t index;
};

static int by_value(const void *a, const void *b)
{
    double left = ((const struct entrant *)a)->value, right = ((const struct entrant *)b)->value;
    return (left > right) - (left < right);
}

static void rank_all(struct entrant *entrants, size_t count, int32_t *ranks)
{
    qsort(entrants, count, sizeof *entrants, by_value);
    for (size_t i = 0, rank = 0; i < count; i++) {
        rank = entrants[i].value == entrants[rank].value ? rank : i;
        ranks[entrants[i].index] = (int32_t)rank;
    }
}

static void rank_prices(const struct latest *table, int64_t time)
{
    struct entrant entrants[feed_symbols];
    int32_t ranks[feed_symbols];
    for (size_t sym = 0; sym < feed_symbols; sym++)
        entrants[sym] = (struct entrant){table[sym].price, sym};
    rank_all(entrants, feed_symbols, ranks);
    for (size_t sym = 0; sym < feed_symbols; sym++)
        publish_rank(time, sym, (size_t)ranks[sym]);
}

void rank_per_batch(void)
{
    calculate_every(BATCH, 0, rank_prices);
}

void rank_per_row(void)
{
    const struct ticks ticks = feed;
    struct {
        double price;
        size_t rank, sym;
    } *keys = feed_state(sizeof *keys);
    for (size_t i = 0, count = 0; i < ticks.count; i++) {
        size_t own = 0, rank = 0;
        while (own < count && keys[own].sym != ticks.sym[i])
            own++;
        double old = own < count ? keys[own].price : INFINITY, price = ticks.price[i];
        count += own == count;
        keys[own].sym = ticks.sym[i];
        keys[own].price = price;
        for (size_t k = 0; k < count; k++) {
            keys[k].rank += (size_t)(price < keys[k].price) - (size_t)(old < keys[k].price);
            rank += keys[k].price < price;
        }
        keys[own].rank = rank;
        for (size_t k = 0; k < count; k++)
            publish_rank(ticks.time[i], keys[k].sym, keys[k].rank);
    }
}

static void publish_changes(int64_t time, size_t count, double changes[3][RANKED], int32_t ranks[3][RANKED])
{
    for (size_t i = 0; i < count; i++) {
        ring[i].time = time;
        ring[i].sym = feed.sym[i];
        for (size_t k = 0; k < 3; k++) {
            ring[i].values[k] = changes[k][i];
            ring[i].ranks[k] = ranks[k][i];
        }
    }
}

/* Rounds are 3 s apart, so the price of 1, 5 or 10 minutes ago is a known number of rows back. */
void rank_changes(void)
{
    static const size_t lags[] = {20, 100, 200};
    static struct entrant entrants[RANKED];
    static double changes[3][RANKED];
    static int32_t ranks[3][RANKED];
    for (size_t round = 0; round < RANKED_ROUNDS; round++) {
        for (size_t k = 0; k < EDDY_COUNT(lags); k++) {
            const double *now = feed.price + round * RANKED, *then = now - MIN(lags[k], round) * RANKED;
            for (size_t i = 0; i < RANKED; i++)
                entrants[i] = (struct entrant){-(changes[k][i] = 100 * (now[i] - then[i]) / then[i]), i};
            rank_all(entrants, RANKED, ranks[k]);
        }
        publish_changes(feed.time[round * RANKED], RANKED, changes, ranks);
    }
}

/* Here rounds are a minute apart. */
void rank_changes_per_row(void)
{
    static const size_t lags[] = {1, 5, 10};
    static double changes[3][RANKED];
    static int32_t ranks[3][RANKED];
    for (size_t row = 0; row < feed.count; row++) {
        size_t own = row % RANKED, round = row / RANKED, count = MIN(row + 1, RANKED);
        for (size_t k = 0; k < EDDY_COUNT(lags); k++) {
            double then = feed.price[row - MIN(lags[k], round) * RANKED], old = round ? changes[k][own] : -INFINITY;
            double change = changes[k][own] = 100 * (feed.price[row] - then) / then;
            int32_t rank = 0;
            for (size_t i = 0; i < count; i++) {
                ranks[k][i] += (change > changes[k][i]) - (old > changes[k][i]);
                rank += changes[k][i] > change;
            }
            ranks[k][own] = rank;
        }
        publish_changes(feed.time[row], count, changes, ranks);
    }
}
