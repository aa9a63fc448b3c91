/* The NATS servers of $EDDY_NATS, and the JetStream stream behind a replicated table. */
#ifndef EDDY_AGENT_BRIDGE_NATS_CLUSTER_H
#define EDDY_AGENT_BRIDGE_NATS_CLUSTER_H

#include "agent/bridge/nats/api.h"
#include "ringbuf/ring.h"

#define EDDY_LONGEST_ELECTION (10 * EDDY_NS_PER_SECOND)

/* Zeroed, it is closed. Once connected it reconnects by itself, for ever, and any thread may use it. */
struct eddy_cluster {
    natsConnection *connection;
    jsCtx *streams, *hasty_streams;
};

int eddy_cluster_connect(struct eddy_cluster *cluster, struct eddy_error *err);
void eddy_cluster_close(struct eddy_cluster *cluster);
/* The same connection, whose requests give up after a few round trips. During an election they are lost, not queued, so
 * asking again soon finds the new leader soonest. */
static inline struct eddy_cluster eddy_cluster_hasty(const struct eddy_cluster *cluster)
{
    return (struct eddy_cluster){cluster->connection, cluster->hasty_streams, NULL};
}

/* The most bytes that a message's data may have, leaving room for headers. */
size_t eddy_cluster_payload(const struct eddy_cluster *cluster);
/* Fills `err` with this text and what the library says of `status`. */
int eddy_cluster_fail(struct eddy_error *err, natsStatus status, const char *format, ...) EDDY_PRINTF(3);

/* Makes the stream, on disk and with three replicas, unless one of its name exists. A server that is in no cluster
 * gets one replica, which is said. Gives what the stream is now: release it with jsStreamInfo_Destroy. */
jsStreamInfo *eddy_cluster_add_stream(const struct eddy_cluster *cluster, jsStreamConfig config,
                                      struct eddy_error *err);
/* The same for a table, whose columns and keys must be those that the stream was made with. */
jsStreamInfo *eddy_cluster_add_table(const struct eddy_cluster *cluster, const char *table,
                                     const struct eddy_schema *schema, const struct eddy_ring_settings *settings,
                                     struct eddy_error *err);

struct eddy_cluster_message {
    const char *subject;
    eddy_span bytes;
    const char *header, *value; /* NULL for none */
};

/* Unless it `waits`, success means only that the message has been sent. */
int eddy_cluster_publish(const struct eddy_cluster *cluster, const struct eddy_cluster_message *message, bool waits,
                         struct eddy_error *err);

/* These fail with EAGAIN if the servers did not say. */

/* Publishes on condition that the subject's last message has this sequence, or with 0 that it has none; `sequence` then
 * gets the new one's. ESTALE if it has another. */
int eddy_cluster_publish_after(const struct eddy_cluster *cluster, const struct eddy_cluster_message *message,
                               uint64_t *sequence, struct eddy_error *err);
int eddy_cluster_get(const struct eddy_cluster *cluster, const char *stream, uint64_t sequence, natsMsg **message,
                     struct eddy_error *err);
/* The subject's last message, or NULL with no failure. */
int eddy_cluster_get_last(const struct eddy_cluster *cluster, const char *stream, const char *subject,
                          natsMsg **message, struct eddy_error *err);

struct eddy_cluster_name {
    char text[EDDY_MAX_TABLE_NAME + 64];
};

/* EDDY_table */
struct eddy_cluster_name eddy_cluster_stream(const char *table);
/* eddy.table.rest. The stream takes every such subject. Each message is a packed one of wire.h, and is
 * appended to the table unless it has this header and repeats or skips rows of its outbox. */
struct eddy_cluster_name eddy_cluster_subject(const char *table, const char *rest);
#define EDDY_ROWS_HEADER "Eddy-Rows"

#endif
