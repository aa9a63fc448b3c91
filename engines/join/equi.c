/* The equi join. Its key is the matching columns and the time, and a key's slot holds the row of one side: a row that
 * finds the other side there is joined and not stored. */
#include "engines/join/keyed.h"

#include <sys/param.h>

struct equi_join {
    struct eddy_keyed_join keyed;
    int64_t garbage_size, max_delay;
    struct {
        int64_t newest;
        int64_t cached[2];
    } now;
    /* So that a sweep visits only what it removes. A slot that has gone since is skipped. */
    struct eddy_deadlines by_time[2], joined[2];
};

static inline int take(struct eddy_keyed_join *keyed, uint32_t key, size_t port, const char *row,
                       struct eddy_error *err)
{
    struct equi_join *equi = (struct equi_join *)keyed;
    struct eddy_keyed_state *slot = eddy_keyed_state(keyed, key);
    int64_t time = eddy_join_time(&keyed->join.sides[port], row);
    if (__builtin_expect(time == EDDY_NULL_INT, 0)) {
        if (eddy_keymap_is_live(&keyed->join.map, key))
            eddy_keymap_remove(&keyed->join.map, key);
        return eddy_engine_reject(&keyed->join.engine, port, row, "no time", err);
    }
    equi->now.newest = MAX(equi->now.newest, time);
    if (slot->has_one[!port]) {
        if (!slot->is_listed)
            eddy_deadlines_push(&equi->joined[!port], 0, key);
        slot->is_joined = slot->is_listed = true;
        return eddy_keyed_match(keyed, key, port, row, err);
    }
    if (!slot->has_one[port]) {
        equi->now.cached[port]++;
        eddy_deadlines_push(&equi->by_time[port], time, key);
    } else if (!slot->is_joined) {
        EDDY_TRY(eddy_engine_reject(&keyed->join.engine, port, eddy_keyed_store(keyed, slot, port), "replaced", err));
    }
    slot->is_joined = false;
    eddy_keyed_keep(keyed, slot, port, row);
    return 0;
}

static int push(struct eddy_engine *engine, size_t port, const struct eddy_rows *rows, struct eddy_error *err)
{
    return eddy_keyed_push(engine, port, rows, take, err);
}

static int evict(struct equi_join *equi, uint32_t key, size_t port, const char *reason, struct eddy_error *err)
{
    struct eddy_keyed_join *keyed = &equi->keyed;
    struct eddy_keyed_state *slot = eddy_keyed_state(keyed, key);
    if (!slot->is_joined)
        EDDY_TRY(eddy_engine_reject(&keyed->join.engine, port, eddy_keyed_store(keyed, slot, port), reason, err));
    eddy_keymap_remove(&keyed->join.map, key);
    equi->now.cached[port]--;
    return 0;
}

/* Removes a side's joined rows, and those before `horizon`. */
static int sweep(struct equi_join *equi, size_t port, int64_t horizon, const char *reason, struct eddy_error *err)
{
    struct eddy_keyed_join *keyed = &equi->keyed;
    while (eddy_deadlines_next(&equi->joined[port]) != EDDY_NEVER) {
        uint32_t key = eddy_deadlines_pop(&equi->joined[port]);
        struct eddy_keyed_state *slot = eddy_keyed_state(keyed, key);
        slot->is_listed = false;
        if (slot->is_joined)
            EDDY_TRY(evict(equi, key, port, reason, err));
    }
    while (eddy_deadlines_next(&equi->by_time[port]) < horizon) {
        uint32_t key = eddy_deadlines_pop(&equi->by_time[port]);
        struct eddy_keyed_state *slot = eddy_keyed_state(keyed, key);
        if (slot->has_one[port] &&
            eddy_join_time(&keyed->join.sides[port], eddy_keyed_store(keyed, slot, port)) < horizon)
            EDDY_TRY(evict(equi, key, port, reason, err));
    }
    if (equi->now.cached[port] == 0)
        eddy_deadlines_clear(&equi->by_time[port]);
    return 0;
}

static int end_batch(struct eddy_engine *engine, size_t port, struct eddy_error *err)
{
    struct equi_join *equi = (struct equi_join *)engine;
    int64_t horizon;
    if (__builtin_sub_overflow(equi->now.newest, equi->max_delay, &horizon))
        horizon = INT64_MIN;
    for (port = 0; port < 2; port++)
        if (equi->now.cached[port] > equi->garbage_size)
            EDDY_TRY(sweep(equi, port, horizon, "expired", err));
    return 0;
}

static int flush(struct eddy_engine *engine, struct eddy_error *err)
{
    EDDY_TRY(sweep((struct equi_join *)engine, EDDY_LEFT, INT64_MAX, "unmatched", err));
    return sweep((struct equi_join *)engine, EDDY_RIGHT, INT64_MAX, "unmatched", err);
}

static void count(struct eddy_engine *engine, struct eddy_engine_counts *counts)
{
    const struct eddy_keyed_join *keyed = (struct eddy_keyed_join *)engine;
    eddy_keyed_count(engine, counts);
    for (uint32_t key = 0; key < keyed->join.map.end; key++)
        counts->waiting_rows += eddy_keymap_is_live(&keyed->join.map, key) && !eddy_keyed_state(keyed, key)->is_joined;
}

static int create(struct eddy_engine *engine, struct eddy_call *call)
{
    struct equi_join *equi = (struct equi_join *)engine;
    struct eddy_keyed_join *keyed = &equi->keyed;
    struct eddy_join_side *sides = keyed->join.sides;
    eddy_join_read_keys(&keyed->join, call);
    if (!eddy_join_read_times(&keyed->join, call))
        eddy_arg_fail(call, "timeColumn", "is required");
    equi->garbage_size = eddy_arg_int(call, "garbageSize", 5000, 1, INT64_MAX);
    equi->max_delay = eddy_join_delay(call, "maxDelayedTime", sides[EDDY_LEFT].time.type, true);
    if (call->failed)
        return -EINVAL;
    eddy_keyed_build(keyed, call, &sides[EDDY_LEFT].time);
    for (size_t port = 0; port < 2; port++) {
        sides[port].keys.fields[sides[port].keys.count++] = sides[port].time;
        keyed->keeps[port] = EDDY_KEEP_ONE;
        eddy_engine_keep_deadlines(engine, &equi->by_time[port]);
        eddy_engine_keep_deadlines(engine, &equi->joined[port]);
    }
    equi->now.newest = INT64_MIN;
    eddy_engine_keep_bytes(engine, &equi->now, sizeof equi->now);
    eddy_keyed_start(keyed);
    return 0;
}

const struct eddy_engine_kind eddy_equi_join = {
    .stat_table = "EqualJoinEngine",
    .settings = (const struct eddy_setting[]){{"garbageSize", EDDY_LONG}, {"maxDelayedTime", EDDY_LONG}, {0}},
    .size = sizeof(struct equi_join),
    .create = create,
    .push = push,
    .end_batch = end_batch,
    .flush = flush,
    .count = count,
    .destroy = eddy_join_destroy,
};
