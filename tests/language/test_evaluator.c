/* Statements, functions and changes in place. */
#include "tests/language/script_test.h"

#include <pthread.h>

TEST(vectors_are_values_and_tables_are_handles)
{
    assert_script("x = 1 2 3; y = x; y[0] = 9; y.append!(4); (x, y)", "([1,2,3],[9,2,3,4])");
    assert_script("x = (1 2, 3); y = x; y[0][1] = 7; (x, y)", "(([1,2],3),([1,7],3))");
    assert_script("a = dict(STRING, INT); b = a; b[`k] = 1; a.k", "1");
    assert_script("a = table(1 2 as v); b = a; v = a.v; b.append!(table(3 as v)); (size(a), v)", "(3,[1,2])");
    assert_script("x = 1 2; x.append!(x); x.append!(3).append!(4); x", "[1,2,1,2,3,4]");
}

TEST(assignment_forms)
{
    assert_script("x = 10; x += 2; x -= 1; x *= 2; x /= 4; x \\= 2; x", "2.5");
    assert_script("a, b = 1, 2; a, b = b, a; c, d = 3 4; [a, b, c, d]", "[2,1,3,4]");
    assert_refused("a, b = 1 2 3", "size 3 cannot be unpacked into 2");
    assert_script("x = 1..5; x[0 1] = 0; x[x > 4] = 9; x[2:4] = 7 8; x[0] += 1; x", "[1,0,7,8,9]");
    assert_refused("x = 1 2; x[2] = 1", "out of range");
    assert_refused("x = 1 2; x[0] = \"a\"", "cannot store a STRING as INT");
    assert_script("t = table(1 2 as a); t[`b] = t.a * 2; t.a[0] = 5; t", "a,b\n5,2\n2,4");
    assert_script("d = dict(STRING, ANY); d[`k] = [1]; d[`k].append!(2); d.k[0] = 5; d[`k]", "[5,2]");
}

TEST(indexes_out_of_range_give_null)
{
    assert_script("x = 10 20 30; (x[3], x[-1], x[1:3], x[1:], x[:1], x[[2, 9]], x[2:5], x[x > 10])",
                  "(,,[20,30],[20,30],[10],[30,],[30,,],[20,30])");
    assert_refused("x = 1 2 3; x[true false]", "must have the length 3");
    assert_refused("x = 1 2 3; x[0.5]", "an index must be");
    assert_script("a = array(INT[], 0).append!([1 2, 3 4 5]); (a[2], a[1:], a.row(1), a[[1]])",
                  "([,5],[[2],[4,5]],[3,4,5],[[3,4,5]])");
    assert_script("t = table(1 2 as a, `x`y as B); (t[`b], t[1].B, t[t.a > 1].a, t[0, `a])",
                  "([\"x\",\"y\"],\"y\",[2],1)");
    assert_refused("t = table(1 as price); t.prise", "did you mean 'price'");
}

TEST(a_function_sees_only_its_own_variables_and_shared_tables)
{
    assert_refused("x = 1; def f(){ return x }; f()", "in f: there is no variable 'x' (a function does not see");
    assert_script("share table(1 2 as v) as t; def f(){ return sum(t.v) }; f()", "3");
    assert_script("def f(){ x = 5 }; x = 1; f(); x", "1");
    assert_script("def f(std){ return std + std(1 1) }; f(2)", "2");
    assert_script("y = twice(2); def twice(x): 2 * x; y", "4");
    assert_script("def f(): 1; a = f(); def f(): 2; [a, f()]", "[1,2]");
    assert_script("def add(a, b): 0; (add(1, 2), 1 + 2, ::add(1, 2))", "(0,3,3)");
}

TEST(arguments_are_bound_by_position_name_and_default)
{
    assert_script("def f(a, b=2, c=a+b): [a, b, c]; (f(1), f(1, , 9), f(1, c=0), f(b=5, a=1))",
                  "([1,2,3],[1,2,9],[1,2,0],[1,5,6])");
    assert_refused("def f(a, window): a; f(1, windw=2)", "f has no parameter 'windw' (did you mean 'window'");
    assert_refused("def f(a, b): a; f(1)", "f: the argument 'b' is missing");
    assert_refused("def f(a): a; f(1, 2)", "f takes at most 1 argument, not 2");
    assert_refused("def f(a, b): a; f(1, a=2)", "'a' is given twice");
    assert_refused("def f(a, b): a; f(a=1, 2)", "without a name follows 'a'");
    assert_refused("x = 3; x(1)", "'x' is an INT, not a function");
    assert_refused("cumsun(1 2)", "there is no function 'cumsun' (did you mean 'cumsum'");
    assert_refused("total = 1; totl + 1", "did you mean 'total'");
}

TEST(only_a_mutable_parameter_changes_in_place)
{
    assert_script("def f(mutable v){ v.append!(3); v[0] = 0 }; x = 1 2; y = x; f(x); (x, y)", "([0,2,3],[1,2])");
    assert_script("def f(mutable v, n){ v.append!(n) }; x = [0]; g = f{x}; g(1); x.append!(2); g(3); x", "[0,1,2,3]");
    assert_script("def f(mutable v){ v += 1 }; def g(mutable w){ f(w) }; x = 1; g(x); x", "2");
    assert_script("def f(mutable v){ v = 5 }; x = 1; f(x); x", "1");
    assert_script("x = [0]; each(append!{x}, 1 2); x", "[0,1,2]");
    assert_script("def f(v){ v = v + 1; v[0] = 0; return v }; x = 1 2; (f(x), x)", "([0,3],[1,2])");
    assert_refused("def f(v){ v[0] = 1 }; f(1 2)", "'v' cannot be changed in place");
    assert_refused("def f(t){ t.append!(t) }; f(table(1 as a))", "mutable t");
    assert_refused("def f(t){ insert into t values(1) }; f(table(1 as a))", "mutable t");
    assert_refused("def f(t){ update t set a = 2 }; f(table(1 as a))", "mutable t");
}

TEST(partial_application_fixes_arguments_at_once)
{
    assert_script(
        "def f(a, b, c): a * 100 + b * 10 + c; x = 1; g = f{x, , 3}; x = 9; (g(2), g(b=5), f{c=1}(2, 3), f{1}{2}(3))",
        "(123,153,231,123)");
    assert_script("msum{, 2}(1 2 3)", "[,3,5]");
    assert_script("t = table(1:0, `a`b, [INT, INT]); tableInsert{t}(1, 2); tableInsert{t, 3}(4); t.b", "[2,4]");
    assert_refused("abs{1, 2}", "takes at most 1");
}

TEST(anonymous_functions_capture_locals_by_value)
{
    assert_script("def mk(n){ f = x -> x + n; n = 0; return f }; mk(2)(1)", "3");
    assert_script("def mk(n): def(x){ return each(y -> y * n, x) }; mk(3)(1 2)", "[3,6]");
    assert_script("def outer(n){ def fact(k): (k < 2) ? 1 : k * fact(k - 1); return fact(n) }; outer(5)", "120");
    assert_script("reduce((a, b) -> a * 10 + b, 1 2 3)", "123");
}

TEST(loops_and_branches)
{
    assert_script("s = 0; for (i in 0:5) { if (i == 1) continue; if (i == 4) break; s += i }; s", "5");
    assert_script("s = []; for (x in (1, \"a\")) s.append!(x); for (i in 3:3) s.append!(i); s", "(1,\"a\")");
    assert_script("n = 0; do { n += 1 } while (n < 3); n", "3");
    assert_script("if (NULL) x = 1 else if (0.5) x = 2 else x = 3; x", "2");
    assert_script("def f(){ for (i in 1..9) if (i > 2) return i, 0 }; f()", "(3,0)");
    assert_script("if ([2] > 1) x = 1; x", "1");
    assert_refused("if (1 2 > 1) x = 1", "a condition must be a BOOL or number scalar, not a BOOL vector");
}

TEST(try_catches_any_error)
{
    assert_script("def f(){ throw \"stop\" }; try { f() } catch (ex) { r = ex }; r", "\"USER\":\"stop\"");
    assert_script("try { 1 + nothing } catch (ex) { r = ex[1] }; r", "there is no variable 'nothing'");
    assert_script("try { try { throw 7 } catch (a) { throw a } } catch (b) { r = b[1] }; r", "7");
    assert_refused("def f(){\n throw \"bad input\" }\nf()", "2:2: in f: bad input");
}

TEST(insert_takes_a_row_or_a_batch_whole)
{
    assert_script(
        "t = table(1:0, `s`v, [SYMBOL, DOUBLE]); insert into t values(`a, 1); insert into t values(`b`c, 2 3); t",
        "s,v\na,1\nb,2\nc,3");
    assert_script(
        "t = table(1:0, `s`v, [STRING, INT]); insert into t values(`a, 1), (`b, NULL); insert into t(v) values(2.5); t",
        "s,v\na,1\nb,\n,3");
    assert_script("t = table(1:0, `s`v, [SYMBOL, INT[]]); insert into t values(`a, 1 2); insert into t values(`b`c, "
                  "[[3], 4 5]); t.v",
                  "[[1,2],[3],[4,5]]");
    assert_script(
        "t = table(1:0, `a`b, [INT, INT]); try { insert into t values(1 2, (3, \"x\")) } catch (ex) {}; size(t)", "0");
    assert_refused("t = table(1:0, `a`b, [INT, INT]); insert into t values(1 2, 1 2 3)",
                   "column 'b' is given a length of 3");
    assert_refused("t = table(1:0, `a`b, [INT, INT]); insert into t values(1)",
                   "the table has 2 columns, but 1 was given");
    assert_refused("t = table(1:0, [`s], [SYMBOL]); insert into t values(1)",
                   "column 's': cannot store an INT as SYMBOL");
    assert_refused("t = table(1:0, [`book], [DOUBLE[2]]); insert into t values([1 2 3])",
                   "column 'book' holds 2 elements");
}

TEST(recursion_and_deep_values_never_overflow_the_stack)
{
    assert_script("def f(n): (n == 0) ? 0 : 1 + f(n - 1); f(500)", "500");
    assert_refused("def f(n): f(n + 1); f(0)", "recursion");
    assert_refused("def f(n): each(f, [n]); f(0)", "recursion");
    assert_refused("def f(n){ t = table(n as x); return exec f(x) from t }; f(0)", "recursion");
    assert_refused("c = <eval(c)>; eval(c)", "recursion");
    assert_script("x = 1; for (i in 0:100000) x = (x, 1); size(x)", "2");
    assert_refused("x = 1; for (i in 0:100000) x = (x, 1); copy(x); x", "deep");
    assert_refused("f = abs; for (i in 0:100000) f = f{}; f(1)", "deep");
    assert_refused("d = dict(INT, ANY); d[0] = d", "cannot hold itself");
    assert_refused("1..9000000000", "past the limit");
}

struct counting_host {
    struct eddy_host host;
    struct eddy_buffer shown;
};

static int show(struct eddy_host *host, struct eddy_value *value, struct eddy_error *err)
{
    struct eddy_buffer *shown = &((struct counting_host *)host)->shown;
    int status = eddy_value_format(shown, value, err);
    eddy_buffer_printf(shown, ";");
    return status;
}

TEST(only_top_level_names_and_queries_and_print_are_shown)
{
    struct counting_host counting = {.host.show = show};
    struct eddy_runtime *runtime = eddy_runtime_new(&counting.host);
    struct eddy_eval *eval = eddy_eval_new(runtime);
    free(script_outcome_in(eval, "x = 1; x; x + 1; def f(y){ y; print y }; f(3); exec a from table(4 as a)"));
    assert_string_equal(counting.shown.data, "1;3;[4];");
    eddy_buffer_free(&counting.shown);
    eddy_eval_free(eval);
    eddy_runtime_free(runtime);
}

static void *cancel(void *eval)
{
    eddy_eval_cancel(eval, true);
    return NULL;
}

TEST(a_cancelled_script_stops_and_cannot_catch_it)
{
    struct eddy_runtime *runtime = eddy_runtime_new(NULL);
    struct eddy_eval *eval = eddy_eval_new(runtime);
    pthread_t thread;
    pthread_create(&thread, NULL, cancel, eval);
    char *outcome = script_outcome_in(eval, "do { try { do {} while (true) } catch (ex) {} } while (true)");
    pthread_join(thread, NULL);
    assert_contains(outcome, "cancelled");
    free(outcome);
    eddy_eval_free(eval);
    eddy_runtime_free(runtime);
}

static void *append_and_read(void *runtime)
{
    struct eddy_eval *eval = eddy_eval_new(runtime);
    char *outcome = script_outcome_in(eval, "torn = 0\n"
                                            "for (i in 0:2000) {\n"
                                            "    insert into t values(string([i, i]), 1 -1)\n"
                                            "    insert into latest values(i % 7, string(i))\n"
                                            "    d.dictUpdate!(add, `n, 1)\n"
                                            "    if (i % 50 == 0) torn += abs(sum(t.v))\n"
                                            "}\n"
                                            "torn");
    eddy_eval_free(eval);
    return outcome;
}

TEST(threads_see_shared_tables_by_whole_batches)
{
    struct eddy_runtime *runtime = eddy_runtime_new(NULL);
    struct eddy_eval *eval = eddy_eval_new(runtime);
    free(script_outcome_in(eval, "share table(1:0, `s`v, [STRING, INT]) as t; share dict(STRING, INT) as d\n"
                                 "share keyedTable(`k, 1:0, `k`s, [INT, STRING]) as latest"));
    pthread_t threads[3];
    for (size_t i = 0; i < EDDY_COUNT(threads); i++)
        pthread_create(&threads[i], NULL, append_and_read, runtime);
    for (size_t i = 0; i < EDDY_COUNT(threads); i++) {
        void *torn;
        pthread_join(threads[i], &torn);
        assert_string_equal(torn, "0");
        free(torn);
    }
    char *sizes = script_outcome_in(eval, "[size(t), size(latest), d.n]");
    assert_string_equal(sizes, "[12000,7,6000]");
    free(sizes);
    eddy_eval_free(eval);
    eddy_runtime_free(runtime);
}

/* Single numbers take a way of their own through the operators; vectors of them take a kernel. */
TEST(an_operator_gives_a_number_what_it_gives_an_element)
{
    assert_script(
        "numbers = (true, 00b, -127c, 32767h, -7, 0, 2147483647, 00i, 9223372036854775807, -3l, 2.5f, 3e38f, -0.0,\n"
        "    0.1, 1e308, 00F, 2024.03.01, 23:59m, 2024.03.01T09:30:00.001)\n"
        "def outcome(f, a, b, i){\n"
        "    try { r = f(a, b); if (i >= 0) r = r[i]; return typestr(r) + ' ' + string(r) } catch (e) { return 'no' }\n"
        "}\n"
        "wrong = array(STRING, 0); answered = 0\n"
        "for (f in (add, sub, mul, div, ratio, mod, lt, eq, and, or, pow, min, max, bitXor, lshift, nullFill,\n"
        "        def(a, b): -(a * b + a) \\ b - a, def(a, b): (a - b) * b < sqrt(abs(a)),\n"
        "        def(a, b): iif(a > b, a + 1, b) + int(b) + float(a) * float(b)))\n"
        "    for (a in numbers) for (b in numbers) {\n"
        "        single = outcome(f, a, b, -1); answered += single != 'no'\n"
        "        if (single != outcome(f, [a, a], [b, b], 1)) wrong.append!(string(a) + ' ' + string(b) + single)\n"
        "    }\n"
        "(wrong, answered > 4000)",
        "([],true)");
}

TEST(a_number_that_is_assigned_anew_leaves_its_copies_alone)
{
    assert_script("all = []; x = 1; for (i in 0:3) { x = x + 1; all.append!(x); all.append!(i); f = add{x} }\n"
                  "x = x + 5; (all, f(0), x)",
                  "((2,0,3,1,4,2),4,9)");
    assert_script("v = 1 2 3; w = v; v[1] = 7; (v[1] + w[1], v[3], v[-1] + 1, v[0 2] * 2)", "(9,,,[2,6])");
}

TEST(a_repeated_query_follows_whatever_has_changed)
{
    assert_script("def q(t, k): exec cumsum(abs(x) * k) from t where x != 0\n"
                  "a = table(-1 2 0 as x); b = table(0.5 -1.5 as x); c = table(7 8 as y, 3 4 as x)\n"
                  "(q(a, 2), q(a, 2), q(a, 3), q(a, 0.5), q(b, 2), q(c, 2), q(table(5 6 as k, 1 1 as x), 2), q(a, 2))",
                  "([2,6],[2,6],[3,9],[0.5,1.5],[1,4],[6,14],[5,11],[2,6])");
    assert_script("t = table(`a`b`a as s, 1 2 3 as x); r = []\n"
                  "for (f in (sum, max)) for (w in `a`b) r.append!(exec f(x) from t where s = w group by s)\n"
                  "for (i in 0:2) r.append!(exec sum(x) + strlen(s) from t group by s); r",
                  "([4],[2],[3],[2],[5,3],[5,3])");
}

TEST(tables_that_are_made_in_turn_have_their_own_columns)
{
    assert_script("a = table(1 as x); b = table(2 as x); c = table(2.5 as x); d = table(3.5 as X); e = table(4.5 as X, "
                  "5 as y)\nb.rename!(`x, `z); a[`w] = 7; f = table(6 as x)\n"
                  "(a.columnNames(), b.columnNames(), c.x, d.columnNames(), e.y, f.columnNames())",
                  "([\"x\",\"w\"],[\"z\"],[2.5],[\"X\"],[5],[\"x\"])");
    assert_script("try { table(1 as x, 2 as x) } catch (e) {}; table(3 as x, 4 as y)", "x,y\n3,4");
    assert_refused("table(1 as x, 2 as y); table(1 as x, 2 as X)", "two columns named 'X'");
}

TEST(a_column_that_was_read_keeps_its_rows)
{
    assert_script("t = table(`a`b as s, 1 2 as x); x = t.x; s = t[`S]; t.append!(t); t.append!(t)\n"
                  "(x, s, t.x[7], t.s[7], t.x[8])",
                  "([1,2],[\"a\",\"b\"],2,\"b\",)");
    assert_refused("t = table(1 as price); t.prise[0]", "the table has no column 'prise'");
    assert_refused("t = table(1 as x); t.append!(table(1 as x, 2 as y))", "has 1 column, but 2 were given");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_repeated_query_follows_whatever_has_changed),
        cmocka_unit_test(an_operator_gives_a_number_what_it_gives_an_element),
        cmocka_unit_test(a_number_that_is_assigned_anew_leaves_its_copies_alone),
        cmocka_unit_test(vectors_are_values_and_tables_are_handles),
        cmocka_unit_test(assignment_forms),
        cmocka_unit_test(tables_that_are_made_in_turn_have_their_own_columns),
        cmocka_unit_test(a_column_that_was_read_keeps_its_rows),
        cmocka_unit_test(indexes_out_of_range_give_null),
        cmocka_unit_test(a_function_sees_only_its_own_variables_and_shared_tables),
        cmocka_unit_test(arguments_are_bound_by_position_name_and_default),
        cmocka_unit_test(only_a_mutable_parameter_changes_in_place),
        cmocka_unit_test(partial_application_fixes_arguments_at_once),
        cmocka_unit_test(anonymous_functions_capture_locals_by_value),
        cmocka_unit_test(loops_and_branches),
        cmocka_unit_test(try_catches_any_error),
        cmocka_unit_test(insert_takes_a_row_or_a_batch_whole),
        cmocka_unit_test(recursion_and_deep_values_never_overflow_the_stack),
        cmocka_unit_test(only_top_level_names_and_queries_and_print_are_shown),
        cmocka_unit_test(a_cancelled_script_stops_and_cannot_catch_it),
        cmocka_unit_test(threads_see_shared_tables_by_whole_batches),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
