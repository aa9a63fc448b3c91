/* Writes a node as C: mostly a call of its step. */
#include "script/compile/generator.h"

#include <inttypes.h>
#include <string.h>

enum { SMALL_STEP_STATE = 3 * EDDY_CACHE_LINE_BYTES };

static char member_of(eddy_type type)
{
    return "ifds"[eddy_type_lane(type)];
}

static const char *c_type_of(eddy_type type)
{
    static const char *const names[] = {"int64_t", "double", "eddy_int128", "eddy_span"};
    return names[eddy_type_lane(type)];
}

static void put_integer(struct eddy_generator *generator, int64_t number)
{
    if (number == INT64_MIN)
        PUT("INT64_MIN");
    else
        PUT("%" PRId64, number);
}

static void put_value(struct eddy_generator *generator, const struct eddy_term *term)
{
    struct eddy_term_place *place = &generator->places[term->origin.id];
    if (term->constant && eddy_type_lane(term->type) == EDDY_LANE_INT && term->type != EDDY_SYMBOL) {
        put_integer(generator, term->cell.i);
    } else if (generator->outer && !eddy_term_has(term, EDDY_PER_ELEMENT)) {
        PUT("outer[%zu].%c", EDDY_ITEM_COUNT(*generator->outer, void *), member_of(term->type));
        eddy_push_pointer(generator->outer, term);
    } else if (term->constant) {
        if (!place->saved) {
            eddy_buffer_append(&generator->constants, &term->cell, sizeof term->cell);
            place->saved = (uint32_t)EDDY_ITEM_COUNT(generator->constants, eddy_cell);
        }
        PUT("constants[%u].%c", place->saved - 1, member_of(term->type));
    } else if (place->part == generator->part || eddy_term_has(term, EDDY_PER_ELEMENT)) {
        PUT("v%u_%td", term->origin.node->id, term - term->origin.node->results);
    } else {
        PUT("running->saved[%u].%c", place->saved - 1, member_of(term->type));
    }
}

static void put_cell(struct eddy_generator *generator, const struct eddy_term *term)
{
    PUT("{.%c = ", member_of(term->type));
    put_value(generator, term);
    PUT("}");
}

void eddy_need_header(struct eddy_generator *generator, const char *header)
{
    EDDY_EACH (char *, needed, generator->headers)
        if (strcmp(*needed, header) == 0)
            return;
    eddy_push_pointer(&generator->headers, header);
}

static size_t link_step(struct eddy_generator *generator, const struct eddy_node *node)
{
    struct eddy_linked_step linked = {node->step->step, node->step->result, node->step->merge, node->site};
    eddy_buffer_append(&generator->linked, &linked, sizeof linked);
    return EDDY_ITEM_COUNT(generator->linked, struct eddy_linked_step) - 1;
}

static void put_site(struct eddy_generator *generator, const struct eddy_node *node)
{
    PUT("%sconst struct eddy_site site = {{", node->site.data ? "" : "static ");
    for (size_t i = 0; i < EDDY_COUNT(node->site.n); i++) {
        put_integer(generator, node->site.n[i]);
        PUT(", ");
    }
    PUT("}, {");
    for (size_t i = 0; i < EDDY_COUNT(node->site.x); i++) {
        double x = node->site.x[i];
        if (__builtin_isfinite(x))
            PUT("%a, ", x);
        else
            PUT("%s, ", x != x ? "EDDY_NULL_FLOAT" : x > 0 ? "__builtin_inf()" : "-__builtin_inf()");
    }
    if (node->site.data)
        PUT("}, running->linked[%zu].site.data}; ", link_step(generator, node));
    else
        PUT("}, 0}; ");
}

static bool has_local_state(const struct eddy_node *node)
{
    return (node->kind == EDDY_NODE_LOOP || node->flags & EDDY_PER_ELEMENT) && node->state_size > 0;
}

static void put_state(struct eddy_generator *generator, const struct eddy_node *node)
{
    if (!has_local_state(node))
        PUT(node->state_size ? "state + %zu" : "0", node->state_offset);
    else if (node->step->buffers)
        PUT("running->work + %zu", node->state_offset);
    else
        PUT("state%u", node->id);
}

static void put_state_reset(struct eddy_generator *generator, const struct eddy_node *node)
{
    PUT("eddy_state_reset(");
    put_state(generator, node);
    PUT(", %zu, %u);\n", node->state_size, node->step->buffers);
}

void eddy_open_call(struct eddy_generator *generator, const struct eddy_node *node, const char *name,
                    const char *member)
{
    if (name && node->step->header && (generator->inlines_state || node->state_size == 0)) {
        eddy_need_header(generator, node->step->header);
        put_site(generator, node);
        PUT("%s(&site, ", name);
    } else {
        size_t linked = link_step(generator, node);
        PUT("running->linked[%zu].%s(&running->linked[%zu].site, ", linked, member, linked);
    }
}

static const char *name_of_step(const struct eddy_generator *generator, const struct eddy_node *node)
{
    const struct eddy_step *step = node->step;
    if (step->unchecked_name && node->results->type == EDDY_DOUBLE &&
        !generator->places[node->results->origin.id].checked)
        return step->unchecked_name;
    return generator->side_by_side ? step->vector_name : step->step_name;
}

/* Calls the step, or asks an aggregate for its result. */
static void put_call(struct eddy_generator *generator, const struct eddy_node *node, bool result)
{
    const struct eddy_step *step = node->step;
    size_t input_count = result ? 0 : node->input_count;
    PUT("{ eddy_cell in[%zu] = {", input_count ? input_count : 1);
    for (size_t k = 0; k < input_count; k++) {
        put_cell(generator, node->uses[k]);
        PUT(", ");
    }
    PUT("%s}, out[%zu]; ", input_count ? "" : "{0}", node->result_count ? node->result_count : 1);
    eddy_open_call(generator, node, result ? step->result_name : name_of_step(generator, node),
                   result ? "result" : "step");
    put_state(generator, node);
    PUT(", in, out, run); ");
    for (size_t k = 0; k < node->result_count && (result || !step->result); k++)
        PUT("v%u_%zu = out[%zu].%c; ", node->id, k, k, member_of(node->results[k].type));
    PUT("}\n");
}

static void declare_results(struct eddy_generator *generator, const struct eddy_node *node)
{
    for (size_t k = 0; k < node->result_count; k++) {
        eddy_type type = node->results[k].type;
        PUT("%s v%u_%zu", c_type_of(type), node->id, k);
        if (node->guard)
            PUT(" = eddy_cell_null(%u).%c", type, member_of(type));
        PUT("; ");
    }
}

static void put_length(struct eddy_generator *generator, const struct eddy_term *array)
{
    if (array->length) {
        PUT("%zu", array->length);
    } else {
        put_value(generator, array);
        PUT(".length");
    }
}

bool eddy_suits_vectors(const struct eddy_node *node)
{
    if (node->kind == EDDY_NODE_STEP)
        return node->step->vector_loop && eddy_has_only_numbers(node) && !node->guard;
    return node->kind == EDDY_NODE_ELEMENT ? eddy_type_lane(node->results->type) <= EDDY_LANE_FLOAT
                                           : node->kind != EDDY_NODE_LOOP && eddy_has_only_numbers(node);
}

/* An aggregate's loop is not, as it would round differently. */
static bool is_side_by_side(const struct eddy_node *loop)
{
    bool suits = !loop->step && eddy_type_lane(loop->uses[0]->type) <= EDDY_LANE_FLOAT;
    for (size_t i = 0; i < loop->body_count; i++)
        suits &= eddy_suits_vectors(loop->body[i]);
    return suits;
}

static void put_full_array(struct eddy_generator *generator, const struct eddy_term *array)
{
    PUT("eddy_full_length(run, %u, ", array->type);
    put_value(generator, array);
    PUT(", length)");
}

/* Computes element `at`, and feeds it to the loop's aggregate or stores it in `cells`. */
static void put_turn(struct eddy_generator *generator, const struct eddy_node *loop)
{
    for (size_t i = 0; i < loop->body_count; i++) {
        const struct eddy_node *node = loop->body[i];
        declare_results(generator, node);
        if (node->kind != EDDY_NODE_ELEMENT) {
            put_call(generator, node, false);
            continue;
        }
        PUT("v%u_0 = eddy_element_load(%u, ", node->id, node->uses[0]->type);
        if (generator->outer)
            put_value(generator, node->uses[0]);
        else
            PUT("array%u", node->id);
        PUT(", at).%c;\n", member_of(node->results->type));
    }
    if (loop->step) {
        put_call(generator, loop, false);
        return;
    }
    eddy_type element = loop->uses[0]->type;
    PUT("eddy_cell_store(%u, cells + at * %zu, (eddy_cell)", element, eddy_type_size(element));
    put_cell(generator, loop->uses[0]);
    PUT(");\n");
}

static void swap_body_and_turns(struct eddy_generator *generator)
{
    struct eddy_buffer body = generator->body;
    generator->body = generator->turns;
    generator->turns = body;
}

/* The turn is a function of its own, or GCC would keep a copy of its cells for each lane. */
static void put_turns_side_by_side(struct eddy_generator *generator, const struct eddy_node *loop)
{
    struct eddy_buffer outer = {0};
    swap_body_and_turns(generator);
    generator->outer = &outer;
    generator->side_by_side = true;
    PUT("EDDY_INLINE void turn%u_%d(const eddy_cell *outer, char *cells, size_t at, struct eddy_run *run)\n{\n",
        loop->id, generator->program->emits);
    put_turn(generator, loop);
    PUT("}\n");
    generator->side_by_side = false;
    generator->outer = NULL;
    swap_body_and_turns(generator);

    PUT("const eddy_cell outer[] = {");
    EDDY_EACH (const struct eddy_term *, term, outer) {
        PUT("{.%c = ", member_of((*term)->type));
        (eddy_type_is_array((*term)->type) ? put_full_array : put_value)(generator, *term);
        PUT("}, ");
    }
    PUT("{0}};\nEDDY_SIDE_BY_SIDE\nfor (size_t at = 0; at < length; at++)\nturn%u_%d(outer, cells, at, run);\n",
        loop->id, generator->program->emits);
    eddy_buffer_free(&outer);
}

static void put_turns_in_order(struct eddy_generator *generator, const struct eddy_node *loop)
{
    for (size_t i = 0; i <= loop->body_count; i++) {
        const struct eddy_node *node = i < loop->body_count ? loop->body[i] : loop;
        if (node->kind == EDDY_NODE_ELEMENT) {
            PUT("const eddy_span array%u = ", node->id);
            put_full_array(generator, node->uses[0]);
            PUT(";\n");
        } else if (has_local_state(node) && node->step->buffers) {
            put_state_reset(generator, node);
        } else if (has_local_state(node)) {
            PUT("int64_t state%u[%zu] = {0};\n", node->id, node->state_size / sizeof(int64_t));
        }
    }
    PUT("for (size_t at = 0; at < length; at++) {\n");
    put_turn(generator, loop);
    PUT("}\n");
}

static void put_loop(struct eddy_generator *generator, const struct eddy_node *loop)
{
    PUT("{\nsize_t length = 0;\n");
    for (size_t k = 0; k < loop->source_count; k++) {
        PUT("length = eddy_common_length(run, length, ");
        put_length(generator, loop->uses[loop->input_count + k]);
        PUT(");\n");
    }
    if (!loop->step)
        PUT("char *cells = eddy_arena_alloc(&run->scratch, length * %zu);\n", eddy_type_size(loop->uses[0]->type));
    (is_side_by_side(loop) ? put_turns_side_by_side : put_turns_in_order)(generator, loop);
    if (loop->step)
        put_call(generator, loop, true);
    else
        PUT("v%u_0 = (eddy_span){cells, length};\n", loop->id);
    PUT("}\n");
}

static void put_store(struct eddy_generator *generator, const struct eddy_node *node)
{
    PUT("eddy_cell_store(%u, rows[%zu] + %u, (eddy_cell)", node->stored, node->stream, node->offset);
    if (eddy_store_must_copy(node)) {
        PUT("{.s = eddy_keep_span(running, %u, ", node->stored);
        put_value(generator, node->uses[0]);
        PUT(")}");
    } else {
        put_cell(generator, node->uses[0]);
    }
    PUT(");\n");
}

static void put_condition(struct eddy_generator *generator, const struct eddy_term *condition)
{
    PUT("if (eddy_holds(");
    put_value(generator, condition);
    PUT(")) ");
}

/* Large states lie outside the caches. Each step fetches what it will touch in the next rows, so that the misses
 * overlap the work: the start of its state two rows ahead, and the slot which that names one row ahead. */
static void put_step_fetch(struct eddy_generator *generator, const struct eddy_node *node)
{
    size_t slot_size = node->step->slot_size, start = node->state_offset;
    bool by_slot = slot_size && node->state_size > SMALL_STEP_STATE;
    size_t head = by_slot ? node->state_size - (size_t)node->site.n[3] * slot_size : node->state_size;
    size_t end = start + (head < SMALL_STEP_STATE ? head : SMALL_STEP_STATE);
    for (size_t line = start / EDDY_CACHE_LINE_BYTES; line * EDDY_CACHE_LINE_BYTES < end; line++) {
        if (line != generator->fetched_line)
            PUT("__builtin_prefetch(later + %zu, 1);\n", line * EDDY_CACHE_LINE_BYTES);
        generator->fetched_line = line;
    }
    /* From the slot's start into the following one, which some windows read too. */
    for (size_t k = 0; by_slot && k < 2; k++)
        PUT("__builtin_prefetch(next + %zu + *(const uint16_t *)(next + %zu) * %zu, 1);\n",
            start + head + k * slot_size, start, slot_size);
}

void eddy_put_node(struct eddy_generator *generator, const struct eddy_node *node)
{
    bool result = generator->program->emits && eddy_node_aggregates(node);
    if (node->kind == EDDY_NODE_STEP && node->state_size > 0 && generator->schedule->state_size > EDDY_SMALL_STATE &&
        !generator->schedule->plan->one_state)
        put_step_fetch(generator, node);
    declare_results(generator, node);
    if (node->reset && !result) {
        put_condition(generator, node->reset);
        put_state_reset(generator, node);
    }
    if (node->guard && !result)
        put_condition(generator, node->guard);
    if (node->kind == EDDY_NODE_INPUT)
        PUT("v%u_0 = eddy_cell_load(%u, rows[%zu] + %u).%c;\n", node->id, node->stored, node->stream, node->offset,
            member_of(node->stored));
    else if (node->kind == EDDY_NODE_STORE)
        put_store(generator, node);
    else if (node->kind == EDDY_NODE_LOOP)
        put_loop(generator, node);
    else
        put_call(generator, node, result);
    for (size_t k = 0; k < node->result_count; k++) {
        uint32_t saved = generator->places[node->results[k].origin.id].saved;
        if (saved)
            PUT("running->saved[%u].%c = v%u_%zu;\n", saved - 1, member_of(node->results[k].type), node->id, k);
    }
}
