#include "shm/namespace.h"

#include "base/folder.h"
#include "shm/dictionary.h"

#include <dirent.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <pwd.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>
#include <xxhash.h>

struct eddy_namespace {
    struct eddy_dictionary dictionary;
    atomic_size_t references;
    int fd;
    char path[PATH_MAX], data[PATH_MAX];
};

static const char *setting(const char *name)
{
    const char *value = getenv(name);
    return value && *value ? value : NULL;
}

static int open_directory(struct eddy_namespace *space, const char *path, struct eddy_error *err)
{
    char own[64];
    snprintf(own, sizeof own, "/dev/shm/eddy-%u", geteuid());
    const char *wanted = path ? path : own;
    if (access(wanted, F_OK) < 0)
        EDDY_TRY(eddy_folder_make(wanted, err));
    if (!realpath(wanted, space->path))
        return eddy_fail_system(err, errno, "cannot open the namespace %s", wanted);
    space->fd = open(space->path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    struct stat directory;
    if (space->fd < 0 || fstat(space->fd, &directory) < 0)
        return eddy_fail_system(err, errno, "cannot open the namespace %s for reading", wanted);
    /* Anyone can make a directory under /dev/shm. */
    if (!path && directory.st_uid != geteuid())
        return eddy_fail(err, EACCES, "the namespace %s belongs to another user; set EDDY_DIR", wanted);
    return 0;
}

/* The hash keeps apart namespaces whose directories have one name. */
static int print_default_data(struct eddy_namespace *space)
{
    const char *state = setting("XDG_STATE_HOME"), *home = setting("HOME");
    struct passwd user, *found = NULL;
    char user_text[4096];
    if (!state && !home) {
        getpwuid_r(geteuid(), &user, user_text, sizeof user_text, &found);
        home = found ? found->pw_dir : "";
    }
    return snprintf(space->data, PATH_MAX, "%s%s/eddy/%.64s-%08" PRIx32, state ? state : home,
                    state ? "" : "/.local/state", strrchr(space->path, '/') + 1,
                    (uint32_t)XXH3_64bits(space->path, strlen(space->path)));
}

static int choose_data(struct eddy_namespace *space, const char *data, struct eddy_error *err)
{
    char here[PATH_MAX] = "";
    if (data && data[0] != '/' && !getcwd(here, sizeof here))
        return eddy_fail_system(err, errno, "cannot find the data folder %s", data);
    int length =
        data ? snprintf(space->data, PATH_MAX, "%s%s%s", here, here[0] ? "/" : "", data) : print_default_data(space);
    if (length >= PATH_MAX - 2 * NAME_MAX)
        return eddy_fail(err, ENAMETOOLONG, "the path of the data folder is too long: %.200s...", space->data);
    return 0;
}

struct eddy_namespace *eddy_namespace_open(const char *path, const char *data, struct eddy_error *err)
{
    struct eddy_namespace *space = calloc(1, sizeof *space);
    if (!space) {
        eddy_fail_system(err, ENOMEM, "cannot open a namespace");
        return NULL;
    }
    space->references = 1;
    space->fd = space->dictionary.fd = -1;
    if (open_directory(space, path ? path : setting("EDDY_DIR"), err) == 0 &&
        choose_data(space, data ? data : setting("EDDY_DATA"), err) == 0 &&
        eddy_dictionary_open(&space->dictionary, space->fd, space->path, err) == 0)
        return space;
    eddy_namespace_close(space);
    return NULL;
}

struct eddy_namespace *eddy_namespace_retain(struct eddy_namespace *space)
{
    space->references++;
    return space;
}

void eddy_namespace_close(struct eddy_namespace *space)
{
    if (!space || --space->references > 0)
        return;
    eddy_dictionary_close(&space->dictionary);
    if (space->fd >= 0)
        close(space->fd);
    free(space);
}

const char *eddy_namespace_path(const struct eddy_namespace *space)
{
    return space->path;
}

const char *eddy_namespace_data(const struct eddy_namespace *space)
{
    return space->data;
}

int eddy_namespace_fd(const struct eddy_namespace *space)
{
    return space->fd;
}

struct eddy_symbols *eddy_namespace_symbols(const struct eddy_namespace *space)
{
    return (struct eddy_symbols *)&space->dictionary.symbols;
}

uint64_t eddy_namespace_id(const struct eddy_namespace *space)
{
    return space->dictionary.header->id;
}

eddy_interrupt *eddy_namespace_news(const struct eddy_namespace *space)
{
    return space->dictionary.writable ? &space->dictionary.header->news : NULL;
}

int eddy_namespace_lock(const struct eddy_namespace *space, const char *name, struct eddy_presence *lock,
                        struct eddy_error *err)
{
    *lock = (struct eddy_presence){0};
    if (!space->dictionary.writable)
        return eddy_fail(err, EACCES, "changing '%s' needs write access to %s", name, space->dictionary.path);
    EDDY_TRY(eddy_presence_open(lock, space->dictionary.fd, err));
    if (eddy_presence_take(lock, eddy_byte_for(name, 0), EDDY_NEVER))
        return 0;
    eddy_fail_system(err, errno, "cannot lock %s", space->dictionary.path);
    eddy_presence_close(lock);
    return -err->code;
}

static int open_parent(const struct eddy_namespace *space)
{
    return openat(space->fd, "..", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
}

static uint64_t in_use_byte(const struct eddy_namespace *space, const char *name)
{
    return eddy_byte_for(name, eddy_byte_for(space->path, 0));
}

void eddy_namespace_mark_in_use(const struct eddy_namespace *space, const char *name, struct eddy_presence *mark)
{
    int parent = open_parent(space);
    if (parent < 0)
        return;
    struct eddy_error ignored;
    if (eddy_presence_open(mark, parent, &ignored) == 0)
        eddy_presence_share(mark, in_use_byte(space, name), 0);
    close(parent);
}

bool eddy_namespace_is_in_use(const struct eddy_namespace *space, const char *name)
{
    int parent = open_parent(space);
    if (parent < 0)
        return false;
    bool in_use = eddy_byte_is_taken(parent, in_use_byte(space, name));
    close(parent);
    return in_use;
}

int eddy_compare_names(const void *a, const void *b)
{
    return strcmp(*(char *const *)a, *(char *const *)b);
}

int eddy_namespace_list(const struct eddy_namespace *space, const char *suffix, struct eddy_names *names,
                        struct eddy_error *err)
{
    *names = (struct eddy_names){0};
    struct dirent **entries;
    int count = scandirat(space->fd, ".", &entries, NULL, NULL);
    if (count < 0)
        return eddy_fail_system(err, errno, "cannot list %s", space->path);
    /* Each name takes the place of its entry, which is large enough. */
    names->names = (char **)entries;
    for (int i = 0; i < count; i++) {
        const char *file = entries[i]->d_name;
        ptrdiff_t length = (ptrdiff_t)strlen(file) - (ptrdiff_t)strlen(suffix);
        if (length > 0 && file[0] != '.' && strcmp(file + length, suffix) == 0) {
            char *name = memmove(entries[i], file, length);
            name[length] = '\0';
            names->names[names->count++] = name;
        } else {
            free(entries[i]);
        }
    }
    if (names->count > 0)
        qsort(names->names, names->count, sizeof *names->names, eddy_compare_names);
    return 0;
}

void eddy_names_free(struct eddy_names *names)
{
    for (size_t i = 0; i < names->count; i++)
        free(names->names[i]);
    free(names->names);
    *names = (struct eddy_names){0};
}
