/* A partition sees the rows of some keys only, so each engine must keep those keys apart from the rest. This follows
 * the partition column from each subscription through the engines. */
#include "agent/recovery/state.h"
#include "agent/runtime/stream.h"
#include "agent/runtime/subscription.h"
#include "engines/core/engine.h"
#include "engines/join/join.h"
#include "engines/route/route.h"
#include "engines/window/series.h"

#include <string.h>

/* In place of a column's position: no column is known to hold the partition's key. */
#define LOST SIZE_MAX

struct split {
    const struct eddy_engine *engine;
    size_t key; /* which of its keys the partitions split */
};

struct trace {
    struct eddy_pipeline *pipeline;
    const struct eddy_subscription *subscription;
    const char *column;
    struct eddy_buffer splits;
    struct eddy_engine *reached; /* by a function */
};

static int refuse(const struct trace *trace, const struct eddy_engine *engine, const char *cause,
                  struct eddy_error *err)
{
    eddy_fail(err, EINVAL, "subscription '%s' is partitioned by column '%s', but engine '%s' %s",
              trace->subscription->action, trace->column, engine->name, cause);
    return eddy_error_help(err, "key each engine by that column and chain them directly, or run this one without "
                                "partitions in a second script.");
}

static void note_reached(void *context, struct eddy_engine *engine)
{
    struct trace *trace = context;
    EDDY_HELD struct eddy_value *all = eddy_engines_list(trace->pipeline->engines);
    if (!trace->reached)
        trace->reached = engine || all->count == 0 ? engine : eddy_engine_of(all->items[0], NULL);
}

static size_t find_key(const struct eddy_engine *engine, size_t port, size_t column)
{
    const struct eddy_key_columns *keys = engine->keys[port];
    for (size_t i = 0; keys && column < engine->inputs[port].count && i < keys->count; i++)
        if (strcmp(keys->fields[i].name, engine->inputs[port].fields[column].name) == 0)
            return i;
    return LOST;
}

static bool first_row_sets_grid(const struct eddy_engine *engine)
{
    const struct eddy_series *series = (const struct eddy_series *)engine;
    return (engine->kind == &eddy_series_kind || engine->kind == &eddy_anomaly_kind) && series->step > 0 &&
           series->alignment % series->step != 0;
}

static int follow(struct trace *trace, struct eddy_value *target, size_t column, struct eddy_error *err);

static int follow_outputs(struct trace *trace, const struct eddy_engine *engine, size_t column, struct eddy_error *err)
{
    EDDY_EACH (struct eddy_output *, output, engine->outputs) {
        bool is_decoded = engine->kind == &eddy_filter_kind && (*output)->schema != &engine->inputs[0];
        EDDY_TRY(follow(trace, (*output)->target, is_decoded ? LOST : column, err));
    }
    return 0;
}

static int follow(struct trace *trace, struct eddy_value *target, size_t column, struct eddy_error *err)
{
    size_t port;
    const struct eddy_engine *engine = eddy_engine_of(target, &port);
    if (!engine) {
        eddy_reach(trace->pipeline, target, note_reached, trace);
        return trace->reached ? refuse(trace, trace->reached, "may be fed by a function, with any keys", err) : 0;
    }
    /* These take each row by itself. */
    if (engine->kind == &eddy_filter_kind || engine->kind == &eddy_dispatch_kind || engine->kind == &eddy_rule_kind)
        return follow_outputs(trace, engine, engine->kind == &eddy_rule_kind ? LOST : column, err);
    size_t key = find_key(engine, port, column);
    if (key == LOST)
        return refuse(trace, engine, "does not compute each value of it separately", err);
    if (first_row_sets_grid(engine)) {
        refuse(trace, engine, "starts its windows from its first row, which differs between partitions", err);
        return eddy_error_help(err, "use a round step, such as one that divides a minute.");
    }
    EDDY_EACH (struct split, split, trace->splits)
        if (split->engine == engine)
            return split->key == key ? 0 : refuse(trace, engine, "also gets rows partitioned by another key", err);
    eddy_buffer_append(&trace->splits, &(struct split){engine, key}, sizeof(struct split));
    /* An equi join's last key is the time, which it writes first. */
    bool is_time = engine->kind == &eddy_equi_join && key + 1 == engine->keys[port]->count;
    return follow_outputs(trace, engine, is_time ? 0 : engine->keys_at + key, err);
}

static int follow_subscription(struct trace *trace, struct eddy_error *err)
{
    const struct eddy_subscription *subscription = trace->subscription;
    size_t column = eddy_stream_settings(subscription->stream).filter_column - 1;
    trace->column = subscription->stream->schema.fields[column].name;
    const struct eddy_engine *engine = eddy_engine_of(subscription->handler, NULL);
    if (engine && subscription->filter.function)
        return refuse(trace, engine, "is fed by a filter function, with any keys", err);
    return follow(trace, subscription->handler, column, err);
}

int eddy_check_partition_keys(struct eddy_pipeline *rehearsal, struct eddy_error *err)
{
    struct trace trace = {.pipeline = rehearsal};
    int status = 0;
    EDDY_EACH (struct eddy_subscription *, each, rehearsal->subscriptions) {
        trace.subscription = *each;
        if (status == 0 && (*each)->partition_count > 1)
            status = follow_subscription(&trace, err);
    }
    eddy_buffer_free(&trace.splits);
    return status;
}
