#include "agent/bridge/sender.h"

#include "agent/bridge/wire/wire.h"
#include "agent/runtime/filter.h"
#include "ringbuf/reader.h"
#include "script/eval/eval.h"

#include <sys/param.h>

/* A backlog goes in ever larger messages: the first get through a link that keeps breaking, and the later ones save
 * wake-ups. A message covers too few offsets to keep a sparse filter's rows waiting. */
enum { FIRST_BYTES = 1 << 14, MOST_BYTES = 1 << 19, MOST_OFFSETS = 1 << 16, DELIVERY_ROWS = 4096 };

static const int64_t beat_ns = EDDY_NS_PER_SECOND, authorised_ns = 2 * EDDY_NS_PER_SECOND;
static const int64_t ended_look_ns = 20 * EDDY_NS_PER_MS;

struct sender {
    struct eddy_sink passed; /* takes the rows of `delivery` that pass the filter */
    const struct eddy_send_order *order;
    struct eddy_ring_reader *reader;
    struct eddy_filter filter;
    struct eddy_wire *wire;
    struct eddy_delivery delivery;
    uint64_t first, next; /* the offsets of the message so far */
    size_t goal;          /* its size when full */
    bool is_in_batch;     /* its last row ends none */
    bool has_told_end;
    int64_t sent_at, authorised_at;
};

static void begin(struct sender *sender, uint64_t offset)
{
    sender->first = sender->next = offset;
    eddy_wire_begin(sender->wire, offset);
}

static int flush(struct sender *sender, struct eddy_error *err)
{
    const struct eddy_send_order *order = sender->order;
    eddy_span bytes;
    if (sender->sent_at - sender->authorised_at > authorised_ns) {
        sender->authorised_at = sender->sent_at;
        EDDY_TRY(order->authorise(order->context, err));
    }
    EDDY_TRY(eddy_wire_finish(sender->wire, sender->next, &bytes, err));
    EDDY_TRY(eddy_peer_send(order->peer, EDDY_FRAME_ROWS, bytes, err));
    sender->sent_at = eddy_monotonic_ns();
    begin(sender, sender->next);
    return 0;
}

/* A message is cut inside a batch only before a row of it, so the next has a row with which to end that batch. */
static int add_rows(struct eddy_sink *sink, const struct eddy_rows *rows, struct eddy_error *err)
{
    struct sender *sender = (struct sender *)sink;
    struct eddy_rows left = *rows;
    sender->next = sender->delivery.offset + (rows->first - sender->delivery.rows.first) / rows->stride;
    for (;;) {
        size_t taken = sender->filter.test ? eddy_wire_add(sender->wire, &left, sender->goal)
                                           : eddy_wire_add_delivered(sender->wire, &left, sender->next, sender->goal);
        sender->next += taken;
        if (taken == left.count)
            break;
        left = (struct eddy_rows){eddy_row_at(&left, taken), left.stride, left.count - taken};
        EDDY_TRY(flush(sender, err));
        sender->goal = MIN(2 * sender->goal, MOST_BYTES);
    }
    sender->is_in_batch = sender->filter.test || !eddy_row_ends_batch(eddy_row_at(&left, left.count - 1));
    return 0;
}

static void end_batch(struct sender *sender)
{
    if (sender->is_in_batch)
        eddy_wire_end_batch(sender->wire, eddy_wire_row_count(sender->wire), sender->next);
    sender->is_in_batch = false;
}

static int add_filtered(struct sender *sender, struct eddy_error *err)
{
    const struct eddy_rows *rows = &sender->delivery.rows;
    for (size_t start = 0, end = 1; end <= rows->count; end++) {
        bool ends = eddy_row_ends_batch(eddy_row_at(rows, end - 1));
        if (!ends && end < rows->count)
            continue;
        struct eddy_rows batch = {eddy_row_at(rows, start), rows->stride, end - start};
        EDDY_TRY(eddy_filter_write(&sender->filter, &batch, &sender->passed, &(size_t){0}, err));
        sender->next = sender->delivery.offset + end;
        if (ends)
            end_batch(sender);
        start = end;
    }
    return 0;
}

static int take_delivery(struct sender *sender, struct eddy_error *err)
{
    sender->has_told_end = false;
    if (sender->delivery.offset != sender->next) { /* the peer sees the loss as a jump */
        end_batch(sender);
        EDDY_TRY(flush(sender, err));
        begin(sender, sender->delivery.offset);
    }
    EDDY_TRY(sender->filter.test ? add_filtered(sender, err) : add_rows(&sender->passed, &sender->delivery.rows, err));
    return sender->next - sender->first > MOST_OFFSETS && !sender->is_in_batch ? flush(sender, err) : 0;
}

static int idle(struct sender *sender, bool has_ended, struct eddy_error *err)
{
    struct eddy_peer *peer = sender->order->peer;
    eddy_interrupt *stop = (eddy_interrupt *)peer->stop;
    if (has_ended)
        end_batch(sender);
    bool is_backlog = sender->first < sender->next && (has_ended || sender->next - sender->first > DELIVERY_ROWS);
    if (!sender->is_in_batch &&
        (eddy_wire_row_count(sender->wire) > 0 || is_backlog || eddy_monotonic_ns() - sender->sent_at >= beat_ns))
        EDDY_TRY(flush(sender, err));
    if (has_ended && !sender->has_told_end)
        EDDY_TRY(eddy_peer_send(peer, EDDY_FRAME_END, (eddy_span){"", 0}, err));
    sender->has_told_end = has_ended;
    if (has_ended) /* a publisher may take the end back */
        eddy_sleep_on(&(struct eddy_armed){stop, 0}, 1, eddy_deadline(ended_look_ns));
    /* Without an interrupt to watch, the sleep is on one word, which is quicker. */
    else if (eddy_ring_wait(&sender->reader, 1, EDDY_WAIT_SLEEP, beat_ns / 10, NULL) == -EAGAIN &&
             sender->first < sender->next && !sender->is_in_batch)
        EDDY_TRY(flush(sender, err));
    return 0;
}

static int follow(struct sender *sender, struct eddy_error *err)
{
    sender->authorised_at = sender->sent_at = eddy_monotonic_ns();
    begin(sender, eddy_ring_reader_offset(sender->reader));
    EDDY_TRY(flush(sender, err)); /* tells the peer where it starts */
    while (!*sender->order->peer->stop) {
        int status = eddy_ring_read(sender->reader, DELIVERY_ROWS, &sender->delivery, err);
        if (status == -EPIPE) {
            struct eddy_error unsent;
            end_batch(sender);
            flush(sender, &unsent);
        }
        EDDY_TRY(status == -ENODATA ? 0 : status);
        EDDY_TRY(status > 0 ? take_delivery(sender, err) : idle(sender, status < 0, err));
    }
    return eddy_fail(err, ECANCELED, "the agent is stopping");
}

static struct eddy_value *read_filter(struct eddy_call *call)
{
    struct sender *sender = eddy_call_context(call);
    uint32_t column = eddy_ring_settings(sender->order->ring).filter_column;
    eddy_filter_read(&sender->filter, call, column ? &eddy_ring_schema(sender->order->ring)->fields[column - 1] : NULL,
                     (struct eddy_partition){0, 1});
    return call->failed ? NULL : eddy_void_new();
}

/* It is built as a local subscription's is, so the two agree on every value. */
static int build_filter(struct sender *sender, struct eddy_runtime *runtime, struct eddy_error *err)
{
    static const struct eddy_builtin builtins[] = {{"subscribeTable", "filter", "", read_filter, NULL}, {0}};
    eddy_runtime_add_builtins(runtime, builtins, sender);
    struct eddy_eval *eval = eddy_eval_new(runtime);
    EDDY_HELD struct eddy_value *function = eddy_runtime_builtin(runtime, builtins->name);
    EDDY_HELD struct eddy_value *done = eddy_eval_call(eval, function, &sender->order->start.filter, NULL, 1, err);
    eddy_eval_free(eval);
    return done ? 0 : -err->code;
}

static int open_reader(struct sender *sender, struct eddy_error *err)
{
    const struct eddy_send_order *order = sender->order;
    struct eddy_ring_reader_options options = {.name = order->reader_name, .from = order->start.from, .lossy = true};
    sender->reader = eddy_ring_reader_open(order->ring, &options, err);
    if (!sender->reader && err->code == ERANGE && order->start.resumes &&
        (uint64_t)options.from <= eddy_ring_head(order->ring)) {
        options.from = EDDY_FROM_OLDEST;
        sender->reader = eddy_ring_reader_open(order->ring, &options, err);
    }
    return sender->reader ? 0 : -err->code;
}

int eddy_send_rows(const struct eddy_send_order *order, struct eddy_error *err)
{
    const struct eddy_schema *schema = eddy_ring_schema(order->ring);
    struct sender sender = {
        .passed = {.schema = schema, .write = add_rows},
        .order = order,
        .goal = FIRST_BYTES,
        .wire = eddy_wire_open(schema, eddy_namespace_symbols(eddy_ring_namespace(order->ring)), EDDY_WIRE_CHAINED)};
    struct eddy_runtime *runtime = order->start.filter ? eddy_runtime_new(NULL) : NULL;
    int status = open_reader(&sender, err);
    status = status < 0 || !runtime ? status : build_filter(&sender, runtime, err);
    status = status < 0 ? status : follow(&sender, err);
    eddy_ring_reader_close(sender.reader);
    eddy_filter_free(&sender.filter);
    if (runtime)
        eddy_runtime_free(runtime);
    eddy_wire_close(sender.wire);
    return status;
}
