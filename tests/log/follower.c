/* follower TABLE...: prints eddy_now() in ms and the table of each row as it comes, until all streams end.
 * The rows of a table named "mixed" are decoded as trades or quotes. */
#include <eddy.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

enum { MOST_TABLES = 8 };

typedef struct {
    int64_t time;
    eddy_symbol source;
    eddy_span row;
} message;

typedef struct {
    int64_t time;
    eddy_symbol sym;
    double price;
} trade;

static const eddy_column trade_columns[] = {EDDY_COLUMN(trade, time, EDDY_TIMESTAMP),
                                            EDDY_COLUMN(trade, sym, EDDY_SYMBOL),
                                            EDDY_COLUMN(trade, price, EDDY_DOUBLE),
                                            {0}};

static void print_message(eddy_sub *sub, const message *given)
{
    eddy_decoder *decoder = eddy_decoder_open(sub, trade_columns);
    const trade *row = eddy_decode(decoder, given->row);
    printf(" %s", eddy_symbol_text(sub, given->source));
    if (row)
        printf(" %s %g", eddy_symbol_text(sub, row->sym), row->price);
    eddy_decoder_close(decoder);
}

int main(int argc, char **argv)
{
    eddy_sub *subs[MOST_TABLES];
    size_t count = 0;
    for (; count < MOST_TABLES && count + 1 < (size_t)argc; count++)
        if (!(subs[count] = eddy_sub_open(argv[count + 1], &(eddy_sub_options){.timeout = EDDY_FOREVER})))
            return 1;
    while (count > 0) {
        int ready = eddy_wait(subs, count, EDDY_FOREVER);
        const void *row = ready < 0 ? NULL : eddy_next(subs[ready], 0);
        if (row) {
            printf("%" PRId64 " %s", eddy_now() / 1000000, argv[ready + 1]);
            if (strcmp(argv[ready + 1], "mixed") == 0)
                print_message(subs[ready], row);
            puts("");
            fflush(stdout);
        } else if (errno == ENODATA) {
            eddy_sub_close(subs[ready]);
            argv[ready + 1] = argv[count];
            subs[ready] = subs[--count];
        } else {
            return 1;
        }
    }
    return 0;
}
