/* getStreamingStat, and a rehearsed pipeline's description. */
#include "agent/bridge/calls.h"
#include "agent/monitor/subworkers.h"
#include "agent/runtime/report.h"
#include "agent/runtime/strand.h"
#include "agent/runtime/stream.h"
#include "agent/runtime/subscription.h"
#include "ringbuf/status.h"

#include <stdlib.h>
#include <sys/param.h>

static void add_subscription(struct eddy_value *report, const struct eddy_subscription *subscription)
{
    eddy_subworkers_add(
        report, subscription->counters, subscription->topic, subscription->ring,
        (eddy_cell[]){eddy_int_cell(subscription->as_table), eddy_int_cell(subscription->given_batch_size),
                      eddy_int_cell(subscription->throttle / EDDY_NS_PER_MS), eddy_int_cell(subscription->hash),
                      eddy_text_cell(subscription->filter.text), eddy_int_cell(subscription->persists_offset),
                      eddy_int_cell(subscription->has_time_trigger), eddy_int_cell(subscription->needs_id),
                      eddy_int_cell(subscription->raft_group)});
}

static struct eddy_value *list_subscriptions(struct eddy_pipeline *pipeline)
{
    struct eddy_value *report = eddy_report_new(
        "workerId INT, topic STRING, type STRING, queueDepthLimit LONG, queueDepth LONG, processedMsgCount LONG, "
        "lastMsgId LONG, failedMsgCount LONG, lastFailedMsgId LONG, lastFailedTimestamp TIMESTAMP, lastErrMsg STRING, "
        "msgAsTable BOOL, batchSize INT, throttle LONG, hash LONG, filter STRING, persistOffset BOOL, "
        "timeTrigger BOOL, handlerNeedMsgId BOOL, raftGroup INT");
    pthread_mutex_lock(&pipeline->lists);
    EDDY_EACH (struct eddy_subscription *, each, pipeline->subscriptions)
        if (!(*each)->driver.is_cancelled)
            add_subscription(report, *each);
    pthread_mutex_unlock(&pipeline->lists);
    eddy_subworkers_add_others(report, &pipeline->options);
    return report;
}

struct table_reports {
    struct eddy_value *connections, *published, *persisted;
};

static bool is_open_in(const struct eddy_client_status *client, int pid)
{
    return client->pid == pid && client->state <= EDDY_CLIENT_STALLED;
}

/* The readers of one process make one row, which the first of them adds. A pipeline's are named PIPELINE/ACTION. */
static void add_subscriber(struct eddy_value *report, const char *table, const struct eddy_ring_status *status,
                           size_t first)
{
    const struct eddy_client_status *clients = status->subscribers;
    struct eddy_buffer actions = {0};
    uint64_t position = UINT64_MAX, lost = 0, count = 0;
    for (size_t i = 0; i < status->subscriber_count; i++) {
        if (!is_open_in(&clients[i], clients[first].pid))
            continue;
        if (count == 0 && i != first)
            return;
        const char *slash = strchr(clients[i].name, '/');
        eddy_buffer_printf(&actions, "%s%s", count++ ? "," : "", slash ? slash + 1 : clients[i].name);
        position = MIN(position, clients[i].position);
        lost += clients[i].lost;
    }
    if (count == 0)
        return;
    char *subscriber = eddy_format("local:%d", clients[first].pid),
         *list = eddy_format(count > 1 ? "[%s]" : "%s", actions.data);
    eddy_report_add(report, (eddy_cell[]){eddy_text_cell(table), eddy_text_cell(subscriber), eddy_int_cell(position),
                                          eddy_text_cell(list), eddy_int_cell(lost), eddy_int_cell(status->discarded)});
    free(subscriber);
    free(list);
    eddy_buffer_free(&actions);
}

static void add_table(void *context, struct eddy_ring *ring, const struct eddy_ring_status *status)
{
    struct table_reports *reports = context;
    eddy_report_remote_readers(reports->connections, eddy_ring_name(ring), status);
    for (size_t i = 0; i < status->subscriber_count; i++)
        add_subscriber(reports->published, eddy_ring_name(ring), status, i);
    if (status->settings.kind == EDDY_RING_PERSISTENT)
        eddy_report_add(reports->persisted,
                        (eddy_cell[]){eddy_int_cell(eddy_table_rows(reports->persisted)),
                                      eddy_int_cell(status->capacity),
                                      eddy_int_cell(status->head - MIN(status->written, status->head)),
                                      eddy_text_cell(eddy_ring_name(ring))});
}

static struct eddy_value *streaming_stat(struct eddy_call *call)
{
    static const char *const names[] = {"pubConns",       "subConns",     "pubTables", "subWorkers",
                                        "persistWorkers", "udpPubTables", NULL};
    struct eddy_pipeline *pipeline = eddy_call_context(call);
    int chosen = eddy_arg_choice(call, "stat", names);
    if (call->failed || eddy_eval_settle(call->eval, call->err) < 0)
        return NULL;
    struct eddy_value *tables[] = {
        eddy_report_new("client STRING, queueDepthLimit LONG, queueDepth LONG, tables STRING"),
        eddy_report_remote_sources(pipeline),
        eddy_report_new(
            "tableName STRING, subscriber STRING, msgOffset LONG, actions STRING, lostRows LONG, discardedRows LONG"),
        list_subscriptions(pipeline),
        eddy_report_new("workerId INT, queueDepthLimit LONG, queueDepth LONG, tables STRING"),
        eddy_report_new("tableName STRING, channel STRING, msgOffset LONG, actions STRING, subNum INT"),
    };
    int status = eddy_each_table(pipeline->options.space, add_table,
                                 &(struct table_reports){tables[0], tables[2], tables[4]}, NULL, call->err);
    EDDY_HELD struct eddy_value *all = eddy_dictionary_new(EDDY_STRING, EDDY_ANY);
    for (size_t i = 0; i < EDDY_COUNT(tables); i++)
        eddy_report_put(all, names[i], tables[i]);
    return status < 0 ? NULL : eddy_ref(eddy_arg(call, "stat") ? tables[chosen] : all);
}

const struct eddy_builtin eddy_status_builtins[] = {
    {"getStreamingStat", "[stat]", "A dictionary of tables about subscribers and logs, or the one that is named.",
     streaming_stat, NULL},
    {0},
};

static void explain_table(struct eddy_stream_table *table, FILE *out)
{
    struct eddy_ring_settings settings = eddy_stream_settings(table);
    fprintf(out, "table %s: %s%s, %zu bytes a row\n   ", table->name, eddy_kind_name(settings.kind),
            settings.latest[0] ? ", latest keyed"
            : settings.keys[0] ? ", keyed"
                               : "",
            table->schema.row_size);
    for (size_t i = 0; i < table->schema.count; i++)
        fprintf(out, "%s %s %s", i ? "," : "", table->schema.fields[i].name,
                eddy_type_name(table->schema.fields[i].type).text);
    fputc('\n', out);
}

static void explain_subscription(const struct eddy_subscription *subscription, FILE *out)
{
    const struct eddy_item_counters *counters = subscription->counters;
    fprintf(out, "subscription %s: %s -> %s, on thread %u\n    %s\n", counters->name, counters->table,
            counters->targets, (unsigned)counters->thread,
            subscription->is_direct ? "rows go straight from the ring"
            : subscription->target  ? "rows are gathered first"
                                    : "each message is a call in the evaluator");
    if (subscription->filter.text)
        fprintf(out, "    filter %s\n", subscription->filter.text);
}

void eddy_pipeline_explain(struct eddy_pipeline *rehearsal, FILE *out)
{
    EDDY_EACH (struct eddy_value *, value, rehearsal->streams)
        explain_table(eddy_stream_of(*value), out);
    EDDY_EACH (struct eddy_subscription *, subscription, rehearsal->subscriptions)
        explain_subscription(*subscription, out);
    EDDY_EACH (struct eddy_member *, each, rehearsal->members) {
        struct eddy_buffer text = {0};
        eddy_engine_explain((*each)->engine, &text);
        fwrite(text.data, 1, text.length, out);
        fprintf(out, "    writes to %s, on thread %u\n", (*each)->counters->targets,
                (unsigned)(*each)->counters->thread);
        eddy_buffer_free(&text);
    }
}
