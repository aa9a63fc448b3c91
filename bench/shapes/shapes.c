/* A running total in many shapes of key, input and output, to show any cliff. Each has a hand-written loop: over an
 * array for SYMBOL keys, and over a plain hash table for the others. */
#include "bench/feed.h"
#include "bench/plain_map.h"

enum { ROWS = 2000000, FEW = 100000, TEXT_ROOM = 48, DAY_MS = 86400000 };

static struct ticks ticks;
static int64_t *numbers;
static int32_t days[ROWS];
static eddy_span texts[ROWS];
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

EDDY_INLINE void keep_large(size_t rows)
{
    for (size_t i = 0, kept = 0; i < rows; i++) {
        publish(kept, ticks.sym[i], ticks.price[i]);
        kept += ticks.qty[i] > 500;
    }
}

static void all_large(void)
{
    keep_large(ROWS);
}

static void few_large(void)
{
    keep_large(FEW);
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

static void compare_numbers(const char *title, int64_t (*draw)(void))
{
    if (!workbench_picks(title))
        return;
    numbers = workbench_ticks("source", ROWS, 1).qty;
    for (size_t i = 0; i < ROWS; i++)
        numbers[i] = draw();
    workbench_run("keyed = table(source.qty as key, source.price as price)");
    workbench_compare(
        &(struct workload){title, ROWS, KEYED("keyed", "byNumber", "`key"), "e.append!(keyed)", by_number});
}

static int64_t one(void)
{
    return 7;
}

static int64_t dense(void)
{
    return lrand48() % WORKBENCH_SYMBOLS;
}

static int64_t scattered(void)
{
    return (int64_t)(sqrt((double)dense()) * 1e12);
}

static int64_t skewed(void)
{
    return (int64_t)pow(WORKBENCH_SYMBOLS, drand48());
}

static int64_t million(void)
{
    return lrand48() % 1000000;
}

/* The keys are numbers, padded to between `least` and `most` digits. */
static void compare_texts(const char *title, int least, int most)
{
    if (!workbench_picks(title))
        return;
    eddy_symbol ids[WORKBENCH_SYMBOLS], *column = workbench_ticks("source", ROWS, 1).sym;
    for (int i = 0; i < WORKBENCH_SYMBOLS; i++) {
        char text[TEXT_ROOM];
        struct eddy_error err;
        int length = snprintf(text, sizeof text, "%0*d", least + i % (most - least + 1), i);
        if (eddy_symbol_intern((eddy_span){text, (size_t)length}, &ids[i], &err) < 0)
            abort();
    }
    for (size_t i = 0; i < ROWS; i++)
        texts[i] = eddy_symbol_span(column[i] = ids[dense()]);
    workbench_run("keyed = table(string(source.sym) as key, source.price as price)");
    workbench_compare(&(struct workload){title, ROWS, KEYED("keyed", "byText", "`key"), "e.append!(keyed)", by_text});
}

static void compare_keys(void)
{
    feed_ring("byText", "`key`total, [STRING, DOUBLE]");
    feed_ring("byNumber", "`key`total, [LONG, DOUBLE]");
    feed_ring("byPair", "`sym`day`total, [SYMBOL, DATE, DOUBLE]");
    compare_numbers(TOTAL "1 LONG key", one);
    compare_numbers(TOTAL "4,000 LONG keys", dense);
    compare_numbers(TOTAL "4,000 scattered LONG keys", scattered);
    compare_numbers(TOTAL "4,000 skewed LONG keys", skewed);
    compare_numbers(TOTAL "1 M LONG keys", million);
    compare_texts(TOTAL "4,000 STRING keys of 5 bytes", 5, 5);
    compare_texts(TOTAL "4,000 STRING keys of 1 to 12 bytes", 1, 12);
    compare_texts(TOTAL "4,000 STRING keys of 32 bytes", 32, 32);

    for (size_t i = 0; i < ROWS; i++)
        days[i] = (int32_t)(ticks.time[i] / DAY_MS);
    workbench_run("pairs = table(ticks.sym as sym, date(ticks.time) as day, ticks.price as price)");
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
        {SYMBOLS ", through a persistent table", ROWS, THROUGH("persistent"), "for (t in large) persistent.append!(t)",
         all_rows},
    };
    for (size_t i = 0; i < EDDY_COUNT(workloads); i++)
        workbench_compare(&workloads[i]);

    for (size_t i = 0; i < ROWS; i++)
        ticks.price[i] = lrand48() % 10 ? ticks.price[i] : EDDY_NULL_FLOAT;
    workbench_compare(&(struct workload){SYMBOLS ", a tenth NULL", ROWS, plain, "e.append!(ticks)", past_nulls});
}

/* A script function as handler, in the two ways that people write a filter. It takes the pieces of compare_paths. */
static void compare_handlers(void)
{
    static const struct {
        const char *name, *body;
    } handlers[] = {
        {"query", "out.append!(select sym, price from msg where qty > 500)"},
        {"mask", "kept = msg.qty > 500; out.append!(table(msg.sym[kept] as sym, msg.price[kept] as price))"},
    };
    feed_ring("largeTicks", "`sym`price, [SYMBOL, DOUBLE]");
    for (size_t i = 0; i < EDDY_COUNT(handlers); i++) {
        const char *name = handlers[i].name;
        feed_ring(name, "names, types");
        workbench_run("subscribeTable(tableName=`%s, handler=def(mutable out, msg){ %s }{largeTicks}, msgAsTable=true)",
                      name, handlers[i].body);
        for (int is_single = 0; is_single < 2; is_single++) {
            char title[96], timed[64];
            snprintf(title, sizeof title, "handler that filters by a %s and appends, messages of %s", name,
                     is_single ? "1" : "10,000");
            snprintf(timed, sizeof timed, "for (t in %s) %s.append!(t)", is_single ? "single" : "large", name);
            workbench_compare(
                &(struct workload){title, is_single ? FEW : ROWS, NULL, timed, is_single ? few_large : all_large});
        }
    }
}

int main(void)
{
    workbench_open();
    ticks = workbench_ticks("ticks", ROWS, 1);
    workbench_run("n = size(ticks)");
    compare_keys();
    compare_paths();
    compare_handlers();
    workbench_close();
    return 0;
}
