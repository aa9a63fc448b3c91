/* A plan's memory, its failures, and the terms that no node computes: constants and lists. */
#include "script/plan/graph.h"

#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

/* A larger or deeper constant tuple is still a constant, but has no items. */
enum { LARGEST_LIST = EDDY_MAX_COLUMNS, DEEPEST_LIST = 4 };

void *eddy_plan_alloc(struct eddy_plan *plan, size_t count, size_t size)
{
    return memset(eddy_arena_alloc(&plan->arena, count * size), 0, count * size);
}

struct eddy_value *eddy_plan_keep(struct eddy_plan *plan, struct eddy_value *value)
{
    eddy_push_pointer(&plan->values, value);
    return value;
}

const struct eddy_term *eddy_plan_fail(struct eddy_plan *plan, int code, const char *format, ...)
{
    if (plan->status < 0)
        return NULL;
    va_list args;
    va_start(args, format);
    plan->status = eddy_vfail(plan->err, code, format, args);
    va_end(args);
    return NULL;
}

const struct eddy_term *eddy_plan_failed(struct eddy_plan *plan)
{
    /* The other codes mean something to the planner and its callers, which an evaluator's failure does not. */
    if (plan->err->code == ENOEXEC || plan->err->code == ENOTSUP || plan->err->code == EDOM)
        plan->err->code = EINVAL;
    plan->status = -plan->err->code;
    return NULL;
}

const void **eddy_plan_share(struct eddy_plan *plan)
{
    if (!plan->shared_keys)
        plan->shared_keys = eddy_plan_keep(plan, eddy_vector_new(EDDY_BLOB, 0));
    eddy_cell key = {.s = {plan->key.data, plan->key.length}};
    uint32_t fresh = (uint32_t)plan->shared_keys->count;
    uint32_t position = eddy_index_add(&plan->shared_index, &(struct eddy_key){&plan->shared_keys, &key, 1}, fresh);
    if (position == fresh) {
        eddy_vector_push(plan->shared_keys, key);
        eddy_push_pointer(&plan->shared_places, eddy_plan_alloc(plan, 1, sizeof(void *)));
    }
    plan->key.length = 0;
    return EDDY_ITEMS(plan->shared_places, const void **)[position];
}

struct eddy_term *eddy_new_term(struct eddy_plan *plan, eddy_type type)
{
    struct eddy_term *term = eddy_plan_alloc(plan, 1, sizeof *term);
    term->type = type;
    term->origin.id = plan->term_count++;
    return term;
}

static const void **share_cell(struct eddy_plan *plan, eddy_type type, eddy_cell cell)
{
    eddy_buffer_append(&plan->key, "c", 1);
    eddy_buffer_append(&plan->key, &type, sizeof type);
    if (eddy_type_lane(type) == EDDY_LANE_SPAN)
        eddy_buffer_append(&plan->key, cell.s.data, eddy_span_bytes(type, cell.s));
    else
        eddy_buffer_append(&plan->key, &cell,
                           eddy_type_lane(type) == EDDY_LANE_DECIMAL ? sizeof cell.d : sizeof cell.i);
    return eddy_plan_share(plan);
}

static struct eddy_term *vector_term(struct eddy_plan *plan, struct eddy_value *vector)
{
    struct eddy_term *term = eddy_new_term(plan, EDDY_ARRAY(vector->type));
    term->constant = vector;
    term->cell.s = (eddy_span){vector->count ? vector->cells : "", vector->count};
    term->length = vector->count;
    return term;
}

const struct eddy_term *eddy_cell_term(struct eddy_plan *plan, eddy_type type, eddy_cell cell)
{
    if (eddy_type_is_array(type))
        type = EDDY_ARRAY(eddy_type_element(type));
    const void **made = share_cell(plan, type, cell);
    if (*made)
        return *made;
    struct eddy_value *value = eddy_plan_keep(plan, eddy_scalar_new(type, cell));
    if (eddy_type_is_array(type))
        return *made = vector_term(plan, value);
    struct eddy_term *term = eddy_new_term(plan, type);
    term->constant = value;
    term->cell = eddy_type_is_span(type) ? eddy_value_cell(value, 0) : cell;
    return *made = term;
}

const struct eddy_term *eddy_null_term(struct eddy_plan *plan, eddy_type type)
{
    return eddy_cell_term(plan, type, eddy_cell_null(type));
}

static const struct eddy_term *borrowed_value_term(struct eddy_plan *plan, struct eddy_value *value, int depth)
{
    if (value->form == EDDY_SCALAR)
        return eddy_cell_term(plan, value->type, eddy_value_cell(value, 0));
    bool plain_vector = value->form == EDDY_VECTOR && !eddy_type_is_array(value->type);
    if (plain_vector && !eddy_type_is_span(value->type) && value->type != EDDY_SYMBOL && value->count <= LARGEST_LIST)
        return eddy_cell_term(plan, EDDY_ARRAY(value->type), (eddy_cell){.s = {value->cells, value->count}});
    eddy_buffer_append(&plan->key, "v", 1);
    eddy_push_pointer(&plan->key, value);
    const void **made = eddy_plan_share(plan);
    if (*made)
        return *made;
    eddy_plan_keep(plan, eddy_ref(value));
    if (plain_vector)
        return *made = vector_term(plan, value);
    struct eddy_term *term = eddy_new_term(plan, EDDY_ANY);
    term->constant = value;
    if ((value->form == EDDY_PAIR || value->form == EDDY_TUPLE) && value->count <= LARGEST_LIST &&
        depth < DEEPEST_LIST) {
        term->origin.flags = value->form == EDDY_PAIR ? EDDY_PAIRED : 0;
        term->items = eddy_plan_alloc(plan, value->count, sizeof *term->items);
        term->item_count = value->count;
        for (size_t i = 0; i < value->count; i++) {
            EDDY_HELD struct eddy_value *item = eddy_value_item(value, i);
            term->items[i] = borrowed_value_term(plan, item, depth + 1);
        }
    }
    return *made = term;
}

const struct eddy_term *eddy_value_term(struct eddy_plan *plan, struct eddy_value *value)
{
    EDDY_HELD struct eddy_value *held = value;
    return held ? borrowed_value_term(plan, held, 0) : eddy_plan_failed(plan);
}

const struct eddy_term *eddy_list_term(struct eddy_plan *plan, const struct eddy_term *const *items, size_t count,
                                       unsigned flags)
{
    size_t leaves = 0;
    unsigned phases = 0;
    for (size_t i = 0; i < count; i++) {
        if (!items[i])
            return NULL;
        leaves += eddy_term_is_list(items[i]) ? items[i]->length + 1 : 1;
        phases |= items[i]->origin.flags & EDDY_PHASES;
    }
    /* Lists may share their items, so without a limit whatever walks one could take exponential time. */
    if (leaves > 2 * LARGEST_LIST)
        return eddy_plan_fail(plan, EINVAL, "a list in a plan holds at most %d values", 2 * LARGEST_LIST);
    eddy_buffer_append(&plan->key, "l", 1);
    eddy_buffer_append(&plan->key, &flags, sizeof flags);
    eddy_buffer_append(&plan->key, items, count * sizeof *items);
    const void **made = eddy_plan_share(plan);
    if (*made)
        return *made;
    struct eddy_term *list = eddy_new_term(plan, EDDY_ANY);
    list->items = eddy_arena_copy(&plan->arena, items, count * sizeof *items);
    list->item_count = count;
    list->length = leaves;
    list->origin.flags = flags | phases;
    return *made = list;
}

const struct eddy_term *eddy_constant(struct eddy_binding *binding, eddy_type type, eddy_cell cell)
{
    return eddy_bind_failed(binding) ? NULL : eddy_cell_term(binding->plan, type, cell);
}

const struct eddy_term *eddy_term_list(struct eddy_binding *binding, const struct eddy_term *const *items, size_t count)
{
    return eddy_bind_failed(binding) ? NULL : eddy_list_term(binding->plan, items, count, 0);
}
