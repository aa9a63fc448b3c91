#include "script/eval/parallel.h"

#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>

enum { ROWS_PER_THREAD = 1 << 17 };

struct job {
    size_t count, grain;
    eddy_task_fn *run;
    void *context;
    atomic_size_t next; /* relaxed: what tasks write is read after the join */
};

struct worker {
    struct job *job;
    size_t number;
    pthread_t thread;
    size_t failed_task; /* SIZE_MAX if none */
    struct eddy_error err;
};

static _Thread_local bool in_task;

static size_t threads_wanted(size_t cores)
{
    static atomic_flag said = ATOMIC_FLAG_INIT;
    const char *text = getenv("EDDY_THREADS");
    if (!text || !text[0])
        return cores;
    char *end;
    long wanted = strtol(text, &end, 10);
    if (wanted >= 1 && !*end)
        return (size_t)wanted;
    if (!atomic_flag_test_and_set(&said))
        fprintf(stderr, "warning: $EDDY_THREADS must be a number from 1, not '%s'; queries use one thread\n", text);
    return 1;
}

size_t eddy_threads_for(size_t rows)
{
    cpu_set_t cores;
    if (rows < 2 * (size_t)ROWS_PER_THREAD || in_task || sched_getaffinity(0, sizeof cores, &cores) < 0 ||
        CPU_COUNT(&cores) == 1)
        return 1;
    size_t wanted = threads_wanted((size_t)CPU_COUNT(&cores)), useful = MIN(rows / ROWS_PER_THREAD, EDDY_MOST_THREADS);
    return MIN(wanted, useful);
}

static int run_task(const struct job *job, size_t number, size_t thread, struct eddy_error *err)
{
    size_t first = number * job->grain;
    return job->run(job->context, &(struct eddy_task){number, first, MIN(job->count, first + job->grain), thread, err});
}

static void *work(void *argument)
{
    struct worker *worker = argument;
    struct job *job = worker->job;
    size_t tasks = howmany(job->count, job->grain), number;
    in_task = true;
    while ((number = atomic_fetch_add_explicit(&job->next, 1, memory_order_relaxed)) < tasks) {
        if (run_task(job, number, worker->number, &worker->err) < 0) {
            worker->failed_task = number;
            atomic_store_explicit(&job->next, tasks, memory_order_relaxed);
            break;
        }
    }
    in_task = false;
    return NULL;
}

/* Returns how many workers there are, with the caller: where no thread can be had, it does the work alone. */
static size_t start_helpers(struct worker *workers, size_t wanted)
{
    sigset_t blocked, before;
    sigfillset(&blocked);
    sigdelset(&blocked, SIGSEGV);
    sigdelset(&blocked, SIGBUS);
    pthread_sigmask(SIG_BLOCK, &blocked, &before);
    size_t count = 1;
    while (count < wanted && pthread_create(&workers[count].thread, NULL, work, &workers[count]) == 0)
        count++;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return count;
}

static __attribute__((noinline)) int run_together(struct job *job, size_t threads, struct eddy_error *err)
{
    struct worker workers[threads], *lowest = workers;
    for (size_t i = 0; i < threads; i++)
        workers[i] = (struct worker){.job = job, .number = i, .failed_task = SIZE_MAX};
    threads = start_helpers(workers, threads);
    work(workers);
    for (size_t i = 1; i < threads; i++) {
        pthread_join(workers[i].thread, NULL);
        lowest = workers[i].failed_task < lowest->failed_task ? &workers[i] : lowest;
    }
    if (lowest->failed_task == SIZE_MAX)
        return 0;
    *err = lowest->err;
    return -err->code;
}

int eddy_spread(size_t threads, size_t count, size_t grain, eddy_task_fn *run, void *context, struct eddy_error *err)
{
    struct job job = {count, grain, run, context, 0};
    if (threads > 1 && count > grain)
        return run_together(&job, MIN(threads, howmany(count, grain)), err);
    for (size_t number = 0; number * grain < count; number++)
        EDDY_TRY(run_task(&job, number, 0, err));
    return 0;
}
