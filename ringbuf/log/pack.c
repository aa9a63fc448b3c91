#include "ringbuf/log/block.h"

#include <string.h>
#include <sys/param.h>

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
#pragma GCC unroll 4
    for (size_t i = 0; i < cells.count; i++) {
        const char *cell = eddy_row_at(&cells, i);
        numbers[i] = size == 1   ? *(const int8_t *)cell
                     : size == 2 ? *(const int16_t *)cell
                     : size == 4 ? *(const int32_t *)cell
                                 : *(const int64_t *)cell;
    }
}

static void gather(size_t size, struct eddy_rows cells, int64_t *numbers)
{
    if (size == 8)
        gather_sized(8, cells, numbers);
    else if (size == 4)
        gather_sized(4, cells, numbers);
    else if (size == 2)
        gather_sized(2, cells, numbers);
    else
        gather_sized(1, cells, numbers);
}

/* The integer that gives the cell's very bits when the reader divides it by `scale`, if there is one. */
EDDY_INLINE bool scale_up(bool single, const char *cell, double scale, int64_t *number)
{
    /* Adding this leaves the nearest integer in the low bits of the sum. */
    const union {
        double value;
        uint64_t bits;
    } rounder = {0x1.8p52}, sum = {(single ? *(const float *)cell : *(const double *)cell) * scale + rounder.value};
    *number = (int64_t)(sum.bits - rounder.bits);
    const union {
        double value;
        uint64_t bits;
    } wide = {(double)*number / scale};
    const union {
        float value;
        uint32_t bits;
    } narrow = {(float)wide.value};
    return single ? narrow.bits == *(const uint32_t *)cell : wide.bits == *(const uint64_t *)cell;
}

/* Prices are mostly short decimals. Returns how many digits make them all whole, or -1. */
EDDY_INLINE int gather_decimals(bool single, struct eddy_rows cells, int64_t *numbers)
{
    for (int digits = 0; digits <= EDDY_LOG_MAX_DIGITS; digits++) {
        double scale = eddy_log_powers_of_ten[digits];
        size_t i = 0;
        while (i < cells.count && scale_up(single, eddy_row_at(&cells, i), scale, &numbers[i]))
            i++;
        if (i == cells.count)
            return digits;
        if (!scale_up(single, eddy_row_at(&cells, i), eddy_log_powers_of_ten[EDDY_LOG_MAX_DIGITS], &numbers[i]) &&
            !scale_up(single, eddy_row_at(&cells, i), 1e4, &numbers[i]))
            break;
    }
    return -1;
}

static unsigned width_of(int64_t low, int64_t high)
{
    return low >= high ? 0 : 64 - __builtin_clzl((uint64_t)high - (uint64_t)low);
}

EDDY_INLINE char *pack_bits(bool deltas, const int64_t *numbers, size_t count, struct eddy_log_packing packing,
                            char *out)
{
    memcpy(out, &packing, sizeof packing);
    out += sizeof packing;
    uint64_t base = packing.base, last = (uint64_t)numbers[0] - base, word = 0;
    if (deltas)
        out = mempcpy(out, &last, sizeof last);
    size_t filled = 0, width = packing.width;
    for (size_t i = 0; width > 0 && i < count; i++) {
        uint64_t bits = (uint64_t)numbers[i] - (deltas ? last : 0) - base;
        last = numbers[i];
        word |= bits << filled;
        filled += width;
        if (filled >= 64) {
            out = mempcpy(out, &word, sizeof word);
            filled -= 64;
            word = bits >> (width - filled);
        }
    }
    memcpy(out, &word, sizeof word);
    return out + (filled + 7) / 8;
}

/* NULL if packing would not take less than `limit` bytes. */
static char *pack_numbers(const int64_t *numbers, size_t count, int digits, size_t limit, char *out)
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
    struct eddy_log_packing packing = {deltas ? EDDY_PACK_DELTAS : EDDY_PACK_OFFSETS, deltas ? step_width : width,
                                       digits, deltas ? low_step : low};
    if (packing.width > EDDY_LOG_MAX_WIDTH || sizeof packing + MIN(size, step_size) >= limit)
        return NULL;
    return deltas ? pack_bits(true, numbers, count, packing, out) : pack_bits(false, numbers, count, packing, out);
}

static char *pack_lane(enum eddy_log_scalar scalar, struct eddy_rows cells, bool plain, char *out)
{
    int64_t numbers[EDDY_LOG_GROUP];
    size_t size = eddy_log_scalar_size(scalar);
    if (!plain) {
        int digits = 0;
        if (scalar == EDDY_SCALAR_DOUBLE)
            digits = gather_decimals(false, cells, numbers);
        else if (scalar == EDDY_SCALAR_FLOAT)
            digits = gather_decimals(true, cells, numbers);
        else
            gather(size, cells, numbers);
        char *end = digits < 0 ? NULL : pack_numbers(numbers, cells.count, digits, cells.count * size, out);
        if (end)
            return end;
    }
    gather(size, cells, numbers);
    *out++ = EDDY_PACK_PLAIN;
    for (size_t i = 0; i < cells.count; i++, out += size)
        memcpy(out, &numbers[i], sizeof numbers[i]);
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
