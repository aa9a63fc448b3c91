#include "bench/log/ticks.h"

#include <eddy.h>
#include <stdlib.h>
#include <sys/resource.h>

enum { SYMBOLS = 4000 };

struct eddy_schema tick_schema;
struct eddy_namespace *space;
struct eddy_error err;
static int64_t cents[SYMBOLS];
static eddy_symbol ids[SYMBOLS];

void check(bool holds, const char *why)
{
    if (!holds) {
        fprintf(stderr, "error: %s\n", why ? why : eddy_error());
        exit(1);
    }
}

void open_bench(const char *data)
{
    check((space = eddy_namespace_open(NULL, data, &err)), err.message);
    eddy_symbols_use(eddy_namespace_symbols(space));
    eddy_schema_add(&tick_schema, "time", EDDY_NANOTIMESTAMP, &err);
    eddy_schema_add(&tick_schema, "sym", EDDY_SYMBOL, &err);
    eddy_schema_add(&tick_schema, "price", EDDY_DOUBLE, &err);
    eddy_schema_add(&tick_schema, "qty", EDDY_LONG, &err);
    for (int i = 0; i < SYMBOLS; i++) {
        char name[16];
        check(eddy_symbol_intern((eddy_span){name, sprintf(name, "S%04d", i)}, &ids[i], &err) == 0, err.message);
        cents[i] = 1000 + random() % 50000;
    }
}

struct tick *next_ticks(struct tick *ticks, size_t count, int64_t *time)
{
    for (size_t i = 0; i < count; i++) {
        long key = random() % SYMBOLS;
        cents[key] += random() % 5 - 2;
        ticks[i] = (struct tick){ *time += random() % 20000, ids[key], (double)cents[key] / 100, 1 + random() % 1000};
    }
    return ticks;
}

double rate_since(int64_t start, size_t rows)
{
    return (double)rows * 1e3 / (double)(eddy_monotonic_ns() - start);
}

double peak_megabytes(void)
{
    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    return (double)usage.ru_maxrss / 1024;
}

void print_peaks(const char *workload, const char *interface, double usual, double tenfold)
{
    struct figure figure = {workload, interface, "MB"};
    figure_print(figure, "Eddy", tenfold, 0);
    figure_print(figure, "The same after 3 M", usual, 0);
}
