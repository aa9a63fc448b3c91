/* `eddy mirror` and `eddy bridge`. */
#include "agent/bridge/connector.h"
#include "agent/bridge/mirror.h"
#include "agent/cli/support.h"
#include "base/text/text.h"
#include "ringbuf/reader.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>

/* Until it ends, or is told to. Returns 1 if it failed, or lost rows: it has said so itself. */
static int attend(struct eddy_bridge *bridge)
{
    sigset_t ending;
    sigemptyset(&ending);
    sigaddset(&ending, SIGTERM);
    sigaddset(&ending, SIGINT);
    pthread_sigmask(SIG_BLOCK, &ending, NULL);
    printf("ready: %s %s %s\n", eddy_ring_name(bridge->ring), bridge->is_outbound ? "to" : "from", bridge->address);
    fflush(stdout);
    while (!bridge->has_finished && sigtimedwait(&ending, NULL, &(struct timespec){.tv_nsec = EDDY_BRIDGE_LOOK}) < 0)
        continue;
    bool has_failed = (bridge->has_finished && bridge->is_hopeless) || bridge->lost > 0;
    eddy_bridge_close(bridge);
    return has_failed;
}

static void copy_option(struct eddy_invocation *call, const char *what, const char *text, char *to, size_t size)
{
    if ((size_t)snprintf(to, size, "%s", text ? text : "") >= size)
        eddy_wrong_call(call, "%s is longer than %zu bytes", what, size - 1);
}

static int read_filter(const char *list, const struct eddy_remote_table *source, struct eddy_value **filter,
                       struct eddy_error *err)
{
    if (!source->filter_column) {
        eddy_fail(err, EINVAL, "--filter needs the remote table to have a filter column");
        return eddy_error_help(err, "name one there with setStreamTableFilterColumn(table, column).");
    }
    eddy_type type = source->schema.fields[source->filter_column - 1].type;
    if (eddy_type_is_array(type))
        return eddy_fail(err, EINVAL, "the filter column holds arrays");
    *filter = eddy_vector_new(type == EDDY_SYMBOL ? EDDY_STRING : type, 0);
    for (const char *at = list + strspn(list, ", "); *at; at += strspn(at, ", ")) {
        eddy_span text = {at, strcspn(at, ",")};
        eddy_cell cell;
        at += text.length;
        while (((const char *)text.data)[text.length - 1] == ' ')
            text.length--;
        if (eddy_cell_parse(text, (*filter)->type, NULL, &cell, err) < 0)
            return eddy_error_prefix(err, "--filter");
        eddy_vector_push(*filter, cell);
    }
    return 0;
}

/* A table with a log needs an agent to write it, so one is made only when it is asked for. */
static int mirror_into(struct eddy_invocation *call, struct eddy_namespace *space, const struct eddy_remote *remote,
                       int64_t from)
{
    const char *name = eddy_option_text(call, "as", call->args[1]), *list = eddy_option_text(call, "filter", NULL);
    enum eddy_ring_kind kind = eddy_option_flag(call, "persist") ? EDDY_RING_PERSISTENT : EDDY_RING_ONLY;
    struct eddy_mirror_options options = {.from = from, .resumes = true, .ends = true};
    struct eddy_remote_table source;
    int status = eddy_remote_describe(remote, &source, call->err);
    status = status < 0 || !list ? status : read_filter(list, &source, &options.filter, call->err);
    struct eddy_ring *ring = status < 0 ? NULL : eddy_mirror_table(space, name, &source, kind, call->err);
    struct eddy_bridge *bridge = ring ? eddy_mirror_start(ring, remote, &options, call->err) : NULL;
    eddy_schema_free(&source.schema);
    eddy_unref(options.filter);
    eddy_ring_close(ring);
    return bridge ? attend(bridge) : -call->err->code;
}

static int run_mirror(struct eddy_invocation *call)
{
    struct eddy_remote remote = {0};
    int64_t from = eddy_option_offset(call, "from", "oldest");
    copy_option(call, "the table's name", call->args[1], remote.hello.table, sizeof remote.hello.table);
    copy_option(call, "--user", eddy_option_text(call, "user", ""), remote.hello.user, sizeof remote.hello.user);
    copy_option(call, "$EDDY_TOKEN", getenv("EDDY_TOKEN"), remote.hello.token, sizeof remote.hello.token);
    copy_option(call, "--ca", eddy_option_text(call, "ca", ""), remote.authority, sizeof remote.authority);
    call->wrong = call->wrong || eddy_endpoint_parse(call->args[0], remote.host, &remote.port, call->err) < 0;
    if (call->wrong)
        return -EINVAL;
    struct eddy_namespace *space = eddy_cli_namespace(call->err);
    int status = space ? mirror_into(call, space, &remote, from) : -call->err->code;
    eddy_namespace_close(space);
    return status;
}

const struct eddy_command eddy_mirror_command = {
    .name = "mirror",
    .arguments = "HOST:PORT TABLE",
    .least = 2,
    .most = 2,
    .summary = "Keep a local copy of another agent's stream table",
    .details = "It makes the table if it is missing, prints 'ready', and follows the source until its stream ends.\n"
               "After a lost link or a restart it goes on at the next row. $EDDY_TOKEN is its token.",
    .options = {{"as", "NAME", "the local table (default: TABLE)", 0},
                {"from", "N", "at the first start: an offset, 'oldest' or 'new' (default: oldest)", 0},
                {"filter", "LIST", "only rows with one of these values in the filter column, as in AAPL,MSFT", 0},
                {"persist", NULL, "make a persistent table, not a ring-only one", 0},
                {"user", "NAME", "whose token it is", 0},
                {"ca", "FILE", "use TLS, and trust these certificates in place of the system's", 0}},
    .run = run_mirror,
};

static int run_bridge(struct eddy_invocation *call)
{
    const char *format = eddy_option_text(call, "format", "json");
    struct eddy_connector_options options = {.address = call->args[2],
                                             .name = eddy_option_text(call, "name", NULL),
                                             .is_outbound = strcmp(call->args[0], "out") == 0,
                                             .from = eddy_option_offset(call, "from", "oldest"),
                                             .message_rows = eddy_option_int(call, "rows", 0, 1, EDDY_MAX_MESSAGE_ROWS),
                                             .ends = true};
    int64_t wait = eddy_option_seconds(call, "wait", 0);
    while (eddy_message_formats[options.format] && strcmp(eddy_message_formats[options.format], format) != 0)
        options.format++;
    if (!eddy_message_formats[options.format])
        eddy_wrong_call(call, "--format takes json, csv or binary, not '%s'", format);
    if (!options.is_outbound && strcmp(call->args[0], "in") != 0)
        eddy_wrong_call(call, "the direction is 'in' or 'out', not '%s'", call->args[0]);
    if (call->wrong)
        return -EINVAL;
    struct eddy_namespace *space = eddy_cli_namespace(call->err);
    struct eddy_ring *ring =
        space ? eddy_ring_attach(space, call->args[1], options.is_outbound ? EDDY_READ : EDDY_WRITE, wait, call->err)
              : NULL;
    struct eddy_bridge *bridge = ring ? eddy_connector_start(ring, &options, call->err) : NULL;
    int status = bridge ? attend(bridge) : -call->err->code;
    eddy_ring_close(ring);
    eddy_namespace_close(space);
    return status;
}

const struct eddy_command eddy_bridge_command = {
    .name = "bridge",
    .arguments = "in|out TABLE ADDRESS",
    .least = 3,
    .most = 3,
    .summary = "Connect a stream table to Kafka, MQTT or ZeroMQ",
    .details = "ADDRESS is kafka://HOST:PORT/TOPIC, mqtt://HOST:PORT/TOPIC, zmq+tcp://HOST:PORT or zmq+ipc://PATH.\n"
               "It prints 'ready', and after a lost link or a restart goes on from what was acknowledged.",
    .options = {{"format", "F", "json, csv or binary (default: json)", 'f'},
                {"name", "NAME", "of its saved position and its rejects", 0},
                {"from", "N", "out, at the first start: an offset, 'oldest' or 'new' (default: oldest)", 0},
                {"rows", "N", "out: at most this many in a message (default: 1 for text)", 0},
                {"wait", "SECONDS", "wait this long for the table to exist", 0}},
    .run = run_bridge,
};
