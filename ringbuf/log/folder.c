#include "ringbuf/log/folder.h"

#include "base/clock.h"
#include "base/folder.h"
#include "ringbuf/log/log.h"

#include <dirent.h>
#include <fcntl.h>
#include <ftw.h>
#include <inttypes.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>
#include <xxhash.h>

#define STATE_MAGIC "EDDYSTAT"
#define NOTE_MAGIC "EDDYNOTE"

enum { SLACK = 16, MAX_RECORD = 1 << 26, STATE_ATTEMPTS = 20 };

char *eddy_log_room(struct eddy_log_bytes *bytes, size_t more, struct eddy_error *err)
{
    if (!bytes->data || bytes->capacity - bytes->length < more) {
        size_t capacity = MAX(bytes->length + more, bytes->capacity + bytes->capacity / 2);
        char *data = realloc(bytes->data, capacity + SLACK);
        if (!data) {
            eddy_fail_system(err, ENOMEM, "cannot hold %zu bytes of a log", capacity);
            return NULL;
        }
        bytes->data = data;
        bytes->capacity = capacity;
    }
    return bytes->data + bytes->length;
}

int eddy_log_put(struct eddy_log_bytes *bytes, const void *data, size_t size, struct eddy_error *err)
{
    char *room = eddy_log_room(bytes, size, err);
    if (!room)
        return -ENOMEM;
    if (size > 0)
        memcpy(room, data, size);
    bytes->length += size;
    return 0;
}

int eddy_log_folder_open(struct eddy_log_folder *folder, const char *path, bool make, struct eddy_error *err)
{
    *folder = (struct eddy_log_folder){.fd = -1};
    if (make)
        EDDY_TRY(eddy_folder_make(path, err));
    folder->path = strdup(path);
    if (folder->path)
        folder->fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    return folder->fd < 0 ? eddy_fail_system(err, errno, "cannot open the log %s", path) : 0;
}

void eddy_log_folder_close(struct eddy_log_folder *folder)
{
    if (folder->path && folder->fd >= 0)
        close(folder->fd);
    free(folder->path);
    *folder = (struct eddy_log_folder){0};
}

int eddy_log_file_open(const struct eddy_log_folder *folder, const char *name, int flags, struct eddy_error *err)
{
    /* A new file is as private as its folder is now: a grant may have come since that was opened. */
    struct stat status;
    mode_t mode = flags & O_CREAT && fstat(folder->fd, &status) == 0 ? status.st_mode & 0666 : 0600;
    int fd = openat(folder->fd, name, flags | O_CLOEXEC | O_NOFOLLOW, mode);
    return fd >= 0 ? fd : eddy_fail_system(err, errno, "cannot open %s/%s", folder->path, name);
}

int eddy_log_folder_each(const struct eddy_log_folder *folder,
                         int (*visit)(void *context, const char *name, struct eddy_error *err), void *context,
                         struct eddy_error *err)
{
    int fd = eddy_log_file_open(folder, ".", O_RDONLY | O_DIRECTORY, err);
    EDDY_TRY(fd);
    DIR *listing = fdopendir(fd);
    if (!listing) {
        close(fd);
        return eddy_fail_system(err, ENOMEM, "cannot list %s", folder->path);
    }
    int status = 0;
    for (const struct dirent *entry; status >= 0 && (entry = readdir(listing));)
        if (strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0)
            status = visit(context, entry->d_name, err);
    closedir(listing);
    return status;
}

ssize_t eddy_log_pread(int fd, void *data, size_t size, uint64_t position)
{
    size_t done = 0;
    while (done < size) {
        ssize_t got = pread(fd, (char *)data + done, size - done, (off_t)(position + done));
        if (got == 0)
            break;
        if (got < 0 && errno != EINTR)
            return -errno;
        done += MAX(got, 0);
    }
    return (ssize_t)done;
}

int eddy_log_pwrite(int fd, const void *data, size_t size, uint64_t position)
{
    for (size_t done = 0; done < size;) {
        ssize_t put = pwrite(fd, (const char *)data + done, size - done, (off_t)(position + done));
        if (put < 0 && errno != EINTR)
            return -errno;
        done += MAX(put, 0);
    }
    return 0;
}

int eddy_log_file_replace(const struct eddy_log_folder *folder, const char *name, const void *data, size_t size,
                          bool sync, struct eddy_error *err)
{
    char draft[NAME_MAX + 1];
    snprintf(draft, sizeof draft, ".%s", name);
    int fd = eddy_log_file_open(folder, draft, O_WRONLY | O_CREAT | O_TRUNC, err);
    EDDY_TRY(fd);
    int code = -eddy_log_pwrite(fd, data, size, 0);
    if (code == 0 && ((sync && fdatasync(fd) < 0) || renameat(folder->fd, draft, folder->fd, name) < 0 ||
                      (sync && fsync(folder->fd) < 0)))
        code = errno;
    close(fd);
    if (code == 0)
        return 0;
    unlinkat(folder->fd, draft, 0);
    return eddy_fail_system(err, code, "cannot write %s/%s", folder->path, name);
}

struct eddy_log_record eddy_log_record_of(const char *magic, const void *body, size_t size)
{
    struct eddy_log_record record = {.version = EDDY_LOG_VERSION, .size = size, .checksum = XXH3_64bits(body, size)};
    memcpy(record.magic, magic, sizeof record.magic);
    return record;
}

int eddy_log_record_check(const struct eddy_log_folder *folder, const char *name, const char *magic,
                          const struct eddy_log_record *record, struct eddy_error *err)
{
    if (memcmp(record->magic, magic, sizeof record->magic) != 0)
        return eddy_fail(err, EBADMSG, "%s/%s is damaged, or is not a file of an Eddy log", folder->path, name);
    if (record->version != EDDY_LOG_VERSION)
        return eddy_fail(err, EPROTO, "%s/%s has format version %u, and this program reads version %d", folder->path,
                         name, record->version, EDDY_LOG_VERSION);
    return 0;
}

int eddy_log_record_read(const struct eddy_log_folder *folder, const char *name, int fd, const char *magic,
                         struct eddy_log_bytes *body, struct eddy_error *err)
{
    struct eddy_log_record record = {0};
    ssize_t got = eddy_log_pread(fd, &record, sizeof record, 0);
    body->length = 0;
    if (got >= 0) {
        EDDY_TRY(eddy_log_record_check(folder, name, magic, &record, err));
        size_t size = MIN(record.size, MAX_RECORD);
        if (!eddy_log_room(body, size, err))
            return -ENOMEM;
        got = eddy_log_pread(fd, body->data, size, sizeof record);
    }
    if (got < 0)
        return eddy_fail_system(err, (int)-got, "cannot read %s/%s", folder->path, name);
    if (got != record.size || XXH3_64bits(body->data, got) != record.checksum)
        return eddy_fail(err, EBADMSG, "%s/%s is damaged in its first %zu bytes", folder->path, name,
                         sizeof record + got);
    body->length = got;
    return 0;
}

int eddy_log_record_replace(const struct eddy_log_folder *folder, const char *name, const char *magic,
                            const struct eddy_log_bytes *body, bool sync, struct eddy_error *err)
{
    struct eddy_log_record record = eddy_log_record_of(magic, body->data, body->length);
    struct eddy_log_bytes file = {0};
    int status = eddy_log_put(&file, &record, sizeof record, err);
    if (status >= 0)
        status = eddy_log_put(&file, body->data, body->length, err);
    if (status >= 0)
        status = eddy_log_file_replace(folder, name, file.data, file.length, sync, err);
    free(file.data);
    return status;
}

struct state_file {
    struct eddy_log_record record;
    struct eddy_log_standing state;
};

int eddy_log_state_read(const struct eddy_log_folder *folder, int fd, struct eddy_log_standing *state,
                        struct eddy_error *err)
{
    /* A read that meets the writer's overwrite may see parts of both. */
    for (int attempt = 0; attempt < STATE_ATTEMPTS; attempt++) {
        struct state_file file = {0};
        ssize_t got = eddy_log_pread(fd, &file, sizeof file, 0);
        if (got <= 0)
            return eddy_fail_system(err, got ? (int)-got : ENOENT, "cannot read the log %s", folder->path);
        EDDY_TRY(eddy_log_record_check(folder, EDDY_LOG_STATE, STATE_MAGIC, &file.record, err));
        if (file.record.checksum == XXH3_64bits(&file.state, sizeof file.state)) {
            *state = file.state;
            return 0;
        }
        usleep(attempt * attempt * 10);
    }
    return eddy_fail(err, EBADMSG, "%s/%s is damaged", folder->path, EDDY_LOG_STATE);
}

int eddy_log_state_write(const struct eddy_log_folder *folder, int fd, const struct eddy_log_standing *state,
                         struct eddy_error *err)
{
    struct state_file file = {eddy_log_record_of(STATE_MAGIC, state, sizeof *state), *state};
    int status = eddy_log_pwrite(fd, &file, sizeof file, 0);
    return status < 0 ? eddy_fail_system(err, -status, "cannot write %s/%s", folder->path, EDDY_LOG_STATE) : 0;
}

int eddy_log_note_read(const struct eddy_log_folder *folder, const char *name, struct eddy_log_bytes *body,
                       struct eddy_error *err)
{
    body->length = 0;
    int fd = eddy_log_file_open(folder, name, O_RDONLY, err);
    if (fd < 0)
        return fd == -ENOENT ? 0 : fd;
    int status = eddy_log_record_read(folder, name, fd, NOTE_MAGIC, body, err);
    close(fd);
    return status;
}

int eddy_log_note_write(const struct eddy_log_folder *folder, const char *name, const struct eddy_log_bytes *body,
                        bool sync, struct eddy_error *err)
{
    return eddy_log_record_replace(folder, name, NOTE_MAGIC, body, sync, err);
}

int eddy_log_epoch_advance(const struct eddy_log_folder *folder, uint64_t *epoch, uint64_t offset,
                           struct eddy_error *err)
{
    struct eddy_log_bytes epochs = {0};
    int status = eddy_log_note_read(folder, EDDY_LOG_EPOCHS, &epochs, err);
    const uint64_t *cuts = (const uint64_t *)epochs.data;
    size_t count = epochs.length / sizeof *cuts;
    for (size_t i = *epoch; status >= 0 && i < count; i++)
        if (cuts[i] < offset)
            status = eddy_fail(err, ESTALE,
                               "offset %" PRIu64 " is past %" PRIu64 ", where the log %s was cut after a crash; the "
                               "rows in between were lost, and their offsets now belong to others",
                               offset, cuts[i], folder->path);
    if (status >= 0)
        *epoch = count;
    free(epochs.data);
    return status;
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *place)
{
    (void)status, (void)kind, (void)place;
    return remove(path) < 0 && errno != ENOENT ? -1 : 0;
}

int eddy_log_remove(const char *path, struct eddy_error *err)
{
    char aside[PATH_MAX];
    const char *slash = strrchr(path, '/');
    snprintf(aside, sizeof aside, "%.*s.removed-%d-%" PRId64, slash ? (int)(slash + 1 - path) : 0, path, gettid(),
             eddy_monotonic_ns());
    int status = rename(path, aside);
    /* A writer that has not noticed yet may add a file meanwhile. */
    if (status == 0)
        do
            status = nftw(aside, remove_entry, 4, FTW_DEPTH | FTW_PHYS);
        while (status < 0 && errno == ENOTEMPTY);
    return status < 0 ? eddy_fail_system(err, errno, "cannot remove the log %s", path) : 0;
}
