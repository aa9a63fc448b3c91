#include "base/clock.h"
#include "script/eval/builtins/builtins.h"
#include "script/ops/ops.h"
#include "script/plan/native.h"
#include "script/sql/sql.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

static struct eddy_host no_host;

struct eddy_closure *eddy_closure_alloc(const char *name)
{
    struct eddy_closure *closure = eddy_handle_new(EDDY_FUNCTION, sizeof *closure);
    closure->value.function = &closure->function;
    closure->function.name = name;
    return closure;
}

struct eddy_value *eddy_closure_new(const struct eddy_ast *definition, struct eddy_value *captured)
{
    struct eddy_closure *closure = eddy_closure_alloc(definition->name ? definition->name : "an anonymous function");
    struct eddy_signature *signature = &closure->function.signature;
    signature->count = definition->count - 1;
    signature->params = eddy_alloc(signature->count, sizeof *signature->params);
    for (size_t i = 0; i < signature->count; i++) {
        const struct eddy_ast *parameter = definition->children[i + 1];
        signature->params[i] = (struct eddy_parameter){parameter->name, parameter->count > 0,
                                                       (parameter->flags & EDDY_AST_IS_MUTABLE) != 0};
    }
    eddy_source_ref(definition->source);
    closure->function.definition = definition;
    closure->function.captured = eddy_ref(captured);
    return &closure->value;
}

void eddy_function_release(struct eddy_value *value)
{
    struct eddy_function *function = value->function;
    struct eddy_box **boxes = eddy_closure_of(function)->boxes;
    eddy_signature_free(&function->signature);
    for (size_t i = 0; i < function->fixed_count; i++) {
        eddy_unref(function->fixed[i]);
        eddy_box_unref(boxes[i]);
    }
    free(function->fixed);
    free(boxes);
    eddy_unref(function->target);
    eddy_unref(function->captured);
    if (function->definition)
        eddy_source_unref(function->definition->source);
}

static struct eddy_closure *enter_builtin(struct eddy_runtime *runtime, const char *name)
{
    struct eddy_entry *entry = eddy_names_enter(&runtime->builtins, name, eddy_name_hash(name), false);
    if (!entry->value)
        entry->value = &eddy_closure_alloc(name)->value;
    return eddy_closure_of(entry->value->function);
}

static void set_signature(struct eddy_function *function)
{
    eddy_signature_free(&function->signature);
    eddy_signature_parse(&function->signature, function->builtin ? function->builtin->params : function->op->params);
    bool changes = strchr(function->name, '!') || strcmp(function->name, "tableInsert") == 0;
    if (function->signature.count > 0)
        function->signature.params[0].is_mutable = changes;
}

void eddy_runtime_add_builtins(struct eddy_runtime *runtime, const struct eddy_builtin *builtins, void *context)
{
    for (; builtins->name; builtins++) {
        struct eddy_closure *closure = enter_builtin(runtime, builtins->name);
        closure->function.builtin = builtins;
        closure->context = context;
        closure->foreign = runtime->has_language;
        set_signature(&closure->function);
    }
}

static void add_own_ops(struct eddy_runtime *runtime, const struct eddy_op *ops)
{
    for (; ops->name; ops++) {
        struct eddy_closure *closure = enter_builtin(runtime, ops->name);
        closure->function.op = ops;
        set_signature(&closure->function);
    }
}

void eddy_runtime_add_constant(struct eddy_runtime *runtime, const char *name, struct eddy_value *value)
{
    eddy_unref(eddy_names_swap(&runtime->constants, name, eddy_ref(value)));
}

static void add_language(struct eddy_runtime *runtime)
{
    static const struct eddy_builtin *const own[] = {eddy_vector_builtins,
                                                     eddy_order_builtins,
                                                     eddy_table_builtins,
                                                     eddy_dictionary_builtins,
                                                     eddy_object_builtins,
                                                     eddy_functional_builtins,
                                                     eddy_random_builtins,
                                                     eddy_system_builtins,
                                                     eddy_native_builtins,
                                                     eddy_higher_order_builtins,
                                                     NULL};
    const struct eddy_builtin *const *builtin_lists[] = {own, eddy_whole_vector_builtins};
    const struct eddy_op *const *op_lists[] = {eddy_stateless_ops, eddy_stateful_ops, eddy_higher_order_ops};
    for (size_t i = 0; i < EDDY_COUNT(builtin_lists); i++)
        for (const struct eddy_builtin *const *table = builtin_lists[i]; *table; table++)
            eddy_runtime_add_builtins(runtime, *table, NULL);
    for (size_t i = 0; i < EDDY_COUNT(op_lists); i++)
        for (const struct eddy_op *const *table = op_lists[i]; *table; table++)
            add_own_ops(runtime, *table);
    eddy_names_swap(&runtime->constants, "pi", eddy_scalar_new(EDDY_DOUBLE, (eddy_cell){.f = M_PI}));
    static const char *const kinds_of_name[] = {"VAR", "SHARED", "DEF"};
    for (size_t i = 0; i < EDDY_COUNT(kinds_of_name); i++)
        eddy_names_swap(&runtime->constants, kinds_of_name[i], eddy_string_new(kinds_of_name[i]));
    for (eddy_type type = 0; type <= EDDY_DATEHOUR; type++) /* the types that the parser may leave as names */
        if (eddy_type_is_temporal(type) || type == EDDY_SYMBOL)
            eddy_names_swap(&runtime->constants, eddy_type_name(type).text, eddy_int_new(EDDY_INT, type));
    runtime->has_language = true;
}

struct eddy_runtime *eddy_runtime_new(struct eddy_host *host)
{
    struct eddy_runtime *runtime = eddy_alloc(1, sizeof *runtime);
    runtime->host = host ? host : &no_host;
    pthread_mutex_init(&runtime->lock, NULL);
    add_language(runtime);
    return runtime;
}

void eddy_runtime_free(struct eddy_runtime *runtime)
{
    if (!runtime)
        return;
    eddy_names_release(&runtime->shared);
    eddy_names_release(&runtime->functions);
    eddy_names_release(&runtime->modules);
    eddy_names_release(&runtime->constants);
    eddy_names_release(&runtime->builtins);
    free(runtime);
}

struct eddy_host *eddy_runtime_host(const struct eddy_runtime *runtime)
{
    return runtime->host == &no_host ? NULL : runtime->host;
}

void *eddy_call_context(const struct eddy_call *call)
{
    return eddy_closure_of(call->function)->context;
}

int64_t eddy_runtime_now(const struct eddy_runtime *runtime)
{
    return runtime->host->now ? runtime->host->now(runtime->host) : eddy_local_ns();
}

struct eddy_value *eddy_runtime_builtin(struct eddy_runtime *runtime, const char *name)
{
    return eddy_ref(eddy_names_get(&runtime->builtins, name));
}

/* Takes the caller's count on `value`. The old one is released outside the lock, as that may run another layer's code.
 */
static void set_locked(struct eddy_runtime *runtime, struct eddy_names *names, const char *name,
                       struct eddy_value *value)
{
    pthread_mutex_lock(&runtime->lock);
    struct eddy_value *old = eddy_names_swap(names, name, value);
    pthread_mutex_unlock(&runtime->lock);
    eddy_unref(old);
}

void eddy_runtime_define(struct eddy_runtime *runtime, const struct eddy_ast *definition)
{
    const char *module = definition->source->module;
    char *name = eddy_format("%s%s%s", module ? module : "", module ? "::" : "", definition->name);
    set_locked(runtime, &runtime->functions, name, eddy_closure_new(definition, NULL));
    runtime->generation++;
    free(name);
}

void eddy_runtime_add_ops(struct eddy_runtime *runtime, const struct eddy_op *ops)
{
    for (; ops->name; ops++) {
        struct eddy_closure *closure = eddy_closure_alloc(ops->name);
        closure->function.op = ops;
        set_signature(&closure->function);
        set_locked(runtime, &runtime->functions, ops->name, &closure->value);
    }
    runtime->generation++;
}

static struct eddy_value *find_own_shared(struct eddy_runtime *runtime, const char *name)
{
    pthread_mutex_lock(&runtime->lock);
    struct eddy_value *table = eddy_ref(eddy_names_get(&runtime->shared, name));
    pthread_mutex_unlock(&runtime->lock);
    return table;
}

struct eddy_value *eddy_runtime_shared(struct eddy_runtime *runtime, const char *name)
{
    struct eddy_value *table = find_own_shared(runtime, name);
    return table || !runtime->host->find_shared ? table : runtime->host->find_shared(runtime->host, name);
}

struct eddy_value *eddy_runtime_shared_names(struct eddy_runtime *runtime)
{
    struct eddy_value *names = eddy_vector_new(EDDY_STRING, 0);
    pthread_mutex_lock(&runtime->lock);
    eddy_names_list(&runtime->shared, names);
    pthread_mutex_unlock(&runtime->lock);
    return names;
}

int eddy_runtime_unshare(struct eddy_runtime *runtime, const char *name, struct eddy_error *err)
{
    EDDY_HELD struct eddy_value *table = eddy_runtime_shared(runtime, name);
    if (!table)
        return eddy_fail(err, ENOENT, "nothing is shared as '%s'", name);
    if (table->form == EDDY_OBJECT && table->object->class->unshare) {
        EDDY_TRY(table->object->class->unshare(table->object, err));
        table->object->generation++;
    }
    set_locked(runtime, &runtime->shared, name, NULL);
    return 0;
}

int eddy_runtime_share(struct eddy_runtime *runtime, const char *name, struct eddy_value *table, struct eddy_error *err)
{
    if (table->form != EDDY_TABLE && table->form != EDDY_OBJECT && table->form != EDDY_DICTIONARY)
        return eddy_fail(err, EINVAL, "%s cannot be shared as '%s': only a table, an engine or a dictionary can",
                         eddy_describe(table).text, name);
    if (name[0] == '\0')
        return eddy_fail(err, EINVAL, "a shared table needs a name");
    EDDY_HELD struct eddy_value *old = find_own_shared(runtime, name);
    if (old == table)
        return 0;
    if (old && eddy_runtime_unshare(runtime, name, err) < 0)
        return eddy_error_prefix(err, "'%s' is already shared", name);
    if (table->form == EDDY_TABLE)
        eddy_memory_mark_shared(table);
    if (table->form == EDDY_OBJECT && table->object->class->share) {
        EDDY_TRY(table->object->class->share(table->object, name, err));
        table->object->generation++;
    }
    set_locked(runtime, &runtime->shared, name, eddy_ref(table));
    return 0;
}

int eddy_eval_share(struct eddy_eval *eval, const char *name, struct eddy_value *table, struct eddy_error *err)
{
    eval->may_have_appended = true;
    EDDY_TRY(eddy_runtime_share(eval->runtime, name, table, err));
    struct eddy_entry *hiding = eddy_names_find(&eval->frame->variables, name, eddy_name_hash(name));
    if (hiding)
        eddy_entry_bind(hiding, NULL);
    return 0;
}

struct eddy_eval *eddy_eval_new(struct eddy_runtime *runtime)
{
    struct eddy_eval *eval = eddy_alloc(1, sizeof *eval);
    eval->runtime = runtime;
    eval->frame = &eval->script;
    eval->stop = &eval->cancelled;
    return eval;
}

struct eddy_eval *eddy_eval_fork(const struct eddy_eval *eval)
{
    struct eddy_eval *fork = eddy_eval_new(eval->runtime);
    fork->forked = true;
    return fork;
}

void eddy_eval_free(struct eddy_eval *eval)
{
    if (!eval)
        return;
    eddy_names_release(&eval->script.variables);
    eddy_names_release(&eval->resolved);
    eddy_unref(eval->thrown);
    eddy_layout_unref(eval->recent_layout);
    eddy_shortcuts_free(eval->shortcuts);
    eddy_kept_kernels_free(eval->kept_kernels);
    free(eval);
}

struct eddy_runtime *eddy_eval_runtime(const struct eddy_eval *eval)
{
    return eval->runtime;
}

int eddy_eval_settle(struct eddy_eval *eval, struct eddy_error *err)
{
    struct eddy_host *host = eval->runtime->host;
    eval->may_have_appended = false;
    eval->settled = true;
    return eval->forked || !host->settle ? 0 : host->settle(host, err);
}

void eddy_eval_cancel(struct eddy_eval *eval, bool cancelled)
{
    atomic_store_explicit(&eval->cancelled, cancelled, memory_order_relaxed);
}

struct eddy_value *eddy_eval_own_variable(struct eddy_eval *eval, const char *name)
{
    struct eddy_entry *entry = eddy_names_find(&eval->frame->variables, name, eddy_name_hash(name));
    return entry ? eddy_entry_read(entry) : eddy_ref(eddy_names_get(&eval->runtime->constants, name));
}

struct eddy_value *eddy_eval_variable(struct eddy_eval *eval, const char *name)
{
    struct eddy_value *own = eddy_eval_own_variable(eval, name);
    return own ? own : eddy_runtime_shared(eval->runtime, name);
}

void eddy_eval_set_variable(struct eddy_eval *eval, const char *name, struct eddy_value *value)
{
    eddy_entry_bind(eddy_names_enter(&eval->frame->variables, name, eddy_name_hash(name), true), eddy_ref(value));
}

void eddy_bind_variable(struct eddy_eval *eval, const struct eddy_ast *name, struct eddy_value *value)
{
    /* A script's variables outlive its text; a function's do not. */
    bool copied = !eval->frame->in_function;
    eddy_entry_bind(eddy_names_enter(&eval->frame->variables, name->name, eddy_node_hash(name), copied), value);
}
