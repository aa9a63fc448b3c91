#include "base/folder.h"

#include <fcntl.h>
#include <ftw.h>
#include <libgen.h>
#include <limits.h>
#include <sys/stat.h>
#include <unistd.h>

int eddy_folder_make(const char *path, struct eddy_error *err)
{
    char copy[PATH_MAX];
    if (snprintf(copy, sizeof copy, "%s", path) >= (int)sizeof copy || path[0] == '\0')
        return eddy_fail(err, EINVAL, "the path of a folder must have 1 to %d bytes", PATH_MAX - 1);
    if (access(path, F_OK) == 0)
        return 0;
    const char *parent = dirname(copy);
    if (errno == ENOENT)
        EDDY_TRY(eddy_folder_make(parent, err));
    if (mkdir(path, 0700) != 0 && errno != EEXIST)
        return eddy_fail_system(err, errno, "cannot make the folder %s", path);
    struct eddy_error unreadable; /* a parent may let us write and not read */
    eddy_folder_sync(parent, &unreadable);
    return 0;
}

int eddy_folder_sync(const char *path, struct eddy_error *err)
{
    int fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    int status = fd < 0 || fsync(fd) != 0 ? eddy_fail_system(err, errno, "cannot sync %s", path) : 0;
    if (fd >= 0)
        close(fd);
    return status;
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *place)
{
    (void)status, (void)kind, (void)place;
    remove(path);
    return 0;
}

void eddy_folder_remove(const char *path)
{
    nftw(path, remove_entry, 16, FTW_DEPTH | FTW_PHYS | FTW_MOUNT);
}
