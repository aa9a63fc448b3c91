/* Random expressions over random rows with NULLs give the same bits in an engine under any batching, in `context by`
 * and on each key's vectors, compiled and interpreted. Floats print so that they round-trip, so equal text is equal
 * bits. */
#include "tests/engines/rig.h"

#include "base/symbols.h"

enum { ROWS = 300, KEYS = 3, MOST_METRICS = 12 };

static const char functions[] =
    "def clip(x, lo=-1.5, hi=2.5) { if (x < lo) return double(lo)\n y = double(x)\n if (y > hi) y = hi\n return y }\n"
    "def halvings(x) { n = 0\n do { x = x \\ 2\n n += 1 } while (x > 1 and n < 9)\n return n }\n"
    "defg spread(x) { return max(x) - avg(abs(x - avg(x))) }\n"
    "defg middle(x, y) { return double(sort(x)[size(x) / 2]) + count(y) }\n"
    "@state\ndef bands(x, n) { m = mavg(x, n)\n return m - mstd(x, n), m }\n";

/* In these, $ is a smaller expression and # a window. */
static const char *const forms[] = {"($ + $)",
                                    "($ - $)",
                                    "($ * $)",
                                    "($ \\ $)",
                                    "($ / $)",
                                    "(-$)",
                                    "abs($)",
                                    "log($)",
                                    "exp(sin($))",
                                    "sqrt($)",
                                    "pow($, 1.5)",
                                    "round(double($), 2)",
                                    "iif($ > $, $, $)",
                                    "max($, $)",
                                    "nullFill($, 1)",
                                    "int($)",
                                    "float($)",
                                    "($ >= $)",
                                    "iif(s == `up, $, $)",
                                    "prev($)",
                                    "move($, #)",
                                    "deltas($)",
                                    "ffill($)",
                                    "cumsum($)",
                                    "cummax($)",
                                    "cumstd($)",
                                    "cumcorr($, $)",
                                    "msum($, #)",
                                    "mavg($, #, 1)",
                                    "mstd($, #)",
                                    "mmin($, #)",
                                    "mmed($, #)",
                                    "mrank($, true, #)",
                                    "mbeta($, $, #)",
                                    "mslr($, $, #)[1]",
                                    "tmsum(t, $, #)",
                                    "tmove(t, $, #)",
                                    "tmmax(t, $, #)",
                                    "ema($, #)",
                                    "wma($, #)",
                                    "ewmStd($, span=#)",
                                    "msumTopN($, $, # + 2, 2)",
                                    "talib(mavg, $, #)",
                                    "segmentby(cumsum, $, $ > 0)",
                                    "segmentby(cumcount, $, prev(s))",
                                    "moving(spread, $, #)",
                                    "moving(sum, $, #, 1)",
                                    "moving(middle, [$, $], #)",
                                    "tmoving(spread, t, $, #)",
                                    "conditionalIterate($ > 1, $, mavg{, 2})",
                                    "stateIterate($, $, #, msum{, 2}, [0.5, 0.25])",
                                    "each(clip, $)",
                                    "each(halvings, $)",
                                    "bands($, #)[0]",
                                    "rowSum(book * $)",
                                    "rowWavg(book, log(book - $))",
                                    "byRow(spread, book + $)",
                                    "rowMax(prev(book) - $)",
                                    "rowAvg(movingWindowData($, #))"};
static const char *const leaves[] = {"x", "y", "x", "i", "l", "f", "book[1]", "weights[s]", "(x + 0.1)", "(i % 3)"};

/* What has vector instructions. */
static const char *const vector_forms[] = {"($ + $)",
                                           "($ - $)",
                                           "($ * $)",
                                           "($ \\ $)",
                                           "(-$)",
                                           "abs($)",
                                           "sqrt($)",
                                           "signum(double($))",
                                           "iif($ > $, $, $)",
                                           "iif($ <= $ or $ == $, $, $)",
                                           "max($, $)",
                                           "nullFill($, 1)",
                                           "double($)",
                                           "float($)",
                                           "(bool($) and not($))",
                                           "isNull($)",
                                           "short(i + s * bool($))",
                                           "((l ^ i) & (s | isValid($)))",
                                           "(l * i + ($ != $))"};
static const char *const vector_leaves[] = {"x", "y", "f", "l", "i", "s", "(x - y)", "(l - 1)"};

struct grammar {
    const char *const *forms, *const *leaves;
    size_t form_count, leaf_count;
    int depth, metrics;
};

static const struct grammar everything = {forms, leaves, EDDY_COUNT(forms), EDDY_COUNT(leaves), 3, MOST_METRICS};
/* Few enough nodes for a kernel's dense loop. */
static const struct grammar vectors = {
    vector_forms, vector_leaves, EDDY_COUNT(vector_forms), EDDY_COUNT(vector_leaves), 2, 4};

static void draw_expression(struct eddy_buffer *out, const struct grammar *grammar, uint64_t *seed, int depth)
{
    if (depth == 0 || (depth < grammar->depth && draw(seed, 5) == 0)) {
        eddy_buffer_printf(out, "%s", grammar->leaves[draw(seed, grammar->leaf_count)]);
        return;
    }
    for (const char *at = grammar->forms[draw(seed, grammar->form_count)]; *at; at++) {
        if (*at == '$')
            draw_expression(out, grammar, seed, depth - 1);
        else
            eddy_buffer_printf(out, "%c", *at == '#' ? (char)('2' + draw(seed, 6)) : *at);
    }
}

struct metrics {
    struct eddy_buffer each[MOST_METRICS], items; /* the latter is ", A as m0, B as m1" and so on */
    int count;
};

static struct metrics draw_metrics(const struct grammar *grammar, uint64_t *seed)
{
    struct metrics metrics = {.count = grammar->metrics};
    for (int i = 0; i < metrics.count; i++) {
        draw_expression(&metrics.each[i], grammar, seed, grammar->depth);
        eddy_buffer_printf(&metrics.items, ", %s as m%d", metrics.each[i].data, i);
    }
    return metrics;
}

static void free_metrics(struct metrics *metrics)
{
    for (int i = 0; i < metrics->count; i++)
        eddy_buffer_free(&metrics->each[i]);
    eddy_buffer_free(&metrics->items);
}

static void make_ticks(struct rig *rig, uint64_t *seed)
{
    rig_run(rig,
            "ticks = table(1:0, `k`id`t`x`y`i`l`f`s`book, "
            "[INT, INT, TIME, DOUBLE, DOUBLE, INT, LONG, FLOAT, SYMBOL, DOUBLE[]])\n"
            "weights = dict(`up`down, 0.75 -1.25)\n%s",
            functions);
    struct eddy_value *ticks EDDY_HELD = rig_value(rig, "ticks");
    struct eddy_sink *sink = eddy_table_sink(ticks, &rig->err);
    static const char *const sides[] = {"up", "down", "flat"};
    int64_t time = 0;
    for (int64_t id = 0; id < ROWS; id++) {
        double book[3];
        for (size_t i = 0; i < EDDY_COUNT(book); i++)
            book[i] = draw(seed, 9) ? (double)draw(seed, 1000) / 70 : EDDY_NULL_FLOAT;
        const char *side = sides[draw(seed, EDDY_COUNT(sides))];
        eddy_symbol symbol;
        assert_int_equal(eddy_symbol_intern((eddy_span){side, strlen(side)}, &symbol, &rig->err), 0);
        eddy_cell cells[] = {{.i = (int64_t)draw(seed, KEYS)},
                             {.i = id},
                             {.i = time += (int64_t)draw(seed, 2)},
                             {.f = (double)draw(seed, 100000) / 7919},
                             {.f = (double)draw(seed, 9) - 4},
                             {.i = (int64_t)draw(seed, 20) - 5},
                             {.i = (int64_t)draw(seed, 1ull << 40)},
                             {.f = (double)draw(seed, 64) / 8},
                             {.i = symbol},
                             {.s = {book, EDDY_COUNT(book)}}};
        struct eddy_rows room;
        assert_int_equal(sink->claim(sink, 1, &room, &rig->err), 0);
        for (size_t i = 0; i < EDDY_COUNT(cells); i++) {
            const struct eddy_field *field = &sink->schema->fields[i];
            eddy_field_store(field, room.first, i > 2 && draw(seed, 8) == 0 ? eddy_cell_null(field->type) : cells[i]);
        }
        assert_int_equal(sink->commit(sink, 1, &rig->err), 0);
    }
    assert_int_equal(sink->end_batch(sink, &rig->err), 0);
    eddy_sink_close(sink);
}

/* Only for the statements under test: each slice or comparison would otherwise be a kernel to compile. */
static void choose_executor(bool compiled)
{
    setenv("EDDY_EXECUTOR", compiled ? "compiled" : "interpreted", 1);
}

static void expect_same(struct rig *rig, const char *where, const struct metrics *metrics)
{
    choose_executor(false);
    for (int i = 0; i < metrics->count; i++) {
        char query[64];
        snprintf(query, sizeof query, "select id, m%d from expected order by id", i);
        char *expected = strdup(rig_rows(rig, query));
        snprintf(query, sizeof query, "select id, m%d from out order by id", i);
        const char *got = rig_rows(rig, query);
        size_t at = 0;
        while (expected[at] && expected[at] == got[at])
            at++;
        while (at > 0 && got[at - 1] != '\n')
            at--;
        if (strcmp(expected, got) != 0)
            fail_msg("%s\n%s gave\n%.60s\nand not\n%.60s", metrics->each[i].data, where, got + at, expected + at);
        free(expected);
    }
}

static void run_engine(struct rig *rig, const char *items, bool compiled, uint64_t *seed, uint64_t longest_batch)
{
    rig_run(rig, "out = select * from expected where id < 0");
    choose_executor(compiled);
    rig_run(rig, "e = createReactiveStateEngine(`e, <[id%s]>, ticks, out, `k)", items);
    choose_executor(false);
    for (uint64_t from = 0, to; from < ROWS; from = to) {
        to = from + 1 + draw(seed, longest_batch);
        rig_run(rig, "e.append!(select * from ticks where id >= %ju, id < %ju)", (uintmax_t)from, (uintmax_t)to);
    }
    rig_run(rig, "dropStreamEngine(`e)");
}

static void run_on_vectors(struct rig *rig, const char *items)
{
    rig_run(rig,
            "out = select * from expected where id < 0\n"
            "for (key in 0:%d) {\n"
            "    r = select * from ticks where k == key\n"
            "    k, id, t, x, y, i, l, f, s, book = r.k, r.id, r.t, r.x, r.y, r.i, r.l, r.f, r.s, r.book\n"
            "    out.append!(table(k, id%s))\n"
            "}\n"
            "undef(`k`id`t`x`y`i`l`f`s`book)",
            KEYS, items);
}

static void check_seed(uint64_t seed, bool compile)
{
    struct rig *rig = rig_new();
    choose_executor(false);
    make_ticks(rig, &seed);
    struct metrics metrics = draw_metrics(&everything, &seed);
    const char *items = metrics.items.data;
    rig_run(rig, "expected = select k, id%s from ticks context by k", items);
    run_on_vectors(rig, items);
    expect_same(rig, "each key's vectors", &metrics);
    run_engine(rig, items, false, &seed, draw(&seed, 2) ? 6 : 2 * ROWS);
    expect_same(rig, "an interpreted engine", &metrics);
    if (compile) {
        run_engine(rig, items, true, &seed, 40);
        expect_same(rig, "a compiled engine", &metrics);
    }
    free_metrics(&metrics);
    rig_free(rig);
}

/* The ends of each type's range, and integers that a double must round. */
static void make_edges(struct rig *rig, uint64_t seed)
{
    rig_run(rig,
            "setRandomSeed(%ju); n = %d\n"
            "def pick(values, n): values[rand(size(values) + 1, n)]\n"
            "reals = [0.0, -1 * 0.0, 1, -2.5, 0.1, 1e308, -1e308, 5e-324, 1e-160, 3e38, 16777217] <- rand(9.0, 9)\n"
            "longs = [0, 1, -1, 9007199254740993, 9223372036854775807, -9223372036854775807, 4294967295, -4294967297]\n"
            "ticks = table(rand(%d, n) as k, 0..(n - 1) as id, pick(reals, n) as x, pick(reals, n) as y,\n"
            "    float(pick(reals, n)) as f, pick(longs <- rand(9000000000000000000, 8), n) as l,\n"
            "    pick([0, 1, -3, 65536, 2147483647, -2147483647], n) as i, short(pick([0, 2, 32767, -32767], n)) as s)",
            (uintmax_t)seed, ROWS, KEYS);
}

/* With each column cut into cells of 1 to 24 elements, which are 300 in all. */
static void run_on_cells(struct rig *rig, const struct metrics *metrics, bool compiled)
{
    rig_run(rig, "def cut24(column): arrayVector(cumsum(1..24), column)\n"
                 "cells = table(cut24(ticks.x) as x, cut24(ticks.y) as y, cut24(ticks.f) as f, cut24(ticks.l) as l,\n"
                 "    cut24(ticks.i) as i, cut24(ticks.s) as s)");
    choose_executor(compiled);
    rig_run(rig,
            "r = select x%s from cells\n"
            "out = table(ticks.id as id, flatten(r.m0) as m0, flatten(r.m1) as m1, flatten(r.m2) as m2, flatten(r.m3) "
            "as m3)",
            metrics->items.data);
}

static void check_vectors(uint64_t seed, bool compile)
{
    struct rig *rig = rig_new();
    choose_executor(false);
    make_edges(rig, seed);
    struct metrics metrics = draw_metrics(&vectors, &seed);
    rig_run(rig, "expected = select k, id%s from ticks", metrics.items.data);
    run_engine(rig, metrics.items.data, false, &seed, 1);
    expect_same(rig, "single rows, interpreted", &metrics);
    run_on_cells(rig, &metrics, false);
    expect_same(rig, "cells, interpreted", &metrics);
    if (compile) {
        choose_executor(true);
        rig_run(rig, "out = select k, id%s from ticks", metrics.items.data);
        expect_same(rig, "a compiled query", &metrics);
        run_on_cells(rig, &metrics, true);
        expect_same(rig, "cells, compiled", &metrics);
        run_engine(rig, metrics.items.data, true, &seed, 12);
        expect_same(rig, "a compiled engine", &metrics);
    }
    free_metrics(&metrics);
    rig_free(rig);
}

/* $EDDY_TEST_SEEDS asks for that many times more. */
static uint64_t rounds(uint64_t usual)
{
    const char *factor = getenv("EDDY_TEST_SEEDS");
    return usual * (factor ? strtoul(factor, NULL, 10) : 1);
}

TEST(stream_equals_batch_and_vectors)
{
    for (uint64_t seed = 0; seed < rounds(40); seed++)
        check_seed(seed, false);
}

TEST(compiled_equals_interpreted)
{
    for (uint64_t seed = 0; seed < rounds(3); seed++)
        check_seed(~seed, true);
}

/* An engine's kernel has no vector instructions, so it stands for the plain steps. */
TEST(vector_instructions_change_no_bit)
{
    for (uint64_t seed = 0; seed < rounds(20); seed++)
        check_vectors(seed, seed % 4 == 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(stream_equals_batch_and_vectors),
        cmocka_unit_test(compiled_equals_interpreted),
        cmocka_unit_test(vector_instructions_change_no_bit),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
