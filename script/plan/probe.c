/* Finds the type of a function's result, which a plan must know before any row arrives. Calling the function could
 * have effects, hang, or see only one branch, so this walks it with sample values instead: every branch once, every
 * loop twice, and no statement or built-in that has an effect. */
#include "script/plan/probe.h"

#include <stdlib.h>
#include <string.h>

static bool is_listed(const char *name, const char *const *names)
{
    while (*names && strcmp(*names, name) != 0)
        names++;
    return *names != NULL;
}

static void note_vector_use(struct eddy_walk *walk, const struct eddy_function *function,
                            struct eddy_value *const *slots, size_t count)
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

struct eddy_value *eddy_first_item(struct eddy_value *value)
{
    bool has_items = value && (value->form == EDDY_VECTOR || value->form == EDDY_TUPLE || value->form == EDDY_PAIR);
    return !has_items ? eddy_ref(value) : value->count ? eddy_value_item(value, 0) : NULL;
}

/* each, loop, accumulate and reduce: one call of their function stands for all. */
static struct eddy_value *sample_mapping(struct eddy_walk *walk, const struct eddy_walk_frame *caller, const char *name,
                                         struct eddy_value *const *slots, size_t count)
{
    bool folds = strcmp(name, "each") != 0 && strcmp(name, "loop") != 0;
    size_t given = folds ? 2 : count - 1;
    struct eddy_value **items = eddy_alloc(given, sizeof *items);
    for (size_t i = 0; i < given; i++)
        items[i] = eddy_first_item(slots[!folds ? i + 1 : i == 0 && count > 2 && slots[2] ? 2 : 1]);
    EDDY_HELD struct eddy_value *one = eddy_sample_call(walk, caller, slots[0], items, NULL, given);
    for (size_t i = 0; i < given; i++)
        eddy_unref(items[i]);
    free(items);
    if (!one || strcmp(name, "reduce") == 0)
        return eddy_ref(one);
    return eddy_list_new((struct eddy_value *[EDDY_SAMPLE_LENGTH]){one, one, one, one}, EDDY_SAMPLE_LENGTH);
}

static struct eddy_value *sample_builtin(struct eddy_walk *walk, const struct eddy_walk_frame *caller,
                                         struct eddy_value *callee, struct eddy_value *const *slots, size_t count)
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
static struct eddy_value *sample_partial(struct eddy_walk *walk, const struct eddy_walk_frame *caller,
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
    struct eddy_value *result = eddy_sample_call(walk, caller, partial->target, all, all_names, total);
    free(all_names);
    free(all);
    return result;
}

struct eddy_value *eddy_sample_call(struct eddy_walk *walk, const struct eddy_walk_frame *caller,
                                    struct eddy_value *callee, struct eddy_value *const *args, const char *const *names,
                                    size_t count)
{
    if (!callee || callee->form != EDDY_FUNCTION || walk->depth >= EDDY_DEEPEST_PROBE) {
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
        result = eddy_sample_defined(walk, caller, function, slots);
    else
        result = sample_builtin(walk, caller, callee, slots, slot_count);
    free(slots);
    walk->depth--;
    return result;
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
    for (int64_t i = 1; i <= EDDY_SAMPLE_LENGTH; i++) {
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
    struct eddy_walk *walk = eddy_alloc(1, sizeof *walk);
    walk->eval = plan->eval;
    struct eddy_value **samples = eddy_plan_alloc(plan, args->count, sizeof *samples);
    for (size_t i = 0; i < args->count; i++)
        samples[i] = eddy_plan_keep(plan, sample_of(args->terms[i]));
    struct eddy_value *result = eddy_sample_call(walk, NULL, function, samples, NULL, args->count);
    struct eddy_probe found = walk->found;
    found.result = eddy_plan_keep(plan, result);
    free(walk);
    return found;
}
