/* The lookup join: a left row meets the right rows kept for its key, which come as a stream or, with checkTimes, from
 * reading a table again and again. */
#include "engines/join/keyed.h"

#include "base/calendar.h"
#include "base/clock.h"

#include <stdlib.h>
#include <sys/param.h>

struct lookup_join {
    struct eddy_keyed_join keyed;
    bool by_time;

    struct eddy_value *source; /* a table, or a query */
    struct eddy_eval *eval;    /* with the variables that the query names */
    int64_t period;
    struct eddy_value *daily_times;
};

static inline int take_right(struct eddy_keyed_join *keyed, uint32_t key, size_t port, const char *row,
                             struct eddy_error *err)
{
    struct eddy_keyed_state *state = eddy_keyed_state(keyed, key);
    const struct eddy_join_side *side = &keyed->join.sides[port];
    if (((struct lookup_join *)keyed)->by_time && state->has_one[port] && keyed->keeps[port] == EDDY_KEEP_ONE &&
        eddy_join_time(side, row) < eddy_join_time(side, eddy_keyed_store(keyed, state, port)))
        return ((struct lookup_join *)keyed)->source ? 0
                                                     : eddy_engine_reject(&keyed->join.engine, port, row, "late", err);
    eddy_keyed_keep(keyed, state, port, row);
    return 0;
}

static int push(struct eddy_engine *engine, size_t port, const struct eddy_rows *rows, struct eddy_error *err)
{
    if (port == EDDY_RIGHT)
        return eddy_keyed_push(engine, EDDY_RIGHT, rows, take_right, err);
    struct eddy_keyed_join *keyed = (struct eddy_keyed_join *)engine;
    uint32_t keys[EDDY_ENGINE_CHUNK];
    eddy_keymap_search_rows(&keyed->join.map, &keyed->join.sides[EDDY_LEFT].keys, rows, false, keys);
    int status = 0;
    for (size_t i = 0; i < rows->count && status == 0; i++)
        status = eddy_keyed_match(keyed, keys[i], EDDY_LEFT, eddy_row_at(rows, i), err);
    return eddy_join_commit(&keyed->join, status, err);
}

struct refill {
    struct eddy_staged_sink staged;
    struct eddy_engine *engine;
};

static int write_refill(struct eddy_sink *sink, const struct eddy_rows *rows, struct eddy_error *err)
{
    for (size_t done = 0; done < rows->count; done += EDDY_ENGINE_CHUNK) {
        struct eddy_rows chunk = {eddy_row_at(rows, done), rows->stride, MIN(rows->count - done, EDDY_ENGINE_CHUNK)};
        EDDY_TRY(push(((struct refill *)sink)->engine, EDDY_RIGHT, &chunk, err));
    }
    return 0;
}

static int64_t until_next_reading(const struct lookup_join *lookup)
{
    const struct eddy_value *times = lookup->daily_times;
    int64_t wait = times ? EDDY_NS_PER_DAY : lookup->period;
    for (size_t i = 0; times && i < times->count; i++) {
        int64_t time = eddy_value_cell(times, i).i * eddy_type_unit_ns(times->type);
        wait = MIN(wait, eddy_floor_mod(time - lookup->keyed.join.engine.now.wall - 1, EDDY_NS_PER_DAY) + 1);
    }
    return wait;
}

/* If the reading fails, the rows of the one before stay. */
static int read_source(struct eddy_engine *engine, struct eddy_error *err)
{
    struct lookup_join *lookup = (struct lookup_join *)engine;
    eddy_engine_wake_by(engine, engine->now.steady + until_next_reading(lookup));
    struct eddy_value *source EDDY_HELD = lookup->source->form == EDDY_CODE
                                              ? eddy_eval_expression(lookup->eval, lookup->source->code, NULL, err)
                                              : eddy_ref(lookup->source);
    struct eddy_value *table EDDY_HELD = source ? eddy_table_read(source, err) : NULL;
    if (!table)
        return eddy_error_prefix(err, "join '%s' cannot read its rightTable", engine->name);
    struct refill refill = {.engine = engine};
    EDDY_TRY(eddy_staged_sink_init(&refill.staged, &engine->inputs[EDDY_RIGHT], err));
    refill.staged.sink.write = write_refill;
    eddy_keymap_clear(&lookup->keyed.join.map);
    int status = eddy_rows_to_sink(table, &refill.staged.sink, err);
    free(refill.staged.stage.first);
    return status;
}

static void capture_variables(struct eddy_eval *from, const struct eddy_ast *node, struct eddy_eval *to)
{
    struct eddy_value *value EDDY_HELD = node->kind == EDDY_AST_NAME ? eddy_eval_variable(from, node->name) : NULL;
    if (value)
        eddy_eval_set_variable(to, node->name, value);
    for (size_t i = 0; i < node->count; i++)
        capture_variables(from, node->children[i], to);
}

static void read_check_times(struct lookup_join *lookup, struct eddy_call *call)
{
    struct eddy_value *times = eddy_arg(call, "checkTimes");
    if (!times)
        return;
    bool is_daily = times->form <= EDDY_VECTOR && eddy_type_family(times->type) == EDDY_FAMILY_TIME_OF_DAY;
    for (size_t i = 0; is_daily && i < times->count; i++)
        is_daily = eddy_value_cell(times, i).i != EDDY_NULL_INT;
    if (is_daily && times->count > 0)
        lookup->daily_times = eddy_ref(times);
    else if (times->form != EDDY_SCALAR || times->type != EDDY_DURATION ||
             !eddy_duration_in(eddy_value_cell(times, 0).i, EDDY_NANOTIMESTAMP, &lookup->period) ||
             lookup->period < EDDY_NS_PER_MS || lookup->period > INT64_MAX / 2)
        eddy_arg_fail(call, "checkTimes", "must be a duration of at least 1ms, or times of day");
    lookup->source = eddy_ref(eddy_arg(call, "rightTable"));
    lookup->keyed.join.engine.needs_clock = true;
    if (lookup->source->form == EDDY_CODE) {
        lookup->eval = eddy_eval_fork(call->eval);
        capture_variables(call->eval, lookup->source->code, lookup->eval);
    }
}

static void read_right_time(struct lookup_join *lookup, struct eddy_call *call)
{
    struct eddy_join *join = &lookup->keyed.join;
    const struct eddy_field *time;
    lookup->by_time = eddy_arg_columns(call, "rightTimeColumn", &join->engine.inputs[EDDY_RIGHT], &time, 1) == 1;
    if (!lookup->by_time || call->failed)
        return;
    if (!eddy_type_is_temporal(time->type) && time->type != EDDY_INT && time->type != EDDY_LONG)
        eddy_arg_fail(call, "rightTimeColumn", "must be temporal, but '%s' is %s", time->name,
                      eddy_type_name(time->type).text);
    join->sides[EDDY_RIGHT].time = *time;
}

static int create(struct eddy_engine *engine, struct eddy_call *call)
{
    struct lookup_join *lookup = (struct lookup_join *)engine;
    struct eddy_keyed_join *keyed = &lookup->keyed;
    eddy_join_read_keys(&keyed->join, call);
    bool keeps_all = eddy_arg_bool(call, "keepDuplicates", false);
    keyed->keeps[EDDY_RIGHT] = keeps_all ? EDDY_KEEP_ALL : EDDY_KEEP_ONE;
    keyed->is_inner = eddy_arg_bool(call, "isInnerJoin", keeps_all);
    if (keeps_all && !keyed->is_inner)
        eddy_arg_fail(call, "isInnerJoin", "cannot be false with keepDuplicates=true");
    read_right_time(lookup, call);
    read_check_times(lookup, call);
    if (call->failed)
        return -EINVAL;
    eddy_keyed_start(keyed);
    eddy_keyed_build(keyed, call, NULL);
    return call->failed || !lookup->source ? 0 : read_source(engine, call->err);
}

static void destroy(struct eddy_engine *engine)
{
    struct lookup_join *lookup = (struct lookup_join *)engine;
    if (lookup->eval)
        eddy_eval_free(lookup->eval);
    eddy_unref(lookup->source);
    eddy_unref(lookup->daily_times);
    eddy_join_destroy(engine);
}

const struct eddy_engine_kind eddy_lookup_join = {
    .stat_table = "LookupJoinEngine",
    .size = sizeof(struct lookup_join),
    .create = create,
    .push = push,
    .timer = read_source,
    .count = eddy_keyed_count,
    .destroy = destroy,
};
