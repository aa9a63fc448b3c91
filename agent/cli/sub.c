#include "agent/cli/support.h"
#include "ringbuf/reader.h"

#include <inttypes.h>

struct following {
    struct eddy_ring_reader *reader;
    struct eddy_sink *printer;
    uint64_t wanted, printed;
    int64_t timeout;
};

static int wait_for_rows(struct following *following, struct eddy_error *err)
{
    EDDY_TRY(following->printer->end_batch(following->printer, err));
    if (fflush(stdout) != 0)
        return eddy_fail_system(err, errno, "cannot write the output");
    if (eddy_ring_wait(&following->reader, 1, EDDY_WAIT_SLEEP, following->timeout, NULL) == -EAGAIN)
        return eddy_fail(err, ETIMEDOUT, "no row came in time");
    return 0;
}

/* A durable reader's rows count as handled at its next read, so they are flushed before that. */
static int print_delivery(struct following *following, const struct eddy_delivery *delivery, bool is_durable,
                          struct eddy_error *err)
{
    if (delivery->missed > 0)
        fprintf(stderr, "note: missed %" PRIu64 " rows before offset %" PRIu64 "\n", delivery->missed,
                delivery->offset);
    following->printed += delivery->rows.count;
    EDDY_TRY(eddy_sink_write(following->printer, &delivery->rows, err));
    EDDY_TRY(is_durable ? following->printer->end_batch(following->printer, err) : 0);
    return is_durable && fflush(stdout) != 0 ? eddy_fail_system(err, errno, "cannot write the output") : 0;
}

static int follow(struct following *following, bool is_durable, struct eddy_error *err)
{
    int status = 0;
    while (status == 0 && following->printed < following->wanted) {
        struct eddy_delivery delivery;
        status = eddy_ring_read(following->reader, following->wanted - following->printed, &delivery, err);
        if (status >= 0)
            status = status ? print_delivery(following, &delivery, is_durable, err) : wait_for_rows(following, err);
    }
    if (status == 0)
        eddy_ring_release(following->reader);
    bool is_over = status == -ENODATA || status == -ETIMEDOUT;
    if (is_over && following->wanted != INT64_MAX)
        status = eddy_error_prefix(err, "after %" PRIu64 " of %" PRIu64 " rows", following->printed, following->wanted);
    else if (is_over)
        status = 0;
    return eddy_sink_finish(following->printer, status, err);
}

static struct eddy_ring *open_table(struct eddy_invocation *call, struct eddy_namespace *space, int64_t wait,
                                    int64_t *from)
{
    struct eddy_ring *ring = eddy_ring_attach(space, call->args[0], EDDY_READ, 0, call->err);
    if (ring || call->err->code != ENOENT)
        return ring;
    ring = eddy_ring_await(space, call->args[0], EDDY_READ, wait, call->err);
    if (ring && *from == EDDY_FROM_NEW)
        *from = eddy_ring_from_origin(ring);
    return ring;
}

static int run(struct eddy_invocation *call)
{
    const char *cursor = eddy_option_text(call, "cursor", NULL);
    struct eddy_ring_reader_options options = {.name = cursor ? cursor : "eddy sub",
                                               .from = eddy_option_offset(call, "from", "new"),
                                               .lossy = eddy_option_flag(call, "lossy"),
                                               .durable = cursor,
                                               .resume = cursor};
    struct following following = {.wanted = eddy_option_int(call, "count", INT64_MAX, 0, INT64_MAX),
                                  .timeout = eddy_option_seconds(call, "timeout", EDDY_NEVER)};
    enum eddy_text_format format = eddy_option_format(call, EDDY_FORMAT_CSV);
    int64_t wait = eddy_option_seconds(call, "wait", 0);
    if (call->wrong)
        return -EINVAL;
    struct eddy_namespace *space = eddy_cli_namespace(call->err);
    struct eddy_ring *ring = space ? open_table(call, space, wait, &options.from) : NULL;
    following.reader = ring ? eddy_ring_reader_open(ring, &options, call->err) : NULL;
    following.printer = following.reader ? eddy_printer_open(stdout, format, eddy_ring_schema(ring), call->err) : NULL;
    int status = following.printer ? follow(&following, cursor, call->err) : -call->err->code;
    eddy_sink_close(following.printer);
    eddy_ring_reader_close(following.reader);
    eddy_ring_close(ring);
    eddy_namespace_close(space);
    return status;
}

const struct eddy_command eddy_sub_command = {
    .name = "sub",
    .arguments = "TABLE",
    .least = 1,
    .most = 1,
    .summary = "Print a stream table's rows as they come",
    .details = "It follows the table until it has --count rows or the stream ends, and flushes whenever it is idle.",
    .options = {{"from", "N", "an offset, 'oldest' or 'new' (default: new)", 0},
                {"count", "N", "stop after this many rows", 'n'},
                EDDY_FORMAT_OPTION("csv"),
                {"timeout", "SECONDS", "stop when no row has come for this long", 0},
                {"wait", "SECONDS", "wait this long for the table to exist", 0},
                {"lossy", NULL, "skip rows rather than hold publishers back", 0},
                {"cursor", "NAME", "save the position under this name, and go on from a saved one", 0}},
    .run = run,
};
