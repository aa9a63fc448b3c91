/* The table under the SDK: sinks, keys, purging, kinds and the passage between log and ring. */
#include "tests/transport/rig.h"

#include "ringbuf/keeper.h"
#include "ringbuf/layout.h"

#include <pthread.h>
#include <stdlib.h>
#include <sys/param.h>

static struct eddy_ring *make_table(const eddy_column *columns, uint64_t capacity, struct eddy_ring_settings settings)
{
    struct eddy_schema schema = {0};
    for (; columns->name; columns++)
        eddy_schema_add(&schema, columns->name, columns->type, &err);
    struct eddy_ring_definition definition = {&schema, settings, capacity, .heap_bytes = 1};
    struct eddy_ring *ring = eddy_ring_create(space, "ticks", &definition, NULL, &err);
    eddy_schema_free(&schema);
    if (!ring)
        fail_msg("%s", err.message);
    return ring;
}

#define table_of(columns, capacity, ...) make_table(columns, capacity, (struct eddy_ring_settings){__VA_ARGS__})
#define writer_on(ring, ...) eddy_ring_writer_open(ring, &(struct eddy_ring_writer_options){__VA_ARGS__}, &err)
#define reader_on(ring, ...) eddy_ring_reader_open(ring, &(struct eddy_ring_reader_options){__VA_ARGS__}, &err)

/* Checks rows and batch ends against what the writer means to send. */
struct auditor {
    struct eddy_ring_reader *reader;
    bool notes;
    int64_t seen;
    char *ends; /* by number: 1 at the end of a batch that fits, 2 inside one, and 0 where pieces may end */
};

static int audit(void *context, struct eddy_error *failure)
{
    struct auditor *auditor = context;
    struct eddy_delivery delivery;
    int status = eddy_ring_read(auditor->reader, 50, &delivery, failure);
    for (size_t i = 0; status > 0 && i < delivery.rows.count; i++, auditor->seen++) {
        const void *row = eddy_row_at(&delivery.rows, i);
        assert_int_equal(delivery.offset + i, auditor->seen);
        assert_true(auditor->notes ? is_note(row, auditor->seen, 200)
                                   : is_whole(row) && ((const tick *)row)->number == auditor->seen);
        if (auditor->ends[auditor->seen])
            assert_int_equal(eddy_row_ends_batch(row), auditor->ends[auditor->seen] == 1);
    }
    return status;
}

static void fill_batch(struct eddy_sink *sink, bool notes, int64_t number, int64_t end, uint64_t *seed)
{
    while (number < end) {
        struct eddy_rows room;
        assert_int_equal(sink->claim(sink, notes ? 1 : end - number, &room, &err), 0);
        size_t count = draw(seed, room.count + 1);
        for (size_t i = 0; i < count; i++) {
            if (notes)
                *(note *)eddy_row_at(&room, i) = note_for(number++, 200);
            else
                *(tick *)eddy_row_at(&room, i) = tick_for(number++);
        }
        assert_int_equal(sink->commit(sink, count, &err), 0);
    }
}

static void pass_random_batches(bool notes, bool exclusive, uint32_t kind)
{
    enum { ROWS = 12000, CAPACITY = 128 };
    struct eddy_ring *ring = table_of(notes ? note_columns : tick_columns, CAPACITY, .kind = kind);
    struct auditor auditor = {reader_on(ring, .from = 0), notes, 0, calloc(ROWS + 3 * CAPACITY, 1)};
    struct eddy_ring_writer *writer = writer_on(ring, .exclusive = exclusive, .timeout = PATIENCE,
                                                .while_waiting = kind ? NULL : audit, .context = &auditor);
    struct eddy_sink *sink = eddy_ring_writer_sink(writer);
    int64_t sent = 0;
    for (uint64_t seed = 1; sent < ROWS;) {
        int64_t count = 1 + (int64_t)draw(&seed, draw(&seed, 4) ? 8 : 2 * CAPACITY);
        if (count <= CAPACITY && draw(&seed, 8) == 0) {
            fill_batch(sink, notes, -count, 0, &seed);
            eddy_ring_writer_abort(writer);
            continue;
        }
        memset(auditor.ends + sent, count <= CAPACITY ? 2 : 0, count);
        auditor.ends[sent + count - 1] = 1;
        fill_batch(sink, notes, sent, sent + count, &seed);
        if (count <= CAPACITY)
            assert_int_equal(eddy_ring_head(ring), sent);
        assert_int_equal(sink->end_batch(sink, &err), 0);
        assert_int_equal(eddy_ring_head(ring), sent += count);
        for (uint64_t reads = draw(&seed, 20) ? draw(&seed, 2) : 40; reads > 0; reads--)
            assert_in_range(audit(&auditor, &err), 0, 1);
    }
    while (audit(&auditor, &err) > 0)
        continue;
    assert_int_equal(auditor.seen, sent);
    free(auditor.ends);
    eddy_sink_close(sink);
    eddy_ring_reader_close(auditor.reader);
    eddy_ring_close(ring);
    assert_int_equal(eddy_drop("ticks", NULL), 0);
}

TEST(a_sink_keeps_random_batches_whole_and_in_order)
{
    for (int i = 0; i < 4; i++)
        pass_random_batches(i & 1, i & 2, EDDY_RING_ONLY);
}

TEST(so_it_does_for_a_reader_that_passes_between_log_and_ring)
{
    start_persister();
    pass_random_batches(false, true, EDDY_RING_SHARED);
    pass_random_batches(true, false, EDDY_RING_SHARED);
}

TEST(a_reader_by_batch_stops_at_each_end)
{
    struct eddy_ring *ring = table_of(tick_columns, 64);
    struct eddy_ring_writer *writer = writer_on(ring, .producer = 77);
    struct eddy_ring_reader *reader = reader_on(ring, .by_batch = true, .name = "engine");
    tick rows[3] = {0};
    for (size_t count = 1; count <= 3; count++)
        eddy_ring_writer_append(writer, &(struct eddy_rows){(char *)rows, sizeof *rows, count}, &err);
    struct eddy_delivery delivery;
    for (size_t count = 1; count <= 3; count++) {
        assert_int_equal(eddy_ring_read(reader, 100, &delivery, &err), 1);
        assert_int_equal(delivery.rows.count, count);
        assert_int_equal(eddy_row_producer(delivery.rows.first), 77);
    }
    assert_int_equal(status_of("ticks")->subscribers[0].position, 3);
    eddy_ring_release(reader);
    assert_int_equal(status_of("ticks")->subscribers[0].position, 6);
    assert_int_equal(eddy_ring_produced(ring, 77), 6);
    eddy_ring_forget_producer(ring, 77);
    assert_int_equal(eddy_ring_produced(ring, 77), 0);
    assert_int_equal(eddy_ring_drop(space, "ticks", EDDY_DROP_UNSUBSCRIBED, &err), -EBUSY);
    assert_contains(err.message, "'engine'");
    eddy_ring_reader_close(reader);
    eddy_ring_writer_close(writer);
    eddy_ring_close(ring);
}

static int cancel(void *context, struct eddy_error *failure)
{
    (void)context;
    return eddy_fail(failure, ECANCELED, "cancelled");
}

static void *raise_soon(void *interrupt)
{
    nap(5 * MS);
    eddy_interrupt_raise(interrupt);
    return NULL;
}

TEST(waits_can_be_ended)
{
    struct eddy_ring *ring = table_of(tick_columns, 2);
    struct eddy_ring_reader *reader = reader_on(ring, .from = EDDY_FROM_NEW);
    eddy_interrupt interrupt = 0;
    pthread_t thread;
    pthread_create(&thread, NULL, raise_soon, (void *)&interrupt);
    assert_int_equal(eddy_ring_wait(&reader, 1, EDDY_WAIT_SLEEP, EDDY_NEVER, &interrupt), -EINTR);
    pthread_join(thread, NULL);
    struct eddy_ring_writer *writer = writer_on(ring, .timeout = EDDY_NEVER, .while_waiting = cancel);
    struct eddy_rows rows = {(char *)(tick[3]){{0}}, sizeof(tick), 3};
    assert_int_equal(eddy_ring_writer_append(writer, &rows, &err), -ECANCELED);
    assert_int_equal(rows.count, 1);
    eddy_ring_writer_close(writer);
    eddy_ring_reader_close(reader);
    eddy_ring_close(ring);
}

typedef struct {
    eddy_span name;
    int32_t part, time;
    int64_t number;
} quote;
static const eddy_column quote_columns[] = {EDDY_COLUMN(quote, name, EDDY_STRING),
                                            EDDY_COLUMN(quote, part, EDDY_INT),
                                            EDDY_COLUMN(quote, time, EDDY_SECOND),
                                            EDDY_COLUMN(quote, number, EDDY_LONG),
                                            {0}};
enum { NAMES = 4, PARTS = 1500 };

struct known_key {
    bool present;
    int32_t time;
    uint64_t offset;
};

/* The rule of the manual, row against row. */
static bool model_takes(const quote *batch, size_t count, size_t i, const struct known_key *known, bool latest,
                        uint64_t horizon)
{
    for (size_t j = 0; j < count; j++)
        if (j != i && batch[j].name.length == batch[i].name.length && batch[j].part == batch[i].part &&
            (latest && batch[j].time != batch[i].time ? batch[j].time > batch[i].time : j < i))
            return false;
    return !known->present || (latest ? batch[i].time > known->time : known->offset < horizon);
}

static void compare_keys_with_model(bool latest)
{
    struct eddy_ring *ring = table_of(quote_columns, 256, .keys = {1, 2}, .latest = {latest ? 3 : 0});
    eddy_pub *pubs[] = {eddy_pub_open("ticks", NULL), eddy_pub_open("ticks", NULL)};
    eddy_sub *sub = eddy_sub_open("ticks", NULL);
    struct known_key(*known)[PARTS] = calloc(NAMES, sizeof *known);
    int64_t number = 0;
    for (uint64_t seed = 5; number < 40000; expect_nothing(sub)) {
        quote batch[20];
        size_t count = 1 + draw(&seed, 20), parts = draw(&seed, 2) ? 3 : PARTS;
        for (size_t i = 0; i < count; i++)
            batch[i] = (quote){{"abc", draw(&seed, NAMES)},
                               (int32_t)draw(&seed, parts),
                               draw(&seed, 50) ? (int32_t)(number / 40 + draw(&seed, 4)) : INT32_MIN,
                               number + (int64_t)i};
        number += (int64_t)count;
        uint64_t horizon = eddy_ring_horizon(ring);
        assert_int_equal(eddy_publish(pubs[draw(&seed, 2)], batch, count, 0), count);
        for (size_t i = 0; i < count; i++) {
            struct known_key *key = &known[batch[i].name.length][batch[i].part];
            if (!model_takes(batch, count, i, key, latest, horizon))
                continue;
            const quote *row = eddy_next(sub, 0);
            assert_true(row && row->number == batch[i].number);
            *key = (struct known_key){true, row->time, eddy_offset(sub)};
        }
    }
    assert_int_equal(status_of("ticks")->discarded, number - eddy_ring_head(ring));
    assert_in_range(status_of("ticks")->memory_bytes, 0, 2 << 20);
    free(known);
    eddy_sub_close(sub);
    eddy_pub_close(pubs[0]);
    eddy_pub_close(pubs[1]);
    eddy_ring_close(ring);
}

TEST(a_keyed_table_discards_keys_that_are_in_memory)
{
    compare_keys_with_model(false);
}

TEST(a_latest_keyed_table_takes_only_later_rows)
{
    compare_keys_with_model(true);
}

TEST(a_live_table_can_be_keyed_and_given_a_log)
{
    eddy_pub *pub = publisher(.capacity = 64, .exclusive = true);
    eddy_sub *sub = subscriber();
    assert_int_equal(publish_ticks(pub, 0, 100, 0), 64);
    configure_ticks((struct eddy_ring_settings){.kind = EDDY_RING_SHARED, .keys = {1}});
    expect_ticks(sub, 0, 1);
    assert_failure(!eddy_claim(pub, 0), EAGAIN, "no persister is running");
    start_persister();
    expect_ticks(sub, 1, 64);
    expect_nothing(sub); /* from here on it holds nobody back */
    assert_int_equal(publish_ticks(pub, 0, 3000, PATIENCE), 3000);
    assert_int_equal(publish_ticks(pub, 0, 3001, PATIENCE), 3001);
    expect_ticks(sub, 64, 3001);
    expect_nothing(sub);
    configure_ticks((struct eddy_ring_settings){0});
    assert_int_equal(status_of("ticks")->settings.kind, EDDY_RING_SHARED);
    assert_int_equal(status_of("ticks")->discarded, 3064);
    eddy_sub_close(sub);
    eddy_pub_close(pub);
}

TEST(a_persistent_table_comes_back_with_its_offsets_keys_and_cursors)
{
    eddy_ring_close(table_of(note_columns, 64, .kind = EDDY_RING_PERSISTENT, .keys = {1}));
    eddy_sub_options durable = {.name = "risk", .durable = true, .from = EDDY_OLDEST};
    for (int64_t boot = 0; boot < 3; boot++) {
        eddy_pub *pub = open_publisher((eddy_pub_options){.columns = note_columns, .create = true, .capacity = 64});
        start_persister();
        for (int64_t number = 0; number < 300 * (boot + 1); number++) {
            *(note *)eddy_claim(pub, PATIENCE) = note_for(number, 40000);
            assert_int_equal(eddy_commit(pub), 0);
        }
        assert_int_equal(eddy_sync(pub, PATIENCE), 0);
        assert_int_equal(status_of("ticks")->durable, 300 * (boot + 1));
        eddy_sub *sub = open_subscriber(durable);
        for (int64_t number = 290 * boot; number < 290 * (boot + 1); number++)
            assert_true(is_note(eddy_next(sub, 0), number, 40000));
        eddy_sub_close(sub);
        eddy_pub_close(pub);
        reboot();
    }
    eddy_pub_options other = {.columns = tick_columns, .create = true};
    assert_failure(!eddy_pub_open("ticks", &other), EINVAL, "persistent log with other columns");
    assert_int_equal(eddy_ring_drop(space, "ticks", EDDY_DROP_UNLOADED, &err), 0);
    assert_null(eddy_ring_restore(space, "ticks", &err));
}

TEST(a_synchronous_append_returns_once_it_is_written)
{
    start_persister();
    eddy_pub *pub = publisher(.exclusive = true);
    publish_ticks(pub, 0, 1, 0);
    configure_ticks((struct eddy_ring_settings){EDDY_RING_PERSISTENT, .synchronous = true, .flush_batches = true});
    for (int64_t number = 1; number < 5; number++) {
        publish_ticks(pub, number, number + 1, PATIENCE);
        assert_int_equal(status_of("ticks")->durable, number + 1);
    }
    eddy_pub_close(pub);
}

TEST(publishers_are_told_why_the_log_holds_them_back)
{
    struct eddy_ring *ring = table_of(tick_columns, 16, .kind = EDDY_RING_SHARED);
    struct eddy_keeper *keeper = eddy_keeper_open(ring, &err);
    assert_null(eddy_keeper_open(ring, &err));
    eddy_pub *pub = publisher();
    assert_failure(publish_ticks(pub, 0, 99, 0) == 16, EAGAIN, "the persister is behind");
    assert_int_equal(eddy_keeper_state(keeper).wanted_written, 16);
    eddy_fail(&err, ENOSPC, "the disk is full");
    eddy_keeper_set_error(keeper, &err);
    assert_failure(!eddy_claim(pub, 0), EAGAIN, "the disk is full");
    assert_true(status_of("ticks")->persister_holding_back);
    eddy_keeper_report(keeper, 0, 4, 0);
    assert_int_equal(publish_ticks(pub, 16, 99, 0), 20);
    eddy_pub_close(pub);
    eddy_keeper_close(keeper);
    eddy_ring_close(ring);
}

TEST(a_purge_by_time_keeps_the_retention_and_unsent_rows)
{
    struct eddy_ring *ring = table_of(tick_columns, 0, .purge_column = 1, .purge_interval = 10, .purge_retention = 3);
    eddy_pub *pub = publisher(.exclusive = true);
    publish_ticks(pub, 0, 10, 0);
    assert_int_equal(eddy_ring_horizon(ring), 0);
    publish_ticks(pub, 10, 17, 0);
    assert_int_equal(eddy_ring_horizon(ring), 7);
    eddy_sub *sub = subscriber(.from = EDDY_AT(9));
    publish_ticks(pub, 17, 40, 0);
    assert_int_equal(eddy_ring_horizon(ring), 9);
    expect_ticks(sub, 9, 40);
    eddy_sub_close(sub);
    eddy_pub_close(pub);
    eddy_ring_close(ring);
}

TEST(the_newest_cache_rows_always_stay)
{
    struct eddy_ring *ring = table_of(tick_columns, 2, .cache_rows = 1024);
    eddy_pub *pub = publisher();
    for (int64_t number = 0; number < 10000; number++) {
        publish_ticks(pub, number, number + 1, 0);
        assert_true(eddy_ring_head(ring) - eddy_ring_horizon(ring) >= (uint64_t)MIN(number + 1, 1024));
    }
    eddy_pub_close(pub);
    eddy_ring_close(ring);
}

TEST(a_hushed_writer_rings_only_when_it_must_wait_and_at_the_end)
{
    struct eddy_ring *ring = table_of(tick_columns, 8, 0);
    struct eddy_ring_reader *reader = reader_on(ring, 0);
    struct eddy_ring_writer *writer = writer_on(ring, 0);
    tick row = tick_for(0);
    eddy_ring_writer_hush(writer, true);
    struct eddy_armed armed = eddy_bell_arm(&ring->cursors->bell);
    while (eddy_ring_writer_append(writer, &(struct eddy_rows){(char *)&row, sizeof row, 1}, &err) == 0)
        assert_int_equal(*armed.word, armed.value);
    assert_int_equal(eddy_ring_head(ring), 8);
    assert_int_not_equal(*armed.word, armed.value);
    armed = eddy_bell_arm(&ring->cursors->bell);
    eddy_ring_writer_hush(writer, false);
    assert_int_not_equal(*armed.word, armed.value);
    armed = eddy_bell_arm(&ring->cursors->bell);
    eddy_ring_writer_hush(writer, false);
    assert_int_equal(*armed.word, armed.value);
    eddy_ring_writer_close(writer);
    eddy_ring_reader_close(reader);
    eddy_ring_close(ring);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        RIGGED(a_sink_keeps_random_batches_whole_and_in_order),
        RIGGED(so_it_does_for_a_reader_that_passes_between_log_and_ring),
        RIGGED(a_reader_by_batch_stops_at_each_end),
        RIGGED(waits_can_be_ended),
        RIGGED(a_keyed_table_discards_keys_that_are_in_memory),
        RIGGED(a_latest_keyed_table_takes_only_later_rows),
        RIGGED(a_live_table_can_be_keyed_and_given_a_log),
        RIGGED(a_persistent_table_comes_back_with_its_offsets_keys_and_cursors),
        RIGGED(a_synchronous_append_returns_once_it_is_written),
        RIGGED(publishers_are_told_why_the_log_holds_them_back),
        RIGGED(a_purge_by_time_keeps_the_retention_and_unsent_rows),
        RIGGED(the_newest_cache_rows_always_stay),
        RIGGED(a_hushed_writer_rings_only_when_it_must_wait_and_at_the_end),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
