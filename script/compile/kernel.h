/* A kernel runs a plan, as compiled C or in the interpreter; both call the same steps and give the same bits.
 * One thread uses a kernel at a time. The caller owns the state of each key or window: `state_size` bytes, aligned to
 * 8, which start as zeros and may be moved. */
#ifndef EDDY_SCRIPT_COMPILE_KERNEL_H
#define EDDY_SCRIPT_COMPILE_KERNEL_H

#include "script/plan/plan.h"

/* Where a stream's rows are in one call. A stride of 0 repeats one row. */
struct eddy_stream {
    char *first;
    size_t stride;
};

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
    bool compiled;
};

/* For a kernel that will run for ever. */
#define EDDY_ENDLESS SIZE_MAX

/* Takes the plan, after a failure too. It is compiled if `expected_rows` repay that and there is a compiler;
 * $EDDY_EXECUTOR set to "compiled" or "interpreted" decides instead. */
struct eddy_kernel *eddy_kernel_build(struct eddy_plan *plan, size_t expected_rows, struct eddy_error *err);
void eddy_kernel_free(struct eddy_kernel *kernel);
/* Borrowed, for eddy_plan_explain. */
const struct eddy_plan *eddy_kernel_plan(const struct eddy_kernel *kernel);
/* Equal for kernels whose states mean the same, whichever executor runs them. */
uint64_t eddy_kernel_fingerprint(const struct eddy_kernel *kernel);

/* Makes a state new again, but keeps the room in its buffers. */
void eddy_kernel_reset(const struct eddy_kernel *kernel, void *state);
/* Frees its buffers and zeroes it. */
void eddy_kernel_release(const struct eddy_kernel *kernel, void *state);
/* Makes `state` what it would be after also taking the rows that `later` took, to rounding. */
void eddy_kernel_merge(const struct eddy_kernel *kernel, void *state, const void *later);

#endif
