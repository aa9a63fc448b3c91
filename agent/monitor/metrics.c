#include "agent/monitor/metrics.h"

#include <inttypes.h>

#define OF(kind, field) EDDY_LINE_##kind, offsetof(struct eddy_line, field)

/* One whose name ends in _total is a counter, and any other a gauge. */
static const struct metric {
    const char *name;
    enum eddy_line_kind kind;
    size_t field;
    const char *help;
} metrics[] = {
    {"process_up", OF(PROCESS, is_up), "Whether the process is running, and not starting, stalled or down."},
    {"process_restarts_total", OF(PROCESS, restarts), "Times that the process was started again."},
    {"process_snapshots_total", OF(PROCESS, snapshots), "Snapshots that the worker has saved."},
    {"process_memory_bytes", OF(PROCESS, memory), "Resident memory, mapped tables included."},
    {"table_rows_total", OF(TABLE, position), "Rows ever appended."},
    {"table_discarded_rows_total", OF(TABLE, rejected), "Rows discarded for a repeated key."},
    {"table_memory_bytes", OF(TABLE, memory), "Shared memory that the table takes."},
    {"log_up", OF(LOG, is_up), "Whether the persister is writing the log without an error."},
    {"log_lag_rows", OF(LOG, lag), "Rows not yet written."},
    {"log_holding_back", OF(LOG, is_holding_back), "Whether publishers must wait for the log."},
    {"subscriber_up", OF(SUBSCRIBER, is_up), "Whether the subscriber is open and not stalled."},
    {"subscriber_offset", OF(SUBSCRIBER, position), "The next row that the subscriber wants."},
    {"subscriber_lag_rows", OF(SUBSCRIBER, lag), "Rows that the subscriber is behind."},
    {"subscriber_lost_rows_total", OF(SUBSCRIBER, lost), "Rows that a lossy subscriber has missed."},
    {"subscriber_rejected_rows_total", OF(SUBSCRIBER, rejected), "Rows of messages that failed."},
    {"subscriber_holding_back", OF(SUBSCRIBER, is_holding_back), "Whether publishers must wait for the subscriber."},
    {"engine_input_rows_total", OF(ENGINE, position), "Rows taken."},
    {"engine_output_rows_total", OF(ENGINE, rows_out), "Rows written."},
    {"engine_rejected_rows_total", OF(ENGINE, rejected), "Rows left out."},
    {"engine_waiting", OF(ENGINE, waiting), "Open windows and held rows."},
    {"engine_memory_bytes", OF(ENGINE, memory), "Memory of the engine's state."},
};

static void print_label(const char *before, const char *name, const char *value, FILE *out)
{
    fprintf(out, "%s%s=\"", before, name);
    for (const char *c = value; *c; c++) {
        if (strchr("\\\"\n", *c))
            fputc('\\', out);
        fputc(*c == '\n' ? 'n' : *c, out);
    }
    fputc('"', out);
}

static void print_series(const char *name, const struct eddy_line *line, FILE *out)
{
    fprintf(out, "eddy_%s", name);
    if (line->kind == EDDY_LINE_PROCESS) {
        print_label("{", "role", line->role, out);
        print_label(",", "name", line->name, out);
    } else if (line->kind == EDDY_LINE_ENGINE) {
        print_label("{", "pipeline", line->pipeline, out);
        print_label(",", "engine", line->name + strlen(line->pipeline) + 1, out);
    } else {
        print_label("{", "table", line->table, out);
    }
    if (line->kind == EDDY_LINE_SUBSCRIBER)
        print_label(",", "subscriber", line->name, out);
    if (line->twin > 0)
        fprintf(out, ",twin=\"%" PRIu64 "\"", line->twin);
    fputs("} ", out);
}

static void print_metric(const struct metric *metric, const struct eddy_overview *overview, FILE *out)
{
    fprintf(out, "# HELP eddy_%s %s\n# TYPE eddy_%s %s\n", metric->name, metric->help, metric->name,
            strstr(metric->name, "_total") ? "counter" : "gauge");
    EDDY_EACH (struct eddy_line, line, overview->lines) {
        uint64_t value = *(const uint64_t *)((const char *)line + metric->field);
        if (line->kind != metric->kind || value == EDDY_NONE)
            continue;
        print_series(metric->name, line, out);
        fprintf(out, "%" PRIu64 "\n", value);
    }
}

void eddy_metrics_print(const struct eddy_overview *overview, FILE *out)
{
    for (size_t i = 0; i < EDDY_COUNT(metrics); i++)
        print_metric(&metrics[i], overview, out);
    fputs("# HELP eddy_subscriber_batch_seconds Time from taking a batch to its last output, for sampled batches.\n"
          "# TYPE eddy_subscriber_batch_seconds summary\n",
          out);
    EDDY_EACH (struct eddy_line, line, overview->lines) {
        if (line->timed_batches == EDDY_NONE)
            continue;
        print_series("subscriber_batch_seconds_sum", line, out);
        fprintf(out, "%.9f\n", (double)line->timed_ns / EDDY_NS_PER_SECOND);
        print_series("subscriber_batch_seconds_count", line, out);
        fprintf(out, "%" PRIu64 "\n", line->timed_batches);
    }
}
