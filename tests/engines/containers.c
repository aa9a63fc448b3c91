/* The containers of engine state against naive models. */
#include "tests/unit.h"

#include "engines/core/deadlines.h"
#include "engines/core/keymap.h"

enum { STEPS = 20000, KEYS = 300 };

struct row {
    int64_t number;
    eddy_span text;
    char spare[40]; /* so that the compiler sees no copy run past it */
};

static const char letters[] = "the quick brown fox jumps over the lazy dog";

static struct row row_of(int64_t number)
{
    return (struct row){number, {letters + number % 7, (size_t)(number % 31)}, ""};
}

static void assert_row(const char *row, int64_t number)
{
    const struct row *held = (const struct row *)row, expected = row_of(number);
    assert_int_equal(held->number, number);
    assert_int_equal(held->text.length, expected.text.length);
    assert_memory_equal(held->text.data, expected.text.data, expected.text.length);
}

static struct eddy_schema row_schema(void)
{
    struct eddy_schema schema = {0};
    struct eddy_error err;
    assert_int_equal(
        eddy_schema_add(&schema, "number", EDDY_LONG, &err) | eddy_schema_add(&schema, "text", EDDY_STRING, &err), 0);
    return schema;
}

TEST(a_deque_keeps_its_rows_and_their_text_in_bounded_memory)
{
    struct eddy_schema schema = row_schema();
    struct eddy_whole_deque whole = {0};
    uint64_t seed = 1;
    int64_t first = 0, end = 0;
    for (int step = 0; step < STEPS; step++) {
        if (draw(&seed, 2) && end - first < 50) {
            struct row row = row_of(end++);
            eddy_deque_push(&whole.deque, &schema, &row);
        } else if (first < end) {
            eddy_deque_pop(&whole.deque, &schema, 1);
            first++;
        }
        struct eddy_rows rows = eddy_deque_rows(&whole.deque, &schema);
        assert_int_equal(rows.count, end - first);
        for (size_t i = 0; i < rows.count; i++)
            assert_row(eddy_row_at(&rows, i), first + (int64_t)i);
    }
    assert_true(whole.deque.rows.capacity + whole.spans.capacity < 16384);
    eddy_deque_free(&whole.deque, &schema);
    eddy_schema_free(&schema);
}

TEST(a_keymap_finds_what_was_added_and_not_removed_across_snapshots)
{
    struct eddy_schema schema = row_schema();
    struct eddy_key_columns columns = {2, {schema.fields[0], schema.fields[1]}};
    struct eddy_keymap map = {0};
    eddy_layout_add_held_row(&map.layout, &schema);
    eddy_keymap_init(&map, &columns);
    uint32_t numbers[KEYS];
    memset(numbers, 0xff, sizeof numbers);
    uint64_t seed = 2;
    for (int step = 0; step < STEPS; step++) {
        int64_t which = (int64_t)draw(&seed, KEYS);
        struct row row = row_of(which);
        assert_int_equal(eddy_keymap_find(&map, &columns, &row), numbers[which]);
        if (numbers[which] == EDDY_NO_KEY) {
            numbers[which] = eddy_keymap_add(&map, &columns, &row);
            eddy_held_row_set(eddy_keymap_entry(&map, numbers[which]), &schema, &row);
        } else {
            assert_row(eddy_keymap_entry(&map, numbers[which]), which);
            eddy_keymap_remove(&map, numbers[which]);
            numbers[which] = EDDY_NO_KEY;
        }
        if (step % 500 == 0) {
            struct eddy_buffer saved = {0};
            eddy_keymap_save(&map, &saved);
            struct eddy_image image = {.at = saved.data, .end = saved.data + saved.length};
            eddy_keymap_load(&map, &image);
            assert_false(image.broken);
            eddy_buffer_free(&image.row);
            eddy_buffer_free(&saved);
        }
    }
    assert_true(map.end <= KEYS);
    eddy_keymap_free(&map);
    eddy_schema_free(&schema);
}

TEST(integer_keys_match_by_value_whatever_their_width)
{
    enum { ROWS = 200, VALUES = 7 };
    struct wide_row {
        int32_t group;
        int64_t number;
    } wide[ROWS];
    int32_t narrow[ROWS][2];
    struct eddy_key_columns wide_columns = {2, {{.type = EDDY_INT, .offset = 0}, {.type = EDDY_LONG, .offset = 8}}};
    struct eddy_key_columns narrow_columns = {2, {{.type = EDDY_INT, .offset = 4}, {.type = EDDY_INT, .offset = 0}}};
    uint64_t seed = 4;
    for (size_t i = 0; i < ROWS; i++) {
        int32_t group = (int32_t)draw(&seed, VALUES) - 3, number = (int32_t)draw(&seed, VALUES) - 3;
        wide[i] = (struct wide_row){group, number ? number : EDDY_NULL_INT};
        narrow[i][0] = number ? number : INT32_MIN;
        narrow[i][1] = group;
    }
    struct eddy_keymap map = {0};
    eddy_keymap_init(&map, &wide_columns);
    uint32_t added[ROWS], found[ROWS];
    eddy_keymap_search_rows(&map, &wide_columns, &(struct eddy_rows){(char *)wide, sizeof *wide, ROWS}, true, added);
    for (size_t i = 0; i < ROWS; i++) {
        assert_int_equal(eddy_field_load(&map.schema.fields[0], eddy_keymap_key(&map, added[i])).i, wide[i].group);
        assert_int_equal(eddy_field_load(&map.schema.fields[1], eddy_keymap_key(&map, added[i])).i, wide[i].number);
        for (size_t k = 0; k < i; k++)
            assert_int_equal(added[i] == added[k], wide[i].group == wide[k].group && wide[i].number == wide[k].number);
    }
    for (uint32_t key = 0; key < map.end; key += 2)
        eddy_keymap_remove(&map, key);
    struct eddy_rows narrow_rows = {(char *)narrow, sizeof *narrow, ROWS};
    eddy_keymap_search_rows(&map, &narrow_columns, &narrow_rows, false, found);
    for (size_t i = 0; i < ROWS; i++)
        assert_int_equal(found[i], added[i] % 2 ? added[i] : EDDY_NO_KEY);
    eddy_keymap_free(&map);
}

/* Texts of every length to 20 that differ in one byte at most, beside a float and a narrow integer. */
TEST(keys_are_equal_only_if_every_cell_is_and_many_can_be_removed_at_once)
{
    enum { ROWS = 250, LONGEST = 20, ROUNDS = 40, KINDS = (LONGEST + 1) * (LONGEST + 1) * 4 };
    struct mixed {
        eddy_span text;
        float x;
        int16_t n;
    } rows[ROWS];
    const struct eddy_key_columns columns = {
        3, {{.type = EDDY_SHORT, .offset = 20}, {.type = EDDY_STRING}, {.type = EDDY_FLOAT, .offset = 16}}};
    static char texts[ROWS][LONGEST];
    uint32_t numbers[KINDS], found[ROWS], kinds[ROWS], removed[KINDS];
    memset(numbers, 0xff, sizeof numbers);
    struct eddy_keymap map = {0};
    eddy_keymap_init(&map, &columns);
    uint64_t seed = 5;
    for (int round = 0; round < ROUNDS; round++) {
        for (size_t i = 0; i < ROWS; i++) {
            size_t length = draw(&seed, (round % 2 ? LONGEST : 15) + 1), odd = draw(&seed, length + 1);
            size_t x = draw(&seed, 3), n = draw(&seed, 2);
            memset(texts[i], 'a', LONGEST);
            texts[i][odd % LONGEST] = odd < length ? 0 : 'a';
            rows[i] = (struct mixed){{texts[i], length}, (float[]){0.0f, -0.0f, 1.5f}[x], n ? INT16_MIN : 0};
            kinds[i] = (uint32_t)(((length * (LONGEST + 1) + odd) * 2 + x / 2) * 2 + n);
        }
        bool adds = round % 3;
        uint32_t count = map.count;
        eddy_keymap_search_rows(&map, &columns, &(struct eddy_rows){(char *)rows, sizeof *rows, ROWS}, adds, found);
        for (size_t i = 0; i < ROWS; i++) {
            if (adds && numbers[kinds[i]] == EDDY_NO_KEY) {
                numbers[kinds[i]] = found[i];
                count++;
            }
            assert_int_equal(found[i], numbers[kinds[i]]);
        }
        assert_int_equal(map.count, count);
        size_t removed_count = 0, percent = draw(&seed, 90);
        for (size_t kind = 0; kind < KINDS; kind++) {
            if (numbers[kind] != EDDY_NO_KEY && draw(&seed, 100) < percent) {
                removed[removed_count++] = numbers[kind];
                numbers[kind] = EDDY_NO_KEY;
            }
        }
        eddy_keymap_remove_many(&map, removed, removed_count);
    }
    eddy_keymap_free(&map);
}

TEST(keys_keep_their_numbers_as_the_index_outgrows_the_cache)
{
    enum { ROWS = 200, ALL = 100000 };
    const struct eddy_key_columns columns = {1, {{.type = EDDY_LONG}}};
    struct eddy_keymap map = {0};
    eddy_keymap_init(&map, &columns);
    for (int64_t first = 0; first < 2 * ALL; first += ROWS) {
        int64_t rows[ROWS];
        uint32_t keys[ROWS];
        for (int64_t i = 0; i < ROWS; i++)
            rows[i] = (first + i) % ALL * 46368;
        eddy_keymap_search_rows(&map, &columns, &(struct eddy_rows){(char *)rows, sizeof *rows, ROWS}, true, keys);
        for (int64_t i = 0; i < ROWS; i++)
            assert_int_equal(keys[i], (first + i) % ALL);
    }
    eddy_keymap_free(&map);
}

TEST(deadlines_come_out_by_time_and_then_by_arrival)
{
    static int64_t due[STEPS];
    struct eddy_deadlines deadlines = {0};
    uint64_t seed = 3;
    uint32_t end = 0, oldest = 0;
    for (int step = 0; step < STEPS; step++) {
        if (draw(&seed, 100) < 48 || oldest == end) {
            due[end] = step / 10 + (int64_t)draw(&seed, 8);
            eddy_deadlines_push(&deadlines, due[end], end);
            end++;
            continue;
        }
        uint32_t least = oldest;
        for (uint32_t i = oldest; i < end; i++)
            least = due[i] < due[least] ? i : least;
        assert_int_equal(eddy_deadlines_next(&deadlines), due[least]);
        assert_int_equal(eddy_deadlines_pop(&deadlines), least);
        assert_true(eddy_deadlines_are_whole(&deadlines));
        for (due[least] = INT64_MAX; oldest < end && due[oldest] == INT64_MAX;)
            oldest++;
    }
    eddy_deadlines_push(&deadlines, INT64_MAX - 1, 0);
    deadlines.queue_head = 2 * deadlines.queue.length;
    assert_false(eddy_deadlines_are_whole(&deadlines));
    eddy_buffer_free(&deadlines.heap);
    eddy_buffer_free(&deadlines.queue);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_deque_keeps_its_rows_and_their_text_in_bounded_memory),
        cmocka_unit_test(a_keymap_finds_what_was_added_and_not_removed_across_snapshots),
        cmocka_unit_test(integer_keys_match_by_value_whatever_their_width),
        cmocka_unit_test(keys_are_equal_only_if_every_cell_is_and_many_can_be_removed_at_once),
        cmocka_unit_test(keys_keep_their_numbers_as_the_index_outgrows_the_cache),
        cmocka_unit_test(deadlines_come_out_by_time_and_then_by_arrival),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
