/* What a benchmark prints for bench/report.py: a line for each figure, of fields between tabs.
 *
 *     WORKLOAD  INTERFACE  UNIT  WHO  VALUE  [RATIO]
 *
 * INTERFACE  SDK, script, command or Python: what Eddy is called through. References repeat it.
 * UNIT       such as "ns/row", "ms", "MB" or "M rows/s". Only for one that ends in "/s" is more better.
 *            Percentiles are "ns p50", "ns p99.99" and so on; a workload with four or more is plotted as a curve.
 * WHO        "Eddy", or "Eddy, VARIANT". Anybody else is a reference for Eddy's lines of that workload, interface
 *            and unit.
 * RATIO      on a reference's line, where it ran in turns with Eddy: the median of Eddy's value over its own.
 *            Beside several Eddy lines it is that of the one with no variant.
 *
 * A line that is printed in each of several rounds counts once, by its median.
 * Benchmarks in other languages print the same lines; figure.py does it for Python. A line without tabs is a remark. */
#ifndef EDDY_BENCH_FIGURE_H
#define EDDY_BENCH_FIGURE_H

#include <stdio.h>

struct figure {
    const char *workload, *interface, *unit;
};

/* `ratio` is 0 where there is none. */
static inline void figure_print(struct figure figure, const char *who, double value, double ratio)
{
    printf("%s\t%s\t%s\t%s\t%.5g", figure.workload, figure.interface, figure.unit, who, value);
    if (ratio > 0)
        printf("\t%.4g", ratio);
    printf("\n");
    fflush(stdout);
}

#endif
