/* The time for which this host holds a lease. A thread sends what the pipeline gives its succession, round by round:
 * the steps, through the fence; then the rows; then a snapshot. A holder that has lost the lease may still send the
 * rows of steps that passed the fence. Its successor replays those steps, and so makes the same rows under the same
 * numbers; and each producer publishes on a subject of its own, on condition that it knows that subject's last message.
 * So each row arrives once, whoever sends it. */
#ifndef EDDY_AGENT_STANDBY_TENURE_H
#define EDDY_AGENT_STANDBY_TENURE_H

#include "agent/standby/lease.h"

#include <pthread.h>

struct eddy_tenure {
    struct eddy_succession succession;
    struct eddy_lease *lease;
    struct eddy_lease_head head;  /* of its next message */
    struct eddy_buffer inherited; /* the snapshot */
    pthread_t sender;
    struct eddy_buffer epochs; /* the sender's: the sequence of the first steps of each */
    uint64_t whole_from;       /* the servers have lost steps of the epochs below this */

    pthread_mutex_t lock; /* guards the rest, and the outflows' queues */
    pthread_cond_t has_work, has_sent;
    struct eddy_buffer steps, outflows;
    size_t queued_bytes;
    eddy_span snapshot; /* to send, while its owner waits */
    uint64_t snapshot_epoch;
    bool is_ending;
    atomic_bool has_failed; /* `error` then says why; nothing more is sent */
    struct eddy_error error;
};

/* Claims the lease, and reads what the last holder has left. NULL with ESTALE if another host has been first. */
struct eddy_tenure *eddy_tenure_begin(struct eddy_lease *lease, uint64_t host, unsigned partition,
                                      unsigned partition_count, struct eddy_error *err);
/* Sends what is left and releases the lease. The pipeline writes no more. */
void eddy_tenure_release(struct eddy_tenure *tenure);
/* After the release, and once the pipeline is closed. */
void eddy_tenure_free(struct eddy_tenure *tenure);

/* outflow.c */

struct eddy_outflow *eddy_outflow_open(struct eddy_succession *succession, struct eddy_ring *table, uint64_t producer,
                                       uint64_t written, struct eddy_error *err);
/* With the tenure's lock: makes the rows that are queued the ones to send. */
void eddy_outflow_take(struct eddy_outflow *outflow);
/* Sends one message. Returns 1 if there is more, and fails with EAGAIN if it is to be called again. */
int eddy_outflow_send(struct eddy_outflow *outflow, struct eddy_error *err);
void eddy_outflow_free(struct eddy_outflow *outflow);

#endif
