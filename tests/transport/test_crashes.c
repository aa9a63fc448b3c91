/* Publishers and subscribers as real processes that race, stop and die. */
#include "tests/transport/rig.h"

#include "base/folder.h"
#include "ringbuf/layout.h"

#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/ptrace.h>
#include <sys/resource.h>
#include <sys/sendfile.h>
#include <sys/wait.h>
#include <unistd.h>
#include <xxhash.h>

enum { BATCH = 3, PRODUCER = 9 };

enum append_kind { IN_PLACE, STAGED, KEYED };

static struct eddy_ring_writer *open_writer(enum append_kind kind)
{
    struct eddy_ring *ring = eddy_ring_attach(space, "ticks", EDDY_WRITE, 0, &err);
    struct eddy_ring_writer_options options = {
        .name = "victim", .exclusive = kind == IN_PLACE, .producer = kind == IN_PLACE ? 0 : PRODUCER};
    struct eddy_ring_writer *writer = eddy_ring_writer_open(ring, &options, &err);
    assert_non_null(writer);
    eddy_ring_close(ring);
    return writer;
}

static void append_ticks(struct eddy_ring_writer *writer, int64_t first, size_t count)
{
    tick rows[BATCH];
    for (size_t i = 0; i < count; i++)
        rows[i] = tick_for(first + (int64_t)i);
    struct eddy_sink *sink = eddy_ring_writer_sink(writer);
    int status = eddy_sink_write(sink, &(struct eddy_rows){(char *)rows, sizeof *rows, count}, &err);
    assert_int_equal(eddy_sink_finish(sink, status, &err), 0);
}

/* A child that has appended row `first`, and is stopped just before it appends a batch after that. */
static pid_t start_traced_append(enum append_kind kind, int64_t first)
{
    pid_t child = spawn();
    if (child == 0) {
        struct eddy_ring_writer *writer = open_writer(kind);
        struct eddy_sink *sink = eddy_ring_writer_sink(writer);
        sink->claim(sink, BATCH, &(struct eddy_rows){0}, &err); /* so that the batch allocates less */
        append_ticks(writer, first, 1);
        if (ptrace(PTRACE_TRACEME, 0, NULL, NULL) < 0)
            _exit(0);
        kill(getpid(), SIGSTOP);
        append_ticks(writer, first + 1, BATCH);
        kill(getpid(), SIGSTOP);
        _exit(0);
    }
    await_tracee(child);
    return child;
}

/* A copy of the files has none of their locks, so it is what the publisher's death at this instant would leave. */
static void copy_namespace(const char *to)
{
    static const char *const files[] = {"symbols", "ticks.rows", "ticks.cursors"};
    assert_int_equal(eddy_folder_make(to, &err), 0);
    int folder = open(to, O_RDONLY | O_CLOEXEC);
    for (size_t i = 0; i < EDDY_COUNT(files); i++) {
        int from = open(path_of(files[i]), O_RDONLY | O_CLOEXEC);
        int copy = openat(folder, files[i], O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
        assert_true(sendfile(copy, from, NULL, INT32_MAX) > 0);
        close(from);
        close(copy);
    }
    close(folder);
}

/* Carries on after the death of one that was appending a batch at `first`. Returns whether that went in. */
static bool survive(const char *directory, enum append_kind kind, int64_t first)
{
    struct eddy_namespace *left = eddy_namespace_open(directory, NULL, &err);
    struct eddy_ring *ring = eddy_ring_attach(left, "ticks", EDDY_READ, 0, &err);
    int64_t head = (int64_t)eddy_ring_head(ring);
    assert_true(head == first || head == first + BATCH);
    eddy_sub *sub = subscriber(.from = EDDY_AT(first - 1), .directory = directory);
    expect_ticks(sub, first - 1, head);
    expect_nothing(sub);
    eddy_pub *pub = publisher(.exclusive = kind == IN_PLACE, .directory = directory);
    for (int64_t next = head; next < head + BATCH; next++) {
        /* On a keyed table what went in is a duplicate, and what did not is not. */
        publish_ticks(pub, kind == KEYED ? first - 1 : next, next + 1, 0);
        expect_ticks(sub, next, next + 1);
        expect_nothing(sub);
        assert_int_equal(eddy_ring_produced(ring, PRODUCER), kind == IN_PLACE ? 0 : head - first + 1);
    }
    eddy_pub_close(pub);
    eddy_sub_close(sub);
    eddy_ring_close(ring);
    eddy_namespace_close(left);
    return head > first;
}

static void die_at_every_store_of_an_append(enum append_kind kind)
{
    eddy_pub *pub = publisher(.capacity = 16);
    configure_ticks((struct eddy_ring_settings){.keys = {kind == KEYED}});
    publish_ticks(pub, 0, 14, 0); /* the batch will wrap, and have to free slots */
    eddy_pub_close(pub);
    pid_t child = start_traced_append(kind, 14);
    int fd = open(path_of("ticks.rows"), O_RDONLY | O_CLOEXEC), outcomes[2] = {0};
    size_t bytes = lseek(fd, 0, SEEK_END);
    char *rows = mmap(NULL, bytes, PROT_READ, MAP_SHARED, fd, 0), *copy = strdup(path_of("copy"));
    for (uint64_t last = 0, now; step(child, 1) == 1; last = now) {
        if ((now = XXH3_64bits(rows, bytes)) == last)
            continue;
        copy_namespace(copy);
        outcomes[survive(copy, kind, 15)]++;
        eddy_folder_remove(copy);
    }
    assert_true(outcomes[false] > BATCH && outcomes[true] > 1);
    free(copy);
    munmap(rows, bytes);
    close(fd);
}

TEST(an_exclusive_publisher_that_dies_inside_a_batch_leaves_all_of_it_or_none)
{
    die_at_every_store_of_an_append(IN_PLACE);
}

TEST(so_does_a_shared_one_and_its_count_is_exact)
{
    die_at_every_store_of_an_append(STAGED);
}

TEST(so_does_a_keyed_one_with_its_keys)
{
    die_at_every_store_of_an_append(KEYED);
}

TEST(a_publisher_inside_an_append_is_waited_for_while_it_lives)
{
    eddy_sub *sub = subscriber();
    eddy_pub *pub = publisher();
    for (int64_t first = 0; first < 2 * (BATCH + 2); first += BATCH + 2) {
        pid_t child = start_traced_append(STAGED, first);
        expect_ticks(sub, first, first + 1);
        while (!eddy_next(sub, 0)) /* it has the turn when its batch appears */
            assert_int_equal(step(child, 1), 1);
        tick row = tick_for(first + 1 + BATCH);
        assert_failure(eddy_publish(pub, &row, 1, 0) == 0, EAGAIN, "'victim'");
        assert_int_equal(status_of("ticks")->publishers[1].state, EDDY_CLIENT_STALLED);
        if (first == 0)
            resume(child);
        kill_child(child);
        assert_int_equal(eddy_publish(pub, &row, 1, PATIENCE), 1);
        expect_ticks(sub, first + 2, first + 2 + BATCH);
    }
    eddy_pub_close(pub);
    eddy_sub_close(sub);
}

TEST(a_killed_exclusive_publisher_is_followed_after_its_last_commit)
{
    static const int64_t counts[] = {1, 2, 700, 1024, 1025, 1026, 3000};
    eddy_sub *sub = subscriber();
    for (int64_t i = 0, head = 0; i < (int64_t)EDDY_COUNT(counts); head += counts[i++]) {
        pid_t child = spawn();
        if (child == 0) {
            eddy_pub *pub = publisher(.exclusive = true);
            publish_ticks(pub, head, head + counts[i], 0);
            ((tick *)eddy_claim(pub, 0))->number = -1;
            signal_parent_and_hang();
        }
        await_child();
        kill_child(child);
        assert_int_equal(status_of("ticks")->head, head + counts[i]);
        expect_ticks(sub, head, head + counts[i]);
        expect_nothing(sub);
    }
    eddy_sub_close(sub);
}

TEST(a_publisher_stopped_with_a_claim_delays_nobody_and_loses_nothing)
{
    eddy_sub *sub = subscriber();
    pid_t child = spawn();
    if (child == 0) {
        eddy_pub *pub = publisher();
        *(tick *)eddy_claim(pub, 0) = tick_for(100);
        kill(getpid(), SIGSTOP);
        _exit(eddy_commit(pub));
    }
    waitpid(child, NULL, WUNTRACED);
    eddy_pub *pub = publisher();
    assert_int_equal(publish_ticks(pub, 0, 100, 0), 100);
    assert_int_equal(eddy_publishers(sub), 2);
    kill(child, SIGCONT);
    expect_ticks(sub, 0, 101);
    expect_clean_exit(child);
    assert_int_equal(eddy_publishers(sub), 1);
    assert_int_equal(status_of("ticks")->publishers[0].state, EDDY_CLIENT_DEAD);
    eddy_pub_close(pub);
    eddy_sub_close(sub);
}

TEST(a_stopped_subscriber_holds_its_rows_and_a_dead_one_does_not)
{
    eddy_pub *pub = publisher(.capacity = 32);
    for (int64_t first = 0; first <= 32; first += 32) {
        pid_t child = spawn();
        if (child == 0) {
            eddy_sub *sub = subscriber(.name = "frozen");
            signal_parent();
            expect_ticks(sub, first, first + 32);
            _exit(0);
        }
        await_child();
        stop_child(child);
        assert_failure(publish_ticks(pub, first, 99, 20 * MS) == first + 32, EAGAIN, "'frozen'");
        assert_int_equal(status_of("ticks")->subscriber_count, 1);
        assert_int_equal(status_of("ticks")->subscribers->state, EDDY_CLIENT_STALLED);
        kill(child, first == 0 ? SIGCONT : SIGKILL);
        (first == 0 ? expect_clean_exit : kill_child)(child);
    }
    assert_int_equal(status_of("ticks")->subscribers->state, EDDY_CLIENT_DEAD);
    assert_int_equal(publish_ticks(pub, 64, 999, 0), 999);
    eddy_pub_close(pub);
}

TEST(liveness_does_not_rest_on_the_pid)
{
    eddy_pub *pub = publisher(.capacity = 8);
    struct eddy_ring *ring = eddy_ring_attach(space, "ticks", EDDY_READ, 0, &err);
    pid_t child = spawn();
    if (child == 0) {
        subscriber();
        signal_parent_and_hang();
    }
    await_child();
    ring->cursors->cursors[0].identity.pid = INT32_MAX; /* as from another container: no such process here */
    assert_int_equal(publish_ticks(pub, 0, 99, MS), 8);
    kill_child(child);
    ring->cursors->cursors[0].identity.pid = getpid(); /* as if reused */
    assert_int_equal(publish_ticks(pub, 8, 99, 0), 99);
    eddy_ring_close(ring);
    eddy_pub_close(pub);
}

TEST(a_killed_durable_subscriber_resumes_at_the_row_that_it_had)
{
    eddy_pub *pub = publisher();
    publish_ticks(pub, 0, 100, 0);
    eddy_sub_options options = {.name = "risk", .durable = true, .from = EDDY_OLDEST};
    pid_t child = spawn();
    if (child == 0) {
        expect_ticks(open_subscriber(options), 0, 42);
        signal_parent_and_hang();
    }
    await_child();
    kill_child(child);
    eddy_sub *sub = open_subscriber(options);
    expect_ticks(sub, 41, 100);
    eddy_sub_close(sub);
    eddy_pub_close(pub);
}

/* A row's number is its publisher's, its batch's and its own place in that. */
static _Noreturn void publish_batches(int64_t publisher)
{
    eddy_pub *pub = publisher();
    signal_parent();
    for (int64_t count = 0;; count += BATCH) {
        tick rows[BATCH];
        for (int i = 0; i < BATCH; i++)
            rows[i] = tick_for(publisher << 32 | (count + i));
        assert_int_equal(eddy_publish(pub, rows, BATCH, EDDY_FOREVER), BATCH);
    }
}

static pid_t start_publishing_batches(int64_t publisher)
{
    pid_t child = spawn();
    if (child == 0)
        publish_batches(publisher);
    await_child();
    return child;
}

TEST(racing_publishers_that_are_killed_leave_dense_whole_batches)
{
    enum { AT_ONCE = 3, IN_ALL = 30 };
    eddy_sub *sub = subscriber(.capacity = 4096);
    pid_t running[AT_ONCE] = {0};
    int64_t counts[IN_ALL] = {0};
    for (uint64_t next = 0, offset = 0, seed = 3; next < IN_ALL; next++) {
        if (running[next % AT_ONCE])
            kill_child(running[next % AT_ONCE]);
        running[next % AT_ONCE] = start_publishing_batches((int64_t)next);
        for (uint64_t rows = BATCH * draw(&seed, 5000); rows > 0; rows--, offset++) {
            const tick *row = eddy_next(sub, PATIENCE);
            assert_true(row && is_whole(row) && eddy_offset(sub) == offset);
            assert_int_equal((uint32_t)row->number, counts[row->number >> 32]++);
            assert_int_equal((uint32_t)row->number % BATCH, offset % BATCH);
        }
    }
    eddy_sub_close(sub);
}

TEST(readers_that_join_or_are_overtaken_never_get_a_torn_row)
{
    eddy_pub_close(open_publisher((eddy_pub_options){note_columns, .create = true, .capacity = 64, .heap_bytes = 1}));
    if (spawn() == 0) {
        eddy_pub *pub = open_publisher((eddy_pub_options){0});
        for (int64_t number = 0;; number++, eddy_commit(pub))
            *(note *)eddy_claim(pub, EDDY_FOREVER) = note_for(number, 100);
    }
    for (int join = 0; join < 20; join++) {
        eddy_sub *sub = open_subscriber((eddy_sub_options){.from = EDDY_OLDEST, .lossy = join % 2});
        for (uint64_t i = 0, next = 0; i < 300; i++, next = eddy_offset(sub) + 1) {
            const note *row = eddy_next(sub, PATIENCE);
            assert_true(is_note(row, (int64_t)eddy_offset(sub), 100));
            assert_true(i == 0 || eddy_offset(sub) == next + eddy_missed(sub, NULL));
            assert_true(join % 2 || eddy_missed(sub, NULL) == 0);
        }
        eddy_sub_close(sub);
    }
}

TEST(sixty_four_sleeping_subscribers_each_get_every_row)
{
    eddy_pub *pub = publisher(.capacity = 1024, .exclusive = true);
    pid_t readers[64];
    for (size_t i = 0; i < EDDY_COUNT(readers); i++) {
        if ((readers[i] = spawn()) == 0) {
            eddy_sub *sub = subscriber(.wait = EDDY_SLEEP);
            signal_parent();
            expect_ticks(sub, 0, 3000);
            _exit(0);
        }
        await_child();
    }
    assert_int_equal(publish_ticks(pub, 0, 3000, PATIENCE), 3000);
    for (size_t i = 0; i < EDDY_COUNT(readers); i++)
        expect_clean_exit(readers[i]);
    eddy_pub_close(pub);
}

TEST(an_idle_subscriber_sleeps_and_loses_no_wake_up)
{
    eddy_sub *sub = subscriber();
    struct rusage before, after;
    getrusage(RUSAGE_THREAD, &before);
    int64_t start = eddy_monotonic_ns();
    assert_failure(!eddy_next(sub, 150 * MS), EAGAIN, "no row");
    assert_true(eddy_monotonic_ns() - start >= 150 * MS);
    getrusage(RUSAGE_THREAD, &after);
    assert_in_range(after.ru_nvcsw - before.ru_nvcsw, 1, 5);
    pid_t child = spawn();
    if (child == 0) {
        eddy_pub *pub = publisher();
        for (uint64_t seed = 1, number = 0; number < 300; number++, nap((int64_t)draw(&seed, 100000)))
            publish_ticks(pub, (int64_t)number, (int64_t)number + 1, PATIENCE);
        _exit(0);
    }
    expect_ticks(sub, 0, 300);
    expect_clean_exit(child);
    eddy_sub_close(sub);
}

TEST(handles_fail_in_a_forked_child_and_stay_whole_in_the_parent)
{
    eddy_pub *pub = publisher(.exclusive = true);
    eddy_sub *sub = subscriber();
    publish_ticks(pub, 0, 5, 0);
    expect_ticks(sub, 0, 1);
    eddy_sub_fd(sub);
    *(tick *)eddy_claim(pub, 0) = tick_for(5);
    pid_t child = spawn();
    if (child == 0) {
        assert_failure(eddy_commit(pub) < 0, EBADF, "fork");
        assert_failure(!eddy_claim(pub, 0), EBADF, "fork");
        assert_failure(!eddy_next(sub, EDDY_FOREVER), EBADF, "fork");
        eddy_pub_close(pub);
        eddy_sub_close(sub);
        _exit(0);
    }
    expect_clean_exit(child);
    assert_failure(!eddy_pub_open("ticks", NULL), EBUSY, "exclusive");
    assert_int_equal(status_of("ticks")->subscribers->state, EDDY_CLIENT_RUNNING);
    assert_int_equal(eddy_commit(pub), 0);
    expect_ticks(sub, 1, 6);
    eddy_sub_close(sub);
    eddy_pub_close(pub);
}

TEST(a_child_does_not_keep_its_dead_parent_alive)
{
    int until_the_end[2];
    assert_int_equal(pipe(until_the_end), 0);
    pid_t parent = spawn();
    if (parent == 0) {
        publisher(.exclusive = true, .capacity = 8);
        subscriber();
        close(until_the_end[1]);
        if (fork() == 0)
            signal_parent();
        _exit((int)read(until_the_end[0], &(char){0}, 1));
    }
    await_child();
    kill_child(parent);
    eddy_pub *pub = publisher(.exclusive = true);
    assert_int_equal(publish_ticks(pub, 0, 100, 0), 100);
    eddy_pub_close(pub);
    close(until_the_end[0]);
    close(until_the_end[1]);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        RIGGED(an_exclusive_publisher_that_dies_inside_a_batch_leaves_all_of_it_or_none),
        RIGGED(so_does_a_shared_one_and_its_count_is_exact),
        RIGGED(so_does_a_keyed_one_with_its_keys),
        RIGGED(a_publisher_inside_an_append_is_waited_for_while_it_lives),
        RIGGED(a_killed_exclusive_publisher_is_followed_after_its_last_commit),
        RIGGED(a_publisher_stopped_with_a_claim_delays_nobody_and_loses_nothing),
        RIGGED(a_stopped_subscriber_holds_its_rows_and_a_dead_one_does_not),
        RIGGED(liveness_does_not_rest_on_the_pid),
        RIGGED(a_killed_durable_subscriber_resumes_at_the_row_that_it_had),
        RIGGED(racing_publishers_that_are_killed_leave_dense_whole_batches),
        RIGGED(readers_that_join_or_are_overtaken_never_get_a_torn_row),
        RIGGED(sixty_four_sleeping_subscribers_each_get_every_row),
        RIGGED(an_idle_subscriber_sleeps_and_loses_no_wake_up),
        RIGGED(handles_fail_in_a_forked_child_and_stay_whole_in_the_parent),
        RIGGED(a_child_does_not_keep_its_dead_parent_alive),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
