/* A replay in lockstep runs one thing at a time, in a fixed order, until all that a step caused has been handled:
 * first the pipeline, which this process hosts, then each named subscription, table by table. */
#ifndef EDDY_AGENT_REPLAY_LOCKSTEP_H
#define EDDY_AGENT_REPLAY_LOCKSTEP_H

#include "agent/replay/player.h"
#include "agent/runtime/pipeline.h"
#include "ringbuf/gate.h"

/* Set `space` and zero the rest. */
struct eddy_lockstep {
    struct eddy_replay_guide guide;
    struct eddy_namespace *space;
    struct eddy_pipeline *pipeline; /* may be NULL */
    _Atomic int64_t time;           /* the data's, in ns */
    int64_t deadline;               /* of the pipeline's next timer */
    struct eddy_buffer tables, followers;
};

/* Waits until subscribers of each of these names, separated by commas, are ready for rows. */
int eddy_lockstep_gather(struct eddy_lockstep *lockstep, const char *names, struct eddy_error *err);
/* Puts them behind gates, and sets `guide`. */
int eddy_lockstep_begin(struct eddy_lockstep *lockstep, struct eddy_error *err);
/* Returns once nothing is left to handle at the present time. */
int eddy_lockstep_settle(struct eddy_lockstep *lockstep, struct eddy_error *err);
/* Ends the stream of every table. */
void eddy_lockstep_end(struct eddy_lockstep *lockstep);
void eddy_lockstep_free(struct eddy_lockstep *lockstep);

#endif
