/* An operator on whole values, as a kernel whose streams are their cells. */
#ifndef EDDY_SCRIPT_PLAN_VECTORS_H
#define EDDY_SCRIPT_PLAN_VECTORS_H

#include "script/plan/planner.h"

struct eddy_vector_call {
    struct eddy_eval *eval; /* may be NULL */
    const struct eddy_op *op;
    const struct eddy_signature *signature;
    struct eddy_value *const *args; /* by slot */
    const struct eddy_ast *const *nodes;
    size_t count;
    struct eddy_error *err;
};

/* Runs the operator with each vector, and each vector in a tuple, as a column. */
struct eddy_value *eddy_run_on_vectors(const struct eddy_vector_call *call);

#endif
