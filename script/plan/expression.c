/* Turns an expression into a term: names, lists, indexes, calls and functions. */
#include "base/near.h"
#include "script/plan/planner.h"

#include <stdlib.h>
#include <string.h>

/* Shared calls keep planning linear, so only a script that really is this large gets here. */
enum { MOST_WORK = 1 << 22 };

bool eddy_plan_enter(struct eddy_plan *plan)
{
    if (plan->depth == EDDY_DEEPEST_PLAN)
        eddy_plan_fail(plan, E2BIG, "the expression nests more than %d deep once its functions are inlined",
                       EDDY_DEEPEST_PLAN);
    else if (plan->status == 0 && eddy_stack_check(plan->err) < 0)
        eddy_plan_failed(plan);
    else if (++plan->work > MOST_WORK)
        eddy_plan_fail(plan, E2BIG, "the plan is too large: inlining its functions takes more than %d steps",
                       MOST_WORK);
    plan->depth += plan->status == 0;
    return plan->status == 0;
}

struct eddy_local *eddy_find_local(const struct eddy_activation *scope, const char *name)
{
    EDDY_EACH (struct eddy_local, local, scope->locals)
        if (strcmp(local->name, name) == 0)
            return local;
    return NULL;
}

void eddy_set_local(struct eddy_activation *scope, const char *name, const struct eddy_term *term)
{
    struct eddy_local *local = eddy_find_local(scope, name);
    if (!local)
        local = eddy_buffer_extend(&scope->locals, sizeof *local);
    *local = (struct eddy_local){name, term};
}

bool eddy_ast_reads(const struct eddy_ast *node, const char *name)
{
    if (node->kind == EDDY_AST_NAME)
        return !node->module && strcmp(node->name, name) == 0;
    for (size_t i = 0; i < node->count; i++)
        if (eddy_ast_reads(node->children[i], name))
            return true;
    return false;
}

struct stand_ins {
    struct eddy_scope scope;
    struct eddy_value *const *values;
};

static struct eddy_value *find_stand_in(const struct eddy_scope *scope, const char *name)
{
    return name[0] == '#' ? eddy_ref(((const struct stand_ins *)scope)->values[strtoul(name + 1, NULL, 10)]) : NULL;
}

struct eddy_value *eddy_eval_over(struct eddy_eval *eval, const struct eddy_ast *node, struct eddy_value *const *values,
                                  struct eddy_error *err)
{
    struct stand_in {
        struct eddy_ast name, named;
        const struct eddy_ast *only_child;
        char text[24];
    } *stand_ins = eddy_alloc(node->count, sizeof *stand_ins);
    struct eddy_ast copy = *node;
    copy.children = eddy_alloc(node->count, sizeof *copy.children);
    for (size_t i = 0; i < node->count; i++) {
        const struct eddy_ast *child = node->children[i];
        struct stand_in *in = &stand_ins[i];
        snprintf(in->text, sizeof in->text, "#%zu", i);
        in->name =
            (struct eddy_ast){EDDY_AST_NAME, .name = in->text, .source = child->source, child->start, child->end};
        in->only_child = &in->name;
        in->named = *child;
        in->named.children = &in->only_child;
        copy.children[i] = !values[i] ? child : child->kind == EDDY_AST_NAMED ? &in->named : &in->name;
    }
    struct stand_ins scope = {{.find = find_stand_in}, values};
    struct eddy_value *result = eddy_eval_expression(eval, &copy, &scope.scope, err);
    free(copy.children);
    free(stand_ins);
    return result;
}

static const struct eddy_term *column_term(struct eddy_plan *plan, const char *qualifier, const char *name)
{
    EDDY_EACH (struct eddy_plan_stream, stream, plan->streams) {
        const struct eddy_plan_input *input = &stream->input;
        if (qualifier && (!input->qualifier || strcmp(input->qualifier, qualifier) != 0))
            continue;
        const struct eddy_field *field = eddy_schema_find(&stream->schema, name);
        if (field)
            return eddy_input_term(plan, input->stream, field, input->per_group ? EDDY_PER_GROUP : EDDY_PER_ROW);
    }
    return NULL;
}

static const struct eddy_term *refuse_name(struct eddy_plan *plan, const struct eddy_activation *scope,
                                           const char *name)
{
    struct eddy_near near = {.wanted = name};
    if (scope) {
        eddy_plan_fail(plan, EINVAL, "there is no parameter, local variable or function '%s'", name);
        EDDY_EACH (struct eddy_local, local, scope->locals)
            eddy_near_offer(&near, local->name);
        EDDY_HELD struct eddy_value *outside = eddy_eval_variable(plan->eval, name);
        if (outside)
            eddy_error_help(plan->err, "a function does not see the script's variables; pass '%s' as an argument.",
                            name);
        else
            eddy_near_help(&near, NULL, plan->err);
        return NULL;
    }
    eddy_plan_fail(plan, EINVAL, "there is no column or variable '%s'", name);
    EDDY_EACH (struct eddy_plan_stream, stream, plan->streams)
        for (size_t i = 0; i < stream->schema.count; i++)
            eddy_near_offer(&near, stream->schema.fields[i].name);
    eddy_near_help(&near, "columns", plan->err);
    return NULL;
}

/* A local of the function, or outside any a variable of the script. NULL, with no failure, if there is none. */
static const struct eddy_term *variable_term(struct eddy_plan *plan, const struct eddy_activation *scope,
                                             const struct eddy_ast *name, bool called)
{
    if (name->module)
        return NULL;
    if (scope) {
        const struct eddy_local *local = eddy_find_local(scope, name->name);
        return local ? local->term : NULL;
    }
    struct eddy_value *variable = (called ? eddy_eval_own_variable : eddy_eval_variable)(plan->eval, name->name);
    return variable ? eddy_value_term(plan, variable) : NULL;
}

static const struct eddy_term *plan_name(struct eddy_plan *plan, const struct eddy_activation *scope,
                                         const struct eddy_ast *name)
{
    const struct eddy_term *term = scope || name->module ? NULL : column_term(plan, NULL, name->name);
    if (term || (term = variable_term(plan, scope, name, false)))
        return term;
    EDDY_HELD struct eddy_value *shared = scope ? eddy_runtime_shared(eddy_eval_runtime(plan->eval), name->name) : NULL;
    if (shared)
        return eddy_plan_fail(plan, ENOEXEC, "the shared table '%s' can change while a plan runs", name->name);
    struct eddy_value *function = eddy_eval_function(plan->eval, name, plan->err);
    return function || name->module ? eddy_value_term(plan, function) : refuse_name(plan, scope, name->name);
}

static const struct eddy_term *plan_callee(struct eddy_plan *plan, struct eddy_activation *scope,
                                           const struct eddy_ast *node)
{
    bool named = node->kind == EDDY_AST_NAME;
    const struct eddy_term *callee = named ? variable_term(plan, scope, node, true) : eddy_plan_ast(plan, scope, node);
    if (callee && eddy_term_is_function(callee))
        return callee;
    if (named)
        callee = eddy_value_term(plan, eddy_eval_function(plan->eval, node, plan->err));
    else
        callee = eddy_plan_fail(plan, EINVAL, "only a function can be called");
    if (!callee)
        eddy_ast_blame(node, plan->err);
    return callee;
}

/* The children from `first` on. */
static struct eddy_arguments plan_children(struct eddy_plan *plan, struct eddy_activation *scope,
                                           const struct eddy_ast *node, size_t first)
{
    size_t count = node->count - first;
    struct eddy_arguments args = {eddy_plan_alloc(plan, count, sizeof *args.terms),
                                  eddy_plan_alloc(plan, count, sizeof *args.names),
                                  eddy_plan_alloc(plan, count, sizeof *args.nodes), count};
    for (size_t i = 0; i < count && plan->status == 0; i++) {
        const struct eddy_ast *child = node->children[first + i];
        if (child->kind == EDDY_AST_NAMED) {
            args.names[i] = child->name;
            child = child->children[0];
        }
        args.nodes[i] = child;
        args.terms[i] = child->kind == EDDY_AST_GAP ? NULL : eddy_plan_ast(plan, scope, child);
    }
    return args;
}

static const struct eddy_term *evaluate_over(struct eddy_plan *plan, const struct eddy_ast *node,
                                             const struct eddy_term *head, const struct eddy_arguments *rest)
{
    struct eddy_value **values = eddy_plan_alloc(plan, node->count, sizeof *values);
    values[0] = head->constant;
    for (size_t i = 0; i < rest->count; i++)
        values[i + 1] = rest->terms[i] ? rest->terms[i]->constant : NULL;
    return eddy_value_term(plan, eddy_eval_over(plan->eval, node, values, plan->err));
}

static const struct eddy_term *plan_call(struct eddy_plan *plan, struct eddy_activation *scope,
                                         const struct eddy_ast *node)
{
    const struct eddy_term *callee = plan_callee(plan, scope, node->children[0]);
    struct eddy_arguments args = plan_children(plan, scope, node, 1);
    if (plan->status < 0)
        return NULL;
    if (node->kind == EDDY_AST_CALL)
        return eddy_call_term(plan, callee, &args);
    if (callee->constant && eddy_arguments_constant(&args))
        return evaluate_over(plan, node, callee, &args);
    return eddy_partial_term(plan, callee, &args);
}

static const struct eddy_term *plan_index(struct eddy_plan *plan, struct eddy_activation *scope,
                                          const struct eddy_ast *node)
{
    const struct eddy_term *value = eddy_plan_ast(plan, scope, node->children[0]);
    struct eddy_arguments indexes = plan_children(plan, scope, node, 1);
    if (plan->status < 0)
        return NULL;
    if (value->constant && eddy_arguments_constant(&indexes))
        return evaluate_over(plan, node, value, &indexes);
    if (indexes.count != 1 || !indexes.terms[0])
        return eddy_plan_fail(plan, ENOEXEC, "a row's value takes, or is, only one index");
    return eddy_index_term(plan, value, indexes.terms[0]);
}

static const struct eddy_term *plan_member(struct eddy_plan *plan, struct eddy_activation *scope,
                                           const struct eddy_ast *node)
{
    const struct eddy_ast *owner = node->children[0];
    EDDY_EACH (struct eddy_plan_stream, stream, plan->streams) {
        const char *qualifier = stream->input.qualifier;
        if (scope || owner->kind != EDDY_AST_NAME || !qualifier || strcmp(qualifier, owner->name) != 0)
            continue;
        const struct eddy_term *column = column_term(plan, owner->name, node->name);
        if (column)
            return column;
        char table[EDDY_MAX_NAME + 16];
        snprintf(table, sizeof table, "table '%s'", owner->name);
        eddy_schema_require(&stream->schema, node->name, table, plan->err);
        return eddy_plan_failed(plan);
    }
    const struct eddy_term *value = eddy_plan_ast(plan, scope, owner);
    if (value && !value->constant)
        return eddy_plan_fail(plan, EINVAL, "a row's value has no member '%s'", node->name);
    return value ? evaluate_over(plan, node, value, &(struct eddy_arguments){0}) : NULL;
}

static const struct eddy_term *plan_list(struct eddy_plan *plan, struct eddy_activation *scope,
                                         const struct eddy_ast *node)
{
    struct eddy_arguments items = plan_children(plan, scope, node, 0);
    if (plan->status < 0)
        return NULL;
    for (size_t i = 0; i < items.count; i++)
        if (!items.terms[i])
            items.terms[i] = eddy_null_term(plan, EDDY_VOID);
    if (!eddy_arguments_constant(&items))
        return eddy_list_term(plan, items.terms, items.count, node->kind == EDDY_AST_LIST ? EDDY_BRACKETED : 0);
    struct eddy_value **values = eddy_plan_alloc(plan, items.count, sizeof *values);
    for (size_t i = 0; i < items.count; i++)
        values[i] = items.terms[i]->constant;
    return eddy_value_term(plan, eddy_eval_over(plan->eval, node, values, plan->err));
}

static const struct eddy_term *plan_branch(struct eddy_plan *plan, struct eddy_activation *scope,
                                           const struct eddy_ast *node, const struct eddy_term *taken)
{
    const struct eddy_term *outer = plan->context.branch;
    plan->context.branch = taken ? eddy_narrow_term(plan, outer, taken) : outer;
    const struct eddy_term *term = eddy_plan_ast(plan, scope, node);
    plan->context.branch = outer;
    return term;
}

static const struct eddy_term *plan_conditional(struct eddy_plan *plan, struct eddy_activation *scope,
                                                const struct eddy_ast *node)
{
    const struct eddy_term *condition = eddy_plan_ast(plan, scope, node->children[0]);
    const struct eddy_term *truth =
        condition && eddy_term_is_scalar(condition) ? eddy_truth_term(plan, condition) : NULL;
    if (truth && truth->constant)
        return eddy_plan_ast(plan, scope, node->children[truth->cell.i > 0 ? 1 : 2]);
    const struct eddy_term *yes = plan_branch(plan, scope, node->children[1], truth);
    const struct eddy_term *no = plan_branch(plan, scope, node->children[2], eddy_negate_term(plan, truth));
    if (plan->status < 0 || (truth && plan->context.plain_function && !plan->context.in_defg))
        return eddy_pick_term(plan, truth, yes, no);
    const struct eddy_term *iif = eddy_value_term(plan, eddy_runtime_builtin(eddy_eval_runtime(plan->eval), "iif"));
    return eddy_call_term(plan, iif,
                          &(struct eddy_arguments){(const struct eddy_term *[]){condition, yes, no}, .count = 3});
}

static const struct eddy_term *plan_function(struct eddy_plan *plan, const struct eddy_activation *scope,
                                             const struct eddy_ast *node)
{
    size_t locals = scope ? EDDY_ITEM_COUNT(scope->locals, struct eddy_local) : 0;
    struct eddy_callee *closure = eddy_plan_alloc(plan, 1, sizeof *closure);
    closure->captured = eddy_plan_alloc(plan, locals, sizeof *closure->captured);
    EDDY_HELD struct eddy_value *constants = eddy_dictionary_new(EDDY_STRING, EDDY_ANY);
    for (size_t i = 0; i < locals; i++) {
        struct eddy_local local = EDDY_ITEMS(scope->locals, struct eddy_local)[i];
        bool hidden = false;
        for (size_t k = 1; k < node->count; k++)
            hidden |= strcmp(node->children[k]->name, local.name) == 0;
        if (hidden || !eddy_ast_reads(node, local.name))
            continue;
        EDDY_HELD struct eddy_value *name = eddy_string_new(local.name);
        if (!local.term->constant)
            closure->captured[closure->captured_count++] = local;
        else if (eddy_dictionary_set(constants, name, local.term->constant, plan->err) < 0)
            return eddy_plan_failed(plan);
    }
    closure->target = eddy_value_term(plan, eddy_closure_new(node, constants));
    if (closure->captured_count == 0)
        return closure->target;
    struct eddy_term *term = eddy_new_term(plan, EDDY_ANY);
    term->origin.callee = closure;
    return term;
}

const struct eddy_term *eddy_unpack_term(struct eddy_plan *plan, const struct eddy_term *term, size_t count)
{
    if (!term)
        return NULL;
    bool array = eddy_type_is_array(term->type);
    size_t has = eddy_term_is_list(term)          ? term->item_count
                 : !array                         ? 1
                 : term->length || term->constant ? term->length
                                                  : count;
    if (has != count)
        return eddy_plan_fail(plan, EINVAL, "there are %zu names for %zu %s", count, has,
                              has == 1 ? "value" : "values");
    if (!array)
        return eddy_term_is_list(term) ? term : eddy_list_term(plan, &term, 1, 0);
    const struct eddy_term **items = eddy_plan_alloc(plan, count, sizeof *items);
    for (size_t i = 0; i < count; i++)
        items[i] = term->constant
                       ? eddy_value_term(plan, eddy_value_item(term->constant, i))
                       : eddy_index_term(plan, term, eddy_cell_term(plan, EDDY_LONG, (eddy_cell){.i = (int64_t)i}));
    return eddy_list_term(plan, items, count, 0);
}

static const struct eddy_term *plan_kind(struct eddy_plan *plan, struct eddy_activation *scope,
                                         const struct eddy_ast *node)
{
    switch (node->kind) {
    case EDDY_AST_LITERAL:
        return eddy_cell_term(plan, node->type, node->type == EDDY_VOID ? eddy_cell_null(EDDY_VOID) : node->cell);
    case EDDY_AST_GAP:
        return eddy_null_term(plan, EDDY_VOID);
    case EDDY_AST_STAR:
        return eddy_cell_term(plan, EDDY_INT, (eddy_cell){.i = 1});
    case EDDY_AST_NAME:
        return plan_name(plan, scope, node);
    case EDDY_AST_CALL:
    case EDDY_AST_PARTIAL:
        return plan_call(plan, scope, node);
    case EDDY_AST_INDEX:
        return plan_index(plan, scope, node);
    case EDDY_AST_MEMBER:
        return plan_member(plan, scope, node);
    case EDDY_AST_LIST:
    case EDDY_AST_TUPLE:
        return plan_list(plan, scope, node);
    case EDDY_AST_ALIAS: {
        const struct eddy_term *term = eddy_plan_ast(plan, scope, node->children[0]);
        bool splits = term && node->count > 2 && eddy_type_is_array(term->type);
        return splits ? eddy_unpack_term(plan, term, node->count - 1) : term;
    }
    case EDDY_AST_CONDITIONAL:
        return plan_conditional(plan, scope, node);
    case EDDY_AST_CODE:
        return eddy_value_term(plan, eddy_code_new(node->children[0]));
    case EDDY_AST_FUNCTION:
        return plan_function(plan, scope, node);
    default:
        if (scope)
            return eddy_plan_fail(plan, ENOEXEC, "a query cannot be part of a plan");
        return eddy_value_term(plan, eddy_eval_expression(plan->eval, node, NULL, plan->err));
    }
}

const struct eddy_term *eddy_plan_ast(struct eddy_plan *plan, struct eddy_activation *scope,
                                      const struct eddy_ast *node)
{
    const struct eddy_term *term = NULL;
    if (eddy_plan_enter(plan)) {
        term = plan_kind(plan, scope, node);
        plan->depth--;
    }
    if (plan->status == 0)
        return term;
    eddy_ast_blame(node, plan->err);
    return NULL;
}
