/* Aggregates that follow each change give the bits that a new engine gives for the same table. */
#include "tests/engines/rig.h"

#include <math.h>

enum { ROUNDS = 60, MOST_ROWS = 300 };

struct tick {
    int32_t time, key, group;
    double x;
    int64_t w;
};

/* Prices; or numbers of ever more different sizes, up to those whose sums overflow. */
static double draw_value(uint64_t *seed, unsigned wildness)
{
    static const int spreads[] = {1, 20, 45, 70, 1020};
    if (draw(seed, 15) == 0)
        return (const double[]){NAN, 0, -0.0, INFINITY, -INFINITY}[draw(seed, 5)];
    double digits = wildness ? (double)draw(seed, 1000000) / 333331 - 1.5 : (double)draw(seed, 40) / 100 + 99;
    return ldexp(digits, (int)draw(seed, 2 * (uint64_t)spreads[wildness]) - spreads[wildness] + 2);
}

static void check(const char *metrics, const char *trigger, bool groups, uint64_t seed)
{
    struct rig *rig = rig_new();
    rig_run(rig,
            "ticks = table(1:0, `time`key`grp`x`w, [SECOND, INT, INT, DOUBLE, LONG])\n"
            "def make(name, trigger, ticks){\n"
            "    out = table(1:0, %s join `a`b`c`d, %s join take(DOUBLE, 4))\n"
            "    return out, createCrossSectionalEngine(name, <[%s]>, ticks, out, `key, trigger, , false, `time%s) }\n"
            "out, e = make(`e, `%s, ticks)",
            groups ? "`time`grp" : "[`time]", groups ? "[SECOND, INT]" : "[SECOND]", metrics,
            groups ? ", contextByColumn=`grp, updatedContextGroupsOnly=true" : "", trigger);
    uint64_t keys = 1 + draw(&seed, draw(&seed, 2) ? 20 : 400);
    for (unsigned round = 0, wildness = 0; round < ROUNDS; round++) {
        struct tick ticks[MOST_ROWS];
        size_t count = 1 + draw(&seed, draw(&seed, 2) ? 4 : MOST_ROWS);
        wildness = draw(&seed, 8) ? wildness : draw(&seed, 2) ? 0 : (unsigned)draw(&seed, 5);
        for (size_t i = 0; i < count; i++) {
            int32_t key = (int32_t)draw(&seed, keys), group = (key + (draw(&seed, 100) == 0)) % 3;
            ticks[i] = (struct tick){0, key, group, draw_value(&seed, wildness),
                                     draw(&seed, 20) ? (int64_t)draw(&seed, 1000) - 100 : EDDY_NULL_INT};
        }
        rig_feed(rig, "e", 0, ticks, count);
        rig_run(rig, "fresh, f = make(`f, `perBatch, ticks); f.append!(select * from e); dropStreamEngine(`f)");
        char *where = groups ? eddy_format("where grp = %d", ticks[count - 1].group) : eddy_format("%s", "");
        char *query = eddy_format("all = select a, b, c, d from out %s; all[(size(all) - 1):size(all)]", where);
        char *followed = eddy_format("%s", rig_rows(rig, query));
        free(query);
        query = eddy_format("select a, b, c, d from fresh %s", where);
        assert_true(strlen(followed) >= 4);
        assert_string_equal(followed, rig_rows(rig, query));
        free(followed);
        free(query);
        free(where);
    }
    rig_free(rig);
}

static void check_each_way(const char *metrics)
{
    for (uint64_t seed = 0; seed < 16; seed++) {
        setenv("EDDY_EXECUTOR", seed < 4 ? "compiled" : "interpreted", 1);
        check(metrics, seed & 1 ? "perRow" : "perBatch", seed & 2, seed + 1);
    }
}

TEST(sums_depend_on_the_table_alone)
{
    check_each_way("avg(x), wsum(x, w), sum(x) + count(x), sum(w)");
}

TEST(percentiles_depend_on_the_table_alone)
{
    check_each_way("med(x), percentile(w, 90), percentile(x, 0), avg(x)");
}

TEST(merged_aggregates_depend_on_the_table_alone)
{
    check_each_way("std(x), max(x), first(w), sum(x)");
}

/* A batch's rows climb the tree together under perRow, and alone under perBatch. */
static void check_every_row(const char *metrics, bool groups, uint64_t seed)
{
    struct rig *rig = rig_new();
    rig_run(rig,
            "ticks = table(1:0, `time`key`grp`x`w, [SECOND, INT, INT, DOUBLE, LONG])\n"
            "def make(name, ticks){\n"
            "    out = table(1:0, %s join `a`b, %s join take(DOUBLE, 2))\n"
            "    createCrossSectionalEngine(name, <[%s]>, ticks, out, `key, name, , false, `time%s); return out }\n"
            "together = make(`perRow, ticks); alone = make(`perBatch, ticks)",
            groups ? "`time`grp" : "[`time]", groups ? "[SECOND, INT]" : "[SECOND]", metrics,
            groups ? ", contextByColumn=`grp, updatedContextGroupsOnly=true" : "");
    uint64_t keys = 1 + draw(&seed, draw(&seed, 2) ? 20 : 400);
    for (unsigned round = 0; round < ROUNDS / 4; round++) {
        struct tick ticks[MOST_ROWS];
        size_t count = 1 + draw(&seed, MOST_ROWS);
        for (size_t i = 0; i < count; i++) {
            int32_t key = (int32_t)draw(&seed, keys), group = __builtin_ctz(key | 4) + (draw(&seed, 100) == 0);
            ticks[i] = (struct tick){0, key, group, draw_value(&seed, round % 2), (int64_t)draw(&seed, 1000)};
            rig_feed(rig, "perBatch", 0, &ticks[i], 1);
        }
        rig_feed(rig, "perRow", 0, ticks, count);
    }
    char *together = eddy_format("%s", rig_rows(rig, "together"));
    assert_true(strlen(together) > MOST_ROWS);
    assert_string_equal(together, rig_rows(rig, "alone"));
    free(together);
    rig_free(rig);
}

TEST(each_row_of_a_batch_gives_what_it_would_alone)
{
    for (uint64_t seed = 0; seed < 32; seed++) {
        setenv("EDDY_EXECUTOR", seed < 4 ? "compiled" : "interpreted", 1);
        check_every_row(seed & 1 ? "max(x), min(w)" : "std(x), last(w)", seed & 2, seed + 1);
    }
}

TEST(a_followed_sum_is_exact)
{
    struct rig *rig = rig_new();
    rig_run(rig, "ticks = table(1:0, `time`key`grp`x`w, [SECOND, INT, INT, DOUBLE, LONG])\n"
                 "out = table(1:0, `time`sum, [SECOND, DOUBLE])\n"
                 "createCrossSectionalEngine(`e, <sum(x)>, ticks, out, `key, `perRow, , false, `time)");
    enum { KEYS = 50, ROWS = 20000, SCALE = 60 };
    __int128 terms[KEYS] = {0}, sum = 0;
    double *exact = eddy_alloc(ROWS, sizeof *exact);
    uint64_t seed = 1;
    for (size_t i = 0; i < ROWS; i++) {
        struct tick tick = {.key = (int32_t)draw(&seed, KEYS), .x = ((double)draw(&seed, 2000000) - 1000000) / 100};
        __int128 term = (__int128)ldexp(tick.x, SCALE);
        sum += term - terms[tick.key];
        terms[tick.key] = term;
        exact[i] = ldexp((double)sum, -SCALE);
        rig_feed(rig, "e", 0, &tick, 1);
    }
    struct eddy_value *sums = rig_value(rig, "exec sum from out");
    assert_int_equal(sums->count, ROWS);
    assert_memory_equal(sums->cells, exact, ROWS * sizeof *exact);
    eddy_unref(sums);
    free(exact);
    rig_free(rig);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(sums_depend_on_the_table_alone),
        cmocka_unit_test(percentiles_depend_on_the_table_alone),
        cmocka_unit_test(merged_aggregates_depend_on_the_table_alone),
        cmocka_unit_test(each_row_of_a_batch_gives_what_it_would_alone),
        cmocka_unit_test(a_followed_sum_is_exact),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
