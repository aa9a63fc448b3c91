/* An embedded pipeline, as `eddy run` has it, for timing script against a hand-written loop in the same run. */
#ifndef EDDY_BENCH_ENGINES_WORKBENCH_H
#define EDDY_BENCH_ENGINES_WORKBENCH_H

#include "script/eval/eval.h"

enum { WORKBENCH_SYMBOLS = 4000, WORKBENCH_RING = 1 << 16 };

/* Ticks of 4,000 symbols in random order, about a hundred to a millisecond. */
struct ticks {
    size_t count;
    int64_t *time;
    eddy_symbol *sym; /* at most WORKBENCH_SYMBOLS */
    double *price;
    int64_t *qty;
};

void workbench_open(void);
void workbench_close(void);
/* Ends the program if the script fails. */
void workbench_run(const char *format, ...) EDDY_PRINTF(1);
/* Counted. */
struct eddy_value *workbench_value(const char *expression);
/* The cells of a vector that a variable of the script keeps alive. */
const void *workbench_cells(const char *format, ...) EDDY_PRINTF(1);
/* Also sets the script's variable `name` to a table of them: time, sym, price, qty. */
struct ticks workbench_ticks(const char *name, size_t count, uint64_t seed);

struct workload {
    const char *title;
    size_t rows;
    const char *setup; /* makes the engine `e`, anew for each round; may be NULL */
    const char *timed;
    void (*by_hand)(void); /* may be NULL */
};

/* $WORKLOAD, if set, picks those whose title contains it. */
bool workbench_picks(const char *title);
/* If it is picked, prints the medians of alternating rounds: ns per row of each, and their ratio. */
void workbench_compare(const struct workload *workload);
/* The same for a loop that has a setup of its own. */
void workbench_compare_prepared(const struct workload *workload, void (*prepare_hand)(void));

#endif
