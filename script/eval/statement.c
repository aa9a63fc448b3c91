/* Statements and scripts. */
#include "base/clock.h"
#include "script/eval/blocks.h"
#include "script/eval/evaluator.h"

#include <string.h>

/* How a statement ended, unless it failed. */
enum flow { FLOW_NEXT, FLOW_BREAK, FLOW_CONTINUE, FLOW_RETURN };

static int execute(struct eddy_eval *eval, const struct eddy_ast *node, struct eddy_error *err);

static int execute_block(struct eddy_eval *eval, const struct eddy_ast *node, struct eddy_error *err)
{
    int flow = eddy_check_cancelled(eval, err);
    for (size_t i = 0; i < node->count && flow == FLOW_NEXT; i++)
        flow = execute(eval, node->children[i], err);
    return flow;
}

static int execute_assignment(struct eddy_eval *eval, const struct eddy_ast *node, struct eddy_error *err)
{
    const struct eddy_ast *target = node->children[0];
    struct eddy_operand operand;
    EDDY_TRY(eddy_evaluate_operand(eval, node->children[1], &operand, err));
    if (target->kind != EDDY_AST_NAME) {
        EDDY_HELD struct eddy_value *value = eddy_operand_value(&operand);
        return eddy_assign(eval, target, value, err);
    }
    /* x += e changes the object that x refers to; x = e makes x refer to another. */
    struct eddy_entry *entry = node->flags & EDDY_AST_IS_COMPOUND ? eddy_find_variable(eval, target) : NULL;
    if (!entry || !entry->box) {
        eddy_bind_operand(eval, target, &operand);
        return FLOW_NEXT;
    }
    pthread_mutex_lock(&entry->box->lock);
    struct eddy_value *old = entry->box->value;
    entry->box->value = eddy_operand_value(&operand);
    pthread_mutex_unlock(&entry->box->lock);
    eddy_unref(old);
    return FLOW_NEXT;
}

static int test(struct eddy_eval *eval, const struct eddy_ast *node, struct eddy_error *err)
{
    struct eddy_operand operand;
    EDDY_TRY(eddy_evaluate_operand(eval, node, &operand, err));
    if (!operand.value && operand.type == EDDY_BOOL)
        return operand.bits != 0 && operand.bits != EDDY_NULL_INT;
    EDDY_HELD struct eddy_value *condition = eddy_operand_value(&operand);
    int truth = eddy_truth(condition, err);
    return truth < 0 ? eddy_ast_blame(node, err) : truth;
}

static int execute_if(struct eddy_eval *eval, const struct eddy_ast *node, struct eddy_error *err)
{
    int truth = test(eval, node->children[0], err);
    if (truth < 0)
        return truth;
    return truth || node->count == 3 ? execute(eval, node->children[truth ? 1 : 2], err) : FLOW_NEXT;
}

/* Runs one turn of a loop. FLOW_CONTINUE asks for the next; anything else is how the loop ends. */
static int execute_turn(struct eddy_eval *eval, const struct eddy_ast *body, struct eddy_error *err)
{
    EDDY_TRY(eddy_check_cancelled(eval, err));
    int flow = execute(eval, body, err);
    return flow == FLOW_NEXT ? FLOW_CONTINUE : flow == FLOW_BREAK ? FLOW_NEXT : flow;
}

static int execute_for(struct eddy_eval *eval, const struct eddy_ast *node, struct eddy_error *err)
{
    EDDY_HELD struct eddy_value *value = eddy_evaluate(eval, node->children[0], err);
    EDDY_HELD struct eddy_value *sequence = value ? eddy_sequence_of(value, err) : NULL;
    if (!sequence)
        return eddy_ast_blame(node->children[0], err);
    bool counts = sequence->form == EDDY_PAIR;
    int64_t at = 0, end = (int64_t)eddy_sequence_count(sequence);
    if (counts) {
        bool countable =
            eddy_type_family(sequence->type) == EDDY_FAMILY_INTEGER || eddy_type_is_temporal(sequence->type);
        at = countable ? eddy_value_cell(sequence, 0).i : EDDY_NULL_INT;
        end = countable ? eddy_value_cell(sequence, 1).i : EDDY_NULL_INT;
        if (at == EDDY_NULL_INT || end == EDDY_NULL_INT) {
            eddy_fail(err, EINVAL, "a loop over a pair needs two integers or times that are not NULL");
            return eddy_ast_blame(node->children[0], err);
        }
    }
    int flow = FLOW_CONTINUE;
    for (; at < end && flow == FLOW_CONTINUE; at++) {
        if (counts)
            eddy_bind_operand(eval, node, &(struct eddy_operand){NULL, sequence->type, at});
        else
            eddy_bind_variable(eval, node, eddy_sequence_item(sequence, (size_t)at));
        flow = execute_turn(eval, node->children[1], err);
    }
    return flow == FLOW_CONTINUE ? FLOW_NEXT : flow;
}

static int execute_do(struct eddy_eval *eval, const struct eddy_ast *node, struct eddy_error *err)
{
    for (;;) {
        int flow = execute_turn(eval, node->children[0], err);
        if (flow != FLOW_CONTINUE)
            return flow;
        int truth = test(eval, node->children[1], err);
        if (truth <= 0)
            return truth;
    }
}

static int execute_return(struct eddy_eval *eval, const struct eddy_ast *node, struct eddy_error *err)
{
    struct eddy_value *value = node->count ? eddy_evaluate(eval, node->children[0], err) : eddy_void_new();
    if (!value)
        return -err->code;
    eddy_unref(eval->frame->returned);
    eval->frame->returned = value;
    return FLOW_RETURN;
}

/* Tells what a script threw from what went wrong. */
#define THROWN EBADE

static int execute_throw(struct eddy_eval *eval, const struct eddy_ast *node, struct eddy_error *err)
{
    EDDY_HELD struct eddy_value *value = eddy_evaluate(eval, node->children[0], err);
    if (!value)
        return -err->code;
    bool rethrown = value->form == EDDY_PAIR && value->type == EDDY_STRING;
    EDDY_HELD struct eddy_value *cause = rethrown ? eddy_value_item(value, 1) : eddy_ref(value);
    struct eddy_buffer text = {0};
    if (eddy_value_format(&text, cause, err) == 0) {
        eddy_unref(eval->thrown);
        eval->thrown = eddy_string_new(text.data);
        eddy_fail(err, THROWN, "%s", text.data);
    }
    eddy_buffer_free(&text);
    return -err->code;
}

/* The handler's variable is the pair "USER":text after a throw, and "SYSTEM":message after anything else. */
static int execute_try(struct eddy_eval *eval, const struct eddy_ast *node, struct eddy_error *err)
{
    int flow = execute(eval, node->children[0], err);
    if (flow >= 0 || flow == -ECANCELED)
        return flow;
    EDDY_HELD struct eddy_value *thrown = eval->thrown;
    eval->thrown = NULL;
    const char *parts[] = {flow == -THROWN ? "USER" : "SYSTEM",
                           flow == -THROWN && thrown ? eddy_value_text(thrown, 0).data : err->message};
    struct eddy_value *caught = eddy_vector_new(EDDY_STRING, 2);
    for (size_t i = 0; i < 2; i++)
        eddy_vector_set(caught, i, (eddy_cell){.s = {parts[i], strlen(parts[i])}});
    caught->form = EDDY_PAIR;
    eddy_bind_variable(eval, node, caught);
    return execute(eval, node->children[1], err);
}

static int execute_share(struct eddy_eval *eval, const struct eddy_ast *node, struct eddy_error *err)
{
    EDDY_HELD struct eddy_value *table = eddy_evaluate(eval, node->children[0], err);
    return table ? eddy_eval_share(eval, node->name, table, err) : -err->code;
}

/* One values(...) as a tuple, or as a dictionary if the statement names its columns. */
static struct eddy_value *evaluate_row(struct eddy_eval *eval, const struct eddy_ast *columns,
                                       const struct eddy_ast *row, struct eddy_error *err)
{
    EDDY_HELD struct eddy_value *values = eddy_evaluate_items(eval, row, err);
    if (!values || columns->count == 0)
        return eddy_hand_over(&values);
    if (values->count != columns->count) {
        eddy_fail(err, EINVAL, "the columns named number %zu but the values %zu", columns->count, values->count);
        return NULL;
    }
    struct eddy_value *named = eddy_dictionary_new(EDDY_STRING, EDDY_ANY);
    for (size_t i = 0; i < columns->count; i++) {
        EDDY_HELD struct eddy_value *name = eddy_string_new(columns->children[i]->name);
        eddy_dictionary_set(named, name, values->items[i], err);
    }
    return named;
}

static int insert_rows(struct eddy_eval *eval, const struct eddy_ast *node, struct eddy_value *table,
                       struct eddy_error *err)
{
    const struct eddy_schema *schema = eddy_table_schema(table);
    /* Several rows are gathered first, as they are one batch. */
    EDDY_HELD struct eddy_value *gathered = node->count > 3 && schema ? eddy_table_new(schema) : NULL;
    for (size_t i = 2; i < node->count; i++) {
        EDDY_HELD struct eddy_value *row = evaluate_row(eval, node->children[1], node->children[i], err);
        if (!row)
            return -err->code;
        bool is_whole = row->form == EDDY_TUPLE && row->count == 1 && row->items[0]->form >= EDDY_TUPLE && schema &&
                        schema->count > 1;
        EDDY_TRY(eddy_table_append(gathered ? gathered : table, is_whole ? row->items[0] : row, err));
    }
    return gathered ? eddy_table_append(table, gathered, err) : 0;
}

static int execute_insert(struct eddy_eval *eval, const struct eddy_ast *node, struct eddy_error *err)
{
    const struct eddy_ast *target = node->children[0];
    struct eddy_place_of_value place;
    EDDY_TRY(eddy_place_open(eval, target, &place, err));
    bool is_handle = (*place.slot)->form > EDDY_TUPLE; /* which the place holds alone */
    EDDY_HELD struct eddy_value *table = is_handle ? eddy_hand_over(place.slot) : eddy_ref(*place.slot);
    EDDY_TRY(eddy_place_close(eval, target, &place, 0, err));
    int status = insert_rows(eval, node, table, err);
    eval->may_have_appended |= table->form == EDDY_OBJECT;
    if (status < 0 && err->place.line == 0 && target->kind == EDDY_AST_NAME)
        eddy_error_prefix(err, "insert into %s", target->name);
    return status;
}

static int execute_timer(struct eddy_eval *eval, const struct eddy_ast *node, struct eddy_error *err)
{
    int64_t start = eddy_monotonic_ns();
    int flow = execute(eval, node->children[0], err);
    if (flow >= 0)
        fprintf(stderr, "Time elapsed: %.3f ms\n", (double)(eddy_monotonic_ns() - start) / EDDY_NS_PER_MS);
    return flow;
}

static bool is_shown(const struct eddy_eval *eval, const struct eddy_ast *node, const struct eddy_value *value)
{
    if (eval->frame->in_function || !eval->runtime->host->show || eval->runtime->host->prints_only)
        return false;
    if (node->kind == EDDY_AST_NAME || node->kind == EDDY_AST_QUERY)
        return true;
    bool changes = node->kind == EDDY_AST_CALL && node->children[0]->name && strchr(node->children[0]->name, '!');
    return eval->runtime->host->shows_expressions && !changes && !eddy_value_is_void(value);
}

static struct eddy_value *execute_expression(struct eddy_eval *eval, const struct eddy_ast *node,
                                             struct eddy_error *err)
{
    struct eddy_host *host = eval->runtime->host;
    struct eddy_value *value = eddy_evaluate(eval, node, err);
    if (!value || !is_shown(eval, node, value) || host->show(host, value, err) == 0)
        return value;
    eddy_unref(value);
    return NULL;
}

static bool defines_function(const struct eddy_ast *node)
{
    return node->kind == EDDY_AST_FUNCTION && node->name && !(node->flags & EDDY_AST_IS_LOCAL);
}

/* An expression's value goes to `result`. */
static int execute_other(struct eddy_eval *eval, const struct eddy_ast *node, struct eddy_value **result,
                         struct eddy_error *err)
{
    if (defines_function(node)) {
        eddy_runtime_define(eval->runtime, node);
        return FLOW_NEXT;
    }
    if (!(*result = execute_expression(eval, node, err)))
        return -err->code;
    if (node->flags & EDDY_AST_IS_LOCAL)
        eddy_bind_variable(eval, node, eddy_ref(*result));
    return FLOW_NEXT;
}

static int execute_for_value(struct eddy_eval *eval, const struct eddy_ast *node, struct eddy_value **result,
                             struct eddy_error *err)
{
    static int (*const handlers[EDDY_AST_TIMER + 1])(struct eddy_eval *, const struct eddy_ast *,
                                                     struct eddy_error *) = {
        [EDDY_AST_BLOCK] = execute_block, [EDDY_AST_ASSIGN] = execute_assignment,
        [EDDY_AST_IF] = execute_if,       [EDDY_AST_FOR] = execute_for,
        [EDDY_AST_DO] = execute_do,       [EDDY_AST_RETURN] = execute_return,
        [EDDY_AST_THROW] = execute_throw, [EDDY_AST_TRY] = execute_try,
        [EDDY_AST_SHARE] = execute_share, [EDDY_AST_INSERT] = execute_insert,
        [EDDY_AST_TIMER] = execute_timer,
    };
    eval->settled = false;
    int flow = eddy_stack_check(err);
    if (flow < 0 || node->kind == EDDY_AST_MODULE)
        return flow;
    if (handlers[node->kind])
        flow = handlers[node->kind](eval, node, err);
    else if (node->kind == EDDY_AST_BREAK || node->kind == EDDY_AST_CONTINUE)
        flow = node->kind == EDDY_AST_BREAK ? FLOW_BREAK : FLOW_CONTINUE;
    else if (node->kind == EDDY_AST_USE)
        flow = eddy_load_module(eval, node->name, true, err);
    else
        flow = execute_other(eval, node, result, err);
    if (flow < 0 || (eval->may_have_appended && eddy_eval_settle(eval, err) < 0))
        return eddy_ast_blame(node, err);
    return flow;
}

static int execute(struct eddy_eval *eval, const struct eddy_ast *node, struct eddy_error *err)
{
    EDDY_HELD struct eddy_value *unused = NULL;
    return execute_for_value(eval, node, &unused, err);
}

int eddy_run_body(struct eddy_eval *eval, const struct eddy_ast *body, struct eddy_error *err)
{
    int flow = execute_block(eval, body, err);
    return flow < 0 ? flow : 0;
}

struct eddy_value *eddy_eval_source(struct eddy_eval *eval, struct eddy_source *source, struct eddy_error *err)
{
    const struct eddy_ast *root = source->root;
    /* A function may be called above its definition. Of two with one name the first holds until the second is met. */
    for (size_t i = root->count; i-- > 0;)
        if (defines_function(root->children[i]))
            eddy_runtime_define(eval->runtime, root->children[i]);
    const char *outer_file = eval->script_file;
    eval->script_file = source->file;
    eddy_blocks_begin();
    struct eddy_value *last = NULL;
    int flow = FLOW_NEXT;
    for (size_t i = 0; i < root->count && flow == FLOW_NEXT; i++) {
        eddy_unref(last);
        last = NULL;
        if ((flow = eddy_check_cancelled(eval, err)) == 0)
            flow = execute_for_value(eval, root->children[i], &last, err);
    }
    eddy_blocks_end();
    eval->script_file = outer_file;
    EDDY_HELD struct eddy_value *returned = eval->frame->returned, *value = last;
    eval->frame->returned = NULL;
    if (flow < 0)
        return NULL;
    return returned || value ? eddy_ref(returned ? returned : value) : eddy_void_new();
}

struct eddy_value *eddy_eval_text(struct eddy_eval *eval, const char *file, const char *text, struct eddy_error *err)
{
    struct eddy_source *source = eddy_parse(file, text, strlen(text), err);
    struct eddy_value *value = source ? eddy_eval_source(eval, source, err) : NULL;
    eddy_source_unref(source);
    return value;
}
