/* From a create call's metacode to kernels that fill the output. */
#include "engines/core/internal.h"

#include <stdlib.h>
#include <string.h>

static const char *const table_parameters[2][2] = {{"dummyTable"}, {"leftTable", "rightTable"}};

static const struct eddy_ast *written_as(const struct eddy_call *call, const char *name)
{
    const struct eddy_signature *signature = &call->function->signature;
    for (size_t slot = 0; call->nodes && slot < signature->count; slot++) {
        const struct eddy_ast *node = call->nodes[slot];
        if (node && strcmp(signature->params[slot].name, name) == 0)
            return node->kind == EDDY_AST_NAMED ? node->children[0] : node;
    }
    return NULL;
}

/* The name by which metrics pick a table that was written as a name, or as <select ... from name>; else NULL. */
static const char *table_name(const struct eddy_ast *table)
{
    if (table && table->kind == EDDY_AST_CODE && table->children[0]->kind == EDDY_AST_QUERY)
        table = table->children[0]->children[EDDY_CLAUSE_FROM]->children[0];
    return table && table->kind == EDDY_AST_NAME ? table->name : NULL;
}

struct eddy_plan *eddy_engine_plan(struct eddy_engine *engine, struct eddy_call *call, enum eddy_plan_mode mode)
{
    struct eddy_plan *plan = eddy_plan_new(call->eval, mode);
    eddy_plan_keep_state_portable(plan);
    if (engine->ports == 2)
        eddy_plan_allow_rows_beside_aggregates(plan);
    for (size_t port = 0; port < engine->ports; port++) {
        const struct eddy_ast *table = written_as(call, table_parameters[engine->ports - 1][port]);
        eddy_plan_add_input(plan, &(struct eddy_plan_input){
                                      .stream = port,
                                      .schema = &engine->inputs[port],
                                      .qualifier = table_name(table),
                                      .per_group = mode == EDDY_PLAN_GROUPS && engine->ports == 2 && port == 0,
                                  });
    }
    return plan;
}

const struct eddy_term *eddy_engine_metrics(struct eddy_engine *engine, struct eddy_call *call, struct eddy_plan *plan)
{
    struct eddy_value *metrics = eddy_arg(call, "metrics");
    if (!metrics)
        eddy_arg_fail(call, "metrics", "is required");
    const struct eddy_term *list = call->failed ? NULL : eddy_plan_metrics(plan, metrics, call->err);
    call->failed |= !list;
    engine->metric_count = list ? list->item_count : 0;
    return list;
}

int eddy_engine_condition_at(struct eddy_call *call, const char *name, const struct eddy_value *code,
                             struct eddy_plan *plan, size_t stream, uint32_t offset)
{
    if (call->failed)
        return -EINVAL;
    if (code->form != EDDY_CODE)
        return eddy_arg_fail(call, name, "must be one condition, such as <price > 0>, not %s",
                             eddy_describe(code).text);
    const struct eddy_term *term = eddy_plan_expression(plan, code->code, call->err);
    if (term && term->item_count == 1)
        term = term->items[0];
    if (term && term->type != EDDY_BOOL) {
        struct eddy_buffer text = {0};
        eddy_ast_format(&text, code->code);
        eddy_arg_fail(call, name, "must be true or false for each row, but <%.200s> gives %s", text.data,
                      eddy_type_name(term->type).text);
        eddy_buffer_free(&text);
    }
    struct eddy_field verdict = {(char *)name, EDDY_BOOL, offset};
    call->failed = call->failed || !term || eddy_plan_store(plan, term, stream, &verdict, call->err) < 0;
    return call->failed ? -EINVAL : 0;
}

int eddy_engine_condition(struct eddy_call *call, const char *name, struct eddy_plan *plan, size_t stream)
{
    return eddy_engine_condition_at(call, name, eddy_arg(call, name), plan, stream, 0);
}

size_t eddy_columns_count(const struct eddy_columns *columns)
{
    return columns->terms.length / sizeof(struct eddy_term *);
}

static void add_term(struct eddy_columns *columns, const struct eddy_term *term)
{
    eddy_buffer_append(&columns->terms, &term, sizeof term);
}

/* Adds to the last group if it has the same name. */
static void describe(struct eddy_columns *columns, const char *what, size_t count)
{
    if (count == 0)
        return;
    if (!columns->last_what || strcmp(columns->last_what, what) != 0) {
        columns->last_what = what;
        columns->last_at = strlen(columns->layout);
        columns->last_count = 0;
    }
    columns->last_count += count;
    snprintf(columns->layout + columns->last_at, sizeof columns->layout - columns->last_at, "%s%zu for %s",
             columns->last_at ? ", " : "", columns->last_count, what);
}

void eddy_columns_add(struct eddy_columns *columns, const struct eddy_term *term, const char *what)
{
    bool is_list = term && term->type == EDDY_ANY && !term->constant;
    for (size_t i = 0; is_list && i < term->item_count; i++)
        add_term(columns, term->items[i]);
    if (!is_list)
        add_term(columns, term);
    describe(columns, what, is_list ? term->item_count : 1);
}

void eddy_columns_add_keys(struct eddy_columns *columns, struct eddy_plan *plan, size_t stream,
                           const struct eddy_key_columns *keys)
{
    for (size_t i = 0; i < keys->count; i++)
        add_term(columns, eddy_plan_field(plan, stream, &keys->fields[i]));
    describe(columns, "the keys", keys->count);
}

void eddy_columns_add_elapsed(struct eddy_columns *columns, struct eddy_call *call, bool with_rows)
{
    if (!eddy_arg_bool(call, "outputElapsedMicroseconds", false))
        return;
    add_term(columns, NULL);
    columns->microseconds_at = eddy_columns_count(columns);
    if (with_rows) {
        add_term(columns, NULL);
        columns->rows_at = eddy_columns_count(columns);
    }
    describe(columns, "outputElapsedMicroseconds", 1 + with_rows);
}

static int store_columns(struct eddy_output *output, struct eddy_call *call, struct eddy_plan *plan, size_t stream,
                         const struct eddy_columns *columns)
{
    const struct eddy_schema *schema = output->schema;
    if (schema->count != eddy_columns_count(columns))
        return eddy_arg_fail(call, "outputTable", "has %zu columns, but the engine writes %zu: %s", schema->count,
                             eddy_columns_count(columns), columns->layout);
    for (size_t i = 0; i < schema->count; i++) {
        const struct eddy_field *field = &schema->fields[i];
        const struct eddy_term *term = ((const struct eddy_term **)columns->terms.data)[i];
        enum eddy_family family = eddy_type_family(field->type);
        if (term && eddy_plan_store(plan, term, stream, field, call->err) < 0)
            return eddy_error_prefix(call->err, "%s: outputTable", call->function->name);
        bool is_timing = i + 1 == columns->microseconds_at || i + 1 == columns->rows_at;
        if (is_timing && family != EDDY_FAMILY_INTEGER && family != EDDY_FAMILY_FLOATING)
            return eddy_arg_fail(call, "outputTable", "needs a number in column '%s', for outputElapsedMicroseconds",
                                 field->name);
    }
    if (!columns->microseconds_at || output->engine->is_timed)
        return 0;
    return eddy_output_time_batches(output, columns->microseconds_at, columns->rows_at, call->err);
}

int eddy_engine_store(struct eddy_engine *engine, struct eddy_call *call, struct eddy_plan *plan, size_t stream,
                      struct eddy_columns *columns)
{
    if (!engine->output)
        eddy_arg_fail(call, "outputTable", "is required");
    int status = call->failed ? -EINVAL : store_columns(engine->output, call, plan, stream, columns);
    call->failed |= status < 0;
    eddy_buffer_free(&columns->terms);
    return status;
}

struct eddy_kernel *eddy_engine_kernel(struct eddy_engine *engine, struct eddy_call *call, struct eddy_plan *plan)
{
    if (call->failed) {
        eddy_plan_free(plan);
        return NULL;
    }
    struct eddy_kernel *kernel = eddy_kernel_build(plan, EDDY_ENDLESS, call->err);
    call->failed = !kernel;
    if (kernel) {
        uint64_t fingerprint = eddy_kernel_fingerprint(kernel);
        eddy_engine_mix_fingerprint(engine, &fingerprint, sizeof fingerprint);
        eddy_buffer_append(&engine->kernels, &kernel, sizeof kernel);
    }
    return kernel;
}

void eddy_engine_explain(const struct eddy_engine *engine, struct eddy_buffer *out)
{
    eddy_buffer_printf(out, "engine %s (%s)\n", engine->name, engine->kind->stat_table);
    EDDY_EACH (struct eddy_kernel *, kernel, engine->kernels) {
        eddy_buffer_printf(out, "kernel: %s, %zu bytes of state\n", (*kernel)->compiled ? "compiled" : "interpreted",
                           (*kernel)->state_size);
        eddy_plan_explain(eddy_kernel_plan(*kernel), out);
    }
}
