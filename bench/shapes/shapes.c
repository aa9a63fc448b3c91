/* A running total in many shapes of key, input and output, to show any cliff. Each has a hand-written loop: over an
 * array for SYMBOL keys, and over a plain hash table for the others. */
#include "bench/feed.h"
#include "bench/plain_map.h"

enum { ROWS = 2000000, FEW = 100000, TEXT_ROOM = 48 };

static struct ticks ticks;
static int64_t *numbers;
static int32_t *days;
static eddy_span *texts;
static volatile struct {
    int64_t key;
    double total;
} ring[WORKBENCH_RING];
char ring_texts[WORKBENCH_RING * TEXT_ROOM];

static inline void publish(size_t row, int64_t key, double total)
{
    ring[row % WORKBENCH_RING].key = key;
    ring[row % WORKBENCH_RING].total = total;
}

EDDY_INLINE void by_symbol(size_t rows, bool has_nulls)
{
    static double totals[WORKBENCH_SYMBOLS + 1];
    memset(totals, 0, sizeof totals);
    for (size_t i = 0; i < rows; i++)
        publish(i, ticks.sym[i], totals[ticks.sym[i]] += has_nulls && isnan(ticks.price[i]) ? 0 : ticks.price[i]);
}

static void all_rows(void)
{
    by_symbol(ROWS, false);
}

static void few_rows(void)
{
    by_symbol(FEW, false);
}

static void past_nulls(void)
{
    by_symbol(ROWS, true);
}

static void by_number(void)
{
    struct plain_map map = plain_map_new(4, false);
    for (size_t i = 0; i < ROWS; i++)
        publish(i, numbers[i], plain_map_number(&map, numbers[i])->total += ticks.price[i]);
    plain_map_free(&map);
}

static void by_pair(void)
{
    struct plain_map map = plain_map_new(4, false);
    for (size_t i = 0; i < ROWS; i++) {
        int64_t key = (int64_t)days[i] << 32 | ticks.sym[i];
        publish(i, key, plain_map_number(&map, key)->total += ticks.price[i]);
    }
    plain_map_free(&map);
}

static void by_text(void)
{
    struct plain_map map = plain_map_new(4, true);
    for (size_t i = 0, used = 0; i < ROWS; used += texts[i++].length) {
        used = i % WORKBENCH_RING ? used : 0;
        memcpy(ring_texts + used, texts[i].data, texts[i].length);
        publish(i, (int64_t)used, plain_map_text(&map, texts[i])->total += ticks.price[i]);
    }
    plain_map_free(&map);
}

#define KEYED(input, output, keys) \
    "e = createReactiveStateEngine(`e, <cumsum(price)>, " input ", " output ", " keys ")\n"
#define THROUGH(table) \
    KEYED("ticks", "bySymbol", "`sym") \
    "try { unsubscribeTable(tableName=`" table ") } catch (none) {}\n" \
    "subscribeTable(tableName=`" table ", handler=e, msgAsTable=true)"
#define TOTAL "running total, "
#define SYMBOLS TOTAL "4,000 SYMBOL keys"

/* Keys that the script's `keys` makes from `n` and `ticks`. */
static void compare_keys(const char *title, const char *keys, const char *output)
{
    if (!workbench_picks(title))
        return;
    workbench_run("keys = %s; keyed = table(keys as key, ticks.price as price); out = %s", keys, output);
    struct eddy_value *column EDDY_HELD = workbench_value("keys");
    numbers = column->cells;
    texts = column->cells;
    workbench_compare(&(struct workload){title, ROWS, KEYED("keyed", "out", "`key"), "e.append!(keyed)",
                                         column->type == EDDY_STRING ? by_text : by_number});
}

static void compare_key_shapes(void)
{
    feed_ring("byText", "`key`total, [STRING, DOUBLE]");
    feed_ring("byNumber", "`key`total, [LONG, DOUBLE]");
    feed_ring("byPair", "`sym`day`total, [SYMBOL, DATE, DOUBLE]");
    compare_keys(TOTAL "1 LONG key", "take(7l, n)", "byNumber");
    compare_keys(TOTAL "4,000 LONG keys", "rand(4000l, n)", "byNumber");
    compare_keys(TOTAL "4,000 scattered LONG keys", "rand(rand(1000000000000l, 4000), n)", "byNumber");
    compare_keys(TOTAL "4,000 skewed LONG keys", "long(exp(rand(8.3, n)))", "byNumber");
    compare_keys(TOTAL "1 M LONG keys", "rand(1000000l, n)", "byNumber");
    compare_keys(TOTAL "4,000 STRING keys", "string(ticks.sym)", "byText");
    compare_keys(TOTAL "4,000 STRING keys of 1 to 12 bytes", "rand(string(long(exp(rand(27.0, 4000)))), n)", "byText");
    compare_keys(TOTAL "4,000 STRING keys of 32 bytes", "\"XNAS/equity/primary-listing\" + string(ticks.sym)", "byText");

    workbench_run("days = date(ticks.time); pairs = table(ticks.sym as sym, days as day, ticks.price as price)");
    struct eddy_value *column EDDY_HELD = workbench_value("days");
    days = column->cells;
    workbench_compare(&(struct workload){TOTAL "4,000 keys of two columns", ROWS, KEYED("pairs", "byPair", "`sym`day"),
                                         "e.append!(pairs)", by_pair});
}

static void compare_paths(void)
{
    workbench_run("names = ticks.columnNames(); types = ticks.schema().colDefs.typeInt\n"
                  "share streamTable(1:0, names, types) as shared\n"
                  "enableTableShareAndPersistence(streamTable(1:0, names, types), `persistent)\n"
                  "def piece(t, rows, i){ return t[(i * rows):(i * rows + rows)] }\n"
                  "large = loop(piece{ticks, 10000}, 0..(n / 10000 - 1)); single = loop(piece{ticks, 1}, 0..%d)",
                  FEW - 1);
    feed_ring("ringOnly", "names, types");
    feed_ring("bySymbol", "`sym`total, [SYMBOL, DOUBLE]");
    const char *plain = KEYED("ticks", "bySymbol", "`sym");
    const struct workload workloads[] = {
        {SYMBOLS, ROWS, plain, "e.append!(ticks)", all_rows},
        {SYMBOLS ", batches of 10,000", ROWS, plain, "for (t in large) e.append!(t)", all_rows},
        {SYMBOLS ", batches of 1", FEW, plain, "for (t in single) e.append!(t)", few_rows},
        {SYMBOLS ", into a memory table", ROWS, KEYED("ticks", "table(1:0, `sym`total, [SYMBOL, DOUBLE])", "`sym"),
         "e.append!(ticks)", all_rows},
        {SYMBOLS ", through a ring-only table", ROWS, THROUGH("ringOnly"), "for (t in large) ringOnly.append!(t)",
         all_rows},
        {SYMBOLS ", through a shared table", ROWS, THROUGH("shared"), "for (t in large) shared.append!(t)", all_rows},
        {SYMBOLS ", through a persistent table", ROWS, THROUGH("persistent"),
         "for (t in large) persistent.append!(t)", all_rows},
    };
    for (size_t i = 0; i < EDDY_COUNT(workloads); i++)
        workbench_compare(&workloads[i]);

    for (size_t i = 0; i < ROWS; i++)
        ticks.price[i] = lrand48() % 10 ? ticks.price[i] : EDDY_NULL_FLOAT;
    workbench_compare(&(struct workload){SYMBOLS ", a tenth NULL", ROWS, plain, "e.append!(ticks)", past_nulls});
}

int main(void)
{
    workbench_open();
    ticks = workbench_ticks("ticks", ROWS, 1);
    workbench_run("n = size(ticks)");
    compare_key_shapes();
    compare_paths();
    workbench_close();
    return 0;
}
