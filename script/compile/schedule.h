/* What of a plan runs, in which order, and where its state lies. Both executors follow the same schedule. */
#ifndef EDDY_SCRIPT_COMPILE_SCHEDULE_H
#define EDDY_SCRIPT_COMPILE_SCHEDULE_H

#include "script/compile/entry.h"
#include "script/plan/graph.h"

struct eddy_program {
    struct eddy_node **nodes; /* without the per-element ones, which are in their loops' bodies */
    size_t count;
    bool emits; /* an aggregate gives its result here, and takes no row */
};

/* All of it is the plan's memory. */
struct eddy_schedule {
    struct eddy_plan *plan;
    struct eddy_program step, emit;
    size_t size;   /* nodes in both, with their bodies */
    size_t effort; /* the nanoseconds that interpreting loses on a row, roughly */
    size_t state_size, work_size;
    size_t *buffer_offsets, buffer_count;
    size_t *work_buffer_offsets, work_buffer_count;
    bool fallible, mergeable, needs_evaluator;
    bool feeds_back; /* a node uses what a later one made of an earlier row */
};

void eddy_schedule(struct eddy_schedule *schedule, struct eddy_plan *plan);

/* How many of its `uses` the node reads in this program. */
static inline size_t eddy_uses_in(const struct eddy_program *program, const struct eddy_node *node)
{
    return program->emits && eddy_node_aggregates(node) ? 0 : node->use_count;
}

/* Whether its inputs and results are all integers or floats. */
static inline bool eddy_has_only_numbers(const struct eddy_node *node)
{
    for (size_t k = 0; k < node->input_count + node->result_count; k++) {
        const struct eddy_term *term = k < node->input_count ? node->uses[k] : &node->results[k - node->input_count];
        if (eddy_type_lane(term->type) > EDDY_LANE_FLOAT)
            return false;
    }
    return true;
}

/* Whether the span that a store writes would be gone with its row. */
static inline bool eddy_store_must_copy(const struct eddy_node *store)
{
    const struct eddy_node *maker = store->uses[0]->origin.node;
    return eddy_type_is_span(store->stored) && maker && maker->kind != EDDY_NODE_INPUT;
}

/* The interpreter. Both functions of the kernel run `eddy_interpret`. */
struct eddy_routine;
struct eddy_routine *eddy_routine_new(const struct eddy_schedule *schedule, const struct eddy_program *program,
                                      size_t expected_rows, struct eddy_arena *arena);
int eddy_interpret(struct eddy_running_kernel *running, struct eddy_routine *routine, char *const *states,
                   const struct eddy_stream *streams, size_t count, struct eddy_error *err);

/* Appends C that defines eddy_kernel_step, and eddy_kernel_emit if the plan has groups, and gives `running` the tables
 * that it reads. No text of a script reaches it. */
void eddy_generate(const struct eddy_schedule *schedule, struct eddy_running_kernel *running, struct eddy_buffer *out);

#endif
