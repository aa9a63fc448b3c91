#include "tests/transport/rig.h"

#include "agent/persister/persister.h"
#include "base/folder.h"

#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/wait.h>
#include <unistd.h>

struct eddy_namespace *space;
struct eddy_error err;

static char folder[64];
static struct eddy_persister *persister;
static struct eddy_ring_status last_status;
static pid_t children[80];
static int news[2];

const char *path_of(const char *file)
{
    static char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/tables/%s", folder, file);
    return path;
}

int rig_up(void **state)
{
    (void)state;
    strcpy(folder, "/dev/shm/eddy-test-XXXXXX");
    assert_non_null(mkdtemp(folder));
    char data[sizeof folder + 8];
    snprintf(data, sizeof data, "%s/data", folder);
    setenv("EDDY_DATA", data, 1);
    setenv("EDDY_DIR", path_of(""), 1);
    space = eddy_namespace_open(NULL, NULL, &err);
    return space ? pipe(news) : -1;
}

int rig_down(void **state)
{
    (void)state;
    for (size_t i = 0; i < EDDY_COUNT(children); i++)
        if (children[i])
            kill_child(children[i]);
    stop_persister();
    eddy_ring_status_free(&last_status);
    eddy_namespace_close(space);
    eddy_folder_remove(folder);
    close(news[0]);
    close(news[1]);
    return 0;
}

void start_persister(void)
{
    persister = eddy_persister_start(space, 0, &err);
    assert_non_null(persister);
}

void stop_persister(void)
{
    assert_int_equal(eddy_persister_stop(persister, &err), 0);
    persister = NULL;
}

void reboot(void)
{
    stop_persister();
    eddy_namespace_close(space);
    eddy_folder_remove(path_of(""));
    space = eddy_namespace_open(NULL, NULL, &err);
    assert_non_null(space);
}

const eddy_column tick_columns[] = {EDDY_COLUMN(tick, number, EDDY_LONG),
                                    EDDY_COLUMN(tick, sym, EDDY_SYMBOL),
                                    EDDY_COLUMN(tick, price, EDDY_DOUBLE),
                                    EDDY_COLUMN(tick, check, EDDY_LONG),
                                    {0}};

tick tick_for(int64_t number)
{
    return (tick){number, 0, (double)number / 4, ~number};
}

bool is_whole(const tick *row)
{
    return row->price == (double)row->number / 4 && row->check == ~row->number;
}

eddy_pub *open_publisher(eddy_pub_options options)
{
    eddy_pub *pub = eddy_pub_open("ticks", &options);
    if (!pub)
        fail_msg("%s", eddy_error());
    return pub;
}

eddy_sub *open_subscriber(eddy_sub_options options)
{
    eddy_sub *sub = eddy_sub_open("ticks", &options);
    if (!sub)
        fail_msg("%s", eddy_error());
    return sub;
}

int64_t publish_ticks(eddy_pub *pub, int64_t first, int64_t end, int64_t timeout)
{
    for (tick *row; first < end && (row = eddy_claim(pub, timeout)); first++) {
        *row = tick_for(first);
        assert_int_equal(eddy_commit(pub), 0);
    }
    return first;
}

void expect_ticks(eddy_sub *sub, int64_t first, int64_t end)
{
    for (; first < end; first++) {
        const tick *row = eddy_next(sub, PATIENCE);
        if (!row)
            fail_msg("row %jd: %s", (intmax_t)first, eddy_error());
        assert_int_equal(row->number, first);
        assert_int_equal(eddy_offset(sub), first);
        assert_true(is_whole(row));
    }
}

void expect_nothing(eddy_sub *sub)
{
    assert_null(eddy_next(sub, 0));
    assert_int_equal(errno, EAGAIN);
}

void configure_ticks(struct eddy_ring_settings settings)
{
    struct eddy_ring *ring = eddy_ring_attach(space, "ticks", EDDY_WRITE, 0, &err);
    if (!ring || eddy_ring_configure(ring, &settings, &err) < 0)
        fail_msg("%s", err.message);
    eddy_ring_close(ring);
}

const struct eddy_ring_status *status_of(const char *table)
{
    eddy_ring_status_free(&last_status);
    struct eddy_ring *ring = eddy_ring_attach(space, table, EDDY_READ, 0, &err);
    if (!ring || eddy_ring_status(ring, &last_status, &err) < 0)
        fail_msg("%s", err.message);
    eddy_ring_close(ring);
    return &last_status;
}

const eddy_column note_columns[] = {EDDY_COLUMN(note, number, EDDY_LONG),
                                    EDDY_COLUMN(note, text, EDDY_STRING),
                                    EDDY_COLUMN(note, prices, EDDY_ARRAY(EDDY_DOUBLE)),
                                    {0}};

note note_for(int64_t number, size_t size)
{
    static char text[1 << 16];
    static double prices[4];
    uint64_t seed = number;
    note row = {number, {text, draw(&seed, size)}, {prices, draw(&seed, 5)}};
    for (size_t i = 0; i < row.text.length; i++)
        text[i] = (char)('a' + (number + i) % 26);
    for (size_t i = 0; i < row.prices.length; i++)
        prices[i] = (double)(number + i);
    return row;
}

bool is_note(const note *row, int64_t number, size_t size)
{
    note wanted = note_for(number, size);
    return row->number == number && row->text.length == wanted.text.length &&
           row->prices.length == wanted.prices.length &&
           memcmp(row->text.data, wanted.text.data, wanted.text.length) == 0 &&
           memcmp(row->prices.data, wanted.prices.data, wanted.prices.length * sizeof(double)) == 0;
}

static void replace_child(pid_t was, pid_t now)
{
    for (size_t i = 0; i < EDDY_COUNT(children); i++) {
        if (children[i] == was) {
            children[i] = now;
            return;
        }
    }
}

pid_t spawn(void)
{
    fflush(NULL);
    pid_t child = fork();
    assert_true(child >= 0);
    replace_child(0, child);
    if (child == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        setenv("CMOCKA_TEST_ABORT", "1", 1);
        signal(SIGSEGV, SIG_DFL); /* cmocka's handlers would run the remaining tests in the child */
        signal(SIGBUS, SIG_DFL);
    }
    return child;
}

void signal_parent(void)
{
    assert_int_equal(write(news[1], "", 1), 1);
}

void await_child(void)
{
    assert_int_equal(poll(&(struct pollfd){news[0], POLLIN, 0}, 1, PATIENCE / MS), 1);
    assert_int_equal(read(news[0], &(char){0}, 1), 1);
}

void signal_parent_and_hang(void)
{
    signal_parent();
    for (;;)
        pause();
}

int reap_child(pid_t child)
{
    int status;
    assert_int_equal(waitpid(child, &status, 0), child);
    replace_child(child, 0);
    return status;
}

void kill_child(pid_t child)
{
    kill(child, SIGKILL);
    int status = reap_child(child);
    assert_true(status == 0 || (WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL));
}

void stop_child(pid_t child)
{
    kill(child, SIGSTOP);
    assert_int_equal(waitpid(child, NULL, WUNTRACED), child);
}

void await_tracee(pid_t child)
{
    siginfo_t change;
    waitid(P_PID, child, &change, WEXITED | WSTOPPED | WNOWAIT);
    if (change.si_code == CLD_EXITED)
        skip(); /* this host forbids tracing */
    waitpid(child, NULL, WUNTRACED);
}

int step(pid_t child, int instructions)
{
    for (int done = 0, status; done < instructions; done++) {
        assert_int_equal(ptrace(PTRACE_SINGLESTEP, child, NULL, NULL), 0);
        waitpid(child, &status, 0);
        if (WSTOPSIG(status) != SIGTRAP)
            return done;
    }
    return instructions;
}

void resume(pid_t child)
{
    assert_int_equal(ptrace(PTRACE_CONT, child, NULL, NULL), 0);
    waitpid(child, NULL, 0);
}

void expect_clean_exit(pid_t child)
{
    assert_int_equal(reap_child(child), 0);
}

void nap(int64_t ns)
{
    eddy_sleep_on(NULL, 0, eddy_deadline(ns));
}
