/* Opens a pipeline's snapshot, and hands its records to what the script makes. */
#include "agent/recovery/state.h"
#include "agent/runtime/strand.h"
#include "base/folder.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <xxhash.h>

uint64_t eddy_driver_id(enum eddy_record_kind kind, const char *key)
{
    return (XXH3_64bits_withSeed(key, strlen(key), kind) | 1) << 2;
}

/* The namespace has its own lock on the pipeline's name, but two namespaces can be given one data folder. */
static int lock_folder(struct eddy_recovery *recovery, struct eddy_error *err)
{
    EDDY_TRY(eddy_folder_make(recovery->folder, err));
    char *path = eddy_format("%s/lock", recovery->folder);
    int file = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    int status = file < 0 ? eddy_fail_system(err, errno, "cannot open %s", path)
                          : eddy_presence_open(&recovery->folder_lock, file, err);
    if (status == 0 && !eddy_presence_take(&recovery->folder_lock, 0, 200 * EDDY_NS_PER_MS))
        status = eddy_fail(err, EBUSY, "another process is running the pipeline in %s", recovery->folder);
    if (file >= 0)
        close(file);
    free(path);
    return status;
}

static bool names_table(const struct eddy_record *record)
{
    return record->kind == EDDY_RECORD_SUBSCRIPTION || record->kind == EDDY_RECORD_OUTPUT;
}

/* NULL unless the record's table is still in the ring that it was in. */
static struct eddy_ring *same_ring(struct eddy_pipeline *pipeline, const struct eddy_record *record)
{
    struct eddy_error gone;
    struct eddy_ring *ring = eddy_ring_attach(pipeline->options.space, eddy_record_table(record), EDDY_WRITE, 0, &gone);
    if (ring && eddy_ring_id(ring) == record->ring_id)
        return ring;
    eddy_ring_close(ring);
    return NULL;
}

/* After a reboot, a pipeline without a persistent table has nothing to go on from. */
static bool has_lost_all_tables(struct eddy_pipeline *pipeline)
{
    bool has_tables = false;
    EDDY_EACH (struct eddy_record *, each, pipeline->recovery->snapshot.records) {
        if (!names_table(*each))
            continue;
        has_tables = true;
        struct eddy_ring *ring = (*each)->is_persistent ? NULL : same_ring(pipeline, *each);
        eddy_ring_close(ring);
        if (ring || (*each)->is_persistent)
            return false;
    }
    return has_tables;
}

static void start_afresh(struct eddy_pipeline *pipeline)
{
    struct eddy_recovery *recovery = pipeline->recovery;
    eddy_snapshot_delete(recovery->folder);
    EDDY_EACH (struct eddy_record *, each, recovery->snapshot.records) {
        struct eddy_ring *ring = (*each)->kind == EDDY_RECORD_OUTPUT ? same_ring(pipeline, *each) : NULL;
        if (ring)
            eddy_ring_forget_producer(ring, (*each)->mark);
        eddy_ring_close(ring);
    }
    eddy_snapshot_free(&recovery->snapshot);
    recovery->header = eddy_snapshot_record(&recovery->snapshot, EDDY_RECORD_PIPELINE, "");
    recovery->header->life = eddy_random_id();
    recovery->header->is_filled = true;
    pipeline->has_changed = true;
}

static int load_snapshot(struct eddy_pipeline *pipeline, struct eddy_error *err)
{
    struct eddy_recovery *recovery = pipeline->recovery;
    int status = eddy_snapshot_load(recovery->folder, &recovery->snapshot, err);
    if (status < 0 && !pipeline->options.is_fresh)
        return status;
    if (status > 0) {
        eddy_error_help(err, "the pipeline recovers from the snapshot before it.");
        eddy_pipeline_report(pipeline, NULL, err);
    }
    recovery->header = eddy_snapshot_find(&recovery->snapshot, EDDY_RECORD_PIPELINE, "");
    bool is_lost = recovery->header && has_lost_all_tables(pipeline);
    if (is_lost && !pipeline->options.is_fresh)
        fprintf(stderr, "note: the tables of pipeline '%s' are gone, so it starts afresh\n", pipeline->options.name);
    if (!recovery->header || is_lost || pipeline->options.is_fresh)
        start_afresh(pipeline);
    recovery->stored_epoch = recovery->header->epoch;
    return 0;
}

static int inherit(struct eddy_pipeline *pipeline, struct eddy_error *err)
{
    struct eddy_recovery *recovery = pipeline->recovery;
    const struct eddy_succession *succession = pipeline->options.succession;
    if (succession->snapshot.length > 0 && !pipeline->options.is_fresh)
        EDDY_TRY(eddy_snapshot_decode(succession->snapshot, "on the NATS servers", &recovery->snapshot, err));
    recovery->header = eddy_snapshot_find(&recovery->snapshot, EDDY_RECORD_PIPELINE, "");
    if (recovery->header)
        eddy_journals_inherit(recovery, &succession->steps);
    else
        start_afresh(pipeline);
    return 0;
}

static struct eddy_direct_feed *add_feed(struct eddy_pipeline *pipeline, struct eddy_record *record)
{
    struct eddy_direct_feed *feed = eddy_alloc(1, sizeof *feed);
    eddy_driver_init(&feed->driver, pipeline, EDDY_DRIVER_FEED);
    feed->driver.id = eddy_driver_id(EDDY_RECORD_FEED, record->key);
    feed->driver.record = record;
    feed->driver.position = record->position;
    feed->owner = eddy_driver_id(EDDY_RECORD_ENGINE, eddy_record_table(record));
    eddy_buffer_append(&pipeline->recovery->feeds, &feed, sizeof feed);
    return feed;
}

static bool is_unclaimed(const struct eddy_record *record)
{
    return record->is_filled && !record->is_claimed &&
           (record->kind == EDDY_RECORD_ENGINE || record->kind == EDDY_RECORD_SUBSCRIPTION);
}

static bool is_awaited(const struct eddy_record *record)
{
    return is_unclaimed(record) && !record->is_unexpected;
}

int eddy_recovery_open(struct eddy_pipeline *pipeline, struct eddy_error *err)
{
    const struct eddy_pipeline_options *options = &pipeline->options;
    struct eddy_recovery *recovery = pipeline->recovery = eddy_alloc(1, sizeof *recovery);
    struct eddy_process_path at = eddy_process_path(options->space, EDDY_WORKER, options->name);
    pthread_mutex_init(&recovery->lock, NULL);
    recovery->folder = eddy_pipeline_folder(options->space, options->name);
    recovery->journal_folder = eddy_format("%s/%s.journals", at.folder, at.stem);
    EDDY_TRY(lock_folder(recovery, err));
    EDDY_TRY(eddy_folder_make(recovery->journal_folder, err));
    EDDY_TRY(options->succession ? inherit(pipeline, err) : load_snapshot(pipeline, err));
    EDDY_TRY(options->succession ? 0 : eddy_journals_load(recovery, err));
    if (options->rehearsal)
        eddy_revise(&recovery->snapshot, options->rehearsal, recovery, NULL);
    EDDY_EACH (struct eddy_record *, each, recovery->snapshot.records) {
        recovery->unclaimed += is_awaited(*each);
        if ((*each)->kind == EDDY_RECORD_FEED)
            add_feed(pipeline, *each);
    }
    /* For the readings of the clock that a replay has to make anew. */
    char *path = eddy_journal_path(recovery, recovery->epoch, 0);
    pipeline->strands->journal = eddy_journal_create(path, 1, err);
    free(path);
    if (!pipeline->strands->journal)
        return -err->code;
    pipeline->strands->journal->epoch = recovery->epoch;
    return eddy_saver_start(pipeline, err);
}

void eddy_recovery_close(struct eddy_pipeline *pipeline)
{
    struct eddy_recovery *recovery = pipeline->recovery;
    if (!recovery)
        return;
    EDDY_EACH (struct eddy_producer *, producer, recovery->producers) {
        eddy_ring_close((*producer)->ring);
        free(*producer);
    }
    EDDY_EACH (struct eddy_direct_feed *, feed, recovery->feeds)
        free(*feed);
    eddy_buffer_free(&recovery->producers);
    eddy_buffer_free(&recovery->feeds);
    eddy_snapshot_free(&recovery->snapshot);
    eddy_journals_forget(recovery);
    eddy_saver_free(recovery);
    eddy_presence_close(&recovery->folder_lock);
    free(recovery->folder);
    free(recovery->journal_folder);
    free(recovery);
}

/* With the lock. */
static struct eddy_record *claim(struct eddy_driver *driver, enum eddy_record_kind kind, const char *key)
{
    struct eddy_recovery *recovery = driver->pipeline->recovery;
    struct eddy_record *record = driver->record = eddy_snapshot_record(&recovery->snapshot, kind, key);
    driver->id = eddy_driver_id(kind, key);
    driver->was_awaited = is_awaited(record);
    record->is_claimed = true;
    return record;
}

void eddy_recovery_listed(struct eddy_driver *driver)
{
    struct eddy_recovery *recovery = driver->pipeline->recovery;
    if (driver->was_awaited && recovery->unclaimed > 0)
        recovery->unclaimed--;
}

int eddy_recovery_claim_engine(struct eddy_member *member, struct eddy_error *err)
{
    struct eddy_recovery *recovery = member->driver.pipeline->recovery;
    if (!recovery)
        return 0;
    pthread_mutex_lock(&recovery->lock);
    struct eddy_record *record = claim(&member->driver, EDDY_RECORD_ENGINE, member->key);
    int status = record->is_filled
                     ? eddy_engine_load(member->engine, (eddy_span){record->bytes.data, record->bytes.length}, err)
                     : 0;
    pthread_mutex_unlock(&recovery->lock);
    if (status < 0) /* or a script that catches this would go on without the engine */
        recovery->has_refused_state = true;
    return status < 0
               ? eddy_error_prefix(err, "cannot restore engine '%s' from %s/snapshot", member->key, recovery->folder)
               : 0;
}

static bool is_persistent(struct eddy_ring *ring)
{
    return eddy_ring_settings(ring).kind == EDDY_RING_PERSISTENT;
}

/* Whether the record's offsets are this ring's: it is the same one, or was made again from the same log. */
static bool continues(const struct eddy_record *record, struct eddy_ring *ring, uint64_t offset)
{
    return record->ring_id == eddy_ring_id(ring) ||
           (record->is_persistent && is_persistent(ring) && offset <= eddy_ring_head(ring));
}

bool eddy_recovery_claim_subscription(struct eddy_driver *driver, const char *key, struct eddy_ring *ring)
{
    struct eddy_recovery *recovery = driver->pipeline->recovery;
    if (!recovery)
        return false;
    pthread_mutex_lock(&recovery->lock);
    struct eddy_record *record = claim(driver, EDDY_RECORD_SUBSCRIPTION, key);
    bool resumes = record->is_filled;
    if (resumes && !driver->pipeline->options.succession && !continues(record, ring, record->position)) {
        record->position = record->origin = record->quiet_until = 0;
        eddy_journals_strike(recovery, driver->id);
    }
    record->ring_id = eddy_ring_id(ring);
    eddy_record_set_table(record, eddy_ring_name(ring));
    driver->position = record->position;
    pthread_mutex_unlock(&recovery->lock);
    return resumes;
}

static uint64_t count_marks(struct eddy_ring *ring, uint64_t from, uint32_t mark)
{
    struct eddy_error err;
    struct eddy_ring_reader_options options = {.from = (int64_t)from, .unlisted = true};
    struct eddy_ring_reader *reader = eddy_ring_reader_open(ring, &options, &err);
    uint64_t count = 0, end = eddy_ring_head(ring);
    for (struct eddy_delivery delivery;
         reader && eddy_ring_reader_offset(reader) < end && eddy_ring_read(reader, SIZE_MAX, &delivery, &err) > 0;)
        for (size_t i = 0; i < delivery.rows.count; i++)
            count += eddy_row_producer(eddy_row_at(&delivery.rows, i)) == mark;
    eddy_ring_reader_close(reader);
    return count;
}

/* A ring counts each producer's rows from when it was made. What came before, only a persistent log still has. */
static void move_to_ring(struct eddy_producer *producer, struct eddy_ring *ring)
{
    struct eddy_record *record = producer->record;
    if (producer->owner)
        record->before_ring = record->position;
    else if (record->is_filled && continues(record, ring, record->head))
        record->before_ring = record->position + count_marks(ring, record->head, producer->mark) -
                              eddy_ring_produced(ring, producer->mark);
    else
        record->before_ring = record->position = record->head = 0;
    record->ring_id = eddy_ring_id(ring);
    record->mark = producer->mark;
    eddy_record_set_table(record, eddy_ring_name(ring));
}

static struct eddy_producer *find_producer(struct eddy_recovery *recovery, const char *writer, struct eddy_ring *ring)
{
    char key[1024];
    snprintf(key, sizeof key, "%s > %s", writer, eddy_ring_name(ring));
    EDDY_EACH (struct eddy_producer *, each, recovery->producers)
        if (strcmp((*each)->record->key, key) == 0)
            return *each;
    struct eddy_producer *producer = eddy_alloc(1, sizeof *producer);
    producer->record = eddy_snapshot_record(&recovery->snapshot, EDDY_RECORD_OUTPUT, key);
    producer->mark = XXH3_64bits_withSeed(key, strlen(key), recovery->header->life) % EDDY_MAX_PRODUCER + 1;
    eddy_buffer_append(&recovery->producers, &producer, sizeof producer);
    return producer;
}

struct eddy_producer *eddy_recovery_producer(struct eddy_pipeline *pipeline, const char *writer, uint64_t owner,
                                             struct eddy_ring *ring)
{
    struct eddy_recovery *recovery = pipeline->recovery;
    if (!recovery || pipeline->options.succession) /* a table of one host's own cannot tell what others have written */
        return NULL;
    pthread_mutex_lock(&recovery->lock);
    struct eddy_producer *producer = find_producer(recovery, writer, ring);
    struct eddy_record *record = producer->record;
    if (!producer->ring || eddy_ring_id(producer->ring) != eddy_ring_id(ring)) {
        producer->owner = owner;
        eddy_ring_close(producer->ring);
        producer->ring = eddy_ring_retain(ring);
        if (record->ring_id != eddy_ring_id(ring))
            move_to_ring(producer, ring);
        /* A script starts from its first row, and an engine from the snapshot. */
        uint64_t written = record->before_ring + eddy_ring_produced(ring, producer->mark);
        producer->skip = !owner                                                 ? written
                         : recovery->is_replaying && written > record->position ? written - record->position
                                                                                : 0;
        producer->actor = owner ? NULL : eddy_activity.actor;
    }
    pthread_mutex_unlock(&recovery->lock);
    return producer;
}

struct eddy_producer *eddy_recovery_numbered(struct eddy_pipeline *pipeline, const char *writer, uint64_t owner,
                                             struct eddy_ring *ring, bool is_counted)
{
    struct eddy_recovery *recovery = pipeline->recovery;
    pthread_mutex_lock(&recovery->lock);
    struct eddy_producer *producer = find_producer(recovery, writer, ring);
    if (!producer->ring) {
        producer->ring = eddy_ring_retain(ring);
        producer->owner = owner;
        producer->actor = owner ? NULL : eddy_activity.actor;
        producer->is_uncounted = !is_counted;
    }
    pthread_mutex_unlock(&recovery->lock);
    return producer;
}

struct eddy_direct_feed *eddy_recovery_feed(struct eddy_pipeline *pipeline, const char *engine_key)
{
    struct eddy_recovery *recovery = pipeline->recovery;
    char key[1024];
    snprintf(key, sizeof key, "%s > %s", eddy_activity.actor, engine_key);
    struct eddy_direct_feed *feed = NULL;
    pthread_mutex_lock(&recovery->lock);
    EDDY_EACH (struct eddy_direct_feed *, each, recovery->feeds)
        feed = strcmp((*each)->driver.record->key, key) == 0 ? *each : feed;
    if (!feed) {
        struct eddy_record *record = eddy_snapshot_record(&recovery->snapshot, EDDY_RECORD_FEED, key);
        eddy_record_set_table(record, engine_key);
        feed = add_feed(pipeline, record);
        pipeline->has_changed = true;
    }
    feed->actor = eddy_activity.actor;
    pthread_mutex_unlock(&recovery->lock);
    return feed;
}

bool eddy_recovery_is_repeating(struct eddy_pipeline *pipeline)
{
    struct eddy_recovery *recovery = pipeline->recovery;
    const char *actor = eddy_activity.actor;
    if (!recovery || !actor || eddy_activity.driver)
        return false;
    bool repeats = false;
    pthread_mutex_lock(&recovery->lock);
    EDDY_EACH (struct eddy_producer *, each, recovery->producers)
        repeats |= (*each)->actor == actor &&
                   ((*each)->skip > 0 || ((*each)->outflow && (*each)->outflow->next < (*each)->outflow->written));
    EDDY_EACH (struct eddy_direct_feed *, each, recovery->feeds)
        repeats |= (*each)->actor == actor && ((*each)->offered < (*each)->driver.position || recovery->is_replaying);
    pthread_mutex_unlock(&recovery->lock);
    return repeats;
}

bool eddy_recovery_has_dropped(struct eddy_pipeline *pipeline)
{
    struct eddy_recovery *recovery = pipeline->recovery;
    if (!recovery || !eddy_in_script())
        return false;
    pthread_mutex_lock(&recovery->lock);
    bool has_dropped = ++recovery->drops <= recovery->header->drops;
    if (!has_dropped)
        recovery->header->drops = recovery->drops;
    pthread_mutex_unlock(&recovery->lock);
    return has_dropped;
}

void eddy_recovery_retire(struct eddy_driver *driver)
{
    struct eddy_recovery *recovery = driver->pipeline->recovery;
    if (!driver->record)
        return;
    pthread_mutex_lock(&recovery->lock);
    eddy_saver_cut_counts(recovery, driver->id);
    /* The script will subscribe again before it unsubscribes, and nothing must be delivered between. */
    if (driver->kind == EDDY_DRIVER_SUBSCRIPTION && driver->is_ended_by_script) {
        driver->record->is_retired = driver->record->is_filled = true;
        driver->record->position = driver->position;
    } else {
        eddy_snapshot_remove(&recovery->snapshot, driver->record);
    }
    pthread_mutex_unlock(&recovery->lock);
}

void eddy_recovery_forget_unclaimed(struct eddy_recovery *recovery)
{
    struct eddy_buffer unclaimed = {0};
    pthread_mutex_lock(&recovery->lock);
    EDDY_EACH (struct eddy_record *, each, recovery->snapshot.records)
        if (is_unclaimed(*each))
            eddy_buffer_append(&unclaimed, each, sizeof *each);
    EDDY_EACH (struct eddy_record *, each, unclaimed)
        eddy_snapshot_remove(&recovery->snapshot, *each);
    pthread_mutex_unlock(&recovery->lock);
    eddy_buffer_free(&unclaimed);
}
