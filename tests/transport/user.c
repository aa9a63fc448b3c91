/* A user's program in strict C11. It prints what it reads. */
#include <eddy.h>
#include <stdio.h>

typedef struct {
    int64_t time;
    double price;
} tick;
static const eddy_column columns[] = {
    EDDY_COLUMN(tick, time, EDDY_TIMESTAMP), EDDY_COLUMN(tick, price, EDDY_DOUBLE), {0}};

int main(void)
{
    eddy_pub *pub = eddy_pub_open("ticks", &(eddy_pub_options){.columns = columns, .create = true, .exclusive = true});
    eddy_sub *sub = eddy_sub_open("ticks", &(eddy_sub_options){.columns = columns});
    for (int i = 0; i < 3; i++) {
        *(tick *)eddy_claim(pub, EDDY_FOREVER) = (tick){i, 187.5 + i};
        eddy_commit(pub);
    }
    for (const tick *row; (row = eddy_next(sub, 0));)
        printf("%d %.1f\n", (int)eddy_offset(sub), row->price);
    eddy_pub_close(pub);
    eddy_sub_close(sub);
    return 0;
}
