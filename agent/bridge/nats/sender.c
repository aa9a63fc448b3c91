#include "agent/bridge/nats/sender.h"

#include <inttypes.h>
#include <sys/param.h>

enum { RUN_ROWS = 256, MESSAGE_ROWS = 16384 };
#define FIRST_PATIENCE (500 * EDDY_NS_PER_MS)
#define MOST_PATIENCE (4 * EDDY_NS_PER_SECOND)

int eddy_sender_open(struct eddy_sender *sender, struct eddy_error *err)
{
    struct eddy_symbols *symbols = eddy_namespace_symbols(eddy_ring_namespace(sender->outbox));
    if (!sender->parcel && !(sender->parcel = eddy_parcel_new(eddy_ring_schema(sender->outbox), symbols, err)))
        return -err->code;
    if (!(sender->keeper = eddy_keeper_open(sender->outbox, err)))
        return -err->code;
    sender->settled = sender->sent = eddy_keeper_state(sender->keeper).written;
    sender->patience = FIRST_PATIENCE;
    return 0;
}

void eddy_sender_close(struct eddy_sender *sender)
{
    eddy_keeper_close(sender->keeper);
    eddy_parcel_free(sender->parcel);
}

void eddy_sender_settle(struct eddy_sender *sender, uint64_t offset)
{
    if (offset > sender->settled) {
        sender->settled = offset;
        sender->sent = MAX(sender->sent, offset);
        sender->progress_at = eddy_monotonic_ns();
        sender->patience = FIRST_PATIENCE;
    }
    eddy_keeper_report(sender->keeper, sender->settled, sender->settled, sender->settled);
}

static size_t weigh(const struct eddy_schema *schema, const char *row)
{
    size_t bytes = schema->row_size;
    for (size_t i = 0; schema->span_count > 0 && i < schema->count; i++)
        if (eddy_type_is_span(schema->fields[i].type))
            bytes += eddy_span_bytes(schema->fields[i].type, eddy_field_load(&schema->fields[i], row).s);
    return bytes;
}

/* Where the next message ends: after whole batches, unless the first alone has more than `budget` bytes. */
static int measure(struct eddy_sender *sender, size_t budget, uint64_t *end, struct eddy_error *err)
{
    const struct eddy_schema *schema = eddy_ring_schema(sender->outbox);
    uint64_t offset = *end = sender->sent;
    struct eddy_delivery run;
    int status = 0;
    for (size_t bytes = 0; *end < sender->sent + MESSAGE_ROWS &&
                           (status = eddy_keeper_read(sender->keeper, offset, RUN_ROWS, &run, err)) > 0;)
        for (size_t i = 0; i < run.rows.count; i++) {
            const char *row = eddy_row_at(&run.rows, i);
            if ((bytes += weigh(schema, row)) > budget && offset > sender->sent) {
                *end = *end > sender->sent ? *end : offset;
                return 0;
            }
            offset++;
            *end = eddy_row_ends_batch(row) ? offset : *end;
        }
    return MIN(status, 0);
}

static int pack(struct eddy_sender *sender, uint64_t end, eddy_span *bytes, struct eddy_error *err)
{
    struct eddy_delivery run = {0};
    int status = 0;
    for (uint64_t offset = sender->sent; status >= 0 && offset < end; offset += run.rows.count) {
        uint32_t marks[RUN_ROWS];
        status = eddy_keeper_read(sender->keeper, offset, MIN(end - offset, RUN_ROWS), &run, err);
        for (size_t i = 0; status > 0 && i < run.rows.count; i++)
            marks[i] = EDDY_LOG_MARK(0, eddy_row_ends_batch(eddy_row_at(&run.rows, i)));
        if (status > 0)
            status = eddy_parcel_add(sender->parcel, &run.rows, marks, err);
    }
    struct eddy_error later;
    int sealed = eddy_parcel_seal(sender->parcel, bytes, status < 0 ? &later : err);
    return status < 0 ? status : sealed;
}

/* A repeat waits for the servers' answer, to learn what is wrong. */
static int publish(struct eddy_sender *sender, eddy_span bytes, struct eddy_error *err)
{
    char header[64];
    snprintf(header, sizeof header, EDDY_ROWS_FORMAT, eddy_ring_id(sender->outbox), sender->sent, sender->settled);
    natsMsg *message = NULL;
    natsStatus status = natsMsg_Create(&message, sender->subject.text, NULL, bytes.data, (int)bytes.length);
    if (status == NATS_OK)
        status = natsMsgHeader_Set(message, EDDY_ROWS_HEADER, header);
    if (status == NATS_OK)
        status = sender->is_repeating ? js_PublishMsg(NULL, sender->cluster->streams, message, NULL, NULL)
                                      : natsConnection_PublishMsg(sender->cluster->connection, message);
    natsMsg_Destroy(message);
    return status == NATS_OK ? 0 : eddy_cluster_fail(err, status, "the servers do not take its rows");
}

int eddy_sender_step(struct eddy_sender *sender, struct eddy_error *err)
{
    int64_t now = eddy_monotonic_ns();
    if (sender->sent > sender->settled && now - sender->progress_at > sender->patience) {
        sender->sent = sender->settled;
        sender->patience = MIN(2 * sender->patience, MOST_PATIENCE);
        sender->is_repeating = true;
    }
    size_t limit = eddy_cluster_payload(sender->cluster);
    eddy_span bytes = {.length = SIZE_MAX};
    uint64_t end = 0;
    for (size_t budget = limit; bytes.length > limit; budget /= 2) {
        if (end == sender->sent + 1)
            return eddy_fail(err, EMSGSIZE, "a row takes %zu bytes, and the servers' max_payload is less",
                             bytes.length);
        EDDY_TRY(measure(sender, budget, &end, err));
        if (end == sender->sent)
            return 0;
        EDDY_TRY(pack(sender, end, &bytes, err));
    }
    EDDY_TRY(publish(sender, bytes, err));
    if (sender->sent == sender->settled)
        sender->progress_at = eddy_monotonic_ns();
    sender->is_repeating = false;
    sender->sent = end;
    return 1;
}
