/* Which engines a handler may touch, from its text and its fixed arguments. Where that cannot be told, all of them. */
#include "agent/runtime/internal.h"

#include <stdlib.h>
#include <string.h>

struct search {
    struct eddy_pipeline *pipeline;
    struct eddy_eval *eval;
    void (*meet)(void *context, struct eddy_engine *engine);
    void *context;
    struct eddy_value *shared_names; /* what other processes have made is never an engine */
    struct eddy_buffer seen;         /* definitions and dictionaries, which may lead back to themselves */
};

/* The built-ins that find an engine by the name in their first argument, or that visit every engine. */
static const char *const finders[] = {
    "getStreamEngine",    "dropStreamEngine",
    "dropAggregator",     "flushStreamEngine",
    "warmupStreamEngine", "appendMsg",
    "getSnapshotMsgId",   "getStreamEngineStat",
    "getAggregatorStat",  "getLeftStream",
    "getRightStream",     "appendForJoin",
    "objByName",          "eval",
    "funcByName",         "replay",
};

static void visit(struct search *search, struct eddy_value *value);

static bool is_new(struct search *search, const void *thing)
{
    EDDY_EACH (const void *, seen, search->seen)
        if (*seen == thing)
            return false;
    eddy_buffer_append(&search->seen, &thing, sizeof thing);
    return true;
}

static bool is_finder(const char *name)
{
    for (size_t i = 0; name && i < EDDY_COUNT(finders); i++)
        if (strcmp(finders[i], name) == 0)
            return true;
    return false;
}

static void visit_shared(struct search *search, const char *name)
{
    for (size_t i = 0; i < search->shared_names->count; i++) {
        if (strcmp(eddy_value_text(search->shared_names, i).data, name) == 0) {
            EDDY_HELD struct eddy_value *shared = eddy_runtime_shared(search->pipeline->runtime, name);
            visit(search, shared);
        }
    }
}

static void visit_name(struct search *search, eddy_span text)
{
    char *name = eddy_copy_text(text.data, text.length);
    struct eddy_error ignored;
    EDDY_HELD struct eddy_value *engine = eddy_engines_find(search->pipeline->engines, name, &ignored);
    visit(search, engine);
    visit_shared(search, name);
    free(name);
}

/* Whether a parameter, a loop or an assignment under `node` binds the name. Its value then comes from other names. */
static bool is_local(const struct eddy_ast *node, const char *name)
{
    const struct eddy_ast *bound = node->kind == EDDY_AST_ASSIGN ? node->children[0] : node;
    bool binds = node->kind == EDDY_AST_PARAMETER || node->kind == EDDY_AST_FOR ||
                 (bound != node && bound->kind == EDDY_AST_NAME);
    bool is_bound = binds && strcmp(bound->name, name) == 0;
    for (size_t i = 0; i < node->count && !is_bound && node->kind != EDDY_AST_CALL; i++)
        is_bound =
            node->children[i] && node->children[i]->kind != EDDY_AST_FUNCTION && is_local(node->children[i], name);
    return is_bound;
}

static void visit_node(struct search *search, const struct eddy_ast *definition, const struct eddy_ast *node,
                       bool is_callee)
{
    size_t first = 0;
    if (node->kind == EDDY_AST_NAME) {
        struct eddy_error ignored;
        EDDY_HELD struct eddy_value *function =
            is_local(definition, node->name) && !is_callee ? NULL : eddy_eval_function(search->eval, node, &ignored);
        visit(search, function);
        visit_shared(search, node->name);
    } else if (node->kind == EDDY_AST_CALL && node->count > 1 && node->children[0]->kind == EDDY_AST_NAME &&
               is_finder(node->children[0]->name) && node->children[1]->kind == EDDY_AST_LITERAL &&
               node->children[1]->type == EDDY_STRING) {
        visit_name(search, node->children[1]->cell.s);
        first = 2;
    }
    for (size_t i = first; i < node->count; i++)
        if (node->children[i])
            visit_node(search, definition, node->children[i],
                       i == 0 && (node->kind == EDDY_AST_CALL || node->kind == EDDY_AST_PARTIAL));
}

static void visit_function(struct search *search, const struct eddy_function *function)
{
    bool is_bound = function->target && function->fixed_count > 0 && function->fixed[0] &&
                    eddy_engine_of(function->fixed[0], NULL) && function->target->function->builtin;
    if (!is_bound)
        visit(search, function->target);
    for (size_t i = 0; i < function->fixed_count; i++)
        visit(search, function->fixed[i]);
    visit(search, function->captured);
    if (function->definition && is_new(search, function->definition))
        visit_node(search, function->definition, function->definition, false);
    if (function->builtin && is_finder(function->builtin->name))
        search->meet(search->context, NULL);
}

static void visit(struct search *search, struct eddy_value *value)
{
    if (!value)
        return;
    if (value->form == EDDY_FUNCTION) {
        visit_function(search, value->function);
    } else if (value->form == EDDY_TUPLE) {
        for (size_t i = 0; i < value->count; i++)
            visit(search, value->items[i]);
    } else if (value->form == EDDY_DICTIONARY && is_new(search, value)) {
        EDDY_HELD struct eddy_value *values = eddy_dictionary_values(value);
        visit(search, values);
    } else if (eddy_engine_of(value, NULL)) {
        search->meet(search->context, eddy_engine_of(value, NULL));
    }
}

void eddy_reach(struct eddy_pipeline *pipeline, struct eddy_value *value,
                void (*meet)(void *context, struct eddy_engine *engine), void *context)
{
    struct search search = {
        pipeline, eddy_eval_new(pipeline->runtime), meet, context, eddy_runtime_shared_names(pipeline->runtime), {0}};
    visit(&search, value);
    eddy_eval_free(search.eval);
    eddy_unref(search.shared_names);
    eddy_buffer_free(&search.seen);
}
