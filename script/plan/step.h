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

/* An aggregate's step only reads `in`; its result only writes `out`, and may be asked for again after more rows. */
typedef void eddy_step_fn(EDDY_STEP_PARAMS);
/* Makes `state` what it would be after also taking the rows that `later` took. */
typedef void eddy_merge_fn(const struct eddy_site *site, void *state, const void *later);

/* Rows for the interpreter: row r has its state at states[r] + state_offset and its cells at in[k][r], out[k][r]. */
struct eddy_chunk {
    size_t count;
    char *const *states;
    size_t state_offset;
    const eddy_cell *const *in;
    eddy_cell *const *out;
};

struct eddy_step {
    const char *header; /* that defines the names below; NULL to be called through the pointers, out of line */
    const char *step_name, *result_name;
    eddy_step_fn *step, *result;
    eddy_merge_fn *merge;
    /* Optional: `step` in a loop, for the interpreter. */
    void (*loop)(const struct eddy_site *site, const struct eddy_chunk *chunk, struct eddy_run *run);
    unsigned buffers; /* struct eddy_buffer members at the start of the state */
    /* If set, the state ends in a ring of n[3] slots of this size, and starts with an integer whose low 16 bits say
     * which of them the next row takes. It serves only to fetch that slot early. */
    unsigned slot_size;
    bool fallible;
    bool impure; /* as now(): never folded or shared */
    /* Generated code tests a chain of arithmetic for infinity only at its end. These say for which inputs, as bits, an
     * infinity acts as NULL does, and name the step without the test of its one DOUBLE result. */
    unsigned takes_infinity;
    const char *unchecked_name;
    const char *merge_name; /* if `header` defines `merge` too */
};

EDDY_INLINE void eddy_step_loop(eddy_step_fn *step, size_t ins, size_t outs, const struct eddy_site *site,
                                const struct eddy_chunk *chunk, struct eddy_run *run)
{
    /* Copies, which the compiler knows that no step changes. */
    const struct eddy_site constants = *site;
    const struct eddy_chunk rows = *chunk;
    const eddy_cell *from[8];
    eddy_cell *to[8];
    for (size_t k = 0; k < ins; k++)
        from[k] = rows.in[k];
    for (size_t k = 0; k < outs; k++)
        to[k] = rows.out[k];
    for (size_t row = 0; row < rows.count; row++) {
        eddy_cell in[8], out[8];
        for (size_t k = 0; k < ins; k++)
            in[k] = from[k][row];
        step(&constants, rows.states[row] + rows.state_offset, in, out, run);
        for (size_t k = 0; k < outs; k++)
            to[k][row] = out[k];
    }
}

/* Defines `fn_step`, the descriptor of the inline step `fn` with that many inputs and outputs (8 at most), in a file
 * that has defined EDDY_STEP_HEADER. Further members follow: EDDY_DEFINE_STEP(eddy_tmove, 2, 1, .buffers = 1). */
#define EDDY_DEFINE_STEP(fn, ins, outs, ...) \
    static void fn##_loop(const struct eddy_site *site, const struct eddy_chunk *chunk, struct eddy_run *run) \
    { \
        eddy_step_loop(fn, ins, outs, site, chunk, run); \
    } \
    static const struct eddy_step fn##_step = { \
        .header = EDDY_STEP_HEADER, .step_name = #fn, .step = (fn), .loop = fn##_loop, __VA_ARGS__}

#endif
