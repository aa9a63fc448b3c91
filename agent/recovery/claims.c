/* Hands a snapshot's records to what the script makes. */
#include "agent/recovery/state.h"
#include "agent/runtime/strand.h"

#include <stdlib.h>
#include <string.h>
#include <xxhash.h>

uint64_t eddy_driver_id(enum eddy_record_kind kind, const char *key)
{
    return (XXH3_64bits_withSeed(key, strlen(key), kind) | 1) << 2;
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

void eddy_recovery_expect_claims(struct eddy_pipeline *pipeline)
{
    struct eddy_recovery *recovery = pipeline->recovery;
    EDDY_EACH (struct eddy_record *, each, recovery->snapshot.records) {
        recovery->unclaimed += is_awaited(*each);
        if ((*each)->kind == EDDY_RECORD_FEED)
            add_feed(pipeline, *each);
    }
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

bool eddy_recovery_has_dropped(struct eddy_pipeline *pipeline, const char *key, bool drops)
{
    struct eddy_recovery *recovery = pipeline->recovery;
    if (!recovery || !eddy_in_script())
        return false;
    pthread_mutex_lock(&recovery->lock);
    bool has_dropped = eddy_snapshot_find(&recovery->snapshot, EDDY_RECORD_DROP, key);
    if (drops && !has_dropped) {
        eddy_snapshot_record(&recovery->snapshot, EDDY_RECORD_DROP, key)->is_filled = true;
        pipeline->has_changed = true;
    }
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
