/* Takes snapshots. Each strand copies its engines' state between two batches and turns to a new journal; then this
 * thread waits until the logs have what that state depends on, and writes the file. */
#include "agent/recovery/state.h"
#include "agent/runtime/strand.h"
#include "agent/runtime/subscription.h"
#include "ringbuf/log/log.h"

#include <inttypes.h>
#include <stdlib.h>
#include <sys/param.h>
#include <sys/stat.h>

enum {
    LEAST_JOURNAL_ENTRIES = 160,
    LONG_JOURNAL_BYTES = 4 << 20,
    /* Snapshots stop a strand for at most one part in this many of the time, and use one part in this many of a core.
     */
    STALL_SHARE = 250,
    PROCESSOR_SHARE = 100,
};

static const int64_t usual_interval = EDDY_NS_PER_SECOND;

/* Rows of a persistent table that must be durable before the snapshot is. */
struct need {
    struct eddy_ring *ring;
    uint64_t offset;
    uint64_t reader; /* the id of the subscription that would go on from there, or 0 */
};

struct cut {
    struct eddy_pipeline *pipeline;
    struct eddy_journal *journals[EDDY_MAX_THREADS];
    int64_t longest_stall;
};

static int64_t thread_time(void)
{
    struct timespec used;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
    return used.tv_sec * EDDY_NS_PER_SECOND + used.tv_nsec;
}

static void forget_needs(struct eddy_recovery *recovery)
{
    EDDY_EACH (struct need, need, recovery->needs)
        eddy_ring_close(need->ring);
    recovery->needs.length = 0;
}

static void fill(struct eddy_recovery *recovery, struct eddy_record *record, struct need need)
{
    record->is_filled = true;
    record->is_persistent = eddy_ring_settings(need.ring).kind == EDDY_RING_PERSISTENT;
    if (record->is_persistent && !eddy_ring_is_dropped(need.ring)) {
        eddy_ring_retain(need.ring);
        eddy_buffer_append(&recovery->needs, &need, sizeof need);
    }
}

static void cut_producer(struct eddy_recovery *recovery, struct eddy_producer *producer)
{
    struct eddy_record *record = producer->record;
    if (!record->ring_id) { /* it writes to a succession's outflow */
        const struct eddy_outflow *outflow = producer->outflow;
        record->is_filled |= outflow && !producer->is_uncounted;
        record->position = outflow ? MAX(outflow->next, producer->owner ? 0 : outflow->written) : record->position;
        return;
    }
    /* The script writes on its own thread, and the two numbers must be of one moment. */
    for (uint64_t produced = UINT64_MAX, again;
         (again = eddy_ring_produced(producer->ring, producer->mark)) != produced;) {
        produced = again;
        record->position = record->before_ring + produced;
        record->head = eddy_ring_head(producer->ring);
    }
    fill(recovery, record, (struct need){producer->ring, record->head, 0});
}

void eddy_saver_cut_counts(struct eddy_recovery *recovery, uint64_t owner)
{
    EDDY_EACH (struct eddy_producer *, producer, recovery->producers)
        if ((*producer)->owner == owner)
            cut_producer(recovery, *producer);
    EDDY_EACH (struct eddy_direct_feed *, each, recovery->feeds) {
        if ((*each)->owner == owner) {
            (*each)->driver.record->position = (*each)->driver.position;
            (*each)->driver.record->is_filled = true;
        }
    }
}

static void cut_drivers(struct eddy_recovery *recovery, const struct eddy_buffer *members,
                        const struct eddy_buffer *subscriptions)
{
    pthread_mutex_lock(&recovery->lock);
    EDDY_EACH (struct eddy_member *, each, *members) {
        eddy_member_count(*each);
        struct eddy_record *record = (*each)->driver.record;
        if (!record)
            continue;
        record->bytes.length = 0;
        eddy_engine_save((*each)->engine, &record->bytes);
        record->fingerprint = eddy_engine_fingerprint((*each)->engine);
        record->is_filled = true;
        eddy_saver_cut_counts(recovery, (*each)->driver.id);
    }
    EDDY_EACH (struct eddy_subscription *, each, *subscriptions) {
        struct eddy_driver *driver = &(*each)->driver;
        (*each)->saved_position = driver->position;
        if (!driver->record)
            continue;
        driver->record->position = driver->position;
        driver->record->quiet_until = (*each)->quiet_until;
        fill(recovery, driver->record, (struct need){(*each)->ring, driver->position, driver->id});
        eddy_saver_cut_counts(recovery, driver->id);
    }
    pthread_mutex_unlock(&recovery->lock);
}

/* Leaves the old journal in the cut, to be closed off the strand. */
static void turn_journal(struct cut *cut, struct eddy_strand *strand)
{
    struct eddy_journal **next = &cut->journals[strand - cut->pipeline->strands], *old = strand->journal;
    eddy_succession_share_steps(strand);
    strand->journal = *next;
    strand->last_entry = NULL;
    *next = old;
}

static void cut_strand(struct eddy_strand *strand, void *context)
{
    struct cut *cut = context;
    int64_t began = thread_time();
    cut_drivers(cut->pipeline->recovery, &strand->members, &strand->subscriptions);
    turn_journal(cut, strand);
    cut->longest_stall = MAX(cut->longest_stall, thread_time() - began);
}

static size_t journal_bytes(const struct eddy_strand *strand)
{
    struct stat file;
    return strand->journal && fstat(strand->journal->file, &file) == 0 ? file.st_size : 0;
}

static bool is_in_use(const struct eddy_strand *strand)
{
    return strand == strand->pipeline->strands || strand->thread;
}

static void end_cut(struct cut *cut)
{
    for (size_t i = 0; i < cut->pipeline->strand_count; i++)
        eddy_journal_close(cut->journals[i]);
}

static int begin_cut(struct cut *cut, bool of_all_strands, struct eddy_error *err)
{
    struct eddy_pipeline *pipeline = cut->pipeline;
    struct eddy_recovery *recovery = pipeline->recovery;
    for (size_t i = 0; i < pipeline->strand_count; i++) {
        if (!of_all_strands && !is_in_use(&pipeline->strands[i]))
            continue;
        char *path = eddy_journal_path(recovery, recovery->epoch + 1, i);
        size_t before = journal_bytes(&pipeline->strands[i]) / sizeof(struct eddy_entry);
        cut->journals[i] = eddy_journal_create(path, MAX(before * 3 / 4, LEAST_JOURNAL_ENTRIES), err);
        free(path);
        if (!cut->journals[i]) {
            end_cut(cut);
            return -err->code;
        }
        cut->journals[i]->epoch = recovery->epoch + 1;
    }
    recovery->epoch++;
    forget_needs(recovery);
    return 0;
}

static void make_image(struct eddy_recovery *recovery)
{
    pthread_mutex_lock(&recovery->lock);
    eddy_saver_cut_counts(recovery, 0);
    recovery->header->epoch = recovery->epoch;
    eddy_snapshot_encode(&recovery->snapshot, &recovery->image);
    pthread_mutex_unlock(&recovery->lock);
    recovery->is_image_unstored = true;
}

/* Keeps retention from the rows that a recovery would read, or lets it have them. */
static void hold_rows(struct eddy_pipeline *pipeline, bool holds)
{
    EDDY_EACH (struct need, need, pipeline->recovery->needs) {
        if (!need->reader || !eddy_ring_settings(need->ring).retention_minutes)
            continue;
        char name[128];
        snprintf(name, sizeof name, "snapshot/%s/%016" PRIx64, pipeline->options.name, need->reader);
        struct eddy_error ignored;
        const char *log = eddy_ring_log_path(need->ring);
        struct eddy_log_cursor *cursor =
            holds ? eddy_log_cursor_open(log, name, &(uint64_t){need->offset}, &ignored) : NULL;
        if (cursor)
            eddy_log_cursor_save(cursor, need->offset);
        eddy_log_cursor_close(cursor);
        if (!holds)
            eddy_log_cursor_remove(log, name, &ignored);
    }
}

static int write_image(struct eddy_pipeline *pipeline, int64_t patience, struct eddy_error *err)
{
    struct eddy_recovery *recovery = pipeline->recovery;
    struct eddy_succession *succession = pipeline->options.succession;
    if (succession)
        return succession->save(succession, recovery->header->epoch,
                                (eddy_span){recovery->image.data, recovery->image.length}, err);
    int status = 0;
    EDDY_EACH (struct need, need, recovery->needs)
        if (status == 0 && !eddy_ring_is_dropped(need->ring))
            status = eddy_ring_sync(need->ring, need->offset, true, patience, err);
    return status < 0 ? status : eddy_snapshot_store(recovery->folder, &recovery->image, err);
}

static int store_image(struct eddy_pipeline *pipeline, int64_t patience, struct eddy_error *err)
{
    struct eddy_recovery *recovery = pipeline->recovery;
    if (write_image(pipeline, patience, err) < 0)
        return eddy_error_prefix(err, "cannot save a snapshot");
    eddy_journals_remove_before(recovery, recovery->stored_epoch);
    hold_rows(pipeline, true);
    recovery->stored_epoch = recovery->header->epoch;
    recovery->is_image_unstored = false;
    recovery->saved_at = eddy_monotonic_ns();
    struct eddy_process_counters *counters = pipeline->counters->process;
    eddy_counter_add(&counters->snapshots, 1);
    eddy_counter_set(&counters->snapshot_at, recovery->saved_at);
    eddy_counter_set(&counters->snapshot_bytes, recovery->image.length);
    return 0;
}

int eddy_recovery_save_stopped(struct eddy_pipeline *pipeline, const struct eddy_buffer *members,
                               const struct eddy_buffer *subscriptions, struct eddy_error *err)
{
    struct eddy_recovery *recovery = pipeline->recovery;
    if (!recovery || recovery->is_replaying)
        return 0;
    struct cut cut = {.pipeline = pipeline};
    EDDY_TRY(begin_cut(&cut, true, err));
    cut_drivers(recovery, members, subscriptions);
    for (size_t i = 0; i < pipeline->strand_count; i++)
        turn_journal(&cut, &pipeline->strands[i]);
    end_cut(&cut);
    make_image(recovery);
    /* Twice, since the journals of another arrangement would not lead on from the snapshot before. */
    EDDY_TRY(store_image(pipeline, 5 * EDDY_NS_PER_SECOND, err));
    return pipeline->options.succession ? 0 : store_image(pipeline, 0, err);
}

static int save_running(struct eddy_pipeline *pipeline, struct eddy_error *err)
{
    struct eddy_recovery *recovery = pipeline->recovery;
    if (recovery->is_image_unstored) /* a new cut would only add journals */
        return store_image(pipeline, EDDY_NS_PER_SECOND, err);
    int64_t began = thread_time();
    struct cut cut = {.pipeline = pipeline};
    EDDY_TRY(begin_cut(&cut, false, err));
    for (size_t i = 0; i < pipeline->strand_count; i++)
        if (cut.journals[i])
            eddy_strand_send(&pipeline->strands[i], (struct eddy_errand){cut_strand, &cut});
    end_cut(&cut);
    make_image(recovery);
    int status = store_image(pipeline, 3 * EDDY_NS_PER_SECOND, err);
    recovery->least_interval = MAX(cut.longest_stall * STALL_SHARE, (thread_time() - began) * PROCESSOR_SHARE);
    return status;
}

enum urgency { NOTHING_NEW, IN_TIME, SOON };

static enum urgency judge(struct eddy_pipeline *pipeline)
{
    struct eddy_succession *succession = pipeline->options.succession;
    enum urgency urgency =
        pipeline->recovery->is_image_unstored || (succession && succession->wants_snapshot) ? IN_TIME : NOTHING_NEW;
    for (struct eddy_strand *strand = pipeline->strands; strand < pipeline->strands + pipeline->strand_count;
         strand++) {
        if (strand->journal && strand->journal->entries[0].source)
            urgency = MAX(urgency, journal_bytes(strand) > LONG_JOURNAL_BYTES ? SOON : IN_TIME);
        EDDY_EACH (struct eddy_subscription *, each, strand->subscriptions) {
            uint64_t since = eddy_counter_get(&(*each)->counters->processed) - (*each)->saved_position;
            /* A ring-only table must still have these rows after a crash. */
            bool is_at_risk = since > eddy_ring_capacity((*each)->ring) / 4 &&
                              eddy_ring_settings((*each)->ring).kind == EDDY_RING_ONLY;
            urgency = MAX(urgency, is_at_risk ? SOON : since ? IN_TIME : NOTHING_NEW);
        }
    }
    return urgency;
}

static void *run_saver(void *context)
{
    struct eddy_pipeline *pipeline = context;
    struct eddy_recovery *recovery = pipeline->recovery;
    for (enum urgency urgency = NOTHING_NEW; !recovery->saver_ends;) {
        eddy_ring_wait(NULL, 0, EDDY_WAIT_SLEEP, (urgency ? 20 : 100) * EDDY_NS_PER_MS, &recovery->saver_wake);
        recovery->saver_wake = 0;
        struct eddy_error err;
        int status = pipeline->has_threads ? eddy_pipeline_arrange(pipeline, &err) : 0;
        pthread_mutex_lock(&pipeline->arranging);
        urgency = pipeline->has_changed || recovery->is_replaying ? NOTHING_NEW : judge(pipeline);
        int64_t interval = MAX(urgency == SOON ? 0 : usual_interval, recovery->least_interval);
        if (urgency != NOTHING_NEW && eddy_monotonic_ns() - recovery->saved_at >= interval)
            status = save_running(pipeline, &err);
        pthread_mutex_unlock(&pipeline->arranging);
        if (status < 0) {
            eddy_pipeline_report(pipeline, NULL, &err);
            eddy_ring_wait(NULL, 0, EDDY_WAIT_SLEEP, usual_interval, &recovery->saver_wake);
        }
    }
    return NULL;
}

int eddy_saver_start(struct eddy_pipeline *pipeline, struct eddy_error *err)
{
    struct eddy_recovery *recovery = pipeline->recovery;
    int code = pthread_create(&recovery->saver, NULL, run_saver, pipeline);
    if (code != 0)
        return eddy_fail_system(err, code, "cannot start the thread that takes snapshots");
    recovery->has_saver = true;
    pthread_setname_np(recovery->saver, "snapshots");
    return 0;
}

void eddy_recovery_wake(struct eddy_pipeline *pipeline)
{
    if (pipeline->recovery)
        eddy_interrupt_raise(&pipeline->recovery->saver_wake);
}

void eddy_recovery_stop_saving(struct eddy_pipeline *pipeline, bool lets_go)
{
    struct eddy_recovery *recovery = pipeline->recovery;
    if (recovery && recovery->has_saver) {
        recovery->saver_ends = true;
        eddy_recovery_wake(pipeline);
        pthread_join(recovery->saver, NULL);
        recovery->has_saver = false;
    }
    if (recovery && lets_go)
        hold_rows(pipeline, false);
}

void eddy_saver_free(struct eddy_recovery *recovery)
{
    forget_needs(recovery);
    eddy_buffer_free(&recovery->needs);
    eddy_buffer_free(&recovery->image);
}
