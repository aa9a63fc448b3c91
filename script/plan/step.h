/* A step is one operator for one set of lanes: what both executors call for each row. Steps live in headers as inline
 * functions, which generated kernels include; such a header includes only freestanding headers and its like.
 *
 * State starts as zero bytes, 8-byte aligned. It begins with the step's buffers and holds no other pointer, so the
 * kernel frees, copies, saves and loads it without the step's help. */
#ifndef EDDY_SCRIPT_PLAN_STEP_H
#define EDDY_SCRIPT_PLAN_STEP_H

#include "base/cell.h"
#include "base/memory.h"

/* The constants of one call: window sizes, options, types. A kernel has them as literals, so they fold. */
struct eddy_site {
    int64_t n[6];
    double x[3];
    const void *data; /* larger constants, owned by the plan */
};

/* What the steps of one kernel call share. */
struct eddy_run {
    struct eddy_arena scratch; /* for span results; they last as long as their row */
    struct eddy_eval *eval;
    struct eddy_error *err;
    int status; /* a step that is declared `fallible` sets it, with `err`, and gives NULL */
};

/* A span in `out` lies in an input, a constant or the scratch arena, never in the state: the next row changes that. */
#define EDDY_STEP_PARAMS \
    const struct eddy_site *site __attribute__((unused)), void *state __attribute__((unused)), \
        const eddy_cell *in __attribute__((unused)), eddy_cell *out __attribute__((unused)), \
        struct eddy_run *run __attribute__((unused))

/* Without a branch, which a condition on prices would mispredict. */
EDDY_INLINE int64_t eddy_select(bool condition, int64_t if_true, int64_t if_false)
{
    return if_false ^ ((if_true ^ if_false) & -(int64_t)condition);
}

/* The bits of NULL, for an integer or a floating type. Cells hold no other NaN. */
EDDY_INLINE int64_t eddy_null_number(int64_t type)
{
    return eddy_select((type == EDDY_FLOAT) | (type == EDDY_DOUBLE), (eddy_cell){.f = EDDY_NULL_FLOAT}.i,
                       EDDY_NULL_INT);
}

/* An aggregate's step only reads `in`; its result only writes `out`, and may be asked for again after more rows. */
typedef void eddy_step_fn(EDDY_STEP_PARAMS);
/* Makes `state` what it would be after also taking the rows that `later` took. */
typedef void eddy_merge_fn(const struct eddy_site *site, void *state, const void *later);

struct eddy_step_rows;
typedef void eddy_loop_fn(const struct eddy_site *site, const struct eddy_step_rows *chunk, struct eddy_run *run);

/* Stands before a loop whose turns are independent, to have it use vector instructions. No other loop of a kernel does,
 * and none is reordered where that would round differently. */
#define EDDY_SIDE_BY_SIDE _Pragma("omp simd")
#ifdef __clang__
#pragma clang diagnostic ignored "-Wpass-failed" /* a loop that it leaves as it is gives the same results */
#endif

struct eddy_step {
    const char *header; /* that defines the names below; NULL to be called through the pointers, out of line */
    const char *step_name, *result_name;
    eddy_step_fn *step, *result;
    eddy_merge_fn *merge;
    eddy_loop_fn *loop;        /* optional: `step` in a loop, for the interpreter */
    eddy_loop_fn *vector_loop; /* optional: the same for simple chunks. Kernels then run rows side by side too */
    unsigned buffers;          /* struct eddy_buffer members at the start of the state */
    /* If set, the state ends in a ring of n[3] slots of this size, and starts with an integer whose low 16 bits say
     * which of them the next row takes. It serves only to fetch that slot early. */
    unsigned slot_size;
    bool fallible;
    bool impure; /* as now(): never folded or shared */
    /* Generated code tests a chain of arithmetic for infinity only at its end. These say for which inputs, as bits, an
     * infinity acts as NULL does, and name the step without the test of its one DOUBLE result. */
    unsigned takes_infinity;
    const char *unchecked_name;
    const char *vector_name; /* of the step in loops that run side by side */
    const char *merge_name;  /* if `header` defines `merge` too */
};

#endif
