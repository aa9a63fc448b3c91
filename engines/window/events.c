/* A row that does not pass its key's gate: it is late, or begins a key or a step, or closes windows. */
#include "engines/window/window.h"

#include "base/calendar.h"

#include <sys/param.h>

/* One wrong time must not make an engine write filled windows for ever. */
enum { MOST_FILLED_WINDOWS = 100000000 };

static bool was_purged(struct eddy_window *window, struct eddy_window_event *event)
{
    return window->purged.count > 0 &&
           eddy_keymap_find(&window->purged, &window->keys, eddy_window_event_row(window, event)) != EDDY_NO_KEY;
}

static const char *why_late(struct eddy_window *window, struct eddy_window_event *event, struct eddy_window_key *key,
                            int64_t time, int64_t step)
{
    static const char closed[] = "late: its window has closed";
    if (!key)
        return step < (was_purged(window, event) ? window->marks.forced_next : window->marks.purged_below) ? closed
                                                                                                           : NULL;
    if (window->delay > 0) {
        bool written = step < key->next && eddy_window_watch(window, key)->has_closed;
        return written || key->newest >= eddy_bounds_due(eddy_window_bounds(window, key, step), window->delay) ? closed
                                                                                                               : NULL;
    }
    if (time < key->newest)
        return "late: before the newest time of its key";
    if (window->force != EDDY_UNSET && !eddy_window_watch(window, key)->awaits_force)
        key->next = MAX(key->next, window->marks.forced_next);
    return step < key->next && key->next != EDDY_NO_STEP ? closed : NULL;
}

static bool fills_too_much(const struct eddy_window *window, const struct eddy_window_key *key, int64_t step)
{
    int64_t from = key ? key->next : window->marks.forced_next;
    return from != EDDY_NO_STEP && from != INT64_MIN && !window->steps_per_day && step > from &&
           (uint64_t)step - (uint64_t)from > MOST_FILLED_WINDOWS;
}

static uint32_t add_key(struct eddy_window *window, const char *row, int64_t time)
{
    const char *entries = window->entries.entries;
    uint32_t id = eddy_keymap_add(&window->entries, &window->keys, row);
    window->moved_keys |= window->entries.entries != entries;
    struct eddy_window_key *key = eddy_window_key(window, id);
    *key = (struct eddy_window_key){.next = EDDY_NO_STEP, .current = EDDY_NO_STEP, .newest = time, .limit = INT64_MIN};
    if (window->watch_at)
        eddy_window_watch(window, key)->reported = EDDY_NO_STEP;
    return id;
}

static int close_own_windows(struct eddy_window *window, uint32_t id, int64_t time, int64_t step,
                             struct eddy_error *err)
{
    struct eddy_window_key *key = eddy_window_key(window, id);
    int64_t stop = window->delay > 0 ? eddy_window_first_open(window, key, time, window->delay) : step;
    if (key->next >= stop)
        return 0;
    if (window->steps_per_day && window->fills) {
        int64_t day_after_last_row = eddy_floor_div(key->newest, window->day) + 1;
        EDDY_TRY(eddy_window_close(window, id, MIN(stop, day_after_last_row * window->steps_per_day), err));
        key->next = MAX(key->next, eddy_floor_div(time, window->day) * window->steps_per_day);
    }
    return eddy_window_close(window, id, stop, err);
}

/* The end of the interval of updateTime that holds `time`. */
static int64_t interval_end(struct eddy_window *window, const struct eddy_window_key *key, int64_t time)
{
    int64_t start = eddy_window_bounds(window, key, key->current)->start + window->closed_right;
    return time - eddy_floor_mod(time - start, window->update) + window->update;
}

static int64_t find_limit(struct eddy_window *window, const struct eddy_window_key *key)
{
    if (window->gap && (window->update > 0 || window->silence_ns != EDDY_UNSET))
        return INT64_MIN;
    int64_t limit = eddy_window_bounds(window, key, key->current)->past - window->rules->closes_on_last_instant;
    if (window->delay > 0)
        limit = MIN(limit, eddy_bounds_due(eddy_window_bounds(window, key, key->next), window->delay));
    return window->update > 0 ? MIN(limit, interval_end(window, key, key->newest)) : limit;
}

static int enter_window(struct eddy_window *window, struct eddy_window_event *event, uint32_t id, int64_t step,
                        struct eddy_error *err)
{
    int64_t time = event->time;
    struct eddy_window_key *key = event->key = eddy_window_key(window, id);
    if (window->update > 0 && step == key->current && time >= interval_end(window, key, key->newest))
        EDDY_TRY(eddy_window_report(window, id, err));
    if (window->gap && step != key->current)
        *eddy_window_opened(window, key) = time;
    char *states = eddy_panes_open(window, key, step);
    key->next = MIN(key->next, step);
    key->newest = MAX(key->newest, time);
    key->limit = find_limit(window, key);
    if (window->watch_at)
        eddy_window_note_row(window, id);
    event->passes = step == key->current && time == key->newest && time < MIN(key->limit, window->horizon);
    if (event->passes)
        return 0;
    EDDY_TRY(eddy_window_join_event(window, event, step, states, err));
    if (!window->rules->closes_on_last_instant || time + 1 < eddy_window_bounds(window, key, step)->past)
        return 0;
    return eddy_window_close(window, id, step + 1, err);
}

static int leave_out(struct eddy_window *window, struct eddy_window_event *event, const char *reason,
                     struct eddy_error *err)
{
    return eddy_window_reject(window, eddy_window_event_row(window, event), reason, err);
}

static uint32_t find_key(struct eddy_window *window, struct eddy_window_event *event)
{
    if (event->key && !window->moved_keys)
        return eddy_window_key_number(window, event->key);
    return eddy_keymap_find(&window->entries, &window->keys, eddy_window_event_row(window, event));
}

int eddy_window_take_event(struct eddy_window *window, struct eddy_window_event *event, struct eddy_error *err)
{
    const char *refusal = NULL;
    int64_t time = event->time;
    if (time < -EDDY_WINDOW_LATEST || time > EDDY_WINDOW_LATEST)
        refusal = time == EDDY_NULL_INT ? "no time" : "its time is out of range";
    else if (window->rules->admit)
        EDDY_TRY(window->rules->admit(window, time, &refusal, err));
    if (refusal)
        return leave_out(window, event, refusal, err);

    uint32_t id = find_key(window, event);
    struct eddy_window_key *key = id != EDDY_NO_KEY ? eddy_window_key(window, id) : NULL;
    int64_t step = eddy_window_locate(window, key, time);
    refusal = why_late(window, event, key, time, step);
    if (!refusal && window->fills && fills_too_much(window, key, step))
        refusal = "its time is so far ahead that over 100 million windows would be filled";
    if (refusal)
        return leave_out(window, event, refusal, err);
    if (window->rules->reached)
        window->rules->reached(window, step);

    bool is_outside = !window->gap && time < eddy_window_bounds(window, key, step)->first;
    if (key)
        EDDY_TRY(close_own_windows(window, id, time, step, err));
    else if (!is_outside || window->steps_per_day)
        id = add_key(window, eddy_window_event_row(window, event), time);
    if (is_outside && key) {
        key->newest = MAX(key->newest, time);
        key->limit = INT64_MIN;
    }
    EDDY_TRY(is_outside ? leave_out(window, event, window->rules->outside, err)
                        : enter_window(window, event, id, step, err));
    return time >= window->horizon ? eddy_window_force(window, time, err) : 0;
}
