/* The equi join. Each side has a map whose key is the matching columns and the time. A row that finds its key in the
 * other side's map is joined and not stored. */
#include "engines/join/keyed.h"

#include <sys/param.h>

struct equi_join {
    struct eddy_keyed_join keyed;
    struct eddy_keymap right_map;
    int64_t garbage_size, max_delay;
    struct {
        int64_t newest;
        int64_t listed_from[2]; /* the earliest time that a listed key may have; INT64_MIN if one is joined */
    } now;
    /* So that a sweep visits little that it does not remove: the keys stored or joined since the last one, */
    struct eddy_whole_deque listed[2];
    /* and those that outlived one, by time. A key that has gone since is skipped. */
    struct eddy_deadlines by_time[2];
    struct eddy_buffer unmatched; /* room for a chunk's rows */
};

static const struct eddy_schema key_number = {&(struct eddy_field){"key", EDDY_INT, 0}, 1, 4, 4, 0};

/* Room to list as many keys. */
static uint32_t *list_room(struct equi_join *equi, size_t port, size_t count)
{
    return eddy_buffer_room(&equi->listed[port].deque.rows, count * sizeof(uint32_t));
}

static void end_list(struct equi_join *equi, size_t port, const uint32_t *end)
{
    struct eddy_buffer *keys = &equi->listed[port].deque.rows;
    keys->length = (size_t)((const char *)end - keys->data);
}

EDDY_INLINE uint32_t *list(uint32_t *end, struct eddy_keyed_state *slot, uint32_t key)
{
    if (!slot->is_listed)
        *end++ = key;
    slot->is_listed = true;
    return end;
}

static int store(struct equi_join *equi, size_t port, const struct eddy_rows *rows, struct eddy_error *err)
{
    struct eddy_keyed_join *keyed = &equi->keyed;
    struct eddy_keyed_chunk chunk;
    eddy_keyed_read(keyed, port, rows, port, true, &chunk);
    const struct eddy_schema schema = keyed->join.sides[port].kept;
    char *entries = keyed->maps[port]->entries;
    size_t entry_size = keyed->maps[port]->entry_size, row_at = keyed->rows_at[port];
    uint32_t *listed = list_room(equi, port, rows->count);
    int status = 0;
    for (size_t i = 0; i < chunk.rows.count; i++) {
        struct eddy_keyed_state *slot = (struct eddy_keyed_state *)(entries + chunk.keys[i] * entry_size);
        if (__builtin_expect(slot->has_one[port], 0) && !slot->is_joined && status == 0)
            status = eddy_engine_reject(&keyed->join.engine, port, (char *)slot + row_at, "replaced", err);
        slot->is_joined = false;
        slot->has_one[port] = true;
        listed = list(listed, slot, chunk.keys[i]);
        eddy_held_row_set((char *)slot + row_at, &schema, eddy_row_at(&chunk.rows, i));
    }
    end_list(equi, port, listed);
    return status;
}

/* None of the rows has a NULL time. */
static int take(struct equi_join *equi, size_t port, const struct eddy_rows *rows, struct eddy_error *err)
{
    struct eddy_keyed_join *keyed = &equi->keyed;
    if (keyed->maps[!port]->count == 0)
        return store(equi, port, rows, err);
    struct eddy_keyed_chunk chunk;
    eddy_keyed_read(keyed, port, rows, !port, false, &chunk);
    uint8_t unmatched[EDDY_ENGINE_CHUNK];
    size_t count = 0, size = keyed->join.sides[port].kept.row_size;
    uint32_t *listed = list_room(equi, !port, rows->count);
    for (size_t i = 0; i < rows->count; i++) {
        if (chunk.keys[i] == EDDY_NO_KEY) {
            unmatched[count++] = (uint8_t)i;
        } else {
            struct eddy_keyed_state *slot = eddy_keyed_state(keyed, !port, chunk.keys[i]);
            slot->is_joined = true;
            listed = list(listed, slot, chunk.keys[i]);
        }
    }
    end_list(equi, !port, listed);
    if (count == rows->count)
        return store(equi, port, rows, err);
    equi->now.listed_from[!port] = INT64_MIN;
    EDDY_TRY(eddy_keyed_match(keyed, &chunk, err));
    struct eddy_rows rest = {eddy_buffer_room(&equi->unmatched, count * size), size, count};
    eddy_rows_gather(&rest, rows, unmatched, count, size);
    return count ? store(equi, port, &rest, err) : 0;
}

static int push(struct eddy_engine *engine, size_t port, const struct eddy_rows *rows, struct eddy_error *err)
{
    struct equi_join *equi = (struct equi_join *)engine;
    const struct eddy_join_side *side = &equi->keyed.join.sides[port];
    EDDY_TRY(eddy_join_admit(&equi->keyed.join, rows->count, err));
    for (size_t first = 0, end; first < rows->count; first = end + 1) {
        int64_t newest = equi->now.newest, oldest = equi->now.listed_from[port], time;
        for (end = first; end < rows->count && (time = eddy_join_time(side, eddy_row_at(rows, end))) != EDDY_NULL_INT;
             end++) {
            newest = MAX(newest, time);
            oldest = MIN(oldest, time);
        }
        equi->now.newest = newest;
        equi->now.listed_from[port] = oldest;
        EDDY_TRY(take(equi, port, &(struct eddy_rows){eddy_row_at(rows, first), rows->stride, end - first}, err));
        if (end < rows->count)
            EDDY_TRY(eddy_engine_reject(engine, port, eddy_row_at(rows, end), "no time", err));
    }
    return 0;
}

static int64_t time_of(const struct eddy_keyed_join *keyed, size_t port, struct eddy_keyed_state *slot)
{
    return eddy_join_time(&keyed->join.sides[port], eddy_keyed_store(keyed, slot, port));
}

static void remove_joined(struct equi_join *equi, size_t port)
{
    struct eddy_keyed_join *keyed = &equi->keyed;
    struct eddy_rows listed = eddy_deque_rows(&equi->listed[port].deque, &key_number);
    uint32_t *keys = (uint32_t *)listed.first;
    size_t joined = 0;
    for (size_t i = 0; i < listed.count; i++) {
        struct eddy_keyed_state *slot = eddy_keyed_state(keyed, port, keys[i]);
        if (slot->is_joined) {
            keys[joined++] = keys[i];
            continue;
        }
        if (!slot->is_scheduled)
            eddy_deadlines_push(&equi->by_time[port], time_of(keyed, port, slot), keys[i]);
        slot->is_scheduled = true;
        slot->is_listed = false;
    }
    eddy_keymap_remove_many(keyed->maps[port], keys, joined);
    eddy_deque_clear(&equi->listed[port].deque);
    equi->now.listed_from[port] = INT64_MAX;
}

/* Removes a side's joined rows, and rejects those before `horizon`. */
static int sweep(struct equi_join *equi, size_t port, int64_t horizon, const char *reason, struct eddy_error *err)
{
    struct eddy_keyed_join *keyed = &equi->keyed;
    if (equi->now.listed_from[port] < horizon || equi->now.listed_from[port] == INT64_MIN)
        remove_joined(equi, port);
    while (keyed->maps[port]->count > 0 && eddy_deadlines_next(&equi->by_time[port]) < horizon) {
        uint32_t key = eddy_deadlines_pop(&equi->by_time[port]);
        struct eddy_keyed_state *slot = eddy_keyed_state(keyed, port, key);
        if (slot->has_one[port] && time_of(keyed, port, slot) < horizon) {
            EDDY_TRY(eddy_engine_reject(&keyed->join.engine, port, eddy_keyed_store(keyed, slot, port), reason, err));
            eddy_keymap_remove(keyed->maps[port], key);
        }
    }
    if (keyed->maps[port]->count == 0)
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
        if (equi->keyed.maps[port]->count > equi->garbage_size)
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
    for (size_t port = 0; port < 2; port++)
        for (uint32_t key = 0; key < keyed->maps[port]->end; key++)
            counts->waiting_rows +=
                eddy_keymap_is_live(keyed->maps[port], key) && !eddy_keyed_state(keyed, port, key)->is_joined;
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
    for (size_t port = 0; port < 2; port++)
        sides[port].rejects_kept = true;
    eddy_keyed_build(keyed, call, true);
    if (call->failed)
        return -EINVAL;
    for (size_t port = 0; port < 2; port++) {
        sides[port].keys.fields[sides[port].keys.count++] = sides[port].time;
        keyed->keeps[port] = EDDY_KEEP_ONE;
        equi->now.listed_from[port] = INT64_MAX;
        eddy_engine_keep_deadlines(engine, &equi->by_time[port]);
        eddy_engine_keep_deque(engine, &equi->listed[port], &key_number);
    }
    equi->now.newest = INT64_MIN;
    eddy_engine_keep_bytes(engine, &equi->now, sizeof equi->now);
    keyed->is_inner = true;
    keyed->maps[EDDY_RIGHT] = &equi->right_map;
    keyed->join.map.is_transient = equi->right_map.is_transient = true;
    eddy_keyed_start(keyed);
    return 0;
}

static void destroy(struct eddy_engine *engine)
{
    eddy_buffer_free(&((struct equi_join *)engine)->unmatched);
    eddy_join_destroy(engine);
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
    .destroy = destroy,
};
