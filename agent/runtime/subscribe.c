/* The built-ins that make and end subscriptions. */
#include "agent/bridge/calls.h"
#include "agent/bridge/mirror.h"
#include "agent/recovery/recovery.h"
#include "agent/runtime/strand.h"
#include "agent/runtime/stream.h"
#include "agent/runtime/subscription.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

enum { OFFSET_NEXT = -1, OFFSET_SAVED = -2, OFFSET_OLDEST = -3, LONGEST_ACTION = 90, MOST_PARTITIONS = 64 };

static char *topic_of(const char *site, const char *table, const char *action)
{
    return eddy_format("%s/%s/%s", site, table, action);
}

static const char *without_site(const struct eddy_subscription *subscription)
{
    return strchr(subscription->topic, '/') + 1;
}

/* With `lists` held. */
static struct eddy_subscription *find_topic(struct eddy_pipeline *pipeline, const char *topic)
{
    EDDY_EACH (struct eddy_subscription *, each, pipeline->subscriptions)
        if (!(*each)->driver.is_cancelled && strcmp((*each)->topic, topic) == 0)
            return *each;
    return NULL;
}

static bool has_topic(struct eddy_pipeline *pipeline, const char *topic)
{
    pthread_mutex_lock(&pipeline->lists);
    bool has = find_topic(pipeline, topic);
    pthread_mutex_unlock(&pipeline->lists);
    return has;
}

int eddy_subscriptions_refuse_drop(struct eddy_pipeline *pipeline, const char *table, struct eddy_error *err)
{
    int status = 0;
    pthread_mutex_lock(&pipeline->lists);
    EDDY_EACH (struct eddy_subscription *, each, pipeline->subscriptions) {
        if ((*each)->driver.is_cancelled || strcmp((*each)->stream->name, table) != 0)
            continue;
        eddy_fail(err, EBUSY, "table '%s' still has the subscription '%s'", table, (*each)->action);
        status = eddy_error_help(err, "end it with unsubscribeTable(tableName=\"%s\", actionName=\"%s\").", table,
                                 (*each)->action);
    }
    pthread_mutex_unlock(&pipeline->lists);
    return status;
}

/* A saved offset goes by the action alone, so that another script can take it up. */
static struct eddy_ring_reader *open_reader(const struct eddy_subscription *subscription, int64_t from, bool resumes,
                                            struct eddy_error *err)
{
    char name[EDDY_MAX_CLIENT_NAME + 1];
    if (subscription->persists_offset)
        snprintf(name, sizeof name, "%s", without_site(subscription));
    else
        snprintf(name, sizeof name, "%s/%s", subscription->driver.pipeline->options.name, subscription->action);
    struct eddy_ring_reader_options options = {
        .name = name, .from = from, .by_batch = true, .durable = subscription->persists_offset, .resume = resumes};
    return eddy_ring_reader_open(subscription->ring, &options, err);
}

/* The ring has saved how far the reader came, but rows that were only gathered have not been processed. */
static void settle_saved_offset(struct eddy_subscription *subscription)
{
    struct eddy_error ignored;
    if (subscription->keeps_offset)
        eddy_ring_reader_close(open_reader(subscription, (int64_t)subscription->driver.position, false, &ignored));
    else
        eddy_ring_forget(subscription->ring, without_site(subscription), &ignored);
}

void eddy_subscription_free(struct eddy_subscription *subscription)
{
    eddy_ring_reader_close(subscription->reader);
    if (subscription->reader && subscription->persists_offset)
        settle_saved_offset(subscription);
    eddy_remote_feed_close(subscription->feed, subscription->driver.is_cancelled &&
                                                   !(subscription->persists_offset && subscription->keeps_offset));
    if (subscription->counters)
        subscription->counters->kind = EDDY_ITEM_UNUSED;
    eddy_sink_close(subscription->target);
    eddy_filter_free(&subscription->filter);
    eddy_eval_free(subscription->eval);
    eddy_unref(subscription->handler);
    eddy_unref(subscription->gathered);
    eddy_unref(subscription->spare);
    eddy_unref(subscription->rejects);
    eddy_unref(subscription->table);
    free(subscription->action);
    free(subscription->topic);
    free(subscription->key);
    free(subscription);
}

/* The name in `tableName`, which may also be given the shared table itself. */
static const char *arg_table_name(struct eddy_call *call)
{
    struct eddy_value *given = eddy_arg(call, "tableName");
    struct eddy_stream_table *table = given ? eddy_stream_of(given) : NULL;
    if (table && !table->name)
        eddy_arg_fail(call, "tableName", "is a stream table that is not shared");
    return table ? table->name : eddy_arg_text(call, "tableName", "");
}

/* What append!{t}, tableInsert{t} or appendForJoin{e, side} appends to, which then takes rows without a call. */
static struct eddy_value *unwrap(struct eddy_value *handler)
{
    const struct eddy_function *function = handler->form == EDDY_FUNCTION ? handler->function : NULL;
    const struct eddy_builtin *builtin = function && function->target ? function->target->function->builtin : NULL;
    size_t fixed = builtin ? function->fixed_count : 0;
    while (fixed > 0 && !function->fixed[fixed - 1])
        fixed--;
    struct eddy_value *first = fixed ? function->fixed[0] : NULL, *second = fixed == 2 ? function->fixed[1] : NULL;
    if (fixed == 1 && eddy_table_schema(first) &&
        (strcmp(builtin->name, "append!") == 0 || strcmp(builtin->name, "tableInsert") == 0))
        return eddy_ref(first);
    if (first && second && strcmp(builtin->name, "appendForJoin") == 0 && eddy_engine_of(first, NULL) &&
        !eddy_table_schema(first) && second->form == EDDY_SCALAR && second->type == EDDY_BOOL)
        return eddy_engine_side(first, eddy_value_cell(second, 0).i > 0 ? 0 : 1);
    return eddy_ref(handler);
}

static void read_handler(struct eddy_subscription *subscription, struct eddy_call *call)
{
    struct eddy_value *given = eddy_arg(call, "handler");
    if (!given || (given->form != EDDY_FUNCTION && !eddy_table_schema(given) && !eddy_engine_of(given, NULL))) {
        eddy_arg_fail(call, "handler", "must be a function, a table or an engine, not %s",
                      given ? eddy_describe(given).text : "NULL");
        return;
    }
    struct eddy_value *handler = subscription->handler = unwrap(given);
    if (handler->form == EDDY_FUNCTION) {
        eddy_arg_check_arity(call, "handler", handler, subscription->needs_id ? 2 : 1);
        return;
    }
    if (!eddy_table_schema(handler)) {
        eddy_arg_fail(call, "handler", "is a join: give getLeftStream(engine) or getRightStream(engine)");
        return;
    }
    if (handler == subscription->table)
        eddy_arg_fail(call, "handler", "is the subscribed table itself, which would never stop growing");
    if (call->failed)
        return;
    struct eddy_sink *sink =
        eddy_open_target(handler, (struct eddy_owner){EDDY_RECORD_SUBSCRIPTION, subscription->key, 0}, call->err);
    /* A filter's function may give other columns, so then each message is converted as it comes. */
    if (sink && !subscription->filter.function)
        sink = eddy_converting_sink(eddy_table_schema(subscription->table), sink, call->err);
    subscription->target = sink;
    subscription->is_direct = !subscription->filter.function && !subscription->batch_size;
    if (!sink)
        eddy_arg_fail(call, "handler", "cannot take the rows of table '%s': %s", subscription->stream->name,
                      call->err->message);
}

/* Gives the partition that runs here. Anywhere but under an agent with other hosts, that is all of them as one. */
static struct eddy_partition read_partition(struct eddy_subscription *subscription, struct eddy_call *call,
                                            bool has_filter_column)
{
    const struct eddy_pipeline_options *options = &subscription->driver.pipeline->options;
    subscription->raft_group = eddy_arg_int(call, "raftGroup", -1, -1, INT32_MAX);
    subscription->partition_count = eddy_arg_int(call, "partitions", 1, 1, MOST_PARTITIONS);
    if (subscription->partition_count > 1 && subscription->raft_group < 0)
        eddy_arg_fail(call, "partitions", "needs raftGroup");
    if (subscription->partition_count > 1 && !has_filter_column)
        eddy_arg_fail(call, "partitions", "needs the key to be named with setStreamTableFilterColumn");
    if (subscription->raft_group >= 0 && options->mode == EDDY_RECOVERABLE && !options->succession &&
        eddy_has_other_hosts())
        eddy_arg_fail(call, "raftGroup", "must be given by a deployed script, on every run of it");
    return options->succession
               ? (struct eddy_partition){options->succession->partition, options->succession->partition_count}
               : (struct eddy_partition){0, 1};
}

static void read_parameters(struct eddy_subscription *subscription, struct eddy_call *call)
{
    subscription->offset = eddy_arg_int(call, "offset", OFFSET_NEXT, OFFSET_OLDEST, INT64_MAX);
    subscription->as_table = eddy_arg_bool(call, "msgAsTable", false);
    int64_t batch_size = eddy_arg_int(call, "batchSize", 0, INT32_MIN, INT32_MAX);
    subscription->given_batch_size = batch_size > 0 ? batch_size : 0;
    double throttle = eddy_arg_double(call, "throttle", 1);
    subscription->hash = eddy_arg_int(call, "hash", -1, -1, INT64_MAX);
    subscription->persists_offset = eddy_arg_bool(call, "persistOffset", false);
    subscription->keeps_offset = true;
    subscription->has_time_trigger = eddy_arg_bool(call, "timeTrigger", false);
    subscription->batch_size = MAX(subscription->given_batch_size, subscription->has_time_trigger ? 1U : 0U);
    subscription->needs_id = eddy_arg_bool(call, "handlerNeedMsgId", false);
    eddy_arg_bool(call, "reconnect", true);
    if (eddy_arg_bool(call, "udpMulticast", false))
        eddy_arg_fail(call, "udpMulticast", "is not supported: subscribers read the table's shared memory");
    if (subscription->batch_size && !(throttle >= 0 && throttle <= 1e9))
        eddy_arg_fail(call, "throttle", "must be from 0 to 1e9 seconds");
    subscription->throttle = throttle >= 0 && throttle <= 1e9 ? (int64_t)(throttle * 1e9) : 0;
    if (subscription->has_time_trigger && subscription->throttle == 0)
        eddy_arg_fail(call, "throttle", "must be above 0 with timeTrigger");
    if (subscription->offset == OFFSET_SAVED && !subscription->persists_offset)
        eddy_arg_fail(call, "offset", "-2 needs persistOffset=true");
    struct eddy_stream_table *table = subscription->stream;
    uint32_t column = eddy_stream_settings(table).filter_column;
    eddy_filter_read(&subscription->filter, call, column ? &table->schema.fields[column - 1] : NULL,
                     read_partition(subscription, call, column != 0));
}

static int resume(struct eddy_subscription *subscription, struct eddy_error *err)
{
    struct eddy_record *record = subscription->driver.record;
    subscription->quiet_until = record->quiet_until;
    subscription->has_resumed = true;
    EDDY_TRY(eddy_succession_await(subscription->driver.pipeline, subscription->ring,
                                   MAX(record->position, record->quiet_until), err));
    subscription->reader = open_reader(subscription, (int64_t)subscription->driver.position, false, err);
    /* Warming makes do with the rows that are left, and one that the script will unsubscribe needs none. */
    if (!subscription->reader && err->code == ERANGE &&
        (eddy_subscription_is_warming(subscription) || record->is_retired)) {
        subscription->reader = open_reader(subscription, EDDY_FROM_OLDEST, false, err);
        if (subscription->reader && !record->is_retired &&
            eddy_ring_reader_offset(subscription->reader) > record->quiet_until) {
            eddy_ring_reader_close(subscription->reader);
            subscription->reader = open_reader(subscription, (int64_t)record->quiet_until, false, err);
        }
    }
    subscription->has_halted = record->is_retired;
    if (subscription->reader)
        return 0;
    eddy_error_prefix(err, "cannot resume subscription '%s' at offset %" PRIu64, subscription->action,
                      subscription->driver.position);
    return err->code != ERANGE
               ? -err->code
               : eddy_error_help(err, "the rows between are lost. To go on without them and without the "
                                      "engines' state: eddy deploy --fresh SCRIPT.");
}

static int start_reading(struct eddy_subscription *subscription, struct eddy_error *err)
{
    struct eddy_stream_table *table = subscription->stream;
    if (table->pipeline->options.mode == EDDY_REHEARSAL)
        return 0;
    subscription->ring = eddy_stream_ring(table, err);
    if (!subscription->ring)
        return -err->code;
    if (subscription->key &&
        eddy_recovery_claim_subscription(&subscription->driver, subscription->key, subscription->ring)) {
        EDDY_TRY(resume(subscription, err));
    } else {
        /* A remote offset is the feed's to start at. */
        int64_t offset =
            subscription->feed && subscription->offset != OFFSET_SAVED ? OFFSET_NEXT : subscription->offset;
        subscription->has_resumed = offset == OFFSET_SAVED;
        subscription->reader = open_reader(subscription,
                                           offset == OFFSET_NEXT ? EDDY_FROM_NEW
                                           : offset < 0          ? EDDY_FROM_OLDEST
                                                                 : offset,
                                           offset == OFFSET_SAVED, err);
        if (!subscription->reader)
            return eddy_error_prefix(err, "subscribeTable: offset %" PRId64, offset);
        if (subscription->driver.record)
            subscription->driver.record->origin = eddy_ring_reader_offset(subscription->reader);
    }
    subscription->driver.position = eddy_ring_reader_offset(subscription->reader);
    return 0;
}

static int enlist(struct eddy_subscription *subscription, struct eddy_error *err)
{
    struct eddy_pipeline *pipeline = subscription->driver.pipeline;
    struct eddy_item_counters *counters = subscription->counters =
        eddy_counters_add(pipeline->counters, EDDY_ITEM_SUBSCRIPTION, subscription->action, err);
    if (!counters)
        return -err->code;
    EDDY_TRY(start_reading(subscription, err));
    EDDY_TRY(eddy_remote_feed_start(subscription, err));
    EDDY_SET_TEXT(counters->table, subscription->stream->name);
    eddy_note_target(counters, subscription->handler);
    eddy_counter_set(&counters->position, subscription->driver.position);
    eddy_counter_set(&counters->processed, subscription->driver.position);
    subscription->last_message_at = eddy_pipeline_steady(pipeline);
    pthread_mutex_lock(&pipeline->lists);
    pipeline->has_subscribed = true;
    eddy_buffer_append(&pipeline->subscriptions, &subscription, sizeof subscription);
    pthread_mutex_unlock(&pipeline->lists);
    eddy_pipeline_change(pipeline);
    eddy_recovery_listed(&subscription->driver);
    return 0;
}

static struct eddy_value *subscribe(struct eddy_call *call)
{
    struct eddy_pipeline *pipeline = eddy_call_context(call);
    const char *site = eddy_arg_site(call);
    const char *name = arg_table_name(call), *action = eddy_arg_text(call, "actionName", "");
    if (strlen(action) > LONGEST_ACTION)
        eddy_arg_fail(call, "actionName", "is longer than %d bytes", LONGEST_ACTION);
    struct eddy_remote_feed *feed = NULL;
    char *subject = call->failed ? NULL : topic_of(site, name, action);
    struct eddy_value *table = subject ? eddy_remote_feed_open(call, name, subject, &feed) : NULL;
    free(subject);
    if (!table)
        return NULL;
    struct eddy_subscription *subscription = eddy_alloc_lines(sizeof *subscription);
    eddy_driver_init(&subscription->driver, pipeline, EDDY_DRIVER_SUBSCRIPTION);
    subscription->table = table;
    subscription->feed = feed;
    subscription->stream = eddy_stream_of(table);
    subscription->action = eddy_format("%s", action);
    subscription->topic = topic_of(site, name, action);
    subscription->eval = eddy_eval_fork(call->eval);
    if (has_topic(pipeline, subscription->topic))
        eddy_arg_fail(call, "actionName", "'%s' is already subscribed to table '%s'", action, name);
    else if (eddy_in_script())
        subscription->key = eddy_pipeline_key(pipeline, without_site(subscription), true);
    read_parameters(subscription, call);
    read_handler(subscription, call);
    struct eddy_value *topic = eddy_string_new(subscription->topic);
    if (!call->failed && enlist(subscription, call->err) == 0)
        return topic;
    eddy_subscription_free(subscription);
    eddy_unref(topic);
    return NULL;
}

static struct eddy_value *unsubscribe(struct eddy_call *call)
{
    struct eddy_pipeline *pipeline = eddy_call_context(call);
    const char *site = eddy_arg_site(call);
    const char *name = arg_table_name(call), *action = eddy_arg_text(call, "actionName", "");
    bool removes_offset = eddy_arg_bool(call, "removeOffset", true);
    if (call->failed || eddy_pipeline_deliver(pipeline, call->err) < 0)
        return NULL;
    char *topic = topic_of(site, name, action);
    pthread_mutex_lock(&pipeline->lists);
    struct eddy_subscription *subscription = find_topic(pipeline, topic);
    if (subscription) {
        subscription->keeps_offset = !removes_offset;
        subscription->driver.is_ended_by_script = eddy_in_script();
        subscription->driver.is_cancelled = true;
    }
    pthread_mutex_unlock(&pipeline->lists);
    free(topic);
    if (!subscription) {
        eddy_fail(call->err, ENOENT, "unsubscribeTable: table '%s' has no subscription '%s'", name, action);
        return NULL;
    }
    eddy_pipeline_change(pipeline);
    return eddy_pipeline_arrange(pipeline, call->err) < 0 ? NULL : eddy_void_new();
}

static struct eddy_value *exists_topic(struct eddy_call *call)
{
    const char *site = eddy_arg_site(call);
    const char *name = arg_table_name(call), *action = eddy_arg_text(call, "actionName", "");
    if (call->failed)
        return NULL;
    char *topic = topic_of(site, name, action);
    bool exists = has_topic(eddy_call_context(call), topic);
    free(topic);
    return eddy_int_new(EDDY_BOOL, exists);
}

static bool is_remote(const char *topic)
{
    return topic[strcspn(topic, ":/")] == ':';
}

/* The ring of the call's topic and, in `cursor`, the name of its saved offset; NULL if there is no such table. */
static struct eddy_ring *ring_of_topic(struct eddy_call *call, const char **cursor)
{
    struct eddy_pipeline *pipeline = eddy_call_context(call);
    const char *topic = eddy_arg_text(call, "topic", ""), *slash = strchr(topic, '/');
    if (!slash || pipeline->options.mode == EDDY_REHEARSAL)
        return NULL;
    *cursor = slash + 1;
    char *name = is_remote(topic) ? eddy_remote_feed_table_of(topic) : eddy_copy_text(*cursor, strcspn(*cursor, "/"));
    struct eddy_error ignored;
    struct eddy_ring *ring = eddy_ring_attach(pipeline->options.space, name, EDDY_WRITE, 0, &ignored);
    free(name);
    return ring;
}

static struct eddy_value *processed_offset(struct eddy_call *call)
{
    struct eddy_pipeline *pipeline = eddy_call_context(call);
    const char *topic = eddy_arg_text(call, "topic", ""), *cursor;
    if (call->failed || eddy_eval_settle(call->eval, call->err) < 0)
        return NULL;
    uint64_t next = 0;
    pthread_mutex_lock(&pipeline->lists);
    const struct eddy_subscription *live = find_topic(pipeline, topic);
    if (live && live->persists_offset && (live->has_resumed || live->counters->rows_in > 0))
        next = eddy_remote_feed_offset(live->feed, eddy_counter_get(&live->counters->processed));
    pthread_mutex_unlock(&pipeline->lists);
    struct eddy_ring *ring = live ? NULL : ring_of_topic(call, &cursor);
    struct eddy_error none;
    if (ring && eddy_ring_saved_offset(ring, cursor, &next, &none) < 0)
        next = 0;
    else if (ring && is_remote(topic))
        next = eddy_mirror_saved_offset(ring, next);
    eddy_ring_close(ring);
    return eddy_int_new(EDDY_LONG, (int64_t)next - 1);
}

static struct eddy_value *remove_offset(struct eddy_call *call)
{
    const char *cursor;
    struct eddy_ring *ring = ring_of_topic(call, &cursor);
    int status = ring ? eddy_ring_forget(ring, cursor, call->err) : 0;
    if (ring && status == 0 && is_remote(eddy_arg_text(call, "topic", "")))
        eddy_mirror_drop(ring);
    eddy_ring_close(ring);
    return status < 0 || call->failed ? NULL : eddy_void_new();
}

const struct eddy_builtin eddy_subscription_builtins[] = {
    {"subscribeTable",
     "[server], tableName, [actionName], [offset=-1], handler, [msgAsTable=false], [batchSize=0], [throttle=1], "
     "[hash=-1], [reconnect=true], [filter], [persistOffset=false], [timeTrigger=false], [handlerNeedMsgId=false], "
     "[raftGroup], [userId], [password], [udpMulticast=false], [partitions=1]",
     "Sends a shared stream table's rows to a function, a table or an engine, and returns the topic.", subscribe, NULL},
    {"unsubscribeTable", "[server], tableName, [actionName], [removeOffset=true], [raftGroup]",
     "Ends a subscription, and discards the rows that it has not been sent.", unsubscribe, NULL},
    {"existsSubscriptionTopic", "[server], tableName, [actionName]", "Whether this pipeline has that subscription.",
     exists_topic, NULL},
    {"getTopicProcessedOffset", "topic", "The saved offset of the last row that was processed, or -1.",
     processed_offset, NULL},
    {"removeTopicOffset", "topic", "Forgets that offset.", remove_offset, NULL},
    {0},
};
