/* Finds the type of a function's result, which a plan must know before any row arrives. Calling the function could
 * have effects, hang, or see only one branch, so this walks it with sample values instead: every branch once, every
 * loop twice, and no statement or built-in that has an effect. NULL is a value that it could not work out. */
#include "script/plan/planner.h"

#include <stdlib.h>
#include <string.h>

enum { SAMPLE_LENGTH = 4, DEEPEST_PROBE = 500, MOST_PROBE_STEPS = 100000 };

struct variable {
    const char *name;
    struct eddy_value *value;
};

struct walk {
    struct eddy_eval *eval;
    struct eddy_probe found;
    struct eddy_error ignored;
    size_t depth, steps;
};

struct frame {
    struct walk *walk;
    const struct frame *caller;
    const struct eddy_function *function;
    struct eddy_buffer variables;
    struct eddy_value *result;
};

static struct eddy_value *sample_expression(struct frame *frame, const struct eddy_ast *node);
static void walk_statement(struct frame *frame, const struct eddy_ast *node);

static bool is_listed(const char *name, const char *const *names)
{
    while (*names && strcmp(*names, name) != 0)
        names++;
    return *names != NULL;
}

/* Takes both counts, and gives a value whose type holds either. */
static struct eddy_value *widen(struct walk *walk, struct eddy_value *old, struct eddy_value *new)
{
    EDDY_HELD struct eddy_value *a = old, *b = new;
    eddy_type type;
    if (!a || !b || a->type == EDDY_VOID || b->type == EDDY_VOID)
        return eddy_ref(!a || (b && a->type == EDDY_VOID) ? b : a);
    if (a->form == EDDY_TUPLE && b->form == EDDY_TUPLE && a->count == b->count && walk->depth < DEEPEST_PROBE) {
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

static struct variable *find_variable(const struct frame *frame, const char *name)
{
    EDDY_EACH (struct variable, variable, frame->variables)
        if (strcmp(variable->name, name) == 0)
            return variable;
    return NULL;
}

/* Takes the count. Code that may not run leaves either value, so the variable is then widened. */
static void set_variable(struct frame *frame, const char *name, struct eddy_value *value, bool surely)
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

static struct eddy_value *sample_name(struct frame *frame, const struct eddy_ast *node, bool called)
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

static struct eddy_value *sample_defined(struct walk *walk, const struct frame *caller,
                                         const struct eddy_function *function, struct eddy_value *const *slots)
{
    for (const struct frame *active = caller; active; active = active->caller)
        if (active->function->definition == function->definition)
            return NULL;
    struct frame frame = {walk, caller, .function = function};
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

static void note_vector_use(struct walk *walk, const struct eddy_function *function, struct eddy_value *const *slots,
                            size_t count)
{
    static const char *const lenient[] = {"size", "rows", "sort", "isort",    "reverse", "distinct",
                                          "head", "tail", "cut",  "subarray", NULL};
    for (size_t i = 0; i < count; i++)
        if (slots[i] && slots[i]->form != EDDY_SCALAR && slots[i]->form != EDDY_FUNCTION)
            return;
    const struct eddy_op *op = function->op ? eddy_resolve_op(function, count > 1 && slots[1]).op : NULL;
    if (is_listed(function->name, lenient)) {
        walk->found.likes_vectors = true;
    } else if ((op && op->kind >= EDDY_OP_STATE) || eddy_builtin_needs_vectors(function->builtin)) {
        walk->found.vector_function = walk->found.keeps_state ? walk->found.vector_function : function->name;
        walk->found.keeps_state |= op && op->kind == EDDY_OP_STATE;
    }
}

static struct eddy_value *sample_call(struct walk *walk, const struct frame *caller, struct eddy_value *callee,
                                      struct eddy_value *const *args, const char *const *names, size_t count);

static struct eddy_value *first_item(struct eddy_value *value)
{
    bool has_items = value && (value->form == EDDY_VECTOR || value->form == EDDY_TUPLE || value->form == EDDY_PAIR);
    return !has_items ? eddy_ref(value) : value->count ? eddy_value_item(value, 0) : NULL;
}

/* each, loop, accumulate and reduce: one call of their function stands for all. */
static struct eddy_value *sample_mapping(struct walk *walk, const struct frame *caller, const char *name,
                                         struct eddy_value *const *slots, size_t count)
{
    bool folds = strcmp(name, "each") != 0 && strcmp(name, "loop") != 0;
    size_t given = folds ? 2 : count - 1;
    struct eddy_value **items = eddy_alloc(given, sizeof *items);
    for (size_t i = 0; i < given; i++)
        items[i] = first_item(slots[!folds ? i + 1 : i == 0 && count > 2 && slots[2] ? 2 : 1]);
    EDDY_HELD struct eddy_value *one = sample_call(walk, caller, slots[0], items, NULL, given);
    for (size_t i = 0; i < given; i++)
        eddy_unref(items[i]);
    free(items);
    if (!one || strcmp(name, "reduce") == 0)
        return eddy_ref(one);
    return eddy_list_new((struct eddy_value *[SAMPLE_LENGTH]){one, one, one, one}, SAMPLE_LENGTH);
}

static struct eddy_value *sample_builtin(struct walk *walk, const struct frame *caller, struct eddy_value *callee,
                                         struct eddy_value *const *slots, size_t count)
{
    static const char *const mappings[] = {"each", "loop", "accumulate", "reduce", NULL};
    static const char *const harmless[] = {"now", "today", "rand", "norm", "shuffle", "objByName", NULL};
    const struct eddy_function *function = callee->function;
    const char *name = function->name;
    if (is_listed(name, mappings))
        return sample_mapping(walk, caller, name, slots, count);
    if (name[strlen(name) - 1] == '!')
        return eddy_ref(slots[0]);
    bool pure = function->op || eddy_builtin_is_pure(function->builtin), varies = is_listed(name, harmless);
    walk->found.varies |= varies || (!pure && strcmp(name, "table") != 0);
    if (!pure && !varies)
        return NULL;
    note_vector_use(walk, function, slots, count);
    for (size_t i = 0; i < count; i++)
        if (slots[i] && slots[i]->form == EDDY_FUNCTION && !slots[i]->function->op)
            return NULL;
    while (count > 0 && !slots[count - 1])
        count--;
    return eddy_eval_call(walk->eval, callee, slots, NULL, count, &walk->ignored);
}

/* `args` of a partial application, after its fixed ones and in their gaps. */
static struct eddy_value *sample_partial(struct walk *walk, const struct frame *caller,
                                         const struct eddy_function *partial, struct eddy_value *const *args,
                                         const char *const *names, size_t count)
{
    struct eddy_value **all = eddy_alloc(partial->fixed_count + count, sizeof *all);
    const char **all_names = eddy_alloc(partial->fixed_count + count, sizeof *all_names);
    size_t total = 0, next = 0;
    for (; total < partial->fixed_count; total++) {
        bool takes = !partial->fixed[total] && next < count && !(names && names[next]);
        all[total] = takes ? args[next++] : partial->fixed[total];
    }
    for (; next < count; next++, total++) {
        all[total] = args[next];
        all_names[total] = names ? names[next] : NULL;
    }
    struct eddy_value *result = sample_call(walk, caller, partial->target, all, all_names, total);
    free(all_names);
    free(all);
    return result;
}

static struct eddy_value *sample_call(struct walk *walk, const struct frame *caller, struct eddy_value *callee,
                                      struct eddy_value *const *args, const char *const *names, size_t count)
{
    if (!callee || callee->form != EDDY_FUNCTION || walk->depth >= DEEPEST_PROBE) {
        walk->found.varies = true;
        return NULL;
    }
    const struct eddy_function *function = callee->function;
    walk->depth++;
    struct eddy_value *result = NULL;
    size_t slot_count = count > function->signature.count ? count : function->signature.count;
    struct eddy_value **slots = eddy_alloc(count + function->signature.count, sizeof *slots);
    for (size_t i = 0; i < count; i++) {
        size_t slot = names && names[i] ? 0 : i;
        while (names && names[i] && slot < function->signature.count &&
               !eddy_parameter_is_named(&function->signature.params[slot], names[i]))
            slot++;
        if (args[i])
            slots[slot] = args[i];
    }
    if (function->target)
        result = sample_partial(walk, caller, function, args, names, count);
    else if (function->definition)
        result = sample_defined(walk, caller, function, slots);
    else
        result = sample_builtin(walk, caller, callee, slots, slot_count);
    free(slots);
    walk->depth--;
    return result;
}

static struct eddy_value *sample_closure(struct frame *frame, const struct eddy_ast *node)
{
    EDDY_HELD struct eddy_value *captured = eddy_dictionary_new(EDDY_STRING, EDDY_ANY);
    EDDY_EACH (struct variable, variable, frame->variables) {
        EDDY_HELD struct eddy_value *name = eddy_string_new(variable->name);
        if (variable->value)
            eddy_dictionary_set(captured, name, variable->value, &frame->walk->ignored);
    }
    return eddy_closure_new(node, captured);
}

static struct eddy_value *sample_from_children(struct frame *frame, const struct eddy_ast *node,
                                               struct eddy_value **values, const char **names)
{
    struct walk *walk = frame->walk;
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
        return sample_call(walk, frame, values[0], values + 1, names + 1, node->count - 1);
    walk->found.likes_vectors |= node->kind == EDDY_AST_INDEX && values[0] && values[0]->form == EDDY_SCALAR;
    return known ? eddy_eval_over(walk->eval, node, values, &walk->ignored) : NULL;
}

static struct eddy_value *sample_kind(struct frame *frame, const struct eddy_ast *node)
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

static bool go_deeper(struct walk *walk)
{
    bool may = walk->depth < DEEPEST_PROBE && ++walk->steps < MOST_PROBE_STEPS && eddy_stack_check(&walk->ignored) == 0;
    walk->found.varies |= !may;
    walk->depth += may;
    return may;
}

static struct eddy_value *sample_expression(struct frame *frame, const struct eddy_ast *node)
{
    if (!go_deeper(frame->walk))
        return NULL;
    struct eddy_value *value = sample_kind(frame, node);
    frame->walk->depth--;
    return value;
}

static void walk_assign(struct frame *frame, const struct eddy_ast *node)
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

static void walk_kind(struct frame *frame, const struct eddy_ast *node)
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
        set_variable(frame, node->name, first_item(values), true);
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

static void walk_statement(struct frame *frame, const struct eddy_ast *node)
{
    if (go_deeper(frame->walk)) {
        walk_kind(frame, node);
        frame->walk->depth--;
    }
}

static struct eddy_value *sample_of_type(eddy_type type, eddy_type item_type, int64_t number)
{
    if (!eddy_type_is_array(type)) {
        eddy_cell cells[] = {[EDDY_LANE_INT] = {.i = type == EDDY_BOOL ? 1 : number},
                             [EDDY_LANE_FLOAT] = {.f = (double)number},
                             [EDDY_LANE_DECIMAL] = {.d = number},
                             [EDDY_LANE_SPAN] = {.s = {"1", 1}}};
        type = type == EDDY_SYMBOL ? EDDY_STRING : type;
        return eddy_scalar_new(type, cells[eddy_type_lane(type)]);
    }
    eddy_type element = item_type ? item_type : eddy_type_element(type);
    struct eddy_value *vector = eddy_vector_new(element == EDDY_SYMBOL ? EDDY_STRING : element, 0);
    for (int64_t i = 1; i <= SAMPLE_LENGTH; i++) {
        EDDY_HELD struct eddy_value *item = sample_of_type(element, 0, i);
        eddy_vector_push(vector, item_type ? (eddy_cell){.s = {item->cells, item->count}} : eddy_value_cell(item, 0));
    }
    return vector;
}

static struct eddy_value *sample_of(const struct eddy_term *term)
{
    if (!term || term->constant)
        return term ? eddy_ref(term->constant) : NULL;
    if (!eddy_term_is_list(term))
        return sample_of_type(term->type, term->origin.item_type, 2);
    EDDY_HELD struct eddy_value *tuple = eddy_tuple_new(term->item_count);
    for (size_t i = 0; i < term->item_count; i++)
        tuple->items[i] = sample_of(term->items[i]);
    return eddy_term_has(term, EDDY_BRACKETED) ? eddy_list_new(tuple->items, tuple->count) : eddy_ref(tuple);
}

struct eddy_probe eddy_probe_call(struct eddy_plan *plan, struct eddy_value *function,
                                  const struct eddy_arguments *args)
{
    struct walk *walk = eddy_alloc(1, sizeof *walk);
    walk->eval = plan->eval;
    struct eddy_value **samples = eddy_plan_alloc(plan, args->count, sizeof *samples);
    for (size_t i = 0; i < args->count; i++)
        samples[i] = eddy_plan_keep(plan, sample_of(args->terms[i]));
    struct eddy_value *result = sample_call(walk, NULL, function, samples, NULL, args->count);
    struct eddy_probe found = walk->found;
    found.result = eddy_plan_keep(plan, result);
    free(walk);
    return found;
}
