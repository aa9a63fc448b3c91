#include "agent/supervisor/children.h"
#include "ringbuf/status.h"

#include <string.h>
#include <sys/stat.h>

static void report_loss(struct eddy_supervisor *supervisor, struct eddy_error *err)
{
    eddy_error_help(err,
                    "the likely cause is the cleanup at logout: set RemoveIPC=no in /etc/systemd/logind.conf, or run "
                    "as a system user. Attached processes go on, and no other can attach until they have all ended.");
    eddy_supervisor_report(supervisor, err);
}

static bool is_watched(const struct eddy_supervisor *supervisor, const char *name)
{
    EDDY_EACH (struct eddy_ring *, ring, supervisor->watched)
        if (strcmp(eddy_ring_name(*ring), name) == 0)
            return true;
    return false;
}

/* Returns whether there is no more to watch. */
static bool check_ring(struct eddy_supervisor *supervisor, struct eddy_ring *ring)
{
    struct eddy_ring_status status;
    struct eddy_error err;
    if (eddy_ring_is_dropped(ring) || eddy_ring_status(ring, &status, &err) < 0)
        return true;
    bool is_deleted = status.deleted;
    eddy_ring_status_free(&status);
    if (is_deleted) {
        eddy_fail(&err, ENOENT, "the files of table '%s' in %s have been deleted while it is in use",
                  eddy_ring_name(ring), eddy_namespace_path(supervisor->options.space));
        report_loss(supervisor, &err);
    }
    return is_deleted;
}

void eddy_files_check(struct eddy_supervisor *supervisor)
{
    struct eddy_namespace *space = supervisor->options.space;
    struct eddy_error err;
    struct stat own;
    if (!supervisor->has_lost_files && fstat(supervisor->counters->file, &own) == 0 && own.st_nlink == 0) {
        supervisor->has_lost_files = true;
        eddy_fail(&err, ENOENT, "the agent's files in %s have been deleted while it runs", eddy_namespace_path(space));
        report_loss(supervisor, &err);
    }
    struct eddy_ring **rings = (struct eddy_ring **)supervisor->watched.data;
    for (size_t i = supervisor->watched.length / sizeof *rings; i-- > 0;) {
        struct eddy_ring *ring = rings[i];
        if (check_ring(supervisor, ring)) {
            eddy_list_remove(&supervisor->watched, ring);
            eddy_ring_close(ring);
        }
    }
    struct eddy_names tables = {0};
    eddy_ring_list(space, &tables, &err);
    for (size_t i = 0; i < tables.count; i++) {
        struct eddy_ring *ring = is_watched(supervisor, tables.names[i])
                                     ? NULL
                                     : eddy_ring_attach(space, tables.names[i], EDDY_READ, 0, &err);
        if (ring)
            eddy_buffer_append(&supervisor->watched, &ring, sizeof ring);
    }
    eddy_names_free(&tables);
}

void eddy_files_forget(struct eddy_supervisor *supervisor)
{
    EDDY_EACH (struct eddy_ring *, ring, supervisor->watched)
        eddy_ring_close(*ring);
    eddy_buffer_free(&supervisor->watched);
}
