/* The loops step over NULLs, but take no care of rounding: their windows subtract what leaves. */
#include "bench/functions/loops.h"

#include <ctype.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

static volatile struct {
    uint64_t stamp;
    eddy_symbol sym;
    double result;
} ring[WORKBENCH_RING];

/* The moments of a window, or of all rows. */
struct sums {
    double count, x, xx, xxx, y, yy, xy;
};

EDDY_INLINE void add(struct sums *sums, int powers, double x, double y, double sign)
{
    if (isnan(x))
        return;
    sums->count += sign;
    sums->x += sign * x;
    sums->xx += powers > 1 ? sign * x * x : -0.0;
    sums->xxx += powers == 3 ? sign * x * x * x : -0.0;
    sums->y += powers > 3 ? sign * y : -0.0;
    sums->yy += powers > 3 ? sign * y * y : -0.0;
    sums->xy += powers > 3 ? sign * x * y : -0.0;
}

enum { MEAN = 1, DEVIATION, SKEW, CORRELATION };

EDDY_INLINE double statistic(const struct sums *s, int kind)
{
    double mean = s->x / s->count, squares = s->xx - s->x * mean;
    if (kind == SKEW)
        return (s->xxx - mean * (3 * s->xx - 2 * mean * s->x)) / squares * sqrt(s->count / squares);
    if (kind == CORRELATION)
        return (s->xy - mean * s->y) / sqrt(squares * (s->yy - s->y * s->y / s->count));
    return kind == MEAN ? mean : sqrt(squares / (s->count - 1));
}

/* Each kind of window uses the members that it needs, and as many words as it needs after them. */
struct state {
    uint32_t next, first, count;
    int64_t seen;
    double a, b, c;
    struct sums sums;
    double words[];
};

EDDY_INLINE double *take_slot(struct state *s, size_t window)
{
    double *slot = &s->words[s->next];
    s->next = s->next + 1 == window ? 0 : s->next + 1;
    return slot;
}

/* Puts x in a ring, and gives what it replaces, or NULL. */
EDDY_INLINE double rotate(struct state *s, size_t window, double x)
{
    double *slot = take_slot(s, window), old = s->seen++ < (int64_t)window ? NAN : *slot;
    *slot = x;
    return old;
}

EDDY_INLINE double running(struct state *s, int kind, double x, double y)
{
    add(&s->sums, kind, x, y, 1);
    return statistic(&s->sums, kind);
}

EDDY_INLINE double moving_sum(struct state *s, size_t window, double x)
{
    double *slot = take_slot(s, window), value = isnan(x) ? 0 : x;
    s->a += value - *slot;
    *slot = value;
    return s->a;
}

EDDY_INLINE double moving(struct state *s, size_t window, int kind, double x, double y)
{
    double *other = &s->words[window + s->next], old = rotate(s, window, x);
    add(&s->sums, kind, old, kind == CORRELATION ? *other : 0, -1);
    if (kind == CORRELATION)
        *other = y;
    return running(s, kind, x, y);
}

/* A queue of (time, value), whose room is a power of two that the data never outgrows. */
struct timed {
    int64_t time;
    double x;
};

#define QUEUE(window) ((size_t)(window) == SHORT ? 64 : 2048)
#define QUEUED(s, window, at) (((struct timed *)(s)->words)[(at) % QUEUE(window)])

EDDY_INLINE double timed(struct state *s, int64_t window, int kind, int64_t now, double x)
{
    for (; s->first != s->next && QUEUED(s, window, s->first).time <= now - window; s->first++)
        add(&s->sums, kind, QUEUED(s, window, s->first).x, 0, -1);
    QUEUED(s, window, s->next++) = (struct timed){now, x};
    return running(s, kind, x, 0);
}

EDDY_INLINE double timed_move(struct state *s, int64_t window, int64_t now, double x)
{
    for (; s->first != s->next && QUEUED(s, window, s->first).time <= now - window; s->first++)
        s->a = QUEUED(s, window, s->first).x;
    QUEUED(s, window, s->next++) = (struct timed){now, x};
    return s->a;
}

/* The queue holds only the rows that no later one beats. */
EDDY_INLINE double greatest(struct state *s, int64_t window, int64_t now, double x)
{
    while (s->first != s->next && QUEUED(s, window, s->first).time <= now - window)
        s->first++;
    while (s->first != s->next && QUEUED(s, window, s->next - 1).x <= x)
        s->next--;
    if (!isnan(x))
        QUEUED(s, window, s->next++) = (struct timed){now, x};
    return s->first != s->next ? QUEUED(s, window, s->first).x : NAN;
}

EDDY_INLINE size_t count_below(const double *sorted, size_t count, double x)
{
    const double *first = sorted;
    for (; count > 1; count -= count / 2)
        first += first[count / 2 - 1] < x ? count / 2 : 0;
    return (size_t)(first - sorted) + (count > 0 && *first < x);
}

/* Keeps the window's values in order after its ring, and gives the place of x. */
EDDY_INLINE size_t keep_sorted(struct state *s, size_t window, double x)
{
    double *sorted = s->words + window, old = rotate(s, window, x);
    if (!isnan(old)) {
        size_t at = count_below(sorted, s->count--, old);
        memmove(sorted + at, sorted + at + 1, (s->count - at) * sizeof x);
    }
    size_t at = count_below(sorted, s->count, x);
    if (!isnan(x)) {
        memmove(sorted + at + 1, sorted + at, (s->count++ - at) * sizeof x);
        sorted[at] = x;
    }
    return at;
}

EDDY_INLINE double median(struct state *s, size_t window, double x)
{
    keep_sorted(s, window, x);
    return (s->words[window + s->count / 2] + s->words[window + (s->count - (s->count > 0)) / 2]) / 2;
}

EDDY_INLINE double sum_of_least(struct state *s, size_t window, size_t top, double x)
{
    keep_sorted(s, window, x);
    double sum = 0;
    for (size_t k = 0; k < MIN(top, s->count); k++)
        sum += s->words[window + k];
    return sum;
}

EDDY_INLINE double rank_by_counting(struct state *s, size_t window, double x)
{
    size_t below = 0;
    *take_slot(s, window) = x;
    for (size_t k = 0; k < window; k++)
        below += s->words[k] < x;
    return (double)below;
}

/* The mean absolute deviation. */
EDDY_INLINE double roughness(struct state *s, size_t window, double x)
{
    double mean = moving(s, window, MEAN, x, 0), sum = 0;
    for (size_t k = 0; k < window; k++)
        sum += isnan(s->words[k]) ? 0 : fabs(s->words[k] - mean);
    return sum / s->sums.count;
}

/* Under the weights 1 to the window, which it treats as any others. */
EDDY_INLINE double weighted_mean(struct state *s, size_t window, double x)
{
    double sum = 0, weights = 0;
    *take_slot(s, window) = x;
    for (size_t k = 0, at = s->next; k < window; k++, at = at + 1 == window ? 0 : at + 1) {
        sum += isnan(s->words[at]) ? 0 : s->words[at] * (double)(k + 1);
        weights += isnan(s->words[at]) ? 0 : (double)(k + 1);
    }
    return sum / weights;
}

/* The same in constant time, with NULL as 0. */
EDDY_INLINE double linear_mean(struct state *s, size_t window, double x)
{
    s->b += (double)window * (isnan(x) ? 0 : x) - s->a;
    moving_sum(s, window, x);
    return s->b / ((double)window * ((double)window + 1) / 2);
}

EDDY_INLINE double smooth(double *mean, double x)
{
    return isnan(x) ? *mean : (*mean += (x - *mean) * (2.0 / (SHORT + 1)));
}

EDDY_INLINE double triple_smooth(struct state *s, double x)
{
    double once = smooth(&s->a, x), twice = smooth(&s->b, once);
    return 3 * once - 3 * twice + smooth(&s->c, twice);
}

/* With weights that decay, and are scaled to sum to 1. */
EDDY_INLINE double decayed(struct state *s, int kind, double x)
{
    const double keep = 1 - 2.0 / (SHORT + 1);
    s->sums.count *= keep;
    s->sums.x *= keep;
    s->sums.xx *= kind == MEAN ? 1 : keep;
    return running(s, kind, x, 0);
}

EDDY_INLINE double adaptive(struct state *s, double x)
{
    if (isnan(x))
        return s->b;
    double *value = &s->words[SHORT + s->next], path = moving_sum(s, SHORT, fabs(x - s->c));
    double speed = fabs(x - *value) / path * (2.0 / 3 - 2.0 / 31) + 2.0 / 31;
    s->c = *value = x;
    return s->b += speed * speed * (x - s->b);
}

EDDY_INLINE double exchange(double *held, double x)
{
    double old = *held;
    *held = x;
    return old;
}

EDDY_INLINE double segment_sum(struct state *s, bool segment, double x)
{
    s->a = (exchange(&s->b, segment) == segment ? s->a : 0) + (isnan(x) ? 0 : x);
    return s->a;
}

/* Of the levels of a book. */
EDDY_INLINE double across(eddy_span book, eddy_span sizes, int kind)
{
    const double *price = book.data, *size = sizes.data;
    struct sums sums = {0};
    for (size_t k = 0; k < book.length; k++)
        add(&sums, kind, price[k], kind == CORRELATION ? size[k] : 0, 1);
    return kind == CORRELATION ? sums.xy / sums.y : statistic(&sums, kind);
}

EDDY_INLINE double best_above(eddy_span book, double limit)
{
    double best = -INFINITY;
    for (const double *price = book.data, *end = price + book.length; price < end; price++)
        best = MAX(best, *price > limit ? *price - limit : 0);
    return best;
}

EDDY_INLINE int64_t month_of(int64_t days)
{
    int64_t day = (days + 719468) % 146097, year = (day - day / 1460 + day / 36524 - day / 146096) / 365;
    return ((5 * (day - (365 * year + year / 4 - year / 100)) + 2) / 153 + 2) % 12 + 1;
}

EDDY_INLINE bool is_upper(eddy_span text, const char *wanted)
{
    char copy[32];
    for (size_t k = 0; k < text.length; k++)
        copy[k] = (char)toupper(((const unsigned char *)text.data)[k]);
    return text.length == strlen(wanted) && memcmp(copy, wanted, text.length) == 0;
}

EDDY_INLINE double digits_of(int64_t number)
{
    char text[24];
    return snprintf(text, sizeof text, "%jd", (intmax_t)number);
}

EDDY_INLINE double whole(int64_t number)
{
    return (double)number;
}

#define X in->x[i]
#define Y in->y[i]
#define T in->t[i]
#define QTY in->qty[i]
#define TEXT in->text[i]
#define BOOK in->book[i], in->sizes[i]

/* F(name, family, formula, window, words of state, the same in C). In a formula, # is the window. */
#define SHORT_AND_LONG(F, name, family, formula, words, step) \
    F(short_##name, family, formula, SHORT, words, step) F(long_##name, family, formula, LONG, words, step)

#define FORMULAS(F) \
    F(spread, "arithmetic", "(x - y) / (x + y)", 0, 0, (X - Y) / (X + Y)) \
    F(amount, "arithmetic", "x * qty", 0, 0, X *(double)QTY) \
    F(lots, "arithmetic", "qty / 100 + qty % 7", 0, 0, whole(QTY / 100 + QTY % 7)) \
    F(choice, "arithmetic", "iif(x > y and qty < 500, x, y)", 0, 0, X > Y && QTY < 500 ? X : Y) \
    F(clamp, "arithmetic", "max(nullFill(x, 0) - y, 0)", 0, 0, MAX((isnan(X) ? 0 : X) - Y, 0)) \
    F(member, "arithmetic", "qty in [1, 10, 100]", 0, 0, QTY == 1 || QTY == 10 || QTY == 100) \
    F(root, "math", "sqrt(abs(x))", 0, 0, sqrt(fabs(X))) \
    F(logarithm, "math", "log(x)", 0, 0, log(X)) \
    F(power, "math", "pow(x, 1.5)", 0, 0, pow(X, 1.5)) \
    F(rounding, "math", "round(x, 1)", 0, 0, round(X * 10) / 10) \
    F(clock_hour, "temporal", "hour(time)", 0, 0, whole(in->time[i] / 3600000 % 24)) \
    F(month, "temporal", "monthOfYear(time)", 0, 0, (double)month_of(in->time[i] / 86400000)) \
    F(minute, "temporal", "long(bar(time, 1m))", 0, 0, whole(in->time[i] / 60000 * 60000)) \
    F(pattern, "text", "text like '%12%'", 0, 0, memmem(TEXT.data, TEXT.length, "12", 2) != NULL) \
    F(capitals, "text", "upper(text) == 'ORDER-12'", 0, 0, is_upper(TEXT, "ORDER-12")) \
    F(whole, "cast", "int(x)", 0, 0, (double)lround(X)) \
    F(spelling, "cast", "strlen(string(qty))", 0, 0, digits_of(QTY)) \
    F(money, "decimal", "double(cost * qty + cost)", 0, 0, (double)(in->cost[i] * QTY + in->cost[i]) / 100) \
    F(takings, "decimal", "double(cumsum(cost))", 0, 0, (double)(s->seen += in->cost[i]) / 100) \
    F(row_mean, "row", "rowAvg(book)", 0, 0, across(BOOK, MEAN)) \
    F(row_deviation, "row", "rowStd(book)", 0, 0, across(BOOK, DEVIATION)) \
    F(row_weighted, "row", "rowWavg(book, sizes)", 0, 0, across(BOOK, CORRELATION)) \
    F(row_best, "row", "rowMax(iif(book > y, book - y, 0))", 0, 0, best_above(in->book[i], Y)) \
    F(row_columns, "row", "rowSum(x, y, qty)", 0, 0, (isnan(X) ? 0 : X) + Y + (double)QTY) \
    F(total, "cumulative", "cumsum(x)", 0, 0, s->a += isnan(X) ? 0 : X) \
    F(peak, "cumulative", "cummax(x)", 0, 0, s->a = X > s->a ? X : s->a) \
    F(so_far, "cumulative", "cumstd(x)", 0, 0, running(s, DEVIATION, X, 0)) \
    F(both_so_far, "cumulative", "cumcorr(x, y)", 0, 0, running(s, CORRELATION, X, Y)) \
    F(change, "cumulative", "deltas(ffill(x))", 0, 0, isnan(X) ? 0 : X - exchange(&s->a, X)) \
    SHORT_AND_LONG(F, move, "moving", "move(x, #)", W, rotate(s, W, X)) \
    SHORT_AND_LONG(F, sum, "moving", "msum(x, #)", W, moving_sum(s, W, X)) \
    SHORT_AND_LONG(F, deviation, "moving", "mstd(x, #)", W, moving(s, W, DEVIATION, X, 0)) \
    SHORT_AND_LONG(F, skew, "moving", "mskew(x, #)", W, moving(s, W, SKEW, X, 0)) \
    SHORT_AND_LONG(F, correlation, "moving", "mcorr(x, y, #)", 2 * W, moving(s, W, CORRELATION, X, Y)) \
    SHORT_AND_LONG(F, greatest, "moving", "mmax(x, #)", 2 * QUEUE(W), greatest(s, W, s->seen++, X)) \
    F(short_weighted, "moving", "mavg(x, 1..#)", SHORT, W, weighted_mean(s, W, X)) \
    F(long_weighted, "moving", "mavg(x, 1..#)", LONG, W, linear_mean(s, W, X)) \
    SHORT_AND_LONG(F, timed_move, "time-moving", "tmove(t, x, #)", 2 * QUEUE(W), timed_move(s, W, T, X)) \
    SHORT_AND_LONG(F, timed_mean, "time-moving", "tmavg(t, x, #)", 2 * QUEUE(W), timed(s, W, MEAN, T, X)) \
    SHORT_AND_LONG(F, timed_deviation, "time-moving", "tmstd(t, x, #)", 2 * QUEUE(W), timed(s, W, DEVIATION, T, X)) \
    SHORT_AND_LONG(F, timed_greatest, "time-moving", "tmmax(t, x, #)", 2 * QUEUE(W), greatest(s, W, T, X)) \
    SHORT_AND_LONG(F, top, "topN", "msumTopN(x, x, #, 5)", 2 * W, sum_of_least(s, W, 5, X)) \
    SHORT_AND_LONG(F, median, "order", "mmed(x, #)", 2 * W, median(s, W, X)) \
    F(short_rank, "order", "mrank(x, true, #)", SHORT, W, rank_by_counting(s, W, X)) \
    F(long_rank, "order", "mrank(x, true, #)", LONG, 2 * W, (double)keep_sorted(s, W, X)) \
    F(mean_deviation, "order", "mmad(x, #)", SHORT, W, roughness(s, W, X)) \
    F(smoothed, "ema", "ema(x, #)", SHORT, 0, smooth(&s->a, X)) \
    F(triple, "ema", "tema(x, #)", SHORT, 0, triple_smooth(s, X)) \
    F(decayed_mean, "ema", "ewmMean(x, span=#)", SHORT, 0, decayed(s, MEAN, X)) \
    F(decayed_deviation, "ema", "ewmStd(x, span=#)", SHORT, 0, decayed(s, DEVIATION, X)) \
    F(kaufman, "ema", "kama(x, #)", SHORT, 2 * W, adaptive(s, X)) \
    SHORT_AND_LONG(F, linear, "ema", "wma(x, #)", W, linear_mean(s, W, X)) \
    F(own_aggregate, "higher-order", "moving(roughness, x, #)", SHORT, W, roughness(s, W, X)) \
    F(segments, "higher-order", "segmentby(cumsum, x, qty > 100)", 0, 0, segment_sum(s, QTY > 100, X)) \
    F(feedback, "higher-order", "conditionalIterate(qty > 100, y, cumlastNot)", 0, 0, s->a = QTY > 100 ? Y : s->a)

#define DEFINE_LOOPS(name, family, formula, window, words, step) \
    EDDY_INLINE size_t name##_size(void) \
    { \
        enum { W = (window) }; \
        return sizeof(struct state) + (words) * sizeof(double); \
    } \
    EDDY_INLINE double name##_step(const struct columns *in, size_t i, __attribute__((unused)) struct state *s) \
    { \
        enum { W = (window) }; \
        return step; \
    } \
    static void name##_by_key(const struct columns *columns, void *states) \
    { \
        const struct columns in = *columns; \
        for (size_t i = 0; i < in.count; i++) { \
            double result = name##_step(&in, i, (struct state *)((char *)states + in.sym[i] * name##_size())); \
            ring[i % WORKBENCH_RING].sym = in.sym[i]; \
            ring[i % WORKBENCH_RING].result = result; \
            ring[i % WORKBENCH_RING].stamp = i + 1; \
        } \
    } \
    static void name##_along(const struct columns *columns, void *restrict state, double *restrict out) \
    { \
        const struct columns in = *columns; \
        for (size_t i = 0; i < in.count; i++) \
            out[i] = name##_step(&in, i, state); \
    }
FORMULAS(DEFINE_LOOPS)

#define ENTRY(name, family, formula, window, words, step) \
    {family, formula, window, name##_size, name##_by_key, name##_along},
const struct formula formulas[] = {FORMULAS(ENTRY){0}};
