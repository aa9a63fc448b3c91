/* Turns metrics into formulas: resolves names, and inlines user functions. */
#include "engines/route/formula.h"

#include "script/syntax/stack.h"

#include <string.h>

/* A function's variables, newest first. */
struct local {
    const char *name;
    struct eddy_formula *formula;
    const struct local *older;
};

/* A user function while it is inlined. */
struct activation {
    const struct eddy_function *function;
    const struct activation *caller;
    const struct local *locals;
    struct eddy_formula *result;
};

static struct eddy_formula *expand(struct eddy_formulas *formulas, const struct activation *scope,
                                   const struct eddy_ast *node);

static bool can_descend(struct eddy_formulas *formulas)
{
    formulas->call->failed = formulas->call->failed || eddy_stack_check(formulas->call->err) < 0;
    return !formulas->call->failed;
}

static struct eddy_formula *find_local(const struct activation *scope, const char *name)
{
    for (const struct local *local = scope ? scope->locals : NULL; local; local = local->older)
        if (strcmp(local->name, name) == 0)
            return local->formula;
    return NULL;
}

static void set_local(struct eddy_formulas *formulas, struct activation *scope, const char *name,
                      struct eddy_formula *formula)
{
    scope->locals =
        eddy_arena_copy(&formulas->arena, &(struct local){name, formula, scope->locals}, sizeof(struct local));
}

static struct eddy_formula *expand_function_name(struct eddy_formulas *formulas, const struct eddy_ast *node)
{
    struct eddy_value *function = eddy_eval_function(formulas->call->eval, node, formulas->call->err);
    if (!function || function->function->definition)
        return eddy_formula_of_value(formulas, node, node->name, function);
    eddy_unref(function);
    return eddy_formula_builtin(formulas, node, node->name);
}

static struct eddy_formula *expand_name(struct eddy_formulas *formulas, const struct activation *scope,
                                        const struct eddy_ast *node, bool is_callee)
{
    if (node->module)
        return expand_function_name(formulas, node);
    struct eddy_formula *local = find_local(scope, node->name);
    bool names_function = local && local->ast.kind == EDDY_AST_NAME && local->ast.module;
    if (local && (!is_callee || names_function || local->ast.kind == EDDY_AST_PARTIAL))
        return local;
    const struct eddy_field *column = scope || is_callee ? NULL : eddy_schema_find(formulas->input, node->name);
    if (column) {
        struct eddy_formula *formula = eddy_formula_name(formulas, node, column->name);
        if (formula)
            *formula = (struct eddy_formula){formula->ast, .column = column, .varies = true,
                                             .has_cells = eddy_type_is_array(column->type), .size = 1};
        return formula;
    }
    struct eddy_value *variable EDDY_HELD = local && local->ast.kind == EDDY_AST_NAME && !local->varies
                                                ? eddy_formula_evaluate(formulas, local)
                                            : scope ? eddy_runtime_shared(eddy_eval_runtime(formulas->eval), node->name)
                                                    : eddy_eval_variable(formulas->call->eval, node->name);
    if (variable && variable->form == EDDY_FUNCTION && !variable->function->definition && !variable->function->target)
        return eddy_formula_builtin(formulas, node, variable->function->name);
    if (variable && (!is_callee || variable->form == EDDY_FUNCTION))
        return eddy_formula_of_value(formulas, node, node->name, eddy_ref(variable));
    struct eddy_formula *function = expand_function_name(formulas, node);
    if (!function && !scope && !is_callee &&
        !eddy_schema_require(formulas->input, node->name, "dummyTable", formulas->call->err))
        eddy_ast_blame(node, formulas->call->err);
    return function;
}

static struct eddy_formula *item_of(struct eddy_formulas *formulas, struct eddy_formula *whole, size_t index)
{
    if (eddy_is_sequence(&whole->ast))
        return eddy_formula_child(whole, index);
    struct eddy_ast node = eddy_formula_node(&whole->ast, EDDY_AST_INDEX);
    struct eddy_formula *children[] = {
        whole, eddy_formula_of_value(formulas, &node, "index", eddy_int_new(EDDY_INT, (int64_t)index))};
    return eddy_formula_new(formulas, &node, children, 2);
}

/* These give false where only the evaluator can run the statement, and after a failure. */
static bool run_statement(struct eddy_formulas *formulas, struct activation *scope, const struct eddy_ast *statement);

static bool run_assignment(struct eddy_formulas *formulas, struct activation *scope, const struct eddy_ast *statement)
{
    const struct eddy_ast *target = statement->children[0];
    struct eddy_formula *value = expand(formulas, scope, statement->children[1]);
    if (value && target->kind == EDDY_AST_NAME) {
        set_local(formulas, scope, target->name, value);
        return true;
    }
    if (!value || target->kind != EDDY_AST_TUPLE ||
        (eddy_is_sequence(&value->ast) && value->ast.count != target->count))
        return false;
    for (size_t i = 0; i < target->count; i++) {
        if (target->children[i]->kind != EDDY_AST_NAME)
            return false;
        set_local(formulas, scope, target->children[i]->name, item_of(formulas, value, i));
    }
    return !formulas->call->failed;
}

static struct eddy_value *constant_of(struct eddy_formulas *formulas, const struct activation *scope,
                                      const struct eddy_ast *node)
{
    struct eddy_formula *formula = expand(formulas, scope, node);
    return formula && !formula->varies ? eddy_formula_evaluate(formulas, formula) : NULL;
}

static bool run_branch(struct eddy_formulas *formulas, struct activation *scope, const struct eddy_ast *statement)
{
    struct eddy_value *condition EDDY_HELD = constant_of(formulas, scope, statement->children[0]);
    if (!condition || condition->form != EDDY_SCALAR || eddy_type_lane(condition->type) != EDDY_LANE_INT)
        return false;
    int64_t truth = eddy_value_cell(condition, 0).i;
    size_t branch = truth != 0 && truth != EDDY_NULL_INT ? 1 : 2;
    return branch == statement->count || run_statement(formulas, scope, statement->children[branch]);
}

static bool run_loop(struct eddy_formulas *formulas, struct activation *scope, const struct eddy_ast *statement)
{
    struct eddy_value *values EDDY_HELD = constant_of(formulas, scope, statement->children[0]);
    bool is_pair = values && values->form == EDDY_PAIR && eddy_type_family(values->type) == EDDY_FAMILY_INTEGER;
    if (!values || (!is_pair && values->form != EDDY_VECTOR && values->form != EDDY_TUPLE))
        return false;
    int64_t first = is_pair ? eddy_value_cell(values, 0).i : 0,
            end = is_pair ? eddy_value_cell(values, 1).i : (int64_t)values->count;
    if ((__int128)end - first > EDDY_MAX_NESTING)
        return false;
    for (int64_t i = first; i < end && !scope->result; i++) {
        struct eddy_value *value = is_pair ? eddy_int_new(values->type, i) : eddy_value_item(values, (size_t)i);
        set_local(formulas, scope, statement->name, eddy_formula_of_value(formulas, statement, statement->name, value));
        if (formulas->call->failed || !run_statement(formulas, scope, statement->children[1]))
            return false;
    }
    return true;
}

static bool run_statement(struct eddy_formulas *formulas, struct activation *scope, const struct eddy_ast *statement)
{
    if (!can_descend(formulas))
        return false;
    switch (statement->kind) {
    case EDDY_AST_BLOCK:
        for (size_t i = 0; i < statement->count && !scope->result; i++)
            if (!run_statement(formulas, scope, statement->children[i]))
                return false;
        return true;
    case EDDY_AST_ASSIGN:
        return run_assignment(formulas, scope, statement);
    case EDDY_AST_RETURN:
        scope->result = statement->count > 0 ? expand(formulas, scope, statement->children[0]) : NULL;
        return scope->result;
    case EDDY_AST_IF:
        return run_branch(formulas, scope, statement);
    case EDDY_AST_FOR:
        return run_loop(formulas, scope, statement);
    default:
        return false;
    }
}

/* A query or a nested function may read the locals by names that no substitution reaches. */
static bool hides_names(const struct eddy_ast *node)
{
    for (size_t i = 0; i < node->count; i++)
        if (hides_names(node->children[i]))
            return true;
    return node->kind == EDDY_AST_FUNCTION || node->kind == EDDY_AST_QUERY || node->kind == EDDY_AST_CODE;
}

/* The function's result, or the call as it is if its body is not a formula. */
static struct eddy_formula *inline_call(struct eddy_formulas *formulas, const struct activation *caller,
                                        const struct eddy_function *function, struct eddy_formula *call)
{
    const struct eddy_ast *definition = function->definition;
    for (const struct activation *outer = caller; outer; outer = outer->caller)
        if (outer->function->definition == definition)
            return call;
    if (function->captured || (definition->flags & EDDY_AST_IS_AGGREGATE) || hides_names(definition->children[0]))
        return call;
    struct activation scope = {.function = function, .caller = caller};
    struct eddy_formula **slots = eddy_formula_alloc(formulas, function->signature.count, sizeof *slots);
    if (!eddy_formula_bind(formulas, call, function->name, &function->signature, slots))
        return NULL;
    for (size_t i = 0; i < function->signature.count; i++) {
        const struct eddy_ast *parameter = definition->children[i + 1];
        if (!slots[i] && (parameter->count == 0 || !(slots[i] = expand(formulas, &scope, parameter->children[0]))))
            return call;
        set_local(formulas, &scope, parameter->name, slots[i]);
    }
    return run_statement(formulas, &scope, definition->children[0]) && scope.result ? scope.result : call;
}

/* Markers need not be functions outside the parser, but a script's own function of such a name wins. */
static struct eddy_formula *expand_callee(struct eddy_formulas *formulas, const struct activation *scope,
                                          const struct eddy_ast *node)
{
    if (node->kind != EDDY_AST_NAME)
        return expand(formulas, scope, node);
    if (eddy_is_marker(node->name)) {
        struct eddy_error unknown;
        struct eddy_value *function EDDY_HELD = eddy_eval_function(formulas->call->eval, node, &unknown);
        if (!function)
            return eddy_formula_builtin(formulas, node, node->name);
    }
    return expand_name(formulas, scope, node, true);
}

static struct eddy_formula *classify_call(struct eddy_formulas *formulas, const struct activation *scope,
                                          struct eddy_formula *call)
{
    const struct eddy_formula *callee = eddy_formula_child(call, 0);
    if (!call->varies || call->ast.operator_text || (callee->ast.module && strcmp(callee->ast.name, "not") == 0))
        return call;
    call->stage = EDDY_REACTIVE_STAGE;
    if (callee->ast.kind != EDDY_AST_NAME)
        return call;
    if (callee->ast.module)
        return eddy_formula_classify(formulas, call, callee->ast.name);
    struct eddy_value *function EDDY_HELD = eddy_formula_evaluate(formulas, callee);
    return function && function->function->definition ? inline_call(formulas, scope, function->function, call) : call;
}

static struct eddy_formula *expand_children(struct eddy_formulas *formulas, const struct activation *scope,
                                            const struct eddy_ast *node)
{
    bool applies = node->kind == EDDY_AST_CALL || node->kind == EDDY_AST_PARTIAL;
    struct eddy_formula **children = eddy_formula_alloc(formulas, node->count, sizeof *children);
    for (size_t i = 0; i < node->count; i++)
        children[i] = (applies && i == 0 ? expand_callee : expand)(formulas, scope, node->children[i]);
    struct eddy_formula *formula = eddy_formula_new(formulas, node, children, node->count);
    if (!formula)
        return NULL;
    if (node->kind == EDDY_AST_CALL) {
        if (!node->children[0]->module || *node->children[0]->module)
            formula->ast.operator_text = NULL; /* a function written infix */
        return classify_call(formulas, scope, formula);
    }
    if (node->kind == EDDY_AST_LIST)
        formula->has_cells |= formula->varies;
    if (node->kind != EDDY_AST_INDEX || node->count != 2)
        return formula;
    const struct eddy_ast *index = &children[1]->ast;
    formula->has_cells = children[1]->has_cells ||
                         (children[0]->has_cells && index->operator_text && strcmp(index->operator_text, ":") == 0);
    /* One of a function's several results, which the others need not follow into its stage. */
    if (children[0]->ast.kind == EDDY_AST_TUPLE && index->kind == EDDY_AST_LITERAL && index->type == EDDY_INT &&
        (size_t)index->cell.i < children[0]->ast.count)
        return eddy_formula_child(children[0], (size_t)index->cell.i);
    return formula;
}

static struct eddy_formula *expand(struct eddy_formulas *formulas, const struct activation *scope,
                                   const struct eddy_ast *node)
{
    if (!can_descend(formulas))
        return NULL;
    struct eddy_formula *formula;
    if (node->kind == EDDY_AST_NAME)
        formula = expand_name(formulas, scope, node, false);
    else if (node->kind == EDDY_AST_ALIAS)
        formula = expand(formulas, scope, node->children[0]);
    else if (node->kind == EDDY_AST_FUNCTION || node->kind == EDDY_AST_QUERY || node->kind == EDDY_AST_CODE)
        formula = eddy_formula_of_value(formulas, node, "value",
                                        eddy_eval_expression(formulas->call->eval, node, NULL, formulas->call->err));
    else
        formula = expand_children(formulas, scope, node);

    return formulas->call->failed ? NULL : formula;
}

struct eddy_formula *eddy_formula_expand(struct eddy_formulas *formulas, const struct eddy_ast *node)
{
    return expand(formulas, NULL, node);
}
