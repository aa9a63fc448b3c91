/* Every family of functions, in a reactive engine and as a call on vectors, against the loops of loops.c. */
#include "bench/functions/loops.h"

#include <stdlib.h>
#include <string.h>

enum { ROWS = 300000, FEW_KEYS = 40 };

/* Rows that fill the windows, and the timed ones that follow. */
struct stream {
    const char *name;
    int keys;
    struct columns warm, timed;
};

static struct stream many = {"many", .keys = WORKBENCH_SYMBOLS}, few = {"few", .keys = FEW_KEYS},
                     one = {"one", .keys = 1};

static const struct formula *formula;
static const struct stream *stream;
static void *states;
static double *results;

static struct columns columns_of(const char *name, const char *part)
{
#define CELLS(column) .column = workbench_cells("%s%s." #column, name, part)
    return (struct columns){ROWS,     CELLS(sym), CELLS(t),    CELLS(time), CELLS(qty),  CELLS(cost),
                            CELLS(x), CELLS(y),   CELLS(text), CELLS(book), CELLS(sizes)};
}

static void make_stream(struct stream *made)
{
    workbench_run("keyed = table(rand(symbol('S' + string(1..%d)), 2 * n) as sym, rand(3l, 2 * n) as step)\n"
                  "keyed = table(keyed.sym as sym, contextby(cumsum, keyed.step, keyed.sym) as t)\n"
                  "%sWarm = table(keyed[0:n], values); %sTimed = table(keyed[n:(2 * n)], values)",
                  made->keys, made->name, made->name);
    made->warm = columns_of(made->name, "Warm");
    made->timed = columns_of(made->name, "Timed");
}

static void clear_states(void)
{
    size_t size = ((size_t)stream->keys + 1) * formula->state_size();
    memset(states = eddy_realloc(states, size, 1), 0, size);
}

static void warm_by_key(void)
{
    clear_states();
    formula->by_key(&stream->warm, states);
}

static void run_by_key(void)
{
    formula->by_key(&stream->timed, states);
}

static void run_along(void)
{
    formula->along(&one.timed, states, results);
}

static void compare_engine(const char *text)
{
    stream = formula->window == LONG ? &few : &many;
    char *title = eddy_format("%s: %s, in an engine of %d keys", formula->family, text, stream->keys);
    char *setup = eddy_format("e = createReactiveStateEngine(`e, <double(%s)>, oneWarm, out, `sym); e.append!(%sWarm)",
                              text, stream->name);
    char *timed = eddy_format("e.append!(%sTimed)", stream->name);
    workbench_compare_prepared(&(struct workload){title, ROWS, setup, timed, run_by_key}, warm_by_key);
    free(title);
    free(setup);
    free(timed);
}

static void compare_call(const char *text)
{
    stream = &one;
    char *title = eddy_format("%s: %s, on vectors", formula->family, text), *timed = eddy_format("r = %s", text);
    workbench_compare_prepared(&(struct workload){title, ROWS, NULL, timed, run_along}, clear_states);
    free(title);
    free(timed);
}

int main(void)
{
    workbench_open();
    workbench_run(
        "enableTableShareAndCachePurge(streamTable(1:0, `sym`a, [SYMBOL, DOUBLE]), `out, %d)\n"
        "defg roughness(p): avg(abs(p - avg(p)))\n"
        "n = %d; levels = %d; setRandomSeed(1)\n"
        "def prices(count): 100 + rand(1000, count) \\ 100\n"
        "def cells(elements, levels): arrayVector(levels * (1..(size(elements) / levels)), elements)\n"
        "time, qty, cost = 2024.03.01T09:30:00.000 + 37l * (1..n), 1 + rand(1000l, n), decimal64(prices(n), 2)\n"
        "x, y, text = iif(rand(20, n) == 0, NULL, prices(n)), prices(n), 'order-' + string(rand(100000, n))\n"
        "book, sizes = cells(prices(levels * n), levels), cells(1.0 + rand(900, levels * n), levels)\n"
        "values = table(time, qty, cost, x, y, text, book, sizes)",
        WORKBENCH_RING, ROWS, LEVELS);
    /* In this order, so that the ids of the few symbols are low. */
    make_stream(&one);
    make_stream(&few);
    make_stream(&many);
    workbench_run("t = oneTimed.t");
    results = eddy_alloc(ROWS, sizeof *results);
    for (formula = formulas; formula->text; formula++) {
        int before = (int)strcspn(formula->text, "#");
        char *text = formula->window
                         ? eddy_format("%.*s%zu%s", before, formula->text, formula->window, formula->text + before + 1)
                         : eddy_format("%s", formula->text);
        compare_engine(text);
        compare_call(text);
        free(text);
    }
    free(results);
    free(states);
    workbench_close();
    return 0;
}
