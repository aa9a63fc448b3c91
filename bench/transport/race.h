/* race.h: times transports against one another between two pinned processes.
 * Cores move closer and further apart many times a minute, so the entrants take turns in slices of about 2 ms, and each
 * figure is a median over slices. A ratio is to the first entrant's slice of the same turn. */
#ifndef EDDY_BENCH_TRANSPORT_RACE_H
#define EDDY_BENCH_TRANSPORT_RACE_H

#include "base/error.h"
#include "base/type.h"

#include <sys/types.h>

enum { EDDY_BENCH_SHARED_BYTES = 8 << 20 };

/* The leader opens first, and then the follower. */
struct eddy_bench_side {
    bool leader;
    bool one_way; /* the follower sends nothing */
    int core, other_core;
    size_t row_bytes;
    int index;             /* of the entrant, for names of its own */
    const char *directory; /* the working directory: private, on tmpfs, and removed afterwards */
    void *shared;          /* the entrant's EDDY_BENCH_SHARED_BYTES, zeroed, which both sides have */
    const void *context;   /* the entrant's */
};

enum eddy_bench_role { EDDY_BENCH_PING, EDDY_BENCH_ECHO, EDDY_BENCH_SEND, EDDY_BENCH_RECEIVE };

/* One side's part in a slice: the leader pings or sends, and meanwhile the follower echoes or receives. */
struct eddy_bench_task {
    enum eddy_bench_role role;
    size_t row_bytes, count;
    double *round_trips; /* where a ping puts the ns of each */
};

struct eddy_bench_transport {
    const char *name;
    /* Optional: a program and its arguments, which runs in the private directory during the race. */
    const char *const *service;
    void *(*open)(const struct eddy_bench_side *side, struct eddy_error *err);
    /* False if a row was lost or wrong. The follower sleeps between tasks, and leaves its core to others. */
    bool (*play)(void *link, const struct eddy_bench_task *task);
    void (*close)(void *link);
};

struct eddy_bench_entrant {
    const struct eddy_bench_transport *transport;
    const void *context;
    /* The results of a race of round trips, */
    double p50, p99, p50_ratio, p99_ratio;
    /* or of throughput. */
    double rows_per_second, rate_ratio;
};

struct eddy_bench_race {
    bool throughput;
    size_t row_bytes; /* for play.h: 32, 48, 256 or 1024 */
    double seconds;
};

/* Runs both sides as children, on the last two cores that this process may use. Call it while there is one thread. */
int eddy_bench_race(const struct eddy_bench_race *race, struct eddy_bench_entrant *entrants, size_t count,
                    struct eddy_error *err);

/* The references. The floor bounces a counter over two cache lines. The bare ring has stamped slots that are written in
 * the caller's own loop, and a reader that waits 1,024 pauses when it finds nothing. */
extern const struct eddy_bench_transport eddy_bench_floor, eddy_bench_bare_ring;

#endif
