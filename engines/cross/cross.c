/* Creating a cross-sectional engine, and reading it. */
#include "engines/cross/cross.h"

#include "base/calendar.h"
#include "base/clock.h"
#include "engines/kinds.h"
#include "engines/window/grid.h"

/* Ten years, so that no deadline overflows. */
#define LONGEST_WAIT_MS (3650 * EDDY_NS_PER_DAY / EDDY_NS_PER_MS)

static const char *const trigger_names[] = {"perBatch", "perRow", "interval", "dataInterval", "keyCount", NULL};

static void read_time(struct eddy_cross *cross, struct eddy_call *call)
{
    const struct eddy_field *column = NULL;
    cross->system_time = eddy_arg_bool(call, "useSystemTime", true);
    cross->time.type = EDDY_TIMESTAMP;
    eddy_arg_columns(call, "timeColumn", &cross->engine.inputs[0], &column, 1);
    if (call->failed)
        return;
    if (column && !eddy_type_is_temporal(column->type))
        eddy_arg_fail(call, "timeColumn", "must be a temporal column, but '%s' is %s", column->name,
                      eddy_type_name(column->type).text);
    else if ((cross->trigger == EDDY_KEY_COUNT || cross->trigger == EDDY_DATA_INTERVAL) &&
             (!column || cross->system_time))
        eddy_arg_fail(call, "triggeringPattern", "'%s' needs timeColumn and useSystemTime=false",
                      trigger_names[cross->trigger]);
    else if (!cross->system_time && !column)
        eddy_arg_fail(call, "useSystemTime", "cannot be false without timeColumn");
    else if (!cross->system_time)
        cross->time = *column;
}

/* An integer, or a duration in the unit of `type`; 0 if it is neither. */
static int64_t amount_of(const struct eddy_value *value, eddy_type type)
{
    int64_t amount = 0;
    if (value->form == EDDY_SCALAR && eddy_type_family(value->type) == EDDY_FAMILY_INTEGER)
        return eddy_value_cell(value, 0).i;
    bool exact = value->form == EDDY_SCALAR && value->type == EDDY_DURATION &&
                 eddy_duration_in(eddy_value_cell(value, 0).i, type, &amount);
    return exact ? amount : 0;
}

static void read_grace(struct eddy_cross *cross, struct eddy_call *call, struct eddy_value *both)
{
    EDDY_HELD struct eddy_value *first = eddy_value_item(both, 0), *second = eddy_value_item(both, 1);
    bool timed = second->type == EDDY_DURATION;
    int64_t grace = amount_of(second, EDDY_NANOTIMESTAMP);
    cross->interval = amount_of(first, EDDY_VOID);
    cross->grace_rows = timed ? INT64_MAX : grace;
    cross->grace_ns = timed ? grace : 0;
    if (cross->interval <= 0 || grace <= 0 || grace >= (timed ? LONGEST_WAIT_MS * EDDY_NS_PER_MS : cross->interval))
        eddy_arg_fail(call, "triggeringInterval", "must be a count, then a smaller count or a duration, all above 0");
}

static void read_interval(struct eddy_cross *cross, struct eddy_call *call)
{
    struct eddy_value *given = eddy_arg(call, "triggeringInterval");
    bool rounds = eddy_arg_bool(call, "roundTime", true);
    cross->interval = 1000;
    if (given && cross->trigger == EDDY_KEY_COUNT && given->form != EDDY_SCALAR && given->form <= EDDY_TUPLE &&
        given->count == 2)
        read_grace(cross, call, given);
    else if (given)
        cross->interval = amount_of(given, cross->trigger == EDDY_KEY_COUNT  ? EDDY_VOID
                                           : cross->trigger == EDDY_INTERVAL ? EDDY_TIMESTAMP
                                                                             : cross->time.type);
    if (cross->interval <= 0 || (cross->trigger == EDDY_INTERVAL && cross->interval > LONGEST_WAIT_MS))
        eddy_arg_fail(call, "triggeringInterval", "must be a whole number above 0%s",
                      cross->trigger == EDDY_INTERVAL ? " of milliseconds, ten years at most" : "");
    else if (cross->trigger == EDDY_INTERVAL)
        cross->interval *= EDDY_NS_PER_MS;
    else if (cross->trigger == EDDY_DATA_INTERVAL && !call->failed)
        cross->alignment = eddy_grid_alignment(cross->time.type, cross->interval, rounds);
}

static void check_combinations(struct eddy_cross *cross, struct eddy_call *call)
{
    bool has_metrics = eddy_arg(call, "metrics"), has_output = cross->engine.output;
    if (cross->keys.count == 0)
        eddy_arg_fail(call, "keyColumn", "is required");
    if (cross->last_batch_only && cross->trigger != EDDY_KEY_COUNT)
        eddy_arg_fail(call, "lastBatchOnly", "needs triggeringPattern 'keyCount'");
    if (cross->context.count > 0 && !(has_metrics && has_output))
        eddy_arg_fail(call, "contextByColumn", "needs metrics and outputTable");
    if (has_metrics != has_output)
        eddy_arg_fail(call, has_metrics ? "metrics" : "outputTable", "needs %s",
                      has_metrics ? "outputTable" : "metrics");
}

static void keep_state(struct eddy_cross *cross)
{
    struct eddy_engine *engine = &cross->engine;
    eddy_layout_add_held_row(&cross->latest.layout, &engine->inputs[0]);
    if (cross->context.count > 0)
        cross->group_at = eddy_layout_add_bytes(&cross->latest.layout, sizeof(struct eddy_membership));
    eddy_keymap_init(&cross->latest, &cross->keys);
    eddy_engine_keep_keymap(engine, &cross->latest);
    eddy_layout_add_bytes(&cross->contexts.layout, sizeof(bool));
    eddy_keymap_init(&cross->contexts, &cross->context);
    eddy_engine_keep_keymap(engine, &cross->contexts);
    eddy_engine_keep_deque(engine, &cross->held, &engine->inputs[0]);
    cross->progress.time = EDDY_NULL_INT;
    eddy_engine_keep_bytes(engine, &cross->progress, sizeof cross->progress);
}

static int create(struct eddy_engine *engine, struct eddy_call *call)
{
    struct eddy_cross *cross = (struct eddy_cross *)engine;
    cross->trigger = eddy_arg_choice(call, "triggeringPattern", trigger_names);
    cross->last_batch_only = eddy_arg_bool(call, "lastBatchOnly", false);
    cross->updated_groups_only = eddy_arg_bool(call, "updatedContextGroupsOnly", false);
    eddy_arg_keys(call, "keyColumn", &engine->inputs[0], &cross->keys);
    eddy_arg_keys(call, "contextByColumn", &engine->inputs[0], &cross->context);
    check_combinations(cross, call);
    read_time(cross, call);
    read_interval(cross, call);
    if (!call->failed && engine->output)
        eddy_formula_of_metrics(&cross->metrics, engine, call, cross->time.type, &cross->context);
    if (!call->failed && eddy_arg(call, "keyFilter"))
        eddy_formula_of_filter(&cross->filter, engine, call);
    if (call->failed)
        return -EINVAL;
    cross->created = engine->now.steady;
    engine->needs_clock =
        (cross->system_time && engine->output) || cross->trigger == EDDY_INTERVAL || cross->grace_ns > 0;
    keep_state(cross);
    eddy_cross_prepare_each_row(cross);
    return 0;
}

static void count(struct eddy_engine *engine, struct eddy_engine_counts *counts)
{
    struct eddy_cross *cross = (struct eddy_cross *)engine;
    counts->keys = cross->latest.count;
    if (engine->output)
        counts->open_windows = (cross->progress.pending > 0) + !eddy_deque_is_empty(&cross->held.deque);
}

static int scan(struct eddy_engine *engine, struct eddy_sink *sink, struct eddy_error *err)
{
    const struct eddy_keymap *latest = &((struct eddy_cross *)engine)->latest;
    return latest->end
               ? eddy_sink_write(sink, &(struct eddy_rows){latest->entries, latest->entry_size, latest->end}, err)
               : 0;
}

static void destroy(struct eddy_engine *engine)
{
    struct eddy_cross *cross = (struct eddy_cross *)engine;
    eddy_formula_free(&cross->metrics);
    eddy_formula_free(&cross->filter);
    eddy_cross_free_derived(cross);
}

static const struct eddy_engine_kind cross_kind = {
    .stat_table = "CrossSectionalEngine",
    .settings =
        (const struct eddy_setting[]){{"triggeringPattern", EDDY_STRING}, {"triggeringInterval", EDDY_LONG}, {0}},
    .size = sizeof(struct eddy_cross),
    .create = create,
    .push = eddy_cross_push,
    .end_batch = eddy_cross_end_batch,
    .timer = eddy_cross_timer,
    .flush = eddy_cross_flush,
    .count = count,
    .scan = scan,
    .loaded = eddy_cross_rebuild,
    .destroy = destroy,
};

#define PARAMS \
    "name, [metrics], dummyTable, [outputTable], keyColumn, [triggeringPattern='perBatch'], " \
    "[triggeringInterval=1000], [useSystemTime=true], [timeColumn], [lastBatchOnly=false], [contextByColumn], " \
    "[snapshotDir], [snapshotIntervalInMsgCount], [raftGroup], [outputElapsedMicroseconds=false], [roundTime=true], " \
    "[keyFilter], [updatedContextGroupsOnly=false], [outputHandler], [msgAsTable=false]"

const struct eddy_builtin eddy_cross_builtins[] = {
    {"createCrossSectionalEngine", PARAMS, "An engine that keeps each key's latest row, and calculates across them.",
     eddy_engine_create, &cross_kind},
    {"createCrossSectionalAggregator", PARAMS, "The same as createCrossSectionalEngine.", eddy_engine_create,
     &cross_kind},
    {0},
};
