#include "agent/bridge/place.h"

#include "base/file.h"
#include "base/memory.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static char *path_of(struct eddy_ring *ring, const char *name)
{
    return eddy_format("%s/mirrors/%s", eddy_namespace_data(eddy_ring_namespace(ring)), name);
}

int eddy_mirror_place_save(struct eddy_ring *ring, const struct eddy_mirror_place *place, struct eddy_error *err)
{
    char *folder = path_of(ring, ""), *path = path_of(ring, eddy_ring_name(ring)), *draft = eddy_format("%s.new", path);
    int status = eddy_folder_make(folder, err);
    status = status < 0 ? status : eddy_file_write_synced(draft, place, sizeof *place, err);
    if (status == 0)
        status = rename(draft, path) < 0 ? eddy_fail_system(err, errno, "cannot write %s", path)
                                         : eddy_folder_sync(folder, err);
    free(draft);
    free(path);
    free(folder);
    return status;
}

struct eddy_mirror_place eddy_mirror_place_load(struct eddy_ring *ring)
{
    char *path = path_of(ring, eddy_ring_name(ring));
    struct eddy_buffer bytes = {0};
    struct eddy_error missing;
    struct eddy_mirror_place place = {0};
    if (eddy_file_read(path, &bytes, &missing) == 0 && bytes.length == sizeof place)
        memcpy(&place, bytes.data, sizeof place);
    eddy_buffer_free(&bytes);
    free(path);
    bool outlasts = eddy_ring_settings(ring).kind == EDDY_RING_PERSISTENT;
    bool is_ours = place.local <= eddy_ring_head(ring) && (place.local_id == eddy_ring_id(ring) || outlasts);
    return place.version == EDDY_MIRROR_PLACE_VERSION && is_ours ? place : (struct eddy_mirror_place){0};
}

void eddy_mirror_place_forget(struct eddy_ring *ring)
{
    char *path = path_of(ring, eddy_ring_name(ring));
    unlink(path);
    free(path);
}
