#include "engines/route/route.h"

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

int eddy_outlet_deliver(struct eddy_outlet *outlet, int status, struct eddy_error *err)
{
    if (eddy_deque_is_empty(&outlet->rows.deque))
        return status;
    struct eddy_error later;
    struct eddy_rows rows = eddy_deque_rows(&outlet->rows.deque, outlet->output->schema);
    int written = eddy_output_write(outlet->output, &rows, status < 0 ? &later : err);
    status = status < 0 ? status : written;
    int ended = eddy_output_end_batch(outlet->output, status < 0 ? &later : err);
    eddy_deque_clear(&outlet->rows.deque);
    return status < 0 ? status : ended;
}

void eddy_outlet_free(struct eddy_outlet *outlet)
{
    eddy_buffer_free(&outlet->rows.deque.rows);
    eddy_buffer_free(&outlet->rows.spans);
}
