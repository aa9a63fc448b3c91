/* When the engine calculates. */
#include "engines/cross/cross.h"

#include "base/calendar.h"

#include <sys/param.h>

static const struct eddy_schema *input_of(const struct eddy_cross *cross)
{
    return &cross->engine.inputs[0];
}

/* keyCount: `time` becomes the current timestamp. */
static int advance(struct eddy_cross *cross, int64_t time, struct eddy_error *err)
{
    int status = eddy_cross_calculate(cross, NULL, err);
    cross->progress.time = time;
    if (cross->last_batch_only)
        eddy_cross_clear(cross);
    return status;
}

/* keyCount: ends the wait for stragglers. The held rows enter as one run. */
static int release_held(struct eddy_cross *cross, struct eddy_error *err)
{
    struct eddy_rows held = eddy_deque_rows(&cross->held.deque, input_of(cross));
    if (held.count == 0)
        return 0;
    int status = advance(cross, cross->progress.held_time, err);
    for (size_t i = 0; i < held.count; i += EDDY_ENGINE_CHUNK)
        eddy_cross_store(
            cross, &(struct eddy_rows){eddy_row_at(&held, i), held.stride, MIN(held.count - i, EDDY_ENGINE_CHUNK)});
    eddy_deque_clear(&cross->held.deque);
    return status == 0 && cross->progress.pending >= cross->interval ? eddy_cross_calculate(cross, NULL, err) : status;
}

static int end_run(struct eddy_cross *cross, struct eddy_error *err)
{
    bool full = cross->run == EDDY_RUN_STORED && cross->progress.pending >= cross->interval;
    bool waited = cross->run == EDDY_RUN_HELD &&
                  (int64_t)eddy_deque_rows(&cross->held.deque, input_of(cross)).count >= cross->grace_rows;
    cross->run = EDDY_NO_RUN;
    if (full)
        EDDY_TRY(eddy_cross_calculate(cross, NULL, err));
    return full || waited ? release_held(cross, err) : 0;
}

static int begin_run(struct eddy_cross *cross, int64_t time, struct eddy_error *err)
{
    if (time > cross->progress.held_time)
        EDDY_TRY(release_held(cross, err));
    bool holding = !eddy_deque_is_empty(&cross->held.deque);
    if (time > cross->progress.time && !holding) {
        if (cross->grace_rows == 0 || cross->progress.pending == 0) {
            EDDY_TRY(advance(cross, time, err));
        } else {
            holding = true;
            cross->progress.held_time = time;
            cross->progress.held_until = cross->grace_ns ? cross->engine.now.steady + cross->grace_ns : EDDY_NEVER;
            eddy_engine_wake_by(&cross->engine, cross->progress.held_until);
        }
    }
    cross->run_time = time;
    cross->run = time == cross->progress.time                   ? EDDY_RUN_STORED
                 : holding && time == cross->progress.held_time ? EDDY_RUN_HELD
                                                                : EDDY_RUN_DROPPED;
    return 0;
}

/* The rows all have this time. */
static int count_rows(struct eddy_cross *cross, const struct eddy_rows *rows, int64_t time, struct eddy_error *err)
{
    if (cross->run == EDDY_NO_RUN || time != cross->run_time) {
        EDDY_TRY(end_run(cross, err));
        EDDY_TRY(begin_run(cross, time, err));
    }
    if (cross->run == EDDY_RUN_STORED)
        eddy_cross_store(cross, rows);
    for (size_t i = 0; cross->run == EDDY_RUN_HELD && i < rows->count; i++)
        eddy_deque_push(&cross->held.deque, input_of(cross), eddy_row_at(rows, i));
    for (size_t i = 0; cross->run == EDDY_RUN_DROPPED && i < rows->count; i++)
        EDDY_TRY(eddy_engine_reject(&cross->engine, 0, eddy_row_at(rows, i), "late", err));
    return 0;
}

/* dataInterval: `progress.time` is the end of the current window. */
static int cross_window_end(struct eddy_cross *cross, int64_t time, struct eddy_error *err)
{
    int64_t edge = cross->progress.time, end;
    if (edge == EDDY_NULL_INT && __builtin_sub_overflow(time, eddy_floor_mod(time, cross->alignment), &edge))
        edge = time;
    int status = eddy_cross_calculate(cross, NULL, err);
    int64_t into_window = (int64_t)(((uint64_t)time - (uint64_t)edge) % (uint64_t)cross->interval);
    cross->progress.time = __builtin_add_overflow(time, cross->interval - into_window, &end) ? INT64_MAX : end;
    return status;
}

static int64_t time_of(const struct eddy_cross *cross, const char *row)
{
    return cross->system_time ? 0 : eddy_load_int(eddy_type_size(cross->time.type), row + cross->time.offset);
}

/* Shortens `rows` to the first, and those after it whose times are from `least` to `most`. */
static void cut_run(const struct eddy_cross *cross, struct eddy_rows *rows, int64_t least, int64_t most)
{
    if (cross->system_time)
        return;
    const char *cell = rows->first + cross->time.offset;
    bool is_long = eddy_type_size(cross->time.type) == sizeof(int64_t);
    size_t count = 1;
    for (; count < rows->count; count++) {
        cell += rows->stride;
        int64_t time = is_long ? eddy_load_int(sizeof(int64_t), cell) : eddy_load_int(sizeof(int32_t), cell);
        if (time < least || time > most)
            break;
    }
    rows->count = count;
}

/* Takes as many of the rows as it can at once, and shortens `rows` to them. */
static int take_run(struct eddy_cross *cross, struct eddy_rows *rows, struct eddy_error *err)
{
    int64_t time = time_of(cross, rows->first);
    if (time == EDDY_NULL_INT) {
        rows->count = 1;
        return eddy_engine_reject(&cross->engine, 0, rows->first, "no time", err);
    }
    if (cross->trigger == EDDY_KEY_COUNT) {
        cut_run(cross, rows, time, time);
        return count_rows(cross, rows, time, err);
    }
    bool has_windows = cross->trigger == EDDY_DATA_INTERVAL, singly = cross->trigger == EDDY_EACH_ROW && !cross->totals;
    if (has_windows && time >= cross->progress.time)
        EDDY_TRY(cross_window_end(cross, time, err));
    rows->count = singly ? 1 : rows->count;
    cut_run(cross, rows, EDDY_NULL_INT + 1, has_windows ? cross->progress.time - 1 : INT64_MAX);
    if (!has_windows)
        cross->progress.time = time_of(cross, eddy_row_at(rows, rows->count - 1));
    if (cross->totals)
        return eddy_cross_take_each_row(cross, rows, err);
    eddy_cross_store(cross, rows);
    return singly ? eddy_cross_calculate(cross, rows->first, err) : 0;
}

int eddy_cross_push(struct eddy_engine *engine, size_t port, const struct eddy_rows *rows, struct eddy_error *err)
{
    (void)port;
    struct eddy_rows run;
    for (size_t first = 0; first < rows->count; first += run.count) {
        run = (struct eddy_rows){eddy_row_at(rows, first), rows->stride, rows->count - first};
        EDDY_TRY(take_run((struct eddy_cross *)engine, &run, err));
    }
    return 0;
}

int eddy_cross_end_batch(struct eddy_engine *engine, size_t port, struct eddy_error *err)
{
    (void)port;
    struct eddy_cross *cross = (struct eddy_cross *)engine;
    if (cross->trigger == EDDY_INTERVAL && cross->progress.pending > 0) {
        int64_t now = engine->now.steady;
        eddy_engine_wake_by(engine, now + cross->interval - eddy_floor_mod(now - cross->created, cross->interval));
    }
    return cross->trigger == EDDY_EACH_BATCH ? eddy_cross_calculate(cross, NULL, err) : end_run(cross, err);
}

int eddy_cross_timer(struct eddy_engine *engine, struct eddy_error *err)
{
    struct eddy_cross *cross = (struct eddy_cross *)engine;
    if (cross->trigger == EDDY_INTERVAL)
        return eddy_cross_calculate(cross, NULL, err);
    if (engine->now.steady >= cross->progress.held_until)
        return release_held(cross, err);
    eddy_engine_wake_by(engine, cross->progress.held_until); /* the wait that set this timer has ended early */
    return 0;
}

int eddy_cross_flush(struct eddy_engine *engine, struct eddy_error *err)
{
    EDDY_TRY(release_held((struct eddy_cross *)engine, err));
    return eddy_cross_calculate((struct eddy_cross *)engine, NULL, err);
}
