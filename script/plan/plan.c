#include "script/plan/planner.h"

#include <stdlib.h>
#include <string.h>

struct eddy_plan *eddy_plan_new(struct eddy_eval *eval, enum eddy_plan_mode mode)
{
    struct eddy_plan *plan = eddy_alloc(1, sizeof *plan);
    plan->eval = eval;
    plan->mode = mode;
    eddy_arena_grow(&plan->arena, 4096);
    return plan;
}

void eddy_plan_free(struct eddy_plan *plan)
{
    if (!plan)
        return;
    EDDY_EACH (struct eddy_value *, value, plan->values)
        eddy_unref(*value);
    EDDY_EACH (struct eddy_plan_stream, stream, plan->streams)
        eddy_schema_free(&stream->schema);
    eddy_buffer_free(&plan->values);
    eddy_buffer_free(&plan->streams);
    eddy_buffer_free(&plan->nodes);
    eddy_buffer_free(&plan->key);
    eddy_arena_free(&plan->arena);
    eddy_index_free(&plan->shared_index);
    eddy_buffer_free(&plan->shared_places);
    free(plan);
}

void eddy_plan_allow_vector_meaning(struct eddy_plan *plan)
{
    plan->vector_meaning = true;
}

void eddy_plan_allow_rows_beside_aggregates(struct eddy_plan *plan)
{
    plan->rows_beside_aggregates = true;
}

void eddy_plan_keep_one_state(struct eddy_plan *plan)
{
    plan->one_state = true;
}

void eddy_plan_keep_state_portable(struct eddy_plan *plan)
{
    plan->portable = true;
}

void eddy_plan_read_columns(struct eddy_plan *plan)
{
    plan->reads_columns = true;
}

void eddy_plan_merge_often(struct eddy_plan *plan)
{
    plan->merges_often = true;
}

void eddy_plan_gate(struct eddy_plan *plan, int64_t gap)
{
    plan->gated = true;
    plan->gate_gap = gap;
}

void eddy_plan_add_input(struct eddy_plan *plan, const struct eddy_plan_input *input)
{
    struct eddy_plan_stream stream = {*input, *input->schema};
    stream.input.schema = NULL;
    if (input->qualifier)
        stream.input.qualifier = eddy_arena_copy(&plan->arena, input->qualifier, strlen(input->qualifier) + 1);
    stream.schema.fields = eddy_alloc(stream.schema.count, sizeof *stream.schema.fields);
    for (size_t i = 0; i < stream.schema.count; i++) {
        stream.schema.fields[i] = input->schema->fields[i];
        stream.schema.fields[i].name = eddy_format("%s", input->schema->fields[i].name);
    }
    eddy_buffer_append(&plan->streams, &stream, sizeof stream);
}

const struct eddy_term *eddy_plan_field(struct eddy_plan *plan, size_t stream, const struct eddy_field *field)
{
    /* A stream that was not declared is read where it can be stored. */
    bool per_group = plan->mode == EDDY_PLAN_GROUPS;
    EDDY_EACH (struct eddy_plan_stream, declared, plan->streams)
        if (declared->input.stream == stream)
            per_group = declared->input.per_group;
    return eddy_input_term(plan, stream, field, per_group ? EDDY_PER_GROUP : EDDY_PER_ROW);
}

static const struct eddy_term *plan_whole(struct eddy_plan *plan, const struct eddy_ast *expression)
{
    const struct eddy_term *term = eddy_plan_ast(plan, NULL, expression);
    unsigned bare = plan->rows_beside_aggregates && term && eddy_term_has(term, EDDY_AGGREGATED)
                        ? EDDY_PER_ROW
                        : EDDY_PER_ROW | EDDY_SERIES;
    if (term && plan->mode == EDDY_PLAN_GROUPS && eddy_term_has(term, bare))
        term = eddy_refuse_bare_column(plan, term);
    if (plan->status == -ENOEXEC)
        plan->status = -(plan->err->code = ENOTSUP);
    if (!term)
        eddy_ast_blame(expression, plan->err);
    return term;
}

const struct eddy_term *eddy_plan_expression(struct eddy_plan *plan, const struct eddy_ast *expression,
                                             struct eddy_error *err)
{
    plan->err = err;
    return plan_whole(plan, expression);
}

static void flatten_metrics(struct eddy_plan *plan, struct eddy_value *metrics, struct eddy_buffer *flat);

static void flatten_term(struct eddy_plan *plan, const struct eddy_term *term, struct eddy_buffer *flat)
{
    if (!term || !eddy_plan_enter(plan))
        return;
    if (term->constant && term->constant->form == EDDY_CODE)
        flatten_metrics(plan, term->constant, flat);
    else if (eddy_term_is_list(term))
        for (size_t i = 0; i < term->item_count; i++)
            flatten_term(plan, term->items[i], flat);
    else if (term->type == EDDY_ANY)
        eddy_plan_fail(plan, EINVAL, "a metric must give a value for a column, not %s",
                       term->constant ? eddy_describe(term->constant).text : "a function");
    else
        eddy_push_pointer(flat, term);
    plan->depth--;
}

bool eddy_lists_metrics(const struct eddy_ast *node, bool is_nested)
{
    bool is_array = node->kind == EDDY_AST_LIST && node->count > 0 && (is_nested || node->flags & EDDY_AST_IS_SPACED);
    for (size_t i = 0; i < node->count && is_array; i++)
        is_array = node->children[i]->kind == EDDY_AST_LITERAL && node->children[i]->type != EDDY_STRING;
    return !is_array && (node->kind == EDDY_AST_LIST || node->kind == EDDY_AST_TUPLE);
}

static void flatten_code(struct eddy_plan *plan, const struct eddy_ast *code, bool is_nested, struct eddy_buffer *flat)
{
    if (eddy_lists_metrics(code, is_nested)) {
        for (size_t i = 0; i < code->count && plan->status == 0; i++)
            flatten_code(plan, code->children[i], true, flat);
        return;
    }
    flatten_term(plan, plan_whole(plan, code), flat);
    struct eddy_row_metrics *rows = plan->row_metrics;
    if (rows && plan->status == -EDOM) {
        size_t known = rows->terms.length;
        flatten_code(rows->plan, code, is_nested, &rows->terms);
        plan->status = rows->plan->status;
        for (; known < rows->terms.length; known += sizeof(struct eddy_term *))
            eddy_push_pointer(flat, NULL);
    }
    if (plan->status < 0)
        eddy_ast_blame(code, plan->err);
}

static void flatten_metrics(struct eddy_plan *plan, struct eddy_value *metrics, struct eddy_buffer *flat)
{
    if (!eddy_plan_enter(plan))
        return;
    if (metrics->form == EDDY_CODE)
        flatten_code(plan, metrics->code, false, flat);
    else if (metrics->form == EDDY_TUPLE)
        for (size_t i = 0; i < metrics->count; i++)
            flatten_metrics(plan, metrics->items[i], flat);
    else
        eddy_plan_fail(plan, EINVAL, "metrics must be metacode, such as <[sum(qty), avg(price)]>, not %s",
                       eddy_describe(metrics).text);
    plan->depth--;
}

const struct eddy_term *eddy_plan_metrics(struct eddy_plan *plan, struct eddy_value *metrics, struct eddy_error *err)
{
    plan->err = err;
    struct eddy_buffer flat = {0};
    flatten_metrics(plan, metrics, &flat);
    const struct eddy_term *list = plan->status < 0 ? NULL
                                                    : eddy_list_term(plan, EDDY_ITEMS(flat, const struct eddy_term *),
                                                                     EDDY_ITEM_COUNT(flat, struct eddy_term *), 0);
    eddy_buffer_free(&flat);
    return list;
}

int eddy_plan_metrics_apart(struct eddy_plan *plan, struct eddy_value *metrics, struct eddy_buffer *terms,
                            struct eddy_row_metrics *rows, struct eddy_error *err)
{
    plan->err = rows->plan->err = err;
    plan->row_metrics = rows;
    flatten_metrics(plan, metrics, terms);
    plan->row_metrics = NULL;
    return plan->status;
}

int eddy_plan_store(struct eddy_plan *plan, const struct eddy_term *term, size_t stream,
                    const struct eddy_field *column, struct eddy_error *err)
{
    plan->err = err;
    const char *name = column->name ? column->name : "result";
    if (plan->mode == EDDY_PLAN_GROUPS && eddy_term_has(term, EDDY_PER_ROW)) {
        eddy_refuse_bare_column(plan, term);
        return plan->status;
    }
    eddy_callout_retype(term, column->type);
    size_t room = eddy_type_inline_length(column->type);
    if (term->type == EDDY_ANY || term->origin.item_type || !eddy_type_storable(term->type, column->type)) {
        eddy_plan_fail(plan, EINVAL, "column '%s' is %s, and cannot take %s", name, eddy_type_name(column->type).text,
                       term->type == EDDY_ANY ? "several values" : eddy_type_name(term->type).text);
    } else if (room && term->length > room) {
        eddy_plan_fail(plan, EINVAL, "column '%s' is %s, and cannot take %zu elements", name,
                       eddy_type_name(column->type).text, term->length);
    } else {
        size_t size = strlen(name) + sizeof "column ''";
        char *label = eddy_plan_alloc(plan, size, 1);
        snprintf(label, size, "column '%s'", name);
        struct eddy_binding binding = eddy_own_binding(plan, label);
        term = eddy_cast(&binding, term, term->length ? column->type & UINT16_MAX : column->type);
        if (term)
            eddy_add_store(plan, term, stream, column);
    }
    return plan->status;
}
