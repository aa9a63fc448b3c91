/* libFuzzer's entry for what a remote peer sends. */
#include "tests/bridge/frames.h"
#include "tests/fuzz/fuzz.h"

#include <string.h>

size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t most);
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t most, unsigned seed);

static struct eddy_schema schema;
static struct eddy_wire *wire;
static struct eddy_buffer sample;

static void prepare(void)
{
    if (wire)
        return;
    add_sample_columns(&schema);
    wire = eddy_wire_open(&schema, eddy_process_symbols());
    add_sample_frames(&sample, &schema, wire);
}

/* Now and then it starts again from good frames, so it needs no corpus of seeds. */
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t most, unsigned seed)
{
    prepare();
    if (seed % 16 == 0 && sample.length <= most)
        memcpy(data, sample.data, size = sample.length);
    return LLVMFuzzerMutate(data, size, most);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    prepare();
    parse_frames((eddy_span){data, size}, &schema, wire);
    return 0;
}
