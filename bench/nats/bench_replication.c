/* A replicated table against nats.c alone on the same three servers; then how long a killed leader holds it up.
 * usage: bench_replication FOLDER PID0 PID1 PID2, the processes of the servers s0, s1 and s2 in $EDDY_NATS */
#include "agent/bridge/nats/cluster.h"
#include "agent/bridge/nats/replica.h"
#include "agent/persister/persister.h"
#include "base/memory.h"
#include "bench/log/ticks.h"

#include <eddy.h>
#include <signal.h>
#include <stdlib.h>

enum { POOL = 1 << 20, ROWS = 2 * POOL, BATCH = 1024, MESSAGE_ROWS = 8192, IN_FLIGHT = 16, ROUNDS = 3 };

static struct eddy_cluster cluster;

static double megabytes_since(int64_t start)
{
    return rate_since(start, ROWS) * sizeof(struct tick);
}

static double publish_bare(const struct tick *rows)
{
    jsCtx *streams;
    jsOptions options = {.PublishAsync = {.MaxPending = IN_FLIGHT, .StallWait = 60000}};
    check(natsConnection_JetStream(&streams, cluster.connection, &options) == NATS_OK, "cannot use JetStream");
    int64_t start = eddy_monotonic_ns();
    for (size_t done = 0; done < ROWS; done += MESSAGE_ROWS)
        check(js_PublishAsync(streams, "bare", rows + done % POOL, MESSAGE_ROWS * sizeof *rows, NULL) == NATS_OK,
              "cannot publish");
    check(js_PublishAsyncComplete(streams, NULL) == NATS_OK, "no acknowledgement");
    double rate = megabytes_since(start);
    jsCtx_Destroy(streams);
    return rate;
}

/* Until the rows are acknowledged and in this host's table. */
static double publish_rows(eddy_pub *pub, const struct tick *rows)
{
    int64_t start = eddy_monotonic_ns();
    for (size_t done = 0; done < ROWS; done += BATCH)
        check(eddy_publish(pub, rows + done % POOL, BATCH, EDDY_FOREVER) == BATCH, NULL);
    check(eddy_sync(pub, EDDY_FOREVER) == 0, NULL);
    return megabytes_since(start);
}

static double milliseconds_for_one(eddy_pub *pub, const struct tick *row)
{
    int64_t start = eddy_monotonic_ns();
    check(eddy_publish(pub, row, 1, EDDY_FOREVER) == 1 && eddy_sync(pub, EDDY_FOREVER) == 0, NULL);
    return (double)(eddy_monotonic_ns() - start) / 1e6;
}

static eddy_pub *open_table(void)
{
    struct eddy_ring_definition definition = {.schema = &tick_schema,
                                              .settings = {.kind = EDDY_RING_PERSISTENT, .replication = EDDY_REPLICA}};
    check(eddy_replica_declare("ticks", &tick_schema, &definition.settings, &err) == 0, err.message);
    check(eddy_ring_create(space, "ticks", &definition, NULL, &err), err.message);
    eddy_pub *pub = eddy_pub_open("ticks", NULL);
    check(pub, NULL);
    return pub;
}

int main(int argc, char **argv)
{
    check(argc == 5, "usage: bench_replication FOLDER PID0 PID1 PID2");
    setlinebuf(stdout);
    open_bench(argv[1]);
    struct eddy_persister *persister = eddy_persister_start(space, 0, &err);
    check(persister && eddy_cluster_connect(&cluster, &err) == 0, err.message);
    eddy_pub *pub = open_table();
    jsStreamConfig bare;
    jsStreamConfig_Init(&bare);
    bare.Name = "bare";
    check(eddy_cluster_add_stream(&cluster, bare, &err), err.message);

    struct tick *ticks = next_ticks(eddy_alloc(POOL, sizeof *ticks), POOL, &(int64_t){OPENING});
    struct tick *noise = eddy_alloc(POOL, sizeof *noise);
    for (size_t i = 0; i < POOL; i++)
        noise[i] = (struct tick){(int64_t)((uint64_t)mrand48() << 32 ^ random()), ticks[i].sym, drand48(),
                                 (int64_t)((uint64_t)mrand48() << 32 ^ random())};
    milliseconds_for_one(pub, ticks);
    for (int round = 0; round < ROUNDS; round++) {
        double alone = publish_bare(noise), usual = publish_rows(pub, ticks), worst = publish_rows(pub, noise);
        printf("MB/s of rows: nats.c alone %.0f; ticks %.0f (%.2fx); random numbers %.0f (%.2fx)\n", alone, usual,
               usual / alone, worst, worst / alone);
    }
    double total = 0;
    for (int i = 0; i < 100; i++)
        total += milliseconds_for_one(pub, ticks);
    printf("one row, acknowledged: %.2f ms\n", total / 100);

    jsStreamInfo *info;
    check(js_GetStreamInfo(&info, cluster.streams, eddy_cluster_stream("ticks").text, NULL, NULL) == NATS_OK,
          "cannot find the leader");
    long leader = strtol(info->Cluster->Leader + 1, NULL, 10);
    check(leader >= 0 && leader < 3, "the leader is not one of these servers");
    kill((pid_t)strtol(argv[2 + leader], NULL, 10), SIGKILL);
    printf("the same just after the leader is killed: %.0f ms\n", milliseconds_for_one(pub, ticks));
    eddy_pub_close(pub);
    check(eddy_persister_stop(persister, &err) == 0, err.message);
    return 0;
}
