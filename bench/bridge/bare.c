#include "bench/bridge/bare.h"

#include "base/memory.h"

#include <librdkafka/rdkafka.h>
#include <librdkafka/rdkafka_mock.h>
#include <mosquitto.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <zmq.h>

enum { PATIENCE_MS = 30000, QUEUED_MESSAGES = 16384, MQTT_QUEUED = 64 };

static bool is_last(const struct load *load, const struct tick *ticks)
{
    return ticks->number + (int64_t)load->batch == load->rows;
}

/* Kafka. The mock cluster answers an empty fetch only when its time is up, so both sides keep that short. */

struct kafka {
    struct route route;
    const char *topic;
    rd_kafka_t *producer, *consumer;
};

static rd_kafka_t *open_client(rd_kafka_type_t type, const char *const *settings)
{
    rd_kafka_conf_t *conf = rd_kafka_conf_new();
    rd_kafka_conf_set_log_cb(conf, NULL);
    for (; *settings; settings += 2)
        require(rd_kafka_conf_set(conf, settings[0], settings[1], NULL, 0) == RD_KAFKA_CONF_OK);
    rd_kafka_t *client = rd_kafka_new(type, conf, NULL, 0);
    require(client);
    return client;
}

static const char *make_topic(const char *topic)
{
    static rd_kafka_mock_cluster_t *cluster;
    if (!cluster)
        cluster = rd_kafka_mock_cluster_new(open_client(RD_KAFKA_PRODUCER, (const char *[]){NULL}), 1);
    require(cluster && !rd_kafka_mock_topic_create(cluster, topic, 1, 1));
    return rd_kafka_mock_cluster_bootstraps(cluster);
}

static char *kafka_address(const char *topic)
{
    return eddy_format("kafka://%s/%s?fetch.wait.max.ms=1", make_topic(topic), topic);
}

static void produce(struct route *route, const struct load *load, struct tick *ticks)
{
    struct kafka *kafka = (struct kafka *)route;
    eddy_span message = encode(load, ticks);
    require(!rd_kafka_producev(kafka->producer, RD_KAFKA_V_TOPIC(kafka->topic),
                               RD_KAFKA_V_MSGFLAGS(RD_KAFKA_MSG_F_COPY),
                               RD_KAFKA_V_VALUE((void *)message.data, message.length), RD_KAFKA_V_END));
    require(!is_last(load, ticks) || !rd_kafka_flush(kafka->producer, PATIENCE_MS));
}

static int64_t consume(struct route *route, const struct load *load, int64_t first)
{
    rd_kafka_message_t *message = rd_kafka_consumer_poll(((struct kafka *)route)->consumer, PATIENCE_MS);
    require(message && !message->err);
    int64_t count = decode(load, (eddy_span){message->payload, message->len}, first);
    rd_kafka_message_destroy(message);
    return count;
}

static struct route *open_kafka(const char *topic)
{
    const char *servers = make_topic(topic);
    struct kafka *kafka = eddy_alloc_lines(sizeof *kafka);
    *kafka = (struct kafka){{.put = produce, .get = consume},
                            topic,
                            open_client(RD_KAFKA_PRODUCER, (const char *[]){"bootstrap.servers", servers,
                                                                            "enable.idempotence", "true", NULL}),
                            open_client(RD_KAFKA_CONSUMER, (const char *[]){"bootstrap.servers", servers, "group.id",
                                                                            topic, "fetch.wait.max.ms", "1",
                                                                            "auto.offset.reset", "earliest", NULL})};
    rd_kafka_topic_partition_list_t *topics = rd_kafka_topic_partition_list_new(1);
    rd_kafka_topic_partition_list_add(topics, topic, RD_KAFKA_PARTITION_UA);
    rd_kafka_poll_set_consumer(kafka->consumer);
    require(!rd_kafka_subscribe(kafka->consumer, topics));
    rd_kafka_topic_partition_list_destroy(topics);
    return &kafka->route;
}

static void close_kafka(struct route *route)
{
    rd_kafka_destroy(((struct kafka *)route)->producer);
    rd_kafka_destroy(((struct kafka *)route)->consumer);
    free(route);
}

const struct library bare_kafka = {"Kafka", "librdkafka", kafka_address, open_kafka, close_kafka};

/* MQTT. The library walks its queue for each acknowledgement, so it is quickest with a short one. */

int mqtt_port;

struct mqtt {
    struct route route;
    const char *topic;
    struct mosquitto *publisher, *subscriber;
    int unacknowledged;
    bool is_subscribed;
    const struct load *load;
    int64_t next;
};

static char *mqtt_address(const char *topic)
{
    return eddy_format("mqtt://127.0.0.1:%d/%s", mqtt_port, topic);
}

static void serve(struct mosquitto *client)
{
    require(mosquitto_loop(client, PATIENCE_MS, 1) == MOSQ_ERR_SUCCESS);
}

static void on_published(struct mosquitto *client, void *mqtt, int id)
{
    (void)client, (void)id;
    ((struct mqtt *)mqtt)->unacknowledged--;
}

static void on_subscribed(struct mosquitto *client, void *mqtt, int id, int count, const int *granted)
{
    (void)client, (void)id, (void)count, (void)granted;
    ((struct mqtt *)mqtt)->is_subscribed = true;
}

static void on_message(struct mosquitto *client, void *context, const struct mosquitto_message *message)
{
    (void)client;
    struct mqtt *mqtt = context;
    mqtt->next += decode(mqtt->load, (eddy_span){message->payload, message->payloadlen}, mqtt->next);
}

static void publish(struct route *route, const struct load *load, struct tick *ticks)
{
    struct mqtt *mqtt = (struct mqtt *)route;
    eddy_span message = encode(load, ticks);
    require(!mosquitto_publish(mqtt->publisher, NULL, mqtt->topic, (int)message.length, message.data, 1, false));
    for (mqtt->unacknowledged++; mqtt->unacknowledged >= (is_last(load, ticks) ? 1 : MQTT_QUEUED);)
        serve(mqtt->publisher);
}

static int64_t take(struct route *route, const struct load *load, int64_t first)
{
    struct mqtt *mqtt = (struct mqtt *)route;
    mqtt->load = load;
    for (mqtt->next = first; mqtt->next == first;)
        serve(mqtt->subscriber);
    return mqtt->next - first;
}

static struct mosquitto *connect_client(struct mqtt *mqtt)
{
    struct mosquitto *client = mosquitto_new(NULL, true, mqtt);
    mosquitto_int_option(client, MOSQ_OPT_PROTOCOL_VERSION, MQTT_PROTOCOL_V5);
    mosquitto_int_option(client, MOSQ_OPT_RECEIVE_MAXIMUM, 4096);
    mosquitto_int_option(client, MOSQ_OPT_TCP_NODELAY, 1);
    mosquitto_publish_callback_set(client, on_published);
    mosquitto_subscribe_callback_set(client, on_subscribed);
    mosquitto_message_callback_set(client, on_message);
    require(mosquitto_connect(client, "127.0.0.1", mqtt_port, 600) == MOSQ_ERR_SUCCESS);
    serve(client);
    return client;
}

static struct route *open_mqtt(const char *topic)
{
    struct mqtt *mqtt = eddy_alloc_lines(sizeof *mqtt);
    mosquitto_lib_init();
    *mqtt = (struct mqtt){.route = {.put = publish, .get = take}, .topic = topic};
    mqtt->publisher = connect_client(mqtt);
    mqtt->subscriber = connect_client(mqtt);
    require(mosquitto_subscribe(mqtt->subscriber, NULL, topic, 1) == MOSQ_ERR_SUCCESS);
    while (!mqtt->is_subscribed)
        serve(mqtt->subscriber);
    return &mqtt->route;
}

static void close_mqtt(struct route *route)
{
    mosquitto_destroy(((struct mqtt *)route)->publisher);
    mosquitto_destroy(((struct mqtt *)route)->subscriber);
    free(route);
}

const struct library bare_mqtt = {"MQTT", "libmosquitto", mqtt_address, open_mqtt, close_mqtt};

/* ZeroMQ: requests and replies, none of which waits for the one before. */

struct zeromq {
    struct route route;
    void *contexts[2], *dealer, *router;
};

/* In the abstract namespace, so that no file is left. */
static char *zeromq_address(const char *topic)
{
    return eddy_format("zmq+ipc://@eddy-bench-%d-%s", getpid(), topic);
}

static void request(struct route *route, const struct load *load, struct tick *ticks)
{
    void *dealer = ((struct zeromq *)route)->dealer;
    eddy_span message = encode(load, ticks);
    require(zmq_send(dealer, "", 0, ZMQ_SNDMORE) >= 0 && zmq_send(dealer, message.data, message.length, 0) >= 0);
    for (int64_t frames = is_last(load, ticks) ? 2 * load->rows / (int64_t)load->batch : 0; frames > 0; frames--)
        require(zmq_recv(dealer, NULL, 0, 0) >= 0);
}

static int64_t reply(struct route *route, const struct load *load, int64_t first)
{
    void *router = ((struct zeromq *)route)->router;
    zmq_msg_t sender, message;
    zmq_msg_init(&sender);
    zmq_msg_init(&message);
    require(zmq_msg_recv(&sender, router, 0) >= 0 && zmq_recv(router, NULL, 0, 0) >= 0 &&
            zmq_msg_recv(&message, router, 0) >= 0);
    int64_t count = decode(load, (eddy_span){zmq_msg_data(&message), zmq_msg_size(&message)}, first);
    zmq_msg_close(&message);
    require(zmq_msg_send(&sender, router, ZMQ_SNDMORE) >= 0 && zmq_send(router, "", 0, ZMQ_SNDMORE) >= 0 &&
            zmq_send(router, "ok", 2, 0) >= 0);
    return count;
}

static void *open_socket(void **context, int type)
{
    void *socket = zmq_socket(*context = zmq_ctx_new(), type);
    zmq_setsockopt(socket, ZMQ_SNDHWM, &(int){QUEUED_MESSAGES}, sizeof(int));
    zmq_setsockopt(socket, ZMQ_RCVHWM, &(int){QUEUED_MESSAGES}, sizeof(int));
    zmq_setsockopt(socket, ZMQ_LINGER, &(int){0}, sizeof(int));
    return socket;
}

static struct route *open_zeromq(const char *topic)
{
    struct zeromq *zeromq = eddy_alloc_lines(sizeof *zeromq);
    zeromq->route = (struct route){.put = request, .get = reply};
    zeromq->dealer = open_socket(&zeromq->contexts[0], ZMQ_DEALER);
    zeromq->router = open_socket(&zeromq->contexts[1], ZMQ_ROUTER);
    const char *endpoint = strchr(zeromq_address(topic), '+') + 1;
    require(zmq_bind(zeromq->router, endpoint) == 0 && zmq_connect(zeromq->dealer, endpoint) == 0);
    return &zeromq->route;
}

static void close_zeromq(struct route *route)
{
    struct zeromq *zeromq = (struct zeromq *)route;
    zmq_close(zeromq->dealer);
    zmq_close(zeromq->router);
    zmq_ctx_term(zeromq->contexts[0]);
    zmq_ctx_term(zeromq->contexts[1]);
    free(zeromq);
}

const struct library bare_zeromq = {"ZeroMQ", "libzmq", zeromq_address, open_zeromq, close_zeromq};
