/* getStreamingStat, and a rehearsed pipeline's description. */
#include "agent/runtime/report.h"
#include "agent/runtime/strand.h"
#include "agent/runtime/stream.h"
#include "agent/runtime/subscription.h"
#include "ringbuf/status.h"

#include <stdlib.h>
#include <sys/param.h>

static void add_subscription(struct eddy_value *report, const struct eddy_subscription *subscription)
{
    const struct eddy_item_counters *counters = subscription->counters;
    struct eddy_ring *ring = subscription->ring;
    uint64_t processed = counters->processed, rows = counters->rows_in, failed_at = counters->failed_at;
    bool is_bounded = ring && eddy_ring_settings(ring).kind == EDDY_RING_ONLY;
    char *error = eddy_copy_text(counters->last_error, strnlen(counters->last_error, sizeof counters->last_error));
    eddy_report_add(report,
                    (eddy_cell[]){eddy_int_cell(counters->thread),
                                  eddy_text_cell(subscription->topic),
                                  eddy_text_cell("shared memory"),
                                  eddy_int_cell(is_bounded ? eddy_ring_capacity(ring) : (uint64_t)EDDY_NULL_INT),
                                  eddy_int_cell(ring ? eddy_ring_head(ring) - processed : 0),
                                  eddy_int_cell(rows),
                                  eddy_int_cell(rows ? processed - 1 : UINT64_MAX),
                                  eddy_int_cell(counters->failed),
                                  eddy_int_cell(counters->failed_offset - 1),
                                  eddy_int_cell(failed_at ? failed_at / EDDY_NS_PER_MS : (uint64_t)EDDY_NULL_INT),
                                  eddy_text_cell(error),
                                  eddy_int_cell(subscription->as_table),
                                  eddy_int_cell(subscription->batch_size),
                                  eddy_int_cell(subscription->throttle / EDDY_NS_PER_MS),
                                  eddy_int_cell(subscription->hash),
                                  eddy_text_cell(subscription->filter.text),
                                  eddy_int_cell(subscription->persists_offset),
                                  eddy_int_cell(subscription->has_time_trigger),
                                  eddy_int_cell(subscription->needs_id),
                                  eddy_int_cell(UINT64_MAX)});
    free(error);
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
    return report;
}

/* A pipeline's readers are named PIPELINE/ACTION, and make one row together. */
static void add_subscribers(struct eddy_value *report, const char *table, struct eddy_ring_status *status)
{
    for (size_t i = 0; i < status->subscriber_count; i++) {
        const struct eddy_client_status *first = &status->subscribers[i];
        if (first->state == EDDY_CLIENT_DEAD || first->state == EDDY_CLIENT_SAVED)
            continue;
        struct eddy_buffer actions = {0};
        uint64_t position = UINT64_MAX, lost = 0, count = 0;
        for (struct eddy_client_status *other = status->subscribers + i;
             other < status->subscribers + status->subscriber_count; other++) {
            if (other->pid != first->pid || other->state == EDDY_CLIENT_DEAD || other->state == EDDY_CLIENT_SAVED)
                continue;
            const char *slash = strchr(other->name, '/');
            eddy_buffer_printf(&actions, "%s%s", count++ ? "," : "", slash ? slash + 1 : other->name);
            position = MIN(position, other->position);
            lost += other->lost;
            other->state = EDDY_CLIENT_DEAD; /* it has been listed */
        }
        char *subscriber = eddy_format("local:%d", first->pid),
             *list = eddy_format(count > 1 ? "[%s]" : "%s", actions.data);
        eddy_report_add(report,
                        (eddy_cell[]){eddy_text_cell(table), eddy_text_cell(subscriber), eddy_int_cell(position),
                                      eddy_text_cell(list), eddy_int_cell(lost), eddy_int_cell(status->discarded)});
        free(subscriber);
        free(list);
        eddy_buffer_free(&actions);
    }
}

static int list_tables(struct eddy_pipeline *pipeline, struct eddy_value *published, struct eddy_value *persisted,
                       struct eddy_error *err)
{
    struct eddy_names names;
    EDDY_TRY(eddy_ring_list(pipeline->options.space, &names, err));
    for (size_t i = 0, writers = 0; i < names.count; i++) {
        struct eddy_error gone;
        struct eddy_ring *ring = eddy_ring_attach(pipeline->options.space, names.names[i], EDDY_READ, 0, &gone);
        struct eddy_ring_status status;
        if (ring && eddy_ring_status(ring, &status, &gone) == 0) {
            add_subscribers(published, names.names[i], &status);
            if (status.settings.kind == EDDY_RING_PERSISTENT)
                eddy_report_add(persisted, (eddy_cell[]){eddy_int_cell(writers++), eddy_int_cell(status.capacity),
                                                         eddy_int_cell(status.head - MIN(status.written, status.head)),
                                                         eddy_text_cell(names.names[i])});
            eddy_ring_status_free(&status);
        }
        eddy_ring_close(ring);
    }
    eddy_names_free(&names);
    return 0;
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
        eddy_report_new(
            "publisher STRING, cumMsgCount LONG, cumMsgLatency DOUBLE, lastMsgLatency DOUBLE, lastUpdate TIMESTAMP"),
        eddy_report_new(
            "tableName STRING, subscriber STRING, msgOffset LONG, actions STRING, lostRows LONG, discardedRows LONG"),
        list_subscriptions(pipeline),
        eddy_report_new("workerId INT, queueDepthLimit LONG, queueDepth LONG, tables STRING"),
        eddy_report_new("tableName STRING, channel STRING, msgOffset LONG, actions STRING, subNum INT"),
    };
    int status = list_tables(pipeline, tables[2], tables[4], call->err);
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
