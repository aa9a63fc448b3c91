/* Who holds a strand. */
#include "agent/runtime/strand.h"

#include "agent/recovery/recovery.h"

#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/param.h>
#include <unistd.h>

enum { MOST_SLEEPING_STRANDS = 8 };

void eddy_strands_open(struct eddy_pipeline *pipeline)
{
    const struct eddy_pipeline_options *options = &pipeline->options;
    size_t sleeping = options->mode == EDDY_EMBEDDED ? 1 : MIN(sysconf(_SC_NPROCESSORS_ONLN), MOST_SLEEPING_STRANDS);
    pipeline->strand_count = options->core_count ? options->core_count : sleeping;
    pipeline->strands = eddy_alloc_lines(pipeline->strand_count * sizeof *pipeline->strands);
    for (size_t i = 0; i < pipeline->strand_count; i++) {
        struct eddy_strand *strand = &pipeline->strands[i];
        strand->pipeline = pipeline;
        strand->core = options->core_count ? options->cores[i] : -1;
        strand->deadline = EDDY_NEVER;
        pthread_mutex_init(&strand->lock, NULL);
        pthread_cond_init(&strand->changed, NULL);
    }
}

void eddy_strands_close(struct eddy_pipeline *pipeline)
{
    for (struct eddy_strand *strand = pipeline->strands; strand < pipeline->strands + pipeline->strand_count;
         strand++) {
        eddy_buffer_free(&strand->subscriptions);
        eddy_buffer_free(&strand->members);
        eddy_buffer_free(&strand->readers);
        eddy_journal_close(strand->journal);
    }
    free(pipeline->strands);
}

/* Both with the strand's lock. */
static void take(struct eddy_strand *strand)
{
    strand->is_taken = true;
    strand->depth = 1;
    atomic_store_explicit(&strand->holder, &eddy_activity, memory_order_relaxed);
    eddy_activity.strands_held++;
}

static void give_up(struct eddy_strand *strand)
{
    strand->is_taken = false;
    atomic_store_explicit(&strand->holder, NULL, memory_order_relaxed);
    eddy_activity.strands_held--;
    pthread_cond_broadcast(&strand->changed);
}

static bool enter_by(struct eddy_strand *strand, int64_t deadline)
{
    if (eddy_strand_is_mine(strand)) {
        strand->depth++;
        return true;
    }
    struct timespec limit = {deadline / EDDY_NS_PER_SECOND, deadline % EDDY_NS_PER_SECOND};
    bool is_late = false;
    pthread_mutex_lock(&strand->lock);
    strand->guests++;
    while ((strand->is_taken || strand->is_threads_turn) && !is_late) {
        eddy_interrupt_raise(&strand->interrupt);
        is_late = pthread_cond_clockwait(&strand->changed, &strand->lock, CLOCK_MONOTONIC, &limit) == ETIMEDOUT;
    }
    strand->guests--;
    if (is_late)
        pthread_cond_broadcast(&strand->changed);
    else
        take(strand);
    pthread_mutex_unlock(&strand->lock);
    return !is_late;
}

void eddy_strand_enter(struct eddy_strand *strand)
{
    enter_by(strand, EDDY_NEVER);
}

bool eddy_strand_try_enter(struct eddy_strand *strand)
{
    pthread_mutex_lock(&strand->lock);
    bool is_free = !strand->is_taken && strand->guests == 0 && !strand->has_thread;
    if (is_free) {
        strand->interrupt = 0;
        take(strand);
    }
    pthread_mutex_unlock(&strand->lock);
    return is_free;
}

void eddy_strand_leave(struct eddy_strand *strand)
{
    if (--strand->depth > 0)
        return;
    pthread_mutex_lock(&strand->lock);
    strand->is_threads_turn = strand->has_thread; /* or a stream of guests would starve its subscriptions */
    give_up(strand);
    pthread_mutex_unlock(&strand->lock);
}

/* A strand may be waiting for room that only one already taken can make, so this gives them all back and tries again.
 */
void eddy_strands_enter_all(struct eddy_pipeline *pipeline)
{
    for (size_t held = 0, attempts = 1; held < pipeline->strand_count;) {
        int64_t patience = held == 0 ? EDDY_NEVER : (int64_t)attempts * 20 * EDDY_NS_PER_MS;
        if (enter_by(&pipeline->strands[held], eddy_deadline(patience))) {
            held++;
            continue;
        }
        while (held > 0)
            eddy_strand_leave(&pipeline->strands[--held]);
        attempts++;
        usleep(10000);
    }
}

void eddy_strands_leave_all(struct eddy_pipeline *pipeline)
{
    for (size_t i = 0; i < pipeline->strand_count; i++)
        eddy_strand_leave(&pipeline->strands[i]);
}

void eddy_strand_send(struct eddy_strand *strand, struct eddy_errand errand)
{
    pthread_mutex_lock(&strand->lock);
    strand->errand = &errand;
    if (strand->has_thread)
        eddy_interrupt_raise(&strand->interrupt);
    while (strand->errand && strand->has_thread)
        pthread_cond_wait(&strand->changed, &strand->lock);
    bool is_done = !strand->errand;
    strand->errand = NULL;
    pthread_mutex_unlock(&strand->lock);
    if (is_done)
        return;
    eddy_strand_enter(strand);
    errand.run(strand, errand.context);
    eddy_strand_leave(strand);
}

static void run_errand(struct eddy_strand *strand)
{
    const struct eddy_errand *errand = strand->errand;
    pthread_mutex_unlock(&strand->lock);
    errand->run(strand, errand->context);
    pthread_mutex_lock(&strand->lock);
    strand->errand = NULL;
}

static void *run_thread(void *context)
{
    struct eddy_strand *strand = context;
    pthread_mutex_lock(&strand->lock);
    while (!strand->pipeline->is_stopping) {
        while (strand->is_taken || (strand->guests > 0 && !strand->is_threads_turn))
            pthread_cond_wait(&strand->changed, &strand->lock);
        take(strand);
        strand->is_threads_turn = false;
        strand->interrupt = strand->guests > 0 || strand->errand || strand->pipeline->is_stopping;
        pthread_mutex_unlock(&strand->lock);
        eddy_strand_run(strand, EDDY_NEVER);
        pthread_mutex_lock(&strand->lock);
        if (strand->errand)
            run_errand(strand);
        give_up(strand);
    }
    strand->has_thread = strand->is_threads_turn = false;
    pthread_cond_broadcast(&strand->changed);
    pthread_mutex_unlock(&strand->lock);
    return NULL;
}

int eddy_strand_start(struct eddy_strand *strand, struct eddy_error *err)
{
    if (strand->thread || strand->pipeline->is_stopping)
        return 0;
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    if (strand->core >= 0) {
        cpu_set_t cores;
        CPU_ZERO(&cores);
        CPU_SET(strand->core, &cores);
        pthread_attr_setaffinity_np(&attributes, sizeof cores, &cores);
    }
    pthread_mutex_lock(&strand->lock);
    int code = pthread_create(&strand->thread, &attributes, run_thread, strand);
    strand->has_thread = code == 0;
    pthread_mutex_unlock(&strand->lock);
    pthread_attr_destroy(&attributes);
    if (code != 0) {
        strand->thread = 0;
        return strand->core >= 0 ? eddy_fail_system(err, code, "cannot pin a thread to core %d", strand->core)
                                 : eddy_fail_system(err, code, "cannot start a thread");
    }
    char name[32];
    snprintf(name, sizeof name, "engines %td", strand - strand->pipeline->strands);
    pthread_setname_np(strand->thread, name);
    return 0;
}

void eddy_strands_join(struct eddy_pipeline *pipeline)
{
    /* They stop together, between batches: one may need another to make room before its batch can end. */
    eddy_strands_enter_all(pipeline);
    pipeline->is_stopping = true;
    eddy_strands_leave_all(pipeline);
    for (struct eddy_strand *strand = pipeline->strands; strand < pipeline->strands + pipeline->strand_count;
         strand++) {
        if (strand->thread)
            pthread_join(strand->thread, NULL);
        strand->thread = 0;
    }
}

struct eddy_entry *eddy_strand_note(struct eddy_strand *strand, const struct eddy_driver *driver,
                                    enum eddy_entry_kind kind, uint64_t begun, uint64_t done)
{
    if (!driver->id || (kind != EDDY_ENTRY_CLOCK && eddy_recovery_is_replaying(strand->pipeline)))
        return NULL;
    struct eddy_journal *journal = strand->journal;
    for (struct eddy_error err; journal->count == journal->capacity && eddy_journal_grow(journal, &err) < 0;) {
        eddy_pipeline_report(strand->pipeline, NULL, &err);
        usleep(100000);
    }
    struct eddy_entry *entry = eddy_journal_add(journal, driver->id | kind, begun, done);
    if (kind != EDDY_ENTRY_CLOCK)
        strand->last_entry = entry;
    return entry;
}
