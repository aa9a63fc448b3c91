/* latest.h: copies of each key's last row, for a subscriber that starts from EDDY_LATEST_PER_KEY. */
#ifndef EDDY_SDK_LATEST_H
#define EDDY_SDK_LATEST_H

#include "ringbuf/keys.h"
#include "ringbuf/reader.h"

/* Zeroed, it is empty. */
struct eddy_latest {
    struct eddy_key_table keys; /* an entry's `time` is its copy's address; sorted by offset once all are in */
    size_t count, taken;
};

/* Reads up to the head that the table has now. `columns` are as eddy_key_hash takes them. */
int eddy_latest_gather(struct eddy_latest *latest, struct eddy_ring_reader *reader, const uint32_t *columns,
                       struct eddy_error *err);
/* Gives them one at a time, oldest first. False, having freed them, when there are no more. */
bool eddy_latest_take(struct eddy_latest *latest, struct eddy_delivery *delivery);
void eddy_latest_free(struct eddy_latest *latest);

#endif
