#include "script/sql/expression.h"

#include "script/eval/evaluator.h"
#include "script/plan/op.h"
#include "script/sql/view.h"

#include <string.h>
#include <strings.h>

void *eddy_query_alloc(const struct eddy_query *query, size_t count, size_t size)
{
    return memset(eddy_arena_alloc(query->arena, count * size), 0, count * size);
}

struct eddy_eval *eddy_query_helper(const struct eddy_query *query)
{
    struct eddy_eval *helper = eddy_eval_fork(query->eval);
    helper->stop = query->eval->stop;
    return helper;
}

const struct eddy_field *eddy_named_column(const struct eddy_schema *schema, const struct eddy_ast *node)
{
    return node->kind == EDDY_AST_NAME && !node->module ? eddy_schema_find(schema, node->name) : NULL;
}

/* The first child that stands for a value of this query: no function's name, and nothing with a scope of its own. */
static size_t first_operand(const struct eddy_ast *node)
{
    if (node->kind == EDDY_AST_QUERY || node->kind == EDDY_AST_FUNCTION)
        return node->count;
    return (node->kind == EDDY_AST_CALL || node->kind == EDDY_AST_PARTIAL) && node->children[0]->kind == EDDY_AST_NAME;
}

bool eddy_reads_rows(const struct eddy_schema *schema, const struct eddy_ast *node, bool *used)
{
    const struct eddy_field *column = eddy_named_column(schema, node);
    if (column && used)
        used[column - schema->fields] = true;
    bool reads = column || node->kind == EDDY_AST_STAR;
    for (size_t i = first_operand(node); i < node->count; i++)
        reads |= eddy_reads_rows(schema, node->children[i], used);
    return reads;
}

int eddy_check_names(const struct eddy_query *query, const struct eddy_ast *node)
{
    for (size_t i = first_operand(node); i < node->count && node->kind != EDDY_AST_CODE; i++)
        EDDY_TRY(eddy_check_names(query, node->children[i]));
    if (node->kind != EDDY_AST_NAME || node->module || eddy_named_column(query->schema, node) ||
        strncmp(node->name, EDDY_KEY_PREFIX, strlen(EDDY_KEY_PREFIX)) == 0)
        return 0;
    struct eddy_error *unknown = eddy_arena_alloc(query->arena, sizeof *unknown);
    EDDY_HELD struct eddy_value *variable = eddy_eval_variable(query->eval, node->name);
    EDDY_HELD struct eddy_value *function = variable ? NULL : eddy_eval_function(query->eval, node, unknown);
    if (variable || function)
        return 0;
    eddy_schema_require(query->schema, node->name, "the table", query->err);
    return eddy_ast_blame(node, query->err);
}

bool eddy_same_expression(const struct eddy_ast *a, const struct eddy_ast *b)
{
    if (a->kind != b->kind || a->count != b->count || !a->name != !b->name ||
        (a->name && strcasecmp(a->name, b->name) != 0))
        return false;
    if (a->kind == EDDY_AST_LITERAL)
        return a->type == b->type && eddy_cell_compare(a->type, a->cell, b->cell) == 0;
    for (size_t i = 0; i < a->count; i++) {
        if (!eddy_same_expression(a->children[i], b->children[i]))
            return false;
    }
    return true;
}

const char *eddy_default_name(const struct eddy_query *query, const struct eddy_ast *node)
{
    const struct eddy_field *column = eddy_named_column(query->schema, node);
    if (column)
        return column->name;
    if (node->kind == EDDY_AST_NAME || node->kind == EDDY_AST_MEMBER)
        return node->name;
    if (node->kind == EDDY_AST_INDEX || node->kind == EDDY_AST_NAMED || node->kind == EDDY_AST_PARTIAL)
        return eddy_default_name(query, node->children[0]);
    if (node->kind != EDDY_AST_CALL)
        return "value";
    const char *function = eddy_default_name(query, node->children[0]);
    for (size_t i = 1; i < node->count; i++) {
        if (node->children[i]->kind == EDDY_AST_STAR || !eddy_reads_rows(query->schema, node->children[i], NULL))
            continue;
        const char *operand = eddy_default_name(query, node->children[i]);
        size_t size = strlen(function) + strlen(operand) + 2;
        if (size > EDDY_MAX_NAME / 2)
            return operand;
        char *name = eddy_arena_alloc(query->arena, size);
        char *end = stpcpy(name, node->operator_text ? operand : function);
        stpcpy(stpcpy(end, "_"), node->operator_text ? function : operand);
        return name;
    }
    return function;
}

struct eddy_value *eddy_callee_of(const struct eddy_query *query, const struct eddy_ast *node)
{
    struct eddy_error ignored;
    bool by_name = node->kind == EDDY_AST_CALL && node->children[0]->kind == EDDY_AST_NAME;
    return by_name ? eddy_eval_function(query->eval, node->children[0], &ignored) : NULL;
}

const struct eddy_op *eddy_called_op(const struct eddy_query *query, const struct eddy_ast *node)
{
    EDDY_HELD struct eddy_value *callee = eddy_callee_of(query, node);
    const struct eddy_op *op = callee ? callee->function->op : NULL;
    return op && op->binary && node->count > 2 ? op->binary : op;
}

bool eddy_calls_aggregate(const struct eddy_query *query, const struct eddy_ast *node)
{
    const struct eddy_op *op = eddy_called_op(query, node);
    return op && op->kind == EDDY_OP_AGGREGATE;
}

const char *eddy_key_name(const struct eddy_query *query, size_t key)
{
    char *name = eddy_arena_alloc(query->arena, 32);
    snprintf(name, 32, EDDY_KEY_PREFIX "%zu", key);
    return name;
}

struct eddy_ast *eddy_copy_node(const struct eddy_query *query, const struct eddy_ast *node)
{
    struct eddy_ast *copy = eddy_arena_copy(query->arena, node, sizeof *node);
    copy->children = eddy_arena_copy(query->arena, node->children, node->count * sizeof *node->children);
    return copy;
}

const struct eddy_ast *eddy_rewrite(const struct eddy_query *query, const struct eddy_ast *node, eddy_replacer *replace,
                                    const void *context)
{
    const struct eddy_ast *replacement = replace(query, node, context);
    if (replacement)
        return replacement;
    struct eddy_ast *copy = NULL;
    /* Metacode may outlive the arena. */
    for (size_t i = first_operand(node); i < node->count && node->kind != EDDY_AST_CODE; i++) {
        const struct eddy_ast *child = eddy_rewrite(query, node->children[i], replace, context);
        if (child == node->children[i])
            continue;
        copy = copy ? copy : eddy_copy_node(query, node);
        copy->children[i] = child;
    }
    return copy ? copy : node;
}

const struct eddy_ast *eddy_name_node(const struct eddy_query *query, const struct eddy_ast *at, const char *name)
{
    struct eddy_ast node = {
        .kind = EDDY_AST_NAME, .name = name, .source = at->source, .start = at->start, .end = at->end};
    return eddy_arena_copy(query->arena, &node, sizeof node);
}

static const struct eddy_ast *drop_qualifier(const struct eddy_query *query, const struct eddy_ast *node,
                                             const void *context __attribute__((unused)))
{
    bool qualified = node->kind == EDDY_AST_MEMBER && node->children[0]->kind == EDDY_AST_NAME &&
                     strcmp(node->children[0]->name, query->table_name) == 0;
    return qualified && eddy_schema_find(query->schema, node->name) ? eddy_name_node(query, node, node->name) : NULL;
}

const struct eddy_ast *eddy_unqualified(const struct eddy_query *query, const struct eddy_ast *node)
{
    return query->table_name ? eddy_rewrite(query, node, drop_qualifier, NULL) : node;
}

static const struct eddy_ast *name_the_star(const struct eddy_query *query, const struct eddy_ast *node,
                                            const void *context __attribute__((unused)))
{
    return node->kind == EDDY_AST_STAR ? eddy_name_node(query, node, EDDY_EVERY_ROW) : NULL;
}

const struct eddy_ast *eddy_with_star_named(const struct eddy_query *query, const struct eddy_ast *node)
{
    return eddy_rewrite(query, node, name_the_star, NULL);
}
