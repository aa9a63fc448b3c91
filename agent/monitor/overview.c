#include "agent/monitor/overview.h"

#include "agent/control/counters.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/text/characters.h"

#include <math.h>
#include <stdlib.h>
#include <unistd.h>

struct collector {
    struct eddy_overview *overview;
    struct eddy_buffer processes;
};

void eddy_mend_text(char *text, size_t length)
{
    for (size_t at = 0; (at += eddy_utf8_prefix((eddy_span){text + at, length - at})) < length;)
        text[at] = '?';
}

static struct eddy_line blank_line(enum eddy_line_kind kind, const char *role, const char *name, const char *table)
{
    struct eddy_line line = {kind, role, name, "", table, "", .pipeline = "", .targets = ""};
    line.pid = line.position = line.lag = line.lost = line.rejected = line.waiting = line.memory = EDDY_NONE;
    line.is_up = line.is_holding_back = line.restarts = line.snapshots = line.rows_out = EDDY_NONE;
    line.timed_batches = line.timed_ns = line.rate = line.latency_ns = EDDY_NONE;
    line.counted_at = eddy_monotonic_ns();
    return line;
}

static void add_line(struct eddy_overview *overview, struct eddy_line line)
{
    const char **texts[] = {&line.name, &line.state, &line.table, &line.error, &line.pipeline, &line.targets};
    for (size_t i = 0; i < EDDY_COUNT(texts); i++) {
        size_t length = strlen(*texts[i]);
        char *copy = eddy_arena_copy(&overview->texts, *texts[i], length + 1);
        eddy_mend_text(copy, length);
        *texts[i] = copy;
    }
    eddy_buffer_append(&overview->lines, &line, sizeof line);
}

static uint64_t resident_bytes(int pid)
{
    char path[32];
    snprintf(path, sizeof path, "/proc/%d/statm", pid);
    struct eddy_buffer text = {0};
    struct eddy_error gone;
    const char *pages = eddy_file_read(path, &text, &gone) == 0 ? strchr(text.data, ' ') : NULL;
    uint64_t bytes = pages ? strtoull(pages, NULL, 10) * sysconf(_SC_PAGESIZE) : EDDY_NONE;
    eddy_buffer_free(&text);
    return bytes;
}

static void add_process(struct eddy_overview *overview, const struct eddy_process_counters *process)
{
    bool is_down = process->phase == EDDY_DOWN;
    if (is_down && (!process->last_error[0] || process->role == EDDY_SUPERVISOR))
        return;
    overview->has_agent |= process->role == EDDY_SUPERVISOR;
    struct eddy_line line = blank_line(EDDY_LINE_PROCESS, eddy_role_name(process->role), process->name, "");
    line.pid = is_down ? EDDY_NONE : (uint64_t)process->pid;
    line.memory = is_down ? EDDY_NONE : resident_bytes(process->pid);
    line.state =
        process->phase == EDDY_RUNNING && process->is_standing_by ? "standby" : eddy_phase_name(process->phase);
    line.is_up = process->phase == EDDY_RUNNING;
    line.restarts = process->restarts;
    line.snapshots = process->role == EDDY_WORKER ? process->snapshots : EDDY_NONE;
    line.error = process->last_error;
    add_line(overview, line);
}

static void add_engines(struct eddy_overview *overview, const struct eddy_process_counters *process)
{
    for (const struct eddy_item_counters *item = process->items; item < process->items + process->item_count; item++) {
        if (item->kind != EDDY_ITEM_ENGINE || process->phase == EDDY_DOWN)
            continue;
        char *name = eddy_format("%s/%s", process->name, item->name);
        struct eddy_line line = blank_line(EDDY_LINE_ENGINE, "engine", name, item->targets);
        line.state = eddy_phase_name(process->phase);
        line.pipeline = process->name;
        line.targets = item->targets;
        line.position = item->rows_in;
        line.rows_out = item->rows_out;
        line.rejected = item->rejected;
        line.waiting = item->waiting + item->open_windows;
        line.memory = item->memory;
        line.counted_at = (int64_t)item->counted_at;
        line.error = item->last_error;
        add_line(overview, line);
        free(name);
    }
}

/* If the reader belongs to a pipeline's subscription, adds what that counts. */
static void describe_subscription(const struct collector *collector, const struct eddy_client_status *client,
                                  struct eddy_line *line)
{
    const char *slash = strchr(client->name, '/');
    EDDY_EACH (struct eddy_process_counters *, each, collector->processes)
        for (size_t i = 0; slash && (*each)->pid == client->pid && i < (*each)->item_count; i++) {
            const struct eddy_item_counters *item = &(*each)->items[i];
            if (item->kind != EDDY_ITEM_SUBSCRIPTION || strcmp(item->table, line->table) != 0 ||
                strcmp(item->name, slash + 1) != 0)
                continue;
            line->pipeline = (*each)->name;
            line->targets = item->targets;
            line->rejected = item->rejected;
            line->waiting = item->waiting;
            line->timed_batches = item->timed_batches;
            line->timed_ns = item->timed_ns;
            return;
        }
}

static struct eddy_line client_line(enum eddy_line_kind kind, const char *table,
                                    const struct eddy_client_status *client)
{
    struct eddy_line line =
        blank_line(kind, kind == EDDY_LINE_PUBLISHER ? "publisher" : "subscriber", client->name, table);
    line.pid = client->state <= EDDY_CLIENT_STALLED ? (uint64_t)client->pid : EDDY_NONE;
    line.state = eddy_client_state_name(client->state);
    line.is_up = client->state == EDDY_CLIENT_RUNNING;
    return line;
}

static void add_subscriber(struct collector *collector, const char *table, const struct eddy_ring_status *status,
                           size_t index)
{
    const struct eddy_client_status *client = &status->subscribers[index];
    struct eddy_line line = client_line(EDDY_LINE_SUBSCRIBER, table, client);
    char *state = eddy_format("%s%s", line.state, client->holding_back ? ", holding publishers back" : "");
    for (size_t i = 0; i < index; i++)
        line.twin += strcmp(status->subscribers[i].name, client->name) == 0;
    line.state = state;
    line.is_holding_back = client->holding_back;
    line.position = client->position;
    line.lag = client->lag;
    line.lost = client->lost;
    line.error = client->error;
    describe_subscription(collector, client, &line);
    add_line(collector->overview, line);
    free(state);
}

static void add_log(struct eddy_overview *overview, const char *table, const struct eddy_ring_status *status)
{
    struct eddy_line line = blank_line(EDDY_LINE_LOG, "log", table, table);
    char *state = eddy_format("%s%s%s",
                              !status->persister_running ? "no persister"
                              : status->log_error[0]     ? "failing"
                                                         : "running",
                              status->plain_writes ? ", plain writes without io_uring" : "",
                              status->persister_holding_back ? ", holding publishers back" : "");
    line.state = state;
    line.is_up = status->persister_running && !status->log_error[0];
    line.is_holding_back = status->persister_holding_back;
    line.position = status->written;
    line.lag = status->settings.kind == EDDY_RING_PERSISTENT && status->head >= status->written
                   ? status->head - status->written
                   : EDDY_NONE;
    line.error = status->log_error;
    add_line(overview, line);
    free(state);
}

static void add_table(void *context, struct eddy_ring *ring, const struct eddy_ring_status *status)
{
    struct collector *collector = context;
    const char *table = eddy_ring_name(ring);
    struct eddy_line line = blank_line(EDDY_LINE_TABLE, "table", table, table);
    line.state = status->ended ? "ended" : eddy_kind_name(status->settings.kind);
    line.position = status->head;
    line.rejected = status->settings.keys[0] ? status->discarded : EDDY_NONE;
    line.memory = status->memory_bytes;
    add_line(collector->overview, line);
    if (status->settings.kind == EDDY_RING_PERSISTENT ||
        (status->settings.kind == EDDY_RING_SHARED && (status->log_error[0] || status->plain_writes ||
                                                       status->persister_holding_back || !status->persister_running)))
        add_log(collector->overview, table, status);
    for (size_t i = 0; i < status->publisher_count; i++)
        add_line(collector->overview, client_line(EDDY_LINE_PUBLISHER, table, &status->publishers[i]));
    for (size_t i = 0; i < status->subscriber_count; i++)
        add_subscriber(collector, table, status, i);
}

int eddy_overview_take(struct eddy_overview *overview, struct eddy_namespace *space, FILE *complaints,
                       struct eddy_error *err)
{
    struct collector collector = {.overview = overview};
    overview->taken_at = eddy_monotonic_ns();
    int status = eddy_counters_read(space, &collector.processes, err);
    EDDY_EACH (struct eddy_process_counters *, process, collector.processes)
        add_process(overview, *process);
    EDDY_EACH (struct eddy_process_counters *, process, collector.processes)
        add_engines(overview, *process);
    status = status < 0 ? status : eddy_each_table(space, add_table, &collector, complaints, err);
    eddy_counters_free_copies(&collector.processes);
    return status;
}

/* Lines keep their order from one overview to the next, so the search starts after the last match. */
static const struct eddy_line *find_same(const struct eddy_overview *overview, const struct eddy_line *line,
                                         size_t *next)
{
    size_t count = overview->lines.length / sizeof *line;
    for (size_t i = 0; i < count; i++) {
        const struct eddy_line *other = (struct eddy_line *)overview->lines.data + (*next + i) % count;
        if (other->kind == line->kind && other->pid == line->pid && other->twin == line->twin &&
            strcmp(other->name, line->name) == 0 && strcmp(other->table, line->table) == 0) {
            *next += i + 1;
            return other;
        }
    }
    return NULL;
}

static void compare_lines(struct eddy_line *line, const struct eddy_line *before)
{
    if (line->position == EDDY_NONE || line->position < before->position)
        return;
    int64_t elapsed = line->counted_at - before->counted_at;
    double rows = (double)(line->position - before->position);
    line->rate = elapsed > 0 ? (uint64_t)llround(rows * EDDY_NS_PER_SECOND / (double)elapsed) : before->rate;
    if (line->timed_batches != EDDY_NONE && line->timed_batches > before->timed_batches &&
        line->timed_ns > before->timed_ns)
        line->latency_ns = (line->timed_ns - before->timed_ns) / (line->timed_batches - before->timed_batches);
}

static bool is_taking_rows(const struct eddy_overview *overview, const char *pipeline)
{
    EDDY_EACH (struct eddy_line, line, overview->lines)
        if (line->kind == EDDY_LINE_SUBSCRIBER && line->rate != 0 && strcmp(line->pipeline, pipeline) == 0)
            return true;
    return false;
}

/* Engines are counted at snapshots, and keep their rate between them. An idle pipeline takes none. */
static void stop_idle_engines(struct eddy_overview *overview)
{
    const char *pipeline = "";
    bool is_busy = false;
    EDDY_EACH (struct eddy_line, line, overview->lines) {
        if (line->kind != EDDY_LINE_ENGINE || overview->taken_at - line->counted_at < 2 * EDDY_NS_PER_SECOND)
            continue;
        if (strcmp(pipeline, line->pipeline) != 0)
            is_busy = is_taking_rows(overview, pipeline = line->pipeline);
        line->rate = is_busy ? line->rate : 0;
    }
}

int eddy_overview_renew(struct eddy_overview *overview, struct eddy_namespace *space, struct eddy_error *err)
{
    struct eddy_overview before = *overview;
    *overview = (struct eddy_overview){0};
    int status = eddy_overview_take(overview, space, NULL, err);
    size_t next = 0;
    EDDY_EACH (struct eddy_line, line, overview->lines) {
        const struct eddy_line *same = find_same(&before, line, &next);
        if (same)
            compare_lines(line, same);
    }
    stop_idle_engines(overview);
    eddy_overview_free(&before);
    return status;
}

void eddy_overview_free(struct eddy_overview *overview)
{
    eddy_buffer_free(&overview->lines);
    eddy_arena_free(&overview->texts);
    *overview = (struct eddy_overview){0};
}

#define COLUMNS \
    "name STRING, pid INT, role STRING, state STRING, table STRING, position LONG, lag LONG, lost LONG, " \
    "rejected LONG, waiting LONG, memory LONG, error STRING"

struct eddy_value *eddy_overview_report(const struct eddy_overview *overview, bool is_live)
{
    struct eddy_value *report =
        eddy_report_new(is_live ? COLUMNS ", rate LONG, latency_ns LONG, pipeline STRING, targets STRING" : COLUMNS);
    EDDY_EACH (struct eddy_line, line, overview->lines)
        eddy_report_add(report, (eddy_cell[]){eddy_text_cell(line->name), eddy_int_cell(line->pid),
                                              eddy_text_cell(line->role), eddy_text_cell(line->state),
                                              eddy_text_cell(line->table), eddy_int_cell(line->position),
                                              eddy_int_cell(line->lag), eddy_int_cell(line->lost),
                                              eddy_int_cell(line->rejected), eddy_int_cell(line->waiting),
                                              eddy_int_cell(line->memory), eddy_text_cell(line->error),
                                              eddy_int_cell(line->rate), eddy_int_cell(line->latency_ns),
                                              eddy_text_cell(line->pipeline), eddy_text_cell(line->targets)});
    return report;
}
