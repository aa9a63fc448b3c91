#include "base/memory.h"
#include "base/text/codec.h"
#include "tests/unit.h"

#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>
#include <zstd.h>

#define TRADES "sym:SYMBOL time:TIMESTAMP price:DOUBLE qty:LONG"
#define HEADER "sym,time,price,qty\n"
#define FIRST "000001,2024-03-01T09:30:00.250,10.5,100\n"
#define SECOND "600519,2024-03-13T09:30:01.000,1725.25,2500\n"

struct job {
    const char *columns; /* as in TRADES; inferred if NULL */
    struct eddy_reader_options options;
    enum eddy_text_format format;
    size_t length; /* of the text, if it is not terminated */
};

static char inferred[256];

static void declare(struct eddy_schema *schema, const char *columns)
{
    struct eddy_error err;
    char name[32], type_name[32];
    for (int used; sscanf(columns, " %31[^:]:%31s%n", name, type_name, &used) == 2; columns += used) {
        eddy_type type;
        assert_true(eddy_type_parse(type_name, strlen(type_name), &type));
        assert_int_equal(eddy_schema_add(schema, name, type, &err), 0);
    }
}

static struct eddy_reader *open_descriptor(int fd, const struct eddy_reader_options *options, struct eddy_error *err)
{
    char path[32];
    snprintf(path, sizeof path, "/proc/self/fd/%d", fd);
    struct eddy_reader *reader = eddy_reader_open(path, options, err);
    close(fd);
    return reader;
}

/* The rows as they print, then the error if there is one. It lasts until the call after the next. */
static const char *read_as(const char *text, struct job job)
{
    static char *results[2];
    static int turn;
    size_t size, length = job.length ? job.length : strlen(text);
    int fd = memfd_create("file", 0);
    assert_int_equal(write(fd, text, length), length);
    free(results[turn ^= 1]);
    FILE *out = open_memstream(&results[turn], &size);
    struct eddy_error err;
    struct eddy_schema schema = {0};
    struct eddy_reader *reader = open_descriptor(fd, &job.options, &err);
    int status = reader ? 0 : -1;
    if (job.columns)
        declare(&schema, job.columns);
    else if (reader)
        status = eddy_reader_infer(reader, &schema, &err);
    inferred[0] = '\0';
    for (size_t i = 0; i < schema.count; i++)
        sprintf(inferred + strlen(inferred), i ? " %s" : "%s", eddy_type_name(schema.fields[i].type).text);
    if (status == 0) {
        struct eddy_sink *printer = eddy_printer_open(out, job.format, &schema, &err);
        uint64_t rows;
        status = eddy_reader_copy(reader, printer, &rows, &err);
        eddy_sink_close(printer);
    }
    if (status < 0)
        eddy_error_print(&err, out);
    fclose(out);
    eddy_reader_close(reader);
    eddy_schema_free(&schema);
    return results[turn];
}

static const char *read_csv(const char *text, const char *columns)
{
    return read_as(text, (struct job){.columns = columns, .format = EDDY_FORMAT_CSV});
}

TEST(files_as_people_save_them_read_like_a_clean_one)
{
    static const char *const files[] = {
        HEADER FIRST SECOND,
        HEADER "---,----,,-\n" FIRST SECOND,
        "\xef\xbb\xbfsym,time,price,qty\r\n000001,2024-03-01T09:30:00.250,10.5,100\r\n" SECOND,
        "sym,time,price,qty\r000001,2024-03-01T09:30:00.250,10.5,100\r600519,2024-03-13 9:30:01Z,1725.25,2500",
        "Trades, March 2024\n\n" HEADER FIRST "\n  \n" SECOND ",,,\n\"\",\"\",\"\",\"\"\n",
        "# Exported: 2025-08-23\n# Source: a, b, c, d\nThe \"big\" report,,,\n,,,\nWhat,,Values,\n" HEADER FIRST SECOND,
        "sep=,\nExported:,2025-08-23\n" HEADER FIRST SECOND,
        "sym;time;price;qty\n000001;01.03.2024 09:30:00,250;10,5;100\n600519;13.03.2024 09:30:01;1.725,25;2.500\n",
        "sym;time;price;qty\n000001;3/1/2024 9:30:00.25 AM;10.5;100\n600519;3/13/2024 9:30:01 AM;1725.25;2500\n",
        "sym\ttime\tprice\tqty\t\n000001\t2024.03.01T09:30:00.250\t10,5\t100\t\n"
        "600519\t2024.03.13T09:30:01\t1\u00a0725,25\t2 500\t\n",
        "sym , time , price , qty\n 000001 , 1 Mar 2024 09:30:00.250 , 1.05E+01 , 100,\n" SECOND,
        "\"sym\",\"time\",\"price\",\"qty\"\n" FIRST "\"600519\", \"2024-03-13T09:30:01\" ,\"1,725.25\",\"2,500\"",
        "{\"sym\":\"000001\",\"time\":\"2024-03-01T09:30:00.250\",\"price\":10.5,\"qty\":100}\r\n\n"
        "{\"QTY\":2500,\"price\":1725.25,\"time\":\"2024-03-13 09:30:01\",\"sym\":\"600519\"}",
    };
    for (size_t i = 0; i < EDDY_COUNT(files); i++) {
        assert_string_equal(read_csv(files[i], TRADES), HEADER FIRST SECOND);
        assert_string_equal(read_csv(files[i], NULL), HEADER FIRST SECOND);
        assert_string_equal(inferred, "SYMBOL TIMESTAMP DOUBLE LONG");
    }
}

TEST(names_match_in_any_case_and_order_unless_the_schema_goes_by_position)
{
    assert_string_equal(read_csv("B,note,a\n1,x,2\n", "a:INT b:INT"), "a,b\n2,1\n");
    struct job by_position = {.columns = "a:INT b:INT", .options.by_position = true, .format = EDDY_FORMAT_CSV};
    assert_string_equal(read_as("x,y\n1,2\n", by_position), "a,b\n1,2\n");
    assert_string_equal(read_as("{\"b\":1,\"a\":2}\n", by_position), "a,b\n2,1\n");
    assert_contains(read_as("x,y,z\n1,2,3\n", by_position), "has 3 columns, but the schema has 2");
}

TEST(types_are_inferred_from_every_cell)
{
    static const char *const cases[][2] = {
        {"a,b,c\n1,true,'P'\n3000000000,FALSE,'Q'\n", "LONG BOOL CHAR"},
        {"a,b,c\n600519,1,\n600036,NA,\nAAPL,2.5,\n", "SYMBOL DOUBLE STRING"},
        {"a,b,c\n2024-03-01,9:30,2024-03\n2024-03-01 09:30,09:30:00.000001,2024-04\n", "DATETIME NANOTIME MONTH"},
        {"a,b\n2100-01-01 00:00:00,123456789012345678901\n", "TIMESTAMP SYMBOL"},
        {"a,b,c\n\"[1,2]\",[1.5],[x]\n[],[2],[y]\n", "LONG[] DOUBLE[] STRING"},
        {"{\"a\":\"600519\",\"b\":1.0}\n{\"b\":NaN,\"c\":[1,null],\"d\":{\"e\":1}}\n", "SYMBOL DOUBLE LONG[] SYMBOL"},
        {",a\n0,x\n", "LONG SYMBOL"},
        {"day,2023,2024\n2024-03-01,1,2\n", "DATE LONG LONG"},
    };
    for (size_t i = 0; i < EDDY_COUNT(cases); i++) {
        assert_null(strstr(read_csv(cases[i][0], NULL), "error"));
        assert_string_equal(inferred, cases[i][1]);
    }
}

TEST(the_last_row_of_a_long_file_still_decides)
{
    struct eddy_buffer file = {0};
    eddy_buffer_printf(&file, "sym;price;day\n");
    for (int i = 0; i < 30000; i++)
        eddy_buffer_printf(&file, "600519;1.250;01/02/2024\n");
    eddy_buffer_printf(&file, "000001;2.5;01/13/2024\n");
    assert_contains(read_csv(file.data, NULL), "day\n600519,1.25,2024-01-02\n");
    assert_string_equal(inferred, "SYMBOL DOUBLE DATE");
    assert_contains(read_csv(file.data, "price:DOUBLE day:DATE"), "day\n1.25,2024-01-02\n");
    eddy_buffer_free(&file);
}

TEST(what_is_bad_or_ambiguous_is_refused_with_its_place)
{
    static const char *const cases[][3] = {
        {HEADER FIRST "\r\nA,2024-03-01,#DIV/0!,1\n" SECOND, TRADES, "line 4, column 3 (price): '#DIV/0!'"},
        {HEADER FIRST "A,2024-03-01,ca. 5,1\n" SECOND, NULL, "line 3, column 3 (price): 'ca. 5' is not a valid DOUBLE"},
        {HEADER FIRST HEADER SECOND, TRADES, "this line repeats the header"},
        {HEADER FIRST HEADER SECOND, NULL, "this line repeats the header"},
        {HEADER ",,$,\n" FIRST SECOND, NULL, "line 2, column 3"},
        {HEADER FIRST SECOND "Total,,1735.75,2600\n", TRADES, "line 4: 'Total' starts what looks like a row of totals"},
        {HEADER FIRST "A,2024-03-01,10,5,1\n", TRADES, "line 3: 'A' starts a row of 5 cells, but the header has 4"},
        {HEADER FIRST "600519,2024-03-1", TRADES, "line 3: '600519' starts a row of 2 cells"},
        {HEADER "\"A\nB\",,,\n\"C,,,\n" SECOND, TRADES, "line 4: column 1 has a quote that is never closed"},
        {HEADER "\"A\"B,,,\n", TRADES, "line 2: column 1 has a quote"},
        {FIRST SECOND, NULL, "line 1: there is no header"},
        {FIRST SECOND, TRADES, "line 1: there is no header"},
        {"sym,time,prise,qty\n" FIRST, TRADES, "no column 'price'"},
        {"{\"sym\":\"A\",\"prise\":1}\n", "sym:SYMBOL price:DOUBLE", "no column 'price'"},
        {"a,A\n1,2\n", NULL, "line 1"},
        {"a,d\nx,01/02/2024\n", NULL, "line 2, column 2 (d): '01/02/2024' is an ambiguous date"},
        {"a,d\nx,13/02/2024\nx,02/13/2024\n", NULL, "line 3, column 2 (d): '02/13/2024' has day and month"},
        {"a;n\nx;2.500\n", NULL, "'2.500' is ambiguous"},
        {"a;n\nx;2.5\nx;2,5\n", NULL, "line 3, column 2 (n): '2,5'"},
        {"t\n1709285400\n1709285400000\n", "t:TIMESTAMP", "another unit"},
        {"a,b\nM\xfcller,1\n", NULL, "line 2, column 1 (a): the text is not valid UTF-8"},
        {"\xff\xfe"
         "a",
         NULL, "--encoding"},
        {"{\"a\":1}\n{\"a\":1,}\n", NULL, "line 2: bad JSON"},
        {"{\"a\":null,\"A\":1}\n", NULL, "line 1: the key 'a' comes twice"},
        {"[{\"a\":1}]\n", NULL, "JSON array"},
        {"\n", TRADES, "the file is empty"},
    };
    for (size_t i = 0; i < EDDY_COUNT(cases); i++)
        assert_contains(read_csv(cases[i][0], cases[i][1]), cases[i][2]);
}

TEST(json_numbers_keep_every_digit_and_their_point)
{
    assert_string_equal(read_csv("{\"d\":12345678901234567.89,\"a\":[0.10000000000000000001, NaN]}\n"
                                 "{\"d\":123456789012345678901}\n",
                                 "d:DECIMAL128(2) a:DECIMAL128(20)[]"),
                        "d,a\n12345678901234567.89,\"[0.10000000000000000001,]\"\n123456789012345678901.00,[]\n");
    assert_string_equal(read_csv("{\"p\":\"1,5\"}\n{\"p\":1.250}\n", "p:DOUBLE"), "p\n1.5\n1.25\n");
    assert_string_equal(read_csv("{\"p\":\"1.234.567\"}\n{\"p\":9.043}\n", NULL), "p\n1234567\n9.043\n");
    assert_string_equal(read_csv("{\"b\":1.00}\n{\"b\":0e0}\n{\"b\":1.0}\n", "b:BOOL"), "b\ntrue\nfalse\ntrue\n");
    assert_contains(read_csv("{\"b\":0.5}\n", "b:BOOL"), "'0.5' is not a valid BOOL");
    assert_contains(read_csv("{\"b\":2.0}\n", "b:BOOL"), "'2.0' is not a valid BOOL");
}

TEST(rows_before_a_bad_one_are_sent)
{
    assert_contains(read_csv(HEADER FIRST "A,never,1,1\n" SECOND, TRADES), HEADER FIRST "error: ");
}

TEST(text_is_null_only_where_it_cannot_be_a_name)
{
    assert_string_equal(read_csv("s,n\nNA,NA\nnull,-\n\"null\",\"NaN\"\nN/A,1\n", "s:SYMBOL n:INT"),
                        "s,n\nNA,\n\"\",\n\"null\",\n,1\n");
    assert_string_equal(read_csv("\"s\",\"n\"\n\"null\",\"1\"\n\"-\",\"\"\n", NULL), "s,n\n,1\n\"-\",\n");
}

TEST(printed_rows_read_back_the_same)
{
    static const char columns[] = "s:STRING y:SYMBOL b:BLOB d:DECIMAL128(2) a:DATE[] f:FLOAT[2] t:BOOL";
    static const char rows[] =
        "s,y,b,d,a,f,t\n"
        "\" a \",\"NULL\",\\x00ff,123456789012345678901234.50,\"[2024-03-01,]\",\"[0.1,]\",true\n"
        "\"x\r\n\"\"y\"\",\\\",=1+1,text,-0.01,[null],\"[1,2]\",false\n"
        "\"Total\",莱八,,,[],\"[,]\",\n";
    assert_string_equal(read_csv(rows, columns), rows);
    const char *json = read_as(rows, (struct job){.columns = columns, .format = EDDY_FORMAT_JSONL});
    assert_contains(json, "{\"s\":\"x\\r\\n\\\"y\\\",\\\\\",\"y\":\"=1+1\",\"b\":\"text\",\"d\":\"-0.01\",\"a\":[null],"
                          "\"f\":[1,2],\"t\":false}\n");
    assert_string_equal(read_csv(json, columns), rows);
    assert_string_equal(read_csv("n\n1\n\"\"\n2\n", NULL), "n\n1\n\"\"\n2\n");
}

TEST(a_table_is_aligned_and_shows_no_control_character)
{
    assert_string_equal(read_as("sym,price\n莱八,1725.25\n\"\x1b\n\",\nA,7\n", (struct job){0}), "sym         price\n"
                                                                                                 "--------  -------\n"
                                                                                                 "莱八      1725.25\n"
                                                                                                 "\\u001b\\n\n"
                                                                                                 "A               7\n");
}

TEST(zstd_and_other_encodings_are_decoded)
{
    struct eddy_buffer file = {0};
    eddy_buffer_printf(&file, "name,n\n");
    for (int i = 0; i < 50000; i++)
        eddy_buffer_printf(&file, "\xc6\xbd\xb0\xb2,%d\n", i);
    char *packed = malloc(ZSTD_compressBound(file.length));
    struct job job = {.options.encoding = "GB18030", .format = EDDY_FORMAT_CSV};
    job.length = ZSTD_compress(packed, ZSTD_compressBound(file.length), file.data, file.length, 1);
    const char *rows = read_as(packed, job);
    assert_int_equal(strlen(rows), file.length + 2 * 50000);
    assert_contains(rows, "\n平安,49999\n");
    job.length -= 5;
    assert_contains(read_as(packed, job), "cut short");
    free(packed);
    eddy_buffer_free(&file);

    job = (struct job){.options.encoding = "UTF-16", .format = EDDY_FORMAT_CSV, .length = 10};
    assert_string_equal(read_as("\xff\xfen\0\n\0"
                                "7\0\n\0",
                                job),
                        "n\n7\n");
    assert_contains(read_as("n\n1\n\xff\n", (struct job){.options.encoding = "ASCII"}),
                    "line 3: the text is not valid");
    assert_contains(read_as("n\n", (struct job){.options.encoding = "nonsense"}), "unknown encoding");
    assert_contains(read_as("\x1f\x8b\x08", (struct job){0}), "compressed with gzip");
    assert_contains(read_as("PK\3\4\x14", (struct job){0}), "a workbook");
    assert_contains(read_as("PAR1\x15\x04", (struct job){0}), "a Parquet file");
}

/* Plays a writer that sends its next byte only when the reader has sent all that it had. */
struct drip {
    const char *unsent;
    int fd;
    FILE *out;
    char *printed;
    size_t size;
    size_t rows_sent;
};

static void drip_next_byte(void *context, uint64_t bytes)
{
    struct drip *drip = context;
    (void)bytes;
    if (*drip->unsent)
        assert_int_equal(write(drip->fd, drip->unsent++, 1), 1);
    else if (drip->fd >= 0)
        drip->fd = close(drip->fd) - 1;
    fflush(drip->out);
    if (strcmp(drip->unsent, "\n") == 0) /* the last line is not yet whole */
        drip->rows_sent = drip->size;
}

TEST(a_pipe_is_read_as_it_arrives_however_it_is_cut)
{
    int ends[2];
    assert_int_equal(pipe(ends), 0);
    assert_int_equal(write(ends[1], "s,n\r", 4), 4);
    struct drip drip = {.unsent = "\n\"a\r\n\"\"b\",1\r\n\r\n莱,22\nc,3\n", .fd = ends[1]};
    drip.out = open_memstream(&drip.printed, &drip.size);
    struct eddy_error err;
    struct eddy_schema schema = {0};
    declare(&schema, "s:STRING n:INT");
    struct eddy_reader *reader =
        open_descriptor(ends[0], &(struct eddy_reader_options){.progress = drip_next_byte, .context = &drip}, &err);
    struct eddy_sink *printer = eddy_printer_open(drip.out, EDDY_FORMAT_CSV, &schema, &err);
    uint64_t rows;
    assert_int_equal(eddy_reader_copy(reader, printer, &rows, &err), 0);
    eddy_sink_close(printer);
    fclose(drip.out);
    assert_int_equal(rows, 3);
    assert_string_equal(drip.printed, "s,n\n\"a\r\n\"\"b\",1\n莱,22\nc,3\n");
    assert_int_equal(drip.rows_sent, drip.size - strlen("c,3\n"));
    free(drip.printed);
    eddy_reader_close(reader);
    eddy_schema_free(&schema);
}

TEST(damaged_files_are_read_or_refused_without_a_crash)
{
    static const char *const files[] = {HEADER FIRST "\"A\"\"\",1 Mar 2024,\"[1,2]\",\\x00\n" SECOND,
                                        "{\"a\":[1,\"2\"],\"b\":\"x\\\"\",\"c\":NaN}\n{\"c\":1.5}\n"};
    static const char marks[] = "\",;\t\n\r[]{}.-:e0 \xe5";
    uint64_t seed = 4;
    for (size_t i = 0; i < 3000; i++) {
        char file[256];
        size_t length = (size_t)snprintf(file, sizeof file, "%s", files[i % 2]);
        for (uint64_t changes = 1 + draw(&seed, 6); changes > 0; changes--)
            file[draw(&seed, length)] = marks[draw(&seed, sizeof marks)];
        struct job job = {.columns = i % 4 == 0 ? TRADES : NULL, .length = 1 + draw(&seed, length)};
        job.format = EDDY_FORMAT_CSV;
        const char *result = read_as(file, job);
        assert_true(strchr(result, '\n') || inferred[0] == '\0');
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(files_as_people_save_them_read_like_a_clean_one),
        cmocka_unit_test(names_match_in_any_case_and_order_unless_the_schema_goes_by_position),
        cmocka_unit_test(types_are_inferred_from_every_cell),
        cmocka_unit_test(the_last_row_of_a_long_file_still_decides),
        cmocka_unit_test(what_is_bad_or_ambiguous_is_refused_with_its_place),
        cmocka_unit_test(json_numbers_keep_every_digit_and_their_point),
        cmocka_unit_test(rows_before_a_bad_one_are_sent),
        cmocka_unit_test(text_is_null_only_where_it_cannot_be_a_name),
        cmocka_unit_test(printed_rows_read_back_the_same),
        cmocka_unit_test(a_table_is_aligned_and_shows_no_control_character),
        cmocka_unit_test(zstd_and_other_encodings_are_decoded),
        cmocka_unit_test(a_pipe_is_read_as_it_arrives_however_it_is_cut),
        cmocka_unit_test(damaged_files_are_read_or_refused_without_a_crash),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
