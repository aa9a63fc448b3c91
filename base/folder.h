/* Folders. libeddy may call these: they allocate nothing. */
#ifndef EDDY_BASE_FOLDER_H
#define EDDY_BASE_FOLDER_H

#include "base/error.h"

/* Makes it and its missing parents, for their owner alone, so that they outlast a power cut. */
int eddy_folder_make(const char *path, struct eddy_error *err);
/* Waits until the folder's names are on disk, as they must be after a rename. */
int eddy_folder_sync(const char *path, struct eddy_error *err);
/* With all that is in it, as far as it can. Links are not followed. */
void eddy_folder_remove(const char *path);

#endif
