/* room.h: freeing slots and heap for new rows, and saying why that cannot be done. */
#ifndef EDDY_RINGBUF_ROOM_H
#define EDDY_RINGBUF_ROOM_H

#include "ringbuf/layout.h"

/* These two are for the holder of the turn. */

/* Whether `rows` and `bytes` of heap fit at the head, after freeing what nobody holds. Sets the tail's limits. */
bool eddy_room_make(struct eddy_ring *ring, uint64_t rows, uint64_t bytes);
/* Wakes the persister to write the rows below `offset`, and with `durable` to sync them. */
void eddy_ask_keeper(struct eddy_ring *ring, uint64_t offset, bool durable);

/* The slots that a claim leaves free for the claims that other publishers may have open. */
uint64_t eddy_room_slack(const struct eddy_ring *ring);
/* Frees the oldest hold if its reader is dead. */
bool eddy_room_reap(struct eddy_ring *ring);
/* Fails with EAGAIN, naming who has the oldest hold. */
int eddy_room_fail_full(const struct eddy_ring *ring, struct eddy_error *err);

/* What to do while waiting, as in a writer's options. */
struct eddy_chore {
    int (*run)(void *context, struct eddy_error *err);
    void *context;
};

/* eddy_ring_sync for a table that is known to have a log. */
int eddy_await_log(struct eddy_ring *ring, uint64_t offset, bool durable, int64_t timeout, struct eddy_chore chore,
                   struct eddy_error *err);

#endif
