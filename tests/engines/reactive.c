/* The reactive engine, and through it what the core does for every engine. */
#include "tests/engines/rig.h"

#include <unistd.h>

#define ENGINE "e = createReactiveStateEngine(name=`r, dummyTable=ticks, outputTable=out, keyColumn=`sym"
#define TOTAL ENGINE ", metrics=<cumsum(qty)>"

static int start(void **state)
{
    *state = rig_new();
    rig_run(*state, "ticks = table(1:0, `sym`qty, [SYMBOL, INT]); out = table(1:0, `sym`total, [SYMBOL, LONG])");
    return 0;
}

static int stop(void **state)
{
    rig_free(*state);
    return 0;
}

TEST(null_is_a_key_and_thousands_of_keys_keep_their_own_state)
{
    rig_run(*state, TOTAL "); s = [\"\"].join(\"k\" + string(1..4999))\n"
                          "e.append!(table(take(s, 15000) as sym, take(0..4999, 15000) as qty))");
    assert_string_equal(rig_rows(*state, "select count(*), sum(total) from out"), "15000,74985000\n");
    assert_int_equal(rig_counts(*state, "r").keys, 5000);
}

TEST(keys_are_purged_only_when_a_tenth_of_them_match)
{
    rig_run(*state, TOTAL ", keyPurgeFilter=<total > 100>, keyPurgeFreqInSecond=5)\n"
                          "insert into e values(string(1..11), [500].join(take(1, 10)))");
    rig_wait_ms(*state, 5000);
    rig_run(*state, "insert into e values(\"2\", 500)");
    assert_int_equal(rig_counts(*state, "r").keys, 11);
    rig_wait_ms(*state, 5000);
    rig_run(*state, "out.clear!(); insert into e values(\"1\" \"3\", 7 7)");
    assert_string_equal(rig_rows(*state, "out"), "1,7\n3,8\n");
}

TEST(a_row_whose_metric_fails_is_rejected_and_the_rest_go_on)
{
    rig_run(*state, "def picky(q){ for (i in 0:q) { if (i == 4) throw \"too many\" }; return q }\n" ENGINE
                    ", metrics=<picky(qty)>); insert into e values(`A`B`C, 1 9 2)");
    assert_string_equal(rig_rows(*state, "out"), "A,1\nC,2\n");
    assert_contains(rig_rows(*state, "r_rejects"), "too many");
    assert_int_equal(rig_counts(*state, "r").failed, 1);
}

/* Cells of unequal lengths fail. A compiled kernel meets them in the middle of a run, of rows or of columns. */
TEST(rows_around_those_that_fail_give_what_they_would_singly)
{
    rig_run(
        *state,
        "setRandomSeed(3); ends = cumsum(iif(rand(9, 700) == 0, 3, 2))\n"
        "books = table(rand(`A`B`C, 700) as sym, 1..700 as n, arrayVector(2 * (1..700), rand(9, 1400)) as a,\n"
        "    arrayVector(ends, rand(9, last(ends))) as b)\n"
        "good = select sym, n, cumsum(n) as seen, rowWsum(a, a) as w from books where rowSize(b) == 2 context by sym\n"
        "def run(name, books, like, length) {\n"
        "    out = select * from like where n < 0\n"
        "    e = createReactiveStateEngine(name, <[n, cumsum(n), rowWsum(a, b)]>, books, out, `sym, <n %% 5 > 0>)\n"
        "    for (i in 0:(700 / length)) e.append!(books[(i * length):((i + 1) * length)])\n"
        "    return out\n"
        "}");
    char *singly = strdup(rig_rows(*state, "run(`singly, books, good, 1)"));
    char *rejects = strdup(rig_rows(*state, "select count(*) from books where rowSize(b) == 3"));
    assert_string_equal(rig_rows(*state, "run(`rows, books, good, 7)"), singly);
    assert_string_equal(rig_rows(*state, "run(`columns, books, good, 350)"), singly);
    assert_string_equal(rig_rows(*state, "select count(*) from columns_rejects"), rejects);
    free(rejects);
    rejects = strdup(rig_rows(*state, "select sym, n, a, b, reason from singly_rejects"));
    assert_string_equal(rig_rows(*state, "select sym, n, a, b, reason from rows_rejects"), rejects);
    assert_string_equal(rig_rows(*state, "select sym, n, a, b, reason from columns_rejects"), rejects);
    free(rejects);
    free(singly);
}

TEST(elapsed_columns_count_the_rows_of_the_whole_batch)
{
    rig_run(*state, "out = table(1:0, `sym`us`n`total, [SYMBOL, LONG, INT, LONG])\n" TOTAL
                    ", outputElapsedMicroseconds=true); insert into e values(take(`A, 1000), take(1, 1000))");
    assert_string_equal(rig_rows(*state, "select min(us) >= 0, min(n), max(n), last(total) from out"),
                        "true,1000,1000,1000\n");
}

TEST(a_chained_engine_gets_one_batch_for_each)
{
    rig_run(*state,
            "share table(1:0, [`n], [INT]) as sizes; def note(msg){ insert into sizes values(size(msg)) }\n"
            "last = createReactiveStateEngine(`s, <total>, out, out, `sym, outputHandler=note, msgAsTable=true)\n"
            "e = createReactiveStateEngine(`r, <cumsum(qty)>, ticks, last, `sym, filter=<qty > 0>)\n"
            "insert into e values(take(`A, 900), take(0 1, 900)); insert into e values(`A, 0)");
    assert_string_equal(rig_rows(*state, "sizes"), "450\n");
}

TEST(an_engine_that_feeds_itself_is_told_so)
{
    rig_run(*state, "def again(msg){ getStreamEngine(`r).append!(msg) }\n" TOTAL ", outputHandler=again)");
    assert_contains(rig_refusal(*state, "insert into e values(`A, 1)"), "its own output");
}

TEST(a_dropped_engine_frees_its_name_and_takes_no_rows)
{
    rig_run(*state, TOTAL ")");
    assert_contains(rig_refusal(*state, TOTAL ")"), "already an engine named 'r'");
    rig_run(*state, "old = getStreamEngine(`r); dropStreamEngine(`r)\n" TOTAL ")");
    assert_contains(rig_refusal(*state, "insert into old values(`A, 1)"), "dropped");
    assert_string_equal(rig_rows(*state, "select name, numRows from getStreamEngineStat().ReactiveStreamEngine"),
                        "r,0\n");
}

TEST(a_snapshot_folder_resumes_from_the_noted_message)
{
    char folder[] = "/tmp/eddy-snapshots-XXXXXX";
    assert_non_null(mkdtemp(folder));
    char *saving = eddy_format(", snapshotDir=\"%s\", snapshotIntervalInMsgCount=3)\n", folder);
    rig_run(*state,
            TOTAL "%s appendMsg(e, (`A`B, 1 2), 1); appendMsg(e, (`A`B, 4 8), 3); appendMsg(e, (`A, 16), 4)\n"
                  "dropStreamEngine(`r); out.clear!()\n" TOTAL "%s insert into e values(`A, 32)",
            saving, saving);
    assert_string_equal(rig_rows(*state, "select total, getSnapshotMsgId(e) from out"), "37,3\n");
    char *other = eddy_format("dropStreamEngine(`r)\n" ENGINE ", metrics=<cummax(qty)>%s", saving);
    assert_contains(rig_refusal(*state, other), "another definition");
    char *file = eddy_format("%s/r.snapshot", folder);
    assert_int_equal(unlink(file) | rmdir(folder), 0);
    free(file);
    free(other);
    free(saving);
}

TEST(a_snapshot_with_any_byte_changed_or_cut_is_refused)
{
    struct rig *rig = *state;
    rig_run(rig, ENGINE ", metrics=<msum(qty, 2)>); insert into e values(`A`B, 1 2)");
    struct eddy_engine *engine = rig_engine(rig, "r");
    struct eddy_buffer bytes = {0};
    eddy_engine_save(engine, &bytes);
    for (size_t i = 0; i < bytes.length; i++) {
        assert_true(eddy_engine_load(engine, (eddy_span){bytes.data, i}, &rig->err) < 0);
        bytes.data[i] ^= 4;
        assert_true(eddy_engine_load(engine, (eddy_span){bytes.data, bytes.length}, &rig->err) < 0);
        bytes.data[i] ^= 4;
    }
    eddy_buffer_free(&bytes);
    rig_run(rig, "insert into e values(`A, 4)");
    assert_string_equal(rig_rows(rig, "out"), "A,\nB,\nA,5\n");
}

TEST(bad_parameters_are_refused_by_name)
{
    static const char *const refusals[][2] = {
        {"createReactiveStateEngine(\"1st\", <qty>, ticks, out, `sym)", "name must be a letter"},
        {"createReactiveStateEngine(`r, <qty>, ticks, out, `symbol)", "symbol"},
        {"createReactiveStateEngine(`r, <qty>, ticks, out)", "has 2 columns, but the engine writes 1"},
        {"createReactiveStateEngine(`r, <[sym, qty]>, ticks, out, keyPurgeFilter=<total > 1>)", "needs keyColumn"},
        {ENGINE ", metrics=<sum(qty)>)", "sum"},
        {ENGINE ", metrics=<sym>)", "total"},
        {ENGINE ", metrics=1)", "metrics"},
        {TOTAL ", filter=<qty + 1>)", "filter must be true or false"},
        {TOTAL ", parallelism=64)", "parallelism"},
        {TOTAL ", snapshotDir=\".\")", "snapshotIntervalInMsgCount"},
        {"getStreamEngine(`nowhere)", "no engine 'nowhere'"},
    };
    for (size_t i = 0; i < EDDY_COUNT(refusals); i++)
        assert_contains(rig_refusal(*state, refusals[i][0]), refusals[i][1]);
}

#define RIGGED(test) cmocka_unit_test_setup_teardown(test, start, stop)

int main(void)
{
    const struct CMUnitTest tests[] = {
        RIGGED(null_is_a_key_and_thousands_of_keys_keep_their_own_state),
        RIGGED(keys_are_purged_only_when_a_tenth_of_them_match),
        RIGGED(a_row_whose_metric_fails_is_rejected_and_the_rest_go_on),
        RIGGED(rows_around_those_that_fail_give_what_they_would_singly),
        RIGGED(elapsed_columns_count_the_rows_of_the_whole_batch),
        RIGGED(a_chained_engine_gets_one_batch_for_each),
        RIGGED(an_engine_that_feeds_itself_is_told_so),
        RIGGED(a_dropped_engine_frees_its_name_and_takes_no_rows),
        RIGGED(a_snapshot_folder_resumes_from_the_noted_message),
        RIGGED(a_snapshot_with_any_byte_changed_or_cut_is_refused),
        RIGGED(bad_parameters_are_refused_by_name),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
