/* The reactive state engine: one output row for each input row, from a kernel with state for each key. */
#include "engines/core/engine.h"
#include "engines/kinds.h"

#include "base/clock.h"

#include <stdlib.h>
#include <string.h>

enum { INPUT, OUTPUT, VERDICT, STREAMS };

struct reactive {
    struct eddy_engine engine;
    struct eddy_kernel *kernel;
    bool has_filter;
    bool is_plain;             /* every row gives a result, and nothing else is done with it */
    struct eddy_keymap states; /* an entry starts with the kernel's state */
    struct eddy_key_columns keys;
    struct eddy_key_columns lone_key; /* as it lies in a column of its own */
    size_t key_column;

    struct eddy_kernel *purge_filter;
    size_t latest_result_at; /* in an entry */
    int64_t purge_period, last_purge_check;
};

static int8_t is_purgeable(struct reactive *reactive, uint32_t key, struct eddy_error *err)
{
    int8_t verdict = 0;
    struct eddy_stream streams[STREAMS] = {
        [OUTPUT] = {eddy_keymap_entry(&reactive->states, key) + reactive->latest_result_at, 0},
        [VERDICT] = {(char *)&verdict, 0},
    };
    return reactive->purge_filter->step(reactive->purge_filter, NULL, streams, 1, err) < 0 ? -1 : verdict == 1;
}

static int purge_keys(struct reactive *reactive, struct eddy_error *err)
{
    struct eddy_keymap *states = &reactive->states;
    int64_t now = reactive->engine.now.steady;
    if (now - reactive->last_purge_check < reactive->purge_period)
        return 0;
    reactive->last_purge_check = now;
    struct eddy_buffer matches = {0};
    int verdict = 0;
    for (uint32_t key = 0; key < states->end && verdict >= 0; key++)
        if (eddy_keymap_is_live(states, key) && (verdict = is_purgeable(reactive, key, err)) == 1)
            eddy_buffer_append(&matches, &key, sizeof key);
    size_t count = matches.length / sizeof(uint32_t);
    if (verdict >= 0 && 10 * count >= states->count)
        for (size_t i = 0; i < count; i++)
            eddy_keymap_remove(states, ((uint32_t *)matches.data)[i]);
    eddy_buffer_free(&matches);
    return verdict < 0 ? eddy_error_prefix(err, "keyPurgeFilter") : 0;
}

/* Moves the rows that passed the filter to the front, and counts them. */
static size_t keep_passed(const struct eddy_rows *room, const int8_t *verdicts, size_t row_size)
{
    size_t kept = 0;
    for (size_t i = 0; i < room->count; i++) {
        if (verdicts[i] == 1 && kept++ < i)
            eddy_row_copy(eddy_row_at(room, kept - 1), eddy_row_at(room, i), row_size);
    }
    return kept;
}

/* Row `index` of `columns` if that is set, else of `rows`. */
static int reject(struct eddy_engine *engine, const struct eddy_rows *rows, const struct eddy_column_rows *columns,
                  size_t index, struct eddy_error *err)
{
    if (!columns)
        return eddy_engine_reject_failed(engine, 0, eddy_row_at(rows, index), err);
    const struct eddy_schema *schema = &engine->inputs[0];
    int64_t row[schema->row_size / sizeof(int64_t) + 1];
    for (size_t k = 0; k < schema->count; k++) {
        size_t size = eddy_type_size(schema->fields[k].type);
        memcpy((char *)row + schema->fields[k].offset, columns->cells[k] + (columns->first + index) * size, size);
    }
    return eddy_engine_reject_failed(engine, 0, row, err);
}

/* Sends the first `count` results on, which have these states. */
EDDY_INLINE int commit(struct reactive *reactive, struct eddy_rows room, size_t count, char *const *states,
                       const int8_t *verdicts, struct eddy_error *err)
{
    struct eddy_output *output = reactive->engine.output;
    room.count = count;
    for (size_t i = 0; __builtin_expect(reactive->purge_filter != NULL, 0) && i < count; i++)
        eddy_held_row_set(states[i] + reactive->latest_result_at, output->schema, eddy_row_at(&room, i));
    if (__builtin_expect(reactive->has_filter, 0))
        count = keep_passed(&room, verdicts, output->schema->row_size);
    return eddy_output_commit(output, count, err);
}

/* The rows lie in `columns` if that is set, and `rows` then has only their keys. */
EDDY_INLINE int react(struct reactive *reactive, const struct eddy_rows *rows, const struct eddy_column_rows *columns,
                      struct eddy_error *err)
{
    struct eddy_engine *engine = &reactive->engine;
    struct eddy_kernel *kernel = reactive->kernel;
    if (__builtin_expect(reactive->purge_filter != NULL, 0) && engine->batch_rows == 0)
        EDDY_TRY(purge_keys(reactive, err));
    char *states[EDDY_ENGINE_CHUNK];
    eddy_keymap_entries(&reactive->states, columns ? &reactive->lone_key : &reactive->keys, rows, states);

    for (size_t done = 0; done < rows->count;) {
        struct eddy_rows room;
        EDDY_TRY(eddy_output_claim(engine->output, eddy_kernel_run_length(kernel, rows->count - done), &room, err));
        int8_t verdicts[EDDY_ENGINE_CHUNK];
        struct eddy_stream streams[STREAMS] = {
            {eddy_row_at(rows, done), rows->stride}, {room.first, room.stride}, {(char *)verdicts, 1}};
        int status = columns ? kernel->step_columns(kernel, states + done, streams, room.count, err, columns->cells,
                                                    columns->first + done)
                             : kernel->step(kernel, states + done, streams, room.count, err);
        if (__builtin_expect(status == 0, 1)) {
            EDDY_TRY(commit(reactive, room, room.count, states + done, verdicts, err));
            done += room.count;
            continue;
        }
        /* What takes the good rows may use `err` for its own ends. */
        struct eddy_error failure = *err;
        size_t failed = done + kernel->failed_row;
        EDDY_TRY(commit(reactive, room, failed - done, states + done, verdicts, err));
        *err = failure;
        EDDY_TRY(reject(engine, rows, columns, failed, err));
        done = failed + 1;
    }
    return 0;
}

static __attribute__((noinline)) int push_any(struct reactive *reactive, const struct eddy_rows *rows,
                                              struct eddy_error *err)
{
    return react(reactive, rows, NULL, err);
}

/* A live feed comes a row at a time, and every step between a tick and its signal counts. */
static int push(struct eddy_engine *engine, size_t port, const struct eddy_rows *rows, struct eddy_error *err)
{
    (void)port;
    struct reactive *reactive = (struct reactive *)engine;
    if (rows->count != 1 || !reactive->is_plain)
        return push_any(reactive, rows, err);
    char *row = rows->first;
    char *state = eddy_keymap_entry(&reactive->states, eddy_keymap_add(&reactive->states, &reactive->keys, row));
    __builtin_prefetch(state, 1); /* while the output makes room */
    struct eddy_rows room;
    EDDY_TRY(eddy_output_claim(engine->output, 1, &room, err));
    struct eddy_stream streams[] = {[INPUT] = {row, 0}, [OUTPUT] = {room.first, 0}};
    reactive->kernel->step(reactive->kernel, &state, streams, 1, err);
    return eddy_output_commit(engine->output, 1, err);
}

static int push_columns(struct eddy_engine *engine, const struct eddy_column_rows *rows, struct eddy_error *err)
{
    struct reactive *reactive = (struct reactive *)engine;
    size_t size = reactive->keys.count ? eddy_type_size(reactive->keys.fields->type) : 0;
    struct eddy_rows keys = {(char *)rows->cells[reactive->key_column] + rows->first * size, size, rows->count};
    return react(reactive, &keys, rows, err);
}

/* Keys of several columns are looked up in rows. */
static void plan_columns(struct reactive *reactive, struct eddy_plan *plan)
{
    const struct eddy_schema *input = &reactive->engine.inputs[0];
    bool suits = reactive->keys.count <= 1;
    for (size_t i = 0; i < input->count; i++) {
        suits &= !eddy_type_inline_length(input->fields[i].type);
        if (reactive->keys.count == 1 && input->fields[i].offset == reactive->keys.fields->offset)
            reactive->key_column = i;
    }
    reactive->lone_key = reactive->keys;
    reactive->lone_key.fields->offset = 0;
    if (suits)
        eddy_plan_read_columns(plan);
}

static void plan_purge(struct reactive *reactive, struct eddy_call *call)
{
    struct eddy_engine *engine = &reactive->engine;
    int64_t seconds = eddy_arg_int(call, "keyPurgeFreqInSecond", 0, 0, INT32_MAX);
    bool has_filter = eddy_arg(call, "keyPurgeFilter");
    if ((has_filter || seconds > 0) && reactive->keys.count == 0)
        eddy_arg_fail(call, has_filter ? "keyPurgeFilter" : "keyPurgeFreqInSecond", "needs keyColumn");
    if (!has_filter || call->failed)
        return;
    struct eddy_plan *plan = eddy_plan_new(call->eval, EDDY_PLAN_STATELESS);
    eddy_plan_add_input(plan, &(struct eddy_plan_input){.stream = OUTPUT, .schema = engine->output->schema});
    eddy_engine_condition(call, "keyPurgeFilter", plan, VERDICT);
    reactive->purge_filter = eddy_engine_kernel(engine, call, plan);
    reactive->latest_result_at = eddy_layout_add_held_row(&reactive->states.layout, engine->output->schema);
    reactive->purge_period = seconds * EDDY_NS_PER_SECOND;
    reactive->last_purge_check = engine->now.steady;
    eddy_engine_keep_bytes(engine, &reactive->last_purge_check, sizeof reactive->last_purge_check);
    engine->needs_clock = true;
}

/* A row that a kernel fails on goes to the rejects whole. */
static void mark_unread_columns(struct reactive *reactive)
{
    const struct eddy_schema *input = &reactive->engine.inputs[0];
    if (reactive->kernel->fallible)
        return;
    bool *unread = reactive->engine.unread[0] = eddy_alloc(input->count, sizeof *unread);
    for (size_t i = 0; i < input->count; i++) {
        unread[i] = !eddy_kernel_reads(reactive->kernel, INPUT, &input->fields[i]);
        for (size_t k = 0; k < reactive->keys.count; k++)
            unread[i] &= reactive->keys.fields[k].offset != input->fields[i].offset;
    }
}

static int create(struct eddy_engine *engine, struct eddy_call *call)
{
    struct reactive *reactive = (struct reactive *)engine;
    eddy_arg_keys(call, "keyColumn", &engine->inputs[0], &reactive->keys);
    engine->keys[0] = &reactive->keys;
    eddy_arg_bool(call, "keepOrder", true); /* the input's order is always kept */

    struct eddy_plan *plan = eddy_engine_plan(engine, call, EDDY_PLAN_ROWS);
    struct eddy_columns columns = {0};
    eddy_columns_add_keys(&columns, plan, INPUT, &reactive->keys);
    eddy_columns_add_elapsed(&columns, call, true);
    eddy_columns_add(&columns, eddy_engine_metrics(engine, call, plan), "the metrics");
    eddy_engine_store(engine, call, plan, OUTPUT, &columns);
    reactive->has_filter = eddy_arg(call, "filter");
    if (reactive->has_filter)
        eddy_engine_condition(call, "filter", plan, VERDICT);
    plan_columns(reactive, plan);
    reactive->kernel = eddy_engine_kernel(engine, call, plan);
    if (!reactive->kernel)
        return -EINVAL;

    engine->push_columns = reactive->kernel->step_columns ? push_columns : NULL;
    mark_unread_columns(reactive);
    eddy_layout_add_kernel(&reactive->states.layout, reactive->kernel);
    plan_purge(reactive, call);
    reactive->is_plain = !reactive->kernel->fallible && !reactive->has_filter && !reactive->purge_filter;
    eddy_keymap_init(&reactive->states, &reactive->keys);
    eddy_engine_keep_keymap(engine, &reactive->states);
    return 0;
}

static void count(struct eddy_engine *engine, struct eddy_engine_counts *counts)
{
    counts->keys = ((struct reactive *)engine)->states.count;
}

static const struct eddy_engine_kind reactive_kind = {
    .stat_table = "ReactiveStreamEngine",
    .size = sizeof(struct reactive),
    .warms_up = true,
    .create = create,
    .push = push,
    .count = count,
};

const struct eddy_builtin eddy_reactive_builtins[] = {
    {"createReactiveStateEngine",
     "name, metrics, dummyTable, outputTable, [keyColumn], [filter], [snapshotDir], [snapshotIntervalInMsgCount], "
     "[keepOrder], [keyPurgeFilter], [keyPurgeFreqInSecond=0], [raftGroup], [outputElapsedMicroseconds=false], "
     "[keyCapacity=1024], [parallelism=1], [outputHandler], [msgAsTable=false]",
     "An engine that computes metrics on every row, with state for each key.", eddy_engine_create, &reactive_kind},
    {0},
};
