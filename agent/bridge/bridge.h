/* bridge.h: the one driver of mirrors and connectors. It has a thread that connects, moves rows until that fails, and
 * connects again. Its kind keeps the cursor, so each attempt goes on from what was acknowledged. */
#ifndef EDDY_AGENT_BRIDGE_BRIDGE_H
#define EDDY_AGENT_BRIDGE_BRIDGE_H

#include "ringbuf/writer.h"

#include <pthread.h>

/* How long a bridge waits for anything before it looks at `stop`. */
#define EDDY_BRIDGE_LOOK (50 * EDDY_NS_PER_MS)

struct eddy_bridge;

struct eddy_bridge_kind {
    int (*connect)(struct eddy_bridge *bridge, struct eddy_error *err);
    /* Moves some rows, or waits a little for them. Returns 1 at the end of the stream. */
    int (*move)(struct eddy_bridge *bridge, struct eddy_error *err);
    /* After every connect, a failed one too. */
    void (*disconnect)(struct eddy_bridge *bridge);
    /* Frees it. */
    void (*destroy)(struct eddy_bridge *bridge);
};

/* The first member of its kind's own struct. */
struct eddy_bridge {
    const struct eddy_bridge_kind *kind;
    char *name, *address; /* the address is for people, and holds no secret */
    struct eddy_ring *ring;
    bool is_outbound;
    bool connects_once; /* a lost connection ends it */
    bool is_hopeless;   /* set by its kind, with a failure that no retry would mend */
    eddy_interrupt stop;
    pthread_t thread;

    /* Written by its thread, for anyone. */
    atomic_bool is_connected, has_finished;
    _Atomic uint64_t position; /* in the table that it reads, the offset below which all is safely across */
    _Atomic uint64_t rows, lost, rejected, retries;
    _Atomic int64_t moved_at; /* monotonic */
    /* A mirror's: ns from the sending of a row until it is in the table, by the two hosts' clocks. */
    _Atomic double mean_latency, last_latency;
    pthread_mutex_t lock;
    struct eddy_error trouble; /* the last, under the lock; its code is 0 if there was none */
};

/* Takes `name` and `address`, and a reference of its own to the ring. */
void eddy_bridge_init(struct eddy_bridge *bridge, const struct eddy_bridge_kind *kind, struct eddy_ring *ring,
                      char *name, char *address);
/* Makes the first attempt on the calling thread, so that a mistake is the caller's error. A peer that is only out of
 * reach is left to the retries if `is_patient`. Closes the bridge if it fails. */
int eddy_bridge_start(struct eddy_bridge *bridge, bool is_patient, struct eddy_error *err);
/* Waits until its position reaches `offset`. Fails if it ends first, or moves nothing for `patience` ns. */
int eddy_bridge_await(struct eddy_bridge *bridge, uint64_t offset, int64_t patience, struct eddy_error *err);
/* Stops and frees it. Accepts NULL. */
void eddy_bridge_close(struct eddy_bridge *bridge);
struct eddy_error eddy_bridge_trouble(struct eddy_bridge *bridge);

/* For its kind and its link. */

/* Keeps it for status, and prints it unless it is the same as the last. Any thread may. */
void eddy_bridge_complain(struct eddy_bridge *bridge, const struct eddy_error *err);
void eddy_bridge_count(struct eddy_bridge *bridge, uint64_t rows);
/* Rows up to `offset` were gone from the source before they could be moved. */
void eddy_bridge_lose(struct eddy_bridge *bridge, uint64_t count, uint64_t offset);
/* Fails with ECANCELED once it is to stop. */
int eddy_bridge_check(void *bridge, struct eddy_error *err);
/* A writer whose waits end when the bridge stops. */
struct eddy_ring_writer *eddy_bridge_writer(struct eddy_bridge *bridge, struct eddy_ring *ring, bool exclusive,
                                            struct eddy_error *err);
/* Waits until the writer's table, if it is persistent, has its rows on disk. */
int eddy_bridge_sync(struct eddy_bridge *bridge, struct eddy_ring_writer *writer, struct eddy_error *err);

/* A thread that takes no signals. */
int eddy_quiet_thread(pthread_t *thread, const char *name, void *(*run)(void *), void *context, struct eddy_error *err);

#endif
