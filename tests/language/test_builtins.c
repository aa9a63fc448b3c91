/* The functions on vectors, tables and dictionaries. */
#include "tests/language/script_test.h"

TEST(tables_are_made_from_a_schema_or_from_columns)
{
    assert_script("table(10:2, `a`b, [\"INT\", \"DOUBLE[]\"]).schema().colDefs",
                  "name,typeString,typeInt\na,INT,4\nb,DOUBLE[],80");
    assert_script("t = table(10:2, `a`b, [INT, STRING]); (isNull(t.a), isNull(t.b))", "([true,true],[true,true])");
    assert_script("px = 1.5 2.5; table(px, `x as s, 1 2)", "px,s,col3\n1.5,x,1\n2.5,x,2");
    assert_script("t = table([1 2, 3.5 4 5] as a); (typestr(t.a), rows(t), cols(t), columnNames(t))",
                  "(\"FAST DOUBLE[] VECTOR\",2,1,[\"a\"])");
    assert_refused("table(1 2 as a, 1 2 3 as b)", "column 'b' has a length of 3");
    assert_refused("table(1 as a, 2 as A)", "two columns named 'A'");
    assert_refused("table(1:0, `a`b, [INT])", "colNames has a length of 2 but colTypes of 1");
    assert_refused("table(1:0, [`a], [\"INTEGER\"])", "'INTEGER' is not a type");
}

TEST(a_keyed_table_replaces_a_row_in_place)
{
    assert_script("t = keyedTable(`k, `a`b as k, 1 2 as v); n = tableInsert(t, `c`a`c, 3 4 5); (n, t.k, t.v)",
                  "(3,[\"a\",\"b\",\"c\"],[4,2,5])");
    assert_script(
        "t = keyedTable(`a`b, 1:0, `a`b`v, [SYMBOL, INT, INT]); insert into t values(`x`x`x, 1 NULL NULL, 1 2 3); t.v",
        "[1,3]");
    assert_script(
        "t = keyedTable(`k, 2 1 as k, 1 2 as v); t.sortBy!(`k); c = copy(t); insert into c values(2, 9); (t.v, c.v)",
        "([2,1],[2,9])");
    assert_refused("t = keyedTable(`k, 1 2 as k); t[`k] = 5", "the same key");
    assert_refused("t = keyedTable(`k, 1 as k, 2 as v); t.dropColumns!(`k)", "key column 'k'");
    assert_refused("keyedTable(`kk, 1 as k)", "keyColumns names 'kk'");
}

TEST(tables_are_reshaped_in_place)
{
    assert_script("t = table(1 NULL as a); (count(t), count(t.a), exec count(a) from t, exec count(*) from t)",
                  "(2,1,1,2)");
    assert_script("t = table(1 2 as a, 3 4 as b, 5 6 as c); t.rename!(`a, `x).reorderColumns!(`c).dropColumns!(`b); t",
                  "c,x\n5,1\n6,2");
    assert_script("t = table(1 2 as a); update!(t, `b, <a * 2>); t.update!(`a, 0); t.rename!(`p`q)", "p,q\n0,2\n0,4");
    assert_script("t = table(`b`a`b as s, 1 2 3 as v); t.sortBy!(`s`v, true false).v", "[2,3,1]");
    assert_script("a = table(1 as x); (unionAll(a, table(2.4 as y)).x, size(a), size(a.clear!()))", "([1,2],1,0)");
    assert_script("t = table(1:0, `a`b, [INT, INT]); tableInsert(t, (1 2, 3 4)); tableInsert(t, dict([`b], [5])); t.b",
                  "[3,4,5]");
}

TEST(shared_names)
{
    assert_script("t = table(1 as a); share(t, \"s\"); insert into s values(2); (t.a, objByName(\"s\").a)",
                  "([1,2],[1,2])");
    assert_refused("share table(1 as a) as s; undef(`s, SHARED); s", "there is no variable 's'");
    assert_script("x = 1; a = defined(`x); undef(`x); (a, defined(`x))", "(true,false)");
    assert_refused("objByName(\"nope\")", "nothing is shared as 'nope'");
    assert_refused("share 1 2 as v", "cannot be shared");
}

TEST(vectors_are_made_and_cut)
{
    assert_script("(array(INT, 2), array(DOUBLE, 2, 9, 1), array(STRING, 1), array(ANY, 2))", "([0,0],[1,1],[],(,))");
    assert_script("(take(1 2 3, 5), take(1 2 3, -4), take(`a, 2), take(1 2, 0))",
                  "([1,2,3,1,2],[3,1,2,3],[\"a\",\"a\"],[])");
    assert_script("(join(1, 2.5 3), join(`a, 1), subarray(1..5, 1:3), fill!(1 2 3, 0 2, 0))",
                  "([1,2.5,3],(\"a\",1),[2,3],[0,2,0])");
    assert_script("x = 1..5; (head(x), tail(x), head(x, 2), tail(x, 9), cut(x, 2))",
                  "(1,5,[1,2],[1,2,3,4,5],([1,2],[3,4],[5]))");
    assert_script("a = arrayVector(2 2 3, 1 2 3); (a, flatten(a), row(a, 0), flatten((1, (2 3, 4))))",
                  "([[1,2],[],[3]],[1,2,3],[1,2],[1,2,3,4])");
    assert_refused("arrayVector(2 9, 1 2 3)", "index must rise to the size of value");
    assert_script("(seq(1, 7, 3), at(true false true), typestr(symbol(`a`b)))",
                  "([1,4,7],[0,2],\"FAST SYMBOL VECTOR\")");
    assert_refused("take(1, \"a\")", "take: n must be an integer, not a STRING");
}

TEST(sorting_puts_null_lowest)
{
    assert_script("x = 3 NULL 1 3; (sort(x), sort(x, false), isort(x, false), reverse(x), distinct(x))",
                  "([,1,3,3],[3,3,1,],[0,3,2,1],[3,1,,3],[3,,1])");
    assert_script("x = `b`a`c; y = x; sort!(x); (x, y)", "([\"a\",\"b\",\"c\"],[\"b\",\"a\",\"c\"])");
    assert_script("(cutPoints(2 3 1 4, 2), cutPoints(1..9, 3))", "([1,3,5],[1,4,7,10])");
    assert_refused("cutPoints(1 2, 3)", "binNum must be at most 2");
}

TEST(dictionaries_keep_their_order)
{
    assert_script("d = {\"b\": 1 2, a: {x: <y>},\n}; (keys(d), d.a.x)", "([\"b\",\"a\"],<y>)");
    assert_script("d = dict(`b`a, 1 2); d[`c] = 3; d[`b] = 4; (keys(d), values(d), d[`a`z], d[`z], size(d))",
                  "([\"b\",\"a\",\"c\"],[4,2,3],[2,],,3)");
    assert_script("d = dict(1 2 3, `x`y`z); d.erase!(1); d[1] = `w; d", "2->\"y\"\n3->\"z\"\n1->\"w\"");
    assert_script("d = dict(SYMBOL, DOUBLE); d[`a`b] = 1 2; (d[symbol(`b`a)], `a`c in d)", "([2,1],[true,false])");
    assert_script("d = dict(STRING, INT); d.dictUpdate!(+, `a`b`a, 1 2 3).values()", "[4,2]");
    assert_script("d = dict(STRING, ANY); d.dictUpdate!(append!, `a`a, 1 2, x -> [x]); d.a", "[1,2]");
    assert_refused("d = dict(STRING, INT); d[1] = 1", "an INT cannot be a key");
    assert_refused("d = dict(STRING, INT); d[`a] = 1 2", "the keys number 1 but the values 2");
}

TEST(functions_of_functions)
{
    assert_script("(each(add, 1 2, 10), loop(abs, -1 2), each(size, (1 2, `a)), each(neg, dict(`a`b, 1 2)).b)",
                  "([11,12],(1,2),[2,1],-2)");
    assert_script("(accumulate(add, 1 2 3), accumulate(mul, 2 3, 10), reduce(max, 1 5 2))", "([1,3,6],[20,60],5)");
    assert_refused("each(add, 1 2, 1 2 3)", "each: args must have one length");
    assert_script("x = 4; (eval(parseExpr(\"x + 1\")), funcByName(\"abs\")(-1), funcByName(\"+\")(1, 2))", "(5,1,3)");
    assert_refused("parseExpr(\"x = 1\")", "must hold one expression");
}

TEST(types_equality_and_text)
{
    assert_script("(type(1.5), type(1 2) == INT, typestr(1 2), typestr(`a`b), typestr(dict(STRING, INT)))",
                  "(16,true,\"FAST INT VECTOR\",\"STRING VECTOR\",\"STRING->INT DICTIONARY\")");
    assert_script("[eqObj(1 NULL, 1 NULL), eqObj(2, 2.0), eqObj(1.001, 1.002, 2), eqObj((1, `a), (1, `b))]",
                  "[true,false,true,false]");
    assert_script("[eqObj(dict(1 2, 3 4), dict(2 1, 4 3)), eqObj(table(1 2 as a), table(1 3 as a))]", "[true,false]");
    assert_script("d = dict([`k], [table(1 as a)]); c = copy(d); c.k.append!(c.k); size(d.k)", "1");
    assert_script("(concat(1 2 3, \"-\"), concat(`a`b, ','), split(\"a,,b\", \",\"), duration(\"5m\"))",
                  "(\"1-2-3\",\"a,b\",[\"a\",,\"b\"],5m)");
}

TEST(random_numbers_follow_their_seed_and_range)
{
    assert_script("setRandomSeed(1); a = rand(1.0, 9); setRandomSeed(1); eqObj(a, rand(1.0, 9))", "true");
    assert_script(
        "setRandomSeed(1); (sort(distinct(rand(3, 999))), sort(distinct(rand(`a`b, 99))), sort(shuffle(1..4)))",
        "([0,1,2],[\"a\",\"b\"],[1,2,3,4])");
    assert_script("setRandomSeed(1); x = norm(5, 2, 100001); (round(avg(x), 1), round(std(x), 1))", "(5,2)");
    assert_refused("rand(0, 1)", "X must be a positive number");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(tables_are_made_from_a_schema_or_from_columns),
        cmocka_unit_test(a_keyed_table_replaces_a_row_in_place),
        cmocka_unit_test(tables_are_reshaped_in_place),
        cmocka_unit_test(shared_names),
        cmocka_unit_test(vectors_are_made_and_cut),
        cmocka_unit_test(sorting_puts_null_lowest),
        cmocka_unit_test(dictionaries_keep_their_order),
        cmocka_unit_test(functions_of_functions),
        cmocka_unit_test(types_equality_and_text),
        cmocka_unit_test(random_numbers_follow_their_seed_and_range),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
