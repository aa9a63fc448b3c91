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

/* Makes `into` what `earlier` would be after also taking the rows that `later` took, to rounding. `into` may be either
 * of them; if the state has buffers it must be `earlier`. */
typedef void eddy_kernel_merge_fn(const struct eddy_kernel *kernel, void *into, const void *earlier, const void *later);

/* Lies just before a state, which takes a row whose time is in [newest, limit). */
struct eddy_gate {
    int64_t newest, limit;
};

/* With a `gap`, each row moves the limit to that far after itself. */
EDDY_INLINE bool eddy_pass_gate(char *state, int64_t time, int64_t horizon, int64_t gap)
{
    struct eddy_gate *gate = (struct eddy_gate *)state - 1;
    if (__builtin_expect(time < gate->newest || time >= gate->limit, 0))
        return false;
    __asm__ volatile(""); /* two branches are cheaper than the lesser of the limits */
    if (__builtin_expect(time >= horizon, 0))
        return false;
    gate->newest = time;
    if (gap)
        gate->limit = time + gap;
    return true;
}

enum { EDDY_GATE_LOOKAHEAD = 8 };

struct eddy_gated_rows {
    size_t count;
    char *const *states;      /* EDDY_GATE_LOOKAHEAD more are read, only to fetch what they point to */
    struct eddy_stream times; /* of int64_t */
    struct eddy_stream rows;
    /* Or, if this is set, dense columns from their row `first` on. The times are then dense too. */
    const char *const *columns;
    size_t first;
};

struct eddy_kernel {
    size_t state_size;
    eddy_kernel_fn *step;
    eddy_kernel_fn *emit;        /* EDDY_PLAN_GROUPS only; the states may take more rows afterwards */
    eddy_kernel_merge_fn *merge; /* if it is `mergeable` */
    /* Runs rows from `row` on until one does not pass its gate, and returns that one, or their count. It is NULL unless
     * the plan has a gate and the kernel is compiled and not fallible. */
    size_t (*step_gated)(struct eddy_kernel *kernel, const struct eddy_gated_rows *rows, size_t row, int64_t horizon);
    /* As `step`, with stream 0 in dense columns from their row `first` on. It is NULL unless the plan reads columns and
     * the kernel is compiled. */
    int (*step_columns)(struct eddy_kernel *kernel, char *const *states, const struct eddy_stream *streams,
                        size_t count, struct eddy_error *err, const char *const *columns, size_t first);
    size_t failed_row; /* after a failure, if the call had no more rows than eddy_kernel_run_length allows */
    /* The offsets of the struct eddy_buffer members of a state: all that it owns. */
    const size_t *buffer_offsets;
    size_t buffer_count;
    bool fallible;  /* only then can a call fail */
    bool mergeable; /* `merge` works */
    bool impure;    /* it acts, or uses the evaluator or the clock */
    bool compiled;
};

/* A step that a generated kernel calls through its pointers, or whose site holds one. */
struct eddy_linked_step {
    eddy_step_fn *step, *result;
    eddy_merge_fn *merge;
    struct eddy_site site;
};

/* What every kernel really is. */
struct eddy_running_kernel {
    struct eddy_kernel kernel;
    struct eddy_run run;    /* its scratch arena is reset only between rows */
    struct eddy_arena kept; /* the spans in the outputs of one call */
    char *work;             /* the state of loops over array cells */
    /* For generated code, by number. */
    eddy_cell *constants, *saved;
    size_t saved_count;
    struct eddy_linked_step *linked;
};

/* Word by word, as they were stored: a wider load would wait for the stores to reach the cache. */
EDDY_INLINE void eddy_copy_words(void *to, const void *from, size_t bytes)
{
#pragma GCC unroll 12
    for (size_t i = 0; i < bytes / sizeof(int64_t); i++)
        ((int64_t *)to)[i] = ((const int64_t *)from)[i];
}

EDDY_INLINE void eddy_begin_call(struct eddy_running_kernel *running, struct eddy_error *err)
{
    running->run.err = err;
    running->run.status = 0;
    if (__builtin_expect(running->kept.used > 0, 0))
        eddy_arena_reset(&running->kept);
}

/* Not after every row, which would cost a call each time. */
EDDY_INLINE void eddy_end_row(struct eddy_running_kernel *running)
{
    if (__builtin_expect(running->run.scratch.used > 4096, 0))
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

eddy_span eddy_null_elements(struct eddy_run *run, eddy_type array, size_t length);

/* In place of an array that is too short for its loop, one of NULLs. */
EDDY_INLINE eddy_span eddy_full_length(struct eddy_run *run, eddy_type type, eddy_span array, size_t length)
{
    return __builtin_expect(array.length == length, 1) ? array : eddy_null_elements(run, type, length);
}

#endif
