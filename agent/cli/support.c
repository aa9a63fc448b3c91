#include "agent/cli/support.h"

#include "base/folder.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

struct eddy_namespace *eddy_cli_namespace(struct eddy_error *err)
{
    struct eddy_namespace *space = eddy_namespace_open(NULL, NULL, err);
    struct eddy_buffer copies = {0};
    struct eddy_error unreadable;
    if (space)
        eddy_counters_read(space, &copies, &unreadable);
    const struct eddy_process_counters *first = copies.length ? *(void **)copies.data : NULL;
    if (first && first->role == EDDY_SUPERVISOR && first->phase != EDDY_DOWN &&
        strcmp(first->data, eddy_namespace_data(space)) != 0) {
        eddy_namespace_close(space);
        space = eddy_namespace_open(NULL, first->data, err);
    }
    eddy_counters_free_copies(&copies);
    if (space)
        eddy_symbols_use(eddy_namespace_symbols(space));
    return space;
}

static const int ending_signals[] = {SIGINT, SIGTERM, SIGHUP, SIGPIPE, SIGQUIT};
static char *sweep_words[6] = {"eddy", "sweep"};

/* Other threads may be writing to the folders, so the process becomes one that has none. */
static void sweep_and_end(int number)
{
    char digits[] = {(char)('0' + number / 10), (char)('0' + number % 10), '\0'};
    sweep_words[2] = digits;
    execv("/proc/self/exe", sweep_words);
    _exit(1);
}

static void handle_ending_signals(void (*handler)(int))
{
    for (size_t i = 0; i < EDDY_COUNT(ending_signals); i++) {
        struct sigaction action = {.sa_handler = handler}, before;
        sigfillset(&action.sa_mask);
        if (sigaction(ending_signals[i], NULL, &before) == 0 && before.sa_handler != SIG_IGN)
            sigaction(ending_signals[i], &action, NULL);
    }
}

int eddy_cli_prepare_embedded(struct eddy_embedded *embedded, const char *data, struct eddy_error *err)
{
    EDDY_TRY(eddy_embedded_prepare(embedded, data, err));
    for (size_t i = 0; i < EDDY_COUNT(embedded->scratch) && embedded->scratch[i].path; i++)
        sweep_words[3 + i] = eddy_format("%s", embedded->scratch[i].path);
    handle_ending_signals(sweep_and_end);
    return 0;
}

int eddy_cli_close_embedded(struct eddy_embedded *embedded, int status, struct eddy_error *err)
{
    struct eddy_error later;
    int closed = eddy_embedded_close(embedded, status < 0 ? &later : err);
    handle_ending_signals(SIG_DFL);
    return status < 0 || closed == 0 ? status : closed;
}

static int sweep(struct eddy_invocation *call)
{
    for (size_t i = 1; i < call->count; i++)
        if (strstr(call->args[i], "/eddy-run-") || strstr(call->args[i], "/eddy-data-"))
            eddy_folder_remove(call->args[i]);
    int number = (int)strtol(call->args[0], NULL, 10);
    sigset_t one;
    sigemptyset(&one);
    sigaddset(&one, number);
    sigprocmask(SIG_UNBLOCK, &one, NULL);
    raise(number);
    return 1;
}

const struct eddy_command eddy_sweep_command = {
    .name = "sweep",
    .arguments = "SIGNAL FOLDER...",
    .least = 2,
    .most = 3,
    .details = "What a run that gets a signal turns into: it removes the run's folders, and ends by that signal.",
    .run = sweep,
};

static int connect_to(struct eddy_namespace *space, enum eddy_role role, const char *name, struct eddy_error *err)
{
    struct eddy_process_path at = eddy_process_path(space, role, name);
    int channel = eddy_channel_connect(at.folder, at.stem, NULL, err);
    if (channel != -ECONNREFUSED)
        return channel;
    if (role == EDDY_WORKER)
        return eddy_fail(err, ECONNREFUSED, "pipeline '%s' is not running", name);
    eddy_fail(err, ECONNREFUSED, "no agent is running in %s", eddy_namespace_path(space));
    return eddy_error_help(err, "start one with 'eddy agent', or set EDDY_DIR to its namespace.");
}

int eddy_cli_ask_agent(struct eddy_namespace *space, enum eddy_message_kind kind, const char *const *words,
                       struct eddy_message *answer, struct eddy_error *err)
{
    int channel = connect_to(space, EDDY_SUPERVISOR, NULL, err);
    if (channel < 0)
        return channel;
    struct eddy_message unwanted = {0};
    int status = eddy_channel_ask(channel, kind, words, stdout, answer ? answer : &unwanted, err);
    eddy_buffer_free(&unwanted.body);
    close(channel);
    return status;
}

int eddy_cli_open_session(struct eddy_namespace *space, const char *pipeline, struct eddy_error *err)
{
    struct eddy_message answer = {0};
    int status =
        eddy_cli_ask_agent(space, EDDY_MESSAGE_SESSION, (const char *[]){pipeline ? pipeline : "", NULL}, &answer, err);
    int session = status < 0 ? status : connect_to(space, EDDY_WORKER, eddy_message_word(&answer, 0), err);
    if (session >= 0 && !pipeline && *eddy_message_word(&answer, 1))
        fprintf(stderr,
                "note: this sees stream tables, but no pipeline's engines or functions; for those, pick one of %s with "
                "--pipeline NAME\n",
                eddy_message_word(&answer, 1));
    eddy_buffer_free(&answer.body);
    return session;
}

int eddy_cli_exec(int session, const char *file, const char *code, const char *format, struct eddy_error *err)
{
    struct eddy_message answer = {0};
    int status =
        eddy_channel_ask(session, EDDY_MESSAGE_EXEC, (const char *[]){format, file, code, NULL}, stdout, &answer, err);
    eddy_buffer_free(&answer.body);
    return status;
}

int eddy_cli_rehearse(struct eddy_invocation *call,
                      int (*use)(struct eddy_invocation *call, struct eddy_pipeline *rehearsal,
                                 const struct eddy_definition *script, struct eddy_namespace *space))
{
    struct eddy_definition script;
    struct eddy_pipeline_options options = {.is_fresh = eddy_option_flag(call, "fresh")};
    if (eddy_definition_read(&script, call->args[0], eddy_option_text(call, "name", NULL), call->err) == 0)
        options.space = eddy_cli_namespace(call->err);
    struct eddy_pipeline *rehearsal = options.space ? eddy_rehearse(&script, options, call->err) : NULL;
    int status = rehearsal ? use(call, rehearsal, &script, options.space) : -call->err->code;
    eddy_pipeline_close(rehearsal);
    eddy_namespace_close(options.space);
    eddy_definition_free(&script);
    return status;
}
