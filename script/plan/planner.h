/* What the parts of the planner call in one another. Every function passes a NULL term on, as those of op.h do. */
#ifndef EDDY_SCRIPT_PLAN_PLANNER_H
#define EDDY_SCRIPT_PLAN_PLANNER_H

#include "script/plan/graph.h"

/* Inlining recurses through expressions, statements and calls; this bounds them together. */
enum { EDDY_DEEPEST_PLAN = 2 * EDDY_MAX_NESTING, EDDY_DEEPEST_INLINING = 100 };

/* The arguments of a call. `names` and `nodes` may be NULL, as may each of them; a NULL term is an empty slot. */
struct eddy_arguments {
    const struct eddy_term **terms;
    const char **names;
    const struct eddy_ast **nodes;
    size_t count;
};

struct eddy_local {
    const char *name;
    const struct eddy_term *term;
};

/* A function that no value can stand for, as it holds terms: a closure, or else a partial application. */
struct eddy_callee {
    const struct eddy_term *target; /* a closure's function without its captures, or what the partial applies */
    struct eddy_local *captured;
    size_t captured_count;
    struct eddy_arguments fixed; /* by slot */
};

/* A user function while it is inlined. */
struct eddy_activation {
    const struct eddy_activation *caller;
    const struct eddy_ast *definition;
    struct eddy_buffer locals; /* of struct eddy_local */
};

/* operators.c: operators by name, with no runtime. */

struct eddy_known_op {
    const struct eddy_op *op;
    struct eddy_signature signature;
};

const struct eddy_known_op *eddy_find_op(const char *name);
/* The operator that runs a call with these slots filled: itself, or its binary form. */
struct eddy_known_op eddy_resolve_op(const struct eddy_function *function, bool has_second);
bool eddy_op_takes_whole(const struct eddy_op *op, const struct eddy_signature *signature, size_t slot);
bool eddy_builtin_needs_vectors(const struct eddy_builtin *builtin);

/* apply.c */

/* Runs the rule, mapping an element-wise one over arrays and lists. */
const struct eddy_term *eddy_bind_op(struct eddy_binding *binding);
/* The same for a call that a script wrote: checks that it may stand here, and gives arrays their meaning here. */
const struct eddy_term *eddy_plan_op(struct eddy_binding *binding);
const struct eddy_term *eddy_refuse_state(struct eddy_plan *plan, const char *function, const char *state_function);
/* A binding with no arguments, for casts and calls that the planner makes itself. Failures begin with `label`. */
struct eddy_binding eddy_own_binding(struct eddy_plan *plan, const char *label);

/* control.c */

/* A BOOL that is true where `if` would take `term` as true. */
const struct eddy_term *eddy_truth_term(struct eddy_plan *plan, const struct eddy_term *term);
/* `yes` where `condition` is true, and else `no`, as whole cells or lists of them. */
const struct eddy_term *eddy_pick_term(struct eddy_plan *plan, const struct eddy_term *condition,
                                       const struct eddy_term *yes, const struct eddy_term *no);
/* `term` where `condition` is true, and else NULL. */
const struct eddy_term *eddy_only_where(struct eddy_plan *plan, const struct eddy_term *condition,
                                        const struct eddy_term *term);
/* Where `outer`, which may be absent, and `condition` are both true. */
const struct eddy_term *eddy_narrow_term(struct eddy_plan *plan, const struct eddy_term *outer,
                                         const struct eddy_term *condition);
const struct eddy_term *eddy_negate_term(struct eddy_plan *plan, const struct eddy_term *condition);
/* Whether the group has any row. */
const struct eddy_term *eddy_has_rows_term(struct eddy_plan *plan);
/* The values of a per-row term over the group, as a series. Other terms stay as they are. */
const struct eddy_term *eddy_series_term(struct eddy_plan *plan, const struct eddy_term *term);
/* `term` as a state may hold it. */
const struct eddy_term *eddy_portable_term(struct eddy_plan *plan, const struct eddy_term *term);

/* Span cells in a buffer, each as its length and its bytes. `type` is theirs. */
void eddy_pack_span(struct eddy_buffer *packed, eddy_type type, eddy_span span);
/* The bytes that the packed cell at `at` takes. */
size_t eddy_packed_size(eddy_type type, const char *at);
/* An array of the spans that these bytes hold, all copied to `arena`. */
eddy_span eddy_unpack_spans(eddy_type type, const char *packed, size_t bytes, struct eddy_arena *arena);
/* The type of an array of cells of `type`, which may be arrays themselves: see `item_type`. */
eddy_type eddy_series_type_of(eddy_type type);

/* index.c */

const struct eddy_term *eddy_index_term(struct eddy_plan *plan, const struct eddy_term *value,
                                        const struct eddy_term *index);

/* expression.c. `scope` is NULL outside any function. */

const struct eddy_term *eddy_plan_ast(struct eddy_plan *plan, struct eddy_activation *scope,
                                      const struct eddy_ast *node);
struct eddy_local *eddy_find_local(const struct eddy_activation *scope, const char *name);
void eddy_set_local(struct eddy_activation *scope, const char *name, const struct eddy_term *term);
/* Whether `name` is read anywhere in `node`. */
bool eddy_ast_reads(const struct eddy_ast *node, const char *name);
/* Counts one step of work and one level of depth, which the caller takes back. False past the limits. */
bool eddy_plan_enter(struct eddy_plan *plan);
/* The `count` values of a list, a vector or an array. */
const struct eddy_term *eddy_unpack_term(struct eddy_plan *plan, const struct eddy_term *term, size_t count);
/* Evaluates `node` with these values in place of its children; one that is NULL stays as it is. */
struct eddy_value *eddy_eval_over(struct eddy_eval *eval, const struct eddy_ast *node, struct eddy_value *const *values,
                                  struct eddy_error *err);

/* callee.c */

const struct eddy_term *eddy_call_term(struct eddy_plan *plan, const struct eddy_term *callee,
                                       const struct eddy_arguments *args);
const struct eddy_term *eddy_partial_term(struct eddy_plan *plan, const struct eddy_term *callee,
                                          const struct eddy_arguments *args);
/* Calls any function with array cells standing for vectors: inlined where it can be, and else in the evaluator. */
const struct eddy_term *eddy_call_on_cells(struct eddy_plan *plan, const struct eddy_term *callee,
                                           const struct eddy_arguments *args);
/* The function that a function term finally calls. */
const struct eddy_function *eddy_term_function(const struct eddy_term *callee);

/* The value of a call whose function and arguments are constants. */
const struct eddy_term *eddy_fold_call(struct eddy_plan *plan, const struct eddy_term *callee,
                                       const struct eddy_arguments *args);
/* The flags that any of the arguments has. */
unsigned eddy_argument_flags(const struct eddy_arguments *args);
bool eddy_arguments_constant(const struct eddy_arguments *args);
bool eddy_arguments_have_array(const struct eddy_arguments *args);

/* defined.c */

/* A call of a user function, with `args` by slot: inlined, evaluated now, or left to the evaluator. */
const struct eddy_term *eddy_call_defined(struct eddy_plan *plan, const struct eddy_term *callee,
                                          const struct eddy_arguments *args);
/* Takes back a failure that leaves a call to the evaluator, and makes that call. Other failures stay. */
const struct eddy_term *eddy_call_in_evaluator(struct eddy_plan *plan, const struct eddy_term *callee,
                                               const struct eddy_arguments *args);
/* A list written as [a, b] as the array that it is where names stand for vectors. Other terms stay as they are. */
const struct eddy_term *eddy_packed_term(struct eddy_plan *plan, const struct eddy_term *term);

/* inline.c */

/* The result of a user function's body, with `args` by slot. */
const struct eddy_term *eddy_inline(struct eddy_plan *plan, const struct eddy_term *callee,
                                    const struct eddy_arguments *args);

/* probe.c */

/* What a function would do, found without running anything that has an effect. */
struct eddy_probe {
    struct eddy_value *result;   /* a sample, or NULL if there is no telling; the plan has the count */
    const char *vector_function; /* one that it gives a scalar where a vector is meant */
    bool keeps_state;            /* that one is a state function */
    bool likes_vectors;          /* it takes the size or the elements of a scalar */
    bool branches;
    bool varies; /* it has effects, or reads what may change */
};

struct eddy_probe eddy_probe_call(struct eddy_plan *plan, struct eddy_value *function,
                                  const struct eddy_arguments *args);

/* callout.c */

/* Whether the evaluator can be given these arguments. */
bool eddy_callout_takes(const struct eddy_arguments *args);
/* A call in the evaluator for each row or group. `sample`, the probe's result, gives the types. */
const struct eddy_term *eddy_callout_term(struct eddy_plan *plan, struct eddy_value *function,
                                          const struct eddy_arguments *args, struct eddy_value *sample);
/* The function that `node` calls in the evaluator, or NULL. */
const struct eddy_function *eddy_callout_function(const struct eddy_node *node);
/* Appends the function's name and its constant cells, which are not among the node's inputs. */
void eddy_callout_spell(const struct eddy_node *node, struct eddy_buffer *out);
/* If `term` comes straight from the evaluator, and nothing uses it yet, has it converted to `type` as it comes. */
void eddy_callout_retype(const struct eddy_term *term, eddy_type type);

#endif
