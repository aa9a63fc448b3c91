/* What a remote peer sends: edits to one good frame of each kind. */
#include "tests/bridge/frames.h"
#include "tests/fuzz/fuzz.h"

static struct eddy_schema schema;
static struct eddy_wire *wire;
static struct eddy_buffer sample, edited;

int LLVMFuzzerInitialize(int *argc, char ***argv)
{
    (void)argc;
    (void)argv;
    add_sample_columns(&schema);
    wire = eddy_wire_open(&schema, eddy_process_symbols(), EDDY_WIRE_CHAINED);
    add_sample_frames(&sample, &schema);
    return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    fuzz_edit(&sample, &edited, 1, (eddy_span){data, size});
    parse_frames(fuzz_exact_copy(&edited), &schema, wire);
    return 0;
}
