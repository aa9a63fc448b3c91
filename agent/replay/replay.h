#ifndef EDDY_AGENT_REPLAY_REPLAY_H
#define EDDY_AGENT_REPLAY_REPLAY_H

#include "agent/replay/jobs.h"

/* replay and replayDS. Their context is the struct eddy_jobs. */
extern const struct eddy_builtin eddy_replay_builtins[];

#endif
