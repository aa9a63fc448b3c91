#include "agent/cli/support.h"
#include "agent/supervisor/service.h"
#include "agent/supervisor/supervisor.h"

#include <stdlib.h>
#include <string.h>

/* A slip of syntax is found before anything is started or stopped. */
static int read_scripts(struct eddy_invocation *call, struct eddy_definition *scripts)
{
    for (size_t i = 0; i < call->count; i++) {
        EDDY_TRY(eddy_definition_read(&scripts[i], call->args[i], NULL, call->err));
        EDDY_TRY(eddy_definition_check_name(scripts[i].name, call->err));
        struct eddy_source *source = eddy_parse(scripts[i].file, scripts[i].text, strlen(scripts[i].text), call->err);
        if (!source)
            return -call->err->code;
        eddy_source_unref(source);
        for (size_t before = 0; before < i; before++)
            if (strcmp(scripts[before].name, scripts[i].name) == 0)
                return eddy_wrong_call(call, "%s and %s would both be the pipeline '%s'", call->args[before],
                                       call->args[i], scripts[i].name);
    }
    return 0;
}

static int run(struct eddy_invocation *call)
{
    int cores[EDDY_MAX_THREADS];
    const char *list = eddy_option_text(call, "cores", NULL);
    int core_count = list ? eddy_cores_parse(list, cores, call->err) : 0;
    call->wrong = core_count == -EINVAL;
    EDDY_TRY(core_count);
    struct eddy_supervisor_options options = {
        .scripts = eddy_alloc(call->count + 1, sizeof *options.scripts),
        .script_count = call->count,
        .cores = cores,
        .core_count = core_count,
        .is_fresh = eddy_option_flag(call, "fresh"),
        .http_port = (int)eddy_option_int(call, "http", -1, 0, UINT16_MAX),
        .listening = {eddy_option_text(call, "listen", NULL), eddy_option_text(call, "cert", NULL),
                      eddy_option_text(call, "key", NULL), eddy_option_text(call, "tokens", NULL)},
    };
    if (!options.listening.endpoint &&
        (options.listening.certificate || options.listening.key || options.listening.tokens))
        eddy_wrong_call(call, "--cert, --key and --tokens are for --listen");
    int status = call->wrong ? -EINVAL : read_scripts(call, options.scripts);
    options.space = status < 0 ? NULL : eddy_namespace_open(NULL, NULL, call->err);
    status = options.space ? eddy_supervise(&options, call->err) : -call->err->code;
    eddy_namespace_close(options.space);
    for (size_t i = 0; i < call->count; i++)
        eddy_definition_free(&options.scripts[i]);
    free(options.scripts);
    return status;
}

const struct eddy_command eddy_agent_command = {
    .name = "agent",
    .arguments = "[SCRIPT...]",
    .most = EDDY_ANY_NUMBER,
    .summary = "Run scripts as pipelines, and keep them and the persister running",
    .details = "Each pipeline is named after its file and goes on from its last snapshot. The agent stays in the\n"
               "foreground, prints 'ready' once they run, and drains them on SIGTERM or Ctrl-C.",
    .options = {{"cores", "LIST", "pin spinning engine threads to these cores, as in 2,4-6", 0},
                {"http", "PORT", "serve a live page and /metrics on 127.0.0.1; 0 takes a free port", 0},
                {"listen", "HOST:PORT", "serve the tables to remote subscribers; a PORT alone is on 127.0.0.1", 0},
                {"cert", "FILE", "its TLS certificate chain, as PEM", 0},
                {"key", "FILE", "that certificate's key", 0},
                {"tokens", "FILE", "who may subscribe: a user and a token on each line", 0},
                {"fresh", NULL, "start the scripts without their snapshots", 0}},
    .run = run,
};
