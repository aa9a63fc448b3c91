#include "agent/access/calls.h"
#include "agent/bridge/calls.h"
#include "agent/recovery/recovery.h"
#include "agent/replay/replay.h"
#include "agent/runtime/strand.h"
#include "agent/runtime/stream.h"
#include "agent/runtime/subscription.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

_Thread_local struct eddy_activity eddy_activity;

static const char script_actor[] = "script";
static const int64_t drain_ns = 3 * EDDY_NS_PER_SECOND;

bool eddy_in_script(void)
{
    return eddy_activity.actor == script_actor && !eddy_activity.driver;
}

char *eddy_pipeline_folder(const struct eddy_namespace *space, const char *name)
{
    return eddy_format("%s/pipelines/%s", eddy_namespace_data(space), name);
}

struct eddy_buffer eddy_pipeline_list(struct eddy_pipeline *pipeline, const struct eddy_buffer *list)
{
    struct eddy_buffer copy = {0};
    pthread_mutex_lock(&pipeline->lists);
    eddy_buffer_append(&copy, list->data, list->length);
    pthread_mutex_unlock(&pipeline->lists);
    return copy;
}

char *eddy_pipeline_key(struct eddy_pipeline *pipeline, const char *name, bool takes)
{
    struct eddy_key_count *found = NULL;
    pthread_mutex_lock(&pipeline->lists);
    EDDY_EACH (struct eddy_key_count, each, pipeline->keys)
        found = strcmp(each->name, name) == 0 ? each : found;
    size_t before = found ? found->count : 0;
    if (takes && found)
        found->count++;
    else if (takes)
        eddy_buffer_append(&pipeline->keys, &(struct eddy_key_count){eddy_format("%s", name), 1}, sizeof *found);
    pthread_mutex_unlock(&pipeline->lists);
    return before ? eddy_format("%s#%zu", name, before + 1) : eddy_format("%s", name);
}

/* Each subscription's and engine's first failure is printed, and then one a second, or one a minute while it is the
 * same: the rejects have them all. */
void eddy_pipeline_report(struct eddy_pipeline *pipeline, struct eddy_item_counters *item, const struct eddy_error *err)
{
    struct eddy_process_counters *process = pipeline->counters->process;
    int64_t now = eddy_monotonic_ns();
    pthread_mutex_lock(&pipeline->lists);
    int64_t quiet = (eddy_counters_note_error(process, err->message) ? 1 : 60) * EDDY_NS_PER_SECOND;
    bool prints = (item && !item->last_error[0]) || now - pipeline->reported_at >= quiet;
    pipeline->reported_at = prints ? now : pipeline->reported_at;
    if (item)
        EDDY_SET_TEXT(item->last_error, err->message);
    pthread_mutex_unlock(&pipeline->lists);
    struct eddy_error named = *err;
    if (pipeline->options.mode == EDDY_RECOVERABLE)
        eddy_error_prefix(&named, "pipeline '%s'", pipeline->options.name);
    if (prints && pipeline->options.mode != EDDY_REHEARSAL)
        eddy_error_print(&named, stderr);
}

void eddy_driver_init(struct eddy_driver *driver, struct eddy_pipeline *pipeline, enum eddy_driver_kind kind)
{
    struct eddy_strand *strand = eddy_activity.driver ? eddy_activity.driver->strand : pipeline->strands;
    *driver = (struct eddy_driver){.pipeline = pipeline, .kind = kind, .strand = strand};
}

/* A ring, and with it the log, is made at the table's first use; in a rehearsal never. */
static struct eddy_value *find_unlogged(const struct eddy_history *history, const char *name)
{
    struct eddy_pipeline *pipeline = EDDY_CONTAINER(history, struct eddy_pipeline, history);
    EDDY_HELD struct eddy_value *value = eddy_runtime_shared(pipeline->runtime, name);
    struct eddy_stream_table *table = value ? eddy_stream_of(value) : NULL;
    return table && eddy_stream_settings(table).kind == EDDY_RING_PERSISTENT ? eddy_ref(value) : NULL;
}

static void open_runtime(struct eddy_pipeline *pipeline)
{
    bool is_rehearsal = pipeline->options.mode == EDDY_REHEARSAL;
    eddy_host_attach(pipeline);
    eddy_members_attach(pipeline);
    eddy_guards_attach(pipeline);
    struct eddy_runtime *runtime = pipeline->runtime = eddy_runtime_new(&pipeline->host);
    pipeline->engines = eddy_engines_new(runtime, &pipeline->engine_host);
    pipeline->jobs = eddy_jobs_new(runtime, &pipeline->job_host);
    pipeline->history = (struct eddy_history){pipeline->options.space, is_rehearsal, find_unlogged};
    eddy_runtime_add_builtins(runtime, eddy_stream_builtins, pipeline);
    eddy_runtime_add_builtins(runtime, eddy_subscription_builtins, pipeline);
    eddy_runtime_add_builtins(runtime, eddy_status_builtins, pipeline);
    eddy_runtime_add_builtins(runtime, eddy_history_builtins, &pipeline->history);
    eddy_runtime_add_builtins(runtime, eddy_replay_builtins, pipeline->jobs);
    eddy_access_add_builtins(pipeline);
    eddy_bridges_open(pipeline);
    if (is_rehearsal)
        eddy_runtime_add_builtins(runtime, eddy_rehearsal_builtins, NULL);
    pipeline->eval = eddy_eval_new(runtime);
}

struct eddy_pipeline *eddy_pipeline_open(const struct eddy_pipeline_options *options, struct eddy_console console,
                                         struct eddy_error *err)
{
    struct eddy_counters *counters =
        options->counters ? options->counters : eddy_counters_open(NULL, EDDY_WORKER, options->name, err);
    if (!counters)
        return NULL;
    struct eddy_pipeline *pipeline = eddy_alloc(1, sizeof *pipeline);
    pipeline->options = *options;
    pipeline->console = console;
    pipeline->counters = counters;
    pthread_mutex_init(&pipeline->arranging, NULL);
    pthread_mutex_init(&pipeline->lists, NULL);
    eddy_strands_open(pipeline);
    open_runtime(pipeline);
    if (options->mode != EDDY_RECOVERABLE)
        return pipeline;
    eddy_streams_sweep(pipeline);
    if (eddy_recovery_open(pipeline, err) == 0)
        return pipeline;
    eddy_pipeline_close(pipeline);
    return NULL;
}

static void release_values(struct eddy_buffer *values)
{
    EDDY_EACH (struct eddy_value *, value, *values)
        eddy_unref(*value);
    eddy_buffer_free(values);
}

void eddy_pipeline_close(struct eddy_pipeline *pipeline)
{
    if (!pipeline)
        return;
    eddy_jobs_free(pipeline->jobs);
    eddy_recovery_stop_saving(pipeline, false);
    eddy_strands_join(pipeline);
    eddy_bridges_close(pipeline);
    EDDY_EACH (struct eddy_subscription *, subscription, pipeline->subscriptions)
        eddy_subscription_free(*subscription);
    EDDY_EACH (struct eddy_member *, member, pipeline->members)
        eddy_member_free(*member);
    eddy_buffer_free(&pipeline->subscriptions);
    eddy_buffer_free(&pipeline->members);
    eddy_eval_free(pipeline->eval);
    eddy_engines_free(pipeline->engines);
    release_values(&pipeline->streams);
    release_values(&pipeline->found);
    eddy_runtime_free(pipeline->runtime);
    eddy_recovery_close(pipeline);
    eddy_strands_close(pipeline);
    EDDY_EACH (struct eddy_key_count, key, pipeline->keys)
        free(key->name);
    eddy_buffer_free(&pipeline->keys);
    if (!pipeline->options.counters)
        eddy_counters_close(pipeline->counters);
    free(pipeline->groups);
    free(pipeline);
}

struct eddy_eval *eddy_pipeline_eval(struct eddy_pipeline *pipeline)
{
    return pipeline->eval;
}

struct eddy_value *eddy_pipeline_run(struct eddy_pipeline *pipeline, const char *file, const char *text,
                                     struct eddy_error *err)
{
    eddy_activity.actor = script_actor;
    EDDY_HELD struct eddy_value *last = eddy_eval_text(pipeline->eval, file, text, err);
    if (!last && pipeline->options.mode == EDDY_REHEARSAL && err->code == ECANCELED)
        last = eddy_void_new();
    bool is_done = last && eddy_streams_publish(pipeline, err) == 0 &&
                   (pipeline->recovery || eddy_pipeline_arrange(pipeline, err) == 0);
    eddy_activity.actor = NULL;
    return is_done ? eddy_ref(last) : NULL;
}

void eddy_pipeline_cancel(struct eddy_pipeline *pipeline)
{
    pipeline->is_cancelled = true;
    eddy_eval_cancel(pipeline->eval, true);
    eddy_jobs_cancel_all(pipeline->jobs);
    pthread_mutex_lock(&pipeline->lists);
    EDDY_EACH (struct eddy_subscription *, each, pipeline->subscriptions)
        eddy_eval_cancel((*each)->eval, true);
    pthread_mutex_unlock(&pipeline->lists);
}

static void report_count(FILE *report, const char *kind, const char *name, uint64_t count, const char *one,
                         const char *rest)
{
    if (count > 0)
        fprintf(report, "note: %s '%s' has %" PRIu64 " %s%s %s\n", kind, name, count, one, count == 1 ? "" : "s", rest);
}

int eddy_pipeline_finish(struct eddy_pipeline *pipeline, FILE *report, struct eddy_error *err)
{
    do
        EDDY_TRY(eddy_pipeline_deliver(pipeline, err));
    while (eddy_jobs_running(pipeline->jobs) > 0 && eddy_jobs_wait(pipeline->jobs, EDDY_NEVER));
    EDDY_EACH (struct eddy_member *, each, pipeline->members) {
        struct eddy_item_counters *counters = (*each)->counters;
        eddy_member_count(*each);
        char *where = eddy_format("left out, in table '%s_rejects'", counters->name);
        report_count(report, "engine", counters->name, counters->rejected, "row", where);
        report_count(report, "engine", counters->name, counters->open_windows, "window", "still open");
        report_count(report, "engine", counters->name, counters->waiting, "row", "still waiting");
        free(where);
    }
    EDDY_EACH (struct eddy_subscription *, each, pipeline->subscriptions) {
        struct eddy_item_counters *counters = (*each)->counters;
        char *where = (*each)->rejects
                          ? eddy_format("that failed, in table '%s'", eddy_stream_of((*each)->rejects)->name)
                          : eddy_format("that failed");
        report_count(report, "subscription", counters->name, counters->failed, "row", where);
        report_count(report, "subscription", counters->name, counters->waiting, "row", "still waiting for batchSize");
        free(where);
    }
    EDDY_TRY(eddy_bridges_finish(pipeline, err));
    return pipeline->has_failed;
}

int eddy_pipeline_start(struct eddy_pipeline *pipeline, struct eddy_error *err)
{
    EDDY_TRY(eddy_recovery_complete(pipeline, err));
    pthread_mutex_lock(&pipeline->arranging);
    eddy_strands_enter_all(pipeline);
    pipeline->has_threads = pipeline->has_changed = true;
    pipeline->host.shows_expressions = true; /* only sessions are left to run statements at the top level */
    eddy_strands_leave_all(pipeline);
    pthread_mutex_unlock(&pipeline->arranging);
    return eddy_pipeline_arrange(pipeline, err);
}

int eddy_pipeline_exec(struct eddy_pipeline *pipeline, struct eddy_eval *eval, const char *file, const char *text,
                       struct eddy_console console, struct eddy_error *err)
{
    eddy_activity.console = &console;
    EDDY_HELD struct eddy_value *last = eddy_eval_text(eval, file, text, err);
    eddy_activity.console = NULL;
    if (atomic_exchange(&pipeline->has_strangers_rows, false))
        eddy_pipeline_change(pipeline);
    /* What it did before a failure stands. */
    struct eddy_error later;
    int status = eddy_streams_publish(pipeline, last ? err : &later);
    status = status < 0 ? status : eddy_pipeline_arrange(pipeline, last ? err : &later);
    return last ? status : -err->code;
}

int eddy_pipeline_drain(struct eddy_pipeline *pipeline, bool lets_go, struct eddy_error *err)
{
    eddy_jobs_cancel_all(pipeline->jobs);
    eddy_jobs_wait(pipeline->jobs, drain_ns);
    int status = eddy_pipeline_settle(pipeline, drain_ns, err);
    eddy_recovery_stop_saving(pipeline, false);
    pthread_mutex_lock(&pipeline->arranging);
    eddy_strands_join(pipeline);
    pthread_mutex_unlock(&pipeline->arranging);
    pipeline->has_changed = true;
    status = status < 0 ? status : eddy_pipeline_arrange(pipeline, err);
    eddy_recovery_stop_saving(pipeline, lets_go);
    return status;
}
