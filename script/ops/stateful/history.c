/* The functions that look back at the rows of a key, whatever their type. */
#include "script/ops/stateful/held.h"
#include "script/ops/stateful/queue.h"
#include "script/ops/stateful/rules.h"
#include "script/ops/stateful/windows.h"

#define EDDY_STEP_HEADER "script/ops/stateful/recent.h"
EDDY_DEFINE_RECENT_STEPS(eddy_recent_move, 1, 1, 1);

/* A row in a queue. A decimal has a second word; for a span, the word is its length, and its bytes follow. */
struct record {
    int64_t time, word;
    char rest[];
};

EDDY_INLINE size_t record_size(eddy_type type, int64_t word)
{
    if (eddy_type_lane(type) == EDDY_LANE_SPAN)
        return sizeof(struct record) + eddy_whole_words(eddy_span_bytes(type, (eddy_span){NULL, (size_t)word}));
    return sizeof(struct record) + (eddy_type_lane(type) == EDDY_LANE_DECIMAL ? 8 : 0);
}

EDDY_INLINE void push_record(struct eddy_queue *rows, eddy_type type, int64_t time, eddy_cell cell)
{
    int64_t word = eddy_type_lane(type) == EDDY_LANE_SPAN ? (int64_t)cell.s.length : cell.i;
    size_t size = record_size(type, word);
    struct record *record = eddy_queue_push(rows, size);
    *record = (struct record){time, word};
    if (eddy_type_lane(type) == EDDY_LANE_DECIMAL) {
        *(eddy_int128 *)&record->word = cell.d;
    } else if (size > sizeof *record) {
        memset((char *)record + size - 8, 0, 8);
        memcpy(record->rest, cell.s.data, eddy_span_bytes(type, cell.s));
    }
}

EDDY_INLINE eddy_cell record_cell(eddy_type type, const struct record *record)
{
    if (eddy_type_lane(type) == EDDY_LANE_SPAN)
        return (eddy_cell){.s = {record->rest, (size_t)record->word}};
    if (eddy_type_lane(type) == EDDY_LANE_DECIMAL)
        return (eddy_cell){.d = *(const eddy_int128 *)&record->word};
    return (eddy_cell){.i = record->word};
}

/* The steps take (X, clock). This one gives the last row that has left the window. */
EDDY_INLINE void look_back(eddy_type type, EDDY_STEP_PARAMS)
{
    struct eddy_queue *rows = state;
    int64_t now = in[1].i, window = EDDY_SITE_WINDOW(site);
    push_record(rows, type, now, in[0]);
    const struct record *oldest = eddy_queue_front(rows);
    for (size_t size; (size = record_size(type, oldest->word)) < eddy_queue_bytes(rows);) {
        const struct record *next = (const struct record *)((const char *)oldest + size);
        if (!eddy_expired(next->time, now, window))
            break;
        eddy_queue_pop(rows, size);
        oldest = next;
    }
    out[0] = eddy_expired(oldest->time, now, window) ? eddy_detached(type, record_cell(type, oldest), run)
                                                     : eddy_cell_null(type);
}

static void last_to_leave(EDDY_STEP_PARAMS)
{
    if (EDDY_SITE_X_TYPE(site) == EDDY_DOUBLE)
        look_back(EDDY_DOUBLE, site, state, in, out, run);
    else
        look_back(EDDY_SITE_X_TYPE(site), site, state, in, out, run);
}

/* Returns the oldest row that is left. */
static const struct record *slide(const struct eddy_site *site, struct eddy_queue *rows, const eddy_cell *in)
{
    push_record(rows, EDDY_SITE_X_TYPE(site), in[1].i, in[0]);
    const struct record *oldest;
    while (oldest = eddy_queue_front(rows), eddy_expired(oldest->time, in[1].i, EDDY_SITE_WINDOW(site)))
        eddy_queue_pop(rows, record_size(EDDY_SITE_X_TYPE(site), oldest->word));
    return oldest;
}

static void oldest_in_window(EDDY_STEP_PARAMS)
{
    out[0] = eddy_detached(EDDY_SITE_X_TYPE(site), record_cell(EDDY_SITE_X_TYPE(site), slide(site, state, in)), run);
}

/* With an option, short windows are padded in front. */
static void window_data(EDDY_STEP_PARAMS)
{
    eddy_type type = EDDY_SITE_X_TYPE(site);
    const char *row = (const char *)slide(site, state, in);
    size_t row_size = record_size(type, 0), size = eddy_type_size(type), count = eddy_queue_bytes(state) / row_size;
    size_t length = EDDY_SITE_OPTIONS(site) ? (size_t)EDDY_SITE_WINDOW(site) : count;
    char *element = eddy_arena_alloc(&run->scratch, length * size);
    out[0].s = (eddy_span){element, length};
    for (; length > count; length--, element += size)
        eddy_cell_store(type, element, eddy_cell_null(type));
    for (; length > 0; length--, element += size, row += row_size)
        eddy_cell_store(type, element, record_cell(type, (const struct record *)row));
}

static const struct eddy_step last_to_leave_step = {.step_name = "last_to_leave", .step = last_to_leave, .buffers = 1};
static const struct eddy_step oldest_step = {.step_name = "oldest_in_window", .step = oldest_in_window, .buffers = 1};
static const struct eddy_step window_data_step = {.step_name = "window_data", .step = window_data, .buffers = 1};

static const struct eddy_term *one_earlier_row(const struct eddy_frame *frame, const struct eddy_step *step)
{
    const struct eddy_term *x = eddy_series(frame, frame->x, "X", EDDY_NEED_ANY);
    if (!x)
        return NULL;
    return eddy_simple_node(frame->binding, step, x->type, sizeof(struct eddy_queue),
                            eddy_frame_site(frame, x, NULL, 0), EDDY_INPUTS(x, eddy_frame_clock(frame)));
}

static const struct eddy_term *rows_back(struct eddy_binding *binding, const struct eddy_term *x, int64_t steps)
{
    struct eddy_frame frame = {binding, EDDY_LAST_ROWS, .x = x, .window = steps};
    if (!eddy_series(&frame, x, "X", EDDY_NEED_ANY))
        return NULL;
    if (steps <= 1)
        return steps == 1 ? eddy_previous(binding, x) : x;
    if (eddy_held_size(x->type) != sizeof(int64_t))
        return one_earlier_row(&frame, &last_to_leave_step);
    return eddy_recent_node(
        binding, eddy_recent_move_steps,
        (struct eddy_node_spec){NULL, &x, 1, &x->type, 1, .site = eddy_frame_site(&frame, x, NULL, 0)});
}

/* X, as many rows back as `parameter` says; one row if the operator lacks it. */
static const struct eddy_term *shifted(struct eddy_binding *binding, const char *parameter)
{
    int64_t steps =
        eddy_op_takes(binding, parameter) ? eddy_const_int(binding, parameter, 1, -INT32_MAX, INT32_MAX) : 1;
    if (steps < 0)
        return eddy_bind_needs_vectors(binding, parameter, "is negative, which looks ahead at rows that have not come");
    return rows_back(binding, eddy_term_arg(binding, "X"), steps);
}

const struct eddy_term *eddy_bind_move(struct eddy_binding *binding)
{
    return shifted(binding, "steps");
}

static const struct eddy_term *against_earlier(struct eddy_binding *binding, const char *operation, enum eddy_need need)
{
    const struct eddy_term *x = eddy_term_arg(binding, "X");
    struct eddy_frame elements = {binding, .extent = EDDY_WHOLE_CELL};
    if (x &&
        !eddy_series(eddy_type_is_array(x->type) ? &elements : &(struct eddy_frame){.binding = binding}, x, "X", need))
        return NULL;
    return eddy_apply(binding, operation, x, shifted(binding, "n"));
}

const struct eddy_term *eddy_bind_deltas(struct eddy_binding *binding)
{
    return against_earlier(binding, "sub", EDDY_NEED_ORDER);
}

const struct eddy_term *eddy_bind_ratios(struct eddy_binding *binding)
{
    return against_earlier(binding, "ratio", EDDY_NEED_NUMBER);
}

const struct eddy_term *eddy_bind_percent_change(struct eddy_binding *binding)
{
    return eddy_apply(binding, "sub", eddy_bind_ratios(binding), eddy_double_constant(binding, 1));
}

const struct eddy_term *eddy_bind_true_range(struct eddy_binding *binding)
{
    const struct eddy_term *high = eddy_series_arg(binding, "high", EDDY_NEED_NUMBER);
    const struct eddy_term *low = eddy_series_arg(binding, "low", EDDY_NEED_NUMBER);
    const struct eddy_term *close = eddy_previous(binding, eddy_series_arg(binding, "close", EDDY_NEED_NUMBER));
    const struct eddy_term *range = eddy_apply(binding, "sub", high, low);
    const struct eddy_term *up = eddy_apply(binding, "abs", eddy_apply(binding, "sub", high, close));
    const struct eddy_term *down = eddy_apply(binding, "abs", eddy_apply(binding, "sub", low, close));
    const struct eddy_term *largest = eddy_apply(binding, "max", range, eddy_apply(binding, "max", up, down));
    return eddy_warmed_up(binding, largest, eddy_presence(binding, up, down), 1);
}

const struct eddy_term *eddy_bind_tmove(struct eddy_binding *binding)
{
    struct eddy_frame frame = {binding, EDDY_LAST_TIME, .x = eddy_term_arg(binding, "X"),
                               .window = eddy_read_time_window(binding, 0)};
    frame.time = eddy_apply(binding, "cummax", eddy_term_arg(binding, "T"));
    return one_earlier_row(&frame, &last_to_leave_step);
}

/* The newest if EDDY_LATEST_TIE. */
const struct eddy_term *eddy_stat_oldest(const struct eddy_frame *frame, int64_t options)
{
    return options & EDDY_LATEST_TIE ? rows_back(frame->binding, frame->x, 0) : one_earlier_row(frame, &oldest_step);
}

static int64_t least_rows(const struct eddy_frame *frame)
{
    return eddy_bind_failed(frame->binding)
               ? 0
               : eddy_const_int(frame->binding, "minPeriods", frame->window, 1, frame->window);
}

const struct eddy_term *eddy_bind_mfirst(struct eddy_binding *binding)
{
    struct eddy_frame frame = eddy_read_frame(binding, EDDY_LAST_ROWS);
    int64_t least = least_rows(&frame);
    if (least == frame.window)
        return rows_back(binding, frame.x, frame.window - 1);
    return eddy_warmed_up(binding, one_earlier_row(&frame, &oldest_step), eddy_rows_so_far(binding), least);
}

const struct eddy_term *eddy_bind_mlast(struct eddy_binding *binding)
{
    struct eddy_frame frame = eddy_read_frame(binding, EDDY_LAST_ROWS);
    return eddy_warmed_up(binding, rows_back(binding, frame.x, 0), eddy_rows_so_far(binding), least_rows(&frame));
}

static const struct eddy_term *window_as_array(const struct eddy_frame *frame, bool padded)
{
    const struct eddy_term *x = eddy_series(frame, frame->x, "X", EDDY_NEED_ORDER);
    if (!x)
        return NULL;
    return eddy_simple_node(frame->binding, &window_data_step, EDDY_ARRAY(x->type), sizeof(struct eddy_queue),
                            eddy_frame_site(frame, x, NULL, padded), EDDY_INPUTS(x, eddy_frame_clock(frame)));
}

const struct eddy_term *eddy_bind_window_data(struct eddy_binding *binding)
{
    struct eddy_frame frame = eddy_read_frame(binding, EDDY_LAST_ROWS);
    return window_as_array(&frame, eddy_const_bool(binding, "fixed", false));
}

const struct eddy_term *eddy_bind_timed_window_data(struct eddy_binding *binding)
{
    struct eddy_frame frame = eddy_read_frame(binding, EDDY_LAST_TIME);
    frame.window += eddy_const_bool(binding, "leftClosed", false) && frame.window < INT64_MAX;
    return window_as_array(&frame, false);
}
