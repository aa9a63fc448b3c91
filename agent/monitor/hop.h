/* Where a pipeline's writes meet their table's trace. */
#ifndef EDDY_AGENT_MONITOR_HOP_H
#define EDDY_AGENT_MONITOR_HOP_H

#include "agent/monitor/watch.h"
#include "agent/runtime/pipeline.h"
#include "ringbuf/writer.h"

/* Ends the writer's batch of `rows` rows and, if the table is traced, records what the calling thread made it from. */
int eddy_end_traced_batch(struct eddy_tracer *tracer, const struct eddy_pipeline *pipeline, struct eddy_ring *ring,
                          struct eddy_ring_writer *writer, uint64_t rows, struct eddy_error *err);

#endif
