#include "base/text/moment.h"

#include "base/calendar.h"
#include "base/clock.h"
#include "base/text/characters.h"
#include "base/text/number.h"

struct cursor {
    const char *at, *end;
};

/* One of a date's three parts. */
struct part {
    int value;
    int digits; /* 0 for a month's name */
};

EDDY_INLINE bool take(struct cursor *in, const char *word)
{
    return eddy_skip(&in->at, in->end, word);
}

static bool take_in_any_case(struct cursor *in, const char *word)
{
    size_t length = strlen(word);
    if ((size_t)(in->end - in->at) < length || strncasecmp(in->at, word, length) != 0)
        return false;
    in->at += length;
    return true;
}

EDDY_INLINE struct part take_number(struct cursor *in, int most_digits)
{
    struct part part = {0, 0};
    for (; in->at < in->end && eddy_is_digit(*in->at) && part.digits < most_digits; part.digits++)
        part.value = part.value * 10 + (*in->at++ - '0');
    return part;
}

static int take_month_name(struct cursor *in)
{
    static const char *const names[][2] = {{"jan", "uary"},   {"feb", "ruary"}, {"mar", "ch"},    {"apr", "il"},
                                           {"may", ""},       {"jun", "e"},     {"jul", "y"},     {"aug", "ust"},
                                           {"sep", "tember"}, {"oct", "ober"},  {"nov", "ember"}, {"dec", "ember"}};
    for (int month = 1; month <= 12 && in->at < in->end; month++) {
        if ((*in->at | ' ') == *names[month - 1][0] && take_in_any_case(in, names[month - 1][0])) {
            if (!take_in_any_case(in, names[month - 1][1]) && month == 9)
                take(in, "t");
            return month;
        }
    }
    return 0;
}

EDDY_INLINE bool take_part(struct cursor *in, struct part *part)
{
    *part = take_number(in, 8);
    if (part->digits == 0)
        part->value = take_month_name(in);
    return part->digits > 0 || part->value > 0;
}

/* Returns the separator, with a space for all that go with words; 0 if there is none. */
EDDY_INLINE char take_separator(struct cursor *in)
{
    if (in->at < in->end && (*in->at == '-' || *in->at == '.' || *in->at == '/'))
        return *in->at++;
    if (take(in, "年") || take(in, "月"))
        return '-';
    return take(in, ", ") || take(in, " ") ? ' ' : 0;
}

static bool set_date(struct eddy_moment *moment, int year, int month, int day)
{
    if (month < 1 || month > 12 || day < 1 || day > eddy_days_in_month(year, month))
        return false;
    moment->days = eddy_days_from_date((struct eddy_date){year, month, day});
    return true;
}

static bool set_date_before_year(struct eddy_moment *moment, const struct part *parts, unsigned orders)
{
    int first = parts[0].value, second = parts[1].value, year = parts[2].value;
    if (parts[0].digits == 0)
        return parts[1].digits > 0 && set_date(moment, year, first, second);
    if (parts[1].digits == 0)
        return set_date(moment, year, second, first);
    moment->orders = 0;
    if (orders & EDDY_DAY_FIRST && set_date(moment, year, second, first))
        moment->orders |= EDDY_DAY_FIRST;
    if (orders & EDDY_MONTH_FIRST && set_date(moment, year, first, second))
        moment->orders |= EDDY_MONTH_FIRST;
    moment->ambiguous = moment->orders == EDDY_EITHER_FIRST && first != second;
    return moment->orders != 0;
}

static bool take_date(struct cursor *in, unsigned orders, struct eddy_moment *moment)
{
    struct part parts[3];
    moment->type = EDDY_DATE;
    if (!take_part(in, &parts[0]))
        return false;
    if (parts[0].digits == 8)
        return set_date(moment, parts[0].value / 10000, parts[0].value / 100 % 100, parts[0].value % 100);
    char separator = take_separator(in);
    if (!separator || !take_part(in, &parts[1]) || parts[1].digits > 2)
        return false;
    /* Without its M, 2024.03 is a number. */
    if (parts[0].digits == 4 && parts[1].digits == 2 && (take(in, "M") || (in->at == in->end && separator == '-'))) {
        moment->type = EDDY_MONTH;
        return in->at == in->end && set_date(moment, parts[0].value, parts[1].value, 1);
    }
    if (take_separator(in) != separator || !take_part(in, &parts[2]))
        return false;
    if (separator == ' ' && parts[0].digits && parts[1].digits)
        return false;
    take(in, "日");
    if (parts[0].digits == 4 && (parts[2].digits == 1 || parts[2].digits == 2))
        return set_date(moment, parts[0].value, parts[1].value, parts[2].value);
    return parts[0].digits <= 2 && parts[2].digits == 4 && set_date_before_year(moment, parts, orders);
}

EDDY_INLINE bool take_fraction(struct cursor *in, struct eddy_moment *moment)
{
    struct part fraction = take_number(in, 9);
    while (take(in, "0"))
        continue;
    moment->ns = fraction.value * (int64_t)eddy_ten_to(9 - fraction.digits);
    moment->type = fraction.digits > 3 ? EDDY_NANOTIME : EDDY_TIME;
    return fraction.digits > 0;
}

static bool take_half_of_day(struct cursor *in, int *hour)
{
    struct cursor after = *in;
    take(&after, " ");
    bool morning = take_in_any_case(&after, "am");
    if (!morning && !take_in_any_case(&after, "pm"))
        return true;
    *in = after;
    bool valid = *hour >= 1 && *hour <= 12;
    *hour = *hour % 12 + (morning ? 0 : 12);
    return valid;
}

/* Sets the type of a time of day, or DATEHOUR for an hour alone. Only after a T may the colons be left out. */
static bool take_clock(struct cursor *in, bool after_t, struct eddy_moment *moment)
{
    struct part hour = take_number(in, 2), minute = {0, 2}, second = {0, 2};
    bool compact = after_t && in->at < in->end && eddy_is_digit(*in->at);
    moment->type = EDDY_DATEHOUR;
    if (compact || take(in, ":")) {
        minute = take_number(in, 2);
        moment->type = EDDY_MINUTE;
        if (!take(in, "m") && (compact || take(in, ":"))) {
            second = take_number(in, 2);
            moment->type = EDDY_SECOND;
            if ((take(in, ".") || take(in, ",")) && !take_fraction(in, moment))
                return false;
        }
    } else if (!after_t) {
        return false;
    }
    if (in->at < in->end && !take_half_of_day(in, &hour.value))
        return false;
    moment->ns += ((hour.value * 60 + minute.value) * 60 + second.value) * EDDY_NS_PER_SECOND;
    return hour.digits > 0 && hour.value < 24 && minute.digits == 2 && minute.value < 60 && second.digits == 2 &&
           second.value < 60;
}

static bool take_zone(struct cursor *in, struct eddy_moment *moment)
{
    take(in, " ");
    if (take_in_any_case(in, "Z") || take(in, "UTC") || take(in, "GMT"))
        return in->at == in->end;
    if (!take(in, "+") && !take(in, "-"))
        return false;
    struct part hours = take_number(in, 2);
    take(in, ":");
    moment->zoned = hours.value + take_number(in, 2).value > 0;
    return hours.digits == 2 && in->at == in->end;
}

/* Negative unless both are digits. */
EDDY_INLINE int two_digits(const char *at)
{
    return eddy_is_digit(at[0]) && eddy_is_digit(at[1]) ? (at[0] - '0') * 10 + at[1] - '0' : -10000;
}

/* 09:30:00, perhaps with a fraction. */
EDDY_INLINE bool scan_iso_clock(struct cursor in, struct eddy_moment *moment)
{
    if (in.end - in.at < 8 || in.at[2] != ':' || in.at[5] != ':')
        return false;
    unsigned hour = two_digits(in.at), minute = two_digits(in.at + 3), second = two_digits(in.at + 6);
    in.at += 8;
    moment->type = EDDY_SECOND;
    if (hour > 23 || minute > 59 || second > 59 || (take(&in, ".") && !take_fraction(&in, moment)))
        return false;
    moment->ns += ((hour * 60 + minute) * 60 + second) * EDDY_NS_PER_SECOND;
    return in.at == in.end;
}

static eddy_type dated_type(eddy_type clock)
{
    return clock == EDDY_NANOTIME   ? EDDY_NANOTIMESTAMP
           : clock == EDDY_TIME     ? EDDY_TIMESTAMP
           : clock == EDDY_DATEHOUR ? EDDY_DATEHOUR
                                    : EDDY_DATETIME;
}

static bool remember_date(const char *at, struct eddy_last_date *last, struct eddy_moment *moment)
{
    int year = two_digits(at) * 100 + two_digits(at + 2);
    if (year < 0 || !set_date(moment, year, two_digits(at + 5), two_digits(at + 8)))
        return false;
    memcpy(last->text, at, sizeof last->text);
    last->days = (int32_t)moment->days;
    return true;
}

bool eddy_moment_scan_iso(eddy_span text, unsigned orders, struct eddy_last_date *last, struct eddy_moment *moment)
{
    const char *at = text.data, *end = at + text.length;
    *moment = (struct eddy_moment){.type = EDDY_DATE, .orders = orders};
    if (text.length < sizeof last->text || at[4] != at[7] || (at[4] != '-' && at[4] != '.'))
        return scan_iso_clock((struct cursor){at, end}, moment);
    if (memcmp(at, last->text, sizeof last->text) != 0 && !remember_date(at, last, moment))
        return false;
    moment->days = last->days;
    at += sizeof last->text;
    if (at == end)
        return true;
    bool valid = (*at == 'T' || *at == ' ') && scan_iso_clock((struct cursor){at + 1, end}, moment);
    moment->type = dated_type(moment->type);
    return valid;
}

bool eddy_moment_scan(eddy_span text, unsigned orders, struct eddy_moment *moment)
{
    const char *bytes = text.data;
    struct cursor in = {bytes, bytes + text.length};
    *moment = (struct eddy_moment){.orders = orders};
    if (text.length < 4 || (text.length < sizeof "May 1 2024" - 1 && !eddy_is_digit(bytes[0])))
        return false;
    if (bytes[1] == ':' || bytes[2] == ':')
        return take_clock(&in, false, moment) && (in.at == in.end || (take(&in, "Z") && in.at == in.end));
    if (!take_date(&in, orders, moment))
        return false;
    if (in.at == in.end)
        return true;
    bool after_t = take(&in, "T") || take(&in, "t");
    if (!after_t && !take(&in, " ") && !take(&in, ", ") && !take(&in, "-"))
        return false;
    if (!take_clock(&in, after_t, moment))
        return false;
    moment->type = dated_type(moment->type);
    return in.at == in.end || take_zone(&in, moment);
}
