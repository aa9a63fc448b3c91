/* A runtime holds what a pipeline's threads share: functions, modules and shared tables. An evaluator holds one
 * thread's variables and stack. */
#ifndef EDDY_SCRIPT_EVAL_EVAL_H
#define EDDY_SCRIPT_EVAL_EVAL_H

#include "script/eval/function.h"
#include "script/eval/table.h"
#include "script/syntax/ast.h"

/* What the program around a script provides. Any member may be NULL. */
struct eddy_host {
    /* Shows the value of print, or of a top-level query or variable name. */
    int (*show)(struct eddy_host *host, struct eddy_value *value, struct eddy_error *err);
    /* Returns once the rows appended so far have reached their subscribers. The evaluator that runs the script calls
     * it after each statement that appended, and before it reads a table; forked ones never do. */
    int (*settle)(struct eddy_host *host, struct eddy_error *err);
    int (*sleep)(struct eddy_host *host, int64_t ns, struct eddy_error *err);
    /* The local wall clock in ns, for now() and for engines. */
    int64_t (*now)(struct eddy_host *host);
    /* A shared table that this runtime did not make, or NULL with no error. */
    struct eddy_value *(*find_shared)(struct eddy_host *host, const char *name);
    /* Folders in which `use` looks after the script's own, separated by colons. */
    const char *module_path;
    /* For a shell: show every top-level expression that has a value, not only queries and names. */
    bool shows_expressions;
    /* Show only what print is given. */
    bool prints_only;
};

struct eddy_runtime;

/* With the language's own built-ins and operators. `host` may be NULL. */
struct eddy_runtime *eddy_runtime_new(struct eddy_host *host);
void eddy_runtime_free(struct eddy_runtime *runtime);
struct eddy_host *eddy_runtime_host(const struct eddy_runtime *runtime);
/* Adds a static table that ends with a zeroed entry. Their calls find `context` with eddy_call_context. */
void eddy_runtime_add_builtins(struct eddy_runtime *runtime, const struct eddy_builtin *builtins, void *context);
/* At any time: they are then defined as by def. */
void eddy_runtime_add_ops(struct eddy_runtime *runtime, const struct eddy_op *ops);
/* A name that scripts and functions see wherever no variable hides it. Like built-ins, added before any script runs. */
void eddy_runtime_add_constant(struct eddy_runtime *runtime, const char *name, struct eddy_value *value);
void *eddy_call_context(const struct eddy_call *call);
int64_t eddy_runtime_now(const struct eddy_runtime *runtime);

int eddy_runtime_share(struct eddy_runtime *runtime, const char *name, struct eddy_value *table,
                       struct eddy_error *err);
int eddy_runtime_unshare(struct eddy_runtime *runtime, const char *name, struct eddy_error *err);
/* NULL, with no error, if nothing is shared under `name`. */
struct eddy_value *eddy_runtime_shared(struct eddy_runtime *runtime, const char *name);

/* The shared names, as a STRING vector. */
struct eddy_value *eddy_runtime_shared_names(struct eddy_runtime *runtime);

struct eddy_eval *eddy_eval_new(struct eddy_runtime *runtime);
/* An evaluator without variables, for calling functions from a handler, a kernel or a job. */
struct eddy_eval *eddy_eval_fork(const struct eddy_eval *eval);
void eddy_eval_free(struct eddy_eval *eval);
struct eddy_runtime *eddy_eval_runtime(const struct eddy_eval *eval);

/* Calls the host's `settle`, unless the evaluator is forked. */
int eddy_eval_settle(struct eddy_eval *eval, struct eddy_error *err);
/* From any thread or a signal handler: the running code fails with ECANCELED, which no script can catch, and so does
 * all code until this is called with false. */
void eddy_eval_cancel(struct eddy_eval *eval, bool cancelled);

/* Runs a script. Gives the value of its last statement, or an untyped NULL. */
struct eddy_value *eddy_eval_source(struct eddy_eval *eval, struct eddy_source *source, struct eddy_error *err);
struct eddy_value *eddy_eval_text(struct eddy_eval *eval, const char *file, const char *text, struct eddy_error *err);

/* Names that come before the variables, such as a query's columns. */
struct eddy_scope {
    /* The value of a NAME, or NULL to look further. */
    struct eddy_value *(*find)(const struct eddy_scope *scope, const char *name);
    const struct eddy_schema *columns; /* offered as near names; may be NULL */
};

/* Evaluates an expression among the current variables. `scope` may be NULL. */
struct eddy_value *eddy_eval_expression(struct eddy_eval *eval, const struct eddy_ast *expression,
                                        const struct eddy_scope *scope, struct eddy_error *err);
/* The variable of the running function or script, else the shared table; or NULL with no error. */
struct eddy_value *eddy_eval_variable(struct eddy_eval *eval, const char *name);
/* The same without shared tables, which take system calls to look for. */
struct eddy_value *eddy_eval_own_variable(struct eddy_eval *eval, const char *name);
void eddy_eval_set_variable(struct eddy_eval *eval, const char *name, struct eddy_value *value);
/* The function that a NAME node calls, as seen from its module. Fails with a near name. Variables are not tried. */
struct eddy_value *eddy_eval_function(struct eddy_eval *eval, const struct eddy_ast *name, struct eddy_error *err);
/* The same, but borrowed until the evaluator next looks one up; and NULL, with `err->code` 0, if there is none. */
struct eddy_value *eddy_find_function(struct eddy_eval *eval, const struct eddy_ast *name, struct eddy_error *err);
/* A built-in or operator, or NULL with no error. */
struct eddy_value *eddy_runtime_builtin(struct eddy_runtime *runtime, const char *name);

/* What help(name) says, or a failure with a near name. */
int eddy_runtime_help(struct eddy_runtime *runtime, const char *name, struct eddy_buffer *out, struct eddy_error *err);
/* Every built-in and operator with its parameters and summary, as a Markdown page. */
void eddy_runtime_reference(struct eddy_runtime *runtime, struct eddy_buffer *out);
/* The names of the built-ins and operators, as a sorted STRING vector. */
struct eddy_value *eddy_runtime_builtin_names(struct eddy_runtime *runtime);

/* `names` may be NULL, as may each of them, for positional arguments. A NULL argument is an empty slot. */
struct eddy_value *eddy_eval_call(struct eddy_eval *eval, struct eddy_value *function, struct eddy_value *const *args,
                                  const char *const *names, size_t count, struct eddy_error *err);

#endif
