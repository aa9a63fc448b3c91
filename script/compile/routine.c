/* Turns a program into a routine. A column is used again once its term is no longer needed. */
#include "script/compile/routine.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

struct builder {
    struct eddy_arena *arena;
    const struct eddy_program *program;
    struct eddy_routine *routine;
    int64_t **columns; /* by term */
    size_t *last_use;  /* by term: the position of the last node that reads it, from 1 */
    struct eddy_buffer spare;
};

static void *zeroed(struct eddy_arena *arena, size_t count, size_t size)
{
    return memset(eddy_arena_alloc(arena, count * size), 0, count * size);
}

static struct eddy_routine *new_routine(struct eddy_arena *arena, size_t most_instructions, size_t capacity)
{
    struct eddy_routine *routine = zeroed(arena, 1, sizeof *routine);
    routine->instructions = zeroed(arena, most_instructions, sizeof *routine->instructions);
    routine->same_state = zeroed(arena, capacity, sizeof *routine->same_state);
    routine->capacity = routine->chunk = capacity;
    return routine;
}

static int64_t *new_column(struct eddy_arena *arena, const struct eddy_routine *routine)
{
    return eddy_arena_alloc(arena, (EDDY_SECOND_WORD + routine->capacity) * sizeof(int64_t));
}

static int64_t *constant_column(struct eddy_arena *arena, const struct eddy_routine *routine, eddy_cell cell)
{
    int64_t *column = new_column(arena, routine);
    for (size_t i = 0; i < routine->capacity; i++)
        eddy_column_set(column, i, cell);
    return column;
}

static struct eddy_instruction new_instruction(struct eddy_arena *arena, const struct eddy_node *node,
                                               eddy_action_fn *act)
{
    struct eddy_instruction instruction = {
        act, node, zeroed(arena, node->use_count, sizeof(int64_t *)),
        zeroed(arena, node->result_count, sizeof(int64_t *)),
        .cells = zeroed(arena, node->input_count + node->result_count, sizeof(eddy_cell))};
    return instruction;
}

static int64_t *column_of(struct builder *builder, const struct eddy_term *term)
{
    int64_t **column = &builder->columns[term->origin.id];
    if (!*column)
        *column = constant_column(builder->arena, builder->routine, term->cell);
    return *column;
}

static eddy_action_fn *action_of_step(const struct eddy_node *node)
{
    if (node->guard)
        return eddy_run_step_rows;
    if (node->step->loop)
        return node->reset ? eddy_run_step_segments : eddy_run_step_loop;
    bool is_small = node->input_count >= 1 && node->input_count <= 2 && node->result_count == 1;
    return is_small && !node->reset ? eddy_run_small_step : eddy_run_step_rows;
}

static void use_step(struct eddy_instruction *instruction, bool one_state)
{
    const struct eddy_node *node = instruction->node;
    const struct eddy_step *step = node->step;
    instruction->is_simple = eddy_has_only_numbers(node) && (one_state || node->state_size == 0);
    instruction->loop =
        instruction->is_simple && step->vector_loop && EDDY_HAS_VECTORS ? step->vector_loop : step->loop;
    instruction->act = action_of_step(node);
}

static int64_t *column_in_body(struct builder *builder, struct eddy_routine *body, const struct eddy_node *user,
                               const struct eddy_term *term)
{
    if (term->constant)
        return constant_column(builder->arena, body, term->cell);
    if (eddy_term_has(term, EDDY_PER_ELEMENT))
        return builder->columns[term->origin.id];
    struct eddy_instruction import = new_instruction(builder->arena, user, eddy_import_value);
    import.in[0] = column_of(builder, term);
    import.out[0] = new_column(builder->arena, body);
    body->instructions[body->count++] = import;
    return import.out[0];
}

static struct eddy_routine *build_body(struct builder *builder, const struct eddy_node *loop, int64_t *result)
{
    struct eddy_arena *arena = builder->arena;
    size_t most = 1 + loop->input_count;
    for (size_t i = 0; i < loop->body_count; i++)
        most += 1 + loop->body[i]->input_count;
    struct eddy_routine *body = new_routine(arena, most, EDDY_CHUNK_ROWS);
    /* The loop's own part in each turn: its aggregate's step, which its guard has already let through. */
    struct eddy_node *last = eddy_arena_copy(arena, loop, sizeof *loop);
    last->guard = NULL;
    body->mixes_cells = !loop->step;
    for (size_t i = 0; i <= loop->body_count; i++) {
        const struct eddy_node *node = i < loop->body_count ? loop->body[i] : last;
        bool element = node->kind == EDDY_NODE_ELEMENT;
        struct eddy_instruction instruction =
            new_instruction(arena, node, element ? eddy_load_elements : eddy_store_elements);
        if (node->step) {
            use_step(&instruction, true);
            body->mixes_cells &= node->state_size == 0 && !node->step->fallible && !node->step->impure;
        }
        for (size_t k = 0; k < node->input_count; k++)
            instruction.in[k] =
                element ? column_of(builder, node->uses[k]) : column_in_body(builder, body, node, node->uses[k]);
        for (size_t k = 0; k < node->result_count; k++) {
            instruction.out[k] = node == last && !node->step ? result : new_column(arena, body);
            if (node != last)
                builder->columns[node->results[k].origin.id] = instruction.out[k];
        }
        body->instructions[body->count++] = instruction;
    }
    return body;
}

typedef void use_fn(struct builder *builder, const struct eddy_term *term, size_t position);

static void visit_uses(struct builder *builder, size_t position, use_fn *visit)
{
    const struct eddy_node *node = builder->program->nodes[position - 1];
    for (size_t k = 0; k < eddy_uses_in(builder->program, node); k++)
        visit(builder, node->uses[k], position);
    for (size_t i = 0; i < node->body_count; i++)
        for (size_t k = 0; k < node->body[i]->use_count; k++)
            visit(builder, node->body[i]->uses[k], position);
    for (size_t k = 0; k < node->result_count; k++)
        visit(builder, &node->results[k], position);
}

static void note_use(struct builder *builder, const struct eddy_term *term, size_t position)
{
    builder->last_use[term->origin.id] = position;
}

static void release_column(struct builder *builder, const struct eddy_term *term, size_t position)
{
    if (term->constant || eddy_term_has(term, EDDY_PER_ELEMENT) || builder->last_use[term->origin.id] != position)
        return;
    builder->last_use[term->origin.id] = 0;
    eddy_push_pointer(&builder->spare, builder->columns[term->origin.id]);
}

static int64_t *take_column(struct builder *builder)
{
    if (builder->spare.length == 0)
        return new_column(builder->arena, builder->routine);
    builder->spare.length -= sizeof(int64_t *);
    return *(int64_t **)(builder->spare.data + builder->spare.length);
}

static struct eddy_instruction build_instruction(struct builder *builder, const struct eddy_node *node)
{
    struct eddy_instruction instruction = new_instruction(builder->arena, node, eddy_run_loop);
    if (node->kind == EDDY_NODE_INPUT || node->kind == EDDY_NODE_STORE)
        instruction.act = eddy_transfer_of(node);
    else if (builder->program->emits && eddy_node_aggregates(node))
        instruction.act = eddy_run_result;
    else if (node->kind == EDDY_NODE_STEP)
        use_step(&instruction, builder->routine->one_state);
    for (size_t k = 0; k < eddy_uses_in(builder->program, node); k++)
        if (!eddy_term_has(node->uses[k], EDDY_PER_ELEMENT))
            instruction.in[k] = column_of(builder, node->uses[k]);
    for (size_t k = 0; k < node->result_count; k++)
        instruction.out[k] = builder->columns[node->results[k].origin.id] = take_column(builder);
    if (node->kind == EDDY_NODE_LOOP)
        instruction.body = build_body(builder, node, instruction.out[0]);
    return instruction;
}

struct eddy_routine *eddy_routine_new(const struct eddy_schedule *schedule, const struct eddy_program *program,
                                      size_t expected_rows, struct eddy_arena *arena)
{
    struct eddy_plan *plan = schedule->plan;
    size_t capacity = schedule->feeds_back ? 1 : MAX(MIN(expected_rows, EDDY_CHUNK_ROWS), 1);
    struct eddy_routine *routine = new_routine(arena, program->count, capacity);
    routine->one_state = plan->one_state && !program->emits && schedule->state_size > 0;
    for (size_t i = 0; i < capacity; i++)
        routine->same_state[i] = (char *)routine;
    struct builder builder = {arena, program, routine, eddy_alloc(plan->term_count, sizeof *builder.columns),
                              .last_use = eddy_alloc(plan->term_count, sizeof *builder.last_use)};
    for (size_t i = 0; i < program->count; i++)
        visit_uses(&builder, i + 1, note_use);
    for (size_t i = 0; i < program->count; i++) {
        routine->instructions[routine->count++] = build_instruction(&builder, program->nodes[i]);
        visit_uses(&builder, i + 1, release_column);
    }
    eddy_buffer_free(&builder.spare);
    free(builder.last_use);
    free(builder.columns);
    return routine;
}
