/* The built-ins that mark a stage across keys or over windows, and the plain calls that they stand for. */
#include "engines/route/formula.h"

#include <string.h>

/* `function` applied to `series`, or to each of them if they are a list, in a stage of this kind. */
static struct eddy_formula *marked_call(struct eddy_formulas *formulas, const struct eddy_formula *marker,
                                        struct eddy_formula *function, struct eddy_formula *series,
                                        enum eddy_stage_kind stage)
{
    size_t count = eddy_is_sequence(&series->ast) ? series->ast.count : 1;
    struct eddy_formula **children = eddy_formula_alloc(formulas, count + 1, sizeof *children);
    children[0] = function;
    for (size_t i = 0; i < count; i++)
        children[i + 1] = eddy_is_sequence(&series->ast) ? eddy_formula_child(series, i) : series;
    struct eddy_ast node = eddy_formula_node(&marker->ast, EDDY_AST_CALL);
    struct eddy_formula *call = eddy_formula_new(formulas, &node, children, count + 1);
    if (call)
        call->stage = stage;
    return call;
}

static int64_t rolling_length(struct eddy_formulas *formulas, const struct eddy_formula *length, const char *parameter)
{
    struct eddy_value *value EDDY_HELD = length->varies ? NULL : eddy_formula_evaluate(formulas, length);
    bool is_integer = value && value->form == EDDY_SCALAR && eddy_type_family(value->type) == EDDY_FAMILY_INTEGER;
    if (!is_integer || eddy_value_cell(value, 0).i < 1) {
        eddy_formula_fail(formulas, &length->ast, "rolling: %s must be a positive integer, in the time column's unit",
                          parameter);
        return 1;
    }
    return eddy_value_cell(value, 0).i;
}

static struct eddy_formula *expand_rolling(struct eddy_formulas *formulas, const struct eddy_formula *marker)
{
    static struct eddy_parameter parameters[] = {{.name = "func"},
                                                 {.name = "funcArgs"},
                                                 {.name = "window"},
                                                 {.name = "step", .optional = true},
                                                 {.name = "fill", .optional = true}};
    struct eddy_formula *slots[EDDY_COUNT(parameters)] = {0};
    if (!eddy_formula_bind(formulas, marker, "rolling",
                           &(struct eddy_signature){parameters, EDDY_COUNT(parameters), false}, slots))
        return NULL;
    struct eddy_formula *call = marked_call(formulas, marker, slots[0], slots[1], EDDY_WINDOW_STAGE);
    if (!call)
        return NULL;
    call->has_cells = false;
    call->window = rolling_length(formulas, slots[2], "window");
    call->step = slots[3] ? rolling_length(formulas, slots[3], "step") : 1;
    if (slots[4] && slots[4]->varies)
        return eddy_formula_fail(formulas, &slots[4]->ast, "rolling: fill must be a constant");
    if (slots[4]) {
        call->fill = eddy_formula_evaluate(formulas, slots[4]);
        eddy_formula_of_value(formulas, &marker->ast, "fill", call->fill);
    }
    return call;
}

static struct eddy_formula *expand_by_row(struct eddy_formulas *formulas, struct eddy_formula *marker)
{
    static struct eddy_parameter parameters[] = {{.name = "func"}, {.name = "X"}, {.name = "Y", .optional = true}};
    struct eddy_formula *slots[EDDY_COUNT(parameters)] = {0};
    if (!eddy_formula_bind(formulas, marker, "byRow",
                           &(struct eddy_signature){parameters, EDDY_COUNT(parameters), false}, slots))
        return NULL;
    struct eddy_ast pair = eddy_formula_node(&marker->ast, EDDY_AST_TUPLE);
    struct eddy_formula *series = eddy_formula_new(formulas, &pair, slots + 1, slots[2] ? 2 : 1);
    return series ? marked_call(formulas, marker, slots[0], series, EDDY_CROSS_STAGE) : NULL;
}

/* The functions that work across keys when they are given plain columns. */
static const struct marker {
    const char *name, *plain;
    size_t most_arguments; /* with more, it works across them */
} markers[] = {
    {"count", "count", 1},
    {"rowCount", "count", 1},
    {"rowSize", "size", 1},
    {"rowSum", "sum", 1},
    {"rowSum2", "sum2", 1},
    {"rowAvg", "avg", 1},
    {"rowProd", "prod", 1},
    {"rowMax", "max", 1},
    {"rowMin", "min", 1},
    {"rowStd", "std", 1},
    {"rowStdp", "stdp", 1},
    {"rowVar", "var", 1},
    {"rowVarp", "varp", 1},
    {"rowImax", "imax", 1},
    {"rowImin", "imin", 1},
    {"rowAnd", "all", 1},
    {"rowOr", "any", 1},
    {"rowSkew", "skew", 2},
    {"rowKurtosis", "kurtosis", 2},
    {"rowWsum", "wsum", 2},
    {"rowWavg", "wavg", 2},
    {"rowCorr", "corr", 2},
    {"rowCovar", "covar", 2},
    {"rowBeta", "beta", 2},
    {"rowRank", "rank", SIZE_MAX},
    {"rowDenseRank", "denseRank", SIZE_MAX},
};

static const struct marker *find_marker(const char *name)
{
    for (size_t i = 0; i < EDDY_COUNT(markers); i++)
        if (strcmp(markers[i].name, name) == 0)
            return &markers[i];
    return NULL;
}

bool eddy_is_marker(const char *name)
{
    return find_marker(name) || strcmp(name, "rolling") == 0 || strcmp(name, "byRow") == 0;
}

struct eddy_formula *eddy_formula_classify(struct eddy_formulas *formulas, struct eddy_formula *call, const char *name)
{
    const struct marker *marker = find_marker(name);
    if (strcmp(name, "rolling") == 0)
        return expand_rolling(formulas, call);
    if (strcmp(name, "byRow") == 0 && !call->has_cells)
        return expand_by_row(formulas, call);
    if (marker && !call->has_cells && call->ast.count - 1 <= marker->most_arguments) {
        call->ast.children[0] = &eddy_formula_builtin(formulas, &call->ast, marker->plain)->ast;
        call->stage = EDDY_CROSS_STAGE;
    }
    bool makes_cells = strcmp(name, "fixedLengthArrayVector") == 0 || strstr(name, "movingWindowData");
    bool keeps_cells = (!marker || marker->most_arguments == SIZE_MAX) && strcmp(name, "rowAt") != 0 &&
                       !strstr(name, "moving") && strcmp(name, "mavg") != 0;
    call->has_cells = makes_cells || (call->has_cells && keeps_cells);
    return call;
}
