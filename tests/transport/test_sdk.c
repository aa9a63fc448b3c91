/* The SDK's calls, in one process. */
#include "tests/transport/rig.h"

#include <poll.h>
#include <stdlib.h>

TEST(rows_arrive_in_order_through_many_laps)
{
    for (int64_t exclusive = 0, first = 0; exclusive < 2; exclusive++) {
        eddy_pub *pub = publisher(.capacity = 64, .exclusive = exclusive);
        eddy_sub *sub = subscriber();
        for (int64_t count = 1; count <= 64; first += count++) {
            assert_int_equal(publish_ticks(pub, first, first + count, 0), first + count);
            expect_ticks(sub, first, first + count);
            expect_nothing(sub);
        }
        eddy_sub_close(sub);
        eddy_pub_close(pub);
    }
}

TEST(a_subscriber_starts_where_it_asks)
{
    eddy_pub *pub = publisher(.capacity = 64);
    publish_ticks(pub, 0, 64, 0);
    eddy_sub *oldest = subscriber(.from = EDDY_OLDEST), *at = subscriber(.from = EDDY_AT(10)), *fresh = subscriber();
    expect_ticks(oldest, 0, 64);
    expect_ticks(at, 10, 64);
    expect_nothing(fresh);
    eddy_sub_close(oldest);
    eddy_sub_close(at);
    publish_ticks(pub, 64, 100, 0);
    expect_ticks(fresh, 64, 100);
    assert_failure(!eddy_sub_open("ticks", &(eddy_sub_options){.from = EDDY_AT(3)}), ERANGE, "oldest row left is 40");
    assert_failure(!eddy_sub_open("ticks", &(eddy_sub_options){.from = EDDY_AT(101)}), ERANGE, "next row will be 100");
    eddy_sub_close(fresh);
    eddy_pub_close(pub);
}

TEST(a_full_ring_names_its_slow_subscriber)
{
    eddy_pub *pub = publisher(.capacity = 128, .exclusive = true);
    eddy_sub *sub = subscriber(.name = "dawdler");
    assert_failure(publish_ticks(pub, 0, 1000, 0) == 128, EAGAIN, "'dawdler'");
    assert_failure(!eddy_claim(pub, 2 * MS), EAGAIN, "'dawdler'");
    const struct eddy_client_status *client = status_of("ticks")->subscribers;
    assert_true(client->holding_back && client->lag == 128);
    expect_ticks(sub, 0, 11); /* the last of these is still in use */
    assert_int_equal(publish_ticks(pub, 128, 1000, 0), 138);
    eddy_sub_close(sub);
    assert_int_equal(publish_ticks(pub, 138, 1000, 0), 1000);
    eddy_pub_close(pub);
}

TEST(a_claim_keeps_its_room_from_other_publishers)
{
    eddy_pub *first = publisher(.capacity = 16), *second = publisher();
    eddy_sub *sub = subscriber();
    tick *row = eddy_claim(first, 0);
    assert_int_equal(publish_ticks(second, 0, 100, 0), 15);
    *row = tick_for(15);
    assert_int_equal(eddy_commit(first), 0);
    assert_null(eddy_claim(first, 0));
    expect_ticks(sub, 0, 16);
    eddy_sub_close(sub);
    eddy_pub_close(first);
    eddy_pub_close(second);
}

TEST(a_commit_that_finds_no_heap_keeps_its_row)
{
    static char text[40000];
    eddy_pub *pub = open_publisher((eddy_pub_options){.columns = note_columns, .create = true, .heap_bytes = 1 << 16});
    eddy_sub *sub = open_subscriber((eddy_sub_options){0});
    for (int number = 0; number < 2; number++) {
        *(note *)eddy_claim(pub, 0) = (note){.number = number, .text = {memset(text, 'a' + number, 40000), 40000}};
        assert_int_equal(eddy_commit(pub), -number);
    }
    assert_int_equal(errno, EAGAIN);
    memset(text, 'x', sizeof text);
    assert_null(eddy_claim(pub, 0));
    assert_non_null(eddy_next(sub, 0));
    expect_nothing(sub);
    eddy_pub_close(pub);
    const note *row = eddy_next(sub, 0);
    assert_true(row->number == 1 && ((const char *)row->text.data)[39999] == 'b');
    expect_nothing(sub);
    eddy_sub_close(sub);
}

TEST(a_lossy_subscriber_is_told_exactly_what_it_missed)
{
    eddy_pub *pub = publisher(.capacity = 64);
    eddy_sub *sub = subscriber(.lossy = true);
    publish_ticks(pub, 0, 5, 0);
    expect_ticks(sub, 0, 5);
    assert_int_equal(eddy_missed(sub, NULL), 0);
    assert_int_equal(publish_ticks(pub, 5, 1000, 0), 1000);
    int64_t number = ((const tick *)eddy_next(sub, 0))->number;
    uint64_t first;
    assert_int_equal(eddy_missed(sub, &first), number - 5);
    assert_int_equal(first, 5);
    assert_int_equal(status_of("ticks")->subscribers->lost, number - 5);
    expect_ticks(sub, number + 1, 1000);
    assert_int_equal(eddy_missed(sub, NULL), 0);
    eddy_sub_close(sub);
    eddy_pub_close(pub);
}

TEST(a_struct_that_differs_is_refused_by_column)
{
    typedef struct {
        int64_t number;
        eddy_symbol sym;
        float price;
    } other;
    static const eddy_column wrong_type[] = {EDDY_COLUMN(other, number, EDDY_LONG),
                                             EDDY_COLUMN(other, sym, EDDY_SYMBOL),
                                             EDDY_COLUMN(other, price, EDDY_FLOAT),
                                             {0}},
                             wrong_size[] = {EDDY_COLUMN(tick, number, EDDY_INT), {0}},
                             skipping[] = {EDDY_COLUMN(tick, number, EDDY_LONG),
                                           EDDY_COLUMN(tick, price, EDDY_DOUBLE),
                                           {0}},
                             prefix[] = {EDDY_COLUMN(other, number, EDDY_LONG), {0}};
    assert_failure(!eddy_pub_open("ticks", &(eddy_pub_options){.columns = prefix, .create = true}), EINVAL, "'number'");
    eddy_pub *pub = publisher();
    assert_failure(!eddy_sub_open("ticks", &(eddy_sub_options){.columns = wrong_type}), EINVAL, "'price' is DOUBLE");
    assert_failure(!eddy_pub_open("ticks", &(eddy_pub_options){.columns = wrong_size}), EINVAL, "'number' is INT");
    assert_failure(!eddy_sub_open("ticks", &(eddy_sub_options){.columns = skipping}), EINVAL, "'price' belongs at");
    assert_failure(!eddy_pub_open("ticks", &(eddy_pub_options){.columns = prefix}), EINVAL, "'sym' is missing");
    eddy_sub *sub = open_subscriber((eddy_sub_options){.columns = prefix});
    publish_ticks(pub, 7, 8, 0);
    assert_int_equal(((const other *)eddy_next(sub, 0))->number, 7);
    assert_string_equal(eddy_sub_columns(sub)[2].name, "price");
    assert_int_equal(eddy_pub_columns(pub)[2].offset, offsetof(tick, price));
    assert_null(eddy_sub_columns(sub)[4].name);
    eddy_sub_close(sub);
    eddy_pub_close(pub);
}

TEST(wrong_calls_get_a_message)
{
    eddy_pub *pub = publisher(.exclusive = true, .name = "feed");
    assert_failure(!eddy_sub_open("tikcs", NULL), ENOENT, "did you mean 'ticks'");
    assert_failure(!eddy_pub_open("../ticks", NULL), EINVAL, "cannot name a table");
    assert_failure(!eddy_pub_open(NULL, NULL), EINVAL, "cannot name a table");
    assert_failure(!eddy_pub_open("new", &(eddy_pub_options){.create = true}), EINVAL, "needs its columns");
    assert_failure(!eddy_pub_open("ticks", NULL), EBUSY, "exclusive publisher 'feed'");
    assert_failure(!eddy_sub_open("ticks", &(eddy_sub_options){.reserved[7] = 1}), ENOTSUP, "later release");
    assert_failure(!eddy_sub_open("ticks", &(eddy_sub_options){.from = -9}), EINVAL, "EDDY_AT");
    assert_failure(!eddy_sub_open("ticks", &(eddy_sub_options){.durable = true}), EINVAL, "needs a name");
    assert_failure(eddy_commit(pub) < 0, EINVAL, "eddy_claim");
    assert_failure(eddy_sync(pub, 0) < 0, EINVAL, "not persistent");
    eddy_pub_close(pub);
    pub = publisher(.name = "sharer");
    assert_failure(!eddy_pub_open("ticks", &(eddy_pub_options){.exclusive = true}), EBUSY, "'sharer'");
    eddy_pub_close(pub);
}

TEST(an_aborted_claim_is_never_seen)
{
    for (int exclusive = 0; exclusive < 2; exclusive++) {
        eddy_pub *pub = publisher(.exclusive = exclusive);
        eddy_sub *sub = subscriber();
        *(tick *)eddy_claim(pub, 0) = tick_for(-1);
        eddy_abort(pub);
        assert_int_equal(eddy_commit(pub), -1);
        publish_ticks(pub, exclusive, exclusive + 1, 0);
        assert_int_equal(eddy_commit(pub), -1);
        *(tick *)eddy_claim(pub, 0) = tick_for(-1);
        eddy_pub_close(pub);
        expect_ticks(sub, exclusive, exclusive + 1);
        expect_nothing(sub);
        eddy_sub_close(sub);
    }
}

TEST(a_batch_goes_whole_or_not_at_all_unless_it_outgrows_the_ring)
{
    tick rows[200];
    for (int i = 0; i < 200; i++)
        rows[i] = tick_for(i);
    eddy_pub *pub = publisher(.capacity = 64);
    eddy_sub *sub = subscriber();
    assert_int_equal(eddy_publish(pub, rows, 40, 0), 40);
    assert_failure(eddy_publish(pub, rows + 40, 40, 0) == 0, EAGAIN, "is full");
    expect_ticks(sub, 0, 39);
    assert_false(eddy_ends_batch(sub));
    expect_ticks(sub, 39, 40);
    assert_true(eddy_ends_batch(sub));
    expect_nothing(sub);
    assert_int_equal(eddy_publish(pub, rows + 40, 160, 0), 64);
    eddy_batch batch;
    for (uint64_t offset = 40; offset < 104; offset += batch.count) {
        assert_int_equal(eddy_next_batch(sub, &batch, 10, 0), 0);
        assert_true(batch.offset == offset && batch.count <= 10);
        for (size_t i = 0; i < batch.count; i++)
            assert_int_equal(((const tick *)EDDY_ROW(batch, i))->number, offset + i);
    }
    assert_failure(eddy_next_batch(sub, &batch, 10, 0) < 0, EAGAIN, "no row");
    eddy_sub_close(sub);
    eddy_pub_close(pub);
}

TEST(cells_of_any_length_pass_through_the_heap)
{
    eddy_pub *pub = open_publisher((eddy_pub_options){.columns = note_columns, .create = true, .heap_bytes = 1});
    eddy_sub *sub = open_subscriber((eddy_sub_options){0});
    for (int64_t sent = 0, seen = 0; sent < 3000; expect_nothing(sub)) {
        for (note *row; (row = eddy_claim(pub, 0)); eddy_commit(pub))
            *row = note_for(sent++, 900);
        assert_true(sent - seen > 100);
        for (; seen < sent; seen++)
            assert_true(is_note(eddy_next(sub, 0), seen, 900));
    }
    *(note *)eddy_claim(pub, 0) = (note){.prices = {"", SIZE_MAX / 8 + 2}};
    assert_failure(eddy_commit(pub) < 0, EMSGSIZE, "heap of 65536 bytes");
    expect_nothing(sub);
    eddy_sub_close(sub);
    eddy_pub_close(pub);
}

TEST(wide_decimals_are_aligned_for_their_struct)
{
    typedef struct {
        int8_t flag;
        __int128 amount;
        double bids[3];
    } order;
    static const eddy_column columns[] = {EDDY_COLUMN(order, flag, EDDY_BOOL),
                                          EDDY_COLUMN(order, amount, EDDY_SCALED(EDDY_DECIMAL128, 4)),
                                          EDDY_COLUMN(order, bids, EDDY_INLINE_ARRAY(EDDY_DOUBLE, 3)),
                                          {0}};
    eddy_pub *pub = open_publisher((eddy_pub_options){.columns = columns, .create = true, .exclusive = true});
    eddy_sub *sub = open_subscriber((eddy_sub_options){.columns = columns, .lossy = true});
    order *claimed = eddy_claim(pub, 0);
    *claimed = (order){1, (__int128)5 << 80, {1, 2, 3}};
    eddy_commit(pub);
    const order *row = eddy_next(sub, 0);
    assert_int_equal(((uintptr_t)claimed | (uintptr_t)row) % 16, 0);
    assert_true(row->amount == (__int128)5 << 80 && row->bids[2] == 3);
    eddy_sub_close(sub);
    eddy_pub_close(pub);
}

static void publish_symbols(eddy_pub *pub, int64_t first, const char *letters)
{
    for (; *letters; letters++) {
        tick row = tick_for(first++);
        row.sym = eddy_intern(pub, (char[]){*letters, '\0'});
        assert_int_equal(eddy_publish(pub, &row, 1, 0), 1);
    }
}

/* Such as "A0 B3". */
static void expect_symbols(eddy_sub *sub, const char *wanted)
{
    char seen[256] = "";
    for (const tick *row; (row = eddy_next(sub, 0));) {
        assert_int_equal(eddy_offset(sub), row->number);
        sprintf(strchr(seen, '\0'), "%s%s%d", seen[0] ? " " : "", eddy_symbol_text(sub, row->sym), (int)row->number);
    }
    assert_string_equal(seen, wanted);
}

static bool is_even(const void *row, void *calls)
{
    ++*(int *)calls;
    return ((const tick *)row)->number % 2 == 0;
}

TEST(filters_pass_only_their_rows_and_hold_no_others)
{
    int calls = 0;
    eddy_pub *pub = publisher(.capacity = 8);
    eddy_sub *some = subscriber(.only = (const char *[]){"C", "A", NULL});
    eddy_sub *even = subscriber(.filter = is_even, .context = &calls);
    publish_symbols(pub, 0, "ABCCBBBB");
    expect_symbols(some, "A0 C2 C3");
    expect_symbols(even, "A0 C2 B4 B6");
    publish_symbols(pub, 8, "BBBBBBBA");
    expect_symbols(some, "A15");
    eddy_batch batch;
    assert_true(eddy_next_batch(even, &batch, 5, 0) == 0 && batch.count == 1 && batch.offset == 8);
    expect_symbols(even, "B10 B12 B14");
    assert_int_equal(calls, 16);
    assert_int_equal(eddy_symbol_id(some, "B"), eddy_intern(pub, "B"));
    assert_string_equal(eddy_symbol_text(some, 12345), "");
    eddy_sub_options wrong = {.key = "price", .only = (const char *[]){NULL}};
    assert_failure(!eddy_sub_open("ticks", &wrong), EINVAL, "'price' is DOUBLE");
    eddy_sub_close(some);
    eddy_sub_close(even);
    eddy_pub_close(pub);
}

TEST(latest_per_key_gives_each_last_row_and_then_every_row)
{
    eddy_pub *pub = publisher();
    publish_symbols(pub, 0, "ABCABA");
    eddy_sub *sub = subscriber(.from = EDDY_LATEST_PER_KEY);
    publish_symbols(pub, 6, "CC");
    expect_symbols(sub, "C2 B4 A5 C6 C7");
    publish_symbols(pub, 8, "D");
    expect_symbols(sub, "D8");
    eddy_sub_close(sub);
    eddy_sub_close(subscriber(.from = EDDY_LATEST_PER_KEY));
    eddy_pub_close(pub);
}

TEST(a_durable_subscriber_resumes_until_it_is_forgotten)
{
    eddy_pub *pub = publisher();
    publish_ticks(pub, 0, 20, 0);
    eddy_sub_options options = {.name = "risk", .durable = true, .from = EDDY_OLDEST};
    eddy_sub *sub = open_subscriber(options);
    expect_ticks(sub, 0, 7);
    assert_failure(!eddy_sub_open("ticks", &options), EBUSY, "'risk'");
    eddy_sub_close(sub);
    assert_int_equal(status_of("ticks")->subscribers->state, EDDY_CLIENT_SAVED);
    expect_ticks(sub = open_subscriber(options), 7, 10);
    eddy_sub_abandon(sub);
    expect_ticks(sub = open_subscriber(options), 9, 20);
    eddy_sub_close(sub);
    assert_int_equal(eddy_forget("ticks", "risk", NULL), 0);
    expect_ticks(sub = open_subscriber(options), 0, 20);
    eddy_sub_close(sub);
    eddy_pub_close(pub);
}

TEST(waiting_on_several_tables_gives_each_its_turn)
{
    eddy_pub *pubs[] = {publisher(),
                        eddy_pub_open("more", &(eddy_pub_options){.columns = tick_columns, .create = true})};
    eddy_sub *subs[] = {subscriber(), eddy_sub_open("more", NULL)};
    assert_failure(eddy_wait(subs, 2, MS) < 0, EAGAIN, "no row");
    publish_ticks(pubs[0], 0, 3, 0);
    publish_ticks(pubs[1], 0, 3, 0);
    for (int i = 0; i < 6; i++) {
        assert_int_equal(eddy_wait(subs, 2, 0), i % 2);
        expect_ticks(subs[i % 2], i / 2, i / 2 + 1);
    }
    if (spawn() == 0) {
        nap(20 * MS);
        publish_ticks(eddy_pub_open("more", NULL), 3, 4, 0);
        _Exit(0);
    }
    assert_int_equal(eddy_wait(subs, 2, PATIENCE), 1);
    for (int i = 0; i < 2; i++) {
        eddy_sub_close(subs[i]);
        eddy_pub_close(pubs[i]);
    }
}

TEST(the_descriptor_is_readable_when_there_are_rows)
{
    eddy_pub *pub = publisher();
    eddy_sub *sub = subscriber();
    struct pollfd readable = {eddy_sub_fd(sub), POLLIN, 0};
    expect_nothing(sub);
    assert_int_equal(poll(&readable, 1, 5), 0);
    for (int i = 0; i < 200; i++) {
        expect_nothing(sub);
        publish_ticks(pub, i, i + 1, 0);
        assert_int_equal(poll(&readable, 1, PATIENCE / MS), 1);
        expect_ticks(sub, i, i + 1);
    }
    eddy_sub_close(sub);
    eddy_pub_close(pub);
}

TEST(the_end_of_a_stream_comes_after_its_rows)
{
    eddy_pub *pub = publisher();
    eddy_sub *sub = subscriber();
    publish_ticks(pub, 0, 3, 0);
    assert_int_equal(eddy_end(pub), 0);
    assert_int_equal(eddy_publishers(sub), 1);
    eddy_pub_close(pub);
    assert_int_equal(eddy_publishers(sub), 0);
    expect_ticks(sub, 0, 3);
    assert_failure(!eddy_next(sub, EDDY_FOREVER), ENODATA, "has ended");
    pub = publisher();
    expect_nothing(sub);
    eddy_sub_close(sub);
    eddy_pub_close(pub);
}

TEST(a_publisher_may_leave_out_the_column_that_the_table_stamps)
{
    typedef struct {
        int64_t number;
    } bare;
    static const eddy_column columns[] = {{.name = "number", .type = EDDY_LONG},
                                          {.name = "at", .type = EDDY_TIMESTAMP},
                                          {0}},
                             bare_columns[] = {EDDY_COLUMN(bare, number, EDDY_LONG), {0}};
    eddy_sub *sub = open_subscriber((eddy_sub_options){.columns = columns, .create = true});
    configure_ticks((struct eddy_ring_settings){.stamped = true});
    eddy_pub *pub = open_publisher((eddy_pub_options){.columns = bare_columns, .exclusive = true});
    int64_t before = eddy_local_ns() / MS;
    *(bare *)eddy_claim(pub, 0) = (bare){0};
    eddy_commit(pub);
    assert_int_equal(eddy_publish(pub, (bare[]){{1}, {2}}, 2, 0), 2);
    for (int i = 0; i < 3; i++) {
        const int64_t *row = eddy_next(sub, 0);
        assert_int_equal(row[0], i);
        assert_in_range(row[1], before, eddy_local_ns() / MS);
    }
    eddy_sub_close(sub);
    eddy_pub_close(pub);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        RIGGED(rows_arrive_in_order_through_many_laps),
        RIGGED(a_subscriber_starts_where_it_asks),
        RIGGED(a_full_ring_names_its_slow_subscriber),
        RIGGED(a_claim_keeps_its_room_from_other_publishers),
        RIGGED(a_commit_that_finds_no_heap_keeps_its_row),
        RIGGED(a_lossy_subscriber_is_told_exactly_what_it_missed),
        RIGGED(a_struct_that_differs_is_refused_by_column),
        RIGGED(wrong_calls_get_a_message),
        RIGGED(an_aborted_claim_is_never_seen),
        RIGGED(a_batch_goes_whole_or_not_at_all_unless_it_outgrows_the_ring),
        RIGGED(cells_of_any_length_pass_through_the_heap),
        RIGGED(wide_decimals_are_aligned_for_their_struct),
        RIGGED(filters_pass_only_their_rows_and_hold_no_others),
        RIGGED(latest_per_key_gives_each_last_row_and_then_every_row),
        RIGGED(a_durable_subscriber_resumes_until_it_is_forgotten),
        RIGGED(waiting_on_several_tables_gives_each_its_turn),
        RIGGED(the_descriptor_is_readable_when_there_are_rows),
        RIGGED(the_end_of_a_stream_comes_after_its_rows),
        RIGGED(a_publisher_may_leave_out_the_column_that_the_table_stamps),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
