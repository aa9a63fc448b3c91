/* snapshotDir: NAME.snapshot is written as NAME.tmp and renamed, and the one before it stays as NAME.old. */
#include "engines/core/internal.h"

#include "base/clock.h"
#include "base/file.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

struct path {
    char text[PATH_MAX + 256];
};

static struct path path_of(const struct eddy_engine *engine, const char *suffix)
{
    struct path path;
    snprintf(path.text, sizeof path.text, "%s/%s.%s", engine->files->folder, engine->name, suffix);
    return path;
}

int eddy_snapshot_files_open(struct eddy_engine *engine, struct eddy_call *call)
{
    const char *folder = eddy_arg_text(call, "snapshotDir", "");
    int64_t interval = eddy_arg_int(call, "snapshotIntervalInMsgCount", 0, 1, INT64_MAX);
    struct stat status;
    if (call->failed || (!folder[0] && !interval))
        return 0;
    if (!folder[0] || !interval)
        return eddy_arg_fail(call, "snapshotDir", "and snapshotIntervalInMsgCount go together: give both or neither");
    if (stat(folder, &status) != 0 || !S_ISDIR(status.st_mode))
        return eddy_arg_fail(call, "snapshotDir", "must be a folder that exists; '%s' is not", folder);
    engine->files = eddy_alloc(1, sizeof *engine->files);
    *engine->files = (struct eddy_snapshot_files){eddy_format("%s", folder), interval, 0, {-1, -1}, EDDY_NULL_INT};
    return 0;
}

void eddy_snapshot_files_free(struct eddy_snapshot_files *files)
{
    if (files)
        free(files->folder);
    free(files);
}

static uint64_t rows_taken(const struct eddy_engine *engine)
{
    return engine->counts.rows_in[0] + engine->counts.rows_in[1];
}

static void note_saved(struct eddy_engine *engine)
{
    engine->files->rows_at_save = rows_taken(engine);
    memcpy(engine->files->saved_ids, engine->message_ids, sizeof engine->message_ids);
}

int eddy_snapshot_files_load(struct eddy_engine *engine, struct eddy_error *err)
{
    if (!engine->files)
        return 0;
    struct path path = path_of(engine, "snapshot");
    if (access(path.text, F_OK) != 0) /* a crash between the two renames */
        path = path_of(engine, "old");
    if (access(path.text, F_OK) != 0)
        return 0;
    struct eddy_buffer bytes = {0};
    int status = eddy_file_read(path.text, &bytes, err);
    if (status == 0 && eddy_engine_load(engine, (eddy_span){bytes.data, bytes.length}, err) < 0) {
        eddy_error_prefix(err, "%s", path.text);
        status = eddy_error_help(err, "remove %s.snapshot and %s.old to start afresh.", engine->name, engine->name);
    }
    eddy_buffer_free(&bytes);
    note_saved(engine);
    return status;
}

int eddy_snapshot_files_after_batch(struct eddy_engine *engine, struct eddy_error *err)
{
    struct eddy_snapshot_files *files = engine->files;
    if (rows_taken(engine) - files->rows_at_save < (uint64_t)files->interval)
        return 0;
    struct path fresh = path_of(engine, "tmp"), current = path_of(engine, "snapshot"), old = path_of(engine, "old");
    struct eddy_buffer bytes = {0};
    eddy_engine_save(engine, &bytes);
    int status = eddy_file_write_synced(fresh.text, bytes.data, bytes.length, err);
    eddy_buffer_free(&bytes);
    EDDY_TRY(status);
    if ((rename(current.text, old.text) != 0 && errno != ENOENT) || rename(fresh.text, current.text) != 0)
        return eddy_fail_system(err, errno, "cannot replace %s", current.text);
    EDDY_TRY(eddy_folder_sync(files->folder, err));
    note_saved(engine);
    files->saved_at = eddy_runtime_now(engine->runtime) / EDDY_NS_PER_MS;
    return 0;
}
