/* The pipeline as the host of its scripts and jobs. */
#include "agent/recovery/recovery.h"
#include "agent/runtime/drops.h"
#include "agent/runtime/report.h"
#include "agent/runtime/strand.h"
#include "agent/runtime/stream.h"

#include <stdlib.h>

/* A script that sleeps more often than this is taken to loop for ever, and its rehearsal to be over. */
enum { MOST_REHEARSED_SLEEPS = 1000 };

static struct eddy_pipeline *pipeline_of(struct eddy_host *host)
{
    return EDDY_CONTAINER(host, struct eddy_pipeline, host);
}

static int show_line(struct eddy_value *value, FILE *out, struct eddy_error *err)
{
    struct eddy_buffer text = {0};
    int status = eddy_value_format(&text, value, err);
    if (text.length == 0 || text.data[text.length - 1] != '\n')
        eddy_buffer_append(&text, "\n", 1);
    if (status == 0)
        fwrite(text.data, 1, text.length, out);
    eddy_buffer_free(&text);
    return status;
}

static int show(struct eddy_host *host, struct eddy_value *value, struct eddy_error *err)
{
    const struct eddy_console *console = eddy_activity.console ? eddy_activity.console : &pipeline_of(host)->console;
    if (!console->out)
        return 0;
    bool has_rows = value->form == EDDY_TABLE ||
                    (eddy_table_schema(value) && value->object->class->scan && !eddy_engine_of(value, NULL));
    int status =
        has_rows ? eddy_table_print(value, console->format, console->out, err) : show_line(value, console->out, err);
    if (fflush(console->out) != 0 && status == 0)
        status = eddy_fail_system(err, errno, "cannot write the output");
    return status;
}

static int settle(struct eddy_host *host, struct eddy_error *err)
{
    return eddy_pipeline_settle(pipeline_of(host), EDDY_NS_PER_SECOND / 4, err);
}

static int sleep_for(struct eddy_host *host, int64_t ns, struct eddy_error *err)
{
    struct eddy_pipeline *pipeline = pipeline_of(host);
    if (pipeline->options.mode == EDDY_REHEARSAL)
        return ++pipeline->rehearsed_sleeps < MOST_REHEARSED_SLEEPS
                   ? 0
                   : eddy_fail(err, ECANCELED, "the rehearsal is over");
    int64_t deadline = eddy_deadline(ns);
    if (eddy_in_script() && ns >= EDDY_NS_PER_MS)
        EDDY_TRY(eddy_streams_publish(pipeline, err));
    return eddy_recovery_is_repeating(pipeline) ? eddy_job_check(err) : eddy_pipeline_sleep(pipeline, deadline, err);
}

struct eddy_time eddy_pipeline_time(struct eddy_pipeline *pipeline)
{
    struct eddy_driver *driver = eddy_activity.driver;
    struct eddy_time time;
    if (driver && eddy_recovery_is_replaying(pipeline) && eddy_recovery_recall(driver, &time))
        return time;
    int64_t steady = eddy_pipeline_steady(pipeline);
    time = (struct eddy_time){pipeline->options.data_time ? steady : eddy_local_ns(), steady};
    if (driver)
        eddy_strand_note(driver->strand, driver, EDDY_ENTRY_CLOCK, time.wall, time.steady);
    return time;
}

static int64_t now(struct eddy_host *host)
{
    return eddy_pipeline_time(pipeline_of(host)).wall;
}

static struct eddy_value *find_shared(struct eddy_host *host, const char *name)
{
    struct eddy_error none;
    struct eddy_value *table = eddy_stream_attach(pipeline_of(host), name, &none);
    if (!table)
        eddy_drops_note_absent(pipeline_of(host), name);
    return table;
}

/* The script submits its jobs in the same order on every run, so they can be told by their number. */
static void *job_submitted(struct eddy_job_host *host)
{
    struct eddy_pipeline *pipeline = EDDY_CONTAINER(host, struct eddy_pipeline, job_host);
    return eddy_in_script() ? eddy_format("job %u", ++pipeline->script_jobs) : NULL;
}

static void job_started(struct eddy_job_host *host, void *actor)
{
    (void)host;
    eddy_activity.actor = actor;
}

static void job_ended(struct eddy_job_host *host, void *actor)
{
    eddy_streams_rest(EDDY_CONTAINER(host, struct eddy_pipeline, job_host));
    eddy_activity.actor = NULL;
    free(actor);
}

void eddy_host_attach(struct eddy_pipeline *pipeline)
{
    pipeline->host = (struct eddy_host){.show = show,
                                        .settle = settle,
                                        .sleep = sleep_for,
                                        .now = now,
                                        .find_shared = find_shared,
                                        .module_path = getenv("EDDY_MODULES")};
    pipeline->job_host = (struct eddy_job_host){job_submitted, job_started, job_ended};
}

static struct eddy_value *pass_over(struct eddy_call *call)
{
    (void)call;
    return eddy_void_new();
}

const struct eddy_builtin eddy_rehearsal_builtins[] = {
    {"replay",
     "inputTables, outputTables, [dateColumn], [timeColumn], [replayRate], [absoluteRate=true], "
     "[parallelLevel=1], [sortColumns], [preciseRate=false]",
     "", pass_over, NULL},
    {"writeLog", "args...", "", pass_over, NULL},
    {0},
};
