/* A libFuzzer target. It edits the files of a log, repairs their checksums, and reads, recovers and reads the log. */
#include "tests/fuzz/fuzz.h"

#include "base/file.h"
#include "ringbuf/log/segment.h"

#include <string.h>
#include <sys/param.h>
#include <xxhash.h>

enum { ROWS, INDEX, STATE, DEFINITION, EPOCHS, FILES };

static const char *const names[FILES] = {"log/00000000000000000000" EDDY_LOG_ROWS,
                                         "log/00000000000000000000" EDDY_LOG_INDEX, "log/" EDDY_LOG_STATE,
                                         "log/" EDDY_LOG_DEFINITION, "log/" EDDY_LOG_EPOCHS};
static struct eddy_buffer samples[FILES], files[FILES];

static void write_frames(size_t first, bool uncompressed)
{
    struct eddy_log_options options = {.schema = fuzz_schema(),
                                       .symbols = eddy_process_symbols(),
                                       .definition = {"definition", 10},
                                       .uncompressed = uncompressed};
    struct eddy_log_writer *writer = eddy_log_writer_open(fuzz_path("log"), &options, &fuzz_error);
    REQUIRE(writer);
    for (size_t count = 1; count <= 16; first += count, count *= 4) {
        struct eddy_rows rows = fuzz_rows(options.symbols, first, count);
        uint32_t marks[16] = {0};
        marks[count - 1] = EDDY_LOG_MARK(0, true);
        REQUIRE(eddy_log_append(writer, &rows, marks, &fuzz_error) == 0 &&
                eddy_log_flush(writer, count == 1, &fuzz_error) == 0);
    }
    eddy_log_writer_close(writer);
}

int LLVMFuzzerInitialize(int *argc, char ***argv)
{
    (void)argc, (void)argv;
    write_frames(0, true);
    REQUIRE(eddy_log_recover(fuzz_path("log"), &fuzz_error) == 0);
    write_frames(21, false);
    for (size_t i = 0; i < FILES; i++)
        REQUIRE(eddy_file_read(fuzz_path(names[i]), &samples[i], &fuzz_error) == 0);
    return 0;
}

/* Returns where the record ends. */
static size_t repair_record(struct eddy_buffer *file)
{
    struct eddy_log_record *record = (struct eddy_log_record *)file->data;
    if (file->length < sizeof *record || record->size > file->length - sizeof *record)
        return file->length;
    record->checksum = XXH3_64bits(record + 1, record->size);
    return sizeof *record + record->size;
}

/* An index has the headers alone. */
static void repair_frames(struct eddy_buffer *file, size_t at, bool has_payloads)
{
    struct eddy_log_layout layout = eddy_log_layout_of(fuzz_schema());
    while (at + layout.header_size <= file->length) {
        struct eddy_log_frame frame;
        char *header = file->data + at;
        memcpy(&frame, header, layout.header_size);
        at += layout.header_size;
        if (has_payloads) {
            frame.payload_checksum = XXH3_64bits(file->data + at, MIN(frame.stored_size, file->length - at));
            at += frame.stored_size;
        }
        frame.checksum = eddy_log_frame_checksum(&layout, &frame);
        memcpy(header, &frame, layout.header_size);
    }
}

/* Returns how many rows it got. */
static size_t read_from(uint64_t offset)
{
    struct eddy_log_reader *reader = eddy_log_reader_open(fuzz_path("log"), eddy_process_symbols(), &fuzz_error);
    if (!reader)
        return 0;
    size_t count = 0;
    eddy_log_seek(reader, offset);
    for (struct eddy_log_block block; eddy_log_read(reader, &block, &fuzz_error) > 0; count += block.rows.count) {
        REQUIRE(block.offset == offset + count && block.rows.count > 0);
        fuzz_touch(eddy_log_schema(reader), &block.rows);
    }
    eddy_log_seek(reader, offset);
    for (struct eddy_log_summary summary; eddy_log_summarize(reader, &summary, &fuzz_error) > 0;)
        REQUIRE(summary.count > 0);
    eddy_log_reader_close(reader);
    return count;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    fuzz_edit(samples, files, FILES, (eddy_span){data, size});
    /* A state with a wrong checksum is read again for a while, so its size stays. */
    files[STATE].length = samples[STATE].length;
    ((struct eddy_log_record *)files[STATE].data)->size = sizeof(struct eddy_log_standing);
    for (size_t i = 0; i < FILES; i++) {
        size_t end = repair_record(&files[i]);
        if (i == ROWS || i == INDEX)
            repair_frames(&files[i], end, i == ROWS);
    }
    if (size % 2) /* or else the index would refuse most edits of the rows */
        files[INDEX].length = 0;
    for (size_t i = 0; i < FILES; i++)
        fuzz_write(names[i], files[i].data, files[i].length);

    struct eddy_log_info info;
    if (eddy_log_describe(fuzz_path("log"), &info, &fuzz_error) == 0)
        eddy_log_info_free(&info);
    REQUIRE(read_from(0) == 42 || size > 3);
    if (eddy_log_recover(fuzz_path("log"), &fuzz_error) == 0)
        read_from(size % 42);
    return 0;
}
