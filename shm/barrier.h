/* barrier.h: a fence that one process imposes on others, so that their hot paths need only keep the compiler's order.
 */
#ifndef EDDY_SHM_BARRIER_H
#define EDDY_SHM_BARRIER_H

#include <stdbool.h>

/* Far longer than a processor keeps a store to itself, even behind a full buffer of stores that all miss the cache. */
enum { EDDY_DRAINING_NS = 250000 };

/* Lets eddy_barrier_impose reach this process. False where the kernel or a container forbids that. The first call takes
 * some milliseconds if there is more than one thread. */
bool eddy_barrier_accept(void);
/* On return every thread of such a process has passed a full fence since the call, was not running, or has had
 * EDDY_DRAINING_NS for its stores to show. */
void eddy_barrier_impose(void);

#endif
