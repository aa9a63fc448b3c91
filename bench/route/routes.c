/* The routing engines on ticks of 4,000 symbols, into rings. The hand-written loops know the columns and the rules. */
#include "bench/feed.h"
#include "bench/plain_map.h"

enum { BATCH = 10000, OUTPUTS = 4, TEXT_ROOM = 16, NAMED = 1000, KEYS = WORKBENCH_SYMBOLS + 1 };

static const struct feed_shape shapes[] = {
    {"", .rows = 1000000, .batch = BATCH},
    {", skewed keys", 1000000, BATCH, .is_skewed = true},
    {", a tenth NULL", 1000000, BATCH, .has_nulls = true},
    {", STRING keys", 1000000, BATCH, .by_text = true},
    {", batches of 1", .rows = 20000, .batch = 1},
};

static struct feed feed;
static volatile struct {
    uint64_t stamp;
    int64_t time;
    eddy_symbol sym;
    double price;
    int64_t qty;
} rings[OUTPUTS][WORKBENCH_RING];
char ring_texts[OUTPUTS][WORKBENCH_RING][TEXT_ROOM];
static uint64_t written[OUTPUTS];

EDDY_INLINE void publish(size_t output, size_t i, double price, int64_t qty)
{
    size_t at = written[output]++ % WORKBENCH_RING;
    if (feed.texts)
        memcpy(ring_texts[output][at], feed.texts[i].data, feed.texts[i].length);
    rings[output][at].time = feed.ticks.time[i];
    rings[output][at].sym = feed.ticks.sym[i];
    rings[output][at].price = price;
    rings[output][at].qty = qty;
    rings[output][at].stamp = written[output];
}

/* Calls `take` with each row and its symbol's id, which it looks up if the key is a STRING. */
EDDY_INLINE void each_row(void (*take)(size_t i, eddy_symbol sym))
{
    struct plain_map ids = plain_map_new(4, true);
    for (eddy_symbol id = 1; feed.texts && id < KEYS; id++)
        plain_map_text(&ids, eddy_symbol_span(id))->number = id;
    for (size_t i = 0; i < feed.ticks.count; i++)
        take(i, feed.texts ? (eddy_symbol)plain_map_text(&ids, feed.texts[i])->number : feed.ticks.sym[i]);
    plain_map_free(&ids);
}

EDDY_INLINE void take_filter(size_t i, eddy_symbol sym)
{
    double price = feed.ticks.price[i];
    int64_t qty = feed.ticks.qty[i];
    if (price > 105)
        publish(0, i, price, qty);
    if (qty <= 100)
        publish(1, i, price, qty);
    if (sym <= NAMED)
        publish(2, i, price, qty);
}

EDDY_INLINE void take_dispatch(size_t i, eddy_symbol sym)
{
    publish(sym % OUTPUTS, i, feed.ticks.price[i], feed.ticks.qty[i]);
}

EDDY_INLINE void take_rules(size_t i, eddy_symbol sym)
{
    double price = feed.ticks.price[i];
    int64_t qty = feed.ticks.qty[i], broken = -1;
    if (sym <= 2)
        broken = !(qty < 500) ? 0 : !(price < (sym == 1 ? 108 : 109)) ? 1 : broken;
    else
        broken = !(qty < 990) ? 0 : !(price > 100.1) ? 1 : !(price * (double)qty < 100000) ? 2 : broken;
    publish(0, i, price, broken);
}

/* Each key's bars of a second, and an ema of their mean prices. */
static struct bar {
    int64_t second, count, bars;
    double sum, ema;
} bars[KEYS];

EDDY_INLINE void take_parsed(size_t i, eddy_symbol sym)
{
    struct bar *bar = &bars[sym];
    int64_t second = feed.ticks.time[i] / 1000;
    if (second != bar->second && bar->count > 0) {
        double mean = bar->sum / (double)bar->count;
        bar->ema = bar->bars++ ? bar->ema + (mean - bar->ema) / 2 : mean;
        publish(0, i, bar->ema, 0);
        bar->sum = 0;
        bar->count = 0;
    }
    bar->second = second;
    if (!isnan(feed.ticks.price[i])) {
        bar->sum += feed.ticks.price[i];
        bar->count++;
    }
}

#define BY_HAND(name) \
    static void name##_by_hand(void) \
    { \
        memset(bars, 0, sizeof bars); \
        each_row(take_##name); \
    }
BY_HAND(filter)
BY_HAND(dispatch)
BY_HAND(rules)
BY_HAND(parsed)

static const struct workload engines[] = {
    {"streamFilter of three routes",
     .setup = "e = streamFilter(`e, ticks_table, [route(outs[0], <price > 105>), route(outs[1], <qty <= 100>),\n"
              "    route(outs[2], names[0:1000])], conditionColumn=`sym)",
     .by_hand = filter_by_hand},
    {"dispatch to four tables", .setup = "e = createStreamDispatchEngine(`e, ticks_table, `sym, outs)",
     .by_hand = dispatch_by_hand},
    {"rule engine of three sets",
     .setup = "sets = dict(STRING, ANY); sets[string(NULL)] = [<qty < 990>, <price > 100.1>, <price * qty < 100000>]\n"
              "sets[names[0]] = [<qty < 500>, <price < 108>]; sets[names[1]] = [<qty < 500>, <price < 109>]\n"
              "e = createRuleEngine(`e, sets, ticks_table, `time`sym`price, verdicts, ruleSetColumn=`sym)",
     .by_hand = rules_by_hand},
    {"streamEngineParser, an ema of bars",
     .setup =
         "try { dropStreamEngine(`e1) } catch (none) {}\n"
         "e = streamEngineParser(`e, <ema(rolling(avg, price, 1000, 1000), 3)>, ticks_table, factors, `sym, `time)",
     .by_hand = parsed_by_hand},
};

static void make_outputs(const char *key)
{
    static const char *const layouts[] = {
        "`time`sym`price`verdict, [TIMESTAMP, %s, DOUBLE, INT]",
        "`sym`factor, [%s, DOUBLE]",
        "`time`sym`price`qty, [TIMESTAMP, %s, DOUBLE, LONG]",
    };
    for (size_t i = 0; i < 2 + OUTPUTS; i++) {
        char name[32], columns[96];
        snprintf(name, sizeof name, "%s%zu", key, i);
        snprintf(columns, sizeof columns, layouts[i < 2 ? i : 2], key);
        feed_ring(name, columns);
    }
}

int main(void)
{
    workbench_open();
    make_outputs("SYMBOL");
    make_outputs("STRING");
    workbench_run("def route(handler, condition){ d = dict(STRING, ANY); d[`handler] = handler\n"
                  "    d[`condition] = condition; return d }\n"
                  "names = \"S\" + lpad(string(0..3999), 4, \"0\")");
    for (const struct feed_shape *shape = shapes; shape < shapes + EDDY_COUNT(shapes); shape++) {
        feed_make(&feed, "ticks", shape, 1);
        workbench_run(
            "all = loop(objByName, \"%s\" + string(0..5)); verdicts = all[0]; factors = all[1]; outs = all[2:]",
            shape->by_text ? "STRING" : "SYMBOL");
        for (size_t i = 0; i < EDDY_COUNT(engines); i++) {
            char title[96];
            snprintf(title, sizeof title, "%s%s", engines[i].title, shape->title);
            workbench_compare(&(struct workload){title, shape->rows, engines[i].setup, "for (t in ticks) e.append!(t)",
                                                 engines[i].by_hand});
        }
    }
    workbench_close();
    return 0;
}
