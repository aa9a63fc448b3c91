#include "engines/route/formula.h"

#include <stdarg.h>
#include <string.h>
#include <sys/param.h>

enum { LARGEST_FORMULA = 100000, MOST_WORK = 2000000 };

struct eddy_formula *eddy_formula_fail(struct eddy_formulas *formulas, const struct eddy_ast *place, const char *format,
                                       ...)
{
    struct eddy_call *call = formulas->call;
    if (call->failed)
        return NULL;
    char reason[512];
    va_list args;
    va_start(args, format);
    vsnprintf(reason, sizeof reason, format, args);
    va_end(args);
    eddy_fail(call->err, EINVAL, "%s: metrics: %s", call->function->name, reason);
    eddy_ast_blame(place, call->err);
    call->failed = true;
    return NULL;
}

void *eddy_formula_alloc(struct eddy_formulas *formulas, size_t count, size_t size)
{
    return memset(eddy_arena_alloc(&formulas->arena, count * size), 0, count * size);
}

struct eddy_formula *eddy_formula_new(struct eddy_formulas *formulas, const struct eddy_ast *model,
                                      struct eddy_formula *const *children, size_t count)
{
    if (formulas->call->failed)
        return NULL;
    struct eddy_formula *formula = eddy_formula_alloc(formulas, 1, sizeof *formula);
    *formula = (struct eddy_formula){*model, .size = 1};
    formula->ast.children = eddy_arena_copy(&formulas->arena, children, count * sizeof *children);
    formula->ast.count = count;
    for (size_t i = 0; i < count; i++) {
        formula->varies |= children[i]->varies;
        formula->has_cells |= children[i]->has_cells;
        formula->size += children[i]->size;
        formula->depth = MAX(formula->depth, children[i]->depth + 1);
    }
    if (formula->size > LARGEST_FORMULA || formula->depth > EDDY_MAX_NESTING / 2 || ++formulas->work > MOST_WORK)
        return eddy_formula_fail(formulas, model,
                                 "with its functions inlined, a formula may have %d terms, nested %d deep",
                                 LARGEST_FORMULA, EDDY_MAX_NESTING / 2);
    return formula;
}

struct eddy_ast eddy_formula_node(const struct eddy_ast *place, enum eddy_ast_kind kind)
{
    return (struct eddy_ast){.kind = kind, .source = place->source, .start = place->start, .end = place->end};
}

struct eddy_formula *eddy_formula_name(struct eddy_formulas *formulas, const struct eddy_ast *place, const char *name)
{
    struct eddy_ast node = eddy_formula_node(place, EDDY_AST_NAME);
    node.name = eddy_arena_copy(&formulas->arena, name, strlen(name) + 1);
    return eddy_formula_new(formulas, &node, NULL, 0);
}

struct eddy_formula *eddy_formula_builtin(struct eddy_formulas *formulas, const struct eddy_ast *place,
                                          const char *name)
{
    struct eddy_formula *formula = eddy_formula_name(formulas, place, name);
    if (formula)
        formula->ast.module = "";
    return formula;
}

struct eddy_formula *eddy_formula_call(struct eddy_formulas *formulas, const char *builtin, struct eddy_formula *first,
                                       struct eddy_formula *second)
{
    if (formulas->call->failed)
        return NULL;
    struct eddy_ast call = eddy_formula_node(&first->ast, EDDY_AST_CALL);
    struct eddy_formula *children[] = {eddy_formula_builtin(formulas, &call, builtin), first, second};
    return eddy_formula_new(formulas, &call, children, second ? 3 : 2);
}

static void write_formula(struct eddy_buffer *out, const struct eddy_ast *node);

static void write_list(struct eddy_buffer *out, const struct eddy_ast *node, size_t first, const char *open,
                       const char *between, const char *close)
{
    eddy_buffer_printf(out, "%s", open);
    for (size_t i = first; i < node->count; i++) {
        eddy_buffer_printf(out, "%s", i > first ? between : "");
        write_formula(out, node->children[i]);
    }
    eddy_buffer_printf(out, "%s", close);
}

/* eddy_ast_format goes by the source's text, from which inlining has moved a formula away. */
static void write_formula(struct eddy_buffer *out, const struct eddy_ast *node)
{
    char sign[16];
    switch (node->kind) {
    case EDDY_AST_NAME:
        eddy_buffer_printf(out, "%s%s", node->module ? "::" : "", node->name);
        break;
    case EDDY_AST_CALL:
        if (node->operator_text && node->count == 3) {
            snprintf(sign, sizeof sign, " %s ", node->operator_text);
            write_list(out, node, 1, "(", sign, ")");
            break;
        }
        /* fall through */
    case EDDY_AST_PARTIAL:
    case EDDY_AST_INDEX:
        write_formula(out, node->children[0]);
        const char *open = node->kind == EDDY_AST_CALL ? "(" : node->kind == EDDY_AST_INDEX ? "[" : "{";
        write_list(out, node, 1, open, ", ", *open == '(' ? ")" : *open == '[' ? "]" : "}");
        break;
    case EDDY_AST_LIST:
        write_list(out, node, 0, "[", ", ", "]");
        break;
    case EDDY_AST_TUPLE:
        write_list(out, node, 0, "(", ", ", ")");
        break;
    case EDDY_AST_NAMED:
        eddy_buffer_printf(out, "%s=", node->name);
        write_formula(out, node->children[0]);
        break;
    case EDDY_AST_MEMBER:
        write_formula(out, node->children[0]);
        eddy_buffer_printf(out, ".%s", node->name);
        break;
    case EDDY_AST_CONDITIONAL:
        write_list(out, node, 0, "::iif(", ", ", ")");
        break;
    default:
        if (node->kind == EDDY_AST_LITERAL && node->type == EDDY_VOID)
            eddy_buffer_printf(out, "NULL");
        else
            eddy_ast_format(out, node);
    }
}

struct eddy_value *eddy_formula_code(struct eddy_formulas *formulas, const struct eddy_formula *formula,
                                     const char *file)
{
    if (formulas->call->failed)
        return NULL;
    struct eddy_buffer text = {0};
    write_formula(&text, &formula->ast);
    struct eddy_source *source = eddy_parse(file, text.data, text.length, formulas->call->err);
    eddy_buffer_free(&text);
    formulas->call->failed = !source;
    if (!source)
        return NULL;
    struct eddy_value *code = eddy_code_new(source->root->children[0]);
    eddy_source_unref(source);
    return code;
}

struct eddy_formula *eddy_formula_of_value(struct eddy_formulas *formulas, const struct eddy_ast *place,
                                           const char *hint, struct eddy_value *value)
{
    formulas->call->failed |= !value;
    if (!value)
        return NULL;
    char name[64];
    snprintf(name, sizeof name, "%.*s_%zu_", (int)MIN(strcspn(hint, "!"), 32), hint, formulas->values++);
    eddy_eval_set_variable(formulas->eval, name, value);
    eddy_unref(value);
    return eddy_formula_name(formulas, place, name);
}

struct eddy_value *eddy_formula_evaluate(struct eddy_formulas *formulas, const struct eddy_formula *formula)
{
    struct eddy_value *value =
        formulas->call->failed ? NULL : eddy_eval_expression(formulas->eval, &formula->ast, NULL, formulas->call->err);
    formulas->call->failed |= !value;
    return value;
}

bool eddy_formula_bind(struct eddy_formulas *formulas, const struct eddy_formula *call, const char *function,
                       const struct eddy_signature *signature, struct eddy_formula **slots)
{
    size_t count = call->ast.count - 1, *slot_of = eddy_formula_alloc(formulas, count, sizeof *slot_of);
    const char **names = eddy_formula_alloc(formulas, count, sizeof *names);
    bool *given = eddy_formula_alloc(formulas, count, sizeof *given);
    for (size_t i = 0; i < count; i++) {
        const struct eddy_ast *argument = call->ast.children[i + 1];
        names[i] = argument->kind == EDDY_AST_NAMED ? argument->name : NULL;
        given[i] = argument->kind != EDDY_AST_GAP;
    }
    if (eddy_signature_bind(signature, function, names, given, count, slot_of, formulas->call->err) < 0) {
        eddy_ast_blame(&call->ast, formulas->call->err);
        formulas->call->failed = true;
        return false;
    }
    for (size_t i = 0; i < count; i++) {
        struct eddy_formula *argument = eddy_formula_child(call, i + 1);
        if (given[i])
            slots[slot_of[i]] = names[i] ? eddy_formula_child(argument, 0) : argument;
    }
    return true;
}
