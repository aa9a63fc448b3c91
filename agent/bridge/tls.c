#include "agent/bridge/tls.h"

#include "agent/library.h"

#include <openssl/err.h>
#include <openssl/ssl.h>
#include <stdlib.h>
#include <string.h>

// clang-format off
#define FUNCTIONS(X) \
    X(TLS_method) X(SSL_CTX_new) X(SSL_CTX_free) X(SSL_CTX_ctrl) X(SSL_CTX_use_certificate_chain_file) \
    X(SSL_CTX_use_PrivateKey_file) X(SSL_CTX_check_private_key) X(SSL_CTX_load_verify_file) \
    X(SSL_CTX_set_default_verify_paths) X(SSL_CTX_set_num_tickets) X(SSL_new) X(SSL_free) X(SSL_ctrl) X(SSL_set_bio) \
    X(SSL_set_verify) X(SSL_set1_host) X(SSL_accept) X(SSL_connect) X(SSL_read) X(SSL_write) X(SSL_get_error) \
    X(SSL_get_verify_result) X(X509_verify_cert_error_string) X(BIO_new) X(BIO_s_mem) X(BIO_ctrl) X(BIO_write) \
    X(ERR_get_error) X(ERR_clear_error) X(ERR_reason_error_string)
// clang-format on
EDDY_LIBRARY(ssl, "libssl.so.3", FUNCTIONS)

enum { READ_BYTES = 1 << 16 };

struct eddy_tls {
    SSL *session;
    BIO *in, *out;
    char received[READ_BYTES];
};

static const char *last_reason(void)
{
    unsigned long code = ssl.ERR_get_error();
    const char *reason = ERR_SYSTEM_ERROR(code) ? strerror(ERR_GET_REASON(code)) : ssl.ERR_reason_error_string(code);
    ssl.ERR_clear_error();
    return reason ? reason : "the peer has closed the link";
}

static SSL_CTX *new_context(struct eddy_error *err)
{
    if (load_ssl(err) < 0)
        return NULL;
    SSL_CTX *context = ssl.SSL_CTX_new(ssl.TLS_method());
    if (context)
        ssl.SSL_CTX_ctrl(context, SSL_CTRL_SET_MIN_PROTO_VERSION, TLS1_3_VERSION, NULL);
    else
        eddy_fail(err, ENOMEM, "cannot set up TLS: %s", last_reason());
    return context;
}

struct eddy_credentials *eddy_credentials_open(const char *certificate, const char *key, struct eddy_error *err)
{
    SSL_CTX *context = new_context(err);
    if (!context)
        return NULL;
    ssl.SSL_CTX_set_num_tickets(context, 0);
    if (ssl.SSL_CTX_use_certificate_chain_file(context, certificate) != 1)
        eddy_fail(err, EINVAL, "cannot use the certificate %s: %s", certificate, last_reason());
    else if (ssl.SSL_CTX_use_PrivateKey_file(context, key, SSL_FILETYPE_PEM) != 1 ||
             ssl.SSL_CTX_check_private_key(context) != 1)
        eddy_fail(err, EINVAL, "cannot use the key %s: %s", key, last_reason());
    else
        return (struct eddy_credentials *)context;
    ssl.SSL_CTX_free(context);
    return NULL;
}

void eddy_credentials_close(struct eddy_credentials *credentials)
{
    if (credentials)
        ssl.SSL_CTX_free((SSL_CTX *)credentials);
}

void eddy_tls_free(struct eddy_tls *tls)
{
    if (tls)
        ssl.SSL_free(tls->session);
    free(tls);
}

static int begin(struct eddy_peer *peer, SSL_CTX *context, struct eddy_error *err)
{
    struct eddy_tls *tls = peer->tls = eddy_alloc(1, sizeof *tls);
    tls->session = ssl.SSL_new(context);
    tls->in = tls->session ? ssl.BIO_new(ssl.BIO_s_mem()) : NULL;
    tls->out = tls->in ? ssl.BIO_new(ssl.BIO_s_mem()) : NULL;
    if (tls->in)
        ssl.SSL_set_bio(tls->session, tls->in, tls->out);
    return tls->out ? 0 : eddy_fail(err, ENOMEM, "cannot set up TLS: %s", last_reason());
}

static int flush(struct eddy_peer *peer, struct eddy_error *err)
{
    struct iovec written;
    written.iov_len = ssl.BIO_ctrl(peer->tls->out, BIO_CTRL_INFO, 0, &written.iov_base);
    if (written.iov_len == 0)
        return 0;
    int status = eddy_peer_put(peer, &written, 1, err);
    ssl.BIO_ctrl(peer->tls->out, BIO_CTRL_RESET, 0, NULL);
    return status;
}

/* Moves the bytes that a call which gave `result` needs moved. Returns its result, or 0 if it is to be made again. */
static int serve(struct eddy_peer *peer, int result, struct eddy_error *err)
{
    struct eddy_tls *tls = peer->tls;
    if (result <= 0 && ssl.SSL_get_error(tls->session, result) != SSL_ERROR_WANT_READ) {
        long verdict = ssl.SSL_get_verify_result(tls->session);
        const char *reason = last_reason();
        flush(peer, err); /* the alert */
        if (verdict != X509_V_OK)
            return eddy_fail(err, EACCES, "the peer's certificate is not trusted: %s",
                             ssl.X509_verify_cert_error_string(verdict));
        return eddy_fail(err, EPROTO, "TLS failed: %s", reason);
    }
    EDDY_TRY(flush(peer, err));
    if (result > 0)
        return result;
    int count = eddy_peer_get(peer, tls->received, sizeof tls->received, err);
    EDDY_TRY(count);
    return ssl.BIO_write(tls->in, tls->received, count) == count ? 0 : eddy_fail_system(err, ENOMEM, "TLS failed");
}

static int shake_hands(struct eddy_peer *peer, int (*step)(SSL *), struct eddy_error *err)
{
    int status = 0;
    while (status == 0)
        status = serve(peer, step(peer->tls->session), err);
    return status < 0 ? status : 0;
}

int eddy_tls_accept(struct eddy_peer *peer, struct eddy_credentials *credentials, struct eddy_error *err)
{
    EDDY_TRY(begin(peer, (SSL_CTX *)credentials, err));
    return shake_hands(peer, ssl.SSL_accept, err);
}

int eddy_tls_connect(struct eddy_peer *peer, const char *host, const char *authority, struct eddy_error *err)
{
    SSL_CTX *context = new_context(err);
    if (!context)
        return -err->code;
    bool trusts =
        authority ? ssl.SSL_CTX_load_verify_file(context, authority) : ssl.SSL_CTX_set_default_verify_paths(context);
    int status = trusts ? begin(peer, context, err)
                        : eddy_fail(err, EINVAL, "cannot use the certificates in %s: %s",
                                    authority ? authority : "the system's store", last_reason());
    ssl.SSL_CTX_free(context);
    EDDY_TRY(status);
    ssl.SSL_set_verify(peer->tls->session, SSL_VERIFY_PEER, NULL);
    if (ssl.SSL_set1_host(peer->tls->session, host) != 1)
        return eddy_fail(err, EINVAL, "cannot check a certificate for '%s': %s", host, last_reason());
    return shake_hands(peer, ssl.SSL_connect, err);
}

int eddy_tls_put(struct eddy_peer *peer, const struct iovec *parts, size_t count, struct eddy_error *err)
{
    for (const struct iovec *part = parts; part < parts + count; part++)
        if (part->iov_len > 0 && ssl.SSL_write(peer->tls->session, part->iov_base, (int)part->iov_len) <= 0)
            return eddy_fail(err, EPROTO, "TLS failed: %s", last_reason());
    return flush(peer, err);
}

int eddy_tls_get(struct eddy_peer *peer, void *bytes, size_t most, struct eddy_error *err)
{
    int status = 0;
    while (status == 0)
        status = serve(peer, ssl.SSL_read(peer->tls->session, bytes, (int)most), err);
    return status;
}
