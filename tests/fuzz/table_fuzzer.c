/* A libFuzzer target. It edits the files of a stream table in shared memory, attaches, takes its status and reads it.
 */
#include "tests/fuzz/fuzz.h"

#include "base/file.h"
#include "ringbuf/layout.h"
#include "ringbuf/reader.h"
#include "ringbuf/status.h"
#include "ringbuf/writer.h"

#include <string.h>

enum { ROWS, CURSORS, FILES, CAPACITY = 16 };

static const char *const names[FILES] = {"space/t.rows", "space/t.cursors"};
static struct eddy_buffer originals[FILES];
static struct eddy_namespace *space;

/* Most of both files is zeros, so the edits go to these parts alone. */
static struct part {
    size_t file, start, length;
} parts[] = {
    {ROWS, 0, 0}, /* the slots, once they are known */
    {ROWS, 0, offsetof(struct eddy_ring_header, origin) + sizeof(uint64_t)},
    {ROWS, offsetof(struct eddy_ring_header, changes), 32 + 2 * sizeof(struct eddy_ring_settings)},
    {ROWS, offsetof(struct eddy_ring_header, horizon), sizeof(uint64_t)},
    {ROWS, offsetof(struct eddy_ring_header, tail), sizeof(struct eddy_tail) + sizeof(struct eddy_key_state)},
    {ROWS, offsetof(struct eddy_ring_header, log), sizeof(struct eddy_persisted)},
    {ROWS, offsetof(struct eddy_ring_header, publishers), sizeof(struct eddy_publisher)},
    {ROWS, offsetof(struct eddy_ring_header, columns), 5 * sizeof(struct eddy_stored_column)},
    {CURSORS, 0, offsetof(struct eddy_cursors, flags) + 16},
    {CURSORS, offsetof(struct eddy_cursors, cursors), sizeof(struct eddy_cursor)},
};
static struct eddy_buffer samples[EDDY_COUNT(parts)], edited[EDDY_COUNT(parts)];

int LLVMFuzzerInitialize(int *argc, char ***argv)
{
    (void)argc, (void)argv;
    char data[PATH_MAX];
    snprintf(data, sizeof data, "%s", fuzz_path("data"));
    REQUIRE(space = eddy_namespace_open(fuzz_path("space"), data, &fuzz_error));
    struct eddy_ring_definition definition = {.schema = fuzz_schema(), .capacity = CAPACITY, .heap_bytes = 1};
    struct eddy_ring *ring = eddy_ring_create(space, "t", &definition, NULL, &fuzz_error);
    REQUIRE(ring);
    struct eddy_ring_writer *writer = eddy_ring_writer_open(ring, &(struct eddy_ring_writer_options){0}, &fuzz_error);
    for (size_t first = 0; first < 21; first += 3) {
        struct eddy_rows rows = fuzz_rows(eddy_namespace_symbols(space), first, 3);
        REQUIRE(writer && eddy_ring_writer_append(writer, &rows, &fuzz_error) == 0);
    }
    struct eddy_ring_reader_options saved = {.name = "saved", .from = EDDY_FROM_OLDEST, .durable = true};
    eddy_ring_reader_close(eddy_ring_reader_open(ring, &saved, &fuzz_error));
    for (size_t i = 0; i < FILES; i++)
        REQUIRE(eddy_file_read(fuzz_path(names[i]), &originals[i], &fuzz_error) == 0);
    parts[0] = (struct part){ROWS, ring->slots_at, CAPACITY * ring->stride};
    for (size_t i = 0; i < EDDY_COUNT(parts); i++)
        eddy_buffer_append(&samples[i], originals[parts[i].file].data + parts[i].start, parts[i].length);
    eddy_ring_writer_close(writer);
    eddy_ring_close(ring);
    return 0;
}

static void read_rows(struct eddy_ring *ring, struct eddy_ring_reader_options options)
{
    struct eddy_ring_reader *reader = eddy_ring_reader_open(ring, &options, &fuzz_error);
    struct eddy_delivery delivery;
    for (size_t reads = 0; reader && reads < CAPACITY && eddy_ring_read(reader, 5, &delivery, &fuzz_error) > 0; reads++)
        fuzz_touch(eddy_ring_schema(ring), &delivery.rows);
    eddy_ring_reader_close(reader);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    fuzz_edit(samples, edited, EDDY_COUNT(parts), (eddy_span){data, size});
    for (size_t i = 0; i < EDDY_COUNT(parts); i++) {
        char *part = memset(originals[parts[i].file].data + parts[i].start, 0, parts[i].length);
        memcpy(part, edited[i].data, MIN(edited[i].length, parts[i].length));
    }
    for (size_t i = 0; i < FILES; i++)
        fuzz_write(names[i], originals[i].data, originals[i].length);

    struct eddy_ring *ring = eddy_ring_attach(space, "t", EDDY_READ, 0, &fuzz_error);
    REQUIRE(ring || size > 3);
    if (!ring)
        return 0;
    struct eddy_ring_status status;
    if (eddy_ring_status(ring, &status, &fuzz_error) == 0)
        eddy_ring_status_free(&status);
    read_rows(ring, (struct eddy_ring_reader_options){.from = EDDY_FROM_OLDEST, .lossy = true});
    read_rows(ring, (struct eddy_ring_reader_options){.from = EDDY_FROM_OLDEST, .by_batch = true});
    read_rows(ring, (struct eddy_ring_reader_options){.name = "saved", .durable = true, .resume = true});
    eddy_ring_close(ring);
    return 0;
}
