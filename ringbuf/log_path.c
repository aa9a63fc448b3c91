#include "ringbuf/log_path.h"

#include "base/folder.h"

#include <dirent.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>
#include <xxhash.h>

#define GUEST "/tables/.guest-"

static uint64_t tag_of(const struct eddy_namespace *space)
{
    return XXH3_64bits(eddy_namespace_path(space), strlen(eddy_namespace_path(space)));
}

int eddy_logs_claim(const struct eddy_namespace *space, struct eddy_error *err)
{
    char path[PATH_MAX];
    int length = snprintf(path, sizeof path, "%s/namespaces", eddy_namespace_data(space));
    EDDY_TRY(eddy_folder_make(path, err));
    snprintf(path + length, sizeof path - length, "/%016" PRIx64, tag_of(space));
    if (symlink(eddy_namespace_path(space), path) < 0 && errno != EEXIST)
        return eddy_fail_system(err, errno, "cannot make %s", path);
    return 0;
}

static bool is_other_with_table(int links, const char *link, const struct stat *own, const char *table)
{
    char rows[PATH_MAX];
    snprintf(rows, sizeof rows, "%s/%s.rows", link, table);
    struct stat other;
    return link[0] != '.' && fstatat(links, link, &other, 0) == 0 &&
           (other.st_dev != own->st_dev || other.st_ino != own->st_ino) && faccessat(links, rows, F_OK, 0) == 0;
}

bool eddy_log_is_foreign(const struct eddy_namespace *space, const char *table)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/namespaces", eddy_namespace_data(space));
    struct stat own;
    DIR *links = fstat(eddy_namespace_fd(space), &own) == 0 ? opendir(path) : NULL;
    bool is_foreign = false;
    for (const struct dirent *link; links && !is_foreign && (link = readdir(links));)
        is_foreign = is_other_with_table(dirfd(links), link->d_name, &own, table);
    if (links)
        closedir(links);
    return is_foreign;
}

void eddy_log_path(const struct eddy_namespace *space, const char *table, char path[PATH_MAX])
{
    if (eddy_log_is_foreign(space, table))
        snprintf(path, PATH_MAX, "%s" GUEST "%016" PRIx64 "-%s", eddy_namespace_data(space), tag_of(space), table);
    else
        snprintf(path, PATH_MAX, "%s/tables/%s", eddy_namespace_data(space), table);
}

int eddy_log_check_may_persist(const struct eddy_namespace *space, const char *table, const char *path,
                               struct eddy_error *err)
{
    if (!strstr(path, GUEST))
        return 0;
    eddy_fail(err, EBUSY, "table '%s' cannot be persistent here: its log in %s belongs to another namespace's table",
              table, eddy_namespace_data(space));
    return eddy_error_help(err,
                           "loadTable reads that log. To write, use another name or data folder, or the "
                           "namespace that %s/namespaces links to.",
                           eddy_namespace_data(space));
}
