/* The percentile of a whole group, which keeps every value. */
#ifndef EDDY_SCRIPT_OPS_STATEFUL_SELECTION_H
#define EDDY_SCRIPT_OPS_STATEFUL_SELECTION_H

#include "script/plan/step.h"

struct eddy_values {
    struct eddy_buffer doubles; /* no NULL, and no -0 */
    int64_t are_sorted;         /* set by an owner that keeps them so, and neither adds nor merges */
};

/* Its state is a struct eddy_values. */
extern const struct eddy_step eddy_percentile_step;

/* Puts the value of that rank in its place, and returns the one of the next rank, or infinity. */
double eddy_select_rank(double *values, size_t count, size_t rank);

#endif
