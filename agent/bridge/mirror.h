/* mirror.h: copies another agent's table into a local one, each row once and in order, batch for batch.
 * The mirror is that table's only publisher, so the table's own length says how far it has come. A file in the data
 * folder ties one local offset to the source's, and a crash at any moment leaves the two in agreement. */
#ifndef EDDY_AGENT_BRIDGE_MIRROR_H
#define EDDY_AGENT_BRIDGE_MIRROR_H

#include "agent/bridge/bridge.h"
#include "agent/bridge/peer.h"

#include <limits.h>

struct eddy_remote {
    char host[NI_MAXHOST];
    int port;
    char authority[PATH_MAX]; /* empty for none */
    struct eddy_hello hello;
};

/* Asks the source about its table. The caller frees the schema, after a failure too. */
int eddy_remote_describe(const struct eddy_remote *remote, struct eddy_remote_table *table, struct eddy_error *err);
/* Makes the local table, unless it is there. */
struct eddy_ring *eddy_mirror_table(struct eddy_namespace *space, const char *name,
                                    const struct eddy_remote_table *source, enum eddy_ring_kind kind,
                                    struct eddy_error *err);

struct eddy_mirror_options {
    int64_t from;              /* an offset of the source, or EDDY_FROM_* */
    bool resumes;              /* but if the table has been a mirror, it goes on from there */
    bool connects_once;        /* a lost link is not made again */
    bool ends;                 /* with the source's stream */
    struct eddy_value *filter; /* NULL, or one that can travel */
};

struct eddy_bridge *eddy_mirror_start(struct eddy_ring *ring, const struct eddy_remote *remote,
                                      const struct eddy_mirror_options *options, struct eddy_error *err);
/* Of a mirror without a filter: the source's offset after the row that lies before `local`. */
uint64_t eddy_mirror_source_offset(struct eddy_bridge *bridge, uint64_t local);
/* The same for a table whose mirror is not running; 0 if it never was one. */
uint64_t eddy_mirror_saved_offset(struct eddy_ring *ring, uint64_t local);
/* Drops the table, and what is known of its source. */
void eddy_mirror_drop(struct eddy_ring *ring);

#endif
