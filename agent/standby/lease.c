#include "agent/standby/lease.h"

#include <inttypes.h>
#include <string.h>
#include <unistd.h>
#include <xxhash.h>

enum { VERSION = 2, OPEN_PAUSE_US = 250000, OPEN_ATTEMPTS = 40 };
static const int64_t warn_after_ns = 2 * EDDY_NS_PER_SECOND;

static uint64_t id_of(const struct eddy_lease *lease)
{
    return XXH3_64bits(lease->pipeline, strlen(lease->pipeline));
}

/* The subject ends in the number of partitions. Hosts that differed in it would each give all the output. */
static int check_count(const struct eddy_lease *lease, const jsStreamConfig *config, struct eddy_error *err)
{
    const char *subject = config->SubjectsLen > 0 ? config->Subjects[0] : "", *count = strrchr(subject, '.');
    if (strcmp(subject, lease->subject) == 0)
        return 0;
    eddy_fail(err, EINVAL, "the servers hold this pipeline with partitions=%s", count ? count + 1 : "?");
    return eddy_error_help(err,
                           "to start anew with another number and no state, stop it on every host and delete the "
                           "streams EDDY-PIPELINE-%016" PRIx64 "-*.",
                           id_of(lease));
}

static int add_stream(const struct eddy_lease *lease, struct eddy_cluster cluster, struct eddy_error *err)
{
    jsStreamConfig config;
    eddy_nats.jsStreamConfig_Init(&config);
    config.Name = lease->stream;
    config.Description = lease->pipeline;
    config.Subjects = (const char *[]){lease->subject};
    config.SubjectsLen = 1;
    jsStreamInfo *info = eddy_cluster_add_stream(&cluster, config, err);
    int status = info ? check_count(lease, info->Config, err) : -err->code;
    eddy_nats.jsStreamInfo_Destroy(info);
    return status;
}

int eddy_lease_open(struct eddy_lease *lease, struct eddy_cluster *cluster, const char *pipeline, unsigned partition,
                    unsigned partition_count, struct eddy_error *err)
{
    *lease = (struct eddy_lease){.cluster = cluster, .pipeline = pipeline};
    snprintf(lease->stream, sizeof lease->stream, "EDDY-PIPELINE-%016" PRIx64 "-%u", id_of(lease), partition);
    snprintf(lease->subject, sizeof lease->subject, "eddy-pipeline.%016" PRIx64 ".%u.%u", id_of(lease), partition,
             partition_count);
    int status;
    for (int attempt = 1; (status = add_stream(lease, *cluster, err)) == -ETIMEDOUT && attempt < OPEN_ATTEMPTS;
         attempt++)
        usleep(OPEN_PAUSE_US);
    return status;
}

static int read_head(const struct eddy_lease *lease, natsMsg *message, struct eddy_lease_head *head,
                     struct eddy_error *err)
{
    *head = (struct eddy_lease_head){0};
    if ((size_t)eddy_nats.natsMsg_GetDataLength(message) >= sizeof *head)
        memcpy(head, eddy_nats.natsMsg_GetData(message), sizeof *head);
    if (head->version == VERSION)
        return 0;
    return eddy_fail(err, EPROTO, "stream %s has a message of format version %" PRIu32 ", and this program reads %d",
                     lease->stream, head->version, VERSION);
}

/* A message as the servers have it; all zero for none. */
struct entry {
    uint64_t sequence;
    struct eddy_lease_head head;
};

static int read_last(const struct eddy_lease *lease, struct entry *last, struct eddy_error *err)
{
    natsMsg *message;
    EDDY_TRY(eddy_cluster_get_last(lease->cluster, lease->stream, lease->subject, &message, err));
    *last = (struct entry){.sequence = message ? eddy_nats.natsMsg_GetSequence(message) : 0};
    int status = message ? read_head(lease, message, &last->head, err) : 0;
    eddy_nats.natsMsg_Destroy(message);
    return status;
}

/* Whether it comes before the last one seen, is that one, or comes after: -1, 0 or 1. */
static int compare(const struct entry *entry, const struct eddy_lease *lease)
{
    if (entry->head.term != lease->last.term)
        return entry->head.term > lease->last.term ? 1 : -1;
    return (entry->sequence > lease->sequence) - (entry->sequence < lease->sequence);
}

static void see(struct eddy_lease *lease, const struct entry *entry)
{
    lease->sequence = entry->sequence;
    lease->last = entry->head;
    lease->has_had_snapshot |= entry->head.snapshot != 0;
}

/* A server that has lost its place in the cluster may answer with an older message too, so that may not last. */
static int catch_up(struct eddy_lease *lease, const struct entry *last, struct eddy_error *err)
{
    if (compare(last, lease) < 0)
        return eddy_fail(err, EAGAIN, "the NATS servers have lost its message %" PRIu64 ", or disagree",
                         lease->sequence);
    see(lease, last);
    return 0;
}

/* A host that finds the stream empty starts in the first term. Only its going on tells that from an old message. */
static bool has_begun_again(struct eddy_lease *lease, const struct entry *last)
{
    bool goes_on = last->head.tenure == lease->looked_at.tenure && last->sequence > lease->looked_at.sequence;
    lease->looked_at.tenure = last->head.tenure;
    lease->looked_at.sequence = last->sequence;
    return goes_on && last->head.tenure != lease->last.tenure;
}

int eddy_lease_look(struct eddy_lease *lease, struct eddy_error *err)
{
    struct entry last;
    EDDY_TRY(read_last(lease, &last, err));
    if (has_begun_again(lease, &last))
        see(lease, &last);
    EDDY_TRY(catch_up(lease, &last, err));
    return lease->has_had_snapshot && !lease->last.snapshot
               ? eddy_fail(err, EAGAIN, "the NATS servers have lost its snapshot")
               : 0;
}

static int publish(struct eddy_lease *lease, uint64_t after, struct eddy_lease_head head, eddy_span body,
                   struct eddy_error *err)
{
    head.version = VERSION;
    struct eddy_buffer bytes = {0};
    eddy_buffer_append(&bytes, &head, sizeof head);
    eddy_buffer_append(&bytes, body.data, body.length);
    struct eddy_cluster_message message = {.subject = lease->subject, .bytes = {bytes.data, bytes.length}};
    int status = eddy_cluster_publish_after(lease->cluster, &message, &after, err);
    eddy_buffer_free(&bytes);
    if (status == 0)
        see(lease, &(struct entry){after, head});
    return status;
}

int eddy_lease_add(struct eddy_lease *lease, struct eddy_lease_head head, eddy_span body, struct eddy_error *err)
{
    struct entry before = {lease->sequence, lease->last}, last;
    int status = publish(lease, before.sequence, head, body, err);
    if (status != -ESTALE)
        return status;
    /* It may be our own that is in the way, from a call whose answer was lost. */
    EDDY_TRY(read_last(lease, &last, err));
    EDDY_TRY(catch_up(lease, &last, err));
    if (compare(&before, lease) == 0)
        return eddy_fail(err, EAGAIN, "the NATS servers disagree on its last message");
    return lease->last.tenure == head.tenure ? 0 : eddy_fail(err, ESTALE, "another host has taken the lease");
}

bool eddy_lease_reclaim(struct eddy_lease *lease, struct eddy_lease_head head)
{
    struct eddy_error why;
    struct entry last;
    head = (struct eddy_lease_head){.host = head.host, .tenure = head.tenure, .term = head.term + 1};
    return add_stream(lease, eddy_cluster_hasty(lease->cluster), &why) == 0 && read_last(lease, &last, &why) == 0 &&
           compare(&last, lease) < 0 && publish(lease, last.sequence, head, (eddy_span){0}, &why) == 0;
}

void eddy_lease_note(struct eddy_lease *lease, int status, const struct eddy_error *err)
{
    int64_t now = eddy_monotonic_ns();
    lease->failing_since = status != -EAGAIN ? 0 : lease->failing_since ? lease->failing_since : now;
    bool is_stalled = lease->failing_since && now - lease->failing_since > warn_after_ns;
    if (atomic_exchange(&lease->is_stalled, is_stalled) < is_stalled)
        fprintf(stderr, "warning: pipeline '%s' waits for the stream %s: %s\n", lease->pipeline, lease->stream,
                err->message);
}

int eddy_lease_read(struct eddy_lease *lease, struct eddy_buffer *snapshot, struct eddy_buffer *steps,
                    struct eddy_error *err)
{
    snapshot->length = steps->length = 0;
    bool is_in_snapshot = false;
    for (uint64_t sequence = lease->last.base; lease->last.snapshot && sequence < lease->sequence; sequence++) {
        natsMsg *message;
        EDDY_TRY(eddy_cluster_get(lease->cluster, lease->stream, sequence, &message, err));
        struct eddy_lease_head head;
        int status = read_head(lease, message, &head, err);
        is_in_snapshot = head.kind == EDDY_LEASE_FIRST_PART ? sequence == lease->last.snapshot
                                                            : is_in_snapshot && head.kind == EDDY_LEASE_PART;
        if (status == 0 && (is_in_snapshot || head.kind == EDDY_LEASE_STEPS))
            eddy_buffer_append(is_in_snapshot ? snapshot : steps, eddy_nats.natsMsg_GetData(message) + sizeof head,
                               eddy_nats.natsMsg_GetDataLength(message) - sizeof head);
        eddy_nats.natsMsg_Destroy(message);
        EDDY_TRY(status);
    }
    return 0;
}

void eddy_lease_trim(struct eddy_lease *lease)
{
    jsOptions options = {.Stream.Purge.Sequence = lease->last.base};
    if (lease->last.base > 1) /* the servers take 1, like 0, to mean all */
        eddy_nats.js_PurgeStream(lease->cluster->streams, lease->stream, &options, NULL);
}
