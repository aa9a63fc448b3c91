/* peer.h: a TCP connection that carries frames, with or without TLS. One thread uses it. */
#ifndef EDDY_AGENT_BRIDGE_PEER_H
#define EDDY_AGENT_BRIDGE_PEER_H

#include "agent/bridge/frame.h"

#include <netdb.h>
#include <sys/uio.h>

struct eddy_peer {
    int socket;
    const eddy_interrupt *stop; /* once raised, waits fail with ECANCELED */
    int64_t patience;           /* ns without a byte moving before a wait fails with ETIMEDOUT */
    int64_t deadline;           /* or when it does so in any case */
    struct eddy_tls *tls;       /* NULL for plain TCP */
    struct eddy_buffer in;
    size_t taken; /* of `in` */
};

/* Takes a connected socket. */
void eddy_peer_init(struct eddy_peer *peer, int socket, const eddy_interrupt *stop, int64_t patience);
/* With TLS if there is an `authority` file, or the host is not this machine's loopback. Close it after a failure too.
 */
int eddy_peer_dial(struct eddy_peer *peer, const char *host, int port, const char *authority,
                   const eddy_interrupt *stop, struct eddy_error *err);
void eddy_peer_close(struct eddy_peer *peer);

int eddy_peer_send(struct eddy_peer *peer, enum eddy_frame_kind kind, eddy_span body, struct eddy_error *err);
/* The frame's body is aligned to 8, and lasts until the next. */
int eddy_peer_receive(struct eddy_peer *peer, size_t limit, struct eddy_frame *frame, struct eddy_error *err);

/* Below TLS. The second returns how many bytes came, at least 1. */
int eddy_peer_put(struct eddy_peer *peer, struct iovec *parts, size_t count, struct eddy_error *err);
int eddy_peer_get(struct eddy_peer *peer, void *bytes, size_t most, struct eddy_error *err);

/* Release with freeaddrinfo. */
int eddy_resolve(const char *host, int port, struct addrinfo **addresses, struct eddy_error *err);
bool eddy_is_loopback(const struct sockaddr *address);
/* Reads HOST:PORT, [HOST]:PORT, or a PORT of 127.0.0.1. */
int eddy_endpoint_parse(const char *text, char host[static NI_MAXHOST], int *port, struct eddy_error *err);

#endif
