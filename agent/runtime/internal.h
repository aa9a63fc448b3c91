/* How a pipeline's parts fit together.
 * A driver is whatever makes engines run: a subscription, an engine's timer, or a script or job that feeds one. Drivers
 * that may meet in an engine form a group, and each group lies on one strand. A strand is held by one thread at a time,
 * and nothing on it takes any other lock for a batch.
 * Locks are taken in this order: `arranging`, strands by their number, a stream's own, and `lists`. */
#ifndef EDDY_AGENT_RUNTIME_INTERNAL_H
#define EDDY_AGENT_RUNTIME_INTERNAL_H

#include "agent/history/history.h"
#include "agent/recovery/snapshot.h"
#include "agent/replay/jobs.h"
#include "agent/runtime/pipeline.h"
#include "engines/core/engines.h"
#include "ringbuf/reader.h"

#include <pthread.h>

#define EDDY_CONTAINER(pointer, type, member) ((type *)((char *)(pointer)-offsetof(type, member)))
#define EDDY_UNLIKELY(condition) __builtin_expect(!!(condition), 0)

/* Which writes to stream tables are left out, because the work that makes them has been done before. */
enum eddy_silence {
    EDDY_SILENCE_NONE,
    EDDY_SILENCE_UNCOUNTED, /* in a replay: those of handlers. Counted producers know for themselves what to skip */
    EDDY_SILENCE_ALL,       /* while engines are warmed */
};

/* What the calling thread is doing. */
struct eddy_activity {
    struct eddy_driver *driver; /* whose batch it is in */
    enum eddy_silence silence;
    unsigned strands_held;
    const char *actor; /* "script" or "job N", if what it writes is counted for recovery */
    const struct eddy_console *console;
};

extern _Thread_local struct eddy_activity eddy_activity;

struct eddy_group {
    size_t warming; /* while any subscription warms the engines, only those run */
    bool has_engines;
    struct eddy_strand *strand;
};

enum eddy_driver_kind { EDDY_DRIVER_SUBSCRIPTION, EDDY_DRIVER_TIMER, EDDY_DRIVER_FEED };

struct eddy_driver {
    uint64_t id; /* in the journal; 0 if it is not recovered */
    uint64_t position;
    bool is_busy;
    atomic_bool is_cancelled;
    bool is_ended_by_script;
    bool was_awaited; /* the snapshot had it */
    _Atomic(struct eddy_strand *) strand;
    struct eddy_group *group; /* NULL until it is arranged */
    struct eddy_pipeline *pipeline;
    enum eddy_driver_kind kind;
    struct eddy_record *record; /* NULL if it is not recovered */
    size_t next_reading;        /* of the clock, in a replay */
    size_t node;                /* while groups are worked out */
};

/* An engine of the pipeline. Its driver is its timer. */
struct eddy_member {
    struct eddy_driver driver;
    struct eddy_engine *engine;
    struct eddy_value *value;
    struct eddy_item_counters *counters;
    char *key; /* NULL unless the script made it */
};

/* Names one output of a driver. With no key, its rows are not counted for recovery. */
struct eddy_owner {
    enum eddy_record_kind kind;
    const char *key;
    size_t index;
};

struct eddy_key_count {
    char *name;
    size_t count;
};

struct eddy_pipeline {
    struct eddy_pipeline_options options;
    struct eddy_console console;
    struct eddy_host host;
    struct eddy_engine_host engine_host;
    struct eddy_runtime *runtime;
    struct eddy_engines *engines;
    struct eddy_eval *eval;
    struct eddy_job_host job_host;
    struct eddy_jobs *jobs;
    struct eddy_bridges *bridges;
    struct eddy_history history;
    struct eddy_counters *counters;
    struct eddy_recovery *recovery; /* NULL unless it is recoverable */

    pthread_mutex_t arranging;
    struct eddy_strand *strands;
    size_t strand_count;
    struct eddy_group *groups;
    atomic_bool has_changed;    /* engines or subscriptions have come or gone since it was arranged */
    atomic_bool has_subscribed; /* ever */
    atomic_bool has_threads;
    atomic_bool is_stopping;
    atomic_bool is_cancelled;
    atomic_bool has_failed;         /* a handler has */
    atomic_bool has_strangers_rows; /* a session has fed an engine, which no replay would do again */

    pthread_mutex_t lists;                     /* guards the rest, each a list of pointers */
    struct eddy_buffer members, subscriptions; /* they are freed only with `arranging` and every strand held */
    struct eddy_buffer streams;                /* the values of the stream tables that it has named */
    struct eddy_buffer found;                  /* the values of tables that other processes made */
    struct eddy_buffer keys;                   /* not pointers, but a struct eddy_key_count for each name */
    atomic_uint hidden_tables, script_jobs, rehearsed_sleeps;
    int64_t reported_at;
};

/* A copy of one of the lists, which the caller frees. */
struct eddy_buffer eddy_pipeline_list(struct eddy_pipeline *pipeline, const struct eddy_buffer *list);
/* A name that is the same on every run of the script: `name`, and how many of that name came before. */
char *eddy_pipeline_key(struct eddy_pipeline *pipeline, const char *name, bool takes);
/* Whether the calling thread runs the script itself. */
bool eddy_in_script(void);
/* Shows a failure that no caller can be given, on standard error and in status. `item` may be NULL. */
void eddy_pipeline_report(struct eddy_pipeline *pipeline, struct eddy_item_counters *item,
                          const struct eddy_error *err);
void eddy_driver_init(struct eddy_driver *driver, struct eddy_pipeline *pipeline, enum eddy_driver_kind kind);

/* Makes `driver` the one whose batch the thread is in, and returns what eddy_driver_leave puts back. */
static inline struct eddy_activity eddy_driver_enter(struct eddy_driver *driver, enum eddy_silence silence)
{
    struct eddy_activity outer = {.driver = eddy_activity.driver, .silence = eddy_activity.silence};
    eddy_activity.driver = driver;
    eddy_activity.silence = silence;
    driver->is_busy = true;
    return outer;
}

static inline void eddy_driver_leave(struct eddy_driver *driver, struct eddy_activity outer)
{
    driver->is_busy = false;
    eddy_activity.driver = outer.driver;
    eddy_activity.silence = outer.silence;
}

/* The clock of timers and throttles. */
static inline int64_t eddy_pipeline_steady(const struct eddy_pipeline *pipeline)
{
    return pipeline->options.data_time ? *pipeline->options.data_time : eddy_monotonic_ns();
}

/* Fails with ECANCELED if the calling thread should give up a wait. */
static inline int eddy_pipeline_check(const struct eddy_pipeline *pipeline, struct eddy_error *err)
{
    if (pipeline->is_cancelled)
        return eddy_fail(err, ECANCELED, "the script has been cancelled");
    return eddy_activity.driver ? 0 : eddy_job_check(err);
}

/* arrange.c */

/* Marks the pipeline as changed. */
void eddy_pipeline_change(struct eddy_pipeline *pipeline);
/* If it has changed: takes a snapshot, and gives every driver its group and its strand. Does nothing inside a strand.
 */
int eddy_pipeline_arrange(struct eddy_pipeline *pipeline, struct eddy_error *err);

/* reach.c */

/* Calls `meet` with each engine that running `value`, or appending to it, may touch; with NULL if that is any. */
void eddy_reach(struct eddy_pipeline *pipeline, struct eddy_value *value,
                void (*meet)(void *context, struct eddy_engine *engine), void *context);

/* members.c */

void eddy_members_attach(struct eddy_pipeline *pipeline);
/* NULL while it is being made, and once it has been dropped and cleared away. It lasts while any strand is held.
 * `strand`, unless NULL, gets its strand or else the first. */
struct eddy_member *eddy_member_of(struct eddy_pipeline *pipeline, const struct eddy_engine *engine,
                                   struct eddy_strand **strand);
void eddy_member_free(struct eddy_member *member);
/* These need its strand. */
void eddy_member_fire(struct eddy_member *member, enum eddy_silence silence);
void eddy_member_count(struct eddy_member *member);
/* A sink to an engine, a stream table or any other table, for a driver. */
struct eddy_sink *eddy_open_target(struct eddy_value *target, struct eddy_owner owner, struct eddy_error *err);
/* Adds a target's name to those in `item`. */
void eddy_note_target(struct eddy_item_counters *item, const struct eddy_value *target);

/* guard.c: the engines' hooks for scripts and jobs. */

void eddy_guards_attach(struct eddy_pipeline *pipeline);

/* host.c: the evaluator's and the jobs' hooks. */

void eddy_host_attach(struct eddy_pipeline *pipeline);
/* The one place where a pipeline reads the clock for a script or an engine. */
struct eddy_time eddy_pipeline_time(struct eddy_pipeline *pipeline);
/* The built-ins that a rehearsal passes over. */
extern const struct eddy_builtin eddy_rehearsal_builtins[];

extern const struct eddy_builtin eddy_stream_builtins[], eddy_subscription_builtins[], eddy_status_builtins[];

#endif
