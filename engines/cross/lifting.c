/* Taking a formula apart, when the engine is created. */
#include "engines/cross/formula.h"

#include "script/syntax/stack.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

struct lifter {
    struct eddy_formula *formula;
    struct eddy_engine *engine;
    struct eddy_call *call;
    struct eddy_query query;
    struct eddy_buffer metrics; /* of struct metric */
};

struct metric {
    const struct eddy_ast *written, *remainder; /* the remainder is NULL if the evaluator must run it */
    size_t names;                               /* after `as` */
};

static struct eddy_plan *new_plan(const struct lifter *lifter, enum eddy_plan_mode mode)
{
    struct eddy_plan *plan = eddy_engine_plan(lifter->engine, lifter->call, mode);
    eddy_plan_allow_vector_meaning(plan);
    for (size_t i = 0; i < lifter->formula->lifted_count; i++)
        eddy_plan_add_input(plan, &(struct eddy_plan_input){.stream = EDDY_CROSS_LIFTED + 2 * i + 1,
                                                            .schema = &lifter->formula->lifted[i].result});
    return plan;
}

static const struct eddy_term *part_of(const struct eddy_term *term, size_t index)
{
    return term->item_count > 0 ? term->items[index] : term;
}

/* The types of its results, if a plan of this mode takes it. */
static int try_plan(const struct lifter *lifter, enum eddy_plan_mode mode, const struct eddy_ast *node,
                    struct eddy_schema *results)
{
    struct eddy_error *err = lifter->call->err;
    struct eddy_plan *plan = new_plan(lifter, mode);
    const struct eddy_term *term = eddy_plan_expression(plan, node, err);
    int status = term ? 0 : -err->code;
    for (size_t k = 0; results && status == 0 && k < MAX(term->item_count, 1); k++) {
        char name[64]; /* which no script can write */
        snprintf(name, sizeof name, "result %zu of term %zu", k, lifter->formula->lifted_count);
        status = eddy_schema_add(results, name, part_of(term, k)->type, err);
    }
    eddy_plan_free(plan);
    return status;
}

static bool names_any(const struct eddy_schema *columns, const struct eddy_ast *node)
{
    bool found = eddy_named_column(columns, node);
    for (size_t i = 0; i < node->count && !found; i++)
        found = names_any(columns, node->children[i]);
    return found;
}

/* The lowest level at which all that it reads is known. Sets `per_key` if it reads a column or a rank. */
static unsigned level_of(const struct lifter *lifter, const struct eddy_ast *node, bool *per_key)
{
    unsigned level = 0;
    *per_key |= eddy_reads_rows(lifter->query.schema, node, NULL);
    for (size_t i = 0; i < lifter->formula->lifted_count; i++) {
        const struct eddy_lifted *lifted = &lifter->formula->lifted[i];
        if (names_any(&lifted->result, node)) {
            level = MAX(level, lifted->level + 1);
            *per_key |= lifted->is_rank;
        }
    }
    return level;
}

/* Takes the schema, and gives what stands for the term from now on. */
static const struct eddy_ast *lift(struct lifter *lifter, struct eddy_lifted lifted)
{
    struct eddy_formula *formula = lifter->formula;
    bool per_key = false;
    lifted.level = level_of(lifter, lifted.expression, &per_key);
    formula->lifted = eddy_realloc(formula->lifted, formula->lifted_count + 1, sizeof lifted);
    formula->lifted[formula->lifted_count++] = lifted;
    struct eddy_ast *tuple = (struct eddy_ast *)eddy_name_node(&lifter->query, lifted.expression, NULL);
    tuple->kind = EDDY_AST_TUPLE;
    tuple->count = lifted.result.count;
    tuple->children = eddy_query_alloc(&lifter->query, tuple->count, sizeof *tuple->children);
    for (size_t k = 0; k < tuple->count; k++)
        tuple->children[k] = eddy_name_node(&lifter->query, lifted.expression, lifted.result.fields[k].name);
    return tuple->count > 1 ? tuple : tuple->children[0];
}

static const struct eddy_ast *lift_aggregate(struct lifter *lifter, const struct eddy_ast *node)
{
    struct eddy_lifted lifted = {.expression = node};
    bool sound = try_plan(lifter, EDDY_PLAN_GROUPS, node, &lifted.result) == 0;
    /* An array that a built-in aggregate did not make may be a value for each key. */
    for (size_t k = 0; sound && k < lifted.result.count; k++)
        sound = !eddy_type_is_array(lifted.result.fields[k].type) || eddy_calls_aggregate(&lifter->query, node);
    if (sound)
        return lift(lifter, lifted);
    eddy_schema_free(&lifted.result);
    return NULL;
}

/* Reads the options of a call of rank, which has the ranked expression first. A bad one fails the creation. */
static bool read_ranking(struct lifter *lifter, const struct eddy_ast *node, const struct eddy_function *function,
                         struct eddy_ranking *ranking)
{
    enum { MOST = 8 };
    const char *names[MOST] = {0};
    bool given[MOST];
    size_t count = MIN(node->count - 1, MOST), slots[MOST];
    for (size_t i = 0; i < count; i++) {
        const struct eddy_ast *argument = node->children[i + 1];
        names[i] = argument->kind == EDDY_AST_NAMED ? argument->name : NULL;
        given[i] = argument->kind != EDDY_AST_GAP;
        if (i > 0 &&
            level_of(lifter, argument, &(bool){false}) + eddy_reads_rows(lifter->query.schema, argument, NULL) > 0)
            return false;
    }
    struct eddy_call *create = lifter->call;
    struct eddy_value *args[MOST] = {0};
    struct eddy_call call = {create->eval, function, args, NULL, function->signature.count, create->err, false};
    call.failed = eddy_signature_bind(&function->signature, function->name, names, given, count, slots, call.err) < 0;
    for (size_t i = 1; i < count && !call.failed; i++) {
        const struct eddy_ast *option = names[i] ? node->children[i + 1]->children[0] : node->children[i + 1];
        call.failed = given[i] && !(args[slots[i]] = eddy_eval_expression(call.eval, option, NULL, call.err));
    }
    if (!call.failed)
        *ranking = eddy_ranking_of(&call);
    for (size_t i = 0; i < MOST; i++)
        eddy_unref(args[i]);
    if (call.failed)
        eddy_ast_blame(node, call.err);
    create->failed = call.failed;
    return !call.failed;
}

static const struct eddy_ast *lift_rank(struct lifter *lifter, const struct eddy_ast *node)
{
    EDDY_HELD struct eddy_value *function = eddy_callee_of(&lifter->query, node);
    struct eddy_lifted lifted = {.is_rank = true};
    if (!function || !eddy_is_rank_function(function->function) ||
        !read_ranking(lifter, node, function->function, &lifted.ranking))
        return NULL;
    lifted.expression = node->children[1];
    if (lifted.expression->kind != EDDY_AST_NAMED &&
        try_plan(lifter, EDDY_PLAN_ROWS, lifted.expression, &lifted.result) == 0) {
        struct eddy_field *result = lifted.result.fields;
        enum eddy_lane lane = eddy_type_lane(result->type);
        if (lifted.result.count == 1 && result->type != EDDY_SYMBOL &&
            (lane == EDDY_LANE_INT || lane == EDDY_LANE_FLOAT)) {
            lifted.ranked_type = lane == EDDY_LANE_INT ? EDDY_LONG : EDDY_DOUBLE;
            result->type = eddy_ranking_type(&lifted.ranking);
            lifted.result.row_size = lifted.result.row_align = eddy_type_size(result->type);
            return lift(lifter, lifted);
        }
    }
    eddy_schema_free(&lifted.result);
    return NULL;
}

/* What remains of `node` for a kernel that runs row by row; NULL if it cannot be taken apart, or is at fault. */
static const struct eddy_ast *take_apart(struct lifter *lifter, const struct eddy_ast *node)
{
    int status = try_plan(lifter, EDDY_PLAN_ROWS, node, NULL);
    if (status != -ENOTSUP) {
        lifter->call->failed = status < 0;
        return status < 0 ? NULL : node;
    }
    const struct eddy_ast *remainder = lift_aggregate(lifter, node);
    if (remainder || (node->kind != EDDY_AST_CALL && node->kind != EDDY_AST_INDEX))
        return remainder;
    struct eddy_ast *copy = eddy_copy_node(&lifter->query, node);
    for (size_t i = node->kind == EDDY_AST_CALL; i < node->count; i++) {
        enum eddy_ast_kind kind = node->children[i]->kind;
        if ((kind == EDDY_AST_CALL || kind == EDDY_AST_INDEX) &&
            !(copy->children[i] = take_apart(lifter, node->children[i])))
            return NULL;
    }
    if (try_plan(lifter, EDDY_PLAN_ROWS, copy, NULL) == 0)
        return copy;
    if ((remainder = lift_rank(lifter, copy)) || lifter->call->failed || (remainder = lift_aggregate(lifter, copy)))
        return remainder;
    /* A built-in aggregate has no other way to run, so its refusal is final. */
    if (eddy_calls_aggregate(&lifter->query, node))
        lifter->call->failed =
            try_plan(lifter, EDDY_PLAN_GROUPS, node, NULL) == -EINVAL && level_of(lifter, copy, &(bool){false}) == 0;
    return NULL;
}

/* Copies the variables that it names to the formula's evaluator, and refuses a name that means nothing. */
static int capture(struct lifter *lifter, const struct eddy_ast *node, bool is_callee)
{
    struct eddy_call *call = lifter->call;
    if (node->kind == EDDY_AST_NAME && (is_callee || !eddy_named_column(lifter->query.schema, node))) {
        EDDY_HELD struct eddy_value *variable = eddy_eval_variable(call->eval, node->name);
        EDDY_HELD struct eddy_value *function = variable ? NULL : eddy_eval_function(call->eval, node, call->err);
        if (variable)
            eddy_eval_set_variable(lifter->formula->eval, node->name, variable);
        else if (!function)
            return eddy_ast_blame(node, call->err);
    }
    bool has_own_names = node->kind == EDDY_AST_FUNCTION || node->kind == EDDY_AST_QUERY || node->kind == EDDY_AST_CODE;
    for (size_t i = 0; i < node->count && !has_own_names; i++)
        EDDY_TRY(capture(lifter, node->children[i],
                         i == 0 && (node->kind == EDDY_AST_CALL || node->kind == EDDY_AST_PARTIAL)));
    return 0;
}

static void add_metric(struct lifter *lifter, const struct eddy_ast *node)
{
    struct eddy_formula *formula = lifter->formula;
    struct metric metric = {.names = node->kind == EDDY_AST_ALIAS ? node->count - 1 : 0};
    metric.written = eddy_unqualified(&lifter->query, metric.names ? node->children[0] : node);
    size_t lifted_before = formula->lifted_count;
    lifter->call->failed = eddy_check_names(&lifter->query, metric.written) < 0;
    metric.remainder = lifter->call->failed ? NULL : take_apart(lifter, metric.written);
    if (metric.remainder)
        level_of(lifter, metric.remainder, &formula->per_key);
    while (!metric.remainder && formula->lifted_count > lifted_before)
        eddy_schema_free(&formula->lifted[--formula->lifted_count].result);
    if (!metric.remainder && !lifter->call->failed) {
        formula->eval = formula->eval ? formula->eval : eddy_eval_fork(lifter->call->eval);
        eddy_reads_rows(lifter->query.schema, metric.written, formula->used);
        lifter->call->failed = capture(lifter, metric.written, false) < 0;
    }
    eddy_buffer_append(&lifter->metrics, &metric, sizeof metric);
}

static void add_metrics(struct lifter *lifter, const struct eddy_ast *node, bool is_nested)
{
    bool several = eddy_lists_metrics(node, is_nested);
    for (size_t i = 0; several && i < node->count; i++)
        add_metrics(lifter, node->children[i], true);
    if (!several && !lifter->call->failed)
        add_metric(lifter, node);
}

static void add_code(struct lifter *lifter, const char *parameter, const struct eddy_value *code)
{
    if (code->form == EDDY_CODE)
        add_metrics(lifter, code->code, false);
    else if (code->form != EDDY_TUPLE)
        eddy_arg_fail(lifter->call, parameter, "must be metacode such as <sum(qty)>, not %s", eddy_describe(code).text);
    else
        lifter->call->failed = lifter->call->failed || eddy_stack_check(lifter->call->err) < 0;
    for (size_t i = 0; code->form == EDDY_TUPLE && i < code->count && !lifter->call->failed; i++)
        add_code(lifter, parameter, code->items[i]);
}

static struct eddy_kernel *finish_kernel(const struct lifter *lifter, struct eddy_plan *plan, char **state)
{
    struct eddy_kernel *kernel = eddy_engine_kernel(lifter->engine, lifter->call, plan);
    *state = kernel ? eddy_alloc(1, kernel->state_size + 1) : NULL;
    return kernel;
}

/* The kernel of a level's ranked values or of its aggregates; NULL if it has none. */
static struct eddy_kernel *build_level(const struct lifter *lifter, unsigned level, bool ranks, char **state)
{
    struct eddy_call *call = lifter->call;
    struct eddy_plan *plan = NULL;
    for (size_t i = 0; i < lifter->formula->lifted_count && !call->failed; i++) {
        const struct eddy_lifted *lifted = &lifter->formula->lifted[i];
        if (lifted->level != level || lifted->is_rank != ranks)
            continue;
        plan = plan ? plan : new_plan(lifter, ranks ? EDDY_PLAN_ROWS : EDDY_PLAN_GROUPS);
        const struct eddy_term *term = eddy_plan_expression(plan, lifted->expression, call->err);
        for (size_t k = 0; k < lifted->result.count && !call->failed; k++) {
            struct eddy_field field = lifted->result.fields[k];
            field.type = ranks ? lifted->ranked_type : field.type;
            call->failed =
                !term || eddy_plan_store(plan, part_of(term, k), EDDY_CROSS_LIFTED + 2 * i, &field, call->err) < 0;
        }
    }
    if (plan && level == 0 && !ranks)
        eddy_plan_merge_often(plan);
    return plan ? finish_kernel(lifter, plan, state) : NULL;
}

static void build_levels(const struct lifter *lifter)
{
    struct eddy_formula *formula = lifter->formula;
    formula->streams =
        eddy_query_alloc(&lifter->query, EDDY_CROSS_LIFTED + 2 * formula->lifted_count, sizeof *formula->streams);
    for (size_t i = 0; i < formula->lifted_count; i++) {
        struct eddy_lifted *lifted = &formula->lifted[i];
        formula->level_count = MAX(formula->level_count, lifted->level + 1);
        struct eddy_stream one_row = {eddy_buffer_room(&lifted->results, lifted->result.row_size), 0};
        formula->streams[EDDY_CROSS_LIFTED + 2 * i] = formula->streams[EDDY_CROSS_LIFTED + 2 * i + 1] = one_row;
    }
    formula->levels = eddy_query_alloc(&lifter->query, formula->level_count, sizeof *formula->levels);
    for (unsigned i = 0; i < formula->level_count; i++) {
        struct eddy_level *level = &formula->levels[i];
        level->aggregates = build_level(lifter, i, false, &level->aggregates_state);
        level->ranked = build_level(lifter, i, true, &level->ranked_state);
    }
    if (formula->level_count > 0 && formula->levels->aggregates)
        eddy_tallying_init(&formula->tallying, formula->levels->aggregates);
}

static struct lifter lift_all(struct eddy_formula *formula, struct eddy_engine *engine, struct eddy_call *call,
                              const char *parameter, const struct eddy_schema *output)
{
    struct lifter lifter = {formula, engine, call,
                            .query = {call->eval, call->err, &formula->arena, .schema = &engine->inputs[0]}};
    const struct eddy_ast *table = call->nodes ? call->nodes[2] : NULL; /* dummyTable */
    table = table && table->kind == EDDY_AST_NAMED ? table->children[0] : table;
    lifter.query.table_name = table && table->kind == EDDY_AST_NAME ? table->name : NULL;
    formula->input = &engine->inputs[0];
    formula->output = output;
    formula->code = eddy_ref(eddy_arg(call, parameter));
    formula->used = eddy_query_alloc(&lifter.query, formula->input->count, sizeof *formula->used);
    formula->columns = eddy_query_alloc(&lifter.query, formula->column_count = output->count, sizeof *formula->columns);
    add_code(&lifter, parameter, formula->code);
    build_levels(&lifter);
    return lifter;
}

static void add_evaluated(const struct lifter *lifter, const struct metric *metric, size_t first_column, size_t width)
{
    struct eddy_formula *formula = lifter->formula;
    formula->evaluated = eddy_realloc(formula->evaluated, formula->evaluated_count + 1, sizeof *formula->evaluated);
    formula->evaluated[formula->evaluated_count++] =
        (struct eddy_evaluated){eddy_with_star_named(&lifter->query, metric->written), first_column, width};
    if (first_column + width <= formula->output->count && eddy_formula_may_try(formula, metric->written))
        lifter->call->failed =
            eddy_formula_try(formula, &formula->evaluated[formula->evaluated_count - 1], lifter->call->err) < 0;
}

/* Without `as`, only running a user's function would tell how many results it has: the first such takes the columns
 * that are to spare. */
static bool may_give_several(const struct lifter *lifter, const struct metric *metric)
{
    if (metric->remainder || metric->names > 0 || metric->written->kind != EDDY_AST_CALL)
        return false;
    EDDY_HELD struct eddy_value *function = eddy_callee_of(&lifter->query, metric->written);
    return !function || function->function->definition;
}

void eddy_formula_of_metrics(struct eddy_formula *formula, struct eddy_engine *engine, struct eddy_call *call,
                             eddy_type time, const struct eddy_key_columns *context)
{
    struct lifter lifter = lift_all(formula, engine, call, "metrics", engine->output->schema);
    const struct metric *metrics = (const struct metric *)lifter.metrics.data;
    size_t count = lifter.metrics.length / sizeof *metrics;
    size_t filled = 1 + context->count + 2 * eddy_arg_bool(call, "outputElapsedMicroseconds", false);
    struct eddy_plan *plan = new_plan(&lifter, EDDY_PLAN_ROWS);
    const struct eddy_term **terms = eddy_query_alloc(&lifter.query, count, sizeof *terms);
    for (size_t i = 0; i < count && !call->failed; i++) {
        call->failed =
            metrics[i].remainder && !(terms[i] = eddy_plan_expression(plan, metrics[i].remainder, call->err));
        filled += MAX(terms[i] ? terms[i]->item_count : metrics[i].names, 1);
    }
    struct eddy_columns columns = {0};
    if (!call->failed) {
        eddy_columns_add(&columns, eddy_plan_field(plan, EDDY_CROSS_TIME, &(struct eddy_field){"time", time, 0}),
                         "the time");
        for (size_t k = 0; k < context->count; k++)
            eddy_columns_add(&columns, eddy_plan_field(plan, EDDY_CROSS_ROWS, &context->fields[k]), "contextByColumn");
    }
    for (size_t i = 0; i < count && !call->failed; i++) {
        size_t width = terms[i] ? 1 : MAX(metrics[i].names, 1);
        if (filled < formula->output->count && may_give_several(&lifter, &metrics[i])) {
            width += formula->output->count - filled;
            filled = formula->output->count;
        }
        if (!terms[i])
            add_evaluated(&lifter, &metrics[i], eddy_columns_count(&columns), width);
        while (width-- > 0)
            eddy_columns_add(&columns, terms[i], "the metrics");
    }
    engine->metric_count = call->failed ? 0 : eddy_columns_count(&columns) - 1 - context->count;
    eddy_columns_add_elapsed(&columns, call, true);
    eddy_engine_store(engine, call, plan, EDDY_CROSS_OUTPUT, &columns);
    formula->last = finish_kernel(&lifter, plan, &formula->last_state);
    eddy_buffer_free(&lifter.metrics);
}

void eddy_formula_of_filter(struct eddy_formula *formula, struct eddy_engine *engine, struct eddy_call *call)
{
    static struct eddy_field verdict = {"keyFilter", EDDY_BOOL, 0};
    static const struct eddy_schema output = {&verdict, 1, 1, 1, 0};
    struct lifter lifter = lift_all(formula, engine, call, "keyFilter", &output);
    const struct metric *metric = (const struct metric *)lifter.metrics.data;
    if (lifter.metrics.length != sizeof *metric)
        eddy_arg_fail(call, "keyFilter", "must be one condition, such as <price > 0>");
    struct eddy_plan *plan = new_plan(&lifter, EDDY_PLAN_ROWS);
    if (!call->failed && !metric->remainder) {
        add_evaluated(&lifter, metric, 0, 1);
    } else if (!call->failed) {
        const struct eddy_term *term = eddy_plan_expression(plan, metric->remainder, call->err);
        if (term && term->type != EDDY_BOOL)
            eddy_arg_fail(call, "keyFilter", "must be true or false for each key, not %s",
                          eddy_type_name(term->type).text);
        call->failed = call->failed || !term || eddy_plan_store(plan, term, EDDY_CROSS_OUTPUT, &verdict, call->err) < 0;
    }
    formula->per_key = true;
    formula->last = finish_kernel(&lifter, plan, &formula->last_state);
    eddy_buffer_free(&lifter.metrics);
}
