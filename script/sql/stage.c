/* Deciding how each item of a stage is computed. */
#include "script/sql/stage.h"

#include "script/sql/kept.h"

#include <stdlib.h>
#include <string.h>

struct eddy_item *eddy_stage_add(struct eddy_stage *stage, const struct eddy_ast *node)
{
    struct eddy_item *item = &stage->items[stage->count++];
    if (node->kind == EDDY_AST_ORDERING) {
        item->descending = node->flags & EDDY_AST_IS_DESCENDING;
        node = node->children[0];
    }
    if (node->kind == EDDY_AST_ALIAS) {
        item->alias = node;
        item->name = node->children[1]->name;
        node = node->children[0];
    }
    item->expression = eddy_unqualified(stage->query, node);
    if (!item->name)
        item->name = eddy_default_name(stage->query, item->expression);
    return item;
}

void eddy_stage_init(struct eddy_stage *stage, const struct eddy_query *query, const struct eddy_ast *const *nodes,
                     size_t count, size_t spare)
{
    const struct eddy_schema *schema = query->schema;
    for (size_t i = 0; i < count; i++)
        spare += nodes[i]->kind == EDDY_AST_STAR ? schema->count : 1;
    *stage = (struct eddy_stage){.query = query, .items = eddy_query_alloc(query, spare, sizeof *stage->items)};
    for (size_t i = 0; i < count; i++) {
        if (nodes[i]->kind != EDDY_AST_STAR)
            eddy_stage_add(stage, nodes[i]);
        for (size_t k = 0; nodes[i]->kind == EDDY_AST_STAR && k < schema->count; k++)
            eddy_stage_add(stage, eddy_name_node(query, nodes[i], schema->fields[k].name));
    }
}

void eddy_stage_mark_columns(const struct eddy_stage *stage, bool *used)
{
    for (size_t i = 0; i < stage->count; i++)
        eddy_reads_rows(stage->query->schema, stage->items[i].expression, used);
}

static void declare(struct eddy_plan *plan, size_t stream, const char *name, eddy_type type, bool per_group)
{
    struct eddy_field field = {(char *)name, eddy_vector_type(type), 0};
    struct eddy_schema schema = {&field, 1, eddy_type_size(field.type), eddy_type_align(field.type),
                                 eddy_type_is_span(field.type)};
    eddy_plan_add_input(plan, &(struct eddy_plan_input){.stream = stream, .schema = &schema, .per_group = per_group});
}

static size_t key_count(const struct eddy_stage *stage)
{
    return stage->keys ? stage->keys->count : 0;
}

static struct eddy_plan *new_plan(const struct eddy_stage *stage)
{
    const struct eddy_field *columns = stage->query->schema->fields;
    struct eddy_plan *plan = eddy_plan_new(stage->query->eval, stage->mode);
    eddy_plan_allow_vector_meaning(plan);
    if (!stage->grouped)
        eddy_plan_keep_one_state(plan);
    for (size_t i = 0; i < stage->input_count; i++)
        declare(plan, i, columns[stage->inputs[i]].name, columns[stage->inputs[i]].type, false);
    for (size_t k = 0; k < key_count(stage); k++)
        declare(plan, stage->input_count + k, eddy_key_name(stage->query, k), stage->keys->items[k].result->type, true);
    return plan;
}

static bool reads_arrays(const struct eddy_stage *stage)
{
    for (size_t i = 0; i < stage->input_count; i++) {
        if (eddy_type_is_array(stage->query->schema->fields[stage->inputs[i]].type))
            return true;
    }
    return false;
}

static int plan_item(struct eddy_stage *stage, struct eddy_plan *plan, struct eddy_item *item)
{
    struct eddy_error *err = stage->query->err;
    const struct eddy_ast *node = item->expression;
    if (item->alias && item->alias->count > 2) { /* the names may split a vector */
        struct eddy_ast *alias = eddy_copy_node(stage->query, item->alias);
        alias->children[0] = node;
        node = alias;
    }
    const struct eddy_term *term = eddy_plan_expression(plan, node, err);
    if (!term)
        return -err->code;
    item->index = stage->output_types.length / sizeof(eddy_type);
    item->width = term->item_count ? term->item_count : 1;
    for (size_t k = 0; k < item->width; k++) {
        const struct eddy_term *part = term->item_count ? term->items[k] : term;
        /* A plan takes a script's vector for an array cell; in a query it is a column. */
        bool from_vector = eddy_type_is_array(part->type) &&
                           (part->constant || (stage->mode == EDDY_PLAN_ROWS && !reads_arrays(stage)));
        if (from_vector || !eddy_type_is_column(part->type))
            return eddy_fail(err, ENOTSUP, "the item needs whole vectors");
        struct eddy_field field = {(char *)item->name, part->type, 0};
        EDDY_TRY(eddy_plan_store(plan, part, stage->input_count + key_count(stage) + item->index + k, &field, err));
        eddy_buffer_append(&stage->output_types, &part->type, sizeof part->type);
    }
    return 0;
}

static struct eddy_kernel *build(struct eddy_stage *stage)
{
    struct eddy_plan *plan = new_plan(stage);
    stage->output_types.length = 0;
    for (size_t i = 0; i < stage->count; i++) {
        if (stage->items[i].origin == EDDY_BY_KERNEL && plan_item(stage, plan, &stage->items[i]) < 0) {
            eddy_plan_free(plan);
            return NULL;
        }
    }
    struct eddy_kernel *kernel = eddy_kernel_build(plan, stage->query->rows, stage->query->err);
    if (kernel && kernel->impure)
        eddy_kernel_lend(kernel, stage->helper = eddy_query_helper(stage->query));
    return kernel;
}

/* Plans each item alone, to find those at fault. */
static int sort_out(struct eddy_stage *stage, bool lenient)
{
    for (size_t i = 0; i < stage->count; i++) {
        struct eddy_item *item = &stage->items[i];
        if (item->origin != EDDY_BY_KERNEL)
            continue;
        struct eddy_plan *plan = new_plan(stage);
        int status = plan_item(stage, plan, item);
        eddy_plan_free(plan);
        if (status < 0 && status != -ENOTSUP && !lenient) {
            EDDY_TRY(eddy_check_names(stage->query, item->expression));
            return eddy_ast_blame(item->expression, stage->query->err);
        }
        if (status < 0)
            item->origin = EDDY_BY_EVALUATOR;
    }
    return 0;
}

static size_t count_of(const struct eddy_stage *stage, unsigned origin)
{
    size_t count = 0;
    for (size_t i = 0; i < stage->count; i++)
        count += stage->items[i].origin == origin;
    return count;
}

int eddy_stage_plan(struct eddy_stage *stage, enum eddy_plan_mode mode, bool lenient)
{
    const struct eddy_query *query = stage->query;
    bool *used = eddy_query_alloc(query, query->schema->count, sizeof *used);
    stage->mode = mode;
    for (size_t i = 0; i < stage->count; i++) {
        struct eddy_item *item = &stage->items[i];
        const struct eddy_field *column = eddy_named_column(query->schema, item->expression);
        if (column && mode == EDDY_PLAN_ROWS) {
            item->origin = EDDY_FROM_COLUMN;
            item->index = (size_t)(column - query->schema->fields);
        } else if (item->origin == EDDY_BY_KERNEL) {
            eddy_reads_rows(query->schema, item->expression, used);
        }
    }
    stage->inputs = eddy_query_alloc(query, query->schema->count, sizeof *stage->inputs);
    for (size_t k = 0; k < query->schema->count; k++) {
        if (used[k])
            stage->inputs[stage->input_count++] = k;
    }
    if (count_of(stage, EDDY_BY_KERNEL) > 0 && !eddy_take_kept_kernel(stage) && !(stage->kernel = build(stage))) {
        free(stage->kept); /* it describes items that will now go to the evaluator */
        stage->kept = NULL;
        EDDY_TRY(sort_out(stage, lenient));
        if (count_of(stage, EDDY_BY_KERNEL) > 0 && !(stage->kernel = build(stage)))
            return -query->err->code;
    }
    stage->needs_vectors = count_of(stage, EDDY_BY_EVALUATOR) > 0;
    return 0;
}

bool eddy_stage_is_stateless(const struct eddy_stage *stage)
{
    return !stage->needs_vectors && (!stage->kernel || (stage->kernel->state_size == 0 && !stage->kernel->impure));
}

void eddy_stage_clear(struct eddy_stage *stage)
{
    for (size_t i = 0; i < stage->state_count && stage->kernel->buffer_count > 0; i++)
        eddy_kernel_release(stage->kernel, stage->states + i * stage->kernel->state_size);
    eddy_retire_kernel(stage);
    eddy_eval_free(stage->helper);
    free(stage->states);
    for (size_t i = 0; i < stage->count; i++) {
        eddy_item_set_result(&stage->items[i], NULL);
        stage->items[i].origin = EDDY_BY_KERNEL;
    }
    *stage =
        (struct eddy_stage){.items = stage->items, .count = stage->count, .keys = stage->keys, .query = stage->query};
}
