/* The mathematical functions, rounding and bar. */
#include "script/ops/stateless/numeric.h"

#include "script/ops/stateless/decimal.h"
#include "script/ops/stateless/division_loop.h"
#include "script/ops/stateless/rules.h"

#include <math.h>

#define EDDY_STEP_HEADER "script/ops/stateless/numeric.h"

EDDY_DEFINE_VECTOR_STEP(eddy_sqrt, 1);
EDDY_DEFINE_STEP(eddy_exp, 1, 1);
EDDY_DEFINE_STEP(eddy_log, 1, 1);
EDDY_DEFINE_STEP(eddy_log2, 1, 1);
EDDY_DEFINE_STEP(eddy_log10, 1, 1);
EDDY_DEFINE_STEP(eddy_sin, 1, 1);
EDDY_DEFINE_STEP(eddy_cos, 1, 1);
EDDY_DEFINE_STEP(eddy_tan, 1, 1);
EDDY_DEFINE_STEP(eddy_asin, 1, 1);
EDDY_DEFINE_STEP(eddy_acos, 1, 1);
EDDY_DEFINE_STEP(eddy_atan, 1, 1);
EDDY_DEFINE_VECTOR_STEP(eddy_fabs, 1);
EDDY_DEFINE_STEP(eddy_pow, 2, 1);
EDDY_DEFINE_VECTOR_STEP(eddy_int_abs, 1);
EDDY_DEFINE_VECTOR_STEP(eddy_float_sign, 1);
EDDY_DEFINE_STEP(eddy_float_whole, 1, 1);
EDDY_DEFINE_STEP(eddy_float_round, 1, 1);
EDDY_DEFINE_DIVISION(eddy_int_bar);
EDDY_DEFINE_STEP(eddy_float_bar, 2, 1);

double eddy_power(double base, double exponent)
{
    /* pow(NaN, 0) and pow(1, NaN) are 1. */
    return isnan(base) || isnan(exponent) ? EDDY_NULL_FLOAT : pow(base, exponent);
}

static void normal_cdf(EDDY_STEP_PARAMS)
{
    out->f = in[1].f > 0 ? eddy_finite(erfc((in[0].f - in[2].f) / in[1].f * M_SQRT1_2) / 2) : EDDY_NULL_FLOAT;
}

EDDY_OUT_OF_LINE(normal_cdf);

/* A step that takes every argument as a DOUBLE. */
static const struct eddy_term *bind_real(struct eddy_binding *binding)
{
    const struct eddy_term *inputs[3];
    for (size_t i = 0; i < binding->signature->count; i++)
        inputs[i] = eddy_operand(binding, i, EDDY_DOUBLE);
    return eddy_compute_terms(binding, binding->op->data, EDDY_DOUBLE, EDDY_SITE(0), inputs, binding->signature->count);
}

static const struct eddy_term *bind_degrees(struct eddy_binding *binding)
{
    return eddy_apply(binding, "mul", eddy_operand(binding, 0, EDDY_DOUBLE),
                      eddy_constant(binding, EDDY_DOUBLE, (eddy_cell){.f = 180 / M_PI}));
}

static const struct eddy_term *bind_abs(struct eddy_binding *binding)
{
    const struct eddy_term *x = binding->args[0];
    if (x->type != EDDY_VOID && !eddy_type_is_numeric(x->type))
        return eddy_refuse_operand(binding, 0, "a number");
    if (eddy_type_lane(x->type) == EDDY_LANE_DECIMAL)
        return eddy_apply(binding, "iif", eddy_apply(binding, "lt", x, eddy_integer(binding, 0)),
                          eddy_apply(binding, "neg", x), x);
    return eddy_compute(binding, eddy_type_lane(x->type) == EDDY_LANE_FLOAT ? &eddy_fabs_step : &eddy_int_abs_step,
                        x->type, EDDY_SITE(0), x);
}

static const struct eddy_term *bind_sign(struct eddy_binding *binding)
{
    return eddy_compute(binding, &eddy_float_sign_step, EDDY_INT, EDDY_SITE(0), eddy_operand(binding, 0, EDDY_DOUBLE));
}

static const struct eddy_term *to_whole(struct eddy_binding *binding, enum eddy_rounding rounding)
{
    const struct eddy_term *x = binding->args[0];
    if (x->type != EDDY_VOID && !eddy_type_is_numeric(x->type))
        return eddy_refuse_operand(binding, 0, "a number");
    if (eddy_type_lane(x->type) == EDDY_LANE_DECIMAL)
        return eddy_compute(binding, &eddy_decimal_to_int, EDDY_LONG, EDDY_SITE(eddy_type_scale(x->type), rounding), x);
    if (eddy_type_lane(x->type) == EDDY_LANE_INT || rounding == EDDY_ROUND_HALF_AWAY)
        return eddy_cast(binding, x, EDDY_LONG);
    return eddy_compute(binding, &eddy_float_whole_step, EDDY_LONG, EDDY_SITE(rounding == EDDY_ROUND_UP), x);
}

static const struct eddy_term *bind_floor(struct eddy_binding *binding)
{
    return to_whole(binding, EDDY_ROUND_DOWN);
}

static const struct eddy_term *bind_ceil(struct eddy_binding *binding)
{
    return to_whole(binding, EDDY_ROUND_UP);
}

static const struct eddy_term *bind_round(struct eddy_binding *binding)
{
    const struct eddy_term *x = binding->args[0];
    int64_t precision = eddy_const_int(binding, "precision", 0, 0, 10);
    if (precision == 0)
        return to_whole(binding, EDDY_ROUND_HALF_AWAY);
    if (eddy_type_lane(x->type) == EDDY_LANE_DECIMAL && eddy_type_scale(x->type) > precision)
        return eddy_cast(binding, eddy_cast(binding, x, EDDY_SCALED(EDDY_DECIMAL128, precision)), EDDY_DOUBLE);
    return eddy_compute(binding, &eddy_float_round_step, EDDY_DOUBLE, EDDY_SITE((int64_t)eddy_power_of_ten(precision)),
                        eddy_operand(binding, 0, EDDY_DOUBLE));
}

/* Days and instants go to the first of a month. */
static const struct eddy_term *bar_of_months(struct eddy_binding *binding, int64_t months, bool up)
{
    const struct eddy_term *x = binding->args[0], *month = eddy_cast(binding, x, EDDY_MONTH);
    if (up) /* a time past its month's first instant belongs to the next */
        month = eddy_apply(binding, "add", month, eddy_apply(binding, "gt", x, eddy_cast(binding, month, x->type)));
    month = eddy_compute(binding, &eddy_int_bar_step, EDDY_MONTH, EDDY_SITE(up), month, eddy_integer(binding, months));
    return eddy_cast(binding, month, x->type);
}

static const struct eddy_term *bind_bar(struct eddy_binding *binding)
{
    const struct eddy_term *x = binding->args[0], *width = binding->args[1];
    bool up = eddy_const_choice(binding, "closed", (const char *const[]){"left", "right", NULL});
    if (width->type == EDDY_DURATION && eddy_type_is_temporal(x->type)) {
        int64_t count;
        if (eddy_duration_in(width->cell.i, EDDY_MONTH, &count) && count > 0 && width->constant)
            return bar_of_months(binding, count, up);
        if (!width->constant || !eddy_duration_in(width->cell.i, x->type, &count))
            return eddy_bind_fail(binding, "interval", "must be a constant, whole number of %s units",
                                  eddy_type_name(x->type).text);
        width = eddy_integer(binding, count);
    } else if (eddy_type_lane(x->type) != EDDY_LANE_INT) {
        x = eddy_operand(binding, 0, EDDY_DOUBLE);
        width = eddy_operand(binding, 1, EDDY_DOUBLE);
    } else if (eddy_type_is_temporal(x->type) || eddy_type_is_integral(x->type)) {
        width = eddy_operand(binding, 1, EDDY_LONG);
    } else {
        return eddy_refuse_operand(binding, 0, "a number or a time");
    }
    if (!x || !width)
        return NULL;
    bool real = eddy_type_lane(x->type) == EDDY_LANE_FLOAT;
    if (width->constant && !(real ? width->cell.f > 0 : width->cell.i > 0))
        return eddy_bind_fail(binding, "interval", "must be above 0");
    const struct eddy_term *bar = eddy_compute(binding, real ? &eddy_float_bar_step : &eddy_int_bar_step,
                                               real ? EDDY_DOUBLE : EDDY_LONG, EDDY_SITE(up), x, width);
    if (up && eddy_type_family(x->type) == EDDY_FAMILY_TIME_OF_DAY)
        bar = eddy_apply(binding, "mod", bar, eddy_integer(binding, eddy_ticks_per_day(x->type)));
    return eddy_cast(binding, bar, binding->args[0]->type);
}

#define REAL(name, summary) #name, "X", summary, .bind = bind_real, .data = &eddy_##name##_step

const struct eddy_op eddy_numeric_ops[] = {
    {"abs", "X", "The absolute value, in the type of X.", .bind = bind_abs},
    {"signum", "X", "-1, 0 or 1, by the sign of X.", .bind = bind_sign},
    {"sign", "X", "The same as signum.", .bind = bind_sign},
    {REAL(sqrt, "The square root; NULL below 0.")},
    {REAL(exp, "e to the power X.")},
    {REAL(log, "The natural logarithm; NULL unless X is above 0.")},
    {REAL(log2, "The logarithm to base 2.")},
    {REAL(log10, "The logarithm to base 10.")},
    {REAL(sin, "The sine of X radians.")},
    {REAL(cos, "The cosine of X radians.")},
    {REAL(tan, "The tangent of X radians.")},
    {REAL(asin, "The arc sine, in radians.")},
    {REAL(acos, "The arc cosine, in radians.")},
    {REAL(atan, "The arc tangent, in radians.")},
    {"rad2deg", "X", "Radians as degrees.", .bind = bind_degrees},
    {"pow", "X, Y", "X to the power Y; NULL if that is not a real number.", .bind = bind_real, .data = &eddy_pow_step},
    {"cdfNormal", "mean, stdev, X", "The probability that a normal variable is at most X.", .bind = bind_real,
     .data = &normal_cdf_step},
    {"floor", "X", "The largest LONG that is not above X.", .bind = bind_floor},
    {"ceil", "X", "The smallest LONG that is not below X.", .bind = bind_ceil},
    {"round", "X, [precision=0]", "The nearest LONG, or DOUBLE with 1 to 10 decimals; halves go away from zero.",
     .bind = bind_round},
    {"bar", "X, interval, [closed='left']", "X rounded down, or with 'right' up, to a multiple of interval.",
     .bind = bind_bar},
    {0},
};
