#include "engines/join/keyed.h"

void eddy_keyed_start(struct eddy_keyed_join *keyed)
{
    struct eddy_layout *layout = &keyed->join.map.layout;
    eddy_layout_add_bytes(layout, sizeof(struct eddy_keyed_state));
    /* The right row first: it is what a left row needs, and so shares a cache line with the flags. */
    for (size_t port = 2; port-- > 0;) {
        const struct eddy_schema *schema = &keyed->join.sides[port].kept;
        if (keyed->keeps[port] == EDDY_KEEP_ONE)
            keyed->rows_at[port] = eddy_layout_add_held_row(layout, schema);
        if (keyed->keeps[port] == EDDY_KEEP_ALL)
            keyed->rows_at[port] = eddy_layout_add_deque(layout, schema);
    }
    eddy_join_start_map(&keyed->join);
}

void eddy_keyed_build(struct eddy_keyed_join *keyed, struct eddy_call *call, const struct eddy_field *time)
{
    struct eddy_join *join = &keyed->join;
    struct eddy_plan *plan = eddy_engine_plan(&join->engine, call, EDDY_PLAN_STATELESS);
    struct eddy_columns columns = {0};
    if (time)
        eddy_columns_add(&columns, eddy_plan_field(plan, EDDY_LEFT, time), "the time");
    join->engine.keys_at = eddy_columns_count(&columns);
    eddy_columns_add_keys(&columns, plan, EDDY_LEFT, &join->sides[EDDY_LEFT].keys);
    eddy_join_build_pairs(join, call, plan, &columns);
}

void eddy_keyed_count(struct eddy_engine *engine, struct eddy_engine_counts *counts)
{
    const struct eddy_keyed_join *keyed = (struct eddy_keyed_join *)engine;
    counts->keys = keyed->join.map.count;
    for (uint32_t key = 0; key < keyed->join.map.end; key++)
        for (size_t port = 0; port < 2; port++)
            counts->held_rows[port] += eddy_keyed_rows(keyed, eddy_keyed_state(keyed, key), port).count;
}
