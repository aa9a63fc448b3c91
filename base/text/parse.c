#include "base/calendar.h"
#include "base/clock.h"
#include "base/symbols.h"
#include "base/text/characters.h"
#include "base/text/dialect.h"
#include "base/text/number.h"
#include "base/text/text.h"

#include <math.h>
#include <stdarg.h>
#include <sys/param.h>

enum {
    SHOWN_BYTES = 60,
    PACKED_DIGITS = -1,              /* as an epoch_ns: the integers are 20240301, 20240301093000 and so on */
    SPREADSHEET_DAY_OF_1970 = 25569, /* from here a count of days may as well be a spreadsheet's, from 1900 */
};

/* An instant between 1990 and 2100 shows its unit by its size. */
#define PLAUSIBLE_FROM INT64_C(631152000)
#define PLAUSIBLE_TO INT64_C(4102444800)

int eddy_fail_cell(struct eddy_error *err, eddy_span text, const char *format, ...)
{
    char shown[SHOWN_BYTES], reason[256];
    size_t length = eddy_utf8_prefix((eddy_span){text.data, MIN(text.length, sizeof shown)});
    for (size_t i = 0; i < length; i++)
        shown[i] = ((const unsigned char *)text.data)[i] < ' ' ? '?' : ((const char *)text.data)[i];
    va_list args;
    va_start(args, format);
    vsnprintf(reason, sizeof reason, format, args);
    va_end(args);
    return eddy_fail(err, EINVAL, "'%.*s%s' %s", (int)length, length ? shown : "", length < text.length ? "..." : "",
                     reason);
}

static int fail_type(struct eddy_error *err, eddy_span text, eddy_type type)
{
    return eddy_fail_cell(err, text, "is not a valid %s", eddy_type_name(type).text);
}

static int fail_range(struct eddy_error *err, eddy_span text, eddy_type type)
{
    return eddy_fail_cell(err, text, "is out of the range of %s", eddy_type_name(type).text);
}

static int scan_and_settle(struct eddy_dialect *dialect, eddy_span text, eddy_type type, struct eddy_numeral *numeral,
                           struct eddy_error *err)
{
    char mark = dialect->decimal_mark ? dialect->decimal_mark : dialect->usual_mark, other = mark == '.' ? ',' : '.';
    struct eddy_numeral otherwise;
    bool fits = eddy_numeral_scan(text, mark, numeral);
    if (fits && (dialect->decimal_mark || !(numeral->has_fraction || numeral->has_groups)))
        return 0;
    bool fits_otherwise = eddy_numeral_scan(text, other, &otherwise);
    if (!fits && !fits_otherwise)
        return fail_type(err, text, type);
    if (dialect->decimal_mark)
        return eddy_fail_cell(err, text, "is not a valid %s where the decimal mark is '%c'", eddy_type_name(type).text,
                              mark);
    if (fits && fits_otherwise && numeral->has_groups) {
        eddy_fail_cell(err, text, "is ambiguous: its '%c' may mark thousands or decimals", other);
        return eddy_error_help(err, "save numbers without thousands separators, and with the decimal mark '%c'", mark);
    }
    if (!fits)
        *numeral = otherwise;
    if (memchr(text.data, '.', text.length) || memchr(text.data, ',', text.length))
        dialect->decimal_mark = fits ? mark : other;
    return 0;
}

/* The lowest value of each width is its NULL. */
EDDY_INLINE bool fits_width(__int128 value, eddy_type type)
{
    int64_t highest = INT64_MAX >> (64 - 8 * eddy_type_size(type));
    return value >= -highest && value <= highest;
}

static int parse_number(struct eddy_dialect *dialect, eddy_span text, eddy_type type, eddy_cell *cell,
                        struct eddy_error *err)
{
    struct eddy_numeral numeral;
    EDDY_TRY(scan_and_settle(dialect, text, type, &numeral, err));
    if (eddy_type_lane(type) == EDDY_LANE_FLOAT) {
        cell->f = eddy_numeral_floating(&numeral, type == EDDY_FLOAT);
        return isfinite(cell->f) ? 0 : fail_range(err, text, type);
    }
    __int128 value;
    bool exact;
    if (!eddy_numeral_scaled(&numeral, (int)eddy_type_scale(type), &value, &exact) ||
        (eddy_type_kind(type) != EDDY_DECIMAL128 && !fits_width(value, type)))
        return fail_range(err, text, type);
    if (eddy_type_lane(type) == EDDY_LANE_DECIMAL) {
        cell->d = value;
        return 0;
    }
    cell->i = (int64_t)value;
    return exact ? 0 : eddy_fail_cell(err, text, "is not a whole number, as %s needs", eddy_type_name(type).text);
}

static int parse_truth(struct eddy_dialect *dialect, eddy_span text, eddy_cell *cell, struct eddy_error *err)
{
    static const char *const words[] = {"false", "true", "0", "1", "f", "t", "no", "yes", "n", "y", "0.0", "1.0"};
    for (size_t i = 0; i < EDDY_COUNT(words); i++) {
        if (eddy_spells(text, words[i])) {
            cell->i = i % 2;
            return 0;
        }
    }
    /* A writer that holds truth values as floats may spell them 1.00 or 1e0. */
    bool is_bit = parse_number(dialect, text, EDDY_LONG, cell, err) == 0 && (cell->i == 0 || cell->i == 1);
    return is_bit ? 0 : fail_type(err, text, EDDY_BOOL);
}

/* 'B' and B; digits are a number. */
static bool scan_character(eddy_span text, eddy_cell *cell)
{
    const char *bytes = text.data;
    bool quoted = text.length == 3 && bytes[0] == '\'' && bytes[2] == '\'';
    cell->i = (unsigned char)bytes[quoted];
    return cell->i < 0x80 && (quoted || (text.length == 1 && !eddy_is_digit(bytes[0]) && bytes[0] != '-'));
}

static int parse_duration(eddy_span text, eddy_cell *cell, struct eddy_error *err)
{
    const char *bytes = text.data;
    size_t length = text.length;
    while (length > 0 && !eddy_is_digit(bytes[length - 1]))
        length--;
    struct eddy_numeral amount;
    enum eddy_unit unit;
    if (!eddy_numeral_scan((eddy_span){bytes, length}, '.', &amount) || amount.has_fraction ||
        !eddy_unit_parse(bytes + length, text.length - length, &unit))
        return fail_type(err, text, EDDY_DURATION);
    if (amount.digits > INT64_MAX >> 4)
        return fail_range(err, text, EDDY_DURATION);
    cell->i = eddy_duration(amount.negative ? -(int64_t)amount.digits : (int64_t)amount.digits, unit);
    return 0;
}

static int fail_precision(struct eddy_error *err, eddy_span text, eddy_type type)
{
    eddy_fail_cell(err, text, "is more precise than %s can hold", eddy_type_name(type).text);
    return eddy_error_help(err, "give the column a finer type, or round its values");
}

EDDY_INLINE int count_units(const struct eddy_moment *moment, int64_t unit_ns, eddy_span text, eddy_type type,
                            eddy_cell *cell, struct eddy_error *err)
{
    __int128 count = (__int128)moment->days * (EDDY_NS_PER_DAY / unit_ns) + moment->ns / unit_ns;
    cell->i = (int64_t)count;
    if (moment->ns % unit_ns != 0)
        return fail_precision(err, text, type);
    return fits_width(count, type) ? 0 : fail_range(err, text, type);
}

static int count_moment(const struct eddy_moment *moment, eddy_span text, eddy_type type, eddy_cell *cell,
                        struct eddy_error *err)
{
    bool clock = eddy_type_family(moment->type) == EDDY_FAMILY_TIME_OF_DAY;
    if (clock != (eddy_type_family(type) == EDDY_FAMILY_TIME_OF_DAY) ||
        (moment->type == EDDY_MONTH && type != EDDY_MONTH))
        return fail_type(err, text, type);
    if (type == EDDY_MONTH) {
        struct eddy_date date = eddy_date_from_days(moment->days);
        cell->i = date.year * 12 + date.month - 1;
        return date.day == 1 && moment->ns == 0 ? 0 : fail_precision(err, text, type);
    }
    /* The usual units are constants, which need no division. */
    return type == EDDY_TIMESTAMP       ? count_units(moment, EDDY_NS_PER_MS, text, type, cell, err)
           : type == EDDY_NANOTIMESTAMP ? count_units(moment, 1, text, type, cell, err)
                                        : count_units(moment, eddy_type_unit_ns(type), text, type, cell, err);
}

/* 20240301, then perhaps 093000, then perhaps 250. */
static bool scan_packed_digits(eddy_span text, struct eddy_moment *moment)
{
    const char *digits = text.data;
    char spelled[] = "yyyymmddThhmmss.000";
    if (text.length == 8)
        return eddy_moment_scan(text, 0, moment);
    if (text.length != 14 && text.length != 17)
        return false;
    memcpy(spelled, digits, 8);
    memcpy(spelled + 9, digits + 8, 6);
    memcpy(spelled + 16, digits + 14, text.length - 14);
    return eddy_moment_scan((eddy_span){spelled, sizeof spelled - 1}, 0, moment);
}

/* 0 if the integer does not show it. */
static int64_t find_epoch_unit(eddy_span text, int64_t count)
{
    struct eddy_moment moment;
    if (scan_packed_digits(text, &moment) && (memcmp(text.data, "19", 2) == 0 || memcmp(text.data, "20", 2) == 0))
        return PACKED_DIGITS;
    for (int64_t per_second = 1; per_second <= EDDY_NS_PER_SECOND; per_second *= 1000)
        if (count / per_second >= PLAUSIBLE_FROM && count / per_second < PLAUSIBLE_TO)
            return EDDY_NS_PER_SECOND / per_second;
    return 0;
}

static int parse_epoch(struct eddy_dialect *dialect, eddy_span text, eddy_type type, eddy_cell *cell,
                       struct eddy_error *err)
{
    struct eddy_numeral numeral;
    struct eddy_moment moment = {.type = EDDY_NANOTIMESTAMP};
    if (!eddy_numeral_scan(text, '.', &numeral) || numeral.has_fraction || numeral.has_groups || type == EDDY_MONTH)
        return fail_type(err, text, type);
    if (numeral.digits > INT64_MAX)
        return fail_range(err, text, type);
    int64_t count = numeral.negative ? -(int64_t)numeral.digits : (int64_t)numeral.digits;
    if (eddy_type_family(type) == EDDY_FAMILY_TIME_OF_DAY) {
        cell->i = count;
        bool in_day = count >= 0 && count < EDDY_NS_PER_DAY / eddy_type_unit_ns(type) && !numeral.leading_zero;
        return in_day ? 0 : fail_type(err, text, type);
    }
    int64_t shown_ns = find_epoch_unit(text, count);
    if (dialect->epoch_ns == 0) {
        dialect->epoch_ns = shown_ns ? shown_ns : eddy_type_unit_ns(type);
        dialect->epoch_is_recent = shown_ns > 0;
    }
    if (dialect->epoch_ns == PACKED_DIGITS)
        return scan_packed_digits(text, &moment) ? count_moment(&moment, text, type, cell, err)
                                                 : fail_type(err, text, type);
    if (dialect->epoch_ns == EDDY_NS_PER_DAY && count >= SPREADSHEET_DAY_OF_1970) {
        eddy_fail_cell(err, text, "is ambiguous: it may count days from 1970 or, as spreadsheets do, from 1900");
        return eddy_error_help(err, "save dates as 2024-03-01");
    }
    int64_t per_day = EDDY_NS_PER_DAY / dialect->epoch_ns;
    moment.days = eddy_floor_div(count, per_day);
    moment.ns = eddy_floor_mod(count, per_day) * dialect->epoch_ns;
    if (shown_ns > 0 && shown_ns != dialect->epoch_ns && dialect->epoch_is_recent)
        return eddy_fail_cell(err, text, "counts time in another unit than the column's first cell");
    return count_moment(&moment, text, type, cell, err);
}

static int parse_temporal(struct eddy_dialect *dialect, eddy_span text, eddy_type type, eddy_cell *cell,
                          struct eddy_error *err)
{
    struct eddy_moment moment;
    if (eddy_moment_scan_iso(text, dialect->date_orders, &dialect->last_date, &moment))
        return count_moment(&moment, text, type, cell, err);
    size_t digits = 0;
    while (digits < text.length && eddy_is_digit(((const char *)text.data)[digits]))
        digits++;
    if (digits == text.length || *(const char *)text.data == '-')
        return parse_epoch(dialect, text, type, cell, err);
    if (!eddy_moment_scan(text, dialect->date_orders, &moment))
        return eddy_moment_scan(text, EDDY_EITHER_FIRST, &moment)
                   ? eddy_fail_cell(err, text, "has day and month in the other order than the rest of its column")
                   : fail_type(err, text, type);
    if (moment.ambiguous) {
        eddy_fail_cell(err, text, "is an ambiguous date: either the day or the month may come first");
        return eddy_error_help(err, "save dates with the year first, as 2024-03-01");
    }
    if (moment.zoned) {
        eddy_fail_cell(err, text, "has a time zone, and %s has none", eddy_type_name(type).text);
        return eddy_error_help(err, "save times without the offset to keep the local clock, or save them in UTC");
    }
    dialect->date_orders = moment.orders;
    return count_moment(&moment, text, type, cell, err);
}

eddy_span eddy_next_element(eddy_span *rest)
{
    const char *at = rest->data, *comma = memchr(at, ',', rest->length);
    size_t length = comma ? (size_t)(comma - at) : rest->length;
    *rest = comma ? (eddy_span){comma + 1, rest->length - length - 1} : (eddy_span){NULL, 0};
    return eddy_trim((eddy_span){at, length});
}

static int parse_array(struct eddy_dialect *dialect, eddy_span text, eddy_type type, struct eddy_arena *arena,
                       eddy_cell *cell, struct eddy_error *err)
{
    const char *bytes = text.data;
    bool brackets = bytes[0] == '[' && bytes[text.length - 1] == ']';
    eddy_span rest = brackets ? (eddy_span){bytes + 1, text.length - 2} : text;
    size_t count = 1, size = eddy_type_element_size(type);
    for (size_t i = 0; i < text.length; i++)
        count += bytes[i] == ',';
    if (eddy_type_inline_length(type) && count > eddy_type_inline_length(type))
        return eddy_fail_cell(err, text, "has %zu elements, too many for %s", count, eddy_type_name(type).text);
    char *elements = eddy_arena_alloc(arena, count * size);
    dialect->decimal_mark = '.';
    for (char *at = elements; rest.data; at += size) {
        eddy_span spelled = eddy_next_element(&rest);
        eddy_cell element = eddy_cell_null(eddy_type_element(type));
        if (spelled.length > 0)
            EDDY_TRY(eddy_dialect_parse(dialect, spelled, eddy_type_element(type), arena, &element, err));
        eddy_cell_store(eddy_type_element(type), at, element);
    }
    cell->s = (eddy_span){elements, brackets && text.length == 2 ? 0 : count};
    return 0;
}

int eddy_dialect_parse(struct eddy_dialect *dialect, eddy_span text, eddy_type type, struct eddy_arena *arena,
                       eddy_cell *cell, struct eddy_error *err)
{
    const char *bytes = text.data;
    if (type == EDDY_CHAR && scan_character(text, cell))
        return 0;
    if (!eddy_is_digit(bytes[text.length - 1]) && !eddy_is_digit(bytes[0]) && eddy_spells_null(text)) {
        *cell = eddy_cell_null(type);
        return 0;
    }
    switch (eddy_type_family(type)) {
    case EDDY_FAMILY_INTEGER:
    case EDDY_FAMILY_FLOATING:
    case EDDY_FAMILY_DECIMAL:
        return parse_number(dialect, text, type, cell, err);
    case EDDY_FAMILY_DATE:
    case EDDY_FAMILY_TIME_OF_DAY:
    case EDDY_FAMILY_INSTANT:
        return parse_temporal(dialect, text, type, cell, err);
    case EDDY_FAMILY_LOGICAL:
        return parse_truth(dialect, text, cell, err);
    case EDDY_FAMILY_ARRAY:
        return parse_array(dialect, text, type, arena, cell, err);
    default:
        return type == EDDY_DURATION ? parse_duration(text, cell, err) : fail_type(err, text, type);
    }
}

int eddy_cell_parse(eddy_span text, eddy_type type, struct eddy_arena *arena, eddy_cell *cell, struct eddy_error *err)
{
    struct eddy_dialect dialect = {.decimal_mark = '.', .date_orders = EDDY_EITHER_FIRST};
    if (eddy_type_family(type) != EDDY_FAMILY_TEXT)
        text = eddy_trim(text);
    *cell = eddy_cell_null(type);
    if (text.length == 0)
        return 0;
    if (eddy_type_family(type) != EDDY_FAMILY_TEXT)
        return eddy_dialect_parse(&dialect, text, type, arena, cell, err);
    cell->s = text;
    if (type != EDDY_SYMBOL)
        return 0;
    eddy_symbol id;
    EDDY_TRY(eddy_symbol_intern(text, &id, err));
    cell->i = id;
    return 0;
}
