/* The left semi join: a left row waits until its key has a right row. */
#include "engines/join/keyed.h"

struct semi_join {
    struct eddy_keyed_join keyed;
    bool updates;
    uint64_t served_keys;       /* that have a right row */
    struct eddy_buffer arrived; /* keys whose first right row is in this batch, with left rows waiting */
};

static int take_left(struct eddy_keyed_join *keyed, const struct eddy_keyed_chunk *chunk, struct eddy_error *err)
{
    int unmatched = eddy_keyed_match(keyed, chunk, err);
    for (size_t i = 0; unmatched > 0; i++) {
        struct eddy_keyed_state *state = eddy_keyed_state(keyed, EDDY_LEFT, chunk->keys[i]);
        if (!state->has_one[EDDY_RIGHT]) {
            eddy_keyed_keep(keyed, state, EDDY_LEFT, eddy_row_at(&chunk->rows, i));
            unmatched--;
        }
    }
    return unmatched;
}

static void take_right(struct semi_join *semi, const struct eddy_keyed_chunk *chunk)
{
    struct eddy_keyed_join *keyed = &semi->keyed;
    for (size_t i = 0; i < chunk->rows.count && semi->served_keys < keyed->join.map.count; i++) {
        struct eddy_keyed_state *state = eddy_keyed_state(keyed, EDDY_RIGHT, chunk->keys[i]);
        if (state->has_one[EDDY_RIGHT])
            continue;
        if (state->has_one[EDDY_LEFT])
            eddy_buffer_append(&semi->arrived, &chunk->keys[i], sizeof chunk->keys[i]);
        eddy_keyed_keep(keyed, state, EDDY_RIGHT, eddy_row_at(&chunk->rows, i));
        semi->served_keys++;
    }
    if (semi->updates)
        eddy_keyed_keep_chunk(keyed, chunk);
}

static int push(struct eddy_engine *engine, size_t port, const struct eddy_rows *rows, struct eddy_error *err)
{
    struct semi_join *semi = (struct semi_join *)engine;
    EDDY_TRY(eddy_join_admit(&semi->keyed.join, rows->count, err));
    struct eddy_keyed_chunk chunk;
    eddy_keyed_read(&semi->keyed, port, rows, port, true, &chunk);
    if (port == EDDY_LEFT)
        return take_left(&semi->keyed, &chunk, err);
    take_right(semi, &chunk);
    return 0;
}

/* Writes the key's waiting rows; without a right row they can only be rejected. */
static int release(struct eddy_keyed_join *keyed, uint32_t key, struct eddy_error *err)
{
    struct eddy_keyed_state *state = eddy_keyed_state(keyed, EDDY_LEFT, key);
    const struct eddy_schema *schema = &keyed->join.sides[EDDY_LEFT].kept;
    struct eddy_deque *waiting = eddy_keyed_store(keyed, state, EDDY_LEFT);
    for (; !eddy_deque_is_empty(waiting); eddy_deque_pop(waiting, schema, 1)) {
        const char *row = eddy_deque_front(waiting);
        EDDY_TRY(state->has_one[EDDY_RIGHT]
                     ? eddy_join_stage_pair(&keyed->join, row, eddy_keyed_store(keyed, state, EDDY_RIGHT), err)
                     : eddy_engine_reject(&keyed->join.engine, EDDY_LEFT, row, "unmatched", err));
    }
    int status = eddy_join_settle(&keyed->join, EDDY_LEFT, err);
    eddy_deque_free(waiting, schema);
    return status;
}

static int end_batch(struct eddy_engine *engine, size_t port, struct eddy_error *err)
{
    (void)port;
    struct semi_join *semi = (struct semi_join *)engine;
    int status = 0;
    for (size_t at = 0; at < semi->arrived.length && status == 0; at += sizeof(uint32_t))
        status = release(&semi->keyed, *(uint32_t *)(semi->arrived.data + at), err);
    if (status == 0)
        semi->arrived.length = 0;
    return eddy_join_commit(&semi->keyed.join, status, err);
}

static int flush(struct eddy_engine *engine, struct eddy_error *err)
{
    struct eddy_keyed_join *keyed = (struct eddy_keyed_join *)engine;
    int status = 0;
    for (uint32_t key = 0; key < keyed->join.map.end && status == 0; key++)
        status = release(keyed, key, err);
    return eddy_join_commit(&keyed->join, status, err);
}

static void count(struct eddy_engine *engine, struct eddy_engine_counts *counts)
{
    eddy_keyed_count(engine, counts);
    counts->waiting_rows = counts->held_rows[EDDY_LEFT];
}

static int create(struct eddy_engine *engine, struct eddy_call *call)
{
    struct semi_join *semi = (struct semi_join *)engine;
    struct eddy_keyed_join *keyed = &semi->keyed;
    eddy_join_read_keys(&keyed->join, call);
    semi->updates = eddy_arg_bool(call, "updateRightTable", false);
    if (call->failed)
        return -EINVAL;
    keyed->keeps[EDDY_LEFT] = EDDY_KEEP_ALL;
    keyed->keeps[EDDY_RIGHT] = EDDY_KEEP_ONE;
    keyed->is_inner = true;
    keyed->join.sides[EDDY_LEFT].rejects_kept = true;
    eddy_keyed_build(keyed, call, false);
    if (call->failed)
        return -EINVAL;
    engine->unread[EDDY_RIGHT] = eddy_side_unread(&keyed->join.sides[EDDY_RIGHT], &engine->inputs[EDDY_RIGHT]);
    eddy_engine_keep_bytes(engine, &semi->served_keys, sizeof semi->served_keys);
    eddy_keyed_start(keyed);
    return 0;
}

static void destroy(struct eddy_engine *engine)
{
    eddy_buffer_free(&((struct semi_join *)engine)->arrived);
    eddy_join_destroy(engine);
}

const struct eddy_engine_kind eddy_semi_join = {
    .stat_table = "LeftSemiJoinEngine",
    .size = sizeof(struct semi_join),
    .create = create,
    .push = push,
    .end_batch = end_batch,
    .flush = flush,
    .count = count,
    .destroy = destroy,
};
