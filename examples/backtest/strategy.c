/* Holds 100 shares in the direction of each symbol's momentum, unless it is halted. It cannot tell a backtest from the
 * live market. */
#include <eddy.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

typedef struct {
    int64_t time;
    eddy_symbol sym;
    double bid, ask;
} quote;

typedef struct {
    int64_t time;
    eddy_symbol sym;
    int8_t halted;
} halt;

typedef struct {
    eddy_symbol sym;
    double momentum;
} signal;

typedef struct {
    int64_t time;
    eddy_symbol sym;
    double price;
    int64_t qty;
} order;

static const eddy_column quote_columns[] = {EDDY_COLUMN(quote, time, EDDY_TIMESTAMP),
                                            EDDY_COLUMN(quote, sym, EDDY_SYMBOL),
                                            EDDY_COLUMN(quote, bid, EDDY_DOUBLE),
                                            EDDY_COLUMN(quote, ask, EDDY_DOUBLE),
                                            {0}};
static const eddy_column halt_columns[] = {EDDY_COLUMN(halt, time, EDDY_TIMESTAMP),
                                           EDDY_COLUMN(halt, sym, EDDY_SYMBOL),
                                           EDDY_COLUMN(halt, halted, EDDY_BOOL),
                                           {0}};
static const eddy_column signal_columns[] = {
    EDDY_COLUMN(signal, sym, EDDY_SYMBOL), EDDY_COLUMN(signal, momentum, EDDY_DOUBLE), {0}};
static const eddy_column order_columns[] = {EDDY_COLUMN(order, time, EDDY_NANOTIMESTAMP),
                                            EDDY_COLUMN(order, sym, EDDY_SYMBOL),
                                            EDDY_COLUMN(order, price, EDDY_DOUBLE),
                                            EDDY_COLUMN(order, qty, EDDY_LONG),
                                            {0}};

enum { QUOTES, HALTS, SIGNALS, TABLES };
enum { MOST_SYMBOLS = 65536, SHARES = 100 };

static struct book {
    double bid, ask;
    bool halted;
    int64_t position;
} books[MOST_SYMBOLS];

static void check(bool holds)
{
    if (!holds) {
        fprintf(stderr, "strategy: %s\n", eddy_error());
        exit(1);
    }
}

static eddy_sub *subscribe(const char *table, const eddy_column *columns)
{
    eddy_sub *sub =
        eddy_sub_open(table, &(eddy_sub_options){.columns = columns, .name = "strategy", .timeout = EDDY_FOREVER});
    check(sub);
    return sub;
}

static void on_quote(const quote *row)
{
    if (row->sym < MOST_SYMBOLS) {
        books[row->sym].bid = row->bid;
        books[row->sym].ask = row->ask;
    }
}

static void on_halt(const halt *row)
{
    if (row->sym < MOST_SYMBOLS)
        books[row->sym].halted = row->halted == 1;
}

static void on_signal(const signal *row, eddy_pub *orders)
{
    if (row->sym >= MOST_SYMBOLS || isnan(row->momentum))
        return;
    struct book *book = &books[row->sym];
    int64_t qty = (row->momentum > 0 ? SHARES : -SHARES) - book->position;
    if (qty == 0 || book->halted || !(book->ask > 0))
        return;
    check(eddy_publish(orders, &(order){eddy_now(), row->sym, qty > 0 ? book->ask : book->bid, qty}, 1, EDDY_FOREVER) ==
          1);
    book->position += qty;
}

int main(void)
{
    eddy_pub *orders = eddy_pub_open("orders", &(eddy_pub_options){.columns = order_columns, .timeout = EDDY_FOREVER});
    check(orders);
    eddy_sub *subs[TABLES] = {subscribe("quotes", quote_columns), subscribe("halts", halt_columns),
                              subscribe("signals", signal_columns)};
    for (;;) {
        int table = eddy_wait(subs, TABLES, EDDY_FOREVER);
        const void *row = table < 0 ? NULL : eddy_next(subs[table], 0);
        if (!row)
            break;
        if (table == QUOTES)
            on_quote(row);
        else if (table == HALTS)
            on_halt(row);
        else
            on_signal(row, orders);
    }
    check(errno == ENODATA);
    for (int table = 0; table < TABLES; table++)
        eddy_sub_close(subs[table]);
    eddy_pub_close(orders);
    return 0;
}
