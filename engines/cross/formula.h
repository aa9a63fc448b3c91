/* Vector expressions over a section, taken apart into kernels. Aggregates and ranks are lifted out, innermost first,
 * and stand in what remains as columns. An expression that cannot be taken apart runs in the evaluator. */
#ifndef EDDY_ENGINES_CROSS_FORMULA_H
#define EDDY_ENGINES_CROSS_FORMULA_H

#include "engines/core/engine.h"
#include "engines/cross/section.h"
#include "script/sql/expression.h"

/* Each lifted term then has two streams: what is ranked, or where `emit` writes; and what later kernels read. */
enum { EDDY_CROSS_ROWS, EDDY_CROSS_OUTPUT, EDDY_CROSS_TIME, EDDY_CROSS_LIFTED };

struct eddy_lifted {
    const struct eddy_ast *expression; /* the aggregate, or what is ranked */
    unsigned level;                    /* it reads only terms of lower levels */
    bool is_rank;
    struct eddy_ranking ranking;
    eddy_type ranked_type;
    struct eddy_schema result; /* a row of it for the section, or for each row if it is a rank */
    struct eddy_buffer values, results;
};

struct eddy_level {
    struct eddy_kernel *aggregates, *ranked; /* either may be NULL */
    char *aggregates_state, *ranked_state;
};

struct eddy_evaluated {
    const struct eddy_ast *expression;
    size_t first_column, width;
};

struct eddy_formula {
    const struct eddy_schema *input, *output;
    struct eddy_arena arena;
    struct eddy_value *code; /* holds the expressions */
    struct eddy_lifted *lifted;
    size_t lifted_count;
    struct eddy_level *levels;
    size_t level_count;
    struct eddy_tallying tallying; /* of the first level's aggregates */
    struct eddy_kernel *last;      /* writes the output's rows */
    char *last_state;
    bool per_key; /* it reads a column or a rank */

    struct eddy_evaluated *evaluated;
    size_t evaluated_count;
    struct eddy_eval *eval; /* with the variables that they name */
    bool *used;             /* the columns that they name */

    /* Of the running calculation. */
    struct eddy_stream *streams;
    struct eddy_value **columns; /* by output column: what the evaluator gave, converted */
    size_t column_count;
};

/* These fail through `call`. The metrics follow the time and the context columns in the engine's output. */
void eddy_formula_of_metrics(struct eddy_formula *formula, struct eddy_engine *engine, struct eddy_call *call,
                             eddy_type time, const struct eddy_key_columns *context);
/* Its output is one BOOL. */
void eddy_formula_of_filter(struct eddy_formula *formula, struct eddy_engine *engine, struct eddy_call *call);
/* Whether a metric only computes, the same way on any rows, so that a trial does no harm and proves something. */
bool eddy_formula_may_try(const struct eddy_formula *formula, const struct eddy_ast *metric);
/* Fails if this metric fails in the same way on two made-up sections, for a reason that real rows would not mend. */
int eddy_formula_try(struct eddy_formula *formula, const struct eddy_evaluated *metric, struct eddy_error *err);
/* Accepts a zeroed one. */
void eddy_formula_free(struct eddy_formula *formula);

/* The state of one level's aggregates over a section that has rows, until it changes. NULL after a failure. */
char *eddy_formula_total(struct eddy_formula *formula, size_t level, struct eddy_section *section,
                         struct eddy_error *err);
/* Runs these metrics in the evaluator, into `columns`. Sets `rows` if one gives a value for each key. */
int eddy_formula_run_evaluated(struct eddy_formula *formula, const struct eddy_evaluated *metrics, size_t count,
                               const struct eddy_rows *section, size_t *rows, struct eddy_error *err);
/* Begins a calculation on a section that has rows, and tells how many it gives: one, or one for each.
 * `time` is a stored cell, which must last until the rows are written. */
int eddy_formula_begin(struct eddy_formula *formula, struct eddy_section *section, const void *time, size_t *rows,
                       struct eddy_error *err);
/* Fills `room` with its next rows, EDDY_ENGINE_CHUNK at most, which are those from `first` on. */
int eddy_formula_write(struct eddy_formula *formula, const struct eddy_section *section, size_t first,
                       const struct eddy_rows *room, struct eddy_error *err);

#endif
