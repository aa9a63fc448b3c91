#include "base/file.h"
#include "tests/log/fixture.h"

#include <signal.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Writes synced blocks of these many rows. Returns where the last begins in its file. */
static uint64_t write_blocks(size_t blocks, size_t rows)
{
    struct eddy_log_writer *writer = open_writer((struct eddy_log_options){0});
    assert_non_null(writer);
    uint64_t position = 0;
    for (size_t i = 0; i < blocks; i++) {
        position = size_of(segment_file(0, ".rows"));
        assert_ok(append_ticks(writer, rows, 1));
        assert_ok(eddy_log_flush(writer, true, &err));
    }
    eddy_log_writer_close(writer);
    return position;
}

TEST(h27_a_log_cut_at_any_byte_of_its_last_block_is_never_served_wrong)
{
    uint64_t start = write_blocks(3, 60), size = size_of(segment_file(0, ".rows")), end;
    for (uint64_t length = start; length < size; length++) {
        assert_ok(eddy_log_remove(log_path, &err));
        write_blocks(3, 60);
        assert_int_equal(truncate(segment_file(0, ".rows"), length), 0);
        assert_int_equal(read_ticks(0, &end), -EBADMSG);
        assert_int_equal(end, 120);
        assert_ok(eddy_log_recover(log_path, &err));
        assert_ticks(0, 120);
        struct eddy_log_writer *writer = open_writer((struct eddy_log_options){0});
        assert_int_equal(eddy_log_progress(writer)->cut_bytes, length - start);
        assert_ok(append_ticks(writer, 7, 1));
        assert_ok(eddy_log_flush(writer, false, &err));
        eddy_log_writer_close(writer);
        assert_ticks(0, 127);
    }
}

TEST(h27_a_log_whose_only_block_is_torn_starts_empty)
{
    write_blocks(1, 60);
    flip_bit(segment_file(0, ".rows"), 8 * size_of(segment_file(0, ".rows")) - 1);
    assert_ok(eddy_log_recover(log_path, &err));
    assert_ticks(0, 0);
}

TEST(h27_no_flipped_bit_of_any_file_is_served_wrong)
{
    write_blocks(3, 30);
    const char *names[] = {"00000000000000000000.rows", "00000000000000000000.index", "state"};
    for (size_t file = 0; file < EDDY_COUNT(names); file++) {
        /* Reading a damaged state waits in case it is being overwritten, so fewer of its bits are tried. */
        for (uint64_t bit = 0, end; bit < 8 * size_of(log_file(names[file])); bit += file == 2 ? 61 : 1) {
            flip_bit(log_file(names[file]), bit);
            int status = read_ticks(0, &end);
            assert_true(status < 0 ? status == -EBADMSG || status == -EPROTO : end == 90);
            assert_true(file == 0 ? status < 0 : file == 2 || status == 0);
            if (status < 0)
                assert_contains(err.message, names[file]);
            flip_bit(log_file(names[file]), bit);
        }
    }
}

TEST(h27_inner_damage_is_reported_and_costs_no_later_row)
{
    write_blocks(2, 60);
    uint64_t after = write_blocks(1, 60), end;
    flip_bit(segment_file(0, ".rows"), 8 * (after - 1));
    assert_ok(eddy_log_recover(log_path, &err));
    write_blocks(1, 60);
    assert_int_equal(read_ticks(0, &end), -EBADMSG);
    assert_int_equal(end, 60);
    assert_contains(err.message, "00000000000000000000.rows is damaged");
    assert_contains(err.message, "offset 60");
    assert_ticks(120, 240);
}

TEST(a_lost_state_is_worked_out_again)
{
    write_blocks(3, 60);
    flip_bit(log_file("state"), 8 * 25);
    write_blocks(1, 60);
    assert_ticks(0, 240);
    unlink(log_file("state"));
    write_blocks(1, 60);
    assert_ticks(0, 300);
}

TEST(recovery_keeps_synced_rows_that_the_state_had_not_noted)
{
    write_blocks(1, 60);
    struct eddy_buffer old = {0};
    assert_ok(eddy_file_read(log_file("state"), &old, &err));
    write_blocks(2, 60);
    assert_ok(eddy_file_write_synced(log_file("state"), old.data, old.length, &err));
    assert_int_equal(truncate(segment_file(0, ".index"), 0), 0);
    assert_ok(eddy_log_recover(log_path, &err));
    assert_ticks(0, 180);
    eddy_buffer_free(&old);
}

TEST(recovery_cuts_a_half_batch_and_cursors_past_the_cut_are_told)
{
    struct eddy_log_writer *writer = open_writer((struct eddy_log_options){0});
    assert_ok(append_ticks(writer, 59000, 30000));
    assert_ok(eddy_log_flush(writer, true, &err));
    eddy_log_writer_close(writer);
    uint64_t before = 30000, past = 30001;
    eddy_log_cursor_close(eddy_log_cursor_open(log_path, "before", &before, &err));
    eddy_log_cursor_close(eddy_log_cursor_open(log_path, "past", &past, &err));
    struct eddy_log_reader *reader = eddy_log_reader_open(log_path, eddy_process_symbols(), &err);
    eddy_log_seek(reader, 59000);

    assert_ok(eddy_log_recover(log_path, &err));
    assert_ticks(0, 30000);
    write_blocks(1, 40000);
    assert_ok(eddy_log_cursor_get(log_path, "before", &before, &err));
    assert_null(eddy_log_cursor_open(log_path, "past", &past, &err));
    assert_int_equal(err.code, ESTALE);
    struct eddy_log_block block;
    assert_int_equal(eddy_log_read(reader, &block, &err), -ESTALE);
    eddy_log_reader_close(reader);
}

TEST(h13_another_version_is_named_and_left_alone)
{
    write_blocks(1, 10);
    flip_bit(segment_file(0, ".rows"), 8 * 8 + 1);
    uint64_t size = size_of(segment_file(0, ".rows"));
    assert_null(open_writer((struct eddy_log_options){0}));
    assert_contains(err.message, "format version 3, and this program reads version 1");
    assert_int_equal(size_of(segment_file(0, ".rows")), size);
}

static long forbidden_call;

static void write_without_io_uring(void)
{
    forbid(forbidden_call, EPERM);
    struct eddy_log_writer *writer = open_writer((struct eddy_log_options){0});
    REQUIRE(writer && append_ticks(writer, 100000, 1) == 0 && eddy_log_flush(writer, true, &err) == 0);
    REQUIRE(eddy_log_progress(writer)->plain_writes != 0 && eddy_log_progress(writer)->durable == 100000);
    eddy_log_writer_close(writer);
}

TEST(h16_plain_writes_give_the_same_bytes)
{
    skip_unless_calls_can_be_forbidden();
    write_blocks(1, 100000);
    struct eddy_buffer usual = {0};
    assert_ok(eddy_file_read(segment_file(0, ".rows"), &usual, &err));
    const long calls[] = {SYS_io_uring_setup, SYS_io_uring_enter};
    for (size_t i = 0; i < EDDY_COUNT(calls); i++) {
        assert_ok(eddy_log_remove(log_path, &err));
        forbidden_call = calls[i];
        in_child(write_without_io_uring);
        struct eddy_buffer plain = {0};
        assert_ok(eddy_file_read(segment_file(0, ".rows"), &plain, &err));
        assert_int_equal(plain.length, usual.length);
        assert_memory_equal(plain.data, usual.data, usual.length);
        eddy_buffer_free(&plain);
    }
    assert_ticks(0, 100000);
    eddy_buffer_free(&usual);
}

static void run_out_of_room(void)
{
    signal(SIGXFSZ, SIG_IGN);
    struct eddy_log_writer *writer = open_writer((struct eddy_log_options){0});
    REQUIRE(setrlimit(RLIMIT_FSIZE, &(struct rlimit){size_of(segment_file(0, ".rows")) + 1000, RLIM_INFINITY}) == 0);
    REQUIRE(append_ticks(writer, 5000, 1) == 0 && eddy_log_flush(writer, true, &err) == -EFBIG);
    REQUIRE(strstr(err.message, "00000000000000000000.rows"));
    REQUIRE(eddy_log_progress(writer)->written == 60 && eddy_log_progress(writer)->durable == 60);
}

static void fail_to_sync(void)
{
    forbid(SYS_io_uring_setup, ENOSYS);
    struct eddy_log_writer *writer = open_writer((struct eddy_log_options){0});
    forbid(SYS_fdatasync, EIO);
    REQUIRE(append_ticks(writer, 40, 1) == 0 && eddy_log_flush(writer, true, &err) == -EIO);
    REQUIRE(eddy_log_progress(writer)->durable == 60);
    eddy_log_writer_close(writer);
    REQUIRE(!open_writer((struct eddy_log_options){0}) && err.code == EIO);
}

TEST(h17_a_short_write_or_a_failed_sync_is_reported_and_never_counted_durable)
{
    skip_unless_calls_can_be_forbidden();
    write_blocks(1, 60);
    in_child(run_out_of_room);
    assert_ticks(0, 60);
    in_child(fail_to_sync);
    struct eddy_log_info info;
    assert_ok(eddy_log_describe(log_path, &info, &err));
    assert_int_equal(info.durable, 60);
    assert_int_equal(info.epoch, 0);
    eddy_log_info_free(&info);
    write_blocks(1, 10);
    assert_ticks(0, 110);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        IN_FOLDER(h27_a_log_cut_at_any_byte_of_its_last_block_is_never_served_wrong),
        IN_FOLDER(h27_a_log_whose_only_block_is_torn_starts_empty),
        IN_FOLDER(h27_no_flipped_bit_of_any_file_is_served_wrong),
        IN_FOLDER(h27_inner_damage_is_reported_and_costs_no_later_row),
        IN_FOLDER(a_lost_state_is_worked_out_again),
        IN_FOLDER(recovery_keeps_synced_rows_that_the_state_had_not_noted),
        IN_FOLDER(recovery_cuts_a_half_batch_and_cursors_past_the_cut_are_told),
        IN_FOLDER(h13_another_version_is_named_and_left_alone),
        IN_FOLDER(h16_plain_writes_give_the_same_bytes),
        IN_FOLDER(h17_a_short_write_or_a_failed_sync_is_reported_and_never_counted_durable),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
