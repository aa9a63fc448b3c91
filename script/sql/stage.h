/* A stage computes a list of expressions over a view: in one kernel, but for those that need whole vectors.
 * It keeps its states between views, so a large table may pass through it in pieces. */
#ifndef EDDY_SCRIPT_SQL_STAGE_H
#define EDDY_SCRIPT_SQL_STAGE_H

#include "script/compile/kernel.h"
#include "script/sql/expression.h"
#include "script/sql/groups.h"
#include "script/sql/view.h"

struct eddy_item {
    const struct eddy_ast *expression;
    const char *name;             /* of its first column */
    const struct eddy_ast *alias; /* the ALIAS that names it, or NULL */
    bool descending;
    enum { EDDY_BY_KERNEL, EDDY_BY_EVALUATOR, EDDY_FROM_COLUMN, EDDY_FROM_KEY } origin;
    size_t index; /* of its column, of its key, or of its first output of the kernel */
    size_t width; /* the kernel's outputs for it */
    /* A vector, or a tuple for several results. Evaluated on a whole view, it is whatever came. */
    struct eddy_value *result;
};

static inline void eddy_item_set_result(struct eddy_item *item, struct eddy_value *result)
{
    eddy_unref(item->result);
    item->result = result;
}

/* Zeroed, it has no items. */
struct eddy_stage {
    struct eddy_item *items;
    size_t count;
    const struct eddy_stage *keys; /* of its groups, if it aggregates by any */
    const struct eddy_query *query;
    enum eddy_plan_mode mode;
    bool grouped;       /* it aggregates, and not into one group only */
    bool needs_vectors; /* some item must see all rows at once */
    struct eddy_kernel *kernel;
    struct eddy_eval *helper;      /* runs the functions that its kernel calls */
    struct eddy_kept_kernel *kept; /* under which its kernel may be kept */
    size_t *inputs, input_count;   /* columns; the kernel's streams are these, the keys, then the outputs */
    struct eddy_buffer output_types;
    char *states;
    size_t state_count, state_capacity;
    size_t rows_seen;
};

/* Makes an item of each child of a clause, with `spare` more places for eddy_stage_add. * gives every column. */
void eddy_stage_init(struct eddy_stage *stage, const struct eddy_query *query, const struct eddy_ast *const *nodes,
                     size_t count, size_t spare);
struct eddy_item *eddy_stage_add(struct eddy_stage *stage, const struct eddy_ast *node);
/* `lenient` leaves to the evaluator whatever no plan takes, and with it the error, if it is one. */
int eddy_stage_plan(struct eddy_stage *stage, enum eddy_plan_mode mode, bool lenient);
/* Sets the flag of each column that it reads. */
void eddy_stage_mark_columns(const struct eddy_stage *stage, bool *used);
/* Drops its kernel, states and results. It may be planned again. */
void eddy_stage_clear(struct eddy_stage *stage);

/* EDDY_PLAN_ROWS: sets each item's result. With `groups`, the view has their rows one after another. */
int eddy_stage_run(struct eddy_stage *stage, struct eddy_view *view, const struct eddy_groups *groups);
/* The same without groups, giving a tuple of a vector for each item, with a cell for each row. */
struct eddy_value *eddy_stage_vectors(struct eddy_stage *stage, struct eddy_view *view);
/* Sorts the view by the items, if there are any, and keeps the first `most` rows. */
int eddy_stage_sort(struct eddy_stage *stage, struct eddy_view *view, size_t most);
/* Whether each row's results follow from that row alone. */
bool eddy_stage_is_stateless(const struct eddy_stage *stage);

/* EDDY_PLAN_GROUPS: adds each row to group ids[row], or to the only one if `ids` is NULL. */
int eddy_stage_take(struct eddy_stage *stage, struct eddy_view *view, const uint32_t *ids, size_t group_count);
/* With fewer threads than this, one takes rows as quickly. */
size_t eddy_stage_fewest_threads(const struct eddy_stage *stage, size_t group_count);
/* As eddy_stage_take, for a view that has the rows group after group. The groups are numbered in turn. */
int eddy_stage_take_runs(struct eddy_stage *stage, struct eddy_view *view, const struct eddy_groups *groups);
/* Sets each item's result to a cell for each group. If it needs vectors, `view` has the rows, group after group. */
int eddy_stage_emit(struct eddy_stage *stage, struct eddy_view *view, const struct eddy_groups *groups);

/* pass.c: the kernel's share of running and emitting. */
int eddy_pass_rows(struct eddy_stage *stage, struct eddy_view *view, const struct eddy_groups *groups);
int eddy_pass_emit(struct eddy_stage *stage, const struct eddy_groups *groups);
/* each_group.c: the evaluator's share. The view has the groups' rows one after another. */
struct eddy_value *eddy_evaluate_groups(const struct eddy_stage *stage, const struct eddy_ast *expression,
                                        struct eddy_view *view, const struct eddy_groups *groups);
/* lift.c: the same for x - avg(x) and its like under context by, with two kernels. NULL where that cannot be done. */
struct eddy_value *eddy_lift_aggregates(const struct eddy_stage *stage, const struct eddy_ast *expression,
                                        struct eddy_view *view, const struct eddy_groups *groups);

#endif
