/* The time bucket engine: steps between given times of day, on every day. */
#include "engines/window/window.h"

#include "base/calendar.h"

#include <stdlib.h>

struct buckets {
    struct eddy_window window;
    int64_t *cuts;
    int64_t cut_unit;
    bool labels_start;
};

static int64_t last_instant(const struct buckets *buckets, int64_t bucket)
{
    return buckets->cuts[bucket + 1] - (buckets->window.closed_right ? 0 : buckets->cut_unit);
}

static int64_t locate(struct eddy_window *window, const struct eddy_window_key *key, int64_t time)
{
    (void)key;
    int64_t clock = eddy_floor_mod(time, window->day), low = 0, high = window->steps_per_day;
    while (low < high) {
        int64_t middle = (low + high) / 2;
        if (clock > last_instant((struct buckets *)window, middle))
            low = middle + 1;
        else
            high = middle;
    }
    return eddy_floor_div(time, window->day) * window->steps_per_day + low;
}

static struct eddy_bounds bounds(struct eddy_window *window, const struct eddy_window_key *key, int64_t step)
{
    const struct buckets *buckets = (struct buckets *)window;
    (void)key;
    int64_t midnight = eddy_floor_div(step, window->steps_per_day) * window->day;
    int64_t bucket = eddy_floor_mod(step, window->steps_per_day);
    int64_t start = midnight + buckets->cuts[bucket], end = midnight + buckets->cuts[bucket + 1];
    return (struct eddy_bounds){.start = start,
                                .first = start + window->closed_right,
                                .end = end,
                                .past = midnight + last_instant(buckets, bucket) + 1,
                                .label = buckets->labels_start ? start : end,
                                .run_first = step,
                                .run_end = step + 1};
}

static void read_cuts(struct buckets *buckets, struct eddy_call *call)
{
    struct eddy_window *window = &buckets->window;
    const struct eddy_value *given = eddy_arg(call, "timeCutPoints");
    if (!given || !eddy_value_has_cells(given) || given->count < 2 ||
        (given->type != EDDY_MINUTE && given->type != EDDY_SECOND))
        eddy_arg_fail(call, "timeCutPoints", "must be two or more MINUTE or SECOND values, such as [09:30m, 09:35m]");
    else if (!window->day || eddy_type_unit_ns(given->type) < eddy_type_unit_ns(window->time_type))
        eddy_arg_fail(call, "timeCutPoints", "is finer than the timeColumn, which is %s",
                      eddy_type_name(window->time_type).text);
    if (call->failed)
        return;
    buckets->cut_unit = eddy_type_unit_ns(given->type) / eddy_type_unit_ns(window->time_type);
    buckets->cuts = eddy_alloc(given->count, sizeof *buckets->cuts);
    window->steps_per_day = (int64_t)given->count - 1;
    for (size_t i = 0; i < given->count; i++) {
        buckets->cuts[i] = eddy_window_time_of_day(window, call, "timeCutPoints", i);
        if (i > 0 && buckets->cuts[i] <= buckets->cuts[i - 1])
            eddy_arg_fail(call, "timeCutPoints", "must rise");
    }
}

static int create(struct eddy_engine *engine, struct eddy_call *call)
{
    static const struct eddy_window_rules rules = {
        .locate = locate, .bounds = bounds, .outside = "outside every bucket", .closes_on_last_instant = true};
    struct buckets *buckets = (struct buckets *)engine;
    struct eddy_window *window = &buckets->window;
    window->rules = &rules;
    window->lanes[window->lane_count++].steps = 1;
    eddy_window_read_columns(window, call, false);
    read_cuts(buckets, call);
    buckets->labels_start = eddy_arg_bool(call, "useWindowStartTime", false);
    /* No key is purged: without its newest time, a bucket that was written could open again. */
    if (eddy_arg_int(call, "keyPurgeFreqInSec", -1, -1, INT32_MAX) >= 0 && window->keys.count == 0)
        eddy_arg_fail(call, "keyPurgeFreqInSec", "needs keyColumn");
    eddy_window_read_metrics(window, call);
    EDDY_TRY(eddy_window_lay_out(window, call));
    eddy_window_start(window);
    return 0;
}

static void destroy(struct eddy_engine *engine)
{
    free(((struct buckets *)engine)->cuts);
    eddy_window_destroy(engine);
}

const struct eddy_engine_kind eddy_bucket_kind = {
    .stat_table = "TimeBucketEngine",
    .settings = (const struct eddy_setting[]){{"timeCutPoints", EDDY_STRING}, {0}},
    .size = sizeof(struct buckets),
    .create = create,
    .push = eddy_window_push,
    .destroy = destroy,
    EDDY_WINDOW_CORE,
};
