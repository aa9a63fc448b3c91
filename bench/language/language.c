/* The evaluator's containers against plain C on the same data, and its statements against one another. */
#include "base/clock.h"
#include "bench/figure.h"
#include "script/eval/eval.h"

#include <stdlib.h>
#include <string.h>

enum { ROWS = 4000000, TURNS = 500000, CHUNK = 512 };

static struct eddy_eval *eval;

static struct eddy_value *run(const char *script)
{
    struct eddy_error err;
    struct eddy_value *value = eddy_eval_text(eval, "benchmark", script, &err);
    if (!value) {
        eddy_error_print(&err, stderr);
        exit(1);
    }
    return value;
}

static double since(int64_t start, size_t count)
{
    return (double)(eddy_monotonic_ns() - start) / (double)count;
}

static double time_script(const char *script, size_t count)
{
    int64_t start = eddy_monotonic_ns();
    eddy_unref(run(script));
    return since(start, count);
}

static void report(const char *what, double ns, const char *reference, double reference_ns)
{
    struct figure figure = {what, "script", "ns/row"};
    figure_print(figure, "Eddy", ns, 0);
    figure_print(figure, reference, reference_ns, 0);
}

static int compare_at(const void *a, const void *b, void *keys)
{
    double x = ((const double *)keys)[*(const uint32_t *)a], y = ((const double *)keys)[*(const uint32_t *)b];
    return (x > y) - (x < y);
}

static void time_sorts(void)
{
    EDDY_HELD struct eddy_value *prices = run("t.price"), *positions = run("0..(n - 1)");
    int64_t start = eddy_monotonic_ns();
    qsort_r(positions->cells, ROWS, sizeof(uint32_t), compare_at, prices->cells);
    double reference = since(start, ROWS);
    report("isort of DOUBLEs", time_script("isort(t.price)", ROWS), "qsort of DOUBLEs", reference);
    report("isort of LONGs under a million", time_script("isort(t.qty)", ROWS), "qsort of DOUBLEs", reference);
    report("isort of 4,000 symbols", time_script("isort(t.sym)", ROWS), "qsort of DOUBLEs", reference);
}

struct tick {
    int64_t time;
    eddy_symbol sym;
    double price;
    int64_t qty;
};

static int discard(struct eddy_sink *sink, const struct eddy_rows *rows, struct eddy_error *err)
{
    (void)sink, (void)err;
    __asm__ volatile("" : : "r"(rows->first) : "memory");
    return 0;
}

static double time_by_hand(const struct eddy_value *table)
{
    static struct tick ticks[CHUNK];
    const int64_t *time = eddy_table_column(table, 0)->cells, *qty = eddy_table_column(table, 3)->cells;
    const eddy_symbol *sym = eddy_table_column(table, 1)->cells;
    const double *price = eddy_table_column(table, 2)->cells;
    int64_t start = eddy_monotonic_ns();
    for (size_t i = 0; i < ROWS; i++) {
        ticks[i % CHUNK] = (struct tick){time[i], sym[i], price[i], qty[i]};
        if (i % CHUNK == CHUNK - 1)
            discard(NULL, &(struct eddy_rows){(char *)ticks, sizeof *ticks, CHUNK}, NULL);
    }
    return since(start, ROWS);
}

static double time_sink(struct eddy_value *table, struct eddy_sink *sink)
{
    struct eddy_error err;
    int64_t start = eddy_monotonic_ns();
    eddy_rows_to_sink(table, sink, &err);
    return since(start, ROWS);
}

static void time_rows(void)
{
    static const char reference[] = "C loop from columns to rows";
    struct eddy_error err;
    EDDY_HELD struct eddy_value *table = run("t"), *copy = eddy_table_new(eddy_table_schema(table));
    double by_hand = time_by_hand(table);
    struct eddy_staged_sink staged;
    eddy_staged_sink_init(&staged, eddy_table_schema(table), &err);
    staged.sink.write = discard;
    report("four columns to a sink", time_sink(table, &staged.sink), reference, by_hand);
    free(staged.stage.first);
    struct eddy_sink *sink = eddy_table_sink(copy, &err);
    report("four columns into a growing table", time_sink(table, sink), reference, by_hand);
    eddy_sink_close(sink);
    report("four columns into a table keyed by symbol", time_script("keyedTable(`sym, t)", ROWS), reference, by_hand);
    report("STRINGs appended as SYMBOLs", time_script("array(SYMBOL).append!(names)", ROWS), reference, by_hand);
}

static void time_statements(void)
{
    static const char *const statements[] = {"s += i", "s = plus(s, i)", "insert into u values(i, `A, 1.5)",
                                             "d[i % 4000] = i"};
    double reference = time_script("for (i in 0:turns) {}", TURNS);
    for (size_t i = 0; i < EDDY_COUNT(statements); i++) {
        char *loop = eddy_format("s = 0l; for (i in 0:turns) %s", statements[i]);
        char *title = eddy_format("in a script's loop: %s", statements[i]);
        report(title, time_script(loop, TURNS), "an empty turn of the loop", reference);
        free(title);
        free(loop);
    }
}

int main(void)
{
    struct eddy_runtime *runtime = eddy_runtime_new(NULL);
    eval = eddy_eval_new(runtime);
    char *setup = eddy_format(
        "n = %d; turns = %d; setRandomSeed(1); names = rand('S0' + string(1..4000), n)\n"
        "t = table(timestamp(1..n) as time, symbol(names) as sym, rand(100.0, n) as price, rand(1000000l, n) as qty)\n"
        "u = table(1:0, `a`b`c, [LONG, SYMBOL, DOUBLE]); d = dict(INT, INT); def plus(a, b): a + b",
        ROWS, TURNS);
    eddy_unref(run(setup));
    free(setup);
    time_rows();
    time_sorts();
    time_statements();
    eddy_eval_free(eval);
    eddy_runtime_free(runtime);
    return 0;
}
