/* Tick to signal: from a publisher, through the nested ema factor of 4,000 symbols in a real agent, to a subscriber. */
#ifndef EDDY_AGENT_BENCH_SIGNAL_H
#define EDDY_AGENT_BENCH_SIGNAL_H

#include "base/error.h"

/* Prints a table of latencies beside the floor. Call it from the `eddy` program, while there is one thread. */
int eddy_bench_signal(double seconds, FILE *out, struct eddy_error *err);

#endif
