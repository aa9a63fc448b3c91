#include "base/file.h"

#include <fcntl.h>
#include <stdbool.h>
#include <unistd.h>

enum { READ_SIZE = 65536 };

int eddy_file_read(const char *path, struct eddy_buffer *out, struct eddy_error *err)
{
    FILE *file = fopen(path, "re");
    if (!file)
        return eddy_fail_system(err, errno, "cannot open %s", path);
    while (!feof(file) && !ferror(file)) {
        char *room = eddy_buffer_room(out, READ_SIZE);
        out->length += fread(room, 1, READ_SIZE, file);
    }
    out->data[out->length] = '\0';
    int status = ferror(file) ? eddy_fail_system(err, errno, "cannot read %s", path) : 0;
    fclose(file);
    return status;
}

int eddy_file_write_synced(const char *path, const void *bytes, size_t length, struct eddy_error *err)
{
    int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    if (fd < 0)
        return eddy_fail_system(err, errno, "cannot create %s", path);
    bool failed = false;
    for (size_t done = 0; done < length && !failed;) {
        ssize_t written = write(fd, (const char *)bytes + done, length - done);
        failed = written < 0 && errno != EINTR;
        done += written < 0 ? 0 : (size_t)written;
    }
    int status = failed || fdatasync(fd) != 0 ? eddy_fail_system(err, errno, "cannot write %s", path) : 0;
    close(fd);
    return status;
}
