/* What a strand does for its holder, and how other threads wait for that. */
#include "agent/recovery/recovery.h"
#include "agent/runtime/strand.h"
#include "agent/runtime/stream.h"
#include "agent/runtime/subscription.h"

#include <sys/param.h>

/* Rounds of a busy or spinning strand between two looks at the clock. */
enum { ROUNDS_UNTIMED = 128 };
/* A lone subscription on a spinning strand spends this many rounds watching nothing but its next slot. */
enum { ROUNDS_WATCHED = 128 };
/* How often to look at what rings no bell. */
static const int64_t poll_ns = 10 * EDDY_NS_PER_MS;

static inline bool take_turns(struct eddy_strand *strand, int spins)
{
    bool has_worked = false;
    EDDY_EACH (struct eddy_subscription *, subscription, strand->subscriptions)
        has_worked |= eddy_subscription_turn(*subscription, spins);
    return has_worked;
}

static void fire_timers(struct eddy_strand *strand, int64_t now)
{
    strand->deadline = EDDY_NEVER;
    EDDY_EACH (struct eddy_subscription *, subscription, strand->subscriptions)
        eddy_strand_wake_by(strand, eddy_subscription_tick(*subscription, now));
    EDDY_EACH (struct eddy_member *, each, strand->members) {
        struct eddy_member *member = *each;
        bool is_warming = member->driver.group->warming > 0;
        if (eddy_engine_deadline(member->engine) <= now && !is_warming)
            eddy_member_fire(member, EDDY_SILENCE_NONE);
        eddy_strand_wake_by(strand, is_warming ? now + poll_ns : eddy_engine_deadline(member->engine));
    }
}

static void wait_for_rows(struct eddy_strand *strand, int64_t timeout)
{
    strand->readers.length = 0;
    EDDY_EACH (struct eddy_subscription *, subscription, strand->subscriptions) {
        if ((*subscription)->is_at_end)
            timeout = MIN(timeout, poll_ns);
        else if (eddy_subscription_may_run(*subscription))
            eddy_buffer_append(&strand->readers, &(*subscription)->reader, sizeof(void *));
    }
    eddy_ring_wait((struct eddy_ring_reader **)strand->readers.data, strand->readers.length / sizeof(void *),
                   EDDY_WAIT_SLEEP, timeout, &strand->interrupt);
}

void eddy_strand_run(struct eddy_strand *strand, int64_t deadline)
{
    bool spins = strand->core >= 0 && strand->pipeline->has_threads;
    if (strand->pipeline->is_stopping)
        return;
    for (uint64_t untimed = ROUNDS_UNTIMED;; untimed++) {
        int watched = spins && strand->subscriptions.length == sizeof(void *) ? ROUNDS_WATCHED : 0;
        bool has_worked = take_turns(strand, watched), sleeps = !has_worked && !spins, has_fired = false;
        int64_t timeout = EDDY_NEVER;
        if (!has_worked)
            untimed += watched;
        if ((sleeps || untimed >= ROUNDS_UNTIMED) && MIN(strand->deadline, deadline) != EDDY_NEVER) {
            untimed = 0;
            int64_t now = eddy_monotonic_ns();
            int64_t due = strand->pipeline->options.data_time ? EDDY_NEVER : strand->deadline;
            has_fired = due <= now;
            if (has_fired)
                fire_timers(strand, now);
            if (deadline <= now)
                return;
            timeout = MIN(has_fired ? now : due, deadline) - now;
        }
        if (atomic_load_explicit(&strand->interrupt, memory_order_relaxed))
            return;
        if (sleeps && !has_fired)
            wait_for_rows(strand, timeout);
        else if (!has_worked && !watched)
            eddy_pause();
    }
}

/* Returns 1 if the caller, who holds no strand, is the one to deliver rows, and may. */
static int get_ready(struct eddy_pipeline *pipeline, struct eddy_error *err)
{
    EDDY_TRY(pipeline->is_cancelled ? eddy_pipeline_check(pipeline, err) : eddy_recovery_catch_up(pipeline, err));
    if (pipeline->options.mode == EDDY_REHEARSAL || !eddy_recovery_is_live(pipeline))
        return 0;
    EDDY_TRY(eddy_pipeline_arrange(pipeline, err));
    return !pipeline->has_threads && !pipeline->is_stopping;
}

/* The rows that subscriptions have yet to read, and in `read` a sum that grows whenever one reads. */
static uint64_t count_lag(struct eddy_pipeline *pipeline, uint64_t *read)
{
    uint64_t lag = *read = 0;
    pthread_mutex_lock(&pipeline->lists);
    EDDY_EACH (struct eddy_subscription *, each, pipeline->subscriptions) {
        if ((*each)->driver.is_cancelled)
            continue;
        uint64_t position = atomic_load_explicit(&(*each)->counters->position, memory_order_acquire);
        *read += position;
        lag += eddy_ring_head((*each)->ring) - position;
    }
    pthread_mutex_unlock(&pipeline->lists);
    return lag;
}

/* Returns whether there may be more to do. */
static bool take_rounds(struct eddy_pipeline *pipeline)
{
    bool has_worked = true;
    eddy_strand_enter(pipeline->strands);
    for (unsigned round = 0; round < ROUNDS_UNTIMED && has_worked; round++)
        has_worked = !pipeline->has_threads && !pipeline->is_stopping && take_turns(pipeline->strands, 0);
    eddy_strand_leave(pipeline->strands);
    return has_worked;
}

int eddy_pipeline_deliver(struct eddy_pipeline *pipeline, struct eddy_error *err)
{
    if (eddy_activity.strands_held > 0 || pipeline->has_threads)
        return 0;
    /* Arranging takes a snapshot, which a script that is only defining things does not need after each. */
    if (pipeline->options.mode == EDDY_REHEARSAL ||
        (pipeline->has_changed && !eddy_recovery_is_replaying(pipeline) && count_lag(pipeline, &(uint64_t){0}) == 0))
        return 0;
    /* Other processes may keep a worker's script here for ever. */
    int64_t deadline = eddy_deadline(pipeline->recovery ? EDDY_NS_PER_SECOND : EDDY_NEVER);
    int status;
    while ((status = get_ready(pipeline, err)) > 0) {
        /* Taking the strand costs more than an engine's row does. */
        bool has_worked = pipeline->has_subscribed && take_rounds(pipeline);
        if ((!has_worked && !pipeline->has_changed) || eddy_monotonic_ns() > deadline)
            return 0;
    }
    return status;
}

int eddy_pipeline_step(struct eddy_pipeline *pipeline, int64_t *next, struct eddy_error *err)
{
    struct eddy_strand *strand = pipeline->strands;
    for (bool has_fired = true; has_fired;) {
        EDDY_TRY(eddy_pipeline_arrange(pipeline, err));
        EDDY_TRY(eddy_pipeline_deliver(pipeline, err));
        eddy_strand_enter(strand);
        int64_t now = eddy_pipeline_steady(pipeline);
        *next = strand->deadline;
        has_fired = *next <= now;
        if (has_fired)
            fire_timers(strand, now);
        eddy_strand_leave(strand);
    }
    return 0;
}

int eddy_pipeline_settle(struct eddy_pipeline *pipeline, int64_t patience, struct eddy_error *err)
{
    if (eddy_activity.strands_held > 0 || !pipeline->has_threads)
        return eddy_pipeline_deliver(pipeline, err);
    EDDY_TRY(eddy_pipeline_arrange(pipeline, err));
    /* A row can pass to a subscription that has been looked at already, so two looks must agree. */
    struct eddy_backoff backoff = {.timeout = patience};
    for (uint64_t before, after;;)
        if ((count_lag(pipeline, &before) == 0 && count_lag(pipeline, &after) == 0 && before == after) ||
            !eddy_backoff_wait(&backoff))
            return 0;
}

int eddy_pipeline_sleep(struct eddy_pipeline *pipeline, int64_t deadline, struct eddy_error *err)
{
    struct eddy_strand *strand = pipeline->strands;
    bool is_outside = eddy_activity.strands_held == 0;
    for (int64_t now = 0; now < deadline; now = eddy_monotonic_ns()) {
        int runs = is_outside && !pipeline->has_threads ? get_ready(pipeline, err) : 0;
        EDDY_TRY(runs);
        EDDY_TRY(eddy_pipeline_check(pipeline, err));
        int64_t until = MIN(deadline, eddy_deadline(poll_ns * (runs || pipeline->has_threads ? 5 : 1)));
        if (runs && eddy_strand_try_enter(strand)) {
            if (!pipeline->has_threads)
                eddy_strand_run(strand, until);
            eddy_strand_leave(strand);
            continue;
        }
        until = runs ? MIN(until, eddy_deadline(EDDY_NS_PER_MS)) : until;
        clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME,
                        &(struct timespec){until / EDDY_NS_PER_SECOND, until % EDDY_NS_PER_SECOND}, NULL);
    }
    return eddy_pipeline_deliver(pipeline, err);
}

static bool is_full_for(const struct eddy_subscription *subscription)
{
    uint64_t lag = eddy_ring_head(subscription->ring) - subscription->driver.position;
    return lag >= eddy_ring_capacity(subscription->ring) / 2 &&
           eddy_ring_settings(subscription->ring).kind == EDDY_RING_ONLY;
}

/* Runs this strand's readers of the ring, and follows those on other strands to the rings that they wait for in turn.
 */
static bool run_readers(struct eddy_strand *mine, uint64_t ring_id, size_t hops)
{
    struct eddy_pipeline *pipeline = mine->pipeline;
    bool has_worked = false;
    for (struct eddy_strand *strand = pipeline->strands; strand < pipeline->strands + pipeline->strand_count;
         strand++) {
        EDDY_EACH (struct eddy_subscription *, each, strand->subscriptions) {
            if (eddy_ring_id((*each)->ring) != ring_id)
                continue;
            uint64_t next = strand->blocked_on;
            if (strand == mine)
                has_worked |= !(*each)->driver.is_busy && eddy_subscription_turn(*each, 0);
            else if (next && hops < pipeline->strand_count)
                has_worked |= run_readers(mine, next, hops + 1);
        }
    }
    return has_worked;
}

/* The wait may also lead through another process and back. Any subscription that holds its table back may run then,
 * unless it could meet a batch that is under way: in an engine, or by filling the table which that batch came from. */
static bool run_strangers(struct eddy_strand *strand)
{
    EDDY_EACH (struct eddy_subscription *, each, strand->subscriptions)
        if ((*each)->driver.is_busy && (*each)->stream->is_written_here)
            return false;
    bool has_worked = false;
    EDDY_EACH (struct eddy_subscription *, each, strand->subscriptions) {
        bool may_run =
            is_full_for(*each) && (!eddy_activity.driver || (*each)->driver.group != eddy_activity.driver->group);
        EDDY_EACH (struct eddy_subscription *, other, strand->subscriptions)
            may_run &= !(*other)->driver.is_busy || (*other)->driver.group != (*each)->driver.group;
        has_worked |= may_run && eddy_subscription_turn(*each, 0);
    }
    return has_worked;
}

static int make_room(struct eddy_strand *strand, struct eddy_ring *ring, struct eddy_error *err)
{
    uint64_t id = eddy_ring_id(ring);
    strand->blocked_on = id;
    bool has_worked = run_readers(strand, id, 0) || run_strangers(strand);
    strand->blocked_on = id;
    EDDY_EACH (struct eddy_subscription *, each, strand->subscriptions)
        if (!has_worked && (*each)->driver.is_busy && eddy_ring_id((*each)->ring) == id && is_full_for(*each))
            return eddy_fail(err, EDEADLK, "table '%s' is full, and its subscription '%s' is the one that writes to it",
                             eddy_ring_name(ring), (*each)->action);
    return has_worked;
}

int eddy_pipeline_make_room(struct eddy_pipeline *pipeline, struct eddy_ring *ring, struct eddy_error *err)
{
    if (eddy_activity.driver)
        return make_room(eddy_activity.driver->strand, ring, err);
    if (pipeline->has_threads)
        return 0;
    eddy_recovery_stop_waiting(pipeline);
    int status = eddy_activity.strands_held > 0 ? 1 : get_ready(pipeline, err);
    if (status <= 0)
        return status;
    eddy_strand_enter(pipeline->strands);
    status = pipeline->has_threads ? 0 : make_room(pipeline->strands, ring, err);
    eddy_strand_leave(pipeline->strands);
    return status;
}
