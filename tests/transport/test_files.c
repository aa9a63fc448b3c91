/* The namespace's files: making, dropping, deleting and damaging them, and the dictionary. */
#include "tests/transport/rig.h"

#include "base/folder.h"
#include "ringbuf/layout.h"

#include <dirent.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

static size_t count_files(const char *folder)
{
    struct dirent **entries;
    int count = scandir(folder, &entries, NULL, NULL);
    for (int i = 0; i < count; i++)
        free(entries[i]);
    free(entries);
    return count - 2;
}

static size_t count_mappings(void)
{
    FILE *maps = fopen("/proc/self/maps", "re");
    size_t count = 0;
    for (char line[512]; fgets(line, sizeof line, maps);)
        count += strstr(line, "/dev/shm/") != NULL;
    fclose(maps);
    return count;
}

TEST(a_subscriber_that_waits_for_its_table_gets_the_first_rows)
{
    assert_failure(!eddy_sub_open("ticks", &(eddy_sub_options){.timeout = 5 * MS}), ENOENT, "no table 'ticks'");
    char parents_descriptors[32];
    snprintf(parents_descriptors, sizeof parents_descriptors, "/proc/%d/fd", getpid());
    size_t descriptors = count_files(parents_descriptors);
    if (spawn() == 0) {
        while (count_files(parents_descriptors) <= descriptors) /* it has opened the namespace */
            nap(MS);
        nap(200 * MS);
        publish_ticks(publisher(), 0, 3, 0);
        _exit(0);
    }
    eddy_sub *sub = open_subscriber((eddy_sub_options){.timeout = PATIENCE});
    expect_ticks(sub, 0, 3);
    eddy_sub_close(sub);
}

TEST(racing_creators_make_one_table)
{
    pid_t creators[6];
    for (size_t i = 0; i < EDDY_COUNT(creators); i++)
        if ((creators[i] = spawn()) == 0)
            _exit(publish_ticks(publisher(), 0, 1, PATIENCE) != 1);
    for (size_t i = 0; i < EDDY_COUNT(creators); i++)
        expect_clean_exit(creators[i]);
    assert_int_equal(status_of("ticks")->head, EDDY_COUNT(creators));
    assert_failure(!eddy_pub_open("ticks", &(eddy_pub_options){note_columns, .create = true}), EINVAL, "'sym'");
}

TEST(a_crash_in_create_or_drop_never_blocks_the_next_start)
{
    for (uint64_t seed = 1, round = 0; round < 60; round++) {
        pid_t child = spawn();
        if (child == 0)
            for (signal_parent();; eddy_drop("ticks", NULL))
                eddy_pub_close(publisher(.capacity = 2));
        await_child();
        nap((int64_t)draw(&seed, MS));
        kill_child(child);
        eddy_sub *sub = eddy_sub_open("ticks", NULL);
        assert_true(sub || errno == ENOENT);
        eddy_sub_close(sub);
        eddy_pub *pub = publisher(.capacity = 2);
        assert_int_equal(publish_ticks(pub, 0, 5, 0), 5);
        eddy_pub_close(pub);
        assert_int_equal(eddy_drop("ticks", NULL), 0);
        assert_int_equal(count_files(path_of("")), 1);
    }
}

TEST(a_table_too_large_for_memory_says_what_it_needs)
{
    static const eddy_column wide[] = {{.name = "book", .type = EDDY_INLINE_ARRAY(EDDY_DOUBLE, 8000)}, {0}};
    eddy_pub_options options = {wide, .create = true, .capacity = 1 << 30};
    assert_failure(!eddy_pub_open("ticks", &options), ENOSPC, "are available");
    options.capacity = UINT64_MAX;
    assert_failure(!eddy_pub_open("ticks", &options), EINVAL, "the limit is");
    assert_int_equal(count_files(path_of("")), 1);
}

TEST(clients_of_a_dropped_table_are_told_even_if_its_name_is_reused)
{
    size_t descriptors = count_files("/proc/self/fd"), mappings = count_mappings();
    for (int round = 0; round < 20; round++) {
        eddy_pub *pub = publisher(.capacity = 64, .exclusive = round % 2);
        eddy_sub *sub = subscriber();
        publish_ticks(pub, 0, 3, 0);
        assert_int_equal(eddy_drop("ticks", NULL), 0);
        eddy_pub *successor = publisher(.capacity = 64);
        publish_ticks(successor, 0, 9, 0);
        assert_failure(!eddy_claim(pub, EDDY_FOREVER), EPIPE, "was dropped");
        expect_ticks(sub, 0, 3);
        assert_failure(!eddy_next(sub, EDDY_FOREVER), EPIPE, "was dropped");
        assert_int_equal(eddy_drop("ticks", NULL), 0);
        eddy_pub_close(successor);
        eddy_pub_close(pub);
        eddy_sub_close(sub);
    }
    assert_int_equal(count_files("/proc/self/fd"), descriptors);
    assert_int_equal(count_mappings(), mappings);
    assert_int_equal(count_files(path_of("")), 1);
    assert_failure(eddy_drop("ticks", NULL) < 0, ENOENT, "no table 'ticks'");
}

TEST(deleted_files_keep_their_clients_and_their_name)
{
    eddy_pub *pub = publisher(.capacity = 8);
    eddy_sub *sub = subscriber();
    struct eddy_ring *ring = eddy_ring_attach(space, "ticks", EDDY_READ, 0, &err);
    eddy_folder_remove(path_of(""));
    publish_ticks(pub, 0, 8, 0);
    expect_ticks(sub, 0, 8);
    assert_string_equal(eddy_symbol_text(sub, eddy_intern(pub, "AAPL")), "AAPL");
    struct eddy_ring_status status;
    assert_true(eddy_ring_status(ring, &status, &err) == 0 && status.deleted);
    eddy_ring_status_free(&status);
    eddy_ring_close(ring);
    assert_failure(!eddy_pub_open("ticks", &(eddy_pub_options){tick_columns, .create = true}), EBUSY, "RemoveIPC");
    eddy_pub_close(pub);
    eddy_sub_close(sub);
    eddy_pub_close(publisher());
}

static void overwrite(const char *file, size_t at, const void *bytes, size_t count)
{
    int fd = open(path_of(file), O_WRONLY | O_CLOEXEC);
    assert_int_equal(pwrite(fd, bytes, count, (off_t)at), count);
    close(fd);
}

TEST(a_file_of_another_version_or_program_is_refused_and_left_alone)
{
    static const char *const files[] = {"ticks.rows", "ticks.cursors", "symbols"};
    static const char versions[] = {4, 1, 1};
    eddy_pub_close(publisher(.capacity = 8));
    eddy_pub_options options = {tick_columns, .create = true};
    for (size_t i = 0; i < EDDY_COUNT(files); i++) {
        overwrite(files[i], offsetof(struct eddy_label, version), "\x07", 1);
        char said[64];
        snprintf(said, sizeof said, "version 7, and this program reads version %d", versions[i]);
        assert_failure(!eddy_pub_open("ticks", &options), EPROTO, said);
        overwrite(files[i], 0, "X", 1);
        assert_failure(!eddy_pub_open("ticks", &options), EBADMSG, files[i]);
        overwrite(files[i], 0, "E", 1);
        overwrite(files[i], offsetof(struct eddy_label, version), &versions[i], 1);
        eddy_pub_close(publisher());
    }
    assert_int_equal(truncate(path_of("ticks.rows"), 100000), 0);
    assert_failure(!eddy_sub_open("ticks", NULL), EBADMSG, "is damaged");
}

static void use_the_table_however_it_is(void)
{
    eddy_pub *pub = eddy_pub_open("ticks", NULL);
    eddy_sub *sub = eddy_sub_open("ticks", &(eddy_sub_options){.from = EDDY_OLDEST});
    for (int64_t number = 0; pub && number < 20; number++) {
        note rows[] = {note_for(number, 100), {0}, {0}};
        eddy_publish(pub, rows, 1, 0);
        if (sub)
            eddy_next(sub, 0);
    }
    struct eddy_ring *ring = eddy_ring_attach(space, "ticks", EDDY_READ, 0, &err);
    struct eddy_ring_status status = {0};
    if (ring)
        assert_int_equal(eddy_ring_status(ring, &status, &err), 0);
    eddy_ring_status_free(&status);
    eddy_ring_close(ring);
    eddy_sub_close(sub);
    eddy_pub_close(pub);
}

TEST(garbage_in_the_header_or_the_cursors_crashes_nobody)
{
    static const struct {
        const char *file;
        size_t start, bytes;
    } parts[] = {
        {"ticks.rows", sizeof(struct eddy_label), 40},
        {"ticks.rows", offsetof(struct eddy_ring_header, horizon), 8},
        {"ticks.rows", offsetof(struct eddy_ring_header, settings), sizeof(struct eddy_ring_settings)},
        {"ticks.rows", offsetof(struct eddy_ring_header, tail),
         sizeof(struct eddy_tail) + sizeof(struct eddy_key_state)},
        {"ticks.cursors", offsetof(struct eddy_cursors, bell), 160},
        {"ticks.cursors", offsetof(struct eddy_cursors, used), 2048},
    };
    for (uint64_t seed = 1, round = 0; round < 240; round++) {
        eddy_pub_close(
            open_publisher((eddy_pub_options){note_columns, .create = true, .capacity = 8, .heap_bytes = 1}));
        use_the_table_however_it_is();
        size_t part = round % EDDY_COUNT(parts);
        for (int bytes = part < 4 ? 1 : 200; bytes > 0; bytes--)
            overwrite(parts[part].file, parts[part].start + draw(&seed, parts[part].bytes), &(char){draw(&seed, 256)},
                      1);
        use_the_table_however_it_is();
        assert_int_equal(unlink(path_of("ticks.rows")), 0);
    }
}

TEST(a_subscriber_whose_cursor_is_overwritten_gets_an_error_and_no_wrong_row)
{
    eddy_pub *pub = publisher(.capacity = 8);
    eddy_sub *sub = subscriber();
    overwrite("ticks.cursors", offsetof(struct eddy_cursors, flags), "", 1);
    assert_int_equal(publish_ticks(pub, 0, 20, 0), 20);
    assert_failure(!eddy_next(sub, EDDY_FOREVER), ERANGE, "no longer has offset 0");
    eddy_sub_close(sub);
    eddy_pub_close(pub);
}

TEST(a_subscriber_cannot_write_its_rows)
{
    pid_t child = fork();
    if (child == 0) {
        signal(SIGSEGV, SIG_DFL);
        setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
        eddy_sub *sub = subscriber();
        publish_ticks(publisher(), 0, 1, 0);
        ((volatile tick *)eddy_next(sub, 0))->number = 5;
        _exit(0);
    }
    int status;
    waitpid(child, &status, 0);
    assert_true(WIFSIGNALED(status) && WTERMSIG(status) == SIGSEGV);
    struct stat file;
    assert_true(stat(path_of("ticks.rows"), &file) == 0 && (file.st_mode & 0777) == 0600);
}

static eddy_symbol intern_number(struct eddy_symbols *symbols, uint64_t number)
{
    char text[32];
    eddy_symbol id;
    assert_int_equal(symbols->intern(symbols, (eddy_span){text, sprintf(text, "S%ju", (uintmax_t)number)}, &id, &err),
                     0);
    assert_string_equal(symbols->text(symbols, id).data, text);
    return id;
}

TEST(finding_a_symbol_sees_other_processes_and_adds_nothing)
{
    struct eddy_symbols *symbols = eddy_namespace_symbols(space);
    assert_int_equal(symbols->find(symbols, (eddy_span){"S1", 2}), 0);
    pid_t child = spawn();
    if (child == 0) {
        intern_number(symbols, 2);
        signal_parent();
        pause();
    }
    await_child();
    kill_child(child);
    assert_int_equal(symbols->find(symbols, (eddy_span){"S2", 2}), 1);
}

TEST(processes_that_race_and_die_agree_on_dense_symbols)
{
    enum { SYMBOLS = 10000 };
    struct eddy_symbols *symbols = eddy_namespace_symbols(space);
    for (uint64_t round = 0; round < 20; round++) {
        pid_t child = spawn();
        if (child == 0) {
            signal_parent();
            for (uint64_t number = 0;; number++)
                intern_number(symbols, (round * 500 + number) % SYMBOLS);
        }
        await_child();
        for (uint64_t number = 0; number < 200; number++)
            intern_number(symbols, round * 500 + number);
        kill_child(child);
    }
    bool given[SYMBOLS + 1] = {0};
    for (uint64_t number = 0; number < SYMBOLS; number++) {
        eddy_symbol id = intern_number(symbols, number);
        assert_true(id >= 1 && id <= SYMBOLS && !given[id]);
        given[id] = true;
    }
    assert_int_equal(symbols->text(symbols, SYMBOLS + 1).length, 0);
}

TEST(each_namespace_has_its_own_data_folder)
{
    unsetenv("EDDY_DATA");
    setenv("XDG_STATE_HOME", "/state", 1);
    struct eddy_namespace *live = eddy_namespace_open(path_of("live/eddy"), NULL, &err);
    struct eddy_namespace *backtest = eddy_namespace_open(path_of("backtest/eddy"), NULL, &err);
    assert_contains(eddy_namespace_data(live), "/state/eddy/eddy-");
    assert_string_not_equal(eddy_namespace_data(live), eddy_namespace_data(backtest));
    eddy_namespace_close(live);
    eddy_namespace_close(backtest);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        RIGGED(a_subscriber_that_waits_for_its_table_gets_the_first_rows),
        RIGGED(racing_creators_make_one_table),
        RIGGED(a_crash_in_create_or_drop_never_blocks_the_next_start),
        RIGGED(a_table_too_large_for_memory_says_what_it_needs),
        RIGGED(clients_of_a_dropped_table_are_told_even_if_its_name_is_reused),
        RIGGED(deleted_files_keep_their_clients_and_their_name),
        RIGGED(a_file_of_another_version_or_program_is_refused_and_left_alone),
        RIGGED(garbage_in_the_header_or_the_cursors_crashes_nobody),
        RIGGED(a_subscriber_whose_cursor_is_overwritten_gets_an_error_and_no_wrong_row),
        RIGGED(a_subscriber_cannot_write_its_rows),
        RIGGED(finding_a_symbol_sees_other_processes_and_adds_nothing),
        RIGGED(processes_that_race_and_die_agree_on_dense_symbols),
        RIGGED(each_namespace_has_its_own_data_folder),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
