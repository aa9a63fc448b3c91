#include "ringbuf/log/tail.h"

#include "base/clock.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

int eddy_log_tail_fail(const struct eddy_log_tail *tail, int code, const char *verb, struct eddy_error *err)
{
    return eddy_fail_system(err, code, "cannot %s %s/%s", verb, tail->folder.path,
                            eddy_log_segment_name(tail->segment.start.offset, EDDY_LOG_ROWS).text);
}

/* Returns 0 if the folder was removed before the lock came. */
static int lock(struct eddy_log_tail *tail, bool wait, struct eddy_error *err)
{
    while (flock(tail->folder.fd, LOCK_EX | (wait ? 0 : LOCK_NB)) < 0) {
        if (errno == EWOULDBLOCK)
            return eddy_fail(err, EBUSY, "another process is writing the log %s", tail->folder.path);
        if (errno != EINTR)
            return eddy_fail_system(err, errno, "cannot lock the log %s", tail->folder.path);
    }
    struct stat held, named;
    tail->locked = fstat(tail->folder.fd, &held) == 0 && stat(tail->folder.path, &named) == 0 &&
                   held.st_ino == named.st_ino && held.st_dev == named.st_dev;
    return tail->locked;
}

void eddy_log_tail_unlock(struct eddy_log_tail *tail)
{
    flock(tail->folder.fd, LOCK_UN);
    tail->locked = false;
}

int eddy_log_tail_relock(struct eddy_log_tail *tail, struct eddy_error *err)
{
    int status = lock(tail, true, err);
    if (status <= 0)
        return status < 0 ? status : eddy_fail(err, ENOENT, "the log %s has been removed", tail->folder.path);
    struct eddy_log_standing state;
    struct stat file;
    struct eddy_log_name successor = eddy_log_segment_name(tail->state.written, EDDY_LOG_ROWS);
    EDDY_TRY(eddy_log_state_read(&tail->folder, tail->state_fd, &state, err));
    return state.written == tail->state.written && state.epoch == tail->state.epoch &&
           fstat(tail->segment.fd, &file) == 0 && (uint64_t)file.st_size == tail->segment.next.position &&
           (tail->segment.next.number == 0 || faccessat(tail->folder.fd, successor.text, F_OK, 0) < 0);
}

/* Emptying the file frees its space even while a reader has it open. */
static int delete_segment(const struct eddy_log_folder *folder, uint64_t first, struct eddy_error *err)
{
    struct eddy_log_name name = eddy_log_segment_name(first, EDDY_LOG_ROWS);
    int fd = eddy_log_file_open(folder, name.text, O_WRONLY, err), status = 0;
    EDDY_TRY(fd);
    unlinkat(folder->fd, eddy_log_segment_name(first, EDDY_LOG_INDEX).text, 0);
    struct stat file; /* one that has another link, as in a backup, keeps its bytes */
    if (unlinkat(folder->fd, name.text, 0) < 0 || fstat(fd, &file) < 0 || (file.st_nlink == 0 && ftruncate(fd, 0) < 0))
        status = eddy_fail_system(err, errno, "cannot delete %s/%s", folder->path, name.text);
    close(fd);
    return status;
}

static int delete_all_segments(const struct eddy_log_folder *folder, struct eddy_error *err)
{
    struct eddy_log_bytes firsts = {0};
    ssize_t count = eddy_log_segments(folder, &firsts, err);
    int status = (int)MIN(count, 0);
    for (ssize_t i = 0; status >= 0 && i < count; i++)
        status = delete_segment(folder, ((const uint64_t *)firsts.data)[i], err);
    free(firsts.data);
    return status;
}

int eddy_log_tail_trim(struct eddy_log_tail *tail, int64_t before, uint64_t keep, struct eddy_error *err)
{
    uint64_t cursor;
    EDDY_TRY(eddy_log_lowest_cursor(&tail->folder, &cursor, err));
    struct eddy_log_bytes listed = {0};
    ssize_t count = eddy_log_segments(&tail->folder, &listed, err);
    const uint64_t *firsts = (const uint64_t *)listed.data;
    int status = (int)MIN(count, 0);
    for (ssize_t i = 0; status >= 0 && i + 1 < count && firsts[i + 1] <= MIN(keep, cursor); i++) {
        struct stat file;
        if (fstatat(tail->folder.fd, eddy_log_segment_name(firsts[i], EDDY_LOG_ROWS).text, &file, 0) < 0 ||
            file.st_mtime >= before)
            break;
        status = delete_segment(&tail->folder, firsts[i], err);
        tail->oldest = firsts[i + (status >= 0)];
    }
    free(listed.data);
    return status;
}

static int open_segment(struct eddy_log_tail *tail, uint64_t first, const struct eddy_log_options *options,
                        struct eddy_error *err)
{
    /* A schema with columns is only compared. */
    return eddy_log_segment_open(&tail->segment, &tail->folder, first, true, (struct eddy_schema *)options->schema,
                                 err);
}

int eddy_log_tail_add_segment(struct eddy_log_tail *tail, uint64_t first, const struct eddy_log_options *options,
                              struct eddy_error *err)
{
    EDDY_TRY(eddy_log_segment_create(&tail->folder, first, options->schema, !options->scratch, err));
    return open_segment(tail, first, options, err);
}

/* Walks the frames from the segment's place to the first that is unsound, and ends where the log is to end. Frames
 * wholly below the last durable row are taken on trust: damage there is no torn tail, and readers report it.
 * Returns whether it met a place to end. */
static int find_end(struct eddy_log_tail *tail, bool whole_batches, uint64_t limit, uint64_t file_size,
                    struct eddy_error *err)
{
    struct eddy_log_segment *segment = &tail->segment;
    struct eddy_log_place end = segment->next;
    struct eddy_log_bytes buffer = {0};
    struct eddy_log_frame frame;
    int status, found = end.number == 0;
    while ((status = eddy_log_segment_peek(segment, &frame, err)) >= 0) {
        size_t header_size = segment->layout.header_size, size = header_size + frame.stored_size;
        uint64_t after = frame.offset + frame.rows;
        char *payload = NULL;
        if (after > limit || frame.position + size > file_size)
            break;
        if (after >= tail->state.durable && (status = eddy_log_segment_load(segment, &frame, &buffer, &payload, err)))
            break;
        /* After a failed sync the kernel counts these pages as clean: only writing them again gets them to disk. */
        if (after > tail->state.durable || (frame.rows == 0 && payload)) {
            status = eddy_log_pwrite(segment->fd, payload - header_size, size, frame.position);
            if (status >= 0)
                status = eddy_log_pwrite(segment->index_fd, &frame, header_size,
                                         eddy_log_index_position(&segment->layout, segment->next.number));
            if (status < 0 && eddy_log_tail_fail(tail, -status, "write", err) < 0)
                break;
        }
        eddy_log_segment_pass(segment, &frame);
        if (frame.rows > 0 && (!whole_batches || frame.flags & EDDY_FRAME_ENDS_BATCH)) {
            end = segment->next;
            tail->mid_batch = !(frame.flags & EDDY_FRAME_ENDS_BATCH);
            found = 1;
        }
    }
    free(buffer.data);
    segment->next = end;
    return status < 0 && status != -EBADMSG ? status : found;
}

static int cut_tail(struct eddy_log_tail *tail, const struct eddy_log_options *options, uint64_t limit,
                    struct eddy_error *err)
{
    struct eddy_log_segment *segment = &tail->segment;
    struct stat file, index;
    if (fstat(segment->fd, &file) < 0 || fstat(segment->index_fd, &index) < 0)
        return eddy_log_tail_fail(tail, errno, "examine", err);
    /* Start at the last durable frame, and further back for as long as there is nothing to keep. */
    for (uint64_t from = tail->state.durable, found = 0; !found;) {
        segment->next = segment->start;
        if (from > segment->start.offset)
            eddy_log_segment_seek(segment, from - 1);
        from = segment->next.offset;
        int status = find_end(tail, options->atomic || tail->restoring, limit, file.st_size, err);
        EDDY_TRY(status);
        found = status;
    }
    tail->cut_bytes = file.st_size - segment->next.position;
    off_t index_size = (off_t)eddy_log_index_position(&segment->layout, segment->next.number);
    if (index.st_size > index_size && (ftruncate(segment->index_fd, index_size) < 0 || fsync(segment->index_fd) < 0))
        return eddy_log_tail_fail(tail, errno, "cut the index of", err);
    if (tail->cut_bytes > 0 && ftruncate(segment->fd, (off_t)segment->next.position) < 0)
        return eddy_log_tail_fail(tail, errno, "cut", err);
    return 0;
}

static int begin_epoch(struct eddy_log_tail *tail, uint64_t offset, bool sync, struct eddy_error *err)
{
    struct eddy_log_bytes epochs = {0};
    int status = eddy_log_note_read(&tail->folder, EDDY_LOG_EPOCHS, &epochs, err);
    if (status >= 0)
        status = eddy_log_put(&epochs, &offset, sizeof offset, err);
    if (status >= 0)
        status = eddy_log_note_write(&tail->folder, EDDY_LOG_EPOCHS, &epochs, sync, err);
    tail->state.epoch = epochs.length / sizeof offset;
    free(epochs.data);
    return status;
}

static int store_definition(struct eddy_log_tail *tail, const struct eddy_log_options *options, struct eddy_error *err)
{
    struct eddy_log_bytes stored = {0}, given = {(char *)options->definition.data, options->definition.length, 0};
    bool same = eddy_log_note_read(&tail->folder, EDDY_LOG_DEFINITION, &stored, err) >= 0 &&
                stored.length == given.length && (!given.length || memcmp(stored.data, given.data, given.length) == 0);
    free(stored.data);
    return same ? 0 : eddy_log_note_write(&tail->folder, EDDY_LOG_DEFINITION, &given, !options->scratch, err);
}

/* Returns 1 if the state is known, and 0 if the segments must tell. */
static int open_state(struct eddy_log_tail *tail, struct eddy_error *err)
{
    tail->state_fd = eddy_log_file_open(&tail->folder, EDDY_LOG_STATE, O_RDWR | O_CREAT, err);
    EDDY_TRY(tail->state_fd);
    int status = eddy_log_state_read(&tail->folder, tail->state_fd, &tail->state, err);
    if (status == -ENOENT || status == -EBADMSG)
        return 0;
    EDDY_TRY(status);
    if (tail->state.flags & EDDY_LOG_UNBORN)
        EDDY_TRY(delete_all_segments(&tail->folder, err));
    return 1;
}

static int create(struct eddy_log_tail *tail, const struct eddy_log_options *options, struct eddy_error *err)
{
    uint64_t first = MAX(options->first_offset, tail->state.flags & EDDY_LOG_UNBORN ? 0 : tail->state.written);
    tail->state = (struct eddy_log_standing){first, first, tail->state.epoch, EDDY_LOG_UNBORN, 0};
    tail->oldest = first;
    EDDY_TRY(eddy_log_state_write(&tail->folder, tail->state_fd, &tail->state, err));
    return eddy_log_tail_add_segment(tail, first, options, err);
}

/* Returns whether what it keeps may not be on the disk yet. */
static int recover(struct eddy_log_tail *tail, uint64_t last, bool state_known, const struct eddy_log_options *options,
                   struct eddy_error *err)
{
    EDDY_TRY(open_segment(tail, last, options, err));
    if (state_known && !(tail->state.flags & EDDY_LOG_ATOMIC) != !options->atomic)
        return eddy_fail(err, EINVAL, "%s is the log of a %s table", tail->folder.path,
                         options->atomic ? "stream" : "stored");
    EDDY_TRY(cut_tail(tail, options, options->atomic && state_known ? tail->state.written : UINT64_MAX, err));
    uint64_t end = tail->segment.next.offset;
    if (tail->restoring || !state_known || end < tail->state.written)
        EDDY_TRY(begin_epoch(tail, end, !options->scratch, err));
    return end != tail->state.durable;
}

static int settle(struct eddy_log_tail *tail, const struct eddy_log_options *options, struct eddy_error *err)
{
    int state_known = open_state(tail, err);
    EDDY_TRY(state_known);
    struct eddy_log_bytes firsts = {0};
    ssize_t count = eddy_log_segments(&tail->folder, &firsts, err);
    uint64_t last = count > 0 ? ((const uint64_t *)firsts.data)[count - 1] : 0;
    tail->oldest = count > 0 ? *(const uint64_t *)firsts.data : 0;
    free(firsts.data);
    EDDY_TRY((int)count);
    int unsynced = count > 0 ? recover(tail, last, state_known, options, err) : create(tail, options, err);
    EDDY_TRY(unsynced);
    EDDY_TRY(store_definition(tail, options, err));
    bool raised = tail->state.flags & EDDY_LOG_SCRATCH && !options->scratch;
    if (raised ? syncfs(tail->folder.fd) < 0 : unsynced && !options->scratch && fdatasync(tail->segment.fd) < 0)
        return eddy_log_tail_fail(tail, errno, "sync", err);
    tail->cut_bytes += tail->state.cut_bytes;
    tail->state.cut_bytes = tail->restoring ? tail->cut_bytes : 0;
    tail->state.written = tail->state.durable = tail->segment.next.offset;
    tail->state.flags = options->atomic ? EDDY_LOG_ATOMIC | (tail->state.flags & EDDY_LOG_UNBORN) : 0;
    tail->state.flags |= options->scratch ? EDDY_LOG_SCRATCH : 0;
    EDDY_TRY(eddy_log_state_write(&tail->folder, tail->state_fd, &tail->state, err));
    /* A state that is merely old is harmless; one that calls the log unborn or scratch would have it deleted. */
    if ((raised || (count == 0 && !options->scratch)) && fdatasync(tail->state_fd) < 0)
        return eddy_log_tail_fail(tail, errno, "sync the state of", err);
    return 0;
}

static int open_tail(struct eddy_log_tail *tail, const char *path, const struct eddy_log_options *options,
                     struct eddy_error *err)
{
    while (!tail->locked) {
        eddy_log_folder_close(&tail->folder);
        EDDY_TRY(eddy_log_folder_open(&tail->folder, path, !tail->restoring, err));
        EDDY_TRY(lock(tail, options->wait, err));
    }
    if (!options->is_dropped || !options->is_dropped(options->table))
        return settle(tail, options, err);
    rmdir(path);
    return eddy_fail(err, EPIPE, "the table of the log %s has been dropped", path);
}

int eddy_log_tail_open(struct eddy_log_tail *tail, const char *path, const struct eddy_log_options *options,
                       struct eddy_error *err)
{
    *tail = (struct eddy_log_tail){.state_fd = -1};
    return open_tail(tail, path, options, err);
}

int eddy_log_recover(const char *path, struct eddy_error *err)
{
    struct eddy_log_info info;
    EDDY_TRY(eddy_log_describe(path, &info, err));
    struct eddy_log_options options = {
        .schema = &info.schema, .definition = info.definition, .scratch = info.scratch, .atomic = info.atomic};
    struct eddy_log_tail tail = {.state_fd = -1, .restoring = true};
    int status;
    /* The writer of a table that has just been unloaded takes a moment to notice. */
    int64_t deadline = eddy_monotonic_ns() + 5 * EDDY_NS_PER_SECOND;
    while ((status = open_tail(&tail, path, &options, err)) == -EBUSY && eddy_monotonic_ns() < deadline)
        usleep(1000);
    eddy_log_tail_close(&tail);
    eddy_log_info_free(&info);
    return status;
}

void eddy_log_tail_close(struct eddy_log_tail *tail)
{
    struct eddy_error ignored;
    if (tail->locked && tail->state.flags & EDDY_LOG_ATOMIC) {
        if (tail->state.flags & EDDY_LOG_UNBORN)
            eddy_log_remove(tail->folder.path, &ignored);
        else if (tail->segment.folder && tail->segment.next.offset > tail->state.written)
            cut_tail(tail, &(struct eddy_log_options){.atomic = true}, tail->state.written, &ignored);
    }
    eddy_log_segment_close(&tail->segment);
    if (tail->state_fd >= 0)
        close(tail->state_fd);
    eddy_log_folder_close(&tail->folder);
    *tail = (struct eddy_log_tail){.state_fd = -1};
}
