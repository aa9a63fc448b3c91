/* The supervisor starts a worker for each pipeline and the persister, restarts them, and takes requests to deploy and
 * to stop. It holds no data: if it dies they go on, and the next one adopts them. */
#ifndef EDDY_AGENT_SUPERVISOR_SUPERVISOR_H
#define EDDY_AGENT_SUPERVISOR_SUPERVISOR_H

#include "agent/bridge/server.h"
#include "agent/supervisor/definition.h"

struct eddy_supervisor_options {
    struct eddy_namespace *space;
    struct eddy_definition *scripts; /* it takes their contents */
    size_t script_count;
    const int *cores;
    size_t core_count;
    struct eddy_server_options listening; /* with no endpoint, nothing listens */
    int http_port;                        /* -1 for no web server */
    bool is_fresh;                        /* the scripts forget their snapshots */
};

/* Returns after SIGTERM or SIGINT, once its children have drained; or when one of the scripts fails to start. */
int eddy_supervise(const struct eddy_supervisor_options *options, struct eddy_error *err);

#endif
