/* Each of the codec's shortcuts against what it cuts short: a library, or the general code. */
#include "base/text/characters.h"
#include "base/text/json.h"
#include "base/text/piece.h"
#include "base/text/survey.h"
#include "base/text/text.h"
#include "tests/unit.h"

#include <jansson.h>
#include <math.h>
#include <stdlib.h>

enum { TRIES = 100000 };

static uint64_t seed = 11;
static struct eddy_error err;

#define ANY(choices) (choices)[draw(&seed, EDDY_COUNT(choices))]

/* In a block of just its size, so that ASan sees a read past its end. It lasts until the next call. */
static eddy_span exactly(const char *text)
{
    static char *block;
    free(block);
    block = malloc(strlen(text) + !*text);
    return (eddy_span){memcpy(block, text, strlen(text)), strlen(text)};
}

/* Changes, drops or doubles one character in every third text. */
static void perhaps_spoil(char *text, const char *alphabet)
{
    size_t length = strlen(text), at = draw(&seed, length), way = length ? draw(&seed, 9) : 9;
    if (way == 0)
        text[at] = alphabet[draw(&seed, strlen(alphabet))];
    if (way == 1 || way == 2)
        memmove(text + at + (way == 2), text + at + (way == 1), length - at + (way == 2));
}

static void make_number(char *text)
{
    char *at = stpcpy(text, draw(&seed, 4) ? "" : "-");
    for (int part = 0, parts = 1 + (int)draw(&seed, 2); part < parts; part++) {
        at = stpcpy(at, part ? "." : "");
        for (size_t left = 1 + draw(&seed, draw(&seed, 2) ? 4 : 20); left > 0; left--)
            *at++ = "01234567890099"[draw(&seed, 14)];
    }
    *at = '\0';
    perhaps_spoil(text, ".,-e x");
}

static void check_number(const char *text, eddy_type type, const struct eddy_piece_store *store)
{
    struct eddy_dialect dialect = {.decimal_mark = '.'};
    struct eddy_piece piece = {.text = eddy_trim(exactly(text))};
    int64_t quick = 0, general = 0;
    eddy_cell cell;
    int status = eddy_piece_store(&piece, &(struct eddy_field){"n", type, 0}, &dialect, store, &quick, &err);
    assert_int_equal(status, eddy_cell_parse(piece.text, type, NULL, &cell, &err));
    if (status < 0)
        return;
    eddy_cell_store(type, &general, cell);
    assert_int_equal(quick, general);
    char *end;
    double by_libc = strtod(text, &end);
    if (type == EDDY_DOUBLE && end > text && !*end)
        assert_memory_equal(&quick, &by_libc, sizeof by_libc);
}

TEST(plain_numbers_are_read_as_all_others_are)
{
    static const char *const edges[] = {"9223372036854775807", "9223372036854775808", "-9223372036854775808", "-0",
                                        "2147483647",          "-2147483648",         "9007199254740993",     "-0.0",
                                        "9999999999999999999", "4503599627370497.5",  "18446744073709551616"};
    struct eddy_piece_store store = eddy_piece_store_new(NULL);
    for (size_t i = 0; i < TRIES; i++) {
        char text[64];
        make_number(text);
        check_number(i < EDDY_COUNT(edges) ? edges[i] : text, EDDY_DOUBLE, &store);
        check_number(i < EDDY_COUNT(edges) ? edges[i] : text, EDDY_LONG, &store);
        check_number(i < EDDY_COUNT(edges) ? edges[i] : text, EDDY_INT, &store);
    }
    free(store.symbols);
}

/* A plus sign sends a number the long way. */
TEST(plain_numbers_are_surveyed_as_all_others_are)
{
    for (size_t i = 0; i < TRIES; i++) {
        char text[64] = "+";
        make_number(text + 1);
        if (!eddy_is_digit(text[1]))
            continue;
        struct eddy_survey quick = {0}, general = {0};
        eddy_survey_add(&quick, &(struct eddy_piece){.text = exactly(text + 1)}, 1);
        eddy_survey_add(&general, &(struct eddy_piece){.text = exactly(text)}, 1);
        assert_int_equal(quick.sorts[EDDY_SORT_NUMBER].count, general.sorts[EDDY_SORT_NUMBER].count);
        if (quick.sorts[EDDY_SORT_NUMBER].count)
            assert_memory_equal(&quick.leading_zero, &general.leading_zero,
                                (char *)&quick.unsure_date - (char *)&quick.leading_zero);
        eddy_survey_free(&quick);
        eddy_survey_free(&general);
    }
}

TEST(iso_times_are_read_as_all_others_are)
{
    static const char *const dates[] = {"",           "2024-02-29T", "2023-02-29T", "1969.12.31 ",
                                        "0000-01-01", "2024-13-01",  "9999-12-31T"};
    static const char *const clocks[] = {"",           "09:30:00",           "23:59:59.999",          "24:00:00",
                                         "00:60:00.5", "12:00:59.123456789", "12:00:00.1234567890000"};
    struct eddy_last_date last = {0};
    size_t taken = 0;
    for (size_t i = 0; i < TRIES; i++) {
        char text[64];
        stpcpy(stpcpy(text, ANY(dates)), ANY(clocks));
        perhaps_spoil(text, "0123456789-.:T Z,");
        struct eddy_moment quick, general;
        eddy_span span = exactly(text);
        if (!eddy_moment_scan_iso(span, EDDY_DAY_FIRST, &last, &quick))
            continue;
        taken++;
        assert_true(eddy_moment_scan(span, EDDY_DAY_FIRST, &general));
        assert_true(quick.type == general.type && quick.days == general.days && quick.ns == general.ns &&
                    quick.orders == general.orders && !general.ambiguous && !general.zoned);
    }
    assert_true(taken > TRIES / 10);
}

TEST(cached_symbols_are_told_apart)
{
    struct eddy_piece_store store = eddy_piece_store_new(NULL);
    for (size_t i = 0; i < TRIES; i++) {
        char text[24] = {0};
        size_t length = 1 + draw(&seed, 20);
        memset(text, 'a', length);
        text[draw(&seed, length)] = (char)('a' + draw(&seed, 3));
        eddy_symbol id;
        eddy_cell cell;
        struct eddy_piece piece = {.text = exactly(text)};
        struct eddy_field field = {"s", EDDY_SYMBOL, 0};
        assert_int_equal(eddy_piece_store(&piece, &field, &(struct eddy_dialect){0}, &store, &id, &err), 0);
        assert_int_equal(eddy_cell_parse(piece.text, EDDY_SYMBOL, NULL, &cell, &err), 0);
        assert_int_equal(id, cell.i);
    }
    free(store.symbols);
}

TEST(prices_print_with_their_own_digits)
{
    struct eddy_buffer printed = {0};
    for (size_t i = 0; i < TRIES; i++) {
        char text[64];
        double price = (double)(1 + draw(&seed, (uint64_t)pow(10, 1 + (double)draw(&seed, 15)) - 1)) / 1e4;
        size_t length = (size_t)sprintf(text, "%.15g", price);
        printed.length = 0;
        eddy_cell_format(&printed, EDDY_DOUBLE, (eddy_cell){.f = price}, EDDY_SPELL_ISO);
        assert_int_equal(printed.length, length);
        assert_memory_equal(printed.data, text, length);
    }
    eddy_buffer_free(&printed);
}

TEST(small_numbers_print_and_read_as_in_libc)
{
    struct eddy_buffer printed = {0};
    for (size_t i = 0; i < TRIES / 4; i++) {
        char shortest[64];
        double value = ldexp((double)(1 + draw(&seed, UINT64_C(1) << 53)), -(int)(68 + draw(&seed, 40)));
        for (int decimals = 14; sprintf(shortest, "%.*e", decimals, value) && strtod(shortest, NULL) != value;)
            decimals++;
        printed.length = 0;
        eddy_cell_format(&printed, EDDY_DOUBLE, (eddy_cell){.f = value}, EDDY_SPELL_ISO);
        eddy_buffer_append(&printed, "", 1);
        eddy_cell cell;
        assert_int_equal(eddy_cell_parse(exactly(shortest), EDDY_DOUBLE, NULL, &cell, &err), 0);
        assert_true(cell.f == value && strtod(printed.data, NULL) == value);
        assert_true(value >= 1e-5 || strlen(printed.data) <= strlen(shortest));
    }
    eddy_buffer_free(&printed);
}

TEST(utf8_is_checked_at_every_place_of_a_long_text)
{
    for (size_t at = 0; at < 60; at++) {
        char text[64] = {0};
        memset(text, 'a', 62);
        text[at] = "é"[0];
        text[at + 1] = "é"[1];
        assert_int_equal(eddy_utf8_prefix(exactly(text)), 62);
        text[at + 1] = 'a';
        assert_int_equal(eddy_utf8_prefix(exactly(text)), at);
    }
}

static void note_cell(void *text, size_t length, void *out)
{
    eddy_buffer_printf(out, "<%.*s>", (int)length, length ? (const char *)text : "");
}

static void note_row(int terminator, void *out)
{
    (void)terminator;
    eddy_buffer_printf(out, "/");
}

TEST(csv_is_split_as_libcsv_splits_it)
{
    static const char *const cells[] = {"",           "a",         " b c ",      "\"\"",
                                        "\"d,e\"",    " \" f \" ", "\"g\"\"h\"", "\",,\"",
                                        "\"i\r\nj\"", "\"k\nl\"",  "莱八",       "0123456789abcdefg"};
    static const char *const ends[] = {"\n", "\r\n", "\r"};
    struct eddy_buffer text = {0}, ours = {0}, theirs = {0};
    for (size_t i = 0; i < TRIES / 20; i++) {
        text.length = ours.length = theirs.length = 0;
        for (size_t rows = 1 + draw(&seed, 4); rows-- > 0;) {
            eddy_buffer_printf(&text, "x");
            for (size_t count = draw(&seed, 12); count > 0; count--)
                eddy_buffer_printf(&text, ",%s", ANY(cells));
            eddy_buffer_printf(&text, "%s", rows || draw(&seed, 2) ? ANY(ends) : "");
        }
        struct csv_parser parser;
        csv_init(&parser, CSV_STRICT);
        assert_int_equal(csv_parse(&parser, text.data, text.length, note_cell, note_row, &theirs), text.length);
        csv_fini(&parser, note_cell, note_row, &theirs);
        csv_free(&parser);

        struct eddy_records records;
        eddy_records_init(&records);
        records.delimiter = ',';
        records.text = exactly(text.data);
        records.text.length = draw(&seed, text.length + 1); /* the rest arrives later */
        for (int pass = 0; pass < 2; pass++, records.text.length = text.length, records.ended = true) {
            for (; eddy_records_next(&records, &err) > 0; note_row(0, &ours))
                for (size_t j = 0; j < records.count; j++)
                    note_cell((void *)records.cells[j].text.data, records.cells[j].text.length, &ours);
        }
        assert_string_equal(ours.data, theirs.data);
        eddy_records_free(&records);
    }
    eddy_buffer_free(&text);
    eddy_buffer_free(&ours);
    eddy_buffer_free(&theirs);
}

static void check_value(const struct eddy_piece *cell, const json_t *value)
{
    assert_int_equal(cell->quoted, json_is_string(value));
    assert_int_equal(cell->is_number, json_is_number(value));
    if (json_is_string(value)) {
        assert_int_equal(cell->text.length, json_string_length(value));
        assert_memory_equal(cell->text.data, json_string_value(value), cell->text.length);
    } else if (json_is_null(value)) {
        assert_int_equal(cell->text.length, 0);
    } else if (!json_is_string(json_array_get(value, 0))) { /* times in an array lose their quotes */
        json_t *again = json_loadb(cell->text.data, cell->text.length, JSON_DECODE_ANY, NULL);
        assert_true(json_equal(again, value));
        json_decref(again);
    }
}

TEST(json_is_accepted_and_read_as_jansson_does)
{
    static const char *const values[] = {"0",
                                         "-12.50",
                                         "1e-3",
                                         "2E+2",
                                         "true",
                                         "false",
                                         "null",
                                         "\"\"",
                                         "\"text\"",
                                         "[]",
                                         "[1, null,2]",
                                         "\"a\\\"b\\\\\\/\\n and far more\"",
                                         "{}",
                                         "[[1],\"]\"]",
                                         "{\"k\":[\"}\"]}",
                                         "\"\\u00e9\\u0041\\u5E73\\ud83d\\ude00\""};
    static const char *const spaces[] = {"", "", " ", "\t "};
    size_t accepted = 0;
    for (size_t i = 0; i < TRIES / 2; i++) {
        char line[512] = "{", *at = line + 1;
        for (size_t key = 0, count = draw(&seed, 4); key < count; key++)
            at += sprintf(at, "%s%s\"%zu\"%s:%s%s", key ? "," : "", ANY(spaces), key, ANY(spaces), ANY(spaces),
                          ANY(values));
        sprintf(at, "%s}%s", ANY(spaces), ANY(spaces));
        perhaps_spoil(line, "01.de-,:\"\\[]{}\t");
        json_error_t fault;
        json_t *object = json_loads(line, JSON_REJECT_DUPLICATES | JSON_ALLOW_NUL, &fault), *value;
        struct eddy_records records;
        eddy_records_init(&records);
        records.text = exactly(line);
        records.ended = true;
        int status = eddy_records_next(&records, &err);
        /* A column has a name, and a number's range is its column's affair. */
        if (!json_object_get(object, "") && (object || json_error_code(&fault) != json_error_numeric_overflow) &&
            (status > 0) != json_is_object(object))
            fail_msg("%s gives %d", line, status);
        const char *key;
        json_object_foreach(status > 0 ? object : NULL, key, value)
            check_value(&records.cells[eddy_schema_find(&records.columns, key) - records.columns.fields], value);
        accepted += status > 0;
        json_decref(object);
        eddy_records_free(&records);
    }
    assert_in_range(accepted, TRIES / 4, TRIES / 2 - TRIES / 20);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(plain_numbers_are_read_as_all_others_are),
        cmocka_unit_test(plain_numbers_are_surveyed_as_all_others_are),
        cmocka_unit_test(iso_times_are_read_as_all_others_are),
        cmocka_unit_test(cached_symbols_are_told_apart),
        cmocka_unit_test(prices_print_with_their_own_digits),
        cmocka_unit_test(small_numbers_print_and_read_as_in_libc),
        cmocka_unit_test(utf8_is_checked_at_every_place_of_a_long_text),
        cmocka_unit_test(csv_is_split_as_libcsv_splits_it),
        cmocka_unit_test(json_is_accepted_and_read_as_jansson_does),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
