/* segmentby on whole vectors, where its function may also be an aggregate or need all of a segment at once. */
#include "script/plan/native.h"
#include "script/plan/plan.h"

static struct eddy_value *call_builtin(struct eddy_call *call, const char *name, struct eddy_value *const *args,
                                       size_t count)
{
    EDDY_HELD struct eddy_value *function = eddy_runtime_builtin(eddy_eval_runtime(call->eval), name);
    struct eddy_value *result = eddy_eval_call(call->eval, function, args, NULL, count, call->err);
    if (!result)
        eddy_error_prefix(call->err, "segmentby");
    return result;
}

static struct eddy_value *segmentby(struct eddy_call *call)
{
    struct eddy_value *function = eddy_arg_function(call, "func"), *segment = call->args[2];
    if (call->failed)
        return NULL;
    const struct eddy_op *op = function->function->op;
    if (segment->form != EDDY_VECTOR || eddy_type_is_array(segment->type) || (op && op->kind == EDDY_OP_STATE))
        return eddy_op_call(call);
    EDDY_HELD struct eddy_value *numbers = eddy_vector_new(EDDY_INT, segment->count);
    int32_t number = 0;
    for (size_t i = 0; i < segment->count; i++) {
        number +=
            i > 0 && eddy_cell_compare(segment->type, eddy_value_cell(segment, i - 1), eddy_value_cell(segment, i));
        ((int32_t *)numbers->cells)[i] = number;
    }
    return call_builtin(call, "contextby", (struct eddy_value *[]){function, call->args[1], numbers}, 3);
}

const struct eddy_builtin eddy_higher_order_builtins[] = {
    {"segmentby", "func, funcArgs, segment",
     "func(funcArgs), started afresh wherever segment differs from the row before.", .call = segmentby},
    {0},
};
