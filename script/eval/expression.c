#include "script/eval/evaluator.h"
#include "script/sql/sql.h"

#include <string.h>

struct eddy_value *eddy_look_up(struct eddy_eval *eval, const struct eddy_ast *name, struct eddy_error *err)
{
    struct eddy_value *value = eval->scope && !name->module ? eval->scope->find(eval->scope, name->name) : NULL;
    if (value)
        return value;
    struct eddy_entry *entry = eddy_find_variable(eval, name);
    if (entry)
        return eddy_entry_read(entry);
    if (!name->module && (value = eddy_eval_variable(eval, name->name)))
        return value;
    value = eddy_ref(eddy_find_function(eval, name, err));
    if (!value && err->code == 0)
        eddy_fail_unknown(eval, name, false, err);
    if (!value)
        eddy_ast_blame(name, err);
    return value;
}

static int settle_for_reading(struct eddy_eval *eval, struct eddy_error *err)
{
    return eval->settled && !eval->may_have_appended ? 0 : eddy_eval_settle(eval, err);
}

static struct eddy_value *evaluate_name(struct eddy_eval *eval, const struct eddy_ast *node, struct eddy_error *err)
{
    struct eddy_value *value = eddy_look_up(eval, node, err);
    if (!value || (value->form != EDDY_TABLE && value->form != EDDY_OBJECT) || settle_for_reading(eval, err) == 0)
        return value;
    eddy_unref(value);
    return NULL;
}

struct eddy_value *eddy_evaluate_items(struct eddy_eval *eval, const struct eddy_ast *node, struct eddy_error *err)
{
    struct eddy_value *tuple = eddy_tuple_new(node->count);
    for (size_t i = 0; i < node->count; i++) {
        if (!(tuple->items[i] = eddy_evaluate(eval, node->children[i], err))) {
            eddy_unref(tuple);
            return NULL;
        }
    }
    return tuple;
}

static struct eddy_value *evaluate_list(struct eddy_eval *eval, const struct eddy_ast *node, struct eddy_error *err)
{
    EDDY_HELD struct eddy_value *tuple = eddy_evaluate_items(eval, node, err);
    return tuple ? eddy_list_new(tuple->items, tuple->count) : NULL;
}

struct eddy_value *eddy_value_index(struct eddy_eval *eval, struct eddy_value *value, struct eddy_value *index,
                                    struct eddy_error *err)
{
    if (eddy_type_is_array(index->type))
        return eddy_call_builtin(eval, "rowAt", (struct eddy_value *[]){value, index}, 2, err);
    return eddy_value_at(value, index, err);
}

/* x [i], t[rows, columns], or f [a], which calls f with the vector [a]. */
static struct eddy_value *evaluate_index(struct eddy_eval *eval, const struct eddy_ast *node, struct eddy_error *err)
{
    EDDY_HELD struct eddy_value *parts = eddy_evaluate_items(eval, node, err);
    if (!parts)
        return NULL;
    struct eddy_value *value = parts->items[0];
    if (value->form == EDDY_FUNCTION && node->source->text[node->children[0]->end] == ' ') {
        EDDY_HELD struct eddy_value *list = eddy_list_new(parts->items + 1, parts->count - 1);
        return eddy_eval_call(eval, value, &list, NULL, 1, err);
    }
    if (parts->count == 3 && eddy_table_schema(value)) {
        EDDY_HELD struct eddy_value *columns = eddy_value_at(value, parts->items[2], err);
        return columns ? eddy_value_at(columns, parts->items[1], err) : NULL;
    }
    if (parts->count != 2) {
        eddy_fail(err, EINVAL, "%s takes one index, not %zu", eddy_describe(value).text, parts->count - 1);
        return NULL;
    }
    return eddy_value_index(eval, value, parts->items[1], err);
}

static struct eddy_value *evaluate_member(struct eddy_eval *eval, const struct eddy_ast *node, struct eddy_error *err)
{
    EDDY_HELD struct eddy_value *value = eddy_evaluate(eval, node->children[0], err);
    if (!value)
        return NULL;
    if (value->form == EDDY_TABLE)
        return eddy_memory_column(value, node->name, err);
    if (value->form != EDDY_DICTIONARY && !eddy_table_schema(value)) {
        eddy_fail(err, EINVAL, "%s has no member '%s'", eddy_describe(value).text, node->name);
        return NULL;
    }
    EDDY_HELD struct eddy_value *name = eddy_string_new(node->name);
    return eddy_value_at(value, name, err);
}

int eddy_truth(const struct eddy_value *value, struct eddy_error *err)
{
    /* A handler often tests a column of its one-row message. */
    if (value->count != 1 || !(eddy_type_is_numeric(value->type) || value->type == EDDY_VOID))
        return eddy_fail(err, EINVAL, "a condition must be a BOOL or number scalar, not %s", eddy_describe(value).text);
    eddy_cell cell = eddy_value_cell(value, 0);
    return !eddy_cell_is_null(value->type, cell) && eddy_cell_compare(value->type, cell, (eddy_cell){.d = 0}) != 0;
}

static struct eddy_value *evaluate_conditional(struct eddy_eval *eval, const struct eddy_ast *node,
                                               struct eddy_error *err)
{
    EDDY_HELD struct eddy_value *condition = eddy_evaluate(eval, node->children[0], err);
    if (!condition)
        return NULL;
    if (condition->form == EDDY_SCALAR) {
        int truth = eddy_truth(condition, err);
        return truth < 0 ? NULL : eddy_evaluate(eval, node->children[truth ? 1 : 2], err);
    }
    EDDY_HELD struct eddy_value *yes = eddy_evaluate(eval, node->children[1], err);
    EDDY_HELD struct eddy_value *no = yes ? eddy_evaluate(eval, node->children[2], err) : NULL;
    return no ? eddy_call_builtin(eval, "iif", (struct eddy_value *[]){condition, yes, no}, 3, err) : NULL;
}

/* A comparison whose right side is kept for the next one. */
static struct eddy_value *evaluate_link(struct eddy_eval *eval, const struct eddy_ast *node, struct eddy_value **right,
                                        struct eddy_error *err)
{
    bool chained = node->flags & EDDY_AST_IS_CHAINED;
    const struct eddy_ast *comparison = chained ? node->children[2] : node;
    EDDY_HELD struct eddy_value *left = NULL, *before = NULL, *result = NULL;
    if (eddy_stack_check(err) < 0 || (chained && !(before = evaluate_link(eval, node->children[1], &left, err))))
        return NULL;
    if (!chained && !(left = eddy_evaluate(eval, comparison->children[1], err)))
        return NULL;
    if ((*right = eddy_evaluate(eval, comparison->children[2], err)))
        result = eddy_call_builtin(eval, comparison->children[0]->name, (struct eddy_value *[]){left, *right}, 2, err);
    if (!result || !chained)
        return eddy_ref(result);
    return eddy_call_builtin(eval, "and", (struct eddy_value *[]){before, result}, 2, err);
}

static struct eddy_value *evaluate_chain(struct eddy_eval *eval, const struct eddy_ast *node, struct eddy_error *err)
{
    EDDY_HELD struct eddy_value *last = NULL;
    return evaluate_link(eval, node, &last, err);
}

static void capture(struct eddy_eval *eval, const struct eddy_ast *node, struct eddy_value *captured,
                    struct eddy_error *err)
{
    struct eddy_entry *entry = node->kind == EDDY_AST_NAME ? eddy_find_variable(eval, node) : NULL;
    if (entry) {
        EDDY_HELD struct eddy_value *name = eddy_string_new(node->name), *value = eddy_entry_read(entry);
        eddy_dictionary_set(captured, name, value, err);
    }
    for (size_t i = 0; i < node->count; i++)
        capture(eval, node->children[i], captured, err);
}

static struct eddy_value *evaluate_function(struct eddy_eval *eval, const struct eddy_ast *node, struct eddy_error *err)
{
    if (!eval->frame->in_function)
        return eddy_closure_new(node, NULL);
    EDDY_HELD struct eddy_value *captured = eddy_dictionary_new(EDDY_STRING, EDDY_ANY);
    capture(eval, node, captured, err);
    return eddy_closure_new(node, eddy_dictionary_size(captured) > 0 ? captured : NULL);
}

static struct eddy_value *evaluate_sql(struct eddy_eval *eval, const struct eddy_ast *node, struct eddy_error *err)
{
    const struct eddy_ast *table = node->children[0];
    struct eddy_entry *changed = table->kind == EDDY_AST_NAME ? eddy_find_variable(eval, table) : NULL;
    if ((changed && eddy_check_writable(changed, err) < 0) || settle_for_reading(eval, err) < 0)
        return NULL;
    return eddy_sql_run(eval, node, err);
}

static struct eddy_value *evaluate_compound(struct eddy_eval *eval, const struct eddy_ast *node, struct eddy_error *err)
{
    if (eddy_stack_check(err) < 0)
        return NULL;
    switch (node->kind) {
    case EDDY_AST_CALL:
    case EDDY_AST_PARTIAL:
        return node->flags & EDDY_AST_IS_CHAINED ? evaluate_chain(eval, node, err)
                                                 : eddy_evaluate_call(eval, node, err);
    case EDDY_AST_INDEX:
        return evaluate_index(eval, node, err);
    case EDDY_AST_MEMBER:
        return evaluate_member(eval, node, err);
    case EDDY_AST_LIST:
        return evaluate_list(eval, node, err);
    case EDDY_AST_TUPLE:
        return eddy_evaluate_items(eval, node, err);
    case EDDY_AST_GAP:
        return eddy_void_new();
    case EDDY_AST_STAR:
        return eddy_runtime_builtin(eval->runtime, "mul");
    case EDDY_AST_ALIAS:
        return eddy_evaluate(eval, node->children[0], err);
    case EDDY_AST_CONDITIONAL:
        return evaluate_conditional(eval, node, err);
    case EDDY_AST_CODE:
        return eddy_code_new(node->children[0]);
    case EDDY_AST_FUNCTION:
        return evaluate_function(eval, node, err);
    case EDDY_AST_QUERY:
    case EDDY_AST_UPDATE:
    case EDDY_AST_DELETE:
        return evaluate_sql(eval, node, err);
    default:
        eddy_fail(err, EINVAL, "a statement cannot be used as a value");
        return NULL;
    }
}

struct eddy_value *eddy_evaluate_plainly(struct eddy_eval *eval, const struct eddy_ast *node, struct eddy_error *err)
{
    if (node->kind == EDDY_AST_LITERAL)
        return eddy_scalar_new(node->type, node->cell);
    struct eddy_value *value =
        node->kind == EDDY_AST_NAME ? evaluate_name(eval, node, err) : evaluate_compound(eval, node, err);
    if (!value)
        eddy_ast_blame(node, err);
    return value;
}

struct eddy_value *eddy_evaluate(struct eddy_eval *eval, const struct eddy_ast *node, struct eddy_error *err)
{
    if (!node->operator_text && node->kind != EDDY_AST_INDEX)
        return eddy_evaluate_plainly(eval, node, err);
    struct eddy_operand operand;
    return eddy_evaluate_operand(eval, node, &operand, err) < 0 ? NULL : eddy_operand_value(&operand);
}

struct eddy_value *eddy_eval_expression(struct eddy_eval *eval, const struct eddy_ast *expression,
                                        const struct eddy_scope *scope, struct eddy_error *err)
{
    const struct eddy_scope *outer = eval->scope;
    eval->scope = scope;
    struct eddy_value *value = eddy_evaluate(eval, expression, err);
    eval->scope = outer;
    return value;
}
