#include "agent/library.h"

#include "base/memory.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

static int fill(const char *soname, const char *names, void **table, struct eddy_error *err)
{
    void *library = dlopen(soname, RTLD_NOW | RTLD_LOCAL);
    for (void **entry = table; library && *names; names = strchr(names, ' ') + 1) {
        char *name = eddy_copy_text(names, strcspn(names, " "));
        library = (*entry++ = dlsym(library, name)) ? library : NULL;
        free(name);
    }
    if (library)
        return 0;
    table[0] = NULL;
    eddy_fail(err, ENOTSUP, "cannot load a library: %s", dlerror());
    return eddy_error_help(err, "install the package that has %s.", soname);
}

int eddy_library_load(const char *soname, const char *names, void *table, struct eddy_error *err)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    pthread_mutex_lock(&lock);
    int status = *(void **)table ? 0 : fill(soname, names, table, err);
    pthread_mutex_unlock(&lock);
    return status;
}

int eddy_library_left_out(const char *what, const char *feature, struct eddy_error *err)
{
    eddy_fail(err, ENOTSUP, "this build of Eddy has no %s", what);
    return eddy_error_help(err, "build it with the meson option -D%s=enabled.", feature);
}
