#include "agent/cli/support.h"

static int run(struct eddy_invocation *call)
{
    struct eddy_namespace *space = eddy_namespace_open(NULL, NULL, call->err);
    int status =
        space ? eddy_cli_ask_agent(space, EDDY_MESSAGE_STOP, (const char *[]){call->args[0], NULL}, NULL, call->err)
              : -call->err->code;
    eddy_namespace_close(space);
    return status;
}

const struct eddy_command eddy_stop_command = {
    .name = "stop",
    .arguments = "NAME",
    .least = 1,
    .most = 1,
    .summary = "Drain one of the agent's pipelines and end it",
    .details = "Its tables and its snapshot stay, so deploying it again goes on from where it stopped.",
    .run = run,
};
