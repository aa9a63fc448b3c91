/* Running a stage. */
#include "script/eval/cells.h"
#include "script/sql/stage.h"

static struct eddy_value *evaluate(const struct eddy_stage *stage, const struct eddy_ast *expression,
                                   struct eddy_view *view, const struct eddy_groups *groups)
{
    const struct eddy_query *query = stage->query;
    struct eddy_value *lifted =
        groups && stage->mode == EDDY_PLAN_ROWS ? eddy_lift_aggregates(stage, expression, view, groups) : NULL;
    if (lifted)
        return lifted;
    expression = eddy_with_star_named(query, expression);
    return groups ? eddy_evaluate_groups(stage, expression, view, groups)
                  : eddy_eval_expression(query->eval, expression, &view->scope, query->err);
}

/* The items that are not the kernel's. */
static int compute_others(struct eddy_stage *stage, struct eddy_view *view, const struct eddy_groups *groups)
{
    const struct eddy_query *query = stage->query;
    int status = 0;
    for (size_t i = 0; i < stage->count && status == 0; i++) {
        struct eddy_item *item = &stage->items[i];
        if (item->origin == EDDY_FROM_COLUMN) {
            eddy_item_set_result(item, eddy_ref(eddy_view_column(view, item->index)));
        } else if (item->origin == EDDY_FROM_KEY) {
            struct eddy_value *key = groups->keys->items[item->index];
            eddy_item_set_result(item, stage->mode == EDDY_PLAN_ROWS ? eddy_vector_expand(key, groups->starts)
                                                                     : eddy_ref(key));
        } else if (item->origin == EDDY_BY_EVALUATOR) {
            eddy_item_set_result(item, evaluate(stage, item->expression, view, groups));
            if (!item->result)
                status = eddy_ast_blame(item->expression, query->err);
        }
    }
    return status;
}

int eddy_stage_run(struct eddy_stage *stage, struct eddy_view *view, const struct eddy_groups *groups)
{
    if (stage->kernel)
        EDDY_TRY(eddy_pass_rows(stage, view, groups));
    return compute_others(stage, view, groups);
}

struct eddy_value *eddy_stage_vectors(struct eddy_stage *stage, struct eddy_view *view)
{
    struct eddy_error *err = stage->query->err;
    if (eddy_stage_run(stage, view, NULL) < 0)
        return NULL;
    EDDY_HELD struct eddy_value *vectors = eddy_tuple_new(stage->count);
    for (size_t i = 0; i < stage->count; i++) {
        struct eddy_item *item = &stage->items[i];
        if (item->result->form == EDDY_SCALAR)
            eddy_item_set_result(item,
                                 eddy_vector_repeat(item->result->type, eddy_value_cell(item->result, 0), view->rows));
        if (item->result->form == EDDY_VECTOR && item->result->count == view->rows) {
            vectors->items[i] = eddy_ref(item->result);
            continue;
        }
        eddy_fail(err, EINVAL, "one value is needed for each of %zu rows, but this gives %s of %zu", view->rows,
                  eddy_describe(item->result).text, item->result->count);
        eddy_ast_blame(item->expression, err);
        return NULL;
    }
    return eddy_ref(vectors);
}

int eddy_stage_sort(struct eddy_stage *stage, struct eddy_view *view, size_t most)
{
    if (stage->count == 0)
        return 0;
    EDDY_HELD struct eddy_value *keys = eddy_stage_vectors(stage, view);
    if (!keys)
        return -stage->query->err->code;
    bool *descending = eddy_query_alloc(stage->query, stage->count, sizeof *descending);
    for (size_t i = 0; i < stage->count; i++)
        descending[i] = stage->items[i].descending;
    eddy_view_sort(view, keys->items, descending, stage->count, most);
    return 0;
}

int eddy_stage_emit(struct eddy_stage *stage, struct eddy_view *view, const struct eddy_groups *groups)
{
    if (stage->kernel)
        EDDY_TRY(eddy_pass_emit(stage, groups));
    return compute_others(stage, view, groups);
}
