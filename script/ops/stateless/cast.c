/* Casts. Each goes to the widest type of the target's lane, and from there to the target. */
#include "script/ops/stateless/cast.h"

#include "base/symbols.h"
#include "base/text/text.h"
#include "script/ops/stateless/decimal.h"
#include "script/ops/stateless/division_loop.h"
#include "script/ops/stateless/rules.h"
#include "script/plan/plan.h"

#include <ctype.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#define EDDY_STEP_HEADER "script/ops/stateless/cast.h"

EDDY_DEFINE_VECTOR_STEP(eddy_int_within, 1);
EDDY_DEFINE_VECTOR_STEP(eddy_int_to_bool, 1);
EDDY_DEFINE_VECTOR_STEP_AS(eddy_int_to_float, eddy_int_to_float_by_halves, 1);
EDDY_DEFINE_VECTOR_STEP(eddy_float_to_bool, 1);
EDDY_DEFINE_STEP(eddy_float_to_int, 1, 1);
EDDY_DEFINE_VECTOR_STEP(eddy_float_resize, 1);
EDDY_DEFINE_DIVIDING_STEP(eddy_time_convert, 1, site->n[0] ?: 1, site->n[1]);
EDDY_DEFINE_STEP(eddy_typed_null, 1, 1);
EDDY_DEFINE_STEP(eddy_same_span, 1, 1);

/* Each thread formats in a buffer of its own, so that a row allocates nothing. */
static _Thread_local struct eddy_buffer spelling;
static pthread_key_t spelling_key;

static void free_spelling(void *buffer)
{
    eddy_buffer_free(buffer);
}

static void make_spelling_key(void)
{
    pthread_key_create(&spelling_key, free_spelling);
}

eddy_span eddy_cell_text(eddy_type type, eddy_cell cell, struct eddy_arena *arena)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    if (!spelling.data) {
        pthread_once(&once, make_spelling_key);
        pthread_setspecific(spelling_key, &spelling);
    }
    spelling.length = 0;
    eddy_cell_format(&spelling, type, cell, EDDY_SPELL_SCRIPT);
    return (eddy_span){eddy_arena_copy(arena, spelling.data, spelling.length), spelling.length};
}

static void to_text(EDDY_STEP_PARAMS)
{
    if (site->n[0] == EDDY_CHAR && in[0].i >= ' ' && in[0].i <= '~')
        out->s = (eddy_span){eddy_arena_copy(&run->scratch, &(char){(char)in[0].i}, 1), 1};
    else
        out->s = eddy_cell_text((eddy_type)site->n[0], in[0], &run->scratch);
}

static void symbol_to_text(EDDY_STEP_PARAMS)
{
    out->s = eddy_symbol_span((eddy_symbol)in[0].i);
}

static void text_to_symbol(EDDY_STEP_PARAMS)
{
    eddy_symbol id = 0;
    int status = eddy_symbol_intern(in[0].s, &id, run->err);
    if (status < 0)
        run->status = status;
    out->i = id ? id : EDDY_NULL_INT;
}

static const char *after_spaces(eddy_span text)
{
    const char *at = text.data, *end = at + text.length;
    while (at < end && isspace((unsigned char)*at))
        at++;
    return at;
}

static void text_to_int(EDDY_STEP_PARAMS)
{
    const char *at = after_spaces(in[0].s), *end = (const char *)in[0].s.data + in[0].s.length;
    bool negative = eddy_read_sign(&at, end), sound = at < end && isdigit((unsigned char)*at);
    int64_t number = 0;
    for (; sound && at < end && isdigit((unsigned char)*at); at++)
        sound = !__builtin_mul_overflow(number, 10, &number) && !__builtin_add_overflow(number, *at - '0', &number);
    out->i = !sound ? EDDY_NULL_INT : negative ? -number : number;
}

static void text_to_float(EDDY_STEP_PARAMS)
{
    const char *at = after_spaces(in[0].s), *end = (const char *)in[0].s.data + in[0].s.length;
    size_t length = 0;
    while (at + length < end && at[length] && strchr("0123456789+-.eE", at[length]))
        length++;
    char *copy = eddy_arena_alloc(&run->scratch, length + 1), *stop;
    if (length > 0)
        memcpy(copy, at, length);
    copy[length] = '\0';
    double number = strtod(copy, &stop);
    out->f = stop == copy ? EDDY_NULL_FLOAT : eddy_finite(number);
}

static void text_to_bool(EDDY_STEP_PARAMS)
{
    eddy_span text = in[0].s;
    if (text.length == 4 && strncasecmp(text.data, "true", 4) == 0) {
        out->i = 1;
    } else if (text.length == 5 && strncasecmp(text.data, "false", 5) == 0) {
        out->i = 0;
    } else {
        eddy_cell number;
        text_to_float(site, state, in, &number, run);
        eddy_float_to_bool(site, state, &number, out, run);
    }
}

static void text_to_time(EDDY_STEP_PARAMS)
{
    struct eddy_error ignored;
    if (eddy_cell_parse(in[0].s, (eddy_type)site->n[0], &run->scratch, out, &ignored) < 0)
        out->i = EDDY_NULL_INT;
}

static void date_to_month(EDDY_STEP_PARAMS)
{
    out->i = EDDY_NULL_INT;
    if (in[0].i != EDDY_NULL_INT) {
        struct eddy_date date = eddy_date_from_days(in[0].i);
        out->i = (int64_t)date.year * 12 + date.month - 1;
    }
}

static void month_to_date(EDDY_STEP_PARAMS)
{
    out->i = EDDY_NULL_INT;
    if (in[0].i != EDDY_NULL_INT)
        out->i = eddy_days_from_date(
            (struct eddy_date){(int)eddy_floor_div(in[0].i, 12), (int)eddy_floor_mod(in[0].i, 12) + 1, 1});
}

static void fit_array(EDDY_STEP_PARAMS)
{
    eddy_type type = (eddy_type)site->n[0];
    out->s = in[0].s;
    if (out->s.length > eddy_type_inline_length(type)) {
        run->status = eddy_fail(run->err, EINVAL, "an array of %zu elements does not fit %s", out->s.length,
                                eddy_type_name(type).text);
        out->s.length = 0;
    }
}

EDDY_OUT_OF_LINE(to_text);
EDDY_OUT_OF_LINE(symbol_to_text);
EDDY_OUT_OF_LINE(text_to_symbol, .fallible = true);
EDDY_OUT_OF_LINE(text_to_int);
EDDY_OUT_OF_LINE(text_to_float);
EDDY_OUT_OF_LINE(text_to_bool);
EDDY_OUT_OF_LINE(text_to_time);
EDDY_OUT_OF_LINE(date_to_month);
EDDY_OUT_OF_LINE(month_to_date);
EDDY_OUT_OF_LINE(fit_array, .fallible = true);

static bool temporal_castable(eddy_type from, eddy_type to)
{
    if (eddy_type_family(to) == EDDY_FAMILY_TIME_OF_DAY)
        return eddy_type_family(from) != EDDY_FAMILY_DATE;
    return eddy_type_family(from) != EDDY_FAMILY_TIME_OF_DAY;
}

bool eddy_type_storable(eddy_type from, eddy_type to)
{
    if (from == to || from == EDDY_VOID)
        return true;
    if (eddy_type_is_array(from) || eddy_type_is_array(to))
        return eddy_type_is_array(from) && eddy_type_is_array(to) &&
               eddy_type_storable(eddy_type_element(from), eddy_type_element(to));
    if (eddy_type_is_temporal(from) && eddy_type_is_temporal(to))
        return temporal_castable(from, to);
    if (eddy_type_family(from) == EDDY_FAMILY_TEXT)
        return eddy_type_family(to) == EDDY_FAMILY_TEXT;
    if (from == EDDY_CHAR && eddy_type_is_string(to)) /* 'B' is a CHAR, where 'BUY' is a STRING */
        return true;
    /* A time and its count. */
    if ((eddy_type_is_temporal(from) && eddy_type_family(to) == EDDY_FAMILY_INTEGER) ||
        (eddy_type_family(from) == EDDY_FAMILY_INTEGER && eddy_type_is_temporal(to)))
        return true;
    return eddy_type_is_numeric(from) && eddy_type_is_numeric(to);
}

/* A term of the integer lane as an integer or temporal type; NULL where it is out of that type's range. */
static const struct eddy_term *narrowed(struct eddy_binding *binding, const struct eddy_term *term, eddy_type type)
{
    if (!term || term->type == type)
        return term;
    int64_t most = INT64_MAX >> (64 - 8 * eddy_type_size(type)), least = -most;
    if (eddy_type_family(type) == EDDY_FAMILY_TIME_OF_DAY) {
        least = 0;
        most = eddy_ticks_per_day(type) - 1;
    }
    return eddy_compute(binding, &eddy_int_within_step, type, EDDY_SITE(least, most), term);
}

static const struct eddy_term *between_times(struct eddy_binding *binding, const struct eddy_term *term, eddy_type type)
{
    if (type == EDDY_MONTH)
        return eddy_compute(binding, &date_to_month_step, type, EDDY_SITE(0), eddy_cast(binding, term, EDDY_DATE));
    if (term->type == EDDY_MONTH) {
        const struct eddy_term *days = eddy_compute(binding, &month_to_date_step, EDDY_LONG, EDDY_SITE(0), term);
        return eddy_cast(binding, narrowed(binding, days, EDDY_DATE), type);
    }
    int64_t from = eddy_type_unit_ns(term->type), to = eddy_type_unit_ns(type);
    int64_t day = eddy_type_family(type) == EDDY_FAMILY_TIME_OF_DAY ? eddy_ticks_per_day(term->type) : 0;
    bool in_range = day || eddy_type_size(type) == 8;
    struct eddy_site site = EDDY_SITE(day, to > from ? to / from : 1, to > from ? 1 : from / to);
    return narrowed(binding, eddy_compute(binding, &eddy_time_convert_step, in_range ? type : EDDY_LONG, site, term),
                    type);
}

/* Text in the type's own form, or else a longer form cut down: date("2024.03.01 09:30:00"). */
static const struct eddy_term *time_from_text(struct eddy_binding *binding, const struct eddy_term *text,
                                              eddy_type type)
{
    const struct eddy_term *time = eddy_compute(binding, &text_to_time_step, type, EDDY_SITE(type), text);
    static const eddy_type longest[] = {EDDY_NANOTIME, EDDY_NANOTIMESTAMP};
    for (size_t i = 0; i < EDDY_COUNT(longest); i++) {
        if (type != longest[i] && temporal_castable(longest[i], type))
            time = eddy_apply(binding, "nullFill", time,
                              eddy_compute(binding, &text_to_time_step, longest[i], EDDY_SITE(longest[i]), text));
    }
    return time;
}

static const struct eddy_term *cast_to_text(struct eddy_binding *binding, const struct eddy_term *term, eddy_type type)
{
    if (type == EDDY_SYMBOL)
        return eddy_compute(binding, &text_to_symbol_step, type, EDDY_SITE(0), eddy_cast(binding, term, EDDY_STRING));
    if (term->type == EDDY_SYMBOL)
        return eddy_compute(binding, &symbol_to_text_step, type, EDDY_SITE(0), term);
    if (eddy_type_family(term->type) == EDDY_FAMILY_TEXT)
        return eddy_compute(binding, &eddy_same_span_step, type, EDDY_SITE(0), term);
    return eddy_compute(binding, &to_text_step, type, EDDY_SITE(term->type), term);
}

/* Here and below, text is a STRING or a BLOB. */
static const struct eddy_term *cast_to_float(struct eddy_binding *binding, const struct eddy_term *term, eddy_type type)
{
    static const struct eddy_step *const steps[] = {[EDDY_LANE_INT] = &eddy_int_to_float_step,
                                                    [EDDY_LANE_DECIMAL] = &eddy_decimal_to_float,
                                                    [EDDY_LANE_SPAN] = &text_to_float_step};
    const struct eddy_step *step = steps[eddy_type_lane(term->type)];
    if (step)
        term = eddy_compute(binding, step, EDDY_DOUBLE, EDDY_SITE(eddy_type_scale(term->type)), term);
    if (step && type == EDDY_DOUBLE)
        return term;
    return eddy_compute(binding, &eddy_float_resize_step, type, EDDY_SITE(eddy_type_size(type)), term);
}

static const struct eddy_term *cast_to_decimal(struct eddy_binding *binding, const struct eddy_term *term,
                                               eddy_type type)
{
    static const struct eddy_step *const steps[] = {&eddy_decimal_from_int, &eddy_decimal_from_float,
                                                    &eddy_decimal_rescale, &eddy_decimal_from_text};
    /* A FLOAT is rounded as it prints, too. */
    if (term->type == EDDY_FLOAT)
        return eddy_cast(binding, cast_to_text(binding, term, EDDY_STRING), type);
    return eddy_compute(binding, steps[eddy_type_lane(term->type)], type,
                        EDDY_SITE(eddy_type_scale(term->type), eddy_type_scale(type), eddy_type_digits(type)), term);
}

static const struct eddy_term *cast_to_bool(struct eddy_binding *binding, const struct eddy_term *term)
{
    static const struct eddy_step *const steps[] = {&eddy_int_to_bool_step, &eddy_float_to_bool_step,
                                                    &eddy_float_to_bool_step, &text_to_bool_step};
    enum eddy_lane lane = eddy_type_lane(term->type);
    return eddy_compute(binding, steps[lane], EDDY_BOOL, EDDY_SITE(0),
                        lane == EDDY_LANE_DECIMAL ? cast_to_float(binding, term, EDDY_DOUBLE) : term);
}

static const struct eddy_term *cast_to_count(struct eddy_binding *binding, const struct eddy_term *term, eddy_type type)
{
    static const struct eddy_step *const steps[] = {NULL, &eddy_float_to_int_step, &eddy_decimal_to_int,
                                                    &text_to_int_step};
    const struct eddy_step *step = steps[eddy_type_lane(term->type)];
    if (step)
        term = eddy_compute(binding, step, EDDY_LONG, EDDY_SITE(eddy_type_scale(term->type)), term);
    return narrowed(binding, term, type);
}

static const struct eddy_term *cast_constants(struct eddy_binding *binding, const struct eddy_term *vector,
                                              eddy_type element)
{
    struct eddy_error err;
    EDDY_HELD struct eddy_value *cast = eddy_value_cast(vector->constant, element, &err);
    return cast ? eddy_constant(binding, EDDY_ARRAY(element), (eddy_cell){.s = {cast->cells, cast->count}}) : vector;
}

static const struct eddy_term *cast_array(struct eddy_binding *binding, const struct eddy_term *term, eddy_type type)
{
    eddy_type element = eddy_type_element(type);
    size_t length = eddy_type_inline_length(term->type), room = eddy_type_inline_length(type);
    /* Loops over cells are not folded, and this one would run for every row. */
    if (eddy_type_element(term->type) != element && term->constant && eddy_type_is_numeric(term->constant->type) &&
        eddy_type_is_numeric(element))
        term = cast_constants(binding, term, element);
    if (term && eddy_type_element(term->type) != element)
        term = eddy_apply(binding, "cast", term, eddy_constant(binding, EDDY_INT, (eddy_cell){.i = element}));
    if (!term || !eddy_type_is_array(type) || term->type == type)
        return term;
    bool fits = room == 0 || (length > 0 && length <= room);
    return eddy_compute(binding, fits ? &eddy_same_span_step : &fit_array_step, type, EDDY_SITE(type), term);
}

const struct eddy_term *eddy_cast(struct eddy_binding *binding, const struct eddy_term *term, eddy_type type)
{
    if (!term || term->type == type)
        return term;
    enum eddy_family from = eddy_type_family(term->type), to = eddy_type_family(type);
    bool times = eddy_type_is_temporal(term->type) && eddy_type_is_temporal(type);
    if (term->type == EDDY_VOID)
        return eddy_compute(binding, &eddy_typed_null_step, type, EDDY_SITE(type), term);
    if (from == EDDY_FAMILY_ARRAY && to != EDDY_FAMILY_OTHER && to != EDDY_FAMILY_TEXT)
        return cast_array(binding, term, type);
    if (to == EDDY_FAMILY_TEXT && term->type != EDDY_ANY)
        return cast_to_text(binding, term, type);
    if (from == EDDY_FAMILY_OTHER || to == EDDY_FAMILY_OTHER || to == EDDY_FAMILY_ARRAY ||
        (times && !temporal_castable(term->type, type)))
        return eddy_bind_fail(binding, NULL, "cannot convert %s to %s", eddy_type_name(term->type).text,
                              eddy_type_name(type).text);
    if (term->type == EDDY_SYMBOL)
        return eddy_cast(binding, cast_to_text(binding, term, EDDY_STRING), type);
    if (times)
        return between_times(binding, term, type);
    if (from == EDDY_FAMILY_TEXT && eddy_type_is_temporal(type))
        return time_from_text(binding, term, type);
    if (to == EDDY_FAMILY_FLOATING)
        return cast_to_float(binding, term, type);
    if (to == EDDY_FAMILY_DECIMAL)
        return cast_to_decimal(binding, term, type);
    return type == EDDY_BOOL ? cast_to_bool(binding, term) : cast_to_count(binding, term, type);
}

static const struct eddy_term *bind_named_cast(struct eddy_binding *binding)
{
    eddy_type type = *(const eddy_type *)binding->op->data;
    const struct eddy_term *x = binding->args[0];
    if (eddy_type_lane(type) == EDDY_LANE_DECIMAL)
        type = EDDY_SCALED(type, eddy_const_int(binding, "scale", 0, 0, eddy_type_digits(type)));
    return x ? eddy_cast(binding, x, type) : eddy_constant(binding, type, eddy_cell_null(type));
}

static const struct eddy_term *bind_cast(struct eddy_binding *binding)
{
    const struct eddy_value *given = binding->args[1]->constant;
    eddy_type type = EDDY_VOID;
    if (given && given->form == EDDY_SCALAR && given->type == EDDY_INT) {
        type = (eddy_type)eddy_value_cell(given, 0).i;
    } else if (given && given->form == EDDY_SCALAR && given->type == EDDY_STRING) {
        eddy_span name = eddy_value_text(given, 0);
        if (!eddy_type_parse(name.data, name.length, &type))
            type = EDDY_VOID;
    }
    if (!eddy_type_is_column(type))
        return eddy_bind_fail(binding, "type", "must be a column type, such as INT or DECIMAL64(4)");
    return eddy_cast(binding, binding->args[0], eddy_type_element(type));
}

#define CAST_TO(kind) \
    .bind = bind_named_cast, .data = &(const eddy_type) \
    { \
        EDDY_##kind \
    }
#define CAST(name, kind) name, "[X]", "X converted to " #kind "; without X, that type's NULL.", CAST_TO(kind)
#define DECIMAL_CAST(name, kind) name, "X, scale", "X converted to " #kind " with that many decimals.", CAST_TO(kind)

const struct eddy_op eddy_cast_ops[] = {
    {"cast", "X, type", "X converted to the type; NULL where it is out of range. Also written X$type.",
     .bind = bind_cast},
    {CAST("bool", BOOL)},
    {CAST("char", CHAR)},
    {CAST("short", SHORT)},
    {CAST("int", INT)},
    {CAST("long", LONG)},
    {CAST("float", FLOAT)},
    {CAST("double", DOUBLE)},
    {CAST("string", STRING)},
    {CAST("symbol", SYMBOL)},
    {CAST("blob", BLOB)},
    {CAST("date", DATE)},
    {CAST("month", MONTH)},
    {CAST("time", TIME)},
    {CAST("minute", MINUTE)},
    {CAST("second", SECOND)},
    {CAST("datetime", DATETIME)},
    {CAST("datehour", DATEHOUR)},
    {CAST("timestamp", TIMESTAMP)},
    {CAST("nanotime", NANOTIME)},
    {CAST("nanotimestamp", NANOTIMESTAMP)},
    {DECIMAL_CAST("decimal32", DECIMAL32)},
    {DECIMAL_CAST("decimal64", DECIMAL64)},
    {DECIMAL_CAST("decimal128", DECIMAL128)},
    {0},
};
