/* Queries large enough for threads, for grouping by sorting, and for pruning: each against a plainer way. */
#include "script/eval/parallel.h"
#include "tests/language/script_test.h"

#include <pthread.h>
#include <sched.h>
#include <unistd.h>

static const char tables[] =
    "setRandomSeed(7); n = 400000\n"
    "t = table(0..(n - 1) as row, rand(symbol((\"S\" + string(0..299)) join ''), n) as sym,\n"
    "    iif(rand(9, n) == 0, NULL, int(floor(pow(5000, rand(1.0, n)))) * 4099) as hot,\n"
    "    long(rand(300000, n)) * 100003 - 5000000000 as id, 'a long prefix ' + string(rand(300000, n)) as tag,\n"
    "    rand(['', 'xy', 'seven 7', 'eight  8', 'eight  9', 'nine    9'], n) as word,\n"
    "    iif(rand(7, n) == 0, NULL, rand(1e9, n) - 4e8) as x, rand(1000, n) as qty)\n"
    "def same(x): x\n"
    "defg spread(x){ s = sort(x); return s[size(s) - 1] - s[size(s) / 2] }\n"
    "window = 5";

static struct eddy_runtime *runtime;
static struct eddy_eval *eval;

static struct eddy_value *run(const char *threads, const char *script)
{
    struct eddy_error err;
    setenv("EDDY_THREADS", threads, 1);
    struct eddy_value *value = eddy_eval_text(eval, "test.dos", script, &err);
    if (!value)
        fail_msg("%s: %s", script, err.message);
    return value;
}

static void assert_same_bits(const char *script, const struct eddy_value *a, const struct eddy_value *b)
{
    assert_int_equal(eddy_table_schema(a)->count, eddy_table_schema(b)->count);
    assert_int_equal(eddy_table_rows(a), eddy_table_rows(b));
    assert_true(eddy_table_rows(a) > 0);
    for (size_t k = 0; k < eddy_table_schema(a)->count; k++) {
        const struct eddy_value *left = eddy_table_column(a, k), *right = eddy_table_column(b, k);
        bool same = left->type == right->type;
        if (same && !eddy_type_is_span(left->type))
            same = memcmp(left->cells, right->cells, left->count * eddy_type_size(left->type)) == 0;
        for (size_t row = 0; same && eddy_type_is_span(left->type) && row < left->count; row++)
            same = eddy_cell_compare(left->type, eddy_value_cell(left, row), eddy_value_cell(right, row)) == 0;
        if (!same)
            fail_msg("%s: column %zu differs", script, k);
    }
}

static void assert_agree(const char *script, const char *plainer)
{
    EDDY_HELD struct eddy_value *result = run("3", script), *expected = run("1", plainer);
    assert_same_bits(script, result, expected);
}

/* A memory table behind the face of a stored one, which is read in pieces. */
struct streamed {
    struct eddy_object object;
    struct eddy_value *table;
    size_t copies;
};

static const struct eddy_schema *streamed_schema(struct eddy_object *object)
{
    return eddy_table_schema(((struct streamed *)object)->table);
}

static int streamed_scan(struct eddy_object *object, const struct eddy_scan *scan, struct eddy_sink *sink,
                         struct eddy_error *err)
{
    const struct streamed *streamed = (struct streamed *)object;
    for (size_t i = 0; i < streamed->copies; i++)
        EDDY_TRY(eddy_table_scan(streamed->table, scan, sink, err));
    return 0;
}

static void streamed_destroy(struct eddy_object *object)
{
    eddy_unref(((struct streamed *)object)->table);
}

static void stream_as(const char *name, struct streamed *streamed, size_t copies)
{
    static const struct eddy_class class = {"table", streamed_schema, .scan = streamed_scan,
                                            .destroy = streamed_destroy};
    *streamed = (struct streamed){{.class = &class}, run("1", "t"), copies};
    EDDY_HELD struct eddy_value *object = eddy_object_new(&streamed->object);
    eddy_eval_set_variable(eval, name, object);
}

static int make_tables(void **state)
{
    (void)state;
    static struct streamed stored, longer;
    eval = eddy_eval_new(runtime = eddy_runtime_new(NULL));
    eddy_unref(run("1", tables));
    stream_as("stored", &stored, 1);
    stream_as("longer", &longer, 12);
    return 0;
}

static int free_tables(void **state)
{
    (void)state;
    eddy_eval_free(eval);
    eddy_runtime_free(runtime);
    return 0;
}

TEST(threads_change_no_bit)
{
    static const char *const queries[] = {
        "select x * qty, word + '!!', symbol(word), cumsum(x) from t where qty > 5, x != NULL",
        "select x \\ qty, word + tag from t",
        "select sym, tag, ema(x, 20), mstd(x, 7), prev(word), mmed(qty, 9) from t context by sym",
        "select hot, word, cumsum(x) from t context by hot, word csort qty desc",
        "select sym, rank(x), move(x, window) - spread(x), x - avg(x) from t context by sym",
        "select sum(x), std(x), med(x), last(tag), toArray(qty), spread(x) from t group by sym",
        "select sum(x), wavg(x, qty) from t group by hot, bar(row, 50000)",
        "select tag, x from t order by word desc, tag, qty",
        "select x, row from t order by x desc",
        "u = select row, x, word from t; update u set x = x * 3 where row % 9 > 0; delete from u where x > 1e9; u"};
    for (size_t i = 0; i < EDDY_COUNT(queries); i++)
        assert_agree(queries[i], queries[i]);
}

/* Read in pieces, a table's groups are always found by hashing, and on one thread. */
TEST(groups_found_by_sorting_are_those_found_by_hashing)
{
    assert_agree("select sum(x), first(row), count(*) from t group by id",
                 "select sum(x), first(row), count(*) from stored group by id");
    assert_agree("select sum(x), last(word) from t group by tag", "select sum(x), last(word) from stored group by tag");
    assert_agree("select max(row) from t group by sym, x", "select max(row) from stored group by sym, x");
    assert_agree("select sum(x) from t group by hot", "select sum(x) from stored group by hot");
    assert_agree("select last(s) from (select tag, cumsum(qty) as s from t context by tag) group by tag",
                 "select sum(qty) from stored group by tag");
    assert_agree("select contextby(cumsum, qty, id) from t",
                 "select s from (select row, cumsum(qty) as s from t context by id) order by row");
}

TEST(aggregates_beside_rows_are_what_the_evaluator_gives)
{
    assert_agree("select (x - avg(x)) / std(x), qty \\ sum(qty), count(*), iif(x > med(x), max(qty), 0), first(sym),"
                 " cumsum(count(x)) from t context by hot",
                 "select same((x - avg(x)) / std(x)), same(qty \\ sum(qty)), same(count(*)),"
                 " same(iif(x > med(x), max(qty), 0)), same(first(sym)), same(cumsum(count(x))) from t context by hot");
}

/* A condition of having that always holds forbids pruning. */
TEST(pruning_keeps_the_rows_that_a_limit_would)
{
    assert_agree("select top 50 row, tag, -qty as q from stored where row % 3 > 0 order by q, word desc",
                 "head((select row, tag, -qty as q from t where row % 3 > 0 order by q, word desc), 50)");
    assert_agree("select top 70 tag, cumsum(x) from t where qty = 3, prev(x) > 0",
                 "head((select tag, cumsum(x) from t where qty = 3, prev(x) > 0), 70)");
    assert_agree("select top 9 tag from t order by x * qty", "head((select tag from t order by x * qty), 9)");
    assert_agree("select top 9 cumsum(qty) from stored order by x", "head((select cumsum(qty) from t order by x), 9)");
    assert_agree("select row, tag from stored context by sym csort qty limit -3",
                 "select row, tag from t context by sym csort qty having row >= 0 limit -3");
    assert_agree("select top 2 row, x * 2 from t context by hot, word",
                 "select top 2 row, x * 2 from t context by hot, word having row >= 0");
}

TEST(many_keys_at_once_are_found_as_single_ones_are)
{
    assert_agree("k = keyedTable(`tag`word`tag, t); delete from k where qty < 9; k.append!(t[0:5000])\n"
                 "select row from k order by tag, word",
                 "k = select * from t context by tag, word limit -1; k = select * from k where qty >= 9\n"
                 "k.append!(t[0:5000]); select row from k context by tag, word limit -1");
    assert_agree("keys = (t.tag, t.id, t.x, t.sym); found = table(0..1999 as i)\n"
                 "for (k in keys) { d = dict(k[0:200], 0..199); d.erase!(k[0:50]); d[k[30:1000]] = 30..999\n"
                 "    found['c' + string(cols(found))] = d[k[0:2000]] }\nfound",
                 "found = table(0..1999 as i)\n"
                 "for (k in keys) { d = dict(k[0:1], [0]); for (i in 0:200) d[k[i]] = i; d.erase!(k[0:50])\n"
                 "    for (i in 30:1000) d[k[i]] = i\n"
                 "    found['c' + string(cols(found))] = each(at{d}, k[0:2000]) }\nfound");
}

TEST(a_vector_holds_what_a_dictionary_of_its_values_holds)
{
#define FOR_EACH_SET(set) \
    "found = table(0..19999 as i); zeros = take([0.0, neg(0.0), NULL, 1.5, 2, 3, 4], n)\n" \
    "for (k in (t.hot, t.id, t.x, t.sym, t.tag, zeros, 2024.01.01 + t.qty, decimal64(t.qty, 2))) {\n" \
    "    for (count in (5..25) join 800 join 13000) {\n" \
    "        y = k[count:(2 * count)]; found['c' + string(cols(found))] = k[0:20000] in " set " } }\nfound"
    assert_agree(FOR_EACH_SET("y"), FOR_EACH_SET("dict(y, 1..count)"));
}

TEST(the_failure_is_that_of_one_thread)
{
    static const struct {
        const char *query, *cause;
    } cases[] = {
        {"select lpad(word, iif(row > 150000, 2000000000 + row, 1)) from t", "length is 2000150"},
        {"select cumsum(strlen(lpad(word, iif(qty == 7, 2000000000 + row, 1)))) from t context by sym", "length is 2"},
        {"defg picky(x, r){ if (first(r) % 5 == 4) throw 'row ' + string(first(r)); return sort(x)[0] }\n"
         "select picky(x, row) from t context by sym",
         "row "},
        {"select rank(x) + windov from t context by sym", "windov"}};
    for (size_t i = 0; i < EDDY_COUNT(cases); i++) {
        setenv("EDDY_THREADS", "1", 1);
        char *alone = script_outcome_in(eval, cases[i].query);
        setenv("EDDY_THREADS", "3", 1);
        char *together = script_outcome_in(eval, cases[i].query);
        assert_memory_equal(alone, "error: ", 7);
        assert_contains(alone, cases[i].cause);
        assert_string_equal(together, alone);
        free(alone);
        free(together);
    }
}

static void *cancel_soon(void *target)
{
    usleep(200000);
    eddy_eval_cancel(target, true);
    return NULL;
}

TEST(cancelling_stops_every_thread)
{
    eddy_unref(
        run("3", "defg endless(x){ s = sort(x); for (i in 0:2000000000) for (k in 0:2000000000) {}; return 1 }"));
    /* On the evaluators of several threads, and in the kernels of a query and of a long vector. */
    static const char *const queries[] = {"select endless(x) from t context by sym",
                                          "select endless(x) from t group by sym", "moving(endless, t.x, 3)"};
    for (size_t i = 0; i < EDDY_COUNT(queries); i++) {
        pthread_t thread;
        pthread_create(&thread, NULL, cancel_soon, eval);
        char *outcome = script_outcome_in(eval, queries[i]);
        pthread_join(thread, NULL);
        eddy_eval_cancel(eval, false);
        assert_contains(outcome, "cancelled");
        free(outcome);
    }
}

/* Its kernel is compiled on the way, with the states and the constants that it had. */
TEST(a_long_stored_table_is_planned_once)
{
    assert_agree("calls = dict([0], [0]); def counted(mutable d){ d[0] += 1; return d[0] }\n"
                 "select sum(qty * counted(calls)), count(x), last(word), max(qty * row), first(tag)"
                 " from longer where counted(calls) > 0 group by sym",
                 "select sum(qty * 2) * 12, count(x) * 12, last(word), max(qty * row), first(tag)"
                 " from t group by sym");
    assert_agree("table([calls[0]] as n)", "table([2] as n)");
}

TEST(functions_that_act_meet_the_groups_in_order)
{
    assert_agree("share table(1:0, [`row], [INT]) as seen\n"
                 "defg note(r){ s = sort(r); tableInsert(seen, s[0]); return 1 }\n"
                 "select note(row) from t context by sym; seen",
                 "table(exec min(row) from t group by sym as row)");
    assert_agree("turns = dict([0], [0]); defg next1(r, mutable d){ d[0] += 1; return sort(r)[0] * 0 + d[0] }\n"
                 "select max(k) from (select sym, next1(row, turns) as k from t context by sym) group by sym",
                 "select sym, 1..301 from (select count(*) from t group by sym)");
}

TEST(few_rows_and_a_pinned_thread_get_no_threads)
{
    cpu_set_t allowed, one;
    setenv("EDDY_THREADS", "", 1);
    assert_int_equal(sched_getaffinity(0, sizeof allowed, &allowed), 0);
    assert_int_equal(eddy_threads_for(100000), 1);
    assert_int_equal(eddy_threads_for(1 << 30), CPU_COUNT(&allowed) < 64 ? CPU_COUNT(&allowed) : 64);
    CPU_ZERO(&one);
    CPU_SET(sched_getcpu(), &one);
    assert_int_equal(sched_setaffinity(0, sizeof one, &one), 0);
    setenv("EDDY_THREADS", "3", 1);
    assert_int_equal(eddy_threads_for(1 << 30), 1);
    assert_int_equal(sched_setaffinity(0, sizeof allowed, &allowed), 0);
}

TEST(a_result_that_shares_text_outlives_changes_to_its_table)
{
    assert_agree("u = select tag + '' as tag, qty from t; r = select tag from u order by qty\n"
                 "update u set tag = 'gone'; u.clear!(); v = r.tag; r = NULL; v.sort!(); v.append!('zz'); table(v)",
                 "table(sort(t.tag) join 'zz' as v)");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(threads_change_no_bit),
        cmocka_unit_test(groups_found_by_sorting_are_those_found_by_hashing),
        cmocka_unit_test(aggregates_beside_rows_are_what_the_evaluator_gives),
        cmocka_unit_test(pruning_keeps_the_rows_that_a_limit_would),
        cmocka_unit_test(many_keys_at_once_are_found_as_single_ones_are),
        cmocka_unit_test(a_vector_holds_what_a_dictionary_of_its_values_holds),
        cmocka_unit_test(the_failure_is_that_of_one_thread),
        cmocka_unit_test(cancelling_stops_every_thread),
        cmocka_unit_test(a_long_stored_table_is_planned_once),
        cmocka_unit_test(functions_that_act_meet_the_groups_in_order),
        cmocka_unit_test(few_rows_and_a_pinned_thread_get_no_threads),
        cmocka_unit_test(a_result_that_shares_text_outlives_changes_to_its_table),
    };
    return cmocka_run_group_tests(tests, make_tables, free_tables);
}
