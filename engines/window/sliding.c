/* The state of a window, from those of its steps.
 *
 * A window is merged from three states, however many steps it has. Each pane before `split` has been merged with all
 * later ones up to there, and `back` is the merge of the panes from `split` to `back_end`. When the window has left the
 * first group, the second is turned into it, which merges each pane once. No value is ever subtracted. States that own
 * memory would grow too large that way, so they are gathered anew for each window.
 *
 * Under acceptedDelay steps fill out of order, yet first and last go by arrival. With such metrics a pane holds the
 * rows that came while its step was the newest. The panes in the middle of a window then hold only its rows, and kept
 * rows are run for the two ends. */
#include "engines/window/panes.h"

#include <string.h>
#include <sys/param.h>

struct assembly {
    struct eddy_window *window;
    struct eddy_window_lane *lane;
    struct eddy_window_key *key;
    int64_t first, last; /* steps */
    char *state;         /* of the rows so far; NULL before any */
};

static void take_state(struct assembly *assembly, char *later)
{
    const struct eddy_window_lane *lane = assembly->lane;
    if (!assembly->state && lane->method == EDDY_LANE_MERGED) {
        assembly->state = later;
        return;
    }
    if (!assembly->state)
        eddy_kernel_reset(lane->kernel, assembly->state = lane->scratch);
    lane->kernel->merge(lane->kernel, lane->scratch, assembly->state, later);
    assembly->state = lane->scratch;
}

/* `panes` are the window's, and there is at least one. */
static void take_merged(struct assembly *assembly, struct eddy_pane_range panes)
{
    const struct eddy_kernel *kernel = assembly->lane->kernel;
    struct eddy_merging *merging = (struct eddy_merging *)((char *)assembly->key + assembly->lane->merging_at);
    size_t size = assembly->window->pane_layout.size, at = sizeof(struct eddy_pane) + assembly->lane->state_at;
    if (!merging->has_split || eddy_pane_step(panes.first) >= merging->split) {
        for (char *pane = panes.end - size; pane > panes.first; pane -= size)
            eddy_kernel_merge(kernel, pane - size + at, pane + at);
        merging->split = merging->back_end = eddy_pane_step(panes.end - size) + 1;
        merging->has_split = true;
    }
    char *unmerged = panes.end;
    while (eddy_pane_step(unmerged - size) >= merging->back_end)
        unmerged -= size;
    for (; unmerged < panes.end; unmerged += size) {
        if (merging->back_end == merging->split)
            memcpy(merging->back, unmerged + at, kernel->state_size);
        else
            eddy_kernel_merge(kernel, merging->back, unmerged + at);
        merging->back_end = eddy_pane_step(unmerged) + 1;
    }
    take_state(assembly, panes.first + at);
    if (merging->back_end > merging->split)
        take_state(assembly, merging->back);
}

/* Takes the panes from step `first` to the window's last. */
static void take_panes(struct assembly *assembly, int64_t first)
{
    const struct eddy_window_lane *lane = assembly->lane;
    struct eddy_pane_range panes = eddy_panes_from(assembly->window, assembly->key, first);
    size_t size = assembly->window->pane_layout.size;
    while (panes.end > panes.first && eddy_pane_step(panes.end - size) > assembly->last)
        panes.end -= size;
    if (lane->method == EDDY_LANE_MERGED && panes.first < panes.end)
        take_merged(assembly, panes);
    for (char *pane = panes.first; lane->method == EDDY_LANE_GATHERED && pane < panes.end; pane += size)
        take_state(assembly, pane + sizeof(struct eddy_pane) + lane->state_at);
    if (assembly->key->current >= first && assembly->key->current <= assembly->last)
        take_state(assembly, eddy_window_states(assembly->key) + lane->state_at);
}

/* Runs the window's rows among the kept ones from `from` on that came before step `stop` was the newest. */
static int take_kept(struct assembly *assembly, char *from, int64_t stop, struct eddy_error *err)
{
    const struct eddy_window *window = assembly->window;
    struct eddy_kernel *kernel = assembly->lane->kernel;
    const struct eddy_deque *kept = eddy_kept_rows(window, assembly->key);
    char *scratch = assembly->lane->scratch, *states[EDDY_ENGINE_CHUNK], *end = kept->rows.data + kept->rows.length;
    size_t stride = window->kept_schema.row_size;
    if (!assembly->state)
        eddy_kernel_reset(kernel, scratch);
    else if (assembly->state != scratch)
        memcpy(scratch, assembly->state, kernel->state_size);
    assembly->state = scratch;
    for (char *row = from; row < end && eddy_kept_steps(window, row)->arrival < stop;) {
        struct eddy_stream streams[EDDY_WINDOW_STREAMS] = {{row, stride}};
        size_t count = 0;
        for (; row < end && count < EDDY_ENGINE_CHUNK; row += stride) {
            const struct eddy_kept_steps *steps = eddy_kept_steps(window, row);
            if (steps->own < assembly->first || steps->own > assembly->last || steps->arrival >= stop)
                break;
            states[count++] = scratch;
        }
        if (count == 0)
            row += stride;
        else
            EDDY_TRY(kernel->step(kernel, states, streams, count, err));
    }
    return 0;
}

/* The first kept row that may be the window's. The window has rows. */
static char *first_kept(const struct assembly *assembly)
{
    const struct eddy_window *window = assembly->window;
    struct eddy_rows rows = eddy_deque_rows(eddy_kept_rows(window, assembly->key), &window->kept_schema);
    const int64_t *arrivals = &eddy_kept_steps(window, rows.first)->arrival;
    if (*arrivals >= assembly->first)
        return rows.first;
    return eddy_row_at(&rows, eddy_first_at_least((const char *)arrivals, rows.stride, rows.count, assembly->first));
}

static int take_by_arrival(struct assembly *assembly, struct eddy_error *err)
{
    struct eddy_window *window = assembly->window;
    /* No row of an earlier step is taken from this time on. */
    int64_t due = eddy_bounds_due(eddy_window_bounds(window, assembly->key, assembly->first - 1), window->delay);
    int64_t clean = MAX(window->rules->locate(window, assembly->key, due - 1) + 1, assembly->first);
    EDDY_TRY(take_kept(assembly, first_kept(assembly), MIN(clean, assembly->last + 1), err));
    take_panes(assembly, clean);
    const struct eddy_deque *kept = eddy_kept_rows(window, assembly->key);
    size_t stride = window->kept_schema.row_size;
    char *tail = kept->rows.data + kept->rows.length;
    while (tail > eddy_deque_front(kept) && eddy_kept_steps(window, tail - stride)->arrival > assembly->last)
        tail -= stride;
    return take_kept(assembly, tail, INT64_MAX, err);
}

int eddy_window_emit(struct eddy_window *window, struct eddy_window_lane *lane, uint32_t id, int64_t step,
                     const void *label, char *out, struct eddy_error *err)
{
    struct eddy_window_key *key = eddy_window_key(window, id);
    char *state = eddy_window_states(key) + lane->state_at;
    if (window->panes_at) {
        int64_t first = MAX(step - lane->steps + 1, eddy_window_bounds(window, key, step)->run_first);
        if (eddy_panes_first_from(window, key, first) > step)
            return 0;
        struct assembly assembly = {window, lane, key, first, step, NULL};
        if (lane->method == EDDY_LANE_REPLAYED)
            EDDY_TRY(take_kept(&assembly, first_kept(&assembly), INT64_MAX, err));
        else if (window->by_arrival)
            EDDY_TRY(take_by_arrival(&assembly, err));
        else if (lane->method != EDDY_LANE_SINGLE)
            take_panes(&assembly, first);
        else if (step != key->current)
            state = eddy_panes_from(window, key, step).first + sizeof(struct eddy_pane) + lane->state_at;
        state = assembly.state ? assembly.state : state;
    }
    struct eddy_stream streams[EDDY_WINDOW_STREAMS] = {[EDDY_WINDOW_OUTPUT] = {out, 0},
                                                       [EDDY_WINDOW_LABEL] = {(char *)label, 0},
                                                       [EDDY_WINDOW_KEY] = {eddy_keymap_key(&window->entries, id), 0}};
    EDDY_TRY(lane->kernel->emit(lane->kernel, &state, streams, 1, err));
    return 1;
}
