/* Remote subscription against ZeroMQ, both over TCP on loopback and both sleeping when idle.
 * Eddy's rows go from a table through a server and a mirror into another table. Each side has threads and cores
 * of its own, as two machines would. */
#include "agent/bridge/mirror.h"
#include "agent/bridge/server.h"
#include "bench/bridge/rig.h"
#include "bench/percentile.h"

#include <zmq.h>

/* ZeroMQ is quickest with its default queue for batches, and a longer one for single rows. */
enum { TRIPS = 1000, QUEUED_BATCHES = 1000, QUEUED_ROWS = 1 << 15 };

struct host {
    struct eddy_namespace *space;
    struct eddy_server *server;
    void *context;
};

struct mirrored {
    struct tables tables;
    struct eddy_bridge *mirror;
};

struct sockets {
    struct route route;
    void *push, *pull;
};

static void open_mirror(struct mirrored *route, const struct host *from, const struct host *to, bool has_notes)
{
    open_tables(&route->tables, from->space, to->space, has_notes);
    struct eddy_remote remote = {0};
    snprintf(remote.hello.table, sizeof remote.hello.table, "%s", eddy_ring_name(route->tables.source));
    require(eddy_endpoint_parse(eddy_server_endpoint(from->server), remote.host, &remote.port, &err) == 0);
    require((route->mirror = eddy_mirror_start(route->tables.copy, &remote, &(struct eddy_mirror_options){0}, &err)));
}

static void push(struct route *route, const struct load *load, struct tick *ticks)
{
    eddy_span message = flatten(load, ticks);
    require(zmq_send(((struct sockets *)route)->push, message.data, message.length, 0) >= 0);
}

static int64_t pull(struct route *route, const struct load *load, int64_t first)
{
    zmq_msg_t message;
    zmq_msg_init(&message);
    require(zmq_msg_recv(&message, ((struct sockets *)route)->pull, 0) >= 0);
    int64_t count = check_flat(load, (eddy_span){zmq_msg_data(&message), zmq_msg_size(&message)}, first);
    zmq_msg_close(&message);
    return count;
}

static void open_sockets(struct sockets *route, const struct host *from, const struct host *to, int queued)
{
    char endpoint[64];
    *route = (struct sockets){
        {.put = push, .get = pull}, zmq_socket(from->context, ZMQ_PUSH), zmq_socket(to->context, ZMQ_PULL)};
    zmq_setsockopt(route->push, ZMQ_SNDHWM, &queued, sizeof queued);
    zmq_setsockopt(route->pull, ZMQ_RCVHWM, &queued, sizeof queued);
    require(zmq_bind(route->pull, "tcp://127.0.0.1:*") == 0 &&
            zmq_getsockopt(route->pull, ZMQ_LAST_ENDPOINT, endpoint, &(size_t){sizeof endpoint}) == 0 &&
            zmq_connect(route->push, endpoint) == 0);
}

static const struct load one_row = {.batch = 1, .symbols = 1};

static void put_one(struct route *route, int64_t number)
{
    struct tick tick;
    make_ticks(&one_row, number, &tick);
    route->put(route, &one_row, &tick);
}

static void *echo(void *context)
{
    struct route *route = context;
    enter_host(1);
    for (int64_t i = 0; i < TRIPS; i++) {
        route->get(route, &one_row, i);
        put_one(route->back, i);
    }
    return NULL;
}

static double round_trip_us(struct route *route, const struct load *load)
{
    double trips[TRIPS];
    pthread_t other;
    enter_host(0);
    require(pthread_create(&other, NULL, echo, route) == 0);
    for (int64_t i = 0; i < TRIPS; i++) {
        int64_t start = eddy_monotonic_ns();
        put_one(route, i);
        route->back->get(route->back, load, i);
        trips[i] = (double)(eddy_monotonic_ns() - start) / 1e3;
    }
    pthread_join(other, NULL);
    return median_of(trips, TRIPS);
}

int main(void)
{
    static const struct {
        const char *title;
        struct load load;
    } workloads[] = {
        {"Remote subscription: 32-byte rows, 100 symbols, batches of 1", {1 << 19, 1, 100, false}},
        {"Remote subscription: 32-byte rows, 100 symbols, batches of 64", {1 << 22, 64, 100, false}},
        {"Remote subscription: 32-byte rows, 4,000 symbols, batches of 64", {1 << 22, 64, 4000, false}},
        {"Remote subscription: 32-byte rows, 4,000 symbols, batches of 1,024", {1 << 22, 1024, 4000, false}},
        {"Remote subscription: rows with strings of 0-200 bytes, batches of 1", {1 << 18, 1, 4000, true}},
        {"Remote subscription: rows with strings of 0-200 bytes, batches of 64", {1 << 20, 64, 4000, true}},
    };
    static struct host hosts[2];
    static struct mirrored mirrors[3];
    static struct sockets sockets[3];
    share_out_cores();
    for (struct host *host = hosts; host < hosts + 2; host++) {
        enter_host((int)(host - hosts));
        *host = (struct host){.space = open_host(), .context = zmq_ctx_new()};
        zmq_close(zmq_socket(host->context, ZMQ_PUSH)); /* starts its threads */
        require((host->server = eddy_server_start(host->space, &(struct eddy_server_options){.endpoint = "0"}, &err)));
    }
    for (int i = 0; i < 3; i++) {
        enter_host(1 - i % 2);
        open_mirror(&mirrors[i], &hosts[i % 2], &hosts[1 - i % 2], i == 2);
        open_sockets(&sockets[i], &hosts[i % 2], &hosts[1 - i % 2], i == 2 ? QUEUED_BATCHES : QUEUED_ROWS);
    }
    mirrors[0].tables.route.back = &mirrors[1].tables.route;
    sockets[0].route.back = &sockets[1].route;

    struct figure trip = {"Remote subscription: round trip of one row", "SDK", "us"};
    if (is_wanted(trip.workload))
        race(trip, round_trip_us, &one_row, &mirrors[0].tables.route, "ZeroMQ", &sockets[0].route);
    for (size_t i = 0; i < EDDY_COUNT(workloads); i++) {
        const struct load *load = &workloads[i].load;
        if (is_wanted(workloads[i].title))
            race((struct figure){workloads[i].title, "SDK", "M rows/s"}, million_rows_a_second, load,
                 &mirrors[load->has_notes ? 2 : 0].tables.route, "ZeroMQ", &sockets[load->batch > 1 ? 2 : 0].route);
    }
    for (int i = 0; i < 3; i++)
        eddy_bridge_close(mirrors[i].mirror);
    for (int i = 0; i < 2; i++)
        eddy_server_stop(hosts[i].server);
    return 0;
}
