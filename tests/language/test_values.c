/* Sorting, hashing and tables, against naive models. */
#include "base/symbols.h"
#include "script/eval/blocks.h"
#include "script/eval/cells.h"
#include "script/eval/sort.h"
#include "script/eval/table.h"
#include "tests/unit.h"

#include <malloc.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

static eddy_cell draw_cell(uint64_t *seed, eddy_type type, uint64_t range, char *text)
{
    struct eddy_error err;
    int64_t number = (int64_t)draw(seed, range) - (int64_t)(range / 2);
    if (draw(seed, 10) == 0)
        return eddy_cell_null(type);
    eddy_span span = {text, (size_t)sprintf(text, "%jd", (intmax_t)number)};
    eddy_symbol id = 0;
    if (type == EDDY_SYMBOL)
        eddy_symbol_intern(span, &id, &err);
    switch (eddy_type_lane(type)) {
    case EDDY_LANE_SPAN:
        return (eddy_cell){.s = span};
    case EDDY_LANE_FLOAT:
        return (eddy_cell){.f = number == 0 && draw(seed, 2) ? -0.0 : (double)number / 8};
    case EDDY_LANE_DECIMAL:
        return (eddy_cell){.d = number};
    default:
        return (eddy_cell){.i = type == EDDY_SYMBOL ? id : type == EDDY_CHAR ? number % 100 : number};
    }
}

static struct eddy_value *draw_vector(uint64_t *seed, eddy_type type, size_t count, uint64_t range)
{
    struct eddy_value *vector = eddy_vector_new(type, 0);
    char text[32];
    while (vector->count < count)
        eddy_vector_push(vector, draw_cell(seed, type, range, text));
    return vector;
}

TEST(a_sort_is_stable_and_agrees_with_comparison)
{
    static const eddy_type types[] = {EDDY_CHAR,   EDDY_INT,    EDDY_LONG,      EDDY_FLOAT,     EDDY_DOUBLE,
                                      EDDY_SYMBOL, EDDY_STRING, EDDY_DECIMAL64, EDDY_DECIMAL128};
    uint64_t seed = 1;
    for (int round = 0; round < 200; round++) {
        size_t count = draw(&seed, round % 10 ? 300 : 20000), step = 1 + draw(&seed, 3), picked = count / step;
        struct eddy_value *keys[2];
        bool descending[2];
        for (size_t k = 0; k < 2; k++) {
            keys[k] = draw_vector(&seed, types[draw(&seed, EDDY_COUNT(types))], count, 2u << draw(&seed, 30));
            descending[k] = draw(&seed, 2);
        }
        uint32_t *positions = eddy_alloc(picked, sizeof *positions);
        for (size_t i = 0; i < picked; i++)
            positions[i] = (uint32_t)(i * step);
        eddy_sort_positions(positions, picked, keys, descending, 2);
        for (size_t i = 1; i < picked; i++) {
            int order = 0;
            for (size_t k = 0; k < 2 && order == 0; k++)
                order = (descending[k] ? -1 : 1) * eddy_cell_compare(keys[k]->type,
                                                                     eddy_value_cell(keys[k], positions[i - 1]),
                                                                     eddy_value_cell(keys[k], positions[i]));
            assert_true(order < 0 || (order == 0 && positions[i - 1] < positions[i]));
            assert_int_equal(positions[i] % step, 0);
        }
        free(positions);
        eddy_unref(keys[0]);
        eddy_unref(keys[1]);
    }
}

/* Long common starts, zero bytes, and lengths on either side of each word. Arrays of CHAR are the same bytes. */
static struct eddy_value *draw_awkward_spans(uint64_t *seed, eddy_type type, size_t count)
{
    struct eddy_value *vector = eddy_vector_new(type, 0);
    size_t common = draw(seed, 4) ? draw(seed, 20) : 215 + draw(seed, 20);
    char bytes[256];
    while (vector->count < count) {
        size_t length = draw(seed, 20) ? common + draw(seed, 10) : 0;
        for (size_t i = 0; i < length; i++)
            bytes[i] = "\0\1\xff"[i < common ? 1 : draw(seed, 3)];
        eddy_vector_push(vector, (eddy_cell){.s = {bytes, length}});
    }
    return vector;
}

static int compare_rows(const void *a, const void *b, void *context)
{
    const struct eddy_sort *sort = context;
    for (size_t k = 0; k < sort->key_count; k++) {
        const struct eddy_value *key = sort->keys[k];
        int order = eddy_cell_compare(key->type, eddy_value_cell(key, *(const uint32_t *)a),
                                      eddy_value_cell(key, *(const uint32_t *)b));
        if (order != 0)
            return sort->descending[k] ? -order : order;
    }
    return 0;
}

static int compare_rows_stably(const void *a, const void *b, void *sort)
{
    int order = compare_rows(a, b, sort);
    return order ? order : *(const int32_t *)a - *(const int32_t *)b;
}

TEST(a_sort_gives_the_first_rows_and_the_starts_of_runs_that_qsort_does)
{
    static const eddy_type types[] = {EDDY_BLOB,   EDDY_ARRAY(EDDY_CHAR), EDDY_SHORT,
                                      EDDY_DOUBLE, EDDY_SYMBOL,           EDDY_DECIMAL128};
    uint64_t seed = 2;
    setenv("EDDY_THREADS", "3", 1);
    for (int round = 0; round < 150; round++) {
        size_t count = round == 0 ? 400000 : draw(&seed, 3000);
        struct eddy_value *keys[2];
        bool descending[2] = {draw(&seed, 2), draw(&seed, 2)};
        for (size_t k = 0; k < 2; k++) {
            eddy_type type = round == 0 ? types[3 - 3 * k] : types[draw(&seed, EDDY_COUNT(types))];
            keys[k] = eddy_type_is_span(type) ? draw_awkward_spans(&seed, type, count)
                                              : draw_vector(&seed, type, count, 2u << draw(&seed, 14));
        }
        EDDY_HELD struct eddy_value *got = eddy_first_integers(count), *expected = eddy_first_integers(count);
        struct eddy_sort sort = {keys, descending, 1 + (round % 3 < 2), round % 2 ? 1 + draw(&seed, 100) : 0,
                                 eddy_alloc(count, 1)};
        qsort_r(expected->cells, count, sizeof(uint32_t), compare_rows_stably, &sort);
        size_t left = eddy_sort_rows(got->cells, count, &sort),
               needed = sort.most && sort.most < count ? sort.most : count;
        assert_in_range(left, needed, count);
        const uint32_t *rows = expected->cells;
        for (size_t i = 0; i < needed; i++) {
            assert_int_equal(((uint32_t *)got->cells)[i], rows[i]);
            assert_int_equal(sort.starts[i], i == 0 || compare_rows(&rows[i - 1], &rows[i], &sort) != 0);
        }
        free(sort.starts);
        eddy_unref(keys[0]);
        eddy_unref(keys[1]);
    }
}

TEST(the_positions_of_flags_are_those_of_a_plain_loop)
{
    uint64_t seed = 3;
    for (int round = 0; round < 300; round++) {
        size_t count = draw(&seed, round % 30 ? 200 : 100000), share = draw(&seed, 11), found = 0;
        int8_t *flags = eddy_alloc(count, 1);
        for (size_t i = 0; i < count; i++)
            flags[i] = (int8_t)(draw(&seed, 10) < share ? 1 : draw(&seed, 2) ? 0 : INT8_MIN);
        EDDY_HELD struct eddy_value *positions = eddy_positions_where(flags, count, round % 2);
        for (size_t i = 0; i < count; i++)
            if ((flags[i] > 0) == round % 2)
                assert_int_equal(((uint32_t *)positions->cells)[found++], i);
        assert_int_equal(positions->count, found);
        free(flags);
    }
}

TEST(a_dictionary_agrees_with_a_list_of_its_entries)
{
    enum { KEYS = 200 };
    struct eddy_error err;
    EDDY_HELD struct eddy_value *dictionary = eddy_dictionary_new(EDDY_INT, EDDY_ANY);
    int64_t inserted_at[KEYS] = {0}, values[KEYS] = {0};
    uint64_t seed = 2;
    for (int64_t step = 1; step < 30000; step++) {
        size_t k = draw(&seed, KEYS);
        EDDY_HELD struct eddy_value *key = eddy_int_new(EDDY_INT, (int64_t)k), *value = eddy_int_new(EDDY_LONG, step);
        EDDY_HELD struct eddy_value *found = eddy_dictionary_get(dictionary, key, &err);
        assert_int_equal(eddy_value_cell(found, 0).i, inserted_at[k] ? values[k] : EDDY_NULL_INT);
        bool erases = draw(&seed, 2);
        assert_int_equal(erases ? eddy_dictionary_erase(dictionary, key, &err)
                                : eddy_dictionary_set(dictionary, key, value, &err),
                         0);
        inserted_at[k] = erases ? 0 : inserted_at[k] ? inserted_at[k] : step;
        values[k] = step;
        EDDY_HELD struct eddy_value *keys = step % 997 ? NULL : eddy_dictionary_keys(dictionary);
        for (size_t i = 1; keys && i < keys->count; i++)
            assert_in_range(inserted_at[eddy_value_cell(keys, i - 1).i], 1,
                            inserted_at[eddy_value_cell(keys, i).i] - 1);
    }
}

TEST(strings_become_the_symbols_of_their_text)
{
    struct eddy_error err;
    uint64_t seed = 3;
    EDDY_HELD struct eddy_value *strings = eddy_vector_new(EDDY_STRING, 0);
    for (int i = 0; i < 20000; i++) {
        char text[24] = "aaaaaaaaaaaaaaaaaaaaaaa";
        text[draw(&seed, 20)] = (char)('a' + draw(&seed, 26));
        eddy_vector_push(strings, (eddy_cell){.s = {text, draw(&seed, 20)}});
    }
    EDDY_HELD struct eddy_value *symbols = eddy_value_store_as(strings, EDDY_SYMBOL, &err);
    for (size_t i = 0; i < strings->count; i++)
        assert_string_equal(eddy_value_text(symbols, i).data, eddy_value_text(strings, i).data);
}

TEST(columns_pass_through_rows_unchanged)
{
    static const char *const names[] = {"a", "b", "c", "d", "e", "f"};
    static const eddy_type types[] = {EDDY_CHAR, EDDY_STRING, EDDY_DOUBLE, EDDY_SYMBOL, EDDY_DECIMAL128, EDDY_INT};
    struct eddy_error err;
    struct eddy_value *columns[EDDY_COUNT(types)];
    uint64_t seed = 4;
    for (size_t i = 0; i < EDDY_COUNT(types); i++)
        columns[i] = draw_vector(&seed, types[i], 3001, 1000);
    EDDY_HELD struct eddy_value *from = eddy_table_of(names, columns, EDDY_COUNT(types), &err);
    EDDY_HELD struct eddy_value *to = eddy_table_new(eddy_table_schema(from)), *before = eddy_table_read(to, &err);
    struct eddy_sink *sink = eddy_table_sink(to, &err);
    assert_int_equal(eddy_sink_finish(sink, eddy_rows_to_sink(from, sink, &err), &err), 0);
    eddy_sink_close(sink);
    assert_int_equal(eddy_table_rows(to), 3001);
    assert_int_equal(eddy_table_column(before, 0)->count, 0);
    for (size_t i = 0; i < EDDY_COUNT(types); i++) {
        for (size_t row = 0; row < 3001; row++)
            assert_int_equal(eddy_cell_compare(types[i], eddy_value_cell(columns[i], row),
                                               eddy_value_cell(eddy_table_column(to, i), row)),
                             0);
        eddy_unref(columns[i]);
    }
}

TEST(a_keyed_table_that_is_overwritten_stays_flat)
{
    struct eddy_error err;
    struct eddy_schema schema = {0};
    eddy_schema_add(&schema, "key", EDDY_INT, &err);
    eddy_schema_add(&schema, "text", EDDY_STRING, &err);
    EDDY_HELD struct eddy_value *table = eddy_keyed_table_new(&schema, (size_t[]){0}, 1), *row = eddy_tuple_new(2);
    eddy_schema_free(&schema);
    struct mallinfo2 before = mallinfo2();
    char text[128];
    for (int i = 0; i < 100000; i++) {
        snprintf(text, sizeof text, "%0100d", i);
        eddy_vector_resize(row, 0);
        eddy_tuple_push(row, eddy_int_new(EDDY_INT, i % 100));
        eddy_tuple_push(row, eddy_string_new(text));
        assert_int_equal(eddy_table_append(table, row, &err), 0);
    }
    struct mallinfo2 after = mallinfo2();
    assert_true(after.uordblks + after.hblkhd < before.uordblks + before.hblkhd + (1 << 20));
    assert_int_equal(eddy_table_rows(table), 100);
    assert_string_equal(eddy_value_text(eddy_table_column(table, 1), 99).data, text);
}

struct counter {
    struct eddy_object object;
    struct eddy_value *rows;
    int opened;
};

static struct eddy_sink *open_counted(struct eddy_object *object, struct eddy_error *err)
{
    ((struct counter *)object)->opened++;
    return eddy_table_sink(((struct counter *)object)->rows, err);
}

static void keep(struct eddy_object *object)
{
    (void)object;
}

TEST(appends_to_an_object_reuse_one_sink_until_its_generation_rises)
{
    static const struct eddy_class class = {.name = "counter", .open_sink = open_counted, .destroy = keep};
    struct eddy_error err;
    EDDY_HELD struct eddy_value *one = eddy_int_new(EDDY_INT, 1),
                                *rows = eddy_table_of((const char *[]){"a"}, &one, 1, &err);
    struct counter counter = {.object.class = &class, .rows = rows};
    EDDY_HELD struct eddy_value *object = eddy_object_new(&counter.object);
    for (int i = 0; i < 6; i++) {
        counter.object.generation += i == 4;
        assert_int_equal(eddy_table_append(object, one, &err), 0);
    }
    assert_int_equal(counter.opened, 2);
    assert_int_equal(eddy_table_rows(rows), 7);
}

static void take_script_locks(void)
{
    struct eddy_error err;
    eddy_symbol id;
    eddy_blocks_begin();
    eddy_blocks_end();
    eddy_process_symbols()->intern(eddy_process_symbols(), (eddy_span){"IBM", 3}, &id, &err);
}

static void *keep_taking_locks(void *stop)
{
    while (!atomic_load((atomic_bool *)stop))
        take_script_locks();
    return NULL;
}

/* As Python may, while another of its threads runs a script. */
TEST(a_forked_child_can_run_scripts)
{
    atomic_bool stop = false;
    pthread_t thread;
    pthread_create(&thread, NULL, keep_taking_locks, &stop);
    int status = 0;
    for (int i = 0; i < 30 && status == 0; i++) {
        pid_t child = fork();
        if (child == 0) {
            alarm(10);
            take_script_locks();
            _exit(0);
        }
        assert_int_equal(waitpid(child, &status, 0), child);
    }
    stop = true;
    pthread_join(thread, NULL);
    assert_int_equal(status, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_sort_is_stable_and_agrees_with_comparison),
        cmocka_unit_test(a_sort_gives_the_first_rows_and_the_starts_of_runs_that_qsort_does),
        cmocka_unit_test(the_positions_of_flags_are_those_of_a_plain_loop),
        cmocka_unit_test(a_dictionary_agrees_with_a_list_of_its_entries),
        cmocka_unit_test(strings_become_the_symbols_of_their_text),
        cmocka_unit_test(columns_pass_through_rows_unchanged),
        cmocka_unit_test(a_keyed_table_that_is_overwritten_stays_flat),
        cmocka_unit_test(appends_to_an_object_reuse_one_sink_until_its_generation_rises),
        cmocka_unit_test(a_forked_child_can_run_scripts),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
