#include "agent/standby/lease.h"

#include <inttypes.h>
#include <string.h>
#include <unistd.h>
#include <xxhash.h>

enum { VERSION = 1, ANSWER_MS = 1000, OPEN_ATTEMPTS = 40 };
static const int64_t warn_after_ns = 2 * EDDY_NS_PER_SECOND;

static int fail_unanswered(natsStatus status, const char *subject, struct eddy_error *err)
{
    return eddy_fail(err, EAGAIN, "the NATS servers gave no answer for %s: %s", subject, natsStatus_GetText(status));
}

int eddy_publish_after(struct eddy_cluster *cluster, natsMsg *message, uint64_t *sequence, struct eddy_error *err)
{
    jsPubOptions options = {.MaxWait = ANSWER_MS, .ExpectLastSubjectSeq = *sequence, .ExpectNoMessage = *sequence == 0};
    jsPubAck *receipt = NULL;
    jsErrCode code = 0;
    natsStatus status = js_PublishMsg(&receipt, cluster->streams, message, &options, &code);
    if (status == NATS_OK)
        *sequence = receipt->Sequence;
    jsPubAck_Destroy(receipt);
    if (code == JSStreamWrongLastSequenceErr)
        return eddy_fail(err, ESTALE, "another host has published on %s", natsMsg_GetSubject(message));
    return status == NATS_OK ? 0 : fail_unanswered(status, natsMsg_GetSubject(message), err);
}

int eddy_last_message(struct eddy_cluster *cluster, const char *stream, const char *subject, natsMsg **message,
                      struct eddy_error *err)
{
    jsErrCode code = 0;
    *message = NULL;
    natsStatus status =
        js_GetLastMsg(message, cluster->streams, stream, subject, &(jsOptions){.Wait = ANSWER_MS}, &code);
    return status == NATS_OK || code == JSNoMessageFoundErr ? 0 : fail_unanswered(status, subject, err);
}

/* The subject ends in the number of partitions. Hosts that differed in it would each give all the output. */
static int check_count(const struct eddy_lease *lease, const jsStreamConfig *config, uint64_t id,
                       struct eddy_error *err)
{
    const char *subject = config->SubjectsLen > 0 ? config->Subjects[0] : "", *count = strrchr(subject, '.');
    if (strcmp(subject, lease->subject) == 0)
        return 0;
    eddy_fail(err, EINVAL, "the servers hold this pipeline with partitions=%s", count ? count + 1 : "?");
    return eddy_error_help(err,
                           "to start anew with another number and no state, stop it on every host and delete the "
                           "streams EDDY-PIPELINE-%016" PRIx64 "-*.",
                           id);
}

int eddy_lease_open(struct eddy_lease *lease, struct eddy_cluster *cluster, const char *pipeline, unsigned partition,
                    unsigned partition_count, struct eddy_error *err)
{
    *lease = (struct eddy_lease){.cluster = cluster};
    uint64_t id = XXH3_64bits(pipeline, strlen(pipeline));
    snprintf(lease->stream, sizeof lease->stream, "EDDY-PIPELINE-%016" PRIx64 "-%u", id, partition);
    snprintf(lease->subject, sizeof lease->subject, "eddy-pipeline.%016" PRIx64 ".%u.%u", id, partition,
             partition_count);
    jsStreamConfig config;
    jsStreamConfig_Init(&config);
    config.Name = lease->stream;
    config.Description = pipeline;
    config.Subjects = (const char *[]){lease->subject};
    config.SubjectsLen = 1;
    for (int attempt = 1;; attempt++) {
        jsStreamInfo *info = eddy_cluster_add_stream(cluster, config, err);
        int status = info ? check_count(lease, info->Config, id, err) : -err->code;
        jsStreamInfo_Destroy(info);
        if (status != -ETIMEDOUT || attempt == OPEN_ATTEMPTS)
            return status;
        usleep(ANSWER_MS * 1000 / 4);
    }
}

static int read_head(const struct eddy_lease *lease, natsMsg *message, struct eddy_lease_head *head,
                     struct eddy_error *err)
{
    *head = (struct eddy_lease_head){0};
    if ((size_t)natsMsg_GetDataLength(message) >= sizeof *head)
        memcpy(head, natsMsg_GetData(message), sizeof *head);
    if (head->version == VERSION)
        return 0;
    return eddy_fail(err, EPROTO, "stream %s has a message of format version %" PRIu32 ", and this program reads %d",
                     lease->stream, head->version, VERSION);
}

int eddy_lease_look(struct eddy_lease *lease, struct eddy_error *err)
{
    natsMsg *message;
    EDDY_TRY(eddy_last_message(lease->cluster, lease->stream, lease->subject, &message, err));
    int status = 0;
    /* A server that has lost its place in the cluster may answer with an older one. */
    if (message && natsMsg_GetSequence(message) > lease->sequence) {
        lease->sequence = natsMsg_GetSequence(message);
        status = read_head(lease, message, &lease->last, err);
    }
    natsMsg_Destroy(message);
    return status;
}

static int add_message(struct eddy_lease *lease, struct eddy_lease_head head, eddy_span body, struct eddy_error *err)
{
    head.version = VERSION;
    struct eddy_buffer bytes = {0};
    eddy_buffer_append(&bytes, &head, sizeof head);
    eddy_buffer_append(&bytes, body.data, body.length);
    natsMsg *message = NULL;
    natsStatus made = natsMsg_Create(&message, lease->subject, NULL, bytes.data, (int)bytes.length);
    int status = made == NATS_OK ? eddy_publish_after(lease->cluster, message, &lease->sequence, err)
                                 : fail_unanswered(made, lease->subject, err);
    natsMsg_Destroy(message);
    eddy_buffer_free(&bytes);
    if (status == 0)
        lease->last = head;
    if (status != -ESTALE)
        return status;
    /* It may be our own that is in the way, from a call whose answer was lost. */
    uint64_t expected = lease->sequence;
    EDDY_TRY(eddy_lease_look(lease, err));
    if (lease->sequence == expected)
        return eddy_fail(err, EAGAIN, "the NATS servers have lost its message %" PRIu64 ", or disagree", expected);
    return lease->last.tenure == head.tenure ? 0 : eddy_fail(err, ESTALE, "another host has taken the lease");
}

int eddy_lease_add(struct eddy_lease *lease, struct eddy_lease_head head, eddy_span body, struct eddy_error *err)
{
    int status = add_message(lease, head, body, err);
    int64_t now = eddy_monotonic_ns();
    if (status != -EAGAIN) {
        lease->failing_since = 0;
        lease->has_warned = false;
    } else if (!lease->failing_since) {
        lease->failing_since = now;
    } else if (!lease->has_warned && now - lease->failing_since > warn_after_ns) {
        fprintf(stderr, "warning: a pipeline's output waits for the stream %s: %s\n", lease->stream, err->message);
        lease->has_warned = true;
    }
    return status;
}

int eddy_lease_read(struct eddy_lease *lease, struct eddy_buffer *snapshot, struct eddy_buffer *steps,
                    struct eddy_error *err)
{
    snapshot->length = steps->length = 0;
    bool is_in_snapshot = false;
    for (uint64_t sequence = lease->last.base; lease->last.snapshot && sequence < lease->sequence; sequence++) {
        natsMsg *message = NULL;
        natsStatus got = js_GetMsg(&message, lease->cluster->streams, lease->stream, sequence,
                                   &(jsOptions){.Wait = ANSWER_MS}, NULL);
        if (got != NATS_OK)
            return fail_unanswered(got, lease->subject, err);
        struct eddy_lease_head head;
        int status = read_head(lease, message, &head, err);
        is_in_snapshot = head.kind == EDDY_LEASE_FIRST_PART ? sequence == lease->last.snapshot
                                                            : is_in_snapshot && head.kind == EDDY_LEASE_PART;
        if (status == 0 && (is_in_snapshot || head.kind == EDDY_LEASE_STEPS))
            eddy_buffer_append(is_in_snapshot ? snapshot : steps, natsMsg_GetData(message) + sizeof head,
                               natsMsg_GetDataLength(message) - sizeof head);
        natsMsg_Destroy(message);
        EDDY_TRY(status);
    }
    return 0;
}

void eddy_lease_trim(struct eddy_lease *lease)
{
    jsOptions options = {.Wait = ANSWER_MS, .Stream.Purge.Sequence = lease->last.base};
    if (lease->last.base > 1) /* the servers take 1, like 0, to mean all */
        js_PurgeStream(lease->cluster->streams, lease->stream, &options, NULL);
}
