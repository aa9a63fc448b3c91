#include "script/ops/stateless/rules.h"

#include "base/clock.h"
#include "script/ops/ops.h"

const struct eddy_op *const eddy_stateless_ops[] = {
    eddy_arithmetic_ops, eddy_comparison_ops, eddy_cast_ops, eddy_numeric_ops, eddy_temporal_ops,
    eddy_text_ops,       eddy_membership_ops, eddy_row_ops,  eddy_across_ops,  NULL};

const struct eddy_builtin *const eddy_whole_vector_builtins[] = {eddy_membership_builtins, eddy_across_builtins, NULL};

const struct eddy_term *eddy_compute_terms(struct eddy_binding *binding, const struct eddy_step *step, eddy_type type,
                                           struct eddy_site site, const struct eddy_term *const *inputs, size_t count)
{
    struct eddy_node_spec spec = {
        .step = step, .inputs = inputs, .input_count = count, .result_types = &type, .result_count = 1, .site = site};
    return eddy_node(binding, &spec);
}

const struct eddy_term *eddy_integer(struct eddy_binding *binding, int64_t number)
{
    return eddy_constant(binding, number > INT32_MIN && number <= INT32_MAX ? EDDY_INT : EDDY_LONG,
                         (eddy_cell){.i = number});
}

const struct eddy_term *eddy_widened(struct eddy_binding *binding, const struct eddy_term *term, eddy_type type)
{
    if (!term)
        return NULL;
    bool wider_integer = eddy_type_family(type) == EDDY_FAMILY_INTEGER && eddy_type_is_integral(term->type) &&
                         eddy_type_size(term->type) <= eddy_type_size(type);
    if (wider_integer || (term->type == EDDY_FLOAT && type == EDDY_DOUBLE))
        return term;
    return eddy_cast(binding, term, type);
}

const struct eddy_term *eddy_refuse_operand(struct eddy_binding *binding, size_t slot, const char *wanted)
{
    const struct eddy_signature *signature = binding->signature;
    const char *name = signature->params[slot < signature->count ? slot : signature->count - 1].name;
    return eddy_bind_fail(binding, name, "must be %s, not %s", wanted, eddy_type_name(binding->args[slot]->type).text);
}

const struct eddy_term *eddy_operand(struct eddy_binding *binding, size_t slot, eddy_type type)
{
    const struct eddy_term *term = binding->args[slot];
    if (term->type == EDDY_VOID)
        return eddy_cast(binding, term, type);
    if (type == EDDY_STRING && !eddy_type_is_string(term->type) && term->type != EDDY_CHAR)
        return eddy_refuse_operand(binding, slot, "text");
    if (type == EDDY_LONG && !eddy_type_is_integral(term->type))
        return eddy_refuse_operand(binding, slot, "an integer");
    if (type != EDDY_STRING && !eddy_type_is_numeric(term->type))
        return eddy_refuse_operand(binding, slot, "a number");
    return eddy_widened(binding, term, type);
}

int64_t eddy_ticks_per_day(eddy_type temporal)
{
    return EDDY_NS_PER_DAY / eddy_type_unit_ns(temporal);
}

unsigned eddy_type_digits(eddy_type type)
{
    static const unsigned digits[64] = {
        [EDDY_BOOL] = 1,  [EDDY_CHAR] = 3,      [EDDY_SHORT] = 5,      [EDDY_INT] = 10,
        [EDDY_LONG] = 19, [EDDY_DECIMAL32] = 9, [EDDY_DECIMAL64] = 18, [EDDY_DECIMAL128] = 38};
    return digits[eddy_type_kind(type)];
}

eddy_type eddy_decimal_type(unsigned digits, unsigned scale)
{
    return EDDY_SCALED(digits <= 9 ? EDDY_DECIMAL32 : digits <= 18 ? EDDY_DECIMAL64 : EDDY_DECIMAL128, scale);
}

static unsigned larger(unsigned a, unsigned b)
{
    return a > b ? a : b;
}

eddy_type eddy_decimal_common_type(eddy_type a, eddy_type b, unsigned spare)
{
    unsigned scale = larger(eddy_type_scale(a), eddy_type_scale(b));
    unsigned whole = larger(eddy_type_digits(a) - eddy_type_scale(a), eddy_type_digits(b) - eddy_type_scale(b));
    return eddy_decimal_type(whole + scale + spare, scale);
}

static bool promote_numbers(eddy_type a, eddy_type b, eddy_type *both)
{
    if (eddy_type_lane(a) == EDDY_LANE_FLOAT || eddy_type_lane(b) == EDDY_LANE_FLOAT)
        *both = EDDY_DOUBLE;
    else if (eddy_type_lane(a) == EDDY_LANE_DECIMAL || eddy_type_lane(b) == EDDY_LANE_DECIMAL)
        *both = eddy_decimal_common_type(a, b, 0);
    else
        *both = larger(a, b); /* the integer kinds are numbered by size */
    return true;
}

static bool promote_temporals(eddy_type a, eddy_type b, eddy_type *both)
{
    *both = eddy_type_unit_ns(a) < eddy_type_unit_ns(b) ? a : b;
    return a != EDDY_MONTH && b != EDDY_MONTH &&
           (eddy_type_family(a) == EDDY_FAMILY_TIME_OF_DAY) == (eddy_type_family(b) == EDDY_FAMILY_TIME_OF_DAY);
}

bool eddy_type_promote(eddy_type a, eddy_type b, eddy_type *both)
{
    *both = a == EDDY_VOID ? b : a;
    if (a == b || a == EDDY_VOID || b == EDDY_VOID)
        return true;
    if (eddy_type_is_array(a) && eddy_type_is_array(b)) {
        bool found = eddy_type_promote(eddy_type_element(a), eddy_type_element(b), both);
        *both = EDDY_ARRAY(*both);
        return found;
    }
    if (eddy_type_is_numeric(a) && eddy_type_is_numeric(b))
        return promote_numbers(a, b, both);
    if (eddy_type_is_temporal(a) && eddy_type_is_temporal(b))
        return promote_temporals(a, b, both);
    *both = a == EDDY_BLOB || b == EDDY_BLOB ? EDDY_BLOB : EDDY_STRING;
    return eddy_type_family(a) == EDDY_FAMILY_TEXT && eddy_type_family(b) == EDDY_FAMILY_TEXT;
}
