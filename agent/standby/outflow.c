/* One producer's rows on their way to a replicated table. Each message says how many rows the producer has then sent.
 */
#include "agent/standby/tenure.h"

#include "agent/bridge/wire/wire.h"

#include <inttypes.h>
#include <stdlib.h>
#include <sys/param.h>
#include <unistd.h>

/* Past this a pipeline waits for the servers. */
enum { MOST_QUEUED_BYTES = 32 << 20 };
static const char count_header[] = "Eddy-Produced";

/* Rows with their own copies of their spans' bytes. */
struct queue {
    struct eddy_buffer rows, ends; /* the second has the count of rows at the end of each batch */
    struct eddy_arena cells;
    size_t count;
    uint64_t first; /* the producer's number for the first */
};

struct flow {
    struct eddy_staged_sink staged;
    struct eddy_outflow outflow;
    struct eddy_tenure *tenure;
    struct eddy_ring *table;
    struct queue open;   /* the writer's */
    struct queue queued; /* under the tenure's lock */

    /* The sender's. */
    struct queue taken;
    struct eddy_wire *wire;
    struct eddy_cluster_name subject;
    uint64_t sent, sequence; /* as the subject's last message has them */
    bool must_look;
};

static struct flow *flow_of(struct eddy_outflow *outflow)
{
    return (struct flow *)((char *)outflow - offsetof(struct flow, outflow));
}

static struct eddy_rows rows_of(const struct flow *self, const struct queue *queue, size_t first)
{
    size_t size = self->staged.sink.schema->row_size;
    return (struct eddy_rows){queue->rows.data + first * size, size, queue->count - first};
}

static void add_rows(struct queue *queue, const struct eddy_schema *schema, const struct eddy_rows *rows)
{
    for (size_t i = 0; i < rows->count; i++) {
        eddy_buffer_append(&queue->rows, eddy_row_at(rows, i), schema->row_size);
        queue->count++;
        char *row = queue->rows.data + queue->rows.length - schema->row_size;
        for (size_t column = 0; schema->span_count > 0 && column < schema->count; column++) {
            const struct eddy_field *field = &schema->fields[column];
            eddy_span *span = (eddy_span *)(row + field->offset);
            if (eddy_type_is_span(field->type))
                span->data = eddy_arena_copy(&queue->cells, span->data, eddy_span_bytes(field->type, *span));
        }
    }
}

static void empty(struct queue *queue)
{
    queue->rows.length = queue->ends.length = queue->count = 0;
    eddy_arena_reset(&queue->cells);
}

static int write_rows(struct eddy_sink *sink, const struct eddy_rows *rows, struct eddy_error *err)
{
    (void)err;
    add_rows(&((struct flow *)sink)->open, sink->schema, rows);
    return 0;
}

/* After a failure the rows are dropped without a word: the process is ending, and the next holder makes them again. */
static int end_batch(struct eddy_sink *sink, struct eddy_error *err)
{
    (void)err;
    struct flow *self = (struct flow *)sink;
    struct eddy_tenure *tenure = self->tenure;
    uint64_t first = self->outflow.next, count = self->open.count;
    uint64_t known = MIN(count, self->outflow.written > first ? self->outflow.written - first : 0);
    pthread_mutex_lock(&tenure->lock);
    while (tenure->queued_bytes > MOST_QUEUED_BYTES && !tenure->has_failed)
        pthread_cond_wait(&tenure->has_sent, &tenure->lock);
    if (known < count && !tenure->has_failed) {
        struct eddy_rows rows = rows_of(self, &self->open, known);
        if (self->queued.count == 0)
            self->queued.first = first + known;
        add_rows(&self->queued, sink->schema, &rows);
        eddy_buffer_append(&self->queued.ends, &self->queued.count, sizeof self->queued.count);
        tenure->queued_bytes += self->open.rows.length + self->open.cells.used;
        pthread_cond_signal(&tenure->has_work);
    }
    self->outflow.next = first + count;
    pthread_mutex_unlock(&tenure->lock);
    empty(&self->open);
    return 0;
}

static int look(struct flow *self, struct eddy_error *err)
{
    natsMsg *message;
    EDDY_TRY(eddy_cluster_get_last(self->tenure->lease->cluster, eddy_cluster_stream(eddy_ring_name(self->table)).text,
                                   self->subject.text, &message, err));
    const char *count;
    self->sequence = message ? eddy_nats.natsMsg_GetSequence(message) : 0;
    if (message && eddy_nats.natsMsgHeader_Get(message, count_header, &count) == NATS_OK)
        self->sent = MAX(self->sent, strtoull(count, NULL, 10));
    eddy_nats.natsMsg_Destroy(message);
    self->must_look = false;
    return 0;
}

struct eddy_outflow *eddy_outflow_open(struct eddy_succession *succession, struct eddy_ring *table, uint64_t producer,
                                       uint64_t written, struct eddy_error *err)
{
    struct eddy_tenure *tenure = (struct eddy_tenure *)succession;
    struct flow *self = eddy_alloc(1, sizeof *self);
    char rest[32];
    snprintf(rest, sizeof rest, "p.%016" PRIx64, producer);
    self->tenure = tenure;
    self->table = eddy_ring_retain(table);
    self->subject = eddy_cluster_subject(eddy_ring_name(table), rest);
    self->sent = written;
    struct eddy_symbols *symbols = eddy_namespace_symbols(eddy_ring_namespace(table));
    self->wire = eddy_wire_open(eddy_ring_schema(table), symbols, EDDY_WIRE_APART);
    int status = eddy_staged_sink_init(&self->staged, eddy_ring_schema(table), err);
    while (status == 0 && look(self, err) < 0) {
        status = tenure->has_failed ? -EAGAIN : 0;
        usleep(20000);
    }
    if (status < 0) {
        eddy_outflow_free(&self->outflow);
        return NULL;
    }
    self->staged.sink.write = write_rows;
    self->staged.sink.end_batch = end_batch;
    self->outflow = (struct eddy_outflow){.sink = &self->staged.sink, .written = self->sent};
    pthread_mutex_lock(&tenure->lock);
    eddy_buffer_append(&tenure->outflows, &(struct eddy_outflow *){&self->outflow}, sizeof(void *));
    pthread_mutex_unlock(&tenure->lock);
    return &self->outflow;
}

void eddy_outflow_take(struct eddy_outflow *outflow)
{
    struct flow *self = flow_of(outflow);
    struct queue spent = self->taken;
    empty(&spent);
    self->taken = self->queued;
    self->queued = spent;
}

/* The number of the next row to send. */
static uint64_t next_unsent(const struct flow *self)
{
    return MAX(self->sent, self->taken.first);
}

static int fill(void *context, size_t goal, struct eddy_error *err)
{
    (void)err;
    struct flow *self = context;
    size_t start = next_unsent(self) - self->taken.first;
    struct eddy_rows rows = rows_of(self, &self->taken, start);
    size_t count = eddy_wire_add(self->wire, &rows, goal);
    EDDY_EACH (size_t, end, self->taken.ends)
        if (*end > start && *end <= start + count)
            eddy_wire_end_batch(self->wire, *end - start, self->taken.first + *end);
    return 0;
}

int eddy_outflow_send(struct eddy_outflow *outflow, struct eddy_error *err)
{
    struct flow *self = flow_of(outflow);
    EDDY_TRY(self->must_look ? look(self, err) : 0);
    if (next_unsent(self) >= self->taken.first + self->taken.count)
        return 0;
    eddy_span bytes;
    size_t limit = eddy_cluster_payload(self->tenure->lease->cluster);
    int packed = eddy_wire_pack(self->wire, next_unsent(self), limit, fill, self, &bytes, err);
    if (packed < 0) {
        eddy_error_prefix(err, "table '%s'", eddy_ring_name(self->table));
        return eddy_error_help(err, "raise the servers' max_payload.");
    }
    uint64_t sent = next_unsent(self) + packed;
    char count[24];
    snprintf(count, sizeof count, "%" PRIu64, sent);
    struct eddy_cluster_message message = {self->subject.text, bytes, count_header, count};
    int status = eddy_cluster_publish_after(self->tenure->lease->cluster, &message, &self->sequence, err);
    /* Either it has arrived after all, or the last holder has sent the same rows. */
    self->must_look = status == -ESTALE || status == -EAGAIN;
    if (status == 0)
        self->sent = sent;
    return self->must_look ? -EAGAIN : status < 0 ? status : 1;
}

void eddy_outflow_free(struct eddy_outflow *outflow)
{
    struct flow *self = flow_of(outflow);
    for (struct queue **queue = (struct queue *[]){&self->open, &self->queued, &self->taken, NULL}; *queue; queue++) {
        eddy_buffer_free(&(*queue)->rows);
        eddy_buffer_free(&(*queue)->ends);
        eddy_arena_free(&(*queue)->cells);
    }
    eddy_wire_close(self->wire);
    eddy_ring_close(self->table);
    free(self->staged.stage.first);
    free(self);
}
