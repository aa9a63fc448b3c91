/* Who may use a stream table. The ACL of its rows file is the record, and the kernel enforces it. Those of its cursors,
 * its log, the symbols and the folders above them follow from that. Writing includes reading, as any mapping does. */
#ifndef EDDY_AGENT_ACCESS_ACCESS_H
#define EDDY_AGENT_ACCESS_ACCESS_H

#include "agent/access/acl.h"
#include "ringbuf/ring.h"

enum eddy_access_verb { EDDY_GRANT, EDDY_DENY, EDDY_REVOKE };

int eddy_access_change(struct eddy_ring *ring, enum eddy_access_verb verb, struct eddy_principal who,
                       enum eddy_access access, struct eddy_error *err);
/* Gives a logged table's log, and the files that it will have, the table's permissions. It changes nothing, and needs
 * no ACLs of the disk, unless one of the two is shared with somebody. */
int eddy_access_update_log(struct eddy_ring *ring, struct eddy_error *err);
/* For a server that acts for others: fails with EACCES, naming user, table and access, unless the kernel would let that
 * Unix user in. `user` is as eddy_principal_find takes it. */
int eddy_access_check(const struct eddy_namespace *space, const char *table, const char *user, enum eddy_access access,
                      struct eddy_error *err);
/* The first folder on the way to the table or its log that keeps `who` out, or NULL. Release with free. */
char *eddy_access_obstacle(const struct eddy_ring *ring, struct eddy_principal who);

#endif
