/* For a build without libnats. */
#include "agent/standby/standby.h"

struct eddy_standby *eddy_standby_start(const struct eddy_definition *definition,
                                        const struct eddy_pipeline_options *options, unsigned partition_count,
                                        struct eddy_error *err)
{
    (void)definition, (void)options, (void)partition_count;
    eddy_fail(err, ENOTSUP, "raftGroup needs the servers of $EDDY_NATS, and this build has no libnats");
    return NULL;
}

int eddy_standby_drain(struct eddy_standby *standby, struct eddy_error *err)
{
    (void)standby, (void)err;
    return 0;
}
