/* Kafka, through librdkafka, which reconnects and retries by itself. */
#include "agent/bridge/link.h"
#include "agent/library.h"

#include <librdkafka/rdkafka.h>
#include <stdlib.h>
#include <string.h>

// clang-format off
#define FUNCTIONS(X) \
    X(rd_kafka_conf_new) X(rd_kafka_conf_destroy) X(rd_kafka_conf_set) X(rd_kafka_conf_set_opaque) \
    X(rd_kafka_conf_set_dr_msg_cb) X(rd_kafka_conf_set_error_cb) X(rd_kafka_conf_set_log_cb) X(rd_kafka_new) \
    X(rd_kafka_destroy) X(rd_kafka_producev) X(rd_kafka_poll) X(rd_kafka_flush) X(rd_kafka_err2str) \
    X(rd_kafka_poll_set_consumer) X(rd_kafka_subscribe) X(rd_kafka_consumer_poll) X(rd_kafka_commit_queue) \
    X(rd_kafka_queue_new) X(rd_kafka_queue_destroy) X(rd_kafka_queue_poll_callback) \
    X(rd_kafka_message_destroy) X(rd_kafka_topic_partition_list_new) X(rd_kafka_topic_partition_list_add) \
    X(rd_kafka_topic_partition_list_destroy) X(rd_kafka_fatal_error)
// clang-format on
EDDY_LIBRARY(api, "librdkafka.so.1", FUNCTIONS)

enum { LOOK_MS = EDDY_BRIDGE_LOOK / EDDY_NS_PER_MS };

struct kafka {
    struct eddy_link link;
    const struct eddy_address *address;
    struct eddy_bridge *bridge;
    rd_kafka_t *client;
    rd_kafka_resp_err_t undelivered; /* the first failure among the delivery reports */
    rd_kafka_message_t *received;
    rd_kafka_queue_t *commits;
    bool is_committing;
    bool has_cause; /* of trouble, since a message last got through */
};

static void complain(struct kafka *kafka, const char *what, rd_kafka_resp_err_t code)
{
    struct eddy_error err;
    eddy_fail(&err, EIO, "%s: %s", what, api.rd_kafka_err2str(code));
    eddy_bridge_complain(kafka->bridge, &err);
}

/* That all brokers are down must not hide why, as when they refuse a password. */
static void on_error(rd_kafka_t *client, int code, const char *reason, void *context)
{
    (void)client;
    struct kafka *kafka = context;
    if (code == RD_KAFKA_RESP_ERR__ALL_BROKERS_DOWN && !kafka->has_cause)
        complain(kafka, "cannot connect", code);
    if (code == RD_KAFKA_RESP_ERR__ALL_BROKERS_DOWN || code == RD_KAFKA_RESP_ERR__TRANSPORT)
        return;
    const char *timing = strstr(reason, " (after "); /* which would make each repeat news */
    char *cause = eddy_copy_text(reason, timing ? (size_t)(timing - reason) : strlen(reason));
    complain(kafka, cause, code);
    free(cause);
    kafka->has_cause = true;
}

static void on_delivery(rd_kafka_t *client, const rd_kafka_message_t *message, void *context)
{
    struct kafka *kafka = context;
    (void)client;
    kafka->has_cause = false;
    kafka->undelivered = kafka->undelivered ? kafka->undelivered : message->err;
}

/* The settings on which the guarantees rest cannot be changed. */
static int configure(const struct kafka *kafka, rd_kafka_conf_t *settings, struct eddy_error *err)
{
    const struct eddy_address *address = kafka->address;
    bool produces = kafka->bridge->is_outbound;
    const struct {
        const char *name, *value;
        bool applies, is_fixed;
    } ours[] = {
        {"bootstrap.servers", address->place, true, true},     {"reconnect.backoff.max.ms", "1000", true, false},
        {"enable.idempotence", "true", produces, true},        {"enable.gapless.guarantee", "true", produces, false},
        {"message.timeout.ms", "0", produces, false},          {"group.id", address->identity, !produces, false},
        {"auto.offset.reset", "earliest", !produces, false},   {"enable.auto.commit", "false", !produces, true},
        {"enable.auto.offset.store", "true", !produces, true},
    };
    char reason[256];
    for (size_t i = 0; i < EDDY_COUNT(ours); i++) {
        if (ours[i].applies && ours[i].is_fixed && eddy_address_option(address, ours[i].name, NULL))
            return eddy_fail(err, EINVAL, "the option %s cannot be changed", ours[i].name);
        if (ours[i].applies && api.rd_kafka_conf_set(settings, ours[i].name, ours[i].value, reason, sizeof reason))
            return eddy_fail(err, EINVAL, "%s", reason);
    }
    EDDY_EACH (struct eddy_address_option, option, address->options)
        if (api.rd_kafka_conf_set(settings, option->name, option->value, reason, sizeof reason))
            return eddy_fail(err, EINVAL, "%s", reason);
    return 0;
}

static int subscribe(struct kafka *kafka, struct eddy_error *err)
{
    rd_kafka_topic_partition_list_t *topics = api.rd_kafka_topic_partition_list_new(1);
    api.rd_kafka_topic_partition_list_add(topics, kafka->address->topic, RD_KAFKA_PARTITION_UA);
    api.rd_kafka_poll_set_consumer(kafka->client);
    rd_kafka_resp_err_t code = api.rd_kafka_subscribe(kafka->client, topics);
    api.rd_kafka_topic_partition_list_destroy(topics);
    kafka->commits = api.rd_kafka_queue_new(kafka->client);
    return code ? eddy_fail(err, EINVAL, "cannot subscribe: %s", api.rd_kafka_err2str(code)) : 0;
}

static int open_link(const struct eddy_address *address, struct eddy_bridge *bridge, struct eddy_link **link,
                     struct eddy_error *err)
{
    EDDY_TRY(load_api(err));
    struct kafka *kafka = eddy_alloc(1, sizeof *kafka);
    *kafka = (struct kafka){.link = {&eddy_kafka}, .address = address, .bridge = bridge};
    *link = &kafka->link;
    rd_kafka_conf_t *settings = api.rd_kafka_conf_new();
    api.rd_kafka_conf_set_opaque(settings, kafka);
    api.rd_kafka_conf_set_error_cb(settings, on_error);
    if (!eddy_address_option(address, "debug", NULL))
        api.rd_kafka_conf_set_log_cb(settings, NULL);
    if (bridge->is_outbound)
        api.rd_kafka_conf_set_dr_msg_cb(settings, on_delivery);
    char reason[256];
    int status = configure(kafka, settings, err);
    if (status == 0) {
        kafka->client = api.rd_kafka_new(bridge->is_outbound ? RD_KAFKA_PRODUCER : RD_KAFKA_CONSUMER, settings, reason,
                                         sizeof reason);
        status = kafka->client ? 0 : eddy_fail(err, EINVAL, "%s", reason);
    }
    if (status < 0)
        api.rd_kafka_conf_destroy(settings);
    return status < 0 || bridge->is_outbound ? status : subscribe(kafka, err);
}

static int fail_delivery(rd_kafka_resp_err_t code, struct eddy_error *err)
{
    return eddy_fail(err, code == RD_KAFKA_RESP_ERR_MSG_SIZE_TOO_LARGE ? EMSGSIZE : EIO, "cannot deliver a message: %s",
                     api.rd_kafka_err2str(code));
}

/* One key puts all of a table's rows in one partition, which keeps their order. */
static int send_message(struct eddy_link *link, eddy_span message, const char *offset, struct eddy_error *err)
{
    struct kafka *kafka = (struct kafka *)link;
    const char *key = eddy_ring_name(kafka->bridge->ring);
    rd_kafka_resp_err_t code = api.rd_kafka_producev(
        kafka->client, RD_KAFKA_V_TOPIC(kafka->address->topic), RD_KAFKA_V_MSGFLAGS(RD_KAFKA_MSG_F_COPY),
        RD_KAFKA_V_KEY(key, strlen(key)), RD_KAFKA_V_VALUE((void *)message.data, message.length),
        RD_KAFKA_V_HEADER("eddy-offset", offset, -1), RD_KAFKA_V_END);
    if (code != RD_KAFKA_RESP_ERR__QUEUE_FULL)
        return code ? fail_delivery(code, err) : 0;
    api.rd_kafka_poll(kafka->client, LOOK_MS);
    return -EAGAIN;
}

static int flush(struct eddy_link *link, struct eddy_error *err)
{
    struct kafka *kafka = (struct kafka *)link;
    api.rd_kafka_poll(kafka->client, 0);
    bool is_done = api.rd_kafka_flush(kafka->client, LOOK_MS) == RD_KAFKA_RESP_ERR_NO_ERROR;
    return kafka->undelivered ? fail_delivery(kafka->undelivered, err) : is_done ? 0 : -EAGAIN;
}

static int receive(struct eddy_link *link, bool waits, eddy_span *message, struct eddy_error *err)
{
    struct kafka *kafka = (struct kafka *)link;
    if (kafka->received)
        api.rd_kafka_message_destroy(kafka->received);
    const rd_kafka_message_t *received = kafka->received =
        api.rd_kafka_consumer_poll(kafka->client, waits ? LOOK_MS : 0);
    if (received && !received->err) {
        kafka->has_cause = false;
        *message = (eddy_span){received->payload, received->len};
        return 0;
    }
    if (received)
        complain(kafka, "cannot read the topic", received->err);
    char reason[256];
    return api.rd_kafka_fatal_error(kafka->client, reason, sizeof reason) ? eddy_fail(err, EIO, "%s", reason) : -EAGAIN;
}

/* A commit that fails costs only duplicates, and the next covers it. */
static void on_commit(rd_kafka_t *client, rd_kafka_resp_err_t code, rd_kafka_topic_partition_list_t *offsets,
                      void *context)
{
    struct kafka *kafka = context;
    (void)client;
    (void)offsets;
    kafka->is_committing = false;
    if (code && code != RD_KAFKA_RESP_ERR__NO_OFFSET)
        complain(kafka, "cannot commit the offsets", code);
}

/* This commits the offsets of all the messages that were handed out, so none is asked for until it is done. */
static int acknowledge(struct eddy_link *link, struct eddy_error *err)
{
    struct kafka *kafka = (struct kafka *)link;
    rd_kafka_resp_err_t code =
        kafka->is_committing ? 0 : api.rd_kafka_commit_queue(kafka->client, NULL, kafka->commits, on_commit, kafka);
    if (code)
        return eddy_fail(err, EIO, "cannot commit the offsets: %s", api.rd_kafka_err2str(code));
    kafka->is_committing = true;
    api.rd_kafka_queue_poll_callback(kafka->commits, LOOK_MS);
    return kafka->is_committing ? -EAGAIN : 0;
}

static void close_link(struct eddy_link *link)
{
    struct kafka *kafka = (struct kafka *)link;
    if (kafka->received)
        api.rd_kafka_message_destroy(kafka->received);
    if (kafka->commits)
        api.rd_kafka_queue_destroy(kafka->commits);
    if (kafka->client)
        api.rd_kafka_destroy(kafka->client);
    free(kafka);
}

const struct eddy_protocol eddy_kafka = {"kafka", NULL,    true,        open_link, send_message,
                                         flush,   receive, acknowledge, close_link};
