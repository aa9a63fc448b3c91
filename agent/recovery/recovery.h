/* Exactly-once outputs across a crash, a restart or a deployment.
 * The script runs again. Each engine and subscription that it makes claims its record in the last snapshot, and nothing
 * is delivered until all have. Then the journals are replayed, and every producer skips as many rows as its table says
 * that it has written since the snapshot.
 * Every call accepts a pipeline that is not recoverable, and then does nothing. */
#ifndef EDDY_AGENT_RECOVERY_RECOVERY_H
#define EDDY_AGENT_RECOVERY_RECOVERY_H

#include "agent/recovery/snapshot.h"
#include "agent/recovery/succession.h"
#include "agent/runtime/internal.h"

/* Whoever writes to one stream table under one name: an engine's output, a subscription, the script or a job. */
struct eddy_producer {
    uint64_t skip; /* of the rows to come, these are in the table already */
    uint32_t mark;
    uint64_t owner;    /* the id of the driver on whose strand it writes; 0 for the script or a job */
    const char *actor; /* only ever compared */
    struct eddy_ring *ring;
    struct eddy_record *record;
    /* In a succession: */
    struct eddy_outflow *outflow;
    bool is_uncounted;
};

/* The script or a job, as it appends straight to one engine. The driver's position is what the engine has taken. */
struct eddy_direct_feed {
    struct eddy_driver driver;
    uint64_t offered;  /* in this run */
    uint64_t owner;    /* the engine's id */
    const char *actor; /* only ever compared */
};

int eddy_recovery_open(struct eddy_pipeline *pipeline, struct eddy_error *err);
void eddy_recovery_close(struct eddy_pipeline *pipeline);
uint64_t eddy_driver_id(enum eddy_record_kind kind, const char *key);

/* Claims. */

/* Gives the engine its saved state, if it has one. */
int eddy_recovery_claim_engine(struct eddy_member *member, struct eddy_error *err);
/* Gives the driver its id and record. Returns whether it resumes, and then sets its position. */
bool eddy_recovery_claim_subscription(struct eddy_driver *driver, const char *key, struct eddy_ring *ring);
/* The driver that made a claim is in the pipeline's list. */
void eddy_recovery_listed(struct eddy_driver *driver);
/* `owner` is a driver's id, or 0 if `writer` is an actor. NULL if the pipeline is not recoverable. */
struct eddy_producer *eddy_recovery_producer(struct eddy_pipeline *pipeline, const char *writer, uint64_t owner,
                                             struct eddy_ring *ring);
struct eddy_direct_feed *eddy_recovery_feed(struct eddy_pipeline *pipeline, const char *engine_key);
/* Whether the script did the drop that `key` names when it ran before. With `drops`, it has from now on. */
bool eddy_recovery_has_dropped(struct eddy_pipeline *pipeline, const char *key, bool drops);
/* The driver has been cancelled, and is about to be freed. */
void eddy_recovery_retire(struct eddy_driver *driver);

/* Replaying. */

bool eddy_recovery_is_replaying(const struct eddy_pipeline *pipeline);
/* Whether new rows may be delivered. */
bool eddy_recovery_is_live(const struct eddy_pipeline *pipeline);
/* Outside any strand: replays as much as it can. */
int eddy_recovery_catch_up(struct eddy_pipeline *pipeline, struct eddy_error *err);
/* The script cannot go on to make what is still unclaimed. */
void eddy_recovery_stop_waiting(struct eddy_pipeline *pipeline);
/* Outside any strand: waits until the feed's next batch is due, and says which of its writes are repeats. */
int eddy_recovery_await(struct eddy_direct_feed *feed, enum eddy_silence *silence, struct eddy_error *err);
/* The script has ended: forgets what it did not make, and waits for the end of the replay. */
int eddy_recovery_complete(struct eddy_pipeline *pipeline, struct eddy_error *err);
/* The reading of the clock that the driver had at this point of a replay. */
bool eddy_recovery_recall(struct eddy_driver *driver, struct eddy_time *time);
/* Whether the calling script or job is passing over rows that it has written before. */
bool eddy_recovery_is_repeating(struct eddy_pipeline *pipeline);

/* Successions. */

struct eddy_stream_table;
/* A sink to a replicated table. With no key in `owner`, it is for whichever script, job or handler uses it. */
struct eddy_sink *eddy_succession_sink(struct eddy_stream_table *table, struct eddy_owner owner,
                                       struct eddy_error *err);
/* Waits until the table has the rows below `offset`, which another host has read. */
int eddy_succession_await(struct eddy_pipeline *pipeline, struct eddy_ring *ring, uint64_t offset,
                          struct eddy_error *err);

/* Saving. */

/* With `arranging` and every strand held. Takes no snapshot during a replay. */
int eddy_recovery_save_stopped(struct eddy_pipeline *pipeline, const struct eddy_buffer *members,
                               const struct eddy_buffer *subscriptions, struct eddy_error *err);
/* Has the thread that takes snapshots look at the pipeline now. */
void eddy_recovery_wake(struct eddy_pipeline *pipeline);
/* Ends that thread. With `lets_go`, retention no longer spares the rows after the last snapshot. */
void eddy_recovery_stop_saving(struct eddy_pipeline *pipeline, bool lets_go);

#endif
