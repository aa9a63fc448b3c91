#include "engines/join/keyed.h"

#include "base/clock.h"

void eddy_keyed_build(struct eddy_keyed_join *keyed, struct eddy_call *call, bool with_time)
{
    struct eddy_plan *plan = eddy_engine_plan(&keyed->join.engine, call, EDDY_PLAN_STATELESS);
    struct eddy_columns columns = {0};
    eddy_join_lead_columns(&keyed->join, plan, &columns, with_time);
    eddy_join_build_pairs(&keyed->join, call, plan, &columns);
}

void eddy_keyed_start(struct eddy_keyed_join *keyed)
{
    /* The right row first: it is what a left row needs, and so shares a cache line with the flags. */
    for (size_t port = 2; port-- > 0;) {
        keyed->maps[port] = keyed->maps[port] ? keyed->maps[port] : &keyed->join.map;
        struct eddy_layout *layout = &keyed->maps[port]->layout;
        const struct eddy_schema *schema = &keyed->join.sides[port].kept;
        if (layout->size == 0)
            eddy_layout_add_bytes(layout, sizeof(struct eddy_keyed_state));
        if (keyed->keeps[port] == EDDY_KEEP_ONE)
            keyed->rows_at[port] = eddy_layout_add_held_row(layout, schema);
        if (keyed->keeps[port] == EDDY_KEEP_ALL)
            keyed->rows_at[port] = eddy_layout_add_deque(layout, schema);
    }
    eddy_join_start_map(&keyed->join, keyed->maps[EDDY_LEFT]);
    if (keyed->maps[EDDY_RIGHT] != keyed->maps[EDDY_LEFT])
        eddy_join_start_map(&keyed->join, keyed->maps[EDDY_RIGHT]);
}

static inline struct eddy_rows kept_rows(const struct eddy_keyed_join *keyed, size_t port, uint32_t key)
{
    if (key == EDDY_NO_KEY)
        return (struct eddy_rows){0};
    struct eddy_keyed_state *state = eddy_keyed_state(keyed, port, key);
    if (keyed->keeps[port] == EDDY_KEEP_ALL)
        return eddy_deque_rows(eddy_keyed_store(keyed, state, port), &keyed->join.sides[port].kept);
    return (struct eddy_rows){eddy_keyed_store(keyed, state, port), 0, state->has_one[port]};
}

void eddy_keyed_count(struct eddy_engine *engine, struct eddy_engine_counts *counts)
{
    const struct eddy_keyed_join *keyed = (struct eddy_keyed_join *)engine;
    const struct eddy_keymap *left = keyed->maps[EDDY_LEFT], *right = keyed->maps[EDDY_RIGHT];
    counts->keys = left->count + (right == left ? 0 : right->count);
    for (size_t port = 0; port < 2; port++)
        for (uint32_t key = 0; key < keyed->maps[port]->end; key++)
            counts->held_rows[port] += kept_rows(keyed, port, key).count;
}

void eddy_keyed_read(struct eddy_keyed_join *keyed, size_t port, const struct eddy_rows *rows, size_t holder, bool adds,
                     struct eddy_keyed_chunk *chunk)
{
    const struct eddy_join_side *side = &keyed->join.sides[port];
    eddy_keymap_search_rows(keyed->maps[holder], &side->keys, rows, adds, chunk->keys);
    chunk->port = port;
    chunk->rows = eddy_side_rows(side, rows, keyed->join.engine.now.wall / EDDY_NS_PER_MS);
}

/* Where a side keeps its one row for each key. A loop has it in a local, as any store might change the join. */
struct holder {
    char *has_one, *rows;
    size_t stride;
};

static inline struct holder holder_of(const struct eddy_keyed_join *keyed, size_t port)
{
    const struct eddy_keymap *map = keyed->maps[port];
    return (struct holder){map->entries + offsetof(struct eddy_keyed_state, has_one) + port,
                           map->entries + keyed->rows_at[port], map->entry_size};
}

void eddy_keyed_keep_chunk(struct eddy_keyed_join *keyed, const struct eddy_keyed_chunk *chunk)
{
    const struct eddy_rows rows = chunk->rows;
    size_t port = chunk->port;
    const struct eddy_schema *kept = &keyed->join.sides[port].kept;
    if (keyed->keeps[port] == EDDY_KEEP_ALL || kept->span_count) {
        for (size_t i = 0; i < rows.count; i++)
            eddy_keyed_keep(keyed, eddy_keyed_state(keyed, port, chunk->keys[i]), port, eddy_row_at(&rows, i));
        return;
    }
    const struct holder holder = holder_of(keyed, port);
    EDDY_WITH_ROW_SIZE(kept->row_size, {
        for (size_t i = 0; i < rows.count; i++) {
            size_t at = chunk->keys[i] * holder.stride;
            eddy_row_copy(holder.rows + at, eddy_row_at(&rows, i), SIZE);
            holder.has_one[at] = true;
        }
    })
}

static int match_one_by_one(struct eddy_keyed_join *keyed, const struct eddy_keyed_chunk *chunk, struct eddy_error *err)
{
    struct eddy_join *join = &keyed->join;
    size_t port = chunk->port;
    int left_out = 0;
    for (size_t i = 0; i < chunk->rows.count; i++) {
        struct eddy_rows others = kept_rows(keyed, !port, chunk->keys[i]);
        join->failing_port = others.count || keyed->is_inner ? EDDY_LEFT : port;
        if (others.count == 0)
            others = (struct eddy_rows){join->sides[!port].nulls, 0, !keyed->is_inner};
        left_out += others.count == 0;
        for (size_t k = 0; k < others.count; k++) {
            eddy_join_stage(join, port, eddy_row_at(&chunk->rows, i));
            eddy_join_stage(join, !port, eddy_row_at(&others, k));
            if (join->stages[EDDY_JOIN_KEY].first)
                eddy_join_stage(join, EDDY_JOIN_KEY, eddy_keymap_key(&join->map, chunk->keys[i]));
            EDDY_TRY(eddy_join_count_staged(join, err));
        }
    }
    EDDY_TRY(eddy_join_commit(join, 0, err));
    return left_out;
}

/* Stages each row's one partner, or NULLs, and notes whether it had one. Returns how many had. */
static size_t stage_partners(const struct eddy_keyed_join *keyed, const struct eddy_keyed_chunk *chunk, uint8_t *found)
{
    size_t other = !chunk->port, count = 0, rows = chunk->rows.count;
    const struct holder holder = holder_of(keyed, other);
    const char *nulls = keyed->join.sides[other].nulls;
    char *stage = keyed->join.stages[other].first;
    EDDY_WITH_ROW_SIZE(keyed->join.stages[other].stride, {
        for (size_t i = 0; i < rows; i++) {
            size_t at = chunk->keys[i] * holder.stride;
            bool has_partner = chunk->keys[i] != EDDY_NO_KEY && holder.has_one[at];
            eddy_row_copy(stage + i * SIZE, has_partner ? holder.rows + at : nulls, SIZE);
            count += found[i] = has_partner;
        }
    })
    return count;
}

int eddy_keyed_match(struct eddy_keyed_join *keyed, const struct eddy_keyed_chunk *chunk, struct eddy_error *err)
{
    struct eddy_join *join = &keyed->join;
    size_t port = chunk->port;
    bool has_none = keyed->maps[!port]->count == 0;
    if (has_none && keyed->is_inner)
        return (int)chunk->rows.count;
    if (has_none || keyed->keeps[!port] == EDDY_KEEP_ALL || chunk->rows.count > join->most_staged ||
        join->stages[EDDY_JOIN_KEY].first)
        return match_one_by_one(keyed, chunk, err);
    uint8_t picked[EDDY_ENGINE_CHUNK];
    size_t count = chunk->rows.count;
    struct eddy_rows sources[EDDY_JOIN_OUTPUT] = {join->stages[EDDY_LEFT], join->stages[EDDY_RIGHT]};
    if (stage_partners(keyed, chunk, picked) == count || !keyed->is_inner) {
        sources[port] = chunk->rows;
    } else {
        count = eddy_pick_rows(picked, count);
        eddy_rows_gather(&sources[port], &chunk->rows, picked, count, sources[port].stride);
        eddy_rows_gather(&sources[!port], &sources[!port], picked, count, sources[!port].stride);
    }
    EDDY_TRY(eddy_join_write(join, sources, count, err));
    return (int)(chunk->rows.count - count);
}
