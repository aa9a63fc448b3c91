/* What closes or reports a key's window without a row of that key: other keys' rows, and the clock.
 * A key waits in a queue only while it has something to write, so silent keys cost nothing. */
#include "engines/window/window.h"

#include "base/clock.h"

#include <sys/param.h>

/* The wall clock may be stepped while the timer waits on the steady one. */
#define LONGEST_WALL_WAIT (5 * EDDY_NS_PER_SECOND)
#define SHORTEST_REPORT_WAIT (2 * EDDY_NS_PER_SECOND)

enum { MOST_PURGED_KEYS = 1 << 20 };

static bool uses_system_time(const struct eddy_window *window)
{
    return window->time_column_count == 0;
}

/* How long after its end a window is forced. */
static int64_t force_delay(const struct eddy_window *window)
{
    return uses_system_time(window) ? window->delay : window->force;
}

int64_t eddy_window_ns(const struct eddy_window *window, int64_t length)
{
    int64_t unit = window->day ? eddy_type_unit_ns(window->time_type) : 30 * EDDY_NS_PER_DAY;
    return MIN(length, EDDY_WINDOW_LONGEST / unit) * unit;
}

void eddy_window_await_force(struct eddy_window *window, uint32_t id)
{
    const struct eddy_window_key *key = eddy_window_key(window, id);
    struct eddy_window_watch *watch = eddy_window_watch(window, key);
    /* A key that lags behind the others is not yet covered by `forced_next`. */
    if (watch->awaits_force ||
        (key->current == EDDY_NO_STEP && !window->fills && key->next >= window->marks.forced_next))
        return;
    int64_t due = eddy_bounds_due(eddy_window_bounds(window, key, key->next), force_delay(window));
    if (due == EDDY_NEVER)
        return;
    watch->awaits_force = true;
    eddy_deadlines_push(&window->forced, due, id);
    window->horizon = MIN(window->horizon, due);
}

void eddy_window_set_horizon(struct eddy_window *window)
{
    window->horizon = MIN(eddy_deadlines_next(&window->forced), EDDY_WINDOW_LATEST + 1);
    if (window->force == EDDY_UNSET)
        return;
    int64_t next = window->marks.forced_next;
    int64_t due = next == INT64_MIN ? next : eddy_bounds_due(eddy_window_bounds(window, NULL, next), window->force);
    window->horizon = MIN(window->horizon, due);
}

int eddy_window_force(struct eddy_window *window, int64_t time, struct eddy_error *err)
{
    int64_t stop = window->gap ? 0 : eddy_window_first_open(window, NULL, time, force_delay(window));
    if (window->force != EDDY_UNSET)
        window->marks.forced_next = MAX(window->marks.forced_next, stop);
    int status = 0;
    while (status == 0 && eddy_deadlines_next(&window->forced) <= time) {
        uint32_t id = eddy_deadlines_pop(&window->forced);
        const struct eddy_window_key *key = eddy_window_key(window, id);
        eddy_window_watch(window, key)->awaits_force = false;
        status = eddy_window_close(window, id, window->gap ? eddy_window_locate(window, key, time) : stop, err);
        eddy_window_await_force(window, id);
    }
    eddy_window_set_horizon(window);
    return status;
}

static int64_t report_due(const struct eddy_window *window, const struct eddy_window_watch *watch)
{
    return watch->unreported_since + MAX(2 * eddy_window_ns(window, window->update), SHORTEST_REPORT_WAIT);
}

static void await(struct eddy_deadlines *queue, bool *is_queued, int64_t due, uint32_t id)
{
    if (!*is_queued)
        eddy_deadlines_push(queue, due, id);
    *is_queued = true;
}

void eddy_window_note_row(struct eddy_window *window, uint32_t id)
{
    struct eddy_window_watch *watch = eddy_window_watch(window, eddy_window_key(window, id));
    int64_t now = window->engine.now.steady;
    if (window->force != EDDY_UNSET || uses_system_time(window))
        eddy_window_await_force(window, id);
    if (window->silence_ns != EDDY_UNSET) {
        watch->touched = now;
        await(&window->silences, &watch->awaits_silence, now + window->silence_ns, id);
    }
    if (window->update == EDDY_UNSET || watch->has_unreported)
        return;
    watch->has_unreported = true;
    watch->reported = EDDY_NO_STEP;
    if (window->update == 0) {
        eddy_buffer_append(&window->touched, &id, sizeof id);
    } else {
        watch->unreported_since = now;
        await(&window->reports, &watch->awaits_report, report_due(window, watch), id);
    }
}

static int report_overdue(struct eddy_window *window, struct eddy_error *err)
{
    int64_t now = window->engine.now.steady;
    while (eddy_deadlines_next(&window->reports) <= now) {
        uint32_t id = eddy_deadlines_pop(&window->reports);
        struct eddy_window_watch *watch = eddy_window_watch(window, eddy_window_key(window, id));
        watch->awaits_report = false;
        if (watch->has_unreported && report_due(window, watch) > now)
            await(&window->reports, &watch->awaits_report, report_due(window, watch), id);
        else
            EDDY_TRY(eddy_window_report(window, id, err));
    }
    return 0;
}

static int close_silent(struct eddy_window *window, struct eddy_error *err)
{
    int64_t now = window->engine.now.steady;
    while (eddy_deadlines_next(&window->silences) <= now) {
        uint32_t id = eddy_deadlines_pop(&window->silences);
        const struct eddy_window_key *key = eddy_window_key(window, id);
        struct eddy_window_watch *watch = eddy_window_watch(window, key);
        watch->awaits_silence = false;
        if (watch->touched + window->silence_ns > now)
            await(&window->silences, &watch->awaits_silence, watch->touched + window->silence_ns, id);
        else if (key->current != EDDY_NO_STEP)
            EDDY_TRY(eddy_window_close(window, id, key->current + 1, err));
    }
    return 0;
}

/* Frees the entries of keys whose rows all lie in forced windows. Their rows for those windows stay late. */
static void purge_idle_keys(struct eddy_window *window)
{
    window->marks.next_purge = window->engine.now.steady + window->purge_ns;
    struct eddy_key_columns columns = {.count = window->keys.count};
    for (size_t i = 0; i < columns.count; i++)
        columns.fields[i] = window->entries.schema.fields[i];
    for (uint32_t id = 0; id < window->entries.end; id++) {
        const struct eddy_window_key *key = eddy_window_key(window, id);
        if (eddy_keymap_is_live(&window->entries, id) && !eddy_window_watch(window, key)->awaits_force &&
            key->current == EDDY_NO_STEP && key->next <= window->marks.forced_next) {
            eddy_keymap_add(&window->purged, &columns, eddy_keymap_key(&window->entries, id));
            eddy_keymap_remove(&window->entries, id);
        }
    }
    if (window->purged.count > MOST_PURGED_KEYS) {
        eddy_keymap_clear(&window->purged);
        window->marks.purged_below = window->marks.forced_next;
    }
}

void eddy_window_wake_at(struct eddy_window *window, int64_t time)
{
    const struct eddy_time *now = &window->engine.now;
    __int128 wait = (__int128)time * eddy_type_unit_ns(window->time_type) - now->wall;
    if (time != EDDY_NEVER)
        eddy_engine_wake_by(&window->engine, now->steady + (int64_t)MAX(MIN(wait, LONGEST_WALL_WAIT), 0));
}

static void ask_for_timer(struct eddy_window *window)
{
    if (uses_system_time(window))
        eddy_window_wake_at(window, eddy_deadlines_next(&window->forced));
    eddy_engine_wake_by(&window->engine,
                        MIN(eddy_deadlines_next(&window->reports), eddy_deadlines_next(&window->silences)));
    if (window->rules->timer)
        window->rules->timer(window, NULL);
}

int eddy_window_end_batch(struct eddy_engine *engine, size_t port, struct eddy_error *err)
{
    struct eddy_window *window = (struct eddy_window *)engine;
    (void)port;
    if (engine->needs_clock) {
        if (window->purge_ns != EDDY_UNSET && engine->now.steady >= window->marks.next_purge)
            purge_idle_keys(window);
        ask_for_timer(window);
    }
    size_t count = window->touched.length / sizeof(uint32_t);
    if (count == 0)
        return 0;
    int status = 0;
    window->touched.length = 0;
    for (size_t i = 0; i < count; i++) {
        struct eddy_error later; /* every key is visited, or it would never be listed again */
        int reported = eddy_window_report(window, ((uint32_t *)window->touched.data)[i], status ? &later : err);
        status = status ? status : reported;
    }
    return eddy_window_send(window, status, err);
}

static int run_timers(struct eddy_window *window, struct eddy_error *err)
{
    if (uses_system_time(window) && window->entries.count > 0)
        EDDY_TRY(eddy_window_force(window, eddy_window_clock(window), err));
    if (window->rules->timer)
        EDDY_TRY(window->rules->timer(window, err));
    EDDY_TRY(close_silent(window, err));
    return report_overdue(window, err);
}

int eddy_window_timer(struct eddy_engine *engine, struct eddy_error *err)
{
    struct eddy_window *window = (struct eddy_window *)engine;
    int status = eddy_window_send(window, run_timers(window, err), err);
    ask_for_timer(window);
    return status;
}

void eddy_window_loaded(struct eddy_engine *engine)
{
    eddy_window_rethink((struct eddy_window *)engine);
    ask_for_timer((struct eddy_window *)engine);
}
