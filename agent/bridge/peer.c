#include "agent/bridge/peer.h"

#include "agent/bridge/tls.h"

#include <arpa/inet.h>
#include <fcntl.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

enum { LOOK_MS = 100, READ_BYTES = 1 << 18, LAST_PORT = 65535 };

/* A source speaks every second, so this much silence is a cut link. */
static const int64_t dialler_patience = 5 * EDDY_NS_PER_SECOND;

/* The socket blocks, so that a frame costs one call, but only until the next look at `stop`. */
void eddy_peer_init(struct eddy_peer *peer, int socket, const eddy_interrupt *stop, int64_t patience)
{
    *peer = (struct eddy_peer){.socket = socket, .stop = stop, .patience = patience, .deadline = EDDY_NEVER};
    struct timeval look = {.tv_usec = LOOK_MS * 1000L};
    setsockopt(socket, SOL_SOCKET, SO_RCVTIMEO, &look, sizeof look);
    setsockopt(socket, SOL_SOCKET, SO_SNDTIMEO, &look, sizeof look);
    setsockopt(socket, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
}

void eddy_peer_close(struct eddy_peer *peer)
{
    eddy_tls_free(peer->tls);
    if (peer->socket >= 0)
        close(peer->socket);
    eddy_buffer_free(&peer->in);
    *peer = (struct eddy_peer){.socket = -1};
}

static int may_go_on(const struct eddy_peer *peer, int64_t since, struct eddy_error *err)
{
    int64_t now = eddy_monotonic_ns();
    if (peer->stop && *peer->stop)
        return eddy_fail(err, ECANCELED, "the link is being closed");
    if (now - since > peer->patience || now > peer->deadline)
        return eddy_fail(err, ETIMEDOUT, "the peer has stopped answering");
    return 0;
}

int eddy_peer_put(struct eddy_peer *peer, struct iovec *parts, size_t count, struct eddy_error *err)
{
    for (int64_t since = eddy_monotonic_ns();;) {
        ssize_t sent = sendmsg(peer->socket, &(struct msghdr){.msg_iov = parts, .msg_iovlen = count}, MSG_NOSIGNAL);
        if (sent < 0 && errno != EAGAIN && errno != EINTR)
            return eddy_fail_system(err, errno, "the link is broken");
        size_t done = MAX(sent, 0);
        for (; count > 0 && done >= parts->iov_len; parts++, count--)
            done -= parts->iov_len;
        if (count == 0)
            return 0;
        *parts = (struct iovec){(char *)parts->iov_base + done, parts->iov_len - done};
        since = sent > 0 ? eddy_monotonic_ns() : since;
        EDDY_TRY(may_go_on(peer, since, err));
    }
}

int eddy_peer_get(struct eddy_peer *peer, void *bytes, size_t most, struct eddy_error *err)
{
    for (int64_t since = eddy_monotonic_ns();;) {
        EDDY_TRY(may_go_on(peer, since, err));
        ssize_t count = recv(peer->socket, bytes, most, 0);
        if (count > 0)
            return (int)count;
        if (count == 0)
            return eddy_fail(err, ECONNRESET, "the peer has closed the link");
        if (errno != EAGAIN && errno != EINTR)
            return eddy_fail_system(err, errno, "the link is broken");
    }
}

int eddy_peer_send(struct eddy_peer *peer, enum eddy_frame_kind kind, eddy_span body, struct eddy_error *err)
{
    struct eddy_frame_header header = {kind, body.length};
    uint64_t zeros = 0;
    struct iovec parts[] = {
        {&header, sizeof header}, {(void *)body.data, body.length}, {&zeros, -body.length % sizeof zeros}};
    return peer->tls ? eddy_tls_put(peer, parts, EDDY_COUNT(parts), err)
                     : eddy_peer_put(peer, parts, EDDY_COUNT(parts), err);
}

int eddy_peer_receive(struct eddy_peer *peer, size_t limit, struct eddy_frame *frame, struct eddy_error *err)
{
    struct eddy_buffer *in = &peer->in;
    for (eddy_buffer_room(in, 0);;) {
        size_t left = in->length - peer->taken;
        int status = eddy_frame_cut((eddy_span){in->data + peer->taken, left}, limit, frame, err);
        peer->taken += status > 0 ? frame->size : 0;
        if (status != 0)
            return MIN(status, 0);
        if (peer->taken > 0)
            memmove(in->data, in->data + peer->taken, left);
        in->length = left;
        peer->taken = 0;
        /* Stopping just after the next header leaves little to move. */
        size_t most = MIN(left > 0 ? frame->size - left + sizeof(struct eddy_frame_header) : limit, READ_BYTES);
        void *room = eddy_buffer_room(in, most);
        EDDY_TRY(status = peer->tls ? eddy_tls_get(peer, room, most, err) : eddy_peer_get(peer, room, most, err));
        in->length += status;
    }
}

int eddy_resolve(const char *host, int port, struct addrinfo **addresses, struct eddy_error *err)
{
    char service[16];
    snprintf(service, sizeof service, "%d", port);
    int code = getaddrinfo(host, service, &(struct addrinfo){.ai_socktype = SOCK_STREAM}, addresses);
    return code == 0 ? 0 : eddy_fail(err, EHOSTUNREACH, "cannot find host '%s': %s", host, gai_strerror(code));
}

bool eddy_is_loopback(const struct sockaddr *address)
{
    if (address->sa_family == AF_INET)
        return ntohl(((const struct sockaddr_in *)address)->sin_addr.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET;
    return IN6_IS_ADDR_LOOPBACK(&((const struct sockaddr_in6 *)address)->sin6_addr);
}

int eddy_endpoint_parse(const char *text, char host[static NI_MAXHOST], int *port, struct eddy_error *err)
{
    const char *colon = strrchr(text, ':'), *digits = colon ? colon + 1 : text;
    bool is_bracketed = colon && text[0] == '[' && colon[-1] == ']';
    char *end;
    long number = strtol(digits, &end, 10);
    if (end == digits || *end || number < 0 || number > LAST_PORT || colon == text)
        return eddy_fail(err, EINVAL, "'%s' is not HOST:PORT", text);
    *port = (int)number;
    if (colon)
        snprintf(host, NI_MAXHOST, "%.*s", (int)(colon - text) - 2 * is_bracketed, text + is_bracketed);
    else
        snprintf(host, NI_MAXHOST, "127.0.0.1");
    return 0;
}

static int connect_to(struct eddy_peer *peer, const struct addrinfo *address, const eddy_interrupt *stop,
                      struct eddy_error *err)
{
    int made = socket(address->ai_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (made < 0)
        return eddy_fail_system(err, errno, "cannot connect");
    eddy_peer_init(peer, made, stop, dialler_patience);
    int code = connect(made, address->ai_addr, address->ai_addrlen) < 0 ? errno : 0;
    for (int64_t since = eddy_monotonic_ns(); code == EINPROGRESS;) {
        EDDY_TRY(may_go_on(peer, since, err));
        if (poll(&(struct pollfd){.fd = made, .events = POLLOUT}, 1, LOOK_MS) > 0)
            getsockopt(made, SOL_SOCKET, SO_ERROR, &code, &(socklen_t){sizeof code});
    }
    fcntl(made, F_SETFL, 0);
    return code ? eddy_fail_system(err, code, "cannot connect") : 0;
}

int eddy_peer_dial(struct eddy_peer *peer, const char *host, int port, const char *authority,
                   const eddy_interrupt *stop, struct eddy_error *err)
{
    *peer = (struct eddy_peer){.socket = -1};
    struct addrinfo *addresses;
    EDDY_TRY(eddy_resolve(host, port, &addresses, err));
    int status = -1;
    bool is_local = false;
    for (const struct addrinfo *address = addresses; address && status < 0; address = address->ai_next) {
        eddy_peer_close(peer);
        status = connect_to(peer, address, stop, err);
        is_local = eddy_is_loopback(address->ai_addr);
    }
    freeaddrinfo(addresses);
    return status < 0 || (is_local && !authority) ? status : eddy_tls_connect(peer, host, authority, err);
}
