#include "base/calendar.h"

#include "base/clock.h"

#include <string.h>

/* Years are counted from March, which puts the leap day last. An era is 400 of them. */
enum { ERA_DAYS = 146097, DAYS_BEFORE_1970 = 719468 };

static const struct {
    const char *name;
    int64_t ns;
} units[] = {
    {"ns", 1},
    {"us", 1000},
    {"ms", EDDY_NS_PER_MS},
    {"s", EDDY_NS_PER_SECOND},
    {"m", 60 * EDDY_NS_PER_SECOND},
    {"H", 3600 * EDDY_NS_PER_SECOND},
    {"d", EDDY_NS_PER_DAY},
    {"w", 7 * EDDY_NS_PER_DAY},
    {"M", 0},
    {"y", 0},
};

static int64_t days_before_year(int64_t year_of_era)
{
    return year_of_era * 365 + year_of_era / 4 - year_of_era / 100 + year_of_era / 400;
}

static int64_t days_before_month(int64_t months_since_march)
{
    return (153 * months_since_march + 2) / 5;
}

int64_t eddy_days_from_date(struct eddy_date date)
{
    int64_t year = (int64_t)date.year - (date.month <= 2);
    return eddy_floor_div(year, 400) * ERA_DAYS + days_before_year(eddy_floor_mod(year, 400)) +
           days_before_month((date.month + 9) % 12) + date.day - 1 - DAYS_BEFORE_1970;
}

struct eddy_date eddy_date_from_days(int64_t days)
{
    int64_t era = eddy_floor_div(days + DAYS_BEFORE_1970, ERA_DAYS);
    int64_t day_of_era = days + DAYS_BEFORE_1970 - era * ERA_DAYS;
    int64_t year = day_of_era / 365;
    year -= days_before_year(year) > day_of_era;
    int64_t day_of_year = day_of_era - days_before_year(year);
    int64_t months = (5 * day_of_year + 2) / 153;
    return (struct eddy_date){(int)(era * 400 + year + (months >= 10)), (int)((months + 2) % 12 + 1),
                              (int)(day_of_year - days_before_month(months) + 1)};
}

int eddy_days_in_month(int year, int month)
{
    static const int days[] = {31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31};
    return days[month - 1] + (month == 2 && year % 4 == 0 && (year % 100 != 0 || year % 400 == 0));
}

const char *eddy_unit_name(enum eddy_unit unit)
{
    return units[unit].name;
}

bool eddy_unit_parse(const char *text, size_t length, enum eddy_unit *unit)
{
    for (size_t i = 0; i < EDDY_COUNT(units); i++) {
        if (strlen(units[i].name) == length && memcmp(units[i].name, text, length) == 0) {
            *unit = (enum eddy_unit)i;
            return true;
        }
    }
    return false;
}

bool eddy_duration_in(int64_t duration, eddy_type temporal, int64_t *count)
{
    enum eddy_unit unit = eddy_duration_unit(duration);
    __int128 amount = eddy_duration_amount(duration);
    if (unit > EDDY_UNIT_YEAR)
        return false;
    if (unit >= EDDY_UNIT_MONTH) {
        *count = (int64_t)amount * (unit == EDDY_UNIT_YEAR ? 12 : 1);
        return temporal == EDDY_MONTH;
    }
    int64_t tick = eddy_type_unit_ns(temporal);
    amount *= units[unit].ns;
    if (tick == 0 || amount % tick != 0)
        return false;
    *count = (int64_t)(amount / tick);
    return *count == amount / tick;
}
