/* One small factor in many shapes of input and output, all against the same hand-written loop, to show any cliff. */
#include "bench/engines/workbench.h"

#include <string.h>

enum { ROWS = 2000000, FEW = 100000 };

static struct ticks ticks;
static volatile struct {
    eddy_symbol sym;
    double total;
} ring[WORKBENCH_RING];

static void running_total(size_t rows)
{
    static double totals[WORKBENCH_SYMBOLS + 1];
    memset(totals, 0, sizeof totals);
    for (size_t i = 0; i < rows; i++) {
        ring[i % WORKBENCH_RING].sym = ticks.sym[i];
        ring[i % WORKBENCH_RING].total = totals[ticks.sym[i]] += ticks.price[i];
    }
}

static void all_rows(void)
{
    running_total(ROWS);
}

static void few_rows(void)
{
    running_total(FEW);
}

#define KEYED(input, output, keys) \
    "e = createReactiveStateEngine(`e, <cumsum(price)>, " input ", " output ", " keys ")\n"
#define THROUGH(table) \
    KEYED("ticks", "bySymbol", "`sym") \
    "try { unsubscribeTable(tableName=`" table ") } catch (none) {}\n" \
    "subscribeTable(tableName=`" table ", handler=e, msgAsTable=true)"

int main(void)
{
    workbench_open();
    ticks = workbench_ticks("ticks", ROWS, 1);
    workbench_run("n = size(ticks)\n"
                  "def ring(name, t){ enableTableShareAndCachePurge(streamTable(1:0, t.columnNames(), "
                  "t.schema().colDefs.typeInt), name, %d) }\n"
                  "def keyedBy(key, t){ return table(key as key, t.price as price) }\n"
                  "texts = keyedBy(string(ticks.sym), ticks); one = keyedBy(take(7l, n), ticks)\n"
                  "numbers = keyedBy(rand(4000l, n), ticks); million = keyedBy(rand(1000000l, n), ticks)\n"
                  "skewed = keyedBy(long(exp(rand(8.3, n))), ticks)\n"
                  "holes = table(ticks.sym as sym, iif(rand(10, n) == 0, NULL, ticks.price) as price)\n"
                  "pairs = table(ticks.sym as sym, date(ticks.time) as day, ticks.price as price)\n"
                  "ring(`bySymbol, holes); ring(`byText, texts); ring(`byNumber, numbers); ring(`byPair, pairs); "
                  "ring(`ringOnly, ticks)\n"
                  "share streamTable(1:0, ticks.columnNames(), ticks.schema().colDefs.typeInt) as shared\n"
                  "enableTableShareAndPersistence(streamTable(1:0, ticks.columnNames(), "
                  "ticks.schema().colDefs.typeInt), `persistent)\n"
                  "def piece(t, rows, i){ return t[(i * rows):(i * rows + rows)] }\n"
                  "large = loop(piece{ticks, 10000}, 0..(n / 10000 - 1)); single = loop(piece{ticks, 1}, 0..%d)",
                  WORKBENCH_RING, FEW - 1);
    const struct workload workloads[] = {
        {"4,000 SYMBOL keys", ROWS, KEYED("ticks", "bySymbol", "`sym"), "e.append!(ticks)", all_rows},
        {"  a tenth NULL", ROWS, KEYED("holes", "bySymbol", "`sym"), "e.append!(holes)", all_rows},
        {"  batches of 10,000", ROWS, KEYED("ticks", "bySymbol", "`sym"), "for (t in large) e.append!(t)", all_rows},
        {"  batches of 1, from a script", FEW, KEYED("ticks", "bySymbol", "`sym"), "for (t in single) e.append!(t)",
         few_rows},
        {"  into a memory table", ROWS, KEYED("ticks", "table(1:0, `sym`total, [SYMBOL, DOUBLE])", "`sym"),
         "e.append!(ticks)", all_rows},
        {"  through a ring-only table", ROWS, THROUGH("ringOnly"), "for (t in large) ringOnly.append!(t)", all_rows},
        {"  through a shared table", ROWS, THROUGH("shared"), "for (t in large) shared.append!(t)", all_rows},
        {"  through a persistent table", ROWS, THROUGH("persistent"), "for (t in large) persistent.append!(t)",
         all_rows},
        {"4,000 STRING keys", ROWS, KEYED("texts", "byText", "`key"), "e.append!(texts)", all_rows},
        {"4,000 keys of two columns", ROWS, KEYED("pairs", "byPair", "`sym`day"), "e.append!(pairs)", all_rows},
        {"1 LONG key", ROWS, KEYED("one", "byNumber", "`key"), "e.append!(one)", all_rows},
        {"4,000 LONG keys", ROWS, KEYED("numbers", "byNumber", "`key"), "e.append!(numbers)", all_rows},
        {"4,000 LONG keys, skewed", ROWS, KEYED("skewed", "byNumber", "`key"), "e.append!(skewed)", all_rows},
        {"1 M LONG keys", ROWS, KEYED("million", "byNumber", "`key"), "e.append!(million)", all_rows},
    };
    for (size_t i = 0; i < EDDY_COUNT(workloads); i++)
        workbench_compare(&workloads[i]);
    workbench_close();
    return 0;
}
