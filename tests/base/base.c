#include "tests/unit.h"

#include "base/calendar.h"
#include "base/schema.h"
#include "base/symbols.h"

#include <stdlib.h>
#include <time.h>

TEST(a_row_is_laid_out_as_a_c_struct)
{
    struct row {
        int8_t flag;
        eddy_symbol sym;
        int16_t size;
        double bids[3];
        eddy_span note;
        __int128 amount;
        float last;
    };
    const eddy_type types[] = {EDDY_BOOL,   EDDY_SYMBOL,
                               EDDY_SHORT,  EDDY_INLINE_ARRAY(EDDY_DOUBLE, 3),
                               EDDY_STRING, EDDY_SCALED(EDDY_DECIMAL128, 2),
                               EDDY_FLOAT};
    const size_t offsets[] = {offsetof(struct row, flag), offsetof(struct row, sym),  offsetof(struct row, size),
                              offsetof(struct row, bids), offsetof(struct row, note), offsetof(struct row, amount),
                              offsetof(struct row, last)};
    struct eddy_schema schema = {0};
    struct eddy_error err;
    for (size_t i = 0; i < EDDY_COUNT(types); i++) {
        assert_int_equal(eddy_schema_add(&schema, (char[]){(char)('a' + i), 0}, types[i], &err), 0);
        assert_int_equal(schema.fields[i].offset, offsets[i]);
    }
    assert_int_equal(schema.row_size, sizeof(struct row));
    assert_int_equal(eddy_schema_add(&schema, "A", EDDY_INT, &err), -EINVAL);
    eddy_schema_free(&schema);
}

TEST(a_missing_column_comes_with_a_near_name)
{
    struct eddy_schema schema = {0};
    struct eddy_error err;
    eddy_schema_add(&schema, "time", EDDY_TIME, &err);
    eddy_schema_add(&schema, "price", EDDY_DOUBLE, &err);
    assert_null(eddy_schema_require(&schema, "pirce", "table 'trades'", &err));
    assert_string_equal(err.message, "table 'trades' has no column 'pirce'");
    assert_string_equal(err.help, "did you mean 'price'? The columns are time, price.");
    eddy_schema_free(&schema);
}

TEST(type_names_read_back)
{
    const char *const names[] = {"INT", "DOUBLE[]", "LONG[10]", "DECIMAL64(4)", "DECIMAL32(0)[]", "NANOTIMESTAMP"};
    const char *const wrong[] = {"", "INT[", "SYMBOL[]", "DECIMAL32(10)", "DECIMAL64", "INT[65536]", "INTX"};
    eddy_type type;
    for (size_t i = 0; i < EDDY_COUNT(names); i++) {
        assert_true(eddy_type_parse(names[i], strlen(names[i]), &type));
        assert_string_equal(eddy_type_name(type).text, names[i]);
    }
    for (size_t i = 0; i < EDDY_COUNT(wrong); i++)
        assert_false(eddy_type_parse(wrong[i], strlen(wrong[i]), &type));
}

TEST(the_calendar_agrees_with_the_c_library)
{
    for (int64_t days = -800000; days < 800000; days += 1 + (days < -1000 || days > 60000) * 96) {
        struct tm expected;
        gmtime_r(&(time_t){days * 86400}, &expected);
        struct eddy_date date = eddy_date_from_days(days);
        assert_true(date.year == expected.tm_year + 1900 && date.month == expected.tm_mon + 1 &&
                    date.day == expected.tm_mday);
        assert_int_equal(eddy_days_from_date(date), days);
    }
}

TEST(the_caret_stands_under_the_fault_after_wide_characters)
{
    const char script[] = "x = 1\ny = \"\xe4\xbb\xb7\" + prise\r\n";
    size_t at = (size_t)(strstr(script, "prise") - script), length;
    struct eddy_error err;
    eddy_fail(&err, EINVAL, "unknown name");
    eddy_error_locate(&err, "a.dos", script, at, at + 5);
    char *printed;
    FILE *out = open_memstream(&printed, &length);
    eddy_error_print(&err, out);
    fclose(out);
    assert_string_equal(printed, "a.dos:2:11: error: unknown name\n"
                                 "    2 | y = \"\xe4\xbb\xb7\" + prise\n"
                                 "      |            ^~~~~\n");
    free(printed);
}

TEST(a_symbol_keeps_its_id_as_the_dictionary_grows)
{
    struct eddy_error err;
    for (int pass = 0; pass < 2; pass++) {
        for (eddy_symbol expected = 1; expected < 10000; expected++) {
            char text[16];
            eddy_symbol id;
            assert_int_equal(eddy_symbol_intern((eddy_span){text, (size_t)sprintf(text, "s%u", expected)}, &id, &err),
                             0);
            assert_int_equal(id, expected);
            assert_string_equal(eddy_symbol_span(id).data, text);
        }
    }
    assert_int_equal(eddy_symbol_span(10000).length, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_row_is_laid_out_as_a_c_struct),
        cmocka_unit_test(a_missing_column_comes_with_a_near_name),
        cmocka_unit_test(type_names_read_back),
        cmocka_unit_test(the_calendar_agrees_with_the_c_library),
        cmocka_unit_test(the_caret_stands_under_the_fault_after_wide_characters),
        cmocka_unit_test(a_symbol_keeps_its_id_as_the_dictionary_grows),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
