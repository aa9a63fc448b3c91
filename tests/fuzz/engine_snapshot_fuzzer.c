/* A libFuzzer target. It edits the snapshot of one of several engines, repairs its checksum, loads it and saves it.
 * The engine is not used in between: loading checks the structure, and only the checksum guards the numbers in it. */
#include "tests/fuzz/fuzz.h"

#include "engines/core/engines.h"

#include <stdlib.h>
#include <string.h>
#include <xxhash.h>

enum { ENGINES = 9, HEADER = 32 /* which ends with the checksum of the rest */ };

static const char script[] =
    "t = table(timestamp([1, 2, 3, 14, 15, 16]) as time, symbol(`A`B`A`B`A`C) as sym, `u`vv`w`u`x`y as note,\n"
    "    [1.5, 2, 3, 4, 5, 6] as price)\n"
    "u = select time, sym, note, price as bid from t\n"
    "def output(types) { return table(1:0, \"c\" + string(1..size(types)), types) }\n"
    "both = [TIMESTAMP, SYMBOL, DOUBLE]\n"
    "createReactiveStateEngine(`reactive, <[mmed(price, 3), prev(note)]>, t, output([SYMBOL, DOUBLE, STRING]), `sym)\n"
    "createTimeSeriesEngine(`series, 20, 10, <med(price)>, t, output([TIMESTAMP, STRING, DOUBLE]), `time, false, "
    "`note)\n"
    "createSessionWindowEngine(`session, 5, <sum(price)>, t, output(both), `time, false, `sym)\n"
    "createCrossSectionalEngine(`cross, <[max(sym), sum(price)]>, t, output(both), `sym)\n"
    "for (name in `reactive`series`session`cross) getStreamEngine(name).append!(t)\n"
    "createAsofJoinEngine(`asof, t, u, output(both), <bid>, `sym, `time)\n"
    "createEquiJoinEngine(`equi, t, u, output(both), <bid>, `sym, `time)\n"
    "createWindowJoinEngine(`window, t, u, output(both), -5:5, <sum(bid)>, `sym, `time)\n"
    "createLookupJoinEngine(`lookup, t, u, output([SYMBOL, DOUBLE]), <bid>, `sym)\n"
    "createLeftSemiJoinEngine(`semi, t, u, output([SYMBOL, DOUBLE]), <bid>, `sym)\n"
    "for (name in `asof`equi`window`lookup`semi) {\n"
    "    appendForJoin(getStreamEngine(name), false, select * from u where bid < 4)\n"
    "    appendForJoin(getStreamEngine(name), true, t)\n"
    "}\n";

static struct eddy_eval *eval;
static struct eddy_value *engines;
static struct eddy_buffer samples[ENGINES], image;

int LLVMFuzzerInitialize(int *argc, char ***argv)
{
    (void)argc, (void)argv;
    static struct eddy_engine_host host;
    setenv("EDDY_EXECUTOR", "interpreted", true);
    struct eddy_runtime *runtime = eddy_runtime_new(NULL);
    struct eddy_engines *registry = eddy_engines_new(runtime, &host);
    eval = eddy_eval_new(runtime);
    struct eddy_value *result EDDY_HELD = eddy_eval_text(eval, "sample", script, &fuzz_error);
    engines = eddy_engines_list(registry);
    REQUIRE(result && engines->count == ENGINES);
    for (size_t i = 0; i < ENGINES; i++)
        eddy_engine_save(eddy_engine_of(engines->items[i], NULL), &samples[i]);
    return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (size == 0)
        return 0;
    struct eddy_engine *engine = eddy_engine_of(engines->items[data[0] % ENGINES], NULL);
    const struct eddy_buffer *sample = &samples[data[0] % ENGINES];
    fuzz_edit(sample, &image, 1, (eddy_span){data + 1, size - 1});
    if (image.length >= HEADER)
        ((uint64_t *)(image.data + HEADER))[-1] = XXH3_64bits(image.data + HEADER, image.length - HEADER);
    if (eddy_engine_load(engine, fuzz_exact_copy(&image), &fuzz_error) == 0) {
        image.length = 0;
        eddy_engine_save(engine, &image);
    }
    REQUIRE(eddy_engine_load(engine, (eddy_span){sample->data, sample->length}, &fuzz_error) == 0);
    return 0;
}
