/* The chain that streamEngineParser makes, before any engine exists. */
#ifndef EDDY_ENGINES_ROUTE_STAGES_H
#define EDDY_ENGINES_ROUTE_STAGES_H

#include "engines/core/keymap.h"
#include "engines/route/formula.h"

enum { EDDY_MOST_STAGES = 64 };

struct eddy_stage_result {
    struct eddy_formula *formula;      /* over the stage's input */
    const struct eddy_formula *origin; /* what it computes */
    const char *name;                  /* for the next stage */
    int64_t window;                    /* of the rolling() calls in it, or 0 */
    struct eddy_value *fill;
};

struct eddy_stage {
    enum eddy_stage_kind kind;
    struct eddy_buffer results; /* of struct eddy_stage_result */
    size_t numbered;            /* those named col_0_ and so on */
    int64_t step;
    struct eddy_schema input;
};

/* Stage 0 writes the output table, and the one with the highest number takes the input. */
struct eddy_chain {
    struct eddy_formulas formulas;
    struct eddy_key_columns keys;
    const struct eddy_field *time; /* that every stage passes on by itself, or NULL */
    bool has_split_time;           /* a date and a time of day, which a cross-sectional stage cannot read */
    struct eddy_stage stages[EDDY_MOST_STAGES + 2]; /* one may be added at each end */
    size_t count;
};

static inline size_t eddy_stage_result_count(const struct eddy_stage *stage)
{
    return stage->results.length / sizeof(struct eddy_stage_result);
}

static inline struct eddy_stage_result *eddy_stage_result(const struct eddy_stage *stage, size_t index)
{
    return (struct eddy_stage_result *)stage->results.data + index;
}

/* Cuts metacode, or a tuple of it, into stages. */
void eddy_chain_split(struct eddy_chain *chain, struct eddy_value *metrics);
/* Has an input column reach this stage under its own name, for a parameter that names it at `place`. */
void eddy_chain_carry(struct eddy_chain *chain, size_t stage, const struct eddy_field *column,
                      const struct eddy_ast *place);

#endif
