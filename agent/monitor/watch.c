#include "agent/monitor/watch.h"

#include "agent/control/counters.h"
#include "base/folder.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>
#include <xxhash.h>

struct switch_file {
    struct eddy_label label;
    _Atomic uint64_t word;
};

struct eddy_trace {
    struct eddy_label label;
    _Atomic uint64_t count; /* of hops ever recorded */
    _Alignas(64) struct eddy_hop hops[];
};

static const struct eddy_label switch_label = {"eddywtch", 1}, trace_label = {"eddytrce", 1};
static const char trace_suffix[] = ".trace";

static _Atomic uint64_t never_switched;
_Atomic uint64_t *eddy_watch_switch = &never_switched;

struct path {
    char text[PATH_MAX + EDDY_MAX_TABLE_NAME + 16];
};

static struct path path_of(const struct eddy_namespace *space, const char *name, const char *suffix)
{
    struct path path;
    snprintf(path.text, sizeof path.text, "%s/%s%s", eddy_process_path(space, EDDY_SUPERVISOR, NULL).folder, name,
             suffix);
    return path;
}

/* One that exists is left as it is. */
static int make_file(const struct eddy_namespace *space, const char *path, const struct eddy_label *label,
                     uint64_t bytes, struct eddy_error *err)
{
    if (access(path, F_OK) == 0)
        return 0;
    struct eddy_process_path at = eddy_process_path(space, EDDY_SUPERVISOR, NULL);
    EDDY_TRY(eddy_folder_make(at.folder, err));
    int file = eddy_file_create(eddy_namespace_fd(space), label, bytes, path, err);
    EDDY_TRY(file);
    struct stat folder; /* root may be asking for another user's workers */
    int status = stat(at.folder, &folder) < 0 || fchown(file, folder.st_uid, -1) < 0
                     ? eddy_fail_system(err, errno, "cannot give %s to the agent's user", path)
                     : eddy_file_link(file, AT_FDCWD, path, path, err);
    close(file);
    return status == -EEXIST ? 0 : status;
}

int eddy_watch_attach(const struct eddy_namespace *space, struct eddy_error *err)
{
    struct path path = path_of(space, "watch", "");
    EDDY_TRY(make_file(space, path.text, &switch_label, sizeof(struct switch_file), err));
    int file = eddy_file_open(AT_FDCWD, path.text, true, &switch_label, path.text, err);
    EDDY_TRY(file);
    struct switch_file *mapped = eddy_file_map(file, 0, sizeof *mapped, true, path.text, err);
    close(file);
    if (!mapped)
        return -err->code;
    eddy_watch_switch = &mapped->word;
    return 0;
}

static size_t bytes_for(uint64_t hops)
{
    return sizeof(struct eddy_trace) + hops * sizeof(struct eddy_hop);
}

static uint64_t checksum_of(const struct eddy_hop *hop)
{
    return XXH3_64bits(&hop->table_id, sizeof *hop - sizeof hop->checksum);
}

static int open_trace(const struct eddy_ring *ring, bool writable, struct eddy_error *err)
{
    struct path path = path_of(eddy_ring_namespace(ring), eddy_ring_name(ring), trace_suffix);
    return eddy_file_open(AT_FDCWD, path.text, writable, &trace_label, path.text, err);
}

void eddy_tracer_close(struct eddy_tracer *tracer)
{
    if (tracer->trace)
        munmap(tracer->trace, bytes_for(tracer->capacity));
    *tracer = (struct eddy_tracer){0};
}

bool eddy_tracer_refresh(struct eddy_tracer *tracer, const struct eddy_ring *ring)
{
    uint32_t traces = eddy_watch_traces();
    if (traces == tracer->traces)
        return tracer->trace;
    eddy_tracer_close(tracer);
    tracer->traces = traces;
    struct eddy_error untraced;
    int file = open_trace(ring, true, &untraced);
    if (file < 0)
        return false;
    off_t size = lseek(file, 0, SEEK_END);
    if (size >= (off_t)bytes_for(1)) {
        tracer->capacity = (size - bytes_for(0)) / sizeof(struct eddy_hop);
        tracer->trace = eddy_file_map(file, 0, bytes_for(tracer->capacity), true, "a trace", &untraced);
    }
    close(file);
    if (tracer->trace)
        eddy_populate(tracer->trace, bytes_for(tracer->capacity), true);
    return tracer->trace;
}

void eddy_tracer_record(struct eddy_tracer *tracer, struct eddy_hop *hop)
{
    hop->checksum = checksum_of(hop);
    uint64_t index = atomic_fetch_add_explicit(&tracer->trace->count, 1, memory_order_relaxed);
    tracer->trace->hops[index % tracer->capacity] = *hop;
}

static bool has_traces(const struct eddy_namespace *space)
{
    DIR *folder = opendir(eddy_process_path(space, EDDY_SUPERVISOR, NULL).folder);
    bool found = false;
    for (const struct dirent *entry; folder && !found && (entry = readdir(folder));) {
        const char *ending = strrchr(entry->d_name, '.');
        found = ending && strcmp(ending, trace_suffix) == 0;
    }
    if (folder)
        closedir(folder);
    return found;
}

int eddy_trace_set(const struct eddy_namespace *space, const char *table, uint64_t batches, struct eddy_error *err)
{
    struct path path = path_of(space, table, trace_suffix);
    struct eddy_presence lock = {0};
    EDDY_TRY(eddy_namespace_lock(space, "agent/watch", &lock, err));
    int status = 0;
    if (batches > 0)
        status = make_file(space, path.text, &trace_label, bytes_for(batches), err);
    else if (unlink(path.text) < 0 && errno != ENOENT)
        status = eddy_fail_system(err, errno, "cannot remove %s", path.text);
    uint32_t traces = has_traces(space) ? (uint32_t)eddy_random_id() | 1 : 0;
    atomic_fetch_xor(eddy_watch_switch, eddy_watch_traces() ^ traces); /* leaves the high half alone */
    eddy_presence_close(&lock);
    return status;
}

int eddy_trace_find(const struct eddy_ring *ring, uint64_t offset, struct eddy_hop *hop, struct eddy_error *err)
{
    int file = open_trace(ring, false, err), found = 0;
    EDDY_TRY(file);
    struct eddy_hop hops[256];
    ssize_t length;
    for (off_t at = (off_t)bytes_for(0); !found && (length = pread(file, hops, sizeof hops, at)) > 0; at += length)
        for (size_t i = 0; !found && i < length / sizeof *hop; i++) {
            *hop = hops[i];
            found = hop->table_id == eddy_ring_id(ring) && hop->first <= offset && offset < hop->end &&
                    hop->checksum == checksum_of(hop);
        }
    close(file);
    return found;
}
