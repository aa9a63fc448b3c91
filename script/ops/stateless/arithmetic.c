/* The arithmetic operators. */
#include "script/ops/stateless/arithmetic.h"

#include "script/ops/stateless/decimal.h"
#include "script/ops/stateless/division_loop.h"
#include "script/ops/stateless/rules.h"

#include <string.h>

#define EDDY_STEP_HEADER "script/ops/stateless/arithmetic.h"

EDDY_DEFINE_VECTOR_STEP(eddy_int_add, 2);
EDDY_DEFINE_VECTOR_STEP(eddy_int_sub, 2);
EDDY_DEFINE_VECTOR_STEP(eddy_int_mul, 2);
EDDY_DEFINE_DIVISION(eddy_int_div);
EDDY_DEFINE_DIVISION(eddy_int_mod);
EDDY_DEFINE_VECTOR_STEP(eddy_int_and, 2);
EDDY_DEFINE_VECTOR_STEP(eddy_int_or, 2);
EDDY_DEFINE_VECTOR_STEP(eddy_int_xor, 2);
EDDY_DEFINE_STEP(eddy_int_lshift, 2, 1);
EDDY_DEFINE_STEP(eddy_int_rshift, 2, 1);
EDDY_DEFINE_VECTOR_STEP(eddy_int_neg, 1);
EDDY_DEFINE_STEP(eddy_clock_add, 2, 1);
EDDY_DEFINE_VECTOR_STEP(eddy_float_add, 2, .takes_infinity = 3, .unchecked_name = "eddy_float_add_unchecked");
EDDY_DEFINE_VECTOR_STEP(eddy_float_sub, 2, .takes_infinity = 3, .unchecked_name = "eddy_float_sub_unchecked");
EDDY_DEFINE_VECTOR_STEP(eddy_float_mul, 2, .takes_infinity = 3, .unchecked_name = "eddy_float_mul_unchecked");
EDDY_DEFINE_VECTOR_STEP(eddy_float_div, 2, .takes_infinity = 1, .unchecked_name = "eddy_float_div_unchecked");
EDDY_DEFINE_STEP(eddy_float_mod, 2, 1);
EDDY_DEFINE_VECTOR_STEP(eddy_float_neg, 1);

static void join_text(EDDY_STEP_PARAMS)
{
    eddy_span a = in[0].s, b = in[1].s;
    if (a.length == 0 || b.length == 0) {
        out->s = a.length ? a : b;
        return;
    }
    char *joined = eddy_arena_alloc(&run->scratch, a.length + b.length);
    memcpy(joined, a.data, a.length);
    memcpy(joined + a.length, b.data, b.length);
    out->s = (eddy_span){joined, a.length + b.length};
}

EDDY_OUT_OF_LINE(join_text);

/* An operator's step for each lane; NULL where it has none. */
struct arithmetic {
    const struct eddy_step *integer, *floating, *decimal;
};

static const struct arithmetic adding = {&eddy_int_add_step, &eddy_float_add_step, &eddy_decimal_add};
static const struct arithmetic subtracting = {&eddy_int_sub_step, &eddy_float_sub_step, &eddy_decimal_sub};
static const struct arithmetic multiplying = {&eddy_int_mul_step, &eddy_float_mul_step, &eddy_decimal_mul};
static const struct arithmetic dividing = {&eddy_int_div_step, &eddy_float_div_step, &eddy_decimal_div};
static const struct arithmetic remaining = {&eddy_int_mod_step, &eddy_float_mod_step, &eddy_decimal_mod};

static const struct eddy_term *on_decimals(struct eddy_binding *binding, eddy_type a, eddy_type b)
{
    const struct arithmetic *arithmetic = binding->op->data;
    unsigned left = eddy_type_scale(a), right = eddy_type_scale(b);
    eddy_type type = eddy_decimal_common_type(a, b, arithmetic != &remaining);
    if (arithmetic == &dividing)
        type = eddy_decimal_type(eddy_type_digits(a) + right, left);
    if (arithmetic == &multiplying) {
        if (left + right > EDDY_DECIMAL_DIGITS)
            return eddy_bind_fail(binding, NULL, "the product would have %u decimals; the most is 38", left + right);
        type = eddy_decimal_type(eddy_type_digits(a) + eddy_type_digits(b), left + right);
    }
    const struct eddy_term *x = binding->args[0], *y = binding->args[1];
    if (eddy_type_lane(x->type) != EDDY_LANE_DECIMAL)
        x = eddy_cast(binding, x, EDDY_SCALED(EDDY_DECIMAL128, left));
    if (eddy_type_lane(y->type) != EDDY_LANE_DECIMAL)
        y = eddy_cast(binding, y, EDDY_SCALED(EDDY_DECIMAL128, right));
    return eddy_compute(binding, arithmetic->decimal, type, EDDY_SITE(left, right), x, y);
}

static const struct eddy_term *on_numbers(struct eddy_binding *binding, eddy_type a, eddy_type b)
{
    const struct arithmetic *arithmetic = binding->op->data;
    eddy_type type = a == EDDY_LONG || b == EDDY_LONG ? EDDY_LONG : EDDY_INT;
    const struct eddy_step *step = arithmetic->integer;
    if (eddy_type_lane(a) == EDDY_LANE_FLOAT || eddy_type_lane(b) == EDDY_LANE_FLOAT) {
        type = a == b ? a : EDDY_DOUBLE;
        step = arithmetic->floating;
    } else if (eddy_type_lane(a) == EDDY_LANE_DECIMAL || eddy_type_lane(b) == EDDY_LANE_DECIMAL) {
        if (arithmetic->decimal)
            return on_decimals(binding, a, b);
        step = NULL;
    }
    if (!step)
        return eddy_refuse_operand(binding, eddy_type_is_integral(a), "an integer");
    return eddy_compute(binding, step, type, EDDY_SITE(eddy_type_size(type)),
                        eddy_widened(binding, binding->args[0], type), eddy_widened(binding, binding->args[1], type));
}

static const struct eddy_term *moved(struct eddy_binding *binding, const struct eddy_term *value,
                                     const struct eddy_term *by)
{
    const struct arithmetic *arithmetic = binding->op->data;
    if (eddy_type_family(value->type) == EDDY_FAMILY_TIME_OF_DAY)
        return eddy_compute(binding, &eddy_clock_add_step, value->type,
                            EDDY_SITE(eddy_ticks_per_day(value->type), arithmetic == &adding ? 1 : -1), value, by);
    return eddy_compute(binding, arithmetic->integer, value->type, EDDY_SITE(eddy_type_size(value->type)), value, by);
}

static const struct eddy_term *bind_arithmetic(struct eddy_binding *binding)
{
    const struct arithmetic *arithmetic = binding->op->data;
    const struct eddy_term *x = binding->args[0], *y = binding->args[1];
    eddy_type a = x->type ? x->type : y->type ? y->type : EDDY_INT, b = y->type ? y->type : a;
    if (eddy_type_is_numeric(a) && eddy_type_is_numeric(b))
        return on_numbers(binding, a, b);
    bool text = eddy_type_is_string(a) || eddy_type_is_string(b);
    if (arithmetic == &adding && text && (eddy_type_is_string(a) || a == EDDY_CHAR) &&
        (eddy_type_is_string(b) || b == EDDY_CHAR))
        return eddy_compute(binding, &join_text_step, EDDY_STRING, EDDY_SITE(0), eddy_operand(binding, 0, EDDY_STRING),
                            eddy_operand(binding, 1, EDDY_STRING));
    if (eddy_type_is_temporal(a) &&
        ((arithmetic == &subtracting && a == b) || (arithmetic == &remaining && eddy_type_is_integral(b)))) {
        eddy_type count = eddy_type_size(a) == 8 || b == EDDY_LONG ? EDDY_LONG : EDDY_INT;
        return eddy_compute(binding, arithmetic->integer, count, EDDY_SITE(eddy_type_size(count)), x, y);
    }
    if ((arithmetic == &adding || arithmetic == &subtracting) && eddy_type_is_temporal(x->type) &&
        (eddy_type_is_integral(b) || y->type == EDDY_VOID))
        return moved(binding, x, y);
    /* DolphinDB's manual often writes start + timestamp(1..n). */
    if (arithmetic == &adding && a == b && eddy_type_family(a) == EDDY_FAMILY_INSTANT)
        return moved(binding, x, y);
    if (arithmetic == &adding && eddy_type_is_temporal(b) && (eddy_type_is_integral(a) || x->type == EDDY_VOID))
        return moved(binding, y, x);
    return eddy_bind_fail(binding, NULL, "cannot take %s and %s%s", eddy_type_name(a).text, eddy_type_name(b).text,
                          a == EDDY_DURATION || b == EDDY_DURATION ? "; temporalAdd moves a time by a duration" : "");
}

static const struct eddy_term *bind_ratio(struct eddy_binding *binding)
{
    return eddy_compute(binding, &eddy_float_div_step, EDDY_DOUBLE, EDDY_SITE(8), eddy_operand(binding, 0, EDDY_DOUBLE),
                        eddy_operand(binding, 1, EDDY_DOUBLE));
}

static const struct eddy_term *bind_neg(struct eddy_binding *binding)
{
    const struct eddy_term *x = binding->args[0];
    if (x->type == EDDY_DURATION && x->constant) {
        int64_t duration = eddy_value_cell(x->constant, 0).i;
        return eddy_constant(
            binding, EDDY_DURATION,
            (eddy_cell){.i = eddy_duration(-eddy_duration_amount(duration), eddy_duration_unit(duration))});
    }
    if (x->type != EDDY_VOID && !eddy_type_is_numeric(x->type))
        return eddy_refuse_operand(binding, 0, "a number");
    if (eddy_type_lane(x->type) == EDDY_LANE_DECIMAL)
        return eddy_compute(binding, &eddy_decimal_sub, x->type, EDDY_SITE(0),
                            eddy_constant(binding, x->type, (eddy_cell){.d = 0}), x);
    return eddy_compute(binding, eddy_type_lane(x->type) == EDDY_LANE_FLOAT ? &eddy_float_neg_step : &eddy_int_neg_step,
                        x->type == EDDY_BOOL ? EDDY_INT : x->type, EDDY_SITE(0), x);
}

#define BITS(step) \
    .bind = bind_arithmetic, .data = &(const struct arithmetic) \
    { \
        .integer = &(step) \
    }

const struct eddy_op eddy_arithmetic_ops[] = {
    {"add", "X, Y", "X + Y: adds numbers, moves a time by its own unit, or joins text.", .bind = bind_arithmetic,
     .data = &adding},
    {"sub", "X, Y", "X - Y; of two times of one type, the count of units between them.", .bind = bind_arithmetic,
     .data = &subtracting},
    {"mul", "X, Y", "X * Y.", .bind = bind_arithmetic, .data = &multiplying},
    {"div", "X, Y", "X / Y, rounded down for two integers; NULL if Y is 0.", .bind = bind_arithmetic,
     .data = &dividing},
    {"mod", "X, Y", "X % Y, with the sign of Y.", .bind = bind_arithmetic, .data = &remaining},
    {"ratio", "X, Y", "X \\ Y: true division, as a DOUBLE.", .bind = bind_ratio},
    {"neg", "X", "-X.", .bind = bind_neg},
    {"bitAnd", "X, Y", "X & Y, bit by bit.", BITS(eddy_int_and_step)},
    {"bitOr", "X, Y", "X | Y, bit by bit.", BITS(eddy_int_or_step)},
    {"bitXor", "X, Y", "X ^ Y, bit by bit.", BITS(eddy_int_xor_step)},
    {"lshift", "X, bits", "X << bits.", BITS(eddy_int_lshift_step)},
    {"rshift", "X, bits", "X >> bits, keeping the sign.", BITS(eddy_int_rshift_step)},
    {0},
};
