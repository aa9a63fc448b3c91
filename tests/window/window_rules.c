/* Timers, rejects, refusals and the rarer parameters. The clock starts at 2024.01.01T00:00:00. */
#include "tests/engines/rig.h"

#include <math.h>
#include <time.h>

#define WITH(kind) "e = create" kind "Engine(name=`w, dummyTable=ticks, outputTable=out, keyColumn=`sym, "
#define SUM "metrics=<sum(qty)>, "
#define MINUTES "windowSize=60, step=60, "
#define SERIES WITH("TimeSeries") "timeColumn=`time, "
#define DAILY WITH("DailyTimeSeries") SUM MINUTES "timeColumn=`time, "
#define SESSION WITH("SessionWindow") SUM "timeColumn=`time, sessionGap=10, "
#define BUCKET WITH("TimeBucket") SUM "timeColumn=`time, "
#define ANOMALY \
    "alerts = table(1:0, `time`sym`index`text, [DATETIME, SYMBOL, INT, SYMBOL])\n" \
    "e = createAnomalyDetectionEngine(name=`w, dummyTable=ticks, outputTable=alerts, keyColumn=`sym, " \
    "timeColumn=`time, "

static int start(void **state)
{
    *state = rig_new();
    rig_run(*state, "ticks = table(1:0, `time`sym`qty, [DATETIME, SYMBOL, INT])\n"
                    "out = table(1:0, `time`sym`total, [DATETIME, SYMBOL, LONG])");
    return 0;
}

static int stop(void **state)
{
    rig_free(*state);
    return 0;
}

static void tick(struct rig *rig, const char *clock, const char *sym, int qty)
{
    rig_run(rig, "insert into e values(2024.01.01T%s, `%s, %d)", clock, sym, qty);
}

/* Checks the rows written since the last check. */
#define assert_written(rig, rows) \
    do { \
        assert_string_equal(rig_rows(rig, "select second(time), sym, total from out"), rows); \
        rig_run(rig, "out.clear!()"); \
    } while (0)

TEST(rows_left_out_are_counted_and_kept_with_their_reason)
{
    rig_run(*state, SERIES SUM MINUTES "forceTriggerTime=0, subWindow=0s:30s)");
    tick(*state, "09:30:10", "A", 1);
    tick(*state, "09:30:09", "A", 2);
    tick(*state, "09:30:40", "B", 4);
    tick(*state, "09:30:20", "A", 8);
    rig_run(*state, "insert into e values(NULL, `A, 16)");
    assert_written(*state, "09:30:30,A,1\n");
    assert_string_equal(rig_rows(*state, "select qty, reason from w_rejects"),
                        "2,late: before the newest time of its key\n4,outside subWindow\n"
                        "8,late: its window has closed\n16,no time\n");
    assert_int_equal(rig_counts(*state, "w").rejected, 4);
    assert_int_equal(rig_counts(*state, "w").keys, 1);
}

TEST(flush_writes_the_open_windows_once)
{
    rig_run(*state, SERIES SUM "windowSize=120, step=60)");
    tick(*state, "09:30:10", "A", 1);
    assert_int_equal(rig_counts(*state, "w").open_windows, 2);
    rig_run(*state, "flushStreamEngine(e); flushStreamEngine(e)");
    tick(*state, "09:30:11", "A", 2);
    assert_written(*state, "09:31:00,A,1\n09:32:00,A,1\n");
    assert_int_equal(rig_counts(*state, "w").open_windows, 0);
    assert_int_equal(rig_counts(*state, "w").rejected, 1);
}

TEST(a_window_left_open_by_warm_up_is_written_later)
{
    rig_run(*state, SERIES SUM MINUTES
            "updateTime=0)\n"
            "warmupStreamEngine(e, table(2024.01.01T09:30:00 + 0 60 as time, `A`A as sym, 1 2 as qty))");
    assert_written(*state, "");
    tick(*state, "09:32:00", "A", 4);
    assert_written(*state, "09:32:00,A,2\n09:33:00,A,4\n");
}

TEST(an_unreported_row_is_reported_after_twice_update_time)
{
    rig_run(*state, SERIES SUM MINUTES "updateTime=5)");
    tick(*state, "09:30:00", "A", 1);
    rig_wait_ms(*state, 9999);
    tick(*state, "09:30:01", "A", 2);
    assert_written(*state, "");
    rig_wait_ms(*state, 1);
    assert_written(*state, "09:31:00,A,3\n");
    tick(*state, "09:30:02", "A", 4);
    rig_restart(*state, "w", SERIES SUM MINUTES "updateTime=5)");
    rig_wait_ms(*state, 10000);
    tick(*state, "09:31:00", "A", 8);
    assert_written(*state, "09:31:00,A,7\n");
}

TEST(system_time_closes_and_fills_windows_without_rows)
{
    rig_run(*state, WITH("TimeSeries") SUM "windowSize=1s, step=1s, useSystemTime=true, acceptedDelay=200, fill=0)");
    tick(*state, "09:30:00", "A", 1);
    rig_wait_ms(*state, 1199);
    assert_written(*state, "");
    rig_wait_ms(*state, 1);
    assert_written(*state, "00:00:01,A,1\n");
    rig_wait_ms(*state, 2000);
    assert_written(*state, "00:00:02,A,0\n00:00:03,A,0\n");
}

TEST(a_clock_that_is_set_back_loses_no_row)
{
    struct rig *rig = *state;
    rig_run(rig, WITH("TimeSeries") SUM "windowSize=1000, step=1000, useSystemTime=true)");
    tick(rig, "09:30:00", "A", 1);
    rig->now.wall -= 3600 * EDDY_NS_PER_SECOND;
    tick(rig, "09:30:00", "A", 2);
    rig_wait_ms(rig, 1000);
    assert_written(rig, "");
    rig->now.wall += 3600 * EDDY_NS_PER_SECOND;
    rig_wait_ms(rig, 5000);
    assert_written(rig, "00:00:01,A,3\n");
}

TEST(timeouts_ignore_the_wall_clock)
{
    struct rig *rig = *state;
    rig_run(rig, SESSION "forceTriggerTime=3)");
    tick(rig, "09:30:00", "A", 1);
    tick(rig, "09:30:00", "B", 2);
    rig->now.wall += EDDY_NS_PER_DAY;
    rig_wait_ms(rig, 2000);
    tick(rig, "09:30:01", "B", 4);
    rig->now.wall -= 2 * EDDY_NS_PER_DAY;
    rig_wait_ms(rig, 1000);
    assert_written(rig, "09:30:00,A,1\n");
    tick(rig, "09:30:01", "A", 8);
    rig_wait_ms(rig, 3000);
    assert_written(rig, "09:30:00,B,6\n09:30:01,A,8\n");
}

TEST(event_time_windows_ignore_the_time_zone)
{
    static const char *const zones[] = {"UTC0", "EST5EDT,M3.2.0,M11.1.0", "NPT-5:45"};
    for (size_t i = 0; i < EDDY_COUNT(zones); i++) {
        setenv("TZ", zones[i], 1);
        tzset();
        rig_run(*state, SERIES SUM
                "windowSize=1H, step=1H)\n"
                "insert into e values(2024.03.10T01:30:00 + 0 3600 7200, `A`A`A, 1 2 4); dropStreamEngine(`w)");
        assert_written(*state, "02:00:00,A,1\n03:00:00,A,2\n");
    }
}

TEST(a_session_on_system_time_ends_a_gap_after_its_last_row)
{
    rig_run(*state, WITH("SessionWindow") SUM "sessionGap=2000, useSystemTime=true, useSessionStartTime=false)");
    tick(*state, "09:30:00", "A", 1);
    rig_wait_ms(*state, 1000);
    tick(*state, "09:30:00", "A", 2);
    rig_wait_ms(*state, 1999);
    assert_written(*state, "");
    rig_wait_ms(*state, 1);
    assert_written(*state, "00:00:03,A,3\n");
}

TEST(a_live_session_is_closed_by_the_wall_clock)
{
    rig_run(*state, DAILY "sessionBegin=00:00:00, sessionEnd=00:05:00, forceTriggerSessionEndTime=2)");
    tick(*state, "00:00:10", "A", 1);
    rig_wait_ms(*state, 301999);
    assert_written(*state, "");
    rig_wait_ms(*state, 1);
    assert_written(*state, "00:01:00,A,1\n");
}

TEST(a_past_session_is_closed_only_once_its_last_window_is_reached)
{
    rig_wait_ms(*state, 86400000);
    rig_run(*state, DAILY "sessionBegin=09:30:00, sessionEnd=11:30:00, forceTriggerSessionEndTime=2)");
    tick(*state, "09:30:10", "A", 1);
    rig_wait_ms(*state, 60000);
    tick(*state, "11:29:00", "B", 2);
    rig_wait_ms(*state, 1999);
    assert_written(*state, "");
    rig_wait_ms(*state, 1);
    assert_written(*state, "09:31:00,A,1\n11:30:00,B,2\n");
}

TEST(daily_windows_on_system_time_rest_until_the_next_day_has_a_row)
{
    rig_run(*state, WITH("DailyTimeSeries") SUM "windowSize=1m, step=1m, useSystemTime=true, sessionBegin=00:00m, "
                                                "sessionEnd=00:02m, fill=0, keyPurgeDaily=false)");
    tick(*state, "09:30:00", "A", 1);
    rig_wait_ms(*state, 2 * 86400000);
    assert_written(*state, "00:01:00,A,1\n00:02:00,A,0\n");
    assert_int_equal(eddy_engine_deadline(rig_engine(*state, "w")), EDDY_NEVER);
    tick(*state, "09:30:00", "B", 2);
    rig_wait_ms(*state, 60000);
    assert_written(*state, "00:01:00,A,0\n00:01:00,B,2\n");
}

TEST(sessions_that_meet_at_midnight_are_one_also_for_times_of_day)
{
    rig_run(*state, "ticks = table(1:0, `time`sym`qty, [SECOND, SYMBOL, INT])\n"
                    "out = table(1:0, `time`sym`total, [SECOND, SYMBOL, LONG])\n" WITH("DailyTimeSeries") SUM
            "timeColumn=`time, windowSize=2H, step=2H, "
            "sessionBegin=00:00:00 09:00:00 21:00:00, sessionEnd=02:30:00 15:00:00 00:00:00)\n"
            "insert into e values(23:30:00 00:30:00 01:00:00 09:00:00, `A`A`A`A, 1 2 4 8)");
    assert_written(*state, "01:00:00,A,3\n02:30:00,A,4\n");
}

TEST(a_purge_frees_keys_and_changes_no_value)
{
    rig_run(*state, SERIES SUM MINUTES "forceTriggerTime=0, keyPurgeFreqInSec=5)");
    tick(*state, "09:30:00", "A", 1);
    rig_wait_ms(*state, 5000);
    tick(*state, "09:31:00", "B", 2);
    assert_int_equal(rig_counts(*state, "w").keys, 1);
    tick(*state, "09:30:30", "A", 4);
    tick(*state, "09:30:40", "NEW", 32);
    tick(*state, "09:31:30", "A", 8);
    tick(*state, "09:32:00", "C", 16);
    assert_written(*state, "09:31:00,A,1\n09:31:00,NEW,32\n09:32:00,B,2\n09:32:00,A,8\n");
}

TEST(memory_is_flat_over_ten_times_the_rows)
{
    rig_run(*state, "out = table(1:0, `time`sym`total`middle, [DATETIME, SYMBOL, LONG, DOUBLE])\n" SERIES
                    "metrics=(<sum(qty)>, <med(qty)>), windowSize=[600, 50], step=10, forceTriggerTime=5)\n"
                    "def feed(e, first, n){ e.append!(table(datetime(first + 1..n) as time, take(`A`B`C, n) as sym, "
                    "1..n as qty)) }\n"
                    "feed(e, 0, 6000)");
    uint64_t memory = rig_counts(*state, "w").memory;
    rig_run(*state, "feed(e, 6000, 54000)");
    assert_int_equal(rig_counts(*state, "w").rejected, 0);
    assert_in_range(rig_counts(*state, "w").memory, memory, memory + 1024);
}

TEST(aggregates_of_an_array_column_take_all_its_elements)
{
    struct rig *rig = *state;
    rig_run(rig, "ticks = table(1:0, `time`sym`qty, [DATETIME, SYMBOL, INT[]])\n"
                 "out = table(1:0, `time`sym`sum`squares`mean`most`least, [DATETIME, SYMBOL, LONG, DOUBLE, DOUBLE, "
                 "INT, INT])\n" SERIES MINUTES "metrics=<[sum(qty), sum2(qty), avg(qty), max(qty), min(qty)]>)\n"
                 "e.append!(table(take(2024.01.01T09:30:00, 4) as time, `A`A`A`B as sym,"
                 "array(INT[], 0).append!([2 1, [3, NULL, 8], [int()], [int()]]) as qty)); flushStreamEngine(e)");
    assert_string_equal(rig_rows(rig, "select sym, sum, squares, mean, most, least from out"),
                        "A,14,78,3.5,8,1\nB,,,,,\n");
}

/* Only a producer's own rows can hold one. */
TEST(an_infinity_counts_as_null)
{
    struct rig *rig = *state;
    const struct {
        int32_t time, key;
        double x;
    } rows[] = {{0, 0, 2}, {0, 0, INFINITY}, {1, 0, -INFINITY}, {1, 0, 4}, {1, 1, INFINITY}};
    rig_run(rig,
            "ticks = table(1:0, `time`sym`x, [DATETIME, INT, DOUBLE])\n"
            "out = table(1:0, `time`sym`sum`most`least`middle`n, [DATETIME, INT] join take(DOUBLE, 5))\n" SERIES MINUTES
            "metrics=<[sum(x), max(x), min(x), med(x), count(x)]>)");
    rig_feed(rig, "w", 0, rows, EDDY_COUNT(rows));
    rig_run(rig, "flushStreamEngine(e)");
    assert_string_equal(rig_rows(rig, "select sum, most, least, middle, n from out"), "6,4,2,3,2\n,,,,0\n");
}

TEST(an_array_key_gives_a_row_for_each_element)
{
    rig_run(
        *state,
        "ticks = table(1:0, `time`sym`qty, [DATETIME, INT[], INT[]])\n"
        "out = table(1:0, `time`sym`total, [DATETIME, INT, LONG])\n" SERIES SUM MINUTES "garbageSize=1)\n"
        "e.append!(table(2024.01.01T09:30:00 + 1 2 0 3 as time, array(INT[], 0).append!([1 2, 2 3, 3 4, 5 6]) as sym,"
        "array(INT[], 0).append!([10 20, 1 2, 7 8, 1 2 3]) as qty)); flushStreamEngine(e)");
    assert_written(*state, "09:31:00,1,10\n09:31:00,2,21\n09:31:00,3,2\n09:31:00,4,8\n");
    assert_string_equal(rig_rows(*state, "select sym, qty, left(reason, 4) from w_rejects"),
                        "[3],[7],late\n\"[5,6]\",\"[1,2,3]\",\"its \"\n");
}

TEST(a_window_whose_metric_fails_is_rejected_and_the_rest_go_on)
{
    rig_run(*state, "defg picky(q){ for (x in q) { if (x == 2) throw \"no twos\" }; return sum(q) }\n" SERIES MINUTES
                    "metrics=<picky(qty)>)\n"
                    "insert into e values(2024.01.01T09:30:00 + 0 60 120 180, `A`A`A`A, 1 2 4 8)");
    assert_written(*state, "09:31:00,A,1\n09:33:00,A,4\n");
    assert_contains(rig_rows(*state, "w_rejects"), "2024-01-01T09:32:00,A,,");
    assert_contains(rig_rows(*state, "w_rejects"), "no twos");
}

TEST(one_wrong_time_does_not_fill_for_ever)
{
    rig_run(*state, SERIES SUM
            "windowSize=1, step=1, fill=0)\n"
            "insert into e values(2024.01.01T09:30:00 2034.01.01T09:30:00 2024.01.01T09:30:01, `A`A`A, 1 2 4)");
    assert_written(*state, "09:30:01,A,1\n");
    assert_contains(rig_rows(*state, "w_rejects"), "so far ahead");
}

TEST(row_conditions_alone_take_rows_in_any_order)
{
    rig_run(*state, ANOMALY "metrics=<[qty<prev(qty), max(qty,5)>8]>)\n"
                            "insert into e values(2024.01.01T09:30:00 + [5, 1, NULL, 2], `A`A`A`B, 7 3 1 9)");
    assert_string_equal(rig_rows(*state, "select second(time), sym, index, text from alerts"),
                        "09:30:01,A,0,qty < prev(qty)\n09:30:02,B,1,\"max(qty, 5) > 8\"\n");
    assert_int_equal(rig_counts(*state, "w").rejected, 1);
}

TEST(a_mixed_condition_keeps_the_last_window_across_a_gap_and_a_restart)
{
#define MIXED ANOMALY MINUTES "metrics=<[qty - prev(qty) > 2 * avg(qty), count(qty) < 2]>)"
    rig_run(*state, MIXED);
    tick(*state, "09:30:00", "A", 1);
    tick(*state, "09:30:01", "A", 9);
    tick(*state, "10:00:00", "A", 19);
    rig_restart(*state, "w", MIXED);
    tick(*state, "09:59:00", "A", 99);
    tick(*state, "10:00:01", "A", 30);
    tick(*state, "10:01:00", "A", 1);
    rig_run(*state, "flushStreamEngine(e)");
    assert_string_equal(rig_rows(*state, "select second(time), index from alerts"), "10:00:01,0\n10:02:00,1\n");
}

TEST(a_bad_definition_is_refused_by_name)
{
    static const char *const cases[][2] = {
        {SERIES SUM "windowSize=10, step=4)", "windowSize must be a multiple of step"},
        {SERIES SUM "windowSize=0, step=0)", "step must be from 1"},
        {SERIES SUM "windowSize=1.5, step=1)", "windowSize must be a whole number"},
        {SERIES SUM "windowSize=1500ms, step=1)", "windowSize is not a whole number of the unit"},
        {SERIES SUM MINUTES "updateTime=7)", "step must be a multiple of updateTime"},
        {SERIES SUM MINUTES "updateTime=1, acceptedDelay=1)", "acceptedDelay cannot be used with updateTime"},
        {SERIES SUM MINUTES "forceTriggerTime=1, acceptedDelay=1)",
         "acceptedDelay cannot be used with forceTriggerTime"},
        {SERIES SUM MINUTES "useSystemTime=true, updateTime=1)", "updateTime cannot be used with useSystemTime"},
        {SERIES SUM MINUTES "useSystemTime=true, forceTriggerTime=1)",
         "forceTriggerTime cannot be used with useSystemTime"},
        {SERIES SUM MINUTES "useSystemTime=true, subWindow=0:1)", "subWindow cannot be used with useSystemTime"},
        {SERIES SUM MINUTES "useSystemTime=true, acceptedDelay=61)", "acceptedDelay cannot be above windowSize"},
        {SERIES SUM MINUTES "subWindow=0:61)", "subWindow must rise"},
        {SERIES SUM MINUTES "subWindow=0:10, updateTime=1)", "subWindow cannot be used with updateTime"},
        {SERIES SUM "windowSize=6, step=3, subWindow=0:1)", "subWindow cannot be used with a windowSize"},
        {SERIES SUM "windowSize=6 9, step=3, useWindowStartTime=true)", "useWindowStartTime cannot"},
        {SERIES SUM "windowSize=6 9, step=3)", "metrics must have one element for each"},
        {SERIES SUM MINUTES "keyPurgeFreqInSec=1)", "keyPurgeFreqInSec needs forceTriggerTime"},
        {SERIES SUM MINUTES "keyPurgeFreqInSec=1, forceTriggerTime=1, fill=0)",
         "keyPurgeFreqInSec cannot be used with fill"},
        {SERIES SUM MINUTES "fill=[\"none\"])", "fill must be"},
        {SERIES SUM MINUTES "fill=0 0)", "fill has 2 rules for 1 metrics"},
        {SERIES SUM MINUTES "closed=`both)", "closed"},
        {SERIES MINUTES "metrics=<qty>)", "'qty' is used outside an aggregate"},
        {SERIES MINUTES "metrics=<sum(max(qty))>)", "sum"},
        {SERIES MINUTES "metrics=<[sum(qty), max(qty)]>)", "outputTable has 3 columns, but the engine writes 4"},
        {WITH("TimeSeries") SUM MINUTES "fill=0)", "timeColumn is required"},
        {WITH("TimeSeries") SUM MINUTES "timeColumn=`qty)", "timeColumn must be a date or time"},
        {DAILY "sessionBegin=09:30:00 13:00:00, sessionEnd=11:30:00)", "sessionEnd must have as many"},
        {DAILY "sessionBegin=09:30:00 10:00:00, sessionEnd=11:30:00 15:00:00)", "span at most 24 hours"},
        {DAILY "sessionBegin=09:30:00.500, sessionEnd=11:30:00.000)", "sessionBegin is finer"},
        {DAILY "sessionBegin=09:30:00, sessionEnd=11:30:00, mergeSession=[true])", "mergeSession must"},
        {DAILY "sessionBegin=09:30:00, mergeLastWindow=true, subWindow=0:1)", "mergeLastWindow cannot"},
        {BUCKET "timeCutPoints=09:35m 09:30m)", "timeCutPoints must rise"},
        {BUCKET "timeCutPoints=[09:30m, 00m])", "timeCutPoints"},
        {BUCKET "timeCutPoints=09:30m 09:35m, keyPurgeFreqInSec=1, fill=0)", "keyPurgeFreqInSec cannot"},
        {SESSION "updateTime=1, useSessionStartTime=false)", "updateTime cannot be used with useSessionStartTime"},
        {ANOMALY "metrics=<qty > avg(qty)>)", "windowSize and step are required"},
        {ANOMALY "metrics=<qty > next(qty)>)", "cannot call next"},
        {ANOMALY MINUTES "metrics=<qty > prev(avg(qty))>)", "aggregate inside the state function prev"},
        {ANOMALY MINUTES "metrics=<avg(prise) > qty>)", "prise"},
        {ANOMALY "metrics=<qty + 1>)", "must be conditions"},
        {ANOMALY "metrics=<qty > 1>, anomalyDescription=`a`b)", "anomalyDescription must have"},
    };
    for (size_t i = 0; i < EDDY_COUNT(cases); i++)
        assert_contains(rig_refusal(*state, cases[i][0]), cases[i][1]);
}

#define RULE(name) cmocka_unit_test_setup_teardown(name, start, stop)

int main(void)
{
    setenv("EDDY_EXECUTOR", "interpreted", 1); /* the script tests compile too */
    const struct CMUnitTest tests[] = {
        RULE(rows_left_out_are_counted_and_kept_with_their_reason),
        RULE(flush_writes_the_open_windows_once),
        RULE(a_window_left_open_by_warm_up_is_written_later),
        RULE(an_unreported_row_is_reported_after_twice_update_time),
        RULE(system_time_closes_and_fills_windows_without_rows),
        RULE(a_clock_that_is_set_back_loses_no_row),
        RULE(timeouts_ignore_the_wall_clock),
        RULE(event_time_windows_ignore_the_time_zone),
        RULE(a_session_on_system_time_ends_a_gap_after_its_last_row),
        RULE(a_live_session_is_closed_by_the_wall_clock),
        RULE(a_past_session_is_closed_only_once_its_last_window_is_reached),
        RULE(daily_windows_on_system_time_rest_until_the_next_day_has_a_row),
        RULE(sessions_that_meet_at_midnight_are_one_also_for_times_of_day),
        RULE(a_purge_frees_keys_and_changes_no_value),
        RULE(memory_is_flat_over_ten_times_the_rows),
        RULE(aggregates_of_an_array_column_take_all_its_elements),
        RULE(an_infinity_counts_as_null),
        RULE(an_array_key_gives_a_row_for_each_element),
        RULE(a_window_whose_metric_fails_is_rejected_and_the_rest_go_on),
        RULE(one_wrong_time_does_not_fill_for_ever),
        RULE(row_conditions_alone_take_rows_in_any_order),
        RULE(a_mixed_condition_keeps_the_last_window_across_a_gap_and_a_restart),
        RULE(a_bad_definition_is_refused_by_name),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
