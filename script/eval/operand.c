/* Evaluating without making a value of each number on the way, as loops over scalars need. */
#include "script/eval/evaluator.h"
#include "script/eval/storage.h"

static int from_value(struct eddy_operand *operand, struct eddy_value *value, struct eddy_error *err)
{
    if (!value)
        return -err->code;
    if (eddy_read_number(value, operand))
        eddy_unref(value);
    else
        *operand = (struct eddy_operand){.value = value};
    return 0;
}

/* Reads a common literal, or a number in a variable that no other thread can change. */
EDDY_INLINE bool read_leaf(const struct eddy_eval *eval, const struct eddy_ast *node, struct eddy_operand *result)
{
    if (node->kind == EDDY_AST_NAME) {
        const struct eddy_entry *entry = eddy_find_plain_variable(eval, node);
        return entry && entry->value && eddy_read_number(entry->value, result);
    }
    if (node->kind != EDDY_AST_LITERAL || (node->type != EDDY_INT && node->type != EDDY_DOUBLE))
        return false;
    eddy_cell stored;
    eddy_cell_store(node->type, &stored, node->cell);
    *result = (struct eddy_operand){NULL, node->type, eddy_cell_load(node->type, &stored).i};
    return true;
}

static int evaluate_branch(struct eddy_eval *eval, const struct eddy_ast *node, struct eddy_operand *result,
                           struct eddy_error *err);

/* Half of all nodes are leaves, for which a call would cost more than the work. */
EDDY_INLINE int evaluate(struct eddy_eval *eval, const struct eddy_ast *node, struct eddy_operand *result,
                         struct eddy_error *err)
{
    return read_leaf(eval, node, result) ? 0 : evaluate_branch(eval, node, result, err);
}

static int evaluate_operator(struct eddy_eval *eval, const struct eddy_ast *node, struct eddy_value *function,
                             struct eddy_operand *result, struct eddy_error *err)
{
    struct eddy_operand args[2];
    size_t count = node->count - 1;
    EDDY_TRY(eddy_stack_check(err));
    EDDY_TRY(evaluate(eval, node->children[1], &args[0], err));
    if (count == 2 && evaluate(eval, node->children[2], &args[1], err) < 0) {
        eddy_unref(args[0].value);
        return -err->code;
    }
    if (!args[0].value && !args[count - 1].value && eddy_compute_number(eval, function->function, args, count, result))
        return 0;
    EDDY_HELD struct eddy_value *left = eddy_operand_value(&args[0]);
    EDDY_HELD struct eddy_value *right = count == 2 ? eddy_operand_value(&args[1]) : NULL;
    return from_value(result, eddy_call_as_written(eval, function, node, (struct eddy_value *[]){left, right}, err),
                      err);
}

/* The built-in operator that a node is written as, or NULL. Borrowed. */
static struct eddy_value *operator_of(const struct eddy_eval *eval, const struct eddy_ast *node)
{
    const struct eddy_ast *name = node->children[0];
    if (!node->operator_text || node->flags & EDDY_AST_IS_CHAINED || !name->module || name->module[0] ||
        node->count < 2 || node->count > 3 || node->children[1]->kind == EDDY_AST_GAP ||
        node->children[node->count - 1]->kind == EDDY_AST_GAP)
        return NULL;
    struct eddy_entry *entry = eddy_names_find(&eval->runtime->builtins, name->name, eddy_node_hash(name));
    return entry && !entry->value->function->builtin ? entry->value : NULL;
}

static int evaluate_element(struct eddy_eval *eval, const struct eddy_ast *node, struct eddy_operand *result,
                            struct eddy_error *err)
{
    EDDY_TRY(eddy_stack_check(err));
    EDDY_HELD struct eddy_value *whole = eddy_evaluate(eval, node->children[0], err);
    if (!whole)
        return -err->code;
    struct eddy_operand index;
    EDDY_TRY(evaluate(eval, node->children[1], &index, err));
    if (whole->form == EDDY_VECTOR && !index.value && (index.type == EDDY_INT || index.type == EDDY_LONG) &&
        (uint64_t)index.bits < whole->count && !eddy_type_is_array(whole->type)) {
        if (!eddy_is_number_type(whole->type))
            return from_value(result, eddy_value_item(whole, (size_t)index.bits), err);
        *result = (struct eddy_operand){NULL, whole->type, eddy_value_cell(whole, (size_t)index.bits).i};
        return 0;
    }
    EDDY_HELD struct eddy_value *other = eddy_operand_value(&index);
    return from_value(result, eddy_value_index(eval, whole, other, err), err);
}

/* x[i], with no space that could make it a call. */
static bool is_element(const struct eddy_ast *node)
{
    if (node->kind != EDDY_AST_INDEX || node->count != 2)
        return false;
    const struct eddy_ast *whole = node->children[0];
    return whole->source->text[whole->end] != ' ';
}

static int evaluate_branch(struct eddy_eval *eval, const struct eddy_ast *node, struct eddy_operand *result,
                           struct eddy_error *err)
{
    struct eddy_value *function = node->kind == EDDY_AST_CALL ? operator_of(eval, node) : NULL;
    int status;
    if (function)
        status = evaluate_operator(eval, node, function, result, err);
    else if (is_element(node))
        status = evaluate_element(eval, node, result, err);
    else
        return from_value(result, eddy_evaluate_plainly(eval, node, err), err);
    return status < 0 ? eddy_ast_blame(node, err) : 0;
}

int eddy_evaluate_operand(struct eddy_eval *eval, const struct eddy_ast *node, struct eddy_operand *result,
                          struct eddy_error *err)
{
    return evaluate(eval, node, result, err);
}

void eddy_bind_operand(struct eddy_eval *eval, const struct eddy_ast *name, const struct eddy_operand *operand)
{
    struct eddy_entry *entry = operand->value ? NULL : eddy_find_variable(eval, name);
    struct eddy_value *old = entry && !entry->read_only ? entry->value : NULL;
    if (old && old->form == EDDY_SCALAR && old->type == operand->type && eddy_is_sole_holder(old))
        eddy_cell_store(old->type, old->cells, (eddy_cell){.i = operand->bits});
    else
        eddy_bind_variable(eval, name, eddy_operand_value(operand));
}
