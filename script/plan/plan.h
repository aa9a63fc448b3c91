/* A plan is a typed expression graph: user functions inlined, casts explicit, common terms shared.
 * Declare the inputs, plan the expressions, say where their results go, and build a kernel.
 * Inputs and outputs lie in numbered streams, each an array of rows; a vector is a stream of one-cell rows. */
#ifndef EDDY_SCRIPT_PLAN_PLAN_H
#define EDDY_SCRIPT_PLAN_PLAN_H

#include "script/eval/eval.h"
#include "script/plan/op.h"

enum eddy_plan_mode {
    /* A result for each row. State functions and aggregates are refused. */
    EDDY_PLAN_STATELESS,
    /* A result for each row, with state for each key. Aggregates are refused. */
    EDDY_PLAN_ROWS,
    /* A result for each window or group: `step` takes its rows, and `emit` gives the results. Outside an aggregate only
     * inputs that are `per_group` may appear. A defg is inlined where it can be, and otherwise gets vectors. */
    EDDY_PLAN_GROUPS,
};

struct eddy_plan;

/* Script variables and functions are looked up in `eval` while expressions are planned, and not after. */
struct eddy_plan *eddy_plan_new(struct eddy_eval *eval, enum eddy_plan_mode mode);
void eddy_plan_free(struct eddy_plan *plan);
/* For SQL and vectors: a plain def may call state functions, as they have their vector meaning there. */
void eddy_plan_allow_vector_meaning(struct eddy_plan *plan);
/* For joins, where a right column is a vector: x - avg(x) then keeps the group's rows, as it does in a defg. */
void eddy_plan_allow_rows_beside_aggregates(struct eddy_plan *plan);
/* For states that are saved: they then hold text in place of SYMBOL ids, which another dictionary would misread. */
void eddy_plan_keep_state_portable(struct eddy_plan *plan);
/* For one key or group at a time: all rows of a call of `step` have states[0], and `states` needs no other element. */
void eddy_plan_keep_one_state(struct eddy_plan *plan);

/* Asks for the kernel's `step_columns`. The plan's first input must be stream 0, and have no inline array. */
void eddy_plan_read_columns(struct eddy_plan *plan);
/* Compiles the kernel's `merge` too. */
void eddy_plan_merge_often(struct eddy_plan *plan);
/* Asks for the kernel's `step_gated`, with this gap. The plan's first input must be all that `step` reads. */
void eddy_plan_gate(struct eddy_plan *plan, int64_t gap);

struct eddy_plan_input {
    size_t stream;
    const struct eddy_schema *schema; /* copied. Of equal names, the one declared first wins */
    const char *qualifier;            /* t in t.col; may be NULL */
    bool per_group;                   /* read by `emit`, not by `step` */
};

void eddy_plan_add_input(struct eddy_plan *plan, const struct eddy_plan_input *input);
/* A column without its name, such as an engine's key. */
const struct eddy_term *eddy_plan_field(struct eddy_plan *plan, size_t stream, const struct eddy_field *field);

/* Fails with ENOTSUP where the expression is sound but needs whole vectors (rank, next, an aggregate among rows):
 * SQL then evaluates it group by group, and an engine passes the refusal on. Without vector meaning, a column outside
 * an aggregate fails with EDOM. A plan that failed is only freed. */
const struct eddy_term *eddy_plan_expression(struct eddy_plan *plan, const struct eddy_ast *expression,
                                             struct eddy_error *err);
/* Whether a node is a list of metrics, and not one constant array: 1 2 3, or [1, 2, 3] nested in such a list. */
bool eddy_lists_metrics(const struct eddy_ast *node, bool is_nested);
/* Plans metacode, or a tuple of it, as one flat list with a term for each result. */
const struct eddy_term *eddy_plan_metrics(struct eddy_plan *plan, struct eddy_value *metrics, struct eddy_error *err);
/* The metrics of a group that have a value for each of its rows: a plan for them, and pointers to their terms. */
struct eddy_row_metrics {
    struct eddy_plan *plan;
    struct eddy_buffer terms;
};
/* As eddy_plan_metrics, but appends pointers to `terms`. A metric with a column outside any aggregate is not refused:
 * it is planned in `rows`, and its place in `terms` is NULL. */
int eddy_plan_metrics_apart(struct eddy_plan *plan, struct eddy_value *metrics, struct eddy_buffer *terms,
                            struct eddy_row_metrics *rows, struct eddy_error *err);
/* Stores `term` in this column of an output stream, converted as an insert would; a refusal names the column. */
int eddy_plan_store(struct eddy_plan *plan, const struct eddy_term *term, size_t stream,
                    const struct eddy_field *column, struct eddy_error *err);

/* Appends the plan for a person to read, saying which calls go to the evaluator. */
void eddy_plan_explain(const struct eddy_plan *plan, struct eddy_buffer *out);

/* Whether a built-in only computes a result from its arguments. */
bool eddy_builtin_is_pure(const struct eddy_builtin *builtin);
/* Calls an operator on whole values, with its arguments by slot: a state function treats a vector as one key. */
struct eddy_value *eddy_op_call(struct eddy_call *call);
/* A scalar, pair, vector or tuple as cast() converts it. It needs no evaluator. */
struct eddy_value *eddy_value_cast(struct eddy_value *value, eddy_type type, struct eddy_error *err);
/* A sink that takes rows of `schema`, converts them by position as an insert would, and passes them on to `target`,
 * which it owns, after a failure too. It is `target` itself if the layouts are the same. */
struct eddy_sink *eddy_converting_sink(const struct eddy_schema *schema, struct eddy_sink *target,
                                       struct eddy_error *err);

#endif
