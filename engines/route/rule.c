/* The rule engine. Each rule set is a kernel that gives a result for each rule; one more kernel writes the output row.
 */
#include "engines/route/rule.h"

#include <stdlib.h>
#include <string.h>

/* Writes the rows that have verdicts. */
static int write_rows(struct eddy_rule_engine *rules, const struct eddy_rows *rows, eddy_cell *verdicts,
                      struct eddy_error *err)
{
    struct eddy_output *output = rules->engine.output;
    struct eddy_rows room;
    for (size_t done = 0; done < rows->count; done += room.count) {
        EDDY_TRY(eddy_output_claim(output, rules->writer->fallible ? 1 : rows->count - done, &room, err));
        struct eddy_stream streams[EDDY_RULE_STREAMS] = {{eddy_row_at(rows, done), rows->stride},
                                                         {(char *)(verdicts + done), sizeof *verdicts},
                                                         {room.first, room.stride}};
        bool failed = rules->writer->step(rules->writer, NULL, streams, room.count, err) < 0;
        for (size_t i = 0; rules->callback.output && !failed && i < room.count; i++)
            eddy_deque_push(&rules->callback.rows.deque, output->schema, eddy_row_at(&room, i));
        EDDY_TRY(eddy_output_commit(output, failed ? 0 : room.count, err));
        if (failed)
            EDDY_TRY(eddy_engine_reject_failed(&rules->engine, 0, streams[EDDY_RULE_INPUT].first, err));
    }
    return 0;
}

/* `results` has `width` for each of `count` rows. */
static void store_verdicts(const struct eddy_rule_engine *rules, const char *results, size_t width, size_t count,
                           eddy_cell *verdicts)
{
    for (size_t i = 0; rules->gives_all && i < count; i++)
        verdicts[i].s = (eddy_span){results + i * width, width};
    if (rules->gives_all)
        return;
    for (size_t i = 0; i < count; i++, results += width) {
        int32_t broken = INT32_MIN;
        for (size_t rule = width; rule-- > 0;)
            broken = results[rule] == 0 ? (int32_t)rule : broken;
        memcpy(&verdicts[i], &broken, sizeof broken);
    }
}

/* Returns how many results the rows' sets give. */
static size_t find_sets(struct eddy_rule_engine *rules, const struct eddy_rows *rows, uint32_t *keys)
{
    size_t count = rows->count, results = 0;
    if (rules->column.count)
        eddy_keymap_search_rows(&rules->sets, &rules->column, rows, false, keys);
    else
        memset(keys, 0xff, count * sizeof *keys);
    uint32_t default_set = rules->default_set;
    for (size_t i = 0; i < count; i++) {
        keys[i] = keys[i] == EDDY_NO_KEY ? default_set : keys[i];
        results += eddy_rule_set_at(rules, keys[i])->rules->count;
    }
    return results;
}

static int judge_rows(struct eddy_rule_engine *rules, const struct eddy_rows *rows, struct eddy_error *err)
{
    uint32_t keys[EDDY_ENGINE_CHUNK];
    eddy_cell verdicts[EDDY_ENGINE_CHUNK];
    size_t written = 0;
    char *results = eddy_buffer_room(&rules->results, find_sets(rules, rows, keys));
    for (size_t first = 0, end; first < rows->count; first = end) {
        const struct eddy_rule_set *set = eddy_rule_set_at(rules, keys[first]);
        struct eddy_kernel *kernel = set->kernel;
        size_t width = set->rules->count, limit = first + eddy_kernel_run_length(kernel, rows->count - first);
        for (end = first + 1; end < limit && keys[end] == keys[first];)
            end++;
        struct eddy_stream streams[EDDY_RULE_STREAMS] = {{eddy_row_at(rows, first), rows->stride}, {results, width}};
        bool failed = kernel->step(kernel, NULL, streams, end - first, err) < 0;
        end = failed ? first + kernel->failed_row : end;
        store_verdicts(rules, results, width, end - first, verdicts + first);
        results += (end - first) * width;
        if (failed) {
            EDDY_TRY(eddy_engine_reject_failed(&rules->engine, 0, eddy_row_at(rows, end), err));
            EDDY_TRY(write_rows(rules, &(struct eddy_rows){eddy_row_at(rows, written), rows->stride, end - written},
                                verdicts + written, err));
            written = ++end;
        }
    }
    return write_rows(rules, &(struct eddy_rows){eddy_row_at(rows, written), rows->stride, rows->count - written},
                      verdicts + written, err);
}

static int push(struct eddy_engine *engine, size_t port, const struct eddy_rows *rows, struct eddy_error *err)
{
    (void)port;
    struct eddy_rule_engine *rules = (struct eddy_rule_engine *)engine;
    EDDY_TRY(eddy_rule_sets_restore(rules, err));
    rules->judging = true;
    int status = judge_rows(rules, rows, err);
    rules->judging = false;
    return status;
}

/* A callback that fails on one row still gets the others. */
static int end_batch(struct eddy_engine *engine, size_t port, struct eddy_error *err)
{
    (void)port;
    struct eddy_outlet *callback = &((struct eddy_rule_engine *)engine)->callback;
    if (!callback->output)
        return 0;
    struct eddy_rows rows = eddy_deque_rows(&callback->rows.deque, engine->output->schema);
    int status = eddy_output_end_batch(engine->output, err);
    bool is_written = status == 0;
    for (size_t i = 0; i < rows.count && is_written; i++) {
        struct eddy_error later, *into = status < 0 ? &later : err;
        struct eddy_sink *sink = callback->output->sink;
        int called = eddy_sink_finish(
            sink, eddy_sink_write(sink, &(struct eddy_rows){eddy_row_at(&rows, i), rows.stride, 1}, into), into);
        status = status < 0 ? status : called;
    }
    eddy_deque_clear(&callback->rows.deque);
    return status;
}

static void build_writer(struct eddy_rule_engine *rules, struct eddy_call *call)
{
    struct eddy_engine *engine = &rules->engine;
    const struct eddy_field **fields = eddy_alloc(EDDY_MAX_COLUMNS, sizeof *fields);
    size_t count = eddy_arg_columns(call, "outputColumns", &engine->inputs[0], fields, EDDY_MAX_COLUMNS);
    struct eddy_plan *plan = eddy_engine_plan(engine, call, EDDY_PLAN_STATELESS);
    const struct eddy_term **terms = eddy_alloc(count, sizeof *terms);
    for (size_t i = 0; i < count; i++)
        terms[i] = eddy_plan_field(plan, EDDY_RULE_INPUT, fields[i]);
    struct eddy_columns columns = {0};
    eddy_columns_add(&columns, &(struct eddy_term){.type = EDDY_ANY, .items = terms, .item_count = count},
                     "outputColumns");
    rules->verdict = (struct eddy_field){"verdict", rules->gives_all ? EDDY_ARRAY(EDDY_BOOL) : EDDY_INT, 0};
    eddy_columns_add(&columns, eddy_plan_field(plan, EDDY_RULE_RESULTS, &rules->verdict), "the verdict");
    eddy_engine_store(engine, call, plan, EDDY_RULE_OUTPUT, &columns);
    rules->writer = eddy_engine_kernel(engine, call, plan);
    free(terms);
    free(fields);
}

static int create(struct eddy_engine *engine, struct eddy_call *call)
{
    static const char *const policies[] = {"shortcut", "all", NULL};
    struct eddy_rule_engine *rules = (struct eddy_rule_engine *)engine;
    struct eddy_value *book = eddy_arg(call, "ruleSets"), *callback = eddy_arg_function(call, "callback");
    rules->gives_all = eddy_arg_choice(call, "policy", policies) == 1;
    eddy_arg_keys(call, "ruleSetColumn", &engine->inputs[0], &rules->column);
    enum eddy_family family = eddy_type_family(rules->column.fields[0].type);
    if (rules->column.count > 1 || (rules->column.count && family != EDDY_FAMILY_INTEGER && family != EDDY_FAMILY_TEXT))
        return eddy_arg_fail(call, "ruleSetColumn", "must name one column of integers or text");
    if (!book || book->form != EDDY_DICTIONARY)
        return eddy_arg_fail(call, "ruleSets", "must be a dictionary from INT or STRING to tuples of conditions");
    rules->eval = eddy_eval_fork(call->eval);
    eddy_rule_sets_read(rules, call, book);
    build_writer(rules, call);
    if (callback && !call->failed)
        eddy_outlet_open(&rules->callback, engine, call, "callback", "a function", callback, engine->output->schema);
    return 0;
}

static void loaded(struct eddy_engine *engine)
{
    ((struct eddy_rule_engine *)engine)->lacks_changes = true;
}

static void count(struct eddy_engine *engine, struct eddy_engine_counts *counts)
{
    counts->keys = ((struct eddy_rule_engine *)engine)->sets.count;
}

static void destroy(struct eddy_engine *engine)
{
    struct eddy_rule_engine *rules = (struct eddy_rule_engine *)engine;
    eddy_rule_sets_free(rules);
    eddy_buffer_free(&rules->results);
    eddy_outlet_free(&rules->callback);
}

const struct eddy_engine_kind eddy_rule_kind = {
    .stat_table = "RuleEngine",
    .size = sizeof(struct eddy_rule_engine),
    .create = create,
    .push = push,
    .end_batch = end_batch,
    .count = count,
    .loaded = loaded,
    .destroy = destroy,
};
