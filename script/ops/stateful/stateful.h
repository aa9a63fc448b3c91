/* What the row functions take from the aggregates: the same accumulators, run along the elements of an array cell. */
#ifndef EDDY_SCRIPT_OPS_STATEFUL_STATEFUL_H
#define EDDY_SCRIPT_OPS_STATEFUL_STATEFUL_H

#include "script/plan/op.h"

/* The aggregate of that name over each cell of `x`, and of `y` if it takes two series; beta regresses `y` on `x`.
 * It is one of those whose accumulator has a fixed size: not first, last, med, percentile, nunique or toArray. */
const struct eddy_term *eddy_reduce_cell(struct eddy_binding *binding, const char *aggregate, const struct eddy_term *x,
                                         const struct eddy_term *y);
/* The running "sum", "prod", "min" or "max" along each cell of `x`, as a cell. */
const struct eddy_term *eddy_scan_cell(struct eddy_binding *binding, const char *aggregate, const struct eddy_term *x);
/* An aggregate of scalars that promote to `element`, if there is a quicker way than by a cell; else NULL. */
const struct eddy_term *eddy_reduce_columns(struct eddy_binding *binding, const char *aggregate,
                                            const struct eddy_term *const *columns, size_t count, eddy_type element);

#endif
