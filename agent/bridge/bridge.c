#include "agent/bridge/bridge.h"

#include "base/memory.h"

#include <inttypes.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

static const int64_t first_pause = 20 * EDDY_NS_PER_MS, longest_pause = EDDY_NS_PER_SECOND;
static const int64_t slow_sync = 5 * EDDY_NS_PER_SECOND;

void eddy_bridge_init(struct eddy_bridge *bridge, const struct eddy_bridge_kind *kind, struct eddy_ring *ring,
                      char *name, char *address)
{
    bridge->kind = kind;
    bridge->ring = eddy_ring_retain(ring);
    bridge->name = name;
    bridge->address = address;
    pthread_mutex_init(&bridge->lock, NULL);
}

void eddy_bridge_complain(struct eddy_bridge *bridge, const struct eddy_error *err)
{
    struct eddy_error named = *err;
    eddy_error_prefix(&named, "%s", bridge->address);
    pthread_mutex_lock(&bridge->lock);
    bool is_news = strcmp(bridge->trouble.message, named.message) != 0;
    bridge->trouble = named;
    pthread_mutex_unlock(&bridge->lock);
    if (is_news && !bridge->is_hopeless)
        fprintf(stderr, "note: bridge '%s': %s\n", bridge->name, named.message);
}

struct eddy_error eddy_bridge_trouble(struct eddy_bridge *bridge)
{
    pthread_mutex_lock(&bridge->lock);
    struct eddy_error trouble = bridge->trouble;
    pthread_mutex_unlock(&bridge->lock);
    return trouble;
}

void eddy_bridge_count(struct eddy_bridge *bridge, uint64_t rows)
{
    bridge->rows += rows;
    atomic_store_explicit(&bridge->moved_at, eddy_monotonic_ns(), memory_order_relaxed);
}

void eddy_bridge_lose(struct eddy_bridge *bridge, uint64_t count, uint64_t offset)
{
    struct eddy_error err;
    eddy_fail(&err, ERANGE, "lost the %" PRIu64 " rows before offset %" PRIu64 ", which their table no longer keeps",
              count, offset);
    bridge->lost += count;
    eddy_bridge_complain(bridge, &err);
}

int eddy_bridge_check(void *bridge, struct eddy_error *err)
{
    return ((struct eddy_bridge *)bridge)->stop ? eddy_fail(err, ECANCELED, "the bridge is being stopped") : 0;
}

struct eddy_ring_writer *eddy_bridge_writer(struct eddy_bridge *bridge, struct eddy_ring *ring, bool exclusive,
                                            struct eddy_error *err)
{
    struct eddy_ring_writer_options options = {.name = bridge->name,
                                               .exclusive = exclusive,
                                               .timeout = EDDY_NEVER,
                                               .while_waiting = eddy_bridge_check,
                                               .context = bridge};
    return eddy_ring_writer_open(ring, &options, err);
}

int eddy_bridge_sync(struct eddy_bridge *bridge, struct eddy_ring_writer *writer, struct eddy_error *err)
{
    struct eddy_ring *ring = eddy_ring_writer_ring(writer);
    uint64_t head = eddy_ring_head(ring);
    int status = eddy_ring_settings(ring).kind == EDDY_RING_PERSISTENT ? -EAGAIN : 0;
    while (status == -EAGAIN) {
        status = eddy_ring_sync(ring, head, true, slow_sync, err);
        if (status == -EAGAIN) {
            eddy_bridge_complain(bridge, err);
            EDDY_TRY(eddy_bridge_check(bridge, err));
        }
    }
    return status;
}

static int connect_bridge(struct eddy_bridge *bridge, struct eddy_error *err)
{
    int status = bridge->kind->connect(bridge, err);
    bridge->is_connected = status == 0;
    if (status < 0)
        bridge->kind->disconnect(bridge);
    return status;
}

static void disconnect_bridge(struct eddy_bridge *bridge)
{
    if (atomic_exchange(&bridge->is_connected, false))
        bridge->kind->disconnect(bridge);
}

static void *drive(void *context)
{
    struct eddy_bridge *bridge = context;
    for (int64_t pause = first_pause; !bridge->stop; bridge->retries += !bridge->stop) {
        struct eddy_error err;
        uint64_t rows = bridge->rows;
        int status = bridge->is_connected ? 0 : connect_bridge(bridge, &err);
        while (status == 0 && !bridge->stop)
            status = bridge->kind->move(bridge, &err);
        if (status < 0 && bridge->connects_once && bridge->is_connected && !bridge->is_hopeless && !bridge->stop) {
            eddy_error_prefix(&err, "reconnect is false");
            bridge->is_hopeless = true;
        }
        disconnect_bridge(bridge);
        bridge->is_hopeless |= status < 0 && eddy_ring_is_dropped(bridge->ring);
        if (status < 0 && !bridge->stop)
            eddy_bridge_complain(bridge, &err);
        if (bridge->is_hopeless)
            fprintf(stderr, "error: bridge '%s' has stopped: %s\n", bridge->name, err.message);
        if (status > 0 || bridge->is_hopeless)
            break;
        pause = bridge->rows > rows ? first_pause : MIN(2 * pause, longest_pause);
        eddy_sleep_on(&(struct eddy_armed){&bridge->stop, 0}, 1, eddy_deadline(pause));
    }
    bridge->has_finished = true;
    return NULL;
}

int eddy_quiet_thread(pthread_t *thread, const char *name, void *(*run)(void *), void *context, struct eddy_error *err)
{
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    int code = pthread_create(thread, NULL, run, context);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (code == 0)
        pthread_setname_np(*thread, name);
    else
        *thread = 0;
    return code == 0 ? 0 : eddy_fail_system(err, code, "cannot start a thread");
}

static bool is_out_of_reach(int status)
{
    return status == -ECONNREFUSED || status == -ECONNRESET || status == -ETIMEDOUT || status == -EHOSTUNREACH ||
           status == -ENETUNREACH || status == -ENOENT;
}

int eddy_bridge_start(struct eddy_bridge *bridge, bool is_patient, struct eddy_error *err)
{
    int status = connect_bridge(bridge, err);
    if (status < 0 && is_patient && is_out_of_reach(status)) {
        eddy_bridge_complain(bridge, err);
        status = 0;
    }
    status = status < 0 ? eddy_error_prefix(err, "%s", bridge->address)
                        : eddy_quiet_thread(&bridge->thread, "bridge", drive, bridge, err);
    if (status < 0)
        eddy_bridge_close(bridge);
    return status;
}

int eddy_bridge_await(struct eddy_bridge *bridge, uint64_t offset, int64_t patience, struct eddy_error *err)
{
    struct eddy_backoff backoff = {.timeout = patience};
    for (uint64_t seen = bridge->position;;) {
        bool has_finished = bridge->has_finished;
        uint64_t position = bridge->position;
        if (position >= offset)
            return 0;
        backoff.deadline = position > seen ? eddy_deadline(patience) : backoff.deadline;
        seen = position;
        if (has_finished || !eddy_backoff_wait(&backoff)) {
            struct eddy_error trouble = eddy_bridge_trouble(bridge);
            return eddy_fail(err, ETIMEDOUT, "bridge '%s' has %" PRIu64 " rows left to move: %s", bridge->name,
                             offset - position, trouble.code ? trouble.message : "its peer takes none");
        }
    }
}

void eddy_bridge_close(struct eddy_bridge *bridge)
{
    if (!bridge)
        return;
    eddy_interrupt_raise(&bridge->stop);
    if (bridge->thread)
        pthread_join(bridge->thread, NULL);
    disconnect_bridge(bridge);
    struct eddy_ring *ring = bridge->ring;
    free(bridge->name);
    free(bridge->address);
    bridge->kind->destroy(bridge);
    eddy_ring_close(ring);
}
