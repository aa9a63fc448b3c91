/* place.h: the file in the data folder that ties one offset of a mirror's table to the source's. */
#ifndef EDDY_AGENT_BRIDGE_PLACE_H
#define EDDY_AGENT_BRIDGE_PLACE_H

#include "ringbuf/ring.h"

enum { EDDY_MIRROR_PLACE_VERSION = 1 };

/* The local rows below `local` are those of the source below `remote`. Stored as it lies. */
struct eddy_mirror_place {
    uint64_t version;
    uint64_t request; /* a hash of the table's name and the filter */
    uint64_t source_id, local_id;
    uint64_t remote, local;
};

/* Whole or not at all, and synced. */
int eddy_mirror_place_save(struct eddy_ring *ring, const struct eddy_mirror_place *place, struct eddy_error *err);
/* Its version is 0 if there is none for these rows. */
struct eddy_mirror_place eddy_mirror_place_load(struct eddy_ring *ring);
void eddy_mirror_place_forget(struct eddy_ring *ring);

#endif
