/* Numbers to and from decimal digits, whatever the locale. */
#ifndef EDDY_BASE_TEXT_NUMBER_H
#define EDDY_BASE_TEXT_NUMBER_H

#include "base/cell.h"

enum { EDDY_MAX_DIGITS = 38 };

/* Up to EDDY_MAX_DIGITS. */
unsigned __int128 eddy_ten_to(int power);

/* These write at `out`, which has room for 64 bytes, and return the end. */
char *eddy_put_digits(char *out, uint64_t value, int least_digits);
char *eddy_put_integer(char *out, int64_t value);
char *eddy_put_decimal(char *out, __int128 scaled, int scale);
/* The fewest digits that read back as `value`: as a float if `single`. */
char *eddy_put_floating(char *out, double value, bool single);

/* A number as it was written: digits × 10^exponent. */
struct eddy_numeral {
    unsigned __int128 digits; /* the first EDDY_MAX_DIGITS that count */
    int exponent;
    bool negative;
    bool cut;          /* there were more, and not all zeros */
    bool has_fraction; /* a decimal mark or an exponent */
    bool has_groups;   /* thousands, marked by whichever of point and comma is not the decimal mark */
    bool leading_zero; /* as in 007 */
};

/* Reads all of `text`, whose decimal mark is '.' or ','. */
bool eddy_numeral_scan(eddy_span text, char decimal_mark, struct eddy_numeral *numeral);
/* The value × 10^scale, rounded half away from zero. False if that has more than EDDY_MAX_DIGITS. */
bool eddy_numeral_scaled(const struct eddy_numeral *numeral, int scale, __int128 *scaled, bool *exact);
/* Correctly rounded, to a float if `single`; infinite if too large. */
double eddy_numeral_floating(const struct eddy_numeral *numeral, bool single);

#endif
