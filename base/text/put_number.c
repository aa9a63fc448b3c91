#include "base/text/characters.h"
#include "base/text/number.h"

#include <float.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>

typedef unsigned __int128 wide;

/* The value is digits × 10^exponent. */
struct scientific {
    uint64_t digits;
    int exponent;
};

#define FIVE_POWERS(first) (first), (first)*10, (first)*100, (first)*1000, (first)*10000
#define TEN_POWERS(first) FIVE_POWERS(first), FIVE_POWERS((first)*100000)
#define PAIRS(tens) tens "0" tens "1" tens "2" tens "3" tens "4" tens "5" tens "6" tens "7" tens "8" tens "9"
#define E10 ((wide)10000000000)

wide eddy_ten_to(int power)
{
    static const wide powers[] = {TEN_POWERS((wide)1), TEN_POWERS(E10), TEN_POWERS(E10 * E10),
                                  TEN_POWERS(E10 * E10 * E10)};
    return powers[power];
}

char *eddy_put_digits(char *out, uint64_t value, int least_digits)
{
    static const char pairs[] =
        PAIRS("0") PAIRS("1") PAIRS("2") PAIRS("3") PAIRS("4") PAIRS("5") PAIRS("6") PAIRS("7") PAIRS("8") PAIRS("9");
    int count = (64 - __builtin_clzll(value | 1)) * 1233 >> 12; /* times log10(2) */
    count += value >= (uint64_t)eddy_ten_to(count);
    char *end = out + MAX(count, least_digits), *at = end;
    for (; at - out >= 2; value /= 100)
        memcpy(at -= 2, pairs + 2 * (value % 100), 2);
    if (at > out)
        *out = (char)('0' + value);
    return end;
}

char *eddy_put_integer(char *out, int64_t value)
{
    if (value < 0)
        *out++ = '-';
    return eddy_put_digits(out, value < 0 ? -(uint64_t)value : (uint64_t)value, 1);
}

char *eddy_put_decimal(char *out, __int128 scaled, int scale)
{
    enum { LOW_DIGITS = 19 };
    wide size = scaled < 0 ? -(wide)scaled : (wide)scaled;
    int digits = scale + 1;
    if (scaled < 0)
        *out++ = '-';
    if (size >= eddy_ten_to(LOW_DIGITS)) {
        out = eddy_put_digits(out, size / eddy_ten_to(LOW_DIGITS), digits > LOW_DIGITS ? digits - LOW_DIGITS : 1);
        size %= eddy_ten_to(LOW_DIGITS);
        digits = LOW_DIGITS;
    }
    out = eddy_put_digits(out, (uint64_t)size, digits);
    if (scale == 0)
        return out;
    memmove(out - scale + 1, out - scale, (size_t)scale);
    out[-scale] = '.';
    return out + 1;
}

/* Exact 128-bit arithmetic, for the sizes that prices and factors have. Rounding to `sure` digits finds any shorter
 * spelling too, padded with zeros; each further digit is tried until the result lies within half a unit in the last
 * place. Powers of two, whose lower neighbour is nearer, are left to the caller. */
static bool shortest_by_integers(double size, bool single, struct scientific *shortest)
{
    int bits = single ? FLT_MANT_DIG : DBL_MANT_DIG, sure = single ? FLT_DIG : DBL_DIG, binary_exponent;
    double fraction = frexp(size, &binary_exponent);
    if (size < 1e-14 || size >= (double)(uint64_t)eddy_ten_to(sure - 1) || fraction == 0.5)
        return false;
    uint64_t mantissa = (uint64_t)(fraction * (double)(UINT64_C(1) << bits));
    int whole_digits_at_most = (int)ceil(binary_exponent * (M_LN2 / M_LN10));
    for (int decimals = sure - whole_digits_at_most;; decimals++) {
        int shift = bits - binary_exponent - decimals; /* the twos of the power of ten */
        wide unit = eddy_ten_to(decimals) >> decimals, exact = mantissa * unit;
        wide digits = (exact + ((wide)1 << (shift - 1)) - 1 + (exact >> shift & 1)) >> shift;
        wide error = digits << shift > exact ? (digits << shift) - exact : exact - (digits << shift);
        if (2 * error < unit) {
            *shortest = (struct scientific){(uint64_t)digits, -decimals};
            return true;
        }
    }
}

static struct scientific shortest_by_trial(double size, bool single)
{
    int sure = single ? FLT_DIG : DBL_DIG;
    for (int count = size < (single ? FLT_MIN : DBL_MIN) ? 1 : sure;; count++) {
        char text[40], *at = text;
        snprintf(text, sizeof text, "%.*e", count - 1, size);
        if (count < DBL_DECIMAL_DIG && (single ? strtof(text, NULL) : strtod(text, NULL)) != size)
            continue;
        uint64_t digits = 0;
        for (; *at != 'e'; at++)
            if (eddy_is_digit(*at))
                digits = digits * 10 + (uint64_t)(*at - '0');
        return (struct scientific){digits, (int)strtol(at + 1, NULL, 10) - count + 1};
    }
}

/* Most prices have four decimals at most. Two decimals of up to 15 digits are never the same double, so one that reads
 * back is the shortest, but for its zeros. NULL if there is none. */
static char *put_few_decimals(char *out, double size)
{
    uint64_t digits = size < 1e11 ? (uint64_t)(int64_t)(size * 1e4 + 0.5) : 0;
    if ((double)(int64_t)digits / 1e4 != size)
        return NULL;
    out = eddy_put_digits(out, digits / 10000, 1);
    *out = '.';
    unsigned decimals = digits % 10000;
    return eddy_put_digits(out + 1, decimals, 4) - (decimals % 10 == 0) - (decimals % 100 == 0) -
           (decimals % 1000 == 0);
}

char *eddy_put_floating(char *out, double value, bool single)
{
    double size = single ? fabsf((float)value) : fabs(value);
    if (!isfinite(size))
        return out;
    if (signbit(value))
        *out++ = '-';
    if (size < (single ? 1e7 : 1e15) && size == (double)(int64_t)size)
        return eddy_put_digits(out, (uint64_t)size, 1);
    char *end = single ? NULL : put_few_decimals(out, size);
    if (end)
        return end;
    struct scientific number;
    if (!shortest_by_integers(size, single, &number))
        number = shortest_by_trial(size, single);
    for (; number.digits % 10000 == 0; number.exponent += 4)
        number.digits /= 10000;
    for (; number.digits % 10 == 0; number.exponent++)
        number.digits /= 10;
    if (size >= 1e-5 && size < 1e16)
        return number.exponent < 0 ? eddy_put_decimal(out, number.digits, -number.exponent)
                                   : eddy_put_digits(out, number.digits * (uint64_t)eddy_ten_to(number.exponent), 1);
    int decimals = 0;
    while (number.digits >= eddy_ten_to(decimals + 1))
        decimals++;
    out = eddy_put_decimal(out, number.digits, decimals);
    *out++ = 'e';
    *out++ = number.exponent + decimals < 0 ? '-' : '+';
    return eddy_put_digits(out, (uint64_t)abs(number.exponent + decimals), 2);
}
