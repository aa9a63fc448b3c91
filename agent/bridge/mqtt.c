/* MQTT 5 at QoS 1, through libmosquitto. The library queues a message's acknowledgement as soon as it has read it. Told
 * that it has threads, it writes only when asked to, so this file does not ask while a message is still unsafe. */
#include "agent/bridge/link.h"
#include "agent/bridge/peer.h"
#include "agent/library.h"

#include <mosquitto.h>
#include <mqtt_protocol.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>

// clang-format off
#define FUNCTIONS(X) \
    X(mosquitto_lib_init) X(mosquitto_new) X(mosquitto_destroy) X(mosquitto_int_option) X(mosquitto_threaded_set) \
    X(mosquitto_username_pw_set) X(mosquitto_tls_set) X(mosquitto_connect_bind_v5) X(mosquitto_subscribe) \
    X(mosquitto_publish_v5) X(mosquitto_socket) X(mosquitto_want_write) X(mosquitto_loop_read) X(mosquitto_loop_write) \
    X(mosquitto_loop_misc) X(mosquitto_connect_callback_set) X(mosquitto_subscribe_callback_set) \
    X(mosquitto_publish_v5_callback_set) X(mosquitto_message_callback_set) X(mosquitto_property_add_int32) \
    X(mosquitto_property_add_string_pair) X(mosquitto_property_free_all) X(mosquitto_strerror) \
    X(mosquitto_reason_string) X(mosquitto_pub_topic_check) X(mosquitto_sub_topic_check) \
    X(mosquitto_log_callback_set)
// clang-format on
EDDY_LIBRARY(api, "libmosquitto.so.1", FUNCTIONS)

enum {
    LOOK_MS = EDDY_BRIDGE_LOOK / EDDY_NS_PER_MS,
    KEEP_ALIVE_SECONDS = 30,
    SESSION_SECONDS = 7 * 86400,
    MOST_UNACKNOWLEDGED = 4096,
    MOST_QUEUED = 64, /* the library walks its queue for each acknowledgement */
    FIRST_REFUSAL = 0x80,
};

struct mqtt {
    struct eddy_link link;
    const struct eddy_address *address;
    struct eddy_bridge *bridge;
    struct mosquitto *client;
    bool is_ready;
    int refusal;     /* the broker's reason */
    char cause[160]; /* the first error that the library logs while it connects */
    size_t unacknowledged;
    int64_t patience, heard_at;
    struct eddy_buffer inbox; /* messages, each after its length */
    size_t taken;
};

static void on_log(struct mosquitto *client, void *context, int level, const char *text)
{
    struct mqtt *mqtt = context;
    (void)client;
    if (level == MOSQ_LOG_ERR && !mqtt->cause[0])
        snprintf(mqtt->cause, sizeof mqtt->cause, "%s", text);
}

static void on_connect(struct mosquitto *client, void *context, int reason)
{
    struct mqtt *mqtt = context;
    mqtt->refusal = reason;
    mqtt->is_ready = mqtt->bridge->is_outbound;
    if (!reason && !mqtt->bridge->is_outbound)
        api.mosquitto_subscribe(client, NULL, mqtt->address->topic, 1);
}

static void on_subscribe(struct mosquitto *client, void *context, int id, int count, const int *granted)
{
    struct mqtt *mqtt = context;
    (void)client;
    (void)id;
    mqtt->refusal = count > 0 && granted[0] >= FIRST_REFUSAL ? granted[0] : 0;
    mqtt->is_ready = true;
}

static void on_published(struct mosquitto *client, void *context, int id, int reason, const mosquitto_property *details)
{
    struct mqtt *mqtt = context;
    (void)client;
    (void)id;
    (void)details;
    mqtt->refusal = reason >= FIRST_REFUSAL ? reason : mqtt->refusal;
    mqtt->unacknowledged--;
    mqtt->heard_at = eddy_monotonic_ns();
}

static void on_message(struct mosquitto *client, void *context, const struct mosquitto_message *message)
{
    struct mqtt *mqtt = context;
    (void)client;
    eddy_buffer_append(&mqtt->inbox, &message->payloadlen, sizeof message->payloadlen);
    eddy_buffer_append(&mqtt->inbox, message->payload, message->payloadlen);
    mqtt->unacknowledged++;
}

static int check(const struct mqtt *mqtt, int code, struct eddy_error *err)
{
    if (mqtt->refusal)
        return eddy_fail(err, EACCES, "the broker refuses: %s", api.mosquitto_reason_string(mqtt->refusal));
    if (code == MOSQ_ERR_SUCCESS)
        return 0;
    bool is_too_large = code == MOSQ_ERR_OVERSIZE_PACKET || code == MOSQ_ERR_PAYLOAD_SIZE;
    bool is_mistake = code == MOSQ_ERR_INVAL || code == MOSQ_ERR_TLS || code == MOSQ_ERR_MALFORMED_UTF8;
    return eddy_fail(err,
                     is_too_large ? EMSGSIZE
                     : is_mistake ? EINVAL
                                  : ECONNRESET,
                     "%s%s%s", api.mosquitto_strerror(code), mqtt->cause[0] ? " " : "", mqtt->cause);
}

static int serve(struct mqtt *mqtt, int timeout_ms, struct eddy_error *err)
{
    bool may_write = mqtt->bridge->is_outbound || mqtt->unacknowledged == 0;
    if (may_write) {
        EDDY_TRY(check(mqtt, api.mosquitto_loop_misc(mqtt->client), err));
        EDDY_TRY(check(mqtt, api.mosquitto_loop_write(mqtt->client, 1), err));
    }
    /* Bytes may be waiting inside TLS, where poll does not see them. */
    size_t before = mqtt->unacknowledged;
    bool was_ready = mqtt->is_ready;
    EDDY_TRY(check(mqtt, api.mosquitto_loop_read(mqtt->client, 1), err));
    if (timeout_ms == 0 || mqtt->unacknowledged != before || mqtt->is_ready != was_ready)
        return 0;
    short events = POLLIN | (may_write && api.mosquitto_want_write(mqtt->client) ? POLLOUT : 0);
    poll(&(struct pollfd){.fd = api.mosquitto_socket(mqtt->client), .events = events}, 1, timeout_ms);
    return 0;
}

static int serve_for_answer(struct mqtt *mqtt, struct eddy_error *err)
{
    EDDY_TRY(serve(mqtt, LOOK_MS, err));
    return eddy_monotonic_ns() - mqtt->heard_at > mqtt->patience
               ? eddy_fail(err, ETIMEDOUT, "the broker has stopped answering")
               : 0;
}

static int configure(struct mqtt *mqtt, bool is_secure, struct eddy_error *err)
{
    const struct eddy_address *address = mqtt->address;
    struct mosquitto *client = mqtt->client;
    api.mosquitto_threaded_set(client, true);
    api.mosquitto_int_option(client, MOSQ_OPT_PROTOCOL_VERSION, MQTT_PROTOCOL_V5);
    api.mosquitto_int_option(client, MOSQ_OPT_RECEIVE_MAXIMUM, MOST_UNACKNOWLEDGED);
    api.mosquitto_int_option(client, MOSQ_OPT_TCP_NODELAY, 1);
    api.mosquitto_connect_callback_set(client, on_connect);
    api.mosquitto_subscribe_callback_set(client, on_subscribe);
    api.mosquitto_publish_v5_callback_set(client, on_published);
    api.mosquitto_message_callback_set(client, on_message);
    const char *authority = eddy_address_option(address, "ca", NULL);
    if (authority && !is_secure)
        return eddy_fail(err, EINVAL, "the option ca needs the scheme mqtts");
    if (authority && api.mosquitto_tls_set(client, authority, NULL, NULL, NULL, NULL))
        return eddy_fail(err, EINVAL, "cannot read the certificates in %s", authority);
    if (is_secure && !authority)
        api.mosquitto_int_option(client, MOSQ_OPT_TLS_USE_OS_CERTS, 1);
    return check(mqtt,
                 api.mosquitto_username_pw_set(client, eddy_address_option(address, "user", NULL),
                                               eddy_address_option(address, "password", NULL)),
                 err);
}

/* A subscriber's session outlasts it, so that the broker keeps its messages meanwhile. */
static int connect_client(struct mqtt *mqtt, bool is_secure, struct eddy_error *err)
{
    const char *place = mqtt->address->place;
    char *endpoint = eddy_format(strchr(place, ':') ? "%s" : is_secure ? "%s:8883" : "%s:1883", place);
    char host[NI_MAXHOST];
    int port, status = eddy_endpoint_parse(endpoint, host, &port, err);
    free(endpoint);
    EDDY_TRY(status);
    mosquitto_property *session = NULL;
    if (!mqtt->bridge->is_outbound)
        api.mosquitto_property_add_int32(&session, MQTT_PROP_SESSION_EXPIRY_INTERVAL, SESSION_SECONDS);
    status =
        check(mqtt, api.mosquitto_connect_bind_v5(mqtt->client, host, port, KEEP_ALIVE_SECONDS, NULL, session), err);
    api.mosquitto_property_free_all(&session);
    /* The messages that a session has kept may come first. */
    for (mqtt->heard_at = eddy_monotonic_ns(); status == 0 && !mqtt->is_ready && mqtt->unacknowledged == 0;) {
        EDDY_TRY(eddy_bridge_check(mqtt->bridge, err));
        status = serve_for_answer(mqtt, err);
    }
    return status;
}

static void start_library(void)
{
    api.mosquitto_lib_init();
}

static int open_link(const struct eddy_address *address, struct eddy_bridge *bridge, struct eddy_link **link,
                     struct eddy_error *err)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    EDDY_TRY(load_api(err));
    pthread_once(&once, start_library);
    if ((bridge->is_outbound ? api.mosquitto_pub_topic_check : api.mosquitto_sub_topic_check)(address->topic))
        return eddy_fail(err, EINVAL, "the topic has a wildcard where none may be");
    struct mqtt *mqtt = eddy_alloc(1, sizeof *mqtt);
    *mqtt = (struct mqtt){.link = {&eddy_mqtt}, .address = address, .bridge = bridge};
    *link = &mqtt->link;
    EDDY_TRY(eddy_address_patience(address, &mqtt->patience, err));
    mqtt->client =
        api.mosquitto_new(eddy_address_option(address, "client", address->identity), bridge->is_outbound, mqtt);
    if (!mqtt->client)
        return eddy_fail_system(err, errno, "cannot make an MQTT client");
    bool is_secure = strcmp(address->scheme, "mqtts") == 0;
    EDDY_TRY(configure(mqtt, is_secure, err));
    api.mosquitto_log_callback_set(mqtt->client, on_log);
    int status = connect_client(mqtt, is_secure, err);
    api.mosquitto_log_callback_set(mqtt->client, NULL); /* or it would format a line for each packet */
    return status;
}

static int send_message(struct eddy_link *link, eddy_span message, const char *offset, struct eddy_error *err)
{
    struct mqtt *mqtt = (struct mqtt *)link;
    if (mqtt->unacknowledged >= MOST_QUEUED) {
        EDDY_TRY(serve_for_answer(mqtt, err));
        return -EAGAIN;
    }
    if (mqtt->unacknowledged++ == 0)
        mqtt->heard_at = eddy_monotonic_ns();
    mosquitto_property *details = NULL;
    api.mosquitto_property_add_string_pair(&details, MQTT_PROP_USER_PROPERTY, "eddy-offset", offset);
    int code = api.mosquitto_publish_v5(mqtt->client, NULL, mqtt->address->topic, (int)message.length, message.data, 1,
                                        false, details);
    api.mosquitto_property_free_all(&details);
    return check(mqtt, code, err);
}

static int flush(struct eddy_link *link, struct eddy_error *err)
{
    struct mqtt *mqtt = (struct mqtt *)link;
    EDDY_TRY(mqtt->unacknowledged > 0 ? serve_for_answer(mqtt, err) : serve(mqtt, 0, err));
    return mqtt->unacknowledged > 0 ? -EAGAIN : 0;
}

static int receive(struct eddy_link *link, bool waits, eddy_span *message, struct eddy_error *err)
{
    struct mqtt *mqtt = (struct mqtt *)link;
    if (mqtt->taken == mqtt->inbox.length) {
        mqtt->taken = mqtt->inbox.length = 0;
        EDDY_TRY(serve(mqtt, waits ? LOOK_MS : 0, err));
    }
    int length;
    if (mqtt->inbox.length == 0)
        return -EAGAIN;
    memcpy(&length, mqtt->inbox.data + mqtt->taken, sizeof length);
    *message = (eddy_span){mqtt->inbox.data + mqtt->taken + sizeof length, length};
    mqtt->taken += sizeof length + length;
    return 0;
}

/* With messages still in the inbox it must wait: the call after those are taken acknowledges all. */
static int acknowledge(struct eddy_link *link, struct eddy_error *err)
{
    struct mqtt *mqtt = (struct mqtt *)link;
    if (mqtt->taken < mqtt->inbox.length)
        return 0;
    mqtt->unacknowledged = 0;
    EDDY_TRY(check(mqtt, api.mosquitto_loop_misc(mqtt->client), err));
    return check(mqtt, api.mosquitto_loop_write(mqtt->client, 1), err);
}

static void close_link(struct eddy_link *link)
{
    struct mqtt *mqtt = (struct mqtt *)link;
    api.mosquitto_destroy(mqtt->client);
    eddy_buffer_free(&mqtt->inbox);
    free(mqtt);
}

const struct eddy_protocol eddy_mqtt = {
    "mqtt",    " user password ca client timeout ", true, open_link, send_message, flush, receive, acknowledge,
    close_link};
