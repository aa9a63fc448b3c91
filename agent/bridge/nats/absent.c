/* For a build without libnats. */
#include "agent/bridge/nats/replica.h"

static int refuse(struct eddy_error *err)
{
    return eddy_fail(err, ENOTSUP, "a replicated table needs the servers of $EDDY_NATS, and this build has no libnats");
}

int64_t eddy_replica_declare(const char *table, const struct eddy_schema *schema,
                             const struct eddy_ring_settings *settings, struct eddy_error *err)
{
    (void)table, (void)schema, (void)settings;
    return refuse(err);
}

void eddy_replica_await(const struct eddy_ring *ring, uint64_t messages)
{
    (void)ring, (void)messages;
}

struct eddy_replica *eddy_replica_start(struct eddy_ring *ring, struct eddy_error *err)
{
    (void)ring;
    refuse(err);
    return NULL;
}

int eddy_replica_stop(struct eddy_replica *replica, struct eddy_error *err)
{
    (void)replica;
    return refuse(err);
}
