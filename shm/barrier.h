/* barrier.h: a fence that one process imposes on others, so that their hot paths need only keep the compiler's order.
 */
#ifndef EDDY_SHM_BARRIER_H
#define EDDY_SHM_BARRIER_H

#include <stdbool.h>

/* Lets eddy_barrier_impose reach this process. False where the kernel or a container forbids that. The first call takes
 * some milliseconds if there is more than one thread. */
bool eddy_barrier_accept(void);
/* On return every thread of such a process has passed a full fence since the call, or was not running. */
void eddy_barrier_impose(void);

#endif
