#include "base/sink.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

/* A stage stays in the first-level cache between its writer and its reader. */
enum { STAGE_BYTES = 16384, STAGE_ROWS = 256 };

int eddy_sink_write(struct eddy_sink *sink, const struct eddy_rows *rows, struct eddy_error *err)
{
    if (sink->write)
        return sink->write(sink, rows, err);
    size_t size = sink->schema->row_size;
    for (size_t done = 0; done < rows->count;) {
        struct eddy_rows room;
        EDDY_TRY(sink->claim(sink, rows->count - done, &room, err));
        if (room.stride == size && rows->stride == size)
            memcpy(room.first, eddy_row_at(rows, done), room.count * size);
        else
            for (size_t i = 0; i < room.count; i++)
                memcpy(eddy_row_at(&room, i), eddy_row_at(rows, done + i), size);
        EDDY_TRY(sink->commit(sink, room.count, err));
        done += room.count;
    }
    return 0;
}

int eddy_sink_finish(struct eddy_sink *sink, int status, struct eddy_error *err)
{
    if (status >= 0)
        return sink->end_batch(sink, err);
    struct eddy_error later;
    sink->end_batch(sink, &later);
    return status;
}

void eddy_sink_close(struct eddy_sink *sink)
{
    if (sink)
        sink->close(sink);
}

static int claim_stage(struct eddy_sink *sink, size_t wanted, struct eddy_rows *room, struct eddy_error *err)
{
    (void)err;
    *room = ((struct eddy_staged_sink *)sink)->stage;
    room->count = MIN(room->count, wanted);
    return 0;
}

static int commit_stage(struct eddy_sink *sink, size_t count, struct eddy_error *err)
{
    struct eddy_rows rows = ((struct eddy_staged_sink *)sink)->stage;
    rows.count = count;
    return count ? sink->write(sink, &rows, err) : 0;
}

static int do_nothing(struct eddy_sink *sink, struct eddy_error *err)
{
    (void)sink, (void)err;
    return 0;
}

int eddy_staged_sink_init(struct eddy_staged_sink *staged, const struct eddy_schema *schema, struct eddy_error *err)
{
    size_t size = MAX(schema->row_size, 1), count = MIN(MAX(STAGE_BYTES / size, 1), STAGE_ROWS);
    staged->sink =
        (struct eddy_sink){.schema = schema, .claim = claim_stage, .commit = commit_stage, .end_batch = do_nothing};
    staged->stage = (struct eddy_rows){calloc(count, size), size, count};
    return staged->stage.first ? 0 : eddy_fail_system(err, ENOMEM, "cannot stage rows of %zu bytes", size);
}

static int discard_rows(struct eddy_sink *sink, const struct eddy_rows *rows, struct eddy_error *err)
{
    (void)sink, (void)rows, (void)err;
    return 0;
}

static void close_discarding(struct eddy_sink *sink)
{
    free(((struct eddy_staged_sink *)sink)->stage.first);
    free(sink);
}

struct eddy_sink *eddy_discarding_sink(const struct eddy_schema *schema, struct eddy_error *err)
{
    struct eddy_staged_sink *staged = malloc(sizeof *staged);
    if (!staged) {
        eddy_fail_system(err, ENOMEM, "cannot make a sink");
        return NULL;
    }
    if (eddy_staged_sink_init(staged, schema, err) < 0) {
        free(staged);
        return NULL;
    }
    staged->sink.write = discard_rows;
    staged->sink.close = close_discarding;
    return &staged->sink;
}
