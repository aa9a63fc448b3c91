/* A statistic is written once, against a frame: the rows that it covers. The families (sum, cumsum, msum, tmsum,
 * msumTopN, rowSum) differ only in the frame that they read from their arguments. */
#ifndef EDDY_SCRIPT_OPS_STATEFUL_FRAME_H
#define EDDY_SCRIPT_OPS_STATEFUL_FRAME_H

#include "script/ops/stateful/accumulator.h"
#include "script/ops/stateful/recent.h"
#include "script/plan/op.h"

enum {
    EDDY_LONGEST_WINDOW = 102400,
    /* Up to this many bytes, the accumulators of a short window lie in the key's state itself. */
    EDDY_SHORT_WINDOW_BYTES = 2080,
};

enum eddy_extent {
    EDDY_WHOLE_GROUP,
    EDDY_ROWS_SO_FAR,
    EDDY_LAST_ROWS,
    EDDY_LAST_TIME,
    EDDY_WHOLE_CELL,
    EDDY_CELL_SO_FAR,
    EDDY_ALL_ELEMENTS, /* of all the cells of a group */
};

enum eddy_ties { EDDY_KEEP_OLDEST, EDDY_KEEP_LATEST, EDDY_KEEP_ALL };

struct eddy_frame {
    struct eddy_binding *binding;
    enum eddy_extent extent;
    const struct eddy_term *x, *y; /* `y` is NULL for a statistic of one series */
    int64_t window;                /* in rows, or in the unit of `time` */
    const struct eddy_term *time;  /* of EDDY_LAST_TIME: it never steps back */
    struct eddy_top {
        const struct eddy_term *by; /* NULL to take every row */
        int64_t count;
        bool descending;
        enum eddy_ties ties;
    } top;
};

struct eddy_statistic {
    const struct eddy_term *(*rule)(const struct eddy_frame *frame, int64_t options);
    int64_t options;
};

/* The type rules of the families. An operator's `data` is its statistic. */
const struct eddy_term *eddy_bind_aggregate(struct eddy_binding *binding);
const struct eddy_term *eddy_bind_cumulative(struct eddy_binding *binding);
const struct eddy_term *eddy_bind_moving(struct eddy_binding *binding);
const struct eddy_term *eddy_bind_timed(struct eddy_binding *binding);
const struct eddy_term *eddy_bind_cumulative_top(struct eddy_binding *binding);
const struct eddy_term *eddy_bind_moving_top(struct eddy_binding *binding);
const struct eddy_term *eddy_bind_timed_top(struct eddy_binding *binding);

/* Reads X, Y, T and window as that extent needs them. */
struct eddy_frame eddy_read_frame(struct eddy_binding *binding, enum eddy_extent extent);
/* The window argument in the unit of the argument T, at least `least`. */
int64_t eddy_read_time_window(struct eddy_binding *binding, int64_t least);

/* Runs an accumulator over the frame's rows of `x` and `y`, and gives its results. */
const struct eddy_term *eddy_accumulate(const struct eddy_frame *frame, const struct eddy_accumulator *accumulator,
                                        const struct eddy_term *x, const struct eddy_term *y, int64_t options);

/* Defines `fn_steps` for a step of recent.h or its like, with `width` words a row: for a short window, and a long. */
#define EDDY_DEFINE_RECENT_STEPS(fn, ins, outs, width) \
    static void fn##_loop(EDDY_LOOP_PARAMS) \
    { \
        eddy_step_loop(fn, ins, outs, site, chunk, run); \
    } \
    static const struct eddy_step fn##_steps[2] = { \
        {EDDY_STEP_HEADER, #fn, .step = (fn), .loop = fn##_loop, .slot_size = (width) * sizeof(eddy_word)}, \
        {EDDY_STEP_HEADER, #fn, .step = (fn), .loop = fn##_loop, .buffers = 1}}

/* Whether the frame is a window of rows that such a step may read whole, and `series` fits its words. */
bool eddy_can_scan(const struct eddy_frame *frame, const struct eddy_term *series);
/* A node of one of those steps. The `state_size` of `spec` is that of the step's own part. */
const struct eddy_term *eddy_recent_node(struct eddy_binding *binding, const struct eddy_step steps[2],
                                         struct eddy_node_spec spec);

/* What a window's length is measured on: the time, or the count of rows. */
const struct eddy_term *eddy_frame_clock(const struct eddy_frame *frame);
/* The type of a series' values: of its elements, in a frame over those. */
eddy_type eddy_series_type(const struct eddy_frame *frame, const struct eddy_term *series);

enum eddy_need {
    EDDY_NEED_DOUBLE, /* a number, as a DOUBLE */
    EDDY_NEED_DIGITS, /* a number, as a DOUBLE unless that would lose digits */
    EDDY_NEED_NUMBER, /* a number, as it is */
    EDDY_NEED_ORDER,  /* a number or a time, as it is */
    EDDY_NEED_ANY,    /* any cell */
};

/* Checks and converts a series; a refusal names `parameter`. */
const struct eddy_term *eddy_series(const struct eddy_frame *frame, const struct eddy_term *series,
                                    const char *parameter, enum eddy_need need);
const struct eddy_term *eddy_series_arg(struct eddy_binding *binding, const char *parameter, enum eddy_need need);

/* A node with one result, or NULL if an input is. */
const struct eddy_term *eddy_simple_node(struct eddy_binding *binding, const struct eddy_step *step, eddy_type type,
                                         size_t state_size, struct eddy_site site,
                                         const struct eddy_term *const *inputs, size_t input_count);
#define EDDY_INPUTS(...) EDDY_TERMS(__VA_ARGS__), EDDY_COUNT((EDDY_TERMS(__VA_ARGS__)))
#define EDDY_SITE(...) ((struct eddy_site){__VA_ARGS__})

const struct eddy_term *eddy_result_at(const struct eddy_term *results, size_t index);
const struct eddy_term *eddy_double_constant(struct eddy_binding *binding, double x);
const struct eddy_term *eddy_long_constant(struct eddy_binding *binding, int64_t n);
const struct eddy_term *eddy_rows_so_far(struct eddy_binding *binding);
/* Each of `results` once `count` has reached `least`, and NULL before. */
const struct eddy_term *eddy_warmed_up(struct eddy_binding *binding, const struct eddy_term *results,
                                       const struct eddy_term *count, int64_t least);
/* True on the rows that have both, and NULL on the others. */
const struct eddy_term *eddy_presence(struct eddy_binding *binding, const struct eddy_term *x,
                                      const struct eddy_term *y);
/* The site of a step that reads `x`, and `y` unless that is NULL, in this frame. */
struct eddy_site eddy_frame_site(const struct eddy_frame *frame, const struct eddy_term *x, const struct eddy_term *y,
                                 int64_t options);

#endif
