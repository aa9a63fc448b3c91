/* ZeroMQ. It acknowledges nothing itself, so `req` and `rep` take a reply to each message for that. They are a DEALER
 * and a ROUTER, which any REP or REQ socket can talk to, and which need not wait for each reply in turn. */
#include "agent/bridge/link.h"
#include "agent/bridge/wire/wire.h"
#include "agent/library.h"

#include <stdlib.h>
#include <string.h>
#include <zmq.h>

// clang-format off
#define FUNCTIONS(X) \
    X(zmq_ctx_new) X(zmq_ctx_term) X(zmq_socket) X(zmq_close) X(zmq_setsockopt) X(zmq_bind) X(zmq_connect) X(zmq_send) \
    X(zmq_msg_init) X(zmq_msg_close) X(zmq_msg_recv) X(zmq_msg_more) X(zmq_msg_data) X(zmq_msg_size) X(zmq_strerror)
// clang-format on
EDDY_LIBRARY(api, "libzmq.so.5", FUNCTIONS)

enum { LOOK_MS = EDDY_BRIDGE_LOOK / EDDY_NS_PER_MS, LINGER_MS = 2000, MOST_QUEUED = 16384 };

struct zeromq {
    struct eddy_link link;
    void *context, *socket;
    int type;
    const char *topic;
    zmq_msg_t frame;
    size_t unanswered;
    int64_t patience, heard_at;
    struct eddy_buffer senders; /* of the messages to answer: each one's routing id, after its length in a byte */
};

static int fail(const char *what, struct eddy_error *err)
{
    int code = errno;
    if (code == EAGAIN || code == EINTR)
        return -EAGAIN;
    return eddy_fail(err, code == EADDRINUSE ? code : EINVAL, "cannot %s: %s", what, api.zmq_strerror(code));
}

static void set(const struct zeromq *zeromq, int option, int value)
{
    api.zmq_setsockopt(zeromq->socket, option, &value, sizeof value);
}

static void configure(const struct zeromq *zeromq)
{
    set(zeromq, ZMQ_RCVTIMEO, LOOK_MS);
    set(zeromq, ZMQ_SNDTIMEO, LOOK_MS);
    set(zeromq, ZMQ_LINGER, zeromq->type == ZMQ_DEALER || zeromq->type == ZMQ_SUB ? 0 : LINGER_MS);
    set(zeromq, ZMQ_IMMEDIATE, zeromq->type != ZMQ_SUB); /* rows wait in their table, not in a queue for nobody */
    set(zeromq, ZMQ_SNDHWM, MOST_QUEUED);
    set(zeromq, ZMQ_RCVHWM, MOST_QUEUED);
    set(zeromq, ZMQ_TCP_KEEPALIVE, true);
    api.zmq_setsockopt(zeromq->socket, ZMQ_MAXMSGSIZE, &(int64_t){EDDY_WIRE_LIMIT}, sizeof(int64_t));
    if (zeromq->type == ZMQ_SUB)
        api.zmq_setsockopt(zeromq->socket, ZMQ_SUBSCRIBE, zeromq->topic, strlen(zeromq->topic));
}

static int open_link(const struct eddy_address *address, struct eddy_bridge *bridge, struct eddy_link **link,
                     struct eddy_error *err)
{
    static const char *const names[][4] = {{"rep", "pull", "sub", NULL}, {"req", "push", "pub", NULL}};
    static const int types[][3] = {{ZMQ_ROUTER, ZMQ_PULL, ZMQ_SUB}, {ZMQ_DEALER, ZMQ_PUSH, ZMQ_PUB}};
    int chosen = eddy_address_choice(address, "socket", names[bridge->is_outbound], err);
    EDDY_TRY(chosen);
    int type = types[bridge->is_outbound][chosen];
    int binds = eddy_address_choice(address, "bind", (const char *[]){"false", "true", NULL}, err);
    EDDY_TRY(binds);
    if (!eddy_address_option(address, "bind", NULL))
        binds = type == ZMQ_ROUTER || type == ZMQ_PULL || type == ZMQ_PUB;
    EDDY_TRY(load_api(err));
    struct zeromq *zeromq = eddy_alloc(1, sizeof *zeromq);
    *zeromq = (struct zeromq){.link = {&eddy_zeromq}, .type = type, .topic = eddy_address_option(address, "topic", "")};
    *link = &zeromq->link;
    api.zmq_msg_init(&zeromq->frame);
    EDDY_TRY(eddy_address_patience(address, &zeromq->patience, err));
    zeromq->context = api.zmq_ctx_new();
    zeromq->socket = zeromq->context ? api.zmq_socket(zeromq->context, type) : NULL;
    if (!zeromq->socket)
        return eddy_fail_system(err, errno, "cannot make a socket");
    configure(zeromq);
    char *endpoint = eddy_format("%s://%s", strchr(address->scheme, '+') + 1, address->place);
    int status = (binds ? api.zmq_bind : api.zmq_connect)(zeromq->socket, endpoint);
    status = status < 0 ? fail(binds ? "bind" : "connect", err) : 0;
    free(endpoint);
    return status;
}

/* Only the first frame of a message can find no room. */
static int send_frames(const struct zeromq *zeromq, const eddy_span *frames, size_t count, struct eddy_error *err)
{
    for (size_t i = 0; i < count; i++)
        if (api.zmq_send(zeromq->socket, frames[i].data, frames[i].length, i + 1 < count ? ZMQ_SNDMORE : 0) < 0)
            return i == 0 ? fail("send", err) : eddy_fail(err, ECONNRESET, "the peer has gone");
    return 0;
}

static int send_message(struct eddy_link *link, eddy_span message, const char *offset, struct eddy_error *err)
{
    struct zeromq *zeromq = (struct zeromq *)link;
    bool has_topic = zeromq->type == ZMQ_PUB && zeromq->topic[0];
    size_t count = zeromq->type == ZMQ_DEALER ? 3 : 1 + has_topic;
    const char *label = has_topic ? zeromq->topic : offset;
    eddy_span frames[] = {{"", 0}, {label, strlen(label)}, message};
    EDDY_TRY(send_frames(zeromq, frames + EDDY_COUNT(frames) - count, count, err));
    zeromq->unanswered += zeromq->type == ZMQ_DEALER;
    zeromq->heard_at = eddy_monotonic_ns();
    return 0;
}

/* The payload is the last frame. */
static int receive(struct eddy_link *link, bool waits, eddy_span *message, struct eddy_error *err)
{
    struct zeromq *zeromq = (struct zeromq *)link;
    for (bool is_first = true; is_first || api.zmq_msg_more(&zeromq->frame); is_first = false) {
        if (api.zmq_msg_recv(&zeromq->frame, zeromq->socket, waits ? 0 : ZMQ_DONTWAIT) < 0)
            return fail("receive", err);
        *message = (eddy_span){api.zmq_msg_data(&zeromq->frame), api.zmq_msg_size(&zeromq->frame)};
        if (is_first && zeromq->type == ZMQ_ROUTER) {
            eddy_buffer_append(&zeromq->senders, &(uint8_t){message->length}, 1);
            eddy_buffer_append(&zeromq->senders, message->data, (uint8_t)message->length);
        }
    }
    return 0;
}

static int flush(struct eddy_link *link, struct eddy_error *err)
{
    struct zeromq *zeromq = (struct zeromq *)link;
    for (eddy_span reply; zeromq->unanswered > 0; zeromq->unanswered--) {
        int status = receive(link, true, &reply, err);
        if (status == -EAGAIN && eddy_monotonic_ns() - zeromq->heard_at > zeromq->patience)
            return eddy_fail(err, ETIMEDOUT, "the peer has stopped answering");
        EDDY_TRY(status);
        zeromq->heard_at = eddy_monotonic_ns();
    }
    return 0;
}

/* A ROUTER never waits: it drops an answer to a peer that has gone, which then sends again. */
static int acknowledge(struct eddy_link *link, struct eddy_error *err)
{
    struct zeromq *zeromq = (struct zeromq *)link;
    const uint8_t *senders = (const uint8_t *)zeromq->senders.data;
    size_t length = zeromq->senders.length;
    zeromq->senders.length = 0;
    for (size_t at = 0; at < length; at += 1 + senders[at])
        EDDY_TRY(send_frames(zeromq, (eddy_span[]){{senders + at + 1, senders[at]}, {"", 0}, {"ok", 2}}, 3, err));
    return 0;
}

static void close_link(struct eddy_link *link)
{
    struct zeromq *zeromq = (struct zeromq *)link;
    api.zmq_msg_close(&zeromq->frame);
    if (zeromq->socket)
        api.zmq_close(zeromq->socket);
    if (zeromq->context)
        api.zmq_ctx_term(zeromq->context);
    eddy_buffer_free(&zeromq->senders);
    free(zeromq);
}

const struct eddy_protocol eddy_zeromq = {
    "zmq", " socket bind topic timeout ", false, open_link, send_message, flush, receive, acknowledge, close_link};
