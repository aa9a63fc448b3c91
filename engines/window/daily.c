/* The daily time-series engine: steps that follow trading sessions.
 * Steps are numbered through the trading days that have had a row, so the days between have no windows. */
#include "engines/window/series.h"

#include "base/calendar.h"
#include "base/clock.h"

#include <sys/param.h>

enum { MAX_SESSIONS = 64 };

/* Times count from the midnight before the trading day's start. */
struct session {
    int64_t begin, end;
};

/* Sessions that mergeSession joins. A position in it counts trading time. */
struct stretch {
    const struct session *sessions;
    size_t session_count;
    int64_t length;
    int64_t first_step, step_count; /* within a day */
};

struct daily {
    struct eddy_series series;
    struct session sessions[MAX_SESSIONS];
    struct stretch stretches[MAX_SESSIONS];
    size_t stretch_count;
    int64_t steps_per_day;
    int64_t day_start; /* the first time of a trading day */
    bool merges_end, purges_daily;

    struct eddy_schema day_schema;
    struct eddy_whole_deque days; /* the midnight of each trading day seen */

    /* forceTriggerSessionEndTime. A stretch is known by its number through all days. */
    int64_t end_delay;
    struct eddy_deadlines live_ends, past_ends; /* by the wall clock; by the steady one */
    uint64_t unarmed; /* a bit for each of today's stretches that had ended when the day was first seen */
};

static int64_t day_count(const struct daily *daily)
{
    return (int64_t)(eddy_deque_bytes(&daily->days.deque) / sizeof(int64_t));
}

static int64_t midnight_of(const struct daily *daily, int64_t day)
{
    return ((const int64_t *)eddy_deque_front(&daily->days.deque))[day];
}

/* A position on a break is the end of the session before it, or else the begin of the one after. */
static int64_t clock_at(const struct stretch *stretch, int64_t position, bool is_end)
{
    const struct session *session = stretch->sessions, *last = session + stretch->session_count - 1;
    for (; session < last && position - is_end >= session->end - session->begin; session++)
        position -= session->end - session->begin;
    return session->begin + position;
}

static struct eddy_bounds bounds_in_day(const struct daily *daily, int64_t midnight, int64_t step)
{
    const struct eddy_series *series = &daily->series;
    const struct stretch *stretch = daily->stretches;
    while (step >= stretch->first_step + stretch->step_count)
        stretch++;
    int64_t position = (step - stretch->first_step) * series->step;
    int64_t label = MIN(position + series->sub_to, stretch->length);
    bool is_last = step + 1 == stretch->first_step + stretch->step_count;
    int64_t end = is_last && !series->has_sub_window ? stretch->length : label;
    bool holds_end = series->window.closed_right || (daily->merges_end && end == stretch->length);
    struct eddy_bounds bounds = {.start = midnight + clock_at(stretch, position, false),
                                 .first = midnight + daily->day_start,
                                 .end = midnight + clock_at(stretch, end, true),
                                 .label = midnight + clock_at(stretch, label, true),
                                 .run_first = stretch->first_step,
                                 .run_end = stretch->first_step + stretch->step_count};
    bounds.past = bounds.end + holds_end;
    if (series->has_sub_window)
        bounds.first = midnight + clock_at(stretch, position + series->sub_from, false) + series->window.closed_right;
    if (series->labels_start)
        bounds.label = bounds.start - (series->size - series->step);
    return bounds;
}

static struct eddy_bounds bounds(struct eddy_window *window, const struct eddy_window_key *key, int64_t step)
{
    const struct daily *daily = (struct daily *)window;
    (void)key;
    int64_t day = step / daily->steps_per_day;
    if (step < 0)
        return (struct eddy_bounds){.end = INT64_MIN, .past = INT64_MIN};
    if (day >= day_count(daily))
        return (struct eddy_bounds){.first = EDDY_NEVER, .end = EDDY_NEVER, .past = EDDY_NEVER, .run_first = step};
    struct eddy_bounds found = bounds_in_day(daily, midnight_of(daily, day), step % daily->steps_per_day);
    found.run_first += day * daily->steps_per_day;
    found.run_end += day * daily->steps_per_day;
    return found;
}

static int64_t locate(struct eddy_window *window, const struct eddy_window_key *key, int64_t time)
{
    const struct daily *daily = (struct daily *)window;
    int64_t low = 0, high = day_count(daily) * daily->steps_per_day;
    while (low < high) {
        int64_t middle = low + (high - low) / 2;
        if (time >= bounds(window, key, middle).past)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

/* The step after a stretch's last. */
static int64_t stretch_stop(const struct daily *daily, uint32_t number)
{
    const struct stretch *stretch = &daily->stretches[number % daily->stretch_count];
    return (int64_t)(number / daily->stretch_count) * daily->steps_per_day + stretch->first_step + stretch->step_count;
}

static int64_t wall_time(const struct eddy_window *window)
{
    return eddy_floor_div(window->engine.now.wall, eddy_type_unit_ns(window->time_type));
}

static int64_t midnight_before(const struct daily *daily, int64_t time)
{
    return time - daily->day_start - eddy_floor_mod(time - daily->day_start, daily->series.window.day);
}

static void await_session_ends(struct daily *daily, int64_t midnight)
{
    struct eddy_window *window = &daily->series.window;
    if (window->is_time_of_day)
        midnight = midnight_before(daily, wall_time(window));
    for (size_t i = 0; i < daily->stretch_count; i++) {
        const struct stretch *stretch = &daily->stretches[i];
        int64_t end = midnight + clock_at(stretch, stretch->length, true);
        uint32_t number = (uint32_t)((size_t)(day_count(daily) - 1) * daily->stretch_count + i);
        if (wall_time(window) < end)
            eddy_deadlines_push(&daily->live_ends, end + daily->end_delay, number);
        else
            daily->unarmed |= UINT64_C(1) << i;
    }
}

static void reached(struct eddy_window *window, int64_t step)
{
    struct daily *daily = (struct daily *)window;
    for (uint64_t *unarmed = &daily->unarmed; *unarmed; *unarmed &= *unarmed - 1) {
        uint32_t number = (uint32_t)((size_t)(day_count(daily) - 1) * daily->stretch_count) + __builtin_ctzll(*unarmed);
        if (step < stretch_stop(daily, number) - 1)
            return;
        eddy_deadlines_push(&daily->past_ends, window->engine.now.steady + eddy_window_ns(window, daily->end_delay),
                            number);
    }
}

static int timer(struct eddy_window *window, struct eddy_error *err)
{
    struct daily *daily = (struct daily *)window;
    while (err && eddy_deadlines_next(&daily->live_ends) <= wall_time(window))
        EDDY_TRY(eddy_window_close_all(window, stretch_stop(daily, eddy_deadlines_pop(&daily->live_ends)), err));
    while (err && eddy_deadlines_next(&daily->past_ends) <= window->engine.now.steady)
        EDDY_TRY(eddy_window_close_all(window, stretch_stop(daily, eddy_deadlines_pop(&daily->past_ends)), err));
    eddy_window_wake_at(window, eddy_deadlines_next(&daily->live_ends));
    eddy_engine_wake_by(&window->engine, eddy_deadlines_next(&daily->past_ends));
    return 0;
}

static int begin_day(struct daily *daily, int64_t midnight, struct eddy_error *err)
{
    struct eddy_window *window = &daily->series.window;
    int64_t first_step = day_count(daily) * daily->steps_per_day;
    reached(window, first_step);
    if (daily->purges_daily) {
        EDDY_TRY(eddy_window_close_all(window, first_step, err));
        eddy_window_forget_keys(window);
    }
    eddy_buffer_append(&daily->days.deque.rows, &midnight, sizeof midnight);
    eddy_window_rethink(window);
    for (uint32_t id = 0; id < window->entries.end; id++) {
        if (!eddy_keymap_is_live(&window->entries, id))
            continue;
        eddy_window_key(window, id)->limit = INT64_MIN;
        if (window->force != EDDY_UNSET || window->time_column_count == 0)
            eddy_window_await_force(window, id);
    }
    if (daily->end_delay != EDDY_UNSET)
        await_session_ends(daily, midnight);
    return 0;
}

static int admit(struct eddy_window *window, int64_t time, const char **refusal, struct eddy_error *err)
{
    struct daily *daily = (struct daily *)window;
    if (day_count(daily) > 0) {
        int64_t start = midnight_of(daily, day_count(daily) - 1) + daily->day_start;
        if (time < start)
            *refusal = "late: its trading day is over";
        if (time < start + window->day)
            return 0;
    }
    return begin_day(daily, midnight_before(daily, time), err);
}

/* Gives each time its place after the one before, and returns how many sessions there are. */
static size_t read_sessions(struct daily *daily, struct eddy_call *call)
{
    const struct eddy_window *window = &daily->series.window;
    const struct eddy_value *begins = eddy_arg(call, "sessionBegin"), *ends = eddy_arg(call, "sessionEnd");
    struct session *sessions = daily->sessions;
    size_t count = eddy_value_has_cells(begins) ? begins->count : 1;
    if (count < 1 || count > MAX_SESSIONS)
        eddy_arg_fail(call, "sessionBegin", "must have 1 to %d times", MAX_SESSIONS);
    else if ((ends && eddy_value_has_cells(ends) ? ends->count : 1) != count)
        eddy_arg_fail(call, "sessionEnd", "must have as many times as sessionBegin, which has %zu", count);
    for (size_t i = 0; i < count && !call->failed; i++)
        sessions[i] = (struct session){eddy_window_time_of_day(window, call, "sessionBegin", i),
                                       ends ? eddy_window_time_of_day(window, call, "sessionEnd", i) : 0};
    if (call->failed)
        return 0;
    if (count > 1 && sessions[0].begin == 0 && sessions[count - 1].end == 0)
        sessions[0].begin = sessions[--count].begin;
    int64_t previous = 0;
    for (struct session *session = sessions; session < sessions + count; session++) {
        session->begin = previous + eddy_floor_mod(session->begin - previous, window->day);
        int64_t length = eddy_floor_mod(session->end - session->begin, window->day);
        if (length == 0 && session->end != 0)
            eddy_arg_fail(call, "sessionEnd", "must differ from sessionBegin");
        previous = session->end = session->begin + (length ? length : window->day);
    }
    if (previous - sessions[0].begin > window->day)
        eddy_arg_fail(call, "sessionBegin", "and sessionEnd must be in order, and span at most 24 hours");
    daily->day_start = previous > window->day ? sessions[0].begin : 0;
    return count;
}

static void read_stretches(struct daily *daily, struct eddy_call *call)
{
    struct eddy_series *series = &daily->series;
    size_t count = read_sessions(daily, call);
    const struct eddy_value *joins = eddy_arg(call, "mergeSession");
    bool merges_last = eddy_arg_bool(call, "mergeLastWindow", false);
    eddy_window_refuse_both(call, merges_last && series->has_sub_window, "mergeLastWindow", "subWindow");
    if (joins && (!eddy_value_has_cells(joins) || joins->type != EDDY_BOOL ||
                  (joins->count != count - 1 && joins->count != eddy_arg(call, "sessionBegin")->count - 1)))
        eddy_arg_fail(call, "mergeSession", "must have a true or false for each break between sessions");
    for (size_t i = 0; i < count && !call->failed; i++) {
        if (i == 0 || !joins || eddy_value_cell(joins, i - 1).i != 1)
            daily->stretches[daily->stretch_count++] = (struct stretch){.sessions = &daily->sessions[i]};
        struct stretch *stretch = &daily->stretches[daily->stretch_count - 1];
        stretch->session_count++;
        stretch->length += daily->sessions[i].end - daily->sessions[i].begin;
    }
    for (struct stretch *stretch = daily->stretches; stretch < daily->stretches + daily->stretch_count; stretch++) {
        stretch->first_step = daily->steps_per_day;
        stretch->step_count =
            merges_last ? MAX(stretch->length / series->step, 1) : howmany(stretch->length, series->step);
        daily->steps_per_day += stretch->step_count;
    }
}

static void read_days(struct daily *daily, struct eddy_call *call)
{
    static const struct eddy_window_rules rules = {.locate = locate,
                                                   .bounds = bounds,
                                                   .admit = admit,
                                                   .reached = reached,
                                                   .timer = timer,
                                                   .outside = "outside the day's windows"};
    struct eddy_window *window = &daily->series.window;
    window->rules = &rules;
    daily->merges_end = eddy_arg_bool(call, "mergeSessionEnd", false);
    daily->purges_daily = eddy_arg_bool(call, "keyPurgeDaily", true);
    daily->end_delay = eddy_window_option(window, call, "forceTriggerSessionEndTime", 0);
    window->engine.needs_clock = daily->end_delay != EDDY_UNSET;
    read_stretches(daily, call);
    if (call->failed)
        return;
    /* Where the last window holds the very end of the day, the next day starts just after it. */
    if (bounds_in_day(daily, 0, daily->steps_per_day - 1).past > daily->day_start + window->day)
        daily->day_start++;
    window->wrap_below = window->is_time_of_day ? daily->day_start : 0;
    call->failed = eddy_schema_add(&daily->day_schema, "midnight", EDDY_LONG, call->err) < 0;
    eddy_engine_keep_deque(&window->engine, &daily->days, &daily->day_schema);
    eddy_engine_keep_deadlines(&window->engine, &daily->live_ends);
    eddy_engine_keep_deadlines(&window->engine, &daily->past_ends);
    eddy_engine_keep_bytes(&window->engine, &daily->unarmed, sizeof daily->unarmed);
}

static int create(struct eddy_engine *engine, struct eddy_call *call)
{
    struct daily *daily = (struct daily *)engine;
    eddy_series_read(&daily->series, call);
    if (eddy_arg(call, "sessionBegin") && !call->failed)
        read_days(daily, call);
    else if (eddy_arg(call, "sessionEnd"))
        eddy_arg_fail(call, "sessionEnd", "needs sessionBegin");
    eddy_window_read_metrics(&daily->series.window, call);
    EDDY_TRY(eddy_window_lay_out(&daily->series.window, call));
    eddy_window_start(&daily->series.window);
    return 0;
}

static void destroy(struct eddy_engine *engine)
{
    eddy_schema_free(&((struct daily *)engine)->day_schema);
    eddy_window_destroy(engine);
}

const struct eddy_engine_kind eddy_daily_kind = {
    .stat_table = "DailyTimeSeriesEngine",
    .settings = eddy_series_settings,
    .size = sizeof(struct daily),
    .warms_up = true,
    .create = create,
    .push = eddy_window_push,
    .destroy = destroy,
    EDDY_WINDOW_CORE,
};
