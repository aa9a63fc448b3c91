/* race.h: times transports against one another between two pinned processes.
 * Cores move closer and further apart many times a minute, so the entrants take turns in slices of a few ms. The floor
 * is timed between turns, and turns on cores that are near are scored apart from those on cores that are far. */
#ifndef EDDY_BENCH_TRANSPORT_RACE_H
#define EDDY_BENCH_TRANSPORT_RACE_H

#include "base/error.h"
#include "base/type.h"

#include <sys/types.h>

enum { EDDY_BENCH_SHARED_BYTES = 8 << 20, EDDY_BENCH_MOST_ENTRANTS = 16, EDDY_BENCH_MOST_READERS = 16 };

enum eddy_bench_measure {
    EDDY_BENCH_ROUND_TRIP, /* medians of each slice's p50 and p99 */
    EDDY_BENCH_THROUGHPUT, /* the median of each slice's rate */
    EDDY_BENCH_DELAY,      /* percentiles of all rows, one way, from when each should have been sent */
};

struct eddy_bench_race {
    const char *title;
    enum eddy_bench_measure measure;
    size_t row_bytes; /* for play.h: 32, 48, 256 or 1024 */
    bool varies;      /* each row has its own length, from 8 bytes to `row_bytes` */
    size_t batch;     /* rows that are sent and received by one call each; 0 for claims of single rows */
    size_t readers;   /* more than 1 take turns in the follower's thread, and each gets every row */
    int64_t period;   /* of a delay: the ns from one burst to the next */
    size_t burst;     /* and the rows of each */
};

/* The leader opens first, and then the follower, once for each reader. */
struct eddy_bench_side {
    const struct eddy_bench_race *race;
    bool leader;
    bool one_way; /* the follower sends nothing */
    int core, other_core;
    size_t row_bytes;
    int index;             /* of the entrant, for names of its own */
    size_t reader;         /* which of the follower's this is */
    const char *directory; /* the working directory: private, on tmpfs, and removed afterwards */
    void *shared;          /* the entrant's EDDY_BENCH_SHARED_BYTES, zeroed, which both sides have */
    const void *context;   /* the entrant's */
};

/* In pairs, by measure: what the leader does, and meanwhile the follower. */
enum eddy_bench_role {
    EDDY_BENCH_PING,
    EDDY_BENCH_ECHO,
    EDDY_BENCH_SEND,
    EDDY_BENCH_RECEIVE,
    EDDY_BENCH_OFFER,
    EDDY_BENCH_TIME,
};

/* One side's part in a slice. */
struct eddy_bench_task {
    const struct eddy_bench_race *race;
    enum eddy_bench_role role;
    size_t first, count; /* only a receiver among several starts past 0 */
    double *times;       /* for the ns of each row */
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
    const char *name; /* if not the transport's; see bench/figure.h */
};

struct eddy_bench_options {
    double seconds; /* of each race */
    FILE *out;      /* for tables, whose ratios are to the first entrant */
    bool figures;   /* the lines of bench/figure.h instead */
};

/* Runs both sides as children, on the last two cores that this process may use, and prints the results. Does nothing if
 * $WORKLOAD is set and the title lacks it. Call it while there is one thread. */
int eddy_bench_race(const struct eddy_bench_race *race, const struct eddy_bench_entrant *entrants, size_t count,
                    const struct eddy_bench_options *options, struct eddy_error *err);

/* The floor bounces a counter over two cache lines. */
extern const struct eddy_bench_transport eddy_bench_floor;

#endif
