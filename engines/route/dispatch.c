/* The dispatch engine: each row's key gives a number, which picks one output of each group. */
#include "engines/route/route.h"

#include "base/calendar.h"
#include "base/clock.h"
#include "base/symbols.h"

#include <stdlib.h>
#include <string.h>
#include <xxhash.h>

enum { MOST_OUTPUTS = 100 };
enum dispatch_type { HASH, SALTED_HASH, UNIFORM };

struct group {
    size_t count;
    uint64_t reciprocal; /* 2^64 / count, which saves a division for each row */
    struct eddy_outlet *outlets;
};

struct dispatch {
    struct eddy_engine engine;
    enum dispatch_type type;
    bool by_batch;
    uint64_t salt;
    struct eddy_key_columns key;
    struct eddy_keymap keys; /* numbers the keys for 'uniform'; otherwise remembers the hashes of symbols */
    struct group groups[MOST_OUTPUTS];
    size_t group_count;
    struct eddy_deferred failure;

    struct eddy_schema timed;    /* the outputs' row under outputElapsedTime */
    struct eddy_rows timed_rows; /* room for a chunk of them */
    int64_t batch_started, batch_number;
};

/* Text hashes by its bytes, so a key goes the same way in every run. */
static int64_t hash_key(const struct dispatch *dispatch, eddy_type type, eddy_cell cell)
{
    if (eddy_cell_is_null(type, cell))
        return 0;
    if (eddy_type_lane(type) == EDDY_LANE_INT && type != EDDY_SYMBOL && dispatch->type == HASH)
        return cell.i;
    if (eddy_type_lane(type) == EDDY_LANE_FLOAT)
        cell.f += 0.0; /* -0 becomes 0 */
    eddy_span bytes = type == EDDY_SYMBOL                      ? eddy_symbol_span((eddy_symbol)cell.i)
                      : eddy_type_lane(type) == EDDY_LANE_SPAN ? cell.s
                                                               : (eddy_span){&cell, sizeof cell.i};
    return (int64_t)(XXH3_64bits_withSeed(bytes.data, bytes.length, dispatch->salt) >> 1);
}

static void number_rows(struct dispatch *dispatch, const struct eddy_rows *rows, int64_t *numbers)
{
    const struct eddy_field *field = &dispatch->key.fields[0];
    if (dispatch->type != UNIFORM && field->type != EDDY_SYMBOL) {
        for (size_t i = 0; i < rows->count; i++)
            numbers[i] = hash_key(dispatch, field->type, eddy_field_load(field, eddy_row_at(rows, i)));
        return;
    }
    uint32_t keys[EDDY_ENGINE_CHUNK];
    eddy_keymap_search_rows(&dispatch->keys, &dispatch->key, rows, true, keys);
    int64_t *hashes = (int64_t *)dispatch->keys.entries;
    bool is_uniform = dispatch->type == UNIFORM;
    for (size_t i = 0, count = rows->count; i < count; i++) {
        if (!is_uniform && __builtin_expect(!hashes[keys[i]], 0))
            hashes[keys[i]] = hash_key(dispatch, EDDY_SYMBOL, eddy_field_load(field, eddy_row_at(rows, i)));
        numbers[i] = is_uniform ? keys[i] : hashes[keys[i]];
    }
}

static inline uint8_t output_of(const struct group group, int64_t number)
{
    if (__builtin_expect(number < 0, 0))
        return (uint8_t)eddy_floor_mod(number, (int64_t)group.count);
    uint64_t rest =
        (uint64_t)number - (uint64_t)((unsigned __int128)(uint64_t)number * group.reciprocal >> 64) * group.count;
    return (uint8_t)(rest >= group.count ? rest - group.count : rest);
}

static void deal(const struct group group, const struct eddy_rows *rows, const int64_t *numbers,
                 struct eddy_deferred *failure)
{
    uint8_t outputs[EDDY_ENGINE_CHUNK], picked[MOST_OUTPUTS][EDDY_ENGINE_CHUNK];
    uint32_t counts[MOST_OUTPUTS];
    size_t count = rows->count;
    memset(counts, 0, group.count * sizeof *counts);
    for (size_t i = 0; i < count; i++)
        outputs[i] = output_of(group, numbers[i]);
    for (size_t i = 0; i < count; i++)
        picked[outputs[i]][counts[outputs[i]]++] = (uint8_t)i;
    for (size_t i = 0; i < group.count; i++)
        if (counts[i] > 0)
            eddy_outlet_take(&group.outlets[i], rows, picked[i], counts[i], failure);
}

static int push(struct eddy_engine *engine, size_t port, const struct eddy_rows *rows, struct eddy_error *err)
{
    (void)port, (void)err;
    struct dispatch *dispatch = (struct dispatch *)engine;
    int64_t numbers[EDDY_ENGINE_CHUNK];
    if (!dispatch->by_batch)
        number_rows(dispatch, rows, numbers);
    else if (engine->batch_rows == 0)
        number_rows(dispatch, &(struct eddy_rows){rows->first, rows->stride, 1}, &dispatch->batch_number);
    for (size_t i = 0; dispatch->by_batch && i < rows->count; i++)
        numbers[i] = dispatch->batch_number;
    if (dispatch->timed_rows.first) {
        if (engine->batch_rows == 0)
            dispatch->batch_started = eddy_monotonic_ns();
        for (size_t i = 0; i < rows->count; i++)
            memcpy(eddy_row_at(&dispatch->timed_rows, i), eddy_row_at(rows, i), engine->inputs[0].row_size);
        dispatch->timed_rows.count = rows->count;
        rows = &dispatch->timed_rows;
    }
    for (size_t i = 0; i < dispatch->group_count; i++)
        deal(dispatch->groups[i], rows, numbers, &dispatch->failure);
    return 0;
}

static void stamp_rows(const struct dispatch *dispatch, const struct eddy_outlet *outlet)
{
    const struct eddy_field *added = dispatch->timed.fields + dispatch->timed.count - 2;
    struct eddy_rows rows = eddy_deque_rows(&outlet->rows.deque, &dispatch->timed);
    int64_t microseconds = (eddy_monotonic_ns() - dispatch->batch_started) / 1000;
    for (size_t i = 0; i < rows.count; i++) {
        eddy_field_store(&added[0], eddy_row_at(&rows, i), (eddy_cell){.i = microseconds});
        eddy_field_store(&added[1], eddy_row_at(&rows, i), (eddy_cell){.i = dispatch->engine.now.wall});
    }
}

static int end_batch(struct eddy_engine *engine, size_t port, struct eddy_error *err)
{
    (void)port;
    struct dispatch *dispatch = (struct dispatch *)engine;
    for (struct group *group = dispatch->groups; group < dispatch->groups + dispatch->group_count; group++) {
        for (struct eddy_outlet *outlet = group->outlets; outlet < group->outlets + group->count; outlet++) {
            if (dispatch->timed_rows.first && !eddy_deque_is_empty(&outlet->rows.deque))
                stamp_rows(dispatch, outlet);
            eddy_outlet_deliver(outlet, &dispatch->failure);
        }
    }
    return eddy_deferred_take(&dispatch->failure, err);
}

static void add_group(struct dispatch *dispatch, struct eddy_call *call, struct eddy_value *targets)
{
    size_t count = targets->form == EDDY_TUPLE ? targets->count : 1;
    if (count < 1 || count > MOST_OUTPUTS) {
        eddy_arg_fail(call, "outputTable", "must hold 1 to %d tables or engines, not %zu", MOST_OUTPUTS, count);
        return;
    }
    struct group *group = &dispatch->groups[dispatch->group_count++];
    *group = (struct group){count, UINT64_MAX / count, eddy_alloc(count, sizeof *group->outlets)};
    group->outlets[0].is_direct = group == dispatch->groups && !dispatch->timed_rows.first;
    for (size_t i = 0; i < count && !call->failed; i++) {
        struct eddy_value *target = targets->form == EDDY_TUPLE ? targets->items[i] : targets;
        if (!eddy_table_schema(target))
            eddy_arg_fail(call, "outputTable", "must hold tables or engines, not %s", eddy_describe(target).text);
        eddy_outlet_open(&group->outlets[i], &dispatch->engine, call, "outputTable", "an output", target,
                         dispatch->timed_rows.first ? &dispatch->timed : &dispatch->engine.inputs[0]);
    }
}

static void read_outputs(struct dispatch *dispatch, struct eddy_call *call)
{
    struct eddy_value *targets = eddy_arg(call, "outputTable");
    if (!targets)
        eddy_arg_fail(call, "outputTable", "is required");
    else if (targets->form != EDDY_TUPLE || targets->count == 0 || targets->items[0]->form != EDDY_TUPLE)
        add_group(dispatch, call, targets);
    else if (targets->count > MOST_OUTPUTS)
        eddy_arg_fail(call, "outputTable", "may hold %d tuples of outputs, not %zu", MOST_OUTPUTS, targets->count);
    else
        for (size_t i = 0; i < targets->count; i++)
            add_group(dispatch, call, targets->items[i]);
}

static int add_timing(struct dispatch *dispatch, struct eddy_error *err)
{
    EDDY_TRY(eddy_schema_extend(&dispatch->timed, &dispatch->engine.inputs[0], err));
    EDDY_TRY(eddy_schema_add(&dispatch->timed, "dispatchMicroseconds_", EDDY_LONG, err));
    EDDY_TRY(eddy_schema_add(&dispatch->timed, "dispatchTime_", EDDY_NANOTIMESTAMP, err));
    size_t size = dispatch->timed.row_size;
    dispatch->timed_rows = (struct eddy_rows){eddy_alloc(EDDY_ENGINE_CHUNK, size), size, 0};
    dispatch->engine.needs_clock = true;
    return 0;
}

static int create(struct eddy_engine *engine, struct eddy_call *call)
{
    static const char *const types[] = {"hash", "saltedHash", "uniform", NULL}, *const modes[] = {"buffer", "queue",
                                                                                                  NULL};
    struct dispatch *dispatch = (struct dispatch *)engine;
    dispatch->type = (enum dispatch_type)eddy_arg_choice(call, "dispatchType", types);
    dispatch->by_batch = eddy_arg_bool(call, "hashByBatch", false);
    dispatch->salt = dispatch->type == SALTED_HASH ? XXH3_64bits(engine->name, strlen(engine->name)) : 0;
    eddy_arg_bool(call, "outputLock", true);
    eddy_arg_int(call, "queueDepth", 1, 1, INT64_MAX);
    eddy_arg_choice(call, "mode", modes);
    eddy_arg_keys(call, "keyColumn", &engine->inputs[0], &dispatch->key);
    if (dispatch->key.count != 1)
        return eddy_arg_fail(call, "keyColumn", "must name one column");
    if (dispatch->by_batch && dispatch->type != HASH)
        return eddy_arg_fail(call, "hashByBatch", "needs dispatchType='hash'");
    if (eddy_arg_bool(call, "outputElapsedTime", false))
        EDDY_TRY(add_timing(dispatch, call->err));
    read_outputs(dispatch, call);

    eddy_layout_add_bytes(&dispatch->keys.layout, sizeof(int64_t));
    eddy_keymap_init(&dispatch->keys, &dispatch->key);
    eddy_engine_keep_keymap(engine, &dispatch->keys);
    return 0;
}

static void count(struct eddy_engine *engine, struct eddy_engine_counts *counts)
{
    counts->keys = ((struct dispatch *)engine)->keys.count;
}

static void destroy(struct eddy_engine *engine)
{
    struct dispatch *dispatch = (struct dispatch *)engine;
    for (struct group *group = dispatch->groups; group < dispatch->groups + dispatch->group_count; group++) {
        for (size_t i = 0; i < group->count; i++)
            eddy_outlet_free(&group->outlets[i]);
        free(group->outlets);
    }
    eddy_schema_free(&dispatch->timed);
    free(dispatch->timed_rows.first);
}

const struct eddy_engine_kind eddy_dispatch_kind = {
    .stat_table = "StreamDispatchEngine",
    .size = sizeof(struct dispatch),
    .own_outputs = true,
    .create = create,
    .push = push,
    .end_batch = end_batch,
    .count = count,
    .destroy = destroy,
};
