#include "agent/monitor/http.h"

#include "agent/library.h"
#include "agent/monitor/metrics.h"
#include "agent/monitor/peer.h"
#include "agent/monitor/rows.h"
#include "agent/monitor/watch.h"

#include <microhttpd.h>
#include <netinet/in.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/param.h>
#include <unistd.h>

// clang-format off
#define FUNCTIONS(X) \
    X(MHD_start_daemon) X(MHD_stop_daemon) X(MHD_run_wait) X(MHD_get_connection_info) X(MHD_lookup_connection_value) \
    X(MHD_create_response_from_buffer_with_free_callback) X(MHD_add_response_header) X(MHD_queue_response) \
    X(MHD_destroy_response)
// clang-format on
EDDY_LIBRARY(mhd, "libmicrohttpd.so.12", FUNCTIONS)

enum { TIMING_MS = 100, LAST_ROWS = 12, MOST_CONNECTIONS = 128, IDLE_SECONDS = 10 };

extern const unsigned char eddy_monitor_page[];

struct eddy_http {
    struct eddy_namespace *space;
    struct MHD_Daemon *daemon;
    struct eddy_overview overview; /* the page's last, against which the next has its rates */
    atomic_bool is_stopping;
    pthread_t thread;
};

struct request {
    struct eddy_http *http;
    struct MHD_Connection *connection;
    FILE *out;
};

static int serve_page(const struct request *request, struct eddy_error *err)
{
    (void)err;
    fputs((const char *)eddy_monitor_page, request->out);
    return 0;
}

static int serve_metrics(const struct request *request, struct eddy_error *err)
{
    struct eddy_overview overview = {0};
    int status = eddy_overview_take(&overview, request->http->space, NULL, err);
    eddy_metrics_print(&overview, request->out);
    eddy_overview_free(&overview);
    return status;
}

/* Several pages share one overview, so that none has rates over a moment; nor are they over the hours with no page. */
static int serve_status(const struct request *request, struct eddy_error *err)
{
    struct eddy_overview *overview = &request->http->overview;
    int64_t age = eddy_monotonic_ns() - overview->taken_at;
    if (age > 10 * EDDY_NS_PER_SECOND)
        eddy_overview_free(overview);
    if (age > EDDY_NS_PER_SECOND / 2)
        EDDY_TRY(eddy_overview_renew(overview, request->http->space, err));
    EDDY_HELD struct eddy_value *report = eddy_overview_report(overview, true);
    return eddy_table_print(report, EDDY_FORMAT_JSONL, request->out, err);
}

static int serve_rows(const struct request *request, struct eddy_error *err)
{
    const char *table = mhd.MHD_lookup_connection_value(request->connection, MHD_GET_ARGUMENT_KIND, "table");
    if (!table)
        return eddy_fail(err, EINVAL, "name a table, as in /rows?table=ticks");
    struct eddy_ring *ring = eddy_ring_attach(request->http->space, table, EDDY_READ, 0, err);
    if (!ring)
        return -err->code;
    uint64_t horizon = eddy_ring_horizon(ring), head = eddy_ring_head(ring);
    json_t *rows = eddy_rows_peek(ring, MAX(horizon, head - MIN(head, LAST_ROWS)), head, err);
    if (rows) {
        const struct eddy_schema *schema = eddy_ring_schema(ring);
        json_t *columns = json_pack("[s]", "offset");
        for (size_t i = 0; i < schema->count; i++) {
            char *name = eddy_format("%s", schema->fields[i].name);
            eddy_mend_text(name, strlen(name));
            json_array_append_new(columns, json_string(name));
            free(name);
        }
        json_t *answer = json_pack("{s:o, s:o}", "columns", columns, "rows", rows);
        json_dumpf(answer, request->out, JSON_COMPACT);
        json_decref(answer);
    }
    eddy_ring_close(ring);
    return rows ? 0 : -err->code;
}

/* Only the metrics are for every user of the machine, since Prometheus runs as one of its own. */
static const struct route {
    const char *path, *type;
    int (*serve)(const struct request *request, struct eddy_error *err);
    bool is_public;
} routes[] = {
    {"/", "text/html; charset=utf-8", serve_page, false},
    {"/metrics", "text/plain; version=0.0.4; charset=utf-8", serve_metrics, true},
    {"/status", "application/jsonl", serve_status, false},
    {"/rows", "application/json", serve_rows, false},
};

/* Takes `body`. */
static enum MHD_Result respond(struct MHD_Connection *connection, unsigned code, const char *type, char *body)
{
    static const char *const headers[][2] = {
        {"Allow", "GET, HEAD"},
        {"Cache-Control", "no-store"},
        {"X-Content-Type-Options", "nosniff"},
        {"Cross-Origin-Resource-Policy", "same-origin"},
        {"Content-Security-Policy", "default-src 'none'; connect-src 'self'; script-src 'unsafe-inline'; "
                                    "style-src 'unsafe-inline'; img-src data:; frame-ancestors 'none'"},
    };
    struct MHD_Response *response = mhd.MHD_create_response_from_buffer_with_free_callback(strlen(body), body, free);
    if (!response) {
        free(body);
        return MHD_NO;
    }
    mhd.MHD_add_response_header(response, "Content-Type", type);
    for (size_t i = 0; i < EDDY_COUNT(headers); i++)
        mhd.MHD_add_response_header(response, headers[i][0], headers[i][1]);
    enum MHD_Result result = mhd.MHD_queue_response(connection, code, response);
    mhd.MHD_destroy_response(response);
    return result;
}

static enum MHD_Result refuse(struct MHD_Connection *connection, unsigned code, const char *why)
{
    return respond(connection, code, "text/plain; charset=utf-8", eddy_format("%s\n", why));
}

/* A site whose name has been pointed at 127.0.0.1 still sends that name. The port may be a tunnel's. */
static bool names_this_machine(const char *host)
{
    for (const char *const *name = (const char *[]){"localhost", "127.0.0.1", "[::1]", NULL}; host && *name; name++) {
        if (strncasecmp(host, *name, strlen(*name)) != 0)
            continue;
        const char *port = host + strlen(*name);
        return !*port || (*port == ':' && !port[1 + strspn(port + 1, "0123456789")]);
    }
    return false;
}

static enum MHD_Result serve(struct eddy_http *http, struct MHD_Connection *connection, const struct route *route)
{
    char *body = NULL;
    size_t length;
    struct request request = {http, connection, open_memstream(&body, &length)};
    if (!request.out)
        return MHD_NO;
    struct eddy_error err;
    int status = route->serve(&request, &err);
    fclose(request.out);
    if (status >= 0)
        return respond(connection, MHD_HTTP_OK, route->type, body);
    free(body);
    return refuse(connection,
                  status == -ENOENT   ? MHD_HTTP_NOT_FOUND
                  : status == -EINVAL ? MHD_HTTP_BAD_REQUEST
                                      : MHD_HTTP_INTERNAL_SERVER_ERROR,
                  err.message);
}

static enum MHD_Result answer(void *http, struct MHD_Connection *connection, const char *path, const char *method,
                              const char *version, const char *upload, size_t *upload_size, void **state)
{
    (void)version, (void)upload, (void)upload_size, (void)state;
    if (!names_this_machine(mhd.MHD_lookup_connection_value(connection, MHD_HEADER_KIND, "Host")))
        return refuse(connection, MHD_HTTP_FORBIDDEN, "the host must be localhost or 127.0.0.1");
    if (strcmp(method, "GET") != 0 && strcmp(method, "HEAD") != 0)
        return refuse(connection, MHD_HTTP_METHOD_NOT_ALLOWED, "this server is read-only");
    for (const struct route *route = routes; route < routes + EDDY_COUNT(routes); route++) {
        if (strcmp(path, route->path) != 0)
            continue;
        if (!route->is_public &&
            !eddy_peer_is_owner(mhd.MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd))
            return refuse(connection, MHD_HTTP_FORBIDDEN, "only the agent's user and root may see this");
        return serve(http, connection, route);
    }
    return refuse(connection, MHD_HTTP_NOT_FOUND, "there is no such page; try / or /metrics");
}

static void *run(void *context)
{
    struct eddy_http *http = context;
    for (int64_t asked_at = 0; !http->is_stopping;) {
        mhd.MHD_run_wait(http->daemon, TIMING_MS);
        if (eddy_monotonic_ns() - asked_at >= TIMING_MS * EDDY_NS_PER_MS) {
            asked_at = eddy_monotonic_ns();
            eddy_watch_ask_for_timing();
        }
    }
    return NULL;
}

static int listen_on(int *port, struct eddy_error *err)
{
    struct sockaddr_in address = {
        .sin_family = AF_INET, .sin_port = htons(*port), .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    int listener = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (listener < 0 || setsockopt(listener, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) < 0 ||
        bind(listener, (struct sockaddr *)&address, sizeof address) < 0 || listen(listener, SOMAXCONN) < 0 ||
        getsockname(listener, (struct sockaddr *)&address, &(socklen_t){sizeof address}) < 0) {
        eddy_fail_system(err, errno, "cannot listen on 127.0.0.1:%d", *port);
        if (listener >= 0)
            close(listener);
        return -err->code;
    }
    *port = ntohs(address.sin_port);
    return listener;
}

struct eddy_http *eddy_http_start(struct eddy_namespace *space, int port, struct eddy_error *err)
{
    int listener = load_mhd(err) < 0 || eddy_watch_attach(space, err) < 0 ? -1 : listen_on(&port, err);
    if (listener < 0)
        return NULL;
    eddy_symbols_use(eddy_namespace_symbols(space));
    struct eddy_http *http = eddy_alloc(1, sizeof *http);
    http->space = space;
    http->daemon = mhd.MHD_start_daemon(MHD_USE_EPOLL, 0, NULL, NULL, answer, http, MHD_OPTION_LISTEN_SOCKET, listener,
                                        MHD_OPTION_CONNECTION_LIMIT, (unsigned)MOST_CONNECTIONS,
                                        MHD_OPTION_CONNECTION_TIMEOUT, (unsigned)IDLE_SECONDS, MHD_OPTION_END);
    int code = http->daemon ? pthread_create(&http->thread, NULL, run, http) : EIO;
    if (code == 0) {
        fprintf(stderr, "note: the monitor is at http://127.0.0.1:%d/\n", port);
        return http;
    }
    eddy_fail_system(err, code, "cannot start the web server");
    if (http->daemon)
        mhd.MHD_stop_daemon(http->daemon);
    free(http);
    return NULL;
}

void eddy_http_stop(struct eddy_http *http)
{
    if (!http)
        return;
    http->is_stopping = true;
    pthread_join(http->thread, NULL);
    mhd.MHD_stop_daemon(http->daemon);
    eddy_overview_free(&http->overview);
    free(http);
}
