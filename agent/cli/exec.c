#include "agent/cli/support.h"

#include <unistd.h>

static int exec_code(struct eddy_invocation *call, const char *file, const char *code)
{
    struct eddy_namespace *space = eddy_namespace_open(NULL, NULL, call->err);
    int session =
        space ? eddy_cli_open_session(space, eddy_option_text(call, "pipeline", NULL), call->err) : -call->err->code;
    eddy_namespace_close(space);
    EDDY_TRY(session);
    int status = eddy_cli_exec(session, file, code, eddy_option_text(call, "format", "table"), call->err);
    close(session);
    return status;
}

static int run(struct eddy_invocation *call)
{
    const char *code = eddy_option_text(call, "code", NULL);
    eddy_option_format(call, EDDY_FORMAT_TABLE);
    if (call->wrong || !code == !call->count)
        return eddy_wrong_call(call, "exec needs either -c CODE or a FILE");
    if (code)
        return exec_code(call, "code", code);
    struct eddy_definition script;
    int status = eddy_definition_read(&script, call->args[0], NULL, call->err);
    if (status == -ENOENT || status == -ENAMETOOLONG)
        eddy_error_help(call->err, "if that is code and not a file's name, put -c before it.");
    status = status < 0 ? status : exec_code(call, script.file, script.text);
    eddy_definition_free(&script);
    return status;
}

const struct eddy_command eddy_exec_command = {
    .name = "exec",
    .arguments = "[FILE]",
    .most = 1,
    .summary = "Run code in the running agent",
    .details = "The code sees every stream table, and one pipeline's functions, engines and shared tables: the one\n"
               "that is named, or the agent's only one. What it creates lasts until that pipeline's worker restarts.",
    .options = {{"code", "CODE", "the code, in place of a file", 'c'},
                {"pipeline", "NAME", "run it in this pipeline", 'p'},
                EDDY_FORMAT_OPTION("table")},
    .run = run,
};
