/* purge.h: a table's purge by time. */
#ifndef EDDY_RINGBUF_PURGE_H
#define EDDY_RINGBUF_PURGE_H

#include "ringbuf/layout.h"

/* With the turn, after an append. If the log cannot be read, the rows stay and a later append tries again. */
void eddy_purge(struct eddy_ring *ring, const struct eddy_ring_settings *settings);

#endif
