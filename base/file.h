/* Whole files, for the script runtime and the agent. */
#ifndef EDDY_BASE_FILE_H
#define EDDY_BASE_FILE_H

#include "base/folder.h"
#include "base/memory.h"

/* Appends the file to `out`, and leaves a terminator after it. */
int eddy_file_read(const char *path, struct eddy_buffer *out, struct eddy_error *err);
/* Makes or replaces a file that only its owner may read, and waits until its bytes are on disk. */
int eddy_file_write_synced(const char *path, const void *bytes, size_t length, struct eddy_error *err);

#endif
