/* TCP has no SO_PEERCRED, but both ends are on this machine, and the kernel lists each socket with its user. */
#include "agent/monitor/peer.h"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* `rest` is a line's fields after the state: queues, timer, retransmits, user, probes and inode. */
static bool is_owners(char *rest)
{
    const char *fields[6];
    for (size_t i = 0; i < 6; i++)
        if (!(fields[i] = strtok_r(i ? NULL : rest, " ", &rest)))
            return false;
    unsigned long user = strtoul(fields[3], NULL, 10);
    /* A socket that its process has closed has no inode, and may be listed as root's. */
    return strcmp(fields[5], "0") != 0 && (user == geteuid() || user == 0);
}

/* `prefix` comes before each IPv4 address in that list. */
static bool is_listed(const char *path, const char *prefix, struct sockaddr_in peer, struct sockaddr_in own)
{
    char wanted[128], line[512];
    int length = snprintf(wanted, sizeof wanted, ": %s%08X:%04X %s%08X:%04X %02X ", prefix, peer.sin_addr.s_addr,
                          ntohs(peer.sin_port), prefix, own.sin_addr.s_addr, ntohs(own.sin_port), TCP_ESTABLISHED);
    FILE *list = fopen(path, "re");
    if (!list)
        return false;
    char *found = NULL;
    while (!found && fgets(line, sizeof line, list))
        found = strstr(line, wanted);
    fclose(list);
    return found && is_owners(found + length);
}

bool eddy_peer_is_owner(int connection)
{
    struct sockaddr_in peer = {0}, own = {0};
    if (getpeername(connection, (struct sockaddr *)&peer, &(socklen_t){sizeof peer}) < 0 ||
        getsockname(connection, (struct sockaddr *)&own, &(socklen_t){sizeof own}) < 0)
        return false;
    char mapped[32];
    snprintf(mapped, sizeof mapped, "%016X%08X", 0, htonl(0xffff));
    return is_listed("/proc/net/tcp", "", peer, own) || is_listed("/proc/net/tcp6", mapped, peer, own);
}
