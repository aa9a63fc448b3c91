#include "engines/cross/tally.h"

#include "engines/core/engine.h"
#include "script/ops/stateful/accumulator.h"
#include "script/ops/stateful/accumulators.h"
#include "script/ops/stateful/selection.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

/* The most additions between a row and the root of a section's tree. */
enum { TREE_DEPTH = 36 };

static void add_part(struct eddy_tallying *tallying, int kind, size_t at, size_t low_at)
{
    tallying->parts = eddy_realloc(tallying->parts, tallying->part_count + 1, sizeof *tallying->parts);
    tallying->parts[tallying->part_count++] = (struct eddy_tallied_part){kind, at, low_at};
}

static bool add_parts(struct eddy_tallying *tallying, const struct eddy_step *step, size_t at)
{
    if (step == &eddy_count_accumulator.whole) {
        add_part(tallying, EDDY_TALLY_WHOLE, at, 0);
    } else if (step == &eddy_integer_sum_accumulator.whole) {
        add_part(tallying, EDDY_TALLY_WHOLE, at + offsetof(struct eddy_integer_sum, any), 0);
        add_part(tallying, EDDY_TALLY_WHOLE, at + offsetof(struct eddy_integer_sum, sum), 0);
    } else if (step == &eddy_float_sum_accumulator.whole) {
        add_part(tallying, EDDY_TALLY_WHOLE, at + offsetof(struct eddy_float_sum, count), 0);
        add_part(tallying, EDDY_TALLY_WIDE, at + offsetof(struct eddy_float_sum, sum.high),
                 at + offsetof(struct eddy_float_sum, sum.low));
    } else if (step == &eddy_weighted_accumulator.whole) {
        add_part(tallying, EDDY_TALLY_WHOLE, at + offsetof(struct eddy_weighted, count), 0);
        for (size_t lane = 0; lane < sizeof(eddy_two_doubles); lane += sizeof(double))
            add_part(tallying, EDDY_TALLY_WIDE, at + offsetof(struct eddy_weighted, high) + lane,
                     at + offsetof(struct eddy_weighted, low) + lane);
    } else if (step == &eddy_percentile_step) {
        add_part(tallying, EDDY_TALLY_SORTED, at, 0);
    } else {
        return false;
    }
    return true;
}

void eddy_tallying_init(struct eddy_tallying *tallying, struct eddy_kernel *kernel)
{
    bool allowed = kernel->mergeable && !kernel->fallible && !kernel->impure;
    const struct eddy_step *step;
    for (size_t next = 0, at; allowed && (step = eddy_kernel_next_aggregate(kernel, &next, &at));)
        allowed = add_parts(tallying, step, at);
    if (!allowed || tallying->part_count == 0) {
        free(tallying->parts);
        *tallying = (struct eddy_tallying){0};
        return;
    }
    tallying->kernel = kernel;
    tallying->states = eddy_alloc(EDDY_ENGINE_CHUNK, kernel->state_size);
    tallying->terms = eddy_alloc(2 * (size_t)EDDY_ENGINE_CHUNK * tallying->part_count, sizeof *tallying->terms);
}

void eddy_tallying_free(struct eddy_tallying *tallying)
{
    for (size_t i = 0; tallying->kernel && i < EDDY_ENGINE_CHUNK; i++)
        eddy_kernel_release(tallying->kernel, tallying->states + i * tallying->kernel->state_size);
    free(tallying->states);
    free(tallying->terms);
    free(tallying->parts);
}

static void find_terms(struct eddy_tallying *tallying, const struct eddy_rows *rows, struct eddy_stream *streams,
                       union eddy_term_part *terms)
{
    struct eddy_kernel *kernel = tallying->kernel;
    size_t count = rows->count, size = kernel->state_size, parts = tallying->part_count;
    char *states[EDDY_ENGINE_CHUNK], *first = tallying->states;
    for (size_t i = 0; i < count; i++)
        states[i] = first + i * size;
    if (kernel->buffer_count == 0)
        memset(first, 0, count * size);
    for (size_t i = 0; kernel->buffer_count > 0 && i < count; i++)
        eddy_kernel_reset(kernel, states[i]);
    streams[0] = (struct eddy_stream){rows->first, rows->stride};
    kernel->step(kernel, states, streams, count, NULL);
    for (size_t k = 0; k < parts; k++) {
        const char *part = first + tallying->parts[k].at;
        if (tallying->parts[k].kind != EDDY_TALLY_SORTED) {
            for (size_t i = 0; i < count; i++)
                terms[i * parts + k] = *(const union eddy_term_part *)(part + i * size);
            continue;
        }
        for (size_t i = 0; i < count; i++) {
            const struct eddy_buffer *one = (const struct eddy_buffer *)(part + i * size);
            terms[i * parts + k].real = one->length ? *(const double *)one->data : NAN;
        }
    }
}

const union eddy_term_part *eddy_tallying_terms(struct eddy_tallying *tallying, const struct eddy_rows *rows,
                                                struct eddy_stream *streams)
{
    find_terms(tallying, rows, streams, tallying->terms);
    return tallying->terms;
}

/* The one form of an exact sum: itself rounded, and the rest. */
static void store_wide(char *state, const struct eddy_tallied_part *part, double high, double low)
{
    struct eddy_wide sum = eddy_exact_sum(high, low);
    *(double *)(state + part->at) = sum.high;
    *(double *)(state + part->low_at) = sum.low;
}

void eddy_tallying_settle(const struct eddy_tallying *tallying, char *state)
{
    for (const struct eddy_tallied_part *part = tallying->parts; part < tallying->parts + tallying->part_count; part++)
        if (part->kind == EDDY_TALLY_WIDE)
            store_wide(state, part, *(double *)(state + part->at), *(double *)(state + part->low_at));
}

/* What high parts drop is a multiple of the finest bit, and in all below 2^-53 of the terms' sizes for each addition
 * that a term goes through. The low parts add that up exactly if it stays below 2^53 finest bits. */
static void check_digits(struct eddy_tally *tally, const struct eddy_digits *digits)
{
    double rows = (double)tally->count, depth = TREE_DEPTH + (tally->kernel->buffer_count ? rows : 0);
    if (digits->greatest < 0x1p900 && ldexp(digits->greatest * rows * depth, 1075 - (int)digits->finest) <= 0x1p105)
        return;
    tally->follows = false;
    tally->pause = tally->count;
}

EDDY_INLINE void replace_in_wide(struct eddy_tally *tally, const struct eddy_tallied_part *part,
                                 struct eddy_digits *digits, double old, union eddy_term_part new)
{
    int64_t finest = (int64_t)(new.whole << 1 >> 53) + __builtin_ctzll(new.whole | UINT64_C(1) << 52);
    if (__builtin_expect(!(fabs(new.real) <= digits->greatest && finest >= digits->finest), 0) && new.real != 0) {
        *digits = (struct eddy_digits){MAX(digits->greatest, fabs(new.real)), MIN(digits->finest, finest)};
        check_digits(tally, digits);
    }
    char *total = tally->total;
    struct eddy_wide change = eddy_exact_sum(new.real, -old);
    struct eddy_wide sum = eddy_exact_sum(*(double *)(total + part->at), change.high);
    store_wide(total, part, sum.high, (*(double *)(total + part->low_at) + change.low) + sum.low);
}

static size_t count_below(const double *sorted, size_t count, double x)
{
    size_t low = 0;
    for (size_t half; count > 0; count = half) {
        half = count / 2;
        low += (count - half) & -(size_t)(sorted[low + half] < x);
    }
    return low;
}

/* Either value may be NULL, which is not kept. */
static void replace_in_sorted(struct eddy_buffer *doubles, double old, double new)
{
    size_t count = doubles->length / sizeof(double);
    double *sorted = (double *)eddy_buffer_room(doubles, sizeof(double)) - count;
    size_t from = isnan(old) ? count : count_below(sorted, count, old);
    size_t to = isnan(new) ? count : count_below(sorted, count, new);
    if (to > from)
        memmove(sorted + from, sorted + from + 1, (--to - from) * sizeof *sorted);
    else
        memmove(sorted + to + 1, sorted + to, (from - to) * sizeof *sorted);
    sorted[to] = new;
    doubles->length = (count + !isnan(new) - !isnan(old)) * sizeof(double);
}

static void add_row(struct eddy_tally *tally, const struct eddy_tallying *tallying)
{
    union eddy_term_part *term = eddy_buffer_extend(&tally->terms, tallying->part_count * sizeof *term);
    tally->count++;
    for (size_t k = 0; k < tallying->part_count; k++) {
        term[k].real = tallying->parts[k].kind == EDDY_TALLY_SORTED ? NAN : 0;
        if (tallying->parts[k].kind == EDDY_TALLY_WIDE)
            check_digits(tally, &tally->digits[k]);
    }
}

/* Unless it `sorts`, percentiles' values are only appended. */
EDDY_INLINE void set_term(struct eddy_tally *tally, const struct eddy_tallying *tallying, size_t position,
                          const union eddy_term_part *term, bool sorts)
{
    if (position == tally->count)
        add_row(tally, tallying);
    size_t parts = tallying->part_count;
    union eddy_term_part *old = (union eddy_term_part *)tally->terms.data + position * parts;
    for (size_t k = 0; k < parts; k++) {
        const struct eddy_tallied_part *part = &tallying->parts[k];
        if (part->kind == EDDY_TALLY_WHOLE)
            *(uint64_t *)(tally->total + part->at) += term[k].whole - old[k].whole;
        else if (part->kind == EDDY_TALLY_WIDE)
            replace_in_wide(tally, part, &tally->digits[k], old[k].real, term[k]);
        else if (sorts)
            replace_in_sorted((struct eddy_buffer *)(tally->total + part->at), old[k].real, term[k].real);
        else if (!isnan(term[k].real))
            eddy_buffer_append((struct eddy_buffer *)(tally->total + part->at), &term[k].real, sizeof(double));
        old[k] = term[k];
    }
}

void eddy_tally_set(struct eddy_tally *tally, const struct eddy_tallying *tallying, size_t position,
                    const union eddy_term_part *term)
{
    set_term(tally, tallying, position, term, true);
}

static int compare_doubles(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static void sort_values(struct eddy_values *values)
{
    if (values->doubles.length > 0)
        qsort(values->doubles.data, values->doubles.length / sizeof(double), sizeof(double), compare_doubles);
    values->are_sorted = true;
}

void eddy_tally_begin(struct eddy_tally *tally, struct eddy_tallying *tallying, const struct eddy_rows *rows,
                      struct eddy_stream *streams)
{
    size_t parts = tallying->part_count;
    if (!tally->total) {
        tally->kernel = tallying->kernel;
        tally->total = eddy_alloc(1, tally->kernel->state_size);
        tally->digits = eddy_alloc(parts, sizeof *tally->digits);
    }
    eddy_kernel_reset(tally->kernel, tally->total);
    tally->terms.length = tally->count = 0;
    tally->follows = true;
    for (size_t k = 0; k < parts; k++)
        tally->digits[k] = (struct eddy_digits){0, INT16_MAX};
    union eddy_term_part *terms = tallying->terms + EDDY_ENGINE_CHUNK * parts; /* the caller may hold the first half */
    for (size_t first = 0; tally->follows && first < rows->count; first += EDDY_ENGINE_CHUNK) {
        struct eddy_rows some = {eddy_row_at(rows, first), rows->stride, MIN(rows->count - first, EDDY_ENGINE_CHUNK)};
        find_terms(tallying, &some, streams, terms);
        for (size_t i = 0; i < some.count; i++)
            set_term(tally, tallying, first + i, terms + i * parts, false);
    }
    tally->pause = tally->follows ? 0 : rows->count;
    for (size_t k = 0; tally->follows && k < parts; k++)
        if (tallying->parts[k].kind == EDDY_TALLY_SORTED)
            sort_values((struct eddy_values *)(tally->total + tallying->parts[k].at));
}

void eddy_tally_free(struct eddy_tally *tally)
{
    if (tally->total)
        eddy_kernel_release(tally->kernel, tally->total);
    free(tally->total);
    free(tally->digits);
    eddy_buffer_free(&tally->terms);
}
