/* A pipeline: one script with its stream tables, subscriptions and engines, and the threads that run them.
 * The program that embeds it first gives the namespace's dictionary to eddy_symbols_use. */
#ifndef EDDY_AGENT_RUNTIME_PIPELINE_H
#define EDDY_AGENT_RUNTIME_PIPELINE_H

#include "agent/control/counters.h"
#include "base/text/codec.h"
#include "script/eval/eval.h"

#include <stdlib.h>

enum eddy_pipeline_mode {
    /* Whoever appends rows also delivers them, so a script is deterministic. Nothing is kept for a restart. */
    EDDY_EMBEDDED,
    /* The same until eddy_pipeline_start, and then threads do. It goes on from where the last one of its name stopped.
     */
    EDDY_RECOVERABLE,
    /* Engines are built and subscriptions checked, but no table is made or changed, and no time passes. */
    EDDY_REHEARSAL,
};

struct eddy_pipeline_options {
    enum eddy_pipeline_mode mode;
    const char *name;
    struct eddy_namespace *space;
    struct eddy_counters *counters; /* NULL keeps them private */
    const int *cores;               /* a spinning thread for each; with none, threads sleep */
    size_t core_count;
    /* Embedded: the clock, in ns, in place of the machine's. Timers then fire only in eddy_pipeline_step. */
    const _Atomic int64_t *data_time;
    /* Recoverable: what other hosts have left of it, and where it leaves its own state for them. */
    struct eddy_succession *succession;
    bool is_fresh; /* forget what an earlier pipeline of this name left */
    bool is_rerun; /* its worker has died, after this same script had run to its end */
    /* The script rehearsed, if it may differ from the one that ran before. It is not needed after the open. */
    struct eddy_pipeline *rehearsal;
};

/* Where one thread's script prints. With no `out`, nowhere. */
struct eddy_console {
    FILE *out;
    enum eddy_text_format format;
};

struct eddy_pipeline;

/* The options' pointers must outlive it. `console` serves handlers and jobs, and any call that gives none. */
struct eddy_pipeline *eddy_pipeline_open(const struct eddy_pipeline_options *options, struct eddy_console console,
                                         struct eddy_error *err);
/* Cancels its jobs. Its shared tables live on. Accepts NULL. */
void eddy_pipeline_close(struct eddy_pipeline *pipeline);

/* The evaluator of its script, in which variables may be set beforehand. */
struct eddy_eval *eddy_pipeline_eval(struct eddy_pipeline *pipeline);
/* Runs the pipeline's own script, or for an embedded one any part of it, and gives the last statement's value. */
struct eddy_value *eddy_pipeline_run(struct eddy_pipeline *pipeline, const char *file, const char *text,
                                     struct eddy_error *err);

/* Embedded, with a `data_time`: delivers rows and fires the timers that are due. `next` gets when one next is. */
int eddy_pipeline_step(struct eddy_pipeline *pipeline, int64_t *next, struct eddy_error *err);
/* Embedded, from any thread: its script, handlers, jobs and waits fail with ECANCELED. It can then only be closed. */
void eddy_pipeline_cancel(struct eddy_pipeline *pipeline);
/* Embedded: waits for the jobs, and tells `report` of rejected and waiting rows. Returns 1 if a handler has failed. */
int eddy_pipeline_finish(struct eddy_pipeline *pipeline, FILE *report, struct eddy_error *err);

/* Recoverable: after the script, completes the recovery and starts the threads. */
int eddy_pipeline_start(struct eddy_pipeline *pipeline, struct eddy_error *err);
/* Runs code from outside the script, on any thread, in an evaluator from eddy_eval_new. */
int eddy_pipeline_exec(struct eddy_pipeline *pipeline, struct eddy_eval *eval, const char *file, const char *text,
                       struct eddy_console console, struct eddy_error *err);
/* From any thread at any time: handles the rows that are waiting, stops for good and takes a last snapshot.
 * With `lets_go`, retention no longer spares the rows after that snapshot. */
int eddy_pipeline_drain(struct eddy_pipeline *pipeline, bool lets_go, struct eddy_error *err);

/* Rehearsed: prints its tables, subscriptions, threads and plans. */
void eddy_pipeline_explain(struct eddy_pipeline *rehearsal, FILE *out);
/* Into how many partitions it falls if it is one that hosts take over from one another; else 0. */
int eddy_pipeline_partitions(struct eddy_pipeline *rehearsal, struct eddy_error *err);
/* Makes the tables that it has shared, as a host that only stands by must. */
int eddy_pipeline_make_tables(struct eddy_pipeline *rehearsal, struct eddy_error *err);
/* Prints what deploying it would do to each engine of the pipeline of its name. */
int eddy_pipeline_compare(struct eddy_pipeline *rehearsal, FILE *out, struct eddy_error *err);

/* Without NATS servers, raftGroup means nothing. */
static inline bool eddy_has_other_hosts(void)
{
    const char *servers = getenv("EDDY_NATS");
    return servers && *servers;
}

/* The folder of its snapshots and its definition. */
char *eddy_pipeline_folder(const struct eddy_namespace *space, const char *name);

#endif
