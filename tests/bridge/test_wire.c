#include "base/text/codec.h"
#include "tests/bridge/frames.h"
#include "tests/unit.h"

#include <stdlib.h>

enum { ROWS = 3000 };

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

/* Rows on their way, whose batches end where a hash of the offset says. */
struct crossing {
    struct eddy_wire *out, *in;
    struct eddy_rows rows;
    size_t done;
};

static bool ends_batch(size_t offset)
{
    return (offset * 2654435761u >> 8) % 5 == 0;
}

static int add_rows(void *context, size_t goal, struct eddy_error *unused)
{
    (void)unused;
    struct crossing *crossing = context;
    size_t done = crossing->done;
    struct eddy_rows left = {eddy_row_at(&crossing->rows, done), crossing->rows.stride, ROWS - done};
    for (size_t count = eddy_wire_add(crossing->out, &left, goal), i = 0; i < count; i++)
        if (ends_batch(done + i))
            eddy_wire_end_batch(crossing->out, i + 1, done + i + 1);
    return 0;
}

static eddy_span next_message(struct crossing *crossing, bool packs, size_t size)
{
    eddy_span bytes;
    if (packs) {
        assert_true(eddy_wire_pack(crossing->out, crossing->done, size, add_rows, crossing, &bytes, &err) > 0);
        assert_true(bytes.length <= size);
        return bytes;
    }
    eddy_wire_begin(crossing->out, crossing->done);
    add_rows(crossing, size, &err);
    uint64_t next = crossing->done + eddy_wire_row_count(crossing->out);
    assert_int_equal(eddy_wire_finish(crossing->out, next, &bytes, &err), 0);
    assert_null(memmem((const char *)bytes.data + sizeof(struct eddy_wire_header),
                       bytes.length - sizeof(struct eddy_wire_header), "\xee\xee", 2));
    return bytes;
}

static void check_batches(const struct eddy_wire_message *message, bool packs)
{
    const struct eddy_wire_batch *batch = message->batches;
    for (size_t i = 0; i < message->rows.count; i++) {
        if (ends_batch(message->first + i)) {
            assert_int_equal(batch->end, i + 1);
            assert_int_equal(batch++->through, i + 1);
        }
    }
    assert_int_equal(batch - message->batches, message->batch_count);
    if (packs && message->batch_count > 0)
        assert_int_equal(batch[-1].end, message->rows.count);
}

static void cross(enum eddy_wire_use use, bool packs)
{
    uint64_t seed = 1;
    struct crossing crossing = {eddy_wire_open(&schema, eddy_process_symbols(), use),
                                eddy_wire_open(&schema, eddy_process_symbols(), use),
                                {eddy_alloc(ROWS, schema.row_size), schema.row_size, ROWS},
                                0};
    struct eddy_buffer sent = {0}, received = {0}, moved = {0};
    for (size_t i = 0; i < ROWS; i++)
        draw_row(&seed, eddy_row_at(&crossing.rows, i));
    spell_rows(&schema, &crossing.rows, &sent);
    while (crossing.done < ROWS) {
        struct eddy_wire_message message;
        eddy_span bytes = next_message(&crossing, packs, 250 * packs + draw(&seed, draw(&seed, 20) ? 2000 : 60000));
        size_t shift = draw(&seed, 8);
        char *copy = (char *)eddy_buffer_room(&moved, bytes.length + shift) + shift;
        eddy_span cut = {memcpy(copy, bytes.data, bytes.length), bytes.length - 1};
        assert_int_equal(eddy_wire_decode(crossing.in, cut, &message, &err), -EBADMSG);
        bytes.data = memcpy(copy, bytes.data, bytes.length);
        assert_int_equal(eddy_wire_decode(crossing.in, bytes, &message, &err), 0);
        assert_int_equal(message.first, crossing.done);
        check_batches(&message, packs);
        spell_rows(&schema, &message.rows, &received);
        crossing.done = message.next;
    }
    assert_string_equal(received.data, sent.data);
    eddy_buffer_free(&sent);
    eddy_buffer_free(&received);
    eddy_buffer_free(&moved);
    free(crossing.rows.first);
    eddy_wire_close(crossing.out);
    eddy_wire_close(crossing.in);
}

TEST(rows_and_batches_cross_unchanged_in_every_form_at_any_size_and_alignment)
{
    cross(EDDY_WIRE_APART, false);
    cross(EDDY_WIRE_CHAINED, false);
    cross(EDDY_WIRE_APART, true);
}

TEST(a_message_is_refused_by_cause)
{
    uint64_t row[8] = {0};
    assert_int_equal(eddy_symbol_intern((eddy_span){"AAPL", 4}, (eddy_symbol *)row, &err), 0);
    struct crossing crossing = {eddy_wire_open(&schema, eddy_process_symbols(), EDDY_WIRE_APART),
                                eddy_wire_open(&schema, eddy_process_symbols(), EDDY_WIRE_APART),
                                {(char *)row, 0, ROWS},
                                0};
    struct eddy_wire_message message;
    eddy_span bytes = next_message(&crossing, true, 1000);
    for (size_t at = 0; at < bytes.length; at++) {
        ((char *)bytes.data)[at] ^= 1;
        int status = eddy_wire_decode(crossing.in, bytes, &message, &err);
        ((char *)bytes.data)[at] ^= 1;
        assert_int_equal(status, at == offsetof(struct eddy_wire_header, version) ? -EPROTO
                                 : at < offsetof(struct eddy_wire_header, first)  ? -ENOMSG
                                                                                  : -EBADMSG);
    }
    assert_int_equal(eddy_wire_pack(crossing.out, 0, 64, add_rows, &crossing, &bytes, &err), -EMSGSIZE);
    eddy_wire_close(crossing.out);

    crossing.out = eddy_wire_open(&schema, eddy_process_symbols(), EDDY_WIRE_CHAINED);
    assert_int_equal(eddy_wire_decode(crossing.in, next_message(&crossing, false, 0), &message, &err), 0);
    assert_int_equal(eddy_wire_decode(crossing.in, next_message(&crossing, false, 0), &message, &err), -EBADMSG);
    eddy_wire_close(crossing.out);
    eddy_wire_close(crossing.in);
}

TEST(a_row_that_fits_only_compressed_is_packed_whatever_came_before)
{
    static char noise[4000], zeros[100000];
    uint64_t seed = 3, row[8] = {0};
    for (size_t i = 0; i < sizeof noise; i++)
        noise[i] = (char)draw(&seed, 256);
    struct crossing crossing = {
        eddy_wire_open(&schema, eddy_process_symbols(), EDDY_WIRE_APART), NULL, {(char *)row, 0, ROWS}, ROWS - 1};
    eddy_field_store(&schema.fields[3], row, (eddy_cell){.s = {noise, sizeof noise}});
    assert_true(next_message(&crossing, true, 5000).length > sizeof noise);
    eddy_field_store(&schema.fields[3], row, (eddy_cell){.s = {zeros, sizeof zeros}});
    assert_true(next_message(&crossing, true, 5000).length < 1000);
    eddy_wire_close(crossing.out);
}

TEST(damaged_frames_are_refused_or_read_within_their_bytes)
{
    uint64_t seed = 2;
    struct eddy_wire *wire = eddy_wire_open(&schema, eddy_process_symbols(), EDDY_WIRE_CHAINED);
    struct eddy_buffer sample = {0};
    add_sample_frames(&sample, &schema);
    size_t refused = 0;
    for (int round = 0; round < 10000; round++) {
        char *copy = eddy_copy_text(sample.data, sample.length);
        if (round > 0)
            copy[draw(&seed, sample.length)] = (char)draw(&seed, 256);
        refused += parse_frames((eddy_span){copy, sample.length}, &schema, wire) < SAMPLE_FRAMES;
        assert_true(round > 0 || refused == 0);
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
        cmocka_unit_test(rows_and_batches_cross_unchanged_in_every_form_at_any_size_and_alignment),
        cmocka_unit_test(a_message_is_refused_by_cause),
        cmocka_unit_test(a_row_that_fits_only_compressed_is_packed_whatever_came_before),
        cmocka_unit_test(damaged_frames_are_refused_or_read_within_their_bytes),
        cmocka_unit_test(a_message_of_text_gives_all_its_rows_or_none),
    };
    add_sample_columns(&schema);
    int failed = cmocka_run_group_tests(tests, NULL, NULL);
    eddy_schema_free(&schema);
    return failed;
}
