/* What building a message and decoding one share. */
#ifndef EDDY_AGENT_BRIDGE_WIRE_PARTS_H
#define EDDY_AGENT_BRIDGE_WIRE_PARTS_H

#include "agent/bridge/wire/wire.h"
#include "base/memory.h"

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__ && sizeof(eddy_span) == 16, "rows travel as they lie");

#define EDDY_WIRE_MAGIC "EDW"
/* A chain that has more symbols starts again, so that neither end grows for ever. */
enum { EDDY_WIRE_ALIGN = 8, EDDY_WIRE_CHAIN_SYMBOLS = 1 << 20 };

/* Then the rows, the heap and the batches, each on a multiple of EDDY_WIRE_ALIGN, and last the symbols.
 * A packed message has instead `heap_bytes` of a log's block, then the symbols and a checksum. */
struct eddy_wire_header {
    char magic[3];
    uint8_t version;
    uint32_t tag;
    uint64_t first, next;
    int64_t made_at;
    uint32_t rows, heap_bytes, batches, symbols;
    uint32_t known_symbols; /* from the messages before it */
    uint32_t block_bytes;   /* 0 unless it is packed; more than `heap_bytes` if LZ4 has shrunk the block */
};
_Static_assert(sizeof(struct eddy_wire_header) == 56, "the header has no padding");

struct eddy_wire_span {
    uint64_t at, length;
};

struct eddy_wire_gap {
    uint32_t offset, size;
};

struct eddy_wire {
    const struct eddy_schema *schema;
    struct eddy_symbols *symbols;
    bool is_chained;
    struct eddy_buffer symbol_fields, span_fields, gaps;
    struct eddy_wire_header header;
    struct eddy_buffer body, heap, batches, texts, block, marks;
    struct eddy_buffer ids;    /* of the symbols, by their places; place 0 is the empty one */
    struct eddy_buffer places; /* by id, or 0; for building only */
    unsigned untried;          /* blocks until LZ4 is tried again */
};

static inline size_t eddy_wire_aligned(size_t size)
{
    return size + -size % EDDY_WIRE_ALIGN;
}

static inline size_t eddy_wire_symbol_count(const struct eddy_wire *wire)
{
    return wire->ids.length / sizeof(eddy_symbol) - 1;
}

#endif
