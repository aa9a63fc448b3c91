/* Ticks of several shapes, for the window and cross-sectional benchmarks. */
#ifndef EDDY_BENCH_WINDOW_FEED_H
#define EDDY_BENCH_WINDOW_FEED_H

#include "bench/engines/workbench.h"

/* Plain ticks come a hundred to a millisecond, with keys in random order. */
struct shape {
    uint32_t rows, keys;
    uint32_t batch;    /* if set, the script's `batches` are `ticks` in pieces of this many rows */
    uint32_t round_ms; /* if set, the keys come in turn, all at one time, so often */
    uint32_t per_ms;   /* if set, in place of a hundred */
    enum { PLAIN, SKEWED, WITH_NULLS, IN_BURSTS, OUT_OF_ORDER } kind;
};

/* The script's `ticks`. */
extern struct ticks feed;
/* Every symbol's id is below it. */
extern size_t feed_symbols;

void feed_make(struct shape shape);
/* `size` zeroed bytes for each symbol. It is the same memory each time, so only a first round pays for its pages. */
void *feed_state(size_t size);

/* `best` if `x` is NaN. Left to itself, GCC may take these through integer registers, and slow the references. */
EDDY_INLINE double greater(double x, double best)
{
#ifdef __x86_64__
    __asm__("maxsd %1, %0" : "+x"(x) : "xm"(best));
    return x;
#else
    return x > best ? x : best;
#endif
}

EDDY_INLINE double lesser(double x, double best)
{
#ifdef __x86_64__
    __asm__("minsd %1, %0" : "+x"(x) : "xm"(best));
    return x;
#else
    return x < best ? x : best;
#endif
}

struct trial {
    const char *title;
    struct shape shape;
    const char *engine; /* makes `e` */
    void (*by_hand)(void);
    const char *timed; /* NULL to append the ticks, or each of their batches */
};

/* Compares, if $WORKLOAD picks it. */
void feed_run(const struct trial *trial);

#endif
