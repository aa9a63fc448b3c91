/* The persister keeps the logs of a namespace's shared and persistent tables. It runs as threads of any process, finds
 * the tables itself, and says on standard error what goes wrong. To wait for it, use eddy_ring_sync. */
#ifndef EDDY_AGENT_PERSISTER_PERSISTER_H
#define EDDY_AGENT_PERSISTER_PERSISTER_H

#include "shm/namespace.h"

struct eddy_persister;

/* Its threads block every signal. `segment_bytes` is the size at which a log's file is full, or 0 for the usual. */
struct eddy_persister *eddy_persister_start(struct eddy_namespace *space, uint64_t segment_bytes,
                                            struct eddy_error *err);
/* First makes the rows that persistent tables have now durable, and fails with the cause if it cannot. Accepts NULL. */
int eddy_persister_stop(struct eddy_persister *persister, struct eddy_error *err);

/* For after a reboot: makes every table that has a persistent log but is not in the namespace, and removes scratch logs
 * whose tables are gone. One that cannot be made is reported, and does not stop the others. From then on the
 * logs of the namespace's tables are safe from other namespaces. */
void eddy_persister_restore(struct eddy_namespace *space);

#endif
