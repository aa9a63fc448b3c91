/* Which windows close, and in what order. */
#include "engines/window/window.h"

#include <sys/param.h>

int64_t eddy_window_locate(struct eddy_window *window, const struct eddy_window_key *key, int64_t time)
{
    if (window->gap)
        return window->rules->locate(window, key, time);
    if (time < window->located.from || time >= window->located.past) {
        int64_t step = window->rules->locate(window, key, time);
        window->located.from = eddy_window_bounds(window, key, step - 1)->past;
        window->located.past = eddy_window_bounds(window, key, step)->past;
        window->located.step = step;
    }
    return window->located.step;
}

int64_t eddy_window_first_open(struct eddy_window *window, const struct eddy_window_key *key, int64_t time,
                               int64_t delay)
{
    if (delay == 0)
        return eddy_window_locate(window, key, time);
    int64_t step = window->rules->locate(window, key, time - delay);
    return step + (eddy_window_bounds(window, key, step)->end <= time - delay);
}

static int64_t first_step_of(struct eddy_window *window, const struct eddy_window_key *key, int64_t step)
{
    if (window->longest == 1)
        return step;
    return MAX(step - window->longest + 1, eddy_window_bounds(window, key, step)->run_first);
}

static int write_window(struct eddy_window *window, uint32_t id, int64_t step, struct eddy_error *err)
{
    int64_t label = eddy_window_bounds(window, eddy_window_key(window, id), step)->label;
    return (window->rules->write ? window->rules->write : eddy_window_write)(window, id, step, label, err);
}

int eddy_window_close(struct eddy_window *window, uint32_t id, int64_t stop, struct eddy_error *err)
{
    struct eddy_window_key *key = eddy_window_key(window, id);
    if (key->next >= stop)
        return 0;
    int64_t reported = EDDY_NO_STEP;
    if (window->watch_at) {
        struct eddy_window_watch *watch = eddy_window_watch(window, key);
        reported = watch->reported;
        watch->has_closed = true;
        watch->has_unreported = false;
    }
    key->limit = INT64_MIN;
    int status = 0;
    while (status == 0 && key->next < stop) {
        int64_t step = key->next++;
        int64_t with_rows = window->panes_at ? eddy_panes_first_from(window, key, INT64_MIN) : key->current;
        if (with_rows <= step)
            status = step == reported ? 0 : write_window(window, id, step, err);
        else if (window->fills)
            status = eddy_window_write_fill(window, id, eddy_window_bounds(window, key, step)->label, err);
        else
            key->next = MIN(with_rows, stop);
        if (with_rows <= step)
            eddy_panes_drop_before(window, key, first_step_of(window, key, key->next));
    }
    return status;
}

int eddy_window_close_all(struct eddy_window *window, int64_t stop, struct eddy_error *err)
{
    for (uint32_t id = 0; id < window->entries.end; id++)
        if (eddy_keymap_is_live(&window->entries, id))
            EDDY_TRY(eddy_window_close(window, id, stop, err));
    return 0;
}

int eddy_window_report(struct eddy_window *window, uint32_t id, struct eddy_error *err)
{
    struct eddy_window_key *key = eddy_window_key(window, id);
    struct eddy_window_watch *watch = eddy_window_watch(window, key);
    if (!watch->has_unreported)
        return 0;
    watch->has_unreported = false;
    /* A result during warm-up reaches nobody, so the window is still owed. */
    watch->reported = window->engine.muted ? EDDY_NO_STEP : key->next;
    key->limit = INT64_MIN;
    return write_window(window, id, key->next, err);
}

void eddy_window_rethink(struct eddy_window *window)
{
    window->located.from = window->located.past = 0;
    for (size_t i = 0; i < EDDY_COUNT(window->known); i++)
        window->known[i].step = EDDY_NO_STEP;
    eddy_window_set_horizon(window);
}

void eddy_window_forget_keys(struct eddy_window *window)
{
    eddy_keymap_clear(&window->entries);
    if (window->purged.count > 0)
        eddy_keymap_clear(&window->purged);
    eddy_deadlines_clear(&window->forced);
    eddy_deadlines_clear(&window->reports);
    window->touched.length = 0;
    window->moved_keys = true;
}

/* The first window that no longer holds this step. */
static int64_t first_window_without(struct eddy_window *window, const struct eddy_window_key *key, int64_t step)
{
    return MIN(step + window->longest, eddy_window_bounds(window, key, step)->run_end);
}

int eddy_window_flush(struct eddy_engine *engine, struct eddy_error *err)
{
    struct eddy_window *window = (struct eddy_window *)engine;
    int status = 0;
    for (uint32_t id = 0; status == 0 && window->lane_count > 0 && id < window->entries.end; id++) {
        const struct eddy_window_key *key = eddy_window_key(window, id);
        if (eddy_keymap_is_live(&window->entries, id) && key->current != EDDY_NO_STEP)
            status = eddy_window_close(window, id, first_window_without(window, key, key->current), err);
    }
    return eddy_window_send(window, status, err);
}

static uint64_t count_unwritten(struct eddy_window *window, const struct eddy_window_key *key)
{
    uint64_t count = 0;
    int64_t counted_to = key->next;
    if (window->watch_at && eddy_window_watch(window, key)->reported == key->next)
        counted_to++;
    for (int64_t step = INT64_MIN; (step = eddy_panes_first_from(window, key, step)) != EDDY_NO_STEP; step++) {
        int64_t from = MAX(step, counted_to);
        counted_to = MAX(from, first_window_without(window, key, step));
        count += (uint64_t)(counted_to - from);
    }
    return count;
}

void eddy_window_count(struct eddy_engine *engine, struct eddy_engine_counts *counts)
{
    struct eddy_window *window = (struct eddy_window *)engine;
    counts->keys = window->entries.count;
    counts->open_windows = 0;
    for (uint32_t id = 0; window->lane_count > 0 && id < window->entries.end; id++)
        if (eddy_keymap_is_live(&window->entries, id) && eddy_window_key(window, id)->current != EDDY_NO_STEP)
            counts->open_windows += count_unwritten(window, eddy_window_key(window, id));
}
