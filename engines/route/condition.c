#include "engines/route/route.h"

void eddy_plan_condition(struct eddy_call *call, const char *parameter, const struct eddy_value *code,
                         struct eddy_plan *plan, size_t stream, uint32_t offset)
{
    const struct eddy_term *term = call->failed ? NULL : eddy_plan_expression(plan, code->code, call->err);
    if (term && term->type != EDDY_BOOL) {
        struct eddy_buffer text = {0};
        eddy_ast_format(&text, code->code);
        eddy_arg_fail(call, parameter, "must hold conditions, but <%.200s> gives %s", text.data,
                      eddy_type_name(term->type).text);
        eddy_buffer_free(&text);
    }
    struct eddy_field result = {(char *)parameter, EDDY_BOOL, offset};
    call->failed = call->failed || !term || eddy_plan_store(plan, term, stream, &result, call->err) < 0;
}
