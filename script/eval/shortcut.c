/* An operator on single numbers, without a kernel: it is planned once for its types, and its steps are then called. */
#include "script/eval/evaluator.h"
#include "script/plan/planner.h"

#include <stdlib.h>

enum { MOST_STEPS = 6, MOST_INPUTS = 4, SLOTS = 256, MOST_SHORTCUTS = SLOTS / 2 };

/* Cells are numbered: the arguments, and then each step's result. */
struct shortcut {
    const struct eddy_op *op;
    uint64_t types;
    eddy_type type; /* EDDY_VOID if the operator needs a kernel */
    size_t step_count, result;
    struct short_step {
        eddy_step_fn *run;
        size_t input_count;
        uint8_t inputs[MOST_INPUTS];
        struct eddy_site site;
    } steps[MOST_STEPS];
};

struct eddy_shortcuts {
    struct eddy_run run; /* which such steps leave alone */
    size_t count;
    struct shortcut *slots[SLOTS];
};

/* The number of the term's cell, after adding the steps that compute it; or -1. */
static int add_steps(struct shortcut *shortcut, const struct eddy_term *term, size_t depth)
{
    const struct eddy_node *node = term->origin.node;
    if (!node || term->constant || !eddy_is_number_type(term->type) || depth > MOST_STEPS)
        return -1;
    if (node->kind == EDDY_NODE_INPUT)
        return (int)node->stream;
    if (node->kind != EDDY_NODE_STEP || node->step->fallible || node->step->impure || node->state_size > 0 ||
        node->site.data || node->result_count != 1 || node->use_count != node->input_count ||
        node->input_count > MOST_INPUTS)
        return -1;
    struct short_step step = {node->step->step, node->input_count, .site = node->site};
    for (size_t k = 0; k < node->input_count; k++) {
        int cell = add_steps(shortcut, node->uses[k], depth + 1);
        if (cell < 0)
            return -1;
        step.inputs[k] = (uint8_t)cell;
    }
    if (shortcut->step_count == MOST_STEPS)
        return -1;
    shortcut->steps[shortcut->step_count] = step;
    return EDDY_MOST_NUMBERS + (int)shortcut->step_count++;
}

static __attribute__((noinline)) void plan_shortcut(struct shortcut *shortcut, struct eddy_eval *eval,
                                                    const struct eddy_function *function,
                                                    const struct eddy_operand *args, size_t count)
{
    struct eddy_known_op known = eddy_resolve_op(function, count > 1);
    if (known.op->kind != EDDY_OP_ELEMENTWISE || known.op->whole || known.signature.count != count)
        return;
    struct eddy_error ignored;
    struct eddy_plan *plan = eddy_plan_new(eval, EDDY_PLAN_ROWS);
    plan->err = &ignored;
    eddy_plan_allow_vector_meaning(plan);
    const struct eddy_term *terms[EDDY_MOST_NUMBERS];
    for (size_t i = 0; i < count; i++)
        terms[i] = eddy_input_term(plan, i, &(struct eddy_field){.type = args[i].type}, EDDY_PER_ROW);
    const struct eddy_term *term =
        eddy_bind_op(&(struct eddy_binding){plan, known.op, &known.signature, terms, .count = count});
    int result = term ? add_steps(shortcut, term, 0) : -1;
    if (result >= 0) {
        shortcut->result = (size_t)result;
        shortcut->type = term->type;
    }
    eddy_plan_free(plan);
}

static const struct shortcut *find_shortcut(struct eddy_eval *eval, const struct eddy_function *function,
                                            const struct eddy_operand *args, size_t count)
{
    uint64_t types = 1;
    for (size_t i = 0; i < count; i++)
        types = types << 16 | args[i].type;
    if (!eval->shortcuts)
        eval->shortcuts = eddy_alloc(1, sizeof *eval->shortcuts);
    struct eddy_shortcuts *all = eval->shortcuts;
    size_t at = ((uintptr_t)function->op + types) * 0x9e3779b97f4a7c15u >> 56;
    for (; all->slots[at]; at = (at + 1) % SLOTS)
        if (all->slots[at]->op == function->op && all->slots[at]->types == types)
            return all->slots[at];
    if (all->count == MOST_SHORTCUTS)
        return NULL;
    all->count++;
    struct shortcut *shortcut = all->slots[at] = eddy_alloc(1, sizeof *shortcut);
    shortcut->op = function->op;
    shortcut->types = types;
    shortcut->type = EDDY_VOID;
    plan_shortcut(shortcut, eval, function, args, count);
    return shortcut;
}

bool eddy_compute_number(struct eddy_eval *eval, const struct eddy_function *function, const struct eddy_operand *args,
                         size_t count, struct eddy_operand *result)
{
    const struct shortcut *shortcut = find_shortcut(eval, function, args, count);
    if (!shortcut || shortcut->type == EDDY_VOID)
        return false;
    eddy_cell cells[EDDY_MOST_NUMBERS + MOST_STEPS], in[MOST_INPUTS];
    for (size_t i = 0; i < count; i++)
        cells[i].i = args[i].bits;
    for (size_t i = 0; i < shortcut->step_count; i++) {
        const struct short_step *step = &shortcut->steps[i];
        for (size_t k = 0; k < step->input_count; k++)
            in[k].i = cells[step->inputs[k]].i;
        step->run(&step->site, NULL, in, &cells[EDDY_MOST_NUMBERS + i], &eval->shortcuts->run);
    }
    *result = (struct eddy_operand){NULL, shortcut->type, cells[shortcut->result].i};
    return true;
}

void eddy_shortcuts_free(struct eddy_shortcuts *shortcuts)
{
    for (size_t i = 0; shortcuts && i < SLOTS; i++)
        free(shortcuts->slots[i]);
    free(shortcuts);
}
