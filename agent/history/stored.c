#include "agent/history/stored.h"

#include "ringbuf/log/log.h"
#include "ringbuf/ring.h"

#include <inttypes.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/param.h>

#define SYNC_PERIOD EDDY_NS_PER_SECOND
#define PERSISTER_PATIENCE (5 * EDDY_NS_PER_SECOND)

struct stored {
    struct eddy_object object;
    struct eddy_namespace *space;
    bool read_only;
    char *path, *stream;
    struct eddy_schema schema;
    pthread_mutex_t batch;          /* held from a batch's first row to its end; guards the rest */
    struct eddy_log_writer *writer; /* paused between batches, so that other processes can write too */
    int64_t sync_due;
};

static const struct eddy_class stored_class;

static const struct eddy_schema *schema_of(struct eddy_object *object)
{
    return &((struct stored *)object)->schema;
}

static struct eddy_log_writer *open_writer(struct stored *table, bool wait, struct eddy_error *err)
{
    struct eddy_log_options options = {
        .schema = &table->schema, .symbols = eddy_process_symbols(), .atomic = true, .wait = wait};
    return eddy_log_writer_open(table->path, &options, err);
}

struct stored_sink {
    struct eddy_staged_sink staged;
    struct stored *table;
    bool in_batch;
};

/* Closing a writer takes back its open batch. */
static int keep_writer_if(struct stored *table, int status)
{
    if (status < 0) {
        eddy_log_writer_close(table->writer);
        table->writer = NULL;
    }
    return status;
}

static int write_rows(struct eddy_sink *sink, const struct eddy_rows *rows, struct eddy_error *err)
{
    struct stored_sink *self = (struct stored_sink *)sink;
    struct stored *table = self->table;
    if (table->read_only)
        return 0;
    if (!self->in_batch) {
        pthread_mutex_lock(&table->batch);
        self->in_batch = true;
        if (table->writer)
            EDDY_TRY(keep_writer_if(table, eddy_log_resume(table->writer, err)));
        else if (!(table->writer = open_writer(table, true, err)))
            return -err->code;
    }
    if (!table->writer)
        return eddy_fail(err, EIO, "an earlier part of this batch could not be written to %s", table->path);
    return keep_writer_if(table, eddy_log_append(table->writer, rows, NULL, err));
}

static int end_batch(struct eddy_sink *sink, struct eddy_error *err)
{
    struct stored_sink *self = (struct stored_sink *)sink;
    struct stored *table = self->table;
    if (!self->in_batch)
        return 0;
    int status = 0;
    if (table->writer) {
        bool sync = eddy_monotonic_ns() >= table->sync_due;
        status = keep_writer_if(table, eddy_log_flush(table->writer, sync, err));
        if (sync)
            table->sync_due = eddy_monotonic_ns() + SYNC_PERIOD;
    }
    if (table->writer)
        eddy_log_pause(table->writer);
    self->in_batch = false;
    pthread_mutex_unlock(&table->batch);
    return status;
}

static void close_sink(struct eddy_sink *sink)
{
    free(((struct stored_sink *)sink)->staged.stage.first);
    free(sink);
}

static struct eddy_sink *open_sink(struct eddy_object *object, struct eddy_error *err)
{
    struct stored *table = (struct stored *)object;
    if (table->stream) {
        eddy_fail(err, EINVAL, "this is the log of stream table '%s', and cannot be appended to", table->stream);
        eddy_error_help(err, "append to the stream table itself.");
        return NULL;
    }
    struct stored_sink *self = eddy_alloc(1, sizeof *self);
    if (eddy_staged_sink_init(&self->staged, &table->schema, err) < 0) {
        free(self);
        return NULL;
    }
    self->table = table;
    self->staged.sink.write = write_rows;
    self->staged.sink.end_batch = end_batch;
    self->staged.sink.close = close_sink;
    return &self->staged.sink;
}

/* A live stream table's newest rows are only in its ring until the persister comes round. A user who may
 * only read the table cannot hurry it. */
static int await_stream(const struct stored *table, struct eddy_error *err)
{
    struct eddy_ring *ring = table->stream ? eddy_ring_attach(table->space, table->stream, EDDY_WRITE, 0, err) : NULL;
    int status = 0;
    if (ring && eddy_ring_settings(ring).kind == EDDY_RING_PERSISTENT)
        status = eddy_ring_sync(ring, eddy_ring_head(ring), false, PERSISTER_PATIENCE, err);
    eddy_ring_close(ring);
    return status;
}

static int copy_blocks(struct eddy_log_reader *reader, const struct eddy_scan *scan, struct eddy_sink *sink,
                       struct eddy_error *err)
{
    uint64_t oldest, end;
    EDDY_TRY(eddy_log_extent(reader, &oldest, &end, err));
    for (size_t i = 0; scan && i < scan->bound_count; i++)
        eddy_log_bound(reader, scan->bounds[i].column, scan->bounds[i].low, scan->bounds[i].high);
    struct eddy_log_block block;
    int status;
    while ((status = eddy_log_read(reader, &block, err)) > 0 && block.offset < end) {
        block.rows.count = MIN(block.rows.count, end - block.offset);
        EDDY_TRY(eddy_sink_write(sink, &block.rows, err));
    }
    return MIN(status, 0);
}

static struct eddy_log_reader *open_reader(const struct stored *table, struct eddy_error *err)
{
    if (await_stream(table, err) < 0)
        return NULL;
    struct eddy_log_reader *reader = eddy_log_reader_open(table->path, eddy_process_symbols(), err);
    if (!reader || eddy_schema_match(eddy_log_schema(reader), &table->schema, err) >= 0)
        return reader;
    eddy_error_prefix(err, "%s has been made anew since it was loaded", table->path);
    eddy_log_reader_close(reader);
    return NULL;
}

static int scan_rows(struct eddy_object *object, const struct eddy_scan *scan, struct eddy_sink *sink,
                     struct eddy_error *err)
{
    struct eddy_log_reader *reader = open_reader((struct stored *)object, err);
    int status = reader ? copy_blocks(reader, scan, sink, err) : -err->code;
    eddy_log_reader_close(reader);
    return status;
}

static void destroy(struct eddy_object *object)
{
    struct stored *table = (struct stored *)object;
    struct eddy_error err;
    const struct eddy_log_progress *progress = table->writer ? eddy_log_progress(table->writer) : NULL;
    if (progress && progress->durable < progress->written &&
        (eddy_log_resume(table->writer, &err) < 0 || eddy_log_flush(table->writer, true, &err) < 0) &&
        err.code != ENOENT)
        eddy_error_print(&err, stderr);
    eddy_log_writer_close(table->writer);
    eddy_namespace_close(table->space);
    eddy_schema_free(&table->schema);
    free(table->path);
    free(table->stream);
    free(table);
}

static const struct eddy_class stored_class = {
    .name = "stored table", .schema = schema_of, .open_sink = open_sink, .scan = scan_rows, .destroy = destroy};

/* Rows that were never synced may have been torn by a power loss. Opening a writer, if none is at work, cuts them. */
static void mend(struct stored *table)
{
    struct eddy_error ignored;
    struct eddy_log_writer *writer = open_writer(table, false, &ignored);
    if (writer && eddy_log_progress(writer)->cut_bytes > 0)
        fprintf(stderr, "warning: cut a torn tail of %" PRIu64 " bytes from %s, at offset %" PRIu64 "\n",
                eddy_log_progress(writer)->cut_bytes, table->path, eddy_log_progress(writer)->appended);
    eddy_log_writer_close(writer);
}

struct eddy_value *eddy_stored_open(const struct eddy_history *history, const char *path, const char *stream,
                                    struct eddy_error *err)
{
    struct stored *table = eddy_alloc(1, sizeof *table);
    *table = (struct stored){.object = {.class = &stored_class},
                             .space = eddy_namespace_retain(history->space),
                             .read_only = history->read_only,
                             .path = eddy_format("%s", path),
                             .stream = stream ? eddy_format("%s", stream) : NULL,
                             .batch = PTHREAD_MUTEX_INITIALIZER};
    struct eddy_value *value EDDY_HELD = eddy_object_new(&table->object);
    struct eddy_log_info info;
    if (await_stream(table, err) < 0 || eddy_log_describe(path, &info, err) < 0)
        return NULL;
    int status = info.scratch ? eddy_fail(err, ENOENT, "%s is a scratch log", path)
                              : eddy_schema_extend(&table->schema, &info.schema, err);
    if (status >= 0 && !table->read_only && info.atomic && info.durable < info.end)
        mend(table);
    eddy_log_info_free(&info);
    return status < 0 ? NULL : eddy_ref(value);
}

bool eddy_history_is_log(const struct eddy_value *table)
{
    return eddy_object_of(table, &stored_class);
}

struct eddy_log_reader *eddy_history_reader(const struct eddy_value *table, struct eddy_error *err)
{
    return open_reader((struct stored *)table->object, err);
}

const char *eddy_history_stream(const struct eddy_value *table)
{
    return ((struct stored *)table->object)->stream;
}
