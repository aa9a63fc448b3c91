/* An accumulator over the rows of a frame that come first by S. The steps take its inputs, S and the clock. */
#include "script/ops/stateful/ordered.h"
#include "script/ops/stateful/rules.h"
#include "script/ops/stateful/windows.h"

#include <sys/param.h>

#define SITE_TOP(site) ((site)->n[5])
#define SITE_S_TYPE(site) ((site)->x[2])

enum { TIES_ALL = 256 };

/* The state of a short window is the position of its oldest row, then the keys of its rows in order, the rows' cells in
 * a ring, and for each key the position of its row. A NULL S, or a row that has not come, has the key 0. */
static size_t short_state_size(const struct eddy_site *site, size_t inputs)
{
    return 8 + roundup((size_t)EDDY_SITE_WINDOW(site) * (8 + inputs * eddy_kept_size(site) + 1), 8);
}

/* In a short window it is quicker to add the top rows afresh than to keep a tree. */
static void short_top_rows(EDDY_STEP_PARAMS)
{
    const struct eddy_accumulator *accumulator = eddy_accumulators[EDDY_SITE_ACCUMULATOR(site)];
    size_t length = (size_t)EDDY_SITE_WINDOW(site), inputs = accumulator->input_count, words = eddy_kept_size(site) / 8;
    uint64_t *next = state, *keys = next + 1, *ring = keys + length;
    uint8_t *positions = (uint8_t *)(ring + length * inputs * words);
    if (positions[0] == positions[1])
        for (size_t i = 0; i < length; i++)
            positions[i] = (uint8_t)i;

    uint64_t key = eddy_short_key((eddy_type)SITE_S_TYPE(site), in[inputs]);
    key = EDDY_SITE_OPTIONS(site) & EDDY_REVERSED ? -key : key;
    size_t from = (size_t)((uint8_t *)memchr(positions, (int)*next, length) - positions);
    size_t to = eddy_count_below(keys, length, key, !(EDDY_SITE_OPTIONS(site) & EDDY_LATEST_TIE));
    to -= to > from;
    eddy_make_way(keys, sizeof *keys, from, to);
    eddy_make_way(positions, sizeof *positions, from, to);
    keys[to] = key;
    positions[to] = (uint8_t)*next;
    for (size_t k = 0; k < inputs; k++)
        eddy_keep_cell(ring + (*next * inputs + k) * words, 8 * words, in[k]);
    *next = *next + 1 == length ? 0 : *next + 1;

    size_t first = keys[0] ? 0 : eddy_count_below(keys, length, 0, true),
           end = MIN(length, first + (size_t)SITE_TOP(site));
    while (end < length && (EDDY_SITE_OPTIONS(site) & TIES_ALL) && keys[end] == keys[end - 1])
        end++;
    struct eddy_partial total = {0};
    for (size_t i = first; i < end; i++) {
        eddy_cell cells[2];
        for (size_t k = 0; k < inputs; k++)
            cells[k] = eddy_kept_cell(ring + (positions[i] * inputs + k) * words, 8 * words);
        accumulator->whole.step(site, &total, cells, NULL, run);
    }
    accumulator->whole.result(site, &total, NULL, out, run);
}

static void top_rows(EDDY_STEP_PARAMS)
{
    const struct eddy_accumulator *accumulator = eddy_accumulators[EDDY_SITE_ACCUMULATOR(site)];
    const eddy_cell *by = in + accumulator->input_count;
    eddy_key key = eddy_key_of((eddy_type)SITE_S_TYPE(site), by[0]);
    struct eddy_ordered rows =
        eddy_slide_tree(site, state, EDDY_SITE_OPTIONS(site) & EDDY_REVERSED ? -key : key, by[1].i, accumulator, in);
    size_t count = MIN(rows.count, (size_t)SITE_TOP(site));
    if (count < rows.count && (EDDY_SITE_OPTIONS(site) & TIES_ALL))
        count = eddy_ordered_rank(&rows, eddy_ordered_key(&rows, count - 1), true);
    /* Where no row expires, one that misses the cut never returns. */
    while (EDDY_SITE_WINDOW(site) == 0 && rows.count > count)
        eddy_tree_remove(&rows.tree, eddy_tree_select(&rows.tree, --rows.count));
    struct eddy_partial total = {0};
    eddy_tree_total(&rows.tree, count, &total);
    accumulator->whole.result(site, &total, NULL, out, run);
}

const struct eddy_term *eddy_accumulate_top(const struct eddy_frame *frame, const struct eddy_accumulator *accumulator,
                                            struct eddy_node_spec spec)
{
    static const struct eddy_step short_steps[2] = {
        {.step_name = "short_top_rows", .step = short_top_rows},
        {.step_name = "short_top_rows", .step = short_top_rows, .fallible = true}};
    static const struct eddy_step steps[2] = {
        {.step_name = "top_rows", .step = top_rows, .buffers = 2},
        {.step_name = "top_rows", .step = top_rows, .buffers = 2, .fallible = true}};
    const struct eddy_top *top = &frame->top;
    const struct eddy_term *inputs[4] = {spec.inputs[0], spec.inputs[1]};
    inputs[spec.input_count++] = top->by;
    inputs[spec.input_count++] = eddy_frame_clock(frame);
    spec.inputs = inputs;
    bool is_short = eddy_fits_sorted_array(frame, top->by);
    spec.step = &(is_short ? short_steps : steps)[accumulator->whole.fallible];
    spec.state_size =
        is_short ? short_state_size(&spec.site, accumulator->input_count) : sizeof(struct eddy_tree_window);
    EDDY_SITE_OPTIONS(&spec.site) = (top->descending ? EDDY_REVERSED : 0) |
                                    (top->ties == EDDY_KEEP_LATEST ? EDDY_LATEST_TIE : 0) |
                                    (top->ties == EDDY_KEEP_ALL ? TIES_ALL : 0);
    EDDY_SITE_ACCUMULATOR(&spec.site) = eddy_accumulator_number(accumulator);
    SITE_TOP(&spec.site) = top->count;
    SITE_S_TYPE(&spec.site) = top->by->type;
    return eddy_node(frame->binding, &spec);
}
