/* The step that calls a function in the evaluator: it makes values of its inputs, and cells of the result. */
#include "script/plan/planner.h"

#include <string.h>

enum { DEEPEST_ARGUMENT = 8 };

struct callout {
    struct eddy_value *function;
    const struct eddy_term **args; /* by slot */
    size_t count;
    struct eddy_value **values; /* room for the arguments of one call */
    const struct eddy_node *node;
    bool *converts; /* for each result: its type is a column's, and not the probe's guess */
};

static bool takes(const struct eddy_term *term, int depth)
{
    if (!term || term->constant)
        return true;
    if (term->origin.callee || eddy_term_has(term, EDDY_PAIRED) || depth == DEEPEST_ARGUMENT)
        return false;
    for (size_t i = 0; i < term->item_count; i++)
        if (!takes(term->items[i], depth + 1))
            return false;
    return true;
}

bool eddy_callout_takes(const struct eddy_arguments *args)
{
    for (size_t i = 0; i < args->count; i++)
        if (!takes(args->terms[i], 0))
            return false;
    return true;
}

/* This and make_argument visit the computed parts of the arguments in the same order. */
static void list_inputs(struct eddy_buffer *inputs, const struct eddy_term *term)
{
    if (!term || term->constant)
        return;
    if (!eddy_term_is_list(term))
        eddy_push_pointer(inputs, term);
    for (size_t i = 0; i < term->item_count; i++)
        list_inputs(inputs, term->items[i]);
}

static struct eddy_value *make_argument(const struct eddy_term *term, const eddy_cell **next)
{
    if (!term || term->constant)
        return term ? eddy_ref(term->constant) : NULL;
    if (eddy_term_is_list(term)) {
        EDDY_HELD struct eddy_value *tuple = eddy_tuple_new(term->item_count);
        for (size_t i = 0; i < term->item_count; i++)
            tuple->items[i] = make_argument(term->items[i], next);
        return eddy_term_has(term, EDDY_BRACKETED) ? eddy_list_new(tuple->items, tuple->count) : eddy_ref(tuple);
    }
    eddy_cell cell = *(*next)++;
    if (!eddy_type_is_array(term->type))
        return eddy_scalar_new(term->type, cell);
    eddy_type type = term->origin.item_type ? term->origin.item_type : eddy_type_element(term->type);
    struct eddy_value *vector = eddy_vector_new(type, cell.s.length);
    if (cell.s.length > 0)
        memcpy(vector->cells, cell.s.data, cell.s.length * eddy_type_size(type));
    if (eddy_type_is_span(type))
        eddy_vector_own_spans(vector, 0, vector->count);
    return vector;
}

static int take_result(const struct callout *callout, size_t index, struct eddy_value *value, eddy_cell *cell,
                       struct eddy_run *run)
{
    eddy_type type = callout->node->results[index].type, element = eddy_type_element(type);
    if (value->type == EDDY_VOID || (value->form == EDDY_TUPLE && value->count == 0))
        return 0;
    bool shaped =
        value->form == EDDY_SCALAR || (value->form == EDDY_VECTOR && (eddy_type_is_array(type) || value->count == 1));
    eddy_type both;
    bool fits = callout->converts[index]
                    ? eddy_type_storable(value->type, element)
                    : eddy_type_promote(value->type, element, &both) && eddy_type_lane(both) == eddy_type_lane(element);
    if (!shaped || !fits || eddy_type_is_array(value->type)) {
        eddy_fail(run->err, EINVAL, "'%s' gave %s where %s is needed", callout->function->function->name,
                  eddy_describe(value).text, eddy_type_name(type).text);
        return callout->converts[index]
                   ? -EINVAL
                   : eddy_error_help(run->err, "have every return statement cast its value, as in double(x).");
    }
    EDDY_HELD struct eddy_value *cast = eddy_value_cast(value, element, run->err);
    if (!cast)
        return -run->err->code;
    *cell = eddy_type_is_array(type) ? (eddy_cell){.s = {cast->cells, cast->count}} : eddy_value_cell(cast, 0);
    if (eddy_type_is_span(type))
        cell->s.data = eddy_arena_copy(&run->scratch, cell->s.data, eddy_span_bytes(type, cell->s));
    return 0;
}

static int take_results(const struct callout *callout, struct eddy_value *result, eddy_cell *out, struct eddy_run *run)
{
    size_t count = callout->node->result_count;
    if (count == 1 || result->type == EDDY_VOID)
        return take_result(callout, 0, result, out, run);
    if ((result->form != EDDY_TUPLE && result->form != EDDY_VECTOR) || result->count != count)
        return eddy_fail(run->err, EINVAL, "'%s' gave %s where %zu results are needed",
                         callout->function->function->name, eddy_describe(result).text, count);
    for (size_t i = 0; i < count; i++) {
        EDDY_HELD struct eddy_value *item = eddy_value_item(result, i);
        EDDY_TRY(take_result(callout, i, item, &out[i], run));
    }
    return 0;
}

static void call_evaluator(EDDY_STEP_PARAMS)
{
    const struct callout *callout = site->data;
    for (size_t i = 0; i < callout->node->result_count; i++)
        out[i] = eddy_cell_null(callout->node->results[i].type);
    if (run->status < 0)
        return;
    for (size_t i = 0; i < callout->count; i++)
        callout->values[i] = make_argument(callout->args[i], &in);
    EDDY_HELD struct eddy_value *result =
        eddy_eval_call(run->eval, callout->function, callout->values, NULL, callout->count, run->err);
    for (size_t i = 0; i < callout->count; i++)
        eddy_unref(callout->values[i]);
    run->status = result ? take_results(callout, result, out, run) : -run->err->code;
}

static const struct eddy_step callout_step = {
    .step_name = "call_evaluator", .step = call_evaluator, .fallible = true, .impure = true};

/* The type of the cell that holds `sample`, or EDDY_ANY if none can. With nothing to go by it is DOUBLE. */
static eddy_type cell_type(const struct eddy_value *sample)
{
    if (!sample || sample->type == EDDY_VOID)
        return sample && sample->form == EDDY_VECTOR ? EDDY_ARRAY(EDDY_DOUBLE) : EDDY_DOUBLE;
    if (sample->form == EDDY_SCALAR)
        return sample->type;
    if (sample->form == EDDY_TUPLE && sample->count == 0)
        return EDDY_ARRAY(EDDY_DOUBLE);
    bool holds = sample->form == EDDY_VECTOR && !eddy_type_is_array(sample->type) &&
                 eddy_type_is_column(EDDY_ARRAY(sample->type));
    return holds ? EDDY_ARRAY(sample->type) : EDDY_ANY;
}

const struct eddy_term *eddy_callout_term(struct eddy_plan *plan, struct eddy_value *function,
                                          const struct eddy_arguments *args, struct eddy_value *sample)
{
    const char *name = function->function->name;
    bool several = sample && sample->form == EDDY_TUPLE && sample->count > 1;
    size_t result_count = several ? sample->count : 1;
    eddy_type *types = eddy_plan_alloc(plan, result_count, sizeof *types);
    for (size_t i = 0; i < result_count; i++) {
        const struct eddy_value *part = several ? sample->items[i] : sample;
        if ((types[i] = cell_type(part)) == EDDY_ANY)
            return eddy_plan_fail(plan, ENOEXEC, "'%s' gives %s, which no cell can hold", name,
                                  eddy_describe(part).text);
    }
    struct callout *callout = eddy_plan_alloc(plan, 1, sizeof *callout);
    *callout = (struct callout){function, eddy_arena_copy(&plan->arena, args->terms, args->count * sizeof *args->terms),
                                args->count, eddy_plan_alloc(plan, args->count, sizeof *callout->values),
                                .converts = eddy_plan_alloc(plan, result_count, sizeof *callout->converts)};
    while (callout->count > 0 && !callout->args[callout->count - 1])
        callout->count--;
    struct eddy_buffer inputs = {0};
    for (size_t i = 0; i < args->count; i++)
        list_inputs(&inputs, args->terms[i]);
    struct eddy_node_spec spec = {&callout_step,
                                  EDDY_ITEMS(inputs, const struct eddy_term *),
                                  EDDY_ITEM_COUNT(inputs, struct eddy_term *),
                                  types,
                                  result_count,
                                  .site.data = callout};
    const struct eddy_term *results = eddy_add_node(plan, name, &spec);
    eddy_buffer_free(&inputs);
    if (results)
        callout->node = (several ? results->items[0] : results)->origin.node;
    return results;
}

const struct eddy_function *eddy_callout_function(const struct eddy_node *node)
{
    return node->step == &callout_step ? ((const struct callout *)node->site.data)->function->function : NULL;
}

static void spell_constants(const struct eddy_term *term, struct eddy_buffer *out)
{
    struct eddy_error ignored;
    eddy_buffer_printf(out, ",");
    if (term && term->constant && eddy_value_has_cells(term->constant))
        eddy_value_format(out, term->constant, &ignored);
    for (size_t i = 0; term && i < term->item_count; i++)
        spell_constants(term->items[i], out);
}

void eddy_callout_spell(const struct eddy_node *node, struct eddy_buffer *out)
{
    const struct callout *callout = node->site.data;
    eddy_buffer_printf(out, "%s", callout->function->function->name);
    for (size_t i = 0; i < callout->count; i++)
        spell_constants(callout->args[i], out);
}

void eddy_callout_retype(const struct eddy_term *term, eddy_type type)
{
    const struct eddy_node *node = term->origin.node;
    if (!node || !eddy_callout_function(node) || eddy_term_has(term, EDDY_USED))
        return;
    node->results[term - node->results].type = type == EDDY_SYMBOL        ? EDDY_STRING
                                               : eddy_type_is_array(type) ? EDDY_ARRAY(eddy_type_element(type))
                                                                          : type;
    ((const struct callout *)node->site.data)->converts[term - node->results] = true;
}
