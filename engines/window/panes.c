/* A key's rows, step by step. The newest step's states lie in the key's entry, and earlier ones in a list.
 *
 * A sliding window is merged from three states, however many steps it has. Each pane before `split` has been merged
 * with all later ones up to there, and `back` is the merge of the panes from `split` on. When the window has left the
 * first group, the second is turned into it, which merges each pane once. No value is ever subtracted. */
#include "engines/window/window.h"

#include <string.h>
#include <sys/param.h>

struct pane {
    int64_t step;
    char states[];
};

struct panes {
    struct eddy_buffer list;
    size_t dropped;
};

struct merging {
    int64_t split;
    bool has_split;
    _Alignas(8) char back[];
};

static size_t pane_size(const struct eddy_window *window)
{
    return sizeof(struct pane) + window->states_size;
}

static struct panes *panes_of(const struct eddy_window *window, const struct eddy_window_key *key)
{
    return (struct panes *)((char *)key + window->panes_at);
}

static struct pane *pane_at(const struct eddy_window *window, const struct panes *panes, size_t index)
{
    return (struct pane *)(panes->list.data + index * pane_size(window));
}

static bool has_pane(const struct eddy_window *window, const struct panes *panes, size_t index)
{
    return index * pane_size(window) < panes->list.length;
}

static struct merging *merging_of(const struct eddy_window_lane *lane, const struct eddy_window_key *key)
{
    return (struct merging *)((char *)key + lane->merging_at);
}

static struct eddy_deque *kept_rows(const struct eddy_window *window, const struct eddy_window_key *key)
{
    return (struct eddy_deque *)((char *)key + window->kept_at);
}

static int64_t *step_of_kept(const struct eddy_window *window, char *row)
{
    return (int64_t *)(row + window->kept_schema.fields[window->kept_schema.count - 1].offset);
}

void eddy_panes_lay_out(struct eddy_window *window)
{
    struct eddy_layout *entry = &window->entries.layout;
    struct eddy_window_lane *end = window->lanes + window->lane_count;
    bool keeps_rows = false;
    eddy_layout_add_bytes(entry, sizeof(struct eddy_window_key));
    eddy_layout_add_bytes(&window->pane_layout, sizeof(struct pane));
    for (struct eddy_window_lane *lane = window->lanes; lane < end; lane++) {
        /* With a delay, steps fill out of order, and a merge would not give first and last by arrival. */
        bool merges = lane->kernel->mergeable && lane->kernel->buffer_count == 0 && window->delay == 0;
        lane->method = lane->steps == 1 ? EDDY_LANE_SINGLE : merges ? EDDY_LANE_MERGED : EDDY_LANE_REPLAYED;
        lane->scratch = eddy_alloc(1, lane->kernel->state_size);
        window->longest = MAX(window->longest, lane->steps);
        keeps_rows |= lane->method == EDDY_LANE_REPLAYED;
        if (lane->method != EDDY_LANE_REPLAYED) {
            eddy_layout_add_kernel(entry, lane->kernel);
            lane->state_at = eddy_layout_add_kernel(&window->pane_layout, lane->kernel) - sizeof(struct pane);
        }
    }
    window->states_size = window->pane_layout.size - sizeof(struct pane);
    for (struct eddy_window_lane *lane = window->lanes; lane < end; lane++)
        if (lane->method == EDDY_LANE_MERGED)
            lane->merging_at = eddy_layout_add_bytes(entry, sizeof(struct merging) + lane->kernel->state_size);
    if (window->longest > 1 || window->delay > 0) {
        window->panes_at = eddy_layout_add_list(entry, &window->pane_layout);
        eddy_layout_add_bytes(entry, sizeof(struct panes) - sizeof(struct eddy_buffer));
    }
    if (keeps_rows)
        window->kept_at = eddy_layout_add_deque(entry, &window->kept_schema);
}

/* The index of the first listed pane from `step` on, which may be past the last. */
static size_t search(const struct eddy_window *window, const struct panes *panes, int64_t step)
{
    size_t low = panes->dropped;
    if (!has_pane(window, panes, low) || pane_at(window, panes, low)->step >= step)
        return low;
    for (size_t high = panes->list.length / pane_size(window); low < high;) {
        size_t middle = (low + high) / 2;
        if (pane_at(window, panes, middle)->step < step)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

int64_t eddy_panes_first_from(const struct eddy_window *window, const struct eddy_window_key *key, int64_t step)
{
    if (window->panes_at) {
        const struct panes *panes = panes_of(window, key);
        size_t index = search(window, panes, step);
        if (has_pane(window, panes, index))
            return pane_at(window, panes, index)->step;
    }
    return key->current >= step ? key->current : EDDY_NO_STEP;
}

static void list_current(struct eddy_window *window, struct eddy_window_key *key)
{
    struct pane *pane = eddy_buffer_extend(&panes_of(window, key)->list, pane_size(window));
    pane->step = key->current;
    memcpy(pane->states, eddy_window_states(key), window->states_size);
    memset(eddy_window_states(key), 0, window->states_size);
    for (const struct eddy_window_lane *lane = window->lanes; lane < window->lanes + window->lane_count; lane++)
        if (lane->method == EDDY_LANE_MERGED)
            eddy_kernel_merge(lane->kernel, merging_of(lane, key)->back, pane->states + lane->state_at);
}

static char *open_earlier(struct eddy_window *window, struct eddy_window_key *key, int64_t step)
{
    struct panes *panes = panes_of(window, key);
    size_t index = search(window, panes, step), size = pane_size(window);
    if (!has_pane(window, panes, index) || pane_at(window, panes, index)->step != step) {
        size_t later_bytes = panes->list.length - index * size;
        eddy_buffer_extend(&panes->list, size);
        memmove(pane_at(window, panes, index + 1), pane_at(window, panes, index), later_bytes);
        memset(pane_at(window, panes, index), 0, size);
        pane_at(window, panes, index)->step = step;
    }
    return pane_at(window, panes, index)->states;
}

void eddy_panes_keep(struct eddy_window *window, struct eddy_window_key *key, int64_t step, const char *row)
{
    char *kept = window->scratch_rows[EDDY_SCRATCH_KEPT];
    eddy_row_copy(kept, row, window->rows.row_size);
    *step_of_kept(window, kept) = step;
    eddy_deque_push(kept_rows(window, key), &window->kept_schema, kept);
}

char *eddy_panes_open(struct eddy_window *window, struct eddy_window_key *key, int64_t step)
{
    if (key->current != EDDY_NO_STEP && step < key->current)
        return open_earlier(window, key, step);
    if (key->current < step)
        list_current(window, key);
    key->current = step;
    return eddy_window_states(key);
}

static void drop_listed(struct eddy_window *window, struct panes *panes, int64_t step)
{
    for (; has_pane(window, panes, panes->dropped) && pane_at(window, panes, panes->dropped)->step < step;
         panes->dropped++)
        if (window->pane_layout.count > 0)
            eddy_record_release(&window->pane_layout, pane_at(window, panes, panes->dropped));
    size_t bytes = panes->dropped * pane_size(window);
    if (bytes > 0 && 2 * bytes >= panes->list.length) {
        panes->list.length -= bytes;
        memmove(panes->list.data, panes->list.data + bytes, panes->list.length);
        panes->dropped = 0;
    }
}

void eddy_panes_drop_before(struct eddy_window *window, struct eddy_window_key *key, int64_t step)
{
    if (window->panes_at)
        drop_listed(window, panes_of(window, key), step);
    if (window->kept_at) {
        struct eddy_deque *rows = kept_rows(window, key);
        while (!eddy_deque_is_empty(rows) && *step_of_kept(window, eddy_deque_front(rows)) < step)
            eddy_deque_pop(rows, &window->kept_schema, 1);
    }
    if (key->current >= step)
        return;
    key->current = EDDY_NO_STEP;
    if (window->pane_layout.count == 0) {
        memset(eddy_window_states(key), 0, window->states_size);
        return;
    }
    for (const struct eddy_window_lane *lane = window->lanes; lane < window->lanes + window->lane_count; lane++)
        if (lane->method != EDDY_LANE_REPLAYED)
            eddy_kernel_reset(lane->kernel, eddy_window_states(key) + lane->state_at);
}

/* The window holds `current`, and the listed panes from step `first` on. */
static char *merge_window(struct eddy_window *window, struct eddy_window_lane *lane, struct eddy_window_key *key,
                          int64_t first)
{
    const struct eddy_kernel *kernel = lane->kernel;
    const struct panes *panes = panes_of(window, key);
    struct merging *merging = merging_of(lane, key);
    char *current = eddy_window_states(key) + lane->state_at;
    size_t oldest = search(window, panes, first);
    if (!has_pane(window, panes, oldest))
        return current;
    if (!merging->has_split || pane_at(window, panes, oldest)->step >= merging->split) {
        size_t last = panes->list.length / pane_size(window) - 1;
        for (size_t i = last; i > oldest; i--)
            eddy_kernel_merge(kernel, pane_at(window, panes, i - 1)->states + lane->state_at,
                              pane_at(window, panes, i)->states + lane->state_at);
        merging->split = pane_at(window, panes, last)->step + 1;
        merging->has_split = true;
        memset(merging->back, 0, kernel->state_size);
    }
    memcpy(lane->scratch, pane_at(window, panes, oldest)->states + lane->state_at, kernel->state_size);
    eddy_kernel_merge(kernel, lane->scratch, merging->back);
    eddy_kernel_merge(kernel, lane->scratch, current);
    return lane->scratch;
}

static int replay_window(struct eddy_window *window, struct eddy_window_lane *lane, struct eddy_window_key *key,
                         int64_t first, int64_t last, struct eddy_error *err)
{
    struct eddy_rows rows = eddy_deque_rows(kept_rows(window, key), &window->kept_schema);
    char *states[EDDY_ENGINE_CHUNK];
    for (size_t i = 0; i < MIN(rows.count, EDDY_ENGINE_CHUNK); i++)
        states[i] = lane->scratch;
    eddy_kernel_reset(lane->kernel, lane->scratch);
    for (size_t from = 0, to; from < rows.count; from = MAX(to, from + 1)) {
        for (to = from; to < MIN(rows.count, from + EDDY_ENGINE_CHUNK); to++) {
            int64_t step = *step_of_kept(window, eddy_row_at(&rows, to));
            if (step < first || step > last)
                break;
        }
        struct eddy_stream streams[EDDY_WINDOW_STREAMS] = {{eddy_row_at(&rows, from), rows.stride}};
        if (to > from)
            EDDY_TRY(lane->kernel->step(lane->kernel, states, streams, to - from, err));
    }
    return 0;
}

int eddy_panes_emit(struct eddy_window *window, struct eddy_window_lane *lane, uint32_t id, int64_t step,
                    const void *label, char *out, struct eddy_error *err)
{
    struct eddy_window_key *key = eddy_window_key(window, id);
    char *state = eddy_window_states(key) + lane->state_at;
    if (window->panes_at) {
        int64_t first = MAX(step - lane->steps + 1, eddy_window_bounds(window, key, step)->run_first);
        if (eddy_panes_first_from(window, key, first) > step)
            return 0;
        if (lane->method == EDDY_LANE_MERGED) {
            state = merge_window(window, lane, key, first);
        } else if (lane->method == EDDY_LANE_REPLAYED) {
            EDDY_TRY(replay_window(window, lane, key, first, step, err));
            state = lane->scratch;
        } else if (step != key->current) {
            state = open_earlier(window, key, step) + lane->state_at;
        }
    }
    struct eddy_stream streams[EDDY_WINDOW_STREAMS] = {[EDDY_WINDOW_OUTPUT] = {out, 0},
                                                       [EDDY_WINDOW_LABEL] = {(char *)label, 0},
                                                       [EDDY_WINDOW_KEY] = {eddy_keymap_key(&window->entries, id), 0}};
    EDDY_TRY(lane->kernel->emit(lane->kernel, &state, streams, 1, err));
    return 1;
}
