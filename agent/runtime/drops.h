/* A script that runs again, to recover or as deployed, must not drop the tables that it made the first time. */
#ifndef EDDY_AGENT_RUNTIME_DROPS_H
#define EDDY_AGENT_RUNTIME_DROPS_H

#include "agent/runtime/pipeline.h"

/* Counts a drop of `table`, with the flags of eddy_ring_drop. False if it is only rehearsed, or an earlier run did it.
 */
bool eddy_drops_take(struct eddy_pipeline *pipeline, const char *table, unsigned flags);
/* Whether this run has come past a drop of `table`. */
bool eddy_drops_include(struct eddy_pipeline *pipeline, const char *table);
/* Whether the script's last drop of `table` was left out in this run, and if so with which flags. */
bool eddy_drops_owed(struct eddy_pipeline *pipeline, const char *table, unsigned *flags);

/* A script that looks for a table, finds none and makes it, is taken to have dropped it. On the next run it will find
 * one, and may well drop it: `if (existsStreamTable(name)) dropStreamTable(name)`, or an undef inside a try. */
void eddy_drops_note_absent(struct eddy_pipeline *pipeline, const char *table);
void eddy_drops_note_made(struct eddy_pipeline *pipeline, const char *table);

#endif
