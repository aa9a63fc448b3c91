/* Every aggregate's merge, through kernels: parts merged in order give what one pass gives. */
#include "tests/unit.h"

#include "script/compile/kernel.h"

#include <math.h>
#include <stdlib.h>

enum { ROWS = 60, ROUNDS = 40 };

struct row {
    double x, y;
    int64_t n, amount;
    eddy_span text;
};

static const char *const aggregates[] = {"count(x)",
                                         "size(x)",
                                         "sum(x)",
                                         "sum(n)",
                                         "sum(amount)",
                                         "sum2(x)",
                                         "prod(y)",
                                         "avg(x)",
                                         "max(x)",
                                         "min(n)",
                                         "max(amount)",
                                         "strlen(max(text))",
                                         "strlen(min(text))",
                                         "first(x)",
                                         "last(x)",
                                         "strlen(first(text))",
                                         "strlen(lastNot(text))",
                                         "firstNot(n, 1)",
                                         "ifirstNot(x)",
                                         "imax(n)",
                                         "imin(n)",
                                         "atImax(n, y)",
                                         "strlen(atImin(n, text))",
                                         "var(x)",
                                         "stdp(amount)",
                                         "covar(x, y)",
                                         "corr(x, y)",
                                         "beta(y, x)",
                                         "wsum(x, y)",
                                         "wavg(x, y)",
                                         "med(x)",
                                         "percentile(n, 20)",
                                         "skew(x)",
                                         "kurtosis(x, false)",
                                         "nunique(n)",
                                         "nunique(text, true)",
                                         "all(n)",
                                         "any(n > 4)",
                                         "toArray(y)[7]"};

static struct eddy_kernel *kernel_of(struct eddy_eval *eval, const struct eddy_schema *schema, const char *aggregate)
{
    struct eddy_error err;
    struct eddy_source *source = eddy_parse("test.dos", aggregate, strlen(aggregate), &err);
    struct eddy_plan *plan = eddy_plan_new(eval, EDDY_PLAN_GROUPS);
    eddy_plan_add_input(plan, &(struct eddy_plan_input){.schema = schema});
    const struct eddy_term *term = eddy_plan_expression(plan, source->root->children[0], &err);
    if (!term || eddy_plan_store(plan, term, 1, &(struct eddy_field){"result", EDDY_DOUBLE, 0}, &err) < 0)
        fail_msg("%s: %s", aggregate, err.message);
    struct eddy_kernel *kernel = eddy_kernel_build(plan, 0, &err);
    eddy_source_unref(source);
    assert_true(kernel->mergeable);
    return kernel;
}

/* The aggregate of the rows, taken in parts of up to `longest` rows, some of them empty. */
static double in_parts(struct eddy_kernel *kernel, struct row *rows, size_t longest, uint64_t *seed)
{
    struct eddy_error err;
    char *total = eddy_alloc(1, kernel->state_size), *part = eddy_alloc(1, kernel->state_size);
    double result;
    struct eddy_stream streams[] = {{NULL, 0}, {(char *)&result, 0}};
    for (size_t i = 0; i < ROWS;) {
        for (size_t left = longest == ROWS ? ROWS : draw(seed, longest); left > 0 && i < ROWS; left--) {
            streams[0].first = (char *)&rows[i++];
            assert_int_equal(kernel->step(kernel, longest == ROWS ? &total : &part, streams, 1, &err), 0);
        }
        eddy_kernel_merge(kernel, total, part);
        eddy_kernel_reset(kernel, part);
    }
    assert_int_equal(kernel->emit(kernel, &total, streams, 1, &err), 0);
    eddy_kernel_release(kernel, total);
    eddy_kernel_release(kernel, part);
    free(total);
    free(part);
    return result;
}

static void draw_rows(struct row *rows, uint64_t *seed)
{
    for (size_t i = 0; i < ROWS; i++)
        rows[i] = (struct row){draw(seed, 4) ? 1e9 + (double)draw(seed, 50) / 100 : NAN,
                               draw(seed, 4) ? 0.5 + (double)draw(seed, 100) / 64 : NAN,
                               draw(seed, 4) ? (int64_t)draw(seed, 6) : EDDY_NULL_INT,
                               draw(seed, 4) ? (int64_t)draw(seed, 1000) : EDDY_NULL_INT,
                               {"abcdefgh", draw(seed, 9)}};
}

TEST(merged_parts_give_the_aggregate_of_the_whole)
{
    struct eddy_error err;
    struct eddy_schema schema = {0};
    const char *names[] = {"x", "y", "n", "amount", "text"};
    const eddy_type types[] = {EDDY_DOUBLE, EDDY_DOUBLE, EDDY_LONG, EDDY_SCALED(EDDY_DECIMAL64, 2), EDDY_STRING};
    for (size_t i = 0; i < EDDY_COUNT(names); i++)
        assert_int_equal(eddy_schema_add(&schema, names[i], types[i], &err), 0);
    struct eddy_runtime *runtime = eddy_runtime_new(NULL);
    struct eddy_eval *eval = eddy_eval_new(runtime);
    uint64_t seed = 1;
    for (size_t k = 0; k < EDDY_COUNT(aggregates); k++) {
        struct eddy_kernel *kernel = kernel_of(eval, &schema, aggregates[k]);
        for (int round = 0; round < ROUNDS; round++) {
            struct row rows[ROWS];
            draw_rows(rows, &seed);
            double whole = in_parts(kernel, rows, ROWS, &seed), merged = in_parts(kernel, rows, 2 + round, &seed);
            if (isnan(whole) ? !isnan(merged) : !(fabs(merged - whole) <= 1e-10 * fabs(whole) + 1e-13))
                fail_msg("%s: %.17g in parts, %.17g whole", aggregates[k], merged, whole);
        }
        eddy_kernel_free(kernel);
    }
    eddy_eval_free(eval);
    eddy_runtime_free(runtime);
    eddy_schema_free(&schema);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(merged_parts_give_the_aggregate_of_the_whole)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
