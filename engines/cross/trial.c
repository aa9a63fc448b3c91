/* Trying a metric that the evaluator will run on made-up rows, to refuse a faulty one when the engine is created. */
#include "engines/cross/formula.h"

#include <stdlib.h>
#include <string.h>

/* Inside a user function, names are its own. `calls_left` ends a recursion. */
static bool is_straight(const struct eddy_formula *formula, const struct eddy_ast *node, bool inside,
                        size_t *calls_left)
{
    enum eddy_ast_kind kind = node->kind;
    bool is_statement = kind == EDDY_AST_BLOCK || kind == EDDY_AST_ASSIGN || kind == EDDY_AST_RETURN;
    if (kind == EDDY_AST_FUNCTION || kind == EDDY_AST_QUERY || (kind > EDDY_AST_BLOCK && !is_statement) ||
        (kind == EDDY_AST_ASSIGN && node->children[0]->kind != EDDY_AST_NAME) ||
        (inside && kind == EDDY_AST_CONDITIONAL))
        return false;
    for (size_t i = 0; i < node->count; i++)
        if (!is_straight(formula, node->children[i], inside, calls_left))
            return false;
    struct eddy_error unknown;
    if (inside && kind == EDDY_AST_CALL) { /* it may be defined later */
        EDDY_HELD struct eddy_value *callee = node->children[0]->kind == EDDY_AST_NAME
                                                  ? eddy_eval_function(formula->eval, node->children[0], &unknown)
                                                  : NULL;
        return callee != NULL;
    }
    if (kind != EDDY_AST_NAME)
        return true;
    EDDY_HELD struct eddy_value *variable = eddy_eval_variable(formula->eval, node->name),
                                *named = eddy_eval_function(formula->eval, node, &unknown);
    const struct eddy_function *function = named ? named->function : NULL;
    if (variable && !eddy_value_has_cells(variable))
        return false;
    if (!function || !function->definition)
        return !function || function->op || (function->builtin && eddy_builtin_is_pure(function->builtin));
    if (*calls_left == 0)
        return false;
    --*calls_left;
    const struct eddy_ast *definition = function->definition;
    bool straight = eddy_stack_check(&unknown) == 0;
    for (size_t i = 0; straight && i < definition->count; i++)
        straight = is_straight(formula, definition->children[i], true, calls_left);
    return straight;
}

bool eddy_formula_may_try(const struct eddy_formula *formula, const struct eddy_ast *metric)
{
    enum { MOST_CALLS = 16 };
    return is_straight(formula, metric, false, &(size_t){MOST_CALLS});
}

/* Numbers count up from 1, and all else is NULL. */
static int evaluate_sample(struct eddy_formula *formula, const struct eddy_evaluated *metric, size_t count,
                           struct eddy_error *err)
{
    const struct eddy_schema *input = formula->input;
    struct eddy_rows rows = {eddy_alloc(count, input->row_size), input->row_size, count};
    for (size_t i = 0; i < count; i++) {
        eddy_row_set_null(input, eddy_row_at(&rows, i));
        for (const struct eddy_field *field = input->fields; field < input->fields + input->count; field++) {
            if (eddy_type_lane(field->type) == EDDY_LANE_FLOAT)
                eddy_field_store(field, eddy_row_at(&rows, i), (eddy_cell){.f = (double)i + 1});
            else if (field->type == EDDY_INT || field->type == EDDY_LONG)
                eddy_field_store(field, eddy_row_at(&rows, i), (eddy_cell){.i = (int64_t)i + 1});
        }
    }
    int status = eddy_formula_run_evaluated(formula, metric, 1, &rows, &count, err);
    free(rows.first);
    return status;
}

/* Whether it picks rows by their values, or calls a user function, which may. */
static bool may_need_real_values(const struct eddy_formula *formula, const struct eddy_ast *node)
{
    struct eddy_error unknown;
    EDDY_HELD struct eddy_value *named =
        node->kind == EDDY_AST_NAME ? eddy_eval_function(formula->eval, node, &unknown) : NULL;
    bool needs = node->kind == EDDY_AST_INDEX || (named && named->function->definition);
    for (size_t i = 0; i < node->count && !needs; i++)
        needs = may_need_real_values(formula, node->children[i]);
    return needs;
}

/* Text or a time in a number's place is wrong whatever the values are. */
static bool blames_a_type(const struct eddy_schema *input, const char *message)
{
    for (const struct eddy_field *field = input->fields; field < input->fields + input->count; field++)
        if (eddy_type_is_temporal(field->type) && strstr(message, eddy_type_name(field->type).text))
            return true;
    return strstr(message, eddy_type_name(EDDY_STRING).text) || strstr(message, eddy_type_name(EDDY_SYMBOL).text);
}

int eddy_formula_try(struct eddy_formula *formula, const struct eddy_evaluated *metric, struct eddy_error *err)
{
    struct eddy_error few;
    bool always_fails = evaluate_sample(formula, metric, 2, &few) < 0 &&
                        evaluate_sample(formula, metric, 500, err) < 0 && strcmp(few.message, err->message) == 0;
    if (always_fails && may_need_real_values(formula, metric->expression))
        always_fails = blames_a_type(formula->input, err->message);
    return always_fails ? -err->code : 0;
}
