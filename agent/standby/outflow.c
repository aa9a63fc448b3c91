/* One producer's rows on their way to a replicated table. Each message says how many rows the producer has then sent.
 */
#include "agent/standby/tenure.h"

#include "ringbuf/log/parcel.h"

#include <inttypes.h>
#include <stdlib.h>
#include <sys/param.h>
#include <unistd.h>

/* Past this a pipeline waits for the servers. */
enum { MOST_QUEUED_BYTES = 32 << 20, MESSAGE_ROWS = 16384 };
static const char count_header[] = "Eddy-Produced";

/* Rows with their own copies of their spans' bytes. */
struct queue {
    struct eddy_buffer rows, marks;
    struct eddy_arena cells;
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
    struct eddy_parcel *parcel;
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
    return (struct eddy_rows){queue->rows.data + first * size, size, queue->marks.length / sizeof(uint32_t) - first};
}

static void add_rows(struct queue *queue, const struct eddy_schema *schema, const struct eddy_rows *rows)
{
    for (size_t i = 0; i < rows->count; i++) {
        eddy_buffer_append(&queue->rows, eddy_row_at(rows, i), schema->row_size);
        eddy_buffer_append(&queue->marks, &(uint32_t){0}, sizeof(uint32_t));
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
    queue->rows.length = queue->marks.length = 0;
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
    uint64_t first = self->outflow.next, count = self->open.marks.length / sizeof(uint32_t);
    uint64_t known = MIN(count, self->outflow.written > first ? self->outflow.written - first : 0);
    pthread_mutex_lock(&tenure->lock);
    while (tenure->queued_bytes > MOST_QUEUED_BYTES && !tenure->has_failed)
        pthread_cond_wait(&tenure->has_sent, &tenure->lock);
    if (known < count && !tenure->has_failed) {
        struct eddy_rows rows = rows_of(self, &self->open, known);
        if (self->queued.marks.length == 0)
            self->queued.first = first + known;
        add_rows(&self->queued, sink->schema, &rows);
        ((uint32_t *)(self->queued.marks.data + self->queued.marks.length))[-1] = EDDY_LOG_MARK(0, true);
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
    EDDY_TRY(eddy_last_message(self->tenure->lease->cluster, eddy_cluster_stream(eddy_ring_name(self->table)).text,
                               self->subject.text, &message, err));
    const char *count;
    self->sequence = message ? natsMsg_GetSequence(message) : 0;
    if (message && natsMsgHeader_Get(message, count_header, &count) == NATS_OK)
        self->sent = MAX(self->sent, strtoull(count, NULL, 10));
    natsMsg_Destroy(message);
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
    self->parcel = eddy_parcel_new(eddy_ring_schema(table), eddy_namespace_symbols(eddy_ring_namespace(table)), err);
    int status = self->parcel ? eddy_staged_sink_init(&self->staged, eddy_ring_schema(table), err) : -err->code;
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

/* Packs as many whole batches as fit a message, or else a part of the first, and leaves them in `rows`. */
static int pack(struct flow *self, struct eddy_rows *rows, const uint32_t *marks, eddy_span *bytes,
                struct eddy_error *err)
{
    size_t limit = eddy_cluster_payload(self->tenure->lease->cluster);
    for (size_t most = MIN(rows->count, MESSAGE_ROWS);; most = rows->count / 2) {
        size_t whole = most;
        while (whole > 0 && !EDDY_LOG_ENDS_BATCH(marks[whole - 1]))
            whole--;
        rows->count = whole ? whole : most;
        EDDY_TRY(eddy_parcel_add(self->parcel, rows, marks, err));
        EDDY_TRY(eddy_parcel_seal(self->parcel, bytes, err));
        if (bytes->length <= limit)
            return 0;
        if (rows->count == 1)
            return eddy_fail(err, EMSGSIZE,
                             "a row for table '%s' takes %zu bytes, and the servers' max_payload is less",
                             eddy_ring_name(self->table), bytes->length);
    }
}

int eddy_outflow_send(struct eddy_outflow *outflow, struct eddy_error *err)
{
    struct flow *self = flow_of(outflow);
    const struct queue *taken = &self->taken;
    uint64_t end = taken->first + taken->marks.length / sizeof(uint32_t);
    EDDY_TRY(self->must_look ? look(self, err) : 0);
    if (taken->marks.length == 0 || self->sent >= end)
        return 0;
    size_t first = self->sent > taken->first ? self->sent - taken->first : 0;
    struct eddy_rows rows = rows_of(self, taken, first);
    eddy_span bytes;
    EDDY_TRY(pack(self, &rows, (const uint32_t *)taken->marks.data + first, &bytes, err));
    uint64_t sent = taken->first + first + rows.count;
    char count[24];
    snprintf(count, sizeof count, "%" PRIu64, sent);
    natsMsg *message = NULL;
    natsStatus made = natsMsg_Create(&message, self->subject.text, NULL, bytes.data, (int)bytes.length);
    made = made == NATS_OK ? natsMsgHeader_Set(message, count_header, count) : made;
    int status = made == NATS_OK ? eddy_publish_after(self->tenure->lease->cluster, message, &self->sequence, err)
                                 : eddy_cluster_fail(err, made, "cannot make a message");
    natsMsg_Destroy(message);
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
        eddy_buffer_free(&(*queue)->marks);
        eddy_arena_free(&(*queue)->cells);
    }
    eddy_parcel_free(self->parcel);
    eddy_ring_close(self->table);
    free(self->staged.stage.first);
    free(self);
}
