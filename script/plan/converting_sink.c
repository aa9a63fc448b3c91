#include "script/compile/kernel.h"

#include <stdlib.h>

struct converting_sink {
    struct eddy_staged_sink staged;
    struct eddy_schema schema;
    struct eddy_sink *target;
    struct eddy_kernel *kernel;
};

static int write_rows(struct eddy_sink *sink, const struct eddy_rows *rows, struct eddy_error *err)
{
    struct converting_sink *converting = (struct converting_sink *)sink;
    struct eddy_sink *target = converting->target;
    struct eddy_rows room;
    for (size_t done = 0; done < rows->count; done += room.count) {
        EDDY_TRY(target->claim(target, rows->count - done, &room, err));
        struct eddy_stream streams[] = {{eddy_row_at(rows, done), rows->stride}, {room.first, room.stride}};
        int status = converting->kernel->step(converting->kernel, NULL, streams, room.count, err);
        if (status < 0) {
            struct eddy_error later;
            target->commit(target, 0, &later);
            return status;
        }
        EDDY_TRY(target->commit(target, room.count, err));
    }
    return 0;
}

static int end_batch(struct eddy_sink *sink, struct eddy_error *err)
{
    struct eddy_sink *target = ((struct converting_sink *)sink)->target;
    return target->end_batch(target, err);
}

static void close_sink(struct eddy_sink *sink)
{
    struct converting_sink *converting = (struct converting_sink *)sink;
    eddy_sink_close(converting->target);
    eddy_kernel_free(converting->kernel);
    eddy_schema_free(&converting->schema);
    free(converting->staged.stage.first);
    free(converting);
}

static struct eddy_kernel *plan_conversion(const struct eddy_schema *from, const struct eddy_schema *to,
                                           struct eddy_error *err)
{
    /* Converting is little more than copying, which the interpreter does as well as compiled code. */
    enum { CHUNK_ROWS = 256 };
    if (from->count != to->count) {
        eddy_fail(err, EINVAL, "the rows have %zu columns, but the table has %zu", from->count, to->count);
        return NULL;
    }
    struct eddy_plan *plan = eddy_plan_new(NULL, EDDY_PLAN_STATELESS);
    for (size_t i = 0; i < from->count; i++) {
        if (eddy_plan_store(plan, eddy_plan_field(plan, 0, &from->fields[i]), 1, &to->fields[i], err) < 0) {
            eddy_plan_free(plan);
            return NULL;
        }
    }
    return eddy_kernel_interpret(plan, CHUNK_ROWS);
}

struct eddy_sink *eddy_converting_sink(const struct eddy_schema *schema, struct eddy_sink *target,
                                       struct eddy_error *err)
{
    if (!target || eddy_schema_same_layout(schema, target->schema))
        return target;
    struct converting_sink *converting = eddy_alloc(1, sizeof *converting);
    struct eddy_sink *sink = &converting->staged.sink;
    converting->target = target;
    converting->kernel = plan_conversion(schema, target->schema, err);
    if (!converting->kernel || eddy_schema_extend(&converting->schema, schema, err) < 0 ||
        eddy_staged_sink_init(&converting->staged, &converting->schema, err) < 0) {
        close_sink(sink);
        return NULL;
    }
    sink->write = write_rows;
    sink->end_batch = end_batch;
    sink->close = close_sink;
    return sink;
}
