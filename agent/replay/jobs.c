#include "agent/replay/jobs.h"

#include "base/clock.h"

#include <pthread.h>
#include <pwd.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#define CANCEL_POLL (50 * EDDY_NS_PER_MS)

struct job {
    struct eddy_jobs *jobs;
    char *id, *description;
    void *token;
    atomic_bool cancelled;
    int64_t started; /* ms of the local clock */
    struct eddy_eval *eval;
    struct eddy_value *call; /* a tuple: the function, then its arguments */
    pthread_t thread;
    /* Under the lock: */
    int64_t ended; /* EDDY_NULL_INT until then */
    bool joined;
    struct eddy_value *result; /* NULL if it failed */
    struct eddy_error *error;
};

struct job_list {
    struct job **jobs;
    size_t count;
};

struct eddy_jobs {
    struct eddy_job_host *host;
    pthread_mutex_t lock;
    pthread_cond_t ending;
    struct job_list background, console;
    size_t running, console_calls;
    atomic_bool cancelled;
};

static _Thread_local struct job *this_job;

int eddy_job_check(struct eddy_error *err)
{
    if (this_job && (this_job->cancelled || this_job->jobs->cancelled))
        return eddy_fail(err, ECANCELED, "job '%s' was cancelled", this_job->id);
    return 0;
}

static int64_t now_ms(void)
{
    return eddy_local_ns() / EDDY_NS_PER_MS;
}

static struct job *find(const struct job_list *list, const char *id)
{
    for (size_t i = 0; i < list->count; i++)
        if (strcmp(list->jobs[i]->id, id) == 0)
            return list->jobs[i];
    return NULL;
}

static struct job *add(struct eddy_jobs *jobs, struct job_list *list, char *id, const char *description)
{
    struct job *job = eddy_alloc(1, sizeof *job);
    *job = (struct job){.jobs = jobs, .id = id, .started = now_ms(), .ended = EDDY_NULL_INT};
    job->description = eddy_format("%s", description);
    list->jobs = eddy_realloc(list->jobs, list->count + 1, sizeof *list->jobs);
    return list->jobs[list->count++] = job;
}

static void free_job(struct job *job)
{
    eddy_unref(job->result);
    free(job->error);
    free(job->id);
    free(job->description);
    free(job);
}

static void *run_job(void *argument)
{
    struct job *job = this_job = argument;
    struct eddy_job_host *host = job->jobs->host;
    pthread_mutex_lock(&job->jobs->lock); /* until the token is there */
    pthread_mutex_unlock(&job->jobs->lock);
    if (host)
        host->started(host, job->token);
    struct eddy_error err;
    struct eddy_value **items = job->call->items;
    struct eddy_value *result = eddy_eval_call(job->eval, items[0], items + 1, NULL, job->call->count - 1, &err);
    eddy_unref(job->call);
    eddy_eval_free(job->eval);
    if (host)
        host->ended(host, job->token);
    if (!result && err.code != ECANCELED)
        fprintf(stderr, "warning: job '%s' failed: %s\n", job->id, err.message);
    pthread_mutex_lock(&job->jobs->lock);
    job->result = result;
    job->error = result ? NULL : memcpy(eddy_alloc(1, sizeof err), &err, sizeof err);
    job->ended = now_ms();
    job->jobs->running--;
    pthread_cond_broadcast(&job->jobs->ending);
    pthread_mutex_unlock(&job->jobs->lock);
    return NULL;
}

/* Under the lock, which a job that has ended never takes again. */
static void join_ended(struct eddy_jobs *jobs)
{
    for (size_t i = 0; i < jobs->background.count; i++) {
        struct job *job = jobs->background.jobs[i];
        if (job->ended != EDDY_NULL_INT && !job->joined)
            job->joined = pthread_join(job->thread, NULL) == 0;
    }
}

static struct eddy_value *submit_job(struct eddy_call *call)
{
    enum { FUNCTION_SLOT = 2 };
    struct eddy_jobs *jobs = eddy_call_context(call);
    const char *name = eddy_arg_text(call, "jobId", ""), *description = eddy_arg_text(call, "jobDesc", "");
    struct eddy_value *function = eddy_arg_function(call, "jobDef");
    if (!call->failed && (!function || name[0] == '\0'))
        eddy_arg_fail(call, function ? "jobId" : "jobDef", "must not be empty");
    if (call->failed)
        return NULL;
    size_t end = call->count;
    while (!call->args[end - 1])
        end--;
    struct eddy_value *packed = eddy_tuple_new(end - FUNCTION_SLOT);
    for (size_t i = 0; i < packed->count; i++)
        packed->items[i] = eddy_ref(i == 0 ? function : call->args[FUNCTION_SLOT + i]);
    if (description[0] == '\0' && function->function->name)
        description = function->function->name;

    pthread_mutex_lock(&jobs->lock);
    join_ended(jobs);
    char *id = eddy_format("%s", name);
    for (size_t suffix = jobs->background.count; find(&jobs->background, id); suffix++) {
        free(id);
        id = eddy_format("%s_%zu", name, suffix);
    }
    struct job *job = add(jobs, &jobs->background, id, description);
    job->call = packed;
    job->eval = eddy_eval_fork(call->eval);
    int code = pthread_create(&job->thread, NULL, run_job, job);
    if (code == 0 && jobs->host)
        job->token = jobs->host->submitted(jobs->host);
    jobs->running += code == 0;
    jobs->background.count -= code != 0;
    pthread_mutex_unlock(&jobs->lock);
    if (code == 0)
        return eddy_string_new(id);
    eddy_unref(packed);
    eddy_eval_free(job->eval);
    free_job(job);
    eddy_fail_system(call->err, code, "submitJob: cannot start job '%s'", name);
    return NULL;
}

/* Background jobs are never freed before `jobs` is. */
static struct job *job_argument(struct eddy_call *call)
{
    struct eddy_jobs *jobs = eddy_call_context(call);
    const char *id = eddy_arg_text(call, "jobId", "");
    pthread_mutex_lock(&jobs->lock);
    struct job *job = find(&jobs->background, id);
    pthread_mutex_unlock(&jobs->lock);
    if (!job)
        eddy_arg_fail(call, "jobId", "'%s' names no job", id);
    return job;
}

static void await_ending(struct eddy_jobs *jobs, int64_t deadline)
{
    struct timespec until = {deadline / EDDY_NS_PER_SECOND, deadline % EDDY_NS_PER_SECOND};
    pthread_cond_clockwait(&jobs->ending, &jobs->lock, CLOCK_MONOTONIC, &until);
}

static struct eddy_value *get_job_return(struct eddy_call *call)
{
    struct eddy_jobs *jobs = eddy_call_context(call);
    struct job *job = job_argument(call);
    bool blocking = eddy_arg_bool(call, "blocking", false) && job != this_job;
    if (call->failed)
        return NULL;
    int status = 0;
    pthread_mutex_lock(&jobs->lock);
    while (blocking && job->ended == EDDY_NULL_INT && (status = eddy_job_check(call->err)) == 0)
        await_ending(jobs, eddy_monotonic_ns() + CANCEL_POLL);
    struct eddy_value *result = eddy_ref(job->result);
    if (job->error) {
        *call->err = *job->error;
        if (call->err->code == ECANCELED) /* the caller was not cancelled, and may catch this */
            call->err->code = EINTR;
    } else if (!result && status == 0) {
        eddy_fail(call->err, EINVAL, "getJobReturn: job '%s' has not finished", job->id);
        eddy_error_help(call->err, "pass blocking=true to wait for it.");
    }
    pthread_mutex_unlock(&jobs->lock);
    return result;
}

static const struct {
    const char *name;
    eddy_type type;
} status_columns[] = {
    {"node", EDDY_STRING},         {"userID", EDDY_STRING},
    {"jobId", EDDY_STRING},        {"rootJobId", EDDY_STRING},
    {"jobDesc", EDDY_STRING},      {"priority", EDDY_INT},
    {"parallelism", EDDY_INT},     {"clientIp", EDDY_STRING},
    {"clientPort", EDDY_INT},      {"receivedTime", EDDY_TIMESTAMP},
    {"startTime", EDDY_TIMESTAMP}, {"endTime", EDDY_TIMESTAMP},
    {"errorMsg", EDDY_STRING},
};

static eddy_cell text_cell(const char *text)
{
    return (eddy_cell){.s = {text, strlen(text)}};
}

/* Under the lock. */
static struct eddy_value *status_table(struct job *const *jobs, size_t count, struct eddy_error *err)
{
    enum { COLUMNS = EDDY_COUNT(status_columns) };
    const char *names[COLUMNS];
    struct eddy_value *columns[COLUMNS];
    for (size_t i = 0; i < COLUMNS; i++) {
        names[i] = status_columns[i].name;
        columns[i] = eddy_vector_new(status_columns[i].type, 0);
    }
    char node[HOST_NAME_MAX + 1] = "", user_text[4096];
    struct passwd entry, *user = NULL;
    gethostname(node, sizeof node - 1);
    getpwuid_r(geteuid(), &entry, user_text, sizeof user_text, &user);
    for (size_t row = 0; row < count; row++) {
        const struct job *job = jobs[row];
        eddy_cell none = {.i = EDDY_NULL_INT}, started = {.i = job->started};
        eddy_cell cells[COLUMNS] = {text_cell(node),
                                    text_cell(user ? user->pw_name : ""),
                                    text_cell(job->id),
                                    text_cell(job->id),
                                    text_cell(job->description),
                                    none,
                                    none,
                                    text_cell(""),
                                    none,
                                    started,
                                    started,
                                    {.i = job->ended},
                                    text_cell(job->error ? job->error->message : "")};
        for (size_t i = 0; i < COLUMNS; i++)
            eddy_vector_push(columns[i], cells[i]);
    }
    struct eddy_value *table = eddy_table_of(names, columns, COLUMNS, err);
    for (size_t i = 0; i < COLUMNS; i++)
        eddy_unref(columns[i]);
    return table;
}

static const char of_console[] = "console";

static struct job_list *list_of(const struct eddy_call *call)
{
    struct eddy_jobs *jobs = eddy_call_context(call);
    return call->function->builtin->data == of_console ? &jobs->console : &jobs->background;
}

static struct eddy_value *get_jobs(struct eddy_call *call)
{
    struct eddy_jobs *jobs = eddy_call_context(call);
    size_t most = eddy_arg_int(call, "n", INT64_MAX, 0, INT64_MAX);
    if (call->failed)
        return NULL;
    pthread_mutex_lock(&jobs->lock);
    const struct job_list *list = list_of(call);
    size_t count = MIN(list->count, most);
    struct eddy_value *table = status_table(count ? list->jobs + list->count - count : NULL, count, call->err);
    pthread_mutex_unlock(&jobs->lock);
    return table;
}

static struct eddy_value *get_job_status(struct eddy_call *call)
{
    struct job *job = job_argument(call);
    if (!job)
        return NULL;
    pthread_mutex_lock(&job->jobs->lock);
    struct eddy_value *table = status_table(&job, 1, call->err);
    pthread_mutex_unlock(&job->jobs->lock);
    return table;
}

static struct eddy_value *cancel_job(struct eddy_call *call)
{
    struct eddy_jobs *jobs = eddy_call_context(call);
    const struct eddy_value *ids = call->args[0];
    if ((ids->form != EDDY_SCALAR && ids->form != EDDY_VECTOR) || eddy_type_family(ids->type) != EDDY_FAMILY_TEXT) {
        eddy_arg_fail(call, "jobId", "must be an id or a vector of ids, not %s", eddy_describe(ids).text);
        return NULL;
    }
    pthread_mutex_lock(&jobs->lock);
    for (size_t i = 0; i < ids->count; i++) {
        const char *id = eddy_value_text(ids, i).data;
        struct job *job = find(list_of(call), id);
        if (job)
            job->cancelled = true;
        else
            fprintf(stderr, "warning: %s: there is no job '%s'\n", call->function->name, id);
    }
    pthread_mutex_unlock(&jobs->lock);
    return eddy_void_new();
}

static const struct eddy_builtin builtins[] = {
    {"submitJob", "jobId, jobDesc, jobDef, args...", "Runs a function in the background, and gives the job's id.",
     submit_job, NULL},
    {"getJobReturn", "jobId, [blocking=false]", "Gives a job's result, or raises its error.", get_job_return, NULL},
    {"getJobStatus", "jobId", "Gives a job's times and error.", get_job_status, NULL},
    {"getRecentJobs", "[n]", "Gives the times and errors of all jobs, or of the last n.", get_jobs, NULL},
    {"cancelJob", "jobId", "Stops jobs at their next batch or sleep.", cancel_job, NULL},
    {"getConsoleJobs", "", "Lists the replays that run in the foreground.", get_jobs, of_console},
    {"cancelConsoleJob", "jobId", "Stops foreground replays at their next batch.", cancel_job, of_console},
    {0},
};

struct eddy_jobs *eddy_jobs_new(struct eddy_runtime *runtime, struct eddy_job_host *host)
{
    struct eddy_jobs *jobs = eddy_alloc(1, sizeof *jobs);
    jobs->host = host;
    pthread_mutex_init(&jobs->lock, NULL);
    pthread_cond_init(&jobs->ending, NULL);
    eddy_runtime_add_builtins(runtime, builtins, jobs);
    return jobs;
}

void eddy_jobs_free(struct eddy_jobs *jobs)
{
    if (!jobs)
        return;
    eddy_jobs_cancel_all(jobs);
    eddy_jobs_wait(jobs, INT64_MAX);
    join_ended(jobs);
    for (size_t i = 0; i < jobs->background.count; i++)
        free_job(jobs->background.jobs[i]);
    free(jobs->background.jobs);
    free(jobs->console.jobs);
    free(jobs);
}

size_t eddy_jobs_running(struct eddy_jobs *jobs)
{
    pthread_mutex_lock(&jobs->lock);
    size_t running = jobs->running;
    pthread_mutex_unlock(&jobs->lock);
    return running;
}

bool eddy_jobs_wait(struct eddy_jobs *jobs, int64_t timeout)
{
    int64_t now = eddy_monotonic_ns(), deadline = now + MIN(timeout, INT64_MAX - now);
    pthread_mutex_lock(&jobs->lock);
    while (jobs->running > 0 && eddy_monotonic_ns() < deadline)
        await_ending(jobs, deadline);
    bool ended = jobs->running == 0;
    pthread_mutex_unlock(&jobs->lock);
    return ended;
}

void eddy_jobs_cancel_all(struct eddy_jobs *jobs)
{
    jobs->cancelled = true;
}

int eddy_jobs_foreground(struct eddy_jobs *jobs, struct eddy_call *call, int (*work)(struct eddy_call *call))
{
    if (this_job)
        return work(call);
    struct job_list *console = &jobs->console;
    pthread_mutex_lock(&jobs->lock);
    this_job = add(jobs, console, eddy_format("console_%zu", ++jobs->console_calls), call->function->name);
    pthread_mutex_unlock(&jobs->lock);
    int status = work(call);
    pthread_mutex_lock(&jobs->lock);
    for (size_t i = 0; i < console->count; i++)
        if (console->jobs[i] == this_job)
            console->jobs[i] = console->jobs[--console->count];
    pthread_mutex_unlock(&jobs->lock);
    free_job(this_job);
    this_job = NULL;
    return status;
}
