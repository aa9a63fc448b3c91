#include "agent/cli/support.h"
#include "agent/runtime/report.h"

#include <stdlib.h>

#define NONE ((uint64_t)EDDY_NULL_INT)

struct survey {
    struct eddy_buffer processes;
    struct eddy_value *report;
};

struct line {
    const char *role, *name;
    uint64_t pid;
    const char *state, *table;
    uint64_t position, lag, lost, rejected, waiting;
    const char *error;
};

static struct line blank_line(const char *role, const char *name)
{
    return (struct line){role, name, NONE, "", "", NONE, NONE, NONE, NONE, NONE, ""};
}

static void add_line(struct survey *survey, struct line line)
{
    eddy_report_add(survey->report,
                    (eddy_cell[]){eddy_text_cell(line.name), eddy_int_cell(line.pid), eddy_text_cell(line.role),
                                  eddy_text_cell(line.state), eddy_text_cell(line.table), eddy_int_cell(line.position),
                                  eddy_int_cell(line.lag), eddy_int_cell(line.lost), eddy_int_cell(line.rejected),
                                  eddy_int_cell(line.waiting), eddy_text_cell(line.error)});
}

static void add_process(struct survey *survey, const struct eddy_process_counters *process)
{
    if (process->phase == EDDY_DOWN && (!process->last_error[0] || process->role == EDDY_SUPERVISOR))
        return;
    struct line line = blank_line(eddy_role_name(process->role), process->name);
    line.pid = process->phase == EDDY_DOWN ? NONE : (uint64_t)process->pid;
    line.state =
        process->phase == EDDY_RUNNING && process->is_standing_by ? "standby" : eddy_phase_name(process->phase);
    line.error = process->last_error;
    add_line(survey, line);
}

static void add_engines(struct survey *survey, const struct eddy_process_counters *process)
{
    for (const struct eddy_item_counters *item = process->items; item < process->items + process->item_count; item++) {
        if (item->kind != EDDY_ITEM_ENGINE || process->phase == EDDY_DOWN)
            continue;
        char *name = eddy_format("%s/%s", process->name, item->name);
        add_line(survey,
                 (struct line){"engine", name, NONE, eddy_phase_name(process->phase), item->targets, item->rows_in,
                               NONE, NONE, item->rejected, item->waiting + item->open_windows, item->last_error});
        free(name);
    }
}

/* The counters of the pipeline's subscription that this reader belongs to, if any. */
static const struct eddy_item_counters *subscription_of(const struct survey *survey, const char *table,
                                                        const struct eddy_client_status *client)
{
    const char *slash = strchr(client->name, '/');
    EDDY_EACH (struct eddy_process_counters *, each, survey->processes)
        for (const struct eddy_item_counters *item = (*each)->items; item < (*each)->items + (*each)->item_count;
             item++)
            if (slash && (*each)->pid == client->pid && item->kind == EDDY_ITEM_SUBSCRIPTION &&
                strcmp(item->table, table) == 0 && strcmp(item->name, slash + 1) == 0)
                return item;
    return NULL;
}

static struct line client_line(const char *role, const char *table, const struct eddy_client_status *client)
{
    struct line line = blank_line(role, client->name);
    line.pid = client->state <= EDDY_CLIENT_STALLED ? (uint64_t)client->pid : NONE;
    line.state = eddy_client_state_name(client->state);
    line.table = table;
    return line;
}

static void add_subscriber(struct survey *survey, const char *table, const struct eddy_client_status *client)
{
    const struct eddy_item_counters *item = subscription_of(survey, table, client);
    struct line line = client_line("subscriber", table, client);
    char *state = eddy_format("%s%s", line.state, client->holding_back ? ", holding publishers back" : "");
    line.state = state;
    line.position = client->position;
    line.lag = client->lag;
    line.lost = client->lost;
    line.rejected = item ? item->rejected : NONE;
    line.waiting = item ? item->waiting : NONE;
    line.error = client->error;
    add_line(survey, line);
    free(state);
}

static void add_log(struct survey *survey, const char *table, const struct eddy_ring_status *status)
{
    struct line line = blank_line("log", table);
    char *state = eddy_format("%s%s%s",
                              !status->persister_running ? "no persister"
                              : status->log_error[0]     ? "failing"
                                                         : "running",
                              status->plain_writes ? ", plain writes without io_uring" : "",
                              status->persister_holding_back ? ", holding publishers back" : "");
    line.state = state;
    line.table = table;
    line.position = status->written;
    line.lag = status->settings.kind == EDDY_RING_PERSISTENT && status->head >= status->written
                   ? status->head - status->written
                   : NONE;
    line.error = status->log_error;
    add_line(survey, line);
    free(state);
}

static void add_table(void *survey, struct eddy_ring *ring, const struct eddy_ring_status *status)
{
    const char *table = eddy_ring_name(ring);
    struct line line = blank_line("table", table);
    line.state = status->ended ? "ended" : eddy_kind_name(status->settings.kind);
    line.table = table;
    line.position = status->head;
    line.rejected = status->settings.keys[0] ? status->discarded : NONE;
    add_line(survey, line);
    if (status->settings.kind == EDDY_RING_PERSISTENT ||
        (status->settings.kind == EDDY_RING_SHARED && (status->log_error[0] || status->plain_writes ||
                                                       status->persister_holding_back || !status->persister_running)))
        add_log(survey, table, status);
    for (size_t i = 0; i < status->publisher_count; i++)
        add_line(survey, client_line("publisher", table, &status->publishers[i]));
    for (size_t i = 0; i < status->subscriber_count; i++)
        add_subscriber(survey, table, &status->subscribers[i]);
}

static int survey_all(struct survey *survey, struct eddy_namespace *space, enum eddy_text_format format,
                      struct eddy_error *err)
{
    EDDY_TRY(eddy_counters_read(space, &survey->processes, err));
    const struct eddy_process_counters *first = survey->processes.length ? *(void **)survey->processes.data : NULL;
    if (format == EDDY_FORMAT_TABLE && (!first || first->role != EDDY_SUPERVISOR || first->phase == EDDY_DOWN))
        fprintf(stderr, "note: no agent is running in %s\n", eddy_namespace_path(space));
    EDDY_EACH (struct eddy_process_counters *, process, survey->processes)
        add_process(survey, *process);
    EDDY_EACH (struct eddy_process_counters *, process, survey->processes)
        add_engines(survey, *process);
    int status = eddy_each_table(space, add_table, survey, stderr, err);
    EDDY_TRY(status);
    EDDY_TRY(eddy_table_print(survey->report, format, stdout, err));
    return status;
}

static int run(struct eddy_invocation *call)
{
    enum eddy_text_format format = eddy_option_format(call, EDDY_FORMAT_TABLE);
    struct eddy_namespace *space = call->wrong ? NULL : eddy_cli_namespace(call->err);
    if (!space)
        return -call->err->code;
    struct survey survey = {
        .report = eddy_report_new("name STRING, pid INT, role STRING, state STRING, table STRING, position LONG, "
                                  "lag LONG, lost LONG, rejected LONG, waiting LONG, error STRING")};
    int status = survey_all(&survey, space, format, call->err);
    eddy_unref(survey.report);
    eddy_counters_free_copies(&survey.processes);
    eddy_namespace_close(space);
    return status;
}

const struct eddy_command eddy_status_command = {
    .name = "status",
    .summary = "Show processes, engines, publishers and subscribers, with their lag and errors",
    .details = "It reads counters in shared memory, so it disturbs nothing and needs no agent.",
    .options = {EDDY_FORMAT_OPTION("table")},
    .run = run,
};
