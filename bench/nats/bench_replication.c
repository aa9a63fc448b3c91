/* A replicated table against nats.c alone on the same three servers; then how long a killed leader holds each up.
 * usage: bench_replication FOLDER PID0 PID1 PID2, the processes of the servers s0, s1 and s2; $EDDY_NATS is s0 */
#include "agent/bridge/nats/cluster.h"
#include "agent/bridge/nats/replica.h"
#include "agent/persister/persister.h"
#include "base/memory.h"
#include "bench/figure.h"
#include "bench/log/ticks.h"
#include "bench/percentile.h"

#include <eddy.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { ROWS = 1 << 20, BYTES = ROWS * sizeof(struct tick), BATCH = 1024, ROUNDS = 5, TRIPS = 200 };
enum { MESSAGE_BYTES = 1 << 18, IN_FLIGHT = 16, PATIENCE_MS = 60000, PROBE_MS = 20, LONGEST_NOTE = 200 };

struct note {
    int64_t time;
    eddy_span text;
};

/* Rows that have `bytes` of cells, for a table. */
struct load {
    const char *title;
    eddy_pub *pub;
    const char *rows;
    size_t count, row_size, bytes;
};

static struct eddy_cluster cluster;
static jsCtx *streams;
static char *noise;

static bool is_wanted(const char *title)
{
    return !getenv("WORKLOAD") || strstr(title, getenv("WORKLOAD"));
}

static long leader_of(const char *stream)
{
    jsStreamInfo *info = NULL;
    js_GetStreamInfo(&info, cluster.streams, stream, NULL, NULL);
    long leader = info && info->Cluster->Leader ? strtol(info->Cluster->Leader + 1, NULL, 10) : -1;
    jsStreamInfo_Destroy(info);
    return leader;
}

/* Every client is on s0. A stream that is led from elsewhere would pay for one more hop than the others. */
static void lead_from_first_server(const char *stream)
{
    char *subject = eddy_format("$JS.API.STREAM.LEADER.STEPDOWN.%s", stream);
    for (long leader; (leader = leader_of(stream)) != 0; usleep(100000))
        if (leader > 0)
            natsConnection_PublishRequestString(cluster.connection, subject, "unread", "");
    free(subject);
}

static void add_bare_stream(const char *name)
{
    jsStreamConfig config;
    jsStreamConfig_Init(&config);
    config.Name = name;
    check(eddy_cluster_add_stream(&cluster, config, &err), err.message);
    lead_from_first_server(name);
}

/* Until the bytes are acknowledged, and with a `reader` have come back. */
static double publish_bare(const char *subject, natsSubscription *reader)
{
    int64_t start = eddy_monotonic_ns();
    for (size_t done = 0; done < BYTES; done += MESSAGE_BYTES)
        check(js_PublishAsync(streams, subject, noise + done, MESSAGE_BYTES, NULL) == NATS_OK, "cannot publish");
    for (size_t done = 0; reader && done < BYTES; done += MESSAGE_BYTES) {
        natsMsg *message;
        check(natsSubscription_NextMsg(&message, reader, PATIENCE_MS) == NATS_OK, "no message");
        natsMsg_Destroy(message);
    }
    check(js_PublishAsyncComplete(streams, NULL) == NATS_OK, "no acknowledgement");
    return rate_since(start, BYTES);
}

/* Until the rows are acknowledged and in this host's table. */
static double publish_rows(const struct load *load)
{
    int64_t start = eddy_monotonic_ns();
    for (size_t done = 0; done < load->count; done += BATCH)
        check(eddy_publish(load->pub, load->rows + done * load->row_size, BATCH, EDDY_FOREVER) == BATCH, NULL);
    check(eddy_sync(load->pub, EDDY_FOREVER) == 0, NULL);
    return rate_since(start, load->bytes);
}

static void race(const struct load *load, natsSubscription *reader)
{
    double ours[ROUNDS], theirs[2][ROUNDS], ratios[2][ROUNDS];
    for (int round = 0; round < ROUNDS; round++) {
        theirs[0][round] = publish_bare("bare", NULL);
        ours[round] = publish_rows(load);
        theirs[1][round] = publish_bare("echoed", reader);
        for (int i = 0; i < 2; i++)
            ratios[i][round] = ours[round] / theirs[i][round];
    }
    struct figure figure = {load->title, "SDK", "MB/s"};
    figure_print(figure, "Eddy", median_of(ours, ROUNDS), 0);
    for (int i = 0; i < 2; i++)
        figure_print(figure, i ? "nats.c, also reading back" : "nats.c", median_of(theirs[i], ROUNDS),
                     median_of(ratios[i], ROUNDS));
}

static double milliseconds_since(int64_t start)
{
    return (double)(eddy_monotonic_ns() - start) / 1e6;
}

static void publish_one(const struct load *load)
{
    check(eddy_publish(load->pub, load->rows, 1, EDDY_FOREVER) == 1 && eddy_sync(load->pub, EDDY_FOREVER) == 0, NULL);
}

static void race_one_row(const struct load *load)
{
    struct figure figure = {"Replicated table: one row, acknowledged", "SDK", "ms"};
    double ours[TRIPS], theirs[TRIPS];
    for (int i = 0; i < TRIPS; i++) {
        int64_t start = eddy_monotonic_ns();
        publish_one(load);
        ours[i] = milliseconds_since(start);
        start = eddy_monotonic_ns();
        check(js_Publish(NULL, streams, "bare", load->rows, (int)load->row_size, NULL, NULL) == NATS_OK, "no answer");
        theirs[i] = milliseconds_since(start);
    }
    figure_print(figure, "Eddy", median_of(ours, TRIPS), 0);
    figure_print(figure, "nats.c", median_of(theirs, TRIPS), 0);
}

/* Only a leader refuses a message for its sequence, so this times the election of the table's own stream. */
static void *await_leader(void *elected_at)
{
    jsPubOptions options = {.MaxWait = PROBE_MS, .ExpectLastSeq = UINT32_MAX};
    for (jsErrCode code = 0; code != JSStreamWrongLastSequenceErr; usleep(PROBE_MS * 1000))
        js_Publish(NULL, streams, eddy_cluster_subject("ticks", "probe").text, "", 0, &options, &code);
    *(int64_t *)elected_at = eddy_monotonic_ns();
    return NULL;
}

static void race_failover(const struct load *load, char **pids)
{
    struct figure figure = {"Replicated table: pause when the stream's leader is killed", "SDK", "ms"};
    long leader = leader_of(eddy_cluster_stream("ticks").text);
    check(leader >= 0 && leader < 3, "the leader is not one of these servers");
    kill((pid_t)strtol(pids[leader], NULL, 10), SIGKILL);
    int64_t start = eddy_monotonic_ns(), elected_at;
    pthread_t prober;
    check(pthread_create(&prober, NULL, await_leader, &elected_at) == 0, "cannot start a thread");
    publish_one(load);
    figure_print(figure, "Eddy", milliseconds_since(start), 0);
    pthread_join(prober, NULL);
    figure_print(figure, "nats.c", (double)(elected_at - start) / 1e6, 0);
}

static eddy_pub *open_table(const char *name, const struct eddy_schema *schema)
{
    struct eddy_ring_definition definition = {.schema = schema,
                                              .settings = {.kind = EDDY_RING_PERSISTENT, .replication = EDDY_REPLICA}};
    check(eddy_replica_declare(name, schema, &definition.settings, &err) == 0, err.message);
    lead_from_first_server(eddy_cluster_stream(name).text);
    check(eddy_ring_create(space, name, &definition, NULL, &err), err.message);
    eddy_pub *pub = eddy_pub_open(name, NULL);
    check(pub, NULL);
    return pub;
}

static int64_t random_word(void)
{
    return (int64_t)((uint64_t)mrand48() << 32 ^ random());
}

static struct load random_notes(void)
{
    struct eddy_schema schema = {0};
    eddy_schema_add(&schema, "time", EDDY_LONG, &err);
    eddy_schema_add(&schema, "text", EDDY_BLOB, &err);
    struct note *notes = eddy_alloc(ROWS / 4, sizeof *notes);
    struct load load = {"Replicated table: rows with 0-200 random bytes",
                        open_table("notes", &schema),
                        (char *)notes,
                        ROWS / 4,
                        sizeof *notes,
                        0};
    for (size_t i = 0, used = 0; i < load.count; used += notes[i++].text.length) {
        notes[i] = (struct note){random_word(), {noise + used, random() % LONGEST_NOTE}};
        load.bytes += sizeof notes->time + sizeof(uint32_t) + notes[i].text.length;
    }
    eddy_schema_free(&schema);
    return load;
}

int main(int argc, char **argv)
{
    check(argc == 5, "usage: bench_replication FOLDER PID0 PID1 PID2");
    open_bench(argv[1]);
    struct eddy_persister *persister = eddy_persister_start(space, 0, &err);
    check(persister && eddy_cluster_connect(&cluster, &err) == 0, err.message);
    eddy_pub *pub = open_table("ticks", &tick_schema);
    jsOptions options = {.PublishAsync = {.MaxPending = IN_FLIGHT, .StallWait = PATIENCE_MS}};
    check(natsConnection_JetStream(&streams, cluster.connection, &options) == NATS_OK, "cannot use JetStream");
    add_bare_stream("bare");
    add_bare_stream("echoed");
    natsSubscription *reader;
    jsSubOptions reading;
    jsSubOptions_Init(&reading);
    reading.Ordered = true;
    check(js_SubscribeSync(&reader, streams, "echoed", NULL, &reading, NULL) == NATS_OK, "cannot subscribe");

    struct tick *ticks = next_ticks(eddy_alloc(ROWS, sizeof *ticks), ROWS, &(int64_t){OPENING});
    struct tick *numbers = eddy_alloc(ROWS, sizeof *numbers);
    noise = eddy_alloc(1, BYTES);
    for (size_t i = 0; i < ROWS; i++)
        numbers[i] = (struct tick){random_word(), ticks[i].sym, drand48(), random_word()};
    for (size_t i = 0; i < BYTES / sizeof(int64_t); i++)
        ((int64_t *)noise)[i] = random_word();
    struct load loads[] = {
        {"Replicated table: ticks", pub, (char *)ticks, ROWS, sizeof *ticks, BYTES},
        {"Replicated table: rows of random numbers", pub, (char *)numbers, ROWS, sizeof *numbers, BYTES},
        random_notes(),
    };
    for (const struct load *load = loads; load < loads + EDDY_COUNT(loads); load++) {
        publish_one(load);
        if (is_wanted(load->title))
            race(load, reader);
    }
    if (is_wanted("one row, acknowledged"))
        race_one_row(loads);
    if (is_wanted("pause when the stream's leader is killed"))
        race_failover(loads, argv + 2);
    eddy_pub_close(pub);
    eddy_pub_close(loads[2].pub);
    check(eddy_persister_stop(persister, &err) == 0, err.message);
    return 0;
}
