/* What the type rules of the stateless operators share. */
#ifndef EDDY_SCRIPT_OPS_STATELESS_RULES_H
#define EDDY_SCRIPT_OPS_STATELESS_RULES_H

#include "script/plan/op.h"

/* A node without state and with one result. NULL if any input is. */
const struct eddy_term *eddy_compute_terms(struct eddy_binding *binding, const struct eddy_step *step, eddy_type type,
                                           struct eddy_site site, const struct eddy_term *const *inputs, size_t count);
#define eddy_compute(binding, step, type, site, ...) \
    eddy_compute_terms(binding, step, type, site, EDDY_TERMS(__VA_ARGS__), EDDY_COUNT((EDDY_TERMS(__VA_ARGS__))))
#define EDDY_SITE(...) ((struct eddy_site){.n = {__VA_ARGS__}})
/* Defines `fn_step` for a step that kernels call through its pointer. Further members may follow. */
#define EDDY_OUT_OF_LINE(fn, ...) \
    static const struct eddy_step fn##_step = {.step_name = #fn, .step = (fn), __VA_ARGS__}

/* A constant: an INT if it fits, else a LONG. */
const struct eddy_term *eddy_integer(struct eddy_binding *binding, int64_t number);
/* The term with cells as `type` has them, without a node where they are so already: an INT serves as a LONG. */
const struct eddy_term *eddy_widened(struct eddy_binding *binding, const struct eddy_term *term, eddy_type type);
/* Argument `slot` as `type`, if it is of that sort: text for STRING, an integer for LONG, a number otherwise. */
const struct eddy_term *eddy_operand(struct eddy_binding *binding, size_t slot, eddy_type type);
const struct eddy_term *eddy_refuse_operand(struct eddy_binding *binding, size_t slot, const char *wanted);

static inline bool eddy_type_is_integral(eddy_type type)
{
    return eddy_type_family(type) == EDDY_FAMILY_LOGICAL || eddy_type_family(type) == EDDY_FAMILY_INTEGER;
}

static inline bool eddy_type_is_string(eddy_type type)
{
    return type == EDDY_STRING || type == EDDY_SYMBOL;
}

/* The type in which two values compare. A time also compares with its count, and a CHAR with text. */
bool eddy_type_comparable(eddy_type a, eddy_type b, eddy_type *type);
/* The units of a temporal type in one day. Not for MONTH. */
int64_t eddy_ticks_per_day(eddy_type temporal);
/* How many digits the scaled integer of a decimal or integer type may have. */
unsigned eddy_type_digits(eddy_type type);
/* The narrowest decimal type with that many digits, or DECIMAL128. */
eddy_type eddy_decimal_type(unsigned digits, unsigned scale);
/* The type that holds any value of two types, each decimal or integer, with `spare` digits more. */
eddy_type eddy_decimal_common_type(eddy_type a, eddy_type b, unsigned spare);

/* One table for each file of rules. */
extern const struct eddy_op eddy_arithmetic_ops[], eddy_comparison_ops[], eddy_cast_ops[], eddy_numeric_ops[],
    eddy_temporal_ops[], eddy_text_ops[], eddy_membership_ops[], eddy_row_ops[], eddy_across_ops[];
extern const struct eddy_builtin eddy_membership_builtins[], eddy_across_builtins[];

#endif
