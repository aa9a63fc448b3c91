/* Hosts announce themselves to one another, and deal the partitions out among those that they hear. That only says who
 * should ask for a lease: they may disagree, and the leases still decide. */
#include "agent/standby/standby.h"

#include "agent/standby/tenure.h"

#include <inttypes.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { LOOK_US = 100000 };
static const int64_t lease_ns = 1500 * EDDY_NS_PER_MS;
/* A host is taken for gone before its leases run out, so that their heir is known by then. */
static const int64_t absence_ns = 1000 * EDDY_NS_PER_MS;

struct host {
    uint64_t id;
    int64_t heard_at;
};

struct partition {
    struct eddy_standby *standby;
    struct eddy_lease lease;
    uint64_t seen;      /* the lease's last sequence, */
    int64_t seen_since; /* for as long as the servers have answered without a break */
    char *name;

    struct eddy_tenure *tenure; /* NULL unless it is held here */
    _Atomic(struct eddy_pipeline *) pipeline;
    pthread_t starter;
    atomic_int outcome; /* 0 while the script runs; then 1, or a failure that `error` tells of */
    struct eddy_error error;
    int64_t misplaced_since;
};

struct eddy_standby {
    const struct eddy_definition *definition;
    struct eddy_pipeline_options options;
    struct eddy_cluster cluster;
    uint64_t host;
    char roll_subject[64];
    natsSubscription *roll;
    struct eddy_buffer hosts;
    struct partition *partitions;
    unsigned partition_count;
    pthread_t watcher;
    atomic_bool is_ending;
    int status;
    struct eddy_error error;
};

static void hear(struct eddy_standby *standby, uint64_t id)
{
    EDDY_EACH (struct host, host, standby->hosts) {
        if (host->id == id) {
            host->heard_at = eddy_monotonic_ns();
            return;
        }
    }
    eddy_buffer_append(&standby->hosts, &(struct host){id, eddy_monotonic_ns()}, sizeof(struct host));
}

static void call_roll(struct eddy_standby *standby)
{
    eddy_nats.natsConnection_Publish(standby->cluster.connection, standby->roll_subject, &standby->host,
                                     sizeof standby->host);
    hear(standby, standby->host);
    for (natsMsg *message; eddy_nats.natsSubscription_NextMsg(&message, standby->roll, 0) == NATS_OK;
         eddy_nats.natsMsg_Destroy(message)) {
        uint64_t id;
        if (eddy_nats.natsMsg_GetDataLength(message) == sizeof id)
            hear(standby, *(uint64_t *)memcpy(&id, eddy_nats.natsMsg_GetData(message), sizeof id));
    }
}

/* Hosts take turns in the order of their ids. A pipeline of one partition stays wherever it is. */
static bool belongs_here(const struct eddy_standby *standby, const struct partition *partition)
{
    size_t count = 0, place = 0;
    EDDY_EACH (struct host, host, standby->hosts) {
        bool is_present = host->id == standby->host || eddy_monotonic_ns() - host->heard_at < absence_ns;
        count += is_present;
        place += is_present && host->id < standby->host;
    }
    return standby->partition_count == 1 || count == 0 || (size_t)(partition - standby->partitions) % count == place;
}

static int run_script(struct partition *partition, struct eddy_error *err)
{
    struct eddy_standby *standby = partition->standby;
    struct eddy_pipeline_options options = standby->options;
    size_t index = partition - standby->partitions, cores_each = options.core_count / standby->partition_count;
    options.name = partition->name;
    options.succession = &partition->tenure->succession;
    options.cores += index * cores_each; /* any of them may come to run here at once */
    options.core_count = cores_each;
    struct eddy_pipeline *pipeline =
        eddy_pipeline_open(&options, (struct eddy_console){stdout, EDDY_FORMAT_TABLE}, err);
    partition->pipeline = pipeline;
    EDDY_HELD struct eddy_value *last =
        pipeline ? eddy_pipeline_run(pipeline, standby->definition->file, standby->definition->text, err) : NULL;
    return last ? eddy_pipeline_start(pipeline, err) : -err->code;
}

static void *run_starter(void *context)
{
    struct partition *partition = context;
    int status = run_script(partition, &partition->error);
    if (status == 0)
        fprintf(stderr, "note: pipeline '%s' runs on this host\n", partition->name);
    partition->outcome = status < 0 ? status : 1;
    return NULL;
}

static int take_over(struct eddy_standby *standby, struct partition *partition, struct eddy_error *err)
{
    partition->tenure = eddy_tenure_begin(&partition->lease, standby->host, partition - standby->partitions,
                                          standby->partition_count, err);
    if (!partition->tenure)
        return err->code == ESTALE || err->code == EAGAIN ? 0 : -err->code;
    partition->outcome = 0;
    partition->misplaced_since = 0;
    int code = pthread_create(&partition->starter, NULL, run_starter, partition);
    return code ? eddy_fail_system(err, code, "cannot start a thread") : pthread_detach(partition->starter);
}

/* Unless its script is still running, the partition is then free to be taken again. */
static int hand_over(struct partition *partition, struct eddy_error *err)
{
    bool has_started = partition->outcome > 0;
    int status = partition->pipeline && partition->outcome >= 0 && !partition->tenure->has_failed
                     ? eddy_pipeline_drain(partition->pipeline, false, err)
                     : 0;
    eddy_tenure_release(partition->tenure);
    if (status == 0 && partition->tenure->error.code != ECANCELED) { /* lost meanwhile: the process must end */
        *err = partition->tenure->error;
        status = -err->code;
    }
    if (has_started && status == 0) {
        eddy_pipeline_close(atomic_exchange(&partition->pipeline, NULL));
        eddy_tenure_free(partition->tenure);
    }
    partition->tenure = NULL;
    partition->seen_since = 0;
    return status;
}

static int tend_own(struct eddy_standby *standby, struct partition *partition, struct eddy_error *err)
{
    if (partition->tenure->has_failed || partition->outcome < 0) {
        *err = partition->tenure->has_failed ? partition->tenure->error : partition->error;
        return -err->code;
    }
    int64_t now = eddy_monotonic_ns();
    if (belongs_here(standby, partition) || !partition->misplaced_since)
        partition->misplaced_since = now;
    return partition->outcome > 0 && now - partition->misplaced_since > absence_ns / 2 ? hand_over(partition, err) : 0;
}

static bool is_vacant(const struct eddy_standby *standby, const struct partition *partition)
{
    const struct eddy_lease *lease = &partition->lease;
    /* Only one worker of a pipeline runs in a namespace, so an earlier tenure of this host is over. */
    return lease->sequence == 0 || lease->last.kind == EDDY_LEASE_RELEASE || lease->last.host == standby->host;
}

static int tend_other(struct eddy_standby *standby, struct partition *partition, struct eddy_error *err)
{
    int status = eddy_lease_look(&partition->lease, err);
    eddy_lease_note(&partition->lease, status, err);
    int64_t now = eddy_monotonic_ns();
    /* Servers that do not answer us may not be taking the holder's messages either. */
    if (status < 0 || partition->seen != partition->lease.sequence || !partition->seen_since)
        partition->seen_since = now;
    partition->seen = partition->lease.sequence;
    if (status < 0)
        return status == -EAGAIN ? 0 : status;
    int64_t patience =
        (is_vacant(standby, partition) ? 0 : lease_ns) + (belongs_here(standby, partition) ? 0 : lease_ns);
    return now - partition->seen_since >= patience ? take_over(standby, partition, err) : 0;
}

/* `stalled` is a lease that the servers have not served for some seconds, or NULL. */
static void show_state(const struct eddy_standby *standby, bool has_any, const struct eddy_lease *stalled)
{
    struct eddy_process_counters *process = standby->options.counters->process;
    process->is_standing_by = !has_any;
    uint32_t from = stalled ? EDDY_RUNNING : EDDY_STALLED;
    if (!atomic_compare_exchange_strong(&process->phase, &from, stalled ? EDDY_STALLED : EDDY_RUNNING) || !stalled)
        return;
    char *text = eddy_format("the NATS servers did not serve the stream %s", stalled->stream);
    eddy_counters_note_error(process, text);
    free(text);
}

/* Returns 1 if every partition runs somewhere. */
static int tend(struct eddy_standby *standby, struct eddy_error *err)
{
    bool is_settled = true, has_any = false;
    const struct eddy_lease *stalled = NULL;
    call_roll(standby);
    for (struct partition *partition = standby->partitions; partition < standby->partitions + standby->partition_count;
         partition++) {
        EDDY_TRY(partition->tenure ? tend_own(standby, partition, err) : tend_other(standby, partition, err));
        stalled = partition->lease.is_stalled ? &partition->lease : stalled;
        has_any |= partition->tenure != NULL;
        is_settled &= partition->tenure ? partition->outcome > 0
                                        : partition->lease.last.snapshot && !is_vacant(standby, partition);
    }
    show_state(standby, has_any, stalled);
    return is_settled;
}

static void *run_watcher(void *context)
{
    struct eddy_standby *standby = context;
    while (!standby->is_ending && (standby->status = tend(standby, &standby->error)) >= 0)
        usleep(LOOK_US);
    if (standby->status < 0)
        kill(getpid(), SIGTERM);
    return NULL;
}

static int hand_all_over(struct eddy_standby *standby, int status, struct eddy_error *err)
{
    for (struct partition *partition = standby->partitions; partition < standby->partitions + standby->partition_count;
         partition++) {
        struct eddy_error later;
        int handed = partition->tenure ? hand_over(partition, status < 0 ? &later : err) : 0;
        status = status < 0 ? status : handed;
    }
    return status;
}

static int join_hosts(struct eddy_standby *standby, struct eddy_error *err)
{
    const char *name = standby->definition->name;
    EDDY_TRY(eddy_cluster_connect(&standby->cluster, err));
    for (unsigned i = 0; i < standby->partition_count; i++) {
        struct partition *partition = &standby->partitions[i];
        partition->standby = standby;
        partition->name = standby->partition_count > 1 ? eddy_format("%.56s.part%u", name, i) : eddy_format("%s", name);
        EDDY_TRY(eddy_lease_open(&partition->lease, &standby->cluster, name, i, standby->partition_count, err));
    }
    snprintf(standby->roll_subject, sizeof standby->roll_subject, "%.56s.hosts", standby->partitions->lease.subject);
    natsStatus subscribed =
        eddy_nats.natsConnection_SubscribeSync(&standby->roll, standby->cluster.connection, standby->roll_subject);
    if (subscribed != NATS_OK)
        return eddy_cluster_fail(err, subscribed, "cannot listen for other hosts");
    int status;
    while ((status = tend(standby, err)) == 0)
        usleep(LOOK_US / 5);
    standby->options.is_fresh = false; /* a later takeover is of what others have done since */
    int code = status < 0 ? 0 : pthread_create(&standby->watcher, NULL, run_watcher, standby);
    return code ? eddy_fail_system(err, code, "cannot start a thread") : status;
}

struct eddy_standby *eddy_standby_start(const struct eddy_definition *definition,
                                        const struct eddy_pipeline_options *options, unsigned partition_count,
                                        struct eddy_error *err)
{
    struct eddy_standby *standby = eddy_alloc(1, sizeof *standby);
    standby->definition = definition;
    standby->options = *options;
    standby->host = eddy_namespace_id(options->space);
    standby->partitions = eddy_alloc(partition_count, sizeof *standby->partitions);
    standby->partition_count = partition_count;
    int status = join_hosts(standby, err);
    if (status < 0)
        hand_all_over(standby, status, err);
    return status < 0 ? NULL : standby;
}

int eddy_standby_drain(struct eddy_standby *standby, struct eddy_error *err)
{
    standby->is_ending = true;
    pthread_join(standby->watcher, NULL);
    *err = standby->error;
    return hand_all_over(standby, standby->status < 0 ? standby->status : 0, err);
}
