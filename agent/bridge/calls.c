#include "agent/bridge/calls.h"

#include "agent/bridge/connector.h"
#include "agent/bridge/server.h"
#include "agent/runtime/report.h"
#include "agent/runtime/stream.h"

#include <stdlib.h>

static const int64_t finishing_ns = 15 * EDDY_NS_PER_SECOND;

struct eddy_bridges {
    pthread_mutex_t lock; /* taken before the pipeline's `lists` */
    struct eddy_buffer list;
};

/* With the lock. */
static struct eddy_bridge *find(const struct eddy_bridges *bridges, const char *name)
{
    EDDY_EACH (struct eddy_bridge *, bridge, bridges->list)
        if (strcmp((*bridge)->name, name) == 0)
            return *bridge;
    return NULL;
}

static int add(struct eddy_bridges *bridges, struct eddy_ring *ring, const char *name,
               const struct eddy_connector_options *options, struct eddy_error *err)
{
    struct eddy_bridge *bridge = NULL;
    pthread_mutex_lock(&bridges->lock);
    if (find(bridges, name))
        eddy_fail(err, EEXIST, "there is already a bridge '%s'; give this one a name", name);
    else if ((bridge = eddy_connector_start(ring, options, err)))
        eddy_buffer_append(&bridges->list, &bridge, sizeof(void *));
    pthread_mutex_unlock(&bridges->lock);
    return bridge ? 0 : -err->code;
}

static struct eddy_value *create(struct eddy_call *call, bool is_outbound)
{
    struct eddy_pipeline *pipeline = eddy_call_context(call);
    struct eddy_value *given = eddy_arg(call, "table");
    struct eddy_stream_table *table = given ? eddy_stream_of(given) : NULL;
    struct eddy_connector_options options = {
        .address = eddy_arg_text(call, "address", ""),
        .name = eddy_arg_text(call, "name", NULL),
        .format = eddy_arg_choice(call, "format", eddy_message_formats),
        .is_outbound = is_outbound,
        .from = eddy_arg_int(call, "offset", EDDY_FROM_OLDEST, EDDY_FROM_OLDEST, INT64_MAX),
        .message_rows = eddy_arg_int(call, "rowsPerMessage", 0, 1, EDDY_MAX_MESSAGE_ROWS)};
    options.from = options.from < EDDY_FROM_NEW ? EDDY_FROM_OLDEST : options.from;
    if (!table || !table->name) {
        eddy_arg_fail(call, "table", "must be a shared stream table");
        return NULL;
    }
    char *name = call->failed ? NULL : eddy_connector_name(table->name, &options, call->err);
    bool is_done = name;
    if (name && pipeline->options.mode != EDDY_REHEARSAL) {
        struct eddy_ring *ring = eddy_stream_ring(table, call->err);
        is_done = ring && add(pipeline->bridges, ring, name, &options, call->err) == 0;
    }
    struct eddy_value *result = is_done ? eddy_string_new(name) : NULL;
    free(name);
    return result;
}

static struct eddy_value *bridge_out(struct eddy_call *call)
{
    return create(call, true);
}

static struct eddy_value *bridge_in(struct eddy_call *call)
{
    return create(call, false);
}

static struct eddy_value *drop_bridge(struct eddy_call *call)
{
    struct eddy_pipeline *pipeline = eddy_call_context(call);
    const char *name = eddy_arg_text(call, "name", "");
    if (call->failed)
        return NULL;
    pthread_mutex_lock(&pipeline->bridges->lock);
    struct eddy_bridge *bridge = find(pipeline->bridges, name);
    eddy_list_remove(&pipeline->bridges->list, bridge);
    pthread_mutex_unlock(&pipeline->bridges->lock);
    if (!bridge && pipeline->options.mode != EDDY_REHEARSAL)
        eddy_arg_fail(call, "name", "'%s' is not a bridge of this pipeline", name);
    eddy_bridge_close(bridge);
    return call->failed ? NULL : eddy_void_new();
}

static eddy_cell last_update(const struct eddy_bridge *bridge)
{
    int64_t moved_at = bridge->moved_at;
    return (eddy_cell){.i = moved_at ? (eddy_local_ns() - eddy_monotonic_ns() + moved_at) / EDDY_NS_PER_MS
                                     : EDDY_NULL_INT};
}

static const char *state_of(const struct eddy_bridge *bridge)
{
    return bridge->has_finished ? "stopped" : bridge->is_connected ? "running" : "retrying";
}

static struct eddy_value *bridge_stat(struct eddy_call *call)
{
    struct eddy_bridges *bridges = ((struct eddy_pipeline *)eddy_call_context(call))->bridges;
    struct eddy_value *report =
        eddy_report_new("name STRING, tableName STRING, direction STRING, address STRING, state STRING, rows LONG, "
                        "queueDepth LONG, lostRows LONG, rejected LONG, lastUpdate TIMESTAMP, lastErrMsg STRING");
    pthread_mutex_lock(&bridges->lock);
    EDDY_EACH (struct eddy_bridge *, each, bridges->list) {
        struct eddy_bridge *bridge = *each;
        struct eddy_error trouble = eddy_bridge_trouble(bridge);
        uint64_t position = bridge->position, waiting = eddy_ring_head(bridge->ring) - position;
        eddy_report_add(
            report, (eddy_cell[]){eddy_text_cell(bridge->name), eddy_text_cell(eddy_ring_name(bridge->ring)),
                                  eddy_text_cell(bridge->is_outbound ? "out" : "in"), eddy_text_cell(bridge->address),
                                  eddy_text_cell(state_of(bridge)), eddy_int_cell(bridge->rows),
                                  eddy_int_cell(bridge->is_outbound ? waiting : (uint64_t)EDDY_NULL_INT),
                                  eddy_int_cell(bridge->lost), eddy_int_cell(bridge->rejected), last_update(bridge),
                                  eddy_text_cell(trouble.message)});
    }
    pthread_mutex_unlock(&bridges->lock);
    return report;
}

static const struct eddy_builtin builtins[] = {
    {"bridgeOut", "table, address, [format=\"json\"], [name], [offset=-3], [rowsPerMessage]",
     "Sends a stream table's rows to Kafka, MQTT or ZeroMQ, and returns the bridge's name.", bridge_out, NULL},
    {"bridgeIn", "table, address, [format=\"json\"], [name]",
     "Appends the messages of Kafka, MQTT or ZeroMQ to a stream table, and returns the bridge's name.", bridge_in,
     NULL},
    {"dropBridge", "name", "Stops a bridge. Its position is kept.", drop_bridge, NULL},
    {"getBridgeStat", "", "A table of the pipeline's bridges.", bridge_stat, NULL},
    {0},
};

void eddy_bridges_open(struct eddy_pipeline *pipeline)
{
    pipeline->bridges = eddy_alloc(1, sizeof *pipeline->bridges);
    pthread_mutex_init(&pipeline->bridges->lock, NULL);
    eddy_runtime_add_builtins(pipeline->runtime, builtins, pipeline);
    eddy_runtime_add_builtins(pipeline->runtime, eddy_remote_builtins, NULL);
}

int eddy_bridges_finish(struct eddy_pipeline *pipeline, struct eddy_error *err)
{
    EDDY_EACH (struct eddy_bridge *, bridge, pipeline->bridges->list)
        if ((*bridge)->is_outbound)
            EDDY_TRY(eddy_bridge_await(*bridge, eddy_ring_head((*bridge)->ring), finishing_ns, err));
    return 0;
}

void eddy_bridges_close(struct eddy_pipeline *pipeline)
{
    EDDY_EACH (struct eddy_bridge *, bridge, pipeline->bridges->list)
        eddy_interrupt_raise(&(*bridge)->stop);
    EDDY_EACH (struct eddy_bridge *, bridge, pipeline->bridges->list)
        eddy_bridge_close(*bridge);
    eddy_buffer_free(&pipeline->bridges->list);
    free(pipeline->bridges);
}

void eddy_report_remote_readers(struct eddy_value *report, const char *table, const struct eddy_ring_status *status)
{
    size_t prefix = strlen(EDDY_REMOTE_READER);
    for (size_t i = 0; i < status->subscriber_count; i++) {
        const struct eddy_client_status *client = &status->subscribers[i];
        if (client->state <= EDDY_CLIENT_STALLED && strncmp(client->name, EDDY_REMOTE_READER, prefix) == 0)
            eddy_report_add(report, (eddy_cell[]){eddy_text_cell(client->name + prefix),
                                                  {.i = EDDY_NULL_INT},
                                                  eddy_int_cell(client->lag),
                                                  eddy_text_cell(table)});
    }
}

static eddy_cell latency_cell(const struct eddy_bridge *bridge, double latency)
{
    return bridge->rows ? (eddy_cell){.f = latency} : eddy_cell_null(EDDY_DOUBLE);
}

struct eddy_value *eddy_report_remote_sources(struct eddy_pipeline *pipeline)
{
    struct eddy_value *report = eddy_report_new(
        "publisher STRING, cumMsgCount LONG, cumMsgLatency DOUBLE, lastMsgLatency DOUBLE, "
        "lastUpdate TIMESTAMP, topic STRING, state STRING, msgOffset LONG, lostRows LONG, lastErrMsg STRING");
    pthread_mutex_lock(&pipeline->lists);
    EDDY_EACH (struct eddy_subscription *, each, pipeline->subscriptions) {
        struct eddy_bridge *bridge = (*each)->driver.is_cancelled ? NULL : eddy_remote_feed_bridge((*each)->feed);
        if (!bridge)
            continue;
        struct eddy_error trouble = eddy_bridge_trouble(bridge);
        eddy_report_add(report, (eddy_cell[]){eddy_text_cell(bridge->address), eddy_int_cell(bridge->rows),
                                              latency_cell(bridge, bridge->mean_latency),
                                              latency_cell(bridge, bridge->last_latency), last_update(bridge),
                                              eddy_text_cell((*each)->topic), eddy_text_cell(state_of(bridge)),
                                              eddy_int_cell(bridge->position), eddy_int_cell(bridge->lost),
                                              eddy_text_cell(trouble.message)});
    }
    pthread_mutex_unlock(&pipeline->lists);
    return report;
}
