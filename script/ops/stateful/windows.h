/* The frames that any accumulator can run in. Generated kernels include this header.
 *
 * Unlike those of recent.h, such a window never subtracts. It keeps one accumulator for its newer rows and, for each
 * older row, one of that row and the older rows after it; its result merges two. When the older rows run out the newer
 * ones become the older, which costs one merge a row. */
#ifndef EDDY_SCRIPT_OPS_STATEFUL_WINDOWS_H
#define EDDY_SCRIPT_OPS_STATEFUL_WINDOWS_H

#include "script/ops/stateful/lanes.h"
#include "script/ops/stateful/moments.h"

/* The most bytes that an accumulator may have. */
enum { EDDY_LARGEST_ACCUMULATOR = 96 };

struct eddy_parts {
    size_t size, input_count;
    eddy_step_fn *add, *result;
    eddy_merge_fn *merge;
};

/* Room for any accumulator. */
struct eddy_partial {
    uint64_t words[EDDY_LARGEST_ACCUMULATOR / 8];
};

/* The state of a short window: this, the newer rows' accumulator, and one for each row. */
struct eddy_block {
    int64_t next;
    char accumulators[];
};

/* Here all the rows become the older ones whenever the ring comes round. */
EDDY_INLINE void eddy_short_window(struct eddy_parts parts, EDDY_STEP_PARAMS)
{
    struct eddy_block *block = state;
    char *newer = block->accumulators, *first = newer + parts.size, *slot = first + block->next * parts.size;
    struct eddy_partial total;
    __builtin_memset(&total, 0, parts.size);
    parts.add(site, &total, in, NULL, run);
    __builtin_memcpy(slot, &total, parts.size);
    if (++block->next < EDDY_SITE_WINDOW(site)) {
        parts.merge(site, newer, &total);
        __builtin_memcpy(&total, slot + parts.size, parts.size);
        parts.merge(site, &total, newer);
    } else {
        for (; slot > first; slot -= parts.size)
            parts.merge(site, slot - parts.size, slot);
        __builtin_memcpy(&total, first, parts.size);
        __builtin_memset(newer, 0, parts.size);
        block->next = 0;
    }
    parts.result(site, &total, NULL, out, run);
}

/* The state of a window on a clock, which follows the accumulator's inputs. */
struct eddy_stacks {
    struct eddy_buffer newer; /* each row's time and cells, oldest first */
    struct eddy_buffer older; /* each row's time and accumulator, oldest last */
    int64_t oldest_time;      /* so that a row which expires none touches no other line */
    char newer_total[];
};

/* Whether a row of time `then` lies outside the window that ends `now`, which is not earlier. */
EDDY_INLINE bool eddy_expired(int64_t then, int64_t now, int64_t window)
{
    return (uint64_t)now - (uint64_t)then >= (uint64_t)window;
}

/* The bytes of an input that a window must keep. */
EDDY_INLINE size_t eddy_kept_size(const struct eddy_site *site)
{
    return (eddy_type_lane(EDDY_SITE_X_TYPE(site)) | eddy_type_lane(EDDY_SITE_Y_TYPE(site))) & EDDY_LANE_DECIMAL ? 16
                                                                                                                 : 8;
}

EDDY_INLINE void eddy_keep_cell(void *at, size_t kept_size, eddy_cell cell)
{
    if (kept_size == 8)
        *(int64_t *)at = cell.i;
    else
        *(eddy_cell *)at = cell;
}

EDDY_INLINE eddy_cell eddy_kept_cell(const void *at, size_t kept_size)
{
    return kept_size == 8 ? (eddy_cell){.i = *(const int64_t *)at} : *(const eddy_cell *)at;
}

/* Makes the newer rows that are still in the window the older ones. */
EDDY_INLINE void eddy_turn_stacks(struct eddy_parts parts, const struct eddy_site *site, struct eddy_stacks *stacks,
                                  int64_t now)
{
    size_t kept = eddy_kept_size(site), row_size = 8 + parts.input_count * kept;
    for (size_t end = stacks->newer.length; end > 0; end -= row_size) {
        const char *row = stacks->newer.data + end - row_size;
        if (eddy_expired(*(const int64_t *)row, now, EDDY_SITE_WINDOW(site)))
            break;
        eddy_cell cells[2];
        for (size_t k = 0; k < parts.input_count; k++)
            cells[k] = eddy_kept_cell(row + 8 + k * kept, kept);
        char *entry = eddy_buffer_extend(&stacks->older, 8 + parts.size);
        __builtin_memcpy(entry, row, 8);
        __builtin_memset(entry + 8, 0, parts.size);
        parts.add(site, entry + 8, cells, NULL, NULL);
        if (entry > stacks->older.data)
            parts.merge(site, entry + 8, entry - parts.size);
    }
    stacks->newer.length = 0;
    __builtin_memset(stacks->newer_total, 0, parts.size);
}

EDDY_INLINE void eddy_expire_rows(struct eddy_parts parts, const struct eddy_site *site, struct eddy_stacks *stacks,
                                  int64_t now)
{
    struct eddy_buffer *older = &stacks->older;
    size_t entry_size = 8 + parts.size;
    while (older->length > 0 &&
           eddy_expired(*(int64_t *)(older->data + older->length - entry_size), now, EDDY_SITE_WINDOW(site)))
        older->length -= entry_size;
    if (older->length == 0)
        eddy_turn_stacks(parts, site, stacks, now);
    stacks->oldest_time = older->length > 0 ? *(int64_t *)(older->data + older->length - entry_size) : now;
}

EDDY_INLINE void eddy_sliding_window(struct eddy_parts parts, EDDY_STEP_PARAMS)
{
    struct eddy_stacks *stacks = state;
    int64_t now = in[parts.input_count].i;
    if (stacks->newer.length == 0 || eddy_expired(stacks->oldest_time, now, EDDY_SITE_WINDOW(site)))
        eddy_expire_rows(parts, site, stacks, now);

    size_t kept = eddy_kept_size(site);
    int64_t *row = eddy_buffer_extend(&stacks->newer, 8 + parts.input_count * kept);
    row[0] = now;
    for (size_t k = 0; k < parts.input_count; k++)
        eddy_keep_cell((char *)(row + 1) + k * kept, kept, in[k]);
    parts.add(site, stacks->newer_total, in, NULL, run);

    struct eddy_partial total;
    if (stacks->older.length > 0) {
        __builtin_memcpy(&total, stacks->older.data + stacks->older.length - parts.size, parts.size);
        parts.merge(site, &total, stacks->newer_total);
    } else {
        __builtin_memcpy(&total, stacks->newer_total, parts.size);
    }
    parts.result(site, &total, NULL, out, run);
}

EDDY_INLINE void eddy_add_element(struct eddy_parts parts, const struct eddy_site *site, void *total,
                                  const eddy_cell *arrays, size_t index)
{
    eddy_cell cells[2];
    cells[0] = eddy_element_load(EDDY_SITE_X_TYPE(site), arrays[0].s, index);
    if (parts.input_count == 2)
        cells[1] = eddy_element_load(EDDY_SITE_Y_TYPE(site), arrays[1].s, index);
    parts.add(site, total, cells, NULL, NULL);
}

void eddy_refuse_cells(struct eddy_run *run, size_t length, size_t other);

/* Of two cells, an empty one is NULL. */
EDDY_INLINE size_t eddy_paired_length(struct eddy_run *run, size_t length, size_t other)
{
    if (__builtin_expect(length == other, 1))
        return length;
    if (length > 0 && other > 0)
        eddy_refuse_cells(run, length, other);
    return 0;
}

/* `state` is an empty accumulator. */
EDDY_INLINE void eddy_whole_cell(struct eddy_parts parts, EDDY_STEP_PARAMS)
{
    const eddy_cell arrays[] = {{.s = in[0].s}, {.s = in[parts.input_count - 1].s}};
    size_t length = eddy_paired_length(run, arrays[0].s.length, arrays[1].s.length);
    const struct eddy_site doubles = {{EDDY_DOUBLE, EDDY_DOUBLE, EDDY_SITE_OPTIONS(site)}, .x = {1, 1}};
    if (EDDY_SITE_X_TYPE(site) == EDDY_DOUBLE && (parts.input_count == 1 || EDDY_SITE_Y_TYPE(site) == EDDY_DOUBLE)) {
        for (size_t i = 0; i < length; i++)
            eddy_add_element(parts, &doubles, state, arrays, i);
    } else {
        for (size_t i = 0; i < length; i++)
            eddy_add_element(parts, site, state, arrays, i);
    }
    parts.result(site, state, NULL, out, run);
}

/* Gives one cell, of the accumulator's first result, whose type stands in the site's place for Y. */
EDDY_INLINE void eddy_cell_so_far(struct eddy_parts parts, EDDY_STEP_PARAMS)
{
    eddy_type type = EDDY_SITE_Y_TYPE(site);
    size_t length = in[0].s.length, size = eddy_type_size(type);
    char *elements = eddy_arena_alloc(&run->scratch, length * size);
    struct eddy_partial total;
    __builtin_memset(&total, 0, parts.size);
    for (size_t i = 0; i < length; i++) {
        eddy_cell results[8] = {0};
        eddy_add_element(parts, site, &total, in, i);
        parts.result(site, &total, NULL, results, run);
        eddy_cell_store(type, elements + i * size, results[0]);
    }
    out[0].s = (eddy_span){elements, length};
}

#define EDDY_IN_FRAME(name, frame, inputs, frame_state) \
    EDDY_INLINE void name##_##frame(EDDY_STEP_PARAMS) \
    { \
        eddy_##frame((struct eddy_parts){sizeof(struct name), inputs, name##_add, name##_result, name##_merge}, site, \
                     frame_state, in, out, run); \
    }

/* Defines NAME_short_window and NAME_sliding_window. */
#define EDDY_IN_WINDOWS(name, inputs) \
    EDDY_IN_FRAME(name, short_window, inputs, state) \
    EDDY_IN_FRAME(name, sliding_window, inputs, state)

/* And NAME_whole_cell. */
#define EDDY_IN_FRAMES(name, inputs) \
    EDDY_IN_WINDOWS(name, inputs) \
    EDDY_IN_FRAME(name, whole_cell, inputs, &(struct name){0})

EDDY_IN_FRAMES(eddy_count, 1)
EDDY_IN_FRAMES(eddy_integer_sum, 1)
EDDY_IN_FRAMES(eddy_moments, 1)
EDDY_IN_FRAMES(eddy_comoments, 2)
EDDY_IN_WINDOWS(eddy_extreme, 1)
EDDY_IN_WINDOWS(eddy_float_sum, 1)
EDDY_IN_WINDOWS(eddy_weighted, 2)

/* Doubles are compared as they are, and only the best takes the held form. */
EDDY_INLINE void eddy_extreme_whole_cell(EDDY_STEP_PARAMS)
{
    struct eddy_extreme total = {0};
    if (EDDY_SITE_X_TYPE(site) == EDDY_DOUBLE) {
        double sign = EDDY_SITE_OPTIONS(site) & EDDY_REVERSED ? -1 : 1, best = -__builtin_inf();
        for (size_t i = 0; i < in[0].s.length; i++) {
            double x = sign * eddy_element_load(EDDY_DOUBLE, in[0].s, i).f;
            best = x > best ? x : best;
        }
        eddy_extreme_take(site, &total, sign * best);
    } else {
        for (size_t i = 0; i < in[0].s.length; i++)
            eddy_extreme_add(site, &total, (eddy_cell[]){eddy_element_load(EDDY_SITE_X_TYPE(site), in[0].s, i)}, out,
                             run);
    }
    eddy_extreme_result(site, &total, in, out, run);
}

EDDY_INLINE void eddy_float_sum_whole_cell(EDDY_STEP_PARAMS)
{
    struct eddy_float_sum total = {0};
    if (EDDY_SITE_X_TYPE(site) == EDDY_DOUBLE) {
        total = eddy_sum_of(in[0].s.data, in[0].s.length);
    } else {
        for (size_t i = 0; i < in[0].s.length; i++)
            eddy_float_sum_add(site, &total, (eddy_cell[]){eddy_element_load(EDDY_FLOAT, in[0].s, i)}, out, run);
    }
    eddy_float_sum_result(site, &total, in, out, run);
}

EDDY_INLINE void eddy_weighted_whole_cell(EDDY_STEP_PARAMS)
{
    struct eddy_weighted total =
        eddy_weigh(in[0].s.data, in[1].s.data, eddy_paired_length(run, in[0].s.length, in[1].s.length));
    eddy_weighted_result(site, &total, in, out, run);
}

#endif
