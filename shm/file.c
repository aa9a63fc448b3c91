#include "shm/file.h"

#include "base/clock.h"

#include <fcntl.h>
#include <inttypes.h>
#include <linux/mman.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

enum { HUGE_PAGE = 2 << 20 };

int eddy_file_create(int directory, const struct eddy_label *label, uint64_t bytes, const char *what,
                     struct eddy_error *err)
{
    int fd = openat(directory, ".", O_TMPFILE | O_RDWR | O_CLOEXEC, 0600);
    if (fd < 0)
        return eddy_fail_system(err, errno, "cannot create %s", what);
    int status = eddy_file_reserve(fd, 0, bytes, what, err);
    if (status == 0 && (fchmod(fd, 0600) < 0 || pwrite(fd, label, sizeof *label, 0) < 0))
        status = eddy_fail_system(err, errno, "cannot create %s", what);
    if (status == 0)
        return fd;
    close(fd);
    return status;
}

int eddy_file_reserve(int fd, uint64_t start, uint64_t bytes, const char *what, struct eddy_error *err)
{
    struct statvfs volume;
    bool bounded = fstatvfs(fd, &volume) == 0 && volume.f_blocks > 0;
    uint64_t available = bounded ? volume.f_bavail * volume.f_frsize : UINT64_MAX;
    /* Asking for what cannot be had would fill the volume for everyone before it failed. */
    int code = bytes > available ? ENOSPC : EINTR;
    while (code == EINTR)
        code = posix_fallocate(fd, (off_t)start, (off_t)bytes);
    if (code != ENOSPC || !bounded)
        return code ? eddy_fail_system(err, code, "cannot reserve %" PRIu64 " bytes for %s", bytes, what) : 0;
    eddy_fail(err, ENOSPC, "no space for %s: it needs %" PRIu64 " bytes, and %" PRIu64 " are available", what, bytes,
              available);
    return eddy_error_help(err, "use a smaller capacity, drop tables, or enlarge /dev/shm (docker: --shm-size)");
}

int eddy_file_link(int fd, int directory, const char *name, const char *what, struct eddy_error *err)
{
    if (linkat(AT_FDCWD, eddy_fd_path(fd).text, directory, name, AT_SYMLINK_FOLLOW) < 0)
        return eddy_fail_system(err, errno, "cannot create %s", what);
    return 0;
}

static int check_label(int fd, const struct eddy_label *label, const char *what, struct eddy_error *err)
{
    struct eddy_label found;
    if (pread(fd, &found, sizeof found, 0) != sizeof found ||
        memcmp(found.magic, label->magic, sizeof found.magic) != 0)
        return eddy_fail(err, EBADMSG, "%s is not one of Eddy's files: its magic word is wrong", what);
    if (found.version != label->version)
        return eddy_fail(err, EPROTO, "%s has format version %" PRIu64 ", and this program reads version %" PRIu64,
                         what, found.version, label->version);
    return 0;
}

int eddy_file_open(int directory, const char *name, bool writable, const struct eddy_label *label, const char *what,
                   struct eddy_error *err)
{
    int fd = openat(directory, name, (writable ? O_RDWR : O_RDONLY) | O_CLOEXEC | O_NONBLOCK);
    if (fd < 0)
        return eddy_fail_system(err, errno, "cannot open %s for %s", what, writable ? "writing" : "reading");
    int status = label ? check_label(fd, label, what, err) : 0;
    if (status == 0)
        return fd;
    close(fd);
    return status;
}

int eddy_file_require(int fd, uint64_t bytes, const char *what, struct eddy_error *err)
{
    struct stat file;
    if (fstat(fd, &file) < 0)
        return eddy_fail_system(err, errno, "cannot read %s", what);
    if ((uint64_t)file.st_size < bytes)
        return eddy_fail(err, EBADMSG, "%s is damaged: it has %jd bytes, not %" PRIu64, what, (intmax_t)file.st_size,
                         bytes);
    return 0;
}

int eddy_file_damaged(const char *what, struct eddy_error *err)
{
    return eddy_fail(err, EBADMSG, "%s is damaged: its header makes no sense", what);
}

static void *map_at(void *address, int fd, uint64_t start, uint64_t bytes, bool writable, const char *what,
                    struct eddy_error *err)
{
    void *mapping = mmap(address, bytes, PROT_READ | (writable ? PROT_WRITE : 0),
                         MAP_SHARED | (address ? MAP_FIXED : 0), fd, (off_t)start);
    if (mapping != MAP_FAILED)
        return mapping;
    eddy_fail_system(err, errno, "cannot map %" PRIu64 " bytes of %s", bytes, what);
    return NULL;
}

void *eddy_file_map(int fd, uint64_t start, uint64_t bytes, bool writable, const char *what, struct eddy_error *err)
{
    return map_at(NULL, fd, start, bytes, writable, what, err);
}

void *eddy_file_map_ring(int fd, uint64_t bytes, uint64_t repeated, bool writable, const char *what,
                         struct eddy_error *err)
{
    uint64_t total = bytes + repeated;
    char *room = eddy_file_map(fd, 0, total + HUGE_PAGE, false, what, err); /* only to reserve the addresses */
    if (!room)
        return NULL;
    size_t lead = -(uintptr_t)room % HUGE_PAGE;
    char *start = room + lead;
    if (lead > 0)
        munmap(room, lead);
    munmap(start + total, HUGE_PAGE - lead);
    if (map_at(start, fd, 0, bytes, writable, what, err) &&
        (repeated == 0 || map_at(start + bytes, fd, bytes - repeated, repeated, writable, what, err)))
        return start;
    munmap(start, total);
    return NULL;
}

void eddy_populate(void *mapping, uint64_t bytes, bool writable)
{
    /* The space is reserved, so where this fails the only cost is the faults. */
    madvise(mapping, bytes, writable ? MADV_POPULATE_WRITE : MADV_POPULATE_READ);
}

void eddy_ask_for_huge_pages(void *mapping, uint64_t bytes)
{
    eddy_populate(mapping, bytes, true);
    madvise(mapping, bytes / HUGE_PAGE * HUGE_PAGE, MADV_COLLAPSE);
}

struct eddy_fd_path eddy_fd_path(int fd)
{
    struct eddy_fd_path path;
    snprintf(path.text, sizeof path.text, "/proc/self/fd/%d", fd);
    return path;
}

uint64_t eddy_random_id(void)
{
    uint64_t id = 0;
    ssize_t filled = getrandom(&id, sizeof id, GRND_NONBLOCK);
    return filled > 0 ? id : (uint64_t)eddy_monotonic_ns(); /* early in a boot there is no entropy yet */
}
