/* A chunk of input: its times and keys, and the runs of rows that pass their keys' gates. */
#include "engines/window/window.h"

#include "base/calendar.h"
#include "base/clock.h"

#include <string.h>
#include <sys/param.h>

/* Entries of up to this many bytes in all are near enough for the kernel's own lookahead. */
enum { CACHED_ENTRIES = 4 << 20 };
/* And so are the panes of a window of up to this many steps. */
enum { FEW_STEPS = 4 };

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

static void widen_times(const struct eddy_window *window, struct eddy_stream cells, size_t count, int64_t *times)
{
    if (window->time_size == sizeof(int64_t)) {
        for (size_t i = 0; i < count; i++)
            times[i] = eddy_load_int(sizeof(int64_t), cells.first + i * cells.stride);
    } else {
        for (size_t i = 0; i < count; i++)
            times[i] = eddy_load_int(sizeof(int32_t), cells.first + i * cells.stride);
    }
}

/* Where the chunk has a column's cells. */
static struct eddy_stream cells_of(const struct eddy_window *window, const struct eddy_gated_rows *chunk,
                                   const struct eddy_field *field)
{
    if (!chunk->columns)
        return (struct eddy_stream){chunk->rows.first + field->offset, chunk->rows.stride};
    size_t column = 0, size = eddy_type_size(field->type);
    while (window->rows.fields[column].offset != field->offset)
        column++;
    return (struct eddy_stream){(char *)chunk->columns[column] + chunk->first * size, size};
}

static char *row_at(const struct eddy_gated_rows *chunk, size_t index)
{
    return chunk->rows.first + index * chunk->rows.stride;
}

static int64_t time_at(const struct eddy_gated_rows *chunk, size_t index)
{
    return *(const int64_t *)(chunk->times.first + index * chunk->times.stride);
}

struct eddy_stream eddy_window_read_times(struct eddy_window *window, const struct eddy_gated_rows *chunk)
{
    int64_t *times = window->times;
    size_t count = chunk->count;
    if (window->time_column_count == 1) {
        struct eddy_stream cells = cells_of(window, chunk, window->time_columns);
        if (window->time_size == sizeof(int64_t) && !window->wrap_below)
            return cells;
        widen_times(window, cells, count, times);
    } else {
        int64_t now = window->time_column_count ? 0 : eddy_window_clock(window);
        for (size_t i = 0; i < count; i++)
            times[i] = window->time_column_count ? join_date_and_time(window, row_at(chunk, i)) : now;
    }
    for (size_t i = 0; window->wrap_below && i < count; i++)
        times[i] += times[i] >= 0 && times[i] < window->wrap_below ? window->day : 0;
    return (struct eddy_stream){(char *)times, sizeof *times};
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
    for (size_t done = 0, count; done < rows->count; done += count) {
        struct eddy_stream streams[EDDY_WINDOW_STREAMS] = {{eddy_row_at(rows, done), rows->stride}};
        count = eddy_kernel_run_length(kernel, rows->count - done);
        if (kernel->step(kernel, states + done, streams, count, err) < 0) {
            count = kernel->failed_row + 1;
            EDDY_TRY(eddy_window_reject(window, eddy_row_at(rows, done + count - 1), NULL, err));
        }
    }
    return 0;
}

static int join_rows(struct eddy_window *window, const struct eddy_rows *rows, struct eddy_stream times,
                     char *const *states, struct eddy_error *err)
{
    for (const struct eddy_window_lane *lane = window->lanes; lane < window->lanes + window->lane_count; lane++)
        if (lane->method != EDDY_LANE_REPLAYED)
            EDDY_TRY(step_lane(window, lane, rows, states, err));
    return window->rules->joined ? window->rules->joined(window, rows, times, states, err) : 0;
}

const char *eddy_window_event_row(struct eddy_window *window, struct eddy_window_event *event)
{
    if (event->row)
        return event->row;
    char *row = window->scratch_rows[EDDY_SCRATCH_GATHERED];
    for (size_t i = 0; i < window->rows.count; i++) {
        size_t size = eddy_type_size(window->rows.fields[i].type);
        memcpy(row + window->rows.fields[i].offset, event->columns[i] + event->index * size, size);
    }
    return event->row = row;
}

int eddy_window_join_event(struct eddy_window *window, struct eddy_window_event *event, int64_t step, char *states,
                           struct eddy_error *err)
{
    struct eddy_rows row = {(char *)eddy_window_event_row(window, event), 0, 1};
    if (window->kept_at)
        eddy_panes_keep(window, event->key, step, row.first);
    return join_rows(window, &row, (struct eddy_stream){(char *)&event->time, 0}, &states, err);
}

/* What a kernel's `step_gated` does, for any number and kind of kernels. Moves `*index` past the rows that pass. */
static int join_passing_rows(struct eddy_window *window, const struct eddy_gated_rows *chunk, size_t *index,
                             struct eddy_error *err)
{
    const struct eddy_gated_rows rows = *chunk;
    int64_t horizon = window->horizon, gap = window->gap;
    size_t first = *index, end = first;
    for (; end < rows.count && eddy_pass_gate(rows.states[end], time_at(&rows, end), horizon, gap); end++)
        __builtin_prefetch((void *)((uintptr_t)rows.states[end + EDDY_GATE_LOOKAHEAD] - sizeof(struct eddy_gate)), 1);
    *index = end;
    struct eddy_rows run = {row_at(&rows, first), rows.rows.stride, end - first};
    if (window->kept_at)
        eddy_panes_keep_current(window, &run, rows.states + first);
    struct eddy_stream times = {rows.times.first + first * rows.times.stride, rows.times.stride};
    return run.count ? join_rows(window, &run, times, rows.states + first, err) : 0;
}

/* Gives each row from `first` on its key's states, or those of `no_key`. */
static void find_keys(struct eddy_window *window, const struct eddy_gated_rows *chunk, size_t first)
{
    const struct eddy_symbol_keys symbols = eddy_keymap_symbols(&window->entries);
    size_t count = chunk->count - first, size = window->entries.entry_size;
    char **states = window->states + first, *none = eddy_window_states(&window->no_key);
    uintptr_t first_states = (uintptr_t)window->entries.entries + sizeof(struct eddy_window_key);
    bool is_lone = window->keys.count == 1;
    struct eddy_stream cells = is_lone ? cells_of(window, chunk, window->keys.fields) : chunk->rows;
    cells.first += cells.stride ? first * cells.stride : 0;
    window->moved_keys = false;
    if (symbols.count && window->entries.end * size <= CACHED_ENTRIES) {
#pragma GCC unroll 4
        for (size_t i = 0; i < count; i++) {
            uint32_t key = eddy_symbol_key(symbols, cells.first + i * cells.stride);
            states[i] = __builtin_expect(key != EDDY_NO_KEY, 1) ? (char *)(first_states + key * size) : none;
        }
        return;
    }
    uint32_t keys[EDDY_ENGINE_CHUNK];
    eddy_keymap_search_rows(&window->entries, is_lone ? &window->lone_key : &window->keys,
                            &(struct eddy_rows){cells.first, cells.stride, count}, false, keys);
    for (size_t i = 0; i < count; i++)
        states[i] = keys[i] != EDDY_NO_KEY ? (char *)(first_states + keys[i] * size) : none;
}

static int take_chunk(struct eddy_window *window, struct eddy_gated_rows *chunk, struct eddy_error *err)
{
    struct eddy_kernel *gated = window->gated;
    chunk->states = window->states;
    chunk->times = eddy_window_read_times(window, chunk);
    find_keys(window, chunk, 0);
    if (window->kept_at)
        eddy_panes_fetch_room(window, chunk);
    bool fetches = window->longest > FEW_STEPS;
    for (size_t index = 0; index < chunk->count;) {
        if (gated)
            index = gated->step_gated(gated, chunk, index, window->horizon);
        else
            EDDY_TRY(join_passing_rows(window, chunk, &index, err));
        if (index == chunk->count)
            break;
        if (fetches)
            eddy_panes_fetch(window, chunk, index + 1);
        fetches = false;
        struct eddy_window_key *key = eddy_window_key_before(window->states[index]);
        struct eddy_window_event event = {time_at(chunk, index),
                                          key != &window->no_key ? key : NULL,
                                          chunk->columns ? NULL : row_at(chunk, index),
                                          chunk->columns,
                                          chunk->first + index,
                                          false};
        EDDY_TRY(eddy_window_take_event(window, &event, err));
        if (event.passes)
            window->states[index] = eddy_window_states(event.key);
        else
            index++;
        if (window->moved_keys)
            find_keys(window, chunk, index);
    }
    return 0;
}

static int take_rows(struct eddy_window *window, const struct eddy_rows *rows, struct eddy_error *err)
{
    return take_chunk(window, &(struct eddy_gated_rows){rows->count, .rows = {rows->first, rows->stride}}, err);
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

int eddy_window_push_columns(struct eddy_engine *engine, const struct eddy_column_rows *rows, struct eddy_error *err)
{
    struct eddy_window *window = (struct eddy_window *)engine;
    struct eddy_gated_rows chunk = {rows->count, .columns = rows->cells, .first = rows->first};
    int status = take_chunk(window, &chunk, err);
    return window->stage.count ? eddy_window_send(window, status, err) : status;
}
