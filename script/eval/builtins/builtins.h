/* The language's own built-ins, and the checks that they share. */
#ifndef EDDY_SCRIPT_EVAL_BUILTINS_BUILTINS_H
#define EDDY_SCRIPT_EVAL_BUILTINS_BUILTINS_H

#include "script/eval/evaluator.h"

extern const struct eddy_builtin eddy_vector_builtins[], eddy_order_builtins[], eddy_table_builtins[],
    eddy_dictionary_builtins[], eddy_object_builtins[], eddy_functional_builtins[], eddy_random_builtins[],
    eddy_system_builtins[];

/* Fails as "f: NAME must be `expected`, not ..." for the argument in `slot`. */
static inline struct eddy_value *eddy_wrong_arg(struct eddy_call *call, size_t slot, const char *expected)
{
    eddy_arg_fail(call, call->function->signature.params[slot].name, "must be %s, not %s", expected,
                  eddy_describe(call->args[slot]).text);
    return NULL;
}

/* Passes a result on, or puts the built-in's name before its failure. */
static inline struct eddy_value *eddy_as_result(struct eddy_call *call, struct eddy_value *result)
{
    if (!result && !call->failed)
        eddy_error_prefix(call->err, "%s", call->function->name);
    call->failed |= !result;
    return result;
}

/* What a built-in that changes its first argument gives, after a change that gave `status`. */
static inline struct eddy_value *eddy_changed(struct eddy_call *call, int status)
{
    return eddy_as_result(call, status < 0 ? NULL : eddy_ref(call->args[0]));
}

/* The argument in `slot` as eddy_sequence_of gives it. */
static inline struct eddy_value *eddy_sequence_arg(struct eddy_call *call, size_t slot)
{
    if (call->args[slot]->form > EDDY_TUPLE && !eddy_table_schema(call->args[slot]))
        return eddy_wrong_arg(call, slot, "a vector, a tuple or a table");
    return call->failed ? NULL : eddy_as_result(call, eddy_sequence_of(call->args[slot], call->err));
}

/* A vector of `count` undefined cells, unless that is too many or the call has failed. */
static inline struct eddy_value *eddy_sized_vector(struct eddy_call *call, eddy_type type, uint64_t count)
{
    if (call->failed || eddy_vector_check_size(type, count, call->err) < 0)
        return eddy_as_result(call, NULL);
    return eddy_vector_new(type, count);
}

/* Runs `change` on the first argument, which must be an ordinary table, under its lock. */
struct eddy_value *eddy_change_table(struct eddy_call *call,
                                     struct eddy_value *(*change)(struct eddy_call *call, struct eddy_value *table));

#endif
