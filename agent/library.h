/* library.h: a library that few runs need is loaded at its first use, so that no other pays for it or needs it.
 * A file lists the functions that it calls as X(name) X(name) ..., and EDDY_LIBRARY makes a struct of them. */
#ifndef EDDY_AGENT_BRIDGE_LIBRARY_H
#define EDDY_AGENT_BRIDGE_LIBRARY_H

#include "base/error.h"

/* `names` has a space after each. Fills `table`, once, with a pointer for each. */
int eddy_library_load(const char *soname, const char *names, void *table, struct eddy_error *err);
/* Fails with ENOTSUP, for a build without that meson feature. */
int eddy_library_left_out(const char *what, const char *feature, struct eddy_error *err);

#define EDDY_LIBRARY_MEMBER(name) __typeof__(name) *(name);
#define EDDY_LIBRARY_NAME(name) #name " "
#define EDDY_LIBRARY(table, soname, FUNCTIONS) \
    static struct { \
        FUNCTIONS(EDDY_LIBRARY_MEMBER) \
    }(table); \
    static int load_##table(struct eddy_error *err) \
    { \
        return eddy_library_load(soname, FUNCTIONS(EDDY_LIBRARY_NAME), &(table), err); \
    }

#endif
