/* Small tables that describe the system, for scripts and for the command line. */
#ifndef EDDY_AGENT_RUNTIME_REPORT_H
#define EDDY_AGENT_RUNTIME_REPORT_H

#include "base/text/codec.h"
#include "ringbuf/status.h"
#include "script/eval/table.h"

#include <string.h>

/* An empty memory table. `columns` is like "name STRING, pid INT". */
struct eddy_value *eddy_report_new(const char *columns);
/* Appends a row, with a cell for each column. */
void eddy_report_add(struct eddy_value *report, const eddy_cell *cells);
/* Prints any table. */
int eddy_table_print(struct eddy_value *table, enum eddy_text_format format, FILE *out, struct eddy_error *err);
/* Sets an entry of a dictionary of any values, and takes the caller's count on `value`. */
void eddy_report_put(struct eddy_value *dictionary, const char *name, struct eddy_value *value);

/* Calls `visit` with each table of the namespace. Returns 1 if one cannot be read, having told `complaints` why, unless
 * that is NULL. */
int eddy_each_table(struct eddy_namespace *space,
                    void (*visit)(void *context, struct eddy_ring *ring, const struct eddy_ring_status *status),
                    void *context, FILE *complaints, struct eddy_error *err);

/* Of an enum eddy_ring_kind. */
static inline const char *eddy_kind_name(uint32_t kind)
{
    return kind == EDDY_RING_ONLY ? "ring-only" : kind == EDDY_RING_SHARED ? "shared" : "persistent";
}

static inline eddy_cell eddy_text_cell(const char *text)
{
    return (eddy_cell){.s = {text ? text : "", text ? strlen(text) : 0}};
}

static inline eddy_cell eddy_int_cell(uint64_t number)
{
    return (eddy_cell){.i = (int64_t)number};
}

#endif
