/* Sinks into stream tables. They leave out the rows that an earlier run has written, and never wait for room without
 * running the subscriptions that would make it. */
#include "agent/monitor/hop.h"
#include "agent/recovery/recovery.h"
#include "agent/runtime/strand.h"
#include "agent/runtime/stream.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

/* A writer, and the ring that the table had when it was opened. */
struct eddy_port {
    struct eddy_stream_table *table;
    struct eddy_ring *ring;
    uint64_t capacity;
    struct eddy_ring_writer *writer;
    struct eddy_sink *sink;
    struct eddy_strand *blocked; /* that has waited for the ring in this batch */
    bool is_cut;                 /* it has waited between two pieces of this batch */
    struct eddy_tracer tracer;
};

struct output {
    struct eddy_sink sink;
    struct eddy_sink *open; /* the port's, during a batch */
    struct eddy_port *port;
    struct eddy_stream_table *table;
    uint64_t *skip; /* how many rows of this batch and the next to leave out */
    uint64_t uncounted_skip;
    uint64_t rows; /* in this batch */
    struct eddy_rows room;
    struct eddy_producer *producer;
    struct eddy_owner owner; /* with its own copy of the key */
};

/* In an embedded pipeline, subscriptions join the pieces of a batch that is larger than the ring. A keyed table may
 * discard all of its last pieces, so that they would wait for nothing. */
static void note_long_batch(const struct eddy_port *port, uint64_t first, uint64_t end)
{
    if (port->table->pipeline->options.mode == EDDY_EMBEDDED && !eddy_ring_settings(port->ring).keys[0])
        eddy_stream_note_long_batch(port->table, first, end);
}

static int while_waiting(void *context, struct eddy_error *err)
{
    struct eddy_port *port = context;
    EDDY_TRY(eddy_pipeline_check(port->table->pipeline, err));
    if (eddy_ring_settings(port->ring).kind != EDDY_RING_ONLY)
        return 0;
    int64_t first = eddy_ring_writer_cut_batch(port->writer);
    port->is_cut = first >= 0;
    if (port->is_cut) /* at least one more row is to come */
        note_long_batch(port, first, eddy_ring_writer_offset(port->writer) + 1);
    port->blocked = eddy_activity.driver ? eddy_activity.driver->strand : NULL;
    return eddy_pipeline_make_room(port->table->pipeline, port->ring, err);
}

static void close_port(struct eddy_port *port)
{
    if (!port)
        return;
    eddy_tracer_close(&port->tracer);
    eddy_ring_writer_close(port->writer);
    free(port);
}

void eddy_stream_close_spare(struct eddy_stream_table *table)
{
    close_port(atomic_exchange(&table->spare, NULL));
}

/* Leaves the output with a port on the table's present ring. */
static int renew_port(struct output *output, struct eddy_error *err)
{
    struct eddy_stream_table *table = output->table;
    struct eddy_ring *ring = eddy_stream_ring(table, err);
    if (!ring)
        return -err->code;
    if (output->port && output->port->ring == ring)
        return 0;
    close_port(output->port);
    struct eddy_port *port = output->port = eddy_alloc(1, sizeof *port);
    *port = (struct eddy_port){.table = table, .ring = ring, .capacity = eddy_ring_capacity(ring)};
    char name[EDDY_MAX_CLIENT_NAME + 1];
    snprintf(name, sizeof name, "%s%s%s", table->pipeline->options.name, output->owner.key ? "/" : "",
             output->owner.key ? output->owner.key : "");
    struct eddy_ring_writer_options options = {
        .name = name, .timeout = EDDY_NEVER, .while_waiting = while_waiting, .context = port};
    port->writer = eddy_ring_writer_open(ring, &options, err);
    if (!port->writer) {
        free(port);
        output->port = NULL;
        return -err->code;
    }
    port->sink = eddy_ring_writer_sink(port->writer);
    return 0;
}

static void count_as(struct output *output, const char *writer, uint64_t owner)
{
    struct eddy_port *port = output->port;
    bool is_counted = writer && port->ring != output->table->hidden;
    output->producer =
        is_counted ? eddy_recovery_producer(output->table->pipeline, writer, owner, eddy_ring_writer_ring(port->writer))
                   : NULL;
    eddy_ring_writer_set_producer(port->writer, output->producer ? output->producer->mark : 0);
}

static inline void open_batch(struct output *output)
{
    enum eddy_silence silence = eddy_activity.silence;
    bool is_silent = silence == EDDY_SILENCE_ALL || (silence == EDDY_SILENCE_UNCOUNTED && !output->producer &&
                                                     output->port->ring != output->table->hidden);
    output->uncounted_skip = is_silent ? UINT64_MAX : 0;
    output->skip = is_silent || !output->producer ? &output->uncounted_skip : &output->producer->skip;
    output->open = output->port->sink;
    output->rows = 0;
}

static int connect_own(struct output *output, struct eddy_error *err)
{
    EDDY_TRY(renew_port(output, err));
    struct eddy_owner owner = output->owner;
    char *writer = owner.key ? eddy_format("%s output %zu", owner.key, owner.index) : NULL;
    count_as(output, writer, writer ? eddy_driver_id(owner.kind, owner.key) : 0);
    free(writer);
    output->table->is_written_here = true;
    return 0;
}

static inline int begin_own(struct output *output, struct eddy_error *err)
{
    struct eddy_ring *ring = atomic_load_explicit(&output->table->ring, memory_order_relaxed);
    if (EDDY_UNLIKELY(!output->port || output->port->ring != ring))
        EDDY_TRY(connect_own(output, err));
    open_batch(output);
    return 0;
}

static int begin_borrowed(struct output *output, struct eddy_error *err)
{
    struct eddy_stream_table *table = output->table;
    if (table->is_gone)
        return eddy_fail(err, EPIPE, "table '%s' has been dropped", table->name);
    if (!eddy_stream_ring(table, err)) /* first, since it may append the table's first rows */
        return -err->code;
    output->port = atomic_exchange(&table->spare, NULL);
    EDDY_TRY(renew_port(output, err));
    count_as(output, eddy_activity.driver ? NULL : eddy_activity.actor, 0);
    if (eddy_activity.driver)
        table->is_written_here = true;
    /* A subscription from "the next row" must be in a snapshot before that row is in the table. */
    int status = output->producer ? eddy_pipeline_arrange(table->pipeline, err) : 0;
    if (status < 0) {
        close_port(output->port);
        output->port = NULL;
        return status;
    }
    open_batch(output);
    return 0;
}

static inline int claim_open(struct output *output, size_t wanted, struct eddy_rows *room, struct eddy_error *err)
{
    int status = output->open->claim(output->open, wanted, room, err);
    if (EDDY_UNLIKELY(*output->skip))
        output->room = *room;
    return status;
}

static inline int write_open(struct output *output, const struct eddy_rows *rows, struct eddy_error *err)
{
    output->rows += rows->count;
    if (!EDDY_UNLIKELY(*output->skip))
        return eddy_sink_write(output->open, rows, err);
    size_t skipped = MIN(*output->skip, rows->count);
    *output->skip -= skipped;
    output->rows -= skipped;
    struct eddy_rows rest = {eddy_row_at(rows, skipped), rows->stride, rows->count - skipped};
    return rest.count ? eddy_sink_write(output->open, &rest, err) : 0;
}

static int commit(struct eddy_sink *sink, size_t count, struct eddy_error *err)
{
    struct output *output = (struct output *)sink;
    if (EDDY_UNLIKELY(*output->skip)) {
        size_t skipped = MIN(*output->skip, count);
        *output->skip -= skipped;
        count -= skipped;
        for (size_t i = 0; i < count; i++)
            memcpy(eddy_row_at(&output->room, i), eddy_row_at(&output->room, i + skipped), sink->schema->row_size);
    }
    output->rows += count;
    return output->open->commit(output->open, count, err);
}

static int end_own(struct eddy_sink *sink, struct eddy_error *err)
{
    struct output *output = (struct output *)sink;
    struct eddy_sink *open = output->open;
    if (!open)
        return 0;
    output->open = NULL;
    struct eddy_port *port = output->port;
    int status =
        EDDY_UNLIKELY(eddy_tracer_is_needed(&port->tracer))
            ? eddy_end_traced_batch(&port->tracer, port->table->pipeline, port->ring, port->writer, output->rows, err)
            : open->end_batch(open, err);
    if (EDDY_UNLIKELY(output->rows > port->capacity || port->is_cut) && status == 0) {
        uint64_t end = eddy_ring_writer_offset(port->writer);
        note_long_batch(port, end - output->rows, end);
        port->is_cut = false;
    }
    if (EDDY_UNLIKELY(output->port->blocked)) {
        output->port->blocked->blocked_on = 0;
        output->port->blocked = NULL;
    }
    return status;
}

static int claim_own(struct eddy_sink *sink, size_t wanted, struct eddy_rows *room, struct eddy_error *err)
{
    struct output *output = (struct output *)sink;
    EDDY_TRY(output->open ? 0 : begin_own(output, err));
    return claim_open(output, wanted, room, err);
}

static int write_own(struct eddy_sink *sink, const struct eddy_rows *rows, struct eddy_error *err)
{
    struct output *output = (struct output *)sink;
    EDDY_TRY(output->open ? 0 : begin_own(output, err));
    return write_open(output, rows, err);
}

static int claim_borrowed(struct eddy_sink *sink, size_t wanted, struct eddy_rows *room, struct eddy_error *err)
{
    struct output *output = (struct output *)sink;
    EDDY_TRY(output->open ? 0 : begin_borrowed(output, err));
    return claim_open(output, wanted, room, err);
}

static int write_borrowed(struct eddy_sink *sink, const struct eddy_rows *rows, struct eddy_error *err)
{
    struct output *output = (struct output *)sink;
    EDDY_TRY(output->open ? 0 : begin_borrowed(output, err));
    return write_open(output, rows, err);
}

static int await_acknowledgement(struct eddy_port *port, struct eddy_error *err)
{
    int status;
    while ((status = eddy_ring_sync(eddy_ring_writer_ring(port->writer), eddy_ring_writer_offset(port->writer), true,
                                    100 * EDDY_NS_PER_MS, err)) == -EAGAIN)
        EDDY_TRY(eddy_pipeline_check(port->table->pipeline, err));
    return status;
}

static int end_borrowed(struct eddy_sink *sink, struct eddy_error *err)
{
    struct output *output = (struct output *)sink;
    if (!output->open)
        return 0;
    int status = end_own(sink, err);
    /* A script or a job can read what it has appended to a replicated table. A handler does not wait. */
    struct eddy_port *port = output->port;
    if (status == 0 && eddy_ring_writer_ring(port->writer) != port->ring && !eddy_activity.driver)
        status = await_acknowledgement(port, err);
    close_port(atomic_exchange(&output->table->spare, output->port));
    output->port = NULL;
    return status < 0 ? status : eddy_pipeline_deliver(output->table->pipeline, err);
}

static void close_output(struct eddy_sink *sink)
{
    struct output *output = (struct output *)sink;
    close_port(output->port);
    free((char *)output->owner.key);
    free(output);
}

static struct eddy_sink *open_output(struct eddy_stream_table *table, struct eddy_sink calls, struct eddy_error *err)
{
    calls.schema = &table->schema;
    /* Rows without the last column are the start of the table's, so they can be put in its room but not taken whole. */
    if (table->unstamped.count > 0) {
        calls.schema = &table->unstamped;
        calls.write = NULL;
    }
    if (table->pipeline->options.mode == EDDY_REHEARSAL)
        return eddy_discarding_sink(calls.schema, err);
    struct output *output = eddy_alloc(1, sizeof *output);
    output->sink = calls;
    output->table = table;
    return &output->sink;
}

static bool is_numbered(struct eddy_stream_table *table)
{
    return table->pipeline->options.succession && eddy_stream_settings(table).replication == EDDY_REPLICA;
}

struct eddy_sink *eddy_stream_open_sink(struct eddy_stream_table *table, struct eddy_error *err)
{
    if (is_numbered(table))
        return eddy_succession_sink(table, (struct eddy_owner){0}, err);
    return open_output(
        table, (struct eddy_sink){NULL, claim_borrowed, commit, end_borrowed, write_borrowed, .close = close_output},
        err);
}

struct eddy_sink *eddy_stream_open_output(struct eddy_stream_table *table, struct eddy_owner owner,
                                          struct eddy_error *err)
{
    if (is_numbered(table))
        return eddy_succession_sink(table, owner, err);
    struct eddy_sink *sink =
        open_output(table, (struct eddy_sink){NULL, claim_own, commit, end_own, write_own, .close = close_output}, err);
    if (!sink || sink->close != close_output)
        return sink;
    struct output *output = (struct output *)sink;
    output->owner = owner;
    output->owner.key = owner.key ? eddy_format("%s", owner.key) : NULL;
    /* Now, if it can be: the first row then waits for no system call, and a table that is taken is refused here. */
    if (!table->name || connect_own(output, err) == 0)
        return sink;
    close_output(sink);
    return NULL;
}
