/* `eddy trace`. */
#include "agent/cli/support.h"
#include "agent/monitor/overview.h"
#include "agent/monitor/rows.h"
#include "agent/monitor/watch.h"

#include <inttypes.h>
#include <stdlib.h>

enum { DEFAULT_BATCHES = 8192, MOST_BATCHES = 1 << 24, MOST_HOPS = 1000 };

static bool lists(const char *names, const char *name)
{
    for (size_t length; *names; names += length + (names[length] == ',')) {
        length = strcspn(names, ",");
        if (length == strlen(name) && memcmp(names, name, length) == 0)
            return true;
    }
    return false;
}

static bool feeds(const struct eddy_line *from, const struct eddy_line *to)
{
    if (to->kind == EDDY_LINE_SUBSCRIBER)
        return from->kind == EDDY_LINE_TABLE && strcmp(from->name, to->table) == 0;
    if (to->kind == EDDY_LINE_TABLE)
        return lists(from->targets, to->name);
    return strcmp(from->pipeline, to->pipeline) == 0 && lists(from->targets, to->name + strlen(to->pipeline) + 1);
}

/* Pointers to the table's line, and to those of the engines, subscriptions and tables that lead to it. */
static struct eddy_buffer find_upstream(const struct eddy_overview *overview, const char *table)
{
    const struct eddy_line *lines = (void *)overview->lines.data;
    size_t count = overview->lines.length / sizeof *lines;
    bool *is_found = eddy_alloc(count + 1, sizeof *is_found);
    struct eddy_buffer found = {0};
    for (size_t next = 0; next <= found.length / sizeof(void *); next++)
        for (size_t i = 0; i < count; i++) {
            const struct eddy_line *line = &lines[i];
            if (is_found[i] || !(next ? feeds(line, ((struct eddy_line **)found.data)[next - 1])
                                      : line->kind == EDDY_LINE_TABLE && strcmp(line->name, table) == 0))
                continue;
            is_found[i] = true;
            eddy_buffer_append(&found, &line, sizeof line);
        }
    free(is_found);
    return found;
}

static int switch_tracing(struct eddy_ring *ring, uint64_t batches, struct eddy_error *err)
{
    struct eddy_namespace *space = eddy_ring_namespace(ring);
    EDDY_TRY(eddy_watch_attach(space, err));
    struct eddy_overview overview = {0};
    int status = eddy_overview_take(&overview, space, NULL, err);
    struct eddy_buffer upstream = find_upstream(&overview, eddy_ring_name(ring));
    EDDY_EACH (struct eddy_line *, line, upstream)
        if (status == 0 && (*line)->kind == EDDY_LINE_TABLE &&
            (status = eddy_trace_set(space, (*line)->name, batches, err)) == 0)
            printf("table '%s' is %s\n", (*line)->name, batches ? "traced" : "not traced");
    eddy_buffer_free(&upstream);
    eddy_overview_free(&overview);
    return status;
}

/* Rows of one table on the way, and the hop that wrote the last of them, if that is known. */
struct step {
    struct eddy_ring *ring;
    uint64_t first, end;
    struct eddy_hop hop;
    int64_t at; /* when they were written or, failing that, taken; 0 if neither is known */
};

struct search {
    uint64_t id;
    struct eddy_ring *ring;
};

static void match_table(void *context, struct eddy_ring *ring, const struct eddy_ring_status *status)
{
    (void)status;
    struct search *search = context;
    if (!search->ring && eddy_ring_id(ring) == search->id)
        search->ring = eddy_ring_retain(ring);
}

static int explain_missing_hop(int found, const struct step *step, struct eddy_error *err)
{
    const char *table = eddy_ring_name(step->ring);
    if (found == -ENOENT) {
        eddy_fail(err, ENOENT, "table '%s' is not traced", table);
        return eddy_error_help(err, "'eddy trace --on %s' traces the rows that are written from then on.", table);
    }
    if (found < 0)
        return found;
    eddy_fail(err, ENODATA, "the trace of table '%s' does not have row %" PRIu64, table, step->first);
    return eddy_error_help(err, "no pipeline wrote it, or it is older than the batches that the trace keeps.");
}

static int walk_back(struct step step, struct eddy_buffer *steps, struct eddy_error *err)
{
    for (size_t count = 0; step.ring; count++) {
        struct eddy_hop hop;
        int found = eddy_trace_find(step.ring, step.end - 1, &hop, err);
        if (found > 0) {
            step.hop = hop;
            step.at = hop.written_at;
        }
        eddy_buffer_append(steps, &step, sizeof step);
        if (found <= 0 && count == 0)
            return explain_missing_hop(found, &step, err);
        if (found < 0)
            fprintf(stderr, "note: the way may go on, but table '%s' is not traced\n", eddy_ring_name(step.ring));
        if (found <= 0 || !hop.source_id || count == MOST_HOPS)
            return 0;
        struct search source = {.id = hop.source_id};
        EDDY_TRY(eddy_each_table(eddy_ring_namespace(step.ring), match_table, &source, NULL, err));
        step = (struct step){source.ring, hop.source_first, hop.source_end, .at = hop.taken_at};
    }
    fputs("note: the way goes on to a table that has been dropped\n", stderr);
    return 0;
}

static struct eddy_buffer spell_row(const struct step *step)
{
    struct eddy_buffer text = {0};
    struct eddy_error unreadable;
    json_t *rows =
        step->end - step->first == 1 ? eddy_rows_peek(step->ring, step->first, step->end, &unreadable) : NULL;
    const json_t *cells = json_array_get(rows, 0);
    for (size_t i = 1; i < json_array_size(cells); i++)
        eddy_buffer_printf(&text, "%s%s=%s", i > 1 ? " " : "", eddy_ring_schema(step->ring)->fields[i - 1].name,
                           json_string_value(json_array_get(cells, i)));
    json_decref(rows);
    return text;
}

static eddy_cell span_cell(int64_t from, int64_t to)
{
    return eddy_int_cell(from && to ? (uint64_t)(to - from) : EDDY_NONE);
}

static int print_steps(const struct step *steps, size_t count, enum eddy_text_format format, struct eddy_error *err)
{
    EDDY_HELD struct eddy_value *report = eddy_report_new(
        "table STRING, offset LONG, rows LONG, time NANOTIMESTAMP, by STRING, wait_ns LONG, work_ns LONG, row STRING");
    int64_t to_local = eddy_local_ns() - eddy_monotonic_ns();
    for (const struct step *step = steps; step < steps + count; step++) {
        struct eddy_buffer row = spell_row(step);
        int64_t source_written_at = step + 1 < steps + count ? step[1].hop.written_at : 0;
        eddy_report_add(report,
                        (eddy_cell[]){eddy_text_cell(eddy_ring_name(step->ring)), eddy_int_cell(step->first),
                                      eddy_int_cell(step->end - step->first),
                                      eddy_int_cell(step->at ? (uint64_t)(step->at + to_local) : EDDY_NONE),
                                      eddy_text_cell(step->hop.by), span_cell(source_written_at, step->hop.taken_at),
                                      span_cell(step->hop.taken_at, step->hop.written_at), eddy_text_cell(row.data)});
        eddy_buffer_free(&row);
    }
    return eddy_table_print(report, format, stdout, err);
}

static int show_way(struct eddy_invocation *call, struct eddy_ring *ring, enum eddy_text_format format)
{
    uint64_t head = eddy_ring_head(ring), offset = head - 1;
    if (strcmp(call->args[1], "last") != 0) {
        char *end;
        offset = strtoull(call->args[1], &end, 10);
        if (*end || end == call->args[1])
            return eddy_wrong_call(call, "the offset must be a whole number or 'last', not '%s'", call->args[1]);
    }
    if (offset >= head)
        return eddy_fail(call->err, ERANGE, "table '%s' has no such row: it has had %" PRIu64 ", counted from 0",
                         eddy_ring_name(ring), head);
    struct eddy_buffer steps = {0};
    int status =
        walk_back((struct step){.ring = eddy_ring_retain(ring), .first = offset, .end = offset + 1}, &steps, call->err);
    if (status == 0)
        status = print_steps((void *)steps.data, steps.length / sizeof(struct step), format, call->err);
    EDDY_EACH (struct step, step, steps)
        eddy_ring_close(step->ring);
    eddy_buffer_free(&steps);
    return status;
}

static int run(struct eddy_invocation *call)
{
    enum eddy_text_format format = eddy_option_format(call, EDDY_FORMAT_TABLE);
    bool on = eddy_option_flag(call, "on"), off = eddy_option_flag(call, "off");
    int64_t batches = eddy_option_int(call, "batches", DEFAULT_BATCHES, 1, MOST_BATCHES);
    if (on + off + (call->count == 2) != 1)
        return eddy_wrong_call(call, "trace takes one of an OFFSET, --on and --off");
    struct eddy_namespace *space = call->wrong ? NULL : eddy_cli_namespace(call->err);
    struct eddy_ring *ring = space ? eddy_ring_attach(space, call->args[0], EDDY_READ, 0, call->err) : NULL;
    int status = !ring       ? -call->err->code
                 : on || off ? switch_tracing(ring, on ? batches : 0, call->err)
                             : show_way(call, ring, format);
    eddy_ring_close(ring);
    eddy_namespace_close(space);
    return status;
}

const struct eddy_command eddy_trace_command = {
    .name = "trace",
    .arguments = "TABLE [OFFSET]",
    .least = 1,
    .most = 2,
    .summary = "Show a row's way back to its tick, with the time of each hop",
    .details = "The row must have been written after --on. OFFSET may be 'last'.",
    .options = {{"on", NULL, "start tracing the table and those that lead to it", 0},
                {"off", NULL, "stop that, and forget their traces", 0},
                {"batches", "N", "how many each new trace keeps, at 256 bytes each (default: 8192)", 0},
                EDDY_FORMAT_OPTION("table")},
    .run = run,
};
