/* Functions across a row: of an array cell, or of several columns. */
#include "script/ops/stateless/row.h"

#include "script/ops/stateful/stateful.h"
#include "script/ops/stateless/rules.h"

#include <stdlib.h>
#include <string.h>

#define EDDY_STEP_HEADER "script/ops/stateless/row.h"

EDDY_DEFINE_STEP(eddy_row_size, 1, 1);
EDDY_DEFINE_STEP(eddy_row_element, 2, 1);
static const struct eddy_step pack_step = {
    .header = EDDY_STEP_HEADER, .step_name = "eddy_row_pack", .step = eddy_row_pack};

/* Makes `out` a cell of `count` undefined elements. */
static char *new_cell(eddy_type type, size_t count, eddy_cell *out, struct eddy_run *run)
{
    char *elements = eddy_arena_alloc(&run->scratch, count * eddy_type_element_size(type));
    out->s = (eddy_span){elements, count};
    return elements;
}

/* Copies element `from` of `cell`, or NULL if it has none such. */
static void copy_element(eddy_type type, char *elements, size_t to, eddy_span cell, int64_t from)
{
    size_t size = eddy_type_element_size(type);
    if ((uint64_t)from < cell.length)
        memcpy(elements + to * size, (const char *)cell.data + (size_t)from * size, size);
    else
        eddy_cell_store(eddy_type_element(type), elements + to * size, eddy_cell_null(eddy_type_element(type)));
}

/* Each element takes the place of the one n[1] before it. */
static void shift_cell(EDDY_STEP_PARAMS)
{
    char *elements = new_cell((eddy_type)site->n[0], in[0].s.length, out, run);
    for (size_t i = 0; i < in[0].s.length; i++)
        copy_element((eddy_type)site->n[0], elements, i, in[0].s, (int64_t)i + site->n[1]);
}

static void join_cells(EDDY_STEP_PARAMS)
{
    char *elements = new_cell((eddy_type)site->n[0], in[0].s.length + in[1].s.length, out, run);
    for (size_t k = 0; k < 2; k++) {
        if (in[k].s.length > 0)
            elements = mempcpy(elements, in[k].s.data, eddy_span_bytes((eddy_type)site->n[0], in[k].s));
    }
}

/* n[1] is the type of the positions. */
static void pick_elements(EDDY_STEP_PARAMS)
{
    char *elements = new_cell((eddy_type)site->n[0], in[1].s.length, out, run);
    for (size_t i = 0; i < in[1].s.length; i++)
        copy_element((eddy_type)site->n[0], elements, i, in[0].s,
                     eddy_element_load((eddy_type)site->n[1], in[1].s, i).i);
}

static void keep_elements(EDDY_STEP_PARAMS)
{
    char *elements = new_cell((eddy_type)site->n[0], in[1].s.length, out, run);
    out->s.length = 0;
    for (size_t i = 0; i < in[1].s.length; i++) {
        if (eddy_element_load(EDDY_ARRAY(EDDY_BOOL), in[1].s, i).i > 0)
            copy_element((eddy_type)site->n[0], elements, out->s.length++, in[0].s, (int64_t)i);
    }
}

/* Steps over NULLs. Gives the price, negated for a falling ladder, or infinity past the end. */
static double next_price(eddy_span ladder, size_t *at, double direction)
{
    for (; *at < ladder.length; ++*at) {
        double price = eddy_element_load(EDDY_ARRAY(EDDY_DOUBLE), ladder, *at).f;
        if (!__builtin_isnan(price))
            return price * direction;
    }
    return __builtin_inf();
}

/* n[0] is -1 for falling ladders and 1 for rising ones; n[1] keeps all levels. */
static void align_ladders(EDDY_STEP_PARAMS)
{
    size_t most = in[0].s.length + in[1].s.length, left = 0, right = 0, count = 0;
    int32_t *in_left = (int32_t *)new_cell(EDDY_INT, most, &out[0], run);
    int32_t *in_right = (int32_t *)new_cell(EDDY_INT, most, &out[1], run);
    for (;; count++) {
        double a = next_price(in[0].s, &left, (double)site->n[0]), b = next_price(in[1].s, &right, (double)site->n[0]);
        if ((left == in[0].s.length) + (right == in[1].s.length) > site->n[1])
            break;
        in_left[count] = a <= b ? (int32_t)left++ : -1;
        in_right[count] = b <= a ? (int32_t)right++ : -1;
    }
    out[0].s.length = out[1].s.length = count;
}

EDDY_OUT_OF_LINE(shift_cell);
EDDY_OUT_OF_LINE(join_cells);
EDDY_OUT_OF_LINE(pick_elements);
EDDY_OUT_OF_LINE(keep_elements);
EDDY_OUT_OF_LINE(align_ladders);

static const struct eddy_term *pack(struct eddy_binding *binding, const struct eddy_term *const *columns, size_t count,
                                    eddy_type element)
{
    const struct eddy_term **inputs = eddy_alloc(count, sizeof *inputs);
    for (size_t i = 0; i < count; i++)
        inputs[i] = eddy_widened(binding, columns[i], element);
    const struct eddy_term *cell = eddy_compute_terms(binding, &pack_step, EDDY_ARRAY(element),
                                                      EDDY_SITE(EDDY_ARRAY(element), count), inputs, count);
    free(inputs);
    return cell;
}

/* The columns and cells, or those of a single list, as one cell. */
static const struct eddy_term *one_cell(struct eddy_binding *binding, const struct eddy_term *const *parts,
                                        size_t count)
{
    if (count == 1 && parts[0] && parts[0]->item_count > 0)
        return one_cell(binding, parts[0]->items, parts[0]->item_count);
    eddy_type element = EDDY_VOID;
    bool cells = false;
    for (size_t i = 0; i < count; i++) {
        if (!parts[i])
            return eddy_bind_fail(binding, NULL, "an argument is missing");
        eddy_type type = eddy_type_element(parts[i]->type), before = element;
        if (type != EDDY_VOID && !eddy_type_is_column(EDDY_ARRAY(type)))
            return eddy_bind_fail(binding, NULL, "takes numbers or times, not %s", eddy_type_name(type).text);
        if (!eddy_type_promote(before, type, &element))
            return eddy_bind_fail(binding, NULL, "no type holds both %s and %s", eddy_type_name(before).text,
                                  eddy_type_name(type).text);
        cells |= eddy_type_is_array(parts[i]->type);
    }
    element = element == EDDY_VOID ? EDDY_DOUBLE : element;
    if (!cells)
        return pack(binding, parts, count, element);
    const struct eddy_term *joined = NULL;
    for (size_t i = 0; i < count; i++) {
        const struct eddy_term *cell = eddy_type_is_array(parts[i]->type)
                                           ? eddy_cast(binding, parts[i], EDDY_ARRAY(element))
                                           : pack(binding, &parts[i], 1, element);
        joined = i == 0 ? cell
                        : eddy_compute(binding, &join_cells_step, EDDY_ARRAY(element), EDDY_SITE(EDDY_ARRAY(element)),
                                       joined, cell);
    }
    return joined;
}

static const struct eddy_term *bind_cell(struct eddy_binding *binding)
{
    return one_cell(binding, binding->args, binding->count);
}

static const struct eddy_term *reduce(struct eddy_binding *binding, const char *aggregate, const struct eddy_term *cell)
{
    return cell ? eddy_reduce_cell(binding, aggregate, cell, NULL) : NULL;
}

static const struct eddy_term *bind_reduce(struct eddy_binding *binding)
{
    const struct eddy_term *cell = bind_cell(binding), *list = binding->count == 1 ? binding->args[0] : NULL;
    if (!cell)
        return NULL;
    const struct eddy_term *const *parts = list ? list->items : binding->args;
    size_t count = list ? list->item_count : binding->count;
    bool are_scalars = true;
    for (size_t i = 0; i < count; i++)
        are_scalars &= parts[i]->type != EDDY_ANY && !eddy_type_is_array(parts[i]->type);
    /* A cell that nothing uses is never made. */
    const struct eddy_term *result =
        are_scalars ? eddy_reduce_columns(binding, binding->op->data, parts, count, eddy_type_element(cell->type))
                    : NULL;
    return result ? result : reduce(binding, binding->op->data, cell);
}

static const struct eddy_term *bind_reduce_pairs(struct eddy_binding *binding)
{
    const struct eddy_term *x = one_cell(binding, &binding->args[0], 1), *y = one_cell(binding, &binding->args[1], 1);
    bool y_first = strcmp(binding->op->data, "beta") == 0;
    return x && y ? eddy_reduce_cell(binding, binding->op->data, y_first ? y : x, y_first ? x : y) : NULL;
}

static const struct eddy_term *bind_scan(struct eddy_binding *binding)
{
    const struct eddy_term *cell = bind_cell(binding);
    return cell ? eddy_scan_cell(binding, binding->op->data, cell) : NULL;
}

static const struct eddy_term *bind_size(struct eddy_binding *binding)
{
    return eddy_compute(binding, &eddy_row_size_step, EDDY_INT, EDDY_SITE(0), bind_cell(binding));
}

/* All are true if the least is, and any is if the greatest is. */
static const struct eddy_term *bind_truth(struct eddy_binding *binding)
{
    const char *extreme = binding->op->data;
    return eddy_apply(binding, "nullFill",
                      reduce(binding, extreme, eddy_cast(binding, bind_cell(binding), EDDY_ARRAY(EDDY_BOOL))),
                      eddy_constant(binding, EDDY_BOOL, (eddy_cell){.i = strcmp(extreme, "min") == 0}));
}

static const struct eddy_term *bind_shift(struct eddy_binding *binding)
{
    const struct eddy_term *cell = bind_cell(binding);
    return cell ? eddy_compute(binding, &shift_cell_step, cell->type,
                               EDDY_SITE(cell->type, *(const int *)binding->op->data), cell)
                : NULL;
}

static const struct eddy_term *bind_at(struct eddy_binding *binding)
{
    const struct eddy_term *x = one_cell(binding, binding->args, 1), *y = binding->args[1];
    if (y->item_count > 0)
        y = one_cell(binding, &y, 1);
    if (!x || !y)
        return NULL;
    if (!eddy_type_is_array(y->type))
        return eddy_compute(binding, &eddy_row_element_step, eddy_type_element(x->type), EDDY_SITE(x->type), x,
                            eddy_operand(binding, 1, EDDY_LONG));
    if (!eddy_type_is_integral(eddy_type_element(y->type)))
        return eddy_refuse_operand(binding, 1, "positions or BOOL cells");
    return eddy_compute(binding, eddy_type_kind(y->type) == EDDY_BOOL ? &keep_elements_step : &pick_elements_step,
                        x->type, EDDY_SITE(x->type, y->type), x, y);
}

static const struct eddy_term *bind_align(struct eddy_binding *binding)
{
    int how = eddy_const_choice(binding, "how", (const char *const[]){"bid", "ask", "allBid", "allAsk", NULL});
    const struct eddy_term *ladders[2];
    for (size_t k = 0; k < 2; k++)
        ladders[k] = eddy_cast(binding, one_cell(binding, &binding->args[k], 1), EDDY_ARRAY(EDDY_DOUBLE));
    static const eddy_type positions[] = {EDDY_ARRAY(EDDY_INT), EDDY_ARRAY(EDDY_INT)};
    return eddy_node(binding, &(struct eddy_node_spec){&align_ladders_step, ladders, 2, positions, 2,
                                                       .site = EDDY_SITE(how % 2 ? 1 : -1, how / 2)});
}

#define ROW(name, summary, rule, with) name, "args...", summary, EDDY_OP_CELLWISE, .bind = (rule), .data = (with)
#define REDUCE(name, aggregate) \
    ROW(name, "The " aggregate " of each row: of an array cell, or of several columns.", bind_reduce, aggregate)
#define SCAN(name, aggregate) ROW(name, "The running " aggregate " along each row, as a cell.", bind_scan, aggregate)
#define PAIRS(name, params, aggregate) \
    name, params, "The " aggregate " of two cells of each row; a constant vector is the same cell on every row.", \
        EDDY_OP_CELLWISE, .bind = bind_reduce_pairs, .data = (aggregate)

const struct eddy_op eddy_row_ops[] = {
    {REDUCE("rowSum", "sum")},
    {REDUCE("rowSum2", "sum2")},
    {REDUCE("rowAvg", "avg")},
    {REDUCE("rowProd", "prod")},
    {REDUCE("rowMin", "min")},
    {REDUCE("rowMax", "max")},
    {REDUCE("rowCount", "count")},
    {REDUCE("rowStd", "std")},
    {REDUCE("rowStdp", "stdp")},
    {REDUCE("rowVar", "var")},
    {REDUCE("rowVarp", "varp")},
    {REDUCE("rowImax", "imax")},
    {REDUCE("rowImin", "imin")},
    {ROW("rowSize", "The number of elements in each row, NULLs included.", bind_size, NULL)},
    {ROW("rowAnd", "Whether all values in a row are true.", bind_truth, "min")},
    {ROW("rowOr", "Whether any value in a row is true.", bind_truth, "max")},
    {PAIRS("rowWsum", "X, Y", "wsum")},
    {PAIRS("rowWavg", "X, Y", "wavg")},
    {PAIRS("rowCorr", "X, Y", "corr")},
    {PAIRS("rowCovar", "X, Y", "covar")},
    {PAIRS("rowBeta", "Y, X", "beta")},
    {SCAN("rowCumsum", "sum")},
    {SCAN("rowCummax", "max")},
    {SCAN("rowCummin", "min")},
    {SCAN("rowCumprod", "prod")},
    {ROW("rowPrev", "Each row moved one place to the right, with NULL first.", bind_shift, &(const int){-1})},
    {ROW("rowNext", "Each row moved one place to the left, with NULL last.", bind_shift, &(const int){1})},
    {ROW("fixedLengthArrayVector", "Columns as one column of array cells.", bind_cell, NULL)},
    {"rowAt", "X, Y", "The element of each cell at position Y, or a cell of those at positions, or true places, Y.",
     EDDY_OP_CELLWISE, .bind = bind_at},
    {"rowAlign", "left, right, how", "Merges two price ladders, and gives each price's position in both; -1 if absent.",
     EDDY_OP_CELLWISE, .bind = bind_align},
    {0},
};
