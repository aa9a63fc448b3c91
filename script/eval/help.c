/* Help and the function reference, made from the tables of built-ins and operators. */
#include "base/near.h"
#include "script/eval/evaluator.h"
#include "script/plan/op.h"

#include <stdlib.h>
#include <string.h>

static const struct section {
    const char *title, *about;
} sections[] = {
    [EDDY_OP_ELEMENTWISE] = {"Element-wise functions", "They map over vectors and over the cells of array vectors."},
    [EDDY_OP_CELLWISE] = {"Functions across a row", "They take the cells of an array vector, or several columns."},
    [EDDY_OP_STATE] = {"State functions", "Each gives one result per row, from the rows of that key so far."},
    [EDDY_OP_AGGREGATE] = {"Aggregates", "Each gives one result for a vector, a group or a window."},
    {"Other functions", "They work on whole values: vectors, tables, dictionaries, streams and engines."},
};

static size_t section_of(const struct eddy_function *function)
{
    return function->op ? function->op->kind : EDDY_COUNT(sections) - 1;
}

static const char *params_of(const struct eddy_function *function)
{
    return function->builtin ? function->builtin->params : function->op->params;
}

static const char *summary_of(const struct eddy_function *function)
{
    const char *summary = function->builtin ? function->builtin->summary : function->op->summary;
    return summary ? summary : "";
}

struct eddy_value *eddy_runtime_builtin_names(struct eddy_runtime *runtime)
{
    EDDY_HELD struct eddy_value *names = eddy_vector_new(EDDY_STRING, 0);
    eddy_names_list(&runtime->builtins, names);
    EDDY_HELD struct eddy_value *order = eddy_sorted_positions(&names, NULL, 1);
    return eddy_value_pick(names, order);
}

int eddy_runtime_help(struct eddy_runtime *runtime, const char *name, struct eddy_buffer *out, struct eddy_error *err)
{
    struct eddy_value *found = eddy_names_get(&runtime->builtins, name);
    if (found) {
        eddy_buffer_printf(out, "%s(%s)\n    %s", name, params_of(found->function), summary_of(found->function));
        return 0;
    }
    EDDY_TRY(eddy_refuse_left_out(name, err));
    EDDY_HELD struct eddy_value *names = eddy_runtime_builtin_names(runtime);
    struct eddy_near near = {.wanted = name};
    for (size_t i = 0; i < names->count; i++)
        eddy_near_offer(&near, eddy_value_text(names, i).data);
    eddy_fail(err, ENOENT, "there is no built-in function '%s'", name);
    return eddy_near_help(&near, NULL, err);
}

/* Escapes what would end a table's cell, and outside `code` what Markdown would take for markup. */
static void put_cell(struct eddy_buffer *out, const char *text, bool code)
{
    for (; *text; text++)
        eddy_buffer_printf(out, "%s%c", strchr(code ? "|" : "|*<\\", *text) ? "\\" : "", *text);
}

void eddy_runtime_reference(struct eddy_runtime *runtime, struct eddy_buffer *out)
{
    EDDY_HELD struct eddy_value *names = eddy_runtime_builtin_names(runtime);
    eddy_buffer_printf(out,
                       "# Functions\n\n"
                       "`eddy help --reference` writes this page, and `eddy help NAME` shows one entry. `[p]` is an "
                       "optional parameter, and\npositions count from 0. [language.md](language.md) has the syntax "
                       "and the NULL rules.\n");
    for (size_t section = 0; section < EDDY_COUNT(sections); section++) {
        eddy_buffer_printf(out, "\n## %s\n\n%s\n\n| Function | What it gives |\n|---|---|\n", sections[section].title,
                           sections[section].about);
        for (size_t i = 0; i < names->count; i++) {
            const struct eddy_function *function =
                eddy_names_get(&runtime->builtins, eddy_value_text(names, i).data)->function;
            if (section_of(function) != section)
                continue;
            eddy_buffer_printf(out, "| `%s(", function->name);
            put_cell(out, params_of(function), true);
            eddy_buffer_printf(out, ")` | ");
            put_cell(out, summary_of(function), false);
            eddy_buffer_printf(out, " |\n");
        }
    }
}
