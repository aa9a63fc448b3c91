#include "agent/history/history.h"
#include "agent/replay/player.h"
#include "tests/log/fixture.h"

#include <stdlib.h>

enum { INPUTS = 3 };

/* A tick's price is its input, and its quantity its row there. Its symbol is the sort column. */
static struct eddy_buffer expected;
static bool sorts_ties;

static int compare_ticks(const void *first, const void *second)
{
    const struct tick *a = first, *b = second;
    if (a->time != b->time)
        return a->time < b->time ? -1 : 1;
    int order = sorts_ties ? strcmp(eddy_symbol_span(a->sym).data, eddy_symbol_span(b->sym).data) : 0;
    return order ? order : a->price != b->price ? (int)(a->price - b->price) : (int)(a->qty - b->qty);
}

struct checker {
    struct eddy_staged_sink staged;
    const struct tick *next, *end;
};

static int check_rows(struct eddy_sink *sink, const struct eddy_rows *rows, struct eddy_error *error)
{
    (void)error;
    struct checker *checker = (struct checker *)sink;
    assert_true(rows->count <= (size_t)(checker->end - checker->next));
    for (size_t i = 0; i < rows->count; i++, checker->next++) {
        assert_int_equal(compare_ticks(eddy_row_at(rows, i), checker->next), 0);
        assert_int_equal(((struct tick *)eddy_row_at(rows, i))->sym, checker->next->sym);
    }
    return 0;
}

static int check_time_is_whole(struct eddy_sink *sink, struct eddy_error *error)
{
    (void)error;
    const struct checker *checker = (struct checker *)sink;
    assert_true(checker->next == checker->end || checker->next[-1].time != checker->next->time);
    return 0;
}

static void close_checker(struct eddy_sink *sink)
{
    free(((struct checker *)sink)->staged.stage.first);
}

/* In appends of any size, over many files, and as far out of order as `disorder` says. */
static struct eddy_value *store(struct eddy_namespace *space, size_t input, uint64_t disorder, uint64_t *seed)
{
    char name[] = {(char)('a' + input), '\0'}, *path = eddy_history_path(space, "dfs://db", name, &err);
    eddy_log_remove(path, &err);
    struct eddy_log_options options = {&tick_schema, eddy_process_symbols(), .segment_bytes = 9000, .atomic = true};
    struct eddy_log_writer *writer = eddy_log_writer_open(path, &options, &err);
    for (int64_t row = 0, count = (int64_t)draw(seed, 40000), time = 0; row < count; row++) {
        time += draw(seed, 4) == 0;
        struct tick tick = {time + (int64_t)draw(seed, disorder), tick_at(options.symbols, draw(seed, 99)).sym,
                            (double)input, row};
        if (disorder == 2 && draw(seed, 9000) == 0)
            tick.time = EDDY_NULL_INT;
        eddy_buffer_append(&expected, &tick, sizeof tick);
        assert_ok(eddy_log_append(writer, &(struct eddy_rows){(char *)&tick, sizeof tick, 1}, NULL, &err));
        if (draw(seed, 3000) == 0)
            assert_ok(eddy_log_flush(writer, false, &err));
    }
    assert_ok(eddy_log_flush(writer, true, &err));
    eddy_log_writer_close(writer);
    free(path);
    return eddy_history_load(&(struct eddy_history){.space = space}, "dfs://db", name, &err);
}

TEST(h22_tables_over_many_files_merge_in_the_order_of_a_stable_sort)
{
    static const uint64_t disorders[] = {1, 2, 50, 3000, 1000000};
    struct eddy_namespace *space = eddy_namespace_open(folder, folder, &err);
    for (uint64_t round = 0, seed = 1; round < 2 * EDDY_COUNT(disorders); round++) {
        sorts_ties = round % 2;
        struct eddy_replay replay = {.inputs = eddy_alloc(INPUTS, sizeof *replay.inputs),
                                     .input_count = INPUTS,
                                     .sort_columns = {sorts_ties ? "sym" : NULL},
                                     .outputs = eddy_alloc(1, sizeof *replay.outputs),
                                     .output_count = 1,
                                     .pace = round % 3 ? EDDY_PACE_FULL : EDDY_PACE_STEPS,
                                     .threads = 1 + draw(&seed, 4)};
        struct eddy_value *tables[INPUTS];
        for (size_t i = 0; i < INPUTS; i++)
            assert_non_null(replay.inputs[i].value = tables[i] = store(space, i, disorders[round / 2], &seed));
        qsort(expected.data, expected.length / sizeof(struct tick), sizeof(struct tick), compare_ticks);
        struct checker checker = {.next = (void *)expected.data, .end = (void *)(expected.data + expected.length)};
        assert_ok(eddy_staged_sink_init(&checker.staged, &tick_schema, &err));
        checker.staged.sink.write = check_rows;
        checker.staged.sink.end_batch = check_time_is_whole;
        checker.staged.sink.close = close_checker;
        replay.outputs[0] = &checker.staged.sink;
        assert_ok(eddy_replay_prepare(&replay, &err));
        assert_ok(eddy_replay_play(&replay, &err));
        assert_ptr_equal(checker.next, checker.end);
        eddy_replay_free(&replay);
        for (size_t i = 0; i < INPUTS; i++)
            eddy_unref(tables[i]);
        eddy_buffer_free(&expected);
    }
    eddy_namespace_close(space);
}

int main(void)
{
    const struct CMUnitTest tests[] = {IN_FOLDER(h22_tables_over_many_files_merge_in_the_order_of_a_stable_sort)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
