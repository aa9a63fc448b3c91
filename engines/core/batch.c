/* The life of a batch or a timer inside an engine. */
#include "engines/core/internal.h"

#include "base/clock.h"

#include <stdlib.h>
#include <sys/param.h>

struct input {
    struct eddy_staged_sink staged;
    struct eddy_engine *engine;
    size_t port;
    bool in_batch;
};

void eddy_engine_hold(struct eddy_engine *engine)
{
    if (engine->host->hold)
        engine->host->hold(engine->host, engine);
}

void eddy_engine_release(struct eddy_engine *engine)
{
    if (engine->host->release)
        engine->host->release(engine->host, engine);
}

void eddy_engine_read_clock(struct eddy_engine *engine)
{
    if (engine->host->clock)
        engine->now = engine->host->clock(engine->host, engine);
    else
        engine->now = (struct eddy_time){eddy_runtime_now(engine->runtime), eddy_monotonic_ns()};
}

void eddy_engine_note_error(struct eddy_engine *engine, const struct eddy_error *err)
{
    free(engine->last_error);
    engine->last_error = eddy_format("%s", err->message);
}

static inline int begin(struct eddy_engine *engine, struct eddy_error *err)
{
    if (__builtin_expect(engine->dropped, 0))
        return eddy_fail(err, EINVAL, "engine '%s' has been dropped", engine->name);
    engine->batch_rows = 0;
    if (engine->needs_clock)
        eddy_engine_read_clock(engine);
    if (engine->is_timed)
        engine->batch_started = eddy_monotonic_ns();
    return 0;
}

static int refuse_loop(const struct eddy_engine *engine, struct eddy_error *err)
{
    return eddy_fail(err, EINVAL, "engine '%s' is fed by its own output; send the rows through a stream table",
                     engine->name);
}

static inline int leave(struct eddy_engine *engine, int status, struct eddy_error *err)
{
    engine->busy = false;
    if (__builtin_expect(status < 0, 0))
        eddy_engine_note_error(engine, err);
    return status;
}

/* Every output's batch is ended, whatever fails: one may hold a lock until then. */
static inline int end(struct eddy_engine *engine, int status, struct eddy_error *err)
{
    EDDY_EACH (struct eddy_output *, output, engine->outputs) {
        if ((*output)->in_batch) {
            (*output)->in_batch = false;
            struct eddy_sink *sink = (*output)->sink;
            status =
                __builtin_expect(status >= 0, 1) ? sink->end_batch(sink, err) : eddy_sink_finish(sink, status, err);
        }
    }
    return leave(engine, status, err);
}

EDDY_INLINE int end_open_batch(struct eddy_engine *engine, struct eddy_error *err)
{
    engine->in_batch = false;
    engine->busy = true;
    int status = engine->kind->end_batch ? engine->kind->end_batch(engine, engine->batch_port, err) : 0;
    status = end(engine, status, err);
    return status < 0 || !engine->files ? status : eddy_snapshot_files_after_batch(engine, err);
}

/* Takes `count` rows, which lie in `rows` or else in `columns`. */
EDDY_INLINE int take(struct input *input, const struct eddy_rows *rows, const struct eddy_column_rows *columns,
                     size_t count, struct eddy_error *err)
{
    struct eddy_engine *engine = input->engine;
    if (__builtin_expect(engine->busy, 0))
        return refuse_loop(engine, err);
    if (count == 0)
        return 0;
    /* One source may feed both sides of a join in turn; a batch belongs to one side. */
    if (engine->in_batch && engine->batch_port != input->port)
        EDDY_TRY(end_open_batch(engine, err));
    if (!engine->in_batch) {
        EDDY_TRY(begin(engine, err));
        engine->in_batch = true;
        engine->batch_port = input->port;
    }
    input->in_batch = engine->busy = true;
    int status = 0;
    for (size_t done = 0; done < count && status == 0; done += EDDY_ENGINE_CHUNK) {
        size_t some = MIN(count - done, EDDY_ENGINE_CHUNK);
        if (rows) {
            struct eddy_rows chunk = {eddy_row_at(rows, done), rows->stride, some};
            status = engine->kind->push(engine, input->port, &chunk, err);
        } else {
            struct eddy_column_rows chunk = {columns->cells, columns->first + done, some};
            status = engine->push_columns(engine, &chunk, err);
        }
        engine->batch_rows += some;
        engine->counts.rows_in[input->port] += some;
    }
    return leave(engine, status, err);
}

static __attribute__((noinline)) int write_any(struct input *input, const struct eddy_rows *rows,
                                               struct eddy_error *err)
{
    return take(input, rows, NULL, rows->count, err);
}

/* A live feed mostly brings short batches, whose rows go straight on. */
static int write_input(struct eddy_sink *sink, const struct eddy_rows *rows, struct eddy_error *err)
{
    struct input *input = (struct input *)sink;
    struct eddy_engine *engine = input->engine;
    size_t count = rows->count, port = input->port;
    bool is_usual = !(engine->busy | engine->dropped | engine->in_batch | engine->needs_clock | engine->is_timed);
    if (__builtin_expect(!is_usual || count - 1 >= EDDY_ENGINE_CHUNK, 0))
        return write_any(input, rows, err);
    engine->batch_rows = 0;
    engine->batch_port = port;
    input->in_batch = engine->in_batch = engine->busy = true;
    int status = engine->kind->push(engine, port, rows, err);
    engine->batch_rows = count;
    engine->counts.rows_in[port] += count;
    return leave(engine, status, err);
}

static int write_input_columns(struct eddy_sink *sink, const struct eddy_column_rows *rows, struct eddy_error *err)
{
    return take((struct input *)sink, NULL, rows, rows->count, err);
}

static int end_input(struct eddy_sink *sink, struct eddy_error *err)
{
    struct input *input = (struct input *)sink;
    struct eddy_engine *engine = input->engine;
    bool is_mine = input->in_batch && engine->in_batch && engine->batch_port == input->port && !engine->busy;
    input->in_batch &= engine->busy;
    return is_mine ? end_open_batch(engine, err) : 0;
}

static void close_input(struct eddy_sink *sink)
{
    free(((struct input *)sink)->staged.stage.first);
    free(sink);
}

struct eddy_sink *eddy_engine_input(struct eddy_engine *engine, size_t port, struct eddy_error *err)
{
    struct input *input = eddy_alloc(1, sizeof *input);
    if (eddy_staged_sink_init(&input->staged, &engine->inputs[port], err) < 0) {
        free(input);
        return NULL;
    }
    input->staged.sink.write = write_input;
    input->staged.sink.write_columns = port == 0 && engine->push_columns ? write_input_columns : NULL;
    input->staged.sink.end_batch = end_input;
    input->staged.sink.close = close_input;
    input->staged.sink.unread = engine->unread[port];
    input->engine = engine;
    input->port = port;
    return &input->staged.sink;
}

int eddy_engine_run(struct eddy_engine *engine, int (*work)(struct eddy_engine *engine, struct eddy_error *err),
                    struct eddy_error *err)
{
    if (engine->busy || engine->in_batch)
        return refuse_loop(engine, err);
    EDDY_TRY(begin(engine, err));
    engine->busy = true;
    return end(engine, work(engine, err), err);
}

int64_t eddy_engine_deadline(const struct eddy_engine *engine)
{
    return atomic_load_explicit(&engine->deadline, memory_order_relaxed);
}

void eddy_engine_wake_by(struct eddy_engine *engine, int64_t steady)
{
    if (steady >= eddy_engine_deadline(engine))
        return;
    atomic_store_explicit(&engine->deadline, steady, memory_order_relaxed);
    if (engine->host->deadline_moved)
        engine->host->deadline_moved(engine->host, engine);
}

static int run_timer(struct eddy_engine *engine, struct eddy_error *err)
{
    if (engine->now.steady < eddy_engine_deadline(engine))
        return 0;
    atomic_store_explicit(&engine->deadline, EDDY_NEVER, memory_order_relaxed);
    return engine->kind->timer(engine, err);
}

int eddy_engine_fire(struct eddy_engine *engine, struct eddy_error *err)
{
    /* Inside a batch the deadline stays, and the host comes again. */
    if (engine->in_batch || engine->busy || eddy_engine_deadline(engine) == EDDY_NEVER)
        return 0;
    return eddy_engine_run(engine, run_timer, err);
}
