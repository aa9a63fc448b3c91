/* ZeroMQ's PAIR sockets over ipc. Its own threads move the messages, so a side blocks rather than take their core. */
#if __has_include(<zmq.h>) /* the linter reads this file on every host */

#include "base/memory.h"
#include "bench/transport/entrants.h"
#include "bench/transport/play.h"

#include <stdlib.h>
#include <zmq.h>

struct pair {
    void *context, *socket;
};

static void close_pair(void *link)
{
    struct pair *pair = link;
    zmq_close(pair->socket);
    zmq_ctx_term(pair->context);
    free(pair);
}

static void *open_pair(const struct eddy_bench_side *side, struct eddy_error *err)
{
    char endpoint[128];
    snprintf(endpoint, sizeof endpoint, "ipc://%s/zeromq", side->directory);
    struct pair *pair = eddy_alloc(1, sizeof *pair);
    pair->context = zmq_ctx_new();
    pair->socket = zmq_socket(pair->context, ZMQ_PAIR);
    if ((side->leader ? zmq_bind : zmq_connect)(pair->socket, endpoint) == 0)
        return pair;
    eddy_fail(err, EIO, "cannot use %s: %s", endpoint, zmq_strerror(errno));
    close_pair(pair);
    return NULL;
}

EDDY_INLINE void put(void *link, size_t bytes, uint64_t value)
{
    uint64_t row[EDDY_BENCH_MOST_WORDS];
    eddy_bench_fill(row, bytes, value);
    zmq_send(((struct pair *)link)->socket, row, bytes, 0);
}

EDDY_INLINE uint64_t get(void *link, size_t bytes)
{
    uint64_t row[EDDY_BENCH_MOST_WORDS];
    return zmq_recv(((struct pair *)link)->socket, row, bytes, 0) < 0 ? UINT64_MAX : eddy_bench_value(row, bytes);
}

static bool play(void *link, const struct eddy_bench_task *task)
{
    return eddy_bench_play(link, task, put, get);
}

const struct eddy_bench_transport eddy_bench_peer = {"ZeroMQ ipc", NULL, open_pair, play, close_pair};

#endif
