/* watch.h: how workers are asked to time and to trace their batches, and the traces that they leave.
 * Owner:     `eddy trace` makes and removes a table's trace, and then sets the switch's low half; the web server counts
 *            its high half up. Any worker appends hops, each to a slot that it takes with one atomic add.
 * Invariant: readers copy a trace and never map it, and believe only hops whose checksum is right.
 * Crash:     leaves at most a hop with a wrong checksum. */
#ifndef EDDY_AGENT_MONITOR_WATCH_H
#define EDDY_AGENT_MONITOR_WATCH_H

#include "ringbuf/ring.h"

#include <stdatomic.h>

/* Until eddy_watch_attach, it points at a word that stays 0. */
extern _Atomic uint64_t *eddy_watch_switch;

/* Gives this process the namespace's switch, for good. No pipeline may be running in it yet. */
int eddy_watch_attach(const struct eddy_namespace *space, struct eddy_error *err);

/* A subscription times its next batch when this changes, and every batch while eddy_watch_traces is not 0. */
static inline uint64_t eddy_watch_read(void)
{
    return atomic_load_explicit(eddy_watch_switch, memory_order_relaxed);
}

/* 0 if no table is traced; otherwise it changes whenever the set of traced tables does. */
static inline uint32_t eddy_watch_traces(void)
{
    return (uint32_t)eddy_watch_read();
}

static inline void eddy_watch_ask_for_timing(void)
{
    atomic_fetch_add_explicit(eddy_watch_switch, UINT64_C(1) << 32, memory_order_relaxed);
}

/* One batch that a pipeline has written to a table. Ranges leave out their end, and times are monotonic. */
struct eddy_hop {
    uint64_t checksum;
    uint64_t table_id, first, end;
    uint64_t source_id, source_first, source_end; /* the message that was being handled; the id is 0 if none was */
    int64_t taken_at;                             /* when the message's last batch was taken; 0 if unknown */
    int64_t written_at;
    char by[184];
};

/* A writer's hold on its table's trace. Zeroed, it has none. */
struct eddy_tracer {
    uint32_t traces; /* eddy_watch_traces when it last looked */
    struct eddy_trace *trace;
    uint64_t capacity;
};

static inline bool eddy_tracer_is_needed(const struct eddy_tracer *tracer)
{
    return eddy_watch_traces() | tracer->traces;
}

/* Follows the switch, and returns whether the table is traced. */
bool eddy_tracer_refresh(struct eddy_tracer *tracer, const struct eddy_ring *ring);
void eddy_tracer_record(struct eddy_tracer *tracer, struct eddy_hop *hop);
void eddy_tracer_close(struct eddy_tracer *tracer);

/* Keeps the table's last `batches` hops from now on, or with 0 forgets them. Needs eddy_watch_attach. */
int eddy_trace_set(const struct eddy_namespace *space, const char *table, uint64_t batches, struct eddy_error *err);
/* 1 with the hop that wrote this row; 0 if the trace has none; -ENOENT if the table is not traced. */
int eddy_trace_find(const struct eddy_ring *ring, uint64_t offset, struct eddy_hop *hop, struct eddy_error *err);

#endif
