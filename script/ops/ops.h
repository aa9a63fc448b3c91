/* Every function that plans know, and those that need a whole vector. */
#ifndef EDDY_SCRIPT_OPS_OPS_H
#define EDDY_SCRIPT_OPS_OPS_H

#include "script/plan/op.h"

/* Each list ends with NULL, and each table in it with a zeroed entry. */
extern const struct eddy_op *const eddy_stateless_ops[];
extern const struct eddy_op *const eddy_stateful_ops[];
extern const struct eddy_op *const eddy_higher_order_ops[];
extern const struct eddy_builtin *const eddy_whole_vector_builtins[];

/* What max and min are when they have a second argument. */
extern const struct eddy_op eddy_binary_max, eddy_binary_min;

#endif
