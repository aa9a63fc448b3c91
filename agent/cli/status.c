#include "agent/cli/support.h"
#include "agent/control/counters.h"
#include "agent/monitor/overview.h"

static int run(struct eddy_invocation *call)
{
    enum eddy_text_format format = eddy_option_format(call, EDDY_FORMAT_TABLE);
    struct eddy_namespace *space = call->wrong ? NULL : eddy_cli_namespace(call->err);
    if (!space)
        return -call->err->code;
    struct eddy_overview overview = {0};
    int status = eddy_overview_take(&overview, space, stderr, call->err);
    if (status >= 0 && format == EDDY_FORMAT_TABLE && !overview.has_agent)
        fprintf(stderr, "note: %s in %s\n",
                eddy_agent_is_running(space) ? "an agent whose files are another user's, or deleted, is running"
                                             : "no agent is running",
                eddy_namespace_path(space));
    EDDY_HELD struct eddy_value *report = eddy_overview_report(&overview, false);
    int printed = status < 0 ? status : eddy_table_print(report, format, stdout, call->err);
    eddy_overview_free(&overview);
    eddy_namespace_close(space);
    return printed < 0 ? printed : status;
}

const struct eddy_command eddy_status_command = {
    .name = "status",
    .summary = "Show processes, engines, publishers and subscribers, with their lag and errors",
    .details = "It reads counters in shared memory, so it disturbs nothing and needs no agent.",
    .options = {EDDY_FORMAT_OPTION("table")},
    .run = run,
};
