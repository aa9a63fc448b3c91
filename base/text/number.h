/* Numbers to and from decimal digits, whatever the locale. */
#ifndef EDDY_BASE_TEXT_NUMBER_H
#define EDDY_BASE_TEXT_NUMBER_H

#include "base/text/characters.h"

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

/* The form that nearly all numbers have: perhaps a minus, then up to 19 digits, perhaps with a point among them. It
 * is small enough to stay in registers. */
struct eddy_plain_number {
    uint64_t digits;
    int whole_digits, decimals;
    bool negative, starts_with_zero;
};

/* False for text of any other form. */
EDDY_INLINE bool eddy_plain_number_scan(eddy_span text, struct eddy_plain_number *number)
{
    enum { MOST_DIGITS = 19 };
    if (text.length == 0 || text.length > MOST_DIGITS + 2)
        return false;
    bool negative = *(const char *)text.data == '-';
    const char *end = (const char *)text.data + text.length, *first = (const char *)text.data + negative, *at = first;
    uint64_t digits = 0;
    for (; at < end && eddy_is_digit(*at); at++)
        digits = digits * 10 + (uint64_t)(*at - '0');
    int whole_digits = (int)(at - first), decimals = 0;
    if (whole_digits == 0)
        return false;
    if (end - at > 1 && *at == '.')
        for (decimals = (int)(end - ++at); at < end && eddy_is_digit(*at); at++)
            digits = digits * 10 + (uint64_t)(*at - '0');
    *number = (struct eddy_plain_number){digits, whole_digits, decimals, negative, *first == '0'};
    return at == end && whole_digits + decimals <= MOST_DIGITS;
}

/* digits × 10^power, correctly rounded. */
double eddy_nearest_double(uint64_t digits, int power);

#endif
