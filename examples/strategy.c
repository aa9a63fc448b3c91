/* A strategy. It reads COUNT signals, shows some, and says how long they took from their ticks: strategy COUNT */
#include <eddy.h>
#include <err.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

typedef struct {
    eddy_symbol sym;
    int64_t time;
    double trend;
} sig;
static const eddy_column columns[4] = {EDDY_COLUMN(sig, sym, EDDY_SYMBOL), EDDY_COLUMN(sig, time, EDDY_NANOTIMESTAMP),
                                       EDDY_COLUMN(sig, trend, EDDY_DOUBLE)};
static long took[1000001]; /* how many signals took each number of ns; the last counts all slower ones */

int main(int argc, char **argv)
{
    long count = argc > 1 ? strtol(argv[1], NULL, 10) : 20000, ns = 0, seen = 0;
    eddy_sub *sub =
        eddy_sub_open("signals", &(eddy_sub_options){.columns = columns, .from = EDDY_OLDEST, .wait = EDDY_SPIN});
    for (long i = 1; i <= count; i++) {
        const sig *row = sub ? eddy_next(sub, 10000000000) : NULL;
        if (!row)
            errx(1, "%s", eddy_error());
        struct timespec now;
        clock_gettime(CLOCK_REALTIME, &now);
        uint64_t age = now.tv_sec * 1000000000 + now.tv_nsec - row->time;
        took[age < 1000000 ? age : 1000000]++;
        if (i % 2000 == 0)
            printf("%s %s %+.3f\n", row->trend > 0 ? "buy " : "sell", eddy_symbol_text(sub, row->sym), row->trend);
    }
    for (const int *percent = (const int[]){50, 90, 99, 0}; *percent; percent++) {
        while (seen * 100 < count * *percent)
            seen += took[ns++];
        printf("tick to signal, p%d: %s%ld ns\n", *percent, ns > 1000000 ? "at least " : "", ns - 1);
    }
    eddy_sub_close(sub);
}
