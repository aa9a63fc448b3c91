/* An operator is one table entry, read by name lookup, argument checks, help, plans, vector calls and SQL.
 * Its type rule turns a call into nodes of a plan: a step of its own, or other operators. */
#ifndef EDDY_SCRIPT_PLAN_OP_H
#define EDDY_SCRIPT_PLAN_OP_H

#include "script/eval/function.h"
#include "script/plan/step_loop.h"

struct eddy_ast;

/* What the planner knows of a term; rules do not read it. */
struct eddy_origin {
    struct eddy_node *node;           /* that computes it, if any */
    const struct eddy_callee *callee; /* of a function that holds row values */
    uint32_t id;
    unsigned flags;
    eddy_type item_type; /* of a window's column of array cells, whose type has no name */
};

/* A value in a plan: a constant of any form, something computed for each row, or a list of terms. The plan owns it.
 * Every function here passes a NULL term on as NULL, and the first failure is kept, so a rule tests nothing between
 * its calls. */
struct eddy_term {
    eddy_type type;              /* of the cell, never an inline array; a constant vector has an array type */
    struct eddy_value *constant; /* or NULL */
    eddy_cell cell;              /* of a constant scalar or vector */
    /* Of a list, which has EDDY_ANY: [a, b], a call's several results, a pair or a tuple. The last two may be constant.
     */
    const struct eddy_term **items;
    size_t item_count;
    size_t length; /* of an array, if it is the same on every row; else 0 */
    struct eddy_origin origin;
};

/* One call of an operator, while its plan is made. */
struct eddy_binding {
    struct eddy_plan *plan;
    const struct eddy_op *op;
    const struct eddy_signature *signature;
    const struct eddy_term **args; /* by slot; NULL where left out */
    size_t count;
    const struct eddy_ast *const *nodes; /* each argument as written; may be NULL, as may each */
};

enum eddy_op_kind {
    /* Given array cells, the planner applies the rule to their elements and maps it over them. */
    EDDY_OP_ELEMENTWISE,
    /* Takes cells as they are, arrays too, and keeps no state: the row functions. */
    EDDY_OP_CELLWISE,
    EDDY_OP_STATE,
    EDDY_OP_AGGREGATE,
};

struct eddy_op {
    const char *name;
    const char *params;  /* as in struct eddy_builtin */
    const char *summary; /* one sentence, for help and the reference */
    enum eddy_op_kind kind;
    const struct eddy_term *(*bind)(struct eddy_binding *binding);
    const void *data;
    /* Set for max and min: the operator that takes over when the call has a second argument. */
    const struct eddy_op *binary;
    /* The parameter, if any, whose constant is taken whole and is never a column or mapped over: the Y of in(), the
     * pair of between(), the weights of mavg(). */
    const char *whole;
};

struct eddy_node_spec {
    const struct eddy_step *step;
    const struct eddy_term *const *inputs; /* constants are fine */
    size_t input_count;
    const eddy_type *result_types; /* several make a list */
    size_t result_count;
    size_t state_size;
    struct eddy_site site;
    size_t data_size; /* the plan copies this much of site.data */
};

/* Adds a node, or finds an equal one. Without state and with constant inputs it is folded. */
const struct eddy_term *eddy_node(struct eddy_binding *binding, const struct eddy_node_spec *spec);
/* Calls another operator by name with positional terms; a NULL in `args` is a failure, not an empty slot. */
const struct eddy_term *eddy_apply_terms(struct eddy_binding *binding, const char *name,
                                         const struct eddy_term *const *args, size_t count);
#define EDDY_TERMS(...) \
    (const struct eddy_term *const[]) \
    { \
        __VA_ARGS__ \
    }
#define eddy_apply(binding, name, ...) \
    eddy_apply_terms(binding, name, EDDY_TERMS(__VA_ARGS__), EDDY_COUNT((EDDY_TERMS(__VA_ARGS__))))

const struct eddy_term *eddy_constant(struct eddy_binding *binding, eddy_type type, eddy_cell cell);
const struct eddy_term *eddy_term_list(struct eddy_binding *binding, const struct eddy_term *const *items,
                                       size_t count);

/* Arguments by name, as in struct eddy_call. Those that give a C value refuse an argument that is not constant. */
const struct eddy_term *eddy_term_arg(const struct eddy_binding *binding, const char *name);
/* Refuses what is not a number, and gives it as a DOUBLE. */
const struct eddy_term *eddy_term_arg_double(struct eddy_binding *binding, const char *name);
int64_t eddy_const_int(struct eddy_binding *binding, const char *name, int64_t absent, int64_t least, int64_t most);
double eddy_const_double(struct eddy_binding *binding, const char *name, double absent);
bool eddy_const_bool(struct eddy_binding *binding, const char *name, bool absent);
int eddy_const_choice(struct eddy_binding *binding, const char *name, const char *const *choices);
/* Fails as "mavg: NAME " and the text; `name` may be NULL. Returns NULL. */
const struct eddy_term *eddy_bind_fail(struct eddy_binding *binding, const char *name, const char *format, ...)
    EDDY_PRINTF(3);
/* The same for a sound call that no plan can run, such as one that looks ahead: SQL then works on whole vectors. */
const struct eddy_term *eddy_bind_needs_vectors(struct eddy_binding *binding, const char *name, const char *format, ...)
    EDDY_PRINTF(3);
bool eddy_bind_failed(const struct eddy_binding *binding);

/* script/ops/ provides the rest. */

/* As cast() does it, for scalars and arrays. */
const struct eddy_term *eddy_cast(struct eddy_binding *binding, const struct eddy_term *term, eddy_type type);
/* Whether a value of one type may be stored in a column of the other, by a cast. */
bool eddy_type_storable(eddy_type from, eddy_type to);
/* The type that holds both, as iif's branches and [a, b] need it. False if there is none. */
bool eddy_type_promote(eddy_type a, eddy_type b, eddy_type *both);

#endif
