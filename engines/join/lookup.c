/* The lookup join: a left row meets the right rows kept for its key, which come as a stream or, with checkTimes, from
 * reading a table again and again. */
#include "engines/join/keyed.h"

#include "base/calendar.h"
#include "base/clock.h"

#include <stdlib.h>
#include <sys/param.h>

struct lookup_join {
    struct eddy_keyed_join keyed;

    struct eddy_value *source; /* a table, or a query */
    struct eddy_eval *eval;    /* with the variables that the query names */
    int64_t period;
    struct eddy_value *daily_times;
};

/* Keeps each row unless the one that it would replace is later. */
static int keep_latest(struct lookup_join *lookup, const struct eddy_keyed_chunk *chunk, const struct eddy_rows *rows,
                       struct eddy_error *err)
{
    struct eddy_keyed_join *keyed = &lookup->keyed;
    const struct eddy_join_side *side = &keyed->join.sides[EDDY_RIGHT];
    for (size_t i = 0; i < rows->count; i++) {
        struct eddy_keyed_state *state = eddy_keyed_state(keyed, EDDY_RIGHT, chunk->keys[i]);
        const char *row = eddy_row_at(&chunk->rows, i), *kept = eddy_keyed_store(keyed, state, EDDY_RIGHT);
        if (!state->has_one[EDDY_RIGHT] || eddy_join_time(side, row) >= eddy_join_time(side, kept))
            eddy_keyed_keep(keyed, state, EDDY_RIGHT, row);
        else if (!lookup->source)
            EDDY_TRY(eddy_engine_reject(&keyed->join.engine, EDDY_RIGHT, eddy_row_at(rows, i), "late", err));
    }
    return 0;
}

static int push(struct eddy_engine *engine, size_t port, const struct eddy_rows *rows, struct eddy_error *err)
{
    struct eddy_keyed_join *keyed = (struct eddy_keyed_join *)engine;
    if (port == EDDY_RIGHT)
        EDDY_TRY(eddy_join_admit(&keyed->join, rows->count, err));
    struct eddy_keyed_chunk chunk;
    eddy_keyed_read(keyed, port, rows, EDDY_RIGHT, port == EDDY_RIGHT, &chunk);
    if (port == EDDY_LEFT)
        EDDY_TRY(eddy_keyed_match(keyed, &chunk, err));
    else if (keyed->join.sides[EDDY_RIGHT].compares_times)
        return keep_latest((struct lookup_join *)engine, &chunk, rows, err);
    else
        eddy_keyed_keep_chunk(keyed, &chunk);
    return 0;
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
    if (eddy_arg_columns(call, "rightTimeColumn", &join->engine.inputs[EDDY_RIGHT], &time, 1) != 1 || call->failed)
        return;
    if (!eddy_type_is_temporal(time->type) && time->type != EDDY_INT && time->type != EDDY_LONG)
        eddy_arg_fail(call, "rightTimeColumn", "must be temporal, but '%s' is %s", time->name,
                      eddy_type_name(time->type).text);
    join->sides[EDDY_RIGHT].time = *time;
    join->sides[EDDY_RIGHT].compares_times = lookup->keyed.keeps[EDDY_RIGHT] == EDDY_KEEP_ONE;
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
    eddy_keyed_build(keyed, call, false);
    if (call->failed)
        return -EINVAL;
    for (size_t port = 0; port < 2; port++)
        if (!keyed->join.sides[port].compares_times)
            engine->unread[port] = eddy_side_unread(&keyed->join.sides[port], &engine->inputs[port]);
    eddy_keyed_start(keyed);
    return lookup->source ? read_source(engine, call->err) : 0;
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
