/* The joins' timers, metrics, flushes, limits and refusals. */
#include "tests/engines/rig.h"

#define TABLES \
    "trades = table(1:0, `time`sym`px, [TIMESTAMP, SYMBOL, DOUBLE])\n" \
    "quotes = table(1:0, `time`sym`bid, [TIMESTAMP, SYMBOL, DOUBLE])\n" \
    "out = table(1:0, `time`sym`px`bid, [TIMESTAMP, SYMBOL, DOUBLE, DOUBLE])\n" \
    "keyed = table(1:0, `sym`px`bid, [SYMBOL, DOUBLE, DOUBLE])\n" \
    "def put(e, isLeft, t, s, x){ appendForJoin(e, isLeft, (timestamp(t), s, x)) }\n"
#define ASOF "e = createAsofJoinEngine(`j, trades, quotes, out, <[px, bid]>, `sym"
#define WINDOW "e = createWindowJoinEngine(`j, trades, quotes, out, metrics=<[px, sum(bid)]>, matchingColumn=`sym"
#define RESULT "select px, bid from out"

static int start(void **state)
{
    *state = rig_new();
    rig_run(*state, TABLES);
    return 0;
}

static int stop(void **state)
{
    rig_free(*state);
    return 0;
}

TEST(asof_releases_a_row_that_has_waited_twice_the_delay)
{
    rig_run(*state, ASOF ", `time, delayedTime=1500); put(e, false, 1, `A, 9.5); put(e, true, 5, `A, 1.5)");
    rig_wait_ms(*state, 1000);
    rig_run(*state, "put(e, true, 6, `A, 2.5)");
    rig_wait_ms(*state, 1999);
    assert_string_equal(rig_rows(*state, RESULT), "");
    rig_wait_ms(*state, 1);
    assert_string_equal(rig_rows(*state, RESULT), "1.5,9.5\n");
    rig_wait_ms(*state, 1000);
    assert_string_equal(rig_rows(*state, RESULT), "1.5,9.5\n2.5,9.5\n");
}

TEST(a_window_of_arrival_time_closes_by_the_clock)
{
    rig_run(*state, WINDOW ", window=-100:200, useSystemTime=true); put(e, false, 0, `A, 1.25)");
    rig_wait_ms(*state, 101);
    rig_run(*state, "put(e, false, 0, `A, 2.25); put(e, true, 0, `A, 7.5)");
    rig_wait_ms(*state, 200);
    rig_run(*state, "put(e, false, 0, `A, 4.25)");
    assert_string_equal(rig_rows(*state, RESULT), "");
    rig_wait_ms(*state, 1);
    assert_string_equal(rig_rows(*state, "out"), "2024-01-01T00:00:00.101,A,7.5,6.5\n");
}

TEST(window_zero_by_arrival_takes_each_right_row_once)
{
    rig_run(*state, WINDOW ", window=0:0, useSystemTime=true); put(e, false, 0, `A, 1.25); put(e, true, 0, `A, 0.5)\n"
                           "put(e, false, 0, `A, 2.25); put(e, true, 0, `A, 1.5); put(e, true, 0, `A, 2.5)");
    assert_string_equal(rig_rows(*state, RESULT), "0.5,1.25\n1.5,2.25\n2.5,\n");
}

TEST(timeout_trigger_moves_a_silent_right_clock)
{
    rig_run(*state, WINDOW ", window=-5:5, timeColumn=`time, maxDelayedTime=100, timeoutTrigger=true)\n"
                           "put(e, false, 1000, `A, 1.25); put(e, true, 1002, `A, 0.5)");
    rig_wait_ms(*state, 107);
    assert_string_equal(rig_rows(*state, RESULT), "");
    rig_wait_ms(*state, 1);
    assert_string_equal(rig_rows(*state, RESULT), "0.5,1.25\n");
}

TEST(sorted_rows_leave_in_left_order_and_flush_releases_the_rest)
{
    rig_run(*state, ASOF ", `time, sortByTime=true); put(e, true, 1 2 3 9 9, `B`A`B`B`A, 0.5 1.5 2.5 3.5 4.5)\n"
                         "put(e, false, 2 4, `A`C, 7.5 8.5)");
    assert_int_equal(rig_counts(*state, "j").waiting_rows, 2);
    rig_run(*state, "flushStreamEngine(e)");
    assert_string_equal(rig_rows(*state, RESULT), "0.5,\n1.5,7.5\n2.5,\n3.5,\n4.5,7.5\n");
}

TEST(rejects_have_both_sides_columns_and_the_reason)
{
    rig_run(*state, ASOF ", `time); put(e, true, 5 4, `A`A, 0.5 1.5); put(e, false, long(), `B, 2.5)");
    assert_string_equal(rig_rows(*state, "select long(time), sym, px, bid, side, reason from j_rejects"),
                        "4,A,1.5,,left,late\n,B,,2.5,right,no time\n");
}

TEST(flush_rejects_rows_that_have_no_partner_to_be_written_with)
{
    rig_run(*state, "e = createLeftSemiJoinEngine(`j, trades, quotes, keyed, <[px, bid]>, `sym)\n"
                    "q = createEquiJoinEngine(`k, trades, quotes, out, <[px, bid]>, `sym, `time)\n"
                    "put(e, true, 1, `A, 0.5); put(q, false, 1, `B, 1.5); flushStreamEngine(e); flushStreamEngine(q)");
    assert_string_equal(rig_rows(*state, "select sym, reason from j_rejects"), "A,unmatched\n");
    assert_string_equal(rig_rows(*state, "select sym, side from k_rejects"), "B,right\n");
}

TEST(a_left_column_may_stand_inside_an_aggregate_and_beside_a_vector)
{
    rig_run(*state,
            "wide = table(1:0, `time`sym`total`gaps`each, [TIMESTAMP, SYMBOL, DOUBLE, DOUBLE[], DOUBLE])\n"
            "e = createNearestJoinEngine(`j, trades, quotes, wide, 2, <[sum(bid * px), bid - px, bid]>, `sym, `time)\n"
            "put(e, true, 0 5, `A`A, 0.5 0.5); put(e, false, 1 2 3 6, `A`A`A`A, 1.25 2.25 3.25 4.25)");
    assert_string_equal(rig_rows(*state, "select total, gaps, each from wide"),
                        ",[],\n2.75,\"[1.75,2.75]\",2.25\n2.75,\"[1.75,2.75]\",3.25\n");
}

TEST(a_window_join_reads_lists_of_metrics_as_other_engines_do)
{
    rig_run(
        *state,
        "wide = table(1:0, `time`sym`w`each`most`pick, [TIMESTAMP, SYMBOL, INT[], DOUBLE[], DOUBLE, DOUBLE[]])\n"
        "e = createNearestJoinEngine(`j, trades, quotes, wide, 2, <[[1, 2], [bid, max(bid)], iif(px > bid, px, bid)]>, "
        "`sym, `time)\n"
        "put(e, true, 5, `A, 1.5); put(e, false, 1 2 6, `A`A`A, 1.25 2.25 4.25)");
    assert_string_equal(rig_rows(*state, "select w, each, most, pick from wide"),
                        "\"[1,2]\",\"[1.25,2.25]\",2.25,\"[1.5,2.25]\"\n");
}

TEST(keys_match_across_integer_widths_and_text_types)
{
    rig_run(*state, "l = table(1:0, `n`s, [INT, SYMBOL]); r = table(1:0, `m`t`x, [LONG, STRING, INT])\n"
                    "o = table(1:0, `n`s`x, [INT, SYMBOL, INT])\n"
                    "e = createLookupJoinEngine(`j, l, r, o, <x>, [`n`s, `m`t])\n"
                    "appendForJoin(e, false, ([1, NULL], [\"A\", \"\"], 7 8))\n"
                    "appendForJoin(e, true, ([1, NULL, 2], [\"A\", \"\", \"A\"]))");
    assert_string_equal(rig_rows(*state, "o"), "1,A,7\n,,8\n2,A,\n");
}

#define WIDE \
    "wide = table(1:0, `flag`time`tag`sym`levels`small`px, [BOOL, TIMESTAMP, STRING, SYMBOL, DOUBLE[], SHORT, " \
    "DOUBLE])\n" \
    "other = wide\n" \
    "def wideRow(e, isLeft, t, n){ appendForJoin(e, isLeft, (true, timestamp(t), \"t\" + string(n), `A, [0.5, n], n, " \
    "n + 0.25)) " \
    "}\n"

TEST(a_join_keeps_only_the_columns_that_it_reads)
{
    rig_run(*state, WIDE "o = table(1:0, `time`sym`a`b`c, [TIMESTAMP, SYMBOL, SHORT, DOUBLE, BOOL])\n"
                         "e = createAsofJoinEngine(`j, wide, other, o, <[small, other.px, other.flag]>, `sym, `time)\n"
                         "wideRow(e, false, 1, 7); wideRow(e, true, 2, 8); wideRow(e, false, 3, 9)");
    assert_string_equal(rig_rows(*state, "o"), "1970-01-01T00:00:00.002,A,8,7.25,true\n");
    rig_run(*state, "for (t in 4:1024) wideRow(e, false, t, 1)");
    assert_true(rig_counts(*state, "j").memory < rig_counts(*state, "j").held_rows[1] * 32 + 16384);
}

TEST(a_row_on_which_a_metric_fails_is_rejected_whole)
{
    static const char *const joins[] = {
        "createAsofJoinEngine(`j, wide, other, out, <[checked(small), other.px]>, `sym, `time)",
        "createNearestJoinEngine(`j, wide, other, out, 2, <[checked(small), sum(other.px)]>, `sym, `time)",
        "createLookupJoinEngine(`j, wide, other, keyed, <[checked(small), other.px]>, `sym)",
    };
    rig_run(*state, WIDE "def checked(n){ if (n == 8) throw \"eight\"\n return n }");
    for (size_t i = 0; i < EDDY_COUNT(joins); i++) {
        rig_run(*state,
                "e = %s; wideRow(e, false, 1, 7); wideRow(e, true, 2, 8); wideRow(e, true, 2, 6)\n"
                "wideRow(e, false, 3, 9); dropStreamEngine(e)",
                joins[i]);
        assert_string_equal(rig_rows(*state, "select tag, levels, px from j_rejects"), "t8,\"[0.5,8]\",8.25\n");
        assert_string_equal(rig_rows(*state, i < 2 ? RESULT : "select px, bid from keyed"), "6,7.25\n");
        rig_run(*state, "j_rejects.clear!(); out.clear!()");
    }
}

TEST(the_rows_around_one_that_fails_are_written)
{
    rig_run(*state, "books = table(1:0, `time`sym`x, [TIMESTAMP, SYMBOL, DOUBLE[]]); other = books\n"
                    "e = createAsofJoinEngine(`j, books, other, out, <[rowSum(x * other.x), x[0]]>, `sym, `time)\n"
                    "def cells(x): array(DOUBLE[], 0).append!(x)\n"
                    "put(e, true, 1 2 3 4, take(`A, 4), cells((1.0 2.0, 1.0 2.0 3.0, 3.0 4.0, 1.0 2.0 3.0)))\n"
                    "put(e, false, 0 9, `A`A, cells((10.0 1.0, 0.0 0.0)))");
    assert_string_equal(rig_rows(*state, RESULT), "12,1\n34,3\n");
    assert_string_equal(rig_rows(*state, "select long(time) from j_rejects"), "2\n4\n");
}

TEST(a_failed_pair_is_rejected_as_its_left_row_if_it_has_one)
{
    rig_run(*state, "both = table(1:0, `sym`t`u`x, [SYMBOL, TIMESTAMP, TIMESTAMP, DOUBLE])\n"
                    "def checked(x){ if (x == 8) throw \"eight\"\n return x }\n"
                    "for (inner in [true, false]) {\n"
                    "  e = createSnapshotJoinEngine(`j, trades, quotes, both, <checked(bid)>, `sym, `time, "
                    "keepLeftDuplicates=true, isInnerJoin=inner)\n"
                    "  put(e, true, 1, `A, 0.5); put(e, false, 2 3, `A`B, 8.0 8.0); dropStreamEngine(e) }");
    assert_string_equal(rig_rows(*state, "select long(time), sym, px, bid, side from j_rejects"),
                        "1,A,0.5,,left\n1,A,0.5,,left\n3,B,,8,right\n");
}

TEST(an_equi_join_at_its_memory_limit_takes_no_row_of_either_side)
{
    setenv("EDDY_JOIN_MEMORY_MB", "1", 1);
    rig_run(*state, "e = createEquiJoinEngine(`j, trades, quotes, out, <[px, bid]>, `sym, `time)");
    unsetenv("EDDY_JOIN_MEMORY_MB");
    assert_contains(rig_refusal(*state, "put(e, true, take(1, 200000), string(1..200000), take(1.5, 200000))"),
                    "memory limit");
    assert_true(rig_counts(*state, "j").memory < 4 << 20);
    assert_contains(rig_refusal(*state, "put(e, false, 1, \"1\", 1.5)"), "memory limit");
    assert_string_equal(rig_rows(*state, RESULT), "");
}

TEST(check_times_reads_the_query_again_and_replaces_all_rows)
{
    rig_run(*state, "insert into quotes values(timestamp(0 0), `A`B, 1.5 2.5)\n"
                    "e = createLookupJoinEngine(`j, trades, <select * from quotes>, keyed, <[px, bid]>, `sym, "
                    "checkTimes=00:00:05)\n"
                    "quotes.clear!(); insert into quotes values(timestamp(0), `A, 3.5); put(e, true, 0, `B, 0.5)");
    rig_wait_ms(*state, 5000);
    rig_run(*state, "put(e, true, 0 0, `A`B, 0.5 0.5)");
    assert_string_equal(rig_rows(*state, "keyed"), "B,0.5,2.5\nA,0.5,3.5\nB,0.5,\n");
}

TEST(state_stays_bounded_while_both_sides_advance)
{
    rig_run(*state, ASOF ", `time)\n"
                         "def feed(e, n){ t = n * 1000 + 0..999; s = take(`A`B`C, 1000)\n"
                         "  put(e, false, t, s, double(t)); put(e, true, t, s, double(t)) }\n"
                         "for (n in 0:10) feed(e, n)");
    uint64_t memory = rig_counts(*state, "j").memory;
    rig_run(*state, "for (n in 10:100) feed(e, n)");
    assert_true(rig_counts(*state, "j").memory <= memory);
}

TEST(a_silent_side_stops_the_join_at_its_memory_limit)
{
    setenv("EDDY_JOIN_MEMORY_MB", "1", 1);
    rig_run(*state, ASOF ", `time)");
    unsetenv("EDDY_JOIN_MEMORY_MB");
    assert_contains(rig_refusal(*state, "put(e, false, 1..200000, take(`A, 200000), take(1.5, 200000))"),
                    "memory limit of 1 MB, holding 0 left");
    assert_contains(rig_refusal(*state, "put(e, true, 1, `A, 1.5)"), "memory limit");
    assert_string_equal(rig_rows(*state, "select status from getStreamEngineStat().AsofJoinEngine"), "FATAL\n");
}

TEST(the_texts_of_keys_count_toward_the_memory_limit)
{
    setenv("EDDY_JOIN_MEMORY_MB", "4", 1);
    rig_run(*state, "named = table(lpad(string(1..10000), 1000, 'x') as name, take(1.5, 10000) as bid)\n"
                    "e = createLookupJoinEngine(`j, trades, named, keyed, <[px, bid]>, [[`sym], [`name]])");
    unsetenv("EDDY_JOIN_MEMORY_MB");
    assert_contains(rig_refusal(*state, "appendForJoin(e, false, named)"), "memory limit of 4 MB");
}

TEST(bad_parameters_are_refused_by_name)
{
    static const char *const refusals[][2] = {
        {ASOF ")", "timeColumn is required"},
        {ASOF ", `px)", "rightTable has no column 'px'"},
        {ASOF ", `time`bid)", "timeColumn must have one type"},
        {ASOF ", `time, delayedTime=0)", "delayedTime must be one positive"},
        {ASOF ", useSystemTime=true, delayedTime=1)", "useSystemTime"},
        {"createAsofJoinEngine(`j, trades, quotes, out, <[px, bid]>, [[`sym], [`bid]], `time)", "cannot match 'sym'"},
        {"createAsofJoinEngine(`j, trades, quotes, out, <[px, bid]>, [`sym`time, [`sym]], `time)",
         "2 left names but 1"},
        {"createAsofJoinEngine(`j, trades, quotes, out, <px>, `sym, `time)", "has 4 columns, but the engine writes 3"},
        {"createAsofJoinEngine(`j, trades, quotes, out, <[px, mavg(bid, 2)]>, `sym, `time)", "mavg"},
        {WINDOW ", window=2:1, timeColumn=`time)", "window must not begin after"},
        {WINDOW ", window=-1us:0s, timeColumn=`time)", "whole number"},
        {WINDOW ", window=0:0, useSystemTime=true, closed='right')", "closed"},
        {WINDOW ", window=0:1, timeColumn=`time, timeoutTrigger=true)", "timeoutTrigger"},
        {WINDOW ", window=0:1, timeColumn=`time, nullFill=[0, 0])", "nullFill"},
        {"createWindowJoinEngine(`j, trades, quotes, out, 0:0, <[px, bid]>, `sym, `time)", "window 0:0"},
        {"createWindowJoinEngine(`j, trades, quotes, out, 0:1, <[px, sum(mavg(bid, 2))]>, `sym, `time)", "mavg"},
        {"createNearestJoinEngine(`j, trades, quotes, out, 0, <[px, sum(bid)]>, `sym, `time)", "kNearest"},
        {"createLookupJoinEngine(`j, trades, quotes, keyed, <[px, bid]>, `sym, keepDuplicates=true, isInnerJoin=false)",
         "isInnerJoin"},
        {ASOF ", `time); e.append!(trades)", "appendForJoin"},
    };
    for (size_t i = 0; i < EDDY_COUNT(refusals); i++) {
        rig_refusal(*state, refusals[i][0]);
        struct eddy_error *err = &((struct rig *)*state)->err;
        if (!strstr(err->help, refusals[i][1]))
            assert_contains(err->message, refusals[i][1]);
    }
}

#define RIGGED(test) cmocka_unit_test_setup_teardown(test, start, stop)

int main(void)
{
    const struct CMUnitTest tests[] = {
        RIGGED(asof_releases_a_row_that_has_waited_twice_the_delay),
        RIGGED(a_window_of_arrival_time_closes_by_the_clock),
        RIGGED(window_zero_by_arrival_takes_each_right_row_once),
        RIGGED(timeout_trigger_moves_a_silent_right_clock),
        RIGGED(sorted_rows_leave_in_left_order_and_flush_releases_the_rest),
        RIGGED(rejects_have_both_sides_columns_and_the_reason),
        RIGGED(flush_rejects_rows_that_have_no_partner_to_be_written_with),
        RIGGED(a_left_column_may_stand_inside_an_aggregate_and_beside_a_vector),
        RIGGED(a_window_join_reads_lists_of_metrics_as_other_engines_do),
        RIGGED(keys_match_across_integer_widths_and_text_types),
        RIGGED(a_join_keeps_only_the_columns_that_it_reads),
        RIGGED(a_row_on_which_a_metric_fails_is_rejected_whole),
        RIGGED(the_rows_around_one_that_fails_are_written),
        RIGGED(a_failed_pair_is_rejected_as_its_left_row_if_it_has_one),
        RIGGED(an_equi_join_at_its_memory_limit_takes_no_row_of_either_side),
        RIGGED(check_times_reads_the_query_again_and_replaces_all_rows),
        RIGGED(state_stays_bounded_while_both_sides_advance),
        RIGGED(a_silent_side_stops_the_join_at_its_memory_limit),
        RIGGED(the_texts_of_keys_count_toward_the_memory_limit),
        RIGGED(bad_parameters_are_refused_by_name),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
