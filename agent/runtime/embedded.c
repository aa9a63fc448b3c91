#include "agent/runtime/embedded.h"

#include "agent/persister/persister.h"
#include "base/folder.h"
#include "ringbuf/ring.h"

#include <fcntl.h>
#include <glob.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

/* A younger folder may not have been locked yet. */
enum { ABANDONED_AFTER_SECONDS = 60 };

static int lock_folder(const char *path)
{
    int folder = open(path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    if (folder < 0 || flock(folder, LOCK_EX | LOCK_NB) == 0)
        return folder;
    close(folder);
    return -1;
}

static void remove_abandoned(const char *stem)
{
    char *pattern = eddy_format("%s??????", stem);
    glob_t found = {0};
    glob(pattern, GLOB_NOSORT, NULL, &found);
    for (size_t i = 0; i < found.gl_pathc; i++) {
        struct stat about;
        bool is_old = lstat(found.gl_pathv[i], &about) == 0 && about.st_uid == geteuid() &&
                      time(NULL) - about.st_mtime > ABANDONED_AFTER_SECONDS;
        int lock = is_old ? lock_folder(found.gl_pathv[i]) : -1;
        if (lock >= 0) {
            eddy_folder_remove(found.gl_pathv[i]);
            close(lock);
        }
    }
    globfree(&found);
    free(pattern);
}

static int make_scratch(struct eddy_scratch *scratch, const char *parent, const char *kind, struct eddy_error *err)
{
    char *stem = eddy_format("%s/eddy-%s-%u-", parent, kind, geteuid()), *path = eddy_format("%sXXXXXX", stem);
    remove_abandoned(stem);
    free(stem);
    if (!mkdtemp(path)) {
        eddy_fail_system(err, errno, "cannot make a folder in %s", parent);
        free(path);
        return -err->code;
    }
    *scratch = (struct eddy_scratch){path, lock_folder(path)};
    return 0;
}

int eddy_embedded_prepare(struct eddy_embedded *embedded, const char *data, struct eddy_error *err)
{
    const char *temporary = getenv("TMPDIR");
    EDDY_TRY(make_scratch(&embedded->scratch[0], "/dev/shm", "run", err));
    EDDY_TRY(data ? 0 : make_scratch(&embedded->scratch[1], temporary && *temporary ? temporary : "/tmp", "data", err));
    embedded->space = eddy_namespace_open(embedded->scratch[0].path, data ? data : embedded->scratch[1].path, err);
    if (!embedded->space)
        return -err->code;
    eddy_symbols_use(eddy_namespace_symbols(embedded->space));
    return 0;
}

int eddy_embedded_start(struct eddy_embedded *embedded, const char *name, struct eddy_console console,
                        struct eddy_error *err)
{
    embedded->persister = eddy_persister_start(embedded->space, 0, err);
    struct eddy_pipeline_options options = {.mode = EDDY_EMBEDDED, .name = name, .space = embedded->space};
    embedded->pipeline = embedded->persister ? eddy_pipeline_open(&options, console, err) : NULL;
    return embedded->pipeline ? 0 : -err->code;
}

/* The scratch logs of shared tables do not belong in a data folder that is kept. */
static void drop_tables(struct eddy_namespace *space)
{
    struct eddy_names tables = {0};
    struct eddy_error ignored;
    eddy_ring_list(space, &tables, &ignored);
    for (size_t i = 0; i < tables.count; i++)
        eddy_ring_drop(space, tables.names[i], EDDY_DROP_KEEP_LOG, &ignored);
    eddy_names_free(&tables);
}

int eddy_embedded_close(struct eddy_embedded *embedded, struct eddy_error *err)
{
    eddy_pipeline_close(embedded->pipeline);
    int status = eddy_persister_stop(embedded->persister, err);
    if (embedded->space && !embedded->scratch[1].path)
        drop_tables(embedded->space);
    eddy_namespace_close(embedded->space);
    for (struct eddy_scratch *scratch = embedded->scratch; scratch < embedded->scratch + 2 && scratch->path;
         scratch++) {
        eddy_folder_remove(scratch->path);
        close(scratch->lock);
        free(scratch->path);
    }
    *embedded = (struct eddy_embedded){0};
    return status;
}
