#include "script/compile/schedule.h"

#include <stdlib.h>

enum { LARGEST_SMALL_STATE = 64 };

/* A node that works on a few cells at a time costs most, and one that fills vectors least. */
enum { SLIGHT_EFFORT = 1, PLAIN_EFFORT = 4, GREAT_EFFORT = 10 };

struct walk {
    struct eddy_plan *plan;
    uint32_t *seen_in; /* for each node, the last walk that reached it */
    uint32_t number;
    struct eddy_buffer reached;
};

static void reach(struct walk *walk, struct eddy_node *node)
{
    if (node && walk->seen_in[node->id] != walk->number) {
        walk->seen_in[node->id] = walk->number;
        eddy_push_pointer(&walk->reached, node);
    }
}

static struct eddy_node *reached(const struct walk *walk, size_t index)
{
    return index < EDDY_ITEM_COUNT(walk->reached, void *) ? EDDY_ITEMS(walk->reached, struct eddy_node *)[index] : NULL;
}

static void start_walk(struct walk *walk)
{
    walk->number++;
    walk->reached.length = 0;
}

/* A store follows what it stores at once, so that few values are held at a time. */
static uint64_t rank_of(const struct eddy_node *node)
{
    const struct eddy_node *maker = node->kind == EDDY_NODE_STORE ? node->uses[0]->origin.node : NULL;
    return (uint64_t)(maker ? maker->id : node->id) << 32 | node->id;
}

static int by_rank(const void *a, const void *b)
{
    uint64_t left = rank_of(*(struct eddy_node *const *)a), right = rank_of(*(struct eddy_node *const *)b);
    return (left > right) - (left < right);
}

/* The nodes that were reached, in order: those that are per element, or the others. */
static struct eddy_node **sorted(const struct walk *walk, unsigned per_element, size_t *count)
{
    struct eddy_node **nodes = eddy_plan_alloc(walk->plan, walk->reached.length, 1), *node;
    *count = 0;
    for (size_t i = 0; (node = reached(walk, i)); i++)
        if ((node->flags & EDDY_PER_ELEMENT) == per_element)
            nodes[(*count)++] = node;
    qsort(nodes, *count, sizeof *nodes, by_rank);
    return nodes;
}

static void complete_program(struct walk *walk, struct eddy_program *program)
{
    const struct eddy_node *node;
    for (size_t i = 0; (node = reached(walk, i)); i++) {
        for (size_t k = 0; k < eddy_uses_in(program, node); k++)
            reach(walk, node->uses[k]->origin.node);
        reach(walk, node->writer);
    }
    program->nodes = sorted(walk, 0, &program->count);
}

static void find_body(struct walk *walk, struct eddy_node *loop)
{
    start_walk(walk);
    reach(walk, loop);
    const struct eddy_node *node;
    for (size_t i = 0; (node = reached(walk, i)); i++)
        for (size_t k = 0; k < node->input_count; k++)
            if (eddy_term_has(node->uses[k], EDDY_PER_ELEMENT))
                reach(walk, node->uses[k]->origin.node);
    loop->body = sorted(walk, EDDY_PER_ELEMENT, &loop->body_count);
}

static void place(struct eddy_node *node, size_t *size, struct eddy_buffer *buffers)
{
    node->state_offset = node->reader ? node->reader->state_offset : *size;
    if (node->reader || !node->step)
        return;
    for (size_t i = 0; i < node->step->buffers; i++)
        eddy_buffer_append(buffers, &(size_t){*size + i * sizeof(struct eddy_buffer)}, sizeof(size_t));
    *size += node->state_size;
}

static bool lengths_may_differ(const struct eddy_node *loop)
{
    const struct eddy_term *const *sources = loop->uses + loop->input_count;
    for (size_t i = 1; i < loop->source_count; i++)
        if (!sources[i]->length || sources[i]->length != sources[0]->length)
            return true;
    return false;
}

static void note_step(struct eddy_schedule *schedule, const struct eddy_node *node)
{
    schedule->size++;
    schedule->effort += node->kind == EDDY_NODE_LOOP || node->flags & EDDY_PER_ELEMENT ? GREAT_EFFORT
                        : node->step && !node->step->vector_loop                       ? PLAIN_EFFORT
                                                                                       : SLIGHT_EFFORT;
    schedule->fallible |= (node->step && node->step->fallible) || lengths_may_differ(node);
    schedule->needs_evaluator |= node->step && node->step->impure;
    schedule->feeds_back |= node->writer != NULL;
}

static void lay_out(struct eddy_schedule *schedule, struct walk *walk)
{
    struct eddy_buffer buffers = {0}, work_buffers = {0};
    /* Small states lie together, where they share cache lines, and the windows follow. */
    for (int large = 0; large < 2; large++) {
        for (size_t i = 0; i < schedule->step.count; i++) {
            struct eddy_node *node = schedule->step.nodes[i];
            if (node->kind == EDDY_NODE_STEP && (node->state_size > LARGEST_SMALL_STATE) == large)
                place(node, &schedule->state_size, &buffers);
        }
    }
    const struct eddy_program *programs[] = {&schedule->step, &schedule->emit};
    for (size_t p = 0; p < EDDY_COUNT(programs); p++) {
        for (size_t i = 0; i < programs[p]->count; i++) {
            struct eddy_node *node = programs[p]->nodes[i];
            note_step(schedule, node);
            if (node->kind == EDDY_NODE_STEP && !programs[p]->emits) {
                schedule->mergeable &= node->state_size == 0 || (node->step->merge && node->step->result);
            }
            if (node->kind != EDDY_NODE_LOOP)
                continue;
            find_body(walk, node);
            place(node, &schedule->work_size, &work_buffers);
            for (size_t k = 0; k < node->body_count; k++) {
                note_step(schedule, node->body[k]);
                place(node->body[k], &schedule->work_size, &work_buffers);
            }
        }
    }
    struct eddy_arena *arena = &schedule->plan->arena;
    schedule->buffer_offsets = eddy_arena_copy(arena, buffers.data, buffers.length);
    schedule->buffer_count = EDDY_ITEM_COUNT(buffers, size_t);
    schedule->work_buffer_offsets = eddy_arena_copy(arena, work_buffers.data, work_buffers.length);
    schedule->work_buffer_count = EDDY_ITEM_COUNT(work_buffers, size_t);
    eddy_buffer_free(&buffers);
    eddy_buffer_free(&work_buffers);
}

void eddy_schedule(struct eddy_schedule *schedule, struct eddy_plan *plan)
{
    bool groups = plan->mode == EDDY_PLAN_GROUPS;
    *schedule = (struct eddy_schedule){.plan = plan, .emit.emits = true, .mergeable = groups};
    struct eddy_node **nodes = EDDY_ITEMS(plan->nodes, struct eddy_node *);
    size_t count = EDDY_ITEM_COUNT(plan->nodes, struct eddy_node *);
    struct walk walk = {plan, .seen_in = eddy_alloc(count, sizeof *walk.seen_in)};

    start_walk(&walk);
    for (size_t i = 0; i < count; i++)
        if (nodes[i]->kind == EDDY_NODE_STORE)
            reach(&walk, nodes[i]);
    if (groups) {
        complete_program(&walk, &schedule->emit);
        start_walk(&walk);
        for (size_t i = 0; i < schedule->emit.count; i++)
            if (eddy_node_aggregates(schedule->emit.nodes[i]))
                reach(&walk, schedule->emit.nodes[i]);
    }
    complete_program(&walk, &schedule->step);
    lay_out(schedule, &walk);
    if (schedule->feeds_back)
        schedule->effort = schedule->size * GREAT_EFFORT;
    eddy_buffer_free(&walk.reached);
    free(walk.seen_in);
}
