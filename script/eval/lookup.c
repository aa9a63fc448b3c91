/* What a function's name means: modules, then the script's functions, then built-ins. */
#include "base/near.h"
#include "script/eval/evaluator.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static const struct {
    const char *names, *reason;
} left_out[] = {
    {" database createPartitionedTable createDimensionTable createTable existsDatabase dropDatabase existsTable "
     "dropTable "
     "dropPartition saveTable loadTextEx ploadText repartitionDS sqlDS mr ",
     "Eddy has no databases or partitioned tables; store history with `eddy import` and open it with loadTable"},
    {" ej lj lsj sej fj cj aj wj pwj pj ", "SQL joins are left out; use a join engine"},
    {" matrix panel pivot unpivot cross pcross transpose diag eye inverse indexedSeries setIndexedMatrix! tensor ",
     "matrices and tensors are left out; run such formulas on a stream or with context by"},
    {" set union intersection symmetricDifference ", "sets are left out; use distinct, in, or a dictionary"},
    {" createCEPEngine addEventListener emitEvent spawnMonitor ", "classes and CEP monitors are left out"},
    {" sql sqlCol sqlColAlias sqlUpdate sqlDelete sqlTuple makeCall makeUnifiedCall expr binaryExpr ",
     "SQL and expressions are not built at run time; use parseExpr"},
    {" loadPlugin installPlugin ", "plugins are left out"},
    {" rpc remoteRun pnodeRun remoteRunWithCompression ", "remote calls are left out"},
    {" login logout createUser deleteUser createGroup deleteGroup addGroupMember changePwd resetPwd ",
     "there is no user database; Eddy's users are Unix users"},
    {" plot plotHist ols olsEx glm kmeans pca knn lasso ridge logisticRegression randomForestClassifier "
     "randomForestRegressor predict ",
     "machine learning and plots are left out"},
    {" int128 uuid ipaddr complex point ", "INT128, UUID, IPADDR, COMPLEX and POINT are left out"},
};

int eddy_refuse_left_out(const char *name, struct eddy_error *err)
{
    char spaced[64];
    snprintf(spaced, sizeof spaced, " %s ", name);
    for (size_t i = 0; i < EDDY_COUNT(left_out) && name[0]; i++)
        if (strstr(left_out[i].names, spaced))
            return eddy_fail(err, EINVAL, "'%s' is not supported: %s", name, left_out[i].reason);
    return 0;
}

static void offer_all(struct eddy_near *near, struct eddy_value *names)
{
    for (size_t i = 0; i < names->count; i++)
        eddy_near_offer(near, eddy_value_text(names, i).data);
}

int eddy_fail_unknown(struct eddy_eval *eval, const struct eddy_ast *name, bool called, struct eddy_error *err)
{
    struct eddy_runtime *runtime = eval->runtime;
    if (name->module && *name->module)
        return eddy_fail(err, EINVAL, "module '%s' has no function '%s'", name->module, name->name);
    if (called)
        EDDY_TRY(eddy_refuse_left_out(name->name, err));
    struct eddy_near near = {.wanted = name->name};
    const struct eddy_schema *columns = !called && eval->scope ? eval->scope->columns : NULL;
    for (size_t i = 0; columns && i < columns->count; i++)
        eddy_near_offer(&near, columns->fields[i].name);
    char listed[sizeof near.listed];
    memcpy(listed, near.listed, sizeof listed);
    EDDY_HELD struct eddy_value *names = called ? eddy_vector_new(EDDY_STRING, 0) : eddy_runtime_shared_names(runtime);
    if (!called)
        eddy_names_list(&eval->frame->variables, names);
    pthread_mutex_lock(&runtime->lock);
    eddy_names_list(&runtime->functions, names);
    pthread_mutex_unlock(&runtime->lock);
    offer_all(&near, names);
    EDDY_HELD struct eddy_value *builtins = near.best[0] && !called ? NULL : eddy_runtime_builtin_names(runtime);
    if (builtins)
        offer_all(&near, builtins);
    memcpy(near.listed, listed, sizeof listed);
    const char *kind = called ? "function" : columns ? "column or variable" : "variable";
    /* A missing variable may be a table that another script has yet to share. */
    eddy_fail(err, called || columns ? EINVAL : ENOENT, "there is no %s '%s'", kind, name->name);
    if (eval->frame->in_function && eddy_names_find(&eval->script.variables, name->name, eddy_node_hash(name)))
        return eddy_error_help(err,
                               "a function does not see the script's variables: pass it as an argument, or share it.");
    return eddy_near_help(&near, "columns", err);
}

/* The caller holds the lock. */
static struct eddy_value *find_in_module(struct eddy_runtime *runtime, const char *module, const char *name)
{
    char qualified[512];
    snprintf(qualified, sizeof qualified, "%s::%s", module, name);
    return eddy_names_get(&runtime->functions, qualified);
}

struct search {
    struct eddy_runtime *runtime;
    const char *name;
    struct eddy_value *found;
    const char *modules[2]; /* that have it */
};

static void search_module(struct search *search, const char *module)
{
    struct eddy_value *function = find_in_module(search->runtime, module, search->name);
    if (function && function != search->found) {
        search->modules[search->found != NULL] = module;
        search->found = function;
    }
}

/* Looks in the modules that a script or a module uses. The caller holds the lock. */
static void search_used(struct search *search, const struct eddy_source *source)
{
    const struct eddy_names *modules = &search->runtime->modules;
    for (size_t i = 0; source->module && i < source->root->count; i++)
        if (source->root->children[i]->kind == EDDY_AST_USE)
            search_module(search, source->root->children[i]->name);
    for (size_t i = 0; !source->module && i < modules->size; i++)
        if (modules->entries[i].value && eddy_value_cell(modules->entries[i].value, 0).i)
            search_module(search, modules->entries[i].name);
}

static struct eddy_value *resolve(struct eddy_runtime *runtime, const struct eddy_ast *node, struct eddy_error *err)
{
    const char *module = node->module ? node->module : node->source->module;
    struct search search = {.runtime = runtime, .name = node->name};
    struct eddy_value *builtin = node->module && *module ? NULL : eddy_names_get(&runtime->builtins, node->name);
    pthread_mutex_lock(&runtime->lock);
    if (module && *module)
        search_module(&search, module);
    if (!search.found && !node->module)
        search_used(&search, node->source);
    /* A script may hide a built-in from itself, but not from a module. */
    if (!search.found && !(module && builtin) && !(node->module && *module))
        search.found = eddy_names_get(&runtime->functions, node->name);
    struct eddy_value *function = search.modules[1] ? NULL : eddy_ref(search.found ? search.found : builtin);
    if (search.modules[1])
        eddy_fail(err, EINVAL, "'%s' is in two modules: write %s::%s or %s::%s", node->name, search.modules[0],
                  node->name, search.modules[1], node->name);
    pthread_mutex_unlock(&runtime->lock);
    return function;
}

struct eddy_value *eddy_find_function(struct eddy_eval *eval, const struct eddy_ast *name, struct eddy_error *err)
{
    struct eddy_runtime *runtime = eval->runtime;
    uint32_t hash = eddy_node_hash(name);
    struct eddy_entry *entry;
    if (name->module && !*name->module && (entry = eddy_names_find(&runtime->builtins, name->name, hash)))
        return entry->value;
    unsigned generation = runtime->generation;
    if (eval->generation != generation) {
        eddy_names_release(&eval->resolved);
        eval->resolved = (struct eddy_names){0};
        eval->generation = generation;
    }
    bool plain = !name->module && !name->source->module;
    if (plain && (entry = eddy_names_find(&eval->resolved, name->name, hash)))
        return entry->value;
    err->code = 0;
    if (name->module && *name->module && eddy_load_module(eval, name->module, false, err) < 0)
        return NULL;
    struct eddy_value *function = resolve(runtime, name, err);
    if (function) /* the others are held under a name that no script can spell, until the next one */
        eddy_unref(eddy_names_swap(&eval->resolved, plain ? name->name : "::", function));
    return function;
}

struct eddy_value *eddy_eval_function(struct eddy_eval *eval, const struct eddy_ast *name, struct eddy_error *err)
{
    struct eddy_value *function = eddy_find_function(eval, name, err);
    if (!function && err->code == 0)
        eddy_fail_unknown(eval, name, true, err);
    if (!function)
        eddy_ast_blame(name, err);
    return eddy_ref(function);
}

/* The first file for the module in the script's folder, its modules/, and the host's folders. */
static char *find_module_file(const struct eddy_eval *eval, const char *module, struct eddy_error *err)
{
    struct eddy_buffer relative = {0};
    for (const char *c = module; *c; c += *c == ':' ? 2 : 1)
        eddy_buffer_printf(&relative, "%c", *c == ':' ? '/' : *c);
    const char *script = eval->script_file ? eval->script_file : "", *slash = strrchr(script, '/');
    int folder = slash ? (int)(slash - script) + 1 : 0;
    const char *others = eval->runtime->host->module_path ? eval->runtime->host->module_path : "";
    char *path = NULL;
    for (int tried = 0; !path && (tried < 2 || *others); tried++) {
        int length = (int)strcspn(others, ":");
        if (tried < 2) {
            path = eddy_format("%.*s%s%s.dos", folder, script, tried ? "modules/" : "", relative.data);
        } else {
            path = eddy_format("%.*s/%s.dos", length ? length : 1, length ? others : ".", relative.data);
            others += length + (others[length] == ':');
        }
        if (access(path, F_OK) != 0) {
            free(path);
            path = NULL;
        }
    }
    if (!path)
        eddy_fail(err, ENOENT,
                  "there is no module '%s': %s.dos is not in the script's folder, its modules/ or the module path",
                  module, relative.data);
    eddy_buffer_free(&relative);
    return path;
}

static int define_module(struct eddy_eval *eval, const char *name, const struct eddy_source *source,
                         struct eddy_error *err)
{
    EDDY_TRY(eddy_stack_check(err));
    if (!source->module || strcmp(source->module, name) != 0)
        return eddy_fail(err, EINVAL, "%s must start with 'module %s'", source->file, name);
    for (size_t i = 0; i < source->root->count; i++) {
        const struct eddy_ast *statement = source->root->children[i];
        int status = 0;
        if (statement->kind == EDDY_AST_FUNCTION && statement->name)
            eddy_runtime_define(eval->runtime, statement);
        else if (statement->kind == EDDY_AST_USE)
            status = eddy_load_module(eval, statement->name, false, err);
        else if (statement->kind != EDDY_AST_MODULE && !(statement->kind == EDDY_AST_BLOCK && statement->count == 0))
            status = eddy_fail(err, EINVAL, "a module may hold only functions and 'use'");
        if (status < 0)
            return eddy_ast_blame(statement, err);
    }
    return 0;
}

static int read_module(struct eddy_eval *eval, const char *name, struct eddy_error *err)
{
    char *path = find_module_file(eval, name, err);
    struct eddy_source *source = path ? eddy_parse_file(path, err) : NULL;
    int status = source ? define_module(eval, name, source, err) : -err->code;
    eddy_source_unref(source);
    free(path);
    return status;
}

/* Returns whether the module was noted before. */
static bool note_module(struct eddy_runtime *runtime, const char *name, bool by_script, bool forget)
{
    pthread_mutex_lock(&runtime->lock);
    bool known = eddy_names_get(&runtime->modules, name) != NULL;
    if (!known || by_script || forget) {
        eddy_unref(eddy_names_swap(&runtime->modules, name, forget ? NULL : eddy_int_new(EDDY_BOOL, by_script)));
        runtime->generation++;
    }
    pthread_mutex_unlock(&runtime->lock);
    return known;
}

int eddy_load_module(struct eddy_eval *eval, const char *name, bool by_script, struct eddy_error *err)
{
    /* Noted first, so that modules may use one another. */
    int status = note_module(eval->runtime, name, by_script, false) ? 0 : read_module(eval, name, err);
    if (status < 0)
        note_module(eval->runtime, name, false, true);
    return status;
}
