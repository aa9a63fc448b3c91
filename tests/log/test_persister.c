#include "agent/persister/persister.h"
#include "ringbuf/reader.h"
#include "ringbuf/status.h"
#include "ringbuf/writer.h"
#include "tests/log/fixture.h"

#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <sys/param.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#define PATIENCE (60 * EDDY_NS_PER_SECOND)
#define AWAIT(condition) \
    for (int64_t deadline = eddy_deadline(PATIENCE); !(condition); usleep(1000)) \
    REQUIRE(eddy_monotonic_ns() < deadline)

enum { CAPACITY = 1024, SEGMENT_BYTES = 50000 };

static struct eddy_namespace *space;
static struct eddy_persister *persister;
static struct eddy_ring *ring;

static void open_space(void)
{
    char shared[PATH_MAX], data[PATH_MAX];
    snprintf(shared, sizeof shared, "%s/space", folder);
    snprintf(data, sizeof data, "%s/data", folder);
    REQUIRE(space = eddy_namespace_open(shared, data, &err));
}

static struct eddy_ring *make_table(const char *name, struct eddy_ring_settings settings)
{
    struct eddy_ring_definition definition = {.schema = &tick_schema, .settings = settings, .capacity = CAPACITY};
    struct eddy_ring *made = eddy_ring_create(space, name, &definition, NULL, &err);
    REQUIRE(made);
    return made;
}

static void start(struct eddy_ring_settings settings)
{
    open_space();
    REQUIRE(persister = eddy_persister_start(space, SEGMENT_BYTES, &err));
    ring = make_table("ticks", settings);
}

static void stop(void)
{
    REQUIRE(eddy_persister_stop(persister, &err) == 0);
    eddy_ring_close(ring);
    eddy_namespace_close(space);
}

static void reboot(void)
{
    char shared[PATH_MAX];
    snprintf(shared, sizeof shared, "%s/space", folder);
    eddy_folder_remove(shared);
    open_space();
    eddy_persister_restore(space);
    REQUIRE(persister = eddy_persister_start(space, SEGMENT_BYTES, &err));
    ring = eddy_ring_attach(space, "ticks", EDDY_WRITE, 0, &err);
}

/* Up to offset `end`, in batches of 10. */
static int publish_to(struct eddy_ring *table, uint64_t end, int64_t timeout, struct eddy_error *error)
{
    struct eddy_ring_writer *writer =
        eddy_ring_writer_open(table, &(struct eddy_ring_writer_options){.producer = 77, .timeout = timeout}, error);
    int status = writer ? 0 : -error->code;
    for (uint64_t offset; status >= 0 && (offset = eddy_ring_head(table)) < end;) {
        struct tick ticks[10];
        for (size_t i = 0; i < 10; i++)
            ticks[i] = tick_at(eddy_namespace_symbols(space), offset + i);
        status = eddy_ring_writer_append(writer, &(struct eddy_rows){(char *)ticks, sizeof *ticks, 10}, error);
    }
    eddy_ring_writer_close(writer);
    return status;
}

static void publish(uint64_t end)
{
    REQUIRE(publish_to(ring, end, PATIENCE, &err) == 0);
}

static void subscribe(uint64_t offset, uint64_t end, bool dawdle)
{
    struct eddy_ring_reader *reader =
        eddy_ring_reader_open(ring, &(struct eddy_ring_reader_options){.from = (int64_t)offset}, &err);
    REQUIRE(reader);
    for (uint64_t seed = 1; offset < end;) {
        struct eddy_delivery delivery;
        REQUIRE(eddy_ring_wait(&reader, 1, EDDY_WAIT_SLEEP, PATIENCE, NULL) == 0);
        int status = eddy_ring_read(reader, 1 + draw(&seed, 300), &delivery, &err);
        REQUIRE(status == 0 || (status == 1 && delivery.offset == offset));
        for (size_t i = 0; status > 0 && i < delivery.rows.count; i++, offset++) {
            const char *row = eddy_row_at(&delivery.rows, i);
            REQUIRE(is_tick_at(eddy_namespace_symbols(space), row, offset));
            REQUIRE(eddy_row_mark(row) == EDDY_LOG_MARK(77, offset % 10 == 9));
        }
        if (dawdle && draw(&seed, 100) == 0)
            AWAIT(eddy_ring_head(ring) >= MIN(offset + 3 * CAPACITY, end));
    }
    eddy_ring_reader_close(reader);
}

static struct eddy_ring_status status_now(void)
{
    struct eddy_ring_status status, copy;
    REQUIRE(eddy_ring_status(ring, &status, &err) == 0);
    copy = status;
    eddy_ring_status_free(&status);
    return copy;
}

static const struct eddy_ring_settings persistent = {.kind = EDDY_RING_PERSISTENT}, shared = {.kind = EDDY_RING_SHARED};

static void *publish_many(void *unused)
{
    struct eddy_error error;
    REQUIRE(publish_to(ring, 200000, PATIENCE, &error) == 0);
    return unused;
}

TEST(h20_a_late_subscriber_passes_between_log_and_ring_while_rows_come)
{
    start(shared);
    publish(20000);
    pthread_t publisher;
    pthread_create(&publisher, NULL, publish_many, NULL);
    subscribe(1234, 200000, true);
    pthread_join(publisher, NULL);
    stop();
}

TEST(a_shared_table_spills_only_when_the_ring_needs_it_and_its_log_goes_with_it)
{
    start(shared);
    publish(CAPACITY / 4);
    assert_ok(eddy_persister_stop(persister, &err));
    assert_int_equal(access(log_file("state"), F_OK), -1);
    persister = eddy_persister_start(space, 0, &err);
    publish(5000);
    assert_int_equal(access(log_file("state"), F_OK), 0);
    stop();
    reboot();
    assert_null(ring);
    assert_int_equal(access(log_path, F_OK), -1);
    stop();
}

TEST(asynchronous_rows_become_durable_unasked)
{
    start(persistent);
    for (uint64_t end = 10; end <= 20; end += 10) {
        publish(end);
        AWAIT(status_now().durable == end);
    }
    assert_ticks(0, 20);
    stop();
}

TEST(a_synchronous_append_returns_after_the_write_or_the_sync)
{
    start((struct eddy_ring_settings){.kind = EDDY_RING_PERSISTENT, .synchronous = true});
    for (uint64_t end = 10; end <= 200; end += 10) {
        publish(end);
        assert_ticks(0, end);
    }
    struct eddy_ring_settings flushing = {.kind = EDDY_RING_PERSISTENT, .synchronous = true, .flush_batches = true};
    assert_ok(eddy_ring_configure(ring, &flushing, &err));
    for (uint64_t end = 210; end <= 400; end += 10) {
        publish(end);
        assert_int_equal(status_now().durable, end);
    }
    stop();
}

TEST(after_a_reboot_tables_symbols_and_offsets_come_back)
{
    start(shared);
    publish(5000);
    struct eddy_ring_settings settings = {.kind = EDDY_RING_PERSISTENT, .pre_cache = 100, .retention_minutes = 9};
    assert_ok(eddy_ring_configure(ring, &settings, &err));
    publish(30000);
    stop();
    reboot();
    assert_non_null(ring);
    assert_int_equal(eddy_ring_head(ring), 30000);
    assert_true(eddy_ring_horizon(ring) <= 29900);
    assert_int_equal(eddy_ring_settings(ring).retention_minutes, 9);
    publish(40000);
    subscribe(0, 40000, false);
    stop();
    assert_ticks(0, 40000);
}

TEST(h27_a_reboot_cuts_a_torn_tail_and_a_damaged_table_stops_no_other)
{
    start((struct eddy_ring_settings){.kind = EDDY_RING_PERSISTENT, .synchronous = true});
    eddy_ring_close(make_table("broken", persistent));
    publish(100);
    stop();
    flip_bit(log_file("../broken/00000000000000000000.rows"), 300);
    assert_int_equal(truncate(segment_file(0, ".rows"), size_of(segment_file(0, ".rows")) - 1), 0);
    reboot();
    assert_int_equal(eddy_ring_head(ring), 90);
    publish(200);
    subscribe(0, 200, false);
    stop();
}

TEST(a_tail_torn_under_a_live_table_is_written_again_from_the_ring)
{
    start(persistent);
    publish(100);
    assert_ok(eddy_persister_stop(persister, &err));
    assert_int_equal(truncate(segment_file(0, ".rows"), size_of(segment_file(0, ".rows")) - 1), 0);
    persister = eddy_persister_start(space, 0, &err);
    publish(200);
    stop();
    assert_ticks(0, 200);
}

TEST(h21_old_files_go_and_a_subscriber_is_told_the_oldest_row)
{
    start((struct eddy_ring_settings){.kind = EDDY_RING_PERSISTENT, .retention_minutes = 1});
    publish(30000);
    assert_ok(eddy_persister_stop(persister, &err));
    struct eddy_ring_reader *reader = eddy_ring_reader_open(ring, &(struct eddy_ring_reader_options){0}, &err);
    struct timespec old[2] = {{time(NULL) - 61, 0}, {time(NULL) - 61, 0}};
    assert_int_equal(utimensat(AT_FDCWD, segment_file(0, ".rows"), old, 0), 0);
    persister = eddy_persister_start(space, 0, &err);
    AWAIT(status_now().oldest > 0);
    assert_int_equal(access(segment_file(0, ".rows"), F_OK), -1);
    char oldest[24];
    snprintf(oldest, sizeof oldest, "%ju", (uintmax_t)status_now().oldest);
    assert_int_equal(eddy_ring_read(reader, 1, &(struct eddy_delivery){0}, &err), -ERANGE);
    assert_contains(err.message, oldest);
    subscribe(status_now().oldest, 30000, false);
    eddy_ring_reader_close(reader);
    stop();
}

TEST(a_purge_by_time_deletes_the_files_of_purged_rows_once_they_are_read)
{
    start((struct eddy_ring_settings){
        .kind = EDDY_RING_SHARED, .purge_column = 1, .purge_interval = 2, .purge_retention = 1});
    struct eddy_ring_reader *reader = eddy_ring_reader_open(ring, &(struct eddy_ring_reader_options){0}, &err);
    publish(30000);
    assert_int_equal(status_now().oldest, 0);
    subscribe(0, 30000, false);
    char first_file[PATH_MAX];
    snprintf(first_file, sizeof first_file, "%s", segment_file(0, ".rows"));
    eddy_ring_reader_close(reader);
    publish(32000);
    assert_true(status_now().oldest > 30000);
    AWAIT(access(first_file, F_OK) < 0);
    stop();
}

TEST(a_dropped_table_leaves_no_log_and_its_name_can_be_used_again)
{
    start(persistent);
    for (int round = 0; round < 20; round++) {
        publish(round % 2 ? 3000 : 0);
        assert_ok(eddy_ring_drop(space, "ticks", 0, &err));
        eddy_ring_close(ring);
        ring = make_table("ticks", persistent);
        assert_int_equal(eddy_ring_head(ring), 0);
    }
    publish(10);
    stop();
    assert_ticks(0, 10);
}

static void persist_without_io_uring(void)
{
    forbid(SYS_io_uring_setup, ENOSYS);
    start(persistent);
    publish(20000);
    REQUIRE(status_now().plain_writes == ENOSYS);
    stop();
}

TEST(h16_plain_writes_are_shown_in_status)
{
    skip_unless_calls_can_be_forbidden();
    in_child(persist_without_io_uring);
    assert_ticks(0, 20000);
}

static void fill_the_disk(void)
{
    start(persistent);
    struct eddy_ring *other = make_table("other", persistent);
    publish(2000);
    REQUIRE(setrlimit(RLIMIT_FSIZE, &(struct rlimit){SEGMENT_BYTES / 2, RLIM_INFINITY}) == 0);
    do
        REQUIRE(publish_to(ring, 100000, 20 * EDDY_NS_PER_MS, &err) == -EAGAIN);
    while (!strstr(err.message, strerror(EFBIG)));
    REQUIRE(strstr(status_now().log_error, ".rows"));
    REQUIRE(publish_to(other, 1500, PATIENCE, &err) == 0 && eddy_ring_sync(other, 1500, true, PATIENCE, &err) == 0);
    REQUIRE(setrlimit(RLIMIT_FSIZE, &(struct rlimit){RLIM_INFINITY, RLIM_INFINITY}) == 0);
    publish(30000);
    AWAIT(status_now().log_error[0] == '\0');
    stop();
}

TEST(h17_publishers_are_told_of_a_full_disk_and_lose_no_row)
{
    in_child(fill_the_disk);
    assert_ticks(0, 30000);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        IN_FOLDER(h20_a_late_subscriber_passes_between_log_and_ring_while_rows_come),
        IN_FOLDER(a_shared_table_spills_only_when_the_ring_needs_it_and_its_log_goes_with_it),
        IN_FOLDER(asynchronous_rows_become_durable_unasked),
        IN_FOLDER(a_synchronous_append_returns_after_the_write_or_the_sync),
        IN_FOLDER(after_a_reboot_tables_symbols_and_offsets_come_back),
        IN_FOLDER(h27_a_reboot_cuts_a_torn_tail_and_a_damaged_table_stops_no_other),
        IN_FOLDER(a_tail_torn_under_a_live_table_is_written_again_from_the_ring),
        IN_FOLDER(h21_old_files_go_and_a_subscriber_is_told_the_oldest_row),
        IN_FOLDER(a_purge_by_time_deletes_the_files_of_purged_rows_once_they_are_read),
        IN_FOLDER(a_dropped_table_leaves_no_log_and_its_name_can_be_used_again),
        IN_FOLDER(h16_plain_writes_are_shown_in_status),
        IN_FOLDER(h17_publishers_are_told_of_a_full_disk_and_lose_no_row),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
