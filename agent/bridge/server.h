/* server.h: serves a namespace's tables to other hosts, with a thread for each subscriber. Its readers hold no
 * publisher back: one that falls behind reads the log, or is told which rows it has lost. */
#ifndef EDDY_AGENT_BRIDGE_SERVER_H
#define EDDY_AGENT_BRIDGE_SERVER_H

#include "shm/namespace.h"

/* Starts the name under which a remote subscriber reads a table. Its address follows. */
#define EDDY_REMOTE_READER "remote "

struct eddy_server_options {
    const char *endpoint;
    const char *certificate, *key; /* with these it speaks only TLS */
    const char *tokens;            /* a file; without one, a peer is the local user who owns its socket */
};

struct eddy_server;

/* The options' text must outlive it, and the namespace's dictionary be the process's. */
struct eddy_server *eddy_server_start(struct eddy_namespace *space, const struct eddy_server_options *options,
                                      struct eddy_error *err);
/* HOST:PORT, with the port that it was given if it asked for 0. */
const char *eddy_server_endpoint(const struct eddy_server *server);
/* Accepts NULL. */
void eddy_server_stop(struct eddy_server *server);

#endif
