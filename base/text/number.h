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

#endif
