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

    struct eddy_schema timed; /* the outputs' row under outputElapsedTime */
    char *timed_row;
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

static int64_t number_of(struct dispatch *dispatch, const char *row)
{
    const struct eddy_field *field = &dispatch->key.fields[0];
    if (dispatch->type != UNIFORM && field->type != EDDY_SYMBOL)
        return hash_key(dispatch, field->type, eddy_field_load(field, row));
    uint32_t key = eddy_keymap_add(&dispatch->keys, &dispatch->key, row);
    if (dispatch->type == UNIFORM)
        return key;
    int64_t *hash = (int64_t *)eddy_keymap_entry(&dispatch->keys, key);
    return *hash ? *hash : (*hash = hash_key(dispatch, EDDY_SYMBOL, eddy_field_load(field, row)));
}

static int push(struct eddy_engine *engine, size_t port, const struct eddy_rows *rows, struct eddy_error *err)
{
    (void)port, (void)err;
    struct dispatch *dispatch = (struct dispatch *)engine;
    const struct eddy_schema *input = &engine->inputs[0], *schema = dispatch->timed_row ? &dispatch->timed : input;
    if (engine->batch_rows == 0 && dispatch->by_batch)
        dispatch->batch_number = number_of(dispatch, rows->first);
    if (engine->batch_rows == 0 && dispatch->timed_row)
        dispatch->batch_started = eddy_monotonic_ns();
    for (size_t i = 0; i < rows->count; i++) {
        const char *row = eddy_row_at(rows, i);
        int64_t number = dispatch->by_batch ? dispatch->batch_number : number_of(dispatch, row);
        if (dispatch->timed_row)
            row = memcpy(dispatch->timed_row, row, input->row_size);
        for (struct group *group = dispatch->groups; group < dispatch->groups + dispatch->group_count; group++)
            eddy_deque_push(&group->outlets[eddy_floor_mod(number, (int64_t)group->count)].rows.deque, schema, row);
    }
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
    int status = 0;
    for (struct group *group = dispatch->groups; group < dispatch->groups + dispatch->group_count; group++) {
        for (struct eddy_outlet *outlet = group->outlets; outlet < group->outlets + group->count; outlet++) {
            if (eddy_deque_is_empty(&outlet->rows.deque))
                continue;
            if (dispatch->timed_row)
                stamp_rows(dispatch, outlet);
            status = eddy_outlet_deliver(outlet, status, err);
        }
    }
    return status;
}

static void add_group(struct dispatch *dispatch, struct eddy_call *call, struct eddy_value *targets)
{
    size_t count = targets->form == EDDY_TUPLE ? targets->count : 1;
    if (count < 1 || count > MOST_OUTPUTS) {
        eddy_arg_fail(call, "outputTable", "must hold 1 to %d tables or engines, not %zu", MOST_OUTPUTS, count);
        return;
    }
    struct group *group = &dispatch->groups[dispatch->group_count++];
    *group = (struct group){count, eddy_alloc(count, sizeof *group->outlets)};
    for (size_t i = 0; i < count && !call->failed; i++) {
        struct eddy_value *target = targets->form == EDDY_TUPLE ? targets->items[i] : targets;
        if (!eddy_table_schema(target))
            eddy_arg_fail(call, "outputTable", "must hold tables or engines, not %s", eddy_describe(target).text);
        eddy_outlet_open(&group->outlets[i], &dispatch->engine, call, "outputTable", "an output", target,
                         dispatch->timed_row ? &dispatch->timed : &dispatch->engine.inputs[0]);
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
    dispatch->timed_row = eddy_alloc(1, dispatch->timed.row_size);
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
    free(dispatch->timed_row);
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
