/* Formulas of every family of functions, each with a C loop for the same job. */
#ifndef EDDY_BENCH_FUNCTIONS_LOOPS_H
#define EDDY_BENCH_FUNCTIONS_LOOPS_H

#include "bench/engines/workbench.h"

enum { SHORT = 20, LONG = 1000, LEVELS = 10 };

/* The script's columns of the same names. One x in twenty is NULL; t is each key's own clock. */
struct columns {
    size_t count;
    const eddy_symbol *sym;
    const int64_t *t, *time, *qty, *cost;
    const double *x, *y;
    const eddy_span *text, *book, *sizes;
};

struct formula {
    const char *family, *text;
    size_t window; /* in rows, roughly; 0 if it has none */
    size_t (*state_size)(void);
    /* With a state for each symbol, into a ring; and with one state, into a vector. */
    void (*by_key)(const struct columns *in, void *states);
    void (*along)(const struct columns *in, void *state, double *out);
};

/* The last is zeroed. */
extern const struct formula formulas[];

#endif
