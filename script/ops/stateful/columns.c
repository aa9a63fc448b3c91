/* Statistics across a few columns, a column at a time, so that rows run side by side and no cell is made. Each has the
 * bits that it has for a cell of the same values. */
#include "script/ops/stateful/columns.h"

#include "script/ops/stateful/rules.h"
#include "script/ops/stateful/stateful.h"

#include <string.h>

#define EDDY_STEP_HEADER "script/ops/stateful/columns.h"
EDDY_DEFINE_VECTOR_STEP(eddy_column_count, 2);
EDDY_DEFINE_VECTOR_STEP(eddy_column_integer_sum, 2);
EDDY_DEFINE_VECTOR_STEP(eddy_column_high, 2);
EDDY_DEFINE_VECTOR_STEP(eddy_column_low, 3);
EDDY_DEFINE_VECTOR_STEP(eddy_column_integer_extreme, 2);
EDDY_DEFINE_VECTOR_STEP(eddy_column_float_extreme, 2);

/* More would make a kernel slow to compile. */
enum { MOST_COLUMNS = 16 };

struct row {
    struct eddy_binding *binding;
    const struct eddy_term *const *columns;
    size_t count;
    eddy_type element;
};

static const struct eddy_term *column_at(const struct row *row, size_t index)
{
    return eddy_cast(row->binding, row->columns[index], row->element);
}

/* Takes the columns from `first` on into `total`. */
static const struct eddy_term *fold(const struct row *row, const struct eddy_step *step, eddy_type type,
                                    int64_t options, const struct eddy_term *total, size_t first)
{
    for (size_t i = first; i < row->count; i++)
        total = eddy_simple_node(row->binding, step, type, 0, EDDY_SITE(.n = {row->element, 0, options}),
                                 EDDY_INPUTS(total, column_at(row, i)));
    return total;
}

static const struct eddy_term *count_values(const struct row *row)
{
    return fold(row, &eddy_column_count_step, EDDY_INT, 0, eddy_long_constant(row->binding, 0), 0);
}

struct wide_terms {
    const struct eddy_term *high, *low;
};

static struct wide_terms wide_add(struct eddy_binding *binding, struct wide_terms sum, const struct eddy_term *x)
{
    return (struct wide_terms){
        eddy_simple_node(binding, &eddy_column_high_step, EDDY_DOUBLE, 0, EDDY_SITE(0), EDDY_INPUTS(sum.high, x)),
        eddy_simple_node(binding, &eddy_column_low_step, EDDY_DOUBLE, 0, EDDY_SITE(0),
                         EDDY_INPUTS(sum.low, sum.high, x))};
}

/* In the order of eddy_sum_of. */
static struct wide_terms wide_sum(struct row row)
{
    row.element = EDDY_DOUBLE;
    const struct eddy_term *zero = eddy_double_constant(row.binding, 0);
    struct wide_terms lanes[] = {{column_at(&row, 0), zero}, {column_at(&row, 1), zero}};
    for (size_t i = 2; i < row.count; i++)
        lanes[i % 2] = wide_add(row.binding, lanes[i % 2], column_at(&row, i));
    struct wide_terms sum = wide_add(row.binding, lanes[0], lanes[1].high);
    if (row.count > 3)
        sum.low = eddy_apply(row.binding, "add", sum.low, lanes[1].low);
    return sum;
}

static const struct eddy_term *sum_values(const struct row *row)
{
    struct eddy_binding *binding = row->binding;
    if (row->element == EDDY_DOUBLE) {
        struct wide_terms sum = wide_sum(*row);
        return eddy_apply(binding, "add", sum.high, sum.low);
    }
    return eddy_warmed_up(binding,
                          fold(row, &eddy_column_integer_sum_step, EDDY_LONG, 0, eddy_long_constant(binding, 0), 0),
                          count_values(row), 1);
}

const struct eddy_term *eddy_reduce_columns(struct eddy_binding *binding, const char *aggregate,
                                            const struct eddy_term *const *columns, size_t count, eddy_type element)
{
    bool is_number = element == EDDY_DOUBLE || eddy_type_family(element) == EDDY_FAMILY_INTEGER;
    if (count < 2 || count > MOST_COLUMNS || !is_number)
        return NULL;
    const struct row row = {binding, columns, count, element};
    if (strcmp(aggregate, "count") == 0)
        return count_values(&row);
    if (strcmp(aggregate, "sum") == 0)
        return sum_values(&row);
    if (strcmp(aggregate, "avg") == 0) {
        struct wide_terms sum = wide_sum(row);
        return eddy_mean_of_sum(binding, count_values(&row), sum.high, sum.low);
    }
    if (strcmp(aggregate, "min") != 0 && strcmp(aggregate, "max") != 0)
        return NULL;
    return fold(&row, element == EDDY_DOUBLE ? &eddy_column_float_extreme_step : &eddy_column_integer_extreme_step,
                element, strcmp(aggregate, "min") == 0 ? EDDY_REVERSED : 0, column_at(&row, 0), 1);
}
