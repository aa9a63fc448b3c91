#include "base/calendar.h"
#include "base/clock.h"
#include "base/symbols.h"
#include "base/text/number.h"
#include "base/text/text.h"

#include <string.h>

enum { LONGEST_SCALAR = 64 };

/* Two digits after a separator. */
static char *put_part(char *out, char separator, int64_t value)
{
    out[0] = separator;
    out[1] = (char)('0' + (unsigned)value / 10);
    out[2] = (char)('0' + (unsigned)value % 10);
    return out + 3;
}

static char *put_month(char *out, int64_t year, int64_t month, char separator)
{
    if (year < 0)
        *out++ = '-';
    return put_part(eddy_put_digits(out, (uint64_t)(year < 0 ? -year : year), 4), separator, month);
}

static char *put_date(char *out, int64_t days, char separator)
{
    struct eddy_date date = eddy_date_from_days(days);
    return put_part(put_month(out, date.year, date.month, separator), separator, date.day);
}

/* Shows the parts that a type of this unit has. A count outside the day keeps its sign and all its hours. */
static char *put_clock(char *out, int64_t count, int64_t unit_ns)
{
    if (count < 0) {
        *out++ = '-';
        count = -count;
    }
    int64_t per_second = unit_ns < EDDY_NS_PER_SECOND ? EDDY_NS_PER_SECOND / unit_ns : 1;
    int64_t seconds = unit_ns < EDDY_NS_PER_SECOND ? count / per_second : count * (unit_ns / EDDY_NS_PER_SECOND);
    out = eddy_put_digits(out, (uint64_t)seconds / 3600, 2);
    if (unit_ns <= 60 * EDDY_NS_PER_SECOND)
        out = put_part(out, ':', seconds / 60 % 60);
    if (unit_ns <= EDDY_NS_PER_SECOND)
        out = put_part(out, ':', seconds % 60);
    *out = '.';
    return per_second > 1 ? eddy_put_digits(out + 1, (uint64_t)(count % per_second), unit_ns == 1 ? 9 : 3) : out;
}

static char *put_temporal(char *out, eddy_type type, int64_t count, enum eddy_spelling spelling)
{
    bool script = spelling == EDDY_SPELL_SCRIPT;
    char separator = script ? '.' : '-';
    int64_t unit_ns = eddy_type_unit_ns(type);
    if (type == EDDY_MONTH) {
        out = put_month(out, eddy_floor_div(count, 12), eddy_floor_mod(count, 12) + 1, separator);
    } else if (type == EDDY_DATE) {
        out = put_date(out, count, separator);
    } else if (eddy_type_family(type) == EDDY_FAMILY_INSTANT) {
        int64_t per_day = EDDY_NS_PER_DAY / unit_ns;
        out = put_date(out, eddy_floor_div(count, per_day), separator);
        *out = 'T';
        out = put_clock(out + 1, eddy_floor_mod(count, per_day), unit_ns);
    } else {
        out = put_clock(out, count, unit_ns);
    }
    if (script && (type == EDDY_MONTH || type == EDDY_MINUTE))
        *out++ = type == EDDY_MONTH ? 'M' : 'm';
    return out;
}

static char *put_scalar(char *out, eddy_type type, eddy_cell cell, enum eddy_spelling spelling)
{
    switch (eddy_type_family(type)) {
    case EDDY_FAMILY_LOGICAL:
        return stpcpy(out, cell.i ? "true" : "false");
    case EDDY_FAMILY_INTEGER:
        return eddy_put_integer(out, cell.i);
    case EDDY_FAMILY_FLOATING:
        return eddy_put_floating(out, cell.f, type == EDDY_FLOAT);
    case EDDY_FAMILY_DECIMAL:
        return eddy_put_decimal(out, cell.d, (int)eddy_type_scale(type));
    case EDDY_FAMILY_OTHER:
        if (type != EDDY_DURATION)
            return out;
        return stpcpy(eddy_put_integer(out, eddy_duration_amount(cell.i)), eddy_unit_name(eddy_duration_unit(cell.i)));
    default:
        return put_temporal(out, type, cell.i, spelling);
    }
}

void eddy_cell_format(struct eddy_buffer *out, eddy_type type, eddy_cell cell, enum eddy_spelling spelling)
{
    if (!eddy_type_is_array(type) && eddy_cell_is_null(type, cell))
        return;
    if (eddy_type_is_array(type)) {
        eddy_buffer_append(out, "[", 1);
        size_t start = out->length;
        for (size_t i = 0; i < cell.s.length; i++) {
            eddy_buffer_append(out, ",", i > 0);
            eddy_cell_format(out, eddy_type_element(type), eddy_element_load(type, cell.s, i), spelling);
        }
        if (cell.s.length == 1 && out->length == start) /* [] has no element */
            eddy_buffer_append(out, "null", 4);
        eddy_buffer_append(out, "]", 1);
    } else if (eddy_type_family(type) == EDDY_FAMILY_TEXT) {
        eddy_span text = type == EDDY_SYMBOL ? eddy_symbol_span((eddy_symbol)cell.i) : cell.s;
        eddy_buffer_append(out, text.data, text.length);
    } else {
        char *start = eddy_buffer_room(out, LONGEST_SCALAR);
        out->length += (size_t)(put_scalar(start, type, cell, spelling) - start);
    }
}
