#include "agent/cli/support.h"
#include "ringbuf/status.h"
#include "ringbuf/writer.h"

#include <inttypes.h>
#include <string.h>

static const int64_t patience = 2 * EDDY_NS_PER_SECOND;

struct waiting {
    struct eddy_ring *ring;
    uint64_t head;
    int64_t since;
    bool is_told;
};

/* Says once, of each long wait, who is the cause. */
static int while_waiting(void *context, struct eddy_error *err)
{
    struct waiting *waiting = context;
    uint64_t head = eddy_ring_head(waiting->ring);
    if (head != waiting->head || !waiting->since)
        *waiting = (struct waiting){waiting->ring, head, eddy_monotonic_ns(), false};
    if (waiting->is_told || eddy_monotonic_ns() - waiting->since < patience)
        return 0;
    waiting->is_told = true;
    struct eddy_ring_status status;
    EDDY_TRY(eddy_ring_status(waiting->ring, &status, err));
    const struct eddy_client_status *slowest = NULL;
    for (size_t i = 0; i < status.subscriber_count; i++)
        if (status.subscribers[i].state <= EDDY_CLIENT_STALLED && !status.subscribers[i].lossy &&
            (!slowest || status.subscribers[i].lag > slowest->lag))
            slowest = &status.subscribers[i];
    fprintf(stderr, "note: table '%s' is waiting for ", eddy_ring_name(waiting->ring));
    if (status.settings.kind == EDDY_RING_ONLY && slowest)
        fprintf(stderr, "subscriber '%s' (pid %d)\n", slowest->name, slowest->pid);
    else
        fprintf(stderr, "its log: %s\n",
                status.log_error[0]        ? status.log_error
                : status.persister_running ? "the persister is behind"
                                           : "no agent is running");
    eddy_ring_status_free(&status);
    return 0;
}

static struct eddy_ring *open_table(struct eddy_invocation *call, struct eddy_namespace *space,
                                    struct eddy_reader *reader, int64_t wait)
{
    struct eddy_ring *ring = eddy_ring_await(space, call->args[0], EDDY_WRITE, wait, call->err);
    if (ring || call->err->code != ENOENT || !eddy_option_flag(call, "create"))
        return ring;
    struct eddy_schema schema = {0};
    if (eddy_reader_infer(reader, &schema, call->err) == 0)
        ring =
            eddy_ring_create(space, call->args[0], &(struct eddy_ring_definition){.schema = &schema}, NULL, call->err);
    eddy_schema_free(&schema);
    return ring;
}

static int copy_rows(struct eddy_invocation *call, struct eddy_reader *reader, struct eddy_ring *ring, int64_t timeout)
{
    struct waiting waiting = {.ring = ring};
    struct eddy_ring_writer_options options = {
        .name = "eddy pub", .timeout = timeout, .while_waiting = while_waiting, .context = &waiting};
    struct eddy_ring_writer *writer = eddy_ring_writer_open(ring, &options, call->err);
    if (!writer)
        return -call->err->code;
    struct eddy_sink *sink = eddy_ring_writer_sink(writer);
    struct eddy_schema unstamped = {0};
    if (eddy_ring_settings(ring).stamped) {
        for (size_t i = 0; i + 1 < sink->schema->count; i++)
            eddy_schema_add(&unstamped, sink->schema->fields[i].name, sink->schema->fields[i].type, call->err);
        sink->schema = &unstamped;
    }
    uint64_t rows = 0;
    struct eddy_ring *inlet = eddy_ring_writer_ring(writer);
    bool syncs = eddy_option_flag(call, "sync") || inlet != ring;
    /* A table that cannot sync is refused before it has any row, so that the command can be tried again. */
    int status = syncs && inlet == ring ? eddy_ring_sync(ring, 0, true, timeout, call->err) : 0;
    status = status < 0 ? status : eddy_reader_copy(reader, sink, &rows, call->err);
    if (status < 0 && status != -EAGAIN && rows > 0 && eddy_ring_writer_offset(writer) > 0)
        fprintf(stderr, "note: the first %" PRIu64 " row%s been published\n", rows, rows == 1 ? " has" : "s have");
    if (status == 0 && syncs)
        status = eddy_ring_sync(inlet, eddy_ring_writer_offset(writer), true, timeout, call->err);
    eddy_ring_writer_close(writer);
    eddy_schema_free(&unstamped);
    if (status == 0 && eddy_option_flag(call, "end"))
        eddy_ring_end(ring);
    return status;
}

static int run(struct eddy_invocation *call)
{
    int64_t wait = eddy_option_seconds(call, "wait", 0), timeout = eddy_option_seconds(call, "timeout", EDDY_NEVER);
    struct eddy_reader_options options = eddy_option_reader(call);
    if (call->wrong)
        return -EINVAL;
    struct eddy_namespace *space = eddy_cli_namespace(call->err);
    /* The table comes first if it can, so that a wrong name is refused before any input is waited for. */
    bool creates = eddy_option_flag(call, "create");
    struct eddy_ring *ring = space && !creates ? open_table(call, space, NULL, wait) : NULL;
    struct eddy_reader *reader = ring || (space && creates)
                                     ? eddy_reader_open(call->count > 1 ? call->args[1] : "-", &options, call->err)
                                     : NULL;
    ring = reader && creates ? open_table(call, space, reader, wait) : ring;
    int status = ring && reader ? copy_rows(call, reader, ring, timeout) : -call->err->code;
    if (reader)
        eddy_reader_close(reader);
    eddy_ring_close(ring);
    eddy_namespace_close(space);
    return status;
}

const struct eddy_command eddy_pub_command = {
    .name = "pub",
    .arguments = "TABLE [FILE]",
    .least = 1,
    .most = 2,
    .summary = "Publish CSV or JSON Lines to a stream table",
    .details = "It reads standard input if there is no FILE, and matches the header's names to the table's columns.",
    .options = {{"create", NULL, "if there is no such table, make a ring-only one with the file's columns", 0},
                {"wait", "SECONDS", "wait this long for the table to exist", 0},
                {"timeout", "SECONDS", "fail if the table has no room for this long", 0},
                {"sync", NULL, "return only once a persistent table has the rows on disk", 0},
                {"end", NULL, "then end the stream for its subscribers", 0},
                EDDY_READER_OPTIONS},
    .run = run,
};
