/* A replicated table is a JetStream stream. On each host, publishers write to the table's outbox, a sender passes
 * those rows to the stream, and a mirror appends the stream to the table. The persister runs both. */
#ifndef EDDY_AGENT_BRIDGE_NATS_REPLICA_H
#define EDDY_AGENT_BRIDGE_NATS_REPLICA_H

#include "ringbuf/ring.h"

/* Makes the table's stream, or checks the one that exists. Returns how many messages it has had. */
int64_t eddy_replica_declare(const char *table, const struct eddy_schema *schema,
                             const struct eddy_ring_settings *settings, struct eddy_error *err);

/* Waits until the table has that many. Gives up, without failing, once its mirror has not moved for some seconds. */
void eddy_replica_await(const struct eddy_ring *ring, uint64_t messages);

struct eddy_replica;

/* Takes its own reference to `ring`. Trouble with the servers does not fail it: it says so, and keeps trying. */
struct eddy_replica *eddy_replica_start(struct eddy_ring *ring, struct eddy_error *err);
/* First gives the rows in the outbox some seconds to be acknowledged, and fails if they are not. */
int eddy_replica_stop(struct eddy_replica *replica, struct eddy_error *err);

#endif
