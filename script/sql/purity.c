/* Whether an expression may be evaluated on any thread, in any order, and again. In doubt it may not.
 * A script can change only what it holds a handle to, or call what acts: so it is enough that every name, here and in
 * the functions that these name, means a column, a local, plain cells, or a function that only computes. */
#include "script/plan/plan.h"
#include "script/sql/expression.h"

#include <string.h>

enum { DEEPEST_CALL = 16, MOST_NODES = 100000 }; /* recursion passes the first */

struct walk {
    const struct eddy_query *query;
    struct eddy_value *variables;
    size_t depth, nodes;
    struct eddy_error ignored;
};

static bool is_pure(struct walk *walk, const struct eddy_ast *node);

static bool are_pure(struct walk *walk, const struct eddy_ast *node)
{
    for (size_t i = 0; i < node->count; i++)
        if (!is_pure(walk, node->children[i]))
            return false;
    return true;
}

static bool function_is_pure(struct walk *walk, const struct eddy_function *function)
{
    /* The clock, and what turns text into code. */
    static const char *const doubtful[] = {"now", "today", "funcByName", "parseExpr"};
    if (function->definition) {
        bool pure = ++walk->depth <= DEEPEST_CALL && are_pure(walk, function->definition);
        walk->depth--;
        return pure;
    }
    for (size_t i = 0; i < EDDY_COUNT(doubtful); i++)
        if (strcmp(function->name, doubtful[i]) == 0)
            return false;
    return function->op || (function->builtin && eddy_builtin_is_pure(function->builtin));
}

static bool name_is_pure(struct walk *walk, const struct eddy_ast *node, bool called)
{
    const struct eddy_query *query = walk->query;
    if (walk->depth == 0 && !called && eddy_named_column(query->schema, node))
        return true;
    EDDY_HELD struct eddy_value *variable = node->module ? NULL
                                            : walk->depth == 0
                                                ? eddy_eval_variable(query->eval, node->name)
                                                : eddy_runtime_shared(eddy_eval_runtime(query->eval), node->name);
    if (variable) {
        EDDY_HELD struct eddy_value *name = eddy_string_new(node->name);
        if (!eddy_value_has_cells(variable) || eddy_dictionary_set(walk->variables, name, variable, &walk->ignored) < 0)
            return false;
    }
    EDDY_HELD struct eddy_value *function =
        variable && !called ? NULL : eddy_eval_function(query->eval, node, &walk->ignored);
    return !function || function_is_pure(walk, function->function);
}

static bool is_pure(struct walk *walk, const struct eddy_ast *node)
{
    if (++walk->nodes > MOST_NODES || eddy_stack_check(&walk->ignored) < 0)
        return false;
    switch (node->kind) {
    case EDDY_AST_NAME:
        return name_is_pure(walk, node, false);
    case EDDY_AST_CALL:
    case EDDY_AST_PARTIAL:
        for (size_t i = 1; i < node->count; i++)
            if (!is_pure(walk, node->children[i]))
                return false;
        return node->children[0]->kind == EDDY_AST_NAME ? name_is_pure(walk, node->children[0], true)
                                                        : is_pure(walk, node->children[0]);
    case EDDY_AST_FUNCTION: /* in the query itself it would capture variables, which other evaluators lack */
        return walk->depth > 0 && are_pure(walk, node);
    case EDDY_AST_CODE:
    case EDDY_AST_QUERY:
    case EDDY_AST_DO: /* may never end, in a group that a failure would have kept one thread from */
    case EDDY_AST_SHARE:
    case EDDY_AST_INSERT:
    case EDDY_AST_UPDATE:
    case EDDY_AST_DELETE:
    case EDDY_AST_USE:
    case EDDY_AST_TIMER:
        return false;
    default:
        return are_pure(walk, node);
    }
}

struct eddy_value *eddy_variables_if_pure(const struct eddy_query *query, const struct eddy_ast *node)
{
    EDDY_HELD struct eddy_value *variables = eddy_dictionary_new(EDDY_STRING, EDDY_ANY);
    struct walk walk = {.query = query, .variables = variables};
    return is_pure(&walk, node) ? eddy_ref(variables) : NULL;
}
