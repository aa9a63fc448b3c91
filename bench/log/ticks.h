/* What the benchmarks of the log and of replay share: ticks of 4,000 symbols in random order, whose prices walk. */
#ifndef EDDY_BENCH_LOG_TICKS_H
#define EDDY_BENCH_LOG_TICKS_H

#include "base/schema.h"
#include "bench/figure.h"
#include "shm/namespace.h"

#define OPENING INT64_C(1709285400000000000)

struct tick {
    int64_t time;
    eddy_symbol sym;
    double price;
    int64_t qty;
};

extern struct eddy_schema tick_schema;
extern struct eddy_namespace *space;
extern struct eddy_error err;

/* Opens the namespace of $EDDY_DIR with this data folder. */
void open_bench(const char *data);
/* Ends the program unless it holds. With no `why`, the SDK says. */
void check(bool holds, const char *why);
/* Fills and returns `ticks`, moving `time` on by 10 us a row on average. */
struct tick *next_ticks(struct tick *ticks, size_t count, int64_t *time);
/* In millions of rows a second. */
double rate_since(int64_t start, size_t rows);
double peak_megabytes(void);

/* Memory stays flat if the peak after ten times the rows is that after the usual number. */
void print_peaks(const char *workload, const char *interface, double usual, double tenfold);

#endif
