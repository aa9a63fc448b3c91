/* sender.h: sends one subscriber its rows. */
#ifndef EDDY_AGENT_BRIDGE_SENDER_H
#define EDDY_AGENT_BRIDGE_SENDER_H

#include "agent/bridge/peer.h"

struct eddy_send_order {
    struct eddy_peer *peer;
    struct eddy_ring *ring;
    const char *reader_name;
    struct eddy_start start;
    /* Asked every few seconds whether the peer may still read. */
    int (*authorise)(void *context, struct eddy_error *err);
    void *context;
};

/* Returns only with a failure. */
int eddy_send_rows(const struct eddy_send_order *order, struct eddy_error *err);

#endif
