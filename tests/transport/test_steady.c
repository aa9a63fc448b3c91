/* Publishing and reading take no page fault, allocation or system call per row, from the first lap on. A traced child
 * does the work: it counts the first two, and its parent the third. */
#include "tests/transport/rig.h"

#include "ringbuf/keeper.h"

#include <signal.h>
#include <sys/ptrace.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

enum { WARM_ROWS = 1000, ROWS = 3 * EDDY_DEFAULT_CAPACITY, BATCH = 10, KEYS = 100 };

static long allocations;

/* The linker sends the library's calls here. */
#define COUNTED(name, parameters, arguments) \
    void *__real_##name parameters; \
    void *__wrap_##name parameters; \
    void *__wrap_##name parameters \
    { \
        allocations++; \
        return __real_##name arguments; \
    }
COUNTED(malloc, (size_t size), (size))
COUNTED(calloc, (size_t count, size_t size), (count, size))
COUNTED(realloc, (void *memory, size_t size), (memory, size))
COUNTED(reallocarray, (void *memory, size_t count, size_t size), (memory, count, size))
COUNTED(aligned_alloc, (size_t alignment, size_t size), (alignment, size))

struct load {
    bool exclusive, batches, notes, filtered;
    struct eddy_ring_settings settings;
    int64_t growing_rows; /* that an index needs to reach its size */
};

struct handles {
    eddy_pub *pub;
    eddy_sub *sub;
    struct eddy_keeper *keeper;
};

static void pass_rows(const struct load *load, const struct handles *handles, int64_t number, int64_t end)
{
    for (; number < end; number += BATCH) {
        tick rows[BATCH];
        for (int i = 0; i < BATCH; i++) {
            rows[i] = tick_for(number + i);
            rows[i].sym = eddy_intern(handles->pub, (char[]){(char)(1 + (number + i) % KEYS), '\0'});
            if (load->notes)
                *(note *)eddy_claim(handles->pub, EDDY_FOREVER) = note_for(number + i, 300);
            else if (!load->batches)
                *(tick *)eddy_claim(handles->pub, EDDY_FOREVER) = rows[i];
            assert_true(load->batches || eddy_commit(handles->pub) == 0);
        }
        assert_true(!load->batches || eddy_publish(handles->pub, rows, BATCH, EDDY_FOREVER) == BATCH);
        int read = 0;
        while (eddy_next(handles->sub, 0))
            read++;
        assert_true(load->filtered ? read <= 1 : read == BATCH);
        if (handles->keeper)
            eddy_keeper_report(handles->keeper, 0, number + BATCH, 0);
    }
}

static long page_faults(void)
{
    struct rusage usage;
    getrusage(RUSAGE_THREAD, &usage);
    return usage.ru_minflt + usage.ru_majflt;
}

/* The two calls of getppid mark the rows that count. */
static _Noreturn void work(const struct load *load)
{
    struct handles handles = {0};
    eddy_pub_options options = {load->notes ? note_columns : tick_columns, .create = true,
                                .exclusive = load->exclusive};
    handles.pub = open_publisher(options);
    configure_ticks(load->settings);
    handles.sub = open_subscriber((eddy_sub_options){.only = load->filtered ? (const char *[]){"A", NULL} : NULL});
    if (load->settings.kind != EDDY_RING_ONLY)
        handles.keeper = eddy_keeper_open(eddy_ring_attach(space, "ticks", EDDY_WRITE, 0, &err), &err);
    pass_rows(load, &handles, 0, WARM_ROWS + load->growing_rows);
    assert_true(allocations > 0);
    if (ptrace(PTRACE_TRACEME, 0, NULL, NULL) < 0)
        _exit(0);
    kill(getpid(), SIGSTOP);
    long faults = page_faults(), allocated = allocations;
    getppid();
    pass_rows(load, &handles, WARM_ROWS + load->growing_rows, ROWS + 2 * load->growing_rows);
    getppid();
    assert_int_equal(allocations, allocated);
#ifndef __SANITIZE_ADDRESS__                       /* whose shadow of the ring faults */
    assert_in_range(page_faults() - faults, 0, 4); /* code that a first wrap runs; the ring has over 1,000 pages */
#endif
    (void)faults;
    _exit(0);
}

static int count_marked_calls(pid_t child)
{
    int calls = 0, marks = 0, status;
    ptrace(PTRACE_SETOPTIONS, child, NULL, PTRACE_O_TRACESYSGOOD);
    while (marks < 2) {
        ptrace(PTRACE_SYSCALL, child, NULL, NULL);
        assert_true(waitpid(child, &status, 0) == child && WIFSTOPPED(status) && WSTOPSIG(status) == (SIGTRAP | 0x80));
        struct __ptrace_syscall_info call = {0};
        assert_true(ptrace(PTRACE_GET_SYSCALL_INFO, child, sizeof call, &call) > 0);
        if (call.op == PTRACE_SYSCALL_INFO_ENTRY && call.entry.nr == SYS_getppid)
            marks++;
        else if (call.op == PTRACE_SYSCALL_INFO_ENTRY)
            calls += marks;
    }
    ptrace(PTRACE_DETACH, child, NULL, NULL);
    return calls;
}

static void expect_no_cost(struct load load)
{
    pid_t child = spawn();
    if (child == 0)
        work(&load);
    await_tracee(child);
    assert_int_equal(count_marked_calls(child), 0);
    expect_clean_exit(child);
    assert_int_equal(eddy_drop("ticks", NULL), 0);
}

TEST(rows_and_batches_cost_nothing)
{
    expect_no_cost((struct load){.exclusive = true});
    expect_no_cost((struct load){.exclusive = false});
    expect_no_cost((struct load){.batches = true});
}

TEST(nor_do_cells_in_the_heap_filters_or_known_keys)
{
    expect_no_cost((struct load){.notes = true});
    expect_no_cost((struct load){.filtered = true});
    expect_no_cost((struct load){.settings = {.keys = {2}, .latest = {1}}});
}

TEST(nor_do_new_keys_once_old_ones_are_forgotten)
{
    expect_no_cost((struct load){.settings.keys = {1}, .growing_rows = 150000});
}

TEST(nor_does_a_log_whose_persister_keeps_up)
{
    expect_no_cost((struct load){.settings.kind = EDDY_RING_PERSISTENT});
    expect_no_cost((struct load){.notes = true, .settings.kind = EDDY_RING_SHARED});
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        RIGGED(rows_and_batches_cost_nothing),
        RIGGED(nor_do_cells_in_the_heap_filters_or_known_keys),
        RIGGED(nor_do_new_keys_once_old_ones_are_forgotten),
        RIGGED(nor_does_a_log_whose_persister_keeps_up),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
