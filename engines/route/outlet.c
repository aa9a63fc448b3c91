#include "engines/route/route.h"

#include <sys/param.h>

/* The room that an unusually large batch took is given back. */
enum { MOST_IDLE_BYTES = 1 << 22 };

void eddy_outlet_open(struct eddy_outlet *outlet, struct eddy_engine *engine, struct eddy_call *call,
                      const char *parameter, const char *what, struct eddy_value *target,
                      const struct eddy_schema *schema)
{
    const struct eddy_schema *columns = eddy_table_schema(target);
    if (columns && columns->count != schema->count)
        eddy_arg_fail(call, parameter, "has %s of %zu columns, but the rows for it have %zu", what, columns->count,
                      schema->count);
    outlet->output = eddy_engine_add_output(engine, call, target, schema, true);
}

static void defer(struct eddy_deferred *failure, int status, const struct eddy_error *err)
{
    if (status < 0 && failure->status == 0)
        *failure = (struct eddy_deferred){status, *err};
}

int eddy_deferred_take(struct eddy_deferred *failure, struct eddy_error *err)
{
    int status = failure->status;
    if (status < 0)
        *err = failure->error;
    failure->status = 0;
    return status;
}

static int write_picked(struct eddy_output *output, const struct eddy_rows *rows, const uint8_t *picked, size_t count,
                        struct eddy_error *err)
{
    if (count == rows->count)
        return eddy_output_write(output, rows, err);
    struct eddy_rows room;
    for (size_t done = 0; done < count; done += room.count) {
        EDDY_TRY(eddy_output_claim(output, count - done, &room, err));
        eddy_rows_gather(&room, rows, picked + done, room.count, output->schema->row_size);
        EDDY_TRY(eddy_output_commit(output, room.count, err));
    }
    return 0;
}

void eddy_outlet_take(struct eddy_outlet *outlet, const struct eddy_rows *rows, const uint8_t *picked, size_t count,
                      struct eddy_deferred *failure)
{
    const struct eddy_schema *schema = outlet->output->schema;
    if (count == 0 || outlet->has_failed)
        return;
    if (outlet->is_direct) {
        struct eddy_error err;
        int status = write_picked(outlet->output, rows, picked, count, &err);
        outlet->has_failed = status < 0;
        defer(failure, status, &err);
    } else if (schema->span_count) {
        for (size_t i = 0; i < count; i++)
            eddy_deque_push(&outlet->rows.deque, schema, eddy_row_at(rows, picked[i]));
    } else {
        struct eddy_rows room = {eddy_buffer_extend(&outlet->rows.deque.rows, count * schema->row_size),
                                 schema->row_size, count};
        eddy_rows_gather(&room, rows, picked, count, schema->row_size);
    }
}

void eddy_outlet_deliver(struct eddy_outlet *outlet, struct eddy_deferred *failure)
{
    struct eddy_error err;
    size_t bytes = eddy_deque_bytes(&outlet->rows.deque);
    if (bytes > 0) {
        struct eddy_rows rows = eddy_deque_rows(&outlet->rows.deque, outlet->output->schema);
        defer(failure, eddy_output_write(outlet->output, &rows, &err), &err);
    }
    defer(failure, eddy_output_end_batch(outlet->output, &err), &err);
    outlet->has_failed = false;
    eddy_deque_clear(&outlet->rows.deque);
    if (outlet->rows.deque.rows.capacity > MAX(8 * bytes, MOST_IDLE_BYTES))
        eddy_outlet_free(outlet);
}

void eddy_outlet_free(struct eddy_outlet *outlet)
{
    eddy_buffer_free(&outlet->rows.deque.rows);
    eddy_buffer_free(&outlet->rows.spans);
}
