/* The insides of the runtime and the evaluator, for their own files and the language's built-ins. */
#ifndef EDDY_SCRIPT_EVAL_EVALUATOR_H
#define EDDY_SCRIPT_EVAL_EVALUATOR_H

#include "script/eval/eval.h"
#include "script/eval/internal.h"
#include "script/eval/names.h"

struct eddy_runtime {
    struct eddy_host *host;
    struct eddy_names builtins, constants; /* filled before any script runs, and then read without the lock */
    bool has_language;                     /* built-ins added from now on belong to other layers */
    pthread_mutex_t lock;                  /* for the rest */
    struct eddy_names functions;           /* as "f" and "module::f" */
    struct eddy_names modules;             /* those loaded; true if a script uses it, and not just another module */
    struct eddy_names shared;
    atomic_uint generation; /* rises whenever a name may come to mean another function */
};

/* The variables of a script, or of one call of a function. */
struct eddy_frame {
    struct eddy_names variables;
    bool in_function;
    struct eddy_value *returned;
};

struct eddy_eval {
    struct eddy_runtime *runtime;
    struct eddy_frame *frame, script;
    const struct eddy_scope *scope;
    const char *script_file;    /* while a script runs */
    struct eddy_names resolved; /* what the unqualified function names of scripts meant at `generation` */
    unsigned generation;
    struct eddy_value *thrown; /* the text of the last throw, until it is caught */
    struct eddy_shortcuts *shortcuts;
    struct eddy_kept_kernels *kept_kernels; /* of its queries */
    struct eddy_layout *recent_layout;      /* of the table that it last made of columns */
    const atomic_bool *stop;                /* its own `cancelled`, or that of the evaluator that it helps */
    atomic_bool cancelled;
    bool forked;
    bool may_have_appended; /* since the host last settled */
    bool settled;           /* during this statement */
};

/* What a function value points into. */
struct eddy_closure {
    struct eddy_value value;
    struct eddy_function function;
    struct eddy_box **boxes; /* beside `fixed`: the variables that were fixed to mutable parameters */
    void *context;
    bool foreign; /* a built-in of another layer, which may append to anything */
};

static inline struct eddy_closure *eddy_closure_of(const struct eddy_function *function)
{
    return (struct eddy_closure *)((const char *)function - offsetof(struct eddy_closure, function));
}

static inline uint32_t eddy_node_hash(const struct eddy_ast *node)
{
    return node->hash ? node->hash : eddy_name_hash(node->name);
}

EDDY_INLINE struct eddy_entry *eddy_find_variable(const struct eddy_eval *eval, const struct eddy_ast *name)
{
    return name->module ? NULL : eddy_names_find(&eval->frame->variables, name->name, eddy_node_hash(name));
}

/* NULL in a query, where a name may be a column. */
EDDY_INLINE struct eddy_entry *eddy_find_plain_variable(const struct eddy_eval *eval, const struct eddy_ast *name)
{
    return eval->scope ? NULL : eddy_find_variable(eval, name);
}

static inline int eddy_check_cancelled(const struct eddy_eval *eval, struct eddy_error *err)
{
    if (!atomic_load_explicit(eval->stop, memory_order_relaxed))
        return 0;
    return eddy_fail(err, ECANCELED, "the script was cancelled");
}

/* runtime.c */
struct eddy_closure *eddy_closure_alloc(const char *name);
void eddy_runtime_define(struct eddy_runtime *runtime, const struct eddy_ast *definition);
/* Takes the caller's count on `value`. */
void eddy_bind_variable(struct eddy_eval *eval, const struct eddy_ast *name, struct eddy_value *value);
/* As `share table as name`. */
int eddy_eval_share(struct eddy_eval *eval, const char *name, struct eddy_value *table, struct eddy_error *err);

/* lookup.c */
/* Fails for a name that means nothing, with a near one. */
int eddy_fail_unknown(struct eddy_eval *eval, const struct eddy_ast *name, bool called, struct eddy_error *err);
/* Fails if Eddy leaves the function of this name out on purpose. */
int eddy_refuse_left_out(const char *name, struct eddy_error *err);
int eddy_load_module(struct eddy_eval *eval, const char *name, bool by_script, struct eddy_error *err);

/* expression.c */
struct eddy_value *eddy_evaluate(struct eddy_eval *eval, const struct eddy_ast *node, struct eddy_error *err);
/* The same, but for the ways of operand.c. */
struct eddy_value *eddy_evaluate_plainly(struct eddy_eval *eval, const struct eddy_ast *node, struct eddy_error *err);
/* value[index], where `value` is no function. */
struct eddy_value *eddy_value_index(struct eddy_eval *eval, struct eddy_value *value, struct eddy_value *index,
                                    struct eddy_error *err);
/* The value of a NAME, without waiting for the host to settle: for what is about to be written, not read. */
struct eddy_value *eddy_look_up(struct eddy_eval *eval, const struct eddy_ast *name, struct eddy_error *err);
/* The items of a LIST or TUPLE node, as a tuple. */
struct eddy_value *eddy_evaluate_items(struct eddy_eval *eval, const struct eddy_ast *node, struct eddy_error *err);
/* 1, 0, or a failure. NULL is false. */
int eddy_truth(const struct eddy_value *value, struct eddy_error *err);

/* operand.c */
/* A counted value, or else a number: a scalar whose cell is one word. */
struct eddy_operand {
    struct eddy_value *value;
    eddy_type type;
    int64_t bits;
};

static inline bool eddy_is_number_type(eddy_type type)
{
    return eddy_type_lane(type) <= EDDY_LANE_FLOAT && type != EDDY_VOID && type != EDDY_SYMBOL && type != EDDY_ANY;
}

EDDY_INLINE bool eddy_read_number(const struct eddy_value *value, struct eddy_operand *number)
{
    if (value->form != EDDY_SCALAR || !eddy_is_number_type(value->type))
        return false;
    *number = (struct eddy_operand){NULL, value->type, eddy_cell_load(value->type, value->cells).i};
    return true;
}

/* Takes the operand's count. */
static inline struct eddy_value *eddy_operand_value(const struct eddy_operand *operand)
{
    return operand->value ? operand->value : eddy_stored_scalar_new(operand->type, (eddy_cell){.i = operand->bits});
}

int eddy_evaluate_operand(struct eddy_eval *eval, const struct eddy_ast *node, struct eddy_operand *result,
                          struct eddy_error *err);
/* As eddy_bind_variable. */
void eddy_bind_operand(struct eddy_eval *eval, const struct eddy_ast *name, const struct eddy_operand *operand);

/* shortcut.c */
enum { EDDY_MOST_NUMBERS = 3 };
/* Applies an operator to 1 to that many numbers. False if that takes a kernel, or is an error. */
bool eddy_compute_number(struct eddy_eval *eval, const struct eddy_function *function, const struct eddy_operand *args,
                         size_t count, struct eddy_operand *result);
void eddy_shortcuts_free(struct eddy_shortcuts *shortcuts);

/* call.c */
/* Of a CALL whose arguments are positional, and have been evaluated. */
struct eddy_value *eddy_call_as_written(struct eddy_eval *eval, struct eddy_value *function,
                                        const struct eddy_ast *node, struct eddy_value *const *values,
                                        struct eddy_error *err);
/* Of a CALL or a PARTIAL. */
struct eddy_value *eddy_evaluate_call(struct eddy_eval *eval, const struct eddy_ast *node, struct eddy_error *err);
struct eddy_value *eddy_call_builtin(struct eddy_eval *eval, const char *name, struct eddy_value *const *args,
                                     size_t count, struct eddy_error *err);

/* statement.c */
/* Runs a function's body in the current frame, and leaves any result in its `returned`. */
int eddy_run_body(struct eddy_eval *eval, const struct eddy_ast *body, struct eddy_error *err);

/* place.c */
/* Where the value of an expression is kept, so that it can be changed there. */
struct eddy_place_of_value {
    struct eddy_value **slot;
    pthread_mutex_t *lock;     /* held while the place is open, or NULL */
    struct eddy_value *holder; /* the dictionary that has the slot, or the value itself where nothing keeps it */
    bool is_copy;              /* of part of a variable: it is assigned back */
};

/* Refuses a parameter that is not mutable. */
int eddy_check_writable(const struct eddy_entry *entry, struct eddy_error *err);
int eddy_place_open(struct eddy_eval *eval, const struct eddy_ast *node, struct eddy_place_of_value *place,
                    struct eddy_error *err);
/* Ends a change that gave `status`, and returns the first failure. */
int eddy_place_close(struct eddy_eval *eval, const struct eddy_ast *node, struct eddy_place_of_value *place, int status,
                     struct eddy_error *err);
int eddy_assign(struct eddy_eval *eval, const struct eddy_ast *target, struct eddy_value *value,
                struct eddy_error *err);

/* access.c */
/* value[index] */
struct eddy_value *eddy_value_at(struct eddy_value *value, struct eddy_value *index, struct eddy_error *err);
/* (*slot)[index] = value */
int eddy_value_put(struct eddy_value **slot, struct eddy_value *index, struct eddy_value *value,
                   struct eddy_error *err);
/* The positions that an index picks among `count`, as an INT vector; one that is negative is out of range. */
struct eddy_value *eddy_positions_of(struct eddy_value *index, size_t count, struct eddy_error *err);
/* The elements of a list, or the rows of a table that nobody else changes, at the positions in an INT vector. */
struct eddy_value *eddy_value_pick(const struct eddy_value *value, const struct eddy_value *positions);
/* The order of the rows of these vectors, as an INT vector. */
struct eddy_value *eddy_sorted_positions(struct eddy_value *const *keys, const bool *descending, size_t key_count);
/* These take a scalar, a list, or a table that nobody else changes, whose elements are its rows as dictionaries. */
size_t eddy_sequence_count(const struct eddy_value *sequence);
struct eddy_value *eddy_sequence_item(struct eddy_value *sequence, size_t index);
/* The value itself, or a table's rows now; anything else fails. */
struct eddy_value *eddy_sequence_of(struct eddy_value *value, struct eddy_error *err);

#endif
