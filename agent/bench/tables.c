/* The persister is not pinned, so on a host of two cores it takes its time from the publisher or the subscriber. */
#include "agent/bench/agent.h"
#include "agent/bench/races.h"
#include "base/memory.h"
#include "bench/transport/entrants.h"

#include <stdlib.h>

#define ROWS "streamTable(1:0, `a`b`c`d, [LONG, LONG, LONG, LONG])"

struct link {
    struct eddy_bench_agent agent;
    void *handles;
};

static void close_link(void *context)
{
    struct link *link = context;
    if (link->handles)
        eddy_bench_sdk.close(link->handles);
    eddy_bench_agent_close(&link->agent);
    free(link);
}

static void *open_link(const struct eddy_bench_side *side, struct eddy_error *err)
{
    struct link *link = eddy_alloc(1, sizeof *link);
    struct eddy_bench_side inner = *side;
    int status = eddy_bench_agent_open(&link->agent, side, side->context, false, err);
    inner.directory = link->agent.space;
    inner.context = &(struct eddy_bench_sdk_options){.table = "samples"};
    if (status == 0 && (link->handles = eddy_bench_sdk.open(&inner, err)))
        return link;
    close_link(link);
    return NULL;
}

static bool play(void *link, const struct eddy_bench_task *task)
{
    return eddy_bench_sdk.play(((struct link *)link)->handles, task);
}

int eddy_bench_tables(const struct eddy_bench_options *options, struct eddy_error *err)
{
    static const struct eddy_bench_transport table = {"a table of an agent", NULL, open_link, play, close_link};
    static const struct eddy_bench_entrant entrants[] = {
        {.transport = &eddy_bench_bare_ring},
        {&table, "enableTableShareAndCachePurge(" ROWS ", `samples, 60000)", "Eddy"},
        {&table, "share " ROWS " as samples", "Eddy, shared table"},
        {&table, "enableTableShareAndPersistence(" ROWS ", `samples)", "Eddy, persistent table"},
    };
    static const struct eddy_bench_race races[] = {
        {"kinds of table, one row at a time", EDDY_BENCH_THROUGHPUT, .row_bytes = 32},
        {"kinds of table, delay at 1 M rows a second", EDDY_BENCH_DELAY, 32, .period = 1000, .burst = 1},
    };
    for (size_t i = 0; i < EDDY_COUNT(races); i++)
        EDDY_TRY(eddy_bench_race(&races[i], entrants, EDDY_COUNT(entrants), options, err));
    return 0;
}
