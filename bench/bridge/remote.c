/* Remote subscription against ZeroMQ, both over TCP on loopback and both sleeping when idle.
 * Eddy's rows go from a table through a server and a mirror into another table. Each side has threads of its own. */
#include "agent/bridge/mirror.h"
#include "agent/bridge/server.h"
#include "base/folder.h"
#include "bench/percentile.h"
#include "ringbuf/reader.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <zmq.h>

enum { TRIPS = 5000, ROUNDS = 3, SYMBOLS = 100, WINDOW = 1 << 15, LARGE_BATCH = 64 };

struct tick {
    int64_t number;
    double price;
    int64_t quantity;
    eddy_symbol symbol;
    int32_t venue;
};

/* One way, of either system. */
struct route {
    struct eddy_ring_writer *writer;
    struct eddy_ring_reader *reader;
    struct eddy_bridge *mirror;
    void *push, *pull;
    _Alignas(64) _Atomic int64_t received;
};

struct host {
    char folder[32];
    struct eddy_namespace *space;
    struct eddy_server *server;
    void *context;
};

struct run {
    struct route *out, *back;
    int64_t rows;
    size_t batch;
};

static eddy_symbol symbols[SYMBOLS];
static _Thread_local struct eddy_error err;

static void require(bool holds)
{
    if (holds)
        return;
    fprintf(stderr, "the benchmark failed: %s\n", err.message);
    exit(1);
}

static void open_host(struct host *host)
{
    strcpy(host->folder, "/dev/shm/eddy-bench-XXXXXX");
    require(mkdtemp(host->folder) && (host->space = eddy_namespace_open(host->folder, host->folder, &err)));
    require((host->server = eddy_server_start(host->space, &(struct eddy_server_options){.endpoint = "0"}, &err)));
    host->context = zmq_ctx_new();
}

static void open_mirror(struct route *route, struct host *from, struct host *to, const char *table)
{
    struct eddy_schema schema = {0};
    eddy_schema_add(&schema, "number", EDDY_LONG, &err);
    eddy_schema_add(&schema, "price", EDDY_DOUBLE, &err);
    eddy_schema_add(&schema, "quantity", EDDY_LONG, &err);
    eddy_schema_add(&schema, "symbol", EDDY_SYMBOL, &err);
    eddy_schema_add(&schema, "venue", EDDY_INT, &err);
    struct eddy_ring_definition definition = {.schema = &schema};
    struct eddy_ring *source = eddy_ring_create(from->space, table, &definition, NULL, &err);
    struct eddy_ring *copy = eddy_ring_create(to->space, table, &definition, NULL, &err);
    struct eddy_remote remote = {0};
    snprintf(remote.hello.table, sizeof remote.hello.table, "%s", table);
    require(source && copy &&
            eddy_endpoint_parse(eddy_server_endpoint(from->server), remote.host, &remote.port, &err) == 0);
    route->writer = eddy_ring_writer_open(
        source, &(struct eddy_ring_writer_options){.exclusive = true, .timeout = EDDY_NEVER}, &err);
    route->reader = eddy_ring_reader_open(copy, &(struct eddy_ring_reader_options){0}, &err);
    route->mirror = eddy_mirror_start(copy, &remote, &(struct eddy_mirror_options){0}, &err);
    require(route->writer && route->reader && route->mirror);
    eddy_ring_close(source);
    eddy_ring_close(copy);
    eddy_schema_free(&schema);
}

static void open_zeromq(struct route *route, struct host *from, struct host *to)
{
    char endpoint[64];
    route->push = zmq_socket(from->context, ZMQ_PUSH);
    route->pull = zmq_socket(to->context, ZMQ_PULL);
    zmq_setsockopt(route->push, ZMQ_SNDHWM, &(int){WINDOW}, sizeof(int));
    zmq_setsockopt(route->pull, ZMQ_RCVHWM, &(int){WINDOW}, sizeof(int));
    require(zmq_bind(route->pull, "tcp://127.0.0.1:*") == 0 &&
            zmq_getsockopt(route->pull, ZMQ_LAST_ENDPOINT, endpoint, &(size_t){sizeof endpoint}) == 0 &&
            zmq_connect(route->push, endpoint) == 0);
}

static void put(struct route *route, struct tick *ticks, size_t count)
{
    if (route->push)
        require(zmq_send(route->push, ticks, count * sizeof *ticks, 0) >= 0);
    else
        require(eddy_ring_writer_append(route->writer, &(struct eddy_rows){(char *)ticks, sizeof *ticks, count},
                                        &err) == 0);
}

/* Takes some rows, checks that they are numbered from `first`, and returns how many there were. */
static int64_t get(struct route *route, int64_t first)
{
    struct tick ticks[LARGE_BATCH];
    struct eddy_delivery delivery = {.rows = {(char *)ticks, sizeof *ticks, 0}};
    if (route->pull)
        delivery.rows.count = zmq_recv(route->pull, ticks, sizeof ticks, 0) / sizeof *ticks;
    while (!route->pull && eddy_ring_read(route->reader, SIZE_MAX, &delivery, &err) == 0)
        eddy_ring_wait(&route->reader, 1, EDDY_WAIT_SLEEP, EDDY_NEVER, NULL);
    for (size_t i = 0; i < delivery.rows.count; i++)
        require(((const struct tick *)eddy_row_at(&delivery.rows, i))->number == first + (int64_t)i);
    return (int64_t)delivery.rows.count;
}

/* A remote subscriber holds no publisher back, so this keeps within a window, as ZeroMQ's high-water marks do. */
static void *publish(void *context)
{
    const struct run *run = context;
    struct tick ticks[LARGE_BATCH];
    for (int64_t sent = 0, limit = 0; sent < run->rows;) {
        while (!run->out->push && sent >= limit && sent >= (limit = run->out->received + WINDOW))
            usleep(20);
        for (size_t i = 0; i < run->batch; i++, sent++)
            ticks[i] = (struct tick){sent, 1.5, 100, symbols[sent % SYMBOLS], 1};
        put(run->out, ticks, run->batch);
    }
    return NULL;
}

static double rows_per_second(struct run run)
{
    pthread_t publisher;
    int64_t start = eddy_monotonic_ns();
    run.out->received = 0;
    require(pthread_create(&publisher, NULL, publish, &run) == 0);
    for (int64_t count = 0; count < run.rows;) {
        count += get(run.out, count);
        atomic_store_explicit(&run.out->received, count, memory_order_release);
    }
    pthread_join(publisher, NULL);
    return (double)run.rows * 1e9 / (double)(eddy_monotonic_ns() - start);
}

static void *echo(void *context)
{
    const struct run *run = context;
    for (int64_t i = 0; i < TRIPS; i++) {
        get(run->out, i);
        put(run->back, &(struct tick){.number = i, .symbol = symbols[0]}, 1);
    }
    return NULL;
}

static double round_trip_us(struct run run)
{
    static double trips[TRIPS];
    pthread_t other;
    require(pthread_create(&other, NULL, echo, &run) == 0);
    for (int64_t i = 0; i < TRIPS; i++) {
        int64_t start = eddy_monotonic_ns();
        put(run.out, &(struct tick){.number = i, .symbol = symbols[0]}, 1);
        get(run.back, i);
        trips[i] = (double)(eddy_monotonic_ns() - start) / 1e3;
    }
    pthread_join(other, NULL);
    return median_of(trips, TRIPS);
}

/* The two take turns, so that both meet the same noise. */
static void race(const char *what, double (*measure)(struct run), double unit, struct route routes[2][2],
                 struct run run)
{
    double results[2][ROUNDS];
    for (int turn = 0; turn < 2 * ROUNDS; turn++)
        results[turn % 2][turn / 2] =
            measure((struct run){routes[turn % 2], routes[turn % 2] + 1, run.rows, run.batch});
    double eddy = median_of(results[0], ROUNDS) / unit, zeromq = median_of(results[1], ROUNDS) / unit;
    printf("%-44s %8.2f %8.2f %8.2f\n", what, eddy, zeromq, eddy / zeromq);
}

int main(void)
{
    static struct host hosts[2];
    static struct route routes[2][2];
    for (int i = 0; i < 2; i++)
        open_host(&hosts[i]);
    for (int i = 0; i < 2; i++) {
        struct eddy_symbols *dictionary = eddy_namespace_symbols(hosts[i].space);
        for (int n = 0; n < SYMBOLS; n++) {
            char text[16];
            require(dictionary->intern(dictionary, (eddy_span){text, sprintf(text, "SYM%d", n)}, &symbols[n], &err) ==
                    0);
        }
        open_mirror(&routes[0][i], &hosts[i], &hosts[1 - i], i ? "back" : "out");
        open_zeromq(&routes[1][i], &hosts[i], &hosts[1 - i]);
    }
    printf("%-44s %8s %8s %8s\n", "32-byte rows; medians of 3", "eddy", "zeromq", "ratio");
    race("round trip, median us", round_trip_us, 1, routes, (struct run){0});
    race("million rows a second, 1 in a batch", rows_per_second, 1e6, routes,
         (struct run){.rows = 2 << 20, .batch = 1});
    race("million rows a second, 64 in a batch", rows_per_second, 1e6, routes,
         (struct run){.rows = 8 << 20, .batch = LARGE_BATCH});
    for (int i = 0; i < 2; i++)
        eddy_bridge_close(routes[0][i].mirror);
    for (int i = 0; i < 2; i++) {
        eddy_server_stop(hosts[i].server);
        eddy_folder_remove(hosts[i].folder);
    }
    return 0;
}
