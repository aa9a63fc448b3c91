/* status.h: who is on a table and how far they have come, read without disturbing them. */
#ifndef EDDY_RINGBUF_STATUS_H
#define EDDY_RINGBUF_STATUS_H

#include "ringbuf/ring.h"

enum eddy_client_state {
    EDDY_CLIENT_RUNNING,
    EDDY_CLIENT_STALLED, /* alive, but stopped, or behind and not moving for a second */
    EDDY_CLIENT_DEAD,    /* it ended without closing, and holds nothing */
    EDDY_CLIENT_SAVED,   /* a durable subscriber that is not open */
};

const char *eddy_client_state_name(enum eddy_client_state state);

struct eddy_client_status {
    char name[EDDY_MAX_CLIENT_NAME + 1];
    int pid; /* as that process knows it: for people, never for signals */
    enum eddy_client_state state;
    /* Publishers: */
    bool exclusive;
    uint32_t producer;
    /* Subscribers: */
    bool lossy, durable;
    bool holding_back; /* the ring is full, and this one has the oldest row */
    uint64_t position; /* it has handled every row below this */
    uint64_t lag, lost;
    char error[192];
};

struct eddy_ring_status {
    struct eddy_ring_settings settings;
    uint64_t capacity, heap_bytes;
    uint64_t memory_bytes;
    uint64_t head;      /* rows ever appended */
    uint64_t horizon;   /* the oldest row in memory */
    uint64_t oldest;    /* the oldest row kept, on disk too */
    uint64_t discarded; /* by a keyed table */
    bool ended;
    bool deleted; /* its files were removed behind its back, as logout cleanup does */
    /* Logged tables: */
    uint64_t written, durable;
    bool persister_running;
    bool persister_holding_back;
    int plain_writes; /* why io_uring is not in use, as an errno; else 0 */
    char log_error[256];

    struct eddy_client_status *publishers, *subscribers;
    size_t publisher_count, subscriber_count;
};

int eddy_ring_status(struct eddy_ring *ring, struct eddy_ring_status *status, struct eddy_error *err);
void eddy_ring_status_free(struct eddy_ring_status *status);

#endif
