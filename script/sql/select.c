/* The three kinds of query: plain, group by and context by. */
#include "script/sql/select.h"

#include "script/eval/parallel.h"

#include <stdlib.h>
#include <strings.h>

/* A piece of a table, or all of it, on its way into the aggregates. */
struct aggregation {
    struct eddy_select *select;
    struct eddy_grouper grouper;
    struct eddy_buffer ids;
    size_t threads; /* that it may have */
};

static int aggregate_piece(void *context, struct eddy_view *piece)
{
    struct aggregation *aggregation = context;
    struct eddy_select *select = aggregation->select;
    if (select->keys.count == 0)
        return eddy_stage_take(&select->items, piece, NULL, 1);
    EDDY_HELD struct eddy_value *keys = eddy_stage_vectors(&select->keys, piece);
    if (!keys)
        return -select->source.query.err->code;
    uint32_t *ids = eddy_buffer_room(&aggregation->ids, piece->rows * sizeof *ids);
    eddy_grouper_number(&aggregation->grouper, keys->items, keys->count, 0, piece->rows, ids);
    /* Threads need long pieces, which leave the cache: so they come only if the keys or the aggregates repay them. */
    if (aggregation->threads >= eddy_grouper_fewest_threads(&aggregation->grouper) ||
        aggregation->threads >= eddy_stage_fewest_threads(&select->items, aggregation->grouper.count))
        select->source.threads = aggregation->threads;
    return eddy_stage_take(&select->items, piece, ids, aggregation->grouper.count);
}

static int aggregate_as_rows_come(struct eddy_select *select)
{
    struct aggregation aggregation = {.select = select, .threads = eddy_threads_for(select->source.query.rows)};
    int status = eddy_row_source_stream(&select->source, select->used, aggregate_piece, &aggregation);
    if (status == 0 && select->keys.count > 0)
        eddy_groups_sort(&select->groups, &aggregation.grouper);
    eddy_grouper_free(&aggregation.grouper);
    eddy_buffer_free(&aggregation.ids);
    select->rows = select->keys.count > 0 ? select->groups.count : 1;
    return status < 0 ? status : eddy_stage_emit(&select->items, NULL, select->keys.count > 0 ? &select->groups : NULL);
}

/* The key that this node repeats or names, or NULL. */
static const struct eddy_item *key_of(const struct eddy_stage *keys, const struct eddy_ast *node)
{
    for (size_t k = 0; k < keys->count; k++) {
        if (eddy_same_expression(node, keys->items[k].expression) ||
            (node->kind == EDDY_AST_NAME && strcasecmp(node->name, keys->items[k].name) == 0))
            return &keys->items[k];
    }
    return NULL;
}

static const struct eddy_ast *key_as_rows(const struct eddy_query *query, const struct eddy_ast *node, const void *keys)
{
    const struct eddy_item *key = eddy_named_column(query->schema, node) ? NULL : key_of(keys, node);
    return key ? key->expression : NULL;
}

/* A key is one value for its group, but inside a function that takes the group's rows it has one for each. */
static const struct eddy_ast *key_as_value(const struct eddy_query *query, const struct eddy_ast *node,
                                           const void *context)
{
    const struct eddy_stage *keys = context;
    const struct eddy_item *key = key_of(keys, node);
    if (key)
        return eddy_name_node(query, node, eddy_key_name(query, (size_t)(key - keys->items)));
    if (node->kind != EDDY_AST_CALL)
        return NULL;
    const struct eddy_op *op = eddy_called_op(query, node);
    return op && op->kind == EDDY_OP_ELEMENTWISE ? NULL : eddy_rewrite(query, node, key_as_rows, keys);
}

/* Marks the items that only repeat a key. */
static void find_keys(struct eddy_select *select, bool aggregates)
{
    for (size_t i = 0; i < select->items.count; i++) {
        struct eddy_item *item = &select->items.items[i];
        const struct eddy_item *key = key_of(&select->keys, item->expression);
        /* Within a context, cumsum(x) is no longer what it was as a key. */
        if (key && (aggregates ||
                    (key->origin == EDDY_FROM_COLUMN && eddy_same_expression(key->expression, item->expression)))) {
            item->origin = EDDY_FROM_KEY;
            item->index = (size_t)(key - select->keys.items);
        } else if (aggregates) {
            item->expression = eddy_rewrite(&select->source.query, item->expression, key_as_value, &select->keys);
        }
    }
}

static int load_groups(struct eddy_select *select, struct eddy_view *view)
{
    EDDY_TRY(eddy_row_source_load(&select->source, select->used, SIZE_MAX, view));
    if (select->source.prune)
        EDDY_TRY(select->source.prune(select, view));
    EDDY_TRY(eddy_stage_sort(&select->csort, view, SIZE_MAX));
    EDDY_HELD struct eddy_value *keys = eddy_stage_vectors(&select->keys, view);
    if (!keys)
        return -select->source.query.err->code;
    eddy_groups_find(&select->groups, keys->items, keys->count, view->rows);
    return 0;
}

/* Runs the keys on no rows: their results then tell their types to the plan of the items. */
static int learn_key_types(struct eddy_select *select)
{
    struct eddy_view empty;
    eddy_view_start(&empty, select->source.query.schema, select->used);
    EDDY_HELD struct eddy_value *keys = eddy_stage_vectors(&select->keys, &empty);
    eddy_view_free(&empty);
    return keys ? 0 : -select->source.query.err->code;
}

/* Brings the rows of each group together, in the columns that the items still need. */
static void arrange_rows(struct eddy_select *select, struct eddy_view *view, bool for_kernel)
{
    const struct eddy_query *query = &select->source.query;
    bool *used = eddy_query_alloc(query, query->schema->count, sizeof *used);
    eddy_groups_measure(&select->groups);
    for (size_t i = 0; i < select->items.count; i++) {
        const struct eddy_item *item = &select->items.items[i];
        if (item->origin != EDDY_FROM_KEY && (for_kernel || item->origin != EDDY_BY_KERNEL))
            eddy_reads_rows(query->schema, item->expression, used);
    }
    struct eddy_view arranged;
    eddy_view_init(&arranged, query->schema);
    arranged.rows = view->rows;
    for (size_t k = 0; k < query->schema->count; k++)
        arranged.whole[k] = used[k] ? eddy_groups_arrange(&select->groups, eddy_view_column(view, k)) : NULL;
    eddy_view_free(view);
    *view = arranged;
}

/* Tries the keys on the first rows of a table in memory. */
static bool sorting_is_quicker(struct eddy_select *select)
{
    if (select->source.query.rows < 4 * (size_t)EDDY_TRIAL_ROWS || !eddy_stage_is_stateless(&select->keys))
        return false;
    struct eddy_view whole, first;
    eddy_view_of_table(&whole, select->source.table);
    eddy_view_slice(&first, &whole, select->used, 0, EDDY_TRIAL_ROWS);
    EDDY_HELD struct eddy_value *keys = eddy_stage_vectors(&select->keys, &first);
    eddy_view_free(&first);
    eddy_view_free(&whole);
    return keys && eddy_groups_are_many(keys->items, keys->count);
}

static int group_by(struct eddy_select *select, struct eddy_view *view)
{
    EDDY_TRY(eddy_stage_plan(&select->keys, EDDY_PLAN_ROWS, select->source.query.in_memory));
    EDDY_TRY(select->keys.needs_vectors ? load_groups(select, view) : learn_key_types(select));
    find_keys(select, true);
    select->items.keys = &select->keys;
    select->items.grouped = true;
    EDDY_TRY(eddy_stage_plan(&select->items, EDDY_PLAN_GROUPS, false));
    if (!select->keys.needs_vectors && !select->items.needs_vectors && !sorting_is_quicker(select))
        return aggregate_as_rows_come(select);
    if (!select->keys.needs_vectors)
        EDDY_TRY(load_groups(select, view));
    select->rows = select->groups.count;
    if (select->groups.order) {
        arrange_rows(select, view, true);
        EDDY_TRY(eddy_stage_take_runs(&select->items, view, &select->groups));
    } else {
        EDDY_TRY(eddy_stage_take(&select->items, view, select->groups.ids->cells, select->groups.count));
        if (select->items.needs_vectors)
            arrange_rows(select, view, false);
    }
    return eddy_stage_emit(&select->items, view, &select->groups);
}

static int context_by(struct eddy_select *select, struct eddy_view *view)
{
    bool lenient = select->source.query.in_memory;
    EDDY_TRY(eddy_stage_plan(&select->keys, EDDY_PLAN_ROWS, lenient));
    EDDY_TRY(eddy_stage_plan(&select->csort, EDDY_PLAN_ROWS, lenient));
    EDDY_TRY(eddy_stage_plan(&select->items, EDDY_PLAN_ROWS, false));
    find_keys(select, false);
    eddy_select_plan_pruning(select);
    EDDY_TRY(load_groups(select, view));
    arrange_rows(select, view, true);
    select->rows = view->rows;
    return eddy_stage_run(&select->items, view, &select->groups);
}

/* Whether an item reads rows, and whether one gives a result for each. Those that read none are evaluated once. */
static int plan_rows(struct eddy_select *select, bool *reads_rows, bool *for_each_row)
{
    const struct eddy_query *query = &select->source.query;
    struct eddy_stage *items = &select->items;
    for (size_t i = 0; i < items->count; i++) {
        if (eddy_reads_rows(query->schema, items->items[i].expression, NULL))
            *reads_rows = true;
        else
            items->items[i].origin = EDDY_BY_EVALUATOR;
    }
    EDDY_TRY(eddy_stage_plan(items, EDDY_PLAN_ROWS, query->in_memory));
    for (size_t i = 0; i < items->count; i++)
        *for_each_row |= items->items[i].origin != EDDY_BY_EVALUATOR;
    return 0;
}

static bool all_call_aggregates(const struct eddy_stage *items)
{
    for (size_t i = 0; i < items->count; i++) {
        const struct eddy_ast *expression = items->items[i].expression;
        if (!eddy_calls_aggregate(items->query, expression) || !eddy_reads_rows(items->query->schema, expression, NULL))
            return false;
    }
    return true;
}

static int plain(struct eddy_select *select, struct eddy_view *view)
{
    struct eddy_stage *items = &select->items;
    bool reads_rows = false, for_each_row = false;
    bool likely = all_call_aggregates(items); /* spares the usual query a plan that fails */
    if (!likely)
        EDDY_TRY(plan_rows(select, &reads_rows, &for_each_row));
    if (likely || (reads_rows && !for_each_row)) {
        eddy_stage_clear(items);
        EDDY_TRY(eddy_stage_plan(items, EDDY_PLAN_GROUPS, true));
        select->one_value = !items->needs_vectors;
        if (select->one_value)
            return aggregate_as_rows_come(select);
        eddy_stage_clear(items);
        EDDY_TRY(plan_rows(select, &reads_rows, &for_each_row));
    }
    if (!select->source.query.in_memory)
        eddy_select_plan_pruning(select);
    bool first_rows_suffice =
        !items->needs_vectors && items->count == select->shown && select->clauses[EDDY_CLAUSE_ORDER_BY]->count == 0;
    EDDY_TRY(eddy_row_source_load(&select->source, select->used, first_rows_suffice ? (size_t)select->limit : SIZE_MAX,
                                  view));
    EDDY_TRY(eddy_stage_run(items, view, NULL));
    select->rows = reads_rows ? 1 : view->rows;
    select->one_value = reads_rows;
    for (size_t i = 0; i < items->count; i++) {
        const struct eddy_value *result = items->items[i].result;
        if (result->form == EDDY_TUPLE && result->count > 0)
            result = result->items[0];
        if (result->form == EDDY_VECTOR) {
            select->rows = result->count;
            select->one_value = false;
            break;
        }
    }
    return 0;
}

int eddy_select_compute(struct eddy_select *select)
{
    struct eddy_view view = {0};
    int status = select->clauses[EDDY_CLAUSE_GROUP_BY]->count > 0 ? group_by(select, &view)
                 : select->keys.count > 0                         ? context_by(select, &view)
                                                                  : plain(select, &view);
    eddy_view_free(&view);
    return status;
}
