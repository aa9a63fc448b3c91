/* cursors.h: taking, holding and reaping subscribers' cursors. */
#ifndef EDDY_RINGBUF_CURSORS_H
#define EDDY_RINGBUF_CURSORS_H

#include "ringbuf/layout.h"

/* A holder is a cursor's index, or one of these. */
enum { EDDY_HOLDER_NONE = -1, EDDY_HOLDER_LOG = -2 };

struct eddy_hold {
    uint64_t offset; /* EDDY_NO_HOLD if there is none */
    int holder;
};

size_t eddy_cursors_used(const struct eddy_ring *ring);
/* The oldest row that a reader, live or not yet reaped, or the log holds. */
struct eddy_hold eddy_oldest_hold(const struct eddy_ring *ring);
/* The same among the readers that must miss no row, whether they hold the ring or would read on from the log. */
struct eddy_hold eddy_oldest_reader(const struct eddy_ring *ring);
/* Whether a hold at `position` keeps a publisher waiting. */
bool eddy_holds_back(const struct eddy_ring *ring, uint64_t position, uint64_t head);
bool eddy_cursor_is_alive(const struct eddy_ring *ring, size_t index);
bool eddy_cursor_is_named(const struct eddy_ring *ring, size_t index, const char *name);
/* Frees the cursor if its reader is dead. */
bool eddy_cursor_reap(struct eddy_ring *ring, size_t index);
/* Whether the cursor has been behind, where it is now, for a second since anyone first asked. */
bool eddy_cursor_is_stuck(const struct eddy_ring *ring, size_t index);

/* Locks a free cursor with `presence`, and returns its index. The caller fills it in and then stores its flags. */
int eddy_cursor_take(struct eddy_ring *ring, struct eddy_presence *presence, const char *name, struct eddy_error *err);
/* Locks the name of a durable cursor. EBUSY if it is open. */
int eddy_cursor_take_name(struct eddy_ring *ring, struct eddy_presence *presence, const char *name,
                          struct eddy_error *err);
/* The index of the durable cursor of this name, or -1. */
int eddy_cursor_find_durable(const struct eddy_ring *ring, const char *name);
/* Whether a live subscriber exists, and its name. */
bool eddy_cursors_find_subscriber(const struct eddy_ring *ring, char name[EDDY_MAX_CLIENT_NAME + 1]);

#endif
