/* A feed handler. It publishes COUNT made-up trades, about 10,000 a second: feed COUNT */
#include <eddy.h>
#include <err.h>
#include <stdlib.h>
#include <time.h>

typedef struct {
    int64_t time;
    eddy_symbol sym;
    double price;
    int64_t qty;
} tick;
static const eddy_column columns[] = {EDDY_COLUMN(tick, time, EDDY_NANOTIMESTAMP),
                                      EDDY_COLUMN(tick, sym, EDDY_SYMBOL),
                                      EDDY_COLUMN(tick, price, EDDY_DOUBLE),
                                      EDDY_COLUMN(tick, qty, EDDY_LONG),
                                      {0}};

int main(int argc, char **argv)
{
    eddy_pub *pub = eddy_pub_open("ticks", &(eddy_pub_options){.columns = columns, .create = true, .exclusive = true});
    if (!pub)
        errx(1, "%s", eddy_error());
    eddy_symbol symbols[] = {eddy_intern(pub, "AAPL"), eddy_intern(pub, "MSFT"), eddy_intern(pub, "NVDA")};
    double prices[] = {187.5, 402.1, 118.3};
    for (long left = argc > 1 ? strtol(argv[1], NULL, 10) : 20000; left > 0; left--) {
        long which = lrand48() % 3;
        prices[which] *= 1 + (drand48() - 0.5) / 500;
        struct timespec now;
        clock_gettime(CLOCK_REALTIME, &now);
        tick *row = eddy_claim(pub, EDDY_FOREVER);
        if (!row)
            errx(1, "%s", eddy_error());
        *row = (tick){now.tv_sec * 1000000000 + now.tv_nsec, symbols[which], prices[which], 100};
        eddy_commit(pub);
        nanosleep(&(struct timespec){.tv_nsec = 50000}, NULL);
    }
    eddy_pub_close(pub);
}
