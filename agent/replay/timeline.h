/* A row's replay time: one column, or a date and a time of day, as one number. NULL is the lowest. */
#ifndef EDDY_AGENT_REPLAY_TIMELINE_H
#define EDDY_AGENT_REPLAY_TIMELINE_H

#include "base/schema.h"

struct eddy_timeline {
    const struct eddy_field *date; /* NULL if `time` is all */
    const struct eddy_field *time;
    eddy_type type;
    int64_t date_scale, time_scale; /* the units of `type` in one of each column's */
};

/* From the names of dateColumn and timeColumn; either may be NULL. `owner` reads like "input 2". */
int eddy_timeline_bind(struct eddy_timeline *line, const struct eddy_schema *schema, const char *date, const char *time,
                       const char *owner, struct eddy_error *err);
/* The type in which times of both types can be compared, or EDDY_VOID. */
eddy_type eddy_common_time(eddy_type a, eddy_type b);
/* Counts in such a type from now on. */
void eddy_timeline_refine(struct eddy_timeline *line, eddy_type type);

/* From the values of its columns. */
int64_t eddy_timeline_join(const struct eddy_timeline *line, int64_t date, int64_t time);
void eddy_timeline_read(const struct eddy_timeline *line, const struct eddy_rows *rows, int64_t *times);

#endif
