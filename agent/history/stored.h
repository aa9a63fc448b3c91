/* A log as scripts see it. */
#ifndef EDDY_AGENT_HISTORY_STORED_H
#define EDDY_AGENT_HISTORY_STORED_H

#include "agent/history/history.h"

/* `stream` is the name of the stream table whose log this is, or NULL for a stored table. NULL with ENOENT if there is
 * no log, or only a scratch one. */
struct eddy_value *eddy_stored_open(const struct eddy_history *history, const char *path, const char *stream,
                                    struct eddy_error *err);

#endif
