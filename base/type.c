#include "base/type.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

#define SECOND_NS INT64_C(1000000000)

static const struct kind {
    const char *name;
    int64_t unit_ns;
    enum eddy_family family;
    unsigned max_scale;
} kinds[64] = {
    [EDDY_VOID] = {.name = "VOID"},
    [EDDY_ANY] = {.name = "ANY"},
    [EDDY_DURATION] = {.name = "DURATION"},
    [EDDY_BOOL] = {.name = "BOOL", .family = EDDY_FAMILY_LOGICAL},
    [EDDY_CHAR] = {.name = "CHAR", .family = EDDY_FAMILY_INTEGER},
    [EDDY_SHORT] = {.name = "SHORT", .family = EDDY_FAMILY_INTEGER},
    [EDDY_INT] = {.name = "INT", .family = EDDY_FAMILY_INTEGER},
    [EDDY_LONG] = {.name = "LONG", .family = EDDY_FAMILY_INTEGER},
    [EDDY_FLOAT] = {.name = "FLOAT", .family = EDDY_FAMILY_FLOATING},
    [EDDY_DOUBLE] = {.name = "DOUBLE", .family = EDDY_FAMILY_FLOATING},
    [EDDY_DECIMAL32] = {.name = "DECIMAL32", .family = EDDY_FAMILY_DECIMAL, .max_scale = 9},
    [EDDY_DECIMAL64] = {.name = "DECIMAL64", .family = EDDY_FAMILY_DECIMAL, .max_scale = 18},
    [EDDY_DECIMAL128] = {.name = "DECIMAL128", .family = EDDY_FAMILY_DECIMAL, .max_scale = 38},
    [EDDY_DATE] = {.name = "DATE", .family = EDDY_FAMILY_DATE, .unit_ns = 86400 * SECOND_NS},
    [EDDY_MONTH] = {.name = "MONTH", .family = EDDY_FAMILY_DATE},
    [EDDY_MINUTE] = {.name = "MINUTE", .family = EDDY_FAMILY_TIME_OF_DAY, .unit_ns = 60 * SECOND_NS},
    [EDDY_SECOND] = {.name = "SECOND", .family = EDDY_FAMILY_TIME_OF_DAY, .unit_ns = SECOND_NS},
    [EDDY_TIME] = {.name = "TIME", .family = EDDY_FAMILY_TIME_OF_DAY, .unit_ns = 1000000},
    [EDDY_NANOTIME] = {.name = "NANOTIME", .family = EDDY_FAMILY_TIME_OF_DAY, .unit_ns = 1},
    [EDDY_DATEHOUR] = {.name = "DATEHOUR", .family = EDDY_FAMILY_INSTANT, .unit_ns = 3600 * SECOND_NS},
    [EDDY_DATETIME] = {.name = "DATETIME", .family = EDDY_FAMILY_INSTANT, .unit_ns = SECOND_NS},
    [EDDY_TIMESTAMP] = {.name = "TIMESTAMP", .family = EDDY_FAMILY_INSTANT, .unit_ns = 1000000},
    [EDDY_NANOTIMESTAMP] = {.name = "NANOTIMESTAMP", .family = EDDY_FAMILY_INSTANT, .unit_ns = 1},
    [EDDY_SYMBOL] = {.name = "SYMBOL", .family = EDDY_FAMILY_TEXT},
    [EDDY_STRING] = {.name = "STRING", .family = EDDY_FAMILY_TEXT},
    [EDDY_BLOB] = {.name = "BLOB", .family = EDDY_FAMILY_TEXT},
};

size_t eddy_type_align(eddy_type type)
{
    return eddy_type_is_span(type) ? _Alignof(eddy_span) : eddy_type_element_size(type);
}

enum eddy_family eddy_type_family(eddy_type type)
{
    return eddy_type_is_array(type) ? EDDY_FAMILY_ARRAY : kinds[eddy_type_kind(type)].family;
}

bool eddy_type_is_numeric(eddy_type type)
{
    enum eddy_family family = eddy_type_family(type);
    return family >= EDDY_FAMILY_LOGICAL && family <= EDDY_FAMILY_DECIMAL;
}

bool eddy_type_is_temporal(eddy_type type)
{
    enum eddy_family family = eddy_type_family(type);
    return family >= EDDY_FAMILY_DATE && family <= EDDY_FAMILY_INSTANT;
}

bool eddy_type_is_column(eddy_type type)
{
    const struct kind *kind = &kinds[eddy_type_kind(type)];
    if (kind->family == EDDY_FAMILY_OTHER || type & 128 || eddy_type_scale(type) > kind->max_scale)
        return false;
    return eddy_type_is_array(type) ? kind->family != EDDY_FAMILY_TEXT : eddy_type_inline_length(type) == 0;
}

int64_t eddy_type_unit_ns(eddy_type type)
{
    return eddy_type_is_array(type) ? 0 : kinds[eddy_type_kind(type)].unit_ns;
}

struct eddy_type_name eddy_type_name(eddy_type type)
{
    const struct kind *kind = &kinds[eddy_type_kind(type)];
    char scale[8] = "", length[12] = "";
    if (kind->family == EDDY_FAMILY_DECIMAL)
        snprintf(scale, sizeof scale, "(%u)", eddy_type_scale(type));
    if (eddy_type_is_array(type))
        snprintf(length, sizeof length, "[%.0u]", (unsigned)eddy_type_inline_length(type));
    struct eddy_type_name name;
    snprintf(name.text, sizeof name.text, "%.13s%s%s", kind->name ? kind->name : "UNKNOWN", scale, length);
    return name;
}

/* Reads `open`, digits if any, and `close`. Gives -1, and moves nothing, if they are not there. */
static long read_bracket(const char **at, const char *end, char open, char close)
{
    const char *c = *at;
    long number = 0;
    if (c == end || *c++ != open)
        return -1;
    while (c < end && isdigit((unsigned char)*c) && number <= UINT16_MAX)
        number = number * 10 + *c++ - '0';
    if (c == end || *c != close || number > UINT16_MAX)
        return -1;
    *at = c + 1;
    return number;
}

bool eddy_type_parse(const char *text, size_t length, eddy_type *type)
{
    const char *end = text + length, *at = text;
    while (at < end && isalnum((unsigned char)*at))
        at++;
    size_t spelled = (size_t)(at - text);
    for (eddy_type id = 0; id < EDDY_COUNT(kinds); id++) {
        const struct kind *kind = &kinds[id];
        if (!kind->name || strlen(kind->name) != spelled || strncasecmp(kind->name, text, spelled) != 0)
            continue;
        long scale = kind->family == EDDY_FAMILY_DECIMAL ? read_bracket(&at, end, '(', ')') : 0;
        if (scale < 0 || scale > kind->max_scale)
            return false;
        long elements = read_bracket(&at, end, '[', ']');
        *type = elements < 0 ? EDDY_SCALED(id, scale) : EDDY_INLINE_ARRAY(EDDY_SCALED(id, scale), elements);
        return at == end && (elements < 0 || eddy_type_is_column(*type));
    }
    return false;
}
