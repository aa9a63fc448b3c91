/* A few rows of a table as text, read without holding its publishers back. */
#ifndef EDDY_AGENT_MONITOR_ROWS_H
#define EDDY_AGENT_MONITOR_ROWS_H

#include "ringbuf/ring.h"

#include <jansson.h>

/* For each row from `from` up to `end` that is still kept, an array of texts: its offset, and then its cells, of which
 * long ones are cut. NULL on failure. */
json_t *eddy_rows_peek(struct eddy_ring *ring, uint64_t from, uint64_t end, struct eddy_error *err);

#endif
