/* Literals, operators and the ends of statements. */
#include "tests/language/script_test.h"

TEST(numbers_take_their_type_from_size_and_suffix)
{
    assert_script("each(typestr, (7, 7l, 7h, 7c, 1b, 2147483648))",
                  "[\"INT\",\"LONG\",\"SHORT\",\"CHAR\",\"BOOL\",\"LONG\"]");
    assert_script("each(typestr, (2.5, 1e15, 2.5f, 3F, 3.14P, 3H))",
                  "[\"DOUBLE\",\"DOUBLE\",\"FLOAT\",\"DOUBLE\",\"DECIMAL64\",\"DURATION\"]");
    assert_script("(2.5e-3, .5, 3.140P, -1.5P, 0x10, 007)", "(0.0025,0.5,3.140,-1.5,16,7)");
    assert_refused("300c", "'300c' is out of range");
    assert_refused("99999999999999999999", "out of range");
    assert_refused("1e999", "out of range");
    assert_refused("12abc", "'12abc' is not a number");
}

TEST(strings_and_backticks)
{
    assert_script("\"a\\tb\\\"c\" + 'd\\'e'", "a\tb\"cd'e");
    assert_script("(typestr('a'), typestr(\"a\"), typestr(`))", "(\"CHAR\",\"STRING\",\"STRING\")");
    assert_script("`IBM`600519.SH`x_1", "[\"IBM\",\"600519.SH\",\"x_1\"]");
    assert_script("`a`b`c.size()", "3");
    assert_script("`abc.upper()", "ABC");
    assert_refused("x = \"never", "1:5: the string that \" opens is never closed");
}

TEST(temporal_literals)
{
    assert_script("(2024.03.01, 2024.03M, 09:30m, 09:30:00, 9:30:00.5)",
                  "(2024.03.01,2024.03M,09:30m,09:30:00,09:30:00.500)");
    assert_script("each(typestr, (2024.03.01T09:30:00, 2024.03.01 09:30:00.001))", "[\"DATETIME\",\"TIMESTAMP\"]");
    assert_script("2024.03.01T09:30:00.000000001", "2024.03.01T09:30:00.000000001");
    assert_script("(typestr(10:30), -5s:0s, 09:30:00.002:09:30:00.006)",
                  "(\"INT PAIR\",-5s:0s,09:30:00.002:09:30:00.006)");
    assert_script("2024.01.01..2024.01.03", "[2024.01.01,2024.01.02,2024.01.03]");
    assert_refused("2023.02.29", "'2023.02.29' is out of range");
    assert_refused("24:00:00", "out of range");
    assert_refused("2300.01.01T00:00:00.000000001", "out of range");
}

TEST(nulls_have_type_letters)
{
    assert_script("each(typestr, (NULL, null, 00i, 00F, 00f, 00T, int()))",
                  "[\"VOID\",\"VOID\",\"INT\",\"DOUBLE\",\"FLOAT\",\"TIMESTAMP\",\"INT\"]");
    assert_script("each(isNull, (00b, 00c, 00s, 00m, 00d, 00N)).all()", "true");
}

TEST(a_column_may_have_the_name_of_a_type)
{
    assert_script("t = table(2024.01.01 2024.01.02 as DATE); exec last(DATE) from t where DATE > 2024.01.01",
                  "2024.01.02");
    assert_script("t = table(0 as date, 2024.01.02T09:00:00 as ts); select cast(ts, DATE) as a, ts$DATE as b from t",
                  "a,b\n2024-01-02,2024-01-02");
    assert_script("eval(<[DATE, SYMBOL]>)", "[6,17]");
}

TEST(vectors_tuples_and_pairs)
{
    assert_script("1.5 NULL -2", "[1.5,,-2]");
    assert_script("x = 5; (5 -2, 5 - 2, 5-2, x -2, -1 2)", "([5,-2],3,3,3,[-1,2])");
    assert_script("([1,,3], [], [1, \"a\"], [1 2, 3 4 5], (1))", "([1,,3],(),(1,\"a\"),([1,2],[3,4,5]),1)");
    assert_script("typestr([1, 2l])", "FAST LONG VECTOR");
    assert_script("(5..3, 1..1)", "([5,4,3],[1])");
    assert_script("(INT, DOUBLE[], DECIMAL64(4) == DECIMAL64)", "(4,80,false)");
}

TEST(precedence)
{
    assert_script("n = 2; (1..3+1, 3*1..2, 0:n-1, -n..n)", "([2,3,4],[3,6],-1:1,[-2,-1,0,1,2])");
    assert_script("(1 + 2 * 3, 10 - 2 - 3, 1 << 2 + 1, 6 & 3 == 2, 1 | 2 ^ 3, !1 - 1)", "(7,5,8,true,1,-1)");
    assert_script("(true || false && false, true or false and false, 1 <> 2)", "(true,true,true)");
    assert_script("(1 2 3 ** 4 5 6, 1.6$INT, 1 2 <- 3)", "(32,2,[1,2,3])");
    assert_script("x = 1 2 3; (x in 1 3, x not in 1 3, x between 2:3, x between 1 and 2)",
                  "([true,false,true],[false,true,false],[false,true,true],[true,true,false])");
}

TEST(comparisons_chain_and_evaluate_the_middle_once)
{
    assert_script("x = 1 2 3; (1 < x <= 2, 0 < 1 < 2 < 2, (3 > 2) > 1)", "([false,true,false],false,false)");
    assert_script("calls = []; def f(mutable c){ c.append!(1); return 5 }; 1 < f(calls) < 9; size(calls)", "1");
}

TEST(functions_go_infix_and_prefix)
{
    assert_script("x = 7; (1 + x mod 3, 2 add 3 * 4, 2 pow 3 + 1, x pow -1 < 1, x max x)", "(2,14,9,true,7)");
    assert_script("x = 1 2 3; (sum x + 1, not 1 > 2, sqrt 4, size [1, 2], sum x - 1)", "(9,true,2,2,3)");
    assert_script("(nullCompare(<, 1 NULL, 2 2), reduce(*, 1..4), reduce(-, 5 1))", "([true,],24,4)");
}

TEST(a_conditional_runs_one_branch)
{
    assert_script("x = 1; (x > 0) ? \"up\" : missing", "up");
    assert_script("x = 1 5; (x > 2) ? x : 0 - x", "[-1,5]");
    assert_script("c = false; c ? 1 : (c) ? 2 : 3 + 4", "7");
    assert_refused("x = 1; y = 2; x > y ? 1 : 2", "needs parentheses");
}

TEST(a_line_end_ends_a_statement_unless_more_must_follow)
{
    assert_script("x = 1 +\n 2\ny = (x\n + 1)\na, b = x,\n y\n[a,\n b]", "[3,4]");
    assert_script("x = 1\n-2\nx", "1");
    assert_script("if (false) x = 1\nelse x = 2\nx", "2");
    assert_script("try { throw \"x\" }\ncatch (ex) { y = 3 }\ny", "3");
    assert_script("t = table(1 2 3 as v)\nexec v\nfrom t\nwhere v > 1\norder by v desc\nlimit 1", "[3]");
    assert_script("t = table(1 2 as v); r = select * from t\nlimit = 4\norder = 1\nlimit + order", "5");
    assert_script("a = 1; b = 2; a!=b /* c\n */ // d", "true");
    assert_refused("x = 1 2 3 y = 4", "expected the end of the statement, not 'y'");
}

TEST(metacode_closes_where_no_operand_follows)
{
    assert_script("[<a>b>, <[x>1,y]>, <qty>=10>, <-x>, < f(a,b=2) as c >]",
                  "(<a > b>,<[x > 1, y]>,<qty >= 10>,<-x>,<f(a, b=2) as c>)");
    assert_script("(<(a+b)*c>, <1<x<=2>, <f{1}(x)[0].y>, <g(x) as `a`b>)",
                  "(<(a + b) * c>,<1 < x <= 2>,<f{1}(x)[0].y>,<g(x) as `a`b>)");
    assert_script("sym = `a; eval(<sym = `a>)", "true");
    assert_script("t = table(1 2 as v); eval(<exec v from t where v > 1>)", "[2]");
}

TEST(errors_give_the_line_and_the_token)
{
    assert_refused("x = 1\ndef f(a b){}", "2:9: expected ',' or ')', not 'b'");
    assert_refused("x = (1 +", "but the text ends");
    assert_refused("x = 1，2", "unexpected character '，'");
    assert_refused("break", "'break' is outside a loop");
    assert_refused("1 = 2", "only a variable");
    assert_refused("def f(a, a){}", "two parameters named 'a'");
    assert_refused("print(1)\n}", "2:1: expected a statement, not '}'");
}

TEST(what_is_left_out_is_refused_by_name)
{
    assert_refused("select * from a left join b on a.x = b.x", "'join'");
    assert_refused("select x from t pivot by a, b", "'pivot by'");
    assert_refused("select sum(x) from t cgroup by a", "'cgroup by'");
    assert_refused("select case when x > 1 then 1 else 0 end from t", "'case when'");
    assert_refused("1..6$2:3", "matrices");
    assert_refused("with a as (select * from t) select * from a", "'with'");
    assert_refused("select * from a union select * from b", "'union'");
    assert_refused("select sum(x) over (partition by a) from t", "'over'");
    assert_refused("class Tick { x :: INT }", "'class'");
    assert_refused("add:E(1 2, 3 4)", "':E'");
    assert_refused("1 2 +:R 3 4", "':R'");
    assert_refused("<sum(_$x)>", "'_$'");
    assert_refused("table(1:0, [`a], [UUID])", "UUID");
    assert_refused("temporalAdd(2024.01.01, 2B)", "business-day");
    assert_refused("database(\"dfs://x\")", "'database' is not supported");
    assert_refused("matrix(1 2, 3 4)", "'matrix' is not supported");
    assert_refused("select * from t limit 1, 2", "no offset");
    assert_refused("while (true) {}", "no plain 'while'");
}

TEST(text_as_editors_save_it_reads_the_same)
{
    assert_script("\xef\xbb\xbf"
                  "x = 1\r\ny = x\xc2\xa0+ 1 // é\r\ny\r\n",
                  "2");
    assert_script("x = 1\ry = 2 // old line ends\rx + y", "3");
    assert_script("价格 = 2; t = table(价格 as 数量); exec 数量 from t", "[2]");
    assert_refused("x = \xff", "not UTF-8");
}

static void check_nested(const char *open, const char *middle, const char *close, size_t depth, const char *refusal)
{
    struct eddy_buffer text = {0};
    for (size_t i = 0; i <= 2 * depth; i++)
        eddy_buffer_printf(&text, "%s", i < depth ? open : i == depth ? middle : close);
    check_outcome(text.data, refusal ? refusal : "1", refusal != NULL, __FILE__, __LINE__);
    eddy_buffer_free(&text);
}

TEST(nesting_has_a_limit)
{
    check_nested("(", "1", ")", 300, NULL);
    check_nested("", "1", " * 1", 900, NULL);
    static const char *const forms[][3] = {
        {"(", "1", ")"},
        {"[", "1", "]"},
        {"", "1", " + 1"},
        {"- ", "1", ""},
        {"abs(", "1", ")"},
        {"", "x", ".f()"},
        {"{", "1", "}"},
        {"if (1) ", "1", ""},
        {"x -> ", "1", ""},
        {"< ", "1", " >"},
        {"not ", "1", ""},
        {"(1) ? 1 : ", "1", ""},
        {"select * from ", "t", ""},
        {"def(a=", "1", "):1"},
        {"", "1", " < 1"},
    };
    for (size_t i = 0; i < EDDY_COUNT(forms); i++)
        check_nested(forms[i][0], forms[i][1], forms[i][2], 20000, "deep");
    check_nested("(0 < ", "1", " < 2)", 40, "deep");
}

TEST(a_shell_can_tell_unfinished_text)
{
    static const char *const open[] = {"def f(x) {\n", "x = [1,\n", "x = 1 +\n", "s = \"a\n", "/* c\n", "@state\n"};
    for (size_t i = 0; i < EDDY_COUNT(open); i++)
        assert_true(eddy_text_is_unfinished(open[i]));
    assert_false(eddy_text_is_unfinished("x = 1\n"));
    assert_false(eddy_text_is_unfinished("x = )\n"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(numbers_take_their_type_from_size_and_suffix),
        cmocka_unit_test(strings_and_backticks),
        cmocka_unit_test(temporal_literals),
        cmocka_unit_test(nulls_have_type_letters),
        cmocka_unit_test(a_column_may_have_the_name_of_a_type),
        cmocka_unit_test(vectors_tuples_and_pairs),
        cmocka_unit_test(precedence),
        cmocka_unit_test(comparisons_chain_and_evaluate_the_middle_once),
        cmocka_unit_test(functions_go_infix_and_prefix),
        cmocka_unit_test(a_conditional_runs_one_branch),
        cmocka_unit_test(a_line_end_ends_a_statement_unless_more_must_follow),
        cmocka_unit_test(metacode_closes_where_no_operand_follows),
        cmocka_unit_test(errors_give_the_line_and_the_token),
        cmocka_unit_test(what_is_left_out_is_refused_by_name),
        cmocka_unit_test(text_as_editors_save_it_reads_the_same),
        cmocka_unit_test(nesting_has_a_limit),
        cmocka_unit_test(a_shell_can_tell_unfinished_text),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
