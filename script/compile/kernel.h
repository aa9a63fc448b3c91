/* A kernel runs a plan, as compiled C or in the interpreter; both call the same steps and give the same bits.
 * One thread uses a kernel at a time. The caller owns the state of each key or window: `state_size` bytes, aligned to
 * 8, which start as zeros and may be moved. */
#ifndef EDDY_SCRIPT_COMPILE_KERNEL_H
#define EDDY_SCRIPT_COMPILE_KERNEL_H

#include "script/compile/entry.h"
#include "script/plan/plan.h"

/* For a kernel that will run for ever. */
#define EDDY_ENDLESS SIZE_MAX

/* Takes the plan, after a failure too. It is compiled if `expected_rows` repay that and there is a compiler;
 * $EDDY_EXECUTOR set to "compiled" or "interpreted" decides instead. */
struct eddy_kernel *eddy_kernel_build(struct eddy_plan *plan, size_t expected_rows, struct eddy_error *err);
/* The same, but never compiled. Its steps use `plan`'s evaluator itself, so it must run on that one's thread. */
struct eddy_kernel *eddy_kernel_interpret(struct eddy_plan *plan, size_t expected_rows);
/* Has such a kernel use another evaluator from now on. */
void eddy_kernel_lend(struct eddy_kernel *kernel, struct eddy_eval *eval);
/* Compiles an interpreted kernel now, if that many more rows repay it. Its states stay good. */
void eddy_kernel_expect(struct eddy_kernel *kernel, size_t rows);
/* A twin of a kernel that is not impure, for another thread. It is made and freed on the original's, and before it. */
struct eddy_kernel *eddy_kernel_fork(const struct eddy_kernel *kernel);
void eddy_kernel_free(struct eddy_kernel *kernel);
/* Borrowed, for eddy_plan_explain. */
const struct eddy_plan *eddy_kernel_plan(const struct eddy_kernel *kernel);
/* Whether it loads this field of a stream's rows. */
bool eddy_kernel_reads(const struct eddy_kernel *kernel, size_t stream, const struct eddy_field *field);
/* Lists the steps of its aggregates, with `next` from 0, and where their states lie. NULL after the last. */
const struct eddy_step *eddy_kernel_next_aggregate(const struct eddy_kernel *kernel, size_t *next, size_t *offset);
/* Equal for kernels whose states mean the same, whichever executor runs them. */
uint64_t eddy_kernel_fingerprint(const struct eddy_kernel *kernel);

/* How many of `count` rows a call may have, if it must be known which fails. Those before it have then run, and those
 * after it have not. */
static inline size_t eddy_kernel_run_length(const struct eddy_kernel *kernel, size_t count)
{
    return kernel->fallible && (!kernel->compiled || kernel->impure) ? 1 : count;
}

/* Makes a state new again, but keeps the room in its buffers. */
void eddy_kernel_reset(const struct eddy_kernel *kernel, void *state);
/* Frees its buffers and zeroes it. */
void eddy_kernel_release(const struct eddy_kernel *kernel, void *state);

static inline void eddy_kernel_merge(const struct eddy_kernel *kernel, void *state, const void *later)
{
    kernel->merge(kernel, state, state, later);
}

#endif
