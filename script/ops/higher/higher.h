/* The operators that take a function. Their rules plan calls of it, so they work inside the planner. */
#ifndef EDDY_SCRIPT_OPS_HIGHER_HIGHER_H
#define EDDY_SCRIPT_OPS_HIGHER_HIGHER_H

#include "script/plan/planner.h"

/* The argument, or a refusal if it is no function. */
const struct eddy_term *eddy_function_arg(struct eddy_binding *binding, const char *name);
/* The columns that an argument lists as [a, b], or the one that it is, after `spare` slots for the caller to fill. */
struct eddy_arguments eddy_listed_args(struct eddy_binding *binding, const char *name, size_t spare);
/* The values of `term` on the last `rows` rows, as an array. */
const struct eddy_term *eddy_last_rows(struct eddy_binding *binding, const struct eddy_term *term,
                                       const struct eddy_term *rows);
/* Calls a function with arrays as its vectors, on the rows where `wanted` is true. The others give NULL. */
const struct eddy_term *eddy_call_on_windows(struct eddy_plan *plan, const struct eddy_term *function,
                                             const struct eddy_arguments *args, const struct eddy_term *wanted);

extern const struct eddy_op eddy_moving_ops[], eddy_iterate_ops[];

#endif
