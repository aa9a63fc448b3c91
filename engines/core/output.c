/* An engine's outputs, and the sink that adds a batch's timing. */
#include "engines/core/internal.h"

#include "base/clock.h"

#include <stdlib.h>

static void close_staged(struct eddy_sink *sink)
{
    free(((struct eddy_staged_sink *)sink)->stage.first);
    free(sink);
}

static void swap_sinks(struct eddy_output *output)
{
    struct eddy_sink *sink = output->sink;
    output->sink = output->aside;
    output->aside = sink;
}

void eddy_engine_mute(struct eddy_engine *engine, bool muted)
{
    if (engine->muted == muted)
        return;
    engine->muted = muted;
    EDDY_EACH (struct eddy_output *, output, engine->outputs)
        swap_sinks(*output);
}

static struct eddy_sink *open_target(struct eddy_engine *engine, struct eddy_value *table,
                                     const struct eddy_schema *schema, struct eddy_error *err)
{
    struct eddy_engine_host *host = engine->host;
    struct eddy_sink *sink =
        host->open_output ? host->open_output(host, engine, table, err) : eddy_table_sink(table, err);
    return sink && schema ? eddy_converting_sink(schema, sink, err) : sink;
}

struct eddy_output *eddy_output_open(struct eddy_engine *engine, struct eddy_eval *eval, struct eddy_value *target,
                                     const struct eddy_schema *schema, bool as_table, struct eddy_error *err)
{
    struct eddy_sink *sink = target->form == EDDY_FUNCTION ? eddy_handler_sink(eval, target, schema, as_table, err)
                                                           : open_target(engine, target, schema, err);
    schema = schema || !sink ? schema : sink->schema;
    struct eddy_sink *aside = sink ? eddy_discarding_sink(schema, err) : NULL;
    if (!aside) {
        eddy_sink_close(sink);
        return NULL;
    }
    struct eddy_output *output = eddy_alloc(1, sizeof *output);
    *output = (struct eddy_output){schema, eddy_ref(target), sink, aside, engine, false};
    if (engine->muted)
        swap_sinks(output);
    eddy_buffer_append(&engine->outputs, &output, sizeof output);
    return output;
}

void eddy_output_close(struct eddy_output *output)
{
    eddy_sink_close(output->sink);
    eddy_sink_close(output->aside);
    eddy_unref(output->target);
    free(output);
}

struct eddy_value *eddy_engine_target(const struct eddy_engine *engine, size_t index)
{
    struct eddy_output *const *outputs = (struct eddy_output *const *)engine->outputs.data;
    return index < engine->outputs.length / sizeof *outputs ? outputs[index]->target : NULL;
}

int eddy_output_write(struct eddy_output *output, const struct eddy_rows *rows, struct eddy_error *err)
{
    output->in_batch = true;
    output->engine->counts.rows_out += output->engine->muted ? 0 : rows->count;
    return eddy_sink_write(output->sink, rows, err);
}

int eddy_output_end_batch(struct eddy_output *output, struct eddy_error *err)
{
    bool in_batch = output->in_batch;
    output->in_batch = false;
    return in_batch ? output->sink->end_batch(output->sink, err) : 0;
}

/* Keeps a batch until its time and size are known. */
struct timing_sink {
    struct eddy_staged_sink staged;
    struct eddy_sink *target;
    struct eddy_engine *engine;
    const struct eddy_field *microseconds, *rows;
    struct eddy_whole_deque batch;
};

static int gather_timed(struct eddy_sink *sink, const struct eddy_rows *rows, struct eddy_error *err)
{
    (void)err;
    for (size_t i = 0; i < rows->count; i++)
        eddy_deque_push(&((struct timing_sink *)sink)->batch.deque, sink->schema, eddy_row_at(rows, i));
    return 0;
}

static void store_number(const struct eddy_field *field, char *row, int64_t number)
{
    bool floats = eddy_type_lane(field->type) == EDDY_LANE_FLOAT;
    eddy_field_store(field, row, floats ? (eddy_cell){.f = (double)number} : (eddy_cell){.i = number});
}

static int end_timed(struct eddy_sink *sink, struct eddy_error *err)
{
    struct timing_sink *timing = (struct timing_sink *)sink;
    struct eddy_rows rows = eddy_deque_rows(&timing->batch.deque, sink->schema);
    int64_t microseconds = (eddy_monotonic_ns() - timing->engine->batch_started) / 1000;
    for (size_t i = 0; i < rows.count; i++) {
        store_number(timing->microseconds, eddy_row_at(&rows, i), microseconds);
        if (timing->rows)
            store_number(timing->rows, eddy_row_at(&rows, i), (int64_t)timing->engine->batch_rows);
    }
    eddy_deque_clear(&timing->batch.deque);
    return eddy_sink_finish(timing->target, eddy_sink_write(timing->target, &rows, err), err);
}

static void close_timed(struct eddy_sink *sink)
{
    struct timing_sink *timing = (struct timing_sink *)sink;
    eddy_deque_free(&timing->batch.deque, sink->schema);
    eddy_sink_close(timing->target);
    close_staged(sink);
}

int eddy_output_time_batches(struct eddy_output *output, size_t microseconds_at, size_t rows_at, struct eddy_error *err)
{
    struct timing_sink *timing = eddy_alloc(1, sizeof *timing);
    if (eddy_staged_sink_init(&timing->staged, output->schema, err) < 0) {
        free(timing);
        return -err->code;
    }
    timing->staged.sink.write = gather_timed;
    timing->staged.sink.end_batch = end_timed;
    timing->staged.sink.close = close_timed;
    timing->target = output->sink;
    timing->engine = output->engine;
    timing->microseconds = &output->schema->fields[microseconds_at - 1];
    timing->rows = rows_at ? &output->schema->fields[rows_at - 1] : NULL;
    output->sink = &timing->staged.sink;
    output->engine->is_timed = true;
    return 0;
}
