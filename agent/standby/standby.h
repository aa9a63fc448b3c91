/* Runs a pipeline that is marked with raftGroup together with the other hosts that run it: each of its partitions is on
 * one of them at a time, and moves when that one dies or another joins. */
#ifndef EDDY_AGENT_STANDBY_STANDBY_H
#define EDDY_AGENT_STANDBY_STANDBY_H

#include "agent/supervisor/definition.h"

struct eddy_standby;

/* Returns once every partition runs here or elsewhere. `options` has the rehearsal, and it and `definition` must last.
 * If it fails later, as when it finds that it has lost a lease, it raises SIGTERM and leaves the cause to the drain. */
struct eddy_standby *eddy_standby_start(const struct eddy_definition *definition,
                                        const struct eddy_pipeline_options *options, unsigned partition_count,
                                        struct eddy_error *err);
/* Drains the partitions that run here, and hands them over. The process must end after it. */
int eddy_standby_drain(struct eddy_standby *standby, struct eddy_error *err);

#endif
