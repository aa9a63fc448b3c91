/* Steps on decimals, all out of line. */
#ifndef EDDY_SCRIPT_OPS_STATELESS_DECIMAL_H
#define EDDY_SCRIPT_OPS_STATELESS_DECIMAL_H

#include "script/plan/step.h"

enum { EDDY_DECIMAL_DIGITS = 38 };

/* For exponents up to EDDY_DECIMAL_DIGITS. */
eddy_int128 eddy_power_of_ten(int64_t exponent);

/* Arithmetic: n[0] and n[1] are the operands' scales. They fail on a result of more than 38 digits. */
extern const struct eddy_step eddy_decimal_add, eddy_decimal_sub, eddy_decimal_mul, eddy_decimal_div, eddy_decimal_mod;
/* -1, 0 or 1, with NULL lowest; n[0] and n[1] are the scales. */
extern const struct eddy_step eddy_decimal_order;
/* Casts: n[0] is the input's scale, n[1] the result's, and n[2] the digits of a decimal result. */
extern const struct eddy_step eddy_decimal_rescale, eddy_decimal_from_int, eddy_decimal_from_float,
    eddy_decimal_from_text, eddy_decimal_to_float;
/* Gives a LONG, rounded as n[1] says. */
extern const struct eddy_step eddy_decimal_to_int;

enum eddy_rounding { EDDY_ROUND_HALF_AWAY, EDDY_ROUND_DOWN, EDDY_ROUND_UP };

#endif
