/* A table's rows to a link, a window of messages at a time. One reader fills the window; another, whose position is
 * saved, follows once the peer has acknowledged all of it. Neither holds a publisher back. */
#include "agent/bridge/connector.h"
#include "agent/bridge/wire/wire.h"
#include "base/text/codec.h"
#include "ringbuf/reader.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <xxhash.h>

/* Brokers refuse more than a megabyte by default. */
enum { WINDOW_MESSAGES = 4096, WINDOW_BYTES = 4 << 20, MESSAGE_BYTES = 256 << 10, TEXT_ROWS_AT_ONCE = 16 };

static const int64_t slow_ns = 5 * EDDY_NS_PER_SECOND, farewell_ns = EDDY_NS_PER_SECOND;

struct message {
    uint64_t offset;
    size_t at, length; /* in `bytes` */
};

struct outbound {
    struct eddy_connector connector;
    struct eddy_ring_reader *ahead, *cursor;
    struct eddy_delivery left; /* what `ahead` has delivered, and no message has yet */
    size_t message_rows;
    bool ends;
    FILE *text; /* appends to `bytes` */
    struct eddy_sink *printer;
    struct eddy_buffer messages, bytes;
    uint64_t window_rows;
};

static ssize_t keep_text(void *bytes, const char *text, size_t length)
{
    eddy_buffer_append(bytes, text, length);
    return (ssize_t)length;
}

/* Gives 1 once `left` has rows, or what the read gave. */
static int refill(struct outbound *out, struct eddy_error *err)
{
    struct eddy_delivery delivery;
    if (out->left.rows.count > 0)
        return 1;
    int status = eddy_ring_read(out->ahead, EDDY_MAX_MESSAGE_ROWS, &delivery, err);
    if (status <= 0)
        return status;
    if (delivery.missed > 0)
        eddy_bridge_lose(&out->connector.bridge, delivery.missed, delivery.offset);
    out->left = delivery;
    return 1;
}

/* Returns how many of the rows it has added to the message: none once that is full. */
static int encode(struct outbound *out, const struct message *message, struct eddy_rows rows, struct eddy_error *err)
{
    if (!out->printer)
        return (int)eddy_wire_add_delivered(out->connector.wire, &rows, out->left.offset, MESSAGE_BYTES);
    if (out->bytes.length - message->at >= MESSAGE_BYTES)
        return 0;
    rows.count = MIN(rows.count, TEXT_ROWS_AT_ONCE);
    EDDY_TRY(eddy_sink_finish(out->printer, eddy_sink_write(out->printer, &rows, err), err));
    return (int)rows.count;
}

/* Of the rows that are there now, from `left` on. A loss ends it, and a failure to read is met again by the next. */
static int add_message(struct outbound *out, struct eddy_error *err)
{
    struct message message = {.offset = out->left.offset, .at = out->bytes.length};
    struct eddy_rows *left = &out->left.rows;
    size_t count = 0;
    if (!out->printer)
        eddy_wire_begin(out->connector.wire, message.offset);
    for (int taken = 1;
         taken > 0 && count < out->message_rows && refill(out, err) > 0 && out->left.offset == message.offset + count;
         count += taken) {
        struct eddy_rows rows = {left->first, left->stride, MIN(left->count, out->message_rows - count)};
        EDDY_TRY(taken = encode(out, &message, rows, err));
        *left = (struct eddy_rows){eddy_row_at(left, taken), left->stride, left->count - taken};
        out->left.offset += taken;
    }
    eddy_span bytes = {0};
    EDDY_TRY(out->printer ? 0 : eddy_wire_finish(out->connector.wire, message.offset + count, &bytes, err));
    eddy_buffer_append(&out->bytes, bytes.data, bytes.length);
    out->bytes.length -= out->printer != NULL; /* the last line's end */
    message.length = out->bytes.length - message.at;
    eddy_buffer_append(&out->messages, &message, sizeof message);
    out->window_rows += count;
    return 0;
}

static int fill_window(struct outbound *out, struct eddy_error *err)
{
    while (out->messages.length < WINDOW_MESSAGES * sizeof(struct message) && out->bytes.length < WINDOW_BYTES) {
        int status = refill(out, err);
        if (status <= 0)
            return out->messages.length > 0 ? 0 : status;
        EDDY_TRY(add_message(out, err));
    }
    return 0;
}

/* Sends the message, or with none waits for the acknowledgements. A stop gives those a moment, to spare duplicates. */
static int insist(struct outbound *out, const struct message *message, struct eddy_error *err)
{
    struct eddy_link *link = out->connector.link;
    struct eddy_bridge *bridge = &out->connector.bridge;
    char offset[24];
    snprintf(offset, sizeof offset, "%" PRIu64, message ? message->offset : 0);
    for (int64_t since = 0;;) {
        int status = message ? link->protocol->send(link, (eddy_span){out->bytes.data + message->at, message->length},
                                                    offset, err)
                             : link->protocol->flush(link, err);
        if (status != -EAGAIN)
            return status < 0 && message ? eddy_error_prefix(err, "offset %s", offset) : status;
        int64_t now = eddy_monotonic_ns();
        since = since ? since : now;
        EDDY_TRY(now - since > farewell_ns ? eddy_bridge_check(bridge, err) : 0);
        if (now - since > slow_ns && !eddy_bridge_trouble(bridge).code) {
            eddy_fail(err, ETIMEDOUT, "no peer is taking the rows");
            eddy_bridge_complain(bridge, err);
        }
    }
}

/* The position belongs to the name and the address together, so another topic starts afresh. */
static int open_cursor(struct outbound *out, int64_t from, struct eddy_error *err)
{
    const struct eddy_bridge *bridge = &out->connector.bridge;
    char name[EDDY_MAX_CLIENT_NAME + 1];
    snprintf(name, sizeof name, "%s/%08" PRIx32, bridge->name, XXH32(bridge->address, strlen(bridge->address), 0));
    struct eddy_ring_reader_options options = {
        .name = name, .from = from, .lossy = true, .durable = true, .resume = true};
    out->cursor = eddy_ring_reader_open(bridge->ring, &options, err);
    return out->cursor ? 0 : -err->code;
}

/* A read that skips lost rows may pass the offset. It is then not released, so the saved position stays behind. */
static int advance_cursor(struct outbound *out, uint64_t offset, struct eddy_error *err)
{
    struct eddy_delivery delivery;
    int status = 1;
    for (uint64_t at; status > 0 && (at = eddy_ring_reader_offset(out->cursor)) < offset;)
        status = eddy_ring_read(out->cursor, offset - at, &delivery, err);
    if (eddy_ring_reader_offset(out->cursor) == offset)
        eddy_ring_release(out->cursor);
    out->connector.bridge.position = offset;
    return MIN(status, 0);
}

static int move(struct eddy_bridge *bridge, struct eddy_error *err)
{
    struct outbound *out = (struct outbound *)bridge;
    int status = out->messages.length > 0 ? 0 : fill_window(out, err);
    if (status == -ENODATA && out->ends)
        return 1;
    bridge->is_hopeless = status < 0 && status != -ENODATA;
    EDDY_TRY(bridge->is_hopeless ? status : 0);
    if (out->messages.length == 0) {
        eddy_ring_wait(&out->ahead, status == 0, EDDY_WAIT_SLEEP, EDDY_BRIDGE_LOOK, &bridge->stop);
        return insist(out, NULL, err); /* keeps the connection alive */
    }
    EDDY_EACH (struct message, message, out->messages)
        status = status < 0 ? status : insist(out, message, err);
    status = status < 0 ? status : insist(out, NULL, err);
    bridge->is_hopeless = status == -EMSGSIZE;
    EDDY_TRY(status);
    eddy_bridge_count(bridge, out->window_rows);
    out->messages.length = out->bytes.length = out->window_rows = 0;
    return advance_cursor(out, out->left.offset, err);
}

static void destroy(struct eddy_bridge *bridge)
{
    struct outbound *out = (struct outbound *)bridge;
    eddy_sink_close(out->printer);
    if (out->text)
        fclose(out->text);
    eddy_ring_reader_close(out->ahead);
    eddy_ring_reader_close(out->cursor);
    eddy_buffer_free(&out->messages);
    eddy_buffer_free(&out->bytes);
    eddy_connector_free(&out->connector);
    free(out);
}

static int open_printer(struct outbound *out, struct eddy_error *err)
{
    out->text = fopencookie(&out->bytes, "w", (cookie_io_functions_t){.write = keep_text});
    if (!out->text)
        return eddy_fail_system(err, errno, "cannot print rows");
    setvbuf(out->text, NULL, _IONBF, 0);
    out->printer =
        eddy_printer_open(out->text, out->connector.format == EDDY_MESSAGE_CSV ? EDDY_FORMAT_CSV : EDDY_FORMAT_JSONL,
                          eddy_ring_schema(out->connector.bridge.ring), err);
    out->bytes.length = 0; /* messages have no header */
    return out->printer ? 0 : -err->code;
}

static int prepare(struct outbound *out, int64_t from, struct eddy_error *err)
{
    struct eddy_bridge *bridge = &out->connector.bridge;
    EDDY_TRY(out->connector.format == EDDY_MESSAGE_BINARY ? 0 : open_printer(out, err));
    EDDY_TRY(open_cursor(out, from, err));
    uint64_t saved = eddy_ring_reader_offset(out->cursor);
    bridge->position = saved;
    struct eddy_ring_reader_options options = {
        .name = bridge->name, .from = (int64_t)saved, .lossy = true, .unlisted = true};
    out->ahead = eddy_ring_reader_open(bridge->ring, &options, err);
    if (!out->ahead && err->code == ERANGE) {
        options.from = EDDY_FROM_OLDEST;
        out->ahead = eddy_ring_reader_open(bridge->ring, &options, err);
    }
    if (!out->ahead)
        return -err->code;
    uint64_t first = eddy_ring_reader_offset(out->ahead);
    if (first > saved)
        eddy_bridge_lose(bridge, first - saved, first);
    return 0;
}

struct eddy_bridge *eddy_outbound_start(struct eddy_ring *ring, struct eddy_address *address, char *name,
                                        const struct eddy_connector_options *options, struct eddy_error *err)
{
    static const struct eddy_bridge_kind kind = {eddy_connector_connect, move, eddy_connector_disconnect, destroy};
    struct outbound *out = eddy_alloc(1, sizeof *out);
    struct eddy_bridge *bridge = &out->connector.bridge;
    eddy_connector_init(&out->connector, &kind, ring, address, name, options);
    size_t usual = options->format == EDDY_MESSAGE_BINARY ? EDDY_MAX_MESSAGE_ROWS : 1;
    out->message_rows = options->message_rows ? options->message_rows : usual;
    out->ends = options->ends;
    if (prepare(out, options->from, err) == 0)
        return eddy_bridge_start(bridge, true, err) < 0 ? NULL : bridge;
    eddy_bridge_close(bridge);
    return NULL;
}
