/* tls.h: TLS 1.3 on a peer. OpenSSL works on memory, so the peer alone waits and writes to the socket. */
#ifndef EDDY_AGENT_BRIDGE_TLS_H
#define EDDY_AGENT_BRIDGE_TLS_H

#include "agent/bridge/peer.h"

/* A server's certificate chain and key. Any thread may use it. */
struct eddy_credentials;

struct eddy_credentials *eddy_credentials_open(const char *certificate, const char *key, struct eddy_error *err);
/* Both accept NULL. */
void eddy_credentials_close(struct eddy_credentials *credentials);
void eddy_tls_free(struct eddy_tls *tls);

int eddy_tls_accept(struct eddy_peer *peer, struct eddy_credentials *credentials, struct eddy_error *err);
/* The peer's certificate must be for `host`, and be signed by one in the file `authority`: if NULL, by the system's. */
int eddy_tls_connect(struct eddy_peer *peer, const char *host, const char *authority, struct eddy_error *err);
/* As eddy_peer_put and eddy_peer_get. */
int eddy_tls_put(struct eddy_peer *peer, const struct iovec *parts, size_t count, struct eddy_error *err);
int eddy_tls_get(struct eddy_peer *peer, void *bytes, size_t most, struct eddy_error *err);

#endif
