#include "script/ops/stateless/decimal.h"

#include "base/error.h"
#include "script/ops/stateless/cast.h"
#include "script/plan/step_loop.h"

#include <ctype.h>
#include <math.h>

typedef unsigned __int128 magnitude;

eddy_int128 eddy_power_of_ten(int64_t exponent)
{
    return exponent <= 19 ? eddy_small_power_of_ten(exponent)
                          : (eddy_int128)eddy_small_power_of_ten(19) * eddy_small_power_of_ten(exponent - 19);
}

static magnitude magnitude_of(eddy_int128 x)
{
    return x < 0 ? 0 - (magnitude)x : (magnitude)x;
}

static bool fits(eddy_int128 x, int64_t digits)
{
    return magnitude_of(x) < (magnitude)eddy_power_of_ten(digits);
}

/* False if it overflows 128 bits. */
static bool scale_up(eddy_int128 *x, int64_t places)
{
    __int128 scaled = *x;
    if (places > 0 && __builtin_mul_overflow(*x, eddy_power_of_ten(places), &scaled))
        return false;
    *x = scaled;
    return true;
}

static eddy_int128 scale_down(eddy_int128 x, int64_t places, enum eddy_rounding rounding)
{
    eddy_int128 unit = eddy_power_of_ten(places), whole = x / unit, rest = x % unit;
    if (rounding == EDDY_ROUND_HALF_AWAY)
        return whole + (2 * magnitude_of(rest) < (magnitude)unit ? 0 : x < 0 ? -1 : 1);
    return rounding == EDDY_ROUND_DOWN ? whole - (rest < 0) : whole + (rest > 0);
}

static bool gives_null(const eddy_cell *in, eddy_cell *out)
{
    out->d = EDDY_NULL_DECIMAL;
    return in[0].d == EDDY_NULL_DECIMAL || in[1].d == EDDY_NULL_DECIMAL;
}

static void give(bool exact, eddy_int128 result, eddy_cell *out, struct eddy_run *run)
{
    if (exact && fits(result, EDDY_DECIMAL_DIGITS))
        out->d = result;
    else
        run->status = eddy_fail(run->err, EINVAL, "decimal overflow: a result has more digits than DECIMAL128's 38");
}

static bool align(const struct eddy_site *site, eddy_int128 *a, eddy_int128 *b)
{
    return scale_up(a, site->n[1] - site->n[0]) && scale_up(b, site->n[0] - site->n[1]);
}

void eddy_wide_decimal_add(EDDY_STEP_PARAMS)
{
    eddy_int128 a = in[0].d, b = in[1].d;
    __int128 sum = 0;
    if (gives_null(in, out))
        return;
    bool exact = align(site, &a, &b) && !__builtin_add_overflow(a, b, &sum);
    give(exact, sum, out, run);
}

void eddy_wide_decimal_sub(EDDY_STEP_PARAMS)
{
    eddy_cell negated[2] = {in[0], {.d = (eddy_int128)(0 - (magnitude)in[1].d)}};
    eddy_wide_decimal_add(site, state, negated, out, run);
}

void eddy_wide_decimal_mul(EDDY_STEP_PARAMS)
{
    __int128 product;
    if (gives_null(in, out))
        return;
    bool exact = !__builtin_mul_overflow(in[0].d, in[1].d, &product);
    give(exact, product, out, run);
}

/* The next digit of a long division. It adds ten times, as ten times the rest may not fit. */
static unsigned next_digit(magnitude *rest, magnitude divisor)
{
    magnitude total = 0;
    unsigned digit = 0;
    for (int i = 0; i < 10; i++) {
        total += *rest;
        if (total >= divisor) {
            total -= divisor;
            digit++;
        }
    }
    *rest = total;
    return digit;
}

static void divide(EDDY_STEP_PARAMS)
{
    eddy_int128 a = in[0].d, b = in[1].d;
    if (gives_null(in, out) || b == 0)
        return;
    if (scale_up(&a, site->n[1])) {
        give(true, a / b, out, run);
        return;
    }
    magnitude divisor = magnitude_of(b), quotient = magnitude_of(a) / divisor, rest = magnitude_of(a) % divisor;
    int64_t place = 0;
    for (; place < site->n[1] && fits((eddy_int128)quotient, EDDY_DECIMAL_DIGITS - 1); place++)
        quotient = quotient * 10 + next_digit(&rest, divisor);
    give(place == site->n[1], (a < 0) != (b < 0) ? -(eddy_int128)quotient : (eddy_int128)quotient, out, run);
}

static void modulo(EDDY_STEP_PARAMS)
{
    eddy_int128 a = in[0].d, b = in[1].d;
    if (gives_null(in, out) || b == 0)
        return;
    bool exact = align(site, &a, &b);
    give(exact, a % b + (a % b != 0 && (a < 0) != (b < 0) ? b : 0), out, run);
}

void eddy_wide_decimal_order(EDDY_STEP_PARAMS)
{
    eddy_int128 a = in[0].d, b = in[1].d;
    if (a == EDDY_NULL_DECIMAL || b == EDDY_NULL_DECIMAL || align(site, &a, &b))
        out->i = (a > b) - (a < b);
    else /* the one that overflowed is the further from zero */
        out->i = (site->n[0] < site->n[1] ? a > 0 : b < 0) ? 1 : -1;
}

void eddy_wide_decimal_rescale(EDDY_STEP_PARAMS)
{
    eddy_int128 x = in[0].d;
    out->d = EDDY_NULL_DECIMAL;
    if (x == EDDY_NULL_DECIMAL || !scale_up(&x, site->n[1] - site->n[0]))
        return;
    if (site->n[1] < site->n[0])
        x = scale_down(x, site->n[0] - site->n[1], EDDY_ROUND_HALF_AWAY);
    if (fits(x, site->n[2]))
        out->d = x;
}

static int64_t read_exponent(const char *at, const char *end)
{
    if (at == end || tolower((unsigned char)*at++) != 'e')
        return 0;
    bool negative = eddy_read_sign(&at, end);
    int64_t exponent = 0;
    for (; at < end && isdigit((unsigned char)*at) && exponent < INT32_MAX; at++)
        exponent = exponent * 10 + *at - '0';
    return negative ? -exponent : exponent;
}

static void from_text(EDDY_STEP_PARAMS)
{
    const char *at = in[0].s.data, *end = at + in[0].s.length, *point = NULL;
    while (at < end && isspace((unsigned char)*at))
        at++;
    bool negative = eddy_read_sign(&at, end);
    const char *last = at;
    for (; last < end && (isdigit((unsigned char)*last) || (*last == '.' && !point)); last++)
        point = *last == '.' ? last : point;
    out->d = EDDY_NULL_DECIMAL;
    if (last - at == (point != NULL))
        return;
    int64_t kept = (point ? point : last) - at + read_exponent(last, end) + site->n[1];
    eddy_int128 x = 0;
    for (; kept >= 0 && (at < last || x != 0); kept--) {
        at += at == point;
        int digit = at < last ? *at++ - '0' : 0;
        if (kept > 0 && !fits(x, EDDY_DECIMAL_DIGITS - 1))
            return;
        x = kept > 0 ? x * 10 + digit : x + (digit >= 5);
    }
    if (fits(x, site->n[2]))
        out->d = negative ? -x : x;
}

/* Rounds the number as it prints, so 1.005 goes up and 0.1 has no tail of binary noise. */
static void from_float(EDDY_STEP_PARAMS)
{
    double scaled = in[0].f * (double)eddy_power_of_ten(site->n[1]), nearest = round(scaled);
    if (fabs(scaled) < 1e13 && fabs(scaled - nearest) < 0.49) {
        out->d = fits((int64_t)nearest, site->n[2]) ? (int64_t)nearest : EDDY_NULL_DECIMAL;
        return;
    }
    from_text(site, state, &(eddy_cell){.s = eddy_cell_text(EDDY_DOUBLE, in[0], &run->scratch)}, out, run);
}

void eddy_wide_decimal_to_float(EDDY_STEP_PARAMS)
{
    eddy_int128 x = in[0].d, unit = eddy_power_of_ten(site->n[0]);
    out->f = x == EDDY_NULL_DECIMAL ? EDDY_NULL_FLOAT : (double)((long double)x / (long double)unit);
}

static void to_int(EDDY_STEP_PARAMS)
{
    eddy_int128 x = scale_down(in[0].d, site->n[0], (enum eddy_rounding)site->n[1]);
    out->i = in[0].d != EDDY_NULL_DECIMAL && x == (int64_t)x ? (int64_t)x : EDDY_NULL_INT;
}

#define QUICK_STEP(name, ins, ...) \
    static void name##_loop(EDDY_LOOP_PARAMS) \
    { \
        eddy_step_loop(eddy_quick_decimal_##name, ins, 1, site, chunk, run); \
    } \
    const struct eddy_step eddy_decimal_##name = {"script/ops/stateless/decimal.h", "eddy_quick_decimal_" #name, \
                                                  .step = eddy_quick_decimal_##name, .loop = name##_loop, __VA_ARGS__}

QUICK_STEP(add, 2, .fallible = true);
QUICK_STEP(sub, 2, .fallible = true);
QUICK_STEP(mul, 2, .fallible = true);
QUICK_STEP(order, 2);
QUICK_STEP(rescale, 1);
QUICK_STEP(from_int, 1);
QUICK_STEP(to_float, 1);
const struct eddy_step eddy_decimal_div = {.step_name = "decimal_div", .step = divide, .fallible = true};
const struct eddy_step eddy_decimal_mod = {.step_name = "decimal_mod", .step = modulo, .fallible = true};
const struct eddy_step eddy_decimal_from_float = {.step_name = "decimal_from_float", .step = from_float};
const struct eddy_step eddy_decimal_from_text = {.step_name = "decimal_from_text", .step = from_text};
const struct eddy_step eddy_decimal_to_int = {.step_name = "decimal_to_int", .step = to_int};
