/* A subscription takes a table's batches to its handler.
 * If the handler is an engine or a table and every batch is a message, rows go to it from where they lie in the ring.
 * Otherwise they are gathered in a memory table first. Its driver's position is the first row of no message yet. */
#ifndef EDDY_AGENT_RUNTIME_SUBSCRIPTION_H
#define EDDY_AGENT_RUNTIME_SUBSCRIPTION_H

#include "agent/recovery/journal.h"
#include "agent/runtime/filter.h"
#include "agent/runtime/internal.h"

struct eddy_subscription {
    struct eddy_driver driver;
    struct eddy_ring_reader *reader;
    struct eddy_sink *target; /* NULL if the handler is called */
    struct eddy_item_counters *counters;
    struct eddy_stream_table *stream; /* `table` */
    uint64_t quiet_until;
    uint64_t watched; /* eddy_watch_read when it last timed a batch, without the traces */
    bool is_direct;
    bool is_at_end;  /* of the stream, which a publisher may take back */
    bool has_halted; /* for good; its last error says why */
    struct eddy_filter filter;

    struct eddy_value *handler; /* a function, or what `target` leads to */
    struct eddy_eval *eval;
    struct eddy_value *gathered; /* NULL while there are no rows */
    struct eddy_value *spare;    /* an emptied `gathered`, or NULL */
    int64_t last_message_at;     /* monotonic */
    int64_t taken_at;            /* monotonic: when it took the batch that it is timing; else 0 */
    struct eddy_value *rejects;
    uint64_t saved_position; /* in the last snapshot */

    struct eddy_value *table;
    struct eddy_ring *ring;        /* borrowed from it; in a rehearsal there may be none */
    struct eddy_remote_feed *feed; /* fills it, if it mirrors another agent's */
    char *action, *topic;
    char *key;      /* NULL unless the script made it */
    int64_t offset; /* as the call gave it */
    int64_t hash;
    int64_t raft_group; /* -1 if it has none */
    unsigned partition_count;
    size_t given_batch_size;
    size_t batch_size; /* 0 if rows are not gathered; timeTrigger alone makes it 1, so every batch is still a message */
    int64_t throttle;  /* ns */
    bool as_table, needs_id, has_time_trigger, persists_offset;
    bool has_resumed, keeps_offset;
};

static inline bool eddy_subscription_is_warming(const struct eddy_subscription *subscription)
{
    return subscription->driver.position < subscription->quiet_until;
}

static inline bool eddy_subscription_may_run(const struct eddy_subscription *subscription)
{
    return !atomic_load_explicit(&subscription->driver.is_cancelled, memory_order_relaxed) &&
           !subscription->has_halted &&
           (subscription->driver.group->warming == 0 || eddy_subscription_is_warming(subscription));
}

/* These need its strand. */

/* Handles some of the batches that are waiting, and returns whether there were any. If there are none, it first waits
 * for up to `spins` pauses. */
bool eddy_subscription_turn(struct eddy_subscription *subscription, int spins);
/* Sends the gathered rows if their time has come, and returns when to ask again. */
int64_t eddy_subscription_tick(struct eddy_subscription *subscription, int64_t now);
/* Does again what a journal's entry says it did. */
int eddy_subscription_replay(struct eddy_subscription *subscription, const struct eddy_entry *entry,
                             struct eddy_error *err);

/* subscribe.c */

void eddy_subscription_free(struct eddy_subscription *subscription);
/* Fails, naming it, if the pipeline has a subscription to the table. */
int eddy_subscriptions_refuse_drop(struct eddy_pipeline *pipeline, const char *table, struct eddy_error *err);

#endif
