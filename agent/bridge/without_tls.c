/* Takes the place of tls.c in a build without OpenSSL. */
#include "agent/bridge/tls.h"
#include "agent/library.h"

#pragma GCC diagnostic ignored "-Wunused-parameter"
// NOLINTBEGIN(misc-unused-parameters)

static int refuse(struct eddy_error *err)
{
    return eddy_library_left_out("TLS", "tls", err);
}

struct eddy_credentials *eddy_credentials_open(const char *certificate, const char *key, struct eddy_error *err)
{
    refuse(err);
    return NULL;
}

void eddy_credentials_close(struct eddy_credentials *credentials)
{
}

void eddy_tls_free(struct eddy_tls *tls)
{
}

int eddy_tls_accept(struct eddy_peer *peer, struct eddy_credentials *credentials, struct eddy_error *err)
{
    return refuse(err);
}

int eddy_tls_connect(struct eddy_peer *peer, const char *host, const char *authority, struct eddy_error *err)
{
    return refuse(err);
}

int eddy_tls_put(struct eddy_peer *peer, const struct iovec *parts, size_t count, struct eddy_error *err)
{
    return refuse(err);
}

int eddy_tls_get(struct eddy_peer *peer, void *bytes, size_t most, struct eddy_error *err)
{
    return refuse(err);
}
// NOLINTEND(misc-unused-parameters)
