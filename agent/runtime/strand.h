/* A strand runs its subscriptions and timers for whoever holds it. Its own thread, if it has one, holds it all the time
 * and makes way for a guest between batches, so that a batch costs no lock. */
#ifndef EDDY_AGENT_RUNTIME_STRAND_H
#define EDDY_AGENT_RUNTIME_STRAND_H

#include "agent/recovery/journal.h"
#include "agent/runtime/internal.h"

struct eddy_errand {
    void (*run)(struct eddy_strand *strand, void *context);
    void *context;
};

/* A change that a script, a job or a session makes to an engine on its own thread. */
struct eddy_visit {
    struct eddy_driver *driver; /* the feed's, or `stranger` */
    struct eddy_driver stranger;
    struct eddy_entry *entry;
    struct eddy_activity outer;
    unsigned depth; /* of the strand when it began; 0 if there is none */
};

struct eddy_strand {
    /* The holder's. */
    _Alignas(64) struct eddy_buffer subscriptions;
    struct eddy_buffer members;
    struct eddy_journal *journal;
    struct eddy_entry *last_entry; /* which the same driver's next batch extends */
    int64_t deadline;              /* no timer is due before this */
    struct eddy_buffer readers;
    unsigned depth;
    struct eddy_visit visit;

    struct eddy_pipeline *pipeline;
    _Atomic(const void *) holder;
    _Atomic uint64_t blocked_on; /* the id of a full ring that it waits for */
    eddy_interrupt interrupt;    /* look at what follows */

    pthread_mutex_t lock;
    pthread_cond_t changed;
    const struct eddy_errand *errand;
    unsigned guests;
    bool is_taken, has_thread, is_threads_turn;
    int core; /* -1 if it sleeps */
    pthread_t thread;
};

void eddy_strands_open(struct eddy_pipeline *pipeline);
/* Ends their threads, once the pipeline is stopping. */
void eddy_strands_join(struct eddy_pipeline *pipeline);
void eddy_strands_close(struct eddy_pipeline *pipeline);
/* The caller holds the strand. */
int eddy_strand_start(struct eddy_strand *strand, struct eddy_error *err);

/* Holds nest. */
void eddy_strand_enter(struct eddy_strand *strand);
void eddy_strand_leave(struct eddy_strand *strand);
void eddy_strands_enter_all(struct eddy_pipeline *pipeline);
void eddy_strands_leave_all(struct eddy_pipeline *pipeline);
/* Runs the errand between batches and waits for it: on the strand's own thread, whose cache has the engines' state. */
void eddy_strand_send(struct eddy_strand *strand, struct eddy_errand errand);

static inline bool eddy_strand_is_mine(const struct eddy_strand *strand)
{
    return atomic_load_explicit(&strand->holder, memory_order_relaxed) == &eddy_activity;
}

static inline void eddy_strand_wake_by(struct eddy_strand *strand, int64_t deadline)
{
    strand->deadline = deadline < strand->deadline ? deadline : strand->deadline;
}

/* Journals a step of `driver`, and returns its entry: NULL if the driver is not recovered, or this is a replay. */
struct eddy_entry *eddy_strand_note(struct eddy_strand *strand, const struct eddy_driver *driver,
                                    enum eddy_entry_kind kind, uint64_t begun, uint64_t done);

/* The same for the batch that starts at the driver's position. */
static inline struct eddy_entry *eddy_strand_note_batch(struct eddy_strand *strand, const struct eddy_driver *driver)
{
    struct eddy_entry *entry = strand->last_entry;
    if (!entry || atomic_load_explicit(&entry->source, memory_order_relaxed) != driver->id)
        return driver->id ? eddy_strand_note(strand, driver, EDDY_ENTRY_BATCHES, driver->position + 1, 0) : NULL;
    eddy_entry_set(&entry->begun, driver->position + 1);
    return entry;
}

/* Outside any strand: returns once the rows appended so far have been handled. With threads it waits for `patience` ns
 * at most, since rows may never stop coming. */
int eddy_pipeline_settle(struct eddy_pipeline *pipeline, int64_t patience, struct eddy_error *err);
/* After a script's or a job's batch: if there are no threads to deliver it, does so. */
int eddy_pipeline_deliver(struct eddy_pipeline *pipeline, struct eddy_error *err);
/* Until the monotonic `deadline`. If there are no threads, it runs subscriptions and timers meanwhile. */
int eddy_pipeline_sleep(struct eddy_pipeline *pipeline, int64_t deadline, struct eddy_error *err);
/* For a writer that waits on a ring-only table: runs the subscriptions which that waits for and this thread owns. */
int eddy_pipeline_make_room(struct eddy_pipeline *pipeline, struct eddy_ring *ring, struct eddy_error *err);

/* What strand.c runs; in turns.c. The caller holds the strand. */

/* Until `deadline`, or the strand's interrupt. */
void eddy_strand_run(struct eddy_strand *strand, int64_t deadline);
bool eddy_strand_try_enter(struct eddy_strand *strand);

#endif
