#include "base/text/codec.h"
#include "tests/bridge/frames.h"
#include "tests/unit.h"

#include <stdlib.h>

enum { ROWS = 300 };

static struct eddy_schema schema;
static struct eddy_error err;

static void draw_row(uint64_t *seed, char *row)
{
    static const double levels[] = {1.5, 2.5, 3.5};
    static const char letters[] = "abcdefghijklmnopqrstuvwxyz";
    memset(row, 0xee, schema.row_size);
    assert_int_equal(eddy_symbol_intern((eddy_span){letters + draw(seed, 9), draw(seed, 4)}, (eddy_symbol *)row, &err),
                     0);
    eddy_field_store(&schema.fields[1], row, (eddy_cell){.i = (int64_t)draw(seed, 1000)});
    eddy_field_store(&schema.fields[2], row, (eddy_cell){.i = (int64_t)draw(seed, 2)});
    eddy_field_store(&schema.fields[3], row, (eddy_cell){.s = {letters, draw(seed, 27)}});
    eddy_field_store(&schema.fields[4], row, (eddy_cell){.s = {levels, draw(seed, 4)}});
}

TEST(rows_cross_unchanged_at_any_size_and_alignment_and_without_their_padding)
{
    uint64_t seed = 1;
    struct eddy_wire *wire = eddy_wire_open(&schema, eddy_process_symbols());
    struct eddy_rows rows = {eddy_alloc(ROWS, schema.row_size), schema.row_size, ROWS};
    struct eddy_buffer sent = {0}, received = {0}, moved = {0};
    for (size_t i = 0; i < ROWS; i++)
        draw_row(&seed, eddy_row_at(&rows, i));
    spell_rows(&schema, &rows, &sent);
    for (size_t done = 0, taken; done < ROWS; done += taken) {
        eddy_span bytes;
        struct eddy_wire_message message;
        eddy_wire_begin(wire, done);
        taken = eddy_wire_add(wire, &(struct eddy_rows){eddy_row_at(&rows, done), rows.stride, ROWS - done},
                              draw(&seed, 2000));
        assert_int_equal(eddy_wire_finish(wire, done + taken, &bytes, &err), 0);
        assert_null(memmem(bytes.data, bytes.length, "\xee\xee", 2));
        size_t shift = draw(&seed, 8);
        bytes.data = memcpy((char *)eddy_buffer_room(&moved, bytes.length + shift) + shift, bytes.data, bytes.length);
        assert_int_equal(eddy_wire_decode(wire, (eddy_span){bytes.data, bytes.length - 1}, &message, &err), -EBADMSG);
        assert_int_equal(eddy_wire_decode(wire, bytes, &message, &err), 0);
        assert_int_equal(message.first, done);
        spell_rows(&schema, &message.rows, &received);
    }
    assert_string_equal(received.data, sent.data);
    eddy_buffer_free(&sent);
    eddy_buffer_free(&received);
    eddy_buffer_free(&moved);
    free(rows.first);
    eddy_wire_close(wire);
}

TEST(damaged_frames_are_refused_or_read_within_their_bytes)
{
    uint64_t seed = 2;
    struct eddy_wire *wire = eddy_wire_open(&schema, eddy_process_symbols());
    struct eddy_buffer sample = {0};
    add_sample_frames(&sample, &schema, wire);
    assert_int_equal(parse_frames((eddy_span){sample.data, sample.length}, &schema, wire), 4);
    size_t refused = 0;
    for (int round = 0; round < 10000; round++) {
        char *copy = eddy_copy_text(sample.data, sample.length);
        copy[draw(&seed, sample.length)] = (char)draw(&seed, 256);
        refused += parse_frames((eddy_span){copy, sample.length}, &schema, wire) < 4;
        free(copy);
    }
    assert_in_range(refused, 3000, 9999);
    eddy_buffer_free(&sample);
    eddy_wire_close(wire);
}

TEST(a_message_of_text_gives_all_its_rows_or_none)
{
    static const struct {
        enum eddy_text_format format;
        const char *message, *rows, *fault;
    } cases[] = {
        {EDDY_FORMAT_CSV, "A,1,true,\"x,\"\"y\",[1.5]", "A;1;true;x,\"y;[1.5];", NULL},
        {EDDY_FORMAT_CSV, "A,1,true,\"open", NULL, "never closed"},
        {EDDY_FORMAT_CSV, "\xef\xbb\xbfSYM,n,flag,text,levels\r\nA,1,,,\r\nB,2,,,\r\n", "A;1;;;[];B;2;;;[];", NULL},
        {EDDY_FORMAT_CSV, "text,n,flag,sym,levels\nA,1,,,", NULL, "another order"},
        {EDDY_FORMAT_CSV, "A,1,,,\nB,2", NULL, "row 2: it has 2 cells"},
        {EDDY_FORMAT_JSONL, "{\"n\": NaN} [{\"N\": 2}, {\"levels\": [1, 2]}]\n", ";;;;[];;2;;;[];;;;;[1,2];", NULL},
        {EDDY_FORMAT_JSONL, "{\"n\": 1}{\"n\": 1.5}", NULL, "row 2: column 'n'"},
        {EDDY_FORMAT_JSONL, "{\"n\": 1} 7", NULL, "bad JSON"},
        {EDDY_FORMAT_JSONL, "[1]", NULL, "not a JSON object"},
        {EDDY_FORMAT_JSONL, "{\"symbol\": \"A\"}", NULL, "no column takes its key 'symbol'"},
        {EDDY_FORMAT_JSONL, " ", "", NULL},
    };
    struct eddy_parser *csv = eddy_parser_open(&schema, EDDY_FORMAT_CSV),
                       *json = eddy_parser_open(&schema, EDDY_FORMAT_JSONL);
    for (size_t i = 0; i < EDDY_COUNT(cases); i++) {
        struct eddy_rows rows = {0};
        struct eddy_buffer text = {0};
        int status = eddy_parser_read(cases[i].format == EDDY_FORMAT_CSV ? csv : json,
                                      (eddy_span){cases[i].message, strlen(cases[i].message)}, &rows, &err);
        spell_rows(&schema, &rows, &text);
        assert_string_equal(text.data ? text.data : "", cases[i].rows ? cases[i].rows : "");
        assert_int_equal(status < 0, cases[i].fault != NULL);
        if (cases[i].fault)
            assert_contains(err.message, cases[i].fault);
        eddy_buffer_free(&text);
    }
    eddy_parser_close(csv);
    eddy_parser_close(json);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(rows_cross_unchanged_at_any_size_and_alignment_and_without_their_padding),
        cmocka_unit_test(damaged_frames_are_refused_or_read_within_their_bytes),
        cmocka_unit_test(a_message_of_text_gives_all_its_rows_or_none),
    };
    add_sample_columns(&schema);
    int failed = cmocka_run_group_tests(tests, NULL, NULL);
    eddy_schema_free(&schema);
    return failed;
}
