#include "bench/engines/workbench.h"

#include "agent/runtime/embedded.h"
#include "base/clock.h"
#include "bench/figure.h"
#include "bench/percentile.h"

#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

enum { ROUNDS = 5 };

static struct eddy_embedded embedded;
static struct eddy_error err;

static void require(bool succeeded)
{
    if (succeeded)
        return;
    eddy_error_print(&err, stderr);
    workbench_close();
    exit(1);
}

void workbench_open(void)
{
    require(eddy_embedded_prepare(&embedded, NULL, &err) == 0 &&
            eddy_embedded_start(&embedded, "bench", (struct eddy_console){0}, &err) == 0);
}

void workbench_close(void)
{
    eddy_embedded_close(&embedded, &err);
}

static struct eddy_value *evaluate(const char *format, va_list args)
{
    char *script;
    struct eddy_value *result =
        vasprintf(&script, format, args) < 0 ? NULL : eddy_pipeline_run(embedded.pipeline, "bench", script, &err);
    require(result);
    free(script);
    return result;
}

void workbench_run(const char *format, ...)
{
    va_list args;
    va_start(args, format);
    eddy_unref(evaluate(format, args));
    va_end(args);
}

struct eddy_value *workbench_value(const char *expression)
{
    struct eddy_value *value = eddy_pipeline_run(embedded.pipeline, "bench", expression, &err);
    require(value);
    return value;
}

const void *workbench_cells(const char *format, ...)
{
    va_list args;
    va_start(args, format);
    struct eddy_value *vector EDDY_HELD = evaluate(format, args);
    va_end(args);
    return vector->cells;
}

struct ticks workbench_ticks(const char *name, size_t count, uint64_t seed)
{
    static const char *const names[] = {"time", "sym", "price", "qty"};
    struct eddy_value *columns[] = {eddy_vector_new(EDDY_TIMESTAMP, count), eddy_vector_new(EDDY_SYMBOL, count),
                                    eddy_vector_new(EDDY_DOUBLE, count), eddy_vector_new(EDDY_LONG, count)};
    struct ticks ticks = {count, columns[0]->cells, columns[1]->cells, columns[2]->cells, columns[3]->cells};
    eddy_symbol ids[WORKBENCH_SYMBOLS];
    for (unsigned i = 0; i < WORKBENCH_SYMBOLS; i++) {
        char text[8];
        require(eddy_symbol_intern((eddy_span){text, (size_t)sprintf(text, "S%04u", i)}, &ids[i], &err) == 0);
    }
    srand48((long)seed);
    for (size_t i = 0; i < count; i++) {
        ticks.time[i] = 1709285400000 + (int64_t)i / 100;
        ticks.sym[i] = ids[lrand48() % WORKBENCH_SYMBOLS];
        ticks.price[i] = 100 + (double)(lrand48() % 1000) / 100;
        ticks.qty[i] = 1 + lrand48() % 1000;
    }
    struct eddy_value *table EDDY_HELD = eddy_table_of(names, columns, EDDY_COUNT(columns), &err);
    require(table);
    eddy_eval_set_variable(eddy_pipeline_eval(embedded.pipeline), name, table);
    for (size_t i = 0; i < EDDY_COUNT(columns); i++)
        eddy_unref(columns[i]);
    return ticks;
}

bool workbench_picks(const char *title)
{
    const char *only = getenv("WORKLOAD");
    return !only || strstr(title, only);
}

void workbench_compare(const struct workload *workload)
{
    workbench_compare_prepared(workload, NULL);
}

void workbench_compare_prepared(const struct workload *workload, void (*prepare_hand)(void))
{
    if (!workbench_picks(workload->title))
        return;
    double script[ROUNDS], hand[ROUNDS], ratios[ROUNDS];
    for (size_t round = 0; round < ROUNDS; round++) {
        if (prepare_hand)
            prepare_hand();
        if (workload->setup)
            workbench_run("%s", workload->setup);
        int64_t start = eddy_monotonic_ns();
        workbench_run("%s", workload->timed);
        int64_t middle = eddy_monotonic_ns();
        if (workload->by_hand)
            workload->by_hand();
        script[round] = (double)(middle - start) / (double)workload->rows;
        hand[round] = (double)(eddy_monotonic_ns() - middle) / (double)workload->rows;
        ratios[round] = script[round] / hand[round];
        if (workload->setup)
            workbench_run("dropStreamEngine(e)");
    }
    struct figure figure = {workload->title, "script", "ns/row"};
    figure_print(figure, "Eddy", median_of(script, ROUNDS), 0);
    if (workload->by_hand)
        figure_print(figure, "C loop", median_of(hand, ROUNDS), median_of(ratios, ROUNDS));
}
