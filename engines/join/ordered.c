#include "engines/join/ordered.h"

#include "base/clock.h"

#include <sys/param.h>

enum { FETCH_ROWS_AHEAD = 8, FETCH_ENTRY_AHEAD = 16 };

static int64_t unbiased(uint64_t time)
{
    return (int64_t)(time ^ UINT64_C(1) << 63);
}

static inline int64_t shifted(int64_t time, int64_t by)
{
    int64_t sum;
    return !__builtin_add_overflow(time, by, &sum) ? sum : by < 0 ? INT64_MIN : INT64_MAX;
}

static inline struct eddy_deque *rows_of(const struct eddy_ordered_join *ordered, struct eddy_ordered_key *key,
                                         size_t port)
{
    return (struct eddy_deque *)((char *)key + ordered->rows_at[port]);
}

static struct eddy_ordered_key *state_of(const struct eddy_ordered_join *ordered, uint32_t key)
{
    return (struct eddy_ordered_key *)eddy_keymap_entry(&ordered->join.map, key);
}

void eddy_ordered_start(struct eddy_ordered_join *ordered)
{
    struct eddy_join *join = &ordered->join;
    eddy_layout_add_bytes(&join->map.layout, sizeof(struct eddy_ordered_key));
    for (size_t port = 0; port < 2; port++) {
        ordered->rows_at[port] = eddy_layout_add_deque(&join->map.layout, &join->sides[port].kept);
        ordered->now.clocks[port] = INT64_MIN;
    }
    ordered->now.silent_from = INT64_MIN;
    eddy_join_start_map(join, &join->map);
    eddy_engine_keep_bytes(&join->engine, &ordered->now, sizeof ordered->now);
    eddy_engine_keep_deadlines(&join->engine, &ordered->by_time);
    eddy_engine_keep_deadlines(&join->engine, &ordered->by_wait);
}

/* Drops the right rows that no left row at `time` or later can use. */
static inline void drop_passed(const struct eddy_ordered_join *ordered, struct eddy_ordered_key *key, int64_t time)
{
    const struct eddy_join_side *side = &ordered->join.sides[EDDY_RIGHT];
    struct eddy_deque *right = rows_of(ordered, key, EDDY_RIGHT);
    /* A row goes when the one `ahead` of it is at or before `limit`. */
    size_t ahead = ordered->depth * side->kept.row_size;
    int64_t limit = ordered->reach == EDDY_REACH_LAST    ? time
                    : ordered->reach == EDDY_REACH_RANGE ? shifted(time, ordered->from - 1)
                                                         : unbiased(key->covered);
    while (eddy_deque_bytes(right) > ahead && eddy_join_time(side, eddy_deque_front(right) + ahead) <= limit)
        eddy_deque_pop(right, &side->kept, 1);
}

static int write_window(struct eddy_ordered_join *ordered, struct eddy_ordered_key *key, const char *left, int64_t end,
                        struct eddy_error *err)
{
    const struct eddy_join_side *side = &ordered->join.sides[EDDY_RIGHT];
    struct eddy_deque *right = rows_of(ordered, key, EDDY_RIGHT);
    struct eddy_rows window = eddy_deque_rows(right, &side->kept);
    /* A row that has waited for its key's clock takes them all. */
    if (window.count > 0 && eddy_join_time(side, eddy_deque_back(right, &side->kept)) > end)
        for (window.count = 0; eddy_join_time(side, eddy_row_at(&window, window.count)) <= end;)
            window.count++;
    if (ordered->reach == EDDY_REACH_PREVIOUS) {
        eddy_deque_pop(right, &side->kept, window.count);
        /* By arrival, a right row in the same millisecond may still come, and belongs to the next window. */
        key->covered = ordered->by_arrival ? 0 : eddy_biased(end);
    }
    return eddy_window_metrics_write(ordered->join.metrics, left, &window, err);
}

EDDY_INLINE int write_row(struct eddy_ordered_join *ordered, struct eddy_ordered_key *key, const char *left,
                          int64_t time, struct eddy_error *err)
{
    drop_passed(ordered, key, time);
    if (ordered->join.metrics)
        return write_window(ordered, key, left, shifted(time, ordered->to), err);
    const struct eddy_deque *right = rows_of(ordered, key, EDDY_RIGHT);
    bool has_partner = !eddy_deque_is_empty(right) &&
                       eddy_join_time(&ordered->join.sides[EDDY_RIGHT], eddy_deque_front(right)) <= time;
    return eddy_join_stage_pair(&ordered->join, left,
                                has_partner ? eddy_deque_front(right) : ordered->join.sides[EDDY_RIGHT].nulls, err);
}

static inline int64_t oldest_time(const struct eddy_ordered_join *ordered, struct eddy_ordered_key *key)
{
    return eddy_join_time(&ordered->join.sides[EDDY_LEFT], eddy_deque_front(rows_of(ordered, key, EDDY_LEFT)));
}

static inline bool is_waiting(const struct eddy_ordered_join *ordered, struct eddy_ordered_key *key)
{
    return !eddy_deque_is_empty(rows_of(ordered, key, EDDY_LEFT));
}

EDDY_INLINE int release_oldest(struct eddy_ordered_join *ordered, struct eddy_ordered_key *key, struct eddy_error *err)
{
    struct eddy_deque *waiting = rows_of(ordered, key, EDDY_LEFT);
    const char *left = eddy_deque_front(waiting);
    int64_t time = oldest_time(ordered, key);
    eddy_deque_pop(waiting, &ordered->join.sides[EDDY_LEFT].kept, 1);
    return write_row(ordered, key, left, time, err);
}

/* Releases the key's rows whose time plus `lag` is below `clock`. */
EDDY_INLINE int release_before(struct eddy_ordered_join *ordered, struct eddy_ordered_key *key, int64_t lag,
                               int64_t clock, struct eddy_error *err)
{
    while (is_waiting(ordered, key) && shifted(oldest_time(ordered, key), lag) < clock)
        EDDY_TRY(release_oldest(ordered, key, err));
    return 0;
}

/* How far past a row's time the clock that all keys share must be, to release it. */
static int64_t shared_lag(const struct eddy_ordered_join *ordered)
{
    return ordered->right_lag
               ? shifted(MAX(ordered->to, ordered->reach == EDDY_REACH_PREVIOUS ? 0 : INT64_MIN), ordered->right_lag)
               : ordered->to;
}

static int64_t oldest_wait_end(const struct eddy_ordered_join *ordered, struct eddy_ordered_key *key)
{
    const char *oldest = eddy_deque_front(rows_of(ordered, key, EDDY_LEFT));
    return shifted(eddy_field_load(ordered->join.sides[EDDY_LEFT].arrival, oldest).i, ordered->wait_ns);
}

/* A key is in each heap once at most. An entry that comes up too early is put back. */
static inline void schedule(struct eddy_ordered_join *ordered, struct eddy_ordered_key *key, uint32_t number)
{
    if ((ordered->right_lag || ordered->by_arrival) && !key->in_by_time && is_waiting(ordered, key)) {
        eddy_deadlines_push(&ordered->by_time, shifted(oldest_time(ordered, key), shared_lag(ordered)), number);
        key->in_by_time = true;
    }
    if (ordered->wait_ns && !key->in_by_wait && is_waiting(ordered, key)) {
        eddy_deadlines_push(&ordered->by_wait, oldest_wait_end(ordered, key), number);
        key->in_by_wait = true;
    }
}

static inline int take_left(struct eddy_ordered_join *ordered, uint32_t number, const char *row, int64_t time,
                            struct eddy_error *err)
{
    struct eddy_ordered_key *key = state_of(ordered, number);
    bool is_passed = ordered->by_arrival
                         ? ordered->reach != EDDY_REACH_RANGE
                         : !ordered->sorts && shifted(time, ordered->to) < unbiased(key->newest[EDDY_RIGHT]);
    if (is_passed && !is_waiting(ordered, key))
        return write_row(ordered, key, row, time, err);
    if (ordered->left_lag)
        EDDY_TRY(eddy_join_settle(&ordered->join, EDDY_LEFT, err));
    eddy_deque_push(rows_of(ordered, key, EDDY_LEFT), &ordered->join.sides[EDDY_LEFT].kept, row);
    if (ordered->sorts)
        eddy_deadlines_push(&ordered->by_time, shifted(time, ordered->to), number);
    if (ordered->left_lag)
        EDDY_TRY(release_before(ordered, key, ordered->left_lag, time, err));
    schedule(ordered, key, number);
    return 0;
}

static inline int take_right(struct eddy_ordered_join *ordered, uint32_t number, const char *row, int64_t time,
                             struct eddy_error *err)
{
    struct eddy_ordered_key *key = state_of(ordered, number);
    bool has_one_clock = ordered->sorts || ordered->by_arrival;
    /* What this row releases cannot use it, or any row after it, so it need not wait for the batch to end. */
    if (!has_one_clock)
        EDDY_TRY(release_before(ordered, key, ordered->to, time, err));
    EDDY_TRY(eddy_join_settle(&ordered->join, EDDY_RIGHT, err));
    eddy_deque_push(rows_of(ordered, key, EDDY_RIGHT), &ordered->join.sides[EDDY_RIGHT].kept, row);
    if (has_one_clock)
        drop_passed(ordered, key,
                    is_waiting(ordered, key) ? oldest_time(ordered, key) : ordered->now.clocks[EDDY_LEFT]);
    return 0;
}

/* The wall clock in ms, held still while it steps back. It is the time of both sides. */
static int64_t arrival_time(struct eddy_ordered_join *ordered)
{
    int64_t *clocks = ordered->now.clocks;
    return clocks[EDDY_LEFT] = clocks[EDDY_RIGHT] =
               MAX(clocks[EDDY_LEFT], ordered->join.engine.now.wall / EDDY_NS_PER_MS);
}

/* It must be inlined: GCC drops the call of a function that only prefetches. */
EDDY_INLINE void fetch_rows(const struct eddy_ordered_join *ordered, uint32_t number, size_t port)
{
    struct eddy_ordered_key *key = state_of(ordered, number);
    eddy_deque_fetch_back(rows_of(ordered, key, port));
    eddy_deque_fetch_front(rows_of(ordered, key, EDDY_LEFT));
    eddy_deque_fetch_front(rows_of(ordered, key, EDDY_RIGHT));
}

int eddy_ordered_reject(struct eddy_ordered_join *ordered, size_t port, const char *row, int64_t time,
                        struct eddy_error *err)
{
    return eddy_engine_reject(&ordered->join.engine, port, row, time == EDDY_NULL_INT ? "no time" : "late", err);
}

EDDY_INLINE int take_rows(struct eddy_ordered_join *ordered, size_t port, const struct eddy_rows *rows,
                          struct eddy_error *err)
{
    struct eddy_join *join = &ordered->join;
    const struct eddy_join_side *side = &join->sides[port];
    int64_t arrival = ordered->by_arrival ? arrival_time(ordered) : join->engine.now.steady;
    uint32_t numbers[EDDY_ENGINE_CHUNK];
    eddy_keymap_number_rows(&join->map, &side->keys, rows, true, numbers);
    const struct eddy_rows kept = eddy_side_rows(side, rows, arrival);
    for (size_t i = 0; i < rows->count; i++) {
        if (i + FETCH_ENTRY_AHEAD < rows->count) {
            struct eddy_ordered_key *ahead = state_of(ordered, numbers[i + FETCH_ENTRY_AHEAD]);
            __builtin_prefetch(ahead);
            __builtin_prefetch(rows_of(ordered, ahead, EDDY_RIGHT));
        }
        if (i + FETCH_ROWS_AHEAD < rows->count)
            fetch_rows(ordered, numbers[i + FETCH_ROWS_AHEAD], port);
        const char *row = eddy_row_at(&kept, i);
        struct eddy_ordered_key *key = state_of(ordered, numbers[i]);
        int64_t time = eddy_join_time(side, row);
        int64_t newest = ordered->sorts ? ordered->now.clocks[port] : unbiased(key->newest[port]);
        if (__builtin_expect(time == EDDY_NULL_INT || time < newest, 0)) {
            EDDY_TRY(eddy_ordered_reject(ordered, port, eddy_row_at(rows, i), time, err));
            continue;
        }
        key->newest[port] = eddy_biased(time);
        ordered->now.clocks[port] = MAX(ordered->now.clocks[port], time);
        EDDY_TRY(port == EDDY_LEFT ? take_left(ordered, numbers[i], row, time, err)
                                   : take_right(ordered, numbers[i], row, time, err));
    }
    return 0;
}

int eddy_ordered_push(struct eddy_engine *engine, size_t port, const struct eddy_rows *rows, struct eddy_error *err)
{
    struct eddy_ordered_join *ordered = (struct eddy_ordered_join *)engine;
    EDDY_TRY(eddy_join_admit(&ordered->join, rows->count, err));
    bool is_simple = !ordered->join.metrics && !ordered->sorts && !ordered->by_arrival && !ordered->left_lag;
    int status = is_simple           ? eddy_asof_take(ordered, port, rows, err)
                 : port == EDDY_LEFT ? take_rows(ordered, EDDY_LEFT, rows, err)
                                     : take_rows(ordered, EDDY_RIGHT, rows, err);
    return eddy_join_commit(&ordered->join, status, err);
}

static int release_by_time(struct eddy_ordered_join *ordered, int64_t clock, struct eddy_error *err)
{
    while (eddy_deadlines_next(&ordered->by_time) < clock) {
        uint32_t number = eddy_deadlines_pop(&ordered->by_time);
        struct eddy_ordered_key *key = state_of(ordered, number);
        key->in_by_time = false;
        int status = ordered->sorts ? release_oldest(ordered, key, err)
                                    : release_before(ordered, key, shared_lag(ordered), clock, err);
        schedule(ordered, key, number);
        EDDY_TRY(status);
    }
    return 0;
}

static int release_by_wait(struct eddy_ordered_join *ordered, struct eddy_error *err)
{
    int64_t now = ordered->join.engine.now.steady;
    while (eddy_deadlines_next(&ordered->by_wait) <= now) {
        uint32_t number = eddy_deadlines_pop(&ordered->by_wait);
        struct eddy_ordered_key *key = state_of(ordered, number);
        key->in_by_wait = false;
        int status = 0;
        while (status == 0 && is_waiting(ordered, key) && oldest_wait_end(ordered, key) <= now)
            status = release_oldest(ordered, key, err);
        schedule(ordered, key, number);
        EDDY_TRY(status);
    }
    return 0;
}

/* Releases what the shared clock has passed, and asks to be woken when the wall clock will move it far enough. */
static int follow_clock(struct eddy_ordered_join *ordered, struct eddy_error *err)
{
    struct eddy_engine *engine = &ordered->join.engine;
    int64_t unit = eddy_type_unit_ns(ordered->join.sides[EDDY_LEFT].time.type);
    int64_t clock = ordered->by_arrival ? arrival_time(ordered) : ordered->now.clocks[EDDY_RIGHT];
    if (ordered->times_out)
        clock = MAX(clock, shifted(ordered->now.silent_from, (engine->now.steady - ordered->now.silent_since) / unit));
    int status = release_by_time(ordered, clock, err);

    int64_t next = eddy_deadlines_next(&ordered->by_time), wait;
    if ((ordered->by_arrival || ordered->times_out) && next != EDDY_NEVER &&
        !__builtin_sub_overflow(next, clock - 1, &wait) && !__builtin_mul_overflow(wait, unit, &wait))
        eddy_engine_wake_by(engine, shifted(engine->now.steady, wait));
    eddy_engine_wake_by(engine, eddy_deadlines_next(&ordered->by_wait));
    return status;
}

int eddy_ordered_end_batch(struct eddy_engine *engine, size_t port, struct eddy_error *err)
{
    struct eddy_ordered_join *ordered = (struct eddy_ordered_join *)engine;
    /* Until a right row comes, silence is counted from the first left one. */
    if (ordered->times_out && ordered->now.clocks[port] != INT64_MIN &&
        (port == EDDY_RIGHT || ordered->now.silent_from == INT64_MIN)) {
        ordered->now.silent_from = ordered->now.clocks[port];
        ordered->now.silent_since = engine->now.steady;
    }
    return eddy_join_commit(&ordered->join, follow_clock(ordered, err), err);
}

int eddy_ordered_timer(struct eddy_engine *engine, struct eddy_error *err)
{
    struct eddy_ordered_join *ordered = (struct eddy_ordered_join *)engine;
    int status = release_by_wait(ordered, err);
    return eddy_join_commit(&ordered->join, status < 0 ? status : follow_clock(ordered, err), err);
}

int eddy_ordered_flush(struct eddy_engine *engine, struct eddy_error *err)
{
    struct eddy_ordered_join *ordered = (struct eddy_ordered_join *)engine;
    int status = release_by_time(ordered, INT64_MAX, err);
    for (uint32_t number = 0; number < ordered->join.map.end; number++)
        while (status == 0 && is_waiting(ordered, state_of(ordered, number)))
            status = release_oldest(ordered, state_of(ordered, number), err);
    if (status == 0 && ordered->sorts)
        eddy_deadlines_clear(&ordered->by_time);
    return eddy_join_commit(&ordered->join, status, err);
}

void eddy_ordered_count(struct eddy_engine *engine, struct eddy_engine_counts *counts)
{
    const struct eddy_ordered_join *ordered = (struct eddy_ordered_join *)engine;
    counts->keys = ordered->join.map.count;
    for (uint32_t number = 0; number < ordered->join.map.end; number++)
        for (size_t port = 0; port < 2; port++)
            counts->held_rows[port] +=
                eddy_deque_rows(rows_of(ordered, state_of(ordered, number), port), &ordered->join.sides[port].kept)
                    .count;
    counts->waiting_rows = counts->held_rows[EDDY_LEFT];
}
