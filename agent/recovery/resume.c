/* Replays the journals that the last process left. */
#include "agent/recovery/state.h"
#include "agent/runtime/strand.h"
#include "agent/runtime/subscription.h"

#include <dirent.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <sys/param.h>
#include <unistd.h>

/* A job that has not brought its batch in this time has taken another way than it did before. */
static const int64_t patience = 60 * EDDY_NS_PER_SECOND;

struct journal_name {
    uint64_t life, epoch;
    unsigned strand;
};

char *eddy_journal_path(const struct eddy_recovery *recovery, uint64_t epoch, size_t strand)
{
    return eddy_format("%s/%016" PRIx64 "-%016" PRIx64 "-%02zx", recovery->journal_folder, recovery->header->life,
                       epoch, strand);
}

static bool parse_name(const char *text, struct journal_name *name)
{
    char *end;
    name->life = strtoull(text, &end, 16);
    name->epoch = *end == '-' ? strtoull(end + 1, &end, 16) : 0;
    name->strand = *end == '-' ? strtoul(end + 1, &end, 16) : EDDY_MAX_THREADS;
    return *end == '\0' && name->strand < EDDY_MAX_THREADS;
}

void eddy_journals_remove_before(struct eddy_recovery *recovery, uint64_t epoch)
{
    DIR *folder = opendir(recovery->journal_folder);
    struct journal_name name;
    for (const struct dirent *entry; folder && (entry = readdir(folder));)
        if (parse_name(entry->d_name, &name) && (name.life != recovery->header->life || name.epoch < epoch))
            unlinkat(dirfd(folder), entry->d_name, 0);
    if (folder)
        closedir(folder);
}

static void add_entry(struct eddy_recovery *recovery, size_t strand, const struct eddy_entry *entry)
{
    bool is_reading = (entry->source & EDDY_ENTRY_KIND_MASK) == EDDY_ENTRY_CLOCK;
    eddy_buffer_append(is_reading ? &recovery->readings : &recovery->tracks[strand].entries, entry, sizeof *entry);
    recovery->is_replaying = true;
}

void eddy_journals_inherit(struct eddy_recovery *recovery, const struct eddy_buffer *steps)
{
    recovery->epoch = recovery->header->epoch;
    for (size_t i = 0; i < steps->length / sizeof(struct eddy_sent_step); i++) {
        const struct eddy_sent_step *step = (const struct eddy_sent_step *)steps->data + i;
        if (step->epoch >= recovery->header->epoch && step->strand < EDDY_MAX_THREADS) {
            add_entry(recovery, step->strand, &(struct eddy_entry){step->source, step->begun, step->done});
            recovery->epoch = MAX(recovery->epoch, step->epoch + 1);
        }
    }
}

static int load_journal(struct eddy_recovery *recovery, struct journal_name name, struct eddy_error *err)
{
    char *path = eddy_journal_path(recovery, name.epoch, name.strand);
    struct eddy_buffer entries = {0};
    int status = eddy_journal_load(path, &entries, err);
    EDDY_EACH (struct eddy_entry, entry, entries) {
        add_entry(recovery, name.strand, entry);
    }
    eddy_buffer_free(&entries);
    free(path);
    return status;
}

int eddy_journals_load(struct eddy_recovery *recovery, struct eddy_error *err)
{
    struct dirent **files;
    int count = scandir(recovery->journal_folder, &files, NULL, alphasort), status = 0;
    if (count < 0)
        return eddy_fail_system(err, errno, "cannot list %s", recovery->journal_folder);
    recovery->epoch = recovery->header->epoch;
    for (int i = 0; i < count; i++) {
        struct journal_name name;
        if (status == 0 && parse_name(files[i]->d_name, &name) && name.life == recovery->header->life &&
            name.epoch >= recovery->header->epoch) {
            status = load_journal(recovery, name, err);
            recovery->epoch = name.epoch + 1;
        }
        free(files[i]);
    }
    free(files);
    return status;
}

void eddy_journals_forget(struct eddy_recovery *recovery)
{
    for (size_t i = 0; i < EDDY_MAX_THREADS; i++)
        eddy_buffer_free(&recovery->tracks[i].entries);
    eddy_buffer_free(&recovery->readings);
}

static uint64_t id_of(const struct eddy_entry *entry)
{
    return entry->source & ~(uint64_t)EDDY_ENTRY_KIND_MASK;
}

uint64_t eddy_journals_strike(struct eddy_recovery *recovery, uint64_t id)
{
    uint64_t position = 0;
    for (size_t i = 0; i < EDDY_MAX_THREADS; i++) {
        EDDY_EACH (struct eddy_entry, entry, recovery->tracks[i].entries) {
            if (id_of(entry) == id) {
                position = MAX(position, entry->done);
                entry->source = 0;
            }
        }
    }
    return position;
}

bool eddy_recovery_is_replaying(const struct eddy_pipeline *pipeline)
{
    return pipeline->recovery && pipeline->recovery->is_replaying;
}

bool eddy_recovery_is_live(const struct eddy_pipeline *pipeline)
{
    return !pipeline->recovery || (!pipeline->recovery->is_replaying && pipeline->recovery->unclaimed == 0);
}

void eddy_recovery_stop_waiting(struct eddy_pipeline *pipeline)
{
    if (pipeline->recovery && eddy_in_script())
        pipeline->recovery->unclaimed = 0;
}

bool eddy_recovery_recall(struct eddy_driver *driver, struct eddy_time *time)
{
    const struct eddy_buffer *all = &driver->pipeline->recovery->readings;
    while (driver->id && driver->next_reading < all->length / sizeof(struct eddy_entry)) {
        const struct eddy_entry *entry = (const struct eddy_entry *)all->data + driver->next_reading++;
        if (id_of(entry) == driver->id) {
            *time = (struct eddy_time){(int64_t)entry->begun, (int64_t)entry->done};
            return true;
        }
    }
    return false;
}

static struct eddy_driver *find_in(const struct eddy_buffer *drivers, uint64_t id)
{
    EDDY_EACH (struct eddy_driver *, each, *drivers)
        if ((*each)->id == id && !(*each)->is_cancelled)
            return *each;
    return NULL;
}

/* NULL if it was struck out, or the script has not made it again. */
static struct eddy_driver *driver_of(struct eddy_pipeline *pipeline, const struct eddy_entry *entry)
{
    uint64_t id = id_of(entry);
    struct eddy_driver *driver = id ? find_in(&pipeline->strands->subscriptions, id) : NULL;
    driver = driver || !id ? driver : find_in(&pipeline->strands->members, id);
    if (driver || !id)
        return driver;
    pthread_mutex_lock(&pipeline->recovery->lock);
    driver = find_in(&pipeline->recovery->feeds, id);
    pthread_mutex_unlock(&pipeline->recovery->lock);
    return driver;
}

static const struct eddy_entry *next_entry(const struct eddy_track *track)
{
    bool has_more = track->next < track->entries.length / sizeof(struct eddy_entry);
    return has_more ? (const struct eddy_entry *)track->entries.data + track->next : NULL;
}

/* Stops before a feed's batch, which only its own thread can bring, unless no thread is left that could. */
static int replay_track(struct eddy_pipeline *pipeline, struct eddy_track *track, bool waits_for_feeds,
                        struct eddy_error *err)
{
    for (const struct eddy_entry *entry; (entry = next_entry(track)); track->next++) {
        struct eddy_driver *driver = driver_of(pipeline, entry);
        if (!driver)
            continue;
        if (driver->kind == EDDY_DRIVER_SUBSCRIPTION)
            EDDY_TRY(eddy_subscription_replay((struct eddy_subscription *)driver, entry, err));
        else if (driver->kind == EDDY_DRIVER_TIMER)
            eddy_member_fire((struct eddy_member *)driver, entry->done ? EDDY_SILENCE_UNCOUNTED : EDDY_SILENCE_NONE);
        else if (driver->position < entry->begun && waits_for_feeds)
            break;
    }
    return 0;
}

/* Every output follows an entry, so whatever is still to be skipped will never come: its engine was not deterministic.
 */
static void end_replay(struct eddy_pipeline *pipeline)
{
    struct eddy_recovery *recovery = pipeline->recovery;
    pthread_mutex_lock(&recovery->lock);
    EDDY_EACH (struct eddy_producer *, producer, recovery->producers) {
        struct eddy_outflow *outflow = (*producer)->outflow;
        if ((*producer)->owner)
            (*producer)->skip = 0;
        if ((*producer)->owner && outflow && outflow->next < outflow->written)
            outflow->next = outflow->written;
    }
    pipeline->has_changed = true;
    recovery->is_replaying = false;
    eddy_journals_forget(recovery);
    pthread_mutex_unlock(&recovery->lock);
}

static int replay(struct eddy_pipeline *pipeline, bool waits_for_feeds, struct eddy_error *err)
{
    struct eddy_recovery *recovery = pipeline->recovery;
    if (!recovery || !recovery->is_replaying || recovery->unclaimed > 0 || eddy_activity.strands_held > 0)
        return 0;
    EDDY_TRY(eddy_pipeline_arrange(pipeline, err));
    int status = 0;
    bool is_over = true;
    eddy_strand_enter(pipeline->strands);
    for (size_t i = 0; i < EDDY_MAX_THREADS && status == 0; i++) {
        status = replay_track(pipeline, &recovery->tracks[i], waits_for_feeds, err);
        is_over &= !next_entry(&recovery->tracks[i]);
    }
    if (status == 0 && is_over && recovery->is_replaying)
        end_replay(pipeline);
    eddy_strand_leave(pipeline->strands);
    return status;
}

int eddy_recovery_catch_up(struct eddy_pipeline *pipeline, struct eddy_error *err)
{
    return replay(pipeline, true, err);
}

static bool is_due(struct eddy_direct_feed *feed, enum eddy_silence *silence)
{
    struct eddy_pipeline *pipeline = feed->driver.pipeline;
    struct eddy_recovery *recovery = pipeline->recovery;
    eddy_strand_enter(pipeline->strands);
    bool is_next = !recovery->is_replaying;
    for (size_t i = 0; i < EDDY_MAX_THREADS && !is_next && recovery->unclaimed == 0; i++) {
        const struct eddy_entry *entry = next_entry(&recovery->tracks[i]);
        is_next = entry && id_of(entry) == feed->driver.id && feed->driver.position < entry->begun;
        if (is_next && feed->driver.position < entry->done)
            *silence = EDDY_SILENCE_UNCOUNTED;
    }
    eddy_strand_leave(pipeline->strands);
    return is_next;
}

/* Whether a job is running that could yet bring what the replay waits for. */
static bool may_still_come(struct eddy_pipeline *pipeline, int64_t deadline)
{
    return eddy_jobs_running(pipeline->jobs) > 0 && eddy_monotonic_ns() < deadline;
}

int eddy_recovery_await(struct eddy_direct_feed *feed, enum eddy_silence *silence, struct eddy_error *err)
{
    struct eddy_pipeline *pipeline = feed->driver.pipeline;
    struct eddy_recovery *recovery = pipeline->recovery;
    if (feed->driver.position < feed->driver.record->quiet_until) {
        *silence = EDDY_SILENCE_ALL;
        return 0;
    }
    if (!recovery->is_replaying)
        return 0;
    eddy_recovery_stop_waiting(pipeline);
    int64_t deadline = eddy_deadline(patience);
    for (struct eddy_backoff backoff = {.timeout = EDDY_NEVER};; eddy_backoff_wait(&backoff)) {
        EDDY_TRY(eddy_job_check(err));
        EDDY_TRY(replay(pipeline, true, err));
        if (is_due(feed, silence))
            return 0;
        if (eddy_in_script() && !may_still_come(pipeline, deadline))
            EDDY_TRY(replay(pipeline, false, err));
    }
}

int eddy_recovery_complete(struct eddy_pipeline *pipeline, struct eddy_error *err)
{
    struct eddy_recovery *recovery = pipeline->recovery;
    if (recovery->has_refused_state)
        return eddy_fail(err, ESTALE, "an engine's saved state does not fit its definition");
    pthread_mutex_lock(&pipeline->arranging);
    eddy_recovery_forget_unclaimed(recovery);
    pthread_mutex_unlock(&pipeline->arranging);
    recovery->unclaimed = 0;
    int64_t deadline = eddy_deadline(patience);
    for (struct eddy_backoff backoff = {.timeout = EDDY_NEVER}; recovery->is_replaying; eddy_backoff_wait(&backoff))
        EDDY_TRY(replay(pipeline, may_still_come(pipeline, deadline), err));
    return 0;
}
