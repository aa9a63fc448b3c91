#include "engines/window/series.h"

#include "base/calendar.h"
#include "base/clock.h"

#include <inttypes.h>
#include <sys/param.h>

int eddy_series_admit(struct eddy_window *window, int64_t time, const char **refusal, struct eddy_error *err)
{
    struct eddy_series *series = (struct eddy_series *)window;
    (void)refusal, (void)err;
    if (!series->grid.is_set) {
        /* Only its place within a step matters. */
        series->grid.origin = eddy_floor_mod(time - eddy_floor_mod(time, series->alignment), series->step);
        series->grid.is_set = true;
    }
    return 0;
}

int64_t eddy_series_locate(struct eddy_window *window, const struct eddy_window_key *key, int64_t time)
{
    const struct eddy_series *series = (struct eddy_series *)window;
    (void)key;
    return eddy_floor_div(time - window->closed_right - series->grid.origin - series->sub_to, series->step) + 1;
}

struct eddy_bounds eddy_series_bounds(struct eddy_window *window, const struct eddy_window_key *key, int64_t step)
{
    const struct eddy_series *series = (struct eddy_series *)window;
    (void)key;
    int64_t start = series->grid.origin + step * series->step, end = start + series->sub_to;
    return (struct eddy_bounds){.start = start,
                                .first = start + series->sub_from + window->closed_right,
                                .end = end,
                                .past = end + window->closed_right,
                                .label = series->labels_start ? end - series->size : end,
                                .run_first = INT64_MIN,
                                .run_end = INT64_MAX};
}

void eddy_series_read_grid(struct eddy_series *series, struct eddy_call *call)
{
    struct eddy_window *window = &series->window;
    const struct eddy_value *sizes = eddy_arg(call, "windowSize");
    if (!eddy_arg(call, "step"))
        eddy_arg_fail(call, "step", "is required");
    series->step = series->sub_to = MAX(eddy_window_option(window, call, "step", 1), 1);
    size_t count = sizes && eddy_value_is_list(sizes) ? sizes->count : 1;
    if (count < 1 || count > EDDY_MAX_WINDOW_SIZES)
        eddy_arg_fail(call, "windowSize", "must have 1 to %d sizes", EDDY_MAX_WINDOW_SIZES);
    for (; window->lane_count < count && !call->failed; window->lane_count++) {
        int64_t size = eddy_window_length(window, call, "windowSize", window->lane_count, 1);
        if (size % series->step != 0)
            eddy_arg_fail(call, "windowSize", "must be a multiple of step: %" PRId64 " is not one of %" PRId64, size,
                          series->step);
        window->lanes[window->lane_count].steps = size / series->step;
        series->size = MAX(series->size, size);
    }
    series->alignment = eddy_grid_alignment(window->time_type, series->step, eddy_arg_bool(call, "roundTime", true));
    eddy_engine_keep_bytes(&window->engine, &series->grid, sizeof series->grid);
}

static void read_sub_window(struct eddy_series *series, struct eddy_call *call)
{
    struct eddy_window *window = &series->window;
    const struct eddy_value *given = eddy_arg(call, "subWindow");
    if (!given)
        return;
    if (!eddy_value_is_list(given) || given->count != 2)
        eddy_arg_fail(call, "subWindow", "must be a pair, such as 0s:10s");
    series->has_sub_window = true;
    series->labels_start = false;
    series->sub_from = eddy_window_length(window, call, "subWindow", 0, 0);
    series->sub_to = eddy_window_length(window, call, "subWindow", 1, 0);
    eddy_window_refuse_both(call, series->size != series->step, "subWindow", "a windowSize other than step");
    eddy_window_refuse_both(call, window->update > 0, "subWindow", "updateTime above 0");
    eddy_window_refuse_both(call, window->time_column_count == 0, "subWindow", "useSystemTime");
    if (series->sub_from >= series->sub_to || series->sub_to > series->step)
        eddy_arg_fail(call, "subWindow", "must rise, and end within windowSize");
}

static void read_triggers(struct eddy_series *series, struct eddy_call *call)
{
    struct eddy_window *window = &series->window;
    window->update = eddy_window_option(window, call, "updateTime", 0);
    window->force = eddy_window_option(window, call, "forceTriggerTime", 0);
    window->delay = MAX(eddy_window_option(window, call, "acceptedDelay", 0), 0);
    bool updates = window->update != EDDY_UNSET, forces = window->force != EDDY_UNSET;
    bool system_time = window->time_column_count == 0;
    if (window->update > 0 && series->step % window->update != 0)
        eddy_arg_fail(call, "step", "must be a multiple of updateTime");
    eddy_window_refuse_both(call, updates && forces, "forceTriggerTime", "updateTime");
    eddy_window_refuse_both(call, updates && window->delay > 0, "acceptedDelay", "updateTime");
    eddy_window_refuse_both(call, forces && window->delay > 0, "acceptedDelay", "forceTriggerTime");
    eddy_window_refuse_both(call, system_time && updates, "updateTime", "useSystemTime");
    eddy_window_refuse_both(call, system_time && forces, "forceTriggerTime", "useSystemTime");
    if (system_time && window->delay > series->size)
        eddy_arg_fail(call, "acceptedDelay", "cannot be above windowSize with useSystemTime");
    int64_t purge_seconds = eddy_arg_int(call, "keyPurgeFreqInSec", -1, -1, INT32_MAX);
    if (purge_seconds >= 0 && !forces)
        eddy_arg_fail(call, "keyPurgeFreqInSec", "needs forceTriggerTime, and cannot be used with fill");
    if (purge_seconds >= 0)
        window->purge_ns = MAX(purge_seconds, 1) * EDDY_NS_PER_SECOND;
}

void eddy_series_read(struct eddy_series *series, struct eddy_call *call)
{
    static const struct eddy_window_rules rules = {.locate = eddy_series_locate,
                                                   .bounds = eddy_series_bounds,
                                                   .admit = eddy_series_admit,
                                                   .outside = "outside subWindow"};
    struct eddy_window *window = &series->window;
    window->rules = &rules;
    eddy_window_read_columns(window, call, true);
    eddy_series_read_grid(series, call);
    series->labels_start = eddy_arg_bool(call, "useWindowStartTime", false);
    eddy_window_refuse_both(call, series->labels_start && window->lane_count > 1, "useWindowStartTime",
                            "several sizes in windowSize");
    read_triggers(series, call);
    read_sub_window(series, call);
}

static int create(struct eddy_engine *engine, struct eddy_call *call)
{
    struct eddy_series *series = (struct eddy_series *)engine;
    eddy_series_read(series, call);
    eddy_window_read_metrics(&series->window, call);
    EDDY_TRY(eddy_window_lay_out(&series->window, call));
    eddy_window_start(&series->window);
    return 0;
}

const struct eddy_setting eddy_series_settings[] = {
    {"windowSize", EDDY_STRING}, {"step", EDDY_STRING}, {"useSystemTime", EDDY_BOOL}, {"garbageSize", EDDY_LONG}, {0}};

const struct eddy_engine_kind eddy_series_kind = {
    .stat_table = "TimeSeriesEngine",
    .settings = eddy_series_settings,
    .size = sizeof(struct eddy_series),
    .warms_up = true,
    .create = create,
    .push = eddy_window_push,
    .destroy = eddy_window_destroy,
    EDDY_WINDOW_CORE,
};
