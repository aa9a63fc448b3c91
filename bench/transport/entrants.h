/* entrants.h: the transports that are built in. Peers with libraries of their own are modules that define
 * eddy_bench_peer, so that the program does not link them. */
#ifndef EDDY_BENCH_TRANSPORT_ENTRANTS_H
#define EDDY_BENCH_TRANSPORT_ENTRANTS_H

#include "bench/transport/race.h"

/* Eddy through its public SDK: with an exclusive publisher; with zeroed options; and with those and a subscriber that
 * copies and checks each row, as on a table with a log. */
extern const struct eddy_bench_transport eddy_bench_exclusive, eddy_bench_shared, eddy_bench_copying;
extern const struct eddy_bench_transport eddy_bench_ck_ring, eddy_bench_socket;
extern const struct eddy_bench_transport eddy_bench_peer;

#endif
