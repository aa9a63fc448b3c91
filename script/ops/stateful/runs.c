/* Functions of runs and running totals: ranges, streaks, drawdowns, recursion and dynamic groups. */
#include "script/ops/stateful/recursive.h"
#include "script/ops/stateful/rules.h"

#include <math.h>

#define EDDY_STEP_HEADER "script/ops/stateful/recursive.h"
EDDY_DEFINE_STEP(eddy_iterate, 1, 1);
EDDY_DEFINE_STEP(eddy_positive_streak, 1, 1);

enum { MOST_GROUPS = 8 };

/* The state of topRange is a stack of the rows that no later row has reached. */
struct peak {
    eddy_key key;
    int64_t row;
};

/* Takes (X, row). As in any comparison, NULL is the lowest value. */
static void range(EDDY_STEP_PARAMS)
{
    struct eddy_buffer *stack = state;
    const struct peak *peaks = (const struct peak *)stack->data;
    size_t count = stack->length / sizeof *peaks;
    eddy_key key = eddy_key_of(EDDY_SITE_X_TYPE(site), in[0]);
    key = EDDY_SITE_OPTIONS(site) & EDDY_REVERSED ? ~key : key;
    while (count > 0 && peaks[count - 1].key < key)
        count--;
    out[0].i = in[1].i - 1 - (count > 0 ? peaks[count - 1].row : 0);
    stack->length = (count - (count > 0 && peaks[count - 1].key == key)) * sizeof *peaks;
    *(struct peak *)eddy_buffer_extend(stack, sizeof *peaks) = (struct peak){key, in[1].i};
}

const struct eddy_term *eddy_bind_range(struct eddy_binding *binding)
{
    static const struct eddy_step step = {.step_name = "range", .step = range, .buffers = 1};
    const struct eddy_term *x = eddy_series_arg(binding, "X", EDDY_NEED_ORDER);
    if (!x)
        return NULL;
    return eddy_simple_node(binding, &step, EDDY_INT, sizeof(struct eddy_buffer),
                            EDDY_SITE(.n = {x->type, 0, eddy_op_options(binding)}),
                            EDDY_INPUTS(x, eddy_rows_so_far(binding)));
}

/* The rows from which a sum may start, with the total before each. The totals rise: a later start from a total that is
 * no higher serves every target in fewer rows. */
struct bars {
    struct eddy_buffer starts;
    struct eddy_wide total;
};

struct start {
    struct eddy_wide total;
    int64_t row;
};

/* Takes (X, Y, row). */
static void sumbars(EDDY_STEP_PARAMS)
{
    struct bars *bars = state;
    const struct start *starts = (const struct start *)bars->starts.data;
    size_t count = bars->starts.length / sizeof *starts;
    while (count > 0 && eddy_wide_difference(starts[count - 1].total, bars->total) >= 0)
        count--;
    bars->starts.length = count++ * sizeof *starts;
    *(struct start *)eddy_buffer_extend(&bars->starts, sizeof *starts) = (struct start){bars->total, in[2].i};
    starts = (const struct start *)bars->starts.data;
    if (!isnan(in[0].f))
        eddy_wide_add(&bars->total, in[0].f);

    size_t reaching = 0;
    while (reaching < count) {
        size_t middle = (reaching + count) / 2;
        if (eddy_wide_difference(bars->total, starts[middle].total) >= in[1].f)
            reaching = middle + 1;
        else
            count = middle;
    }
    out[0].i = isnan(in[1].f) ? EDDY_NULL_INT : reaching ? in[2].i - starts[reaching - 1].row + 1 : 0;
}

const struct eddy_term *eddy_bind_sumbars(struct eddy_binding *binding)
{
    static const struct eddy_step step = {.step_name = "sumbars", .step = sumbars, .buffers = 1};
    return eddy_simple_node(binding, &step, EDDY_INT, sizeof(struct bars), EDDY_SITE(0),
                            EDDY_INPUTS(eddy_series_arg(binding, "X", EDDY_NEED_DOUBLE),
                                        eddy_series_arg(binding, "Y", EDDY_NEED_DOUBLE), eddy_rows_so_far(binding)));
}

const struct eddy_term *eddy_bind_positive_streak(struct eddy_binding *binding)
{
    const struct eddy_term *x = eddy_series_arg(binding, "X", EDDY_NEED_NUMBER);
    if (!x)
        return NULL;
    return eddy_simple_node(binding, &eddy_positive_streak_step, eddy_sum_type(x->type), sizeof(struct eddy_wide),
                            EDDY_SITE(.n = {x->type}), EDDY_INPUTS(x));
}

const struct eddy_term *eddy_bind_drawdown(struct eddy_binding *binding)
{
    const struct eddy_term *x = eddy_series_arg(binding, "X", EDDY_NEED_DIGITS),
                           *peak = eddy_apply(binding, "cummax", x);
    const struct eddy_term *fall = eddy_cast(binding, eddy_apply(binding, "sub", peak, x), EDDY_DOUBLE);
    return eddy_apply(binding, "cummax",
                      eddy_const_bool(binding, "ratio", true) ? eddy_apply(binding, "ratio", fall, peak) : fall);
}

const struct eddy_term *eddy_bind_iterate(struct eddy_binding *binding)
{
    struct eddy_site site = {.x = {eddy_const_double(binding, "init", NAN), eddy_const_double(binding, "coeffs", NAN)}};
    if (isnan(site.x[0]) || isnan(site.x[1]))
        return eddy_bind_fail(binding, isnan(site.x[0]) ? "init" : "coeffs", "must be a number, not NULL");
    return eddy_simple_node(binding, &eddy_iterate_step, EDDY_DOUBLE, sizeof(struct eddy_average), site,
                            EDDY_INPUTS(eddy_series_arg(binding, "input", EDDY_NEED_DOUBLE)));
}

/* Takes (value, previous value, group, previous group). The count of groups stands in the site's place for a window. */
static void dynamic_groups(EDDY_STEP_PARAMS)
{
    struct eddy_wide *totals = state;
    eddy_type type = EDDY_SITE_X_TYPE(site);
    int64_t count = EDDY_SITE_WINDOW(site);
    for (int k = 1; k >= 0; k--) {
        struct eddy_wide x = eddy_wide_of(type, in[k]);
        int64_t group = in[2 + k].i;
        if (group == EDDY_NULL_INT || isnan(x.high))
            continue;
        if (group >= 0 && group < count)
            eddy_wide_merge(&totals[group], k ? (struct eddy_wide){-x.high, -x.low} : x);
        else if (run->status == 0)
            run->status = eddy_fail(run->err, EINVAL, "a dynamic group's %s is %jd, but groupCount allows 0 to %jd",
                                    k ? "prevMembership" : "membership", (intmax_t)group, (intmax_t)count - 1);
    }
    for (int64_t group = 0; group < count; group++)
        out[group] = eddy_wide_cell(type, totals[group]);
}

static const struct eddy_term *group_arg(struct eddy_binding *binding, const char *parameter)
{
    const struct eddy_term *group = eddy_series_arg(binding, parameter, EDDY_NEED_NUMBER);
    return eddy_cast(binding, group, EDDY_LONG);
}

const struct eddy_term *eddy_bind_dynamic_groups(struct eddy_binding *binding)
{
    static const struct eddy_step step = {.step_name = "dynamic_groups", .step = dynamic_groups, .fallible = true};
    const struct eddy_term *value = eddy_long_constant(binding, 1), *previous = value;
    eddy_type type = EDDY_INT, types[MOST_GROUPS];
    size_t count = (size_t)eddy_const_int(binding, "groupCount", 2, 2, MOST_GROUPS);
    if (eddy_op_takes(binding, "cumValue")) {
        value = eddy_series_arg(binding, "cumValue", EDDY_NEED_NUMBER);
        previous = eddy_series_arg(binding, "prevCumValue", EDDY_NEED_NUMBER);
        if (!value || !previous || !eddy_type_promote(value->type, previous->type, &type))
            return eddy_bind_fail(binding, "prevCumValue", "must be of cumValue's type");
        type = eddy_sum_type(type);
    }
    if (eddy_bind_failed(binding))
        return NULL;
    for (size_t i = 0; i < count; i++)
        types[i] = type;
    return eddy_node(binding,
                     &(struct eddy_node_spec){
                         &step,
                         EDDY_INPUTS(eddy_cast(binding, value, type), eddy_cast(binding, previous, type),
                                     group_arg(binding, "membership"), group_arg(binding, "prevMembership")),
                         types, count, count * sizeof(struct eddy_wide), .site.n = {type, 0, 0, (int64_t)count}});
}
