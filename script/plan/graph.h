/* The inside of a plan, for the planner, the higher-order operators and the executors.
 * Nodes are numbered as they are made, so each comes after those that it uses. */
#ifndef EDDY_SCRIPT_PLAN_GRAPH_H
#define EDDY_SCRIPT_PLAN_GRAPH_H

#include "script/eval/index.h"
#include "script/plan/plan.h"

enum { EDDY_MAX_PLAN_TERMS = 1 << 18 };

/* The `flags` of a term's origin. A node runs in the phase of its terms; with neither phase, wherever it is needed. */
enum {
    EDDY_PER_ROW = 1 << 0,
    EDDY_PER_GROUP = 1 << 1,
    EDDY_PHASES = EDDY_PER_ROW | EDDY_PER_GROUP,
    EDDY_PER_ELEMENT = 1 << 2, /* computed inside a loop over array cells */
    EDDY_AGGREGATED = 1 << 3,  /* depends on an aggregate */
    EDDY_SERIES = 1 << 4,      /* an array of one value for each row of a group */
    EDDY_BRACKETED = 1 << 5,   /* a list written as [a, b] */
    EDDY_PAIRED = 1 << 6,      /* a list that is a pair */
    EDDY_MIXED = 1 << 7,       /* floating, but an integer on some branch of its function */
    EDDY_USED = 1 << 8,
};

enum eddy_node_kind {
    EDDY_NODE_INPUT,
    EDDY_NODE_STORE,
    EDDY_NODE_STEP,
    EDDY_NODE_ELEMENT, /* the current element of an array */
    /* Runs the per-element nodes that its inputs need, over its sources. It feeds them to `step`, an aggregate, or else
     * gathers its one input as an array. The sources are equally long, but for empty ones, which give NULLs. */
    EDDY_NODE_LOOP,
};

struct eddy_node {
    enum eddy_node_kind kind;
    uint32_t id;
    unsigned flags;
    const char *label; /* the operator, function or column, for people */

    /* Inputs, then sources, then the guard and the reset if there are any. */
    const struct eddy_term **uses;
    size_t input_count, source_count, use_count;
    const struct eddy_term *guard; /* unless it is true the node does not run, and gives NULL */
    const struct eddy_term *reset; /* where it is true the state starts afresh */
    struct eddy_term *results;
    size_t result_count;

    const struct eddy_step *step;
    struct eddy_site site;
    size_t data_size, state_size;
    struct eddy_node *writer; /* of a node that recalls a value: the later one that remembers it */
    struct eddy_node *reader; /* the reverse; its state is that node's */
    size_t weight;            /* of a per-element node: how many it takes to compute it, roughly */

    size_t stream; /* where an input or a store lies */
    uint32_t offset;
    eddy_type stored;

    /* Set by the schedule. The state of loops and per-element nodes lies in the kernel, not with the key. */
    size_t state_offset;
    struct eddy_node **body;
    size_t body_count;
};

/* What holds for the nodes that are being made. Calls of user functions are shared only where all of it is equal. */
struct eddy_context {
    const struct eddy_term *branch; /* the rows on which this code would run: it guards nodes that fail or act */
    const struct eddy_term *gate;   /* guards nodes with state */
    const struct eddy_term *reset;
    const char *plain_function; /* the innermost def without @state */
    bool in_defg;
    bool on_cells; /* an array stands for a vector, along which state functions and aggregates run */
};

/* The loop whose nodes are being made. */
struct eddy_loop {
    struct eddy_buffer sources; /* of terms */
    bool along;                 /* nodes with state run along the elements */
};

struct eddy_plan_stream {
    struct eddy_plan_input input;
    struct eddy_schema schema;
};

struct eddy_plan {
    struct eddy_eval *eval;
    enum eddy_plan_mode mode;
    bool vector_meaning, portable, rows_beside_aggregates, one_state, merges_often, gated, reads_columns;
    int64_t gate_gap;

    struct eddy_arena arena;
    struct eddy_buffer nodes, values, streams; /* of pointers, counted values, and struct eddy_plan_stream */
    uint32_t term_count;
    /* All that is made once: the bytes that describe each, and the place that has it. */
    struct eddy_index shared_index;
    struct eddy_value *shared_keys;
    struct eddy_buffer shared_places;
    struct eddy_buffer key;

    struct eddy_row_metrics *row_metrics; /* during eddy_plan_metrics_apart */
    struct eddy_context context;
    struct eddy_loop *loop;
    const struct eddy_activation *active; /* the innermost user function */
    size_t depth, work;
    size_t effects; /* calls so far that may not be shared */
    struct eddy_error *err;
    int status;
};

#define EDDY_ITEMS(buffer, type) ((type *)(buffer).data)
#define EDDY_ITEM_COUNT(buffer, type) ((buffer).length / sizeof(type))

static inline void eddy_push_pointer(struct eddy_buffer *buffer, const void *pointer)
{
    eddy_buffer_append(buffer, &pointer, sizeof pointer);
}

static inline bool eddy_term_has(const struct eddy_term *term, unsigned flags)
{
    return term->origin.flags & flags;
}

static inline bool eddy_term_is_list(const struct eddy_term *term)
{
    return term->items != NULL;
}

static inline bool eddy_term_is_scalar(const struct eddy_term *term)
{
    return term->type != EDDY_ANY && !eddy_type_is_array(term->type);
}

static inline bool eddy_term_is_function(const struct eddy_term *term)
{
    return term->origin.callee || (term->constant && term->constant->form == EDDY_FUNCTION);
}

static inline bool eddy_node_aggregates(const struct eddy_node *node)
{
    return node->kind == EDDY_NODE_STEP && node->step->result;
}

/* Zeroed, and freed with the plan. */
void *eddy_plan_alloc(struct eddy_plan *plan, size_t count, size_t size);
/* Takes over the caller's count on `value` until the plan is freed. */
struct eddy_value *eddy_plan_keep(struct eddy_plan *plan, struct eddy_value *value);

/* Keeps the first failure. ENOEXEC says that only the evaluator can run this code. Returns NULL. */
const struct eddy_term *eddy_plan_fail(struct eddy_plan *plan, int code, const char *format, ...) EDDY_PRINTF(3);
/* For a failure that is already in the plan's error. Returns NULL. */
const struct eddy_term *eddy_plan_failed(struct eddy_plan *plan);
const struct eddy_term *eddy_refuse_bare_column(struct eddy_plan *plan, const struct eddy_term *term);

/* What was made for the bytes in `plan->key`, which it empties; a new place holds NULL. The place never moves. */
const void **eddy_plan_share(struct eddy_plan *plan);

/* Takes over the caller's count. A NULL value is a failure that is already in the plan's error. */
const struct eddy_term *eddy_value_term(struct eddy_plan *plan, struct eddy_value *value);
const struct eddy_term *eddy_cell_term(struct eddy_plan *plan, eddy_type type, eddy_cell cell);
const struct eddy_term *eddy_null_term(struct eddy_plan *plan, eddy_type type);
/* `flags` is 0 for a tuple, EDDY_BRACKETED or EDDY_PAIRED. */
const struct eddy_term *eddy_list_term(struct eddy_plan *plan, const struct eddy_term *const *items, size_t count,
                                       unsigned flags);
struct eddy_term *eddy_new_term(struct eddy_plan *plan, eddy_type type);
/* A scalar or an array that is read from a stream in this phase. */
const struct eddy_term *eddy_input_term(struct eddy_plan *plan, size_t stream, const struct eddy_field *field,
                                        unsigned phase);
/* Stores `term` as it is. */
void eddy_add_store(struct eddy_plan *plan, const struct eddy_term *term, size_t stream,
                    const struct eddy_field *field);

/* As eddy_node, outside any operator's rule. */
const struct eddy_term *eddy_add_node(struct eddy_plan *plan, const char *label, const struct eddy_node_spec *spec);
/* The current element of `array` in the open loop. */
const struct eddy_term *eddy_element_term(struct eddy_plan *plan, const struct eddy_term *array);
/* The values of `term` over the open loop, as an array. */
const struct eddy_term *eddy_gather_term(struct eddy_plan *plan, const char *label, const struct eddy_term *term);

#endif
