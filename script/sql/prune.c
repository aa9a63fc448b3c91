/* Letting go early of the rows that a limit will drop: so a query of stored history holds few, and items skip them. */
#include "script/sql/select.h"

#include <strings.h>

static int keep_first_in_order(void *context, struct eddy_view *view)
{
    struct eddy_select *select = context;
    return eddy_stage_sort(&select->ranking, view, (size_t)select->limit);
}

static int keep_ends_of_groups(void *context, struct eddy_view *view)
{
    struct eddy_select *select = context;
    EDDY_TRY(eddy_stage_sort(&select->csort, view, SIZE_MAX));
    EDDY_HELD struct eddy_value *keys = eddy_stage_vectors(&select->keys, view);
    if (!keys)
        return -select->source.query.err->code;
    struct eddy_groups groups = {0};
    eddy_groups_of(&groups, keys->items, keys->count, view->rows);
    eddy_view_pick(view, eddy_groups_ends(&groups, select->limit));
    eddy_groups_free(&groups);
    return 0;
}

/* Whether each item is one column of the result, under the name that it has now. */
static bool names_are_plain(const struct eddy_stage *items)
{
    for (size_t i = 0; i < items->count; i++) {
        for (size_t k = 0; k < i; k++)
            if (strcasecmp(items->items[i].name, items->items[k].name) == 0)
                return false;
        if (items->items[i].width > 1)
            return false;
    }
    return true;
}

static const struct eddy_ast *item_for_name(const struct eddy_query *query __attribute__((unused)),
                                            const struct eddy_ast *node, const void *context)
{
    const struct eddy_stage *items = context;
    for (size_t i = 0; i < items->count && node->kind == EDDY_AST_NAME && !node->module; i++)
        if (strcasecmp(items->items[i].name, node->name) == 0)
            return items->items[i].expression;
    return NULL;
}

static bool plan_ranking(struct eddy_select *select)
{
    const struct eddy_query *query = &select->source.query;
    size_t count = select->clauses[EDDY_CLAUSE_ORDER_BY]->count;
    if (count == 0 || !names_are_plain(&select->items))
        return false;
    eddy_stage_init(&select->ranking, query, NULL, 0, count);
    for (size_t i = 0; i < count; i++) {
        const struct eddy_ast *ordering = eddy_rewrite(query, select->orderings[i], item_for_name, &select->items);
        /* A second plan must not draw another random number, say. */
        EDDY_HELD struct eddy_value *variables = eddy_variables_if_pure(query, ordering);
        if (!variables)
            return false;
        eddy_stage_add(&select->ranking, ordering);
    }
    return eddy_stage_plan(&select->ranking, EDDY_PLAN_ROWS, true) == 0 && eddy_stage_is_stateless(&select->ranking);
}

/* An item that reads no rows is evaluated once; of those, only a literal surely does not care how many there are. */
static bool rows_are_independent(const struct eddy_stage *items)
{
    for (size_t i = 0; i < items->count; i++)
        if (items->items[i].origin == EDDY_BY_EVALUATOR && items->items[i].expression->kind != EDDY_AST_LITERAL)
            return false;
    return !items->kernel || (items->kernel->state_size == 0 && !items->kernel->impure);
}

void eddy_select_plan_pruning(struct eddy_select *select)
{
    if (select->limit == INT64_MAX || select->clauses[EDDY_CLAUSE_HAVING]->count > 0 ||
        !rows_are_independent(&select->items))
        return;
    select->source.prune_context = select;
    if (select->keys.count == 0 && plan_ranking(select))
        select->source.prune = keep_first_in_order;
    else if (select->keys.count > 0 && eddy_stage_is_stateless(&select->keys) &&
             eddy_stage_is_stateless(&select->csort))
        select->source.prune = keep_ends_of_groups;
}
