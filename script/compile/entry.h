/* How a kernel is called, and what both executors do around its steps. Generated kernels include this header. */
#ifndef EDDY_SCRIPT_COMPILE_ENTRY_H
#define EDDY_SCRIPT_COMPILE_ENTRY_H

#include "script/plan/steps.h"

/* Where a stream's rows are in one call. A stride of 0 repeats one row. */
struct eddy_stream {
    char *first;
    size_t stride;
};

struct eddy_error;
struct eddy_kernel;

/* Runs `count` rows in order; row r uses states[r], and several rows may share a state. `states` may be NULL if
 * `state_size` is 0. Inputs and outputs share one numbering in `streams`. Spans in the outputs stay valid until the
 * next call, if the inputs do. */
typedef int eddy_kernel_fn(struct eddy_kernel *kernel, char *const *states, const struct eddy_stream *streams,
                           size_t count, struct eddy_error *err);

struct eddy_kernel {
    size_t state_size;
    eddy_kernel_fn *step;
    eddy_kernel_fn *emit; /* EDDY_PLAN_GROUPS only; the states may take more rows afterwards */
    /* The offsets of the struct eddy_buffer members of a state: all that it owns. */
    const size_t *buffer_offsets;
    size_t buffer_count;
    bool fallible;  /* only then can a call fail; to know which row did, pass one at a time */
    bool mergeable; /* eddy_kernel_merge works */
    bool impure;    /* it acts, or uses the evaluator or the clock */
    bool compiled;
};

/* A step that a generated kernel calls through its pointers, or whose site holds one. */
struct eddy_linked_step {
    eddy_step_fn *step, *result;
    struct eddy_site site;
};

/* What every kernel really is. */
struct eddy_running_kernel {
    struct eddy_kernel kernel;
    struct eddy_run run;    /* its scratch arena is reset after each row, or chunk of rows */
    struct eddy_arena kept; /* the spans in the outputs of one call */
    char *work;             /* the state of loops over array cells */
    /* For generated code, by number. */
    eddy_cell *constants, *saved;
    size_t saved_count;
    struct eddy_linked_step *linked;
};

EDDY_INLINE void eddy_begin_call(struct eddy_running_kernel *running, struct eddy_error *err)
{
    running->run.err = err;
    running->run.status = 0;
    if (__builtin_expect(running->kept.used > 0, 0))
        eddy_arena_reset(&running->kept);
}

EDDY_INLINE void eddy_end_rows(struct eddy_running_kernel *running)
{
    if (running->run.scratch.used > 0)
        eddy_arena_reset(&running->run.scratch);
}

/* A span of this type that lasts until the next call. */
EDDY_INLINE eddy_span eddy_keep_span(struct eddy_running_kernel *running, eddy_type type, eddy_span span)
{
    return (eddy_span){span.length ? eddy_arena_copy(&running->kept, span.data, eddy_span_bytes(type, span)) : "",
                       span.length};
}

void eddy_refuse_lengths(struct eddy_run *run, size_t a, size_t b);

/* The turns of a loop over two arrays. An empty one is NULL, and pairs with any. */
EDDY_INLINE size_t eddy_common_length(struct eddy_run *run, size_t a, size_t b)
{
    if (__builtin_expect(a != b && a > 0 && b > 0, 0))
        eddy_refuse_lengths(run, a, b);
    return a > b ? a : b;
}

#endif
