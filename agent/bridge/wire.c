#include "agent/bridge/wire.h"

#include "base/copy.h"
#include "base/memory.h"
#include "ringbuf/reader.h"

#include <stdlib.h>
#include <string.h>
#include <xxhash.h>

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__ && sizeof(eddy_span) == 16, "rows travel as they lie");

enum { MAGIC = 'E' | 'D' << 8 | 'W' << 16 | '1' << 24, ALIGN = 8, ROWS_AT_ONCE = 256 };

/* Then the rows, the heap and the batches, each on a multiple of ALIGN, and last the symbols. */
struct header {
    uint32_t magic, tag;
    uint64_t first, next;
    uint32_t rows, heap_bytes, batches, symbols;
};
_Static_assert(sizeof(struct header) == EDDY_WIRE_HEADER, "the header has no padding");

struct travelling_span {
    uint64_t at, length;
};

struct gap {
    uint32_t offset, size;
};

struct eddy_wire {
    const struct eddy_schema *schema;
    struct eddy_symbols *symbols;
    struct eddy_buffer symbol_fields, span_fields, gaps;
    struct header header;
    struct eddy_buffer out, heap, batches, texts;
    struct eddy_buffer used;  /* the ids of the message's symbols */
    struct eddy_buffer index; /* by id, its place in `used` from 1, or 0 */
    struct eddy_buffer body, ids;
};

static size_t aligned(size_t size)
{
    return (size + ALIGN - 1) & ~(size_t)(ALIGN - 1);
}

static void pad(struct eddy_buffer *buffer)
{
    eddy_buffer_append(buffer, (char[ALIGN]){0}, -buffer->length % ALIGN);
}

struct eddy_wire *eddy_wire_open(const struct eddy_schema *schema, struct eddy_symbols *symbols)
{
    struct eddy_wire *wire = eddy_alloc(1, sizeof *wire);
    wire->schema = schema;
    wire->symbols = symbols;
    wire->header.magic = MAGIC;
    for (size_t i = 0; i < schema->count; i++) {
        const struct eddy_field *field = &schema->fields[i];
        wire->header.tag = XXH32(&field->type, sizeof field->type, wire->header.tag);
        if (field->type == EDDY_SYMBOL)
            eddy_buffer_append(&wire->symbol_fields, field, sizeof *field);
        else if (eddy_type_is_span(field->type))
            eddy_buffer_append(&wire->span_fields, field, sizeof *field);
        size_t end = field->offset + eddy_type_size(field->type);
        size_t following = i + 1 < schema->count ? field[1].offset : schema->row_size;
        if (following > end)
            eddy_buffer_append(&wire->gaps, &(struct gap){end, following - end}, sizeof(struct gap));
    }
    eddy_wire_begin(wire, 0);
    return wire;
}

void eddy_wire_close(struct eddy_wire *wire)
{
    if (!wire)
        return;
    struct eddy_buffer *buffers[] = {&wire->symbol_fields, &wire->span_fields, &wire->gaps,  &wire->out,
                                     &wire->heap,          &wire->batches,     &wire->texts, &wire->used,
                                     &wire->index,         &wire->body,        &wire->ids};
    for (size_t i = 0; i < EDDY_COUNT(buffers); i++)
        eddy_buffer_free(buffers[i]);
    free(wire);
}

void eddy_wire_begin(struct eddy_wire *wire, uint64_t first)
{
    EDDY_EACH (eddy_symbol, id, wire->used)
        ((uint32_t *)wire->index.data)[*id] = 0;
    wire->out.length = wire->heap.length = wire->batches.length = wire->texts.length = wire->used.length = 0;
    eddy_buffer_extend(&wire->out, sizeof wire->header);
    wire->header.first = first;
    wire->header.rows = 0;
}

static uint32_t list_symbol(struct eddy_wire *wire, eddy_symbol id)
{
    eddy_span text = wire->symbols->text(wire->symbols, id);
    if (text.length == 0)
        return 0;
    size_t needed = ((size_t)id + 1) * sizeof(uint32_t);
    if (needed > wire->index.length) {
        size_t more = needed - wire->index.length;
        memset(eddy_buffer_extend(&wire->index, more), 0, more);
    }
    eddy_buffer_append(&wire->texts, &(uint32_t){text.length}, sizeof(uint32_t));
    eddy_buffer_append(&wire->texts, text.data, text.length);
    eddy_buffer_append(&wire->used, &id, sizeof id);
    return ((uint32_t *)wire->index.data)[id] = wire->used.length / sizeof id;
}

static void number_symbols(struct eddy_wire *wire, char *cell, size_t count)
{
    for (size_t stride = wire->schema->row_size; count-- > 0; cell += stride) {
        eddy_symbol id = *(eddy_symbol *)cell;
        uint32_t place = id < wire->index.length / sizeof place ? ((uint32_t *)wire->index.data)[id] : 0;
        *(uint32_t *)cell = place || !id ? place : list_symbol(wire, id);
    }
}

static void move_spans(struct eddy_wire *wire, char *row)
{
    EDDY_EACH (struct eddy_field, field, wire->span_fields) {
        eddy_span span = *(eddy_span *)(row + field->offset);
        if (eddy_type_is_array(field->type))
            pad(&wire->heap);
        *(struct travelling_span *)(row + field->offset) = (struct travelling_span){wire->heap.length, span.length};
        eddy_buffer_append(&wire->heap, span.data, eddy_span_bytes(field->type, span));
    }
}

/* Padding may hold whatever the process had in memory. */
static void clear_gap(struct gap gap, char *row, size_t stride, size_t count)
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
    char *to = eddy_buffer_extend(&wire->out, count * size);
    for (size_t i = 0; i < count; i++)
        eddy_copy_row(to + i * size, from + i * stride, size);
    EDDY_EACH (struct gap, gap, wire->gaps)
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
            bytes += aligned(eddy_span_bytes(field->type, *(const eddy_span *)(row + field->offset)));
        if (bytes > room)
            return count;
    }
    return most;
}

static size_t message_size(const struct eddy_wire *wire)
{
    return aligned(wire->out.length) + aligned(wire->heap.length) + wire->batches.length + wire->texts.length;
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
    for (size_t i = 0; i < taken; i++) {
        *batch = (struct eddy_wire_batch){before + i + 1, through + i + 1};
        batch += eddy_row_ends_batch(eddy_row_at(rows, i));
    }
    wire->batches.length = (char *)batch - wire->batches.data;
    return taken;
}

size_t eddy_wire_row_count(const struct eddy_wire *wire)
{
    return wire->header.rows;
}

int eddy_wire_finish(struct eddy_wire *wire, uint64_t next, eddy_span *bytes, struct eddy_error *err)
{
    if (message_size(wire) > EDDY_WIRE_LIMIT)
        return eddy_fail(err, EMSGSIZE, "row %ju needs a message of %zu bytes, and the limit is %d",
                         (uintmax_t)wire->header.first, message_size(wire), EDDY_WIRE_LIMIT);
    wire->header.next = next;
    wire->header.heap_bytes = wire->heap.length;
    wire->header.batches = wire->batches.length / sizeof(struct eddy_wire_batch);
    wire->header.symbols = wire->used.length / sizeof(eddy_symbol);
    memcpy(wire->out.data, &wire->header, sizeof wire->header);
    pad(&wire->out);
    eddy_buffer_append(&wire->out, wire->heap.data, wire->heap.length);
    pad(&wire->out);
    eddy_buffer_append(&wire->out, wire->batches.data, wire->batches.length);
    eddy_buffer_append(&wire->out, wire->texts.data, wire->texts.length);
    *bytes = (eddy_span){wire->out.data, wire->out.length};
    return 0;
}

static int damaged(struct eddy_error *err, const char *part)
{
    return eddy_fail(err, EBADMSG, "the binary message is damaged or cut short in its %s", part);
}

static int check_batches(const struct eddy_wire_message *message, struct eddy_error *err)
{
    struct eddy_wire_batch last = {0};
    for (size_t i = 0; i < message->batch_count; i++) {
        if (message->batches[i].end <= last.end || message->batches[i].through <= last.through)
            return damaged(err, "batches");
        last = message->batches[i];
    }
    return last.end <= message->rows.count && last.through <= message->next - message->first ? 0
                                                                                             : damaged(err, "batches");
}

static int intern_symbols(struct eddy_wire *wire, const char *at, size_t left, size_t count, struct eddy_error *err)
{
    if (count > left / sizeof(uint32_t))
        return damaged(err, "symbols");
    eddy_symbol *ids = eddy_buffer_room(&wire->ids, (count + 1) * sizeof *ids);
    ids[0] = 0;
    for (size_t i = 1; i <= count; i++) {
        uint32_t length = 0;
        if (left < sizeof length)
            return damaged(err, "symbols");
        memcpy(&length, at, sizeof length);
        if (length > left - sizeof length)
            return damaged(err, "symbols");
        EDDY_TRY(wire->symbols->intern(wire->symbols, (eddy_span){at + sizeof length, length}, &ids[i], err));
        at += sizeof length + length;
        left -= sizeof length + length;
    }
    return left == 0 ? 0 : damaged(err, "symbols");
}

static int restore_symbols(struct eddy_wire *wire, struct eddy_rows rows, uint32_t count, struct eddy_error *err)
{
    const eddy_symbol *ids = (const eddy_symbol *)wire->ids.data;
    EDDY_EACH (struct eddy_field, field, wire->symbol_fields) {
        char *cell = rows.first + field->offset;
        for (size_t i = 0; i < rows.count; i++, cell += rows.stride) {
            if (*(uint32_t *)cell > count)
                return damaged(err, "rows");
            *(eddy_symbol *)cell = ids[*(uint32_t *)cell];
        }
    }
    return 0;
}

/* Cells take their bytes in order, so a small message cannot stand for a huge table. */
static int restore_spans(struct eddy_wire *wire, struct eddy_rows rows, eddy_span heap, struct eddy_error *err)
{
    size_t used = 0;
    for (size_t i = 0; wire->span_fields.length > 0 && i < rows.count; i++) {
        EDDY_EACH (struct eddy_field, field, wire->span_fields) {
            char *cell = eddy_row_at(&rows, i) + field->offset;
            struct travelling_span span = *(struct travelling_span *)cell;
            if (span.at != (eddy_type_is_array(field->type) ? aligned(used) : used) || span.length > heap.length)
                return damaged(err, "rows");
            used = span.at + eddy_span_bytes(field->type, (eddy_span){NULL, span.length});
            if (used > heap.length)
                return damaged(err, "rows");
            *(eddy_span *)cell = (eddy_span){(const char *)heap.data + span.at, span.length};
        }
    }
    return 0;
}

int eddy_wire_decode(struct eddy_wire *wire, eddy_span bytes, struct eddy_wire_message *message, struct eddy_error *err)
{
    struct header header = {0};
    if (bytes.length >= sizeof header)
        memcpy(&header, bytes.data, sizeof header);
    if (header.magic != MAGIC)
        return eddy_fail(err, EBADMSG, "the message is not in Eddy's binary format");
    if (header.tag != wire->header.tag)
        return eddy_fail(err, EBADMSG, "the binary message has other column types than the table");
    size_t heap_at = aligned(header.rows * wire->schema->row_size), batches_at = heap_at + aligned(header.heap_bytes);
    size_t texts_at = batches_at + header.batches * sizeof(struct eddy_wire_batch), size = bytes.length - sizeof header;
    if (bytes.length > EDDY_WIRE_LIMIT || texts_at > size || header.next < header.first ||
        header.next - header.first < header.rows)
        return damaged(err, "header");
    char *body = (char *)bytes.data + sizeof header;
    const char *texts = body + texts_at;
    if ((uintptr_t)body % ALIGN || wire->symbol_fields.length > 0 || wire->span_fields.length > 0)
        body = memcpy(eddy_buffer_room(&wire->body, texts_at), body, texts_at);
    *message = (struct eddy_wire_message){{body, wire->schema->row_size, header.rows},
                                          header.first,
                                          header.next,
                                          (const struct eddy_wire_batch *)(body + batches_at),
                                          header.batches};
    EDDY_TRY(check_batches(message, err));
    EDDY_TRY(restore_spans(wire, message->rows, (eddy_span){body + heap_at, header.heap_bytes}, err));
    EDDY_TRY(intern_symbols(wire, texts, size - texts_at, header.symbols, err));
    return restore_symbols(wire, message->rows, header.symbols, err);
}

int eddy_wire_deliver(const struct eddy_wire_message *message, size_t skip, struct eddy_sink *sink,
                      struct eddy_error *err)
{
    for (size_t i = 0; skip < message->rows.count; i++) {
        size_t end = i < message->batch_count ? message->batches[i].end : message->rows.count;
        if (end <= skip)
            continue;
        struct eddy_rows batch = {eddy_row_at(&message->rows, skip), message->rows.stride, end - skip};
        EDDY_TRY(eddy_sink_finish(sink, eddy_sink_write(sink, &batch, err), err));
        skip = end;
    }
    return 0;
}
