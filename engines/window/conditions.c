/* The planner is what knows an aggregate, so each part of a condition is tried: as a value of a row, then as one of a
 * window. A mixed condition is rewritten to read its aggregates as columns of the key's last results. */
#include "engines/window/conditions.h"

#include <stdlib.h>
#include <string.h>

struct splitter {
    struct eddy_conditions *conditions;
    struct eddy_window *window;
    struct eddy_call *call;
    struct eddy_plan *per_window;
    struct eddy_arena nodes;
};

static bool plans_as(struct splitter *splitter, const struct eddy_ast *node, enum eddy_plan_mode mode)
{
    struct eddy_error ignored;
    struct eddy_plan *trial = eddy_window_plan(splitter->window, splitter->call, mode);
    const struct eddy_term *term = eddy_plan_expression(trial, node, &ignored);
    bool plans = term && (mode == EDDY_PLAN_ROWS || eddy_type_is_column(term->type));
    eddy_plan_free(trial);
    return plans;
}

static const char *callee_of(const struct eddy_ast *node)
{
    return node->kind == EDDY_AST_CALL && node->children[0]->kind == EDDY_AST_NAME ? node->children[0]->name : NULL;
}

static void refuse_unfit_functions(struct eddy_call *call, const struct eddy_ast *node)
{
    static const char *const unfit[] = {"next", "talibNull", "linearTimeTrend", "iterate"};
    for (size_t i = 0; callee_of(node) && i < EDDY_COUNT(unfit); i++)
        if (strcmp(callee_of(node), unfit[i]) == 0)
            eddy_arg_fail(call, "metrics", "cannot call %s", unfit[i]);
    for (size_t i = 0; i < node->count; i++)
        refuse_unfit_functions(call, node->children[i]);
}

static bool calls_state_function(struct eddy_call *call, const struct eddy_ast *node)
{
    struct eddy_error ignored;
    struct eddy_value *callee EDDY_HELD =
        callee_of(node) ? eddy_eval_function(call->eval, node->children[0], &ignored) : NULL;
    const struct eddy_function *function = callee ? callee->function : NULL;
    return function && ((function->op && function->op->kind == EDDY_OP_STATE) ||
                        (function->definition && function->definition->flags & EDDY_AST_IS_STATE));
}

/* Makes the expression a column of the results, and returns that column's name as a tree. */
static const struct eddy_ast *move_to_window(struct splitter *splitter, const struct eddy_ast *node)
{
    struct eddy_call *call = splitter->call;
    struct eddy_schema *results = &splitter->conditions->results;
    char name[32];
    snprintf(name, sizeof name, "aggregate %zu", results->count + 1);
    const struct eddy_term *term = call->failed ? NULL : eddy_plan_expression(splitter->per_window, node, call->err);
    call->failed = !term || eddy_schema_add(results, name, term->type, call->err) < 0 ||
                   eddy_plan_store(splitter->per_window, term, EDDY_WINDOW_OUTPUT, &results->fields[results->count - 1],
                                   call->err) < 0;
    struct eddy_ast column = {.kind = EDDY_AST_NAME,
                              .name = eddy_arena_copy(&splitter->nodes, name, sizeof name),
                              .hash = eddy_name_hash(name),
                              .height = 1,
                              .source = node->source,
                              .start = node->start,
                              .end = node->end};
    return eddy_arena_copy(&splitter->nodes, &column, sizeof column);
}

/* Returns `node` itself if it holds no aggregate. What fits neither plan is left for the row's to refuse. */
static const struct eddy_ast *without_aggregates(struct splitter *splitter, const struct eddy_ast *node)
{
    if (node->count == 0 || node->kind == EDDY_AST_FUNCTION || splitter->call->failed)
        return node;
    if (node->kind != EDDY_AST_NAMED && plans_as(splitter, node, EDDY_PLAN_ROWS))
        return node;
    bool keeps_state = calls_state_function(splitter->call, node);
    if (node->kind != EDDY_AST_NAMED && !keeps_state && plans_as(splitter, node, EDDY_PLAN_GROUPS))
        return move_to_window(splitter, node);
    struct eddy_ast *copy = eddy_arena_copy(&splitter->nodes, node, sizeof *node);
    copy->children = eddy_arena_alloc(&splitter->nodes, node->count * sizeof *node->children);
    bool changed = false;
    for (size_t i = 0; i < node->count; i++) {
        copy->children[i] = without_aggregates(splitter, node->children[i]);
        changed |= copy->children[i] != node->children[i];
    }
    if (changed && keeps_state)
        eddy_arg_fail(splitter->call, "metrics", "has an aggregate inside the state function %s", callee_of(node));
    return changed ? copy : node;
}

static void check_boolean(struct eddy_call *call, const struct eddy_condition *condition, eddy_type type)
{
    if (type != EDDY_BOOL)
        eddy_arg_fail(call, "metrics", "must be conditions, but %s gives %s", condition->text,
                      eddy_type_name(type).text);
}

static void classify(struct splitter *splitter, struct eddy_condition *condition, const struct eddy_ast **tree)
{
    const struct eddy_schema *results = &splitter->conditions->results;
    const struct eddy_ast *written = (*tree)->kind == EDDY_AST_ALIAS ? (*tree)->children[0] : *tree;
    struct eddy_buffer text = {0};
    eddy_ast_format(&text, written);
    condition->text = eddy_copy_text(text.data, text.length);
    eddy_buffer_free(&text);
    refuse_unfit_functions(splitter->call, written);
    *tree = without_aggregates(splitter, written);
    condition->kind = *tree == written                 ? EDDY_CONDITION_ROW
                      : (*tree)->kind == EDDY_AST_NAME ? EDDY_CONDITION_WINDOW
                                                       : EDDY_CONDITION_MIXED;
    if (condition->kind != EDDY_CONDITION_WINDOW || splitter->call->failed)
        return;
    condition->result = results->count - 1;
    check_boolean(splitter->call, condition, results->fields[condition->result].type);
}

static void build_row_kernel(struct splitter *splitter, const struct eddy_ast *const *trees)
{
    struct eddy_conditions *conditions = splitter->conditions;
    struct eddy_call *call = splitter->call;
    struct eddy_plan *plan = eddy_window_plan(splitter->window, call, EDDY_PLAN_ROWS);
    eddy_plan_add_input(plan,
                        &(struct eddy_plan_input){.stream = EDDY_CONDITION_RESULTS, .schema = &conditions->results});
    bool is_needed = false;
    for (size_t i = 0; i < conditions->count && !call->failed; i++) {
        if (conditions->items[i].kind == EDDY_CONDITION_WINDOW)
            continue;
        const struct eddy_term *term = eddy_plan_expression(plan, trees[i], call->err);
        call->failed = !term;
        if (term)
            check_boolean(call, &conditions->items[i], term->type);
        struct eddy_field verdict = {"verdict", EDDY_BOOL, (uint32_t)i};
        call->failed = call->failed || eddy_plan_store(plan, term, EDDY_WINDOW_OUTPUT, &verdict, call->err) < 0;
        is_needed = true;
    }
    if (is_needed)
        conditions->per_row = eddy_engine_kernel(&splitter->window->engine, call, plan);
    else
        eddy_plan_free(plan);
}

static void read_descriptions(struct eddy_conditions *conditions, struct eddy_call *call)
{
    const struct eddy_value *given = eddy_arg(call, "anomalyDescription");
    if (given && (!eddy_value_has_cells(given) || !eddy_value_is_text(given) || given->count != conditions->count))
        eddy_arg_fail(call, "anomalyDescription", "must have a string for each of the %zu metrics", conditions->count);
    for (size_t i = 0; given && i < conditions->count && !call->failed; i++) {
        free(conditions->items[i].text);
        conditions->items[i].text = eddy_format("%s", (const char *)eddy_value_text(given, i).data);
    }
}

void eddy_conditions_read(struct eddy_conditions *conditions, struct eddy_window *window, struct eddy_call *call)
{
    struct splitter splitter = {conditions, window, call, eddy_window_plan(window, call, EDDY_PLAN_GROUPS), {0}};
    struct eddy_buffer listed = {0};
    eddy_window_list_metrics(call, eddy_arg(call, "metrics"), &listed);
    const struct eddy_ast **trees = (const struct eddy_ast **)listed.data;
    window->engine.metric_count = conditions->count = listed.length / sizeof *trees;
    conditions->items = eddy_alloc(conditions->count, sizeof *conditions->items);
    if (conditions->count == 0)
        eddy_arg_fail(call, "metrics", "must have a condition");
    for (size_t i = 0; i < conditions->count && !call->failed; i++)
        classify(&splitter, &conditions->items[i], &trees[i]);
    bool aggregates = conditions->results.count > 0;
    if (aggregates && (!eddy_arg(call, "windowSize") || !eddy_arg(call, "step")))
        eddy_arg_fail(call, "windowSize", "and step are required, as a condition has an aggregate");
    build_row_kernel(&splitter, trees);
    read_descriptions(conditions, call);
    if (aggregates)
        conditions->per_window = eddy_engine_kernel(&window->engine, call, splitter.per_window);
    else
        eddy_plan_free(splitter.per_window);
    eddy_arena_free(&splitter.nodes);
    eddy_buffer_free(&listed);
}

void eddy_conditions_free(struct eddy_conditions *conditions)
{
    for (size_t i = 0; i < conditions->count; i++)
        free(conditions->items[i].text);
    free(conditions->items);
    eddy_schema_free(&conditions->results);
}
