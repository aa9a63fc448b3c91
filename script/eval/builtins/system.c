/* Names, output and waiting. */
#include "base/clock.h"
#include "script/eval/builtins/builtins.h"

#include <string.h>
#include <sys/param.h>

static int write_line(FILE *out, struct eddy_value *const *values, size_t count, struct eddy_error *err)
{
    struct eddy_buffer text = {0};
    int status = 0;
    for (size_t i = 0; i < count && status == 0; i++) {
        eddy_buffer_printf(&text, "%s", i ? " " : "");
        status = values[i] ? eddy_value_format(&text, values[i], err) : 0;
    }
    if (status == 0)
        fprintf(out, "%s\n", text.data);
    eddy_buffer_free(&text);
    return status;
}

static struct eddy_value *call_print(struct eddy_call *call)
{
    struct eddy_host *host = call->eval->runtime->host;
    for (size_t i = 0; i < call->count; i++) {
        struct eddy_value *value = call->args[i];
        if (value && (host->show ? host->show(host, value, call->err) : write_line(stdout, &value, 1, call->err)) < 0)
            return NULL;
    }
    return eddy_void_new();
}

static struct eddy_value *call_write_log(struct eddy_call *call)
{
    return eddy_as_result(call, write_line(stderr, call->args, call->count, call->err) < 0 ? NULL : eddy_void_new());
}

static struct eddy_value *call_sleep(struct eddy_call *call)
{
    enum { CANCEL_CHECK_NS = 50 * 1000 * 1000 };
    double ms = eddy_arg_double(call, "ms", 0);
    if (ms < 0)
        eddy_arg_fail(call, "ms", "must not be negative");
    if (call->failed)
        return NULL;
    struct eddy_host *host = call->eval->runtime->host;
    int64_t ns = (int64_t)(MIN(ms, 1e12) * EDDY_NS_PER_MS);
    call->eval->settled = false;
    if (host->sleep)
        return host->sleep(host, ns, call->err) < 0 ? NULL : eddy_void_new();
    for (int64_t end = eddy_monotonic_ns() + ns; ns > 0; ns = end - eddy_monotonic_ns()) {
        if (eddy_check_cancelled(call->eval, call->err) < 0)
            return NULL;
        nanosleep(&(struct timespec){.tv_nsec = MIN(ns, CANCEL_CHECK_NS)}, NULL);
    }
    return eddy_void_new();
}

static struct eddy_value *call_obj_by_name(struct eddy_call *call)
{
    const char *name = eddy_arg_text(call, "name", "");
    bool shared = eddy_arg_bool(call, "sharedVar", false);
    if (call->failed)
        return NULL;
    struct eddy_eval *eval = call->eval;
    struct eddy_entry *entry = shared ? NULL : eddy_names_find(&eval->script.variables, name, eddy_name_hash(name));
    struct eddy_value *value = entry ? eddy_entry_read(entry) : eddy_runtime_shared(eval->runtime, name);
    if (!value)
        eddy_arg_fail(call, NULL, "nothing is shared as '%s'", name);
    return value;
}

static struct eddy_value *call_share(struct eddy_call *call)
{
    const char *name = eddy_arg_text(call, "sharedName", "");
    return eddy_as_result(
        call, call->failed || eddy_eval_share(call->eval, name, call->args[0], call->err) < 0 ? NULL : eddy_void_new());
}

enum kind_of_name { KIND_VARIABLE, KIND_SHARED, KIND_FUNCTION };

static enum kind_of_name kind_arg(struct eddy_call *call)
{
    return (enum kind_of_name)eddy_arg_choice(call, "objType", (const char *[]){"VAR", "SHARED", "DEF", NULL});
}

/* Whether a script defined a function of this name, which is then forgotten if `forget`. */
static bool find_defined(struct eddy_runtime *runtime, const char *name, bool forget)
{
    pthread_mutex_lock(&runtime->lock);
    EDDY_HELD struct eddy_value *function =
        forget ? eddy_names_swap(&runtime->functions, name, NULL) : eddy_ref(eddy_names_get(&runtime->functions, name));
    runtime->generation += forget;
    pthread_mutex_unlock(&runtime->lock);
    return function != NULL;
}

static int forget(struct eddy_eval *eval, const char *name, enum kind_of_name kind, struct eddy_error *err)
{
    if (kind == KIND_SHARED)
        return eddy_runtime_unshare(eval->runtime, name, err);
    if (kind == KIND_FUNCTION)
        return find_defined(eval->runtime, name, true) ? 0
                                                       : eddy_fail(err, ENOENT, "no function '%s' was defined", name);
    struct eddy_entry *entry = eddy_names_find(&eval->frame->variables, name, eddy_name_hash(name));
    EDDY_HELD struct eddy_value *shared = entry ? NULL : eddy_runtime_shared(eval->runtime, name);
    if (shared)
        return eddy_fail(err, EINVAL, "'%s' is shared; write undef(\"%s\", SHARED)", name, name);
    if (entry)
        eddy_entry_bind(entry, NULL);
    return 0;
}

static struct eddy_value *call_undef(struct eddy_call *call)
{
    struct eddy_value *names = call->args[0];
    enum kind_of_name kind = kind_arg(call);
    if (call->failed || !eddy_value_is_text(names))
        return eddy_wrong_arg(call, 0, "a name or a vector of names");
    for (size_t i = 0; i < names->count; i++)
        if (forget(call->eval, eddy_value_text(names, i).data, kind, call->err) < 0)
            return eddy_as_result(call, NULL);
    return eddy_void_new();
}

static struct eddy_value *call_defined(struct eddy_call *call)
{
    struct eddy_runtime *runtime = call->eval->runtime;
    const char *name = eddy_arg_text(call, "name", "");
    enum kind_of_name kind = kind_arg(call);
    if (call->failed)
        return NULL;
    EDDY_HELD struct eddy_value *shared = kind == KIND_SHARED ? eddy_runtime_shared(runtime, name) : NULL;
    if (kind == KIND_FUNCTION)
        return eddy_int_new(EDDY_BOOL, find_defined(runtime, name, false) || eddy_names_get(&runtime->builtins, name));
    bool is_variable =
        kind == KIND_VARIABLE && eddy_names_find(&call->eval->frame->variables, name, eddy_name_hash(name));
    return eddy_int_new(EDDY_BOOL, shared || is_variable);
}

static struct eddy_value *call_help(struct eddy_call *call)
{
    struct eddy_value *topic = call->args[0];
    const char *name = topic->form == EDDY_FUNCTION ? topic->function->name : eddy_arg_text(call, "name", "");
    struct eddy_buffer text = {0};
    int status = call->failed ? -EINVAL : eddy_runtime_help(call->eval->runtime, name, &text, call->err);
    EDDY_HELD struct eddy_value *help = status < 0 ? NULL : eddy_string_new(text.data);
    eddy_buffer_free(&text);
    return eddy_as_result(call, help ? eddy_call_builtin(call->eval, "print", &help, 1, call->err) : NULL);
}

const struct eddy_builtin eddy_system_builtins[] = {
    {"print", "args...", "Shows each value on standard output.", call_print, NULL},
    {"writeLog", "args...", "Writes the values on one line of standard error.", call_write_log, NULL},
    {"sleep", "ms", "Waits that many milliseconds.", call_sleep, NULL},
    {"share", "table, sharedName", "Publishes a table under a name that functions and subscriptions can see.",
     call_share, NULL},
    {"objByName", "name, [sharedVar]", "The script's variable or the shared table of that name.", call_obj_by_name,
     NULL},
    {"undef", "name, [objType=VAR]", "Forgets a variable, or with SHARED a shared table, or with DEF a function.",
     call_undef, NULL},
    {"defined", "name, [objType=VAR]",
     "Whether a variable, or with SHARED a shared table, or with DEF a function has that name.", call_defined, NULL},
    {"help", "name", "Prints a built-in function's parameters and what it does.", call_help, NULL},
    {0},
};
