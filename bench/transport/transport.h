/* transport.h: Eddy's latency and throughput on this host, beside the references and the peers that were built. */
#ifndef EDDY_BENCH_TRANSPORT_TRANSPORT_H
#define EDDY_BENCH_TRANSPORT_TRANSPORT_H

#include "bench/transport/race.h"

enum { EDDY_BENCH_SINGLE_ROWS = 1, EDDY_BENCH_OTHER_LOADS = 2 };

/* Runs the races of those parts. Peers are the modules bench/transport/peer-*.so beside the program. Call it while
 * there is one thread. */
int eddy_bench_transport(unsigned parts, const struct eddy_bench_options *options, struct eddy_error *err);

#endif
