/* Moving times, taking them apart, and the clock. */
#include "base/calendar.h"
#include "script/eval/eval.h"
#include "script/ops/stateless/rules.h"

enum date_part { YEAR, MONTH, DAY };

static void date_part(EDDY_STEP_PARAMS)
{
    out->i = EDDY_NULL_INT;
    if (in[0].i != EDDY_NULL_INT) {
        struct eddy_date date = eddy_date_from_days(in[0].i);
        out->i = site->n[0] == YEAR ? date.year : site->n[0] == MONTH ? date.month : date.day;
    }
}

/* A time with n[0] units a day, moved by in[1] times n[1] months. */
static void add_months(EDDY_STEP_PARAMS)
{
    int64_t days = eddy_floor_div(in[0].i, site->n[0]), time;
    out->i = EDDY_NULL_INT;
    if (in[0].i == EDDY_NULL_INT || in[1].i < -INT32_MAX || in[1].i > INT32_MAX || days != (int32_t)days)
        return;
    struct eddy_date date = eddy_date_from_days(days);
    int64_t month = (int64_t)date.year * 12 + date.month - 1 + in[1].i * site->n[1];
    if (month != (int32_t)month)
        return;
    date.year = (int)eddy_floor_div(month, 12);
    date.month = (int)eddy_floor_mod(month, 12) + 1;
    int last = eddy_days_in_month(date.year, date.month);
    date.day = date.day < last ? date.day : last;
    if (!__builtin_mul_overflow(eddy_days_from_date(date) - days, site->n[0], &time) &&
        !__builtin_add_overflow(in[0].i, time, &time))
        out->i = time;
}

/* In units of n[0] nanoseconds. */
static void read_clock(EDDY_STEP_PARAMS)
{
    out->i = eddy_floor_div(eddy_runtime_now(eddy_eval_runtime(run->eval)), site->n[0]);
}

EDDY_OUT_OF_LINE(date_part);
EDDY_OUT_OF_LINE(add_months);
EDDY_OUT_OF_LINE(read_clock, .impure = true);

/* Argument `slot` as a DATE or a SECOND. */
static const struct eddy_term *time_operand(struct eddy_binding *binding, size_t slot, eddy_type type)
{
    eddy_type given = binding->args[slot]->type;
    if (given != EDDY_VOID && !(eddy_type_is_temporal(given) && eddy_type_storable(given, type)))
        return eddy_refuse_operand(binding, slot,
                                   type == EDDY_DATE ? "a date or an instant" : "a time of day or an instant");
    return eddy_cast(binding, binding->args[slot], type);
}

static const struct eddy_term *bind_date_part(struct eddy_binding *binding)
{
    return eddy_compute(binding, &date_part_step, EDDY_INT, EDDY_SITE(*(const enum date_part *)binding->op->data),
                        time_operand(binding, 0, EDDY_DATE));
}

static const struct eddy_term *bind_weekday(struct eddy_binding *binding)
{
    const struct eddy_term *thursday = eddy_integer(binding, 4); /* 1970.01.01 */
    return eddy_apply(binding, "mod", eddy_apply(binding, "add", time_operand(binding, 0, EDDY_DATE), thursday),
                      eddy_integer(binding, 7));
}

static const struct eddy_term *bind_clock_part(struct eddy_binding *binding)
{
    const struct eddy_term *seconds = eddy_cast(binding, time_operand(binding, 0, EDDY_SECOND), EDDY_INT);
    return eddy_apply(binding, "mod",
                      eddy_apply(binding, "div", seconds, eddy_integer(binding, *(const int *)binding->op->data)),
                      eddy_integer(binding, 60));
}

static const struct eddy_term *bind_temporal_add(struct eddy_binding *binding)
{
    const struct eddy_term *time = binding->args[0], *amount = binding->args[1];
    if (!eddy_type_is_temporal(time->type))
        return eddy_refuse_operand(binding, 0, "a date or a time");
    enum eddy_unit unit;
    if (binding->args[2]) {
        const struct eddy_term *name = eddy_operand(binding, 2, EDDY_STRING);
        if (!name || !name->constant || !eddy_unit_parse(name->cell.s.data, name->cell.s.length, &unit))
            return eddy_bind_fail(binding, "unit", "must be one of ns us ms s m H d w M y");
        amount = eddy_operand(binding, 1, EDDY_LONG);
    } else if (amount->type == EDDY_DURATION && amount->constant) {
        unit = eddy_duration_unit(amount->cell.i);
    } else {
        return eddy_bind_fail(binding, "duration", "must be a constant such as 5m, or a count followed by a unit");
    }
    int64_t count, one = binding->args[2] ? eddy_duration(1, unit) : amount->cell.i;
    if (!binding->args[2])
        amount = eddy_integer(binding, 1);
    if (eddy_duration_in(one, time->type, &count))
        return eddy_apply(
            binding, "add", time,
            eddy_apply(binding, "mul", eddy_cast(binding, amount, EDDY_LONG), eddy_integer(binding, count)));
    if (unit < EDDY_UNIT_MONTH || eddy_type_family(time->type) == EDDY_FAMILY_TIME_OF_DAY ||
        !eddy_duration_in(one, EDDY_MONTH, &count) || count != (int32_t)count)
        return eddy_bind_fail(binding, "duration", "must be a whole number of %s units",
                              eddy_type_name(time->type).text);
    return eddy_cast(binding,
                     eddy_compute(binding, &add_months_step, EDDY_LONG,
                                  EDDY_SITE(eddy_ticks_per_day(time->type), count), time, amount),
                     time->type);
}

static const struct eddy_term *bind_concat(struct eddy_binding *binding)
{
    const struct eddy_term *time = binding->args[1];
    if (eddy_type_family(time->type) != EDDY_FAMILY_TIME_OF_DAY)
        return eddy_refuse_operand(binding, 1, "a time of day");
    if (time->type == EDDY_MINUTE)
        time = eddy_cast(binding, time, EDDY_SECOND);
    eddy_type given = binding->args[1]->type;
    eddy_type type = given == EDDY_NANOTIME ? EDDY_NANOTIMESTAMP : given == EDDY_TIME ? EDDY_TIMESTAMP : EDDY_DATETIME;
    return eddy_apply(binding, "add", eddy_cast(binding, time_operand(binding, 0, EDDY_DATE), type),
                      eddy_cast(binding, time, EDDY_LONG));
}

static const struct eddy_term *clock_as(struct eddy_binding *binding, eddy_type type)
{
    return eddy_compute_terms(binding, &read_clock_step, type, EDDY_SITE(eddy_type_unit_ns(type)), NULL, 0);
}

static const struct eddy_term *bind_now(struct eddy_binding *binding)
{
    return clock_as(binding, eddy_const_bool(binding, "nanoSecond", false) ? EDDY_NANOTIMESTAMP : EDDY_TIMESTAMP);
}

static const struct eddy_term *bind_today(struct eddy_binding *binding)
{
    return clock_as(binding, EDDY_DATE);
}

#define DATE_PART(part) \
    .bind = bind_date_part, .data = &(const enum date_part) \
    { \
        part \
    }
#define CLOCK_PART(seconds) \
    .bind = bind_clock_part, .data = &(const int) \
    { \
        seconds \
    }

const struct eddy_op eddy_temporal_ops[] = {
    {"temporalAdd", "obj, duration, [unit]",
     "A time moved by a duration, or by a count of units; months and years stop at a month's last day.",
     .bind = bind_temporal_add},
    {"concatDateTime", "date, time", "The instant of a date and a time of day.", .bind = bind_concat},
    {"year", "X", "The year of a date or an instant.", DATE_PART(YEAR)},
    {"monthOfYear", "X", "The month, from 1 to 12.", DATE_PART(MONTH)},
    {"dayOfMonth", "X", "The day of the month, from 1.", DATE_PART(DAY)},
    {"weekday", "X", "The day of the week; Sunday is 0.", .bind = bind_weekday},
    {"hour", "X", "The hour of the day.", CLOCK_PART(3600)},
    {"minuteOfHour", "X", "The minute of the hour.", CLOCK_PART(60)},
    {"secondOfMinute", "X", "The second of the minute.", CLOCK_PART(1)},
    {"now", "[nanoSecond=false]", "The local wall clock, as a TIMESTAMP or a NANOTIMESTAMP.", .bind = bind_now},
    {"today", "", "The local date.", .bind = bind_today},
    {0},
};
