#ifndef EDDY_AGENT_MONITOR_PEER_H
#define EDDY_AGENT_MONITOR_PEER_H

#include <stdbool.h>

/* Whether the other end of a TCP connection over IPv4 loopback is a socket of this process's user, or of root. */
bool eddy_peer_is_owner(int connection);

#endif
