/* gate.h: lets a replay in lockstep say when a subscriber may read, and what time it then is.
 * Owner: the keeper of a table's gates has a lock byte of its cursors file, and writes `gate` and `time` of a cursor.
 * Crash: a reader that meets a gate with no keeper removes it, and goes back to the wall clock. */
#ifndef EDDY_RINGBUF_GATE_H
#define EDDY_RINGBUF_GATE_H

#include "ringbuf/reader.h"
#include "shm/presence.h"

/* The keeper's side. */

struct eddy_gate {
    struct eddy_ring *ring; /* borrowed */
    size_t index;           /* of the cursor */
};

/* Makes `presence` the keeper of the table's gates. EBUSY if it has one. */
int eddy_gates_keep(struct eddy_ring *ring, struct eddy_presence *presence, struct eddy_error *err);
/* Finds the next live subscriber of this name, from `gate->index` on. */
bool eddy_gate_find(struct eddy_gate *gate, const char *name);
/* Whether it has read all that there was and asked for more. */
bool eddy_gate_has_asked(const struct eddy_gate *gate);
/* The time of the rows to come. It is set before they are written, as rows that overfill the ring pass the gate. */
void eddy_gate_set_time(const struct eddy_gate *gate, int64_t time);
/* From now on it may read the rows that the table has now, and no later ones. */
void eddy_gate_move(const struct eddy_gate *gate);

enum eddy_gate_state {
    EDDY_GATE_LEVEL,   /* it has handled every row */
    EDDY_GATE_HELD,    /* it has handled those before the gate, and there are more */
    EDDY_GATE_WORKING, /* it has not */
    EDDY_GATE_CLOSED,  /* it has closed its handle */
};

enum eddy_gate_state eddy_gate_state(const struct eddy_gate *gate);
/* A system call. */
bool eddy_gate_is_alive(const struct eddy_gate *gate);

/* The reader's side, for one whose cursor has a gate. */

/* How many rows it may read now. */
size_t eddy_gate_allowance(const struct eddy_ring_reader *reader);
/* The time at which this process was last let through a gate, or EDDY_NULL_INT if it lives by the wall clock. */
int64_t eddy_gate_time(void);

#endif
