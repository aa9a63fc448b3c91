/* Passes an outbox's rows to the stream, as that outbox's keeper. It asks for no acknowledgement: the servers deliver
 * only what a majority has stored, so rows are acknowledged when this host's mirror has them. Until then they stay in
 * the outbox, and are sent again whenever none has arrived for a while. */
#ifndef EDDY_AGENT_BRIDGE_NATS_SENDER_H
#define EDDY_AGENT_BRIDGE_NATS_SENDER_H

#include "agent/bridge/nats/mirror.h"
#include "ringbuf/keeper.h"

/* Set the first three and zero the rest. One thread uses it. */
struct eddy_nats_sender {
    struct eddy_ring *outbox;
    const struct eddy_cluster *cluster;
    struct eddy_cluster_name subject;
    struct eddy_keeper *keeper;
    struct eddy_wire *wire;
    uint64_t settled, sent;
    int64_t progress_at, patience;
    bool is_repeating;
};

int eddy_nats_sender_open(struct eddy_nats_sender *sender, struct eddy_error *err);
void eddy_nats_sender_close(struct eddy_nats_sender *sender);
/* Tells publishers that the rows below `offset` have arrived. */
void eddy_nats_sender_settle(struct eddy_nats_sender *sender, uint64_t offset);
/* Sends one message, and returns whether there were rows for one. It may be called again after a failure. */
int eddy_nats_sender_step(struct eddy_nats_sender *sender, struct eddy_error *err);

#endif
