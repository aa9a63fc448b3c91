/* Frames are made in one buffer while the other is written. The index and then the state follow each write. */
#include "ringbuf/log/disk.h"
#include "ringbuf/log/framer.h"
#include "ringbuf/log/tail.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

enum { SEGMENT_BYTES = 64 << 20, WRITE_BYTES = 256 << 10, SYNC_BYTES = 8 << 20 };

struct eddy_log_writer {
    struct eddy_log_options options;
    struct eddy_log_progress progress;
    struct eddy_log_framer framer;
    struct eddy_log_output filling, writing;
    uint64_t stored;   /* the rows below this are in the file, though an atomic log may not show them yet */
    uint64_t synced;   /* and those below this on the disk */
    uint64_t syncing;  /* what the running sync covers; `synced` if none runs */
    uint64_t unsynced; /* bytes written since the last sync began */
    struct eddy_disk disk;
    struct eddy_log_tail tail;
};

static void report(struct eddy_log_writer *writer)
{
    writer->progress.oldest = writer->tail.oldest;
    writer->progress.written = writer->tail.state.written;
    if (!writer->options.scratch)
        writer->progress.durable = writer->tail.state.durable;
    writer->progress.plain_writes = writer->disk.refused;
}

static int attach(struct eddy_log_writer *writer, const char *path, struct eddy_error *err)
{
    EDDY_TRY(eddy_log_tail_open(&writer->tail, path, &writer->options, err));
    eddy_log_framer_restart(&writer->framer);
    writer->progress.appended = writer->stored = writer->synced = writer->syncing = writer->tail.state.written;
    writer->progress.cut_bytes = writer->tail.cut_bytes;
    report(writer);
    return 0;
}

struct eddy_log_writer *eddy_log_writer_open(const char *path, const struct eddy_log_options *options,
                                             struct eddy_error *err)
{
    struct eddy_log_writer *writer = calloc(1, sizeof *writer);
    void *definition = malloc(options->definition.length + 1);
    if (!writer || !definition) {
        free(writer);
        free(definition);
        eddy_fail_system(err, ENOMEM, "cannot write the log %s", path);
        return NULL;
    }
    writer->options = *options;
    writer->options.definition.data = definition;
    if (options->definition.length > 0)
        memcpy(definition, options->definition.data, options->definition.length);
    if (options->segment_bytes == 0)
        writer->options.segment_bytes = SEGMENT_BYTES;
    writer->framer.options = &writer->options;
    eddy_disk_open(&writer->disk);
    if (attach(writer, path, err) >= 0)
        return writer;
    eddy_log_writer_close(writer);
    return NULL;
}

void eddy_log_writer_close(struct eddy_log_writer *writer)
{
    if (!writer)
        return;
    eddy_disk_close(&writer->disk);
    eddy_log_tail_close(&writer->tail);
    eddy_log_framer_free(&writer->framer);
    free(writer->filling.frames.data);
    free(writer->filling.index.data);
    free(writer->writing.frames.data);
    free(writer->writing.index.data);
    free((void *)writer->options.definition.data);
    free(writer);
}

const struct eddy_log_progress *eddy_log_progress(const struct eddy_log_writer *writer)
{
    return &writer->progress;
}

/* Shows readers the rows below `written`. */
static int publish(struct eddy_log_writer *writer, uint64_t written, struct eddy_error *err)
{
    struct eddy_log_tail *tail = &writer->tail;
    struct eddy_log_standing state = tail->state;
    state.written = written;
    state.durable = writer->options.scratch ? written : MIN(writer->synced, written);
    if (written == writer->progress.appended)
        state.flags &= ~(uint64_t)EDDY_LOG_UNBORN;
    if (memcmp(&state, &tail->state, sizeof state) != 0)
        EDDY_TRY(eddy_log_state_write(&tail->folder, tail->state_fd, &state, err));
    tail->state = state;
    report(writer);
    return 0;
}

static int finish_sync(struct eddy_log_writer *writer, bool wait, struct eddy_error *err)
{
    int status = writer->syncing == writer->synced ? 0 : eddy_disk_finish_sync(&writer->disk, wait);
    if (status == -EINPROGRESS)
        return 0;
    if (status < 0)
        return eddy_log_tail_fail(&writer->tail, -status, "sync", err);
    writer->synced = writer->syncing;
    return 0;
}

static int start_sync(struct eddy_log_writer *writer, struct eddy_error *err)
{
    EDDY_TRY(finish_sync(writer, false, err));
    if (writer->options.scratch || writer->syncing != writer->synced || writer->stored == writer->synced)
        return 0;
    struct stat file;
    if (fstat(writer->tail.segment.fd, &file) == 0 && file.st_nlink == 0)
        return eddy_fail(err, ENOENT, "the log %s has been deleted", writer->tail.folder.path);
    writer->syncing = writer->stored;
    writer->unsynced = 0;
    eddy_disk_start_sync(&writer->disk, writer->tail.segment.fd);
    return finish_sync(writer, false, err);
}

static int sync_all(struct eddy_log_writer *writer, struct eddy_error *err)
{
    EDDY_TRY(finish_sync(writer, true, err));
    EDDY_TRY(start_sync(writer, err));
    return finish_sync(writer, true, err);
}

static int finish_write(struct eddy_log_writer *writer, struct eddy_error *err)
{
    struct eddy_log_output *output = &writer->writing;
    const struct eddy_log_segment *segment = &writer->tail.segment;
    if (output->frames.length == 0)
        return 0;
    int status = eddy_disk_finish_write(&writer->disk);
    if (status >= 0)
        status = eddy_log_pwrite(segment->index_fd, output->index.data, output->index.length,
                                 eddy_log_index_position(&segment->layout, output->start.number));
    if (status < 0)
        return eddy_log_tail_fail(&writer->tail, -status, "write", err);
    writer->stored = output->end_offset;
    writer->unsynced += output->frames.length;
    output->frames.length = output->index.length = 0;
    /* Keeping the disk at work leaves little for the sync that a full segment must wait for. */
    if (writer->unsynced >= SYNC_BYTES)
        EDDY_TRY(start_sync(writer, err));
    return writer->options.atomic ? 0 : publish(writer, writer->stored, err);
}

static int start_write(struct eddy_log_writer *writer, struct eddy_error *err)
{
    EDDY_TRY(finish_write(writer, err));
    struct eddy_log_output output = writer->filling;
    writer->filling = writer->writing;
    writer->writing = output;
    if (output.frames.length > 0)
        eddy_disk_start_write(&writer->disk, writer->tail.segment.fd, output.frames.data, output.frames.length,
                              output.start.position);
    return 0;
}

static int write_all(struct eddy_log_writer *writer, struct eddy_error *err)
{
    EDDY_TRY(start_write(writer, err));
    return finish_write(writer, err);
}

/* A segment is whole batches, and is durable before the next exists, so recovery looks at the last one only. */
static int roll(struct eddy_log_writer *writer, uint64_t first, struct eddy_error *err)
{
    struct eddy_log_tail *tail = &writer->tail;
    EDDY_TRY(write_all(writer, err));
    EDDY_TRY(sync_all(writer, err));
    if (writer->options.atomic && fdatasync(tail->state_fd) < 0)
        return eddy_log_tail_fail(tail, errno, "sync the state of", err);
    eddy_log_framer_restart(&writer->framer);
    return eddy_log_tail_add_segment(tail, first, &writer->options, err);
}

static int roll_if_full(struct eddy_log_writer *writer, struct eddy_error *err)
{
    const struct eddy_log_place *end = &writer->tail.segment.next;
    bool full = end->number > 0 && end->position >= writer->options.segment_bytes;
    return full && !writer->tail.mid_batch ? roll(writer, end->offset, err) : 0;
}

static int seal(struct eddy_log_writer *writer, struct eddy_error *err)
{
    if (writer->framer.count == 0)
        return 0;
    EDDY_TRY(roll_if_full(writer, err));
    writer->tail.mid_batch = !EDDY_LOG_ENDS_BATCH(*eddy_log_last_mark(&writer->framer));
    return eddy_log_framer_emit(&writer->framer, &writer->tail.segment, &writer->filling, err);
}

/* Of `count` rows, those up to the last end of a batch that the block has room for; all if they fit or there is none.
 */
static size_t whole_batches(const struct eddy_log_writer *writer, const uint32_t *marks, size_t count)
{
    size_t room = writer->tail.segment.layout.block_rows - writer->framer.count;
    if (!marks || count <= room)
        return count;
    while (room > 0 && !EDDY_LOG_ENDS_BATCH(marks[room - 1]))
        room--;
    bool between = writer->framer.count > 0 && EDDY_LOG_ENDS_BATCH(*eddy_log_last_mark(&writer->framer));
    return room > 0 || between ? room : count;
}

int eddy_log_append(struct eddy_log_writer *writer, const struct eddy_rows *rows, const uint32_t *marks,
                    struct eddy_error *err)
{
    /* A block is sealed only when another row comes, so that a flush can still mark its last. */
    for (size_t done = 0; done < rows->count;) {
        const uint32_t *rest_marks = marks ? marks + done : NULL;
        struct eddy_rows rest = {eddy_row_at(rows, done), rows->stride,
                                 whole_batches(writer, rest_marks, rows->count - done)};
        ssize_t taken = eddy_log_framer_take(&writer->framer, &writer->tail.segment.layout, &rest, rest_marks, err);
        EDDY_TRY((int)taken);
        done += taken;
        writer->progress.appended += taken;
        if (done < rows->count) {
            EDDY_TRY(seal(writer, err));
            if (writer->filling.frames.length >= WRITE_BYTES)
                EDDY_TRY(start_write(writer, err));
        }
    }
    return 0;
}

int eddy_log_flush_soon(struct eddy_log_writer *writer, struct eddy_error *err)
{
    EDDY_TRY(seal(writer, err));
    return start_write(writer, err);
}

int eddy_log_flush(struct eddy_log_writer *writer, bool sync, struct eddy_error *err)
{
    if (writer->options.atomic && writer->framer.count > 0)
        *eddy_log_last_mark(&writer->framer) |= EDDY_LOG_MARK(0, true);
    EDDY_TRY(seal(writer, err));
    EDDY_TRY(write_all(writer, err));
    if (sync)
        EDDY_TRY(sync_all(writer, err));
    EDDY_TRY(publish(writer, writer->stored, err));
    /* Recovery keeps whatever sound frames it finds, except in an atomic log, where the state decides. */
    if (sync && writer->options.atomic && fdatasync(writer->tail.state_fd) < 0)
        return eddy_log_tail_fail(&writer->tail, errno, "sync the state of", err);
    return 0;
}

int eddy_log_sync_soon(struct eddy_log_writer *writer, struct eddy_error *err)
{
    EDDY_TRY(start_sync(writer, err));
    return publish(writer, writer->tail.state.written, err);
}

int eddy_log_trim(struct eddy_log_writer *writer, int64_t before, uint64_t keep, struct eddy_error *err)
{
    /* On a full disk the deleting must come first. */
    EDDY_TRY(eddy_log_tail_trim(&writer->tail, before, keep, err));
    report(writer);
    return roll_if_full(writer, err);
}

int eddy_log_skip(struct eddy_log_writer *writer, uint64_t offset, struct eddy_error *err)
{
    EDDY_TRY(seal(writer, err));
    EDDY_TRY(roll(writer, offset, err));
    writer->progress.appended = writer->stored = writer->synced = writer->syncing = offset;
    return publish(writer, offset, err);
}

void eddy_log_pause(struct eddy_log_writer *writer)
{
    eddy_log_tail_unlock(&writer->tail);
}

int eddy_log_resume(struct eddy_log_writer *writer, struct eddy_error *err)
{
    int unchanged = eddy_log_tail_relock(&writer->tail, err);
    if (unchanged != 0)
        return MIN(unchanged, 0);
    EDDY_TRY(finish_sync(writer, true, err));
    char *path = strdup(writer->tail.folder.path);
    if (!path)
        return eddy_log_tail_fail(&writer->tail, ENOMEM, "write", err);
    eddy_log_tail_close(&writer->tail);
    writer->options.wait = true;
    int status = attach(writer, path, err);
    free(path);
    return status;
}
