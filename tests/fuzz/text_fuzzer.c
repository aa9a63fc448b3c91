/* A libFuzzer target. It reads the input as a file of CSV or JSON Lines, with inferred types and with given ones, and
 * prints the rows. */
#include "tests/fuzz/fuzz.h"

#include "base/text/codec.h"

#include <string.h>

static int print_rows(struct eddy_reader *reader, const struct eddy_schema *schema, enum eddy_text_format format)
{
    uint64_t rows = 0;
    FILE *nowhere = fopen("/dev/null", "w");
    struct eddy_sink *printer = eddy_printer_open(nowhere, format, schema, &fuzz_error);
    REQUIRE(printer);
    int status = eddy_reader_copy(reader, printer, &rows, &fuzz_error);
    eddy_sink_close(printer);
    fclose(nowhere);
    return status;
}

/* Inferred types hold every cell but these. */
static bool suits_no_type(const char *message)
{
    static const char *const causes[] = {"has a time zone", "not valid UTF-8", "out of the range of NANOTIMESTAMP",
                                         "out of the range of DOUBLE", "where the decimal mark is"};
    for (size_t i = 0; i < EDDY_COUNT(causes); i++)
        if (strstr(message, causes[i]))
            return true;
    return false;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    fuzz_write("input", data, size);
    enum eddy_text_format format = size % 3;
    struct eddy_schema inferred = {0};
    struct eddy_reader *reader = eddy_reader_open(fuzz_path("input"), &(struct eddy_reader_options){0}, &fuzz_error);
    if (reader && eddy_reader_infer(reader, &inferred, &fuzz_error) == 0)
        REQUIRE(print_rows(reader, &inferred, format) == 0 || suits_no_type(fuzz_error.message));
    eddy_reader_close(reader);
    eddy_schema_free(&inferred);

    reader = eddy_reader_open(fuzz_path("input"), &(struct eddy_reader_options){.by_position = size % 2}, &fuzz_error);
    if (reader)
        print_rows(reader, fuzz_schema(), format);
    eddy_reader_close(reader);
    return 0;
}
