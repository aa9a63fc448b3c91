/* Runs a routine: a node at a time over a chunk of rows. */
#include "script/compile/routine.h"

#include <sys/param.h>

/* A chunk shrinks until its spans take about this. */
enum { SCRATCH_BYTES = 1 << 20 };

static struct eddy_step_rows chunk_of(EDDY_ACTION_PARAMS)
{
    const struct eddy_node *node = instruction->node;
    return (struct eddy_step_rows){pass->count,
                                   pass->states,
                                   node->state_offset,
                                   node->state_size,
                                   (const int64_t **)instruction->in,
                                   instruction->out,
                                   instruction->is_simple};
}

void eddy_run_step_loop(EDDY_ACTION_PARAMS)
{
    struct eddy_step_rows chunk = chunk_of(instruction, pass);
    instruction->loop(&instruction->node->site, &chunk, &pass->running->run);
}

void eddy_run_step_segments(EDDY_ACTION_PARAMS)
{
    const struct eddy_node *node = instruction->node;
    const int64_t *resets = instruction->in[node->use_count - 1];
    struct eddy_loop_terms columns;
    struct eddy_step_rows chunk = chunk_of(instruction, pass);
    chunk.in = columns.in;
    chunk.out = columns.out;
    for (size_t first = 0; first < pass->count; first += chunk.count) {
        if (eddy_holds(resets[first]))
            eddy_state_reset(pass->states[first] + node->state_offset, node->state_size, node->step->buffers);
        for (chunk.count = 1; first + chunk.count < pass->count && !eddy_holds(resets[first + chunk.count]);)
            chunk.count++;
        chunk.states = pass->states + first;
        for (size_t k = 0; k < node->input_count; k++)
            columns.in[k] = instruction->in[k] + first;
        for (size_t k = 0; k < node->result_count; k++)
            columns.out[k] = instruction->out[k] + first;
        instruction->loop(&node->site, &chunk, &pass->running->run);
    }
}

EDDY_INLINE void call_for_each_row(size_t input_count, EDDY_ACTION_PARAMS)
{
    const struct eddy_node *node = instruction->node;
    struct eddy_step_rows chunk = chunk_of(instruction, pass);
    chunk.is_simple = false; /* a state that is passed through a pointer cannot stay in registers */
    eddy_step_loop(node->step->step, input_count, 1, &node->site, &chunk, &pass->running->run);
}

void eddy_run_small_step(EDDY_ACTION_PARAMS)
{
    if (instruction->node->input_count == 1)
        call_for_each_row(1, instruction, pass);
    else
        call_for_each_row(2, instruction, pass);
}

static void give_nulls(const struct eddy_instruction *instruction, size_t row)
{
    const struct eddy_node *node = instruction->node;
    for (size_t k = 0; k < node->result_count; k++)
        eddy_column_set(instruction->out[k], row, eddy_cell_null(node->results[k].type));
}

static bool is_held_back(const struct eddy_instruction *instruction, size_t row)
{
    const struct eddy_node *node = instruction->node;
    return node->guard && !eddy_holds(instruction->in[node->input_count + node->source_count][row]);
}

static void give_results(const struct eddy_instruction *instruction, size_t row, const eddy_cell *results)
{
    for (size_t k = 0; k < instruction->node->result_count; k++)
        eddy_column_set(instruction->out[k], row, results[k]);
}

void eddy_run_step_rows(EDDY_ACTION_PARAMS)
{
    const struct eddy_node *node = instruction->node;
    eddy_cell *in = instruction->cells, *out = in + node->input_count;
    for (size_t row = 0; row < pass->count; row++) {
        char *state = pass->states[row] + node->state_offset;
        if (node->reset && eddy_holds(instruction->in[node->use_count - 1][row]))
            eddy_state_reset(state, node->state_size, node->step->buffers);
        if (is_held_back(instruction, row)) {
            give_nulls(instruction, row);
            continue;
        }
        for (size_t k = 0; k < node->input_count; k++)
            in[k] = eddy_column_cell(instruction->in[k], row);
        node->step->step(&node->site, state, in, out, &pass->running->run);
        give_results(instruction, row, out);
    }
}

void eddy_run_result(EDDY_ACTION_PARAMS)
{
    const struct eddy_node *node = instruction->node;
    eddy_cell *out = instruction->cells + node->input_count;
    for (size_t row = 0; row < pass->count; row++) {
        node->step->result(&node->site, pass->states[row] + node->state_offset, NULL, out, &pass->running->run);
        give_results(instruction, row, out);
    }
}

static void run_routine(const struct eddy_routine *routine, const struct eddy_pass *pass)
{
    for (const struct eddy_instruction *at = routine->instructions, *end = at + routine->count; at < end; at++)
        at->act(at, pass);
}

static void run_stretches(const struct eddy_routine *body, struct eddy_pass *inner)
{
    if (inner->count > 0)
        run_routine(body, inner);
    inner->count = 0;
    inner->stretches_end = inner->stretches;
}

static void run_loop_once(const struct eddy_instruction *instruction, struct eddy_pass *inner, size_t row)
{
    const struct eddy_node *node = instruction->node;
    struct eddy_running_kernel *running = inner->running;
    const struct eddy_routine *body = instruction->body;
    size_t length = 0;
    for (size_t k = 0; k < node->source_count; k++)
        length = eddy_common_length(&running->run, length,
                                    eddy_column_cell(instruction->in[node->input_count + k], row).s.length);
    for (size_t k = 0; !body->mixes_cells && k <= node->body_count; k++) {
        const struct eddy_node *part = k < node->body_count ? node->body[k] : node;
        if (part->state_size)
            eddy_state_reset(running->work + part->state_offset, part->state_size, part->step->buffers);
    }
    if (!node->step) {
        size_t bytes = length * eddy_type_size(node->uses[0]->type);
        eddy_column_set(instruction->out[0], row,
                        (eddy_cell){.s = {eddy_arena_alloc(&running->run.scratch, bytes), length}});
    }
    for (size_t first = 0, count; first < length; first += count) {
        count = MIN(length - first, EDDY_CHUNK_ROWS - inner->count);
        *inner->stretches_end++ = (struct eddy_stretch){row, first, count};
        inner->count += count;
        if (inner->count == EDDY_CHUNK_ROWS || !body->mixes_cells)
            run_stretches(body, inner);
    }
    if (node->step) {
        eddy_cell *out = instruction->cells + node->input_count;
        node->step->result(&node->site, running->work + node->state_offset, NULL, out, &running->run);
        give_results(instruction, row, out);
    }
}

void eddy_run_loop(EDDY_ACTION_PARAMS)
{
    char **states = instruction->body->same_state;
    for (size_t i = 0; i < EDDY_CHUNK_ROWS && states[i] != pass->running->work; i++)
        states[i] = pass->running->work;
    struct eddy_stretch stretches[EDDY_CHUNK_ROWS];
    struct eddy_pass inner = {pass->running, .states = states, .stretches = stretches, .stretches_end = stretches};
    for (size_t row = 0; row < pass->count; row++) {
        if (is_held_back(instruction, row))
            give_nulls(instruction, row);
        else
            run_loop_once(instruction, &inner, row);
    }
    run_stretches(instruction->body, &inner);
}

int eddy_interpret(struct eddy_running_kernel *running, struct eddy_routine *routine, char *const *states,
                   const struct eddy_stream *streams, size_t count, struct eddy_error *err)
{
    eddy_begin_call(running, err);
    struct eddy_pass pass = {running, routine->same_state, .streams = streams};
    for (; pass.first < count && running->run.status == 0; pass.first += pass.count) {
        pass.count = MIN(count - pass.first, routine->chunk);
        for (size_t i = 0; routine->one_state && pass.first == 0 && i < MIN(count, routine->capacity); i++)
            routine->same_state[i] = states[0];
        if (running->kernel.state_size > 0 && !routine->one_state)
            pass.states = states + pass.first;
        run_routine(routine, &pass);
        size_t used = running->run.scratch.used;
        if (used > 0) {
            routine->chunk = MAX(MIN(SCRATCH_BYTES * pass.count / used, routine->capacity), 1);
            eddy_arena_reset(&running->run.scratch);
        }
    }
    return running->run.status;
}
