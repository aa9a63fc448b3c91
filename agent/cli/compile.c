#include "agent/cli/support.h"

#include <stdlib.h>

/* Making the engines has built their kernels. */
static int conclude(struct eddy_invocation *call, struct eddy_pipeline *rehearsal, const struct eddy_definition *script,
                    struct eddy_namespace *space)
{
    (void)call, (void)rehearsal, (void)space;
    printf("the kernels of %s are in the cache\n", script->file);
    return 0;
}

static int run(struct eddy_invocation *call)
{
    setenv("EDDY_EXECUTOR", "compiled", 1);
    return eddy_cli_rehearse(call, conclude);
}

const struct eddy_command eddy_compile_command = {
    .name = "compile",
    .arguments = "SCRIPT",
    .least = 1,
    .most = 1,
    .summary = "Build a script's kernels ahead of time",
    .details = "The script is run without effect, and its kernels go to the cache, where an agent finds them.",
    .run = run,
};
