#include "bench/transport/race.h"

#include "base/file.h"
#include "base/folder.h"
#include "bench/percentile.h"
#include "bench/transport/scores.h"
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

enum { MOST_ENTRANTS = EDDY_BENCH_MOST_ENTRANTS + 1, WARM_TURNS = 4, LEAST_COUNT = 200, MOST_COUNT = 1 << 20 };
enum { ROWS_PER_READER = 512 }; /* before the next has its turn */
enum { STEAL_FIELD = 8 };
#define SLICE_NS (2.0 * EDDY_NS_PER_MS)
#define DELAY_SLICE_NS (10 * EDDY_NS_PER_MS)

/* What the two sides and their parent share. */
struct board {
    eddy_interrupt ordered;
    size_t entrant, count; /* the leader's order; a count of 0 opens the entrant, and no entrant ends the race */
    _Atomic uint64_t started, finished;
    struct eddy_error error;
    _Alignas(128) double times[MOST_COUNT];
};

struct track {
    const struct eddy_bench_race *race;
    const struct eddy_bench_options *options;
    struct eddy_bench_entrant entrants[MOST_ENTRANTS]; /* the last is the floor, which tells where the cores are */
    size_t count;
    int cores[2];
    char directory[64];
    struct board *board;
    char *shared;
    void *links[MOST_ENTRANTS][EDDY_BENCH_MOST_READERS];
    uint64_t orders;
};

static const struct eddy_bench_race *race_of(const struct track *track, size_t entrant)
{
    static const struct eddy_bench_race probe = {.measure = EDDY_BENCH_ROUND_TRIP};
    return entrant == track->count - 1 ? &probe : track->race;
}

static _Noreturn void give_up(struct track *track, size_t entrant)
{
    eddy_error_prefix(&track->board->error, "%s", track->entrants[entrant].transport->name);
    _exit(1);
}

static void open_links(struct track *track, size_t entrant, bool leader)
{
    const struct eddy_bench_race *race = race_of(track, entrant);
    struct eddy_bench_side side = {.race = race,
                                   .leader = leader,
                                   .one_way = race->measure != EDDY_BENCH_ROUND_TRIP,
                                   .core = track->cores[!leader],
                                   .other_core = track->cores[leader],
                                   .row_bytes = race->row_bytes,
                                   .index = (int)entrant,
                                   .directory = track->directory,
                                   .shared = track->shared + entrant * EDDY_BENCH_SHARED_BYTES,
                                   .context = track->entrants[entrant].context};
    do {
        struct eddy_error err;
        if (!(track->links[entrant][side.reader] = track->entrants[entrant].transport->open(&side, &err))) {
            track->board->error = err;
            give_up(track, entrant);
        }
    } while (!leader && ++side.reader < race->readers);
}

static void play(struct track *track, size_t entrant, bool leader, size_t count)
{
    const struct eddy_bench_race *race = race_of(track, entrant);
    size_t readers = leader ? 1 : MAX(race->readers, 1), step = readers > 1 ? ROWS_PER_READER : count;
    struct eddy_bench_task task = {.race = race, .role = 2 * race->measure + !leader, .times = track->board->times};
    for (; task.first < count; task.first += step) {
        task.count = MIN(step, count - task.first);
        for (size_t reader = 0; reader < readers; reader++)
            if (!track->entrants[entrant].transport->play(track->links[entrant][reader], &task)) {
                eddy_fail(&track->board->error, EIO, "a row was lost or wrong");
                give_up(track, entrant);
            }
    }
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
            open_links(track, entrant, false);
        else
            play(track, entrant, false, count);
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

/* Returns the ns that it took. */
static int64_t run_slice(struct track *track, size_t entrant, size_t count)
{
    order(track, entrant, count);
    int64_t start = eddy_monotonic_ns();
    play(track, entrant, true, count);
    await(&track->board->finished, track->orders);
    return eddy_monotonic_ns() - start;
}

static double time_floor(struct track *track)
{
    run_slice(track, track->count - 1, LEAST_COUNT);
    return median_of(track->board->times, LEAST_COUNT);
}

/* Warms an entrant up, and returns how many rows fill its slice. */
static size_t warm_up(struct track *track, size_t entrant)
{
    const struct eddy_bench_race *race = track->race;
    bool is_paced = race->measure == EDDY_BENCH_DELAY;
    size_t batch = MAX(race->batch, 1);
    size_t count = is_paced ? DELAY_SLICE_NS / race->period * race->burst : roundup(LEAST_COUNT, batch);
    for (int turn = 0; turn < WARM_TURNS; turn++) {
        size_t filling = (size_t)((double)count * SLICE_NS / (double)run_slice(track, entrant, count));
        if (!is_paced)
            count = MAX(count, MIN(filling, MOST_COUNT) / batch * batch);
    }
    return count;
}

/* For how many ticks, of 10 ms, a virtual machine's host has kept its cores from it. */
static uint64_t stolen_ticks(void)
{
    struct eddy_buffer stat = {0};
    struct eddy_error none;
    uint64_t ticks = 0;
    char *at = eddy_file_read("/proc/stat", &stat, &none) == 0 ? strchr(stat.data, ' ') : NULL;
    for (int field = 0; at && field < STEAL_FIELD; field++)
        ticks = strtoull(at, &at, 10);
    eddy_buffer_free(&stat);
    return ticks;
}

static void lead(struct track *track)
{
    struct eddy_bench_scores scores = {.race = track->race, .entrants = track->entrants, .count = track->count - 1};
    size_t counts[MOST_ENTRANTS];
    for (size_t i = 0; i < track->count; i++) {
        open_links(track, i, true);
        order(track, i, 0);
        await(&track->board->finished, track->orders);
    }
    for (size_t i = 0; i < scores.count; i++)
        counts[i] = warm_up(track, i);
    int64_t end = eddy_deadline((int64_t)(track->options->seconds * EDDY_NS_PER_SECOND));
    double floor = time_floor(track);
    do {
        uint64_t stolen = stolen_ticks();
        for (size_t i = 0; i < scores.count; i++)
            eddy_bench_score_slice(&scores, i, track->board->times, counts[i], run_slice(track, i, counts[i]));
        double before = floor;
        floor = time_floor(track);
        /* A pause of the whole core would be the tail of whichever entrant it hit. */
        bool was_paused = stolen_ticks() > stolen + 1 && eddy_monotonic_ns() < end + EDDY_NS_PER_SECOND;
        eddy_bench_score_turn(&scores, before, floor, !was_paused);
    } while (eddy_monotonic_ns() < end || scores.near->length + scores.far->length == 0);
    order(track, track->count, 0);
    eddy_bench_print_scores(&scores, track->options);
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
    madvise(track->shared, (char *)(track->board + 1) - track->shared, MADV_POPULATE_WRITE);
    (leader ? lead : follow)(track);
    for (size_t i = 0; i < track->count; i++)
        for (size_t reader = 0; reader < EDDY_BENCH_MOST_READERS && track->links[i][reader]; reader++)
            track->entrants[i].transport->close(track->links[i][reader]);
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

int eddy_bench_race(const struct eddy_bench_race *race, const struct eddy_bench_entrant *entrants, size_t count,
                    const struct eddy_bench_options *options, struct eddy_error *err)
{
    const char *only = getenv("WORKLOAD");
    if (only && !strstr(race->title, only))
        return 0;
    if (count > EDDY_BENCH_MOST_ENTRANTS)
        return eddy_fail(err, EINVAL, "a race has at most %d entrants", EDDY_BENCH_MOST_ENTRANTS);
    struct track track = {.race = race, .options = options, .directory = "/dev/shm/eddy-bench-XXXXXX"};
    memcpy(track.entrants, entrants, count * sizeof *entrants);
    track.entrants[count++].transport = &eddy_bench_floor;
    track.count = count;
    EDDY_TRY(choose_cores(track.cores, err));
    size_t bytes = count * EDDY_BENCH_SHARED_BYTES + sizeof *track.board;
    track.shared = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (track.shared == MAP_FAILED)
        return eddy_fail_system(err, errno, "cannot map the benchmark's memory");
    track.board = (struct board *)(track.shared + count * EDDY_BENCH_SHARED_BYTES);
    int status =
        mkdtemp(track.directory) ? run(&track, err) : eddy_fail_system(err, errno, "cannot make %s", track.directory);
    eddy_folder_remove(track.directory);
    munmap(track.shared, bytes);
    return status;
}
