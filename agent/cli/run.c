#include "agent/cli/support.h"

static int run_script(struct eddy_pipeline *pipeline, const struct eddy_definition *script, struct eddy_error *err)
{
    EDDY_HELD struct eddy_value *last = eddy_pipeline_run(pipeline, script->file, script->text, err);
    return last ? eddy_pipeline_finish(pipeline, stderr, err) : -err->code;
}

static int run(struct eddy_invocation *call)
{
    struct eddy_console console = {.out = stdout, .format = eddy_option_format(call, EDDY_FORMAT_TABLE)};
    if (call->wrong)
        return -EINVAL;
    struct eddy_definition script;
    struct eddy_embedded embedded = {0};
    int status = eddy_definition_read(&script, call->args[0], "run", call->err);
    status =
        status < 0 ? status : eddy_cli_prepare_embedded(&embedded, eddy_option_text(call, "data", NULL), call->err);
    status = status < 0 ? status : eddy_embedded_start(&embedded, script.name, console, call->err);
    status = status < 0 ? status : run_script(embedded.pipeline, &script, call->err);
    status = eddy_cli_close_embedded(&embedded, status, call->err);
    eddy_definition_free(&script);
    return status;
}

const struct eddy_command eddy_run_command = {
    .name = "run",
    .arguments = "SCRIPT",
    .least = 1,
    .most = 1,
    .summary = "Run a script to its end, in a namespace of its own",
    .details = "It prints each top-level query and variable name, waits for the script's jobs, and tells on standard\n"
               "error of rows that were left out or are still waiting. SCRIPT may be - for standard input.",
    .options = {EDDY_FORMAT_OPTION("table"),
                {"data", "DIR", "keep logs and stored tables here, not in a temporary folder", 0}},
    .run = run,
};
