/* The proleptic Gregorian calendar, and durations. Generated kernels include this header. */
#ifndef EDDY_BASE_CALENDAR_H
#define EDDY_BASE_CALENDAR_H

#include "base/type.h"

/* Rounds down; `divisor` is positive. */
EDDY_INLINE int64_t eddy_floor_div(int64_t value, int64_t divisor)
{
    return value / divisor - (value % divisor < 0);
}

/* Never negative; `divisor` is positive. */
EDDY_INLINE int64_t eddy_floor_mod(int64_t value, int64_t divisor)
{
    int64_t rest = value % divisor;
    return rest < 0 ? rest + divisor : rest;
}

struct eddy_date {
    int year, month, day; /* month and day from 1 */
};

int64_t eddy_days_from_date(struct eddy_date date);
struct eddy_date eddy_date_from_days(int64_t days);
int eddy_days_in_month(int year, int month);

enum eddy_unit {
    EDDY_UNIT_NS,
    EDDY_UNIT_US,
    EDDY_UNIT_MS,
    EDDY_UNIT_SECOND,
    EDDY_UNIT_MINUTE,
    EDDY_UNIT_HOUR,
    EDDY_UNIT_DAY,
    EDDY_UNIT_WEEK,
    EDDY_UNIT_MONTH,
    EDDY_UNIT_YEAR,
};

/* A DURATION cell keeps its amount above four bits of unit. */
EDDY_INLINE int64_t eddy_duration(int64_t amount, enum eddy_unit unit)
{
    return (int64_t)((uint64_t)amount << 4 | unit);
}

EDDY_INLINE int64_t eddy_duration_amount(int64_t duration)
{
    return duration >> 4;
}

EDDY_INLINE enum eddy_unit eddy_duration_unit(int64_t duration)
{
    return (enum eddy_unit)(duration & 15);
}

/* As scripts spell it: "ms", "H". */
const char *eddy_unit_name(enum eddy_unit unit);
bool eddy_unit_parse(const char *text, size_t length, enum eddy_unit *unit);
/* The duration in the unit of a temporal type. False if that is not a whole number, or overflows. */
bool eddy_duration_in(int64_t duration, eddy_type temporal, int64_t *count);

#endif
