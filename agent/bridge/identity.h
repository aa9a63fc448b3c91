/* identity.h: which Unix user a peer is. */
#ifndef EDDY_AGENT_BRIDGE_IDENTITY_H
#define EDDY_AGENT_BRIDGE_IDENTITY_H

#include "agent/bridge/frame.h"

/* Checks the file, whose lines are USER TOKEN. Unless `hello` is NULL, fails with EACCES if its token is not there, or
 * is not that of the user whom it names; and otherwise gives it the token's user. */
int eddy_tokens_check(const char *path, struct eddy_hello *hello, struct eddy_error *err);
/* Gives `hello` the user who owns the other end of a loopback connection. */
int eddy_identify_local(int socket, struct eddy_hello *hello, struct eddy_error *err);

#endif
