/* calls.h: bridges as a pipeline's script has them. */
#ifndef EDDY_AGENT_BRIDGE_CALLS_H
#define EDDY_AGENT_BRIDGE_CALLS_H

#include "agent/runtime/subscription.h"
#include "ringbuf/status.h"

struct eddy_remote_feed;

/* calls.c: connectors and status. */

void eddy_bridges_open(struct eddy_pipeline *pipeline);
/* Waits until the outbound connectors have delivered their tables' rows. */
int eddy_bridges_finish(struct eddy_pipeline *pipeline, struct eddy_error *err);
void eddy_bridges_close(struct eddy_pipeline *pipeline);
/* Adds a row of pubConns for each remote subscriber of a table. */
void eddy_report_remote_readers(struct eddy_value *report, const char *table, const struct eddy_ring_status *status);
/* subConns. */
struct eddy_value *eddy_report_remote_sources(struct eddy_pipeline *pipeline);

/* remote.c: a subscription to another agent's table reads a mirror of its own. */

extern const struct eddy_builtin eddy_remote_builtins[];

/* How the topics of the call's `server` start: "local", or "HOST:PORT". Borrowed. Fails through `call`. */
const char *eddy_arg_site(struct eddy_call *call);
/* The stream table that a subscription with this topic reads, and in `feed` how to fill it. */
struct eddy_value *eddy_remote_feed_open(struct eddy_call *call, const char *table, const char *topic,
                                         struct eddy_remote_feed **feed);
/* Once the subscription's reader is open. */
int eddy_remote_feed_start(struct eddy_subscription *subscription, struct eddy_error *err);
/* Once it is closed. Accepts NULL. */
void eddy_remote_feed_close(struct eddy_remote_feed *feed, bool drops_table);
/* The source's offset for the end of a subscription's rows. With no feed, that is `local`. */
uint64_t eddy_remote_feed_offset(const struct eddy_remote_feed *feed, uint64_t local);
/* NULL until it has started. */
struct eddy_bridge *eddy_remote_feed_bridge(const struct eddy_remote_feed *feed);
/* The mirror that has a remote topic's saved offset. Release with free. */
char *eddy_remote_feed_table_of(const char *topic);

#endif
