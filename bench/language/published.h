/* The two workloads of workloads.dos, written by hand: with windows that subtract what leaves and take no care of
 * rounding, and with NULL only as the NaN of a warm-up or of a division by zero. */
#ifndef EDDY_BENCH_LANGUAGE_PUBLISHED_H
#define EDDY_BENCH_LANGUAGE_PUBLISHED_H

#include "bench/engines/workbench.h"

enum { FACTORS = 20 };

struct bars {
    const eddy_symbol *sym;
    const double *open, *high, *low, *close, *value, *numTrade;
    const int64_t *volume;
};

struct books {
    const eddy_symbol *sym;
    const eddy_span *bid, *bidQty, *ask, *askQty;
};

/* Forgets every key. */
void published_start(void);
/* These take rows [first, end), and return the results of the last. */
const double *published_one_factor(const struct bars *bars, size_t first, size_t end);
const double *published_twenty_factors(const struct bars *bars, size_t first, size_t end);
const double *published_pressure(const struct books *books, size_t first, size_t end);

#endif
