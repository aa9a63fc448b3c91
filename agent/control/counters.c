#include "agent/control/counters.h"

#include "base/file.h"

#include <dirent.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

#define TERMINATE(array) ((array)[sizeof(array) - 1] = '\0')

static const struct eddy_label label = {"eddystat", 1};
static const char suffix[] = ".counters";

bool eddy_counters_note_error(struct eddy_process_counters *process, const char *text)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    pthread_mutex_lock(&lock);
    bool is_new = strcmp(process->last_error, text) != 0;
    EDDY_SET_TEXT(process->last_error, text);
    pthread_mutex_unlock(&lock);
    return is_new;
}

const char *eddy_role_name(enum eddy_role role)
{
    return (const char *[]){"supervisor", "persister", "worker"}[role];
}

const char *eddy_phase_name(enum eddy_phase phase)
{
    return (const char *[]){"starting", "running", "draining", "stalled", "down"}[phase];
}

struct eddy_process_path eddy_process_path(const struct eddy_namespace *space, enum eddy_role role, const char *name)
{
    struct eddy_process_path path;
    snprintf(path.folder, sizeof path.folder, "%s/agent", eddy_namespace_path(space));
    snprintf(path.stem, sizeof path.stem, "%s%s%s", eddy_role_name(role), role == EDDY_WORKER ? "." : "",
             role == EDDY_WORKER ? name : "");
    return path;
}

static size_t bytes_for(size_t items)
{
    return sizeof(struct eddy_process_counters) + items * sizeof(struct eddy_item_counters);
}

static int open_file(const char *folder, const char *path, struct eddy_error *err)
{
    if (mkdir(folder, 0700) < 0 && errno != EEXIST)
        return eddy_fail_system(err, errno, "cannot make %s", folder);
    if (access(path, F_OK) < 0) {
        int directory = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
        if (directory < 0)
            return eddy_fail_system(err, errno, "cannot open %s", folder);
        int made = eddy_file_create(directory, &label, bytes_for(0), path, err);
        int status = made < 0 ? made : eddy_file_link(made, AT_FDCWD, path, path, err);
        if (made >= 0)
            close(made);
        close(directory);
        if (status < 0 && status != -EEXIST)
            return status;
    }
    return eddy_file_open(AT_FDCWD, path, true, &label, path, err);
}

static int take_file(struct eddy_counters *counters, const char *folder, const char *path, struct eddy_error *err)
{
    EDDY_TRY(counters->file = open_file(folder, path, err));
    EDDY_TRY(eddy_presence_open(&counters->lock, counters->file, err));
    /* A process that was killed closes its socket a moment before its lock goes. */
    if (!eddy_presence_take(&counters->lock, 0, 200 * EDDY_NS_PER_MS))
        return eddy_fail(err, EBUSY, "another process holds %s", path);
    EDDY_TRY(eddy_file_reserve(counters->file, 0, bytes_for(0), path, err));
    counters->process = eddy_file_map(counters->file, 0, bytes_for(EDDY_MAX_ITEMS), true, path, err);
    return counters->process ? 0 : -err->code;
}

struct eddy_counters *eddy_counters_open(const struct eddy_namespace *space, enum eddy_role role, const char *name,
                                         struct eddy_error *err)
{
    struct eddy_counters *counters = eddy_alloc(1, sizeof *counters);
    counters->file = -1;
    pthread_mutex_init(&counters->adding, NULL);
    if (space) {
        struct eddy_process_path at = eddy_process_path(space, role, name);
        char *path = eddy_format("%s/%s%s", at.folder, at.stem, suffix);
        take_file(counters, at.folder, path, err);
        free(path);
    } else {
        void *map = mmap(NULL, bytes_for(EDDY_MAX_ITEMS), PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        counters->process = map == MAP_FAILED ? NULL : map;
        if (!counters->process)
            eddy_fail_system(err, errno, "cannot map the counters");
    }
    struct eddy_process_counters *process = counters->process;
    if (!process) {
        eddy_counters_close(counters);
        return NULL;
    }
    process->item_count = 0;
    process->is_standing_by = false;
    process->restarts += process->pid != 0;
    process->role = role;
    process->pid = getpid();
    process->phase = EDDY_STARTING;
    process->heartbeat = eddy_monotonic_ns();
    process->cores[0] = '\0';
    EDDY_SET_TEXT(process->name, role == EDDY_WORKER ? name : eddy_role_name(role));
    EDDY_SET_TEXT(process->data, space ? eddy_namespace_data(space) : "");
    return counters;
}

void eddy_counters_close(struct eddy_counters *counters)
{
    if (!counters)
        return;
    if (counters->process)
        munmap(counters->process, bytes_for(EDDY_MAX_ITEMS));
    eddy_presence_close(&counters->lock);
    if (counters->file >= 0)
        close(counters->file);
    free(counters);
}

void eddy_counters_remove(const struct eddy_namespace *space, enum eddy_role role, const char *name)
{
    struct eddy_process_path at = eddy_process_path(space, role, name);
    for (const char *const *ending = (const char *[]){".socket", suffix, NULL}; *ending; ending++) {
        char *path = eddy_format("%s/%s%s", at.folder, at.stem, *ending);
        unlink(path);
        free(path);
    }
}

static struct eddy_item_counters *add_item(struct eddy_counters *counters, enum eddy_item_kind kind, const char *name,
                                           struct eddy_error *err)
{
    struct eddy_process_counters *process = counters->process;
    size_t count = process->item_count, index = 0;
    while (index < count && process->items[index].kind != EDDY_ITEM_UNUSED)
        index++;
    if (index == EDDY_MAX_ITEMS) {
        eddy_fail(err, EMFILE, "a pipeline has at most %d engines and subscriptions", EDDY_MAX_ITEMS);
        return NULL;
    }
    struct eddy_item_counters *item = &process->items[index];
    if (counters->file >= 0 && eddy_file_reserve(counters->file, bytes_for(index), sizeof *item, "counters", err) < 0)
        return NULL;
    memset(item, 0, sizeof *item);
    EDDY_SET_TEXT(item->name, name);
    item->kind = kind;
    process->item_count = MAX(count, index + 1);
    return item;
}

struct eddy_item_counters *eddy_counters_add(struct eddy_counters *counters, enum eddy_item_kind kind, const char *name,
                                             struct eddy_error *err)
{
    pthread_mutex_lock(&counters->adding);
    struct eddy_item_counters *item = add_item(counters, kind, name, err);
    pthread_mutex_unlock(&counters->adding);
    return item;
}

static bool is_stopped(int pid)
{
    char path[32];
    snprintf(path, sizeof path, "/proc/%d/stat", pid);
    struct eddy_buffer text = {0};
    struct eddy_error ignored;
    const char *name_end = eddy_file_read(path, &text, &ignored) == 0 ? strrchr(text.data, ')') : NULL;
    bool stopped = name_end && strncasecmp(name_end, ") T", 3) == 0;
    eddy_buffer_free(&text);
    return stopped;
}

static void make_safe(struct eddy_process_counters *copy, size_t items)
{
    copy->item_count = MIN(copy->item_count, items);
    copy->role = MIN(copy->role, EDDY_WORKER);
    copy->phase = MIN(copy->phase, EDDY_DOWN);
    TERMINATE(copy->name), TERMINATE(copy->cores), TERMINATE(copy->data), TERMINATE(copy->last_error);
    for (struct eddy_item_counters *item = copy->items; item < copy->items + copy->item_count; item++) {
        item->kind = item->kind > EDDY_ITEM_ENGINE ? EDDY_ITEM_UNUSED : item->kind;
        TERMINATE(item->name), TERMINATE(item->table), TERMINATE(item->targets), TERMINATE(item->last_error);
    }
}

static int copy_file(const char *path, struct eddy_buffer *copies, struct eddy_error *err)
{
    int file = eddy_file_open(AT_FDCWD, path, false, &label, path, err);
    if (file < 0)
        return file == -ENOENT ? 0 : file;
    size_t size = MIN((size_t)lseek(file, 0, SEEK_END), bytes_for(EDDY_MAX_ITEMS));
    struct eddy_process_counters *copy = eddy_alloc_lines(MAX(size, sizeof *copy));
    ssize_t length = pread(file, copy, size, 0);
    make_safe(copy, length > (ssize_t)sizeof *copy ? (length - sizeof *copy) / sizeof copy->items[0] : 0);
    if (!eddy_byte_is_taken(file, 0))
        copy->phase = EDDY_DOWN;
    else if (eddy_monotonic_ns() - (int64_t)copy->heartbeat > 3 * EDDY_NS_PER_SECOND || is_stopped(copy->pid))
        copy->phase = EDDY_STALLED;
    close(file);
    eddy_buffer_append(copies, &copy, sizeof copy);
    return 0;
}

static int compare_copies(const void *a, const void *b)
{
    const struct eddy_process_counters *left = *(void *const *)a, *right = *(void *const *)b;
    return left->role != right->role ? (int)left->role - (int)right->role : strcmp(left->name, right->name);
}

int eddy_counters_read(const struct eddy_namespace *space, struct eddy_buffer *copies, struct eddy_error *err)
{
    struct eddy_process_path at = eddy_process_path(space, EDDY_SUPERVISOR, NULL);
    DIR *folder = opendir(at.folder);
    if (!folder) /* another user's agent shows nothing of its processes */
        return errno == ENOENT || errno == EACCES ? 0 : eddy_fail_system(err, errno, "cannot list %s", at.folder);
    int status = 0;
    for (const struct dirent *entry; status == 0 && (entry = readdir(folder));) {
        const char *ending = strrchr(entry->d_name, '.');
        char *path = eddy_format("%s/%s", at.folder, entry->d_name);
        status = ending && strcmp(ending, suffix) == 0 ? copy_file(path, copies, err) : 0;
        free(path);
    }
    closedir(folder);
    if (copies->length > 0)
        qsort(copies->data, copies->length / sizeof(void *), sizeof(void *), compare_copies);
    return status;
}

void eddy_counters_free_copies(struct eddy_buffer *copies)
{
    EDDY_EACH (void *, copy, *copies)
        free(*copy);
    eddy_buffer_free(copies);
}
