/* Medians and tails of timings. */
#ifndef EDDY_BENCH_PERCENTILE_H
#define EDDY_BENCH_PERCENTILE_H

#include <stdlib.h>

static inline int compare_doubles(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

/* Sorts `values`. `fraction` is from 0 to 1. */
static inline double percentile(double *values, size_t count, double fraction)
{
    qsort(values, count, sizeof *values, compare_doubles);
    return values[(size_t)(fraction * (double)(count - 1))];
}

static inline double median_of(double *values, size_t count)
{
    return percentile(values, count, 0.5);
}

#endif
