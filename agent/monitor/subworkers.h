/* What the counters tell of a subscription, as the columns of getStreamingStat's subWorkers have it. */
#ifndef EDDY_AGENT_MONITOR_SUBWORKERS_H
#define EDDY_AGENT_MONITOR_SUBWORKERS_H

#include "agent/runtime/pipeline.h"
#include "ringbuf/ring.h"

/* Adds a subscription's row. `parameters` has the cells from msgAsTable on; with none they are NULL. So may `ring` be.
 */
void eddy_subworkers_add(struct eddy_value *report, const struct eddy_item_counters *counters, const char *topic,
                         const struct eddy_ring *ring, const eddy_cell *parameters);
/* Adds the subscriptions of the agent's pipelines other than this one. */
void eddy_subworkers_add_others(struct eddy_value *report, const struct eddy_pipeline_options *own);

#endif
