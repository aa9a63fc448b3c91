/* The snapshot join: a row of either side meets what the other side keeps for its key. */
#include "engines/join/keyed.h"

static int push(struct eddy_engine *engine, size_t port, const struct eddy_rows *rows, struct eddy_error *err)
{
    struct eddy_keyed_join *keyed = (struct eddy_keyed_join *)engine;
    EDDY_TRY(eddy_join_admit(&keyed->join, rows->count, err));
    struct eddy_keyed_chunk chunk;
    eddy_keyed_read(keyed, port, rows, port, true, &chunk);
    eddy_keyed_keep_chunk(keyed, &chunk);
    EDDY_TRY(eddy_keyed_match(keyed, &chunk, err));
    return 0;
}

/* Either side may be missing, so they come from the key's row in the map. */
static void add_own_keys(struct eddy_join *join, struct eddy_plan *plan, struct eddy_columns *columns)
{
    struct eddy_key_columns keys = eddy_join_common_keys(join);
    struct eddy_schema schema = eddy_key_schema(&keys);
    for (size_t i = 0; i < schema.count; i++)
        eddy_columns_add(columns, eddy_plan_field(plan, EDDY_JOIN_KEY, &schema.fields[i]), "the keys");
    join->stages[EDDY_JOIN_KEY].stride = schema.row_size;
    eddy_schema_free(&schema);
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

    struct eddy_plan *plan = eddy_engine_plan(engine, call, EDDY_PLAN_STATELESS);
    struct eddy_columns columns = {0};
    if (keyed->is_inner)
        eddy_join_lead_columns(join, plan, &columns, false);
    else
        add_own_keys(join, plan, &columns);
    for (size_t port = 0; port < 2; port++) {
        const struct eddy_join_side *side = &join->sides[port];
        eddy_columns_add(&columns, eddy_plan_field(plan, port, has_times ? &side->time : side->arrival), "the times");
    }
    eddy_join_build_pairs(join, call, plan, &columns);
    if (call->failed)
        return -EINVAL;
    for (size_t port = 0; port < 2; port++)
        engine->unread[port] = eddy_side_unread(&join->sides[port], &engine->inputs[port]);
    eddy_keyed_start(keyed);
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
