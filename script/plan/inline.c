/* Inlines the body of a user function. Both sides of an `if` on row values are planned, and their variables and
 * results are then chosen row by row. */
#include "script/plan/planner.h"

#include <string.h>

enum { MOST_STATE_TURNS = 99, MOST_UNROLLED_TURNS = 256 };

struct body {
    struct eddy_plan *plan;
    struct eddy_activation scope;
    bool strict; /* the rules of @state apply */
    unsigned loops;
    const struct eddy_term *returned; /* true on the rows that have returned; NULL if none has */
    const struct eddy_term *result;
};

static bool has_returned(const struct body *body)
{
    return body->returned && body->returned->constant;
}

/* Refuses what an @state function may not hold. Any other function is left to the evaluator. */
static void cannot_inline(struct body *body, const char *what)
{
    eddy_plan_fail(body->plan, body->strict ? EINVAL : ENOEXEC, "%s function cannot hold %s",
                   body->strict ? "an @state" : "an inlined", what);
}

static void run_statement(struct body *body, const struct eddy_ast *node);

static void assign_name(struct body *body, const struct eddy_ast *target, const struct eddy_ast *value,
                        const struct eddy_term *term)
{
    if (target->kind != EDDY_AST_NAME)
        cannot_inline(body, "an assignment to an element");
    else if (body->strict && eddy_ast_reads(value, target->name) && eddy_find_local(&body->scope, target->name))
        eddy_plan_fail(body->plan, EINVAL, "in an @state function '%s' cannot be assigned from itself", target->name);
    else
        eddy_set_local(&body->scope, target->name, term);
}

static void run_assign(struct body *body, const struct eddy_ast *node)
{
    const struct eddy_ast *target = node->children[0], *value = node->children[1];
    const struct eddy_term *term = eddy_plan_ast(body->plan, &body->scope, value);
    if (term && target->kind != EDDY_AST_TUPLE) {
        assign_name(body, target, value, term);
        return;
    }
    term = eddy_unpack_term(body->plan, term, target->count);
    bool one_each = value->kind == EDDY_AST_TUPLE && value->count == target->count;
    for (size_t i = 0; term && i < target->count; i++)
        assign_name(body, target->children[i], one_each ? value->children[i] : value, term->items[i]);
}

static void give_result(struct body *body, const struct eddy_term *result)
{
    body->result = body->returned ? eddy_pick_term(body->plan, body->returned, body->result, result) : result;
    body->returned = eddy_cell_term(body->plan, EDDY_BOOL, (eddy_cell){.i = 1});
}

static const struct eddy_term *local_or_null(const struct body *body, const char *name)
{
    const struct eddy_local *local = eddy_find_local(&body->scope, name);
    return local ? local->term : eddy_null_term(body->plan, EDDY_VOID);
}

/* Leaves in `no` the variables and results of whichever side each row takes. */
static void merge_sides(const struct eddy_term *condition, struct body *yes, struct body *no)
{
    struct eddy_plan *plan = no->plan;
    if (has_returned(no)) {
        struct eddy_buffer locals = no->scope.locals;
        no->scope.locals = yes->scope.locals;
        yes->scope.locals = locals;
    } else if (!has_returned(yes)) {
        EDDY_EACH (struct eddy_local, local, no->scope.locals)
            local->term = eddy_pick_term(plan, condition, local_or_null(yes, local->name), local->term);
        EDDY_EACH (struct eddy_local, local, yes->scope.locals)
            if (!eddy_find_local(&no->scope, local->name))
                eddy_set_local(&no->scope, local->name, eddy_only_where(plan, condition, local->term));
    }
    if (!yes->returned && !no->returned)
        return;
    const struct eddy_term *never = eddy_cell_term(plan, EDDY_BOOL, (eddy_cell){.i = 0});
    no->result = !no->returned    ? yes->result
                 : !yes->returned ? no->result
                                  : eddy_pick_term(plan, condition, yes->result, no->result);
    no->returned =
        eddy_pick_term(plan, condition, yes->returned ? yes->returned : never, no->returned ? no->returned : never);
}

static void run_both_sides(struct body *body, const struct eddy_ast *node, const struct eddy_term *condition)
{
    struct eddy_plan *plan = body->plan;
    const struct eddy_term *outer = plan->context.branch;
    struct body yes = *body;
    yes.scope.locals = (struct eddy_buffer){0};
    eddy_buffer_append(&yes.scope.locals, body->scope.locals.data, body->scope.locals.length);
    plan->context.branch = eddy_narrow_term(plan, outer, condition);
    run_statement(&yes, node->children[1]);
    plan->context.branch = eddy_narrow_term(plan, outer, eddy_negate_term(plan, condition));
    if (node->count > 2)
        run_statement(body, node->children[2]);
    if (plan->status == 0)
        merge_sides(condition, &yes, body);
    eddy_buffer_free(&yes.scope.locals);
    bool some_go_on = body->returned && !has_returned(body);
    plan->context.branch = some_go_on ? eddy_narrow_term(plan, outer, eddy_negate_term(plan, body->returned)) : outer;
}

static void run_if(struct body *body, const struct eddy_ast *node)
{
    const struct eddy_term *condition =
        eddy_truth_term(body->plan, eddy_plan_ast(body->plan, &body->scope, node->children[0]));
    if (condition && condition->constant) {
        size_t side = condition->cell.i > 0 ? 1 : 2;
        if (side < node->count)
            run_statement(body, node->children[side]);
        return;
    }
    if (condition && body->strict) {
        eddy_plan_fail(body->plan, EINVAL, "an @state function cannot branch on a row's value");
        eddy_error_help(body->plan->err, "use iif(condition, a, b).");
    }
    if (body->plan->status < 0)
        eddy_ast_blame(node->children[0], body->plan->err);
    else
        run_both_sides(body, node, condition);
}

/* The number of turns, or -1 if the plan cannot know it. */
static int64_t count_turns(const struct eddy_term *values)
{
    if (eddy_term_has(values, EDDY_PAIRED)) {
        const struct eddy_term *from = values->items[0], *to = values->items[1];
        int64_t turns;
        if (!values->constant || eddy_type_family(from->type) != EDDY_FAMILY_INTEGER || from->cell.i == EDDY_NULL_INT ||
            to->cell.i == EDDY_NULL_INT || __builtin_sub_overflow(to->cell.i, from->cell.i, &turns))
            return -1;
        return turns < 0 ? -1 : turns;
    }
    if (eddy_term_is_list(values))
        return (int64_t)values->item_count;
    return values->constant && eddy_type_is_array(values->type) ? (int64_t)values->length : -1;
}

static const struct eddy_term *value_of_turn(struct eddy_plan *plan, const struct eddy_term *values, int64_t turn)
{
    if (eddy_term_has(values, EDDY_PAIRED))
        return eddy_cell_term(plan, values->items[0]->type, (eddy_cell){.i = values->items[0]->cell.i + turn});
    if (eddy_term_is_list(values))
        return values->items[turn];
    return eddy_value_term(plan, eddy_value_item(values->constant, (size_t)turn));
}

static void run_for(struct body *body, const struct eddy_ast *node)
{
    const struct eddy_term *values = eddy_plan_ast(body->plan, &body->scope, node->children[0]);
    if (!values)
        return;
    int64_t turns = count_turns(values);
    if (turns < 0)
        cannot_inline(body, "a loop over anything but constants");
    else if (body->loops > (body->strict ? 0 : 1))
        cannot_inline(body, "a loop inside a loop");
    else if (turns > (body->strict ? MOST_STATE_TURNS : MOST_UNROLLED_TURNS) / (body->loops ? 16 : 1))
        cannot_inline(body, "a loop of 100 turns or more");
    body->loops++;
    for (int64_t turn = 0; turn < turns && body->plan->status == 0 && !has_returned(body); turn++) {
        eddy_set_local(&body->scope, node->name, value_of_turn(body->plan, values, turn));
        run_statement(body, node->children[1]);
    }
    body->loops--;
}

static void run_kind(struct body *body, const struct eddy_ast *node)
{
    switch (node->kind) {
    case EDDY_AST_BLOCK:
        for (size_t i = 0; i < node->count && body->plan->status == 0 && !has_returned(body); i++)
            run_statement(body, node->children[i]);
        break;
    case EDDY_AST_ASSIGN:
        run_assign(body, node);
        break;
    case EDDY_AST_RETURN:
        give_result(body, node->count ? eddy_plan_ast(body->plan, &body->scope, node->children[0])
                                      : eddy_null_term(body->plan, EDDY_VOID));
        break;
    case EDDY_AST_IF:
        run_if(body, node);
        break;
    case EDDY_AST_FOR:
        run_for(body, node);
        break;
    default:
        cannot_inline(body, "any statement but an assignment, return, if or for");
    }
}

static void run_statement(struct body *body, const struct eddy_ast *node)
{
    if (eddy_plan_enter(body->plan)) {
        run_kind(body, node);
        body->plan->depth--;
    }
    if (body->plan->status < 0)
        eddy_ast_blame(node, body->plan->err);
}

static void bind_captures(struct body *body, const struct eddy_term *callee, const struct eddy_function *function)
{
    if (function->captured) {
        EDDY_HELD struct eddy_value *names = eddy_dictionary_keys(function->captured);
        for (size_t i = 0; i < names->count; i++) {
            eddy_span text = eddy_value_text(names, i);
            const char *name = eddy_arena_copy(&body->plan->arena, text.data, text.length + 1);
            eddy_set_local(&body->scope, name,
                           eddy_value_term(body->plan, eddy_dictionary_find(function->captured, name)));
        }
    }
    const struct eddy_callee *closure = callee->origin.callee;
    for (size_t i = 0; closure && i < closure->captured_count; i++)
        eddy_set_local(&body->scope, closure->captured[i].name, closure->captured[i].term);
}

static void bind_parameters(struct body *body, const struct eddy_arguments *args)
{
    const struct eddy_ast *definition = body->scope.definition;
    for (size_t i = 1; i < definition->count && body->plan->status == 0; i++) {
        const struct eddy_ast *parameter = definition->children[i];
        const struct eddy_term *term = args->terms[i - 1];
        if (parameter->flags & EDDY_AST_IS_MUTABLE && !(definition->flags & EDDY_AST_IS_STATE))
            cannot_inline(body, "a mutable parameter");
        eddy_set_local(&body->scope, parameter->name,
                       term ? term : eddy_plan_ast(body->plan, &body->scope, parameter->children[0]));
    }
}

static bool may_inline(struct eddy_plan *plan, const struct eddy_function *function, const struct eddy_arguments *args)
{
    size_t depth = 0;
    for (const struct eddy_activation *active = plan->active; active; active = active->caller, depth++) {
        if (active->definition != function->definition)
            continue;
        bool metric = !plan->vector_meaning && !plan->context.in_defg && !plan->context.on_cells;
        eddy_plan_fail(plan, metric && !eddy_arguments_constant(args) ? EINVAL : ENOEXEC,
                       "'%s' calls itself, which a metric may not", function->name);
    }
    if (depth == EDDY_DEEPEST_INLINING)
        eddy_plan_fail(plan, E2BIG, "functions in a plan may call one another at most %d deep", EDDY_DEEPEST_INLINING);
    return plan->status == 0;
}

const struct eddy_term *eddy_inline(struct eddy_plan *plan, const struct eddy_term *callee,
                                    const struct eddy_arguments *args)
{
    const struct eddy_function *function = eddy_term_function(callee);
    if (!may_inline(plan, function, args))
        return NULL;
    const struct eddy_term *branch = plan->context.branch;
    struct body body = {plan,
                        {plan->active, .definition = function->definition},
                        .strict = function->definition->flags & EDDY_AST_IS_STATE && !plan->vector_meaning &&
                                  !plan->context.in_defg && !plan->context.on_cells};
    plan->active = &body.scope;
    bind_captures(&body, callee, function);
    bind_parameters(&body, args);
    if (plan->status == 0)
        run_statement(&body, function->definition->children[0]);
    if (plan->status == 0 && !has_returned(&body))
        give_result(&body, eddy_null_term(plan, EDDY_VOID));
    plan->active = body.scope.caller;
    plan->context.branch = branch;
    eddy_buffer_free(&body.scope.locals);
    if (plan->status == 0)
        return body.result;
    char quoted[EDDY_MAX_NAME + 3];
    snprintf(quoted, sizeof quoted, "'%s'", function->name);
    if (strncmp(plan->err->message, quoted, strlen(quoted)) != 0)
        eddy_error_prefix(plan->err, "in %s", quoted);
    return NULL;
}
