/* Turns generated C into a loaded library, through the system's compiler and the user's cache of kernels. */
#ifndef EDDY_SCRIPT_COMPILE_TOOLCHAIN_H
#define EDDY_SCRIPT_COMPILE_TOOLCHAIN_H

#include "base/error.h"
#include "base/memory.h"

#include <stdbool.h>

/* The headers that kernels include, as the build embeds them. The last is zeroed. */
extern const struct eddy_header {
    const char *name, *text;
} eddy_kernel_headers[];

/* A handle for dlsym and dlclose. Unless `may_compile`, a kernel that is not in the cache fails with ENODATA. */
void *eddy_load_kernel(const char *source, bool may_compile, struct eddy_error *err);

/* compiler.c */

/* Appends what tells this compiler and its flags from another. Fails if there is no such program. */
int eddy_compiler_identify(struct eddy_buffer *identity, struct eddy_error *err);
/* Builds a shared library at `output` from one translation unit. */
int eddy_compiler_run(const struct eddy_buffer *unit, const char *output, struct eddy_error *err);

#endif
