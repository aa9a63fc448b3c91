/* One write and one sync at a time, in the background through io_uring, or at once where that is forbidden. */
#ifndef EDDY_RINGBUF_LOG_DISK_H
#define EDDY_RINGBUF_LOG_DISK_H

#include <liburing.h>
#include <stdbool.h>

struct eddy_disk_request {
    bool running;
    int result; /* as the system call's, or a negative errno */
};

struct eddy_disk {
    struct io_uring ring;
    int refused; /* why io_uring is not in use, as an errno; else 0 */
    struct eddy_disk_request write, sync;
    int fd;
    const char *data;
    size_t size;
    uint64_t position;
};

void eddy_disk_open(struct eddy_disk *disk);
/* Waits for what is running. */
void eddy_disk_close(struct eddy_disk *disk);

/* `data` must last until the write is finished. Finishing returns 0 or a negative errno. */
void eddy_disk_start_write(struct eddy_disk *disk, int fd, const char *data, size_t size, uint64_t position);
int eddy_disk_finish_write(struct eddy_disk *disk);
/* Covers the writes that have been finished. Without `wait`, finishing gives -EINPROGRESS while it runs. */
void eddy_disk_start_sync(struct eddy_disk *disk, int fd);
int eddy_disk_finish_sync(struct eddy_disk *disk, bool wait);

#endif
