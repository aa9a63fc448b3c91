/* An agent for one entrant of a race, in a namespace and a data folder of its own. */
#ifndef EDDY_AGENT_BENCH_AGENT_H
#define EDDY_AGENT_BENCH_AGENT_H

#include "bench/transport/race.h"

struct eddy_bench_agent {
    char *space, *data;
    pid_t supervisor, worker;
};

/* Gives both sides the namespace, and has the leader run `script` there; with `spins`, on the follower's core. Close it
 * after a failure too. */
int eddy_bench_agent_open(struct eddy_bench_agent *agent, const struct eddy_bench_side *side, const char *script,
                          bool spins, struct eddy_error *err);
void eddy_bench_agent_close(struct eddy_bench_agent *agent);

#endif
