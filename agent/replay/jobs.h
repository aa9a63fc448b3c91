/* Background jobs, each on a thread of its own, and the foreground calls that can be cancelled like them. */
#ifndef EDDY_AGENT_REPLAY_JOBS_H
#define EDDY_AGENT_REPLAY_JOBS_H

#include "script/eval/eval.h"

struct eddy_jobs;

/* How the program around a script follows its jobs. */
struct eddy_job_host {
    void *(*submitted)(struct eddy_job_host *host); /* on the submitting thread; gives the token for the others */
    void (*started)(struct eddy_job_host *host, void *token); /* on the job's thread */
    void (*ended)(struct eddy_job_host *host, void *token);   /* there too, before anyone learns of the end */
};

/* Adds submitJob and job control to `runtime`. `host` may be NULL. */
struct eddy_jobs *eddy_jobs_new(struct eddy_runtime *runtime, struct eddy_job_host *host);
/* Cancels and waits first. Call it before the runtime is freed. Accepts NULL. */
void eddy_jobs_free(struct eddy_jobs *jobs);
/* Background jobs that have not ended. */
size_t eddy_jobs_running(struct eddy_jobs *jobs);
/* Waits up to `timeout` ns, or for ever if that is INT64_MAX. Returns whether all have ended. */
bool eddy_jobs_wait(struct eddy_jobs *jobs, int64_t timeout);
/* Cancels every job and foreground call, and those yet to come. Safe in a signal handler. */
void eddy_jobs_cancel_all(struct eddy_jobs *jobs);

/* Fails with ECANCELED if this thread's job or foreground call has been cancelled. */
int eddy_job_check(struct eddy_error *err);

/* Makes `call` a console job while `work` runs, unless this thread is a job already. */
int eddy_jobs_foreground(struct eddy_jobs *jobs, struct eddy_call *call, int (*work)(struct eddy_call *call));

#endif
