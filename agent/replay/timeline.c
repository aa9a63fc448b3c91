#include "agent/replay/timeline.h"

#include "base/clock.h"

static bool counts_from_1970(eddy_type type)
{
    return type == EDDY_DATE || eddy_type_family(type) == EDDY_FAMILY_INSTANT;
}

int eddy_timeline_bind(struct eddy_timeline *line, const struct eddy_schema *schema, const char *date_name,
                       const char *time_name, const char *owner, struct eddy_error *err)
{
    const struct eddy_field *date = date_name ? eddy_schema_require(schema, date_name, owner, err) : NULL;
    if (date_name && !date)
        return -err->code;
    const struct eddy_field *time = time_name ? eddy_schema_require(schema, time_name, owner, err)
                                    : date    ? date
                                              : schema->fields;
    if (!time)
        return -err->code;
    if (!eddy_type_is_temporal(time->type) && eddy_type_family(time->type) != EDDY_FAMILY_INTEGER)
        return eddy_fail(err, EINVAL, "column '%s' of %s is %s, and cannot be the replay time", time->name, owner,
                         eddy_type_name(time->type).text);
    *line = (struct eddy_timeline){.time = time, .type = time->type, .time_scale = 1};
    if (!date || date == time || eddy_type_family(time->type) == EDDY_FAMILY_INSTANT)
        return 0;
    if (date->type != EDDY_DATE || eddy_type_family(time->type) != EDDY_FAMILY_TIME_OF_DAY)
        return eddy_fail(err, EINVAL, "columns '%s' and '%s' of %s must be a DATE and a time of day, not %s and %s",
                         date->name, time->name, owner, eddy_type_name(date->type).text,
                         eddy_type_name(time->type).text);
    line->date = date;
    line->type = time->type == EDDY_NANOTIME ? EDDY_NANOTIMESTAMP
                 : time->type == EDDY_TIME   ? EDDY_TIMESTAMP
                                             : EDDY_DATETIME;
    line->date_scale = EDDY_NS_PER_DAY / eddy_type_unit_ns(line->type);
    line->time_scale = eddy_type_unit_ns(time->type) / eddy_type_unit_ns(line->type);
    return 0;
}

eddy_type eddy_common_time(eddy_type a, eddy_type b)
{
    enum eddy_family family = eddy_type_family(a);
    if (a == b)
        return a;
    if (family == EDDY_FAMILY_INTEGER && eddy_type_family(b) == family)
        return EDDY_LONG;
    if ((counts_from_1970(a) && counts_from_1970(b)) ||
        (family == EDDY_FAMILY_TIME_OF_DAY && eddy_type_family(b) == family))
        return eddy_type_unit_ns(a) < eddy_type_unit_ns(b) ? a : b;
    return EDDY_VOID;
}

void eddy_timeline_refine(struct eddy_timeline *line, eddy_type type)
{
    int64_t scale = eddy_type_unit_ns(type) ? eddy_type_unit_ns(line->type) / eddy_type_unit_ns(type) : 1;
    line->date_scale *= scale;
    line->time_scale *= scale;
    line->type = type;
}

int64_t eddy_timeline_join(const struct eddy_timeline *line, int64_t date, int64_t time)
{
    if (time == EDDY_NULL_INT || (line->date && date == EDDY_NULL_INT))
        return EDDY_NULL_INT;
    __int128 joined = (__int128)date * line->date_scale + (__int128)time * line->time_scale;
    return joined == (int64_t)joined ? (int64_t)joined : joined < 0 ? INT64_MIN + 1 : INT64_MAX;
}

void eddy_timeline_read(const struct eddy_timeline *line, const struct eddy_rows *rows, int64_t *times)
{
    const struct eddy_timeline own = *line;
    const char *row = rows->first;
    size_t count = rows->count, stride = rows->stride, size = eddy_type_size(own.time->type), at = own.time->offset;
    if (!own.date && own.time_scale == 1 && size == sizeof *times) {
#pragma GCC unroll 4
        for (size_t i = 0; i < count; i++, row += stride)
            times[i] = *(const int64_t *)(row + at);
        return;
    }
    for (size_t i = 0; i < count; i++, row += stride) {
        int64_t date = own.date ? eddy_load_int(sizeof(int32_t), row + own.date->offset) : 0;
        times[i] = eddy_timeline_join(&own, date, eddy_load_int(size, row + at));
    }
}
