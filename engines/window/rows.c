/* What happens to each input row. */
#include "engines/window/window.h"

#include "base/calendar.h"
#include "base/clock.h"

#include <string.h>
#include <sys/param.h>

/* One wrong time must not make an engine write filled windows for ever. */
enum { MOST_FILLED_WINDOWS = 100000000 };

struct chunk {
    const struct eddy_rows *rows;
    size_t joined; /* the rows before this have reached their states, or the rejects */
    int64_t times[EDDY_ENGINE_CHUNK];
    uint32_t keys[EDDY_ENGINE_CHUNK];
    char *states[EDDY_ENGINE_CHUNK];
};

int64_t eddy_window_clock(struct eddy_window *window)
{
    /* A clock that is set back stands still until it has caught up, so no row is late for that. */
    window->marks.clock = MAX(window->marks.clock, eddy_floor_div(window->engine.now.wall, EDDY_NS_PER_MS));
    return window->marks.clock;
}

static int64_t join_date_and_time(const struct eddy_window *window, const char *row)
{
    int64_t days = eddy_field_load(&window->time_columns[0], row).i;
    int64_t clock = eddy_field_load(&window->time_columns[1], row).i;
    __int128 time = (__int128)days * window->day + clock;
    bool valid = days != EDDY_NULL_INT && clock != EDDY_NULL_INT && time == (int64_t)time;
    return valid ? (int64_t)time : EDDY_NULL_INT;
}

void eddy_window_read_times(struct eddy_window *window, const struct eddy_rows *rows, int64_t *times)
{
    const char *cell = rows->first + window->time_columns[0].offset;
    size_t count = rows->count, stride = rows->stride;
    if (window->time_column_count != 1) {
        int64_t now = window->time_column_count ? 0 : eddy_window_clock(window);
        for (size_t i = 0; i < count; i++)
            times[i] = window->time_column_count ? join_date_and_time(window, eddy_row_at(rows, i)) : now;
    } else if (window->time_size == sizeof(int64_t)) {
        for (size_t i = 0; i < count; i++, cell += stride)
            times[i] = eddy_load_int(sizeof(int64_t), cell);
    } else {
        for (size_t i = 0; i < count; i++, cell += stride)
            times[i] = eddy_load_int(sizeof(int32_t), cell);
    }
    for (size_t i = 0; window->wrap_below && i < count; i++)
        times[i] += times[i] >= 0 && times[i] < window->wrap_below ? window->day : 0;
}

/* Of a row that was expanded, the rejects get the one element. */
int eddy_window_reject(struct eddy_window *window, const char *row, const char *reason, struct eddy_error *err)
{
    const struct eddy_schema *input = &window->engine.inputs[0];
    if (window->expands) {
        char *element = window->scratch_rows[EDDY_SCRATCH_REJECTED];
        for (size_t i = 0; i < input->count; i++) {
            const struct eddy_field *field = &window->rows.fields[i];
            eddy_cell array = {.s = {row + field->offset, 1}};
            eddy_field_store(&input->fields[i], element,
                             eddy_type_is_array(input->fields[i].type) ? array : eddy_field_load(field, row));
        }
        row = element;
    }
    return reason ? eddy_engine_reject(&window->engine, 0, row, reason, err)
                  : eddy_engine_reject_failed(&window->engine, 0, row, err);
}

static int step_lane(struct eddy_window *window, const struct eddy_window_lane *lane, const struct eddy_rows *rows,
                     char *const *states, struct eddy_error *err)
{
    struct eddy_kernel *kernel = lane->kernel;
    char *own_states[EDDY_ENGINE_CHUNK];
    if (lane->state_at) {
        for (size_t i = 0; i < rows->count; i++)
            own_states[i] = states[i] + lane->state_at;
        states = own_states;
    }
    size_t at_once = kernel->fallible ? 1 : rows->count;
    for (size_t i = 0; i < rows->count; i += at_once) {
        struct eddy_stream streams[EDDY_WINDOW_STREAMS] = {{eddy_row_at(rows, i), rows->stride}};
        if (kernel->step(kernel, states + i, streams, at_once, err) < 0)
            EDDY_TRY(eddy_window_reject(window, eddy_row_at(rows, i), NULL, err));
    }
    return 0;
}

/* Runs the kernels over the rows before `end` that have been given their states. */
static inline int join_rows(struct eddy_window *window, struct chunk *chunk, size_t end, struct eddy_error *err)
{
    size_t first = chunk->joined;
    if (first == end)
        return 0;
    struct eddy_rows run = {eddy_row_at(chunk->rows, first), chunk->rows->stride, end - first};
    chunk->joined = end;
    for (const struct eddy_window_lane *lane = window->lanes; lane < window->lanes + window->lane_count; lane++)
        if (lane->method != EDDY_LANE_REPLAYED)
            EDDY_TRY(step_lane(window, lane, &run, chunk->states + first, err));
    if (!window->rules->joined)
        return 0;
    return window->rules->joined(window, &run, chunk->times + first, chunk->keys + first, err);
}

static bool was_purged(struct eddy_window *window, const char *row)
{
    return window->purged.count > 0 && eddy_keymap_find(&window->purged, &window->keys, row) != EDDY_NO_KEY;
}

static const char *why_late(struct eddy_window *window, const char *row, struct eddy_window_key *key, int64_t time,
                            int64_t step)
{
    static const char closed[] = "late: its window has closed";
    if (!key)
        return step < (was_purged(window, row) ? window->marks.forced_next : window->marks.purged_below) ? closed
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
    uint32_t id = eddy_keymap_add(&window->entries, &window->keys, row);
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
    if (window->kept_at || (window->gap && (window->update > 0 || window->silence_ns != EDDY_UNSET)))
        return INT64_MIN;
    int64_t limit = eddy_window_bounds(window, key, key->current)->past - window->rules->closes_on_last_instant;
    if (window->delay > 0)
        limit = MIN(limit, eddy_bounds_due(eddy_window_bounds(window, key, key->next), window->delay));
    return window->update > 0 ? MIN(limit, interval_end(window, key, key->newest)) : limit;
}

static int enter_window(struct eddy_window *window, struct chunk *chunk, size_t index, int64_t step,
                        struct eddy_error *err)
{
    uint32_t id = chunk->keys[index];
    int64_t time = chunk->times[index];
    struct eddy_window_key *key = eddy_window_key(window, id);
    if (window->update > 0 && step == key->current && time >= interval_end(window, key, key->newest))
        EDDY_TRY(eddy_window_report(window, id, err));
    if (window->gap && step != key->current)
        eddy_window_watch(window, key)->opened = time;
    chunk->states[index] = eddy_panes_open(window, key, step, eddy_row_at(chunk->rows, index));
    key->next = MIN(key->next, step);
    key->newest = MAX(key->newest, time);
    key->limit = find_limit(window, key);
    if (window->watch_at)
        eddy_window_note_row(window, id);
    if (!window->rules->closes_on_last_instant || time + 1 < eddy_window_bounds(window, key, step)->past)
        return 0;
    EDDY_TRY(join_rows(window, chunk, index + 1, err));
    return eddy_window_close(window, id, step + 1, err);
}

static int leave_out(struct eddy_window *window, struct chunk *chunk, size_t index, const char *reason,
                     struct eddy_error *err)
{
    chunk->joined = index + 1;
    return eddy_window_reject(window, eddy_row_at(chunk->rows, index), reason, err);
}

static void find_keys(struct eddy_window *window, struct chunk *chunk, size_t first)
{
    struct eddy_rows rest = {eddy_row_at(chunk->rows, first), chunk->rows->stride, chunk->rows->count - first};
    window->forgot_keys = false;
    eddy_keymap_search_rows(&window->entries, &window->keys, &rest, false, chunk->keys + first);
}

/* A row that does more than join its key's current step. Every row before it has been joined. */
static int take_eventful_row(struct eddy_window *window, struct chunk *chunk, size_t index, struct eddy_error *err)
{
    const char *row = eddy_row_at(chunk->rows, index), *refusal = NULL;
    int64_t time = chunk->times[index];
    if (time < -EDDY_WINDOW_LATEST || time > EDDY_WINDOW_LATEST)
        refusal = time == EDDY_NULL_INT ? "no time" : "its time is out of range";
    else if (window->rules->admit)
        EDDY_TRY(window->rules->admit(window, time, &refusal, err));
    if (window->forgot_keys)
        find_keys(window, chunk, index);
    if (refusal)
        return leave_out(window, chunk, index, refusal, err);

    uint32_t id = chunk->keys[index];
    id = id != EDDY_NO_KEY ? id : eddy_keymap_find(&window->entries, &window->keys, row);
    struct eddy_window_key *key = id != EDDY_NO_KEY ? eddy_window_key(window, id) : NULL;
    int64_t step = eddy_window_locate(window, key, time);
    refusal = why_late(window, row, key, time, step);
    if (!refusal && window->fills && fills_too_much(window, key, step))
        refusal = "its time is so far ahead that over 100 million windows would be filled";
    if (refusal)
        return leave_out(window, chunk, index, refusal, err);
    if (window->rules->reached)
        window->rules->reached(window, step);

    bool is_outside = !window->gap && time < eddy_window_bounds(window, key, step)->first;
    if (key)
        EDDY_TRY(close_own_windows(window, id, time, step, err));
    else if (!is_outside || window->steps_per_day)
        id = add_key(window, row, time);
    chunk->keys[index] = id;
    if (is_outside && key) {
        key->newest = MAX(key->newest, time);
        key->limit = INT64_MIN;
    }
    EDDY_TRY(is_outside ? leave_out(window, chunk, index, window->rules->outside, err)
                        : enter_window(window, chunk, index, step, err));
    return time >= window->horizon ? eddy_window_force(window, time, err) : 0;
}

/* Gives rows their states, from `index` up to the first eventful one, which it returns. */
EDDY_INLINE size_t take_plain_rows(const struct eddy_window *window, struct chunk *chunk, size_t index, int64_t gap)
{
    char *entries = window->entries.entries;
    size_t count = chunk->rows->count, entry_size = window->entries.entry_size;
    int64_t horizon = window->horizon;
    for (; index < count && chunk->keys[index] != EDDY_NO_KEY; index++) {
        struct eddy_window_key *key = (struct eddy_window_key *)(entries + chunk->keys[index] * entry_size);
        int64_t time = chunk->times[index];
        if (time < key->newest || time >= MIN(key->limit, horizon))
            break;
        key->newest = time;
        if (gap)
            key->limit = time + gap;
        chunk->states[index] = eddy_window_states(key);
    }
    return index;
}

static int take_rows(struct eddy_window *window, const struct eddy_rows *rows, struct eddy_error *err)
{
    struct chunk chunk;
    chunk.rows = rows;
    chunk.joined = 0;
    eddy_window_read_times(window, rows, chunk.times);
    find_keys(window, &chunk, 0);
    for (size_t index = 0;; index++) {
        index = window->gap ? take_plain_rows(window, &chunk, index, window->gap)
                            : take_plain_rows(window, &chunk, index, 0);
        EDDY_TRY(join_rows(window, &chunk, index, err));
        if (index == rows->count)
            return 0;
        EDDY_TRY(take_eventful_row(window, &chunk, index, err));
    }
}

static int take_elements(struct eddy_window *window, const char *row, struct eddy_error *err)
{
    const struct eddy_schema *input = &window->engine.inputs[0];
    size_t shortest = SIZE_MAX, longest = 0;
    for (const struct eddy_field *field = input->fields; field < input->fields + input->count; field++) {
        if (eddy_type_is_array(field->type)) {
            shortest = MIN(shortest, eddy_field_load(field, row).s.length);
            longest = MAX(longest, eddy_field_load(field, row).s.length);
        }
    }
    if (shortest != longest || longest == 0)
        return eddy_engine_reject(&window->engine, 0, row, longest ? "its arrays differ in length" : "no key", err);
    struct eddy_rows expanded = {window->scratch_rows[EDDY_SCRATCH_EXPANDED], window->rows.row_size, 1};
    for (size_t element = 0; element < longest; element++) {
        for (size_t i = 0; i < input->count; i++) {
            eddy_type type = input->fields[i].type;
            eddy_cell cell = eddy_field_load(&input->fields[i], row);
            eddy_field_store(&window->rows.fields[i], expanded.first,
                             eddy_type_is_array(type) ? eddy_element_load(type, cell.s, element) : cell);
        }
        EDDY_TRY(take_rows(window, &expanded, err));
    }
    return 0;
}

int eddy_window_push(struct eddy_engine *engine, size_t port, const struct eddy_rows *rows, struct eddy_error *err)
{
    struct eddy_window *window = (struct eddy_window *)engine;
    (void)port;
    int status = window->expands ? 0 : take_rows(window, rows, err);
    for (size_t i = 0; window->expands && status == 0 && i < rows->count; i++)
        status = take_elements(window, eddy_row_at(rows, i), err);
    return window->stage.count ? eddy_window_send(window, status, err) : status;
}
