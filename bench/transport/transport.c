#include "bench/transport/transport.h"

#include "base/memory.h"
#include "bench/transport/entrants.h"

#include <dlfcn.h>
#include <glob.h>
#include <libgen.h>
#include <limits.h>
#include <stdlib.h>

enum { MOST_PEERS = 8 };

struct peers {
    const struct eddy_bench_transport *transports[MOST_PEERS];
    size_t count;
};

/* Loads the module for good, and tries it alone. */
static const struct eddy_bench_transport *load_peer(const char *path, struct eddy_error *err)
{
    void *module = dlopen(path, RTLD_NOW);
    struct eddy_bench_entrant peer = {.transport = module ? dlsym(module, "eddy_bench_peer") : NULL};
    if (!peer.transport)
        eddy_fail(err, ENOENT, "%s", dlerror());
    else if (eddy_bench_race(&(struct eddy_bench_race){.row_bytes = 32}, &peer, 1, err) < 0)
        return NULL;
    return peer.transport;
}

static struct peers load_peers(FILE *out)
{
    struct peers peers = {{&eddy_bench_ck_ring, &eddy_bench_socket}, 2};
    char program[PATH_MAX];
    if (!realpath("/proc/self/exe", program))
        return peers;
    const char *folder = dirname(program);
    char *pattern = eddy_format("%s/{.,bench/transport}/peer-*.so", folder);
    glob_t found = {0};
    glob(pattern, GLOB_BRACE, NULL, &found);
    for (size_t i = 0; i < found.gl_pathc && peers.count < MOST_PEERS; i++) {
        struct eddy_error err;
        const struct eddy_bench_transport *peer = load_peer(found.gl_pathv[i], &err);
        if (peer)
            peers.transports[peers.count++] = peer;
        else
            fprintf(out, "left out %s: %s\n\n", found.gl_pathv[i], err.message);
    }
    globfree(&found);
    free(pattern);
    return peers;
}

static void print_results(const struct eddy_bench_race *race, const struct eddy_bench_entrant *entrants, size_t count,
                          FILE *out)
{
    if (race->throughput)
        fprintf(out, "one row at a time, %4zu bytes  M rows/s  x bare ring\n", race->row_bytes);
    else
        fprintf(out, "round trip, %4zu bytes           p50 ns    p99 ns  p50 x floor  p99 x floor\n", race->row_bytes);
    for (const struct eddy_bench_entrant *entrant = entrants; entrant < entrants + count; entrant++) {
        fprintf(out, "  %-27s", entrant->transport->name);
        if (race->throughput)
            fprintf(out, "%10.1f %12.3f\n", entrant->rows_per_second / 1e6, entrant->rate_ratio);
        else
            fprintf(out, "%10.0f %9.0f %12.2f %12.2f\n", entrant->p50, entrant->p99, entrant->p50_ratio,
                    entrant->p99_ratio);
    }
    fputc('\n', out);
}

static int run_race(const struct eddy_bench_race *race, const struct peers *peers, FILE *out, struct eddy_error *err)
{
    struct eddy_bench_entrant entrants[4 + MOST_PEERS] = {
        {.transport = race->throughput ? &eddy_bench_bare_ring : &eddy_bench_floor},
        {.transport = &eddy_bench_exclusive},
        {.transport = &eddy_bench_shared},
    };
    size_t count = 3;
    if (!race->throughput) /* its subscriber is lossy, so it cannot be flooded */
        entrants[count++].transport = &eddy_bench_copying;
    for (size_t i = 0; i < peers->count; i++)
        entrants[count++].transport = peers->transports[i];
    EDDY_TRY(eddy_bench_race(race, entrants, count, err));
    print_results(race, entrants, count, out);
    return 0;
}

int eddy_bench_transport(double seconds, FILE *out, struct eddy_error *err)
{
    const struct eddy_bench_race races[] = {
        {false, 32, seconds}, {false, 48, seconds}, {true, 32, seconds},
        {true, 48, seconds},  {true, 256, seconds}, {true, 1024, seconds},
    };
    struct peers peers = load_peers(out);
    for (size_t i = 0; i < EDDY_COUNT(races); i++)
        EDDY_TRY(run_race(&races[i], &peers, out, err));
    return 0;
}
