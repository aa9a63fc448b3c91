#include "bench/transport/race.h"

#include "base/folder.h"
#include "base/memory.h"
#include "bench/percentile.h"
#include "shm/wait.h"

#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

enum { MOST_ENTRANTS = 16, MOST_TURNS = 4096, WARM_TURNS = 4, LEAST_COUNT = 200, MOST_COUNT = 1 << 20 };
#define SLICE_NS (2.0 * EDDY_NS_PER_MS)

struct figures {
    double typical, tail; /* p50 and p99, or only the rate */
};

/* What the two sides and their parent share. */
struct board {
    eddy_interrupt ordered;
    size_t entrant, count; /* the leader's order; a count of 0 opens the entrant, and no entrant ends the race */
    _Atomic uint64_t started, finished;
    struct eddy_error error;
    size_t turns;
    struct figures figures[MOST_ENTRANTS][MOST_TURNS];
};

struct track {
    const struct eddy_bench_race *race;
    struct eddy_bench_entrant *entrants;
    size_t count;
    int cores[2];
    char directory[64];
    struct board *board;
    char *shared;
    void *links[MOST_ENTRANTS];
    uint64_t orders;
};

static _Noreturn void give_up(struct track *track, size_t entrant)
{
    eddy_error_prefix(&track->board->error, "%s", track->entrants[entrant].transport->name);
    _exit(1);
}

static void open_link(struct track *track, size_t entrant, bool leader)
{
    struct eddy_bench_side side = {.leader = leader,
                                   .one_way = track->race->throughput,
                                   .core = track->cores[!leader],
                                   .other_core = track->cores[leader],
                                   .row_bytes = track->race->row_bytes,
                                   .index = (int)entrant,
                                   .directory = track->directory,
                                   .shared = track->shared + entrant * EDDY_BENCH_SHARED_BYTES,
                                   .context = track->entrants[entrant].context};
    struct eddy_error err;
    track->links[entrant] = track->entrants[entrant].transport->open(&side, &err);
    if (!track->links[entrant]) {
        track->board->error = err;
        give_up(track, entrant);
    }
}

static void play(struct track *track, size_t entrant, const struct eddy_bench_task *task)
{
    if (track->entrants[entrant].transport->play(track->links[entrant], task))
        return;
    eddy_fail(&track->board->error, EIO, "a row was lost or wrong");
    give_up(track, entrant);
}

static void follow(struct track *track)
{
    struct board *board = track->board;
    for (;; board->finished++) {
        while (!atomic_exchange(&board->ordered, 0))
            eddy_sleep_on(&(struct eddy_armed){&board->ordered, 0}, 1, EDDY_NEVER);
        size_t entrant = board->entrant, count = board->count;
        board->started++;
        if (entrant == track->count)
            return;
        if (count == 0)
            open_link(track, entrant, false);
        else
            play(track, entrant,
                 &(struct eddy_bench_task){track->race->throughput ? EDDY_BENCH_RECEIVE : EDDY_BENCH_ECHO,
                                           track->race->row_bytes, count, NULL});
    }
}

static void await(const _Atomic uint64_t *word, uint64_t value)
{
    while (*word != value)
        sched_yield(); /* a transport may have a thread of its own on this core */
}

static void order(struct track *track, size_t entrant, size_t count)
{
    track->board->entrant = entrant;
    track->board->count = count;
    eddy_interrupt_raise(&track->board->ordered);
    await(&track->board->started, ++track->orders);
}

/* Returns how many rows would have filled the slice. */
static size_t run_slice(struct track *track, size_t entrant, size_t count, double *round_trips, struct figures *figures)
{
    bool throughput = track->race->throughput;
    order(track, entrant, count);
    int64_t start = eddy_monotonic_ns();
    play(track, entrant,
         &(struct eddy_bench_task){throughput ? EDDY_BENCH_SEND : EDDY_BENCH_PING, track->race->row_bytes, count,
                                   round_trips});
    await(&track->board->finished, track->orders);
    double rows_per_ns = (double)count / (double)(eddy_monotonic_ns() - start);
    if (throughput) {
        figures->typical = rows_per_ns * EDDY_NS_PER_SECOND;
    } else {
        size_t cold = count / 10;
        figures->typical = percentile(round_trips + cold, count - cold, 0.5);
        figures->tail = round_trips[cold + (count - cold) * 99 / 100];
    }
    return MIN(MAX((size_t)(rows_per_ns * SLICE_NS), LEAST_COUNT), MOST_COUNT);
}

static void lead(struct track *track)
{
    struct board *board = track->board;
    size_t counts[MOST_ENTRANTS];
    for (size_t i = 0; i < track->count; i++) {
        open_link(track, i, true);
        order(track, i, 0);
        await(&board->finished, track->orders);
        counts[i] = LEAST_COUNT;
    }
    double *round_trips = eddy_alloc(MOST_COUNT, sizeof *round_trips);
    for (int turn = 0; turn < WARM_TURNS; turn++)
        for (size_t i = 0; i < track->count; i++) {
            size_t filling = run_slice(track, i, counts[i], round_trips, &(struct figures){0});
            counts[i] = MAX(counts[i], filling);
        }
    int64_t end = eddy_deadline((int64_t)(track->race->seconds * EDDY_NS_PER_SECOND));
    do {
        for (size_t i = 0; i < track->count; i++)
            run_slice(track, i, counts[i], round_trips, &board->figures[i][board->turns]);
    } while (++board->turns < MOST_TURNS && eddy_monotonic_ns() < end);
    free(round_trips);
    order(track, track->count, 0);
}

static pid_t fork_dependent(const struct track *track, int signal_at_our_end)
{
    fflush(NULL);
    pid_t child = fork();
    if (child == 0 && (prctl(PR_SET_PDEATHSIG, signal_at_our_end) < 0 || chdir(track->directory) < 0))
        _exit(1);
    return child;
}

static pid_t start_side(struct track *track, bool leader)
{
    pid_t child = fork_dependent(track, SIGKILL);
    if (child != 0)
        return child;
    cpu_set_t core;
    CPU_ZERO(&core);
    CPU_SET(track->cores[!leader], &core);
    if (sched_setaffinity(0, sizeof core, &core) < 0) {
        eddy_fail_system(&track->board->error, errno, "cannot pin to core %d", track->cores[!leader]);
        _exit(1);
    }
    (leader ? lead : follow)(track);
    for (size_t i = 0; i < track->count; i++)
        track->entrants[i].transport->close(track->links[i]);
    exit(0);
}

static pid_t start_service(const struct track *track, const char *const *command)
{
    pid_t child = fork_dependent(track, SIGTERM);
    if (child != 0)
        return child;
    dup2(open("/dev/null", O_WRONLY | O_CLOEXEC), STDOUT_FILENO);
    dup2(STDOUT_FILENO, STDERR_FILENO);
    execvp(command[0], (char *const *)command);
    _exit(127);
}

/* A side would spin for ever if the other died, so the first failure ends both. */
static bool await_sides(pid_t sides[2])
{
    bool failed = sides[0] < 0 || sides[1] < 0;
    while (sides[0] > 0 || sides[1] > 0) {
        eddy_sleep_on(NULL, 0, eddy_deadline(20 * EDDY_NS_PER_MS));
        for (int i = 0, status = 0; i < 2; i++) {
            if (sides[i] > 0 && failed)
                kill(sides[i], SIGKILL);
            if (sides[i] > 0 && waitpid(sides[i], &status, WNOHANG) != 0) {
                failed |= status != 0;
                sides[i] = 0;
            }
        }
    }
    return !failed;
}

/* Gives each service a moment to refuse, as one does when another like it is running. */
static bool start_services(const struct track *track, pid_t *services)
{
    for (size_t i = 0; i < track->count; i++) {
        const char *const *command = track->entrants[i].transport->service;
        if (!command)
            continue;
        services[i] = start_service(track, command);
        eddy_sleep_on(NULL, 0, eddy_deadline(200 * EDDY_NS_PER_MS));
        if (services[i] < 0 || waitpid(services[i], NULL, WNOHANG) != 0) {
            services[i] = 0;
            eddy_fail(&track->board->error, ECHILD, "%s did not start", command[0]);
            return false;
        }
    }
    return true;
}

static int run(struct track *track, struct eddy_error *err)
{
    pid_t services[MOST_ENTRANTS] = {0};
    eddy_fail(&track->board->error, ECHILD, "a process of the benchmark died");
    bool finished =
        start_services(track, services) && await_sides((pid_t[]){start_side(track, true), start_side(track, false)});
    for (size_t i = 0; i < track->count; i++)
        if (services[i] > 0 && kill(services[i], SIGTERM) == 0)
            waitpid(services[i], NULL, 0);
    if (finished)
        return 0;
    *err = track->board->error;
    return -err->code;
}

static double median(const struct board *board, size_t entrant, bool tail, bool as_ratio)
{
    double values[MOST_TURNS];
    for (size_t turn = 0; turn < board->turns; turn++) {
        const struct figures *own = &board->figures[entrant][turn], *reference = &board->figures[0][turn];
        values[turn] = tail ? own->tail : own->typical;
        if (as_ratio)
            values[turn] /= tail ? reference->tail : reference->typical;
    }
    return percentile(values, board->turns, 0.5);
}

static void summarize(const struct track *track)
{
    for (size_t i = 0; i < track->count; i++) {
        struct eddy_bench_entrant *entrant = &track->entrants[i];
        bool throughput = track->race->throughput;
        *(throughput ? &entrant->rows_per_second : &entrant->p50) = median(track->board, i, false, false);
        *(throughput ? &entrant->rate_ratio : &entrant->p50_ratio) = median(track->board, i, false, true);
        if (!throughput) {
            entrant->p99 = median(track->board, i, true, false);
            entrant->p99_ratio = median(track->board, i, true, true);
        }
    }
}

static int choose_cores(int cores[2], struct eddy_error *err)
{
    cpu_set_t allowed;
    if (sched_getaffinity(0, sizeof allowed, &allowed) < 0 || CPU_COUNT(&allowed) < 2)
        return eddy_fail(err, EINVAL, "the benchmark needs two cores");
    for (int core = CPU_SETSIZE - 1, wanted = 2; wanted > 0; core--)
        if (CPU_ISSET(core, &allowed))
            cores[--wanted] = core;
    return 0;
}

int eddy_bench_race(const struct eddy_bench_race *race, struct eddy_bench_entrant *entrants, size_t count,
                    struct eddy_error *err)
{
    struct track track = {
        .race = race, .entrants = entrants, .count = count, .directory = "/dev/shm/eddy-bench-XXXXXX"};
    if (count > MOST_ENTRANTS)
        return eddy_fail(err, EINVAL, "a race has at most %d entrants", MOST_ENTRANTS);
    EDDY_TRY(choose_cores(track.cores, err));
    size_t bytes = count * EDDY_BENCH_SHARED_BYTES + sizeof *track.board;
    track.shared = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (track.shared == MAP_FAILED)
        return eddy_fail_system(err, errno, "cannot map the benchmark's memory");
    track.board = (struct board *)(track.shared + count * EDDY_BENCH_SHARED_BYTES);
    int status =
        mkdtemp(track.directory) ? run(&track, err) : eddy_fail_system(err, errno, "cannot make %s", track.directory);
    if (status == 0)
        summarize(&track);
    eddy_folder_remove(track.directory);
    munmap(track.shared, bytes);
    return status;
}
