/* The snapshot join: a row of either side meets what the other side keeps for its key. */
#include "engines/join/keyed.h"

#include "base/clock.h"

EDDY_INLINE int take(struct eddy_keyed_join *keyed, uint32_t key, size_t port, const char *row, struct eddy_error *err)
{
    row = eddy_join_stamp(&keyed->join, port, row, keyed->join.engine.now.wall / EDDY_NS_PER_MS);
    eddy_keyed_keep(keyed, eddy_keyed_state(keyed, key), port, row);
    return eddy_keyed_match(keyed, key, port, row, err);
}

static int push(struct eddy_engine *engine, size_t port, const struct eddy_rows *rows, struct eddy_error *err)
{
    return port == EDDY_LEFT ? eddy_keyed_push(engine, EDDY_LEFT, rows, take, err)
                             : eddy_keyed_push(engine, EDDY_RIGHT, rows, take, err);
}

static int create(struct eddy_engine *engine, struct eddy_call *call)
{
    static const char *const keeps_all[] = {"keepLeftDuplicates", "keepRightDuplicates"};
    struct eddy_keyed_join *keyed = (struct eddy_keyed_join *)engine;
    struct eddy_join *join = &keyed->join;
    eddy_join_read_keys(join, call);
    bool has_times = eddy_join_read_times(join, call);
    keyed->is_inner = eddy_arg_bool(call, "isInnerJoin", true);
    for (size_t port = 0; port < 2; port++) {
        keyed->keeps[port] = eddy_arg_bool(call, keeps_all[port], false) ? EDDY_KEEP_ALL : EDDY_KEEP_ONE;
        if (!has_times)
            eddy_join_stamp_side(join, call, port, EDDY_TIMESTAMP);
    }
    if (call->failed)
        return -EINVAL;
    keyed->writes_key = true;
    eddy_keyed_start(keyed);

    struct eddy_plan *plan = eddy_engine_plan(engine, call, EDDY_PLAN_STATELESS);
    struct eddy_columns columns = {0};
    for (size_t i = 0; i < join->map.schema.count; i++)
        eddy_columns_add(&columns, eddy_plan_field(plan, EDDY_JOIN_KEY, &join->map.schema.fields[i]), "the keys");
    for (size_t port = 0; port < 2; port++) {
        const struct eddy_join_side *side = &join->sides[port];
        eddy_columns_add(&columns, eddy_plan_field(plan, port, has_times ? &side->time : side->arrival), "the times");
    }
    eddy_join_build_pairs(join, call, plan, &columns);
    return 0;
}

const struct eddy_engine_kind eddy_snapshot_join = {
    .stat_table = "SnapshotJoinEngine",
    .size = sizeof(struct eddy_keyed_join),
    .create = create,
    .push = push,
    .count = eddy_keyed_count,
    .destroy = eddy_join_destroy,
};
