/* A named cursor is a small file that its owner maps. Only the owner stores to it; the log's writer reads it. */
#include "ringbuf/log/folder.h"
#include "ringbuf/log/log.h"

#include <ctype.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>
#include <xxhash.h>

#define CURSOR_MAGIC "EDDYCURS"

struct eddy_log_cursor {
    struct eddy_log_record record; /* with no body: what follows changes a word at a time */
    uint64_t epoch;
    _Atomic uint64_t offset;
};

/* A cursor's name may hold anything, so its file has the readable part and a hash of the whole. */
struct file_name {
    char text[96];
};

static struct file_name file_name(const char *name)
{
    struct file_name file;
    size_t length = strlen(name), kept = MIN(length, 64);
    for (size_t i = 0; i < kept; i++)
        file.text[i] = isascii(name[i]) && isalnum(name[i]) ? name[i] : '_';
    snprintf(file.text + kept, sizeof file.text - kept, "-%016" PRIx64, (uint64_t)XXH3_64bits(name, length));
    return file;
}

static int open_cursors(struct eddy_log_folder *cursors, const char *path, bool make, struct eddy_error *err)
{
    char below[PATH_MAX];
    snprintf(below, sizeof below, "%s/" EDDY_LOG_CURSORS, path);
    return eddy_log_folder_open(cursors, below, make, err);
}

/* Returns the open file. It does not block, whatever another user has put there. */
static int read_cursor(const struct eddy_log_folder *cursors, const char *file, int flags,
                       struct eddy_log_cursor *cursor, struct eddy_error *err)
{
    int fd = eddy_log_file_open(cursors, file, flags | O_NONBLOCK, err);
    EDDY_TRY(fd);
    if (eddy_log_pread(fd, cursor, sizeof *cursor, 0) != sizeof *cursor)
        memset(cursor, 0, sizeof *cursor);
    int status = eddy_log_record_check(cursors, file, CURSOR_MAGIC, &cursor->record, err);
    if (status < 0)
        close(fd);
    return status < 0 ? status : fd;
}

/* Brings the cursor into the log's present epoch. */
static int check_epoch(const char *path, const char *name, struct eddy_log_cursor *cursor, struct eddy_error *err)
{
    struct eddy_log_folder log;
    int status = eddy_log_folder_open(&log, path, false, err);
    if (status >= 0)
        status = eddy_log_epoch_advance(&log, &cursor->epoch, cursor->offset, err);
    eddy_log_folder_close(&log);
    return status < 0 ? eddy_error_prefix(err, "cursor '%s'", name) : 0;
}

/* The file is to be mapped, so whoever else could cut it short could end this process. Closes `fd` if it fails. */
static int require_trusted(const struct eddy_log_folder *cursors, int fd, const char *name, struct eddy_error *err)
{
    struct stat file, folder;
    if (fstat(fd, &file) == 0 && fstat(cursors->fd, &folder) == 0 &&
        (file.st_uid == geteuid() || file.st_uid == folder.st_uid || file.st_uid == 0))
        return fd;
    close(fd);
    eddy_fail(err, EACCES, "cursor '%s' in %s belongs to another user", name, cursors->path);
    return eddy_error_help(err, "choose another name");
}

static int find_or_make(const struct eddy_log_folder *cursors, const char *path, const char *name, uint64_t offset,
                        struct eddy_error *err)
{
    struct eddy_log_cursor cursor;
    int fd = read_cursor(cursors, file_name(name).text, O_RDWR, &cursor, err);
    if (fd != -ENOENT)
        return fd;
    cursor = (struct eddy_log_cursor){.record = eddy_log_record_of(CURSOR_MAGIC, NULL, 0)};
    EDDY_TRY(check_epoch(path, name, &cursor, err));
    cursor.offset = offset;
    EDDY_TRY(eddy_log_file_replace(cursors, file_name(name).text, &cursor, sizeof cursor, true, err));
    return read_cursor(cursors, file_name(name).text, O_RDWR, &cursor, err);
}

struct eddy_log_cursor *eddy_log_cursor_open(const char *path, const char *name, uint64_t *offset,
                                             struct eddy_error *err)
{
    struct eddy_log_folder cursors;
    int fd = open_cursors(&cursors, path, true, err);
    if (fd >= 0)
        fd = find_or_make(&cursors, path, name, *offset, err);
    if (fd >= 0)
        fd = require_trusted(&cursors, fd, name, err);
    eddy_log_folder_close(&cursors);
    if (fd < 0)
        return NULL;
    struct eddy_log_cursor *cursor = mmap(NULL, sizeof *cursor, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (cursor == MAP_FAILED) {
        eddy_fail_system(err, errno, "cannot map cursor '%s' of %s", name, path);
        cursor = NULL;
    } else if (check_epoch(path, name, cursor, err) < 0) {
        eddy_log_cursor_close(cursor);
        cursor = NULL;
    } else {
        *offset = cursor->offset;
    }
    close(fd);
    return cursor;
}

void eddy_log_cursor_save(struct eddy_log_cursor *cursor, uint64_t offset)
{
    atomic_store_explicit(&cursor->offset, offset, memory_order_relaxed);
}

void eddy_log_cursor_close(struct eddy_log_cursor *cursor)
{
    if (cursor)
        munmap(cursor, sizeof *cursor);
}

int eddy_log_cursor_get(const char *path, const char *name, uint64_t *offset, struct eddy_error *err)
{
    struct eddy_log_folder cursors;
    struct eddy_log_cursor cursor = {0};
    int fd = open_cursors(&cursors, path, false, err);
    if (fd >= 0)
        fd = read_cursor(&cursors, file_name(name).text, O_RDONLY, &cursor, err);
    eddy_log_folder_close(&cursors);
    EDDY_TRY(fd);
    close(fd);
    *offset = cursor.offset;
    return check_epoch(path, name, &cursor, err);
}

int eddy_log_cursor_remove(const char *path, const char *name, struct eddy_error *err)
{
    struct eddy_log_folder cursors;
    int status = open_cursors(&cursors, path, false, err);
    if (status >= 0 && unlinkat(cursors.fd, file_name(name).text, 0) < 0)
        status = eddy_fail_system(err, errno, "cannot remove cursor '%s' of %s", name, path);
    eddy_log_folder_close(&cursors);
    return status;
}

struct lowest {
    struct eddy_log_folder cursors;
    uint64_t offset;
};

/* A file that is not a cursor holds nothing back. */
static int lower_to_cursor(void *context, const char *file, struct eddy_error *err)
{
    struct lowest *lowest = context;
    struct eddy_log_cursor cursor;
    int fd = file[0] == '.' ? -ENOENT : read_cursor(&lowest->cursors, file, O_RDONLY, &cursor, err);
    if (fd < 0) /* any reader may have put it there, so only our own troubles count */
        return fd == -EMFILE || fd == -ENFILE || fd == -ENOMEM || fd == -EIO ? fd : 0;
    close(fd);
    lowest->offset = MIN(lowest->offset, cursor.offset);
    return 0;
}

int eddy_log_lowest_cursor(const struct eddy_log_folder *folder, uint64_t *offset, struct eddy_error *err)
{
    struct lowest lowest = {.offset = UINT64_MAX};
    int status = open_cursors(&lowest.cursors, folder->path, false, err);
    if (status >= 0)
        status = eddy_log_folder_each(&lowest.cursors, lower_to_cursor, &lowest, err);
    eddy_log_folder_close(&lowest.cursors);
    *offset = lowest.offset;
    return status == -ENOENT ? 0 : status;
}
