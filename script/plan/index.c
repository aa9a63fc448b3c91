/* x[i], x[i:j] and d[k], where the value or the index differs from row to row. */
#include "script/plan/planner.h"
#include "script/plan/steps.h"

#include <string.h>
#include <xxhash.h>

#define EDDY_STEP_HEADER "script/plan/steps.h"

EDDY_DEFINE_STEP(eddy_index, 2, 1);

static bool is_position(eddy_type type)
{
    return type == EDDY_VOID || eddy_type_family(type) == EDDY_FAMILY_INTEGER;
}

static const struct eddy_term *element_at(struct eddy_binding *binding, const struct eddy_term *array,
                                          const struct eddy_term *position)
{
    if (!array || !position)
        return NULL;
    eddy_type type = eddy_type_element(array->type);
    struct eddy_node_spec spec = {&eddy_index_step, EDDY_TERMS(array, position), 2, &type, 1, .site.n = {array->type}};
    return eddy_node(binding, &spec);
}

/* As a vector's x[i:j]: an end that is left out is that of the array, and places beyond it are NULL. */
static void slice(EDDY_STEP_PARAMS)
{
    enum { LONGEST_PADDED = 1 << 20 };
    eddy_type type = (eddy_type)site->n[0], element = eddy_type_element(type);
    size_t size = eddy_type_size(element);
    int64_t length = (int64_t)in[0].s.length;
    int64_t from = in[1].i == EDDY_NULL_INT ? 0 : in[1].i, to = in[2].i == EDDY_NULL_INT ? length : in[2].i;
    out[0] = eddy_cell_null(type);
    if (from >= to)
        return;
    if (from >= 0 && to <= length) {
        out[0].s = (eddy_span){(const char *)in[0].s.data + (size_t)from * size, (size_t)(to - from)};
        return;
    }
    uint64_t count = (uint64_t)to - (uint64_t)from;
    if (count > LONGEST_PADDED) {
        run->status = eddy_fail(run->err, EINVAL, "a slice of an array holds at most %d elements", LONGEST_PADDED);
        return;
    }
    char *cells = eddy_arena_alloc(&run->scratch, count * size);
    for (int64_t at = from; at < to; at++)
        eddy_cell_store(element, cells + (size_t)(at - from) * size, eddy_element_or_null(type, in[0].s, (size_t)at));
    out[0].s = (eddy_span){cells, count};
}

static const struct eddy_step slice_step = {.step_name = "slice", .step = slice, .fallible = true};

/* The elements at the true places of a mask, or at positions: n[1] is the type of that array. */
static void choose_elements(EDDY_STEP_PARAMS)
{
    eddy_type type = (eddy_type)site->n[0], by = (eddy_type)site->n[1], element = eddy_type_element(type);
    size_t size = eddy_type_size(element), count = 0;
    bool masked = eddy_type_element(by) == EDDY_BOOL;
    char *cells = eddy_arena_alloc(&run->scratch, in[1].s.length * size);
    for (size_t i = 0; i < in[1].s.length; i++) {
        int64_t choice = eddy_element_load(by, in[1].s, i).i;
        size_t at = masked ? i : (size_t)choice;
        if (masked && !eddy_holds(choice))
            continue;
        if (at < in[0].s.length)
            memcpy(cells + count++ * size, (const char *)in[0].s.data + at * size, size);
        else
            eddy_cell_store(element, cells + count++ * size, eddy_cell_null(element));
    }
    out[0].s = (eddy_span){cells, count};
}

static const struct eddy_step choose_elements_step = {.step_name = "choose_elements", .step = choose_elements};

static const struct eddy_term *index_array(struct eddy_binding *binding, const struct eddy_term *array,
                                           const struct eddy_term *index)
{
    if (!array || !index)
        return NULL;
    if (array->origin.item_type)
        return eddy_bind_needs_vectors(binding, NULL, "an array cannot hold arrays");
    struct eddy_node_spec spec = {.result_types = &array->type, .result_count = 1, .site.n = {array->type}};
    const struct eddy_term *inputs[3] = {array, index};
    eddy_type by = eddy_type_element(index->type);
    if (is_position(index->type))
        return element_at(binding, array, index);
    if (eddy_term_has(index, EDDY_PAIRED) && is_position(index->items[0]->type) && is_position(index->items[1]->type)) {
        spec.step = &slice_step;
        spec.input_count = 3;
        memcpy(&inputs[1], index->items, 2 * sizeof *inputs);
    } else if (eddy_type_is_array(index->type) && (by == EDDY_BOOL || is_position(by))) {
        spec.step = &choose_elements_step;
        spec.input_count = 2;
        spec.site.n[1] = index->type;
    } else if (index->type == EDDY_BOOL || eddy_term_is_list(index)) {
        return eddy_plan_fail(binding->plan, ENOEXEC, "an index must be a position, a pair or an array");
    } else {
        return eddy_bind_fail(binding, NULL, "must be an integer, not %s", eddy_type_name(index->type).text);
    }
    spec.inputs = inputs;
    return eddy_node(binding, &spec);
}

/* The keys of a dictionary, as they were when the plan was made. */
struct key_table {
    size_t mask;
    struct key_slot {
        eddy_cell key;
        int64_t position; /* from 1; 0 if the slot is free */
    } slots[];
};

static struct key_slot *find_key(const struct key_table *table, enum eddy_lane lane, eddy_cell key)
{
    if (lane == EDDY_LANE_FLOAT)
        key.f += 0.0; /* the two zeros are one key */
    bool span = lane == EDDY_LANE_SPAN;
    size_t size = span ? key.s.length : lane == EDDY_LANE_DECIMAL ? sizeof key.d : sizeof key.i;
    size_t at = span ? XXH3_64bits(key.s.data, size) : ((uint64_t)(key.i ^ key.i >> 32) * 0x9e3779b97f4a7c15u) >> 32;
    for (;; at++) {
        struct key_slot *slot = (struct key_slot *)&table->slots[at & table->mask];
        if (slot->position == 0)
            return slot;
        if (span ? slot->key.s.length == size && (size == 0 || memcmp(slot->key.s.data, key.s.data, size) == 0)
                 : slot->key.i == key.i && (lane != EDDY_LANE_DECIMAL || slot->key.d == key.d))
            return slot;
    }
}

static void key_position(EDDY_STEP_PARAMS)
{
    out[0].i = find_key(site->data, (enum eddy_lane)site->n[0], in[0])->position - 1;
}

static const struct eddy_step key_position_step = {.step_name = "key_position", .step = key_position};

/* `keys` with the type of `key`, so that a row's own key needs no conversion. */
static const struct key_table *make_key_table(struct eddy_plan *plan, struct eddy_value *keys, eddy_type type)
{
    keys = eddy_plan_keep(plan, eddy_value_cast(keys, type, plan->err));
    if (!keys)
        return (const void *)eddy_plan_failed(plan);
    size_t capacity = 2;
    while (capacity < 2 * keys->count)
        capacity *= 2;
    struct key_table *table = eddy_plan_alloc(plan, 1, sizeof *table + capacity * sizeof *table->slots);
    table->mask = capacity - 1;
    for (size_t i = 0; i < keys->count; i++) {
        eddy_cell key = eddy_value_cell(keys, i);
        if (eddy_type_lane(type) == EDDY_LANE_FLOAT)
            key.f += 0.0;
        *find_key(table, eddy_type_lane(type), key) = (struct key_slot){key, (int64_t)i + 1};
    }
    return table;
}

static const struct eddy_term *bind_lookup(struct eddy_binding *binding)
{
    struct eddy_plan *plan = binding->plan;
    struct eddy_value *dictionary = binding->args[0]->constant;
    const struct eddy_term *key = binding->args[1];
    EDDY_HELD struct eddy_value *keys = eddy_dictionary_keys(dictionary), *values = eddy_dictionary_values(dictionary);
    eddy_type type;
    if (!eddy_type_promote(keys->type, key->type, &type))
        return eddy_bind_fail(binding, NULL, "the dictionary's keys are %s, not %s", eddy_type_name(keys->type).text,
                              eddy_type_name(key->type).text);
    if (key->type == EDDY_SYMBOL)
        type = EDDY_SYMBOL;
    const struct eddy_term *entries = eddy_value_term(
        plan, values->form == EDDY_TUPLE ? eddy_list_new(values->items, values->count) : eddy_ref(values));
    if (!eddy_type_is_array(entries->type))
        return eddy_plan_fail(plan, ENOEXEC,
                              "the values of a dictionary that a column indexes must be scalars of one kind");
    key = eddy_cast(binding, key, type);
    struct eddy_node_spec spec = {
        &key_position_step,      &key, 1,
        &(eddy_type){EDDY_LONG}, 1,    .site = {.n = {eddy_type_lane(type)}, .data = make_key_table(plan, keys, type)}};
    return element_at(binding, entries, eddy_node(binding, &spec));
}

static const struct eddy_term *look_up(struct eddy_plan *plan, const struct eddy_term *dictionary,
                                       const struct eddy_term *key)
{
    static const struct eddy_op op = {.name = "index", .bind = bind_lookup};
    struct eddy_binding binding = eddy_own_binding(plan, op.name);
    binding.op = &op;
    binding.args = (const struct eddy_term *[]){dictionary, key};
    binding.count = 2;
    return eddy_bind_op(&binding);
}

static const struct eddy_term *index_list(struct eddy_plan *plan, const struct eddy_term *list,
                                          const struct eddy_term *index)
{
    if (!index->constant || !is_position(index->type))
        return eddy_plan_fail(plan, ENOEXEC, "the position among several results must be a constant integer");
    return (uint64_t)index->cell.i < list->item_count ? list->items[index->cell.i] : eddy_null_term(plan, EDDY_VOID);
}

const struct eddy_term *eddy_index_term(struct eddy_plan *plan, const struct eddy_term *value,
                                        const struct eddy_term *index)
{
    if (!value || !index)
        return NULL;
    if (value->constant && value->constant->form == EDDY_DICTIONARY)
        return look_up(plan, value, index);
    if (eddy_term_is_list(value))
        return index_list(plan, value, index);
    struct eddy_binding binding = eddy_own_binding(plan, "index");
    bool column = eddy_term_is_scalar(value) && eddy_term_has(value, EDDY_PER_ROW);
    if (column && plan->context.in_defg && !plan->context.on_cells)
        return index_array(&binding, eddy_series_term(plan, value), eddy_series_term(plan, index));
    if (eddy_term_has(value, EDDY_SERIES))
        return index_array(&binding, value, eddy_series_term(plan, index));
    if (eddy_type_is_array(value->type))
        return index_array(&binding, value, index);
    if (column)
        return eddy_plan_fail(plan, ENOTSUP, "only an array can be indexed, and this is one %s on each row",
                              eddy_type_name(value->type).text);
    return eddy_plan_fail(plan, ENOEXEC, "only an array, a vector or a dictionary can be indexed by a column");
}
