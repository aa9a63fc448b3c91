/* Makes the interpreter's loops from an inline step, and the step's descriptor with them. */
#ifndef EDDY_SCRIPT_PLAN_STEP_LOOP_H
#define EDDY_SCRIPT_PLAN_STEP_LOOP_H

#include "script/plan/step.h"

/* For functions whose loops are EDDY_SIDE_BY_SIDE. Without FMA, which GCC's vectoriser may use though told not to. */
#ifdef __x86_64__
#define EDDY_WITH_VECTORS __attribute__((target("avx2")))
#define EDDY_HAS_VECTORS __builtin_cpu_supports("avx2")
#else
#define EDDY_WITH_VECTORS
#define EDDY_HAS_VECTORS true
#endif

/* A column has the first words of its cells side by side, so that numbers fill vectors. The second words, of decimals
 * and spans, lie this far on: a little beyond the most rows, to spread columns over the sets of the cache. */
enum { EDDY_CHUNK_ROWS = 128, EDDY_SECOND_WORD = EDDY_CHUNK_ROWS + 8 };

/* Rows for the interpreter: row r has its state at states[r] + state_offset, and its cells in row r of the columns. */
struct eddy_step_rows {
    size_t count;
    char *const *states;
    size_t state_offset, state_size;
    const int64_t *const *in;
    int64_t *const *out;
    bool is_simple; /* every cell is one word, and the rows share their state if they have one */
};

EDDY_INLINE eddy_cell eddy_column_cell(const int64_t *column, size_t row)
{
    return (eddy_cell){.s = {(const void *)column[row], (size_t)column[EDDY_SECOND_WORD + row]}};
}

EDDY_INLINE void eddy_column_set(int64_t *column, size_t row, eddy_cell cell)
{
    column[row] = cell.i;
    column[EDDY_SECOND_WORD + row] = (int64_t)cell.s.length;
}

/* Copies of what a loop reads, which the compiler knows that no step changes. */
struct eddy_loop_terms {
    struct eddy_site site;
    const int64_t *in[8];
    int64_t *out[8];
};

EDDY_INLINE void eddy_copy_terms(struct eddy_loop_terms *terms, size_t ins, size_t outs, const struct eddy_site *site,
                                 const struct eddy_step_rows *chunk)
{
    terms->site = *site;
#pragma GCC unroll 8
    for (size_t k = 0; k < ins; k++)
        terms->in[k] = chunk->in[k];
#pragma GCC unroll 8
    for (size_t k = 0; k < outs; k++)
        terms->out[k] = chunk->out[k];
}

EDDY_INLINE void eddy_step_at(eddy_step_fn *step, size_t ins, size_t outs, bool one_word,
                              const struct eddy_loop_terms *terms, size_t row, void *state, struct eddy_run *run)
{
    eddy_cell in[8], out[8];
#pragma GCC unroll 8
    for (size_t k = 0; k < ins; k++) {
        in[k].i = terms->in[k][row];
        in[k].s.length = one_word ? 0 : (size_t)terms->in[k][EDDY_SECOND_WORD + row];
    }
#pragma GCC unroll 8
    for (size_t k = 0; k < outs; k++)
        out[k].s.length = 0;
    step(&terms->site, state, in, out, run);
#pragma GCC unroll 8
    for (size_t k = 0; k < outs; k++) {
        terms->out[k][row] = out[k].i;
        if (!one_word)
            terms->out[k][EDDY_SECOND_WORD + row] = (int64_t)out[k].s.length;
    }
}

enum { EDDY_HELD_WORDS = 16 };

/* Word by word: after a memcpy of unknown size, they would have to stay in memory. As doubles, since the long
 * chains from row to row are of those. */
EDDY_INLINE void eddy_copy_held_state(double *to, const double *from, size_t size)
{
#pragma GCC unroll 16
    for (size_t k = 0; k < EDDY_HELD_WORDS; k++)
        if (k * sizeof *to < size)
            to[k] = from[k];
}

EDDY_INLINE void eddy_step_loop(eddy_step_fn *step, size_t ins, size_t outs, const struct eddy_site *site,
                                const struct eddy_step_rows *chunk, struct eddy_run *run)
{
    struct eddy_loop_terms terms;
    eddy_copy_terms(&terms, ins, outs, site, chunk);
    const struct eddy_step_rows rows = *chunk;
    /* A small state that all rows share, where the compiler can keep it in registers. */
    double held[EDDY_HELD_WORDS] = {0};
    if (rows.is_simple && rows.state_size <= sizeof held) {
        double *state = rows.state_size ? (double *)(rows.states[0] + rows.state_offset) : NULL;
        eddy_copy_held_state(held, state, rows.state_size);
        for (size_t row = 0; row < rows.count; row++)
            eddy_step_at(step, ins, outs, true, &terms, row, held, run);
        eddy_copy_held_state(state, held, rows.state_size);
        return;
    }
    for (size_t row = 0; row < rows.count; row++)
        eddy_step_at(step, ins, outs, false, &terms, row, rows.states[row] + rows.state_offset, run);
}

#define EDDY_LOOP_PARAMS const struct eddy_site *site, const struct eddy_step_rows *chunk, struct eddy_run *run

/* Defines `fn_step`, the descriptor of the inline step `fn` with that many inputs and outputs (8 at most), in a file
 * that has defined EDDY_STEP_HEADER. Further members follow: EDDY_DEFINE_STEP(eddy_tmove, 2, 1, .buffers = 1). */
#define EDDY_DEFINE_STEP(fn, ins, outs, ...) \
    static void fn##_loop(EDDY_LOOP_PARAMS) \
    { \
        eddy_step_loop(fn, ins, outs, site, chunk, run); \
    } \
    static const struct eddy_step fn##_step = { \
        .header = EDDY_STEP_HEADER, .step_name = #fn, .step = (fn), .loop = fn##_loop, __VA_ARGS__}

/* The same for a step with one result that has no state, calls nothing and leaves `run` alone. */
#define EDDY_DEFINE_VECTOR_STEP(fn, ins, ...) EDDY_DEFINE_VECTOR_STEP_AS(fn, fn, ins, __VA_ARGS__)

/* Where vectors need another formula for the same bits. */
#define EDDY_DEFINE_VECTOR_STEP_AS(fn, vector_fn, ins, ...) \
    EDDY_WITH_VECTORS static void fn##_vector_loop(EDDY_LOOP_PARAMS) \
    { \
        struct eddy_loop_terms terms; \
        eddy_copy_terms(&terms, ins, 1, site, chunk); \
        size_t count = chunk->count; \
        EDDY_SIDE_BY_SIDE \
        for (size_t row = 0; row < count; row++) \
            eddy_step_at(vector_fn, ins, 1, true, &terms, row, NULL, run); \
    } \
    EDDY_DEFINE_STEP(fn, ins, 1, .vector_loop = fn##_vector_loop, .vector_name = #vector_fn, __VA_ARGS__)

#endif
