/* A link's messages into a table, each as one batch. The peer is told only once their rows, or the rejects that stand
 * for them, are as safe as the table can make them. */
#include "agent/bridge/connector.h"
#include "agent/bridge/wire/wire.h"
#include "base/text/codec.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

enum { WINDOW_MESSAGES = 16384, REJECT_ROWS = 1024, REJECT_HEAP = 4 << 20, LONGEST_REJECT = 1 << 20 };

static const int64_t farewell_ns = EDDY_NS_PER_SECOND;

struct reject {
    int64_t time;
    eddy_span source, message, reason;
};

struct inbound {
    struct eddy_connector connector;
    struct eddy_schema parsed; /* the table's rows, without a last column that the table sets */
    struct eddy_parser *parser;
    struct eddy_ring_writer *writer;
    struct eddy_ring *rejects;
    struct eddy_ring_writer *rejects_writer;
    int64_t complained_at;
};

static int append(struct inbound *in, eddy_span bytes, struct eddy_error *err)
{
    struct eddy_wire_message message = {0};
    EDDY_TRY(in->parser ? eddy_parser_read(in->parser, bytes, &message.rows, err)
                        : eddy_wire_decode(in->connector.wire, bytes, &message, err));
    EDDY_TRY(eddy_wire_append(&message, 0, in->writer, err));
    eddy_bridge_count(&in->connector.bridge, message.rows.count);
    return 0;
}

/* `err` says why. The table has every reason, so few are printed. */
static int reject(struct inbound *in, eddy_span message, struct eddy_error *err)
{
    struct eddy_bridge *bridge = &in->connector.bridge;
    struct eddy_error why = *err;
    struct reject row = {eddy_local_ns() / EDDY_NS_PER_MS,
                         {bridge->address, strlen(bridge->address)},
                         {message.data, MIN(message.length, LONGEST_REJECT)},
                         {why.message, strlen(why.message)}};
    EDDY_TRY(eddy_ring_writer_append(in->rejects_writer, &(struct eddy_rows){(char *)&row, sizeof row, 1}, err));
    if (bridge->rejected++ == 0 || eddy_monotonic_ns() - in->complained_at > EDDY_NS_PER_SECOND) {
        in->complained_at = eddy_monotonic_ns();
        eddy_error_prefix(&why, "a message has gone to table '%s'", eddy_ring_name(in->rejects));
        eddy_bridge_complain(bridge, &why);
    }
    return 0;
}

static int take(struct inbound *in, eddy_span message, struct eddy_error *err)
{
    int status = append(in, message, err);
    bool is_bad = status == -EINVAL || status == -EILSEQ || status == -EBADMSG || status == -ERANGE ||
                  status == -EMSGSIZE || status == -ENAMETOOLONG || status == -ENOMSG || status == -EPROTO;
    return is_bad ? reject(in, message, err) : status;
}

static int acknowledge(struct inbound *in, struct eddy_error *err)
{
    struct eddy_bridge *bridge = &in->connector.bridge;
    struct eddy_link *link = in->connector.link;
    EDDY_TRY(eddy_bridge_sync(bridge, in->writer, err));
    EDDY_TRY(eddy_bridge_sync(bridge, in->rejects_writer, err));
    int status;
    for (int64_t since = eddy_monotonic_ns(); (status = link->protocol->acknowledge(link, err)) == -EAGAIN;)
        EDDY_TRY(eddy_monotonic_ns() - since > farewell_ns ? eddy_bridge_check(bridge, err) : 0);
    return status;
}

static int move(struct eddy_bridge *bridge, struct eddy_error *err)
{
    struct inbound *in = (struct inbound *)bridge;
    struct eddy_link *link = in->connector.link;
    size_t count = 0;
    for (eddy_span message; count < WINDOW_MESSAGES; count++) {
        int status = link->protocol->receive(link, count == 0, &message, err);
        if (status == -EAGAIN)
            break;
        EDDY_TRY(status < 0 ? status : take(in, message, err));
    }
    EDDY_TRY(count > 0 ? acknowledge(in, err) : 0);
    bridge->position += count;
    return 0;
}

static void destroy(struct eddy_bridge *bridge)
{
    struct inbound *in = (struct inbound *)bridge;
    eddy_ring_writer_close(in->writer);
    eddy_ring_writer_close(in->rejects_writer);
    eddy_ring_close(in->rejects);
    eddy_parser_close(in->parser);
    eddy_connector_free(&in->connector);
    free(in);
}

/* Its rows are as safe as the table's, since both are acknowledged alike. */
static int open_rejects(struct inbound *in, struct eddy_error *err)
{
    struct eddy_bridge *bridge = &in->connector.bridge;
    struct eddy_schema schema = {0};
    eddy_schema_add(&schema, "time", EDDY_TIMESTAMP, err);
    eddy_schema_add(&schema, "source", EDDY_STRING, err);
    eddy_schema_add(&schema, "message", EDDY_BLOB, err);
    eddy_schema_add(&schema, "reason", EDDY_STRING, err);
    struct eddy_ring_settings table = eddy_ring_settings(bridge->ring);
    struct eddy_ring_definition definition = {
        &schema, {.kind = table.kind, .retention_minutes = table.retention_minutes}, REJECT_ROWS, REJECT_HEAP};
    char *name = eddy_format("%s_rejects", bridge->name);
    in->rejects = eddy_ring_create(eddy_ring_namespace(bridge->ring), name, &definition, NULL, err);
    free(name);
    eddy_schema_free(&schema);
    in->rejects_writer = in->rejects ? eddy_bridge_writer(bridge, in->rejects, false, err) : NULL;
    return in->rejects_writer ? 0 : -err->code;
}

struct eddy_bridge *eddy_inbound_start(struct eddy_ring *ring, struct eddy_address *address, char *name,
                                       const struct eddy_connector_options *options, struct eddy_error *err)
{
    static const struct eddy_bridge_kind kind = {eddy_connector_connect, move, eddy_connector_disconnect, destroy};
    struct inbound *in = eddy_alloc(1, sizeof *in);
    struct eddy_bridge *bridge = &in->connector.bridge;
    eddy_connector_init(&in->connector, &kind, ring, address, name, options);
    in->parsed = *eddy_ring_schema(ring);
    in->parsed.count -= eddy_ring_settings(ring).stamped;
    if (options->format != EDDY_MESSAGE_BINARY)
        in->parser =
            eddy_parser_open(&in->parsed, options->format == EDDY_MESSAGE_CSV ? EDDY_FORMAT_CSV : EDDY_FORMAT_JSONL);
    in->writer = eddy_bridge_writer(bridge, ring, false, err);
    if (in->writer && open_rejects(in, err) == 0)
        return eddy_bridge_start(bridge, true, err) < 0 ? NULL : bridge;
    eddy_bridge_close(bridge);
    return NULL;
}
