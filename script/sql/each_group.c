/* Items that the evaluator computes, one group at a time. */
#include "script/eval/cells.h"
#include "script/eval/parallel.h"
#include "script/sql/stage.h"

#include <stdlib.h>
#include <string.h>

/* What the evaluator spends on a row and on a group, in rows of a scan. */
enum { ROW_COST = 4, GROUP_COST = 64 };

/* One group's rows and keys. */
struct group_scope {
    struct eddy_scope scope;
    struct eddy_view rows;
    const struct eddy_groups *groups;
    size_t group;
    struct eddy_value *variables; /* a dictionary, for an evaluator that has none; or NULL */
};

static struct eddy_value *find_in_group(const struct eddy_scope *scope, const char *name)
{
    const struct group_scope *group = (const struct group_scope *)scope;
    size_t prefix = strlen(EDDY_KEY_PREFIX);
    if (strncmp(name, EDDY_KEY_PREFIX, prefix) == 0)
        return eddy_value_item(group->groups->keys->items[strtoul(name + prefix, NULL, 10)], group->group);
    struct eddy_value *column = group->rows.scope.find(&group->rows.scope, name);
    return column || !group->variables ? column : eddy_dictionary_find(group->variables, name);
}

/* Without any group, it runs on no rows, only for the type of its result. */
static struct eddy_value *evaluate_no_group(const struct eddy_stage *stage, const struct eddy_ast *expression,
                                            struct eddy_view *view)
{
    const struct eddy_query *query = stage->query;
    EDDY_HELD struct eddy_value *results = eddy_tuple_new(1);
    results->items[0] = eddy_eval_expression(query->eval, expression, &view->scope, query->err);
    struct eddy_value *joined =
        results->items[0]
            ? eddy_join_results(results, stage->mode == EDDY_PLAN_ROWS ? (const uint32_t[]){0, 0} : NULL, query->err)
            : NULL;
    if (!joined)
        return eddy_vector_new(EDDY_DOUBLE, 0);
    for (size_t k = 0; k < (joined->form == EDDY_TUPLE ? joined->count : 1); k++) {
        struct eddy_value *part = joined->form == EDDY_TUPLE ? joined->items[k] : joined;
        if (part->form == EDDY_VECTOR)
            eddy_vector_resize(part, 0);
    }
    return joined;
}

struct evaluation {
    const struct eddy_ast *expression;
    const struct eddy_view *view;
    const struct eddy_groups *groups;
    const bool *used;
    struct eddy_value *variables, *results;
    struct eddy_eval *evals[EDDY_MOST_THREADS];
};

/* Of the groups [first, end), those that have no result yet. */
static int evaluate_some(const struct evaluation *job, size_t thread, size_t first, size_t end, struct eddy_error *err)
{
    const uint32_t *starts = job->groups->starts;
    struct eddy_value **results = job->results->items;
    struct group_scope scope = {
        {find_in_group, job->view->scope.columns}, .groups = job->groups, .variables = thread ? job->variables : NULL};
    for (size_t i = first; i < end; i++) {
        if (results[i])
            continue;
        scope.group = i;
        eddy_view_slice(&scope.rows, job->view, job->used, starts[i], starts[i + 1] - starts[i]);
        results[i] = eddy_eval_expression(job->evals[thread], job->expression, &scope.scope, err);
        eddy_view_free(&scope.rows);
        if (!results[i])
            return -err->code;
    }
    return 0;
}

static int evaluate_task(void *context, const struct eddy_task *task)
{
    const struct evaluation *job = context;
    const struct eddy_groups *groups = job->groups;
    return evaluate_some(job, task->thread, eddy_run_at(groups->starts, groups->count, task->first),
                         eddy_run_at(groups->starts, groups->count, task->end), task->err);
}

/* A failure is left for the caller's own evaluator to meet again, and to describe among its own variables. */
static void evaluate_together(struct evaluation *job, const struct eddy_query *query)
{
    size_t rows = job->view->rows, count = job->groups->count;
    size_t threads = count > 1 ? eddy_threads_for(rows * ROW_COST + count * GROUP_COST) : 1;
    EDDY_HELD struct eddy_value *variables = threads > 1 ? eddy_variables_if_pure(query, job->expression) : NULL;
    if (!variables)
        return;
    job->variables = variables;
    for (size_t i = 1; i < threads; i++)
        job->evals[i] = eddy_query_helper(query);
    eddy_spread(threads, rows, eddy_grain_for(rows, 64 * threads), evaluate_task, job, query->err);
    for (size_t i = 1; i < threads; i++)
        eddy_eval_free(job->evals[i]);
}

struct eddy_value *eddy_evaluate_groups(const struct eddy_stage *stage, const struct eddy_ast *expression,
                                        struct eddy_view *view, const struct eddy_groups *groups)
{
    const struct eddy_query *query = stage->query;
    if (groups->count == 0)
        return evaluate_no_group(stage, expression, view);
    EDDY_HELD struct eddy_value *results = eddy_tuple_new(groups->count);
    bool *used = eddy_query_alloc(query, query->schema->count, sizeof *used);
    eddy_reads_rows(query->schema, expression, used);
    struct evaluation job = {expression, view, groups, used, .results = results, .evals = {query->eval}};
    evaluate_together(&job, query);
    if (evaluate_some(&job, 0, 0, groups->count, query->err) < 0)
        return NULL;
    struct eddy_value *joined =
        eddy_join_results(results, stage->mode == EDDY_PLAN_ROWS ? groups->starts : NULL, query->err);
    if (!joined)
        eddy_error_prefix(query->err, "'%s'", eddy_default_name(query, expression));
    return joined;
}
