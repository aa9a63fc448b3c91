/* The cache of kernels: a folder that only its user can write, with a library for each hash of source and compiler.
 * Writers: each builds under a name of its own and renames, so a reader sees a whole library or none.
 * Crash:   a library ends with a checksum of itself, and one that fails it is built again. */
#include "script/compile/toolchain.h"

#include "base/folder.h"

#include <dirent.h>
#include <dlfcn.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>
#include <xxhash.h>

enum { UNUSED_SECONDS = 30 * 86400, LARGEST_LIBRARY = 1 << 28 };

/* Appends `text` with each embedded header in the place of its first #include, so that the compiler needs no file. */
static void expand(struct eddy_buffer *unit, const char *text, bool *included)
{
    static const char directive[] = "#include ";
    for (size_t length; *text; text += length) {
        length = strcspn(text, "\n");
        length += text[length] == '\n';
        const struct eddy_header *header = strncmp(text, directive, strlen(directive)) ? NULL : eddy_kernel_headers;
        for (; header && header->name; header++) {
            const char *name = text + strlen(directive) + 1;
            if (strncmp(name, header->name, strlen(header->name)) == 0 && strchr("\">", name[strlen(header->name)]))
                break;
        }
        if (!header || !header->name) {
            eddy_buffer_append(unit, text, length);
        } else if (!included[header - eddy_kernel_headers]) {
            included[header - eddy_kernel_headers] = true;
            expand(unit, header->text, included);
        }
    }
}

static int open_folder(char *path, size_t size, struct eddy_error *err)
{
    const char *base = getenv("XDG_CACHE_HOME"), *home = getenv("HOME");
    bool has_base = base && base[0] == '/';
    if (!has_base && (!home || home[0] != '/'))
        return eddy_fail(err, ENOENT, "there is no folder for the kernel cache; set $XDG_CACHE_HOME");
    if (snprintf(path, size, "%s%s/eddy", has_base ? base : home, has_base ? "" : "/.cache") >= (int)size)
        return eddy_fail(err, ENAMETOOLONG, "the path of the kernel cache is too long");
    EDDY_TRY(eddy_folder_make(path, err));
    struct stat folder;
    if (stat(path, &folder) < 0)
        return eddy_fail_system(err, errno, "cannot open the kernel cache %s", path);
    if (!S_ISDIR(folder.st_mode) || folder.st_uid != geteuid() || folder.st_mode & (S_IWGRP | S_IWOTH))
        return eddy_fail(err, EPERM, "the kernel cache %s must be a folder that only you can write", path);
    return 0;
}

/* The checksum of the first `size` bytes of a file. False if they cannot be read. */
static bool sum_file(int fd, off_t size, uint64_t *sum)
{
    if (size <= 0 || size > LARGEST_LIBRARY)
        return false;
    char *bytes = eddy_alloc((size_t)size, 1);
    bool whole = pread(fd, bytes, (size_t)size, 0) == size;
    *sum = XXH3_64bits(bytes, (size_t)size);
    free(bytes);
    return whole;
}

static bool is_sound(const char *path)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK);
    if (fd < 0)
        return false;
    struct stat file;
    uint64_t stated, sum;
    bool sound = fstat(fd, &file) == 0 && S_ISREG(file.st_mode) && file.st_uid == geteuid() &&
                 sum_file(fd, file.st_size - (off_t)sizeof sum, &sum) &&
                 pread(fd, &stated, sizeof stated, file.st_size - (off_t)sizeof sum) == sizeof stated && stated == sum;
    if (sound)
        futimens(fd, NULL);
    close(fd);
    return sound;
}

static int seal(const char *path, struct eddy_error *err)
{
    int fd = open(path, O_RDWR | O_CLOEXEC);
    if (fd < 0)
        return eddy_fail_system(err, errno, "the C compiler left no library at %s", path);
    off_t size = lseek(fd, 0, SEEK_END);
    uint64_t sum;
    int status = 0;
    if (!sum_file(fd, size, &sum))
        status = eddy_fail(err, EIO, "the C compiler left no library at %s", path);
    else if (pwrite(fd, &sum, sizeof sum, size) != sizeof sum || fchmod(fd, 0600) < 0)
        status = eddy_fail_system(err, errno ? errno : ENOSPC, "cannot write %s", path);
    close(fd);
    return status;
}

/* Also what a killed writer left. */
static void remove_unused(const char *path)
{
    DIR *folder = opendir(path);
    if (!folder)
        return;
    struct stat file;
    for (const struct dirent *entry; (entry = readdir(folder));)
        if (strncmp(entry->d_name, "kernel-", strlen("kernel-")) == 0 &&
            fstatat(dirfd(folder), entry->d_name, &file, AT_SYMLINK_NOFOLLOW) == 0 &&
            file.st_mtime < time(NULL) - UNUSED_SECONDS)
            unlinkat(dirfd(folder), entry->d_name, 0);
    closedir(folder);
}

static int build(const struct eddy_buffer *unit, const char *path, struct eddy_error *err)
{
    char own[PATH_MAX + 8];
    snprintf(own, sizeof own, "%s.XXXXXX", path);
    int fd = mkostemp(own, O_CLOEXEC);
    if (fd < 0)
        return eddy_fail_system(err, errno, "cannot write %s", path);
    close(fd);
    int status = eddy_compiler_run(unit, own, err);
    if (status == 0)
        status = seal(own, err);
    if (status == 0 && rename(own, path) < 0)
        status = eddy_fail_system(err, errno, "cannot write %s", path);
    if (status < 0)
        unlink(own);
    return status;
}

static void *load_unit(const struct eddy_buffer *unit, bool may_compile, struct eddy_error *err)
{
    char folder[PATH_MAX - 64], path[PATH_MAX];
    if (open_folder(folder, sizeof folder, err) < 0)
        return NULL;
    XXH128_hash_t hash = XXH3_128bits(unit->data, unit->length);
    snprintf(path, sizeof path, "%s/kernel-%016jx%016jx.so", folder, (uintmax_t)hash.high64, (uintmax_t)hash.low64);
    if (!is_sound(path)) {
        if ((may_compile ? build(unit, path, err) : eddy_fail(err, ENODATA, "%s is not built", path)) < 0)
            return NULL;
        remove_unused(folder);
    }
    void *library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    if (!library)
        eddy_fail(err, ENOEXEC, "cannot load a kernel: %s", dlerror());
    return library;
}

void *eddy_load_kernel(const char *source, bool may_compile, struct eddy_error *err)
{
    struct eddy_buffer unit = {0};
    void *library = NULL;
    if (eddy_compiler_identify(&unit, err) == 0) {
        uint64_t compiler = XXH3_64bits(unit.data, unit.length);
        unit.length = 0;
        eddy_buffer_printf(&unit, "/* for compiler %016jx */\n", (uintmax_t)compiler);
        size_t header_count = 0;
        while (eddy_kernel_headers[header_count].name)
            header_count++;
        bool *included = eddy_alloc(header_count, sizeof *included);
        expand(&unit, source, included);
        free(included);
        library = load_unit(&unit, may_compile, err);
    }
    eddy_buffer_free(&unit);
    return library;
}
