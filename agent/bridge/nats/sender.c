#include "agent/bridge/nats/sender.h"

#include <inttypes.h>
#include <sys/param.h>

enum { RUN_ROWS = 1024 };
#define FIRST_PATIENCE (500 * EDDY_NS_PER_MS)
#define MOST_PATIENCE (4 * EDDY_NS_PER_SECOND)

int eddy_nats_sender_open(struct eddy_nats_sender *sender, struct eddy_error *err)
{
    struct eddy_symbols *symbols = eddy_namespace_symbols(eddy_ring_namespace(sender->outbox));
    if (!(sender->keeper = eddy_keeper_open(sender->outbox, err)))
        return -err->code;
    sender->wire = eddy_wire_open(eddy_ring_schema(sender->outbox), symbols, EDDY_WIRE_APART);
    sender->settled = sender->sent = eddy_keeper_state(sender->keeper).written;
    sender->patience = FIRST_PATIENCE;
    return 0;
}

void eddy_nats_sender_close(struct eddy_nats_sender *sender)
{
    eddy_keeper_close(sender->keeper);
    eddy_wire_close(sender->wire);
}

void eddy_nats_sender_settle(struct eddy_nats_sender *sender, uint64_t offset)
{
    if (offset > sender->settled) {
        sender->settled = offset;
        sender->sent = MAX(sender->sent, offset);
        sender->progress_at = eddy_monotonic_ns();
        sender->patience = FIRST_PATIENCE;
    }
    eddy_keeper_report(sender->keeper, sender->settled, sender->settled, sender->settled);
}

static int fill(void *context, size_t goal, struct eddy_error *err)
{
    struct eddy_nats_sender *sender = context;
    for (uint64_t offset = sender->sent;;) {
        struct eddy_delivery run;
        int status = eddy_keeper_read(sender->keeper, offset, RUN_ROWS, &run, err);
        if (status <= 0 || eddy_wire_add_delivered(sender->wire, &run.rows, offset, goal) < run.rows.count)
            return MIN(status, 0);
        offset += run.rows.count;
    }
}

/* A repeat waits for the servers' answer, to learn what is wrong. */
static int publish(struct eddy_nats_sender *sender, eddy_span bytes, struct eddy_error *err)
{
    char header[64];
    snprintf(header, sizeof header, EDDY_ROWS_FORMAT, eddy_ring_id(sender->outbox), sender->sent, sender->settled);
    struct eddy_cluster_message message = {sender->subject.text, bytes, EDDY_ROWS_HEADER, header};
    return eddy_cluster_publish(sender->cluster, &message, sender->is_repeating, err);
}

int eddy_nats_sender_step(struct eddy_nats_sender *sender, struct eddy_error *err)
{
    int64_t now = eddy_monotonic_ns();
    if (sender->sent > sender->settled && now - sender->progress_at > sender->patience) {
        sender->sent = sender->settled;
        sender->patience = MIN(2 * sender->patience, MOST_PATIENCE);
        sender->is_repeating = true;
    }
    eddy_span bytes;
    int count =
        eddy_wire_pack(sender->wire, sender->sent, eddy_cluster_payload(sender->cluster), fill, sender, &bytes, err);
    if (count <= 0)
        return count == -EMSGSIZE ? eddy_error_help(err, "raise the servers' max_payload.") : count;
    EDDY_TRY(publish(sender, bytes, err));
    if (sender->sent == sender->settled)
        sender->progress_at = eddy_monotonic_ns();
    sender->is_repeating = false;
    sender->sent += count;
    return 1;
}
