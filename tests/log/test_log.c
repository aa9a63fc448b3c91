#include "base/memory.h"
#include "base/mixed.h"
#include "ringbuf/log/block.h"
#include "tests/log/fixture.h"

#include <fcntl.h>
#include <math.h>
#include <stdlib.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

static const eddy_type every_type[] = {EDDY_BOOL,
                                       EDDY_CHAR,
                                       EDDY_SHORT,
                                       EDDY_INT,
                                       EDDY_LONG,
                                       EDDY_DATE,
                                       EDDY_MONTH,
                                       EDDY_TIME,
                                       EDDY_MINUTE,
                                       EDDY_SECOND,
                                       EDDY_DATETIME,
                                       EDDY_TIMESTAMP,
                                       EDDY_NANOTIME,
                                       EDDY_NANOTIMESTAMP,
                                       EDDY_FLOAT,
                                       EDDY_DOUBLE,
                                       EDDY_SYMBOL,
                                       EDDY_STRING,
                                       EDDY_DATEHOUR,
                                       EDDY_BLOB,
                                       EDDY_SCALED(EDDY_DECIMAL32, 2),
                                       EDDY_SCALED(EDDY_DECIMAL64, 4),
                                       EDDY_SCALED(EDDY_DECIMAL128, 9),
                                       EDDY_ARRAY(EDDY_DOUBLE),
                                       EDDY_ARRAY(EDDY_CHAR),
                                       EDDY_ARRAY(EDDY_DECIMAL128),
                                       EDDY_INLINE_ARRAY(EDDY_DOUBLE, 10),
                                       EDDY_INLINE_ARRAY(EDDY_SHORT, 3),
                                       EDDY_INLINE_ARRAY(EDDY_FLOAT, 2)};

struct model {
    struct eddy_schema schema;
    struct eddy_rows rows;
    uint32_t *marks;
    char noise[4096];
};

/* Each style suits another packing: constant, narrow, rising, any bits, and narrow with rare extremes. */
static uint64_t number_in_style(uint64_t *seed, unsigned style, size_t row)
{
    unsigned width = 1 + style / 5 % 63;
    uint64_t narrow = draw(seed, UINT64_C(1) << width) - 3;
    switch (style % 5) {
    case 0:
        return 7;
    case 1:
        return narrow;
    case 2:
        return (UINT64_C(1) << 62) + 1000 * row + narrow % 9;
    case 3:
        return draw(seed, UINT64_MAX);
    default:
        return draw(seed, 300) ? narrow : UINT64_C(1) << 63;
    }
}

static void fill_scalar(char *cell, enum eddy_log_scalar scalar, uint64_t *seed, unsigned style, size_t row)
{
    static const double odd[] = {NAN, -0.0, INFINITY, 1e300, 5e-324, 0x1p53, -0x1p51, 0.1 + 0.2};
    uint64_t number = number_in_style(seed, style, row);
    double decimal = (double)(int64_t)number / eddy_log_powers_of_ten[style % 7];
    for (uint64_t nudges = style % 3 == 0 ? draw(seed, 2 + style % 4) : 0; nudges > 0; nudges--)
        decimal = nextafter(decimal, number % 2 ? INFINITY : -INFINITY);
    if (style % 5 == 4 && draw(seed, 300) == 0)
        decimal = odd[draw(seed, EDDY_COUNT(odd))];
    char name[24];
    if (scalar == EDDY_SCALAR_SYMBOL)
        eddy_symbol_intern((eddy_span){name, number % 11 ? sprintf(name, "N%u", (unsigned)(number % 5000)) : 0},
                           (eddy_symbol *)cell, &err);
    else if (scalar == EDDY_SCALAR_DOUBLE && style % 5 != 3)
        *(double *)cell = decimal;
    else if (scalar == EDDY_SCALAR_FLOAT && style % 5 != 3)
        *(float *)cell = (float)decimal;
    else
        memcpy(cell, &number, eddy_log_scalar_size(scalar));
}

static void make_model(struct model *model, uint64_t *seed, size_t count, bool all_types)
{
    *model = (struct model){.marks = eddy_alloc(count, sizeof *model->marks)};
    for (size_t i = 0, columns = all_types ? EDDY_COUNT(every_type) : 1 + draw(seed, 5); i < columns; i++) {
        char name[24];
        sprintf(name, "c%zu", i);
        assert_ok(eddy_schema_add(&model->schema, name, every_type[all_types ? i : draw(seed, EDDY_COUNT(every_type))],
                                  &err));
    }
    for (size_t i = 0; i < sizeof model->noise; i++)
        model->noise[i] = (char)draw(seed, 256);
    size_t stride = model->schema.row_size + 16 * draw(seed, 2);
    model->rows = (struct eddy_rows){eddy_alloc(count, stride), stride, count};
    for (size_t column = 0; column < model->schema.count; column++) {
        const struct eddy_field *field = &model->schema.fields[column];
        struct eddy_log_lanes lanes = eddy_log_lanes_of(field);
        unsigned style = draw(seed, 1000);
        for (size_t row = 0; row < count; row++) {
            char *cell = eddy_row_at(&model->rows, row) + field->offset;
            if (eddy_type_is_span(field->type))
                *(eddy_span *)cell = (eddy_span){model->noise + 16 * draw(seed, 64), draw(seed, 1 + style % 40)};
            for (size_t i = 0; !eddy_type_is_span(field->type) && i < lanes.count; i++)
                fill_scalar(cell + i * eddy_log_scalar_size(lanes.scalar), lanes.scalar, seed, style, row);
        }
    }
    for (size_t row = 0, batch = 1 + draw(seed, 3000); row < count; row++)
        model->marks[row] = EDDY_LOG_MARK(draw(seed, 2) * INT32_MAX, draw(seed, batch) == 0);
}

static void free_model(struct model *model)
{
    eddy_schema_free(&model->schema);
    free(model->rows.first);
    free(model->marks);
}

static void assert_same_row(const struct eddy_schema *schema, const char *got, const char *wanted)
{
    for (const struct eddy_field *field = schema->fields; field < schema->fields + schema->count; field++) {
        const char *a = got + field->offset, *b = wanted + field->offset;
        size_t size = eddy_type_size(field->type);
        if (eddy_type_is_span(field->type)) {
            eddy_span span = *(const eddy_span *)a;
            assert_int_equal(span.length, ((const eddy_span *)b)->length);
            assert_true(!eddy_type_is_array(field->type) ||
                        (uintptr_t)span.data % eddy_type_element_size(field->type) == 0);
            a = span.data, b = ((const eddy_span *)b)->data, size = eddy_span_bytes(field->type, span);
        }
        if (memcmp(a, b, size) != 0)
            fail_msg("a cell of %s differs", eddy_type_name(field->type).text);
    }
}

static void write_model(const struct model *model, uint64_t *seed)
{
    struct eddy_log_options options = {.schema = &model->schema,
                                       .symbols = eddy_process_symbols(),
                                       .first_offset = 5,
                                       .segment_bytes = draw(seed, 2) * 20000,
                                       .uncompressed = draw(seed, 4) == 0};
    struct eddy_log_writer *writer = NULL;
    for (size_t done = 0, count; done < model->rows.count; done += count) {
        if (!writer)
            assert_non_null(writer = eddy_log_writer_open(log_path, &options, &err));
        count = 1 + draw(seed, draw(seed, 2) ? 5 : 12000);
        count = MIN(count, model->rows.count - done);
        struct eddy_rows rows = {eddy_row_at(&model->rows, done), model->rows.stride, count};
        assert_ok(eddy_log_append(writer, &rows, model->marks + done, &err));
        unsigned choice = done + count == model->rows.count ? 0 : draw(seed, 8);
        if (choice < 4)
            assert_ok(choice == 3 ? eddy_log_flush_soon(writer, &err) : eddy_log_flush(writer, choice == 1, &err));
        if (choice == 0) {
            eddy_log_writer_close(writer);
            writer = NULL;
        }
    }
}

TEST(every_type_comes_back_bit_for_bit_from_any_offset)
{
    for (uint64_t round = 0, seed = 1; round < 60; round++) {
        struct model model;
        make_model(&model, &seed, 1 + draw(&seed, round % 10 ? 20000 : 5000), round % 10 == 0);
        write_model(&model, &seed);
        struct eddy_log_reader *reader = eddy_log_reader_open(log_path, eddy_process_symbols(), &err);
        assert_non_null(reader);
        assert_ok(eddy_schema_match(eddy_log_schema(reader), &model.schema, &err));
        for (size_t pass = 0, row = 0; pass < 3; pass++, row = draw(&seed, model.rows.count)) {
            struct eddy_log_block block;
            int status;
            eddy_log_seek(reader, 5 + row);
            while ((status = eddy_log_read(reader, &block, &err)) > 0) {
                assert_int_equal(block.offset, 5 + row);
                assert_memory_equal(block.marks, model.marks + row, block.rows.count * sizeof *block.marks);
                for (size_t i = 0; i < block.rows.count; i++)
                    assert_same_row(&model.schema, eddy_row_at(&block.rows, i), eddy_row_at(&model.rows, row++));
            }
            assert_ok(status);
            assert_int_equal(row, model.rows.count);
        }
        eddy_log_reader_close(reader);
        assert_ok(eddy_log_remove(log_path, &err));
        free_model(&model);
    }
}

/* Checksums guard against accidents only, so the unpacker must stand any bytes. */
TEST(unpacking_stays_in_bounds_on_any_bytes)
{
    uint64_t seed = 2;
    size_t refused = 0;
    for (int round = 0; round < 300; round++) {
        struct model model;
        make_model(&model, &seed, 1 + draw(&seed, 300), false);
        for (size_t i = 0; i < model.schema.count; i++)
            for (size_t row = 0; eddy_type_is_span(model.schema.fields[i].type) && row < model.rows.count; row++)
                ((eddy_span *)(eddy_row_at(&model.rows, row) + model.schema.fields[i].offset))->data = NULL;
        char *packed = eddy_alloc(1, eddy_log_pack_bound(&model.schema, model.rows.count, 1 << 20));
        size_t size = eddy_log_pack(&model.schema, &model.rows, model.marks, model.noise, false, packed);
        packed = eddy_realloc(packed, 1, size + 8);
        for (int change = 0; change < 10; change++) {
            packed[draw(&seed, draw(&seed, 2) ? size : MIN(size, 3))] = (char)draw(&seed, 256);
            struct eddy_log_id_map symbols = {(const eddy_symbol *)model.noise, 1000};
            refused += !eddy_log_unpack(&model.schema, packed, size, symbols, &model.rows, model.marks);
        }
        free(packed);
        free_model(&model);
    }
    assert_in_range(refused, 1000, 2999);
}

TEST(numbers_of_every_width_and_count_come_back)
{
    struct eddy_schema schema = {0};
    eddy_schema_add(&schema, "n", EDDY_LONG, &err);
    uint64_t numbers[EDDY_LOG_GROUP], back[EDDY_LOG_GROUP], seed = 5;
    uint32_t marks[EDDY_LOG_GROUP] = {0};
    for (size_t count = 1; count <= EDDY_LOG_GROUP; count++) {
        char *packed = eddy_alloc(1, eddy_log_pack_bound(&schema, count, 0));
        for (unsigned width = 0; width < 64; width++) {
            for (size_t i = 0; i < count; i++)
                numbers[i] = draw(&seed, UINT64_C(1) << width);
            struct eddy_rows rows = {(char *)numbers, sizeof *numbers, count};
            size_t size = eddy_log_pack(&schema, &rows, marks, NULL, false, packed);
            rows.first = (char *)back;
            assert_true(eddy_log_unpack(&schema, packed, size, (struct eddy_log_id_map){0}, &rows, marks));
            assert_memory_equal(back, numbers, count * sizeof *numbers);
        }
        free(packed);
    }
    eddy_schema_free(&schema);
}

TEST(prices_that_were_computed_pack_as_decimals)
{
    struct eddy_schema schema = {0};
    eddy_schema_add(&schema, "price", EDDY_DOUBLE, &err);
    double prices[EDDY_LOG_GROUP], back[EDDY_LOG_GROUP];
    uint32_t marks[EDDY_LOG_GROUP] = {0};
    uint64_t seed = 4;
    for (size_t i = 0; i < EDDY_LOG_GROUP; i++)
        prices[i] = ((double)draw(&seed, 1000) - 500) * 0.01;
    char *packed = eddy_alloc(1, eddy_log_pack_bound(&schema, EDDY_LOG_GROUP, 0));
    struct eddy_rows rows = {(char *)prices, sizeof *prices, EDDY_LOG_GROUP};
    size_t size = eddy_log_pack(&schema, &rows, marks, NULL, false, packed);
    assert_in_range(size, 0, 2 * EDDY_LOG_GROUP);
    rows.first = (char *)back;
    assert_true(eddy_log_unpack(&schema, packed, size, (struct eddy_log_id_map){0}, &rows, marks));
    assert_memory_equal(back, prices, sizeof prices);
    free(packed);
    eddy_schema_free(&schema);
}

TEST(a_mixed_row_decodes_to_itself_and_to_no_other_columns)
{
    uint64_t seed = 3;
    struct model model;
    struct eddy_mixed mixed, other;
    make_model(&model, &seed, 200, true);
    assert_ok(eddy_mixed_init(&mixed, &model.schema, eddy_process_symbols(), &err));
    assert_ok(eddy_mixed_init(&other, &tick_schema, eddy_process_symbols(), &err));
    for (size_t i = 0; i < model.rows.count; i++) {
        const char *row = eddy_row_at(&model.rows, i);
        size_t size = eddy_mixed_size(&mixed, row);
        char *blob = eddy_alloc(1, size), *back = eddy_alloc(1, model.schema.row_size);
        char *scratch = eddy_alloc(1, eddy_mixed_scratch(&mixed, (eddy_span){blob, size}));
        eddy_mixed_encode(&mixed, row, blob);
        assert_ok(eddy_mixed_decode(&mixed, (eddy_span){blob, size}, back, scratch, &err));
        assert_same_row(&model.schema, back, row);
        assert_int_equal(eddy_mixed_decode(&mixed, (eddy_span){blob, draw(&seed, size)}, back, scratch, &err), -EINVAL);
        assert_int_equal(eddy_mixed_decode(&other, (eddy_span){blob, size}, back, scratch, &err), -EINVAL);
        free(blob);
        free(back);
        free(scratch);
    }
    eddy_mixed_free(&mixed);
    eddy_mixed_free(&other);
    free_model(&model);
}

static void write_ticks(struct eddy_log_options options, size_t count, size_t batch)
{
    struct eddy_log_writer *writer = open_writer(options);
    assert_non_null(writer);
    assert_ok(append_ticks(writer, count, batch));
    assert_ok(eddy_log_flush(writer, true, &err));
    eddy_log_writer_close(writer);
}

/* Numbers the symbols its own way, as another host would. */
static int intern_by_number(struct eddy_symbols *symbols, eddy_span text, eddy_symbol *id, struct eddy_error *error)
{
    (void)symbols, (void)error;
    char name[16] = "";
    memcpy(name, text.data, text.length);
    *id = 1000000 + (eddy_symbol)strtoul(name + 1, NULL, 10);
    return 0;
}

TEST(a_log_is_read_alone_with_another_dictionary)
{
    write_ticks((struct eddy_log_options){.definition = {"mine", 4}}, 30000, 1);
    struct eddy_log_reader *reader =
        eddy_log_reader_open(log_path, &(struct eddy_symbols){.intern = intern_by_number}, &err);
    eddy_log_seek(reader, 29000);
    struct eddy_log_block block;
    assert_int_equal(eddy_log_read(reader, &block, &err), 1);
    for (size_t i = 0; i < block.rows.count; i++) {
        const char *name = eddy_symbol_span(tick_at(eddy_process_symbols(), 29000 + i).sym).data;
        assert_int_equal(((struct tick *)eddy_row_at(&block.rows, i))->sym, 1000000 + strtoul(name + 1, NULL, 10));
    }
    eddy_log_reader_close(reader);
    struct eddy_log_info info;
    assert_ok(eddy_log_describe(log_path, &info, &err));
    assert_int_equal(info.durable, 30000);
    assert_memory_equal(info.definition.data, "mine", 4);
    assert_true(info.bytes < 30000 * sizeof(struct tick) / 4);
    eddy_log_info_free(&info);
}

TEST(bounds_skip_blocks_with_or_without_the_index)
{
    write_ticks((struct eddy_log_options){0}, 100000, 1);
    for (int round = 0; round < 2; round++) {
        struct eddy_log_reader *reader = eddy_log_reader_open(log_path, eddy_process_symbols(), &err);
        int64_t time = tick_at(eddy_process_symbols(), 50000).time;
        assert_false(eddy_log_bound(reader, 2, 0, 0));
        assert_true(eddy_log_bound(reader, 0, time, time));
        struct eddy_log_block block;
        assert_int_equal(eddy_log_read(reader, &block, &err), 1);
        assert_true(is_tick_at(eddy_process_symbols(), eddy_row_at(&block.rows, 50000 - block.offset), 50000));
        assert_int_equal(eddy_log_read(reader, &block, &err), 0);
        eddy_log_reader_close(reader);
        unlink(segment_file(0, ".index"));
    }
}

TEST(a_reader_follows_a_live_log_and_is_told_of_its_removal)
{
    struct eddy_log_writer *writer = open_writer((struct eddy_log_options){.segment_bytes = 1000});
    struct eddy_log_reader *reader = eddy_log_reader_open(log_path, eddy_process_symbols(), &err);
    struct eddy_log_block block;
    for (uint64_t offset = 0; offset < 500; offset += 10) {
        assert_ok(append_ticks(writer, 10, 10));
        assert_int_equal(eddy_log_read(reader, &block, &err), 0);
        assert_ok(eddy_log_flush(writer, false, &err));
        assert_int_equal(eddy_log_read(reader, &block, &err), 1);
        assert_true(is_tick_at(eddy_process_symbols(), block.rows.first, offset));
    }
    assert_null(open_writer((struct eddy_log_options){0}));
    assert_int_equal(err.code, EBUSY);
    eddy_log_writer_close(writer);
    assert_ok(eddy_log_remove(log_path, &err));
    assert_int_equal(eddy_log_read(reader, &block, &err), -ENOENT);
    eddy_log_reader_close(reader);
}

TEST(other_columns_are_refused_by_name)
{
    write_ticks((struct eddy_log_options){0}, 10, 1);
    tick_schema.fields[3].type = EDDY_DOUBLE;
    assert_null(open_writer((struct eddy_log_options){0}));
    assert_contains(err.message, "'qty' is LONG");
    assert_ticks(0, 10);
}

TEST(h21_retention_frees_space_spares_cursors_and_names_the_oldest_row)
{
    struct eddy_log_writer *writer = open_writer((struct eddy_log_options){.segment_bytes = 60000});
    assert_ok(append_ticks(writer, 100000, 1));
    assert_ok(eddy_log_flush(writer, false, &err));
    struct eddy_log_reader *reader = eddy_log_reader_open(log_path, eddy_process_symbols(), &err);
    struct eddy_log_block block;
    assert_int_equal(eddy_log_read(reader, &block, &err), 1);
    int held = open(segment_file(0, ".rows"), O_RDONLY);
    uint64_t offset = 50000;
    eddy_log_cursor_close(eddy_log_cursor_open(log_path, "risk/../check", &offset, &err));

    assert_ok(eddy_log_trim(writer, time(NULL) - 60, UINT64_MAX, &err));
    assert_int_equal(eddy_log_progress(writer)->oldest, 0);
    assert_ok(eddy_log_trim(writer, time(NULL) + 60, UINT64_MAX, &err));
    uint64_t oldest = eddy_log_progress(writer)->oldest;
    assert_in_range(oldest, 20000, 50000);
    assert_int_equal(lseek(held, 0, SEEK_END), 0);
    assert_int_equal(eddy_log_read(reader, &block, &err), -ERANGE);
    assert_int_equal(strtoull(strrchr(err.message, ' '), NULL, 10), oldest);
    assert_ticks(oldest, 100000);

    assert_ok(eddy_log_cursor_remove(log_path, "risk/../check", &err));
    assert_ok(eddy_log_trim(writer, time(NULL) + 60, UINT64_MAX, &err));
    assert_true(eddy_log_progress(writer)->oldest > 70000);
    close(held);
    eddy_log_reader_close(reader);
    eddy_log_writer_close(writer);
}

TEST(a_cursor_keeps_its_offset_and_may_come_before_its_log)
{
    uint64_t offset = 7;
    assert_int_equal(eddy_log_cursor_get(log_path, "a", &offset, &err), -ENOENT);
    struct eddy_log_cursor *cursor = eddy_log_cursor_open(log_path, "a", &offset, &err);
    assert_int_equal(offset, 7);
    eddy_log_cursor_save(cursor, 9);
    write_ticks((struct eddy_log_options){0}, 10, 1);
    assert_ok(eddy_log_cursor_get(log_path, "a", &offset, &err));
    assert_int_equal(offset, 9);
    eddy_log_cursor_close(cursor);
    offset = 0;
    eddy_log_cursor_close(eddy_log_cursor_open(log_path, "a", &offset, &err));
    assert_int_equal(offset, 9);
}

static void die_before_committing(void)
{
    struct eddy_log_writer *writer = open_writer((struct eddy_log_options){.atomic = true});
    REQUIRE(writer && append_ticks(writer, 200000, 0) == 0);
}

TEST(an_atomic_log_shows_nothing_of_a_writer_that_died)
{
    uint64_t end;
    in_child(die_before_committing);
    assert_true(size_of(segment_file(0, ".rows")) > 100000);
    assert_int_equal(read_ticks(0, &end), -ENOENT);
    write_ticks((struct eddy_log_options){.atomic = true}, 100, 0);
    in_child(die_before_committing);
    assert_ticks(0, 100);
    write_ticks((struct eddy_log_options){.atomic = true}, 50, 0);
    assert_ticks(0, 150);
}

TEST(paused_writers_take_turns)
{
    struct eddy_log_writer *writers[2];
    for (size_t i = 0; i < 2; i++) {
        writers[i] = open_writer((struct eddy_log_options){.atomic = true, .segment_bytes = 2000});
        assert_ok(eddy_log_flush(writers[i], false, &err));
        eddy_log_pause(writers[i]);
    }
    for (uint64_t round = 0, seed = 4; round < 200; round++) {
        struct eddy_log_writer *writer = writers[draw(&seed, 2)];
        assert_ok(eddy_log_resume(writer, &err));
        assert_ok(append_ticks(writer, 5, 0));
        assert_ok(eddy_log_flush(writer, draw(&seed, 2), &err));
        eddy_log_pause(writer);
    }
    eddy_log_writer_close(writers[0]);
    eddy_log_writer_close(writers[1]);
    assert_ticks(0, 1000);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        IN_FOLDER(every_type_comes_back_bit_for_bit_from_any_offset),
        IN_FOLDER(unpacking_stays_in_bounds_on_any_bytes),
        IN_FOLDER(numbers_of_every_width_and_count_come_back),
        IN_FOLDER(prices_that_were_computed_pack_as_decimals),
        IN_FOLDER(a_mixed_row_decodes_to_itself_and_to_no_other_columns),
        IN_FOLDER(a_log_is_read_alone_with_another_dictionary),
        IN_FOLDER(bounds_skip_blocks_with_or_without_the_index),
        IN_FOLDER(a_reader_follows_a_live_log_and_is_told_of_its_removal),
        IN_FOLDER(other_columns_are_refused_by_name),
        IN_FOLDER(h21_retention_frees_space_spares_cursors_and_names_the_oldest_row),
        IN_FOLDER(a_cursor_keeps_its_offset_and_may_come_before_its_log),
        IN_FOLDER(an_atomic_log_shows_nothing_of_a_writer_that_died),
        IN_FOLDER(paused_writers_take_turns),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
