/* The core of every window engine. Time is cut into numbered steps, and window k is the last so many steps up to step
 * k. An engine's rules say where the steps lie; the core keeps each key's aggregates, closes its windows and writes
 * them.
 *
 * Most rows fall in the step of their key's last row. They pass the key's gate, and join their aggregates in runs.
 * Whatever else must happen to a row is arranged by lowering the key's `limit` or the engine's `horizon`. */
#ifndef EDDY_ENGINES_WINDOW_WINDOW_H
#define EDDY_ENGINES_WINDOW_WINDOW_H

#include "engines/core/engine.h"

/* Times and lengths stay within these, so that no sum of them overflows. */
#define EDDY_WINDOW_LATEST (INT64_C(1) << 62)
#define EDDY_WINDOW_LONGEST (INT64_C(1) << 59)
#define EDDY_NO_STEP INT64_MAX
#define EDDY_UNSET (-1)

enum { EDDY_MAX_WINDOW_SIZES = 32 };

/* The streams of its kernels. */
enum { EDDY_WINDOW_INPUT, EDDY_WINDOW_OUTPUT, EDDY_WINDOW_LABEL, EDDY_WINDOW_KEY, EDDY_WINDOW_STREAMS };

/* Where one step lies, in the time column's unit. */
struct eddy_bounds {
    int64_t start;              /* updateTime counts from here */
    int64_t first;              /* a row before this, that is past every earlier step, is in no window */
    int64_t end;                /* delays count from here; EDDY_NEVER while it is not known */
    int64_t past;               /* the first time that is past it */
    int64_t label;              /* the output time of the window that it ends */
    int64_t run_first, run_end; /* a window spans only steps of one run, such as a trading session */
};

/* The start of each key's entry. */
struct eddy_window_key {
    int64_t next;          /* its oldest open window; EDDY_NO_STEP until a row has joined one */
    int64_t current;       /* the newest step with rows that an open window holds, or EDDY_NO_STEP; its states follow */
    int64_t newest, limit; /* its struct eddy_gate: a row in between only joins `current` */
};

/* The part of an entry that only engines with delays or timers have. Wall-clock times are steady ns. */
struct eddy_window_watch {
    int64_t reported; /* the window whose early result covers all its rows, or EDDY_NO_STEP */
    int64_t unreported_since, touched;
    bool has_unreported, has_closed;
    bool awaits_force, awaits_report, awaits_silence; /* it is in that queue, once */
};

/* One window size, and the kernel of its metrics. */
struct eddy_window_lane {
    struct eddy_kernel *kernel;
    int64_t steps;
    /* A window of several steps merges a few of their states, or all of them, or else runs over kept rows. */
    enum { EDDY_LANE_SINGLE, EDDY_LANE_MERGED, EDDY_LANE_GATHERED, EDDY_LANE_REPLAYED } method;
    size_t state_at;   /* among the states of a step */
    size_t merging_at; /* in an entry */
    size_t first_column, column_count;
    char *scratch; /* a state */
};

struct eddy_window;

struct eddy_window_rules {
    /* The first step that `time` is not past. `key` is NULL for a new one. */
    int64_t (*locate)(struct eddy_window *window, const struct eddy_window_key *key, int64_t time);
    struct eddy_bounds (*bounds)(struct eddy_window *window, const struct eddy_window_key *key, int64_t step);

    /* The rest may be NULL. */
    /* Sees the time of each row that may begin a step, before all else. It may set `refusal` to reject the row. */
    int (*admit)(struct eddy_window *window, int64_t time, const char **refusal, struct eddy_error *err);
    /* Sees the own step of each such row that is not late. */
    void (*reached)(struct eddy_window *window, int64_t step);
    /* Runs the rules' own timers, and asks for the next. With a NULL `err` it only asks. */
    int (*timer)(struct eddy_window *window, struct eddy_error *err);
    /* Takes a window with rows in place of the output table. */
    int (*write)(struct eddy_window *window, uint32_t id, int64_t step, int64_t label, struct eddy_error *err);
    /* Sees rows once they have joined their windows, before any later row closes one. */
    int (*joined)(struct eddy_window *window, const struct eddy_rows *rows, struct eddy_stream times,
                  char *const *states, struct eddy_error *err);

    const char *outside; /* why a row is in no window */
    bool closes_on_last_instant;
};

struct eddy_window {
    struct eddy_engine engine;
    const struct eddy_window_rules *rules;

    struct eddy_schema rows; /* the input's, with elements in place of arrays if a key is an array */
    bool expands;
    struct eddy_key_columns keys;
    struct eddy_field time_columns[2];
    size_t time_column_count; /* 0 with useSystemTime */
    eddy_type time_type;
    size_t time_size;
    bool is_time_of_day;
    int64_t day;        /* in that type's unit; 0 for months */
    int64_t wrap_below; /* a time of day below this lies after midnight */

    int64_t gap;           /* of sessions, whose bounds differ by key; else 0 */
    int64_t steps_per_day; /* set if a key has no windows on a day without its rows */
    bool closed_right;
    int64_t delay;
    int64_t force, update, silence_ns, purge_ns; /* each may be EDDY_UNSET */

    struct eddy_window_lane lanes[EDDY_MAX_WINDOW_SIZES];
    size_t lane_count;
    int64_t longest;          /* in steps */
    struct eddy_kernel *head; /* stores time and keys, unless the one lane's kernel does */
    bool fills;
    struct eddy_value *fill_values; /* a tuple: for each metric a vector of one cell, or a NULL for ffill */
    size_t first_metric;

    struct eddy_keymap entries;
    struct eddy_keymap purged; /* keys alone: unlike a new key, they may not have a row in a forced window */
    size_t states_size, opened_at, watch_at, panes_at, kept_at,
        last_output_at; /* offsets are 0 where there is no such part */
    struct eddy_layout pane_layout;
    struct eddy_schema kept_schema; /* a row and its struct eddy_kept_steps */
    size_t kept_steps_at;
    bool by_arrival; /* a pane holds the rows that came while its step was the newest */

    struct eddy_deadlines forced, reports, silences;
    struct {
        int64_t clock;        /* with useSystemTime: it never goes back */
        int64_t forced_next;  /* forceTriggerTime has closed the windows before this for every key that is not queued */
        int64_t purged_below; /* and for purged keys that were too many to remember */
        int64_t next_purge;
    } marks;

    /* Nothing below outlives a batch, or it is derived. */
    int64_t horizon;                  /* a row from this time on closes other keys' windows */
    struct eddy_kernel *gated;        /* the one kernel, if its `step_gated` is all that a passing row needs */
    struct eddy_key_columns lone_key; /* the one key column, at offset 0 */
    struct eddy_window_key no_key;    /* whose gate nothing passes */
    char *states[EDDY_ENGINE_CHUNK + EDDY_GATE_LOOKAHEAD];
    bool moved_keys; /* so `states` must be found again */
    int64_t times[EDDY_ENGINE_CHUNK];
    struct {
        int64_t from, past, step;
    } located;
    struct {
        int64_t step;
        struct eddy_bounds bounds;
    } known[4];
    struct eddy_buffer touched; /* keys, for updateTime=0 */
    struct eddy_rows stage;
    size_t stage_capacity;
    char *scratch_rows[4];
    struct eddy_pane *spare_pane; /* empty states, with the buffers of the last pane that was dropped */
};

enum { EDDY_SCRATCH_EXPANDED, EDDY_SCRATCH_GATHERED, EDDY_SCRATCH_FAILED, EDDY_SCRATCH_REJECTED };

static inline struct eddy_window_key *eddy_window_key(const struct eddy_window *window, uint32_t id)
{
    return (struct eddy_window_key *)eddy_keymap_entry(&window->entries, id);
}

static inline struct eddy_window_watch *eddy_window_watch(const struct eddy_window *window,
                                                          const struct eddy_window_key *key)
{
    return (struct eddy_window_watch *)((char *)key + window->watch_at);
}

/* Of a session: the time of the first row of `current`. */
static inline int64_t *eddy_window_opened(const struct eddy_window *window, const struct eddy_window_key *key)
{
    return (int64_t *)((char *)key + window->opened_at);
}

static inline char *eddy_window_states(const struct eddy_window_key *key)
{
    return (char *)(key + 1);
}

static inline struct eddy_window_key *eddy_window_key_before(char *states)
{
    return (struct eddy_window_key *)states - 1;
}

static inline uint32_t eddy_window_key_number(const struct eddy_window *window, const struct eddy_window_key *key)
{
    return (uint32_t)((size_t)((const char *)key - window->entries.entries) / window->entries.entry_size);
}

/* Valid until the next call. */
static inline const struct eddy_bounds *eddy_window_bounds(struct eddy_window *window,
                                                           const struct eddy_window_key *key, int64_t step)
{
    size_t slot = (uint64_t)step % EDDY_COUNT(window->known);
    if (window->known[slot].step != step || window->gap) {
        window->known[slot].bounds = window->rules->bounds(window, key, step);
        window->known[slot].step = step;
    }
    return &window->known[slot].bounds;
}

/* The first time that closes a window with these bounds, `delay` after its end. */
static inline int64_t eddy_bounds_due(const struct eddy_bounds *bounds, int64_t delay)
{
    return delay > 0 && bounds->end != EDDY_NEVER ? bounds->end + delay : bounds->past;
}

/* A row that has not passed its gate. Every row before it has been joined. */
struct eddy_window_event {
    int64_t time;
    struct eddy_window_key *key; /* NULL if it is new, or not yet known */
    const char *row;             /* NULL while it lies only at `index` in `columns` */
    const char *const *columns;
    size_t index;
    bool passes; /* now, so it is left to join as any other row */
};

/* events.c */
int eddy_window_take_event(struct eddy_window *window, struct eddy_window_event *event, struct eddy_error *err);

/* rows.c */
int eddy_window_push(struct eddy_engine *engine, size_t port, const struct eddy_rows *rows, struct eddy_error *err);
int eddy_window_push_columns(struct eddy_engine *engine, const struct eddy_column_rows *rows, struct eddy_error *err);
/* As int64_t, until the next call. A NULL time gives EDDY_NULL_INT. */
struct eddy_stream eddy_window_read_times(struct eddy_window *window, const struct eddy_gated_rows *chunk);
const char *eddy_window_event_row(struct eddy_window *window, struct eddy_window_event *event);
int eddy_window_join_event(struct eddy_window *window, struct eddy_window_event *event, int64_t step, char *states,
                           struct eddy_error *err);
int64_t eddy_window_clock(struct eddy_window *window);
/* With a NULL `reason`, a kernel has failed on the row. */
int eddy_window_reject(struct eddy_window *window, const char *row, const char *reason, struct eddy_error *err);

/* closing.c */
int64_t eddy_window_locate(struct eddy_window *window, const struct eddy_window_key *key, int64_t time);
/* The first window that a row at `time` leaves open, with this delay. */
int64_t eddy_window_first_open(struct eddy_window *window, const struct eddy_window_key *key, int64_t time,
                               int64_t delay);
/* Closes the key's windows before `stop`, oldest first. */
int eddy_window_close(struct eddy_window *window, uint32_t id, int64_t stop, struct eddy_error *err);
int eddy_window_close_all(struct eddy_window *window, int64_t stop, struct eddy_error *err);
/* Writes the key's oldest open window as it stands, if it has unreported rows. */
int eddy_window_report(struct eddy_window *window, uint32_t id, struct eddy_error *err);
/* For rules whose bounds have changed. */
void eddy_window_rethink(struct eddy_window *window);
void eddy_window_forget_keys(struct eddy_window *window);
int eddy_window_flush(struct eddy_engine *engine, struct eddy_error *err);
void eddy_window_count(struct eddy_engine *engine, struct eddy_engine_counts *counts);

/* triggers.c */
void eddy_window_await_force(struct eddy_window *window, uint32_t id);
/* Closes, for every key, what forceTriggerTime or the system's clock closes at `time`. */
int eddy_window_force(struct eddy_window *window, int64_t time, struct eddy_error *err);
void eddy_window_set_horizon(struct eddy_window *window);
/* Starts the timers that a row of this key starts. */
void eddy_window_note_row(struct eddy_window *window, uint32_t id);
/* Asks for the timer when the wall clock shows `time`, in the time column's unit. */
void eddy_window_wake_at(struct eddy_window *window, int64_t time);
/* A length in the time column's unit as a timeout. */
int64_t eddy_window_ns(const struct eddy_window *window, int64_t length);
int eddy_window_end_batch(struct eddy_engine *engine, size_t port, struct eddy_error *err);
int eddy_window_timer(struct eddy_engine *engine, struct eddy_error *err);
void eddy_window_loaded(struct eddy_engine *engine);

/* panes.c */
void eddy_panes_lay_out(struct eddy_window *window);
/* The states that a row of this step joins. They stay in place until the key next opens or drops a pane. */
char *eddy_panes_open(struct eddy_window *window, struct eddy_window_key *key, int64_t step);
/* Copies a row of this step to the key's kept rows. */
void eddy_panes_keep(struct eddy_window *window, struct eddy_window_key *key, int64_t step, const char *row);
/* The same for rows of the current steps of the keys that have these states. */
void eddy_panes_keep_current(struct eddy_window *window, const struct eddy_rows *rows, char *const *states);
/* Starts fetching where the chunk's rows will be kept. */
void eddy_panes_fetch_room(const struct eddy_window *window, const struct eddy_gated_rows *chunk);
/* Starts fetching the panes that rows from `first` on will need, to close their keys' windows. */
void eddy_panes_fetch(const struct eddy_window *window, const struct eddy_gated_rows *chunk, size_t first);
void eddy_panes_drop_before(struct eddy_window *window, struct eddy_window_key *key, int64_t step);
/* The first step from `step` on that has rows, or EDDY_NO_STEP. */
int64_t eddy_panes_first_from(const struct eddy_window *window, const struct eddy_window_key *key, int64_t step);

/* sliding.c */
/* Runs a lane's metrics over the window that `step` ends, into `out`. Gives 1, or 0 if it has no rows. */
int eddy_window_emit(struct eddy_window *window, struct eddy_window_lane *lane, uint32_t id, int64_t step,
                     const void *label, char *out, struct eddy_error *err);

/* results.c */
int eddy_window_write(struct eddy_window *window, uint32_t id, int64_t step, int64_t label, struct eddy_error *err);
int eddy_window_write_fill(struct eddy_window *window, uint32_t id, int64_t label, struct eddy_error *err);
/* Stores the output time as a cell of `time_type`. */
void eddy_window_store_label(const struct eddy_window *window, void *cell, int64_t label);
/* The metrics have failed on a whole window, with `err`: that goes to the rejects. */
int eddy_window_failed(struct eddy_window *window, uint32_t id, int64_t label, struct eddy_error *err);
/* The next output row is made here, and then taken. */
static inline char *eddy_window_next_output(const struct eddy_window *window)
{
    return eddy_row_at(&window->stage, window->stage.count);
}
/* Runs the head kernel into it. */
int eddy_window_store_head(struct eddy_window *window, uint32_t id, void *label, struct eddy_error *err);
int eddy_window_take_output(struct eddy_window *window, struct eddy_error *err);
/* Passes on the rows taken so far, after work that gave `status`. */
int eddy_window_send(struct eddy_window *window, int status, struct eddy_error *err);

/* create.c, in the order that an engine calls them. All fail through `call`. */
/* Reads the keys, the time and `closed`. */
void eddy_window_read_columns(struct eddy_window *window, struct eddy_call *call, bool expands_arrays);
/* Element `index` of an argument that is whole numbers in the time column's unit, or durations. */
int64_t eddy_window_length(const struct eddy_window *window, struct eddy_call *call, const char *name, size_t index,
                           int64_t least);
/* One such length, or EDDY_UNSET. */
int64_t eddy_window_option(const struct eddy_window *window, struct eddy_call *call, const char *name, int64_t least);
/* Element `index` of an argument that is times of day, in the time column's unit. */
int64_t eddy_window_time_of_day(const struct eddy_window *window, struct eddy_call *call, const char *name,
                                size_t index);
void eddy_window_refuse_both(struct eddy_call *call, bool both, const char *name, const char *other);
/* Appends the expressions of metacode, or of a tuple of it, as pointers to their trees. */
void eddy_window_list_metrics(struct eddy_call *call, struct eddy_value *metrics, struct eddy_buffer *expressions);
struct eddy_plan *eddy_window_plan(struct eddy_window *window, struct eddy_call *call, enum eddy_plan_mode mode);
void eddy_window_add_head(struct eddy_window *window, struct eddy_plan *plan, struct eddy_columns *columns);
/* Reads `fill` and `metrics` for the lanes, whose `steps` are set. */
void eddy_window_read_metrics(struct eddy_window *window, struct eddy_call *call);
/* Lays out an entry, to which the engine may add before eddy_window_start. */
int eddy_window_lay_out(struct eddy_window *window, struct eddy_call *call);
void eddy_window_start(struct eddy_window *window);
void eddy_window_destroy(struct eddy_engine *engine);

/* The members of a struct eddy_engine_kind that the core supplies. */
#define EDDY_WINDOW_CORE \
    .end_batch = eddy_window_end_batch, .timer = eddy_window_timer, .flush = eddy_window_flush, \
    .count = eddy_window_count, .loaded = eddy_window_loaded

extern const struct eddy_engine_kind eddy_series_kind, eddy_daily_kind, eddy_bucket_kind, eddy_session_kind,
    eddy_anomaly_kind;

#endif
