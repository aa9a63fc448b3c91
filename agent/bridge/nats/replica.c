/* The two threads of a replicated table. */
#include "agent/bridge/nats/replica.h"

#include "agent/bridge/nats/sender.h"
#include "base/memory.h"
#include "ringbuf/fetch.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#define RETRY_PERIOD (100 * EDDY_NS_PER_MS)
#define DRAIN_PATIENCE (5 * EDDY_NS_PER_SECOND)
#define GATHER_PERIOD EDDY_NS_PER_MS
/* Shorter trouble is a reconnection or an election, and no news. */
#define NEWS_AFTER EDDY_NS_PER_SECOND

struct trouble {
    int64_t since; /* 0 if there is none */
    bool is_said;
    struct eddy_error error;
};

struct eddy_replica {
    struct eddy_cluster cluster; /* the mirror connects it */
    struct eddy_nats_mirror mirror;
    struct eddy_nats_sender sender;
    pthread_t threads[2];
    size_t thread_count;
    eddy_interrupt stopping, news; /* the mirror's and the sender's */
    atomic_bool is_mirroring;
    _Atomic uint64_t received; /* of the outbox's rows */
    pthread_mutex_t lock;      /* guards the rest */
    struct trouble mirroring, sending;
};

static void note(struct eddy_replica *replica, struct trouble *trouble, const struct eddy_error *err)
{
    const char *name = eddy_ring_name(replica->mirror.ring);
    if (!err && trouble->since == 0)
        return;
    int64_t now = eddy_monotonic_ns();
    pthread_mutex_lock(&replica->lock);
    if (!err && trouble->is_said)
        fprintf(stderr, "note: table '%s' is being replicated again\n", name);
    trouble->since = !err ? 0 : trouble->since ? trouble->since : now;
    trouble->is_said = err && trouble->is_said && err->code == trouble->error.code;
    if (err)
        trouble->error = *err;
    if (err && !trouble->is_said && now - trouble->since >= NEWS_AFTER) {
        struct eddy_error named = *err;
        eddy_error_prefix(&named, "replicated table '%s'", name);
        eddy_error_print(&named, stderr);
        trouble->is_said = true;
    }
    pthread_mutex_unlock(&replica->lock);
}

static bool is_over(const struct eddy_replica *replica)
{
    return replica->stopping || eddy_ring_is_dropped(replica->mirror.ring);
}

static int check_stopping(void *replica, struct eddy_error *err)
{
    return is_over(replica) ? eddy_fail(err, ECANCELED, "the persister is stopping") : 0;
}

static void nap(eddy_interrupt *interrupt, int64_t ns)
{
    eddy_sleep_on(&(struct eddy_armed){interrupt, 0}, 1, eddy_deadline(ns));
}

static void *run_mirror(void *argument)
{
    struct eddy_replica *replica = argument;
    while (!is_over(replica)) {
        struct eddy_error err;
        int status = replica->cluster.connection ? 0 : eddy_cluster_connect(&replica->cluster, &err);
        if (status >= 0)
            status = eddy_nats_mirror_step(&replica->mirror, &err);
        if (!is_over(replica))
            note(replica, &replica->mirroring, status < 0 ? &err : NULL);
        uint64_t received = eddy_nats_mirror_received(&replica->mirror, eddy_ring_id(replica->sender.outbox));
        bool was_mirroring = atomic_exchange(&replica->is_mirroring, status >= 0);
        if (atomic_exchange(&replica->received, received) != received || !was_mirroring || status < 0)
            eddy_interrupt_raise(&replica->news);
        if (status < 0)
            nap(&replica->stopping, RETRY_PERIOD);
    }
    eddy_interrupt_raise(&replica->news);
    return NULL;
}

static void tell_publishers(struct eddy_replica *replica)
{
    pthread_mutex_lock(&replica->lock);
    const struct trouble *trouble = replica->mirroring.since ? &replica->mirroring : &replica->sending;
    eddy_keeper_set_error(replica->sender.keeper, trouble->since ? &trouble->error : NULL);
    pthread_mutex_unlock(&replica->lock);
}

/* While rows are on their way, the next ones gather for a moment. */
static void await_work(struct eddy_replica *replica)
{
    const struct eddy_nats_sender *sender = &replica->sender;
    if (sender->sent > sender->settled)
        nap(&replica->news, eddy_monotonic_ns() - sender->progress_at < RETRY_PERIOD ? GATHER_PERIOD : RETRY_PERIOD);
    else if (eddy_ring_await_row(sender->outbox, sender->sent, &replica->news) &&
             eddy_ring_head(sender->outbox) == sender->sent)
        nap(&replica->news, RETRY_PERIOD); /* a publisher has ended the outbox's stream */
}

static void *run_sender(void *argument)
{
    struct eddy_replica *replica = argument;
    struct eddy_nats_sender *sender = &replica->sender;
    for (replica->news = 0; !is_over(replica); replica->news = 0) {
        struct eddy_error err;
        int status = sender->keeper ? 0 : eddy_nats_sender_open(sender, &err);
        bool is_mirroring = replica->is_mirroring;
        if (status >= 0)
            eddy_nats_sender_settle(sender, replica->received);
        if (status >= 0 && is_mirroring)
            status = eddy_nats_sender_step(sender, &err);
        note(replica, &replica->sending, status < 0 ? &err : NULL);
        if (sender->keeper)
            tell_publishers(replica);
        if (status < 0 || !is_mirroring)
            nap(&replica->news, RETRY_PERIOD);
        else if (status == 0 || eddy_ring_head(sender->outbox) - sender->sent < eddy_ring_capacity(sender->outbox) / 8)
            await_work(replica);
    }
    return NULL;
}

static void free_replica(struct eddy_replica *replica)
{
    eddy_interrupt_raise(&replica->stopping);
    eddy_interrupt_raise(&replica->news);
    for (size_t i = 0; i < replica->thread_count; i++)
        pthread_join(replica->threads[i], NULL);
    eddy_nats_sender_close(&replica->sender);
    eddy_nats_mirror_close(&replica->mirror);
    eddy_cluster_close(&replica->cluster);
    eddy_ring_close(replica->sender.outbox);
    eddy_ring_close(replica->mirror.ring);
    free(replica);
}

struct eddy_replica *eddy_replica_start(struct eddy_ring *ring, struct eddy_error *err)
{
    struct eddy_ring *outbox = eddy_nats_load(err) < 0 ? NULL : eddy_ring_inlet(ring, err);
    if (!outbox)
        return NULL;
    struct eddy_replica *replica = eddy_alloc(1, sizeof *replica);
    pthread_mutex_init(&replica->lock, NULL);
    replica->sender = (struct eddy_nats_sender){
        .outbox = outbox, .cluster = &replica->cluster, .subject = eddy_cluster_subject(eddy_ring_name(ring), "rows")};
    replica->mirror = (struct eddy_nats_mirror){.ring = eddy_ring_retain(ring), .cluster = &replica->cluster};
    replica->mirror.writing = (struct eddy_ring_writer_options){.name = "replication",
                                                                .exclusive = true,
                                                                .mirrors = true,
                                                                .timeout = EDDY_NEVER,
                                                                .while_waiting = check_stopping,
                                                                .context = replica};
    for (; replica->thread_count < EDDY_COUNT(replica->threads); replica->thread_count++) {
        int code = pthread_create(&replica->threads[replica->thread_count], NULL,
                                  replica->thread_count ? run_sender : run_mirror, replica);
        if (code != 0) {
            eddy_fail_system(err, code, "cannot start a thread to replicate table '%s'", eddy_ring_name(ring));
            free_replica(replica);
            return NULL;
        }
    }
    return replica;
}

int eddy_replica_stop(struct eddy_replica *replica, struct eddy_error *err)
{
    struct eddy_ring *outbox = replica->sender.outbox;
    int status = is_over(replica) ? 0 : eddy_ring_sync(outbox, eddy_ring_head(outbox), true, DRAIN_PATIENCE, err);
    free_replica(replica);
    return status;
}

void eddy_replica_await(const struct eddy_ring *ring, uint64_t messages)
{
    const _Atomic uint64_t *mirrored = &ring->header->log.mirrored;
    for (uint64_t seen; (seen = *mirrored) < messages;)
        for (struct eddy_backoff backoff = {.timeout = DRAIN_PATIENCE}; *mirrored == seen;)
            if (!eddy_backoff_wait(&backoff))
                return;
}
