/* The supervisor's children: `eddy worker` and `eddy persister`. */
#include "agent/cli/support.h"
#include "agent/monitor/watch.h"
#include "agent/persister/persister.h"
#include "agent/standby/standby.h"
#include "agent/supervisor/service.h"

#include <poll.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

struct worker {
    struct eddy_service service;
    struct eddy_pipeline_options options;
    int cores[EDDY_MAX_THREADS];
    bool revises;
    struct eddy_definition definition;
    _Atomic(struct eddy_standby *) standby;
    _Atomic(struct eddy_pipeline *) pipeline;
    pthread_rwlock_t in_use; /* sessions read, and whoever closes the pipeline writes */
};

static bool has_snapshot(const struct eddy_service *service)
{
    char *folder = eddy_pipeline_folder(service->space, service->name), *path = eddy_format("%s/snapshot", folder);
    char *before = eddy_format("%s.old", path);
    bool exists = access(path, F_OK) == 0 || access(before, F_OK) == 0;
    free(before);
    free(path);
    free(folder);
    return exists;
}

static int run_pipeline(struct worker *worker, struct eddy_pipeline_options options, const char *text,
                        struct eddy_error *err)
{
    struct eddy_pipeline *pipeline =
        eddy_pipeline_open(&options, (struct eddy_console){stdout, EDDY_FORMAT_TABLE}, err);
    worker->pipeline = pipeline;
    eddy_pipeline_close(options.rehearsal);
    EDDY_HELD struct eddy_value *last =
        pipeline ? eddy_pipeline_run(pipeline, worker->definition.file, text, err) : NULL;
    return last ? eddy_pipeline_start(pipeline, err) : -err->code;
}

/* The script runs wherever its leases are held. Sessions get an empty pipeline, which is here all the time. */
static int stand_by(struct worker *worker, struct eddy_pipeline_options options, unsigned partition_count,
                    struct eddy_error *err)
{
    EDDY_TRY(eddy_pipeline_make_tables(options.rehearsal, err));
    struct eddy_pipeline_options for_sessions = {.mode = EDDY_RECOVERABLE,
                                                 .space = options.space,
                                                 .counters = options.counters,
                                                 .name = eddy_format("%.55s.console", options.name)};
    EDDY_TRY(run_pipeline(worker, for_sessions, "", err));
    worker->standby = eddy_standby_start(&worker->definition, &options, partition_count, err);
    return worker->standby ? 0 : -err->code;
}

static int start_worker(struct eddy_service *service, struct eddy_error *err)
{
    EDDY_TRY(eddy_watch_attach(service->space, err));
    struct worker *worker = (struct worker *)service;
    struct eddy_definition *definition = &worker->definition;
    EDDY_TRY(eddy_definition_load(definition, service->space, service->name, &(bool){false}, err));
    if (chdir(definition->directory) < 0)
        fprintf(stderr, "note: pipeline '%s' cannot enter %s, where it was deployed\n", definition->name,
                definition->directory);
    struct eddy_pipeline_options options = worker->options;
    options.counters = service->counters;
    /* A script that cannot be rehearsed is taken to be unchanged: its engines refuse a state that is not theirs. */
    if (eddy_has_other_hosts() || (worker->revises && !options.is_fresh && has_snapshot(service)))
        options.rehearsal = eddy_rehearse(definition, options, err);
    int partition_count = options.rehearsal ? eddy_pipeline_partitions(options.rehearsal, err) : 0;
    EDDY_TRY(partition_count);
    return partition_count ? stand_by(worker, options, partition_count, err)
                           : run_pipeline(worker, options, definition->text, err);
}

static int drain_worker(struct eddy_service *service, bool has_started, bool for_good, struct eddy_error *err)
{
    struct worker *worker = (struct worker *)service;
    EDDY_TRY(worker->standby ? eddy_standby_drain(worker->standby, err) : 0);
    EDDY_TRY(worker->pipeline ? eddy_pipeline_drain(worker->pipeline, for_good, err) : 0);
    /* So that its tables see it leave rather than die. */
    if (has_started && pthread_rwlock_trywrlock(&worker->in_use) == 0)
        eddy_pipeline_close(worker->pipeline);
    return 0;
}

static ssize_t send_output(void *channel, const char *bytes, size_t length)
{
    return eddy_channel_send(*(int *)channel, EDDY_MESSAGE_OUTPUT, bytes, length) ? (ssize_t)length : 0;
}

struct session {
    int channel;
    struct eddy_eval *eval;
};

/* So that Ctrl-C on the client ends an endless loop here. */
static void *cancel_on_hang_up(void *context)
{
    const struct session *session = context;
    while (poll(&(struct pollfd){.fd = session->channel, .events = POLLRDHUP}, 1, -1) < 1)
        continue;
    eddy_eval_cancel(session->eval, true);
    return NULL;
}

static void serve_session(struct eddy_service *service, int channel, struct eddy_message *message)
{
    struct worker *worker = (struct worker *)service;
    struct eddy_error err = {0};
    FILE *out = worker->pipeline ? fopencookie(&channel, "w", (cookie_io_functions_t){.write = send_output}) : NULL;
    if (!out) {
        eddy_channel_answer(channel, eddy_fail(&err, EAGAIN, "pipeline '%s' is still starting", service->name), &err);
        return;
    }
    pthread_rwlock_rdlock(&worker->in_use);
    struct eddy_eval *eval = eddy_eval_new(eddy_eval_runtime(eddy_pipeline_eval(worker->pipeline)));
    struct session session = {channel, eval};
    pthread_t watcher;
    bool is_watched = pthread_create(&watcher, NULL, cancel_on_hang_up, &session) == 0;
    do {
        struct eddy_console console = {out, EDDY_FORMAT_TABLE};
        int status = eddy_text_format_parse(eddy_message_word(message, 0), &console.format, &err);
        if (status == 0)
            status = eddy_pipeline_exec(worker->pipeline, eval, eddy_message_word(message, 1),
                                        eddy_message_word(message, 2), console, &err);
        fflush(out);
        eddy_channel_answer(channel, status, &err);
    } while (eddy_channel_receive(channel, message, &err) == 0 && message->kind == EDDY_MESSAGE_EXEC);
    shutdown(channel, SHUT_RDWR);
    if (is_watched)
        pthread_join(watcher, NULL);
    eddy_eval_free(eval);
    pthread_rwlock_unlock(&worker->in_use);
    fclose(out);
}

static struct eddy_namespace *open_namespace(struct eddy_error *err)
{
    struct eddy_namespace *space = eddy_namespace_open(NULL, NULL, err);
    if (space)
        eddy_symbols_use(eddy_namespace_symbols(space));
    return space;
}

static int run_worker(struct eddy_invocation *call)
{
    struct worker worker = {.revises = eddy_option_flag(call, "revise"), .in_use = PTHREAD_RWLOCK_INITIALIZER};
    const char *cores = eddy_option_text(call, "cores", NULL), *name = call->args[0];
    int core_count = cores ? eddy_cores_parse(cores, worker.cores, call->err) : 0;
    struct eddy_namespace *space =
        core_count < 0 || eddy_definition_check_name(name, call->err) < 0 ? NULL : open_namespace(call->err);
    if (!space)
        return -call->err->code;
    worker.service =
        (struct eddy_service){space, EDDY_WORKER, name, cores, start_worker, drain_worker, serve_session, NULL};
    worker.options = (struct eddy_pipeline_options){.mode = EDDY_RECOVERABLE,
                                                    .name = name,
                                                    .space = space,
                                                    .cores = worker.cores,
                                                    .core_count = core_count,
                                                    .is_fresh = eddy_option_flag(call, "fresh")};
    worker.options.is_rerun = !worker.revises && !worker.options.is_fresh;
    eddy_service_run(&worker.service);
}

const struct eddy_command eddy_worker_command = {
    .name = "worker",
    .arguments = "PIPELINE",
    .least = 1,
    .most = 1,
    .details = "What the agent starts for each pipeline that is deployed.",
    .options = {{"cores", "LIST", "spin on these cores", 0},
                {"revise", NULL, "the script may have changed since the last snapshot", 0},
                {"fresh", NULL, "forget that snapshot", 0}},
    .run = run_worker,
};

struct persister {
    struct eddy_service service;
    struct eddy_persister *threads;
};

static int start_persister(struct eddy_service *service, struct eddy_error *err)
{
    struct persister *persister = (struct persister *)service;
    persister->threads = eddy_persister_start(service->space, 0, err);
    return persister->threads ? 0 : -err->code;
}

static int drain_persister(struct eddy_service *service, bool has_started, bool for_good, struct eddy_error *err)
{
    (void)for_good;
    return has_started ? eddy_persister_stop(((struct persister *)service)->threads, err) : 0;
}

static int run_persister(struct eddy_invocation *call)
{
    struct persister persister = {.service = {.space = open_namespace(call->err),
                                              .role = EDDY_PERSISTER,
                                              .start = start_persister,
                                              .drain = drain_persister}};
    if (!persister.service.space)
        return -call->err->code;
    eddy_service_run(&persister.service);
}

const struct eddy_command eddy_persister_command = {
    .name = "persister",
    .details = "What the agent starts to write the logs of the namespace's tables.",
    .run = run_persister,
};
