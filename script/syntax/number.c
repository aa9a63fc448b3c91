/* The literals that start with a digit. */
#include "base/calendar.h"
#include "base/clock.h"
#include "script/syntax/lexer.h"

#include <ctype.h>
#include <locale.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

static bool is_digit(char c)
{
    return c >= '0' && c <= '9';
}

static bool is_word(char c)
{
    return is_digit(c) || c == '_' || ((c | 32) >= 'a' && (c | 32) <= 'z');
}

/* Reads `separator`, if it is not 0, and a run of `least` to `most` digits. Else gives -1 and moves nothing. */
static int64_t read_field(const char **at, char separator, size_t least, size_t most)
{
    if (separator && **at != separator)
        return -1;
    const char *digits = *at + (separator != 0);
    size_t length = strspn(digits, "0123456789");
    if (length < least || length > most)
        return -1;
    *at = digits + length;
    return strtoll(digits, NULL, 10);
}

struct clock_reading {
    int64_t hour, minute, second, ns;
    size_t decimals;
};

/* Reads H:MM:SS and any decimals, or moves nothing. */
static bool read_clock(const char **at, struct clock_reading *clock)
{
    const char *c = *at;
    if ((clock->hour = read_field(&c, 0, 1, 2)) < 0 || (clock->minute = read_field(&c, ':', 2, 2)) < 0 ||
        (clock->second = read_field(&c, ':', 2, 2)) < 0)
        return false;
    const char *point = c;
    clock->ns = read_field(&c, '.', 1, 9);
    clock->decimals = clock->ns < 0 ? 0 : (size_t)(c - point - 1);
    clock->ns = clock->ns < 0 ? 0 : clock->ns;
    for (size_t i = clock->decimals; i < 9; i++)
        clock->ns *= 10;
    *at = c;
    return true;
}

/* Each scanner gives 1 for a literal of its kind, 0 for text of another kind, and -1 for one that is out of range. */
static int set_instant(struct eddy_token *token, const eddy_type *types, int64_t days, struct clock_reading clock)
{
    token->type = types[(clock.decimals > 0) + (clock.decimals > 3)];
    __int128 seconds = days * 86400 + clock.hour * 3600 + clock.minute * 60 + clock.second;
    __int128 count = (seconds * EDDY_NS_PER_SECOND + clock.ns) / eddy_type_unit_ns(token->type);
    int64_t most = eddy_type_size(token->type) == 4 ? INT32_MAX : INT64_MAX;
    token->cell.i = (int64_t)count;
    return clock.hour < 24 && clock.minute < 60 && clock.second < 60 && count <= most && count >= -most ? 1 : -1;
}

static int scan_time(const char **at, struct eddy_token *token)
{
    struct clock_reading clock = {0};
    if (read_clock(at, &clock))
        return set_instant(token, (eddy_type[]){EDDY_SECOND, EDDY_TIME, EDDY_NANOTIME}, 0, clock);
    const char *c = *at;
    bool from_zero = c[0] == '0' && c[1] == ':'; /* 0:10m is a pair of 0 and ten minutes */
    if (from_zero || (clock.hour = read_field(&c, 0, 1, 2)) < 0 || (clock.minute = read_field(&c, ':', 2, 2)) < 0 ||
        c[0] != 'm' || is_word(c[1]))
        return 0;
    *at = c + 1;
    clock.second = 0;
    return set_instant(token, (eddy_type[]){EDDY_MINUTE}, 0, clock);
}

static int scan_date(const char **at, struct eddy_token *token)
{
    const char *c = *at;
    int64_t year = read_field(&c, 0, 4, 4), month = year < 0 ? -1 : read_field(&c, '.', 1, 2);
    if (month < 0)
        return 0;
    bool valid = month >= 1 && month <= 12;
    if (*c == 'M') {
        *at = c + 1;
        token->type = EDDY_MONTH;
        token->cell.i = year * 12 + month - 1;
        return valid ? 1 : -1;
    }
    int64_t day = read_field(&c, '.', 1, 2);
    if (day < 0)
        return 0;
    *at = c;
    if (!valid || day < 1 || day > eddy_days_in_month((int)year, (int)month))
        return -1;
    int64_t days = eddy_days_from_date((struct eddy_date){(int)year, (int)month, (int)day});
    struct clock_reading clock;
    const char *time = c + 1;
    if ((*c == 'T' || *c == ' ') && read_clock(&time, &clock)) {
        *at = time;
        return set_instant(token, (eddy_type[]){EDDY_DATETIME, EDDY_TIMESTAMP, EDDY_NANOTIMESTAMP}, days, clock);
    }
    int64_t hour = read_field(at, 'T', 2, 2);
    token->type = hour < 0 ? EDDY_DATE : EDDY_DATEHOUR;
    token->cell.i = hour < 0 ? days : days * 24 + hour;
    return hour < 24 && (hour < 0 || **at != ':') ? 1 : -1;
}

static int scan_null(const char **at, struct eddy_token *token)
{
    static const char letters[] = "bchilfFdMmstnDTN";
    static const eddy_type types[] = {EDDY_BOOL,     EDDY_CHAR,     EDDY_SHORT,     EDDY_INT,
                                      EDDY_LONG,     EDDY_FLOAT,    EDDY_DOUBLE,    EDDY_DATE,
                                      EDDY_MONTH,    EDDY_MINUTE,   EDDY_SECOND,    EDDY_TIME,
                                      EDDY_NANOTIME, EDDY_DATETIME, EDDY_TIMESTAMP, EDDY_NANOTIMESTAMP};
    const char *c = *at, *letter = c[0] == '0' && c[1] == '0' && c[2] ? strchr(letters, c[2]) : NULL;
    if (!letter || is_word(c[3]))
        return 0;
    *at = c + 3;
    token->type = types[letter - letters];
    token->cell = eddy_cell_null(token->type);
    return 1;
}

static locale_t c_locale;

static void make_c_locale(void)
{
    c_locale = newlocale(LC_NUMERIC_MASK, "C", (locale_t)0);
}

static int read_floating(const char *text, bool single, struct eddy_token *token)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, make_c_locale);
    token->type = single ? EDDY_FLOAT : EDDY_DOUBLE;
    token->cell.f = single ? strtof_l(text, NULL, c_locale) : strtod_l(text, NULL, c_locale);
    return __builtin_isfinite(token->cell.f) ? 1 : -1;
}

static int read_decimal(const char *text, const char *end, struct eddy_token *token)
{
    const char *point = memchr(text, '.', (size_t)(end - text));
    size_t scale = point ? (size_t)(end - point - 1) : 0;
    token->type = EDDY_SCALED(EDDY_DECIMAL64, scale);
    token->cell.d = 0;
    for (const char *c = text; c < end; c++) {
        if (c != point && (!is_digit(*c) || (token->cell.d = token->cell.d * 10 + (*c - '0')) > INT64_MAX))
            return -1;
    }
    return scale <= 18 ? 1 : -1;
}

static int read_integer(const char *text, int base, const char *suffix, size_t length, struct eddy_token *token)
{
    errno = 0;
    int64_t number = strtoll(text, NULL, base);
    enum eddy_unit unit;
    token->cell.i = number;
    if (errno != 0)
        return -1;
    if (length == 0) {
        token->type = number <= INT32_MAX ? EDDY_INT : EDDY_LONG;
        return 1;
    }
    if (eddy_unit_parse(suffix, length, &unit)) {
        token->type = EDDY_DURATION;
        token->cell.i = eddy_duration(number, unit);
        return eddy_duration_amount(token->cell.i) == number ? 1 : -1;
    }
    static const char letters[] = "bchilL";
    static const eddy_type types[] = {EDDY_BOOL, EDDY_CHAR, EDDY_SHORT, EDDY_INT, EDDY_LONG, EDDY_LONG};
    static const int64_t largest[] = {1, INT8_MAX, INT16_MAX, INT32_MAX, INT64_MAX, INT64_MAX};
    const char *letter = length == 1 ? strchr(letters, *suffix) : NULL;
    if (!letter)
        return 0;
    token->type = types[letter - letters];
    return number <= largest[letter - letters] ? 1 : -1;
}

static const char *skip_digits(const char *at)
{
    return at + strspn(at, "0123456789");
}

static int scan_plain(const char **at, struct eddy_token *token)
{
    const char *text = *at, *c = skip_digits(text), *whole_end = c;
    if (text[0] == '0' && text[1] == 'x' && isxdigit((unsigned char)text[2])) {
        *at = text + 2 + strspn(text + 2, "0123456789abcdefABCDEF");
        return read_integer(text, 16, *at, 0, token);
    }
    if (c[0] == '.' && (is_digit(c[1]) || (c[1] != '.' && !is_word(c[1]))))
        c = skip_digits(c + 1);
    if ((c[0] | 32) == 'e' && is_digit(c[1 + (c[1] == '-' || c[1] == '+')]))
        c = skip_digits(c + 2);
    for (*at = c; is_word(**at);)
        ++*at;
    size_t suffix = (size_t)(*at - c);
    if (suffix == 1 && *c == 'P')
        return read_decimal(text, c, token);
    if ((suffix == 1 && (*c | 32) == 'f') || (suffix == 0 && c != whole_end))
        return read_floating(text, *c == 'f', token);
    return c == whole_end ? read_integer(text, 10, c, suffix, token) : 0;
}

int eddy_scan_number(const char *text, const char **end, struct eddy_token *token, struct eddy_error *err)
{
    static int (*const scanners[])(const char **, struct eddy_token *) = {scan_time, scan_date, scan_null, scan_plain};
    int found = 0;
    *end = text;
    for (size_t i = 0; i < EDDY_COUNT(scanners) && found == 0; i++)
        found = scanners[i](end, token);
    for (; is_word(**end) || (**end == '.' && is_digit((*end)[1])); ++*end)
        found = found < 0 ? found : 0;
    if (found > 0)
        return 0;
    int length = *end - text < 60 ? (int)(*end - text) : 60;
    const char *unit = skip_digits(text);
    if (found == 0 && (unit[0] == 'B' ? *end == unit + 1 : unit[0] == 'X' && *end == unit + 4))
        return eddy_fail(err, EINVAL, "business-day and exchange-calendar durations ('%.*s') are not supported", length,
                         text);
    if (found < 0)
        return eddy_fail(err, EINVAL, "'%.*s' is out of range", length, text);
    return eddy_fail(err, EINVAL, "'%.*s' is not a number, a date, a time or a duration", length, text);
}
