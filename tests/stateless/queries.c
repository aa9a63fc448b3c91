/* Queries against results worked by hand, and over a table that is read in pieces. */
#include "tests/engines/rig.h"

#include "base/symbols.h"

static struct rig *rig;

/* With the header, and a space for each line end. */
static void gives(const char *script, const char *expected)
{
    rig_rows(rig, script);
    for (char *end = rig->printed; (end = strchr(end, '\n'));)
        *end = end[1] ? ' ' : '\0';
    if (strcmp(rig->printed, expected) != 0)
        fail_msg("%s gives \"%s\", not \"%s\"", script, rig->printed, expected);
}

static void refuses(const char *script, const char *part)
{
    const char *message = rig_refusal(rig, script);
    assert_contains(message, part);
}

TEST(items_are_named_for_their_function_and_column)
{
    gives("select top 1 SYM, t.qty, qty * 2, abs(qty), 7 as k from t", "sym,qty,qty_mul,abs_qty,k b,1,2,1,7");
    gives("select count(*), sum(qty), sum(qty + 0), sum(qty) from t", "count,sum_qty,sum_qty_add,sum_qty_1 5,15,15,15");
    gives("select qty, mslr(qty * 2, qty, 2) as `a`b from t limit 2", "qty,a,b 1,, 2,0,2");
    refuses("select qty as a, px as A from t", "A");
}

TEST(conditions_filter_one_after_another)
{
    gives("select qty from t where sym = `b, qty > avg(qty)", "qty 5");
    gives("select qty from t where qty > avg(qty), sym = `a", "qty 4");
    gives("select qty from t where sym = `b, prev(qty) = 1", "qty 3");
    gives("select qty from t where bool()", "qty");
    gives("select qty from t where qty % 2, qty > (exec min(qty) from t)", "qty 3 5");
    refuses("select * from t where sym", "true or false");
}

TEST(looking_for_symbols_adds_none_to_their_dictionary)
{
    eddy_symbol before, after;
    assert_int_equal(eddy_symbol_intern((eddy_span){"before", 6}, &before, &rig->err), 0);
    gives("select qty from t where sym in join('unknown' + string(1..1000), `a)", "qty 2 4");
    gives("select qty from t where sym in `before`b`after`later`never", "qty 1 3 5");
    gives("select qty from t where sym in `u`a, sym != `v, !(`w == sym)", "qty 2 4");
    gives("table(t.sym == `x || t.sym in `y`a as found)", "found false true false true false");
    assert_int_equal(eddy_symbol_intern((eddy_span){"after", 5}, &after, &rig->err), 0);
    assert_int_equal(after, before + 1);
}

TEST(a_repeated_query_finds_a_symbol_that_has_come_since)
{
    gives("def found(t): exec count(*) from t where sym == `newcomer\n"
          "u = select * from t; n = found(u); insert into u values(`newcomer, 1, 1); table(n, found(u) as m)",
          "n,m 0,1");
}

TEST(a_vector_in_a_query_is_a_column)
{
    gives("w = 5 4 3 2 1; select qty * w as x, w, 1..5 as n from t", "x,w,n 5,5,1 8,4,2 9,3,3 8,2,4 5,1,5");
    gives("select wsum(qty, w) as s from t where w > 0", "s 35");
    gives("select distinct(sym) as s from t order by s", "s a b");
    refuses("select qty, 1 2 as x from t", "2 values");
}

TEST(aggregates_alone_give_one_row_even_of_no_rows)
{
    gives("select count(*), max(px), 1 as one from t where qty > 9", "count,max_px,one 0,,1");
    gives("select qty - max(qty) as gap, count(*) from t limit 2", "gap,count -4,5 -3,5");
    gives("table([exec sum(qty) from t] as s)", "s 15");
    gives("table((exec sum(qty) from t group by sym) as s)", "s 6 9");
    gives("select sum(qty), sum(rank(qty)) as r from t where false group by sym", "sym,sum_qty,r");
}

TEST(groups_come_in_key_order_with_null_first)
{
    gives("select count(*) from t group by px", "px,count ,1 1.5,2 2.5,2");
    gives("select sum(qty) as s, sym from t group by qty > 2 as big, sym",
          "big,s,sym false,2,a false,1,b true,4,a true,8,b");
    gives("select qty % 2 as odd, sum(qty) * 10 + odd as s from t group by odd", "odd,s 0,60 1,91");
    gives("select count(*) from t group by qty > avg(qty) as high", "high,count false,3 true,2");
    gives("select toArray(qty) as q from t group by sym", "sym,q a,\"[2,4]\" b,\"[1,3,5]\"");
    gives("select sum(qty * rank(qty)) as s, max(qty) from t group by sym", "sym,s,max_qty a,4,4 b,13,5");
    gives("select upper(sym) + string(count(sym)) as s from t group by sym", "sym,s a,A2 b,B3");
    gives("select cumsum(qty) as q from t group by sym", "sym,q a,\"[2,6]\" b,\"[1,4,9]\"");
    refuses("select sym from t group by px", "no cell holds");
    refuses("select sum(qtty) from t group by sym", "qtty");
    assert_contains(rig->err.help, "'qty'");
}

TEST(having_and_order_by_may_use_what_is_not_selected)
{
    gives("select sum(qty) as s from t group by sym having s > 6", "sym,s b,9");
    gives("select max(qty) as m from t group by sym having count(*) = 2", "sym,m a,4");
    gives("select sym from t group by sym order by count(*) desc", "sym b a");
    gives("select sym as s from t group by sym order by sym desc", "s b a");
    gives("select qty from t order by px desc, -qty", "qty 4 1 5 2 3");
    gives("select -qty as qty from t order by qty limit 1", "qty -5");
}

TEST(context_by_limits_each_group)
{
    gives("select sym, qty from t context by sym limit -1", "sym,qty a,4 b,5");
    gives("select top 2 qty, next(qty) as n from t context by sym csort qty desc", "qty,n 4,2 2, 5,3 3,1");
    gives("select qty from t context by sym having qty > min(qty) limit 1", "qty 4 3");
    gives("select qty from t context by sym having count(*) > 2 order by qty desc", "qty 5 3 1");
    gives("select sym, rank(qty) as r from t where false context by sym", "sym,r");
    refuses("select * from t limit -1", "context by");
}

TEST(update_and_delete_change_all_or_nothing)
{
    gives("u = select * from t; update u set qty = px, px = qty, note = `x where sym = `a; u",
          "sym,px,qty,note b,2.5,1, a,2,2,x b,,3, a,4,3,x b,1.5,5,");
    refuses("update u set px = 0, qty = `many", "qty");
    gives("delete from u where qty = 3; select px from u", "px 2.5 2 1.5");
    gives("delete from u; select count(*) from u", "count 0");
    gives("select sum(qty) from t", "sum_qty 15");
    refuses("k = keyedTable(`id, 1 2 3 as id, 4 5 6 as v); update k set id = 1", "same key");
    gives("delete from k where id = 1; insert into k values(3, 9); k", "id,v 2,5 3,9");
}

/* A table that makes its rows as they are read: row n has that number, the time n seconds, and n % 3. */
enum { GENERATED_ROWS = 100000 };

static struct generator {
    struct eddy_object object;
    struct eddy_schema schema;
    struct eddy_bound bounds[4];
    size_t bound_count, rows_read;
} generator;

static const struct eddy_schema *generator_schema(struct eddy_object *object)
{
    return &((struct generator *)object)->schema;
}

static int generate(struct eddy_object *object, const struct eddy_scan *scan, struct eddy_sink *sink,
                    struct eddy_error *err)
{
    (void)object;
    generator.bound_count = scan->bound_count;
    for (size_t i = 0; i < scan->bound_count; i++)
        generator.bounds[i] = scan->bounds[i];
    for (generator.rows_read = 0; generator.rows_read < GENERATED_ROWS;) {
        int64_t n = (int64_t)generator.rows_read++;
        char name[] = {(char)('a' + n % 3)};
        struct {
            int64_t n, time;
            eddy_span name;
        } row = {n, n * 1000, {name, 1}};
        EDDY_TRY(eddy_sink_write(sink, &(struct eddy_rows){(char *)&row, sizeof row, 1}, err));
    }
    return 0;
}

static void destroy_generator(struct eddy_object *object)
{
    eddy_schema_free(&((struct generator *)object)->schema);
}

static void add_generator(void)
{
    static const struct eddy_class class = {"generator", generator_schema, .scan = generate,
                                            .destroy = destroy_generator};
    generator.object.class = &class;
    eddy_schema_add(&generator.schema, "n", EDDY_LONG, &rig->err);
    eddy_schema_add(&generator.schema, "time", EDDY_TIMESTAMP, &rig->err);
    eddy_schema_add(&generator.schema, "name", EDDY_STRING, &rig->err);
    EDDY_HELD struct eddy_value *value = eddy_object_new(&generator.object);
    eddy_eval_set_variable(rig->eval, "big", value);
}

TEST(pieces_of_an_object_give_what_the_whole_would)
{
    gives("select count(*), last(n) from big where n > 0 group by name",
          "name,count,last_n a,33333,99999 b,33333,99997 c,33333,99998");
    gives("select count(*) from big where deltas(n) = 1", "count 99999");
    gives("select n from big where name = `b, n >= max(n) - 3", "n 99994 99997");
    gives("select max(cumsum(n)) as s from big", "s 4999950000");
    gives("select n from big context by name limit -1", "n 99999 99997 99998");
    refuses("update big set n = 1", "ordinary and keyed tables");
}

TEST(top_stops_reading_early)
{
    gives("select top 2 name from big", "name a b");
    assert_int_equal(generator.rows_read, 2);
    gives("select n from big where n % 1000 = 999 limit 2", "n 999 1999");
    assert_true(generator.rows_read < GENERATED_ROWS / 4);
}

static void assert_bound(size_t index, size_t column, int64_t low, int64_t high)
{
    assert_true(index < generator.bound_count);
    assert_int_equal(generator.bounds[index].column, column);
    assert_int_equal(generator.bounds[index].low, low);
    assert_int_equal(generator.bounds[index].high, high);
}

TEST(conditions_become_bounds_unless_state_must_see_every_row)
{
    gives("select count(*) from big where date(time) = 1970.01.02, 5 < n && n between 0:86500", "count 101");
    assert_bound(0, 1, 86400000, 2 * 86400000 - 1);
    assert_bound(1, 0, 5, INT64_MAX);
    assert_bound(2, 0, 0, 86500);
    gives("select count(*) from big where time <= 1970.01.01T00:00:09", "count 10");
    assert_bound(0, 1, INT64_MIN, 9000);
    gives("select count(*) from big where cumcount(n) > 2, n > 5 || n = 3, n < 9", "count 4");
    assert_int_equal(generator.bound_count, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(items_are_named_for_their_function_and_column),
        cmocka_unit_test(conditions_filter_one_after_another),
        cmocka_unit_test(looking_for_symbols_adds_none_to_their_dictionary),
        cmocka_unit_test(a_repeated_query_finds_a_symbol_that_has_come_since),
        cmocka_unit_test(a_vector_in_a_query_is_a_column),
        cmocka_unit_test(aggregates_alone_give_one_row_even_of_no_rows),
        cmocka_unit_test(groups_come_in_key_order_with_null_first),
        cmocka_unit_test(having_and_order_by_may_use_what_is_not_selected),
        cmocka_unit_test(context_by_limits_each_group),
        cmocka_unit_test(update_and_delete_change_all_or_nothing),
        cmocka_unit_test(pieces_of_an_object_give_what_the_whole_would),
        cmocka_unit_test(top_stops_reading_early),
        cmocka_unit_test(conditions_become_bounds_unless_state_must_see_every_row),
    };
    rig = rig_new();
    rig_run(rig, "t = table(symbol(`b`a`b`a`b) as sym, 2.5 1.5 NULL 2.5 1.5 as px, 1..5 as qty)");
    add_generator();
    int failed = cmocka_run_group_tests(tests, NULL, NULL);
    rig_free(rig);
    return failed;
}
