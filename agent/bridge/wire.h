/* wire.h: rows as one message that means the same on any host. docs/bridges.md has the layout.
 * One thread uses a wire at a time. It can have a message half built while it decodes others. */
#ifndef EDDY_AGENT_BRIDGE_WIRE_H
#define EDDY_AGENT_BRIDGE_WIRE_H

#include "base/sink.h"
#include "base/symbols.h"

enum { EDDY_WIRE_HEADER = 40, EDDY_WIRE_LIMIT = 64 << 20 };

struct eddy_wire_batch {
    uint32_t end;     /* the rows of the message up to the end of this batch */
    uint32_t through; /* `first` plus this is the offset after its last row: more than `end` behind a filter */
};

/* Rows after the last batch belong to one that the next message continues. */
struct eddy_wire_message {
    struct eddy_rows rows;
    uint64_t first, next; /* it stands for these offsets, `next` not included, rows that a filter dropped among them */
    const struct eddy_wire_batch *batches;
    size_t batch_count;
};

struct eddy_wire;

/* `schema` and `symbols` must outlive it. */
struct eddy_wire *eddy_wire_open(const struct eddy_schema *schema, struct eddy_symbols *symbols);
/* Accepts NULL. */
void eddy_wire_close(struct eddy_wire *wire);

/* Starts a message, forgetting any other. Its offsets may span up to 2^32. */
void eddy_wire_begin(struct eddy_wire *wire, uint64_t first);
/* Copies in as many of the rows as keep the message near `goal` bytes, and returns how many. An empty message takes
 * at least one. */
size_t eddy_wire_add(struct eddy_wire *wire, const struct eddy_rows *rows, size_t goal);
/* Ends a batch at row `end` of the message, counted from 1, whose offset is `next` - 1. Ends must rise. */
void eddy_wire_end_batch(struct eddy_wire *wire, size_t end, uint64_t next);
/* Adds rows that a ring's reader delivered at `offset`, as eddy_wire_add does, with their ends of batch. */
size_t eddy_wire_add_delivered(struct eddy_wire *wire, const struct eddy_rows *rows, uint64_t offset, size_t goal);
size_t eddy_wire_row_count(const struct eddy_wire *wire);
/* Gives the bytes, which last until the next begin. EMSGSIZE past EDDY_WIRE_LIMIT. */
int eddy_wire_finish(struct eddy_wire *wire, uint64_t next, eddy_span *bytes, struct eddy_error *err);

/* Safe on any bytes, at any alignment: EBADMSG unless they are a whole message of these column types. The result lasts
 * until the next decode, and as long as `bytes`. */
int eddy_wire_decode(struct eddy_wire *wire, eddy_span bytes, struct eddy_wire_message *message,
                     struct eddy_error *err);
/* Sends the rows from index `skip` on to `sink`, batch by batch. The last row ends a batch. */
int eddy_wire_deliver(const struct eddy_wire_message *message, size_t skip, struct eddy_sink *sink,
                      struct eddy_error *err);

#endif
