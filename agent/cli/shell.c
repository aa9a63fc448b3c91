#include "agent/cli/support.h"
#include "base/folder.h"

#include <histedit.h>
#include <locale.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { HISTORY_ENTRIES = 2000 };

struct shell {
    int session; /* with the agent's pipeline, or -1 for one of its own */
    struct eddy_embedded embedded;
    const char *format;
    bool interactive;
    struct eddy_buffer typed; /* the lines of an unfinished statement */
};

static struct eddy_eval *_Atomic running;

/* While a line is typed, the signal only has to interrupt the read. */
static void interrupt(int number)
{
    (void)number;
    struct eddy_eval *eval = running;
    if (eval)
        eddy_eval_cancel(eval, true);
}

static void on_interrupt(void (*handler)(int))
{
    sigaction(SIGINT, &(struct sigaction){.sa_handler = handler}, NULL);
}

static int run_here(struct shell *shell, const char *code, struct eddy_error *err)
{
    struct eddy_eval *eval = eddy_pipeline_eval(shell->embedded.pipeline);
    running = eval;
    EDDY_HELD struct eddy_value *last = eddy_pipeline_run(shell->embedded.pipeline, "input", code, err);
    running = NULL;
    eddy_eval_cancel(eval, false);
    return last ? 0 : -err->code;
}

static int run_code(struct shell *shell, const char *code, struct eddy_error *err)
{
    if (shell->session < 0)
        return run_here(shell, code, err);
    on_interrupt(SIG_DFL); /* the way out of code that never returns */
    int status = eddy_cli_exec(shell->session, "input", code, shell->format, err);
    on_interrupt(shell->interactive ? interrupt : SIG_DFL);
    return status;
}

static bool is_only(const char *text, const char *word)
{
    size_t length = strlen(word);
    text += strspn(text, " \t");
    return strncmp(text, word, length) == 0 && text[length + strspn(text + length, " \t\r\n;")] == '\0';
}

/* Runs what was typed, and reports a failure. Returns the status. */
static int run_typed(struct shell *shell)
{
    struct eddy_error err;
    char name[64], rest[2];
    int status = 0;
    if (is_only(shell->typed.data, "help")) {
        puts("Type statements; an unfinished one goes on in the next line. 'help NAME' describes a function,\n"
             "Ctrl-C discards the input, and 'quit' or Ctrl-D ends the shell.");
    } else if (sscanf(shell->typed.data, " help%1[ ] %63[A-Za-z0-9_!] %1s", rest, name, rest) == 2) {
        char *call = eddy_format("help(\"%s\")", name);
        status = run_code(shell, call, &err);
        free(call);
        err.place.line = 0;
    } else {
        status = run_code(shell, shell->typed.data, &err);
    }
    fflush(stdout);
    if (status < 0)
        eddy_error_print(&err, stderr);
    shell->typed.length = 0;
    return status;
}

static char *prompt(EditLine *editor)
{
    struct shell *shell;
    el_get(editor, EL_CLIENTDATA, &shell);
    return !shell->interactive ? "" : shell->typed.length > 0 ? "  ... " : "eddy> ";
}

/* Returns whether every statement succeeded. */
static bool read_and_run(struct shell *shell, EditLine *editor, History *entered)
{
    bool succeeded = true;
    for (int length, status = 0; status != -ECONNRESET; succeeded &= status == 0) {
        const char *line = el_gets(editor, &length);
        if (!line && length < 0 && errno == EINTR) {
            shell->typed.length = 0;
            putchar('\n');
            continue;
        }
        if (!line || (shell->typed.length == 0 && (is_only(line, "quit") || is_only(line, "exit"))))
            return (shell->typed.length == 0 || run_typed(shell) == 0) && succeeded;
        if (!is_only(line, ""))
            history(entered, &(HistEvent){0}, H_ENTER, line);
        eddy_buffer_printf(&shell->typed, "%s", line);
        status = eddy_text_is_unfinished(shell->typed.data) ? 0 : run_typed(shell);
    }
    return false;
}

/* NULL where the user has no home. */
static char *history_path(void)
{
    const char *state = getenv("XDG_STATE_HOME"), *home = getenv("HOME");
    if (!(state && *state) && !home)
        return NULL;
    char *folder = state && *state ? eddy_format("%s/eddy", state) : eddy_format("%s/.local/state/eddy", home);
    struct eddy_error unwritable;
    char *path = eddy_folder_make(folder, &unwritable) < 0 ? NULL : eddy_format("%s/shell-history", folder);
    free(folder);
    return path;
}

static int converse(struct shell *shell, struct eddy_error *err)
{
    setlocale(LC_CTYPE, "");
    EditLine *editor = el_init("eddy", stdin, stdout, stderr);
    History *entered = editor ? history_init() : NULL;
    if (!entered)
        return eddy_fail(err, ENOMEM, "cannot start the line editor");
    HistEvent event;
    char *path = shell->interactive ? history_path() : NULL;
    history(entered, &event, H_SETSIZE, HISTORY_ENTRIES);
    history(entered, &event, H_SETUNIQUE, 1);
    if (path)
        history(entered, &event, H_LOAD, path);
    el_set(editor, EL_CLIENTDATA, shell);
    el_set(editor, EL_PROMPT, prompt);
    el_set(editor, EL_EDITOR, "emacs");
    el_set(editor, EL_SIGNAL, 1);
    el_set(editor, EL_HIST, history, entered);
    el_set(editor, EL_BIND, "^I", "ed-insert", NULL); /* pasted code has tabs */
    el_source(editor, NULL);
    if (shell->interactive)
        on_interrupt(interrupt);
    bool succeeded = read_and_run(shell, editor, entered);
    if (path)
        history(entered, &event, H_SAVE, path);
    free(path);
    history_end(entered);
    el_end(editor);
    eddy_buffer_free(&shell->typed);
    return !succeeded && !shell->interactive;
}

static int converse_alone(struct shell *shell, struct eddy_invocation *call)
{
    struct eddy_console console = {stdout, eddy_option_format(call, EDDY_FORMAT_TABLE)};
    int status = eddy_cli_prepare_embedded(&shell->embedded, eddy_option_text(call, "data", NULL), call->err);
    status = status < 0 ? status : eddy_embedded_start(&shell->embedded, "shell", console, call->err);
    if (status == 0) {
        eddy_runtime_host(eddy_eval_runtime(eddy_pipeline_eval(shell->embedded.pipeline)))->shows_expressions = true;
        status = converse(shell, call->err);
    }
    return eddy_cli_close_embedded(&shell->embedded, status, call->err);
}

static int run(struct eddy_invocation *call)
{
    struct shell shell = {
        .session = -1, .format = eddy_option_text(call, "format", "table"), .interactive = isatty(STDIN_FILENO)};
    const char *pipeline = eddy_option_text(call, "pipeline", NULL);
    bool local = eddy_option_flag(call, "local") || eddy_option_text(call, "data", NULL);
    eddy_option_format(call, EDDY_FORMAT_TABLE);
    if (call->wrong || (local && pipeline))
        return eddy_wrong_call(call, "--pipeline names one of the agent's, so it goes with neither --local nor --data");
    if (local)
        return converse_alone(&shell, call);
    struct eddy_namespace *space = eddy_namespace_open(NULL, NULL, call->err);
    int session = space ? eddy_cli_open_session(space, pipeline, call->err) : -call->err->code;
    eddy_namespace_close(space);
    if (session == -ECONNREFUSED && !pipeline) {
        fprintf(stderr, "note: %s, so this shell has a namespace of its own, which goes when it ends\n",
                call->err->message);
        return converse_alone(&shell, call);
    }
    EDDY_TRY(session);
    shell.session = session;
    int status = converse(&shell, call->err);
    close(session);
    return status;
}

const struct eddy_command eddy_shell_command = {
    .name = "shell",
    .summary = "Type statements into the running agent, or without one into a private session",
    .details = "It shows the value of each expression, keeps a history, and reads on while a statement is unfinished.\n"
               "'help NAME' describes a function.",
    .options = {{"pipeline", "NAME", "talk to this pipeline", 'p'},
                {"local", NULL, "use a private session even if an agent runs", 0},
                {"data", "DIR", "a private session that keeps its logs and stored tables here", 0},
                EDDY_FORMAT_OPTION("table")},
    .run = run,
};
