/* Expressions back to text. Parentheses stay as they were written, so no precedence is needed. */
#include "script/syntax/ast.h"

#include <string.h>

static void put(struct eddy_buffer *out, const char *text)
{
    eddy_buffer_printf(out, "%s", text);
}

static void format_list(struct eddy_buffer *out, const struct eddy_ast *node, size_t first, const char *brackets)
{
    eddy_buffer_printf(out, "%c", brackets[0]);
    for (size_t i = first; i < node->count; i++) {
        put(out, i > first ? ", " : "");
        eddy_ast_format(out, node->children[i]);
    }
    put(out, brackets + 1);
}

static void format_operator(struct eddy_buffer *out, const struct eddy_ast *node)
{
    if (node->count == 3)
        eddy_ast_format(out, node->children[1]);
    const struct eddy_ast *last = node->flags & EDDY_AST_IS_CHAINED ? node->children[2] : node;
    eddy_buffer_printf(out, node->count == 3 ? " %s " : "%s", last->operator_text);
    eddy_ast_format(out, last->children[last->count - 1]);
}

static void format_call(struct eddy_buffer *out, const struct eddy_ast *node, const char *brackets)
{
    eddy_ast_format(out, node->children[0]);
    format_list(out, node, 1, brackets);
}

static void format_bare(struct eddy_buffer *out, const struct eddy_ast *node)
{
    if (node->operator_text) {
        format_operator(out, node);
    } else if (node->kind == EDDY_AST_NAME && node->module && !*node->module &&
               node->source->text[node->start] != ':') {
        put(out, node->name); /* the function behind an operator */
    } else if (node->kind == EDDY_AST_CALL || node->kind == EDDY_AST_PARTIAL || node->kind == EDDY_AST_INDEX) {
        format_call(out, node, node->kind == EDDY_AST_CALL ? "()" : node->kind == EDDY_AST_INDEX ? "[]" : "{}");
    } else if ((node->kind == EDDY_AST_LIST && !(node->flags & EDDY_AST_IS_SPACED)) || node->kind == EDDY_AST_TUPLE) {
        format_list(out, node, 0, node->kind == EDDY_AST_LIST ? "[]" : "()");
    } else if (node->kind == EDDY_AST_NAMED) {
        eddy_buffer_printf(out, "%s=", node->name);
        eddy_ast_format(out, node->children[0]);
    } else if (node->kind == EDDY_AST_ALIAS) {
        eddy_ast_format(out, node->children[0]);
        put(out, " as ");
        bool listed = node->source->text[node->end - 1] == ']';
        eddy_buffer_printf(out, "%s%.*s", listed ? "[" : "", (int)(node->end - node->children[1]->start),
                           node->source->text + node->children[1]->start);
    } else if (node->kind == EDDY_AST_CONDITIONAL) {
        for (size_t i = 0; i < 3; i++) {
            put(out, i == 0 ? "" : i == 1 ? " ? " : " : ");
            eddy_ast_format(out, node->children[i]);
        }
    } else {
        eddy_buffer_printf(out, "%.*s", (int)(node->end - node->start), node->source->text + node->start);
    }
}

void eddy_ast_format(struct eddy_buffer *out, const struct eddy_ast *node)
{
    put(out, node->flags & EDDY_AST_IS_GROUPED ? "(" : "");
    format_bare(out, node);
    put(out, node->flags & EDDY_AST_IS_GROUPED ? ")" : "");
}
