/* Asof, window and nearest joins: their parameters, as settings of the ordered core. */
#include "engines/join/ordered.h"

#include "base/clock.h"

#include <sys/param.h>

static eddy_type time_type(const struct eddy_ordered_join *ordered)
{
    return ordered->join.sides[EDDY_LEFT].time.type;
}

/* `delay` is the name of this join's parameter for it. */
static void read_order(struct eddy_ordered_join *ordered, struct eddy_call *call, const char *delay)
{
    struct eddy_join *join = &ordered->join;
    eddy_join_read_keys(join, call);
    ordered->by_arrival = eddy_arg_bool(call, "useSystemTime", false);
    ordered->sorts = eddy_arg_bool(call, "sortByTime", false);
    if (eddy_arg(call, delay) && (ordered->by_arrival || ordered->sorts))
        eddy_arg_fail(call, delay, "cannot be given with %s=true", ordered->sorts ? "sortByTime" : "useSystemTime");
    if (!ordered->by_arrival && !eddy_join_read_times(join, call))
        eddy_arg_fail(call, "timeColumn", "is required unless useSystemTime=true");
    for (size_t port = 0; port < 2 && ordered->by_arrival && !call->failed; port++) {
        eddy_join_stamp_side(join, call, port, EDDY_TIMESTAMP);
        if (!call->failed)
            join->sides[port].time = *join->sides[port].arrival;
    }
    join->sides[EDDY_LEFT].compares_times = join->sides[EDDY_RIGHT].compares_times = true;
}

static int finish(struct eddy_ordered_join *ordered, const struct eddy_call *call)
{
    if (call->failed)
        return -EINVAL;
    /* By arrival, only a window that reaches ahead makes rows wait. */
    ordered->sorts &= !ordered->by_arrival || ordered->reach == EDDY_REACH_RANGE;
    eddy_ordered_start(ordered);
    return 0;
}

static int create_asof(struct eddy_engine *engine, struct eddy_call *call)
{
    struct eddy_ordered_join *ordered = (struct eddy_ordered_join *)engine;
    struct eddy_join *join = &ordered->join;
    read_order(ordered, call, "delayedTime");
    if (call->failed)
        return -EINVAL;
    ordered->depth = 1;
    ordered->left_lag = eddy_join_delay(call, "delayedTime", time_type(ordered), false);
    if (ordered->left_lag) {
        if (__builtin_mul_overflow(ordered->left_lag, 2 * eddy_type_unit_ns(time_type(ordered)), &ordered->wait_ns))
            ordered->wait_ns = INT64_MAX;
        ordered->wait_ns = MAX(ordered->wait_ns, 2 * EDDY_NS_PER_SECOND);
        eddy_join_stamp_side(join, call, EDDY_LEFT, EDDY_LONG);
    }
    struct eddy_plan *plan = eddy_engine_plan(engine, call, EDDY_PLAN_STATELESS);
    struct eddy_columns columns = {0};
    eddy_join_lead_columns(join, plan, &columns, true);
    eddy_join_build_pairs(join, call, plan, &columns);
    return finish(ordered, call);
}

static void read_window(struct eddy_ordered_join *ordered, struct eddy_call *call)
{
    static const char *const sides[] = {"left", "right", NULL};
    struct eddy_value *window = eddy_arg(call, "window");
    bool closed_right = eddy_arg_choice(call, "closed", sides) == 1;
    if (!window || window->form != EDDY_PAIR) {
        eddy_arg_fail(call, "window", "must be a pair, such as -5:0 or -5s:0s");
        return;
    }
    ordered->from = eddy_join_length(call, "window", window, 0, time_type(ordered));
    ordered->to = eddy_join_length(call, "window", window, 1, time_type(ordered));
    if (ordered->from > ordered->to)
        eddy_arg_fail(call, "window", "must not begin after it ends");
    if (closed_right && ordered->by_arrival)
        eddy_arg_fail(call, "closed", "cannot be \"right\" with useSystemTime=true");
    ordered->reach = ordered->from == 0 && ordered->to == 0 ? EDDY_REACH_PREVIOUS : EDDY_REACH_RANGE;
    if (ordered->reach == EDDY_REACH_PREVIOUS && !closed_right && !ordered->by_arrival)
        ordered->to = -1;
}

static void read_right_lag(struct eddy_ordered_join *ordered, struct eddy_call *call)
{
    bool has_default = !ordered->sorts && !ordered->by_arrival && ordered->reach != EDDY_REACH_PREVIOUS;
    ordered->right_lag = eddy_join_delay(call, "maxDelayedTime", time_type(ordered), has_default);
}

static int create_window(struct eddy_engine *engine, struct eddy_call *call)
{
    struct eddy_ordered_join *ordered = (struct eddy_ordered_join *)engine;
    read_order(ordered, call, "maxDelayedTime");
    if (call->failed)
        return -EINVAL;
    read_window(ordered, call);
    read_right_lag(ordered, call);
    ordered->times_out = eddy_arg_bool(call, "timeoutTrigger", false);
    if (ordered->times_out && (!eddy_arg(call, "maxDelayedTime") || eddy_type_unit_ns(time_type(ordered)) == 0))
        eddy_arg_fail(call, "timeoutTrigger",
                      "needs maxDelayedTime and a temporal timeColumn, without useSystemTime "
                      "or sortByTime");
    engine->needs_clock |= ordered->times_out;
    eddy_window_metrics_build(&ordered->join, call, ordered->reach == EDDY_REACH_RANGE);
    return finish(ordered, call);
}

static int create_nearest(struct eddy_engine *engine, struct eddy_call *call)
{
    struct eddy_ordered_join *ordered = (struct eddy_ordered_join *)engine;
    read_order(ordered, call, "maxDelayedTime");
    if (!eddy_arg(call, "kNearest"))
        eddy_arg_fail(call, "kNearest", "must be a positive integer");
    ordered->depth = (size_t)eddy_arg_int(call, "kNearest", 1, 1, INT32_MAX);
    if (call->failed)
        return -EINVAL;
    read_right_lag(ordered, call);
    eddy_window_metrics_build(&ordered->join, call, true);
    return finish(ordered, call);
}

static void destroy(struct eddy_engine *engine)
{
    eddy_window_metrics_free(((struct eddy_join *)engine)->metrics);
    eddy_join_destroy(engine);
}

#define ORDERED_KIND(table, creator, ...) \
    { \
        .stat_table = (table), \
        .settings = (const struct eddy_setting[]){{"useSystemTime", EDDY_BOOL}, __VA_ARGS__, {0}}, \
        .size = sizeof(struct eddy_ordered_join), .create = (creator), .push = eddy_ordered_push, \
        .end_batch = eddy_ordered_end_batch, .timer = eddy_ordered_timer, .flush = eddy_ordered_flush, \
        .count = eddy_ordered_count, .destroy = destroy \
    }

const struct eddy_engine_kind eddy_asof_join = ORDERED_KIND("AsofJoinEngine", create_asof, {"delayedTime", EDDY_LONG});
const struct eddy_engine_kind eddy_window_join =
    ORDERED_KIND("WindowJoinEngine", create_window, {"window", EDDY_STRING}, {"maxDelayedTime", EDDY_LONG});
const struct eddy_engine_kind eddy_nearest_join =
    ORDERED_KIND("NearestJoinEngine", create_nearest, {"kNearest", EDDY_LONG}, {"maxDelayedTime", EDDY_LONG});
