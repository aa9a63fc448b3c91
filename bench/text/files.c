/* files PATH: writes trades to PATH.csv and PATH.jsonl, and times printing and reading them. */
#include "base/clock.h"
#include "base/memory.h"
#include "base/symbols.h"
#include "base/text/codec.h"

#include <stdlib.h>

enum { ROWS = 2000000, SYMBOLS = 4000 };

struct trade {
    eddy_symbol sym;
    int64_t time;
    double price;
    int64_t qty;
    double amount;
};

static struct eddy_schema schema;
static struct eddy_error err;

static void require(bool succeeded)
{
    if (!succeeded) {
        eddy_error_print(&err, stderr);
        exit(1);
    }
}

static void show(const char *title, int64_t start)
{
    printf("%-44s %10.1f\n", title, (double)(eddy_monotonic_ns() - start) / ROWS);
}

static struct trade *make_trades(void)
{
    struct trade *trades = eddy_alloc(ROWS, sizeof *trades);
    for (size_t i = 0; i < ROWS; i++) {
        char text[8];
        struct trade *trade = &trades[i];
        size_t length = (size_t)sprintf(text, "%06ld", lrand48() % SYMBOLS);
        require(eddy_symbol_intern((eddy_span){text, length}, &trade->sym, &err) == 0);
        trade->time = 1709285400000 + (int64_t)i / 100;
        trade->price = (double)(1000 + lrand48() % 20000) / 100;
        trade->qty = 1 + lrand48() % 10000;
        trade->amount = trade->price * (double)trade->qty;
    }
    return trades;
}

static void time_printing(const char *title, const char *path, enum eddy_text_format format, struct trade *trades)
{
    FILE *out = fopen(path, "w");
    require(out || !eddy_fail_system(&err, errno, "cannot write %s", path));
    int64_t start = eddy_monotonic_ns();
    struct eddy_sink *printer = eddy_printer_open(out, format, &schema, &err);
    require(printer && eddy_sink_write(printer, &(struct eddy_rows){(char *)trades, sizeof *trades, ROWS}, &err) == 0);
    eddy_sink_close(printer);
    fclose(out);
    show(title, start);
}

static int discard_rows(struct eddy_sink *sink, const struct eddy_rows *rows, struct eddy_error *error)
{
    (void)sink, (void)rows, (void)error;
    return 0;
}

static int discard_batch(struct eddy_sink *sink, struct eddy_error *error)
{
    return discard_rows(sink, NULL, error);
}

static void time_reading(const char *title, const char *path, bool infers)
{
    struct eddy_schema inferred = {0};
    struct eddy_sink sink = {.schema = infers ? &inferred : &schema, .write = discard_rows, .end_batch = discard_batch};
    uint64_t rows;
    int64_t start = eddy_monotonic_ns();
    struct eddy_reader *reader = eddy_reader_open(path, NULL, &err);
    require(reader && (!infers || eddy_reader_infer(reader, &inferred, &err) == 0));
    require(eddy_reader_copy(reader, &sink, &rows, &err) == 0);
    show(title, start);
    eddy_reader_close(reader);
    eddy_schema_free(&inferred);
}

int main(int argc, char **argv)
{
    static const char *const names[] = {"sym", "time", "price", "qty", "amount"};
    static const eddy_type types[] = {EDDY_SYMBOL, EDDY_TIMESTAMP, EDDY_DOUBLE, EDDY_LONG, EDDY_DOUBLE};
    require(argc == 2 || !eddy_fail(&err, EINVAL, "usage: files PATH"));
    for (size_t i = 0; i < EDDY_COUNT(names); i++)
        require(eddy_schema_add(&schema, names[i], types[i], &err) == 0);
    char *csv = eddy_format("%s.csv", argv[1]), *jsonl = eddy_format("%s.jsonl", argv[1]);
    struct trade *trades = make_trades();
    printf("ns per row of five columns\n");
    time_printing("print CSV", csv, EDDY_FORMAT_CSV, trades);
    time_printing("print JSON Lines", jsonl, EDDY_FORMAT_JSONL, trades);
    time_reading("read CSV, types given", csv, false);
    time_reading("read CSV, types inferred", csv, true);
    time_reading("read JSON Lines, types given", jsonl, false);
    free(trades);
    free(csv);
    free(jsonl);
    return 0;
}
