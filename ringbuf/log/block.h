/* A frame's rows as bytes. They go in groups that fit the first-level cache. A group has one lane for each scalar of
 * the row and one for the marks, and each lane is packed in the way that suits its values. The spans' bytes follow. */
#ifndef EDDY_RINGBUF_LOG_BLOCK_H
#define EDDY_RINGBUF_LOG_BLOCK_H

#include "base/schema.h"

enum { EDDY_LOG_GROUP = 256, EDDY_LOG_MAX_WIDTH = 56, EDDY_LOG_MAX_DIGITS = 9, EDDY_LOG_SPAN_ALIGN = 16 };

/* A lane's first byte. A plain lane is the cells as they are; the others go on with struct eddy_log_packing. */
enum { EDDY_PACK_PLAIN, EDDY_PACK_OFFSETS, EDDY_PACK_DELTAS };

/* Each number is `base` plus `width` bits. With deltas, the numbers are steps from a first word that follows.
 * A float is the result divided by 10 to the power of `digits`. If that has EDDY_LOG_NUDGED added, the result's two
 * lowest bits are first taken off, and say how far the double's bits are from the quotient's, plus 2. */
enum { EDDY_LOG_NUDGED = 128 };

struct __attribute__((packed)) eddy_log_packing {
    uint8_t method, width, digits;
    uint64_t base;
};

enum eddy_log_scalar {
    EDDY_SCALAR_8,
    EDDY_SCALAR_16,
    EDDY_SCALAR_32,
    EDDY_SCALAR_64,
    EDDY_SCALAR_FLOAT,
    EDDY_SCALAR_DOUBLE,
    EDDY_SCALAR_SYMBOL,
    EDDY_SCALAR_NUDGED /* a double while it is unpacked */
};

/* A column's lanes: `count` scalars side by side from `offset`. A span's only lane is its length. */
struct eddy_log_lanes {
    enum eddy_log_scalar scalar;
    size_t offset, count;
};

struct eddy_log_lanes eddy_log_lanes_of(const struct eddy_field *field);

EDDY_INLINE size_t eddy_log_scalar_size(enum eddy_log_scalar scalar)
{
    return scalar <= EDDY_SCALAR_64 ? 1u << scalar : scalar == EDDY_SCALAR_DOUBLE ? 8 : 4;
}

extern const double eddy_log_powers_of_ten[EDDY_LOG_MAX_DIGITS + 1];

/* The most that rows with this many bytes of spans can take. */
size_t eddy_log_pack_bound(const struct eddy_schema *schema, size_t rows, size_t span_bytes);
/* Returns the bytes used. The `data` of each span is a position in `heap`. */
size_t eddy_log_pack(const struct eddy_schema *schema, const struct eddy_rows *rows, const uint32_t *marks,
                     const char *heap, bool plain, char *out);
/* Returns the bytes used, or 0 unless LZ4 saves an eighth, which is worth its time. After such a block the next few are
 * not tried: `untried` counts them down, and starts as 0. */
uint32_t eddy_log_compress(unsigned *untried, const char *block, uint32_t size, char *out);

/* The ids that the stored ones stand for. Entry 0 is 0. */
struct eddy_log_id_map {
    const eddy_symbol *ids;
    size_t count;
};

/* False if the bytes are not such rows. It may read 8 bytes past them, and the spans point into them. */
bool eddy_log_unpack(const struct eddy_schema *schema, const char *data, size_t size, struct eddy_log_id_map symbols,
                     const struct eddy_rows *rows, uint32_t *marks);

#endif
