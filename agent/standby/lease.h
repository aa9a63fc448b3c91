/* The lease on one partition of a pipeline, and all that its holder leaves for the next one, are one JetStream stream.
 * Fence:    every message is published on condition that the stream's last is the publisher's own. So once another host
 *           has added a claim, the old holder can add nothing, whatever its clock says.
 * Liveness: a holder adds a message several times a second, and others claim when they have seen none for a while.
 * Loss:     if the servers lose messages, their sequences are given out again. So messages are ordered by their term
 *           first, and a holder that finds the stream behind its own last message claims it again. */
#ifndef EDDY_AGENT_STANDBY_LEASE_H
#define EDDY_AGENT_STANDBY_LEASE_H

#include "agent/bridge/nats/cluster.h"
#include "agent/recovery/succession.h"
#include "base/memory.h"

enum eddy_lease_kind {
    EDDY_LEASE_STEPS,      /* of the journal; with none it only claims or renews */
    EDDY_LEASE_FIRST_PART, /* of a snapshot, */
    EDDY_LEASE_PART,       /* which has all its bytes once a message names it in `snapshot` */
    EDDY_LEASE_RELEASE,
};

/* The start of each message. */
struct eddy_lease_head {
    uint32_t version, kind;
    uint64_t host;     /* the holder's namespace */
    uint64_t tenure;   /* random for each claim */
    uint64_t term;     /* rises with each claim */
    uint64_t snapshot; /* the sequence at which the newest whole one starts, or 0 */
    uint64_t base;     /* a takeover reads from this sequence */
};

struct eddy_lease {
    struct eddy_cluster *cluster;
    const char *pipeline;
    char stream[64], subject[64];
    uint64_t sequence; /* of the last message, as last seen; 0 if there is none */
    struct eddy_lease_head last;
    struct {
        uint64_t tenure, sequence;
    } looked_at; /* what the last look found, even if that came before `last` */
    bool has_had_snapshot;
    int64_t failing_since;  /* 0 while the servers answer */
    atomic_bool is_stalled; /* that has lasted some seconds; for any thread */
};

/* Makes the stream if it is missing. `pipeline` must last. */
int eddy_lease_open(struct eddy_lease *lease, struct eddy_cluster *cluster, const char *pipeline, unsigned partition,
                    unsigned partition_count, struct eddy_error *err);
/* Reads the last message. Fails with EAGAIN if the servers did not say, or have lost the snapshot. */
int eddy_lease_look(struct eddy_lease *lease, struct eddy_error *err);
/* Adds a message after the last one seen. Fails with ESTALE if another host has been first, and with EAGAIN if the
 * servers did not say: the same call may then be made again. */
int eddy_lease_add(struct eddy_lease *lease, struct eddy_lease_head head, eddy_span body, struct eddy_error *err);
/* For a holder whose messages are not being taken. If the servers have lost its last one, or the whole stream, this
 * adds a claim in the next term, which names no snapshot, and returns true. */
bool eddy_lease_reclaim(struct eddy_lease *lease, struct eddy_lease_head head);
/* Notes how a look or an add went, and warns once if EAGAIN lasts. */
void eddy_lease_note(struct eddy_lease *lease, int status, const struct eddy_error *err);
/* Reads the newest snapshot and the steps that follow it. */
int eddy_lease_read(struct eddy_lease *lease, struct eddy_buffer *snapshot, struct eddy_buffer *steps,
                    struct eddy_error *err);
/* Lets the servers forget the messages before the base. */
void eddy_lease_trim(struct eddy_lease *lease);

#endif
