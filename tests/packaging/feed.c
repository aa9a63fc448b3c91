#include <eddy.h>
#include <stdio.h>

typedef struct {
    eddy_symbol sym;
    double price;
} tick;

static const eddy_column columns[] = {EDDY_COLUMN(tick, sym, EDDY_SYMBOL), EDDY_COLUMN(tick, price, EDDY_DOUBLE), {0}};

int main(void)
{
    eddy_pub *pub = eddy_pub_open("ticks", &(eddy_pub_options){.columns = columns});
    if (!pub)
        return puts(eddy_error()), 1;
    for (int price = 1; price <= 3; price++) {
        *(tick *)eddy_claim(pub, EDDY_FOREVER) = (tick){eddy_intern(pub, "AAPL"), price};
        eddy_commit(pub);
    }
    eddy_pub_close(pub);
    return 0;
}
