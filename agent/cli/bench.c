#include "agent/bench/races.h"
#include "agent/cli/command.h"
#include "bench/transport/transport.h"

#include <string.h>

static int run(struct eddy_invocation *call)
{
    struct eddy_bench_options options = {(double)eddy_option_seconds(call, "seconds", 1000000000) / 1e9, stdout,
                                         eddy_option_flag(call, "figures")};
    const char *part = call->count ? call->args[0] : NULL;
    if (call->wrong)
        return -EINVAL;
    if (!part) {
        EDDY_TRY(eddy_bench_transport(EDDY_BENCH_SINGLE_ROWS, &options, call->err));
        return eddy_bench_signal(&options, call->err);
    }
    if (strcmp(part, "transport") == 0)
        return eddy_bench_transport(EDDY_BENCH_SINGLE_ROWS, &options, call->err);
    if (strcmp(part, "loads") == 0)
        return eddy_bench_transport(EDDY_BENCH_OTHER_LOADS, &options, call->err);
    if (strcmp(part, "signal") == 0)
        return eddy_bench_signal(&options, call->err);
    if (strcmp(part, "tables") == 0)
        return eddy_bench_tables(&options, call->err);
    return eddy_wrong_call(call, "the parts are 'transport', 'signal', 'loads' and 'tables', not '%s'", part);
}

const struct eddy_command eddy_bench_command = {
    .name = "bench",
    .arguments = "[transport | signal | loads | tables]",
    .most = 1,
    .summary = "Measure latency and throughput on this host",
    .details = "It takes the last two cores, and times each figure in turn with a reference. By default it runs\n"
               "'transport', which is one table between two processes, and 'signal', which goes from a publisher\n"
               "through an agent's engine to a subscriber. 'loads' has fixed rates, bursts, batches and more\n"
               "subscribers; 'tables' compares ring-only, shared and persistent tables.",
    .options = {{"seconds", "S", "for each table of figures (default: 1)", 0},
                {"figures", NULL, "print a line for each figure, with tabs between its fields", 0}},
    .run = run,
};
