/* wire.h: rows as one message that means the same on any host. docs/formats.md has the layout.
 * One thread uses a wire at a time, either to build messages or to decode them. */
#ifndef EDDY_AGENT_BRIDGE_WIRE_WIRE_H
#define EDDY_AGENT_BRIDGE_WIRE_WIRE_H

#include "base/symbols.h"
#include "ringbuf/writer.h"

enum { EDDY_WIRE_VERSION = 2, EDDY_WIRE_LIMIT = 64 << 20 };

struct eddy_wire_batch {
    uint32_t end;     /* the rows of the message up to the end of this batch */
    uint32_t through; /* `first` plus this is the offset after its last row: more than `end` behind a filter */
};

/* Rows after the last batch belong to one that the next message continues. */
struct eddy_wire_message {
    struct eddy_rows rows;
    uint64_t first, next; /* it stands for these offsets, `next` not included, rows that a filter dropped among them */
    int64_t made_at;      /* by its sender's eddy_wire_clock */
    const struct eddy_wire_batch *batches;
    size_t batch_count;
};

enum eddy_wire_use {
    EDDY_WIRE_APART, /* each message stands alone */
    /* For a link that loses none: a message builds on the symbols of those before it, and decoding overwrites it. */
    EDDY_WIRE_CHAINED,
};

struct eddy_wire;

/* `schema` and `symbols` must outlive it. */
struct eddy_wire *eddy_wire_open(const struct eddy_schema *schema, struct eddy_symbols *symbols,
                                 enum eddy_wire_use use);
/* Accepts NULL. */
void eddy_wire_close(struct eddy_wire *wire);
/* ns since 1970, UTC. */
int64_t eddy_wire_clock(void);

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

/* Adds rows until the message has about `goal` bytes. It may be asked for the same ones again. */
typedef int eddy_wire_filler(void *context, size_t goal, struct eddy_error *err);
/* Makes a message that is to be stored: compressed, with a checksum, and of at most `limit` bytes. It has the whole
 * batches that `fill` adds, or else a part of the first. Returns how many rows that is; EMSGSIZE if one is too many. */
int eddy_wire_pack(struct eddy_wire *wire, uint64_t first, size_t limit, eddy_wire_filler *fill, void *context,
                   eddy_span *bytes, struct eddy_error *err);

/* Safe on any bytes, at any alignment. The result lasts until the next decode, and as long as `bytes`.
 * Failures: ENOMSG if they are no message of these column types; EPROTO for another version; EBADMSG for damage. */
int eddy_wire_decode(struct eddy_wire *wire, eddy_span bytes, struct eddy_wire_message *message,
                     struct eddy_error *err);
/* Appends the rows from index `skip` on, batch by batch. The last row ends a batch. */
int eddy_wire_append(const struct eddy_wire_message *message, size_t skip, struct eddy_ring_writer *writer,
                     struct eddy_error *err);

#endif
