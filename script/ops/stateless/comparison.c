/* Comparison, logic and choice. */
#include "script/ops/stateless/comparison.h"

#include "base/symbols.h"
#include "script/ops/ops.h"
#include "script/ops/stateless/decimal.h"
#include "script/ops/stateless/rules.h"
#include "script/plan/graph.h"

#define EDDY_STEP_HEADER "script/ops/stateless/comparison.h"

EDDY_DEFINE_VECTOR_STEP(eddy_int_less, 2);
EDDY_DEFINE_VECTOR_STEP(eddy_int_equal, 2);
EDDY_DEFINE_VECTOR_STEP(eddy_float_less, 2);
EDDY_DEFINE_VECTOR_STEP(eddy_float_equal, 2);
EDDY_DEFINE_STEP(eddy_text_less, 2, 1);
EDDY_DEFINE_STEP(eddy_text_equal, 2, 1);
EDDY_DEFINE_STEP(eddy_refine_time, 1, 1);
EDDY_DEFINE_VECTOR_STEP(eddy_logic_and, 2);
EDDY_DEFINE_VECTOR_STEP(eddy_logic_or, 2);
EDDY_DEFINE_VECTOR_STEP(eddy_logic_not, 1);
EDDY_DEFINE_VECTOR_STEP_AS(eddy_null_test, eddy_null_test_of_number, 1);
EDDY_DEFINE_VECTOR_STEP_AS(eddy_choose, eddy_choose_number, 3);

/* All six comparisons are `<` or `==`, swapped or inverted. */
struct comparison {
    bool equality, swapped, inverted;
};

static const struct comparison equal = {.equality = true}, unequal = {.equality = true, .inverted = true}, less = {0},
                               greater = {.swapped = true}, at_least = {.inverted = true},
                               at_most = {.swapped = true, .inverted = true};

/* A SYMBOL as it is, and constant text as its id; else NULL. A dictionary never forgets, so only an engine adds the
 * text, for the rows that will bring it. */
static const struct eddy_term *symbol_id(struct eddy_binding *binding, const struct eddy_term *term)
{
    if (!term->constant || !eddy_type_is_string(term->type))
        return term->type == EDDY_SYMBOL ? term : NULL;
    eddy_span text = eddy_value_text(term->constant, 0);
    eddy_symbol id = eddy_symbol_find(text);
    bool is_query = binding->plan->vector_meaning && !binding->plan->portable;
    struct eddy_error ignored;
    if (id == 0 && text.length > 0 && (is_query || eddy_symbol_intern(text, &id, &ignored) < 0))
        return NULL;
    return eddy_constant(binding, EDDY_SYMBOL, (eddy_cell){.i = id ? id : EDDY_NULL_INT});
}

static const struct eddy_term *refined(struct eddy_binding *binding, const struct eddy_term *term, eddy_type type)
{
    if (term->type == type || term->type == EDDY_VOID)
        return term;
    return eddy_compute(binding, &eddy_refine_time_step, EDDY_LONG,
                        EDDY_SITE(eddy_type_unit_ns(term->type) / eddy_type_unit_ns(type)), term);
}

static const struct eddy_term *as_decimal(struct eddy_binding *binding, const struct eddy_term *term)
{
    return eddy_type_lane(term->type) == EDDY_LANE_DECIMAL ? term : eddy_cast(binding, term, EDDY_DECIMAL128);
}

bool eddy_type_comparable(eddy_type a, eddy_type b, eddy_type *type)
{
    if (eddy_type_promote(a, b, type))
        return *type != EDDY_ANY && !eddy_type_is_array(*type);
    *type = EDDY_STRING;
    if ((a == EDDY_CHAR && eddy_type_is_string(b)) || (b == EDDY_CHAR && eddy_type_is_string(a)))
        return true;
    *type = EDDY_LONG;
    return (eddy_type_is_temporal(a) && eddy_type_is_integral(b)) ||
           (eddy_type_is_integral(a) && eddy_type_is_temporal(b));
}

static const struct eddy_term *compare(struct eddy_binding *binding, const struct comparison *how,
                                       const struct eddy_term *left, const struct eddy_term *right)
{
    eddy_type type;
    if (!left || !right)
        return NULL;
    if (!eddy_type_comparable(left->type, right->type, &type) || (type == EDDY_DURATION && !how->equality))
        return eddy_bind_fail(binding, NULL, "cannot compare %s with %s", eddy_type_name(left->type).text,
                              eddy_type_name(right->type).text);
    const struct eddy_term *x = how->swapped ? right : left, *y = how->swapped ? left : right;
    const struct eddy_step *step = how->equality ? &eddy_int_equal_step : &eddy_int_less_step;
    if (eddy_type_family(type) == EDDY_FAMILY_TEXT) {
        bool by_id = how->equality && (x->type == EDDY_SYMBOL || y->type == EDDY_SYMBOL);
        const struct eddy_term *x_id = by_id ? symbol_id(binding, x) : NULL,
                               *y_id = x_id ? symbol_id(binding, y) : NULL;
        if (!y_id)
            step = how->equality ? &eddy_text_equal_step : &eddy_text_less_step;
        x = y_id ? x_id : eddy_cast(binding, x, EDDY_STRING);
        y = y_id ? y_id : eddy_cast(binding, y, EDDY_STRING);
    } else if (eddy_type_lane(type) == EDDY_LANE_FLOAT) {
        step = how->equality ? &eddy_float_equal_step : &eddy_float_less_step;
        x = eddy_widened(binding, x, type);
        y = eddy_widened(binding, y, type);
    } else if (eddy_type_lane(type) == EDDY_LANE_DECIMAL) {
        x = eddy_compute(binding, &eddy_decimal_order, EDDY_INT,
                         EDDY_SITE(eddy_type_scale(x->type), eddy_type_scale(y->type)), as_decimal(binding, x),
                         as_decimal(binding, y));
        y = eddy_integer(binding, 0);
    } else if (eddy_type_is_temporal(type)) {
        x = refined(binding, x, type);
        y = refined(binding, y, type);
    }
    return eddy_compute(binding, step, EDDY_BOOL, EDDY_SITE(how->inverted), x, y);
}

static const struct eddy_term *bind_comparison(struct eddy_binding *binding)
{
    return compare(binding, binding->op->data, binding->args[0], binding->args[1]);
}

static const struct eddy_term *bind_logic(struct eddy_binding *binding)
{
    return eddy_compute(binding, binding->op->data, EDDY_BOOL, EDDY_SITE(0), eddy_operand(binding, 0, EDDY_BOOL),
                        eddy_operand(binding, 1, EDDY_BOOL));
}

static const struct eddy_term *bind_not(struct eddy_binding *binding)
{
    return eddy_compute(binding, &eddy_logic_not_step, EDDY_BOOL, EDDY_SITE(0), eddy_operand(binding, 0, EDDY_BOOL));
}

static const struct eddy_term *test_null(struct eddy_binding *binding, const struct eddy_term *term, bool inverted)
{
    if (term->type == EDDY_ANY)
        return eddy_refuse_operand(binding, 0, "a scalar or a vector");
    return eddy_compute(binding, &eddy_null_test_step, EDDY_BOOL, EDDY_SITE(inverted, term->type), term);
}

static const struct eddy_term *bind_is_null(struct eddy_binding *binding)
{
    return test_null(binding, binding->args[0], false);
}

static const struct eddy_term *bind_is_valid(struct eddy_binding *binding)
{
    return test_null(binding, binding->args[0], true);
}

static const struct eddy_term *choose(struct eddy_binding *binding, eddy_type type, const struct eddy_term *condition,
                                      const struct eddy_term *yes, const struct eddy_term *no)
{
    return eddy_compute(binding, &eddy_choose_step, type, EDDY_SITE(type), condition, eddy_widened(binding, yes, type),
                        eddy_widened(binding, no, type));
}

static const struct eddy_term *choose_promoted(struct eddy_binding *binding, const struct eddy_term *condition,
                                               const struct eddy_term *yes, const struct eddy_term *no)
{
    eddy_type type;
    bool found = eddy_type_promote(yes->type, no->type, &type) && type != EDDY_ANY;
    if (!found && !(eddy_type_comparable(yes->type, no->type, &type) && type == EDDY_STRING))
        return eddy_bind_fail(binding, NULL, "no type holds both %s and %s", eddy_type_name(yes->type).text,
                              eddy_type_name(no->type).text);
    return choose(binding, type, condition, yes, no);
}

static const struct eddy_term *bind_iif(struct eddy_binding *binding)
{
    return choose_promoted(binding, eddy_operand(binding, 0, EDDY_BOOL), binding->args[1], binding->args[2]);
}

static const struct eddy_term *bind_extreme(struct eddy_binding *binding)
{
    const struct eddy_term *x = binding->args[0], *y = binding->args[1];
    return choose_promoted(binding, compare(binding, binding->op->data, x, y), y, x);
}

static const struct eddy_term *bind_null_fill(struct eddy_binding *binding)
{
    const struct eddy_term *x = binding->args[0], *y = binding->args[1];
    eddy_type type = x->type == EDDY_VOID ? y->type : x->type;
    if (!eddy_type_storable(y->type, type))
        return eddy_refuse_operand(binding, 1, eddy_type_name(type).text);
    return choose(binding, type, test_null(binding, x, false), y, x);
}

static const struct eddy_term *bind_null_compare(struct eddy_binding *binding)
{
    const struct eddy_value *function = binding->args[0]->constant;
    const struct eddy_op *op = function && function->form == EDDY_FUNCTION ? function->function->op : NULL;
    if (!op || op->bind != bind_comparison)
        return eddy_bind_fail(binding, "func", "must be one of < <= > >= == !=");
    const struct eddy_term *x = binding->args[1], *y = binding->args[2];
    const struct eddy_term *present =
        eddy_apply(binding, "and", test_null(binding, x, true), test_null(binding, y, true));
    const struct eddy_term *result = compare(binding, op->data, x, y);
    const struct eddy_term *null = eddy_constant(binding, EDDY_BOOL, eddy_cell_null(EDDY_BOOL));
    return result && null ? choose(binding, EDDY_BOOL, present, result, null) : NULL;
}

const struct eddy_op eddy_binary_max = {"max", "X, Y", "The larger of X and Y, NULL being the lowest value.",
                                        .bind = bind_extreme, .data = &less};
const struct eddy_op eddy_binary_min = {"min", "X, Y", "The smaller of X and Y, NULL being the lowest value.",
                                        .bind = bind_extreme, .data = &greater};

const struct eddy_op eddy_comparison_ops[] = {
    {"eq", "X, Y", "X == Y; NULL equals NULL.", .bind = bind_comparison, .data = &equal},
    {"ne", "X, Y", "X != Y; NULL equals NULL.", .bind = bind_comparison, .data = &unequal},
    {"lt", "X, Y", "X < Y; NULL is the lowest value.", .bind = bind_comparison, .data = &less},
    {"le", "X, Y", "X <= Y; NULL is the lowest value.", .bind = bind_comparison, .data = &at_most},
    {"gt", "X, Y", "X > Y; NULL is the lowest value.", .bind = bind_comparison, .data = &greater},
    {"ge", "X, Y", "X >= Y; NULL is the lowest value.", .bind = bind_comparison, .data = &at_least},
    {"nullCompare", "func, X, Y", "The comparison func, but NULL if either side is.", .bind = bind_null_compare},
    {"and", "X, Y", "X && Y; NULL if either side is.", .bind = bind_logic, .data = &eddy_logic_and_step},
    {"or", "X, Y", "X || Y; NULL only if both sides are.", .bind = bind_logic, .data = &eddy_logic_or_step},
    {"not", "X", "!X; NULL stays NULL.", .bind = bind_not},
    {"iif", "cond, trueResult, falseResult", "One of two results, both evaluated; NULL where cond is.",
     .bind = bind_iif},
    {"isNull", "X", "Whether X is NULL.", .bind = bind_is_null},
    {"isValid", "X", "Whether X is not NULL.", .bind = bind_is_valid},
    {"nullFill", "X, Y", "Y where X is NULL, in the type of X.", .bind = bind_null_fill},
    {0},
};
