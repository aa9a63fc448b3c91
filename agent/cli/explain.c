#include "agent/cli/support.h"

static int explain(struct eddy_invocation *call, struct eddy_pipeline *rehearsal, const struct eddy_definition *script,
                   struct eddy_namespace *space)
{
    (void)call, (void)script, (void)space;
    eddy_pipeline_explain(rehearsal, stdout);
    return 0;
}

static int run(struct eddy_invocation *call)
{
    return eddy_cli_rehearse(call, explain);
}

const struct eddy_command eddy_explain_command = {
    .name = "explain",
    .arguments = "SCRIPT",
    .least = 1,
    .most = 1,
    .summary = "Show a script's tables, subscriptions, threads and plans",
    .details = "The script is run without effect. Each plan says which of its calls go to the evaluator.",
    .run = run,
};
