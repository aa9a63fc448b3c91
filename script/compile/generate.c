/* Writes a schedule as C: cuts its programs into parts, and gives the kernel the tables that they read. */
#include "script/compile/generator.h"

#include <stdlib.h>

enum {
    /* The compiler's time grows faster than a function's length, so a long program is cut into parts. */
    PART_NODES = 48,
    /* Steps with state are large. A plan with more calls the copies in the program, which cost no time to compile. */
    MOST_INLINED_STATES = 48,
};

static void note_reads(struct eddy_generator *generator, const struct eddy_node *node, size_t use_count)
{
    for (size_t k = 0; k < use_count; k++) {
        const struct eddy_term *use = node->uses[k];
        struct eddy_term_place *place = &generator->places[use->origin.id];
        bool lenient =
            node->kind == EDDY_NODE_STEP && k < node->input_count && k < 32 && node->step->takes_infinity >> k & 1;
        place->checked |= !lenient;
        if (!use->constant && !eddy_term_has(use, EDDY_PER_ELEMENT) && place->part != generator->part && !place->saved)
            place->saved = ++generator->saved_count;
    }
}

/* Gives each node its part in `part_of`, and each value that crosses parts a slot. */
static void cut_into_parts(struct eddy_generator *generator, uint32_t *part_of)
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
            generator->places[node->results[k].origin.id] = (struct eddy_term_place){.part = generator->part};
    }
}

static void open_part(struct eddy_generator *generator, const char *name, const char *suffix)
{
    PUT("%s void %s%s(struct eddy_running_kernel *running, struct eddy_run *run,\n"
        "const eddy_cell *restrict constants, char *restrict state, char *const *restrict rows,\n"
        "const char *next, const char *later)\n{\n",
        generator->part_count == 1 ? "EDDY_INLINE" : "static __attribute__((noinline))", name, suffix);
}

static void put_program(struct eddy_generator *generator, const struct eddy_program *program, const char *name)
{
    generator->program = program;
    uint32_t *part_of = eddy_alloc(program->count, sizeof *part_of);
    cut_into_parts(generator, part_of);
    generator->part_count = generator->part;
    generator->fetched_line = SIZE_MAX;
    size_t next = 0;
    for (generator->part = 1; generator->part <= generator->part_count; generator->part++) {
        char number[16];
        snprintf(number, sizeof number, "%u", generator->part);
        open_part(generator, name, number);
        for (; next < program->count && part_of[next] == generator->part; next++)
            eddy_put_node(generator, program->nodes[next]);
        PUT("}\n");
    }
    if (eddy_has_dense_part(generator)) {
        generator->part = 1;
        generator->side_by_side = true;
        open_part(generator, name, "_dense");
        for (size_t i = 0; i < program->count; i++)
            eddy_put_node(generator, program->nodes[i]);
        PUT("}\n");
        generator->side_by_side = false;
    }
    eddy_put_entries(generator, name);
    free(part_of);
}

void eddy_generate(const struct eddy_schedule *schedule, struct eddy_running_kernel *running, struct eddy_buffer *out)
{
    struct eddy_plan *plan = schedule->plan;
    size_t states = 0;
    for (size_t i = 0; i < schedule->step.count; i++)
        states += schedule->step.nodes[i]->state_size > 0;
    struct eddy_generator generator = {schedule, .places = eddy_alloc(plan->term_count, sizeof *generator.places),
                                       .inlines_state = states <= MOST_INLINED_STATES};
    eddy_need_header(&generator, "script/compile/entry.h");
    put_program(&generator, &schedule->step, "step");
    if (plan->mode == EDDY_PLAN_GROUPS)
        put_program(&generator, &schedule->emit, "emit");
    if (plan->merges_often && schedule->mergeable)
        eddy_put_merge(&generator);

    EDDY_EACH (char *, header, generator.headers)
        eddy_buffer_printf(out, "#include \"%s\"\n", *header);
    eddy_buffer_printf(out, "%s%s", generator.turns.length ? generator.turns.data : "", generator.body.data);
    running->constants = eddy_arena_copy(&plan->arena, generator.constants.data, generator.constants.length);
    running->linked = eddy_arena_copy(&plan->arena, generator.linked.data, generator.linked.length);
    running->saved_count = generator.saved_count;
    running->saved = eddy_plan_alloc(plan, generator.saved_count, sizeof *running->saved);
    eddy_buffer_free(&generator.headers);
    eddy_buffer_free(&generator.constants);
    eddy_buffer_free(&generator.linked);
    eddy_buffer_free(&generator.turns);
    eddy_buffer_free(&generator.body);
    free(generator.places);
}
