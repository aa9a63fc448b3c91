#include "agent/cli/support.h"

enum { LINE_WIDTH = 100 };

static void list_functions(struct eddy_runtime *runtime, struct eddy_buffer *out)
{
    EDDY_HELD struct eddy_value *names = eddy_runtime_builtin_names(runtime);
    for (size_t i = 0, line = 0; i < names->count; i++) {
        eddy_span name = eddy_value_text(names, i);
        bool breaks = out->length - line + name.length >= LINE_WIDTH;
        line = breaks ? out->length + 1 : line;
        eddy_buffer_printf(out, "%s%s", breaks ? "\n" : i ? " " : "", (const char *)name.data);
    }
    eddy_buffer_printf(out,
                       "\n\n'eddy help NAME' describes one of these functions. 'eddy --help' lists the commands.\n");
}

static int describe(struct eddy_invocation *call, struct eddy_runtime *runtime)
{
    struct eddy_buffer text = {0};
    int status = 0;
    if (eddy_option_flag(call, "reference"))
        eddy_runtime_reference(runtime, &text);
    else if (call->count == 0)
        list_functions(runtime, &text);
    else if ((status = eddy_runtime_help(runtime, call->args[0], &text, call->err)) == 0)
        eddy_buffer_printf(&text, "\n");
    else if (status == -ENOENT && !call->err->help[0])
        eddy_error_help(call->err, "for a command, try 'eddy %s --help'.", call->args[0]);
    if (status == 0)
        fputs(text.data, stdout);
    eddy_buffer_free(&text);
    return status;
}

static int run(struct eddy_invocation *call)
{
    if (eddy_option_flag(call, "reference") && call->count > 0)
        return eddy_wrong_call(call, "--reference takes no NAME");
    /* Only a pipeline has the functions of every layer. */
    struct eddy_embedded embedded = {0};
    int status = eddy_cli_prepare_embedded(&embedded, NULL, call->err);
    status = status < 0 ? status : eddy_embedded_start(&embedded, "help", (struct eddy_console){0}, call->err);
    status = status < 0 ? status : describe(call, eddy_eval_runtime(eddy_pipeline_eval(embedded.pipeline)));
    return eddy_cli_close_embedded(&embedded, status, call->err);
}

const struct eddy_command eddy_help_command = {
    .name = "help",
    .arguments = "[NAME]",
    .most = 1,
    .summary = "Describe a function of the script language, or list them all",
    .options = {{"reference", NULL, "print every function, as Markdown", 0}},
    .run = run,
};
