#include "ringbuf/log/block.h"

#include <lz4.h>
#include <string.h>
#include <sys/param.h>

/* The loops over a group's numbers are written for the compiler to vectorise. The choice between clones would run
 * before TSan has started, and crash. */
#if defined(__x86_64__) && !defined(__SANITIZE_THREAD__)
#define VECTORISED __attribute__((target_clones("avx512f", "avx2", "default")))
#else
#define VECTORISED
#endif

enum { SAMPLE = 4, DECIMAL_ATTEMPTS = 3 };

size_t eddy_log_pack_bound(const struct eddy_schema *schema, size_t rows, size_t span_bytes)
{
    /* No lane is larger than when plain: its cells and one byte. Packing stores a word past its end. */
    size_t row_size = schema->row_size + sizeof(uint32_t);
    return (rows + howmany(rows, EDDY_LOG_GROUP)) * row_size + schema->span_count * EDDY_LOG_SPAN_ALIGN + span_bytes +
           sizeof(uint64_t);
}

/* The cells' bits, sign-extended. */
EDDY_INLINE void gather_sized(size_t size, struct eddy_rows cells, int64_t *numbers)
{
#pragma GCC unroll 8
    for (size_t i = 0; i < cells.count; i++) {
        const char *cell = eddy_row_at(&cells, i);
        numbers[i] = size == 1   ? *(const int8_t *)cell
                     : size == 2 ? *(const int16_t *)cell
                     : size == 4 ? *(const int32_t *)cell
                                 : *(const int64_t *)cell;
    }
}

EDDY_INLINE void gather(size_t size, struct eddy_rows cells, int64_t *numbers)
{
    if (size == 8)
        gather_sized(8, cells, numbers);
    else if (size == 4 && cells.stride == 4) /* the marks, which can be loaded as vectors */
        gather_sized(4, (struct eddy_rows){cells.first, 4, cells.count}, numbers);
    else if (size == 4)
        gather_sized(4, cells, numbers);
    else if (size == 2)
        gather_sized(2, cells, numbers);
    else
        gather_sized(1, cells, numbers);
}

union word {
    int64_t bits;
    double wide;
    int32_t narrow_bits;
    float narrow;
};

/* Finds the integers that give these floats' very bits when a reader divides them by 10 to the power of `digits`.
 * Returns the packing's `digits`, or -1 if some have none. A double that was computed, such as a number of ticks times
 * their size, is often a bit or two off, and is then nudged. */
EDDY_INLINE int scale_up(bool single, const int64_t *restrict cells, size_t count, int digits,
                         int64_t *restrict numbers)
{
    /* Adding this leaves the nearest integer in the low bits of the sum, if it has no more than 51. */
    const union word rounder = {.wide = 0x1.8p52};
    double scale = eddy_log_powers_of_ten[digits];
    uint64_t wrong = 0, inexact = 0, nudges[EDDY_LOG_GROUP];
    for (size_t i = 0; i < count; i++) {
        double value = single ? (union word){.narrow_bits = (int32_t)cells[i]}.narrow : (union word){cells[i]}.wide;
        union word sum = {.wide = value * scale + rounder.wide}, back = {.wide = (sum.wide - rounder.wide) / scale};
        numbers[i] = (int64_t)((uint64_t)sum.bits - rounder.bits);
        uint64_t off = (uint64_t)cells[i] - (single ? (union word){.narrow = (float)back.wide}.narrow_bits : back.bits);
        nudges[i] = off + 2;
        inexact |= off;
        wrong |= (uint64_t)(sum.bits ^ rounder.bits) >> 52 | (single ? off : nudges[i] >> 2);
    }
    if (wrong || !inexact)
        return wrong ? -1 : digits;
    for (size_t i = 0; i < count; i++)
        numbers[i] = (int64_t)((uint64_t)numbers[i] << 2 | nudges[i]);
    return digits + EDDY_LOG_NUDGED;
}

/* Prices are mostly short decimals. Returns as scale_up does, for the fewest digits that serve. */
EDDY_INLINE int find_decimals(bool single, const int64_t *cells, size_t count, int64_t *numbers)
{
    int found = -1;
    for (int digits = 0, attempts = 0; digits <= EDDY_LOG_MAX_DIGITS && attempts < DECIMAL_ATTEMPTS && found < 0;
         digits++) {
        if (scale_up(single, cells, MIN(count, SAMPLE), digits, numbers) < 0)
            continue;
        found = scale_up(single, cells, count, digits, numbers);
        attempts++;
    }
    return found;
}

static unsigned width_of(int64_t low, int64_t high)
{
    return low >= high ? 0 : 64 - __builtin_clzl((uint64_t)high - (uint64_t)low);
}

EDDY_INLINE void join_pairs(const uint64_t *restrict fields, size_t pairs, size_t width, uint64_t *restrict joined)
{
    for (size_t i = 0; i < pairs; i++)
        joined[i] = fields[2 * i] | fields[2 * i + 1] << width;
}

/* `fields` has room for twice their count. */
EDDY_INLINE char *pack_bits(uint64_t *fields, size_t count, size_t width, char *out)
{
    char *end = out + (count * width + 7) / 8;
    /* Joining neighbours first leaves fewer steps to the part that cannot be vectorised. */
    for (; width <= 32 && count % 2 == 0; fields += count, count /= 2, width *= 2)
        join_pairs(fields, count / 2, width, fields + count);
    uint64_t word = 0;
    for (size_t i = 0, bit = 0; i < count; i++, bit += width) {
        word |= fields[i] << bit % 64;
        memcpy(out + bit / 64 * 8, &word, sizeof word);
        word = bit % 64 + width < 64 ? word : fields[i] >> 1 >> (63 - bit % 64);
    }
    memcpy(out + count * width / 64 * 8, &word, sizeof word);
    return end;
}

/* NULL if packing would not take less than `limit` bytes. */
EDDY_INLINE char *pack_numbers(const int64_t *numbers, size_t count, int digits, size_t limit, char *out)
{
    int64_t low = numbers[0], high = low, low_step = INT64_MAX, high_step = INT64_MIN;
    for (size_t i = 1; i < count; i++) {
        int64_t step = (int64_t)((uint64_t)numbers[i] - (uint64_t)numbers[i - 1]);
        low = MIN(low, numbers[i]);
        high = MAX(high, numbers[i]);
        low_step = MIN(low_step, step);
        high_step = MAX(high_step, step);
    }
    unsigned width = width_of(low, high), step_width = width_of(low_step, high_step);
    size_t size = (count * width + 7) / 8, step_size = (count * step_width + 7) / 8 + sizeof(uint64_t);
    bool deltas = step_size < size;
    uint64_t base = deltas ? low_step : low, fields[2 * EDDY_LOG_GROUP];
    struct eddy_log_packing packing = {deltas ? EDDY_PACK_DELTAS : EDDY_PACK_OFFSETS, deltas ? step_width : width,
                                       digits, base};
    if (packing.width > EDDY_LOG_MAX_WIDTH || sizeof packing + MIN(size, step_size) >= limit)
        return NULL;
    out = mempcpy(out, &packing, sizeof packing);
    if (deltas)
        out = mempcpy(out, &(uint64_t){numbers[0] - base}, sizeof(uint64_t));
    if (packing.width == 0)
        return out;
    if (deltas) {
        fields[0] = 0;
        for (size_t i = 1; i < count; i++)
            fields[i] = (uint64_t)numbers[i] - numbers[i - 1] - base;
    } else {
        for (size_t i = 0; i < count; i++)
            fields[i] = numbers[i] - base;
    }
    return pack_bits(fields, count, packing.width, out);
}

VECTORISED static char *pack_lane(enum eddy_log_scalar scalar, struct eddy_rows cells, bool plain, char *out)
{
    int64_t bits[EDDY_LOG_GROUP], decimals[EDDY_LOG_GROUP];
    size_t size = eddy_log_scalar_size(scalar), count = cells.count;
    if (count == 0) /* no group is empty, which the compiler cannot see */
        __builtin_unreachable();
    gather(size, cells, bits);
    bool floating = scalar == EDDY_SCALAR_DOUBLE || scalar == EDDY_SCALAR_FLOAT;
    int digits = plain                          ? -1
                 : scalar == EDDY_SCALAR_DOUBLE ? find_decimals(false, bits, count, decimals)
                 : scalar == EDDY_SCALAR_FLOAT  ? find_decimals(true, bits, count, decimals)
                                                : 0;
    char *end = digits < 0 ? NULL : pack_numbers(floating ? decimals : bits, count, digits, count * size, out);
    if (end)
        return end;
    *out++ = EDDY_PACK_PLAIN;
    for (size_t i = 0; i < count; i++, out += size)
        memcpy(out, &bits[i], sizeof bits[i]);
    return out;
}

static char *pack_spans(const struct eddy_field *field, const struct eddy_rows *rows, const char *heap, char *out)
{
    for (size_t i = 0; i < rows->count; i++) {
        eddy_span span = *(const eddy_span *)(eddy_row_at(rows, i) + field->offset);
        if (span.length > 0)
            out = mempcpy(out, heap + (uintptr_t)span.data, eddy_span_bytes(field->type, span));
    }
    return out;
}

size_t eddy_log_pack(const struct eddy_schema *schema, const struct eddy_rows *rows, const uint32_t *marks,
                     const char *heap, bool plain, char *out)
{
    char *at = out;
    for (size_t first = 0; first < rows->count; first += EDDY_LOG_GROUP) {
        size_t count = MIN(rows->count - first, EDDY_LOG_GROUP);
        for (size_t column = 0; column < schema->count; column++) {
            struct eddy_log_lanes lanes = eddy_log_lanes_of(&schema->fields[column]);
            struct eddy_rows cells = {eddy_row_at(rows, first) + lanes.offset, rows->stride, count};
            for (size_t i = 0; i < lanes.count; i++, cells.first += eddy_log_scalar_size(lanes.scalar))
                at = pack_lane(lanes.scalar, cells, plain, at);
        }
        at = pack_lane(EDDY_SCALAR_32, (struct eddy_rows){(char *)(marks + first), sizeof *marks, count}, plain, at);
    }
    for (size_t column = 0; column < schema->count; column++) {
        if (!eddy_type_is_span(schema->fields[column].type))
            continue;
        while ((at - out) % EDDY_LOG_SPAN_ALIGN != 0)
            *at++ = 0;
        at = pack_spans(&schema->fields[column], rows, heap, at);
    }
    return at - out;
}

uint32_t eddy_log_compress(unsigned *untried, const char *block, uint32_t size, char *out)
{
    enum { LEAST_BYTES = 256, UNTRIED_BLOCKS = 15 };
    if (size < LEAST_BYTES)
        return 0;
    if (*untried > 0) {
        --*untried;
        return 0;
    }
    uint32_t stored = LZ4_compress_default(block, out, (int)size, (int)(size / 8 * 7));
    *untried = stored ? 0 : UNTRIED_BLOCKS;
    return stored;
}
