/* Appends a stream's messages to the local table. What it appends depends on the stream alone, so every host has the
 * same rows at the same offsets.
 * Crash: its bookmark, saved in the log's folder, is never ahead of what is durable. Starting from there it passes over
 * as many rows as the table already has; a keyed table discards them itself. */
#ifndef EDDY_AGENT_BRIDGE_NATS_MIRROR_H
#define EDDY_AGENT_BRIDGE_NATS_MIRROR_H

#include "agent/bridge/nats/cluster.h"
#include "agent/bridge/wire/wire.h"
#include "ringbuf/log/folder.h"
#include "ringbuf/writer.h"

/* A message's header: its rows start at `first` of an outbox, whose sender had seen those below `settled` arrive. */
#define EDDY_ROWS_FORMAT "%" PRIx64 " %" PRIx64 " %" PRIx64

/* Set the first three and zero the rest. One thread uses it. */
struct eddy_nats_mirror {
    struct eddy_ring *ring;
    const struct eddy_cluster *cluster;
    struct eddy_ring_writer_options writing;
    struct eddy_ring_writer *writer;
    struct eddy_wire *wire;
    natsSubscription *subscription;
    bool is_keyed, is_fresh; /* the subscription has given nothing yet */
    int64_t check_due, save_due;
    int64_t failing_since; /* 0 if the last step went well */
    struct eddy_log_bytes bookmark, unsaved;
    uint64_t saved_sequence;
};

/* Appends the next message, if one comes within a tenth of a second. It may be called again after a failure. */
int eddy_nats_mirror_step(struct eddy_nats_mirror *mirror, struct eddy_error *err);
/* How many rows of this outbox the table has been given. */
uint64_t eddy_nats_mirror_received(const struct eddy_nats_mirror *mirror, uint64_t outbox);
void eddy_nats_mirror_close(struct eddy_nats_mirror *mirror);

#endif
