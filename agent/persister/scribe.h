/* The thread that writes one table's log. Each table has its own, so a write that stalls holds up no other. */
#ifndef EDDY_AGENT_PERSISTER_SCRIBE_H
#define EDDY_AGENT_PERSISTER_SCRIBE_H

#include "ringbuf/ring.h"

struct eddy_scribe;

/* Takes its own reference to `ring`. */
struct eddy_scribe *eddy_scribe_start(struct eddy_ring *ring, uint64_t segment_bytes, struct eddy_error *err);
struct eddy_ring *eddy_scribe_ring(const struct eddy_scribe *scribe);
/* Wakes it if its table is persistent and has new rows. False once it has ended, which it does when the table goes. */
bool eddy_scribe_poll(struct eddy_scribe *scribe);
/* Asks it to make the table durable and end. */
void eddy_scribe_stop(struct eddy_scribe *scribe);
/* Waits for its end and frees it. Fails if rows were left unwritten. */
int eddy_scribe_join(struct eddy_scribe *scribe, struct eddy_error *err);

#endif
