/* streamEngineParser: reads its parameters, and works out the columns between the stages. */
#include "engines/route/parser.h"

#include "engines/route/route.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

enum { SAMPLE_ROWS = 3 };

#define MADE_TIME "datatime"

struct eddy_stage_name eddy_stage_name(const struct eddy_chain_parser *parser, size_t index)
{
    struct eddy_stage_name name;
    snprintf(name.text, sizeof name.text, "%.130s%zu", parser->name, parser->chain.count - 1 - index);
    return name;
}

struct eddy_value *eddy_stage_code(struct eddy_chain_parser *parser, size_t index, const struct eddy_formula *formula)
{
    return eddy_formula_code(&parser->chain.formulas, formula, eddy_stage_name(parser, index).text);
}

/* A stage's input as a few made-up rows. */
struct sample {
    struct eddy_scope scope;
    const struct eddy_schema *schema;
};

static struct eddy_value *sample_column(const struct eddy_scope *scope, const char *name)
{
    const struct eddy_field *field = eddy_schema_find(((const struct sample *)scope)->schema, name);
    if (!field)
        return NULL;
    eddy_type type = eddy_type_is_array(field->type) ? EDDY_ARRAY(eddy_type_element(field->type)) : field->type;
    struct eddy_value *column = eddy_vector_new(type, 0);
    for (int64_t i = 1; i <= SAMPLE_ROWS; i++) {
        eddy_cell cell = eddy_cell_null(type);
        if (eddy_type_lane(type) == EDDY_LANE_FLOAT)
            cell.f = (double)i;
        else if (eddy_type_family(type) == EDDY_FAMILY_INTEGER)
            cell.i = i;
        eddy_vector_push(column, cell);
    }
    return column;
}

/* EDDY_ANY for several results, or after a failure. Functions across keys have no plan, so they run on a sample. */
static eddy_type result_type(struct eddy_chain_parser *parser, size_t index, const struct eddy_formula *formula)
{
    const struct eddy_stage *stage = eddy_stage_at(parser, index);
    struct eddy_eval *eval = parser->chain.formulas.eval;
    struct eddy_value *code EDDY_HELD = eddy_stage_code(parser, index, formula);
    if (!code)
        return EDDY_ANY;
    if (stage->kind == EDDY_CROSS_STAGE) {
        struct sample sample = {{sample_column, &stage->input}, &stage->input};
        struct eddy_value *value EDDY_HELD = eddy_eval_expression(eval, code->code, &sample.scope, parser->call->err);
        parser->call->failed = !value;
        return value ? value->type : EDDY_ANY;
    }
    struct eddy_plan *plan = eddy_plan_new(eval, stage->kind == EDDY_WINDOW_STAGE ? EDDY_PLAN_GROUPS : EDDY_PLAN_ROWS);
    eddy_plan_add_input(plan, &(struct eddy_plan_input){.schema = &stage->input});
    const struct eddy_term *term = eddy_plan_expression(plan, code->code, parser->call->err);
    eddy_type type = term ? term->type : EDDY_ANY;
    parser->call->failed = !term;
    eddy_plan_free(plan);
    return type;
}

static void add_column(struct eddy_chain_parser *parser, struct eddy_schema *schema, const char *name, eddy_type type)
{
    if (!parser->call->failed)
        parser->call->failed =
            eddy_schema_add(schema, name, type == EDDY_VOID ? EDDY_DOUBLE : type, parser->call->err) < 0;
}

static bool is_column_of(const struct eddy_schema *schema, const char *name)
{
    return eddy_schema_find(schema, name);
}

/* Whether a stage with this input can group by contextByColumn. */
static bool has_context(const struct eddy_chain_parser *parser, const struct eddy_schema *input)
{
    struct eddy_value *names = eddy_arg(parser->call, "contextByColumn");
    bool has_all = names && names->form <= EDDY_VECTOR && eddy_type_family(names->type) == EDDY_FAMILY_TEXT;
    for (size_t i = 0; has_all && i < names->count; i++)
        has_all = is_column_of(input, eddy_value_text(names, i).data);
    return has_all;
}

/* The columns that stage `index` writes, in its kind's layout, for the next to read. */
static void derive_next_input(struct eddy_chain_parser *parser, size_t index)
{
    const struct eddy_stage *stage = eddy_stage_at(parser, index);
    struct eddy_schema *next = &eddy_stage_at(parser, index - 1)->input;
    const struct eddy_key_columns *keys = &parser->chain.keys;
    if (stage->kind != EDDY_REACTIVE_STAGE)
        add_column(parser, next, parser->time_out.name, parser->time_out.type);
    if (stage->kind == EDDY_CROSS_STAGE && has_context(parser, &stage->input)) {
        struct eddy_value *names = eddy_arg(parser->call, "contextByColumn");
        for (size_t i = 0; i < names->count; i++) {
            char name[48];
            snprintf(name, sizeof name, "context_%zu_", i);
            add_column(parser, next, name, eddy_schema_find(&stage->input, eddy_value_text(names, i).data)->type);
        }
    }
    for (size_t i = 0; i < keys->count; i++)
        add_column(parser, next, keys->fields[i].name, keys->fields[i].type);
    if (stage->kind == EDDY_REACTIVE_STAGE && eddy_stage_passes_time(parser, stage))
        add_column(parser, next, parser->time_out.name, parser->time_out.type);
    for (size_t i = 0; i < eddy_stage_result_count(stage) && !parser->call->failed; i++) {
        const struct eddy_stage_result *result = eddy_stage_result(stage, i);
        eddy_type type = result_type(parser, index, result->formula);
        if (type == EDDY_ANY)
            eddy_formula_fail(&parser->chain.formulas, &result->origin->ast,
                              "several results cannot pass to the next stage together; "
                              "take them apart in a function, as in a, b = mslr(y, x, 5)");
        add_column(parser, next, result->name, type);
    }
}

/* Whether a condition reads a column that only other stages have. */
static bool lacks_columns(struct eddy_chain_parser *parser, const struct eddy_ast *node,
                          const struct eddy_schema *schema)
{
    if (node->kind == EDDY_AST_NAME && !is_column_of(schema, node->name)) {
        bool is_elsewhere = is_column_of(eddy_table_schema(eddy_arg(parser->call, "outputTable")), node->name);
        for (size_t i = 0; i < parser->chain.count; i++)
            is_elsewhere |= is_column_of(&eddy_stage_at(parser, i)->input, node->name);
        return is_elsewhere;
    }
    for (size_t i = node->kind == EDDY_AST_CALL; i < node->count; i++)
        if (lacks_columns(parser, node->children[i], schema))
            return true;
    return false;
}

static const struct eddy_schema *output_schema(struct eddy_chain_parser *parser, size_t index)
{
    return index ? &eddy_stage_at(parser, index - 1)->input : eddy_table_schema(eddy_arg(parser->call, "outputTable"));
}

bool eddy_stage_takes(struct eddy_chain_parser *parser, size_t index, const char *parameter)
{
    const struct eddy_stage *stage = eddy_stage_at(parser, index);
    struct eddy_value *given = eddy_arg(parser->call, parameter);
    if (strcmp(parameter, "contextByColumn") == 0)
        return stage->kind == EDDY_CROSS_STAGE && has_context(parser, &stage->input);
    const struct eddy_schema *schema = strcmp(parameter, "filter") == 0 ? &stage->input : output_schema(parser, index);
    return stage->kind == EDDY_REACTIVE_STAGE && given &&
           (given->form != EDDY_CODE || !lacks_columns(parser, given->code, schema));
}

static void require_taker(struct eddy_chain_parser *parser, const char *parameter, const char *kind)
{
    for (size_t i = 0; i < parser->chain.count; i++)
        if (eddy_stage_takes(parser, i, parameter))
            return;
    if (eddy_arg(parser->call, parameter))
        eddy_arg_fail(parser->call, parameter, "needs a %s stage that has its columns, and the metrics make none",
                      kind);
}

/* Gives the stages the script's variables that a condition reads, and the input's columns if `carries`. */
static void supply_condition(struct eddy_chain_parser *parser, const struct eddy_ast *node, bool carries)
{
    for (size_t i = 0; i < node->count; i++)
        supply_condition(parser, node->children[i], carries);
    if (node->kind != EDDY_AST_NAME)
        return;
    const struct eddy_field *column = eddy_schema_find(parser->chain.formulas.input, node->name);
    struct eddy_value *variable EDDY_HELD = eddy_eval_variable(parser->call->eval, node->name);
    if (variable)
        eddy_eval_set_variable(parser->chain.formulas.eval, node->name, variable);
    for (size_t i = 0; i < parser->chain.count && column && carries; i++)
        if (eddy_stage_at(parser, i)->kind == EDDY_REACTIVE_STAGE)
            eddy_chain_carry(&parser->chain, i, column, node);
}

static void supply_parameters(struct eddy_chain_parser *parser)
{
    struct eddy_value *filter = eddy_arg(parser->call, "filter"), *purge = eddy_arg(parser->call, "keyPurgeFilter");
    struct eddy_value *context = eddy_arg(parser->call, "contextByColumn");
    if (filter && filter->form == EDDY_CODE)
        supply_condition(parser, filter->code, true);
    if (purge && purge->form == EDDY_CODE)
        supply_condition(parser, purge->code, false);
    if (context && (context->form > EDDY_VECTOR || eddy_type_family(context->type) != EDDY_FAMILY_TEXT))
        eddy_arg_fail(parser->call, "contextByColumn", "must be one or more column names, not %s",
                      eddy_describe(context).text);
    for (size_t k = 0; context && !parser->call->failed && k < context->count; k++) {
        const struct eddy_field *column =
            eddy_schema_find(parser->chain.formulas.input, eddy_value_text(context, k).data);
        for (size_t i = 0; i < parser->chain.count && column; i++)
            if (eddy_stage_at(parser, i)->kind == EDDY_CROSS_STAGE)
                eddy_chain_carry(&parser->chain, i, column, parser->place);
    }
}

static void read_time(struct eddy_chain_parser *parser, const struct eddy_schema *input)
{
    struct eddy_call *call = parser->call;
    parser->uses_clock = eddy_arg_bool(call, "useSystemTime", false);
    parser->time_count = eddy_arg_columns(call, "timeColumn", input, parser->time, 2);
    parser->time_out = (struct eddy_field){MADE_TIME, EDDY_TIMESTAMP, 0};
    if (parser->uses_clock || call->failed)
        parser->time_count = 0;
    if (parser->time_count == 1) {
        parser->chain.time = parser->time[0];
        parser->time_out = *parser->time[0];
    } else if (parser->time_count == 2) {
        eddy_type of_day = parser->time[1]->type;
        parser->chain.has_split_time = true;
        parser->time_out.type = of_day == EDDY_SECOND ? EDDY_DATETIME
                                : of_day == EDDY_TIME ? EDDY_TIMESTAMP
                                                      : EDDY_NANOTIMESTAMP;
    }
    if (strcasecmp(eddy_arg_text(call, "triggeringPattern", ""), "keyCount") == 0 &&
        !eddy_arg_bool(call, "keepOrder", true))
        eddy_arg_fail(call, "keepOrder", "cannot be false with triggeringPattern='keyCount'");
}

static void plan_chain(struct eddy_chain_parser *parser, const struct eddy_schema *input)
{
    struct eddy_call *call = parser->call;
    struct eddy_chain *chain = &parser->chain;
    eddy_arg_keys(call, "keyColumn", input, &chain->keys);
    if (chain->keys.count == 0)
        eddy_arg_fail(call, "keyColumn", "is required");
    read_time(parser, input);
    eddy_chain_split(chain, eddy_arg(call, "metrics"));
    if (call->failed)
        return;
    parser->place = &eddy_stage_result(&chain->stages[0], 0)->origin->ast;
    supply_parameters(parser);
    call->failed = call->failed || eddy_schema_extend(&chain->stages[chain->count - 1].input, input, call->err) < 0;
    for (size_t index = chain->count - 1; index > 0; index--)
        derive_next_input(parser, index);
    require_taker(parser, "filter", "reactive");
    require_taker(parser, "keyPurgeFilter", "reactive");
    require_taker(parser, "contextByColumn", "cross-sectional");
}

struct eddy_value *eddy_parse_into_engines(struct eddy_call *call)
{
    static const char *const required[] = {"name", "metrics", "dummyTable", "outputTable"};
    for (size_t i = 0; i < EDDY_COUNT(required); i++)
        if (!eddy_arg(call, required[i]))
            eddy_arg_fail(call, required[i], "is required");
    const char *name = eddy_arg_text(call, "name", "");
    struct eddy_value *dummy = eddy_arg_table(call, "dummyTable");
    eddy_arg_table(call, "outputTable");
    if (call->failed)
        return NULL;

    struct eddy_chain_parser *parser = eddy_alloc(1, sizeof *parser);
    struct eddy_formulas *formulas = &parser->chain.formulas;
    parser->call = call;
    parser->name = name;
    *formulas = (struct eddy_formulas){call, eddy_table_schema(dummy), .eval = eddy_eval_fork(call->eval)};
    plan_chain(parser, formulas->input);
    struct eddy_value *first = call->failed ? NULL : eddy_stages_create(parser);
    for (size_t i = 0; i < parser->chain.count; i++) {
        eddy_buffer_free(&eddy_stage_at(parser, i)->results);
        eddy_schema_free(&eddy_stage_at(parser, i)->input);
    }
    eddy_eval_free(formulas->eval);
    eddy_arena_free(&formulas->arena);
    free(parser);
    return first;
}
