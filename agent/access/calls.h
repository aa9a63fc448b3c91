/* grant, deny, revoke and addAccessControl, with the constants that they take. */
#ifndef EDDY_AGENT_ACCESS_CALLS_H
#define EDDY_AGENT_ACCESS_CALLS_H

struct eddy_pipeline;

void eddy_access_add_builtins(struct eddy_pipeline *pipeline);

#endif
