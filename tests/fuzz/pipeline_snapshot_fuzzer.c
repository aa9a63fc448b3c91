/* A libFuzzer target. It edits a pipeline's snapshot, repairs its checksum and decodes it. */
#include "tests/fuzz/fuzz.h"

#include "agent/recovery/snapshot.h"

#include <string.h>
#include <xxhash.h>

static struct eddy_buffer sample, image, again;

int LLVMFuzzerInitialize(int *argc, char ***argv)
{
    (void)argc, (void)argv;
    struct eddy_snapshot snapshot = {0};
    for (enum eddy_record_kind kind = EDDY_RECORD_PIPELINE; kind <= EDDY_RECORD_OUTPUT; kind++) {
        struct eddy_record *record = eddy_snapshot_record(&snapshot, kind, "key");
        eddy_record_set_table(record, "table");
        record->is_filled = true;
    }
    eddy_snapshot_encode(&snapshot, &sample);
    sample.length -= sizeof(uint64_t);
    eddy_snapshot_free(&snapshot);
    return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    fuzz_edit(&sample, &image, 1, (eddy_span){data, size});
    uint64_t checksum = XXH3_64bits(image.data, image.length);
    eddy_buffer_append(&image, &checksum, sizeof checksum);
    eddy_span bytes = fuzz_exact_copy(&image);
    struct eddy_snapshot snapshot = {0};
    if (eddy_snapshot_decode(bytes, "input", &snapshot, &fuzz_error) == 0) {
        EDDY_EACH (struct eddy_record *, record, snapshot.records)
            REQUIRE(strlen(eddy_record_table(*record)) <= (*record)->bytes.length);
        eddy_snapshot_encode(&snapshot, &again);
        REQUIRE(again.length <= image.length);
    }
    eddy_snapshot_free(&snapshot);
    return 0;
}
