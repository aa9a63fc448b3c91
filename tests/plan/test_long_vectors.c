/* The quicker ways that operators take on long vectors, each against the plain way. Floats print so that they
 * round-trip, so equal text is equal bits. */
#include "tests/engines/rig.h"

#include "script/ops/stateless/division.h"

#include <ctype.h>

enum { ROWS = 400 };

static const char *const executors[] = {"interpreted", "compiled"};

static void expect_same(struct rig *rig, const char *quick, const char *plain)
{
    char *expected = strdup(rig_rows(rig, plain));
    if (strcmp(rig_rows(rig, quick), expected) != 0)
        fail_msg("%s differs from %s", quick, plain);
    free(expected);
}

/* Of any size, and often beside a power of two. */
static int64_t draw_positive(uint64_t *seed)
{
    uint64_t power = UINT64_C(1) << (1 + draw(seed, 63));
    uint64_t number = draw(seed, 2) ? draw(seed, power) : power - 2 + draw(seed, 5);
    return number < 1 ? 1 : number > INT64_MAX ? INT64_MAX : (int64_t)number;
}

TEST(a_reciprocal_gives_what_division_does)
{
    for (uint64_t seed = 1, turn = 0; turn < 300000; turn++) {
        int64_t b = draw_positive(&seed), a = draw_positive(&seed);
        if (draw(&seed, 2))
            a -= a % b + (int64_t)draw(&seed, 2); /* where the quotient steps */
        a = draw(&seed, 2) ? ~a : a;
        struct eddy_reciprocal known = eddy_reciprocal_of(b);
        const struct eddy_site site = {.data = &known};
        assert_int_equal(eddy_quotient(&site, 0, a, b), eddy_floor_div(a, b));
        assert_int_equal(eddy_remainder(&site, 0, a, b), eddy_floor_mod(a, b));
    }
}

/* A row alone is too few for a reciprocal. */
TEST(dividing_a_vector_equals_dividing_each_element)
{
    static const char *const forms[] = {"x / y",
                                        "x % y",
                                        "bar(x, max(y, 1))",
                                        "bar(x, max(y, 1), 'right')",
                                        "date(timestamp(x))",
                                        "hour(nanotimestamp(x))",
                                        "minute(timestamp(x))"};
    setenv("EDDY_EXECUTOR", "interpreted", 1);
    struct rig *rig = rig_new();
    for (uint64_t seed = 0; seed < 12; seed++) {
        rig_run(rig,
                "setRandomSeed(%ju); n = %d; most = 9223372036854775807\n"
                "x = (rand(most, n) >> rand(63, n)) * rand([-1, 1], n); x[0 1 2 3] = [NULL, 0, most, -most]\n"
                "divisors = [1, 7, 0, -3, NULL, most] <- (rand(most, 6) >> rand(63, 6))\n"
                "y = take(divisors[%ju], n); y[rand(n, 1)] = 5",
                (uintmax_t)seed, ROWS, (uintmax_t)seed);
        for (size_t i = 0; i < EDDY_COUNT(forms); i++) {
            rig_run(rig, "def f(x, y): %s\nquick = f(x, y); plain = quick[0:0]", forms[i]);
            rig_run(rig, "for (i in 0:n) plain.append!(f(x[i], y[i]))");
            expect_same(rig, "table(quick)", "table(plain)");
        }
    }
    rig_free(rig);
}

static struct rig *rig_with_reals(uint64_t seed)
{
    setenv("EDDY_EXECUTOR", "interpreted", 1);
    struct rig *rig = rig_new();
    rig_run(rig,
            "setRandomSeed(%ju); n = %d\n"
            "reals = [-1 * 0.0, 0.0, -5e-324, 1e16, -1e16, 0.1, 1.0 / 3, -7.7, 1e308, -1e308][0:%ju]\n"
            "t = table(take(1, n) as k, reals[rand(size(reals) + 1 + rand(40, 1)[0], n)] as x)",
            (uintmax_t)seed, ROWS, (uintmax_t)(1 + seed % 10));
    return rig;
}

/* Groups take the plain steps, even if there is only one. */
TEST(one_series_equals_one_group)
{
    for (uint64_t seed = 0; seed < 30; seed++) {
        struct rig *rig = rig_with_reals(seed);
        setenv("EDDY_EXECUTOR", executors[seed % 3 == 0], 1);
        expect_same(rig, "select first(k), sum(x), avg(x), max(x), min(x) from t",
                    "select sum(x), avg(x), max(x), min(x) from t group by k");
        expect_same(rig, "select k, cumsum(x), cumavg(x), cummax(x), cummin(x) from t",
                    "select k, cumsum(x), cumavg(x), cummax(x), cummin(x) from t context by k");
        rig_free(rig);
    }
}

TEST(segments_equal_groups_of_their_rows)
{
    for (uint64_t seed = 0; seed < 30; seed++) {
        struct rig *rig = rig_with_reals(seed);
        rig_run(rig, "t = table(cumsum(rand(%ju, n) == 0) as k, t.x as x)", (uintmax_t)(1 + seed * seed / 3));
        expect_same(rig,
                    "select k, segmentby(cumsum, x, k), segmentby(cummax, x, k), segmentby(move{, 2}, x, k) from t",
                    "select k, cumsum(x), cummax(x), move(x, 2) from t context by k");
        rig_free(rig);
    }
}

TEST(the_extreme_of_a_cell_is_that_of_its_elements)
{
    for (uint64_t seed = 0; seed < 30; seed++) {
        struct rig *rig = rig_with_reals(seed);
        rig_run(rig, "cells = table(0..(n / 5 - 1) as k, arrayVector(5 * (1..(n / 5)), t.x) as x)\n"
                     "elements = table((0..(n - 1)) / 5 as k, t.x as x)");
        setenv("EDDY_EXECUTOR", executors[seed % 3 == 0], 1);
        expect_same(rig, "select k, rowMax(x), rowMin(x) from cells", "select max(x), min(x) from elements group by k");
        rig_free(rig);
    }
}

/* Cells are empty, short, or longer than the interpreter's chunk. An empty one pairs with any. */
TEST(many_cells_at_once_equal_one_at_a_time)
{
    static const char *const forms[] = {"iif(a > y, a - y, b)", "decimal64(b, 2) > y", "a % 7 + int(b)"};
    setenv("EDDY_EXECUTOR", "interpreted", 1);
    struct rig *rig = rig_new();
    for (uint64_t seed = 0; seed < 6; seed++) {
        rig_run(rig,
                "setRandomSeed(%ju); n = %d; sizes = rand([0, 1, 1, 2, 5, 10, 127, 128, 300], n)\n"
                "def cut_into(sizes, values): arrayVector(cumsum(sizes), rand(values, int(sum(sizes))))\n"
                "t = table(cut_into(sizes, -9..9 <- NULL) as a, rand(5, n) as y,\n"
                "    cut_into(sizes * (rand(4, n) > 0), rand(9.0, 20) <- NULL) as b)",
                (uintmax_t)seed, ROWS);
        rig_run(rig, "quick = select %s as r from t; plain = quick[0:0]", forms[seed % EDDY_COUNT(forms)]);
        rig_run(rig, "for (i in 0:n) plain.append!(select %s from t[i:(i + 1)])", forms[seed % EDDY_COUNT(forms)]);
        expect_same(rig, "quick", "plain");
    }
    rig_free(rig);
}

static void expect_recased(struct rig *rig, const char *script, const unsigned char *text, size_t length,
                           int (*recase)(int))
{
    struct eddy_value *result EDDY_HELD = rig_value(rig, script);
    eddy_span got = eddy_value_text(result, 0);
    assert_int_equal(got.length, length);
    for (size_t i = 0; i < length; i++)
        assert_int_equal(((const unsigned char *)got.data)[i], recase(text[i]));
}

TEST(only_ascii_letters_change_case)
{
    struct rig *rig = rig_new();
    for (uint64_t seed = 1, turn = 0; turn < 2000; turn++) {
        unsigned char text[40];
        size_t length = draw(&seed, sizeof text);
        for (size_t i = 0; i < length; i++)
            text[i] = (unsigned char)(1 + draw(&seed, 255));
        struct eddy_value *value EDDY_HELD = eddy_scalar_new(EDDY_STRING, (eddy_cell){.s = {text, length}});
        eddy_eval_set_variable(rig->eval, "text", value);
        expect_recased(rig, "upper(text)", text, length, toupper);
        expect_recased(rig, "lower(text)", text, length, tolower);
    }
    rig_free(rig);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_reciprocal_gives_what_division_does),
        cmocka_unit_test(dividing_a_vector_equals_dividing_each_element),
        cmocka_unit_test(one_series_equals_one_group),
        cmocka_unit_test(segments_equal_groups_of_their_rows),
        cmocka_unit_test(the_extreme_of_a_cell_is_that_of_its_elements),
        cmocka_unit_test(many_cells_at_once_equal_one_at_a_time),
        cmocka_unit_test(only_ascii_letters_change_case),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
