/* Deploying a changed script. A group of engines that are all as they were keeps its state. Any other is built anew,
 * and its subscriptions read again, without output, from where they began up to where they had come. */
#include "agent/recovery/state.h"
#include "agent/runtime/stream.h"
#include "agent/runtime/subscription.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

struct revision {
    struct eddy_snapshot *snapshot;
    struct eddy_pipeline *rehearsal;
    struct eddy_recovery *recovery;
};

static struct eddy_record *saved_engine(const struct revision *revision, const struct eddy_member *member)
{
    return member->key ? eddy_snapshot_find(revision->snapshot, EDDY_RECORD_ENGINE, member->key) : NULL;
}

static bool is_unchanged(const struct revision *revision, const struct eddy_member *member)
{
    const struct eddy_record *record = saved_engine(revision, member);
    return record && record->fingerprint == eddy_engine_fingerprint(member->engine);
}

static bool is_in_script(const struct revision *revision, const struct eddy_record *record)
{
    EDDY_EACH (struct eddy_subscription *, each, revision->rehearsal->subscriptions)
        if (record->kind == EDDY_RECORD_SUBSCRIPTION && (*each)->key && strcmp((*each)->key, record->key) == 0)
            return true;
    EDDY_EACH (struct eddy_member *, each, revision->rehearsal->members)
        if (record->kind == EDDY_RECORD_ENGINE && (*each)->key && strcmp((*each)->key, record->key) == 0)
            return true;
    return false;
}

/* An earlier subscription to the same table; at best one that the script no longer has, as after a renaming. */
static const struct eddy_record *find_forerunner(const struct revision *revision, const char *table)
{
    const struct eddy_record *found = NULL;
    EDDY_EACH (struct eddy_record *, each, revision->snapshot->records)
        if ((*each)->kind == EDDY_RECORD_SUBSCRIPTION && !(*each)->is_retired &&
            strcmp(eddy_record_table(*each), table) == 0 && (!found || !is_in_script(revision, *each)))
            found = *each;
    return found;
}

static bool had_engines(const struct revision *revision, const struct eddy_group *group)
{
    EDDY_EACH (struct eddy_member *, each, revision->rehearsal->members)
        if ((*each)->driver.group == group && saved_engine(revision, *each))
            return true;
    return false;
}

/* A new subscription takes up where the old script left its table, unless it is all new and asks for older rows. */
static void inherit(const struct revision *revision, const struct eddy_subscription *subscription)
{
    const char *table = subscription->stream->name;
    const struct eddy_record *forerunner = find_forerunner(revision, table);
    bool continues = had_engines(revision, subscription->driver.group);
    if (!forerunner || (!continues && subscription->offset != -1))
        return;
    struct eddy_record *record = eddy_snapshot_record(revision->snapshot, EDDY_RECORD_SUBSCRIPTION, subscription->key);
    memcpy(record->values, forerunner->values, sizeof record->values);
    if (!continues)
        record->origin = record->position = MAX(record->position, record->quiet_until);
    eddy_record_set_table(record, table);
    record->is_filled = record->is_inherited = true;
}

static bool keeps_state(const struct revision *revision, const struct eddy_group *group)
{
    EDDY_EACH (struct eddy_member *, each, revision->rehearsal->members)
        if ((*each)->driver.group == group && (*each)->key && !is_unchanged(revision, *each))
            return false;
    return true;
}

static uint64_t strike(const struct revision *revision, const struct eddy_record *record)
{
    return revision->recovery ? eddy_journals_strike(revision->recovery, eddy_driver_id(record->kind, record->key)) : 0;
}

static void rewind_subscription(const struct revision *revision, struct eddy_record *record)
{
    uint64_t journalled = strike(revision, record);
    record->quiet_until = MAX(MAX(record->position, record->quiet_until), journalled);
    record->position = record->origin;
}

/* What the script gave the old engine, it gives the new one, which writes nothing for it. */
static void rewind_feeds(const struct revision *revision, const char *engine_key)
{
    EDDY_EACH (struct eddy_record *, each, revision->snapshot->records) {
        if ((*each)->kind == EDDY_RECORD_FEED && strcmp(eddy_record_table(*each), engine_key) == 0) {
            (*each)->origin = 0;
            rewind_subscription(revision, *each);
        }
    }
}

static bool will_warm(const struct revision *revision, const struct eddy_group *group)
{
    EDDY_EACH (struct eddy_subscription *, each, revision->rehearsal->subscriptions) {
        const struct eddy_record *record =
            (*each)->key ? eddy_snapshot_find(revision->snapshot, EDDY_RECORD_SUBSCRIPTION, (*each)->key) : NULL;
        if ((*each)->driver.group == group && record && (had_engines(revision, group) || !record->is_inherited))
            return true;
    }
    return false;
}

static void describe(const struct revision *revision, const struct eddy_member *member, FILE *out)
{
    const char *change = is_unchanged(revision, member)   ? "unchanged"
                         : saved_engine(revision, member) ? "changed"
                                                          : "new";
    const char *fate = keeps_state(revision, member->driver.group)  ? "keeps its state"
                       : !will_warm(revision, member->driver.group) ? "starts empty"
                       : is_unchanged(revision, member)
                           ? "is warmed from the log with the engines that it is chained to"
                           : "is warmed from the log without output";
    fprintf(out, "engine %s: %s, %s\n", member->key, change, fate);
}

void eddy_revise(struct eddy_snapshot *snapshot, struct eddy_pipeline *rehearsal, struct eddy_recovery *recovery,
                 FILE *out)
{
    struct revision revision = {snapshot, rehearsal, recovery};
    EDDY_EACH (struct eddy_subscription *, each, rehearsal->subscriptions) {
        struct eddy_record *record =
            (*each)->key ? eddy_snapshot_find(snapshot, EDDY_RECORD_SUBSCRIPTION, (*each)->key) : NULL;
        if (record)
            record->is_retired = false;
        else if ((*each)->key)
            inherit(&revision, *each);
    }
    EDDY_EACH (struct eddy_subscription *, each, rehearsal->subscriptions) {
        struct eddy_record *record =
            (*each)->key ? eddy_snapshot_find(snapshot, EDDY_RECORD_SUBSCRIPTION, (*each)->key) : NULL;
        if (record && !keeps_state(&revision, (*each)->driver.group))
            rewind_subscription(&revision, record);
    }
    struct eddy_buffer doomed = {0};
    EDDY_EACH (struct eddy_member *, each, rehearsal->members) {
        struct eddy_record *record = saved_engine(&revision, *each);
        if (out && (*each)->key)
            describe(&revision, *each, out);
        if (record && !keeps_state(&revision, (*each)->driver.group)) {
            rewind_feeds(&revision, record->key);
            eddy_buffer_append(&doomed, &record, sizeof record);
        }
    }
    EDDY_EACH (struct eddy_record *, each, snapshot->records) {
        bool is_engine = (*each)->kind == EDDY_RECORD_ENGINE;
        if ((is_engine || ((*each)->kind == EDDY_RECORD_SUBSCRIPTION && !(*each)->is_retired)) &&
            !is_in_script(&revision, *each)) {
            if (out && is_engine)
                fprintf(out, "engine %s: removed\n", (*each)->key);
            (*each)->is_unexpected = true; /* it stays until the real run has not made it either */
        }
    }
    EDDY_EACH (struct eddy_record *, each, doomed) {
        strike(&revision, *each);
        eddy_snapshot_remove(snapshot, *each);
    }
    eddy_buffer_free(&doomed);
}

int eddy_pipeline_compare(struct eddy_pipeline *rehearsal, FILE *out, struct eddy_error *err)
{
    int partitions = eddy_pipeline_partitions(rehearsal, err);
    if (partitions > 0)
        fprintf(out, "its state is replicated: the host that next takes it over warms the engines that differ\n");
    if (partitions != 0)
        return MIN(partitions, 0);
    struct eddy_snapshot snapshot = {0};
    char *folder = eddy_pipeline_folder(rehearsal->options.space, rehearsal->options.name);
    int status = rehearsal->options.is_fresh ? 0 : eddy_snapshot_load(folder, &snapshot, err);
    if (status >= 0)
        eddy_revise(&snapshot, rehearsal, NULL, out);
    eddy_snapshot_free(&snapshot);
    free(folder);
    return MIN(status, 0);
}
