/* Under context by, an item such as x - avg(x) would go to the evaluator, group after group. With many groups, one
 * kernel computes its aggregates instead; they become columns, and another kernel computes the rest. */
#include "script/eval/cells.h"
#include "script/sql/stage.h"

enum { FEWEST_GROUPS = 64, MOST_AGGREGATES = 32 };

struct lifting {
    struct eddy_stage aggregates, rest;
    struct eddy_schema schema; /* the table's columns, then the aggregates */
    struct eddy_query query;   /* over that */
};

/* Only functions of single elements take a value and a column of its copies alike. */
static const struct eddy_ast *lift(const struct eddy_query *query, const struct eddy_ast *node, const void *context)
{
    struct eddy_stage *aggregates = (struct eddy_stage *)context;
    const struct eddy_op *op = eddy_called_op(query, node);
    if (op && op->kind == EDDY_OP_ELEMENTWISE && !op->whole)
        return NULL;
    if (!op || op->kind != EDDY_OP_AGGREGATE || aggregates->count == MOST_AGGREGATES ||
        !eddy_reads_rows(query->schema, node, NULL))
        return node;
    char *name = eddy_query_alloc(query, 32, 1);
    snprintf(name, 32, "aggregate %zu", aggregates->count);
    eddy_stage_add(aggregates, node)->name = name;
    return eddy_name_node(query, node, name);
}

/* The evaluator has its own ways with arrays, and gives a SYMBOL as a STRING. */
static bool plans_as_numbers(struct eddy_stage *stage, enum eddy_plan_mode mode)
{
    if (eddy_stage_plan(stage, mode, true) < 0 || stage->needs_vectors || !stage->kernel || stage->kernel->impure ||
        stage->output_types.length != stage->count * sizeof(eddy_type))
        return false;
    for (size_t i = 0; i < stage->input_count; i++)
        if (eddy_type_is_array(stage->query->schema->fields[stage->inputs[i]].type))
            return false;
    EDDY_EACH (eddy_type, type, stage->output_types)
        if (eddy_type_is_span(*type) || *type == EDDY_SYMBOL)
            return false;
    return true;
}

static bool plan(struct lifting *lifting, const struct eddy_ast *expression)
{
    struct eddy_stage *aggregates = &lifting->aggregates;
    const struct eddy_query *query = aggregates->query;
    const struct eddy_ast *rest = eddy_rewrite(query, expression, lift, aggregates);
    EDDY_HELD struct eddy_value *variables = aggregates->count > 0 ? eddy_variables_if_pure(query, expression) : NULL;
    aggregates->grouped = true;
    if (!variables || !plans_as_numbers(aggregates, EDDY_PLAN_GROUPS) ||
        eddy_schema_extend(&lifting->schema, query->schema, query->err) < 0)
        return false;
    const eddy_type *types = (const eddy_type *)aggregates->output_types.data;
    for (size_t i = 0; i < aggregates->count; i++)
        if (eddy_schema_add(&lifting->schema, aggregates->items[i].name, types[i], query->err) < 0)
            return false;
    lifting->query.schema = &lifting->schema;
    eddy_stage_init(&lifting->rest, &lifting->query, &rest, 1, 0);
    if (rest->kind == EDDY_AST_NAME)
        return eddy_stage_plan(&lifting->rest, EDDY_PLAN_ROWS, true) == 0;
    return plans_as_numbers(&lifting->rest, EDDY_PLAN_ROWS);
}

static int run(struct lifting *lifting, struct eddy_view *view, const struct eddy_groups *groups)
{
    struct eddy_stage *aggregates = &lifting->aggregates;
    struct eddy_groups in_turn = {.count = groups->count, .starts = groups->starts};
    EDDY_TRY(eddy_stage_take_runs(aggregates, view, &in_turn));
    EDDY_TRY(eddy_stage_emit(aggregates, NULL, &in_turn));
    struct eddy_view wider;
    eddy_view_init(&wider, &lifting->schema);
    wider.rows = view->rows;
    size_t width = view->scope.columns->count;
    for (size_t k = 0; k < lifting->schema.count; k++)
        wider.whole[k] = k < width ? eddy_ref(eddy_view_column(view, k))
                                   : eddy_vector_expand(aggregates->items[k - width].result, groups->starts);
    int status = eddy_stage_run(&lifting->rest, &wider, &in_turn);
    eddy_view_free(&wider);
    return status;
}

struct eddy_value *eddy_lift_aggregates(const struct eddy_stage *stage, const struct eddy_ast *expression,
                                        struct eddy_view *view, const struct eddy_groups *groups)
{
    if (groups->count < FEWEST_GROUPS)
        return NULL;
    struct lifting lifting = {.query = *stage->query};
    eddy_stage_init(&lifting.aggregates, stage->query, NULL, 0, MOST_AGGREGATES);
    /* The evaluator then meets a failure again, and reports it. */
    bool done = plan(&lifting, expression) && run(&lifting, view, groups) == 0;
    struct eddy_value *result = done ? eddy_ref(lifting.rest.items[0].result) : NULL;
    eddy_stage_clear(&lifting.rest);
    eddy_stage_clear(&lifting.aggregates);
    eddy_schema_free(&lifting.schema);
    return result;
}
