/* The stateless functions against values worked by hand. */
#include "tests/engines/rig.h"

static struct rig *rig;

/* `expected` is the value's type, and the value as print shows it. */
static void gives(const char *script, const char *expected)
{
    EDDY_HELD struct eddy_value *value = rig_value(rig, script);
    struct eddy_buffer text = {0};
    eddy_buffer_printf(&text, "%s ", eddy_type_name(value->type).text);
    assert_int_equal(eddy_value_format(&text, value, &rig->err), 0);
    eddy_buffer_append(&text, "", 1);
    if (strcmp(text.data, expected) != 0)
        fail_msg("%s gives \"%s\", not \"%s\"", script, text.data, expected);
    eddy_buffer_free(&text);
}

static void refuses(const char *script, const char *part)
{
    const char *message = rig_refusal(rig, script);
    assert_contains(message, part);
}

TEST(integers_promote_to_int_or_long_and_mixed_floats_to_double)
{
    gives("100c + 100c", "INT 200");
    gives("true + true", "INT 2");
    gives("1h * 2l", "LONG 2");
    gives("1.5f + 1f", "FLOAT 2.5");
    gives("1.5f + 1", "DOUBLE 2.5");
    gives("1.5f + NULL", "FLOAT ");
    gives("7 \\ 2", "DOUBLE 3.5");
    gives("-(7h)", "SHORT -7");
    gives("iif(true false, 1h, 2c)", "SHORT [1,2]");
    gives("iif(true false NULL, 1, 2.5)", "DOUBLE [1,2.5,]");
}

TEST(overflow_wraps_and_the_lowest_value_is_null)
{
    gives("2147483647 + 1 3", "INT [,-2147483646]");
    gives("9223372036854775807 + 1 2", "LONG [,-9223372036854775807]");
    gives("1 << 30 31 32 64 -1", "INT [1073741824,,0,0,]");
    gives("-8 >> 1 99", "INT [-4,-1]");
    gives("1e308 * 10", "DOUBLE ");
    gives("3e38f + 3e38f", "FLOAT ");
    refuses("1.5 & 1", "integer");
}

TEST(casts_round_half_away_and_give_null_out_of_range)
{
    gives("int(0.5 -0.5 0.49999999999999994 2147483647.4 2147483647.5)", "INT [1,-1,0,2147483647,]");
    gives("short(32767 32768 -32768)", "SHORT [32767,,]");
    gives("long(1e19)", "LONG ");
    gives("int([\" -12x\", \"x\", \"+3.9\", \"99999999999999999999\"])", "INT [-12,,3,]");
    gives("double([\"1.5e2 \", \"nan\", \"0x10\", \"1e999\"])", "DOUBLE [150,,0,]");
    gives("bool([\"TRUE\", \"false\", \"2\", \"x\"])", "BOOL [true,false,true,]");
    gives("string(09:30m) + string(2024.03M) + string(1.5) + 'x'", "STRING 09:30m2024.03M1.5x");
    gives("cast(1 2, \"DOUBLE\")", "DOUBLE [1,2]");
    gives("nanotime()", "NANOTIME ");
    gives("int(array(DOUBLE[], 0).append!([1.5 2.4, [3.0]]))", "INT[] [[2,2],[3]]");
    refuses("cast(1, 999)", "type");
}

TEST(temporal_casts_round_down_and_keep_to_their_families)
{
    gives("date(1969.12.31T23:59:59.999)", "DATE 1969.12.31");
    gives("minute(1969.12.31T23:59:59.999)", "MINUTE 23:59m");
    gives("timestamp(2024.03M)", "TIMESTAMP 2024.03.01T00:00:00.000");
    gives("month(2024.02.29T10:00:00)", "MONTH 2024.02M");
    gives("nanotimestamp(9999.01.01)", "NANOTIMESTAMP ");
    gives("second(86399 86400 -1)", "SECOND [23:59:59,,]");
    gives("date([\"2024.03.01\", \"2024-03-02T10:00:00\", \"x\"])", "DATE [2024.03.01,2024.03.02,]");
    refuses("time(2024.03.01)", "cannot convert DATE to TIME");
    refuses("date(09:30m)", "cannot convert MINUTE to DATE");
}

TEST(times_move_by_their_unit_and_compare_in_the_finer)
{
    gives("23:59m + 10", "MINUTE 00:09m");
    gives("00:00:01 - 2", "SECOND 23:59:59");
    gives("2024.03.01 - 2024.02.01", "INT 29");
    gives("09:30:01.500 % 1000", "INT 500");
    gives("9999.01.01 > 2024.01.01T00:00:00.000000001", "BOOL true");
    gives("09:30m == 09:30:00.000", "BOOL true");
    gives("date() < 2024.01.01T00:00:00.000", "BOOL true");
    refuses("2024.03M < 2024.03.01", "cannot compare");
    refuses("09:30m < 2024.03.01", "cannot compare");
    refuses("09:30m + 5m", "temporalAdd");
    refuses("2024.03.01 * 2", "DATE");
}

TEST(temporal_functions_follow_the_calendar)
{
    gives("temporalAdd(2024.02.29T10:00:00, 1y)", "DATETIME 2025.02.28T10:00:00");
    gives("temporalAdd(2024.03.31, -1 1, \"M\")", "DATE [2024.02.29,2024.04.30]");
    gives("temporalAdd(2024.03.01, 2, 'w')", "DATE 2024.03.15");
    gives("temporalAdd(00:10m, -1H)", "MINUTE 23:10m");
    gives("bar(-1 0 7, 5)", "INT [-5,0,5]");
    gives("bar(09:30:00 09:30:01 23:59:59, 1m, \"right\")", "SECOND [09:30:00,09:31:00,00:00:00]");
    gives("bar(2024.05.20, 3M)", "DATE 2024.04.01");
    gives("bar(2024.04.01 2024.04.02, 3M, \"right\")", "DATE [2024.04.01,2024.07.01]");
    gives("concatDateTime(2024.03.01, 09:30:00.001)", "TIMESTAMP 2024.03.01T09:30:00.001");
    gives("t = 2024.03.03T21:07:09; [year(t), monthOfYear(t), dayOfMonth(t), hour(t), minuteOfHour(t), "
          "secondOfMinute(t), weekday(t), weekday(1969.12.27)]",
          "INT [2024,3,3,21,7,9,0,6]");
    refuses("temporalAdd(2024.03.01, 1H)", "whole number of DATE units");
    refuses("select bar(x, 0) from table(1 2 as x) context by x", "above 0");
}

TEST(decimals_are_exact_and_widen_when_they_must)
{
    gives("decimal32(999999999, 0) + decimal32(1, 0)", "DECIMAL64(0) 1000000000");
    gives("decimal32(-2, 2) / 3", "DECIMAL32(2) -0.66");
    gives("decimal32(-7.5, 1) % 2", "DECIMAL64(1) 0.5");
    gives("1.10P * 2.0", "DOUBLE 2.2");
    gives("decimal32(1.005 -1.005 1e9, 2)", "DECIMAL32(2) [1.01,-1.01,]");
    gives("decimal64(0.1, 18)", "DECIMAL64(18) 0.100000000000000000");
    gives("decimal64([\"1.25e1\", \"-.055\", \"4e-9\", \".\"], 2)", "DECIMAL64(2) [12.50,-0.06,0.00,]");
    gives("decimal128(1, 30) / decimal128(3, 30)", "DECIMAL128(30) 0.333333333333333333333333333333");
    gives("decimal128(\"1e37\", 0) > decimal128(1, 37)", "BOOL true");
    gives("[round(-2.50P), floor(-2.01P), ceil(2.01P)]", "LONG [-3,-3,3]");
    gives("abs(-2.50P)", "DECIMAL64(2) 2.50");
    refuses("decimal128(\"9e37\", 0) * 2", "overflow");
    refuses("decimal32(1, 10)", "scale");
}

TEST(mathematics_is_null_outside_its_domain)
{
    gives("[log(0), sqrt(-1), pow(-8, 0.5), pow(NULL, 0), asin(2), exp(1000)]", "DOUBLE [,,,,,]");
    gives("[pow(2, 10), log2(8), rad2deg(acos(-1)), cdfNormal(1, 2, 1)]", "DOUBLE [1024,3,180,0.5]");
    gives("round(cdfNormal(0, 1, 1.96), 4)", "DOUBLE 0.975");
    gives("round(1.25 -1.25 1e300, 1)", "DOUBLE [1.3,-1.3,1e+300]");
    gives("signum(-3 0 NULL)", "INT [-1,0,]");
    gives("[max(NULL, 3), min(NULL, 3)]", "INT [3,]");
    gives("nullFill(1 NULL, 2.6)", "INT [1,3]");
    gives("nullCompare(<, 1 NULL 3, 2)", "BOOL [true,,false]");
    refuses("sqrt(`a)", "sqrt: X must be a number");
}

TEST(text_functions_count_bytes)
{
    gives("strlen([\"é\", \"\"])", "INT [2,]");
    gives("upper(trim(\" aé \")) + lower(`B) + \"\"", "STRING Aéb");
    gives("substr(`abcde, 1, 2) + substr(`abcde, 3) + substr(`abc, 9) + left(`xy, 5) + right(`pqr, 2)",
          "STRING bcdexyqr");
    gives("strpos(`abcbc, `bc`x)", "INT [1,-1]");
    gives("[startsWith(`ab, `a), endsWith(`ab, `a), startsWith(`a, `ab)]", "BOOL [true,false,false]");
    gives("like(\"aéb.SH\", [\"a?b%\", \"%b%H\", \"%.S\", \"%%\", \"a??b%\"])", "BOOL [true,true,false,true,false]");
    gives("strReplace(`aaabaa, `aa, `x) + strReplace(`cdc, `c, \"\")", "STRING xabxd");
    gives("lpad(`7, 4, `ab) + lpad(`xyz, 2)", "STRING aba7xy");
    refuses("`a * 2", "STRING");
    refuses("lpad(`a, 2000000000)", "the most is");
}

TEST(membership_is_the_same_for_few_values_and_many)
{
    gives("in(1 NULL 9, 1 2)", "BOOL [true,false,false]");
    gives("in(1 NULL 900, join(1..100, NULL))", "BOOL [true,true,false]");
    gives("in(1.0 1.5 -0.0, 0..100)", "BOOL [true,false,true]");
    gives("in(symbol(`a`zz`), `a`b`c`d`e`f)", "BOOL [true,false,false]");
    gives("in(symbol(`a`zz`), [`a, \"\"])", "BOOL [true,false,true]");
    gives("in(2.50P, decimal32(1..9 * 0.5, 1))", "BOOL true");
    gives("in(2024.01.03T00:00:00, 2024.01.01..2024.01.09)", "BOOL true");
    gives("in(`a`b, dict(`b`c, 1 2))", "BOOL [false,true]");
    gives("in(1 2, array(INT))", "BOOL [false,false]");
    gives("between(0 1 3 4 NULL, 1:3)", "BOOL [false,true,true,false,false]");
    refuses("in(1, `a`b)", "cannot look for");
}

TEST(hash_buckets_are_those_of_dolphindb)
{
    gives("hashBucket(`AAPL`TSLA`GS`MS`GE`BA`UAL`WMT, 10)", "INT [9,4,1,8,3,7,5,2]");
    gives("hashBucket(-1 12 NULL, 10)", "INT [9,2,]");
}

TEST(row_functions_take_cells_or_columns)
{
    rig_run(rig, "a = array(INT[], 0).append!([1 NULL 3, 6 5 4])");
    gives("rowSum(a)", "LONG [4,15]");
    gives("rowMin(1 NULL, 2.5 3.5)", "DOUBLE [1,3.5]");
    gives("rowAvg([1 2, 3 6])", "DOUBLE [2,4]");
    gives("rowSize(a) * 10 + rowCount(a)", "INT [32,33]");
    gives("rowWsum(a, 1 10 100)", "DOUBLE [301,456]");
    gives("rowBeta(a * 2, a)", "DOUBLE [2,2]");
    gives("rowAnd(a > 3)", "BOOL [false,true]");
    gives("rowOr(false NULL, true false)", "BOOL [true,false]");
    gives("rowCumsum(a)", "LONG[] [[1,1,4],[6,11,15]]");
    gives("rowPrev(a)", "INT[] [[,1,],[,6,5]]");
    gives("rowNext(a)", "INT[] [[,3,],[5,4,]]");
    gives("rowAt(a, 2 -1)", "INT [3,]");
    gives("rowAt(a, a - 3)", "INT[] [[,,1],[,4,5]]");
    gives("rowAt(a, a > 2)", "INT[] [[3],[6,5,4]]");
    gives("fixedLengthArrayVector(0.5 1.5, a)", "DOUBLE[] [[0.5,1,,3],[1.5,6,5,4]]");
    refuses("rowWsum(a, 1 2 3 4)", "3 and 4");
    refuses("rowSum(`a`b, 1 2)", "STRING");
}

TEST(ladders_align_to_the_shallower_end)
{
    rig_run(rig, "l = array(DOUBLE[], 0).append!([1.0 3.0 5.0]); r = array(DOUBLE[], 0).append!([2.0 3.0 NULL])");
    gives("rowAlign(l, r, \"ask\")[0]", "INT[] [[0,-1,1]]");
    gives("rowAlign(l, r, \"allAsk\")[1]", "INT[] [[-1,0,1,-1]]");
    gives("rowAlign(-l, -r, \"allBid\")[0]", "INT[] [[0,-1,1,2]]");
}

TEST(ranks_treat_ties_and_nulls_as_told)
{
    rig_run(rig, "x = 5 NULL 1 5 9");
    gives("rank(x)", "INT [1,,0,1,3]");
    gives("rank(x, false, ignoreNA=false, tiesMethod=\"first\")", "INT [1,4,3,2,0]");
    gives("rank(x, tiesMethod=\"average\", percent=true)", "DOUBLE [0.625,,0.25,0.625,1]");
    gives("rank(1..5, groupNum=3)", "INT [0,0,1,1,2]");
    gives("rank(1..2, groupNum=5)", "INT [0,1]");
    gives("denseRank(x)", "INT [1,,0,1,2]");
    gives("rank(`b`a`c)", "INT [1,0,2]");
    gives("rowRank(array(INT[], 0).append!([3 1 2, 1 2]))", "INT[] [[2,0,1],[0,1]]");
    gives("zscore(1 2 3 NULL)", "DOUBLE [-1,0,1,]");
    gives("contextby(cumsum, 1 2 3 4, `b`a`b`a)", "LONG [1,2,4,6]");
    gives("contextby(wsum, [1 2 3, 1 1 2], 0 1 0)", "DOUBLE [7,2,7]");
}

TEST(vectors_may_look_ahead_but_metrics_may_not)
{
    gives("next(1 2 3)", "INT [2,3,]");
    gives("move(1 2 3, -2)", "INT [3,,]");
    gives("deltas(1 2 4, -1)", "INT [-1,-2,]");
    gives("percentChange(1 2 4, -1)", "DOUBLE [-0.5,-0.5,]");
    refuses("t = table(1:0, [`x], [INT]); createReactiveStateEngine(`e, <next(x)>, t, t)", "next");
    refuses("createReactiveStateEngine(`e, <rank(x)>, t, t)", "rank");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(integers_promote_to_int_or_long_and_mixed_floats_to_double),
        cmocka_unit_test(overflow_wraps_and_the_lowest_value_is_null),
        cmocka_unit_test(casts_round_half_away_and_give_null_out_of_range),
        cmocka_unit_test(temporal_casts_round_down_and_keep_to_their_families),
        cmocka_unit_test(times_move_by_their_unit_and_compare_in_the_finer),
        cmocka_unit_test(temporal_functions_follow_the_calendar),
        cmocka_unit_test(decimals_are_exact_and_widen_when_they_must),
        cmocka_unit_test(mathematics_is_null_outside_its_domain),
        cmocka_unit_test(text_functions_count_bytes),
        cmocka_unit_test(membership_is_the_same_for_few_values_and_many),
        cmocka_unit_test(hash_buckets_are_those_of_dolphindb),
        cmocka_unit_test(row_functions_take_cells_or_columns),
        cmocka_unit_test(ladders_align_to_the_shallower_end),
        cmocka_unit_test(ranks_treat_ties_and_nulls_as_told),
        cmocka_unit_test(vectors_may_look_ahead_but_metrics_may_not),
    };
    rig = rig_new();
    int failed = cmocka_run_group_tests(tests, NULL, NULL);
    rig_free(rig);
    return failed;
}
