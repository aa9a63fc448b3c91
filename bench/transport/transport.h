/* transport.h: Eddy's round trips and throughput on this host, beside the references and the peers that were built. */
#ifndef EDDY_BENCH_TRANSPORT_TRANSPORT_H
#define EDDY_BENCH_TRANSPORT_TRANSPORT_H

#include "base/error.h"

/* Prints a table for each of its six races, which take `seconds` each. Peers are the modules bench/transport/peer-*.so
 * beside the program. Call it while there is one thread. */
int eddy_bench_transport(double seconds, FILE *out, struct eddy_error *err);

#endif
