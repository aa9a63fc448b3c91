/* One look at a namespace's counters, which `eddy status`, `eddy top`, the metrics and the page each show. */
#ifndef EDDY_AGENT_MONITOR_OVERVIEW_H
#define EDDY_AGENT_MONITOR_OVERVIEW_H

#include "agent/runtime/report.h"

/* A number that a line does not have, which a report shows as NULL. */
#define EDDY_NONE ((uint64_t)EDDY_NULL_INT)

enum eddy_line_kind {
    EDDY_LINE_PROCESS,
    EDDY_LINE_ENGINE,
    EDDY_LINE_TABLE,
    EDDY_LINE_LOG,
    EDDY_LINE_PUBLISHER,
    EDDY_LINE_SUBSCRIBER,
};

/* Its texts are valid UTF-8. docs/cli.md says what the numbers count for each role. */
struct eddy_line {
    enum eddy_line_kind kind;
    const char *role, *name, *state, *table, *error;
    const char *pipeline, *targets; /* of an engine or a subscription */
    uint64_t twin;                  /* how many of the table's subscribers before it have its name */
    uint64_t pid, position, lag, lost, rejected, waiting, memory;
    uint64_t is_up, is_holding_back, restarts, snapshots, rows_out, timed_batches, timed_ns;
    int64_t counted_at;
    uint64_t rate, latency_ns; /* from eddy_overview_renew: rows a second, and the mean of the timed batches */
};

/* Zeroed, it is empty. */
struct eddy_overview {
    struct eddy_buffer lines;
    struct eddy_arena texts;
    int64_t taken_at; /* monotonic */
    bool has_agent;
};

/* Fills an empty overview. Returns 1 if a table cannot be read, having told `complaints` why, unless that is NULL. */
int eddy_overview_take(struct eddy_overview *overview, struct eddy_namespace *space, FILE *complaints,
                       struct eddy_error *err);
/* Replaces an overview with a new one, which has the rates since then. */
int eddy_overview_renew(struct eddy_overview *overview, struct eddy_namespace *space, struct eddy_error *err);
void eddy_overview_free(struct eddy_overview *overview);

/* A table of the lines. `is_live` adds the rates, and what joins the lines into a graph. */
struct eddy_value *eddy_overview_report(const struct eddy_overview *overview, bool is_live);

/* Puts a question mark for each byte that is not part of a UTF-8 character, as where a text was cut short. */
void eddy_mend_text(char *text, size_t length);

#endif
