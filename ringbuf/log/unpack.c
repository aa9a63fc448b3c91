#include "ringbuf/log/block.h"

#include <string.h>
#include <sys/param.h>

const double eddy_log_powers_of_ten[] = {1, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9};

struct eddy_log_lanes eddy_log_lanes_of(const struct eddy_field *field)
{
    if (eddy_type_is_span(field->type))
        return (struct eddy_log_lanes){EDDY_SCALAR_64, field->offset + offsetof(eddy_span, length), 1};
    enum eddy_kind kind = eddy_type_kind(field->type);
    size_t size = MIN(eddy_type_element_size(field->type), 8);
    enum eddy_log_scalar scalar = kind == EDDY_SYMBOL   ? EDDY_SCALAR_SYMBOL
                                  : kind == EDDY_DOUBLE ? EDDY_SCALAR_DOUBLE
                                  : kind == EDDY_FLOAT  ? EDDY_SCALAR_FLOAT
                                                        : (enum eddy_log_scalar)__builtin_ctzl(size);
    return (struct eddy_log_lanes){scalar, field->offset, eddy_type_size(field->type) / size};
}

struct input {
    const char *at, *end;
    struct eddy_log_id_map symbols;
};

static const char *take(struct input *input, size_t size)
{
    if ((size_t)(input->end - input->at) < size)
        return NULL;
    input->at += size;
    return input->at - size;
}

EDDY_INLINE bool store(enum eddy_log_scalar scalar, char *cell, uint64_t number, double scale,
                       struct eddy_log_id_map symbols)
{
    if (scalar == EDDY_SCALAR_SYMBOL) {
        if (number >= symbols.count)
            return false;
        *(eddy_symbol *)cell = symbols.ids[number];
    } else if (scalar == EDDY_SCALAR_DOUBLE) {
        *(double *)cell = (double)(int64_t)number / scale;
    } else if (scalar == EDDY_SCALAR_NUDGED) {
        union {
            double value;
            uint64_t bits;
        } quotient = {(double)((int64_t)number >> 2) / scale};
        *(uint64_t *)cell = quotient.bits + (number & 3) - 2;
    } else if (scalar == EDDY_SCALAR_FLOAT) {
        *(float *)cell = (float)((double)(int64_t)number / scale);
    } else {
        memcpy(cell, &number, eddy_log_scalar_size(scalar));
    }
    return true;
}

EDDY_INLINE bool unpack_plain(enum eddy_log_scalar scalar, struct input *input, struct eddy_rows cells)
{
    size_t size = eddy_log_scalar_size(scalar);
    const char *stored = take(input, 1 + cells.count * size);
    for (size_t i = 0; stored && i < cells.count; i++) {
        uint64_t bits = 0;
        memcpy(&bits, stored + 1 + i * size, size);
        if (scalar != EDDY_SCALAR_SYMBOL)
            memcpy(eddy_row_at(&cells, i), &bits, size);
        else if (!store(scalar, eddy_row_at(&cells, i), bits, 1, input->symbols))
            return false;
    }
    return stored;
}

/* Takes `together` fields from each word that it loads. `number` is the one before the first. */
EDDY_INLINE bool unpack_fields(enum eddy_log_scalar scalar, bool deltas, size_t together, const char *bits,
                               struct eddy_log_packing packing, uint64_t number, struct eddy_log_id_map symbols,
                               struct eddy_rows cells)
{
    double scale = eddy_log_powers_of_ten[packing.digits];
    uint64_t mask = (UINT64_C(1) << packing.width) - 1, base = packing.base;
    size_t width = packing.width;
    char *cell = cells.first;
    for (size_t i = 0, bit = 0; i < cells.count; i += together, bit += together * width) {
        uint64_t word;
        memcpy(&word, bits + bit / 8, sizeof word);
        word >>= bit % 8;
        double __attribute__((vector_size(32))) four = {0};
        bool divides_four = scalar == EDDY_SCALAR_DOUBLE && together == 4; /* division is the slowest step */
#pragma GCC unroll 4
        for (size_t k = 0; k < together; k++, word >>= width) {
            number = (deltas ? number : 0) + (base + (word & mask));
            if (divides_four)
                four[k] = (double)(int64_t)number;
            else if (!store(scalar, cell + k * cells.stride, number, scale, symbols))
                return false;
        }
        four /= scale;
        size_t divided = divides_four ? together : 0; /* at -O0, gcc cannot annotate a loop with && in its test */
#pragma GCC unroll 4
        for (size_t k = 0; k < divided; k++)
            *(double *)(cell + k * cells.stride) = four[k];
        cell += together * cells.stride;
    }
    return true;
}

EDDY_INLINE bool unpack_bits(enum eddy_log_scalar scalar, bool deltas, struct input *input, struct eddy_rows cells)
{
    struct eddy_log_packing packing;
    uint64_t start = 0;
    const char *header = take(input, sizeof packing + deltas * sizeof start);
    if (!header)
        return false;
    memcpy(&packing, header, sizeof packing);
    if (deltas)
        memcpy(&start, header + sizeof packing, sizeof start);
    const char *bits = take(input, (cells.count * packing.width + 7) / 8);
    bool nudged = scalar == EDDY_SCALAR_DOUBLE && packing.digits & EDDY_LOG_NUDGED;
    packing.digits -= nudged ? EDDY_LOG_NUDGED : 0;
    if (!bits || packing.width > EDDY_LOG_MAX_WIDTH || packing.digits > EDDY_LOG_MAX_DIGITS)
        return false;
    if (nudged)
        return unpack_fields(EDDY_SCALAR_NUDGED, deltas, 1, bits, packing, start, input->symbols, cells);
    /* Four fields of up to 16 bits fit one load: they start on a whole byte, or for an odd width on a half. */
    if (cells.count % 4 == 0 && packing.width <= 16)
        return unpack_fields(scalar, deltas, 4, bits, packing, start, input->symbols, cells);
    return unpack_fields(scalar, deltas, 1, bits, packing, start, input->symbols, cells);
}

EDDY_INLINE bool unpack_as(enum eddy_log_scalar scalar, struct input *input, struct eddy_rows cells)
{
    switch (input->at < input->end ? *input->at : -1) {
    case EDDY_PACK_PLAIN:
        return unpack_plain(scalar, input, cells);
    case EDDY_PACK_OFFSETS:
        return unpack_bits(scalar, false, input, cells);
    case EDDY_PACK_DELTAS:
        return unpack_bits(scalar, true, input, cells);
    default:
        return false;
    }
}

/* Each case is its own loop, with no test of the type inside. */
static bool unpack_lane(enum eddy_log_scalar scalar, struct input *input, struct eddy_rows cells)
{
    switch (scalar) {
    case EDDY_SCALAR_8:
        return unpack_as(EDDY_SCALAR_8, input, cells);
    case EDDY_SCALAR_16:
        return unpack_as(EDDY_SCALAR_16, input, cells);
    case EDDY_SCALAR_32:
        return unpack_as(EDDY_SCALAR_32, input, cells);
    case EDDY_SCALAR_64:
        return unpack_as(EDDY_SCALAR_64, input, cells);
    case EDDY_SCALAR_FLOAT:
        return unpack_as(EDDY_SCALAR_FLOAT, input, cells);
    case EDDY_SCALAR_DOUBLE:
        return unpack_as(EDDY_SCALAR_DOUBLE, input, cells);
    default:
        return unpack_as(EDDY_SCALAR_SYMBOL, input, cells);
    }
}

static bool point_spans(const struct eddy_field *field, const char *data, struct input *input,
                        const struct eddy_rows *rows)
{
    if (!take(input, -(size_t)(input->at - data) % EDDY_LOG_SPAN_ALIGN))
        return false;
    size_t unit = eddy_span_bytes(field->type, (eddy_span){.length = 1});
    for (size_t i = 0; i < rows->count; i++) {
        eddy_span *span = (eddy_span *)(eddy_row_at(rows, i) + field->offset);
        span->data = span->length > UINT32_MAX ? NULL : take(input, span->length * unit);
        if (!span->data)
            return false;
    }
    return true;
}

bool eddy_log_unpack(const struct eddy_schema *schema, const char *data, size_t size, struct eddy_log_id_map symbols,
                     const struct eddy_rows *rows, uint32_t *marks)
{
    struct input input = {data, data + size, symbols};
    for (size_t first = 0; first < rows->count; first += EDDY_LOG_GROUP) {
        size_t count = MIN(rows->count - first, EDDY_LOG_GROUP);
        for (size_t column = 0; column < schema->count; column++) {
            struct eddy_log_lanes lanes = eddy_log_lanes_of(&schema->fields[column]);
            struct eddy_rows cells = {eddy_row_at(rows, first) + lanes.offset, rows->stride, count};
            for (size_t i = 0; i < lanes.count; i++, cells.first += eddy_log_scalar_size(lanes.scalar))
                if (!unpack_lane(lanes.scalar, &input, cells))
                    return false;
        }
        if (!unpack_lane(EDDY_SCALAR_32, &input, (struct eddy_rows){(char *)(marks + first), sizeof *marks, count}))
            return false;
    }
    for (size_t column = 0; column < schema->count; column++)
        if (eddy_type_is_span(schema->fields[column].type) && !point_spans(&schema->fields[column], data, &input, rows))
            return false;
    return input.at == input.end;
}
