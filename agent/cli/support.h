/* What several commands need. */
#ifndef EDDY_AGENT_CLI_SUPPORT_H
#define EDDY_AGENT_CLI_SUPPORT_H

#include "agent/cli/command.h"
#include "agent/runtime/embedded.h"
#include "agent/supervisor/definition.h"

/* The namespace of $EDDY_DIR, whose dictionary becomes the process's. While an agent runs, its data folder is used. */
struct eddy_namespace *eddy_cli_namespace(struct eddy_error *err);
/* As eddy_embedded_prepare. A signal that ends the process then first removes the folders. */
int eddy_cli_prepare_embedded(struct eddy_embedded *embedded, const char *data, struct eddy_error *err);
/* Closes it after work that gave `status`, and returns the first failure of the two. */
int eddy_cli_close_embedded(struct eddy_embedded *embedded, int status, struct eddy_error *err);
/* Sends a request to the supervisor. `answer` may be NULL. */
int eddy_cli_ask_agent(struct eddy_namespace *space, enum eddy_message_kind kind, const char *const *words,
                       struct eddy_message *answer, struct eddy_error *err);
/* A connection on which EXEC runs code in a pipeline of the agent. `pipeline` may be NULL. */
int eddy_cli_open_session(struct eddy_namespace *space, const char *pipeline, struct eddy_error *err);
/* Runs code on such a connection, printing to standard output. */
int eddy_cli_exec(int session, const char *file, const char *code, const char *format, struct eddy_error *err);
/* Rehearses the script in the call's first argument, and hands the result to `use`. */
int eddy_cli_rehearse(struct eddy_invocation *call,
                      int (*use)(struct eddy_invocation *call, struct eddy_pipeline *rehearsal,
                                 const struct eddy_definition *script, struct eddy_namespace *space));

#endif
