#include "tests/engines/rig.h"

#include "base/mixed.h"

#define TICKS "ticks = table(1:0, `time`sym`id`qty, [TIMESTAMP, SYMBOL, INT, INT])\n"
#define RESULT(name) name " = table(1:0, `time`sym`id`qty, [TIMESTAMP, SYMBOL, INT, INT])\n"

static int open_rig(void **state)
{
    struct rig *rig = *state = rig_new();
    rig_run(rig, TICKS RESULT("a") RESULT("b")
                     RESULT("c") "setRandomSeed(5)\n"
                                 "rows = table(2024.01.01T09:00:00.000 + (0..999) * 200000 as time, "
                                 "symbol(rand(`A`B`C`D`E``G, 1000)) as sym,\n"
                                 "    rand([-7, -1, 0, 1, 2, 3, 5, NULL], 1000) as id, 1..1000 as qty)\n"
                                 "def feed(mutable engine, rows) {\n"
                                 "    done = 0\n"
                                 "    do {\n"
                                 "        upto = done + rand([1, 2, 30, 400], 1)[0]\n"
                                 "        engine.append!(select * from rows where qty > done, qty <= upto)\n"
                                 "        done = upto\n"
                                 "    } while (done < size(rows))\n"
                                 "}\n");
    return 0;
}

static int close_rig(void **state)
{
    rig_free(*state);
    return 0;
}

/* Two queries give the same rows, and some. */
static void assert_same_rows(struct rig *rig, const char *got, const char *expected)
{
    char *wanted = eddy_format("%s", rig_rows(rig, expected));
    assert_true(wanted[0]);
    assert_string_equal(rig_rows(rig, got), wanted);
    free(wanted);
}

#define RULE_ENGINE(policy) \
    "book = dict([1, 2, NULL], [[<qty > 500>], [<qty % 2 == 0>, <sym != `A>, <qty < 900>], [<id > 0 && bool()>]])\n" \
    "e = createRuleEngine(`e, book, ticks, `qty, out, '" policy "', `id"

TEST(each_row_gets_the_first_false_rule_of_its_set_under_any_batching)
{
    rig_run(*state, "%s", "out = table(1:0, `qty`verdict, [INT, INT])\n" RULE_ENGINE("shortcut") ")\nfeed(e, rows)");
    assert_same_rows(*state, "out",
                     "select qty, iif(id == 1, iif(qty > 500, NULL, 0), iif(id == 2, iif(qty % 2 != 0, 0,"
                     "iif(sym == `A, 1, iif(qty >= 900, 2, NULL))), NULL)) as v from rows");
}

TEST(more_rule_sets_than_are_compiled_give_the_same_verdicts)
{
    rig_run(*state, "out = table(1:0, `qty`verdict, [INT, BOOL[]])\n"
                    "e = createRuleEngine(`e, dict([int()], [[<false>]]), ticks, `qty, out, 'all', `qty)\n"
                    "for (k in 1..40) updateRule(`e, k, [<id > 0>, <id > 2>])\n"
                    "feed(e, rows)");
    assert_same_rows(*state, "select verdict[0] as p, verdict[1] as q from out",
                     "select qty <= 40 && id > 0 as p, iif(qty <= 40, id > 2, NULL) as q from rows");
}

TEST(a_refused_update_and_deleting_the_default_change_nothing)
{
    rig_run(*state, "%s", "out = table(1:0, `qty`verdict, [INT, INT])\n" RULE_ENGINE("shortcut") ")");
    assert_contains(rig_refusal(*state, "updateRule(`e, 1, [<qty < 0>, <qty + 1>])"), "<qty + 1> gives INT");
    assert_contains(rig_refusal(*state, "updateRule(`e, `one, [<qty < 0>])"), "key must give INT keys");
    assert_string_equal(rig_rows(*state, "table([deleteRule(`e, NULL), deleteRule(`e, 9), deleteRule(`e, 2)] as gone)"),
                        "false\nfalse\ntrue\n");
    assert_string_equal(rig_rows(*state, "insert into e values(take(timestamp(0), 2), `A`A, 1 2, 501 501)\nout"),
                        "501,\n501,\n");
}

TEST(changed_rules_and_their_variables_come_back_from_a_snapshot)
{
    const char *create = RULE_ENGINE("all") ")",
               *probe =
                   "out.clear!()\n"
                   "insert into e values(take(timestamp(0), 4), `A`B`A`B, 1 2 3 3, 7 7 7 30)\nselect verdict from out";
    const char *verdicts = "\"[false,true,true]\"\n[null]\n\"[true,true]\"\n\"[false,false]\"\n";
    rig_run(*state,
            "out = table(1:0, `qty`verdict, [INT, BOOL[]])\n%s\n"
            "def odd(x): x %% 2 == 1\n"
            "def limit(key, most) { updateRule(`e, key, <qty between 0:most>, true) }\n"
            "def allow(key, names, caps, test) { updateRule(`e, key, <sym in names && qty < caps[sym] && test(qty)>, "
            "true) }\n"
            "for (key in 1 3) { limit(key, 10); allow(key, symbol(`A`B), dict(`A`B, 7.5 99), odd) }\n"
            "deleteRule(`e, 2)",
            create);
    assert_string_equal(rig_rows(*state, probe), verdicts);
    rig_restart(*state, "e", create);
    rig_restart(*state, "e", create);
    assert_string_equal(rig_rows(*state, probe), verdicts);
}

TEST(a_rule_that_a_snapshot_cannot_hold_gives_no_verdict_after_it)
{
    rig_run(
        *state, "%s",
        "out = table(1:0, `qty`verdict, [INT, INT])\n" RULE_ENGINE("shortcut") ")\n"
                                                                               "updateRule(`e, 1, <qty < size(rows)>)");
    rig_restart(*state, "e", RULE_ENGINE("shortcut") ")");
    assert_contains(rig_refusal(*state, "e.append!(rows)"), "cannot restore its changed rules: a snapshot cannot hold");
}

TEST(a_callback_sees_its_row_written_and_a_failure_costs_no_other_row)
{
    rig_run(*state, "%s",
            "share table(1:0, `qty`verdict, [INT, INT]) as out\nshare table(1:0, `qty`written, [INT, INT]) as seen\n"
            "def note(row) { if (row.qty[0] == 2) throw 'no twos'\n insert into seen values(row.qty[0], size(out)) "
            "}\n" RULE_ENGINE("shortcut") ", note)");
    assert_contains(rig_refusal(*state, "e.append!(select top 3 * from rows)"), "no twos");
    assert_string_equal(rig_rows(*state, "seen"), "1,3\n3,3\n");
}

TEST(a_row_on_which_a_rule_fails_is_rejected)
{
    rig_run(
        *state,
        "def sound(q) { if (q == 2) throw 'no twos'\n return q > 1 }\n"
        "out = table(1:0, `qty`verdict, [INT, INT])\n"
        "createRuleEngine(`e, dict([int()], [[<sound(qty)>]]), ticks, `qty, out).append!(select top 3 * from rows)");
    assert_string_equal(rig_rows(*state, "out"), "1,0\n3,\n");
    assert_string_equal(rig_rows(*state, "select qty from e_rejects"), "2\n");
}

TEST(filters_give_what_where_gives_under_any_batching)
{
    rig_run(*state, "feed(streamFilter(`e, ticks, [\n"
                    "    dict(`handler`condition, (a, `A`G)),\n"
                    "    dict(`handler`timeRange`condition, (b, (09:00m:10:00m, 23:00:00:23:59:59), <id < 2>)),\n"
                    "    dict(`handler`timeRange, (append!{c}, 2024.01.02:2024.01.03))], conditionColumn=`sym), rows)");
    assert_same_rows(*state, "a", "select * from rows where sym in `A`G");
    assert_same_rows(*state, "b",
                     "select * from rows where id < 2, between(time(time), 09:00:00.000:10:00:00.000) or time(time) >= "
                     "23:00:00.000");
    assert_same_rows(*state, "c", "select * from rows where time >= 2024.01.02, time <= 2024.01.03");
}

TEST(handlers_of_one_table_write_in_the_order_of_the_filters_and_survive_a_failing_one)
{
    rig_run(*state, "def refuse(rows) { throw 'closed' }\n"
                    "e = streamFilter(`e, ticks, [dict(`handler`condition, (a, <qty > 2>)), dict(`handler`condition, "
                    "(refuse, <true>)),\n"
                    "    dict(`handler`condition, (a, <qty < 2>))])");
    assert_contains(rig_refusal(*state, "e.append!(select top 4 * from rows)"), "closed");
    assert_string_equal(rig_rows(*state, "select qty from a"), "3\n4\n1\n");
}

TEST(a_mixed_stream_is_decoded_in_order_and_a_row_that_does_not_fit_is_rejected)
{
    struct rig *rig = *state;
    rig_run(rig, "share table(1:0, `side`n, [STRING, LONG]) as calls\n"
                 "def note(side, rows) { insert into calls values(side, sum(rows.n)) }\n"
                 "source = table(1:0, [`n], [LONG])\n"
                 "streamFilter(`e, table(1:0, `time`source`body, [TIMESTAMP, STRING, BLOB]),\n"
                 "    [dict(`condition`handler, (`p, note{`p})), dict(`condition`handler, (`q, note{`q}))],\n"
                 "    dict(`p`q, [source, source]))");
    struct eddy_value *source EDDY_HELD = rig_value(rig, "source");
    struct eddy_mixed mixed;
    assert_int_equal(eddy_mixed_init(&mixed, eddy_table_schema(source), eddy_process_symbols(), &rig->err), 0);
    struct {
        int64_t time;
        eddy_span source, body;
    } rows[6];
    char bodies[6][32];
    for (int64_t i = 0; i < 6; i++) {
        int64_t n = 1 << i;
        eddy_mixed_encode(&mixed, &n, bodies[i]);
        rows[i] = (__typeof__(rows[0])){i, {&"qqpzqp"[i], 1}, {bodies[i], eddy_mixed_size(&mixed, &n) - (i == 5)}};
    }
    eddy_mixed_free(&mixed);
    rig_feed(rig, "e", 0, rows, 6);
    assert_string_equal(rig_rows(rig, "calls"), "q,3\np,4\nq,16\n");
    assert_int_equal(rig_counts(rig, "e").rejected, 1);
}

TEST(integers_go_to_their_remainder_in_each_group_of_outputs)
{
    rig_run(*state, "feed(createStreamDispatchEngine(`e, ticks, `id, [[a, b], [c]]), rows)");
    assert_same_rows(*state, "a", "select * from rows where id % 2 != 1");
    assert_same_rows(*state, "b", "select * from rows where id % 2 == 1");
    assert_same_rows(*state, "c", "rows");
}

TEST(a_hashed_key_keeps_its_output_as_a_symbol_or_a_string)
{
    rig_run(*state,
            "feed(createStreamDispatchEngine(`e, ticks, `sym, [a, b], 'saltedHash'), rows)\ndropStreamEngine(`e)\n"
            "strings = table(1:0, `time`sym`id`qty, [TIMESTAMP, STRING, INT, INT])\n"
            "feed(createStreamDispatchEngine(`e, strings, `sym, [c, ticks], 'saltedHash'), rows)");
    assert_same_rows(*state, "a", "c");
    assert_same_rows(*state, "b", "select * from rows where not(sym in a.sym)");
}

TEST(uniform_keys_keep_their_outputs_across_a_snapshot)
{
    const char *create = "e = createStreamDispatchEngine(`e, ticks, `sym, [a, b], 'uniform')";
    rig_run(*state, "%s\ninsert into e values(take(timestamp(0), 3), `Z`Y`X, 1 2 3, 1 2 3)", create);
    rig_restart(*state, "e", create);
    rig_run(*state, "insert into e values(take(timestamp(0), 3), `W`Y`Z, 4 5 6, 4 5 6)");
    assert_string_equal(rig_rows(*state, "select sym from b"), "Y\nW\nY\n");
}

TEST(elapsed_time_adds_two_columns)
{
    rig_run(
        *state,
        "out = table(1:0, `time`sym`id`qty`us`at, [TIMESTAMP, SYMBOL, INT, INT, LONG, NANOTIMESTAMP])\n"
        "createStreamDispatchEngine(`e, ticks, `id, out, outputElapsedTime=true).append!(select top 1 * from rows)");
    assert_string_equal(rig_rows(*state, "select qty, us >= 0 as timed, date(at) from out"), "1,true,2024-01-01\n");
}

TEST(a_bad_parameter_is_refused_by_name)
{
    static const char *const cases[][2] = {
        {"createRuleEngine(`e, dict([1], [[<qty > 1>]]), ticks, `qty, a)", "ruleSets needs a default set"},
        {"createRuleEngine(`e, dict([int()], [[<qty > 1>]]), ticks, `qty, a)", "outputTable has 4 columns"},
        {"createRuleEngine(`e, dict([int()], [[<prev(qty) > 1>]]), ticks, `qty, a)", "prev"},
        {"createRuleEngine(`e, dict([int()], [[1]]), ticks, `qty, a)", "ruleSets must hold conditions"},
        {"createRuleEngine(`e, 1, ticks, `qty, a, ruleSetColumn=`time)", "ruleSetColumn must name one column"},
        {"streamFilter(`e, ticks, dict(`handler`timerange, (a, 1:2)))", "has the key 'timerange'"},
        {"streamFilter(`e, ticks, dict(`handler`timeRange, (a, 1:2)))", "timeRange of INT"},
        {"streamFilter(`e, ticks, dict(`handler`timeRange, (a, 23:00m:01:00m)))", "ends before it begins"},
        {"streamFilter(`e, ticks, dict(`handler`condition, (1, <true>)))", "as each handler"},
        {"streamFilter(`e, ticks, dict(`handler`condition, (a, `p)), dict([`p], [a]))", "dummyTable must begin with"},
        {"streamFilter(`e, ticks, dict(`handler`condition, (a, `p)), conditionColumn=`id)", "conditionColumn"},
        {"createStreamDispatchEngine(`e, ticks, `id, [a, b], 'uniform', true)", "hashByBatch needs"},
        {"createStreamDispatchEngine(`e, ticks, `id, [a, 1])", "outputTable must hold tables"},
        {"createStreamDispatchEngine(`e, ticks, `id, [a, table(1 2 as x)])", "an output of 1 columns"},
        {"streamEngineParser(`e, <rowRank(qtty)>, ticks, a, `sym, `time)", "qtty"},
        {"streamEngineParser(`e, <rowRank(prev(qty))>, ticks, a, `sym, `time, triggeringPattern='keyCount', "
         "keepOrder=false)",
         "keepOrder"},
        {"streamEngineParser(`e, <[rolling(sum, qty, 4, 4), rolling(sum, qty, 6, 6)]>, ticks, a, `sym, `time)",
         "one step, not 4 and 6"},
        {"streamEngineParser(`e, <rolling(sum, qty, 4, 2) - rolling(sum, qty, 8, 4)>, ticks, a, `sym, `time)",
         "one step"},
        {"streamEngineParser(`e, <cumsum(rolling(sum, qty, 4, 2) + rolling(sum, qty, 4, 4))>, ticks, a, `sym, `time)",
         "one step"},
        {"streamEngineParser(`e, <rowRank(qty)>, ticks, a, `sym, `time, filter=<qty > 1>)",
         "filter needs a reactive stage"},
        {"def twice(x): x + x\ndef many(x) { for (i in 0:40) x = twice(x)\n return x }\n"
         "streamEngineParser(`e, <many(qty)>, ticks, a, `sym)",
         "100000 terms"},
        {"streamEngineParser(`e, <[sym, id, prev(rolling(sum, qty, 3, 2))]>, ticks, table(1:0, `s`t`i`q, [SYMBOL, "
         "SYMBOL, INT, INT]), `sym, `time)",
         "stage e0"},
    };
    struct rig *rig = *state;
    for (size_t i = 0; i < EDDY_COUNT(cases); i++) {
        assert_contains(rig_refusal(rig, cases[i][0]), cases[i][1]);
        struct eddy_value *engines EDDY_HELD = eddy_engines_list(rig->engines);
        assert_int_equal(engines->count, 0);
    }
}

/* Twelve minutes of four symbols, each in one of two sectors. */
#define PANEL \
    "panel = table(09:30m + (0..47) / 4 as time, symbol(take(`A`B`C`D, 48)) as sym, take(1 1 2 2, 48) as sector,\n" \
    "    10.0 + rand(50, 48) as close, rand(9, 48) as vol)\n"
#define BY_COUNT "keyColumn=`sym, timeColumn=`time, triggeringPattern='keyCount', triggeringInterval=4"

TEST(a_parsed_chain_equals_its_stages_in_sql)
{
    rig_run(*state, PANEL
            "def both(x, n) { return mavg(x, n), mmax(x, n) }\n"
            "def alpha(close, vol, lag=1) {\n"
            "    mean, peak = both(close, 3)\n"
            "    for (k in 0:2) mean = mean + k\n"
            "    if (lag > 0) { peak = move(peak, lag) } else { throw 'no lag' }\n"
            "    return msum(rowRank(rowRank(X=mean, percent=true) * vol) - rowAvg(peak), 2)\n"
            "}\n"
            "out = table(1:0, `sym`time`alpha, [SYMBOL, MINUTE, DOUBLE])\nscale = 3\n"
            "streamEngineParser(`p, <[time, scale * alpha(close, vol)]>, panel, out, " BY_COUNT ").append!(panel)\n"
            "s = select time, sym, vol, mavg(close, 3) + 0 + 1 as m, prev(mmax(close, 3)) as peak from panel context "
            "by sym\n"
            "s = select time, sym, rank(rank(m, percent=true) * vol) - avg(peak) as r from s context by time");
    assert_same_rows(*state, "select * from out order by sym, time",
                     "select sym, time, 3 * msum(r, 2) as alpha from s context by sym");
    assert_int_equal(rig_counts(*state, "p3").rows_out, 48);
}

TEST(context_and_filter_may_name_input_columns_or_results)
{
    const char *contexts[] = {"sector", "col_1_"};
    rig_run(*state, PANEL "least = 09:40m\ns = select time, sym, sector, cumsum(vol) as v from panel context by sym");
    for (size_t i = 0; i < EDDY_COUNT(contexts); i++) {
        rig_run(*state,
                "out = table(1:0, `time`group`sym`gap`sector, [MINUTE, INT, SYMBOL, DOUBLE, INT])\n"
                "streamEngineParser(`p%zu_, <[sym, byRow(demean, cumsum(vol)), sector]>, panel, out, " BY_COUNT
                ", contextByColumn=`%s, filter=<time >= least>).append!(panel)",
                i, contexts[i]);
        assert_same_rows(*state, "select time, sym, gap from out order by time, sym",
                         "select time, sym, demean(v) as gap from s where time >= least context by time, sector");
    }
}

TEST(rolling_makes_a_time_series_stage)
{
    rig_run(*state, PANEL "out = table(1:0, `sym`time`a`b, [SYMBOL, MINUTE, DOUBLE, DOUBLE])\n"
                          "streamEngineParser(`p, <[time, deltas(rolling(wsum, [close, vol], 3, 3)), rolling(max, "
                          "abs(close), 6, 3, 'ffill')]>,\n"
                          "    panel, out, `sym, `time).append!(panel)\n"
                          "s = select wsum(close, vol) as w, max(close) as high from panel where time < 09:39m group "
                          "by sym, bar(time, 3) + 3 as time");
    assert_same_rows(*state, "select * from out order by sym, time",
                     "select sym, time, deltas(w) as a, mmax(high, 2, 1) as b from s context by sym");
}

TEST(a_failing_first_handler_costs_the_others_no_row_and_gets_the_next_batch)
{
    rig_run(*state, "narrow = table(1:0, `qty`n, [INT, INT]); one = table(1:0, [`qty], [INT]); copy = one[0:0]\n"
                    "first = createReactiveStateEngine(`first, <[qty, cumcount(qty)]>, one, narrow)\n"
                    "e = streamFilter(`e, one, [dict(`handler`condition, (first, <qty %% 3 != 0>)),\n"
                    "    dict(`handler`condition, (copy, <qty %% 2 == 0>))])\n"
                    "e.append!(table(1..900 as qty)); dropStreamEngine(first)");
    assert_contains(rig_refusal(*state, "e.append!(table(901..1800 as qty))"), "dropped");
    assert_contains(rig_refusal(*state, "e.append!(table([1801] as qty))"), "dropped");
    assert_string_equal(rig_rows(*state, "select max(n), sum(qty) from narrow"), "600,270000\n");
    assert_same_rows(*state, "copy", "table(2 * (1..900) as qty)");
}

TEST(a_condition_sees_no_row_of_its_own_batch_in_a_handlers_table)
{
    rig_run(*state, "share table(1:0, [`x], [INT]) as seen; news = table(1:0, [`x], [INT])\n"
                    "def isNew(x){ if (x < 0) throw 'negative'\n return !(x in objByName(`seen).x) }\n"
                    "e = streamFilter(`e, news, [dict(`handler`condition, (seen, <x > 0>)),\n"
                    "    dict(`handler`condition, (news, <isNew(x)>))])\n"
                    "e.append!(table(1..300 as x)); e.append!(table(1..600 as x))");
    assert_same_rows(*state, "news", "table(1..600 as x)");
}

TEST(large_and_negative_keys_go_to_their_remainder_among_any_number_of_outputs)
{
    rig_run(*state, "keys = table([9223372036854775807, -9223372036854775807] join rand(9000000000000000000, 600) join "
                    "long(-300..300) as k)\n"
                    "def empty(t, i): t[0:0]");
    for (int count = 1; count <= 100; count += 11) {
        rig_run(*state,
                "outs = loop(empty{keys}, 1..%d); d = createStreamDispatchEngine(`d, keys, `k, outs)\n"
                "d.append!(keys); dropStreamEngine(d)\n"
                "for (i in 0:size(outs)) "
                "if (!eqObj(outs[i].k, keys.k[(keys.k %% %d + %d) %% %d == i])) throw 'misplaced'",
                count, count, count, count);
    }
}

#define RIGGED(test) cmocka_unit_test_setup_teardown(test, open_rig, close_rig)

int main(void)
{
    const struct CMUnitTest tests[] = {
        RIGGED(each_row_gets_the_first_false_rule_of_its_set_under_any_batching),
        RIGGED(more_rule_sets_than_are_compiled_give_the_same_verdicts),
        RIGGED(a_refused_update_and_deleting_the_default_change_nothing),
        RIGGED(changed_rules_and_their_variables_come_back_from_a_snapshot),
        RIGGED(a_rule_that_a_snapshot_cannot_hold_gives_no_verdict_after_it),
        RIGGED(a_callback_sees_its_row_written_and_a_failure_costs_no_other_row),
        RIGGED(a_row_on_which_a_rule_fails_is_rejected),
        RIGGED(filters_give_what_where_gives_under_any_batching),
        RIGGED(handlers_of_one_table_write_in_the_order_of_the_filters_and_survive_a_failing_one),
        RIGGED(a_mixed_stream_is_decoded_in_order_and_a_row_that_does_not_fit_is_rejected),
        RIGGED(integers_go_to_their_remainder_in_each_group_of_outputs),
        RIGGED(a_hashed_key_keeps_its_output_as_a_symbol_or_a_string),
        RIGGED(uniform_keys_keep_their_outputs_across_a_snapshot),
        RIGGED(elapsed_time_adds_two_columns),
        RIGGED(a_bad_parameter_is_refused_by_name),
        RIGGED(a_parsed_chain_equals_its_stages_in_sql),
        RIGGED(context_and_filter_may_name_input_columns_or_results),
        RIGGED(rolling_makes_a_time_series_stage),
        RIGGED(a_failing_first_handler_costs_the_others_no_row_and_gets_the_next_batch),
        RIGGED(a_condition_sees_no_row_of_its_own_batch_in_a_handlers_table),
        RIGGED(large_and_negative_keys_go_to_their_remainder_among_any_number_of_outputs),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
