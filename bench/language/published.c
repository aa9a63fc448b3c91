#include "bench/language/published.h"

#include <math.h>
#include <string.h>

#define WINDOW(length, series) \
    struct { \
        struct sums sums; \
        double slots[length][series]; \
    }
#define LENGTH(window) (int)EDDY_COUNT((window).slots)

struct sums {
    int at, seen;
    double x, xx, y, yy, xy;
};

/* Sums about the means; `share` is 1 over the length, or NaN in the warm-up. */
struct moments {
    double share, mean_x, mean_y, xx, yy, xy;
};

enum { MEAN, SQUARES, PAIRS };

EDDY_INLINE double *next_slot(struct sums *sums, double *slots, int length, int series)
{
    double *slot = slots + sums->at * series;
    sums->at = sums->at + 1 == length ? 0 : sums->at + 1;
    sums->seen += sums->seen < length;
    return slot;
}

EDDY_INLINE struct moments slide(struct sums *s, double *slots, int length, int kind, double x, double y)
{
    if (isnan(x) || isnan(y))
        return (struct moments){NAN, NAN, NAN, NAN, NAN, NAN};
    double *slot = next_slot(s, slots, length, 1 + (kind == PAIRS)), old_x = slot[0], old_y = slot[kind == PAIRS];
    s->x += x - old_x;
    slot[0] = x;
    if (kind >= SQUARES)
        s->xx += x * x - old_x * old_x;
    if (kind == PAIRS) {
        s->y += y - old_y;
        s->yy += y * y - old_y * old_y;
        s->xy += x * y - old_x * old_y;
        slot[1] = y;
    }
    double share = s->seen == length ? 1.0 / length : NAN, mean_x = s->x * share, mean_y = s->y * share;
    return (struct moments){share, mean_x, mean_y, s->xx - s->x * mean_x, s->yy - s->y * mean_y, s->xy - s->x * mean_y};
}

#define SLIDE(window, kind, x, y) slide(&(window).sums, (window).slots[0], LENGTH(window), kind, x, y)
#define MAVG(window, x) SLIDE(window, MEAN, x, 0).mean_x
#define MSTD(window, x, less) sqrt(SLIDE(window, SQUARES, x, 0).xx *(1.0 / (LENGTH(window) - (less))))
#define MCORR(window, x, y) correlation(SLIDE(window, PAIRS, x, y))
#define MBETA(window, y, x) slope(SLIDE(window, PAIRS, x, y))
#define PUT(window, x) (*next_slot(&(window).sums, (window).slots[0], LENGTH(window), 1) = (x), (window).slots[0])
#define MRANK(window, x) rank(PUT(window, x), LENGTH(window), x)

EDDY_INLINE double correlation(struct moments m)
{
    return m.xy / sqrt(m.xx * m.yy);
}

EDDY_INLINE double slope(struct moments m)
{
    return m.xy / m.xx;
}

EDDY_INLINE double rank(const double *values, int length, double x)
{
    int below = 0;
#pragma GCC unroll 16
    for (int k = 0; k < length; k++)
        below += values[k] < x;
    return below;
}

EDDY_INLINE double least(const double *values, int length)
{
    double best = values[0];
#pragma GCC unroll 16
    for (int k = 1; k < length; k++)
        best = values[k] < best ? values[k] : best;
    return best;
}

struct average {
    double mean;
    int seen;
};

EDDY_INLINE double ema(struct average *average, double x, int window)
{
    if (isnan(x))
        return NAN;
    if (average->seen == window)
        return average->mean += (x - average->mean) * (2.0 / (window + 1));
    average->mean += x / window;
    return ++average->seen == window ? average->mean : NAN;
}

struct trend {
    struct average fast, slow, near, far;
};

EDDY_INLINE double trend(struct trend *s, double price)
{
    double fast = ema(&s->fast, price, 20), slow = ema(&s->slow, price, 40);
    double spread = 1000 * (fast - slow) / (fast + slow);
    return ema(&s->near, spread, 10) - ema(&s->far, spread, 20);
}

/* Each window is named after the factor that needs it. */
struct twenty {
    struct trend trend;
    struct average open30, high30, high5, stretch;
    double closes[6], high, low;
    WINDOW(11, 2) f1;
    WINDOW(15, 1) f2, f5, f16;
    WINDOW(63, 2) f3, f7;
    WINDOW(71, 2) f4, f8;
    WINDOW(8, 2) f6;
    WINDOW(14, 1) f7_close;
    WINDOW(25, 1) f8_open;
    WINDOW(8, 1) f9_close;
    WINDOW(77, 2) f9;
    WINDOW(7, 2) f11;
    WINDOW(12, 2) f12;
    WINDOW(10, 2) f17;
    WINDOW(20, 1) f17_close;
    WINDOW(10, 1) f17_rank;
    WINDOW(6, 1) f18;
};

static struct trend trends[WORKBENCH_SYMBOLS + 1];
static struct twenty twenties[WORKBENCH_SYMBOLS + 1];
static WINDOW(60, 1) pressures[WORKBENCH_SYMBOLS + 1];

#define RING(name, count) \
    static struct { \
        volatile uint64_t stamp; \
        eddy_symbol sym; \
        double results[count]; \
    }(name)[WORKBENCH_RING]
RING(narrow, 1);
RING(wide, FACTORS);
static uint64_t published;

#define PUBLISH(ring, key) \
    ((ring)[published % WORKBENCH_RING].sym = (key), (ring)[published % WORKBENCH_RING].stamp = published + 1, \
     published++)
#define RESULTS(ring, row) ring[(row) % WORKBENCH_RING].results

void published_start(void)
{
    memset(trends, 0, sizeof trends);
    memset(twenties, 0, sizeof twenties);
    memset(pressures, 0, sizeof pressures);
}

const double *published_one_factor(const struct bars *bars, size_t first, size_t end)
{
    for (size_t i = first; i < end; i++) {
        RESULTS(narrow, published)[0] = trend(&trends[bars->sym[i]], bars->close[i]);
        PUBLISH(narrow, bars->sym[i]);
    }
    return RESULTS(narrow, published - 1);
}

EDDY_INLINE void take_bar(struct twenty *restrict s, const struct bars *bars, size_t i, double *restrict f)
{
    double open = bars->open[i], high = bars->high[i], low = bars->low[i], close = bars->close[i];
    double value = bars->value[i], volume = (double)bars->volume[i], weighted = 6 * close;
    f[0] = trend(&s->trend, close);
    f[1] = MCORR(s->f1, low, high);
    f[2] = MSTD(s->f2, low, 0);
    f[3] = MBETA(s->f3, high, value);
    f[4] = SLIDE(s->f4, PAIRS, low, value).xy * (1.0 / 70);
    f[5] = least(PUT(s->f5, high), 15);
    f[6] = MBETA(s->f6, high, volume);
    f[7] = MBETA(s->f7, MAVG(s->f7_close, close), volume);
    f[8] = MCORR(s->f8, MAVG(s->f8_open, open), volume);
    f[9] = MBETA(s->f9, high, MSTD(s->f9_close, close, 0));
#pragma GCC unroll 5
    for (int k = 0; k < 5; k++)
        weighted += (k + 1) * (s->closes[k] = s->closes[k + 1]);
    s->closes[5] = close;
    f[10] = 100 * (close * 21 / weighted - 1);
    double move = ((high + low) / 2 + (high + s->high + low + s->low) / 4) * (high - low) / volume;
    struct moments moves = SLIDE(s->f11, PAIRS, volume > 0 ? move : 0, volume > 0);
    f[11] = moves.mean_x / moves.mean_y;
    s->high = high;
    s->low = low;
    struct moments fit = SLIDE(s->f12, PAIRS, volume, close);
    f[13] = slope(fit);
    f[12] = fit.mean_y - f[13] * fit.mean_x;
    f[14] = fit.mean_y - f[13] * fit.mean_x - f[12];
    double e = ema(&s->open30, open, 30), reach = (high - e) / (ema(&s->high5, high, 5) - e);
    f[15] = ema(&s->stretch, (low - e) / (ema(&s->high30, high, 30) - e), 50);
    f[16] = MRANK(s->f16, reach);
    double deviation = MSTD(s->f17_close, close, 1);
    f[17] = MCORR(s->f17, open, volume) * MRANK(s->f17_rank, deviation);
    double p = bars->numTrade[i] / (volume == 0 ? 1 : volume) / 20, gain = value - close;
    double q = (double)(int64_t)(MAVG(s->f18, (gain + fabs(gain)) / 2) * 1e5 + 0.5) / 1e5;
    f[18] = p * q;
    f[19] = q == 0 ? 0 : p / q;
}

const double *published_twenty_factors(const struct bars *bars, size_t first, size_t end)
{
    for (size_t i = first; i < end; i++) {
        take_bar(&twenties[bars->sym[i]], bars, i, RESULTS(wide, published));
        PUBLISH(wide, bars->sym[i]);
    }
    return RESULTS(wide, published - 1);
}

EDDY_INLINE double side_pressure(eddy_span prices, eddy_span sizes, double mid)
{
    double sum = 0, weights = 0;
    for (size_t k = 0; k < prices.length; k++) {
        double price = ((const double *)prices.data)[k], weight = mid / (price - mid);
        if (price > 0) {
            sum += weight * ((const int32_t *)sizes.data)[k];
            weights += weight;
        }
    }
    return sum / weights;
}

const double *published_pressure(const struct books *books, size_t first, size_t end)
{
    for (size_t i = first; i < end; i++) {
        double bid = *(const double *)books->bid[i].data, ask = *(const double *)books->ask[i].data;
        int32_t bid_size = *(const int32_t *)books->bidQty[i].data, ask_size = *(const int32_t *)books->askQty[i].data;
        double mid = (bid * ask_size + ask * bid_size) / (bid_size + ask_size);
        double lean = log(side_pressure(books->bid[i], books->bidQty[i], mid) /
                          side_pressure(books->ask[i], books->askQty[i], mid));
        RESULTS(narrow, published)[0] = MAVG(pressures[books->sym[i]], isfinite(lean) ? lean : 0);
        PUBLISH(narrow, books->sym[i]);
    }
    return RESULTS(narrow, published - 1);
}
