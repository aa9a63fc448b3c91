/* Opening and dropping a key's panes, and keeping its rows where a window needs those. */
#include "engines/window/panes.h"

#include "script/ops/stateful/accumulator.h"
#include "script/ops/stateful/selection.h"

#include <string.h>
#include <sys/param.h>

enum { CACHE_LINE = 64, MOST_FETCHED = 6 * CACHE_LINE };

/* The bytes need not exist. */
EDDY_INLINE void fetch(const char *base, size_t offset, size_t bytes)
{
    uintptr_t first = (uintptr_t)base + offset, end = first + MIN(bytes, MOST_FETCHED);
    for (uintptr_t line = first; line < end; line += CACHE_LINE)
        __builtin_prefetch((const void *)line, 1);
    __builtin_prefetch((const void *)(end - 1), 1);
}

static bool ignores_order(const struct eddy_step *step)
{
    static const struct eddy_accumulator *const indifferent[] = {
        &eddy_count_accumulator,       &eddy_integer_sum_accumulator, &eddy_float_sum_accumulator,
        &eddy_decimal_sum_accumulator, &eddy_weighted_accumulator,    &eddy_product_accumulator,
        &eddy_extreme_accumulator,     &eddy_moments_accumulator,     &eddy_shape_accumulator,
        &eddy_comoments_accumulator};
    for (size_t i = 0; i < EDDY_COUNT(indifferent); i++)
        if (step == &indifferent[i]->whole || step == &indifferent[i]->all_elements)
            return true;
    return step == &eddy_percentile_step;
}

static bool takes_any_order(const struct eddy_kernel *kernel)
{
    const struct eddy_step *step;
    for (size_t next = 0, offset; (step = eddy_kernel_next_aggregate(kernel, &next, &offset));)
        if (!ignores_order(step))
            return false;
    return kernel->mergeable;
}

static void choose_methods(struct eddy_window *window)
{
    struct eddy_window_lane *end = window->lanes + window->lane_count;
    bool all_slide = true, order_matters = false;
    for (struct eddy_window_lane *lane = window->lanes; lane < end; lane++) {
        all_slide &= lane->steps > 1;
        order_matters |= lane->kernel->mergeable && !takes_any_order(lane->kernel);
    }
    window->by_arrival = window->delay > 0 && all_slide && order_matters;
    for (struct eddy_window_lane *lane = window->lanes; lane < end; lane++) {
        const struct eddy_kernel *kernel = lane->kernel;
        /* By arrival, a row may be run twice. */
        bool merges = window->by_arrival  ? kernel->mergeable && !kernel->fallible && !kernel->impure
                      : window->delay > 0 ? takes_any_order(kernel)
                                          : kernel->mergeable;
        lane->method = lane->steps == 1       ? EDDY_LANE_SINGLE
                       : !merges              ? EDDY_LANE_REPLAYED
                       : kernel->buffer_count ? EDDY_LANE_GATHERED
                                              : EDDY_LANE_MERGED;
    }
}

void eddy_panes_lay_out(struct eddy_window *window)
{
    struct eddy_layout *entry = &window->entries.layout;
    struct eddy_window_lane *end = window->lanes + window->lane_count;
    choose_methods(window);
    bool keeps_rows = window->by_arrival;
    eddy_layout_add_bytes(entry, sizeof(struct eddy_window_key));
    eddy_layout_add_bytes(&window->pane_layout, sizeof(struct eddy_pane));
    for (struct eddy_window_lane *lane = window->lanes; lane < end; lane++) {
        lane->scratch = eddy_alloc(1, lane->kernel->state_size);
        window->longest = MAX(window->longest, lane->steps);
        keeps_rows |= lane->method == EDDY_LANE_REPLAYED;
        if (lane->method != EDDY_LANE_REPLAYED) {
            eddy_layout_add_kernel(entry, lane->kernel);
            lane->state_at = eddy_layout_add_kernel(&window->pane_layout, lane->kernel) - sizeof(struct eddy_pane);
        }
    }
    window->states_size = window->pane_layout.size - sizeof(struct eddy_pane);
    window->spare_pane = eddy_alloc(1, window->pane_layout.size);
    window->kept_steps_at = window->kept_schema.fields[window->rows.count].offset;
    if (keeps_rows)
        window->kept_at = eddy_layout_add_deque(entry, &window->kept_schema);
    if (window->longest > 1 || window->delay > 0) {
        window->panes_at = eddy_layout_add_list(entry, &window->pane_layout);
        eddy_layout_add_bytes(entry, sizeof(struct eddy_panes) - sizeof(struct eddy_buffer));
    }
    for (struct eddy_window_lane *lane = window->lanes; lane < end; lane++)
        if (lane->method == EDDY_LANE_MERGED)
            lane->merging_at = eddy_layout_add_bytes(entry, sizeof(struct eddy_merging) + lane->kernel->state_size);
}

size_t eddy_first_at_least(const char *numbers, size_t size, size_t count, int64_t least)
{
    size_t low = 0;
    for (size_t high = count; low < high;) {
        size_t middle = low + MIN((high - low) / 2, low + 1); /* it is usually among the first */
        if (*(const int64_t *)(numbers + middle * size) < least)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

int64_t eddy_panes_first_from(const struct eddy_window *window, const struct eddy_window_key *key, int64_t step)
{
    if (window->panes_at) {
        struct eddy_pane_range panes = eddy_panes_from(window, key, step);
        if (panes.first < panes.end)
            return eddy_pane_step(panes.first);
    }
    return key->current >= step ? key->current : EDDY_NO_STEP;
}

/* Keeps the room in their buffers. */
static void reset_states(const struct eddy_window *window, char *states)
{
    if (window->pane_layout.count == 0) {
        memset(states, 0, window->states_size);
        return;
    }
    for (const struct eddy_window_lane *lane = window->lanes; lane < window->lanes + window->lane_count; lane++)
        if (lane->method != EDDY_LANE_REPLAYED)
            eddy_kernel_reset(lane->kernel, states + lane->state_at);
}

static void move_states(const struct eddy_window *window, char *to, char *from)
{
    memcpy(to, from, window->states_size);
    memset(from, 0, window->states_size);
}

static void list_current(struct eddy_window *window, struct eddy_window_key *key)
{
    struct eddy_pane *pane = eddy_buffer_extend(&eddy_panes_of(window, key)->list, window->pane_layout.size);
    pane->step = key->current;
    move_states(window, pane->states, eddy_window_states(key));
    if (window->pane_layout.count > 0)
        move_states(window, eddy_window_states(key), window->spare_pane->states);
}

static char *open_earlier(struct eddy_window *window, struct eddy_window_key *key, int64_t step)
{
    struct eddy_buffer *list = &eddy_panes_of(window, key)->list;
    size_t size = window->pane_layout.size, first = eddy_panes_of(window, key)->dropped, at = list->length;
    while (at > first && eddy_pane_step(list->data + at - size) >= step)
        at -= size;
    if (at == list->length || eddy_pane_step(list->data + at) != step) {
        size_t later_bytes = list->length - at;
        eddy_buffer_extend(list, size);
        memmove(list->data + at + size, list->data + at, later_bytes);
        ((struct eddy_pane *)memset(list->data + at, 0, size))->step = step;
    }
    return list->data + at + sizeof(struct eddy_pane);
}

EDDY_INLINE void keep(struct eddy_window *window, struct eddy_window_key *key, int64_t step, const char *row)
{
    const struct eddy_schema *schema = &window->kept_schema;
    struct eddy_deque *rows = eddy_kept_rows(window, key);
    if (rows->rows.capacity - rows->rows.length < schema->row_size)
        eddy_deque_make_room(rows, schema->row_size);
    char *kept = rows->rows.data + rows->rows.length;
    rows->rows.length += schema->row_size;
    eddy_row_copy(kept, row, window->rows.row_size);
    *eddy_kept_steps(window, kept) = (struct eddy_kept_steps){step, key->current};
    if (schema->span_count)
        eddy_deque_own_back(rows, schema);
}

void eddy_panes_keep(struct eddy_window *window, struct eddy_window_key *key, int64_t step, const char *row)
{
    keep(window, key, step, row);
}

void eddy_panes_keep_current(struct eddy_window *window, const struct eddy_rows *rows, char *const *states)
{
    for (size_t i = 0; i < rows->count; i++) {
        struct eddy_window_key *key = eddy_window_key_before(states[i]);
        keep(window, key, key->current, eddy_row_at(rows, i));
    }
}

void eddy_panes_fetch_room(const struct eddy_window *window, const struct eddy_gated_rows *chunk)
{
    for (size_t i = 0; i < chunk->count; i++) {
        const struct eddy_window_key *key = eddy_window_key_before(chunk->states[i]);
        if (key != &window->no_key) {
            const struct eddy_buffer *rows = &eddy_kept_rows(window, key)->rows;
            fetch(rows->data, rows->length, window->kept_schema.row_size);
        }
    }
}

void eddy_panes_fetch(const struct eddy_window *window, const struct eddy_gated_rows *chunk, size_t first)
{
    const struct eddy_window_key *keys[EDDY_ENGINE_CHUNK];
    size_t count = 0, size = window->pane_layout.size, end = window->entries.layout.size;
    for (size_t i = first; i < chunk->count; i++) {
        const struct eddy_window_key *key = keys[count] = eddy_window_key_before(chunk->states[i]);
        count +=
            (*(const int64_t *)(chunk->times.first + i * chunk->times.stride) >= key->limit) & (key != &window->no_key);
    }
    size_t start = window->kept_at ? window->kept_at : window->panes_at;
    for (size_t i = 0; i < count; i++)
        fetch((const char *)keys[i], start, end - start);
    for (size_t i = 0; i < count; i++) {
        const struct eddy_panes *panes = eddy_panes_of(window, keys[i]);
        fetch(panes->list.data, panes->dropped, size + sizeof(struct eddy_pane));
        fetch(panes->list.data, panes->list.length - size, 2 * size);
    }
    /* A window runs over the oldest kept rows, and by arrival over the newest too. */
    for (size_t i = 0; window->kept_at && i < count; i++) {
        const struct eddy_deque *kept = eddy_kept_rows(window, keys[i]);
        fetch(kept->rows.data, kept->head, MOST_FETCHED);
        fetch(kept->rows.data, kept->head + MOST_FETCHED, MOST_FETCHED);
        fetch(kept->rows.data, kept->rows.length - MOST_FETCHED / 2, MOST_FETCHED / 2);
    }
}

char *eddy_panes_open(struct eddy_window *window, struct eddy_window_key *key, int64_t step)
{
    if (key->current != EDDY_NO_STEP && step < key->current) {
        /* By arrival, the pane only tells that its step has rows. */
        char *earlier = open_earlier(window, key, step);
        return window->by_arrival ? eddy_window_states(key) : earlier;
    }
    if (key->current < step)
        list_current(window, key);
    key->current = step;
    return eddy_window_states(key);
}

static void drop_listed(struct eddy_window *window, struct eddy_panes *panes, int64_t step)
{
    for (char *pane;
         panes->dropped < panes->list.length && eddy_pane_step(pane = panes->list.data + panes->dropped) < step;
         panes->dropped += window->pane_layout.size) {
        if (window->pane_layout.count == 0)
            continue;
        eddy_record_release(&window->pane_layout, window->spare_pane);
        move_states(window, window->spare_pane->states, pane + sizeof(struct eddy_pane));
        reset_states(window, window->spare_pane->states);
    }
    if (panes->dropped > 0 && 2 * panes->dropped >= panes->list.length) {
        panes->list.length -= panes->dropped;
        memmove(panes->list.data, panes->list.data + panes->dropped, panes->list.length);
        panes->dropped = 0;
    }
}

void eddy_panes_drop_before(struct eddy_window *window, struct eddy_window_key *key, int64_t step)
{
    if (window->panes_at)
        drop_listed(window, eddy_panes_of(window, key), step);
    if (window->kept_at) {
        struct eddy_deque *rows = eddy_kept_rows(window, key);
        while (!eddy_deque_is_empty(rows) && eddy_kept_steps(window, eddy_deque_front(rows))->own < step)
            eddy_deque_pop(rows, &window->kept_schema, 1);
    }
    if (key->current < step) {
        key->current = EDDY_NO_STEP;
        reset_states(window, eddy_window_states(key));
    }
}
