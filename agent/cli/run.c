#include "agent/cli/command.h"
#include "agent/runtime/show.h"
#include "script/eval/eval.h"

struct console {
    struct eddy_host host;
    enum eddy_text_format format;
};

static int show(struct eddy_host *host, struct eddy_value *value, struct eddy_error *err)
{
    return eddy_show(value, ((struct console *)host)->format, stdout, err);
}

static int run(struct eddy_invocation *call)
{
    struct console console = {{.show = show}, eddy_option_format(call, EDDY_FORMAT_TABLE)};
    if (call->wrong)
        return -EINVAL;
    struct eddy_runtime *runtime = eddy_runtime_new(&console.host);
    struct eddy_eval *eval = eddy_eval_new(runtime);
    struct eddy_value *last = eddy_eval_file(eval, call->args[0], call->err);
    int status = last ? 0 : -call->err->code;
    eddy_unref(last);
    eddy_eval_free(eval);
    eddy_runtime_free(runtime);
    return status;
}

const struct eddy_command eddy_run_command = {
    .name = "run",
    .arguments = "SCRIPT",
    .least = 1,
    .most = 1,
    .summary = "Run a script to its end, in a namespace of its own",
    .options = {EDDY_FORMAT_OPTION("table")},
    .run = run,
};
