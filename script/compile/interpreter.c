/* Runs a program a node at a time over a chunk of rows. Each term has a column of cells, which is used again once the
 * term is no longer needed. The body of a loop is a routine of its own, whose rows are the elements of one cell. */
#include "script/compile/schedule.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

enum {
    CHUNK_ROWS = 128,
    CHUNK_ELEMENTS = 64,
    COLUMN_GAP = 4,          /* cells; it spreads the columns over the sets of the cache */
    SCRATCH_BYTES = 1 << 20, /* a chunk shrinks until its spans take about this */
};

struct pass {
    struct eddy_running_kernel *running;
    char *const *states;
    const struct eddy_stream *streams;
    size_t first, count;
    size_t outer_row; /* in a loop's body */
};

struct instruction;
typedef void action_fn(const struct instruction *instruction, const struct pass *pass);

struct instruction {
    action_fn *act;
    const struct eddy_node *node;
    eddy_cell **in, **out; /* a column for each use and each result */
    eddy_cell *cells;      /* room for the inputs and results of one row */
    struct eddy_routine *body;
};

struct eddy_routine {
    struct instruction *instructions;
    size_t count;
    size_t capacity, chunk;
    char **same_state; /* for rows without one of their own */
    bool one_state;
};

EDDY_INLINE void load_cells(eddy_type type, const struct instruction *instruction, const struct pass *pass)
{
    const struct eddy_stream *stream = &pass->streams[instruction->node->stream];
    size_t stride = stream->stride, count = pass->count;
    const char *at = stream->first + pass->first * stride + instruction->node->offset;
    eddy_cell *out = instruction->out[0];
    for (size_t row = 0; row < count; row++, at += stride) {
        if (eddy_type_lane(type) <= EDDY_LANE_FLOAT)
            out[row].i = eddy_cell_load(type, at).i;
        else
            out[row] = eddy_cell_load(type, at);
    }
}

EDDY_INLINE void store_cells(eddy_type type, const struct instruction *instruction, const struct pass *pass)
{
    const struct eddy_stream *stream = &pass->streams[instruction->node->stream];
    size_t stride = stream->stride, count = pass->count;
    char *at = stream->first + pass->first * stride + instruction->node->offset;
    const eddy_cell *in = instruction->in[0];
    for (size_t row = 0; row < count; row++, at += stride)
        eddy_cell_store(type, at, in[row]);
}

#define DEFINE_TRANSFERS(name, type) \
    static void load_##name(const struct instruction *instruction, const struct pass *pass) \
    { \
        load_cells(type, instruction, pass); \
    } \
    static void store_##name(const struct instruction *instruction, const struct pass *pass) \
    { \
        store_cells(type, instruction, pass); \
    }

DEFINE_TRANSFERS(byte, EDDY_CHAR)
DEFINE_TRANSFERS(int, EDDY_INT)
DEFINE_TRANSFERS(long, EDDY_LONG)
DEFINE_TRANSFERS(double, EDDY_DOUBLE)
DEFINE_TRANSFERS(symbol, EDDY_SYMBOL)
DEFINE_TRANSFERS(any, instruction->node->stored)

static void keep_and_store(const struct instruction *instruction, const struct pass *pass)
{
    const struct eddy_node *node = instruction->node;
    const struct eddy_stream *stream = &pass->streams[node->stream];
    for (size_t row = 0; row < pass->count; row++)
        *(eddy_span *)(stream->first + (pass->first + row) * stream->stride + node->offset) =
            eddy_keep_span(pass->running, node->stored, instruction->in[0][row].s);
}

static action_fn *transfer_of(const struct eddy_node *node)
{
    bool loads = node->kind == EDDY_NODE_INPUT;
    size_t int_size = eddy_type_lane(node->stored) == EDDY_LANE_INT ? eddy_type_size(node->stored) : 0;
    if (!loads && eddy_store_must_copy(node))
        return keep_and_store;
    if (node->stored == EDDY_DOUBLE)
        return loads ? load_double : store_double;
    if (node->stored == EDDY_SYMBOL)
        return loads ? load_symbol : store_symbol;
    if (int_size == 8)
        return loads ? load_long : store_long;
    if (int_size == 4)
        return loads ? load_int : store_int;
    if (int_size == 1)
        return loads ? load_byte : store_byte;
    return loads ? load_any : store_any;
}

static void run_step_loop(const struct instruction *instruction, const struct pass *pass)
{
    const struct eddy_node *node = instruction->node;
    struct eddy_chunk chunk = {pass->count, pass->states, node->state_offset, (const eddy_cell **)instruction->in,
                               instruction->out};
    node->step->loop(&node->site, &chunk, &pass->running->run);
}

static void give_nulls(const struct instruction *instruction, size_t row)
{
    const struct eddy_node *node = instruction->node;
    for (size_t k = 0; k < node->result_count; k++)
        instruction->out[k][row] = eddy_cell_null(node->results[k].type);
}

static bool is_held_back(const struct instruction *instruction, size_t row)
{
    const struct eddy_node *node = instruction->node;
    return node->guard && !eddy_holds(instruction->in[node->input_count + node->source_count][row].i);
}

static void give_results(const struct instruction *instruction, size_t row, const eddy_cell *results)
{
    for (size_t k = 0; k < instruction->node->result_count; k++)
        instruction->out[k][row] = results[k];
}

static void run_step_rows(const struct instruction *instruction, const struct pass *pass)
{
    const struct eddy_node *node = instruction->node;
    eddy_cell *in = instruction->cells, *out = in + node->input_count;
    for (size_t row = 0; row < pass->count; row++) {
        char *state = pass->states[row] + node->state_offset;
        if (node->reset && eddy_holds(instruction->in[node->use_count - 1][row].i))
            eddy_state_reset(state, node->state_size, node->step->buffers);
        if (is_held_back(instruction, row)) {
            give_nulls(instruction, row);
            continue;
        }
        for (size_t k = 0; k < node->input_count; k++)
            in[k] = instruction->in[k][row];
        node->step->step(&node->site, state, in, out, &pass->running->run);
        give_results(instruction, row, out);
    }
}

static void run_result(const struct instruction *instruction, const struct pass *pass)
{
    const struct eddy_node *node = instruction->node;
    eddy_cell *out = instruction->cells + node->input_count;
    for (size_t row = 0; row < pass->count; row++) {
        node->step->result(&node->site, pass->states[row] + node->state_offset, NULL, out, &pass->running->run);
        give_results(instruction, row, out);
    }
}

static void run_routine(const struct eddy_routine *routine, const struct pass *pass)
{
    for (const struct instruction *at = routine->instructions, *end = at + routine->count; at < end; at++)
        at->act(at, pass);
}

/* In a body: repeats a value of the row for each element. */
static void import_value(const struct instruction *instruction, const struct pass *pass)
{
    for (size_t i = 0; i < pass->count; i++)
        instruction->out[0][i] = instruction->in[0][pass->outer_row];
}

EDDY_INLINE void load_elements_of(eddy_type array, const struct instruction *instruction, const struct pass *pass)
{
    eddy_span elements = instruction->in[0][pass->outer_row].s;
    eddy_cell *out = instruction->out[0];
    for (size_t i = 0, count = pass->count, first = pass->first; i < count; i++)
        out[i] = eddy_element_or_null(array, elements, first + i);
}

static void load_elements(const struct instruction *instruction, const struct pass *pass)
{
    eddy_type array = instruction->node->uses[0]->type;
    if (array == EDDY_ARRAY(EDDY_DOUBLE))
        load_elements_of(EDDY_ARRAY(EDDY_DOUBLE), instruction, pass);
    else
        load_elements_of(array, instruction, pass);
}

/* The last instruction of a gathering body. Its one result, in the row's column, already has the room. */
static void store_elements(const struct instruction *instruction, const struct pass *pass)
{
    eddy_type type = instruction->node->uses[0]->type;
    size_t size = eddy_type_size(type);
    char *at = (char *)instruction->out[0][pass->outer_row].s.data + pass->first * size;
    for (size_t i = 0; i < pass->count; i++) {
        if (type == EDDY_DOUBLE)
            ((double *)at)[i] = instruction->in[0][i].f;
        else
            eddy_cell_store(type, at + i * size, instruction->in[0][i]);
    }
}

static void run_loop_once(const struct instruction *instruction, struct pass *inner)
{
    const struct eddy_node *node = instruction->node;
    struct eddy_running_kernel *running = inner->running;
    size_t length = 0, row = inner->outer_row;
    for (size_t k = 0; k < node->source_count; k++)
        length = eddy_common_length(&running->run, length, instruction->in[node->input_count + k][row].s.length);
    for (size_t k = 0; k <= node->body_count; k++) {
        const struct eddy_node *part = k < node->body_count ? node->body[k] : node;
        if (part->state_size)
            eddy_state_reset(running->work + part->state_offset, part->state_size, part->step->buffers);
    }
    if (!node->step) {
        size_t bytes = length * eddy_type_size(node->uses[0]->type);
        instruction->out[0][row].s = (eddy_span){eddy_arena_alloc(&running->run.scratch, bytes), length};
    }
    for (inner->first = 0; inner->first < length; inner->first += CHUNK_ELEMENTS) {
        inner->count = MIN(length - inner->first, CHUNK_ELEMENTS);
        run_routine(instruction->body, inner);
    }
    if (node->step) {
        eddy_cell *out = instruction->cells + node->input_count;
        node->step->result(&node->site, running->work + node->state_offset, NULL, out, &running->run);
        give_results(instruction, row, out);
    }
}

static void run_loop(const struct instruction *instruction, const struct pass *pass)
{
    char **states = instruction->body->same_state;
    for (size_t i = 0; i < CHUNK_ELEMENTS && states[i] != pass->running->work; i++)
        states[i] = pass->running->work;
    struct pass inner = {pass->running, .states = states};
    for (; inner.outer_row < pass->count; inner.outer_row++) {
        if (is_held_back(instruction, inner.outer_row))
            give_nulls(instruction, inner.outer_row);
        else
            run_loop_once(instruction, &inner);
    }
}

struct builder {
    struct eddy_arena *arena;
    const struct eddy_program *program;
    struct eddy_routine *routine;
    eddy_cell **columns; /* by term */
    size_t *last_use;    /* by term: the position of the last node that reads it, from 1 */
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

static eddy_cell *new_column(struct eddy_arena *arena, const struct eddy_routine *routine)
{
    return zeroed(arena, routine->capacity + (routine->capacity > 1 ? COLUMN_GAP : 0), sizeof(eddy_cell));
}

static eddy_cell *constant_column(struct eddy_arena *arena, const struct eddy_routine *routine, eddy_cell cell)
{
    eddy_cell *column = new_column(arena, routine);
    for (size_t i = 0; i < routine->capacity; i++)
        column[i] = cell;
    return column;
}

static struct instruction new_instruction(struct eddy_arena *arena, const struct eddy_node *node, action_fn *act)
{
    struct instruction instruction = {act, node, zeroed(arena, node->use_count, sizeof(eddy_cell *)),
                                      zeroed(arena, node->result_count, sizeof(eddy_cell *)),
                                      .cells =
                                          zeroed(arena, node->input_count + node->result_count, sizeof(eddy_cell))};
    return instruction;
}

static eddy_cell *column_of(struct builder *builder, const struct eddy_term *term)
{
    eddy_cell **column = &builder->columns[term->origin.id];
    if (!*column)
        *column = constant_column(builder->arena, builder->routine, term->cell);
    return *column;
}

static action_fn *step_action(const struct eddy_node *node)
{
    return node->step->loop && !node->guard && !node->reset ? run_step_loop : run_step_rows;
}

static eddy_cell *column_in_body(struct builder *builder, struct eddy_routine *body, const struct eddy_node *user,
                                 const struct eddy_term *term)
{
    if (term->constant)
        return constant_column(builder->arena, body, term->cell);
    if (eddy_term_has(term, EDDY_PER_ELEMENT))
        return builder->columns[term->origin.id];
    struct instruction import = new_instruction(builder->arena, user, import_value);
    import.in[0] = column_of(builder, term);
    import.out[0] = new_column(builder->arena, body);
    body->instructions[body->count++] = import;
    return import.out[0];
}

static struct eddy_routine *build_body(struct builder *builder, const struct eddy_node *loop, eddy_cell *result)
{
    struct eddy_arena *arena = builder->arena;
    size_t most = 1 + loop->input_count;
    for (size_t i = 0; i < loop->body_count; i++)
        most += 1 + loop->body[i]->input_count;
    struct eddy_routine *body = new_routine(arena, most, CHUNK_ELEMENTS);
    /* The loop's own part in each turn: its aggregate's step, which its guard has already let through. */
    struct eddy_node *last = eddy_arena_copy(arena, loop, sizeof *loop);
    last->guard = NULL;
    for (size_t i = 0; i <= loop->body_count; i++) {
        const struct eddy_node *node = i < loop->body_count ? loop->body[i] : last;
        bool element = node->kind == EDDY_NODE_ELEMENT;
        struct instruction instruction = new_instruction(arena, node,
                                                         element      ? load_elements
                                                         : node->step ? step_action(node)
                                                                      : store_elements);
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

static eddy_cell *take_column(struct builder *builder)
{
    if (builder->spare.length == 0)
        return new_column(builder->arena, builder->routine);
    builder->spare.length -= sizeof(eddy_cell *);
    return *(eddy_cell **)(builder->spare.data + builder->spare.length);
}

static struct instruction build_instruction(struct builder *builder, const struct eddy_node *node)
{
    action_fn *act = node->kind == EDDY_NODE_LOOP                            ? run_loop
                     : node->kind != EDDY_NODE_STEP                          ? transfer_of(node)
                     : builder->program->emits && eddy_node_aggregates(node) ? run_result
                                                                             : step_action(node);
    struct instruction instruction = new_instruction(builder->arena, node, act);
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
    size_t capacity = schedule->feeds_back ? 1 : MAX(MIN(expected_rows, CHUNK_ROWS), 1);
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

int eddy_interpret(struct eddy_running_kernel *running, struct eddy_routine *routine, char *const *states,
                   const struct eddy_stream *streams, size_t count, struct eddy_error *err)
{
    eddy_begin_call(running, err);
    struct pass pass = {running, routine->same_state, .streams = streams};
    for (; pass.first < count && running->run.status == 0; pass.first += pass.count) {
        pass.count = MIN(count - pass.first, routine->chunk);
        for (size_t i = 0; routine->one_state && pass.first == 0 && i < MIN(count, routine->capacity); i++)
            routine->same_state[i] = states[0];
        if (running->kernel.state_size > 0 && !routine->one_state)
            pass.states = states + pass.first;
        run_routine(routine, &pass);
        size_t used = running->run.scratch.used;
        if (used > 0)
            routine->chunk = MAX(MIN(SCRATCH_BYTES * pass.count / used, routine->capacity), 1);
        eddy_end_rows(running);
    }
    return running->run.status;
}
