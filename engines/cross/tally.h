/* Aggregates that follow a section by taking a replaced row's term out again: counts, sums and percentiles.
 *
 * A sum of doubles is held as two. While its terms span few enough binary digits, no addition here or in a pass over
 * the rows loses anything, so both give the exact sum, to the bit. Otherwise the tally gives up for a while. No result
 * therefore depends on the rows that came before, and nothing drifts. */
#ifndef EDDY_ENGINES_CROSS_TALLY_H
#define EDDY_ENGINES_CROSS_TALLY_H

#include "engines/core/deque.h"
#include "script/compile/kernel.h"

/* A row's term has one of these for each part. */
union eddy_term_part {
    uint64_t whole;
    double real;
};

/* How one kernel's state is tallied. Zeroed, it is not. */
struct eddy_tallying {
    struct eddy_kernel *kernel;
    struct eddy_tallied_part {
        enum { EDDY_TALLY_WHOLE, EDDY_TALLY_WIDE, EDDY_TALLY_SORTED } kind;
        size_t at, low_at; /* in a state */
    } * parts;
    size_t part_count;
    char *states;                /* for a chunk of single rows */
    union eddy_term_part *terms; /* theirs */
};

/* Zeroed, it follows nothing yet. */
struct eddy_tally {
    bool follows;
    size_t pause;             /* rows to change before it tries again */
    struct eddy_buffer terms; /* by row */
    size_t count;
    const struct eddy_kernel *kernel;
    char *total; /* a state of it */
    /* For each part, of every term since it began to follow. */
    struct eddy_digits {
        double greatest;
        int64_t finest; /* the biased exponent of the lowest bit, plus 52 */
    } * digits;
};

/* Leaves `tallying` zeroed unless all the kernel's aggregates allow it. The kernel reads stream 0 alone. */
void eddy_tallying_init(struct eddy_tallying *tallying, struct eddy_kernel *kernel);
void eddy_tallying_free(struct eddy_tallying *tallying);
/* The terms of up to EDDY_ENGINE_CHUNK rows, until the next call. */
const union eddy_term_part *eddy_tallying_terms(struct eddy_tallying *tallying, const struct eddy_rows *rows,
                                                struct eddy_stream *streams);
/* Gives a state that was made in any other way the form that a tally's has. */
void eddy_tallying_settle(const struct eddy_tallying *tallying, char *state);

/* Begins to follow these rows, if it can. */
void eddy_tally_begin(struct eddy_tally *tally, struct eddy_tallying *tallying, const struct eddy_rows *rows,
                      struct eddy_stream *streams);
/* Replaces a row's term, or adds one at `count`. It may then no longer follow. */
void eddy_tally_set(struct eddy_tally *tally, const struct eddy_tallying *tallying, size_t position,
                    const union eddy_term_part *term);
void eddy_tally_free(struct eddy_tally *tally);

#endif
