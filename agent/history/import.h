/* What the commands that use history share. */
#ifndef EDDY_AGENT_HISTORY_IMPORT_H
#define EDDY_AGENT_HISTORY_IMPORT_H

#include "agent/cli/support.h"

/* The namespace of $EDDY_DIR, with the data folder of --data if that is given. Its dictionary becomes the process's. */
struct eddy_namespace *eddy_history_namespace(struct eddy_invocation *call);

#endif
