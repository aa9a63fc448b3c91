#include "bench/transport/transport.h"

#include "base/memory.h"
#include "bench/transport/entrants.h"

#include <dlfcn.h>
#include <glob.h>
#include <libgen.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_PEERS = 8 };

/* Which entrants a race has. */
enum {
    FLOOR = 1 << 0,
    BARE_RING = 1 << 1,
    DENSE_RING = 1 << 2,
    FUTEX = 1 << 3,
    EDDY = 1 << 4,
    EXCLUSIVE = 1 << 5,
    COPYING = 1 << 6, /* it is lossy, so it cannot be flooded */
    SLEEPING = 1 << 7,
    SPINNING = 1 << 8,
    AERON = 1 << 9,
    OTHER_PEERS = 1 << 10,
    STAGED_RING = 1 << 11,
    BOUNCERS = FLOOR | EDDY | EXCLUSIVE | COPYING | AERON | OTHER_PEERS,
    FASTEST = BARE_RING | EDDY | AERON,
    FLOODERS = FASTEST | STAGED_RING | EXCLUSIVE | OTHER_PEERS,
};

static const struct event {
    unsigned entrants;
    struct eddy_bench_race race;
} single_rows[] =
    {
        {BOUNCERS, {"round trip, 32 bytes", EDDY_BENCH_ROUND_TRIP, .row_bytes = 32}},
        {BOUNCERS, {"round trip, 48 bytes", EDDY_BENCH_ROUND_TRIP, .row_bytes = 48}},
        {FLOODERS, {"one row at a time, 32 bytes", EDDY_BENCH_THROUGHPUT, .row_bytes = 32}},
        {FLOODERS, {"one row at a time, 48 bytes", EDDY_BENCH_THROUGHPUT, .row_bytes = 48}},
        {FLOODERS, {"one row at a time, 256 bytes", EDDY_BENCH_THROUGHPUT, .row_bytes = 256}},
        {FLOODERS, {"one row at a time, 1,024 bytes", EDDY_BENCH_THROUGHPUT, .row_bytes = 1024}},
},
  other_loads[] = {
      {FASTEST, {"delay at 100,000 rows a second", EDDY_BENCH_DELAY, 32, .period = 10000, .burst = 1}},
      {FASTEST, {"delay at 1 M rows a second", EDDY_BENCH_DELAY, 32, .period = 1000, .burst = 1}},
      {FASTEST, {"delay at 5 M rows a second", EDDY_BENCH_DELAY, 32, .period = 200, .burst = 1}},
      {FASTEST, {"delay in bursts of 20 rows, 50,000 a second", EDDY_BENCH_DELAY, 32, .period = 20000, .burst = 20}},
      {FASTEST | SPINNING,
       {"delay in bursts of 1,000 rows, 2,000 a second", EDDY_BENCH_DELAY, 32, .period = 500000, .burst = 1000}},
      {FUTEX | EDDY | SLEEPING, {"waking a sleeping subscriber", EDDY_BENCH_DELAY, 32, .period = 150000, .burst = 1}},
      {FASTEST, {"2 subscribers in one thread, 32 bytes", EDDY_BENCH_THROUGHPUT, 32, .readers = 2}},
      {FASTEST, {"4 subscribers in one thread, 32 bytes", EDDY_BENCH_THROUGHPUT, 32, .readers = 4}},
      {FASTEST, {"8 subscribers in one thread, 32 bytes", EDDY_BENCH_THROUGHPUT, 32, .readers = 8}},
      {FASTEST, {"16 subscribers in one thread, 32 bytes", EDDY_BENCH_THROUGHPUT, 32, .readers = 16}},
      {AERON | EDDY, {"variable-length rows of 8 to 256 bytes", EDDY_BENCH_THROUGHPUT, 256, .varies = true}},
      {DENSE_RING | EDDY, {"batches of 1 row of 32 bytes", EDDY_BENCH_THROUGHPUT, 32, .batch = 1}},
      {DENSE_RING | EDDY, {"batches of 100 rows of 32 bytes", EDDY_BENCH_THROUGHPUT, 32, .batch = 100}},
      {DENSE_RING | EDDY, {"batches of 10,000 rows of 32 bytes", EDDY_BENCH_THROUGHPUT, 32, .batch = 10000}},
};

struct candidate {
    unsigned kind;
    struct eddy_bench_entrant entrant;
};

static const struct candidate built_in[] = {
    {FLOOR, {.transport = &eddy_bench_floor}},
    {BARE_RING, {.transport = &eddy_bench_bare_ring}},
    {STAGED_RING, {.transport = &eddy_bench_staged_ring}},
    {DENSE_RING, {.transport = &eddy_bench_dense_ring}},
    {FUTEX, {.transport = &eddy_bench_futex}},
    {EDDY, {.transport = &eddy_bench_sdk}},
    {EXCLUSIVE,
     {&eddy_bench_sdk, &(struct eddy_bench_sdk_options){.exclusive = true, .wait = EDDY_SPIN}, "Eddy, exclusive"}},
    {COPYING, {&eddy_bench_sdk, &(struct eddy_bench_sdk_options){.lossy = true}, "Eddy, checked copies"}},
    {SLEEPING, {&eddy_bench_sdk, &(struct eddy_bench_sdk_options){.wait = EDDY_SLEEP}, "Eddy, never spinning"}},
    {SPINNING, {&eddy_bench_sdk, &(struct eddy_bench_sdk_options){.wait = EDDY_SPIN}, "Eddy, never sleeping"}},
    {OTHER_PEERS, {.transport = &eddy_bench_ck_ring}},
    {OTHER_PEERS, {.transport = &eddy_bench_socket}},
};

/* Loads the module for good, and tries it alone. */
static const struct eddy_bench_transport *load_peer(const char *path, struct eddy_error *err)
{
    void *module = dlopen(path, RTLD_NOW);
    struct eddy_bench_entrant peer = {.transport = module ? dlsym(module, "eddy_bench_peer") : NULL};
    if (!peer.transport)
        eddy_fail(err, ENOENT, "%s", dlerror());
    else if (eddy_bench_race(&single_rows->race, &peer, 1, &(struct eddy_bench_options){0}, err) < 0)
        return NULL;
    return peer.transport;
}

static void add_peers(struct eddy_buffer *candidates, FILE *out)
{
    char program[PATH_MAX];
    if (!realpath("/proc/self/exe", program))
        return;
    char *pattern = eddy_format("%s/{.,bench/transport}/peer-*.so", dirname(program));
    glob_t found = {0};
    glob(pattern, GLOB_BRACE, NULL, &found);
    for (size_t i = 0; i < found.gl_pathc && i < MOST_PEERS; i++) {
        struct eddy_error err;
        struct candidate peer = {strstr(basename(found.gl_pathv[i]), "aeron") ? AERON : OTHER_PEERS,
                                 {.transport = load_peer(found.gl_pathv[i], &err)}};
        if (peer.entrant.transport)
            eddy_buffer_append(candidates, &peer, sizeof peer);
        else
            fprintf(out, "left out %s: %s\n\n", found.gl_pathv[i], err.message);
    }
    globfree(&found);
    free(pattern);
}

static int hold(const struct event *event, const struct eddy_buffer *candidates,
                const struct eddy_bench_options *options, struct eddy_error *err)
{
    struct eddy_bench_entrant entrants[EDDY_COUNT(built_in) + MOST_PEERS];
    size_t count = 0;
    EDDY_EACH (struct candidate, candidate, *candidates)
        if (candidate->kind & event->entrants)
            entrants[count++] = candidate->entrant;
    return eddy_bench_race(&event->race, entrants, count, options, err);
}

int eddy_bench_transport(unsigned parts, const struct eddy_bench_options *options, struct eddy_error *err)
{
    struct eddy_buffer candidates = {0};
    eddy_buffer_append(&candidates, built_in, sizeof built_in);
    add_peers(&candidates, options->out);
    int status = 0;
    for (size_t i = 0; i < EDDY_COUNT(single_rows) && parts & EDDY_BENCH_SINGLE_ROWS && status == 0; i++)
        status = hold(&single_rows[i], &candidates, options, err);
    for (size_t i = 0; i < EDDY_COUNT(other_loads) && parts & EDDY_BENCH_OTHER_LOADS && status == 0; i++)
        status = hold(&other_loads[i], &candidates, options, err);
    eddy_buffer_free(&candidates);
    return status;
}
