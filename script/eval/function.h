/* Function values, built-ins, and the one binder that checks their arguments. */
#ifndef EDDY_SCRIPT_EVAL_FUNCTION_H
#define EDDY_SCRIPT_EVAL_FUNCTION_H

#include "base/schema.h"
#include "script/eval/value.h"

struct eddy_eval;
struct eddy_call;

/* A function that works on whole values. Those that work row by row are operators (script/plan/op.h).
 * One whose name ends in ! may change its first argument in place. */
struct eddy_builtin {
    const char *name;
    /* As the manual has it: "X, window, [minPeriods]", "[warmup=false]", "args...". A default is only shown. */
    const char *params;
    const char *summary; /* one sentence, for help and the reference */
    struct eddy_value *(*call)(struct eddy_call *call);
    const void *data;
};

struct eddy_signature {
    struct eddy_parameter {
        const char *name;
        bool optional;
        bool is_mutable; /* the function may change it in place */
    } * params;
    size_t count;
    bool variadic; /* the last takes any number */
};

/* A parameter may have two names: "filename|file". */
bool eddy_parameter_is_named(const struct eddy_parameter *parameter, const char *name);
/* Reads `params` as struct eddy_builtin has it. */
void eddy_signature_parse(struct eddy_signature *signature, const char *params);
void eddy_signature_free(struct eddy_signature *signature);

/* Finds the parameter of each argument, and refuses one too many, an unknown or repeated name, and a missing one.
 * `names` has NULL for a positional argument, and `given` false for an empty slot. Returns the number of slots that
 * the call needs, at least the signature's count. */
int eddy_signature_bind(const struct eddy_signature *signature, const char *function, const char *const *names,
                        const bool *given, size_t count, size_t *slot_of_argument, struct eddy_error *err);

/* Exactly one of `definition`, `target` and the pair `builtin` and `op` is set. A name may be both a built-in and an
 * operator: plans use the operator, and the evaluator the built-in. */
struct eddy_function {
    const char *name;
    struct eddy_signature signature;
    const struct eddy_builtin *builtin;
    const struct eddy_op *op;
    const struct eddy_ast *definition; /* a FUNCTION */
    struct eddy_value *captured;       /* of an anonymous one: a dictionary of locals by name, or NULL */
    struct eddy_value *target;         /* a partial application of this function ... */
    struct eddy_value **fixed;         /* ... with these arguments, by slot; NULL where one is left open */
    size_t fixed_count;
};

/* The function that a FUNCTION node defines. `captured` is as above. */
struct eddy_value *eddy_closure_new(const struct eddy_ast *definition, struct eddy_value *captured);

struct eddy_call {
    struct eddy_eval *eval;
    const struct eddy_function *function;
    struct eddy_value **args;      /* by slot, borrowed; NULL where left out */
    const struct eddy_ast **nodes; /* each argument as written, or NULL */
    size_t count;
    struct eddy_error *err;
    bool failed;
};

/* Arguments by name. One that is left out, is an untyped NULL, or that this function does not have, gives `absent` or
 * NULL. A bad one fills the error, naming function and parameter, and sets `failed`; the first failure is kept, so a
 * built-in reads all its arguments and then tests `failed` once. All results are borrowed. */
struct eddy_value *eddy_arg(const struct eddy_call *call, const char *name);
int64_t eddy_arg_int(struct eddy_call *call, const char *name, int64_t absent, int64_t least, int64_t most);
double eddy_arg_double(struct eddy_call *call, const char *name, double absent);
bool eddy_arg_bool(struct eddy_call *call, const char *name, bool absent);
const char *eddy_arg_text(struct eddy_call *call, const char *name, const char *absent);
/* A type constant or a type's name. */
eddy_type eddy_arg_type(struct eddy_call *call, const char *name, eddy_type absent);
/* The position of the argument in `choices`, which ends with NULL; 0 if absent. */
int eddy_arg_choice(struct eddy_call *call, const char *name, const char *const *choices);
struct eddy_value *eddy_arg_function(struct eddy_call *call, const char *name);
/* A memory table, or an object that acts as a table. */
struct eddy_value *eddy_arg_table(struct eddy_call *call, const char *name);
/* One name or a vector of up to `most` names, as columns of `schema`. Returns how many. */
size_t eddy_arg_columns(struct eddy_call *call, const char *name, const struct eddy_schema *schema,
                        const struct eddy_field **columns, size_t most);
/* Fails as the above do: "createX: NAME " and the text, pointing at the argument. Returns -EINVAL. */
int eddy_arg_fail(struct eddy_call *call, const char *name, const char *format, ...) EDDY_PRINTF(3);

/* The table that the arguments from slot `first` on describe, in either form that table() takes. */
struct eddy_value *eddy_arg_new_table(struct eddy_call *call, size_t first);

#endif
