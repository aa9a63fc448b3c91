/* One select or exec, while it runs. */
#ifndef EDDY_SCRIPT_SQL_SELECT_H
#define EDDY_SCRIPT_SQL_SELECT_H

#include "script/sql/source.h"

struct eddy_select {
    struct eddy_row_source source;
    const struct eddy_ast *const *clauses;
    /* The first `shown` are the result's. The conditions of having follow, then keys that only order by needs. */
    struct eddy_stage items;
    size_t shown;
    struct eddy_stage keys; /* of group by or context by */
    struct eddy_stage csort;
    const struct eddy_ast **orderings; /* over the items' names */
    struct eddy_stage ranking;         /* the same over the table's columns, if rows are pruned by them */
    struct eddy_groups groups;
    bool *used;     /* the columns that any of these reads */
    int64_t limit;  /* INT64_MAX if there is none */
    size_t rows;    /* that the items give */
    bool one_value; /* aggregates alone, without groups */
};

/* Sets the result of every item, and `rows`. */
int eddy_select_compute(struct eddy_select *select);
/* prune.c: of a query whose stages are planned. If its limit lets rows go before the items see them, gives the source
 * the function that does so. */
void eddy_select_plan_pruning(struct eddy_select *select);
/* Applies having, order by and the limit to them. Gives a table, or what exec does. */
struct eddy_value *eddy_select_finish(struct eddy_select *select, bool exec);

struct eddy_value *eddy_sql_change(struct eddy_eval *eval, const struct eddy_ast *statement, struct eddy_error *err);

#endif
