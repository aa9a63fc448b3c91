#include "agent/bridge/server.h"

#include "agent/access/access.h"
#include "agent/bridge/bridge.h"
#include "agent/bridge/identity.h"
#include "agent/bridge/sender.h"
#include "agent/bridge/tls.h"
#include "ringbuf/layout.h"
#include "script/eval/value.h"

#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* Remote subscribers leave half of a table's cursors to local ones. */
enum { MOST_SUBSCRIBERS = EDDY_MAX_SUBSCRIBERS / 2, MOST_STRANGERS = 64, LOOK_MS = 100, ENDPOINT_BYTES = 96 };

static const int64_t greeting_ns = 10 * EDDY_NS_PER_SECOND, stalled_ns = 60 * EDDY_NS_PER_SECOND;

struct eddy_server {
    struct eddy_namespace *space;
    struct eddy_server_options options;
    struct eddy_credentials *credentials;
    int listener;
    char endpoint[ENDPOINT_BYTES];
    eddy_interrupt stop;
    pthread_t thread;
    atomic_uint subscribers;
    struct eddy_buffer visitors; /* pointers, oldest first; its thread's */
};

struct visitor {
    struct eddy_server *server;
    struct eddy_peer peer;
    struct eddy_hello hello;
    char name[sizeof EDDY_REMOTE_READER + ENDPOINT_BYTES];
    pthread_t thread;
    eddy_interrupt stop;
    atomic_bool is_known, has_left;
};

static void spell_endpoint(const struct sockaddr_storage *address, char out[static ENDPOINT_BYTES])
{
    char host[INET6_ADDRSTRLEN + 20] = "", port[8] = "";
    getnameinfo((const struct sockaddr *)address, sizeof *address, host, sizeof host, port, sizeof port,
                NI_NUMERICHOST | NI_NUMERICSERV);
    snprintf(out, ENDPOINT_BYTES, address->ss_family == AF_INET ? "%s:%s" : "[%s]:%s", host, port);
}

/* Both files are read anew each time, so taking a token or a permission away ends the links that it allowed. */
static int authorise(void *context, struct eddy_error *err)
{
    struct visitor *visitor = context;
    const char *tokens = visitor->server->options.tokens;
    int status = tokens ? eddy_tokens_check(tokens, &visitor->hello, err) : 0;
    if (status < 0 && status != -EACCES) {
        eddy_error_print(err, stderr);
        return eddy_fail(err, EACCES, "the agent cannot read its tokens");
    }
    EDDY_TRY(status);
    /* The agent's own user gets the kernel's own answer, and so may learn which tables there are. */
    struct eddy_principal who;
    if (eddy_principal_find(visitor->hello.user, &who, err) == 0 && who.tag == ACL_USER && who.id == geteuid())
        return 0;
    return eddy_access_check(visitor->server->space, visitor->hello.table, visitor->hello.user, EDDY_READ, err);
}

static int greet(struct visitor *visitor, struct eddy_error *err)
{
    const struct eddy_server *server = visitor->server;
    struct eddy_frame frame;
    EDDY_TRY(server->credentials ? eddy_tls_accept(&visitor->peer, server->credentials, err) : 0);
    EDDY_TRY(eddy_peer_receive(&visitor->peer, EDDY_HELLO_LIMIT, &frame, err));
    EDDY_TRY(eddy_hello_parse(&frame, &visitor->hello, err));
    EDDY_TRY(server->options.tokens ? 0 : eddy_identify_local(visitor->peer.socket, &visitor->hello, err));
    return authorise(visitor, err);
}

static int describe(struct eddy_peer *peer, struct eddy_ring *ring, struct eddy_error *err)
{
    struct eddy_ring_settings settings = eddy_ring_settings(ring);
    struct eddy_remote_table table = {.schema = *eddy_ring_schema(ring),
                                      .id = eddy_ring_id(ring),
                                      .head = eddy_ring_head(ring),
                                      .origin = ring->header->origin,
                                      .filter_column = settings.filter_column};
    struct eddy_buffer body = {0};
    int status = eddy_remote_table_write(&table, &body, err);
    status = status < 0 ? status : eddy_peer_send(peer, EDDY_FRAME_TABLE, (eddy_span){body.data, body.length}, err);
    eddy_buffer_free(&body);
    return status;
}

static int serve_table(struct visitor *visitor, struct eddy_error *err)
{
    struct eddy_send_order order = {
        .peer = &visitor->peer, .reader_name = visitor->name, .authorise = authorise, .context = visitor};
    order.ring = eddy_ring_attach(visitor->server->space, visitor->hello.table, EDDY_READ, 0, err);
    if (!order.ring)
        return -err->code;
    struct eddy_frame frame;
    int status = describe(order.peer, order.ring, err);
    status = status < 0 ? status : eddy_peer_receive(order.peer, EDDY_START_LIMIT, &frame, err);
    status = status < 0 ? status : eddy_start_parse(&frame, &order.start, err);
    order.peer->deadline = EDDY_NEVER;
    status = status < 0 ? status : eddy_send_rows(&order, err);
    eddy_unref(order.start.filter);
    eddy_ring_close(order.ring);
    return status;
}

static void refuse(struct eddy_peer *peer, struct eddy_error *err)
{
    if (err->code == ETIMEDOUT || err->code == ECANCELED) /* a frame may be half sent */
        return;
    struct eddy_buffer body = {0};
    eddy_refusal_write(err, &body);
    peer->deadline = eddy_deadline(EDDY_NS_PER_SECOND);
    eddy_peer_send(peer, EDDY_FRAME_ERROR, (eddy_span){body.data, body.length}, err);
    eddy_buffer_free(&body);
}

static void *serve(void *context)
{
    struct visitor *visitor = context;
    struct eddy_error err;
    visitor->peer.deadline = eddy_deadline(greeting_ns);
    if (greet(visitor, &err) == 0) {
        visitor->is_known = true;
        if (++visitor->server->subscribers > MOST_SUBSCRIBERS)
            eddy_fail(&err, ECONNREFUSED, "the agent has its limit of %d remote subscribers", MOST_SUBSCRIBERS);
        else
            serve_table(visitor, &err);
        visitor->server->subscribers--;
    }
    refuse(&visitor->peer, &err);
    eddy_peer_close(&visitor->peer);
    visitor->has_left = true;
    return NULL;
}

/* Frees those who have left. If too many have not said who they are, the oldest makes way. Returns how many stay. */
static size_t tend_visitors(struct eddy_server *server)
{
    struct visitor **visitors = (struct visitor **)server->visitors.data;
    size_t strangers = 0;
    for (size_t i = server->visitors.length / sizeof(void *); i-- > 0;) {
        struct visitor *visitor = visitors[i];
        if (server->stop || (!visitor->is_known && ++strangers > MOST_STRANGERS))
            eddy_interrupt_raise(&visitor->stop);
        if (!visitor->has_left)
            continue;
        pthread_join(visitor->thread, NULL);
        eddy_list_remove(&server->visitors, visitor);
        free(visitor);
    }
    return server->visitors.length / sizeof(void *);
}

static bool admit(struct eddy_server *server)
{
    struct sockaddr_storage address = {0};
    int socket = accept4(server->listener, (struct sockaddr *)&address, &(socklen_t){sizeof address}, SOCK_CLOEXEC);
    if (socket < 0)
        return false;
    struct visitor *visitor = eddy_alloc(1, sizeof *visitor);
    struct eddy_error err;
    visitor->server = server;
    spell_endpoint(&address, stpcpy(visitor->name, EDDY_REMOTE_READER));
    eddy_peer_init(&visitor->peer, socket, &visitor->stop, stalled_ns);
    if (eddy_quiet_thread(&visitor->thread, "remote", serve, visitor, &err) == 0) {
        eddy_buffer_append(&server->visitors, &visitor, sizeof(void *));
        return true;
    }
    eddy_peer_close(&visitor->peer);
    free(visitor);
    return false;
}

static void *listen_on(void *context)
{
    struct eddy_server *server = context;
    for (size_t count; (count = tend_visitors(server)) > 0 || !server->stop;) {
        bool has_room = !server->stop && count < MOST_SUBSCRIBERS + 2 * MOST_STRANGERS;
        int ready = has_room ? poll(&(struct pollfd){.fd = server->listener, .events = POLLIN}, 1, LOOK_MS) : 1;
        if (ready > 0 && !(has_room && admit(server)))
            poll(NULL, 0, LOOK_MS / 10);
    }
    return NULL;
}

static int bind_to(struct eddy_server *server, const struct addrinfo *address, struct eddy_error *err)
{
    const struct eddy_server_options *options = &server->options;
    if (!eddy_is_loopback(address->ai_addr) && !(options->certificate && options->tokens)) {
        eddy_fail(err, EINVAL, "listening on %s, beyond loopback, needs TLS and tokens", options->endpoint);
        return eddy_error_help(err, "give --cert, --key and --tokens.");
    }
    struct sockaddr_storage bound = {0};
    server->listener = socket(address->ai_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (server->listener < 0 || setsockopt(server->listener, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) < 0 ||
        bind(server->listener, address->ai_addr, address->ai_addrlen) < 0 || listen(server->listener, SOMAXCONN) < 0 ||
        getsockname(server->listener, (struct sockaddr *)&bound, &(socklen_t){sizeof bound}) < 0)
        return eddy_fail_system(err, errno, "cannot listen on %s", options->endpoint);
    spell_endpoint(&bound, server->endpoint);
    return 0;
}

static int start(struct eddy_server *server, struct eddy_error *err)
{
    const struct eddy_server_options *options = &server->options;
    if (!options->certificate != !options->key)
        return eddy_fail(err, EINVAL, "TLS needs both --cert and --key");
    if (options->certificate && !(server->credentials = eddy_credentials_open(options->certificate, options->key, err)))
        return -err->code;
    EDDY_TRY(options->tokens ? eddy_tokens_check(options->tokens, NULL, err) : 0);
    char host[NI_MAXHOST];
    int port;
    struct addrinfo *addresses;
    EDDY_TRY(eddy_endpoint_parse(options->endpoint, host, &port, err));
    EDDY_TRY(eddy_resolve(host, port, &addresses, err));
    int status = bind_to(server, addresses, err);
    freeaddrinfo(addresses);
    return status < 0 ? status : eddy_quiet_thread(&server->thread, "listener", listen_on, server, err);
}

struct eddy_server *eddy_server_start(struct eddy_namespace *space, const struct eddy_server_options *options,
                                      struct eddy_error *err)
{
    struct eddy_server *server = eddy_alloc(1, sizeof *server);
    *server = (struct eddy_server){.space = space, .options = *options, .listener = -1};
    if (start(server, err) == 0)
        return server;
    eddy_server_stop(server);
    return NULL;
}

const char *eddy_server_endpoint(const struct eddy_server *server)
{
    return server->endpoint;
}

void eddy_server_stop(struct eddy_server *server)
{
    if (!server)
        return;
    server->stop = true;
    if (server->thread)
        pthread_join(server->thread, NULL);
    if (server->listener >= 0)
        close(server->listener);
    eddy_credentials_close(server->credentials);
    eddy_buffer_free(&server->visitors);
    free(server);
}
