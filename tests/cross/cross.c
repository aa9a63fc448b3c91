/* The cross-sectional engine's timers, refusals, rejects and snapshots. */
#include "tests/engines/rig.h"

#define BY_DATA "useSystemTime=false, timeColumn=`ts, "

static struct rig *rig;

static int start(void **state)
{
    (void)state;
    rig = rig_new();
    rig_run(rig, "ticks = table(1:0, `ts`sym`grp`x, [SECOND, SYMBOL, STRING, DOUBLE])\n"
                 "out = table(1:0, `ts`v, [SECOND, DOUBLE])");
    return 0;
}

static int finish(void **state)
{
    (void)state;
    rig_free(rig);
    return 0;
}

static void create(const char *metrics, const char *options)
{
    rig_run(rig, "e = createCrossSectionalEngine(`e, %s, ticks, out, `sym, %s)", metrics, options);
}

static void insert(int second, const char *key, double x)
{
    rig_run(rig, "insert into e values(second(%d), `%s, `g, %.17g)", second, key, x);
}

TEST(interval_fires_on_its_grid_and_only_after_rows)
{
    rig_run(rig, "out = table(1:0, `ts`v, [TIME, DOUBLE])");
    create("<sum(x)>", "`interval, 100");
    rig_wait_ms(rig, 250);
    insert(0, "a", 1);
    rig_wait_ms(rig, 49);
    insert(0, "b", 2);
    assert_string_equal(rig_rows(rig, "out"), "");
    rig_wait_ms(rig, 1);
    rig_wait_ms(rig, 1000);
    assert_string_equal(rig_rows(rig, "out"), "00:00:00.300,3\n");
    assert_int_equal(eddy_engine_deadline(rig_engine(rig, "e")), EDDY_NEVER);
}

TEST(a_timed_grace_counts_from_the_first_held_row)
{
    create("<sum(x)>", BY_DATA "triggeringPattern=`keyCount, triggeringInterval=(3, 2s)");
    insert(1, "a", 1);
    insert(2, "a", 10);
    rig_wait_ms(rig, 1500);
    insert(3, "a", 100); /* ends the first wait, and begins another */
    insert(2, "b", 20);
    rig_wait_ms(rig, 1999);
    assert_string_equal(rig_rows(rig, "out"), "00:00:01,1\n");
    rig_wait_ms(rig, 1);
    assert_string_equal(rig_rows(rig, "out"), "00:00:01,1\n00:00:02,30\n");
}

TEST(flush_calculates_what_is_waiting_once)
{
    create("<sum(x)>", BY_DATA "triggeringPattern=`keyCount, triggeringInterval=(3, 2)");
    insert(1, "a", 1);
    insert(2, "b", 2);
    assert_int_equal(rig_counts(rig, "e").open_windows, 2);
    assert_string_equal(rig_rows(rig, "flushStreamEngine(e); flushStreamEngine(e); out"), "00:00:01,1\n00:00:02,3\n");
    assert_int_equal(rig_counts(rig, "e").open_windows, 0);
}

TEST(a_window_that_ends_at_midnight_is_labelled_midnight)
{
    create("<sum(x)>", BY_DATA "triggeringPattern=`dataInterval, triggeringInterval=1m");
    insert(86399, "a", 1);
    assert_string_equal(rig_rows(rig, "flushStreamEngine(e); out"), "00:00:00,1\n");
}

TEST(late_rows_and_rows_without_time_are_rejected)
{
    create("<sum(x)>", BY_DATA "triggeringPattern=`keyCount, triggeringInterval=1");
    insert(5, "a", 1);
    insert(4, "b", 2);
    rig_run(rig, "insert into e values(second(), `c, `g, 3.0)");
    assert_string_equal(rig_rows(rig, "select sym, reason from e_rejects"), "b,late\nc,no time\n");
    assert_string_equal(rig_rows(rig, "select sym from e"), "a\n");
}

TEST(a_replaced_spike_leaves_no_trace)
{
    create("<sum(x)>", BY_DATA "triggeringPattern=`perRow");
    rig_run(rig, "e.append!(table(take(00:00:00, 99) as ts, string(1..99) as sym, `g as grp, 0.25 as x))");
    insert(1, "7", 1e300);
    insert(2, "7", 0.5);
    assert_string_equal(rig_rows(rig, "select v from out where ts = 00:00:02"), "25\n");
}

TEST(the_evaluator_runs_what_no_kernel_can_with_the_variables_of_creation)
{
    rig_run(rig, "def spread(v, k){ s = sort(v); return k * (s - s[0]), size(s) }\n"
                 "k = 10; out = table(1:0, `ts`a`n`top, [SECOND, INT, INT, DOUBLE])");
    create("<[spread(x, k), max(x)]>", BY_DATA "triggeringPattern=`perBatch");
    rig_run(rig, "k = 0; insert into e values(00:00:01 00:00:02, `a`b, `g`g, 5.0 3.0)");
    assert_string_equal(rig_rows(rig, "out"), "00:00:02,0,2,5\n00:00:02,20,2,5\n");
}

TEST(a_failed_metric_is_rejected_and_the_engine_goes_on)
{
    rig_run(rig, "defg checked(v){ if (min(v) < 0) throw \"negative\"\n return sum(v) }");
    create("<checked(x)>", BY_DATA "triggeringPattern=`perRow");
    insert(1, "a", -1);
    insert(2, "a", 4);
    assert_string_equal(rig_rows(rig, "out"), "00:00:02,4\n");
    assert_contains(rig_rows(rig, "select x, reason from e_rejects"), "negative");
    assert_int_equal(rig_counts(rig, "e").failed, 1);
}

TEST(a_faulty_user_function_is_refused_at_creation_unless_it_may_act_or_branch)
{
    rig_run(rig, "def lowest(v){ return sort(v)[0] }\n"
                 "def wrong(v, text){ low = lowest(v); return low * sort(text)[0] }\n"
                 "def wary(v){ if (lowest(v) < 10) throw \"too low\"\n return lowest(v) }");
    assert_contains(rig_refusal(rig, "createCrossSectionalEngine(`e, <wrong(x, grp)>, ticks, out, `sym)"), "mul");
    const char *const accepted[] = {"<lowest(x)>", "<wary(x)>"};
    for (size_t i = 0; i < EDDY_COUNT(accepted); i++) {
        create(accepted[i], BY_DATA "triggeringPattern=`perRow");
        insert(1, "a", 12);
        rig_run(rig, "dropStreamEngine(e)");
    }
    assert_string_equal(rig_rows(rig, "select v from out"), "12\n12\n");
}

TEST(elapsed_columns_follow_the_metrics)
{
    rig_run(rig, "out = table(1:0, `ts`v`us`n, [TIMESTAMP, DOUBLE, LONG, INT])");
    create("<avg(x)>", "outputElapsedMicroseconds=true");
    rig_run(rig, "insert into e values(00:00:01 00:00:02, `a`b, `g`g, 5.0 3.0)");
    assert_string_equal(rig_rows(rig, "select ts, v, n from out where us >= 0"), "2024-01-01T00:00:00.000,4,2\n");
}

TEST(bad_parameters_are_refused_by_name)
{
    static const char *const refusals[][2] = {
        {"<sum(x)>, ticks, out, `sym, `keyCount", "timeColumn"},
        {"<sum(x)>, ticks, out, `sym, `dataInterval, timeColumn=`ts", "useSystemTime"},
        {"<sum(x)>, ticks, out, `sym, useSystemTime=false", "timeColumn"},
        {"<sum(x)>, ticks, out, `sym, timeColumn=`x", "temporal"},
        {"<sum(x)>, ticks, out, `sym, `sometimes", "triggeringPattern"},
        {"<sum(x)>, ticks, out, `sym, `interval, 0", "triggeringInterval"},
        {"<sum(x)>, ticks, out, `sym, `keyCount, (2, 2), false, `ts", "triggeringInterval"},
        {"<sum(x)>, ticks, out, `sym, lastBatchOnly=true", "lastBatchOnly"},
        {"<sum(x)>, ticks, out, `sym, keyFilter=<x>", "keyFilter"},
        {"<sum(x)>, ticks, out, `sym, contextByColumn=`grp", "outputTable"},
        {"dummyTable=ticks, keyColumn=`sym, contextByColumn=`grp", "contextByColumn"},
        {"<sum(x)>, ticks, , `sym", "outputTable"},
        {"<[sum(x), sort(x)]>, ticks, out, `sym", "outputTable"},
        {"<sum(price)>, ticks, out, `sym", "price"},
        {"<x - sort(price)>, ticks, out, `sym", "price"},
        {"<avg(x) + nothing(x)>, ticks, out, `sym", "nothing"},
        {"<sum(grp)>, ticks, out, `sym", "sum"},
        {"<rank(x, tiesMethod=`best)>, ticks, out, `sym", "tiesMethod"},
        {"<first(grp)>, ticks, out, `sym", "'v'"},
    };
    for (size_t i = 0; i < EDDY_COUNT(refusals); i++) {
        char script[256];
        snprintf(script, sizeof script, "createCrossSectionalEngine(`e, %s)", refusals[i][0]);
        const char *message = rig_refusal(rig, script);
        assert_contains(message, refusals[i][1]);
    }
}

/* The output of the same random rows, with or without a restart after each batch. */
static char *run_random_rows(const char *options, bool restarts)
{
    char *script = eddy_format("e = createCrossSectionalEngine(`e, <[sym, rank(x), x - avg(x)]>, ticks, out, `sym, "
                               "contextByColumn=`grp, " BY_DATA "%s)",
                               options);
    rig_run(rig, "out = table(1:0, `ts`grp`sym`r`d, [SECOND, STRING, SYMBOL, INT, DOUBLE])\n%s", script);
    uint64_t seed = 1;
    for (unsigned batch = 0; batch < 40; batch++) {
        rig_run(rig, "insert into e values(second(%u), `k%u, `g%u, %u / 7.0)", batch / 4 + (unsigned)draw(&seed, 2),
                (unsigned)draw(&seed, 12), (unsigned)draw(&seed, 3), (unsigned)draw(&seed, 9));
        if (restarts)
            rig_restart(rig, "e", script);
    }
    free(script);
    return eddy_format("%s", rig_rows(rig, "dropStreamEngine(`e); out"));
}

TEST(a_restart_from_a_snapshot_changes_nothing)
{
    static const char *const options[] = {
        "triggeringPattern=`perRow",
        "triggeringPattern=`dataInterval, triggeringInterval=2, updatedContextGroupsOnly=true",
        "triggeringPattern=`keyCount, triggeringInterval=(4, 2), lastBatchOnly=true"};
    for (size_t i = 0; i < EDDY_COUNT(options); i++) {
        char *steady = run_random_rows(options[i], false), *restarted = run_random_rows(options[i], true);
        assert_true(strlen(steady) > 200);
        assert_string_equal(restarted, steady);
        free(steady);
        free(restarted);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(interval_fires_on_its_grid_and_only_after_rows, start, finish),
        cmocka_unit_test_setup_teardown(a_timed_grace_counts_from_the_first_held_row, start, finish),
        cmocka_unit_test_setup_teardown(flush_calculates_what_is_waiting_once, start, finish),
        cmocka_unit_test_setup_teardown(a_window_that_ends_at_midnight_is_labelled_midnight, start, finish),
        cmocka_unit_test_setup_teardown(late_rows_and_rows_without_time_are_rejected, start, finish),
        cmocka_unit_test_setup_teardown(a_replaced_spike_leaves_no_trace, start, finish),
        cmocka_unit_test_setup_teardown(the_evaluator_runs_what_no_kernel_can_with_the_variables_of_creation, start,
                                        finish),
        cmocka_unit_test_setup_teardown(a_failed_metric_is_rejected_and_the_engine_goes_on, start, finish),
        cmocka_unit_test_setup_teardown(a_faulty_user_function_is_refused_at_creation_unless_it_may_act_or_branch,
                                        start, finish),
        cmocka_unit_test_setup_teardown(elapsed_columns_follow_the_metrics, start, finish),
        cmocka_unit_test_setup_teardown(bad_parameters_are_refused_by_name, start, finish),
        cmocka_unit_test_setup_teardown(a_restart_from_a_snapshot_changes_nothing, start, finish),
    };
    setenv("EDDY_EXECUTOR", "interpreted", 1); /* the model test runs both */
    return cmocka_run_group_tests(tests, NULL, NULL);
}
