/* Makes nodes: folds constants, decides when each runs and what guards it, and shares equal ones. */
#include "script/plan/graph.h"

#include <string.h>

/* A loop that needs another's array computes those elements again, unless that takes more nodes than this. */
enum { HEAVIEST_FUSED = 24 };

static const struct eddy_term *results_of(struct eddy_plan *plan, const struct eddy_node *node)
{
    if (node->result_count == 1)
        return node->results;
    const struct eddy_term **items = eddy_plan_alloc(plan, node->result_count, sizeof *items);
    for (size_t i = 0; i < node->result_count; i++)
        items[i] = &node->results[i];
    return eddy_list_term(plan, items, node->result_count, 0);
}

static const void **share_node(struct eddy_plan *plan, const struct eddy_node *node, const eddy_type *types)
{
    size_t shape[] = {node->kind,      node->flags,         node->input_count,     node->source_count,
                      node->use_count, node->guard != NULL, node->state_size,      node->stream,
                      node->offset,    node->stored,        (uintptr_t)node->step, node->result_count};
    eddy_buffer_append(&plan->key, "n", 1);
    eddy_buffer_append(&plan->key, shape, sizeof shape);
    eddy_buffer_append(&plan->key, node->uses, node->use_count * sizeof *node->uses);
    eddy_buffer_append(&plan->key, types, node->result_count * sizeof *types);
    eddy_buffer_append(&plan->key, &node->site, node->data_size ? offsetof(struct eddy_site, data) : sizeof node->site);
    eddy_buffer_append(&plan->key, node->site.data, node->data_size);
    return eddy_plan_share(plan);
}

/* Adds a copy of `draft`, whose `uses` the plan owns, unless there is an equal node. */
static struct eddy_node *adopt(struct eddy_plan *plan, const struct eddy_node *draft, const eddy_type *types)
{
    bool unique = draft->kind == EDDY_NODE_STORE || (draft->step && draft->step->impure);
    const void **made = unique ? NULL : share_node(plan, draft, types);
    if (made && *made)
        return (struct eddy_node *)*made;
    struct eddy_node *node = eddy_arena_copy(&plan->arena, draft, sizeof *draft);
    node->id = (uint32_t)EDDY_ITEM_COUNT(plan->nodes, struct eddy_node *);
    if (node->data_size)
        node->site.data = eddy_arena_copy(&plan->arena, node->site.data, node->data_size);
    node->results = eddy_plan_alloc(plan, node->result_count, sizeof *node->results);
    for (size_t i = 0; i < node->result_count; i++) {
        bool array = eddy_type_is_array(types[i]);
        unsigned flags = node->flags & ~(array ? 0 : EDDY_SERIES);
        if (eddy_node_aggregates(node))
            flags = EDDY_PER_GROUP | EDDY_AGGREGATED;
        node->results[i] = (struct eddy_term){.type = array ? EDDY_ARRAY(eddy_type_element(types[i])) : types[i],
                                              .length = eddy_type_inline_length(node->stored),
                                              .origin = {.node = node, .id = plan->term_count++, .flags = flags}};
    }
    for (size_t i = 0; i < node->use_count; i++)
        ((struct eddy_term *)node->uses[i])->origin.flags |= EDDY_USED;
    eddy_push_pointer(&plan->nodes, node);
    if (made)
        *made = node;
    return node;
}

static struct eddy_node draft_node(struct eddy_plan *plan, enum eddy_node_kind kind,
                                   const struct eddy_term *const *inputs, size_t count)
{
    size_t sources = kind == EDDY_NODE_LOOP ? EDDY_ITEM_COUNT(plan->loop->sources, struct eddy_term *) : 0;
    struct eddy_node node = {.kind = kind, .input_count = count, .source_count = sources, .result_count = 1};
    node.use_count = count + sources;
    node.uses = eddy_plan_alloc(plan, node.use_count + 2, sizeof *node.uses);
    for (size_t i = 0; i < node.use_count; i++) {
        const struct eddy_term *use =
            i < count ? inputs[i] : EDDY_ITEMS(plan->loop->sources, const struct eddy_term *)[i - count];
        node.uses[i] = use;
        node.flags |= use->origin.flags & (EDDY_PHASES | EDDY_PER_ELEMENT | EDDY_AGGREGATED | EDDY_SERIES);
        if (eddy_term_has(use, EDDY_PER_ELEMENT) && node.weight <= HEAVIEST_FUSED)
            node.weight += use->origin.node->weight;
    }
    node.weight++;
    if (kind == EDDY_NODE_LOOP)
        node.flags &= ~EDDY_PER_ELEMENT;
    return node;
}

static void add_condition(struct eddy_node *node, const struct eddy_term **role, const struct eddy_term *condition)
{
    if (!condition || ((node->flags | condition->origin.flags) & EDDY_PHASES) == EDDY_PHASES)
        return;
    *role = node->uses[node->use_count++] = condition;
    node->flags |= condition->origin.flags & EDDY_PHASES;
}

/* Some column that `term` is computed from, or NULL. */
static const char *column_of(const struct eddy_term *term)
{
    while (eddy_term_is_list(term) || term->origin.node) {
        const struct eddy_node *node = term->origin.node;
        if (node && node->kind == EDDY_NODE_INPUT)
            return node->label;
        const struct eddy_term *const *parts = node ? node->uses : term->items;
        size_t count = node ? node->use_count : term->item_count, at = 0;
        while (at < count && !eddy_term_has(parts[at], EDDY_PER_ROW))
            at++;
        if (at == count)
            break;
        term = parts[at];
    }
    return NULL;
}

const struct eddy_term *eddy_refuse_bare_column(struct eddy_plan *plan, const struct eddy_term *term)
{
    int code = plan->vector_meaning || plan->context.in_defg ? ENOTSUP : EDOM;
    const char *column = column_of(term);
    if (!column)
        return eddy_plan_fail(plan, code, "a value of each row is used outside an aggregate");
    return eddy_plan_fail(plan, code, "column '%s' is used outside an aggregate", column);
}

/* The name of an aggregate on which the node depends, or NULL. */
static const char *aggregate_under(const struct eddy_node *node)
{
    for (size_t at = 0; at < node->use_count;) {
        const struct eddy_term *use = node->uses[at++];
        if (!use->origin.node || !eddy_term_has(use, EDDY_AGGREGATED))
            continue;
        node = use->origin.node;
        at = 0;
        if (node->step && node->step->result)
            return node->label;
    }
    return NULL;
}

static bool phases_agree(struct eddy_plan *plan, const struct eddy_node *node)
{
    if ((node->flags & EDDY_PHASES) != EDDY_PHASES)
        return true;
    size_t at = 0;
    while (!eddy_term_has(node->uses[at], EDDY_PER_ROW))
        at++;
    eddy_refuse_bare_column(plan, node->uses[at]);
    if (aggregate_under(node))
        eddy_error_help(plan->err, "it meets the result of %s here. Aggregates may not nest, but in a defg they may.",
                        aggregate_under(node));
    return false;
}

static const struct eddy_term *fold(struct eddy_plan *plan, const struct eddy_node_spec *spec)
{
    eddy_cell *cells = eddy_plan_alloc(plan, spec->input_count + spec->result_count, sizeof *cells);
    for (size_t i = 0; i < spec->input_count; i++)
        cells[i] = spec->inputs[i]->cell;
    eddy_cell *out = cells + spec->input_count;
    struct eddy_run run = {.eval = plan->eval, .err = plan->err};
    spec->step->step(&spec->site, NULL, cells, out, &run);
    const struct eddy_term **items = eddy_plan_alloc(plan, spec->result_count, sizeof *items);
    for (size_t i = 0; i < spec->result_count && run.status == 0; i++)
        items[i] = eddy_cell_term(plan, spec->result_types[i], out[i]);
    eddy_arena_free(&run.scratch);
    if (run.status < 0)
        return eddy_plan_failed(plan);
    return spec->result_count == 1 ? items[0] : eddy_list_term(plan, items, spec->result_count, 0);
}

/* Decides where a node with state runs: along the open loop, or down the rows of a key or group. */
static bool place_state(struct eddy_plan *plan, struct eddy_node *node)
{
    const char *problem = NULL;
    if (node->kind == EDDY_NODE_LOOP)
        return true;
    if (plan->loop && plan->loop->along) {
        node->flags |= EDDY_PER_ELEMENT;
        return true;
    }
    if (node->flags & EDDY_PER_GROUP && aggregate_under(node))
        return eddy_plan_fail(plan, ENOTSUP, "%s cannot take the result of %s: aggregates may not nest", node->label,
                              aggregate_under(node)) != NULL;
    if (node->flags & EDDY_PER_GROUP)
        problem = "needs a column of the window's rows";
    else if (node->flags & EDDY_PER_ELEMENT || plan->context.on_cells)
        problem = "needs a vector";
    else if (node->step->result && plan->mode != EDDY_PLAN_GROUPS)
        problem = "is an aggregate, and cannot give a result for each row";
    else if (plan->mode == EDDY_PLAN_STATELESS)
        problem = "keeps state from row to row, which is not possible here";
    if (problem)
        return eddy_plan_fail(plan, ENOTSUP, "%s %s", node->label, problem) != NULL;
    node->flags |= EDDY_PER_ROW;
    add_condition(node, &node->guard, plan->context.gate);
    add_condition(node, &node->reset, plan->context.reset);
    return true;
}

static bool room_for_more(struct eddy_plan *plan)
{
    if (plan->term_count >= EDDY_MAX_PLAN_TERMS)
        eddy_plan_fail(plan, E2BIG, "the plan is too large: it has more than %d terms", EDDY_MAX_PLAN_TERMS);
    return plan->status == 0;
}

const struct eddy_term *eddy_add_node(struct eddy_plan *plan, const char *label, const struct eddy_node_spec *spec)
{
    if (!room_for_more(plan))
        return NULL;
    bool constant = true, stateful = spec->state_size > 0 || spec->step->result;
    for (size_t i = 0; i < spec->input_count; i++) {
        const struct eddy_term *input = spec->inputs[i];
        if (!input)
            return NULL;
        if (input->type == EDDY_ANY)
            return eddy_plan_fail(plan, EINVAL, "%s cannot take %s", label,
                                  input->constant ? eddy_describe(input->constant).text : "several values at once");
        constant &= input->constant != NULL;
    }
    if (constant && !stateful && !spec->step->impure)
        return fold(plan, spec);

    bool reduces = spec->step->result && plan->loop && plan->loop->along;
    struct eddy_node node =
        draft_node(plan, reduces ? EDDY_NODE_LOOP : EDDY_NODE_STEP, spec->inputs, spec->input_count);
    node.label = label;
    node.step = spec->step;
    node.site = spec->site;
    node.data_size = spec->data_size;
    node.state_size = eddy_whole_words(spec->state_size);
    node.result_count = spec->result_count;
    if (reduces)
        node.flags = (node.flags & ~EDDY_SERIES) | EDDY_AGGREGATED;
    if (!phases_agree(plan, &node) || (stateful && !place_state(plan, &node)))
        return NULL;
    bool acts = !stateful && (spec->step->fallible || spec->step->impure) && !(node.flags & EDDY_PER_ELEMENT);
    if (reduces || acts)
        add_condition(&node, &node.guard, plan->context.branch);
    return results_of(plan, adopt(plan, &node, spec->result_types));
}

const struct eddy_term *eddy_node(struct eddy_binding *binding, const struct eddy_node_spec *spec)
{
    return eddy_add_node(binding->plan, binding->op->name, spec);
}

const struct eddy_term *eddy_input_term(struct eddy_plan *plan, size_t stream, const struct eddy_field *field,
                                        unsigned phase)
{
    struct eddy_node draft = {.kind = EDDY_NODE_INPUT,
                              .flags = phase,
                              .result_count = 1,
                              .stream = stream,
                              .offset = field->offset,
                              .stored = field->type};
    struct eddy_node *node = adopt(plan, &draft, &field->type);
    if (!node->label && field->name)
        node->label = eddy_arena_copy(&plan->arena, field->name, strlen(field->name) + 1);
    return node->results;
}

void eddy_add_store(struct eddy_plan *plan, const struct eddy_term *term, size_t stream, const struct eddy_field *field)
{
    struct eddy_node node = draft_node(plan, EDDY_NODE_STORE, &term, 1);
    node.result_count = 0;
    node.stream = stream;
    node.offset = field->offset;
    node.stored = field->type;
    if (field->name)
        node.label = eddy_arena_copy(&plan->arena, field->name, strlen(field->name) + 1);
    adopt(plan, &node, NULL);
}

static void add_source(struct eddy_loop *loop, const struct eddy_term *array)
{
    EDDY_EACH (const struct eddy_term *, source, loop->sources)
        if (*source == array)
            return;
    eddy_push_pointer(&loop->sources, array);
}

const struct eddy_term *eddy_element_term(struct eddy_plan *plan, const struct eddy_term *array)
{
    if (eddy_term_has(array, EDDY_PER_ELEMENT) || array->origin.item_type)
        return eddy_plan_fail(plan, ENOTSUP, "an array cannot hold arrays");
    const struct eddy_node *maker = array->origin.node;
    if (maker && maker->kind == EDDY_NODE_LOOP && !maker->step && maker->weight <= HEAVIEST_FUSED &&
        (!maker->guard || maker->guard == plan->context.branch)) {
        for (size_t i = 0; i < maker->source_count; i++)
            add_source(plan->loop, maker->uses[maker->input_count + i]);
        return maker->uses[0];
    }
    add_source(plan->loop, array);
    struct eddy_node node = draft_node(plan, EDDY_NODE_ELEMENT, &array, 1);
    node.flags |= EDDY_PER_ELEMENT;
    eddy_type type = eddy_type_element(array->type);
    return adopt(plan, &node, &type)->results;
}

const struct eddy_term *eddy_gather_term(struct eddy_plan *plan, const char *label, const struct eddy_term *term)
{
    if (!term || !room_for_more(plan))
        return NULL;
    if (!eddy_term_is_scalar(term))
        return eddy_plan_fail(plan, ENOTSUP, "%s: an array cannot hold arrays", label);
    struct eddy_node draft = draft_node(plan, EDDY_NODE_LOOP, &term, 1);
    if (!phases_agree(plan, &draft))
        return NULL;
    draft.label = label;
    add_condition(&draft, &draft.guard, plan->context.branch);
    eddy_type type = EDDY_ARRAY(term->type);
    struct eddy_node *node = adopt(plan, &draft, &type);
    for (size_t i = 0; i < node->source_count; i++) {
        size_t length = node->uses[1 + i]->length, *known = &node->results->length;
        if (length && *known && length != *known)
            return eddy_plan_fail(plan, EINVAL, "%s: the arrays have %zu and %zu elements", label, *known, length);
        if (length && !node->guard)
            *known = length;
    }
    return node->results;
}
