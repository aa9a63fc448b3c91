#include "agent/persister/scribe.h"

#include "agent/access/access.h"
#include "base/memory.h"
#include "ringbuf/keeper.h"
#include "ringbuf/log/log.h"

#include <inttypes.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

enum { RUN_ROWS = 8192 };

#define FLOOD_PERIOD (5 * EDDY_NS_PER_MS)
#define SYNC_PERIOD (500 * EDDY_NS_PER_MS)
#define RETRY_PERIOD (100 * EDDY_NS_PER_MS)
#define TRIM_PERIOD (5 * EDDY_NS_PER_SECOND)

struct eddy_scribe {
    struct eddy_ring *ring;
    uint64_t segment_bytes;
    pthread_t thread;
    eddy_interrupt interrupt;
    atomic_bool stopping, ended;
    _Atomic uint64_t awaited; /* the offset of the row that is to wake it; UINT64_MAX if none is */

    /* The rest is the thread's own. */
    struct eddy_keeper *keeper;
    struct eddy_log_writer *writer;
    struct eddy_ring_settings settings; /* as the writer was opened with */
    int64_t sync_due, trim_due;
    uint64_t purged; /* the files that were wholly below this offset have been deleted */
    bool failing;
    struct eddy_error error;
    uint32_t *marks;
};

static void report(struct eddy_scribe *scribe)
{
    static atomic_bool said_plain;
    const struct eddy_log_progress *progress = eddy_log_progress(scribe->writer);
    eddy_keeper_report(scribe->keeper, progress->oldest, progress->written, progress->durable);
    eddy_keeper_set_plain_writes(scribe->keeper, progress->plain_writes);
    if (progress->plain_writes && !atomic_exchange(&said_plain, true))
        fprintf(stderr, "note: io_uring is not available (%s), so logs use plain writes\n",
                strerror(progress->plain_writes));
}

static int append(struct eddy_scribe *scribe, const struct eddy_rows *rows, struct eddy_error *err)
{
    struct eddy_rows own = *rows;
    uint32_t *marks = scribe->marks;
    for (size_t i = 0; i < own.count; i++)
        marks[i] = eddy_row_mark(eddy_row_at(&own, i));
    return eddy_log_append(scribe->writer, rows, scribe->marks, err);
}

/* The log has lost rows that it once had, so publishers may be overwriting them: only checked copies will do. */
static int refill(struct eddy_scribe *scribe, uint64_t end, struct eddy_error *err)
{
    const struct eddy_log_progress *progress = eddy_log_progress(scribe->writer);
    struct eddy_ring_reader_options options = {.from = (int64_t)progress->appended, .unlisted = true};
    struct eddy_ring_reader *reader = eddy_ring_reader_open(scribe->ring, &options, err);
    struct eddy_delivery delivery;
    int status = 0;
    while (reader && status >= 0 && progress->appended < end &&
           eddy_ring_read(reader, MIN(end - progress->appended, RUN_ROWS), &delivery, err) > 0)
        status = append(scribe, &delivery.rows, err);
    eddy_ring_reader_close(reader);
    EDDY_TRY(status);
    if (progress->appended == end)
        return eddy_log_flush(scribe->writer, false, err);
    fprintf(stderr, "error: rows %" PRIu64 " to %" PRIu64 " of table '%s' have gone from its log %s\n",
            progress->appended, end - 1, eddy_ring_name(scribe->ring), eddy_ring_log_path(scribe->ring));
    return eddy_log_skip(scribe->writer, end, err);
}

static bool is_dropped(const void *ring)
{
    return eddy_ring_is_dropped(ring);
}

static int open_log(struct eddy_scribe *scribe, const struct eddy_keeper_state *state, struct eddy_error *err)
{
    const char *path = eddy_ring_log_path(scribe->ring);
    struct eddy_log_options options = {
        .schema = eddy_ring_schema(scribe->ring),
        .symbols = eddy_namespace_symbols(eddy_ring_namespace(scribe->ring)),
        .definition = {&scribe->settings, sizeof scribe->settings},
        .first_offset = MAX(state->first, state->written),
        .segment_bytes = scribe->segment_bytes,
        .uncompressed = scribe->settings.uncompressed,
        .scratch = scribe->settings.kind != EDDY_RING_PERSISTENT,
        .is_dropped = is_dropped,
        .table = scribe->ring,
    };
    if (eddy_access_update_log(scribe->ring, err) < 0) /* no reason to stop keeping rows */
        eddy_error_print(err, stderr);
    scribe->writer = eddy_log_writer_open(path, &options, err);
    if (!scribe->writer)
        return -err->code;
    const struct eddy_log_progress *progress = eddy_log_progress(scribe->writer);
    if (progress->appended > state->head)
        return eddy_fail(err, EEXIST,
                         "the log %s ends at offset %" PRIu64 ", past this table's %" PRIu64
                         ": it is an earlier table's",
                         path, progress->appended, state->head);
    if (progress->cut_bytes > 0 && !scribe->failing)
        fprintf(stderr, "warning: cut a torn tail of %" PRIu64 " bytes from the log %s, at offset %" PRIu64 "\n",
                progress->cut_bytes, path, progress->appended);
    scribe->trim_due = 0;
    return progress->appended < state->written ? refill(scribe, state->written, err) : 0;
}

static void close_log(struct eddy_scribe *scribe)
{
    eddy_log_writer_close(scribe->writer);
    scribe->writer = NULL;
}

/* Gives the ring back a quarter at a time, so that publishers fill one part while another is written. In a flood it
 * follows the head until `deadline`, since stopping means waiting for the last write with nothing to do. */
static int copy_rows(struct eddy_scribe *scribe, uint64_t end, int64_t deadline, struct eddy_error *err)
{
    const struct eddy_log_progress *progress = eddy_log_progress(scribe->writer);
    uint64_t part = MAX(eddy_ring_capacity(scribe->ring) / 4, 1), begun = progress->appended;
    while (progress->appended < end) {
        struct eddy_delivery delivery;
        uint64_t written = progress->written;
        int status = eddy_keeper_read(scribe->keeper, progress->appended, RUN_ROWS, &delivery, err);
        if (status <= 0)
            return status;
        EDDY_TRY(append(scribe, &delivery.rows, err));
        if (progress->appended - begun >= part && progress->appended < end) {
            EDDY_TRY(eddy_log_flush_soon(scribe->writer, err));
            begun = progress->appended;
            if (eddy_monotonic_ns() < deadline)
                end = eddy_ring_head(scribe->ring);
        }
        if (progress->written != written)
            report(scribe);
    }
    return 0;
}

static int trim(struct eddy_scribe *scribe, int64_t now, struct eddy_error *err)
{
    int64_t minutes = MIN(scribe->settings.retention_minutes, INT32_MAX);
    if (minutes <= 0)
        scribe->trim_due = EDDY_NEVER;
    if (now < scribe->trim_due)
        return 0;
    scribe->trim_due = now + TRIM_PERIOD;
    return eddy_log_trim(scribe->writer, time(NULL) - 60 * minutes, UINT64_MAX, err);
}

static int delete_purged(struct eddy_scribe *scribe, uint64_t unwanted, struct eddy_error *err)
{
    unwanted = MIN(unwanted, eddy_log_progress(scribe->writer)->written);
    if (unwanted <= scribe->purged)
        return 0;
    EDDY_TRY(eddy_log_trim(scribe->writer, INT64_MAX, unwanted, err));
    scribe->purged = unwanted;
    return 0;
}

/* Does what is due, and says by when there will be more. */
static int serve(struct eddy_scribe *scribe, bool last, int64_t *due, struct eddy_error *err)
{
    if (!scribe->keeper && !(scribe->keeper = eddy_keeper_open(scribe->ring, err)))
        return -err->code;
    struct eddy_ring_settings settings = eddy_ring_settings(scribe->ring);
    if (memcmp((const char *)&settings, (const char *)&scribe->settings, sizeof settings) != 0)
        close_log(scribe);
    memcpy(&scribe->settings, &settings, sizeof settings);
    bool persistent = settings.kind == EDDY_RING_PERSISTENT;
    struct eddy_keeper_state state = eddy_keeper_state(scribe->keeper);
    if (!persistent && state.wanted_written <= state.written)
        return 0;

    if (!scribe->writer)
        EDDY_TRY(open_log(scribe, &state, err));
    const struct eddy_log_progress *progress = eddy_log_progress(scribe->writer);
    int64_t now = eddy_monotonic_ns();
    EDDY_TRY(trim(scribe, now, err));
    EDDY_TRY(delete_purged(scribe, state.unwanted, err));
    EDDY_TRY(copy_rows(scribe, state.head, now + FLOOD_PERIOD, err));
    bool sync = persistent && (last || settings.flush_batches || state.wanted_durable > progress->durable);
    EDDY_TRY(eddy_log_flush(scribe->writer, sync, err));
    *due = scribe->trim_due;
    if (persistent && progress->durable < progress->written) {
        if (now >= scribe->sync_due) {
            EDDY_TRY(eddy_log_sync_soon(scribe->writer, err));
            scribe->sync_due = now + SYNC_PERIOD;
        }
        *due = scribe->sync_due;
    }
    report(scribe);
    if (persistent)
        scribe->awaited = progress->appended;
    return 0;
}

/* Nothing is lost by a failure: the ring keeps what the log lacks, and its publishers wait and are told why. */
static void note_outcome(struct eddy_scribe *scribe, const struct eddy_error *failure)
{
    const char *name = eddy_ring_name(scribe->ring);
    if (failure && (!scribe->failing || failure->code != scribe->error.code))
        fprintf(stderr, "error: table '%s': %s\n", name, failure->message);
    if (!failure && scribe->failing)
        fprintf(stderr, "note: table '%s' is being logged again\n", name);
    if (scribe->keeper)
        eddy_keeper_set_error(scribe->keeper, failure);
    scribe->failing = failure;
    if (failure)
        scribe->error = *failure;
}

static void *run(void *argument)
{
    struct eddy_scribe *scribe = argument;
    for (bool first = true;; first = false) {
        scribe->interrupt = 0;
        scribe->awaited = UINT64_MAX;
        bool last = scribe->stopping;
        int64_t due = EDDY_NEVER;
        struct eddy_error err;
        int status = eddy_ring_is_dropped(scribe->ring) ? 0 : serve(scribe, last, &due, &err);
        if (eddy_ring_is_dropped(scribe->ring)) {
            scribe->failing = false;
            break;
        }
        if (status < 0) {
            close_log(scribe);
            due = eddy_monotonic_ns() + RETRY_PERIOD;
        }
        /* A predecessor that is still closing the table or its log is no news. */
        if ((status < 0 || scribe->failing || first) && !(first && !last && status == -EBUSY))
            note_outcome(scribe, status < 0 ? &err : NULL);
        if (last)
            break;
        /* Publishers that wait for a failing log would only make it fail faster. */
        if (status < 0)
            eddy_sleep_on(&(struct eddy_armed){&scribe->interrupt, 0}, 1, due);
        else
            eddy_keeper_wait(&scribe->keeper, 1, due == EDDY_NEVER ? due : MAX(due - eddy_monotonic_ns(), 0),
                             &scribe->interrupt);
    }
    close_log(scribe);
    eddy_keeper_close(scribe->keeper);
    scribe->ended = true;
    return NULL;
}

static void free_scribe(struct eddy_scribe *scribe)
{
    eddy_ring_close(scribe->ring);
    free(scribe->marks);
    free(scribe);
}

struct eddy_scribe *eddy_scribe_start(struct eddy_ring *ring, uint64_t segment_bytes, struct eddy_error *err)
{
    struct eddy_scribe *scribe = eddy_alloc(1, sizeof *scribe);
    scribe->ring = eddy_ring_retain(ring);
    scribe->segment_bytes = segment_bytes;
    scribe->marks = eddy_realloc(NULL, RUN_ROWS, sizeof *scribe->marks);
    int code = pthread_create(&scribe->thread, NULL, run, scribe);
    if (code == 0)
        return scribe;
    eddy_fail_system(err, code, "cannot start a thread to log table '%s'", eddy_ring_name(ring));
    free_scribe(scribe);
    return NULL;
}

struct eddy_ring *eddy_scribe_ring(const struct eddy_scribe *scribe)
{
    return scribe->ring;
}

bool eddy_scribe_poll(struct eddy_scribe *scribe)
{
    if (eddy_ring_head(scribe->ring) > scribe->awaited)
        eddy_interrupt_raise(&scribe->interrupt);
    return !scribe->ended;
}

void eddy_scribe_stop(struct eddy_scribe *scribe)
{
    scribe->stopping = true;
    eddy_interrupt_raise(&scribe->interrupt);
}

int eddy_scribe_join(struct eddy_scribe *scribe, struct eddy_error *err)
{
    pthread_join(scribe->thread, NULL);
    int status = 0;
    if (scribe->failing && scribe->settings.kind == EDDY_RING_PERSISTENT)
        status = eddy_fail(err, scribe->error.code, "table '%s' is not wholly in its log: %s",
                           eddy_ring_name(scribe->ring), scribe->error.message);
    free_scribe(scribe);
    return status;
}
