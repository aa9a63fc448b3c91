/* An accumulator over the rows of a frame that come first by S. The steps take its inputs, S and the clock. */
#include "script/ops/stateful/ordered.h"
#include "script/ops/stateful/rules.h"
#include "script/ops/stateful/windows.h"

#include <sys/param.h>

#define SITE_TOP(site) ((site)->n[5])
#define SITE_S_TYPE(site) ((site)->x[2])

enum { TIES_ALL = 256 };

/* Up to this many top rows, or in a short window, it is quicker to add them afresh than to keep a tree. */
enum { FEW_TOP_ROWS = 64 };

/* The keys of a window's rows in a ring; the same in order; and the rows' cells in that order. A NULL S has the key 0.
 * A short window has the three arrays after its struct eddy_recent, and a longer one as buffers before it. */
enum { RING, KEYS, CELLS, ARRAYS };

struct top_arrays {
    struct eddy_recent *recent;
    uint64_t *ring, *keys;
    char *cells;
};

static struct top_arrays make_room(size_t window, size_t row_size, void *state)
{
    if (window <= EDDY_SHORT_WINDOW) {
        uint64_t *ring = (uint64_t *)((struct eddy_recent *)state + 1);
        return (struct top_arrays){state, ring, ring + window, (char *)(ring + 2 * window)};
    }
    struct eddy_buffer *buffers = state;
    struct eddy_recent *recent = (struct eddy_recent *)(buffers + ARRAYS);
    for (size_t k = 0; k < ARRAYS && recent->filled < window; k++)
        eddy_buffer_extend(&buffers[k], k == CELLS ? row_size : sizeof(uint64_t));
    return (struct top_arrays){recent, (uint64_t *)buffers[RING].data, (uint64_t *)buffers[KEYS].data,
                               buffers[CELLS].data};
}

static void top_rows_in_array(EDDY_STEP_PARAMS)
{
    const struct eddy_accumulator *accumulator = eddy_accumulators[EDDY_SITE_ACCUMULATOR(site)];
    size_t window = (size_t)EDDY_SITE_WINDOW(site), inputs = accumulator->input_count, kept = eddy_kept_size(site);
    struct top_arrays rows = make_room(window, inputs * kept, state);
    uint64_t key = eddy_short_key((eddy_type)SITE_S_TYPE(site), in[inputs]), *oldest = &rows.ring[rows.recent->next];
    key = EDDY_SITE_OPTIONS(site) & EDDY_REVERSED ? -key : key;

    /* A row enters at one end of its ties, and so leaves from the other. */
    bool latest_first = EDDY_SITE_OPTIONS(site) & EDDY_LATEST_TIE;
    size_t count = rows.recent->filled;
    size_t from = count < window ? rows.recent->filled++
                                 : eddy_count_below(rows.keys, count, *oldest, latest_first) - latest_first;
    size_t to = eddy_count_below(rows.keys, count, key, !latest_first);
    to -= to > from;
    eddy_make_way(rows.keys, sizeof key, from, to);
    eddy_make_way(rows.cells, inputs * kept, from, to);
    rows.keys[to] = *oldest = key;
    for (size_t k = 0; k < inputs; k++)
        eddy_keep_cell(rows.cells + (to * inputs + k) * kept, kept, in[k]);
    rows.recent->next = rows.recent->next + 1 == window ? 0 : rows.recent->next + 1;

    count = rows.recent->filled;
    size_t first = rows.keys[0] ? 0 : eddy_count_below(rows.keys, count, 0, true),
           end = MIN(count, first + (size_t)SITE_TOP(site));
    while (end < count && (EDDY_SITE_OPTIONS(site) & TIES_ALL) && rows.keys[end] == rows.keys[end - 1])
        end++;
    struct eddy_partial total = {0};
    for (size_t i = first; i < end; i++) {
        eddy_cell cells[2];
        for (size_t k = 0; k < inputs; k++)
            cells[k] = eddy_kept_cell(rows.cells + (i * inputs + k) * kept, kept);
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

/* Defines NAME: the step for an accumulator that cannot fail, and for one that can. */
#define TOP_STEPS(name, fn, count) \
    static const struct eddy_step name[2] = {{.step_name = #fn, .step = (fn), .buffers = (count)}, \
                                             {.step_name = #fn, .step = (fn), .buffers = (count), .fallible = true}}
TOP_STEPS(short_steps, top_rows_in_array, 0);
TOP_STEPS(long_steps, top_rows_in_array, ARRAYS);
TOP_STEPS(tree_steps, top_rows, 2);

const struct eddy_term *eddy_accumulate_top(const struct eddy_frame *frame, const struct eddy_accumulator *accumulator,
                                            struct eddy_node_spec spec)
{
    const struct eddy_top *top = &frame->top;
    const struct eddy_term *inputs[4] = {spec.inputs[0], spec.inputs[1]};
    inputs[spec.input_count++] = top->by;
    inputs[spec.input_count++] = eddy_frame_clock(frame);
    spec.inputs = inputs;
    bool suits_array = frame->extent == EDDY_LAST_ROWS && eddy_type_lane(top->by->type) != EDDY_LANE_DECIMAL;
    bool is_short = suits_array && frame->window <= EDDY_SHORT_WINDOW;
    bool is_long =
        suits_array && frame->window <= EDDY_SCANNED_WINDOW && top->count <= FEW_TOP_ROWS && top->ties != EDDY_KEEP_ALL;
    size_t row_size = 2 * sizeof(uint64_t) + accumulator->input_count * eddy_kept_size(&spec.site);
    spec.step = &(is_short ? short_steps : is_long ? long_steps : tree_steps)[accumulator->whole.fallible];
    spec.state_size = is_short  ? sizeof(struct eddy_recent) + (size_t)frame->window * row_size
                      : is_long ? sizeof(struct eddy_recent) + ARRAYS * sizeof(struct eddy_buffer)
                                : sizeof(struct eddy_tree_window);
    EDDY_SITE_OPTIONS(&spec.site) = (top->descending ? EDDY_REVERSED : 0) |
                                    (top->ties == EDDY_KEEP_LATEST ? EDDY_LATEST_TIE : 0) |
                                    (top->ties == EDDY_KEEP_ALL ? TIES_ALL : 0);
    EDDY_SITE_ACCUMULATOR(&spec.site) = eddy_accumulator_number(accumulator);
    SITE_TOP(&spec.site) = top->count;
    SITE_S_TYPE(&spec.site) = top->by->type;
    return eddy_node(frame->binding, &spec);
}
