/* The races that need a real agent. Call them from the `eddy` program, while there is one thread. */
#ifndef EDDY_AGENT_BENCH_RACES_H
#define EDDY_AGENT_BENCH_RACES_H

#include "bench/transport/race.h"

/* From a publisher, through the nested ema factor of 4,000 symbols, to a subscriber. */
int eddy_bench_signal(const struct eddy_bench_options *options, struct eddy_error *err);
/* From a publisher to a subscriber, through each kind of table. */
int eddy_bench_tables(const struct eddy_bench_options *options, struct eddy_error *err);

#endif
