/* Bounds on columns, read off a where clause. They may be wider than the condition, never narrower. */
#include "script/sql/source.h"

#include <string.h>

static bool calls(const struct eddy_ast *node, const char *name, size_t operands)
{
    return node->kind == EDDY_AST_CALL && node->count == operands + 1 && node->children[0]->kind == EDDY_AST_NAME &&
           node->children[0]->module && !node->children[0]->module[0] && strcmp(node->children[0]->name, name) == 0;
}

/* The column in `col` or `date(col)`, and the nanoseconds to which it is rounded down. */
static const struct eddy_field *tested_column(const struct eddy_query *query, const struct eddy_ast *node,
                                              int64_t *rounding)
{
    bool by_day = node->kind == EDDY_AST_CALL && node->count == 2 && node->children[0]->kind == EDDY_AST_NAME &&
                  !node->children[0]->module && strcmp(node->children[0]->name, "date") == 0;
    const struct eddy_field *column = eddy_named_column(query->schema, by_day ? node->children[1] : node);
    *rounding = by_day ? eddy_type_unit_ns(EDDY_DATE) : 1;
    if (!column || (by_day && eddy_type_family(column->type) != EDDY_FAMILY_INSTANT))
        return NULL;
    return eddy_type_is_temporal(column->type) || eddy_type_family(column->type) == EDDY_FAMILY_INTEGER ? column : NULL;
}

/* The column's lowest or highest value that may compare equal to cell `index` of `limit`. */
static int64_t edge(const struct eddy_field *column, int64_t rounding, const struct eddy_value *limit, size_t index,
                    bool high)
{
    int64_t open = high ? INT64_MAX : INT64_MIN, unit = eddy_type_unit_ns(column->type);
    if (eddy_type_lane(limit->type) != EDDY_LANE_INT || eddy_value_cell(limit, index).i == EDDY_NULL_INT)
        return open;
    __int128 count = eddy_value_cell(limit, index).i;
    if (rounding == 1 && (limit->type == column->type || eddy_type_family(limit->type) == EDDY_FAMILY_INTEGER))
        return (int64_t)count;
    if (unit == 0 || eddy_type_unit_ns(limit->type) == 0)
        return open;
    count = count * eddy_type_unit_ns(limit->type) + (high ? rounding - 1 : 0);
    count = count / unit - (count % unit < 0);
    return count == (int64_t)count ? (int64_t)count : open;
}

static void add_bound(const struct eddy_query *query, const struct eddy_ast *tested, const struct eddy_ast *other,
                      enum eddy_form form, bool from_below, bool from_above, struct eddy_buffer *bounds)
{
    int64_t rounding;
    const struct eddy_field *column = tested_column(query, tested, &rounding);
    if (!column || eddy_reads_rows(query->schema, other, NULL))
        return;
    EDDY_HELD struct eddy_value *limit = eddy_eval_expression(query->eval, other, NULL, query->err);
    if (!limit || limit->form != form)
        return;
    struct eddy_bound bound = {(size_t)(column - query->schema->fields),
                               from_below ? edge(column, rounding, limit, 0, false) : INT64_MIN,
                               from_above ? edge(column, rounding, limit, limit->count - 1, true) : INT64_MAX};
    eddy_buffer_append(bounds, &bound, sizeof bound);
}

void eddy_find_bounds(const struct eddy_query *query, const struct eddy_ast *condition, struct eddy_buffer *bounds)
{
    if (condition->count != 3)
        return;
    const struct eddy_ast *left = condition->children[1], *right = condition->children[2];
    bool at_most = calls(condition, "lt", 2) || calls(condition, "le", 2) || calls(condition, "eq", 2);
    bool at_least = calls(condition, "gt", 2) || calls(condition, "ge", 2) || calls(condition, "eq", 2);
    if (calls(condition, "and", 2)) {
        eddy_find_bounds(query, left, bounds);
        eddy_find_bounds(query, right, bounds);
    } else if (calls(condition, "between", 2)) {
        add_bound(query, left, right, EDDY_PAIR, true, true, bounds);
    } else if (at_most || at_least) {
        add_bound(query, left, right, EDDY_SCALAR, at_least, at_most, bounds);
        add_bound(query, right, left, EDDY_SCALAR, at_most, at_least, bounds);
    }
}
