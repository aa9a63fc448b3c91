/* Walks the statements and expressions of a function with sample values. */
#include "script/plan/probe.h"

#include <stdlib.h>
#include <string.h>

enum { MOST_PROBE_STEPS = 100000 };

struct variable {
    const char *name;
    struct eddy_value *value;
};

struct eddy_walk_frame {
    struct eddy_walk *walk;
    const struct eddy_walk_frame *caller;
    const struct eddy_function *function;
    struct eddy_buffer variables;
    struct eddy_value *result;
};

static struct eddy_value *sample_expression(struct eddy_walk_frame *frame, const struct eddy_ast *node);
static void walk_statement(struct eddy_walk_frame *frame, const struct eddy_ast *node);

/* Takes both counts, and gives a value whose type holds either. */
static struct eddy_value *widen(struct eddy_walk *walk, struct eddy_value *old, struct eddy_value *new)
{
    EDDY_HELD struct eddy_value *a = old, *b = new;
    eddy_type type;
    if (!a || !b || a->type == EDDY_VOID || b->type == EDDY_VOID)
        return eddy_ref(!a || (b && a->type == EDDY_VOID) ? b : a);
    if (a->form == EDDY_TUPLE && b->form == EDDY_TUPLE && a->count == b->count && walk->depth < EDDY_DEEPEST_PROBE) {
        struct eddy_value *both = eddy_tuple_new(a->count);
        walk->depth++;
        for (size_t i = 0; i < a->count && ++walk->steps; i++)
            both->items[i] = walk->steps > MOST_PROBE_STEPS ? eddy_ref(b->items[i])
                                                            : widen(walk, eddy_ref(a->items[i]), eddy_ref(b->items[i]));
        walk->depth--;
        return both;
    }
    bool widens = b->type != EDDY_ANY && eddy_type_promote(a->type, b->type, &type) && type != b->type;
    struct eddy_value *wider = widens ? eddy_value_cast(b, type, &walk->ignored) : NULL;
    return wider ? wider : eddy_ref(b);
}

static struct variable *find_variable(const struct eddy_walk_frame *frame, const char *name)
{
    EDDY_EACH (struct variable, variable, frame->variables)
        if (strcmp(variable->name, name) == 0)
            return variable;
    return NULL;
}

/* Takes the count. Code that may not run leaves either value, so the variable is then widened. */
static void set_variable(struct eddy_walk_frame *frame, const char *name, struct eddy_value *value, bool surely)
{
    struct variable *variable = find_variable(frame, name);
    if (!variable) {
        eddy_buffer_append(&frame->variables, &(struct variable){name, value}, sizeof *variable);
    } else if (surely || !value) {
        eddy_unref(variable->value);
        variable->value = value;
    } else {
        variable->value = widen(frame->walk, variable->value, value);
    }
}

static struct eddy_value *sample_name(struct eddy_walk_frame *frame, const struct eddy_ast *node, bool called)
{
    const struct variable *variable = node->module ? NULL : find_variable(frame, node->name);
    if (variable && (!called || !variable->value || variable->value->form == EDDY_FUNCTION))
        return eddy_ref(variable->value);
    struct eddy_value *captured = frame->function->captured;
    struct eddy_value *value = captured && !node->module ? eddy_dictionary_find(captured, node->name) : NULL;
    if (!value && !called && (value = eddy_runtime_shared(eddy_eval_runtime(frame->walk->eval), node->name)))
        frame->walk->found.varies = true;
    return value ? value : eddy_eval_function(frame->walk->eval, node, &frame->walk->ignored);
}

struct eddy_value *eddy_sample_defined(struct eddy_walk *walk, const struct eddy_walk_frame *caller,
                                       const struct eddy_function *function, struct eddy_value *const *slots)
{
    for (const struct eddy_walk_frame *active = caller; active; active = active->caller)
        if (active->function->definition == function->definition)
            return NULL;
    struct eddy_walk_frame frame = {walk, caller, .function = function};
    for (size_t i = 1; i < function->definition->count; i++) {
        const struct eddy_ast *parameter = function->definition->children[i];
        bool by_default = !slots[i - 1] && parameter->count > 0;
        walk->found.varies |= !caller && parameter->flags & EDDY_AST_IS_MUTABLE;
        set_variable(&frame, parameter->name,
                     by_default ? sample_expression(&frame, parameter->children[0]) : eddy_ref(slots[i - 1]), true);
    }
    walk_statement(&frame, function->definition->children[0]);
    EDDY_EACH (struct variable, variable, frame.variables)
        eddy_unref(variable->value);
    eddy_buffer_free(&frame.variables);
    return frame.result;
}

static struct eddy_value *sample_closure(struct eddy_walk_frame *frame, const struct eddy_ast *node)
{
    EDDY_HELD struct eddy_value *captured = eddy_dictionary_new(EDDY_STRING, EDDY_ANY);
    EDDY_EACH (struct variable, variable, frame->variables) {
        EDDY_HELD struct eddy_value *name = eddy_string_new(variable->name);
        if (variable->value)
            eddy_dictionary_set(captured, name, variable->value, &frame->walk->ignored);
    }
    return eddy_closure_new(node, captured);
}

static struct eddy_value *sample_from_children(struct eddy_walk_frame *frame, const struct eddy_ast *node,
                                               struct eddy_value **values, const char **names)
{
    struct eddy_walk *walk = frame->walk;
    bool calls = node->kind == EDDY_AST_CALL || node->kind == EDDY_AST_PARTIAL, known = true;
    for (size_t i = 0; i < node->count; i++) {
        const struct eddy_ast *child = node->children[i];
        names[i] = child->kind == EDDY_AST_NAMED ? child->name : NULL;
        if (child->kind == EDDY_AST_GAP)
            continue;
        values[i] = i == 0 && calls && child->kind == EDDY_AST_NAME ? sample_name(frame, child, true)
                                                                    : sample_expression(frame, child);
        if (!values[i] && node->kind == EDDY_AST_TUPLE)
            values[i] = eddy_void_new();
        known &= values[i] != NULL;
    }
    if (node->kind == EDDY_AST_CONDITIONAL) {
        walk->found.branches = true;
        return widen(walk, eddy_ref(values[1]), eddy_ref(values[2]));
    }
    bool opaque = values[0] && values[0]->form == EDDY_FUNCTION && values[0]->function->op && !known;
    if (node->kind == EDDY_AST_CALL && !opaque)
        return eddy_sample_call(walk, frame, values[0], values + 1, names + 1, node->count - 1);
    walk->found.likes_vectors |= node->kind == EDDY_AST_INDEX && values[0] && values[0]->form == EDDY_SCALAR;
    return known ? eddy_eval_over(walk->eval, node, values, &walk->ignored) : NULL;
}

static struct eddy_value *sample_kind(struct eddy_walk_frame *frame, const struct eddy_ast *node)
{
    switch (node->kind) {
    case EDDY_AST_NAME:
        return sample_name(frame, node, false);
    case EDDY_AST_LITERAL:
    case EDDY_AST_CODE:
        return eddy_eval_expression(frame->walk->eval, node, NULL, &frame->walk->ignored);
    case EDDY_AST_NAMED:
    case EDDY_AST_ALIAS:
        return sample_expression(frame, node->children[0]);
    case EDDY_AST_FUNCTION:
        return sample_closure(frame, node);
    case EDDY_AST_CALL:
    case EDDY_AST_PARTIAL:
    case EDDY_AST_INDEX:
    case EDDY_AST_MEMBER:
    case EDDY_AST_LIST:
    case EDDY_AST_TUPLE:
    case EDDY_AST_CONDITIONAL: {
        struct eddy_value **values = eddy_alloc(node->count, sizeof *values);
        const char **names = eddy_alloc(node->count, sizeof *names);
        struct eddy_value *result = sample_from_children(frame, node, values, names);
        for (size_t i = 0; i < node->count; i++)
            eddy_unref(values[i]);
        free(names);
        free(values);
        return result;
    }
    default: /* a query, or a statement that changes a table */
        frame->walk->found.varies = true;
        return NULL;
    }
}

static bool go_deeper(struct eddy_walk *walk)
{
    bool may =
        walk->depth < EDDY_DEEPEST_PROBE && ++walk->steps < MOST_PROBE_STEPS && eddy_stack_check(&walk->ignored) == 0;
    walk->found.varies |= !may;
    walk->depth += may;
    return may;
}

static struct eddy_value *sample_expression(struct eddy_walk_frame *frame, const struct eddy_ast *node)
{
    if (!go_deeper(frame->walk))
        return NULL;
    struct eddy_value *value = sample_kind(frame, node);
    frame->walk->depth--;
    return value;
}

static void walk_assign(struct eddy_walk_frame *frame, const struct eddy_ast *node)
{
    const struct eddy_ast *target = node->children[0], *body = frame->function->definition->children[0];
    EDDY_HELD struct eddy_value *value = sample_expression(frame, node->children[1]);
    bool surely = false;
    for (size_t i = 0; i < body->count; i++)
        surely |= body->children[i] == node;
    if (target->kind == EDDY_AST_NAME)
        set_variable(frame, target->name, eddy_ref(value), surely);
    bool unpacks = value && (value->form == EDDY_TUPLE || value->form == EDDY_VECTOR);
    for (size_t i = 0; target->kind == EDDY_AST_TUPLE && i < target->count; i++)
        if (target->children[i]->kind == EDDY_AST_NAME)
            set_variable(frame, target->children[i]->name,
                         unpacks && i < value->count ? eddy_value_item(value, i) : NULL, surely);
}

static void walk_kind(struct eddy_walk_frame *frame, const struct eddy_ast *node)
{
    struct eddy_probe *found = &frame->walk->found;
    found->branches |= node->kind == EDDY_AST_IF || node->kind == EDDY_AST_FOR || node->kind == EDDY_AST_DO;
    switch (node->kind) {
    case EDDY_AST_ASSIGN:
        walk_assign(frame, node);
        break;
    case EDDY_AST_RETURN:
        if (node->count)
            frame->result = widen(frame->walk, frame->result, sample_expression(frame, node->children[0]));
        break;
    case EDDY_AST_FOR: {
        EDDY_HELD struct eddy_value *values = sample_expression(frame, node->children[0]);
        found->likes_vectors |= values && values->form == EDDY_SCALAR;
        set_variable(frame, node->name, eddy_first_item(values), true);
        walk_statement(frame, node->children[1]);
        walk_statement(frame, node->children[1]);
        break;
    }
    case EDDY_AST_DO:
        walk_statement(frame, node->children[0]);
        /* fall through */
    case EDDY_AST_BLOCK:
    case EDDY_AST_IF:
    case EDDY_AST_TRY:
    case EDDY_AST_THROW:
    case EDDY_AST_BREAK:
    case EDDY_AST_CONTINUE:
        for (size_t i = 0; i < node->count; i++)
            walk_statement(frame, node->children[i]);
        break;
    default:
        eddy_unref(sample_expression(frame, node));
    }
}

static void walk_statement(struct eddy_walk_frame *frame, const struct eddy_ast *node)
{
    if (go_deeper(frame->walk)) {
        walk_kind(frame, node);
        frame->walk->depth--;
    }
}
