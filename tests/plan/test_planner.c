/* What plans are made of, what they refuse, and what reaches the generated C. */
#include "tests/engines/rig.h"

#include "script/compile/kernel.h"
#include "script/compile/schedule.h"

static const char columns[] = "t = table(1:0, `sym`px`qty`book, [SYMBOL, DOUBLE, INT, DOUBLE[]])\n";

static int open_rig(void **state)
{
    *state = rig_new();
    rig_run(*state, "%s", columns);
    return 0;
}

static int close_rig(void **state)
{
    rig_free(*state);
    return 0;
}

/* Plans the script's last value, which is metrics, over the table t. Each result goes to a column of its own type. */
static struct eddy_plan *plan_of(struct rig *rig, enum eddy_plan_mode mode, const char *script)
{
    EDDY_HELD struct eddy_value *metrics = rig_value(rig, script), *table = rig_value(rig, "t");
    struct eddy_plan *plan = eddy_plan_new(rig->eval, mode);
    eddy_plan_keep_state_portable(plan);
    eddy_plan_add_input(plan, &(struct eddy_plan_input){.schema = eddy_table_schema(table)});
    const struct eddy_term *results = eddy_plan_metrics(plan, metrics, &rig->err);
    for (size_t i = 0; results && i < results->item_count; i++) {
        struct eddy_field column = {"out", results->items[i]->type, (uint32_t)(i * sizeof(eddy_cell))};
        assert_int_equal(eddy_plan_store(plan, results->items[i], 1, &column, &rig->err), 0);
    }
    if (results)
        return plan;
    eddy_plan_free(plan);
    return NULL;
}

static struct eddy_plan *sound_plan(struct rig *rig, enum eddy_plan_mode mode, const char *script)
{
    struct eddy_plan *plan = plan_of(rig, mode, script);
    if (!plan)
        fail_msg("%s\n%s", script, rig->err.message);
    return plan;
}

/* How often `part` stands in the explanation of the plan. */
static int count_in(struct rig *rig, enum eddy_plan_mode mode, const char *script, const char *part)
{
    struct eddy_plan *plan = sound_plan(rig, mode, script);
    struct eddy_buffer text = {0};
    eddy_plan_explain(plan, &text);
    int count = 0;
    for (const char *at = text.data; (at = strstr(at, part)); at++)
        count++;
    eddy_buffer_free(&text);
    eddy_plan_free(plan);
    return count;
}

TEST(equal_calls_are_computed_once)
{
    assert_int_equal(count_in(*state, EDDY_PLAN_ROWS,
                              "@state\ndef f(p): ema(p, 20)\n<[ema(px, 10 + 10) - f(px), ema(px, 5)]>", "= ema("),
                     2);
}

TEST(what_has_no_column_is_folded)
{
    assert_int_equal(count_in(*state, EDDY_PLAN_ROWS,
                              "def fact(n) { if (n < 2) return 1\n return n * fact(n - 1) }\nw = 1..4\n"
                              "<px * (sum(w) + fact(4) + sqrt(4))>",
                              "mul(px, 36)"),
                     1);
}

TEST(branches_are_inlined_and_loops_on_row_values_are_not)
{
    assert_int_equal(count_in(*state, EDDY_PLAN_ROWS,
                              "def f(x) { if (x > 1) return x\n for (i in 1..3) x += i\n return -x }\n<f(px)>",
                              "evaluator"),
                     0);
    assert_int_equal(count_in(*state, EDDY_PLAN_ROWS,
                              "def g(n) { s = 0\n for (i in 0:n) s += i\n return s }\ndef h(n): g(n) + 1\n<h(qty)>",
                              "g(qty): INT, called in the evaluator"),
                     1);
}

TEST(a_defg_keeps_its_rows_only_if_it_must)
{
    assert_int_equal(count_in(*state, EDDY_PLAN_GROUPS, "defg a(x): max(x) - sum(deltas(x))\n<a(px)>", "keep rows"), 0);
    const char *nested = "defg b(x): sum(abs(x - avg(x))) + x[0]\n<b(px)>";
    assert_int_equal(count_in(*state, EDDY_PLAN_GROUPS, nested, "keep rows"), 1);
    assert_int_equal(count_in(*state, EDDY_PLAN_GROUPS, nested, "evaluator"), 0);
    assert_int_equal(count_in(*state, EDDY_PLAN_GROUPS, "defg c(x): sort(x)[1]\n<c(px)>", "evaluator"), 1);
}

TEST(a_chain_over_array_cells_is_one_loop)
{
    assert_int_equal(count_in(*state, EDDY_PLAN_ROWS, "<log(book * px + 1) - book>", "over the elements"), 1);
}

static char *chain_of_functions(int length, const char *body)
{
    struct eddy_buffer script = {0};
    eddy_buffer_printf(&script, "def f0(x): x\n");
    for (int i = 1; i <= length; i++) {
        eddy_buffer_printf(&script, "def f%d(x): ", i);
        for (const char *at = body; *at; at++)
            eddy_buffer_printf(&script, *at == 'f' ? "f%d" : "%c", *at == 'f' ? i - 1 : *at);
        eddy_buffer_printf(&script, "\n");
    }
    eddy_buffer_printf(&script, "<f%d(px)>", length);
    return script.data;
}

TEST(functions_that_call_one_another_twice_give_a_linear_plan)
{
    char *script = chain_of_functions(90, "f(x) + f(x)");
    assert_int_equal(count_in(*state, EDDY_PLAN_ROWS, script, "= add("), 90);
    free(script);
}

TEST(a_plan_past_the_limits_is_refused)
{
    struct rig *rig = *state;
    static const struct {
        int length;
        const char *body, *message;
    } cases[] = {{60, "f(x + 1) * f(x * 2)", "too large"},
                 {150, "f(x)", "at most 100 deep"},
                 {60, "(f(x), f(x))", "a list in a plan"}};
    for (size_t i = 0; i < EDDY_COUNT(cases); i++) {
        char *script = chain_of_functions(cases[i].length, cases[i].body);
        assert_null(plan_of(rig, EDDY_PLAN_ROWS, script));
        assert_contains(rig->err.message, cases[i].message);
        free(script);
    }
}

TEST(a_refusal_names_its_cause_and_points_at_it)
{
    struct rig *rig = *state;
    static const struct {
        enum eddy_plan_mode mode;
        int code;
        const char *script, *message, *marked;
    } cases[] = {
        {EDDY_PLAN_ROWS, EINVAL, "<cumsum(qtty)>", "no column or variable 'qtty'", "qtty"},
        {EDDY_PLAN_ROWS, EINVAL, "<mavgg(px, 3)>", "mavgg", "mavgg"},
        {EDDY_PLAN_ROWS, EINVAL, "<mavg(px, qty)>", "mavg: window must be a constant", "qty"},
        {EDDY_PLAN_ROWS, EINVAL, "<mavg(px, windw=3)>", "no parameter 'windw'", "mavg(px, windw=3)"},
        {EDDY_PLAN_ROWS, ENOTSUP, "<1 + sum(px)>", "sum is an aggregate", "sum(px)"},
        {EDDY_PLAN_ROWS, ENOTSUP, "<rank(px)>", "rank: needs a whole vector", "rank(px)"},
        {EDDY_PLAN_ROWS, ENOTSUP, "<move(px, -1)>", "looks ahead", "-1"},
        {EDDY_PLAN_ROWS, EINVAL, "<rolling(sum, px, 3)>", "streamEngineParser", "rolling(sum, px, 3)"},
        {EDDY_PLAN_ROWS, EINVAL, "def a(x): prev(x)\n<a(px)>", "'a' calls the state function prev", "prev(x)"},
        {EDDY_PLAN_ROWS, EINVAL, "def b(x) { do { x -= 1 } while (x > 0)\n return prev(x) }\n<b(px)>",
         "'b' calls the state function prev", "b(px)"},
        {EDDY_PLAN_ROWS, EINVAL, "def c(x): c(x - 1)\n<c(px)>", "'c' calls itself", "c(x - 1)"},
        {EDDY_PLAN_ROWS, EINVAL, "k = 2\ndef d(x): x * k\n<d(px)>", "in 'd': there is no parameter", "k"},
        {EDDY_PLAN_ROWS, EINVAL, "@state\ndef e(x) { if (x > 0) return x\n return 0 }\n<e(px)>",
         "in 'e': an @state function cannot branch", "x > 0"},
        {EDDY_PLAN_ROWS, EINVAL, "@state\ndef f(x) { x = x + 1\n return x }\n<f(px)>",
         "'x' cannot be assigned from itself", "x = x + 1"},
        {EDDY_PLAN_ROWS, EINVAL, "@state\ndef g(x) { for (i in 1..100) y = x\n return y }\n<g(px)>", "100 turns",
         "for (i in 1..100) y = x"},
        {EDDY_PLAN_ROWS, EINVAL, "@state\ndef h(x) { for (i in 1..2) for (j in 1..2) y = x\n return y }\n<h(px)>",
         "a loop inside a loop", "for (j in 1..2) y = x"},
        {EDDY_PLAN_STATELESS, ENOTSUP, "<prev(px) > 0>", "prev keeps state", "prev(px)"},
        {EDDY_PLAN_GROUPS, EDOM, "<[sum(px), qty + 1]>", "column 'qty' is used outside an aggregate", "qty + 1"},
        {EDDY_PLAN_GROUPS, ENOTSUP, "<sum(avg(px))>", "may not nest", "sum(avg(px))"},
    };
    for (size_t i = 0; i < EDDY_COUNT(cases); i++) {
        if (plan_of(rig, cases[i].mode, cases[i].script))
            fail_msg("%s was not refused", cases[i].script);
        assert_contains(rig->err.message, cases[i].message);
        assert_int_equal(rig->err.code, cases[i].code);
        struct eddy_place *place = &rig->err.place;
        place->excerpt[place->caret_at + place->caret_width] = '\0';
        assert_string_equal(place->excerpt + place->caret_at, cases[i].marked);
    }
    assert_null(plan_of(rig, EDDY_PLAN_ROWS, "<cumsum(qtty)>"));
    assert_contains(rig->err.help, "did you mean 'qty'");
}

static char *generated(struct rig *rig, const char *script)
{
    struct eddy_plan *plan = sound_plan(rig, EDDY_PLAN_ROWS, script);
    struct eddy_schedule schedule;
    struct eddy_buffer source = {0};
    eddy_schedule(&schedule, plan);
    eddy_generate(&schedule, &(struct eddy_running_kernel){0}, &source);
    eddy_plan_free(plan);
    return source.data;
}

TEST(names_and_strings_never_change_the_generated_c)
{
    struct rig *rig = *state;
    static const char *const texts[] = {"plain", "\\\"); abort(); //", "*/ #include </dev/zero>\\n", "%n%s%s",
                                        "\\\\",  "\xe4\xbb\xb7?\?/"};
    char *first = NULL;
    for (size_t i = 0; i < EDDY_COUNT(texts); i++) {
        char *script =
            eddy_format("text = \"%s\"\n"
                        "t = table(1:0, [text, \"sym%zu\", \"main\"], [INT, SYMBOL, STRING])\n"
                        "def abort%zu(s) { do { s += \"%s\" } while (strlen(s) < 9)\n return s }\n"
                        "d = dict([text], [1.5])\n"
                        "<[sym%zu == text, main + \"%s\" as exit, like(main, text), sym%zu in [text, `b], d[sym%zu],"
                        "  abort%zu(main), prev(iif(main > text, text, main))]>",
                        texts[i], i, i, texts[i], i, texts[i], i, i, i);
        char *source = generated(rig, script);
        assert_string_equal(source, first ? first : source);
        assert_null(strstr(source, "abort"));
        free(first);
        first = source;
        free(script);
    }
    free(first);
}

static uint64_t fingerprint_of(struct rig *rig, const char *script)
{
    struct eddy_kernel *kernel = eddy_kernel_interpret(sound_plan(rig, EDDY_PLAN_ROWS, script), 1);
    uint64_t fingerprint = eddy_kernel_fingerprint(kernel);
    eddy_kernel_free(kernel);
    return fingerprint;
}

TEST(the_fingerprint_changes_only_with_what_the_state_means)
{
    uint64_t base = fingerprint_of(*state, "<mavg(px * 2, 5)>");
    assert_int_equal(fingerprint_of(*state, "<[qty, 1 + mavg(px * 2, 5)]>"), base);
    assert_int_not_equal(fingerprint_of(*state, "<mavg(px * 2, 6)>"), base);
    assert_int_not_equal(fingerprint_of(*state, "<mavg(px * 3, 5)>"), base);
    assert_int_not_equal(fingerprint_of(*state, "<mavg(qty * 2, 5)>"), base);
}

struct tick {
    eddy_symbol sym;
    double px;
    int32_t qty;
    eddy_span book;
};

TEST(merged_states_equal_one_state_of_all_the_rows)
{
    struct rig *rig = *state;
    const char *script = "defg second(x): sort(x)[1]\n<[sum(qty), max(px), second(px)]>";
    struct eddy_kernel *kernel = eddy_kernel_interpret(sound_plan(rig, EDDY_PLAN_GROUPS, script), 4);
    assert_true(kernel->mergeable);
    char *early = eddy_alloc(1, kernel->state_size), *late = eddy_alloc(1, kernel->state_size);
    struct tick ticks[] = {{.px = 7, .qty = 1}, {.px = 9, .qty = 2}, {.px = 3, .qty = 4}, {.px = 5, .qty = 8}};
    eddy_cell out[3];
    struct eddy_stream streams[] = {{(char *)ticks, sizeof *ticks}, {(char *)out, 0}};
    assert_int_equal(kernel->step(kernel, (char *[]){early, early, late, late}, streams, 4, &rig->err), 0);
    eddy_kernel_merge(kernel, early, late);
    assert_int_equal(kernel->emit(kernel, &early, streams, 1, &rig->err), 0);
    assert_true(out[0].i == 15 && out[1].f == 9 && out[2].f == 5);

    eddy_kernel_reset(kernel, early);
    assert_int_equal(kernel->emit(kernel, &early, streams, 1, &rig->err), 0);
    assert_true(out[0].i == EDDY_NULL_INT && eddy_cell_is_null(EDDY_DOUBLE, out[2]));
    eddy_kernel_release(kernel, early);
    eddy_kernel_release(kernel, late);
    free(early);
    free(late);
    eddy_kernel_free(kernel);
}

TEST(a_converting_sink_stores_as_an_insert_does)
{
    struct rig *rig = *state;
    EDDY_HELD struct eddy_value *from =
        rig_value(rig, "table(`a`b as s, [1.5, NULL] as x, 2024.01.02 2024.01.03 as d)");
    EDDY_HELD struct eddy_value *to = rig_value(rig, "to = table(1:0, `s`n`at, [SYMBOL, INT, DATETIME])\nto");
    struct eddy_sink *sink = eddy_converting_sink(eddy_table_schema(from), eddy_table_sink(to, &rig->err), &rig->err);
    assert_int_equal(eddy_sink_finish(sink, eddy_table_scan(from, &(struct eddy_scan){0}, sink, &rig->err), &rig->err),
                     0);
    eddy_sink_close(sink);
    assert_string_equal(rig_rows(rig, "to"), "a,2,2024-01-02T00:00:00\nb,,2024-01-03T00:00:00\n");

    EDDY_HELD struct eddy_value *numbers = rig_value(rig, "table(1:0, `lots`n`at, [INT, INT, DATETIME])");
    assert_null(eddy_converting_sink(eddy_table_schema(from), eddy_table_sink(numbers, &rig->err), &rig->err));
    assert_contains(rig->err.message, "column 'lots' is INT, and cannot take STRING");
}

#define RIGGED(name) cmocka_unit_test_setup_teardown(name, open_rig, close_rig)

int main(void)
{
    const struct CMUnitTest tests[] = {
        RIGGED(equal_calls_are_computed_once),
        RIGGED(what_has_no_column_is_folded),
        RIGGED(branches_are_inlined_and_loops_on_row_values_are_not),
        RIGGED(a_defg_keeps_its_rows_only_if_it_must),
        RIGGED(a_chain_over_array_cells_is_one_loop),
        RIGGED(functions_that_call_one_another_twice_give_a_linear_plan),
        RIGGED(a_plan_past_the_limits_is_refused),
        RIGGED(a_refusal_names_its_cause_and_points_at_it),
        RIGGED(names_and_strings_never_change_the_generated_c),
        RIGGED(the_fingerprint_changes_only_with_what_the_state_means),
        RIGGED(merged_states_equal_one_state_of_all_the_rows),
        RIGGED(a_converting_sink_stores_as_an_insert_does),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
