/* Writes a schedule as C: one loop over the rows, with each node a call of its step. Only numbers and the names of
 * steps are written; constants that are not integers, and pointers, are read from the kernel's tables. */
#include "script/compile/schedule.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum {
    /* The compiler's time grows faster than a function's length, so a long program is cut into parts. */
    PART_NODES = 48,
    /* Steps with state are large. A plan with more calls the copies in the program, which cost no time to compile. */
    MOST_INLINED_STATES = 48,
    CACHE_LINE = 64,
    SMALL_STATE = 8 * CACHE_LINE,
    SMALL_STEP_STATE = 3 * CACHE_LINE,
};

struct place {
    uint32_t part;  /* that computes the term, from 1 */
    uint32_t saved; /* its slot from 1, if a later part reads it; or that of a constant */
    bool checked;   /* some reader cannot take an infinity */
};

struct generator {
    const struct eddy_schedule *schedule;
    struct eddy_buffer headers, constants, linked, body;
    struct place *places; /* by term */
    uint32_t part, saved_count;
    bool inlines_state;
    size_t fetched_line; /* of the state, the last that was asked for */
    const struct eddy_program *program;
};

#define PUT(...) eddy_buffer_printf(&generator->body, __VA_ARGS__)

static char member_of(eddy_type type)
{
    return "ifds"[eddy_type_lane(type)];
}

static const char *c_type_of(eddy_type type)
{
    static const char *const names[] = {"int64_t", "double", "eddy_int128", "eddy_span"};
    return names[eddy_type_lane(type)];
}

static void put_integer(struct generator *generator, int64_t number)
{
    if (number == INT64_MIN)
        PUT("INT64_MIN");
    else
        PUT("%" PRId64, number);
}

static void put_value(struct generator *generator, const struct eddy_term *term)
{
    struct place *place = &generator->places[term->origin.id];
    if (term->constant && eddy_type_lane(term->type) == EDDY_LANE_INT && term->type != EDDY_SYMBOL) {
        put_integer(generator, term->cell.i);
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

static void put_cell(struct generator *generator, const struct eddy_term *term)
{
    PUT("{.%c = ", member_of(term->type));
    put_value(generator, term);
    PUT("}");
}

static void need_header(struct generator *generator, const char *header)
{
    EDDY_EACH (char *, needed, generator->headers)
        if (strcmp(*needed, header) == 0)
            return;
    eddy_push_pointer(&generator->headers, header);
}

static size_t link_step(struct generator *generator, const struct eddy_node *node)
{
    struct eddy_linked_step linked = {node->step->step, node->step->result, node->step->merge, node->site};
    eddy_buffer_append(&generator->linked, &linked, sizeof linked);
    return EDDY_ITEM_COUNT(generator->linked, struct eddy_linked_step) - 1;
}

static void put_site(struct generator *generator, const struct eddy_node *node)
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

static void put_state(struct generator *generator, const struct eddy_node *node)
{
    if (!has_local_state(node))
        PUT(node->state_size ? "state + %zu" : "0", node->state_offset);
    else if (node->step->buffers)
        PUT("running->work + %zu", node->state_offset);
    else
        PUT("state%u", node->id);
}

static void put_state_reset(struct generator *generator, const struct eddy_node *node)
{
    PUT("eddy_state_reset(");
    put_state(generator, node);
    PUT(", %zu, %u);\n", node->state_size, node->step->buffers);
}

/* Calls the step, or asks an aggregate for its result. */
static void put_call(struct generator *generator, const struct eddy_node *node, bool result)
{
    const struct eddy_step *step = node->step;
    size_t input_count = result ? 0 : node->input_count;
    PUT("{ eddy_cell in[%zu] = {", input_count ? input_count : 1);
    for (size_t k = 0; k < input_count; k++) {
        put_cell(generator, node->uses[k]);
        PUT(", ");
    }
    PUT("%s}, out[%zu]; ", input_count ? "" : "{0}", node->result_count ? node->result_count : 1);
    if (step->header && (generator->inlines_state || node->state_size == 0)) {
        need_header(generator, step->header);
        put_site(generator, node);
        bool unchecked = step->unchecked_name && node->results->type == EDDY_DOUBLE &&
                         !generator->places[node->results->origin.id].checked;
        PUT("%s(&site, ", result ? step->result_name : unchecked ? step->unchecked_name : step->step_name);
    } else {
        size_t linked = link_step(generator, node);
        PUT("running->linked[%zu].%s(&running->linked[%zu].site, ", linked, result ? "result" : "step", linked);
    }
    put_state(generator, node);
    PUT(", in, out, run); ");
    for (size_t k = 0; k < node->result_count && (result || !step->result); k++)
        PUT("v%u_%zu = out[%zu].%c; ", node->id, k, k, member_of(node->results[k].type));
    PUT("}\n");
}

static void declare_results(struct generator *generator, const struct eddy_node *node)
{
    for (size_t k = 0; k < node->result_count; k++) {
        eddy_type type = node->results[k].type;
        PUT("%s v%u_%zu", c_type_of(type), node->id, k);
        if (node->guard)
            PUT(" = eddy_cell_null(%u).%c", type, member_of(type));
        PUT("; ");
    }
}

static void put_length(struct generator *generator, const struct eddy_term *array)
{
    if (array->length) {
        PUT("%zu", array->length);
    } else {
        put_value(generator, array);
        PUT(".length");
    }
}

static void put_element(struct generator *generator, const struct eddy_node *node)
{
    const struct eddy_term *array = node->uses[0];
    PUT("v%u_0 = eddy_element_or_null(%u, (eddy_span){", node->id, array->type);
    put_value(generator, array);
    PUT(".data, ");
    put_length(generator, array);
    PUT("}, at).%c;\n", member_of(node->results->type));
}

static void put_loop(struct generator *generator, const struct eddy_node *loop)
{
    PUT("{\nsize_t length = 0;\n");
    for (size_t k = 0; k < loop->source_count; k++) {
        PUT("length = eddy_common_length(run, length, ");
        put_length(generator, loop->uses[loop->input_count + k]);
        PUT(");\n");
    }
    for (size_t i = 0; i <= loop->body_count; i++) {
        const struct eddy_node *node = i < loop->body_count ? loop->body[i] : loop;
        if (has_local_state(node) && node->step->buffers)
            put_state_reset(generator, node);
        else if (has_local_state(node))
            PUT("int64_t state%u[%zu] = {0};\n", node->id, node->state_size / sizeof(int64_t));
    }
    eddy_type element = loop->step ? EDDY_VOID : loop->uses[0]->type;
    if (!loop->step)
        PUT("char *cells = eddy_arena_alloc(&run->scratch, length * %zu);\n", eddy_type_size(element));
    PUT("for (size_t at = 0; at < length; at++) {\n");
    for (size_t i = 0; i < loop->body_count; i++) {
        declare_results(generator, loop->body[i]);
        if (loop->body[i]->kind == EDDY_NODE_ELEMENT)
            put_element(generator, loop->body[i]);
        else
            put_call(generator, loop->body[i], false);
    }
    if (loop->step) {
        put_call(generator, loop, false);
        PUT("}\n");
        put_call(generator, loop, true);
    } else {
        PUT("eddy_cell_store(%u, cells + at * %zu, (eddy_cell)", element, eddy_type_size(element));
        put_cell(generator, loop->uses[0]);
        PUT(");\n}\nv%u_0 = (eddy_span){cells, length};\n", loop->id);
    }
    PUT("}\n");
}

static void put_store(struct generator *generator, const struct eddy_node *node)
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

static void put_condition(struct generator *generator, const struct eddy_term *condition)
{
    PUT("if (eddy_holds(");
    put_value(generator, condition);
    PUT(")) ");
}

/* Large states lie outside the caches. Each step fetches what it will touch in the next rows, so that the misses
 * overlap the work: the start of its state two rows ahead, and the slot which that names one row ahead. */
static void put_step_fetch(struct generator *generator, const struct eddy_node *node)
{
    size_t slot_size = node->step->slot_size, start = node->state_offset;
    bool by_slot = slot_size && node->state_size > SMALL_STEP_STATE;
    size_t head = by_slot ? node->state_size - (size_t)node->site.n[3] * slot_size : node->state_size;
    size_t end = start + (head < SMALL_STEP_STATE ? head : SMALL_STEP_STATE);
    for (size_t line = start / CACHE_LINE; line * CACHE_LINE < end; line++) {
        if (line != generator->fetched_line)
            PUT("__builtin_prefetch(later + %zu, 1);\n", line * CACHE_LINE);
        generator->fetched_line = line;
    }
    /* From the slot's start into the following one, which some windows read too. */
    for (size_t k = 0; by_slot && k < 2; k++)
        PUT("__builtin_prefetch(next + %zu + *(const uint16_t *)(next + %zu) * %zu, 1);\n",
            start + head + k * slot_size, start, slot_size);
}

static void put_node(struct generator *generator, const struct eddy_node *node)
{
    bool result = generator->program->emits && eddy_node_aggregates(node);
    if (node->kind == EDDY_NODE_STEP && node->state_size > 0 && generator->schedule->state_size > SMALL_STATE &&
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

static void note_reads(struct generator *generator, const struct eddy_node *node, size_t use_count)
{
    for (size_t k = 0; k < use_count; k++) {
        const struct eddy_term *use = node->uses[k];
        struct place *place = &generator->places[use->origin.id];
        bool lenient =
            node->kind == EDDY_NODE_STEP && k < node->input_count && k < 32 && node->step->takes_infinity >> k & 1;
        place->checked |= !lenient;
        if (!use->constant && !eddy_term_has(use, EDDY_PER_ELEMENT) && place->part != generator->part && !place->saved)
            place->saved = ++generator->saved_count;
    }
}

/* Gives each node its part in `part_of`, and each value that crosses parts a slot. */
static void cut_into_parts(struct generator *generator, uint32_t *part_of)
{
    const struct eddy_program *program = generator->program;
    size_t total = 0, size = 0;
    for (size_t i = 0; i < program->count; i++)
        total += 1 + program->nodes[i]->body_count;
    generator->part = 1;
    for (size_t i = 0; i < program->count; i++) {
        const struct eddy_node *node = program->nodes[i];
        if (size >= PART_NODES && total > 2 * PART_NODES) {
            generator->part++;
            size = 0;
        }
        size += 1 + node->body_count;
        part_of[i] = generator->part;
        note_reads(generator, node, eddy_uses_in(program, node));
        for (size_t k = 0; k < node->body_count; k++)
            note_reads(generator, node->body[k], node->body[k]->use_count);
        for (size_t k = 0; k < node->result_count; k++)
            generator->places[node->results[k].origin.id] = (struct place){.part = generator->part};
    }
}

/* Opens the loop over the rows. The streams are copied, since the compiler must assume that any store changes them. */
static void put_row_loop(struct generator *generator)
{
    const struct eddy_program *program = generator->program;
    size_t count = 1;
    for (size_t i = 0; i < program->count; i++)
        count = program->nodes[i]->stream >= count ? program->nodes[i]->stream + 1 : count;
    bool *used = eddy_alloc(count, sizeof *used);
    for (size_t i = 0; i < program->count; i++)
        if (program->nodes[i]->kind == EDDY_NODE_INPUT || program->nodes[i]->kind == EDDY_NODE_STORE)
            used[program->nodes[i]->stream] = true;
    for (size_t i = 0; i < count; i++)
        if (used[i])
            PUT("const struct eddy_stream stream%zu = streams[%zu];\n", i, i);
    PUT("for (size_t row = 0; row < count; row++) {\nchar *rows[%zu];\n", count);
    for (size_t i = 0; i < count; i++)
        if (used[i])
            PUT("rows[%zu] = stream%zu.first + row * stream%zu.stride;\n", i, i, i);
    free(used);
}

static bool uses_scratch(const struct eddy_program *program)
{
    for (size_t i = 0; i < program->count; i++) {
        const struct eddy_node *node = program->nodes[i];
        bool has_span = false;
        for (size_t k = 0; k < node->use_count + node->result_count; k++)
            has_span |=
                eddy_type_is_span(k < node->use_count ? node->uses[k]->type : node->results[k - node->use_count].type);
        if (node->kind == EDDY_NODE_LOOP || (node->step && (has_span || !node->step->header)))
            return true;
    }
    return false;
}

static void put_small_state_fetch(struct generator *generator)
{
    PUT("if (row + 8 < count) {\n");
    for (size_t at = 0; at < generator->schedule->state_size; at += CACHE_LINE)
        PUT("__builtin_prefetch(states[row + 8] + %zu, 1);\n", at);
    PUT("}\n");
}

static void put_entry(struct generator *generator, const char *name, uint32_t parts)
{
    size_t state_size = generator->schedule->state_size;
    PUT("int eddy_kernel_%s(struct eddy_kernel *kernel, char *const *restrict states,\n"
        "const struct eddy_stream *restrict streams, size_t count, struct eddy_error *err)\n{\n"
        "struct eddy_running_kernel *running = (struct eddy_running_kernel *)kernel;\n"
        "const eddy_cell *constants = running->constants;\n"
        "eddy_begin_call(running, err);\n",
        name);
    put_row_loop(generator);
    bool one_state = generator->schedule->plan->one_state && !generator->program->emits;
    if (state_size > SMALL_STATE && !one_state)
        PUT("char *next = states[row + (row + 1 < count)], *later = states[row + 2 < count ? row + 2 : row];\n");
    else
        PUT("char *next = 0, *later = 0;\n");
    if (state_size > 0 && state_size <= SMALL_STATE && !one_state)
        put_small_state_fetch(generator);
    for (uint32_t part = 1; part <= parts; part++)
        PUT("%s%u(running, &running->run, constants, %s, rows, next, later);\n", name, part,
            !state_size ? "0"
            : one_state ? "states[0]"
                        : "states[row]");
    if (uses_scratch(generator->program))
        PUT("eddy_end_rows(running);\n");
    if (generator->schedule->fallible)
        PUT("if (running->run.status < 0) return running->run.status;\n");
    PUT("}\nreturn 0;\n}\n");
}

/* Copies the cells that the program reads into a row, which the compiler then keeps in registers. */
static void put_row_of_columns(struct generator *generator, const struct eddy_schema *schema, bool declares)
{
    const struct eddy_program *program = generator->program;
    for (size_t k = 0; k < schema->count; k++) {
        size_t offset = schema->fields[k].offset, size = eddy_type_size(schema->fields[k].type);
        bool is_read = false;
        for (size_t i = 0; i < program->count; i++)
            is_read |= program->nodes[i]->kind == EDDY_NODE_INPUT && program->nodes[i]->offset == offset;
        if (is_read && declares)
            PUT("const char *column%zu = input->columns[%zu] + input->first * %zu;\n", k, k, size);
        else if (is_read)
            PUT("__builtin_memcpy(rows[0] + %zu, column%zu + row * %zu, %zu);\n", offset, k, size, size);
    }
}

static void put_gated_loop(struct generator *generator, uint32_t parts, bool of_columns)
{
    const struct eddy_schedule *schedule = generator->schedule;
    const struct eddy_schema *schema = &EDDY_ITEMS(schedule->plan->streams, struct eddy_plan_stream)->schema;
    if (of_columns)
        put_row_of_columns(generator, schema, true);
    PUT("for (; row < count; row++) {\nchar *state = states[row];\n");
    for (size_t at = 0; at < sizeof(struct eddy_gate) + schedule->state_size && at < SMALL_STATE; at += CACHE_LINE)
        PUT("__builtin_prefetch(states[row + EDDY_GATE_LOOKAHEAD] - sizeof(struct eddy_gate) + %zu, 1);\n", at);
    PUT("if (!eddy_pass_gate(state, *(const int64_t *)(times.first + row * %s), horizon, %" PRId64 ")) break;\n",
        of_columns ? "8" : "times.stride", schedule->plan->gate_gap);
    if (of_columns) {
        PUT("int64_t cells[%zu];\nchar *rows[] = {(char *)cells};\n", schema->row_size / sizeof(int64_t) + 1);
        put_row_of_columns(generator, schema, false);
    } else {
        PUT("char *rows[] = {stream.first + row * stream.stride};\n");
    }
    for (uint32_t part = 1; part <= parts; part++)
        PUT("step%u(running, &running->run, constants, state, rows, state, state);\n", part);
    if (uses_scratch(generator->program))
        PUT("eddy_end_rows(running);\n");
    PUT("}\nreturn row;\n");
}

static void put_gated_entry(struct generator *generator, uint32_t parts)
{
    PUT("size_t eddy_kernel_step_gated(struct eddy_kernel *kernel, const struct eddy_gated_rows *input, size_t row,\n"
        "int64_t horizon)\n{\n"
        "struct eddy_running_kernel *running = (struct eddy_running_kernel *)kernel;\n"
        "const eddy_cell *constants = running->constants;\n"
        "const struct eddy_stream times = input->times, stream = input->rows;\n"
        "char *const *states = input->states;\n"
        "size_t count = input->count;\n"
        "if (input->columns) {\n");
    put_gated_loop(generator, parts, true);
    PUT("}\n");
    put_gated_loop(generator, parts, false);
    PUT("}\n");
}

static void put_merge(struct generator *generator)
{
    const struct eddy_program *program = &generator->schedule->step;
    PUT("void eddy_kernel_merge(const struct eddy_kernel *kernel, char *into, const char *earlier, const char *later)\n"
        "{\nconst struct eddy_running_kernel *running = (const struct eddy_running_kernel *)kernel;\n");
    for (size_t i = 0; i < program->count; i++) {
        const struct eddy_node *node = program->nodes[i];
        size_t at = node->state_offset, size = node->state_size;
        if (!eddy_node_aggregates(node) || size == 0)
            continue;
        PUT("{ int64_t part[%zu]; __builtin_memcpy(part, earlier + %zu, %zu); ", size / sizeof(int64_t), at, size);
        if (node->step->header && node->step->merge_name && generator->inlines_state) {
            put_site(generator, node);
            PUT("%s(&site, ", node->step->merge_name);
        } else {
            size_t linked = link_step(generator, node);
            PUT("running->linked[%zu].merge(&running->linked[%zu].site, ", linked, linked);
        }
        PUT("part, later + %zu); __builtin_memcpy(into + %zu, part, %zu); }\n", at, at, size);
    }
    PUT("}\n");
}

static void put_program(struct generator *generator, const struct eddy_program *program, const char *name)
{
    generator->program = program;
    uint32_t *part_of = eddy_alloc(program->count, sizeof *part_of);
    cut_into_parts(generator, part_of);
    uint32_t parts = generator->part;
    size_t next = 0;
    generator->fetched_line = SIZE_MAX;
    for (generator->part = 1; generator->part <= parts; generator->part++) {
        PUT("%s void %s%u(struct eddy_running_kernel *running, struct eddy_run *run,\n"
            "const eddy_cell *restrict constants, char *restrict state, char *const *restrict rows,\n"
            "const char *next, const char *later)\n{\n",
            parts == 1 ? "EDDY_INLINE" : "static __attribute__((noinline))", name, generator->part);
        for (; next < program->count && part_of[next] == generator->part; next++)
            put_node(generator, program->nodes[next]);
        PUT("}\n");
    }
    put_entry(generator, name, parts);
    if (generator->schedule->plan->gated && !program->emits && !generator->schedule->fallible)
        put_gated_entry(generator, parts);
    free(part_of);
}

void eddy_generate(const struct eddy_schedule *schedule, struct eddy_running_kernel *running, struct eddy_buffer *out)
{
    struct eddy_plan *plan = schedule->plan;
    size_t states = 0;
    for (size_t i = 0; i < schedule->step.count; i++)
        states += schedule->step.nodes[i]->state_size > 0;
    struct generator generator = {schedule, .places = eddy_alloc(plan->term_count, sizeof *generator.places),
                                  .inlines_state = states <= MOST_INLINED_STATES};
    need_header(&generator, "script/compile/entry.h");
    put_program(&generator, &schedule->step, "step");
    if (plan->mode == EDDY_PLAN_GROUPS)
        put_program(&generator, &schedule->emit, "emit");
    if (plan->merges_often && schedule->mergeable)
        put_merge(&generator);

    EDDY_EACH (char *, header, generator.headers)
        eddy_buffer_printf(out, "#include \"%s\"\n", *header);
    eddy_buffer_printf(out, "%s", generator.body.data);
    running->constants = eddy_arena_copy(&plan->arena, generator.constants.data, generator.constants.length);
    running->linked = eddy_arena_copy(&plan->arena, generator.linked.data, generator.linked.length);
    running->saved_count = generator.saved_count;
    running->saved = eddy_plan_alloc(plan, generator.saved_count, sizeof *running->saved);
    eddy_buffer_free(&generator.headers);
    eddy_buffer_free(&generator.constants);
    eddy_buffer_free(&generator.linked);
    eddy_buffer_free(&generator.body);
    free(generator.places);
}
