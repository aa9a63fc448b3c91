/* What a pipeline needs to be taken over by another host. agent/standby provides it.
 * Such a pipeline reads only replicated tables, whose offsets are the same everywhere. Its snapshots and its journal go
 * to the succession in place of the disk, and so do its rows for replicated tables, each numbered by its producer. The
 * succession keeps the order: no row leaves before the steps that made it, and no snapshot before the rows that it
 * covers. */
#ifndef EDDY_AGENT_RECOVERY_SUCCESSION_H
#define EDDY_AGENT_RECOVERY_SUCCESSION_H

#include "base/memory.h"
#include "base/sink.h"
#include "ringbuf/ring.h"

/* A journal's entry, as it is sent. One that has grown since is sent again. */
struct eddy_sent_step {
    uint64_t epoch, strand;
    uint64_t source, begun, done;
};

struct eddy_outflow {
    struct eddy_sink *sink;
    /* The number of the producer's next row. Those below `written` are in the table, and are not sent again. */
    _Atomic uint64_t next;
    uint64_t written;
};

struct eddy_succession {
    eddy_span snapshot;       /* empty at the very first start */
    struct eddy_buffer steps; /* that follow it, in order */
    unsigned partition, partition_count;

    /* The succession owns the outflow. `written` is the least that the producer is known to have sent. */
    struct eddy_outflow *(*open_outflow)(struct eddy_succession *succession, struct eddy_ring *table, uint64_t producer,
                                         uint64_t written, struct eddy_error *err);
    void (*add_steps)(struct eddy_succession *succession, const struct eddy_sent_step *steps, size_t count);
    /* Returns once it is replicated. The steps of earlier epochs are then no longer needed. */
    int (*save)(struct eddy_succession *succession, uint64_t epoch, eddy_span snapshot, struct eddy_error *err);
    atomic_bool wants_snapshot; /* though nothing has changed, so that what it has kept can be let go */
};

#endif
