#include "agent/bench/signal.h"
#include "agent/cli/command.h"
#include "bench/transport/transport.h"

#include <string.h>

static int run(struct eddy_invocation *call)
{
    double seconds = (double)eddy_option_seconds(call, "seconds", 1000000000) / 1e9;
    const char *part = call->count ? call->args[0] : NULL;
    if (call->wrong || (part && strcmp(part, "transport") != 0 && strcmp(part, "signal") != 0))
        return eddy_wrong_call(call, "the parts are 'transport' and 'signal', not '%s'", part);
    if (!part || strcmp(part, "transport") == 0)
        EDDY_TRY(eddy_bench_transport(seconds, stdout, call->err));
    return !part || strcmp(part, "signal") == 0 ? eddy_bench_signal(seconds, stdout, call->err) : 0;
}

const struct eddy_command eddy_bench_command = {
    .name = "bench",
    .arguments = "[transport | signal]",
    .most = 1,
    .summary = "Measure latency and throughput on this host",
    .details = "It takes the last two cores, and times each figure in turn with a reference. 'transport' is one table\n"
               "between two processes; 'signal' goes from a publisher through an agent's engine to a subscriber.",
    .options = {{"seconds", "S", "for each table of figures (default: 1)", 0}},
    .run = run,
};
