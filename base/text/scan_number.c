#include "base/text/characters.h"
#include "base/text/number.h"

#include <float.h>
#include <stdlib.h>

typedef unsigned __int128 wide;

enum { LONG_POWER_OF_FIVE = 27, EXACT_DOUBLE_POWER = 22, HUGE_EXPONENT = 100000000 };

/* Adds a run of digits to the numeral, and returns its end. */
EDDY_INLINE const char *take_digits(const char *at, const char *end, struct eddy_numeral *numeral)
{
    const uint64_t room_in_64_bits = 1000000000000000000;
    if (numeral->digits < room_in_64_bits) {
        uint64_t digits = (uint64_t)numeral->digits;
        for (; at < end && eddy_is_digit(*at) && digits < room_in_64_bits; at++)
            digits = digits * 10 + (uint64_t)(*at - '0');
        numeral->digits = digits;
    }
    for (; at < end && eddy_is_digit(*at); at++) {
        if (numeral->digits < eddy_ten_to(EDDY_MAX_DIGITS - 1)) {
            numeral->digits = numeral->digits * 10 + (uint64_t)(*at - '0');
        } else {
            numeral->cut |= *at != '0';
            numeral->exponent++;
        }
    }
    return at;
}

/* Groups of exactly three digits. Returns NULL for any other. */
static const char *take_thousands(const char *at, const char *end, char decimal_mark, struct eddy_numeral *numeral)
{
    while (at < end) {
        if (*at == (decimal_mark == '.' ? ',' : '.')) {
            numeral->has_groups = true;
            at++;
        } else if (!eddy_skip(&at, end, " ") && !eddy_skip(&at, end, "'") && !eddy_skip(&at, end, "\u00a0") &&
                   !eddy_skip(&at, end, "\u202f")) {
            break;
        }
        const char *group = at;
        at = take_digits(at, end, numeral);
        if (at - group != 3)
            return NULL;
    }
    return at;
}

static bool take_exponent(const char *at, const char *end, struct eddy_numeral *numeral)
{
    if (!eddy_skip(&at, end, "e") && !eddy_skip(&at, end, "E"))
        return false;
    bool negative = !eddy_skip(&at, end, "+") && eddy_skip(&at, end, "-");
    const char *first = at;
    int power = 0;
    for (; at < end && eddy_is_digit(*at); at++)
        power = power < HUGE_EXPONENT ? power * 10 + (*at - '0') : power;
    numeral->exponent += negative ? -power : power;
    numeral->has_fraction = true;
    return at > first && at == end;
}

bool eddy_numeral_scan(eddy_span text, char decimal_mark, struct eddy_numeral *numeral)
{
    const char *at = text.data, *end = at + text.length;
    *numeral = (struct eddy_numeral){0};
    if (at < end && !eddy_is_digit(*at))
        numeral->negative = !eddy_skip(&at, end, "+") && (eddy_skip(&at, end, "-") || eddy_skip(&at, end, "−"));
    const char *first = at;
    at = take_digits(at, end, numeral);
    ptrdiff_t count = at - first;
    numeral->leading_zero = count > 1 && *first == '0';
    if (at < end && *at != decimal_mark && count >= 1 && count <= 3 && *first != '0') {
        at = take_thousands(at, end, decimal_mark, numeral);
        if (!at)
            return false;
    }
    if (at < end && *at == decimal_mark) {
        first = ++at;
        at = take_digits(at, end, numeral);
        count += at - first;
        numeral->exponent -= at - first < HUGE_EXPONENT ? (int)(at - first) : HUGE_EXPONENT;
        numeral->has_fraction = true;
    }
    return count > 0 && (at == end || take_exponent(at, end, numeral));
}

bool eddy_numeral_scaled(const struct eddy_numeral *numeral, int scale, __int128 *scaled, bool *exact)
{
    wide size = numeral->digits;
    int power = size ? numeral->exponent + scale : 0;
    *exact = !numeral->cut;
    if (power > 0) {
        if (power >= EDDY_MAX_DIGITS || size >= eddy_ten_to(EDDY_MAX_DIGITS - power))
            return false;
        size *= eddy_ten_to(power);
    } else if (power < -EDDY_MAX_DIGITS) {
        size = 0;
        *exact = false;
    } else if (power < 0) {
        wide unit = eddy_ten_to(-power), rest = size % unit;
        size = size / unit + (rest >= unit / 2);
        *exact &= rest == 0;
    }
    *scaled = numeral->negative ? -(__int128)size : (__int128)size;
    return true;
}

/* The text has no decimal mark, so the locale does not matter. */
static double convert_by_libc(const struct eddy_numeral *numeral, bool single)
{
    char text[128], *at = eddy_put_decimal(text, (__int128)numeral->digits, 0);
    *at++ = numeral->cut ? '1' : '0';
    *at++ = 'e';
    *eddy_put_integer(at, numeral->exponent - 1) = '\0';
    return single ? strtof(text, NULL) : strtod(text, NULL);
}

double eddy_nearest_double(uint64_t digits, int power)
{
    static const double powers[] = {1e0,  1e1,  1e2,  1e3,  1e4,  1e5,  1e6,  1e7,  1e8,  1e9,  1e10, 1e11,
                                    1e12, 1e13, 1e14, 1e15, 1e16, 1e17, 1e18, 1e19, 1e20, 1e21, 1e22};
    /* Where both operands are exact, there is one rounding. */
    if (digits <= UINT64_C(1) << 53 && abs(power) <= EXACT_DOUBLE_POWER)
        return power < 0 ? (double)(int64_t)digits / powers[-power] : (double)(int64_t)digits * powers[power];
    if (power > 0 || power < -LONG_POWER_OF_FIVE || digits == 0)
        return convert_by_libc(&(struct eddy_numeral){.digits = digits, .exponent = power}, false);
    /* The quotient has 62 or 63 bits, more than a double, and its last says whether anything was left over. */
    uint64_t divisor = (uint64_t)(eddy_ten_to(-power) >> -power); /* its twos go to the exponent */
    int shift = 62 + __builtin_clzll(digits) - __builtin_clzll(divisor);
    if (shift < 0)
        return (double)digits; /* the divisor is 1 */
    wide dividend = (wide)digits << shift;
    uint64_t quotient = (uint64_t)(dividend / divisor);
    double unit = (eddy_cell){.i = (int64_t)(DBL_MAX_EXP - 1 - shift + power) << (DBL_MANT_DIG - 1)}.f;
    return (double)(int64_t)(quotient | ((wide)quotient * divisor != dividend)) * unit;
}

double eddy_numeral_floating(const struct eddy_numeral *numeral, bool single)
{
    double size = numeral->digits >> 64 ? convert_by_libc(numeral, false)
                                        : eddy_nearest_double((uint64_t)numeral->digits, numeral->exponent);
    if (single) {
        /* Rounding twice errs only from halfway between two floats, where a double's last 28 bits are zero. */
        uint64_t bits;
        memcpy(&bits, &size, sizeof bits);
        size = (bits & ((1 << 28) - 1)) == 0 && (float)size != size ? convert_by_libc(numeral, true) : (float)size;
    }
    return numeral->negative ? -size : size;
}
