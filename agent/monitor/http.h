/* The agent's web server: read-only, on loopback, in a thread of the supervisor. */
#ifndef EDDY_AGENT_MONITOR_HTTP_H
#define EDDY_AGENT_MONITOR_HTTP_H

#include "shm/namespace.h"

struct eddy_http;

/* Port 0 takes a free one. It says on standard error where it listens. */
struct eddy_http *eddy_http_start(struct eddy_namespace *space, int port, struct eddy_error *err);
/* Accepts NULL. */
void eddy_http_stop(struct eddy_http *http);

#endif
