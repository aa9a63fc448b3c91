/* Single messages, to and from a stream. */
#include "agent/bridge/nats/cluster.h"

static natsStatus make(const struct eddy_cluster_message *message, natsMsg **made)
{
    *made = NULL;
    natsStatus status =
        eddy_nats.natsMsg_Create(made, message->subject, NULL, message->bytes.data, (int)message->bytes.length);
    return status == NATS_OK && message->header ? eddy_nats.natsMsgHeader_Set(*made, message->header, message->value)
                                                : status;
}

int eddy_cluster_publish(const struct eddy_cluster *cluster, const struct eddy_cluster_message *message, bool waits,
                         struct eddy_error *err)
{
    natsMsg *made;
    natsStatus status = make(message, &made);
    if (status == NATS_OK)
        status = waits ? eddy_nats.js_PublishMsg(NULL, cluster->streams, made, NULL, NULL)
                       : eddy_nats.natsConnection_PublishMsg(cluster->connection, made);
    eddy_nats.natsMsg_Destroy(made);
    return status == NATS_OK ? 0 : eddy_cluster_fail(err, status, "the servers do not take its rows");
}

static int check_answer(natsStatus status, const char *about, struct eddy_error *err)
{
    if (status == NATS_OK)
        return 0;
    return eddy_fail(err, EAGAIN, "the NATS servers gave no answer for %s: %s", about,
                     eddy_nats.natsStatus_GetText(status));
}

int eddy_cluster_publish_after(const struct eddy_cluster *cluster, const struct eddy_cluster_message *message,
                               uint64_t *sequence, struct eddy_error *err)
{
    jsPubOptions options = {.ExpectLastSubjectSeq = *sequence, .ExpectNoMessage = *sequence == 0};
    jsPubAck *receipt = NULL;
    jsErrCode code = 0;
    natsMsg *made;
    natsStatus status = make(message, &made);
    if (status == NATS_OK)
        status = eddy_nats.js_PublishMsg(&receipt, cluster->streams, made, &options, &code);
    if (status == NATS_OK)
        *sequence = receipt->Sequence;
    eddy_nats.jsPubAck_Destroy(receipt);
    eddy_nats.natsMsg_Destroy(made);
    if (code == JSStreamWrongLastSequenceErr)
        return eddy_fail(err, ESTALE, "another host has published on %s", message->subject);
    return check_answer(status, message->subject, err);
}

int eddy_cluster_get(const struct eddy_cluster *cluster, const char *stream, uint64_t sequence, natsMsg **message,
                     struct eddy_error *err)
{
    *message = NULL;
    return check_answer(eddy_nats.js_GetMsg(message, cluster->streams, stream, sequence, NULL, NULL), stream, err);
}

int eddy_cluster_get_last(const struct eddy_cluster *cluster, const char *stream, const char *subject,
                          natsMsg **message, struct eddy_error *err)
{
    jsErrCode code = 0;
    *message = NULL;
    natsStatus status = eddy_nats.js_GetLastMsg(message, cluster->streams, stream, subject, NULL, &code);
    return code == JSNoMessageFoundErr ? 0 : check_answer(status, subject, err);
}
