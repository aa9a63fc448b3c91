/* Metrics with their user functions inlined, as trees that streamEngineParser can cut into stages. */
#ifndef EDDY_ENGINES_ROUTE_FORMULA_H
#define EDDY_ENGINES_ROUTE_FORMULA_H

#include "script/eval/eval.h"

/* A joining stage comes last, and only runs the operators between windows of different sizes. */
enum eddy_stage_kind { EDDY_ANY_STAGE, EDDY_REACTIVE_STAGE, EDDY_CROSS_STAGE, EDDY_WINDOW_STAGE, EDDY_JOINING_STAGE };

/* A syntax node whose children are formulas too. */
struct eddy_formula {
    struct eddy_ast ast;
    enum eddy_stage_kind stage;      /* that a call needs; a marker such as rowRank has become its plain function */
    const struct eddy_field *column; /* that a NAME stands for */
    bool varies;                     /* it reads a column */
    bool has_cells;                  /* it gives an array on each row */
    size_t size, depth;
    int64_t window, step;    /* of a rolling() */
    struct eddy_value *fill; /* of a rolling(), or NULL; borrowed */
};

struct eddy_formulas {
    struct eddy_call *call; /* takes the failure */
    const struct eddy_schema *input;
    struct eddy_eval *eval; /* has a variable for each value that formulas name */
    struct eddy_arena arena;
    size_t values, work;
};

static inline struct eddy_formula *eddy_formula_child(const struct eddy_formula *formula, size_t index)
{
    return (struct eddy_formula *)formula->ast.children[index];
}

static inline bool eddy_is_sequence(const struct eddy_ast *node)
{
    return node->kind == EDDY_AST_TUPLE || node->kind == EDDY_AST_LIST;
}

/* NULL after a failure. */
struct eddy_formula *eddy_formula_expand(struct eddy_formulas *formulas, const struct eddy_ast *node);
/* Whether a call of this name may mark a stage across keys or over windows. */
bool eddy_is_marker(const char *name);
/* A call of the built-in `name`, with the kind of stage that it needs. NULL after a failure. */
struct eddy_formula *eddy_formula_classify(struct eddy_formulas *formulas, struct eddy_formula *call, const char *name);
/* Puts the arguments of `call` in `slots`, one for each parameter of the signature. */
bool eddy_formula_bind(struct eddy_formulas *formulas, const struct eddy_formula *call, const char *function,
                       const struct eddy_signature *signature, struct eddy_formula **slots);
/* Like `model`, with other children, or none yet. */
struct eddy_formula *eddy_formula_new(struct eddy_formulas *formulas, const struct eddy_ast *model,
                                      struct eddy_formula *const *children, size_t count);
struct eddy_formula *eddy_formula_name(struct eddy_formulas *formulas, const struct eddy_ast *place, const char *name);
/* Zeroed, and freed with the formulas. */
void *eddy_formula_alloc(struct eddy_formulas *formulas, size_t count, size_t size);
/* A model for eddy_formula_new. */
struct eddy_ast eddy_formula_node(const struct eddy_ast *place, enum eddy_ast_kind kind);
struct eddy_formula *eddy_formula_builtin(struct eddy_formulas *formulas, const struct eddy_ast *place,
                                          const char *name);
/* A variable that holds `value`, whose count it takes. A NULL value is a failure that is already in the error. */
struct eddy_formula *eddy_formula_of_value(struct eddy_formulas *formulas, const struct eddy_ast *place,
                                           const char *hint, struct eddy_value *value);
/* Of a formula that does not vary. */
struct eddy_value *eddy_formula_evaluate(struct eddy_formulas *formulas, const struct eddy_formula *formula);
/* A call of a built-in with one or two arguments. */
struct eddy_formula *eddy_formula_call(struct eddy_formulas *formulas, const char *builtin, struct eddy_formula *first,
                                       struct eddy_formula *second);
/* As metacode with a source of its own, named `file`. NULL after a failure. */
struct eddy_value *eddy_formula_code(struct eddy_formulas *formulas, const struct eddy_formula *formula,
                                     const char *file);
/* Fails, pointing at `place`. Returns NULL. */
struct eddy_formula *eddy_formula_fail(struct eddy_formulas *formulas, const struct eddy_ast *place, const char *format,
                                       ...) EDDY_PRINTF(3);

#endif
