#include "agent/bridge/wire/parts.h"
#include "base/copy.h"
#include "ringbuf/log/block.h"
#include "ringbuf/log/log.h"
#include "ringbuf/reader.h"

#include <string.h>
#include <sys/param.h>
#include <xxhash.h>

/* Packed, no rows grow fourfold. */
enum { ROWS_AT_ONCE = 256, MOST_TO_PACK = EDDY_WIRE_LIMIT / 4 };

static void pad(struct eddy_buffer *buffer)
{
    eddy_buffer_append(buffer, (char[EDDY_WIRE_ALIGN]){0}, -buffer->length % EDDY_WIRE_ALIGN);
}

void eddy_wire_begin(struct eddy_wire *wire, uint64_t first)
{
    if (!wire->is_chained || eddy_wire_symbol_count(wire) > EDDY_WIRE_CHAIN_SYMBOLS) {
        for (size_t place = eddy_wire_symbol_count(wire); place > 0; place--)
            ((uint32_t *)wire->places.data)[((eddy_symbol *)wire->ids.data)[place]] = 0;
        wire->ids.length = sizeof(eddy_symbol);
    }
    wire->body.length = wire->heap.length = wire->batches.length = wire->texts.length = 0;
    eddy_buffer_extend(&wire->body, sizeof wire->header);
    wire->header.first = first;
    wire->header.rows = 0;
    wire->header.known_symbols = eddy_wire_symbol_count(wire);
}

static uint32_t list_symbol(struct eddy_wire *wire, eddy_symbol id)
{
    eddy_span text = id ? wire->symbols->text(wire->symbols, id) : (eddy_span){0};
    if (text.length == 0)
        return 0;
    size_t needed = ((size_t)id + 1) * sizeof(uint32_t);
    if (needed > wire->places.length) {
        size_t more = needed - wire->places.length;
        memset(eddy_buffer_extend(&wire->places, more), 0, more);
    }
    eddy_buffer_append(&wire->texts, &(uint32_t){text.length}, sizeof(uint32_t));
    eddy_buffer_append(&wire->texts, text.data, text.length);
    eddy_buffer_append(&wire->ids, &id, sizeof id);
    return ((uint32_t *)wire->places.data)[id] = eddy_wire_symbol_count(wire);
}

/* The table of places is in locals, since any store might alias. */
static void number_symbols(struct eddy_wire *wire, char *cell, size_t count)
{
    const uint32_t *places = (const uint32_t *)wire->places.data;
    size_t known = wire->places.length / sizeof *places, stride = wire->schema->row_size;
#pragma GCC unroll 4
    for (; count > 0; count--, cell += stride) {
        eddy_symbol id = *(eddy_symbol *)cell;
        uint32_t place = id < known ? places[id] : 0;
        if (__builtin_expect(!place, 0)) {
            place = list_symbol(wire, id);
            places = (const uint32_t *)wire->places.data;
            known = wire->places.length / sizeof *places;
        }
        *(uint32_t *)cell = place;
    }
}

static void move_spans(struct eddy_wire *wire, char *row)
{
    EDDY_EACH (struct eddy_field, field, wire->span_fields) {
        eddy_span span = *(eddy_span *)(row + field->offset);
        if (eddy_type_is_array(field->type))
            pad(&wire->heap);
        *(struct eddy_wire_span *)(row + field->offset) = (struct eddy_wire_span){wire->heap.length, span.length};
        eddy_buffer_append(&wire->heap, span.data, eddy_span_bytes(field->type, span));
    }
}

/* Padding may hold whatever the process had in memory. */
static void clear_gap(struct eddy_wire_gap gap, char *row, size_t stride, size_t count)
{
    for (row += gap.offset; count-- > 0; row += stride) {
        if (gap.size == sizeof(uint32_t))
            memset(row, 0, sizeof(uint32_t));
        else
            memset(row, 0, gap.size);
    }
}

static void copy_in(struct eddy_wire *wire, const char *from, size_t stride, size_t count)
{
    size_t size = wire->schema->row_size;
    char *to = eddy_buffer_extend(&wire->body, count * size);
#pragma GCC unroll 4
    for (size_t i = 0; i < count; i++)
        eddy_copy_row(to + i * size, from + i * stride, size);
    EDDY_EACH (struct eddy_wire_gap, gap, wire->gaps)
        clear_gap(*gap, to, size, count);
    EDDY_EACH (struct eddy_field, field, wire->symbol_fields)
        number_symbols(wire, to + field->offset, count);
    for (size_t i = 0; wire->span_fields.length > 0 && i < count; i++)
        move_spans(wire, to + i * size);
    wire->header.rows += count;
}

/* How many of the rows from `start` fit in `room` bytes, apart from their symbols. */
static size_t fitting(const struct eddy_wire *wire, const struct eddy_rows *rows, size_t start, size_t room)
{
    size_t most = rows->count - start < ROWS_AT_ONCE ? rows->count - start : ROWS_AT_ONCE;
    size_t fixed = wire->schema->row_size + sizeof(struct eddy_wire_batch);
    if (wire->span_fields.length == 0)
        return most * fixed <= room ? most : room / fixed;
    for (size_t count = 0, bytes = 0; count < most; count++) {
        const char *row = eddy_row_at(rows, start + count);
        bytes += fixed;
        EDDY_EACH (struct eddy_field, field, wire->span_fields)
            bytes += eddy_wire_aligned(eddy_span_bytes(field->type, *(const eddy_span *)(row + field->offset)));
        if (bytes > room)
            return count;
    }
    return most;
}

static size_t message_size(const struct eddy_wire *wire)
{
    return eddy_wire_aligned(wire->body.length) + eddy_wire_aligned(wire->heap.length) + wire->batches.length +
           wire->texts.length;
}

size_t eddy_wire_add(struct eddy_wire *wire, const struct eddy_rows *rows, size_t goal)
{
    size_t taken = 0;
    while (taken < rows->count) {
        size_t size = message_size(wire);
        size_t count = fitting(wire, rows, taken, size < goal ? goal - size : 0);
        if (count == 0 && wire->header.rows > 0)
            break;
        count += count == 0;
        copy_in(wire, eddy_row_at(rows, taken), rows->stride, count);
        taken += count;
    }
    return taken;
}

void eddy_wire_end_batch(struct eddy_wire *wire, size_t end, uint64_t next)
{
    struct eddy_wire_batch batch = {end, next - wire->header.first};
    eddy_buffer_append(&wire->batches, &batch, sizeof batch);
}

size_t eddy_wire_add_delivered(struct eddy_wire *wire, const struct eddy_rows *rows, uint64_t offset, size_t goal)
{
    size_t before = wire->header.rows, taken = eddy_wire_add(wire, rows, goal);
    struct eddy_wire_batch *batch = eddy_buffer_room(&wire->batches, taken * sizeof *batch);
    uint32_t through = offset - wire->header.first;
    const char *row = rows->first;
#pragma GCC unroll 4
    for (size_t i = 1, stride = rows->stride; i <= taken; i++, row += stride)
        if (eddy_row_ends_batch(row))
            *batch++ = (struct eddy_wire_batch){before + i, through + i};
    wire->batches.length = (char *)batch - wire->batches.data;
    return taken;
}

size_t eddy_wire_row_count(const struct eddy_wire *wire)
{
    return wire->header.rows;
}

/* Writes the header, which must have its counts of rows and of bytes by now. */
static void seal(struct eddy_wire *wire, struct eddy_wire_header header, uint64_t next)
{
    header.next = next;
    header.made_at = eddy_wire_clock();
    header.symbols = eddy_wire_symbol_count(wire) - header.known_symbols;
    memcpy(wire->body.data, &header, sizeof header);
    eddy_buffer_append(&wire->body, wire->texts.data, wire->texts.length);
}

static int fail_size(const struct eddy_wire *wire, size_t size, size_t limit, struct eddy_error *err)
{
    return eddy_fail(err, EMSGSIZE, "row %ju needs a message of %zu bytes, and the limit is %zu",
                     (uintmax_t)wire->header.first, size, limit);
}

int eddy_wire_finish(struct eddy_wire *wire, uint64_t next, eddy_span *bytes, struct eddy_error *err)
{
    if (message_size(wire) > EDDY_WIRE_LIMIT)
        return fail_size(wire, message_size(wire), EDDY_WIRE_LIMIT, err);
    struct eddy_wire_header header = wire->header;
    header.heap_bytes = wire->heap.length;
    header.batches = wire->batches.length / sizeof(struct eddy_wire_batch);
    pad(&wire->body);
    eddy_buffer_append(&wire->body, wire->heap.data, wire->heap.length);
    pad(&wire->body);
    eddy_buffer_append(&wire->body, wire->batches.data, wire->batches.length);
    seal(wire, header, next);
    *bytes = (eddy_span){wire->body.data, wire->body.length};
    return 0;
}

/* Returns how many rows it has packed: those of the whole batches, or with none all. */
static uint32_t pack_rows(struct eddy_wire *wire)
{
    struct eddy_wire_header header = wire->header;
    uint32_t *marks = eddy_buffer_room(&wire->marks, header.rows * sizeof *marks);
    memset(marks, 0, header.rows * sizeof *marks);
    EDDY_EACH (struct eddy_wire_batch, batch, wire->batches)
        marks[(header.rows = batch->end) - 1] = EDDY_LOG_MARK(0, true);
    struct eddy_rows rows = {wire->body.data + sizeof header, wire->schema->row_size, header.rows};
    char *block = eddy_buffer_room(&wire->block, eddy_log_pack_bound(wire->schema, rows.count, wire->heap.length));
    header.block_bytes = eddy_log_pack(wire->schema, &rows, marks, wire->heap.data, false, block);
    wire->body.length = sizeof header;
    char *stored = eddy_buffer_room(&wire->body, header.block_bytes);
    header.heap_bytes = eddy_log_compress(&wire->untried, block, header.block_bytes, stored);
    if (header.heap_bytes == 0)
        memcpy(stored, block, header.heap_bytes = header.block_bytes);
    wire->body.length += header.heap_bytes;
    seal(wire, header, header.first + header.rows);
    eddy_buffer_append(&wire->body, &(uint64_t){XXH3_64bits(wire->body.data, wire->body.length)}, sizeof(uint64_t));
    return header.rows;
}

int eddy_wire_pack(struct eddy_wire *wire, uint64_t first, size_t limit, eddy_wire_filler *fill, void *context,
                   eddy_span *bytes, struct eddy_error *err)
{
    for (size_t goal = MIN(limit, MOST_TO_PACK / 2);; goal /= 2) {
        eddy_wire_begin(wire, first);
        EDDY_TRY(fill(context, goal, err));
        if (wire->header.rows == 0)
            return 0;
        size_t size = message_size(wire);
        if (size > limit) /* whether a row can be sent must not depend on the rows before it */
            wire->untried = 0;
        uint32_t count = size <= MOST_TO_PACK ? pack_rows(wire) : 0;
        *bytes = (eddy_span){wire->body.data, wire->body.length};
        if (count > 0 && bytes->length <= limit)
            return (int)count;
        if (wire->header.rows == 1)
            return fail_size(wire, count ? bytes->length : size, count ? limit : MOST_TO_PACK, err);
    }
}
