#include "ringbuf/log/disk.h"

#include "ringbuf/log/folder.h"

#include <limits.h>
#include <sys/param.h>
#include <unistd.h>

enum { QUEUE_DEPTH = 4 };

static void collect(struct eddy_disk *disk, struct eddy_disk_request *awaited, bool wait)
{
    while (awaited->running) {
        struct io_uring_cqe *completion;
        int status = wait ? io_uring_wait_cqe(&disk->ring, &completion) : io_uring_peek_cqe(&disk->ring, &completion);
        if (status < 0 && !wait)
            return;
        if (status < 0)
            continue; /* interrupted; the kernel still holds the buffer, so there is no giving up */
        struct eddy_disk_request *request = io_uring_cqe_get_data(completion);
        *request = (struct eddy_disk_request){.result = completion->res};
        io_uring_cqe_seen(&disk->ring, completion);
    }
}

/* If the kernel does not take the request, the ring is given up, and the caller does the work itself. */
static bool submit(struct eddy_disk *disk, struct io_uring_sqe *entry, struct eddy_disk_request *request)
{
    io_uring_sqe_set_data(entry, request);
    int status = io_uring_submit(&disk->ring);
    request->running = status == 1;
    if (status != 1) {
        eddy_disk_close(disk);
        disk->refused = status < 0 ? -status : EAGAIN;
    }
    return status == 1;
}

void eddy_disk_open(struct eddy_disk *disk)
{
    *disk = (struct eddy_disk){0};
    disk->refused = -io_uring_queue_init(QUEUE_DEPTH, &disk->ring, 0);
}

void eddy_disk_close(struct eddy_disk *disk)
{
    if (disk->refused)
        return;
    /* Waiting submits nothing, so a request that the kernel did not take stays untaken. */
    collect(disk, &disk->write, true);
    collect(disk, &disk->sync, true);
    io_uring_queue_exit(&disk->ring);
}

void eddy_disk_start_write(struct eddy_disk *disk, int fd, const char *data, size_t size, uint64_t position)
{
    disk->fd = fd;
    disk->data = data;
    disk->size = size;
    disk->position = position;
    disk->write.result = 0;
    if (disk->refused)
        return;
    struct io_uring_sqe *entry = io_uring_get_sqe(&disk->ring);
    io_uring_prep_write(entry, fd, data, MIN(size, INT_MAX), position);
    submit(disk, entry, &disk->write);
}

/* Whatever io_uring left unwritten, for any reason, is written plainly: that ends the job or gives the true cause. */
int eddy_disk_finish_write(struct eddy_disk *disk)
{
    collect(disk, &disk->write, true);
    size_t done = MAX(disk->write.result, 0);
    return eddy_log_pwrite(disk->fd, disk->data + done, disk->size - done, disk->position + done);
}

void eddy_disk_start_sync(struct eddy_disk *disk, int fd)
{
    if (!disk->refused) {
        struct io_uring_sqe *entry = io_uring_get_sqe(&disk->ring);
        io_uring_prep_fsync(entry, fd, IORING_FSYNC_DATASYNC);
        if (submit(disk, entry, &disk->sync))
            return;
    }
    disk->sync.result = fdatasync(fd) < 0 ? -errno : 0;
}

int eddy_disk_finish_sync(struct eddy_disk *disk, bool wait)
{
    collect(disk, &disk->sync, wait);
    return disk->sync.running ? -EINPROGRESS : disk->sync.result;
}
