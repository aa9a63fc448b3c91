/* A sole publisher takes no lock, and a second one ends that at any moment. */
#include "tests/transport/rig.h"

#include "ringbuf/layout.h"
#include "shm/barrier.h"
#include "shm/wait.h"

#include <linux/filter.h>
#include <linux/seccomp.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <unistd.h>

static struct eddy_ring *attach_or_skip(void)
{
    if (!eddy_barrier_accept())
        skip();
    eddy_pub_close(publisher(.capacity = 64));
    return eddy_ring_attach(space, "ticks", EDDY_WRITE, 0, &err);
}

TEST(the_favour_ends_with_a_second_publisher_and_returns_a_lap_later)
{
    struct eddy_ring *ring = attach_or_skip();
    eddy_sub *sub = subscriber();
    eddy_pub *first = publisher();
    for (int64_t at = 0; at < 1200; at += 120) {
        publish_ticks(first, at, at + 50, 0);
        assert_int_equal(ring->header->tail.favourite, 1);
        *(tick *)eddy_claim(first, 0) = tick_for(at + 55);
        eddy_pub *second = publisher();
        publish_ticks(second, at + 50, at + 55, 0);
        assert_int_equal(eddy_commit(first), 0);
        publish_ticks(first, at + 56, at + 58, 0);
        publish_ticks(second, at + 58, at + 60, 0);
        assert_int_equal(ring->header->tail.favourite, 0);
        eddy_pub_close(second);
        expect_ticks(sub, at, at + 60);
        publish_ticks(first, at + 60, at + 100, 0);
        assert_int_equal(ring->header->tail.favourite, 0);
        publish_ticks(first, at + 100, at + 120, 0);
        expect_ticks(sub, at + 60, at + 120);
    }
    eddy_pub_close(first);
    eddy_sub_close(sub);
    eddy_ring_close(ring);
}

TEST(a_former_favourite_gets_no_claim_in_a_ring_that_another_has_filled)
{
    eddy_ring_close(attach_or_skip());
    eddy_sub *sub = subscriber();
    eddy_pub *first = publisher();
    publish_ticks(first, 0, 2, 0);
    eddy_pub *second = publisher();
    int64_t end = publish_ticks(second, 2, 999, 0);
    eddy_pub_close(second);
    assert_int_equal(publish_ticks(first, end, 999, 0), 64);
    assert_failure(eddy_commit(first) < 0, EINVAL, "needs a row");
    expect_ticks(sub, 0, 64);
    eddy_pub_close(first);
    eddy_sub_close(sub);
}

TEST(a_publisher_that_may_not_impose_a_barrier_still_ends_a_favour)
{
    eddy_ring_close(attach_or_skip());
    eddy_sub *sub = subscriber();
    eddy_pub *pub = publisher();
    publish_ticks(pub, 0, 5, 0);
    pid_t child = spawn();
    if (child == 0) {
        struct sock_filter rules[] = {BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
                                      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_membarrier, 0, 1),
                                      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
                                      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)};
        prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
        if (prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){EDDY_COUNT(rules), rules}) == 0)
            assert_false(eddy_barrier_accept());
        _exit(publish_ticks(publisher(), 5, 10, 0) != 10);
    }
    expect_clean_exit(child);
    publish_ticks(pub, 10, 15, 0);
    expect_ticks(sub, 0, 15);
    eddy_pub_close(pub);
    eddy_sub_close(sub);
}

TEST(a_barrier_leaves_time_for_a_process_that_the_kernel_misses)
{
    int64_t drained = eddy_monotonic_ns() + EDDY_DRAINING_NS;
    eddy_barrier_impose();
    assert_true(eddy_monotonic_ns() >= drained);
}

TEST(publishers_that_open_together_are_both_counted)
{
    struct eddy_ring *ring = attach_or_skip();
    pid_t child = spawn();
    if (child == 0) {
        struct eddy_ring *own = eddy_ring_attach(space, "ticks", EDDY_WRITE, 0, &err);
        if (ptrace(PTRACE_TRACEME, 0, NULL, NULL) < 0)
            _exit(0);
        raise(SIGSTOP);
        eddy_ring_writer_open(own, &(struct eddy_ring_writer_options){0}, &err);
        raise(SIGSTOP);
        _exit(0);
    }
    await_tracee(child);
    while (!ring->header->publishers[0].open)
        assert_int_equal(step(child, 1), 1);
    step(child, EDDY_MAX_PUBLISHERS); /* into its count, and past the next seat */
    eddy_pub *second = publisher();
    resume(child);
    assert_int_equal(ring->header->publisher_count, 2);
    eddy_pub_close(second);
    eddy_ring_close(ring);
}

/* A child that has published rows 1 and 2, and is stopped just before it commits row 3. */
static pid_t start_traced_commit(void)
{
    pid_t child = spawn();
    if (child == 0) {
        eddy_pub *pub = publisher();
        pid_t self = getpid();
        publish_ticks(pub, 1, 3, 0);
        *(tick *)eddy_claim(pub, PATIENCE) = tick_for(3);
        if (ptrace(PTRACE_TRACEME, 0, NULL, NULL) < 0)
            _exit(0);
        kill(self, SIGSTOP);
        int status = eddy_commit(pub);
        kill(self, SIGSTOP);
        _exit(status);
    }
    await_tracee(child);
    return child;
}

/* A rival comes after each instruction of the favourite's commit in turn. Then the favourite goes on, or is killed. */
static void interrupt_a_favourite(bool kills)
{
    struct eddy_ring *ring = attach_or_skip();
    eddy_sub *sub = subscriber();
    int outcomes[2] = {0};
    for (int steps = 0, has_ended = false; !has_ended; steps++) {
        ring->header->tail.favour_from = 0;
        pid_t child = start_traced_commit();
        has_ended = step(child, steps) < steps;
        uint64_t head = eddy_ring_head(ring);
        bool is_copying = ring->header->publishers[0].appending > head;
        outcomes[is_copying]++;
        pid_t rival = spawn();
        if (rival == 0)
            _exit(publish_ticks(publisher(), 4, 5, PATIENCE) != 5);
        if (is_copying) {
            while (!(ring->header->tail.favourite & EDDY_FAVOUR_FENCED) && eddy_ring_head(ring) == head)
                nap(MS / 10);
            nap(MS);
            assert_int_equal(eddy_ring_head(ring), head);
        } else {
            expect_clean_exit(rival);
        }
        if (!kills && !has_ended)
            resume(child);
        kill_child(child);
        if (is_copying)
            expect_clean_exit(rival);
        int counts[5] = {0};
        for (const tick *row; (row = eddy_next(sub, 0)); counts[row->number]++)
            assert_true(is_whole(row));
        assert_true(counts[1] == 1 && counts[2] == 1 && counts[4] == 1);
        assert_in_range(counts[3], !kills, 1);
    }
    assert_true(outcomes[false] > 0 && outcomes[true] > 0);
    eddy_ring_close(ring);
    eddy_sub_close(sub);
}

TEST(a_favourite_stopped_anywhere_in_a_commit_is_waited_for_only_while_it_copies)
{
    interrupt_a_favourite(false);
}

TEST(a_favourite_killed_anywhere_in_a_commit_leaves_its_row_whole_or_absent)
{
    interrupt_a_favourite(true);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        RIGGED(the_favour_ends_with_a_second_publisher_and_returns_a_lap_later),
        RIGGED(a_former_favourite_gets_no_claim_in_a_ring_that_another_has_filled),
        RIGGED(a_publisher_that_may_not_impose_a_barrier_still_ends_a_favour),
        cmocka_unit_test(a_barrier_leaves_time_for_a_process_that_the_kernel_misses),
        RIGGED(publishers_that_open_together_are_both_counted),
        RIGGED(a_favourite_stopped_anywhere_in_a_commit_is_waited_for_only_while_it_copies),
        RIGGED(a_favourite_killed_anywhere_in_a_commit_leaves_its_row_whole_or_absent),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
