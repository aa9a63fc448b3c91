/* Finds what a pipeline goes on from: its own snapshot, another host's, or nothing. */
#include "agent/recovery/state.h"
#include "agent/runtime/strand.h"
#include "base/folder.h"

#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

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
    eddy_recovery_expect_claims(pipeline);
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
