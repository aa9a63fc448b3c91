/* Assigns calls to stages from the outside in: a call that the stage around it cannot run goes to the nearest earlier
 * stage of its kind, or to a new first stage. */
#include "engines/route/stages.h"

#include <string.h>

/* Where a formula is being put. */
struct position {
    size_t stage;
    bool is_argument; /* of a call that gave the stage its kind */
    struct eddy_stage_result *result;
};

static bool passes_by_itself(const struct eddy_chain *chain, const struct eddy_field *column)
{
    for (size_t i = 0; i < chain->keys.count; i++)
        if (chain->keys.fields[i].offset == column->offset)
            return true;
    return column == chain->time;
}

static bool same_formula(const struct eddy_formula *a, const struct eddy_formula *b)
{
    if (a == b)
        return true;
    if (a->size != b->size || a->window != b->window || a->step != b->step || a->fill != b->fill ||
        a->stage != b->stage || a->ast.kind != b->ast.kind || a->ast.count != b->ast.count ||
        !a->ast.name != !b->ast.name || (a->ast.name && strcmp(a->ast.name, b->ast.name) != 0))
        return false;
    if (a->ast.kind == EDDY_AST_LITERAL)
        return a->ast.type == b->ast.type && eddy_cell_compare(a->ast.type, a->ast.cell, b->ast.cell) == 0;
    for (size_t i = 0; i < a->ast.count; i++)
        if (!same_formula(eddy_formula_child(a, i), eddy_formula_child(b, i)))
            return false;
    return true;
}

static bool runs_here(const struct eddy_stage *stage, const struct eddy_formula *call, bool is_argument)
{
    return stage->kind == EDDY_ANY_STAGE ||
           (stage->kind == call->stage && (!is_argument || call->stage == EDDY_REACTIVE_STAGE));
}

/* First pass: makes the stages that `formula` needs, if it stands in this one. */
static void make_stages(struct eddy_chain *chain, const struct eddy_formula *formula, size_t stage, bool is_argument)
{
    if (formula->stage != EDDY_ANY_STAGE) {
        for (; stage < EDDY_MOST_STAGES && !runs_here(&chain->stages[stage], formula, is_argument); is_argument = false)
            stage++;
        if (stage == EDDY_MOST_STAGES) {
            eddy_formula_fail(&chain->formulas, &formula->ast, "the formulas need more than %d stages",
                              EDDY_MOST_STAGES);
            return;
        }
        chain->stages[stage].kind = formula->stage;
        chain->count = stage < chain->count ? chain->count : stage + 1;
        is_argument = true;
    }
    for (size_t i = 0; formula->varies && i < formula->ast.count; i++)
        make_stages(chain, eddy_formula_child(formula, i), stage, is_argument);
}

static struct eddy_formula *place(struct eddy_chain *chain, struct eddy_formula *formula, struct position at);

static struct eddy_stage_result *add_result(struct eddy_chain *chain, size_t stage, struct eddy_formula *formula)
{
    struct eddy_stage_result result = {.origin = formula};
    result.formula = place(chain, formula, (struct position){stage, false, &result});
    return memcpy(eddy_buffer_extend(&chain->stages[stage].results, sizeof result), &result, sizeof result);
}

/* The name under which this stage gives `formula`. */
static const char *result_name(struct eddy_chain *chain, size_t index, struct eddy_formula *formula)
{
    struct eddy_stage *stage = &chain->stages[index];
    for (size_t i = 0; i < eddy_stage_result_count(stage); i++)
        if (same_formula(eddy_stage_result(stage, i)->origin, formula))
            return eddy_stage_result(stage, i)->name;
    char name[32];
    size_t length = (size_t)snprintf(name, sizeof name, "col_%zu_", stage->numbered++);
    return add_result(chain, index, formula)->name = eddy_arena_copy(&chain->formulas.arena, name, length + 1);
}

/* A window stage gives a column that no rolling() takes as the window's last value. */
static struct eddy_formula *input_column(struct eddy_chain *chain, const struct eddy_formula *formula, const char *name,
                                         struct position at)
{
    struct eddy_formula *column = eddy_formula_name(&chain->formulas, &formula->ast, name);
    if (chain->stages[at.stage].kind == EDDY_WINDOW_STAGE && !at.is_argument)
        return eddy_formula_call(&chain->formulas, "last", column, NULL);
    return column;
}

/* A stage has one step. At a common divisor of several, it would write windows that no call asks for. */
static void note_window(struct eddy_chain *chain, const struct eddy_formula *call, struct position at)
{
    struct eddy_stage *stage = &chain->stages[at.stage];
    if (stage->step && stage->step != call->step)
        eddy_formula_fail(&chain->formulas, &call->ast,
                          "rolling: calls side by side must have one step, not %jd and %jd", (intmax_t)stage->step,
                          (intmax_t)call->step);
    stage->step = call->step;
    at.result->window = call->window;
    at.result->fill = call->fill ? call->fill : at.result->fill;
}

/* Second pass: `formula` as that stage computes it from its input. */
static struct eddy_formula *place(struct eddy_chain *chain, struct eddy_formula *formula, struct position at)
{
    struct eddy_formulas *formulas = &chain->formulas;
    if (!formula->varies || formulas->call->failed)
        return formula;
    if (formula->column && (at.stage + 1 == chain->count || passes_by_itself(chain, formula->column)))
        return input_column(chain, formula, formula->column->name, at);
    if (formula->column ||
        (formula->stage != EDDY_ANY_STAGE && !runs_here(&chain->stages[at.stage], formula, at.is_argument)))
        return input_column(chain, formula, result_name(chain, at.stage + 1, formula), at);
    if (formula->stage == EDDY_WINDOW_STAGE)
        note_window(chain, formula, at);
    at.is_argument |= formula->stage != EDDY_ANY_STAGE;
    struct eddy_formula **children = eddy_arena_alloc(&formulas->arena, formula->ast.count * sizeof *children);
    for (size_t i = 0; i < formula->ast.count; i++)
        children[i] = place(chain, eddy_formula_child(formula, i), at);
    return eddy_formula_new(formulas, &formula->ast, children, formula->ast.count);
}

/* Appends a formula, or each of a function's several results. */
static void add_metric(struct eddy_buffer *metrics, struct eddy_formula *formula)
{
    if (formula && formula->ast.kind == EDDY_AST_TUPLE)
        for (size_t i = 0; i < formula->ast.count; i++)
            add_metric(metrics, eddy_formula_child(formula, i));
    else if (formula)
        eddy_buffer_append(metrics, &formula, sizeof formula);
}

static void gather_metrics(struct eddy_formulas *formulas, struct eddy_value *given, struct eddy_buffer *metrics,
                           size_t depth)
{
    if (given->form == EDDY_TUPLE && depth < EDDY_MAX_NESTING) {
        for (size_t i = 0; i < given->count; i++)
            gather_metrics(formulas, given->items[i], metrics, depth + 1);
    } else if (given->form != EDDY_CODE) {
        eddy_arg_fail(formulas->call, "metrics", "must be metacode, such as <rowRank(close)>, not %s",
                      eddy_describe(given).text);
    } else {
        bool is_list = given->code->kind == EDDY_AST_LIST;
        for (size_t i = 0; i < (is_list ? given->code->count : 1); i++)
            add_metric(metrics, eddy_formula_expand(formulas, is_list ? given->code->children[i] : given->code));
    }
}

/* Whether operators join rolling() calls whose window is not `*window`, which is 0 before the first. */
static bool joins_sizes(const struct eddy_formula *formula, int64_t *window)
{
    if (formula->stage == EDDY_WINDOW_STAGE && !*window)
        *window = formula->window;
    bool joins = formula->stage == EDDY_WINDOW_STAGE && formula->window != *window;
    for (size_t i = 0; formula->stage == EDDY_ANY_STAGE && formula->varies && i < formula->ast.count; i++)
        joins |= joins_sizes(eddy_formula_child(formula, i), window);
    return joins;
}

/* Adds a stage at either end, where the one there cannot do its work alone. */
static void complete_ends(struct eddy_chain *chain, struct eddy_formula *const *formulas, size_t count)
{
    bool joins = false;
    for (size_t i = 0; i < count && chain->stages[0].kind == EDDY_WINDOW_STAGE; i++)
        joins |= joins_sizes(formulas[i], &(int64_t){0});
    if (joins) {
        memmove(chain->stages + 1, chain->stages, chain->count++ * sizeof *chain->stages);
        chain->stages[0].kind = EDDY_JOINING_STAGE;
    }
    if (chain->count == 0 || (chain->has_split_time && chain->stages[chain->count - 1].kind == EDDY_CROSS_STAGE))
        chain->stages[chain->count++].kind = EDDY_REACTIVE_STAGE;
}

void eddy_chain_split(struct eddy_chain *chain, struct eddy_value *metrics)
{
    struct eddy_buffer gathered = {0};
    gather_metrics(&chain->formulas, metrics, &gathered, 0);
    struct eddy_formula **formulas = (struct eddy_formula **)gathered.data;
    size_t count = gathered.length / sizeof *formulas;
    if (count == 0)
        eddy_arg_fail(chain->formulas.call, "metrics", "must hold at least one formula");
    for (size_t i = 0; i < count; i++)
        make_stages(chain, formulas[i], 0, false);
    complete_ends(chain, formulas, count);
    for (size_t i = 0; i < count; i++)
        add_result(chain, 0, formulas[i]);
    eddy_buffer_free(&gathered);
}

void eddy_chain_carry(struct eddy_chain *chain, size_t stage, const struct eddy_field *column,
                      const struct eddy_ast *place)
{
    const struct eddy_formula named = {.ast = *place};
    for (size_t earlier = stage + 1; earlier < chain->count && !passes_by_itself(chain, column); earlier++) {
        struct eddy_stage *giver = &chain->stages[earlier];
        for (size_t i = 0; i < eddy_stage_result_count(giver); i++)
            if (eddy_stage_result(giver, i)->name == column->name)
                return;
        struct eddy_stage_result result = {.name = column->name};
        result.origin = result.formula = input_column(chain, &named, column->name, (struct position){.stage = earlier});
        eddy_buffer_append(&giver->results, &result, sizeof result);
    }
}
