#include "base/error.h"
#include "base/text/text.h"
#include "tests/unit.h"

#include <math.h>
#include <stdlib.h>

static eddy_type type_named(const char *name)
{
    eddy_type type;
    assert_true(eddy_type_parse(name, strlen(name), &type));
    return type;
}

/* These return text that lasts until the next call. */
static const char *spelled(eddy_type type, eddy_cell cell, enum eddy_spelling spelling)
{
    static struct eddy_buffer text;
    text.length = 0;
    eddy_cell_format(&text, type, cell, spelling);
    eddy_buffer_append(&text, "", 1);
    return text.data;
}

static int parse(const char *text, eddy_type type, eddy_cell *cell, struct eddy_error *err)
{
    static struct eddy_arena arena;
    eddy_arena_reset(&arena);
    return eddy_cell_parse((eddy_span){text, strlen(text)}, type, &arena, cell, err);
}

static eddy_cell parsed(const char *text, eddy_type type)
{
    eddy_cell cell;
    struct eddy_error err;
    if (parse(text, type, &cell, &err) < 0)
        fail_msg("%s", err.message);
    return cell;
}

TEST(usual_spellings_give_the_iso_one)
{
    static const char *const cases[][3] = {
        {"BOOL", "TRUE", "true"},
        {"BOOL", "0", "false"},
        {"CHAR", "'P'", "80"},
        {"CHAR", "-7", "-7"},
        {"INT", " +12.0 ", "12"},
        {"INT", "1,234,567", "1234567"},
        {"INT", "1e3", "1000"},
        {"LONG", "-9223372036854775807", "-9223372036854775807"},
        {"DOUBLE", "3379.36999999999989", "3379.37"},
        {"DOUBLE", "−1.05E+01", "-10.5"},
        {"DOUBLE", ".5", "0.5"},
        {"DOUBLE", "0.000001", "1e-06"},
        {"DOUBLE", "1e15", "1000000000000000"},
        {"DOUBLE", "12e20", "1.2e+21"},
        {"DOUBLE", "5e-324", "5e-324"},
        {"DOUBLE", "NaN", ""},
        {"FLOAT", "0.1", "0.1"},
        {"FLOAT", "7.038531e-26", "7.038531e-26"},
        {"DECIMAL32(2)", "-0.125", "-0.13"},
        {"DECIMAL64(3)", "7", "7.000"},
        {"DECIMAL128(20)", "-123456789012345678.5", "-123456789012345678.50000000000000000000"},
        {"DECIMAL128(38)", "0.5", "0.50000000000000000000000000000000000000"},
        {"DURATION", "-200ms", "-200ms"},
        {"DATE", "2024.3.1", "2024-03-01"},
        {"DATE", "20240301", "2024-03-01"},
        {"DATE", "19783", "2024-03-01"},
        {"DATE", "13/03/2024", "2024-03-13"},
        {"DATE", "3/13/2024", "2024-03-13"},
        {"DATE", "01-Mar-2024", "2024-03-01"},
        {"DATE", "March 1, 2024", "2024-03-01"},
        {"DATE", "2024年3月1日", "2024-03-01"},
        {"DATE", "2024-03-01 00:00:00", "2024-03-01"},
        {"MONTH", "2024.03M", "2024-03"},
        {"MINUTE", "09:30m", "09:30"},
        {"SECOND", "6:24:34", "06:24:34"},
        {"SECOND", "12:05 AM", "00:05:00"},
        {"TIME", "1:30:00,25 pm", "13:30:00.250"},
        {"NANOTIME", "09:30:00.000001", "09:30:00.000001000"},
        {"DATEHOUR", "2024.03.01T09", "2024-03-01T09"},
        {"DATETIME", "1969-12-31 23:59:59", "1969-12-31T23:59:59"},
        {"DATETIME", "20240301093000", "2024-03-01T09:30:00"},
        {"TIMESTAMP", "2024/03/01 09:30:00.25Z", "2024-03-01T09:30:00.250"},
        {"TIMESTAMP", "2024-03-01T09:30:00+00:00", "2024-03-01T09:30:00.000"},
        {"TIMESTAMP", "20240301-09:30:00.250", "2024-03-01T09:30:00.250"},
        {"TIMESTAMP", "1709285400250", "2024-03-01T09:30:00.250"},
        {"TIMESTAMP", "1709285400", "2024-03-01T09:30:00.000"},
        {"TIMESTAMP", "5", "1970-01-01T00:00:00.005"},
        {"NANOTIMESTAMP", "1709285400250001", "2024-03-01T09:30:00.250001000"},
        {"DOUBLE[]", "[1.5, null,2]", "[1.5,,2]"},
        {"DOUBLE[]", "[]", "[]"},
        {"INT[]", "[null]", "[null]"},
        {"SYMBOL", "000001", "000001"},
    };
    for (size_t i = 0; i < EDDY_COUNT(cases); i++) {
        eddy_type type = type_named(cases[i][0]);
        assert_string_equal(spelled(type, parsed(cases[i][1], type), EDDY_SPELL_ISO), cases[i][2]);
    }
}

TEST(scripts_spell_times_as_their_literals)
{
    static const char *const cases[][2] = {
        {"MONTH", "2024.03M"}, {"MINUTE", "09:30m"}, {"DATE", "2024.03.01"}, {"TIMESTAMP", "2024.03.01T09:30:00.001"}};
    for (size_t i = 0; i < EDDY_COUNT(cases); i++) {
        eddy_type type = type_named(cases[i][0]);
        assert_string_equal(spelled(type, parsed(cases[i][1], type), EDDY_SPELL_SCRIPT), cases[i][1]);
    }
}

TEST(a_bad_cell_is_refused_with_its_cause)
{
    static const char *const cases[][3] = {
        {"INT", "-2147483648", "range"},
        {"LONG", "1e400", "range"},
        {"INT", "1.5", "whole"},
        {"INT", "12x", "not a valid INT"},
        {"DOUBLE", "1e999", "range"},
        {"DOUBLE", "inf", "not a valid"},
        {"DOUBLE", "1,23,456", "not a valid"},
        {"DOUBLE", "1e", "not a valid"},
        {"DECIMAL32(4)", "999999", "range"},
        {"DATE", "2023-02-29", "not a valid"},
        {"DATE", "01/02/2024", "ambiguous"},
        {"DATE", "45352", "ambiguous"},
        {"DATE", "1/2/24", "not a valid"},
        {"SECOND", "24:00:00", "not a valid"},
        {"SECOND", "093000", "not a valid"},
        {"DATETIME", "2024-03-01T09:30:00.250", "precise"},
        {"DATETIME", "2100-01-01T00:00:00", "range"},
        {"TIMESTAMP", "2024-03-01T09:30:00+08:00", "time zone"},
        {"TIMESTAMP", "09:30:00", "not a valid"},
        {"INT[2]", "[1,2,3]", "too many"},
    };
    for (size_t i = 0; i < EDDY_COUNT(cases); i++) {
        eddy_cell cell;
        struct eddy_error err = {0};
        parse(cases[i][1], type_named(cases[i][0]), &cell, &err);
        assert_contains(err.message, cases[i][2]);
    }
}

static int significant_digits(const char *text)
{
    int count = 0, zeros = 0;
    for (; *text && *text != 'e'; text++) {
        if (*text >= '1' && *text <= '9') {
            count += zeros + 1;
            zeros = 0;
        }
        zeros += *text == '0' && count > 0;
    }
    return count;
}

static void check_floating(double value, eddy_type type)
{
    bool single = type == EDDY_FLOAT;
    const char *text = spelled(type, (eddy_cell){.f = value}, EDDY_SPELL_ISO);
    assert_true((single ? strtof(text, NULL) : strtod(text, NULL)) == value);
    assert_true(parsed(text, type).f == value);
    char shorter[40];
    if (significant_digits(text) < 2)
        return;
    snprintf(shorter, sizeof shorter, "%.*e", significant_digits(text) - 2, value);
    if ((single ? strtof(shorter, NULL) : strtod(shorter, NULL)) == value)
        fail_msg("%s is longer than %s", text, shorter);
}

TEST(floats_round_trip_in_their_shortest_form)
{
    uint64_t seed = 1;
    for (int i = 0; i < 60000; i++) {
        double mantissa = (double)draw(&seed, UINT64_C(1) << 53);
        check_floating(ldexp(mantissa, (int)draw(&seed, 2000) - 1100), EDDY_DOUBLE);
        check_floating(ldexp(-mantissa, (int)draw(&seed, 80) - 75), EDDY_DOUBLE);
        check_floating((double)draw(&seed, 100000000) / pow(10, (double)draw(&seed, 12)), EDDY_DOUBLE);
        check_floating((float)ldexp(mantissa, (int)draw(&seed, 60) - 80), EDDY_FLOAT);
        check_floating((float)((double)draw(&seed, 100000) / pow(10, (double)draw(&seed, 9))), EDDY_FLOAT);
    }
}

TEST(long_numbers_are_rounded_as_strtod_rounds_them)
{
    uint64_t seed = 2;
    for (int i = 0; i < 100000; i++) {
        char text[64];
        size_t length = 2 + draw(&seed, i % 8 ? 20 : 50);
        for (size_t at = 0; at < length; at++)
            text[at] = (char)('0' + draw(&seed, 10));
        text[draw(&seed, length)] = '.';
        text[length] = '\0';
        assert_true(parsed(text, EDDY_DOUBLE).f == strtod(text, NULL));
    }
}

TEST(every_time_round_trips_in_both_spellings)
{
    static const struct {
        eddy_type type;
        int64_t lowest, count;
    } ranges[] = {{EDDY_DATE, -700000, 3600000},
                  {EDDY_MONTH, 0, 120000},
                  {EDDY_MINUTE, 0, 1440},
                  {EDDY_SECOND, 0, 86400},
                  {EDDY_TIME, 0, 86400000},
                  {EDDY_NANOTIME, 0, 86400000000000},
                  {EDDY_DATEHOUR, -1000000, 9000000},
                  {EDDY_DATETIME, -INT32_MAX, 2 * (int64_t)INT32_MAX},
                  {EDDY_TIMESTAMP, -10000000000000, 90000000000000},
                  {EDDY_NANOTIMESTAMP, INT64_MIN / 2, INT64_MAX}};
    uint64_t seed = 3;
    for (size_t i = 0; i < 50000; i++) {
        size_t which = i % EDDY_COUNT(ranges);
        eddy_cell cell = {.i = ranges[which].lowest + (int64_t)draw(&seed, (uint64_t)ranges[which].count)};
        const char *text = spelled(ranges[which].type, cell, draw(&seed, 2) ? EDDY_SPELL_ISO : EDDY_SPELL_SCRIPT);
        assert_int_equal(parsed(text, ranges[which].type).i, cell.i);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(usual_spellings_give_the_iso_one),
        cmocka_unit_test(scripts_spell_times_as_their_literals),
        cmocka_unit_test(a_bad_cell_is_refused_with_its_cause),
        cmocka_unit_test(floats_round_trip_in_their_shortest_form),
        cmocka_unit_test(long_numbers_are_rounded_as_strtod_rounds_them),
        cmocka_unit_test(every_time_round_trips_in_both_spellings),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
