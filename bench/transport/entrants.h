/* entrants.h: the transports that are built in. Peers with libraries of their own are modules that define
 * eddy_bench_peer, so that the program does not link them. */
#ifndef EDDY_BENCH_TRANSPORT_ENTRANTS_H
#define EDDY_BENCH_TRANSPORT_ENTRANTS_H

#include "bench/transport/race.h"

#include <eddy.h>

/* Eddy through its public SDK. The context is this, or NULL for zeroed options. */
extern const struct eddy_bench_transport eddy_bench_sdk;

struct eddy_bench_sdk_options {
    bool exclusive;
    bool lossy; /* so that the subscriber copies and checks each row, as on a table with a log */
    eddy_wait_mode wait;
    const char *table; /* one that exists, for rows that go one way */
};

/* The bare ring has stamped slots that are written in the caller's own loop. Under a flood its reader waits 1,024
 * pauses when it finds nothing. The staged one copies each row in. The dense ring takes a batch with memcpy and counts
 * it in a tail. The futex is a bare ring whose reader sleeps whenever it finds nothing. */
extern const struct eddy_bench_transport eddy_bench_bare_ring, eddy_bench_staged_ring, eddy_bench_dense_ring,
    eddy_bench_futex;
extern const struct eddy_bench_transport eddy_bench_ck_ring, eddy_bench_socket;
extern const struct eddy_bench_transport eddy_bench_peer;

#endif
