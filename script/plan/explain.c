/* A plan as text: a line for each node that its results need. */
#include "script/plan/planner.h"

#include <stdlib.h>

enum { LONGEST_CONSTANT = 40 };

static void put_term(struct eddy_buffer *out, const struct eddy_term *term, const uint32_t *numbers)
{
    const struct eddy_node *node = term->origin.node;
    if (node && node->kind == EDDY_NODE_INPUT && node->label) {
        eddy_buffer_printf(out, "%s", node->label);
    } else if (node) {
        eddy_buffer_printf(out, node->result_count > 1 ? "#%u.%td" : "#%u", numbers[node->id], term - node->results);
    } else if (eddy_term_is_scalar(term) && eddy_cell_is_null(term->type, term->cell)) {
        eddy_buffer_printf(out, "NULL");
    } else {
        const char *quote = eddy_type_family(term->type) == EDDY_FAMILY_TEXT ? "\"" : "";
        struct eddy_buffer text = {0};
        struct eddy_error ignored;
        eddy_value_format(&text, term->constant, &ignored);
        if (text.length > LONGEST_CONSTANT)
            eddy_buffer_printf(out, "%s", eddy_describe(term->constant).text);
        else
            eddy_buffer_printf(out, "%s%.*s%s", quote, (int)text.length, text.length ? text.data : "", quote);
        eddy_buffer_free(&text);
    }
}

static void put_notes(struct eddy_buffer *out, const struct eddy_node *node, const uint32_t *numbers)
{
    if (node->kind == EDDY_NODE_LOOP)
        eddy_buffer_printf(out, ", over the elements");
    else if (node->state_size && !node->reader && !(node->flags & EDDY_PER_ELEMENT))
        eddy_buffer_printf(out, ", %zu bytes of state", node->state_size);
    if (eddy_callout_function(node))
        eddy_buffer_printf(out, ", called in the evaluator");
    if (node->guard) {
        eddy_buffer_printf(out, ", only where ");
        put_term(out, node->guard, numbers);
    }
    if (node->reset) {
        eddy_buffer_printf(out, ", afresh where ");
        put_term(out, node->reset, numbers);
    }
}

static void put_node(struct eddy_buffer *out, const struct eddy_node *node, const uint32_t *numbers)
{
    if (node->kind == EDDY_NODE_STORE) {
        eddy_buffer_printf(out, "  %s <- ", node->label ? node->label : "result");
        put_term(out, node->uses[0], numbers);
        eddy_buffer_printf(out, "\n");
        return;
    }
    const char *unlabelled = node->kind == EDDY_NODE_INPUT ? "input" : "element";
    eddy_buffer_printf(out, "  #%u = %s(", numbers[node->id], node->label ? node->label : unlabelled);
    for (size_t k = 0; k < node->input_count; k++) {
        eddy_buffer_printf(out, "%s", k ? ", " : "");
        put_term(out, node->uses[k], numbers);
    }
    eddy_buffer_printf(out, ")");
    for (size_t k = 0; k < node->result_count; k++)
        eddy_buffer_printf(out, "%s%s", k ? " " : ": ", eddy_type_name(node->results[k].type).text);
    put_notes(out, node, numbers);
    eddy_buffer_printf(out, "\n");
}

void eddy_plan_explain(const struct eddy_plan *plan, struct eddy_buffer *out)
{
    struct eddy_node *const *nodes = EDDY_ITEMS(plan->nodes, struct eddy_node *);
    size_t count = EDDY_ITEM_COUNT(plan->nodes, struct eddy_node *);
    uint32_t *numbers = eddy_alloc(count, sizeof *numbers), shown = 0;
    /* At first, whether each is needed. */
    for (size_t i = count; i-- > 0;) {
        numbers[i] |= nodes[i]->kind == EDDY_NODE_STORE || nodes[i]->reader;
        for (size_t k = 0; numbers[i] && k < nodes[i]->use_count; k++)
            if (nodes[i]->uses[k]->origin.node)
                numbers[nodes[i]->uses[k]->origin.node->id] = 1;
    }
    for (size_t i = 0; i < count; i++) {
        if (!numbers[i] || (nodes[i]->kind == EDDY_NODE_INPUT && nodes[i]->label))
            continue;
        numbers[i] = nodes[i]->kind == EDDY_NODE_STORE ? 0 : ++shown;
        put_node(out, nodes[i], numbers);
    }
    free(numbers);
}
